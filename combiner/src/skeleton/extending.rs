//! Extending loads and truncating stores.

use crate::uses::{Place, Uses};
use gmir_ir::{Function, Inst, Llt, Op, VReg};
use gmir_legalizer::{Arch, Target};

/// Changes the instruction at a place, keeping the table of uses true, or does nothing.
pub(super) type Combine = fn(&mut Function, &mut Uses, Place, &Target) -> Option<()>;

fn is_plain(function: &Function, reg: VReg) -> bool {
    let info = &function.vregs[reg.index()];
    info.ty.is_scalar() && info.class.is_empty() && !info.pinned
}

/// The load takes over the work, and the result, of its only user.
#[inline]
pub(super) fn load(function: &mut Function, uses: &mut Uses, place: Place, target: &Target) -> Option<()> {
    let inst = place.of(function);
    let loaded = inst.def(0);
    let user_place = uses[loaded].user;
    let user = Some(user_place).filter(|_| uses[loaded].count == 1)?.of(function);
    if !matches!(user.op(), Op::ZExt | Op::SExt | Op::SextInReg | Op::And)
        || user.reg(0) != loaded
        || !is_plain(function, loaded)
        || !is_plain(function, user.def(0))
    {
        return None;
    }
    let (ty, in_memory) = (function.ty(user.def(0)), function.access_type(inst).filter(|ty| ty.is_scalar())?.bits());
    let is_whole = in_memory == function.ty(loaded).bits();
    let (op, bits) = match (user.op(), inst.op()) {
        (Op::ZExt | Op::SExt, Op::ZExtLoad) | (Op::ZExt, Op::Load) => (Op::ZExtLoad, in_memory),
        (Op::SExt, Op::Load | Op::SExtLoad) => (Op::SExtLoad, in_memory),
        (Op::SextInReg, op) if user.imm(1) <= in_memory.into() || op == Op::Load && !is_whole => {
            (Op::SExtLoad, in_memory.min(user.imm(1) as u32))
        }
        (Op::And, op) => {
            let mask = uses.constant(function, user.reg(1))? as u64 & ty.mask() as u64;
            (
                Op::ZExtLoad,
                Some(mask.trailing_ones())
                    .filter(|bits| mask.count_ones() == *bits && (*bits <= in_memory || op == Op::Load))?
                    .min(in_memory),
            )
        }
        _ => return None,
    };
    let access =
        function.access(inst).filter(|access| !access.is_atomic && (bits == in_memory || access.is_simple()))?;
    let is_legal = match target.arch {
        Arch::AArch64 => matches!((ty.bits(), bits), (32 | 64, 8 | 16) | (64, 32)),
        // A narrow load would move a uniform one from the scalar unit to the vector unit.
        Arch::Amdgpu => ty == Llt::S32 && matches!(bits, 8 | 16) && bits == in_memory,
    };
    if !is_legal {
        return None;
    }
    let (result, origin) = (user.def(0), function.origin(user));
    user.uses().skip(1).for_each(|mask| uses[mask].count -= 1);
    let memory =
        if bits == in_memory { inst.memory() } else { function.add_access(&access.part(Llt::scalar(bits), 0)) };
    // The old vreg keeps a def, which is dead: debug information may still name it.
    *user_place.of_mut(function) = Inst::new(Op::Undef, &[loaded], []).at(origin);
    (uses[loaded].def, uses[loaded].count, uses[result].def) = (user_place, 0, place);
    let inst = place.of_mut(function);
    *inst = inst.clone().with_memory(memory);
    inst.set_op(op);
    inst.set_def(0, result);
    Some(())
}

#[inline]
pub(super) fn store(function: &mut Function, uses: &mut Uses, place: Place, _: &Target) -> Option<()> {
    let narrow = place.of(function).reg(0);
    let source = Some(uses.def(function, narrow)).filter(|def| def.op() == Op::Trunc)?.reg(0);
    // A 64-bit register cannot be stored whole through the 32-bit form, nor a vector register through either.
    let from_vector = matches!(uses.def(function, source).op(), Op::ExtractElt | Op::Unmerge | Op::Bitcast);
    if !matches!(function.ty(source), Llt::S32 | Llt::S64)
        || from_vector
        || function.access(place.of(function))?.is_atomic
    {
        return None;
    }
    place.of_mut(function).set_operand(0, source.into());
    uses[narrow].count -= 1;
    uses[source].count += 1;
    uses[source].user = uses[source].user.max(place);
    Some(())
}
