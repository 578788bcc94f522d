//! Pre-indexed and post-indexed addressing.
//!
//! An access to `p`, where `p + c` is needed in a register, does that addition itself; so does an access to `p + c`.
//! The instruction overwrites `p`, so it pays only where `p` is dead after it.

use crate::rewrite::Log;
use crate::uses::{Place, Usage, Uses};
use gmir_ir::{Cfg, Function, Inst, Llt, Op, Operand, Traits, VReg};

/// The furthest that an addition moves down to its access.
const MAX_DISTANCE: usize = 64;

/// An access, and the addition that it can absorb.
struct Candidate {
    access: Place,
    addition: Place,
    offset: i64,
    is_pre: bool,
}

/// The accesses through one pointer.
#[derive(Clone, Copy, Default)]
struct Accesses {
    first: Option<Place>,
    last: Option<Place>,
}

pub(super) fn run(function: &mut Function, cfg: &Cfg, log: &mut Log<'_>) {
    let uses = Uses::new(function);
    let mut accesses: Vec<Accesses> = vec![Accesses::default(); function.vregs.len()];
    let mut additions: Vec<Place> = Vec::new();
    for (block, insts) in (0..).zip(&function.blocks).filter(|(block, _)| cfg.is_reachable(*block)) {
        for (index, inst) in (0..).zip(&insts.insts) {
            let place = Place { block, index };
            let pointer = match inst.op() {
                Op::Load | Op::SExtLoad | Op::ZExtLoad => inst.reg(0),
                Op::Store => inst.reg(1),
                op => {
                    additions.extend(
                        (op == Op::PtrAdd && !Usage::ADDRESS.contains(uses[inst.def(0)].usage)).then_some(place),
                    );
                    continue;
                }
            };
            let entry = &mut accesses[pointer.index()];
            (entry.first, entry.last) = (entry.first.or(Some(place)), Some(place));
        }
    }
    let found: Vec<Candidate> =
        additions.into_iter().filter_map(|addition| candidate(function, cfg, &uses, &accesses, addition)).collect();
    let mut new: Vec<(Place, Inst)> = Vec::new();
    for candidate in found {
        if index(function, &candidate, &mut new).is_some() {
            log.fired(super::INDEXED_ACCESS);
        }
    }
    super::insert_before(function, new);
}

fn candidate(function: &Function, cfg: &Cfg, uses: &Uses, accesses: &[Accesses], addition: Place) -> Option<Candidate> {
    let sum = addition.of(function);
    let (base, next) = (sum.reg(0), sum.def(0));
    let offset = uses.constant(function, sum.reg(1)).filter(|offset| (-256..256).contains(offset))?;
    let loop_of = |place: Place| cfg.loop_header[place.block as usize];
    if matches!(uses.def(function, base).op(), Op::FrameIndex | Op::AddLow)
        || loop_of(uses[base].def) != loop_of(addition)
    {
        return None;
    }
    let (access, is_pre) = match uses[base].count {
        1 => (accesses[next.index()].first?, true),
        2 => (accesses[base.index()].last?, false),
        _ => return None,
    };
    let is_in_time = match access.block == addition.block {
        true => access < addition || !is_used_between(function, next, addition, access),
        false => !is_pre && cfg.dominates(access.block, addition.block) && loop_of(access) == loop_of(addition),
    };
    is_in_time.then_some(Candidate { access, addition, offset, is_pre })
}

fn is_used_between(function: &Function, reg: VReg, from: Place, to: Place) -> bool {
    let between = function.blocks[from.block as usize].insts[from.index as usize + 1..to.index as usize].iter();
    let code = between.filter(|inst| !inst.op().is(Traits::META));
    code.enumerate().any(|(distance, inst)| distance == MAX_DISTANCE || inst.uses().any(|used| used == reg))
}

/// Rewrites the access, if llc can select it indexed. What must come before it is added to `new`.
fn index(function: &mut Function, candidate: &Candidate, new: &mut Vec<(Place, Inst)>) -> Option<()> {
    let (inst, sum) = (candidate.access.of(function), candidate.addition.of(function));
    let (op, mut value) = match inst.op() {
        Op::Load => (Op::IndexedLoad, inst.def(0)),
        Op::SExtLoad => (Op::IndexedSExtLoad, inst.def(0)),
        Op::ZExtLoad => (Op::IndexedZExtLoad, inst.def(0)),
        Op::Store => (Op::IndexedStore, inst.reg(0)),
        _ => return None,
    };
    let (base, next, memory, origin) = (sum.reg(0), sum.def(0), inst.memory(), function.origin(inst));
    let (ty, bits) = (function.ty(value), function.access(inst).filter(|access| access.is_simple())?.ty.size());
    let is_selectable = match op {
        _ if ty.is_vector() => matches!(bits, 64 | 128) && bits == ty.size() && !ty.has_pointers(),
        Op::IndexedStore => matches!(bits, 8 | 16 | 32 | 64) && ty.size() <= 64,
        Op::IndexedLoad => matches!(bits, 8 | 16 | 32 | 64) && (bits == ty.size() || ty == Llt::S32),
        _ => matches!((ty.size(), bits), (32 | 64, 8 | 16) | (64, 32)),
    };
    if !is_selectable || value == base || value == next || function.ty(base) != function.layout.pointer(0) {
        return None;
    }
    let mut before = |inst: Inst| new.push((candidate.access, inst.at(origin)));
    // llc sizes an indexed store by its value, whatever the memory operand says.
    if op == Op::IndexedStore && bits < ty.size() {
        let wide = std::mem::replace(&mut value, function.new_vreg(Llt::scalar(bits)));
        before(Inst::new(Op::Trunc, &[value], [wide.into()]));
    }
    let (amount, spare) = (function.new_vreg(Llt::S64), function.new_vreg(Llt::S64));
    before(Inst::constant(Op::Constant, amount, (candidate.offset as u64).into()));
    let address = [base.into(), amount.into(), Operand::Imm(candidate.is_pre.into())];
    let indexed = match op {
        Op::IndexedStore => Inst::new(op, &[next], [value.into()].into_iter().chain(address)),
        _ => Inst::new(op, &[value, next], address),
    };
    *candidate.access.of_mut(function) = indexed.with_memory(memory).at(origin);
    *candidate.addition.of_mut(function) = Inst::new(Op::Undef, &[spare], []);
    Some(())
}
