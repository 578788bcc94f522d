//! `gmir rules`: prints the rule book, and proves it.

use super::solver::{Clock, SolverArgs, seconds};
use crate::failure::{Failure, Outcome, Status, report};
use crate::files;
use crate::source::Source;
use gmir_combiner::Procedure;
use gmir_ir::rules::{Relation, Rule, Stage};
use gmir_prover::{RuleVerdict, prove_rule};
use std::fmt::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const LEGALIZATION: Procedure = Procedure {
    name: "legalize_types",
    group: "legalizer",
    description: "Widens, narrows, splits and scalarizes values of illegal types.",
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Lists the rules, with their groups and targets
    List(Selection),
    /// Prints the text of a rule
    Show {
        name: String,
        /// A rule file, instead of the built-in book
        file: Option<PathBuf>,
    },
    /// Proves the rules with an SMT solver
    Prove {
        #[command(flatten)]
        selection: Selection,
        /// The solver's time for each question, after which a rule is tested instead
        #[arg(long, value_name = "SECONDS", default_value = "6", value_parser = seconds)]
        timeout: Duration,
        /// Reports each rule and its time on standard error, as it finishes
        #[arg(long, short)]
        verbose: bool,
        #[command(flatten)]
        solver: SolverArgs,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    /// Rule files, instead of the built-in book
    files: Vec<PathBuf>,
    /// Only the rules whose name or group contains this text; may be repeated
    #[arg(long, value_name = "TEXT")]
    only: Vec<String>,
}

/// Rule files, and each rule with the index of its file.
struct Book {
    sources: Vec<Source>,
    rules: Vec<(Rule, usize)>,
}

impl Selection {
    fn accepts(&self, name: &str, group: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| name.contains(text) || group.contains(text))
    }

    /// The built-in rewrites that are code.
    fn procedures(&self) -> impl Iterator<Item = &'static Procedure> {
        let all = gmir_combiner::all_procedures().chain([&LEGALIZATION]);
        all.filter(|it| self.files.is_empty() && self.accepts(it.name, it.group))
    }

    fn read(&self) -> Result<Book, Failure> {
        let mut sources: Vec<(String, Source)> = Vec::new();
        for path in &self.files {
            sources.push((path.file_stem().unwrap_or_default().to_string_lossy().into(), Source::read(path)?));
        }
        for (group, text) in gmir_combiner::rule_files().filter(|_| self.files.is_empty()) {
            sources.push((group.into(), Source { name: format!("{group}.rules"), text: text.into() }));
        }
        let mut rules = Vec::new();
        for (index, (group, source)) in sources.iter().enumerate() {
            let all =
                gmir_ir::rules::parse(group, &source.text).map_err(|error| source.failure(Status::Usage, &error))?;
            rules.extend(all.into_iter().filter(|rule| self.accepts(&rule.name, group)).map(|rule| (rule, index)));
        }
        Ok(Book { sources: sources.into_iter().map(|(_, source)| source).collect(), rules })
    }
}

impl Book {
    fn place(&self, (rule, file): &(Rule, usize)) -> String {
        format!("{}:{}", self.sources[*file].name, self.sources[*file].line_number(rule.span.start))
    }
}

fn targets(rule: &Rule) -> String {
    let names = rule.conditions.iter().map(|(name, has)| format!("{}{name}", if *has { "" } else { "!" }));
    Some(names.collect::<Vec<_>>().join(" ")).filter(|names| !names.is_empty()).unwrap_or("all".into())
}

fn kind(rule: &Rule) -> String {
    let relation = match rule.relation {
        Relation::Equal => "equality",
        Relation::Refines => "refinement",
        Relation::Tile { .. } => "tile",
    };
    match rule.stage {
        Stage::Always => relation.into(),
        Stage::Saturate => format!("{relation}, saturate"),
        Stage::Expand => format!("{relation}, expand"),
    }
}

/// SME's instructions have no semantics, so `verify` cannot judge what makes them.
fn procedure_kind(procedure: &Procedure) -> &'static str {
    if procedure.group == "sme" { "procedure, tested under qemu" } else { "procedure, checked by verify" }
}

pub fn run(command: &Command) -> Outcome {
    match command {
        Command::List(selection) => list(selection),
        Command::Show { name, file } => show(name, &Selection { files: file.iter().cloned().collect(), only: vec![] }),
        Command::Prove { selection, timeout, verbose, solver } => prove(selection, *timeout, *verbose, solver),
    }
}

fn list(selection: &Selection) -> Outcome {
    let book = selection.read()?;
    let mut rows = vec![["NAME", "GROUP", "KIND", "TARGETS"].map(String::from)];
    rows.extend(book.rules.iter().map(|(rule, _)| [rule.name.clone(), rule.group.clone(), kind(rule), targets(rule)]));
    let target =
        |group: &str| ["aarch64", "amdgpu", "sme"].into_iter().find(|name| group.starts_with(name)).unwrap_or("all");
    rows.extend(
        selection.procedures().map(|it| [it.name, it.group, procedure_kind(it), target(it.group)].map(String::from)),
    );
    let [a, b, c] = [0, 1, 2].map(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let mut out = String::new();
    for [name, group, kind, targets] in &rows {
        let _ = writeln!(out, "{name:a$}  {group:b$}  {kind:c$}  {targets}");
    }
    files::print(&out).map(|()| Status::Done)
}

fn show(name: &str, selection: &Selection) -> Outcome {
    let (book, mut out) = (selection.read()?, String::new());
    for entry @ (rule, file) in book.rules.iter().filter(|(rule, _)| rule.name == name) {
        let (place, text) = (book.place(entry), &book.sources[*file].text[rule.span.clone()]);
        let _ = writeln!(out, "; {name} ({place}): {}, for {}\n{text}", kind(rule), targets(rule));
    }
    for procedure in selection.procedures().filter(|procedure| procedure.name == name) {
        let _ = writeln!(out, "; {name}: {}\n; {}", procedure_kind(procedure), procedure.description);
    }
    if out.is_empty() {
        return Err(Failure::usage(format!("there is no rule `{name}`; `gmir rules list` prints their names")));
    }
    files::print(&out).map(|()| Status::Done)
}

fn prove(selection: &Selection, timeout: Duration, is_verbose: bool, solver: &SolverArgs) -> Outcome {
    let mut book = selection.read()?;
    book.rules.retain(|(rule, _)| !matches!(rule.relation, Relation::Tile { .. }));
    let has_analyses = selection.files.is_empty() && selection.accepts("analyses", "analyses");
    if book.rules.is_empty() && !has_analyses {
        return Err(Failure::usage("there is no rule to prove; `gmir rules list` prints their names and groups"));
    }
    let verdicts = solver.map(&book.rules, Clock::Processor, |entry, prover| {
        let start = Instant::now();
        let (index, word, detail) = match prove_rule(&entry.0, prover, timeout) {
            RuleVerdict::Proved => (0, "proved", String::new()),
            RuleVerdict::Tested { from_bits } => {
                (1, "tested", format!(": the solver gave up from {from_bits} bits on"))
            }
            RuleVerdict::Refuted(lines) => {
                (2, "refuted", lines.iter().map(|(label, value)| format!("\n    {label}: {value}")).collect())
            }
            RuleVerdict::Undecided(reason) => (3, "undecided", format!(": {reason}")),
        };
        if is_verbose {
            report(format!("{:6.2} s  {word} {}", start.elapsed().as_secs_f64(), entry.0.name));
        }
        (index, format!("{word} {} ({}){detail}\n", entry.0.name, book.place(entry)))
    })?;
    let [proved, tested, refuted, undecided] =
        [0, 1, 2, 3].map(|index| verdicts.iter().filter(|it| it.0 == index).count());
    let mut out: String = verdicts.iter().filter(|(index, _)| *index > 0).map(|(_, text)| text.as_str()).collect();
    let wrong = if has_analyses { super::analyses::check(solver, &mut out)? } else { 0 };
    let _ = writeln!(
        out,
        "{} rules: {proved} proved, {tested} tested, {refuted} refuted, {undecided} undecided",
        verdicts.len()
    );
    files::print(&out)?;
    Ok(super::status(refuted + wrong, undecided))
}
