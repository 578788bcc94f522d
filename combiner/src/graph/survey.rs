//! What follows for a node from its operands, gathered in one pass over them before it is added.

use super::{Entry, Graph};
use crate::compiled::table::type_slot;
use crate::facts::{self, Facts, Known};
use crate::node::{Node, word};
use gmir_ir::{Llt, Op};
use smallvec::SmallVec;

/// A key has five bits for the type of each of this many operands. Most nodes have no more.
const FEW: usize = 3;

bitflags::bitflags! {
    /// What holds of a class, and is often asked of all the operands of a node.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Marks: u8 {
        const CONSTANT = 1;
        /// Its type has a [`type_slot`].
        const COMMON = 1 << 1;
        /// On AMDGPU, it is the same in every thread.
        const UNIFORM = 1 << 2;
        /// On AMDGPU, it is no constant that takes a word of the instruction stream.
        const NO_LITERAL = 1 << 3;
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Survey {
    pub facts: Facts,
    /// The longest path of instructions below an operand.
    pub height: u32,
    /// The opcode and the [`type_slot`]s, in 31 bits. It is zero unless those tell all the node's types.
    pub type_key: u32,
    pub type_slot: u8,
    /// The marks that every operand has.
    pub operands: Marks,
}

impl Survey {
    #[inline(always)]
    fn new<'e>(node: &Node, operands: impl Iterator<Item = &'e Entry>, facts: Facts) -> Survey {
        let (type_slot, mut marks, mut height, mut slots) = (type_slot(node.ty), Marks::all(), 0, 0);
        for operand in operands {
            (marks, height) = (marks & operand.marks, height.max(operand.height));
            slots = slots << 5 | u32::from(operand.type_slot);
        }
        let key = ((node.op.index() as u32) << 5 | u32::from(type_slot)) << (5 * FEW) | (slots % (1 << (5 * FEW)));
        let type_key = if marks.contains(Marks::COMMON) & (type_slot != 0) { key } else { 0 };
        Survey { facts, height, type_key, type_slot, operands: marks }
    }

    /// Of a node without operands.
    #[inline]
    pub fn of_leaf(node: &Node, facts: Facts) -> Survey {
        Survey::new(node, std::iter::empty(), facts)
    }
}

/// The facts that each of a node's arguments has if it is an immediate.
#[inline(always)]
fn as_immediates(node: &Node) -> [Facts; 4] {
    node.args.map(|argument| Facts::immediate(word(argument)))
}

impl Entry {
    #[inline(always)]
    fn known(&self) -> Known<'_> {
        Known { ty: self.node.ty, facts: &self.facts }
    }
}

impl Graph<'_> {
    /// The node's operands must be the leaders of their classes.
    #[inline(always)]
    pub(crate) fn survey(&self, node: &Node) -> Survey {
        let count = node.children().len();
        if !(1..=FEW).contains(&count) || node.op == Op::Shuffle {
            return self.survey_any(node);
        }
        // The last operand is repeated, so that nothing branches on their number.
        let operands: [&Entry; FEW] = std::array::from_fn(|index| self.entry(node.arg(index.min(count - 1))));
        let mut known = operands.map(Entry::known);
        let immediates;
        if node.immediate_count() > 0 {
            immediates = as_immediates(node);
            (count..FEW).for_each(|index| known[index] = Known { ty: Llt::S32, facts: &immediates[index] });
        }
        Survey::new(node, operands.into_iter(), facts::transfer(node.op, node.flags(), node.ty, &known))
    }

    #[inline(never)]
    fn survey_any(&self, node: &Node) -> Survey {
        let operands = self.operands(node).iter().map(|operand| self.entry(*operand));
        let (all, mut known) = (as_immediates(node), SmallVec::<[Known<'_>; 16]>::new());
        let immediates = all.iter().skip(node.children().len()).take(node.immediate_count());
        operands.clone().for_each(|operand| known.push(operand.known()));
        immediates.for_each(|facts| known.push(Known { ty: Llt::S32, facts }));
        let (known, has_undefined_lanes) =
            if node.op == Op::Shuffle { self.read_sources(node, &known) } else { (&*known, false) };
        let facts = facts::transfer(node.op, node.flags(), node.ty, known);
        let mut survey =
            Survey::new(node, operands, Facts { no_poison: facts.no_poison && !has_undefined_lanes, ..facts });
        // The lanes of a build-vector have one type.
        if self.operands(node).len() > FEW && node.op != Op::BuildVector {
            survey.type_key = 0;
        }
        survey
    }

    /// Those of its two sources that a shuffle reads, and whether its mask leaves a lane undefined.
    fn read_sources<'k>(&self, node: &Node, sources: &'k [Known<'k>]) -> (&'k [Known<'k>], bool) {
        let (mask, lanes) = (self.mask(node), sources[0].ty.lanes() as i32);
        let reads = |start: i32| usize::from(mask.iter().any(|lane| (start..start + lanes).contains(lane)));
        (&sources[1 - reads(0)..1 + reads(lanes)], mask.iter().any(|lane| *lane < 0))
    }
}
