//! Computes in a wider type, and still gives the narrow result.

use crate::build::{Operands, int};
use crate::{Legalizer, Step, Values};
use gmir_ir::opcode::Slot;
use gmir_ir::{Inst, Llt, Op, Operand, Traits, VReg, low_bits, predicate, signed};

pub(crate) fn has_index(slot: Option<&Slot>, index: u8) -> bool {
    slot.and_then(|slot| slot.ty()?.variable()) == Some(index.into())
}

/// The extension under which the operands of type `index` give the same low bits of the result.
fn extension(inst: &Inst, index: u8) -> Option<Op> {
    let op = inst.op();
    Some(match (op, index) {
        (Op::ICmp, 1) if inst.imm(0) as u32 & predicate::SIGNED != 0 => Op::SExt,
        (Op::SDiv | Op::SRem | Op::SDivRem | Op::SMin | Op::SMax | Op::AShr | Op::Abs | Op::AbdS, 0) => Op::SExt,
        (Op::SAvgFloor | Op::SAvgCeil | Op::ReduceSMin | Op::ReduceSMax | Op::SCmp | Op::SiToFp, _) => Op::SExt,
        (Op::TruncSSatS | Op::TruncSSatU, 1) => Op::SExt,
        (Op::TruncSSatS | Op::TruncSSatU | Op::TruncUSatU, 0) => return None,
        (Op::PtrAdd | Op::FPowi | Op::FLdexp | Op::SExt, 1) | (Op::AtomicMin | Op::AtomicMax, 0) => Op::SExt,
        (Op::UDiv | Op::URem | Op::UDivRem | Op::UMin | Op::UMax | Op::LShr | Op::USubSat | Op::AbdU, 0) => Op::ZExt,
        (Op::UAvgFloor | Op::UAvgCeil | Op::ReduceUMin | Op::ReduceUMax | Op::UCmp | Op::UiToFp, _) => Op::ZExt,
        (Op::BrCond | Op::CmpXchg | Op::AtomicUMin | Op::AtomicUMax, 0) | (Op::ExtractElt | Op::InsertElt, 2) => {
            Op::ZExt
        }
        (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Shl | Op::SextInReg, 0) => Op::AnyExt,
        (Op::Select | Op::Freeze | Op::FoldBarrier | Op::Undef | Op::Ubfx | Op::Sbfx, 0) => Op::AnyExt,
        (Op::BuildVector | Op::Shuffle | Op::ExtractElt | Op::InsertElt | Op::Trunc | Op::AnyExt, _) => Op::AnyExt,
        (Op::MemSet, 1) => Op::AnyExt,
        _ if (Op::ReduceAdd..=Op::ReduceXor).contains(&op) || (Op::AtomicXchg..=Op::AtomicXor).contains(&op) => {
            Op::AnyExt
        }
        (Op::FNeg | Op::FAbs | Op::FCopySign | Op::IsFpClass, _) | (Op::PtrMask, 1) => return None,
        _ if op.is(Traits::FLOAT_IN) => Op::FpExt,
        _ if index > 0 => Op::ZExt,
        // What is left has no operand of this type, or needs more than an extension.
        _ if inst.op().signature().operands.iter().any(|slot| has_index(Some(slot), 0)) => return None,
        _ => Op::AnyExt,
    })
}

impl Legalizer<'_> {
    pub fn widen(&mut self, inst: &Inst, index: u8, bits: u32) -> Option<Step> {
        let op = inst.op();
        match (op, index) {
            (Op::Constant, _) => {
                let ty = self.ty(inst.def(0));
                let value = if ty == Llt::S1 { inst.literal()? } else { signed(inst.literal()?, ty.bits()) as u128 };
                let wide = self.constant(Llt::scalar(bits), value);
                Step::value(self.narrowed(wide, ty))
            }
            (Op::BSwap | Op::BitReverse | Op::UAddSat | Op::SAddSat | Op::SSubSat | Op::UShlSat | Op::SShlSat, 0) => {
                self.at_the_top(inst, bits)
            }
            (Op::Ctpop | Op::Ctlz | Op::CtlzZeroUndef | Op::Cttz | Op::CttzZeroUndef | Op::Ctls, 1) => {
                self.widen_count(inst, bits)
            }
            (Op::UMulH | Op::SMulH, 0) => self.widen_high_product(inst, bits),
            (_, 0) if (Op::UAddO..=Op::SSubE).contains(&op) => self.widen_overflow(inst, bits),
            (Op::FpToSiSat | Op::FpToUiSat, 0) => self.widen_saturating_conversion(inst, bits),
            (Op::FpExt | Op::FpTrunc, _) => {
                let middle = self.resize(Op::FpExt, inst.reg(0), bits);
                (op == Op::FpExt).then_some(())?;
                Step::value(self.resize(Op::FpExt, middle, self.ty(inst.def(0)).bits()))
            }
            _ => match extension(inst, index) {
                Some(extend) => self.widen_with(inst, index, bits, extend),
                None => self.expand(inst),
            },
        }
    }

    /// Extends the operands of type `index` and truncates the results.
    pub fn widen_with(&mut self, inst: &Inst, index: u8, bits: u32, extend: Op) -> Option<Step> {
        let (op, signature) = (inst.op(), inst.op().signature());
        // In these, types 0 and 1 have the same lanes.
        let is_coupled = index < 2
            && (matches!(op, Op::BuildVector | Op::Shuffle | Op::ExtractElt | Op::InsertElt)
                || (Op::ReduceAdd..=Op::ReduceSeqFMul).contains(&op));
        let grows = |slot| has_index(slot, index) || is_coupled && !has_index(slot, 2);
        let mut operands: Operands = inst.operands().into();
        for (position, operand) in operands.iter_mut().enumerate() {
            if let Operand::Reg(reg) = operand
                && grows(signature.operand(position))
            {
                *reg = self.resize(extend, *reg, bits);
            }
        }
        let old = self.function.types_of(inst.results());
        let new: Vec<Llt> = old
            .iter()
            .enumerate()
            .map(|(i, ty)| if grows(signature.def(i)) { ty.with_bits(bits) } else { *ty })
            .collect();
        if matches!(op, Op::AnyExt | Op::ZExt | Op::SExt) && index == 1 {
            return Step::value(self.resize(op, operands[0].reg()?, old[0].bits()));
        }
        let wide = self.rebuild(inst, &new, &operands);
        let narrow = |(position, (value, ty)): (usize, (VReg, Llt))| {
            let is_float = op.is(Traits::FLOAT_OUT) && (position == 0 || op != Op::FFrexp);
            if is_float { self.resize(Op::FpExt, value, ty.bits()) } else { self.narrowed(value, ty) }
        };
        Some(Step::Replace(wide.into_iter().zip(old).enumerate().map(narrow).collect()))
    }

    /// Works in the top bits of the wide type, where it saturates and ends as the narrow one does.
    fn at_the_top(&mut self, inst: &Inst, bits: u32) -> Option<Step> {
        let (op, ty) = (inst.op(), self.ty(inst.def(0)));
        let spare = u128::from(bits - ty.bits());
        let mut operands: Values = inst.uses().collect();
        let values = if matches!(op, Op::UShlSat | Op::SShlSat) { 1 } else { operands.len() };
        for operand in &mut operands[..values] {
            *operand = self.resize(Op::AnyExt, *operand, bits);
            if !matches!(op, Op::BSwap | Op::BitReverse) {
                *operand = self.with_constant(Op::Shl, *operand, spare);
            }
        }
        let wide = self.op(op, ty.with_bits(bits), &operands);
        let is_signed = matches!(op, Op::SAddSat | Op::SSubSat | Op::SShlSat);
        let result = self.with_constant(if is_signed { Op::AShr } else { Op::LShr }, wide, spare);
        Step::value(self.narrowed(result, ty))
    }

    fn widen_count(&mut self, inst: &Inst, bits: u32) -> Option<Step> {
        let (mut op, old) = (inst.op(), self.ty(inst.reg(0)).bits());
        let spare = u128::from(bits - old);
        let extend = match op {
            Op::Ctpop | Op::Ctlz => Op::ZExt,
            Op::Ctls => Op::SExt,
            _ => Op::AnyExt,
        };
        let mut x = self.resize(extend, inst.reg(0), bits);
        match op {
            Op::CtlzZeroUndef => x = self.with_constant(Op::Shl, x, spare),
            // A one just above the top stops the count at the narrow width.
            Op::Cttz => (x, op) = (self.with_constant(Op::Or, x, 1u128.checked_shl(old)?), Op::CttzZeroUndef),
            _ => {}
        }
        let mut count = self.unary(op, x);
        if matches!(op, Op::Ctlz | Op::Ctls) {
            count = self.with_constant(Op::Sub, count, spare);
        }
        Step::value(self.resize(Op::ZExt, count, self.ty(inst.def(0)).bits()))
    }

    fn widen_high_product(&mut self, inst: &Inst, bits: u32) -> Option<Step> {
        let (ty, extend) = (self.ty(inst.def(0)), if inst.op() == Op::SMulH { Op::SExt } else { Op::ZExt });
        let [x, y] = [0, 1].map(|index| self.resize(extend, inst.reg(index), bits));
        let high = if bits >= 2 * ty.bits() {
            let product = self.binary(Op::Mul, x, y);
            self.with_constant(Op::LShr, product, ty.bits().into())
        } else {
            let raised = self.with_constant(Op::Shl, x, (bits - ty.bits()).into());
            self.binary(inst.op(), raised, y)
        };
        Step::value(self.narrowed(high, ty))
    }

    /// It overflows if the exact result is not the extension of its own low bits.
    fn widen_overflow(&mut self, inst: &Inst, bits: u32) -> Option<Step> {
        let (op, ty) = (inst.op(), self.ty(inst.def(0)));
        let extend =
            if matches!(op, Op::SAddO | Op::SSubO | Op::SAddE | Op::SSubE | Op::SMulO) { Op::SExt } else { Op::ZExt };
        let [x, y] = [0, 1].map(|index| self.resize(extend, inst.reg(index), bits));
        let (mut exact, wrapped) = match op {
            Op::UMulO | Op::SMulO if bits < 2 * ty.bits() => {
                let (product, overflow) = self.with_carry(op, &[x, y]);
                (product, Some(overflow))
            }
            _ => (self.binary(crate::lower::plain_opcode(op), x, y), None),
        };
        if inst.operands().len() == 3 {
            let carry = self.carry_as(inst.reg(2), bits);
            exact = self.binary(crate::lower::plain_opcode(op), exact, carry);
        }
        let fitted = self.extend_low_bits(extend, exact, ty.bits());
        let differs = self.icmp(int::NE, exact, fitted);
        let overflow = wrapped.map_or(differs, |wrapped| self.binary(Op::Or, differs, wrapped));
        Step::values(&[self.narrowed(exact, ty), self.boolean_as(overflow, self.ty(inst.def(1)))])
    }

    fn widen_saturating_conversion(&mut self, inst: &Inst, bits: u32) -> Option<Step> {
        let ty = self.ty(inst.def(0));
        let wide = self.rebuild(inst, &[ty.with_bits(bits)], inst.operands())[0];
        let clamped = if inst.op() == Op::FpToUiSat {
            self.with_constant(Op::UMin, wide, ty.mask())
        } else {
            let below = self.with_constant(Op::SMin, wide, low_bits(ty.bits() - 1));
            self.with_constant(Op::SMax, below, !low_bits(ty.bits() - 1))
        };
        Step::value(self.narrowed(clamped, ty))
    }

    /// An `s1` as a compare of this type writes it: one in a scalar, all ones in a vector.
    pub fn boolean_as(&mut self, condition: VReg, ty: Llt) -> VReg {
        self.resize(if ty.is_vector() { Op::SExt } else { Op::ZExt }, condition, ty.bits())
    }

    /// A carry as the number zero or one.
    pub(crate) fn carry_as(&mut self, carry: VReg, bits: u32) -> VReg {
        let bit = self.resize(Op::AnyExt, carry, 1);
        self.resize(Op::ZExt, bit, bits)
    }
}
