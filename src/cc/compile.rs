//! One translation unit, from clang's front end through llc and gmir to its output file.

use super::jobs::Job;
use super::llc::Llc;
use super::llvm::{self, Llvm, cannot_start};
use super::{Settings, flags, succeeds};
use crate::combine::{Done, Options, combine};
use crate::failure::{Failure, report};
use crate::files;
use crate::source::{Source, TargetArgs};
use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;

/// Each function, and why it did not go through gmir if it did not.
type Routes = Vec<(String, Option<String>)>;

pub fn is_gmir_target(triple: &str) -> bool {
    matches!(triple.split('-').next(), Some("aarch64" | "arm64" | "arm64e" | "amdgcn"))
}

/// Runs the front end of a compiler job. Gives the IR and the llc for it, or nothing if clang has reported errors.
pub fn front_end(job: &Job, llvm: &Llvm) -> Result<Option<(String, Llc)>, Failure> {
    let output = job.front_end().stdin(Stdio::inherit()).stderr(Stdio::inherit()).output();
    let output = output.map_err(|error| cannot_start(&job.words[0], &error))?;
    let ir = String::from_utf8_lossy_owned(output.stdout);
    let llc =
        Llc { llvm: llvm.clone(), flags: flags::for_llc(job, &ir), is_amdgpu: job.triple().starts_with("amdgcn") };
    Ok(output.status.success().then_some((ir, llc)))
}

/// Does what a compiler job would, and tells whether the program compiled.
pub fn compile(job: &Job, llvm: &Llvm, settings: &Settings) -> Result<bool, Failure> {
    let Some((ir, mut llc)) = front_end(job, llvm)? else { return Ok(false) };
    llc.flags.extend(settings.llc_flags.iter().cloned());
    let (input, output) = (job.input().display(), job.output().unwrap_or(Path::new("-")));
    if settings.emit_mir {
        let mut mir = llc.translate(&ir)?.text();
        llc.hand_back_tail_callers(&mut mir)?;
        let is_named = settings.names_output || files::is_stream(output);
        files::write(&if is_named { output.to_owned() } else { output.with_extension("mir") }, [mir.as_str()])?;
        return Ok(true);
    }
    match through_gmir(job, &ir, &llc, &settings.options) {
        Ok((code, routes)) => {
            files::write(output, [code])?;
            if settings.report {
                let count = routes.iter().filter(|(_, reason)| reason.is_none()).count();
                report(format!("gmir: {input}: {count} of {} functions went through gmir", routes.len()));
                for (name, reason) in routes {
                    report(format!(
                        "  {name}: {}",
                        reason.map_or("combined".into(), |why| format!("left to llc: {why}"))
                    ));
                }
            }
        }
        Err(failure) if settings.strict || settings.is_interrupted() => return Err(failure),
        // clang starts again, so that an error in the program, in inline assembly say, comes with its source line.
        Err(failure) => {
            if files::is_stream(job.input()) {
                files::write(Path::new("-"), [llvm::pipe(&mut job.back_end(), &ir)?.bytes])?;
            } else if !succeeds(job.command().arg("-w"))? {
                return Ok(false);
            }
            report(format!("gmir: warning: {input} was compiled without gmir, after this {}", failure.message));
        }
    }
    Ok(true)
}

fn through_gmir(job: &Job, ir: &str, llc: &Llc, options: &Options) -> Result<(Vec<u8>, Routes), Failure> {
    let translated = llc.translate(ir)?;
    let mut source = Source { name: format!("the MIR of {}", job.input().display()), text: translated.text() };
    let tail_callers = llc.hand_back_tail_callers(&mut source.text)?;
    let input = source.open(&TargetArgs::default())?;
    let combined = combine(&input, &Options { keep_going: true, ..options.clone() })?;
    let code = llc.resume(&combined.text(), if job.has("-S") { "asm" } else { "obj" })?;
    translated.warnings().chain(code.warnings()).for_each(report);

    let mut reasons: HashMap<&str, String> =
        code.fallbacks().map(|name| (name, "GlobalISel gave up on it".into())).collect();
    for (name, complaint) in translated.complaints().chain(code.complaints()) {
        reasons.entry(name).and_modify(|reason| *reason = format!("GlobalISel gave up on it: {complaint}"));
    }
    reasons.extend(tail_callers.iter().map(|name| (name.as_str(), "it is fastcc under -tailcallopt".into())));
    let route = |done: &Done| (done.name.clone(), done.reason.clone().or_else(|| reasons.remove(done.name.as_str())));
    let routes = combined.functions.iter().map(route).collect();
    Ok((code.bytes, routes))
}
