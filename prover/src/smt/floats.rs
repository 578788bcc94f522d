//! Float arithmetic as a solver can afford it.
//!
//! Each operation is written as its signs and special cases around a core on magnitudes. With the real operation as
//! that core the result is exact, which the tests check. With an unknown function as the core, a solver still sees
//! that operands commute, that negations pass through and that NaNs spread, and never builds a multiplier.

use super::terms::quiet_nan;
use gmir_ir::semantics::{Domain, FloatOp, Rounding, Term};

/// `op` on `operands`, by way of `core`, which computes an operation at `width` bits.
pub fn outline<'d, D: Domain>(
    op: FloatOp,
    width: u32,
    operands: &[Term<'d, D>],
    core: &mut impl FnMut(FloatOp, &[Term<'d, D>]) -> Term<'d, D>,
) -> Term<'d, D> {
    let x = operands[0];
    let zero = Term::constant(x.domain, width, 0);
    // A core never makes a NaN where none can arise.
    let number = |result: Term<'d, D>| result.fabs().min(zero.infinity(), false);
    let or_nan = |is_nan: Term<'d, D>, result: Term<'d, D>| is_nan.select(zero.like(quiet_nan(width)), result);
    let sorted = |x: Term<'d, D>, y: Term<'d, D>| (x.fabs().max(y.fabs(), false), x.fabs().min(y.fabs(), false));
    let is = |x: Term<'d, D>, value: f64| x.equals(x.float_like(value));
    match (op, operands) {
        (FloatOp::Add, &[x, y]) => {
            let ((large, small), subtracts) = (sorted(x, y), x.sign() ^ y.sign());
            let cancels = subtracts & large.equals(small);
            let sum = number(core(op, &[large, small.with_sign(subtracts)])).max(zero.like(1), false);
            let magnitude = (small.is(0) | large.is_infinite()).select(large, sum);
            let result = magnitude.with_sign(x.fabs().equals(large).select(x.sign(), y.sign()));
            or_nan(large.is_nan() | cancels & large.is_infinite(), cancels.select(zero, result))
        }
        (FloatOp::Mul, &[x, y]) => {
            let (large, small) = sorted(x, y);
            let twice = is(small, 2.0).select(large, small);
            let doubled = number(core(FloatOp::Add, &[twice, twice])).max(zero.like(1), false);
            let product = (is(small, 2.0) | is(large, 2.0)).select(doubled, number(core(op, &[large, small])));
            let product = (is(small, 1.0) | large.is_infinite()).select(large, product);
            let magnitude = (is(large, 1.0) | small.is(0)).select(small, product);
            or_nan(large.is_nan() | large.is_infinite() & small.is(0), magnitude.with_sign(x.sign() ^ y.sign()))
        }
        (FloatOp::Div, &[x, y]) => {
            let quotient = is(y.fabs(), 1.0).select(x, number(core(op, &[x.fabs(), y.fabs()])));
            let is_invalid = x.is_float_zero() & y.is_float_zero() | x.is_infinite() & y.is_infinite();
            or_nan(x.is_nan() | y.is_nan() | is_invalid, quotient.with_sign(x.sign() ^ y.sign()))
        }
        (FloatOp::Fma, &[x, y, z]) => {
            let ((large, small), sign) = (sorted(x, y), x.sign() ^ y.sign());
            let relative = core(op, &[large, small, z.with_sign(z.sign() ^ sign)]);
            // An exact zero is negative only if both addends are; an inexact one keeps the sign of the sum.
            let opposite = core(op, &[large, small.fneg(), z.with_sign(!z.sign() ^ sign)]);
            let flipped = relative.is_float_zero().select(opposite.sign(), !relative.sign());
            let fused = relative.with_sign(sign.select(flipped, relative.sign()));
            let other = is(small, 1.0).select(large, small).with_sign(sign);
            let fused = or_nan(large.is_nan() | z.is_nan() | fused.is_nan(), fused);
            let mut simpler = |op: FloatOp, operands: &[Term<'d, D>]| outline(op, width, operands, core);
            let fused = z.equals(z.float_like(-0.0)).select_with(|| simpler(FloatOp::Mul, &[x, y]), fused);
            (is(small, 1.0) | is(large, 1.0)).select_with(|| simpler(FloatOp::Add, &[other, z]), fused)
        }
        (FloatOp::Sqrt, _) => {
            let root = x.is_float_zero().select(x, number(core(op, &[x.fabs()])));
            or_nan(x.is_nan() | x.sign() & !x.is_float_zero(), root)
        }
        (FloatOp::ToIntegral(rounding), _) => {
            let mut toward = |rounding: Rounding| number(core(FloatOp::ToIntegral(rounding), &[x.fabs()]));
            let magnitude = match rounding {
                Rounding::Up => x.sign().select(toward(Rounding::Zero), toward(Rounding::Up)),
                Rounding::Down => x.sign().select(toward(Rounding::Up), toward(Rounding::Zero)),
                _ => toward(rounding),
            };
            or_nan(x.is_nan(), magnitude.with_sign(x.sign()))
        }
        (FloatOp::Convert, _) => or_nan(x.is_nan(), number(core(op, &[x.fabs()])).with_sign(x.sign())),
        (FloatOp::FromInt { signed }, _) => {
            let is_negative = x.sign() & x.flag(signed);
            let magnitude = is_negative.select(-x, x).zext(128);
            number(core(FloatOp::FromInt { signed: false }, &[magnitude])).with_sign(is_negative)
        }
        _ => core(op, operands),
    }
}
