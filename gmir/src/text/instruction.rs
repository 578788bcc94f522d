//! Reads one instruction.

use super::body::Reader;
use super::cursor::Cursor;
use super::literal;
use crate::{Error, Flags, Inst, Op, Operand, Spelling, Text, VReg, predicate};

/// The words after a `%` that name something other than a vreg.
const NOT_VREGS: [&str; 7] = ["stack.", "fixed-stack.", "const.", "jump-table.", "ir-block.", "ir.", "subreg."];

impl<'a> Reader<'a> {
    /// Fills in a blank instruction.
    #[inline(never)]
    pub(super) fn instruction(&mut self, cursor: &mut Cursor<'a>, inst: &mut Inst) -> Result<(), Error> {
        if self.in_bundle && cursor.eat(b'}') {
            self.in_bundle = false;
            return Ok(());
        }
        self.results(cursor, inst)?;
        self.opcode(cursor, inst)?;
        cursor.skip_blanks();
        if !cursor.is_done() && !matches!(cursor.peek(), b':' | b'{') {
            loop {
                self.operand(cursor, inst)?;
                if !cursor.eat(b',') {
                    break;
                }
                cursor.skip_blanks();
            }
        }
        if cursor.is_done() {
            return Ok(());
        }
        if cursor.eat_str("::") {
            cursor.skip_blanks();
            let start = cursor.position();
            loop {
                inst.memory = Text::new(start..self.operand_end(cursor)?);
                if !cursor.eat(b',') {
                    break;
                }
            }
        }
        if cursor.eat(b'{') {
            (self.in_bundle, self.has_bundles) = (true, true);
            cursor.skip_blanks();
        }
        if !cursor.is_done() {
            return Err(self.error(cursor.position(), "expected `,` or the end of the instruction"));
        }
        Ok(())
    }

    #[inline]
    fn results(&mut self, cursor: &mut Cursor<'a>, inst: &mut Inst) -> Result<(), Error> {
        let first = cursor.peek();
        if first == b'%' || first == b'$' || (first.is_ascii_lowercase() && is_register_mark(cursor.clone().word())) {
            loop {
                self.register(cursor, inst, true)?;
                if !cursor.eat(b',') {
                    break;
                }
                cursor.skip_blanks();
            }
            inst.def_count = u16::try_from(inst.operands.len())
                .map_err(|_| self.error(cursor.position(), "an instruction has at most 65535 results"))?;
            if !cursor.eat(b'=') {
                return Err(self.error(cursor.position(), "expected `=` after the instruction's results"));
            }
        }
        Ok(())
    }

    #[inline]
    fn opcode(&mut self, cursor: &mut Cursor<'a>, inst: &mut Inst) -> Result<(), Error> {
        let word = loop {
            cursor.skip_blanks();
            let word = cursor.word();
            match word.bytes().next().filter(u8::is_ascii_lowercase).and_then(|_| Flags::from_word(word)) {
                Some(flag) => inst.flags |= flag,
                None => break word,
            }
        };
        if word.is_empty() {
            return Err(self.error(cursor.position(), "expected an opcode"));
        }
        inst.name = Text::new(cursor.position() - word.len()..cursor.position());
        inst.op = Op::from_name(word).unwrap_or_else(|| {
            let renamed = [("G_CTLZ_ZERO_POISON", Op::CtlzZeroUndef), ("G_CTTZ_ZERO_POISON", Op::CttzZeroUndef)];
            let op = renamed.iter().find(|(name, _)| *name == word).map(|(_, op)| *op);
            self.function.later.zero_poison |= op.is_some();
            op.unwrap_or(Op::Unknown)
        });
        if inst.op.is_carrier() {
            cursor.skip_blanks();
            self.intrinsic(cursor, inst)?;
            if inst.op != Op::Unknown {
                cursor.eat(b',');
            }
        }
        Ok(())
    }

    /// The first operand of a `G_INTRINSIC` and its kin, which gives the instruction its row.
    pub(super) fn intrinsic(&mut self, cursor: &mut Cursor<'a>, inst: &mut Inst) -> Result<(), Error> {
        if !cursor.eat_str("intrinsic(@") {
            inst.op = Op::Unknown;
            return Ok(());
        }
        let start = cursor.position();
        let name = cursor.word();
        inst.name = Text::new(start..cursor.position());
        if !cursor.eat(b')') {
            return Err(self.error(cursor.position(), "expected `)` after the intrinsic's name"));
        }
        inst.op = Op::from_name(name).filter(|op| op.is_intrinsic() && op.carrier() == inst.op).unwrap_or(inst.op);
        Ok(())
    }

    fn operand_end(&self, cursor: &mut Cursor<'a>) -> Result<usize, Error> {
        let start = cursor.position();
        match cursor.skip_operand() {
            Some(end) if end > start => Ok(end),
            Some(_) => Err(self.error(start, "expected an operand")),
            None => Err(self.error(start, "a quote or bracket in this operand is never closed")),
        }
    }

    pub(super) fn operand(&mut self, cursor: &mut Cursor<'a>, inst: &mut Inst) -> Result<(), Error> {
        let (start, mut ahead) = (cursor.position(), cursor.clone());
        let mut operand = None;
        match cursor.peek() {
            b'%' => {
                ahead.eat(b'%');
                if ahead.peek().is_ascii_digit() {
                    return self.register(cursor, inst, false);
                } else if ahead.eat_str("bb.") {
                    inst.operands.push(Operand::Block(self.block_number(&mut ahead)?));
                    self.note_block_operand();
                    ahead.word();
                    *cursor = ahead;
                    return Ok(());
                } else if !NOT_VREGS.iter().any(|prefix| ahead.ahead().starts_with(prefix.as_bytes())) {
                    return self.register(cursor, inst, false);
                }
            }
            b'$' => return self.register(cursor, inst, false),
            b'a'..=b'z' => match ahead.word() {
                word if is_register_mark(word) => return self.register(cursor, inst, false),
                word if matches!(inst.op, Op::Constant | Op::FConstant | Op::Vscale) && inst.operands().is_empty() => {
                    let has_bits = self.literal(word, &mut ahead, inst)?;
                    if has_bits {
                        *cursor = ahead;
                        return Ok(());
                    }
                }
                word @ ("intpred" | "floatpred") if matches!(inst.op, Op::ICmp | Op::FCmp) => {
                    let names = if inst.op == Op::ICmp { &predicate::INTEGER } else { &predicate::FLOAT };
                    ahead.eat(b'(');
                    ahead.skip_blanks();
                    let value =
                        predicate::parse(names, ahead.word()).filter(|_| (word == "intpred") == (inst.op == Op::ICmp));
                    let value = value.ok_or_else(|| self.error(start, format!("{} has no such predicate", inst.op)))?;
                    operand = Some(Operand::Imm(value.into()));
                }
                "shufflemask" => operand = Some(self.mask(&mut ahead)?),
                "debug-location"
                | "debug-instr-number"
                | "pre-instr-symbol"
                | "post-instr-symbol"
                | "heap-alloc-marker"
                | "pcsections"
                | "mmra"
                | "cfi-type"
                | "deactivation-symbol" => {
                    let first = if inst.attachments.is_empty() { start } else { inst.attachments.start as usize };
                    inst.attachments = Text::new(first..self.operand_end(cursor)?);
                    return Ok(());
                }
                _ => {}
            },
            _ => {}
        }
        let text = start..self.operand_end(cursor)?;
        let is_number = matches!(self.text.as_bytes()[start], b'0'..=b'9' | b'-' | b'+');
        let immediate = || is_number.then(|| self.text[text.clone()].parse().ok().map(Operand::Imm)).flatten();
        inst.operands.push(operand.or_else(immediate).unwrap_or(Operand::Raw(Text::new(text.clone()))));
        Ok(())
    }

    /// Reads the value of a typed literal. False if it has no bits that gmir can hold.
    fn literal(&mut self, type_word: &str, cursor: &mut Cursor<'a>, inst: &mut Inst) -> Result<bool, Error> {
        let Some((bits, is_float)) = literal::literal_type(type_word) else { return Ok(false) };
        cursor.skip_blanks();
        let start = cursor.position();
        let word = cursor.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'+' | b'.'));
        let ty = inst
            .results()
            .first()
            .and_then(|def| def.reg())
            .map(|def| self.function.ty(def))
            .filter(|ty| !ty.is_none());
        if let Some(ty) = ty.filter(|ty| ty.is_vector() || ty.bits() != bits || is_float != (inst.op == Op::FConstant))
        {
            return Err(
                self.error(start, format!("{} of type {ty} cannot hold a literal of type {type_word}", inst.op))
            );
        }
        if !(1..=128).contains(&bits) || cursor.peek() == b'(' {
            return Ok(false);
        }
        self.function.later.float_bits |= word.starts_with("f0x");
        let value = if is_float { literal::float(type_word, word, bits) } else { literal::integer(word, bits) };
        let value = value.ok_or_else(|| self.error(start, format!("`{word}` is not a value of type {type_word}")))?;
        inst.operands.push(Operand::Literal(value as u64));
        if value >> 64 != 0 {
            inst.operands.push(Operand::Literal((value >> 64) as u64));
        }
        Ok(true)
    }

    fn mask(&mut self, cursor: &mut Cursor<'a>) -> Result<Operand, Error> {
        let mut lanes: smallvec::SmallVec<i32, 16> = Default::default();
        while cursor.eat(if lanes.is_empty() { b'(' } else { b',' }) {
            cursor.skip_blanks();
            lanes.push(match cursor.word() {
                "undef" | "poison" => -1,
                word => word
                    .parse::<i32>()
                    .map_err(|_| self.error(cursor.position(), "expected a lane number or `undef`"))?
                    .max(-1),
            });
        }
        Ok(self.function.add_mask(&lanes))
    }

    /// A physical register or a vreg, with its marks, class and type.
    fn register(&mut self, cursor: &mut Cursor<'a>, inst: &mut Inst, mut is_def: bool) -> Result<(), Error> {
        let start = cursor.position();
        let (mut is_marked, mut has_liveness) = (false, false);
        while cursor.peek().is_ascii_lowercase() {
            match cursor.word() {
                "killed" | "dead" => has_liveness = true,
                word => (is_marked, is_def) = (true, is_def || word.ends_with("def") && word != "undef"),
            }
            cursor.skip_blanks();
        }
        if !matches!(cursor.peek(), b'%' | b'$' | b'_') && is_def {
            return Err(self.error(cursor.position(), "expected a register such as `%0` or `$x0`"));
        } else if !cursor.eat_str("%") {
            inst.operands.push(Operand::Phys(Text::new(start..self.operand_end(cursor)?)));
            return Ok(());
        }
        let reg = self.vreg(cursor)?;
        if cursor.peek() == b'.' {
            cursor.word();
            is_marked = true;
        }
        if cursor.peek() == b':' && !cursor.rest().starts_with("::") {
            cursor.eat(b':');
            cursor.skip_blanks();
            let class = cursor.word();
            if class.is_empty() {
                return Err(self.error(cursor.position(), "expected `_`, a register class or a bank after the `:`"));
            } else if class != "_" {
                self.function.vregs[reg.index()].class = Text::new(cursor.position() - class.len()..cursor.position());
            }
        }
        let (mut end, mut has_type) = (cursor.position(), false);
        while cursor.eat(b'(') {
            if cursor.eat_str("tied-def") {
                cursor.take_while(|byte| byte == b' ' || byte.is_ascii_digit());
                is_marked = true;
            } else {
                self.register_type(cursor, reg)?;
                has_type = true;
            }
            if !cursor.eat(b')') {
                return Err(self.error(cursor.position(), "expected `)` after the type"));
            }
            end = cursor.position();
        }
        if is_def && !has_type {
            self.bare_defs.push(reg);
        }
        if has_liveness {
            inst.flags |= Flags::LIVENESS;
        }
        inst.operands.push(if is_marked {
            Operand::Marked { reg, is_def, text: Text::new(start..end) }
        } else {
            reg.into()
        });
        Ok(())
    }

    #[inline]
    fn register_type(&mut self, cursor: &mut Cursor<'a>, reg: VReg) -> Result<(), Error> {
        let start = cursor.position();
        let (ty, spelling) = cursor.llt(self.function.layout).map_err(|message| self.error(start, message))?;
        let known = self.function.ty(reg);
        if !known.is_none() && known != ty {
            return Err(self.error(start, format!("this vreg is {ty} here, but {known} elsewhere")));
        }
        let info = &mut self.function.vregs[reg.index()];
        (info.ty, info.spelling) = (ty, spelling);
        self.function.later.types |= spelling != Spelling::Any;
        Ok(())
    }
}

fn is_register_mark(word: &str) -> bool {
    matches!(
        word,
        "implicit"
            | "implicit-def"
            | "def"
            | "dead"
            | "killed"
            | "undef"
            | "internal"
            | "early-clobber"
            | "debug-use"
            | "renamable"
    )
}
