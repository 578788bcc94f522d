//! The saturating effort: every rule on every node, until nothing is new or the work runs out.
//!
//! It goes on from the fast effort's graph and from its choices, so its result never costs more.
//!
//! All nodes of a class have one home, and so whatever a match finds below a node is available where that node
//! stands. egg's `rebuild` would merge congruent classes across homes; [`CONGRUENCE`] does its work instead.

use crate::book::procedures;
use crate::extract::{Choice, Extractor, Form, Selection};
use crate::graph::{Graph, Link};
use crate::node::{Node, id};
use crate::rewrite::Rewriter;
use egg::Id;
use gmir_ir::Cfg;
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::time::{Duration, Instant};

procedures! { "saturate":
    CONGRUENCE "congruence" "Repeats an instruction on operands that have turned out equal, or simpler.";
}

/// How far saturation goes on one function. The defaults count work only, so that the result is reproducible.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub iterations: usize,
    /// The nodes that it may add for any one instruction.
    pub nodes: usize,
    pub time: Option<Duration>,
}

impl Limits {
    /// The nodes that it may add to one graph, which bounds its memory.
    pub const NODES_IN_FUNCTION: usize = 1 << 18;
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { iterations: 12, nodes: 100, time: None }
    }
}

/// Why saturation ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// No rule adds anything.
    #[default]
    Saturated,
    IterationLimit,
    NodeLimit,
    TimeLimit,
}

/// The size of the graph.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Growth {
    pub nodes: usize,
    pub classes: usize,
}

pub(crate) fn ids(graph: &Graph<'_>) -> impl Iterator<Item = Id> + use<> {
    (0..graph.size() as u32).map(id)
}

fn measure(graph: &Graph<'_>) -> Growth {
    Growth { nodes: graph.size(), classes: ids(graph).filter(|class| graph.find(*class) == *class).count() }
}

/// Also gives the size of the graph before the first iteration and after each.
pub(crate) fn saturate(rewriter: &mut Rewriter<'_>, cfg: &Cfg, limits: &Limits) -> (Stop, Vec<Growth>) {
    let (start, full) = (Instant::now(), rewriter.graph.size() + Limits::NODES_IN_FUNCTION);
    let (mut stop, mut growth) = (Stop::Saturated, vec![measure(&rewriter.graph)]);
    let mut added: HashMap<u32, usize> = HashMap::new();
    let mut due: Vec<Id> = ids(&rewriter.graph).collect();
    rewriter.destination = None;
    while !due.is_empty() {
        if growth.len() > limits.iterations {
            return (Stop::IterationLimit, growth);
        }
        let (old_nodes, old_steps) = (rewriter.graph.size(), rewriter.steps.get_or_insert_default().len());
        for node in due {
            let (home, size) = (rewriter.graph.home(node), rewriter.graph.size());
            if home.position == 0 || rewriter.graph.entry(node).forward != node {
                continue;
            } else if limits.time.is_some_and(|time| start.elapsed() > time) {
                growth.push(measure(&rewriter.graph));
                return (Stop::TimeLimit, growth);
            }
            let added = added.entry(home.position).or_default();
            if *added >= limits.nodes || size >= full {
                stop = Stop::NodeLimit;
                continue;
            }
            rewriter.move_to(home);
            rewriter.loop_depth = cfg.loop_depth[home.block as usize];
            if !repeat_on_better_operands(rewriter, node) {
                rewriter.rewrite(node, false);
            }
            *added += rewriter.graph.size() - size;
        }
        growth.push(measure(&rewriter.graph));
        let changed = rewriter.steps.iter().flat_map(|steps| &steps[old_steps..]).map(|step| step.from);
        due = affected(&rewriter.graph, changed, old_nodes);
    }
    (stop, growth)
}

/// The classes that a class's edges lead to, each with whether it is equal. A union may have made an edge a loop.
pub(crate) fn edges<'g>(graph: &'g Graph<'_>, class: Id) -> impl Iterator<Item = (Id, bool)> + 'g {
    graph.links(class).filter_map(move |link| match graph.link(link) {
        Link::Edge { to, is_exact } if graph.find(to) != class => Some((graph.find(to), is_exact)),
        _ => None,
    })
}

/// The nodes on which a rule may match anew: the new ones, and those within a pattern's depth above a change.
fn affected(graph: &Graph<'_>, changes: impl Iterator<Item = Id>, old_nodes: usize) -> Vec<Id> {
    const PATTERN_DEPTH: u8 = 4;
    // For each class, how many levels further up a change below it can be seen.
    let mut reach = vec![0; graph.size()];
    changes.for_each(|node| reach[usize::from(graph.find(node))] = PATTERN_DEPTH);
    let reach_below = |reach: &[u8], node: Id| {
        graph
            .operands(graph.node(node))
            .iter()
            .map(|operand| reach[usize::from(graph.find(*operand))])
            .max()
            .unwrap_or(0)
    };
    for _ in 1..PATTERN_DEPTH {
        for node in ids(graph) {
            let behind_edges = edges(graph, node).map(|(to, _)| reach[usize::from(to)]).max().unwrap_or(0);
            let (seen, class) =
                (reach_below(&reach, node).saturating_sub(1).max(behind_edges), usize::from(graph.find(node)));
            reach[class] = reach[class].max(seen);
        }
    }
    ids(graph).filter(|node| usize::from(*node) >= old_nodes || reach_below(&reach, *node) > 0).collect()
}

/// Joins a node with its copy on the leaders of its operands' classes, and on the constants and earlier values that
/// these have turned out to be. Says whether the copy is in the node's own class, and so takes over its matches.
fn repeat_on_better_operands(rewriter: &mut Rewriter<'_>, original: Id) -> bool {
    let (graph, mut is_exact) = (&rewriter.graph, true);
    let mut node: Node = *graph.node(original);
    let mut better = |operand: &Id| {
        let class = graph.find(*operand);
        let earlier = edges(graph, class).filter(|(to, _)| graph.home(*to).position < graph.home(class).position);
        let (to, is_equal) = earlier.min_by_key(|(to, _)| graph.home(*to).position).unwrap_or((class, true));
        is_exact &= is_equal;
        to
    };
    let old: SmallVec<Id, 4> = graph.operands(&node).into();
    let operands: SmallVec<Id, 4> = old.iter().map(&mut better).collect();
    if operands == old || !rewriter.log.allows(CONGRUENCE) {
        return false;
    } else if node.list_range().is_some() {
        node.args = rewriter.graph.variadic(node.op, node.ty, &operands).args;
    } else {
        node.children_mut().copy_from_slice(&operands);
    }
    let copy = rewriter.insert_node(&mut node, rewriter.graph.class(original).usage);
    let is_exact = is_exact && rewriter.graph.entry(copy).forward == copy;
    let count = rewriter.step_count();
    rewriter.join(original, rewriter.graph.resolve(copy), rewriter.log.book.reason(CONGRUENCE), is_exact);
    if let Some(step) = rewriter.step_after(count) {
        (step.matched, step.built) = (old.into_iter().zip(operands).collect(), SmallVec::from([copy]));
    }
    copy != original && rewriter.graph.find(copy) == rewriter.graph.find(original)
}

/// The choices of an extraction, each after those that it needs.
pub(crate) struct Start(Vec<(Id, Choice)>);

impl Start {
    pub fn new(graph: &Graph<'_>, extractor: &Extractor<'_>) -> Start {
        let mut choices = Vec::new();
        let live = ids(graph).filter(|class| extractor.is_live(*class));
        for class in postorder(graph, live, |class| extractor.cover(extractor.choice(class)).1.into()).0 {
            let choice = extractor.choice(class);
            if let Choice::Link(link) = choice
                && let Link::Tile { nodes, .. } = graph.link(link)
            {
                let inner = nodes[1..].iter().rev().filter(|(class, _)| !extractor.is_live(graph.find(*class)));
                choices.extend(inner.map(|(class, node)| (*class, Choice::Node(*node))));
            }
            choices.push((class, choice));
        }
        Start(choices)
    }

    /// Extracts from the saturated graph. Of two classes that have merged, the earlier choice stays: it cannot need
    /// the later one.
    pub fn improve<'g>(&self, graph: &'g Graph<'g>, cfg: &'g Cfg, roots: &[Id]) -> Extractor<'g> {
        let mut first = vec![None; graph.size()];
        self.0.iter().rev().for_each(|(class, choice)| first[usize::from(graph.find(*class))] = Some(*choice));
        let unimproved = || Extractor::new(graph, cfg, roots, &first);
        let mut extractor = unimproved();
        let _ = (0..6).all(|_| extractor.improve());
        if is_cyclic(graph, &extractor.finish()) { unimproved() } else { extractor }
    }
}

/// The extractor does not see the values inside a tile, and in a saturated graph one of them may lead back to it.
fn is_cyclic(graph: &Graph<'_>, selection: &Selection) -> bool {
    let needs = |class: Id| match selection.0[usize::from(class)] {
        Form::Dead => SmallVec::new(),
        Form::Alias(to) => SmallVec::from([to]),
        Form::Node(node) => graph.operands(graph.node(node)).iter().map(|operand| graph.find(*operand)).collect(),
    };
    postorder(graph, ids(graph), needs).1
}

/// The classes below `roots`, each after those that it needs, and whether there is a cycle.
fn postorder(
    graph: &Graph<'_>,
    roots: impl Iterator<Item = Id>,
    needs: impl Fn(Id) -> SmallVec<Id, 4>,
) -> (Vec<Id>, bool) {
    let (mut is_done, mut order, mut has_cycle) = (vec![None; graph.size()], Vec::new(), false);
    let mut stack: Vec<(Id, bool)> = roots.map(|root| (root, false)).collect();
    while let Some((class, is_leaving)) = stack.pop() {
        match (is_done[usize::from(class)], is_leaving) {
            (None, _) => {
                is_done[usize::from(class)] = Some(false);
                stack.push((class, true));
                stack.extend(needs(class).into_iter().map(|needed| (needed, false)));
            }
            (Some(_), true) => {
                is_done[usize::from(class)] = Some(true);
                order.push(class);
            }
            (Some(is_done), false) => has_cycle |= !is_done,
        }
    }
    (order, has_cycle)
}
