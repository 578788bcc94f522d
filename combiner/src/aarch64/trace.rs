//! Follows each byte of a vector back to the value that it comes from.

use super::cost::{is_in_fpr, is_neon};
use super::permutes::{ANY, CONSTANTS, ZERO, source_of, with_run};
use super::plan::{Input, Problem};
use crate::graph::Graph;
use crate::lanes::{MAX_STEPS, Source, is_origin};
use crate::node::Node;
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::Op;
use smallvec::SmallVec;

/// How far back a trace goes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Depth {
    /// To the vectors and scalars that the instruction names.
    Operands,
    /// Through the values that nothing else needs.
    Unshared,
    All,
}

pub(super) struct Trace {
    pub problem: Problem,
    /// The class of each of the problem's inputs.
    pub sources: SmallVec<Id, 4>,
    /// Some bytes are undefined, which unlike poison may not be filled with poison.
    pub has_undefined: bool,
    /// The trace stopped at a vector that it could have gone through.
    pub could_go_on: bool,
    /// It went through an instruction that a plan might save.
    pub went_through: bool,
    depth: Depth,
}

/// `count` bytes of the result from byte `at` on, which are some value's bits from bit `low` on.
#[derive(Clone, Copy)]
struct Run {
    at: usize,
    count: usize,
    low: u32,
    steps: u32,
}

/// Whether a trace may pass through this node. The bytes of a scalar are worth following only back into a vector.
fn is_transparent(graph: &Graph<'_>, node: &Node) -> bool {
    match node.op {
        _ if node.ty.is_vector() => true,
        Op::ZExt => matches!(graph.node(node.arg(0)).op, Op::ExtractElt | Op::Piece),
        op => !matches!(op, Op::Shl | Op::LShr | Op::And | Op::Or | Op::BSwap),
    }
}

/// Whether even the shortest trace goes through a class.
fn is_part_of_root(graph: &Graph<'_>, class: Id) -> bool {
    let node = graph.node(class);
    graph.class(class).usage == Usage::FILLED
        || node.op == Op::Piece
        || (node.op == Op::Concat && graph.is_undef(node.arg(1)))
}

impl Depth {
    /// The shortest trace from a node that could go through an instruction.
    pub fn first_to_go_through(graph: &Graph<'_>, node: &Node) -> Option<Depth> {
        let depth = |operand: &Id| {
            let (class, node) = (graph.find(*operand), &graph.class(*operand).node);
            let is_cast = matches!(node.op, Op::Bitcast | Op::PtrToInt | Op::IntToPtr) || !is_neon(node.ty);
            let depth = if is_cast || is_part_of_root(graph, class) { Depth::Operands } else { Depth::Unshared };
            (!is_origin(node.op) && !node.is_constant()).then_some(depth)
        };
        graph.operands(node).iter().filter_map(depth).min()
    }
}

impl Trace {
    fn empty(rewriter: &Rewriter<'_>, depth: Depth) -> Trace {
        let problem =
            Problem { map: [ANY; 16], inputs: SmallVec::new(), constants: [0; 16], in_loop: rewriter.loop_depth > 0 };
        Trace {
            problem,
            sources: SmallVec::new(),
            has_undefined: false,
            could_go_on: false,
            went_through: false,
            depth,
        }
    }

    pub fn new(rewriter: &Rewriter<'_>, node: &Node, depth: Depth) -> Option<Trace> {
        let (mut trace, count) = (Trace::empty(rewriter, depth), node.ty.bits() as usize / 8);
        for at in (0..node.ty.size() as usize / 8).step_by(count) {
            trace.follow(rewriter, node, None, Run { at, count, low: 8 * at as u32, steps: 0 })?;
        }
        Some(trace)
    }

    /// The trace of a `G_SEXT_INREG` from the low byte, if each such byte is part of a lane that is all ones or zeros.
    pub fn of_masks(rewriter: &Rewriter<'_>, node: &Node) -> Option<Trace> {
        let (mut trace, width) = (Trace::empty(rewriter, Depth::All), node.ty.bits() as usize / 8);
        let (graph, operand) = (&rewriter.graph, (node.imm(0) <= 8).then_some(node.arg(0))?);
        for at in (0..node.ty.size() as usize / 8).step_by(width) {
            trace.follow(
                rewriter,
                graph.node(operand),
                Some(operand),
                Run { at, count: 1, low: 8 * at as u32, steps: 0 },
            )?;
            let Problem { map, constants, .. } = &mut trace.problem;
            let (code, is_set) = (map[at], constants[at] >> (node.imm(0) - 1) & 1 != 0);
            let mask_width = match trace.sources.get(source_of(code) as usize) {
                Some(source) => {
                    Some(graph.ty(*source).bits()).filter(|bits| u32::from(graph.facts(*source).sign_bits) == *bits)?
                        as usize
                        / 8
                }
                None => 0,
            };
            for offset in 0..width {
                constants[at + offset] = 0xff * u8::from(is_set);
                map[at + offset] = match mask_width.min(width) as u8 {
                    0 if is_set => 16 * CONSTANTS + (at + offset) as u8,
                    // Undefined bits still extend to a lane of one sign.
                    0 => ZERO,
                    step => (code & !(step - 1)) + offset as u8 % step,
                };
            }
        }
        trace.has_undefined = false;
        Some(trace)
    }

    /// Where a run comes from, one instruction back, if the trace may go there.
    #[inline(always)]
    fn step(&mut self, graph: &Graph<'_>, node: &Node, class: Option<Id>, run: Run) -> Source {
        if run.steps >= MAX_STEPS || !is_transparent(graph, node) {
            return Source::Here;
        }
        let source = match graph.source(node, run.low, 8 * run.count as u32) {
            Source::Bits(next, from) if !(from | graph.ty(next).bits()).is_multiple_of(8) => {
                return Source::Here;
            }
            source => source,
        };
        let is_work = || {
            !matches!(node.op, Op::Bitcast | Op::Constant | Op::Undef | Op::PtrToInt | Op::IntToPtr) && is_neon(node.ty)
        };
        let Some(class) = class.filter(|_| !matches!(source, Source::Here) && is_work()) else { return source };
        let is_kept = self.depth == Depth::Operands || self.depth == Depth::Unshared && graph.outlives_cursor(class);
        if is_kept && !is_part_of_root(graph, class) {
            self.could_go_on = true;
            return Source::Here;
        }
        self.went_through |= !matches!(source, Source::Mixed);
        source
    }

    /// Fills in one run of the map. `class` is that of `node`, unless that is the root.
    fn follow(&mut self, rewriter: &Rewriter<'_>, node: &Node, class: Option<Id>, run: Run) -> Option<()> {
        let (graph, Run { at, count, mut low, mut steps }) = (&rewriter.graph, run);
        let (mut node, mut class) = (node, class);
        let source = loop {
            match self.step(graph, node, class, Run { low, steps, ..run }) {
                Source::Bits(next, from) => (node, class, low, steps) = (graph.node(next), Some(next), from, steps + 1),
                source => break source,
            }
        };
        match source {
            Source::Mixed if count > 1 => {
                let (map, sources, went_through) = (self.problem.map, self.sources.len(), self.went_through);
                let half = count / 2;
                let halves = [0, half].into_iter().try_for_each(|offset| {
                    self.follow(
                        rewriter,
                        node,
                        class,
                        Run { at: at + offset, count: half, low: low + 8 * offset as u32, steps },
                    )
                });
                // If the instruction is needed for one part, it may as well give the whole run.
                let is_needed =
                    |code: &u8| class.is_some() && self.sources.get(source_of(*code) as usize) == class.as_ref();
                if !self.problem.map[at..at + count].iter().any(is_needed) {
                    return halves;
                }
                (self.problem.map, self.went_through) = (map, went_through);
                self.sources.truncate(sources);
                self.problem.inputs.truncate(sources);
            }
            Source::Constant(bits) => {
                for (index, byte) in (at..).zip(&bits.to_le_bytes()[..count]) {
                    // The zero bytes of a lane that is not zero stay with it.
                    self.problem.map[index] = if bits == 0 { ZERO } else { 16 * CONSTANTS + index as u8 };
                    self.problem.constants[index] = *byte;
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
        self.problem.map = with_run(&self.problem.map, at as u8, count as u8, start);
        Some(())
    }

    #[inline]
    fn input(&mut self, rewriter: &Rewriter<'_>, class: Id) -> Option<u8> {
        let known = self.sources.iter().position(|known| *known == class);
        known.map(|index| index as u8).or_else(|| self.add_input(rewriter, class))
    }

    #[inline(never)]
    fn add_input(&mut self, rewriter: &Rewriter<'_>, class: Id) -> Option<u8> {
        let (graph, ty) = (&rewriter.graph, rewriter.graph.ty(class));
        let is_usable = is_neon(ty) || ty.size() == 32 || !ty.is_vector() && matches!(ty.bits(), 8 | 16 | 64 | 128);
        if !is_usable || self.sources.len() == CONSTANTS as usize {
            return None;
        }
        let leaf = graph.leaf_kind(class);
        let in_gpr = !is_in_fpr(graph, class) && leaf.op != Some(Op::Load);
        self.problem.inputs.push(Input {
            in_gpr,
            is_scalar: !is_neon(ty) && ty.size() < 128,
            is_needed_later: !in_gpr && graph.outlives_cursor(class),
            register: leaf
                .register
                .filter(|_| !in_gpr)
                .zip(rewriter.destination)
                .map(|((_, number), wanted)| number == wanted),
        });
        self.sources.push(class);
        Some(self.sources.len() as u8 - 1)
    }
}
