//! The ways to compute each class, as extraction sees them: what each costs, and the classes that it needs.

use crate::cost::{ONE, Price};
use crate::graph::{Entry, Graph, Home, Link};
use crate::node::{id, word};
use egg::Id;
use gmir_ir::Cfg;

/// The cost of what cannot be chosen.
pub const INFINITE: u32 = 1 << 28;
/// An input instruction that is not legal, and one that llc cannot select.
pub const ILLEGAL: u32 = 12 * ONE as u32;
const UNSELECTABLE: u32 = 1000 * ONE as u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Node(Id),
    /// An edge or a tile, by its number in the graph.
    Link(u32),
}

/// A choice by its number: the graph's nodes come first, and then its links.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pick(u32);

#[derive(Clone, Copy, Debug, Default)]
pub struct Cover {
    pub cost: u32,
    /// Where the classes that it needs in registers stand among [`Covers::inputs`].
    pub start: u32,
    pub end: u32,
    /// False if it is plainly not selectable. llc selects a tile only if its nodes are legal.
    pub is_possible: bool,
}

pub struct Covers<'g> {
    graph: &'g Graph<'g>,
    cfg: &'g Cfg,
    all: Vec<Cover>,
    inputs: Vec<Id>,
}

impl std::ops::Index<Pick> for Covers<'_> {
    type Output = Cover;

    #[inline]
    fn index(&self, pick: Pick) -> &Cover {
        &self.all[pick.0 as usize]
    }
}

impl<'g> Covers<'g> {
    /// Shows `visit` each entry on the way, while it is in the processor's cache.
    #[inline(always)]
    pub fn new(graph: &'g Graph<'g>, cfg: &'g Cfg, mut visit: impl FnMut(Pick, &Entry)) -> Covers<'g> {
        let count = graph.size() + graph.link_count();
        let mut covers = Covers { graph, cfg, all: Vec::with_capacity(count), inputs: Vec::with_capacity(2 * count) };
        for (number, entry) in (0..).zip(&graph.entries) {
            visit(Pick(number), entry);
            let (cost, immediates) = match entry.price {
                Price::Is { cost, immediates } => (cost.into(), immediates),
                Price::Illegal if entry.is_input => (ILLEGAL, 0),
                _ => (if entry.is_input { UNSELECTABLE } else { INFINITE }, 0),
            };
            let cost = (cost * covers.weight_at(entry.home)).min(INFINITE);
            covers.push(cost, graph.operands(&entry.node), immediates, cost < INFINITE);
        }
        for number in 0..graph.link_count() as u32 {
            let (class, cost, inputs) = graph.link_cover(number);
            let is_possible = match graph.link(number) {
                Link::Edge { to, .. } => covers[Pick(word(to))].is_possible || graph.has_alternatives(graph.find(to)),
                Link::Tile { nodes, .. } => nodes.iter().all(|(_, node)| graph.price(*node).is_selectable()),
            };
            covers.push(u32::from(cost) * covers.weight(class), inputs, 0, is_possible);
        }
        covers
    }

    /// `immediates` has a bit for each operand that needs no register.
    #[inline(always)]
    fn push(&mut self, cost: u32, operands: &[Id], mut immediates: u8, is_possible: bool) {
        let start = self.inputs.len() as u32;
        for operand in operands {
            if immediates & 1 == 0 {
                self.inputs.push(self.graph.find(*operand));
            }
            immediates >>= 1;
        }
        self.all.push(Cover { cost, start, end: self.inputs.len() as u32, is_possible });
    }

    /// An instruction in a loop counts for several; a constant is hoisted, and counts once.
    #[inline]
    pub fn weight(&self, class: Id) -> u32 {
        self.weight_at(self.graph.entry(class).home)
    }

    #[inline]
    fn weight_at(&self, home: Home) -> u32 {
        1 + 2 * self.cfg.loop_depth[home.block as usize].min(2) * u32::from(home.position > 0)
    }

    /// Lets the first choices hold a node that llc cannot select. It loses to anything that llc can.
    #[inline]
    pub fn tolerate(&mut self, class: Id, pick: Pick) {
        if self[pick].cost == INFINITE {
            self.all[pick.0 as usize].cost = UNSELECTABLE * self.weight(class);
        }
    }

    #[inline]
    pub fn input(&self, index: u32) -> Id {
        self.inputs[index as usize]
    }

    #[inline]
    pub fn inputs(&self, pick: Pick) -> &[Id] {
        &self.inputs[self[pick].start as usize..self[pick].end as usize]
    }

    #[inline]
    pub fn pick(&self, choice: Choice) -> Pick {
        Pick(match choice {
            Choice::Node(node) => word(node),
            Choice::Link(link) => self.graph.size() as u32 + link,
        })
    }

    #[inline]
    pub fn choice(&self, Pick(number): Pick) -> Choice {
        number.checked_sub(self.graph.size() as u32).map_or(Choice::Node(id(number)), Choice::Link)
    }

    /// The nodes of a class, and then its links.
    #[inline]
    pub fn picks(&self, class: Id) -> impl Iterator<Item = Pick> + use<'g> {
        let (graph, size) = (self.graph, self.graph.size() as u32);
        graph.members(class).map(|node| Pick(word(node))).chain(graph.links(class).map(move |link| Pick(size + link)))
    }
}
