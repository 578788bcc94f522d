//! The domain of actual bits, for folding constants and for interpreting.

use super::{BitOp, Comparison, Domain, FloatMode, FloatOp, Rounding};
use crate::{Op, low_bits, signed};
use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use std::cell::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    pub value: u128,
    pub width: u32,
}

#[derive(Debug, Default)]
pub struct Concrete {
    pub mode: FloatMode,
    /// The state from which free bits are drawn. While it is zero, they are zero.
    pub seed: Cell<u64>,
    /// Whether any bits have been chosen, so that the result is one of several.
    pub has_chosen: Cell<bool>,
    pub is_undefined: Cell<bool>,
}

#[inline]
fn bits(width: u32, value: u128) -> Bits {
    Bits { value: value & low_bits(width), width }
}

impl Domain for Concrete {
    type Bits = Bits;

    #[inline]
    fn width(&self, x: Bits) -> u32 {
        x.width
    }

    #[inline]
    fn constant(&self, width: u32, value: u128) -> Bits {
        Bits { value, width }
    }

    #[inline]
    fn known(&self, x: Bits) -> Option<u128> {
        Some(x.value)
    }

    #[inline(always)]
    fn binary(&self, op: BitOp, x: Bits, y: Bits) -> Bits {
        let (a, b, width) = (x.value, y.value, x.width);
        let amount = b.min(128) as u32;
        let value = match op {
            BitOp::Add => a.wrapping_add(b),
            BitOp::Sub => a.wrapping_sub(b),
            BitOp::Mul => a.wrapping_mul(b),
            BitOp::UDiv => a.checked_div(b).unwrap_or(u128::MAX),
            BitOp::URem => a.checked_rem(b).unwrap_or(a),
            BitOp::SDiv if b == 0 => {
                if signed(a, width) < 0 {
                    1
                } else {
                    u128::MAX
                }
            }
            BitOp::SDiv => signed(a, width).wrapping_div(signed(b, width)) as u128,
            BitOp::SRem if b == 0 => a,
            BitOp::SRem => signed(a, width).wrapping_rem(signed(b, width)) as u128,
            BitOp::And => a & b,
            BitOp::Or => a | b,
            BitOp::Xor => a ^ b,
            BitOp::Shl => a.unbounded_shl(amount),
            BitOp::LShr => a.unbounded_shr(amount),
            BitOp::AShr => signed(a, width).unbounded_shr(amount) as u128,
        };
        bits(width, value)
    }

    #[inline]
    fn compare(&self, how: Comparison, x: Bits, y: Bits) -> Bits {
        let holds = match how {
            Comparison::Eq => x.value == y.value,
            Comparison::Ult => x.value < y.value,
            Comparison::Slt => signed(x.value, x.width) < signed(y.value, y.width),
        };
        bits(1, holds.into())
    }

    #[inline]
    fn select(&self, condition: Bits, x: Bits, y: Bits) -> Bits {
        if condition.value == 0 { y } else { x }
    }

    #[inline]
    fn slice(&self, x: Bits, low: u32, width: u32) -> Bits {
        bits(width, x.value >> low)
    }

    fn concat(&self, high: Bits, low: Bits) -> Bits {
        bits(high.width + low.width, high.value << low.width | low.value)
    }

    #[inline]
    fn extend(&self, x: Bits, width: u32, is_signed: bool) -> Bits {
        bits(width, if is_signed { signed(x.value, x.width) as u128 } else { x.value })
    }

    fn float(&self, op: FloatOp, width: u32, operands: &[Bits]) -> Bits {
        let format = if matches!(op, FloatOp::FromInt { .. }) { width } else { operands[0].width };
        let compute = match format {
            16 => arithmetic::<Half>,
            32 => arithmetic::<Single>,
            64 => arithmetic::<Double>,
            _ => arithmetic::<Quad>,
        };
        bits(width, compute(op, width, operands))
    }

    fn uninterpreted(&self, _: Op, _: u32, _: &[Bits]) -> Option<Bits> {
        None
    }

    fn choose(&self, width: u32) -> Bits {
        self.has_chosen.set(true);
        let draw = || {
            let mut state = self.seed.get();
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
            self.seed.set(state);
            u128::from(state)
        };
        bits(width, draw() << 64 | draw())
    }

    fn undefined_if(&self, condition: Bits) {
        self.is_undefined.set(self.is_undefined.get() || condition.value != 0);
    }

    fn mode(&self) -> FloatMode {
        self.mode
    }
}

fn arithmetic<F>(op: FloatOp, width: u32, operands: &[Bits]) -> u128
where
    F: Float + FloatConvert<Half> + FloatConvert<Single> + FloatConvert<Double> + FloatConvert<Quad>,
{
    fn convert<To: Float>(x: impl FloatConvert<To>) -> u128 {
        x.convert(&mut false).value.to_bits()
    }
    let x = |index: usize| F::from_bits(operands[index].value);
    let result = match op {
        FloatOp::Add => x(0) + x(1),
        FloatOp::Mul => x(0) * x(1),
        FloatOp::Div => x(0) / x(1),
        FloatOp::Fma => x(0).mul_add(x(1), x(2)),
        // A double has over twice the precision of a float or a half, so rounding twice is exact for them.
        FloatOp::Sqrt => {
            let root = f64::from_bits(convert::<Double>(x(0)) as u64).sqrt();
            return crate::text::float_bits(root, width).unwrap_or(0);
        }
        FloatOp::ToIntegral(rounding) => x(0).round_to_integral(match rounding {
            Rounding::Even => Round::NearestTiesToEven,
            Rounding::Away => Round::NearestTiesToAway,
            Rounding::Zero => Round::TowardZero,
            Rounding::Up => Round::TowardPositive,
            Rounding::Down => Round::TowardNegative,
        }),
        FloatOp::Convert => {
            return match width {
                16 => convert::<Half>(x(0)),
                32 => convert::<Single>(x(0)),
                64 => convert::<Double>(x(0)),
                _ => convert::<Quad>(x(0)),
            };
        }
        FloatOp::FromInt { signed: true } => F::from_i128(signed(operands[0].value, operands[0].width)),
        FloatOp::FromInt { signed: false } => F::from_u128(operands[0].value),
        // The library cannot convert to a signed integer of one bit.
        FloatOp::ToInt { signed: true } => return x(0).to_i128(width.max(2) as usize).value as u128,
        FloatOp::ToInt { signed: false } => return x(0).to_u128(width as usize).value,
    };
    result.value.to_bits()
}
