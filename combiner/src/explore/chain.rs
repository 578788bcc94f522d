//! The rules that lead from the input to the chosen form.
//!
//! The recorded steps form a graph on nodes, in which an equality may be walked either way. A chain is a shortest path
//! in it, with the paths that each step's match rests on before that step, and those of its operands after it.

use super::forms::Tree;
use super::{Explorer, Outcome, Step};
use crate::saturate::CONGRUENCE;
use egg::Id;
use gmir_ir::VReg;
use gmir_ir::rules::Relation;
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

/// The most steps in a chain, and the most nodes that the search for one path visits.
const MAX_STEPS: usize = 64;
const MAX_VISITS: usize = 2048;

/// A step by its index, and whether it is taken from its right side to its left.
type Move = (usize, bool);

pub struct History {
    moves: HashMap<Id, SmallVec<Move, 2>>,
}

impl History {
    pub fn new(outcome: Outcome<'_>) -> History {
        let mut moves: HashMap<Id, SmallVec<Move, 2>> = HashMap::new();
        for (index, step) in outcome.steps.iter().enumerate() {
            moves.entry(step.from).or_default().push((index, false));
            // Constants and leaves are the end of many steps, and the way to nothing.
            if outcome.graph.home(step.result()).position > 0 {
                moves.entry(step.result()).or_default().push((index, true));
            }
        }
        History { moves }
    }

    fn from(&self, node: Id) -> &[Move] {
        self.moves.get(&node).map_or(&[], |moves| moves)
    }
}

/// A chain under construction.
#[derive(Default)]
struct Chain {
    moves: Vec<Move>,
    seen: HashSet<usize>,
}

impl Explorer<'_> {
    /// The rule that first gave this node.
    pub(super) fn maker(&self, node: Id) -> Option<String> {
        let Outcome { steps, book, .. } = self.outcome;
        let mut node = node;
        loop {
            let step = &steps[self.history.from(node).iter().find(|(_, is_backward)| *is_backward)?.0];
            if step.reason != book.reason(CONGRUENCE) || step.from >= node {
                return Some(book.name(step.reason).to_owned());
            }
            node = step.from;
        }
    }

    /// The rule of the step that joins two classes.
    pub(super) fn rule_between(&self, class: Id, to: Id) -> &str {
        let Outcome { steps, book, graph, .. } = self.outcome;
        let mut moves =
            graph.members(class).flat_map(|member| self.history.from(member)).filter(|(_, is_backward)| !is_backward);
        moves
            .find(|(index, _)| graph.find(steps[*index].to) == to)
            .map_or("", |(index, _)| book.name(steps[*index].reason))
    }

    fn path(&self, from: Id, to: Id) -> Option<Vec<Move>> {
        let steps = self.outcome.steps;
        let mut visited: Vec<(Id, usize, Move)> = vec![(from, 0, (0, false))];
        let (mut seen, mut at) = (HashSet::<Id>::from([from]), 0);
        while visited.get(at).filter(|_| at < MAX_VISITS)?.0 != to {
            for &(index, is_backward) in self.history.from(visited[at].0) {
                let next = if is_backward { steps[index].from } else { steps[index].result() };
                if (!is_backward || steps[index].is_exact) && seen.insert(next) {
                    visited.push((next, at, (index, is_backward)));
                }
            }
            at += 1;
        }
        let back = std::iter::successors(Some(at), |at| Some(visited[*at].1)).take_while(|at| *at != 0);
        let mut path: Vec<Move> = back.map(|at| visited[at].2).collect();
        path.reverse();
        Some(path)
    }

    /// Appends the steps from one node to another, and says whether there is a way.
    fn explain(&self, chain: &mut Chain, from: Id, to: Id) -> bool {
        let Outcome { graph, steps, .. } = self.outcome;
        let Some(path) = self.path(from, to) else { return false };
        for (index, is_backward) in path {
            if chain.seen.len() >= MAX_STEPS || !chain.seen.insert(index) {
                continue;
            }
            let step = &steps[index];
            for &(class, inner) in &step.matched {
                let users = [step.from].into_iter().chain(step.matched.iter().map(|(_, node)| *node));
                let mut operands = users.flat_map(|user| graph.operands(graph.node(user)));
                let operand = operands.find(|operand| graph.find(**operand) == graph.find(class));
                self.explain(chain, operand.copied().unwrap_or(class), inner);
            }
            chain.moves.push((index, is_backward));
            for &built in step.built.iter().rev().skip(1).rev() {
                self.explain(chain, built, graph.entry(built).forward);
            }
        }
        true
    }

    pub(super) fn chain(&self, reg: VReg, cone: &[VReg], chosen: &Tree) -> Vec<Step> {
        let Outcome { graph, book, steps, .. } = self.outcome;
        let (mut chain, own) = (Chain::default(), self.outcome.node_of(reg));
        for node in cone.iter().map(|reg| self.outcome.node_of(*reg)).filter(|node| *node != own) {
            self.explain(&mut chain, node, graph.entry(node).forward);
        }
        self.explain(&mut chain, own, self.outcome.chosen(graph.resolve(own)));
        for (node, _) in chosen.lines.iter().rev() {
            for operand in
                graph.operands(graph.node(*node)).iter().filter(|operand| self.held_before(**operand, reg).is_none())
            {
                self.explain(&mut chain, *operand, self.outcome.chosen(*operand));
            }
        }
        let moves = chain.moves.into_iter().filter(|(index, _)| steps[*index].reason != book.reason(CONGRUENCE));
        let mut described: Vec<Step> = moves.map(|(index, is_backward)| self.step(index, is_backward)).collect();
        if described.is_empty() {
            // The graph has one node for equal instructions, and forgets a freeze of what is defined. No rule does that.
            let function = self.outcome.function;
            let is_shared = self.fates.name(own) != Some(reg) || graph.node(own).op != self.fates.inst(reg).op();
            let to = self
                .held_before(own, reg)
                .map_or_else(|| self.term(own, &|_| None), |holder| function.vreg_name(holder));
            described.extend(is_shared.then(|| Step {
                rule: "same_value".into(),
                refines: false,
                reversed: false,
                from: function.vreg_name(reg),
                to,
            }));
        }
        described
    }

    fn step(&self, index: usize, is_backward: bool) -> Step {
        let Outcome { graph, book, function, .. } = self.outcome;
        let step = &self.outcome.steps[index];
        let matched = |operand: Id| {
            step.matched.iter().find(|(class, _)| graph.find(*class) == graph.find(operand)).map(|(_, node)| *node)
        };
        let from = self.term(step.from, &matched);
        let built = |operand: Id| {
            step.built.iter().rev().skip(1).copied().find(|node| graph.resolve(*node) == graph.find(operand))
        };
        let is_earlier = step.built.is_empty() && graph.home(step.to).position < graph.home(step.from).position;
        let to = match self.name(step.to).filter(|_| is_earlier && self.atom(step.to).is_none()) {
            Some(reg) => function.vreg_name(reg),
            None => self.term(step.result(), &built),
        };
        let (from, to) = if is_backward { (to, from) } else { (from, to) };
        // Where the match went through a refinement, that is a step of its own. Dropping fast-math flags is not.
        let has_flags = step
            .matched
            .iter()
            .map(|(_, node)| node)
            .chain([&step.from])
            .any(|node| !graph.node(*node).flags().is_empty());
        let is_equality = book.rule(step.reason).is_some_and(|rule| rule.relation == Relation::Equal);
        let refines = !step.is_exact && (has_flags || !is_equality);
        Step { rule: book.name(step.reason).to_owned(), refines, reversed: is_backward, from, to }
    }
}
