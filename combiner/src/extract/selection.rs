//! The outcome of extraction, as placement takes it.

use super::{Choice, Extractor, State};
use crate::graph::Link;
use egg::Id;
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::hint::select_unpredictable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Dead,
    Node(Id),
    Alias(Id),
}

/// The inner nodes of a tile, each after the class that it computes.
pub type Inner = SmallVec<(Id, Id), 2>;

/// The outcome of extraction, by class. llc folds only what nothing else uses, so a tile whose inner values are
/// wanted elsewhere too gets copies of its own: those stand second, under the tile's root node.
#[derive(Debug)]
pub struct Selection(pub Vec<Form>, pub HashMap<Id, Inner>);

impl Extractor<'_> {
    /// For each class that the function needs, its node, or the node that an edge leads to.
    pub fn finish(&self) -> Selection {
        let graph = self.graph;
        let mut tiles: Vec<&[(Id, Id)]> = Vec::with_capacity(graph.link_count());
        let first_form = |state: &State| match self.covers.choice(state.pick) {
            Choice::Node(node) => select_unpredictable(state.references > 0, Form::Node(node), Form::Dead),
            Choice::Link(_) if state.references == 0 => Form::Dead,
            Choice::Link(link) => match graph.link(link) {
                Link::Edge { to, .. } => Form::Alias(graph.find(to)),
                Link::Tile { nodes, .. } => {
                    tiles.push(nodes);
                    Form::Node(nodes[0].1)
                }
            },
        };
        let mut forms: Vec<Form> = self.states.iter().map(first_form).collect();
        let mut private = HashMap::new();
        for nodes in tiles {
            let index = |(class, _): &(Id, Id)| usize::from(graph.find(*class));
            if nodes[1..].iter().all(|inner| forms[index(inner)] == Form::Dead) {
                nodes[1..].iter().for_each(|inner| forms[index(inner)] = Form::Node(inner.1));
            } else {
                private
                    .insert(nodes[0].1, nodes[1..].iter().map(|(class, node)| (graph.find(*class), *node)).collect());
            }
        }
        Selection(forms, private)
    }
}
