//! NEON's permutes as maps of bytes, and the partial maps that the lane planner works on.

use gmir_ir::Op;
use gmir_ir::semantics::permuted_lane;
use std::sync::LazyLock;
use wide::bytemuck::cast;
use wide::{u8x16, u64x2};

/// What each byte of a 128-bit register must hold: [`ANY`], [`ZERO`], or 16 times a source's number plus its byte.
pub type Map = [u8; 16];

pub const ANY: u8 = 0xff;
pub const ZERO: u8 = 0xfe;
/// The source whose bytes are the constants that are not zero.
pub const CONSTANTS: u8 = 14;

#[inline]
pub fn source_of(code: u8) -> u8 {
    code >> 4
}

/// In [`Lanes`], a lane whose bytes do not belong together.
const BROKEN: u8 = 0xfd;
/// By the logarithm of a lane's bytes, the set of the first byte of each lane.
const FIRSTS: [u16; 4] = [0xffff, 0x5555, 0x1111, 0x0101];
const INDEXES: u8x16 = u8x16::from_array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);

#[inline]
fn is(map: &Map, code: u8) -> u8x16 {
    u8x16::from_array(*map).simd_eq(u8x16::splat(code))
}

/// One bit for each byte that has this code.
#[inline]
pub fn bytes_with(map: &Map, code: u8) -> u16 {
    is(map, code).to_bitmask() as u16
}

#[inline]
pub fn specified(map: &Map) -> u16 {
    !bytes_with(map, ANY)
}

/// One bit for each byte that comes from this source.
#[inline]
pub fn bytes_from(map: &Map, source: u8) -> u16 {
    bytes_with(&(u8x16::from_array(*map) & u8x16::splat(0xf0)).to_array(), 16 * source)
}

/// One bit for each byte that comes from an input, and so is neither a constant nor unspecified.
#[inline]
pub fn input_bytes(map: &Map) -> u16 {
    u8x16::from_array(*map).simd_lt(u8x16::splat(16 * CONSTANTS)).to_bitmask() as u16
}

/// One bit for each input that the map reads.
#[inline]
pub fn inputs_of(map: &Map) -> u16 {
    let (mut inputs, mut left) = (0, input_bytes(map));
    while left != 0 {
        let source = source_of(map[left.trailing_zeros() as usize % 16]);
        (inputs, left) = (inputs | 1 << source, left & !bytes_from(map, source));
    }
    inputs
}

/// One bit for each byte in which two maps agree.
#[inline]
pub fn agreeing(one: &Map, other: &Map) -> u16 {
    u8x16::from_array(*one).simd_eq(u8x16::from_array(*other)).to_bitmask() as u16
}

/// A source as it stands.
#[inline]
pub fn identity(source: u8) -> Map {
    (INDEXES + u8x16::splat(16 * source)).to_array()
}

/// The lane of `width` bytes that starts with this code, in every lane of `size` bytes, and zeros above them.
#[inline]
pub fn repeated(start: u8, width: u8, size: u8) -> Map {
    let lanes = u8x16::splat(start) + (INDEXES & u8x16::splat(width - 1));
    INDEXES.simd_lt(u8x16::splat(size)).select(lanes, u8x16::splat(ZERO)).to_array()
}

/// The map with `count` consecutive codes, from `start` on, in its bytes from `at` on.
#[inline]
pub fn with_run(map: &Map, at: u8, count: u8, start: u8) -> Map {
    let offsets = INDEXES - u8x16::splat(at);
    offsets.simd_lt(u8x16::splat(count)).select(offsets + u8x16::splat(start), u8x16::from_array(*map)).to_array()
}

/// The map with only the bytes of `kept` specified.
#[inline]
pub fn only(map: &Map, kept: u16) -> Map {
    let halves = u64x2::from_array(
        kept.to_le_bytes().map(|half| (u64::from(half) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201),
    );
    (u8x16::from_array(*map) | cast::<u64x2, u8x16>(halves).simd_eq(u8x16::splat(0))).to_array()
}

/// A map that satisfies both.
#[inline]
pub fn unify(one: &Map, other: &Map) -> Option<Map> {
    let agree = agreeing(one, other) | bytes_with(one, ANY) | bytes_with(other, ANY);
    (agree == u16::MAX).then(|| u8x16::from_array(*one).min(u8x16::from_array(*other)).to_array())
}

/// What the lowest `count` bytes must be for the next `count` to repeat them.
#[inline]
pub fn folded(map: &Map, count: u8) -> Option<Map> {
    let (low, high) = (only(map, (1 << count) - 1), u128::from_le_bytes(*map) >> (8 * count));
    unify(&low, &only(&high.to_le_bytes(), (1 << count) - 1))
}

/// A map seen as lanes of 1, 2, 4 and 8 bytes.
pub struct Lanes([Map; 4]);

impl Lanes {
    #[inline]
    pub fn of(map: &Map) -> Lanes {
        // The bytes of a whole lane are all equally far from their source. No source is as far as `ZEROS`.
        const ZEROS: u8x16 = u8x16::splat(0xf0);
        let distances = is(map, ZERO).select(ZEROS, u8x16::from_array(*map) - INDEXES);
        let (mut least, mut most) = (distances | is(map, ANY), distances & !is(map, ANY));
        let mut starts = [*map; 4];
        for (log, lanes) in starts.iter_mut().enumerate().skip(1) {
            let next = |bytes: u8x16| cast::<u64x2, u8x16>(cast::<u8x16, u64x2>(bytes) >> (4u32 << log));
            (least, most) = (least.min(next(least)), most.max(next(most)));
            let is_aligned = (most & u8x16::splat((1 << log) - 1)).simd_eq(u8x16::splat(0));
            let start = most.simd_eq(ZEROS).select(u8x16::splat(ZERO), most + INDEXES);
            let is_open = most.simd_lt(least);
            *lanes = ((least.simd_eq(most) & is_aligned).select(start, u8x16::splat(BROKEN)) | is_open).to_array();
        }
        Lanes(starts)
    }

    /// If the `width` bytes from `at` are one aligned lane of one source, the code of its first byte. [`ZERO`] and
    /// [`ANY`] stand for whole lanes of those.
    #[inline]
    pub fn start(&self, at: u8, width: u8) -> Option<u8> {
        Some(self.0.get(width.trailing_zeros() as usize)?[at as usize % 16]).filter(|start| *start != BROKEN)
    }

    /// The widest whole lanes that hold the `wanted` bytes, as the set of their first bytes for each width. A narrower
    /// lane will do if the rest is unspecified; it may be all that a scalar has.
    #[inline]
    pub fn covering(&self, wanted: u16) -> [u16; 4] {
        let (mut touched, mut starts, mut covered) = ([wanted; 4], [0; 4], 0);
        (1..4).for_each(|log| touched[log] = (touched[log - 1] | touched[log - 1] >> (1 << (log - 1))) & FIRSTS[log]);
        for log in (1..4).rev() {
            let open = bytes_with(&self.0[log - 1], ANY);
            starts[log] =
                touched[log] & !(covered | bytes_with(&self.0[log], BROKEN) | open | open >> (1 << (log - 1)));
            covered |= starts[log] * ((1 << (1 << log)) - 1);
        }
        starts[0] = wanted & !covered;
        starts
    }

    /// The widest lanes, in bytes, that the map moves whole.
    #[inline]
    pub fn granule(&self) -> u8 {
        let is_whole = |log: usize| u8::from(bytes_with(&self.0[log], BROKEN) & FIRSTS[log] == 0);
        1 << (is_whole(1) + is_whole(2) + is_whole(3))
    }
}

/// One instruction that moves bytes. On 64-bit vectors it clears the upper half.
#[derive(Clone, Copy, Debug)]
pub struct Permute {
    /// `G_EXT`, `G_SHL`, `G_LSHR`, `G_ZEXT`, `G_TRUNC`, or one that [`permuted_lane`] knows.
    pub op: Op,
    /// The bytes in a lane, and in the result.
    pub width: u8,
    pub size: u8,
    /// The offset or shift in bytes, or which half is extended.
    pub amount: u8,
    /// For each result byte, the byte of the joined operands, or [`ZERO`].
    pub bytes: Map,
}

impl Permute {
    /// What the two operands must hold for the result to be `map`, if the permute can give it.
    #[inline]
    pub fn operands_for(&self, map: &Map) -> [Map; 2] {
        let mut joined = [ANY; 33];
        for (from, code) in self.bytes.iter().zip(map) {
            joined[(*from as usize).min(32)] = *code;
        }
        [0, 16].map(|start| std::array::from_fn(|index| joined[start + index]))
    }

    #[inline]
    pub fn apply(&self, operands: [u8; 2]) -> Map {
        let (bytes, [left, right]) = (u8x16::from_array(self.bytes), operands.map(|source| u8x16::splat(16 * source)));
        let codes = bytes.simd_lt(u8x16::splat(16)).select(left, right) | bytes & u8x16::splat(15);
        is(&self.bytes, ZERO).select(bytes, codes).to_array()
    }
}

/// Sets of permutes are bits of a `u128`.
pub struct Permutes {
    pub all: Vec<Permute>,
    /// By result byte: those that take it from this byte of either operand, and those that clear it.
    pub taking: [[u128; 16]; 16],
    pub clearing: [u128; 16],
    /// By the logarithm of a lane's bytes: those that move such lanes whole.
    pub keeping: [u128; 4],
    /// Those that only a map with zeros has a use for.
    pub zeroing: u128,
}

pub static PERMUTES: LazyLock<Permutes> = LazyLock::new(|| {
    let mut all: Vec<Permute> = Vec::with_capacity(128);
    let mut add = |op: Op, width: u8, size: u8, amount: u8, byte: &dyn Fn(u8) -> Option<u8>| {
        let bytes: Map =
            std::array::from_fn(|index| if index < size as usize { byte(index as u8).unwrap_or(ZERO) } else { ZERO });
        if all.iter().all(|known| known.bytes != bytes) {
            all.push(Permute { op, width, size, amount, bytes });
        }
    };
    for size in [8, 16] {
        let spaced = |byte: u8| byte / size * 16 + byte % size;
        for width in [8, 4, 2, 1].into_iter().filter(|width| *width < size) {
            for op in [Op::Zip1, Op::Zip2, Op::Uzp1, Op::Uzp2, Op::Trn1, Op::Trn2, Op::Rev64, Op::Rev32, Op::Rev16] {
                let lane = |index: u8| permuted_lane(op, (size / width).into(), 8 * u32::from(width), index.into());
                if lane(0).is_some() {
                    add(op, width, size, 0, &|byte| Some(spaced(lane(byte / width)? as u8 * width + byte % width)));
                }
            }
        }
        for amount in 1..size {
            add(Op::Ext, 1 << amount.trailing_zeros(), size, amount, &|byte| Some(spaced(byte + amount)));
        }
    }
    for width in [2, 4, 8] {
        for half in [0, 1] {
            add(Op::ZExt, width, 16, half, &|byte| {
                (byte % width < width / 2).then_some(8 * half + byte / width * width / 2 + byte % width)
            });
        }
        add(Op::Trunc, width / 2, 8, 0, &|byte| Some(byte / (width / 2) * width + byte % (width / 2)));
        for amount in 1..width {
            add(Op::Shl, width, 16, amount, &|byte| (byte % width >= amount).then(|| byte - amount));
            add(Op::LShr, width, 16, amount, &|byte| (byte % width + amount < width).then_some(byte + amount));
        }
    }
    let set = |wanted: &dyn Fn(&Permute) -> bool| {
        (0..).zip(&all).fold(0u128, |set, (bit, permute)| set | u128::from(wanted(permute)) << bit)
    };
    let mut taking = [[0; 16]; 16];
    for (bit, permute) in all.iter().enumerate() {
        for (index, from) in permute.bytes.iter().enumerate().filter(|(_, from)| **from != ZERO) {
            taking[index][*from as usize % 16] |= 1 << bit;
        }
    }
    Permutes {
        taking,
        clearing: std::array::from_fn(|index| set(&|permute| permute.bytes[index] == ZERO)),
        keeping: std::array::from_fn(|log| set(&|permute| Lanes::of(&permute.bytes).granule() >> log != 0)),
        zeroing: set(&|permute| matches!(permute.op, Op::ZExt | Op::Trunc | Op::Shl | Op::LShr)),
        all,
    }
});
