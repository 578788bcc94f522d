//! Writes functions. What has not changed is copied from the text that was read.

use super::literal::write_float;
use crate::opcode::Kind;
use crate::{Function, Inst, Op, Operand, Spelling, Text, Traits, VReg, predicate, signed};
use std::ops::Range;

fn write_number(number: impl itoa::Integer, out: &mut String) {
    out.push_str(itoa::Buffer::new().format(number));
}

impl Function {
    /// Appends the function's document, without the `---` and `...` around it.
    pub fn write(&self, out: &mut String) {
        let mut changed = String::new();
        let (range, base) = (self.write_changes(&mut changed), self.document.base);
        out.extend([&self.pool[..range.start - base], &changed, &self.pool[range.end - base..self.document.length]]);
    }

    /// Appends only the part of the document that may have changed, and returns the part of the file that it replaces.
    pub fn write_changes(&self, out: &mut String) -> Range<usize> {
        let document = &self.document;
        let mut edits: Vec<(Text, Option<&str>)> =
            document.edits.iter().map(|(old, new)| (*old, Some(&**new))).collect();
        if !self.blocks.is_empty() {
            edits.push((document.body_in_document, None));
        }
        // Nobody reads the body of such a function, so the file needs another sign of its end.
        if document.is_unclosed && self.flag("failedISel") {
            edits.push((
                Text::new(document.length..document.length),
                Some(if document.crlf { "...\r\n" } else { "...\n" }),
            ));
        }
        edits.sort_by_key(|(old, _)| old.start);
        let first = edits.first().map_or(0, |(old, _)| old.start as usize);
        out.reserve(edits.last().map_or(0, |(old, _)| (old.end as usize - first) * 17 / 16));
        let mut done = first;
        for (old, new) in edits {
            out.push_str(&self.pool[done..old.start as usize]);
            match new {
                Some(new) => out.push_str(new),
                None if self.text(old).starts_with(['"', '\'']) => self.write_quoted_body(out),
                None => self.write_body(out),
            }
            done = old.end as usize;
        }
        document.base + first..document.base + done
    }

    fn write_quoted_body(&self, out: &mut String) {
        let mut body = String::new();
        self.write_body(&mut body);
        if body == self.text(self.document.body) {
            out.push_str(self.text(self.document.body_in_document));
        } else {
            out.extend(["|", self.text(self.document.after_quote), self.newline(), body.trim_end()]);
        }
    }

    /// Appends the blocks alone.
    pub fn write_body(&self, out: &mut String) {
        let end_line = |out: &mut String| {
            if !out.is_empty() && !out.ends_with('\n') {
                out.push_str(self.newline());
            }
        };
        let indent = Some(self.text(self.document.indent)).filter(|indent| !indent.is_empty()).unwrap_or("    ");
        out.push_str(self.text(self.document.preamble));
        for block in &self.blocks {
            end_line(out);
            out.push_str(self.text(block.header));
            let mut is_printed = false;
            // Unchanged lines that follow each other in the file are copied in one piece.
            for run in block.insts.chunk_by(|a, b| a.source.end == b.source.start && !b.source.is_empty()) {
                let (inst, end) = (&run[0], run[run.len() - 1].source.end);
                let is_trailing = inst.op == Op::Comment && !self.pool[..inst.source.start as usize].ends_with('\n');
                if !is_trailing {
                    end_line(out);
                } else if out.ends_with('\n') {
                    out.push_str(indent);
                }
                is_printed = inst.source.is_empty();
                if is_printed {
                    out.push_str(indent);
                    self.write_inst(inst, out);
                } else {
                    out.push_str(self.text(Text { end, ..inst.source }));
                }
            }
            if is_printed || !block.trailer.is_empty() || self.text(self.document.body).ends_with('\n') {
                end_line(out);
            }
            out.push_str(self.text(block.trailer));
        }
    }

    /// One instruction in MIR syntax.
    pub fn show(&self, inst: &Inst) -> String {
        let mut out = String::new();
        if inst.source.is_empty() {
            self.write_inst(inst, &mut out)
        } else {
            out.push_str(self.text(inst.source).trim())
        }
        out
    }

    /// A vreg as the text has it, such as `%7`.
    pub fn vreg_name(&self, reg: VReg) -> String {
        let mut out = String::new();
        self.write_vreg(reg, &mut out);
        out
    }

    fn write_vreg(&self, reg: VReg, out: &mut String) {
        let info = &self.vregs[reg.index()];
        out.push('%');
        if info.name.is_empty() { write_number(info.number, out) } else { out.push_str(self.text(info.name)) }
    }

    fn write_type(&self, reg: VReg, inst: &Inst, out: &mut String) {
        let info = &self.vregs[reg.index()];
        if info.ty.is_none() {
            return;
        }
        let spelling =
            if info.spelling == Spelling::Any && self.later.types { self.infer_spelling(inst) } else { info.spelling };
        out.push('(');
        info.ty.write(["s", "i", "f", "bf"][spelling as usize], out);
        out.push(')');
    }

    /// A new vreg is a float if its opcode makes floats, or only moves those of its operands.
    fn infer_spelling(&self, inst: &Inst) -> Spelling {
        let moves = !inst.op.is(Traits::LANEWISE) || matches!(inst.op, Op::Select | Op::Freeze);
        let mut moved =
            inst.uses().map(|reg| self.vregs[reg.index()].spelling).filter(|_| moves && inst.op != Op::Bitcast);
        match moved.find(|spelling| matches!(spelling, Spelling::Float | Spelling::BFloat)) {
            _ if inst.op.is(Traits::FLOAT_OUT) => Spelling::Float,
            spelling => spelling.unwrap_or(Spelling::Integer),
        }
    }

    fn write_def(&self, reg: VReg, inst: &Inst, out: &mut String) {
        let class = self.vregs[reg.index()].class;
        self.write_vreg(reg, out);
        if class.is_empty() {
            out.push_str(":_")
        } else {
            out.extend([":", self.text(class)])
        }
        self.write_type(reg, inst, out);
    }

    fn write_inst(&self, inst: &Inst, out: &mut String) {
        for (index, result) in inst.results().iter().enumerate() {
            match *result {
                Operand::Reg(reg) => self.write_def(reg, inst, out),
                other => self.write_operand(inst, index, other, out),
            }
            out.push_str(if index + 1 == inst.results().len() { " = " } else { ", " });
        }
        for word in inst.flags.words() {
            out.extend([word, " "]);
        }
        let mut separator = " ";
        if inst.op.is_intrinsic() || inst.op.is_carrier() {
            let carrier = if inst.op.is_carrier() { inst.op } else { inst.op.carrier() };
            out.extend([carrier.name(), " intrinsic(@", self.name_of(inst), ")"]);
            separator = ", ";
        } else if self.later.zero_poison && matches!(inst.op, Op::CtlzZeroUndef | Op::CttzZeroUndef) {
            out.push_str(&inst.op.name().replace("UNDEF", "POISON"));
        } else {
            out.push_str(self.name_of(inst));
        }
        let count = if inst.literal().is_some() { 1 } else { inst.operands().len() };
        for (index, operand) in inst.operands()[..count].iter().enumerate() {
            out.push_str(std::mem::replace(&mut separator, ", "));
            self.write_operand(inst, index, *operand, out);
        }
        if !inst.attachments.is_empty() {
            out.extend([separator, self.text(inst.attachments)]);
        }
        if !inst.memory.is_empty() {
            out.extend([" :: ", self.text(inst.memory)]);
        }
    }

    /// As llc does, this shows a use's type unless an earlier operand has the same type index.
    fn shows_type(inst: &Inst, index: usize) -> bool {
        let signature = inst.op.signature();
        (signature.repeats_operand && index > 0) || signature.operands.get(index).is_none_or(|slot| !slot.repeats_type)
    }

    fn write_operand(&self, inst: &Inst, index: usize, operand: Operand, out: &mut String) {
        match operand {
            Operand::Reg(reg) => {
                self.write_vreg(reg, out);
                let is_spelled = !self.later.types || self.vregs[reg.index()].spelling != Spelling::Any;
                if is_spelled && Function::shows_type(inst, index) {
                    self.write_type(reg, inst, out);
                }
            }
            Operand::Marked { reg, text, .. } => {
                let (marks, rest) = self.text(text).split_once('%').unwrap_or_default();
                for mark in marks.split_whitespace().filter(|mark| !matches!(*mark, "killed" | "dead")) {
                    out.extend([mark, " "]);
                }
                self.write_vreg(reg, out);
                out.push_str(&rest[rest.find(['.', ':', '(']).unwrap_or(rest.len())..]);
            }
            Operand::Phys(text) | Operand::Raw(text) => out.push_str(self.text(text)),
            Operand::Imm(value) => match inst.op.signature().operand(index).map(|slot| &slot.kind) {
                Some(Kind::IntPredicate) => out.extend(["intpred(", predicate::INTEGER[value as usize], ")"]),
                Some(Kind::FloatPredicate) => out.extend(["floatpred(", predicate::FLOAT[value as usize], ")"]),
                _ => write_number(value, out),
            },
            Operand::Literal(_) => {
                let (value, bits) = (inst.literal().unwrap_or(0), self.ty(inst.def(0)).bits());
                if inst.op == Op::FConstant {
                    write_float(value, bits, self.later.float_bits, out);
                } else if bits == 1 {
                    out.push_str(if value == 0 { "i1 false" } else { "i1 true" });
                } else {
                    out.push('i');
                    write_number(bits, out);
                    out.push(' ');
                    write_number(signed(value, bits), out);
                }
            }
            Operand::Block(block) => {
                out.push_str("%bb.");
                write_number(self.blocks[block as usize].number, out);
            }
            Operand::Mask(mask) => {
                for (index, lane) in self.mask(mask).iter().enumerate() {
                    out.push_str(if index == 0 { "shufflemask(" } else { ", " });
                    if *lane < 0 { out.push_str("undef") } else { write_number(*lane, out) }
                }
                out.push(')');
            }
        }
    }
}
