//! AMDGPU, judged by llc, llvm-mc, lli and LLVM's constant folder. No GPU runs here.

#[path = "../legalize/cases.rs"]
#[allow(dead_code)]
mod cases;
mod folder;
mod kernels;
mod operations;
mod sequences;
#[path = "../support/mod.rs"]
mod support;

use gmir_ir::{Function, Inst, Layout, Llt, Module, Op};
use pretty_assertions::assert_eq;
use support::run;

/// One of each generation that differs in what is legal.
const CPUS: [&str; 6] = ["kaveri", "tonga", "gfx900", "gfx942", "gfx1030", "gfx1100"];

fn llc(cpu: &str) -> String {
    format!("{} -mtriple=amdgcn-amd-amdhsa -mcpu={cpu} -amdgpuregbankcombiner-disable-rule=8 -o -", support::LLC)
}

/// `stop` is `before` or `after` LLVM's legalizer.
fn translate(ir: &str, cpu: &str, stop: &str) -> String {
    run(&format!("{} -stop-{stop}=legalizer", llc(cpu)), ir).ok()
}

fn combine(mir: &str) -> String {
    run("gmir combine", mir).ok()
}

fn functions(mir: &str) -> Vec<Function> {
    Module::new(mir).unwrap().functions(Layout::Amdgpu).unwrap()
}

/// A function's name, and its opcodes with their types.
///
/// LLVM's legalizer folds casts and merges even where they are legal, and makes masks of some, so those are left out.
fn work_of(mut function: Function) -> (String, Vec<String>) {
    function.remove_dead_code();
    let is_work = |inst: &&Inst| match inst.op() {
        Op::Copy | Op::Constant | Op::FConstant | Op::Undef | Op::Merge | Op::Unmerge | Op::Bitcast => false,
        Op::BuildVector | Op::Concat | Op::Trunc | Op::AnyExt | Op::ZExt | Op::SExt => false,
        Op::And | Op::SextInReg => ![Llt::S16, Llt::S32, Llt::S64].contains(&function.ty(inst.def(0))),
        _ => true,
    };
    let show = |inst: &Inst| {
        let types = [inst.results(), inst.operands()].map(|operands| function.types_of(operands));
        format!("{} {types:?}", function.name_of(inst))
    };
    (function.name.clone(), function.insts().filter(is_work).map(show).collect())
}

/// The assembly, once the three checks of legality have passed: llc says nothing of an illegal instruction by itself.
#[track_caller]
fn assemble(mir: &str, cpu: &str) -> String {
    let after = |pass: &str| functions(&run(&format!("{} -x mir -run-pass={pass}", llc(cpu)), mir).ok());
    for (plain, legalized) in after("none").into_iter().zip(after("legalizer")) {
        assert_eq!(work_of(plain), work_of(legalized), "on {cpu}");
    }
    let assembly =
        run(&format!("{} -x mir -verify-machineinstrs -start-after=amdgpu-postlegalizer-combiner", llc(cpu)), mir).ok();
    let is_instruction =
        |line: &&str| line.strip_prefix('\t').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase()));
    let code: String = assembly.split_inclusive('\n').filter(is_instruction).collect();
    run(&format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={cpu}"), &code).ok();
    assembly
}

/// The functions that `gmir verify` does not prove, with its verdicts.
fn unproved(before: &str, after: &str, flags: &str) -> Vec<(String, String)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, before).unwrap();
    let ran = run(&format!("gmir verify --json {flags} {} -", file.path().display()), after);
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    let verdicts = report["functions"].as_array().unwrap();
    assert_eq!(verdicts.len(), functions(before).len());
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    verdicts.iter().filter(|it| it["verdict"] != "proved").map(|it| (text(&it["name"]), text(&it["verdict"]))).collect()
}

#[test]
#[ignore = "needs LLVM and z3"]
fn fixtures_are_legal_and_proved() {
    for path in support::files("fixtures/amdgpu", "mir") {
        let text = std::fs::read_to_string(&path).unwrap();
        let cpu = text.split_whitespace().find_map(|word| word.strip_prefix("-mcpu=")).unwrap();
        let combined = combine(&text);
        assemble(&combined, cpu);
        assert_eq!(unproved(&text, &combined, ""), [], "{}", path.display());
    }
}
