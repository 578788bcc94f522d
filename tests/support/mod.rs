//! Runs gmir and its judges. A test that needs a judge is marked `#[ignore = "needs LLVM"]` or the like.
#![allow(dead_code)]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub const GMIR: &str = env!("CARGO_BIN_EXE_gmir");
pub const LLC: &str = "llc-22 -O2 -global-isel -global-isel-abort=1 -no-stack-coloring";

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{}{}", self.stderr, self.stdout.chars().take(2000).collect::<String>());
        self.stdout
    }
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Runs a command with `input` on its standard input.
pub fn run_command(command: &mut Command, input: &str) -> Ran {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// Runs a command line, split at blanks, in the project's root. The word `gmir` is the binary under test.
pub fn run(line: &str, input: &str) -> Ran {
    let mut words = line.split_whitespace();
    let program = words.next().map(|word| if word == "gmir" { GMIR } else { word }).unwrap();
    run_command(Command::new(program).args(words).current_dir(root()), input)
}

/// LLVM IR to the MIR that gmir takes. `stop` is `after` or `before` the legalizer.
pub fn mir_of(ir: &str, stop: &str) -> String {
    run(&format!("{LLC} -stop-{stop}=legalizer -o -"), ir).ok()
}

/// gmir's AArch64 output to assembly, with no fallback and with LLVM's verifier on.
pub fn resume(mir: &str, flags: &str) -> String {
    run(&format!("{LLC} {flags} -verify-machineinstrs -start-before=regbankselect -x mir -o -"), mir).ok()
}

/// Links AArch64 sources, given as file name and text, and runs them under qemu with this `-cpu`.
pub fn execute(sources: &[(&str, &str)], cpu: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("program");
    let mut link = Command::new("clang-22");
    link.args(["--target=aarch64-linux-gnu", "-march=armv8.2-a+fp16+sme", "-O1", "-w", "-fuse-ld=lld", "-static"]);
    for (name, text) in sources {
        std::fs::write(folder.path().join(name), text).unwrap();
        link.args((!name.ends_with(".h")).then(|| folder.path().join(name)));
    }
    run_command(link.args(["-lm", "-o"]).arg(&program), "").ok();
    run_command(Command::new("qemu-aarch64").args(["-cpu", cpu]).arg(&program), "")
}

/// Every file with this extension under a folder of the project, sorted.
pub fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let (mut found, mut pending) = (Vec::new(), vec![root().join(folder)]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|found| found == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// The instructions of an AArch64 assembly file.
pub fn code(assembly: &str) -> Vec<&str> {
    let lines = assembly.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t."));
    lines.map(|line| line.split("//").next().unwrap().trim()).filter(|line| !line.is_empty()).collect()
}
