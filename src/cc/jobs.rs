//! The programs that clang's driver would run. Asking it leaves every driver option with the meaning that clang gives.

use super::llvm::{Llvm, cannot_start};
use crate::failure::Failure;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

/// One program with its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub words: Vec<OsString>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    pub triple: String,
    /// The driver's own warnings and errors.
    pub messages: Vec<String>,
    pub is_refused: bool,
}

impl Plan {
    /// The files between the jobs will be in `scratch`.
    pub fn ask(llvm: &Llvm, arguments: &[OsString], scratch: &Path) -> Result<Plan, Failure> {
        let mut clang = llvm.command("clang");
        clang.arg("-###").args(arguments).env("TMPDIR", scratch).stdin(Stdio::null());
        let output = clang.output().map_err(|error| cannot_start(clang.get_program(), &error))?;
        Ok(Plan { is_refused: !output.status.success(), ..Plan::read(&output.stderr) })
    }

    fn read(mut rest: &[u8]) -> Plan {
        let mut plan = Plan::default();
        while !rest.is_empty() {
            let words: Vec<OsString> = std::iter::from_fn(|| quoted_word(&mut rest)).collect();
            let length = rest.iter().position(|&byte| byte == b'\n').unwrap_or(rest.len());
            let line = String::from_utf8_lossy(&rest[..length]);
            if !words.is_empty() {
                plan.jobs.push(Job { words });
            } else if let Some(triple) = line.strip_prefix("Target: ") {
                plan.triple = triple.trim().to_owned();
            } else if ["warning: ", "error: ", "note: "].iter().any(|level| line.contains(level)) {
                plan.messages.push(line.into_owned());
            }
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        plan
    }

    /// Whether AArch64 objects would go to the linker of another machine, because there is no cross linker.
    pub fn lacks_linker(&self) -> bool {
        let is_host_linker = |job: &Job| ["/usr/bin/ld", "/bin/ld", "ld"].iter().any(|ld| job.words[0] == *ld);
        self.triple.starts_with("aarch64") && !cfg!(target_arch = "aarch64") && self.jobs.iter().any(is_host_linker)
    }
}

/// Takes ` "word"`, in which a backslash protects the next byte, off the front of `rest`.
fn quoted_word(rest: &mut &[u8]) -> Option<OsString> {
    let (mut bytes, mut word) = (rest.strip_prefix(b" \"")?.iter(), Vec::new());
    loop {
        match bytes.next()? {
            b'"' => break,
            b'\\' => word.push(*bytes.next()?),
            byte => word.push(*byte),
        }
    }
    *rest = bytes.as_slice();
    #[cfg(unix)]
    return Some(std::os::unix::ffi::OsStringExt::from_vec(word));
    #[cfg(not(unix))]
    Some(String::from_utf8_lossy_owned(word).into())
}

impl Job {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }

    pub fn has(&self, flag: &str) -> bool {
        self.words.iter().any(|word| word == flag)
    }

    /// Whether this is the compiler proper, making assembly or an object.
    pub fn generates_code(&self) -> bool {
        self.has("-cc1") && (self.has("-emit-obj") || self.has("-S")) && !self.has("-emit-llvm")
    }

    /// The word after each `flag`.
    pub fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.words.windows(2).filter(move |pair| pair[0] == flag).filter_map(|pair| pair[1].to_str())
    }

    pub fn triple(&self) -> &str {
        self.values("-triple").last().unwrap_or("")
    }

    pub fn input(&self) -> &Path {
        Path::new(&self.words[self.words.len() - 1])
    }

    pub fn output(&self) -> Option<&Path> {
        self.words.windows(2).rfind(|pair| pair[0] == "-o").map(|pair| Path::new(&pair[1]))
    }

    /// The first half of a compiler job: it prints optimized IR. Text, because bitcode renumbers synchronization
    /// scopes, and a resumed `G_FENCE` would get the wrong one.
    pub fn front_end(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        let is_action = |word: &OsString| word == "-emit-obj" || word == "-S";
        command.args(self.words[1..].iter().filter(|word| !is_action(word))).args(["-emit-llvm", "-o", "-"]);
        command
    }

    /// The second half, in clang, for a source that cannot be read twice: it reads that IR.
    /// A compiler job ends in `-x LANGUAGE INPUT`.
    pub fn back_end(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..self.words.len() - 2]).args(["ir", "-", "-disable-llvm-passes"]);
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_escapes_and_line_breaks_inside_words() {
        let plan = Plan::read(
            b"Target: t\nclang: warning: w\n (in-process)\n \"cc\" \"-DA=\\\"\\$x\\\\\" \"a\nb\"\n \"ld\"\n",
        );
        let job = |words: &[&str]| Job { words: words.iter().map(OsString::from).collect() };
        assert_eq!(plan.jobs, [job(&["cc", "-DA=\"$x\\", "a\nb"]), job(&["ld"])]);
        assert_eq!((plan.triple.as_str(), plan.messages), ("t", vec!["clang: warning: w".to_owned()]));
    }
}
