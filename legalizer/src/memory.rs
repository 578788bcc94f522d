//! Loads and stores, on a little-endian machine. None of them touches a byte that the original does not.

use crate::table::Action;
use crate::{Legalizer, Step, Values};
use gmir_ir::{Access, Inst, Llt, Op, VReg};

/// The extension that a load applies.
fn extension(op: Op) -> Op {
    match op {
        Op::SExtLoad => Op::SExt,
        Op::ZExtLoad => Op::ZExt,
        _ => Op::AnyExt,
    }
}

impl Legalizer<'_> {
    /// The memory operand of an instruction that is to be changed.
    pub fn access(&mut self, inst: &Inst) -> Option<Access> {
        let access = self.function.access(inst).filter(|access| !access.ty.is_none());
        access.or_else(|| self.refuse("it needs one memory operand, with a size"))
    }

    /// An access of plain memory, of which nothing else is known.
    pub fn plain_access(&mut self, is_store: bool, ty: Llt, align: u32) -> Option<Access> {
        let text =
            self.function.add_text(&format!("({} ({ty}), align {align})", if is_store { "store" } else { "load" }));
        self.function.access(&Inst::new(Op::Load, &[], []).with_memory(text))
    }

    /// Loads `ty` from `offset` bytes after the place of `access`, where it has the type `stored`.
    pub fn load(&mut self, op: Op, ty: Llt, pointer: VReg, access: &Access, offset: u32, stored: Llt) -> VReg {
        let memory = self.function.add_access(&access.part(stored, offset.into()));
        let address = self.with_constant(Op::PtrAdd, pointer, offset.into());
        let op = if ty.size() == stored.size() { Op::Load } else { op };
        self.build(op, &[ty], &[address.into()], |inst| inst.with_memory(memory))[0]
    }

    pub fn store(&mut self, value: VReg, pointer: VReg, access: &Access, offset: u32, stored: Llt) {
        let memory = self.function.add_access(&access.part(stored, offset.into()));
        let address = self.with_constant(Op::PtrAdd, pointer, offset.into());
        self.build(Op::Store, &[], &[value.into(), address.into()], |inst| inst.with_memory(memory));
    }

    /// The memory operand, the type in registers, and the address.
    fn parts_of_access(&mut self, inst: &Inst) -> Option<(Access, Llt, VReg)> {
        (Op::Load..=Op::Store).contains(&inst.op()).then_some(())?;
        let (value, pointer) =
            if inst.op() == Op::Store { (inst.reg(0), inst.reg(1)) } else { (inst.def(0), inst.reg(0)) };
        let (access, ty) = (self.access(inst)?, self.ty(value));
        if access.ty.size() > ty.size().next_multiple_of(8) {
            return self.refuse("its memory operand is larger than its value");
        }
        Some((access, ty, pointer))
    }

    pub(crate) fn reshape_access(&mut self, inst: &Inst, action: Action) -> Option<Step> {
        let (op, (access, ty, pointer)) = (inst.op(), self.parts_of_access(inst)?);
        let (size, types) = (access.ty.size(), Self::part_types(ty, action));
        let each = types[0].size();
        // What each part is in memory. A narrow load may end before its result does.
        let stored: Vec<Llt> = match action {
            Action::Widen(..) if !ty.is_vector() => vec![access.ty],
            Action::Narrow(_, bits) => {
                (0..size).step_by(bits as usize).map(|low| Llt::scalar(bits.min(size - low))).collect()
            }
            Action::Split(..) | Action::Bitcast(_) if size == ty.size() && (each % 8 == 0 || types.len() == 1) => {
                types.clone()
            }
            _ => return self.expand_access(inst),
        };
        if access.is_atomic && stored.len() > 1 {
            return self.refuse("an atomic access cannot be split");
        }
        let offsets = (0..).map(|index: u32| index * (each / 8));
        if op == Op::Store {
            let parts = self.take_apart(inst.reg(0), action);
            for ((part, stored), offset) in parts.into_iter().zip(stored).zip(offsets) {
                self.store(part, pointer, &access, offset, stored);
            }
            return Step::done();
        }
        let places = types.iter().zip(stored).zip(offsets);
        let mut parts: Values =
            places.map(|((ty, stored), offset)| self.load(op, *ty, pointer, &access, offset, stored)).collect();
        if parts.len() < types.len() {
            parts = self.fill_pieces(extension(op), parts, types.len() as u32);
        }
        Step::value(self.put_together(&parts, action, ty))
    }

    /// Rounds a scalar up to bytes, or cuts it in two; packs a vector into a scalar, or extends it in registers.
    pub(crate) fn expand_access(&mut self, inst: &Inst) -> Option<Step> {
        let (op, (access, ty, pointer)) = (inst.op(), self.parts_of_access(inst)?);
        let (size, is_store) = (access.ty.size(), op == Op::Store);
        if ty.has_pointers() || ty.is_vector() && size == ty.size() {
            (size == ty.size()).then_some(())?;
            return self.reshape_access(inst, Action::Bitcast(Llt::scalar(size)));
        } else if ty.is_vector() {
            let stored = size.is_multiple_of(ty.lanes()).then(|| ty.with_bits(size / ty.lanes()))?;
            if is_store {
                let narrow = self.resize(Op::AnyExt, inst.reg(0), stored.bits());
                self.store(narrow, pointer, &access, 0, stored);
                return Step::done();
            }
            let narrow = self.load(Op::Load, stored, pointer, &access, 0, stored);
            return Step::value(self.resize(extension(op), narrow, ty.bits()));
        }
        let bytes = Llt::scalar(size.next_multiple_of(8));
        let wide = Llt::scalar(ty.bits().max(size).next_power_of_two().max(32));
        if size != bytes.bits() && is_store {
            let value = self.resize(Op::AnyExt, inst.reg(0), size);
            let value = self.resize(Op::ZExt, value, wide.bits());
            self.store(value, pointer, &access, 0, bytes);
            return Step::done();
        } else if size != bytes.bits() {
            let loaded = self.load(Op::ZExtLoad, wide, pointer, &access, 0, bytes);
            let value = self.extend_low_bits(extension(op), loaded, size);
            return Step::value(self.narrowed(value, ty));
        } else if access.is_atomic || size == 8 {
            return self.refuse("the access cannot be split");
        }
        let low = Llt::scalar(1 << (size - 1).ilog2());
        let (high, offset) = (Llt::scalar(size - low.bits()), low.bits() / 8);
        if is_store {
            let value = self.resize(Op::AnyExt, inst.reg(0), wide.bits());
            let upper = self.with_constant(Op::LShr, value, low.bits().into());
            self.store(value, pointer, &access, 0, low);
            self.store(upper, pointer, &access, offset, high);
            return Step::done();
        }
        let lower = self.load(Op::ZExtLoad, wide, pointer, &access, 0, low);
        let upper = self.load(if op == Op::Load { Op::ZExtLoad } else { op }, wide, pointer, &access, offset, high);
        let upper = self.with_constant(Op::Shl, upper, low.bits().into());
        let value = self.binary(Op::Or, lower, upper);
        Step::value(self.narrowed(value, ty))
    }
}
