//! Values that take more or less than a register: 64-bit products, and vectors of halves.

use super::V2S16;
use super::cpus::GFX9;
use crate::{Legalizer, Step, Values};
use gmir_ir::{Inst, Llt, Op, VReg};

/// The full product of two words, plus a 64-bit value.
fn mad(l: &mut Legalizer<'_>, x: VReg, y: VReg, z: VReg) -> VReg {
    l.build(Op::MadU64, &[Llt::S64, Llt::S1], &[x.into(), y.into(), z.into()], |inst| inst)[0]
}

/// Of the cross terms, only the low words count.
pub(super) fn multiply(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let [x, y] = [0, 1].map(|index| {
        let factor = l.settled(inst.reg(index));
        l.pieces(factor, 32)
    });
    let zero = l.constant(Llt::S64, 0);
    let product = mad(l, x[0], y[0], zero);
    let mut words = l.pieces(product, 32);
    for (low, high) in [(x[0], y[1]), (y[0], x[1])] {
        let cross = l.binary(Op::Mul, low, high);
        words[1] = l.binary(Op::Add, words[1], cross);
    }
    Step::value(l.merge(&words))
}

/// Long multiplication. A product of words plus two more words cannot overflow 64 bits.
pub(super) fn multiply_high(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let factors = [0, 1].map(|index| l.settled(inst.reg(index)));
    let [x, y] = factors.map(|factor| l.pieces(factor, 32));
    let lowest = l.binary(Op::UMulH, x[0], y[0]);
    let carried = l.resize(Op::ZExt, lowest, 64);
    let first = mad(l, x[1], y[0], carried);
    let first = l.pieces(first, 32);
    let [kept, carried] = [first[0], first[1]].map(|word| l.resize(Op::ZExt, word, 64));
    let second = mad(l, x[0], y[1], kept);
    let (top, second) = (mad(l, x[1], y[1], carried), l.with_constant(Op::LShr, second, 32));
    let mut high = l.binary(Op::Add, top, second);
    // Read as unsigned, a negative factor is too large by 2^64.
    for (factor, other) in
        [(factors[0], factors[1]), (factors[1], factors[0])].into_iter().filter(|_| inst.op() == Op::SMulH)
    {
        let sign = l.with_constant(Op::AShr, factor, 63);
        let excess = l.binary(Op::And, sign, other);
        high = l.binary(Op::Sub, high, excess);
    }
    Step::value(high)
}

pub(super) fn build_halves(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let lanes: Values = inst.uses().collect();
    let pair = |pair: &[VReg]| {
        if l.target.supports(GFX9) {
            return l.build_vector(pair);
        }
        let word = l.join_bits(pair, Op::ZExt, 32);
        l.raw(Op::Bitcast, V2S16, &[word.into()])
    };
    let pairs: Values = lanes.chunks(2).map(pair).collect();
    Step::value(match pairs[..] {
        [only] => only,
        _ => l.raw(Op::Concat, l.ty(inst.def(0)), &crate::build::operands(&pairs)),
    })
}
