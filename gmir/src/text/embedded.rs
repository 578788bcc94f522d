//! The little that gmir needs from the LLVM IR at the top of a MIR file.

use hashbrown::HashMap;
use memchr::memmem;

#[derive(Debug, Default)]
pub struct EmbeddedIr<'a> {
    /// Empty if the file has no IR.
    pub text: &'a str,
    pub triple: Option<&'a str>,
    /// The `define` lines by name.
    definitions: HashMap<String, &'a str>,
    groups: HashMap<&'a str, &'a str>,
}

/// The first line of a function in the IR, with its attribute group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Definition<'a> {
    pub line: &'a str,
    /// The text of its `attributes #N` group.
    pub group: &'a str,
}

/// The lines of `text` that start with `keyword`, after their indentation.
fn lines_with<'a>(text: &'a str, keyword: &'static str) -> impl Iterator<Item = &'a str> {
    memmem::find_iter(text.as_bytes(), keyword).filter_map(move |at| {
        let before = text[..at].trim_end_matches([' ', '\t']);
        let length = memchr::memchr(b'\n', &text.as_bytes()[at..]).unwrap_or(text.len() - at);
        (before.is_empty() || before.ends_with('\n')).then(|| text[at..at + length].trim_end())
    })
}

/// The name after the first `@`, with its `\22` escapes decoded.
fn global_name(line: &str) -> Option<String> {
    let rest = line.split_once('@')?.1;
    let Some(quoted) = rest.strip_prefix('"') else {
        return Some(rest.split_once('(')?.0.trim_end().to_owned());
    };
    let (mut rest, mut bytes) = (quoted.split_once('"')?.0, Vec::new());
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([code.unwrap_or(b'\\')]));
        rest = escaped.get(if code.is_some() { 2 } else { 1 }..)?;
    }
    bytes.extend(rest.bytes());
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

impl<'a> EmbeddedIr<'a> {
    pub fn new(text: &'a str) -> EmbeddedIr<'a> {
        let group = |line: &'a str| line["attributes ".len()..].split_once('=').map(|(id, group)| (id.trim(), group));
        EmbeddedIr {
            text,
            triple: lines_with(text, "target triple").next().and_then(|line| line.split('"').nth(1)),
            definitions: lines_with(text, "define ").filter_map(|line| Some((global_name(line)?, line))).collect(),
            groups: lines_with(text, "attributes #").filter_map(group).collect(),
        }
    }

    /// The function of this name, if the IR has its body.
    pub fn definition(&self, name: &str) -> Option<Definition<'a>> {
        self.definitions.get(name).map(|line| self.with_group(line))
    }

    /// The functions that the IR only declares. Each call reads the IR again.
    pub fn declarations(&self) -> impl Iterator<Item = (String, Definition<'a>)> {
        lines_with(self.text, "declare ").filter_map(|line| Some((global_name(line)?, self.with_group(line))))
    }

    /// The text of the attribute group `#N`.
    pub fn group(&self, id: &str) -> Option<&'a str> {
        self.groups.get(id).copied()
    }

    fn with_group(&self, line: &'a str) -> Definition<'a> {
        let group = line.rsplit([' ', ')', '{']).find_map(|word| self.group(word.starts_with('#').then_some(word)?));
        Definition { line, group: group.unwrap_or("") }
    }
}

impl<'a> Definition<'a> {
    /// The value of a string attribute such as `"target-cpu"="gfx900"`; empty if it is there without a value.
    pub fn attribute(&self, name: &str) -> Option<&'a str> {
        [self.group, self.line].into_iter().find_map(|text| {
            let quoted = |at: &usize| text[..*at].ends_with('"') && text[at + name.len()..].starts_with('"');
            let at = memmem::find_iter(text.as_bytes(), name).find(quoted)?;
            Some(text[at + name.len()..].strip_prefix("\"=\"").and_then(|rest| rest.split('"').next()).unwrap_or(""))
        })
    }

    /// Whether a keyword such as `tailcc` or `optsize` stands on the line or in its group.
    pub fn has_keyword(&self, keyword: &str) -> bool {
        [self.line, self.group].into_iter().any(|text| {
            text.match_indices(keyword).any(|(at, _)| {
                text[..at].ends_with([' ', '{']) && text[at + keyword.len()..].starts_with([' ', ',', ')', '}'])
            })
        })
    }
}
