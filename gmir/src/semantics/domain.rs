//! The primitives from which every opcode's meaning is built.

use crate::{Op, low_bits};
use std::ops;

/// These follow SMT-LIB: division by zero and oversized shifts have values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    And,
    Or,
    Xor,
    Shl,
    LShr,
    AShr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ult,
    Slt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Even,
    Away,
    Zero,
    Up,
    Down,
}

/// IEEE 754 arithmetic on 16, 32, 64 or 128 bits, rounding to nearest even. A NaN result may be any NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Mul,
    Div,
    Fma,
    Sqrt,
    ToIntegral(Rounding),
    Convert,
    FromInt {
        signed: bool,
    },
    /// Toward zero. The result is arbitrary if it does not fit.
    ToInt {
        signed: bool,
    },
}

/// The float environment of an AMDGPU function. The default is plain IEEE 754.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub ieee: bool,
    pub dx10_clamp: bool,
    /// Whether subnormals of 32 bits may be flushed to zero.
    pub flush_f32: bool,
    pub flush_f64_f16: bool,
}

impl Default for FloatMode {
    fn default() -> FloatMode {
        FloatMode { ieee: true, dx10_clamp: true, flush_f32: false, flush_f64_f16: false }
    }
}

/// Bit vectors of up to 128 bits, concrete or symbolic. A truth value is one bit.
pub trait Domain: Sized {
    type Bits: Copy;

    fn width(&self, x: Self::Bits) -> u32;
    /// `value` has no bits above `width`.
    fn constant(&self, width: u32, value: u128) -> Self::Bits;
    /// The value, if it is a constant.
    fn known(&self, x: Self::Bits) -> Option<u128>;
    fn binary(&self, op: BitOp, x: Self::Bits, y: Self::Bits) -> Self::Bits;
    fn compare(&self, how: Comparison, x: Self::Bits, y: Self::Bits) -> Self::Bits;
    fn select(&self, condition: Self::Bits, x: Self::Bits, y: Self::Bits) -> Self::Bits;
    fn slice(&self, x: Self::Bits, low: u32, width: u32) -> Self::Bits;
    fn concat(&self, high: Self::Bits, low: Self::Bits) -> Self::Bits;
    /// `width` is greater than that of `x`.
    fn extend(&self, x: Self::Bits, width: u32, signed: bool) -> Self::Bits;
    fn float(&self, op: FloatOp, width: u32, operands: &[Self::Bits]) -> Self::Bits;
    /// A fixed but unspecified function of the operands, such as a sine. A concrete domain has none.
    fn uninterpreted(&self, op: Op, width: u32, operands: &[Self::Bits]) -> Option<Self::Bits>;
    /// Bits that the implementation is free to pick.
    fn choose(&self, width: u32) -> Self::Bits;
    /// Records that behaviour is undefined if `condition` holds.
    fn undefined_if(&self, condition: Self::Bits);
    fn mode(&self) -> FloatMode;
    /// Notes that `x` is `source`, but for the bits of a NaN and for a subnormal that the mode flushes.
    fn note_float_source(&self, _x: Self::Bits, _source: impl FnOnce() -> Self::Bits) {}
    /// What was noted of `x`, or `x`. Arithmetic cannot tell the two apart, and the source is the simpler term.
    fn float_source(&self, x: Self::Bits) -> Self::Bits {
        x
    }
}

/// Bits together with their domain, so that meanings read as formulas.
pub struct Term<'d, D: Domain> {
    pub domain: &'d D,
    pub raw: D::Bits,
}

impl<D: Domain> Clone for Term<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Domain> Copy for Term<'_, D> {}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<D: Domain> ops::$trait for Term<'_, D> {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                self.binary(BitOp::$op, other)
            }
        }
    )*};
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr LShr);

impl<D: Domain> ops::Not for Term<'_, D> {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        self ^ self.like(u128::MAX)
    }
}

impl<D: Domain> ops::Neg for Term<'_, D> {
    type Output = Self;
    #[inline]
    fn neg(self) -> Self {
        self.like(0) - self
    }
}

impl<'d, D: Domain> Term<'d, D> {
    /// `value`, cut to `width` bits.
    #[inline]
    pub fn constant(domain: &'d D, width: u32, value: u128) -> Self {
        Term { domain, raw: domain.constant(width, value & low_bits(width)) }
    }

    #[inline]
    pub fn wrap(self, raw: D::Bits) -> Self {
        Term { domain: self.domain, raw }
    }

    /// A constant of the same width.
    #[inline]
    pub fn like(self, value: u128) -> Self {
        Term::constant(self.domain, self.width(), value)
    }

    #[inline]
    pub fn flag(self, value: bool) -> Self {
        Term::constant(self.domain, 1, value.into())
    }

    /// Freely chosen bits of the same width.
    pub fn choose(self) -> Self {
        self.wrap(self.domain.choose(self.width()))
    }

    #[inline]
    pub fn width(self) -> u32 {
        self.domain.width(self.raw)
    }

    #[inline]
    pub fn known(self) -> Option<u128> {
        self.domain.known(self.raw)
    }

    #[inline]
    pub fn binary(self, op: BitOp, other: Self) -> Self {
        self.wrap(self.domain.binary(op, self.raw, other.raw))
    }

    pub fn ashr(self, amount: Self) -> Self {
        self.binary(BitOp::AShr, amount)
    }

    #[inline]
    pub fn equals(self, other: Self) -> Self {
        self.wrap(self.domain.compare(Comparison::Eq, self.raw, other.raw))
    }

    #[inline]
    pub fn differs(self, other: Self) -> Self {
        !self.equals(other)
    }

    /// Whether it equals a constant, cut to its width.
    #[inline]
    pub fn is(self, value: u128) -> Self {
        self.equals(self.like(value))
    }

    #[inline]
    pub fn less(self, other: Self, signed: bool) -> Self {
        self.wrap(self.domain.compare(if signed { Comparison::Slt } else { Comparison::Ult }, self.raw, other.raw))
    }

    /// Whether it is below `limit` as an unsigned number, whatever its width.
    pub fn below(self, limit: u128) -> Self {
        if limit > low_bits(self.width()) { self.flag(true) } else { self.less(self.like(limit), false) }
    }

    /// `x` if this one bit is set, else `y`.
    #[inline]
    pub fn select(self, x: Self, y: Self) -> Self {
        match self.known() {
            Some(0) => y,
            Some(_) => x,
            None => self.wrap(self.domain.select(self.raw, x.raw, y.raw)),
        }
    }

    /// A select that makes `x` only if it may be needed, so that no choice is spent in vain.
    pub fn select_with(self, x: impl FnOnce() -> Self, y: Self) -> Self {
        if self.known() == Some(0) { y } else { self.select(x(), y) }
    }

    pub fn min(self, other: Self, signed: bool) -> Self {
        self.less(other, signed).select(self, other)
    }

    pub fn max(self, other: Self, signed: bool) -> Self {
        self.less(other, signed).select(other, self)
    }

    #[inline]
    pub fn slice(self, low: u32, width: u32) -> Self {
        if width == self.width() { self } else { self.wrap(self.domain.slice(self.raw, low, width)) }
    }

    pub fn bit(self, index: u32) -> Self {
        self.slice(index, 1)
    }

    pub fn sign(self) -> Self {
        self.bit(self.width() - 1)
    }

    /// These bits above `low`.
    pub fn concat(self, low: Self) -> Self {
        self.wrap(self.domain.concat(self.raw, low.raw))
    }

    /// Truncates or extends to `width`.
    #[inline]
    pub fn resize(self, width: u32, signed: bool) -> Self {
        if width <= self.width() {
            self.slice(0, width)
        } else {
            self.wrap(self.domain.extend(self.raw, width, signed))
        }
    }

    #[inline]
    pub fn zext(self, width: u32) -> Self {
        self.resize(width, false)
    }

    #[inline]
    pub fn sext(self, width: u32) -> Self {
        self.resize(width, true)
    }

    /// Truncates, or extends with chosen bits.
    pub fn anyext(self, width: u32) -> Self {
        if width <= self.width() {
            self.slice(0, width)
        } else {
            self.wrap(self.domain.choose(width - self.width())).concat(self)
        }
    }

    /// The least or greatest value of this width.
    pub fn limit(self, greatest: bool, signed: bool) -> Self {
        let top = low_bits(self.width()) >> u32::from(signed);
        self.like(if greatest {
            top
        } else if signed {
            !top
        } else {
            0
        })
    }

    pub fn count_ones(self) -> Self {
        match self.known() {
            Some(value) => self.like(value.count_ones().into()),
            None => {
                let sum_width = self.width().bit_width();
                (1..self.width())
                    .fold(self.bit(0).zext(sum_width), |sum, i| sum + self.bit(i).zext(sum_width))
                    .zext(self.width())
            }
        }
    }

    pub fn leading_zeros(self) -> Self {
        let width = self.width();
        match self.known() {
            Some(value) => self.like((value.leading_zeros() + width - 128).into()),
            None => (0..width)
                .fold(self.like(width.into()), |n, i| self.bit(i).select(self.like((width - 1 - i).into()), n)),
        }
    }

    pub fn trailing_zeros(self) -> Self {
        let width = self.width();
        match self.known() {
            Some(value) => self.like(value.trailing_zeros().min(width).into()),
            None => (0..width).rev().fold(self.like(width.into()), |n, i| self.bit(i).select(self.like(i.into()), n)),
        }
    }

    /// The groups of `group` bits in reverse order.
    pub fn reverse(self, group: u32) -> Self {
        (1..self.width() / group).fold(self.slice(0, group), |high, i| high.concat(self.slice(i * group, group)))
    }
}
