//! The forms of a value, and what each costs.

use super::fates::Fates;
use super::{Explorer, Form, MAX_OTHERS, Outcome, tenths};
use crate::cost::{ONE, Price};
use crate::extract::Choice;
use crate::graph::Link;
use crate::saturate::{edges, ids};
use egg::Id;
use gmir_ir::{Op, Traits, VReg};
use hashbrown::HashSet;
use smallvec::SmallVec;

/// The most instructions in a form, and the most nodes that are tried as the root of one.
const MAX_LINES: usize = 256;
const MAX_CANDIDATES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Reg(VReg),
    /// An earlier line of the tree.
    Line(usize),
}

/// The instructions that compute a value from vregs of the input.
pub struct Tree {
    pub lines: Vec<(Id, SmallVec<Source, 4>)>,
    pub result: Source,
}

impl Tree {
    pub fn nodes(&self) -> impl Iterator<Item = Id> {
        self.lines.iter().map(|(node, _)| *node)
    }
}

/// For each class the node of its cheapest tree, which may lie behind edges. What the output has anyway is free.
pub fn cheapest(outcome: Outcome<'_>, fates: &Fates<'_>) -> Vec<Id> {
    const PASSES: usize = 6;
    const ILLEGAL: u32 = 100 * ONE as u32;
    let graph = outcome.graph;
    let mut best: Vec<(u32, Id)> =
        ids(graph).map(|class| (if fates.holder(class).is_some() { 0 } else { u32::MAX }, class)).collect();
    for _ in 0..PASSES {
        let mut has_changed = false;
        for node in ids(graph) {
            // One more than its price, so that no choice closes a cycle.
            let own = if let Price::Is { cost, .. } = graph.price(node) { u32::from(cost) + 1 } else { ILLEGAL };
            let operands =
                graph.operands(graph.node(node)).iter().map(|operand| best[usize::from(graph.find(*operand))].0);
            let behind_edges = edges(graph, node).map(|(to, _)| best[usize::from(to)]);
            let found = behind_edges.fold((operands.fold(own, u32::saturating_add), node), Ord::min);
            let known = &mut best[usize::from(graph.find(node))];
            if found.0 < known.0 {
                (*known, has_changed) = (found, true);
            }
        }
        if !has_changed {
            break;
        }
    }
    best.into_iter().map(|(_, node)| node).collect()
}

impl Explorer<'_> {
    /// The vreg that holds a node's class before `reg` is defined.
    pub(super) fn held_before(&self, node: Id, reg: VReg) -> Option<VReg> {
        let graph = self.outcome.graph;
        let holder =
            self.fates.holder(graph.find(node)).filter(|holder| self.fates.rank(*holder) < self.fates.rank(reg));
        holder.or(graph.node(node).is_leaf().then(|| graph.leaf_vreg(graph.node(node))))
    }

    /// The tree under `root`, with `pick` choosing the node of each operand. Nothing, if it is cyclic or too large.
    pub(super) fn tree(&self, reg: VReg, root: Id, pick: impl Fn(Id) -> Id) -> Option<Tree> {
        let mut lines = Vec::new();
        let result = self.grow(&mut lines, &mut Vec::new(), reg, root, &pick)?;
        Some(Tree { lines, result })
    }

    fn grow(
        &self,
        lines: &mut Vec<(Id, SmallVec<Source, 4>)>,
        path: &mut Vec<Id>,
        reg: VReg,
        node: Id,
        pick: &impl Fn(Id) -> Id,
    ) -> Option<Source> {
        let graph = self.outcome.graph;
        let line = || lines.iter().position(|(known, _)| *known == node).map(Source::Line);
        if let Some(source) = self.held_before(node, reg).map(Source::Reg).or_else(line) {
            return Some(source);
        } else if path.contains(&graph.find(node)) || path.len() + lines.len() > MAX_LINES {
            return None;
        }
        path.push(graph.find(node));
        let operands = graph.operands(graph.node(node)).iter().map(|operand| match self.held_before(*operand, reg) {
            Some(holder) => Some(Source::Reg(holder)),
            None => self.grow(lines, path, reg, pick(graph.find(*operand)), pick),
        });
        let operands = operands.collect::<Option<_>>()?;
        path.pop();
        lines.push((node, operands));
        Some(Source::Line(lines.len() - 1))
    }

    /// What llc makes of these nodes, users last: the tiles that lie within them, the rest one by one, and the
    /// constants that do not fit an immediate. What it cannot select counts as one instruction, the least it could be.
    fn cost(&self, nodes: &[Id]) -> u32 {
        let Outcome { graph, extractor, .. } = self.outcome;
        let alone = |node: Id| match extractor.cover(Choice::Node(node)) {
            (_, inputs) if !graph.price(node).is_selectable() => {
                (extractor.covers.weight(graph.find(node)) * u32::from(ONE), inputs)
            }
            covered => covered,
        };
        let mut left: HashSet<Id> = nodes.iter().copied().collect();
        let (mut total, mut constants) = (0, HashSet::new());
        for (index, &node) in nodes.iter().enumerate().rev() {
            let is_constant = graph.node(node).is_constant();
            if !left.remove(&node) || (is_constant && index + 1 < nodes.len()) {
                continue;
            }
            let tiles = graph.links(graph.find(node)).filter_map(|link| match graph.link(link) {
                Link::Tile { nodes, .. }
                    if nodes[0].1 == node && nodes[1..].iter().all(|(_, inner)| left.contains(inner)) =>
                {
                    let covered = extractor.cover(Choice::Link(link));
                    let gain = nodes.iter().map(|(_, node)| alone(*node).0).sum::<u32>().checked_sub(covered.0)?;
                    Some((gain, covered, &nodes[1..]))
                }
                _ => None,
            });
            let (_, (cost, inputs), inner) = tiles.max_by_key(|(gain, ..)| *gain).unwrap_or((0, alone(node), &[]));
            inner.iter().for_each(|(_, inner)| _ = left.remove(inner));
            total += cost;
            constants.extend(inputs.iter().copied().filter(|input| graph.node(*input).is_constant()));
        }
        total
            + constants
                .into_iter()
                .filter(|constant| graph.price(*constant).is_selectable())
                .map(|constant| alone(constant).0)
                .sum::<u32>()
    }

    /// Why llc cannot select a node.
    pub(super) fn obstacle(&self, id: Id) -> Option<String> {
        let graph = self.outcome.graph;
        let (node, target) = (graph.node(id), graph.target);
        let what = || format!("{} of {}", node.op, node.ty);
        match graph.price(id) {
            Price::Is { .. } => None,
            _ if graph.operands(node).is_empty() => None,
            Price::NeedsLowering => Some(format!("llc cannot select {} until it is lowered", what())),
            Price::Illegal if graph.is_legal(graph.entry(id)) => {
                Some(format!("llc has no instruction for {} on {target}", what()))
            }
            Price::Illegal => {
                let mut features = target.arch.catalog().features.iter().map(|(name, _)| *name);
                Some(match features.find(|name| target.with_feature(name).is_legal(node.op, graph.types(node))) {
                    Some(feature) => format!("{} needs +{feature}", what()),
                    None => format!("{} is not legal on {target}", what()),
                })
            }
        }
    }

    /// How many times an instruction counts where `reg` is defined.
    pub(super) fn weight(&self, reg: VReg) -> u32 {
        self.outcome.extractor.covers.weight(self.outcome.graph.find(self.outcome.node_of(reg)))
    }

    fn priced(&self, reg: VReg, mir: Vec<String>, nodes: &[Id], rule: Option<String>) -> Form {
        let cost = tenths(f64::from(self.cost(nodes)) / f64::from(self.weight(reg) * u32::from(ONE)));
        Form { mir, cost, illegal: nodes.iter().rev().find_map(|node| self.obstacle(*node)), rule }
    }

    pub(super) fn form(&self, reg: VReg, tree: &Tree) -> Form {
        let nodes: Vec<Id> = tree.nodes().collect();
        self.priced(reg, self.tree_text(reg, tree), &nodes, nodes.last().and_then(|root| self.maker(*root)))
    }

    pub(super) fn input_form(&self, reg: VReg, cone: &[VReg]) -> Form {
        let computed = cone.iter().filter(|reg| !matches!(self.fates.inst(**reg).op(), Op::Copy | Op::Freeze));
        let nodes: Vec<Id> = computed.map(|reg| self.outcome.node_of(*reg)).collect();
        self.priced(reg, self.input_text(cone), &nodes, None)
    }

    /// The best of the forms that lost. If any is illegal, one of those is among them.
    pub(super) fn others(&self, reg: VReg, chosen: &Tree) -> Vec<Form> {
        let (graph, own) = (self.outcome.graph, self.outcome.node_of(reg));
        let (mut classes, mut next) = (vec![graph.find(own)], 0);
        while let Some(&class) = classes.get(next).filter(|_| classes.len() < MAX_CANDIDATES) {
            next += 1;
            let new: SmallVec<Id, 4> =
                edges(graph, class).map(|(to, _)| to).filter(|to| !classes.contains(to)).collect();
            classes.extend(new);
        }
        let roots =
            classes.iter().flat_map(|class| graph.members(*class)).filter(|root| *root != own).take(MAX_CANDIDATES);
        let is_detour =
            |tree: &Tree| tree.lines.iter().rev().skip(1).any(|(node, _)| classes.contains(&graph.find(*node)));
        let trees = roots.filter_map(|root| self.tree(reg, root, |class| self.cheapest[usize::from(class)]));
        let mut trees: Vec<(bool, u32, Tree)> = (trees.filter(|tree| !is_detour(tree)))
            .map(|tree| {
                let nodes: Vec<Id> = tree.nodes().collect();
                let is_illegal = nodes.iter().any(|node| !graph.price(*node).is_selectable());
                (is_illegal, if is_illegal { nodes.len() as u32 } else { self.cost(&nodes) }, tree)
            })
            .collect();
        trees.sort_by_key(|(is_illegal, cost, _)| (*is_illegal, *cost));
        // Forms that differ only in casts and other free instructions are one to the reader.
        let outline = |tree: &Tree| -> Vec<(Op, Vec<u32>)> {
            let is_paid = |node: &Id| {
                !matches!(graph.price(*node), Price::Is { cost: ..10, .. }) && !graph.node(*node).is_constant()
            };
            let vreg = |source: &Source| if let Source::Reg(reg) = source { reg.0 } else { u32::MAX };
            let paid = tree.lines.iter().filter(|(node, _)| is_paid(node));
            let mut lines: Vec<(Op, Vec<u32>)> =
                paid.map(|(node, sources)| (graph.node(*node).op, sources.iter().map(vreg).collect())).collect();
            lines.iter_mut().filter(|(op, _)| op.is(Traits::COMM)).for_each(|(_, sources)| sources.sort_unstable());
            lines
        };
        let input = self.tree(reg, own, |class| self.cheapest[usize::from(class)]);
        let mut seen: Vec<_> = input.iter().chain([chosen]).map(outline).collect();
        trees.retain(|(.., tree)| !seen.contains(&outline(tree)) && (seen.push(outline(tree)), true).1);
        let legal = trees.iter().take_while(|(is_illegal, ..)| !is_illegal).count();
        trees.drain(legal.min(MAX_OTHERS - usize::from(legal < trees.len()))..legal);
        trees.iter().take(MAX_OTHERS).map(|(.., tree)| self.form(reg, tree)).collect()
    }
}
