//! `gmir rules`, `gmir verify` and `gmir run`, and the semantics under them.

mod generator;
mod intrinsics;
mod properties;
mod rules;
mod run;
mod semantics;
#[path = "../support/mod.rs"]
mod support;
mod verify;

use gmir_ir::{Function, Layout, Module};
use serde_json::Value;
use support::Ran;

/// A function of one or more blocks as a MIR document. Its lines may be separated by `;`.
fn document(name: &str, body: &str) -> String {
    let label = if body.trim_start().starts_with("bb.") { "" } else { "  bb.0:\n" };
    let indent = |line: &str| format!("{}{line}\n", if line.starts_with("bb.") { "  " } else { "    " });
    let lines: String = body.split([';', '\n']).map(str::trim).filter(|line| !line.is_empty()).map(indent).collect();
    format!("---\nname: {name}\nbody: |\n{label}{lines}...\n")
}

fn parse(text: &str, layout: Layout) -> Vec<Function> {
    Module::new(text).unwrap().functions(layout).unwrap_or_else(|error| panic!("{error}: {}", &text[error.offset..]))
}

/// Runs gmir on files with these texts, which follow `line`.
fn with_files(line: &str, texts: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let write = |(index, text): (usize, &&str)| {
        let path = folder.path().join(format!("{index}.txt"));
        std::fs::write(&path, text).unwrap();
        format!(" {}", path.display())
    };
    support::run(&(line.to_owned() + &texts.iter().enumerate().map(write).collect::<String>()), "")
}

/// What `gmir verify` says of each function.
fn verdicts(before: &str, after: &str, flags: &str) -> Vec<Value> {
    let ran = with_files(&format!("gmir verify --json {flags}"), &[before, after]);
    let report: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    report["functions"].as_array().unwrap().clone()
}

fn count(verdicts: &[Value], word: &str) -> usize {
    verdicts.iter().filter(|entry| entry["verdict"] == word).count()
}
