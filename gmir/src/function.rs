//! Functions, blocks, instructions and operands.

use crate::{Flags, Layout, Llt, Op, Traits};
use smallvec::SmallVec;
use std::cmp::Ordering;
use std::ops::Range;

/// A piece of a function's text. [`Function::text`] reads it and [`Function::add_text`] makes one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

impl Text {
    pub(crate) fn new(range: Range<usize>) -> Text {
        Text { start: range.start as u32, end: range.end as u32 }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// A virtual register: an index into [`Function::vregs`], not the number in the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(pub u32);

impl VReg {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The letters before a scalar's width. LLVM up to 22 has only `s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spelling {
    #[default]
    Any,
    Integer,
    Float,
    BFloat,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct VRegInfo {
    pub ty: Llt,
    /// The register class or bank; empty for `_`.
    pub class: Text,
    pub spelling: Spelling,
    /// The function's YAML names it, so it must keep its def.
    pub pinned: bool,
    /// The reader has seen a def.
    pub(crate) is_defined: bool,
    /// The name without its `%`; empty for a numbered vreg.
    pub(crate) name: Text,
    pub(crate) number: u32,
}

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
    /// An index into [`Function::blocks`].
    Block(u32),
    /// An index for [`Function::mask`].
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
    pub(crate) operands: SmallVec<[Operand; 4]>,
    /// The name of an unknown opcode or intrinsic.
    pub(crate) name: Text,
    /// `debug-location` and its kin.
    pub(crate) attachments: Text,
    /// What follows `::`.
    pub(crate) memory: Text,
    /// The type there, if the reader has seen it on its way.
    pub(crate) memory_type: Llt,
    /// The line as it was read; empty once the instruction has changed.
    pub(crate) source: Text,
    /// Where in the file it, or the instruction that it replaces, was read.
    pub(crate) offset: u32,
}

impl Inst {
    pub fn new(op: Op, defs: &[VReg], operands: impl IntoIterator<Item = Operand>) -> Inst {
        Inst::with_defs(op, defs.len(), defs.iter().map(|def| Operand::Reg(*def)).chain(operands))
    }

    /// An instruction whose first `def_count` operands, which may be physical registers, stand before the `=`.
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
        self.operands()[index].reg().expect("the operand is a vreg")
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
        self.operands().iter().filter_map(|operand| match *operand {
            Operand::Reg(reg) | Operand::Marked { reg, is_def: false, .. } => Some(reg),
            _ => None,
        })
    }

    pub fn is_phi(&self) -> bool {
        matches!(self.op, Op::Phi | Op::MachinePhi)
    }

    /// Whether it still reads as it did in the file.
    pub fn is_unchanged(&self) -> bool {
        !self.source.is_empty()
    }

    pub fn set_op(&mut self, op: Op) {
        (self.op, self.source) = (op, Text::default());
    }

    pub fn set_flags(&mut self, flags: Flags) {
        if flags != self.flags {
            (self.flags, self.source) = (flags, Text::default());
        }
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

/// The debug location and source line that a replacement inherits. See [`Function::origin`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    location: Text,
    offset: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The `N` of `bb.N`.
    pub number: u32,
    /// The lines from the label through `successors:` and `liveins:`.
    pub header: Text,
    pub insts: Vec<Inst>,
    /// Indexes into [`Function::blocks`], as listed or as llc would infer them.
    pub successors: SmallVec<[u32; 2]>,
    /// The blank lines and comments after the last instruction.
    pub(crate) trailer: Text,
    pub(crate) has_gaps: bool,
}

/// An instruction's block, and its index there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub block: u32,
    pub index: u32,
}

/// Layout order, in one comparison.
impl Ord for Place {
    #[inline]
    fn cmp(&self, other: &Place) -> Ordering {
        let key = |place: &Place| u64::from(place.block) << 32 | u64::from(place.index);
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Place {
    #[inline]
    fn partial_cmp(&self, other: &Place) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Place {
    #[inline]
    pub fn of(self, function: &Function) -> &Inst {
        &function.blocks[self.block as usize].insts[self.index as usize]
    }

    #[inline]
    pub fn of_mut(self, function: &mut Function) -> &mut Inst {
        &mut function.blocks[self.block as usize].insts[self.index as usize]
    }
}

/// Which LLVM a function is written for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Dialect {
    Llvm19,
    #[default]
    Llvm22,
}

/// The spellings after LLVM 22 that a function uses, and that new instructions follow.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LaterSpellings {
    pub types: bool,
    pub zero_poison: bool,
    pub float_bits: bool,
}

/// One YAML document of a MIR file.
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// In layout order. The first is the entry.
    pub blocks: Vec<Block>,
    pub vregs: Vec<VRegInfo>,
    pub dialect: Dialect,
    pub layout: Layout,
    /// Every vreg has at most one def, and every use has one. Bundles count against this.
    pub is_ssa: bool,
    /// Some debug instruction names a vreg.
    pub(crate) has_debug_values: bool,
    pub(crate) masks: Vec<Box<[i32]>>,
    /// The document as it was read, followed by all text added since.
    pub(crate) pool: String,
    pub(crate) document: crate::text::Document,
    pub(crate) later: LaterSpellings,
    pub(crate) next_number: u32,
}

impl Function {
    #[inline]
    pub fn text(&self, text: Text) -> &str {
        &self.pool[text.range()]
    }

    pub fn add_text(&mut self, text: &str) -> Text {
        self.pool.push_str(text);
        Text::new(self.pool.len() - text.len()..self.pool.len())
    }

    #[inline]
    pub fn ty(&self, reg: VReg) -> Llt {
        self.vregs[reg.index()].ty
    }

    pub fn new_vreg(&mut self, ty: Llt) -> VReg {
        self.vregs.push(VRegInfo { ty, number: self.next_number, ..VRegInfo::default() });
        self.next_number += 1;
        VReg(self.vregs.len() as u32 - 1)
    }

    /// A new vreg in a register class. `ty` may be [`Llt::NONE`].
    pub fn new_vreg_in(&mut self, class: &str, ty: Llt) -> VReg {
        let reg = self.new_vreg(ty);
        self.vregs[reg.index()].class = self.add_text(class);
        reg
    }

    /// A shuffle mask, with -1 for an undefined lane.
    pub fn mask(&self, index: u32) -> &[i32] {
        &self.masks[index as usize]
    }

    pub fn add_mask(&mut self, mask: &[i32]) -> Operand {
        self.masks.push(mask.into());
        Operand::Mask(self.masks.len() as u32 - 1)
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// The number of instructions, without comments and debug information.
    pub fn size(&self) -> usize {
        self.insts().filter(|inst| !inst.op.is(Traits::META)).count()
    }

    /// The name of the opcode or intrinsic, known or not.
    pub fn name_of(&self, inst: &Inst) -> &str {
        if matches!(inst.op, Op::Unknown | Op::Selected) || inst.op.is_carrier() {
            self.text(inst.name)
        } else {
            inst.op.name()
        }
    }

    /// The types of some operands, with [`Llt::NONE`] for those that are not vregs.
    #[inline]
    pub fn types_of(&self, operands: &[Operand]) -> SmallVec<[Llt; 4]> {
        operands.iter().map(|operand| operand.reg().map_or(Llt::NONE, |reg| self.ty(reg))).collect()
    }

    pub fn origin(&self, inst: &Inst) -> Origin {
        let mut location = inst.attachments;
        if !location.is_empty() {
            location.start += self.text(location).find("debug-location").unwrap_or(location.range().len()) as u32;
        }
        Origin { location, offset: inst.offset }
    }

    /// Whether a symbol or a section outside the function refers to this very instruction.
    #[inline]
    pub fn is_referred_to(&self, inst: &Inst) -> bool {
        !inst.attachments.is_empty() && !self.text(inst.attachments).starts_with("debug-")
    }

    /// Whether the function uses the `i32` and `f32` types of the LLVMs after 22.
    pub fn has_typed_scalars(&self) -> bool {
        self.later.types
    }
}
