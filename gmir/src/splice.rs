//! Takes instructions out of a function and puts others in, while the rest keep their places until the very end.

use crate::{Block, Function, Inst, Op, Place};
use std::collections::VecDeque;

impl Inst {
    /// Whether it is the gap that [`Block::take`] leaves.
    #[inline]
    pub fn is_gap(&self) -> bool {
        self.op == Op::Comment && self.source.is_empty()
    }
}

impl Block {
    /// Takes an instruction out, and leaves a gap that counts as a comment until [`Function::splice`] closes it.
    #[inline]
    pub fn take(&mut self, index: u32) -> Inst {
        self.has_gaps = true;
        std::mem::replace(&mut self.insts[index as usize], Inst::blank(Op::Comment))
    }

    /// `first` is the place of the first addition.
    ///
    /// A block may hold a million instructions, so this needs room only for those by which it grows.
    fn splice(
        &mut self,
        first: usize,
        mut addition_at: impl FnMut(usize) -> Option<Inst>,
        waiting: &mut VecDeque<Inst>,
    ) {
        let insts = &mut self.insts;
        let untouched = insts.iter().take(first).take_while(|inst| !inst.is_gap()).count();
        let mut done = untouched;
        for index in untouched..insts.len() {
            while let Some(new) = addition_at(index) {
                if waiting.is_empty() && done < index {
                    (insts[done], done) = (new, done + 1);
                } else {
                    waiting.push_back(new);
                }
            }
            match (insts[index].is_gap(), waiting.is_empty()) {
                (true, _) => {}
                (false, true) if done == index => done += 1,
                (false, true) => {
                    insts.swap(done, index);
                    done += 1;
                }
                (false, false) => waiting.push_back(std::mem::replace(&mut insts[index], Inst::blank(Op::Comment))),
            }
            if let Some(next) = waiting.pop_front() {
                (insts[done], done) = (next, done + 1);
            }
        }
        waiting.extend(std::iter::from_fn(|| addition_at(insts.len())));
        insts.truncate(done);
        insts.reserve_exact(waiting.len());
        insts.extend(waiting.drain(..));
        self.has_gaps = false;
    }
}

impl Function {
    /// Puts each instruction before the one at its place, and closes all gaps. The additions to one block must follow
    /// each other, in the order of their places.
    pub fn splice(&mut self, additions: impl IntoIterator<Item = (Place, Inst)>) {
        let mut additions = additions.into_iter().peekable();
        let mut waiting = VecDeque::with_capacity(additions.size_hint().0.min(64));
        while let Some(&(Place { block, index: first }, _)) = additions.peek() {
            let addition_at = |index: usize| {
                let is_due = additions.peek()?.0 == Place { block, index: index as u32 };
                if is_due { additions.next().map(|(_, inst)| inst) } else { None }
            };
            self.blocks[block as usize].splice(first as usize, addition_at, &mut waiting);
            assert!(additions.peek().is_none_or(|(next, _)| next.block != block), "the additions are in order");
        }
        for block in self.blocks.iter_mut().filter(|block| block.has_gaps) {
            block.insts.retain(|inst| !inst.is_gap());
            block.has_gaps = false;
        }
    }
}
