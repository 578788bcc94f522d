//! What is legal on AArch64, and how the rest becomes so.

mod addresses;
mod atomics;
mod calls;
pub mod cpus;
mod intrinsics;
mod scalars;
mod table;
mod vectors;

pub(crate) use calls::libcall;
pub use table::{is_packed, verdict};

use crate::{Legalizer, Target};
use gmir_ir::{Error, Function, Inst, Op, Operand, Text, VReg};

pub(crate) fn prepare(function: &Function, target: &Target) -> Result<(), Error> {
    if target.is_streaming || target.supports(cpus::NEON) {
        return Ok(());
    }
    Err(Error::new(function.offset(), "cannot legalize for AArch64 without neon: GlobalISel's selector needs it"))
}

impl Legalizer<'_> {
    /// A physical register, with its marks.
    fn physical(&mut self, text: &str) -> Operand {
        Operand::Phys(self.function.add_text(text))
    }

    /// An operand that is written as it is given.
    fn verbatim(&mut self, text: &str) -> Operand {
        Operand::Raw(self.function.add_text(text))
    }

    /// Adds an instruction that has no row in the opcode table. Its first `def_count` operands are its results.
    fn place_named(&mut self, name: &str, def_count: usize, operands: &[Operand], memory: Text) {
        let inst = Inst::with_defs(Op::Unknown, def_count, operands.iter().copied());
        let name = self.function.add_text(name);
        self.place(inst.named(name).with_memory(memory));
    }

    /// A copy of a value in a register class.
    fn in_class(&mut self, class: &str, x: VReg) -> Operand {
        let copy = self.function.new_vreg_in(class, self.ty(x));
        self.place(Inst::new(Op::Copy, &[copy], [x.into()]));
        copy.into()
    }
}
