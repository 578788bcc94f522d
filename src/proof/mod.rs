//! `gmir verify`, `gmir run` and `gmir rules`.

mod analyses;
mod lines;
pub mod rules;
pub mod run;
mod solver;
pub mod verify;

use crate::failure::Status;

fn status(refuted: usize, undecided: usize) -> Status {
    match (refuted, undecided) {
        (0, 0) => Status::Done,
        (0, _) => Status::Undecided,
        _ => Status::No,
    }
}
