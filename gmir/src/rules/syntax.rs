//! S-expressions, and the `each` form that stamps out a family of rules.

use crate::Error;
use std::borrow::Cow;
use std::ops::Range;

const MAX_DEPTH: usize = 32;
/// The most expressions that one file may expand to.
const MAX_ITEMS: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(super) struct Sexp<'a> {
    pub span: Range<usize>,
    pub form: Form<'a>,
}

#[derive(Clone, Debug)]
pub(super) enum Form<'a> {
    Atom(Cow<'a, str>),
    List(Vec<Sexp<'a>>),
    /// `[...]`: a computed constant.
    Brackets(Vec<Sexp<'a>>),
}

impl<'a> Sexp<'a> {
    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::new(self.span.start, message)
    }

    pub fn atom(&self) -> Option<&str> {
        match &self.form {
            Form::Atom(text) => Some(text),
            _ => None,
        }
    }

    pub fn list(&self) -> Option<&[Sexp<'a>]> {
        match &self.form {
            Form::List(items) => Some(items),
            _ => None,
        }
    }

    /// The items of a list, or the atom alone.
    fn items(&self) -> &[Sexp<'a>] {
        self.list().unwrap_or(std::slice::from_ref(self))
    }

    /// Replaces `$NAME`: by any expression where it stands alone, and by an atom inside a word.
    fn substitute(&self, names: &[Sexp<'a>], values: &[Sexp<'a>], budget: &mut usize) -> Sexp<'a> {
        *budget = budget.saturating_sub(1);
        let mut all = |items: &[Sexp<'a>]| items.iter().map(|item| item.substitute(names, values, budget)).collect();
        let form = match &self.form {
            Form::List(items) => Form::List(all(items)),
            Form::Brackets(items) => Form::Brackets(all(items)),
            Form::Atom(text) if text.contains('$') && text.len() < 256 => {
                let mut text = text.to_string();
                for (name, value) in names.iter().filter_map(Sexp::atom).zip(values) {
                    match value.atom() {
                        Some(word) if text.contains(name) => text = text.replace(name, word),
                        None if text == name => return value.substitute(&[], &[], budget),
                        _ => {}
                    }
                }
                Form::Atom(text.into())
            }
            atom => atom.clone(),
        };
        Sexp { span: self.span.clone(), form }
    }
}

/// The top-level expressions of a file, with every `each` expanded.
pub(super) fn read(text: &str) -> Result<Vec<Sexp<'_>>, Error> {
    let mut pending = expressions(text)?;
    pending.reverse();
    let (mut done, mut budget) = (Vec::new(), MAX_ITEMS);
    while let Some(item) = pending.pop() {
        let Some([head, rest @ ..]) = item.list().filter(|items| items.first().and_then(Sexp::atom) == Some("each"))
        else {
            done.push(item);
            continue;
        };
        let [names, rows, body @ ..] = rest else {
            return Err(head.error("expected (each ($NAME...) (ROW...) RULE...)"));
        };
        if let Some(name) = names.items().iter().find(|name| !name.atom().is_some_and(|name| name.starts_with('$'))) {
            return Err(name.error("expected a name that starts with `$`"));
        }
        for row in rows.items().iter().rev() {
            if row.items().len() != names.items().len() {
                return Err(row.error(format!("this row must have {} entries, one for each name", names.items().len())));
            }
            pending.extend(body.iter().rev().map(|rule| rule.substitute(names.items(), row.items(), &mut budget)));
            if budget == 0 {
                return Err(head.error(format!("this file expands to more than {MAX_ITEMS} expressions")));
            }
        }
    }
    Ok(done)
}

fn expressions(text: &str) -> Result<Vec<Sexp<'_>>, Error> {
    let bytes = text.as_bytes();
    // Each open bracket, and where its items start in `items`.
    let mut open: Vec<(usize, usize)> = Vec::new();
    let mut items: Vec<Sexp<'_>> = Vec::new();
    let mut at = text.len() - text.trim_start_matches('\u{feff}').len();
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b';' => at = memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length),
            b'(' | b'[' if open.len() == MAX_DEPTH => {
                return Err(Error::new(start, format!("rules nest at most {MAX_DEPTH} deep")));
            }
            b'(' | b'[' => open.push((start, items.len())),
            b')' | b']' => {
                let (from, first) = open
                    .pop()
                    .filter(|(from, _)| (bytes[*from] == b'(') == (byte == b')'))
                    .ok_or_else(|| Error::new(start, format!("this `{}` closes nothing", byte as char)))?;
                let inside = items.split_off(first);
                items.push(Sexp {
                    span: from..at,
                    form: if byte == b')' { Form::List(inside) } else { Form::Brackets(inside) },
                });
            }
            _ if byte.is_ascii_whitespace() => {}
            _ => {
                while bytes.get(at).is_some_and(|byte| {
                    !byte.is_ascii_whitespace() && !matches!(byte, b'(' | b')' | b'[' | b']' | b';')
                }) {
                    at += 1;
                }
                items.push(Sexp { span: start..at, form: Form::Atom(text[start..at].into()) });
            }
        }
    }
    match open.first() {
        Some((from, _)) => Err(Error::new(*from, "this bracket is never closed")),
        None => Ok(items),
    }
}
