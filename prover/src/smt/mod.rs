//! Symbolic bits, and the means to decide what is true of them.

mod decide;
mod floats;
mod polynomial;
mod script;
mod simplify;
mod simulate;
mod terms;
#[cfg(test)]
mod tests;
mod witness;

pub use decide::Prover;
pub(crate) use decide::{Decision, Reach, try_samples};
pub use script::{Answer, Question, Solver};
pub(crate) use simulate::{Circuit, Fingerprints, Model, memory_byte};
pub use simulate::{edge_value, mix};
pub(crate) use terms::{Id, Kind, Lane, Node, Role, Symbol, Term, Terms, Value};
pub(crate) use witness::{Witness, refines};
