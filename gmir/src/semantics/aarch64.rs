//! AArch64's opcodes, NEON intrinsics and selected instructions.

use super::integer::{average, saturate};
use super::vector::{joined, reduce};
use super::{BitOp, Call, Domain, Lane, Term, Value, float};
use crate::predicate::{EQUAL, GREATER, LESS};
use crate::{Llt, Op};

/// For a permute of `lanes` lanes of `bits` bits, the lane of its joined operands that result lane `index` takes.
pub fn permuted_lane(op: Op, lanes: usize, bits: u32, index: usize) -> Option<usize> {
    let reversed = |block: u32| {
        (bits < block && (bits * lanes as u32).is_multiple_of(block)).then(|| index ^ ((block / bits) as usize - 1))
    };
    let second = usize::from(matches!(op, Op::Zip2 | Op::Uzp2 | Op::Trn2));
    match op {
        Op::Rev16 => reversed(16),
        Op::Rev32 => reversed(32),
        Op::Rev64 => reversed(64),
        _ if !lanes.is_multiple_of(2) => None,
        Op::Zip1 | Op::Zip2 => Some(index % 2 * lanes + index / 2 + second * lanes / 2),
        Op::Uzp1 | Op::Uzp2 => Some(2 * index + second),
        Op::Trn1 | Op::Trn2 => Some(index % 2 * lanes + (index & !1) + second),
        _ => None,
    }
}

/// A right shift by an immediate from 1 to the width; by any other it is poison.
fn shift_right<'d, D: Domain>(x: Term<'d, D>, amount: Term<'d, D>, signed: bool, rounds: bool) -> Lane<'d, D> {
    let (shift, n) = (if signed { BitOp::AShr } else { BitOp::LShr }, amount.zext(x.width()));
    let half = if rounds { x >> (n - x.like(1)) & x.like(1) } else { x.like(0) };
    Lane::from(x.binary(shift, n) + half).poison_if(!(amount - amount.like(1)).below(x.width().into()))
}

pub(super) fn lane<'d, D: Domain>(call: &Call<'d, D>, operands: &[Term<'d, D>]) -> Option<Lane<'d, D>> {
    let (op, width) = (call.op, call.ty.bits());
    let compare = |outcomes: u32, x: Term<'d, D>, y: Term<'d, D>| {
        let call = Call { flags: call.flags, ..call.with(Op::FCmp, call.ty) };
        Some(float::lane(&call, &[call.constant(32, outcomes.into()), x, y])?.map(|bits| bits.bit(0).sext(width)))
    };
    let bits = match (op, operands) {
        (Op::FCmEq, &[x, y]) => return compare(EQUAL, x, y),
        (Op::FCmGe, &[x, y]) => return compare(GREATER | EQUAL, x, y),
        (Op::FCmGt, &[x, y]) => return compare(GREATER, x, y),
        (Op::FCmEqZ, &[x]) => return compare(EQUAL, x, x.like(0)),
        (Op::FCmGeZ, &[x]) => return compare(GREATER | EQUAL, x, x.like(0)),
        (Op::FCmGtZ, &[x]) => return compare(GREATER, x, x.like(0)),
        (Op::FCmLeZ, &[x]) => return compare(LESS | EQUAL, x, x.like(0)),
        (Op::FCmLtZ, &[x]) => return compare(LESS, x, x.like(0)),
        (Op::Bsp, &[mask, x, y]) => mask & x | !mask & y,
        (Op::VAShr | Op::VLShr | Op::SRShr | Op::URShr, &[x, n]) => {
            return Some(shift_right(x, n, matches!(op, Op::VAShr | Op::SRShr), matches!(op, Op::SRShr | Op::URShr)));
        }
        (Op::Rshrn, &[x, n]) => {
            return Some(
                shift_right(x, n, false, true).map(|bits| bits.zext(width)).poison_if(!n.below(u128::from(width) + 1)),
            );
        }
        (Op::Sri, &[x, y, n]) => {
            return Some(shift_right(y, n, false, false).map(|bits| bits | x & !(!x.like(0) >> n.zext(width))));
        }
        (Op::Sli, &[x, y, n]) => {
            return Some(
                Lane::from(y << n.zext(width) | x & !(!x.like(0) << n.zext(width))).poison_if(!n.below(width.into())),
            );
        }
        // The low byte of the amount is signed, and shifts right when it is negative.
        (Op::UShl | Op::SShl, &[x, n]) if width >= 8 => {
            let n = n.slice(0, 8);
            n.sign().select(
                x.binary(if op == Op::SShl { BitOp::AShr } else { BitOp::LShr }, (-n).zext(width)),
                x << n.zext(width),
            )
        }
        (Op::UMull | Op::SMull, &[x, y]) => x.resize(width, op == Op::SMull) * y.resize(width, op == Op::SMull),
        (Op::NeonUHAdd | Op::NeonSHAdd, &[x, y]) => average(x, y, op == Op::NeonSHAdd, false),
        (Op::NeonURHAdd | Op::NeonSRHAdd, &[x, y]) => average(x, y, op == Op::NeonSRHAdd, true),
        (Op::UHSub | Op::SHSub, &[x, y]) if width < 128 => {
            (x.resize(width + 1, op == Op::SHSub) - y.resize(width + 1, op == Op::SHSub)).slice(1, width)
        }
        (Op::NeonUAbd | Op::NeonSAbd, &[x, y]) => x.less(y, op == Op::NeonSAbd).select(y - x, x - y),
        (Op::NeonSqDMulH, &[x, y]) if width <= 32 => {
            saturate((x.sext(2 * width) * y.sext(2 * width)).slice(width - 1, width + 1), width, true, true)
        }
        (Op::NeonSqXtn | Op::NeonSqXtun | Op::NeonUqXtn, &[x]) => {
            saturate(x, width, op != Op::NeonUqXtn, op == Op::NeonSqXtn)
        }
        (Op::NeonAddHn, &[x, y]) => (x + y).slice(width, width),
        (Op::NeonSubHn, &[x, y]) => (x - y).slice(width, width),
        _ => return None,
    };
    Some(bits.into())
}

/// A shift of a scalar by an amount that is taken modulo its width.
fn modular_shift<'d, D: Domain>(shift: BitOp, x: &Value<'d, D>, amount: &Value<'d, D>) -> Lane<'d, D> {
    x.lanes[0].zip(amount.lanes[0], |x, n| x.binary(shift, n & n.like((x.width() - 1).into())))
}

/// Takes bits `r` to `s` of `x` to the bottom or, if `s < r`, bits 0 to `s` up to bit `width - r`. `around` gives the
/// other bits, from the ones that extending the field's sign would set.
fn bit_field_move<'d, D: Domain>(
    x: Lane<'d, D>,
    r: &Value<'d, D>,
    s: &Value<'d, D>,
    around: impl Fn(Term<'d, D>) -> Lane<'d, D>,
) -> Lane<'d, D> {
    let width = x.bits.width();
    let fits = r.lanes[0].bits.below(width.into()) & s.lanes[0].bits.below(width.into());
    let (r, s) = (r.lanes[0].bits.zext(width), s.lanes[0].bits.zext(width));
    let moved = |bits: Term<'d, D>| s.less(r, false).select(bits << (r.like(width.into()) - r), bits >> r);
    let field = moved(!(s.like(u128::MAX - 1) << s));
    let above = !(field | (field - r.like(1)));
    let rest = around((x.bits >> s).bit(0).sext(width) & above);
    x.zip(rest, |x, rest| moved(x) & field | rest & !field).poison_if(!fits)
}

pub(super) fn evaluate<'d, D: Domain>(call: &Call<'d, D>, operands: &[Value<'d, D>]) -> Option<Value<'d, D>> {
    let (op, ty, width, count) = (call.op, call.ty, call.ty.bits(), call.ty.lanes() as usize);
    let poison = Lane::poison(call.domain, width);
    let collect = |lane: &dyn Fn(usize) -> Option<Lane<'d, D>>| {
        Some(Value { ty, lanes: (0..count).map(lane).collect::<Option<_>>()? })
    };
    let widened = |lanes: &[Lane<'d, D>], signed: bool| -> Vec<Lane<'d, D>> {
        lanes.iter().map(|lane| lane.map(|bits| bits.resize(width, signed))).collect()
    };
    match (op, operands) {
        (Op::Ext, [_, _, offset]) if width % 8 == 0 => {
            let (sources, offset) = (joined(&operands[..2]), offset.lanes[0]);
            let starts = |i: usize| -> Vec<Lane<'d, D>> {
                (0..ty.size() / 8).map(|byte| Value::field(&sources, 8 * byte + i as u32 * width, width)).collect()
            };
            collect(&|i| Some(Lane::pick(&starts(i), offset.bits, poison).poison_if(offset.poison)))
        }
        (Op::Dup, [x]) if x.ty.size() >= width => collect(&|_| Some(Value::field(&x.lanes, 0, width))),
        (Op::DupLane8 | Op::DupLane16 | Op::DupLane32 | Op::DupLane64, [x, index]) => {
            let fits = x.ty.bits() == width && width == 8 << (op.index() - Op::DupLane8.index());
            collect(&|_| {
                fits.then(|| Lane::pick(&x.lanes, index.lanes[0].bits, poison).poison_if(index.lanes[0].poison))
            })
        }
        (Op::Tbl1 | Op::Tbl2, [tables @ .., indexes]) if width == 8 => {
            let table = joined(tables);
            collect(&|i| {
                Some(Lane::pick(&table, indexes.lanes[i].bits, poison.bits.into()).poison_if(indexes.lanes[i].poison))
            })
        }
        (Op::VAShr19 | Op::VLShr19, [x, n]) => collect(&|i| {
            Some(
                shift_right(x.lanes[i].bits, n.lanes[0].bits, op == Op::VAShr19, false)
                    .poison_if(x.lanes[i].poison | n.lanes[0].poison),
            )
        }),
        (Op::UAddLp | Op::SAddLp, [x]) if x.lanes.len() == 2 * count => {
            collect(&|i| reduce(call, Op::Add, &widened(&x.lanes[2 * i..][..2], op == Op::SAddLp)))
        }
        (Op::AddP | Op::FAddP, _) => {
            let sources = joined(operands);
            collect(&|i| reduce(call, if op == Op::AddP { Op::Add } else { Op::FAdd }, &sources[2 * i..][..2]))
        }
        // The sum has twice a lane's width, and the rest of the register is cleared.
        (Op::UAddLv | Op::SAddLv, [x]) if width >= 2 * x.ty.bits() => {
            let sum = reduce(call, Op::Add, &widened(&x.lanes, op == Op::SAddLv))?
                .map(|bits| bits.zext(2 * x.ty.bits()).zext(width));
            collect(&|i| Some(if i == 0 { sum } else { poison.bits.into() }))
        }
        (Op::Lslv32 | Op::Lslv64, [x, n]) => collect(&|_| Some(modular_shift(BitOp::Shl, x, n))),
        (Op::Lsrv32 | Op::Lsrv64, [x, n]) => collect(&|_| Some(modular_shift(BitOp::LShr, x, n))),
        (Op::Asrv32 | Op::Asrv64, [x, n]) => collect(&|_| Some(modular_shift(BitOp::AShr, x, n))),
        (Op::Bfm32 | Op::Bfm64, [old, x, r, s]) => {
            collect(&|_| Some(bit_field_move(x.lanes[0], r, s, |_| old.lanes[0])))
        }
        (Op::Ubfm32 | Op::Ubfm64, [x, r, s]) => {
            collect(&|_| Some(bit_field_move(x.lanes[0], r, s, |_| poison.bits.into())))
        }
        (Op::Sbfm32 | Op::Sbfm64, [x, r, s]) => collect(&|_| Some(bit_field_move(x.lanes[0], r, s, Lane::from))),
        (_, [x, byte, shift]) if (Op::Bic4s..=Op::Orr4h).contains(&op) => {
            let (byte, shift) = (byte.lanes[0].bits, shift.lanes[0].bits);
            let (bits, fits) =
                ((byte << shift).zext(width), byte.below(256) & (shift & !shift.like((width - 8).into())).is(0));
            collect(&|i| Some(x.lanes[i].map(|x| if op < Op::Orr4s { x & !bits } else { x | bits }).poison_if(!fits)))
        }
        (Op::Umov32 | Op::Umov64, [x, index]) => collect(&|_| Some(Lane::pick(&x.lanes, index.lanes[0].bits, poison))),
        (_, [x, y]) if (Op::UShLL8..=Op::SMullHigh32).contains(&op) => {
            let high = |value: &Value<'d, D>| widened(&value.lanes[value.lanes.len() - count..], op >= Op::SShLL8);
            collect(&|i| match y.lanes[0].bits {
                _ if y.ty.is_vector() => Some(high(x)[i].zip(high(y)[i], |x, y| x * y)),
                n => Some(high(x)[i].map(|x| x << n.zext(width)).poison_if(!n.below((width / 2).into()))),
            })
        }
        (Op::UDot | Op::SDot, [sums, x, y]) if ty.element() == Llt::S32 => {
            let (x, y) = (widened(&x.lanes, op == Op::SDot), widened(&y.lanes, op == Op::SDot));
            collect(&|i| {
                Some(
                    (4 * i..4 * i + 4)
                        .fold(sums.lanes[i], |sum, j| sum.zip(x[j].zip(y[j], |x, y| x * y), |a, b| a + b)),
                )
            })
        }
        _ => {
            permuted_lane(op, count, width, 0)?;
            let sources = joined(operands);
            collect(&|i| sources.get(permuted_lane(op, count, width, i)?).copied())
        }
    }
}
