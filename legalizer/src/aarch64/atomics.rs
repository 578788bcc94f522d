//! TEMP
use crate::{Legalizer, Step};
pub fn outline(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
pub fn wide(_: &mut Legalizer<'_>, _: &gmir_ir::Inst) -> Option<Step> {
    None
}
