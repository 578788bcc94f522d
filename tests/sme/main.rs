//! SME: code that went through gmir runs under qemu, where NEON traps in streaming mode, at three vector lengths.

mod refusals;
#[path = "../support/mod.rs"]
mod support;
mod vectors;

use pretty_assertions::assert_eq;
use support::{LLC, code, execute, resume, run};
use vectors::Form;

const RUNTIME: (&str, &str) = ("runtime.s", include_str!("runtime.s"));
const STREAMING: &str = r#""aarch64_pstate_sm_enabled" "target-features"="+sme""#;
const ONLY_SVE: &str = "--disable-rule streaming_scalars";
const LENGTHS: [u32; 3] = [16, 64, 256];

/// Outside streaming mode, vectors have a length that ZA's rows never do.
fn cpu(bytes: u32, fa64: &str) -> String {
    format!("max,sme=on,sme_fa64={fa64},sve-default-vector-length=48,sme-default-vector-length={bytes}")
}

fn ir_of(file: &str) -> String {
    let flags = "-O2 -march=armv8-a+sme+sme-f64f64+sme-i16i64 -fno-unwind-tables -fno-asynchronous-unwind-tables";
    run(&format!("clang-22 --target=aarch64-linux-gnu {flags} -S -emit-llvm tests/sme/{file} -o -"), "").ok()
}

/// Assembly, with no function left to llc. GlobalISel translates SME functions only without their attributes.
fn compile(ir: &str, flags: &str) -> String {
    let prepared = run(&format!("{LLC} -stop-before=irtranslator -o -"), ir).ok().replace("\"aarch64_", "\"hidden.");
    let translate = "-aarch64-enable-gisel-sve -start-before=irtranslator -stop-after=irtranslator -x mir -o -";
    let mir = run(&format!("{LLC} {translate}"), &prepared).ok().replace("\"hidden.", "\"aarch64_");
    let combined = run(&format!("gmir combine {flags}"), &mir);
    assert_eq!(combined.stderr, "");
    resume(&combined.ok(), "")
}

/// Each function of the assembly is a case for driver.c, and must do what SelectionDAG makes of the IR `reference`.
fn assert_code_agrees(ours: &str, reference: &str, lengths: &[u32]) {
    let names = reference.lines().filter_map(|line| line.strip_prefix("define ")?.split(['@', '(']).nth(1));
    let cases: Vec<String> = names.map(|name| format!("CASE({name})")).collect();
    let driver = format!("#define CASES {}\n{}", cases.join(" "), include_str!("driver.c"));
    let driver = run("clang-22 --target=aarch64-linux-gnu -march=armv8-a+sme -O2 -fno-unwind-tables -fno-asynchronous-unwind-tables -S -x c - -o -", &driver).ok();
    let theirs = run("llc-22 -O2 -o -", reference).ok();
    for &bytes in lengths {
        let print = |code: &str, fa64| {
            execute(&[("driver.s", &driver), ("cases.s", &with_sme(code)), RUNTIME], &cpu(bytes, fa64))
        };
        let (found, wanted) = (print(ours, "off"), print(&theirs, "on").ok());
        let differing: Vec<&str> =
            wanted.lines().zip(found.stdout.lines()).filter(|(a, b)| a != b).map(|(a, _)| a).collect();
        assert_eq!(differing, [""; 0], "at {bytes} bytes");
        assert_eq!(found.stdout.lines().count(), cases.len(), "it stopped after {:?}", found.stdout.lines().last());
    }
}

fn with_sme(code: &str) -> String {
    format!(".arch armv9-a+sme+sme-f64f64+sme-i16i64\n{code}")
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn intrinsics_agree_with_selection_dag() {
    let ir = ir_of("intrinsics.c");
    assert_code_agrees(&compile(&ir, ""), &ir, &LENGTHS);
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn streaming_vectors_and_scalars_agree_with_neon() {
    assert_agrees_with_neon("enabled", Form::Fixed, ONLY_SVE, &LENGTHS);
}

#[test]
#[ignore = "needs LLVM 19 and qemu"]
fn llvm_19_takes_streaming_code_too() {
    for mode in ["enabled", "compatible"] {
        let module = |mode: &str| vectors::module(1, Form::Fixed, &format!(r#"{mode} "target-features"="+sme""#));
        let cc = "gmir cc --gmir-llvm=/usr/lib/llvm-19 --gmir-strict --gmir-report --target=aarch64-linux-gnu -w -O2";
        let line = format!("{cc} -Xclang -disable-llvm-passes -S -x ir - -o -");
        let compiled = run(&line, &module(&format!(r#""aarch64_pstate_sm_{mode}""#)));
        // Its GlobalISel has no saturating conversions.
        let left = compiled.stderr.lines().filter(|line| line.contains("left to llc") && !line.contains("i.sat"));
        assert_eq!(left.collect::<Vec<_>>(), [""; 0]);
        assert_code_agrees(&compiled.ok(), &module(""), &LENGTHS[1..2]);
    }
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn vectors_that_become_scalars_agree_with_neon() {
    for form in [Form::Fixed, Form::FromLanes] {
        assert_agrees_with_neon("enabled", form, "", &LENGTHS[1..2]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn scalars_are_chosen_where_llc_makes_them_shorter() {
    let ir = vectors::module(1, Form::Fixed, STREAMING);
    let [chosen, only_sve] = ["", ONLY_SVE].map(|flags| {
        compile(&ir, flags).split("-- End function").map(|function| code(function).len()).collect::<Vec<_>>()
    });
    let count = |order| chosen.iter().zip(&only_sve).filter(|(a, b)| a.cmp(b) == order).count();
    let (shorter, longer) = (count(std::cmp::Ordering::Less), count(std::cmp::Ordering::Greater));
    let [with, without] = [&chosen, &only_sve].map(|sizes| sizes.iter().sum::<usize>());
    println!(
        "{with} instructions for {without}: of {} functions, {shorter} are shorter and {longer} longer",
        chosen.len() - 1
    );
    assert!(with < without && shorter >= 50 && 20 * longer <= shorter);
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn compatible_vectors_and_scalars_agree_with_neon() {
    assert_agrees_with_neon("compatible", Form::Fixed, "", &LENGTHS[..1]);
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn scalable_operations_agree_with_selection_dag() {
    let ir = vectors::module(1, Form::Scalable, STREAMING);
    assert_code_agrees(&compile(&ir, ""), &ir, &LENGTHS);
}

fn assert_agrees_with_neon(mode: &str, form: Form, flags: &str, lengths: &[u32]) {
    let module = |mode: &str| vectors::module(1, form, &format!(r#"{mode} "target-features"="+sme""#));
    assert_code_agrees(&compile(&module(&format!(r#""aarch64_pstate_sm_{mode}""#)), flags), &module(""), lengths);
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn kernels_vnums_and_calls_compute_what_plain_c_does() {
    let (ir, main) = (ir_of("kernels.c"), with_sme(&run("llc-22 -O2 -o -", &ir_of("kernels_main.c")).ok()));
    let check = |flags: &str, lengths: &[u32]| {
        let sources = [("kernels.s", &*with_sme(&compile(&ir, flags))), ("main.s", &main), RUNTIME];
        for &bytes in lengths {
            assert_eq!(execute(&sources, &cpu(bytes, "off")).ok(), format!("{bytes}\n"), "{flags}");
        }
    };
    check("", &LENGTHS);
    for rewrites in ["za_immediate,za_window", "za_add", "za_expanded,za_split_vnum"] {
        check(&format!("--disable-rule {rewrites}"), &LENGTHS[1..2]);
    }
}
