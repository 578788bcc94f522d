//! The shape of a legality table.
//!
//! A table is a function from a [`Query`] to a [`Verdict`]: a `match` on the opcode, and for each a chain of clauses
//! of which the first that applies wins. So it needs no start-up, and a look-up is a few compares.
//!
//! ```
//! use gmir_ir::{Llt, Op};
//! use gmir_legalizer::table::{Query, Verdict};
//!
//! fn verdict(q: &Query<'_>) -> Verdict {
//!     match q.op {
//!         Op::Add => q.rules().legal_for(&[Llt::S32]).scalarize(0).clamp_scalar(0, 32, 32).unsupported(),
//!         Op::Abs => q.rules().legal_for(&[Llt::S32]).expand(),
//!         _ => q.rules().legal(),
//!     }
//! }
//! ```

use crate::{Lowering, Target};
use gmir_ir::opcode::Types;
use gmir_ir::{Access, Llt, Op};

/// What a table may know of an instruction.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub target: &'a Target,
    pub op: Op,
    /// By type index, as `Signature::bind` gives them.
    pub types: Types,
    /// The memory operand of a load, a store or an atomic.
    pub access: Option<&'a Access>,
    /// The name of an opcode or intrinsic that has no row; else empty.
    pub name: &'a str,
    /// False if the last operand is a vreg that is not known to be a constant: an index or an amount.
    pub ends_in_constant: bool,
}

/// One step towards legality. Where there is a number first, it is a type index.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Legal,
    /// Computes with scalars or lanes of this many bits. For a float operand that is a wider float.
    Widen(u8, u32),
    /// Cuts a scalar into pieces of this many bits. An operand that is only an amount, a count or an index is cut off.
    Narrow(u8, u32),
    /// Cuts a vector into parts of this many lanes, and what is left over. One lane scalarizes. A shuffle becomes
    /// shuffles whose sources and results all have this many lanes.
    Split(u8, u32),
    /// Adds lanes that are not used, up to this many.
    Pad(u8, u32),
    /// Does a load, a store, a phi, a select or a bitwise operation in another type of the same size.
    Bitcast(Llt),
    /// Rewrites with other opcodes: by the cheapest `:expand` rule, or by an expansion in `lower`.
    Expand,
    /// Calls the C library or the compiler's runtime.
    Libcall,
    Custom(Lowering),
    Unsupported,
}

#[derive(Clone, Copy, Debug)]
pub struct Verdict {
    pub action: Action,
    /// It is legal as it stands, though `action` may find a better form.
    pub is_tolerated: bool,
}

impl Verdict {
    #[inline]
    pub fn is_legal(self) -> bool {
        self.is_tolerated || matches!(self.action, Action::Legal)
    }
}

impl<'a> Query<'a> {
    #[inline]
    pub fn new(target: &'a Target, op: Op, types: Types) -> Query<'a> {
        Query { target, op, types, access: None, name: "", ends_in_constant: true }
    }

    /// Starts a chain of clauses.
    #[inline(always)]
    pub fn rules(&self) -> Rules {
        Rules { types: self.types, action: None, is_tolerated: false }
    }

    /// The type in memory. Without a memory operand, it is type 0.
    pub fn memory_type(&self) -> Llt {
        self.access.map_or(self.types[0], |access| access.ty)
    }
}

/// `s32` or `s64`.
#[inline(always)]
pub(crate) fn is_word(ty: Llt) -> bool {
    ty == Llt::S32 || ty == Llt::S64
}

/// Gives `ty`, the type at `index`, another width.
#[inline(always)]
pub(crate) fn resize(index: u8, ty: Llt, bits: u32) -> Action {
    match ty.bits().cmp(&bits) {
        std::cmp::Ordering::Less => Action::Widen(index, bits),
        std::cmp::Ordering::Equal => Action::Unsupported,
        std::cmp::Ordering::Greater => Action::Narrow(index, bits),
    }
}

/// A chain of clauses. Each does nothing once an earlier one has applied.
#[derive(Clone, Copy)]
#[must_use]
pub struct Rules {
    pub types: Types,
    action: Option<Action>,
    is_tolerated: bool,
}

impl Rules {
    /// The general clause: `decide` sees the type at `index`.
    #[inline(always)]
    pub fn on(mut self, index: u8, decide: impl FnOnce(Llt) -> Option<Action>) -> Rules {
        if self.action.is_none() {
            self.action = decide(self.types[index as usize]);
        }
        self
    }

    #[inline(always)]
    pub fn when(self, condition: bool, action: Action) -> Rules {
        self.on(0, |_| condition.then_some(action))
    }

    #[inline(always)]
    pub fn legal_if(self, condition: bool) -> Rules {
        self.when(condition, Action::Legal)
    }

    #[inline(always)]
    pub fn legal_for(self, types: &[Llt]) -> Rules {
        self.on(0, |ty| types.contains(&ty).then_some(Action::Legal))
    }

    /// Types 0 and 1 together.
    #[inline(always)]
    pub fn legal_for_pairs(self, pairs: &[(Llt, Llt)]) -> Rules {
        self.on(0, |ty| pairs.contains(&(ty, self.types[1])).then_some(Action::Legal))
    }

    /// Counts the instruction as legal, and still lets the clauses that follow improve it.
    #[inline(always)]
    pub fn tolerate_if(self, condition: bool) -> Rules {
        Rules { is_tolerated: self.is_tolerated || (condition && self.action.is_none()), ..self }
    }

    /// Widens a scalar, or a vector's lanes, to a power of two that is at least `least`.
    #[inline(always)]
    pub fn widen_to_pow2(self, index: u8, least: u32) -> Rules {
        self.on(index, |ty| {
            let bits = ty.bits().next_power_of_two().max(least);
            (bits != ty.bits() && !ty.has_pointers()).then_some(Action::Widen(index, bits))
        })
    }

    /// Widens a scalar to a power of two of at least `least` bits or, above `most`, to a multiple of that.
    #[inline(always)]
    pub fn round_scalar(self, index: u8, least: u32, most: u32) -> Rules {
        self.on(index, |ty| {
            let old = ty.bits();
            let bits = if old > most { old.next_multiple_of(most) } else { old.next_power_of_two().max(least) };
            (ty.is_scalar() && bits != old).then_some(Action::Widen(index, bits))
        })
    }

    #[inline(always)]
    pub fn min_scalar(self, index: u8, bits: u32) -> Rules {
        self.on(index, |ty| (ty.is_scalar() && ty.bits() < bits).then_some(Action::Widen(index, bits)))
    }

    #[inline(always)]
    pub fn max_scalar(self, index: u8, bits: u32) -> Rules {
        self.on(index, |ty| (ty.is_scalar() && ty.bits() > bits).then_some(Action::Narrow(index, bits)))
    }

    /// Makes a scalar a power of two from `least` to `most` bits.
    #[inline(always)]
    pub fn clamp_scalar(self, index: u8, least: u32, most: u32) -> Rules {
        self.round_scalar(index, least, most).max_scalar(index, most)
    }

    /// Gives the scalar or the lanes at `index` the width of those at `other`.
    #[inline(always)]
    pub fn same_width(self, index: u8, other: u8) -> Rules {
        let bits = self.types[other as usize].bits();
        self.on(index, |ty| (ty.bits() != bits).then(|| resize(index, ty, bits)))
    }

    #[inline(always)]
    pub fn max_lanes(self, index: u8, lanes: u32) -> Rules {
        self.on(index, |ty| (ty.lanes() > lanes).then_some(Action::Split(index, lanes)))
    }

    #[inline(always)]
    pub fn scalarize(self, index: u8) -> Rules {
        self.max_lanes(index, 1)
    }

    /// Pads a vector to a power of two of lanes, and at least `least`.
    #[inline(always)]
    pub fn pad_to_pow2(self, index: u8, least: u32) -> Rules {
        self.on(index, |ty| {
            let lanes = ty.lanes().next_power_of_two().max(least);
            (ty.is_vector() && lanes != ty.lanes()).then_some(Action::Pad(index, lanes))
        })
    }

    /// Ends the chain with the action for whatever is left.
    #[inline(always)]
    pub fn otherwise(self, action: Action) -> Verdict {
        Verdict { action: self.action.unwrap_or(action), is_tolerated: self.is_tolerated }
    }

    #[inline(always)]
    pub fn legal(self) -> Verdict {
        self.otherwise(Action::Legal)
    }

    #[inline(always)]
    pub fn expand(self) -> Verdict {
        self.otherwise(Action::Expand)
    }

    #[inline(always)]
    pub fn libcall(self) -> Verdict {
        self.otherwise(Action::Libcall)
    }

    #[inline(always)]
    pub fn custom(self, lowering: Lowering) -> Verdict {
        self.otherwise(Action::Custom(lowering))
    }

    #[inline(always)]
    pub fn unsupported(self) -> Verdict {
        self.otherwise(Action::Unsupported)
    }
}
