//! Exponentials, logarithms and their kin, from the hardware's base-2 approximations. Those flush subnormal floats, so
//! operands and results are scaled around them.

use super::cpus::{GFX8, REDUCED_TRIG};
use super::sequence::{OGT, OLT};
use crate::{Legalizer, Step};
use gmir_ir::{Inst, Llt, Op, VReg};
use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2, TAU};

/// `value` as the sum of two floats, the first of which is cut off rather than rounded.
fn split(value: f64) -> [f64; 2] {
    let cut = |value: f64| f64::from_bits(value.to_bits() & !((1 << 29) - 1));
    [cut(value), cut(value - cut(value))]
}

/// `x * factor` as the sum of a rounded product and a small rest.
fn long_product(l: &mut Legalizer<'_>, x: VReg, factor: f64) -> [VReg; 2] {
    let [head, tail] = split(factor).map(|part| l.real(x, part));
    let product = l.binary(Op::FMul, x, head);
    let negated = l.unary(Op::FNeg, product);
    let error = l.fma(x, head, negated);
    [product, l.fma(x, tail, error)]
}

pub(super) fn exponential(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let x = l.settled(inst.reg(0));
    // The factor to base 2, and the operands beyond which a float result is zero or infinite.
    let (factor, least, most) = match inst.op() {
        Op::FExp => (LOG2_E, 0xc2ce_8ed0, 0x42b1_7218),
        Op::FExp10 => (LOG2_10, 0xc233_69f4, 0x421a_209b),
        _ if l.target.mode.flush_f32 => return l.retag(inst, Op::GpuExp2),
        _ => {
            let is_tiny = l.compare_real(OLT, x, -126.0);
            let raised = l.with_either(Op::FAdd, x, is_tiny, [64.0, 0.0]);
            let power = l.unary(Op::GpuExp2, raised);
            return Step::value(l.with_either(Op::FMul, power, is_tiny, [2f64.powi(-64), 1.0]));
        }
    };
    if l.ty(x) == Llt::S16 {
        let wide = l.resize(Op::FpExt, x, 32);
        let exponent = l.with_real(Op::FMul, wide, factor);
        let power = l.unary(Op::GpuExp2, exponent);
        return Step::value(l.resize(Op::FpExt, power, 16));
    }
    let [product, rest] = long_product(l, x, factor);
    let whole = l.unary(Op::FRoundEven, product);
    let fraction = l.binary(Op::FSub, product, whole);
    let fraction = l.binary(Op::FAdd, fraction, rest);
    let (power, exponent) = (l.unary(Op::GpuExp2, fraction), l.unary(Op::FpToSi, whole));
    let mut result = l.binary(Op::FLdexp, power, exponent);
    for (predicate, bound, limit) in [(OLT, least, 0.0), (OGT, most, f64::INFINITY)] {
        let (is_beyond, limit) = (l.compare_real(predicate, x, f32::from_bits(bound).into()), l.real(x, limit));
        result = l.select(is_beyond, limit, result);
    }
    Step::value(result)
}

pub(super) fn logarithm(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let x = l.settled(inst.reg(0));
    let factor = match inst.op() {
        Op::FLog => LN_2,
        Op::FLog10 => LOG10_2,
        _ => 1.0,
    };
    if l.ty(x) == Llt::S16 {
        let binary = l.unary(Op::FLog2, x);
        return Step::value(l.with_real(Op::FMul, binary, factor));
    }
    let is_tiny = (!l.target.mode.flush_f32).then(|| l.compare_real(OLT, x, f32::MIN_POSITIVE.into()));
    let scaled = is_tiny.map_or(x, |is_tiny| l.with_either(Op::FMul, x, is_tiny, [2f64.powi(32), 1.0]));
    let mut result = l.unary(Op::GpuLog, scaled);
    if inst.op() != Op::FLog2 {
        let [product, rest] = long_product(l, result, factor);
        let (sum, magnitude) = (l.binary(Op::FAdd, product, rest), l.unary(Op::FAbs, result));
        let is_finite = l.compare_real(OLT, magnitude, f64::INFINITY);
        result = l.select(is_finite, sum, result);
    }
    Step::value(is_tiny.map_or(result, |is_tiny| l.with_either(Op::FSub, result, is_tiny, [32.0 * factor, 0.0])))
}

/// 2^(y log2 x), with the multiplication in which zero times anything is zero.
pub(super) fn power(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ty = l.ty(inst.def(0));
    let y = if inst.op() == Op::FPowi { l.op(Op::SiToFp, ty, &[inst.reg(1)]) } else { inst.reg(1) };
    let logarithm = l.unary(Op::FLog2, inst.reg(0));
    let [logarithm, y] = [logarithm, y].map(|factor| l.resize(Op::FpExt, factor, 32));
    let exponent = l.binary(Op::FMulLegacy, logarithm, y);
    let exponent = l.resize(Op::FpExt, exponent, ty.bits());
    Step::value(l.unary(Op::FExp2, exponent))
}

/// The hardware takes turns, and before gfx9 only a few of them.
pub(super) fn sine(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let mut turns = l.with_real(Op::FMul, inst.reg(0), 1.0 / TAU);
    if l.target.supports(REDUCED_TRIG) {
        turns = l.unary(Op::Fract, turns);
    }
    let ops: &[Op] = match inst.op() {
        Op::FSin => &[Op::GpuSin],
        Op::FCos => &[Op::GpuCos],
        _ => &[Op::GpuSin, Op::GpuCos],
    };
    Some(Step::Replace(ops.iter().map(|op| l.unary(*op, turns)).collect()))
}

pub(super) fn frexp(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, ty) = (l.settled(inst.reg(0)), l.ty(inst.def(0)));
    let x = l.resize(Op::FpExt, x, ty.bits().max(if l.target.supports(GFX8) { 16 } else { 32 }));
    let (fraction, exponent) =
        (l.unary(Op::FrexpMant, x), l.op(Op::FrexpExp, Llt::scalar(l.ty(x).bits().min(32)), &[x]));
    Step::values(&[l.resize(Op::FpExt, fraction, ty.bits()), l.resize(Op::SExt, exponent, l.ty(inst.def(1)).bits())])
}

/// An exponent that is too wide is clamped first: any that large gives zero or infinity all the same.
pub(super) fn ldexp(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, n) = (inst.reg(0), inst.reg(1));
    let ty = Llt::scalar(l.ty(x).bits().min(32));
    let n = if l.ty(n).bits() > ty.bits() { l.op(Op::TruncSSatS, ty, &[n]) } else { l.resize(Op::SExt, n, ty.bits()) };
    Some(Step::Replace(l.rebuild(inst, &[l.ty(x)], &[x.into(), n.into()])))
}
