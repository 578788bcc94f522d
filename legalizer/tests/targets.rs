//! Where a function's target comes from, and what it has.

use gmir_ir::Module;
use gmir_legalizer::{Machine, Os, Request, Target};
use pretty_assertions::assert_eq;

/// `flags` are the triple, the CPU and the features, each empty if it is not given.
fn targets(flags: [&str; 3], text: &str) -> Result<Vec<Target>, String> {
    let [triple, cpu, features] = flags.map(|flag| Some(flag.to_owned()).filter(|flag| !flag.is_empty()));
    let module = Module::new(text).unwrap();
    let machine = Machine::resolve(&Request { triple, cpu, features, dialect: None }, &module)?;
    module.functions(machine.layout()).unwrap().iter().map(|function| machine.target(&module, function)).collect()
}

fn target(flags: [&str; 3], header: &str) -> Result<Target, String> {
    targets(flags, &format!("{header}\n---\nname: f\n")).map(|mut targets| targets.remove(0))
}

/// Those of `names` that the target has.
fn has(target: &Target, names: &str) -> String {
    names.split(' ').filter(|name| target.has(name)).collect::<Vec<_>>().join(" ")
}

#[test]
fn cpus_and_features_imply_others() {
    for (flags, expected) in [
        (["aarch64", "", ""], "neon"),
        (["arm64-apple-macosx", "apple-m1", ""], "neon fullfp16 dotprod"),
        (["aarch64", "cortex-a55", "-neon"], "fullfp16"),
        (["aarch64", "", "+v8.9a,+reserve-x18"], "neon dotprod cssc"),
        (["aarch64", "", "+sve2,-fullfp16"], "neon"),
        (["aarch64", "", "sme2"], "neon fullfp16 sme"),
        (["amdgcn", "kaveri", ""], "wavefrontsize64"),
        (["amdgcn", "gfx1030", ""], "vop3p wavefrontsize32"),
        (["amdgcn", "gfx1030", "+wavefrontsize64,+xnack"], "vop3p wavefrontsize64"),
    ] {
        let names = "neon fullfp16 dotprod cssc sve sme vop3p wavefrontsize32 wavefrontsize64";
        assert_eq!(has(&target(flags, "").unwrap(), names), expected, "{flags:?}");
    }
}

#[test]
fn refusals_say_what_would_work() {
    let runs = "# RUN: llc -mtriple=amdgcn -mcpu=tonga %s\n# RUN: llc -mtriple=amdgcn -mcpu=gfx900 %s";
    for (flags, header, expected) in [
        (["", "", ""], "", "pass --mtriple"),
        (["x86_64-linux-gnu", "", ""], "", "starts with aarch64, arm64 or amdgcn"),
        (["aarch64_be", "", ""], "", "big-endian"),
        (["aarch64-linux-gnu_ilp32", "", ""], "", "32-bit pointers"),
        (["arm64_32-apple-watchos", "", ""], "", "32-bit pointers"),
        (["aarch64", "cortex-a555", ""], "", "the nearest is `cortex-a55`"),
        (["aarch64", "", "+neon,+fulfp16"], "", "unknown feature `fulfp16`; the nearest is `fullfp16`"),
        (["amdgcn", "", ""], "", "pass --mcpu"),
        (["amdgcn", "gfx1200", ""], "", "gfx7 to gfx11"),
        (["", "", ""], runs, "disagree on -mcpu (`tonga` and `gfx900`); choose with --mcpu"),
        (["", "", ""], "# RUN: llc -mtriple=aarch64\n# RUN: llc -march=amdgcn", "choose with --mtriple"),
    ] {
        let message = target(flags, header).unwrap_err();
        assert!(message.contains(expected), "{flags:?}: {message}");
    }
    assert_eq!(target(["", "tonga", ""], runs).unwrap().cpu, "tonga");
}

#[test]
fn run_lines_are_read_as_llc_reads_them() {
    let runs = "# RUN: llc -mtriple arm64-- --mattr=+cssc \\\n# RUN: -mattr=+dotprod %s | FileCheck %s\n\
                # RUN: llc -mtriple=aarch64 -mattr=+cssc,+dotprod -O0 %s";
    assert_eq!(has(&target([""; 3], runs).unwrap(), "aarch64 cssc dotprod fullfp16"), "aarch64 cssc dotprod");
    assert_eq!(target(["aarch64-pc-windows-msvc", "", ""], runs).unwrap().os, Os::Windows);
}

#[test]
fn each_function_has_its_own_attributes_and_flags_override_them() {
    let text = r#"--- |
  target triple = "aarch64-unknown-linux-gnu"
  define void @a() #0 { ret void }
  define void @b() #1 { ret void }
  define void @c() #0 { ret void }
  define void @d() "target-features"="+cssc" { ret void }
  define void @e() { ret void }
  attributes #0 = { "target-cpu"="neoverse-n1" "target-features"="+from-the-future" }
  attributes #1 = { "aarch64_pstate_sm_compatible" "target-features"="+sme" }
"#;
    let text = ["a", "b", "c", "d", "e"].iter().fold(text.to_owned(), |text, name| text + "---\nname: " + name + "\n");
    let found = |flags| {
        targets(flags, &text).unwrap().iter().map(|it| has(it, "neon dotprod cssc streaming")).collect::<Vec<_>>()
    };
    assert_eq!(found([""; 3]), ["neon dotprod", "streaming", "neon dotprod", "neon cssc", "neon"]);
    assert_eq!(found(["", "generic", "-cssc,+sme-fa64"]), ["neon", "neon streaming", "neon", "neon", "neon"]);
}

#[test]
fn the_float_mode_comes_from_the_function() {
    let text = "---\nname: a\nmachineFunctionInfo:\n  isEntryFunction: false\n  mode: { ieee: false, \
                fp32-output-denormals: false }\n---\nname: b\n";
    let modes = targets(["amdgcn", "gfx900", ""], text).unwrap();
    let found: Vec<String> = modes.iter().map(|it| has(it, "ieee dx10-clamp flush-f32 flush-f64-f16")).collect();
    assert_eq!(found, ["dx10-clamp flush-f32", "ieee dx10-clamp"]);
    assert!(Target::knows("vop3p") && Target::knows("llvm19") && !Target::knows("noen"));
}
