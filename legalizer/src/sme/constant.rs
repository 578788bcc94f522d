//! Constants in Z registers, and the immediates of SVE's instructions.

use super::emit::{Arg, Emitter, letter};
use gmir_ir::{Llt, Op, VReg, low_bits, signed};

/// The lowest 16 bytes of a register, with `None` where any will do.
pub(super) type Bytes = [Option<u8>; 16];

/// The encoding of `value`, repeated every `bits` bits, as a logical immediate: a rotated run of ones.
pub(super) fn logical_immediate(value: u64, bits: u32) -> Option<i64> {
    let value = (0..64 / bits).fold(0, |all, lane| all | (value & low_bits(bits) as u64) << (lane * bits));
    let period = [2, 4, 8, 16, 32, 64].into_iter().find(|period| value.rotate_right(*period) == value)?;
    let ones = value.count_ones() / (64 / period);
    let is_run = |by: &u32| u128::from(value.rotate_left(*by)) & low_bits(period) == low_bits(ones);
    let rotation = (0..period).find(is_run).filter(|_| ones > 0 && ones < period)?;
    Some((u32::from(period == 64) << 12 | rotation << 6 | (!(2 * period - 1) & 0x3f) | (ones - 1)).into())
}

/// The encoding of a float with a sign, three bits of exponent and four of fraction.
fn float_immediate(value: u64, bits: u32) -> Option<i64> {
    let (_, fraction) = [(16, 10), (32, 23), (64, 52)].into_iter().find(|(size, _)| *size == bits)?;
    let exponent = (value & low_bits(bits - 1) as u64) >> fraction;
    let offset = exponent as i64 - (low_bits(bits - fraction - 2) as i64 - 3);
    let fits = (0..8).contains(&offset) && value.trailing_zeros() >= fraction - 4;
    fits.then(|| (value >> (bits - 1) << 7 | (value >> (fraction - 4) & 15)) as i64 | (offset ^ 4) << 4)
}

/// An instruction without register operands.
type Immediate = (String, Vec<Arg>);

fn splat_immediate(value: u64, bits: u32) -> Option<Immediate> {
    let (number, size) = (signed(value.into(), bits) as i64, letter(bits));
    let fits = |shift: &i64| (-128..128).contains(&(number >> shift)) && number >> shift << shift == number;
    let dup = [0, 8].into_iter().find(fits);
    dup.map(|shift| (format!("DUP_ZI_{size}"), vec![Arg::Imm(number >> shift), Arg::Imm(shift)]))
        .or_else(|| Some(("DUPM_ZI".into(), vec![Arg::Imm(logical_immediate(value, bits)?)])))
        .or_else(|| Some((format!("FDUP_ZI_{size}"), vec![Arg::Imm(float_immediate(value, bits)?)])))
}

/// The lane of `bits` bits that the bytes repeat, with `fill` for those that are free.
pub(super) fn repeated(bytes: &Bytes, bits: u32, fill: u8) -> Option<u64> {
    let size = bits as usize / 8;
    (0..size).try_fold(0, |lane, at| {
        let mut column = bytes[at..].iter().step_by(size).flatten();
        let byte = column.next().unwrap_or(&fill);
        column.all(|other| other == byte).then(|| lane | u64::from(*byte) << (8 * at))
    })
}

/// The lanes that the bytes may repeat, narrowest first, each with its size.
pub(super) fn splats(bytes: &Bytes) -> impl Iterator<Item = (u64, u32)> {
    let choices = [8, 16, 32, 64].into_iter().flat_map(|bits| [(bits, 0), (bits, 255)]);
    choices.filter_map(|(bits, fill)| Some((repeated(bytes, bits, fill)?, bits)))
}

/// `index`, if the lanes count up or down in small steps.
fn sequence(bytes: &Bytes, bits: u32) -> Option<Immediate> {
    let size = bits as usize / 8;
    let mut known = (0..16 / size).filter_map(|lane| Some((lane as i64, i64::from(bytes[lane * size]? as i8))));
    let ((first, low), (second, high)) = (known.next()?, known.next()?);
    let step = (high - low) / (second - first);
    let start = low - first * step;
    let byte = |at: usize| (start + step * (at / size) as i64).to_le_bytes()[at % size];
    let fits = (0..16).all(|at| bytes[at].is_none_or(|wanted| wanted == byte(at)));
    (fits && [start, step].iter().all(|number| (-16..16).contains(number)))
        .then(|| (format!("INDEX_II_{}", letter(bits)), vec![Arg::Imm(start), Arg::Imm(step)]))
}

fn immediate(bytes: &Bytes) -> Option<Immediate> {
    let splat = splats(bytes).find_map(|(value, bits)| splat_immediate(value, bits));
    splat.or_else(|| [8, 16, 32, 64].into_iter().find_map(|bits| sequence(bytes, bits)))
}

/// The number of instructions in [`Emitter::bytes`].
pub(super) fn cost(bytes: &Bytes) -> u32 {
    if immediate(bytes).is_some() { 1 } else { 2 }
}

impl Emitter<'_> {
    /// A register with `value` in every lane, at any vector length.
    pub fn splat(&mut self, value: u64, bits: u32) -> VReg {
        if let Some((name, args)) = splat_immediate(value, bits) {
            return self.value(&name, &args);
        }
        let scalar = self.constant(Llt::scalar(bits.max(32)), value as i64);
        self.dup(scalar, bits)
    }

    pub fn dup(&mut self, scalar: VReg, bits: u32) -> VReg {
        let scalar = self.in_gpr(scalar, bits.max(32));
        self.value(&format!("DUP_ZR_{}", letter(bits)), &[scalar.into()])
    }

    pub fn bytes(&mut self, bytes: &Bytes) -> VReg {
        if let Some((name, args)) = immediate(bytes) {
            self.value(&name, &args)
        } else if let Some((value, bits)) = splats(bytes).find(|(value, _)| *value <= 0xffff) {
            self.splat(value, bits)
        } else {
            // llc loads an fp128 from the constant pool, in whichever way the code model wants.
            let bits = u128::from_le_bytes(bytes.map(|byte| byte.unwrap_or(0)));
            let pooled = self.literal(Op::FConstant, Llt::S128, bits);
            self.import(pooled)
        }
    }
}
