//! `gmir verify`: proves that one MIR file refines another.

use super::lines::Lines;
use super::run::{memory_runs, place_name};
use super::solver::{Clock, SolverArgs, seconds};
use crate::failure::{Failure, Outcome, Status, report};
use crate::files;
use crate::source::{Input, Source, TargetArgs};
use gmir_ir::{Error, Function};
use gmir_prover::{Counterexample, Observed, Verdict, verify};
use serde_json::json;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    before: PathBuf,
    after: PathBuf,
    /// Checks this function only; may be repeated
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// The time for each function [default: 10]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Prints every verdict as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    solver: SolverArgs,
    #[command(flatten)]
    target: TargetArgs,
}

struct Finding {
    name: String,
    verdict: Verdict,
    time: Duration,
}

/// The old file and the new one.
struct Files<'a> {
    inputs: [&'a Input<'a>; 2],
    lines: [Lines<'a>; 2],
}

pub fn run(args: &Args) -> Outcome {
    let sources = [Source::read(&args.before)?, Source::read(&args.after)?];
    // A file without a target of its own has that of the other.
    let before = sources[0].open(&args.target)?;
    let inherited = TargetArgs { mtriple: Some(before.machine.triple.clone()), ..args.target.clone() };
    let after = sources[1].open(&args.target).or_else(|failure| sources[1].open(&inherited).map_err(|_| failure))?;
    let files = Files::new([&before, &after]);
    let findings = files.verify(&args.function, args.timeout.unwrap_or(DEFAULT_TIMEOUT), &args.solver)?;
    files::print(&match args.json {
        true => format!("{:#}\n", json!({"functions": findings.iter().map(|it| files.json(it)).collect::<Vec<_>>()})),
        false => files.text(&findings),
    })?;
    let [_, refuted, unknown] = counts(&findings);
    Ok(super::status(refuted, unknown))
}

/// Verifies what `combine` is about to write. Only a refutation stops it.
pub fn check(before: &Input<'_>, after: &Input<'_>) -> Outcome {
    let files = Files::new([before, after]);
    let findings = files.verify(&[], DEFAULT_TIMEOUT, &SolverArgs::default())?;
    report(files.text(&findings).trim_end());
    Ok(if counts(&findings)[1] == 0 { Status::Done } else { Status::No })
}

fn rank(verdict: &Verdict) -> usize {
    match verdict {
        Verdict::Proved => 0,
        Verdict::Refuted(_) => 1,
        Verdict::Unknown { .. } => 2,
    }
}

fn counts(findings: &[Finding]) -> [usize; 3] {
    [0, 1, 2].map(|wanted| findings.iter().filter(|finding| rank(&finding.verdict) == wanted).count())
}

/// The inputs of a counterexample, as arguments of `gmir run`.
fn arguments(example: &Counterexample) -> Vec<String> {
    let registers = example.inputs.registers.iter().map(|(name, value)| format!("--set '{name}={value:#x}'"));
    let memory = memory_runs(example.inputs.memory.iter().map(|(place, byte)| (*place, Some(*byte))), "");
    let memory = memory.into_iter().map(|(place, bytes)| format!("--memory {}={bytes}", place_name(place)));
    registers.chain(memory).chain(example.inputs.seed.map(|seed| format!("--seed {seed}"))).collect()
}

impl<'a> Files<'a> {
    fn new(inputs: [&'a Input<'a>; 2]) -> Files<'a> {
        Files { inputs, lines: inputs.map(|input| Lines::new(&input.source.text)) }
    }

    fn verify(&self, only: &[String], limit: Duration, solver: &SolverArgs) -> Result<Vec<Finding>, Failure> {
        let [before, after] = self.inputs;
        if before.machine.arch != after.machine.arch {
            return Err(Failure::usage("the two files are for different architectures"));
        }
        let read = |input: &Input<'_>| -> Result<Vec<_>, Failure> {
            (0..input.module.function_count()).map(|index| input.function(index)).collect()
        };
        let (mut old, new) = (read(before)?, read(after)?);
        if let Some(name) = only.iter().find(|name| old.iter().all(|(function, _)| function.name != **name)) {
            return Err(Failure::usage(format!("{}: there is no function `{name}`", before.source.name)));
        }
        old.retain(|(function, _)| only.is_empty() || only.contains(&function.name));
        let by_name: HashMap<&str, _> = new.iter().map(|it| (it.0.name.as_str(), it)).collect();
        solver.map(&old, Clock::Wall, |(function, target), prover| {
            let start = Instant::now();
            let unknown = |function: &Function, reason: &str, is_in_after: bool| Verdict::Unknown {
                reason: Error::new(function.offset(), reason),
                is_in_after,
            };
            let verdict = match by_name.get(function.name.as_str()) {
                None => unknown(function, "the other file has no function of this name", false),
                Some((new, other)) if other.mode != target.mode => unknown(new, "the float modes differ", true),
                Some((new, _)) => verify(function, new, target.mode, prover, limit),
            };
            Finding { name: function.name.clone(), verdict, time: start.elapsed() }
        })
    }

    /// The file's name, and the number and text of a line.
    fn line(&self, side: usize, offset: usize) -> (&str, usize, &str) {
        let (number, text) = self.lines[side].at(offset);
        (&self.inputs[side].source.name, number, text)
    }

    fn text(&self, findings: &[Finding]) -> String {
        let place = |side: usize, offset: usize| {
            let (file, number, text) = self.line(side, offset);
            format!("{file}:{number}: {text}")
        };
        let mut out = String::new();
        for Finding { name, verdict, .. } in findings {
            out += &match verdict {
                Verdict::Proved => continue,
                Verdict::Unknown { reason, is_in_after } => {
                    format!("unknown {name}: {reason}\n    {}\n", place(usize::from(*is_in_after), reason.offset))
                }
                Verdict::Refuted(example @ Counterexample { before, after, .. }) => format!(
                    "refuted {name}\n  inputs: {}\n  before: {}\n    {}\n  after:  {}\n    {}\n",
                    arguments(example).join(" "),
                    before.what,
                    place(0, before.offset),
                    after.what,
                    place(1, after.offset),
                ),
            };
        }
        let [proved, refuted, unknown] = counts(findings);
        out + &format!("{} functions: {proved} proved, {refuted} refuted, {unknown} unknown\n", findings.len())
    }

    fn json(&self, Finding { name, verdict, time }: &Finding) -> serde_json::Value {
        let place = |side: usize, offset: usize| {
            let (file, line, text) = self.line(side, offset);
            json!({"file": file, "line": line, "text": text})
        };
        let observed = |side: usize, seen: &Observed| json!({"result": seen.what, "at": place(side, seen.offset)});
        let word = ["proved", "refuted", "unknown"][rank(verdict)];
        let mut entry = json!({"name": name, "verdict": word, "seconds": time.as_secs_f64()});
        match verdict {
            Verdict::Proved => {}
            Verdict::Unknown { reason, is_in_after } => {
                (entry["reason"], entry["at"]) =
                    (json!(reason.message), place(usize::from(*is_in_after), reason.offset));
            }
            Verdict::Refuted(example) => {
                entry["inputs"] = json!(arguments(example));
                (entry["before"], entry["after"]) = (observed(0, &example.before), observed(1, &example.after));
            }
        }
        entry
    }
}
