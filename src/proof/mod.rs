//! `gmir verify`, `gmir run` and `gmir rules`.

mod analyses;
mod lines;
mod rules;
mod run;
mod solver;
mod verify;

pub use verify::check;

use crate::failure::{Outcome, Status};

#[derive(clap::Subcommand)]
pub enum Command {
    Verify(verify::Args),
    Run(run::Args),
    /// Prints or proves the rule book
    #[command(subcommand)]
    Rules(rules::Command),
}

pub fn run(command: &Command) -> Outcome {
    match command {
        Command::Verify(args) => verify::run(args),
        Command::Run(args) => run::run(args),
        Command::Rules(command) => rules::run(command),
    }
}

fn status(refuted: usize, undecided: usize) -> Status {
    match (refuted, undecided) {
        (0, 0) => Status::Done,
        (0, _) => Status::Undecided,
        _ => Status::No,
    }
}
