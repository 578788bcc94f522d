//! TEMP
use crate::{Legalizer, Step};
pub fn funnel(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn copysign(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn quad_access(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
