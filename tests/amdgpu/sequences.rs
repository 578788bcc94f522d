//! The float sequences that rest on the hardware's accuracy are proved to compute what llc's do.

use crate::{assemble, combine, translate, unproved};
use pretty_assertions::assert_eq;

fn module(attributes: &str) -> String {
    let both = ["fdiv $T %x, %y", "call $T @llvm.sqrt($T %x)", "fdiv afn $T %x, %y", "fdiv $T -1.0, %y"];
    let short = "exp2 log2 exp exp10 log log10 sin cos".split(' ').map(|name| format!("call $T @llvm.{name}($T %x)"));
    let short: Vec<String> = short.chain(["call $T @llvm.pow($T %x, $T %y)".into()]).collect();
    let cases = ["half", "float", "double"].into_iter().flat_map(|ty| {
        let operations = both.into_iter().chain(short.iter().map(String::as_str).filter(move |_| ty == "float"));
        (0..).zip(operations).map(move |(index, operation)| {
            format!("define $T @$T{index}($T %x, $T %y) {attributes} {{\n%r = {operation}\nret $T %r\n}}\n")
                .replace("$T", ty)
        })
    });
    cases.collect()
}

#[test]
#[ignore = "needs LLVM and z3"]
fn approximations_equal_those_of_llc() {
    for (cpu, attributes) in [("gfx900", ""), ("gfx1100", ""), ("gfx900", r#""denormal-fp-math-f32"="preserve-sign""#)]
    {
        let ir = module(attributes);
        let combined = combine(&translate(&ir, cpu, "before"));
        assemble(&combined, cpu);
        assert_eq!(unproved(&translate(&ir, cpu, "after"), &combined, ""), [], "on {cpu} {attributes}");
    }
}
