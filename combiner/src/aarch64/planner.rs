//! The lane planner: traces each byte of a vector to its source, has the search plan that map, and builds the plan.

use super::cost::is_neon;
use super::idioms::{bit_mask, insert_chain, logic_immediate, variable_lane};
use super::plan::{Plan, Problem};
use super::trace::{Depth, Trace};
use super::{sequence, vectorize};
use crate::book::procedures;
use crate::lanes::moves_lanes;
use crate::node::Node;
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::{Llt, Op};
use hashbrown::HashMap;
use std::cell::RefCell;
use std::rc::Rc;

procedures! {
    "aarch64/lanes":
    PLAN_LANES "plan_lanes" "Shuffles, build-vectors, inserts and concats become the shortest sequence of NEON permutes.";
    LANE_MASKS "plan_masks" "Booleans that were moved about and are then sign-extended are taken whole from the compares that made them.";
    REVECTORIZE "revectorize" "A vector built from the same scalar operation on each lane is that operation on vectors.";
    BIT_MASK "bit_mask" "The lanes of a vector of booleans are packed into bits by a mask of weights and one sum.";
    VARIABLE_LANE "variable_lane" "A lane at a variable index is inserted or read under a mask, not through the stack.";
    BYTE_IMMEDIATE "vector_logic_immediate" "An and or or with one byte in each lane is `bic` or `orr` with an immediate.";
}

const MAX_REMEMBERED: usize = 1 << 14;

thread_local! {
    /// Real code asks for the same few maps again and again.
    static SOLVED: RefCell<HashMap<Problem, Option<Rc<Plan>>>> = RefCell::default();
}

#[inline]
pub(crate) fn plan(rewriter: &mut Rewriter<'_>, id: Id) {
    let node = rewriter.graph.node(id);
    if node.ty.is_vector() || matches!(node.op, Op::ExtractElt | Op::Or | Op::Merge) {
        plan_any(rewriter, id);
    }
}

#[inline(never)]
fn plan_any(rewriter: &mut Rewriter<'_>, id: Id) {
    let (graph, node) = (&rewriter.graph, *rewriter.graph.node(id));
    match node.op {
        Op::ExtractElt if graph.splat(node.arg(1)).is_none() && is_neon(graph.ty(node.arg(0))) => {
            rewriter.offer(id, VARIABLE_LANE, |rewriter| variable_lane(rewriter, &node));
        }
        Op::Or if node.ty == Llt::S32 => rewriter.propose(id, BIT_MASK, |rewriter| bit_mask(rewriter, &node)),
        Op::Merge if node.ty == Llt::S128 => {
            rewriter.propose(id, REVECTORIZE, |rewriter| vectorize::rebuild(rewriter, &node))
        }
        _ if is_neon(node.ty) => vector(rewriter, id, &node),
        _ => {}
    }
}

fn vector(rewriter: &mut Rewriter<'_>, id: Id, node: &Node) {
    match node.op {
        Op::InsertElt if rewriter.graph.splat(node.arg(2)).is_none() => {
            return rewriter.offer(id, VARIABLE_LANE, |rewriter| variable_lane(rewriter, node));
        }
        // The last insert of a chain plans it all.
        Op::InsertElt
            if rewriter.graph.class(id).usage == Usage::FILLED && rewriter.graph.price(id).is_selectable() =>
        {
            return;
        }
        Op::SextInReg if let Some(trace) = Trace::of_masks(rewriter, node) => {
            return rewriter.offer(id, LANE_MASKS, |rewriter| build(rewriter, &trace, node.ty));
        }
        Op::And | Op::Or => rewriter.offer(id, BYTE_IMMEDIATE, |rewriter| logic_immediate(rewriter, node)),
        Op::BuildVector => rewriter.propose(id, REVECTORIZE, |rewriter| vectorize::rebuild(rewriter, node)),
        Op::Bitcast if rewriter.graph.node(node.arg(0)).op == Op::Merge => {}
        op if !moves_lanes(op) => return,
        _ => {}
    }
    // On its own, any other instruction that llc selects is as short as its plan would be.
    let needs_plan =
        !rewriter.graph.price(id).is_selectable() || matches!(node.op, Op::BuildVector | Op::InsertElt | Op::Bitcast);
    let first = if needs_plan { Some(Depth::Operands) } else { Depth::first_to_go_through(&rewriter.graph, node) };
    let (Some(first), mut last) = (first, None::<Trace>) else { return };
    for depth in [Depth::Operands, Depth::Unshared, Depth::All].into_iter().filter(|depth| *depth >= first) {
        let Some(trace) = Trace::new(rewriter, node, depth) else {
            if node.op == Op::BuildVector && last.is_none() && depth == Depth::All {
                rewriter.offer(id, PLAN_LANES, |rewriter| Some(insert_chain(rewriter, node)));
            }
            continue;
        };
        let is_new =
            last.as_ref().is_none_or(|last| (last.problem.map, &last.sources) != (trace.problem.map, &trace.sources));
        if is_new && (needs_plan || trace.went_through) {
            rewriter.offer(id, PLAN_LANES, |rewriter| build(rewriter, &trace, node.ty));
        }
        if !trace.could_go_on {
            break;
        }
        last = Some(trace);
    }
}

fn build(rewriter: &mut Rewriter<'_>, trace: &Trace, ty: Llt) -> Option<Id> {
    let plan = SOLVED.with_borrow_mut(|solved| {
        if let Some(plan) = solved.get(&trace.problem) {
            return plan.clone();
        } else if solved.len() > MAX_REMEMBERED {
            solved.clear();
        }
        solved.entry(trace.problem.clone()).or_insert(trace.problem.solve().map(|(_, plan)| Rc::new(plan))).clone()
    })?;
    Some(sequence::build(rewriter, trace, &plan, ty))
}
