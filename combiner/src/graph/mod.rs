//! The e-graph of one function: egg's classes, with refinement edges, tiles, facts and homes beside them.
//!
//! Nodes and classes are numbered alike: a class has the number of one of its nodes. What gmir knows of either stands
//! in one dense table under that number, which is several times faster to read than egg's own class map.

mod identity;
mod links;
mod survey;

pub(crate) use identity::SHARED;
pub use links::Link;
pub(crate) use survey::{Marks, Survey};

use crate::compiled::table::{OpBits, splat_bits};
use crate::cost::{Model, Price, Verdicts};
use crate::facts::Facts;
use crate::node::{Node, id, word};
use crate::uses::{Place, Usage};
use crate::{Tables, amdgpu};
use egg::Id;
use gmir_ir::{Cfg, Llt, Op};
use gmir_legalizer::Target;
use hashbrown::HashMap;
use identity::{Identities, NOBODY};
use links::{END, Stored};
use smallvec::SmallVec;

/// An index into the rule book's names: a rule, or after them a procedure.
pub type Reason = u32;

/// Where a value is wanted: its block, and a count of instructions in dominator order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Home {
    pub block: u32,
    pub position: u32,
}

/// What kind of instruction defines a leaf, as far as costs care.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeafKind {
    /// Its opcode.
    pub op: Option<Op>,
    /// For a copy from a physical register, the first letter of the register's name and its number.
    pub register: Option<(u8, u8)>,
    pub is_uniform: bool,
}

/// Whether a node is a constant that has one value in every lane.
#[derive(Clone, Copy, Debug)]
enum Splat {
    No,
    /// Its facts tell the value.
    Narrow,
    Wide,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    // Of the node.
    pub node: Node,
    pub price: Price,
    /// The input has this instruction.
    pub is_input: bool,
    pub type_slot: u8,
    /// See [`Survey`].
    pub type_key: u32,
    pub operands: Marks,
    splat: Splat,
    /// The longest path of instructions below it.
    pub height: u32,
    /// The next node of its class, round a ring.
    next: Id,
    /// The number of its class.
    leader: Id,
    /// The first node that has had this number as an operand.
    first_user: Id,

    // Of the class, where this number names one.
    pub facts: Facts,
    pub home: Home,
    pub usage: Usage,
    /// The index in its block of the input's last use of it; the greatest number if that is in another block.
    pub last_use: u32,
    /// The input uses it more than once.
    pub has_several_uses: bool,
    pub marks: Marks,
    /// One bit for each opcode in the class or behind its edges.
    pub ops: u64,
    links: u32,
    /// It has another node, or a link.
    pub has_alternatives: bool,
    /// It has another node, or an edge.
    pub has_other_forms: bool,
    /// The simpler class that takes its place; else itself.
    pub forward: Id,
}

/// One rewrite, kept for explanations.
#[derive(Clone, Debug)]
pub struct Step {
    pub from: Id,
    pub to: Id,
    pub reason: Reason,
    pub is_exact: bool,
    /// For a rule: the operands that its left side looked into, each with the node that it found there.
    pub matched: SmallVec<(Id, Id), 2>,
    /// For a rule: the nodes of its right side, the root last, before any of them was simplified.
    pub built: SmallVec<Id, 4>,
}

impl Step {
    pub fn result(&self) -> Id {
        self.built.last().copied().unwrap_or(self.to)
    }
}

pub struct Graph<'t> {
    pub target: &'t Target,
    pub model: Model,
    cfg: &'t Cfg,
    op_bits: &'t OpBits,
    pub(crate) verdicts: &'t Verdicts,
    identities: Identities,
    pub(crate) entries: Vec<Entry>,
    links: Vec<Stored>,
    tiled: Vec<(Id, Id)>,
    lists: Vec<Id>,
    list_starts: HashMap<Vec<Id>, u32>,
    masks: Vec<Box<[i32]>>,
    mask_numbers: HashMap<Vec<i32>, u32>,
    pub(crate) leaves: Vec<LeafKind>,
    /// The instruction of the input that is being added.
    pub(crate) cursor: Place,
}

impl<'t> Graph<'t> {
    pub(crate) fn new(target: &'t Target, cfg: &'t Cfg, tables: &'t Tables, capacity: usize) -> Graph<'t> {
        Graph {
            target,
            cfg,
            op_bits: tables.matcher.op_bits,
            verdicts: &tables.verdicts,
            tiled: Vec::with_capacity(capacity / 4),
            model: tables.model,
            identities: Identities::new(capacity / 2),
            entries: Vec::with_capacity(capacity),
            links: Vec::with_capacity(capacity / 4),
            lists: Vec::with_capacity(capacity / 2),
            list_starts: HashMap::new(),
            masks: Vec::new(),
            mask_numbers: HashMap::new(),
            leaves: Vec::with_capacity(capacity / 4),
            cursor: Place::default(),
        }
    }

    /// The number of nodes.
    pub fn size(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn find(&self, id: Id) -> Id {
        self.entry(id).leader
    }

    /// A node's arguments, with the leader of each operand's class.
    #[inline(always)]
    pub(crate) fn leaders(&self, node: &Node) -> [Id; 4] {
        let leader =
            |index: usize| if index < node.children().len() { self.find(node.arg(index)) } else { node.arg(index) };
        [leader(0), leader(1), leader(2), leader(3)]
    }

    /// False if neither the class nor one behind its edges has a node with this opcode.
    #[inline(always)]
    pub(crate) fn may_have(&self, class: Id, op: Op) -> bool {
        self.entry(class).ops >> (self.op_bits[op.index()] % 64) & 1 != 0
    }

    /// The node of this number. For a class, that is one of its nodes, and most often the first.
    #[inline]
    pub fn node(&self, id: Id) -> &Node {
        &self.entry(id).node
    }

    #[inline]
    pub(crate) fn entry(&self, id: Id) -> &Entry {
        &self.entries[usize::from(id)]
    }

    #[inline]
    pub(crate) fn entry_mut(&mut self, id: Id) -> &mut Entry {
        &mut self.entries[usize::from(id)]
    }

    #[inline]
    pub(crate) fn class(&self, id: Id) -> &Entry {
        self.entry(self.find(id))
    }

    #[inline]
    pub fn ty(&self, id: Id) -> Llt {
        self.node(id).ty
    }

    #[inline]
    pub fn facts(&self, id: Id) -> Facts {
        self.class(id).facts
    }

    pub fn price(&self, node: Id) -> Price {
        self.entry(node).price
    }

    pub fn home(&self, class: Id) -> Home {
        self.class(class).home
    }

    /// The value operands of a node, however many.
    #[inline]
    pub fn operands<'a>(&'a self, node: &'a Node) -> &'a [Id] {
        node.list_range().map_or(node.children(), |range| &self.lists[range])
    }

    /// The mask of a `G_SHUFFLE_VECTOR`.
    pub fn mask(&self, node: &Node) -> &[i32] {
        &self.masks[node.imm(0) as usize]
    }

    /// All the bits of a constant, lanes packed.
    #[inline]
    pub fn constant(&self, class: Id) -> Option<u128> {
        Some(self.node(class)).filter(|node| node.is_constant()).map(Node::bits)
    }

    /// The value of a scalar constant, or of every lane of a splat.
    #[inline]
    pub fn splat(&self, class: Id) -> Option<u128> {
        let entry = self.entry(class);
        match entry.splat {
            Splat::No => None,
            Splat::Narrow => Some(entry.facts.ones.into()),
            Splat::Wide => Some(entry.node.bits()),
        }
    }

    #[inline]
    pub fn is_undef(&self, class: Id) -> bool {
        self.node(class).op == Op::Undef
    }

    /// What defines a leaf; nothing, for any other class.
    pub fn leaf_kind(&self, class: Id) -> LeafKind {
        let node = self.node(class);
        if node.is_leaf() { self.leaves[node.imm(1) as usize] } else { LeafKind::default() }
    }

    /// The nodes of a class.
    #[inline]
    pub fn members(&self, class: Id) -> impl Iterator<Item = Id> + '_ {
        std::iter::successors(Some(class), move |id| Some(self.entry(*id).next).filter(|next| *next != class))
    }

    /// Whether the input still needs this value after the instruction that is being added.
    #[inline]
    pub fn outlives_cursor(&self, class: Id) -> bool {
        let entry = self.class(class);
        entry.home.block != self.cursor.block || entry.last_use > self.cursor.index
    }

    #[inline]
    pub(crate) fn has_alternatives(&self, class: Id) -> bool {
        self.entry(class).has_alternatives
    }

    /// The first node of a class that has this opcode.
    #[inline]
    pub fn with_op(&self, class: Id, op: Op) -> Option<&Node> {
        self.members(self.find(class)).map(|id| self.node(id)).find(|node| node.op == op)
    }

    /// A node with any number of value operands.
    pub fn variadic(&mut self, op: Op, ty: Llt, operands: &[Id]) -> Node {
        if operands.len() <= 4 {
            return Node::new(op, ty, operands, &[]);
        }
        let operands: &[Id] = &operands.iter().map(|operand| self.find(*operand)).collect::<SmallVec<Id, 16>>();
        let start = *self.list_starts.entry_ref(operands).or_insert_with(|| {
            self.lists.extend(operands);
            (self.lists.len() - operands.len()) as u32
        });
        Node::list(op, ty, start, operands.len() as u32)
    }

    pub fn shuffle(&mut self, ty: Llt, sources: [Id; 2], mask: &[i32]) -> Node {
        Node::new(Op::Shuffle, ty, &sources, &[self.mask_number(mask)])
    }

    /// The immediate that stands for a shuffle mask.
    pub fn mask_number(&mut self, mask: &[i32]) -> u32 {
        *self.mask_numbers.entry_ref(mask).or_insert_with(|| {
            self.masks.push(mask.into());
            self.masks.len() as u32 - 1
        })
    }

    /// Makes the entry of the node that has just been added.
    #[inline(always)]
    pub(crate) fn enter(&mut self, node: &Node, survey: &Survey, home: Home, usage: Usage) {
        let (id, facts) = (id(self.entries.len() as u32), survey.facts);
        let (mut splat, mut ops, mut marks) = (Splat::No, 1 << self.op_bits[node.op.index()], survey.marks);
        if matches!(node.op, Op::Copy | Op::Constant | Op::FConstant | Op::BuildVector) {
            let value = match node.op {
                Op::Constant | Op::FConstant if !node.ty.is_vector() => Some(node.bits()),
                Op::Constant | Op::BuildVector if facts.no_poison => facts.value(node.ty.bits()).map(u128::from),
                _ => None,
            };
            splat = value.map_or(Splat::No, |_| if node.ty.bits() > 64 { Splat::Wide } else { Splat::Narrow });
            ops =
                value.map_or(0, |value| splat_bits(value, node.ty)) | if node.op == Op::BuildVector { ops } else { 0 };
            marks.set(Marks::CONSTANT, node.is_constant());
        }
        if self.model == Model::Amdgpu {
            marks |= amdgpu::marks(self, node, survey.operands);
        }
        self.entries.push(Entry {
            node: *node,
            price: Price::FREE,
            is_input: false,
            type_slot: survey.type_slot,
            type_key: survey.type_key,
            operands: survey.operands,
            splat,
            height: survey.height,
            next: id,
            leader: id,
            first_user: Id::from(NOBODY),
            facts,
            home,
            usage,
            last_use: 0,
            has_several_uses: false,
            marks,
            ops,
            links: END,
            has_alternatives: false,
            has_other_forms: false,
            forward: id,
        });
        let price = self.price_of(self.entry(id), usage);
        let entry = self.entry_mut(id);
        entry.price = price;
        entry.height += u32::from(!matches!(price, Price::Is { cost: 0, .. }));
    }

    /// The class of a constant or a `G_IMPLICIT_DEF`, which serves the whole function.
    #[inline]
    pub(crate) fn add_constant(&mut self, node: Node, facts: impl FnOnce() -> Facts) -> Id {
        self.known_constant(&node).unwrap_or_else(|| self.add_leaf(&node, facts(), 0, Usage::VALUE))
    }

    /// Adds a new node without operands, which serves the whole block and those below it.
    #[inline(never)]
    pub(crate) fn add_leaf(&mut self, node: &Node, facts: Facts, block: u32, usage: Usage) -> Id {
        self.enter(node, &Survey::of_leaf(node, facts), Home { block, position: 0 }, usage);
        id(self.size() as u32 - 1)
    }

    /// Notes further roles of a class, which may change what its nodes cost.
    #[inline]
    pub(crate) fn use_as(&mut self, class: Id, usage: Usage) {
        if !self.entry(class).usage.contains(usage) {
            self.reprice(class, self.entry(class).usage | usage);
        }
    }

    #[inline(never)]
    fn reprice(&mut self, class: Id, usage: Usage) {
        self.entry_mut(class).usage = usage;
        for member in self.members(class).collect::<SmallVec<Id, 8>>() {
            self.entry_mut(member).price = self.price_of(self.entry(member), usage);
        }
    }

    /// Merges two equal classes that have one home.
    pub(crate) fn union(&mut self, one: Id, other: Id) {
        let (one, other) = (self.find(one), self.find(other));
        if one != other {
            let leader = self.identify(one, other);
            self.absorb(leader, if leader == one { other } else { one });
        }
    }

    fn absorb(&mut self, leader: Id, loser: Id) {
        let lost = *self.entry(loser);
        self.move_links(loser, leader);
        let mut member = loser;
        while std::mem::replace(&mut self.entry_mut(member).leader, leader) != leader {
            member = self.entry(member).next;
        }
        self.entry_mut(loser).next = std::mem::replace(&mut self.entry_mut(leader).next, lost.next);
        let entry = self.entry_mut(leader);
        entry.facts = entry.facts.both(lost.facts);
        entry.last_use = entry.last_use.max(lost.last_use);
        entry.has_several_uses |= lost.has_several_uses;
        entry.marks &= lost.marks | !Marks::UNIFORM;
        entry.ops |= lost.ops;
        (entry.has_alternatives, entry.has_other_forms) = (true, true);
        self.use_as(leader, lost.usage);
    }

    /// The class that stands for a node: its own, or the simpler one that took its place.
    #[inline]
    pub fn resolve(&self, node: Id) -> Id {
        self.find(self.entry(node).forward)
    }

    /// The vreg of a leaf.
    pub fn leaf_vreg(&self, node: &Node) -> gmir_ir::VReg {
        gmir_ir::VReg(word(node.arg(0)))
    }
}
