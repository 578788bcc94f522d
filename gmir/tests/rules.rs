//! The rule reader: families, faults and limits.

use gmir_ir::Op;
use gmir_ir::rules::parse;
use pretty_assertions::assert_eq;

#[test]
fn each_stamps_out_rules_in_order() {
    let text = "(each ($OP $UNIT) ((add 0) (mul 1)) (each $T (s32 s64) (rule $OP_unit_$T ($OP:$T ?x $UNIT) = ?x)))";
    let rules = parse("mine", text).unwrap();
    let names: Vec<&str> = rules.iter().map(|rule| &*rule.name).collect();
    assert_eq!(names, ["add_unit_s32", "add_unit_s64", "mul_unit_s32", "mul_unit_s64"]);
    assert_eq!((rules[0].root(), rules[3].root()), (Op::Add, Op::Mul));
}

#[test]
fn a_comment_ends_at_any_line_end() {
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(parse("mine", &format!("; zero{end}(rule r (add ?x 0) = ?x)")).unwrap().len(), 1);
    }
}

#[test]
fn a_fault_is_named_where_it_stands() {
    let cases = [
        ("(version 2)", "(version", "version 1"),
        ("(rule r (add ?x 0) = ?y)", "?y", "not bound"),
        ("(rule r (plus ?x 0) = ?x)", "(plus", "no opcode"),
        ("(rule r (add ?x) = ?x)", "(add", "2 operand"),
        ("(rule r (load ?x) = ?x)", "(load", "pure"),
        ("(rule r (add ?x 0) == ?x)", "==", "expected `=`"),
        ("(rule r (add ?x 0) = ?x", "(rule", "never closed"),
        ("(each ($A $B) ((1)) (rule r (add ?x $A) = ?x))", "(1)", "2 entries"),
    ];
    for (text, place, words) in cases {
        let error = parse("mine", text).unwrap_err();
        assert_eq!(error.offset, text.find(place).unwrap(), "{text}");
        assert!(error.message.contains(words), "{text}: {error}");
    }
}

#[test]
fn nesting_and_expansion_have_limits() {
    let deep = "(".repeat(100_000);
    let wide = ('A'..='T').fold("(on)".to_owned(), |inner, name| format!("(each ${name} (1 2 3 4 5 6 7 8) {inner})"));
    for (text, words) in [(deep, "32 deep"), (wide, "expands")] {
        assert!(parse("mine", &text).unwrap_err().message.contains(words));
    }
}
