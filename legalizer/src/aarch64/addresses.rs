//! TEMP
use crate::{Legalizer, Step};
pub fn global(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn stack(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn va_arg(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn prefetch(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
