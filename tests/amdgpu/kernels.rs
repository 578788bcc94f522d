//! Kernels, control flow, and what gmir leaves to LLVM's legalizer.

use crate::support::run;
use crate::{CPUS, assemble, combine, llc, translate, unproved};
use pretty_assertions::assert_eq;

const KERNELS: &str = include_str!("kernels.ll");

#[test]
#[ignore = "needs LLVM and z3"]
fn kernels_are_legalized_as_llc_does_it() {
    for cpu in CPUS {
        let combined = combine(&translate(KERNELS, cpu, "before"));
        assemble(&combined, cpu);
        let typed = translate(KERNELS, cpu, "after").replace(":sgpr_32 = COPY", ":sgpr_32(s32) = COPY");
        let typed = typed.replace(":sgpr_64 = COPY", ":sgpr_64(s64) = COPY");
        let unproved = unproved(&typed, &combined, "");
        // llc cuts block copies, and casts, into other pieces.
        assert!(
            unproved.iter().all(|(name, verdict)| name == "blocks" && verdict == "unknown"),
            "{unproved:?} on {cpu}"
        );
    }
}

#[test]
#[ignore = "needs LLVM"]
fn kernel_descriptors_survive_the_file() {
    let descriptors = |assembly: &str| {
        let is_layout = |line: &&str| line.contains(".amdhsa_user_sgpr_") || line.contains(".amdhsa_system_");
        assembly.lines().filter(is_layout).map(str::to_owned).collect::<Vec<_>>()
    };
    for cpu in ["gfx1100", "gfx1101", "gfx1102", "gfx1030"] {
        let in_one_run = descriptors(&run(&llc(cpu), KERNELS).ok());
        assert!(!in_one_run.is_empty());
        for stop in ["before", "after"] {
            let twice = combine(&combine(&translate(KERNELS, cpu, stop)));
            assert_eq!(descriptors(&assemble(&twice, cpu)), in_one_run, "{stop} the legalizer on {cpu}");
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn apertures_and_traps_are_legal_from_gfx9_on() {
    let ir = "define ptr @f(ptr addrspace(3) %local, ptr %other) {
  %flat = addrspacecast ptr addrspace(3) %local to ptr
  %is_private = call i1 @llvm.amdgcn.is.private(ptr %other)
  %chosen = select i1 %is_private, ptr %flat, ptr %other
  call void @llvm.trap()
  ret ptr %chosen
}";
    for cpu in &CPUS[2..] {
        let assembly = assemble(&combine(&translate(ir, cpu, "before")), cpu);
        assert!(
            ["src_shared_base", "src_private_base", "s_trap 2"].iter().all(|word| assembly.contains(word)),
            "{assembly}"
        );
    }
}

#[test]
#[ignore = "needs LLVM"]
fn what_is_left_out_is_refused_before_the_legalizer_and_taken_after_it() {
    let cases = [
        ("%v = load volatile float, ptr addrspace(3) @shared", "variables in local memory are not supported"),
        (
            "%v = call float @llvm.amdgcn.raw.buffer.load(<4 x i32> %buffer, i32 0, i32 0, i32 0)",
            "cannot legalize llvm.amdgcn.raw.buffer.load",
        ),
        (
            "%v = call float @llvm.amdgcn.image.load.1d(i32 1, i32 0, <8 x i32> %image, i32 0, i32 0)",
            "cannot legalize llvm.amdgcn.image.load.1d",
        ),
    ];
    for (line, message) in cases {
        let ir = format!(
            "@shared = internal addrspace(3) global float poison
define amdgpu_kernel void @f(ptr addrspace(1) %out, <4 x i32> %buffer, <8 x i32> %image) {{
  {line}
  store float %v, ptr addrspace(1) %out
  ret void
}}"
        );
        let ran = run("gmir combine", &translate(&ir, "gfx900", "before"));
        assert!(ran.status == 1 && ran.stderr.contains(message), "{ran:?}");
        assemble(&combine(&translate(&ir, "gfx900", "after")), "gfx900");
    }
}
