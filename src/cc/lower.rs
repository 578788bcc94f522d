//! A source file or LLVM IR as the MIR that gmir takes, for the commands that accept more than MIR.

use super::jobs::Plan;
use super::llc::Llc;
use super::llvm::Llvm;
use super::{compile, scratch_folder};
use crate::failure::{Failure, report};
use crate::files;
use crate::source::TargetArgs;
use gmir_ir::EmbeddedIr;
use std::ffi::OsString;
use std::path::Path;

const AARCH64: &str = "aarch64-linux-gnu";

pub struct Lowered {
    pub ir: String,
    pub mir: String,
    pub llc: Llc,
}

/// Nothing, unless the file's extension is that of IR or of a language of clang's. Sources are compiled at `-O2`, and
/// IR is taken as it is.
pub fn lower(path: &Path, target: &TargetArgs, clang_arguments: &[OsString]) -> Result<Option<Lowered>, Failure> {
    let (ir, llc) = match path.extension().and_then(|extension| extension.to_str()) {
        Some("c" | "cc" | "cpp" | "cxx" | "cl" | "i" | "ii") => from_source(path, target, clang_arguments)?,
        _ if !clang_arguments.is_empty() => {
            return Err(Failure::usage("the arguments after `--` are for C, C++ and OpenCL files"));
        }
        Some("ll") => {
            let ir = files::read(path)?;
            let triple = target.mtriple.as_deref().or(EmbeddedIr::new(&ir).triple).unwrap_or(default_triple(target));
            let llc = Llc::for_target(triple, target)?;
            (ir, llc)
        }
        _ => return Ok(None),
    };
    let mir = llc.translate(&ir).map_err(|failure| Failure { status: crate::failure::Status::Usage, ..failure })?;
    Ok(Some(Lowered { mir: mir.text(), ir, llc }))
}

fn default_triple(target: &TargetArgs) -> &'static str {
    if target.mcpu.as_deref().is_some_and(|cpu| cpu.starts_with("gfx")) { "amdgcn-amd-amdhsa" } else { AARCH64 }
}

fn from_source(path: &Path, target: &TargetArgs, clang_arguments: &[OsString]) -> Result<(String, Llc), Failure> {
    let triple = target.mtriple.as_deref().unwrap_or(default_triple(target));
    let mut arguments = vec![format!("--target={triple}"), "-O2".into(), "-S".into()];
    arguments.extend(triple.starts_with("amdgcn").then(|| "-nogpulib".into()));
    arguments.extend(target.mcpu.iter().map(|cpu| format!("-mcpu={cpu}")));
    let features = target.mattr.iter().flat_map(|features| features.split(','));
    arguments.extend(features.flat_map(|feature| ["-Xclang", "-target-feature", "-Xclang", feature].map(String::from)));
    let mut arguments: Vec<OsString> =
        arguments.into_iter().map(OsString::from).chain(clang_arguments.iter().cloned()).collect();
    arguments.extend(["--".into(), path.into()]);

    let llvm = Llvm::find(None)?;
    let plan = Plan::ask(&llvm, &arguments, scratch_folder()?.path())?;
    plan.messages.iter().for_each(report);
    let job = plan.jobs.iter().find(|job| job.generates_code() && !plan.is_refused);
    let compiled = job.map(|job| compile::front_end(job, &llvm)).transpose()?.flatten();
    compiled.ok_or_else(|| Failure::usage(format!("clang could not compile {}", path.display())))
}
