//! Chooses the operands of ZA's loads and stores, by the instructions that they need.
//!
//! `LDR_ZA` and `STR_ZA` add one immediate, 0 to 15, to both their slice and, in rows, their address. So one pair of
//! registers is a *window* on 16 rows. An access can go through any window that holds its row, and a window can be made
//! from the access's own operands or from their terms. What two windows share, or the function computes anyway, is paid
//! for once.

use super::Refusal;
use super::values::{Values, intrinsic, is_call};
use crate::Choices;
use gmir_ir::{Inst, Llt, Op, VReg};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

const LAST_IMMEDIATE: i64 = 15;
/// The rows that one `ADDSVL` adds.
pub(super) const NEAR: std::ops::Range<i64> = -32..32;

/// The rewrites of a ZA load or store. An access takes at most one of the first three, and any of the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ZaRewrite {
    /// The immediate alone reaches the row.
    Immediate,
    /// Additions to the base and the slice do.
    Add,
    /// The immediate does, from a base and a slice that were added to.
    Window,
    /// Rows that the address has already added to its base count as `vnum` does.
    Expanded,
    /// The constant of a `vnum` that is `v + constant` is taken off it.
    SplitVnum,
}

/// `from + vnum + offset`. In an address, the last two count rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    pub from: Option<VReg>,
    pub vnum: Option<VReg>,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    pub address: Sum,
    pub slice: Sum,
}

/// A window, and the immediate that goes with it.
pub(super) type Operands = (Window, i64);

impl Window {
    /// The window that starts so many rows earlier.
    fn back(mut self, rows: i64) -> Window {
        self.address.offset -= rows;
        self.slice.offset -= rows;
        self
    }

    fn registers(self) -> impl Iterator<Item = VReg> {
        [self.address.from, self.slice.from, self.address.vnum].into_iter().flatten()
    }

    fn rewrite(self, immediate: i64) -> Option<ZaRewrite> {
        match (self.address.vnum.is_some() || self.address.offset != 0, immediate != 0) {
            (false, false) => None,
            (false, true) => Some(ZaRewrite::Immediate),
            (true, false) => Some(ZaRewrite::Add),
            (true, true) => Some(ZaRewrite::Window),
        }
    }
}

struct Access<'a> {
    inst: &'a Inst,
    /// Its place in its region.
    position: usize,
    /// The windows that start at its row. The first has every operand taken apart, and the last has none.
    readings: SmallVec<Window, 2>,
}

impl Access<'_> {
    fn row(&self) -> i64 {
        self.readings[0].address.offset
    }
}

/// A value that takes instructions to compute.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Need {
    /// An operand that would be dead if it were taken apart.
    Operand(VReg),
    RowBytes,
    Address(Sum),
    Slice(Sum),
}

type Needs = SmallVec<(Need, u32), 8>;

/// The slice, the address and the `vnum` of a well-formed ZA load or store.
pub(super) fn operands_of(values: &Values<'_>, inst: &Inst) -> Option<[VReg; 3]> {
    matches!(intrinsic(values.function, inst)?, "sme.ldr" | "sme.str").then_some(())?;
    let regs = <[VReg; 3]>::try_from(inst.uses().collect::<Vec<_>>()).ok()?;
    (regs.map(|reg| values.ty(reg).size()) == [32, 64, 32]).then(|| regs.map(|reg| values.root(reg)))
}

fn readings(values: &Values<'_>, inst: &Inst, choices: &Choices) -> Option<SmallVec<Window, 2>> {
    let [slice, address, vnum] = operands_of(values, inst)?;
    let rows = |addend| {
        let multiple = values.multiple(addend).filter(|multiple| multiple.of_rows && multiple.factor % 16 == 0)?;
        i32::try_from(multiple.factor / 16).ok().map(i64::from)
    };
    let ways = |whole: VReg, terms: (Option<VReg>, i64), may_split: bool| {
        let left = (Some(whole), 0);
        let (is_constant, is_sum) = (terms.0.is_none(), terms != left);
        [(is_constant || is_sum && may_split).then_some(terms), (!is_constant).then_some(left)].into_iter().flatten()
    };
    let (base, rows) = values.peel(address, rows);
    let mut found = SmallVec::new();
    for (base, rows) in ways(address, (Some(base), rows), choices.allows(ZaRewrite::Expanded)) {
        for (vnum, count) in ways(vnum, values.split(vnum), choices.allows(ZaRewrite::SplitVnum)) {
            found.extend(ways(slice, values.split(slice), true).map(|(from, slices)| Window {
                address: Sum { from: base, vnum, offset: rows + count },
                slice: Sum { from, vnum, offset: slices + count },
            }));
        }
    }
    Some(found)
}

/// For each vreg, whether it is computed however the accesses are written.
fn computed_anyway(values: &Values<'_>, choices: &Choices) -> Vec<bool> {
    let function = values.function;
    let wanted_by = |inst: &Inst| -> SmallVec<VReg, 4> {
        if let Some(readings) = readings(values, inst, choices) {
            return readings[0].registers().collect();
        }
        // A scalable access folds the sum that is its address.
        let folds = inst.defs().chain(inst.uses()).any(|reg| values.ty(reg).is_scalable());
        inst.uses().filter(|reg| !folds || !values.ty(*reg).has_pointers()).collect()
    };
    let mut pending: Vec<VReg> = function
        .insts()
        .filter(|inst| !inst.op().is(gmir_ir::Traits::META) && !function.is_removable(inst))
        .flat_map(wanted_by)
        .collect();
    let mut is_computed = vec![false; function.vregs.len()];
    while let Some(reg) = pending.pop() {
        if !std::mem::replace(&mut is_computed[reg.index()], true) {
            pending.extend(values.get(reg).def.into_iter().flat_map(wanted_by));
        }
    }
    is_computed
}

/// The operands of each block's ZA loads and stores, in order.
pub(super) fn choose(values: &Values<'_>, choices: &mut Choices) -> Result<Vec<Vec<Operands>>, Refusal> {
    let function = values.function;
    let mut chosen = vec![Vec::new(); function.blocks.len()];
    if function.insts().any(|inst| operands_of(values, inst).is_some()) {
        let is_computed = &computed_anyway(values, choices);
        for (block, chosen) in function.blocks.iter().zip(&mut chosen) {
            for insts in block.insts.split(|inst| is_call(function, inst)) {
                let defs = insts.iter().enumerate().flat_map(|(at, inst)| inst.defs().map(move |def| (def, at)));
                let region = Region { values, choices, is_computed, defined_at: defs.collect(), paid: HashSet::new() };
                chosen.extend(region.choose(insts)?);
            }
        }
    }
    Ok(chosen)
}

/// A part of a block without calls, within which windows are shared.
struct Region<'a> {
    values: &'a Values<'a>,
    choices: &'a mut Choices,
    is_computed: &'a [bool],
    defined_at: HashMap<VReg, usize>,
    /// What the windows chosen so far need.
    paid: HashSet<Need>,
}

impl Region<'_> {
    fn choose(mut self, insts: &[Inst]) -> Result<impl Iterator<Item = Operands> + use<>, Refusal> {
        // The accesses of a family differ by whole rows only, in both address and slice, so they can share windows.
        let (mut families, mut numbers): (Vec<Vec<Access<'_>>>, _) = (Vec::new(), HashMap::new());
        for (position, inst) in insts.iter().enumerate() {
            let Some(readings) = readings(self.values, inst, self.choices) else { continue };
            let access = Access { inst, position, readings };
            let number = *numbers.entry(access.readings[0].back(access.row())).or_insert(families.len());
            families.resize_with(numbers.len(), Vec::new);
            families[number].push(access);
        }
        let mut chosen: Vec<(usize, Operands)> = Vec::new();
        for family in &mut families {
            family.sort_by_key(Access::row);
            let rows: Vec<&[Access<'_>]> = family.chunk_by(|a, b| a.row() == b.row()).collect();
            for (row, (window, immediate)) in rows.iter().zip(self.cheapest(&rows)?) {
                self.paid.extend(self.needs(window).into_iter().map(|(need, _)| need));
                for access in *row {
                    let given = access.readings[access.readings.len() - 1].address;
                    self.choices.fired.extend(window.rewrite(immediate));
                    self.choices.fired.extend((window.address.from != given.from).then_some(ZaRewrite::Expanded));
                    self.choices.fired.extend((window.address.vnum != given.vnum).then_some(ZaRewrite::SplitVnum));
                    chosen.push((access.position, (window, immediate)));
                }
            }
        }
        chosen.sort_unstable_by_key(|(position, _)| *position);
        Ok(chosen.into_iter().map(|(_, operands)| operands))
    }

    /// The values that a window takes, each with its instructions. `Selector::za_access` emits them.
    fn needs(&self, window @ Window { address, slice }: Window) -> Needs {
        // An address takes a length as well as an addition.
        let operand = |reg: VReg| (Need::Operand(reg), 1 + u32::from(self.values.ty(reg) != Llt::S32));
        let mut needs: Needs = window.registers().filter(|reg| !self.is_computed[reg.index()]).map(operand).collect();
        let is_far = !NEAR.contains(&address.offset);
        needs.extend((address.vnum.is_some() || is_far).then_some((Need::RowBytes, 1)));
        needs.extend(address.vnum.map(|_| (Need::Address(Sum { offset: 0, ..address }), 1)));
        if address.offset != 0 {
            let multiplies = is_far && !address.offset.unsigned_abs().is_power_of_two();
            needs.push((Need::Address(address), 1 + u32::from(multiplies)));
        }
        // Only w12 to w15 can be a slice. What an instruction computes, it can leave there; an argument must be moved.
        let is_argument = |reg| self.values.def(reg).is_none_or(|def| def.op() == Op::Copy);
        let variable = match (slice.from, slice.vnum) {
            (Some(_), Some(_)) => 1,
            (from, vnum) => u32::from(slice.offset == 0 && from.or(vnum).is_none_or(is_argument)),
        };
        needs.extend((variable > 0).then_some((Need::Slice(Sum { offset: 0, ..slice }), variable)));
        needs.extend((slice.offset != 0).then_some((Need::Slice(slice), 1 + u32::from(slice.offset.abs() > 4095))));
        needs
    }

    /// The operands for each row of a family. The values that all its windows can share pay off only over several, so
    /// one cover is made as if they were free.
    fn cheapest(&self, rows: &[&[Access<'_>]]) -> Result<Vec<Operands>, Refusal> {
        let first = &rows[0][0];
        let origin = first.readings[0].back(first.row());
        let shared = [Need::RowBytes, Need::Address(origin.address), Need::Slice(Sum { offset: 0, ..origin.slice })];
        let price = |cover: &Vec<Operands>| {
            let needs: HashMap<Need, u32> = cover.iter().flat_map(|(window, _)| self.needs(*window)).collect();
            needs.into_iter().filter(|(need, _)| !self.paid.contains(need)).map(|(_, price)| price).sum::<u32>()
        };
        let covers = [&shared[..], &[]].into_iter().filter_map(|free| self.cover(rows, free));
        covers.min_by_key(price).ok_or_else(|| {
            let name = self.values.function.name_of(first.inst);
            Refusal::invalid(first.inst, format!("no enabled rule gives {name} a form; za_add or za_window would"))
        })
    }

    /// The cheapest windows for the sorted rows, if each pays for all that it needs but for `free`.
    fn cover(&self, rows: &[&[Access<'_>]], free: &[Need]) -> Option<Vec<Operands>> {
        // For the rows from each on: their price, the operands of the first, and how many rows that window serves.
        let mut best: Vec<Option<(u32, Operands, usize)>> = vec![None; rows.len()];
        let immediate_at =
            |start: usize, immediate: i64, at: usize| immediate + rows[at][0].row() - rows[start][0].row();
        for start in (0..rows.len()).rev() {
            for &reading in &rows[start][0].readings {
                let ready = reading.registers().filter_map(|reg| self.defined_at.get(&reg)).max();
                for immediate in 0..=LAST_IMMEDIATE {
                    let window = reading.back(immediate);
                    let serves = |at: &usize| {
                        let immediate = immediate_at(start, immediate, *at);
                        immediate <= LAST_IMMEDIATE
                            && ready.is_none_or(|ready| *ready < rows[*at][0].position)
                            && window.rewrite(immediate).is_none_or(|rewrite| self.choices.allows(rewrite))
                    };
                    let with_rest =
                        |last: usize| Some((best.get(last + 1).map_or(Some(0), |it| Some((*it)?.0))?, last));
                    let ends = (start..rows.len()).take_while(serves).filter_map(with_rest);
                    let Some((rest, last)) = ends.min_by_key(|(rest, last)| (*rest, !last)) else { continue };
                    let needs = self.needs(window).into_iter();
                    let own = needs.filter(|(need, _)| !free.contains(need) && !self.paid.contains(need));
                    let price = rest + own.map(|(_, price)| price).sum::<u32>();
                    if best[start].is_none_or(|(least, ..)| price < least) {
                        best[start] = Some((price, (window, immediate), last + 1 - start));
                    }
                }
            }
        }
        let mut cover = Vec::new();
        while let Some(next) = best.get(cover.len()) {
            let ((_, (window, immediate), count), start) = ((*next)?, cover.len());
            cover.extend((start..start + count).map(|at| (window, immediate_at(start, immediate, at))));
        }
        Some(cover)
    }
}
