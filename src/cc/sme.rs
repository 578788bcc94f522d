//! Edits of the IR that get SME functions past GlobalISel's translator.

/// How the names of SME's attributes go on after `aarch64_`.
const ATTRIBUTES: &[&str] = &["pstate_sm_", "za_state_", "new_z", "in_z", "out_z", "inout_z", "preserves_z"];

fn hide_attributes(line: &str) -> String {
    let hide =
        |line: String, name: &&str| line.replace(&format!("\"aarch64_{name}"), &format!("\"hidden.aarch64_{name}"));
    ATTRIBUTES.iter().fold(line.to_owned(), hide)
}

pub fn has_attributes(ir: &str) -> bool {
    ir.lines().any(|line| line.contains("\"aarch64_") && hide_attributes(line) != line)
}

/// MIR whose IR has its SME attributes renamed. Where it has SME it also gets SVE, without which the translator passes
/// scalable vectors in integer registers.
pub fn disguise(mir: &str) -> String {
    let disguise_group = |line: &str| match line.split_once("\"target-features\"=\"") {
        Some((before, rest))
            if let Some((features, after)) = rest.split_once('"')
                && features.contains("+sme") =>
        {
            hide_attributes(&format!("{before}\"target-features\"=\"{features},+sve\"{after}"))
        }
        _ => hide_attributes(line),
    };
    let is_group = |line: &str| line.trim_start().starts_with("attributes #");
    mir.split_inclusive('\n').map(|line| if is_group(line) { disguise_group(line) } else { line.to_owned() }).collect()
}

/// Whether a function keeps a scalable vector on the stack.
pub fn has_scalable_alloca(body: &str) -> bool {
    body.lines()
        .any(|line| line.contains(" = alloca ") && (line.contains("<vscale") || line.contains("aarch64.svcount")))
}
