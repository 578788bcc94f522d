//! What follows for a node from its operands, gathered in one pass over them before it is added.

use super::Graph;
use crate::compiled::table::type_slot;
use crate::facts::{self, Facts, Known};
use crate::node::{Node, word};
use egg::Id;
use gmir_ir::{Llt, Op, Traits};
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
        /// Its lanes have at most 64 bits.
        const NARROW = 1 << 4;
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
    /// The marks that follow from its type, and those that every operand has.
    pub marks: Marks,
    pub operands: Marks,
}

/// What the operands of a node add up to.
#[derive(Clone, Copy)]
struct Sum {
    height: u32,
    slots: u32,
    marks: Marks,
    no_poison: bool,
}

impl Sum {
    const EMPTY: Sum = Sum { height: 0, slots: 0, marks: Marks::all(), no_poison: true };
}

impl Survey {
    #[inline(always)]
    fn new(node: &Node, sum: Sum, facts: Facts) -> Survey {
        let (type_slot, mut marks) = (type_slot(node.ty), Marks::empty());
        marks.set(Marks::COMMON, type_slot != 0);
        marks.set(Marks::NARROW, node.ty.bits() <= 64);
        let key = ((node.op.index() as u32) << 5 | u32::from(type_slot)) << (5 * FEW) | sum.slots;
        let type_key = if (sum.marks & marks).contains(Marks::COMMON) { key } else { 0 };
        Survey { facts, height: sum.height, type_key, type_slot, marks, operands: sum.marks }
    }

    /// Of a node without operands.
    #[inline]
    pub fn of_leaf(node: &Node, facts: Facts) -> Survey {
        Survey::new(node, Sum::EMPTY, facts)
    }
}

impl Graph<'_> {
    #[inline(always)]
    fn known(&self, class: Id, sum: &mut Sum) -> Known<'_> {
        let entry = self.entry(class);
        (sum.height, sum.slots) = (sum.height.max(entry.height), sum.slots << 5 | u32::from(entry.type_slot));
        (sum.marks, sum.no_poison) = (sum.marks & entry.marks, sum.no_poison & entry.facts.no_poison);
        Known { ty: entry.node.ty, facts: &entry.facts }
    }

    /// Also makes the node's operands the leaders of their classes, in the order that llc expects.
    #[inline(always)]
    pub(crate) fn survey(&self, node: &mut Node) -> Survey {
        let mut sum = Sum::EMPTY;
        let immediate;
        // The usual shapes have code of their own, without loops.
        let known = match (node.children().len(), node.immediate_count()) {
            (1, 0) => [self.operands_of::<1>(node, &mut sum)[0]; FEW],
            (2, 0) => {
                let [x, y] = self.operands_of(node, &mut sum);
                [x, y, y]
            }
            (3, 0) => self.operands_of(node, &mut sum),
            (1, 1) => {
                immediate = Facts::immediate(word(node.arg(1)));
                let ([x], y) = (self.operands_of(node, &mut sum), Known { ty: Llt::S32, facts: &immediate });
                [x, y, y]
            }
            (2, 1) if node.op != Op::Shuffle => {
                immediate = Facts::immediate(word(node.arg(2)));
                let [x, y] = self.operands_of(node, &mut sum);
                [x, y, Known { ty: Llt::S32, facts: &immediate }]
            }
            _ => return self.survey_any(node),
        };
        let is_narrow = sum.marks.contains(Marks::NARROW);
        Survey::new(node, sum, facts::follow(node.op, node.flags(), node.ty, &known, is_narrow, sum.no_poison))
    }

    #[inline(always)]
    fn operands_of<const COUNT: usize>(&self, node: &mut Node, sum: &mut Sum) -> [Known<'_>; COUNT] {
        let mut classes: [Id; COUNT] = std::array::from_fn(|index| self.find(node.arg(index)));
        self.order(node.op, &mut classes);
        node.args[..COUNT].copy_from_slice(&classes);
        classes.map(|class| self.known(class, sum))
    }

    /// Constants go to the right, where llc looks for them.
    #[inline(always)]
    fn order(&self, op: Op, classes: &mut [Id]) {
        let rank = |class: Id| (self.node(class).is_constant(), class);
        if let [x, y, ..] = classes
            && op.is(Traits::COMM)
            && rank(*x) > rank(*y)
        {
            std::mem::swap(x, y);
        }
    }

    #[inline(never)]
    fn survey_any(&self, node: &mut Node) -> Survey {
        node.children_mut().iter_mut().for_each(|operand| *operand = self.find(*operand));
        self.order(node.op, node.children_mut());
        let all = node.args.map(|argument| Facts::immediate(word(argument)));
        let (mut sum, mut known) = (Sum::EMPTY, SmallVec::<Known<'_>, 16>::new());
        let immediates = all.iter().skip(node.children().len()).take(node.immediate_count());
        self.operands(node).iter().for_each(|operand| known.push(self.known(*operand, &mut sum)));
        immediates.for_each(|facts| known.push(Known { ty: Llt::S32, facts }));
        let (known, has_undefined_lanes) =
            if node.op == Op::Shuffle { self.read_sources(node, &known) } else { (&*known, false) };
        let mut facts = facts::transfer(node.op, node.flags(), node.ty, known);
        if let Some(scalar) = (node.op == Op::Shuffle).then(|| self.repeated_scalar(node)).flatten() {
            facts = facts.both(Facts { no_poison: false, ..self.facts(scalar) });
        }
        sum.slots %= 1 << (5 * FEW);
        let mut survey = Survey::new(node, sum, Facts { no_poison: facts.no_poison && !has_undefined_lanes, ..facts });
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
