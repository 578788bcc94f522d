//! Both sides of a rule as terms, at one typing.

use super::typing::{Typing, has_float_formats};
use crate::licence::Licences;
use crate::smt::{Lane, Role, Term, Terms, Value};
use gmir_ir::rules::{Argument, Builder, Expr, Fact, Hint, Pattern, Rule, Scope, Shape, float_literal};
use gmir_ir::semantics::{self, Domain, evaluate, is_float_width};
use gmir_ir::{Flags, Layout, Llt, Op, class};
use std::cell::RefCell;

/// What a `#` variable is in one part of a proof.
#[derive(Clone, Copy, Debug)]
pub enum Constant<'c> {
    Is(u128),
    /// Anything but these.
    Besides(&'c [u128]),
}

#[derive(Clone, Copy)]
pub struct Case<'c> {
    pub rule: &'c Rule,
    pub typing: &'c Typing,
    /// What `+flags` has captured.
    pub flags: Flags,
    /// By variable; nothing for a `?` variable.
    pub constants: &'c [Constant<'c>],
}

pub struct Side<'t> {
    pub value: Value<'t>,
    pub undefined: Term<'t>,
}

pub struct Instance<'t, 'c> {
    terms: &'t Terms,
    case: Case<'c>,
    values: RefCell<Vec<Option<Value<'t>>>>,
    /// The answers that the analyses are supposed to have given.
    pub facts: RefCell<Vec<(Fact, u8, Term<'t>)>>,
    /// An opcode that has no meaning with the operands that it was given.
    pub unmodelled: Option<Op>,
    /// Whether one of its immediates was symbolic.
    pub lacks_numbers: bool,
    licences: Licences<'t>,
    /// The most alternatives that a licence has offered.
    pub alternatives: usize,
}

impl<'t, 'c> Instance<'t, 'c> {
    pub fn new(terms: &'t Terms, case: Case<'c>) -> Self {
        Instance {
            terms,
            case,
            values: RefCell::new(vec![None; case.constants.len()]),
            facts: RefCell::default(),
            unmodelled: None,
            lacks_numbers: false,
            licences: Licences::default(),
            alternatives: 0,
        }
    }

    pub fn value(&self, variable: u8) -> Value<'t> {
        let (terms, index, ty) = (self.terms, variable as usize, self.type_of(variable));
        let make = || match self.case.constants[index] {
            Constant::Is(value) => Value::constant(terms, ty, value),
            _ if self.case.rule.variables[index].is_constant => {
                let width = Some(self.case.typing.field_widths[index].into()).filter(|width| *width > 0);
                Value::splat(ty, terms.variable(Role::Input, width.unwrap_or(ty.bits())).zext(ty.bits()))
            }
            _ => Value::from_fn(ty, |_| terms.unknown_lane(ty.bits())),
        };
        self.values.borrow_mut()[index].get_or_insert_with(make).clone()
    }

    /// What may be assumed besides the guards, once both sides are built. Facts are taken to hold of `lanes` lanes.
    pub fn assumptions(&self, lanes: usize) -> Term<'t> {
        let mut all = self.terms.truth(true);
        for (constant, variable) in self.case.constants.iter().zip(0..) {
            if let Constant::Besides(values) = constant {
                let bits = self.value(variable).lanes[0].bits;
                let dense = (0..).zip(*values).take_while(|(index, value)| index == *value).count();
                all =
                    values[dense..].iter().fold(all & !bits.below(dense as u128), |all, value| all & !bits.is(*value));
            }
        }
        for (fact, variable, answer) in self.facts.borrow().iter() {
            let value = self.value(*variable);
            all = value.lanes.iter().take(lanes).fold(all, |all, lane| all & holds(*fact, *answer, *lane));
            if *fact == Fact::SignBits {
                all = all & (*answer - answer.like(1)).below(value.ty.bits().into());
            }
        }
        all
    }

    /// The left side. Where a licence allows other results, it gives the one numbered `alternative`.
    pub fn left(&mut self, role: Role, alternative: Option<usize>) -> Option<Side<'t>> {
        self.terms.chooser.set(role);
        let value = self.matched(&self.case.rule.lhs, &mut self.case.typing.patterns.iter(), alternative);
        let undefined = self.terms.take_undefined();
        Some(Side { value: value?, undefined })
    }

    pub fn right(&mut self, role: Role) -> Option<Side<'t>> {
        self.terms.chooser.set(role);
        let value = self.case.rule.instantiate(self, self.case.typing.patterns[0]);
        let undefined = self.terms.take_undefined();
        Some(Side { value: value?, undefined })
    }

    fn matched(
        &mut self,
        pattern: &Pattern,
        types: &mut std::slice::Iter<'_, Llt>,
        alternative: Option<usize>,
    ) -> Option<Value<'t>> {
        let ty = *types.next()?;
        let node = match &pattern.shape {
            Shape::Variable(index) => return Some(self.value(*index)),
            Shape::Integer(Expr::Number(value)) => return Some(Value::constant(self.terms, ty, *value as u128)),
            Shape::Integer(_) => return None,
            Shape::Float(value) => return Some(Value::constant(self.terms, ty, float_literal(*value, ty.bits())?)),
            Shape::Node(node) => node,
        };
        let operands = node.operands.iter().map(|operand| self.matched(operand, types, alternative));
        let operands: Vec<Value<'t>> = operands.collect::<Option<_>>()?;
        let flags = node.flags | if node.shares_flags { self.case.flags } else { Flags::empty() };
        let exact = self.apply(node.op, flags, ty, &operands)?;
        let others = self.licences.alternatives(node.op, flags, &operands, &exact);
        self.alternatives = self.alternatives.max(others.len());
        let value = alternative.and_then(|index| others.get(index).or(others.last()).cloned()).unwrap_or(exact);
        self.licences.note(node.op, flags, &operands, &value);
        Some(value)
    }

    fn apply(&mut self, op: Op, flags: Flags, ty: Llt, operands: &[Value<'t>]) -> Option<Value<'t>> {
        let value = evaluate(self.terms, op, flags, &[ty], operands).and_then(|mut results| results.pop());
        if value.is_none() {
            let mut immediates = operands.iter().zip(&op.signature().operands).filter(|(_, slot)| slot.ty().is_none());
            self.lacks_numbers |= immediates.any(|(value, _)| value.lanes[0].bits.known().is_none());
            self.unmodelled = Some(op);
        }
        value
    }
}

/// Whether a fact is true of a lane.
pub fn holds<'d, D: Domain>(
    fact: Fact,
    answer: semantics::Term<'d, D>,
    lane: semantics::Lane<'d, D>,
) -> semantics::Term<'d, D> {
    let x = lane.bits;
    match fact {
        Fact::Zeros => lane.poison | (x & answer).is(0),
        Fact::Ones => lane.poison | (!x & answer).is(0),
        Fact::SignBits => {
            let differing = x ^ x.sign().sext(x.width());
            lane.poison | (differing & !(!x.like(0) >> answer.zext(x.width()))).is(0)
        }
        Fact::Classes if is_float_width(x.width()) => lane.poison | x.is_class(answer),
        Fact::Classes => answer.is(class::ALL.into()),
        Fact::Defined => !(answer & lane.poison),
    }
}

impl<'t> Scope<'t, Terms> for Instance<'t, '_> {
    fn domain(&self) -> &'t Terms {
        self.terms
    }

    fn type_of(&self, variable: u8) -> Llt {
        self.case.typing.variables[variable as usize]
    }

    fn type_variables(&self) -> &[Llt] {
        &self.case.typing.type_variables
    }

    fn constant(&self, variable: u8) -> Term<'t> {
        self.value(variable).lanes[0].bits.zext(128)
    }

    fn fact(&self, fact: Fact, variable: u8) -> Term<'t> {
        let mut facts = self.facts.borrow_mut();
        let index = facts.iter().position(|asked| (asked.0, asked.1) == (fact, variable)).unwrap_or(facts.len());
        if index == facts.len() {
            let width = match fact {
                Fact::Zeros | Fact::Ones => self.type_of(variable).bits(),
                Fact::SignBits => 8,
                Fact::Classes => class::ALL.count_ones(),
                Fact::Defined => 1,
            };
            facts.push((fact, variable, self.terms.variable(Role::Input, width)));
        }
        facts[index].2.zext(128)
    }

    fn hint(&self, _: Hint, _: &[Term<'t>]) -> bool {
        true
    }
}

impl<'t> Builder<'t, Terms> for Instance<'t, '_> {
    type Value = Value<'t>;

    fn layout(&self) -> Layout {
        self.case.typing.layout
    }

    fn shared_flags(&self) -> Flags {
        self.case.flags
    }

    fn variable(&mut self, variable: u8) -> Value<'t> {
        self.value(variable)
    }

    fn splat(&mut self, ty: Llt, bits: Term<'t>, _: bool) -> Option<Value<'t>> {
        Some(Value::splat(ty, bits))
    }

    fn node(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Llt,
        arguments: &[Argument<'t, Terms, Value<'t>>],
    ) -> Option<Value<'t>> {
        let mut types = Vec::new();
        let operand = |argument: &Argument<'t, Terms, Value<'t>>| match argument {
            Argument::Value(value) => {
                types.push(value.ty);
                value.clone()
            }
            Argument::Immediate(bits) => Value { ty: Llt::S32, lanes: [Lane::from(*bits)].into() },
        };
        let operands: Vec<Value<'t>> = arguments.iter().map(operand).collect();
        has_float_formats(op, ty, &types).then(|| self.apply(op, flags, ty, &operands))?
    }
}
