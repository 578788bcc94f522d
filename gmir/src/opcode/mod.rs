//! The opcode table: one row gives an opcode's name, operands, type constraints and effects.
//!
//! Intrinsics and selected instructions that gmir understands are rows like any other. A second row for one MIR name
//! carries a suffix after `/`; the reader takes the first row whose operands fit.

mod signature;

pub use signature::{Kind, Signature, Slot, TypeExpr, TypeStep, Types};

use hashbrown::HashMap;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

bitflags::bitflags! {
    /// What an opcode does besides computing its results. A row with none of the first six has side effects.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u32 {
        /// Its results depend on its operands alone.
        const PURE = 1;
        /// It stays in the skeleton, but may go when its results are unused.
        const REMOVABLE = 1 << 1;
        const LOAD = 1 << 2;
        const STORE = 1 << 3;
        const TERMINATOR = 1 << 4;
        /// A comment or debug information, which never changes the code.
        const META = 1 << 5;
        /// A terminator that control does not fall through.
        const BARRIER = 1 << 6;
        /// The first two value operands may be exchanged.
        const COMM = 1 << 7;
        /// Each result lane depends on the same lane of the operands only.
        const LANEWISE = 1 << 8;
        const FLOAT_IN = 1 << 9;
        const FLOAT_OUT = 1 << 10;
        /// Undefined behaviour for some operands, so never speculated.
        const TRAPS = 1 << 11;
        const CONVERGENT = 1 << 12;
        /// The result's lanes are wider than those of the first value operand.
        const WIDENS = 1 << 13;
        const NARROWS = 1 << 14;
        /// The results together have as many bits as the value operands together.
        const REPACKS = 1 << 15;
        /// The result is a vector.
        const VECTOR = 1 << 16;
        /// It touches no memory that a load or store can see, whatever else it does.
        const NO_MEMORY = 1 << 17;

        /// These two follow from the row's name: see [`Op::is_intrinsic`] and [`Op::is_selected`].
        const INTRINSIC = 1 << 18;
        const SELECTED = 1 << 19;
        /// Its signature is `*`, and takes anything.
        const UNCHECKED = 1 << 20;

        const EFFECTS = 0;
        const LANES = Self::PURE.bits() | Self::LANEWISE.bits();
        const FLOAT = Self::LANES.bits() | Self::FLOAT_IN.bits() | Self::FLOAT_OUT.bits();
    }
}

/// An index into the opcode table.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Op(u16);

#[derive(Clone, Copy)]
struct Row {
    name: &'static str,
    signature: &'static str,
    traits: Traits,
}

/// Declares one file's rows, numbered from `$first`, and a constant of [`Op`] for each.
macro_rules! opcodes {
    (from $first:expr; $($id:ident $name:literal $signature:literal $($traits:ident)|+;)*) => {
        #[allow(dead_code, clippy::enum_variant_names)]
        enum Index { $($id,)* EndOfRows }
        pub(super) const END: usize = $first + Index::EndOfRows as usize;
        pub(super) const ROWS: &[super::Row] = &[$(super::Row {
            name: $name,
            signature: $signature,
            traits: super::Traits::empty()$(.union(super::Traits::$traits))+,
        }),*];
        #[allow(non_upper_case_globals)]
        impl super::Op {
            $(#[doc = concat!("`", $name, "`: `", $signature, "`")]
            pub const $id: super::Op = super::Op(($first + Index::$id as usize) as u16);)*
        }
    };
}

mod aarch64;
mod amdgpu;
mod generic;
mod sme;

static ROWS: [Row; Op::COUNT] = {
    let files = [generic::ROWS, aarch64::ROWS, amdgpu::ROWS, sme::ROWS];
    let mut rows = [generic::ROWS[0]; Op::COUNT];
    let (mut file, mut row, mut next) = (0, 0, 0);
    while file < files.len() {
        if row == files[file].len() {
            (file, row) = (file + 1, 0);
        } else {
            rows[next] = files[file][row];
            (row, next) = (row + 1, next + 1);
        }
    }
    rows
};

/// The rows' names without their suffixes.
static NAMES: [&str; Op::COUNT] = {
    let (mut names, mut row) = ([""; Op::COUNT], 0);
    while row < Op::COUNT {
        let (name, mut length) = (ROWS[row].name, 0);
        while length < name.len() && name.as_bytes()[length] != b'/' {
            length += 1;
        }
        names[row] = name.split_at(length).0;
        row += 1;
    }
    names
};

/// The first sixteen bytes of each name, padded with zeros.
static HEADS: [u128; Op::COUNT] = {
    let (mut heads, mut index) = ([0; Op::COUNT], 0);
    while index < 16 * Op::COUNT {
        let (name, at) = (NAMES[index / 16].as_bytes(), index % 16);
        heads[index / 16] |= if at < name.len() { (name[at] as u128) << (8 * at) } else { 0 };
        index += 1;
    }
    heads
};

/// The rows' traits, close together. The length spares a test of the index.
static TRAITS: [Traits; Op::COUNT.next_power_of_two()] = {
    let (mut traits, mut row) = ([Traits::empty(); Op::COUNT.next_power_of_two()], 0);
    while row < Op::COUNT {
        traits[row] = ROWS[row].traits.union(match ROWS[row].name.as_bytes() {
            [b'l', b'l', b'v', b'm', b'.', ..] => Traits::INTRINSIC,
            [b'G', b'_', ..] => Traits::empty(),
            _ if row >= generic::END => Traits::SELECTED,
            _ => Traits::empty(),
        });
        if let b"*" = ROWS[row].signature.as_bytes() {
            traits[row] = traits[row].union(Traits::UNCHECKED);
        }
        row += 1;
    }
    traits
};

/// Boxed, since a run touches few of them, and each page of this table that it writes to is a fault.
static SIGNATURES: [OnceLock<Box<Signature>>; Op::COUNT] = [const { OnceLock::new() }; Op::COUNT];

/// The rows by the hash of their names, each in the first free slot from there on. Of rows that share a name, the
/// first is found.
static BY_NAME: [Option<Op>; 2048] = {
    let (mut slots, mut row) = ([None; 2048], 0);
    while row < Op::COUNT {
        let mut slot = name_hash(NAMES[row].as_bytes());
        while slots[slot % slots.len()].is_some() {
            slot += 1;
        }
        (slots[slot % slots.len()], row) = (Some(Op(row as u16)), row + 1);
    }
    slots
};

/// The length and four of the bytes tell nearly all names apart.
#[inline]
const fn name_hash(name: &[u8]) -> usize {
    let [.., before_last, last] = *name else { return 0 };
    let bytes = u32::from_le_bytes([name[name.len() / 2], name[name.len() * 2 / 3], before_last, last]);
    (bytes.wrapping_add((name.len() as u32).wrapping_mul(0x3d4d_51cb)).wrapping_mul(0x9e37_79b1) >> 21) as usize
}

static BY_RULE_NAME: LazyLock<HashMap<String, Op>> =
    LazyLock::new(|| Op::all().rev().map(|op| (op.rule_name(), op)).collect());

impl Op {
    pub const COUNT: usize = sme::END;

    pub fn all() -> impl DoubleEndedIterator<Item = Op> {
        (0..Op::COUNT as u16).map(Op)
    }

    /// The opcode whose [`Op::index`] this is.
    pub const fn from_index(index: u16) -> Op {
        Op(index)
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The opcode's name in MIR, or the intrinsic's name.
    pub fn name(self) -> &'static str {
        NAMES[self.index()]
    }

    /// The name in rule files: `G_ADD` is `add`, and `llvm.aarch64.neon.tbl1` is `neon.tbl1`.
    pub fn rule_name(self) -> String {
        let name = ROWS[self.index()].name;
        let prefixes = ["G_", "llvm.aarch64.", "llvm."];
        let name = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name).to_ascii_lowercase();
        if ROWS[self.index()].name.len() == self.name().len() { name } else { name.replace('/', "_") }
    }

    pub fn from_name(name: &str) -> Option<Op> {
        Op::find(name.as_bytes(), |op| op.name() == name)
    }

    /// The opcode whose name is the first `length` of these bytes.
    #[inline(always)]
    pub(crate) fn from_prefix(bytes: &[u8; 32], length: usize) -> Option<Op> {
        let (name, head) = (bytes.get(..length)?, u128::from_le_bytes(*bytes.first_chunk()?));
        let head = head & crate::low_bits(8 * length as u32);
        let is_whole = length < 16 && name.last() != Some(&0);
        Op::find(name, |op| HEADS[op.index()] == head && (is_whole || op.name().as_bytes() == name))
    }

    #[inline(always)]
    fn find(name: &[u8], is_it: impl Fn(Op) -> bool) -> Option<Op> {
        let mut slot = name_hash(name);
        while !is_it(BY_NAME[slot % BY_NAME.len()]?) {
            slot += 1;
        }
        BY_NAME[slot % BY_NAME.len()]
    }

    pub fn from_rule_name(name: &str) -> Option<Op> {
        BY_RULE_NAME.get(name).copied()
    }

    /// The next row with the same MIR name.
    pub fn variant(self) -> Option<Op> {
        let next = Op(self.0 + 1);
        (next.index() < Op::COUNT && next.name() == self.name()).then_some(next)
    }

    #[inline]
    pub fn signature(self) -> &'static Signature {
        SIGNATURES[self.index()].get_or_init(|| Signature::parse(ROWS[self.index()].signature).into())
    }

    #[inline]
    pub const fn traits(self) -> Traits {
        TRAITS[self.index() % TRAITS.len()]
    }

    /// Whether the opcode has any of `traits`.
    #[inline]
    pub const fn is(self, traits: Traits) -> bool {
        self.traits().intersects(traits)
    }

    /// Whether this row is one particular intrinsic.
    #[inline]
    pub fn is_intrinsic(self) -> bool {
        self.is(Traits::INTRINSIC)
    }

    /// Whether this row is a machine instruction, whose operands need register classes.
    #[inline]
    pub fn is_selected(self) -> bool {
        self.is(Traits::SELECTED)
    }

    /// The `G_INTRINSIC` opcode that calls this intrinsic.
    pub fn carrier(self) -> Op {
        match (self.is(Traits::CONVERGENT), self.is(Traits::PURE | Traits::REMOVABLE)) {
            (false, true) => Op::Intrinsic,
            (false, false) => Op::IntrinsicWithEffects,
            (true, true) => Op::IntrinsicConvergent,
            (true, false) => Op::IntrinsicConvergentWithEffects,
        }
    }

    /// Whether this is one of the four `G_INTRINSIC` opcodes, calling an intrinsic that has no row.
    #[inline]
    pub const fn is_carrier(self) -> bool {
        Op::Intrinsic.0 <= self.0 && self.0 <= Op::IntrinsicConvergentWithEffects.0
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
