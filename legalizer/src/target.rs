//! The target of one function.

use crate::catalog::{Catalog, Features};
use crate::table::{Query, Verdict};
use crate::{aarch64, amdgpu, sme};
use gmir_ir::opcode::Types;
use gmir_ir::semantics::FloatMode;
use gmir_ir::{Dialect, Function, Inst, Op, Operand, VReg};
use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    AArch64,
    Amdgpu,
}

impl Arch {
    pub fn catalog(self) -> &'static Catalog {
        match self {
            Arch::AArch64 => &aarch64::cpus::CATALOG,
            Arch::Amdgpu => &amdgpu::cpus::CATALOG,
        }
    }
}

/// The systems whose conventions differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Os {
    Darwin,
    Windows,
    AmdHsa,
    /// Linux, bare metal and the rest.
    Other,
}

/// The target of one function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub arch: Arch,
    pub os: Os,
    pub dialect: Dialect,
    pub mode: FloatMode,
    pub cpu: &'static str,
    /// The body runs, or may run, in SME's streaming mode.
    pub is_streaming: bool,
    /// It does run in streaming mode, and is not merely compatible with it.
    pub is_surely_streaming: bool,
    pub(crate) features: Features,
}

type Test = fn(&Target) -> bool;

/// The names after `:on` that are not features.
const PROPERTIES: [(&str, Test); 11] = [
    ("aarch64", |target| target.arch == Arch::AArch64),
    ("amdgpu", |target| target.arch == Arch::Amdgpu),
    ("llvm19", |target| target.dialect == Dialect::Llvm19),
    ("llvm22", |target| target.dialect == Dialect::Llvm22),
    ("streaming", |target| target.is_streaming),
    ("surely-streaming", |target| target.is_surely_streaming),
    ("darwin", |target| target.os == Os::Darwin),
    ("ieee", |target| target.mode.ieee),
    ("dx10-clamp", |target| target.mode.dx10_clamp),
    ("flush-f32", |target| target.mode.flush_f32),
    ("flush-f64-f16", |target| target.mode.flush_f64_f16),
];

impl Target {
    /// Tests a name that a rule may give after `:on`: an architecture, an LLVM, a mode or a feature.
    pub fn has(&self, name: &str) -> bool {
        match PROPERTIES.iter().find(|(known, _)| *known == name) {
            Some((_, test)) => test(self),
            None => self.arch.catalog().find(name).is_some_and(|feature| self.supports(feature)),
        }
    }

    /// Whether [`Target::has`] can be true of this name on some target.
    pub fn knows(name: &str) -> bool {
        PROPERTIES.iter().any(|(known, _)| *known == name)
            || [Arch::AArch64, Arch::Amdgpu].iter().any(|arch| arch.catalog().find(name).is_some())
    }

    /// This target with one more feature, and all that it implies.
    pub fn with_feature(&self, name: &str) -> Target {
        Target { features: self.arch.catalog().apply(self.features, name), ..self.clone() }
    }

    /// [`Target::has`] in one instruction, for a constant from this architecture's catalog.
    #[inline]
    pub fn supports(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// Whether LLVM's legalizer would leave this opcode alone at these types, given constants where it wants them.
    /// A target's own opcodes and intrinsics are legal at any type.
    #[inline]
    pub fn is_legal(&self, op: Op, types: Types) -> bool {
        Query::new(self, op, types).verdict().is_legal()
    }

    /// What the table says of an instruction, with its memory operand and its name.
    pub fn verdict_on(&self, function: &Function, inst: &Inst, is_constant: impl Fn(VReg) -> bool) -> Verdict {
        let op = inst.op();
        let access = if inst.memory().is_empty() { None } else { function.access(inst) };
        Query {
            access: access.as_ref(),
            name: if op == Op::Unknown || op.is_carrier() { function.name_of(inst) } else { "" },
            ends_in_constant: !matches!(inst.operands().last(), Some(Operand::Reg(reg)) if !is_constant(*reg)),
            ..Query::new(self, op, types_of(function, inst))
        }
        .verdict()
    }
}

/// An instruction's types, by type index.
pub(crate) fn types_of(function: &Function, inst: &Inst) -> Types {
    let first = |operands: &[Operand]| function.types_of(&operands[..operands.len().min(4)]);
    inst.op().signature().bind(&first(inst.results()), &first(inst.operands()))
}

impl Query<'_> {
    /// Looks the instruction up in its target's table.
    #[inline]
    pub fn verdict(&self) -> Verdict {
        match self.target.arch {
            Arch::Amdgpu => amdgpu::verdict(self),
            Arch::AArch64 if self.target.is_streaming => sme::verdict(self),
            Arch::AArch64 => aarch64::verdict(self),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.arch, self.cpu) {
            (Arch::Amdgpu, cpu) => f.write_str(cpu)?,
            (Arch::AArch64, "generic") => f.write_str("AArch64")?,
            (Arch::AArch64, cpu) => write!(f, "AArch64 ({cpu})")?,
        }
        f.write_str(if self.is_streaming { " in streaming mode" } else { "" })
    }
}
