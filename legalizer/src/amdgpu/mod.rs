//! What is legal on AMDGPU, and how the rest becomes so.

pub mod cpus;

use crate::Target;
use crate::table::{Query, Verdict};
use gmir_ir::{Error, Function, Module};

/// AMDGPU's expansions, as group and text.
pub const RULE_FILES: &[(&str, &str)] = &[];

/// Runs before the worklist, for what spans several instructions.
pub fn prepare(_function: &mut Function, _target: &Target, _module: &Module<'_>) -> Result<(), Error> {
    Ok(())
}

/// The legality table.
pub fn verdict(q: &Query<'_>) -> Verdict {
    q.rules().legal()
}
