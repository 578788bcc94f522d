//! Reads the lines that make up nearly all that llc prints, several times faster than the full reader.
//!
//! It knows one spelling of each thing and reports no errors. At any other it gives the operand, or the whole line, to
//! the full reader. A line lies in a window that a `u8` indexes, so no step needs a test of its bounds.

use super::body::Reader;
use super::cursor::Cursor;
use super::scan;
use crate::{Flags, Inst, Layout, Llt, Op, Operand, Spelling, Text, VReg, low_bits, predicate};

/// The longest line, and what a step may look at past its end.
pub(super) const WINDOW: usize = 256 + 32;

struct Line<'t> {
    bytes: &'t [u8; WINDOW],
    /// Where the window starts in the text.
    start: usize,
    at: u8,
    end: u8,
}

impl<'t> Line<'t> {
    #[inline(always)]
    fn ahead(&self) -> &'t [u8] {
        &self.bytes[usize::from(self.at)..][..32]
    }

    #[inline(always)]
    fn position(&self) -> usize {
        self.start + usize::from(self.at)
    }

    /// No step passes the line's end, since none takes its `\n`.
    #[inline(always)]
    fn skip(&mut self, count: usize) {
        self.at = self.at.wrapping_add(count as u8);
    }

    #[inline(always)]
    fn eat(&mut self, text: &[u8]) -> bool {
        let found = self.ahead().starts_with(text);
        self.skip(if found { text.len() } else { 0 });
        found
    }

    /// Up to seven digits, all at once.
    #[inline(always)]
    fn number(&mut self) -> Option<u32> {
        const ONES: u64 = 0x0101_0101_0101_0101;
        let digits = u64::from_le_bytes(*self.ahead().first_chunk()?) ^ (ONES * u64::from(b'0'));
        let length = ((digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80)).trailing_zeros() / 8;
        (1..8).contains(&length).then(|| self.skip(length as usize))?;
        let pairs = ((digits << (64 - 8 * length)).wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let quads = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        Some((quads.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
    }

    #[inline(always)]
    fn signed_number(&mut self) -> Option<i64> {
        let sign = if self.eat(b"-") { -1 } else { 1 };
        Some(sign * i64::from(self.number()?))
    }

    /// A common type and the `)` after it.
    #[inline(always)]
    fn llt(&mut self, layout: Layout) -> Option<Llt> {
        let digit = |byte: u8| u32::from(byte - b'0');
        let (ty, length) = match *self.ahead() {
            [b's', tens @ b'1'..=b'9', ones @ b'0'..=b'9', b')', ..] => {
                (Llt::scalar(10 * digit(tens) + digit(ones)), 4)
            }
            [b'p', space @ b'0'..=b'9', b')', ..] => (layout.pointer(digit(space)), 3),
            [b's', bits @ b'1'..=b'9', b')', ..] => (Llt::scalar(digit(bits)), 3),
            _ => return self.vector(),
        };
        self.skip(length);
        Some(ty)
    }

    #[inline(always)]
    fn vector(&mut self) -> Option<Llt> {
        let lanes = self.eat(b"<").then(|| self.number())??;
        let bits = self.eat(b" x s").then(|| self.number())??;
        (self.eat(b">)") && (2..=64).contains(&lanes) && (1..=128).contains(&bits)).then(|| Llt::vector(lanes, bits))
    }

    /// Skips what stands before the next of `stops`, if that is less than 32 bytes, and gives it.
    #[inline(always)]
    fn until(&mut self, stops: &[u8]) -> Option<&'t [u8]> {
        let (from, length) = (usize::from(self.at), scan::first_of(self.ahead(), stops)?);
        self.skip(length);
        Some(&self.bytes[from..from + length])
    }

    #[inline(always)]
    fn text_since(&self, start: u8) -> Text {
        Text::new(self.start + usize::from(start)..self.position())
    }

    /// The name of a physical register after its `$`.
    #[inline(always)]
    fn register_name(&mut self) {
        self.skip(scan::word_length(self.ahead()));
    }

    #[inline(always)]
    fn is_after_operand(&self) -> bool {
        matches!(self.ahead(), [b'\n' | b',', ..] | [b' ', b':', b':', ..])
    }
}

impl Reader<'_> {
    /// Fills in a blank instruction from a whole line, less its indentation. After `None` it is to be discarded.
    #[inline(always)]
    pub(super) fn usual_instruction(&mut self, start: usize, end: usize, inst: &mut Inst) -> Option<()> {
        let bytes = self.text.as_bytes().get(start..)?.first_chunk()?;
        let line = &mut Line {
            bytes,
            start,
            at: 0,
            end: u8::try_from(end - start).ok().filter(|end| bytes[usize::from(*end)] == b'\n')?,
        };
        if line.eat(b"%") {
            loop {
                let number = line.number().filter(|_| line.eat(b":_("))?;
                inst.operands.push(self.usual_vreg(number, line.llt(self.function.layout)?)?.into());
                inst.def_count += 1;
                if !line.eat(b", %") {
                    break;
                }
            }
            line.eat(b" = ").then_some(())?;
        } else if line.eat(b"$") {
            line.register_name();
            inst.operands.push(Operand::Phys(line.text_since(0)));
            inst.def_count = line.eat(b" = ").then_some(1)?;
        }
        if line.eat(b"nuw nusw inbounds ") {
            inst.flags = Flags::NUW | Flags::NUSW | Flags::INBOUNDS;
        }
        while line.ahead()[0].is_ascii_lowercase() {
            inst.flags |= Flags::from_bytes(line.until(b" \n")?).filter(|_| line.eat(b" "))?;
        }
        let name = line.at;
        inst.op = Op::from_prefix(line.ahead().first_chunk()?, line.until(b" \n")?.len())?;
        inst.name = line.text_since(name);
        let mut has_more = line.eat(b" ");
        if inst.op.is_carrier() {
            let mut cursor = Cursor::new(self.text, line.position()..end);
            self.intrinsic(&mut cursor, inst).ok().filter(|()| inst.op != Op::Unknown)?;
            line.at = (cursor.position() - line.start) as u8;
            has_more = line.eat(b", ");
        }
        while has_more {
            let start = line.at;
            match self.usual_operand(line, inst).filter(|_| line.is_after_operand()) {
                Some(operand) => inst.operands.push(operand),
                None => {
                    let mut cursor = Cursor::new(self.text, line.start + usize::from(start)..end);
                    (cursor.peek().is_ascii_graphic() && !b":;{/".contains(&cursor.peek())).then_some(())?;
                    self.operand(&mut cursor, inst).ok()?;
                    line.at = (cursor.position() - line.start) as u8;
                }
            }
            has_more = line.eat(b", ");
        }
        if line.at != line.end {
            // The full reader has gone past the blank.
            (line.eat(b" :: ") || line.eat(b":: ")).then_some(())?;
            inst.memory = Text::new(line.position()..end);
            let memory = &line.bytes[usize::from(line.at)..];
            scan::is_one_group(memory, usize::from(line.end - line.at)).then_some(())?;
            _ = (line.eat(b"("), line.eat(b"dereferenceable "), line.eat(b"invariant "));
            if line.eat(b"load (") || line.eat(b"store (") {
                inst.memory_type = line.llt(self.function.layout).unwrap_or_default();
            }
        }
        Some(())
    }

    #[inline(always)]
    fn usual_vreg(&mut self, number: u32, ty: Llt) -> Option<VReg> {
        let reg = self.listed_vreg(number.into())?;
        let info = &mut self.function.vregs[reg.index()];
        (info.ty.is_none() || info.ty == ty).then_some(())?;
        (info.ty, info.spelling) = (ty, Spelling::Any);
        Some(reg)
    }

    #[inline(always)]
    fn usual_operand(&mut self, line: &mut Line<'_>, inst: &Inst) -> Option<Operand> {
        let start = line.at;
        Some(match *line.ahead() {
            [b'%', b'0'..=b'9', ..] => {
                line.skip(1);
                let number = line.number()?;
                let reg = match line.eat(b"(") {
                    true => self.usual_vreg(number, line.llt(self.function.layout)?)?,
                    false => self.listed_vreg(number.into())?,
                };
                reg.into()
            }
            [b'%', b'b', b'b', b'.', ..] => {
                line.skip(4);
                self.note_block_operand();
                Operand::Block(line.number()?)
            }
            [b'i', b'1'..=b'9', ..] if inst.op == Op::Constant => {
                line.skip(1);
                let ([Operand::Reg(def)], bits) = (&inst.operands[..], line.number()?) else { return None };
                (bits <= 64 && self.function.ty(*def) == Llt::scalar(bits) && line.eat(b" ")).then_some(())?;
                Operand::Literal(line.signed_number()? as u64 & low_bits(bits) as u64)
            }
            _ if inst.op == Op::ICmp && line.eat(b"intpred(") => {
                let name = line.until(b")\n")?;
                let value =
                    predicate::INTEGER.iter().position(|known| known.as_bytes() == name && !known.is_empty())?;
                line.eat(b")").then_some(Operand::Imm(value as i64))?
            }
            _ if line.eat(b"$") || line.eat(b"implicit $") || line.eat(b"implicit-def $") => {
                line.register_name();
                Operand::Phys(line.text_since(start))
            }
            _ => Operand::Imm(line.signed_number()?),
        })
    }
}
