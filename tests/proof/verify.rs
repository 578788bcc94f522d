//! `gmir verify`, on pairs of functions whose answer is known.

use crate::support::{LLC, run};
use crate::{document, verdicts, with_files};
use pretty_assertions::assert_eq;

/// Every case starts with these values. A vreg's type follows from its first letter.
const START: &str = "%p = COPY $x0; %p2 = COPY $x1; %w = COPY $w2; %w2 = COPY $w3; %f = COPY $s0; %f2 = COPY $s1
    %x1 = G_CONSTANT i64 1; %x4 = G_CONSTANT i64 4; %p1 = G_PTR_ADD %p, %x1; %p4 = G_PTR_ADD %p, %x4
    %w0 = G_CONSTANT i32 0; %w1 = G_CONSTANT i32 1; %w8 = G_CONSTANT i32 8";
const TYPES: [(&str, &str); 8] = [
    ("%h", "s16"),
    ("%p", "p0"),
    ("%w", "s32"),
    ("%f", "s32"),
    ("%x", "s64"),
    ("%b", "s8"),
    ("%c", "s1"),
    ("%v", "<2 x s32>"),
];
const CALL: &str = "BL @g, csr_aarch64_aapcs, implicit-def $lr, implicit $sp";

/// A name; whether the second refines the first, and the first the second; and the two, with `CALL` for a call and
/// `RETURN` for returning `%wr`. What stands in `[first|second]` is all that differs.
const CASES: &[(&str, [&str; 2], &str)] = &[
    ("flag", ["proved", "refuted"], "%wr = [nsw |]G_ADD %w, %w2; RETURN"),
    ("flag_relied_on", ["proved", "refuted"], "%ws = nuw G_ADD %w, %w2; %wr = [G_UMAX %ws, %w|G_ADD %w, %w2]; RETURN"),
    (
        "neon_makes_no_poison",
        ["proved", "proved"],
        "%v = G_BUILD_VECTOR %f, %f2; %fs = G_INTRINSIC intrinsic(@llvm.aarch64.neon.faddv), %v; %wr = [G_FREEZE|COPY] %fs; RETURN",
    ),
    ("high_bits", ["proved", "refuted"], "%b = G_TRUNC %w; %wr = [G_ANYEXT|G_SEXT] %b; RETURN"),
    ("undef", ["proved", "refuted"], "%wu = G_IMPLICIT_DEF; %wr = [G_SUB %wu, %wu|COPY %w0]; RETURN"),
    (
        "freeze_twice",
        ["refuted", "proved"],
        "%ws = G_SHL %w, %w2; %wa = G_FREEZE %ws; %wb = G_FREEZE %ws; %wr = G_XOR %wa, [%wa|%wb]; RETURN",
    ),
    (
        "one_value_differs",
        ["refuted", "refuted"],
        "%wk = G_CONSTANT i32 305419897; %wm = G_MUL %w, %wk; %wr = G_ICMP intpred([ult|ule]), %wm, %w8; RETURN",
    ),
    ("division", ["proved", "refuted"], "%wd = G_UDIV %w, %w2; %wr = G_AND [%wd|%w], %w0; RETURN"),
    (
        "negated_product",
        ["proved", "proved"],
        "%fa = G_FNEG %f; %fb = G_FNEG %f2; %wr = G_FMUL [%fa, %f2|%fb, %f]; RETURN",
    ),
    ("signed_zero", ["refuted", "refuted"], "%fa = G_FSUB %f, %f2; %wr = [G_FNEG %fa|G_FSUB %f2, %f]; RETURN"),
    (
        "promoted_half",
        ["proved", "proved"],
        "%h = G_TRUNC %w; %h2 = G_TRUNC %w2; %fa = G_FPEXT %h; %fb = G_FPEXT %h2; %fc = G_FSUB %fa, %fb
        %hr = [G_FSUB %h, %h2|G_FPTRUNC %fc]; %wr = G_ZEXT %hr; RETURN",
    ),
    (
        "promoted_half_swapped",
        ["refuted", "refuted"],
        "%h = G_TRUNC %w; %h2 = G_TRUNC %w2; %fa = G_FPEXT %h; %fb = G_FPEXT %h2; %fc = G_FSUB %fb, %fa
        %hr = [G_FSUB %h, %h2|G_FPTRUNC %fc]; %wr = G_ZEXT %hr; RETURN",
    ),
    (
        "contraction",
        ["proved", "unknown"],
        "%fa = contract G_FMUL %f, %f2; %wr = [contract G_FADD %fa, %f|G_FMA %f, %f2, %f]; RETURN",
    ),
    (
        "undefined_lane",
        ["proved", "refuted"],
        "%v = G_BUILD_VECTOR %w, %w2; %vs = G_SHUFFLE_VECTOR %v, %v, shufflemask(1, [undef|0]); G_STORE %vs, %p :: (store (<2 x s32>))",
    ),
    (
        "extending_load",
        ["proved", "proved"],
        "%b = G_LOAD %p :: (load (s8)); %wr = [G_SEXT %b|G_SEXTLOAD %p :: (load (s8))]; RETURN",
    ),
    (
        "merged_stores",
        ["proved", "proved"],
        "%wh = G_LSHR %w, %w8; [G_STORE %wh, %p1 :: (store (s8)); G_STORE %w, %p :: (store (s8))|G_STORE %w, %p :: (store (s16))]",
    ),
    (
        "narrowed_load",
        ["proved", "unknown"],
        "%x = G_LOAD %p :: (load (s64), align 4); %wl:_(s32), %wh = G_UNMERGE_VALUES %x; %wr = [COPY %wh|G_LOAD %p4 :: (load (s32))]; RETURN",
    ),
    (
        "indexed_load",
        ["proved", "proved"],
        "[%wr = G_LOAD %p :: (load (s32)); $x1 = COPY %p4|%wr:_(s32), %pn = G_INDEXED_LOAD %p, %x4, 0 :: (load (s32)); $x1 = COPY %pn]; RETURN",
    ),
    (
        "forwarded_store",
        ["proved", "proved"],
        "G_STORE %w, %p :: (store (s32)); G_STORE %w2, %p4 :: (store (s32)); %wr = [G_LOAD %p :: (load (s32))|COPY %w]; RETURN",
    ),
    (
        "forwarded_past_an_alias",
        ["refuted", "refuted"],
        "G_STORE %w, %p :: (store (s32)); G_STORE %w2, %p2 :: (store (s32)); %wr = [G_LOAD %p :: (load (s32))|COPY %w]; RETURN",
    ),
    (
        "overwritten_store",
        ["proved", "proved"],
        "[G_STORE %w0, %p :: (store (s32))|]; G_STORE %w2, %p2 :: (store (s32)); G_STORE %w, %p :: (store (s32))",
    ),
    (
        "store_seen_by_a_call",
        ["refuted", "refuted"],
        "[G_STORE %w1, %p :: (store (s32))|]; CALL; G_STORE %w, %p :: (store (s32))",
    ),
    ("load_across_a_call", ["unknown", "unknown"], "[CALL|]; %wr = G_LOAD %p :: (load (s32)); [|CALL]; RETURN"),
    ("volatile", ["unknown", "unknown"], "%wr = G_LOAD %p :: ([volatile |]load (s32)); RETURN"),
    ("argument", ["refuted", "refuted"], "$w0 = COPY [%w|%w2]; CALL, implicit $w0; RET_ReallyLR"),
    (
        "errno",
        ["unknown", "unknown"],
        "[$s0 = COPY %f; BL @sqrtf, csr_aarch64_aapcs, implicit $s0, implicit-def $s0; %wr = COPY $s0|%wr = G_FSQRT %f]; RETURN",
    ),
    (
        "unknown_intrinsic",
        ["unknown", "unknown"],
        "%wr = G_INTRINSIC intrinsic(@llvm.aarch64.crc32w), [%w, %w2|%w2, %w]; RETURN",
    ),
    (
        "inverted_branch",
        ["proved", "proved"],
        "%c = G_ICMP intpred([slt|sge]), %w, %w2; G_BRCOND %c, [%bb.2|%bb.1]; G_BR [%bb.1|%bb.2]
         bb.1:; %wa = G_ADD %w, %w1; bb.2:; %wr = G_PHI %w, %bb.0, %wa, %bb.1; RETURN",
    ),
    (
        "loop",
        ["proved", "proved"],
        "bb.1:; %wi = G_PHI %w, %bb.0, %wr, %bb.1; %wr = [G_ADD %wi, %wi|G_SHL %wi, %w1]
         %c = G_ICMP intpred(ugt), %wr, %w2; G_BRCOND %c, %bb.1; bb.2:; RETURN",
    ),
    (
        "wrong_in_a_later_iteration",
        ["refuted", "refuted"],
        "bb.1:; %wi = G_PHI %w0, %bb.0, %wn, %bb.1; %ws = G_PHI %w0, %bb.0, %wr, %bb.1; %wn = G_ADD %wi, %w1
         %wr = [G_ADD|G_OR] %ws, %wn; %c = G_ICMP intpred(ult), %wn, %w8; G_BRCOND %c, %bb.1; bb.2:; RETURN",
    ),
    (
        "choice_made_once_for_a_loop",
        ["unknown", "proved"],
        "%b = G_TRUNC %w; %wa = G_ANYEXT %b; bb.1:; %wi = G_PHI %w0, %bb.0, %wn, %bb.1; %wn = G_ADD %wi, %w1
         %wb = G_ANYEXT %b; G_STORE [%wa|%wb], %p :: (store (s32)); CALL
         %c = G_ICMP intpred(ult), %wn, %w8; G_BRCOND %c, %bb.1; bb.2:; RET_ReallyLR",
    ),
    (
        "errno_set_again",
        ["proved", "proved"],
        "[$s0 = COPY %f; BL @sqrtf, csr_aarch64_aapcs, implicit $s0, implicit-def $s0; %fa = COPY $s0|%fa = G_FSQRT %f]
         %c = G_FCMP floatpred(ord), %fa, %fa; G_BRCOND %c, %bb.2
         bb.1:; $s0 = COPY %f; BL @sqrtf, csr_aarch64_aapcs, implicit $s0, implicit-def $s0
         bb.2:; G_STORE %fa, %p :: (store (s32)); RET_ReallyLR",
    ),
    ("other_control_flow", ["unknown", "unknown"], "%wr = COPY %w; [bb.1:|]; RETURN"),
];

fn version(case: &str, index: usize) -> String {
    let mut parts = case.split(['[', ']']);
    let mut text = format!("{START}; ");
    while let Some(common) = parts.next() {
        text = text + common + parts.next().map_or("", |both| both.split('|').nth(index).unwrap());
    }
    let text = text.replace("CALL", CALL).replace("RETURN", "$w0 = COPY %wr; RET_ReallyLR implicit $w0");
    let typed = |line: &str| {
        let Some((defs, rest)) = line.trim().split_once(" = ") else { return line.to_owned() };
        let ty = TYPES.iter().find(|(letter, _)| defs.rsplit(' ').next().unwrap().starts_with(letter));
        ty.map_or(line.to_owned(), |(_, ty)| format!("{defs}:_({ty}) = {rest}"))
    };
    text.split([';', '\n']).map(typed).collect::<Vec<_>>().join(";")
}

fn file(index: usize) -> String {
    CASES.iter().map(|(name, _, case)| document(name, &version(case, index))).collect()
}

#[test]
#[ignore = "needs z3"]
fn each_pair_gets_its_verdict_in_both_directions() {
    let found = [0, 1].map(|first| verdicts(&file(first), &file(1 - first), "-mtriple=aarch64 --timeout 60"));
    let word = |direction: usize, index: usize| found[direction][index]["verdict"].as_str().unwrap();
    let wrong =
        CASES.iter().enumerate().filter(|(index, (_, expected, _))| [0, 1].map(|it| word(it, *index)) != *expected);
    let wrong: Vec<String> = wrong.map(|(index, _)| format!("{}\n{}", found[0][index], found[1][index])).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
#[ignore = "needs z3"]
fn a_counterexample_can_be_run() {
    let (_, _, case) = CASES.iter().find(|(name, ..)| *name == "forwarded_past_an_alias").unwrap();
    let texts = [0, 1].map(|index| document("f", &version(case, index)));
    let ran = with_files("gmir verify -mtriple=aarch64", &[&texts[0], &texts[1]]);
    assert_eq!(ran.status, 1);
    let field = |label: &str| ran.stdout.lines().find_map(|line| line.trim().strip_prefix(label)).unwrap().trim();
    for (text, label) in texts.iter().zip(["before:", "after:"]) {
        let out = run(&format!("gmir run - -mtriple=aarch64 {}", field("inputs:").replace('\'', "")), text).ok();
        assert!(out.contains(field(label)), "{out}\n{}", ran.stdout);
    }
    assert_eq!(ran.stdout.matches(": $w0 = COPY %wr").count(), 2, "{}", ran.stdout);
}

/// LLVM 22 makes `k - q` of `(k - p) + (p - q)`, keeps the sum's `nuw`, and then drops a mask because of it.
#[test]
#[ignore = "needs LLVM and z3"]
fn a_miscompile_of_llvm_is_refuted() {
    let ir = "target triple = \"aarch64\"
        define i64 @f(i64 %raw, i64 %p, i64 %q) {
          %k = and i64 %raw, 63
          %left = sub i64 %k, %p
          %right = sub i64 %p, %q
          %sum = add nuw i64 %left, %right
          %low = and i64 %sum, 4095
          ret i64 %low
        }";
    let [before, after] =
        ["after=irtranslator", "before=legalizer"].map(|stop| run(&format!("{LLC} -stop-{stop} -o -"), ir).ok());
    assert_eq!(verdicts(&before, &after, "")[0]["verdict"], "refuted");
}
