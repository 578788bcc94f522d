//! What is legal in streaming mode.

use super::has_sve;
use crate::aarch64::{self, cpus::NEON};
use crate::table::{Query, Verdict};
use gmir_ir::{Llt, Op};

/// SVE does all that NEON does to the same types, and has the lane sizes that NEON lacks.
pub fn verdict(q: &Query<'_>) -> Verdict {
    if q.target.supports(NEON) || !has_sve(q.target) {
        return aarch64::verdict(q);
    }
    let [a, b, _] = q.types;
    let is_packed = aarch64::is_packed(a) && !a.has_pointers();
    let is_native = match q.op {
        Op::Ctpop => a == b && (is_packed || matches!(a, Llt::S32 | Llt::S64)),
        Op::Ctlz | Op::Cttz | Op::Ctls | Op::FCopySign => a == b && is_packed,
        Op::BitReverse | Op::SMulH | Op::UMulH | Op::SMin | Op::SMax | Op::UMin | Op::UMax => is_packed,
        Op::AbdS | Op::AbdU | Op::SAvgFloor | Op::UAvgFloor | Op::SAvgCeil | Op::UAvgCeil => is_packed,
        Op::SDiv | Op::UDiv => is_packed && a.bits() >= 32,
        _ => false,
    };
    if is_native {
        return q.rules().legal();
    }
    let mut target = q.target.clone();
    if q.types.iter().any(|ty| ty.is_vector()) {
        target.features = target.features.with(NEON);
    }
    aarch64::verdict(&Query { target: &target, ..*q })
}
