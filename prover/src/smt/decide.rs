//! Decides whether a one-bit term is always true, by the cheapest means that can tell.

use super::floats::outline;
use super::polynomial::Expander;
use super::script::{self, Answer, Solver};
use super::simulate::{Circuit, Model, is_open, mix};
use super::terms::{Id, Kind, Node, Operands, Role, Symbol, Term, Terms};
use gmir_ir::low_bits;
use gmir_ir::semantics::{BitOp, Comparison, Domain, FloatOp};
use hashbrown::{HashMap, HashSet};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const SAMPLES: u64 = 64;
/// The most node evaluations spent on trying every input: before the solver is asked, and after it has given up.
const EXHAUSTIVE_BUDGETS: [u128; 2] = [1 << 15, 1 << 25];
const MAX_NODES: usize = 40_000;
/// An application is compared with this many earlier ones.
const MAX_CONGRUENCES: usize = 400;
const MAX_REMEMBERED_NODES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub enum Decision {
    Holds,
    Fails(Model),
    Open,
}

/// How much of a goal a question takes in: this many operations deep, and this many into what both sides share.
#[derive(Clone, Copy)]
pub struct Reach(pub u32, pub u32);

/// How much the solver is told of costly arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum View {
    Opaque,
    /// The signs and special cases of floats.
    Outlined,
    Exact,
}

/// A solver, and what it has already said.
pub struct Prover {
    solver: Box<dyn Solver + Send>,
    /// By the nodes of a goal, with the time that was allowed for it.
    remembered: HashMap<Vec<Node>, (Decision, Duration)>,
    remembered_nodes: usize,
}

impl Prover {
    pub fn new(solver: Box<dyn Solver + Send>) -> Prover {
        Prover { solver, remembered: HashMap::new(), remembered_nodes: 0 }
    }

    /// With a limit of zero, the solver is not asked.
    pub(crate) fn decide(&mut self, goal: Term<'_>, limit: Duration) -> Decision {
        self.decide_above(goal, &HashSet::new(), limit)
    }

    /// Decides a stronger goal, in which the terms far below it are variables. Only [`Decision::Holds`] carries over.
    pub(crate) fn decide_nearby(
        &mut self,
        goal: Term<'_>,
        sides: [&[Id]; 2],
        reach: Reach,
        limit: Duration,
    ) -> Decision {
        self.decide_above(goal, &frontier(goal, sides, reach), limit)
    }

    fn decide_above(&mut self, goal: Term<'_>, cuts: &HashSet<Id>, limit: Duration) -> Decision {
        if goal.known() == Some(1) {
            return Decision::Holds;
        }
        // In a graph of its own, a goal has the same numbers wherever it came from.
        let (own, mut originals) = (Terms::default(), HashMap::new());
        let copy = |id: Id, node: &Node| {
            let new = match node.kind {
                Kind::Variable(Role::Poison, _) => own.variable(Role::Poison, 1).raw,
                Kind::Variable(..) => own.variable(Role::Input, node.width).raw,
                _ if cuts.contains(&id) => own.variable(Role::Input, node.width).raw,
                _ => own.make(node),
            };
            if is_open(own.kind(new)) {
                originals.insert(new, id);
            }
            new
        };
        let root = goal.domain.rewrite(goal.raw, |id| cuts.contains(&id), copy);
        if own.count() > MAX_NODES {
            return Decision::Open;
        }
        let key: Vec<Node> = (0..own.count() as u32).map(Id).chain([root]).map(|id| own.node(id)).collect();
        let decision = match self.remembered.get(&key) {
            Some((Decision::Open, allowed)) if *allowed * 2 >= limit => Decision::Open,
            Some((decision @ (Decision::Holds | Decision::Fails(_)), _)) => decision.clone(),
            _ => {
                let decision = self.settle(own.term(root), limit);
                self.remembered_nodes += key.len();
                if self.remembered_nodes > MAX_REMEMBERED_NODES {
                    (self.remembered, self.remembered_nodes) = (HashMap::new(), 0);
                }
                self.remembered.insert(key, (decision.clone(), limit));
                decision
            }
        };
        match decision {
            Decision::Fails(model) => {
                Decision::Fails(model.iter().filter_map(|(id, value)| Some((*originals.get(id)?, *value))).collect())
            }
            decision => decision,
        }
    }

    fn settle(&mut self, goal: Term<'_>, limit: Duration) -> Decision {
        let mut circuit = Circuit::new(goal.domain, &[goal.raw]);
        if let Some(decision) = try_everything(&mut circuit, EXHAUSTIVE_BUDGETS[0]) {
            return decision;
        } else if let Some(model) = try_samples(&mut circuit, 0..SAMPLES, &Model::new(), |_| ()) {
            return Decision::Fails(model);
        }
        let simpler = with_polynomials(goal);
        let cone = simpler.domain.cone(&[simpler.raw], |_| false);
        let has_costly = cone.iter().any(|id| is_costly(goal.domain, *id));
        let has_floats = cone.iter().any(|id| matches!(goal.domain.kind(*id), Kind::Float(_)));
        let views = [(View::Opaque, has_costly), (View::Outlined, has_floats), (View::Exact, true)];
        for view in views.into_iter().filter_map(|(view, applies)| applies.then_some(view)) {
            let (lowered, results) = without_functions(simpler, view);
            if lowered.known() == Some(1) {
                return Decision::Holds;
            } else if limit.is_zero() {
                break;
            }
            let (question, variables) = script::against(goal.domain, lowered.raw);
            let started = Instant::now();
            let answer = self.solver.ask(&question, limit / (1 + u32::from(has_costly) + u32::from(has_floats)));
            tracing::debug!(seconds = started.elapsed().as_secs_f64(), ?answer, ?view, "\n{}", question.script);
            match answer {
                Answer::Unsatisfiable => return Decision::Holds,
                Answer::Satisfiable(values) => {
                    let mut model: Model = variables.into_iter().zip(values).collect();
                    let (applications, results): (Vec<Id>, Vec<Id>) = results.into_iter().unzip();
                    let values = goal.domain.evaluate(&results, &model);
                    model.extend(applications.into_iter().zip(values));
                    if goal.domain.evaluate(&[goal.raw], &model) == [0] {
                        return Decision::Fails(model);
                    }
                }
                Answer::Unknown => {}
            }
        }
        let budget = if limit >= Duration::from_secs(2) { EXHAUSTIVE_BUDGETS[1] } else { 0 };
        try_everything(&mut circuit, budget).unwrap_or(Decision::Open)
    }
}

fn try_everything(circuit: &mut Circuit, budget: u128) -> Option<Decision> {
    let open = || circuit.nodes.iter().filter(|node| is_open(node.kind));
    let bits: u32 = open().map(|node| node.width).sum();
    (bits < 32 && (circuit.nodes.len() as u128) << bits <= budget && open().all(|node| node.operands.is_empty()))
        .then_some(())?;
    for mut rest in 0..1u128 << bits {
        circuit.run(0, |_, node| {
            let value = rest & low_bits(node.width);
            rest >>= node.width;
            Some(value)
        });
        if circuit.root(0) == 0 {
            return Some(Decision::Fails(circuit.model()));
        }
    }
    Some(Decision::Holds)
}

/// Looks for values that make the first root false. They are edge values, the circuit's own constants, or from `near`.
pub fn try_samples(
    circuit: &mut Circuit,
    samples: std::ops::Range<u64>,
    near: &Model,
    mut observe: impl FnMut(&Circuit),
) -> Option<Model> {
    let constant = |node: &Node| if let Kind::Constant(value @ 2..) = node.kind { Some(value) } else { None };
    let constants: Vec<u128> = circuit.nodes.iter().filter_map(constant).collect();
    for sample in samples {
        circuit.run(sample, |id, node| {
            let pick = mix(!sample, id.0.into()) as usize;
            match pick % 8 {
                _ if !node.operands.is_empty() => None,
                0 if node.width > 1 && !constants.is_empty() => {
                    let value = constants[(pick >> 8) % constants.len()].wrapping_add((pick >> 32) as u128 % 3);
                    Some(value.wrapping_sub(1) & low_bits(node.width))
                }
                1..6 => near.get(&id).copied(),
                _ => None,
            }
        });
        observe(circuit);
        if circuit.root(0) == 0 {
            return Some(circuit.model());
        }
    }
    None
}

fn with_polynomials(goal: Term<'_>) -> Term<'_> {
    let (terms, mut expander) = (goal.domain, Expander::new(goal.domain));
    let settle = |_, node: &Node| match (node.kind, &node.operands[..]) {
        (Kind::Compare(Comparison::Eq), &[x, y]) if let Some(difference) = expander.difference(x, y) => {
            terms.truth(difference == 0).raw
        }
        _ => terms.make(node),
    };
    goal.wrap(terms.rewrite(goal.raw, |_| false, settle))
}

/// Whether a term is arithmetic whose circuit a solver can rarely see through.
fn is_costly(terms: &Terms, id: Id) -> bool {
    use BitOp::{Mul, SDiv, SRem, UDiv, URem};
    match terms.kind(id) {
        Kind::Binary(Mul | UDiv | SDiv | URem | SRem) => terms.width(id) > 8,
        kind => matches!(kind, Kind::Float(_)),
    }
}

/// Replaces each application by a variable, or by the result of an earlier one where their operands are equal. Costly
/// arithmetic becomes such applications first, as `view` says. Also returns what stands for each application.
fn without_functions<'t>(goal: Term<'t>, view: View) -> (Term<'t>, Vec<(Id, Id)>) {
    let terms = goal.domain;
    // By symbol, and by the widths of the result and the operands.
    type Calls<'t> = Vec<(Operands, Term<'t>)>;
    let mut earlier: HashMap<(Symbol, u32, Vec<u32>), Calls<'t>> = HashMap::new();
    let mut apply = |symbol: Symbol, width: u32, operands: Operands| {
        let calls = earlier.entry((symbol, width, operands.iter().map(|id| terms.width(*id)).collect())).or_default();
        let fresh = terms.variable(Role::Input, width);
        let result = calls.iter().rev().take(MAX_CONGRUENCES).fold(fresh, |rest, (others, result)| {
            let equal = |(x, y): (&Id, &Id)| terms.term(*x).equals(terms.term(*y));
            let mut same = operands.iter().zip(others).map(equal).fold(terms.truth(true), |all, equal| all & equal);
            if symbol == Symbol::Integer(BitOp::Mul) {
                same = same | equal((&operands[0], &others[1])) & equal((&operands[1], &others[0]));
            }
            same.select(*result, rest)
        });
        calls.push((operands, result));
        result
    };
    let mut results = Vec::new();
    let lower = |id: Id, node: &Node| match node.kind {
        Kind::Apply(symbol) => {
            results.push((id, apply(symbol, node.width, node.operands.clone()).raw));
            results[results.len() - 1].1
        }
        Kind::Binary(op) if view != View::Exact && is_costly(terms, id) => {
            apply(Symbol::Integer(op), node.width, node.operands.clone()).raw
        }
        Kind::Float(op) if view == View::Opaque => apply(Symbol::Float(op), node.width, node.operands.clone()).raw,
        Kind::Float(op) if view == View::Outlined => {
            let mut operands: Vec<Term<'t>> = node.operands.iter().map(|id| terms.term(*id)).collect();
            if matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma) {
                operands[..2].sort_by_key(|x| x.fabs().raw);
            }
            let mut core = |op, operands: &[Term<'t>]| {
                apply(Symbol::Float(op), node.width, operands.iter().map(|x| x.raw).collect())
            };
            outline(op, node.width, &operands, &mut core).raw
        }
        _ => terms.make(node),
    };
    (goal.wrap(terms.rewrite(goal.raw, |_| false, lower)), results)
}

/// The terms at which a question of this reach stops. It never stops at a slice or a concatenation.
fn frontier(goal: Term<'_>, sides: [&[Id]; 2], Reach(depth, shared): Reach) -> HashSet<Id> {
    const BOTH: u8 = 3;
    let (terms, mut cuts) = (goal.domain, HashSet::new());
    // For each term, the sides that use it and how much deeper they may look. Users come off before their operands.
    let mut pending: BTreeMap<Id, (u8, u32)> = BTreeMap::from([(goal.raw, (0, depth))]);
    while let Some((id, (mut users, mut fuel))) = pending.pop_last() {
        users |= u8::from(sides[0].contains(&id)) | u8::from(sides[1].contains(&id)) << 1;
        fuel = match users {
            0 => depth,
            BOTH => fuel.min(shared),
            _ => fuel,
        };
        let node = terms.node(id);
        let is_free = matches!(node.kind, Kind::Concat | Kind::Slice(_) | Kind::Repeat | Kind::Constant(_))
            || terms.complemented(id).is_some();
        if fuel == 0 && !is_free {
            cuts.insert(id);
            continue;
        }
        for operand in node.operands {
            let entry = pending.entry(operand).or_default();
            *entry = (entry.0 | users, entry.1.max(fuel - u32::from(!is_free)));
        }
    }
    cuts
}
