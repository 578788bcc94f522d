//! Conversions between floats and 64-bit integers, a word at a time.

use crate::{Legalizer, Step};
use gmir_ir::{Inst, Llt, Op};

pub(super) fn to_long(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let x = l.settled(inst.reg(0));
    // A float has too few bits for the low word of a negative number, so its magnitude is converted.
    let needs_magnitude = inst.op() == Op::FpToSi && l.ty(x) == Llt::S32;
    let mut whole = l.unary(Op::FTrunc, x);
    if needs_magnitude {
        whole = l.unary(Op::FAbs, whole);
    }
    let upper = l.with_real(Op::FMul, whole, 2f64.powi(-32));
    let (upper, down) = (l.unary(Op::FFloor, upper), l.real(x, -(2f64.powi(32))));
    let lower = l.fma(upper, down, whole);
    let words = [(Op::FpToUi, lower), (if needs_magnitude { Op::FpToUi } else { inst.op() }, upper)]
        .map(|(op, word)| l.op(op, Llt::S32, &[word]));
    let result = l.merge(&words);
    if !needs_magnitude {
        return Step::value(result);
    }
    let sign = l.with_constant(Op::AShr, x, 31);
    let sign = l.merge(&[sign, sign]);
    let flipped = l.binary(Op::Xor, result, sign);
    Step::value(l.binary(Op::Sub, flipped, sign))
}

pub(super) fn from_long(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (op, x) = (inst.op(), l.settled(inst.reg(0)));
    let (words, word_bits) = (l.pieces(x, 32), l.constant(Llt::S32, 32));
    if l.ty(inst.def(0)) == Llt::S64 {
        let (low, high) = (l.op(Op::UiToFp, Llt::S64, &[words[0]]), l.op(op, Llt::S64, &[words[1]]));
        let high = l.binary(Op::FLdexp, high, word_bits);
        return Step::value(l.binary(Op::FAdd, high, low));
    }
    // The number moves to the top, where the low word only says whether anything is left below the high one.
    let shift = if op == Op::SiToFp {
        let signs = l.binary(Op::Xor, words[0], words[1]);
        let differs = l.with_constant(Op::AShr, signs, 31);
        let (most, spare) = (l.binary(Op::Add, word_bits, differs), l.unary(Op::SFfbh, words[1]));
        let spare = l.with_constant(Op::Sub, spare, 1);
        l.binary(Op::UMin, spare, most)
    } else {
        l.unary(Op::Ctlz, words[1])
    };
    let shifted = l.binary(Op::Shl, x, shift);
    let words = l.pieces(shifted, 32);
    let sticky = l.with_constant(Op::UMin, words[0], 1);
    let top = l.binary(Op::Or, words[1], sticky);
    let (real, exponent) = (l.unary(op, top), l.binary(Op::Sub, word_bits, shift));
    Step::value(l.binary(Op::FLdexp, real, exponent))
}

/// `lround` and `lrint`, and their `long long` forms.
pub(super) fn round_to_integer(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let rounding = if matches!(inst.op(), Op::LRound | Op::LLRound) { Op::FRound } else { Op::FRoundEven };
    let whole = l.unary(rounding, inst.reg(0));
    Step::value(l.op(Op::FpToSi, l.ty(inst.def(0)), &[whole]))
}
