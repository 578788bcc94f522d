//! Selects the instructions that llc cannot: those on scalable vectors and ZA, or those that it would give to NEON.
//!
//! A value has several forms: a generic vreg, a Z register, a predicate, a map of its bytes. Each is made when it is
//! first wanted, and the instructions that nothing wants in the end are removed as dead.

use super::emit::{ALL, Arg, Emitter, letter};
use super::lanes::Map;
use super::values::{Values, intrinsic, is_call};
use super::windows;
use super::{Refusal, has_sve};
use crate::{Choices, Target};
use gmir_ir::{Cfg, Dialect, Function, Inst, Llt, Op, Operand, Traits, VReg};
use hashbrown::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Scalable vectors, their lengths, and ZA. The scalar code around them is yet to be legalized and combined.
    Scalable,
    /// Fixed-length vectors, where there is no NEON. All that comes out must be selectable.
    Fixed,
}

pub(super) struct Selector<'a> {
    pub emit: Emitter<'a>,
    pub values: &'a Values<'a>,
    pub target: &'a Target,
    pub phase: Phase,
    pub region: u32,
    /// The register of each scalable value, good wherever the value is.
    pub homes: HashMap<VReg, VReg>,
    /// The forms of other values, good in this region. A vector has a predicate if it is a compare's mask.
    pub vectors: HashMap<VReg, VReg>,
    pub predicates: HashMap<VReg, VReg>,
    pub maps: HashMap<VReg, Map>,
    /// For the ZA loads and stores of this block that are still to come.
    pub za_operands: std::vec::IntoIter<windows::Operands>,
    /// Whether an instruction that stays generic reads the vreg.
    pub stays_generic: Vec<bool>,
}

pub(super) fn is_predicate(ty: Llt) -> bool {
    ty.is_vector() && ty.bits() == 1
}

/// The bits from one lane to the next. The lanes of a short scalable vector are spread over the register.
pub(super) fn stride(ty: Llt) -> u32 {
    if ty.is_scalable() { 128 / ty.lanes() } else { ty.bits() }
}

impl Phase {
    fn selects(self, function: &Function, target: &Target, inst: &Inst) -> bool {
        let mut types = inst.defs().chain(inst.uses()).map(|reg| function.ty(reg));
        match (self, inst.op()) {
            (_, op) if op.is(Traits::META) => false,
            (Phase::Scalable, Op::Vscale) => true,
            (Phase::Scalable, _) => {
                intrinsic(function, inst).is_some_and(|name| name.starts_with("sme.") || name.starts_with("sve."))
                    || types.any(Llt::is_scalable)
            }
            (_, Op::Ctpop) if !target.has("cssc") => true,
            (_, Op::Freeze) if !has_sve(target) => false,
            (_, Op::Merge | Op::Unmerge | Op::Extract | Op::Insert) => types.any(|ty| ty.is_vector() || ty.size() > 64),
            (_, Op::Copy | Op::Phi | Op::Undef | Op::FoldBarrier | Op::Bitcast) => false,
            (_, Op::AssertSext | Op::AssertZext | Op::AssertAlign) => false,
            (_, op) if op.is(Traits::LOAD | Traits::STORE) => false,
            (_, Op::Unknown) if !function.name_of(inst).starts_with("G_") => false,
            _ => intrinsic(function, inst).is_some_and(|name| name.starts_with("neon.")) || types.any(Llt::is_vector),
        }
    }

    pub fn has_work(self, function: &Function, target: &Target) -> bool {
        function.insts().any(|inst| self.selects(function, target, inst))
    }

    /// On a refusal the body is as it was.
    pub fn run(self, function: &mut Function, target: &Target, choices: &mut Choices) -> Result<(), Refusal> {
        let old = function.clone();
        let values = Values::new(&old, target.has("surely-streaming"));
        let mut stays_generic = vec![false; old.vregs.len()];
        for inst in old.insts().filter(|inst| !inst.op().is(Traits::META) && !self.selects(&old, target, inst)) {
            inst.uses().for_each(|reg| stays_generic[reg.index()] = true);
        }
        let mut operands = windows::choose(&values, choices)?;
        let (homes, vectors, predicates, maps, za_operands) = Default::default();
        let (emit, values, phase, region) = (Emitter::new(function), &values, self, 0);
        let mut selector = Selector {
            emit,
            values,
            target,
            phase,
            region,
            homes,
            vectors,
            predicates,
            maps,
            za_operands,
            stays_generic,
        };
        let cfg = Cfg::new(&old);
        let unreachable = (0..old.blocks.len() as u32).filter(|block| !cfg.is_reachable(*block));
        let mut bodies = vec![Vec::new(); old.blocks.len()];
        for block in cfg.order.iter().copied().chain(unreachable) {
            selector.za_operands = std::mem::take(&mut operands[block as usize]).into_iter();
            bodies[block as usize] = selector.block(&old.blocks[block as usize].insts)?;
        }
        for phi in bodies.iter_mut().flatten().filter(|inst| inst.op() == Op::MachinePhi) {
            phi.map_uses(|reg| if reg.index() < old.vregs.len() { selector.home(reg).unwrap_or(reg) } else { reg });
        }
        function.blocks.iter_mut().zip(bodies).for_each(|(block, insts)| block.insts = insts);
        let mut is_defined = vec![false; function.vregs.len()];
        function.insts().flat_map(Inst::defs).for_each(|def| is_defined[def.index()] = true);
        function.forget_debug_values(|reg| !is_defined[reg.index()]);
        function.remove_dead_code();
        Ok(())
    }
}

impl<'a> Selector<'a> {
    fn block(&mut self, insts: &'a [Inst]) -> Result<Vec<Inst>, Refusal> {
        let function = self.values.function;
        self.start_region();
        for inst in insts {
            self.emit.origin = function.origin(inst);
            if let Some(def) = inst.defs().next() {
                self.region = self.values.get(def).region;
            }
            if self.phase == Phase::Scalable && self.length(inst)? {
                continue;
            } else if self.phase.selects(function, self.target, inst) {
                self.select(inst)?.ok_or_else(|| self.refusal(inst))?;
            } else {
                self.emit.out.push(inst.clone());
                if is_call(function, inst) {
                    self.start_region();
                }
            }
        }
        Ok(std::mem::take(&mut self.emit.out))
    }

    fn start_region(&mut self) {
        self.emit.forget();
        self.vectors.clear();
        self.predicates.clear();
        self.region = 0;
    }

    pub fn refusal(&self, inst: &Inst) -> Refusal {
        let function = self.values.function;
        let ty = inst.defs().chain(inst.uses()).map(|reg| function.ty(reg)).find(|ty| ty.is_vector());
        let of = ty.map_or(String::new(), |ty| format!(" of {ty}"));
        let reason =
            if has_sve(self.target) { "has no SVE or SME form in gmir" } else { "needs streaming mode or +sve2" };
        Refusal::unsupported(inst, format!("{}{of} {reason}", function.name_of(inst)))
    }

    /// `None` if there is no way to select the instruction.
    fn select(&mut self, inst: &'a Inst) -> Result<Option<()>, Refusal> {
        let name = intrinsic(self.values.function, inst);
        if matches!(name, Some("sme.ldr" | "sme.str")) {
            return Ok(self.za_access(inst));
        } else if !has_sve(self.target) && !matches!(name, Some("sme.zero" | "sme.in.streaming.mode")) {
            return Ok(None);
        }
        let is_done = match self.phase {
            Phase::Scalable => self.transfer(inst).or_else(|| self.memory(inst)),
            Phase::Fixed => self.rearrange(inst),
        };
        if is_done.is_none() && !self.apply_rows(inst)? {
            return Ok(None);
        }
        Ok(inst.defs().try_for_each(|def| self.publish(def)))
    }

    /// Makes the forms of a value that its users in other regions, and generic ones, will look for.
    fn publish(&mut self, def: VReg) -> Option<()> {
        let (ty, value) = (self.values.ty(def), self.values.get(def));
        if ty.is_scalable() {
            if value.feeds_phi {
                let home = if is_predicate(ty) { self.predicate(def) } else { self.vector(def) };
                self.homes.insert(def, home?);
            }
        } else if self.is_pending(def)
            && (self.phase == Phase::Scalable
                || self.stays_generic[def.index()]
                || (value.leaves_region && self.constant_bytes(def).is_none()))
        {
            let whole = self.vector(def)?;
            let generic = self.emit.export(whole, ty);
            self.emit.copy(def, generic);
            self.stays_generic[def.index()] = true;
        }
        Some(())
    }

    /// Whether the value has been selected into a Z register, or will be when it is wanted.
    fn is_pending(&self, reg: VReg) -> bool {
        self.vectors.contains_key(&reg) || self.predicates.contains_key(&reg) || self.maps.contains_key(&reg)
    }

    /// Phis, copies and constants of scalable vectors.
    fn transfer(&mut self, inst: &Inst) -> Option<()> {
        let function = self.values.function;
        let moved =
            |ty, from: Arg| if is_predicate(ty) { ("ORR_PPzPP", vec![from; 3]) } else { ("ORR_ZZZ", vec![from; 2]) };
        match (inst.op(), inst.results(), inst.operands()) {
            (Op::Undef, ..) => {}
            (Op::SExt | Op::ZExt, ..) => _ = self.homes.get(&inst.def(0))?,
            (Op::SplatVector, ..) => _ = self.values.constant(inst.def(0))?,
            (Op::Phi, ..) => {
                let is_predicate = is_predicate(function.ty(inst.def(0)));
                (!is_predicate || function.dialect != Dialect::Llvm19).then_some(())?;
                let home = self.emit.new_reg(if is_predicate { "ppr" } else { "zpr" }, Llt::NONE);
                self.emit.out.push(Inst::new(Op::MachinePhi, &[home], inst.operands().iter().copied()));
                self.homes.insert(inst.def(0), home);
            }
            // llc can give neither a bank nor a class to a COPY of a physical Z or P register.
            (Op::Copy, &[Operand::Reg(def)], &[Operand::Phys(from)]) => {
                let (name, args) = moved(function.ty(def), Arg::Word(from));
                let home = self.emit.new_reg(if args.len() == 3 { "ppr" } else { "zpr" }, Llt::NONE);
                self.emit.push(Op::Selected, name, Some(home.into()), &args);
                self.homes.insert(def, home);
            }
            (Op::Copy, &[Operand::Phys(to)], &[Operand::Reg(from)]) => {
                let ty = function.ty(from);
                let (name, args) =
                    moved(ty, if is_predicate(ty) { self.predicate(from) } else { self.vector(from) }?.into());
                self.emit.push(Op::Unknown, name, Some(Arg::Word(to)), &args);
            }
            _ => _ = self.values.copied(inst)?,
        }
        Some(())
    }

    fn home(&self, reg: VReg) -> Option<VReg> {
        self.homes.get(&self.values.root(reg)).copied()
    }

    /// The value in a Z register.
    pub fn vector(&mut self, reg: VReg) -> Option<VReg> {
        let (reg, ty) = (self.values.root(reg), self.values.ty(reg));
        if let Some(known) = self.homes.get(&reg).or(self.vectors.get(&reg)) {
            return Some(*known);
        }
        let whole = if self.values.is_undefined(reg) {
            self.emit.undefined()
        } else if ty.is_scalable() {
            self.emit.splat(self.values.constant(reg).filter(|_| (8..=64).contains(&stride(ty)))? as u64, stride(ty))
        } else if let Some(&mask) = self.predicates.get(&reg) {
            self.emit.value(&format!("CPY_ZPzI_{}", letter(ty.bits())), &[mask.into(), Arg::Imm(-1), Arg::Imm(0)])
        } else if let Some(map) = self.map(reg) {
            self.gather(&map)?
        } else {
            self.emit.import((letter(ty.size()) != '?').then_some(reg)?)
        };
        self.vectors.insert(reg, whole);
        Some(whole)
    }

    pub fn has_predicate(&self, reg: VReg) -> bool {
        is_predicate(self.values.ty(reg)) || self.predicates.contains_key(&self.values.root(reg))
    }

    /// The value in a P register. The bits between its lanes are junk.
    pub fn predicate(&mut self, reg: VReg) -> Option<VReg> {
        let (reg, ty) = (self.values.root(reg), self.values.ty(reg));
        if let Some(known) = self.homes.get(&reg).or(self.predicates.get(&reg)) {
            return Some(*known);
        }
        match if self.values.is_undefined(reg) { 0 } else { self.values.constant(reg)? } {
            0 => Some(self.emit.value("PFALSE", &[])),
            _ => Some(self.emit.ptrue(stride(ty).clamp(8, 64), ALL)),
        }
    }

    /// A scalar as a generic vreg, which one that was taken from a vector may not be yet.
    pub fn scalar(&mut self, reg: VReg) -> Option<VReg> {
        let reg = self.values.root(reg);
        if self.stays_generic[reg.index()] || self.values.get(reg).region != self.region || !self.is_pending(reg) {
            return Some(reg);
        }
        let whole = self.vector(reg)?;
        Some(self.emit.export(whole, self.values.ty(reg)))
    }

    /// Gives `def` the result of the instruction that was selected for it.
    pub fn define(&mut self, def: VReg, result: VReg) {
        let ty = self.values.ty(def);
        let class = self.emit.function.text(self.emit.function.vregs[result.index()].class);
        match class {
            _ if ty.is_scalable() => _ = self.homes.insert(def, result),
            "zpr" | "zpr_3b" => _ = self.vectors.insert(def, result),
            "ppr" | "ppr_3b" => _ = self.predicates.insert(def, result),
            _ => {
                let whole = self.emit.generic(Op::Copy, if class == "gpr32" { Llt::S32 } else { Llt::S64 }, &[result]);
                let value = self.emit.resized(whole, ty);
                self.emit.copy(def, value);
            }
        }
    }
}
