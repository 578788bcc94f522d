//! `gmir test`: runs fixtures against their expected output.
//!
//! A fixture is a MIR file with directives in its comments. `# RUN: gmir combine FLAGS` gives the flags, `# FIRES:`
//! and `# NEVER:` name rules, `# EMITS:` and `# OMITS:` name opcodes of the output, and the lines that start with `#>`
//! hold the expected bodies. Blessing changes only those lines, so the directives guard it.

use crate::combine::{self, RuleArgs};
use crate::failure::{Failure, Outcome, Status};
use crate::files;
use crate::source::{Source, with_long_flags};
use anstyle::{AnsiColor, Style};
use clap::Parser;
use similar::TextDiff;
use std::fmt::Write;
use std::path::{Path, PathBuf};

const EXPECTED: &str = "#>";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  gmir test fixtures\n  gmir test fixtures/mine.mir --rules mine.rules --bless")]
pub struct Args {
    /// Fixtures, or folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Writes each fixture's output into it as the expected one
    #[arg(long)]
    bless: bool,
    #[command(flatten)]
    rules: RuleArgs,
}

pub fn run(args: &Args) -> Outcome {
    let mut fixtures: Vec<PathBuf> = Vec::new();
    for root in &args.paths {
        for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
            let entry = entry.map_err(Failure::usage)?;
            if !entry.file_type().is_dir()
                && (entry.depth() == 0 || entry.path().extension().is_some_and(|extension| extension == "mir"))
            {
                fixtures.push(entry.into_path());
            }
        }
    }
    if fixtures.is_empty() {
        return Err(Failure::usage("there are no .mir files there"));
    }
    let (mut report, mut failed) = (String::new(), 0);
    for path in &fixtures {
        if let Err(failure) = check(path, args) {
            let style = AnsiColor::Red.on_default().bold();
            let _ = writeln!(report, "{style}FAILED{style:#} {}\n{}\n", path.display(), failure.message.trim_end());
            failed += 1;
        }
    }
    let _ = writeln!(report, "{} passed, {failed} failed", fixtures.len() - failed);
    let _ = std::io::Write::write_all(&mut anstream::stdout(), report.as_bytes());
    Ok(if failed == 0 { Status::Done } else { Status::No })
}

/// What follows `name` on each comment line that starts with it.
fn directives<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| {
        line.trim_start_matches('\u{feff}').trim_start().strip_prefix('#')?.trim_start().strip_prefix(name)
    })
}

fn check(path: &Path, args: &Args) -> Result<(), Failure> {
    let source = Source::read(path)?;
    let fail = |message: String| Failure { status: Status::No, message };
    let flags =
        directives(&source.text, "RUN:").find_map(|command| command.trim().strip_prefix("gmir combine")).unwrap_or("");
    let words = ["combine"].into_iter().chain(flags.split_whitespace().take_while(|word| *word != "|"));
    let mut command = combine::Args::try_parse_from(with_long_flags(words.map(Into::into)))
        .map_err(|error| fail(error.to_string()))?;
    let rules = &mut command.options.rules;
    rules.rules.iter_mut().for_each(|file| *file = path.with_file_name(&file));
    rules.rules.extend(args.rules.rules.iter().cloned());
    rules.disable_rule.extend(args.rules.disable_rule.iter().cloned());

    let input = source.open(&command.target)?;
    let combined = combine::combine(&input, &command.options)?;
    let hits = combined.hits();
    for (directive, must_fire) in [("FIRES:", true), ("NEVER:", false)] {
        for name in directives(&source.text, directive).flat_map(str::split_whitespace) {
            if !combined.knows(name) {
                return Err(fail(format!("there is no rule `{name}` for this target")));
            } else if hits.contains_key(name) != must_fire {
                let fired: Vec<&str> = hits.into_keys().collect();
                return Err(fail(format!(
                    "{name} must {}fire; these did: {}",
                    if must_fire { "" } else { "not " },
                    fired.join(" ")
                )));
            }
        }
    }

    let output = Source { name: format!("the output for {}", source.name), text: combined.text() };
    let actual = bodies(&output, &command)?;
    for (directive, must_stand) in [("EMITS:", true), ("OMITS:", false)] {
        let stands = |name: &str| actual.split([' ', '\n', '@', ')', ',']).any(|word| word == name);
        let mut names = directives(&source.text, directive).flat_map(str::split_whitespace);
        if let Some(name) = names.find(|name| stands(name) != must_stand) {
            return Err(fail(format!(
                "the output must {}have {name}:\n{actual}",
                if must_stand { "" } else { "not " }
            )));
        }
    }
    let is_expected = |line: &&str| line.trim_start().starts_with(EXPECTED);
    let expected: String = source.text.lines().filter(is_expected).map(|line| format!("{}\n", line.trim())).collect();
    if actual.split_whitespace().eq(expected.split_whitespace()) {
        Ok(())
    } else if args.bless {
        let rest: String = source.text.split_inclusive('\n').filter(|line| !is_expected(line)).collect();
        files::write(path, [rest.trim_end(), "\n\n", &actual])
    } else if expected.is_empty() {
        Err(fail(format!("it has no expected output; --bless would record this:\n{actual}")))
    } else {
        Err(fail(diff(&expected, &actual)))
    }
}

/// The functions of a file as a fixture records them.
fn bodies(output: &Source, command: &combine::Args) -> Result<String, Failure> {
    let (input, mut lines) = (output.open(&command.target)?, String::new());
    for index in 0..input.module.function_count() {
        let (function, _) = input.function(index)?;
        let _ = writeln!(
            lines,
            "{EXPECTED} {}:{}",
            function.name,
            if function.flag("failedISel") { " failedISel" } else { "" }
        );
        for block in &function.blocks {
            if function.blocks.len() > 1 {
                let _ = writeln!(lines, "{EXPECTED}   bb.{}:", block.number);
            }
            for inst in block.insts.iter().filter(|inst| inst.op() != gmir_ir::Op::Comment) {
                let _ = writeln!(lines, "{EXPECTED}     {}", function.show(inst));
            }
        }
    }
    Ok(lines)
}

fn diff(expected: &str, actual: &str) -> String {
    let text = TextDiff::from_lines(expected, actual).unified_diff().header("expected", "actual").to_string();
    let paint = |line: &str| {
        let style = match line.as_bytes().first() {
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'+') => AnsiColor::Green.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", line.replacen(EXPECTED, "", 1))
    };
    text.lines().map(paint).collect()
}
