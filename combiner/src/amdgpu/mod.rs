//! AMDGPU's costs, analyses, planner and rule files.
//!
//! The graph holds instructions with one result. So [`prepare`] turns carry chains and 64-bit mads into such
//! instructions, and [`finish`] turns those that were chosen into what llc takes.

mod banks;
mod bytes;
mod cost;
mod known;
mod lower;
mod raise;

pub(crate) use banks::{is_uniform, uniform_vregs};
pub(crate) use bytes::plan;
pub(crate) use cost::price;
pub(crate) use known::facts;
pub(crate) use lower::finish;
pub(crate) use raise::prepare;

use crate::book::{embed, procedures};
use crate::uses::Usage;

pub(crate) const RULE_FILES: &[(&str, &str)] = embed![
    "amdgpu/bits",
    "amdgpu/classes",
    "amdgpu/floats",
    "amdgpu/halves",
    "amdgpu/multiply",
    "amdgpu/signs",
    "amdgpu/sums",
    "amdgpu/words",
];

procedures! {
    "amdgpu/planners":
    BYTE_PERMUTE "gpu_byte_permute" "A word whose bytes come from other words is a v_perm_b32.";
    WIDE_ARITHMETIC "gpu_wide_arithmetic" "A carry chain of two words, or a 64-bit mad, is rewritten as one value.";
    NARROW_LOAD "gpu_narrow_load" "A load of which only some words are used loads only those.";
}

pub(crate) fn hint(name: &str, arguments: &[u128], _usage: Usage) -> bool {
    match (name, arguments) {
        ("better_compare", &[old, new, bits, _]) => {
            !cost::is_inline(old, bits as u32) && cost::is_inline(new, bits as u32)
        }
        _ => false,
    }
}
