//! Finds many lines of one file, without counting from its start each time.

pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Lines<'a> {
        Lines { text, starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect() }
    }

    /// The number of the line that holds an offset, and its trimmed text.
    pub fn at(&self, offset: usize) -> (usize, &'a str) {
        let number = self.starts.partition_point(|start| *start <= offset);
        (number, self.text[self.starts[number - 1]..].lines().next().unwrap_or("").trim())
    }
}
