//! Proves that two functions with one control-flow graph stay in step: in each block they give the outside the same
//! values and take the same edge, and their loop phis stay equal.

use super::memory::{Address, advanced};
use super::sweep::{Doubt, Sweep};
use super::walk::{Observation, Outside, Trace, Visit, Walk};
use crate::interpret::{Inputs, symbol_address};
use crate::machine::registers::stack_objects;
use crate::machine::{World, held_as};
use crate::smt::{Id, Kind, Lane, Model, Prover, Role, Symbol, Term, Terms, Value};
use gmir_ir::semantics::FloatMode;
use gmir_ir::{Cfg, Error, Function, Inst};
use hashbrown::{HashMap, HashSet};
use std::time::Instant;

/// Why a proof failed, and the inputs that the solver suspects.
pub struct Gap {
    pub error: Error,
    /// Whether the error points into the new function's file.
    pub is_in_new: bool,
    pub suspect: Option<Box<(Inputs, Vec<String>)>>,
}

/// A loop phi of the old function, which is taken to be the lanes of some of the new one's.
struct Invariant<'f> {
    block: u32,
    old: &'f Inst,
    new: Vec<&'f Inst>,
}

struct Lockstep<'t, 'f, 'p> {
    terms: &'t Terms,
    cfg: &'f Cfg,
    /// The old function's, then the new one's.
    walks: [Walk<'t, 'f>; 2],
    sweep: Sweep<'t, 'p>,
    outside: Outside<'t>,
    /// For each block: its place in reverse postorder, and how many loop headers come no later.
    places: Vec<(usize, u32)>,
    /// For each edge into a block that heads no loop, whether control came by it, unless it came by a later one.
    selectors: HashMap<(u32, u32), Term<'t>>,
    /// For each block, when it is not reached or the old function's behaviour is undefined by its end.
    reached: HashMap<u32, Term<'t>>,
    undefined: HashMap<u32, Term<'t>>,
    /// The blocks in which the old function accesses each byte.
    touched: HashMap<Address, Vec<u32>>,
    invariants: Vec<Invariant<'f>>,
}

const OLD: usize = 0;
const NEW: usize = 1;

fn gap(side: usize, error: Error) -> Gap {
    Gap { error, is_in_new: side == NEW, suspect: None }
}

/// An exact attempt keeps the old function's flags, and follows stores through the loads that they may alias.
pub fn prove(
    [old, new]: [&Function; 2],
    cfg: &Cfg,
    mode: FloatMode,
    is_exact: bool,
    prover: &mut Prover,
    deadline: Instant,
) -> Result<(), Gap> {
    let terms = Terms::new(mode);
    let mut lockstep = Lockstep {
        terms: &terms,
        cfg,
        walks: [Walk::new(&terms, old, true, is_exact), Walk::new(&terms, new, false, is_exact)],
        sweep: Sweep::new(&terms, prover, deadline, is_exact, !old.flag("legalized")),
        outside: Outside::default(),
        places: vec![(0, 0); old.blocks.len()],
        selectors: HashMap::new(),
        reached: HashMap::new(),
        undefined: HashMap::new(),
        touched: HashMap::new(),
        invariants: Vec::new(),
    };
    lockstep.outside.alignments = stack_objects(old).into_iter().collect();
    lockstep.run()
}

fn phis(function: &Function, block: u32) -> impl Iterator<Item = &Inst> {
    function.blocks[block as usize].insts.iter().filter(|inst| inst.is_phi() && inst.defs().next().is_some())
}

impl<'t, 'f> Lockstep<'t, 'f, '_> {
    fn predecessors(&self, block: u32) -> Vec<u32> {
        let mut blocks = self.cfg.predecessors[block as usize].to_vec();
        blocks.sort_unstable_by_key(|block| self.places[*block as usize].0);
        blocks.dedup();
        blocks
    }

    fn only_predecessor(&self, block: u32) -> Option<u32> {
        let from = &self.cfg.predecessors[block as usize];
        from.first().copied().filter(|only| from.iter().all(|other| other == only) && !self.heads_loop(block))
    }

    fn heads_loop(&self, block: u32) -> bool {
        self.cfg.predecessors[block as usize]
            .iter()
            .any(|from| self.places[*from as usize].0 >= self.places[block as usize].0)
    }

    fn run(&mut self) -> Result<(), Gap> {
        let (cfg, mut loops) = (self.cfg, 0);
        cfg.order.iter().enumerate().for_each(|(place, block)| self.places[*block as usize].0 = place);
        for &block in &cfg.order {
            loops += u32::from(self.heads_loop(block));
            self.places[block as usize].1 = loops;
        }
        let mut traces: [HashMap<u32, Trace<'t>>; 2] = Default::default();
        for (side, &block) in [NEW, OLD].into_iter().flat_map(|side| cfg.order.iter().map(move |block| (side, block))) {
            if Instant::now() > self.sweep.deadline {
                return Err(gap(OLD, Error::new(self.walks[OLD].function.offset(), "time ran out")));
            }
            self.terms.now.set(self.places[block as usize].1);
            let (state, errno) = match self.only_predecessor(block).map(|only| &traces[side][&only]) {
                Some(trace) => {
                    (trace.final_state, trace.errno.zip(trace.next).map(|(set, next)| set & next.is(block.into())))
                }
                None => (self.outside.state((block, 0)), None),
            };
            let mut heirs = self.walks[side].function.blocks[block as usize].successors.clone();
            heirs.retain(|next| self.only_predecessor(*next).is_some());
            let entering = self.enter(side, block).map_err(|error| gap(side, error))?;
            let is_tied = self.heads_loop(block);
            let mut visit: Visit<'_, 't, '_, '_> =
                self.walks[side].visit(&mut self.sweep, &mut self.outside, block, state, errno);
            for (phi, value) in entering {
                if is_tied { visit.assign(phi.def(0), value) } else { visit.set(phi.def(0), value) }
            }
            let trace = visit.run(&heirs).map_err(|error| gap(side, error))?;
            if side == OLD {
                self.find_reach(block, &traces[NEW]);
                self.compare(block, &trace, &traces[NEW][&block])?;
            }
            traces[side].insert(block, trace);
        }
        std::mem::take(&mut self.invariants).iter().try_for_each(|invariant| self.maintain(invariant))
    }

    /// The values of a block's phis. Outside loop headers they are exact, given which edge was taken.
    fn enter(&mut self, side: usize, block: u32) -> Result<Vec<(&'f Inst, Value<'t>)>, Error> {
        let (terms, function, from) = (self.terms, self.walks[side].function, self.predecessors(block));
        let mut entering = Vec::new();
        let mut unpaired: Vec<&'f Inst> = phis(self.walks[NEW].function, block).collect();
        for phi in phis(function, block) {
            let ty = held_as(function.ty(phi.def(0)));
            let mut value: Option<Value<'t>> = None;
            if !self.heads_loop(block) {
                for &edge in &from {
                    let (taken, incoming) = (self.selector(edge, block), self.walks[side].incoming(phi, edge)?);
                    let merge =
                        |rest: Value<'t>| Value::from_fn(ty, |i| Lane::select(taken, incoming.lanes[i], rest.lanes[i]));
                    value = Some(value.map_or(incoming.clone(), merge));
                }
            } else if side == OLD
                && let Some(new) = self.pair(phi, from[0], &mut unpaired)
            {
                let values: Vec<Value<'t>> =
                    new.iter().filter_map(|phi| self.walks[NEW].value(phi.def(0)).ok()).collect();
                value = project(&values, ty);
                self.invariants.push(Invariant { block, old: phi, new });
            }
            entering.push((phi, value.unwrap_or_else(|| Value::from_fn(ty, |_| terms.unknown_lane(ty.bits())))));
        }
        Ok(entering)
    }

    fn selector(&mut self, from: u32, to: u32) -> Term<'t> {
        *self.selectors.entry((from, to)).or_insert_with(|| self.terms.variable(Role::Input, 1))
    }

    /// Guesses which of the new function's phis hold an old one: its namesake, or the next that start with its value.
    fn pair(&mut self, phi: &Inst, entry: u32, unpaired: &mut Vec<&'f Inst>) -> Option<Vec<&'f Inst>> {
        let (old, new) = (self.walks[OLD].function, self.walks[NEW].function);
        let (name, ty) = (old.vreg_name(phi.def(0)), old.ty(phi.def(0)));
        let start = self.walks[OLD].incoming(phi, entry).ok()?;
        let mut starts_alike = |phis: &[&Inst]| {
            let values: Option<Vec<_>> = phis.iter().map(|phi| self.walks[NEW].incoming(phi, entry).ok()).collect();
            values.and_then(|values| project(&values, start.ty)).is_some_and(|value| {
                let mut lanes = start.lanes.iter().zip(&value.lanes);
                lanes.all(|(old, new)| {
                    old.poison.known() == Some(1) || self.sweep.seem_equal(self.sweep.current(old.bits), new.bits)
                })
            })
        };
        let namesake = unpaired.iter().position(|phi| new.vreg_name(phi.def(0)) == name && new.ty(phi.def(0)) == ty);
        let mut ranges = (0..unpaired.len())
            .flat_map(|first| (first + 1..=unpaired.len().min(first + 16)).map(move |end| first..end));
        let range = namesake
            .map(|index| index..index + 1)
            .or_else(|| ranges.find(|range| starts_alike(&unpaired[range.clone()])))?;
        Some(unpaired.drain(range).collect())
    }

    fn maintain(&mut self, invariant: &Invariant<'f>) -> Result<(), Gap> {
        for from in self.predecessors(invariant.block) {
            self.terms.now.set(self.places[from as usize].1);
            let new = invariant.new.iter().map(|phi| self.walks[NEW].incoming(phi, from));
            let new: Vec<Value<'t>> = new.collect::<Result<_, _>>().map_err(|error| gap(NEW, error))?;
            let old = self.walks[OLD].incoming(invariant.old, from).map_err(|error| gap(OLD, error))?;
            let excuse = !self.reached[&from] | self.undefined[&from];
            for (old, new) in old.lanes.iter().zip(project(&new, old.ty).into_iter().flat_map(|value| value.lanes)) {
                let outcome = self.sweep.prove(*old, new, Some(excuse));
                outcome.map_err(|doubt| self.doubt(doubt, invariant.new[0].offset(), "this phi"))?;
            }
        }
        Ok(())
    }

    /// A condition that holds whenever the block runs. It steers the solver to inputs that get there.
    fn find_reach(&mut self, block: u32, traces: &HashMap<u32, Trace<'t>>) {
        let terms = self.terms;
        let mut reached = if block == 0 { terms.truth(true) } else { self.reached[&self.cfg.idom[block as usize]] };
        let edges = if self.heads_loop(block) { Vec::new() } else { self.predecessors(block) };
        for (index, from) in edges.into_iter().enumerate() {
            let by_edge =
                traces[&from].next.into_iter().fold(self.reached[&from], |it, next| it & next.is(block.into()));
            reached = if index == 0 { by_edge } else { self.selector(from, block).select(by_edge, reached) };
        }
        self.reached.insert(block, reached);
    }

    fn compare(&mut self, block: u32, old: &Trace<'t>, new: &Trace<'t>) -> Result<(), Gap> {
        let earlier = if block == 0 { self.terms.truth(false) } else { self.undefined[&self.cfg.idom[block as usize]] };
        for (old, new) in old.observations.iter().zip(&new.observations) {
            let widths = |seen: &Observation<'t>| seen.inputs.iter().map(|lane| lane.bits.width()).collect::<Vec<_>>();
            if old.key != new.key || widths(old) != widths(new) {
                let reason =
                    format!("the effects differ: `{}` stands where `{}` stood", new.key.trim(), old.key.trim());
                return Err(gap(NEW, Error::new(new.offset, reason)));
            }
            self.undefined.insert(block, earlier | old.undefined);
            self.compare_observations(block, old, new)?;
        }
        for touch in &old.touches {
            for index in 0..touch.count {
                self.touched.entry(advanced(self.terms, touch.address, index.into())).or_default().push(block);
            }
        }
        // A byte cannot fault if the old function touches one in the same aligned group.
        for touch in &new.touches {
            let is_touched = |index: u32| {
                let blocks = self.touched.get(&advanced(self.terms, touch.address, index.into()));
                blocks.is_some_and(|blocks| blocks.iter().rev().any(|other| self.cfg.dominates(*other, block)))
            };
            let indexes: Vec<u32> = (0..touch.count).collect();
            if !indexes
                .chunks(touch.align.clamp(1, 64) as usize)
                .all(|group| group.iter().any(|index| is_touched(*index)))
            {
                return Err(gap(NEW, Error::new(touch.offset, "this may touch memory that the old function does not")));
            }
        }
        Ok(())
    }

    fn compare_observations(&mut self, block: u32, old: &Observation<'t>, new: &Observation<'t>) -> Result<(), Gap> {
        let (terms, undefined) = (self.terms, self.undefined[&block]);
        let excuse = !self.reached[&block] | undefined;
        let as_lane = |poison: Term<'t>| Lane { bits: terms.truth(false), poison };
        let outcome = self.sweep.prove(as_lane(undefined), as_lane(new.undefined), Some(excuse));
        outcome.map_err(|doubt| self.doubt(doubt, new.offset, "whether behaviour is defined up to here"))?;
        terms.chooser.set(Role::Choice);
        let what =
            if new.key.starts_with("the end") { "the edge taken here" } else { "an operand of this instruction" };
        self.prove_all(old.inputs.iter().copied().zip(new.inputs.iter().copied()), excuse)
            .map_err(|doubt| self.doubt(doubt, new.offset, what))?;
        let stored = if new.memory.is_clean() { new.offset } else { new.memory.offset };
        if old.memory.state != new.memory.state
            || old.memory.space != new.memory.space && !old.memory.is_clean() && !new.memory.is_clean()
        {
            return Err(gap(NEW, Error::new(stored, "the stores differ")));
        }
        let mut seen = HashSet::new();
        let space = old.memory.space.max(new.memory.space);
        let addresses = old.memory.addresses().chain(new.memory.addresses()).filter(|address| seen.insert(*address));
        let bytes =
            addresses.map(|address| (old.memory.byte(terms, space, address), new.memory.byte(terms, space, address)));
        self.prove_all(bytes, excuse).map_err(|doubt| self.doubt(doubt, stored, "the memory stored up to here"))
    }

    /// Bytes of one value are tried together first, since arithmetic is easier to see whole.
    fn prove_all(&mut self, pairs: impl Iterator<Item = (Lane<'t>, Lane<'t>)>, excuse: Term<'t>) -> Result<(), Doubt> {
        let terms = self.terms;
        let whole = |x: Term<'t>| if let Kind::Slice(_) = terms.kind(x.raw) { terms.operand(x.raw, 0) } else { x.raw };
        let pairs: Vec<(Lane<'t>, Lane<'t>)> = pairs.collect();
        let belong = |a: &(Lane<'t>, Lane<'t>), b: &(Lane<'t>, Lane<'t>)| {
            (a.0.poison.raw, a.1.poison.raw) == (b.0.poison.raw, b.1.poison.raw)
                && a.0.bits.width() + b.0.bits.width() == 16
                && (whole(a.0.bits) == whole(b.0.bits) || whole(a.1.bits) == whole(b.1.bits))
        };
        for group in pairs.chunk_by(belong).flat_map(|group| group.chunks(8)) {
            let old = Lane { bits: terms.term(terms.join(group.iter().map(|(old, _)| old.bits.raw))), ..group[0].0 };
            let new = Lane { bits: terms.term(terms.join(group.iter().map(|(_, new)| new.bits.raw))), ..group[0].1 };
            self.sweep.prove_plain(old, new, excuse)?;
        }
        Ok(())
    }

    fn doubt(&self, doubt: Doubt, offset: usize, what: &str) -> Gap {
        let (reason, suspect) = match doubt {
            Doubt::Time => (format!("the solver could not decide {what} in time"), None),
            Doubt::Model(model) => (
                format!("{what} may differ, but no inputs were found that show it"),
                Some(Box::new(self.inputs(model))),
            ),
        };
        Gap { error: Error::new(offset, reason), is_in_new: true, suspect }
    }

    /// The registers and memory that a model speaks of, with symbols where the interpreter puts them.
    fn inputs(&self, mut model: Model) -> (Inputs, Vec<String>) {
        let (terms, mut inputs) = (self.terms, Inputs::default());
        for (index, (_, address)) in self.outside.symbols.iter().enumerate() {
            model.insert(address.raw, symbol_address(index).into());
        }
        for ((_, name), value) in self.outside.values.iter().filter(|((moment, _), _)| *moment == (0, 0)) {
            inputs.registers.extend(model.get(&value.raw).map(|value| (name.clone(), *value)));
        }
        let mut loads: Vec<Id> =
            model.keys().copied().filter(|id| matches!(terms.kind(*id), Kind::Apply(Symbol::Memory(_)))).collect();
        loads.sort_unstable();
        let operands: Vec<Id> = loads.iter().flat_map(|id| terms.node(*id).operands).collect();
        for (id, place) in loads.iter().zip(terms.evaluate(&operands, &model).chunks(2)) {
            inputs.memory.entry((place[1] as u32, place[0] as u64)).or_insert(model[id] as u8);
        }
        (inputs, self.outside.symbols.iter().map(|(name, _)| name.clone()).collect())
    }
}

/// A value of type `ty` from values that hold it with wider lanes, with more lanes, or in pieces.
fn project<'t>(values: &[Value<'t>], ty: gmir_ir::Llt) -> Option<Value<'t>> {
    let lanes: Vec<Lane<'t>> = values.iter().flat_map(|value| value.lanes.iter().copied()).collect();
    let (width, count) = (lanes.first()?.bits.width(), ty.lanes() as usize);
    let spare = lanes.len() - values.last()?.lanes.len();
    if lanes.iter().any(|lane| lane.bits.width() != width) {
        None
    } else if width >= ty.bits() && lanes.len() >= count && spare < count {
        Some(Value::from_fn(ty, |index| lanes[index].map(|bits| bits.zext(ty.bits()))))
    } else {
        (spare as u32 * width < ty.size() && ty.size() <= lanes.len() as u32 * width)
            .then(|| Value::repack(ty, &lanes, 0))
    }
}
