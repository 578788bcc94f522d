//! Cuts a huge function into regions, each with a graph of its own.
//!
//! A graph that outgrows the processor's caches takes half as long again for each node, and most of the memory. To a
//! later region, a value of an earlier one is a leaf.

use gmir_ir::{Function, Inst, Traits};
use std::ops::Range;

/// The instructions in a region. Few functions that people write have as many.
pub const SIZE: usize = 1 << 14;

/// Some consecutive instructions of a block.
#[derive(Clone, Debug)]
pub struct Span {
    pub block: u32,
    pub indexes: Range<u32>,
}

impl Span {
    #[inline]
    pub fn whole(function: &Function, block: u32) -> Span {
        Span { block, indexes: 0..function.blocks[block as usize].insts.len() as u32 }
    }

    /// Those that are code, each after its index.
    #[inline]
    pub fn code<'f>(&self, function: &'f Function) -> impl Iterator<Item = (u32, &'f Inst)> + use<'f> {
        let insts = &function.blocks[self.block as usize].insts[self.indexes.start as usize..self.indexes.end as usize];
        (self.indexes.start..).zip(insts).filter(|(_, inst)| !inst.op().is(Traits::META))
    }
}

/// The blocks of `order`, in regions of `size` instructions. Debug information does not count, or it would move the cuts.
pub fn cut(function: &Function, order: &[u32], size: usize) -> Vec<Vec<Span>> {
    let spans: Vec<Span> = order.iter().map(|block| Span::whole(function, *block)).collect();
    if spans.iter().map(|span| span.indexes.len()).sum::<usize>() <= size {
        return vec![spans];
    }
    let (mut regions, mut region, mut count) = (Vec::new(), Vec::new(), 0);
    for mut span in spans {
        for (index, _) in span.code(function) {
            if count == size {
                region.push(Span {
                    block: span.block,
                    indexes: std::mem::replace(&mut span.indexes.start, index)..index,
                });
                regions.push(std::mem::take(&mut region));
                count = 0;
            }
            count += 1;
        }
        region.push(span);
    }
    regions.push(region);
    regions
}

/// For each vreg, whether more than one region names it; nothing, if there is only one.
pub fn shared_vregs(function: &Function, regions: &[Vec<Span>]) -> Vec<bool> {
    if regions.len() == 1 {
        return Vec::new();
    }
    let (mut first, mut shared) = (vec![None; function.vregs.len()], vec![false; function.vregs.len()]);
    for (number, region) in (0u32..).zip(regions) {
        for (_, inst) in region.iter().flat_map(|span| span.code(function)) {
            inst.defs()
                .chain(inst.uses())
                .for_each(|reg| shared[reg.index()] |= *first[reg.index()].get_or_insert(number) != number);
        }
    }
    shared
}
