//! The shape of a function's control flow: order, dominators and loop depth.

use crate::Function;
use smallvec::SmallVec;
use std::ops::Range;

const NONE: u32 = u32::MAX;

/// Blocks are indexes into [`Function::blocks`].
#[derive(Clone, Debug, Default)]
pub struct Cfg {
    /// The reachable blocks in reverse postorder.
    pub order: Vec<u32>,
    /// The place of each reachable block in `order`.
    pub rank: Vec<u32>,
    /// Reachable predecessors only.
    pub predecessors: Vec<SmallVec<u32, 2>>,
    /// The immediate dominator; the entry has itself.
    pub idom: Vec<u32>,
    /// How many natural loops hold each block.
    pub loop_depth: Vec<u32>,
    /// The header of the innermost loop around each block.
    pub loop_header: Vec<Option<u32>>,
    /// Each block's subtree, as a range of a preorder of the dominator tree.
    subtree: Vec<(u32, u32)>,
}

impl Cfg {
    #[inline(never)]
    pub fn new(function: &Function) -> Cfg {
        let count = function.blocks.len();
        let mut cfg = Cfg {
            order: Vec::with_capacity(count),
            rank: vec![NONE; count],
            predecessors: vec![SmallVec::new(); count],
            idom: vec![NONE; count],
            loop_depth: vec![0; count],
            loop_header: vec![None; count],
            subtree: vec![(NONE, 0); count],
        };
        if matches!(&function.blocks[..], [only] if only.successors.is_empty()) {
            cfg.order.push(0);
            (cfg.rank[0], cfg.idom[0], cfg.subtree[0]) = (0, 0, (0, 1));
        } else if count > 0 {
            let (preorder, parents) = cfg.search(function);
            cfg.find_dominators(&preorder, &parents);
            cfg.number_subtrees();
            cfg.find_loops();
        }
        cfg
    }

    pub fn is_reachable(&self, block: u32) -> bool {
        self.idom[block as usize] != NONE
    }

    /// Every reachable block dominates itself.
    #[inline]
    pub fn dominates(&self, above: u32, below: u32) -> bool {
        self.dominated(above).contains(&self.dominated(below).start)
    }

    /// Where the blocks that this one dominates stand in [`Cfg::dominator_order`], itself first.
    #[inline]
    pub fn dominated(&self, block: u32) -> Range<u32> {
        let (start, end) = self.subtree[block as usize];
        start..end
    }

    /// The reachable blocks, each followed at once by those that it dominates. It is also a reverse postorder.
    pub fn dominator_order(&self) -> Vec<u32> {
        let mut order = vec![0; self.order.len()];
        for &block in &self.order {
            order[self.subtree[block as usize].0 as usize] = block;
        }
        order
    }

    /// Depth-first search. Returns the blocks in preorder, and the preorder number of each one's parent.
    fn search(&mut self, function: &Function) -> (Vec<u32>, Vec<u32>) {
        let [mut preorder, mut parents] = [(); 2].map(|()| Vec::with_capacity(self.idom.len()));
        let mut stack: Vec<(u32, u32, usize)> = Vec::with_capacity(self.idom.len());
        preorder.push(0);
        parents.push(0);
        stack.push((0, 0, 0));
        self.subtree[0].0 = 0;
        while let Some((block, number, next)) = stack.last_mut() {
            let successors = &function.blocks[*block as usize].successors;
            let Some(&successor) = successors.iter().rev().nth(*next) else {
                self.order.push(*block);
                stack.pop();
                continue;
            };
            *next += 1;
            self.predecessors[successor as usize].push(*block);
            if self.subtree[successor as usize].0 == NONE {
                self.subtree[successor as usize].0 = preorder.len() as u32;
                parents.push(*number);
                stack.push((successor, preorder.len() as u32, 0));
                preorder.push(successor);
            }
        }
        self.order.reverse();
        (0..).zip(&self.order).for_each(|(rank, block)| self.rank[*block as usize] = rank);
        (preorder, parents)
    }

    /// Semidominators with path compression, then nearest common ancestors; all on preorder numbers.
    fn find_dominators(&mut self, preorder: &[u32], parents: &[u32]) {
        let mut semi: Vec<u32> = (0..preorder.len() as u32).collect();
        let (mut least, mut ancestor, mut idom) = (semi.clone(), parents.to_vec(), parents.to_vec());
        let mut path: Vec<usize> = Vec::new();
        for number in (1..preorder.len()).rev() {
            for &predecessor in &self.predecessors[preorder[number] as usize] {
                let from = self.subtree[predecessor as usize].0 as usize;
                let mut at = from;
                while ancestor[at] as usize > number {
                    path.push(at);
                    at = ancestor[at] as usize;
                }
                while let Some(below) = path.pop() {
                    (least[below], ancestor[below]) = (least[below].min(least[at]), ancestor[at]);
                    at = below;
                }
                semi[number] = semi[number].min(least[from]);
            }
            least[number] = semi[number];
        }
        for number in 0..preorder.len() {
            while idom[number] > semi[number] {
                idom[number] = idom[idom[number] as usize];
            }
            self.idom[preorder[number] as usize] = preorder[idom[number] as usize];
        }
    }

    fn number_subtrees(&mut self) {
        let mut sizes = vec![1; self.idom.len()];
        for &block in self.order[1..].iter().rev() {
            sizes[self.idom[block as usize] as usize] += sizes[block as usize];
        }
        // A subtree's end grows as its children take their places.
        self.subtree[0] = (0, 1);
        for &block in &self.order[1..] {
            let parent = &mut self.subtree[self.idom[block as usize] as usize];
            let start = parent.1;
            parent.1 += sizes[block as usize];
            self.subtree[block as usize] = (start, start + 1);
        }
    }

    /// Collapses loops from the innermost out, so that each edge is walked about once.
    fn find_loops(&mut self) {
        let mut outermost: Vec<u32> = (0..self.idom.len() as u32).collect();
        let mut enclosing: Vec<Option<u32>> = vec![None; self.idom.len()];
        let mut work: Vec<u32> = Vec::new();
        for &header in self.order.iter().rev() {
            work.extend(self.predecessors[header as usize].iter().filter(|from| self.dominates(header, **from)));
            if !work.is_empty() {
                self.loop_header[header as usize] = Some(header);
            }
            while let Some(mut block) = work.pop() {
                while outermost[block as usize] != block {
                    outermost[block as usize] = outermost[outermost[block as usize] as usize];
                    block = outermost[block as usize];
                }
                if block != header {
                    (outermost[block as usize], enclosing[block as usize]) = (header, Some(header));
                    self.loop_header[block as usize].get_or_insert(header);
                    work.extend(&self.predecessors[block as usize]);
                }
            }
        }
        for &block in &self.order {
            let around = enclosing[block as usize].map_or(0, |header| self.loop_depth[header as usize]);
            self.loop_depth[block as usize] = around + u32::from(self.loop_header[block as usize] == Some(block));
        }
    }
}
