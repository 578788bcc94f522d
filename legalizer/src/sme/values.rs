//! What is known of a function's values before any is selected: their defs, their uses and their simple sums.

use gmir_ir::{Flags, Function, Inst, Llt, Op, Operand, Traits, VReg, signed};

/// How far a chain of copies, casts or additions is followed.
const DEPTH: usize = 8;

/// A length that is a multiple of a vector's, in 128-bit granules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Multiple {
    pub factor: i64,
    /// Of the streaming vector length, which is that of a row of ZA. Otherwise of the current mode's.
    pub of_rows: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Value<'a> {
    pub def: Option<&'a Inst>,
    /// A region is a part of a block without calls.
    pub region: u32,
    pub uses: u32,
    pub last_user: Option<&'a Inst>,
    pub leaves_region: bool,
    pub feeds_phi: bool,
}

pub(super) struct Values<'a> {
    pub function: &'a Function,
    values: Vec<Value<'a>>,
    is_streaming: bool,
}

/// An intrinsic's name without `llvm.` and `aarch64.`.
pub(super) fn intrinsic<'a>(function: &'a Function, inst: &Inst) -> Option<&'a str> {
    let name = (inst.op().is_carrier() || inst.op().is_intrinsic()).then(|| function.name_of(inst))?;
    name.strip_prefix("llvm.aarch64.").or(name.strip_prefix("llvm."))
}

/// A call is known by its register mask.
pub(super) fn is_call(function: &Function, inst: &Inst) -> bool {
    let is_mask = |text: &str| text.starts_with("csr_") || text.starts_with("CustomRegMask");
    inst.operands().iter().any(|operand| matches!(operand, Operand::Raw(text) if is_mask(function.text(*text))))
}

impl<'a> Values<'a> {
    pub fn new(function: &'a Function, is_streaming: bool) -> Values<'a> {
        let mut this = Values { function, values: vec![Value::default(); function.vregs.len()], is_streaming };
        let mut placed: Vec<(&Inst, u32)> = Vec::new();
        let mut region = 0;
        for block in &function.blocks {
            region += 1;
            for inst in block.insts.iter().filter(|inst| !inst.op().is(Traits::META)) {
                placed.push((inst, region));
                for def in inst.defs() {
                    this.values[def.index()] = Value { def: Some(inst), region, ..Value::default() };
                }
                region += u32::from(is_call(function, inst));
            }
        }
        for (inst, region) in placed {
            for used in inst.uses() {
                let (root, counts) = (this.root(used), this.copied(inst).is_none());
                let value = &mut this.values[root.index()];
                value.leaves_region |= value.region != region;
                value.feeds_phi |= inst.is_phi();
                if counts {
                    (value.uses, value.last_user) = (value.uses + 1, Some(inst));
                }
            }
        }
        this
    }

    pub fn get(&self, reg: VReg) -> &Value<'a> {
        &self.values[reg.index()]
    }

    pub fn ty(&self, reg: VReg) -> Llt {
        self.function.ty(reg)
    }

    /// The source of a copy between generic vregs of one type.
    pub fn copied(&self, inst: &Inst) -> Option<VReg> {
        let (Op::Copy, &[Operand::Reg(to)], &[Operand::Reg(from)]) = (inst.op(), inst.results(), inst.operands())
        else {
            return None;
        };
        let is_generic = |reg: VReg| self.function.vregs[reg.index()].class.is_empty();
        (self.ty(to) == self.ty(from) && is_generic(to) && is_generic(from)).then_some(from)
    }

    /// The value that `reg` is a copy of.
    pub fn root(&self, reg: VReg) -> VReg {
        std::iter::successors(Some(reg), |reg| self.copied(self.get(*reg).def?)).take(DEPTH).last().unwrap_or(reg)
    }

    pub fn def(&self, reg: VReg) -> Option<&'a Inst> {
        self.get(self.root(reg)).def
    }

    pub fn is_undefined(&self, reg: VReg) -> bool {
        self.def(reg).is_some_and(|def| def.op() == Op::Undef)
    }

    /// A scalar constant, or the lane of a constant scalable splat, sign-extended.
    pub fn constant(&self, reg: VReg) -> Option<i64> {
        let mut def = self.def(reg)?;
        if def.op() == Op::SplatVector {
            def = self.def(def.reg(0))?;
        }
        let is_constant = matches!(def.op(), Op::Constant | Op::FConstant) && self.ty(reg).bits() <= 64;
        Some(signed(def.literal().filter(|_| is_constant)?, self.ty(reg).bits()) as i64)
    }

    /// Whether llc will keep a scalar in a float register.
    pub fn is_float(&self, reg: VReg) -> bool {
        let Some(def) = self.def(reg) else { return false };
        match (def.op(), def.operands()) {
            (Op::Copy, [Operand::Phys(name)]) => {
                let name = self.function.text(*name);
                name != "$sp" && name.trim_start_matches('$').starts_with(['b', 'h', 's', 'd', 'q'])
            }
            (Op::Copy, [Operand::Reg(from)]) => {
                self.function.text(self.function.vregs[from.index()].class).starts_with("fpr")
            }
            (Op::Load, _) => self.get(self.root(reg)).uses == 1,
            (op, _) => op.is(Traits::FLOAT_OUT) || def.uses().any(|operand| self.ty(operand).is_vector()),
        }
    }

    /// The scalar as a constant multiple of the vector length.
    pub fn multiple(&self, reg: VReg) -> Option<Multiple> {
        let (mut reg, mut scale, bits) = (reg, 1i64, self.ty(reg).bits());
        for _ in 0..DEPTH {
            let def = self.def(reg).filter(|_| self.ty(reg).is_scalar() && bits <= 64)?;
            let (factor, of_rows) = match (def.op(), intrinsic(self.function, def)) {
                (Op::Vscale, _) => (def.literal()? as i64, self.is_streaming),
                (_, Some("sme.cntsb")) => (16, true),
                (_, Some("sme.cntsh")) => (8, true),
                (_, Some("sme.cntsw")) => (4, true),
                (_, Some("sme.cntsd")) => (2, true),
                (Op::Shl | Op::Mul, _) => {
                    let by = self.constant(def.reg(1))?;
                    let by = if def.op() == Op::Mul { by } else { 1i64.checked_shl(by.try_into().ok()?)? };
                    (reg, scale) = (def.reg(0), scale.wrapping_mul(by));
                    continue;
                }
                (Op::Trunc, _) => {
                    reg = def.reg(0);
                    continue;
                }
                _ => return None,
            };
            return Some(Multiple { factor: signed(factor.wrapping_mul(scale) as u128, bits) as i64, of_rows });
        }
        None
    }

    /// Takes the addends that `amount` can measure off a sum. Returns the rest and their total, which wraps.
    pub fn peel(&self, mut reg: VReg, amount: impl Fn(VReg) -> Option<i64>) -> (VReg, i64) {
        let mut total = 0i64;
        for _ in 0..DEPTH {
            let Some(def) = self.def(reg) else { break };
            let (rest, addend) = match def.op() {
                Op::Add if amount(def.reg(0)).is_some() => (1, amount(def.reg(0))),
                Op::Add | Op::PtrAdd => (0, amount(def.reg(1))),
                Op::Or if def.flags().contains(Flags::DISJOINT) => (0, amount(def.reg(1))),
                Op::Sub => (0, amount(def.reg(1)).map(i64::wrapping_neg)),
                _ => break,
            };
            let Some(addend) = addend else { break };
            (reg, total) = (def.reg(rest), total.wrapping_add(addend));
        }
        (self.root(reg), signed(total as u128, self.ty(reg).bits()) as i64)
    }

    /// An integer as an optional variable plus a constant.
    pub fn split(&self, reg: VReg) -> (Option<VReg>, i64) {
        let (rest, offset) = self.peel(reg, |addend| self.constant(addend));
        match self.constant(rest) {
            Some(start) => (None, signed(start.wrapping_add(offset) as u128, self.ty(reg).bits()) as i64),
            None => (Some(rest), offset),
        }
    }
}
