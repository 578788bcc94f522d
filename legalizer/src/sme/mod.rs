//! SME and SVE: ZA, streaming mode and their ABI.

use crate::table::{Query, Verdict};
use crate::{Target, aarch64};
use gmir_ir::{Error, Function, Module};

/// SME's expansions, as group and text.
pub const RULE_FILES: &[(&str, &str)] = &[];

/// Runs on every AArch64 function before the worklist.
pub fn prepare(_function: &mut Function, _target: &Target, _module: &Module<'_>) -> Result<(), Error> {
    Ok(())
}

/// The legality table in streaming mode.
pub fn verdict(q: &Query<'_>) -> Verdict {
    aarch64::verdict(q)
}
