//! Widens 8-bit and 16-bit phis to a whole register, so that known bits flow through them.

use super::editor::{Editor, MAX_CHAIN};
use super::extending::widen_load;
use crate::uses::{Place, Usage};
use gmir_ir::{Inst, Llt, Op, Operand, VReg};
use smallvec::SmallVec;

/// What the only user of a narrow value reads of it.
#[derive(Clone, Copy)]
struct Reading {
    mask: i64,
    is_signed: bool,
}

fn reading(editor: &Editor<'_>, narrow: VReg) -> Reading {
    let cast = |reg: &VReg| Some(editor.only_user_by(*reg, |op| matches!(op, Op::AnyExt | Op::Trunc))?.def(0));
    let last = std::iter::successors(Some(narrow), cast).take(MAX_CHAIN).last().unwrap_or(narrow);
    let user = editor.only_user(last);
    let mask = user.filter(|user| user.op() == Op::And).and_then(|and| editor.constant(and.reg(1)));
    Reading {
        mask: mask.unwrap_or(-1) & editor.ty(narrow).mask() as i64,
        is_signed: user.is_some_and(|user| matches!(user.op(), Op::SExt | Op::SextInReg)),
    }
}

/// The value whose low bits are all that `reg` defines.
fn uncast(editor: &Editor<'_>, reg: VReg) -> VReg {
    let source = |reg: &VReg| {
        let def = editor.def(*reg).filter(|def| matches!(def.op(), Op::AnyExt | Op::Trunc))?;
        (editor.ty(*reg).bits() < 32 && editor.ty(def.reg(0)).bits() <= 64).then(|| editor.original(def.reg(0)))
    };
    std::iter::successors(Some(editor.original(reg)), source).take(MAX_CHAIN).last().unwrap_or(reg)
}

/// A loop's phis stay as they are: no facts come round a loop.
#[inline]
pub(super) fn widen(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let narrow = editor.inst(place).def(0);
    if !matches!(editor.ty(narrow), Llt::S8 | Llt::S16)
        || !editor.is_plain(narrow)
        || editor.uses[narrow].usage.intersects(Usage::FLOAT | Usage::ELEMENT)
        || editor.cfg.loop_header[place.block as usize] == Some(place.block)
    {
        return None;
    }
    let is_integer = |reg: VReg| {
        let op = editor.is_plain(reg).then(|| editor.inst(editor.uses[reg].def).op());
        editor.ty(reg).bits() >= 32 || matches!(op, Some(Op::Constant | Op::Load | Op::Undef | Op::Phi | Op::Freeze))
    };
    if !editor.inst(place).uses().all(|reg| is_integer(uncast(editor, reg)) && editor.is_plain(reg)) {
        return None;
    }
    let reading = reading(editor, narrow);
    let mut made: hashbrown::HashMap<VReg, VReg> = hashbrown::HashMap::new();
    let mut operands: SmallVec<Operand, 8> = editor.inst(place).operands().into();
    for operand in &mut operands {
        if let Operand::Reg(reg) = operand {
            *reg = *made.entry(*reg).or_insert_with(|| incoming(editor, *reg, reading));
        }
    }
    let (wide, after) = (editor.new_vreg(Llt::S32), editor.after_def(narrow));
    editor.replace(place, Inst::new(Op::Phi, &[wide], operands));
    editor.insert(after, Inst::new(Op::Trunc, &[narrow], [wide.into()]));
    Some(())
}

fn incoming(editor: &mut Editor<'_>, reg: VReg, reading: Reading) -> VReg {
    let (source, place) = (uncast(editor, reg), editor.after_def(reg));
    let ty = editor.ty(source);
    if let Some(value) = editor.constant(source) {
        return editor.build_constant(place, Llt::S32, if reading.is_signed { value } else { value & reading.mask });
    }
    // A phi that has been widened stands where the narrow one stood. A wide source may be new, and stand nowhere yet.
    let earlier = (ty.bits() < 32).then(|| editor.inst(editor.uses[source].def));
    if let Some(phi) = earlier.filter(|it| it.op() == Op::Phi && it.def(0) != source) {
        return phi.def(0);
    }
    let load = editor.def(source).filter(|def| def.op() == Op::Load && ty.bits() < 32);
    if load.is_some_and(|load| editor.simple_type(load).is_some()) {
        return widen_load(editor, source, if reading.is_signed { Op::SExtLoad } else { Op::ZExtLoad }, Llt::S32);
    }
    match ty.bits() {
        32 => source,
        33.. => editor.build(place, Op::Trunc, Llt::S32, &[source]),
        _ => editor.build(place, Op::AnyExt, Llt::S32, &[source]),
    }
}
