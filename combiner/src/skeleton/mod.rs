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

use crate::book::{ProcedureId, procedures};
use crate::cost::Model;
use crate::rewrite::Log;
use crate::uses::{Place, Uses};
use editor::Editor;
use gmir_ir::{Cfg, Function, Op, VReg};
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
    fn attempt(&mut self, procedure: ProcedureId, combine: impl FnOnce() -> Option<()>) -> bool {
        let has_fired = self.allows(procedure) && combine().is_some();
        if has_fired {
            self.fired(procedure);
        }
        has_fired
    }

    /// Runs a pass, which says how often it fired, if it is enabled.
    fn pass(&mut self, procedure: ProcedureId, pass: impl FnOnce() -> usize) {
        let count = if self.allows(procedure) { pass() } else { 0 };
        (0..count).for_each(|_| self.fired(procedure));
    }
}

const LOADS: [Op; 3] = [Op::Load, Op::ZExtLoad, Op::SExtLoad];

/// Runs a combine on each instruction of some opcodes.
#[inline]
fn try_each(
    editor: &mut Editor<'_>,
    log: &mut Log<'_>,
    ops: &[Op],
    procedure: ProcedureId,
    mut combine: impl FnMut(&mut Editor<'_>, Place) -> Option<()>,
) {
    ops.iter().for_each(|op| editor.each(*op, |editor, at| _ = log.attempt(procedure, || combine(editor, at))));
}

/// Runs before the graph is built, so that the graph sees the results. Says whether anything changed.
pub(crate) fn before(
    function: &mut Function,
    uses: &mut Uses,
    cfg: &Cfg,
    target: &Target,
    model: Model,
    log: &mut Log<'_>,
) -> bool {
    let hits = log.hits.len();
    let (mut editor, has_neon) = (Editor::new(function, uses, cfg, target), model == Model::Neon);
    if model != Model::Amdgpu {
        let (mut slots, mut last_store) = (slots::Slots::default(), None);
        editor.each(Op::Store, |editor, at| {
            let previous = last_store.replace(at);
            _ = log.attempt(TRIMMED_STORE, || retyping::overlapping_zeros(editor, previous, at))
                || log.attempt(REUSED_SLOT, || slots.reuse(editor, at))
                || log.attempt(TRUNCATING_STORE, || extending::store(editor, at))
                || has_neon && log.attempt(RETYPED_ACCESS, || retyping::store(editor, at));
        });
    }
    for op in LOADS {
        editor.each(op, |editor, at| {
            while log.attempt(EXTENDING_LOAD, || extending::load(editor, at)) {}
            _ = op == Op::Load && has_neon && log.attempt(RETYPED_ACCESS, || retyping::load(editor, at));
        });
    }
    if model != Model::Amdgpu {
        try_each(&mut editor, log, &[Op::Or, Op::Add], MERGED_LOAD, merging::integer);
        try_each(&mut editor, log, if has_neon { &[Op::BuildVector] } else { &[] }, MERGED_LANES, merging::vector);
        try_each(&mut editor, log, &[Op::SExt], EXTENDING_LOAD, extending::shared_load);
        try_each(&mut editor, log, &[Op::Phi], WIDENED_PHI, phis::widen);
        try_each(&mut editor, log, &[Op::Bl], INLINE_SQRT, sqrt::inline);
    }
    if editor.finish() {
        *uses = Uses::new(function, cfg);
    }
    log.hits.len() > hits
}

/// Removes the dead code of a placed AArch64 function, and shapes the rest for llc. Says whether anything changed.
pub(crate) fn after(function: &mut Function, cfg: &Cfg, target: &Target, model: Model, log: &mut Log<'_>) -> bool {
    let (hits, (mut uses, dead)) = (log.hits.len(), Uses::of_live_code(function));
    function.erase(&dead);
    let mut editor = Editor::new(function, &mut uses, cfg, target);
    let banks = (model == Model::Neon).then(|| banks::Banks::new(&editor)).flatten();
    let (indexer, far) = (indexing::Indexer::new(&editor), offsets::Far::all(&editor));
    let calls = || editor.places(Op::Bl).chain(editor.places(Op::Blr));
    let first_call = calls().map(|call| cfg.rank[call.block as usize]).min();
    let vectors =
        editor.places(Op::BuildVector).filter(|at| first_call.is_some() && constants::is_vector(&editor, *at));
    let vectors: Vec<VReg> = vectors.map(|at| editor.inst(at).def(0)).collect();

    try_each(&mut editor, log, &[Op::Phi], SHARED_ZERO, |editor, at| {
        // Across a call, the zero would need a register that the callee saves.
        first_call.is_none_or(|rank| rank >= cfg.rank[at.block as usize]).then_some(())?;
        constants::share_among_edges(editor, at)
    });
    try_each(&mut editor, log, &[Op::Store], STORED_CONSTANT, retyping::constant);
    try_each(&mut editor, log, &[Op::ICmp], FLAG_SETTING_AND, flags::flag_setting_and);
    try_each(&mut editor, log, &[Op::And, Op::Or], CONDITIONAL_COMPARE, flags::conditional_compare);
    try_each(&mut editor, log, &[Op::Select], OWN_COMPARE, flags::own_compare);
    if let Some(mut banks) = banks {
        log.pass(SHARED_MOVE, || banks.share_moves(&mut editor));
        log.pass(PINNED_PHI, || banks.pin_phis(&mut editor));
    }
    log.pass(SHARED_PAGE, || offsets::share(&mut editor, far));
    log.pass(INDEXED_ACCESS, || indexer.run(&mut editor));
    log.pass(SUNK_CONSTANT, || constants::sink_vectors(&mut editor, &vectors));
    editor.erase_orphans();
    editor.finish();
    log.hits.len() > hits || !dead.is_empty()
}
