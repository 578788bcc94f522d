//! A test for each combine that GlobalISel misses, cut down while llc still shows the miss.

use super::against::{code, flags, rules};
use super::slice::{Definitions, Slice};
use super::{Explored, amount, assembly, improves};
use crate::cc::Llc;
use crate::failure::{Failure, report};
use crate::files;
use crate::source::{Source, TargetArgs};
use gmir_combiner::Combiner;
use gmir_combiner::explore::Detail;
use gmir_legalizer::Target;
use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

/// How many values of a function are cut out, and how often a slice may grow or shrink by one step.
const VALUES_IN_FUNCTION: usize = 4;
const GROWTH_STEPS: usize = 4;
const SHRINKING_STEPS: usize = 8;

/// A slice on which gmir's code is shorter than GlobalISel's.
struct Finding<'a> {
    slice: Slice<'a>,
    body: String,
    rules: Vec<String>,
    theirs: Vec<String>,
    ours: Vec<String>,
    /// Our code with its directives, waits and return.
    expected: Vec<String>,
}

impl Finding<'_> {
    /// Findings that agree in their rules and in the opcodes on both sides are one.
    fn kind(&self) -> String {
        let opcodes = self.theirs.iter().chain(&self.ours).filter_map(|line| line.split(' ').next());
        self.rules.iter().map(String::as_str).chain(opcodes).collect::<Vec<_>>().join(" ")
    }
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
        let output = self.llc.resume(&input.module.write(&combined), "asm")?;
        let (ours, text) = (code(&output), output.text());
        let finding = |(slice, body): &(Slice<'s>, String)| {
            let index = bodies.binary_search(&body).ok()?;
            let (theirs, ours) = (theirs.get(&format!("s{index}"))?.clone(), ours.get(&format!("s{index}"))?.clone());
            (ours.len() < theirs.len()).then(|| Finding {
                slice: slice.clone(),
                body: body.clone(),
                rules: fired[index].clone(),
                theirs,
                ours,
                expected: assembly::body(&text, &format!("s{index}")),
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
        let checks: Vec<String> = finding.expected.iter().map(|line| without_labels(line)).collect();
        format!(
            "# RUN: llc {} -global-isel{crash} -start-after=legalizer -asm-verbose=false %s -o - | FileCheck %s\n#\n\
             # GlobalISel takes {} for this:\n{}# With {} it takes {}.\n\n# CHECK-LABEL: {name}:\n{}{}",
            self.llc.flags.join(" "),
            amount(finding.theirs.len(), "instruction"),
            comment("  ", &finding.theirs),
            if finding.rules.is_empty() { "gmir's combines".into() } else { finding.rules.join(", ") },
            finding.ours.len(),
            comment("CHECK-NEXT: ", &checks),
            document(name, &finding.body),
        )
    }
}

/// The labels of a constant pool count the functions before it.
fn without_labels(line: &str) -> String {
    let Some((before, label)) = line.split_once("CPI") else { return line.to_owned() };
    format!("{before}CPI{{{{[0-9_]+}}}}{}", label.trim_start_matches(|c: char| c.is_ascii_digit() || c == '_'))
}

/// A name for a test and its file, made of the function's letters and digits.
fn unused_name(function: &str, taken: &mut HashSet<String>) -> String {
    let stem: String = function.chars().take(60).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let stem = if stem.starts_with(|c: char| c.is_ascii_alphabetic()) { stem } else { format!("f{stem}") };
    let mut names = (1..).map(|count| if count == 1 { stem.clone() } else { format!("{stem}_{count}") });
    names.find(|name| taken.insert(name.to_lowercase())).unwrap_or_default()
}

pub fn write_tests(
    triple: &str,
    combiner: &Combiner,
    functions: &mut [Explored],
    folder: &Path,
) -> Result<(), Failure> {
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
    let (mut written, mut names, mut tests) = (HashMap::<String, PathBuf>::new(), HashSet::new(), BTreeSet::new());
    for (target, slices) in by_target {
        let flags = flags(triple, target);
        let judge = Judge { combiner, llc: Llc::for_target(triple, &flags)?, flags };
        let (ranks, slices): (Vec<usize>, Vec<Slice<'_>>) = slices.into_iter().unzip();
        let findings = judge.smallest(slices).unwrap_or_else(|failure| {
            report(format!("warning: no tests for {target}, after this {}", failure.message));
            Vec::new()
        });
        for (rank, finding) in ranks.into_iter().zip(findings).filter_map(|(rank, finding)| Some((rank, finding?))) {
            if let Entry::Vacant(entry) = written.entry(finding.kind()) {
                let name = unused_name(&functions[rank].name, &mut names);
                let path = folder.join(format!("{name}.mir"));
                std::fs::create_dir_all(folder)
                    .map_err(|error| Failure::usage(format!("cannot create {}: {error}", folder.display())))?;
                files::write(&path, [judge.test(&name, &finding)])?;
                entry.insert(path);
            }
            tests.insert((rank, written[&finding.kind()].clone()));
        }
    }
    for (rank, path) in tests {
        functions[rank].against_llc.iter_mut().for_each(|comparison| comparison.tests.push(path.clone()));
    }
    Ok(())
}
