//! What is an error, and what is handed back to llc.

use crate::support::{Ran, run};

const STREAMING_ZA: &str = r#""aarch64_pstate_sm_enabled" "aarch64_inout_za" "target-features"="+sme""#;
const ZERO: &str = "G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.aarch64.sme.zero), 255";
const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp";

fn product(tile: u32, lanes: u32) -> String {
    format!(
        "%p:_(<vscale x {lanes} x s1>) = G_IMPLICIT_DEF; %a:_(<vscale x {lanes} x s{}>) = G_IMPLICIT_DEF; \
         G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.aarch64.sme.mopa), {tile}, %p, %p, %a, %a",
        128 / lanes
    )
}

/// Combines `f`, whose instructions are separated by `; `.
fn combine(flags: &str, ir: &str, body: &str) -> Ran {
    let ir = if ir.is_empty() { String::new() } else { format!("--- |\n  {}\n...\n", ir.replace('\n', "\n  ")) };
    let mir = format!("{ir}---\nname: f\nbody: |\n  bb.0:\n    {}\n...\n", body.replace("; ", "\n    "));
    run(&format!("gmir combine --mtriple=aarch64 {flags}"), &mir)
}

fn define(attributes: &str) -> String {
    format!("define void @f() {attributes} {{ ret void }}")
}

#[test]
fn misuse_is_an_error_at_its_instruction() {
    let sme = r#""target-features"="+sme""#;
    let cases = [
        (define(r#""aarch64_inout_za""#), ZERO.to_owned(), "sme.zero needs +sme"),
        (define(sme), ZERO.to_owned(), "uses ZA, so its function needs"),
        (define(&format!(r#""aarch64_new_za" {sme}"#)), product(0, 4), "works only in streaming mode"),
        (define(STREAMING_ZA), product(4, 4), "takes 0 to 3 here, not 4"),
        (define(STREAMING_ZA), product(0, 2), "needs +sme-f64f64"),
        (define(STREAMING_ZA), ZERO.replace("255", "256"), "takes 0 to 255 here, not 256"),
        (define(sme) + "\ndeclare void @g() \"aarch64_in_za\"", CALL.to_owned(), "the caller has no ZA state"),
    ];
    for (ir, body, message) in cases {
        let ran = combine("", &ir, &body);
        let instruction = body.rsplit("; ").next().unwrap();
        assert!(ran.status == 1 && ran.stderr.contains(message) && ran.stderr.contains(instruction), "{ran:?}");
    }
}

#[test]
fn what_is_not_lowered_goes_back_to_llc_with_one_line() {
    let indirect = format!(
        "define void @f(ptr %p) {STREAMING_ZA} {{\n  call void %p()\n  call void %p() \"aarch64_pstate_sm_enabled\"\n  ret void\n}}"
    );
    let cases = [
        ("", indirect, "%p:gpr64(p0) = COPY $x0; BLR %p(p0), csr_aarch64_aapcs", "cannot tell"),
        ("", define(STREAMING_ZA), "TCRETURNdi @g, 16, csr_aarch64_aapcs, implicit $sp", "a tail call needs"),
        ("", define(STREAMING_ZA), "BL @g, csr_aarch64_sve_aapcs, implicit $z0", "across a mode change"),
        (
            "",
            define(STREAMING_ZA),
            "G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.aarch64.sme.za.disable)",
            "no SVE or SME form",
        ),
        ("", define(r#""aarch64_new_zt0" "target-features"="+sme2""#), "RET_ReallyLR", "ZT0"),
        (
            "",
            define(STREAMING_ZA) + "\n@t = thread_local global i32 0",
            "%t:_(p0) = G_GLOBAL_VALUE @t; $x0 = COPY %t",
            "thread-local",
        ),
        ("--llvm 19", define(STREAMING_ZA), CALL, "LLVM 19"),
    ];
    for (flags, ir, body, reason) in cases {
        let ran = combine(flags, &ir, body);
        assert!(ran.stderr.contains(reason) && ran.stderr.lines().count() == 1, "{ran:?}");
        assert!(ran.ok().contains("failedISel: true"));
    }
}

#[test]
fn a_function_without_ir_is_never_handed_back() {
    let ran = combine("--mattr=+sme", "", "%0:_(s64) = G_VSCALE i64 1; $x0 = COPY %0");
    assert!(ran.status == 1 && ran.stderr.contains("G_VSCALE needs streaming mode"), "{ran:?}");
}

#[test]
fn a_vnum_that_no_enabled_rule_reaches_is_an_error() {
    let body = "%s:_(s32) = COPY $w0; %p:_(p0) = COPY $x1; %k:_(s32) = G_CONSTANT i32 16; \
                G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.aarch64.sme.ldr), %s, %p, %k";
    let ran = combine("--disable-rule za_add,za_window", &define(STREAMING_ZA), body);
    assert!(ran.status == 1 && ran.stderr.contains("no enabled rule gives llvm.aarch64.sme.ldr a form"), "{ran:?}");
}

#[test]
fn mode_changes_are_added_once() {
    let once = combine("", &define(STREAMING_ZA), CALL).ok();
    assert_eq!(once.matches("MSRpstate").count(), 2);
    assert_eq!(run("gmir combine --mtriple=aarch64", &once).ok(), once);
}
