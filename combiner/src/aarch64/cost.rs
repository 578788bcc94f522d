//! What llc selects for each node on AArch64. The shapes that it selects as a whole are tiles in the rule files.

use super::immediates::vector_moves;
use super::scalar;
use crate::cost::{ONE, Price};
use crate::graph::{Entry, Graph};
use crate::node::Node;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::predicate::{EQUAL, GREATER, INTEGER, LESS, SIGNED};
use gmir_ir::{Dialect, Llt, Op, Traits};

pub(super) const SINGLE: Price = Price::of(ONE);
/// A multiply is slower than the shift or add that can sometimes replace it.
pub(super) const MULTIPLY: Price = Price::of(ONE + 10);

/// A 64-bit or 128-bit vector of whole bytes.
#[inline]
pub(super) fn is_neon(ty: Llt) -> bool {
    ty.is_vector() && matches!(ty.size(), 64 | 128) && matches!(ty.bits(), 8..=64)
}

pub(super) fn only_if(is_selectable: bool, price: Price) -> Price {
    if is_selectable { price } else { Price::Illegal }
}

/// Whether regbankselect will keep this scalar in a vector register. A load goes to the bank that its users want.
pub(super) fn is_in_fpr(graph: &Graph<'_>, class: Id) -> bool {
    let (node, leaf) = (graph.node(class), graph.leaf_kind(class));
    match (node.op, leaf.op) {
        _ if node.ty.is_vector() || node.ty.bits() > 64 => true,
        (_, Some(Op::Copy)) => leaf.register.is_some_and(|(letter, _)| !matches!(letter, b'w' | b'x')),
        (_, Some(Op::Load | Op::Phi)) | (Op::Select, _) => {
            graph.class(class).usage.intersects(Usage::FLOAT | Usage::ELEMENT)
        }
        (Op::ExtractElt | Op::Piece, _) | (_, Some(Op::Intrinsic)) => true,
        (op, _) => op.is(Traits::FLOAT_OUT) || (Op::ReduceAdd..=Op::ReduceUMin).contains(&op),
    }
}

#[inline]
pub(crate) fn price(graph: &Graph<'_>, entry @ Entry { node, .. }: &Entry, usage: Usage) -> Price {
    let ty = node.ty;
    match node.op {
        Op::Constant if ty.is_vector() => only_if(is_neon(ty), Price::of(ONE * vector_moves(node.bits(), ty.size()))),
        Op::Constant | Op::FConstant => scalar::constant(graph, node),
        Op::Undef | Op::Freeze => {
            only_if(is_neon(ty) || !ty.is_vector() && matches!(ty.bits(), 8 | 16 | 32 | 64), Price::FREE)
        }
        op if op.is_selected() && !ty.is_vector() => scalar::selected(graph, node),
        op if op.is_intrinsic() || op.is_selected() || op >= Op::Adrp => target_opcode(graph, node),
        _ if !graph.is_legal(entry) => unusual(graph, node),
        _ if ty.is_vector() => vector(graph, node),
        // regbankselect puts the scalar in a general register, whatever its users want.
        Op::Bitcast if ty.size() <= 64 && graph.ty(node.arg(0)).is_vector() => SINGLE,
        _ => scalar::price(graph, node, usage),
    }
}

/// What the legalizer would change, but the selector takes or the lowerings here can handle.
fn unusual(graph: &Graph<'_>, node: &Node) -> Price {
    match node.op {
        Op::Piece | Op::InsertElt | Op::Shuffle | Op::Bitcast if is_neon(node.ty) && is_neon(graph.ty(node.arg(0))) => {
            vector(graph, node)
        }
        _ => Price::Illegal,
    }
}

fn vector(graph: &Graph<'_>, node: &Node) -> Price {
    let (ty, from) = (node.ty, graph.operands(node).first().map_or(Llt::NONE, |first| graph.ty(*first)));
    let is_zero = |index: usize| graph.constant(node.arg(index)) == Some(0);
    match node.op {
        Op::Bitcast | Op::PtrToInt | Op::IntToPtr => Price::of(if is_in_fpr(graph, node.arg(0)) { 0 } else { ONE }),
        _ if !is_neon(ty) => Price::Illegal,
        Op::Shuffle if is_neon(from) => Price::NeedsLowering,
        Op::Shuffle | Op::Select => Price::Illegal,
        Op::FCmp | Op::SextInReg => Price::NeedsLowering,
        Op::Mul if ty.bits() == 64 => Price::NeedsLowering,
        Op::Mul | Op::FMul | Op::Fma => MULTIPLY,
        Op::ICmp if node.imm(0) == LESS | GREATER => Price::NeedsLowering,
        Op::ICmp if INTEGER.get(node.imm(0) as usize).is_none_or(|name| name.is_empty()) => Price::Illegal,
        Op::ICmp => SINGLE.folding(1, is_zero(1) && (node.imm(0) == EQUAL || node.imm(0) & SIGNED != 0)),
        Op::Xor => SINGLE.folding(1, graph.splat(node.arg(1)) == Some(ty.mask())),
        Op::Sub => SINGLE.folding(0, is_zero(0)),
        Op::Shl => SINGLE.folding(1, graph.index(node.arg(1), ty.bits()).is_some()),
        // NEON shifts right by a register only as a left shift by its negation.
        Op::LShr | Op::AShr => Price::of(2 * ONE),
        Op::BuildVector => Price::of(ty.lanes() as u16 * 2 * ONE),
        Op::InsertElt => match graph.splat(node.arg(2)) {
            None => Price::NeedsLowering,
            Some(0) if graph.is_undef(node.arg(0)) && is_in_fpr(graph, node.arg(1)) => Price::FREE.folding(2, true),
            Some(_) => Price::of(ONE + graph.overwrite_cost(node.arg(0))).folding(2, true),
        },
        Op::Concat if graph.operands(node).len() != 2 => Price::Illegal,
        Op::Concat if graph.is_undef(node.arg(1)) => Price::FREE,
        // An instruction on 64-bit vectors clears the upper half.
        Op::Concat if is_zero(1) => {
            let is_written = !matches!(graph.node(node.arg(0)).op, Op::Copy | Op::Piece | Op::InsertElt | Op::Freeze);
            Price::of(if is_written { 1 } else { ONE }).folding(1, true)
        }
        Op::Piece if from.size() != 2 * ty.size() || from.bits() != ty.bits() => Price::Illegal,
        Op::Piece => Price::of(if node.imm(0) == 0 { 0 } else { ONE }),
        _ => SINGLE,
    }
}

impl Graph<'_> {
    /// An instruction that overwrites an operand needs a move if that register stays live, under any type.
    pub(super) fn overwrite_cost(&self, class: Id) -> u16 {
        let node = self.node(class);
        let is_cast = node.op == Op::Bitcast && node.ty.is_vector() && self.ty(node.arg(0)).is_vector();
        let is_live = self.outlives_cursor(class) || is_cast && self.outlives_cursor(node.arg(0));
        if is_live && !node.is_constant() && !self.is_undef(class) { ONE * 9 / 10 } else { 0 }
    }
}

/// AArch64's own opcodes, the NEON intrinsics, and instructions that gmir selects itself.
fn target_opcode(graph: &Graph<'_>, node: &Node) -> Price {
    let (op, ty) = (node.op, node.ty);
    let from = graph.operands(node).first().map_or(Llt::NONE, |first| graph.ty(*first));
    let is_19 = graph.target.dialect == Dialect::Llvm19;
    let is_zero = |index: usize| graph.constant(node.arg(index)) == Some(0);
    let has_floats = from == ty && (ty.bits() >= 32 || ty.bits() == 16 && graph.target.has("fullfp16"));
    if op.is_selected() {
        let overwrites = (Op::Bic4s..=Op::Orr4h).contains(&op);
        return Price::of(ONE + 1 + if overwrites { graph.overwrite_cost(node.arg(0)) } else { 0 });
    } else if !is_neon(ty) || (ty.has_pointers() && op != Op::Dup) {
        return Price::Illegal;
    }
    match op {
        Op::Dup => {
            only_if(!from.is_vector() && (from.bits() == ty.bits() || from == Llt::S32 && ty.bits() < 32), SINGLE)
        }
        Op::DupLane8 | Op::DupLane16 | Op::DupLane32 | Op::DupLane64 => {
            only_if(from.size() == 128, SINGLE.folding(1, true))
        }
        Op::Ext => SINGLE.folding(2, true),
        Op::FCmEq | Op::FCmGe | Op::FCmGt => only_if(
            has_floats,
            SINGLE.folding(1, !is_19 && is_zero(1)).folding(0, !is_19 && op != Op::FCmEq && is_zero(0)),
        ),
        Op::FCmEqZ | Op::FCmGeZ | Op::FCmGtZ | Op::FCmLeZ | Op::FCmLtZ => only_if(has_floats && is_19, SINGLE),
        Op::VAShr | Op::VLShr | Op::SRShr | Op::URShr => only_if(!is_19, SINGLE),
        Op::VAShr19 | Op::VLShr19 => only_if(is_19, SINGLE.folding(1, true)),
        Op::Sli | Op::Sri => only_if(!is_19, Price::of(ONE + graph.overwrite_cost(node.arg(0)))),
        Op::UMull | Op::SMull => only_if(ty.size() == 128 && ty.bits() > 8, MULTIPLY),
        Op::UAddLp | Op::SAddLp => only_if(is_neon(from), SINGLE),
        // The two tables must be in adjacent registers.
        Op::Tbl2 => Price::of(2 * ONE),
        Op::Rshrn | Op::NeonAddHn | Op::NeonSubHn | Op::NeonSqXtn | Op::NeonSqXtun | Op::NeonUqXtn => {
            only_if(from.size() == 128, SINGLE)
        }
        Op::UHSub | Op::SHSub => only_if(ty.bits() < 64, SINGLE),
        _ if (Op::NeonUHAdd..=Op::NeonSqDMulH).contains(&op) => only_if(ty.bits() < 64, SINGLE),
        _ => SINGLE,
    }
}

/// Whether each of the accesses that an address serves takes this offset.
pub(crate) fn is_folded_offset(offset: i64, usage: Usage) -> bool {
    usage.access_sizes().all(|bytes| super::immediates::is_offset(offset.into(), bytes))
}
