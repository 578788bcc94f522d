//! The analyses: known bits, sign bits, float classes and freedom from poison.
//!
//! A fact holds of every lane that is not poison. Wrap flags are never consulted. Bits are tracked in lanes of up to
//! 64 bits.

use gmir_ir::{Flags, Llt, Op, Traits, class};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    pub zeros: u64,
    pub ones: u64,
    /// The float classes that a lane may have, as a `G_IS_FPCLASS` mask.
    pub classes: u16,
    /// At least this many top bits are equal.
    pub sign_bits: u8,
    /// No lane is poison.
    pub no_poison: bool,
}

/// An operand of a transfer function. An immediate or predicate is an exact `s32`.
#[derive(Clone, Copy, Debug)]
pub struct Known<'f> {
    pub ty: Llt,
    pub facts: &'f Facts,
}

#[inline]
pub(crate) fn low(bits: u32) -> u64 {
    1u64.unbounded_shl(bits).wrapping_sub(1)
}

#[inline]
fn extend(value: u64, bits: u32) -> u64 {
    ((value << (64 - bits)) as i64 >> (64 - bits)) as u64
}

impl Facts {
    pub const NONE: Facts = Facts { zeros: 0, ones: 0, classes: class::ALL as u16, sign_bits: 1, no_poison: false };
    /// Any bits at all, but bits.
    pub const PLAIN: Facts = Facts { no_poison: true, ..Facts::NONE };

    /// The facts of a constant lane.
    #[inline]
    pub fn exactly(value: u128, bits: u32) -> Facts {
        if bits > 64 {
            return Facts::PLAIN;
        }
        let value = value as u64;
        let fraction = match bits {
            16 => 10,
            32 => 23,
            _ => 52,
        };
        let (magnitude, infinity) = (value & low(bits - 1), low(bits - 1) & !low(fraction));
        let positive = match magnitude {
            0 => 6,
            _ if magnitude & infinity == 0 => 7,
            _ if magnitude < infinity => 8,
            _ => 9,
        };
        let classes = match bits {
            16 | 32 | 64 if magnitude > infinity => class::NAN,
            16 | 32 | 64 => 1 << if value == magnitude { positive } else { 11 - positive },
            _ => class::ALL,
        };
        Facts { zeros: !value, ones: value, classes: classes as u16, ..Facts::PLAIN }.settled(bits)
    }

    /// The facts of an immediate.
    #[inline]
    pub fn immediate(value: u32) -> Facts {
        Facts { zeros: (!value).into(), ones: value.into(), ..Facts::PLAIN }
    }

    /// Zero above the lowest `bits` bits of a lane of `width`.
    pub fn zero_extended(bits: u32, width: u32) -> Facts {
        Facts { zeros: !low(bits), ..Facts::PLAIN }.settled(width)
    }

    pub fn sign_extended(bits: u32, width: u32) -> Facts {
        Facts { sign_bits: (width.saturating_sub(bits) + 1).min(64) as u8, ..Facts::PLAIN }.settled(width)
    }

    /// What holds of a value that is one or the other.
    #[inline]
    pub fn either(self, other: Facts) -> Facts {
        Facts {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            classes: self.classes | other.classes,
            sign_bits: self.sign_bits.min(other.sign_bits),
            no_poison: self.no_poison && other.no_poison,
        }
    }

    /// What holds of a value of which both hold.
    #[inline]
    pub fn both(self, other: Facts) -> Facts {
        Facts {
            zeros: self.zeros | other.zeros,
            ones: self.ones | other.ones,
            classes: self.classes & other.classes,
            sign_bits: self.sign_bits.max(other.sign_bits),
            no_poison: self.no_poison || other.no_poison,
        }
    }

    /// The value of every lane, if each of its `bits` bits is known.
    #[inline]
    pub fn value(self, bits: u32) -> Option<u64> {
        (bits <= 64 && self.zeros | self.ones == low(bits)).then_some(self.ones)
    }

    /// Cuts the masks to the lane, and lets known top bits count as sign bits.
    #[inline]
    fn settled(self, bits: u32) -> Facts {
        if bits > 64 {
            return Facts { classes: self.classes, no_poison: self.no_poison, ..Facts::NONE };
        }
        let spare = 64 - bits;
        let (zeros, ones) = (self.zeros << spare, self.ones << spare);
        let leading = if (zeros | ones) >> 63 == 0 { 1 } else { zeros.max(ones).leading_ones() };
        let sign_bits = u32::from(self.sign_bits).max(leading).min(bits) as u8;
        Facts { zeros: zeros >> spare, ones: ones >> spare, sign_bits, ..self }
    }
}

impl Known<'_> {
    pub(crate) fn greatest(self) -> u64 {
        if self.ty.bits() > 64 { u64::MAX } else { !self.facts.zeros & low(self.ty.bits()) }
    }

    /// How many low bits may be set.
    pub(crate) fn active_bits(self) -> u32 {
        self.greatest().bit_width()
    }

    /// Its value as a shift amount, if that is known and below `limit`.
    pub(crate) fn amount(self, limit: u32) -> Option<u32> {
        self.facts.value(self.ty.bits()).filter(|value| *value < limit.into()).map(|value| value as u32)
    }

    fn sign_bits(self) -> u32 {
        self.facts.sign_bits.into()
    }
}

/// The facts of an instruction's result. `operands` are its values followed by its immediates; a shuffle's mask and a
/// source that it never reads are left out. They may be padded with repeats of the last value, or with immediates.
pub fn transfer(op: Op, flags: Flags, ty: Llt, operands: &[Known<'_>]) -> Facts {
    let is_narrow = operands.iter().all(|operand| operand.ty.bits() <= 64);
    follow(op, flags, ty, operands, is_narrow, operands.iter().all(|operand| operand.facts.no_poison))
}

/// [`transfer`], for a caller that knows whether all operands have lanes of at most 64 bits, and no poison.
#[inline(always)]
pub(crate) fn follow(op: Op, flags: Flags, ty: Llt, operands: &[Known<'_>], is_narrow: bool, no_poison: bool) -> Facts {
    let mut facts = match op.is(Traits::FLOAT_OUT) {
        true => Facts { classes: float_classes(op, flags, operands) as u16, ..Facts::NONE },
        false if is_narrow && ty.bits() <= 64 => known_bits(op, ty, operands),
        false => Facts::NONE,
    };
    if (Op::SiIf..=Op::VMax3F).contains(&op) {
        facts = facts.both(crate::amdgpu::facts(op, ty, operands));
    }
    facts.no_poison = op == Op::Freeze
        || (no_poison && !flags.intersects(Flags::NNAN | Flags::NINF) && !makes_poison(op, ty, operands));
    facts.settled(ty.bits())
}

#[inline(always)]
fn makes_poison(op: Op, ty: Llt, operands: &[Known<'_>]) -> bool {
    let reaches = |index: usize, limit: u32| operands[index].greatest() >= limit.into();
    match op {
        Op::Shl | Op::LShr | Op::AShr | Op::UShlSat | Op::SShlSat | Op::VAShr19 | Op::VLShr19 => reaches(1, ty.bits()),
        Op::ExtractElt | Op::DupLane8 | Op::DupLane16 | Op::DupLane32 | Op::DupLane64 => {
            reaches(1, operands[0].ty.lanes())
        }
        Op::InsertElt => reaches(2, ty.lanes()),
        Op::Ext => reaches(2, ty.size() / 8),
        Op::Ubfx | Op::Sbfx => {
            reaches(1, ty.bits()) || operands[1].greatest().saturating_add(operands[2].greatest()) > ty.bits().into()
        }
        Op::CtlzZeroUndef
        | Op::CttzZeroUndef
        | Op::FpToSi
        | Op::FpToUi
        | Op::AssertZext
        | Op::AssertSext
        | Op::AssertAlign => true,
        _ => false,
    }
}

fn float_classes(op: Op, flags: Flags, operands: &[Known<'_>]) -> u32 {
    let mirrored = |classes: u32| classes & class::NAN | u32::from(((classes >> 2) as u8).reverse_bits()) << 2;
    let of = |index: usize| u32::from(operands[index].facts.classes);
    let mut classes = match op {
        Op::FNeg => mirrored(of(0)),
        Op::FAbs => (of(0) | mirrored(of(0))) & !class::NEGATIVE,
        Op::FCopySign => of(0) | mirrored(of(0)),
        Op::SiToFp => class::NORMAL | class::INFINITE | class::ZERO & class::POSITIVE,
        Op::UiToFp => class::POSITIVE & !class::SUBNORMAL,
        Op::FpExt
        | Op::FpTrunc
        | Op::FCanonicalize
        | Op::FCeil
        | Op::FFloor
        | Op::FTrunc
        | Op::FRound
        | Op::FRoundEven
        | Op::FRint
            if of(0) & class::NAN == 0 =>
        {
            class::ALL & !class::NAN
        }
        _ if (Op::FAdd..=Op::FpTrunc).contains(&op) => class::ALL & !class::SNAN,
        _ => class::ALL,
    };
    for (flag, excluded) in [(Flags::NNAN, class::NAN), (Flags::NINF, class::INFINITE)] {
        classes &= if flags.contains(flag) { !excluded } else { class::ALL };
    }
    classes | if flags.contains(Flags::NSZ) { class::ZERO } else { 0 }
}

#[inline]
fn bits(zeros: u64, ones: u64, sign_bits: u32) -> Facts {
    Facts { zeros, ones, sign_bits: sign_bits.clamp(1, 64) as u8, ..Facts::NONE }
}

/// `x + y + carry`: a bit is known where both operands and the carry into it are.
#[inline]
fn sum(x: Facts, y: Facts, carry: u64) -> Facts {
    let (least, most) =
        (x.ones.wrapping_add(y.ones).wrapping_add(carry), (!x.zeros).wrapping_add(!y.zeros).wrapping_add(carry));
    let known_carries = !(most ^ x.zeros ^ y.zeros) | (least ^ x.ones ^ y.ones);
    let known = (x.zeros | x.ones) & (y.zeros | y.ones) & known_carries;
    bits(!most & known, least & known, u32::from(x.sign_bits.min(y.sign_bits)) - 1)
}

#[inline(always)]
fn known_bits(op: Op, ty: Llt, operands: &[Known<'_>]) -> Facts {
    let (width, Some(&first)) = (ty.bits(), operands.first()) else { return Facts::NONE };
    let (second, from) = (*operands.get(1).unwrap_or(&first), first.ty.bits());
    let (x, y) = (first.facts, second.facts);
    let fewest = || first.sign_bits().min(second.sign_bits());
    let at_most = |active: u32| bits(!low(active), 0, 1);
    match op {
        Op::And => bits(x.zeros | y.zeros, x.ones & y.ones, fewest()),
        Op::Or => bits(x.zeros & y.zeros, x.ones | y.ones, fewest()),
        Op::Xor => bits(x.zeros & y.zeros | x.ones & y.ones, x.zeros & y.ones | x.ones & y.zeros, fewest()),
        Op::Add | Op::Sub => {
            let y = if op == Op::Sub { Facts { zeros: y.ones, ones: y.zeros, ..*y } } else { *y };
            // Terms of opposite signs cannot overflow.
            let is_opposite = (x.zeros & y.ones | x.ones & y.zeros) >> (width - 1) & 1 != 0;
            sum(*x, y, (op == Op::Sub).into()).both(bits(0, 0, if is_opposite { fewest() } else { 1 }))
        }
        Op::Mul | Op::UMull => {
            let zeros = !low(first.active_bits() + second.active_bits())
                | low(x.zeros.trailing_ones() + y.zeros.trailing_ones());
            bits(
                zeros,
                0,
                if op == Op::Mul { (first.sign_bits() + second.sign_bits()).saturating_sub(width + 1) } else { 1 },
            )
        }
        Op::SMull => bits(0, 0, first.sign_bits() + second.sign_bits() - 1),
        Op::UMulH => at_most((first.active_bits() + second.active_bits()).saturating_sub(width)),
        Op::UDiv | Op::USubSat => at_most(first.active_bits()),
        Op::URem | Op::UMin => at_most(first.active_bits().min(second.active_bits())),
        Op::AbdU | Op::UAvgFloor | Op::UAvgCeil => at_most(first.active_bits().max(second.active_bits())),
        Op::UMax | Op::SMin | Op::SMax => Facts { classes: Facts::NONE.classes, ..x.either(*y) },
        Op::Bsp => bits(
            y.zeros & operands[2].facts.zeros,
            y.ones & operands[2].facts.ones,
            fewest().min(operands[2].sign_bits()),
        ),
        Op::Shl => match second.amount(width) {
            Some(n) => bits(x.zeros << n | low(n), x.ones << n, first.sign_bits().saturating_sub(n)),
            None => bits(low(x.zeros.trailing_ones()), 0, 1),
        },
        Op::LShr | Op::VLShr | Op::VLShr19 => match second.amount(width) {
            Some(n) => bits(x.zeros >> n | !low(width - n), x.ones >> n, 1),
            None => at_most(first.active_bits()),
        },
        Op::AShr | Op::VAShr | Op::VAShr19 => {
            let shifted = |mask: u64, n: u32| (extend(mask, width) as i64 >> n) as u64;
            match second.amount(width) {
                Some(n) => bits(shifted(x.zeros, n), shifted(x.ones, n), first.sign_bits() + n),
                None => {
                    bits(if first.active_bits() < width { !low(first.active_bits()) } else { 0 }, 0, first.sign_bits())
                }
            }
        }
        Op::ZExt => bits(x.zeros | !low(from), x.ones, 1),
        Op::AnyExt => bits(x.zeros, x.ones, 1),
        Op::SExt => bits(extend(x.zeros, from), extend(x.ones, from), first.sign_bits() + width - from),
        Op::Trunc => bits(x.zeros, x.ones, first.sign_bits().saturating_sub(from - width)),
        Op::SextInReg if let Some(n @ 1..) = second.amount(width) => {
            bits(extend(x.zeros, n), extend(x.ones, n), first.sign_bits().max(width - n + 1))
        }
        Op::AssertZext if let Some(n) = second.amount(width) => {
            bits(x.zeros | !low(n), x.ones & low(n), first.sign_bits())
        }
        Op::AssertSext if let Some(n @ 1..) = second.amount(width) => {
            bits(x.zeros, x.ones, first.sign_bits().max(width - n + 1))
        }
        Op::Ubfx if let Some(n) = operands[2].amount(width) => at_most(n),
        Op::Sbfx if let Some(n @ 1..) = operands[2].amount(width) => bits(0, 0, width - n + 1),
        Op::ICmp | Op::FCmp | Op::IsFpClass if !ty.is_vector() => at_most(1),
        Op::ICmp | Op::FCmp | Op::IsFpClass => bits(0, 0, width),
        _ if (Op::FCmEq..=Op::FCmLtZ).contains(&op) => bits(0, 0, width),
        Op::Ctpop | Op::Ctlz | Op::Cttz | Op::CtlzZeroUndef | Op::CttzZeroUndef => at_most(from.bit_width()),
        Op::UAddLp => at_most(first.active_bits() + 1),
        Op::BSwap if width.is_multiple_of(8) => {
            bits(x.zeros.swap_bytes() >> (64 - width), x.ones.swap_bytes() >> (64 - width), 1)
        }
        Op::Select => y.either(*operands[2].facts),
        Op::InsertElt if second.ty.bits() == width => x.either(*y),
        Op::Ext if operands[2].amount(64).is_some_and(|bytes| (8 * bytes).is_multiple_of(width)) => x.either(*y),
        Op::Freeze if x.no_poison => *x,
        Op::ExtractElt | Op::Piece | Op::Bitcast | Op::PtrToInt | Op::IntToPtr | Op::Dup if from == width => *x,
        Op::DupLane8 | Op::DupLane16 | Op::DupLane32 | Op::DupLane64 => *x,
        Op::Merge if width == 2 * from && !ty.is_vector() && !first.ty.is_vector() => {
            bits(x.zeros | y.zeros << from, x.ones | y.ones << from, second.sign_bits())
        }
        Op::Piece
            if !first.ty.is_vector()
                && !ty.is_vector()
                && let Some(index) = second.amount(from / width) =>
        {
            let above = from - (index + 1) * width;
            bits(x.zeros >> (index * width), x.ones >> (index * width), first.sign_bits().saturating_sub(above))
        }
        Op::Bitcast | Op::Piece if from.is_multiple_of(width) && first.sign_bits() == from => bits(0, 0, width),
        Op::Bitcast if width.is_multiple_of(from) => {
            bits(x.zeros * (low(width) / low(from)), x.ones * (low(width) / low(from)), first.sign_bits())
        }
        Op::Bitcast if from.is_multiple_of(width) => {
            let common = |mask: u64| (0..from / width).fold(u64::MAX, |all, part| all & mask >> (part * width));
            bits(common(x.zeros), common(x.ones), 1)
        }
        Op::BitReverse => bits(x.zeros.reverse_bits() >> (64 - width), x.ones.reverse_bits() >> (64 - width), 1),
        Op::SAvgFloor | Op::SAvgCeil => bits(0, 0, fewest()),
        Op::BuildVector | Op::Concat | Op::Shuffle => {
            operands.iter().fold(*x, |all, operand| all.either(*operand.facts))
        }
        _ if (Op::Rev16..=Op::Trn2).contains(&op) => x.either(*y),
        _ => Facts::NONE,
    }
}
