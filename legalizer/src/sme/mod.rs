//! SME and SVE: ZA, streaming mode and their ABI.
//!
//! llc selects none of this from generic MIR, but resumes a function in which it is already selected. `prepare`
//! selects ZA and scalable vectors before the rest is legalized. [`finish`] comes after the combiner: it selects
//! fixed-length vectors where there is no NEON, and adds the mode changes.

mod abi;
pub mod bfloat;
mod constant;
mod emit;
mod interface;
mod lanes;
mod legality;
mod memory;
mod permute;
mod rows;
mod scalar;
mod select;
mod table;
mod values;
mod windows;
mod za;

pub use legality::verdict;
pub use windows::ZaRewrite;

use crate::aarch64::cpus::{SME, SVE};
use crate::{Arch, Choices, Target};
use gmir_ir::{Error, Function, Inst, Module, Op};
use interface::{Interface, Mode, Za};
use select::Phase;
use values::{Values, intrinsic};

/// Why a function gets no code from gmir.
enum Refusal {
    /// Nobody can compile it.
    Invalid(Error),
    /// llc can, from the IR.
    Unsupported(Error),
}

impl Refusal {
    fn invalid(inst: &Inst, message: impl Into<String>) -> Refusal {
        Refusal::Invalid(Error::new(inst.offset(), message))
    }

    fn unsupported(inst: &Inst, message: impl Into<String>) -> Refusal {
        Refusal::Unsupported(Error::new(inst.offset(), message))
    }
}

/// Whether the body may use the SVE2 instructions that streaming mode has.
fn has_sve(target: &Target) -> bool {
    target.has("surely-streaming") || target.has("sve2")
}

/// Whether fixed-length vectors must do without NEON, and can have SVE instead.
pub fn has_only_sve(target: &Target) -> bool {
    target.is_streaming && !target.has("neon") && has_sve(target)
}

/// Checks the uses of ZA, and selects them along with all that is scalable.
///
/// Returns a note if the function has been handed back to llc as `failedISel`.
pub(crate) fn prepare(
    function: &mut Function,
    target: &Target,
    module: &Module<'_>,
    choices: &mut Choices,
) -> Result<Option<String>, Error> {
    run(function, target, module, choices, |function, _, _| {
        if !target.has("neon") {
            scalar::inline_copies(function, target);
        }
        Ok(())
    })
}

/// Takes NEON out of a legal function that must not use it, and adds the mode changes and lazy saves.
///
/// Returns a note if the function has been handed back to llc as `failedISel`.
pub fn finish(
    function: &mut Function,
    target: &Target,
    module: &Module<'_>,
    choices: &mut Choices,
) -> Result<Option<String>, Error> {
    run(function, target, module, choices, |function, own, choices| {
        if !target.has("neon") {
            if Phase::Fixed.has_work(function, target) {
                Phase::Fixed.run(function, target, choices)?;
            }
            scalar::pin_conversions(function);
        }
        if own.body_mode() != Mode::Normal {
            scalar::use_compatible_routines(function);
        }
        abi::lower(function, own, &module.ir, target.has("sme"))
    })
}

/// Both passes start by selecting what is scalable, since a function that is already legal meets only the second.
fn run(
    function: &mut Function,
    target: &Target,
    module: &Module<'_>,
    choices: &mut Choices,
    pass: impl FnOnce(&mut Function, Interface, &mut Choices) -> Result<(), Refusal>,
) -> Result<Option<String>, Error> {
    // Most modules say in their IR that they have nothing of this, and their legal functions need not be read.
    // Without SVE or SME, only an attribute could say otherwise.
    let is_able = target.supports(SVE) || target.supports(SME) || target.is_streaming;
    let has_sme = || (is_able || module.ir.has_sme_attributes()) && module.ir.has_sme();
    let is_plain = || !has_sme() && !module.ir.text.is_empty();
    if target.arch != Arch::AArch64
        || (is_plain() && (function.flag("legalized") || !Phase::Scalable.has_work(function, target)))
    {
        return Ok(None);
    }
    let definition = module.ir.definition(&function.name);
    let own = Interface::of(definition.as_slice());
    let body = module.ir.body(&function.name).unwrap_or("");
    match check(function, target, own)
        .and_then(|()| settle_bfloat(function, target, body))
        .and_then(|()| select_scalable(function, target, choices))
        .and_then(|()| pass(function, own, choices))
    {
        Ok(()) => Ok(None),
        Err(Refusal::Unsupported(reason)) if definition.is_some() => {
            function.set_flag("failedISel", true);
            Ok(Some(reason.message))
        }
        Err(Refusal::Invalid(error) | Refusal::Unsupported(error)) => Err(error),
    }
}

fn check(function: &Function, target: &Target, own: Interface) -> Result<(), Refusal> {
    for (inst, name) in
        function.insts().filter_map(|inst| Some((inst, intrinsic(function, inst)?.strip_prefix("sme.")?)))
    {
        let uses_za =
            ["ld", "st", "zero", "read", "write", "addha", "addva"].iter().any(|start| name.starts_with(start))
                || name.contains("mop");
        let fault = if !target.has("sme") {
            "needs +sme"
        } else if uses_za && !own.has_za() && !own.has_zt0 {
            "uses ZA, so its function needs \"aarch64_new_za\", \"aarch64_inout_za\" or the like"
        } else if uses_za
            && !target.has("surely-streaming")
            && !matches!(name.split('.').next(), Some("ldr" | "str" | "zero"))
        {
            "works only in streaming mode"
        } else {
            continue;
        };
        return Err(Refusal::invalid(inst, format!("{} {fault}", function.name_of(inst))));
    }
    let at_start = |message: &str| Error::new(function.offset(), message);
    if (own.has_za() || own.body_mode() == Mode::Streaming) && !target.has("sme") {
        Err(Refusal::Invalid(at_start("a function with ZA state or a streaming body needs +sme")))
    } else if own.has_zt0 || own.za == Za::Agnostic {
        Err(Refusal::Unsupported(at_start("ZT0 and agnostic ZA state are not lowered")))
    } else {
        Ok(())
    }
}

fn settle_bfloat(function: &mut Function, target: &Target, body: &str) -> Result<(), Refusal> {
    if !body.contains("x bfloat>") || !Phase::Scalable.has_work(function, target) {
        Ok(())
    } else if bfloat::only_moves_and_multiplies(body) {
        bfloat::rename_products(function);
        Ok(())
    } else {
        Err(Refusal::Unsupported(Error::new(function.offset(), "generic MIR does not tell bfloat from half")))
    }
}

fn select_scalable(function: &mut Function, target: &Target, choices: &mut Choices) -> Result<(), Refusal> {
    if !Phase::Scalable.has_work(function, target) {
        return Ok(());
    }
    // The IR's splat is translated as an insert into lane 0, an extract from there, and a G_SPLAT_VECTOR.
    let values = Values::new(function, false);
    let inserted = |inst: &Inst| {
        let insert = values.def(Some(inst).filter(|inst| inst.op() == Op::ExtractElt)?.reg(0))?;
        let same_lane =
            insert.op() == Op::InsertElt && values.constant(insert.reg(2))? == values.constant(inst.reg(1))?;
        (same_lane && values.ty(insert.reg(1)) == values.ty(inst.def(0))).then(|| insert.reg(1))
    };
    let sources: Vec<_> = function.insts().map(inserted).collect();
    for (inst, source) in function.blocks.iter_mut().flat_map(|block| &mut block.insts).zip(sources) {
        if let Some(source) = source {
            *inst = Inst::new(Op::Copy, &[inst.def(0)], [source.into()]);
        }
    }
    function.remove_dead_code();
    Phase::Scalable.run(function, target, choices)
}
