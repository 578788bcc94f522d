//! Targets, what is legal on each, and legalization of generic MIR.
//!
//! ```
//! use gmir_ir::Module;
//! use gmir_legalizer::{Machine, Request, illegal, legalize};
//!
//! let module = Module::new(
//!     "---
//! name: bytes
//! body: |
//!   bb.0:
//!     %0:_(s32) = COPY $w0
//!     %1:_(s8) = G_TRUNC %0
//!     %2:_(s8) = G_MUL %1, %1
//!     %3:_(s32) = G_ANYEXT %2
//!     $w0 = COPY %3
//! ",
//! )?;
//! let machine = Machine::resolve(&Request { triple: Some("aarch64".into()), ..Request::default() }, &module)?;
//! let mut function = module.function(0, machine.layout())?;
//! let target = machine.target(&module, &function)?;
//! assert_eq!(illegal(&function, &target)[0].message, "G_MUL on s8 is not legal for AArch64");
//!
//! legalize(&mut function, &target, &module)?;
//! assert_eq!((function.size(), illegal(&function, &target).len()), (3, 0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod aarch64;
pub mod amdgpu;
mod artifacts;
mod build;
mod catalog;
mod copies;
mod expand;
mod floats;
mod frame;
mod globals;
mod lower;
mod machine;
mod memory;
mod narrow;
mod parts;
mod phi;
mod selected;
pub mod sme;
mod split;
pub mod table;
mod target;
mod widen;
mod worklist;

pub use build::int;
pub use catalog::{Catalog, Features};
pub use machine::{Machine, Request};
pub use target::{Arch, Os, Target};
pub use worklist::{Legalizer, Lowering, Position, Step, Values};

use gmir_ir::{Error, Function, Module, Op};
use hashbrown::HashSet;
use sme::ZaRewrite;
use worklist::Describe;

/// The rule files that hold the expansions, as group and text. The combiner weighs them too.
pub const RULE_FILES: &[(&str, &str)] = &[
    ("expand", include_str!("../rules/expand.rules")),
    ("aarch64/expand", include_str!("../rules/aarch64.rules")),
    ("amdgpu/expand", include_str!("../rules/amdgpu.rules")),
];

/// What a caller decides where there are several ways to legal code, and what came of it.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// The instructions, by their offsets in the file, that are to work on scalars though their vectors are legal.
    pub scalarized: HashSet<usize>,
    pub disabled: Vec<ZaRewrite>,
    /// Once for each time.
    pub fired: Vec<ZaRewrite>,
}

impl Choices {
    fn allows(&self, rewrite: ZaRewrite) -> bool {
        !self.disabled.contains(&rewrite)
    }
}

/// Makes a function legal for its target, and marks it `legalized`. After an error, the function is of no use.
///
/// A function that only llc can compile is marked `failedISel` instead, and the reason is returned.
pub fn legalize(function: &mut Function, target: &Target, module: &Module<'_>) -> Result<Option<String>, Error> {
    legalize_with(function, target, module, &mut Choices::default())
}

/// [`legalize`], with the caller's choices.
pub fn legalize_with(
    function: &mut Function,
    target: &Target,
    module: &Module<'_>,
    choices: &mut Choices,
) -> Result<Option<String>, Error> {
    if !function.is_ssa {
        return Err(Error::new(function.offset(), "only a function in SSA form can be legalized"));
    }
    match target.arch {
        Arch::Amdgpu => amdgpu::prepare(function, target, module)?,
        Arch::AArch64 => match sme::prepare(function, target, module, choices)? {
            Some(note) => return Ok(Some(note)),
            None => aarch64::prepare(function, target)?,
        },
    }
    // A dead instruction need not be legal.
    function.remove_dead_code();
    worklist::run(function, target, module, &choices.scalarized)?;
    function.set_flag("legalized", true);
    Ok(None)
}

/// The instructions that LLVM's legalizer would not leave alone.
pub fn illegal(function: &Function, target: &Target) -> Vec<Error> {
    let mut is_constant = vec![false; function.vregs.len()];
    for inst in function.insts().filter(|inst| inst.op() == Op::Constant).chain(function.insts()) {
        let is_copy = matches!(inst.op(), Op::Copy | Op::Trunc | Op::ZExt | Op::SExt | Op::BuildVector);
        if inst.op() == Op::Constant
            || is_copy && inst.operands().iter().all(|it| it.reg().is_some_and(|reg| is_constant[reg.index()]))
        {
            inst.defs().for_each(|def| is_constant[def.index()] = true);
        }
    }
    let found =
        function.insts().filter(|inst| !target.verdict_on(function, inst, |reg| is_constant[reg.index()]).is_legal());
    found
        .map(|inst| Error::new(inst.offset(), format!("{} is not legal for {target}", function.describe(inst))))
        .collect()
}
