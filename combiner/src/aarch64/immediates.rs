//! Which constants AArch64's instructions encode, and what the others cost to make.

use crate::uses::Usage;
use gmir_ir::rules::Hint;
use gmir_ir::{low_bits, signed};

/// `add`, `sub`, `cmp` or `cmn` takes it: twelve bits, perhaps shifted by twelve, of either sign.
pub fn is_arithmetic(value: u128, bits: u32) -> bool {
    let magnitude = signed(value, bits).unsigned_abs();
    magnitude < 1 << 12 || magnitude & !0xfff000 == 0
}

fn repeated(value: u64, bits: u32) -> u64 {
    (value & low_bits(bits) as u64).wrapping_mul(u64::MAX / low_bits(bits) as u64)
}

/// `and`, `orr` or `eor` takes it: a rotated run of ones, repeated.
pub fn is_logical(value: u128, bits: u32) -> bool {
    let value = repeated(value as u64, if bits > 32 { 64 } else { 32 });
    let edges = (value ^ value.rotate_left(1)).count_ones();
    edges.is_power_of_two() && edges > 1 && value.rotate_left(128 / edges) == value
}

/// The instructions that put an integer into a register.
pub fn integer_moves(value: u128, bits: u32) -> u16 {
    let halves = if bits > 32 { 4 } else { 2 };
    let other_than = |filler: u16| (0..halves).filter(|half| (value >> (16 * half)) as u16 != filler).count() as u16;
    if value == 0 {
        0
    } else if is_logical(value, bits) {
        1
    } else {
        other_than(0).min(other_than(u16::MAX)).max(1)
    }
}

/// `fmov` takes it: four fraction bits and a small exponent.
pub fn is_small_float(value: u64, bits: u32) -> bool {
    let (fraction, bias) = match bits {
        16 => (10, 15),
        32 => (23, 127),
        _ => (52, 1023),
    };
    let exponent = (value & low_bits(bits - 1) as u64) >> fraction;
    value & low_bits(fraction - 4) as u64 == 0 && (bias - 3..=bias + 4).contains(&exponent)
}

/// If every lane of `bits` bits is one byte shifted by whole bytes: that byte, and the shift.
pub fn shifted_byte(value: u64, bits: u32) -> Option<(u32, u32)> {
    let lane = value & low_bits(bits) as u64;
    let shift = lane.trailing_zeros() & 24;
    (repeated(value, bits) == value && lane >> shift < 256).then_some(((lane >> shift) as u32, shift))
}

/// One `movi`, `mvni` or `fmov` makes this pattern in each half of a vector.
fn is_vector_immediate(value: u64) -> bool {
    let is_shifted = |value: u64| {
        let shifts_ones = repeated(value, 32) == value
            && [0xff, 0xffff].iter().any(|ones| value as u32 & !(0xff * (ones + 1)) == *ones);
        shifts_ones || [8, 16, 32].iter().any(|bits| shifted_byte(value, *bits).is_some())
    };
    value.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff))
        || is_shifted(value)
        || is_shifted(!value)
        || is_small_float(value, 64)
        || (repeated(value, 32) == value && is_small_float(value & 0xffff_ffff, 32))
}

/// The instructions that make a vector constant: one move, or an address and a load.
pub fn vector_moves(value: u128, size: u32) -> u16 {
    let low = if size == 32 { repeated(value as u64, 32) } else { value as u64 };
    if (size < 128 || (value >> 64) as u64 == low) && is_vector_immediate(low) { 1 } else { 2 }
}

/// A load or store of `bytes` bytes takes this offset.
pub fn is_offset(offset: i128, bytes: u32) -> bool {
    (-256..256).contains(&offset)
        || (offset % i128::from(bytes) == 0 && (0..4096).contains(&(offset / i128::from(bytes))))
}

/// The offset keeps no access of `bytes` bytes from pairing up with a neighbour. Those of under four never do.
pub fn is_pair_offset(offset: i128, bytes: u32) -> bool {
    bytes < 4 || (-64 * i128::from(bytes)..64 * i128::from(bytes)).contains(&offset)
}

/// Answers `(hint NAME VALUE BITS)`, and `(hint scale SHIFT)` for an address.
pub fn hint(hint: Hint, arguments: &[u128], usage: Usage) -> bool {
    match (hint, arguments) {
        (Hint::Arithmetic, &[value, bits @ 1..=64]) => is_arithmetic(value, bits as u32),
        (Hint::Logical, &[value, bits @ 1..=64]) => is_logical(value, bits as u32),
        (Hint::OneMove, &[value, bits @ 1..=64]) => integer_moves(value & low_bits(bits as u32), bits as u32) <= 1,
        (Hint::BetterCompare, &[old, new, bits @ 1..=64, is_vector]) => {
            let moves = |value: u128| {
                if is_arithmetic(value, bits as u32) {
                    0
                } else {
                    integer_moves(value & low_bits(bits as u32), bits as u32)
                }
            };
            // A test of the sign needs no compare before a branch, or after an instruction that sets the flags.
            let is_zero = new & low_bits(bits as u32) == 0;
            if is_vector != 0 { is_zero } else { moves(new) < moves(old) || is_zero && old != 1 }
        }
        (Hint::InRegister, &[zeros, ones, bits @ 1..=64]) => {
            zeros | ones != low_bits(bits as u32) || !is_arithmetic(ones, bits as u32)
        }
        (Hint::WideCompare, &[value, bits @ 1..=64]) => !is_arithmetic(value, bits as u32),
        (Hint::Scale, &[shift @ 0..=4]) => {
            usage.is_only(Usage::ADDRESS) && usage.access_sizes().all(|bytes| shift == 0 || bytes == 1 << shift)
        }
        (Hint::OutsideFloat, []) => !usage.intersects(Usage::FLOAT | Usage::ELEMENT | Usage::STORED),
        _ => false,
    }
}
