//! The expansions that a rule cannot spell: those with two results, with memory, or with a step for each lane.

use crate::build::int;
use crate::split::reduction_step;
use crate::table::Action;
use crate::{Legalizer, Step, Values, copies, floats};
use gmir_ir::{Flags, Inst, Llt, Op, Operand, VReg};

/// What an instruction becomes where no rule applies.
pub(crate) fn lower(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    match inst.op() {
        // The plain sum, and a test of the top bits.
        Op::UAddO | Op::SAddO | Op::USubO | Op::SSubO | Op::UAddE | Op::SAddE | Op::USubE | Op::SSubE => {
            add_overflow(l, inst)
        }
        // The product, and a test of its high half.
        Op::UMulO | Op::SMulO => mul_overflow(l, inst),
        // The quotient, and the dividend less its multiple.
        Op::SDivRem | Op::UDivRem => divide_twice(l, inst),
        // Exact arithmetic at twice the width.
        Op::SMulFix
        | Op::UMulFix
        | Op::SMulFixSat
        | Op::UMulFixSat
        | Op::SDivFix
        | Op::UDivFix
        | Op::SDivFixSat
        | Op::UDivFixSat => fixed_point(l, inst),
        // The average of bytes.
        Op::UAvgFloor | Op::UAvgCeil | Op::SAvgFloor | Op::SAvgCeil => {
            (l.ty(inst.def(0)).bits() < 8).then(|| l.widen(inst, 0, 8))?
        }
        // Swaps of ever smaller groups of bits.
        Op::BSwap | Op::BitReverse => reverse(l, inst),
        // Sums of ever wider fields.
        Op::Ctpop => popcount(l, inst),
        // The zeros that remain once the top one is smeared down.
        Op::Ctlz => leading_zeros(l, inst),
        // Its operand.
        Op::AssertSext | Op::AssertZext | Op::AssertAlign => Step::value(inst.reg(0)),
        // A compare of integers.
        Op::ICmp => pointer_compare(l, inst),
        // The same bits.
        Op::AddrSpaceCast => address_space_cast(l, inst),
        // One cast for each lane.
        Op::AnyExt | Op::ZExt | Op::SExt | Op::Trunc => by_lanes(l, inst),
        // Shifts and ors.
        Op::Merge => merge(l, inst),
        // The pieces or lanes of the source.
        Op::Unmerge => unmerge(l, inst),
        // The lanes or pieces, regrouped.
        Op::Bitcast => bitcast(l, inst),
        // Lanes, or a shift and a truncation.
        Op::Extract => extract(l, inst),
        // The lanes or bits around the part, and the part.
        Op::Insert | Op::InsertSubvector => insert(l, inst),
        // A G_BUILD_VECTOR of the lanes.
        Op::Concat | Op::ExtractSubvector | Op::BuildVectorTrunc | Op::SplatVector => build_vector(l, inst),
        // The lane, or a select for each lane.
        Op::ExtractElt => extract_lane(l, inst),
        // A G_BUILD_VECTOR, or a select on the lane numbers.
        Op::InsertElt => Step::value(l.insert_lane(inst.reg(0), inst.reg(1), inst.reg(2))),
        // A G_BUILD_VECTOR of the lanes.
        Op::Shuffle => l.split(inst, Action::Split(0, 1)),
        // A tree of scalar operations, or a chain where order matters.
        op if reduction_step(op).is_some() => reduce(l, inst),
        // Range tests on the bits.
        Op::IsFpClass => floats::class_test(l, inst),
        // The plain conversion, and selects for what is out of range.
        Op::FpToSiSat | Op::FpToUiSat => floats::saturating_conversion(l, inst),
        // A rounding, and a conversion.
        Op::LRound | Op::LLRound | Op::LRint | Op::LLRint => floats::round_to_integer(l, inst),
        // A sine and a cosine.
        Op::FSinCos => Step::values(&[Op::FSin, Op::FCos].map(|op| l.unary(op, inst.reg(0)))),
        // Smaller accesses.
        Op::Load | Op::SExtLoad | Op::ZExtLoad | Op::Store => l.expand_access(inst),
        // Loads and stores.
        Op::MemCpyInline => copies::inline(l, inst),
        // The plain exchange, and a compare.
        Op::CmpXchgWithSuccess => compare_exchange(l, inst),
        _ => None,
    }
}

/// Opcodes that are common enough not to read the rule files for.
pub(crate) fn is_never_a_rule(op: Op) -> bool {
    matches!(op, Op::Unmerge | Op::Merge | Op::Concat | Op::ExtractElt) || (Op::Load..=Op::Store).contains(&op)
}

/// The arithmetic of an opcode that also reports a carry or an overflow.
pub(crate) fn plain_opcode(op: Op) -> Op {
    match op {
        Op::UAddO | Op::SAddO | Op::UAddE | Op::SAddE => Op::Add,
        Op::USubO | Op::SSubO | Op::USubE | Op::SSubE => Op::Sub,
        Op::UMulO | Op::SMulO => Op::Mul,
        _ => op,
    }
}

fn two_operands(l: &mut Legalizer<'_>, inst: &Inst) -> [VReg; 2] {
    [0, 1].map(|index| l.settled(inst.reg(index)))
}

fn add_overflow(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (op, plain, [x, y]) = (inst.op(), plain_opcode(inst.op()), two_operands(l, inst));
    let partial = l.binary(plain, x, y);
    let carry = inst.uses().nth(2).map(|carry| l.carry_as(carry, l.ty(x).bits()));
    let result = carry.map_or(partial, |carry| l.binary(plain, partial, carry));
    let overflow = if matches!(op, Op::SAddO | Op::SSubO | Op::SAddE | Op::SSubE) {
        // A sum overflows when its sign differs from that of both terms.
        let (sum, terms) = if plain == Op::Add { (result, [x, y]) } else { (x, [result, y]) };
        let [first, second] = terms.map(|term| l.binary(Op::Xor, sum, term));
        let both = l.binary(Op::And, first, second);
        l.icmp_constant(int::SLT, both, 0)
    } else {
        let mut wraps =
            |x, y, result| if plain == Op::Add { l.icmp(int::ULT, result, x) } else { l.icmp(int::ULT, x, y) };
        let (first, second) = (wraps(x, y, partial), carry.map(|carry| wraps(partial, carry, result)));
        second.map_or(first, |second| l.binary(Op::Or, first, second))
    };
    Step::values(&[result, l.boolean_as(overflow, l.ty(inst.def(1)))])
}

fn mul_overflow(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ([x, y], bits) = (two_operands(l, inst), l.ty(inst.def(0)).bits());
    let low = l.binary(Op::Mul, x, y);
    let (high, expected) = match inst.op() {
        Op::SMulO => (l.binary(Op::SMulH, x, y), l.with_constant(Op::AShr, low, (bits - 1).into())),
        _ => (l.binary(Op::UMulH, x, y), l.constant(l.ty(x), 0)),
    };
    let overflow = l.icmp(int::NE, high, expected);
    Step::values(&[low, l.boolean_as(overflow, l.ty(inst.def(1)))])
}

fn divide_twice(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let [x, y] = two_operands(l, inst);
    let quotient = l.binary(if inst.op() == Op::SDivRem { Op::SDiv } else { Op::UDiv }, x, y);
    let multiple = l.binary(Op::Mul, quotient, y);
    Step::values(&[quotient, l.binary(Op::Sub, x, multiple)])
}

/// LLVM leaves the direction of rounding open.
fn fixed_point(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (op, ty, scale) = (inst.op(), l.ty(inst.def(0)), u128::try_from(inst.imm(2)).ok()?);
    let is_signed = matches!(op, Op::SMulFix | Op::SMulFixSat | Op::SDivFix | Op::SDivFixSat);
    let (extend, shift, divide) =
        if is_signed { (Op::SExt, Op::AShr, Op::SDiv) } else { (Op::ZExt, Op::LShr, Op::UDiv) };
    (ty.bits() <= 64).then_some(())?;
    let [x, y] = [0, 1].map(|index| l.resize(extend, inst.reg(index), 2 * ty.bits()));
    let exact = if op <= Op::UMulFixSat {
        let product = l.binary(Op::Mul, x, y);
        l.with_constant(shift, product, scale)
    } else {
        let scaled = l.with_constant(Op::Shl, x, scale);
        l.binary(divide, scaled, y)
    };
    let narrowing = match op {
        Op::SMulFixSat | Op::SDivFixSat => Op::TruncSSatS,
        Op::UMulFixSat | Op::UDivFixSat => Op::TruncUSatU,
        _ => Op::Trunc,
    };
    Step::value(l.op(narrowing, ty, &[exact]))
}

/// Ones in the lower `width` bits of every `2 * width`.
fn lower_fields(width: u32) -> u128 {
    u128::MAX / ((1 << width) + 1)
}

/// The width of an operand that is a power of two of at least a byte, or else the step that makes it one.
fn whole_width(l: &mut Legalizer<'_>, inst: &Inst, index: u8) -> Result<u32, Option<Step>> {
    let bits = l.ty(inst.reg(0)).bits();
    match bits.next_power_of_two().max(8) {
        129.. => Err(None),
        whole if whole == bits => Ok(bits),
        whole => Err(l.widen(inst, index, whole)),
    }
}

fn reverse(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let bits = match whole_width(l, inst, 0) {
        Ok(bits) => bits,
        Err(step) => return step,
    };
    let mut x = l.settled(inst.reg(0));
    let widths = if inst.op() == Op::BSwap { 3..bits.ilog2() } else { 0..3 };
    if inst.op() == Op::BitReverse && bits > 8 {
        x = l.unary(Op::BSwap, x);
    }
    for width in widths.rev().map(|log| 1 << log) {
        let down = l.with_constant(Op::LShr, x, width.into());
        let [down, up] = [down, x]
            .map(|half| if 2 * width == bits { half } else { l.with_constant(Op::And, half, lower_fields(width)) });
        let up = l.with_constant(Op::Shl, up, width.into());
        x = l.binary(Op::Or, up, down);
    }
    Step::value(x)
}

fn popcount(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let bits = match whole_width(l, inst, 1) {
        Ok(bits) => bits,
        Err(step) => return step,
    };
    let mut x = l.settled(inst.reg(0));
    for width in [1, 2, 4] {
        let upper = l.with_constant(Op::LShr, x, width.into());
        let [upper, lower] = [upper, x].map(|half| l.with_constant(Op::And, half, lower_fields(width)));
        x = if width == 1 { l.binary(Op::Sub, x, upper) } else { l.binary(Op::Add, lower, upper) };
    }
    if bits > 8 {
        let sums = l.with_constant(Op::Mul, x, u128::MAX / 255);
        x = l.with_constant(Op::LShr, sums, (bits - 8).into());
    }
    Step::value(l.resize(Op::ZExt, x, l.ty(inst.def(0)).bits()))
}

fn leading_zeros(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let mut x = l.settled(inst.reg(0));
    for log in 0..l.ty(x).bits().next_power_of_two().ilog2() {
        let shifted = l.with_constant(Op::LShr, x, 1 << log);
        x = l.binary(Op::Or, x, shifted);
    }
    let zeros = l.with_constant(Op::Xor, x, u128::MAX);
    Step::value(l.op(Op::Ctpop, l.ty(inst.def(0)), &[zeros]))
}

fn pointer_compare(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ty = Some(l.ty(inst.reg(1))).filter(|ty| ty.has_pointers())?;
    let [x, y] = [1, 2].map(|index| l.bitcast(inst.reg(index), ty.with_bits(ty.bits())).into());
    Some(Step::Replace(l.rebuild(inst, &[l.ty(inst.def(0))], &[inst.operands()[0], x, y])))
}

fn address_space_cast(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ty = l.ty(inst.def(0));
    (ty.size() == l.ty(inst.reg(0)).size()).then(|| Step::value(l.bitcast(inst.reg(0), ty)))?
}

fn by_lanes(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    match l.ty(inst.def(0)) {
        ty if ty.is_vector() => l.split(inst, Action::Split(0, 1)),
        ty if inst.op() == Op::Trunc => Step::value(l.piece(inst.reg(0), 0, ty.bits())),
        _ => None,
    }
}

fn merge(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ty = l.ty(inst.def(0));
    let joined = l.join_bits(&inst.uses().collect::<Values>(), Op::AnyExt, ty.size());
    Step::value(l.bitcast(joined, ty))
}

/// The bits of `x` from `low` on, as a `ty`.
fn field(l: &mut Legalizer<'_>, x: VReg, low: u32, ty: Llt) -> VReg {
    let whole = l.ty(x);
    let bits = if whole.is_vector() && low.is_multiple_of(whole.bits()) && ty.size().is_multiple_of(whole.bits()) {
        l.subvector(x, low / whole.bits(), ty.size() / whole.bits())
    } else if whole.is_vector() && low % whole.bits() + ty.size() <= whole.bits() {
        let lane = l.lane(x, low / whole.bits());
        return field(l, lane, low % whole.bits(), ty);
    } else {
        let integer = l.bitcast(x, Llt::scalar(whole.size()));
        l.piece(integer, low, ty.size())
    };
    l.bitcast(bits, ty)
}

fn unmerge(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (ty, count) = (l.ty(inst.def(0)), inst.results().len() as u32);
    Some(Step::Replace((0..count).map(|index| field(l, inst.reg(0), index * ty.size(), ty)).collect()))
}

fn bitcast(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, ty) = (inst.reg(0), l.ty(inst.def(0)));
    if ty.has_pointers() || l.ty(x).has_pointers() {
        return Step::value(l.bitcast(x, ty));
    } else if !ty.is_vector() {
        let lanes = l.lanes(x);
        return Step::value(l.merge(&lanes));
    }
    let lanes: Values = (0..ty.lanes()).map(|index| field(l, x, index * ty.bits(), ty.element())).collect();
    Step::value(l.build_vector(&lanes))
}

/// The bit offset of a part, if the part lies within the whole.
fn offset_of(l: &mut Legalizer<'_>, offset: i64, unit: u32, part: Llt, whole: Llt) -> Option<u32> {
    let low = u32::try_from(offset).ok().and_then(|offset| offset.checked_mul(unit));
    low.filter(|low| low.saturating_add(part.size()) <= whole.size())
        .or_else(|| l.refuse("the part lies outside the whole"))
}

fn extract(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, ty) = (inst.reg(0), l.ty(inst.def(0)));
    let low = offset_of(l, inst.imm(1), 1, ty, l.ty(x))?;
    Step::value(field(l, x, low, ty))
}

fn insert(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, part, ty) = (inst.reg(0), inst.reg(1), l.ty(inst.def(0)));
    let (size, unit) = (l.ty(part).size(), if inst.op() == Op::Insert { 1 } else { ty.bits() });
    let low = offset_of(l, inst.imm(2), unit, l.ty(part), ty)?;
    if ty.is_vector() && low.is_multiple_of(ty.bits()) && size.is_multiple_of(ty.bits()) {
        let part = l.bitcast(part, ty.with_lanes(size / ty.bits()));
        let (mut lanes, new) = (l.lanes(x), l.lanes(part));
        lanes[(low / ty.bits()) as usize..][..new.len()].copy_from_slice(&new);
        return Step::value(l.build_vector(&lanes));
    }
    let mut around = |low: u32, high: u32| (low < high).then(|| field(l, x, low, Llt::scalar(high - low)));
    let pieces: Values = [around(0, low), Some(part), around(low + size, ty.size())].into_iter().flatten().collect();
    let joined = l.join_bits(&pieces, Op::AnyExt, ty.size());
    Step::value(l.bitcast(joined, ty))
}

fn build_vector(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ty = Some(l.ty(inst.def(0))).filter(|ty| !ty.is_scalable())?;
    let mut lanes: Values = inst.uses().flat_map(|part| l.lanes(part)).collect();
    match inst.op() {
        Op::SplatVector => lanes.resize(ty.lanes() as usize, lanes[0]),
        Op::ExtractSubvector => {
            let first = offset_of(l, inst.imm(1), ty.bits(), ty, l.ty(inst.reg(0)))? / ty.bits();
            lanes = lanes.get(first as usize..)?.get(..ty.lanes() as usize)?.into();
        }
        _ => {}
    }
    let lanes: Values = lanes.into_iter().map(|lane| l.resize(Op::AnyExt, lane, ty.bits())).collect();
    Step::value(l.build_vector(&lanes))
}

fn extract_lane(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let lane = l.extract_lane(inst.reg(0), inst.reg(1));
    Step::value(l.resize(Op::AnyExt, lane, l.ty(inst.def(0)).bits()))
}

fn reduce(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (step, flags) = (reduction_step(inst.op())?, inst.flags() & Flags::FAST_MATH);
    let lanes: Values = inst.uses().flat_map(|operand| l.lanes(operand)).collect();
    let result = if inst.operands().len() == 2 {
        let chain = |sum: VReg, lane: VReg| l.op_with(step, flags, l.ty(sum), &[sum.into(), lane.into()]);
        lanes.into_iter().reduce(chain)?
    } else {
        l.tree(step, flags, &lanes)
    };
    Step::value(l.resize(Op::AnyExt, result, l.ty(inst.def(0)).bits()))
}

fn compare_exchange(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let expected = l.settled(inst.reg(1));
    let operands: [Operand; 3] = [inst.reg(0), expected, inst.reg(2)].map(Operand::Reg);
    let old = l.build(Op::CmpXchg, &[l.ty(expected)], &operands, |new| new.with_memory(inst.memory()))[0];
    let is_swapped = l.icmp(int::EQ, old, expected);
    Step::values(&[old, l.boolean_as(is_swapped, l.ty(inst.def(1)))])
}
