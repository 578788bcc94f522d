//! That one side of a rule refines the other, in one case.

use super::instance::Side;
use crate::smt::{Circuit, Decision, Id, Kind, Lane, Model, Node, Prover, Term, Witness, refines, try_samples};
use hashbrown::HashSet;
use std::time::Duration;

/// Up to this many one-bit choices are tried in every combination.
const MAX_SWITCHES: usize = 5;
const MAX_ROUNDS: usize = 6;
const TESTS: u64 = 2000;

/// Nodes whose operands are indexes into their list, and the indexes of the roots.
pub type Shape = (Vec<Node>, Vec<usize>);

pub enum Finding {
    Proved,
    /// The solver gave up, and tests found nothing. They met the premise this many times.
    Tested(u64),
    Refuted(Model),
    /// The old side can match each case that was tried, but no general way was found.
    NoWitness,
}

pub struct Obligation<'t> {
    pub premise: Term<'t>,
    pub old: Side<'t>,
    pub new: Side<'t>,
    /// How many lanes stand for all.
    pub lanes: usize,
    /// Whether it is tested at length if the solver gives up, or only on the few values that every question gets.
    pub needs_tests: bool,
}

impl<'t> Obligation<'t> {
    /// Lanes that share no hole are proved one by one.
    fn groups(&self) -> Vec<Vec<(Lane<'t>, Lane<'t>)>> {
        let lanes = self.old.value.lanes.iter().copied().zip(self.new.value.lanes.iter().copied()).take(self.lanes);
        let (terms, mut seen) = (self.premise.domain, HashSet::new());
        let holes = |(old, _): (Lane<'t>, _)| terms.holes(&[old.bits.raw, old.poison.raw, self.old.undefined.raw]);
        match lanes.clone().flat_map(holes).all(|hole| seen.insert(hole)) {
            true => lanes.map(|pair| vec![pair]).collect(),
            false => vec![lanes.collect()],
        }
    }

    fn claim(&self, lanes: &[(Lane<'t>, Lane<'t>)]) -> Term<'t> {
        let stays_defined =
            !self.new.undefined | self.new.undefined.flag(self.new.undefined.raw == self.old.undefined.raw);
        let refined = lanes.iter().fold(stays_defined, |all, (old, new)| all & refines(*new, *old));
        !self.premise | self.old.undefined | refined
    }

    fn roots(&self, side: &Side<'t>) -> Vec<Id> {
        let lanes = side.value.lanes.iter().take(self.lanes).flat_map(|lane| [lane.bits.raw, lane.poison.raw]);
        lanes.chain([side.undefined.raw]).collect()
    }

    pub fn shape(&self) -> Shape {
        let roots = [self.roots(&self.old), self.roots(&self.new), vec![self.premise.raw]].concat();
        let mut circuit = Circuit::new(self.premise.domain, &roots);
        for node in &mut circuit.nodes {
            if let Kind::Variable(_, number) = &mut node.kind {
                *number = 0;
            }
        }
        (circuit.nodes, circuit.roots)
    }

    /// Whether both sides are the same terms, so that each refines the other.
    pub fn is_identity(&self) -> bool {
        self.roots(&self.old) == self.roots(&self.new)
    }

    pub fn is_evident(&self) -> bool {
        self.groups().iter().all(|lanes| self.claim(lanes).known() == Some(1))
    }

    pub fn check(&self, prover: &mut Prover, limit: Duration) -> Finding {
        let mut finding = Finding::Proved;
        for lanes in self.groups() {
            let limit = if matches!(finding, Finding::Proved) { limit } else { Duration::ZERO };
            match self.check_lanes(&lanes, prover, limit) {
                Finding::Proved => {}
                Finding::Tested(count) => finding = Finding::Tested(count),
                failure => return failure,
            }
        }
        finding
    }

    fn check_lanes(&self, lanes: &[(Lane<'t>, Lane<'t>)], prover: &mut Prover, limit: Duration) -> Finding {
        let (terms, claim) = (self.premise.domain, self.claim(lanes));
        let attempts = attempts(claim, lanes);
        if attempts.iter().any(|attempt| attempt.known() == Some(1)) {
            return Finding::Proved;
        }
        let survives = |goal: &&Term<'t>| !matches!(prover.decide(**goal, Duration::ZERO), Decision::Fails(_));
        let likeliest = attempts.iter().find(survives).copied();
        let any = attempts.into_iter().reduce(|any, next| any | next).unwrap_or(claim);
        let mut goal = likeliest.unwrap_or(any);
        for round in 0..MAX_ROUNDS {
            let mut model = match prover.decide(goal, limit) {
                Decision::Holds => return Finding::Proved,
                Decision::Fails(model) => model,
                Decision::Open if !self.needs_tests => return Finding::Tested(0),
                Decision::Open => match self.test(goal, prover) {
                    Ok(count) => return Finding::Tested(count),
                    Err(model) => model,
                },
            };
            // These inputs refute the rule only if no choice at all lets the old side match.
            let fix = |id: Id, node: &_| match terms.kind(id) {
                Kind::Variable(..) if terms.has_hole(id) => id,
                Kind::Variable(..) => terms.term(id).like(model.get(&id).copied().unwrap_or(0)).raw,
                Kind::Apply(_) if !terms.has_hole(id) => terms.term(id).like(terms.evaluate(&[id], &model)[0]).raw,
                _ => terms.make(node),
            };
            let at_inputs = terms.term(terms.rewrite(claim.raw, |_| false, fix));
            match prover.decide(!at_inputs, limit.max(Duration::from_secs(1))) {
                Decision::Holds => {
                    model.retain(|id, _| !terms.has_hole(*id));
                    return Finding::Refuted(model);
                }
                _ if round == 0 && goal.raw != any.raw => goal = any,
                Decision::Fails(choices) => {
                    goal =
                        goal | terms.fill(claim, |hole| Some(hole.like(choices.get(&hole.raw).copied().unwrap_or(0))))
                }
                Decision::Open => break,
            }
        }
        Finding::NoWitness
    }

    fn test(&self, goal: Term<'t>, prover: &mut Prover) -> Result<u64, Model> {
        let near = match prover.decide(!self.premise, Duration::from_secs(1)) {
            Decision::Fails(model) => model,
            _ => Model::new(),
        };
        let (mut circuit, mut count) = (Circuit::new(goal.domain, &[goal.raw, self.premise.raw]), 0);
        try_samples(&mut circuit, 0..TESTS, &near, |circuit| count += circuit.root(1) as u64).map_or(Ok(count), Err)
    }
}

/// The claim with its holes filled in several ways, the likeliest first. It is true if any of them is.
fn attempts<'t>(claim: Term<'t>, lanes: &[(Lane<'t>, Lane<'t>)]) -> Vec<Term<'t>> {
    let (terms, mut attempts) = (claim.domain, Vec::new());
    for pairs_operands in [false, true].into_iter().filter(|_| terms.has_hole(claim.raw)) {
        let mut witness = Witness::default();
        lanes.iter().for_each(|(old, new)| witness.aim(old.bits, new.bits, pairs_operands));
        let values = witness.values(terms);
        let aimed = terms.fill(claim, |hole| values.get(&hole.raw).map(|id| terms.term(*id)));
        let mut switches = terms.holes(&[aimed.raw]);
        switches.retain(|hole| terms.term(*hole).width() == 1);
        switches.truncate(MAX_SWITCHES);
        for (rest, setting) in
            [0, u128::MAX].into_iter().flat_map(|rest| (0..1 << switches.len()).map(move |i| (rest, i)))
        {
            let bits = |hole: Id| switches.iter().position(|id| *id == hole).map_or(rest, |index| setting >> index);
            attempts.push(terms.fill(aimed, |hole| Some(hole.like(bits(hole.raw)))));
        }
    }
    let mut seen = HashSet::new();
    attempts.retain(|attempt| seen.insert(attempt.raw));
    attempts
}
