//! Targets, what is legal on each, and legalization of generic MIR.

pub mod amdgpu;
pub mod sme;
mod target;

pub use target::{Arch, Machine, Request, Target};

use gmir_ir::{Error, Function, Module};

/// The rule files that hold the expansions, as group and text. The combiner weighs them too.
pub const RULE_FILES: &[(&str, &str)] = &[];

/// Makes a function legal for its target.
pub fn legalize(_function: &mut Function, _target: &Target, _module: &Module<'_>) -> Result<(), Error> {
    Ok(())
}
