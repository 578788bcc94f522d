//! Globals, casts between address spaces, and the memory operations that have no instruction.

use super::cpus::GFX9;
use super::space;
use crate::globals::Global;
use crate::{Legalizer, Os, Step, copies, int};
use gmir_ir::{Inst, Layout, Llt, Op, Operand, VReg};

/// The most bytes that a copy or fill may have. LLVM makes loops of longer ones before they become MIR.
const LONGEST_BLOCK: u32 = 4096;

pub(super) fn global(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ty = l.ty(inst.def(0));
    let Operand::Raw(symbol) = inst.operands()[0] else { return None };
    if !matches!(ty.address_space()?, space::FLAT | space::GLOBAL | space::CONSTANT) {
        return l.refuse("variables in local memory are not supported; stop llc after its legalizer");
    } else if l.target.os != Os::AmdHsa {
        return l.refuse("only amdhsa's globals are supported");
    }
    let symbol = l.function.text(symbol).to_owned();
    let is_near = Global::of(&l.module.ir, l.function, inst).is_some_and(Global::is_local);
    let (table, relocation) = (Layout::Amdgpu.pointer(space::CONSTANT), if is_near { "rel32" } else { "gotprel32" });
    let address = l.function.new_vreg_in("sreg_64", if is_near { ty } else { table });
    let halves = ["lo", "hi"].map(|half| l.verbatim(&format!("target-flags(amdgpu-{relocation}-{half}) {symbol}")));
    let flags = l.physical("implicit-def $scc");
    l.place(Inst::new(Op::PcRelative, &[address], halves.into_iter().chain([flags])));
    if is_near {
        return Step::value(address);
    }
    let memory = l.function.add_text(&format!("(dereferenceable invariant load ({ty}) from got, addrspace 4)"));
    Some(Step::Replace(l.build(Op::Load, &[ty], &[address.into()], |load| load.with_memory(memory))))
}

/// The high word of the flat addresses of local or private memory.
pub(super) fn aperture(l: &mut Legalizer<'_>, segment: u32) -> Option<VReg> {
    if !l.target.supports(GFX9) {
        return l.refuse("flat addresses of local and private memory are supported from gfx9 on");
    }
    let base = l.function.new_vreg_in("sreg_64", Llt::S64);
    let register = l.physical(if segment == space::LOCAL { "$src_shared_base" } else { "$src_private_base" });
    l.place(Inst::new(Op::Copy, &[base], [register]));
    Some(l.piece(base, 32, 32))
}

/// A segment's null is all ones, and the flat one is zero.
pub(super) fn cast(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (x, ty) = (l.settled(inst.reg(0)), l.ty(inst.def(0)));
    let integer = l.bitcast(x, Llt::scalar(l.ty(x).size()));
    let (converted, null, new_null) = match (l.ty(x).address_space()?, ty.address_space()?) {
        _ if l.ty(x).size() == 64 && ty.size() == 64 => return Step::value(l.bitcast(integer, ty)),
        (space::FLAT, space::LOCAL | space::PRIVATE) => (l.piece(integer, 0, 32), 0, u128::MAX),
        (segment @ (space::LOCAL | space::PRIVATE), space::FLAT) => {
            let high = aperture(l, segment)?;
            (l.merge(&[integer, high]), u128::MAX, 0)
        }
        _ => return None,
    };
    if l.def(x).is_some_and(|def| def.op() == Op::FrameIndex) {
        return Step::value(l.bitcast(converted, ty));
    }
    let (is_valid, new_null) = (l.icmp_constant(int::NE, integer, null), l.constant(l.ty(converted), new_null));
    let result = l.select(is_valid, converted, new_null);
    Step::value(l.bitcast(result, ty))
}

/// In flat and global memory, the new and the expected value go in one register pair.
pub(super) fn compare_exchange(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let ty = l.ty(inst.def(0));
    let pair = [2, 1].map(|index| l.bitcast(inst.reg(index), Llt::scalar(ty.size())));
    let operands = [inst.reg(0).into(), l.build_vector(&pair).into()];
    let old = l.build(Op::GpuCmpXchg, &[l.ty(pair[0])], &operands, |new| new.with_memory(inst.memory()))[0];
    Step::value(l.bitcast(old, ty))
}

/// `G_MEMCPY`, `G_MEMMOVE` and `G_MEMSET`. A GPU has no library to call.
pub(super) fn block(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    if l.constant_of(inst.reg(2)).is_none_or(|length| length > LONGEST_BLOCK.into()) {
        return l.refuse(format!("its length must be a constant of at most {LONGEST_BLOCK}"));
    }
    copies::inline(l, inst)
}
