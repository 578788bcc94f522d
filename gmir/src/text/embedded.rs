//! The little that gmir needs from the LLVM IR at the top of a MIR file.

use hashbrown::HashMap;
use memchr::memmem;
use std::ops::Range;
use std::sync::OnceLock;

#[derive(Debug, Default)]
pub struct EmbeddedIr<'a> {
    /// Empty if the file has no IR.
    pub text: &'a str,
    pub triple: Option<&'a str>,
    /// The `define` lines by name.
    definitions: HashMap<String, &'a str>,
    groups: HashMap<&'a str, &'a str>,
    /// The lines of the variables and of the declared functions, and the module's flags. Few files need them.
    others: OnceLock<HashMap<String, Range<usize>>>,
    flags: OnceLock<Vec<String>>,
    has_sme: OnceLock<bool>,
    has_sme_attributes: OnceLock<bool>,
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
        return Some(rest.split_once(['(', ' ', '='])?.0.to_owned());
    };
    let (mut rest, mut bytes) = (quoted.split_once('"')?.0, Vec::new());
    while let Some((plain, escaped)) = rest.split_once('\\') {
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.extend(plain.bytes().chain([code.unwrap_or(b'\\')]));
        rest = escaped.get(if code.is_some() { 2 } else { 1 }..)?;
    }
    bytes.extend(rest.bytes());
    Some(String::from_utf8_lossy_owned(bytes))
}

impl<'a> EmbeddedIr<'a> {
    pub fn new(text: &'a str) -> EmbeddedIr<'a> {
        let group = |line: &'a str| line["attributes ".len()..].split_once('=').map(|(id, group)| (id.trim(), group));
        EmbeddedIr {
            text,
            triple: lines_with(text, "target triple").next().and_then(|line| line.split('"').nth(1)),
            definitions: lines_with(text, "define ").filter_map(|line| Some((global_name(line)?, line))).collect(),
            groups: lines_with(text, "attributes #").filter_map(group).collect(),
            ..EmbeddedIr::default()
        }
    }

    /// The function of this name, if the IR has its body.
    pub fn definition(&self, name: &str) -> Option<Definition<'a>> {
        self.definitions.get(name).map(|line| self.with_group(line))
    }

    /// The line that defines or declares a function or a variable.
    pub fn global(&self, name: &str) -> Option<&'a str> {
        let index = || {
            let lines = lines_with(self.text, "declare ").chain(lines_with(self.text, "@"));
            lines.filter_map(|line| Some((global_name(line)?, self.range_of(line)))).collect()
        };
        self.definitions
            .get(name)
            .copied()
            .or_else(|| Some(&self.text[self.others.get_or_init(index).get(name)?.clone()]))
    }

    fn range_of(&self, line: &str) -> Range<usize> {
        let start = line.as_ptr() as usize - self.text.as_ptr() as usize;
        start..start + line.len()
    }

    /// A function that the IR defines or declares.
    pub fn function(&self, name: &str) -> Option<Definition<'a>> {
        self.global(name).filter(|line| !line.starts_with('@')).map(|line| self.with_group(line))
    }

    /// A function's text, from its `define` up to its closing brace.
    pub fn body(&self, name: &str) -> Option<&'a str> {
        let first = *self.definitions.get(name)?;
        let rest = &self.text[self.range_of(first).start..];
        let is_last = |line: &str| line.trim() == "}" || first.ends_with('}');
        let mut length = 0;
        rest.split_inclusive('\n').inspect(|line| length += line.len()).find(|line| is_last(line))?;
        Some(&rest[..length])
    }

    pub fn has_module_flag(&self, name: &str) -> bool {
        let names = || {
            let starts = memmem::find_iter(self.text.as_bytes(), "= !{i32 ");
            starts.filter_map(|at| self.text[at..].lines().next()?.split('"').nth(1)).map(str::to_owned).collect()
        };
        self.flags.get_or_init(names).iter().any(|flag| flag == name)
    }

    /// Whether anything in the IR speaks of SME or of scalable vectors. The first call reads it all.
    pub fn has_sme(&self) -> bool {
        let search = || {
            let bytes = self.text.as_bytes();
            let is_sme = |at: usize| {
                bytes[at.saturating_sub(1)..].starts_with(b"\"aarch64_") || bytes[at..].starts_with(b"aarch64.sme")
            };
            memmem::find_iter(bytes, "aarch64").any(is_sme) || memmem::find(bytes, b"vscale").is_some()
        };
        *self.has_sme.get_or_init(search)
    }

    /// Whether an attribute group speaks of SME.
    pub fn has_sme_attributes(&self) -> bool {
        *self.has_sme_attributes.get_or_init(|| self.groups.values().any(|group| group.contains("\"aarch64_")))
    }

    /// The text of the attribute group `#N`.
    pub fn group(&self, id: &str) -> Option<&'a str> {
        self.groups.get(id).copied()
    }

    /// A `define`, `declare` or `call` line with the attribute group that it names.
    pub fn with_group(&self, line: &'a str) -> Definition<'a> {
        let group =
            line.rsplit([' ', ')', '{', ',']).find_map(|word| self.group(word.starts_with('#').then_some(word)?));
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
