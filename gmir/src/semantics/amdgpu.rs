//! AMDGPU's opcodes, intrinsics and selected instructions.
//!
//! The hardware's approximations and the steps of its division are fixed but unspecified functions, so that a proof
//! rests on nothing but their being applied to the same operands.

use super::float::{self, fraction_bits};
use super::{Call, Domain, FloatOp, Lane, Term, Value};
use crate::predicate::{EQUAL, GREATER, LESS};
use crate::{Op, Traits};
use smallvec::SmallVec;

pub(super) fn lane<'d, D: Domain>(call: &Call<'d, D>, operands: &[Term<'d, D>]) -> Option<Lane<'d, D>> {
    if !call.op.is(Traits::FLOAT_IN | Traits::FLOAT_OUT) {
        return integer(call, operands).map(Lane::from);
    }
    let first = operands[usize::from(call.op.is_selected())];
    fraction_bits(first.width())?;
    let result = Lane::from(floating(call, operands)?);
    Some(if call.op.is(Traits::FLOAT_OUT) { float::selected(call, result) } else { result })
}

fn integer<'d, D: Domain>(call: &Call<'d, D>, operands: &[Term<'d, D>]) -> Option<Term<'d, D>> {
    let (op, width) = (call.op, call.ty.bits());
    let signed = matches!(op, Op::MulI24 | Op::MulHiI24 | Op::SMed3 | Op::GpuSbfe | Op::VMin3I | Op::VMax3I | Op::SMad);
    let unless_zero = |x: Term<'d, D>, count: Term<'d, D>| x.is(0).select(!call.constant(width, 0), count.zext(width));
    let factor = |x: Term<'d, D>, width: u32| x.slice(0, 24).resize(width, signed);
    Some(match (op, operands) {
        (Op::Ffbh, &[x]) => unless_zero(x, x.leading_zeros()),
        (Op::Ffbl, &[x]) => unless_zero(x, x.trailing_zeros()),
        (Op::SFfbh, &[x]) => {
            let magnitude = x ^ x.sign().sext(width);
            unless_zero(magnitude, magnitude.leading_zeros())
        }
        (Op::MulU24 | Op::MulI24, &[x, y]) => factor(x, width) * factor(y, width),
        (Op::MulHiU24 | Op::MulHiI24, &[x, y]) => (factor(x, 64) * factor(y, 64)).slice(32, 32),
        (Op::SMed3 | Op::UMed3 | Op::VMed3U, &[x, y, z]) => {
            x.min(y, signed).max(x.max(y, signed).min(z, signed), signed)
        }
        (Op::VMin3I | Op::VMin3U, &[x, y, z]) => x.min(y, signed).min(z, signed),
        (Op::VMax3I | Op::VMax3U, &[x, y, z]) => x.max(y, signed).max(z, signed),
        (Op::UMad | Op::SMad, &[x, y, z]) => x.resize(width, signed) * y.resize(width, signed) + z,
        (Op::VBfi, &[mask, x, y]) => mask & x | !mask & y,
        (Op::VSad, &[x, y, z, clamp]) if clamp.known() == Some(0) => x.max(y, false) - x.min(y, false) + z,
        (Op::Perm, &[high, low, selectors]) => bytes(|at| permuted_byte(high.concat(low), selectors.slice(at, 8))),
        (Op::Lerp, &[x, y, round]) => {
            bytes(|at| (x.slice(at, 8).zext(9) + y.slice(at, 8).zext(9) + round.bit(at).zext(9)).slice(1, 8))
        }
        (Op::GpuUbfe | Op::GpuSbfe, &[x, offset, count]) if width == 32 => {
            let (offset, count) = (offset & x.like(31), count & x.like(31));
            let shift = |x: Term<'d, D>, n| if signed { x.ashr(n) } else { x >> n };
            let spare = x.like(32) - count;
            count.is(0).select(x.like(0), shift(shift(x, offset) << spare, spare))
        }
        _ => return None,
    })
}

/// A word from its four bytes, each given by its lowest bit.
fn bytes<'d, D: Domain>(byte: impl Fn(u32) -> Term<'d, D>) -> Term<'d, D> {
    byte(24).concat(byte(16)).concat(byte(8)).concat(byte(0))
}

/// Selectors 0 to 7 take a byte, 8 to 11 spread the sign of a half word, 12 is zero, and the rest are all ones.
fn permuted_byte<'d, D: Domain>(source: Term<'d, D>, selector: Term<'d, D>) -> Term<'d, D> {
    (0..13).fold(selector.like(0xff), |rest, index| {
        let byte = || match index {
            0..8 => source.slice(8 * index, 8),
            8..12 => source.bit(16 * (index - 8) + 15).sext(8),
            _ => selector.like(0),
        };
        selector.is(index.into()).select_with(byte, rest)
    })
}

fn floating<'d, D: Domain>(call: &Call<'d, D>, operands: &[Term<'d, D>]) -> Option<Term<'d, D>> {
    let (op, width) = (call.op, call.ty.bits());
    let generic = |op: Op, operands: &[Term<'d, D>]| Some(float::lane(&call.with(op, call.ty), operands)?.bits);
    let (min, max) = match call.domain.mode().ieee {
        true => (Op::FMinNumIeee, Op::FMaxNumIeee),
        false => (Op::FMinimumNum, Op::FMaximumNum),
    };
    let twice = |op: Op, [x, y, z]: [Term<'d, D>; 3]| generic(op, &[generic(op, &[x, y])?, z]);
    let holds = |outcomes: u32, x: Term<'d, D>, y: Term<'d, D>| {
        x.flushed().fcmp(call.constant(32, outcomes.into()), y.flushed())
    };
    // The reciprocal is odd, so that a negation may pass through it.
    let reciprocal = |x: Term<'d, D>| {
        let magnitude = unspecified(Op::Rcp, width, &[x.fabs()])?;
        Some(x.is_nan().select(x, magnitude.with_sign(x.sign())).canonical())
    };
    Some(match (op, operands) {
        (Op::Class, &[x, mask]) => x.is_class(mask),
        (Op::Clamp, &[x]) => clamped(x),
        (Op::VMaxF16 | Op::VMaxF32 | Op::VMaxF64, &[a, x, b, y, clamp, scale]) if scale.known() == Some(0) => {
            let greater = generic(max, &[modified(a, x), modified(b, y)])?;
            clamp.bit(0).select(clamped(greater), greater)
        }
        (Op::FMinLegacy, &[x, y]) => holds(LESS, x, y).select(x, y),
        (Op::FMaxLegacy, &[x, y]) => holds(GREATER | EQUAL, x, y).select(x, y),
        (Op::FMed3 | Op::GpuFMed3, &[x, y, z]) => {
            let (low, high) = (generic(min, &[x, y])?, generic(max, &[x, y])?);
            let median = generic(max, &[low, generic(min, &[high, z])?])?;
            (x.is_nan() | y.is_nan() | z.is_nan()).select(generic(min, &[low, z])?, median)
        }
        (Op::VMin3F | Op::VMax3F, &[a, x, b, y, c, z, clamp, scale]) if (clamp | scale).known() == Some(0) => {
            twice(if op == Op::VMin3F { min } else { max }, [modified(a, x), modified(b, y), modified(c, z)])?
        }
        (Op::FMin3 | Op::FMax3, &[x, y, z]) => twice(if op == Op::FMin3 { min } else { max }, [x, y, z])?,
        (Op::FMadFtz, &[x, y, z]) => {
            let flush = |x: Term<'d, D>| x.is_tiny().select(x & x.limit(false, true), x);
            let product = flush(flush(x).arithmetic(FloatOp::Mul, width, &[flush(y)]));
            flush(product.arithmetic(FloatOp::Add, width, &[flush(z)]))
        }
        (Op::CvtUByte0 | Op::CvtUByte1 | Op::CvtUByte2 | Op::CvtUByte3, &[x]) => {
            let byte = (op.index() - Op::CvtUByte0.index()) as u32;
            generic(Op::UiToFp, &[x.slice(8 * byte, 8).zext(32)])?
        }
        (Op::FrexpMant, &[x]) => frexp(x)?.0,
        (Op::FrexpExp, &[x]) => frexp(x)?.1.sext(width),
        (Op::Rcp | Op::RcpIFlag, &[x]) => reciprocal(x)?,
        // The licence to contract the two is what lets them differ in the last place.
        (Op::Rsq, &[x]) => reciprocal(generic(Op::FSqrt, &[x])?)?,
        _ if (Op::GpuSqrt..=Op::DivFmas).contains(&op) => unspecified(op, width, operands)?.canonical(),
        _ => return None,
    })
}

/// Into the range from zero to one. In DX10's mode, that goes for a NaN too.
fn clamped<'d, D: Domain>(x: Term<'d, D>) -> Term<'d, D> {
    let (x, zero, one) = (x.flushed(), x.like(0), x.float_like(1.0));
    let nan = || if x.domain.mode().dx10_clamp { zero } else { x.choose_nan() };
    x.is_nan().select_with(nan, x.sign().select(zero, x.min(one, false)))
}

fn modified<'d, D: Domain>(modifiers: Term<'d, D>, x: Term<'d, D>) -> Term<'d, D> {
    x.with_sign(x.sign() & !modifiers.bit(1) ^ modifiers.bit(0))
}

/// A function that, like all arithmetic, sees neither the payload of a NaN nor a subnormal that the mode flushes.
fn unspecified<'d, D: Domain>(op: Op, width: u32, operands: &[Term<'d, D>]) -> Option<Term<'d, D>> {
    let seen = |x: &Term<'d, D>| match fraction_bits(x.width()) {
        Some(_) => x.is_nan().select(x.limit(true, true), x.flushed()).raw,
        None => x.raw,
    };
    let raw: SmallVec<D::Bits, 4> = operands.iter().map(seen).collect();
    let first = operands[0];
    first.domain.uninterpreted(op, width, &raw).map(|raw| first.wrap(raw)).or_else(|| {
        // An interpreter takes the exact result, as one of those that the hardware may give.
        let exact = match op {
            Op::Rcp => first.float_like(1.0).arithmetic(FloatOp::Div, width, &[first]),
            Op::GpuSqrt => first.arithmetic(FloatOp::Sqrt, width, &[]),
            _ => return None,
        };
        Some(first.flag(false).choose().select(exact, exact))
    })
}

/// A fraction from a half up to one, and the power of two. Zero, infinity and NaN give themselves and zero.
fn frexp<'d, D: Domain>(x: Term<'d, D>) -> Option<(Term<'d, D>, Term<'d, D>)> {
    let (x, fraction) = (x.flushed(), fraction_bits(x.width())?);
    let (half, position) = (x.float_like(0.5), x.like(fraction.into()));
    let is_special = x.is_float_zero() | x.is_infinite() | x.is_nan();
    let shift = x.is_tiny().select(x.fabs().leading_zeros() - x.like((x.width() - 1 - fraction).into()), x.like(0));
    let normal = x.fabs() << shift;
    let mantissa = (normal & !x.infinity() | half).with_sign(x.sign());
    let exponent = (normal >> position) - shift - (half >> position);
    Some((is_special.select(x.canonical(), mantissa), is_special.select(x.like(0), exponent)))
}

pub(super) fn pair<'d, D: Domain>(
    call: &Call<'d, D>,
    second_width: u32,
    lanes: &[Lane<'d, D>],
) -> Option<(Lane<'d, D>, Lane<'d, D>)> {
    let width = call.ty.bits();
    let operands: SmallVec<Term<'d, D>, 3> = lanes.iter().map(|lane| lane.bits).collect();
    let (first, second) = match (call.op, &operands[..]) {
        // The carry is bit 64 of the exact sum.
        (Op::MadU64 | Op::MadI64, &[x, y, z]) if width == 64 => {
            let signed = call.op == Op::MadI64;
            let product = x.resize(64, signed) * y.resize(64, signed);
            (product + z, (product.resize(65, signed) + z.resize(65, signed)).bit(64).zext(second_width))
        }
        (Op::DivScale, &[x, y, which]) => {
            let operands = [x, y, which.bit(0)];
            (unspecified(call.op, width, &operands)?, unspecified(call.op, second_width, &operands)?)
        }
        _ => return None,
    };
    let spread = |bits: Term<'d, D>| lanes.iter().fold(Lane::from(bits), |result, lane| result.poison_if(lane.poison));
    Some((spread(first), spread(second)))
}

pub(super) fn evaluate<'d, D: Domain>(_: &Call<'d, D>, _: &[Value<'d, D>]) -> Option<Value<'d, D>> {
    None
}
