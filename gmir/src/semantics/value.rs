//! Values: lanes of bits, each of which may be poison.

use super::{Domain, Term};
use crate::Llt;
use smallvec::SmallVec;

pub struct Lane<'d, D: Domain> {
    pub bits: Term<'d, D>,
    /// One bit. Where it is set, `bits` mean nothing.
    pub poison: Term<'d, D>,
}

impl<D: Domain> Clone for Lane<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: Domain> Copy for Lane<'_, D> {}

impl<'d, D: Domain> From<Term<'d, D>> for Lane<'d, D> {
    fn from(bits: Term<'d, D>) -> Self {
        Lane { bits, poison: bits.flag(false) }
    }
}

impl<'d, D: Domain> Lane<'d, D> {
    pub fn poison(domain: &'d D, width: u32) -> Self {
        Lane { bits: Term::constant(domain, width, 0), poison: Term::constant(domain, 1, 1) }
    }

    pub fn poison_if(self, condition: Term<'d, D>) -> Self {
        Lane { poison: condition.select(condition.flag(true), self.poison), ..self }
    }

    pub fn select(condition: Term<'d, D>, x: Self, y: Self) -> Self {
        Lane { bits: condition.select(x.bits, y.bits), poison: condition.select(x.poison, y.poison) }
    }

    pub fn map(self, change: impl FnOnce(Term<'d, D>) -> Term<'d, D>) -> Self {
        Lane { bits: change(self.bits), ..self }
    }

    /// Combines two lanes; poison in either spreads.
    pub fn zip(self, other: Self, combine: impl FnOnce(Term<'d, D>, Term<'d, D>) -> Term<'d, D>) -> Self {
        self.map(|bits| combine(bits, other.bits)).poison_if(other.poison)
    }

    /// The lane of `lanes` at `index`, or `otherwise` if there is none.
    pub fn pick(lanes: &[Self], index: Term<'d, D>, otherwise: Self) -> Self {
        match index.known() {
            Some(index) => usize::try_from(index).ok().and_then(|index| lanes.get(index)).copied().unwrap_or(otherwise),
            None => (0..)
                .zip(lanes)
                .take_while(|(i, _)| *i <= crate::low_bits(index.width()))
                .fold(otherwise, |rest, (i, lane)| Lane::select(index.is(i), *lane, rest)),
        }
    }
}

/// A scalar has one lane. Lane 0 holds the lowest bits.
pub struct Value<'d, D: Domain> {
    pub ty: Llt,
    pub lanes: SmallVec<Lane<'d, D>, 1>,
}

impl<D: Domain> Clone for Value<'_, D> {
    fn clone(&self) -> Self {
        Value { ty: self.ty, lanes: self.lanes.clone() }
    }
}

impl<'d, D: Domain> Value<'d, D> {
    pub fn from_fn(ty: Llt, lane: impl FnMut(usize) -> Lane<'d, D>) -> Self {
        Value { ty, lanes: (0..ty.lanes() as usize).map(lane).collect() }
    }

    /// `bits` in every lane.
    pub fn splat(ty: Llt, bits: Term<'d, D>) -> Self {
        Value::from_fn(ty, |_| bits.into())
    }

    /// `value` in every lane.
    pub fn constant(domain: &'d D, ty: Llt, value: u128) -> Self {
        Value::splat(ty, Term::constant(domain, ty.bits(), value))
    }

    /// The operand that stands for an immediate or a predicate, if it has 32 bits.
    pub fn immediate(domain: &'d D, value: i64) -> Option<Self> {
        (i64::from(i32::MIN)..=u32::MAX.into())
            .contains(&value)
            .then(|| Value::constant(domain, Llt::S32, value as u128))
    }

    /// The operand that stands for a shuffle mask.
    pub fn mask(domain: &'d D, mask: &[i32]) -> Self {
        Value::from_fn(Llt::vector(mask.len() as u32, 32), |i| Term::constant(domain, 32, mask[i] as u128).into())
    }

    /// Lane `index` of a vector, or a scalar's only lane.
    pub fn lane_or_scalar(&self, index: usize) -> Lane<'d, D> {
        self.lanes[if self.ty.is_vector() { index } else { 0 }]
    }

    /// `width` bits from bit `low` on, poison if any lane that they touch is.
    pub fn field(lanes: &[Lane<'d, D>], low: u32, width: u32) -> Lane<'d, D> {
        let lane_width = lanes[0].bits.width();
        let part = |index: u32| {
            let (start, end) = (low.max(index * lane_width), (low + width).min((index + 1) * lane_width));
            lanes[index as usize].map(|bits| bits.slice(start - index * lane_width, end - start))
        };
        let first = low / lane_width;
        (first + 1..=(low + width - 1) / lane_width).fold(part(first), |low, index| part(index).zip(low, Term::concat))
    }

    /// The bits of `lanes`, which all have one width, from bit `low` on as a value of `ty`.
    pub fn repack(ty: Llt, lanes: &[Lane<'d, D>], low: u32) -> Self {
        Value::from_fn(ty, |index| Value::field(lanes, low + index as u32 * ty.bits(), ty.bits()))
    }

    pub fn bitcast(&self, ty: Llt) -> Self {
        Value::repack(ty, &self.lanes, 0)
    }

    /// Consecutive pieces of these types.
    pub fn split(&self, types: &[Llt]) -> Vec<Self> {
        let starts = types.iter().scan(0, |low, ty| Some(std::mem::replace(low, *low + ty.size())));
        types.iter().zip(starts).map(|(ty, low)| Value::repack(*ty, &self.lanes, low)).collect()
    }
}
