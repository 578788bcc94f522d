//! Removes the instructions whose results nothing needs.

use crate::{Function, Inst, Op, Operand, Traits};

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
        const NOWHERE: (u32, u32) = (u32::MAX, 0);
        let mut live: Vec<bool> = vec![false; self.vregs.len()];
        // The defs that the backward sweep has passed over as dead, which a phi may yet revive.
        let mut skipped: Vec<(u32, u32)> = vec![NOWHERE; self.vregs.len()];
        let mut doomed: Vec<(u32, u32)> = Vec::new();
        let mut revived: Vec<(u32, u32)> = Vec::new();
        let mut has_debug_uses = false;
        for (b, block) in self.blocks.iter().enumerate().rev() {
            for (i, inst) in block.insts.iter().enumerate().rev() {
                if inst.op.is(Traits::META) {
                    has_debug_uses |= inst.op != Op::Comment;
                } else if self.is_dead(inst, &live) {
                    inst.defs().for_each(|def| skipped[def.index()] = (b as u32, i as u32));
                    doomed.push((b as u32, i as u32));
                } else {
                    let mut inst = Some(inst);
                    while let Some(user) = inst {
                        for reg in user.uses() {
                            if !std::mem::replace(&mut live[reg.index()], true) && skipped[reg.index()] != NOWHERE {
                                revived.push(skipped[reg.index()]);
                            }
                        }
                        inst = revived.pop().map(|(b, i)| &self.blocks[b as usize].insts[i as usize]);
                    }
                }
            }
        }
        doomed.retain(|&(b, i)| self.blocks[b as usize].insts[i as usize].defs().all(|def| !live[def.index()]));
        let mut gone: Vec<bool> = vec![false; if has_debug_uses { live.len() } else { 0 }];
        for group in doomed.chunk_by(|a, b| a.0 == b.0) {
            let (mut indexes, mut index) = (group.iter().rev().map(|(_, i)| *i).peekable(), 0);
            self.blocks[group[0].0 as usize].insts.retain(|inst| {
                index += 1;
                let stays = indexes.next_if_eq(&(index - 1)).is_none();
                if !stays && has_debug_uses {
                    inst.defs().for_each(|def| gone[def.index()] = true);
                }
                stays
            });
        }
        if has_debug_uses {
            self.forget_debug_values(|reg| gone[reg.index()]);
        }
        !doomed.is_empty()
    }

    #[inline]
    fn is_dead(&self, inst: &Inst, live: &[bool]) -> bool {
        inst.results().iter().all(|result| result.reg().is_some_and(|reg| !live[reg.index()]))
            && self.is_removable(inst)
            && (!inst.op.is(Traits::LOAD) || self.access(inst).is_some_and(|access| access.is_simple()))
    }

    /// Makes debug instructions say `$noreg` for the vregs that are gone.
    pub fn forget_debug_values(&mut self, is_gone: impl Fn(crate::VReg) -> bool) {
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
