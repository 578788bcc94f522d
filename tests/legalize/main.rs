//! The legalizer on AArch64, judged by llc and qemu, and `gmir check`.
//!
//! The tests take a sample of the cases. `GMIR_CASES=TEXT` takes all whose name holds that text.

mod cases;
#[path = "../support/mod.rs"]
mod support;
mod tables;

use cases::Case;
use pretty_assertions::assert_eq;
use support::{LLC, execute, run};

const ALL_FEATURES: &str = "-mattr=+fullfp16,+cssc,+dotprod";

fn sample(first: usize, stride: usize) -> Vec<Case> {
    match std::env::var("GMIR_CASES") {
        Ok(text) => cases::all().into_iter().filter(|case| case.name.contains(&text)).collect(),
        Err(_) => cases::all().into_iter().skip(first).step_by(stride).collect(),
    }
}

fn module(cases: &[Case]) -> String {
    cases.iter().fold("target triple = \"aarch64-linux-gnu\"\n".to_owned(), |ir, case| ir + &case.text)
}

/// IR to assembly, with gmir as the legalizer and no fallback.
fn compile(llc: &str, ir: &str, flags: &str) -> String {
    let before = run(&format!("{llc} {flags} -stop-before=legalizer -o -"), ir).ok();
    let after = run(&format!("gmir combine {flags} -"), &before).ok();
    run(&format!("gmir check {flags} -"), &after).ok();
    run(&format!("{llc} {flags} -verify-machineinstrs -start-before=regbankselect -x mir -o -"), &after).ok()
}

/// Compares what the cases compute with SelectionDAG's code for them.
fn compare(llc: &str, cases: &[Case], flags: &str, is_exhaustive: bool) {
    let ir = module(cases);
    let (ours, theirs) =
        (compile(llc, &ir, flags), run(&format!("llc-22 -O1 {flags} -o -"), &ir.replace("@f_", "@g_")).ok());
    let (mut header, mut rows) = (format!("enum {{ exhaustive = {} }};\n", u8::from(is_exhaustive)), String::new());
    for Case { name, operand, .. } in cases {
        let (bits, lanes, is_float) = (operand.bits, operand.lanes, u8::from(operand.is_float));
        header += &format!("Function f_{name}, g_{name};\n");
        rows += &format!("{{\"{name}\", f_{name}, g_{name}, {bits}, {lanes}, {is_float}}},\n");
    }
    let table = format!("{header}static const struct Case cases[] = {{{rows} {{0}}}};");
    let harness = include_str!("harness.c").replace("#include \"cases.h\"", &table);
    let sources = [("main.c", &*harness), ("ours.s", &assemblable(&ours)), ("theirs.s", &assemblable(&theirs))];
    assert_eq!(execute(&sources, "max").ok(), "");
}

fn assemblable(assembly: &str) -> String {
    format!(".arch armv8.4-a+fp16+dotprod+lse\n{assembly}")
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn operations_of_every_type_compute_what_selectiondag_computes() {
    compare(LLC, &sample(0, 13), "", false);
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn so_they_do_with_half_precision() {
    let cases: Vec<Case> = sample(0, 3).into_iter().filter(|case| case.name.contains("f16")).collect();
    compare(LLC, &cases, "-mattr=+fullfp16", false);
}

/// qemu has no CSSC, so this code is only selected.
#[test]
#[ignore = "needs LLVM"]
fn with_every_feature_they_are_selected() {
    let is_cssc = |case: &Case| {
        ["smin_v1i", "umax_v1i", "abs_v1i", "ctpop_v1i", "cttz_v1i"].iter().any(|it| case.name.starts_with(it))
    };
    let cases = cases::all().into_iter().enumerate().filter(|(index, case)| index % 29 == 1 || is_cssc(case));
    let code = compile(LLC, &module(&cases.map(|(_, case)| case).collect::<Vec<_>>()), ALL_FEATURES);
    assert!(["smin", "umax", "abs", "cnt", "ctz"].iter().all(|name| code.contains(&format!("\t{name}\tw"))));
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn so_they_do_for_llvm_19() {
    // LLVM 19 lacks the last of these, and selects a wrong class for some constants of the first.
    let is_left_out = |case: &Case| {
        ["class", "modf", "sincos", "scmp", "ucmp", "fptosi_sat", "fptoui_sat"]
            .iter()
            .any(|it| case.name.starts_with(it))
    };
    let cases: Vec<Case> = sample(2, 29).into_iter().filter(|case| !is_left_out(case)).collect();
    compare(&LLC.replace("llc-22", "llc-19"), &cases, "", false);
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn bytes_are_right_for_every_pair() {
    let is_wanted = |case: &Case| {
        let operations = ["uadd_sat", "sadd_sat", "usub_sat", "ssub_sat", "ctpop", "bitreverse", "ctlz", "cttz"];
        case.operand.bits == 8
            && matches!(case.operand.lanes, 1 | 4 | 16)
            && operations.iter().any(|operation| case.name.starts_with(operation))
    };
    compare(LLC, &cases::all().into_iter().filter(is_wanted).collect::<Vec<_>>(), "", true);
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn globals_stack_atomics_calls_and_intrinsics_run() {
    let source = support::root().join("tests/legalize/system.c");
    for flags in ["-march=armv8-a", "-march=armv8.4-a -fstack-clash-protection"] {
        let clang = format!(
            "clang-22 --target=aarch64-linux-gnu -O2 -fno-math-errno -w {flags} \
             -Xclang -fexperimental-max-bitint-width=256 -S -emit-llvm -o - -x c -"
        );
        let ir = run(&clang, &std::fs::read_to_string(&source).unwrap()).ok();
        let both = [compile(LLC, &ir, ""), run("llc-22 -O2 -o -", &ir).ok()];
        let main = "#include <stdio.h>\nvoid show(unsigned long x) { printf(\"%lx\\n\", x); }";
        let [ours, theirs] = both.map(|code| execute(&[("code.s", &assemblable(&code)), ("main.c", main)], "max").ok());
        assert!(theirs.lines().count() > 40, "{theirs}");
        assert_eq!(ours, theirs, "{flags}");
    }
}

const ILLEGAL: &str = "\
---
name: narrow
body: |
  bb.0:
    %0:_(s32) = COPY $w0
    %1:_(s8) = G_TRUNC %0
    %2:_(s8) = G_ADD %1, %1
    %3:_(s32) = G_CTPOP %0
    %4:_(s32) = G_ANYEXT %2
    RET_ReallyLR implicit %3, implicit %4
...
";

#[test]
fn check_lists_what_is_illegal_with_lines() {
    let ran = run("gmir check -mtriple=aarch64 -", ILLEGAL);
    let report = "<stdin>:7: G_ADD on s8 is not legal for AArch64\n\
                  <stdin>:8: G_CTPOP on s32 is not legal for AArch64\n\
                  1 function: 2 illegal instructions\n";
    assert_eq!((ran.status, &*ran.stdout), (1, report));
    assert!(run("gmir check -mtriple=aarch64 -mattr=+cssc -", ILLEGAL).stdout.ends_with("1 illegal instruction\n"));
    let legal = run("gmir combine -mtriple=aarch64 -", ILLEGAL).ok();
    assert_eq!(run("gmir check -mtriple=aarch64 -", &legal).ok(), "1 function: 0 illegal instructions\n");
}

#[test]
fn check_goes_on_after_a_malformed_function() {
    let ran = run("gmir check -mtriple=aarch64 -", &(ILLEGAL.replace("G_ADD %1, %1", "G_ADD %1, %0") + ILLEGAL));
    let lines: Vec<&str> = ran.stdout.lines().map(|line| line.split(": ").next().unwrap()).collect();
    assert_eq!((ran.status, lines), (2, vec!["<stdin>:7", "<stdin>:18", "<stdin>:19", "2 functions"]));
}

#[test]
fn an_instruction_that_cannot_be_made_legal_is_named_with_its_line_and_target() {
    let text = ILLEGAL.replace("%3:_(s32) = G_CTPOP %0", "%5:_(s256) = G_ZEXT %0\n    %3:_(s256) = G_UDIV %5, %5");
    let ran = run("gmir combine -mtriple=aarch64 -mcpu=apple-m1 -", &text);
    assert_eq!((ran.status, &*ran.stdout), (1, ""));
    assert!(ran.stderr.contains("cannot legalize G_UDIV for AArch64 (apple-m1)"), "{}", ran.stderr);
    assert!(ran.stderr.contains("<stdin>:9:"), "{}", ran.stderr);
}
