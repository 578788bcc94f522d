//! `gmir combine`: legalizes if need be, combines and lowers.

use crate::failure::{Failure, Outcome, Status, report};
use crate::files;
use crate::source::{Input, Source, TargetArgs};
use annotate_snippets::Level;
use gmir_combiner::{Book, Combiner, Effort, Reason, is_combinable, lost_state};
use gmir_ir::rules::Rule;
use gmir_ir::{Error, Function};
use gmir_legalizer::Target;
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::time::{Duration, Instant};

#[derive(clap::Parser)]
#[command(after_help = "\
Example:
  L='llc-22 -O2 -global-isel -global-isel-abort=2 -no-stack-coloring'
  $L -stop-after=legalizer x.ll -o x.mir
  gmir combine x.mir -o y.mir
  $L -start-before=regbankselect y.mir -o x.s")]
pub struct Args {
    /// The MIR file, or - for standard input
    #[arg(default_value = "-", hide_default_value = true)]
    pub input: PathBuf,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    #[command(flatten)]
    pub options: Options,
    /// Writes times, instruction counts and the hits of each rule as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Checks with an SMT solver that the result refines the input, and writes nothing if it does not
    #[arg(long)]
    verify: bool,
    /// Shows each rule that fires
    #[arg(short, long)]
    pub verbose: bool,
    #[command(flatten)]
    pub target: TargetArgs,
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Options {
    /// How hard to search
    #[arg(long, value_parser = ["fast", "saturate"], default_value = "fast")]
    pub effort: String,
    #[command(flatten)]
    pub rules: RuleArgs,
    /// Works on this function only
    #[arg(long, value_name = "NAME")]
    pub function: Vec<String>,
    /// Reports a function that cannot be made legal, leaves it to llc, and goes on
    #[arg(long)]
    pub keep_going: bool,
    /// How many functions to work on at once [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Whether to count the instructions.
    #[arg(skip)]
    pub counts: bool,
}

#[derive(clap::Args, Clone, Debug, Default)]
pub struct RuleArgs {
    /// Adds the rules of a file
    #[arg(long, value_name = "FILE")]
    pub rules: Vec<PathBuf>,
    /// Switches off a rule, or a group of them
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub disable_rule: Vec<String>,
}

impl RuleArgs {
    pub fn book(&self) -> Result<Book, Failure> {
        let mut book = Book::builtin();
        for path in &self.rules {
            let source = Source::read(path)?;
            let group = path.file_stem().unwrap_or_default().to_string_lossy();
            let rules = gmir_ir::rules::parse(&group, &source.text);
            let added = rules.and_then(|rules| rules.iter().try_for_each(check_rule).and_then(|()| book.add(rules)));
            added.map_err(|error| source.failure(Status::Usage, &error))?;
        }
        match self.disable_rule.iter().find(|name| !book.disable(name)) {
            Some(name) => {
                Err(Failure::usage(format!("there is no rule or group `{name}`; `gmir rules list` names them")))
            }
            None => Ok(book),
        }
    }
}

/// A misspelt name after `:on`, or a type that cannot be, would switch a rule off without a word.
fn check_rule(rule: &Rule) -> Result<(), Error> {
    match rule.conditions.iter().find(|(name, _)| !Target::knows(name)) {
        Some((name, _)) => Err(format!("`{name}` is no target or feature that gmir knows")),
        None => gmir_prover::check_types(rule),
    }
    .map_err(|message| Error::new(rule.span.start, message))
}

/// What became of one function.
#[derive(Default)]
pub struct Done {
    pub name: String,
    /// Why it was left to llc, if it was.
    pub reason: Option<String>,
    /// What to tell the user.
    message: Option<String>,
    /// A part of the input, and the text that takes its place.
    replaced: Range<usize>,
    text: String,
    /// Its instructions before and after.
    sizes: [usize; 2],
    /// Reading, legalizing, combining and writing.
    times: [Duration; 4],
    hits: Vec<Reason>,
}

pub struct Combined<'a> {
    input: &'a Input<'a>,
    combiner: Combiner,
    pub functions: Vec<Done>,
}

impl Combined<'_> {
    /// The output: the new functions, and all that lay between the old ones.
    fn pieces<'s>(&'s self) -> impl Iterator<Item = &'s str> {
        let (text, functions) = (self.input.module.text(), &self.functions);
        let end_of = |count: usize| count.checked_sub(1).map_or(0, |last| functions[last].replaced.end);
        let piece = move |(index, done): (usize, &'s Done)| [&text[end_of(index)..done.replaced.start], &done.text];
        functions.iter().enumerate().flat_map(piece).chain([&text[end_of(functions.len())..]])
    }

    pub fn text(&self) -> String {
        self.pieces().collect()
    }

    /// Whether the book has a rule of this name.
    pub fn knows(&self, name: &str) -> bool {
        self.combiner.book.names().any(|known| known == name)
    }

    /// How often each rule fired.
    pub fn hits(&self) -> BTreeMap<&str, usize> {
        let names: Vec<&str> = self.combiner.book.names().collect();
        let mut counts: Vec<usize> = vec![0; names.len()];
        self.functions.iter().flat_map(|done| &done.hits).for_each(|reason| counts[*reason as usize] += 1);
        names.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect()
    }
}

pub fn run(args: &Args) -> Outcome {
    if args.stats.as_ref().is_some_and(|path| files::is_same(path, &args.input) || files::is_same(path, &args.output)) {
        return Err(Failure::usage("--stats would overwrite the input or the output; give it a file of its own"));
    }
    let start = Instant::now();
    let source = Source::read(&args.input)?;
    let input = source.open(&args.target)?;
    let opening = start.elapsed();
    let combined = combine(&input, &Options { counts: args.stats.is_some(), ..args.options.clone() })?;
    combined.functions.iter().filter_map(|done| done.message.as_ref()).for_each(report);
    if args.verify {
        let output = Source { name: format!("the output for {}", source.name), text: combined.text() };
        if crate::proof::verify::check(&input, &output.open(&args.target)?)? == Status::No {
            return Ok(Status::No);
        }
    }
    let start = Instant::now();
    files::write(&args.output, combined.pieces())?;
    if let Some(path) = &args.stats {
        let seconds = |phase: usize, more: Duration| {
            (combined.functions.iter().map(|done| done.times[phase]).sum::<Duration>() + more).as_secs_f64()
        };
        let size = |when: usize| combined.functions.iter().map(|done| done.sizes[when]).sum::<usize>();
        let none = Duration::ZERO;
        let stats = serde_json::json!({
            "seconds": {"read": seconds(0, opening), "legalize": seconds(1, none), "combine": seconds(2, none), "write": seconds(3, start.elapsed())},
            "functions": combined.functions.len(),
            "instructions": {"before": size(0), "after": size(1)},
            "rules": combined.hits(),
        });
        files::write(path, [format!("{stats:#}\n")])?;
    }
    // The process is about to end, and freeing each function's text would only hold it up.
    std::mem::forget(combined);
    std::mem::forget(input);
    std::mem::forget(source);
    Ok(Status::Done)
}

pub fn combine<'a>(input: &'a Input<'a>, options: &Options) -> Result<Combined<'a>, Failure> {
    let effort = if options.effort == "saturate" { Effort::Saturate } else { Effort::Fast };
    let combiner = Combiner::new(options.rules.book()?, effort);
    let one = |index: usize| guarded(input, index, || one_function(input, index, &combiner, options));
    let count = input.module.function_count();
    let results: Vec<Result<Done, Failure>> =
        if options.threads == Some(1) || count < 2 || input.source.text.len() < 1 << 16 {
            (0..count).map(one).collect()
        } else {
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(options.threads.map_or(0, usize::from))
                .build()
                .map_err(Failure::usage)?;
            pool.install(|| (0..count).into_par_iter().with_max_len(4).map(one).collect())
        };
    let functions: Vec<Done> = results.into_iter().collect::<Result<_, _>>()?;
    match options.function.iter().find(|name| functions.iter().all(|done| done.name != **name)) {
        Some(name) => Err(Failure::usage(format!("{}: there is no function `{name}`", input.source.name))),
        None => Ok(Combined { input, combiner, functions }),
    }
}

/// Turns a panic in the work on one function into an error that names it.
pub fn guarded<T>(input: &Input<'_>, index: usize, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(internal_error(input, index)))
}

fn internal_error(input: &Input<'_>, index: usize) -> Failure {
    let range = input.module.range(index);
    let name =
        input.module.text()[range.clone()].lines().find_map(|line| line.strip_prefix("name:")).unwrap_or("").trim();
    let message = format!(
        "gmir failed on the function {name}. That is a bug in gmir: please report it to the project's issue tracker, with \
         this message, `gmir --version` and the function"
    );
    input.source.failure(Status::Undecided, &Error::new(range.start, message))
}

/// The steps before the e-graph. `Some` says why the function is left to llc, as which it has been marked.
pub fn prepare(
    input: &Input<'_>,
    combiner: &Combiner,
    function: &mut Function,
    target: &Target,
    hits: &mut Vec<Reason>,
) -> Result<Option<String>, Error> {
    let unrepaired = gmir_legalizer::amdgpu::repair(function, target);
    if !is_combinable(function) {
        return Ok(None);
    }
    let definition = input.module.ir.definition(&function.name);
    if let Some(reason) =
        lost_state(function, definition, &input.machine).or(unrepaired).filter(|_| definition.is_some())
    {
        return Ok(Some(reason.to_owned()));
    }
    if !function.flag("legalized") {
        return combiner.legalize(function, target, &input.module, hits);
    }
    Ok(None)
}

fn one_function(input: &Input<'_>, index: usize, combiner: &Combiner, options: &Options) -> Result<Done, Failure> {
    let mut done = Done::default();
    let mut clock = Instant::now();
    let mut lap =
        |phase: usize, done: &mut Done| done.times[phase] = std::mem::replace(&mut clock, Instant::now()).elapsed();
    let (mut function, target) = input.function(index)?;
    let _span = tracing::debug_span!("combine", function = function.name).entered();
    let size = |function: &Function| if options.counts { function.size() } else { 0 };
    done.sizes[0] = size(&function);
    lap(0, &mut done);
    if options.function.is_empty() || options.function.contains(&function.name) {
        let mut outcome = prepare(input, combiner, &mut function, &target, &mut done.hits);
        lap(1, &mut done);
        if outcome == Ok(None) {
            outcome = combiner.combine(&mut function, &target).and_then(|hits| {
                done.hits.extend(hits);
                if !is_combinable(&function) {
                    return Ok(None);
                }
                combiner.finish(&mut function, &target, &input.module, &mut done.hits)
            });
        }
        lap(2, &mut done);
        if outcome != Ok(None) {
            function = leave_to_llc(input, index, outcome, options, &mut done)?;
        }
    }
    done.replaced = function.write_changes(&mut done.text);
    (done.sizes[1], done.name) = (size(&function), std::mem::take(&mut function.name));
    drop(function);
    lap(3, &mut done);
    Ok(done)
}

/// The function as it was, marked `failedISel` if llc can recompile it from the IR.
fn leave_to_llc(
    input: &Input<'_>,
    index: usize,
    outcome: Result<Option<String>, Error>,
    options: &Options,
    done: &mut Done,
) -> Result<Function, Failure> {
    let (mut function, _) = input.function(index)?;
    let name = &function.name;
    (done.reason, done.message) = match outcome {
        Ok(reason) => (reason.clone(), reason.map(|reason| format!("note: {name} is left to llc: {reason}"))),
        Err(error) => {
            let named = Error::new(error.offset, format!("in {name}: {error}"));
            if !options.keep_going {
                return Err(input.source.failure(Status::No, &named));
            }
            (Some(error.message), Some(input.source.show(Level::WARNING, &named)))
        }
    };
    if input.module.ir.definition(name).is_some() {
        function.set_flag("failedISel", true);
    }
    Ok(function)
}
