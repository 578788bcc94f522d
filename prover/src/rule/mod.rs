//! Proves a rule at every typing, float mode and set of captured flags.

mod constants;
mod forms;
mod instance;
mod obligation;
mod typing;

pub use forms::{Form, FormOperand, forms};
pub use instance::holds;

use crate::licence::LICENCES;
use crate::smt::{Decision, Model, Prover, Role, Terms, Value};
use constants::{Special, combinations, special_values};
use gmir_ir::rules::{Expr, Node, Operator, Relation, Rule, Token};
use gmir_ir::semantics::FloatMode;
use gmir_ir::{Flags, Layout, Llt, Op, Traits};
use hashbrown::{HashMap, HashSet};
use instance::{Case, Constant, Instance};
use obligation::{Finding, Obligation, Shape};
use std::time::Duration;
use typing::{Typing, has_node, is_amount, is_lanewise, type_uses, typings};

/// When this many cases have needed the solver, it is asked about all at once.
const CASES_BEFORE_GENERALIZING: usize = 400;
/// After this many, the rest are only tested.
const MAX_ASKED_CASES: usize = 1200;
const QUICK: Duration = Duration::from_millis(120);
/// A rule counts as tested only if it is proved at lanes up to this wide.
const NARROW: u32 = 8;
const MIN_TESTS: u64 = 100;
const ENOUGH_TESTS: u64 = 8000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleVerdict {
    Proved,
    /// Proved for lanes narrower than this, and only tested from there on.
    Tested {
        from_bits: u32,
    },
    /// With the counterexample, as labelled lines.
    Refuted(Vec<(String, String)>),
    Undecided(String),
}

/// The layouts and float modes of the targets that a rule is for.
fn settings(rule: &Rule) -> (Vec<Layout>, Vec<FloatMode>) {
    let says = |name: &str, wanted: bool| rule.conditions.iter().any(|(own, has)| own == name && *has == wanted);
    let only = |this: &str, other: &str| says(this, true) || says(other, false);
    let is_arm = only("aarch64", "amdgpu") || ["neon", "sme", "streaming"].iter().any(|name| says(name, true));
    let is_gpu = only("amdgpu", "aarch64");
    let layouts = [(Layout::AArch64, !is_gpu), (Layout::Amdgpu, !is_arm)];
    let has_modes = !is_arm && has_node(rule, |node| node.op.is(Traits::FLOAT_IN | Traits::FLOAT_OUT));
    let mode = |bits: u32| {
        let [ieee, flush_f32, flush_f64_f16] = [bits & 1 == 0, bits & 2 != 0, bits & 4 != 0];
        let names = [("ieee", ieee), ("flush-f32", flush_f32), ("flush-f64-f16", flush_f64_f16)];
        let mode = FloatMode { ieee, flush_f32, flush_f64_f16, ..FloatMode::default() };
        (!has_modes || !names.iter().any(|(name, has)| says(name, !has))).then_some(mode)
    };
    let layouts = layouts.into_iter().filter_map(|(layout, is_for)| is_for.then_some(layout));
    (layouts.collect(), (0..if has_modes { 8 } else { 1 }).filter_map(mode).collect())
}

/// Checks that a rule can match and be built at some type, and says why not.
pub fn check_types(rule: &Rule) -> Result<(), String> {
    let mut proof = Proof::new(rule, Duration::ZERO);
    for typing in &proof.typings()? {
        for constants in combinations(&special_values(rule, typing)) {
            let (terms, case) = (Terms::default(), Case { rule, typing, flags: Flags::empty(), constants: &constants });
            if proof.obligation(&mut Instance::new(&terms, case), true, None).is_some() || proof.unmodelled.is_some() {
                return Ok(());
            }
        }
    }
    Err(proof.why_idle())
}

/// `limit` is the solver's time for each question.
pub fn prove_rule(rule: &Rule, prover: &mut Prover, limit: Duration) -> RuleVerdict {
    if !rule.guards.iter().all(is_only_narrowed_by_hints) || has_hint(rule.right_tokens()) {
        return RuleVerdict::Undecided("a hint can stand only as a guard, or inside `and` and `or` there".into());
    }
    Proof::new(rule, limit).run(prover).unwrap_or_else(|verdict| verdict)
}

fn has_hint(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| matches!(token, Token::Hint(..)))
}

/// A proof takes each hint as true. That covers every answer only if a false one makes the guard hold less often.
fn is_only_narrowed_by_hints(guard: &Expr) -> bool {
    match guard {
        Expr::Hint(..) => true,
        Expr::Apply(Operator::All | Operator::Any, operands) => operands.iter().all(is_only_narrowed_by_hints),
        _ => {
            let mut tokens = Vec::new();
            guard.push_tokens(&mut tokens);
            !has_hint(&tokens)
        }
    }
}

struct Proof<'r> {
    rule: &'r Rule,
    limit: Duration,
    is_lanewise: bool,
    /// How far the best case got: its guards held, and both sides were built.
    has_passed_guards: bool,
    has_fired: bool,
    unmodelled: Option<Op>,
    tested_from: Option<u32>,
    /// For each width, how many tests have met the guards.
    tests: HashMap<u32, u64>,
    prefers_cases: bool,
    needs_tests: bool,
    covered: HashSet<(Shape, Vec<Special>)>,
}

impl<'r> Proof<'r> {
    fn new(rule: &'r Rule, limit: Duration) -> Self {
        Proof {
            rule,
            limit,
            is_lanewise: is_lanewise(rule),
            has_passed_guards: false,
            has_fired: false,
            unmodelled: None,
            tested_from: None,
            tests: HashMap::new(),
            prefers_cases: false,
            needs_tests: false,
            covered: HashSet::new(),
        }
    }

    fn typings(&self) -> Result<Vec<Typing>, String> {
        let rule = self.rule;
        let mut all =
            typings(rule, &settings(rule).0).ok_or("its left side has too many typings; annotate some types")?;
        let ((named, questions), mut seen) = (type_uses(rule), HashSet::new());
        let takes_amount = |node: &Node| (0..node.operands.len()).any(|index| is_amount(node.op, index));
        let has_layouts =
            settings(rule).1.len() > 1 || has_node(rule, |node| takes_amount(node) || node.op == Op::PtrAdd);
        // Where no lane depends on another, their number matters only if the rule asks for it or names it.
        all.retain(|typing| {
            let (terms, case) = (Terms::default(), Case { rule, typing, flags: Flags::empty(), constants: &[] });
            let scope = Instance::new(&terms, case);
            let answers: Vec<_> = questions.iter().map(|question| question.evaluate(&scope).known()).collect();
            let is_free = self.is_lanewise && !named.iter().any(|ty| ty.is_vector());
            let shape = |ty: &Llt| if is_free { ty.with_lanes(ty.lanes().min(2)) } else { *ty };
            seen.insert((
                has_layouts.then_some(typing.layout as u8),
                typing.patterns.iter().map(shape).collect::<Vec<_>>(),
                answers,
            ))
        });
        if all.is_empty() { Err("its left side is ill-typed at every type".into()) } else { Ok(all) }
    }

    fn why_idle(&self) -> String {
        match self.unmodelled {
            Some(op) => format!("{op} has no meaning with these operands"),
            None if self.has_passed_guards => "its right side is ill-typed wherever its left side matches".into(),
            None => "its guards hold at no type".into(),
        }
    }

    fn run(&mut self, prover: &mut Prover) -> Result<RuleVerdict, RuleVerdict> {
        let rule = self.rule;
        let mut granted = Flags::empty();
        rule.lhs.walk(&mut |pattern| granted |= pattern.node().map_or(Flags::empty(), |node| node.flags));
        if has_node(rule, |node| (node.flags - granted).intersects(LICENCES)) {
            return Err(RuleVerdict::Refuted(vec![(
                "flags".into(),
                "the right side takes a licence that the left lacks".into(),
            )]));
        }
        // These three are the captured flags that change what an instruction means.
        let flag_sets = if has_node(rule, |node| node.shares_flags) { 8 } else { 1 };
        let modes = settings(rule).1;
        for typing in &self.typings().map_err(RuleVerdict::Undecided)? {
            let special = special_values(rule, typing);
            for mode in modes.iter().take(if typing.layout == Layout::Amdgpu { modes.len() } else { 1 }) {
                for flags in (0..flag_sets).map(Flags::from_bits_retain) {
                    self.cover(Case { rule, typing, flags, constants: &[] }, *mode, &special, prover)?;
                }
            }
        }
        Ok(match self.tested_from {
            _ if !self.has_fired => RuleVerdict::Undecided(self.why_idle()),
            None => RuleVerdict::Proved,
            Some(from_bits) if from_bits > NARROW && self.tests.values().sum::<u64>() >= MIN_TESTS => {
                RuleVerdict::Tested { from_bits }
            }
            Some(bits) if bits > NARROW => {
                RuleVerdict::Undecided(format!("the solver gave up at {bits} bits, and too few tests met the guards"))
            }
            Some(bits) => RuleVerdict::Undecided(format!("the solver gave up even at {bits} bits")),
        })
    }

    /// Goes through the values of the constants.
    fn cover(
        &mut self,
        case: Case<'_>,
        mode: FloatMode,
        special: &[Special],
        prover: &mut Prover,
    ) -> Result<(), RuleVerdict> {
        let general: Vec<_> = special.iter().map(Special::general).collect();
        let (is_split, mut asked) = (general != special, 0);
        // Many typings, modes and flags differ in nothing that the terms show.
        if let Some(shape) = self.shape(case, mode, &general)
            && !self.covered.insert((shape, special.to_vec()))
        {
            return Ok(());
        }
        // Symbolic constants are tried first for as long as that is quick.
        if is_split && !self.prefers_cases {
            self.prefers_cases = !self.proves_all(case, mode, &general, prover, QUICK);
            if !self.prefers_cases {
                return Ok(());
            }
        }
        for constants in combinations(special) {
            let width = case.typing.width(self.rule);
            self.needs_tests = self.tests.get(&width).is_none_or(|count| *count < ENOUGH_TESTS);
            let limit = if self.tested_from.is_some() { Duration::ZERO } else { self.limit };
            let Some(finding) = self.check(Case { constants: &constants, ..case }, mode, prover, limit)? else {
                continue;
            };
            if let Finding::Tested(count) = finding {
                self.tested_from.get_or_insert(width);
                *self.tests.entry(width).or_default() += count;
            } else if self.tested_from.is_some() {
                // A case that holds without the solver is worth no less than a test of it.
                *self.tests.entry(width).or_default() += 1;
            }
            asked += 1;
            if asked == MAX_ASKED_CASES {
                self.tested_from.get_or_insert(width);
            }
            if is_split
                && asked == CASES_BEFORE_GENERALIZING
                && self.proves_all(case, mode, &general, prover, limit / 2)
            {
                break;
            }
        }
        Ok(())
    }

    /// The terms of a case whose constants can all be symbolic, apart from their numbering.
    fn shape(&mut self, case: Case<'_>, mode: FloatMode, general: &[Special]) -> Option<Shape> {
        let [constants] = &combinations(general).take(2).collect::<Vec<_>>()[..] else { return None };
        let (terms, unmodelled) = (Terms::new(mode), self.unmodelled);
        let obligation = self.obligation(&mut Instance::new(&terms, Case { constants, ..case }), true, None);
        self.unmodelled = unmodelled;
        // What a licence allows is not in the terms.
        obligation.filter(|_| !has_node(self.rule, |node| node.flags.intersects(LICENCES))).map(|it| it.shape())
    }

    fn proves_all(
        &mut self,
        case: Case<'_>,
        mode: FloatMode,
        special: &[Special],
        prover: &mut Prover,
        limit: Duration,
    ) -> bool {
        let unmodelled = self.unmodelled.take();
        self.needs_tests = false;
        let is_proved = combinations(special).all(|constants| {
            let finding = self.check(Case { constants: &constants, ..case }, mode, prover, limit);
            matches!(finding, Ok(None | Some(Finding::Proved))) && self.unmodelled.is_none()
        });
        self.unmodelled = unmodelled;
        is_proved
    }

    /// That the right side refines the left if `is_forward`, or else the reverse; `None` if the rule does not fire.
    fn obligation<'t>(
        &mut self,
        instance: &mut Instance<'t, '_>,
        is_forward: bool,
        alternative: Option<usize>,
    ) -> Option<Obligation<'t>> {
        let guard = Some(self.rule.guard(instance)).filter(|guard| guard.known() != Some(0))?;
        let roles = if is_forward { [Role::Hole, Role::Choice] } else { [Role::Choice, Role::Hole] };
        let left = instance.left(roles[0], alternative);
        self.has_passed_guards |= left.is_some();
        let sides = left.and_then(|left| Some((left, instance.right(roles[1])?)));
        self.unmodelled = self.unmodelled.or(instance.unmodelled);
        let (old, new) = sides.map(|(left, right)| if is_forward { (left, right) } else { (right, left) })?;
        let lanes = if self.is_lanewise { 1 } else { usize::MAX };
        self.has_fired = true;
        Some(Obligation {
            premise: guard & instance.assumptions(lanes),
            old,
            new,
            lanes,
            needs_tests: self.needs_tests,
        })
    }

    /// A case may be skipped if it is no instruction, but not because its constants are symbolic where the semantics
    /// need numbers.
    fn excuse(&self, case: Case<'_>, instance: &mut Instance<'_, '_>, prover: &mut Prover) -> Result<(), RuleVerdict> {
        let Some(op) = instance.unmodelled.filter(|_| instance.lacks_numbers) else { return Ok(()) };
        let Some(left) = instance.left(Role::Choice, None) else { return Ok(()) };
        let is_poison = left.value.lanes.iter().fold(left.undefined.flag(true), |all, lane| all & lane.poison);
        let fires = self.rule.guard(instance) & instance.assumptions(usize::MAX);
        match prover.decide(!fires | is_poison | left.undefined, self.limit) {
            Decision::Holds => Ok(()),
            _ => Err(RuleVerdict::Undecided(format!(
                "at {}, the immediate of {op} can take values that were not enumerated",
                case.typing.patterns[0]
            ))),
        }
    }

    /// The weaker finding of both directions; `None` if there was nothing to ask.
    fn check(
        &mut self,
        case: Case<'_>,
        mode: FloatMode,
        prover: &mut Prover,
        limit: Duration,
    ) -> Result<Option<Finding>, RuleVerdict> {
        let mut weakest = None;
        for is_forward in [true, false].into_iter().take(if self.rule.relation == Relation::Equal { 2 } else { 1 }) {
            // A rule that names a licence most likely needs it, so the exact result comes last.
            let mut alternative = is_forward.then_some(0);
            loop {
                let terms = Terms::new(mode);
                let mut instance = Instance::new(&terms, case);
                let Some(obligation) = self.obligation(&mut instance, is_forward, alternative) else {
                    return self.excuse(case, &mut instance, prover).map(|()| None);
                };
                if obligation.is_identity() {
                    return Ok(weakest);
                } else if obligation.is_evident() {
                    break;
                }
                // Once the special values are gone, the guards often leave none.
                let is_rest = case.constants.iter().any(|constant| matches!(constant, Constant::Besides([_, ..])));
                if is_rest && matches!(prover.decide(!obligation.premise, limit), Decision::Holds) {
                    return Ok(None);
                }
                let failure = match obligation.check(prover, limit) {
                    Finding::Refuted(model) => {
                        RuleVerdict::Refuted(describe(case, &instance, &obligation, is_forward, &model))
                    }
                    Finding::NoWitness => RuleVerdict::Undecided(format!(
                        "at {}, found no way to choose the {} side's undefined bits so that it gives the other",
                        case.typing.patterns[0],
                        if is_forward { "left" } else { "right" }
                    )),
                    finding => {
                        weakest = weakest.filter(|old| matches!(old, Finding::Tested(_))).or(Some(finding));
                        break;
                    }
                };
                let Some(index) = alternative.filter(|_| instance.alternatives > 0) else { return Err(failure) };
                alternative = Some(index + 1).filter(|next| *next < instance.alternatives);
            }
        }
        Ok(weakest)
    }
}

fn describe(
    case: Case<'_>,
    instance: &Instance<'_, '_>,
    obligation: &Obligation<'_>,
    is_forward: bool,
    model: &Model,
) -> Vec<(String, String)> {
    let terms = obligation.premise.domain;
    let show = |value: &Value<'_>| {
        let ids: Vec<_> = value.lanes.iter().flat_map(|lane| [lane.bits.raw, lane.poison.raw]).collect();
        let lanes: Vec<_> =
            terms.evaluate(&ids, model).chunks(2).map(|lane| (lane[1] == 0).then_some(lane[0])).collect();
        crate::Datum { ty: value.ty, lanes }.to_string()
    };
    let variables = case.rule.variables.iter().zip(0..);
    let mut lines: Vec<_> = variables.map(|(it, index)| (it.name.clone(), show(&instance.value(index)))).collect();
    for (fact, variable, answer) in instance.facts.borrow().iter() {
        let label = format!("{fact:?} of {}", case.rule.variables[*variable as usize].name).to_lowercase();
        lines.push((label, format!("{:#x}", terms.evaluate(&[answer.raw], model)[0])));
    }
    if !case.flags.is_empty() {
        lines.push(("flags".into(), case.flags.words().collect::<Vec<_>>().join(" ")));
    }
    if terms.mode != FloatMode::default() {
        let FloatMode { ieee, flush_f32, flush_f64_f16, .. } = terms.mode;
        lines.push(("mode".into(), format!("ieee {ieee}, flush-f32 {flush_f32}, flush-f64-f16 {flush_f64_f16}")));
    }
    let sides = if is_forward { [&obligation.old, &obligation.new] } else { [&obligation.new, &obligation.old] };
    for (label, side) in ["left", "right"].into_iter().zip(sides) {
        let is_undefined = terms.evaluate(&[side.undefined.raw], model) == [1];
        let note = if terms.holes(&[side.value.lanes[0].bits.raw]).is_empty() { "" } else { ", among other choices" };
        lines.push((label.into(), if is_undefined { "undefined behaviour".into() } else { show(&side.value) + note }));
    }
    if !is_forward {
        lines.push(("note".into(), "the left side does not refine the right, so this is no `=`; try `=>`".into()));
    }
    lines
}
