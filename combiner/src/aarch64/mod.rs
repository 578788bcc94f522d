//! AArch64 with NEON: costs and the lane planner.

pub(crate) mod bank;
mod cost;
mod idioms;
pub(crate) mod immediates;
mod permutes;
mod plan;
mod planner;
pub(crate) mod scalar;
mod search;
mod sequence;
mod trace;
mod vectorize;

pub(crate) use cost::{is_folded_offset, price};
pub(crate) use immediates::hint;
pub(crate) use planner::{PROCEDURES, plan};
