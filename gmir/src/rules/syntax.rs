//! S-expressions, and the `each` form that stamps out a family of rules.

use crate::Error;
use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

const MAX_DEPTH: usize = 32;
const MAX_WORD: usize = 256;
/// The most expressions that one file may expand to.
const MAX_ITEMS: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(super) struct Sexp<'a> {
    pub span: Range<usize>,
    pub form: Form<'a>,
    /// Whether a `$NAME` stands in it. What has none is shared among the rules of a family.
    has_names: bool,
    /// How many expressions it is, with those inside it, and how deep they nest.
    size: u32,
    depth: u8,
}

#[derive(Clone, Debug)]
pub(super) enum Form<'a> {
    Atom(Cow<'a, str>),
    List(Rc<[Sexp<'a>]>),
    /// `[...]`: a computed constant.
    Brackets(Rc<[Sexp<'a>]>),
}

impl<'a> Sexp<'a> {
    fn new(span: Range<usize>, form: Form<'a>) -> Sexp<'a> {
        let (has_names, size, depth) = match &form {
            Form::Atom(text) => (text.len() < MAX_WORD && text.bytes().any(|byte| byte == b'$'), 1, 0),
            Form::List(items) | Form::Brackets(items) => {
                items.iter().fold((false, 1u32, 1), |(has, size, depth), it| {
                    (has | it.has_names, size.saturating_add(it.size), it.depth.saturating_add(1).max(depth))
                })
            }
        };
        Sexp { span, form, has_names, size, depth }
    }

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
    fn substitute(&self, names: &[Sexp<'a>], values: &[Sexp<'a>]) -> Sexp<'a> {
        let all = |items: &[Sexp<'a>]| items.iter().map(|item| item.substitute(names, values)).collect();
        let form = match &self.form {
            _ if !self.has_names => return self.clone(),
            Form::List(items) => Form::List(all(items)),
            Form::Brackets(items) => Form::Brackets(all(items)),
            Form::Atom(text) => {
                let (mut done, mut rest) = (String::new(), &**text);
                while let Some(at) = rest.bytes().position(|byte| byte == b'$').filter(|_| done.len() < MAX_WORD) {
                    let mut bound = names.iter().filter_map(Sexp::atom).zip(values);
                    let (name, word) = match bound.find(|(name, _)| rest[at..].starts_with(name)) {
                        Some((name, value)) if name == text => return value.clone(),
                        Some((name, value)) => {
                            (name, value.atom().filter(|word| word.len() < MAX_WORD).unwrap_or(name))
                        }
                        None => ("$", "$"),
                    };
                    done.extend([&rest[..at], word]);
                    rest = &rest[at + name.len()..];
                }
                Form::Atom((done + rest).into())
            }
        };
        Sexp::new(self.span.clone(), form)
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
            for rule in body.iter().rev().map(|rule| rule.substitute(names.items(), row.items())) {
                budget = budget.saturating_sub(rule.size as usize);
                if budget == 0 || rule.depth as usize > MAX_DEPTH {
                    let limits = format!("more than {MAX_ITEMS} expressions, or nests more than {MAX_DEPTH} deep");
                    return Err(head.error(format!("this file expands to {limits}")));
                }
                pending.push(rule);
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
            b';' => at = memchr::memchr2(b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |length| start + length),
            b'(' | b'[' if open.len() == MAX_DEPTH => {
                return Err(Error::new(start, format!("rules nest at most {MAX_DEPTH} deep")));
            }
            b'(' | b'[' => open.push((start, items.len())),
            b')' | b']' => {
                let (from, first) = open
                    .pop()
                    .filter(|(from, _)| (bytes[*from] == b'(') == (byte == b')'))
                    .ok_or_else(|| Error::new(start, format!("this `{}` closes nothing", byte as char)))?;
                let inside = items.drain(first..).collect();
                items.push(Sexp::new(from..at, if byte == b')' { Form::List(inside) } else { Form::Brackets(inside) }));
            }
            _ if byte.is_ascii_whitespace() => {}
            _ => {
                while bytes.get(at).is_some_and(|byte| {
                    !byte.is_ascii_whitespace() && !matches!(byte, b'(' | b')' | b'[' | b']' | b';')
                }) {
                    at += 1;
                }
                if at - start >= MAX_WORD {
                    return Err(Error::new(start, format!("a word has fewer than {MAX_WORD} bytes")));
                }
                items.push(Sexp::new(start..at, Form::Atom(text[start..at].into())));
            }
        }
    }
    match open.first() {
        Some((from, _)) => Err(Error::new(*from, "this bracket is never closed")),
        None => Ok(items),
    }
}
