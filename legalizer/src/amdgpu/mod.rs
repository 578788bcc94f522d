//! What is legal on AMDGPU, and how the rest becomes so.

mod addresses;
mod arguments;
mod control;
mod conversions;
pub mod cpus;
mod division;
mod functions;
mod intrinsics;
mod sequence;
mod table;
mod values;

pub use arguments::repair;
pub use table::{V2S16, fills_registers, space, verdict};

use crate::Target;
use gmir_ir::{Error, Function, Module};

/// Runs before the worklist, for what spans several instructions.
pub fn prepare(function: &mut Function, target: &Target, module: &Module<'_>) -> Result<(), Error> {
    control::lower(function, target)?;
    arguments::lower(function, target, module)
}
