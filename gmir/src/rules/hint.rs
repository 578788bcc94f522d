//! What a rule can ask a target with `(hint NAME ...)`.

/// Each is about whether a form pays, never about whether it is right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// The value is used only as an address, only by branches, or only by branches and selects.
    Address,
    Branch,
    Condition,
    /// Some user is no float arithmetic, and so takes no source modifier.
    Unmodified,
    /// The value is not just one half of a rotation.
    Unrotated,
    /// No user wants the value in a vector register.
    OutsideFloat,
    /// `VALUE BITS`: the immediate of an addition, that of a logical instruction, or a constant of one move.
    Arithmetic,
    Logical,
    OneMove,
    /// `VALUE BITS`: a compare with it needs a register.
    WideCompare,
    /// `ZEROS ONES BITS`: a value with these known bits is no immediate of an addition.
    InRegister,
    /// `OLD NEW BITS IS_VECTOR`: a compare with the new constant is cheaper.
    BetterCompare,
    /// `SHIFT`: every access through this address can shift its index so.
    Scale,
    /// Any other name, to which no target says yes.
    Unknown,
}

impl Hint {
    pub(super) fn named(name: &str) -> Hint {
        match name {
            "address" => Hint::Address,
            "branch" => Hint::Branch,
            "condition" => Hint::Condition,
            "unmodified" => Hint::Unmodified,
            "unrotated" => Hint::Unrotated,
            "outside_float" => Hint::OutsideFloat,
            "arithmetic" => Hint::Arithmetic,
            "logical" => Hint::Logical,
            "one_move" => Hint::OneMove,
            "wide_compare" => Hint::WideCompare,
            "in_register" => Hint::InRegister,
            "better_compare" => Hint::BetterCompare,
            "scale" => Hint::Scale,
            _ => Hint::Unknown,
        }
    }
}
