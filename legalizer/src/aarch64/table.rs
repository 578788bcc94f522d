//! What is legal on AArch64, and the next step for what is not.

use super::cpus::{CSSC, FULLFP16, LSE, NEON, OUTLINE_ATOMICS};
use super::{addresses, atomics, intrinsics, scalars, vectors};
use crate::Os;
use crate::table::Action::{Bitcast, Custom, Expand, Legal, Libcall, Pad, Split, Unsupported, Widen};
use crate::table::{Query, Rules, Verdict, is_word, resize};
use gmir_ir::{Dialect, Llt, Op};

const S16: Llt = Llt::S16;
const S32: Llt = Llt::S32;
const S64: Llt = Llt::S64;
const S128: Llt = Llt::S128;
const V2S64: Llt = Llt::vector(2, 64);

#[inline(always)]
fn is_pointer(ty: Llt) -> bool {
    ty.has_pointers() && !ty.is_vector()
}

/// `s8`, `s16`, `s32`, `s64` or a pointer.
#[inline(always)]
fn is_lane(ty: Llt) -> bool {
    is_word(ty) || ty == S16 || ty == Llt::S8 || is_pointer(ty)
}

/// A vector that fills a D or a Q register.
#[inline(always)]
pub fn is_packed(ty: Llt) -> bool {
    ty.is_vector() && !ty.is_scalable() && matches!(ty.size(), 64 | 128) && ty.bits() >= 8
}

/// Clauses that bring a vector to the shape of a register.
impl Rules {
    /// Lanes of 8, 16, 32 or 64 bits, a power of two of them, and at most 128 bits in all.
    #[inline(always)]
    fn fit(self, index: u8, has_neon: bool) -> Rules {
        self.on(index, |ty| {
            let bits = ty.bits().next_power_of_two().max(8);
            match () {
                _ if !ty.is_vector() => None,
                _ if ty.is_scalable() => Some(Unsupported),
                _ if !has_neon || bits > 64 => Some(Split(index, 1)),
                _ if bits != ty.bits() => Some(Widen(index, bits)),
                _ => (ty.size() > 128).then_some(Split(index, 128 / bits)),
            }
        })
        .pad_to_pow2(index, 2)
    }

    /// At least 64 bits, by wider lanes.
    #[inline(always)]
    fn promote(self, index: u8) -> Rules {
        self.on(index, |ty| (ty.is_vector() && ty.size() < 64).then(|| Widen(index, 64 / ty.lanes())))
    }

    /// At least 64 bits, by more lanes.
    #[inline(always)]
    fn fill(self, index: u8) -> Rules {
        self.on(index, |ty| (ty.is_vector() && ty.size() < 64).then(|| Pad(index, 64 / ty.bits())))
    }
}

pub fn verdict(q: &Query<'_>) -> Verdict {
    let (r, [a, b, c]) = (q.rules(), q.types);
    let (neon, cssc) = (q.target.supports(NEON), q.target.supports(CSSC));
    let is_22 = q.target.dialect == Dialect::Llvm22;
    let packed = |ty: Llt| neon && is_packed(ty);
    // Most NEON instructions have no form for 64-bit lanes.
    let short = |ty: Llt| packed(ty) && ty.bits() < 64;
    let integer = |r: Rules| r.fit(0, neon).promote(0);
    match q.op {
        Op::Constant => r.legal_if(is_lane(a)).clamp_scalar(0, 8, 64).unsupported(),
        Op::FConstant => r.legal_for(&[S16, S32, S64, S128]).unsupported(),
        Op::Undef | Op::Freeze | Op::FoldBarrier | Op::Phi => {
            let least = if q.op == Op::Phi { 16 } else { 8 };
            let r = r.legal_if(is_lane(a) && a.bits() >= least || packed(a) || a.is_scalable());
            let r =
                r.tolerate_if(q.op != Op::Phi && (a == S128 && q.op == Op::Undef || a.is_vector() && a.size() == 32));
            let r =
                r.when(q.op == Op::Freeze && neon && a.is_vector() && a.bits() == 1, Custom(vectors::at_natural_width));
            integer(r.clamp_scalar(0, least, 64)).unsupported()
        }
        Op::AssertSext | Op::AssertZext => r.tolerate_if(true).legal_if(is_lane(a) || packed(a)).expand(),

        Op::Add | Op::Sub | Op::Mul => {
            integer(r.legal_if(is_word(a) || packed(a))).clamp_scalar(0, 32, 64).unsupported()
        }
        Op::And | Op::Or | Op::Xor => {
            let r = r
                .legal_if(is_word(a) || packed(a))
                .when(neon && a.is_vector() && a.bits() == 1, Custom(vectors::at_natural_width));
            integer(r).clamp_scalar(0, 32, 64).unsupported()
        }
        Op::Shl | Op::LShr | Op::AShr => {
            let r = r.legal_if(a == b && (a == S64 || packed(a)) || (a, b) == (S32, S64) && q.ends_in_constant);
            let r = r.tolerate_if(a == S32 && is_word(b));
            // The selector's patterns for an immediate want 64 bits.
            let r = r.when((a, b) == (S32, S32), if q.ends_in_constant { Widen(1, 64) } else { Legal });
            integer(r).clamp_scalar(0, 32, 64).same_width(1, 0).unsupported()
        }
        Op::RotR => r.legal_if(is_word(a) && b == S64).when(is_word(a), resize(1, b, 64)).expand(),
        Op::FShl | Op::FShr => {
            let is_extr = is_word(a) && q.ends_in_constant;
            r.tolerate_if(is_extr && q.op == Op::FShr && b == S64).when(is_extr, Custom(scalars::funnel)).expand()
        }
        Op::SDiv | Op::UDiv => r.legal_if(is_word(a)).scalarize(0).widen_to_pow2(0, 32).libcall(),
        Op::SRem | Op::URem => r.scalarize(0).widen_to_pow2(0, 32).when(is_word(a), Expand).libcall(),
        Op::UMulH | Op::SMulH => {
            r.legal_if(a == S64 || short(a) && a.size() == 128).fit(0, neon).when(a == V2S64, Split(0, 1)).expand()
        }
        Op::SMin | Op::SMax | Op::UMin | Op::UMax => {
            integer(r.legal_if(short(a) || cssc && is_word(a))).round_scalar(0, 32, 64).expand()
        }
        Op::Abs => integer(r.legal_if(packed(a) || cssc && is_word(a))).round_scalar(0, 32, 64).expand(),
        Op::UAddSat | Op::SAddSat | Op::USubSat | Op::SSubSat => integer(r.legal_if(packed(a))).expand(),
        Op::AbdS | Op::AbdU | Op::UAvgFloor | Op::UAvgCeil | Op::SAvgFloor | Op::SAvgCeil => {
            integer(r.legal_if(is_22 && short(a))).expand()
        }
        Op::UAddO | Op::SAddO | Op::USubO | Op::SSubO | Op::UAddE | Op::SAddE | Op::USubE | Op::SSubE => {
            let r = r.legal_if(is_word(a) && b == S32).when(a.is_vector(), Expand);
            r.clamp_scalar(0, 32, 64).otherwise(resize(1, b, 32))
        }
        Op::BSwap => integer(r.legal_if(is_word(a) || packed(a) && a.bits() > 8)).clamp_scalar(0, 32, 64).expand(),
        Op::BitReverse => {
            let r = r.legal_if(is_word(a) || packed(a) && a.bits() == 8);
            r.fit(0, neon).fill(0).clamp_scalar(0, 32, 64).expand()
        }
        Op::Ctpop | Op::Ctlz | Op::Cttz | Op::CtlzZeroUndef | Op::CttzZeroUndef | Op::Ctls => {
            let is_native = match q.op {
                Op::Ctpop => packed(b) && b.bits() == 8 || cssc && is_word(b),
                Op::Ctlz => short(b) || is_word(b),
                Op::Cttz => cssc && is_word(b),
                _ => false,
            };
            let r = r.legal_if(a == b && is_native).same_width(0, 1).fit(1, neon).fill(1);
            let r = r.when(
                q.op == Op::Ctpop
                    && neon
                    && (!cssc || b.is_vector())
                    && b.bits() <= 128
                    && b.bits() >= 16
                    && b.bits().is_power_of_two(),
                Custom(vectors::popcount),
            );
            r.when(q.op == Op::Ctls, Expand).clamp_scalar(1, 32, 64).expand()
        }
        Op::Sbfx | Op::Ubfx => {
            let is_native = is_word(a) && a == b && q.ends_in_constant;
            r.tolerate_if(is_native).when(is_native, Custom(scalars::bit_field)).expand()
        }
        Op::SextInReg => integer(r.legal_if(is_word(a) || packed(a))).clamp_scalar(0, 32, 64).expand(),
        Op::ICmp => {
            let r = r.legal_if(a == S32 && (is_word(b) || is_pointer(b)) || a == b && packed(b));
            let r = r.when(b.is_vector() && b.has_pointers(), Expand).fit(1, neon).promote(1).clamp_scalar(1, 32, 64);
            r.otherwise(resize(0, a, if a.is_vector() { b.bits() } else { 32 }))
        }
        Op::Select => {
            let r = r.legal_if((is_word(a) || is_pointer(a)) && b == S32);
            let r = r.when(a.is_vector(), if neon && a.bits() <= 64 { Custom(vectors::select) } else { Split(0, 1) });
            r.clamp_scalar(0, 32, 64).otherwise(resize(1, b, 32))
        }

        Op::AnyExt | Op::ZExt | Op::SExt => {
            let r = r.legal_if(a.is_scalar() && is_lane(a) && is_lane(b));
            let r = r.legal_if(packed(a) && packed(b));
            let is_plain =
                a.is_vector() && neon && a.bits() <= 64 && a.bits().is_power_of_two() && is_lane(b.element());
            let r = r.when(is_plain && a.bits() > 2 * b.bits(), Custom(vectors::in_steps)).fit(0, neon).fill(1);
            r.clamp_scalar(0, 8, 64).expand()
        }
        Op::Trunc => {
            let r = r.legal_if(a.is_scalar() && b.bits() <= 64 || packed(a) && packed(b)).tolerate_if(a.is_scalar());
            let r = r.when(packed(a) && a.size() == 128, Split(0, a.lanes() / 2));
            r.when(packed(a) && b.bits() > 2 * a.bits() && b.bits() <= 64, Custom(vectors::in_steps)).expand()
        }
        Op::TruncSSatS | Op::TruncSSatU | Op::TruncUSatU => {
            let is_halving = a.is_vector() && b.bits() == 2 * a.bits() && is_22;
            r.legal_if(is_halving && packed(a) && packed(b)).when(!is_halving, Expand).fit(1, neon).expand()
        }
        Op::PtrToInt => {
            r.legal_if(a.bits() == 64 && (a.is_scalar() || packed(a))).fit(1, neon).otherwise(resize(0, a, 64))
        }
        Op::IntToPtr => {
            r.legal_if(b.bits() == 64 && (b.is_scalar() || packed(b))).fit(0, neon).otherwise(resize(1, b, 64))
        }
        Op::PtrAdd | Op::PtrMask => {
            let r = r.legal_if(b == S64 || packed(a) && b == V2S64 && q.op == Op::PtrAdd);
            r.fit(0, neon && q.op == Op::PtrAdd).otherwise(resize(1, b, 64))
        }
        Op::Bitcast => {
            let r = r.legal_if((packed(a) || is_word(a)) && (packed(b) || is_word(b)));
            r.tolerate_if(matches!(a.size(), 32 | 64 | 128) && a.bits() >= 8 && b.bits() >= 8).otherwise(if neon {
                Custom(vectors::bitcast)
            } else {
                Expand
            })
        }

        Op::Merge => r.legal_if((a, b) == (S128, S64) || (a, b) == (S64, S32)).expand(),
        Op::Unmerge | Op::Piece => {
            let is_halved = (a, b) == (S64, S128) || packed(a) && packed(b) && a.element() == b.element();
            let r = r.legal_if(is_halved || packed(b) && a == b.element());
            // LLVM also calls it legal to cut up an integer register, but cannot select that.
            r.tolerate_if(
                b.is_vector() && a.size() >= 8 && a.size().is_power_of_two() && matches!(b.size(), 32 | 64 | 128),
            )
            .expand()
        }
        Op::BuildVector => r
            .legal_if(packed(a))
            .tolerate_if(a.size() == 32 && a.bits() >= 8)
            .when(!neon && is_packed(a), Custom(vectors::build_from_integers))
            .fit(0, neon)
            .promote(0)
            .unsupported(),
        Op::Concat => {
            let r = r.legal_if(packed(a) && packed(b)).tolerate_if(packed(a) && b.size() == 32);
            r.when(packed(a), Custom(vectors::concat)).expand()
        }
        Op::ExtractSubvector => r.tolerate_if(is_22 && packed(a) && packed(b)).expand(),
        Op::ExtractElt => {
            let r = r.legal_if(packed(b) && a == b.element() && c == S64 && q.ends_in_constant);
            let r = r.when(q.ends_in_constant || a != b.element() || a.bits() > 64, Expand);
            r.widen_to_pow2(1, 8).custom(vectors::through_stack)
        }
        Op::InsertElt => {
            let r = r
                .legal_if(packed(a) && b == a.element() && c == S64 && q.ends_in_constant)
                .tolerate_if(packed(a) && c == S64);
            integer(r.when(!q.ends_in_constant || b != a.element(), Expand)).otherwise(resize(2, c, 64))
        }
        Op::Shuffle => {
            let lanes = if a.size().max(b.size()) > 64 { 128 } else { 64 } / a.bits().max(8);
            let r = r.legal_if(a == b && packed(a) && !a.has_pointers());
            let r = r.when(!neon || a.bits() > 64 || a.has_pointers() || !a.is_vector() || !b.is_vector(), Split(0, 1));
            r.when(!is_lane(a.element()), Custom(vectors::at_natural_width)).otherwise(Split(0, lanes))
        }
        Op::ReduceAdd | Op::ReduceSMin | Op::ReduceSMax | Op::ReduceUMin | Op::ReduceUMax => {
            let r = r.legal_if(a == b.element() && (short(b) || q.op == Op::ReduceAdd && packed(b)));
            r.when(a != b.element(), Expand).fit(1, neon).promote(1).expand()
        }
        Op::ReduceAnd | Op::ReduceOr | Op::ReduceXor | Op::ReduceMul => {
            let r =
                r.when(neon && b.bits() == 1 && b.is_vector() && a == b.element(), Custom(vectors::reduce_booleans));
            r.when(a != b.element(), Expand)
                .fit(1, neon)
                .when(packed(b) && b.size() == 128, Split(1, b.lanes() / 2))
                .expand()
        }

        Op::Load | Op::Store | Op::ZExtLoad | Op::SExtLoad => memory(q),
        Op::CmpXchg | Op::AtomicXchg | Op::AtomicAdd | Op::AtomicSub | Op::AtomicAnd | Op::AtomicOr | Op::AtomicXor => {
            let r = r.when(!q.target.supports(LSE) && q.target.supports(OUTLINE_ATOMICS), Custom(atomics::outline));
            r.legal_if(is_word(a) || is_pointer(a)).min_scalar(0, 32).custom(atomics::wide)
        }
        Op::AtomicMin | Op::AtomicMax | Op::AtomicUMin | Op::AtomicUMax => {
            r.legal_if(is_word(a)).min_scalar(0, 32).unsupported()
        }
        Op::AtomicNand | Op::AtomicFAdd | Op::AtomicFSub | Op::AtomicFMin | Op::AtomicFMax => r.unsupported(),
        Op::MemCpy | Op::MemMove | Op::MemSet | Op::BZero => {
            let has_mops = q.target.supports(super::cpus::MOPS) && q.op != Op::BZero;
            let r = r.when(has_mops && q.op == Op::MemSet, if b == S64 { Legal } else { Widen(1, 64) });
            r.legal_if(has_mops).libcall()
        }
        Op::GlobalValue => r.tolerate_if(true).custom(addresses::global),
        Op::DynStackAlloc | Op::StackSave | Op::StackRestore => r.custom(addresses::stack),
        Op::VaArg => r.custom(addresses::va_arg),
        Op::Prefetch => r.custom(addresses::prefetch),
        Op::BrCond => r.legal_if(a == S32).otherwise(resize(0, a, 32)),
        Op::BrJt => r.legal_if(b == S64).otherwise(resize(1, b, 64)),
        Op::Vscale | Op::StepVector | Op::VectorCompress => r.unsupported(),

        Op::RotL
        | Op::SDivRem
        | Op::UDivRem
        | Op::UMulO
        | Op::SMulO
        | Op::UShlSat
        | Op::SShlSat
        | Op::SCmp
        | Op::UCmp => r.expand(),
        Op::SMulFix | Op::UMulFix | Op::SMulFixSat | Op::UMulFixSat => r.expand(),
        Op::SDivFix | Op::UDivFix | Op::SDivFixSat | Op::UDivFixSat | Op::AddrSpaceCast => r.expand(),
        Op::Extract => r.tolerate_if((a, b) == (S64, S128)).expand(),
        Op::Insert | Op::BuildVectorTrunc | Op::InsertSubvector | Op::SplatVector => r.expand(),
        Op::CmpXchgWithSuccess | Op::MemCpyInline => r.expand(),
        Op::Unknown => {
            let families = ["G_CONSTANT", "G_STRICT_", "G_GET_FP", "G_SET_FP", "G_RESET_FP", "G_ATOMICRMW_"];
            r.when(q.name.starts_with("G_") && families.iter().any(|it| q.name.starts_with(it)), Unsupported).legal()
        }
        op if (Op::FAdd..=Op::IsFpClass).contains(&op) || (Op::ReduceFAdd..=Op::ReduceSeqFMul).contains(&op) => {
            float(q)
        }
        op if op.is_carrier() || op.is_intrinsic() => intrinsics::verdict(q),
        _ => r.legal(),
    }
}

fn float(q: &Query<'_>) -> Verdict {
    let (r, [a, b, _]) = (q.rules(), q.types);
    let (neon, fp16) = (q.target.supports(NEON), q.target.supports(FULLFP16));
    let is_native = |ty: Llt| {
        (matches!(ty.bits(), 32 | 64) || fp16 && ty.bits() == 16) && (ty.is_scalar() || neon && is_packed(ty))
    };
    // Without instructions for halves, they are computed as floats.
    let floats = |r: Rules, index: u8| r.widen_to_pow2(index, if fp16 { 16 } else { 32 }).fit(index, neon).fill(index);
    match q.op {
        Op::FAdd
        | Op::FSub
        | Op::FMul
        | Op::FDiv
        | Op::FSqrt
        | Op::FMinNum
        | Op::FMaxNum
        | Op::FMinimum
        | Op::FMaximum => floats(r.legal_if(is_native(a)), 0).libcall(),
        Op::FCeil | Op::FFloor | Op::FRint | Op::FNearbyInt | Op::FTrunc | Op::FRound | Op::FRoundEven => {
            floats(r.legal_if(is_native(a)), 0).libcall()
        }
        // Through a float, the sum would be rounded twice.
        Op::Fma => floats(r.legal_if(is_native(a)).when(a.bits() == 16 && !fp16, Widen(0, 64)), 0).libcall(),
        Op::FNeg | Op::FAbs => r.legal_if(is_native(a)).fit(0, neon).fill(0).expand(),
        Op::FCopySign => r.when(neon && a == b && is_word(a), Custom(scalars::copysign)).fit(0, neon).fill(0).expand(),
        Op::FMad | Op::FCanonicalize | Op::IsFpClass => r.expand(),
        Op::FMinimumNum | Op::FMaximumNum | Op::FMinNumIeee | Op::FMaxNumIeee => r.expand(),
        Op::FCmp => {
            let r = floats(r.legal_if(is_native(b) && a == if b.is_vector() { b } else { S32 }), 1);
            r.when(b == S128, Libcall).otherwise(resize(0, a, if a.is_vector() { b.bits() } else { 32 }))
        }
        Op::FpExt | Op::FpTrunc => {
            let (index, wide, narrow) = if q.op == Op::FpExt { (0, a, b) } else { (1, b, a) };
            let r = r.legal_if(wide.is_scalar() && wide.bits() <= 64 || neon && is_packed(a) && is_packed(b));
            // Doubles that became halves by way of floats would be rounded twice.
            let is_far = wide.is_vector() && wide.bits() > 2 * narrow.bits();
            let r = r.when(is_far, if q.op == Op::FpExt && wide.bits() == 64 { Widen(1, 32) } else { Split(0, 1) });
            r.fit(index, neon).fill(1 - index).libcall()
        }
        Op::FpToSi | Op::FpToUi | Op::FpToSiSat | Op::FpToUiSat | Op::SiToFp | Op::UiToFp => {
            let is_from_integer = matches!(q.op, Op::SiToFp | Op::UiToFp);
            let (at, real, int) = if is_from_integer { (0, a, b) } else { (1, b, a) };
            let is_saturating = matches!(q.op, Op::FpToSiSat | Op::FpToUiSat);
            let r = r.legal_if(is_native(real) && if real.is_vector() { int == real } else { is_word(int) });
            let r = r.when(
                is_saturating && (int.bits() > 64 || real.bits() > 64),
                if a.is_vector() { Split(0, 1) } else { Expand },
            );
            // An integer that goes through a wider float is rounded twice.
            let r = r.when(a.is_vector() && is_from_integer && int.bits() > 32 && real.bits() == 32, Split(0, 1));
            let r = r.widen_to_pow2(at, if fp16 && int.bits() <= 64 { 16 } else { 32 });
            let r = r.when(a.is_vector() && (!neon || a.bits().max(b.bits()) > 64), Split(0, 1));
            let r = r.widen_to_pow2(1 - at, if a.is_vector() { real.bits() } else { 32 });
            r.when(a.is_vector() && real.bits() < int.bits(), Widen(at, int.bits())).fit(0, neon).fill(0).libcall()
        }
        Op::LRound | Op::LLRound | Op::LRint | Op::LLRint => {
            let r = r.legal_if(
                b.is_scalar() && is_native(b) && (a == S64 || a == S32 && matches!(q.op, Op::LRound | Op::LRint)),
            );
            r.when(b == S128, Libcall).expand()
        }
        Op::ReduceFAdd | Op::ReduceFMin | Op::ReduceFMax | Op::ReduceFMinimum | Op::ReduceFMaximum => {
            let r = r.legal_if(b.is_vector() && is_native(b) && a == b.element());
            r.when(q.op == Op::ReduceFAdd && b.bits() == 16 && !fp16, Expand)
                .widen_to_pow2(1, if fp16 { 16 } else { 32 })
                .fit(1, neon)
                .expand()
        }
        Op::ReduceFMul => r.fit(1, neon).when(b.is_vector() && b.size() == 128, Split(1, b.lanes() / 2)).expand(),
        Op::ReduceSeqFAdd | Op::ReduceSeqFMul => r.expand(),
        Op::FSinCos if q.target.os != Os::Other => r.expand(),
        // Windows has these only for doubles.
        Op::FLdexp | Op::FFrexp if q.target.os == Os::Windows => r.scalarize(0).min_scalar(0, 64).libcall(),
        _ => r.scalarize(0).min_scalar(0, 32).libcall(),
    }
}

fn memory(q: &Query<'_>) -> Verdict {
    let (r, ty, stored) = (q.rules(), q.types[0], q.memory_type());
    let (neon, is_atomic) = (q.target.supports(NEON), q.access.is_some_and(|access| access.is_atomic));
    let is_whole = stored.size() == ty.size();
    let is_plain = matches!(q.op, Op::Load | Op::Store);
    let is_unit = stored.size().is_power_of_two() && stored.size() >= 8;
    if ty.is_vector() {
        let r = r.legal_if(ty.is_scalable() || is_whole && is_packed(ty) && !ty.has_pointers());
        let r = r.when(!is_whole || !is_lane(ty.element()) && ty.bits() != 128, Expand);
        let r = r.when(ty.has_pointers(), Bitcast(ty.with_bits(64))).when(ty.bits() == 128 || !neon, Split(0, 1));
        let part = 1 << ty.lanes().min(128 / ty.bits().max(8)).max(1).ilog2();
        return r.max_lanes(0, part).otherwise(Bitcast(Llt::scalar(ty.size())));
    }
    let r = r.when(is_atomic && ty == S128, Custom(atomics::wide));
    let r = r.tolerate_if(is_whole && ty == S128).when(is_whole && ty == S128, Custom(scalars::quad_access));
    let r = r.when(
        q.op == Op::Load && ty == S64 && matches!(stored.size(), 8 | 16),
        Custom(|l, inst| l.retag(inst, Op::ZExtLoad)),
    );
    let is_partial = stored.size() < ty.size() && (q.op == Op::Store || is_word(ty));
    let r = r.legal_if(is_unit && is_lane(ty) && (is_whole && is_plain || is_partial));
    r.legal_if(q.access.is_none() && is_word(ty)).clamp_scalar(0, 32, 64).expand()
}
