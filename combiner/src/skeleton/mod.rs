//! Combines on the skeleton. None crosses a clobber, and none changes a volatile or atomic access.

mod extending;
mod indexing;

use crate::book::procedures;
use crate::rewrite::Log;
use crate::uses::Uses;
use gmir_ir::{Cfg, Function, Op, Traits};
use gmir_legalizer::{Arch, Target};

procedures! {
    "memory":
    EXTENDING_LOAD "extending_load" "A load that is only extended, or masked to its low bytes, extends as it loads.";
    TRUNCATING_STORE "truncating_store" "A store of a truncated integer stores the low bytes of the original.";
    INDEXED_ACCESS "indexed_access" "An access also moves its pointer on, where the next pointer is needed anyway.";
}

/// Runs before the graph is built, so that the graph sees the results. Says whether anything changed.
pub(crate) fn before(function: &mut Function, uses: &mut Uses, target: &Target, log: &mut Log<'_>) -> bool {
    let hits = log.hits.len();
    for block in 0..function.blocks.len() {
        for index in 0..function.blocks[block].insts.len() {
            let place = crate::uses::Place { block: block as u32, index: index as u32 };
            let (procedure, combine): (_, extending::Combine) = match place.of(function).op() {
                Op::Load | Op::ZExtLoad | Op::SExtLoad => (EXTENDING_LOAD, extending::load),
                Op::Store if target.arch == Arch::AArch64 => (TRUNCATING_STORE, extending::store),
                _ => continue,
            };
            while log.allows(procedure) && combine(function, uses, place, target).is_some() {
                log.fired(procedure);
            }
        }
    }
    log.hits.len() > hits
}

/// Runs on the placed function, which has no dead code.
pub(crate) fn after(function: &mut Function, cfg: &Cfg, target: &Target, log: &mut Log<'_>) -> bool {
    let hits = log.hits.len();
    let has_candidates = function.insts().any(|inst| inst.op() == Op::PtrAdd)
        && function.insts().any(|inst| inst.op().is(Traits::LOAD | Traits::STORE));
    if target.arch == Arch::AArch64 && has_candidates && log.allows(INDEXED_ACCESS) {
        indexing::run(function, cfg, log);
    }
    log.hits.len() > hits
}

/// Puts each instruction before the one at its place.
fn insert_before(function: &mut Function, mut additions: Vec<(crate::uses::Place, gmir_ir::Inst)>) {
    additions.sort_by_key(|(place, _)| *place);
    let mut additions = additions.into_iter().peekable();
    while let Some(block) = additions.peek().map(|(place, _)| place.block) {
        let insts = &mut function.blocks[block as usize].insts;
        for (index, inst) in (0..).zip(std::mem::take(insts)) {
            let here = crate::uses::Place { block, index };
            insts.extend(std::iter::from_fn(|| additions.next_if(|(place, _)| *place == here)).map(|(_, new)| new));
            insts.push(inst);
        }
    }
}
