//! Compiles the built-in rules for each architecture, and writes them out as Rust for `builtin.rs`.

#[allow(dead_code)]
#[path = "../src/compiled/mod.rs"]
mod compiled;
mod native;

use compiled::Code;
use compiled::table::OpBits;
use gmir_ir::Op;
use gmir_ir::rules::{Relation, Rule};
use std::path::Path;

const ARCHITECTURES: [&str; 2] = ["aarch64", "amdgpu"];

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

/// The constant that holds the tables of an architecture.
fn tables(rules: &[Rule], architecture: &str) -> String {
    let is_for = |(_, rule): &(u32, &Rule)| {
        let mut named = rule.conditions.iter().filter(|(name, _)| ARCHITECTURES.contains(&name.as_str()));
        named.all(|(name, is_wanted)| (name == architecture) == *is_wanted)
    };
    let number_of = |name: &str| {
        rules.iter().position(|rule| rule.name == name).unwrap_or_else(|| panic!("there is no rule `{name}`")) as u32
    };
    let rules: Vec<(u32, &Rule)> = (0..).zip(rules).filter(is_for).collect();
    let bits = op_bits(&rules);
    let Code { by_op, parts, tables, programs, rivals, conditions, .. } = Code::new(rules, &bits, number_of);
    // `Debug` spells a variant without its type.
    let programs = format!("{programs:?}").replace("action: ", "action: Action::");
    format!(
        "pub static {}: (OpBits, Code) = ({bits:?}, Code {{ by_op: Borrowed(&{by_op:?}), parts: Borrowed(&{parts:?}), \
         tables: Borrowed(&{tables:?}), programs: Borrowed(&{programs}), rivals: Borrowed(&{rivals:?}), steps: Vec::new(), tokens: Vec::new(), \
         conditions: Borrowed({conditions:?}) }});\n",
        architecture.to_uppercase()
    )
}

/// A function for each body, and one of this name that calls them by their rules' numbers. The linker sorts them by
/// name, and so the rules of one target share pages.
fn functions(name: &str, parameters: [(&str, &str); 2], result: &str, bodies: Vec<(usize, String)>) -> String {
    let typed = parameters.map(|(name, ty)| format!("{name}: {ty}")).join(", ");
    let arguments = parameters.map(|(name, _)| name).join(", ");
    let (mut functions, mut arms) = (String::new(), String::new());
    for (rule, body) in bodies {
        functions += &format!("#[inline(never)] fn {name}_{rule:04}({typed}) -> {result} {{ {body} }}\n");
        arms += &format!("{rule} => {name}_{rule:04}({arguments}),\n");
    }
    format!(
        "{functions}pub fn {name}(rule: u32, {typed}) -> {result} {{ match rule {{\n{arms}_ => unreachable!() }} }}\n"
    )
}

fn sides(rules: &[Rule]) -> String {
    let (mut lefts, mut rights) = (Vec::new(), Vec::new());
    for (number, rule) in rules.iter().enumerate() {
        let mut tokens = Vec::new();
        let Some(left) = compiled::steps::compile(rule, &mut tokens) else { continue };
        lefts.push((number, native::left_side(rule, &left, &tokens)));
        if !matches!(rule.relation, Relation::Tile { .. }) {
            rights.push((number, native::right_side(rule)));
        }
    }
    functions("left", [("run", "&mut Run<'_, '_>"), ("root", "&Candidate")], "()", lefts)
        + &functions("right", [("scope", "&mut Instance<'_, '_>"), ("root", "Llt")], "Option<Id>", rights)
}

fn main() -> std::io::Result<()> {
    // The rule files are part of this script, so it runs again whenever one changes.
    println!("cargo::rerun-if-changed=build");
    let rules = compiled::files::parse_all();
    let tables = ARCHITECTURES.map(|architecture| tables(&rules, architecture)).concat();
    let text = format!("pub const COUNT: usize = {};\n{tables}{}", rules.len(), sides(&rules));
    std::fs::write(Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()).join("builtin.rs"), text)
}
