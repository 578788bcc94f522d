//! Builds the instructions that the legalizer selects itself, and their operands.

use crate::Legalizer;
use gmir_ir::{Inst, Op, Operand, Text, VReg};

impl Legalizer<'_> {
    /// A physical register, with its marks.
    pub(crate) fn physical(&mut self, text: &str) -> Operand {
        Operand::Phys(self.function.add_text(text))
    }

    /// An operand that is written as it is given.
    pub(crate) fn verbatim(&mut self, text: &str) -> Operand {
        Operand::Raw(self.function.add_text(text))
    }

    /// Adds an instruction that has no row in the opcode table. Its first `def_count` operands are its results.
    pub(crate) fn place_named(&mut self, name: &str, def_count: usize, operands: &[Operand], memory: Text) {
        let inst = Inst::with_defs(Op::Unknown, def_count, operands.iter().copied());
        let name = self.function.add_text(name);
        self.place(inst.named(name).with_memory(memory));
    }

    /// [`Self::place_named`] without results or memory operands.
    pub(crate) fn place_effect(&mut self, name: &str, operands: &[Operand]) {
        self.place_named(name, 0, operands, Text::default());
    }

    /// A copy of a value in a register class.
    pub(crate) fn in_class(&mut self, class: &str, x: VReg) -> Operand {
        let copy = self.function.new_vreg_in(class, self.ty(x));
        self.place(Inst::new(Op::Copy, &[copy], [x.into()]));
        copy.into()
    }
}
