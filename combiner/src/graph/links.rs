//! Refinement edges and tiles: the ways to compute a class that are not its own nodes.

use super::Graph;
use egg::Id;

/// Ends the links of a class.
pub(super) const END: u32 = u32::MAX;

/// A way to compute a class other than by one of its own nodes.
#[derive(Clone, Copy, Debug)]
pub enum Link<'g> {
    /// Another class that refines this one, or equals it but has an earlier home.
    Edge { to: Id, is_exact: bool },
    /// Nodes that llc selects as one, the root first, each after the class that it computes.
    Tile { cost: u16, nodes: &'g [(Id, Id)] },
}

/// A link as it is kept. An edge has no nodes, and its one input is where it leads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stored {
    /// The next link of its class.
    next: u32,
    class: Id,
    cost: u16,
    is_exact: bool,
    /// Where they start in the graph's lists, and how many they are.
    inputs: (u32, u8),
    nodes: (u32, u8),
}

impl Graph<'_> {
    /// The edges and tiles of a class, by number.
    #[inline]
    pub fn links(&self, class: Id) -> impl Iterator<Item = u32> + '_ {
        let valid = |link: u32| (link != END).then_some(link);
        std::iter::successors(valid(self.entry(class).links), move |link| valid(self.links[*link as usize].next))
    }

    #[inline]
    pub fn link(&self, number: u32) -> Link<'_> {
        let Stored { cost, is_exact, inputs, nodes: (start, count), .. } = self.links[number as usize];
        match count {
            0 => Link::Edge { to: self.lists[inputs.0 as usize], is_exact },
            _ => Link::Tile { cost, nodes: &self.tiled[start as usize..][..count.into()] },
        }
    }

    pub(crate) fn link_count(&self) -> usize {
        self.links.len()
    }

    /// The class that an edge or a tile computes, what it costs, and the classes that it needs.
    #[inline]
    pub(crate) fn link_cover(&self, number: u32) -> (Id, u16, &[Id]) {
        let Stored { class, cost, inputs: (start, count), .. } = self.links[number as usize];
        (class, cost, &self.lists[start as usize..][..count.into()])
    }

    /// Whether an edge leads from one class to the other.
    #[inline]
    pub(crate) fn has_edge(&self, class: Id, other: Id) -> bool {
        self.entry(class).has_other_forms
            && self.links(class).any(|link| matches!(self.link(link), Link::Edge { to, .. } if self.find(to) == other))
    }

    pub(crate) fn add_edge(&mut self, class: Id, to: Id, is_exact: bool) {
        if !self.has_edge(class, to) {
            self.entry_mut(class).ops |= self.entry(to).ops;
            self.entry_mut(class).has_other_forms = true;
            self.add_link(class, 0, is_exact, &[], [to]);
        }
    }

    pub(crate) fn add_tile(&mut self, class: Id, cost: u16, nodes: &[(Id, Id)], inputs: impl Iterator<Item = Id>) {
        self.add_link(class, cost, false, nodes, inputs);
    }

    #[inline]
    fn add_link(
        &mut self,
        class: Id,
        cost: u16,
        is_exact: bool,
        nodes: &[(Id, Id)],
        inputs: impl IntoIterator<Item = Id>,
    ) {
        let (first_input, first_node, next) = (self.lists.len(), self.tiled.len(), self.entry(class).links);
        inputs.into_iter().for_each(|input| self.lists.push(input));
        nodes.iter().for_each(|node| self.tiled.push(*node));
        let inputs = (first_input as u32, (self.lists.len() - first_input) as u8);
        self.entry_mut(class).links = self.links.len() as u32;
        self.entry_mut(class).has_alternatives = true;
        self.links.push(Stored { next, class, cost, is_exact, inputs, nodes: (first_node as u32, nodes.len() as u8) });
    }

    pub(super) fn move_links(&mut self, from: Id, to: Id) {
        if let Some(last) = self.links(from).last() {
            let first = std::mem::replace(&mut self.entry_mut(from).links, END);
            self.links[last as usize].next = std::mem::replace(&mut self.entry_mut(to).links, first);
        }
    }
}
