//! The `gmir` command. All files, subprocesses and reports are here; the libraries take text and return values.

mod cc;
mod check;
mod explore;
mod failure;
mod files;
mod proof;
mod source;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A GlobalISel-style combiner for LLVM's generic MIR.
#[derive(Parser)]
#[command(name = "gmir", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Explore(explore::Args),
    Check(check::Args),
    #[command(flatten)]
    Proof(proof::Command),
    Cc(cc::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse_from(source::with_long_flags(std::env::args_os())).command {
        Command::Explore(args) => explore::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Proof(command) => proof::run(&command),
        Command::Cc(args) => cc::run(&args),
    };
    failure::exit_code(outcome)
}
