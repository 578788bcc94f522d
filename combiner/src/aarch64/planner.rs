//! The lane planner: traces each byte of a vector to its source, has the search plan that map, and builds the plan.

use super::cost::{is_in_fpr, is_neon};
use super::immediates::shifted_byte;
use super::permutes::{ANY, CONSTANTS, PERMUTES, ZERO, source_of};
use super::search::{Input, Patch, Plan, Problem};
use crate::book::procedures;
use crate::graph::Graph;
use crate::lanes::{MAX_STEPS, Source, is_lane_traffic, moves_lanes};
use crate::node::Node;
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::predicate::EQUAL;
use gmir_ir::{Llt, Op};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::rc::Rc;

procedures! {
    "aarch64/lanes":
    PLAN_LANES "plan_lanes" "Shuffles, build-vectors, inserts and concats become the shortest sequence of NEON permutes.";
    VARIABLE_LANE "variable_lane" "A lane at a variable index is inserted or read under a mask, not through the stack.";
    BYTE_IMMEDIATE "vector_logic_immediate" "An and or or with one byte in each lane is `bic` or `orr` with an immediate.";
}

const MAX_REMEMBERED: usize = 1 << 14;

thread_local! {
    /// Real code asks for the same few maps again and again.
    static SOLVED: RefCell<HashMap<Problem, Option<Rc<Plan>>>> = RefCell::default();
}

/// How far back a trace goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Depth {
    /// To the vectors and scalars that the instruction names.
    Operands,
    /// Through the values that nothing else needs.
    Unshared,
    All,
}

struct Trace {
    problem: Problem,
    sources: SmallVec<[Id; 4]>,
    /// Some bytes are undefined, which unlike poison may not be filled with poison.
    has_undefined: bool,
    /// The trace stopped at a vector that it could have gone through.
    could_go_on: bool,
    /// It went through a vector besides the root.
    went_through: bool,
}

#[inline]
pub(crate) fn plan(rewriter: &mut Rewriter<'_>, id: Id) {
    let node = *rewriter.graph.node(id);
    if node.op == Op::ExtractElt
        && rewriter.graph.splat(node.arg(1)).is_none()
        && is_neon(rewriter.graph.ty(node.arg(0)))
    {
        return rewriter.offer(id, VARIABLE_LANE, |rewriter| variable_lane(rewriter, &node));
    } else if !is_neon(node.ty) || !moves_lanes(node.op) {
        return;
    } else if node.op == Op::InsertElt && rewriter.graph.splat(node.arg(2)).is_none() {
        return rewriter.offer(id, VARIABLE_LANE, |rewriter| variable_lane(rewriter, &node));
    } else if matches!(node.op, Op::And | Op::Or) {
        rewriter.offer(id, BYTE_IMMEDIATE, |rewriter| logic_immediate(rewriter, &node));
    }
    let entry = rewriter.graph.class(id);
    let is_selectable = rewriter.graph.price(id).is_selectable();
    if is_selectable && entry.usage == Usage::FILLED && node.op == Op::InsertElt {
        return;
    }
    let mut last: Option<Trace> = None;
    for depth in [Depth::Operands, Depth::Unshared, Depth::All] {
        let Some(trace) = Trace::new(rewriter, &node, depth) else { continue };
        let is_new =
            last.as_ref().is_none_or(|last| (last.problem.map, &last.sources) != (trace.problem.map, &trace.sources));
        // On its own, an instruction that llc selects is as short as its plan would be.
        if is_new
            && (trace.went_through || !is_selectable || matches!(node.op, Op::BuildVector | Op::Concat | Op::InsertElt))
        {
            rewriter.offer(id, PLAN_LANES, |rewriter| trace.build(rewriter, node.ty));
        }
        if !trace.could_go_on {
            break;
        }
        last = Some(trace);
    }
}

/// Whether a trace may pass through this node. The bytes of a scalar are worth following only back into a vector.
fn is_transparent(graph: &Graph<'_>, node: &Node) -> bool {
    match node.op {
        _ if node.ty.is_vector() => true,
        Op::ZExt => graph.node(node.arg(0)).op == Op::ExtractElt,
        op => !matches!(op, Op::Shl | Op::LShr | Op::And | Op::Or | Op::BSwap),
    }
}

impl Trace {
    fn new(rewriter: &Rewriter<'_>, node: &Node, depth: Depth) -> Option<Trace> {
        let problem =
            Problem { map: [ANY; 16], inputs: SmallVec::new(), constants: [0; 16], in_loop: rewriter.loop_depth > 0 };
        let mut trace =
            Trace { problem, sources: SmallVec::new(), has_undefined: false, could_go_on: false, went_through: false };
        let bytes = node.ty.bits() / 8;
        (0..node.ty.size() / 8)
            .step_by(bytes as usize)
            .try_for_each(|at| trace.follow(rewriter, depth, (node, None), 8 * at, at as usize, bytes, 0))?;
        Some(trace)
    }

    /// Fills in `count` bytes of the map from `at` on, which are the bits of `node` from `low` on.
    #[allow(clippy::too_many_arguments)]
    fn follow(
        &mut self,
        rewriter: &Rewriter<'_>,
        depth: Depth,
        (node, class): (&Node, Option<Id>),
        low: u32,
        at: usize,
        count: u32,
        steps: u32,
    ) -> Option<()> {
        let graph = &rewriter.graph;
        let mut source = if steps < MAX_STEPS && is_transparent(graph, node) {
            graph.source(node, low, 8 * count)
        } else {
            Source::Here
        };
        let is_work = node.ty.is_vector()
            && !matches!(node.op, Op::Bitcast | Op::Constant | Op::Undef | Op::PtrToInt | Op::IntToPtr);
        if let Some(class) = class.filter(|_| is_work && source != Source::Here && is_neon(node.ty)) {
            let is_part_of_root = graph.class(class).usage == Usage::FILLED
                || node.op == Op::Piece
                || (node.op == Op::Concat && graph.is_undef(node.arg(1)));
            if !is_part_of_root
                && (depth == Depth::Operands || depth == Depth::Unshared && graph.outlives_cursor(class))
            {
                (source, self.could_go_on) = (Source::Here, true);
            }
            self.went_through |=
                !matches!(source, Source::Here | Source::Mixed) && (is_lane_traffic(node.op) || steps > 0);
        }
        match source {
            Source::Bits(next, low) if low % 8 == 0 && graph.ty(next).bits() % 8 == 0 => {
                return self.follow(rewriter, depth, (graph.node(next), Some(next)), low, at, count, steps + 1);
            }
            Source::Mixed if count > 1 => {
                let saved = (self.problem.map, self.sources.len());
                let halves = (0..2).try_for_each(|half| {
                    self.follow(
                        rewriter,
                        depth,
                        (node, class),
                        low + 4 * count * half,
                        at + (half * count / 2) as usize,
                        count / 2,
                        steps,
                    )
                });
                let is_split_in_vain = class.is_some_and(|class| {
                    self.problem.map[at..][..count as usize]
                        .iter()
                        .any(|code| self.sources.get(source_of(*code) as usize) == Some(&class))
                });
                if !is_split_in_vain {
                    return halves;
                }
                self.problem.map = saved.0;
                self.sources.truncate(saved.1);
                self.problem.inputs.truncate(saved.1);
            }
            Source::Constant(bits) => {
                for (index, byte) in (at..).zip(&bits.to_le_bytes()[..count as usize]) {
                    // The zero bytes of a lane that is not zero stay with it.
                    (self.problem.map[index], self.problem.constants[index]) =
                        (if bits == 0 { ZERO } else { 16 * CONSTANTS + index as u8 }, *byte);
                }
                return Some(());
            }
            Source::Undefined | Source::Poison => {
                self.has_undefined |= source == Source::Undefined;
                return Some(());
            }
            _ => {}
        }
        let start = 16 * self.input(rewriter, class?)? + (low / 8) as u8;
        (0..count as u8).for_each(|offset| self.problem.map[at + offset as usize] = start + offset);
        Some(())
    }

    fn input(&mut self, rewriter: &Rewriter<'_>, class: Id) -> Option<u8> {
        if let Some(index) = self.sources.iter().position(|known| *known == class) {
            return Some(index as u8);
        }
        let (graph, ty) = (&rewriter.graph, rewriter.graph.ty(class));
        let is_usable = is_neon(ty) || ty.size() == 32 || !ty.is_vector() && matches!(ty.bits(), 8 | 16 | 64 | 128);
        if !is_usable || self.sources.len() == CONSTANTS as usize {
            return None;
        }
        let in_gpr = !is_in_fpr(graph, class) && graph.leaf_kind(class).op != Some(Op::Load);
        let register = graph
            .leaf_kind(class)
            .register
            .filter(|_| !in_gpr)
            .zip(rewriter.destination)
            .map(|((_, number), wanted)| number == wanted);
        self.problem.inputs.push(Input {
            in_gpr,
            is_scalar: !is_neon(ty) && ty.size() < 128,
            is_needed_later: graph.outlives_cursor(class),
            register,
        });
        self.sources.push(class);
        Some(self.sources.len() as u8 - 1)
    }

    fn build(&self, rewriter: &mut Rewriter<'_>, ty: Llt) -> Option<Id> {
        let plan = SOLVED.with_borrow_mut(|solved| {
            if solved.len() > MAX_REMEMBERED {
                solved.clear();
            }
            solved
                .entry_ref(&self.problem)
                .or_insert_with(|| self.problem.solve().map(|(_, plan)| Rc::new(plan)))
                .clone()
        })?;
        let mut builder = Builder { rewriter, trace: self, wants_zeros: self.problem.map[8..].contains(&ZERO) };
        let mut value = builder.value(&plan, ty.size() as u8 / 8);
        if self.has_undefined {
            value = builder.frozen(value);
        }
        let value = builder.resized(value, ty.size() as u8 / 8);
        Some(rewriter.cast(value, ty))
    }
}

impl From<&Problem> for Problem {
    fn from(problem: &Problem) -> Problem {
        problem.clone()
    }
}

struct Builder<'b, 'a> {
    rewriter: &'b mut Rewriter<'a>,
    trace: &'b Trace,
    /// Some part of the plan may count on a 64-bit instruction to clear the upper half.
    wants_zeros: bool,
}

fn shape(size: u8, width: u8) -> Llt {
    Llt::vector((size / width).into(), 8 * u32::from(width))
}

impl Builder<'_, '_> {
    fn ty(&self, value: Id) -> Llt {
        self.rewriter.graph.ty(value)
    }

    /// A plan moves bytes at other widths than the input did, and must not spread poison to their neighbours.
    fn frozen(&mut self, value: Id) -> Id {
        if self.rewriter.graph.facts(value).no_poison {
            value
        } else {
            self.rewriter.op(Op::Freeze, self.ty(value), &[value])
        }
    }

    /// The low `size` bytes of a vector, or the vector with unspecified bytes above it.
    fn resized(&mut self, value: Id, size: u8) -> Id {
        let ty = self.ty(value);
        let ty = if ty.has_pointers() || !ty.is_vector() || (ty.bits() == 64 && size == 8) { ty.recut(32) } else { ty };
        if ty.size() == 8 * u32::from(size) {
            return value;
        }
        let value = self.rewriter.cast(value, ty);
        if size == 8 {
            return self.rewriter.piece(ty.with_lanes(ty.lanes() / 2), value, 0);
        }
        let high = self.rewriter.undef(ty);
        self.rewriter.op(Op::Concat, ty.with_lanes(2 * ty.lanes()), &[value, high])
    }

    fn shaped(&mut self, value: Id, size: u8, width: u8) -> Id {
        let value = if 8 * u32::from(width) > self.ty(value).bits() { self.frozen(value) } else { value };
        let value = self.resized(value, size);
        self.rewriter.cast(value, shape(size, width))
    }

    fn operand(&mut self, plan: &Plan, size: u8, width: u8) -> Id {
        let value = self.value(plan, size);
        self.shaped(value, size, width)
    }

    /// The result of a 64-bit instruction, where `size` bytes are wanted.
    fn cleared(&mut self, value: Id, size: u8) -> Id {
        let ty = self.ty(value);
        if size == 8 || ty.size() == 128 || !(self.wants_zeros || self.trace.problem.map.contains(&ZERO)) {
            return value;
        }
        let zero = self.rewriter.constant(ty, 0, false);
        self.rewriter.op(Op::Concat, ty.with_lanes(2 * ty.lanes()), &[value, zero])
    }

    /// The low `width` bytes of a scalar input, in a form that `dup` and `ins` take.
    fn scalar(&mut self, input: u8, width: u8) -> Option<Id> {
        let (class, bits) = (self.trace.sources[input as usize], 8 * u32::from(width));
        let (size, kind) = (self.ty(class).size(), self.trace.problem.inputs[input as usize]);
        if !kind.is_scalar || (size != bits && !kind.in_gpr) {
            return None;
        }
        let value = self.rewriter.cast(class, Llt::scalar(size));
        let wanted = if kind.in_gpr { bits.max(32) } else { bits };
        Some(if size == wanted {
            value
        } else {
            self.rewriter.op(if size < wanted { Op::AnyExt } else { Op::Trunc }, Llt::scalar(wanted), &[value])
        })
    }

    fn insert(&mut self, vector: Id, element: Id, lane: u8) -> Id {
        let ty = self.ty(vector);
        let index = self.rewriter.amount(Op::InsertElt, ty, lane.into());
        self.rewriter.op(Op::InsertElt, ty, &[vector, element, index])
    }

    /// A vector of either size whose low `size` bytes are what the plan gives.
    fn value(&mut self, plan: &Plan, size: u8) -> Id {
        match plan {
            Plan::Any => self.rewriter.undef(shape(size, 4)),
            Plan::Constant(bits) => {
                self.rewriter.constant(shape(size, 4), bits & gmir_ir::low_bits(8 * u32::from(size)), false)
            }
            Plan::Input(input) => {
                let class = self.trace.sources[*input as usize];
                let width = (self.ty(class).size() / 8) as u8;
                match self.scalar(*input, width) {
                    Some(scalar) if width == 8 => self.rewriter.cast(scalar, shape(8, 4)),
                    Some(scalar) => {
                        let empty = self.rewriter.undef(shape(size, width));
                        self.insert(empty, scalar, 0)
                    }
                    None => class,
                }
            }
            Plan::Permute(index, operands) => {
                let value = self.permute(*index, operands);
                self.cleared(value, size)
            }
            Plan::Repeat { from, width, lane, size: own } => {
                let value = self.repeat(from, *width, *lane, (*own).min(size).max(2 * width));
                self.cleared(value, size)
            }
            Plan::Insert(base, patches) => self.patched(base, patches, size),
            Plan::Low(plan) => {
                let low = self.value(plan, 8);
                let low = self.resized(low, 8);
                let low = if self.ty(low).is_vector() { low } else { self.shaped(low, 8, 4) };
                self.cleared(low, size)
            }
            Plan::And(plan, mask) => {
                let value = self.value(plan, size);
                let value = self.frozen(value);
                let (value, mask) = (self.shaped(value, size, 4), self.value(&Plan::Constant(*mask), size));
                let node = Node::new(Op::And, shape(size, 4), &[value, mask], &[]);
                logic_immediate(self.rewriter, &node).unwrap_or_else(|| self.rewriter.insert(node, Usage::VALUE))
            }
            Plan::Blend(plans, mask) => {
                let [one, other] = [0, 1].map(|index| {
                    let value = self.value(&plans[index], size);
                    let value = self.frozen(value);
                    self.shaped(value, size, 4)
                });
                let mask = self.value(&Plan::Constant(*mask), size);
                self.rewriter.op(Op::Bsp, shape(size, 4), &[mask, one, other])
            }
            Plan::Table(tables, indexes) => {
                let mut operands: SmallVec<[Id; 3]> = tables.iter().map(|table| self.operand(table, 16, 1)).collect();
                operands.push(self.rewriter.constant(
                    shape(size, 1),
                    u128::from_le_bytes(*indexes) & gmir_ir::low_bits(8 * u32::from(size)),
                    false,
                ));
                self.rewriter.op(if tables.len() == 1 { Op::Tbl1 } else { Op::Tbl2 }, shape(size, 1), &operands)
            }
        }
    }

    fn permute(&mut self, index: u8, plans: &[Plan]) -> Id {
        let permute = &PERMUTES.all[index as usize];
        let (op, size, width, ty) = (permute.op, permute.size, permute.width, shape(permute.size, permute.width));
        let first = match op {
            Op::Trunc => self.operand(&plans[0], 16, 2 * width),
            Op::ZExt if permute.amount == 0 => self.operand(&plans[0], 8, width / 2),
            Op::ZExt => {
                let whole = self.operand(&plans[0], 16, width / 2);
                self.rewriter.piece(shape(8, width / 2), whole, 1)
            }
            _ => self.operand(&plans[0], size, width),
        };
        let first = if matches!(op, Op::Shl | Op::LShr | Op::ZExt) { self.frozen(first) } else { first };
        let mut operands: SmallVec<[Id; 3]> = smallvec::smallvec![first];
        if op == Op::Ext || (Op::Zip1..=Op::Trn2).contains(&op) {
            operands.push(plans.get(1).map_or(first, |second| self.operand(second, size, width)));
        }
        if matches!(op, Op::Ext | Op::Shl | Op::LShr) {
            operands.push(self.rewriter.amount(op, ty, u32::from(permute.amount) * if op == Op::Ext { 1 } else { 8 }));
        }
        self.rewriter.op(op, ty, &operands)
    }

    fn repeat(&mut self, from: &Plan, width: u8, lane: u8, size: u8) -> Id {
        let ty = shape(size, width);
        if let (Plan::Input(input), 0) = (from, lane)
            && let Some(scalar) = self.scalar(*input, width)
        {
            return self.rewriter.op(Op::Dup, ty, &[scalar]);
        }
        let op = [Op::DupLane8, Op::DupLane16, Op::DupLane32, Op::DupLane64][width.ilog2() as usize];
        let vector = self.value(from, if lane * width < 8 { 8 } else { 16 });
        let operands = [self.shaped(vector, 16, width), self.rewriter.amount(op, ty, lane.into())];
        self.rewriter.op(op, ty, &operands)
    }

    fn patched(&mut self, base: &Plan, patches: &[Patch], size: u8) -> Id {
        let size = if patches.iter().any(|patch| patch.width == 8) { 16 } else { size };
        let mut vector = self.value(base, size);
        let mut written = 0u32;
        for &Patch { width, at, from } in patches {
            let (input, bytes) = (source_of(from), |start: u8| ((1 << width) - 1) << (start % 16));
            // Reading the base's lane from the vector so far lets llc build in place.
            let is_intact =
                matches!(base, Plan::Input(own) if *own == input) && written & bytes(from) == 0 && from % 16 < size;
            vector = self.shaped(vector, size, width);
            let element = if input >= CONSTANTS {
                let bytes = (0..width).rev().map(|offset| {
                    if from == ZERO { 0 } else { self.trace.problem.constants[(from % 16 + offset) as usize] }
                });
                let value = bytes.fold(0, |high, byte| high << 8 | u128::from(byte));
                self.rewriter.constant(Llt::scalar(8 * u32::from(width.max(4))), value, false)
            } else if let Some(scalar) = (from % 16 == 0 && !is_intact).then(|| self.scalar(input, width)).flatten() {
                scalar
            } else {
                let own = if self.ty(self.trace.sources[input as usize]).size() <= 64 && width < 8 { 8 } else { 16 };
                let source = if is_intact { vector } else { self.operand(&Plan::Input(input), own, width) };
                self.rewriter.extract(source, (from % 16 / width).into(), Usage::ELEMENT)
            };
            vector = self.insert(vector, element, at / width);
            written |= bytes(at);
        }
        vector
    }
}

/// Compares the index with each lane's number, and selects or sums under that mask.
fn variable_lane(rewriter: &mut Rewriter<'_>, node: &Node) -> Option<Id> {
    let vector = node.arg(0);
    let ty = rewriter.graph.ty(vector);
    let (lanes, scalar) = (ty.with_bits(ty.bits()), Llt::scalar(ty.bits().max(32)));
    let index = node.arg(if node.op == Op::InsertElt { 2 } else { 1 });
    let index = match rewriter.graph.ty(index).bits().cmp(&scalar.bits()) {
        std::cmp::Ordering::Equal => index,
        order => rewriter.op(if order.is_lt() { Op::ZExt } else { Op::Trunc }, scalar, &[index]),
    };
    // An index out of range is poison, but llc wraps it, and programs have come to count on that.
    let last = rewriter.constant(scalar, (ty.lanes() - 1).into(), false);
    let index = rewriter.op(Op::And, scalar, &[index, last]);
    let numbers = (0..ty.lanes()).fold(0, |packed, lane| packed | u128::from(lane) << (lane * ty.bits()));
    let operands = [rewriter.op(Op::Dup, lanes, &[index]), rewriter.constant(lanes, numbers, false)];
    let mask = rewriter.insert(Node::new(Op::ICmp, lanes, &operands, &[EQUAL]), Usage::VALUE);
    // The lanes that the mask hides must not leak their poison.
    let defined = |rewriter: &mut Rewriter<'_>, value: Id| {
        let value = rewriter.cast(value, lanes);
        if rewriter.graph.facts(value).no_poison { value } else { rewriter.op(Op::Freeze, lanes, &[value]) }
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

fn logic_immediate(rewriter: &mut Rewriter<'_>, node: &Node) -> Option<Id> {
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
