//! Scalar code for which llc would pick NEON, or call a routine that needs it.

use super::emit::Emitter;
use super::has_sve;
use super::values::Values;
use crate::Target;
use gmir_ir::{Function, Inst, Llt, Op, Operand};

/// The longest copy or fill, in bytes, that is not left to a routine.
const INLINE_BYTES: i64 = 256;

/// Replaces each instruction for which `rewrite` returns something with what it has emitted.
fn rewrite(function: &mut Function, mut rewrite: impl FnMut(&mut Emitter<'_>, &Inst) -> Option<()>) {
    let mut emit = Emitter::new(function);
    for block in 0..emit.function.blocks.len() {
        for inst in std::mem::take(&mut emit.function.blocks[block].insts) {
            emit.forget();
            emit.origin = emit.function.origin(&inst);
            if rewrite(&mut emit, &inst).is_none() {
                emit.out.push(inst);
            }
        }
        emit.function.blocks[block].insts = std::mem::take(&mut emit.out);
    }
}

/// Holds the integer side of each scalar conversion in a general register. Between float registers it is NEON's.
pub(super) fn pin_conversions(function: &mut Function) {
    rewrite(function, |emit, inst| {
        let to_float = match inst.op() {
            Op::SiToFp | Op::UiToFp => true,
            Op::FpToSi | Op::FpToUi | Op::FpToSiSat | Op::FpToUiSat => false,
            Op::LRound | Op::LLRound | Op::LRint | Op::LLRint => false,
            _ => return None,
        };
        let integer = if to_float { inst.reg(0) } else { inst.def(0) };
        let info = emit.function.vregs[integer.index()];
        (matches!(info.ty, Llt::S32 | Llt::S64) && info.class.is_empty()).then_some(())?;
        let (pinned, mut inst) = (emit.new_reg(&format!("gpr{}", info.ty.bits()), info.ty), inst.clone());
        if to_float {
            emit.copy(pinned, integer);
            inst.set_operand(0, Operand::Reg(pinned));
            emit.out.push(inst);
        } else {
            inst.set_def(0, pinned);
            emit.out.push(inst);
            emit.copy(integer, pinned);
        }
        Some(())
    });
}

/// Spells short copies and fills as loads and stores, which work in every mode.
pub(super) fn inline_copies(function: &mut Function, target: &Target) {
    let is_copy = |inst: &Inst| matches!(inst.op(), Op::MemSet | Op::MemCpy | Op::MemMove);
    if target.has("strict-align") || !function.insts().any(is_copy) {
        return;
    }
    let old = function.clone();
    let values = Values::new(&old, false);
    rewrite(function, |emit, inst| {
        let length = is_copy(inst).then(|| values.constant(inst.reg(2)))??;
        let accesses: Vec<_> =
            old.accesses(inst).map(|access| access.filter(|it| it.is_simple())).collect::<Option<_>>()?;
        let (is_fill, find) = (inst.op() == Op::MemSet, |is_store| accesses.iter().find(|it| it.is_store == is_store));
        let (store, load) = (find(true).filter(|_| (1..=INLINE_BYTES).contains(&length))?, find(false));
        (is_fill == load.is_none()).then_some(())?;
        // Two stores of a general register are as short as a splat and one store.
        let widest = if is_fill && (length <= 32 || !has_sve(target)) { 8 } else { 16 };
        let size = (1i64 << length.ilog2()).min(widest);
        let ty = if size == 16 && is_fill { Llt::vector(16, 8) } else { Llt::scalar(8 * size as u32) };
        // The last piece overlaps the one before it.
        let offsets: Vec<i64> = (0..length).step_by(size as usize).map(|offset| offset.min(length - size)).collect();
        let at = |emit: &mut Emitter<'_>, pointer, offset| {
            let offset = emit.constant(Llt::S64, offset);
            emit.generic(Op::PtrAdd, old.ty(pointer), &[pointer, offset])
        };
        let mut pieces = Vec::new();
        for &offset in &offsets {
            pieces.push(match load {
                Some(load) => {
                    let (piece, address) = (emit.function.new_vreg(ty), at(emit, inst.reg(1), offset));
                    let memory = emit.function.add_access(&load.part(ty, offset));
                    emit.out.push(Inst::new(Op::Load, &[piece], [address.into()]).with_memory(memory).at(emit.origin));
                    piece
                }
                None if size == 16 => emit.generic(Op::BuildVector, ty, &[inst.reg(1); 16]),
                None if size == 1 => inst.reg(1),
                None => {
                    let byte = emit.generic(Op::ZExt, ty, &[inst.reg(1)]);
                    emit.with_constant(Op::Mul, byte, 0x0101_0101_0101_0101)
                }
            });
        }
        for (offset, piece) in offsets.into_iter().zip(pieces) {
            let (address, memory) = (at(emit, inst.reg(0), offset), emit.function.add_access(&store.part(ty, offset)));
            emit.out
                .push(Inst::new(Op::Store, &[], [piece.into(), address.into()]).with_memory(memory).at(emit.origin));
        }
        Some(())
    });
}

/// Calls the streaming-compatible copies and fills of the SME runtime, which need no mode change.
pub(super) fn use_compatible_routines(function: &mut Function) {
    rewrite(function, |emit, inst| {
        let (Op::Bl | Op::TailCall, &[Operand::Raw(callee), ..]) = (inst.op(), inst.operands()) else { return None };
        let name = emit
            .function
            .text(callee)
            .strip_prefix('&')
            .filter(|name| matches!(*name, "memcpy" | "memmove" | "memset"))?;
        let (name, mut inst) = (format!("&__arm_sc_{name}"), inst.clone());
        inst.set_operand(0, Operand::Raw(emit.function.add_text(&name)));
        emit.out.push(inst);
        Some(())
    });
}
