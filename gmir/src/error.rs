//! Errors that point into a text.

use std::fmt;

/// What is wrong, and where. The caller knows the file and shows the line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// A byte offset into the text that was read.
    pub offset: usize,
    pub message: String,
}

impl Error {
    pub fn new(offset: usize, message: impl Into<String>) -> Error {
        Error { offset, message: message.into() }
    }
}

/// The number, from one, of the line of `text` that holds the byte at `offset`.
pub fn line_number(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
