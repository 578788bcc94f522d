//! Gives a load or store the type, and so the register bank, in which its value is cheapest.

use super::editor::Editor;
use crate::uses::{Place, Usage};
use gmir_ir::{Inst, Llt, Op, VReg};

fn is_register(ty: Llt) -> bool {
    !ty.has_pointers() && !ty.is_scalable() && (matches!(ty.size(), 64 | 128) || ty == Llt::S32)
}

/// Makes the access at `place`, which must move its whole value, move one of type `ty`.
fn retype(editor: &mut Editor<'_>, place: Place, from: Llt, ty: Llt) -> Option<()> {
    let access = editor.simple_access(editor.inst(place)).filter(|access| access.ty.size() == from.size())?;
    if !is_register(ty) || editor.target.has("strict-align") || editor.function.has_typed_scalars() {
        return None;
    }
    *place.of_mut(editor.function) = editor.function.with_access(editor.inst(place).clone(), &access.part(ty, 0));
    Some(())
}

/// An integer that is loaded only to be cast to a vector is loaded as that vector.
#[inline]
pub(super) fn load(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let loaded = editor.inst(place).def(0);
    let ty = editor.ty(editor.only_user_by(loaded, |op| op == Op::Bitcast)?.def(0));
    if !ty.is_vector() || !editor.ty(loaded).is_scalar() {
        return None;
    }
    retype(editor, place, editor.ty(loaded), ty)?;
    let (vector, mut load) = (editor.new_vreg(ty), editor.inst(place).clone());
    load.set_def(0, vector);
    editor.insert(place, load);
    editor.redefine(loaded, Op::Bitcast, &[vector]);
    Some(())
}

/// A value that is cast only to be stored is stored as it was.
#[inline]
pub(super) fn store(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let cast = editor.inst(place).reg(0);
    let source = editor.private_def_by(cast, Op::Bitcast)?.reg(0);
    if editor.ty(cast).is_vector() == editor.ty(source).is_vector() {
        return None;
    }
    retype(editor, place, editor.ty(cast), editor.ty(source))?;
    editor.set_use(place, 0, source);
    Some(())
}

fn is_zero_vector(editor: &Editor<'_>, reg: VReg) -> bool {
    let is_zero = |lane: VReg| editor.def(lane).and_then(Inst::literal) == Some(0);
    editor.def(reg).is_some_and(|def| def.op() == Op::BuildVector && def.uses().all(is_zero))
}

/// A float constant that is only stored needs no vector register, and zero needs no register at all.
#[inline]
pub(super) fn constant(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let value = editor.inst(place).reg(0);
    let (def, ty) =
        (editor.def_by(value, Op::FConstant).or_else(|| editor.def_by(value, Op::BuildVector))?, editor.ty(value));
    let bits = match def.op() {
        _ if !matches!(ty.size(), 32 | 64) || !editor.uses[value].usage.is_only(Usage::STORED) => return None,
        Op::FConstant => def.literal().filter(|bits| ty == Llt::S32 || *bits == 0)?,
        Op::BuildVector if is_zero_vector(editor, value) => 0,
        _ => return None,
    };
    let integer = Llt::scalar(ty.size());
    if ty != integer {
        retype(editor, place, ty, integer)?;
    }
    let constant = editor.build_constant(place, integer, bits as i64);
    editor.set_use(place, 0, constant);
    Some(())
}

/// The end of a `memset` is often a vector store that overlaps the one before it. Its new half is an aligned word.
#[inline]
pub(super) fn overlapping_zeros(editor: &mut Editor<'_>, previous: Option<Place>, place: Place) -> Option<()> {
    let (second, zero) = (editor.inst(place), editor.inst(place).reg(0));
    let first = editor.inst(previous.filter(|_| editor.uses[zero].op == Op::BuildVector)?);
    if first.op() != Op::Store || first.reg(0) != zero || editor.ty(zero).size() != 128 || !is_zero_vector(editor, zero)
    {
        return None;
    }
    let (from, to) = (editor.address(first.reg(1)), editor.address(second.reg(1)));
    let whole = |store: &Inst| editor.simple_access(store).filter(|access| access.ty.size() == 128);
    let access = whole(first).and(whole(second))?;
    if from.base != to.base || to.offset != from.offset + 8 || !editor.is_memory_unchanged(previous?, place) {
        return None;
    }
    let pointer = editor.build_with(place, Op::PtrAdd, editor.ty(to.base), to.base, to.offset + 8);
    let store = Inst::new(Op::Store, &[], [editor.build_constant(place, Llt::S64, 0).into(), pointer.into()]);
    let store = editor.function.with_access(store, &access.part(Llt::S64, 8));
    editor.replace(place, store);
    Some(())
}
