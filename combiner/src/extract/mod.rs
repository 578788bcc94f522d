//! Chooses one form for each value that is needed, so that the whole function costs least.
//!
//! It starts from the input and counts references. Then, for each class with alternatives, it takes away what only
//! that class keeps alive and prices every alternative against what remains. A value used twice is thus paid for once,
//! and the cost never rises.

mod covers;
mod selection;

pub use covers::Choice;
pub use selection::{Form, Inner, Selection};

use crate::cost::Price;
use crate::graph::{Entry, Graph};
use crate::lanes::is_lane_traffic;
use crate::node::{id, word};
use covers::{Cover, Covers, ILLEGAL, INFINITE, Pick};
use egg::Id;
use gmir_ir::Cfg;

/// How many values one trial may take away, and how deep it looks into new ones.
const TRIAL_SIZE: usize = 48;
const TRIAL_DEPTH: u32 = 64;

#[derive(Clone, Copy, Debug)]
struct State {
    pick: Pick,
    references: u32,
    /// The trial that has taken it away, and the one for which `estimate` holds.
    freed_in: u32,
    estimated_in: u32,
    estimate: u32,
    /// The sum that has counted it.
    counted_in: u32,
    /// The longest path below it, which breaks ties.
    height: u32,
    /// The skeleton needs it.
    is_root: bool,
    has_alternatives: bool,
    /// For a constant, what one more use costs: it may have to be made again.
    remaking: Option<u8>,
}

pub struct Extractor<'g> {
    graph: &'g Graph<'g>,
    pub covers: Covers<'g>,
    /// Whether a form that is only shallower, not cheaper, replaces the chosen one.
    pub breaks_ties: bool,
    states: Vec<State>,
    trial: u32,
    /// The class on trial, on which none of its own forms may stand, and its other forms that are possible.
    tried: Id,
    rivals: Vec<Pick>,
    sum: u32,
    /// Each user of a value pays a share of it, in the hope that all of them find a way to do without.
    is_hopeful: bool,
    stack: Vec<Id>,
    taken: Vec<Id>,
}

/// A bit for each class whose number is near that of `center`, and none for the others.
#[inline]
fn bit_of(center: Id, class: Id) -> u64 {
    1u64.unbounded_shl(word(class).wrapping_sub(word(center)).wrapping_add(48))
}

impl<'g> Extractor<'g> {
    /// Makes the first choices for `roots`: the input's own forms, unless `given` has another for the class.
    pub fn new(graph: &'g Graph<'g>, cfg: &'g Cfg, roots: &[Id], given: &[Option<Choice>]) -> Extractor<'g> {
        let state = |pick: Pick, entry: &Entry| State {
            pick,
            references: 0,
            freed_in: 0,
            estimated_in: 0,
            estimate: 0,
            counted_in: 0,
            height: entry.height,
            is_root: false,
            has_alternatives: entry.has_alternatives,
            remaking: match entry.price {
                Price::Is { cost, .. } if entry.node.is_constant() => Some((cost / 4).min(255) as u8),
                _ => None,
            },
        };
        let mut states: Vec<State> = Vec::with_capacity(graph.size());
        let covers = Covers::new(graph, cfg, |pick, entry| states.push(state(pick, entry)));
        let [stack, taken] = [(); 2].map(|()| Vec::with_capacity(64));
        let mut extractor = Extractor {
            graph,
            covers,
            breaks_ties: given.is_empty(),
            states,
            trial: 1,
            tried: id(0),
            rivals: Vec::with_capacity(16),
            sum: 0,
            is_hopeful: false,
            stack,
            taken,
        };
        for root in roots.iter().map(|root| graph.resolve(*root)) {
            let state = extractor.state_mut(root);
            (state.is_root, state.references) = (true, state.references + 1);
        }
        // Users first. Only a given choice can need a class that the sweep has passed.
        for swept in (0..graph.size() as u32).rev().map(id) {
            let mut next = Some(swept).filter(|class| extractor.is_live(*class));
            while let Some(class) = next {
                extractor.choose_first(class, given.get(usize::from(class)).copied().flatten(), swept);
                next = extractor.stack.pop();
            }
        }
        extractor
    }

    #[inline(always)]
    fn choose_first(&mut self, class: Id, given: Option<Choice>, swept: Id) {
        if self.state(class).has_alternatives {
            // The oldest node of a class stands on older classes only, so these choices form no cycle.
            let oldest = || Choice::Node(self.graph.members(class).min().unwrap_or(class));
            self.state_mut(class).pick = self.covers.pick(given.unwrap_or_else(oldest));
        }
        let pick = self.state(class).pick;
        self.covers.tolerate(class, pick);
        for &input in self.covers.inputs(pick) {
            let references = &mut self.states[usize::from(input)].references;
            *references += 1;
            if input > swept && *references == 1 {
                self.stack.push(input);
            }
        }
    }

    /// Counts a reference. A class that it brings to life goes on the stack.
    #[inline(always)]
    fn refer(&mut self, class: Id) {
        self.state_mut(class).references += 1;
        if self.state(class).references == 1 {
            self.stack.push(class);
        }
    }

    #[inline(always)]
    fn refer_to_inputs(&mut self, pick: Pick) {
        let Cover { start, end, .. } = self.covers[pick];
        (start..end).for_each(|index| self.refer(self.covers.input(index)));
    }

    #[inline]
    fn state(&self, class: Id) -> &State {
        &self.states[usize::from(class)]
    }

    #[inline]
    fn state_mut(&mut self, class: Id) -> &mut State {
        &mut self.states[usize::from(class)]
    }

    #[inline]
    pub fn choice(&self, class: Id) -> Choice {
        self.covers.choice(self.state(class).pick)
    }

    #[inline]
    pub fn is_live(&self, class: Id) -> bool {
        self.state(class).references > 0
    }

    /// What a choice itself costs, and the classes that it needs in registers.
    pub fn cover(&self, choice: Choice) -> (u32, &[Id]) {
        let pick = self.covers.pick(choice);
        (self.covers[pick].cost, self.covers.inputs(pick))
    }

    /// What one more use of a value that is computed anyway costs.
    #[inline(always)]
    fn reuse_cost(&self, state: &State) -> u32 {
        match state.remaking {
            Some(cost) => cost.into(),
            None if self.is_hopeful && !state.is_root => {
                self.covers[state.pick].cost.min(ILLEGAL) / (state.references + 1)
            }
            None => 0,
        }
    }

    /// The cost as a tree of a class that the function does not have at present. Unless the trial has taken it away,
    /// this makes its choice.
    #[inline(never)]
    fn estimate(&mut self, class: Id, depth: u32) -> u32 {
        let (trial, state) = (self.trial, &mut self.states[usize::from(class)]);
        if state.estimated_in == trial {
            return state.estimate;
        } else if depth > TRIAL_DEPTH {
            return INFINITE;
        }
        // Until it is known, the estimate is infinite, which rules out cycles.
        (state.estimated_in, state.estimate) = (trial, INFINITE);
        let mut best = (INFINITE, state.height, state.pick);
        if state.freed_in == trial || !state.has_alternatives {
            (best.0, best.1) = self.estimate_pick(best.2, depth);
        } else {
            self.covers.picks(class).for_each(|pick| {
                let (cost, height) = if self.covers[pick].is_possible && self.covers[pick].cost <= best.0 {
                    self.estimate_pick(pick, depth)
                } else {
                    (INFINITE, 0)
                };
                if (cost, height) < (best.0, best.1) {
                    best = (cost, height, pick);
                }
            });
        }
        let state = self.state_mut(class);
        (state.estimate, state.height, state.pick) = best;
        best.0
    }

    /// The cost of a choice as a tree, and its height.
    #[inline(always)]
    fn estimate_pick(&mut self, pick: Pick, depth: u32) -> (u32, u32) {
        let Cover { mut cost, start, end, .. } = self.covers[pick];
        let (own, mut height, mut last) = (u32::from(cost > 0), 0, None);
        for index in start..end {
            let input = self.covers.input(index);
            if cost >= INFINITE {
                break;
            } else if last.replace(input) != Some(input) {
                cost += match self.state(input) {
                    _ if input == self.tried => INFINITE,
                    state if state.references > 0 => self.reuse_cost(state),
                    _ => self.estimate(input, depth + 1),
                };
                height = height.max(self.state(input).height);
            }
        }
        (cost.min(INFINITE), height + own)
    }

    /// The cost of a choice for the class on trial with each shared value counted once, after [`Self::estimate_pick`].
    fn exact_cost(&mut self, mut pick: Pick) -> u32 {
        self.sum += 1;
        let (position, mut cost) = (self.graph.entry(self.tried).home.position, self.covers[pick].cost);
        loop {
            for &input in self.covers.inputs(pick) {
                if input == self.tried {
                    self.stack.clear();
                    return INFINITE;
                } else if std::mem::replace(&mut self.states[usize::from(input)].counted_in, self.sum) == self.sum {
                    continue;
                }
                let state = &self.states[usize::from(input)];
                let is_live = state.references > 0;
                cost = INFINITE.min(cost + if is_live { self.reuse_cost(state) } else { self.covers[state.pick].cost });
                // Only a value with the same home can depend on this class, so only those are searched for a cycle.
                if !is_live || self.graph.entry(input).home.position == position {
                    self.stack.push(input);
                }
            }
            let Some(next) = self.stack.pop() else { return cost };
            pick = self.state(next).pick;
        }
    }

    /// The classes that a choice is sure to need, as far as two levels down.
    #[inline]
    fn needs(&self, pick: Pick) -> u64 {
        let mut needed = 0;
        for &input in self.covers.inputs(pick) {
            let state = self.state(input);
            needed |= bit_of(self.tried, input);
            if state.references > 0 || !state.has_alternatives {
                self.covers.inputs(state.pick).iter().for_each(|below| needed |= bit_of(self.tried, *below));
            }
        }
        needed
    }

    /// Takes away the references of a class's choice, and of what dies with it, for the length of one trial. What every
    /// choice needs costs them all the same, and stays. False if the class is dead or has no other possible form.
    #[inline(always)]
    fn begin_trial(&mut self, class: Id) -> bool {
        self.is_live(class) && self.take_away(class)
    }

    #[inline(never)]
    fn take_away(&mut self, class: Id) -> bool {
        let pick = self.state(class).pick;
        self.rivals.clear();
        let others = self.covers.picks(class).filter(|other| *other != pick && self.covers[*other].is_possible);
        others.for_each(|other| self.rivals.push(other));
        if self.rivals.is_empty() {
            return false;
        }
        (self.trial, self.tried) = (self.trial + 1, class);
        let (common, mut next) = (self.rivals.iter().fold(u64::MAX, |common, rival| common & self.needs(*rival)), 0);
        let dying = &mut self.stack;
        dying.push(class);
        while let Some(&user) = dying.get(next) {
            next += 1;
            for &input in self.covers.inputs(self.states[usize::from(user)].pick) {
                let state = &mut self.states[usize::from(input)];
                if state.references > 1 || dying.len() <= TRIAL_SIZE && common & bit_of(class, input) == 0 {
                    state.references -= 1;
                    if state.references == 0 {
                        state.freed_in = self.trial;
                        dying.push(input);
                    }
                    self.taken.push(input);
                }
            }
        }
        dying.clear();
        true
    }

    /// The cheapest form of the class on trial, and its height. `is_exact` counts each shared value once; else a tree
    /// cost will do.
    fn cheapest(&mut self, is_exact: bool) -> (Pick, u32) {
        let State { pick: current, height, .. } = *self.state(self.tried);
        // The costs do not see every move that a permute saves, so another of the same length is no gain.
        let is_planned = matches!(self.covers.choice(current), Choice::Node(node) if self.graph.entry(node).is_input && is_lane_traffic(self.graph.node(node).op));
        let mut best = (INFINITE, false, height, current);
        for index in 0..=self.rivals.len() {
            let pick = index.checked_sub(1).map_or(current, |rival| self.rivals[rival]);
            if self.covers[pick].cost > best.0 {
                continue;
            }
            let (estimate, height) = self.estimate_pick(pick, 0);
            let cost =
                if is_exact && (estimate < INFINITE || pick == current) { self.exact_cost(pick) } else { estimate };
            let is_demoted = (!self.breaks_ties || is_planned) && pick != current;
            if cost < INFINITE && (cost, is_demoted, height) < (best.0, best.1, best.2) {
                best = (cost, is_demoted, height, pick);
            }
        }
        (best.3, best.2)
    }

    /// Ends a trial with its outcome, and says whether that is a change.
    fn settle(&mut self, (pick, height): (Pick, u32)) -> bool {
        self.taken.drain(..).for_each(|class| self.states[usize::from(class)].references += 1);
        let state = self.state_mut(self.tried);
        let mut old = std::mem::replace(&mut state.pick, pick);
        state.height = height;
        if old == pick {
            return false;
        }
        self.refer_to_inputs(pick);
        while let Some(class) = self.stack.pop() {
            self.refer_to_inputs(self.state(class).pick);
        }
        loop {
            for &input in self.covers.inputs(old) {
                let references = &mut self.states[usize::from(input)].references;
                *references -= 1;
                if *references == 0 {
                    self.stack.push(input);
                }
            }
            let Some(dead) = self.stack.pop() else { return true };
            old = self.state(dead).pick;
        }
    }

    /// Whether more than one form of the class is selectable. Otherwise a rough cost finds the one that is.
    fn has_contest(&self, class: Id) -> bool {
        let selectable = self.graph.members(class).filter(|node| self.graph.price(*node).is_selectable());
        selectable.count() + self.graph.links(class).count() > 1
    }

    /// Operands first. It has no branch, which would be mispredicted for most of them.
    fn with_alternatives(&self) -> Vec<Id> {
        let (mut classes, mut count) = (vec![id(0); self.states.len()], 0);
        for (number, state) in (0..).zip(&self.states) {
            classes[count] = id(number);
            count += usize::from(state.has_alternatives);
        }
        classes.truncate(count);
        classes
    }

    fn reconsider(&mut self, class: Id) -> bool {
        self.begin_trial(class) && {
            let best = self.cheapest(true);
            self.settle(best)
        }
    }

    /// One pass over the live classes, operands first. Says whether any choice changed.
    pub fn improve(&mut self) -> bool {
        self.with_alternatives().into_iter().filter(|class| self.reconsider(*class)).count() > 0
    }

    /// A pass that also makes the changes that pay only together. Those that did not are then undone.
    pub fn optimize(&mut self) {
        let mut doubtful: Vec<Id> = Vec::new();
        for class in self.with_alternatives() {
            if !self.begin_trial(class) {
                continue;
            }
            self.is_hopeful = true;
            let current = self.state(class).pick;
            let mut best = self.cheapest(self.graph.ty(class).is_vector() && self.has_contest(class));
            self.is_hopeful = false;
            if best.0 != current {
                match self.exact_cost(best.0) {
                    INFINITE => best = self.cheapest(true),
                    cost if cost > self.covers[current].cost && cost > self.exact_cost(current) => doubtful.push(class),
                    _ => {}
                }
            }
            self.settle(best);
        }
        doubtful.into_iter().for_each(|class| _ = self.reconsider(class));
    }

    /// The cost of all that is chosen.
    pub fn total(&self) -> u64 {
        self.states
            .iter()
            .filter(|state| state.references > 0)
            .map(|state| u64::from(self.covers[state.pick].cost))
            .sum()
    }
}
