//! Low-level types (LLTs).

use std::fmt;

/// A scalar, a pointer, or a fixed or scalable vector of either, packed into one word.
///
/// From the top: 12 bits of lanes (0 for a non-vector), the scalable and pointer bits, and 18 bits for the element.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default)]
pub struct Llt(u32);

const LANE_SHIFT: u32 = 20;
const SCALABLE: u32 = 1 << 19;
const POINTER: u32 = 1 << 18;
const ELEMENT: u32 = SCALABLE - 1;
/// A pointer's width stands where a scalar's does, and its address space in the bits around that.
const POINTER_BITS: u32 = 0x1f8;

impl Llt {
    pub const MAX_BITS: u32 = 65_535;
    pub const MAX_LANES: u32 = 4095;
    pub const MAX_ADDRESS_SPACE: u32 = 4095;

    /// The type of a vreg that has only a register class.
    pub const NONE: Llt = Llt(0);
    pub const S1: Llt = Llt::scalar(1);
    pub const S8: Llt = Llt::scalar(8);
    pub const S16: Llt = Llt::scalar(16);
    pub const S32: Llt = Llt::scalar(32);
    pub const S64: Llt = Llt::scalar(64);
    pub const S128: Llt = Llt::scalar(128);

    pub const fn scalar(bits: u32) -> Llt {
        Llt(bits)
    }

    pub const fn pointer(address_space: u32, bits: u32) -> Llt {
        Llt(POINTER | address_space >> 3 << 9 | bits & POINTER_BITS | address_space & 7)
    }

    /// A fixed vector of scalars. As in LLVM, one lane makes a scalar.
    pub const fn vector(lanes: u32, bits: u32) -> Llt {
        Llt::scalar(bits).with_lanes(lanes)
    }

    pub const fn scalable(lanes: u32, element: Llt) -> Llt {
        Llt(lanes << LANE_SHIFT | SCALABLE | element.0)
    }

    pub const fn is_none(self) -> bool {
        self.0 == 0
    }

    pub const fn is_vector(self) -> bool {
        self.0 >> LANE_SHIFT != 0
    }

    pub const fn is_scalable(self) -> bool {
        self.0 & SCALABLE != 0
    }

    /// True for a pointer and for a vector of pointers.
    pub const fn has_pointers(self) -> bool {
        self.0 & POINTER != 0
    }

    /// Neither a vector nor a pointer.
    pub const fn is_scalar(self) -> bool {
        self.0 != 0 && self.0 < POINTER
    }

    pub const fn address_space(self) -> Option<u32> {
        if self.has_pointers() { Some((self.0 & (POINTER - 1)) >> 9 << 3 | self.0 & 7) } else { None }
    }

    /// One for a non-vector; the minimum for a scalable vector.
    pub const fn lanes(self) -> u32 {
        if self.is_vector() { self.0 >> LANE_SHIFT } else { 1 }
    }

    pub const fn element(self) -> Llt {
        Llt(self.0 & ELEMENT)
    }

    /// The width of one lane.
    pub const fn bits(self) -> u32 {
        self.0 & if self.has_pointers() { POINTER_BITS } else { POINTER - 1 }
    }

    /// The width of the whole value; the minimum for a scalable vector.
    pub const fn size(self) -> u32 {
        self.lanes() * self.bits()
    }

    pub const fn with_lanes(self, lanes: u32) -> Llt {
        if lanes == 1 && !self.is_scalable() {
            self.element()
        } else {
            Llt(lanes << LANE_SHIFT | self.0 & (ELEMENT | SCALABLE))
        }
    }

    pub const fn with_element(self, element: Llt) -> Llt {
        Llt(self.0 & !ELEMENT | element.0)
    }

    /// The same shape with integer lanes of another width.
    pub const fn with_bits(self, bits: u32) -> Llt {
        self.with_element(Llt::scalar(bits))
    }

    /// The same bits, cut into lanes of another width.
    pub const fn recut(self, bits: u32) -> Llt {
        Llt::vector(self.size() / bits, bits)
    }

    /// All ones in one lane, up to 128 bits.
    pub const fn mask(self) -> u128 {
        low_bits(self.bits())
    }

    /// The packed form, for hashing and for tables.
    pub const fn raw(self) -> u32 {
        self.0
    }

    /// The type whose packed form this is.
    pub const fn from_raw(raw: u32) -> Llt {
        Llt(raw)
    }

    /// Appends the MIR spelling, with `scalar_prefix` (`s`, `i`, `f` or `bf`) before a scalar's width.
    pub fn write(self, scalar_prefix: &str, out: &mut String) {
        match (self, scalar_prefix) {
            (Llt::S32, "s") => return out.push_str("s32"),
            (Llt::S64, "s") => return out.push_str("s64"),
            _ if self == Llt::pointer(0, 64) => return out.push_str("p0"),
            _ => {}
        }
        let mut digits = itoa::Buffer::new();
        if self.is_vector() {
            out.push_str(if self.is_scalable() { "<vscale x " } else { "<" });
            out.push_str(digits.format(self.lanes()));
            out.push_str(" x ");
        }
        out.push_str(if self.has_pointers() { "p" } else { scalar_prefix });
        out.push_str(digits.format(self.address_space().unwrap_or(self.bits())));
        if self.is_vector() {
            out.push('>');
        }
    }
}

/// The number whose lowest `count` bits are set.
pub const fn low_bits(count: u32) -> u128 {
    if count >= 128 { u128::MAX } else { (1 << count) - 1 }
}

/// The positions of the bits that are set, from the lowest.
#[inline]
pub fn set_bits(mut word: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let bit = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// Reads the lowest `bits` bits of `value` as a signed number.
pub const fn signed(value: u128, bits: u32) -> i128 {
    if bits >= 128 { value as i128 } else { (value << (128 - bits)) as i128 >> (128 - bits) }
}

impl fmt::Display for Llt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write("s", &mut text);
        f.pad(if self.is_none() { "no type" } else { &text })
    }
}

impl fmt::Debug for Llt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The widths of pointers, which MIR leaves to the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
pub enum Layout {
    #[default]
    AArch64,
    Amdgpu,
}

impl Layout {
    pub const fn pointer(self, address_space: u32) -> Llt {
        let bits = match (self, address_space) {
            (Layout::AArch64, 270 | 271) | (Layout::Amdgpu, 2 | 3 | 5 | 6) => 32,
            (Layout::Amdgpu, 7) => 160,
            (Layout::Amdgpu, 8) => 128,
            (Layout::Amdgpu, 9) => 192,
            _ => 64,
        };
        Llt::pointer(address_space, bits)
    }
}
