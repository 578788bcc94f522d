//! Atomics that are calls, and those of 128 bits.

use super::cpus::LSE;
use crate::{Legalizer, Step, Values};
use gmir_ir::{Inst, Llt, Op, Operand, Text};

/// Relaxed, acquire, release or both, as 0 to 3. A compare and exchange has the stronger of its two orderings.
fn ordering(l: &Legalizer<'_>, inst: &Inst) -> usize {
    let words = l.function.text(inst.memory()).split(' ');
    let strength =
        |word| [("acquire", 1), ("release", 2), ("acq_rel", 3), ("seq_cst", 3)].into_iter().find(|it| it.0 == word);
    words.filter_map(strength).fold(0, |all, (_, bits)| all | bits)
}

/// A call of a helper that uses LSE where the CPU turns out to have it.
pub fn outline(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (ty, bytes) = (l.ty(inst.def(0)), l.access(inst)?.ty.size() / 8);
    (bytes.is_power_of_two() && (bytes <= 8 || bytes == 16 && inst.op() == Op::CmpXchg)).then_some(())?;
    let passed = if ty.has_pointers() { ty } else { Llt::scalar((8 * bytes).max(32)) };
    let mut values: Values = inst.uses().skip(1).map(|x| l.resize(Op::AnyExt, x, passed.bits())).collect();
    let routine = match inst.op() {
        Op::CmpXchg => "cas",
        Op::AtomicXchg => "swp",
        Op::AtomicAdd | Op::AtomicSub => "ldadd",
        Op::AtomicAnd => "ldclr",
        Op::AtomicOr => "ldset",
        _ => "ldeor",
    };
    if inst.op() == Op::AtomicAnd {
        values[0] = l.with_constant(Op::Xor, values[0], u128::MAX);
    } else if inst.op() == Op::AtomicSub {
        let zero = l.constant(passed, 0);
        values[0] = l.binary(Op::Sub, zero, values[0]);
    }
    let name = format!("__aarch64_{routine}{bytes}_{}", ["relax", "acq", "rel", "acq_rel"][ordering(l, inst)]);
    let arguments: Vec<_> = values.into_iter().chain([inst.reg(0)]).map(|x| (x, false)).collect();
    let old = l.call(&name, &arguments, Some((passed, false)))?;
    Step::value(l.resize(Op::AnyExt, old, ty.bits()))
}

/// The selector has no patterns for 128 bits, so these are selected here.
pub fn wide(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (order, memory) = (ordering(l, inst), inst.memory());
    (l.access(inst)?.ty.size() == 128).then_some(())?;
    let pointer = l.in_class("gpr64sp", inst.reg(usize::from(inst.op() == Op::Store)));
    let values = inst.uses().filter(|x| l.ty(*x) == Llt::S128).collect::<Values>();
    let halves: Values = values.into_iter().flat_map(|x| l.pieces(x, 64)).collect();
    let halves: Vec<Operand> = halves.into_iter().map(|half| l.in_class("gpr64", half)).collect();
    let [low, high] = [(); 2].map(|()| l.function.new_vreg_in("gpr64common", Llt::S64));
    match inst.op() {
        // LLVM leaves these only where FEAT_LSE2 makes a pair atomic, and puts fences around them.
        Op::Load if order == 0 => {
            l.place_named("LDPXi", 2, &[low.into(), high.into(), pointer, Operand::Imm(0)], memory)
        }
        Op::Store if order == 0 => {
            l.place_named("STPXi", 0, &[halves[0], halves[1], pointer, Operand::Imm(0)], memory);
            return Step::done();
        }
        Op::CmpXchg if l.target.supports(LSE) => {
            let [expected, new, old] = [(); 3].map(|()| l.function.new_vreg_in("xseqpairsclass", Llt::S128));
            let [even, odd] = ["%subreg.sube64", "%subreg.subo64"].map(|index| l.verbatim(index));
            for (pair, halves) in [expected, new].into_iter().zip(halves.chunks(2)) {
                l.place_named("REG_SEQUENCE", 1, &[pair.into(), halves[0], even, halves[1], odd], Text::default());
            }
            let name = ["CASPX", "CASPAX", "CASPLX", "CASPALX"][order];
            l.place_named(name, 1, &[old.into(), expected.into(), new.into(), pointer], memory);
            // Only G_EXTRACT gets at the halves of a pair. Placed by name, it is safe from the combiner.
            let halves = [0, 64].map(|offset| {
                let half = l.function.new_vreg(Llt::S64);
                l.place_named(Op::Extract.name(), 1, &[half.into(), old.into(), Operand::Imm(offset)], Text::default());
                half
            });
            return Step::value(l.merge(&halves));
        }
        Op::CmpXchg => {
            let scratch = l.function.new_vreg_in("gpr32common", Llt::NONE);
            let results = [(low, "gpr64common(s64)"), (high, "gpr64common(s64)"), (scratch, "gpr32common")].map(
                |(reg, class)| Operand::Marked {
                    reg,
                    is_def: true,
                    text: l.function.add_text(&format!("early-clobber %0:{class}")),
                },
            );
            let name = format!("CMP_SWAP_128{}", ["_MONOTONIC", "_ACQUIRE", "_RELEASE", ""][order]);
            let pointer = l.in_class("gpr64", inst.reg(0));
            l.place_named(&name, 3, &[&results[..], &[pointer], &halves].concat(), memory);
        }
        _ => return None,
    }
    Step::value(l.merge(&[low, high]))
}
