//! Rewrites that come before the graph: instructions with a carry become plain values, and loads lose unused words.

use super::{NARROW_LOAD, WIDE_ARITHMETIC};
use crate::rewrite::Log;
use crate::uses::{Place, Uses};
use gmir_ir::{Function, Inst, Llt, Op, Operand, Traits, VReg};
use std::collections::btree_map::{BTreeMap, Entry};

/// How many instructions after a carry the sum that takes it may stand.
const REACH: usize = 16;

const WITH_CARRY: [Op; 4] = [Op::UAddO, Op::USubO, Op::MadU64, Op::MadI64];

/// Says whether it changed anything, which leaves `uses` out of date.
pub(crate) fn prepare(function: &mut Function, uses: &Uses, log: &mut Log<'_>) -> bool {
    let mut candidates: Vec<Place> = Vec::new();
    WITH_CARRY.into_iter().for_each(|op| candidates.extend(uses.places(op)));
    let is_unmerged = |load: &Place| {
        let entry = &uses[load.of(function).def(0)];
        entry.count == 1 && entry.user.of(function).op() == Op::Unmerge
    };
    candidates.extend(uses.places(Op::Load).filter(is_unmerged));
    if candidates.is_empty() {
        return false;
    }
    candidates.sort_unstable();
    let (hits, mut additions) = (log.hits.len(), Vec::new());
    for group in candidates.chunk_by(|a, b| a.block == b.block) {
        let block = group[0].block;
        let mut insts = std::mem::take(&mut function.blocks[block as usize].insts);
        let mut replacements: BTreeMap<usize, Vec<Inst>> = BTreeMap::new();
        for index in group.iter().map(|place| place.index as usize) {
            let (inst, rest) = insts[index..].split_first_mut().expect("the index is in range");
            let procedure = if inst.op() == Op::Load { NARROW_LOAD } else { WIDE_ARITHMETIC };
            let new = match inst.op() {
                _ if !log.allows(procedure) || !inst.defs().all(|def| is_plain(function, def)) => None,
                Op::Load => {
                    let user = Some(uses[inst.def(0)]).filter(|entry| entry.user.block == block);
                    let user = user.and_then(|entry| rest.get_mut((entry.user.index as usize).checked_sub(index + 1)?));
                    user.and_then(|user| narrow_load(function, uses, inst, user))
                }
                _ => raise(function, uses, inst, rest).or_else(|| {
                    let (at, raised) = carry_into_sum(function, uses, inst, rest)?;
                    // Of two carries that meet in one sum, only the first can replace it.
                    let Entry::Vacant(sum) = replacements.entry(index + 1 + at) else { return None };
                    sum.insert(raised);
                    Some(vec![placeholder(inst.def(1))])
                }),
            };
            if let Some(new) = new {
                log.fired(procedure);
                replacements.insert(index, new);
            }
        }
        function.blocks[block as usize].insts = insts;
        for (place, new) in replacements.into_iter().map(|(index, new)| (Place { block, index: index as u32 }, new)) {
            let origin = function.origin(place.of(function));
            function.blocks[block as usize].take(place.index);
            additions.extend(new.into_iter().map(|new| (place, new.at(origin))));
        }
    }
    function.splice(additions);
    log.hits.len() > hits
}

fn is_plain(function: &Function, reg: VReg) -> bool {
    let info = &function.vregs[reg.index()];
    info.class.is_empty() && !info.pinned
}

/// Keeps a def for vregs that only debug information may still name.
fn placeholder(reg: VReg) -> Inst {
    Inst::new(Op::Undef, &[reg], [])
}

fn raise(function: &mut Function, uses: &Uses, inst: &Inst, rest: &mut [Inst]) -> Option<Vec<Inst>> {
    let (result, carry) = (inst.def(0), inst.def(1));
    let (op, with_carry) = match inst.op() {
        Op::UAddO => (Op::Add, Some(Op::UAddE)),
        Op::USubO => (Op::Sub, Some(Op::USubE)),
        Op::MadU64 => (Op::UMad, None),
        _ => (Op::SMad, None),
    };
    if function.ty(inst.reg(0)) != Llt::S32 {
        return None;
    } else if uses[carry].count == 0 {
        return Some(vec![Inst::new(op, &[result], inst.operands().iter().copied()), placeholder(carry)]);
    }
    let next = rest.iter_mut().find(|next| !next.op().is(Traits::META));
    let high = next.filter(|high| Some(high.op()) == with_carry && high.reg(2) == carry && uses[carry].count == 1)?;
    let is_separate = high.uses().all(|reg| reg != result) && high.defs().all(|def| is_plain(function, def));
    if !is_separate || uses[high.def(1)].count > 0 || function.ty(high.def(0)) != Llt::S32 {
        return None;
    }
    let mut raised =
        wide_sum(function, op, [[inst.reg(0), high.reg(0)], [inst.reg(1), high.reg(1)]], [result, high.def(0)]);
    raised.push(placeholder(carry));
    *high = placeholder(high.def(1));
    Some(raised)
}

/// A sum or difference of two values, each given by its words.
fn wide_sum(function: &mut Function, op: Op, terms: [[VReg; 2]; 2], results: [VReg; 2]) -> Vec<Inst> {
    let [x, y, sum] = [(); 3].map(|()| function.new_vreg(Llt::S64));
    vec![
        Inst::new(Op::Merge, &[x], terms[0].map(Operand::Reg)),
        Inst::new(Op::Merge, &[y], terms[1].map(Operand::Reg)),
        Inst::new(op, &[sum], [x.into(), y.into()]),
        Inst::new(Op::Unmerge, &results, [sum.into()]),
    ]
}

/// Multi-word arithmetic as C spells it: the carry is extended and added to a high word. Gives that sum's place in
/// `rest`, and what replaces it.
fn carry_into_sum(function: &mut Function, uses: &Uses, inst: &Inst, rest: &[Inst]) -> Option<(usize, Vec<Inst>)> {
    let (low, carry) = (inst.def(0), inst.def(1));
    let code = rest.iter().enumerate().filter(|(_, next)| !next.op().is(Traits::META)).take(REACH);
    let mut before_use = code.take_while(|(_, next)| next.uses().all(|reg| reg != low));
    let mut only_user = |reg: VReg, op: Op| {
        let found = before_use.find(|(_, next)| next.uses().any(|used| used == reg))?;
        (uses[reg].count == 1 && found.1.op() == op && is_plain(function, found.1.def(0))).then_some(found)
    };
    let bit = only_user(carry, Op::ZExt).filter(|_| inst.op() == Op::UAddO)?.1.def(0);
    let (at, sum) = only_user(bit, Op::Add)?;
    let high = sum.uses().find(|reg| *reg != bit)?;
    if [high, low].iter().any(|reg| function.ty(*reg) != Llt::S32) {
        return None;
    }
    // The high word goes with the later term, which in a long multiplication is the low word of its product.
    let mut terms = [inst.reg(0), inst.reg(1)];
    terms.sort_by_key(|term| uses[*term].def);
    let zero = function.new_vreg(Llt::S32);
    let mut raised = vec![Inst::constant(Op::Constant, zero, 0)];
    raised.extend(wide_sum(function, Op::Add, [[terms[1], high], [terms[0], zero]], [low, sum.def(0)]));
    Some((at, raised))
}

/// A vector that is only taken apart, and of which a run of 32, 64 or 128 bits holds all that is used.
fn narrow_load(function: &mut Function, uses: &Uses, load: &Inst, user: &mut Inst) -> Option<Vec<Inst>> {
    let (ty, pointer) = (function.ty(load.def(0)), load.reg(0));
    let access = function.access(load).filter(|access| access.is_simple() && access.ty.size() == ty.size())?;
    if user.op() != Op::Unmerge || ty.has_pointers() || !user.defs().all(|def| is_plain(function, def)) {
        return None;
    }
    let pieces: Vec<VReg> = user.defs().collect();
    let (piece, is_used) = (function.ty(pieces[0]), |reg: &VReg| uses[*reg].count > 0);
    let kept = pieces.iter().position(is_used)?..pieces.iter().rposition(is_used)? + 1;
    let (offset, size) = (kept.start as u32 * piece.size() / 8, kept.len() as u32 * piece.size());
    if kept.len() == pieces.len()
        || !matches!(size, 32 | 64 | 128)
        || !piece.size().is_multiple_of(32)
        || access.align < 4
    {
        return None;
    }
    let part = piece.with_lanes(size / piece.bits());
    if part.size() > 64 && part.bits() < 32 {
        return None;
    }
    let (pointer_ty, mut new, mut address) = (function.ty(pointer), Vec::new(), pointer);
    if offset > 0 {
        let amount = function.new_vreg(pointer_ty.with_bits(pointer_ty.bits()));
        address = function.new_vreg(pointer_ty);
        new.push(Inst::constant(Op::Constant, amount, offset.into()));
        new.push(Inst::new(Op::PtrAdd, &[address], [pointer.into(), amount.into()]));
    }
    let loaded = if kept.len() == 1 { pieces[kept.start] } else { function.new_vreg(part) };
    let memory = function.add_access(&access.part(part, offset.into()));
    new.push(Inst::new(Op::Load, &[loaded], [address.into()]).with_memory(memory));
    if kept.len() > 1 {
        new.push(Inst::new(Op::Unmerge, &pieces[kept.clone()], [loaded.into()]));
    }
    new.extend(pieces[..kept.start].iter().chain(&pieces[kept.end..]).copied().map(placeholder));
    *user = placeholder(load.def(0));
    Some(new)
}
