//! What is legal on AArch64, and how the rest becomes so.

mod addresses;
mod atomics;
pub mod cpus;
mod intrinsics;
mod scalars;
mod table;
mod vectors;

pub use table::{is_packed, verdict};
pub(crate) fn libcall(_: &mut crate::Legalizer<'_>, _: &gmir_ir::Inst) -> Option<crate::Step> {
    None
}
pub(crate) fn prepare(_: &mut gmir_ir::Function, _: &crate::Target) -> Result<(), gmir_ir::Error> {
    Ok(())
}
