//! The `gmir` command. All files, subprocesses and reports are here; the libraries take text and return values.

mod allocator;
mod cc;
mod check;
mod combine;
mod explore;
mod failure;
mod files;
mod fixtures;
mod proof;
mod source;

use clap::{CommandFactory, Parser, Subcommand};
use failure::{Outcome, Status};
use std::io::Write;

/// A GlobalISel-style combiner for LLVM's generic MIR.
#[derive(Parser)]
#[command(
    name = "gmir",
    version,
    after_help = "\
Examples:
  gmir combine x.mir -o y.mir              # x.mir is from llc -global-isel -stop-after=legalizer
  gmir cc --target=aarch64 -O2 -c x.c      # clang, with gmir in its pipeline
  gmir explore x.mir --html report.html    # the alternatives, and why each won or lost
  gmir verify x.mir y.mir                  # a proof that y.mir refines x.mir

Exit status: 0 done or proved, 1 the answer is no, 2 bad usage or unreadable input, 3 undecided."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Rewrites generic MIR into shorter MIR that llc's regbankselect can take
    Combine(combine::Args),
    /// Shows the other forms of each value, what they cost, and the rules that lead to the best
    Explore(explore::Args),
    /// Lists what is malformed, or illegal for the target
    Check(check::Args),
    /// Proves that AFTER refines BEFORE, or prints a counterexample
    Verify(proof::verify::Args),
    /// Interprets a function, and names poison and undefined behaviour where they arise
    Run(proof::run::Args),
    /// Prints or proves the rule book
    #[command(subcommand)]
    Rules(proof::rules::Command),
    /// Runs fixtures, and shows how their output differs from what they expect
    Test(fixtures::Args),
    /// Compiles and links as clang does, with gmir in the pipeline
    Cc(cc::Args),
    /// Prints the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script: Vec<u8> = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "gmir", &mut script);
    files::write(std::path::Path::new("-"), [script]).map(|()| Status::Done)
}

fn main() {
    let cli = Cli::parse_from(source::with_long_flags(std::env::args_os()));
    if matches!(&cli.command, Command::Combine(args) if args.verbose) {
        tracing_subscriber::fmt()
            .with_max_level(tracing::Level::DEBUG)
            .with_writer(std::io::stderr)
            .with_target(false)
            .with_level(false)
            .without_time()
            .init();
    }
    let outcome = match cli.command {
        Command::Combine(args) => combine::run(&args),
        Command::Test(args) => fixtures::run(&args),
        Command::Completions { shell } => completions(shell),
        Command::Explore(args) => explore::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Verify(args) => proof::verify::run(&args),
        Command::Run(args) => proof::run::run(&args),
        Command::Rules(command) => proof::rules::run(&command),
        Command::Cc(args) => cc::run(&args),
    };
    let status = failure::status(outcome);
    let _ = std::io::stdout().flush();
    // An ordinary exit has the allocator hand its pages back one range at a time, a tenth of a small run.
    signal_hook::low_level::exit(status as i32)
}
