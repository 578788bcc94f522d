//! `gmir combine` on the MIR that people write and that llc prints.

mod support;

use pretty_assertions::assert_eq;
use std::fs::read_to_string;
use support::{LLC, code, files, mir_of, resume, run};

const TRIPLE: &str = "target triple = \"aarch64-unknown-linux-gnu\"\n";

/// Each file of tests/forms, and the flags on its first line.
fn forms() -> impl Iterator<Item = (String, String)> {
    files("tests/forms", "mir").into_iter().map(|path| {
        let text = read_to_string(path).unwrap();
        let flags = text.lines().next().unwrap().strip_prefix("# llc: ").unwrap().to_owned();
        (text, flags)
    })
}

fn combine(flags: &str, mir: &str) -> String {
    run(&format!("gmir combine {flags}"), mir).ok()
}

fn function(body: &str) -> String {
    format!("---\nname: f\nlegalized: true\nbody: |\n  bb.0:\n    {}\n...\n", body.replace('\n', "\n    "))
}

#[test]
fn forms_keep_their_comments_and_line_ends() {
    for (text, flags) in forms() {
        let flags = format!("{flags} --keep-going");
        let once = combine(&flags, &text);
        let comments = text.lines().filter_map(|line| Some(&line[line.find("; CHECK").or(line.find("# "))?..]));
        comments.for_each(|comment| assert!(once.contains(comment), "lost {comment}"));
        assert_eq!(once.contains("\r\n"), text.contains("\r\n"));
        assert!(combine(&flags, &once).lines().count() <= once.lines().count());
    }
}

#[test]
#[ignore = "needs LLVM"]
fn llc_reads_the_output_for_every_form() {
    for (text, flags) in forms() {
        run(&format!("llc-22 {flags} -run-pass=none -x mir -o -"), &combine(&format!("{flags} --keep-going"), &text))
            .ok();
    }
}

#[test]
fn functions_with_banks_or_two_defs_pass_through() {
    let banks = include_str!("forms/banks-flags.mir");
    assert_eq!(combine("-mtriple=aarch64", banks), banks);
    let two_defs = include_str!("forms/not-ssa.mir");
    assert_eq!(combine("-mtriple=aarch64 --function twice --function gave_up", two_defs), two_defs);
}

#[test]
fn later_spellings_are_followed() {
    let body = "%0:_(<4 x f32>) = COPY $q0\n%1:_(<4 x f32>) = COPY $q1\n\
        %2:_(<4 x i32>) = G_FCMP floatpred(ult), %0(<4 x f32>), %1\n$q0 = COPY %2(<4 x i32>)\n\
        %3:_(f32) = G_FCONSTANT float f0x3F800000\n%4:_(f32) = G_FADD %3, %3\n$s1 = COPY %4(f32)\n\
        %5:_(f32) = G_FCONSTANT float +inf\n%6:_(f32) = G_FNEG %5\n$s2 = COPY %6(f32)\n\
        %7:_(i32) = COPY $w0\n%8:_(i32) = G_CTLZ_ZERO_POISON %7(i32)\n$w0 = COPY %8(i32)";
    let output = combine("-mtriple=aarch64", &function(body));
    for wanted in ["(<4 x i32>) = G_FCMGE", "(f32) = G_FCONSTANT float f0x40000000", "float f0xFF800000"] {
        assert!(output.contains(wanted), "no {wanted} in {output}");
    }
    assert!(!output.contains("s32"), "{output}");
}

#[test]
#[ignore = "needs LLVM"]
fn what_llc_prints_but_cannot_read_is_repaired() {
    let ir = "define float @modf(float %x) {\n%r = call {float, float} @llvm.modf.f32(float %x)\n\
          %a = extractvalue {float, float} %r, 0\n%b = extractvalue {float, float} %r, 1\n\
          %s = fadd float %a, %b\nret float %s\n}\n\
        declare void @use(ptr)\n\
        define void @names(i1 %c) {\n\"größe (1)\":\n%\"a b[0]\" = alloca i64\n%\"a b[0] é\" = alloca i64\n\
          br i1 %c, label %\"far away\", label %end\n\
          \"far away\":\ncall void @use(ptr %\"a b[0]\")\ncall void @use(ptr %\"a b[0] é\")\nbr label %end\n\
          end:\nret void\n}\n";
    for stop in ["before", "after"] {
        let assembly = resume(&combine("", &mir_of(&format!("{TRIPLE}{ir}"), stop)), "");
        assert!(assembly.contains("bl\tmodff") && assembly.contains("bl\tuse"), "{assembly}");
    }

    let llc = LLC.replace("22", "19");
    let ir = "define ptr @f(ptr %p, i64 %i) {\n%q = getelementptr inbounds i8, ptr %p, i64 %i\nret ptr %q\n}\n";
    let mir = run(&format!("{llc} -stop-after=legalizer -o -"), &format!("{TRIPLE}{ir}")).ok();
    let output = combine("", &mir.replace("= G_PTR_ADD", "= nusw G_PTR_ADD"));
    run(&format!("{llc} -start-before=regbankselect -x mir -o -"), &output).ok();
}

#[test]
#[ignore = "needs LLVM"]
fn functions_whose_state_mir_loses_go_back_to_llc() {
    let declarations = "declare void @use(ptr)\ndeclare i32 @personality(...)\n";
    let lossy = [
        "void @f(i32 %n, ...) {\n%l = alloca [32 x i8]\ncall void @llvm.va_start(ptr %l)\ncall void @use(ptr %l)\nret void",
        "win64cc void @f(i32 %n, ...) {\ncall void @use(ptr null)\nret void",
        "void @f() personality ptr @personality {\ninvoke void @use(ptr null) to label %a unwind label %b\n\
         a:\nret void\nb:\n%x = landingpad {ptr, i32} cleanup\nret void",
        "void @f() sspreq {\n%l = alloca [32 x i8]\ncall void @use(ptr %l)\nret void",
        "tailcc i64 @f([8 x i64] %a, i64 %b) {\nret i64 %b",
        "swifttailcc i64 @f([8 x i64] %a, i64 %b) {\nret i64 %b",
        "void @f(ptr swiftasync %c) \"frame-pointer\"=\"all\" {\ncall void @use(ptr %c)\nret void",
    ];
    let llc = LLC.replace("abort=1", "abort=2");
    for definition in lossy {
        let ir = format!("{TRIPLE}{declarations}define {definition}\n}}\n");
        let ran = run("gmir combine", &mir_of(&ir, "after"));
        assert!(ran.stderr.starts_with("note: f is left to llc") && ran.stderr.lines().count() == 1, "{ir}{ran:?}");
        let resumed = run(&format!("{llc} -start-before=regbankselect -x mir -o -"), &ran.ok());
        assert!(resumed.stderr.contains("fallback path for f"), "{ir}");
        assert!(code(&resumed.ok()).contains(&"ret"));
    }
}

#[test]
fn a_function_without_ir_is_never_marked_failed() {
    let mir = function("%0:_(p0) = COPY $x0\nG_VASTART %0(p0) :: (store (s256))");
    assert_eq!(combine("-mtriple=aarch64", &mir), mir);
}

#[test]
#[ignore = "needs LLVM"]
fn debug_information_survives_and_does_not_change_the_code() {
    let ir = run("clang-22 --target=aarch64-linux-gnu -O2 -g -S -emit-llvm tests/combine/debug.c -o -", "").ok();
    let with = mir_of(&ir, "after");
    let strip = |mir: &str| -> String {
        let lines = mir.lines().filter(|line| !line.trim_start().starts_with("DBG_"));
        let bare = |line: &str| match (line.split_once("debug-location"), line.split_once(" :: ")) {
            (Some((before, _)), Some((_, memory))) => format!("{} :: {memory}\n", before.trim_end_matches([' ', ','])),
            (Some((before, _)), None) => format!("{}\n", before.trim_end_matches([' ', ','])),
            _ => format!("{line}\n"),
        };
        lines.map(bare).collect()
    };
    let output = combine("", &with);
    assert_eq!(code(&resume(&strip(&output), "")), code(&resume(&combine("", &strip(&with)), "")));
    assert!(with.matches("DBG_VALUE").count() > 20);
    assert_eq!(output.matches("DBG_VALUE").count(), with.matches("DBG_VALUE").count());
    let located = |mir: &str| mir.lines().filter(|line| line.contains("G_") && line.contains("debug-location")).count();
    assert!(10 * located(&output) > 8 * located(&with));
    assert!(resume(&output, "").contains("DEBUG_VALUE"));
}

#[test]
fn the_output_does_not_depend_on_the_number_of_threads() {
    let all: String = files("fixtures/aarch64/shuffles", "mir").iter().map(|it| read_to_string(it).unwrap()).collect();
    let large = all.replace("# RUN:", "#").repeat(8);
    assert_eq!(combine("-mtriple=aarch64 --threads 1", &large), combine("-mtriple=aarch64 --threads 3", &large));
}

/// llc cannot select this type, so it is no fixture.
#[test]
fn a_widened_phi_truncates_a_value_of_forty_bits() {
    let body = "%a:_(s32) = COPY $w0\n%p:_(p0) = COPY $x1\n%no:_(s16) = G_CONSTANT i16 0\nG_BRCOND %a, %bb.2
bb.1:\n%c:_(s40) = G_LOAD %p :: (load (s40))\n%t:_(s16) = G_TRUNC %c
bb.2:\n%m:_(s16) = G_PHI %no(s16), %bb.0, %t(s16), %bb.1\n%r:_(s32) = G_SEXT %m\n$w0 = COPY %r";
    let output = combine("-mtriple=aarch64", &function(body));
    assert!(output.contains(":_(s32) = G_TRUNC %c(s40)"), "{output}");
}

#[test]
fn debug_information_forgets_a_carry_that_is_raised_away() {
    let body = "%a:_(s32) = COPY $vgpr0\n%b:_(s32) = COPY $vgpr1\n%low:_(s32), %carry:_(s1) = G_UADDO %a, %b
DBG_VALUE %carry(s1), $noreg\n%high:_(s32), %unused:_(s1) = G_UADDE %b, %a, %carry\nDBG_VALUE %unused(s1), $noreg
$vgpr0 = COPY %low\n$vgpr1 = COPY %high";
    let output = combine("-mtriple=amdgcn-amd-amdhsa -mcpu=gfx900", &function(body));
    assert_eq!(output.matches("DBG_VALUE $noreg, $noreg").count(), 2, "{output}");
}
