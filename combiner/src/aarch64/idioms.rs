//! Vector idioms that depend on the number of lanes, and so cannot be rules.

use super::cost::is_neon;
use super::immediates::shifted_byte;
use crate::graph::Graph;
use crate::node::Node;
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::predicate::EQUAL;
use gmir_ir::{Llt, Op};
use smallvec::SmallVec;

/// Compares the index with each lane's number, and selects or sums under that mask.
pub(super) fn variable_lane(rewriter: &mut Rewriter<'_>, node: &Node) -> Option<Id> {
    let vector = node.arg(0);
    let ty = rewriter.graph.ty(vector);
    let (lanes, scalar) = (ty.with_bits(ty.bits()), Llt::scalar(ty.bits().max(32)));
    let index = node.arg(if node.op == Op::InsertElt { 2 } else { 1 });
    let index = rewriter.resize(index, scalar, Op::ZExt);
    // An index out of range is poison, but llc wraps it, and programs have come to count on that.
    let last = rewriter.constant(scalar, (ty.lanes() - 1).into(), false);
    let index = rewriter.op(Op::And, scalar, &[index, last]);
    let numbers = (0..ty.lanes()).fold(0, |packed, lane| packed | u128::from(lane) << (lane * ty.bits()));
    let operands = [rewriter.op(Op::Dup, lanes, &[index]), rewriter.constant(lanes, numbers, false)];
    let mask = rewriter.insert(Node::new(Op::ICmp, lanes, &operands, &[EQUAL]), Usage::VALUE);
    // The lanes that the mask hides must not leak their poison.
    let defined = |rewriter: &mut Rewriter<'_>, value: Id| {
        let value = rewriter.cast(value, lanes);
        rewriter.frozen(value)
    };
    let vector = defined(rewriter, vector);
    let result = if node.op == Op::InsertElt {
        let element = rewriter.op(Op::Dup, ty, &[node.arg(1)]);
        let element = defined(rewriter, element);
        rewriter.op(Op::Bsp, lanes, &[mask, element, vector])
    } else {
        let kept = rewriter.op(Op::And, lanes, &[vector, mask]);
        rewriter.op(Op::ReduceAdd, lanes.element(), &[kept])
    };
    (rewriter.graph.ty(result).size() == node.ty.size()).then(|| rewriter.cast(result, node.ty))
}

pub(super) fn logic_immediate(rewriter: &mut Rewriter<'_>, node: &Node) -> Option<Id> {
    let (constant, size) = (rewriter.graph.constant(node.arg(1))?, node.ty.size());
    let pattern = if node.op == Op::And { !constant as u64 } else { constant as u64 };
    let (bits, (byte, shift)) = [32, 16].into_iter().find_map(|bits| Some((bits, shifted_byte(pattern, bits)?)))?;
    let is_uniform = size == 64 || (constant >> 64) as u64 == constant as u64;
    if !is_uniform || (bits > node.ty.bits() && !rewriter.graph.facts(node.arg(0)).no_poison) {
        return None;
    }
    let ops = if node.op == Op::And {
        [Op::Bic4s, Op::Bic2s, Op::Bic8h, Op::Bic4h]
    } else {
        [Op::Orr4s, Op::Orr2s, Op::Orr8h, Op::Orr4h]
    };
    let (op, ty) = (ops[2 * usize::from(bits == 16) + usize::from(size == 64)], node.ty.recut(bits));
    let value = rewriter.cast(node.arg(0), ty);
    let result = rewriter.insert(Node::new(op, ty, &[value], &[byte, shift]), Usage::VALUE);
    Some(rewriter.cast(result, node.ty))
}

/// The vector and lane whose bit 0 is the only bit of this scalar that can be set.
fn lane_bit(graph: &Graph<'_>, class: Id) -> Option<(Id, u32)> {
    let masked = graph.with_op(class, Op::And).filter(|and| graph.splat(and.arg(1)) == Some(1))?;
    let mut lane = graph.node(masked.arg(0));
    while matches!(lane.op, Op::AnyExt | Op::ZExt | Op::Trunc) {
        lane = graph.node(lane.arg(0));
    }
    let vector = Some(lane.arg(0)).filter(|vector| lane.op == Op::ExtractElt && is_neon(graph.ty(*vector)))?;
    Some((graph.find(vector), graph.index(lane.arg(1), graph.ty(vector).lanes())?))
}

/// The legalizer packs a vector of booleans one lane at a time. A mask of weights and one sum do the same.
pub(super) fn bit_mask(rewriter: &mut Rewriter<'_>, node: &Node) -> Option<Id> {
    let graph = &rewriter.graph;
    let shifted = |class: Id| {
        graph.with_op(class, Op::Shl).and_then(|shl| Some((lane_bit(graph, shl.arg(0))?, graph.splat(shl.arg(1))?)))
    };
    let (mut rest, mut whole, mut expected) = (*node, None, None);
    loop {
        let (other, ((vector, lane), amount)) =
            (0..2).find_map(|side| Some((rest.arg(1 - side), shifted(rest.arg(side))?)))?;
        if *whole.get_or_insert(vector) != vector
            || lane != expected.unwrap_or(graph.ty(vector).lanes() - 1)
            || amount != lane.into()
        {
            return None;
        } else if lane == 1 {
            (lane_bit(graph, other)? == (vector, 0)).then_some(())?;
            break;
        }
        (rest, expected) = (*graph.with_op(other, Op::Or)?, Some(lane.checked_sub(1)?));
    }
    let (vector, ty) = (whole?, graph.ty(whole?));
    let weights = (0..ty.lanes()).fold(0, |packed, lane| packed | 1 << (lane % 8) << (lane * ty.bits()));
    let operands = [
        rewriter.insert(Node::new(Op::SextInReg, ty, &[vector], &[1]), Usage::VALUE),
        rewriter.constant(ty, weights, false),
    ];
    let mut bits = rewriter.op(Op::And, ty, &operands);
    if ty.lanes() == 16 {
        let interleave: SmallVec<i32, 16> = (0..16).map(|lane| lane / 2 + lane % 2 * 8).collect();
        let pairs = rewriter.graph.shuffle(ty, [bits, bits], &interleave);
        bits = rewriter.insert(pairs, Usage::VALUE);
        bits = rewriter.cast(bits, ty.recut(16));
    }
    let sum = rewriter.op(Op::ReduceAdd, rewriter.graph.ty(bits).element(), &[bits]);
    Some(rewriter.resize(sum, node.ty, Op::ZExt))
}

/// A build-vector one insert at a time, for more scalars than a map of bytes can name.
pub(super) fn insert_chain(rewriter: &mut Rewriter<'_>, node: &Node) -> Id {
    let mut vector = rewriter.undef(node.ty);
    for (lane, element) in (0..).zip(rewriter.graph.operands(node).to_vec()) {
        let index = rewriter.amount(Op::InsertElt, node.ty, lane);
        vector = rewriter.op(Op::InsertElt, node.ty, &[vector, element, index]);
    }
    vector
}
