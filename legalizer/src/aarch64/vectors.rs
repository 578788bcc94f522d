//! The custom lowerings of vector instructions.

use super::is_packed;
use crate::table::Action;
use crate::{Legalizer, Step, Values};
use gmir_ir::{Inst, Llt, Op, VReg};

/// The type that a narrow vector, or the first part of it, already has in a register.
fn held_as(l: &Legalizer<'_>, mut x: VReg) -> Option<Llt> {
    while l.is_view(x) && matches!(l.opcode_of(x), Op::Concat | Op::ExtractSubvector) {
        x = l.sources(x)[0];
    }
    l.source_if(Op::Trunc, x).map(|wide| l.ty(wide)).filter(|ty| ty.bits() >= 8 && ty.bits().is_power_of_two())
}

/// The lane width at which the operands need the least conversion.
fn natural_bits(l: &Legalizer<'_>, inst: &Inst) -> u32 {
    let ty = l.ty(inst.reg(0));
    let held = inst.uses().filter_map(|x| held_as(l, x)).map(Llt::bits).filter(|bits| *bits > ty.bits()).min();
    held.unwrap_or((64 / ty.lanes()).max(ty.bits()).max(8).next_power_of_two())
}

/// Booleans are worked on at the width of the compares that made them.
pub fn at_natural_width(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    l.widen(inst, 0, natural_bits(l, inst))
}

/// Any, all and parity are the greatest, the least and the sum of the masks.
pub fn reduce_booleans(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let masks = l.resize(Op::SExt, inst.reg(0), natural_bits(l, inst).min(32));
    let op = match inst.op() {
        Op::ReduceOr => Op::ReduceUMax,
        Op::ReduceXor => Op::ReduceAdd,
        _ => Op::ReduceUMin,
    };
    let reduced = l.op(op, l.ty(masks).element(), &[masks]);
    Step::value(l.resize(Op::AnyExt, reduced, 1))
}

/// `x & m | y & !m`. The lanes that are not chosen may be poison, so they are frozen.
pub fn select(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ty = l.ty(inst.def(0));
    let (integers, condition) = (ty.with_bits(ty.bits()), l.resize(Op::AnyExt, inst.reg(0), 1));
    let mut mask = l.resize(Op::SExt, condition, ty.bits());
    mask = l.settled(mask);
    if !l.ty(mask).is_vector() {
        mask = l.splat(mask, ty.lanes());
    }
    let [x, y] = [1, 2].map(|index| {
        let value = l.bitcast(inst.reg(index), integers);
        if l.is_never_poison(value) { value } else { l.unary(Op::Freeze, value) }
    });
    let inverse = l.with_constant(Op::Xor, mask, u128::MAX);
    let (x, y) = (l.binary(Op::And, x, mask), l.binary(Op::And, y, inverse));
    let chosen = l.binary(Op::Or, x, y);
    Step::value(l.bitcast(chosen, ty))
}

/// `CNT` counts bytes, and their counts are added up.
pub fn popcount(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (mut x, ty) = (inst.reg(0), l.ty(inst.def(0)));
    if !ty.is_vector() {
        x = l.resize(Op::ZExt, x, ty.bits().max(64));
    }
    let bytes = l.bitcast(x, l.ty(x).recut(8));
    let mut counts = l.unary(Op::Ctpop, bytes);
    if !ty.is_vector() {
        let sums = l.op(Op::UAddLv, Llt::vector(4, 32), &[counts]);
        let sum = l.lane(sums, 0);
        return Step::value(l.resize(Op::ZExt, sum, ty.bits()));
    }
    while l.ty(counts) != ty {
        counts = l.op(Op::UAddLp, ty.recut(2 * l.ty(counts).bits()), &[counts]);
    }
    Step::value(counts)
}

/// One instruction only doubles or halves the lanes.
pub fn in_steps(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, bits) = (inst.reg(0), l.ty(inst.def(0)).bits());
    let middle = if inst.op() == Op::Trunc {
        let view = l.resize(Op::AnyExt, x, 2 * bits);
        l.in_register(view)
    } else {
        l.resize(inst.op(), x, 2 * l.ty(x).bits())
    };
    Step::value(l.resize(inst.op(), middle, bits))
}

pub fn bitcast(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, to) = (inst.reg(0), l.ty(inst.def(0)));
    let (from, size) = (l.ty(x), to.size());
    let is_even = |ty: Llt| ty.bits().is_power_of_two() && (8..=64).contains(&ty.bits()) && !ty.has_pointers();
    let words = Llt::vector(size.div_ceil(64), 64);
    Step::value(if from.is_vector() && from.bits() == 1 && to.is_scalar() && matches!(size, 2 | 4 | 8 | 16) {
        gather_bits(l, inst)
    } else if from == Llt::S128 && is_packed(to) && !l.is_in_pieces(x) {
        return Some(Step::Keep);
    } else if from.is_scalar() && size > 64 && size.is_multiple_of(64) && is_even(to) {
        let pieces = l.pieces(x, 64);
        let vector = l.build_vector(&pieces);
        l.bitcast(vector, to)
    } else if to.is_scalar() && size > 64 && size.is_multiple_of(64) && is_even(from) {
        let vector = l.bitcast(x, words);
        let pieces = l.lanes(vector);
        let whole = (size == 128).then(|| l.raw(Op::Bitcast, to, &[x.into()]));
        whole.map(|whole| l.either(whole, &pieces)).unwrap_or_else(|| l.merge(&pieces))
    } else if !is_even(from) || !is_even(to) {
        return l.expand(inst);
    } else if size > 128 {
        return l.split(inst, Action::Split(0, 128 / to.bits()));
    } else {
        let padded = l.with_lanes(x, words.size() / from.bits());
        let cast = l.bitcast(padded, words.recut(to.bits()));
        l.subvector(cast, 0, to.lanes())
    })
}

/// One bit for each lane: the sum of the masks, each cut down to its own bit.
fn gather_bits(l: &mut Legalizer<'_>, inst: &Inst) -> VReg {
    let count = l.ty(inst.reg(0)).lanes();
    let masks = l.resize(Op::SExt, inst.reg(0), natural_bits(l, inst).min(128 / count));
    let lane = l.ty(masks).element();
    let weights: Values = (0..count).map(|index| l.constant(lane, 1 << (index % 8))).collect();
    let weights = l.build_vector(&weights);
    let bits = l.binary(Op::And, masks, weights);
    let byte = |first: u32| {
        let part = l.subvector(bits, first, count.min(8));
        let sum = l.op(Op::ReduceAdd, lane, &[part]);
        l.resize(Op::AnyExt, sum, count.min(8))
    };
    let bytes: Values = (0..count).step_by(8).map(byte).collect();
    l.merge(&bytes)
}

/// A register from parts that are smaller than half of one.
pub fn concat(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (ty, parts) = (l.ty(inst.def(0)), inst.uses().collect::<Values>());
    let defined = || parts.iter().copied().filter(|part| !l.is_undef(*part));
    if defined().all(|part| l.opcode_of(part) == Op::BuildVector) {
        return l.expand(inst);
    } else if defined().all(|part| l.opcode_of(part) == Op::Trunc) {
        // They are wider in their registers: join them there, and narrow once.
        let bits = defined().filter_map(|part| held_as(l, part)).map(Llt::bits).min()?;
        let wide: Values = parts.iter().map(|part| l.resize(Op::AnyExt, *part, bits)).collect();
        let joined = l.concat(&wide);
        return Step::value(l.narrowed(joined, ty));
    }
    let each = ty.lanes() / parts.len() as u32;
    let lanes = parts.iter().flat_map(|part| (0..each).map(move |lane| (*part, lane)));
    let wanted: Vec<_> = lanes.map(|lane| Some(lane).filter(|(part, _)| !l.is_undef(*part))).collect();
    Step::value(l.gather_lanes(&wanted, ty.element(), ty.lanes()))
}

/// Without NEON, a vector is put together in the integer registers.
pub fn build_from_integers(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let lanes: Values = inst.uses().map(|lane| l.bitcast(lane, Llt::scalar(l.ty(lane).bits()))).collect();
    let merged = l.merge(&lanes);
    Step::value(l.raw(Op::Bitcast, l.ty(inst.def(0)), &[merged.into()]))
}

/// A lane at a variable index is loaded from a copy on the stack. The index is kept inside the copy.
pub fn through_stack(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, ty) = (inst.reg(0), l.ty(inst.reg(0)));
    let (lane, bytes) = (ty.element(), ty.size() / 8);
    let align = bytes.next_power_of_two().min(16);
    let (store, load) = (l.plain_access(true, ty, align)?, l.plain_access(false, lane, lane.bits() / 8)?);
    let slot = l.stack_slot(bytes, align, 0);
    l.store(x, slot, &store, 0, ty);
    let index = l.resize(Op::ZExt, inst.reg(1), 64);
    let index = l.unary(Op::Freeze, index);
    let index =
        l.with_constant(if ty.lanes().is_power_of_two() { Op::And } else { Op::UMin }, index, (ty.lanes() - 1).into());
    let offset = l.with_constant(Op::Shl, index, (lane.bits() / 8).ilog2().into());
    let address = l.binary(Op::PtrAdd, slot, offset);
    Step::value(l.load(Op::Load, lane, address, &load, 0, lane))
}
