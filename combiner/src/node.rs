//! The egg language: one small node for any pure instruction.

use egg::{Id, Language};
use gmir_ir::{Flags, Llt, Op};
use std::hash::{Hash, Hasher};

/// The `arity` of a node with more operands than fit. Its first two arguments locate them in the graph's lists.
const LIST: u8 = u8::MAX;

/// A pure instruction over e-classes.
///
/// `args` holds the value operands in MIR's order, and after them the immediates, predicates and masks in theirs. A
/// constant holds its bits there instead, all lanes packed. A leaf, which stands for a vreg that the skeleton defines,
/// is a `COPY` that holds the vreg.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Node {
    pub op: Op,
    flags: u8,
    arity: u8,
    pub ty: Llt,
    /// The block that it is in. Equal instructions in different blocks are different values, so that each stays
    /// where llc can fold it.
    pub(crate) scope: u32,
    pub(crate) args: [Id; 4],
}

pub(crate) fn id(word: u32) -> Id {
    Id::from(word as usize)
}

pub(crate) fn word(id: Id) -> u32 {
    usize::from(id) as u32
}

impl Node {
    /// At most four operands and immediates together.
    #[inline]
    pub fn new(op: Op, ty: Llt, operands: &[Id], immediates: &[u32]) -> Node {
        let mut args = [id(0); 4];
        for (arg, value) in args.iter_mut().zip(operands.iter().copied().chain(immediates.iter().copied().map(id))) {
            *arg = value;
        }
        Node { op, flags: 0, arity: operands.len() as u8, ty, scope: 0, args }
    }

    pub(crate) fn list(op: Op, ty: Llt, start: u32, length: u32) -> Node {
        Node { arity: LIST, ..Node::new(op, ty, &[], &[start, length]) }
    }

    #[inline]
    pub(crate) fn constant(op: Op, ty: Llt, bits: u128) -> Node {
        Node::new(op, ty, &[], &[0, 32, 64, 96].map(|shift| (bits >> shift) as u32))
    }

    /// Keeps the fast-math flags only: no rule may trust the others.
    #[inline]
    pub fn with_flags(self, flags: Flags) -> Node {
        Node { flags: flags.bits() as u8, ..self }
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        Flags::from_bits_retain(self.flags.into())
    }

    /// Whether it has just so many value operands, which are at most four.
    #[inline]
    pub(crate) fn has_arity(&self, arity: u8) -> bool {
        self.arity == arity
    }

    /// Value operand `index`, as it was when the node was added.
    #[inline]
    pub fn arg(&self, index: usize) -> Id {
        self.args[index]
    }

    /// Immediate, predicate or mask number `index`.
    #[inline]
    pub fn imm(&self, index: usize) -> u32 {
        word(self.args[self.arity as usize + index])
    }

    #[inline]
    pub fn is_constant(&self) -> bool {
        matches!(self.op, Op::Constant | Op::FConstant)
    }

    #[inline]
    pub fn is_leaf(&self) -> bool {
        self.op == Op::Copy
    }

    /// A constant's bits.
    #[inline]
    pub fn bits(&self) -> u128 {
        self.args.iter().rev().fold(0, |high, low| high << 32 | u128::from(word(*low)))
    }

    #[inline]
    pub(crate) fn list_range(&self) -> Option<std::ops::Range<usize>> {
        (self.arity == LIST).then(|| usize::from(self.args[0])..usize::from(self.args[0]) + usize::from(self.args[1]))
    }
}

impl Hash for Node {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        state.write_u64(pair(self.ty.raw(), self.scope << 10 ^ self.op.index() as u32));
        state.write_u64(pair(word(self.args[0]), word(self.args[1])));
        state.write_u64(pair(word(self.args[2]), word(self.args[3])));
    }
}

impl Language for Node {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        self.op
    }

    fn matches(&self, other: &Node) -> bool {
        let children = self.children().len();
        Node { args: other.args, ..*self } == *other && self.args[children..] == other.args[children..]
    }

    #[inline]
    fn children(&self) -> &[Id] {
        self.args.get(..self.arity as usize).unwrap_or(&[])
    }

    #[inline]
    fn children_mut(&mut self) -> &mut [Id] {
        self.args.get_mut(..self.arity as usize).unwrap_or(&mut [])
    }
}
