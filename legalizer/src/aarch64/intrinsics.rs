//! The intrinsics that the selector knows only as generic opcodes.

use super::addresses;
use crate::table::{Query, Verdict};
use crate::{Legalizer, Lowering, Step};
use gmir_ir::{Dialect, Flags, Inst, Llt, Op, Operand};

#[derive(Clone, Copy)]
enum Form {
    /// The same operands under another opcode.
    Same(Op),
    /// Likewise, but for the scalar forms, which the selector takes as they are.
    Vectors(Op),
    /// An opcode that has no row in the opcode table.
    Named(&'static str),
    /// A shift by a constant, and a saturating truncation.
    Narrowing(Op, Op),
    /// The last operand becomes an immediate.
    Immediate(Op),
    Other(Lowering),
}

fn form(name: &str, dialect: Dialect) -> Option<Form> {
    use Form::{Immediate, Named, Narrowing, Other, Same, Vectors};
    let Some(neon) = name.strip_prefix("llvm.aarch64.neon.") else {
        return match name {
            "llvm.va_copy" => Some(Other(addresses::va_copy)),
            "llvm.aarch64.prefetch" => Some(Other(addresses::prefetch)),
            "llvm.get.dynamic.area.offset" => {
                Some(Other(|l, inst| Step::value(l.constant(l.ty(inst.defs().next()?), 0))))
            }
            _ => None,
        };
    };
    Some(match neon {
        "smax" => Same(Op::SMax),
        "smin" => Same(Op::SMin),
        "umax" => Same(Op::UMax),
        "umin" => Same(Op::UMin),
        "fmax" => Same(Op::FMaximum),
        "fmin" => Same(Op::FMinimum),
        "uaddlp" => Same(Op::UAddLp),
        "saddlp" => Same(Op::SAddLp),
        "uaddv" | "saddv" | "umaxv" | "smaxv" | "uminv" | "sminv" | "uaddlv" | "saddlv" => Other(across_lanes),
        _ if dialect == Dialect::Llvm19 => return None,
        "fmaxnm" => Same(Op::FMaxNum),
        "fminnm" => Same(Op::FMinNum),
        "smull" => Same(Op::SMull),
        "umull" => Same(Op::UMull),
        "udot" => Same(Op::UDot),
        "sdot" => Same(Op::SDot),
        "usdot" => Named("G_USDOT"),
        "pmull" | "pmull64" => Named("G_PMULL"),
        "abs" => Same(Op::Abs),
        "sabd" => Same(Op::AbdS),
        "uabd" => Same(Op::AbdU),
        "uhadd" => Same(Op::UAvgFloor),
        "urhadd" => Same(Op::UAvgCeil),
        "shadd" => Same(Op::SAvgFloor),
        "srhadd" => Same(Op::SAvgCeil),
        "sqadd" => Vectors(Op::SAddSat),
        "sqsub" => Vectors(Op::SSubSat),
        "uqadd" => Vectors(Op::UAddSat),
        "uqsub" => Vectors(Op::USubSat),
        "sqxtn" => Same(Op::TruncSSatS),
        "sqxtun" => Same(Op::TruncSSatU),
        "uqxtn" => Same(Op::TruncUSatU),
        "sqshrn" => Narrowing(Op::VAShr, Op::TruncSSatS),
        "sqshrun" => Narrowing(Op::VAShr, Op::TruncSSatU),
        "uqshrn" => Narrowing(Op::VLShr, Op::TruncUSatU),
        "sqrshrn" => Narrowing(Op::SRShr, Op::TruncSSatS),
        "sqrshrun" => Narrowing(Op::SRShr, Op::TruncSSatU),
        "uqrshrn" => Narrowing(Op::URShr, Op::TruncUSatU),
        "vsli" => Immediate(Op::Sli),
        "vsri" => Immediate(Op::Sri),
        "sqshlu" => Other(unsigned_shift),
        _ => return None,
    })
}

pub fn verdict(q: &Query<'_>) -> Verdict {
    match form(if q.op.is_carrier() { q.name } else { q.op.name() }, q.target.dialect) {
        None => q.rules().legal(),
        // Whether these stay depends on types, which an intrinsic without a row does not show here.
        Some(Form::Vectors(_) | Form::Narrowing(..)) if q.op.is_carrier() => q.rules().tolerate_if(true).custom(lower),
        Some(_) => q.rules().tolerate_if(q.name.ends_with('v')).custom(lower),
    }
}

/// The last operand, which may be a constant in a vreg, or in the defined lanes of one.
fn immediate(l: &Legalizer<'_>, inst: &Inst) -> Option<Operand> {
    Some(match *inst.operands().last()? {
        Operand::Reg(reg) if l.opcode_of(reg) == Op::BuildVector => {
            Operand::Imm(l.sources(reg).iter().find_map(|lane| l.constant_of(*lane))? as i64)
        }
        Operand::Reg(reg) => Operand::Imm(l.constant_of(reg)? as i64),
        other => other,
    })
}

/// The reader has not checked the operands of an intrinsic that has no row.
fn checked(l: &mut Legalizer<'_>, op: Op, flags: Flags, ty: Llt, operands: &[Operand]) -> Option<gmir_ir::VReg> {
    let (types, slots) = (l.function.types_of(operands), &op.signature().operands);
    let fits =
        slots.len() == types.len() && slots.iter().zip(&types).all(|(slot, ty)| slot.ty().is_none() == ty.is_none());
    (fits && op.check_types(&[ty], &types).is_ok()).then(|| l.op_with(op, flags, ty, operands))
}

fn lower(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let form = form(l.function.name_of(inst), l.target.dialect)?;
    if let Form::Other(lowering) = form {
        return lowering(l, inst);
    }
    let (ty, flags) = (l.ty(inst.defs().next()?), inst.flags() & Flags::FAST_MATH);
    let (_, before_last) = inst.operands().split_last()?;
    Step::value(match form {
        Form::Vectors(_) | Form::Narrowing(..) if !ty.is_vector() => return Some(Step::Keep),
        Form::Same(op) | Form::Vectors(op) => checked(l, op, flags, ty, inst.operands())?,
        Form::Immediate(op) => checked(l, op, flags, ty, &[before_last, &[immediate(l, inst)?]].concat())?,
        Form::Narrowing(shift, narrow) => {
            let shifted =
                checked(l, shift, flags, ty.with_bits(2 * ty.bits()), &[before_last, &[immediate(l, inst)?]].concat())?;
            l.op(narrow, ty, &[shifted])
        }
        Form::Named(name) => {
            l.place_named(name, 1, &[inst.results(), inst.operands()].concat(), inst.memory());
            return Step::done();
        }
        Form::Other(_) => return None,
    })
}

fn unsigned_shift(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let operands = [*inst.results().first()?, *inst.operands().first()?, immediate(l, inst)?];
    l.place_named("G_SQSHLU_I", 1, &operands, inst.memory());
    Step::done()
}

/// These give their result in at least 32 bits, however narrow the lanes are.
fn across_lanes(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (&[Operand::Reg(def)], &[Operand::Reg(x)]) = (inst.results(), inst.operands()) else { return None };
    let (name, source) = (l.function.name_of(inst).rsplit('.').next()?, l.ty(x));
    let extend = if name.starts_with('s') { Op::SExt } else { Op::ZExt };
    let op = match name {
        "uaddlv" => Op::UAddLv,
        "saddlv" => Op::SAddLv,
        "umaxv" => Op::ReduceUMax,
        "smaxv" => Op::ReduceSMax,
        "uminv" => Op::ReduceUMin,
        "sminv" => Op::ReduceSMin,
        _ => Op::ReduceAdd,
    };
    let reduced = if !super::is_packed(source) {
        return None;
    } else if matches!(op, Op::UAddLv | Op::SAddLv) {
        let sums = l.op(op, Llt::S128.recut((2 * source.bits()).clamp(32, 64)), &[x]);
        l.lane(sums, 0)
    } else {
        l.op(op, source.element(), &[x])
    };
    Step::value(l.resize(extend, reduced, l.ty(def).bits()))
}
