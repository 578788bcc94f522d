//! Finds the commutative instructions of a left side whose second order would only repeat the first one's result.

use gmir_ir::Traits;
use gmir_ir::rules::{Expr, Node, Operator, Pattern, Relation, Rule, Shape};
use gmir_ir::semantics::BitOp;

/// Whether the rule says the same with the first two operands of this node, a part of its left side, exchanged.
pub fn is_symmetric(rule: &Rule, node: &Node) -> bool {
    let mut values = super::steps::in_node_order(node).map(|(operand, _)| &operand.shape);
    let (Some(&Shape::Variable(x)), Some(&Shape::Variable(y))) = (values.next(), values.next()) else { return false };
    let mut mentions = 0;
    rule.lhs
        .walk(&mut |pattern| mentions += u32::from(matches!(pattern.shape, Shape::Variable(it) if it == x || it == y)));
    let is_value = |variable: u8| !rule.variables[variable as usize].is_constant;
    let spell = |exchanges: bool| {
        let speller = Speller { x, y, exchanges };
        // A tile's right side is a copy of its left, annotations and all.
        let right =
            if matches!(rule.relation, Relation::Tile { .. }) { String::new() } else { speller.pattern(&rule.rhs) };
        (right, sorted(rule.guards.iter().map(|guard| speller.expr(guard)).collect(), usize::MAX))
    };
    mentions == 2 && is_value(x) && is_value(y) && spell(false) == spell(true)
}

/// Joins texts, with the first `count` in order.
fn sorted(mut texts: Vec<String>, count: usize) -> String {
    let count = count.min(texts.len());
    texts[..count].sort();
    texts.join(" ")
}

/// Spells the parts of a rule so that the order of commutative operands does not show.
struct Speller {
    x: u8,
    y: u8,
    exchanges: bool,
}

impl Speller {
    fn variable(&self, variable: u8) -> u8 {
        if self.exchanges && (variable == self.x || variable == self.y) { self.x + self.y - variable } else { variable }
    }

    fn pattern(&self, pattern: &Pattern) -> String {
        match &pattern.shape {
            Shape::Variable(variable) => format!("{}:{:?}", self.variable(*variable), pattern.ty),
            Shape::Integer(expr) => format!("[{}]:{:?}", self.expr(expr), pattern.ty),
            Shape::Float(value) => format!("{value:?}:{:?}", pattern.ty),
            Shape::Node(Node { op, flags, shares_flags, operands }) => {
                let commuting = if op.is(Traits::COMM) && op.signature().immediates == 0 { 2 } else { 0 };
                let operands = sorted(operands.iter().map(|operand| self.pattern(operand)).collect(), commuting);
                format!("({} {flags:?} {shares_flags} {:?} {operands})", op.index(), pattern.ty)
            }
        }
    }

    fn expr(&self, expr: &Expr) -> String {
        let all =
            |operands: &[Expr], commuting: usize| sorted(operands.iter().map(|it| self.expr(it)).collect(), commuting);
        match expr {
            Expr::Fact(fact, variable) => format!("({fact:?} {})", self.variable(*variable)),
            Expr::Hint(hint, arguments) => format!("({hint:?} {})", all(arguments, 0)),
            Expr::Apply(operator, operands) => {
                let commutes = matches!(operator, Operator::All | Operator::Any)
                    || matches!(operator, Operator::Bits(BitOp::Add | BitOp::And | BitOp::Or));
                format!("({operator:?} {})", all(operands, if commutes { usize::MAX } else { 0 }))
            }
            // What is left reads no more of the two than their one type.
            _ => format!("{expr:?}"),
        }
    }
}
