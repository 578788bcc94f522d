//! Reads a function's body into blocks.

use super::cursor::{Cursor, is_word};
use super::document::fields;
use super::{scan, usual};
use crate::{Block, Error, Function, Inst, Op, Operand, Place, Text, Traits, VReg, VRegInfo};
use hashbrown::HashMap;

/// The state of reading one body. The function's text is held apart from it until the end.
pub(super) struct Reader<'a> {
    pub text: &'a str,
    pub function: &'a mut Function,
    /// The vreg for each number that is small beside the text; one more than its index, or zero.
    numbered: Vec<u32>,
    named: HashMap<&'a str, VReg>,
    pub in_bundle: bool,
    pub has_bundles: bool,
    /// The vregs that have a def without a type.
    pub bare_defs: Vec<VReg>,
    /// For each block, whether it has a `successors:` line.
    lists_successors: Vec<bool>,
    /// The place of the instruction being read.
    place: Place,
    /// The instructions that have a block among their operands.
    naming_blocks: Vec<Place>,
}

impl Function {
    pub(super) fn read_body(&mut self) -> Result<(), Error> {
        self.next_number = self.highest_listed_vreg().map_or(0, |id| id.min(MAX_NUMBER) + 1);
        // The last lines need a whole window too.
        let mut text = std::mem::take(&mut self.pool);
        text.push_str(PADDING);
        self.is_ssa = true;
        let expected = (self.next_number as usize).min(text.len() / 16);
        // Room that is never touched costs nothing, where growing would copy. Without a list, the text gives a guess.
        self.vregs.reserve(if expected == 0 { text.len() / 24 } else { expected + expected / 4 });
        let mut reader = Reader {
            text: &text,
            function: self,
            numbered: vec![0; expected],
            named: HashMap::new(),
            in_bundle: false,
            has_bundles: false,
            bare_defs: Vec::new(),
            lists_successors: Vec::new(),
            place: Place::default(),
            naming_blocks: Vec::new(),
        };
        reader.lines()?;
        reader.link_blocks()?;
        let Reader { has_bundles, bare_defs, .. } = { reader };
        self.pool = text;
        self.quote_block_names();
        self.validate()?;
        self.is_ssa &= !has_bundles;
        // Any other function stays as it is, uses and all.
        if self.is_ssa {
            self.type_defs(bare_defs);
        }
        Ok(())
    }

    fn highest_listed_vreg(&self) -> Option<u32> {
        let list = self.key("registers")?;
        // llc's own list is long, and in order.
        let from = if self.is_from_llc() { list.trim_end().rfind("{ id:").unwrap_or(0) } else { 0 };
        fields(&list[from..], "id").filter_map(|(_, id)| id.parse().ok()).max()
    }

    /// The offset in the file of a position in the body.
    #[inline]
    pub(super) fn file_offset(&self, position: usize) -> usize {
        let document = &self.document;
        let in_body =
            position.saturating_sub(document.body.start as usize).min(document.body_in_document.range().len());
        document.base + document.body_in_document.start as usize + in_body
    }

    /// llc prints a block's name without quotes, and cannot read back an unusual one.
    fn quote_block_names(&mut self) {
        for index in 0..self.blocks.len() {
            let header = self.text(self.blocks[index].header);
            let mut cursor = Cursor::new(header, 0..header.len());
            cursor.skip_blanks();
            cursor.eat_str("bb.");
            cursor.number();
            let number_end = cursor.position();
            if !cursor.eat_str(".") || (!cursor.word().is_empty() && cursor.peek() == b':') {
                continue;
            }
            let label = header.lines().next().unwrap_or("").trim_end();
            let Some(inside) = label[number_end + 1..].strip_suffix(':').filter(|inside| !inside.contains(';')) else {
                continue;
            };
            let with_attributes = inside.strip_suffix(')').and_then(|rest| rest.rsplit_once(" ("));
            let (name, attributes) = with_attributes
                .filter(|(_, list)| BLOCK_ATTRIBUTES.iter().any(|attribute| list.starts_with(attribute)))
                .unwrap_or((inside, ""));
            if !is_word(name.trim_end()) {
                let name = name.replace('\\', "\\5C").replace('"', "\\22");
                let comma = if attributes.is_empty() { "" } else { ", " };
                let (before, after) = (&header[..number_end], &header[label.len()..]);
                let quoted = format!("{before} (%ir-block.\"{name}\"{comma}{attributes}):{after}");
                self.blocks[index].header = self.add_text(&quoted);
            }
        }
    }
}

const PADDING: &str = match str::from_utf8(&[b'\n'; usual::WINDOW]) {
    Ok(text) => text,
    Err(_) => unreachable!(),
};
/// A block of more instructions is read straight into its place.
const LONG_BLOCK: usize = 1 << 10;
const MAX_NUMBER: u32 = 1 << 31;
const BLOCK_ATTRIBUTES: [&str; 9] =
    ["align ", "landing-pad", "machine-block", "ir-block", "%ir-block", "inlineasm", "ehfunclet", "bb", "call-frame"];

#[inline]
fn comment(insts: &mut Vec<Inst>, source: Text) {
    if !source.is_empty() {
        insts.push(Inst { source, ..Inst::blank(Op::Comment) });
    }
}

impl<'a> Reader<'a> {
    pub fn error(&self, position: usize, message: impl Into<String>) -> Error {
        Error::new(self.function.file_offset(position), message)
    }

    /// The vreg of this number, if the table reaches that far.
    #[inline(always)]
    pub fn listed_vreg(&mut self, number: u64) -> Option<VReg> {
        let slot = self.numbered.get_mut(number as usize)?;
        if *slot == 0 {
            self.function.vregs.push(VRegInfo { number: number as u32, ..VRegInfo::default() });
            self.function.next_number = self.function.next_number.max(number as u32 + 1);
            *slot = self.function.vregs.len() as u32;
        }
        Some(VReg(*slot - 1))
    }

    /// The vreg whose name follows, after its `%`.
    pub fn vreg(&mut self, cursor: &mut Cursor<'a>) -> Result<VReg, Error> {
        let (start, mut info) = (cursor.position(), VRegInfo::default());
        let name = match cursor.number() {
            Some(number) if number > MAX_NUMBER.into() => {
                return Err(self.error(start, format!("vreg numbers go up to {MAX_NUMBER}")));
            }
            Some(number) => {
                let length = (2 * number as usize + 64).min(1024 + self.text.len());
                if number as usize >= self.numbered.len() {
                    self.numbered.resize(length, 0);
                }
                if let Some(reg) = self.listed_vreg(number) {
                    return Ok(reg);
                }
                info.number = number as u32;
                self.function.next_number = self.function.next_number.max(info.number + 1);
                cursor.since(start).trim_start_matches('0')
            }
            None => {
                let name = cursor.register_name();
                if name.is_empty() {
                    return Err(self.error(start, "expected a vreg's name or number after `%`"));
                }
                info.name = Text::new(start..cursor.position());
                name
            }
        };
        let vregs = &mut self.function.vregs;
        Ok(*self.named.entry(name).or_insert_with(|| {
            vregs.push(info);
            VReg(vregs.len() as u32 - 1)
        }))
    }

    fn lines(&mut self) -> Result<(), Error> {
        let body = self.function.document.body.range();
        let bytes = self.text.as_bytes();
        // Blank lines and comments from `pending` on belong to whatever comes next.
        let (mut start, mut pending) = (body.start, body.start);
        // The instructions of the block being read.
        let insts = &mut Vec::with_capacity(64);
        while start < body.end {
            let end = scan::line_end(bytes, start).min(body.end);
            let next = (end + 1).min(body.end);
            let mut cursor = Cursor::new(self.text, start..end);
            cursor.eat_str("    ");
            cursor.skip_blanks();
            let first = cursor.peek();
            if cursor.is_done() || first == b'#' {
                start = next;
                continue;
            }
            if first == b'b' && cursor.eat_str("bb.") {
                self.close_block(insts, Text::new(pending..start));
                let number = self.block_number(&mut cursor)?;
                if !cursor.ahead().ends_with(b":") && !cursor.rest().contains(':') {
                    return Err(self.error(start, "expected `:` after the block's label"));
                }
                self.function.blocks.push(Block { number, header: Text::new(start..next), ..Block::default() });
                self.lists_successors.push(false);
            } else if self.function.blocks.is_empty() {
                return Err(self.error(cursor.position(), "expected a block label such as `bb.0:` first"));
            } else if matches!(first, b's' | b'l') && (cursor.eat_str("successors:") || cursor.eat_str("liveins:")) {
                if !insts.is_empty() {
                    return Err(self.error(cursor.position(), "this list must come before the block's instructions"));
                }
                self.block_list(cursor, first == b's', next)?;
            } else {
                self.before_instruction(insts, Text::new(pending..start), cursor.position());
                self.instruction_line(insts, cursor, start, next)?;
            }
            (start, pending) = (next, next);
        }
        self.close_block(insts, Text::new(pending..body.end));
        Ok(())
    }

    /// Notes that the instruction being read names a block.
    #[inline]
    pub fn note_block_operand(&mut self) {
        if self.naming_blocks.last() != Some(&self.place) {
            self.naming_blocks.push(self.place);
        }
    }

    #[inline]
    pub fn block_number(&self, cursor: &mut Cursor<'a>) -> Result<u32, Error> {
        let number = cursor.number().and_then(|number| u32::try_from(number).ok());
        number.ok_or_else(|| self.error(cursor.position(), "expected a block's number after `bb.`"))
    }

    /// A `successors:` or `liveins:` line, which ends at `next`.
    fn block_list(&mut self, mut cursor: Cursor<'a>, is_successors: bool, next: usize) -> Result<(), Error> {
        let index = self.function.blocks.len() - 1;
        self.function.blocks[index].header.end = next as u32;
        self.lists_successors[index] |= is_successors;
        while is_successors && cursor.eat(b'%') && cursor.eat_str("bb.") {
            let number = self.block_number(&mut cursor)?;
            self.function.blocks[index].successors.push(number);
            cursor.skip_to(scan::find(self.text.as_bytes(), cursor.position(), b",;/"));
            cursor.eat(b',');
        }
        Ok(())
    }

    #[inline]
    fn before_instruction(&mut self, insts: &mut Vec<Inst>, comments: Text, indent_end: usize) {
        if self.function.document.indent.is_empty() {
            let indent = self.text[comments.end as usize..indent_end].bytes().take_while(|byte| *byte == b' ').count();
            self.function.document.indent = Text::new(comments.end as usize..comments.end as usize + indent);
        }
        match self.function.blocks.last_mut() {
            Some(block) if insts.is_empty() => block.header.end = comments.end,
            _ => comment(insts, comments),
        }
    }

    #[inline]
    fn instruction_line(
        &mut self,
        insts: &mut Vec<Inst>,
        mut cursor: Cursor<'a>,
        start: usize,
        next: usize,
    ) -> Result<(), Error> {
        if insts.len() == LONG_BLOCK {
            // Growing by doubling would touch three times the memory. A quarter more leaves room for rewriting.
            let rest = &self.text.as_bytes()[start..self.function.document.body.end as usize];
            let lines =
                memchr::memchr_iter(b'\n', &rest[..memchr::memmem::find(rest, b" bb.").unwrap_or(rest.len())]).count();
            insts.reserve_exact(lines + (lines + LONG_BLOCK) / 4);
        }
        self.place = Place { block: self.function.blocks.len() as u32 - 1, index: insts.len() as u32 };
        let offset = self.function.file_offset(cursor.position()) as u32;
        let blank = || Inst { offset, source: Text::new(start..next), ..Inst::blank(Op::Unknown) };
        // It is filled in where it lies: to move it just after would stall the processor.
        insts.resize_with(insts.len() + 1, blank);
        let (inst, mut end) = (&mut insts[self.place.index as usize], next);
        if self.usual_instruction(cursor.position(), cursor.position() + cursor.ahead().len(), inst).is_none() {
            *inst = blank();
            self.instruction(&mut cursor, inst)?;
            // A trailing comment stands alone, so that it outlives its instruction.
            if cursor.peek() == b';' {
                end = start + self.text[start..cursor.position()].trim_end().len();
                inst.source = Text::new(start..end);
            }
        }
        self.function.note(inst);
        comment(insts, Text::new(end..next));
        Ok(())
    }

    fn close_block(&mut self, insts: &mut Vec<Inst>, trailer: Text) {
        match self.function.blocks.last_mut() {
            Some(block) => {
                if insts.len() > LONG_BLOCK {
                    block.insts = std::mem::take(insts);
                }
                block.insts.append(insts);
                block.trailer = trailer;
            }
            None => self.function.document.preamble = trailer,
        }
    }

    /// Turns block numbers into indexes, and infers the successors that are not listed.
    fn link_blocks(&mut self) -> Result<(), Error> {
        let mut blocks = std::mem::take(&mut self.function.blocks);
        let mut indexes: HashMap<u32, u32> = HashMap::with_capacity(blocks.len());
        for (index, block) in blocks.iter().enumerate() {
            if indexes.insert(block.number, index as u32).is_some() {
                return Err(self.error(block.header.start as usize, format!("bb.{} is defined twice", block.number)));
            }
        }
        let link = |number: &mut u32, offset: usize| {
            *number = *indexes.get(number).ok_or_else(|| Error::new(offset, format!("there is no bb.{number}")))?;
            Ok::<(), Error>(())
        };
        let (count, mut naming) = (blocks.len(), self.naming_blocks.iter().peekable());
        for (index, block) in blocks.iter_mut().enumerate() {
            let offset = self.function.file_offset(block.header.start as usize);
            block.successors.iter_mut().try_for_each(|number| link(number, offset))?;
            let infers = !self.lists_successors[index];
            while let Some(place) = naming.next_if(|place| place.block as usize == index) {
                let inst = &mut block.insts[place.index as usize];
                let is_phi = inst.is_phi();
                for operand in &mut inst.operands {
                    if let Operand::Block(target) = operand {
                        link(target, inst.offset as usize)?;
                        if infers && !is_phi && !block.successors.contains(target) {
                            block.successors.push(*target);
                        }
                    }
                }
            }
            let next = index as u32 + 1;
            let last = block.insts.iter().rfind(|inst| !inst.op.is(Traits::META));
            let falls_through = index + 1 < count && last.is_none_or(|inst| !inst.op.is(Traits::BARRIER));
            if infers && falls_through && !block.successors.contains(&next) {
                block.successors.push(next);
            }
        }
        self.function.blocks = blocks;
        Ok(())
    }
}
