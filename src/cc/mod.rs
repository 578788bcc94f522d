//! `gmir cc`: clang's driver plans the jobs, and each one that generates code is done by clang, llc and gmir instead.

mod compile;
mod flags;
mod jobs;
mod llc;
mod llvm;
mod lower;
mod metadata;
mod sme;

pub use llc::Llc;
pub use llvm::Piped;
pub use lower::{Lowered, lower};

use crate::combine::Options;
use crate::failure::{Failure, Outcome, Status, report};
use jobs::{Job, Plan};
use llvm::{Llvm, cannot_start};
use signal_hook::consts::{SIGINT, SIGTERM};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

const HELP: &str = "\
Beside clang's own options:
  -emit-mir         Stop at gmir's input, and write it to a .mir file
  --gmir-report     Say which functions went through gmir, and why the others did not
  --gmir-strict     Fail where a whole file would be compiled without gmir
  --gmir-effort=E   Search as hard as `combine --effort`: fast or saturate
  --gmir-rules=FILE Add the rules of a file
  --gmir-llc=FLAG   Pass FLAG to llc
  --gmir-llvm=DIR   Take clang and llc from DIR [env: GMIR_LLVM]

Examples:
  gmir cc --target=aarch64-linux-gnu -O2 -c a.c
  gmir cc --target=amdgcn-amd-amdhsa -mcpu=gfx900 -nogpulib -O2 -S kernel.cl
  make CC=\"gmir cc --target=aarch64-linux-gnu\"";

#[derive(clap::Args)]
#[command(after_help = HELP, arg_required_else_help = true)]
pub struct Args {
    /// clang's arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// The options that are gmir's.
#[derive(Default)]
struct Settings {
    emit_mir: bool,
    report: bool,
    strict: bool,
    llc_flags: Vec<String>,
    llvm: Option<PathBuf>,
    options: Options,
    /// Whether there is an `-o`.
    names_output: bool,
    interrupt: Arc<AtomicBool>,
}

impl Settings {
    /// Also gives the arguments for clang.
    fn split(arguments: &[OsString]) -> Result<(Settings, Vec<OsString>), Failure> {
        let (mut settings, mut for_clang) = (Settings::default(), Vec::new());
        for argument in arguments {
            let text = argument.to_string_lossy();
            match text.split_once('=').unwrap_or((&text, "")) {
                ("-emit-mir", "") => {
                    settings.emit_mir = true;
                    for_clang.push("-S".into());
                }
                ("--gmir-report", "") => settings.report = true,
                ("--gmir-strict", "") => settings.strict = true,
                ("--gmir-llc", flag) if !flag.is_empty() => settings.llc_flags.push(flag.to_owned()),
                ("--gmir-effort", effort @ ("fast" | "saturate")) => settings.options.effort = effort.to_owned(),
                ("--gmir-rules", file) if !file.is_empty() => settings.options.rules.rules.push(file.into()),
                ("--gmir-llvm", folder) if !folder.is_empty() => settings.llvm = Some(folder.into()),
                _ if text.starts_with("--gmir") => {
                    return Err(Failure::usage(format!("unknown option {text}; `gmir cc --help` lists gmir's own")));
                }
                _ => {
                    settings.names_output |= text.starts_with("-o") || text.starts_with("--output");
                    for_clang.push(argument.clone());
                }
            }
        }
        if settings.emit_mir {
            for_clang.retain(|argument| argument != "-c");
        }
        Ok((settings, for_clang))
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }
}

pub fn run(args: &Args) -> Outcome {
    let (settings, mut arguments) = Settings::split(&args.arguments)?;
    let llvm = Llvm::find(settings.llvm.as_deref())?;
    if !settings.options.rules.rules.is_empty() {
        // A faulty rule file is an error, and no reason to compile without gmir.
        settings.options.rules.book()?;
    }
    // A signal only sets a flag, so that the scratch folder is removed on the way out.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, settings.interrupt.clone()).map_err(Failure::usage)?;
    }
    let scratch = scratch_folder()?;
    let mut plan = Plan::ask(&llvm, &arguments, scratch.path())?;
    if plan.lacks_linker() {
        arguments.insert(0, "-fuse-ld=lld".into());
        plan = Plan::ask(&llvm, &arguments, scratch.path())?;
        if plan.messages.iter().any(|message| message.contains("invalid linker name")) {
            return Err(Failure::usage(
                "there is no linker for AArch64; install the lld of this LLVM, or name a linker with --ld-path=",
            ));
        }
    }
    let is_dry_run = arguments.iter().any(|argument| argument == "-###");
    let succeeded = if plan.is_refused || is_dry_run || !plan.jobs.iter().any(Job::generates_code) {
        if settings.report && plan.jobs.iter().any(|job| job.has("-flto-unit")) {
            report("gmir: with -flto the linker generates the code, and no function goes through gmir");
        }
        succeeds(llvm.command("clang").args(&arguments))?
    } else {
        plan.messages.iter().for_each(report);
        run_jobs(&plan.jobs, &llvm, &settings)?
    };
    Ok(if succeeded { Status::Done } else { Status::No })
}

fn scratch_folder() -> Result<tempfile::TempDir, Failure> {
    tempfile::TempDir::with_prefix("gmir-")
        .map_err(|error| Failure::usage(format!("cannot make a temporary folder: {error}")))
}

/// As in clang, a failure stops only the jobs that need its output.
fn run_jobs(jobs: &[Job], llvm: &Llvm, settings: &Settings) -> Result<bool, Failure> {
    let mut missing: Vec<&Path> = Vec::new();
    for job in jobs {
        let is_blocked = job.words.iter().any(|word| missing.contains(&Path::new(word)));
        let succeeded = !is_blocked && run_job(job, llvm, settings)?;
        if settings.is_interrupted() {
            return Err(Failure::new(Status::No, "interrupted"));
        }
        if !succeeded {
            missing.push(job.output().unwrap_or(Path::new("")));
        }
    }
    Ok(missing.is_empty())
}

fn run_job(job: &Job, llvm: &Llvm, settings: &Settings) -> Result<bool, Failure> {
    if job.generates_code() {
        let obstacle = match flags::only_clang(job) {
            _ if !compile::is_gmir_target(job.triple()) => {
                format!("the target is {}; pass --target=aarch64-linux-gnu or --target=amdgcn-amd-amdhsa", job.triple())
            }
            Some(flag) if !settings.emit_mir => format!("llc has no equivalent of {flag}"),
            _ => return compile::compile(job, llvm, settings),
        };
        let input = job.input().display();
        if settings.strict || settings.emit_mir {
            return Err(Failure::usage(format!("{input} cannot go through gmir: {obstacle}")));
        }
        report(format!("gmir: warning: {input} is compiled without gmir: {obstacle}"));
    }
    succeeds(&mut job.command())
}

fn succeeds(command: &mut Command) -> Result<bool, Failure> {
    command.status().map(|status| status.success()).map_err(|error| cannot_start(command.get_program(), &error))
}
