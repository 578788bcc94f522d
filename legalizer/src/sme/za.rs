//! The slices and addresses of accesses to ZA.

use super::emit::Arg;
use super::select::Selector;
use super::values::{Multiple, intrinsic};
use super::windows::{NEAR, Window, operands_of};
use gmir_ir::{Inst, Llt, Op, VReg};

impl Selector<'_> {
    /// Selects a ZA load or store, with the operands that have been chosen for it.
    pub fn za_access(&mut self, inst: &Inst) -> Option<()> {
        operands_of(self.values, inst)?;
        let (Window { address, slice }, immediate) = self.za_operands.next()?;
        let (mut base, vnum, start) = (address.from?, address.vnum, address.offset);
        if let Some(vnum) = vnum {
            // A row is at most 256 bytes, so this is one widening multiply-add, of which llc would make two instructions.
            let bytes = self.multiple(Multiple { factor: 16, of_rows: true });
            let [vnum, bytes] = [vnum, bytes].map(|factor| self.emit.in_gpr(factor, 32).into());
            let addend = self.emit.in_gpr(base, 64).into();
            let sum = self.emit.value("SMADDLrrr", &[vnum, bytes, addend]);
            base = self.emit.generic(Op::Copy, Llt::S64, &[sum]);
        }
        let is_near = NEAR.contains(&start);
        if !is_near {
            let offset = self.multiple(Multiple { factor: 16 * start, of_rows: true });
            // llc folds a multiplication into a G_ADD, but not into a G_PTR_ADD.
            if self.emit.function.ty(base).has_pointers() {
                base = self.emit.generic(Op::PtrToInt, Llt::S64, &[base]);
            }
            base = self.emit.generic(Op::Add, Llt::S64, &[base, offset]);
        }
        let mut address = self.emit.in_class("gpr64sp", base);
        if is_near && start != 0 {
            address = self.emit.value("ADDSVL_XXI", &[address.into(), Arg::Imm(start)]);
        }
        let variable = slice.from.into_iter().chain(vnum).reduce(|a, b| self.emit.generic(Op::Add, Llt::S32, &[a, b]));
        let (slice, immediate) = (self.slice_register(variable, slice.offset), Arg::Imm(immediate));
        if intrinsic(self.values.function, inst) == Some("sme.ldr") {
            self.emit.effect("LDR_ZA_PSEUDO", &[slice, immediate, address.into()]);
        } else {
            let za = self.emit.word("$za");
            self.emit.effect("STR_ZA", &[za, slice, immediate, address.into(), immediate]);
        }
        Some(())
    }

    fn slice_register(&mut self, variable: Option<VReg>, offset: i64) -> Arg {
        let slice = match variable {
            Some(variable) if offset == 0 => variable,
            Some(variable) => self.emit.with_constant(Op::Add, variable, offset),
            None => self.emit.constant(Llt::S32, offset),
        };
        self.emit.in_class("matrixindexgpr32_12_15", slice).into()
    }

    /// A tile's slice as a register and an immediate up to `last`. Neighbouring slices share the register.
    pub fn tile_slice(&mut self, slice: VReg, last: i64) -> Option<[Arg; 2]> {
        let (variable, offset) = (self.values.ty(slice) == Llt::S32).then(|| self.values.split(slice))?;
        let immediate = offset.rem_euclid(last + 1);
        Some([self.slice_register(variable, offset - immediate), Arg::Imm(immediate)])
    }
}
