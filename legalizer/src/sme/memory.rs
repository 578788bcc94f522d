//! Contiguous loads and stores of scalable vectors, their addresses, and the vector lengths that go into those.

use super::emit::{ALL, Arg, letter};
use super::select::{Selector, is_predicate, stride};
use super::values::{Multiple, intrinsic};
use super::{Refusal, has_sve};
use gmir_ir::{Dialect, Inst, Llt, Op, Operand, Traits, VReg};

/// The letter of a size in memory, where 32 bits are a word.
fn memory_letter(bits: u32) -> char {
    if bits == 32 { 'W' } else { letter(bits) }
}

impl Selector<'_> {
    /// Selects a constant multiple of a vector length, and says whether the instruction is one.
    pub fn length(&mut self, inst: &Inst) -> Result<bool, Refusal> {
        let &[Operand::Reg(def)] = inst.results() else { return Ok(false) };
        let Some(multiple) = self.values.multiple(def).filter(|_| inst.op() != Op::Copy) else { return Ok(false) };
        if !multiple.of_rows && !has_sve(self.target) && !self.target.has("sve") {
            return Err(self.refusal(inst));
        }
        let length = self.multiple(multiple);
        let length = self.emit.resized(length, self.values.ty(def));
        self.emit.copy(def, length);
        Ok(true)
    }

    /// A generic `s64`.
    pub fn multiple(&mut self, Multiple { factor, of_rows }: Multiple) -> VReg {
        let read = if of_rows { "RDSVLI_XI" } else { "RDVLI_XI" };
        let can_count = !of_rows || self.target.has("surely-streaming");
        let fits = |(_, unit): &(&str, i64)| can_count && factor % unit == 0 && (1..=16).contains(&(factor / unit));
        let mut generic = |name: &str, args: &[Arg]| {
            let length = self.emit.value(name, args);
            self.emit.generic(Op::Copy, Llt::S64, &[length])
        };
        if factor % 16 == 0 && (-32..32).contains(&(factor / 16)) {
            return generic(read, &[Arg::Imm(factor / 16)]);
        } else if let Some((name, unit)) = [("CNTH_XPiI", 8), ("CNTW_XPiI", 4), ("CNTD_XPiI", 2)].into_iter().find(fits)
        {
            return generic(name, &[Arg::Imm(ALL), Arg::Imm(factor / unit)]);
        }
        let (mut length, shift) = (generic(read, &[Arg::Imm(1)]), factor.trailing_zeros().min(4));
        if shift < 4 {
            length = self.emit.with_constant(Op::LShr, length, (4 - shift).into());
        }
        if factor >> shift == 1 { length } else { self.emit.with_constant(Op::Mul, length, factor >> shift) }
    }

    /// The address as a base plus an index that counts lanes of `bits` bits.
    fn base_and_index(&mut self, address: VReg, bits: u32) -> Option<[Arg; 2]> {
        let (values, shift) = (self.values, i64::from((bits / 8).trailing_zeros()));
        let (base, bytes) = values.peel(address, |addend| values.constant(addend));
        if bytes != 0 && bytes % (1 << shift) == 0 {
            let index = self.emit.constant(Llt::S64, bytes >> shift);
            return Some([self.emit.in_class("gpr64sp", base).into(), self.emit.in_gpr(index, 64).into()]);
        }
        let sum = values.def(address).filter(|def| def.op() == Op::PtrAdd && values.ty(def.reg(1)) == Llt::S64)?;
        let scaled = values.def(sum.reg(1))?;
        let index = match scaled.op() {
            _ if shift == 0 => sum.reg(1),
            Op::Shl if values.constant(scaled.reg(1)) == Some(shift) => scaled.reg(0),
            Op::Mul if values.constant(scaled.reg(1)) == Some(1 << shift) => scaled.reg(0),
            _ => return None,
        };
        Some([self.emit.in_class("gpr64sp", sum.reg(0)).into(), self.emit.in_gpr(index, 64).into()])
    }

    /// The two address operands of a tile slice's load or store.
    pub fn indexed_address(&mut self, address: VReg, bits: u32) -> Option<[Arg; 2]> {
        (self.values.ty(address).bits() == 64).then_some(())?;
        let indexed = self.base_and_index(address, bits);
        Some(indexed.unwrap_or_else(|| [self.emit.in_class("gpr64sp", address).into(), self.emit.word("$xzr")]))
    }

    /// The address as a base plus a number, within `range`, of whole values of `ty`.
    fn base_and_count(&mut self, address: VReg, ty: Llt, range: std::ops::Range<i64>) -> (VReg, i64) {
        let (bytes, is_streaming) = (i64::from(ty.size() / 8), self.target.has("surely-streaming"));
        let count = |addend| {
            let multiple = self.values.multiple(addend).filter(|multiple| multiple.of_rows == is_streaming)?;
            (multiple.factor % bytes == 0).then(|| multiple.factor / bytes)
        };
        Some(self.values.peel(address, count)).filter(|(_, count)| range.contains(count)).unwrap_or((address, 0))
    }

    /// Selects a load or a store, masked or not.
    pub fn memory(&mut self, inst: &Inst) -> Option<()> {
        let values = self.values;
        let regs: Vec<VReg> = inst.defs().chain(inst.uses()).collect();
        let (data, address, mask, fallback) = match (inst.op(), intrinsic(values.function, inst), &regs[..]) {
            (Op::Load | Op::Store, _, &[data, address]) => (data, address, None, None),
            (_, Some("masked.load"), &[data, address, mask, fallback]) => (data, address, Some(mask), Some(fallback)),
            (_, Some("masked.store"), &[data, address, mask]) => (data, address, Some(mask), None),
            (_, Some("sve.ld1" | "sve.st1" | "sve.ldnt1" | "sve.stnt1"), &[data, mask, address]) => {
                (data, address, Some(mask), None)
            }
            _ => return None,
        };
        let (ty, is_load) = (values.ty(data), !inst.results().is_empty());
        let is_whole = |access: gmir_ir::Access| access.ty.size() == ty.size() && !access.is_atomic;
        let is_plain = !inst.op().is(Traits::LOAD | Traits::STORE) || values.function.access(inst).is_none_or(is_whole);
        (is_plain && ty.is_scalable() && ty.size() <= 128 && values.ty(address).bits() == 64).then_some(())?;
        let mut args: Vec<Arg> = Vec::new();
        let fallback = fallback.filter(|reg| !values.is_undefined(*reg) && values.constant(*reg) != Some(0));
        // A load extends its lanes in their containers, so the only user may be done with it.
        let only_user =
            values.get(data).last_user.filter(|_| is_load && fallback.is_none() && values.get(data).uses == 1);
        let extension = only_user.filter(|user| matches!(user.op(), Op::SExt | Op::ZExt) && !is_predicate(ty));
        let name = if is_predicate(ty) {
            (ty.lanes() == 16 && mask.is_none()).then_some(())?;
            args.extend(if is_load { None } else { Some(Arg::Reg(self.predicate(data)?)) });
            let (base, count) = self.base_and_count(address, ty, -256..256);
            args.extend([self.emit.in_class("gpr64sp", base).into(), Arg::Imm(count)]);
            String::from(if is_load { "LDR_PXI" } else { "STR_PXI" })
        } else {
            [ty.bits(), stride(ty)].iter().all(|bits| matches!(bits, 8 | 16 | 32 | 64)).then_some(())?;
            args.extend(if is_load { None } else { Some(Arg::Reg(self.vector(data)?)) });
            let governing = if let Some(mask) = mask { self.predicate(mask)? } else { self.emit.ptrue(8, ALL) };
            let sign = if extension.is_some_and(|user| user.op() == Op::SExt) { "S" } else { "" };
            let mut name = format!("{}1{sign}{}", if is_load { "LD" } else { "ST" }, memory_letter(ty.bits()));
            if ty.bits() < stride(ty) {
                name.extend(['_', letter(stride(ty))]);
            }
            let (base, count) = self.base_and_count(address, ty, -8..8);
            args.push(governing.into());
            args.extend(self.base_and_index(address, ty.bits()).filter(|_| count == 0).unwrap_or_else(|| {
                name += "_IMM";
                [self.emit.in_class("gpr64sp", base).into(), Arg::Imm(count)]
            }));
            name
        };
        let loaded = self.emit.machine(&name, &args);
        // LLVM 19 aborts on a scalable memory operand. Without one, it assumes the worst of an access.
        if values.function.dialect != Dialect::Llvm19 {
            let access = self.emit.out.pop()?.with_memory(inst.memory());
            self.emit.out.push(access);
        }
        if let Some(mut loaded) = loaded {
            if let Some(fallback) = fallback {
                let args = [args[0], loaded.into(), self.vector(fallback)?.into()];
                loaded = self.emit.value(&format!("SEL_ZPZZ_{}", letter(stride(ty))), &args);
            }
            self.homes.extend(extension.iter().map(|user| user.def(0)).chain([data]).map(|def| (def, loaded)));
        }
        Some(())
    }
}
