//! What is legal on AArch64, and how the rest becomes so.

mod addresses;
mod atomics;
mod calls;
pub mod cpus;
mod intrinsics;
mod scalars;
mod table;
mod vectors;

pub(crate) use calls::libcall;
pub use table::{is_packed, verdict};

use crate::Target;
use gmir_ir::{Error, Function};

pub(crate) fn prepare(function: &Function, target: &Target) -> Result<(), Error> {
    if target.is_streaming || target.supports(cpus::NEON) {
        return Ok(());
    }
    Err(Error::new(function.offset(), "cannot legalize for AArch64 without neon: GlobalISel's selector needs it"))
}
