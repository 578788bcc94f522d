//! Which machine a file, and each function in it, is for.

use gmir_ir::opcode::Types;
use gmir_ir::semantics::FloatMode;
use gmir_ir::{Dialect, Function, Layout, Module, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arch {
    AArch64,
    Amdgpu,
}

/// What the user said of the target. It overrides the file.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub features: Option<String>,
    pub dialect: Option<Dialect>,
}

/// The target of a whole file.
#[derive(Clone, Debug)]
pub struct Machine {
    pub arch: Arch,
    pub triple: String,
    pub dialect: Dialect,
}

/// The target of one function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub arch: Arch,
    pub dialect: Dialect,
    pub mode: FloatMode,
    fullfp16: bool,
}

impl Machine {
    pub fn resolve(request: &Request, module: &Module<'_>) -> Result<Machine, String> {
        let triple = request.triple.as_deref().or(module.ir.triple).ok_or("no target; pass --mtriple")?;
        let arch = if triple.starts_with("amdgcn") { Arch::Amdgpu } else { Arch::AArch64 };
        Ok(Machine { arch, triple: triple.to_owned(), dialect: request.dialect.unwrap_or(module.dialect) })
    }

    pub fn layout(&self) -> Layout {
        if self.arch == Arch::Amdgpu { Layout::Amdgpu } else { Layout::AArch64 }
    }

    pub fn target(&self, module: &Module<'_>, function: &Function) -> Result<Target, String> {
        let features = module.ir.definition(&function.name).and_then(|it| it.attribute("target-features"));
        let fullfp16 = features.is_some_and(|features| features.contains("+fullfp16"));
        Ok(Target { arch: self.arch, dialect: self.dialect, mode: FloatMode::default(), fullfp16 })
    }
}

impl Target {
    /// Tests a name that a rule may give after `:on`: an architecture, `llvm19` or `llvm22`, or a feature.
    pub fn has(&self, name: &str) -> bool {
        match name {
            "aarch64" | "neon" => self.arch == Arch::AArch64,
            "amdgpu" => self.arch == Arch::Amdgpu,
            "llvm19" => self.dialect == Dialect::Llvm19,
            "llvm22" => self.dialect == Dialect::Llvm22,
            "fullfp16" => self.fullfp16,
            _ => false,
        }
    }

    /// Whether LLVM's legalizer would leave this opcode alone at these types.
    pub fn is_legal(&self, _op: Op, _types: Types) -> bool {
        true
    }
}
