//! `gmir run`.

use crate::document;
use crate::support::{Ran, run};
use pretty_assertions::assert_eq;

/// Sums `$w1` bytes from `$x0` on, and stores the sum after them.
const SUM: &str = "bb.0:; %0:_(p0) = COPY $x0; %1:_(s32) = COPY $w1; %2:_(s32) = G_CONSTANT i32 0
    %3:_(s32) = G_CONSTANT i32 1; %4:_(s64) = G_CONSTANT i64 1
    bb.1:; %5:_(p0) = G_PHI %0, %bb.0, %9, %bb.1; %6:_(s32) = G_PHI %1, %bb.0, %10, %bb.1
    %7:_(s32) = G_PHI %2, %bb.0, %11, %bb.1; %8:_(s32) = G_SEXTLOAD %5 :: (load (s8))
    %9:_(p0) = G_PTR_ADD %5, %4; %10:_(s32) = G_SUB %6, %3; %11:_(s32) = G_ADD %7, %8
    %12:_(s1) = G_ICMP intpred(ne), %10, %2; G_BRCOND %12, %bb.1
    bb.2:; G_STORE %11, %9 :: (store (s16)); $w0 = COPY %11; RET_ReallyLR implicit $w0";

fn interpret(body: &str, flags: &str) -> Ran {
    run(&format!("gmir run - {flags}"), &document("f", body))
}

#[test]
fn a_loop_reads_and_writes_memory() {
    let out = interpret(SUM, "-mtriple=aarch64 --set $x0=0x100 --set $w1=3 --memory 0x100=05fe7f").ok();
    assert_eq!(out, "line 23: RET_ReallyLR implicit $w0\n  $w0 = s32 0x82\nstored at 0x103: 82 00\n");
}

#[test]
fn an_endless_run_is_cut_short() {
    let ran = interpret(SUM, "-mtriple=aarch64 --max-steps 1000");
    assert!(ran.status == 3 && ran.stderr.contains("still running after 1000 steps"), "{ran:?}");
}

#[test]
fn poison_is_named_where_it_arises_and_where_it_does_harm() {
    let body = "%0:_(s32) = COPY $w0; %1:_(s32) = nsw G_ADD %0, %0; %2:_(s32) = G_XOR %1, %0; %3:_(s32) = G_UDIV %0, %2
        $w0 = COPY %3";
    assert!(interpret(body, "-mtriple=aarch64 --set $w0=-7").ok().contains("$w0 = s32 0x1745d173"));
    let ran = interpret(body, "-mtriple=aarch64 --set $w0=0x40000000");
    assert_eq!(ran.status, 1);
    assert!(ran.stderr.contains("%1 is poison") && !ran.stderr.contains("%2 is poison"), "{ran:?}");
    assert!(ran.stderr.contains("the divisor is zero or poison") && ran.stderr.contains("<stdin>:8"), "{ran:?}");
}

#[test]
fn one_gpu_thread_takes_one_side_of_a_divergent_branch() {
    let body = "bb.0:; successors: %bb.1, %bb.2; %0:_(s32) = COPY $vgpr0; %1:_(s32) = G_FCONSTANT float 1.0
        %2:sreg_64_xexec(s1) = G_FCMP floatpred(olt), %0, %1
        %3:sreg_64_xexec(s64) = SI_IF %2, %bb.2, implicit-def $exec, implicit-def $scc, implicit $exec; G_BR %bb.1
        bb.1:; %4:_(s32) = G_FADD %0, %1
        bb.2:; %5:_(s32) = G_PHI %0, %bb.0, %4, %bb.1; $vgpr0 = COPY %5; SI_RETURN implicit $vgpr0";
    for (input, output) in [("0.5f32", "0x3fc00000"), ("2f32", "0x40000000")] {
        let out = interpret(body, &format!("-mtriple=amdgcn -mcpu=gfx900 --set $vgpr0={input}")).ok();
        assert!(out.ends_with(&format!("$vgpr0 = s32 {output}\n")), "{out}");
    }
}

#[test]
fn a_float_converts_to_one_signed_bit() {
    let body = "%0:_(s32) = COPY $s0; %1:_(s1) = G_FPTOSI_SAT %0; %2:_(s32) = G_SEXT %1; $w0 = COPY %2";
    assert!(interpret(body, "-mtriple=aarch64 --set $s0=-1f32").ok().contains("$w0 = s32 0xffffffff"));
}

#[test]
fn a_vreg_without_a_type_holds_its_register() {
    let body = "%0:sgpr_32 = COPY $sgpr8; %1:_(s32) = COPY %0; $vgpr0 = COPY %1";
    assert!(interpret(body, "-mtriple=amdgcn -mcpu=gfx900 --set $sgpr8=5").ok().contains("$vgpr0 = s32 0x5"));
}

#[test]
fn bad_inputs_are_usage_errors() {
    for flags in ["--set $w1=0x100000000", "--set $y1=1", "--set =5", "--memory 0x10=abc", "--function g"] {
        assert_eq!(interpret(SUM, &format!("-mtriple=aarch64 {flags}")).status, 2, "{flags}");
    }
}
