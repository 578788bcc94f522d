//! The lanewise float opcodes. Compares, classes and signs are worked out on the bits.

use super::{Call, Domain, FloatOp, Lane, Rounding, Term};
use crate::{Flags, Op, Traits, low_bits};
use smallvec::SmallVec;

/// The stored fraction bits of the IEEE format of this width.
pub(super) fn fraction_bits(width: u32) -> Option<u32> {
    [(16, 10), (32, 23), (64, 52), (128, 112)].iter().find(|(bits, _)| *bits == width).map(|(_, fraction)| *fraction)
}

/// These read the bits as an IEEE float of their width.
impl<D: Domain> Term<'_, D> {
    fn fraction_width(self) -> u32 {
        fraction_bits(self.width()).unwrap_or(1)
    }

    pub fn infinity(self) -> Self {
        self.like(low_bits(self.width() - 1) & !low_bits(self.fraction_width()))
    }

    /// The float of this width that is nearest to `value`.
    pub fn float_like(self, value: f64) -> Self {
        self.like(crate::text::float_bits(value, self.width()).unwrap_or(0))
    }

    pub fn fabs(self) -> Self {
        self.resigned(|x| x & x.limit(true, true))
    }

    pub fn fneg(self) -> Self {
        self.resigned(|x| x ^ x.limit(false, true))
    }

    pub fn with_sign(self, sign: Self) -> Self {
        sign.concat(self.slice(0, self.width() - 1))
    }

    pub fn is_nan(self) -> Self {
        self.infinity().less(self.fabs(), false)
    }

    pub fn is_signalling(self) -> Self {
        self.is_nan() & !self.bit(self.fraction_width() - 1)
    }

    pub fn is_infinite(self) -> Self {
        self.fabs().equals(self.infinity())
    }

    pub fn is_float_zero(self) -> Self {
        self.fabs().is(0)
    }

    /// Zero or subnormal.
    pub fn is_tiny(self) -> Self {
        (self & self.infinity()).is(0)
    }

    /// Any quiet NaN.
    pub fn choose_nan(self) -> Self {
        self.choose() | self.infinity() | self.like(1 << (self.fraction_width() - 1))
    }

    /// Orders floats that are not NaN, with -0 below +0.
    pub fn sorts_before(self, other: Self) -> Self {
        (self.sign() & other.sign()).select(other.less(self, false), self.less(other, true))
    }

    /// Whether a predicate, as a set of outcomes, holds.
    pub fn fcmp(self, predicate: Self, other: Self) -> Self {
        let equal = self.equals(other) | self.is_float_zero() & other.is_float_zero();
        let ordered =
            equal.select(predicate.bit(0), self.sorts_before(other).select(predicate.bit(2), predicate.bit(1)));
        (self.is_nan() | other.is_nan()).select(predicate.bit(3), ordered)
    }

    /// Whether it is in one of the classes of a `G_IS_FPCLASS` mask.
    pub fn is_class(self, mask: Self) -> Self {
        let signed = |negative: u32| self.sign().select(mask.bit(negative), mask.bit(11 - negative));
        let finite = self.is_float_zero().select(signed(5), self.is_tiny().select(signed(4), signed(3)));
        let nan = self.is_signalling().select(mask.bit(0), mask.bit(1));
        self.is_nan().select(nan, self.is_infinite().select(signed(2), finite))
    }

    /// A subnormal becomes zero where the float mode flushes it.
    pub fn flushed(self) -> Self {
        let mode = self.domain.mode();
        let flushes = if self.width() == 32 { mode.flush_f32 } else { mode.flush_f64_f16 };
        let magnitude = self.slice(0, self.width() - 1);
        if flushes { self.sign().concat(self.is_tiny().select(magnitude.like(0), magnitude)) } else { self }
    }

    /// What arithmetic makes of a result: a NaN is quiet and has any payload, and a subnormal may be flushed.
    pub fn canonical(self) -> Self {
        let source = self.source();
        let result = source.is_nan().select_with(|| self.choose_nan(), source.flushed());
        self.domain.note_float_source(result.raw, || source.raw);
        result
    }

    fn source(self) -> Self {
        self.wrap(self.domain.float_source(self.raw))
    }

    /// Applies a change of sign, through which the source stays known.
    fn resigned(self, change: impl Fn(Self) -> Self) -> Self {
        let result = change(self);
        self.domain.note_float_source(result.raw, || change(self.source()).raw);
        result
    }

    /// What arithmetic sees of an operand: neither the payload of a NaN, nor a subnormal that the mode flushes.
    pub fn as_operand(self) -> Self {
        self.source().is_nan().select(self.limit(true, true), self.source().flushed())
    }

    /// One rounded operation on this and further operands.
    pub fn arithmetic(self, op: FloatOp, width: u32, others: &[Self]) -> Self {
        let operands: SmallVec<D::Bits, 3> = [self].iter().chain(others).map(|x| x.source().flushed().raw).collect();
        self.wrap(self.domain.float(op, width, &operands)).canonical()
    }
}

/// `x` toward zero as an integer, and whether it fits.
fn to_integer<'d, D: Domain>(x: Term<'d, D>, width: u32, signed: bool) -> (Term<'d, D>, Term<'d, D>) {
    let (whole, bound) = (x.fabs(), x.float_like(2f64.powi((width - u32::from(signed)) as i32)));
    let negative_fits = if signed {
        let whole = x.wrap(x.domain.float(FloatOp::ToIntegral(Rounding::Zero), x.width(), &[whole.raw]));
        !bound.less(whole, false)
    } else {
        whole.less(x.float_like(1.0), false)
    };
    let fits = whole.less(x.infinity(), false) & x.sign().select(negative_fits, whole.less(bound, false));
    (x.wrap(x.domain.float(FloatOp::ToInt { signed }, width, &[x.raw])), fits)
}

pub(super) fn saturating_to_integer<'d, D: Domain>(x: Term<'d, D>, width: u32, signed: bool) -> Term<'d, D> {
    let (value, fits) = to_integer(x, width, signed);
    let limit = x.sign().select(value.limit(false, signed), value.limit(true, signed));
    fits.select(value, x.is_nan().select(value.like(0), limit))
}

/// `x` times two to the power of `exponent`. It is unspecified where that power is not a normal float.
fn scale<'d, D: Domain>(x: Term<'d, D>, exponent: Term<'d, D>) -> Option<Term<'d, D>> {
    let (x, width, fraction) = (x.source(), x.width(), x.fraction_width());
    let (exponent, bias) = (exponent.sext(exponent.width().max(32)), low_bits(width - fraction - 2));
    let biased = exponent + exponent.like(bias);
    let is_normal = (biased - biased.like(1)).below(2 * bias);
    let product = x.arithmetic(FloatOp::Mul, width, &[biased.zext(width) << x.like(fraction.into())]);
    let is_exact = is_normal | x.is_nan();
    if is_exact.known() == Some(1) {
        return Some(product);
    }
    let magnitude = x.wrap(x.domain.uninterpreted(Op::FLdexp, width, &[x.flushed().fabs().raw, exponent.raw])?);
    Some(is_exact.select(product, magnitude.fabs().min(x.infinity(), false).with_sign(x.sign()).flushed()))
}

fn extremum<'d, D: Domain>(op: Op, x: Term<'d, D>, y: Term<'d, D>) -> Term<'d, D> {
    let is_min = matches!(op, Op::FMinNum | Op::FMinNumIeee | Op::FMinimum | Op::FMinimumNum);
    let (x, y) = (x.flushed(), y.flushed());
    let mut ordered = if is_min { x.sorts_before(y) } else { y.sorts_before(x) }.select(x, y);
    let mut gives_nan = x.is_nan() & y.is_nan();
    let either = || x.flag(false).choose();
    match op {
        Op::FMinimum | Op::FMaximum => gives_nan = x.is_nan() | y.is_nan(),
        Op::FMinNumIeee | Op::FMaxNumIeee => gives_nan = gives_nan | x.is_signalling() | y.is_signalling(),
        // These may treat a signalling NaN as quiet, and do not order the zeros.
        Op::FMinNum | Op::FMaxNum => {
            gives_nan = gives_nan | (x.is_signalling() | y.is_signalling()).select_with(either, x.flag(false));
            ordered = (x.is_float_zero() & y.is_float_zero()).select_with(|| either().select(x, y), ordered);
        }
        _ => {}
    }
    gives_nan.select_with(|| x.choose_nan(), x.is_nan().select(y, y.is_nan().select(x, ordered)))
}

pub(super) fn lane<'d, D: Domain>(call: &Call<'d, D>, operands: &[Term<'d, D>]) -> Option<Lane<'d, D>> {
    let (op, width) = (call.op, call.ty.bits());
    let floats = match op {
        Op::FCmp => &operands[1..],
        Op::IsFpClass | Op::FPowi | Op::FLdexp => &operands[..1],
        _ if op.is(Traits::FLOAT_IN) => operands,
        _ => &[],
    };
    floats
        .iter()
        .map(|x| x.width())
        .chain(op.is(Traits::FLOAT_OUT).then_some(width))
        .try_for_each(|bits| fraction_bits(bits).map(drop))?;
    let round = |x: Term<'d, D>, rounding: Rounding| x.arithmetic(FloatOp::ToIntegral(rounding), width, &[]);
    let result: Lane<'d, D> = match (op, operands) {
        (Op::FAdd, &[x, y]) => x.arithmetic(FloatOp::Add, width, &[y]).into(),
        (Op::FSub, &[x, y]) => x.arithmetic(FloatOp::Add, width, &[y.fneg()]).into(),
        (Op::FMul, &[x, y]) => x.arithmetic(FloatOp::Mul, width, &[y]).into(),
        (Op::FDiv, &[x, y]) => x.arithmetic(FloatOp::Div, width, &[any_zero(call, y)]).into(),
        (Op::Fma, &[x, y, z]) => x.arithmetic(FloatOp::Fma, width, &[y, z]).into(),
        (Op::FMad, &[x, y, z]) => x.arithmetic(FloatOp::Mul, width, &[y]).arithmetic(FloatOp::Add, width, &[z]).into(),
        (Op::FSqrt, &[x]) if width <= 64 => x.arithmetic(FloatOp::Sqrt, width, &[]).into(),
        (Op::FNeg, &[x]) => x.fneg().into(),
        (Op::FAbs, &[x]) => x.fabs().into(),
        (Op::FCopySign, &[x, y]) => x.with_sign(y.sign()).into(),
        (Op::FCanonicalize, &[x]) => x.canonical().into(),
        (Op::FCeil, &[x]) => round(x, Rounding::Up).into(),
        (Op::FFloor, &[x]) => round(x, Rounding::Down).into(),
        (Op::FTrunc, &[x]) => round(x, Rounding::Zero).into(),
        (Op::FRound, &[x]) => round(x, Rounding::Away).into(),
        (Op::FRint | Op::FNearbyInt | Op::FRoundEven, &[x]) => round(x, Rounding::Even).into(),
        (Op::FpExt | Op::FpTrunc, &[x]) => x.arithmetic(FloatOp::Convert, width, &[]).into(),
        (Op::SiToFp | Op::UiToFp, &[x]) => {
            let float = x.wrap(call.domain.float(FloatOp::FromInt { signed: op == Op::SiToFp }, width, &[x.raw]));
            Lane::from(float).poison_if(x.sign() & x.flag(call.flags.contains(Flags::NNEG)))
        }
        (Op::FpToSi | Op::FpToUi, &[x]) => {
            let (value, fits) = to_integer(x, width, op == Op::FpToSi);
            Lane::from(value).poison_if(!fits)
        }
        (Op::FpToSiSat | Op::FpToUiSat, &[x]) => saturating_to_integer(x, width, op == Op::FpToSiSat).into(),
        (Op::FCmp, &[predicate, x, y]) => call.truth(x.source().flushed().fcmp(predicate, y.source().flushed())).into(),
        (Op::IsFpClass, &[x, mask]) => call.truth(x.is_class(mask)).into(),
        (Op::FMinNum | Op::FMaxNum | Op::FMinNumIeee | Op::FMaxNumIeee, &[x, y])
        | (Op::FMinimum | Op::FMaximum | Op::FMinimumNum | Op::FMaximumNum, &[x, y]) => extremum(op, x, y).into(),
        (Op::FLdexp, &[x, exponent]) => scale(x, exponent)?.into(),
        _ if (Op::FExp..=Op::FTanh).contains(&op)
            || matches!(op, Op::FRem | Op::FPow | Op::FAtan2 | Op::FPowi | Op::FSqrt) =>
        {
            let seen = floats.iter().map(|x| x.as_operand()).chain(operands[floats.len()..].iter().copied());
            let raw: SmallVec<D::Bits, 2> = seen.map(|x| x.raw).collect();
            operands[0].wrap(call.domain.uninterpreted(op, width, &raw)?).canonical().into()
        }
        _ => return None,
    };
    let result = floats.iter().fold(result, |result, x| result.poison_if(is_excluded(call, *x)));
    Some(if op.is(Traits::FLOAT_OUT) { selected(call, result) } else { result })
}

/// Applies the fast-math flags to a result.
pub(super) fn selected<'d, D: Domain>(call: &Call<'d, D>, result: Lane<'d, D>) -> Lane<'d, D> {
    if call.flags.intersects(Flags::NNAN | Flags::NINF | Flags::NSZ) && fraction_bits(result.bits.width()).is_some() {
        result.poison_if(is_excluded(call, result.bits)).map(|bits| any_zero(call, bits))
    } else {
        result
    }
}

/// Whether `nnan` or `ninf` rules this value out.
fn is_excluded<'d, D: Domain>(call: &Call<'d, D>, x: Term<'d, D>) -> Term<'d, D> {
    let under = |flag: Flags, test: fn(Term<'d, D>) -> Term<'d, D>| {
        if call.flags.contains(flag) { test(x.source()) } else { x.flag(false) }
    };
    under(Flags::NNAN, Term::is_nan) | under(Flags::NINF, Term::is_infinite)
}

/// Under `nsz`, a zero has either sign.
fn any_zero<'d, D: Domain>(call: &Call<'d, D>, x: Term<'d, D>) -> Term<'d, D> {
    if call.flags.contains(Flags::NSZ) {
        x.with_sign(x.is_float_zero().select_with(|| x.sign().choose(), x.sign()))
    } else {
        x
    }
}
