//! Integer and float literals.

use crate::low_bits;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert};
use std::fmt::Write;

/// The width that a literal's type word stands for, and whether it is a float type.
pub(super) fn literal_type(word: &str) -> Option<(u32, bool)> {
    Some(match word {
        "half" | "bfloat" => (16, true),
        "float" => (32, true),
        "double" => (64, true),
        "fp128" => (128, true),
        _ => (word.strip_prefix('i')?.parse().ok()?, false),
    })
}

/// An integer literal, wrapped to `bits` bits as llc wraps it.
pub(super) fn integer(word: &str, bits: u32) -> Option<u128> {
    let (negative, digits) = word.strip_prefix('-').map_or((false, word), |digits| (true, digits));
    let magnitude = match digits {
        "true" => 1,
        "false" => 0,
        _ if let Ok(value) = digits.parse::<u64>() => value.into(),
        "" => return None,
        _ => match digits.split_once("0x") {
            Some(("" | "u" | "s", hex)) => u128::from_str_radix(hex, 16).ok()?,
            _ => digits
                .chars()
                .try_fold(0u128, |sum, c| Some(sum.wrapping_mul(10).wrapping_add(c.to_digit(10)?.into())))?,
        },
    };
    Some(if negative { magnitude.wrapping_neg() } else { magnitude } & low_bits(bits))
}

/// The bits of the IEEE float of this width that is nearest to `value`.
pub(crate) fn float_bits(value: f64, bits: u32) -> Option<u128> {
    let double = Double::from_bits(value.to_bits().into());
    match bits {
        16 => Some(narrowed::<Half>(double)),
        32 => Some(narrowed::<Single>(double)),
        64 => Some(double.to_bits()),
        128 => Some(FloatConvert::<Quad>::convert(double, &mut false).value.to_bits()),
        _ => None,
    }
}

/// A NaN keeps its payload and stays signalling, as in LLVM's assembly.
fn narrowed<F: Float>(double: Double) -> u128
where
    Double: FloatConvert<F>,
{
    if !double.is_nan() {
        return double.convert(&mut false).value.to_bits();
    }
    let payload = (double.to_bits() & low_bits(52)) >> (53 - F::PRECISION);
    (double.to_bits() >> 63) << (F::BITS - 1) | F::INFINITY.to_bits() | payload.max(1)
}

pub(super) fn float(type_word: &str, word: &str, bits: u32) -> Option<u128> {
    let hex = |digits: &str| u128::from_str_radix(digits, 16).ok();
    if let Some(digits) = ["f0x", "0xH", "0xR"].iter().find_map(|prefix| word.strip_prefix(prefix)) {
        return hex(digits).filter(|value| value & !low_bits(bits) == 0);
    }
    if let Some(digits) = word.strip_prefix("0xL") {
        return hex(digits).filter(|_| bits == 128).map(|value| value.rotate_left(64));
    }
    let value = match (word.strip_prefix("0x"), word) {
        (Some(digits), _) => f64::from_bits(u64::from_str_radix(digits, 16).ok()?),
        (_, "+qnan") => f64::from_bits(0x7ff8 << 48),
        (_, "-qnan") => f64::from_bits(0xfff8 << 48),
        _ => word.parse().ok()?,
    };
    match type_word {
        "bfloat" => Some(narrowed::<BFloat>(Double::from_bits(value.to_bits().into()))),
        _ => float_bits(value, bits),
    }
}

/// Writes a float with its type: in decimal where that is short and exact, else in hexadecimal.
pub(super) fn write_float(value: u128, bits: u32, as_bits: bool, out: &mut String) {
    let name = match bits {
        16 => "half",
        32 => "float",
        64 => "double",
        _ => "fp128",
    };
    let single = f32::from_bits(value as u32);
    let double = match bits {
        32 if single.is_nan() => {
            f64::from_bits(((value >> 31) << 63 | 0x7ff << 52 | (value & low_bits(23)) << 29) as u64)
        }
        32 => single.into(),
        _ => f64::from_bits(value as u64),
    };
    let decimal = format!("{double:.6e}");
    let _ = match (bits, decimal.split_once('e')) {
        _ if as_bits => write!(out, "{name} f0x{value:0digits$X}", digits = bits as usize / 4),
        (16, _) => write!(out, "{name} 0xH{value:04X}"),
        (32 | 64, Some((digits, exponent))) if decimal.parse() == Ok(double) => {
            write!(out, "{name} {digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
        }
        (32 | 64, _) => write!(out, "{name} 0x{:016X}", double.to_bits()),
        _ => write!(out, "{name} 0xL{:032X}", value.rotate_left(64)),
    };
}
