//! `--against-llc`: what LLVM's two selectors leave on the table, and a small test for each finding.

use super::slice::{Definitions, Slice};
use super::terminal::{BOLD, FAINT, GOOD, plain};
use super::{Explored, amount, assembly, improves};
use crate::cc::{Llc, Lowered, Piped};
use crate::failure::{Failure, report};
use crate::files;
use crate::source::{Input, Source, TargetArgs};
use gmir_combiner::Combiner;
use gmir_combiner::explore::{Detail, Exploration};
use gmir_legalizer::{Arch, Target};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display, Formatter};
use std::path::{Path, PathBuf};

/// How many values of a function are cut out, and how often a slice may grow or shrink by one step.
const VALUES_IN_FUNCTION: usize = 4;
const GROWTH_STEPS: usize = 4;
const SHRINKING_STEPS: usize = 8;

/// Instructions in a function's final assembly. A selector that cannot compile it has no count.
#[derive(Serialize)]
pub struct Comparison {
    global_isel: Option<usize>,
    selection_dag: Option<usize>,
    gmir: usize,
    rules: Vec<String>,
    tests: Vec<PathBuf>,
}

impl Comparison {
    /// Over GlobalISel where that compiles the function, and then over SelectionDAG.
    fn gains(&self) -> [isize; 2] {
        [self.global_isel.or(self.selection_dag), self.selection_dag]
            .map(|count| count.map_or(0, |count| count as isize - self.gmir as isize))
    }
}

/// The code of each function that llc compiled in the way that it was asked to.
fn code(output: &Piped) -> HashMap<String, Vec<String>> {
    let (text, fallbacks): (String, BTreeSet<&str>) = (output.text(), output.fallbacks().collect());
    let functions = assembly::instructions(&text).into_iter().filter(|(name, _)| !fallbacks.contains(name));
    functions
        .map(|(name, lines)| (name.to_owned(), lines.iter().map(|line| line.replace('\t', " ")).collect()))
        .collect()
}

/// The flags that name a function's target to llc and to gmir.
fn flags(triple: &str, target: &Target) -> TargetArgs {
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
fn rules(found: &Exploration) -> Vec<String> {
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
    write_tests(triple, combiner, functions, folder)
}

/// A slice on which gmir's code is shorter than GlobalISel's.
struct Finding<'a> {
    slice: Slice<'a>,
    body: String,
    rules: Vec<String>,
    theirs: Vec<String>,
    ours: Vec<String>,
}

fn document(name: &str, body: &str) -> String {
    format!("---\nname: {name}\nlegalized: true\ntracksRegLiveness: true\nbody: |\n{body}...\n")
}

/// Compiles slices for one target, all in one run of llc for each side.
struct Judge<'a> {
    combiner: &'a Combiner,
    flags: TargetArgs,
    llc: Llc,
}

impl Judge<'_> {
    /// Of each list of slices, the first that is a finding.
    fn first_findings<'s>(&self, lists: Vec<Vec<Slice<'s>>>) -> Result<Vec<Option<Finding<'s>>>, Failure> {
        let with_body = |slice: Slice<'s>| slice.body().map(|body| (slice, body));
        let lists: Vec<Vec<_>> =
            lists.into_iter().map(|list| list.into_iter().filter_map(with_body).collect()).collect();
        let bodies: Vec<&String> =
            lists.iter().flatten().map(|(_, body)| body).collect::<BTreeSet<_>>().into_iter().collect();
        if bodies.is_empty() {
            return Ok(lists.iter().map(|_| None).collect());
        }
        let text = bodies.iter().enumerate().map(|(index, body)| document(&format!("s{index}"), body)).collect();
        let source = Source { name: "a slice".into(), text };
        let input = source.open(&self.flags)?;
        let (mut combined, mut fired) = (Vec::new(), Vec::new());
        for index in 0..bodies.len() {
            let (mut function, target) = input.function(index)?;
            fired.push(rules(&self.combiner.explore(&mut function, &target, Detail::Changed).map_err(Failure::usage)?));
            combined.push(function);
        }
        let theirs = code(&self.llc.global_isel(&source.text, true)?);
        let ours = code(&self.llc.resume(&input.module.write(&combined), "asm")?);
        let finding = |(slice, body): &(Slice<'s>, String)| {
            let index = bodies.binary_search(&body).ok()?;
            let (theirs, ours) = (theirs.get(&format!("s{index}"))?.clone(), ours.get(&format!("s{index}"))?.clone());
            (ours.len() < theirs.len()).then(|| Finding {
                slice: slice.clone(),
                body: body.clone(),
                rules: fired[index].clone(),
                theirs,
                ours,
            })
        };
        Ok(lists.iter().map(|list| list.iter().find_map(finding)).collect())
    }

    /// Grows each slice until it shows a gain, and then cuts instructions off while it still does.
    fn smallest<'s>(&self, slices: Vec<Slice<'s>>) -> Result<Vec<Option<Finding<'s>>>, Failure> {
        let growing = |slice| std::iter::successors(Some(slice), Slice::grown).take(GROWTH_STEPS).collect();
        let mut findings = self.first_findings(slices.into_iter().map(growing).collect())?;
        let mut open: Vec<usize> = (0..findings.len()).collect();
        for _ in 0..SHRINKING_STEPS {
            let lists =
                open.iter().map(|index| findings[*index].as_ref().map_or(Vec::new(), |finding| finding.slice.shrunk()));
            let mut smaller = self.first_findings(lists.collect())?.into_iter();
            open.retain(|index| smaller.next().flatten().map(|finding| findings[*index] = Some(finding)).is_some());
        }
        Ok(findings)
    }

    fn test(&self, name: &str, finding: &Finding<'_>) -> String {
        let comment =
            |prefix: &str, lines: &[String]| lines.iter().map(|line| format!("# {prefix}{line}\n")).collect::<String>();
        let crash = if self.llc.is_amdgpu { " -amdgpuregbankcombiner-disable-rule=8" } else { "" };
        let checks: Vec<String> =
            finding.ours.iter().map(|line| line.replace("[[", "{{\\[\\[}}")).map(without_labels).collect();
        format!(
            "# RUN: llc {} -global-isel{crash} -start-after=legalizer %s -o - | FileCheck %s\n#\n\
             # GlobalISel takes {} for this:\n{}# With {} it takes {}.\n\n# CHECK-LABEL: {name}:\n{}# CHECK-NEXT: {}\n{}",
            self.llc.flags.join(" "),
            amount(finding.theirs.len(), "instruction"),
            comment("  ", &finding.theirs),
            if finding.rules.is_empty() { "gmir's combines".into() } else { finding.rules.join(", ") },
            finding.ours.len(),
            comment("CHECK: ", &checks),
            if self.llc.is_amdgpu { "{{s_setpc|s_wait|s_nop}}" } else { "ret" },
            document(name, &finding.body),
        )
    }
}

/// The labels of a constant pool count the functions before it.
fn without_labels(line: String) -> String {
    let Some((before, label)) = line.split_once("CPI") else { return line };
    format!("{before}CPI{{{{[0-9_]+}}}}{}", label.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_'))
}

fn write_tests(triple: &str, combiner: &Combiner, functions: &mut [Explored], folder: &Path) -> Result<(), Failure> {
    let has_gain = |function: &&Explored| {
        function.against_llc.as_ref().is_some_and(|it| it.global_isel.is_some() && it.gains()[0] > 0)
    };
    let gainers = functions
        .iter()
        .take_while(|it| it.against_llc.is_some())
        .enumerate()
        .filter(|(_, function)| has_gain(function));
    let sources: Vec<(usize, Definitions<'_>, &Target)> = gainers
        .filter_map(|(rank, it)| {
            it.versions.as_ref().map(|(before, _, target)| (rank, Definitions::new(before), target))
        })
        .collect();
    let mut by_target: Vec<(&Target, Vec<(usize, Slice<'_>)>)> = Vec::new();
    for (rank, definitions, target) in &sources {
        let values = functions[*rank].found.values.iter().filter(|value| improves(value)).take(VALUES_IN_FUNCTION);
        let slices = values.filter_map(|value| Some((*rank, definitions.slice(&value.name, &value.replaces)?)));
        match by_target.iter_mut().find(|(known, _)| known == target) {
            Some((_, known)) => known.extend(slices),
            None => by_target.push((target, slices.collect())),
        }
    }
    // Findings with the same rules are one: the test of the highest-ranked stands for all.
    let (mut written, mut tests): (HashMap<Vec<String>, PathBuf>, BTreeSet<(usize, PathBuf)>) = Default::default();
    for (target, slices) in by_target {
        let flags = flags(triple, target);
        let judge = Judge { combiner, llc: Llc::for_target(triple, &flags)?, flags };
        let (ranks, slices): (Vec<usize>, Vec<Slice<'_>>) = slices.into_iter().unzip();
        let findings = judge.smallest(slices).unwrap_or_else(|failure| {
            report(format!("warning: no tests for {target}, after this {}", failure.message));
            Vec::new()
        });
        for (rank, finding) in ranks.into_iter().zip(findings).filter_map(|(rank, finding)| Some((rank, finding?))) {
            if !written.contains_key(&finding.rules) {
                let name = format!(
                    "{}_{}",
                    finding.rules.last().map_or("missed".into(), |rule| rule.replace('.', "_")),
                    written.len() + 1
                );
                let path = folder.join(format!("{name}.mir"));
                std::fs::create_dir_all(folder)
                    .map_err(|error| Failure::usage(format!("cannot create {}: {error}", folder.display())))?;
                files::write(&path, [judge.test(&name, &finding)])?;
                written.insert(finding.rules.clone(), path);
            }
            tests.insert((rank, written[&finding.rules].clone()));
        }
    }
    for (rank, path) in tests {
        functions[rank].against_llc.iter_mut().for_each(|comparison| comparison.tests.push(path.clone()));
    }
    Ok(())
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
        let (functions, shorter) = (amount(all.len(), "function"), gainers.count());
        writeln!(
            f,
            "{global_isel:>10}  {selection_dag:>12}  {gmir:>6}  instructions in {functions}; gmir's code is shorter in {shorter} and longer in {longer}"
        )
    }
}
