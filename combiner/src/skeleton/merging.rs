//! Merges loads of neighbouring bytes that are put together again, as an integer or as a vector.

use super::editor::{Address, Editor};
use crate::uses::Place;
use gmir_ir::{Access, Inst, Llt, Op, VReg};
use smallvec::SmallVec;

/// The most terms of a sum that are looked at.
const MAX_TERMS: usize = 16;

#[derive(Clone, Copy)]
struct Load {
    reg: VReg,
    place: Place,
    address: Address,
    bits: u32,
}

impl Load {
    /// The load that defines `reg`, if that has one use.
    fn of(editor: &Editor<'_>, reg: VReg) -> Option<Load> {
        let inst = editor.private_def(reg).filter(|def| matches!(def.op(), Op::Load | Op::ZExtLoad | Op::SExtLoad))?;
        let bits = editor.simple_type(inst).filter(|ty| ty.is_scalar() && ty.bits().is_multiple_of(8))?.bits();
        Some(Load { reg, place: editor.uses[reg].def, address: editor.address(inst.reg(0)), bits })
    }

    fn access(&self, editor: &Editor<'_>) -> Option<Access> {
        editor.function.access(editor.inst(self.place))
    }

    fn is_followed_by(&self, next: &Load) -> bool {
        let end = Address { offset: self.address.offset + i64::from(self.bits / 8), ..self.address };
        next.address == end && next.bits == self.bits
    }
}

/// The first and the last place of some loads, if all could be done at either.
fn span(editor: &Editor<'_>, loads: impl Iterator<Item = Load> + Clone) -> Option<(Place, Place)> {
    let places = loads.map(|load| load.place);
    let (first, last) = (places.clone().min()?, places.max()?);
    (!editor.target.has("strict-align") && editor.is_memory_unchanged(first, last)).then_some((first, last))
}

/// A term of a sum that is a load, extended and shifted left.
#[derive(Clone, Copy)]
struct Field {
    term: VReg,
    load: Load,
    shift: u32,
    is_signed: bool,
}

impl Field {
    fn of(editor: &Editor<'_>, term: VReg) -> Option<Field> {
        let under = |reg: VReg, op: Op| editor.private_def_by(reg, op);
        let (mut reg, mut shift, mut signed_from) = (term, 0, None);
        if let Some(extension) = under(reg, Op::SextInReg) {
            (reg, signed_from) = (extension.reg(0), Some(extension.imm(1)));
        }
        if let Some(shl) = under(reg, Op::Shl) {
            (reg, shift) = (shl.reg(0), u8::try_from(editor.constant(shl.reg(1))?).ok()?.into());
        }
        let load = Load::of(editor, reg)?;
        let is_signed = match (editor.inst(load.place).op(), signed_from) {
            (_, Some(bits)) if bits == i64::from(shift + load.bits) => true,
            (op @ (Op::ZExtLoad | Op::SExtLoad), None) => op == Op::SExtLoad,
            _ => return None,
        };
        (shift + load.bits <= editor.ty(term).bits()).then_some(Field { term, load, shift, is_signed })
    }
}

/// Whether a [`Field`] can end in this opcode.
fn is_field(op: Op) -> bool {
    matches!(op, Op::Shl | Op::SextInReg | Op::ZExtLoad | Op::SExtLoad)
}

/// Merges the fields of the tree of `G_OR`s, or of `G_ADD`s, whose root is at `place`.
#[inline]
pub(super) fn integer(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let root = editor.inst(place);
    let (op, ty) = (root.op(), editor.ty(root.def(0)));
    let may_lead_on = |reg: VReg| is_field(editor.uses[reg].op) || editor.uses[reg].op == op;
    if !root.uses().any(may_lead_on)
        || !matches!(ty, Llt::S32 | Llt::S64)
        || editor.only_user_by(root.def(0), |user| user == op).is_some()
    {
        return None;
    }
    let mut terms: SmallVec<VReg, 8> = root.uses().collect();
    let (mut index, mut parts) = (0, SmallVec::<VReg, 8>::new());
    while index < terms.len() && terms.len() < MAX_TERMS {
        match editor.private_def(terms[index]) {
            Some(inner) if inner.op() == op => {
                parts.push(std::mem::replace(&mut terms[index], inner.reg(0)));
                terms.push(inner.reg(1));
            }
            Some(def) if is_field(def.op()) => index += 1,
            _ => drop(terms.swap_remove(index)),
        }
    }
    if terms.len() < 2 {
        return None;
    }
    let mut fields: Vec<Field> = terms.iter().filter_map(|term| Field::of(editor, *term)).collect();
    fields.sort_by_key(|field| field.load.address);
    let (mut rest, mut merged) = (&fields[..], None);
    while rest.len() > 1 {
        let count = [8, 4, 2].into_iter().find(|count| rest.get(..*count).and_then(|run| word(editor, run)).is_some());
        merged = merged.or(count.map(drop));
        rest = &rest[count.unwrap_or(1)..];
    }
    merged.map(|()| editor.changed_values.extend(parts))
}

/// Makes one term load all these fields, which are in the order of their addresses, and makes the others zero.
fn word(editor: &mut Editor<'_>, run: &[Field]) -> Option<()> {
    let (first, last) = (run[0], run[run.len() - 1]);
    let (width, is_big_endian) = (first.load.bits, first.shift > last.shift);
    let (low, high) = if is_big_endian { (last, first) } else { (first, last) };
    let is_next = |pair: &[Field]| {
        let (below, above) = if is_big_endian { (pair[1], pair[0]) } else { (pair[0], pair[1]) };
        pair[0].load.is_followed_by(&pair[1].load) && below.shift + width == above.shift && !below.is_signed
    };
    let (ty, bits) = (editor.ty(first.term), width * run.len() as u32);
    if !run.windows(2).all(is_next) || !bits.is_power_of_two() || (is_big_endian && width != 8) {
        return None;
    }
    let (_, place) = span(editor, run.iter().map(|field| field.load))?;
    let loaded = if is_big_endian { Llt::scalar(bits.max(32)) } else { ty };
    let op = match bits == loaded.bits() {
        true => Op::Load,
        false if high.is_signed && !is_big_endian => Op::SExtLoad,
        false => Op::ZExtLoad,
    };
    let access = first.load.access(editor)?.part(Llt::scalar(bits), 0);
    let mut value = editor.build_load(place, op, loaded, first.load.address, &access);
    if is_big_endian {
        value = editor.build(place, Op::BSwap, loaded, &[value]);
        if bits == 16 {
            value = editor.build_with(place, if high.is_signed { Op::AShr } else { Op::LShr }, loaded, value, 16);
        }
        if loaded != ty {
            value = editor.build(place, if high.is_signed { Op::SExt } else { Op::ZExt }, ty, &[value]);
        }
    }
    if low.shift != 0 {
        value = editor.build_with(place, Op::Shl, ty, value, low.shift.into());
    }
    for field in run {
        editor.changed_values.extend([field.load.reg, field.term]);
        editor.redefine(field.load.reg, Op::Undef, &[]);
        if field.load.place == place {
            editor.redefine(field.term, Op::Copy, &[value]);
        } else {
            editor.replace(editor.uses[field.term].def, Inst::constant(Op::Constant, field.term, 0));
        }
    }
    Some(())
}

/// Loads the neighbouring elements of a `G_BUILD_VECTOR` as vectors, and leaves it to the lane planner to join those.
#[inline]
pub(super) fn vector(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let inst = editor.inst(place);
    let ty = editor.ty(inst.def(0));
    let is_loaded = |reg: &VReg| editor.private_def_by(*reg, Op::Load).is_some();
    if !matches!(ty.size(), 64 | 128) || ty.has_pointers() || inst.uses().filter(is_loaded).count() < 2 {
        return None;
    }
    let whole = |reg: VReg| Load::of(editor, reg).filter(|load| load.bits == ty.bits());
    let loads: Vec<Option<Load>> = inst.uses().map(whole).collect();
    let mut merged = None;
    for run in loads.chunk_by(|a, b| a.zip(*b).is_some_and(|(a, b)| a.is_followed_by(&b))).filter(|run| run.len() > 1) {
        let run: Vec<Load> = run.iter().flatten().copied().collect();
        let Some((first, _)) = span(editor, run.iter().copied()) else { continue };
        // What a power of two leaves over is read by a load that ends with the run, and may overlap the first.
        let count = 1 << run.len().ilog2();
        let left = run.len() - count;
        let tail = &run[run.len() - left.next_power_of_two()..];
        let (Some(access), Some(tail_access)) = (run[0].access(editor), tail[0].access(editor)) else { continue };
        lanes(editor, first, &run[..count], access, 0);
        if left > 1 {
            lanes(editor, first, tail, tail_access, tail.len() - left);
        }
        merged = Some(());
    }
    merged
}

/// Loads all of `run` at `place`, and takes each element but the first `skipped` from there.
fn lanes(editor: &mut Editor<'_>, place: Place, run: &[Load], access: Access, skipped: usize) {
    let Load { address, bits, .. } = run[0];
    let size = bits * run.len() as u32;
    let ty = Llt::vector(size.max(64) / bits, bits);
    let loaded = if size < 64 { Llt::scalar(size) } else { ty };
    let mut vector = editor.build_load(place, Op::Load, loaded, address, &access.part(loaded, 0));
    if size < 64 {
        let wide = ty.recut(size);
        let (rest, zero) = (editor.build(place, Op::Undef, wide, &[]), editor.build_constant(place, Llt::S64, 0));
        let filled = editor.build(place, Op::InsertElt, wide, &[rest, vector, zero]);
        vector = editor.build(place, Op::Bitcast, ty, &[filled]);
    }
    for (lane, load) in (0..).zip(run).skip(skipped) {
        let index = editor.build_constant(load.place, Llt::S64, lane);
        editor.redefine(load.reg, Op::ExtractElt, &[vector, index]);
    }
}
