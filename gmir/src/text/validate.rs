//! Checks a body that has been read against the opcode table, and repairs what llc prints but cannot read back.

use super::cursor::is_word;
use crate::opcode::{Kind, Types};
use crate::{Dialect, Error, Flags, Function, Inst, Llt, Op, Operand, Spelling, Text, Traits, VReg};
use hashbrown::{HashMap, HashSet};
use std::cell::RefCell;

/// Why an instruction does not fit a row of the table.
enum Misfit {
    /// It is valid MIR, in a form that gmir leaves alone.
    Foreign,
    Malformed(String),
}

/// All that an instruction's fit depends on, but for the values of its operands: its opcode, and their kinds and types.
type Shape = [u128; 2];
type Fitting = [(Shape, Types); 256];

thread_local! {
    /// Shapes that have been found to fit, by hash. A few dozen make up nearly all of a file.
    static FITTING: RefCell<Fitting> = const { RefCell::new([([0; 2], [Llt::NONE; 3]); 256]) };
}

impl Function {
    pub(super) fn validate(&mut self) -> Result<(), Error> {
        self.apply_register_list()?;
        let mut blocks = std::mem::take(&mut self.blocks);
        FITTING.with_borrow_mut(|known| {
            for block in &mut blocks {
                for inst in &mut block.insts {
                    self.fit(inst, known).map_err(|message| Error::new(inst.offset(), message))?;
                }
            }
            Ok(())
        })?;
        if self.vregs.iter().any(|info| !info.is_defined) {
            let live_ins: HashSet<String> = self.fields("liveins", "virtual-reg").map(str::to_owned).collect();
            for inst in blocks.iter().flat_map(|block| &block.insts).filter(|inst| !inst.op.is(Traits::META)) {
                let Some(reg) = inst.uses().find(|reg| !self.vregs[reg.index()].is_defined) else { continue };
                let name = self.vreg_name(reg);
                if inst.operands().contains(&Operand::Reg(reg)) && !self.ty(reg).is_none() && !live_ins.contains(&name)
                {
                    return Err(Error::new(inst.offset(), format!("{name} is never defined")));
                }
                self.is_ssa = false;
            }
        }
        self.blocks = blocks;
        self.pin_live_ins();
        Ok(())
    }

    /// Takes the classes that only `registers:` gives. llc itself prints each class at the def as well.
    fn apply_register_list(&mut self) -> Result<(), Error> {
        if self.is_from_llc() {
            return Ok(());
        }
        let ids: Vec<u32> = self.fields("registers", "id").filter_map(|id| id.parse().ok()).collect();
        let listed: Vec<Text> = self.field_texts("registers", "class").collect();
        let is_given = |class: &Text| self.text(*class) != "_";
        let is_doubtful =
            |class: &&Text| is_given(class) && (ids.len() != listed.len() || !is_word(self.text(**class)));
        if let Some(class) = listed.iter().find(is_doubtful) {
            let message = "each entry of `registers:` needs a number as its `id`, and `_` or a name as its `class`";
            return Err(Error::new(self.document.base + class.start as usize, message));
        }
        let classes: HashMap<u32, Text> = ids.into_iter().zip(listed).filter(|(_, class)| is_given(class)).collect();
        for info in self.vregs.iter_mut().filter(|info| info.name.is_empty()) {
            info.class = classes.get(&info.number).copied().unwrap_or(info.class);
        }
        Ok(())
    }

    /// A live-in vreg that the body never mentions has lost its type. Before the legalizer, llc crashes on that.
    fn pin_live_ins(&mut self) {
        let names: Vec<Text> = self.field_texts("liveins", "virtual-reg").filter(|name| !name.is_empty()).collect();
        if names.is_empty() {
            return;
        }
        let bare = |name: Text| self.pool[name.range()].trim_start_matches('%');
        let identity = |name: Text| bare(name).parse::<u32>().map_err(|_| bare(name));
        let mut unused: HashMap<Result<u32, &str>, Text> = names.iter().map(|name| (identity(*name), *name)).collect();
        for info in &mut self.vregs {
            let own = if info.name.is_empty() { Ok(info.number) } else { Err(&self.pool[info.name.range()]) };
            info.pinned = unused.remove(&own).is_some();
        }
        if !self.flag("legalized") {
            self.document.edits.extend(unused.into_values().map(|name| (name, String::new())));
        }
    }

    /// Takes note of an instruction that has just been read, and repairs it.
    #[inline]
    pub(super) fn note(&mut self, inst: &mut Inst) {
        inst.defs().for_each(|def| self.is_ssa &= !std::mem::replace(&mut self.vregs[def.index()].is_defined, true));
        self.has_debug_values |= inst.op.is(Traits::META) && inst.uses().next().is_some();
        if self.dialect == Dialect::Llvm19 {
            inst.set_flags(inst.flags - Flags::NUSW);
        }
        if matches!(inst.op, Op::FModf | Op::FSinCos)
            && let [Operand::Reg(first), Operand::Reg(second)] = *inst.results()
            && self.ty(second).is_none()
        {
            self.vregs[second.index()].ty = self.ty(first);
            inst.set_def(1, second);
        }
    }

    /// Writes the type at each def of these vregs that have one. llc asks for it there, and the use that gave it may go.
    pub(super) fn type_defs(&mut self, mut bare: Vec<VReg>) {
        bare.retain(|reg| !self.ty(*reg).is_none());
        if bare.is_empty() {
            return;
        }
        let bare: HashSet<VReg> = bare.into_iter().collect();
        for inst in self.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            for index in 0..inst.operands.len() {
                match inst.operands[index] {
                    Operand::Reg(reg) if index < inst.def_count.into() && bare.contains(&reg) => {
                        inst.set_def(index, reg)
                    }
                    // This one is written as it was read, so the function must stay as it is.
                    Operand::Marked { reg, is_def: true, .. } if bare.contains(&reg) => self.is_ssa = false,
                    _ => {}
                }
            }
        }
    }

    /// The shape and its hash, unless there are many operands or one is of a rare kind.
    #[inline]
    fn shape(&self, inst: &Inst) -> Option<(Shape, u8)> {
        let mut hash = 1 << 31 | (inst.op.index() as u32) << 16 | u32::from(inst.def_count);
        // Up to eight words, shifted in so that they stay in registers.
        let [mut high, mut low] = [0, u128::from(hash)];
        for operand in Some(&inst.operands[..]).filter(|operands| operands.len() < 8)? {
            // No type has these bits: a pointer is at most 192 bits wide.
            let code = match *operand {
                Operand::Reg(reg) => {
                    let info = &self.vregs[reg.index()];
                    Some(info.ty.raw()).filter(|raw| *raw != 0 && info.spelling != Spelling::BFloat)?
                }
                Operand::Imm(_) => !0,
                Operand::Literal(_) => !1,
                Operand::Block(_) => !2,
                Operand::Mask(_) => !3,
                Operand::Raw(_) => !4,
                Operand::Phys(_) => !5,
                Operand::Marked { .. } => return None,
            };
            [high, low] = [high << 32 | low >> 96, low << 32 | u128::from(code)];
            hash = (hash ^ code).wrapping_mul(0x9e37_79b1).rotate_left(13);
        }
        Some(([high, low], (hash.wrapping_mul(0x9e37_79b1) >> 24) as u8))
    }

    /// Settles on the row that fits the instruction, or makes it unknown.
    #[inline]
    fn fit(&self, inst: &mut Inst, known: &mut Fitting) -> Result<(), String> {
        if inst.op.is(Traits::UNCHECKED) {
            return Ok(());
        }
        let shape = self.shape(inst);
        if let Some((shape, hash)) = &shape
            && let (fitting, types) = &known[*hash as usize]
            && (fitting[0] ^ shape[0]) | (fitting[1] ^ shape[1]) == 0
            && self.operand_fault(inst.op, inst.operands(), *types).is_none()
        {
            return Ok(());
        }
        match self.check(inst.op, inst) {
            Ok(types) => shape.into_iter().for_each(|(shape, hash)| known[hash as usize] = (shape, types)),
            Err(misfit) => self.fit_otherwise(inst, misfit)?,
        }
        Ok(())
    }

    fn fit_otherwise(&self, inst: &mut Inst, misfit: Misfit) -> Result<(), String> {
        let mut variants = std::iter::successors(inst.op.variant(), |op| op.variant());
        inst.op = match (variants.find(|op| self.check(*op, inst).is_ok()), misfit) {
            (Some(variant), _) => variant,
            (None, _) if inst.op.is_intrinsic() => inst.op.carrier(),
            (None, Misfit::Malformed(message)) if !inst.op.is_selected() => return Err(message),
            (None, _) => Op::Unknown,
        };
        if inst.op == Op::Unknown {
            self.spell_out(inst);
        }
        Ok(())
    }

    /// Without its row, a predicate or literal could not be written again: the instruction keeps them as text.
    fn spell_out(&self, inst: &mut Inst) {
        let is_compare = matches!(self.text(inst.name), "G_ICMP" | "G_FCMP");
        if is_compare || matches!(inst.operands().first(), Some(Operand::Literal(_))) {
            let after_name = inst.name.end as usize..inst.source.end.max(inst.name.end) as usize;
            let line = &self.pool[after_name.clone()];
            let range = after_name.start..after_name.start + line.trim_end().len();
            let first = inst.def_count as usize;
            if let Some(text) = super::split_operands(&self.pool, range).next() {
                inst.operands[first] = Operand::Raw(text);
                inst.operands.retain(|operand| !matches!(operand, Operand::Literal(_)));
            }
        }
    }

    fn check(&self, op: Op, inst: &Inst) -> Result<Types, Misfit> {
        let signature = op.signature();
        if op.is(Traits::UNCHECKED) {
            return Ok([Llt::NONE; 3]);
        }
        let results = inst.results();
        let operands = &inst.operands()[..if inst.literal().is_some() { 1 } else { inst.operands().len() }];
        let is_implicit = |operand: &Operand| matches!(operand, Operand::Phys(_) | Operand::Marked { .. });
        let fits = |found: usize, wanted: usize, more: bool| found == wanted || (more && found > wanted);
        if !fits(results.len(), signature.defs.len(), signature.repeats_def)
            || !fits(operands.len(), signature.operands.len(), signature.repeats_operand || signature.open)
        {
            if operands.iter().any(is_implicit) {
                return Err(Misfit::Foreign);
            }
            let (defs, wanted) = (signature.defs.len(), signature.operands.len());
            let found = format!("{} and {}", results.len(), operands.len());
            return Err(Misfit::Malformed(format!("{op} has {defs} result(s) and {wanted} operand(s), not {found}")));
        }
        let slots = (0..results.len()).map(|i| signature.def(i)).chain((0..).map(|i| signature.operand(i)));
        for (slot, operand) in slots.map_while(|slot| slot).zip(results.iter().chain(operands)) {
            let wanted = match (&slot.kind, *operand) {
                (Kind::Value(_), Operand::Reg(reg)) => {
                    let info = &self.vregs[reg.index()];
                    if info.ty.is_none() && info.class.is_empty() {
                        let name = self.vreg_name(reg);
                        return Err(Misfit::Malformed(format!(
                            "{name} has no type; define it as in `{name}:_(s32) = `"
                        )));
                    } else if info.ty.is_none()
                        || (info.spelling == Spelling::BFloat && op.is(Traits::FLOAT_IN | Traits::FLOAT_OUT))
                    {
                        return Err(Misfit::Foreign);
                    }
                    continue;
                }
                (Kind::Value(_), Operand::Phys(_) | Operand::Marked { .. })
                | (Kind::Literal | Kind::Immediate, Operand::Raw(_)) => {
                    return Err(Misfit::Foreign);
                }
                (Kind::Immediate | Kind::IntPredicate | Kind::FloatPredicate, Operand::Imm(_))
                | (Kind::Literal, Operand::Literal(_))
                | (Kind::Block, Operand::Block(_))
                | (Kind::Mask, Operand::Mask(_))
                | (Kind::Any, _) => continue,
                (Kind::Value(_), _) => "a vreg",
                (Kind::Immediate, _) => "an immediate",
                (Kind::IntPredicate | Kind::FloatPredicate, _) => "a predicate",
                (Kind::Literal, _) => "a typed literal such as `i32 5`",
                (Kind::Block, _) => "a block",
                (Kind::Mask, _) => "a shufflemask",
            };
            return Err(Misfit::Malformed(format!("{op} expects {wanted} among these operands")));
        }
        let types = op.check_types(&self.types_of(results), &self.types_of(operands)).map_err(Misfit::Malformed)?;
        self.operand_fault(op, operands, types).map_or(Ok(types), |fault| Err(Misfit::Malformed(fault)))
    }

    /// The constraints on operands that are not values.
    #[inline(always)]
    fn operand_fault(&self, op: Op, operands: &[Operand], [result, source, _]: Types) -> Option<String> {
        match (op, operands) {
            (Op::Shuffle, [_, _, Operand::Mask(mask)]) => {
                let (mask, limit) = (self.mask(*mask), 2 * source.lanes() as i32);
                (mask.len() != result.lanes() as usize || mask.iter().any(|lane| *lane >= limit))
                    .then(|| format!("this mask must have {} lanes, each below {limit}", result.lanes()))
            }
            (Op::SextInReg, [_, Operand::Imm(bits)]) => (!(1..i64::from(result.bits())).contains(bits))
                .then(|| format!("G_SEXT_INREG of {result} extends from 1 to {} bits", result.bits() - 1)),
            (Op::ICmp | Op::FCmp, [Operand::Imm(value), ..]) => {
                let is_named = (0..16).contains(value)
                    && (op == Op::FCmp || !crate::predicate::INTEGER[*value as usize].is_empty());
                (!is_named).then(|| format!("{op} expects a predicate"))
            }
            (Op::Phi, _) => operands.chunks(2).find_map(|pair| match *pair {
                [value, Operand::Block(_)] if let Some(ty) = value.reg().map(|reg| self.ty(reg)) => {
                    (!ty.is_none() && ty != result).then(|| format!("this G_PHI of {result} has an operand of {ty}"))
                }
                _ => Some("G_PHI takes pairs of a vreg and a block".into()),
            }),
            _ => None,
        }
    }
}
