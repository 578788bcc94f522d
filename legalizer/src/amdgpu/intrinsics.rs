//! The intrinsics that LLVM's legalizer rewrites, and traps. All others go to the selector as they are.

use super::cpus::{GFX8, GFX9, TRAP_BUG, WAVE32};
use super::{addresses, arguments, space};
use crate::table::Action::Custom;
use crate::table::{Query, Verdict};
use crate::{Legalizer, Os, Step, Values, int};
use gmir_ir::{Inst, Llt, Op, Operand};

/// The families that gmir does not lower, by a part of their names.
const LEFT_OUT: [&str; 7] =
    [".image.", "buffer.load", "buffer.store", "buffer.atomic", "buffer.rsrc", ".rsq.clamp", ".fdiv.fast"];

pub(super) fn verdict(q: &Query<'_>) -> Verdict {
    let (r, ty, name) = (q.rules(), q.types[0], q.name);
    match q.op {
        Op::GpuIf | Op::GpuElse | Op::GpuLoop => r.unsupported(),
        Op::GpuFMed3 => r.custom(|l, inst| l.retag(inst, Op::FMed3)),
        Op::ReadLane | Op::ReadFirstLane | Op::WriteLane => r.legal_if(ty.size() == 32).custom(by_words),
        Op::Perm => r.legal_if(q.target.supports(GFX8)).unsupported(),
        Op::Class | Op::Rcp | Op::Rsq => {
            r.legal_if(ty == Llt::S32 || ty == Llt::S64 || ty == Llt::S16 && q.target.supports(GFX8)).unsupported()
        }
        op if !op.is_carrier() => r.legal(),
        _ if arguments::key_of(name).is_some() => r.unsupported(),
        _ => r
            .when(name == "llvm.amdgcn.wavefrontsize", Custom(wave_size))
            .when(matches!(name, "llvm.amdgcn.is.shared" | "llvm.amdgcn.is.private"), Custom(is_in_segment))
            .when(
                name.starts_with("llvm.r600.") || LEFT_OUT.iter().any(|part| name.contains(part)),
                Custom(|l, _| l.refuse("this family of intrinsics is not supported; stop llc after its legalizer")),
            )
            .legal(),
    }
}

fn wave_size(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    Step::value(l.constant(l.ty(inst.defs().next()?), if l.target.supports(WAVE32) { 32 } else { 64 }))
}

fn is_in_segment(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let segment = if l.function.name_of(inst).ends_with("shared") { space::LOCAL } else { space::PRIVATE };
    let pointer = inst.uses().next().filter(|pointer| l.ty(*pointer).size() == 64)?;
    inst.defs().next().filter(|def| l.ty(*def) == Llt::S1)?;
    let (address, aperture) = (l.bitcast(pointer, Llt::S64), addresses::aperture(l, segment)?);
    let high = l.piece(address, 32, 32);
    Step::value(l.icmp(int::EQ, high, aperture))
}

/// An operation across lanes moves one register at a time. Its second operand, if it has one, is the lane.
fn by_words(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (ty, mut operands) = (l.ty(inst.def(0)), Vec::<Values>::new());
    let count = ty.size().div_ceil(32);
    for (index, reg) in inst.uses().enumerate() {
        operands.push(if index == 1 {
            smallvec::from_elem(reg, count as usize)
        } else {
            let integer = l.bitcast(reg, Llt::scalar(ty.size()));
            let whole = l.resize(Op::AnyExt, integer, 32 * count);
            l.pieces(whole, 32)
        });
    }
    let word = |index: usize| l.op(inst.op(), Llt::S32, &operands.iter().map(|words| words[index]).collect::<Values>());
    let words: Values = (0..count as usize).map(word).collect();
    let whole = l.merge(&words);
    let integer = l.resize(Op::AnyExt, whole, ty.size());
    Step::value(l.bitcast(integer, ty))
}

/// Calls the runtime's handler, which from gfx9 on finds the queue by itself.
pub(super) fn trap(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    match inst.op() {
        _ if l.target.os != Os::AmdHsa || !l.target.supports(GFX9) => {
            return l.refuse("traps are supported on amdhsa, from gfx9 on");
        }
        Op::DebugTrap => l.place_effect("S_TRAP", &[Operand::Imm(3)]),
        _ if l.target.supports(TRAP_BUG) => l.place_effect("SIMULATED_TRAP", &[]),
        _ => l.place_effect("S_TRAP", &[Operand::Imm(2)]),
    }
    Step::done()
}
