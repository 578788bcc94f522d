//! Instruction flags, compare predicates and float classes.

bitflags::bitflags! {
    /// The flags before an opcode. Fast-math flags take the low byte.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        const NNAN = 1;
        const NINF = 1 << 1;
        const NSZ = 1 << 2;
        const ARCP = 1 << 3;
        const CONTRACT = 1 << 4;
        const AFN = 1 << 5;
        const REASSOC = 1 << 6;
        const NOFPEXCEPT = 1 << 7;
        const NUW = 1 << 8;
        const NSW = 1 << 9;
        const EXACT = 1 << 10;
        const NNEG = 1 << 11;
        const DISJOINT = 1 << 12;
        const NUSW = 1 << 13;
        const SAMESIGN = 1 << 14;
        const INBOUNDS = 1 << 15;
        const FRAME_SETUP = 1 << 16;
        const FRAME_DESTROY = 1 << 17;
        const NOMERGE = 1 << 18;
        const UNPREDICTABLE = 1 << 19;
        const NOCONVERGENT = 1 << 20;
        /// Not spelled: some vreg operand is marked `killed` or `dead`, which a rewrite may make untrue.
        const LIVENESS = 1 << 21;
    }
}

const FLAG_NAMES: [&str; 21] = [
    "nnan",
    "ninf",
    "nsz",
    "arcp",
    "contract",
    "afn",
    "reassoc",
    "nofpexcept",
    "nuw",
    "nsw",
    "exact",
    "nneg",
    "disjoint",
    "nusw",
    "samesign",
    "inbounds",
    "frame-setup",
    "frame-destroy",
    "nomerge",
    "unpredictable",
    "noconvergent",
];

impl Flags {
    pub const FAST_MATH: Flags = Flags::from_bits_retain(0xff);
    /// The integer flags that make a result poison.
    pub const POISON: Flags = Flags::from_bits_retain(0xff00);

    pub fn from_word(word: &str) -> Option<Flags> {
        Flags::from_bytes(word.as_bytes())
    }

    #[inline]
    pub(crate) fn from_bytes(word: &[u8]) -> Option<Flags> {
        match word {
            // Most integer arithmetic has one of these.
            b"nuw" => Some(Flags::NUW),
            b"nsw" => Some(Flags::NSW),
            _ => {
                FLAG_NAMES.iter().position(|name| name.as_bytes() == word).map(|bit| Flags::from_bits_retain(1 << bit))
            }
        }
    }

    pub fn words(self) -> impl Iterator<Item = &'static str> {
        crate::set_bits(self.bits().into()).filter_map(|bit| FLAG_NAMES.get(bit).copied())
    }
}

/// A predicate is the set of outcomes for which a compare is true, so logic on compares is logic on these bits.
pub mod predicate {
    pub const EQUAL: u32 = 1;
    pub const GREATER: u32 = 2;
    pub const LESS: u32 = 4;
    /// The fourth outcome of a float compare.
    pub const UNORDERED: u32 = 8;
    /// For an integer compare, the fourth bit says how to order the operands.
    pub const SIGNED: u32 = 8;

    /// By value. MIR has no integer predicate for the empty names.
    pub const INTEGER: [&str; 16] =
        ["", "eq", "ugt", "uge", "ult", "ule", "ne", "", "", "", "sgt", "sge", "slt", "sle", "", ""];
    pub const FLOAT: [&str; 16] = [
        "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une",
        "true",
    ];

    pub fn parse(names: &[&str; 16], word: &str) -> Option<u32> {
        names.iter().position(|name| !name.is_empty() && *name == word).map(|value| value as u32)
    }

    /// The predicate that holds with the operands exchanged.
    pub const fn swapped(predicate: u32) -> u32 {
        predicate & !(LESS | GREATER) | (predicate & LESS) >> 1 | (predicate & GREATER) << 1
    }
}

/// The bits of a `G_IS_FPCLASS` mask.
pub mod class {
    pub const SNAN: u32 = 1;
    pub const QNAN: u32 = 2;
    pub const NAN: u32 = SNAN | QNAN;
    pub const INFINITE: u32 = 1 << 2 | 1 << 9;
    pub const NORMAL: u32 = 1 << 3 | 1 << 8;
    pub const SUBNORMAL: u32 = 1 << 4 | 1 << 7;
    pub const ZERO: u32 = 1 << 5 | 1 << 6;
    pub const NEGATIVE: u32 = 0b1111 << 2;
    pub const POSITIVE: u32 = 0b1111 << 6;
    pub const ALL: u32 = 0x3ff;
}
