//! What is legal on AArch64, and how the rest becomes so.

mod addresses;
mod atomics;
pub mod cpus;
mod intrinsics;
mod scalars;
mod table;
mod vectors;

pub use table::{is_packed, verdict};
