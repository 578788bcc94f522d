//! Reading llc's assembly.

use std::collections::BTreeMap;

/// Returns and scheduling hints say nothing about a combiner.
fn is_counted(mnemonic: &str) -> bool {
    let hints = ["s_wait", "s_nop", "s_delay_alu", "s_clause", "s_endpgm", "s_setpc", "s_code_end"];
    mnemonic != "ret" && !hints.iter().any(|hint| mnemonic.starts_with(hint))
}

/// The instructions of each function, without comments.
pub fn instructions(assembly: &str) -> BTreeMap<&str, Vec<&str>> {
    let (mut functions, mut name) = (BTreeMap::<&str, Vec<&str>>::new(), None);
    for line in assembly.lines() {
        if let Some((_, begun)) = line.split_once("-- Begin function ") {
            functions.insert(begun, Vec::new());
            name = Some(begun);
        } else if let Some(name) = name
            && let Some(text) =
                line.strip_prefix('\t').filter(|text| text.starts_with(|c: char| c.is_ascii_lowercase()))
            && text.split_whitespace().next().is_some_and(is_counted)
        {
            let end = [" //", " ;"].iter().filter_map(|comment| text.find(comment)).min().unwrap_or(text.len());
            functions.entry(name).or_default().push(text[..end].trim_end());
        }
    }
    functions
}
