//! `gmir explore`: saturates each function, and reports its alternatives.

mod against;
mod assembly;
mod dot;
mod findings;
mod page;
mod report;
mod slice;
mod terminal;

use crate::combine::{RuleArgs, guarded, prepare};
use crate::failure::{Failure, Outcome, Status, report};
use crate::source::{Input, Source, TargetArgs};
use crate::{cc, files};
use gmir_combiner::explore::{Detail, Limits, Value, tenths};
use gmir_combiner::{Combiner, Effort, is_combinable};
use rayon::prelude::*;
use report::{Explored, Report, amount, improves, json, rule_texts, status, summary};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  gmir explore a.c
  gmir explore a.mir --function f --value %7
  gmir explore a.c --against-llc -- -Iinclude
  gmir explore kernel.ll -mcpu=gfx900 --html kernel.html")]
pub struct Args {
    /// MIR (- for standard input), LLVM IR (.ll), or C, C++ or OpenCL
    input: PathBuf,
    /// Explores this function only, and lists its values if none improves
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// Shows this vreg only, in full, even if its input form is best
    #[arg(long, value_name = "VREG", conflicts_with = "against_llc")]
    value: Vec<String>,
    /// How many values or functions to show in the terminal
    #[arg(long, value_name = "N", default_value_t = 5)]
    top: usize,
    /// Prints everything as JSON
    #[arg(long)]
    json: bool,
    /// Writes a self-contained web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Writes the e-graph of each value that improves, for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    /// Compares the final code with GlobalISel's and SelectionDAG's, and writes a test for each finding
    #[arg(long)]
    against_llc: bool,
    /// The folder for those tests
    #[arg(long, value_name = "DIR", default_value = "gmir-findings", requires = "against_llc")]
    findings: PathBuf,
    #[command(flatten)]
    rules: RuleArgs,
    /// Stops after this many rounds over a function
    #[arg(long, value_name = "N", default_value_t = Limits::default().iterations, help_heading = "Limits")]
    max_iterations: usize,
    /// Stops rewriting an instruction that has gained this many nodes
    #[arg(long, value_name = "N", default_value_t = Limits::default().nodes, help_heading = "Limits")]
    max_nodes: usize,
    /// Stops saturating a function after this time
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds, help_heading = "Limits")]
    max_time: Duration,
    #[command(flatten)]
    target: TargetArgs,
    /// Further arguments for clang
    #[arg(last = true, value_name = "CLANG_ARGUMENT", help_heading = "Arguments")]
    clang: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a number of seconds")
}

pub fn run(args: &Args) -> Outcome {
    let (source, lowered) = match cc::lower(&args.input, &args.target, &args.clang)? {
        Some(mut lowered) => {
            let name = format!("the MIR of {}", args.input.display());
            (Source { name, text: std::mem::take(&mut lowered.mir) }, Some(lowered))
        }
        None => (Source::read(&args.input)?, None),
    };
    let input = source.open(&args.target)?;
    let mut combiner = Combiner::new(args.rules.book()?, Effort::Saturate);
    combiner.limits = Limits { iterations: args.max_iterations, nodes: args.max_nodes, time: Some(args.max_time) };

    let all = (0..input.module.function_count()).into_par_iter().with_max_len(1);
    let functions: Vec<Option<Explored>> = all
        .map(|index| guarded(&input, index, || explore(&input, index, &combiner, args)))
        .collect::<Result<_, _>>()?;
    let mut functions: Vec<Explored> = functions.into_iter().flatten().collect();
    if let Some(name) = args.function.iter().find(|name| functions.iter().all(|function| function.name != **name)) {
        return Err(Failure::usage(format!("{}: there is no function `{name}`", args.input.display())));
    }
    if !args.value.is_empty() && functions.iter().all(|function| function.found.values.is_empty()) {
        let names = args.value.join(" or ");
        return Err(Failure::usage(format!("{names} is not the result of a pure instruction that the output needs")));
    }
    functions.sort_by(|a, b| b.saving.total_cmp(&a.saving));
    if args.against_llc {
        against::compare(&input, lowered, &combiner, &mut functions, &args.findings)?;
    }
    let report = Report {
        file: args.input.display().to_string(),
        target: input.machine.triple.clone(),
        summary: summary(&functions),
        rules: rule_texts(&combiner.book, &args.rules, &functions),
        functions,
    };
    write(&report, args).map(|()| Status::Done)
}

/// Nothing, for a function that was not asked for.
fn explore(input: &Input<'_>, index: usize, combiner: &Combiner, args: &Args) -> Result<Option<Explored>, Failure> {
    let (mut function, target) = input.function(index)?;
    if !args.function.is_empty() && !args.function.contains(&function.name) {
        return Ok(None);
    }
    let prepared = prepare(input, combiner, &mut function, &target, &mut Vec::new());
    let before = (args.html.is_some() || args.against_llc).then(|| function.clone());
    let detail = match args {
        _ if !args.value.is_empty() || !args.function.is_empty() => Detail::All,
        _ if args.json || args.html.is_some() => Detail::Contested,
        _ => Detail::Changed,
    };
    let outcome = match prepared {
        Ok(None) if function.flag("failedISel") => Err("GlobalISel gave up on it".to_owned()),
        Ok(None) if !is_combinable(&function) => Err("it has register banks, or is not in SSA form".to_owned()),
        Ok(None) => combiner.explore(&mut function, &target, detail).map_err(|error| error.message),
        Ok(Some(reason)) => Err(reason),
        Err(error) => Err(error.message),
    };
    let (status, is_explored) =
        (outcome.as_ref().map_or_else(|reason| format!("not explored: {reason}"), status), outcome.is_ok());
    let mut found = outcome.unwrap_or_default();
    let saving = tenths(found.values.iter().map(Value::gain).sum());
    let is_named = |name: &String| args.value.iter().any(|asked| asked.trim_start_matches('%') == &name[1..]);
    found.values.retain(|value| args.value.is_empty() || is_named(&value.name) || value.replaces.iter().any(is_named));
    let listing = before
        .as_ref()
        .filter(|_| args.html.is_some())
        .map(|before| page::listing(before, if is_explored { &function } else { before }));
    let name = function.name.clone();
    let versions = before.filter(|_| is_explored && args.against_llc).map(|before| (before, function, target));
    Ok(Some(Explored { name, status, saving, found, listing, against_llc: None, index, versions }))
}

fn write(found: &Report, args: &Args) -> Result<(), Failure> {
    let is_narrowed = !args.value.is_empty();
    if let Some(path) = &args.html {
        files::write(path, [page::html(found)])?;
    }
    if let Some(path) = &args.dot {
        files::write(path, [dot::Dot(found, |value: &Value| is_narrowed || improves(value)).to_string()])?;
    }
    let written = || [&args.html, &args.dot].into_iter().flatten();
    if args.json {
        files::write(Path::new("-"), [json(found), "\n".into()])?;
    } else if written().next().is_some() && !args.against_llc {
        report(&found.summary);
    } else {
        let text = match args.against_llc {
            true => against::Ranking { functions: &found.functions, limit: args.top }.to_string(),
            false => terminal::Terminal { report: found, limit: args.top, is_narrowed }.to_string(),
        };
        let mut coloured = anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stdout()));
        let _ = coloured.write_all(text.as_bytes());
        files::write(Path::new("-"), [coloured.into_inner()])?;
    }
    Ok(())
}
