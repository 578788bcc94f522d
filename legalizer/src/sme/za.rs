//! The slices and addresses of accesses to ZA.
//!
//! `LDR_ZA` and `STR_ZA` add one immediate, 0 to 15, to both their slice and, in rows, their address. What is left of
//! each must be computed, so the immediates of a block are chosen together, for the fewest distinct remainders.

use super::emit::Arg;
use super::select::Selector;
use super::values::{Multiple, intrinsic};
use gmir_ir::{Inst, Llt, Op, VReg};
use hashbrown::HashMap;

const LAST_IMMEDIATE: i64 = 15;

/// The variable parts of an access, and how far its slice runs ahead of its row. Only accesses with the same anchor
/// can share both their registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Anchor {
    base: VReg,
    slice: Option<VReg>,
    vnum: Option<VReg>,
    lead: i64,
}

/// An access of row `vnum + row` from `base`, and of slice `slice + vnum + row + lead`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Split {
    anchor: Anchor,
    row: i64,
    immediate: i64,
}

/// For sorted rows, the first rows of the fewest windows that cover them. A window that starts at one of `free` needs
/// no address, or no slice, of its own.
fn windows(rows: &[i64], free: [i64; 2]) -> Vec<i64> {
    let covers = |start: i64, row: i64| (start..=start + LAST_IMMEDIATE).contains(&row);
    let mut starts: Vec<i64> = Vec::new();
    let mut rest = rows;
    while let Some(&first) = rest.first() {
        let count = rest.partition_point(|row| covers(first, *row));
        let covers_all = |start: &i64| covers(*start, first) && covers(*start, rest[count - 1]);
        let start = if covers(free[0], first) { free[0] } else { free.into_iter().find(covers_all).unwrap_or(first) };
        rest = &rest[rest.partition_point(|row| covers(start, *row))..];
        starts.push(start);
    }
    starts
}

impl Selector<'_> {
    /// The operands of a well-formed ZA load or store, taken apart.
    fn take_apart(&self, inst: &Inst) -> Option<Split> {
        let values = self.values;
        matches!(intrinsic(values.function, inst)?, "sme.ldr" | "sme.str").then_some(())?;
        let [slice, address, vnum] = *inst.uses().collect::<Vec<_>>() else { return None };
        ([slice, address, vnum].map(|reg| values.ty(reg).size()) == [32, 64, 32]).then_some(())?;
        let rows = |addend| {
            let multiple = values.multiple(addend).filter(|multiple| multiple.of_rows && multiple.factor % 16 == 0)?;
            i32::try_from(multiple.factor / 16).ok().map(i64::from)
        };
        let ((base, rows), (slice, slices)) = (values.peel(address, rows), values.split(slice));
        let (vnum, count) = values.split(vnum);
        Some(Split { anchor: Anchor { base, slice, vnum, lead: slices - rows }, row: rows + count, immediate: 0 })
    }

    /// Chooses the immediates of a block's ZA loads and stores. The last access comes first.
    pub fn split_za_accesses(&self, insts: &[Inst]) -> Vec<Split> {
        let mut splits: Vec<Split> = insts.iter().rev().filter_map(|inst| self.take_apart(inst)).collect();
        let mut groups: HashMap<Anchor, Vec<i64>> = HashMap::new();
        splits.iter().for_each(|split| groups.entry(split.anchor).or_default().push(split.row));
        for (anchor, rows) in &mut groups {
            rows.sort_unstable();
            *rows = windows(rows, [0, -anchor.lead]);
            rows.sort_unstable();
        }
        for split in &mut splits {
            let starts = &groups[&split.anchor];
            split.immediate = split.row - starts[starts.partition_point(|start| *start <= split.row) - 1];
        }
        splits
    }

    pub fn za_access(&mut self, inst: &Inst) -> Option<()> {
        self.take_apart(inst)?;
        let Split { anchor: Anchor { mut base, slice, vnum, lead }, row, immediate } = self.splits.pop()?;
        let start = row - immediate;
        let mut offset = None;
        if let Some(vnum) = vnum {
            // A row is at most 256 bytes, so this is one widening multiply-add.
            let bytes = self.multiple(Multiple { factor: 16, of_rows: true });
            let bytes = self.emit.resized(bytes, Llt::S32);
            let factors = [vnum, bytes].map(|factor| self.emit.generic(Op::SExt, Llt::S64, &[factor]));
            offset = Some(self.emit.generic(Op::Mul, Llt::S64, &factors));
        }
        let is_near = (-32..32).contains(&start);
        let far = (!is_near).then(|| self.multiple(Multiple { factor: 16 * start, of_rows: true }));
        for offset in offset.into_iter().chain(far) {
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
        let slice = slice.into_iter().chain(vnum).reduce(|a, b| self.emit.generic(Op::Add, Llt::S32, &[a, b]));
        let (slice, immediate) = (self.slice_register(slice, start + lead), Arg::Imm(immediate));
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
        let (variable, offset) = Some(self.values.split(slice)).filter(|_| self.values.ty(slice) == Llt::S32)?;
        let immediate = offset.rem_euclid(last + 1);
        Some([self.slice_register(variable, offset - immediate), Arg::Imm(immediate)])
    }
}
