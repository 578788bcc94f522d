//! Plans how to gather the bytes of a fixed-length vector in a Z register.
//!
//! The vector length is not known, so only the instructions whose lowest 16 bytes do not depend on it are of use.

use super::constant::{self, Bytes};
use super::emit::{first_lanes, letter};
use hashbrown::HashMap;
use std::array::from_fn;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::LazyLock;

/// How many maps one plan may try in every way.
const BUDGET: u32 = 48;
const MOST_REMEMBERED: usize = 1 << 14;

/// Where one byte comes from. Above the byte's place in its source stands the number of that source, from 1 to 16; for
/// a constant, these are its value and 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cell(u16);

pub(super) type Map = [Cell; 16];

impl Cell {
    pub const ANY: Cell = Cell(31 << 8);
    const ZERO: Cell = Cell::constant(0);
    const GENERAL: u16 = 1 << 13;

    pub const fn constant(value: u8) -> Cell {
        Cell(value as u16)
    }

    /// A byte of a scalar in a general register, or else of a value in a vector register.
    pub fn of(source: u8, at: u8, is_general: bool) -> Cell {
        Cell(u16::from(source) << 8 | u16::from(at) | if is_general { Cell::GENERAL } else { 0 })
    }

    fn source(self) -> u8 {
        (self.0 >> 8 & 31) as u8
    }

    fn is_variable(self) -> bool {
        self != Cell::ANY && self.source() != 0
    }

    fn is_general(self) -> bool {
        self.0 & Cell::GENERAL != 0
    }

    /// Another byte of the same source.
    fn at(self, at: usize) -> Cell {
        Cell(self.0 & !255 | at as u16)
    }
}

/// A bit for each source of a map. Bit 0 is for all its constants.
fn sources(map: &Map) -> u32 {
    map.iter().fold(0, |all, cell| all | 1 << cell.source()) & !(1 << Cell::ANY.source())
}

/// The first byte from each source.
fn firsts(map: &Map) -> impl Iterator<Item = Cell> {
    let mut seen = 1u32 << Cell::ANY.source();
    map.iter().copied().filter(move |cell| {
        let bit = 1 << cell.source();
        let is_new = seen & bit == 0;
        seen |= bit;
        is_new
    })
}

/// A bit for each byte that passes the test.
#[inline]
fn bits<T: Copy>(bytes: &[T; 16], test: impl Fn(T) -> bool) -> u16 {
    bytes.iter().enumerate().fold(0, |all, (at, byte)| all | u16::from(test(*byte)) << at)
}

/// An operand of a [`Step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Input {
    X,
    Y,
    Imm(i64),
    /// A lane size and a pattern.
    PTrue(u32, i64),
}

/// What a [`Step`] puts in a byte: below 16 a byte of X, below 32 one of Y, or one of these.
const ZERO: usize = 32;
const JUNK: usize = 33;

#[derive(Debug)]
pub(super) struct Step {
    pub name: String,
    pub inputs: Vec<Input>,
    picks: [u8; 16],
    /// A bit for each byte that it sets to zero, and for each that it fills with junk.
    zeros: u16,
    junk: u16,
    cost: u32,
    is_binary: bool,
}

static STEPS: LazyLock<Vec<Step>> = LazyLock::new(|| {
    use Input::{Imm, PTrue, X, Y};
    let (mut steps, all) = (Vec::new(), PTrue(8, super::emit::ALL));
    let mut add = |name: &str, size: usize, inputs: &[Input], pick: &dyn Fn(usize, usize) -> usize| {
        let picks = from_fn(|at| pick(at / size, at % size) as u8);
        steps.push(Step {
            name: name.replace('*', &letter(8 * size as u32).to_string()),
            inputs: inputs.to_vec(),
            picks,
            zeros: bits(&picks, |pick| usize::from(pick) == ZERO),
            junk: bits(&picks, |pick| usize::from(pick) == JUNK),
            cost: 1 + u32::from(inputs.iter().any(|input| matches!(input, PTrue(..)))),
            is_binary: inputs.contains(&Y),
        });
    };
    for size in [8, 4, 2, 1] {
        let lanes = 16 / size;
        add("ZIP1_ZZZ_*", size, &[X, Y], &|lane, at| lane % 2 * 16 + lane / 2 * size + at);
        for (odd, transpose, unzip) in [(0, "TRN1_ZZZ_*", "UZP1_ZZZ_*"), (1, "TRN2_ZZZ_*", "UZP2_ZZZ_*")] {
            add(transpose, size, &[X, Y], &|lane, at| lane % 2 * 16 + (lane & !1 | odd) * size + at);
            add(unzip, size, &[X, X], &|lane, at| if 2 * lane < lanes { (2 * lane + odd) * size + at } else { JUNK });
        }
        for from in 0..lanes {
            add("DUP_ZZI_*", size, &[X, Imm(from as i64)], &|_, at| from * size + at);
        }
        add("INSR_ZV_*", size, &[X, Y], &|lane, at| if lane == 0 { 16 + at } else { (lane - 1) * size + at });
        for by in 1..size {
            let amount = Imm(8 * by as i64);
            add("LSL_ZZI_*", size, &[X, amount], &|lane, at| if at < by { ZERO } else { lane * size + at - by });
            add("LSR_ZZI_*", size, &[X, amount], &|lane, at| if at + by < size { lane * size + at + by } else { ZERO });
            add("SLI_ZZI_*", size, &[X, Y, amount], &|lane, at| lane * size + if at < by { at } else { 16 + at - by });
            add("SRI_ZZI_*", size, &[X, Y, amount], &|lane, at| {
                lane * size + at + if at + by < size { 16 + by } else { 0 }
            });
        }
        if size > 1 {
            add("UUNPKLO_ZZ_*", size, &[X], &|lane, at| if 2 * at < size { lane * size / 2 + at } else { ZERO });
        }
        for (name, unit) in [("REVB_ZPmZ_*", 1), ("REVH_ZPmZ_*", 2), ("REVW_ZPmZ_*", 4)] {
            if unit < size {
                add(name, size, &[X, all, X], &|lane, at| lane * size + (at ^ (size - unit)));
            }
        }
        // An even count of lanes is an odd count of wider ones.
        for count in (1..lanes.min(8)).step_by(2) {
            let first = PTrue(8 * size as u32, first_lanes(count as u32).expect("a pattern"));
            add("SEL_ZPZZ_*", size, &[first, X, Y], &|lane, at| lane * size + at + if lane < count { 0 } else { 16 });
            let spliced = |lane, at| at + if lane < count { lane * size } else { 16 + (lane - count) * size };
            add("SPLICE_ZPZ_*", size, &[first, X, Y], &spliced);
        }
    }
    for by in 1..16 {
        add("EXT_ZZI", 1, &[X, X, Imm(by as i64)], &|lane, _| if lane + by < 16 { lane + by } else { JUNK });
    }
    // The first step that fits is taken. One that overwrites its operand may need a move as well.
    steps.sort_by_key(|step| ["SLI", "SRI", "INSR", "SPLICE", "EXT"].iter().any(|name| step.name.starts_with(name)));
    steps
});

/// The steps that can give `map`, of those that `is_wanted` accepts, each with what its operands must hold.
#[inline]
fn steps_to(map: &Map, is_wanted: impl Fn(&Step) -> bool) -> impl Iterator<Item = (&'static Step, [Map; 2])> {
    let (defined, zeros) = (bits(map, |cell| cell != Cell::ANY), bits(map, |cell| cell == Cell::ZERO));
    let may_fit = move |step: &&Step| (step.junk | step.zeros & !zeros) & defined == 0 && is_wanted(step);
    STEPS.iter().filter(may_fit).filter_map(move |step| {
        let (mut operands, mut rest) = ([[Cell::ANY; 16]; 2], defined & !step.zeros);
        while rest != 0 {
            let at = rest.trailing_zeros() as usize % 16;
            let held = std::mem::replace(&mut operands.as_flattened_mut()[usize::from(step.picks[at]) % 32], map[at]);
            (held == Cell::ANY || held == map[at]).then_some(())?;
            rest &= rest - 1;
        }
        Some((step, operands))
    })
}

#[derive(Debug)]
pub(super) enum Recipe {
    Undefined,
    Constant(Bytes),
    /// By the number of a source.
    Vector(u8),
    /// A general register in every lane of this many bits.
    Dup(u8, u32),
    Step(&'static Step, Plan, Plan),
    /// `and` with a logical immediate.
    Mask(Plan, i64),
    /// An instruction whose operands are all vectors.
    Apply(String, Vec<Plan>),
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// Instructions, but for the one that each general register takes in any plan.
    pub cost: u32,
    pub recipe: Rc<Recipe>,
}

impl Plan {
    fn new(cost: u32, recipe: Recipe) -> Plan {
        Plan { cost, recipe: Rc::new(recipe) }
    }

    fn constant(bytes: Bytes) -> Plan {
        Plan::new(constant::cost(&bytes), Recipe::Constant(bytes))
    }

    fn step(step: &'static Step, x: Plan, y: Plan) -> Plan {
        Plan::new(step.cost + x.cost + y.cost, Recipe::Step(step, x, y))
    }

    fn apply(name: String, operands: Vec<Plan>) -> Plan {
        Plan::new(1 + operands.iter().map(|plan| plan.cost).sum::<u32>(), Recipe::Apply(name, operands))
    }
}

/// Whether each byte of `map` that matters is as `wanted` says.
#[inline]
fn matches(map: &Map, wanted: impl Fn(usize) -> Cell) -> bool {
    map.iter().enumerate().fold(true, |all, (at, cell)| all & ((*cell == Cell::ANY) | (*cell == wanted(at))))
}

/// The plan for a map that takes no permute at all.
fn leaf(map: &Map) -> Option<Plan> {
    let Some(first) = map.iter().copied().find(|cell| *cell != Cell::ANY) else {
        return Some(Plan::new(0, Recipe::Undefined));
    };
    if !first.is_variable() {
        (sources(map) == 1).then(|| Plan::constant(map.map(|cell| (cell != Cell::ANY).then_some(cell.0 as u8))))
    } else if first.is_general() {
        let size = [1, 2, 4, 8].into_iter().find(|size| matches(map, |at| first.at(at & (size - 1))))?;
        Some(Plan::new(0, Recipe::Dup(first.source(), 8 * size as u32)))
    } else {
        matches(map, |at| first.at(at)).then(|| Plan::new(0, Recipe::Vector(first.source())))
    }
}

/// A plan of steps alone that costs at most `limit`. The search is exhaustive, so `limit` is small.
fn search(map: &Map, limit: u32) -> Option<Plan> {
    // A constant costs an instruction, and so does each source after the first.
    let all = sources(map);
    let joins = (all >> 1).count_ones().saturating_sub(1);
    if joins > limit || limit == 0 && all & 1 != 0 {
        return None;
    } else if let Some(plan) = leaf(map) {
        return (plan.cost <= limit).then_some(plan);
    }
    (limit > 0).then_some(())?;
    let is_affordable = |step: &Step| step.cost <= limit && step.cost + joins <= limit + u32::from(step.is_binary);
    steps_to(map, is_affordable).find_map(|(step, [x, y])| {
        let x = search(&x, limit - step.cost)?;
        let y = search(&y, limit - step.cost - x.cost)?;
        Some(Plan::step(step, x, y))
    })
}

/// What a register that holds the source of `cell` has in it. A general register repeats as often as `map` allows.
fn contents(cell: Cell, map: &Map) -> Map {
    let reaches = |size: &usize| (size / 2..*size).any(|at| map.contains(&cell.at(at)));
    let period = if cell.is_general() { [8, 4, 2].into_iter().find(reaches).unwrap_or(1) } else { 16 };
    from_fn(|at| cell.at(at % period))
}

/// The cheapest index vector that looks `map` up in `table`, and its lane size. A byte that equals `missing` gets an
/// index beyond the table, and with the longest vectors only lanes wider than a byte have one.
fn indexes(map: &Map, table: &Map, missing: impl Fn(Cell) -> bool) -> Option<(Plan, char)> {
    let at_size = |size: usize| {
        let mut bytes: Bytes = [None; 16];
        for (lane, index) in map.chunks(size).zip(bytes.chunks_mut(size)) {
            let holds = |held: &[Cell]| lane.iter().zip(held).all(|(byte, held)| *byte == Cell::ANY || byte == held);
            if lane.iter().all(|byte| *byte == Cell::ANY) {
                continue;
            } else if let Some(found) = table.chunks(size).position(holds) {
                index.fill(Some(0));
                index[0] = Some(found as u8);
            } else {
                (size > 1 && lane.iter().all(|byte| *byte == Cell::ANY || missing(*byte))).then_some(())?;
                index.fill(Some(255));
            }
        }
        Some((Plan::constant(bytes), letter(8 * size as u32)))
    };
    [8, 4, 2, 1].into_iter().filter_map(at_size).min_by_key(|(plan, _)| plan.cost)
}

fn lookup(map: &Map, table: &Map, source: impl FnOnce() -> Option<Plan>) -> Option<Plan> {
    let (indexes, size) = indexes(map, table, |byte| byte == Cell::ZERO)?;
    Some(Plan::apply(format!("TBL_ZZZ_{size}"), vec![source()?, indexes]))
}

thread_local! {
    /// A plan depends on its map alone, so it serves every function, and each trial of one.
    static PLANS: RefCell<HashMap<Map, Plan>> = RefCell::default();
}

/// A short way to gather a map.
pub(super) fn plan(map: &Map) -> Plan {
    leaf(map).unwrap_or_else(|| {
        PLANS.with_borrow_mut(|plans| {
            if plans.len() == MOST_REMEMBERED {
                plans.clear();
            }
            plans.entry(*map).or_insert_with(|| Planner { plans: HashMap::new(), budget: BUDGET }.best(map)).clone()
        })
    })
}

/// The search for one plan.
struct Planner {
    /// For the parts of the map.
    plans: HashMap<Map, Plan>,
    /// How many more maps may be tried in every way.
    budget: u32,
}

impl Planner {
    /// Recurses only on maps with fewer sources, of which there are at most 16.
    fn best(&mut self, map: &Map) -> Plan {
        if let Some(plan) = leaf(map).or_else(|| self.plans.get(map).cloned()) {
            return plan;
        }
        self.budget = self.budget.saturating_sub(1);
        let short = (1..=if self.budget > 0 { 2 } else { 1 }).find_map(|limit| search(map, limit));
        let plan = match short {
            Some(plan) if plan.cost == 1 => plan,
            _ => {
                let mut plans: Vec<Plan> = short.into_iter().collect();
                self.gather(map, &mut plans);
                self.split(map, &mut plans);
                plans.into_iter().min_by_key(|plan| plan.cost).expect("a lookup or a blend always works")
            }
        };
        self.plans.insert(*map, plan.clone());
        plan
    }

    /// The plans that end in a lookup, in one source or in what one step keeps of two.
    fn gather(&mut self, map: &Map, plans: &mut Vec<Plan>) {
        match *firsts(map).filter(|cell| cell.is_variable()).map(|cell| contents(cell, map)).collect::<Vec<Map>>() {
            [table] => plans.extend(lookup(map, &table, || leaf(&table))),
            [a, b] => {
                for (step, [x, y]) in
                    STEPS.iter().filter(|step| step.is_binary).flat_map(|s| [(s, [a, b]), (s, [b, a])])
                {
                    let table = step.picks.map(|pick| [&x, &y][usize::from(pick) / 16][usize::from(pick) % 16]);
                    if map.iter().all(|byte| !byte.is_variable() || table.contains(byte)) {
                        plans.extend(lookup(map, &table, || Some(Plan::step(step, leaf(&x)?, leaf(&y)?))));
                    }
                }
            }
            _ => {}
        }
    }

    /// The plans that join two maps with fewer sources each.
    fn split(&mut self, map: &Map, plans: &mut Vec<Plan>) {
        let count = sources(map).count_ones();
        if count < 2 {
            return;
        }
        for (step, [x, y]) in steps_to(map, |step| step.is_binary) {
            let [in_x, in_y] = [&x, &y].map(|half| sources(half).count_ones());
            if self.budget > 0
                && in_x.max(in_y) < count
                && plans.iter().all(|plan| plan.cost + 2 > step.cost + in_x + in_y)
            {
                plans.push(Plan::step(step, self.best(&x), self.best(&y)));
            }
        }
        for first in firsts(map) {
            if self.budget == 0 && !plans.is_empty() {
                break;
            }
            let is_own = |byte: Cell| byte.source() == first.source();
            let own = map.map(|byte| if is_own(byte) { byte } else { Cell::ANY });
            let rest = self.best(&map.map(|byte| if is_own(byte) { Cell::ANY } else { byte }));
            let keep: Bytes = map.map(|byte| (byte != Cell::ANY).then_some(if is_own(byte) { 0 } else { 255 }));
            if own.iter().all(|byte| matches!(*byte, Cell::ANY | Cell::ZERO)) {
                let mask = constant::splats(&keep).find_map(|(value, bits)| constant::logical_immediate(value, bits));
                plans.push(match mask {
                    Some(mask) => Plan::new(rest.cost + 1, Recipe::Mask(rest, mask)),
                    None => Plan::apply("AND_ZZZ".into(), vec![rest, Plan::constant(keep)]),
                });
                continue;
            }
            let table = contents(first, map);
            if first.is_variable()
                && let Some(((indexes, size), table)) = indexes(map, &table, |byte| !is_own(byte)).zip(leaf(&table))
            {
                plans.push(Plan::apply(format!("TBX_ZZZ_{size}"), vec![rest.clone(), table, indexes]));
            }
            plans.push(Plan::apply("BSL_ZZZZ".into(), vec![rest, self.best(&own), Plan::constant(keep)]));
        }
    }
}
