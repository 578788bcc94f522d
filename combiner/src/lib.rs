//! Rewrites generic MIR on an e-graph and extracts the cheapest selectable code.

/// The built-in rule files, as group and text.
pub fn rule_files() -> impl Iterator<Item = (&'static str, &'static str)> {
    gmir_legalizer::RULE_FILES.iter().copied()
}
