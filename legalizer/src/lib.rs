//! Targets, what is legal on each, and legalization of generic MIR.

pub mod aarch64;
pub mod amdgpu;
mod catalog;
mod machine;
pub mod sme;
pub mod table;
mod target;

pub use catalog::{Catalog, Features};
pub use machine::{Machine, Request};
pub use target::{Arch, Os, Target};

use gmir_ir::{Error, Function, Module};

pub struct Legalizer<'a>(pub &'a Target);
pub enum Step {}
pub type Lowering = fn(&mut Legalizer<'_>, &gmir_ir::Inst) -> Option<Step>;

/// The rule files that hold the expansions, as group and text. The combiner weighs them too.
pub const RULE_FILES: &[(&str, &str)] = &[];

/// Makes a function legal for its target.
pub fn legalize(_function: &mut Function, _target: &Target, _module: &Module<'_>) -> Result<(), Error> {
    Ok(())
}
