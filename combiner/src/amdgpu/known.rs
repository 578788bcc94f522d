//! Known bits and float classes of AMDGPU's own opcodes.

use crate::facts::{Facts, Known};
use gmir_ir::{Llt, Op, Traits, class};

pub(crate) fn facts(op: Op, ty: Llt, operands: &[Known<'_>]) -> Facts {
    let width = ty.bits();
    let at_most = |bits: u32| Facts { no_poison: false, ..Facts::zero_extended(bits, width) };
    let without = |classes: u32| Facts { classes: (class::ALL & !classes) as u16, ..Facts::NONE };
    match (op, operands) {
        _ if width > 64 => Facts::NONE,
        (Op::MulU24, [x, y, ..]) => at_most(x.active_bits().min(24) + y.active_bits().min(24)),
        (Op::MulHiU24, _) => at_most(16),
        (Op::UMad, [x, y, z]) => match (x.active_bits() + y.active_bits(), z.active_bits()) {
            (product, 0) => at_most(product),
            (product, addend) => at_most(product.max(addend) + 1),
        },
        (Op::SMed3 | Op::VMed3U | Op::VMin3I | Op::VMax3I | Op::VMin3U | Op::VMax3U, [x, y, z]) => {
            x.facts.either(*y.facts).either(*z.facts)
        }
        (Op::GpuUbfe, [_, _, count]) if let Some(count) = count.amount(32) => at_most(count),
        (Op::FMinLegacy | Op::FMaxLegacy, _) => Facts::NONE,
        (Op::CvtUByte0 | Op::CvtUByte1 | Op::CvtUByte2 | Op::CvtUByte3, _) => {
            without(class::NAN | class::INFINITE | class::SUBNORMAL | class::NEGATIVE)
        }
        _ if op.is(Traits::FLOAT_OUT) => without(class::SNAN),
        _ => Facts::NONE,
    }
}
