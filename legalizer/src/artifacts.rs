//! Folds the casts and regroupings that legalization leaves between instructions, as they are built.

use crate::table::Action;
use crate::{Legalizer, Step, Values};
use gmir_ir::{Flags, Inst, Llt, Op, Operand, VReg, signed};

fn is_extension(op: Op) -> bool {
    matches!(op, Op::AnyExt | Op::ZExt | Op::SExt)
}

impl Legalizer<'_> {
    /// The opcode that defines a vreg; `Unknown` if it is not yet defined.
    pub fn opcode_of(&self, reg: VReg) -> Op {
        self.def(reg).map_or(Op::Unknown, Inst::op)
    }

    /// The vregs that the def of `reg` reads.
    pub fn sources(&self, reg: VReg) -> Values {
        self.def(reg).into_iter().flat_map(Inst::uses).collect()
    }

    /// The first operand of the def of `reg`, if that is an `op`.
    pub fn source_if(&self, op: Op, reg: VReg) -> Option<VReg> {
        self.def(reg).filter(|def| def.op() == op)?.uses().next()
    }

    pub(crate) fn note_literal(&mut self, inst: &Inst, value: VReg) {
        match inst.op() {
            Op::Undef => self.facts_mut(value).is_undef = true,
            Op::Constant | Op::FConstant => self.facts_mut(value).constant = inst.literal(),
            _ => {}
        }
    }

    pub(crate) fn note_facts(&mut self, inst: &Inst, def: VReg) {
        self.note_literal(inst, def);
        let ty = self.ty(def);
        if !ty.is_vector() {
            return;
        }
        let keeps_lanes = matches!(inst.op(), Op::BuildVector | Op::Concat | Op::ExtractSubvector);
        let mut constants = inst.uses().map(|reg| self.facts(reg).constant);
        let constant = constants.next().flatten().filter(|first| keeps_lanes && constants.all(|it| it == Some(*first)));
        let is_mask = |reg: VReg| {
            let facts = self.facts(reg);
            facts.is_mask || facts.constant.is_some_and(|bits| bits == 0 || bits == self.ty(reg).mask())
        };
        let is_mask = match inst.op() {
            Op::ICmp | Op::FCmp => true,
            Op::And | Op::Or | Op::Xor | Op::Trunc | Op::SExt | Op::Unmerge => inst.uses().all(is_mask),
            Op::Shuffle => inst.uses().all(is_mask),
            _ => keeps_lanes && inst.uses().all(is_mask),
        };
        let facts = self.facts_mut(def);
        (facts.constant, facts.is_mask) = (constant, is_mask);
    }

    /// Sees through the operands of an artifact. `None` leaves the instruction to the table.
    pub(crate) fn fold(&mut self, inst: &Inst) -> Option<Step> {
        if inst.op() == Op::Unknown && self.function.name_of(inst) == Op::Constant.name() {
            return Step::value(self.long_constant(inst)?);
        }
        let (&[Operand::Reg(def), ..], &[Operand::Reg(x), ..]) = (inst.results(), inst.operands()) else { return None };
        let (ty, from) = (self.ty(def), self.ty(x));
        if ty.is_scalable() || from.is_scalable() {
            return None;
        }
        Step::value(match inst.op() {
            Op::Copy if ty == from && inst.operands().len() == 1 && self.is_plain(def) && self.is_plain(x) => x,
            Op::AnyExt | Op::ZExt | Op::SExt => self.fold_extension(inst.op(), ty, x)?,
            Op::Trunc => self.fold_truncation(ty, x)?,
            Op::Bitcast if ty == from => x,
            Op::Bitcast if self.is_undef(x) => self.undef(ty),
            Op::Bitcast => self.source_if(Op::Bitcast, x).filter(|source| self.ty(*source) == ty)?,
            Op::Merge | Op::BuildVector | Op::Concat => self.fold_gather(inst, ty)?,
            Op::ExtractSubvector => {
                let first =
                    u32::try_from(inst.imm(1)).ok().filter(|first| first.saturating_add(ty.lanes()) <= from.lanes());
                self.subvector(x, first.filter(|_| ty.element() == from.element())?, ty.lanes())
            }
            Op::Unmerge if self.is_transparent(x) => return self.expand(inst),
            _ => return None,
        })
    }

    /// Whether the parts of a value are at hand.
    fn is_transparent(&self, x: VReg) -> bool {
        self.is_view(x)
            || self.is_undef(x)
            || self.constant_of(x).is_some()
            || matches!(self.opcode_of(x), Op::Merge | Op::BuildVector | Op::Concat)
    }

    /// All results of one unmerge, in order, are its source.
    fn fold_gather(&mut self, inst: &Inst, ty: Llt) -> Option<VReg> {
        if inst.uses().all(|reg| self.is_undef(reg)) {
            return Some(self.undef(ty));
        }
        let unmerge = self.def(inst.reg(0)).filter(|def| def.op() == Op::Unmerge)?;
        (unmerge.results() == inst.operands() && self.ty(unmerge.reg(0)) == ty).then(|| unmerge.reg(0))
    }

    fn fold_extension(&mut self, op: Op, ty: Llt, x: VReg) -> Option<VReg> {
        let from = self.ty(x);
        if self.is_undef(x) {
            return Some(if op == Op::AnyExt { self.undef(ty) } else { self.constant(ty, 0) });
        } else if let Some(value) = self.constant_of(x).filter(|_| ty.bits() <= 128) {
            // A scalar `true` stays one, as a compare writes it.
            let is_signed = op == Op::SExt || op == Op::AnyExt && from != Llt::S1;
            return Some(self.constant(ty, if is_signed { signed(value, from.bits()) as u128 } else { value }));
        } else if !ty.is_vector()
            && matches!(self.verdict_at(op, ty, from).action, Action::Widen(0, _) | Action::Narrow(..))
        {
            return None;
        }
        let (inner, sources) = (self.opcode_of(x), self.sources(x));
        match inner {
            Op::Trunc => Some(self.extend_in_place(op, ty, sources[0], from.bits())),
            _ if is_extension(inner) && !ty.is_vector() && (op == Op::AnyExt || op == inner || inner == Op::ZExt) => {
                Some(self.op(inner, ty, &sources))
            }
            _ if !self.is_view(x) => None,
            Op::Merge => Some(self.join_bits(&sources, op, ty.bits())),
            Op::BuildVector | Op::Concat => {
                // A register's worth of lanes is cheaper to extend at once.
                (!self.is_register(from) || inner == Op::Concat && !self.is_register(self.ty(sources[0])))
                    .then_some(())?;
                let parts: Values = sources.iter().map(|part| self.resize(op, *part, ty.bits())).collect();
                Some(self.concat(&parts))
            }
            _ => {
                let first = self.def(x)?.imm(1) as u32;
                let whole = self.resize(op, sources[0], ty.bits());
                Some(self.subvector(whole, first, ty.lanes()))
            }
        }
    }

    /// Extends the lowest `bits` bits of `wide` to `ty`.
    fn extend_in_place(&mut self, op: Op, ty: Llt, wide: VReg, bits: u32) -> VReg {
        if self.facts(wide).is_mask {
            let mask = self.resize(Op::SExt, wide, ty.bits());
            return if op == Op::ZExt { self.with_constant(Op::And, mask, gmir_ir::low_bits(bits)) } else { mask };
        }
        // A vector takes fewer registers before it grows.
        let width = if ty.is_vector() { ty.bits().min(self.ty(wide).bits()) } else { ty.bits() };
        let x = self.resize(Op::AnyExt, wide, width);
        let x = self.extend_low_bits(op, x, bits);
        self.resize(op, x, ty.bits())
    }

    /// Fills each lane above its lowest `bits` bits, as the extension `op` would.
    pub fn extend_low_bits(&mut self, op: Op, x: VReg, bits: u32) -> VReg {
        match op {
            _ if bits >= self.ty(x).bits() => x,
            Op::ZExt if bits > 128 => {
                let low = self.narrowed(x, self.ty(x).with_bits(bits));
                self.resize(op, low, self.ty(x).bits())
            }
            Op::ZExt => self.with_constant(Op::And, x, gmir_ir::low_bits(bits)),
            Op::SExt => self.op_with(Op::SextInReg, Flags::empty(), self.ty(x), &[x.into(), Operand::Imm(bits.into())]),
            _ => x,
        }
    }

    fn fold_truncation(&mut self, ty: Llt, x: VReg) -> Option<VReg> {
        if self.is_undef(x) {
            return Some(self.undef(ty));
        } else if let Some(value) = self.constant_of(x) {
            return Some(self.constant(ty, value));
        }
        let (inner, sources) = (self.opcode_of(x), self.sources(x));
        match inner {
            Op::Trunc if !ty.is_vector() || self.is_view(x) => Some(self.op(Op::Trunc, ty, &sources)),
            _ if is_extension(inner) && (!ty.is_vector() || self.ty(sources[0]) == ty) => {
                Some(self.resize(inner, sources[0], ty.bits()))
            }
            Op::BuildVector if self.is_view(x) => {
                let lanes: Values = sources.iter().map(|lane| self.resize(Op::AnyExt, *lane, ty.bits())).collect();
                Some(self.build_vector(&lanes))
            }
            _ if ty.is_vector() => None,
            _ => {
                let is_legal = matches!(self.verdict_at(Op::Trunc, ty, self.ty(x)).action, Action::Legal);
                (inner == Op::Merge || !is_legal).then(|| self.piece(x, 0, ty.bits()))
            }
        }
    }

    /// The low bits of a result that was computed wider. Folding it could bring the narrow instruction back.
    pub fn narrowed(&mut self, x: VReg, ty: Llt) -> VReg {
        if self.ty(x) == ty {
            return x;
        }
        let x = self.source_if(Op::Trunc, x).filter(|_| self.is_view(x) || !ty.is_vector()).unwrap_or(x);
        self.view(Op::Trunc, ty, &[x.into()])
    }

    /// One scalar in two forms, for its users to choose from: whole in a register, or in pieces.
    pub fn either(&mut self, whole: VReg, pieces: &[VReg]) -> VReg {
        let def = self.function.new_vreg(self.ty(whole));
        self.link(Inst::new(Op::Merge, &[def], crate::build::operands(pieces)), false);
        self.facts_mut(def).register = Some(whole);
        def
    }

    /// A cheap test, which knows only constants and registers that come from outside.
    pub fn is_never_poison(&self, x: VReg) -> bool {
        let is_literal = |x: VReg| self.constant_of(x).is_some() || self.is_undef(x);
        is_literal(x)
            || self.def(x).is_some_and(|def| match def.op() {
                Op::BuildVector => def.uses().all(is_literal),
                Op::Copy => matches!(def.operands(), [Operand::Phys(_)]),
                op => op == Op::Freeze,
            })
    }

    /// Whether a scalar would have to be put together from its pieces.
    pub fn is_in_pieces(&self, x: VReg) -> bool {
        self.opcode_of(x) == Op::Merge && self.facts(x).register.is_none()
    }
}
