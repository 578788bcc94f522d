//! Exit statuses, and the messages that go with them.

use std::fmt::Display;
use std::io::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done = 0,
    /// Illegal, refuted, or a failed fixture.
    No = 1,
    /// Bad usage or unreadable input.
    Usage = 2,
    Undecided = 3,
}

/// Why a command stopped. The message is ready to print.
#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub message: String,
}

pub type Outcome = Result<Status, Failure>;

impl Failure {
    pub fn new(status: Status, message: impl Display) -> Failure {
        Failure { status, message: format!("error: {message}") }
    }

    pub fn usage(message: impl Display) -> Failure {
        Failure::new(Status::Usage, message)
    }
}

/// Prints a line on standard error, which may be closed.
pub fn report(message: impl Display) {
    let _ = writeln!(anstream::stderr(), "{message}");
}

/// Reports a failure, and gives the exit status.
pub fn status(outcome: Outcome) -> Status {
    outcome.unwrap_or_else(|failure| {
        report(failure.message);
        failure.status
    })
}
