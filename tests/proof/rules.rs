//! `gmir rules`.

use crate::support::run;
use crate::with_files;

/// Each with a correct rule that differs from it only by the mistake.
const MISTAKES: [(&str, &str, &str); 14] = [
    ("missing_nan_guard", "(fcmp:s1 oeq ?x ?x) => 1", "(fcmp:s1 oeq ?x ?x) => 1 :when (not (& (classes ?x) 3))"),
    (
        "copied_flag",
        "(add+nuw (sub ?k ?p) (sub ?p ?q)) => (sub+nuw ?k ?q)",
        "(add+nuw (sub ?k ?p) (sub ?p ?q)) => (sub ?k ?q)",
    ),
    ("refinement_as_equality", "(sub ?x ?x) = 0", "(sub ?x ?x) => 0"),
    ("anyext_as_equality", "(anyext ?x) = (zext ?x)", "(anyext ?x) => (zext ?x)"),
    ("signed_zero", "(fadd+nnan ?x 0.0) => ?x :on aarch64", "(fadd+nnan ?x -0.0) => ?x :on aarch64"),
    ("flushed_subnormal", "(fmul+nnan ?x 1.0) => ?x", "(fmul+nnan ?x 1.0) => ?x :on !flush-f32 !flush-f64-f16"),
    (
        "select_hides_poison",
        "(select:s1 ?c:s1 ?x 0) => (and ?c ?x)",
        "(select:s1 ?c:s1 ?x 0) => (and ?c ?x) :when (defined ?x)",
    ),
    (
        "shift_past_the_width",
        "(shl:s32 (shl ?x #a:s32) #b:s32) => (shl ?x [+ #a #b])",
        "(shl:s32 (shl ?x #a:s32) #b:s32) => (shl ?x [+ #a #b]) :when (< (+ #a #b) 32)",
    ),
    ("rounding_of_a_quotient", "(sdiv:s16 ?x 4) => (ashr ?x 2)", "(udiv:s16 ?x 4) => (lshr ?x 2)"),
    (
        "one_constant_wraps",
        "(icmp sle ?x #c) = (icmp slt ?x [+ #c 1])",
        "(icmp sle ?x #c) = (icmp slt ?x [+ #c 1]) :when (!= #c (- (sign_bit ?x) 1))",
    ),
    ("one_bit_wide", "(add ?x ?x) = (shl ?x 1)", "(add ?x ?x) = (shl ?x 1) :when (> (bits ?x) 1)"),
    ("new_division", "(mul:s8 ?x 0) => (urem 0 ?x)", "(urem:s8 0 ?x) => (mul ?x 0)"),
    (
        "fusion_without_licence",
        "(fadd:s16 (fmul ?x ?y) ?z) => (fma ?x ?y ?z)",
        "(fadd+contract:s16 (fmul+contract ?x ?y) ?z) => (fma ?x ?y ?z)",
    ),
    ("wrong_lanes", "(uzp1 (zip1 ?x ?y) (zip2 ?x ?y)) => ?y", "(uzp1 (zip1 ?x ?y) (zip2 ?x ?y)) => ?x"),
];

#[test]
#[ignore = "needs z3"]
fn the_book_is_proved() {
    let report = run("gmir rules prove", "").ok();
    let counts = report.lines().find(|line| line.contains(" rules: ")).unwrap();
    let numbers: Vec<usize> = counts.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    assert!(numbers[1] * 100 >= numbers[0] * 95, "{report}");
}

#[test]
#[ignore = "needs z3"]
fn wrong_rules_are_refuted_and_their_corrections_proved() {
    for (name, wrong, right) in MISTAKES {
        let ran = with_files("gmir rules prove", &[&format!("(rule {name} {wrong})")]);
        assert!(ran.status == 1 && ran.stdout.contains("\n    right: "), "{name}: {ran:?}");
        let report = with_files("gmir rules prove", &[&format!("(rule {name} {right})")]).ok();
        assert_eq!(report, "1 rules: 1 proved, 0 tested, 0 refuted, 0 undecided\n", "{name}");
    }
}

#[test]
#[ignore = "needs z3"]
fn a_counterexample_has_the_one_value_that_fails() {
    let ran = with_files("gmir rules prove", &["(rule rare (icmp:s1 eq (mul:s32 ?x 7) 0x12345679) => 0)"]);
    assert!(ran.stdout.contains("?x: s32 0x4bbe557f\n    left: s1 0x1\n    right: s1 0x0"), "{ran:?}");
}

#[test]
#[ignore = "needs z3"]
fn what_the_solver_gives_up_on_is_only_tested() {
    let rule = "(rule rest (urem ?x ?y) => (sub ?x (mul (udiv ?x ?y) ?y)) :when (is ?x s8 s64))";
    let report = with_files("gmir rules prove --timeout 3", &[rule]).ok();
    assert!(report.starts_with("tested rest") && report.contains("0 proved, 1 tested"), "{report}");
}

#[test]
#[ignore = "needs z3"]
fn a_rule_that_never_fires_does_not_pass() {
    let ran = with_files("gmir rules prove", &["(rule idle (add:s32 ?x ?y) = (zext ?x))"]);
    assert!(ran.status == 3 && ran.stdout.contains("right side is ill-typed"), "{ran:?}");
}

#[test]
#[ignore = "needs z3"]
fn a_rule_that_is_wrong_when_a_hint_is_false_does_not_pass() {
    for rule in
        ["(add ?x #c) = ?x :when (or (not (hint branch)) (= #c 0))", "(add ?x 1) = (add ?x [if (hint branch) 1 2])"]
    {
        let ran = with_files("gmir rules prove", &[&format!("(rule hinted {rule})")]);
        assert!(ran.status == 3 && ran.stdout.contains("a hint can stand only"), "{ran:?}");
    }
}

#[test]
fn a_missing_solver_comes_with_advice() {
    let ran = with_files("gmir rules prove --solver no-such-solver", &["(rule zero (add ?x 0) = ?x)"]);
    assert!(ran.status == 2 && ran.stderr.contains("apt-get install z3"), "{ran:?}");
}

#[test]
fn the_book_is_listed_and_shown() {
    let list = run("gmir rules list", "").ok();
    assert!(list.contains("procedure, checked by verify"));
    let name = list.lines().nth(1).unwrap().split(' ').next().unwrap();
    assert!(run(&format!("gmir rules show {name}"), "").ok().contains("\n(rule "));
    assert_eq!(run("gmir rules show no_such_rule", "").status, 2);
}

#[test]
fn a_wrong_transfer_function_is_caught() {
    struct Silent;
    impl gmir_prover::Solver for Silent {
        fn ask(&mut self, _: &gmir_prover::Question, _: std::time::Duration) -> gmir_prover::Answer {
            gmir_prover::Answer::Unknown
        }
    }
    let common_zeros: gmir_prover::Transfer = |_, _, _, operands| [operands[0].1[0] & operands[1].1[0], 0, 1, 0x3ff, 0];
    let check = |op| gmir_prover::check_transfer(op, common_zeros, &mut gmir_prover::Prover::new(Box::new(Silent)));
    assert!(check(gmir_ir::Op::Xor).is_ok_and(|count| count > 1000));
    assert!(check(gmir_ir::Op::Add).is_err());
}
