//! Takes instructions out of a function and puts others in, while the rest keep their places until the very end.

use crate::{Block, Function, Inst, Op, Place};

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

    /// The most by which these additions outnumber the gaps before them.
    fn excess(&self, additions: &[(Place, Inst)]) -> usize {
        let (mut excess, mut gaps, mut seen) = (0, 0, 0);
        for (count, (place, _)) in (1usize..).zip(additions) {
            let end = self.insts.len().min(place.index as usize + 1);
            gaps += self.insts[std::mem::replace(&mut seen, end)..end].iter().filter(|inst| inst.is_gap()).count();
            excess = excess.max(count.saturating_sub(gaps));
        }
        excess
    }

    /// A block may hold a million instructions, so this needs room only for the excess.
    fn splice(&mut self, additions: &mut [(Place, Inst)]) {
        let (excess, first) = (self.excess(additions), additions[0].0.index as usize);
        let insts = &mut self.insts;
        let mut done = insts[..first].iter().position(Inst::is_gap).unwrap_or(first);
        insts.reserve_exact(excess);
        insts.splice(done..done, std::iter::repeat_n(Inst::blank(Op::Comment), excess));
        // All from `done` up to `next` are gaps, and `done` does not overtake it.
        let (mut next, mut additions) = (done + excess, additions.iter_mut());
        loop {
            let addition = additions.next();
            let end = addition.as_ref().map_or(insts.len(), |(place, _)| place.index as usize + excess);
            for index in next..end {
                if !insts[index].is_gap() {
                    if done != index {
                        insts.swap(done, index);
                    }
                    done += 1;
                }
            }
            let Some((_, inst)) = addition else { break };
            // A gap at its place has been counted on.
            let is_at_gap = next <= end && insts.get(end).is_some_and(Inst::is_gap);
            std::mem::swap(&mut insts[done], inst);
            (done, next) = (done + 1, next.max(end + usize::from(is_at_gap)));
        }
        insts.truncate(done);
        self.has_gaps = false;
    }
}

impl Function {
    /// Puts each instruction before the one at its place, and closes all gaps. The additions to one block must follow
    /// each other, in the order of their places.
    pub fn splice(&mut self, mut additions: Vec<(Place, Inst)>) {
        for group in additions.chunk_by_mut(|one, other| one.0.block == other.0.block) {
            self.blocks[group[0].0.block as usize].splice(group);
        }
        for block in self.blocks.iter_mut().filter(|block| block.has_gaps) {
            block.insts.retain(|inst| !inst.is_gap());
            block.has_gaps = false;
        }
    }
}
