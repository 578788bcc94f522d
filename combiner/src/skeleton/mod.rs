//! Combines on the skeleton. None crosses a clobber, and none changes a volatile or atomic access.

mod banks;
mod constants;
mod editor;
mod extending;
mod flags;
mod indexing;
mod merging;
mod offsets;
mod phis;
mod retyping;
mod slots;
mod sqrt;

use crate::Procedure;
use crate::book::procedures;
use crate::cost::Model;
use crate::rewrite::Log;
use crate::uses::Uses;
use editor::Editor;
use gmir_ir::{Cfg, Function, Op};
use gmir_legalizer::Target;

procedures! {
    "skeleton":
    EXTENDING_LOAD "extending_load" "A load that is only extended, or masked to its low bytes, extends as it loads.";
    TRUNCATING_STORE "truncating_store" "A store of a truncated integer stores the low bytes of the original.";
    MERGED_LOAD "merged_load" "Neighbouring loads that are joined into an integer, in either byte order, become one.";
    MERGED_LANES "merged_lanes" "Neighbouring loads that are joined into a vector become vector loads.";
    RETYPED_ACCESS "retyped_access" "A load or store absorbs a cast between an integer and a vector.";
    STORED_CONSTANT "stored_constant" "A float constant or a short zero vector is stored as an integer.";
    TRIMMED_STORE "trimmed_store" "A store of zeros leaves out the bytes that the store before it has cleared.";
    REUSED_SLOT "reused_slot" "A value that goes through a stack slot is taken directly, or from a slot that has it.";
    INLINE_SQRT "inline_sqrt" "The call of a square root that LLVM has guarded for inlining becomes an instruction.";
    WIDENED_PHI "widened_phi" "A phi of 8 or 16 bits becomes one of 32, through which known bits flow.";
    INDEXED_ACCESS "indexed_access" "An access also moves its pointer on, where the next pointer is needed anyway.";
    SHARED_PAGE "shared_page" "Accesses whose offsets are too large to encode share a nearer base.";
    CONDITIONAL_COMPARE "conditional_compare" "Logic over compares becomes a chain of conditional compares.";
    OWN_COMPARE "own_compare" "A select repeats a compare whose result is also used as a number.";
    FLAG_SETTING_AND "flag_setting_and" "An and that is needed anyway sets the flags for its compare with zero.";
    SHARED_ZERO "shared_zero" "A zero that several branches return is made once.";
    SUNK_CONSTANT "sunk_constant" "A vector constant is made after the calls that precede its uses.";
    PINNED_PHI "pinned_phi" "A phi between integer and float code gets the register bank that needs fewer moves.";
    SHARED_MOVE "shared_move" "A float or a lane moves to a general register once, and in one instruction.";
}

impl Log<'_> {
    /// Runs a combine if it is enabled, and says whether it fired.
    #[inline]
    fn attempt(&mut self, procedure: Procedure, combine: impl FnOnce() -> Option<()>) -> bool {
        let has_fired = self.allows(procedure) && combine().is_some();
        if has_fired {
            self.fired(procedure);
        }
        has_fired
    }

    /// Runs a pass, which says how often it fired, if it is enabled.
    fn pass(&mut self, procedure: Procedure, pass: impl FnOnce() -> usize) {
        let count = if self.allows(procedure) { pass() } else { 0 };
        (0..count).for_each(|_| self.fired(procedure));
    }
}

/// Runs before the graph is built, so that the graph sees the results. Says whether anything changed.
pub(crate) fn before(function: &mut Function, uses: &mut Uses, cfg: &Cfg, target: &Target, log: &mut Log<'_>) -> bool {
    let (hits, model) = (log.hits.len(), Model::of(target));
    let mut editor = Editor::new(function, uses, cfg, target);
    let (mut slots, mut last_store) = (slots::Slots::default(), None);
    editor.sweep(|editor, at, op| {
        if matches!(op, Op::Load | Op::ZExtLoad | Op::SExtLoad) {
            while log.attempt(EXTENDING_LOAD, || extending::load(editor, at)) {}
        }
        let has_neon = model == Model::Neon;
        match op {
            _ if model == Model::Amdgpu => false,
            Op::Load => has_neon && log.attempt(RETYPED_ACCESS, || retyping::load(editor, at)),
            Op::Store => {
                let previous = last_store.replace(at);
                log.attempt(TRIMMED_STORE, || retyping::overlapping_zeros(editor, previous, at))
                    || log.attempt(REUSED_SLOT, || slots.reuse(editor, at))
                    || log.attempt(TRUNCATING_STORE, || extending::store(editor, at))
                    || has_neon && log.attempt(RETYPED_ACCESS, || retyping::store(editor, at))
            }
            Op::Or | Op::Add => log.attempt(MERGED_LOAD, || merging::integer(editor, at)),
            Op::BuildVector => has_neon && log.attempt(MERGED_LANES, || merging::vector(editor, at)),
            Op::Phi => log.attempt(WIDENED_PHI, || phis::widen(editor, at)),
            Op::Bl => log.attempt(INLINE_SQRT, || sqrt::inline(editor, at)),
            _ => false,
        };
    });
    if editor.finish() {
        *uses = Uses::new(function);
    }
    log.hits.len() > hits
}

/// Runs on the placed function, which has no dead code. Says whether anything changed.
pub(crate) fn after(function: &mut Function, cfg: &Cfg, target: &Target, log: &mut Log<'_>) -> bool {
    let (hits, model) = (log.hits.len(), Model::of(target));
    if model == Model::Amdgpu {
        return false;
    }
    let mut uses = Uses::new(function);
    let mut editor = Editor::new(function, &mut uses, cfg, target);
    let (mut indexer, mut far) = (indexing::Indexer::default(), Vec::new());
    let (mut vectors, mut has_calls) = (Vec::new(), false);
    let mut banks = banks::Banks::new(&editor);
    editor.sweep(|editor, at, op| {
        banks.note(editor, at);
        if matches!(op, Op::Load | Op::ZExtLoad | Op::SExtLoad | Op::Store | Op::PtrAdd) {
            indexer.note(editor, at);
            far.extend(offsets::Far::at(editor, at));
        }
        has_calls |= matches!(op, Op::Bl | Op::Blr);
        if op == Op::BuildVector && constants::is_vector(editor, at) {
            vectors.push(editor.inst(at).def(0));
        }
        match op {
            // Across a call, the zero would need a register that the callee saves.
            Op::Phi => !has_calls && log.attempt(SHARED_ZERO, || constants::share_among_edges(editor, at)),
            Op::Store => log.attempt(STORED_CONSTANT, || retyping::constant(editor, at)),
            Op::And | Op::Or => log.attempt(CONDITIONAL_COMPARE, || flags::conditional_compare(editor, at)),
            Op::Select => log.attempt(OWN_COMPARE, || flags::own_compare(editor, at)),
            Op::ICmp => log.attempt(FLAG_SETTING_AND, || flags::flag_setting_and(editor, at)),
            _ => false,
        };
    });
    if model == Model::Neon {
        log.pass(SHARED_MOVE, || banks.share_moves(&mut editor));
        log.pass(PINNED_PHI, || banks.pin_phis(&mut editor));
    }
    log.pass(SHARED_PAGE, || offsets::share(&mut editor, far));
    log.pass(INDEXED_ACCESS, || indexer.run(&mut editor));
    if has_calls && !vectors.is_empty() {
        log.pass(SUNK_CONSTANT, || constants::sink_vectors(&mut editor, &vectors));
    }
    editor.finish();
    log.hits.len() > hits
}
