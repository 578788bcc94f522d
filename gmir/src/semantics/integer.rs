//! The lanewise integer opcodes.

use super::{BitOp, Call, Domain, Lane, Term};
use crate::{Flags, Op};

/// Whether `x + y + carry`, or `x - y - carry`, wraps.
fn overflows<'d, D: Domain>(
    x: Term<'d, D>,
    y: Term<'d, D>,
    result: Term<'d, D>,
    subtracts: bool,
    signed: bool,
) -> Term<'d, D> {
    let (x, y, result) = (x.sign(), y.sign(), result.sign());
    match (signed, subtracts) {
        (true, false) => (x ^ result) & (y ^ result),
        (true, true) => (x ^ y) & (x ^ result),
        (false, false) => x & y | (x | y) & !result,
        (false, true) => !x & y | (!x | y) & result,
    }
}

/// The high half of the full product.
pub(super) fn multiply_high<'d, D: Domain>(x: Term<'d, D>, y: Term<'d, D>, signed: bool) -> Term<'d, D> {
    let width = x.width();
    if width <= 64 {
        return (x.resize(2 * width, signed) * y.resize(2 * width, signed)).slice(width, width);
    }
    let halves = |term: Term<'d, D>| (term.zext(128).slice(0, 64).zext(128), term.zext(128).slice(64, 64).zext(128));
    let ((x0, x1), (y0, y1)) = (halves(x), halves(y));
    let middle = x1 * y0 + halves(x0 * y0).1;
    let high = x1 * y1 + halves(middle).1 + halves(x0 * y1 + halves(middle).0).1;
    let low = x.zext(128) * y.zext(128);
    let unsigned = (high << high.like((128 - width).into()) | low >> low.like(width.into())).zext(width);
    if signed { unsigned - x.sign().select(y, y.like(0)) - y.sign().select(x, x.like(0)) } else { unsigned }
}

fn multiply_overflows<'d, D: Domain>(x: Term<'d, D>, y: Term<'d, D>, signed: bool) -> Term<'d, D> {
    multiply_high(x, y, signed).differs(if signed { (x * y).sign().sext(x.width()) } else { x.like(0) })
}

/// `(x + y) / 2`, rounded down or up, without overflow.
pub(super) fn average<'d, D: Domain>(x: Term<'d, D>, y: Term<'d, D>, signed: bool, rounds_up: bool) -> Term<'d, D> {
    let half = (x ^ y).binary(if signed { BitOp::AShr } else { BitOp::LShr }, x.like(1));
    if rounds_up { (x | y) - half } else { (x & y) + half }
}

/// `x` clamped to what `width` bits can hold.
pub(super) fn saturate<'d, D: Domain>(x: Term<'d, D>, width: u32, from_signed: bool, to_signed: bool) -> Term<'d, D> {
    let limit = |greatest: bool| x.zext(width).limit(greatest, to_signed).resize(x.width(), to_signed);
    x.min(limit(true), from_signed).max(limit(false), from_signed).zext(width)
}

/// An amount of any width, modulo the width of `x`.
fn modulo<'d, D: Domain>(amount: Term<'d, D>, x: Term<'d, D>) -> Term<'d, D> {
    let amount = amount.zext(amount.width().max(8));
    let width = amount.like(x.width().into());
    if x.width().is_power_of_two() { amount & (width - amount.like(1)) } else { amount.binary(BitOp::URem, width) }
        .zext(x.width())
}

fn funnel<'d, D: Domain>(high: Term<'d, D>, low: Term<'d, D>, amount: Term<'d, D>, left: bool) -> Term<'d, D> {
    if high.width() == 1 {
        return if left { high } else { low };
    }
    let amount = modulo(amount, high);
    let rest = high.like(high.width().into()) - amount;
    if left { high << amount | low >> rest } else { high << rest | low >> amount }
}

fn divide<'d, D: Domain>(op: BitOp, x: Lane<'d, D>, y: Lane<'d, D>) -> Term<'d, D> {
    let mut undefined = y.poison | y.bits.is(0);
    if matches!(op, BitOp::SDiv | BitOp::SRem) {
        undefined = undefined | y.bits.is(u128::MAX) & (x.poison | x.bits.equals(x.bits.limit(false, true)));
    }
    x.bits.domain.undefined_if(undefined.raw);
    x.bits.binary(op, y.bits)
}

/// Whether a predicate, as a set of outcomes, holds of two integers.
fn compare<'d, D: Domain>(predicate: Term<'d, D>, x: Term<'d, D>, y: Term<'d, D>) -> Term<'d, D> {
    let less = predicate.bit(3).select(x.less(y, true), x.less(y, false));
    x.equals(y).select(predicate.bit(0), less.select(predicate.bit(2), predicate.bit(1)))
}

pub(super) fn lane<'d, D: Domain>(
    call: &Call<'d, D>,
    lanes: &[Lane<'d, D>],
    operands: &[Term<'d, D>],
) -> Option<Lane<'d, D>> {
    let (op, width) = (call.op, call.ty.bits());
    let signed = matches!(
        op,
        Op::SMin
            | Op::SMax
            | Op::SMulH
            | Op::SAddSat
            | Op::SSubSat
            | Op::AbdS
            | Op::SAvgFloor
            | Op::SAvgCeil
            | Op::SShlSat
            | Op::SCmp
            | Op::Sbfx
    );
    let right_shift = |signed: bool| if signed { BitOp::AShr } else { BitOp::LShr };
    let bits = match (op, operands) {
        (Op::Add, &[x, y]) => x + y,
        (Op::Sub, &[x, y]) => x - y,
        (Op::Mul, &[x, y]) => x * y,
        (Op::And, &[x, y]) => x & y,
        (Op::Or, &[x, y]) => x | y,
        (Op::Xor, &[x, y]) => x ^ y,
        (Op::PtrAdd, &[x, y]) => x + y.sext(width),
        (Op::PtrMask, &[x, y]) => x & !(!y).zext(width),
        (Op::UDiv, _) => divide(BitOp::UDiv, lanes[0], lanes[1]),
        (Op::SDiv, _) => divide(BitOp::SDiv, lanes[0], lanes[1]),
        (Op::URem, _) => divide(BitOp::URem, lanes[0], lanes[1]),
        (Op::SRem, _) => divide(BitOp::SRem, lanes[0], lanes[1]),
        (Op::SMin | Op::UMin, &[x, y]) => x.min(y, signed),
        (Op::SMax | Op::UMax, &[x, y]) => x.max(y, signed),
        (Op::AbdS | Op::AbdU, &[x, y]) => x.less(y, signed).select(y - x, x - y),
        (Op::SMulH | Op::UMulH, &[x, y]) => multiply_high(x, y, signed),
        (Op::UAvgFloor | Op::SAvgFloor, &[x, y]) => average(x, y, signed, false),
        (Op::UAvgCeil | Op::SAvgCeil, &[x, y]) => average(x, y, signed, true),
        (Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat, &[x, y]) => {
            let subtracts = matches!(op, Op::USubSat | Op::SSubSat);
            let result = if subtracts { x - y } else { x + y };
            let limit = if signed {
                x.sign().select(x.limit(false, true), x.limit(true, true))
            } else {
                x.limit(!subtracts, false)
            };
            overflows(x, y, result, subtracts, signed).select(limit, result)
        }
        (Op::Shl, &[x, n]) => x << n.zext(width),
        (Op::LShr | Op::AShr, &[x, n]) => x.binary(right_shift(op == Op::AShr), n.zext(width)),
        (Op::UShlSat | Op::SShlSat, &[x, n]) => {
            let (n, negative) = (n.zext(width), x.sign() & x.flag(signed));
            let limit = negative.select(x.limit(false, signed), x.limit(true, signed));
            (x << n).binary(right_shift(signed), n).equals(x).select(x << n, limit)
        }
        (Op::RotL | Op::RotR, &[x, n]) => funnel(x, x, n, op == Op::RotL),
        (Op::FShl | Op::FShr, &[x, y, n]) => funnel(x, y, n, op == Op::FShl),
        (Op::Abs, &[x]) => x.sign().select(-x, x),
        (Op::BSwap, &[x]) if width % 8 == 0 => x.reverse(8),
        (Op::BitReverse, &[x]) => x.reverse(1),
        (Op::Ctpop, &[x]) => x.count_ones().zext(width),
        (Op::Ctlz, &[x]) => x.leading_zeros().zext(width),
        (Op::Cttz, &[x]) => x.trailing_zeros().zext(width),
        (Op::CtlzZeroUndef, &[x]) => return Some(Lane::from(x.leading_zeros().zext(width)).poison_if(x.is(0))),
        (Op::CttzZeroUndef, &[x]) => return Some(Lane::from(x.trailing_zeros().zext(width)).poison_if(x.is(0))),
        (Op::Ctls, &[x]) => (x.sign().select(!x, x).leading_zeros() - x.like(1)).zext(width),
        (Op::Ubfx | Op::Sbfx, &[x, low, count]) => {
            let fits = low.below(width.into())
                & count.below(u128::from(width) + 1)
                & (low.zext(16) + count.zext(16)).below(u128::from(width) + 1);
            let spare = x.like(width.into()) - count.zext(width);
            let field = (x >> low.zext(width) << spare).binary(right_shift(signed), spare);
            return Some(Lane::from(field).poison_if(!fits));
        }
        (Op::SextInReg, &[x, count]) => {
            return Some(Lane::from(sign_extend(x, count)).poison_if(count.is(0) | !count.below(width.into())));
        }
        (Op::AssertSext, &[x, count]) => return Some(Lane::from(x).poison_if(sign_extend(x, count).differs(x))),
        (Op::AssertZext, &[x, count]) => return Some(Lane::from(x).poison_if(!(x >> count.zext(width)).is(0))),
        (Op::AssertAlign, &[x, bytes]) => {
            return Some(Lane::from(x).poison_if(!(x & (bytes.zext(width) - x.like(1))).is(0)));
        }
        (Op::FoldBarrier, &[x]) => x,
        (Op::ICmp, &[predicate, x, y]) => call.truth(compare(predicate, x, y)),
        (Op::SCmp | Op::UCmp, &[x, y]) => y.less(x, signed).zext(width) - x.less(y, signed).zext(width),
        (Op::AnyExt, &[x]) => x.anyext(width),
        (Op::SExt, &[x]) => x.sext(width),
        (Op::ZExt | Op::Trunc | Op::PtrToInt | Op::IntToPtr, &[x]) => x.zext(width),
        (Op::TruncSSatS, &[x]) => saturate(x, width, true, true),
        (Op::TruncSSatU, &[x]) => saturate(x, width, true, false),
        (Op::TruncUSatU, &[x]) => saturate(x, width, false, false),
        _ => return None,
    };
    let mut result = Lane::from(bits);
    if matches!(op, Op::Shl | Op::LShr | Op::AShr | Op::UShlSat | Op::SShlSat) {
        result = result.poison_if(!operands[1].below(width.into()));
    }
    let broken = (call.flags & Flags::POISON).iter().filter_map(|flag| breaks(op, flag, operands, bits));
    Some(broken.fold(result, Lane::poison_if))
}

fn sign_extend<'d, D: Domain>(x: Term<'d, D>, count: Term<'d, D>) -> Term<'d, D> {
    let spare = x.like(x.width().into()) - count.zext(x.width());
    (x << spare).ashr(spare)
}

/// When the promise of a poison flag is broken. `inbounds` speaks of objects, and counts only as `nusw`.
fn breaks<'d, D: Domain>(op: Op, flag: Flags, operands: &[Term<'d, D>], result: Term<'d, D>) -> Option<Term<'d, D>> {
    let (wraps, signed, width) = (flag == Flags::NUW || flag == Flags::NSW, flag == Flags::NSW, result.width());
    Some(match (op, operands) {
        (Op::Add | Op::Sub, &[x, y]) if wraps => overflows(x, y, result, op == Op::Sub, signed),
        (Op::Mul, &[x, y]) if wraps => multiply_overflows(x, y, signed),
        (Op::Shl, &[x, n]) if wraps => {
            result.binary(if signed { BitOp::AShr } else { BitOp::LShr }, n.zext(width)).differs(x)
        }
        (Op::Trunc, &[x]) if wraps => result.resize(x.width(), signed).differs(x),
        (Op::PtrAdd, &[x, _]) if flag == Flags::NUW => result.less(x, false),
        (Op::PtrAdd, &[x, y]) if flag == Flags::NUSW || flag == Flags::INBOUNDS => result.less(x, false) ^ y.sign(),
        (Op::LShr | Op::AShr, &[x, n]) if flag == Flags::EXACT => (result << n.zext(width)).differs(x),
        (Op::UDiv | Op::SDiv, &[x, y]) if flag == Flags::EXACT => (result * y).differs(x),
        (Op::Or, &[x, y]) if flag == Flags::DISJOINT => !(x & y).is(0),
        (Op::ZExt, &[x]) if flag == Flags::NNEG => x.sign(),
        (Op::ICmp, &[_, x, y]) if flag == Flags::SAMESIGN => x.sign() ^ y.sign(),
        _ => return None,
    })
}

/// The opcodes with two results, of which the second has `second_width` bits.
pub(super) fn pair<'d, D: Domain>(
    call: &Call<'d, D>,
    second_width: u32,
    lanes: &[Lane<'d, D>],
) -> Option<(Lane<'d, D>, Lane<'d, D>)> {
    let (op, x, y) = (call.op, lanes[0].bits, lanes.get(1)?.bits);
    let signed = matches!(op, Op::SAddO | Op::SSubO | Op::SAddE | Op::SSubE | Op::SMulO);
    let carry = lanes.get(2).map_or(x.like(0), |carry| carry.bits.bit(0).zext(x.width()));
    let flag = call.with(op, call.ty.with_bits(second_width));
    let (first, second) = match op {
        Op::UAddO | Op::SAddO | Op::UAddE | Op::SAddE => {
            (x + y + carry, flag.truth(overflows(x, y, x + y + carry, false, signed)))
        }
        Op::USubO | Op::SSubO | Op::USubE | Op::SSubE => {
            (x - y - carry, flag.truth(overflows(x, y, x - y - carry, true, signed)))
        }
        Op::UMulO | Op::SMulO => (x * y, flag.truth(multiply_overflows(x, y, signed))),
        Op::UDivRem => (divide(BitOp::UDiv, lanes[0], lanes[1]), x.binary(BitOp::URem, y)),
        Op::SDivRem => (divide(BitOp::SDiv, lanes[0], lanes[1]), x.binary(BitOp::SRem, y)),
        _ => return None,
    };
    let spread = |bits: Term<'d, D>| lanes.iter().fold(Lane::from(bits), |result, lane| result.poison_if(lane.poison));
    Some((spread(first), spread(second)))
}
