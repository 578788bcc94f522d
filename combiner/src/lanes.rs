//! Lane sources: where the bits of a value come from, through everything that only moves bits about.
//!
//! Shuffles, inserts, extracts, concats, merges and build-vectors are all maps from result bits to source bits. This
//! module follows those maps, and removes the traffic that ends where it began. The targets' planners build on it.

use crate::book::{ProcedureId, procedures};
use crate::cost::Model;
use crate::graph::Graph;
use crate::node::Node;
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::semantics::permuted_lane;
use gmir_ir::{Llt, Op, low_bits};

procedures! {
    "lanes":
    PART "part_of_whole" "A lane or piece of a value that was put together is taken from where it came from.";
    WHOLE "whole_of_parts" "A value put together from the consecutive parts of another is that other.";
}

/// The longest chain of instructions that a trace follows.
pub const MAX_STEPS: u32 = 48;

/// Where a run of bits comes from, one instruction back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The bits of this class from this bit on.
    Bits(Id, u32),
    Constant(u128),
    /// Any bits.
    Undefined,
    Poison,
    /// They come from several places.
    Mixed,
    /// The instruction computes them.
    Here,
}

/// The quotient and the remainder. Nearly every size is a power of two, and a shift is several times as fast.
#[inline(always)]
fn divided(bit: u32, size: u32) -> (u32, u32) {
    if size.is_power_of_two() { (bit >> size.trailing_zeros(), bit & (size - 1)) } else { (bit / size, bit % size) }
}

impl Graph<'_> {
    /// A lane index that is a constant below `lanes`.
    pub fn index(&self, class: Id, lanes: u32) -> Option<u32> {
        self.splat(class).filter(|index| *index < lanes.into()).map(|index| index as u32)
    }

    /// The source of `count` bits of a node's result, from bit `low` on.
    #[inline]
    pub fn source(&self, node: &Node, low: u32, count: u32) -> Source {
        match node.op {
            op if is_origin(op) => Source::Here,
            Op::Undef => Source::Undefined,
            Op::Bitcast => Source::Bits(self.find(node.arg(0)), low),
            _ => self.source_by_lanes(node, low, count),
        }
    }

    fn source_by_lanes(&self, node: &Node, low: u32, count: u32) -> Source {
        let (width, lanes) = (node.ty.bits(), node.ty.lanes());
        let (lane, within) = divided(low, width);
        let operands = self.operands(node);
        let bits = |operand: usize, low: u32| Source::Bits(self.find(operands[operand]), low);
        let from = operands.first().map_or(Llt::NONE, |first| self.ty(*first));
        let joined = |at: u32| match divided(at, from.size()) {
            (operand, low) if low + count <= from.size() => bits(operand as usize, low),
            _ => Source::Mixed,
        };
        // The run lies within lane `lane`, shifted up by `shift`; `outside` fills what has no source.
        let shifted = |shift: i64, outside: Source| match (i64::from(within) - shift, i64::from(from.bits())) {
            (start, end) if start >= 0 && start + i64::from(count) <= end => bits(0, lane * from.bits() + start as u32),
            (start, end) if start >= end || start + i64::from(count) <= 0 => outside,
            _ => Source::Mixed,
        };
        match node.op {
            Op::Constant | Op::FConstant if node.ty.size() <= 128 => {
                Source::Constant(node.bits() >> low & low_bits(count))
            }
            Op::PtrToInt | Op::IntToPtr if from.bits() == width => bits(0, low),
            Op::Concat | Op::Merge | Op::BuildVector => joined(low),
            Op::Piece => bits(0, node.imm(0) * node.ty.size() + low),
            Op::ExtractElt
                if let Some(index) = self.index(operands[1], from.lanes()).filter(|_| from.bits() == width) =>
            {
                bits(0, index * width + low)
            }
            Op::Ext if let Some(bytes) = self.index(operands[2], from.size() / 8) => joined(8 * bytes + low),
            Op::InsertElt if let Some(index) = self.index(operands[2], lanes) => {
                match (lane, divided(low + count - 1, width).0) {
                    (first, last) if first > index || last < index => bits(0, low),
                    (first, last) if first == last && self.ty(operands[1]).bits() >= width => bits(1, within),
                    _ => Source::Mixed,
                }
            }
            Op::Shuffle => {
                let mask = &self.mask(node)[lane as usize..=(divided(low + count - 1, width).0) as usize];
                match u32::try_from(mask[0]) {
                    Ok(first) if mask.iter().zip(mask[0]..).all(|(index, next)| *index == next) => {
                        joined(first * width + within)
                    }
                    _ if mask.iter().all(|index| *index < 0) => Source::Poison,
                    _ => Source::Mixed,
                }
            }
            _ if within + count > width => {
                if moves_lanes(node.op) {
                    Source::Mixed
                } else {
                    Source::Here
                }
            }
            Op::BuildVectorTrunc => bits(lane as usize, within),
            Op::Dup if from.size() >= width => bits(0, within),
            Op::DupLane8 | Op::DupLane16 | Op::DupLane32 | Op::DupLane64
                if let Some(index) = self.index(operands[1], from.lanes()) =>
            {
                bits(0, index * width + within)
            }
            Op::Trunc | Op::AnyExt => shifted(0, Source::Undefined),
            Op::ZExt => shifted(0, Source::Constant(0)),
            Op::Shl | Op::LShr if let Some(amount) = self.index(operands[1], width) => {
                shifted(if node.op == Op::Shl { amount.into() } else { -i64::from(amount) }, Source::Constant(0))
            }
            Op::VLShr => shifted(-i64::from(node.imm(0)), Source::Constant(0)),
            Op::BSwap if count == 8 && within % 8 == 0 && width % 8 == 0 => bits(0, lane * width + width - 8 - within),
            Op::BSwap => Source::Mixed,
            Op::And if let Some(mask) = self.constant(operands[1]) => match mask >> low & low_bits(count) {
                0 => Source::Constant(0),
                part if part == low_bits(count) => bits(0, low),
                _ => Source::Mixed,
            },
            Op::Or if width <= 64 => {
                let is_zero =
                    |operand: usize| u128::from(!self.facts(operands[operand]).zeros) >> within & low_bits(count) == 0;
                (0..2).find(|operand| is_zero(1 - operand)).map_or(Source::Mixed, |operand| bits(operand, low))
            }
            op if (Op::Rev16..=Op::Trn2).contains(&op) => permuted_lane(op, lanes as usize, width, lane as usize)
                .map_or(Source::Here, |index| joined(index as u32 * width + within)),
            _ => Source::Here,
        }
    }

    /// The scalar that a shuffle puts in all its lanes. IR spells a splat so, from a vector that is otherwise undefined.
    pub(crate) fn repeated_scalar(&self, shuffle: &Node) -> Option<Id> {
        let (mask, element) = (self.mask(shuffle), shuffle.ty.element());
        mask.iter().all(|lane| *lane == mask[0]).then_some(())?;
        self.follow(shuffle, 0, element.bits(), |source| match source {
            Source::Bits(class, _) if self.ty(class) == element => Some(class),
            _ => None,
        })
    }

    /// Follows a run of bits back as long as it stays in one piece. Each step is passed to `visit`, which may end it.
    fn follow<T>(&self, node: &Node, low: u32, count: u32, mut visit: impl FnMut(Source) -> Option<T>) -> Option<T> {
        let mut source = self.source(node, low, count);
        for _ in 0..MAX_STEPS {
            match (visit(source), source) {
                (None, Source::Bits(class, low)) => source = self.source(self.node(class), low, count),
                (found, _) => return found,
            }
        }
        None
    }
}

/// Whether an opcode may do no more than move whole bytes, depending on its operands.
pub const fn moves_lanes(op: Op) -> bool {
    is_lane_traffic(op)
        || matches!(
            op,
            Op::Trunc | Op::AnyExt | Op::ZExt | Op::Shl | Op::LShr | Op::VLShr | Op::BSwap | Op::And | Op::Or
        )
}

/// Whether an opcode never does more than move lanes.
pub const fn is_lane_traffic(op: Op) -> bool {
    matches!(op, Op::Shuffle | Op::BuildVector | Op::BuildVectorTrunc | Op::Concat | Op::InsertElt | Op::Piece)
        || Op::Rev16.index() <= op.index() && op.index() <= Op::DupLane64.index()
}

/// Whether the [`Source`] of all its bits is the instruction itself, whatever its operands.
#[inline]
pub fn is_origin(op: Op) -> bool {
    static ORIGINS: [bool; Op::COUNT] = {
        let (mut origins, mut index) = ([false; Op::COUNT], 0);
        while index < Op::COUNT {
            let op = Op::from_index(index as u16);
            let is_cast = matches!(op, Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::ExtractElt | Op::Merge);
            origins[index] = !(moves_lanes(op) || is_cast || matches!(op, Op::Constant | Op::FConstant | Op::Undef));
            index += 1;
        }
        origins
    };
    ORIGINS[op.index()]
}

impl Rewriter<'_> {
    /// The same bits under another type.
    pub fn cast(&mut self, value: Id, ty: Llt) -> Id {
        let from = self.graph.ty(value);
        let mut plain = value;
        if from == ty {
            return value;
        } else if from.has_pointers() && !from.is_vector() {
            plain = self.op(Op::PtrToInt, from.with_bits(from.bits()), &[value]);
        } else if !ty.has_pointers() || ty.is_vector() && from.is_vector() {
            return self.op(Op::Bitcast, ty, &[value]);
        }
        if !ty.has_pointers() {
            return self.cast(plain, ty);
        }
        plain = self.cast(plain, ty.with_bits(ty.bits()));
        self.op(Op::IntToPtr, ty, &[plain])
    }

    /// A scalar truncated to `ty`, or extended to it with `extension`.
    pub fn resize(&mut self, value: Id, ty: Llt, extension: Op) -> Id {
        match self.graph.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => value,
            order => self.op(if order.is_lt() { extension } else { Op::Trunc }, ty, &[value]),
        }
    }

    /// The value with any poison made into plain bits. A freeze costs no instruction.
    pub fn frozen(&mut self, value: Id) -> Id {
        if self.graph.facts(value).no_poison { value } else { self.op(Op::Freeze, self.graph.ty(value), &[value]) }
    }

    pub fn piece(&mut self, ty: Llt, whole: Id, index: u32) -> Id {
        self.insert(Node::new(Op::Piece, ty, &[whole], &[index]), Usage::VALUE)
    }

    pub fn extract(&mut self, vector: Id, lane: u32, usage: Usage) -> Id {
        let ty = self.graph.ty(vector).element();
        let index = self.amount(Op::ExtractElt, ty, lane);
        self.insert(Node::new(Op::ExtractElt, ty, &[vector, index], &[]), usage)
    }
}

/// Looks through lane traffic to a value that is already there. True if that took the node's place.
#[inline]
pub(crate) fn simplify(rewriter: &mut Rewriter<'_>, id: Id, is_new: bool) -> bool {
    let node = rewriter.graph.node(id);
    match node.op {
        // A vector that is being filled is read as it stands, so that what went into it need not stay live.
        Op::ExtractElt if rewriter.is_planning || is_read_while_filled(&rewriter.graph, id, node) => {}
        Op::ExtractElt | Op::Piece => part(rewriter, id, is_new),
        Op::Trunc if !node.ty.is_vector() && matches!(rewriter.graph.node(node.arg(0)).op, Op::Merge | Op::Bitcast) => {
            part(rewriter, id, is_new)
        }
        Op::Merge if is_computed(&rewriter.graph, node) => {}
        Op::BuildVector | Op::BuildVectorTrunc | Op::Concat | Op::Merge | Op::Shuffle => whole(rewriter, id, is_new),
        _ => {}
    }
    rewriter.graph.entry(id).forward != id
}

/// The operand that a piece of a merge, a concat or a build-vector is, if it has the piece's type.
#[inline]
pub(crate) fn joined_part(graph: &Graph<'_>, piece: &Node) -> Option<(Id, ProcedureId)> {
    let whole =
        Some(&graph.class(piece.arg(0)).node).filter(|it| matches!(it.op, Op::Merge | Op::Concat | Op::BuildVector))?;
    let part = graph.find(*graph.operands(whole).get(piece.imm(0) as usize)?);
    (graph.ty(part) == piece.ty && is_free(graph, part)).then_some((part, PART))
}

/// Whether some part of a merge is plainly no part of another value.
#[inline]
fn is_computed(graph: &Graph<'_>, merge: &Node) -> bool {
    merge.children().iter().map(|part| &graph.class(*part).node).any(|part| part.is_constant() || is_origin(part.op))
}

fn is_read_while_filled(graph: &Graph<'_>, id: Id, node: &Node) -> bool {
    graph.class(id).usage == Usage::ELEMENT && graph.class(node.arg(0)).usage.contains(Usage::FILLED)
}

/// Whether a value that was found is there already, or a cast of such a one that costs nothing.
fn is_free(graph: &Graph<'_>, value: Id) -> bool {
    let changes_bank =
        graph.model == Model::Neon && graph.node(value).op == Op::Bitcast && !graph.ty(value).is_vector();
    graph.entry(value).is_input || (graph.price(value).is_selectable() && !changes_bank)
}

fn settle(rewriter: &mut Rewriter<'_>, id: Id, value: Id, procedure: ProcedureId, replaces: bool) {
    let reason = rewriter.log.book.reason(procedure);
    if replaces { rewriter.replace(id, value, reason, false) } else { rewriter.join(id, value, reason, false) }
}

#[inline(never)]
fn part(rewriter: &mut Rewriter<'_>, id: Id, is_new: bool) {
    let node = &{ *rewriter.graph.node(id) };
    let (graph, ty, size) = (&rewriter.graph, node.ty, node.ty.size());
    // The furthest value of which this is a whole lane or piece, short of one that is just these bits.
    let mut furthest = None;
    let found = graph.follow(node, 0, size, |source| match source {
        Source::Bits(class, low) if graph.ty(class).size() > size => {
            let whole = graph.ty(class);
            let is_piece = ty.is_vector() == whole.is_vector() && whole.size() == 2 * size || whole.element() == ty;
            furthest =
                (is_piece && low % size == 0 && !whole.has_pointers()).then_some((class, low / size)).or(furthest);
            None
        }
        Source::Mixed | Source::Here => None,
        found => Some(found),
    });
    if !rewriter.log.allows(PART) {
        return;
    }
    let value = match (found, furthest) {
        (Some(Source::Bits(class, _)), _) => rewriter.cast(class, ty),
        (Some(Source::Constant(bits)), _) if size <= 128 => {
            rewriter.constant(ty, bits, rewriter.graph.class(id).usage.contains(Usage::FLOAT))
        }
        (Some(Source::Undefined | Source::Poison), _) => rewriter.undef(ty),
        (None, Some((whole, index))) if whole != rewriter.graph.find(node.arg(0)) => {
            let (from, usage) = (rewriter.graph.ty(whole), rewriter.graph.class(id).usage);
            let part = match from.is_vector() {
                true if from.element() == ty && rewriter.layout == gmir_ir::Layout::AArch64 => {
                    rewriter.extract(whole, index, usage)
                }
                true if ty.is_vector() && (from.bits() >= ty.bits() || rewriter.graph.facts(whole).no_poison) => {
                    let whole = rewriter.cast(whole, ty.with_lanes(2 * ty.lanes()));
                    rewriter.piece(ty, whole, index)
                }
                true if size < from.bits() => return,
                true => rewriter.piece(from.with_lanes(size / from.bits()), whole, index),
                false => rewriter.piece(Llt::scalar(size), whole, index),
            };
            let value = rewriter.cast(part, ty);
            return settle(rewriter, id, value, PART, false);
        }
        _ => return,
    };
    settle(rewriter, id, value, PART, is_new && is_free(&rewriter.graph, value));
}

#[inline(never)]
fn whole(rewriter: &mut Rewriter<'_>, id: Id, is_new: bool) {
    let node = &{ *rewriter.graph.node(id) };
    let (graph, size) = (&rewriter.graph, node.ty.size());
    let step = if matches!(node.op, Op::Concat | Op::Merge) { graph.ty(node.arg(0)).size() } else { node.ty.bits() };
    let (mut origin, mut fills_undefined) = (None, false);
    for low in (0..size).step_by(step as usize) {
        let is_it = |class: Id| origin.map_or(graph.ty(class).size() == size, |origin| origin == class);
        match graph.follow(node, low, step, |source| {
            Some(source).filter(|source| !matches!(*source, Source::Bits(class, at) if at != low || !is_it(class)))
        }) {
            Some(Source::Bits(class, _)) => origin = Some(class),
            Some(Source::Undefined) => fills_undefined = true,
            Some(Source::Poison) => {}
            _ => return,
        }
    }
    // Poison is worse than undefined bits, and in a wider lane it would spread further than it did.
    let is_safe = |origin: Id| {
        graph.facts(origin).no_poison || (!fills_undefined && graph.ty(origin).bits() >= node.ty.bits().min(step))
    };
    if !origin.is_none_or(is_safe) || !rewriter.log.allows(WHOLE) {
        return;
    }
    let value = match origin {
        Some(origin) => rewriter.cast(origin, node.ty),
        None => rewriter.undef(node.ty),
    };
    settle(rewriter, id, value, WHOLE, is_new && is_free(&rewriter.graph, value));
}
