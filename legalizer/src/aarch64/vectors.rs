//! TEMP
use crate::{Legalizer, Step};
pub fn logic(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn popcount(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn select(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn in_steps(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn bitcast(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn concat(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn window(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn through_stack(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn odd_shuffle(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn reduce_booleans(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn halves_and_doubles(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
