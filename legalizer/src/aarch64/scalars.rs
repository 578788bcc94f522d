//! The custom lowerings of scalar instructions.

use crate::table::Action;
use crate::{Legalizer, Step};
use gmir_ir::{Inst, Llt, Op};

/// `EXTR` is a funnel shift to the right by a constant.
pub fn funnel(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (ty, amount) = (l.ty(inst.def(0)), l.constant_of(inst.reg(2))?);
    let (bits, is_left) = (u128::from(ty.bits()), inst.op() == Op::FShl);
    if amount % bits == 0 {
        return Step::value(inst.reg(usize::from(!is_left)));
    }
    let right = l.constant(Llt::S64, if is_left { bits - amount % bits } else { amount % bits });
    Step::value(l.raw(Op::FShr, ty, &[inst.reg(0), inst.reg(1), right].map(Into::into)))
}

/// The position must be a constant, as the width is.
pub fn bit_field(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    if l.constant_of(inst.reg(1)).is_some() { Some(Step::Keep) } else { l.expand(inst) }
}

/// Done in a vector, so that the floats stay in their registers.
pub fn copysign(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let lanes = 128 / l.ty(inst.def(0)).bits();
    let [x, y] = [0, 1].map(|index| l.with_lanes(inst.reg(index), lanes));
    let joined = l.binary(Op::FCopySign, x, y);
    Step::value(l.lane(joined, 0))
}

/// An `s128` is best in a Q register if it is a float or is only copied, and else in two X registers. A load offers
/// both, and the one that nothing uses is dropped.
pub fn quad_access(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let Some(access) = l.function.access(inst).filter(|access| access.is_simple()) else { return Some(Step::Keep) };
    if inst.op() == Op::Store {
        return l.apply(inst, if l.is_in_pieces(inst.reg(0)) { Action::Narrow(0, 64) } else { Action::Legal });
    }
    let whole = l.function.new_vreg(Llt::S128);
    l.place(Inst::new(Op::Load, &[whole], [inst.reg(0).into()]).with_memory(inst.memory()));
    let halves = [0, 8].map(|offset| l.load(Op::Load, Llt::S64, inst.reg(0), &access, offset, Llt::S64));
    Step::value(l.either(whole, &halves))
}
