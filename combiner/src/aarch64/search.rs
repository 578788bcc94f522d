//! Finds the shortest sequence of NEON instructions that gives a map of bytes.
//!
//! Short sequences are searched exhaustively, backward from the result. Longer ones come from a few strategies: a
//! base with lanes inserted, a repeated pattern, a mask, a blend of two parts, and a table lookup.

use super::immediates::{integer_moves, shifted_byte, vector_moves};
use super::permutes::{
    ANY, CONSTANTS, Lanes, Map, PERMUTES, ZERO, agreeing, bytes_from, bytes_with, folded, identity, input_bytes,
    inputs_of, only, repeated, source_of, specified, unify,
};
use super::plan::{Patch, Patches, Plan, Problem};
use gmir_ir::{low_bits, set_bits};
use smallvec::SmallVec;

/// Costs here are quarters of an instruction, so that a constant that a loop hoists can count for less.
pub const STEP: u32 = 4;

/// The best plan so far, and the most that a better one may cost.
struct Best {
    plan: Option<(u32, Plan)>,
    budget: u32,
}

impl Best {
    fn offer(&mut self, cost: u32, plan: impl FnOnce() -> Plan) {
        if cost <= self.budget && self.plan.as_ref().is_none_or(|(old, _)| cost < *old) {
            (self.plan, self.budget) = (Some((cost, plan())), cost.saturating_sub(1));
        }
    }

    /// What is left for the operands of something that itself costs `cost`.
    fn after(&self, cost: u32) -> Option<u32> {
        self.budget.checked_sub(cost)
    }
}

/// How far one search may go.
#[derive(Clone, Copy)]
struct Reach {
    /// How many permutes deep, and how many strategies deep.
    permutes: u32,
    strategies: u32,
    /// Its last instruction writes the result's register.
    is_last: bool,
}

/// The permutes of a set, by number.
fn permutes_in(set: u128) -> impl Iterator<Item = usize> {
    set_bits(set as u64).chain(set_bits((set >> 64) as u64).map(|bit| bit + 64))
}

fn members(inputs: u16) -> impl Iterator<Item = u8> {
    set_bits(inputs.into()).map(|input| input as u8)
}

/// Whether a map that reads these inputs is one of them as it stands.
fn is_input(map: &Map, inputs: u16) -> bool {
    inputs.is_power_of_two() && unify(map, &identity(inputs.trailing_zeros() as u8)).is_some()
}

/// A map that is being planned, with what each strategy asks about it.
struct Goal<'m> {
    map: &'m Map,
    lanes: Lanes,
    /// One bit for each input that it reads.
    inputs: u16,
}

/// The bytes that are specified, with the rest filled in so that they repeat as soon as they can.
fn filled(bytes: [Option<u8>; 16]) -> u128 {
    let mut value = u128::from_le_bytes(bytes.map(|byte| byte.unwrap_or(0)));
    let (mut known, mut period) = (u128::from_le_bytes(bytes.map(|byte| byte.map_or(0, |_| 0xff))), 128);
    while period > 8 && (value ^ value >> (period / 2)) & known & known >> (period / 2) == 0 {
        period /= 2;
        [value, known] = [value, known].map(|bits| (bits | bits >> period) & low_bits(period));
    }
    value * (u128::MAX / low_bits(period))
}

impl Problem {
    /// The cheapest plan found, and its cost.
    pub fn solve(&self) -> Option<(u32, Plan)> {
        let lanes = specified(&self.map).bit_width().next_multiple_of(8) / u32::from(Lanes::of(&self.map).granule());
        self.best(
            &self.map,
            40 * STEP,
            Reach { permutes: if lanes <= 4 { 3 } else { 2 }, strategies: 3, is_last: true },
        )
    }

    fn constant_cost(&self, moves: u16) -> u32 {
        u32::from(moves) * if self.in_loop { STEP / 2 } else { STEP }
    }

    pub fn constant_byte(&self, code: u8) -> Option<u8> {
        match code {
            ANY => None,
            ZERO => Some(0),
            _ => Some(self.constants[code as usize % 16]),
        }
    }

    /// A mask that is set at `ones` and clear at `zeros`, and its cost.
    fn mask(&self, ones: u16, zeros: u16) -> (u32, u128) {
        let mask = filled(std::array::from_fn(|index| {
            ((ones | zeros) >> index & 1 != 0).then(|| 0xff * (ones >> index & 1) as u8)
        }));
        (self.constant_cost(vector_moves(mask, 128)), mask)
    }

    /// The least that a map of these inputs costs, unless it is one of them. Each after the first takes an instruction,
    /// and so does a first one that is in a general register.
    fn least_for_work(&self, map: &Map, inputs: u16) -> u32 {
        let all_in_gprs = members(inputs).all(|input| self.inputs[input as usize].in_gpr);
        STEP * (inputs.count_ones() - 1 + u32::from(all_in_gprs || bytes_from(map, CONSTANTS) != 0)).max(1)
    }

    /// No plan for the map costs less.
    fn least(&self, map: &Map) -> u32 {
        match inputs_of(map) {
            0 => self.constant_cost(u16::from(*map != [ANY; 16])),
            inputs if is_input(map, inputs) => 0,
            inputs => self.least_for_work(map, inputs),
        }
    }

    fn best(&self, map: &Map, budget: u32, reach: Reach) -> Option<(u32, Plan)> {
        let mut best = Best { plan: None, budget };
        let inputs = inputs_of(map);
        if inputs == 0 {
            if *map == [ANY; 16] {
                return Some((0, Plan::Any));
            }
            best.after(self.constant_cost(1))?;
            let value = filled(map.map(|code| self.constant_byte(code)));
            best.offer(self.constant_cost(vector_moves(value, 128)), || Plan::Constant(value));
            return best.plan;
        }
        let first = inputs.trailing_zeros() as u8;
        if is_input(map, inputs) {
            best.offer(if self.inputs[first as usize].in_gpr { STEP } else { 0 }, || Plan::Input(first));
            return best.plan;
        }
        let least = self.least_for_work(map, inputs);
        if least > budget {
            return None;
        }
        let (goal, inner) = (&Goal { map, lanes: Lanes::of(map), inputs }, Reach { is_last: false, ..reach });
        self.repeat(map, inner, &mut best);
        if least == STEP {
            self.permute(goal, Reach { permutes: reach.permutes.min(1), ..inner }, &mut best);
        }
        if best.budget >= least {
            self.insert(goal, reach, &mut best);
        }
        // The short plans come first: each that is found leaves the long strategies less to try.
        if reach.permutes >= 2 && best.budget >= least.max(2 * STEP) {
            self.permute(goal, Reach { permutes: 2, strategies: 0, ..inner }, &mut best);
        }
        if reach.permutes >= 2 && best.budget >= least.max(2 * STEP) {
            self.insert_into_one_step(goal, reach, &mut best);
        }
        if reach.strategies > 0 && best.budget >= least.max(2 * STEP) {
            let reach = Reach { permutes: reach.permutes.min(2), strategies: reach.strategies - 1, ..inner };
            self.strategies(map, inputs, reach, &mut best);
        }
        if reach.permutes >= 3 && best.budget >= least.max(3 * STEP) {
            self.permute(goal, Reach { strategies: 0, ..inner }, &mut best);
        }
        best.plan
    }

    /// Tries each permute as the last instruction.
    fn permute(&self, Goal { map, lanes, .. }: &Goal<'_>, reach: Reach, best: &mut Best) {
        let table = &*PERMUTES;
        let is_last_level = reach.permutes <= 1 || best.budget < 2 * STEP;
        let has_zeros = bytes_with(map, ZERO) != 0;
        let mut candidates = table.keeping[if is_last_level { 0 } else { lanes.granule().ilog2() as usize }];
        candidates &= if has_zeros { u128::MAX } else { !table.zeroing };
        for (index, &code) in map.iter().enumerate().filter(|(_, code)| **code != ANY) {
            if candidates == 0 {
                return;
            }
            candidates &= match code {
                ZERO if is_last_level => table.clearing[index],
                ZERO => u128::MAX,
                _ if is_last_level => table.taking[index][code as usize % 16],
                _ => !table.clearing[index],
            };
        }
        let below = Reach { permutes: reach.permutes.saturating_sub(1), ..reach };
        let limit = if is_last_level { 0 } else { (reach.permutes - u32::from(reach.permutes > 2)) * STEP };
        for index in permutes_in(candidates).take_while(|_| reach.permutes > 0) {
            let Some(budget) = best.after(STEP).map(|budget| budget.min(limit)) else { return };
            let [left, right] = table.all[index].operands_for(map);
            let (left_map, right_map) = (&left, &right);
            if let Some((cost, plan)) = unify(&left, &right).and_then(|both| self.best(&both, budget, below)) {
                best.offer(STEP + cost, || Plan::Permute(index as u8, vec![plan]));
            } else if right != [ANY; 16]
                && let Some(for_left) = budget.checked_sub(self.least(&right))
                && let Some((left_cost, left)) = self.best(&left, for_left, below)
                && let Some((right_cost, right)) = self.best(&right, budget - left_cost, below)
            {
                let copies = u32::from(left.overwrites(right_map) || right.overwrites(left_map));
                best.offer(STEP * (1 + copies) + left_cost + right_cost, || {
                    Plan::Permute(index as u8, vec![left, right])
                });
            }
        }
    }

    /// A map that repeats is one lane, duplicated.
    fn repeat(&self, map: &Map, reach: Reach, best: &mut Best) {
        let size: u8 = if (bytes_with(map, ANY) | bytes_with(map, ZERO)) >> 8 == 0xff { 8 } else { 16 };
        let eight = if size == 16 { folded(map, 8) } else { Some(only(map, 0xff)) };
        let Some(eight) = eight else { return };
        let four = folded(&eight, 4);
        let two = four.and_then(|four| folded(&four, 2));
        let patterns = [two.and_then(|two| folded(&two, 1)), two, four, (size == 16).then_some(eight)];
        for (width, pattern) in [1, 2, 4, 8].into_iter().zip(patterns).filter_map(|(width, it)| Some((width, it?))) {
            let Some(&first) = pattern.get(input_bytes(&pattern).trailing_zeros() as usize) else { continue };
            let is_whole = Lanes::of(&pattern).start(0, width).is_some();
            let used = specified(map) & (u16::MAX >> (16 - size));
            if !is_whole && used.trailing_zeros() / u32::from(width) == used.ilog2() / u32::from(width) {
                continue;
            }
            for lane in [first % 16 / width, 0] {
                let mut one = [ANY; 16];
                one[(lane * width) as usize..][..width as usize].copy_from_slice(&pattern[..width as usize]);
                let found = match best.after(STEP) {
                    // `dup` reads a general register as well as a lane.
                    Some(_) if is_whole && lane == 0 && first % 16 < width => Some((0, Plan::Input(source_of(first)))),
                    Some(budget) => {
                        self.best(&one, budget, Reach { permutes: reach.permutes.saturating_sub(1), ..reach })
                    }
                    None => return,
                };
                if let Some((cost, plan)) = found {
                    best.offer(STEP + cost, || Plan::Repeat { from: Box::new(plan), width, lane, size });
                }
                if lane == 0 {
                    break;
                }
            }
        }
    }

    /// The cost of inserting a lane.
    #[inline]
    fn patch_cost(&self, map: &Map, Patch { width, at, from }: Patch) -> u32 {
        STEP + match source_of(from) {
            CONSTANTS => {
                let bytes = map[at as usize..(at + width) as usize].iter().rev();
                let value = bytes.fold(0, |high, code| high << 8 | u128::from(self.constant_byte(*code).unwrap_or(0)));
                self.constant_cost(integer_moves(value, 8 * u32::from(width)))
            }
            input if from != ZERO && from % 16 != 0 && self.inputs[input as usize].in_gpr => STEP,
            _ => 0,
        }
    }

    /// Inserts lanes into a base that costs `cost` and holds `contents`. `input` is the base, if it is one as it stands.
    fn insert_into(
        &self,
        goal: &Goal<'_>,
        (cost, contents, input): (u32, &Map, Option<u8>),
        is_last: bool,
        best: &mut Best,
        base: impl FnOnce() -> Plan,
    ) {
        let starts = goal.lanes.covering(specified(goal.map) & !agreeing(goal.map, contents));
        let all = starts.iter().fold(0, |all, starts| all | starts);
        if cost + STEP * all.count_ones().max(1) > best.budget {
            return;
        }
        let patch = |at: usize| {
            let width = 1 << starts.iter().take_while(|starts| *starts >> at & 1 == 0).count();
            Patch { width, at: at as u8, from: goal.lanes.start(at as u8, width).unwrap_or(ANY) }
        };
        let mut patches = Patches::new();
        set_bits(all.into()).for_each(|at| patches.push(patch(at)));
        let cost = cost + patches.iter().map(|patch| self.patch_cost(goal.map, *patch)).sum::<u32>();
        if cost > best.budget {
            return;
        }
        let reads_overwritten = |patches: &Patches| {
            patches.iter().enumerate().any(|(index, late)| {
                let overlaps =
                    |early: &Patch| early.at < late.from % 16 + late.width && late.from % 16 < early.at + early.width;
                Some(source_of(late.from)) == input && patches[..index].iter().any(overlaps)
            })
        };
        if reads_overwritten(&patches) {
            patches.reverse();
        }
        let of = |source: u8| self.inputs.get(source as usize).copied().unwrap_or_default();
        let needs_copy = input.is_some_and(|input| of(input).is_needed_later) || reads_overwritten(&patches);
        // The result's register is not free to build in while an input that arrived there is still to be read.
        let is_misplaced = input.is_some_and(|input| of(input).register == Some(false))
            || patches
                .iter()
                .any(|patch| Some(source_of(patch.from)) != input && of(source_of(patch.from)).register == Some(true));
        if !patches.is_empty() {
            best.offer(cost + STEP * u32::from(needs_copy || (is_last && is_misplaced)), || {
                Plan::Insert(Box::new(base()), patches)
            });
        }
    }

    fn insert(&self, goal: &Goal<'_>, reach: Reach, best: &mut Best) {
        let map = goal.map;
        for input in members(goal.inputs).filter(|input| agreeing(map, &identity(*input)) != 0) {
            let in_gpr = self.inputs[input as usize].in_gpr;
            let base = (if in_gpr { STEP } else { 0 }, &identity(input), (!in_gpr).then_some(input));
            self.insert_into(goal, base, reach.is_last, best, || Plan::Input(input));
        }
        self.insert_into(goal, (0, &[ANY; 16], None), reach.is_last, best, || Plan::Any);
        let constants = only(map, !input_bytes(map));
        if constants != [ANY; 16]
            && let Some((cost, plan)) = best.after(STEP).and_then(|budget| self.best(&constants, budget, reach))
        {
            self.insert_into(goal, (cost, &constants, None), reach.is_last, best, || plan);
        }
    }

    /// Inserts into a repeated lane, or into one permute of the inputs.
    fn insert_into_one_step(&self, goal: &Goal<'_>, reach: Reach, best: &mut Best) {
        let (map, least) = (goal.map, goal.lanes.granule());
        let clears_high = bytes_with(map, ZERO) >> 8 != 0;
        for (width, size) in
            [1u8, 2, 4, 8].into_iter().filter(|width| *width >= least).flat_map(|width| [(width, 16), (width, 8)])
        {
            if width == size || (size == 8 && !clears_high) {
                continue;
            }
            let starts = (0..16).step_by(width.into()).filter_map(|at| goal.lanes.start(at, width));
            let mut starts: SmallVec<u8, 16> = starts.filter(|start| source_of(*start) < CONSTANTS).collect();
            starts.sort_unstable();
            starts.dedup();
            for start in starts {
                let contents = repeated(start, width, size);
                let cost = STEP * (1 + u32::from(start % 16 != 0 && self.inputs[source_of(start) as usize].in_gpr));
                let from = || Box::new(Plan::Input(source_of(start)));
                self.insert_into(goal, (cost, &contents, None), reach.is_last, best, || Plan::Repeat {
                    from: from(),
                    width,
                    lane: start % 16 / width,
                    size,
                });
            }
        }
        let vectors = || members(goal.inputs).filter(|input| !self.inputs[*input as usize].is_scalar).take(3);
        let wanted = specified(map).count_ones();
        for operands in vectors().flat_map(|left| vectors().map(move |right| [left, right])) {
            for index in permutes_in(PERMUTES.keeping[least.ilog2() as usize]).take_while(|_| reach.strategies > 0) {
                let contents = PERMUTES.all[index].apply(operands);
                let right = agreeing(&contents, map).count_ones();
                if right > least.into() && right * 3 >= wanted {
                    let plan = || Plan::Permute(index as u8, operands.map(Plan::Input).into());
                    self.insert_into(goal, (STEP, &contents, None), reach.is_last, best, plan);
                }
            }
        }
    }

    fn strategies(&self, map: &Map, inputs: u16, reach: Reach, best: &mut Best) {
        let (zeros, specified) = (bytes_with(map, ZERO), specified(map));
        self.table(map, inputs, reach, best);
        if zeros >> 8 != 0
            && (specified & !zeros) >> 8 == 0
            && let Some((cost, plan)) = self.best(&only(map, 0xff), best.budget, reach)
        {
            let is_narrow = matches!(plan, Plan::Repeat { size: 8, .. })
                || matches!(plan, Plan::Permute(index, _) if PERMUTES.all[index as usize].size == 8);
            best.offer(cost + if is_narrow { 0 } else { STEP }, || Plan::Low(Box::new(plan)));
        }
        if zeros != 0 {
            let (cost, mask) = self.mask(specified & !zeros, zeros);
            let is_immediate = (mask >> 64) as u64 == mask as u64
                && [16, 32].iter().any(|bits| shifted_byte(!mask as u64, *bits).is_some());
            let own = STEP + if is_immediate { 0 } else { cost };
            if let Some((cost, plan)) = best.after(own).and_then(|budget| self.best(&only(map, !zeros), budget, reach))
            {
                best.offer(own + cost, || Plan::And(Box::new(plan), mask));
            }
        }
        let blends = match inputs.count_ones() {
            2 if zeros == 0 => 1,
            count @ ..=3 => count as usize,
            _ => 0,
        };
        for input in members(inputs).take(blends) {
            let part = bytes_from(map, input);
            let (cost, mask) = self.mask(part, specified & !part);
            if part != specified & !zeros
                && let Some(budget) = best.after(STEP + cost)
                && let Some((one_cost, one)) =
                    self.best(&only(map, part), budget, Reach { permutes: 1, strategies: 0, ..reach })
                && let Some((other_cost, other)) = self.best(&only(map, !part), budget - one_cost, reach)
            {
                best.offer(STEP + cost + one_cost + other_cost, || Plan::Blend(Box::new([one, other]), mask));
            }
        }
    }

    /// Gathers the wanted bytes into one register, or two, and looks them up.
    fn table(&self, map: &Map, inputs: u16, reach: Reach, best: &mut Best) {
        let own = STEP + self.constant_cost(2) + 1;
        let indexes = |tables: &[Map]| {
            map.map(|code| {
                tables.as_flattened().iter().position(|held| *held == code && code < ZERO).map_or(0xff, |at| at as u8)
            })
        };
        if best.after(own).is_none() {
            return;
        }
        let is_read = |code: u8| code < ZERO && bytes_with(map, code) != 0;
        let inputs: SmallVec<u8, 4> = members(inputs).collect();
        for &base in inputs.iter().take(2) {
            // The other inputs go into lanes of the base that nothing reads.
            let mut table = identity(base).map(|code| if is_read(code) { code } else { ANY });
            let fits = inputs.iter().chain([&CONSTANTS]).filter(|input| **input != base).all(|&input| {
                let held = identity(input).map(|code| if is_read(code) { code } else { ANY });
                let used = specified(&held);
                let span = |width: &usize| {
                    used.trailing_zeros() as usize / width == (15 - used.leading_zeros() as usize) / width
                };
                let width = if used == 0 { 8 } else { [1, 2, 4, 8].into_iter().find(span).unwrap_or(8) };
                held.chunks(width).filter(|lane| lane.iter().any(|code| *code != ANY)).all(|lane| {
                    let free = table.chunks_mut(width).find(|slot| slot.iter().all(|code| *code == ANY));
                    free.map(|slot| slot.copy_from_slice(lane)).is_some()
                })
            });
            let gathering = Reach { permutes: 1, strategies: 0, ..reach };
            if let Some((cost, plan)) =
                best.after(own).filter(|_| fits).and_then(|budget| self.best(&table, budget, gathering))
            {
                best.offer(own + cost, || Plan::Table(vec![plan], indexes(&[table])));
            }
        }
        if let [one, other] = inputs[..]
            && map.iter().all(|code| source_of(*code) != CONSTANTS)
        {
            // The two must be in adjacent registers, as a function's first two arguments are.
            let order = if self.inputs[other as usize].register == Some(true) { [other, one] } else { [one, other] };
            let is_adjacent = self.inputs[order[0] as usize].register == Some(true)
                && self.inputs[order[1] as usize].register.is_some();
            let moves = order
                .iter()
                .filter(|input| self.inputs[**input as usize].in_gpr || self.inputs[**input as usize].is_needed_later)
                .count() as u32;
            best.offer(own + STEP * moves + if is_adjacent { 0 } else { STEP / 2 }, || {
                Plan::Table(order.map(Plan::Input).into(), indexes(&order.map(identity)))
            });
        }
    }
}
