//! Costs without NEON. Vectors stay generic here, priced as the SVE that `gmir_legalizer::sme::finish` makes of them.

use crate::aarch64;
use crate::cost::{ONE, Price};
use crate::graph::{Entry, Graph};
use crate::uses::Usage;
use gmir_ir::Op;

pub(crate) fn price(graph: &Graph<'_>, entry @ Entry { node, .. }: &Entry, usage: Usage) -> Price {
    let operands = if node.is_constant() { &[] } else { graph.operands(node) };
    if !node.ty.is_vector() && operands.iter().all(|operand| !graph.ty(*operand).is_vector()) {
        return aarch64::price(graph, entry, usage);
    }
    let is_small = |index: usize| {
        let lane = graph.splat(operands[index]).map(|lane| gmir_ir::signed(lane, graph.ty(operands[index]).bits()));
        lane.is_some_and(|lane| (-128..256).contains(&lane))
    };
    let single = Price::of(ONE);
    match node.op {
        Op::Constant if graph.target.is_legal(Op::BuildVector, [node.ty; 3]) => single,
        op if op >= Op::Adrp || node.is_constant() => Price::Illegal,
        Op::Piece if matches!(graph.ty(operands[0]).size(), 64 | 128) => {
            Price::of(if node.imm(0) == 0 { 1 } else { ONE })
        }
        _ if !graph.is_legal(entry) => Price::Illegal,
        Op::Undef | Op::Freeze | Op::Bitcast => Price::FREE,
        // Lanes that only move are gathered together, so a chain of them costs less than its links.
        Op::InsertElt | Op::ExtractElt => match graph.splat(operands[operands.len() - 1]) {
            Some(_) => Price::of(ONE / 2).folding(operands.len() - 1, true),
            None => Price::Illegal,
        },
        Op::BuildVector | Op::Shuffle => Price::of(2 * ONE),
        // A compare makes a predicate, which takes a second instruction to become a mask.
        Op::ICmp | Op::FCmp => Price::of(2 * ONE).folding(1, graph.splat(operands[1]) == Some(0)),
        Op::SextInReg => Price::of(2 * ONE),
        Op::Shl | Op::LShr | Op::AShr | Op::And | Op::Or | Op::Xor => {
            single.folding(1, graph.splat(operands[1]).is_some())
        }
        Op::Mul => Price::of(ONE + 10).folding(1, is_small(1)),
        Op::Add | Op::Sub | Op::SMin | Op::SMax | Op::UMin | Op::UMax => single.folding(1, is_small(1)),
        _ => single,
    }
}
