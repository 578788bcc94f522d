//! Translation validation: whether one function refines another with the same control flow.

mod halves;
mod lockstep;
mod memory;
mod replay;
mod sweep;
mod walk;

use crate::interpret::Inputs;
use crate::licence::LICENCES;
use crate::smt::Prover;
use gmir_ir::semantics::FloatMode;
use gmir_ir::{Cfg, Error, Flags, Function};
use lockstep::Gap;
use std::time::{Duration, Instant};

/// How many drawn inputs both functions are run on when a proof fails.
const RUNS: u64 = 48;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Proved,
    Refuted(Counterexample),
    /// With the reason, and whether its offset is in the new function's file.
    Unknown {
        reason: Error,
        is_in_after: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// The registers, under the names that they were read by, and the memory that either function reads.
    pub inputs: Inputs,
    pub before: Observed,
    pub after: Observed,
}

/// What one function did, and the offset of the instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observed {
    pub offset: usize,
    pub what: String,
}

/// Whether everything that `after` may do is something that `before` may do.
pub fn verify(before: &Function, after: &Function, mode: FloatMode, prover: &mut Prover, limit: Duration) -> Verdict {
    let start = Instant::now();
    // The body of a function that is marked `failedISel` is not parsed.
    let is_unread = before.blocks.is_empty() || after.blocks.is_empty();
    if tables(before) == tables(after)
        && if is_unread { before.key("body") == after.key("body") } else { body(before) == body(after) }
    {
        return Verdict::Proved;
    }
    let [old, new] = [before, after].map(|function| {
        let mut function = function.clone();
        if function.is_ssa {
            function.remove_dead_code();
        }
        function
    });
    let (functions, cfg) = ([&old, &new], Cfg::new(&old));
    let can_replay = !is_unread && !replay::is_licensed(functions);
    let narrowed = functions.map(|function| halves::narrowed(function, mode));
    let to_prove = [0, 1].map(|side| narrowed[side].as_ref().unwrap_or(functions[side]));
    let mut first_gap = None;
    for is_exact in [false, true] {
        let deadline = start + limit.mul_f32(if is_exact { 0.9 } else { 0.7 });
        let outcome =
            comparable(functions).and_then(|()| lockstep::prove(to_prove, &cfg, mode, is_exact, prover, deadline));
        let Err(mut gap) = outcome else { return Verdict::Proved };
        let suspect = gap.suspect.take().map(|suspect| *suspect);
        let suspects = suspect.iter().flat_map(|(inputs, symbols)| {
            [None, Some(1), Some(2)].map(|seed| (Inputs { seed, ..inputs.clone() }, &symbols[..]))
        });
        let drawn = (0..if is_exact { 0 } else { RUNS })
            .map(|seed| (Inputs { seed: Some(seed), ..Inputs::default() }, &[][..]));
        let pause = Instant::now() + limit / 10;
        for (inputs, symbols) in suspects.chain(drawn).take_while(|_| can_replay && Instant::now() < pause) {
            if let Some(counterexample) = replay::replay(functions, mode, &inputs, symbols, prover) {
                return Verdict::Refuted(counterexample);
            }
        }
        first_gap.get_or_insert(gap);
    }
    first_gap.map_or(Verdict::Proved, |gap| Verdict::Unknown { reason: gap.error, is_in_after: gap.is_in_new })
}

fn body(function: &Function) -> String {
    let mut text = String::new();
    function.write_body(&mut text);
    text
}

/// What the instructions refer to.
fn tables(function: &Function) -> Vec<Option<&str>> {
    ["jumpTable", "stack", "fixedStack", "constants"].map(|key| function.key(key).map(str::trim)).into()
}

/// Checks what a proof in lockstep takes for granted.
fn comparable([old, new]: [&Function; 2]) -> Result<(), Gap> {
    let edges = |function: &Function| -> Vec<Vec<u32>> {
        let sorted = |block: &gmir_ir::Block| {
            std::collections::BTreeSet::from_iter(block.successors.clone()).into_iter().collect()
        };
        function.blocks.iter().map(sorted).collect()
    };
    // Objects may be added at the end.
    let extends = |key: &str, field: &'static str| {
        let fields = |function: &'_ Function| function.fields(key, field).map(str::to_owned).collect::<Vec<_>>();
        fields(new).starts_with(&fields(old))
    };
    let has_same_tables = [("stack", "size"), ("stack", "alignment"), ("fixedStack", "offset"), ("constants", "value")]
        .into_iter()
        .all(|(key, field)| extends(key, field))
        && old.key("jumpTable").map(str::trim) == new.key("jumpTable").map(str::trim);
    let licences =
        |function: &Function| function.insts().fold(Flags::empty(), |all, inst| all | inst.flags() & LICENCES);
    let reason = if old.blocks.is_empty() || new.blocks.is_empty() {
        "one of the two is marked failedISel, or has no body"
    } else if !old.is_ssa || !new.is_ssa {
        "the function is not in SSA form"
    } else if edges(old) != edges(new) {
        "the control flow differs"
    } else if !has_same_tables {
        "the stack objects, constants or jump tables differ"
    } else if !licences(old).contains(licences(new)) {
        "it has gained a fast-math licence"
    } else {
        return Ok(());
    };
    Err(Gap { error: Error::new(new.offset(), reason), is_in_new: true, suspect: None })
}
