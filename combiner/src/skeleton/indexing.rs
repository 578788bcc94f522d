//! Pre-indexed and post-indexed addressing.
//!
//! An access to `p`, followed by `p + c` that is needed in a register, does that addition itself; so does an access to
//! `p + c`. The instruction overwrites `p`, so it pays only where `p` is dead after it.

use crate::rewrite::Log;
use crate::uses::{Place, Usage, Uses};
use gmir_ir::{Cfg, Function, Inst, Op, Operand, Traits, VReg};
use gmir_legalizer::Target;

/// An access, and the addition that it can absorb.
struct Candidate {
    access: Place,
    addition: Place,
    is_pre: bool,
}

fn address(inst: &Inst) -> Option<VReg> {
    match inst.op() {
        Op::Load | Op::SExtLoad | Op::ZExtLoad => Some(inst.reg(0)),
        Op::Store => Some(inst.reg(1)),
        _ => None,
    }
}

pub(super) fn run(function: &mut Function, cfg: &Cfg, _target: &Target, log: &mut Log<'_>) {
    // For each vreg, how many uses it has in all, and how many the walk has passed.
    let mut uses: Option<Uses> = None;
    let mut seen: Vec<u32> = Vec::new();
    // For each pointer, the last access through it.
    let mut accessed: Vec<Option<Place>> = Vec::new();
    let mut found: Vec<Candidate> = Vec::new();
    let uses = uses.get_or_insert_with(|| Uses::new(function));
    seen.resize(function.vregs.len(), 0);
    accessed.resize(function.vregs.len(), None);
    let mut first_access: Vec<Option<Place>> = vec![None; function.vregs.len()];
    for (block, insts) in (0..).zip(&function.blocks).filter(|(block, _)| cfg.is_reachable(*block)) {
        for (index, inst) in (0..).zip(&insts.insts).filter(|(_, inst)| !inst.op().is(Traits::META)) {
            if let Some(pointer) = address(inst) {
                accessed[pointer.index()] = Some(Place { block, index });
                first_access[pointer.index()].get_or_insert(Place { block, index });
            }
        }
    }
    for (block, insts) in (0..).zip(&function.blocks).filter(|(block, _)| cfg.is_reachable(*block)) {
        for (index, inst) in (0..).zip(&insts.insts).filter(|(_, inst)| inst.op() == Op::PtrAdd) {
            let (addition, base, next) = (Place { block, index }, inst.reg(0), inst.def(0));
            let is_small = uses.constant(function, inst.reg(1)).is_some_and(|offset| (-256..256).contains(&offset));
            let is_frame = matches!(uses.def(function, base).op(), Op::FrameIndex | Op::AddLow);
            if !is_small
                || is_frame
                || !uses[next].usage.intersects(!Usage::ADDRESS)
                || cfg.loop_header[uses[base].def.block as usize] != cfg.loop_header[block as usize]
            {
                continue;
            }
            let is_first_use = |access: Place| access < addition || !is_used_between(function, next, addition, access);
            let candidate = match (uses[base].count, accessed[base.index()], first_access[next.index()]) {
                (1, _, Some(access)) if access.block == block && is_first_use(access) => {
                    Candidate { access, addition, is_pre: true }
                }
                (2, Some(access), _) if access.block == block && is_first_use(access) => {
                    Candidate { access, addition, is_pre: false }
                }
                _ => continue,
            };
            found.push(candidate);
        }
    }
    let _ = seen;
    let mut constants: Vec<(Place, Inst)> = Vec::new();
    for Candidate { access, addition, is_pre } in found {
        let (inst, sum) = (access.of(function), addition.of(function));
        let (base, next, Some(offset)) = (sum.reg(0), sum.def(0), uses.constant(function, sum.reg(1))) else {
            continue;
        };
        let Some((op, value)) = indexed(function, uses, inst).filter(|(_, value)| *value != base && *value != next)
        else {
            continue;
        };
        let (memory, origin) = (inst.memory(), function.origin(inst));
        let (amount, spare) = (function.new_vreg(gmir_ir::Llt::S64), function.new_vreg(gmir_ir::Llt::S64));
        let tail = [base.into(), amount.into(), Operand::Imm(is_pre.into())];
        let new = if op == Op::IndexedStore {
            Inst::new(op, &[next], [value.into()].into_iter().chain(tail))
        } else {
            Inst::new(op, &[value, next], tail)
        };
        *access.of_mut(function) = new.with_memory(memory).at(origin);
        *addition.of_mut(function) = Inst::new(Op::Undef, &[spare], []);
        constants.push((access, Inst::constant(Op::Constant, amount, offset as u64 as u128).at(origin)));
        log.fired(super::INDEXED_ACCESS);
    }
    super::insert_before(function, constants);
}

/// The furthest apart that an access and its addition may be.
const MAX_DISTANCE: usize = 64;

fn is_used_between(function: &Function, reg: VReg, from: Place, to: Place) -> bool {
    let between = function.blocks[from.block as usize].insts[from.index as usize + 1..to.index as usize].iter();
    between
        .filter(|inst| !inst.op().is(Traits::META))
        .enumerate()
        .any(|(distance, inst)| distance == MAX_DISTANCE || inst.uses().any(|used| used == reg))
}

/// The indexed opcode for an access that llc can select with one, and the value that it loads or stores.
fn indexed(function: &Function, _uses: &Uses, inst: &Inst) -> Option<(Op, VReg)> {
    let (op, value) = match inst.op() {
        Op::Load => (Op::IndexedLoad, inst.def(0)),
        Op::SExtLoad => (Op::IndexedSExtLoad, inst.def(0)),
        Op::ZExtLoad => (Op::IndexedZExtLoad, inst.def(0)),
        Op::Store => (Op::IndexedStore, inst.reg(0)),
        _ => return None,
    };
    let (ty, in_memory) = (function.ty(value), function.access(inst).filter(|access| access.is_simple())?.ty.size());
    let is_selectable = match op {
        _ if ty.is_vector() => matches!(ty.size(), 64 | 128) && in_memory == ty.size() && !ty.has_pointers(),
        Op::IndexedStore => in_memory == ty.size() && ty.size() <= 64 || ty.size() == 32 && matches!(in_memory, 8 | 16),
        Op::IndexedLoad => in_memory == ty.size() && ty.size() <= 64 || ty.size() == 32 && matches!(in_memory, 8 | 16),
        _ => matches!((ty.size(), in_memory), (32 | 64, 8 | 16) | (64, 32)),
    };
    is_selectable.then_some((op, value))
}
