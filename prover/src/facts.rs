//! Checks the transfer functions of the analyses against the semantics.
//!
//! They are Rust, not terms, so the facts that go in are drawn. What comes out must then hold of every value that
//! those facts allow: the solver shows that for narrow lanes, and drawn values test it at every type.

use crate::rule::{Form, forms, holds};
use crate::smt::{Decision, Prover, Role, Terms, edge_value, mix};
use gmir_ir::rules::Fact;
use gmir_ir::semantics::{Concrete, Domain, Lane, Term, Value, evaluate, is_float_width};
use gmir_ir::{Flags, Llt, Op, Traits, class, low_bits, signed};
use std::time::Duration;

const DRAWS: u64 = 1200;
/// One draw in this many also goes to the solver, if its lanes are narrow.
const SOLVED: u64 = 25;

/// The facts, in the order of [`Answers`].
const FACTS: [Fact; 5] = [Fact::Zeros, Fact::Ones, Fact::SignBits, Fact::Classes, Fact::Defined];

/// What an analysis says of a value: its zeros, ones, sign bits and classes, and whether it is defined.
pub type Answers = [u128; 5];

/// From an opcode, its flags, its type and its operands. Immediates are `s32` operands; a predicate comes last.
pub type Transfer = fn(Op, Flags, Llt, &[(Llt, Answers)]) -> Answers;

/// True facts about these lanes, some of them forgotten if there is a `seed`.
fn abstraction(ty: Llt, lanes: &[Option<u128>], seed: Option<u64>) -> Answers {
    let (width, domain) = (ty.bits(), Concrete::default());
    let classes = if is_float_width(width) { 0 } else { class::ALL.into() };
    let mut facts = [ty.mask(), ty.mask(), width.into(), classes, lanes.iter().all(Option::is_some).into()];
    for &value in lanes.iter().flatten() {
        let (x, wide) = (Term::constant(&domain, width, value), signed(value, width));
        let is_in =
            |mask: &u128| !is_float_width(width) || x.is_class(Term::constant(&domain, 10, *mask)).known() == Some(1);
        let sign_bits = (wide ^ wide >> 127).leading_zeros() + width - 128;
        let classes: u128 = (0..10).map(|bit| 1 << bit).filter(is_in).sum();
        facts = [facts[0] & !value, facts[1] & value, facts[2].min(sign_bits.into()), facts[3] | classes, facts[4]];
    }
    let Some(seed) = seed else { return facts };
    let (kept, pick) = (edge_value(mix(seed, 7), width), mix(seed, 8));
    let classes = facts[3] | if pick & 1 == 0 { 0 } else { u128::from(pick >> 8) & u128::from(class::ALL) };
    let sign_bits = if pick & 2 == 0 { facts[2] } else { 1 + u128::from(pick >> 32) % facts[2] };
    [facts[0] & kept, facts[1] & kept, sign_bits, classes, facts[4] & u128::from(pick >> 2 & 1)]
}

/// One bit: whether the facts hold of every lane.
fn all_hold<'d, D: Domain>(facts: &Answers, value: &Value<'d, D>) -> Term<'d, D> {
    let (domain, width) = (value.lanes[0].bits.domain, value.ty.bits());
    let answers = FACTS.into_iter().zip(facts).zip([width, width, 8, 10, 1]);
    let claims = answers.flat_map(|((fact, answer), bits)| {
        value.lanes.iter().map(move |lane| holds(fact, Term::constant(domain, bits, *answer), *lane))
    });
    claims.fold(Term::constant(domain, 1, 1), |all, claim| all & claim)
}

/// Checks what `transfer` says of one opcode. Returns how many draws had a result to check, or what went wrong.
pub fn check_transfer(op: Op, transfer: Transfer, prover: &mut Prover) -> Result<u64, String> {
    let (forms, mut checked) = (forms(op), 0);
    for draw in (0..DRAWS).take_while(|_| !forms.is_empty()) {
        let Form { result, operands } = &forms[mix(draw, 0) as usize % forms.len()];
        let flags = Flags::from_bits_retain(if op.traits().contains(Traits::FLOAT_IN | Traits::FLOAT_OUT) {
            mix(draw, 1) as u32 % 16 / 2
        } else {
            0
        });
        let domain = Concrete { seed: mix(draw, 2).into(), ..Concrete::default() };
        let (mut values, mut known) = (Vec::new(), Vec::new());
        for (index, operand) in (0..).zip(operands) {
            let (seed, ty) = (mix(mix(draw, 3), index), operand.ty);
            let is_fixed = operand.is_immediate || seed.is_multiple_of(3);
            let lane = |lane: u64| match operand.limit.filter(|_| is_fixed) {
                Some(limit) => Some((u128::from(seed >> 8) % u128::from(limit)) & ty.mask()),
                None if !is_fixed && mix(seed, lane).is_multiple_of(32) => None,
                // Lanes that share their top bits give the facts something to say.
                None => Some(
                    edge_value(seed, ty.bits())
                        ^ edge_value(mix(seed, lane), ty.bits()) & low_bits((seed >> 8) as u32 % ty.bits()),
                ),
            };
            let lanes: Vec<_> = (0..ty.lanes().into()).map(lane).collect();
            let lane = |index: usize| {
                lanes[index]
                    .map_or(Lane::poison(&domain, ty.bits()), |bits| Term::constant(&domain, ty.bits(), bits).into())
            };
            values.push(Value::from_fn(ty, lane));
            known.push((ty, abstraction(ty, &lanes, (!is_fixed).then_some(seed))));
        }
        let Some(value) = evaluate(&domain, op, flags, &[*result], &values).and_then(|mut results| results.pop())
        else {
            continue;
        };
        // An immediate that is out of range makes poison of anything, and MIR never holds one.
        let has_immediate = operands.iter().any(|it| it.is_immediate) || matches!(op, Op::VAShr19 | Op::VLShr19);
        if has_immediate && value.lanes.iter().all(|lane| lane.poison.known() == Some(1)) {
            continue;
        }
        let mut ordered: Vec<_> = operands.iter().zip(known.iter().copied()).collect();
        ordered.sort_by_key(|(operand, _)| operand.is_immediate);
        let facts = transfer(op, flags, *result, &ordered.into_iter().map(|(_, known)| known).collect::<Vec<_>>());
        let is_narrow = result.size() <= 16 && operands.iter().all(|it| it.is_immediate || it.ty.size() <= 16);
        let fails_here = !domain.is_undefined.get() && all_hold(&facts, &value).known() == Some(0);
        if fails_here
            || is_narrow && draw.is_multiple_of(SOLVED) && fails_somewhere(op, flags, *result, &known, &facts, prover)
        {
            return Err(format!("at {result}, operands with {FACTS:?} of {known:x?} do not give {facts:x?}"));
        }
        checked += 1;
    }
    Ok(checked)
}

fn fails_somewhere(
    op: Op,
    flags: Flags,
    ty: Llt,
    known: &[(Llt, Answers)],
    facts: &Answers,
    prover: &mut Prover,
) -> bool {
    let terms = Terms::default();
    terms.chooser.set(Role::Choice);
    let operand = |(ty, facts): &(Llt, Answers)| match facts[0] | facts[1] == ty.mask() && facts[4] == 1 {
        true => Value::constant(&terms, *ty, facts[1]),
        false => Value::from_fn(*ty, |_| terms.unknown_lane(ty.bits())),
    };
    let values: Vec<_> = known.iter().map(operand).collect();
    let premise =
        known.iter().zip(&values).fold(terms.truth(true), |all, ((_, facts), value)| all & all_hold(facts, value));
    evaluate(&terms, op, flags, &[ty], &values).is_some_and(|results| {
        let goal = !premise | terms.take_undefined() | all_hold(facts, &results[0]);
        matches!(prover.decide(goal, Duration::from_secs(1)), Decision::Fails(_))
    })
}
