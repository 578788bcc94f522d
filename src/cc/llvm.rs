//! Finding and running LLVM's programs.

use crate::failure::{Failure, Status};
use std::env;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// The lines of a failed program's messages that do not say why it failed.
const NOISE: [&str; 6] = ["remark:", "warning:", "PLEASE submit", "Stack dump", "0.\tProgram arguments", "#"];

/// One installation of LLVM. clang and llc must come from the same one, since they share IR.
#[derive(Clone)]
pub struct Llvm {
    folder: PathBuf,
    suffix: &'static str,
}

impl Llvm {
    /// Looks in `folder`, or else in the one that `GMIR_LLVM` names, or else on the PATH.
    pub fn find(folder: Option<&Path>) -> Result<Llvm, Failure> {
        let chosen = folder.map(Path::to_owned).or(env::var_os("GMIR_LLVM").map(PathBuf::from));
        let chosen = chosen.filter(|folder| !folder.as_os_str().is_empty());
        let folders: Vec<PathBuf> = match &chosen {
            Some(folder) => vec![folder.clone(), folder.join("bin")],
            None => env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect(),
        };
        let in_each = |suffix| folders.iter().map(move |folder| Llvm { folder: folder.clone(), suffix });
        let mut candidates = ["-22", "", "-19"].into_iter().flat_map(in_each);
        candidates.find(|llvm| llvm.path("clang").is_file() && llvm.path("llc").is_file()).ok_or_else(|| {
            let place = chosen.map_or("on the PATH".into(), |folder| format!("in {}", folder.display()));
            Failure::usage(format!(
                "cannot find clang and llc {place}; install LLVM 22, or set GMIR_LLVM to the folder that holds them"
            ))
        })
    }

    fn path(&self, program: &str) -> PathBuf {
        self.folder.join(format!("{program}{}{}", self.suffix, env::consts::EXE_SUFFIX))
    }

    pub fn command(&self, program: &str) -> Command {
        Command::new(self.path(program))
    }
}

/// What a program wrote.
pub struct Piped {
    pub bytes: Vec<u8>,
    pub messages: String,
}

impl Piped {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

pub fn cannot_start(program: &OsStr, error: &io::Error) -> Failure {
    Failure::usage(format!("cannot run {}: {error}", program.display()))
}

/// Runs a command on `input`. If it fails, so does this, with the start of what it said.
pub fn pipe(command: &mut Command, input: &str) -> Result<Piped, Failure> {
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let output = child.and_then(|mut child| {
        let stdin = child.stdin.take();
        std::thread::scope(|scope| {
            // A program that stops reading has failed, and its status says so.
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
            child.wait_with_output()
        })
    });
    let Output { status, stdout, stderr } = output.map_err(|error| cannot_start(command.get_program(), &error))?;
    let messages = String::from_utf8_lossy_owned(stderr);
    if !status.success() {
        let is_cause = |line: &&str| !NOISE.iter().any(|start| line.trim_start().starts_with(start));
        let cause: Vec<&str> = messages.lines().filter(is_cause).take(4).collect();
        let program = command.get_program().display();
        return Err(Failure::new(Status::No, format!("{program} failed ({status})\n{}", cause.join("\n"))));
    }
    Ok(Piped { bytes: stdout, messages })
}
