//! Removes the instructions whose results nothing needs.

use crate::{Function, Inst, Op, Operand, Place, Traits};

impl Function {
    /// Whether the instruction may go once its vregs are unused.
    #[inline]
    pub fn is_removable(&self, inst: &Inst) -> bool {
        let is_free = |result: &Operand| matches!(result, Operand::Reg(reg) if !self.vregs[reg.index()].pinned);
        inst.op.is(Traits::PURE | Traits::REMOVABLE | Traits::LOAD)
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
        let dead = self.find_dead_code(|_, _| {});
        self.erase(&dead);
        self.splice([]);
        !dead.is_empty()
    }

    /// The places of the dead instructions, the last first. `visit` gets each of the others that is code, in about
    /// that order.
    #[inline]
    pub fn find_dead_code(&self, mut visit: impl FnMut(&Inst, Place)) -> Vec<Place> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Unused,
            Live,
            /// The sweep has passed over its def as dead, but a phi may yet revive that.
            Passed(u32),
        }
        let mut states: Vec<State> = vec![State::Unused; self.vregs.len()];
        let (mut passed, mut revived): (Vec<Option<Place>>, Vec<Place>) = Default::default();
        for (block, insts) in self.blocks.iter().enumerate().rev() {
            for (index, mut inst) in insts.insts.iter().enumerate().rev() {
                let mut place = Place { block: block as u32, index: index as u32 };
                let is_unused =
                    |result: &Operand| matches!(result, Operand::Reg(reg) if states[reg.index()] != State::Live);
                if inst.op.is(Traits::META) {
                    continue;
                } else if inst.results().iter().all(is_unused) && self.is_dispensable(inst) {
                    inst.defs().for_each(|def| states[def.index()] = State::Passed(passed.len() as u32));
                    passed.push(Some(place));
                    continue;
                }
                loop {
                    let uses = inst.uses();
                    visit(inst, place);
                    for reg in uses {
                        if let State::Passed(number) = std::mem::replace(&mut states[reg.index()], State::Live) {
                            revived.extend(passed[number as usize].take());
                        }
                    }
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
        self.is_removable(inst)
            && (!inst.op.is(Traits::LOAD) || self.access(inst).is_some_and(|access| access.is_simple()))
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
    pub fn forget_debug_values(&mut self, is_gone: impl Fn(crate::VReg) -> bool) {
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
