//! What is legal on AMDGPU, and the next step for what is not.

use super::cpus::{GFX8, GFX9, MAD_F16, MAD_F32, PACKED_F32};
use super::{addresses, conversions, division, functions, intrinsics, values};
use crate::table::Action::{Bitcast, Custom, Expand, Pad, Split, Unsupported, Widen};
use crate::table::{Query, Rules, Verdict, is_word, resize};
use crate::{Os, Target};
use gmir_ir::{Llt, Op};

const S1: Llt = Llt::S1;
const S16: Llt = Llt::S16;
const S32: Llt = Llt::S32;
const S64: Llt = Llt::S64;
pub const V2S16: Llt = Llt::vector(2, 16);
const V4S16: Llt = Llt::vector(4, 16);
const V2S32: Llt = Llt::vector(2, 32);

/// LLVM's numbers for the address spaces.
pub mod space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
}

#[inline(always)]
fn is_pointer(ty: Llt) -> bool {
    ty.has_pointers() && !ty.is_vector() && ty.bits() <= 64
}

/// Whether a register class holds the type exactly.
#[inline(always)]
pub fn fills_registers(ty: Llt) -> bool {
    let has_whole_lanes = !ty.is_vector() || matches!(ty.bits(), 32 | 64) || ty.bits() == 16 && ty.lanes() <= 16;
    !ty.is_scalable() && has_whole_lanes && ty.size().is_multiple_of(32) && matches!(ty.size() / 32, 1..=12 | 16 | 32)
}

/// Whether an operation on 16-bit values has an instruction for this type.
#[inline(always)]
fn is_half(target: &Target, ty: Llt) -> bool {
    ty == S16 && target.supports(GFX8) || ty == V2S16 && target.supports(GFX9)
}

impl Rules {
    /// Cuts a vector of halves into packed pairs, if `packs`, and any other into lanes.
    #[inline(always)]
    fn pairs(self, index: u8, packs: bool) -> Rules {
        self.on(index, |ty| (ty.is_vector() && ty != V2S16 && ty.bits() == 16 && packs).then_some(Split(index, 2)))
            .scalarize(index)
    }

    /// Brings a value that is only moved about to a type that registers hold.
    #[inline(always)]
    fn registers(self, index: u8) -> Rules {
        self.on(index, |ty| match (ty.is_vector(), ty.bits()) {
            (false, _) => None,
            (true, 16) if ty.lanes() % 2 == 1 => Some(Pad(index, ty.lanes() + 1)),
            (true, 16) => Some(Split(index, 2)),
            (true, 32 | 64) if ty.lanes() > 8 => Some(Split(index, 8)),
            _ => Some(Split(index, 1)),
        })
    }
}

pub fn verdict(q: &Query<'_>) -> Verdict {
    let (r, [a, b, c]) = (q.rules(), q.types);
    let (gfx8, gfx9) = (q.target.supports(GFX8), q.target.supports(GFX9));
    let (half, least) = (is_half(q.target, a), if gfx8 { 16 } else { 32 });
    match q.op {
        _ if a.is_scalable() || b.is_scalable() => r.unsupported(),
        Op::Constant => {
            r.legal_if(a == S1 || a == S16 || is_word(a) || is_pointer(a)).clamp_scalar(0, 32, 64).unsupported()
        }
        Op::FConstant => r.legal_for(&[S16, S32, S64]).unsupported(),
        Op::Undef | Op::Freeze | Op::FoldBarrier | Op::Phi => {
            let r = r.legal_if(a == S1 || a == S16 || a == V2S16 || a == V4S16 || is_word(a) || is_pointer(a));
            let r = r.legal_if(a.is_vector() && a.bits() > 16 && fills_registers(a)).tolerate_if(fills_registers(a));
            r.registers(0).clamp_scalar(0, 32, 64).unsupported()
        }
        Op::AssertSext | Op::AssertZext => r.tolerate_if(true).legal_if(a == S16 || is_word(a)).expand(),

        Op::Add | Op::Sub => r.legal_if(a == S32 || half).pairs(0, gfx9).clamp_scalar(0, least, 32).unsupported(),
        Op::Mul => r
            .legal_if(a == S32 || half)
            .pairs(0, gfx9)
            .when(a == S64, Custom(values::multiply))
            .clamp_scalar(0, least, 32)
            .unsupported(),
        Op::And | Op::Or | Op::Xor => {
            let r = r.legal_for(&[S1, S16, S32, S64, V2S16]).tolerate_if(a == V4S16 || a == V2S32);
            r.pairs(0, true).clamp_scalar(0, 32, 64).unsupported()
        }
        Op::Shl | Op::LShr | Op::AShr => {
            let r = r.legal_if(is_word(a) && b == S32 || half && a == b).pairs(0, gfx9).clamp_scalar(0, least, 64);
            r.otherwise(resize(1, b, a.bits().min(32)))
        }
        Op::FShr => r.legal_if(a == S32 && b == S32).scalarize(0).when(a == S32, resize(1, b, 32)).expand(),
        Op::UDiv | Op::URem => r.scalarize(0).round_scalar(0, 32, 64).custom(division::integer_divide),
        Op::SDiv | Op::SRem => r.scalarize(0).round_scalar(0, 32, 64).expand(),
        Op::UMulH | Op::SMulH => {
            r.legal_if(a == S32).when(a == S64, Custom(values::multiply_high)).scalarize(0).expand()
        }
        Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::Abs => {
            r.legal_if(a == S32 || half).pairs(0, gfx9).round_scalar(0, least, 32).expand()
        }
        Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat => {
            let clamps = if matches!(q.op, Op::UAddSat | Op::USubSat) { gfx8 } else { gfx9 };
            r.legal_if(clamps && (a == S32 || half)).pairs(0, gfx9).round_scalar(0, least, 32).expand()
        }
        Op::UAddO | Op::USubO | Op::UAddE | Op::USubE => {
            r.legal_if(a == S32 && b == S1).scalarize(0).clamp_scalar(0, 32, 32).expand()
        }
        Op::BSwap => {
            r.legal_if(a == S32 || gfx8 && (a == S16 || a == V2S16)).pairs(0, gfx8).clamp_scalar(0, least, 32).expand()
        }
        Op::BitReverse => r.legal_if(is_word(a)).scalarize(0).clamp_scalar(0, 32, 64).expand(),
        Op::Ctpop | Op::CtlzZeroUndef | Op::CttzZeroUndef | Op::Ctlz | Op::Cttz => {
            let r = r.legal_if(a == S32 && is_word(b) && !matches!(q.op, Op::Ctlz | Op::Cttz)).scalarize(0);
            r.clamp_scalar(1, 32, 64).when(a != S32, resize(0, a, 32)).expand()
        }
        Op::Sbfx | Op::Ubfx => r.legal_if(is_word(a) && b == S32).when(is_word(a), resize(1, b, 32)).expand(),
        Op::SextInReg => {
            r.legal_if(is_word(a)).when(half && a.is_vector(), Expand).pairs(0, gfx9).clamp_scalar(0, 32, 64).expand()
        }
        Op::ICmp => {
            let r = r.legal_if(a == S1 && (is_word(b) || is_pointer(b) || gfx8 && b == S16));
            r.scalarize(1).clamp_scalar(1, 32, 64).otherwise(resize(0, a, 1))
        }
        Op::Select => {
            let r = r.legal_if(
                b == S1 && (a == S16 || a.size() == 32 || a.size() == 64) && (a == S16 || fills_registers(a)),
            );
            r.scalarize(1).pairs(0, true).clamp_scalar(0, 32, 64).otherwise(resize(1, b, 1))
        }

        Op::AnyExt | Op::ZExt | Op::SExt => {
            let r = r.legal_if((a == S16 || is_word(a)) && (b == S1 || b == S16 || b == S32));
            r.scalarize(0).clamp_scalar(0, 32, 64).expand()
        }
        Op::Trunc => {
            let r = r.legal_if(a.is_scalar() && b.bits() <= 64).tolerate_if(a.is_scalar() || (a, b) == (V2S16, V2S32));
            r.scalarize(0).expand()
        }
        Op::PtrToInt => {
            r.legal_if(is_pointer(b) && a.size() == b.size()).scalarize(0).otherwise(resize(0, a, b.bits()))
        }
        Op::IntToPtr => {
            r.legal_if(is_pointer(a) && a.size() == b.size()).scalarize(0).otherwise(resize(1, b, a.bits()))
        }
        Op::PtrAdd | Op::PtrMask => {
            r.legal_if(is_pointer(a) && a.size() == b.size()).scalarize(0).otherwise(resize(1, b, a.bits()))
        }
        Op::Bitcast => r.legal_if(fills_registers(a) && fills_registers(b)).expand(),
        Op::Merge | Op::Unmerge | Op::Piece | Op::Concat => {
            r.legal_if(fills_registers(a) && fills_registers(b)).expand()
        }
        Op::BuildVector => {
            let r = r.legal_if(a == V2S16 && gfx9 || a.bits() > 16 && fills_registers(a));
            r.when(fills_registers(a), Custom(values::build_halves)).unsupported()
        }
        Op::BuildVectorTrunc => r.tolerate_if(gfx9 && (a, b) == (V2S16, S32)).expand(),
        Op::ExtractElt | Op::InsertElt => {
            let vector = if q.op == Op::ExtractElt { b } else { a };
            let is_indexed = !q.ends_in_constant && vector.bits() > 16 && fills_registers(vector);
            r.when(is_indexed && c != S32, resize(2, c, 32)).legal_if(is_indexed).expand()
        }
        Op::Shuffle => r.otherwise(Split(0, 1)),

        Op::Load | Op::Store | Op::ZExtLoad | Op::SExtLoad => memory(q),
        op if (Op::AtomicXchg..=Op::AtomicFMin).contains(&op) => {
            r.legal_if(op != Op::AtomicNand && op != Op::AtomicFSub && (is_word(a) || is_pointer(a))).unsupported()
        }
        Op::BrCond => r.legal_if(a == S1).tolerate_if(a == S32).otherwise(resize(0, a, 1)),
        Op::BrJt | Op::BrIndirect | Op::JumpTable | Op::Vscale | Op::StepVector | Op::VectorCompress => r.unsupported(),
        Op::VaStart | Op::VaArg | Op::ConstantPool | Op::BlockAddr => r.unsupported(),
        Op::SMed3 | Op::UMed3 | Op::FMed3 => r.legal_if(a == S32 || gfx9 && a == S16).unsupported(),
        Op::GlobalValue => r.custom(addresses::global),
        Op::AddrSpaceCast => r.scalarize(0).custom(addresses::cast),
        Op::CmpXchg => r
            .when(!is_word(a) && !is_pointer(a), Unsupported)
            .legal_if(b.size() == 32)
            .custom(addresses::compare_exchange),
        Op::CmpXchgWithSuccess | Op::MemCpyInline => r.expand(),
        Op::MemCpy | Op::MemMove | Op::MemSet => r.custom(addresses::block),
        Op::Trap | Op::DebugTrap | Op::UbsanTrap => r.custom(intrinsics::trap),
        Op::StackSave | Op::BZero => r.unsupported(),
        op if op.is_intrinsic() || op.is_carrier() => intrinsics::verdict(q),
        Op::UMad | Op::SMad | Op::FMin3 | Op::FMax3 => r.unsupported(),
        op if (Op::FAdd..=Op::IsFpClass).contains(&op) => float(q),
        op if (Op::Add..=Op::PtrMask).contains(&op) => r.scalarize(0).expand(),
        op if (Op::Extract..=Op::IndexedStore).contains(&op) => r.expand(),
        op if (Op::Adrp..Op::SiIf).contains(&op) && !(Op::CallStackDown..=Op::CallStackUp).contains(&op) => {
            r.unsupported()
        }
        _ => r.legal(),
    }
}

fn float(q: &Query<'_>) -> Verdict {
    let (r, [a, b, _]) = (q.rules(), q.types);
    let (target, gfx8, gfx9) = (q.target, q.target.supports(GFX8), q.target.supports(GFX9));
    let is_scalar = |ty: Llt| is_word(ty) || gfx8 && ty == S16;
    let is_packed = a == V2S16 && gfx9;
    // Without instructions for halves, they are computed as floats.
    let scalars = |r: Rules, index: u8| r.scalarize(index).min_scalar(index, if gfx8 { 16 } else { 32 });
    match q.op {
        _ if a.bits() > 64 && q.op.is(gmir_ir::Traits::FLOAT_OUT)
            || b.bits() > 64 && q.op.is(gmir_ir::Traits::FLOAT_IN) =>
        {
            r.unsupported()
        }
        Op::FAdd | Op::FMul | Op::Fma | Op::FCanonicalize => {
            let has_pairs = target.supports(PACKED_F32) && a.bits() == 32;
            let r = r.legal_if(is_scalar(a) || is_packed || has_pairs && a == V2S32);
            // In a float, a fused sum would be rounded twice.
            let r = r.when(q.op == Op::Fma && a == S16, Widen(0, 64));
            scalars(r.when(has_pairs, Split(0, 2)).pairs(0, gfx9), 0).unsupported()
        }
        Op::FSub => scalars(r.legal_if(is_scalar(a) && a != S64).when(is_packed, Expand).pairs(0, gfx9), 0).expand(),
        Op::FMinNumIeee | Op::FMaxNumIeee => {
            scalars(r.legal_if(is_scalar(a) || is_packed).pairs(0, gfx9), 0).unsupported()
        }
        Op::FMinNum | Op::FMaxNum | Op::FMinimumNum | Op::FMaximumNum => {
            let is_native = !target.mode.ieee && matches!(q.op, Op::FMinNum | Op::FMaxNum);
            scalars(r.legal_if(is_native && (is_scalar(a) || is_packed)).when(is_packed, Expand).pairs(0, gfx9), 0)
                .expand()
        }
        Op::FMad => {
            let is_mad = a == S32 && target.supports(MAD_F32) && target.mode.flush_f32
                || a == S16 && target.supports(MAD_F16) && target.mode.flush_f64_f16;
            r.legal_if(is_mad).expand()
        }
        Op::FNeg | Op::FAbs => r.legal_for(&[S16, S32, S64, V2S16]).pairs(0, true).expand(),
        Op::FCopySign => r.when(a == V2S16, Expand).pairs(0, true).expand(),
        Op::FCeil | Op::FFloor | Op::FTrunc | Op::FRoundEven => scalars(r.legal_if(is_scalar(a)), 0).unsupported(),
        Op::FDiv => scalars(r, 0).custom(division::float_divide),
        Op::FSqrt => scalars(r.legal_if(gfx8 && a == S16), 0).custom(division::square_root),
        Op::FExp | Op::FExp2 | Op::FExp10 | Op::FLog | Op::FLog2 | Op::FLog10 => {
            let r = scalars(r.legal_if(gfx8 && a == S16 && matches!(q.op, Op::FExp2 | Op::FLog2)), 0)
                .when(a == S64, Unsupported);
            r.custom(if q.op <= Op::FExp10 { functions::exponential } else { functions::logarithm })
        }
        Op::FPow | Op::FPowi => r.scalarize(0).when(a == S64, Unsupported).custom(functions::power),
        Op::FSin | Op::FCos | Op::FSinCos => scalars(r, 0).when(a == S64, Unsupported).custom(functions::sine),
        Op::FModf => r.scalarize(0).custom(conversions::fraction_and_whole),
        Op::FFrexp => r.scalarize(0).custom(functions::frexp),
        Op::LRound | Op::LLRound | Op::LRint | Op::LLRint => r.custom(conversions::round_to_integer),
        Op::FLdexp => {
            scalars(r.legal_if(is_word(a) && b == S32 || gfx8 && (a, b) == (S16, S16)), 0).custom(functions::ldexp)
        }
        Op::FCmp => scalars(r.legal_if(a == S1 && is_scalar(b)), 1).otherwise(resize(0, a, 1)),
        // As a float, a subnormal half would be normal.
        Op::IsFpClass => r.legal_if(a == S1 && is_scalar(b)).scalarize(0).expand(),
        Op::FpExt => r.legal_for_pairs(&[(S32, S16), (S64, S32)]).scalarize(0).expand(),
        Op::FpTrunc => r.legal_for_pairs(&[(S16, S32), (S32, S64)]).scalarize(0).expand(),
        Op::FpToSi | Op::FpToUi => {
            let r = r.legal_if(a == S32 && (b == S16 || is_word(b)) || gfx8 && (a, b) == (S16, S16));
            let r = r.scalarize(0).round_scalar(0, 32, 64);
            r.when((a == S64 || a == Llt::S128) && is_word(b), Custom(conversions::to_long)).expand()
        }
        Op::SiToFp | Op::UiToFp => {
            let r = r.legal_if(b == S32 && (a == S16 || is_word(a)) || gfx8 && (a, b) == (S16, S16));
            let r = r.scalarize(0).round_scalar(1, 32, 64);
            r.when((b == S64 || b == Llt::S128) && is_word(a), Custom(conversions::from_long)).expand()
        }
        _ => r.scalarize(0).expand(),
    }
}

fn memory(q: &Query<'_>) -> Verdict {
    let (r, [ty, pointer, _], stored) = (q.rules(), q.types, q.memory_type());
    let (size, is_plain) = (stored.size(), matches!(q.op, Op::Load | Op::Store));
    let align = q.access.map_or(u64::MAX, |access| access.align.saturating_mul(8)).min(512) as u32;
    let is_atomic = q.access.is_some_and(|access| access.is_atomic);
    let is_hsa = q.target.os == Os::AmdHsa;
    let (widest, may_be_unaligned) = match pointer.address_space() {
        Some(space::GLOBAL | space::CONSTANT) => (if q.op == Op::Store { 128 } else { 512 }, is_hsa),
        Some(space::FLAT) => (if q.target.supports(GFX9) || is_atomic { 128 } else { 32 }, false),
        Some(space::LOCAL) => (64, false),
        Some(space::PRIVATE) => (32, false),
        _ => return r.unsupported(),
    };
    let is_unit = size.is_power_of_two() && size >= 8 || size == 96;
    let is_whole = size == ty.size();
    let has_form = match is_whole {
        true => {
            is_plain && fills_registers(ty) && (size <= 64 || ty.is_vector() && ty.bits() > 16 && !ty.has_pointers())
        }
        false => ty == S32 && (size <= 16 || q.access.is_none()),
    };
    let fits = is_unit && size <= widest && (may_be_unaligned || align >= size.min(32));
    // What LLVM allows beyond this depends on features that change nothing else.
    let r = r
        .legal_if(has_form && fits)
        .tolerate_if(has_form && is_unit && size <= 128 && widest < 512 && q.target.supports(GFX9));
    if ty.is_vector() && is_whole && ty.bits() >= 8 && ty.bits().is_power_of_two() {
        let part = 1 << size.min(widest).ilog2();
        let r = r.when(!fits && size > part && part >= ty.bits(), Split(0, part / ty.bits()));
        return r.otherwise(Bitcast(if size > 64 && fits { ty.recut(32) } else { Llt::scalar(size) }));
    }
    let r = r.when(ty.is_scalar() && is_whole && fits && size > 64, Bitcast(ty.recut(32)));
    r.when(ty.is_vector() || !fits, Expand).clamp_scalar(0, 32, 32).unsupported()
}
