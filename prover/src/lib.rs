//! Proves rewrite rules, and validates and interprets generic MIR.

mod datum;
mod licence;
mod rule;
mod smt;

pub use datum::Datum;
pub use rule::{RuleVerdict, check_types, holds, prove_rule};
pub use smt::{Answer, Prover, Question, Solver, edge_value};
