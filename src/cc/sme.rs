//! Edits of the IR that get SME functions past GlobalISel's translator.

use gmir_legalizer::sme::bfloat;

/// What ends a word of IR.
const SEPARATORS: [char; 7] = [' ', ',', '(', ')', '>', ']', '\n'];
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

/// The IR of a MIR file, such that the translator takes it.
pub fn disguise(ir: &str) -> String {
    let (mut out, mut body) = (String::with_capacity(ir.len()), String::new());
    for line in ir.split_inclusive('\n') {
        if line.starts_with("  attributes #") {
            out += &disguise_group(line);
        } else if body.is_empty() && !line.starts_with("  define ") {
            out += line;
        } else {
            body += line;
            if line.trim_end() == "  }" {
                out += &disguise_function(std::mem::take(&mut body));
            }
        }
    }
    out + &body
}

/// Renames the SME attributes. Where there is SME it also adds SVE, without which the translator passes scalable
/// vectors in integer registers.
fn disguise_group(line: &str) -> String {
    match line.split_once("\"target-features\"=\"") {
        Some((before, rest))
            if let Some((features, after)) = rest.split_once('"')
                && features.contains("+sme") =>
        {
            hide_attributes(&format!("{before}\"target-features\"=\"{features},+sve\"{after}"))
        }
        _ => hide_attributes(line),
    }
}

fn disguise_function(mut body: String) -> String {
    let is_scalable = |line: &str| line.contains("<vscale") || line.contains("aarch64.svcount");
    if body.lines().any(|line| line.contains(" = alloca ") && is_scalable(line)) {
        // The translator aborts on a scalable stack object, so it must go on refusing this function.
        if let Some(at) = body.lines().next().and_then(|first| first.rfind(" #")) {
            body.insert_str(at, " \"aarch64_pstate_sm_compatible\"");
        }
    } else if body.contains("<vscale") && bfloat::only_moves_and_multiplies(&body) {
        // It gives up on bfloat.
        let as_half = |word: &str| match word.trim_end_matches(SEPARATORS) {
            "bfloat" => word.replace("bfloat", "half"),
            name if name.starts_with("@llvm.") => word.replace("bf16", "f16"),
            number if number.starts_with("0xR") => word.replace("0xR", "0xH"),
            _ => word.to_owned(),
        };
        body = body.split_inclusive(SEPARATORS).map(as_half).collect();
    }
    body
}
