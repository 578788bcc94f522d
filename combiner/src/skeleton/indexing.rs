//! Pre-indexed and post-indexed addressing.
//!
//! An access to `p`, where `p + c` is needed in a register, does that addition itself; so does an access to `p + c`.
//! The instruction overwrites `p`, so it pays only where `p` is dead after it.

use super::editor::{Editor, pointer_index};
use crate::uses::{Place, Usage};
use gmir_ir::{Inst, Llt, Op, Operand, Traits, VReg};

/// An access, and the addition that it can absorb.
struct Candidate {
    access: Place,
    addition: Place,
    offset: i64,
    is_pre: bool,
}

/// What one sweep over a function learns.
#[derive(Default)]
pub(super) struct Indexer {
    /// Each access after its pointer.
    accesses: Vec<(VReg, Place)>,
    /// The additions whose sum is needed in a register.
    additions: Vec<Place>,
}

impl Indexer {
    #[inline]
    pub fn note(&mut self, editor: &Editor<'_>, place: Place) {
        let inst = editor.inst(place);
        match pointer_index(inst.op()) {
            Some(index) => self.accesses.push((inst.reg(index), place)),
            None if Usage::ADDRESS.contains(editor.uses[inst.def(0)].usage) => {}
            None => self.additions.push(place),
        }
    }

    /// Says how many accesses it changed.
    pub fn run(self, editor: &mut Editor<'_>) -> usize {
        if self.additions.is_empty() {
            return 0;
        }
        let mut first = vec![None; editor.function.vregs.len()];
        self.accesses.iter().rev().for_each(|(pointer, place)| first[pointer.index()] = Some(*place));
        let found: Vec<Candidate> = self.additions.iter().filter_map(|at| candidate(editor, &first, *at)).collect();
        found.iter().filter_map(|candidate| index(editor, candidate)).count()
    }
}

/// `first` has the first access through each pointer.
fn candidate(editor: &Editor<'_>, first: &[Option<Place>], addition: Place) -> Option<Candidate> {
    let (sum, cfg) = (editor.inst(addition), editor.cfg);
    let (base, next) = (sum.reg(0), sum.def(0));
    let offset = editor.constant(sum.reg(1)).filter(|offset| (-256..256).contains(offset))?;
    let loop_of = |place: Place| cfg.loop_header[place.block as usize];
    if matches!(editor.def(base)?.op(), Op::FrameIndex | Op::AddLow)
        || loop_of(editor.uses[base].def) != loop_of(addition)
    {
        return None;
    }
    let (access, is_pre) = match editor.uses[base].count {
        1 => (first[next.index()]?, true),
        2 => (first[base.index()]?, false),
        _ => return None,
    };
    let is_in_time = match access.block == addition.block {
        true => access < addition || editor.between(addition, access)?.all(|inst| inst.uses().all(|reg| reg != next)),
        false => !is_pre && cfg.dominates(access.block, addition.block) && loop_of(access) == loop_of(addition),
    };
    is_in_time.then_some(Candidate { access, addition, offset, is_pre })
}

/// Rewrites the access, if llc can select it indexed.
fn index(editor: &mut Editor<'_>, candidate: &Candidate) -> Option<()> {
    let (function, place) = (&*editor.function, candidate.access);
    let (inst, sum) = (editor.inst(place), editor.inst(candidate.addition));
    let (op, mut value) = match inst.op() {
        Op::Load => (Op::IndexedLoad, inst.def(0)),
        Op::SExtLoad => (Op::IndexedSExtLoad, inst.def(0)),
        Op::ZExtLoad => (Op::IndexedZExtLoad, inst.def(0)),
        Op::Store => (Op::IndexedStore, inst.reg(0)),
        _ => return None,
    };
    let (base, next, memory) = (sum.reg(0), sum.def(0), inst.memory());
    let (ty, bits) = (function.ty(value), function.access(inst).filter(|access| access.is_simple())?.ty.size());
    let is_selectable = match op {
        _ if ty.is_vector() => matches!(bits, 64 | 128) && bits == ty.size() && !ty.has_pointers(),
        Op::IndexedStore => matches!(bits, 8 | 16 | 32 | 64) && ty.size() <= 64,
        Op::IndexedLoad => matches!(bits, 8 | 16 | 32 | 64) && (bits == ty.size() || ty == Llt::S32),
        _ => matches!((ty.size(), bits), (32 | 64, 8 | 16) | (64, 32)),
    };
    // An indexed load of an element would go through a general register.
    let is_element = op != Op::IndexedStore && editor.uses[value].usage.contains(Usage::ELEMENT);
    if !is_selectable || is_element || value == base || value == next || function.ty(base) != function.layout.pointer(0)
    {
        return None;
    }
    // llc sizes an indexed store by its value, whatever the memory operand says.
    if op == Op::IndexedStore && bits < ty.size() {
        value = editor.build(place, Op::Trunc, Llt::scalar(bits), &[value]);
    } else if op == Op::IndexedStore && is_chosen_float(editor, value) {
        let pinned = editor.new_vreg_in("fpr", ty);
        editor.insert(place, Inst::new(Op::Copy, &[pinned], [value.into()]));
        value = pinned;
    }
    let amount = editor.build_constant(place, Llt::S64, candidate.offset);
    let address = [base.into(), amount.into(), Operand::Imm(candidate.is_pre.into())];
    let indexed = match op {
        Op::IndexedStore => Inst::new(op, &[next], [value.into()].into_iter().chain(address)),
        _ => Inst::new(op, &[value, next], address),
    };
    editor.remove(candidate.addition);
    editor.replace(place, indexed.with_memory(memory));
    Some(())
}

/// A select or phi of floats, which regbankselect would send through a general register to an indexed store.
fn is_chosen_float(editor: &Editor<'_>, value: VReg) -> bool {
    let is_float = |reg: VReg| {
        editor.def(reg).is_some_and(|def| def.op().is(Traits::FLOAT_OUT))
            || editor.uses[reg].usage.contains(Usage::FLOAT)
    };
    let choice = editor.def(value).filter(|def| matches!(def.op(), Op::Select | Op::Phi));
    editor.ty(value).is_scalar() && choice.is_some_and(|choice| choice.uses().any(is_float))
}
