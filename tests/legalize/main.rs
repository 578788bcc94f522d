//! The legalizer, judged by llc and qemu.
//!
//! `GMIR_CASES=REGEX_FREE_TEXT` runs every case whose name holds that text, in place of the sample.

mod cases;
#[path = "../support/mod.rs"]
mod support;

use cases::Case;
use pretty_assertions::assert_eq;
use support::{LLC, execute, run};

/// Every `stride`th case, from `first` on.
fn sample(first: usize, stride: usize) -> Vec<Case> {
    match std::env::var("GMIR_CASES") {
        Ok(text) => cases::all().into_iter().filter(|case| case.name.contains(&text)).collect(),
        Err(_) => cases::all().into_iter().skip(first).step_by(stride).collect(),
    }
}

/// Compiles the cases through gmir with no fallback, and compares what they compute with SelectionDAG's code.
fn compare(cases: &[Case], features: &str, is_exhaustive: bool) {
    let ir = cases.iter().fold("target triple = \"aarch64-linux-gnu\"\n".to_owned(), |ir, case| ir + &case.text);
    let flags = format!("-mattr={features}");
    let before = run(&format!("{LLC} {flags} -stop-before=legalizer -o -"), &ir).ok();
    let after = run(&format!("gmir combine {flags} --keep-going -"), &before);
    if let Ok(folder) = std::env::var("KEEP") {
        for (name, text) in [("x.ll", &ir), ("before.mir", &before), ("after.mir", &after.stdout)] {
            std::fs::write(format!("{folder}/{name}"), text).unwrap();
        }
    }
    eprintln!("{}", after.stderr);
    let after = after.ok();
    eprintln!("{}", run(&format!("gmir check {flags} -"), &after).stdout);
    let ours = run(
        &format!(
            "llc-22 -O2 -global-isel -global-isel-abort=2 -pass-remarks-missed=gisel -no-stack-coloring {flags} -verify-machineinstrs -start-before=regbankselect -x mir -o -"
        ),
        &after,
    );
    eprintln!("{}", ours.stderr);
    let ours = ours.ok();
    let theirs = run(&format!("llc-22 -O1 {flags} -o -"), &ir.replace("@f_", "@g_")).ok();
    let (mut header, mut rows) = (format!("enum {{ exhaustive = {} }};\n", u8::from(is_exhaustive)), String::new());
    for Case { name, operand, .. } in cases {
        header += &format!("Function f_{name}, g_{name};\n");
        rows += &format!(
            "{{\"{name}\", f_{name}, g_{name}, {}, {}, {}}},\n",
            operand.bits,
            operand.lanes,
            u8::from(operand.is_float)
        );
    }
    let table = format!("{header}static const struct Case cases[] = {{{rows} {{0}}}};");
    let harness = include_str!("harness.c").replace("#include \"cases.h\"", &table);
    assert_eq!(execute(&[("main.c", &harness), ("ours.s", &ours), ("theirs.s", &theirs)], "max").ok(), "");
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn operations_of_every_type_compute_what_selectiondag_computes() {
    let first = std::env::var("FIRST").map_or(0, |it| it.parse().unwrap());
    compare(&sample(first, 13), &std::env::var("ATTR").unwrap_or("+neon".into()), false);
}
