//! Chooses one form for each value that is needed, so that the whole function costs least.
//!
//! It starts from the input and counts references. Then, for each class with alternatives, it takes away what only
//! that class keeps alive and prices every alternative against what remains. A value used twice is thus paid for once,
//! and the cost never rises.

use crate::cost::{ONE, Price};
use crate::graph::{Graph, Link};
use crate::lanes::is_lane_traffic;
use crate::node::{id, word};
use egg::Id;
use gmir_ir::Cfg;
use hashbrown::HashMap;
use smallvec::SmallVec;

/// The cost of what cannot be chosen.
pub const INFINITE: u32 = 1 << 28;
/// An input instruction that is not legal, and one that llc cannot select.
const ILLEGAL: u32 = 12 * ONE as u32;
const UNSELECTABLE: u32 = 1000 * ONE as u32;
/// How many values one trial may take away, and how deep it looks into new ones.
const TRIAL_SIZE: usize = 48;
const TRIAL_DEPTH: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Node(Id),
    /// An edge or a tile, by its number in the graph.
    Link(u32),
}

#[derive(Clone, Copy, Debug)]
struct State {
    choice: Choice,
    references: u32,
    /// How many of those are the skeleton's.
    roots: u32,
    /// The trial that has taken it away, and the one for which `estimate` holds.
    freed_in: u32,
    estimated_in: u32,
    estimate: u32,
    /// The sum that has counted it.
    counted_in: u32,
    /// The longest path below it, which breaks ties.
    height: u32,
}

pub struct Extractor<'g> {
    graph: &'g Graph<'g>,
    cfg: &'g Cfg,
    /// Whether a form that is only shallower, not cheaper, replaces the chosen one.
    pub breaks_ties: bool,
    states: Vec<State>,
    trial: u32,
    /// The class on trial, on which none of its own forms may stand.
    tried: Id,
    sum: u32,
    /// Each user of a value pays a share of it, in the hope that all of them find a way to do without.
    is_hopeful: bool,
    stack: Vec<Id>,
    taken: Vec<Id>,
}

/// The classes that a choice needs in registers.
#[derive(Clone)]
pub struct Inputs<'g> {
    graph: &'g Graph<'g>,
    operands: &'g [Id],
    /// One bit for each operand that is an immediate instead.
    immediates: u8,
}

impl Iterator for Inputs<'_> {
    type Item = Id;

    #[inline]
    fn next(&mut self) -> Option<Id> {
        loop {
            let (first, is_immediate) = (*self.operands.split_off_first()?, self.immediates & 1 != 0);
            self.immediates >>= 1;
            if !is_immediate {
                return Some(self.graph.find(first));
            }
        }
    }
}

/// A bit for each class whose number is near that of `center`, and none for the others.
#[inline]
fn bit_of(center: Id, class: Id) -> u64 {
    1u64.unbounded_shl(word(class).wrapping_sub(word(center)).wrapping_add(48))
}

impl<'g> Extractor<'g> {
    /// Makes the first choices for `roots`: the input's own forms, unless `given` has another for the class.
    pub fn new(graph: &'g Graph<'g>, cfg: &'g Cfg, roots: &[Id], given: &[Option<Choice>]) -> Extractor<'g> {
        let state = |index: u32| State {
            choice: Choice::Node(id(index)),
            references: 0,
            roots: 0,
            freed_in: 0,
            estimated_in: 0,
            estimate: 0,
            counted_in: 0,
            height: graph.entry(id(index)).height,
        };
        let states = (0..graph.size() as u32).map(state).collect();
        let mut extractor = Extractor {
            graph,
            cfg,
            breaks_ties: given.is_empty(),
            states,
            trial: 1,
            tried: id(0),
            sum: 0,
            is_hopeful: false,
            stack: roots.iter().map(|root| graph.resolve(*root)).collect(),
            taken: Vec::with_capacity(64),
        };
        roots.iter().for_each(|root| extractor.state_mut(graph.resolve(*root)).roots += 1);
        while let Some(class) = extractor.stack.pop() {
            extractor.state_mut(class).references += 1;
            if extractor.state(class).references == 1 {
                let choice = given.get(usize::from(class)).copied().flatten().unwrap_or(extractor.first_choice(class));
                extractor.stack.extend(extractor.cover(class, choice).1);
                extractor.state_mut(class).choice = choice;
            }
        }
        extractor
    }

    /// The oldest node of a class. It stands on older classes only, so these choices form no cycle.
    #[inline]
    fn first_choice(&self, class: Id) -> Choice {
        let graph = self.graph;
        if !graph.has_alternatives(class) {
            return Choice::Node(class);
        }
        Choice::Node(graph.members(class).min().unwrap_or(class))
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
        self.state(class).choice
    }

    #[inline]
    pub fn is_live(&self, class: Id) -> bool {
        self.state(class).references > 0
    }

    /// An instruction in a loop counts for several; a constant is hoisted, and counts once.
    #[inline]
    pub fn weight(&self, class: Id) -> u32 {
        let home = self.graph.entry(class).home;
        if home.position == 0 { 1 } else { 1 + 2 * self.cfg.loop_depth[home.block as usize].min(2) }
    }

    /// What a choice itself costs, and the classes that it needs in registers.
    #[inline(always)]
    pub fn cover(&self, class: Id, choice: Choice) -> (u32, Inputs<'g>) {
        let graph = self.graph;
        let (cost, operands, immediates) = match choice {
            Choice::Node(member) => {
                let (entry, operands) = (graph.entry(member), graph.operands(graph.node(member)));
                match entry.price {
                    Price::Is { cost, immediates } => (cost.into(), operands, immediates),
                    Price::Illegal if entry.is_input => (ILLEGAL, operands, 0),
                    // The first choices may hold such a node, and must lose to anything that llc can select.
                    _ if entry.is_input || self.is_live(class) && self.choice(class) == choice => {
                        (UNSELECTABLE, operands, 0)
                    }
                    _ => (INFINITE, operands, 0),
                }
            }
            Choice::Link(link) => {
                let (cost, inputs) = graph.link_cover(link);
                (cost.into(), inputs, 0)
            }
        };
        ((cost * self.weight(class)).min(INFINITE), Inputs { graph, operands, immediates })
    }

    pub fn choices(&self, class: Id) -> impl Iterator<Item = Choice> + use<'g> {
        self.graph.members(class).map(Choice::Node).chain(self.graph.links(class).map(Choice::Link))
    }

    /// False for a choice that is plainly not selectable. llc selects a tile only if its nodes are legal.
    #[inline]
    fn is_possible(&self, choice: Choice) -> bool {
        let graph = self.graph;
        let is_usable = |node: Id| graph.price(node).is_selectable() || graph.entry(node).is_input;
        match choice {
            Choice::Node(node) => is_usable(node),
            Choice::Link(link) => match graph.link(link) {
                Link::Edge { to, .. } => is_usable(to) || graph.has_alternatives(graph.find(to)),
                Link::Tile { nodes, .. } => nodes.iter().all(|(_, node)| graph.price(*node).is_selectable()),
            },
        }
    }

    /// What one more use of a value that is computed anyway costs: a constant may have to be made again.
    #[inline]
    fn reuse_cost(&self, class: Id) -> u32 {
        match self.graph.entry(class).price {
            Price::Is { cost, .. } if self.graph.node(class).is_constant() => u32::from(cost) / 4,
            _ if self.is_hopeful && self.state(class).roots == 0 => {
                self.cover(class, self.choice(class)).0.min(ILLEGAL) / (self.state(class).references + 1)
            }
            _ => 0,
        }
    }

    /// The cost of a class as a tree. For a class that the function does not have yet, this makes the choice.
    fn estimate(&mut self, class: Id, depth: u32) -> u32 {
        let state = *self.state(class);
        if class == self.tried {
            return INFINITE;
        } else if state.references > 0 {
            return self.reuse_cost(class);
        } else if state.estimated_in == self.trial {
            return state.estimate;
        } else if depth > TRIAL_DEPTH {
            return INFINITE;
        }
        // Until it is known, the estimate is infinite, which rules out cycles.
        (self.state_mut(class).estimated_in, self.state_mut(class).estimate) = (self.trial, INFINITE);
        let mut best = (INFINITE, state.height, state.choice);
        if state.freed_in == self.trial || !self.graph.has_alternatives(class) {
            (best.0, best.1) = self.estimate_choice(class, state.choice, depth);
        } else {
            for choice in self.choices(class) {
                let (cost, height) =
                    if self.is_possible(choice) { self.estimate_choice(class, choice, depth) } else { (INFINITE, 0) };
                if (cost, height) < (best.0, best.1) {
                    best = (cost, height, choice);
                }
            }
        }
        let state = self.state_mut(class);
        (state.estimate, state.height, state.choice) = best;
        best.0
    }

    #[inline]
    fn estimate_choice(&mut self, class: Id, choice: Choice, depth: u32) -> (u32, u32) {
        let (mut cost, inputs) = self.cover(class, choice);
        let own = u32::from(cost > 0);
        let (mut height, mut last) = (0, class);
        for input in inputs {
            if cost >= INFINITE {
                break;
            }
            if std::mem::replace(&mut last, input) != input || input == class {
                cost = (cost + self.estimate(input, depth + 1)).min(INFINITE);
            }
            height = height.max(self.state(input).height);
        }
        (cost, height + own)
    }

    /// The cost of a choice with each shared value counted once, after [`Extractor::estimate_choice`].
    fn exact_cost(&mut self, class: Id, choice: Choice) -> u32 {
        self.sum += 1;
        let position = self.graph.entry(class).home.position;
        let (mut cost, inputs) = self.cover(class, choice);
        self.stack.extend(inputs);
        while let Some(input) = self.stack.pop() {
            if input == class {
                self.stack.clear();
                return INFINITE;
            } else if std::mem::replace(&mut self.states[usize::from(input)].counted_in, self.sum) == self.sum {
                continue;
            }
            let is_live = self.is_live(input);
            // Only a value with the same home can depend on this class, so only those are searched for a cycle.
            if !is_live || self.graph.entry(input).home.position == position {
                let (own, inputs) = self.cover(input, self.choice(input));
                cost += if is_live { 0 } else { own };
                self.stack.extend(inputs);
            }
            cost += if is_live { self.reuse_cost(input) } else { 0 };
        }
        cost.min(INFINITE)
    }

    /// The classes that a choice is sure to need, as far as two levels down.
    #[inline]
    fn needs(&self, class: Id, choice: Choice) -> u64 {
        let bit_of = |input: Id| bit_of(class, input);
        let below = |input: Id| {
            let is_settled = self.is_live(input) || !self.graph.has_alternatives(input);
            if is_settled { self.cover(input, self.choice(input)).1.fold(0, |set, it| set | bit_of(it)) } else { 0 }
        };
        self.cover(class, choice).1.fold(0, |set, input| set | bit_of(input) | below(input))
    }

    /// Takes away the references of a class's choice, and of what dies with it, for the length of one trial. What every
    /// choice needs costs them all the same, and stays.
    fn begin_trial(&mut self, class: Id) {
        (self.trial, self.tried) = (self.trial + 1, class);
        let others = self.choices(class).filter(|choice| *choice != self.choice(class) && self.is_possible(*choice));
        let (common, mut next) = (others.fold(u64::MAX, |common, choice| common & self.needs(class, choice)), 0);
        let mut dying: SmallVec<[Id; 16]> = smallvec::smallvec![class];
        while let Some(&user) = dying.get(next) {
            next += 1;
            for input in self.cover(user, self.choice(user)).1 {
                let (trial, stays) = (self.trial, dying.len() > TRIAL_SIZE || common & bit_of(class, input) != 0);
                let state = self.state_mut(input);
                if state.references > 1 || !stays {
                    state.references -= 1;
                    if state.references == 0 {
                        state.freed_in = trial;
                        dying.push(input);
                    }
                    self.taken.push(input);
                }
            }
        }
    }

    fn end_trial(&mut self) {
        while let Some(class) = self.taken.pop() {
            self.state_mut(class).references += 1;
        }
    }

    /// The cheapest form of the class on trial. `is_exact` counts each shared value once; else a tree cost will do.
    fn cheapest(&mut self, class: Id, is_exact: bool) -> (Choice, u32) {
        let current = self.choice(class);
        // The costs do not see every move that a permute saves, so another of the same length is no gain.
        let is_planned = matches!(current, Choice::Node(node) if self.graph.entry(node).is_input && is_lane_traffic(self.graph.node(node).op));
        let mut best = (INFINITE, false, self.state(class).height, current);
        for choice in [current].into_iter().chain(self.choices(class).filter(|choice| *choice != current)) {
            if choice == current || self.is_possible(choice) {
                let (estimate, height) = self.estimate_choice(class, choice, 0);
                let cost = if is_exact && (estimate < INFINITE || choice == current) {
                    self.exact_cost(class, choice)
                } else {
                    estimate
                };
                let is_demoted = (!self.breaks_ties || is_planned) && choice != current;
                if cost < INFINITE && (cost, is_demoted, height) < (best.0, best.1, best.2) {
                    best = (cost, is_demoted, height, choice);
                }
            }
        }
        (best.3, best.2)
    }

    fn switch(&mut self, class: Id, choice: Choice) {
        let old = self.cover(class, self.choice(class)).1;
        self.state_mut(class).choice = choice;
        for (inputs, is_gain) in [(self.cover(class, choice).1, true), (old, false)] {
            self.stack.extend(inputs);
            while let Some(input) = self.stack.pop() {
                let references = &mut self.state_mut(input).references;
                *references = if is_gain { *references + 1 } else { *references - 1 };
                if *references == u32::from(is_gain) {
                    self.stack.extend(self.cover(input, self.choice(input)).1);
                }
            }
        }
    }

    /// Whether more than one form of the class is selectable. Otherwise a rough cost finds the one that is.
    fn has_rivals(&self, class: Id) -> bool {
        self.choices(class)
            .filter(|choice| !matches!(choice, Choice::Node(node) if !self.graph.price(*node).is_selectable()))
            .nth(1)
            .is_some()
    }

    fn is_open(&self, class: Id) -> bool {
        self.graph.has_alternatives(class)
            && self.is_live(class)
            && self.choices(class).any(|choice| choice != self.choice(class) && self.is_possible(choice))
    }

    /// Ends a trial with its outcome, and says whether that is a change.
    fn settle(&mut self, class: Id, (choice, height): (Choice, u32)) -> bool {
        self.end_trial();
        self.state_mut(class).height = height;
        let is_change = choice != self.choice(class);
        if is_change {
            self.switch(class, choice);
        }
        is_change
    }

    fn reconsider(&mut self, class: Id) -> bool {
        self.begin_trial(class);
        let best = self.cheapest(class, true);
        self.settle(class, best)
    }

    /// One pass over the live classes, operands first. Says whether any choice changed.
    pub fn improve(&mut self) -> bool {
        let classes = (0..self.graph.size() as u32).map(id);
        classes.filter(|class| self.is_open(*class) && self.reconsider(*class)).count() > 0
    }

    /// A pass that also makes the changes that pay only together. Those that did not are then undone.
    pub fn optimize(&mut self) {
        let mut doubtful: Vec<Id> = Vec::new();
        for class in (0..self.graph.size() as u32).map(id) {
            if !self.is_open(class) {
                continue;
            }
            self.begin_trial(class);
            self.is_hopeful = true;
            let (current, mut best) =
                (self.choice(class), self.cheapest(class, self.graph.ty(class).is_vector() && self.has_rivals(class)));
            self.is_hopeful = false;
            if best.0 != current {
                match self.exact_cost(class, best.0) {
                    INFINITE => best = self.cheapest(class, true),
                    cost if cost > self.exact_cost(class, current) => doubtful.push(class),
                    _ => {}
                }
            }
            self.settle(class, best);
        }
        for class in doubtful {
            if self.is_live(class) {
                self.reconsider(class);
            }
        }
    }

    /// The cost of all that is chosen.
    pub fn total(&self) -> u64 {
        let live = (0..self.graph.size() as u32).map(id).filter(|class| self.is_live(*class));
        live.map(|class| u64::from(self.cover(class, self.choice(class)).0)).sum()
    }

    /// For each class that the function needs, its node, or the node that an edge leads to.
    pub fn finish(&self) -> Selection {
        let graph = self.graph;
        let mut forms: Vec<Form> = vec![Form::Dead; self.states.len()];
        let mut tiles: Vec<&[(Id, Id)]> = Vec::new();
        for (form, state) in forms.iter_mut().zip(&self.states).filter(|(_, state)| state.references > 0) {
            *form = match state.choice {
                Choice::Node(node) => Form::Node(node),
                Choice::Link(link) => match graph.link(link) {
                    Link::Edge { to, .. } => Form::Alias(graph.find(to)),
                    Link::Tile { nodes, .. } => {
                        tiles.push(nodes);
                        Form::Node(nodes[0].1)
                    }
                },
            };
        }
        let mut private = HashMap::new();
        for nodes in tiles {
            let index = |(class, _): &(Id, Id)| usize::from(graph.find(*class));
            if nodes[1..].iter().all(|inner| forms[index(inner)] == Form::Dead) {
                nodes[1..].iter().for_each(|inner| forms[index(inner)] = Form::Node(inner.1));
            } else {
                private
                    .insert(nodes[0].1, nodes[1..].iter().map(|(class, node)| (graph.find(*class), *node)).collect());
            }
        }
        Selection(forms, private)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Dead,
    Node(Id),
    Alias(Id),
}

/// The inner nodes of a tile, each after the class that it computes.
pub type Inner = SmallVec<[(Id, Id); 2]>;

/// The outcome of extraction, by class. llc folds only what nothing else uses, so a tile whose inner values are
/// wanted elsewhere too gets copies of its own: those stand second, under the tile's root node.
#[derive(Debug)]
pub struct Selection(pub Vec<Form>, pub HashMap<Id, Inner>);
