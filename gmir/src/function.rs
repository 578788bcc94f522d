//! Functions, their blocks and their vregs.

use crate::{Inst, Layout, Llt, Op, Operand, Origin, Traits};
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

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The `N` of `bb.N`.
    pub number: u32,
    /// The lines from the label through `successors:` and `liveins:`.
    pub header: Text,
    pub insts: Vec<Inst>,
    /// Indexes into [`Function::blocks`], as listed or as llc would infer them.
    pub successors: SmallVec<u32, 2>,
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
    pub fn types_of(&self, operands: &[Operand]) -> SmallVec<Llt, 4> {
        operands.iter().map(|operand| operand.reg().map_or(Llt::NONE, |reg| self.ty(reg))).collect()
    }

    #[inline]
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
