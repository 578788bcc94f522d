//! `gmir verify`, `gmir run` and `gmir rules`.

use crate::failure::{Failure, Outcome};

#[derive(clap::Subcommand)]
pub enum Command {
    Verify,
}

pub fn run(_: &Command) -> Outcome {
    Err(Failure::usage("not built yet"))
}
