//! AMDGPU's opcodes and intrinsics.

use super::{Call, Domain, Lane, Term, Value};

pub(super) fn lane<'d, D: Domain>(_: &Call<'d, D>, _: &[Term<'d, D>]) -> Option<Lane<'d, D>> {
    None
}

pub(super) fn pair<'d, D: Domain>(_: &Call<'d, D>, _: u32, _: &[Lane<'d, D>]) -> Option<(Lane<'d, D>, Lane<'d, D>)> {
    None
}

pub(super) fn evaluate<'d, D: Domain>(_: &Call<'d, D>, _: &[Value<'d, D>]) -> Option<Value<'d, D>> {
    None
}
