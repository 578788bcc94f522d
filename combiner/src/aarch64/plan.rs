//! What the lane planner is asked, and what it answers.

use super::permutes::{Map, bytes_from};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Input {
    /// A scalar in a general register, which costs a move to bring over.
    pub in_gpr: bool,
    pub is_scalar: bool,
    /// Something later reads it, so overwriting it costs a move.
    pub is_needed_later: bool,
    /// It arrives in a fixed register, and whether the result must leave in that one.
    pub register: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub map: Map,
    pub inputs: SmallVec<Input, 4>,
    /// The bytes of source [`super::permutes::CONSTANTS`].
    pub constants: [u8; 16],
    pub in_loop: bool,
}

/// A lane put into a vector: its width in bytes, its first byte there, and the code of its first byte.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    pub width: u8,
    pub at: u8,
    pub from: u8,
}

pub type Patches = SmallVec<Patch, 8>;

#[derive(Clone, Debug)]
pub enum Plan {
    Any,
    Input(u8),
    Constant(u128),
    /// An index into the permutes. With one operand plan, both operands are that one.
    Permute(u8, Vec<Plan>),
    /// One lane of the plan's result, in every lane of `size` bytes.
    Repeat {
        from: Box<Plan>,
        width: u8,
        lane: u8,
        size: u8,
    },
    Insert(Box<Plan>, Patches),
    /// The low half, with the high half cleared.
    Low(Box<Plan>),
    And(Box<Plan>, u128),
    /// The first where the mask is set, else the second.
    Blend(Box<[Plan; 2]>, u128),
    Table(Vec<Plan>, Map),
}

impl Plan {
    /// Whether it builds in an input that this map reads.
    pub fn overwrites(&self, map: &Map) -> bool {
        matches!(self, Plan::Insert(base, _) if matches!(**base, Plan::Input(input) if bytes_from(map, input) != 0))
    }
}
