//! What each opcode means, written once over a [`Domain`] of bit vectors.
//!
//! With [`Concrete`] bits this is the constant folder and the interpreter; with solver terms it is the prover. A value
//! is bits with poison per lane. The domain *chooses* the bits that LLVM leaves open: `G_IMPLICIT_DEF`, the high bits
//! of `G_ANYEXT`, a frozen poison, and the payload of a NaN that arithmetic makes. An undefined lane of a shuffle mask
//! is poison, as in LLVM IR.
//!
//! Immediates and predicates are `s32` values, and a shuffle mask is a vector of them, so that a rule can be proved
//! for all of them at once. Lanes wider than 128 bits, and scalable vectors, have no meaning here.

mod aarch64;
mod amdgpu;
mod concrete;
mod domain;
mod float;
mod integer;
mod value;
mod vector;

pub use aarch64::permuted_lane;
pub use concrete::{Bits, Concrete};
pub use domain::{BitOp, Comparison, Domain, FloatMode, FloatOp, Rounding, Term};
pub use value::{Lane, Value};

use crate::{Flags, Llt, Op, Traits};
use smallvec::SmallVec;

/// The instruction being evaluated, apart from its operands.
struct Call<'d, D: Domain> {
    domain: &'d D,
    op: Op,
    flags: Flags,
    /// The type of the first result.
    ty: Llt,
}

pub type Results<'d, D> = SmallVec<Value<'d, D>, 1>;

/// The results of a well-typed instruction that touches no memory, or `None` if it is not modelled.
///
/// `G_CONSTANT` and `G_FCONSTANT` are [`Value::constant`].
pub fn evaluate<'d, D: Domain>(
    domain: &'d D,
    op: Op,
    flags: Flags,
    results: &[Llt],
    operands: &[Value<'d, D>],
) -> Option<Results<'d, D>> {
    if !results.iter().chain(operands.iter().map(|value| &value.ty)).all(|ty| is_modelled(*ty)) {
        return None;
    }
    let call = Call { domain, op, flags, ty: *results.first()? };
    if op == Op::Unmerge {
        return Some(operands[0].split(results).into_iter().collect());
    }
    if !op.is(Traits::LANEWISE) {
        let value = vector::evaluate(&call, operands)
            .or_else(|| aarch64::evaluate(&call, operands))
            .or_else(|| amdgpu::evaluate(&call, operands))?;
        let flagged = |lane| if op.is(Traits::FLOAT_OUT) { float::selected(&call, lane) } else { lane };
        return Some(SmallVec::from([Value { ty: value.ty, lanes: value.lanes.into_iter().map(flagged).collect() }]));
    }
    let mut values: Results<'d, D> = results.iter().map(|ty| Value { ty: *ty, lanes: SmallVec::new() }).collect();
    for index in 0..call.ty.lanes() as usize {
        let lanes: SmallVec<Lane<'d, D>, 4> = operands.iter().map(|value| value.lane_or_scalar(index)).collect();
        if let [first, second] = &mut values[..] {
            let (one, other) = integer::pair(&call, second.ty.bits(), &lanes)
                .or_else(|| amdgpu::pair(&call, second.ty.bits(), &lanes))?;
            first.lanes.push(one);
            second.lanes.push(other);
        } else {
            values[0].lanes.push(lane(&call, &lanes)?);
        }
    }
    Some(values)
}

pub fn is_modelled(ty: Llt) -> bool {
    !ty.is_none() && !ty.is_scalable() && ty.bits() <= 128
}

/// Whether there is an IEEE format of this width.
pub fn is_float_width(bits: u32) -> bool {
    float::fraction_bits(bits).is_some()
}

/// One lane of a lanewise opcode. Poison in an operand spreads, except through a select or a freeze.
fn lane<'d, D: Domain>(call: &Call<'d, D>, lanes: &[Lane<'d, D>]) -> Option<Lane<'d, D>> {
    match (call.op, lanes) {
        (Op::Freeze, [x]) => return Some(x.poison.select_with(|| x.bits.choose(), x.bits).into()),
        (Op::Select, [condition, x, y]) => {
            let chosen = Lane::select(condition.bits.bit(0), *x, *y).poison_if(condition.poison);
            return Some(float::selected(call, chosen));
        }
        _ => {}
    }
    let bits: SmallVec<Term<'d, D>, 4> = lanes.iter().map(|lane| lane.bits).collect();
    let result = integer::lane(call, lanes, &bits)
        .or_else(|| float::lane(call, &bits))
        .or_else(|| aarch64::lane(call, &bits))
        .or_else(|| amdgpu::lane(call, &bits))?;
    Some(lanes.iter().fold(result, |result, lane| result.poison_if(lane.poison)))
}

impl<'d, D: Domain> Call<'d, D> {
    /// The same call with another opcode and no flags, for opcodes that are defined by others.
    fn with(&self, op: Op, ty: Llt) -> Call<'d, D> {
        Call { domain: self.domain, op, flags: Flags::empty(), ty }
    }

    fn constant(&self, bits: u32, value: u128) -> Term<'d, D> {
        Term::constant(self.domain, bits, value)
    }

    /// A condition as a compare writes it: one in a scalar, all ones in a vector.
    fn truth(&self, condition: Term<'d, D>) -> Term<'d, D> {
        if self.ty.is_vector() { condition.sext(self.ty.bits()) } else { condition.zext(self.ty.bits()) }
    }
}
