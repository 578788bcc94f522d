//! Demanded bits and lanes: an instruction that reads only part of an operand does not need the work on the rest.
//!
//! From such an instruction, the demand is passed down through its operands. What leaves the demanded part as it is
//! gets skipped, and the instructions above it are built again. Those differ from the old ones outside the demand, so
//! they are classes of their own: only the reader gets an alternative, and extraction decides whether that pays.

use crate::book::procedures;
use crate::facts::low;
use crate::graph::Graph;
use crate::node::Node;
use crate::rewrite::Rewriter;
use egg::Id;
use gmir_ir::{Llt, Op, Traits};
use smallvec::SmallVec;

procedures! {
    "demanded":
    BITS "demanded_bits" "An instruction that reads only some bits of a value skips the work that changes only the others.";
    LANES "demanded_lanes" "An instruction that reads only some lanes of a vector skips what fills only the others.";
}

/// How many instructions down a demand is followed.
const MAX_DEPTH: u32 = 6;

/// The same bits of some lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Demand {
    bits: u64,
    lanes: u64,
}

impl Demand {
    #[inline]
    fn all_of(ty: Llt) -> Demand {
        Demand { bits: low(ty.bits()), lanes: low(ty.lanes()) }
    }

    /// The bits from which a carry can reach those demanded.
    #[inline]
    fn with_carries(self) -> u64 {
        u64::MAX.unbounded_shr(self.bits.leading_zeros())
    }
}

#[inline]
fn is_tracked(ty: Llt) -> bool {
    ty.bits() <= 64 && ty.lanes() <= 32 && !ty.has_pointers()
}

/// What a node needs of operand `index` to give `wanted`. `None` if that is everything.
///
/// Only a constant narrows the demand on its neighbour. The known bits of any other operand may be among those that
/// change.
#[inline]
fn of_operand(graph: &Graph<'_>, node: &Node, index: usize, wanted: Demand) -> Option<Demand> {
    let (from, width) = (Some(graph.ty(node.arg(index))).filter(|ty| is_tracked(*ty))?, node.ty.bits());
    let (all, bits) = (Demand::all_of(from), |bits: u64| Demand { bits, ..wanted });
    let lanes = |lanes: u64| Demand { lanes, ..wanted };
    let constant = || graph.splat(node.arg(1)).map(|value| value as u64);
    let amount = |operand: usize| graph.index(node.arg(operand), width);
    // The bits of a field of `count` bits that is extended by its sign.
    let signed =
        |count: u32| wanted.bits & low(count) | u64::from(wanted.bits & !low(count) != 0) << (count.max(1) - 1);
    let demand = match (node.op, index) {
        (Op::And, 0) => bits(wanted.bits & constant().unwrap_or(u64::MAX)),
        (Op::Or, 0) => bits(wanted.bits & !constant().unwrap_or(0)),
        // A copy would choose its free bits anew, and other users may have seen the first choice.
        (Op::Freeze, _) => return None,
        (Op::AnyExt, _) if wanted.bits & !all.bits != 0 => return None,
        (Op::And | Op::Or | Op::Xor | Op::Trunc | Op::ZExt | Op::AnyExt, _) | (Op::Select, 1 | 2) => wanted,
        (Op::Add | Op::Sub | Op::Mul, _) => bits(wanted.with_carries()),
        (Op::Shl, 0) => bits(amount(1).map_or(wanted.with_carries(), |n| wanted.bits >> n)),
        (Op::LShr, 0) if let Some(n) = amount(1) => bits(wanted.bits << n),
        (Op::AShr, 0) if let Some(n) = amount(1) => bits(signed(width - n) << n),
        (Op::Ubfx, 0) if let (Some(at), Some(count)) = (amount(1), amount(2)) => bits((wanted.bits & low(count)) << at),
        (Op::Sbfx, 0) if let (Some(at), Some(count)) = (amount(1), amount(2)) => bits(signed(count) << at),
        (Op::SExt, 0) => bits(signed(from.bits())),
        (Op::SextInReg, 0) => bits(signed(node.imm(0).min(width))),
        (Op::BSwap, 0) if width.is_multiple_of(8) => bits(wanted.bits.swap_bytes() >> (64 - width)),
        (Op::ExtractElt, 0) => lanes(1 << graph.index(node.arg(1), from.lanes())?),
        (Op::InsertElt, 0) => lanes(wanted.lanes & !(1 << graph.index(node.arg(2), from.lanes())?)),
        (Op::Piece, 0) if from.element() == node.ty.element() => lanes(wanted.lanes << (node.imm(0) * node.ty.lanes())),
        (Op::Concat, _) => lanes(wanted.lanes >> (index as u32 * from.lanes())),
        (Op::Shuffle, _) => {
            let read =
                (0..).zip(graph.mask(node)).filter(|(lane, source)| wanted.lanes >> lane & 1 != 0 && **source >= 0);
            lanes(read.fold(0, |set: u64, (_, source)| set | 1 << source) >> (index as u32 * from.lanes()))
        }
        // Any divisor may be the zero that must not be there.
        (op, _) if op.is(Traits::LANEWISE) && !op.is(Traits::TRAPS) && from.is_vector() => {
            Demand { bits: all.bits, ..wanted }
        }
        _ => return None,
    };
    Some(Demand { bits: demand.bits & all.bits, lanes: demand.lanes & all.lanes }).filter(|demand| *demand != all)
}

/// An operand that has what is wanted of a node.
#[inline]
fn skipped(graph: &Graph<'_>, node: &Node, wanted: Demand) -> Option<Id> {
    let facts = |index: usize| graph.facts(node.arg(index));
    let either = |is_idle: &dyn Fn(usize, usize) -> bool| (0..2).find(|kept| is_idle(*kept, 1 - kept));
    let kept = match node.op {
        Op::And => either(&|kept, other| wanted.bits & !(facts(other).ones | facts(kept).zeros) == 0)?,
        Op::Or => either(&|kept, other| wanted.bits & !(facts(other).zeros | facts(kept).ones) == 0)?,
        Op::Xor => either(&|_, other| wanted.bits & !facts(other).zeros == 0)?,
        Op::Add => either(&|_, other| wanted.with_carries() & !facts(other).zeros == 0)?,
        Op::Sub if wanted.with_carries() & !facts(1).zeros == 0 => 0,
        Op::SextInReg if wanted.bits & !low(node.imm(0)) == 0 => 0,
        Op::InsertElt if wanted.lanes >> graph.index(node.arg(2), node.ty.lanes())? & 1 == 0 => 0,
        Op::Shuffle if graph.ty(node.arg(0)) == node.ty => either(&|kept, _| {
            let first = (kept as u32 * node.ty.lanes()) as i32;
            (0..).zip(graph.mask(node)).all(|(lane, source)| wanted.lanes >> lane & 1 == 0 || *source == first + lane)
        })?,
        _ => return None,
    };
    // An operand that is undefined would be read afresh by each user.
    Some(graph.find(node.arg(kept))).filter(|operand| !graph.is_undef(*operand))
}

/// An opcode that does less than the node's, and gives what is wanted of it.
#[inline]
fn weaker(graph: &Graph<'_>, node: &Node, wanted: Demand) -> Option<Op> {
    let (op, unchanged) = match node.op {
        // llc has more patterns for a zero extension than for that, and it is seldom an instruction.
        Op::SExt if !node.ty.is_vector() => (Op::AnyExt, graph.ty(node.arg(0)).bits()),
        Op::AShr => (Op::LShr, node.ty.bits() - graph.index(node.arg(1), node.ty.bits())?),
        _ => return None,
    };
    (wanted.bits & !low(unchanged) == 0).then_some(op)
}

struct Walk<'w, 'a> {
    rewriter: &'w mut Rewriter<'a>,
    /// Some instruction was skipped because of the lanes that are wanted.
    has_skipped_lanes: bool,
}

impl Walk<'_, '_> {
    /// A simpler value that has what is wanted of a class.
    fn value(&mut self, class: Id, wanted: Demand, depth: u32) -> Option<Id> {
        let (graph, node) = (&self.rewriter.graph, *self.rewriter.graph.node(class));
        // An insert overwrites its vector, so while it is needed, reading that vector instead would cost a move.
        if depth > MAX_DEPTH || node.children().is_empty() || node.op == Op::InsertElt && graph.outlives_cursor(class) {
            return None;
        } else if let Some(operand) = skipped(graph, &node, wanted) {
            let is_lane = matches!(node.op, Op::InsertElt | Op::Shuffle);
            self.rewriter.log.allows(if is_lane { LANES } else { BITS }).then_some(())?;
            self.has_skipped_lanes |= is_lane;
            return self.value(operand, wanted, depth + 1).or(Some(operand));
        }
        // A value that other code needs whole would be computed twice.
        let is_shared = graph.outlives_cursor(class) || !node.ty.is_vector() && graph.class(class).has_several_uses;
        (!is_shared).then_some(())?;
        let mut simpler = node;
        if let Some(op) = weaker(graph, &node, wanted).filter(|_| self.rewriter.log.allows(BITS)) {
            simpler.op = op;
        } else if node.op == Op::Shuffle && self.rewriter.log.allows(LANES) {
            let lanes = (0..).zip(graph.mask(&node));
            let mask: SmallVec<i32, 16> =
                lanes.map(|(lane, source)| if wanted.lanes >> lane & 1 != 0 { *source } else { -1 }).collect();
            simpler.args = self.rewriter.graph.shuffle(node.ty, [node.arg(0), node.arg(1)], &mask).args;
            self.has_skipped_lanes |= simpler != node;
        }
        self.rebuilt(class, simpler, wanted, depth)
    }

    /// `node` on simpler operands, unless that is the node of `class` as it stands.
    #[inline]
    fn rebuilt(&mut self, class: Id, mut node: Node, wanted: Demand, depth: u32) -> Option<Id> {
        let old = *self.rewriter.graph.node(class);
        for (index, child) in old.children().iter().enumerate() {
            let (graph, operand) = (&self.rewriter.graph, self.rewriter.graph.find(*child));
            if !graph.node(operand).children().is_empty()
                && let Some(demand) = of_operand(graph, &old, index, wanted)
                && let Some(simpler) = self.value(operand, demand, depth + 1)
            {
                node.args[index] = simpler;
            }
        }
        (node != old).then(|| self.rewriter.insert(node, self.rewriter.graph.class(class).usage))
    }
}

/// Offers a node that reads only part of an operand the same node on a simpler operand.
#[inline]
pub(crate) fn simplify(rewriter: &mut Rewriter<'_>, id: Id) {
    let (graph, node) = (&rewriter.graph, rewriter.graph.node(id));
    let reads_part = match node.op {
        Op::And | Op::Or | Op::Shl | Op::LShr | Op::AShr => graph.splat(node.arg(1)).is_some(),
        Op::Piece => graph.ty(node.arg(0)).is_vector(),
        op => {
            matches!(op, Op::Trunc | Op::SextInReg | Op::Ubfx | Op::Sbfx | Op::ExtractElt | Op::InsertElt | Op::Shuffle)
        }
    };
    if reads_part && is_tracked(node.ty) {
        walk_from(rewriter, id);
    }
}

#[inline(never)]
fn walk_from(rewriter: &mut Rewriter<'_>, id: Id) {
    let node = *rewriter.graph.node(id);
    let mut walk = Walk { rewriter, has_skipped_lanes: false };
    if let Some(simpler) = walk.rebuilt(id, node, Demand::all_of(node.ty), 0) {
        let procedure = if walk.has_skipped_lanes { LANES } else { BITS };
        rewriter.propose(id, procedure, |_| Some(simpler));
    }
}
