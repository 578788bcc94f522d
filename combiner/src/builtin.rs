//! The built-in rules as the build script has compiled them: their tables, and the two sides of each as Rust.

use crate::compiled::steps::Find;
use crate::compiled::table::{OpBits, Table};
use crate::compiled::{Action, Code, Part, Program};
use crate::instance::Instance;
use crate::left::{Candidate, Run};
use egg::Id;
use gmir_ir::opcode::TypeStep;
use gmir_ir::rules::{Builder, Fact, Hint, Measure, Operator, Scope, is_same_type};
use gmir_ir::semantics::BitOp::*;
use gmir_ir::semantics::{Concrete, Term};
use gmir_ir::{Llt, Op};
use std::borrow::Cow::Borrowed;

#[inline(always)]
fn op(index: u16) -> Op {
    Op::from_index(index)
}

#[inline(always)]
fn term(domain: &Concrete, value: u128) -> Term<'_, Concrete> {
    Term::constant(domain, 128, value)
}

#[inline(always)]
fn apply<const COUNT: usize>(domain: &Concrete, operator: Operator, operands: [u128; COUNT]) -> u128 {
    operator.apply(COUNT as u32, |index| term(domain, operands[index as usize])).raw.value
}

#[inline(always)]
fn is_among<const COUNT: usize>(ty: Llt, types: [Llt; COUNT]) -> u128 {
    types.contains(&ty).into()
}

pub(crate) use generated::{AARCH64, AMDGPU, COUNT, left, right};

#[allow(unused_variables, clippy::all)]
mod generated {
    use super::*;
    include!(concat!(env!("OUT_DIR"), "/builtin.rs"));
}
