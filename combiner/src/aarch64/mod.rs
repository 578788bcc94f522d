//! AArch64 with NEON: costs, the lane planner and the rule files.

mod cost;
mod idioms;
pub(crate) mod immediates;
mod permutes;
mod planner;
pub(crate) mod scalar;
mod search;
mod sequence;
mod trace;
mod vectorize;

pub(crate) use cost::{is_folded_offset, price};
pub(crate) use immediates::hint;
pub(crate) use planner::{PROCEDURES, plan};

pub(crate) const RULE_FILES: &[(&str, &str)] =
    crate::book::embed!["aarch64/compares", "aarch64/neon", "aarch64/neon_tiles"];
