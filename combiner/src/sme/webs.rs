//! Chooses between SVE and scalars for the fixed-length vectors of a function that has no NEON.
//!
//! A *web* is a set of instructions that vectors connect, and it goes to one side as a whole. Its price on either side
//! depends on the combiner and on the planner of permutes, so the function is compiled both ways. Each instruction of
//! the result knows the place in the file of the one that it stands for, and is charged to that one's web.

use super::count::{Charge, charges};
use crate::groups::Groups;
use gmir_ir::{Function, Inst, Llt, Op, Traits, VReg};
use hashbrown::{HashMap, HashSet};

/// Up to here, a vector that is only loaded, changed and stored may be shorter as scalars.
const FEW_LANES: u32 = 4;
/// The most lanes that one register holds.
const MOST_LANES: u32 = 16;

/// The webs that might be shorter as scalars.
pub(super) struct Webs {
    /// By the offset of an instruction.
    numbers: HashMap<usize, usize>,
    count: usize,
}

/// What a web has that scalars could save.
#[derive(Clone, Copy, Default)]
struct Prospect {
    lanes: u32,
    /// The lanes that come from scalars, or go to them.
    crossings: u32,
    has_memory: bool,
}

impl Prospect {
    fn is_worth_a_trial(self) -> bool {
        self.lanes <= MOST_LANES && (2 * self.crossings >= self.lanes || self.lanes <= FEW_LANES && self.has_memory)
    }
}

fn is_fixed_vector(ty: Llt) -> bool {
    ty.is_vector() && !ty.is_scalable()
}

impl Webs {
    /// `None` if there are none.
    pub fn new(function: &Function) -> Option<Webs> {
        let is_vector = |reg: &VReg| is_fixed_vector(function.ty(*reg));
        let is_member =
            |inst: &&Inst| !inst.op().is(Traits::META) && inst.defs().chain(inst.uses()).any(|it| is_vector(&it));
        let members: Vec<&Inst> = function.insts().filter(is_member).collect();
        members.first()?;
        // Each web makes its own constants, so they connect nothing.
        let mut is_constant = vec![false; function.vregs.len()];
        let literals = function.insts().filter(|inst| matches!(inst.op(), Op::Constant | Op::FConstant | Op::Undef));
        for inst in literals.chain(members.iter().copied().filter(|inst| inst.op() == Op::BuildVector)) {
            is_constant[inst.def(0).index()] = inst.uses().all(|reg| is_constant[reg.index()]);
        }
        let is_variable = |reg: &VReg| !is_constant[reg.index()];
        let mut makers: Vec<Option<usize>> = vec![None; function.vregs.len()];
        for (index, inst) in members.iter().enumerate() {
            inst.defs().filter(is_variable).for_each(|def| makers[def.index()] = Some(index));
        }
        let mut groups = Groups::new(members.len());
        for (index, inst) in members.iter().enumerate() {
            inst.uses().filter_map(|reg| makers[reg.index()]).for_each(|maker| groups.join(index, maker));
        }

        let mut prospects = vec![Prospect::default(); members.len()];
        for (index, inst) in members.iter().enumerate() {
            let (prospect, regs) = (&mut prospects[groups.find(index)], || inst.defs().chain(inst.uses()));
            let lanes = regs().filter(is_vector).map(|reg| function.ty(reg).lanes()).max().unwrap_or(0);
            prospect.lanes = prospect.lanes.max(lanes);
            if inst.op().is(Traits::LOAD | Traits::STORE) {
                prospect.has_memory = true;
            } else {
                prospect.crossings += regs().filter(|reg| !is_vector(reg) && is_variable(reg)).count() as u32;
            }
        }
        let (mut numbers, mut by_group) = (HashMap::new(), HashMap::new());
        for (index, inst) in members.iter().enumerate() {
            let (group, next) = (groups.find(index), by_group.len());
            if prospects[group].is_worth_a_trial() {
                numbers.insert(inst.offset(), *by_group.entry(group).or_insert(next));
            }
        }
        (!numbers.is_empty()).then_some(Webs { numbers, count: by_group.len() })
    }

    /// The offsets of the instructions in some webs.
    pub fn offsets(&self, is_chosen: &[bool]) -> HashSet<usize> {
        self.numbers.iter().filter(|(_, web)| is_chosen[**web]).map(|(offset, _)| *offset).collect()
    }

    /// For each web, whether it is to be scalars. `compile` is called at most three times, with the instructions to
    /// scalarize. A tie goes to SVE.
    pub fn choose(&self, compile: impl Fn(HashSet<usize>) -> Option<Function>) -> Vec<bool> {
        let prices = |is_scalar: &[bool]| Some(self.prices(&charges(&compile(self.offsets(is_scalar))?)));
        let (none, all) = (vec![false; self.count], vec![true; self.count]);
        let Some(in_sve) = prices(&none) else { return none };
        let Some(as_scalars) = prices(&all) else { return none };
        let some: Vec<bool> = (0..self.count).map(|web| as_scalars[web] < in_sve[web]).collect();
        // Webs share constants and predicates, so a mixture is not the sum of its parts.
        let mixed = (some != none && some != all).then(|| prices(&some)).flatten();
        let tried = [(none, Some(in_sve)), (some, mixed), (all, Some(as_scalars))];
        let total = |prices: &Option<Vec<u64>>| prices.as_ref().map_or(u64::MAX, |prices| prices.iter().sum());
        tried.into_iter().min_by_key(|(_, prices)| total(prices)).expect("there are three").0
    }

    /// The price of each web, and then that of all the rest.
    fn prices(&self, charges: &[Charge]) -> Vec<u64> {
        let mut prices = vec![0; self.count + 1];
        for charge in charges {
            let web = charge.offsets.iter().find_map(|offset| self.numbers.get(offset));
            prices[*web.unwrap_or(&self.count)] += charge.price;
        }
        prices
    }
}
