//! The well-typed instances of an opcode, for checks that go through the whole opcode table.

use super::constants::span;
use super::typing::{is_amount, typings};
use gmir_ir::opcode::Kind;
use gmir_ir::{Layout, Llt, Op};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Form {
    pub result: Llt,
    pub operands: Vec<FormOperand>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FormOperand {
    /// An immediate or a predicate is `s32`.
    pub ty: Llt,
    pub is_immediate: bool,
    /// For these and for amounts, the values that make sense are below this.
    pub limit: Option<u32>,
}

/// Nothing for an opcode that a rule cannot name.
pub fn forms(op: Op) -> Vec<Form> {
    let (signature, mut forms) = (op.signature(), Vec::new());
    let counts = if signature.repeats_operand { vec![2, 4] } else { vec![signature.operands.len()] };
    for count in counts {
        let variables: String = (0..count).map(|index| format!(" #x{index}")).collect();
        let rules = gmir_ir::rules::parse("", &format!("(rule form ({}{variables}) => 0)", op.rule_name()));
        let rules = rules.into_iter().flatten().filter(|rule| rule.root() == op);
        for typing in rules.flat_map(|rule| typings(&rule, &[Layout::AArch64])).flatten() {
            let result = typing.patterns[0];
            let operand = |(index, ty): (usize, &Llt)| {
                let kind = signature.operand(index).map(|slot| &slot.kind);
                let limit = match kind {
                    Some(Kind::Value(_)) if !is_amount(op, index) => None,
                    Some(Kind::IntPredicate | Kind::FloatPredicate) => Some(16),
                    _ if op == Op::IsFpClass => Some(1024),
                    _ => Some(span(op, result, typing.patterns[1])),
                };
                FormOperand { ty: *ty, is_immediate: !matches!(kind, Some(Kind::Value(_))), limit }
            };
            forms.push(Form { result, operands: typing.patterns[1..].iter().enumerate().map(operand).collect() });
        }
    }
    forms
}
