//! Division and square root, from the hardware's reciprocals by Newton's method.
//!
//! No solver can prove these, since they rest on the accuracy of the hardware. The tests prove instead that the float
//! sequences compute what llc's do.

use super::cpus::{GFX10, MAD_F32};
use super::sequence::{OGT, OLE, OLT};
use crate::{Legalizer, Step, int};
use gmir_ir::rules::float_literal;
use gmir_ir::{Flags, Inst, Llt, Op, Operand, VReg, class};

/// Zero and positive infinity are their own roots.
const OWN_ROOT: u32 = class::ZERO | class::INFINITE & class::POSITIVE;

pub(super) fn float_divide(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ([x, y], flags) = ([0, 1].map(|index| l.settled(inst.reg(index))), inst.flags() & Flags::FAST_MATH);
    let (ty, is_loose) = (l.ty(x), flags.contains(Flags::AFN));
    let is_unit = l.constant_of(x).is_some_and(|bits| Some(bits & ty.mask() >> 1) == float_literal(1.0, ty.bits()));
    // The reciprocal of a half is within 0.51 of the last place, which counts as exact.
    if ty != Llt::S64 && (is_loose || ty == Llt::S16 && (is_unit || flags.contains(Flags::ARCP))) {
        let is_negative = is_unit && l.constant_of(x)? >> (ty.bits() - 1) == 1;
        let y = if is_negative { l.unary(Op::FNeg, y) } else { y };
        let reciprocal = l.op_with(Op::Rcp, flags, ty, &[y.into()]);
        return Step::value(if is_unit {
            reciprocal
        } else {
            l.op_with(Op::FMul, flags, ty, &[x.into(), reciprocal.into()])
        });
    }
    let quotient = match ty {
        Llt::S16 => half_quotient(l, x, y),
        Llt::S32 => float_quotient(l, x, y),
        _ if is_loose => {
            let (estimate, quotient, remainder) = double_steps(l, x, y);
            return Step::value(l.fma(remainder, estimate, quotient));
        }
        _ => {
            let ([divisor, _], [dividend, is_scaled]) = (scale(l, x, y, false), scale(l, x, y, true));
            let (estimate, quotient, remainder) = double_steps(l, dividend, divisor);
            l.op(Op::DivFmas, ty, &[remainder, estimate, quotient, is_scaled])
        }
    };
    Step::value(l.op(Op::DivFixup, ty, &[quotient, y, x]))
}

/// The dividend or the divisor, scaled out of the subnormal range, and whether the quotient must be scaled back.
fn scale(l: &mut Legalizer<'_>, x: VReg, y: VReg, is_dividend: bool) -> [VReg; 2] {
    let results =
        l.build(Op::DivScale, &[l.ty(x), Llt::S1], &[x.into(), y.into(), Operand::Imm(is_dividend.into())], |inst| {
            inst
        });
    [results[0], results[1]]
}

/// r + r (1 - y r) has twice as many good bits of 1 / y as r.
fn refine(l: &mut Legalizer<'_>, y: VReg, estimate: VReg) -> VReg {
    let one = l.real(y, 1.0);
    let error = l.residual(y, estimate, one);
    l.fma(error, estimate, estimate)
}

/// The reciprocal of `y`, the quotient, and what that leaves of `x`.
fn double_steps(l: &mut Legalizer<'_>, x: VReg, y: VReg) -> (VReg, VReg, VReg) {
    let rough = l.unary(Op::Rcp, y);
    let better = refine(l, y, rough);
    let estimate = refine(l, y, better);
    let quotient = l.binary(Op::FMul, x, estimate);
    (estimate, quotient, l.residual(y, quotient, x))
}

fn float_quotient(l: &mut Legalizer<'_>, x: VReg, y: VReg) -> VReg {
    let ([divisor, _], [dividend, is_scaled]) = (scale(l, x, y, false), scale(l, x, y, true));
    let rough = l.unary(Op::Rcp, divisor);
    keep_subnormals(l, true);
    let estimate = refine(l, divisor, rough);
    let first = l.binary(Op::FMul, dividend, estimate);
    let remainder = l.residual(divisor, first, dividend);
    let quotient = l.fma(remainder, estimate, first);
    let remainder = l.residual(divisor, quotient, dividend);
    keep_subnormals(l, false);
    l.op(Op::DivFmas, Llt::S32, &[remainder, estimate, quotient, is_scaled])
}

/// The remainders may be subnormal, so a function that flushes them stops doing so meanwhile.
fn keep_subnormals(l: &mut Legalizer<'_>, keeps: bool) {
    /// Bits 4 and 5 of the mode register, as `s_setreg` names them.
    const F32_DENORMAL_FIELD: i64 = 1 | 4 << 6 | 1 << 11;
    if !l.target.mode.flush_f32 {
        return;
    }
    let (own, others) = (3 * i64::from(keeps), 12 * i64::from(!l.target.mode.flush_f64_f16));
    let (name, immediates): (_, &[i64]) = if l.target.supports(GFX10) {
        ("S_DENORM_MODE", &[own | others])
    } else {
        ("S_SETREG_IMM32_B32", &[own, F32_DENORMAL_FIELD])
    };
    let marks = ["implicit-def $mode", "implicit $mode"].map(|mark| l.physical(mark));
    l.place_effect(name, &immediates.iter().copied().map(Operand::Imm).chain(marks).collect::<Vec<_>>());
}

/// A float quotient, nudged by the sign and size of its error so that it rounds to the right half.
fn half_quotient(l: &mut Legalizer<'_>, x: VReg, y: VReg) -> VReg {
    let [x, y] = [x, y].map(|half| l.resize(Op::FpExt, half, 32));
    let step = if l.target.supports(MAD_F32) { Op::FMad } else { Op::Fma };
    let (negated, estimate) = (l.unary(Op::FNeg, y), l.unary(Op::Rcp, y));
    let first = l.binary(Op::FMul, x, estimate);
    let remainder = l.op(step, Llt::S32, &[negated, first, x]);
    let quotient = l.op(step, Llt::S32, &[remainder, estimate, first]);
    let remainder = l.op(step, Llt::S32, &[negated, quotient, x]);
    let error = l.binary(Op::FMul, remainder, estimate);
    let nudge = l.with_constant(Op::And, error, 0xff80_0000);
    let sum = l.binary(Op::FAdd, nudge, quotient);
    l.resize(Op::FpExt, sum, 16)
}

pub(super) fn square_root(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let x = l.settled(inst.reg(0));
    if l.ty(x) == Llt::S32 && inst.flags().contains(Flags::AFN) {
        return l.retag(inst, Op::GpuSqrt);
    }
    let (scaled, root) = if l.ty(x) == Llt::S32 { float_root(l, x) } else { double_root(l, x) };
    let is_own_root = l.is_class(scaled, OWN_ROOT);
    Step::value(l.select(is_own_root, scaled, root))
}

/// The operand, scaled up if it is small, and its root, scaled back.
fn float_root(l: &mut Legalizer<'_>, x: VReg) -> (VReg, VReg) {
    let is_small = l.compare_real(OLT, x, 2f64.powi(-96));
    let enlarged = l.with_real(Op::FMul, x, 2f64.powi(32));
    let scaled = l.select(is_small, enlarged, x);
    // The search for the nearest needs subnormals.
    let root = if l.target.mode.flush_f32 { iterated_root(l, scaled) } else { nearest_root(l, scaled) };
    let reduced = l.with_real(Op::FMul, root, 2f64.powi(-16));
    (scaled, l.select(is_small, reduced, root))
}

fn double_root(l: &mut Legalizer<'_>, x: VReg) -> (VReg, VReg) {
    let is_small = l.compare_real(OLT, x, 2f64.powi(-767));
    let scaled = l.scaled_if(is_small, x, 256);
    let root = iterated_root(l, scaled);
    (scaled, l.scaled_if(is_small, root, -128))
}

/// The hardware's root is within one place: the signs of two residuals say whether a neighbour is nearer.
fn nearest_root(l: &mut Legalizer<'_>, x: VReg) -> VReg {
    let estimate = l.unary(Op::GpuSqrt, x);
    let mut root = estimate;
    for (step, is_nearer) in [(u128::MAX, OLE), (1, OGT)] {
        let neighbour = l.with_constant(Op::Add, estimate, step);
        let residual = l.residual(neighbour, estimate, x);
        let is_nearer = l.compare_real(is_nearer, residual, 0.0);
        root = l.select(is_nearer, neighbour, root);
    }
    root
}

/// Goldschmidt's iteration improves the root and half its reciprocal together. A Newton step for each word follows.
fn iterated_root(l: &mut Legalizer<'_>, x: VReg) -> VReg {
    let (estimate, half) = (l.unary(Op::Rsq, x), l.real(x, 0.5));
    let (inverse, rough) = (l.binary(Op::FMul, estimate, half), l.binary(Op::FMul, x, estimate));
    let error = l.residual(inverse, rough, half);
    let (mut root, inverse) = (l.fma(rough, error, rough), l.fma(inverse, error, inverse));
    for _ in 0..l.ty(x).bits() / 32 {
        let residual = l.residual(root, root, x);
        root = l.fma(residual, inverse, root);
    }
    root
}

/// An estimate of 2^n / y from below gives a quotient that is at most two short.
pub(super) fn integer_divide(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ([x, y], ty) = ([0, 1].map(|index| l.settled(inst.reg(index))), l.ty(inst.def(0)));
    let mut inverse = match ty {
        Llt::S32 => word_inverse(l, y),
        Llt::S64 => long_inverse(l, y),
        _ if ty.bits() <= 128 => return Step::value(long_division(l, x, y)[usize::from(inst.op() == Op::URem)]),
        _ => return None,
    };
    let zero = l.constant(ty, 0);
    let negated = l.binary(Op::Sub, zero, y);
    for _ in 0..ty.bits() / 32 {
        let error = l.binary(Op::Mul, negated, inverse);
        let correction = l.binary(Op::UMulH, inverse, error);
        inverse = l.binary(Op::Add, inverse, correction);
    }
    let mut quotient = l.binary(Op::UMulH, x, inverse);
    let multiple = l.binary(Op::Mul, quotient, y);
    let mut remainder = l.binary(Op::Sub, x, multiple);
    for _ in 0..2 {
        let is_short = l.icmp(int::UGE, remainder, y);
        let (more, less) = (l.with_constant(Op::Add, quotient, 1), l.binary(Op::Sub, remainder, y));
        (quotient, remainder) = (l.select(is_short, more, quotient), l.select(is_short, less, remainder));
    }
    Step::value(if inst.op() == Op::UDiv { quotient } else { remainder })
}

/// The quotient and the remainder, a bit at a time. LLVM makes loops of such divisions before they become MIR, so
/// only other expansions come here.
fn long_division(l: &mut Legalizer<'_>, x: VReg, y: VReg) -> [VReg; 2] {
    let bits = l.ty(x).bits();
    // The dividend leaves at the top as the quotient enters at the bottom.
    let (mut quotient, mut remainder) = (x, l.constant(l.ty(x), 0));
    for _ in 0..bits {
        let (next, doubled) =
            (l.with_constant(Op::LShr, quotient, (bits - 1).into()), l.with_constant(Op::Shl, remainder, 1));
        let partial = l.binary(Op::Or, doubled, next);
        let (fits, less) = (l.icmp(int::UGE, partial, y), l.binary(Op::Sub, partial, y));
        let (digit, shifted) = (l.resize(Op::ZExt, fits, bits), l.with_constant(Op::Shl, quotient, 1));
        (quotient, remainder) = (l.binary(Op::Or, shifted, digit), l.select(fits, less, partial));
    }
    [quotient, remainder]
}

fn word_inverse(l: &mut Legalizer<'_>, y: VReg) -> VReg {
    let real = l.unary(Op::UiToFp, y);
    let reciprocal = l.unary(Op::RcpIFlag, real);
    let scaled = l.with_real(Op::FMul, reciprocal, 2f64.powi(32) - 512.0);
    l.unary(Op::FpToUi, scaled)
}

fn long_inverse(l: &mut Legalizer<'_>, y: VReg) -> VReg {
    let words = l.pieces(y, 32);
    let [low, high] = [words[0], words[1]].map(|word| l.unary(Op::UiToFp, word));
    let [up, down] = [1.0, -1.0].map(|sign| l.real(low, sign * 2f64.powi(32)));
    let real = l.op(Op::FMad, Llt::S32, &[high, up, low]);
    let reciprocal = l.unary(Op::RcpIFlag, real);
    let scaled = l.with_real(Op::FMul, reciprocal, 2f64.powi(64) - 2f64.powi(42));
    let upper = l.with_real(Op::FMul, scaled, 2f64.powi(-32));
    let upper = l.unary(Op::FTrunc, upper);
    let lower = l.op(Op::FMad, Llt::S32, &[upper, down, scaled]);
    let words = [lower, upper].map(|word| l.unary(Op::FpToUi, word));
    l.merge(&words)
}
