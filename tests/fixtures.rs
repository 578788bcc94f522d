//! One test for each fixture, and for each AArch64 one another in which both LLVMs compile its output.

mod support;

use libtest_mimic::{Arguments, Failed, Trial};
use std::path::Path;
use std::process::{Command, ExitCode};
use support::{GMIR, LLC, Ran, files, root, run, run_command};

fn passed(ran: Ran) -> Result<String, Failed> {
    if ran.status == 0 { Ok(ran.stdout) } else { Err((ran.stdout + &ran.stderr).into()) }
}

fn resume(path: &Path) -> Result<(), Failed> {
    let text = std::fs::read_to_string(path)?;
    let command = text.lines().find_map(|line| line.strip_prefix("# RUN: gmir combine")).unwrap_or("");
    let target: Vec<&str> = command.split_whitespace().filter(|word| word.starts_with("-m")).collect();
    // llc's selector refuses every function under strict alignment.
    let (target, llc_target) = (target.join(" "), target.join(" ").replace("+strict-align", "-strict-align"));
    for llvm in ["22", "19"] {
        let llc = format!("{} {llc_target} -verify-machineinstrs -x mir -o -", LLC.replace("22", llvm));
        let output = passed(run(&format!("gmir combine {target} --llvm {llvm}"), &text))?;
        let ran = run(&format!("{llc} -start-before=regbankselect"), &output);
        // Some inputs are legal for LLVM 22 only.
        let is_foreign = || llvm == "19" && run(&format!("{llc} -start-after=legalizer"), &text).status != 0;
        if ran.status != 0 && !is_foreign() {
            return Err(format!("llc-{llvm}: {}", ran.stderr).into());
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for path in files("fixtures", "mir") {
        let name = path.strip_prefix(root().join("fixtures")).unwrap().with_extension("").display().to_string();
        if name.starts_with("aarch64") && !name.starts_with("aarch64/legalize") {
            let path = path.clone();
            trials.push(Trial::test(&name, move || resume(&path)).with_kind("needs LLVM").with_ignored_flag(true));
        }
        trials.push(Trial::test(name, move || {
            passed(run_command(Command::new(GMIR).arg("test").arg(path), "")).map(drop)
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
