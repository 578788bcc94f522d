//! `--against-llc`: what LLVM's two selectors leave on the table.

use super::terminal::{BOLD, FAINT, GOOD, plain};
use super::{Explored, amount, assembly, findings, improves};
use crate::cc::{Llc, Lowered, Piped};
use crate::failure::Failure;
use crate::source::{Input, TargetArgs};
use gmir_combiner::Combiner;
use gmir_combiner::explore::Exploration;
use gmir_legalizer::{Arch, Target};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

/// Instructions in a function's final assembly. A selector that cannot compile it has no count.
#[derive(Serialize)]
pub struct Comparison {
    pub global_isel: Option<usize>,
    selection_dag: Option<usize>,
    gmir: usize,
    rules: Vec<String>,
    pub tests: Vec<PathBuf>,
}

impl Comparison {
    /// Over GlobalISel where that compiles the function, and then over SelectionDAG.
    pub fn gains(&self) -> [isize; 2] {
        [self.global_isel.or(self.selection_dag), self.selection_dag]
            .map(|count| count.map_or(0, |count| count as isize - self.gmir as isize))
    }
}

/// The code of each function that llc compiled in the way that it was asked to.
pub fn code(output: &Piped) -> HashMap<String, Vec<String>> {
    let (text, fallbacks): (String, BTreeSet<&str>) = (output.text(), output.fallbacks().collect());
    let functions = assembly::instructions(&text).into_iter().filter(|(name, _)| !fallbacks.contains(name));
    functions
        .map(|(name, lines)| (name.to_owned(), lines.iter().map(|line| line.replace('\t', " ")).collect()))
        .collect()
}

/// The flags that name a function's target to llc and to gmir.
pub fn flags(triple: &str, target: &Target) -> TargetArgs {
    let catalog = target.arch.catalog();
    let usual = catalog.cpu(target.cpu).map(|(_, features)| features).unwrap_or_default();
    let differences = catalog.features.iter().filter_map(|(name, _)| {
        let is_on = target.has(name);
        (is_on != usual.contains(catalog.find(name)?)).then(|| format!("{}{name}", if is_on { '+' } else { '-' }))
    });
    let mattr = Some(differences.collect::<Vec<_>>().join(",")).filter(|list| !list.is_empty());
    let mcpu = (target.arch == Arch::Amdgpu || target.cpu != "generic").then(|| target.cpu.to_owned());
    TargetArgs { mtriple: Some(triple.to_owned()), mcpu, mattr: mattr.into_iter().collect(), ..TargetArgs::default() }
}

/// The rules of the values that improve, the most rewarding first.
pub fn rules(found: &Exploration) -> Vec<String> {
    let in_chains =
        found.values.iter().filter(|value| improves(value)).flat_map(|value| &value.chain).map(|step| &step.rule);
    let mut seen = BTreeSet::new();
    in_chains.chain(&found.other_combines).filter(|name| seen.insert(*name)).cloned().collect()
}

/// Compiles the functions three ways, sorts them by gmir's gain, and writes the tests.
pub fn compare(
    input: &Input<'_>,
    lowered: Option<Lowered>,
    combiner: &Combiner,
    functions: &mut [Explored],
    folder: &Path,
) -> Result<(), Failure> {
    let Some((.., first)) = functions.iter().find_map(|function| function.versions.as_ref()) else { return Ok(()) };
    let (module, triple) = (&input.module, &input.machine.triple);
    let (llc, ir) = match lowered {
        Some(lowered) => (lowered.llc, Some(lowered.ir)),
        // Only llc's own embedded IR does what the MIR does. That of a test is mostly empty functions.
        None if module.ir.text.contains("; ModuleID") => {
            let has_own_target = module.ir.text.contains("\"target-cpu\"");
            (
                Llc::for_target(triple, &if has_own_target { TargetArgs::default() } else { flags(triple, first) })?,
                Some(module.ir.text.to_owned()),
            )
        }
        None => (Llc::for_target(triple, &flags(triple, first))?, None),
    };
    let mut theirs = module.functions(input.machine.layout()).map_err(Failure::usage)?;
    theirs.iter_mut().for_each(|function| function.set_flag("failedISel", true));
    let mut ours = theirs.clone();
    for (index, (_, after, target)) in functions.iter().filter_map(|it| Some((it.index, it.versions.as_ref()?))) {
        // GlobalISel on its own refuses SME functions.
        let has_sme = module.ir.definition(&after.name).is_some_and(|it| it.group.contains("\"aarch64_"));
        theirs[index].set_flag("failedISel", target.is_streaming || has_sme);
        ours[index] = after.clone();
    }
    let is_legal = theirs.iter().all(|function| function.flag("failedISel") || function.flag("legalized"));
    let global_isel = code(&llc.global_isel(&module.write(&theirs), is_legal)?);
    let selection_dag =
        ir.map(|ir| llc.selection_dag(&ir)).transpose()?.map(|output| code(&output)).unwrap_or_default();
    let gmir = code(&llc.resume(&module.write(&ours), "asm")?);
    for function in functions.iter_mut() {
        let count = |side: &HashMap<String, Vec<String>>| side.get(&function.name).map(Vec::len);
        let (global_isel, selection_dag, rules) = (count(&global_isel), count(&selection_dag), rules(&function.found));
        function.against_llc =
            count(&gmir).map(|gmir| Comparison { global_isel, selection_dag, gmir, rules, tests: Vec::new() });
    }
    functions.sort_by_key(|function| Reverse(function.against_llc.as_ref().map(Comparison::gains)));
    findings::write_tests(triple, combiner, functions, folder)
}

/// The functions on which gmir gains, for a terminal.
pub struct Ranking<'a> {
    pub functions: &'a [Explored],
    pub limit: usize,
}

impl Display for Ranking<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const RULES_SHOWN: usize = 6;
        let all: Vec<(&Explored, &Comparison)> =
            self.functions.iter().filter_map(|it| Some((it, it.against_llc.as_ref()?))).collect();
        let gainers = all.iter().filter(|(_, comparison)| comparison.gains()[0] > 0);
        let cell = |count: Option<usize>| count.map_or("-".into(), |count| count.to_string());
        writeln!(f, "{BOLD}GlobalISel  SelectionDAG    gmir  function{BOLD:#}")?;
        for (function, it) in gainers.clone().take(self.limit) {
            let (global_isel, selection_dag, name) =
                (cell(it.global_isel), cell(it.selection_dag), plain(&function.name));
            writeln!(f, "{global_isel:>10}  {selection_dag:>12}  {GOOD}{:6}{GOOD:#}  {BOLD}{name}{BOLD:#}", it.gmir)?;
            let more = if it.rules.len() > RULES_SHOWN { ", ..." } else { "" };
            writeln!(f, "{:34}rules: {}{more}", "", it.rules[..it.rules.len().min(RULES_SHOWN)].join(", "))?;
            it.tests.iter().try_for_each(|path| writeln!(f, "{:34}test: {}", "", path.display()))?;
            if it.tests.is_empty() && it.global_isel.is_some() {
                writeln!(f, "{:34}{FAINT}no test: no small slice of pure instructions shows it{FAINT:#}", "")?;
            }
        }
        let total = |count: fn(&Comparison) -> Option<usize>| cell(all.iter().map(|(_, it)| count(it)).sum());
        let (global_isel, selection_dag, gmir) =
            (total(|it| it.global_isel), total(|it| it.selection_dag), total(|it| Some(it.gmir)));
        let longer = all.iter().filter(|(_, comparison)| comparison.gains()[0] < 0).count();
        let mut behind: Vec<_> = all.iter().filter(|(_, comparison)| comparison.gains()[1] < 0).collect();
        behind.sort_by_key(|(_, comparison)| comparison.gains()[1]);
        let behind: Vec<String> = behind
            .iter()
            .take(self.limit)
            .map(|(it, comparison)| format!("{} ({})", plain(&it.name), -comparison.gains()[1]))
            .collect();
        let behind = if behind.is_empty() {
            String::new()
        } else {
            format!("SelectionDAG is furthest ahead of gmir in {}\n", behind.join(", "))
        };
        let (functions, shorter) = (amount(all.len(), "function"), gainers.count());
        write!(
            f,
            "{global_isel:>10}  {selection_dag:>12}  {gmir:>6}  instructions in {functions}; gmir's code is shorter in {shorter} and longer in {longer}\n{behind}"
        )
    }
}
