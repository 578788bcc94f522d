//! What llc selects for each scalar node on AArch64.

use super::cost::{MULTIPLY, SINGLE, only_if};
use super::immediates::{integer_moves, is_arithmetic, is_logical, is_pair_offset, is_small_float};
use crate::cost::{ONE, Price};
use crate::graph::Graph;
use crate::node::Node;
use crate::uses::Usage;
use gmir_ir::predicate::{EQUAL, GREATER, INTEGER, LESS, SIGNED};
use gmir_ir::{Llt, Op, Traits, signed};

pub(crate) use super::immediates::is_offset;

/// What an offset costs if `ldp` and `stp` do not reach it, and if no access does. Several accesses then do better to
/// keep a nearer base.
const UNPAIRED: u16 = 25;
const UNFOLDED: u16 = 30;

pub(super) fn constant(graph: &Graph<'_>, node: &Node) -> Price {
    let (bits, width) = (node.bits(), node.ty.bits());
    match node.op {
        // llc widens a narrow constant too late to find the zero register for it.
        Op::Constant if matches!(width, 8 | 16) => SINGLE,
        Op::Constant => only_if(matches!(width, 32 | 64), Price::of(ONE * integer_moves(bits, width))),
        _ if width == 16 && !graph.target.has("fullfp16") => Price::of(2 * ONE),
        _ => Price::of(if bits == 0 || is_small_float(bits as u64, width) { ONE } else { 2 * ONE }),
    }
}

/// The scalar instructions that gmir selects itself.
pub(super) fn selected(graph: &Graph<'_>, node: &Node) -> Price {
    Price::of(ONE + 1 + if matches!(node.op, Op::Bfm32 | Op::Bfm64) { graph.overwrite_cost(node.arg(0)) } else { 0 })
}

#[inline]
pub(super) fn price(graph: &Graph<'_>, node: &Node, usage: Usage) -> Price {
    let bits = node.ty.bits();
    let fits = |index: usize, test: &dyn Fn(u128) -> bool| graph.splat(node.arg(index)).is_some_and(test);
    let from = || graph.ty(node.arg(0));
    match node.op {
        Op::PtrAdd if usage.intersects(Usage::ADDRESS) => address(graph.splat(node.arg(1)), usage),
        Op::Add | Op::Sub | Op::PtrAdd => SINGLE.folding(1, fits(1, &|value| is_arithmetic(value, bits))),
        Op::And | Op::Or | Op::Xor | Op::PtrMask => {
            SINGLE.folding(1, fits(1, &|value| is_logical(value, bits) || value == node.ty.mask()))
        }
        Op::Shl | Op::LShr | Op::AShr | Op::RotR => SINGLE.folding(1, fits(1, &|amount| amount < bits.into())),
        Op::FShr => only_if(fits(2, &|amount| amount < bits.into()), SINGLE.folding(2, true)),
        Op::Ubfx | Op::Sbfx => {
            only_if(fits(1, &|_| true) && fits(2, &|_| true), SINGLE.folding(1, true).folding(2, true))
        }
        Op::RotL | Op::FShl => Price::Illegal,
        Op::Mul | Op::UMulH | Op::SMulH | Op::FMul | Op::Fma => MULTIPLY,
        Op::ICmp => compare(graph, node, usage),
        Op::FCmp => {
            let tests = if matches!(node.imm(0), 6 | 9) { 2 } else { 1 };
            let cost = if usage.is_only(Usage::BRANCH | Usage::CONDITION) { tests } else { 1 + tests };
            only_if(!matches!(node.imm(0), 0 | 15), Price::of(cost * ONE).folding(1, fits(1, &|value| value == 0)))
        }
        Op::Select => {
            let is_compare = matches!(graph.node(node.arg(0)).op, Op::ICmp | Op::FCmp);
            let is_free = |index: usize| {
                graph.node(node.arg(index)).op == Op::Constant
                    && fits(index, &|value| value == 1 || value == node.ty.mask())
            };
            // A compare that was priced as a number loses its `cset` to a `csetm`.
            let is_mask = fits(1, &|value| value == node.ty.mask()) && fits(2, &|value| value == 0);
            Price::of(if is_compare { ONE - 10 * u16::from(is_mask) } else { 2 * ONE })
                .folding(2, is_free(2))
                .folding(1, is_free(1) && !is_free(2))
        }
        Op::Trunc | Op::AnyExt | Op::PtrToInt | Op::IntToPtr | Op::Bitcast => Price::of(1),
        // Writing a 32-bit register clears the upper half; a copy or a phi is no such write.
        Op::ZExt if from() == Llt::S32 => {
            let source = graph.node(node.arg(0));
            let is_written = !matches!(source.op, Op::Trunc | Op::Copy | Op::Bitcast)
                || graph.leaf_kind(node.arg(0)).op.is_some_and(|op| op.is(Traits::LOAD));
            Price::of(if is_written { 2 } else { ONE })
        }
        Op::ExtractElt => match graph.splat(node.arg(1)) {
            Some(0) if usage.is_only(Usage::FLOAT | Usage::ELEMENT | Usage::STORED) => Price::of(1).folding(1, true),
            Some(_) => SINGLE.folding(1, true),
            None => Price::NeedsLowering,
        },
        Op::Piece if from().is_vector() => Price::of(if node.imm(0) == 0 { ONE / 2 } else { ONE + ONE / 2 }),
        Op::SextInReg if bits < 32 => Price::Illegal,
        _ => SINGLE,
    }
}

/// A sum that is an address, and perhaps more.
#[inline]
fn address(offset: Option<u128>, usage: Usage) -> Price {
    let takes = |test: fn(i128, u32) -> bool| {
        offset.is_some_and(|offset| usage.access_sizes().all(|bytes| test(signed(offset, 64), bytes)))
    };
    let is_folded = takes(is_offset);
    let cost = match offset {
        Some(_) if !is_folded => UNFOLDED,
        Some(_) if !takes(is_pair_offset) => UNPAIRED,
        _ => 0,
    };
    match usage.is_only(Usage::ADDRESS) {
        true => Price::of(cost).folding(1, is_folded),
        false => Price::of(ONE + cost).folding(1, offset.is_some_and(|offset| is_arithmetic(offset, 64))),
    }
}

#[inline]
fn compare(graph: &Graph<'_>, node: &Node, usage: Usage) -> Price {
    let (ty, predicate, constant) = (graph.ty(node.arg(0)), node.imm(0), graph.splat(node.arg(1)));
    // A branch tests for zero, or one bit, by itself.
    let is_in_branch = usage.is_only(Usage::BRANCH)
        && match constant {
            Some(0) => [EQUAL, LESS | GREATER, SIGNED | LESS, SIGNED | GREATER | EQUAL].contains(&predicate),
            Some(value) => value == ty.mask() && predicate == SIGNED | GREATER,
            None => false,
        };
    let cost = if usage.is_only(Usage::BRANCH | Usage::CONDITION) { u16::from(!is_in_branch) } else { 2 };
    let is_named = INTEGER.get(predicate as usize).is_some_and(|name| !name.is_empty());
    only_if(
        is_named,
        Price::of(cost * ONE + 1 + u16::from(constant != Some(0)))
            .folding(1, constant.is_some_and(|value| is_arithmetic(value, ty.bits()))),
    )
}
