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
            functions.entry(name).or_default().push(without_comment(text));
        }
    }
    functions
}

fn without_comment(line: &str) -> &str {
    let end = ["//", ";"].iter().filter_map(|comment| line.find(comment)).min();
    line[..end.unwrap_or(line.len())].trim()
}

/// Every line of a function that has one block and a plain name, directives included.
pub fn body(assembly: &str, name: &str) -> Vec<String> {
    let lines = assembly.split_once(&format!("{name}:")).map_or("", |(_, rest)| rest).lines().map(without_comment);
    let lines =
        lines.filter(|line| !line.is_empty()).take_while(|line| !line.contains("func_end") && *line != ".cfi_endproc");
    lines.map(|line| line.replace('\t', " ")).collect()
}
