//! Extending loads and truncating stores.

use super::editor::Editor;
use crate::uses::{Place, Usage};
use gmir_ir::{Inst, Llt, Op, VReg};
use gmir_legalizer::Arch;

fn is_summed(editor: &Editor<'_>, reg: VReg) -> bool {
    editor.only_user_by(reg, |op| matches!(op, Op::Add | Op::Sub)).is_some()
}

/// Whether AArch64 can load so many bits into this type.
pub(super) fn is_extending_load(ty: Llt, bits: u32) -> bool {
    matches!((ty.bits(), bits), (32 | 64, 8 | 16) | (64, 32))
}

/// A memory operand that cannot be read may be atomic.
fn is_atomic(editor: &Editor<'_>, inst: &Inst) -> bool {
    editor.function.simple_access_type(inst).is_none() && editor.function.access(inst).is_none_or(|it| it.is_atomic)
}

/// The load takes over the work, and the result, of its only user.
#[inline]
pub(super) fn load(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let (function, inst) = (&*editor.function, editor.inst(place));
    let loaded = inst.def(0);
    let user =
        editor.only_user_by(loaded, |op| matches!(op, Op::ZExt | Op::SExt | Op::AnyExt | Op::SextInReg | Op::And))?;
    if user.reg(0) != loaded || !function.ty(loaded).is_scalar() || !editor.is_plain(user.def(0)) {
        return None;
    }
    let (ty, in_memory) = (function.ty(user.def(0)), function.access_type(inst).filter(|ty| ty.is_scalar())?.bits());
    let is_whole = in_memory == function.ty(loaded).bits();
    let (op, bits) = match (user.op(), inst.op()) {
        (Op::ZExt | Op::SExt, Op::ZExtLoad) | (Op::ZExt, Op::Load) => (Op::ZExtLoad, in_memory),
        // llc would fold the extension into an add, which makes that slower.
        (Op::AnyExt, Op::Load) if editor.target.arch == Arch::AArch64 && is_summed(editor, user.def(0)) => {
            (Op::ZExtLoad, in_memory)
        }
        (Op::SExt, Op::Load | Op::SExtLoad) => (Op::SExtLoad, in_memory),
        (Op::SextInReg, op) if user.imm(1) <= in_memory.into() || op == Op::Load && !is_whole => {
            (Op::SExtLoad, in_memory.min(user.imm(1) as u32))
        }
        (Op::And, op) => {
            let mask = editor.constant(user.reg(1))? as u64 & ty.mask() as u64;
            (
                Op::ZExtLoad,
                Some(mask.trailing_ones())
                    .filter(|bits| mask.count_ones() == *bits && (*bits <= in_memory || op == Op::Load))?
                    .min(in_memory),
            )
        }
        _ => return None,
    };
    let is_legal = match editor.target.arch {
        Arch::AArch64 => is_extending_load(ty, bits),
        // A narrow load would move a uniform one from the scalar unit to the vector unit.
        Arch::Amdgpu => ty == Llt::S32 && matches!(bits, 8 | 16) && bits == in_memory,
    };
    if !is_legal || function.simple_access_type(inst).is_none() && (bits != in_memory || is_atomic(editor, inst)) {
        return None;
    }
    let mut new = Inst::new(op, &[user.def(0)], [inst.reg(0).into()]).with_memory_of(inst);
    if bits != in_memory {
        let access = function.access(inst)?.part(Llt::scalar(bits), 0);
        new = editor.function.with_access(new, &access);
    }
    // The old vreg keeps a def, which is dead: debug information may still name it.
    editor.replace(editor.uses[loaded].user, Inst::new(Op::Undef, &[loaded], []));
    editor.replace(place, new);
    Some(())
}

/// A load with several users takes over a sign extension, and the others read the low part. llc sees by itself that a
/// zero extension is free.
#[inline]
pub(super) fn shared_load(editor: &mut Editor<'_>, extension: Place) -> Option<()> {
    let (loaded, extended) = (editor.inst(extension).reg(0), editor.inst(extension).def(0));
    let (from, to) = (editor.simple_type(editor.def_by(loaded, Op::Load)?)?, editor.ty(extended));
    let is_integer = from.is_scalar() && editor.uses[loaded].usage.is_only(Usage::VALUE | Usage::STORED);
    if !is_integer || from != editor.ty(loaded) || !is_extending_load(to, from.bits()) || !editor.is_plain(extended) {
        return None;
    }
    let wide = widen_load(editor, loaded, Op::SExtLoad, to);
    editor.redefine(extended, Op::Copy, &[wide]);
    Some(())
}

/// Makes the result of a load the low part of an extending one, and gives that.
pub(super) fn widen_load(editor: &mut Editor<'_>, loaded: VReg, op: Op, ty: Llt) -> VReg {
    let (wide, place) = (editor.new_vreg(ty), editor.uses[loaded].def);
    let load = editor.inst(place);
    editor.insert(place, Inst::new(op, &[wide], [load.reg(0).into()]).with_memory_of(load));
    editor.redefine(loaded, Op::Trunc, &[wide]);
    wide
}

#[inline]
pub(super) fn store(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let source = editor.def_by(editor.inst(place).reg(0), Op::Trunc)?.reg(0);
    // A 64-bit register cannot be stored whole through the 32-bit form, nor a vector register through either.
    let from_vector =
        editor.def(source).is_some_and(|def| matches!(def.op(), Op::ExtractElt | Op::Unmerge | Op::Bitcast));
    if !matches!(editor.ty(source), Llt::S32 | Llt::S64) || from_vector || is_atomic(editor, editor.inst(place)) {
        return None;
    }
    editor.set_use(place, 0, source);
    Some(())
}
