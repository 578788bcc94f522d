//! What `explore` has found, and the words for it that its outputs share.

use super::{against, page};
use crate::combine::RuleArgs;
use crate::files;
use gmir_combiner::Book;
use gmir_combiner::explore::{Exploration, Stop, Value, tenths};
use gmir_ir::Function;
use gmir_legalizer::Target;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Serialize)]
pub struct Report {
    pub file: String,
    pub target: String,
    pub summary: String,
    /// The greatest saving first.
    pub functions: Vec<Explored>,
    /// The text of each rule that a chain names.
    pub rules: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct Explored {
    pub name: String,
    /// Why saturation stopped, or why there was none.
    pub status: String,
    /// The sum over its values, with loops weighed.
    pub saving: f64,
    #[serde(flatten)]
    pub found: Exploration,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listing: Option<Vec<page::Row>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub against_llc: Option<against::Comparison>,
    /// Its number in the file.
    #[serde(skip)]
    pub index: usize,
    /// The function before and after, unless it was not explored or they are not needed.
    #[serde(skip)]
    pub versions: Option<(Function, Function, Target)>,
}

pub fn improves(value: &Value) -> bool {
    value.best.is_some() && (value.saving > 0.0 || value.input.illegal.is_some())
}

pub fn amount(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn json(report: &Report) -> String {
    serde_json::to_string(report).expect("a report has only strings for keys")
}

fn end(found: &Exploration) -> &'static str {
    match found.stop {
        None => "not explored",
        Some(Stop::Saturated) => "saturated",
        Some(Stop::IterationLimit) => "stopped by --max-iterations",
        Some(Stop::NodeLimit) => "stopped by --max-nodes",
        Some(Stop::TimeLimit) => "stopped by --max-time",
    }
}

pub fn status(found: &Exploration) -> String {
    let size = found
        .growth
        .last()
        .map_or(String::new(), |last| format!(", with {} nodes in {} classes", last.nodes, last.classes));
    let others = if found.other_combines.is_empty() {
        String::new()
    } else {
        format!("; outside the graph: {}", found.other_combines.join(", "))
    };
    format!("{} after {}{size}{others}", end(found), amount(found.growth.len().saturating_sub(1), "iteration"))
}

pub fn summary(functions: &[Explored]) -> String {
    let improved = functions.iter().flat_map(|function| &function.found.values).filter(|value| improves(value)).count();
    let mut ends: BTreeMap<&str, usize> = BTreeMap::new();
    functions.iter().for_each(|function| *ends.entry(end(&function.found)).or_default() += 1);
    let ends: Vec<String> = ends.iter().map(|(end, count)| format!("{count} {end}")).collect();
    let saving = tenths(functions.iter().map(|function| function.saving).sum());
    format!(
        "{} with a better form, saving {saving}, in {} ({})",
        amount(improved, "value"),
        amount(functions.len(), "function"),
        ends.join(", ")
    )
}

pub fn rule_texts(book: &Book, rules: &RuleArgs, functions: &[Explored]) -> BTreeMap<String, String> {
    let values = functions.iter().flat_map(|function| &function.found.values);
    let named: BTreeSet<&str> = values.flat_map(|value| &value.chain).map(|step| step.rule.as_str()).collect();
    let mut texts: BTreeMap<String, String> =
        gmir_combiner::rule_files().map(|(group, text)| (group.into(), text.into())).collect();
    let users = rules.rules.iter().filter(|path| path.is_file());
    texts.extend(
        users.filter_map(|path| Some((path.file_stem()?.to_string_lossy().into_owned(), files::read(path).ok()?))),
    );
    let written =
        book.rules().filter_map(|rule| Some((rule.name.as_str(), texts.get(&rule.group)?.get(rule.span.clone())?)));
    let procedures = gmir_combiner::all_procedures().map(|procedure| (procedure.name, procedure.description));
    written
        .chain(procedures)
        .filter(|(name, _)| named.contains(name))
        .map(|(name, text)| (name.to_owned(), text.to_owned()))
        .collect()
}
