//! The opcodes that move lanes and bits, and the reductions.

use super::{Call, Domain, Lane, Term, Value};
use crate::Op;

/// The lanes of all operands, in order.
pub(super) fn joined<'d, D: Domain>(operands: &[Value<'d, D>]) -> Vec<Lane<'d, D>> {
    operands.iter().flat_map(|value| value.lanes.iter().copied()).collect()
}

/// A constant operand, if it is at most `limit`.
fn at_most<D: Domain>(operand: &Value<'_, D>, limit: Option<u32>) -> Option<u32> {
    operand.lanes[0]
        .bits
        .known()
        .filter(|value| limit.is_some_and(|limit| *value <= limit.into()))
        .map(|value| value as u32)
}

/// Folds lanes with a lanewise opcode, from the left.
pub(super) fn reduce<'d, D: Domain>(call: &Call<'d, D>, op: Op, lanes: &[Lane<'d, D>]) -> Option<Lane<'d, D>> {
    let step = call.with(op, crate::Llt::scalar(lanes[0].bits.width()));
    lanes[1..].iter().try_fold(lanes[0], |sum, lane| super::lane(&step, &[sum, *lane]))
}

pub(super) fn evaluate<'d, D: Domain>(call: &Call<'d, D>, operands: &[Value<'d, D>]) -> Option<Value<'d, D>> {
    let (ty, width) = (call.ty, call.ty.bits());
    let poison = Lane::poison(call.domain, width);
    let scalar = |lane: Lane<'d, D>| Value::from_fn(ty, |_| lane.map(|bits| bits.anyext(width)));
    Some(match (call.op, operands) {
        (Op::Undef, _) => Value::from_fn(ty, |_| poison.bits.choose().into()),
        (Op::Copy, [x]) if x.ty.size() == ty.size() => x.bitcast(ty),
        (Op::Bitcast | Op::Merge | Op::Concat | Op::BuildVector, _) => Value::repack(ty, &joined(operands), 0),
        (Op::BuildVectorTrunc, _) => Value::from_fn(ty, |i| operands[i].lanes[0].map(|bits| bits.zext(width))),
        (Op::SplatVector, [x]) => scalar(x.lanes[0]),
        (Op::Piece, [x, index]) => {
            Value::repack(ty, &x.lanes, ty.size() * at_most(index, (x.ty.size() / ty.size()).checked_sub(1))?)
        }
        (Op::Extract, [x, low]) => Value::repack(ty, &x.lanes, at_most(low, x.ty.size().checked_sub(ty.size()))?),
        (Op::ExtractSubvector, [x, first]) if x.ty.bits() == width => {
            Value::repack(ty, &x.lanes, width * at_most(first, x.ty.lanes().checked_sub(ty.lanes()))?)
        }
        (Op::Insert, [x, part, low]) => insert(x, part, at_most(low, ty.size().checked_sub(part.ty.size()))?),
        (Op::InsertSubvector, [x, part, first]) if part.ty.bits() == width => {
            insert(x, part, width * at_most(first, ty.lanes().checked_sub(part.ty.lanes()))?)
        }
        (Op::ExtractElt, [x, index]) => {
            let outside = Lane::poison(call.domain, x.ty.bits());
            scalar(Lane::pick(&x.lanes, index.lanes[0].bits, outside).poison_if(index.lanes[0].poison))
        }
        (Op::InsertElt, [x, element, index]) => {
            let (element, index) = (element.lanes[0].map(|bits| bits.zext(width)), index.lanes[0]);
            let outside = index.poison | !index.bits.below(ty.lanes().into());
            Value::from_fn(ty, |i| {
                Lane::select(index.bits.zext(32).is(i as u128), element, x.lanes[i]).poison_if(outside)
            })
        }
        (Op::Shuffle, [_, _, mask]) => {
            let sources = joined(&operands[..2]);
            Value::from_fn(ty, |i| Lane::pick(&sources, mask.lanes[i].bits, poison))
        }
        (Op::ReduceSeqFAdd, _) => scalar(reduce(call, Op::FAdd, &joined(operands))?),
        (Op::ReduceSeqFMul, _) => scalar(reduce(call, Op::FMul, &joined(operands))?),
        // A signalling NaN may take out the lane that it is paired with, and the order of the pairs is open.
        (op @ (Op::ReduceFMax | Op::ReduceFMin), [x]) => {
            let ordered = reduce(call, reduction_step(op)?, &x.lanes)?;
            let signals = x.lanes.iter().fold(call.constant(1, 0), |any, lane| any | lane.bits.is_signalling());
            let any_lane = || Lane::pick(&x.lanes, call.constant(8, 0).choose() & call.constant(8, 15), ordered).bits;
            scalar(ordered.map(|bits| signals.select_with(any_lane, bits)))
        }
        (op, [x]) => scalar(reduce(call, reduction_step(op)?, &x.lanes)?),
        _ => return None,
    })
}

/// The unordered float sums and products are left out: they have no one value.
fn reduction_step(op: Op) -> Option<Op> {
    Some(match op {
        Op::ReduceAdd => Op::Add,
        Op::ReduceMul => Op::Mul,
        Op::ReduceAnd => Op::And,
        Op::ReduceOr => Op::Or,
        Op::ReduceXor => Op::Xor,
        Op::ReduceSMax => Op::SMax,
        Op::ReduceSMin => Op::SMin,
        Op::ReduceUMax => Op::UMax,
        Op::ReduceUMin => Op::UMin,
        Op::ReduceFMax => Op::FMaxNum,
        Op::ReduceFMin => Op::FMinNum,
        Op::ReduceFMaximum => Op::FMaximum,
        Op::ReduceFMinimum => Op::FMinimum,
        _ => return None,
    })
}

/// `x` with the bits of `part` from bit `low` on.
fn insert<'d, D: Domain>(x: &Value<'d, D>, part: &Value<'d, D>, low: u32) -> Value<'d, D> {
    let (width, high) = (x.ty.bits(), low + part.ty.size());
    Value::from_fn(x.ty, |index| {
        let (start, end) = (index as u32 * width, (index as u32 + 1) * width);
        let cuts = [start, low.clamp(start, end), high.clamp(start, end), end];
        let pieces = (0..3).filter(|i| cuts[*i] < cuts[i + 1]).map(|i| match i {
            1 => Value::field(&part.lanes, cuts[1] - low, cuts[2] - cuts[1]),
            _ => Value::field(&x.lanes, cuts[i], cuts[i + 1] - cuts[i]),
        });
        pieces.reduce(|below, above| above.zip(below, Term::concat)).unwrap_or(x.lanes[index])
    })
}
