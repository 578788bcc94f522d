//! The built-in rule files. Of two rules that give equally good forms, the earlier wins.

use gmir_ir::rules::{self, Rule};

macro_rules! embed {
    ($($group:literal),* $(,)?) => {
        &[$(($group, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/rules/", $group, ".rules")))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "arithmetic",
    "bits",
    "casts",
    "compares",
    "floats",
    "vectors",
    "aarch64/scalar",
    "aarch64/scalar_fields",
    "aarch64/scalar_tiles",
    "aarch64/compares",
    "aarch64/neon",
    "aarch64/neon_tiles",
    "amdgpu/bits",
    "amdgpu/classes",
    "amdgpu/floats",
    "amdgpu/halves",
    "amdgpu/multiply",
    "amdgpu/signs",
    "amdgpu/sums",
    "amdgpu/words",
    "sme/vectors",
    "saturate",
];

/// The built-in rule files, as group and text.
pub fn rule_files() -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().chain(gmir_legalizer::RULE_FILES).copied()
}

pub fn parse_all() -> Vec<Rule> {
    let parse = |(group, text): (&str, &str)| {
        rules::parse(group, text)
            .unwrap_or_else(|error| panic!("{group}.rules:{}: {error}", gmir_ir::line_number(text, error.offset)))
    };
    rule_files().flat_map(parse).collect()
}
