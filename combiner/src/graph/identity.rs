//! Which nodes are the same, and which classes are equal: egg's hash-consing and its union-find.
//!
//! An insertion into egg costs as much as all the analyses of a node, so egg learns of some only when they are merged.
//! A leaf has no twin, the first user of a value is found through that value, and the first constant of a hash by it.

use super::{Graph, Home};
use crate::node::{Node, Packed, id, word};
use egg::{EGraph, Id};

/// Marks a scope that is one position rather than a block.
const TWIN: u32 = 1 << 31;
/// The scope of a node that the blocks below its own may use.
pub(crate) const SHARED: u32 = TWIN - 1;
/// The first user of a value that has none.
pub(super) const NOBODY: usize = u32::MAX as usize;

pub(super) struct Identities {
    egraph: EGraph<Packed, ()>,
    /// The graph's number for each of egg's.
    numbers: Vec<Id>,
    first_constants: [Id; 128],
}

impl Identities {
    #[inline]
    pub fn new(capacity: usize) -> Identities {
        let (egraph, numbers) = (EGraph::new(()), Vec::with_capacity(capacity));
        Identities { egraph, numbers, first_constants: [Id::from(NOBODY); 128] }
    }

    /// egg's number for a node. If it is new to egg, the graph's is `number`.
    #[inline(never)]
    fn add(&mut self, node: &Node, number: Id) -> Id {
        let known = self.egraph.add_uncanonical(node.packed());
        if usize::from(known) == self.numbers.len() {
            self.numbers.push(number);
        }
        known
    }

    /// The graph's number for a node: `new`, unless egg has it.
    #[inline]
    fn number(&mut self, node: &Node, new: Id) -> Id {
        let known = self.add(node, new);
        self.numbers[usize::from(known)]
    }
}

impl Graph<'_> {
    /// Adds a node that is wanted at `home`, and says whether it is new. Its operands must be leaders.
    #[inline(always)]
    pub(crate) fn add(&mut self, node: &mut Node, home: Home) -> (Id, bool) {
        let (new, mut is_unique) = (id(self.size() as u32), false);
        for operand in node.children() {
            let first_user = &mut self.entry_mut(*operand).first_user;
            is_unique |= usize::from(*first_user) == NOBODY;
            *first_user = new.min(*first_user);
        }
        let found = if is_unique { new } else { self.look_up(node, home) };
        (found, found == new)
    }

    #[inline(never)]
    fn look_up(&mut self, node: &mut Node, home: Home) -> Id {
        let new = id(self.size() as u32);
        loop {
            let mut first_users = node.children().iter().map(|operand| self.entry(*operand).first_user);
            let found = first_users.find(|user| self.node(*user) == node);
            let found = found.unwrap_or_else(|| self.identities.number(node, new));
            if found == new {
                return new;
            }
            let known = self.class(found).home;
            node.scope = match node.scope {
                SHARED if !self.cfg.dominates(known.block, home.block) => home.block,
                // An equal node with a later home may be chosen in a form that is not available yet.
                ..TWIN if known.position > home.position => TWIN | home.position,
                _ => return found,
            };
        }
    }

    /// The number of a node without operands. If it has none, it must be the next to be added.
    #[inline]
    pub(super) fn known_constant(&mut self, node: &Node) -> Option<Id> {
        let hash =
            (word(node.arg(0)) ^ word(node.arg(1)).rotate_left(9) ^ node.ty.raw() << 4).wrapping_mul(0x9e37_79b1);
        let (new, first) = (id(self.entries.len() as u32), &mut self.identities.first_constants[(hash >> 25) as usize]);
        *first = new.min(*first);
        if self.entries.get(usize::from(*first))?.node == *node {
            return Some(*first);
        }
        Some(self.identities.number(node, new)).filter(|found| *found != new)
    }

    /// Merges two classes in egg, and gives the one that leads them.
    pub(super) fn identify(&mut self, one: Id, other: Id) -> Id {
        let [one, other] = [one, other].map(|class| self.identities.add(&self.entries[usize::from(class)].node, class));
        self.identities.egraph.union(one, other);
        self.identities.numbers[usize::from(self.identities.egraph.find(one))]
    }
}
