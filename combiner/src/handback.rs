//! The functions that must go back to llc, because a MIR file cannot carry their state.
//!
//! llc loses that state when it stops and resumes, with or without gmir, and says nothing.

use gmir_ir::{Definition, Function, Op};
use gmir_legalizer::{Arch, Machine};

/// Why resuming this function from MIR would miscompile it, if it would.
pub fn lost_state(function: &Function, definition: Option<Definition<'_>>, machine: &Machine) -> Option<&'static str> {
    let line = definition.map_or("", |definition| definition.line);
    let has =
        |keyword: &str| line.contains(keyword) && definition.is_some_and(|definition| definition.has_keyword(keyword));
    let is_aarch64 = machine.arch == Arch::AArch64;
    let is_landing_pad = |header: &str| header.lines().next().is_some_and(|label| label.contains("landing-pad"));
    // Without the IR, only the body can tell.
    let is_variadic = line.is_empty() || line.contains("...");
    let may_unwind = line.is_empty() || line.contains(" personality ");
    Some(if is_aarch64 && is_variadic && function.insts().any(|inst| inst.op() == Op::VaStart) {
        "MIR does not record where its variadic arguments are"
    } else if is_aarch64
        && is_variadic
        && line.contains("...)")
        && (machine.triple.contains("win") && !machine.triple.contains("darwin") || has("win64cc"))
    {
        "MIR does not record the save area of its variadic arguments"
    } else if may_unwind && function.blocks.iter().any(|block| is_landing_pad(function.text(block.header))) {
        "MIR does not record its exception table"
    } else if function.fields("frameInfo", "stackProtector").any(|object| !object.is_empty()) {
        "MIR does not record which arrays lie next to its stack protector"
    } else if line.contains("tailcc") && (has("tailcc") || has("swifttailcc")) {
        "MIR does not record the stack arguments that it must pop"
    } else if has("swiftasync") {
        "MIR does not record its async frame"
    } else {
        return None;
    })
}
