//! The float expansions that depend on the format's layout.

use crate::build::int;
use crate::{Legalizer, Step, Values};
use gmir_ir::predicate::{EQUAL, GREATER, LESS, UNORDERED};
use gmir_ir::{Flags, Inst, Op, VReg, class, low_bits};

/// The stored fraction bits of the IEEE format of this width.
fn fraction_bits(width: u32) -> Option<u32> {
    [(16, 10), (32, 23), (64, 52), (128, 112)].iter().find(|(bits, _)| *bits == width).map(|(_, fraction)| *fraction)
}

/// The classes are ranges of the bits, read as a number, so each run of wanted classes is one compare.
pub(crate) fn class_test(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, mask) = (l.settled(inst.reg(0)), inst.imm(1) as u32 & class::ALL);
    let (bits, ty) = (l.ty(x).bits(), l.ty(inst.def(0)));
    let (fraction, sign) = (fraction_bits(bits)?, 1u128 << (bits - 1));
    let infinity = (sign - 1) & !low_bits(fraction);
    let starts = [0, 1, 1 << fraction, infinity, infinity + 1, infinity | 1 << (fraction - 1)];
    let wanted = |order: [u32; 6]| order.map(|bit| mask >> bit & 1 != 0);
    let (positive, negative) = (wanted([6, 7, 8, 9, 0, 1]), wanted([5, 4, 3, 2, 0, 1]));
    let mut ranges: Vec<(u128, bool)> = starts.into_iter().zip(positive).collect();
    let (number, greatest) = if positive == negative {
        (l.with_constant(Op::And, x, sign - 1), sign - 1)
    } else {
        ranges.extend(starts.map(|start| start | sign).into_iter().zip(negative));
        (x, low_bits(bits))
    };
    ranges.dedup_by_key(|(_, is_wanted)| *is_wanted);
    let mut tests = Values::new();
    for (index, (first, _)) in ranges.iter().copied().enumerate().filter(|(_, (_, is_wanted))| *is_wanted) {
        let last = ranges.get(index + 1).map_or(greatest, |(next, _)| next - 1);
        tests.push(in_range(l, number, first, last, greatest));
    }
    let holds = if tests.is_empty() { l.constant(ty.with_bits(1), 0) } else { l.tree(Op::Or, Flags::empty(), &tests) };
    Step::value(l.boolean_as(holds, ty))
}

fn in_range(l: &mut Legalizer<'_>, x: VReg, first: u128, last: u128, greatest: u128) -> VReg {
    match (first == 0, last == greatest) {
        (true, true) => l.constant(l.ty(x).with_bits(1), 1),
        _ if first == last => l.icmp_constant(int::EQ, x, first),
        (true, false) => l.icmp_constant(int::ULT, x, last + 1),
        (false, true) => l.icmp_constant(int::UGT, x, first - 1),
        (false, false) => {
            let offset = l.with_constant(Op::Sub, x, first);
            l.icmp_constant(int::ULT, offset, last - first + 1)
        }
    }
}

/// The bounds are powers of two, which every format holds exactly, or else overflows to infinity.
pub(crate) fn saturating_conversion(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, ty, is_signed) = (l.settled(inst.reg(0)), l.ty(inst.def(0)), inst.op() == Op::FpToSiSat);
    let (real, magnitude) = (l.ty(x), ty.bits() - u32::from(is_signed));
    (ty.bits() <= 128).then_some(())?;
    let bound = 2f64.powi(magnitude as i32);
    let plain = l.op(if is_signed { Op::FpToSi } else { Op::FpToUi }, ty, &[x]);
    let below = if is_signed { (LESS | EQUAL, -bound, !low_bits(magnitude)) } else { (LESS | UNORDERED, 0.0, 0) };
    let cases =
        [Some(below), Some((GREATER | EQUAL, bound, low_bits(magnitude))), is_signed.then_some((UNORDERED, 0.0, 0))];
    let clamp = |result: VReg, (predicate, bound, limit): (u32, f64, u128)| {
        let bound = l.float(real, gmir_ir::rules::float_literal(bound, real.bits())?);
        let (is_outside, limit) = (l.compare(Op::FCmp, predicate, x, bound), l.constant(ty, limit));
        Some(l.select(is_outside, limit, result))
    };
    Step::value(cases.into_iter().flatten().try_fold(plain, clamp)?)
}

pub(crate) fn round_to_integer(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let op = if matches!(inst.op(), Op::LRound | Op::LLRound) { Op::FRound } else { Op::FRint };
    let whole = l.unary(op, inst.reg(0));
    // Out of range, the result is unspecified but not poison.
    Step::value(l.op(Op::FpToSiSat, l.ty(inst.def(0)), &[whole]))
}
