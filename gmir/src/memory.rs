//! Memory operands: what a load or store says about its access.

use crate::text::{Cursor, split_operands};
use crate::{Function, Inst, Llt, Text};
use std::fmt::Write;

/// One memory operand, parsed when somebody asks.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    /// The type in memory; [`Llt::NONE`] if its size is unknown.
    pub ty: Llt,
    /// In bytes.
    pub align: u64,
    pub address_space: u32,
    pub is_store: bool,
    pub is_volatile: bool,
    pub is_atomic: bool,
    pub is_invariant: bool,
    /// The words before the size.
    prefix: Text,
    /// `from %ir.p`, without its offset.
    pointer: Text,
    offset: i64,
}

const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

impl Access {
    /// Neither volatile nor atomic, so that it may be merged, split or dropped.
    pub fn is_simple(&self) -> bool {
        !self.is_volatile && !self.is_atomic
    }

    /// An access of `ty`, `offset` bytes further on.
    pub fn part(self, ty: Llt, offset: i64) -> Access {
        let align = if offset == 0 { self.align } else { self.align.min(1 << offset.trailing_zeros()) };
        Access { ty, align, offset: self.offset.wrapping_add(offset), ..self }
    }

    fn parse(function: &Function, text: Text) -> Option<Access> {
        let mut cursor = Cursor::new(&function.pool, text.range());
        cursor.eat(b'(').then_some(())?;
        let start = cursor.position();
        let mut access = Access {
            ty: Llt::NONE,
            align: 0,
            address_space: 0,
            is_store: false,
            is_volatile: false,
            is_atomic: false,
            is_invariant: false,
            prefix: Text::default(),
            pointer: Text::default(),
            offset: 0,
        };
        loop {
            cursor.skip_blanks();
            access.prefix = Text::new(start..cursor.position());
            if cursor.eat(b'(') {
                access.ty = cursor.llt(function.layout).ok()?.0;
                cursor.eat(b')');
                break;
            } else if let Some(bytes) = cursor.number() {
                access.ty =
                    u32::try_from(bytes).ok().filter(|n| *n <= Llt::MAX_BITS / 8).map(|n| Llt::scalar(8 * n))?;
                break;
            }
            match cursor.word() {
                "unknown-size" => break,
                "store" => access.is_store = true,
                "volatile" => access.is_volatile = true,
                "invariant" => access.is_invariant = true,
                "" | "syncscope" => cursor.skip_group().then_some(())?,
                word => access.is_atomic |= ORDERINGS.contains(&word),
            }
        }
        let mut base_align = u64::from(access.ty.size().div_ceil(8)).next_power_of_two();
        let rest =
            cursor.position()..cursor.position() + cursor.rest().strip_suffix(')').unwrap_or(cursor.rest()).len();
        for field in split_operands(&function.pool, rest) {
            let words = function.text(field);
            match words.split_once(' ') {
                Some(("align", bytes)) => access.align = bytes.trim().parse().ok()?,
                Some(("basealign", bytes)) => base_align = bytes.trim().parse().ok()?,
                Some(("addrspace", space)) => access.address_space = space.trim().parse().ok()?,
                Some(("from" | "into" | "on", _)) => {
                    access.pointer = field;
                    if let Some((base, digits)) = words.rsplit_once(' ')
                        && base.ends_with([' ', '+', '-'])
                        && let Ok(offset) = digits.parse::<i64>()
                    {
                        access.offset = if base.ends_with('-') { offset.wrapping_neg() } else { offset };
                        access.pointer.end = field.start + base[..base.len() - 1].trim_end().len() as u32;
                    }
                }
                _ => {}
            }
        }
        if access.align == 0 {
            access.align = base_align.min(1 << access.offset.trailing_zeros().min(32));
        }
        Some(access)
    }
}

impl Function {
    /// The memory operands of an instruction, with `None` for one that cannot be read.
    pub fn accesses<'a>(&'a self, inst: &Inst) -> impl Iterator<Item = Option<Access>> + use<'a> {
        split_operands(&self.pool, inst.memory.range()).map(|text| Access::parse(self, text))
    }

    /// The memory operand of an instruction that has exactly one.
    pub fn access(&self, inst: &Inst) -> Option<Access> {
        if !inst.memory_type.is_none() {
            return Access::parse(self, inst.memory);
        }
        let mut all = self.accesses(inst);
        all.next()?.filter(|_| all.next().is_none())
    }

    /// The type in memory of a load or store that is neither volatile nor atomic.
    #[inline]
    pub fn simple_access_type(&self, inst: &Inst) -> Option<Llt> {
        let parsed = || self.access(inst).filter(Access::is_simple).map(|access| access.ty);
        if inst.memory_type.is_none() { parsed() } else { Some(inst.memory_type) }
    }

    /// The type in memory of a load or store.
    #[inline]
    pub fn access_type(&self, inst: &Inst) -> Option<Llt> {
        let known = |ty: Llt| (!ty.is_none()).then_some(ty);
        known(inst.memory_type).or_else(|| known(self.access(inst)?.ty))
    }

    /// An instruction with a changed access, whose type need not be read again.
    pub fn with_access(&mut self, inst: Inst, access: &Access) -> Inst {
        let memory_type = if access.is_simple() { access.ty } else { Llt::NONE };
        Inst { memory_type, ..inst.with_memory(self.add_access(access)) }
    }

    /// The text of a changed access, for [`Inst::with_memory`]. Its metadata spoke of the old access, and is left out.
    pub fn add_access(&mut self, access: &Access) -> Text {
        let mut text = format!("({}({})", self.text(access.prefix), access.ty);
        let mut align = access.align;
        if !access.pointer.is_empty() {
            let _ = write!(text, " {}", self.text(access.pointer));
            if access.offset != 0 {
                let _ = write!(text, " {} {}", if access.offset < 0 { '-' } else { '+' }, access.offset.unsigned_abs());
                align = align.min(1 << access.offset.trailing_zeros());
            }
        }
        if align * 8 != u64::from(access.ty.size()) {
            let _ = write!(text, ", align {align}");
        }
        if access.address_space != 0 {
            let _ = write!(text, ", addrspace {}", access.address_space);
        }
        text.push(')');
        self.add_text(&text)
    }
}
