//! Instructions and their operands.

use crate::{Flags, Llt, Op, Text, VReg};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Reg(VReg),
    /// A vreg with marks around it, such as `implicit %1` or `%3.sub_32`. `text` is the whole operand.
    Marked {
        reg: VReg,
        is_def: bool,
        text: Text,
    },
    /// A physical register with its marks, such as `implicit-def $x0`.
    Phys(Text),
    /// An immediate, or a predicate (see [`crate::predicate`]) where the signature has one.
    Imm(i64),
    /// 64 bits of a typed literal; a wider one continues in the next operand. See [`Inst::literal`].
    Literal(u64),
    /// An index into [`crate::Function::blocks`].
    Block(u32),
    /// An index for [`crate::Function::mask`].
    Mask(u32),
    /// Anything else, as it was written.
    Raw(Text),
}

impl Operand {
    /// The vreg, marked or not.
    #[inline]
    pub fn reg(self) -> Option<VReg> {
        match self {
            Operand::Reg(reg) | Operand::Marked { reg, .. } => Some(reg),
            _ => None,
        }
    }

    /// The vreg that it reads, if it stands after the opcode.
    #[inline]
    pub fn used(self) -> Option<VReg> {
        match self {
            Operand::Reg(reg) | Operand::Marked { reg, is_def: false, .. } => Some(reg),
            _ => None,
        }
    }
}

impl From<VReg> for Operand {
    fn from(reg: VReg) -> Operand {
        Operand::Reg(reg)
    }
}

/// One instruction. It is written as it was read until a method changes it.
///
/// An instruction whose [`Op`] has a closed signature is known to fit it, with plain typed vregs for its values: the
/// reader refuses any other, or makes it [`Op::Unknown`]. An intrinsic's name is not among its operands.
#[derive(Clone, Debug)]
pub struct Inst {
    pub(crate) op: Op,
    pub(crate) def_count: u16,
    pub(crate) flags: Flags,
    pub(crate) operands: SmallVec<Operand, 4>,
    /// The name of an unknown opcode or intrinsic.
    pub(crate) name: Text,
    /// `debug-location` and its kin.
    pub(crate) attachments: Text,
    /// What follows `::`.
    pub(crate) memory: Text,
    /// The type there, if that is one simple access and the reader has seen it on its way.
    pub(crate) memory_type: Llt,
    /// The line as it was read; empty once the instruction has changed.
    pub(crate) source: Text,
    /// Where in the file it, or the instruction that it replaces, was read.
    pub(crate) offset: u32,
}

impl Inst {
    #[inline]
    pub fn new(op: Op, defs: &[VReg], operands: impl IntoIterator<Item = Operand>) -> Inst {
        Inst::with_defs(op, defs.len(), defs.iter().map(|def| Operand::Reg(*def)).chain(operands))
    }

    /// An instruction whose first `def_count` operands, which may be physical registers, stand before the `=`.
    #[inline]
    pub fn with_defs(op: Op, def_count: usize, operands: impl IntoIterator<Item = Operand>) -> Inst {
        let mut inst = Inst { def_count: def_count as u16, ..Inst::blank(op) };
        operands.into_iter().for_each(|operand| inst.operands.push(operand));
        inst
    }

    #[inline]
    pub(crate) fn blank(op: Op) -> Inst {
        let none = Text::default();
        Inst {
            op,
            def_count: 0,
            flags: Flags::empty(),
            operands: SmallVec::new(),
            name: none,
            attachments: none,
            memory: none,
            memory_type: Llt::NONE,
            source: none,
            offset: 0,
        }
    }

    /// A `G_CONSTANT`, `G_FCONSTANT` or `G_VSCALE` with these bits.
    pub fn constant(op: Op, def: VReg, bits: u128) -> Inst {
        let high = (bits >> 64) as u64;
        Inst::new(
            op,
            &[def],
            [Operand::Literal(bits as u64)].into_iter().chain((high != 0).then_some(Operand::Literal(high))),
        )
    }

    /// Gives an [`Op::Unknown`] its opcode, or a `G_INTRINSIC` its intrinsic.
    pub fn named(self, name: Text) -> Inst {
        Inst { name, ..self }
    }

    pub fn with_flags(mut self, flags: Flags) -> Inst {
        self.set_flags(flags);
        self
    }

    /// Sets the memory operands: the text after `::`.
    pub fn with_memory(self, memory: Text) -> Inst {
        Inst { memory, memory_type: Llt::NONE, source: Text::default(), ..self }
    }

    /// Takes over the memory operands of another instruction.
    pub fn with_memory_of(self, other: &Inst) -> Inst {
        Inst { memory_type: other.memory_type, ..self.with_memory(other.memory) }
    }

    /// Gives a new instruction the debug location and source line of the one that it stands for.
    pub fn at(self, origin: Origin) -> Inst {
        Inst { attachments: origin.location, offset: origin.offset, ..self }
    }

    #[inline]
    pub fn op(&self) -> Op {
        self.op
    }

    #[inline]
    pub fn flags(&self) -> Flags {
        self.flags
    }

    pub fn memory(&self) -> Text {
        self.memory
    }

    /// The byte offset in the file, for errors.
    pub fn offset(&self) -> usize {
        self.offset as usize
    }

    /// [`Inst::results`] and [`Inst::operands`], in less time than the two take.
    #[inline(always)]
    pub fn parts(&self) -> (&[Operand], &[Operand]) {
        self.operands.split_at(self.def_count.into())
    }

    /// What stands before the `=`.
    #[inline]
    pub fn results(&self) -> &[Operand] {
        &self.operands[..self.def_count as usize]
    }

    /// What stands after the opcode.
    #[inline]
    pub fn operands(&self) -> &[Operand] {
        &self.operands[self.def_count as usize..]
    }

    /// Result `index`, which the signature says is a vreg.
    #[inline]
    pub fn def(&self, index: usize) -> VReg {
        self.results()[index].reg().expect("the result is a vreg")
    }

    /// Operand `index`, which the signature says is a vreg.
    #[inline]
    pub fn reg(&self, index: usize) -> VReg {
        self.operands[usize::from(self.def_count) + index].reg().expect("the operand is a vreg")
    }

    /// Operand `index`, which the signature says is an immediate or a predicate.
    #[inline]
    pub fn imm(&self, index: usize) -> i64 {
        match self.operands()[index] {
            Operand::Imm(value) => value,
            _ => unreachable!("the operand is an immediate"),
        }
    }

    /// The bits of a constant, zero-extended. Wider than 128 bits, it has none.
    #[inline]
    pub fn literal(&self) -> Option<u128> {
        match *self.operands() {
            [Operand::Literal(low)] => Some(low.into()),
            [Operand::Literal(low), Operand::Literal(high)] => Some(u128::from(high) << 64 | u128::from(low)),
            _ => None,
        }
    }

    /// Every vreg that it writes, implicit ones too.
    #[inline]
    pub fn defs(&self) -> impl Iterator<Item = VReg> + Clone + '_ {
        let marked = self.operands().iter().filter(|operand| matches!(operand, Operand::Marked { is_def: true, .. }));
        self.results().iter().chain(marked).filter_map(|operand| operand.reg())
    }

    /// Every vreg that it reads.
    #[inline]
    pub fn uses(&self) -> impl Iterator<Item = VReg> + Clone + '_ {
        self.operands().iter().filter_map(|operand| operand.used())
    }

    #[inline]
    pub fn is_phi(&self) -> bool {
        matches!(self.op, Op::Phi | Op::MachinePhi)
    }

    /// Whether it still reads as it did in the file.
    pub fn is_unchanged(&self) -> bool {
        !self.source.is_empty()
    }

    /// Adds an operand after the others.
    #[inline(always)]
    pub fn push(&mut self, operand: Operand) {
        self.operands.push(operand);
        self.source = Text::default();
    }

    pub fn set_op(&mut self, op: Op) {
        (self.op, self.source) = (op, Text::default());
    }

    pub fn set_flags(&mut self, flags: Flags) {
        if flags != self.flags {
            (self.flags, self.source) = (flags, Text::default());
        }
    }

    /// Takes these flags away. It has no branch, since a pass over a function cannot predict who has them.
    #[inline]
    pub fn clear_flags(&mut self, flags: Flags) {
        self.source = std::hint::select_unpredictable(self.flags.intersects(flags), Text::default(), self.source);
        self.flags -= flags;
    }

    pub fn set_def(&mut self, index: usize, reg: VReg) {
        (self.operands[index], self.source) = (reg.into(), Text::default());
    }

    pub fn set_operand(&mut self, index: usize, operand: Operand) {
        let slot = &mut self.operands[self.def_count as usize + index];
        if *slot != operand {
            (*slot, self.source) = (operand, Text::default());
        }
    }

    /// Replaces each vreg that it reads, and says whether any changed.
    #[inline]
    pub fn map_uses(&mut self, mut replace: impl FnMut(VReg) -> VReg) -> bool {
        let mut changed = false;
        for operand in &mut self.operands[self.def_count as usize..] {
            if let Operand::Reg(reg) | Operand::Marked { reg, is_def: false, .. } = operand {
                let new = replace(*reg);
                changed |= new != *reg;
                *reg = new;
            }
        }
        if changed {
            self.source = Text::default();
        }
        changed
    }
}

/// The debug location and source line that a replacement inherits. See [`crate::Function::origin`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    pub(crate) location: Text,
    pub(crate) offset: u32,
}
