//! Proves rewrite rules, and validates and interprets generic MIR. docs/proof.md says what is proved, and how.
//!
//! Proofs need a [`Solver`], which the caller supplies. The interpreter needs nothing:
//!
//! ```
//! use gmir_ir::{Layout, Module};
//! use gmir_prover::{Inputs, interpret};
//!
//! let text = "\
//! name: twice
//! body: |
//!   bb.0:
//!     %0:_(s32) = COPY $w0
//!     %1:_(s32) = G_ADD %0, %0
//!     $w0 = COPY %1
//!     RET_ReallyLR implicit $w0
//! ";
//! let function = Module::new(text)?.function(0, Layout::AArch64)?;
//! let mut inputs = Inputs::default();
//! inputs.set_register(&function, "$w0", 21, false).unwrap();
//! let run = interpret(&function, Default::default(), &inputs, 100);
//! let (name, value) = &run.events[0].1[0];
//! assert_eq!(format!("{name} = {value}"), "$w0 = s32 0x2a");
//! # Ok::<(), gmir_ir::Error>(())
//! ```

mod datum;
mod facts;
mod interpret;
mod licence;
mod machine;
mod rule;
mod smt;
mod verify;

pub use datum::Datum;
pub use facts::{Answers, Transfer, check_transfer};
pub use interpret::{Ending, Inputs, Run, interpret};
pub use rule::{Form, FormOperand, RuleVerdict, check_types, forms, prove_rule};
pub use smt::{Answer, Prover, Question, Solver, edge_value, mix};
pub use verify::{Counterexample, Observed, Verdict, verify};
