//! Conversions between floats and integers of 64 or 128 bits, a half at a time.

use crate::{Legalizer, Step};
use gmir_ir::{Inst, Llt, Op, class};

pub(super) fn to_long(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, bits) = (l.settled(inst.reg(0)), l.ty(inst.def(0)).bits());
    let (half, from) = (Llt::scalar(bits / 2), l.ty(x).bits());
    // Where the float has too few bits for the low half of a negative number, its magnitude is converted.
    let needs_magnitude = inst.op() == Op::FpToSi && from < bits;
    let mut whole = l.unary(Op::FTrunc, x);
    if needs_magnitude {
        whole = l.unary(Op::FAbs, whole);
    }
    let scale = 2f64.powi(half.bits() as i32);
    let upper = l.with_real(Op::FMul, whole, 1.0 / scale);
    let (upper, down) = (l.unary(Op::FFloor, upper), l.real(x, -scale));
    let lower = l.fma(upper, down, whole);
    let halves = [(Op::FpToUi, lower), (if needs_magnitude { Op::FpToUi } else { inst.op() }, upper)];
    let halves = halves.map(|(op, real)| l.op(op, half, &[real]));
    let result = l.merge(&halves);
    if !needs_magnitude {
        return Step::value(result);
    }
    let sign = l.with_constant(Op::AShr, x, (from - 1).into());
    let sign = l.merge(&vec![sign; (bits / from) as usize]);
    let flipped = l.binary(Op::Xor, result, sign);
    Step::value(l.binary(Op::Sub, flipped, sign))
}

pub(super) fn from_long(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (op, x) = (inst.op(), l.settled(inst.reg(0)));
    let (ty, half) = (l.ty(inst.def(0)), l.ty(x).bits() / 2);
    if op == Op::SiToFp && half > 32 {
        let magnitude = l.unary(Op::Abs, x);
        let (real, sign) = (l.op(Op::UiToFp, ty, &[magnitude]), l.piece(x, 2 * half - 32, 32));
        return Step::value(l.binary(Op::FCopySign, real, sign));
    }
    let (halves, half_bits) = (l.pieces(x, half), l.constant(Llt::S32, half.into()));
    if ty.bits() > half {
        let (low, high) = (l.op(Op::UiToFp, ty, &[halves[0]]), l.op(op, ty, &[halves[1]]));
        let high = l.binary(Op::FLdexp, high, half_bits);
        return Step::value(l.binary(Op::FAdd, high, low));
    }
    // The number moves to the top, where the low half only says whether anything is left below the high one.
    let shift = if op == Op::SiToFp {
        let signs = l.binary(Op::Xor, halves[0], halves[1]);
        let differs = l.with_constant(Op::AShr, signs, 31);
        let (most, spare) = (l.binary(Op::Add, half_bits, differs), l.unary(Op::SFfbh, halves[1]));
        let spare = l.with_constant(Op::Sub, spare, 1);
        l.binary(Op::UMin, spare, most)
    } else {
        l.op(Op::Ctlz, Llt::S32, &[halves[1]])
    };
    let shifted = l.binary(Op::Shl, x, shift);
    let halves = l.pieces(shifted, half);
    let sticky = l.with_constant(Op::UMin, halves[0], 1);
    let top = l.binary(Op::Or, halves[1], sticky);
    let (real, exponent) = (l.op(op, ty, &[top]), l.binary(Op::Sub, half_bits, shift));
    Step::value(l.binary(Op::FLdexp, real, exponent))
}

/// `lround` and `lrint`, and their `long long` forms.
pub(super) fn round_to_integer(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let rounding = if matches!(inst.op(), Op::LRound | Op::LLRound) { Op::FRound } else { Op::FRoundEven };
    let whole = l.unary(rounding, inst.reg(0));
    Step::value(l.op(Op::FpToSi, l.ty(inst.def(0)), &[whole]))
}

/// The fraction and the whole part, both with the sign of the operand. An infinity has no fraction.
pub(super) fn fraction_and_whole(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let x = l.settled(inst.reg(0));
    let (whole, zero) = (l.unary(Op::FTrunc, x), l.real(x, 0.0));
    let (rest, is_infinite) = (l.binary(Op::FSub, x, whole), l.is_class(x, class::INFINITE));
    let fraction = l.select(is_infinite, zero, rest);
    Step::values(&[l.binary(Op::FCopySign, fraction, x), whole])
}
