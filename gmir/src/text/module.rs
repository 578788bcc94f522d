//! A MIR file: its YAML documents, and what lies between them.

use super::EmbeddedIr;
use crate::{Dialect, Error, Function, Layout};
use memchr::memmem;
use std::ops::Range;

/// A file cut into documents. Functions are parsed one at a time, so that threads can share the work.
#[derive(Debug)]
pub struct Module<'a> {
    text: &'a str,
    pub ir: EmbeddedIr<'a>,
    /// The LLVM that wrote the file, as its keys tell.
    pub dialect: Dialect,
    /// Where each function's document lies, without its `---` and `...` lines.
    functions: Vec<Range<usize>>,
}

impl<'a> Module<'a> {
    /// Offsets are 32 bits, and a function's text grows while it is rewritten.
    pub const MAX_BYTES: usize = 1 << 30;

    pub fn new(text: &'a str) -> Result<Module<'a>, Error> {
        if text.len() > Module::MAX_BYTES {
            return Err(Error::new(0, "the file is larger than the limit of 1 GiB; split it with llvm-extract"));
        }
        let mut module = Module { text, ir: EmbeddedIr::default(), dialect: Dialect::default(), functions: Vec::new() };
        let bytes = text.as_bytes();
        let line_end = |at: usize| memchr::memchr(b'\n', &bytes[at..]).map_or(text.len(), |length| at + length + 1);
        let is_marker = |at: &usize| {
            matches!(&bytes[*at..], [b'-', b'-', b'-', rest @ ..] | [b'.', b'.', b'.', rest @ ..]
                if rest.first().is_none_or(u8::is_ascii_whitespace))
        };
        let first = text.len() - text.trim_start_matches('\u{feff}').len();
        let found = memmem::find_iter(bytes, "\n---").chain(memmem::find_iter(bytes, "\n..."));
        let mut markers: Vec<usize> = found.map(|at| at + 1).chain([first]).filter(is_marker).collect();
        markers.sort_unstable();
        let (mut start, mut is_ir) = (first, false);
        for marker in markers.into_iter().chain([text.len()]) {
            let document = &text[start..marker];
            if is_ir {
                module.ir = EmbeddedIr::new(document);
            } else if document.lines().any(|line| !matches!(line.trim_start().bytes().next(), None | Some(b'#'))) {
                module.functions.push(start..marker);
            }
            start = line_end(marker);
            is_ir = text[marker..start].strip_prefix("---").is_some_and(|rest| rest.trim_start().starts_with('|'));
        }
        if let Some(first) = module.functions.first() {
            let keys = &bytes[first.clone()];
            let has = |key: &str| memmem::find(keys, key.as_bytes()).is_some();
            if !has("\nhasFakeUses:") && (has("\nhasEHCatchret:") || has(" savePoint:       ''")) {
                module.dialect = Dialect::Llvm19;
            }
        }
        Ok(module)
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn function_count(&self) -> usize {
        self.functions.len()
    }

    /// Where function `index` lies in the file. Everything outside these ranges is written back as it is.
    pub fn range(&self, index: usize) -> Range<usize> {
        self.functions[index].clone()
    }

    /// Parses one function and checks its types.
    pub fn function(&self, index: usize, layout: Layout) -> Result<Function, Error> {
        let range = self.range(index);
        Function::read(&self.text[range.clone()], range.start, layout, self.dialect)
    }

    pub fn functions(&self, layout: Layout) -> Result<Vec<Function>, Error> {
        (0..self.function_count()).map(|index| self.function(index, layout)).collect()
    }

    /// The whole file, with `functions` in the place of its own.
    pub fn write(&self, functions: &[Function]) -> String {
        let (mut out, mut done) = (String::with_capacity(self.text.len()), 0);
        for (range, function) in self.functions.iter().zip(functions) {
            out.push_str(&self.text[done..range.start]);
            function.write(&mut out);
            done = range.end;
        }
        out + &self.text[done..]
    }

    /// The commands on the file's `# RUN:` lines, with continuation lines joined.
    pub fn run_lines(&self) -> Vec<String> {
        let mut commands: Vec<String> = Vec::new();
        for line in self.text.trim_start_matches('\u{feff}').lines() {
            let Some(command) = line.strip_prefix('#').and_then(|rest| rest.trim_start().strip_prefix("RUN:")) else {
                continue;
            };
            match commands.last_mut().filter(|last| last.ends_with('\\')) {
                Some(last) => last.replace_range(last.len() - 1.., command.trim_end()),
                None => commands.push(command.trim().to_owned()),
            }
        }
        commands
    }
}
