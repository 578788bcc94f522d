//! Short spellings for the float sequences, so that each reads as its formula.

use crate::Legalizer;
use gmir_ir::rules::float_literal;
use gmir_ir::{Flags, Llt, Op, Operand, VReg, predicate};

pub(super) const OLT: u32 = predicate::LESS;
pub(super) const OLE: u32 = predicate::LESS | predicate::EQUAL;
pub(super) const OGT: u32 = predicate::GREATER;

impl Legalizer<'_> {
    /// The float of the type of `like` that is nearest to `value`.
    pub(super) fn real(&mut self, like: VReg, value: f64) -> VReg {
        let ty = self.ty(like);
        self.float(ty, float_literal(value, ty.bits()).unwrap_or(0))
    }

    /// `x op value`.
    pub(super) fn with_real(&mut self, op: Op, x: VReg, value: f64) -> VReg {
        let y = self.real(x, value);
        self.binary(op, x, y)
    }

    pub(super) fn compare_real(&mut self, predicate: u32, x: VReg, value: f64) -> VReg {
        let y = self.real(x, value);
        self.compare(Op::FCmp, predicate, x, y)
    }

    /// `x op (condition ? first : second)`.
    pub(super) fn with_either(&mut self, op: Op, x: VReg, condition: VReg, values: [f64; 2]) -> VReg {
        let [first, second] = values.map(|value| self.real(x, value));
        let y = self.select(condition, first, second);
        self.binary(op, x, y)
    }

    /// `x * y + z`, rounded once.
    pub(super) fn fma(&mut self, x: VReg, y: VReg, z: VReg) -> VReg {
        self.op(Op::Fma, self.ty(x), &[x, y, z])
    }

    /// `z - x * y`, rounded once.
    pub(super) fn residual(&mut self, x: VReg, y: VReg, z: VReg) -> VReg {
        let negated = self.unary(Op::FNeg, x);
        self.fma(negated, y, z)
    }

    /// `x * 2^n` where the condition holds, else `x`.
    pub(super) fn scaled_if(&mut self, condition: VReg, x: VReg, n: i32) -> VReg {
        let [n, zero] = [n, 0].map(|n| self.constant(Llt::S32, n as u128));
        let exponent = self.select(condition, n, zero);
        self.binary(Op::FLdexp, x, exponent)
    }

    pub(super) fn is_class(&mut self, x: VReg, mask: u32) -> VReg {
        self.op_with(Op::IsFpClass, Flags::empty(), Llt::S1, &[x.into(), Operand::Imm(mask.into())])
    }
}
