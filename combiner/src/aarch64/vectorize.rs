//! Puts back together the vector operations that the legalizer took apart into lanes.

use crate::graph::Graph;
use crate::node::Node;
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::{Llt, Op};
use smallvec::SmallVec;

/// The deepest tree of scalar operations that is looked at.
const MAX_DEPTH: u32 = 4;

/// For each lane, the scalar whose low bits it holds; none for an undefined lane.
type Lanes = SmallVec<Option<Id>, 16>;

/// A vector of lanes, as one operation on other such vectors.
enum Tree {
    /// Lanes of other vectors, and constants.
    Gathered(Lanes),
    /// The extension of such lanes, which have this width.
    Extended(Op, u32, Lanes),
    Operation(Node, Vec<Tree>),
}

/// The vector form of a build-vector or a merge whose operands all come the same way from lanes of vectors.
pub(super) fn rebuild(rewriter: &mut Rewriter<'_>, node: &Node) -> Option<Id> {
    let graph = &rewriter.graph;
    let operands = graph.operands(node);
    let ty = Llt::vector(operands.len() as u32, graph.ty(operands[0]).bits());
    let lanes: Lanes =
        operands.iter().map(|operand| Some(*operand).filter(|operand| !graph.is_undef(*operand))).collect();
    let tree = Tree::of(graph, lanes, ty.bits(), 0)
        .filter(|tree| !matches!(tree, Tree::Gathered(_)) || node.op == Op::Merge)?;
    let has_undefined = operands.iter().any(|operand| graph.is_undef(*operand));
    let vector = tree.build(rewriter, ty);
    let vector = if has_undefined { rewriter.frozen(vector) } else { vector };
    Some(rewriter.cast(vector, node.ty))
}

/// Skips the casts that leave the low `bits` bits as they are.
fn uncast(graph: &Graph<'_>, mut class: Id, bits: u32) -> Id {
    loop {
        let node = graph.node(class);
        match node.op {
            Op::Trunc | Op::AnyExt => {}
            Op::ZExt | Op::SExt if graph.ty(node.arg(0)).bits() >= bits => {}
            _ => return class,
        }
        class = graph.find(node.arg(0));
    }
}

fn is_lane(graph: &Graph<'_>, class: Id) -> bool {
    matches!(graph.node(class).op, Op::ExtractElt | Op::Piece | Op::Constant)
}

impl Tree {
    fn of(graph: &Graph<'_>, mut lanes: Lanes, bits: u32, depth: u32) -> Option<Tree> {
        // A truncation below the lane's width loses bits that an any-extension then leaves undefined, so both may go.
        lanes.iter_mut().flatten().for_each(|lane| *lane = uncast(graph, *lane, bits));
        if lanes.iter().flatten().all(|lane| is_lane(graph, *lane)) {
            return Some(Tree::Gathered(lanes));
        }
        let first = *graph.node(*lanes.iter().flatten().next()?);
        let is_alike = |lane: &Id| {
            let node = graph.node(*lane);
            (node.op, node.ty, node.args[2]) == (first.op, first.ty, first.args[2])
                && (node.op != Op::SextInReg || node.imm(0) == first.imm(0))
                && (!matches!(node.op, Op::ZExt | Op::SExt) || graph.ty(node.arg(0)) == graph.ty(first.arg(0)))
        };
        if depth == MAX_DEPTH
            || first.is_leaf()
            || !first.ty.is_scalar()
            || first.ty.bits() < bits
            || !lanes.iter().flatten().all(is_alike)
        {
            return None;
        }
        let operand = |index: usize| -> Lanes {
            lanes.iter().map(|lane| lane.map(|lane| graph.find(graph.node(lane).arg(index)))).collect()
        };
        let below = |index: usize| Tree::of(graph, operand(index), bits, depth + 1);
        Some(match first.op {
            Op::ZExt | Op::SExt => {
                let from = graph.ty(first.arg(0)).bits();
                let narrow = Some(operand(0)).filter(|narrow| {
                    from >= 8 && from.is_power_of_two() && narrow.iter().flatten().all(|lane| is_lane(graph, *lane))
                });
                Tree::Extended(first.op, from, narrow?)
            }
            Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor => Tree::Operation(first, vec![below(0)?, below(1)?]),
            Op::Mul if bits < 64 => Tree::Operation(first, vec![below(0)?, below(1)?]),
            Op::SextInReg if first.imm(0) < bits => Tree::Operation(first, vec![below(0)?]),
            _ => return None,
        })
    }

    fn build(&self, rewriter: &mut Rewriter<'_>, ty: Llt) -> Id {
        match self {
            Tree::Gathered(lanes) => gather(rewriter, lanes, ty),
            Tree::Extended(op, from, lanes) => {
                let mut vector = gather(rewriter, lanes, Llt::vector(64 / from, *from));
                loop {
                    let wide = Llt::vector(rewriter.graph.ty(vector).lanes(), 2 * rewriter.graph.ty(vector).bits());
                    vector = rewriter.op(*op, wide, &[vector]);
                    if wide != ty {
                        vector = rewriter.piece(wide.with_lanes(wide.lanes() / 2), vector, 0);
                    }
                    if wide.bits() == ty.bits() {
                        return vector;
                    }
                }
            }
            Tree::Operation(scalar, operands) => {
                let operands: SmallVec<Id, 2> = operands.iter().map(|operand| operand.build(rewriter, ty)).collect();
                let immediates: &[u32] = if scalar.op == Op::SextInReg { &[scalar.imm(0)] } else { &[] };
                rewriter.insert(Node::new(scalar.op, ty, &operands, immediates), Usage::VALUE)
            }
        }
    }
}

fn gather(rewriter: &mut Rewriter<'_>, lanes: &Lanes, ty: Llt) -> Id {
    let element = |index: usize| match lanes.get(index).copied().flatten() {
        Some(lane) => rewriter.resize(lane, ty.element(), Op::AnyExt),
        None => rewriter.undef(ty.element()),
    };
    let elements: SmallVec<Id, 16> = (0..ty.lanes() as usize).map(element).collect();
    rewriter.op(Op::BuildVector, ty, &elements)
}
