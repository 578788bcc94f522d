//! The tokens of a function's body.

use crate::{Layout, Llt, Spelling, Text};
use std::ops::Range;

/// A position in one line. All positions index the whole text.
#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

/// The set of the letters, the digits and `others`.
const fn alphanumeric_or(others: &[u8]) -> [bool; 256] {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 256 {
        table[byte] |= (byte as u8).is_ascii_alphanumeric();
        if byte < others.len() {
            table[others[byte] as usize] = true;
        }
        byte += 1;
    }
    table
}

static IN_WORD: [bool; 256] = alphanumeric_or(b"_-.$");
/// Bytes that neither open nor close anything.
static IN_GROUP: [bool; 256] = alphanumeric_or(b"_-.$ ,%!@+");

/// Whether llc reads `name` without quotes.
pub(crate) fn is_word(name: &str) -> bool {
    name.bytes().all(|byte| IN_WORD[byte as usize])
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(text: &'a str, range: Range<usize>) -> Cursor<'a> {
        Cursor { text: &text[..range.end], at: range.start }
    }

    #[inline]
    pub fn position(&self) -> usize {
        self.at
    }

    /// Moves on, but not past the end.
    #[inline]
    pub fn skip_to(&mut self, position: usize) {
        self.at = position.min(self.text.len());
    }

    #[inline]
    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    #[inline]
    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    /// The next byte, or zero at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.text.as_bytes().get(self.at).copied().unwrap_or(0)
    }

    #[inline]
    fn next_is(&self, prefix: &str) -> bool {
        self.text.as_bytes()[self.at..].starts_with(prefix.as_bytes())
    }

    /// At the end of the line, or at a `;` comment.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.at == self.text.len() || self.peek() == b';'
    }

    /// The bytes from here on.
    #[inline]
    pub fn ahead(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.at..]
    }

    #[inline(always)]
    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        let (bytes, mut at) = (self.text.as_bytes(), self.at);
        while at < bytes.len() && wanted(bytes[at]) {
            at += 1;
        }
        self.at = at;
    }

    #[inline(always)]
    pub fn skip_blanks(&mut self) {
        self.skip_while(|byte| byte == b' ');
        if matches!(self.peek(), b'\t' | b'\r' | b'/') {
            self.skip_rare_blanks();
        }
    }

    #[cold]
    fn skip_rare_blanks(&mut self) {
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\r' => self.at += 1,
                b'/' if self.next_is("/*") => {
                    self.at = self.rest().find("*/").map_or(self.text.len(), |end| self.at + end + 2);
                }
                _ => return,
            }
        }
    }

    /// Takes `byte` if it comes next, after any blanks.
    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        if self.at == self.text.len() {
            return false;
        } else if self.peek() != byte {
            self.skip_blanks();
        }
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    #[inline]
    pub fn eat_str(&mut self, prefix: &str) -> bool {
        let found = self.next_is(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    #[inline]
    pub fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a str {
        let start = self.at;
        self.skip_while(wanted);
        self.since(start)
    }

    #[inline]
    pub fn word(&mut self) -> &'a str {
        self.take_while(|byte| IN_WORD[byte as usize])
    }

    /// A word that stops at a dot, as a register's name does.
    #[inline]
    pub fn register_name(&mut self) -> &'a str {
        self.take_while(|byte| IN_WORD[byte as usize] && byte != b'.')
    }

    /// Decimal digits. A number too large becomes `u64::MAX`.
    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let (mut at, mut value) = (start, 0u64);
        while at < bytes.len() && bytes[at].is_ascii_digit() {
            value = value.wrapping_mul(10).wrapping_add((bytes[at] - b'0').into());
            at += 1;
        }
        self.at = at;
        match at - start {
            0 => None,
            1..20 => Some(value),
            _ => Some(self.since(start).parse().unwrap_or(u64::MAX)),
        }
    }

    #[inline]
    pub fn llt(&mut self, layout: Layout) -> Result<(Llt, Spelling), String> {
        if !self.eat(b'<') {
            return self.element(layout);
        }
        self.skip_blanks();
        let scalable = self.eat_str("vscale") && self.eat(b'x');
        self.skip_blanks();
        let lanes = self.number().filter(|_| self.eat(b'x')).ok_or("expected a vector type such as <4 x s32>")?;
        if !(1..=Llt::MAX_LANES.into()).contains(&lanes) {
            return Err(format!("a vector has from 1 to {} lanes", Llt::MAX_LANES));
        }
        self.skip_blanks();
        let (element, spelling) = self.element(layout)?;
        if !self.eat(b'>') {
            return Err("expected `>` at the end of the vector type".into());
        }
        Ok((if scalable { Llt::scalable(lanes as u32, element) } else { element.with_lanes(lanes as u32) }, spelling))
    }

    #[inline]
    fn element(&mut self, layout: Layout) -> Result<(Llt, Spelling), String> {
        const EXPECTED: &str = "expected a type such as s32, p0 or <4 x s32>";
        let letter = self.peek();
        let spelling = match letter {
            b's' | b'p' => Spelling::Any,
            b'i' => Spelling::Integer,
            b'f' => Spelling::Float,
            b'b' if self.next_is("bf") => Spelling::BFloat,
            _ => return Err(EXPECTED.into()),
        };
        self.at += if letter == b'b' { 2 } else { 1 };
        match self.number().ok_or(EXPECTED)? {
            space if letter == b'p' && space <= Llt::MAX_ADDRESS_SPACE.into() => {
                Ok((layout.pointer(space as u32), spelling))
            }
            _ if letter == b'p' => Err(format!("address spaces go up to {}", Llt::MAX_ADDRESS_SPACE)),
            bits if (1..=Llt::MAX_BITS.into()).contains(&bits) => Ok((Llt::scalar(bits as u32), spelling)),
            _ => Err(format!("a scalar has from 1 to {} bits", Llt::MAX_BITS)),
        }
    }

    /// Skips one quoted string or bracketed group. False if none starts here, or if it never ends.
    pub fn skip_group(&mut self) -> bool {
        let mut depth = 0u32;
        while self.at < self.text.len() {
            match self.peek() {
                quote @ (b'"' | b'`') => match memchr::memchr(quote, &self.text.as_bytes()[self.at + 1..]) {
                    Some(length) => self.at += length + 1,
                    None => break,
                },
                b'(' | b'<' | b'{' | b'[' => depth += 1,
                _ if depth == 0 => return false,
                b')' | b'>' | b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return true;
            }
            self.skip_while(|byte| IN_GROUP[byte as usize]);
        }
        self.at = self.text.len();
        false
    }

    /// Moves to the `,`, `=`, `::`, bundle brace or end that follows an operand. Returns where its last token ends, or
    /// `None` if a quote or bracket stays open.
    #[inline]
    pub fn skip_operand(&mut self) -> Option<usize> {
        let mut end = self.at;
        loop {
            match self.peek() {
                b',' | b'=' | b';' => return Some(end),
                b':' if self.next_is("::") => return Some(end),
                b'{' if self.at > end => return Some(end),
                b'"' | b'`' | b'(' | b'<' | b'{' | b'[' => self.skip_group().then_some(())?,
                b' ' | b'\t' | b'\r' => {
                    self.at += 1;
                    continue;
                }
                b'/' if self.next_is("/*") => self.skip_blanks(),
                0 if self.at == self.text.len() => return Some(end),
                _ => {
                    self.at += 1;
                    self.skip_while(|byte| IN_WORD[byte as usize]);
                }
            }
            end = self.at;
        }
    }
}

/// The comma-separated fields of `text[range]`, trimmed.
pub(crate) fn split_operands(text: &str, range: Range<usize>) -> impl Iterator<Item = Text> + '_ {
    let mut cursor = Cursor::new(text, range);
    std::iter::from_fn(move || {
        cursor.eat(b',');
        cursor.skip_blanks();
        let start = cursor.position();
        cursor.skip_operand().filter(|end| *end > start).map(|end| Text::new(start..end))
    })
}
