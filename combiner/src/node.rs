//! One small node for any pure instruction, and the form in which egg keeps it.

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
///
/// It fills two aligned halves, since the processor stalls on the overlapping moves that copy any shorter size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(16))]
pub struct Node {
    pub op: Op,
    flags: u8,
    arity: u8,
    pub ty: Llt,
    /// The block that it is in. Equal instructions in different blocks are different values, so that each stays
    /// where llc can fold it.
    pub(crate) scope: u32,
    /// How many of the arguments after the value operands are immediates.
    immediates: u32,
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
        let immediate = |index: usize| id(immediates.get(index - operands.len()).copied().unwrap_or(0));
        let args = std::array::from_fn(|index| operands.get(index).copied().unwrap_or_else(|| immediate(index)));
        Node { op, flags: 0, arity: operands.len() as u8, ty, scope: 0, immediates: immediates.len() as u32, args }
    }

    /// Adds a value operand to a node that has fewer than four, and no immediate yet.
    #[inline]
    pub(crate) fn push(&mut self, operand: Id) {
        self.args[usize::from(self.arity) % 4] = operand;
        self.arity += 1;
    }

    /// Adds an immediate to a node that has fewer than four arguments.
    #[inline]
    pub(crate) fn push_immediate(&mut self, immediate: u32) {
        self.args[(usize::from(self.arity) + self.immediate_count()) % 4] = id(immediate);
        self.immediates += 1;
    }

    #[inline]
    pub(crate) fn immediate_count(&self) -> usize {
        self.immediates as usize
    }

    pub(crate) fn list(op: Op, ty: Llt, start: u32, length: u32) -> Node {
        Node { arity: LIST, immediates: 0, ..Node::new(op, ty, &[], &[start, length]) }
    }

    #[inline]
    pub(crate) fn constant(op: Op, ty: Llt, bits: u128) -> Node {
        Node::new(op, ty, &[], &[0, 32, 64, 96].map(|shift| (bits >> shift) as u32))
    }

    /// Keeps the fast-math flags only: no rule may trust the others.
    #[inline]
    pub fn set_flags(&mut self, flags: Flags) {
        self.flags = flags.bits() as u8;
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

    /// The value operands, unless they are more than four.
    #[inline(always)]
    pub fn children(&self) -> &[Id] {
        self.args.get(..self.arity as usize).unwrap_or(&[])
    }

    #[inline]
    pub fn children_mut(&mut self) -> &mut [Id] {
        self.args.get_mut(..self.arity as usize).unwrap_or(&mut [])
    }

    #[inline]
    pub(crate) fn packed(&self) -> Packed {
        let pair = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        let head = self.op.index() as u32 | u32::from(self.flags) << 16 | u32::from(self.arity) << 24;
        let args = self.args.map(word);
        Packed([pair(head, self.ty.raw()), self.scope.into(), pair(args[0], args[1]), pair(args[2], args[3])])
    }
}

/// The egg language: a node whose operands are the leaders of their classes, in four words.
///
/// It shows egg no children. egg would keep a list of parents for each, which takes a tenth of all rewriting and
/// serves only `rebuild`, and that must not run: it would merge classes across homes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Packed([u64; 4]);

impl Hash for Packed {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        let [head, scope, first, second] = self.0;
        [head ^ scope << 10, first, second].into_iter().for_each(|word| state.write_u64(word));
    }
}

impl Language for Packed {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        Op::from_index(self.0[0] as u16)
    }

    fn matches(&self, other: &Packed) -> bool {
        self == other
    }

    #[inline]
    fn children(&self) -> &[Id] {
        &[]
    }

    #[inline]
    fn children_mut(&mut self) -> &mut [Id] {
        &mut []
    }
}
