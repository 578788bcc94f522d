//! Removes the instructions whose results nothing needs.

use crate::{Function, Inst, Op, Operand, Place, Traits, VReg};

const MAY_GO: Traits = Traits::PURE.union(Traits::REMOVABLE).union(Traits::LOAD);

/// Learns of the live instructions that [`Function::find_dead_code`] meets.
pub trait Census {
    fn is_used(&self, reg: VReg) -> bool;
    /// Takes note of a live instruction, and calls `first_use` for each vreg that nothing had used before.
    fn note(&mut self, function: &Function, inst: &Inst, place: Place, first_use: impl FnMut(VReg));
}

/// For each vreg, whether it is used.
impl Census for Vec<bool> {
    #[inline]
    fn is_used(&self, reg: VReg) -> bool {
        self[reg.index()]
    }

    #[inline]
    fn note(&mut self, _: &Function, inst: &Inst, _: Place, first_use: impl FnMut(VReg)) {
        inst.uses().filter(|reg| !std::mem::replace(&mut self[reg.index()], true)).for_each(first_use);
    }
}

impl Function {
    /// Whether the instruction may go once its vregs are unused.
    #[inline]
    pub fn is_removable(&self, inst: &Inst) -> bool {
        let is_free = |result: &Operand| matches!(result, Operand::Reg(reg) if !self.vregs[reg.index()].pinned);
        inst.op.is(MAY_GO)
            && inst.results().iter().all(is_free)
            && (inst.op != Op::Copy || inst.operands().len() == 1 || !self.copy_defines_more(inst))
    }

    fn copy_defines_more(&self, inst: &Inst) -> bool {
        inst.operands()
            .iter()
            .any(|operand| matches!(operand, Operand::Phys(text) if self.text(*text).contains("def ")))
    }

    /// Removes dead instructions from a function in SSA form, dead cycles of phis too, and says whether there were
    /// any. Debug information about a removed value becomes `$noreg`.
    pub fn remove_dead_code(&mut self) -> bool {
        let dead = self.find_dead_code(&mut vec![false; self.vregs.len()]);
        self.erase(&dead);
        self.splice(Vec::new());
        !dead.is_empty()
    }

    /// The places of the dead instructions, the last first. The census gets each of the others that is code, in about
    /// that order.
    #[inline]
    pub fn find_dead_code(&self, census: &mut impl Census) -> Vec<Place> {
        // The defs that the sweep has passed over as dead, which a phi may yet revive, and each vreg's place among them.
        let (mut passed, mut numbers) = (Vec::with_capacity(self.vregs.len() / 8), vec![0u32; self.vregs.len()]);
        let mut revived: Vec<Place> = Vec::new();
        for (block, insts) in self.blocks.iter().enumerate().rev() {
            for (index, mut inst) in insts.insts.iter().enumerate().rev() {
                let mut place = Place { block: block as u32, index: index as u32 };
                let is_unused = |result: &Operand| matches!(result, Operand::Reg(reg) if !census.is_used(*reg));
                if inst.op.is(Traits::META) {
                    continue;
                } else if inst.op.is(MAY_GO) && inst.results().iter().all(is_unused) && self.is_dispensable(inst) {
                    passed.push(Some(place));
                    inst.defs().for_each(|def| numbers[def.index()] = passed.len() as u32);
                    continue;
                }
                loop {
                    census.note(self, inst, place, |reg| {
                        if let Some(number) = numbers[reg.index()].checked_sub(1) {
                            revived.extend(passed[number as usize].take());
                        }
                    });
                    let Some(next) = revived.pop() else { break };
                    (inst, place) = (next.of(self), next);
                }
            }
        }
        passed.into_iter().flatten().collect()
    }

    /// [`Function::is_removable`], and no volatile or atomic load.
    #[inline]
    pub fn is_dispensable(&self, inst: &Inst) -> bool {
        self.is_removable(inst) && (!inst.op.is(Traits::LOAD) || self.simple_access_type(inst).is_some())
    }

    /// Puts a gap in the place of each of these instructions, so that the others keep theirs. Debug information about
    /// their values becomes `$noreg`. [`Function::splice`] closes the gaps.
    pub fn erase(&mut self, places: &[Place]) {
        let mut gone: Vec<bool> = vec![false; if self.has_debug_values { self.vregs.len() } else { 0 }];
        for place in places {
            let inst = self.blocks[place.block as usize].take(place.index);
            inst.defs().filter(|_| self.has_debug_values).for_each(|def| gone[def.index()] = true);
        }
        if !places.is_empty() {
            self.forget_debug_values(|reg| gone[reg.index()]);
        }
    }

    /// Makes debug instructions say `$noreg` for the vregs that are gone.
    pub fn forget_debug_values(&mut self, is_gone: impl Fn(VReg) -> bool) {
        if !self.has_debug_values {
            return;
        }
        let noreg = Operand::Phys(self.add_text("$noreg"));
        for inst in self.blocks.iter_mut().flat_map(|block| &mut block.insts).filter(|inst| inst.op.is(Traits::META)) {
            for index in 0..inst.operands().len() {
                if inst.operands()[index].reg().is_some_and(&is_gone) {
                    inst.set_operand(index, noreg);
                }
            }
        }
    }
}
