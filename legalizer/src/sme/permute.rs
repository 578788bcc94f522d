//! Plans how to gather the bytes of a fixed-length vector in a Z register.
//!
//! The vector length is not known, so only the instructions whose lowest 16 bytes do not depend on it are of use.

use super::constant::{self, Bytes};
use super::emit::{first_lanes, letter};
use gmir_ir::VReg;
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::array::from_fn;
use std::rc::Rc;
use std::sync::LazyLock;

/// Where one byte comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Byte {
    Any,
    Constant(u8),
    /// A byte of a vector, or of a scalar in a float register.
    Vector(VReg, u8),
    /// A byte of a scalar in a general register.
    General(VReg, u8),
}

pub(super) type Map = [Byte; 16];

impl Byte {
    pub fn source(self) -> Option<VReg> {
        match self {
            Byte::Vector(source, _) | Byte::General(source, _) => Some(source),
            _ => None,
        }
    }
}

/// The distinct sources of a map, with `None` for all its constants.
pub(super) fn sources(map: &Map) -> SmallVec<[Option<VReg>; 4]> {
    let mut found = SmallVec::new();
    for byte in map.iter().filter(|byte| **byte != Byte::Any) {
        if !found.contains(&byte.source()) {
            found.push(byte.source());
        }
    }
    found
}

pub(super) fn constant_bytes(map: &Map) -> Option<Bytes> {
    let value = |byte| if let Byte::Constant(value) = byte { Some(value) } else { None };
    map.iter().all(|byte| byte.source().is_none()).then(|| map.map(value))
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
    cost: u32,
    is_binary: bool,
}

static STEPS: LazyLock<Vec<Step>> = LazyLock::new(|| {
    use Input::{Imm, PTrue, X, Y};
    let (mut steps, all) = (Vec::new(), PTrue(8, super::emit::ALL));
    let mut add = |name: &str, size: usize, inputs: &[Input], pick: &dyn Fn(usize, usize) -> usize| {
        steps.push(Step {
            name: name.replace('*', &letter(8 * size as u32).to_string()),
            inputs: inputs.to_vec(),
            picks: from_fn(|at| pick(at / size, at % size) as u8),
            cost: 1 + u32::from(inputs.iter().any(|input| matches!(input, PTrue(..)))),
            is_binary: inputs.contains(&Y),
        });
    };
    for size in [8, 4, 2, 1] {
        let (lanes, bits) = (16 / size, 8 * size as u32);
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
            let first = PTrue(bits, first_lanes(count as u32).expect("a pattern"));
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

impl Step {
    /// What the operands must hold for the result to be `map`.
    #[inline]
    fn operands(&self, map: &Map) -> Option<[Map; 2]> {
        let mut operands = [[Byte::Any; 16]; 2];
        for (wanted, pick) in map.iter().zip(self.picks.map(usize::from)).filter(|(byte, _)| **byte != Byte::Any) {
            if pick >= ZERO {
                (pick == ZERO && *wanted == Byte::Constant(0)).then_some(())?;
            } else {
                let held = std::mem::replace(&mut operands[pick / 16][pick % 16], *wanted);
                (held == Byte::Any || held == *wanted).then_some(())?;
            }
        }
        Some(operands)
    }
}

#[derive(Debug)]
pub(super) enum Recipe {
    Undefined,
    Constant(Bytes),
    Vector(VReg),
    /// A general register in every lane of this many bits.
    Dup(VReg, u32),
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

/// The plan for a map that takes no permute at all.
fn leaf(map: &Map) -> Option<Plan> {
    let is = |byte: &dyn Fn(u8) -> Byte| (0..).zip(map).all(|(at, held)| *held == Byte::Any || *held == byte(at));
    match *map.iter().find(|byte| **byte != Byte::Any).unwrap_or(&Byte::Any) {
        Byte::Any => Some(Plan::new(0, Recipe::Undefined)),
        Byte::Constant(_) => constant_bytes(map).map(Plan::constant),
        Byte::Vector(source, _) => is(&|at| Byte::Vector(source, at)).then(|| Plan::new(0, Recipe::Vector(source))),
        Byte::General(source, _) => {
            let size = [1, 2, 4, 8].into_iter().find(|size| is(&|at| Byte::General(source, at % size)))?;
            Some(Plan::new(0, Recipe::Dup(source, 8 * u32::from(size))))
        }
    }
}

/// A plan of steps alone that costs at most `limit`. The search is exhaustive, so `limit` is small.
fn search(map: &Map, limit: u32) -> Option<Plan> {
    if let Some(plan) = leaf(map) {
        return (plan.cost <= limit).then_some(plan);
    }
    let joins = if limit == 0 { return None } else { sources(map).iter().flatten().count() as u32 - 1 };
    STEPS.iter().filter(|step| step.cost + joins <= limit + u32::from(step.is_binary)).find_map(|step| {
        let left = limit.checked_sub(step.cost)?;
        let [x, y] = step.operands(map)?;
        let x = search(&x, left)?;
        let y = search(&y, left - x.cost)?;
        Some(Plan::step(step, x, y))
    })
}

/// What a register that holds the source of `byte` has in it. A general register repeats as often as `map` allows.
fn contents(byte: Byte, map: &Map) -> Map {
    match byte {
        Byte::Vector(source, _) => from_fn(|at| Byte::Vector(source, at as u8)),
        Byte::General(source, _) => {
            let size =
                [8, 4, 2].into_iter().find(|size| (size / 2..*size).any(|at| map.contains(&Byte::General(source, at))));
            from_fn(|at| Byte::General(source, at as u8 % size.unwrap_or(1)))
        }
        _ => [byte; 16],
    }
}

/// The cheapest index vector that looks `map` up in `table`, and its lane size. A byte that equals `missing` gets an
/// index beyond the table, and with the longest vectors only lanes wider than a byte have one.
fn indexes(map: &Map, table: &Map, missing: impl Fn(Byte) -> bool) -> Option<(Plan, char)> {
    let at_size = |size: usize| {
        let mut bytes: Bytes = [None; 16];
        for (lane, index) in map.chunks(size).zip(bytes.chunks_mut(size)) {
            let holds = |held: &[Byte]| lane.iter().zip(held).all(|(byte, held)| *byte == Byte::Any || byte == held);
            if lane.iter().all(|byte| *byte == Byte::Any) {
                continue;
            } else if let Some(found) = table.chunks(size).position(holds) {
                index.fill(Some(0));
                index[0] = Some(found as u8);
            } else {
                (size > 1 && lane.iter().all(|byte| *byte == Byte::Any || missing(*byte))).then_some(())?;
                index.fill(Some(255));
            }
        }
        Some((Plan::constant(bytes), letter(8 * size as u32)))
    };
    [8, 4, 2, 1].into_iter().filter_map(at_size).min_by_key(|(plan, _)| plan.cost)
}

fn lookup(map: &Map, table: &Map, source: impl FnOnce() -> Option<Plan>) -> Option<Plan> {
    let (indexes, size) = indexes(map, table, |byte| byte == Byte::Constant(0))?;
    Some(Plan::apply(format!("TBL_ZZZ_{size}"), vec![source()?, indexes]))
}

/// Finds plans, and remembers them.
#[derive(Default)]
pub(super) struct Planner {
    plans: HashMap<Map, Plan>,
    /// How many more maps may be tried in every way, for the plan being made.
    budget: u32,
}

impl Planner {
    pub fn plan(&mut self, map: &Map) -> Plan {
        self.budget = 48;
        self.best(map)
    }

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
        let first = |source| contents(*map.iter().find(|byte| byte.source() == Some(source)).expect("a source"), map);
        match *sources(map).into_iter().flatten().map(first).collect::<Vec<Map>>() {
            [table] => plans.extend(lookup(map, &table, || leaf(&table))),
            [a, b] => {
                for (step, [x, y]) in
                    STEPS.iter().filter(|step| step.is_binary).flat_map(|s| [(s, [a, b]), (s, [b, a])])
                {
                    let table = step.picks.map(|pick| [&x, &y][usize::from(pick) / 16][usize::from(pick) % 16]);
                    if map.iter().all(|byte| byte.source().is_none() || table.contains(byte)) {
                        plans.extend(lookup(map, &table, || Some(Plan::step(step, leaf(&x)?, leaf(&y)?))));
                    }
                }
            }
            _ => {}
        }
    }

    /// The plans that join two maps with fewer sources each.
    fn split(&mut self, map: &Map, plans: &mut Vec<Plan>) {
        let all = sources(map);
        if all.len() < 2 {
            return;
        }
        for step in STEPS.iter().filter(|step| step.is_binary) {
            if self.budget > 0
                && let Some([x, y]) = step.operands(map)
                && let [in_x, in_y] = [&x, &y].map(|half| sources(half).len())
                && in_x.max(in_y) < all.len()
                && plans.iter().all(|plan| plan.cost + 2 > step.cost + (in_x + in_y) as u32)
            {
                plans.push(Plan::step(step, self.best(&x), self.best(&y)));
            }
        }
        for source in all {
            if self.budget == 0 && !plans.is_empty() {
                break;
            }
            let is_own = |byte: Byte| byte != Byte::Any && byte.source() == source;
            let own = map.map(|byte| if is_own(byte) { byte } else { Byte::Any });
            let rest = self.best(&map.map(|byte| if is_own(byte) { Byte::Any } else { byte }));
            let keep: Bytes = map.map(|byte| (byte != Byte::Any).then_some(if is_own(byte) { 0 } else { 255 }));
            if own.iter().all(|byte| matches!(byte, Byte::Any | Byte::Constant(0))) {
                let mask = constant::splats(&keep).find_map(|(value, bits)| constant::logical_immediate(value, bits));
                plans.push(match mask {
                    Some(mask) => Plan::new(rest.cost + 1, Recipe::Mask(rest, mask)),
                    None => Plan::apply("AND_ZZZ".into(), vec![rest, Plan::constant(keep)]),
                });
                continue;
            }
            let table = contents(*own.iter().find(|byte| is_own(**byte)).expect("a byte of the source"), map);
            if source.is_some()
                && let Some(((indexes, size), table)) = indexes(map, &table, |byte| !is_own(byte)).zip(leaf(&table))
            {
                plans.push(Plan::apply(format!("TBX_ZZZ_{size}"), vec![rest.clone(), table, indexes]));
            }
            plans.push(Plan::apply("BSL_ZZZZ".into(), vec![rest, self.best(&own), Plan::constant(keep)]));
        }
    }
}
