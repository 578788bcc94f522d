//! A rule's left side as a short program, and what can be said of it before it runs.

use crate::graph::Reason;
use gmir_ir::opcode::{Kind, TypeExpr};
use gmir_ir::rules::{self, Expr, Measure, Operator, Pattern, Rule, Shape};
use gmir_ir::{Flags, Op, Traits};

/// Registers hold classes and immediates while a program runs; a larger left side never matches.
pub const REGISTERS: usize = 64;

#[derive(Debug)]
pub enum Step {
    /// Finds a node of the class in `from`, and puts its arguments in the registers from `to` on.
    Node {
        from: u8,
        to: u8,
        op: Op,
        arity: u8,
        flags: Flags,
        shares_flags: bool,
    },
    Bind {
        from: u8,
        variable: u8,
        is_value: bool,
        is_constant: bool,
    },
    Same {
        from: u8,
        variable: u8,
        is_value: bool,
        is_constant: bool,
    },
    Number {
        from: u8,
        value: u128,
        is_value: bool,
    },
    Float {
        from: u8,
        value: f64,
    },
    BindType {
        from: u8,
        variable: u8,
    },
    Type {
        from: u8,
        ty: TypeExpr,
    },
}

#[derive(Debug)]
pub struct Program {
    pub rule: Reason,
    pub steps: Vec<Step>,
}

struct Compiler<'r> {
    rule: &'r Rule,
    steps: Vec<Step>,
    registers: usize,
    bound: u32,
    bound_types: u32,
}

/// A node's operands in the order of [`Node::args`]: values first.
pub fn in_node_order(node: &rules::Node) -> impl Iterator<Item = (&Pattern, bool)> + Clone {
    let is_value =
        |index: usize| node.op.signature().operand(index).is_some_and(|slot| matches!(slot.kind, Kind::Value(_)));
    let tagged = node.operands.iter().enumerate().map(move |(index, operand)| (operand, is_value(index)));
    tagged.clone().filter(|(_, is_value)| *is_value).chain(tagged.filter(|(_, is_value)| !is_value))
}

impl Compiler<'_> {
    fn compile(&mut self, pattern: &Pattern, from: u8, is_value: bool) {
        let first_time = |seen: &mut u32, index: usize| std::mem::replace(seen, *seen | 1 << index) & 1 << index == 0;
        match (&pattern.ty, pattern.ty.as_ref().and_then(TypeExpr::variable)) {
            _ if !is_value => {}
            (_, Some(variable)) if first_time(&mut self.bound_types, variable) => {
                self.steps.push(Step::BindType { from, variable: variable as u8 })
            }
            (Some(ty), _) => self.steps.push(Step::Type { from, ty: ty.clone() }),
            (None, _) => {}
        }
        match pattern.shape {
            Shape::Variable(variable) => {
                let is_constant = self.rule.variables[variable as usize].is_constant;
                self.steps.push(match first_time(&mut self.bound, variable.into()) {
                    true => Step::Bind { from, variable, is_value, is_constant },
                    false => Step::Same { from, variable, is_value, is_constant },
                });
            }
            Shape::Integer(Expr::Number(value)) => {
                self.steps.push(Step::Number { from, value: value as u128, is_value })
            }
            Shape::Integer(_) => unreachable!("the parser turns a computed constant on the left into a guard"),
            Shape::Float(value) => self.steps.push(Step::Float { from, value }),
            Shape::Node(ref node) => {
                let (to, arity) = (self.registers, in_node_order(node).filter(|(_, is_value)| *is_value).count());
                self.registers += node.operands.len().max(4);
                let (op, flags, shares_flags) = (node.op, node.flags, node.shares_flags);
                self.steps.push(Step::Node { from, to: to as u8, op, arity: arity as u8, flags, shares_flags });
                for (offset, (operand, is_value)) in in_node_order(node).enumerate() {
                    self.compile(operand, (to + offset) as u8, is_value);
                }
            }
        }
    }
}

impl Program {
    pub fn new(number: Reason, rule: &Rule) -> Option<Program> {
        let mut compiler = Compiler { rule, steps: Vec::with_capacity(8), registers: 1, bound: 0, bound_types: 0 };
        compiler.compile(&rule.lhs, 0, true);
        (compiler.registers <= REGISTERS).then_some(Program { rule: number, steps: compiler.steps })
    }
}

/// Whether a guard confines the rule to vectors, or to what is not a vector. Either every value of a lanewise left side
/// is a vector, or none is.
pub fn wants_vector(rule: &Rule) -> Option<bool> {
    let mut is_lanewise = true;
    rule.lhs.walk(&mut |pattern| {
        is_lanewise &=
            pattern.node().is_none_or(|node| node.op.is(Traits::LANEWISE) && !matches!(node.op, Op::Select | Op::FPowi))
    });
    let is_whole = |ty: &rules::TypeRef| match ty {
        rules::TypeRef::Of(variable) => !rule.variables[*variable as usize].is_constant,
        rules::TypeRef::Named(ty) => ty.variable().is_some(),
    };
    rule.guards.iter().filter(|_| is_lanewise).find_map(|guard| match guard {
        Expr::Measure(measure @ (Measure::Vector | Measure::Scalar), ty) if is_whole(ty) => Some(*measure == Measure::Vector),
        Expr::Apply(Operator::Not, inner) if matches!(&inner[..], [Expr::Measure(Measure::Vector, ty)] if is_whole(ty)) => Some(false),
        _ => None,
    })
}

/// The predicates that a compare at the root may have, one bit each.
pub fn predicates(rule: &Rule, root: &rules::Node) -> u16 {
    let bit = |value: &Expr| if let Expr::Number(value @ 0..16) = value { 1 << value } else { u16::MAX };
    match &root.operands[0].shape {
        Shape::Integer(value) => bit(value),
        Shape::Variable(variable) => rule.guards.iter().fold(u16::MAX, |allowed, guard| match guard {
            Expr::Apply(Operator::In | Operator::Equal, operands) if matches!(operands[0], Expr::Constant(found) if found == *variable) => {
                allowed & operands[1..].iter().map(bit).fold(0, |set, bit| set | bit)
            }
            _ => allowed,
        }),
        _ => u16::MAX,
    }
}
