//! A MIR file: its YAML documents, and what lies between them.

use super::document::has_content;
use super::{EmbeddedIr, scan};
use crate::{Dialect, Error, Function, Layout, Op, Traits};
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
    /// Where each line starts that is not indented: the markers, the functions' keys and the comments.
    outer_lines: Vec<u32>,
}

const CUT_SHORT: &str = "the file ends without the `...` that llc prints last, so it seems to have been cut short";

impl<'a> Module<'a> {
    /// Offsets are 32 bits, and a function's text grows while it is rewritten.
    pub const MAX_BYTES: usize = 1 << 30;

    pub fn new(text: &'a str) -> Result<Module<'a>, Error> {
        if text.len() > Module::MAX_BYTES {
            return Err(Error::new(0, "the file is larger than the limit of 1 GiB; split it with llvm-extract"));
        }
        if !text.contains('\n') && text.trim_end().contains('\r') {
            return Err(Error::new(
                0,
                "the lines end in a carriage return alone; save the file with LF or CRLF line ends",
            ));
        }
        let (bytes, first) = (text.as_bytes(), text.len() - text.trim_start_matches('\u{feff}').len());
        let (ir, dialect) = Default::default();
        let mut module = Module { text, ir, dialect, functions: Vec::new(), outer_lines: vec![first as u32] };
        scan::outer_lines(bytes, &mut module.outer_lines);
        let line_end = |at: usize| memchr::memchr(b'\n', &bytes[at..]).map_or(text.len(), |length| at + length + 1);
        let is_marker = |at: &usize| {
            matches!(&bytes[*at..], [b'-', b'-', b'-', rest @ ..] | [b'.', b'.', b'.', rest @ ..]
                if rest.first().is_none_or(u8::is_ascii_whitespace))
        };
        let markers = module.outer_lines.iter().map(|at| *at as usize).filter(is_marker);
        let (mut start, mut is_ir) = (first, false);
        for marker in markers.chain([text.len()]) {
            let document = &text[start..marker];
            if is_ir && marker == text.len() && document.trim_start().starts_with("; ModuleID") {
                return Err(Error::new(text.trim_end().len(), CUT_SHORT));
            } else if is_ir {
                module.ir = EmbeddedIr::new(document);
            } else if has_content(document) {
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
        let lines = self.outer_lines.partition_point(|at| (*at as usize) < range.start)
            ..self.outer_lines.partition_point(|at| (*at as usize) < range.end);
        let text = &self.text[range.clone()];
        let read = Function::read(text, range.start, &self.outer_lines[lines], layout, self.dialect);
        // People leave the last `...` out, but not the last terminator of a function that llc has printed.
        if range.end == self.text.len() && (text.contains("\nhasWinCFI:") || self.ir.text.contains("; ModuleID")) {
            let is_whole = |function: &Function| {
                let last = function.insts().filter(|inst| inst.op() != Op::Comment).last();
                text.ends_with('\n')
                    && last.is_some_and(|inst| inst.op().is(Traits::BARRIER) || inst.op() == Op::Unknown)
            };
            return match read {
                Ok(function) if !is_whole(&function) => Err(Error::new(self.text.trim_end().len(), CUT_SHORT)),
                Ok(mut function) => {
                    function.document.is_unclosed = true;
                    Ok(function)
                }
                Err(error) => Err(Error::new(error.offset, format!("{error}; {CUT_SHORT}"))),
            };
        }
        read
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
        let lines = self.outer_lines.iter().map(|at| &self.text[*at as usize..]).filter(|rest| rest.starts_with('#'));
        for line in lines.filter_map(|rest| rest.lines().next()) {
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
