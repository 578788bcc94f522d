//! Globals, the stack pointer and variable arguments.

use super::cpus::TAGGED_GLOBALS;
use crate::globals::Global;
use crate::{Legalizer, Os, Step};
use gmir_ir::{Inst, Llt, Op, Operand, VReg};

const P0: Llt = Llt::pointer(0, 64);

/// Whether the IR shows that a global is within reach of `ADRP`.
fn is_near(l: &Legalizer<'_>, global @ Global(line): Global<'_>) -> bool {
    let is_special = global.has_any(&["extern_weak", "dllimport", "ifunc", "thread_local"]);
    let is_tagged =
        l.target.supports(TAGGED_GLOBALS) || line.ends_with("sanitize_memtag") || line.contains(", sanitize_memtag");
    global.is_local() && !is_special && !is_tagged && !l.module.ir.has_module_flag("Code Model")
}

/// A page and an offset, which a load can fold. The selector takes any other global as it is.
pub fn global(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let Operand::Raw(text) = inst.operands()[0] else { return Some(Step::Keep) };
    let symbol = l.function.text(text).to_owned();
    let global = Global::of(&l.module.ir, l.function, inst).filter(|_| symbol.starts_with('@'));
    if !global.is_some_and(|global| is_near(l, global)) || l.ty(inst.def(0)) != P0 {
        return Some(Step::Keep);
    }
    let page = l.function.new_vreg_in("gpr64", P0);
    let high = l.verbatim(&format!("target-flags(aarch64-page) {symbol}"));
    l.place(Inst::new(Op::Adrp, &[page], [high]));
    let low = l.verbatim(&format!("target-flags(aarch64-pageoff, aarch64-nc) {symbol}"));
    Step::value(l.raw(Op::AddLow, P0, &[page.into(), low]))
}

fn set_stack_pointer(l: &mut Legalizer<'_>, value: VReg) {
    let sp = l.physical("$sp");
    l.place(Inst::with_defs(Op::Copy, 1, [sp, value.into()]));
}

fn stack_pointer(l: &mut Legalizer<'_>) -> VReg {
    let sp = l.physical("$sp");
    l.raw(Op::Copy, P0, &[sp])
}

/// Rounds an address down, after moving it by `op` and `distance`.
fn aligned(l: &mut Legalizer<'_>, pointer: VReg, op: Op, distance: VReg, align: i64) -> VReg {
    let address = l.bitcast(pointer, Llt::S64);
    let moved = l.binary(op, address, distance);
    let rounded = if align > 1 { l.with_constant(Op::And, moved, (align as u128).wrapping_neg()) } else { moved };
    l.bitcast(rounded, P0)
}

pub fn stack(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let is_pointer = |reg: &VReg| l.ty(*reg) == P0;
    match (inst.op(), inst.results(), inst.operands()) {
        (Op::StackSave, [Operand::Reg(def)], []) if is_pointer(def) => Step::value(stack_pointer(l)),
        (Op::StackRestore, [], &[Operand::Reg(saved)]) => {
            set_stack_pointer(l, saved);
            Step::done()
        }
        (Op::DynStackAlloc, ..) if l.target.os == Os::Windows => l.refuse("Windows wants its stack probed by __chkstk"),
        (Op::DynStackAlloc, [Operand::Reg(def)], &[Operand::Reg(size), Operand::Imm(align)]) if is_pointer(def) => {
            let (old, size) = (stack_pointer(l), l.resize(Op::ZExt, size, 64));
            let new = aligned(l, old, Op::Sub, size, align);
            let definition = l.module.ir.definition(&l.function.name);
            if definition.and_then(|it| it.attribute("probe-stack")) == Some("inline-asm") {
                let limit = l.in_class("gpr64common", new);
                let [sp, flags, read] =
                    ["implicit-def $sp", "implicit-def $nzcv", "implicit $sp"].map(|it| l.physical(it));
                l.place_effect("PROBED_STACKALLOC_DYN", &[limit, sp, flags, read]);
            } else {
                set_stack_pointer(l, new);
            }
            Step::value(new)
        }
        _ => None,
    }
}

/// For a `va_list` that is one pointer. Where it is a structure, clang walks it itself.
pub fn va_arg(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (&[Operand::Reg(def)], &[Operand::Reg(list), Operand::Imm(align)]) = (inst.results(), inst.operands()) else {
        return None;
    };
    let (ty, load, store) = (l.ty(def), l.plain_access(false, P0, 8)?, l.plain_access(true, P0, 8)?);
    let mut next = l.load(Op::Load, P0, list, &load, 0, P0);
    if align > 8 {
        let slack = l.constant(Llt::S64, align as u128 - 1);
        next = aligned(l, next, Op::Add, slack, align);
    }
    let value = l.load(Op::Load, ty, next, &load, 0, ty);
    let after = l.with_constant(Op::PtrAdd, next, (ty.size().div_ceil(64) * 8).into());
    l.store(after, list, &store, 0, P0);
    Step::value(value)
}

pub fn va_copy(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let &[Operand::Reg(to), Operand::Reg(from)] = inst.operands() else { return None };
    let ty = if l.target.os == Os::Other { Llt::vector(4, 64) } else { Llt::S64 };
    let (load, store) = (l.plain_access(false, ty, 8)?, l.plain_access(true, ty, 8)?);
    let list = l.load(Op::Load, ty, from, &load, 0, ty);
    l.store(list, to, &store, 0, ty);
    Step::done()
}

/// `PRFM` takes its kind, its cache level and its policy in one immediate.
pub fn prefetch(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    use Operand::Imm;
    let (address, is_write, level, is_stream, is_data) = match *inst.operands() {
        [address, Imm(write), Imm(0), Imm(data)] => (address, write, 0, 1, data),
        [address, Imm(write), Imm(locality @ 1..=3), Imm(data)] => (address, write, 3 - locality, 0, data),
        [address, Imm(write), Imm(level), Imm(stream), Imm(data)] => (address, write, level & 3, stream, data),
        _ => return None,
    };
    let operation = (is_write & 1) << 4 | i64::from(is_data == 0) << 3 | level << 1 | is_stream & 1;
    l.place(Inst::new(Op::AArch64Prefetch, &[], [Imm(operation), address.reg()?.into()]));
    Step::done()
}
