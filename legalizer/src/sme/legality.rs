//! What is legal in streaming mode.

use super::has_sve;
use crate::aarch64::{self, cpus::NEON};
use crate::table::{Query, Verdict};
use crate::{Legalizer, Step, Values};
use gmir_ir::{Inst, Llt, Op};

/// SVE does all that NEON does to the same types, and has the lane sizes that NEON lacks.
pub fn verdict(q: &Query<'_>) -> Verdict {
    if q.target.supports(NEON) {
        return aarch64::verdict(q);
    } else if !has_sve(q.target) {
        return without_vectors(q);
    }
    let [a, b, _] = q.types;
    let is_packed = aarch64::is_packed(a) && !a.has_pointers();
    let is_native = match q.op {
        Op::Ctpop => a == b && (is_packed || matches!(a, Llt::S32 | Llt::S64)),
        Op::Ctlz | Op::Cttz | Op::Ctls | Op::FCopySign => a == b && is_packed,
        Op::BitReverse | Op::SMulH | Op::UMulH | Op::SMin | Op::SMax | Op::UMin | Op::UMax => is_packed,
        Op::AbdS | Op::AbdU | Op::SAvgFloor | Op::UAvgFloor | Op::SAvgCeil | Op::UAvgCeil => is_packed,
        Op::SDiv | Op::UDiv => is_packed && a.bits() >= 32,
        _ => false,
    };
    if is_native {
        return q.rules().legal();
    }
    let mut target = q.target.clone();
    if q.types.iter().any(|ty| ty.is_vector()) {
        target.features = target.features.with(NEON);
    }
    aarch64::verdict(&Query { target: &target, ..*q })
}

/// With neither NEON nor SVE, a vector register can only be loaded, stored and copied. Its lanes are scalars.
fn without_vectors(q: &Query<'_>) -> Verdict {
    let [a, b, _] = q.types;
    match q.op {
        Op::Merge if a == Llt::S128 && b == Llt::S64 => q.rules().custom(join_on_stack),
        Op::Unmerge if b.size() == 128 || aarch64::is_packed(b) => q.rules().custom(split_on_stack),
        _ => aarch64::verdict(q),
    }
}

fn join_on_stack(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (store, load) = (l.plain_access(true, Llt::S128, 16)?, l.plain_access(false, Llt::S128, 16)?);
    let (slot, whole, memory) = (l.stack_slot(16, 16, 0), l.function.new_vreg(Llt::S128), l.function.add_access(&load));
    for (half, offset) in inst.uses().zip([0, 8]) {
        l.store(half, slot, &store, offset, Llt::S64);
    }
    l.place(Inst::new(Op::Load, &[whole], [slot.into()]).with_memory(memory));
    Step::value(whole)
}

fn split_on_stack(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (whole, part) = (l.in_register(inst.reg(0)), l.ty(inst.def(0)));
    let (store, load) = (l.plain_access(true, l.ty(whole), 16)?, l.plain_access(false, part, 16)?);
    let (slot, memory) = (l.stack_slot(16, 16, 0), l.function.add_access(&store));
    l.place(Inst::new(Op::Store, &[], [whole.into(), slot.into()]).with_memory(memory));
    let offsets = (0..inst.results().len() as u32).map(|index| index * part.size() / 8);
    Step::values(&offsets.map(|offset| l.load(Op::Load, part, slot, &load, offset, part)).collect::<Values>())
}
