//! Calls of the C library and of the compiler's runtime, under the AAPCS64.

use crate::build::{Operands, int};
use crate::{Arch, Legalizer, Os, Step, Values};
use gmir_ir::predicate::{EQUAL, GREATER, LESS, UNORDERED};
use gmir_ir::{Flags, Inst, Llt, Op, Operand, Traits, VReg};

/// The functions of math.h, by their names for `double`.
#[rustfmt::skip]
const MATH: [(Op, &str); 39] = [
    (Op::FRem, "fmod"), (Op::FPow, "pow"), (Op::FAtan2, "atan2"), (Op::Fma, "fma"), (Op::FSqrt, "sqrt"),
    (Op::FMinNum, "fmin"), (Op::FMaxNum, "fmax"), (Op::FMinimum, "fminimum"), (Op::FMaximum, "fmaximum"),
    (Op::FCeil, "ceil"), (Op::FFloor, "floor"), (Op::FRint, "rint"), (Op::FNearbyInt, "nearbyint"),
    (Op::FTrunc, "trunc"), (Op::FRound, "round"), (Op::FRoundEven, "roundeven"),
    (Op::FExp, "exp"), (Op::FExp2, "exp2"), (Op::FExp10, "exp10"),
    (Op::FLog, "log"), (Op::FLog2, "log2"), (Op::FLog10, "log10"),
    (Op::FSin, "sin"), (Op::FCos, "cos"), (Op::FTan, "tan"), (Op::FAsin, "asin"), (Op::FAcos, "acos"),
    (Op::FAtan, "atan"), (Op::FSinh, "sinh"), (Op::FCosh, "cosh"), (Op::FTanh, "tanh"),
    (Op::FLdexp, "ldexp"), (Op::FFrexp, "frexp"), (Op::FModf, "modf"), (Op::FSinCos, "sincos"),
    (Op::LRound, "llround"), (Op::LLRound, "llround"), (Op::LRint, "llrint"), (Op::LLRint, "llrint"),
];

/// The runtime's routines. `<` stands for the machine mode of the first operand, and `>` for that of the result.
#[rustfmt::skip]
const RUNTIME: [(Op, &str); 15] = [
    (Op::SDiv, "__div>3"), (Op::UDiv, "__udiv>3"), (Op::SRem, "__mod>3"), (Op::URem, "__umod>3"),
    (Op::FAdd, "__add>3"), (Op::FSub, "__sub>3"), (Op::FMul, "__mul>3"), (Op::FDiv, "__div>3"),
    (Op::FPowi, "__powi>2"), (Op::FpExt, "__extend<>2"), (Op::FpTrunc, "__trunc<>2"),
    (Op::FpToSi, "__fix<>"), (Op::FpToUi, "__fixuns<>"), (Op::SiToFp, "__float<>"), (Op::UiToFp, "__floatun<>"),
];

/// A value, or its type, and whether it travels in a float register.
type Passed<T> = (T, bool);

fn machine_mode((ty, is_float): Passed<Llt>) -> Option<String> {
    let size = [(16, 'h'), (32, 's'), (64, 'd'), (128, 't')].into_iter().find(|(bits, _)| ty == Llt::scalar(*bits))?.1;
    Some(format!("{size}{}", if is_float { 'f' } else { 'i' }))
}

fn register((ty, is_float): Passed<Llt>, number: u32) -> String {
    let letter = match (ty.bits(), is_float) {
        (64, false) => 'x',
        (_, false) => 'w',
        (16, true) => 'h',
        (32, true) => 's',
        (64, true) => 'd',
        (_, true) => 'q',
    };
    format!("${letter}{number}")
}

impl Legalizer<'_> {
    /// Puts the arguments in their registers, and returns the operands of the call that say so.
    fn pass(&mut self, arguments: &[Passed<VReg>]) -> Operands {
        let mut words: Vec<Passed<VReg>> = Vec::new();
        for &(x, is_float) in arguments {
            let pieces =
                if is_float || self.ty(x).has_pointers() { [x].into_iter().collect() } else { self.pieces(x, 64) };
            words.extend(pieces.into_iter().map(|piece| (self.in_register(piece), is_float)));
        }
        let mut used = [0, 0];
        let copy = |(x, is_float): Passed<VReg>| {
            let name = register((self.ty(x), is_float), used[usize::from(is_float)]);
            used[usize::from(is_float)] += 1;
            let to = self.physical(&name);
            self.place(Inst::with_defs(Op::Copy, 1, [to, x.into()]));
            self.physical(&format!("implicit {name}"))
        };
        words.into_iter().map(copy).collect()
    }

    fn preserved(&mut self) -> Operand {
        self.verbatim(if self.target.os == Os::Darwin { "csr_darwin_aarch64_aapcs" } else { "csr_aarch64_aapcs" })
    }

    fn adjust_stack(&mut self, op: Op) {
        let marks = ["implicit-def $sp", "implicit $sp"].map(|mark| self.physical(mark));
        self.place(Inst::new(op, &[], [Operand::Imm(0); 2].into_iter().chain(marks)));
    }

    /// Calls a function whose arguments all fit in registers. Integers have at least 32 bits.
    pub(super) fn call(&mut self, name: &str, arguments: &[Passed<VReg>], result: Option<Passed<Llt>>) -> Option<VReg> {
        self.adjust_stack(Op::CallStackDown);
        let passed = self.pass(arguments);
        let mut operands: Operands = [self.verbatim(&format!("&{name}")), self.preserved()].into_iter().collect();
        operands.extend(["implicit-def $lr", "implicit $sp"].map(|mark| self.physical(mark)).into_iter().chain(passed));
        let parts = match result {
            Some((Llt::S128, false)) => vec![(Llt::S64, false); 2],
            _ => result.into_iter().collect(),
        };
        let names: Vec<String> = parts.iter().zip(0..).map(|(part, number)| register(*part, number)).collect();
        operands.extend(names.iter().map(|name| self.physical(&format!("implicit-def {name}"))));
        self.place(Inst::new(Op::Bl, &[], operands));
        self.adjust_stack(Op::CallStackUp);
        let copy = |((ty, _), name): (Passed<Llt>, String)| {
            let from = self.physical(&name);
            self.raw(Op::Copy, ty, &[from])
        };
        let pieces: Values = parts.into_iter().zip(names).map(copy).collect();
        result.map(|_| self.merge(&pieces))
    }

    /// Whether all that is left of the block returns nothing, or returns `value` as it comes back from a call.
    fn only_returns(&self, value: Passed<VReg>) -> bool {
        let definition = self.module.ir.definition(&self.function.name).unwrap_or_default();
        let convention = definition.line.split('@').next().unwrap_or("");
        let is_ordinary = !convention.replace("fastcc", "").contains("cc")
            && !convention.contains("ext ")
            && definition.attribute("disable-tail-calls") != Some("true")
            && !self.module.ir.has_sme();
        let mut rest = self.following.as_slice().iter().filter(|inst| !inst.op().is(Traits::META));
        let name = register((self.ty(value.0), value.1), 0);
        let is_it =
            |operand: &Operand| matches!(operand, Operand::Phys(text) if self.function.text(*text).ends_with(&name));
        is_ordinary
            && match (rest.next(), rest.next(), rest.next()) {
                (Some(ret), None, _) => ret.op() == Op::Ret && ret.operands().is_empty(),
                (Some(copy), Some(ret), None) if (copy.op(), ret.op()) == (Op::Copy, Op::Ret) => {
                    copy.uses().map(|reg| self.resolve(reg)).eq([value.0])
                        && [copy.results(), ret.operands()].iter().all(|list| matches!(list, [only] if is_it(only)))
                }
                _ => false,
            }
    }

    fn tail_call(&mut self, name: &str, arguments: &[Passed<VReg>]) -> Option<Step> {
        let passed = self.pass(arguments);
        let operands =
            [self.verbatim(&format!("&{name}")), Operand::Imm(0), self.preserved(), self.physical("implicit $sp")];
        self.place(Inst::new(Op::TailCall, &[], operands.into_iter().chain(passed)));
        self.following.by_ref().for_each(drop);
        Step::done()
    }
}

pub(crate) fn libcall(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let op = inst.op();
    match op {
        _ if l.target.arch != Arch::AArch64 => return None,
        Op::MemCpy | Op::MemMove | Op::MemSet | Op::BZero => return memory(l, inst),
        Op::FCmp => return compare_quads(l, inst),
        _ => {}
    }
    let (ty, source) = (l.ty(inst.def(0)), (l.ty(inst.reg(0)), op.is(Traits::FLOAT_IN)));
    let mut result = (ty, op.is(Traits::FLOAT_OUT));
    let modes = machine_mode(source).zip(machine_mode(result))?;
    let name = match RUNTIME.iter().find(|row| row.0 == op) {
        Some((_, pattern)) => pattern.replace('<', &modes.0).replace('>', &modes.1),
        None => {
            let prefix = if op == Op::FExp10 && l.target.os == Os::Darwin { "__" } else { "" };
            let suffix = [(32, "f"), (128, "l")].iter().find(|row| row.0 == source.0.bits()).map_or("", |row| row.1);
            result.0 = if result.1 { ty } else { Llt::S64 };
            format!("{prefix}{}{suffix}", MATH.iter().find(|row| row.0 == op)?.1)
        }
    };
    let mut arguments: Vec<Passed<VReg>> = inst.uses().map(|reg| (reg, source.1)).collect();
    if let (Op::FPowi | Op::FLdexp, [_, (exponent, is_float)]) = (op, &mut arguments[..]) {
        let is_wide = l.ty(*exponent).bits() > 32;
        *exponent =
            if is_wide { l.op(Op::TruncSSatS, Llt::S32, &[*exponent]) } else { l.resize(Op::SExt, *exponent, 32) };
        *is_float = false;
    }
    if inst.results().len() == 2 {
        return through_memory(l, inst, &name);
    } else if result.0 == ty
        && (result.1 || ty != Llt::S128)
        && l.is_original(inst)
        && l.only_returns((inst.def(0), result.1))
    {
        return l.tail_call(&name, &arguments);
    }
    let value = l.call(&name, &arguments, Some(result))?;
    Step::value(l.resize(Op::SExt, value, ty.bits()))
}

/// `frexp` and `modf` return their second result through a pointer, and `sincos` both.
fn through_memory(l: &mut Legalizer<'_>, inst: &Inst, name: &str) -> Option<Step> {
    let (op, x, ty) = (inst.op(), inst.reg(0), l.ty(inst.def(0)));
    let (stored, count) = (if op == Op::FFrexp { Llt::S32 } else { ty }, if op == Op::FSinCos { 2 } else { 1 });
    let bytes = stored.bits() / 8;
    let (slot, access) = (l.stack_slot(bytes * count, bytes, 0), l.plain_access(false, stored, bytes)?);
    let pointers = (0..count).map(|index| (l.with_constant(Op::PtrAdd, slot, (index * bytes).into()), false));
    let arguments: Vec<Passed<VReg>> = [(x, true)].into_iter().chain(pointers).collect();
    let mut values: Values = l.call(name, &arguments, (count == 1).then_some((ty, true))).into_iter().collect();
    values.extend((0..count).map(|index| l.load(Op::Load, stored, slot, &access, index * bytes, stored)));
    Step::values(&[values[0], l.resize(Op::SExt, values[1], l.ty(inst.def(1)).bits())])
}

fn memory(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let (name, count) = (inst.op().name()["G_".len()..].to_lowercase(), inst.operands().len() - 1);
    let widths = if inst.op() == Op::MemSet { [64, 32, 64] } else { [64; 3] };
    let arguments: Vec<Passed<VReg>> =
        inst.uses().zip(widths).map(|(x, bits)| (l.resize(Op::ZExt, x, bits), false)).collect();
    // All but bzero return their first argument.
    let returns =
        |l: &Legalizer<'_>| inst.op() != Op::BZero || l.following.as_slice().iter().all(|it| it.op() != Op::Copy);
    if inst.imm(count) != 0 && l.only_returns((inst.reg(0), false)) && returns(l) {
        return l.tail_call(&name, &arguments);
    }
    l.call(&name, &arguments, None);
    Step::done()
}

/// Each routine returns a number that compares with zero as its operands compare, and fails the test on a NaN.
fn compare_quads(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let asked = inst.imm(0) as u32;
    let is_inverted = asked & UNORDERED != 0;
    let ordered = if is_inverted { !asked & 7 } else { asked };
    let tests: &[(&str, u32)] = match ordered {
        0 => &[],
        EQUAL => &[("eq", int::EQ)],
        GREATER => &[("gt", int::SGT)],
        LESS => &[("lt", int::SLT)],
        _ if ordered == GREATER | EQUAL => &[("ge", int::SGE)],
        _ if ordered == LESS | EQUAL => &[("le", int::SLE)],
        _ if ordered == LESS | GREATER => &[("lt", int::SLT), ("gt", int::SGT)],
        _ => &[("unord", int::EQ)],
    };
    let arguments = [1, 2].map(|index| (inst.reg(index), true));
    let mut outcomes = Values::new();
    for (name, predicate) in tests {
        let number = l.call(&format!("__{name}tf2"), &arguments, Some((Llt::S32, false)))?;
        outcomes.push(l.icmp_constant(if is_inverted { predicate ^ 7 } else { *predicate }, number, 0));
    }
    let holds = match outcomes[..] {
        [] => l.constant(Llt::S1, is_inverted.into()),
        _ => l.tree(if is_inverted { Op::And } else { Op::Or }, Flags::empty(), &outcomes),
    };
    Step::value(l.boolean_as(holds, l.ty(inst.def(0))))
}
