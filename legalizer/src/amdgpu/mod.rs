//! What is legal on AMDGPU, and how the rest becomes so.

pub mod cpus;
mod table;

pub use table::{V2S16, fills_registers, space, verdict};

use crate::Target;
use gmir_ir::{Error, Function, Module};

/// AMDGPU's expansions, as group and text.
pub const RULE_FILES: &[(&str, &str)] = &[];

/// Runs before the worklist, for what spans several instructions.
pub fn prepare(_function: &mut Function, _target: &Target, _module: &Module<'_>) -> Result<(), Error> {
    Ok(())
}
