//! The symbolic domain: a graph of bit-vector terms in which equal terms are one node.

use super::simulate::{edge_value, mix};
use gmir_ir::semantics::{self, BitOp, Comparison, Domain, FloatMode, FloatOp};
use gmir_ir::{Op, low_bits};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};

pub type Term<'t> = semantics::Term<'t, Terms>;
pub type Lane<'t> = semantics::Lane<'t, Terms>;
pub type Value<'t> = semantics::Value<'t, Terms>;

/// A term. Its operands have lower numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Role {
    #[default]
    Input,
    /// Bits that the new code chooses. A proof must hold for all of them.
    Choice,
    /// Bits that the old code chooses. A proof may fill them in as it likes.
    Hole,
    /// Whether an input is poison.
    Poison,
}

/// The name of a function of which nothing is known but that it is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Opcode(Op),
    Integer(BitOp),
    Float(FloatOp),
    /// The byte at an address, in one state of memory.
    Memory(u32),
    /// A result of an instruction that has no meaning.
    Opaque(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Constant(u128),
    Variable(Role, u32),
    /// The lowest piece comes first, and no piece is itself a concatenation.
    Concat,
    /// From this bit on.
    Slice(u32),
    /// Copies of one bit.
    Repeat,
    Binary(BitOp),
    Compare(Comparison),
    Select,
    /// A NaN result is [`quiet_nan`], to which the sign of a product may be added.
    Float(FloatOp),
    Apply(Symbol),
}

pub type Operands = SmallVec<Id, 4>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub kind: Kind,
    pub width: u32,
    pub operands: Operands,
}

struct Entry {
    node: Node,
    has_hole: bool,
    epoch: u32,
}

#[derive(Default)]
pub struct Terms {
    entries: RefCell<Vec<Entry>>,
    ids: RefCell<HashMap<Node, Id>>,
    names: RefCell<HashMap<String, u32>>,
    float_sources: RefCell<HashMap<Id, Id>>,
    undefined: Cell<Option<Id>>,
    pub mode: FloatMode,
    /// What [`Domain::choose`] makes.
    pub chooser: Cell<Role>,
    /// If set, [`Domain::choose`] makes constants instead, drawn from this; zeros if it is zero.
    pub draws: Cell<Option<u64>>,
    /// Stamped on new variables: the number of loops that have been entered.
    pub now: Cell<u32>,
}

pub fn quiet_nan(width: u32) -> u128 {
    gmir_ir::rules::float_literal(f64::NAN, width).unwrap_or(0) & low_bits(width - 1)
}

impl Terms {
    pub fn new(mode: FloatMode) -> Terms {
        Terms { mode, ..Terms::default() }
    }

    pub fn count(&self) -> usize {
        self.entries.borrow().len()
    }

    pub fn term(&self, raw: Id) -> Term<'_> {
        Term { domain: self, raw }
    }

    pub fn number(&self, width: u32, value: u128) -> Term<'_> {
        Term::constant(self, width, value)
    }

    pub fn truth(&self, value: bool) -> Term<'_> {
        self.number(1, value.into())
    }

    pub fn variable(&self, role: Role, width: u32) -> Term<'_> {
        self.term(self.intern(Kind::Variable(role, self.count() as u32), width, &[]))
    }

    /// Any value, poison included.
    pub fn unknown_lane(&self, width: u32) -> Lane<'_> {
        Lane { bits: self.variable(Role::Input, width), poison: self.variable(Role::Poison, 1) }
    }

    pub fn apply(&self, symbol: Symbol, width: u32, operands: &[Id]) -> Term<'_> {
        self.term(self.intern(Kind::Apply(symbol), width, operands))
    }

    /// An application of the function with this name.
    pub fn apply_named<'t>(&'t self, name: &str, width: u32, operands: &[Term<'t>]) -> Term<'t> {
        let mut names = self.names.borrow_mut();
        let next = names.len() as u32;
        let symbol = Symbol::Opaque(*names.entry_ref(name).or_insert(next));
        self.apply(symbol, width, &operands.iter().map(|x| x.raw).collect::<Vec<_>>())
    }

    pub fn node(&self, id: Id) -> Node {
        self.entries.borrow()[id.index()].node.clone()
    }

    pub fn kind(&self, id: Id) -> Kind {
        self.entries.borrow()[id.index()].node.kind
    }

    pub fn operand(&self, id: Id, index: usize) -> Id {
        self.entries.borrow()[id.index()].node.operands[index]
    }

    pub fn has_hole(&self, id: Id) -> bool {
        self.entries.borrow()[id.index()].has_hole
    }

    /// The latest [`Terms::now`] of the variables in a term.
    pub fn epoch(&self, id: Id) -> u32 {
        self.entries.borrow()[id.index()].epoch
    }

    /// When behaviour has been undefined since the last call.
    pub fn take_undefined(&self) -> Term<'_> {
        self.undefined.take().map_or_else(|| self.truth(false), |id| self.term(id))
    }

    /// A node just as it is given.
    pub(super) fn intern(&self, kind: Kind, width: u32, operands: &[Id]) -> Id {
        let mut entries = self.entries.borrow_mut();
        let node = Node { kind, width, operands: operands.into() };
        *self.ids.borrow_mut().entry(node).or_insert_with_key(|node| {
            let inputs = operands.iter().map(|id| &entries[id.index()]);
            let is_leaf = matches!(kind, Kind::Variable(..) | Kind::Apply(Symbol::Memory(_)));
            let has_hole = matches!(kind, Kind::Variable(Role::Hole, _)) || inputs.clone().any(|entry| entry.has_hole);
            let epoch = inputs.map(|entry| entry.epoch).fold(if is_leaf { self.now.get() } else { 0 }, u32::max);
            entries.push(Entry { node: node.clone(), has_hole, epoch });
            Id(entries.len() as u32 - 1)
        })
    }

    /// A node, simplified.
    pub fn make(&self, node: &Node) -> Id {
        match (node.kind, &node.operands[..]) {
            (Kind::Concat, pieces) => self.join(pieces.iter().copied()),
            (Kind::Slice(low), &[x]) => self.slice(x, low, node.width),
            (Kind::Repeat, &[bit]) => self.repeat(bit, node.width),
            (Kind::Binary(op), &[x, y]) => self.binary(op, x, y),
            (Kind::Compare(how), &[x, y]) => self.compare(how, x, y),
            (Kind::Select, &[condition, x, y]) => self.select(condition, x, y),
            (Kind::Float(op), operands) => self.float(op, node.width, operands),
            (kind, operands) => self.intern(kind, node.width, operands),
        }
    }

    /// The terms under `roots`, operands first. It does not look below those that `is_leaf` accepts.
    pub fn cone(&self, roots: &[Id], is_leaf: impl Fn(Id) -> bool) -> Vec<Id> {
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        let mut stack: Vec<(Id, bool)> = roots.iter().rev().map(|root| (*root, false)).collect();
        while let Some((id, is_finished)) = stack.pop() {
            if is_finished {
                order.push(id);
            } else if seen.insert(id) {
                stack.push((id, true));
                if !is_leaf(id) {
                    let entries = self.entries.borrow();
                    stack.extend(entries[id.index()].node.operands.iter().rev().map(|operand| (*operand, false)));
                }
            }
        }
        order
    }

    /// Maps each term under `root`, operands first. `change` gets the term, and its node with the operands mapped,
    /// unless it is a leaf.
    pub fn rewrite(&self, root: Id, is_leaf: impl Fn(Id) -> bool, mut change: impl FnMut(Id, &Node) -> Id) -> Id {
        let mut mapped: HashMap<Id, Id> = HashMap::new();
        for id in self.cone(&[root], &is_leaf) {
            let mut node = self.node(id);
            if !is_leaf(id) {
                node.operands.iter_mut().for_each(|operand| *operand = mapped[operand]);
            }
            mapped.insert(id, change(id, &node));
        }
        mapped[&root]
    }
}

impl Domain for Terms {
    type Bits = Id;

    fn width(&self, x: Id) -> u32 {
        self.entries.borrow()[x.index()].node.width
    }

    fn constant(&self, width: u32, value: u128) -> Id {
        self.intern(Kind::Constant(value), width, &[])
    }

    fn known(&self, x: Id) -> Option<u128> {
        if let Kind::Constant(value) = self.kind(x) { Some(value) } else { None }
    }

    fn binary(&self, op: BitOp, x: Id, y: Id) -> Id {
        let (kind, width) = (Kind::Binary(op), self.width(x));
        self.fold(kind, width, &[x, y]).unwrap_or_else(|| self.simplify_binary(op, self.term(x), self.term(y)).raw)
    }

    fn compare(&self, how: Comparison, x: Id, y: Id) -> Id {
        let folded = self.fold(Kind::Compare(how), 1, &[x, y]);
        folded.unwrap_or_else(|| self.simplify_compare(how, self.term(x), self.term(y)).raw)
    }

    fn select(&self, condition: Id, x: Id, y: Id) -> Id {
        self.simplify_select(self.term(condition), self.term(x), self.term(y)).raw
    }

    fn slice(&self, x: Id, low: u32, width: u32) -> Id {
        self.simplify_slice(x, low, width)
    }

    fn concat(&self, high: Id, low: Id) -> Id {
        self.join([low, high])
    }

    fn extend(&self, x: Id, width: u32, signed: bool) -> Id {
        let spare = width - self.width(x);
        self.join([x, if signed { self.repeat(self.term(x).sign().raw, spare) } else { self.constant(spare, 0) }])
    }

    fn float(&self, op: FloatOp, width: u32, operands: &[Id]) -> Id {
        self.simplify_float(op, width, operands)
    }

    fn uninterpreted(&self, op: Op, width: u32, operands: &[Id]) -> Option<Id> {
        Some(self.apply(Symbol::Opcode(op), width, operands).raw)
    }

    fn choose(&self, width: u32) -> Id {
        match self.draws.get() {
            None => self.variable(self.chooser.get(), width).raw,
            Some(0) => self.constant(width, 0),
            Some(seed) => {
                self.draws.set(Some(mix(seed, 0)));
                self.constant(width, edge_value(seed, width))
            }
        }
    }

    fn undefined_if(&self, condition: Id) {
        self.undefined.set(Some((self.take_undefined() | self.term(condition)).raw));
    }

    fn mode(&self) -> FloatMode {
        self.mode
    }

    fn note_float_source(&self, x: Id, source: impl FnOnce() -> Id) {
        let source = source();
        if source != x && self.known(x).is_none() {
            self.float_sources.borrow_mut().entry(x).or_insert(source);
        }
    }

    fn float_source(&self, x: Id) -> Id {
        self.float_sources.borrow().get(&x).copied().unwrap_or(x)
    }
}
