//! NEON's permutes as maps of bytes, and the partial maps that the lane planner works on.

use gmir_ir::Op;
use gmir_ir::semantics::permuted_lane;
use std::sync::LazyLock;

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

/// One bit for each byte that `wanted` accepts.
#[inline]
pub fn bytes_where(map: &Map, wanted: impl Fn(u8) -> bool) -> u16 {
    (0..16).fold(0, |bits, index| bits | u16::from(wanted(map[index])) << index)
}

/// The map with only the bytes of `kept` specified.
pub fn only(map: &Map, kept: u16) -> Map {
    std::array::from_fn(|index| if kept >> index & 1 != 0 { map[index] } else { ANY })
}

/// A map that satisfies both.
#[inline]
pub fn unify(one: &Map, other: &Map) -> Option<Map> {
    let agree = (0..16)
        .fold(true, |all, index| all & ((one[index] == other[index]) | (one[index] == ANY) | (other[index] == ANY)));
    agree.then(|| std::array::from_fn(|index| one[index].min(other[index])))
}

/// If `bytes` are one aligned lane of one source, or all zero, the code of its first byte.
#[inline]
pub fn lane_start(bytes: &[u8]) -> Option<u8> {
    let Some((at, &code)) = bytes.iter().enumerate().find(|(_, code)| **code != ANY) else { return Some(ANY) };
    let start = if code == ZERO {
        ZERO
    } else {
        code.checked_sub(at as u8).filter(|start| *start as usize & (bytes.len() - 1) == 0)?
    };
    let step = u8::from(code != ZERO);
    (0..).zip(bytes).all(|(offset, code)| *code == ANY || *code == start + offset * step).then_some(start)
}

/// The widest lanes, in bytes, that the map moves whole.
pub fn granule(map: &Map) -> u8 {
    [8, 4, 2].into_iter().find(|width| map.chunks(*width as usize).all(|lane| lane_start(lane).is_some())).unwrap_or(1)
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

    pub fn apply(&self, operands: [u8; 2]) -> Map {
        self.bytes.map(|from| if from == ZERO { ZERO } else { 16 * operands[usize::from(from >= 16)] + from % 16 })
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
        keeping: std::array::from_fn(|log| set(&|permute| granule(&permute.bytes) >> log != 0)),
        zeroing: set(&|permute| matches!(permute.op, Op::ZExt | Op::Trunc | Op::Shl | Op::LShr)),
        all,
    }
});
