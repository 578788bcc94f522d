//! Compiles the built-in rules for each architecture, and writes them out as Rust constants for `book.rs`.

#[allow(dead_code)]
#[path = "src/compiled/mod.rs"]
mod compiled;

use compiled::Code;
use compiled::table::OpBits;
use gmir_ir::Op;
use gmir_ir::rules::Rule;
use std::path::Path;

const ARCHITECTURES: [&str; 2] = ["aarch64", "amdgpu"];

/// `Debug` spells a variant without its type, so each that is not imported gets that put before it.
const QUALIFIED: [(&str, &str); 6] = [
    ("Apply(", "Apply(Operator::"),
    ("Operator::Bits(", "Operator::Bits(BitOp::"),
    ("Derive(", "Derive(TypeStep::"),
    ("Fact(", "Fact(Fact::"),
    ("Measure(", "Measure(Measure::"),
    ("action: ", "action: Action::"),
];

/// The opcodes that these rules look for most get a bit each. The others share one, and those never wanted another.
fn op_bits(rules: &[(u32, &Rule)]) -> OpBits {
    let mut counts = [0; Op::COUNT];
    for operand in rules.iter().filter_map(|(_, rule)| rule.lhs.node()).flat_map(|root| &root.operands) {
        operand.walk(&mut |pattern| pattern.node().into_iter().for_each(|node| counts[node.op.index()] += 1));
    }
    let mut wanted: Vec<usize> = (0..Op::COUNT).filter(|op| counts[*op] > 0).collect();
    wanted.sort_by_key(|op| std::cmp::Reverse(counts[*op]));
    let mut bits = [63; Op::COUNT];
    (4..).zip(wanted).for_each(|(bit, op)| bits[op] = 62.min(bit) as u8);
    bits
}

fn source(rules: &[Rule], architecture: &str) -> String {
    let is_for = |(_, rule): &(u32, &Rule)| {
        let mut named = rule.conditions.iter().filter(|(name, _)| ARCHITECTURES.contains(&name.as_str()));
        named.all(|(name, is_wanted)| (name == architecture) == *is_wanted)
    };
    let rules: Vec<(u32, &Rule)> = (0..).zip(rules).filter(is_for).collect();
    let bits = op_bits(&rules);
    let Code { by_op, tables, programs, steps, tokens, conditions } = Code::new(rules, &bits);
    let text = format!(
        "({bits:?}, Code {{ by_op: Borrowed(&{by_op:?}), tables: Borrowed(&{tables:?}), programs: Borrowed(&{programs:?}), \
         steps: Borrowed(&{steps:?}), tokens: Borrowed(&{tokens:?}), conditions: Borrowed({conditions:?}) }})"
    );
    QUALIFIED.iter().fold(text, |text, (bare, qualified)| text.replace(bare, qualified))
}

fn main() -> std::io::Result<()> {
    // The rule files are part of this script, so it runs again whenever one changes.
    println!("cargo::rerun-if-changed=build.rs");
    let rules = compiled::files::parse_all();
    let [aarch64, amdgpu] = ARCHITECTURES.map(|architecture| source(&rules, architecture));
    let text = format!("Builtin {{ count: {}, aarch64: {aarch64}, amdgpu: {amdgpu} }}", rules.len());
    std::fs::write(Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()).join("builtin.rs"), text)
}
