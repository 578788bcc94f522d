//! Questions for a solver, in SMT-LIB.

use super::terms::{Id, Kind, Node, Terms, quiet_nan};
use gmir_ir::semantics::{BitOp, Comparison, Domain, FloatOp, Rounding};
use std::fmt::Write;
use std::time::Duration;

/// Whether some values of the variables satisfy an assertion.
pub struct Question {
    /// From `set-logic` to the assertion.
    pub script: String,
    pub variables: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Unsatisfiable,
    /// With a value for each of the question's variables.
    Satisfiable(Vec<u128>),
    Unknown,
}

/// An SMT solver for bit vectors and floats.
pub trait Solver {
    fn ask(&mut self, question: &Question, limit: Duration) -> Answer;
}

/// Asks for values that make `goal`, which applies no unknown function, false. Also returns the variables.
pub(super) fn against(terms: &Terms, goal: Id) -> (Question, Vec<Id>) {
    let (mut declarations, mut body, mut variables) = (String::new(), String::new(), Vec::new());
    let (mut logic, mut depth) = ("QF_BV", 0);
    for id in terms.cone(&[goal], |_| false) {
        let node = terms.node(id);
        if let Kind::Variable(..) = node.kind {
            let _ = writeln!(declarations, "(declare-const t{} (_ BitVec {}))", id.0, node.width);
            variables.push(id);
            continue;
        }
        let text = match node.kind {
            // SMT-LIB cannot take a float's bits, but it can require that some bits make that float.
            Kind::Float(op) if !matches!(op, FloatOp::ToInt { .. }) => {
                let (result, bits) = (float(terms, op, &node), format!("f{}", id.0));
                let _ = writeln!(declarations, "(declare-const {bits} (_ BitVec {}))", node.width);
                let _ = write!(body, "(and (= ({} {bits}) {result}) ", to_float(node.width));
                depth += 1;
                format!("(ite (fp.isNaN {result}) (_ bv{} {}) {bits})", quiet_nan(node.width), node.width)
            }
            _ => bit_vector(terms, &node),
        };
        if matches!(node.kind, Kind::Float(_)) {
            logic = "QF_BVFP";
        }
        let _ = writeln!(body, "(let ((t{} {text}))", id.0);
        depth += 1;
    }
    let script =
        format!("(set-logic {logic})\n{declarations}(assert {body}(= t{} #b0){})\n", goal.0, ")".repeat(depth));
    (Question { script, variables: variables.iter().map(|id| format!("t{}", id.0)).collect() }, variables)
}

fn bit_vector(terms: &Terms, node: &Node) -> String {
    let x = |index: usize| format!("t{}", node.operands[index].0);
    match node.kind {
        Kind::Constant(value) => format!("(_ bv{value} {})", node.width),
        Kind::Concat => (1..node.operands.len()).fold(x(0), |low, index| format!("(concat {} {low})", x(index))),
        Kind::Slice(low) => format!("((_ extract {} {low}) {})", low + node.width - 1, x(0)),
        Kind::Repeat => format!("((_ repeat {}) {})", node.width, x(0)),
        Kind::Binary(op) => format!("({} {} {})", operator(op), x(0), x(1)),
        Kind::Compare(how) => {
            let name = match how {
                Comparison::Eq => "=",
                Comparison::Ult => "bvult",
                Comparison::Slt => "bvslt",
            };
            format!("(ite ({name} {} {}) #b1 #b0)", x(0), x(1))
        }
        Kind::Select => format!("(ite (= {} #b1) {} {})", x(0), x(1), x(2)),
        Kind::Float(op) => float(terms, op, node),
        Kind::Variable(..) | Kind::Apply(_) => unreachable!("variables are declared, and applications replaced"),
    }
}

fn operator(op: BitOp) -> String {
    format!("bv{op:?}").to_lowercase()
}

fn to_float(width: u32) -> String {
    let exponent = match width {
        16 => 5,
        32 => 8,
        64 => 11,
        _ => 15,
    };
    format!("(_ to_fp {exponent} {})", width - exponent)
}

fn float(terms: &Terms, op: FloatOp, node: &Node) -> String {
    let read = |id: &Id| match op {
        FloatOp::FromInt { .. } => format!(" t{}", id.0),
        _ => format!(" ({} t{})", to_float(terms.width(*id)), id.0),
    };
    let head = match op {
        FloatOp::Add | FloatOp::Mul | FloatOp::Div | FloatOp::Fma | FloatOp::Sqrt => {
            format!("fp.{} RNE", format!("{op:?}").to_lowercase())
        }
        FloatOp::ToIntegral(Rounding::Even) => "fp.roundToIntegral RNE".into(),
        FloatOp::ToIntegral(Rounding::Away) => "fp.roundToIntegral RNA".into(),
        FloatOp::ToIntegral(Rounding::Zero) => "fp.roundToIntegral RTZ".into(),
        FloatOp::ToIntegral(Rounding::Up) => "fp.roundToIntegral RTP".into(),
        FloatOp::ToIntegral(Rounding::Down) => "fp.roundToIntegral RTN".into(),
        FloatOp::Convert | FloatOp::FromInt { signed: true } => format!("{} RNE", to_float(node.width)),
        FloatOp::FromInt { signed: false } => format!("{} RNE", to_float(node.width).replace("fp", "fp_unsigned")),
        FloatOp::ToInt { signed } => format!("(_ fp.to_{}bv {}) RTZ", if signed { 's' } else { 'u' }, node.width),
    };
    format!("({head}{})", node.operands.iter().map(read).collect::<String>())
}
