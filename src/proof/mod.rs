//! `gmir verify`, `gmir run` and `gmir rules`.

mod rules;
mod solver;

use crate::failure::{Outcome, Status};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print or prove the rule book
    #[command(subcommand)]
    Rules(rules::Command),
}

pub fn run(command: &Command) -> Outcome {
    match command {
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
