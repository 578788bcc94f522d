//! The YAML around a function's body. Only top-level keys are parsed; their values are searched when needed.

use super::cursor::is_word;
use super::scan;
use crate::{Dialect, Error, Function, Layout, Text};
use hashbrown::HashMap;
use memchr::memmem;

#[derive(Clone, Debug, Default)]
pub(crate) struct Document {
    /// Its offset in the file, and its length.
    pub base: usize,
    pub length: usize,
    /// Each key, and its value from just after the colon up to the next key.
    pub keys: Vec<(Text, Text)>,
    /// By [`key_hash`]: one more than the index from which to search the keys, or zero.
    first_keys: Vec<u8>,
    /// The lines of the body, and the part of the document that they stand for. These differ if the body was quoted.
    pub body: Text,
    pub body_in_document: Text,
    /// The end of that part: a comment on the line of a quoted body.
    pub after_quote: Text,
    /// The comments before the first block.
    pub preamble: Text,
    pub indent: Text,
    pub crlf: bool,
    /// It ends a file of llc's without a `...`, so that only its last instruction shows it to be whole.
    pub is_unclosed: bool,
    /// Replacements outside the body.
    pub edits: Vec<(Text, String)>,
}

/// A number below 256 that tells llc's keys apart well enough.
#[inline]
fn key_hash(key: &[u8]) -> usize {
    (key.len() * 23 + key.first().map_or(0, |first| usize::from(*first))) % 256
}

/// A YAML scalar at the start of `value`, without its quotes, and its length unless its quote is never closed.
fn scalar(value: &str) -> (String, Option<usize>) {
    let mut out = String::new();
    let mut chars = value.char_indices().peekable();
    match chars.next() {
        Some((_, '\'')) => {
            while let Some((at, c)) = chars.next() {
                if c == '\'' && chars.next_if(|(_, next)| *next == '\'').is_none() {
                    return (out, Some(at + 1));
                }
                out.push(c);
            }
        }
        Some((_, '"')) => {
            while let Some((at, c)) = chars.next() {
                out.push(match c {
                    '"' => return (out, Some(at + 1)),
                    '\\' => match chars.next().map_or('\\', |(_, escaped)| escaped) {
                        'n' => '\n',
                        't' => '\t',
                        'x' => {
                            let digits: String = chars.by_ref().take(2).map(|(_, digit)| digit).collect();
                            u8::from_str_radix(&digits, 16).map_or('?', char::from)
                        }
                        other => other,
                    },
                    _ => c,
                });
            }
        }
        _ => {
            let plain = plain(value);
            return (plain.to_owned(), Some(plain.len()));
        }
    }
    (out, None)
}

/// Whether some line is neither blank nor a comment.
pub(super) fn has_content(text: &str) -> bool {
    text.lines().any(|line| !matches!(line.trim_start().bytes().next(), None | Some(b'#')))
}

/// The first line of a value, without blanks and comment.
fn plain(value: &str) -> &str {
    let value = value.trim_ascii_start();
    let bytes = value.as_bytes();
    let ends = |at: &usize| bytes[*at] == b'\n' || (bytes[*at] == b'#' && *at > 0 && bytes[at - 1] == b' ');
    value[..(0..bytes.len()).find(ends).unwrap_or(bytes.len())].trim_ascii_end()
}

/// Each `key: scalar` inside a nested value, flow or block, with the scalar's position.
pub(super) fn fields<'a>(value: &'a str, key: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
    // What looks like a key inside a quoted scalar is none.
    let mut done = 0;
    scan::colons_after(value.as_bytes(), key.as_bytes()).filter_map(move |colon| {
        let (at, rest) = (colon - key.len(), value[colon + 1..].trim_start_matches(' '));
        let length = match rest.bytes().next()? {
            b'\'' | b'"' => scalar(rest).1.unwrap_or(rest.len()),
            _ => rest.bytes().position(|byte| matches!(byte, b',' | b'}' | b'\n' | b'\r' | b'#')).unwrap_or(rest.len()),
        };
        (at >= done && value[..at].ends_with([' ', '{', ',', '\n'])).then(|| {
            done = value.len() - rest.len() + length;
            (value.len() - rest.len(), rest[..length].trim_end())
        })
    })
}

impl Function {
    /// `lines` has the offset in the file of each line of `text` that is not indented.
    pub(super) fn read(
        text: &str,
        base: usize,
        lines: &[u32],
        layout: Layout,
        dialect: Dialect,
    ) -> Result<Function, Error> {
        let pool = String::with_capacity(text.len() + text.len() / 16 + 512) + text;
        let mut function = Function { layout, dialect, pool, ..Function::default() };
        function.document = Document { base, length: text.len(), ..Document::default() };
        function.read_keys(lines)?;
        let name = function.key("name").ok_or_else(|| Error::new(base, "this function has no `name:` key"))?;
        function.name = scalar(name.trim_start()).0;
        // The body of a function that GlobalISel gave up on may be half translated.
        if !function.flag("failedISel") {
            function.locate_body()?;
            function.read_body()?;
        } else if dialect == Dialect::Llvm19 {
            // LLVM 19 cannot read the `nusw` that it prints, even in a body that it discards.
            let flags = memmem::find_iter(text.as_bytes(), " nusw G_").map(|at| Text::new(at..at + " nusw".len()));
            function.document.edits.extend(flags.map(|flag| (flag, String::new())));
        }
        Ok(function)
    }

    fn read_keys(&mut self, lines: &[u32]) -> Result<(), Error> {
        let (bytes, document) = (self.pool.as_bytes(), &mut self.document);
        document.crlf = memchr::memchr(b'\n', bytes).is_some_and(|end| bytes[..end].ends_with(b"\r"));
        document.keys.reserve(lines.len());
        document.first_keys = vec![0; 256];
        let mut seen = [false; 2];
        for start in lines.iter().map(|line| *line as usize - document.base) {
            if matches!(bytes.get(start), None | Some(b' ' | b'\n' | b'\r' | b'#' | b'-' | b']' | b'}')) {
                continue;
            }
            let mut length = scan::word_length(&bytes[start..]);
            while length.is_multiple_of(16)
                && let more @ 1.. = scan::word_length(&bytes[start + length..])
            {
                length += more;
            }
            let colon = start + length + bytes[start + length..].iter().take_while(|byte| **byte == b' ').count();
            if length == 0 || bytes.get(colon) != Some(&b':') {
                let message = match bytes[start] {
                    b'\t' => "YAML does not allow a tab as indentation; use spaces",
                    _ => "expected a `key:` of a MIR function; `llc -stop-after=legalizer` turns LLVM IR into MIR",
                };
                return Err(Error::new(document.base + start, message));
            }
            if let Some((_, value)) = document.keys.last_mut() {
                value.end = start as u32;
            }
            document.keys.push((Text::new(start..start + length), Text::new(colon + 1..bytes.len())));
            let repeated =
                ["name", "body"].iter().zip(&mut seen).find(|(key, _)| key.as_bytes() == &bytes[start..start + length]);
            if let Some((key, is_seen)) = repeated
                && std::mem::replace(is_seen, true)
            {
                let message =
                    format!("this is the function's second `{key}:`; a `---` line must stand between two functions");
                return Err(Error::new(document.base + start, message));
            }
            let first = &mut document.first_keys[key_hash(&bytes[start..start + length])];
            *first = if *first == 0 { document.keys.len().min(255) as u8 } else { *first };
        }
        Ok(())
    }

    fn locate_body(&mut self) -> Result<(), Error> {
        let Some(value) = self.key_text("body") else { return Ok(()) };
        let text = self.text(value);
        let start = value.end as usize - text.trim_start().len();
        if text.trim_start().starts_with(['"', '\'']) {
            let (lines, length) = scalar(text.trim_start());
            let error = |at: usize, message: &str| Error::new(self.document.base + at, message);
            let length = length.ok_or_else(|| error(start, "the body's quote is never closed"))?;
            let rest = &text.trim_start()[length..];
            if has_content(rest) {
                return Err(error(
                    start + length - 1,
                    "this quote ends the body, and text follows; `body: |` needs no quotes",
                ));
            }
            let indented: String = lines.lines().map(|line| format!("  {line}\n")).collect();
            let comment = rest.lines().next().unwrap_or("").len();
            self.document.body = self.add_text(&indented);
            self.document.body_in_document = Text::new(start..start + length + comment);
            self.document.after_quote = Text::new(start + length..start + length + comment);
        } else {
            let lines = text.find('\n').map_or(value.end as usize, |end| value.start as usize + end + 1);
            self.document.body = Text::new(lines..value.end as usize);
            self.document.body_in_document = self.document.body;
            if let Some(body) = self.with_short_stack_names() {
                self.document.body = self.add_text(&body);
            }
        }
        Ok(())
    }

    /// llc prints stack names without quotes, and cannot read back an unusual one. The number alone will do.
    fn with_short_stack_names(&self) -> Option<String> {
        let stack = self.key("stack")?;
        let mut ids = fields(stack, "id").peekable();
        let mut unusual: HashMap<&str, String> = HashMap::new();
        for (at, name) in fields(stack, "name").filter(|(_, name)| *name != "''" && !is_word(name)) {
            let id = std::iter::from_fn(|| ids.next_if(|(before, _)| *before < at)).last();
            unusual.extend(id.map(|(_, id)| (id, scalar(name).0)).filter(|(_, name)| !is_word(name)));
        }
        if unusual.is_empty() {
            return None;
        }
        let shorten = |piece: &str| {
            let (id, rest) = piece.split_once('.')?;
            Some(format!("{id}{}", rest.strip_prefix(unusual.get(id)?)?))
        };
        let pieces = self.text(self.document.body).split("%stack.");
        Some(pieces.map(|piece| shorten(piece).unwrap_or(piece.to_owned())).collect::<Vec<_>>().join("%stack."))
    }

    /// Whether llc printed the keys. People leave out the ones that they do not need.
    pub(super) fn is_from_llc(&self) -> bool {
        self.key_text("hasWinCFI").is_some()
    }

    pub(super) fn key_text(&self, name: &str) -> Option<Text> {
        let first = *self.document.first_keys.get(key_hash(name.as_bytes()))?;
        let later = self.document.keys.get(usize::from(first).checked_sub(1)?..)?;
        later.iter().find(|(key, _)| &self.pool.as_bytes()[key.range()] == name.as_bytes()).map(|(_, value)| *value)
    }

    /// The text of a top-level key as it was read, from just after its colon up to the next key.
    pub fn key(&self, name: &str) -> Option<&str> {
        self.key_text(name).map(|value| self.text(value))
    }

    /// Whether a top-level key such as `legalized` is true.
    pub fn flag(&self, name: &str) -> bool {
        let Some(value) = self.key_text(name) else {
            return self.document.edits.iter().any(|(_, line)| line.trim_end().strip_prefix(name) == Some(": true"));
        };
        let edit = self.document.edits.iter().find(|(range, _)| *range == value);
        let value = edit.map_or(self.text(value), |(_, new)| new).trim_ascii_start();
        !value.starts_with('f') && plain(value).trim_matches(['\'', '"']).eq_ignore_ascii_case("true")
    }

    /// Every scalar called `field` at any depth under a top-level key as it was read, without quotes.
    pub fn fields<'a>(&'a self, key: &str, field: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.field_texts(key, field).map(|text| self.text(text))
    }

    pub(super) fn field_texts<'a>(&'a self, key: &str, field: &'a str) -> impl Iterator<Item = Text> + use<'a> {
        let value = self.key_text(key).unwrap_or_default();
        fields(self.text(value), field).map(move |(at, scalar)| {
            let quote =
                usize::from(scalar.len() > 1 && scalar.starts_with(['\'', '"']) && scalar.ends_with(['\'', '"']));
            let start = value.start as usize + at;
            Text::new(start + quote..start + scalar.len() - quote)
        })
    }

    /// Sets a top-level key other than `body`. `value` is what follows the colon, as [`Function::key`] returns it.
    pub fn set_key(&mut self, name: &str, value: &str) {
        let value = format!("{}{}", value.trim_end(), self.newline());
        let (old, label) = (self.key_text(name), format!("{name}:"));
        let edits = &mut self.document.edits;
        match old {
            Some(old) => {
                edits.retain(|(range, _)| range.start < old.start || range.start >= old.end);
                edits.push((old, value));
            }
            None => {
                edits.retain(|(_, line)| !line.starts_with(&label));
                edits.push((Text::default(), label + &value));
            }
        }
    }

    pub fn set_flag(&mut self, name: &str, value: bool) {
        if self.flag(name) != value {
            let blanks = self.key(name).map_or(1, |old| old.len() - old.trim_start_matches(' ').len());
            self.set_key(name, &format!("{:blanks$}{value}", ""));
        }
    }

    /// The offset in the file of the function's first line, for errors.
    pub fn offset(&self) -> usize {
        self.document.base
    }

    pub(super) fn newline(&self) -> &'static str {
        if self.document.crlf { "\r\n" } else { "\n" }
    }
}
