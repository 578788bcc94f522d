//! The values of `#` variables that are worth a case of their own.
//!
//! With its shift amounts and masks known, a rule often simplifies to nothing. The values that are left stay symbolic.

use super::instance::{Case, Constant, Instance};
use super::typing::{Typing, is_amount};
use crate::smt::{Terms, mix};
use gmir_ir::opcode::Kind;
use gmir_ir::rules::{Rule, Shape};
use gmir_ir::{Flags, Llt, Op, Traits, low_bits};

/// The most combinations of constants that are tried one by one.
const MAX_CASES: usize = 20_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Special {
    values: Vec<u128>,
    /// Whether there are no others.
    is_complete: bool,
    /// Whether the others are out of range, and so need no cases of other variables.
    is_amount: bool,
}

impl Special {
    /// The same values, with as few cases as can be.
    pub fn general(&self) -> Special {
        if self.is_complete { self.clone() } else { Special::default() }
    }

    fn count(&self) -> usize {
        self.values.len() + usize::from(self.values.is_empty() || !self.is_complete && !self.is_amount)
    }
}

/// How many values of an amount or an immediate make sense, from zero on.
pub fn span(op: Op, result: Llt, first: Llt) -> u32 {
    match op {
        Op::Ext => result.size() / 8,
        Op::Piece => first.size() / result.size(),
        Op::Extract | Op::Insert => first.size(),
        Op::ExtractElt | Op::InsertElt | Op::ExtractSubvector | Op::InsertSubvector => first.lanes(),
        _ if (Op::DupLane8..=Op::DupLane64).contains(&op) => first.lanes(),
        _ => first.bits().max(result.bits()) + 1,
    }
}

/// The values near powers of two that pass the guards, for a factor or if the guards turn ordinary values down.
fn near_powers(rule: &Rule, typing: &Typing, variable: usize, is_factor: bool) -> Vec<u128> {
    let ty = typing.variables[variable];
    let guard = |value: u128| {
        let mut constants = vec![Constant::Besides(&[]); rule.variables.len()];
        constants[variable] = Constant::Is(value & ty.mask());
        let case = Case { rule, typing, flags: Flags::empty(), constants: &constants };
        rule.guard(&Instance::new(&Terms::default(), case)).known()
    };
    let is_selective = ty.bits() > 8 && (0..4).all(|seed| guard(mix(seed, 0).into()) == Some(0));
    if !is_factor && !is_selective {
        return Vec::new();
    }
    let near = |power: u128| [power, power + 1, power - 1].into_iter().flat_map(|x| [x, x.wrapping_neg()]);
    let mut values: Vec<u128> =
        (0..ty.bits()).flat_map(|bit| near(1 << bit)).filter(|it| guard(*it) != Some(0)).collect();
    if is_factor && is_selective {
        let pairs = (0..ty.bits()).flat_map(|high| (0..high).map(move |low| 1 << high | 1 << low));
        values.extend(pairs.filter(|value| guard(*value) == Some(1)));
    }
    values
}

pub fn special_values(rule: &Rule, typing: &Typing) -> Vec<Special> {
    let (mut found, mut types) = (vec![Special::default(); rule.variables.len()], typing.patterns.iter());
    rule.lhs.walk(&mut |pattern| {
        let (Some(&ty), Some(node)) = (types.next(), pattern.node()) else { return };
        let (op, first) = (node.op, types.clone().next().copied().unwrap_or(ty));
        for (index, operand) in node.operands.iter().enumerate() {
            let Shape::Variable(variable) = operand.shape else { continue };
            let variable = variable as usize;
            let mut values = match op.signature().operand(index).map(|slot| &slot.kind) {
                _ if !rule.variables[variable].is_constant || !found[variable].values.is_empty() => continue,
                Some(Kind::Immediate) if op != Op::IsFpClass => (0..span(op, ty, first).into()).collect(),
                _ if is_amount(op, index) => (0..span(op, ty, first).into()).collect(),
                Some(Kind::Value(_)) => {
                    let is_factor = matches!(op, Op::Mul | Op::UMulH | Op::SMulH) || op.is(Traits::TRAPS);
                    near_powers(rule, typing, variable, is_factor)
                }
                _ => continue,
            };
            values.iter_mut().for_each(|value| *value &= low_bits(typing.variables[variable].bits()));
            values.sort_unstable();
            values.dedup();
            // With any other immediate, these are no instructions.
            let is_complete =
                matches!(op, Op::Piece | Op::Extract | Op::Insert | Op::ExtractSubvector | Op::InsertSubvector)
                    && index + 1 == node.operands.len();
            found[variable] = {
                let is_amount = !is_complete
                    && (is_amount(op, index) || op.signature().operand(index).is_some_and(|slot| slot.ty().is_none()));
                Special { values, is_complete, is_amount }
            };
        }
    });
    // Some opcodes have a meaning only with a known immediate.
    if found.iter().any(|special| special.is_complete) {
        found.iter_mut().for_each(|special| special.is_amount = false);
    }
    while found.iter().fold(1usize, |count, special| count.saturating_mul(special.count())) > MAX_CASES {
        let open = found.iter_mut().filter(|special| !special.is_complete && !special.values.is_empty());
        let Some(largest) = open.max_by_key(|special| special.values.len()) else { break };
        largest.values.clear();
    }
    found
}

/// Every way to give each variable one of its special values, or none of them.
pub fn combinations(special: &[Special]) -> impl Iterator<Item = Vec<Constant<'_>>> {
    let listed = (0..special.iter().map(Special::count).product()).map(move |mut rest: usize| {
        let constants = special.iter().map(|special| {
            let index = rest % special.count();
            rest /= special.count();
            special.values.get(index).map_or(Constant::Besides(&special.values), |value| Constant::Is(*value))
        });
        constants.collect()
    });
    let amounts = special.iter().enumerate().filter(|(_, it)| it.is_amount && !it.values.is_empty());
    listed.chain(amounts.map(|(index, own)| {
        (0..special.len()).map(|at| Constant::Besides(if at == index { &own.values } else { &[] })).collect()
    }))
}
