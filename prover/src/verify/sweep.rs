//! Ties the values of the old function to those of the new one, so that each question to the solver stays small.
//!
//! An old value for which the new function has a refinement is replaced by it. That only narrows what the old function
//! may do, so it is sound; and from there on, unchanged instructions give identical terms.

use crate::licence::Licences;
use crate::machine::frozen;
use crate::smt::{Decision, Fingerprints, Id, Kind, Lane, Model, Prover, Reach, Term, Terms, Value, Witness, refines};
use gmir_ir::semantics::Results;
use gmir_ir::{Flags, Llt, Op};
use hashbrown::HashMap;
use std::time::{Duration, Instant};

const REACHES: [Reach; 4] = [Reach(6, 0), Reach(24, 0), Reach(32, 3), Reach(64, 10)];
const MAX_CANDIDATES: usize = 3;
/// The solver's time for a pair of values that only seem equal.
const GUESS_LIMIT: Duration = Duration::from_secs(2);

/// An opcode, its result type and its operands.
pub type Computation = (Op, Llt, Vec<Id>);

pub struct Sweep<'t, 'p> {
    terms: &'t Terms,
    prover: &'p mut Prover,
    pub deadline: Instant,
    /// Whether an old value keeps its own poison when it is replaced, since the new function may rely on that.
    pub keeps_poison: bool,
    /// Whether values may have been widened or split.
    repacks: bool,
    pub licences: Licences<'t>,
    /// What the new function computes, with its flags and the name of its first result.
    pub computed: HashMap<Computation, Vec<(Flags, String, Results<'t, Terms>)>>,
    pub named: HashMap<String, Value<'t>>,
    by_bits: HashMap<Id, Lane<'t>>,
    /// The new function's lanes in each block. They move to `by_fingerprint` when the block first needs them.
    by_block: HashMap<u32, Vec<Lane<'t>>>,
    by_fingerprint: HashMap<(u32, u64), Vec<Lane<'t>>>,
    fingerprints: Fingerprints,
    filled: HashMap<Id, Id>,
}

/// Why a refinement was not proved.
pub enum Doubt {
    /// Values for which it fails, though they may not be reachable.
    Model(Model),
    Time,
}

impl<'t, 'p> Sweep<'t, 'p> {
    pub fn new(terms: &'t Terms, prover: &'p mut Prover, deadline: Instant, keeps_poison: bool, repacks: bool) -> Self {
        Sweep {
            terms,
            prover,
            deadline,
            keeps_poison,
            repacks,
            licences: Licences::default(),
            computed: HashMap::new(),
            named: HashMap::new(),
            by_bits: HashMap::new(),
            by_block: HashMap::new(),
            by_fingerprint: HashMap::new(),
            fingerprints: Fingerprints::default(),
            filled: HashMap::new(),
        }
    }

    fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Records a lane of the new function.
    pub fn offer(&mut self, block: u32, lane: Lane<'t>) {
        let width = lane.bits.width();
        let parts = [(0, 1), (0, 8), (0, 16), (16, 16), (0, 32), (32, 32)].into_iter();
        let parts = parts.filter(|(low, bits)| self.repacks && bits < &width && low + bits <= width);
        for lane in parts.map(|(low, bits)| lane.map(|whole| whole.slice(low, bits))).chain([lane]) {
            if lane.bits.known().is_none() {
                self.by_bits.entry(lane.bits.raw).or_insert(lane);
                self.by_block.entry(block).or_default().push(lane);
            }
        }
    }

    /// A term of the old function, with the holes that have been filled since it was made.
    pub fn current(&self, mut x: Term<'t>) -> Term<'t> {
        while !self.filled.is_empty() {
            let next = self.terms.fill(x, |hole| self.filled.get(&hole.raw).map(|id| self.terms.term(*id)));
            if std::mem::replace(&mut x, next).raw == next.raw {
                break;
            }
        }
        x
    }

    pub fn current_lane(&self, lane: Lane<'t>) -> Lane<'t> {
        Lane { bits: self.current(lane.bits), poison: self.current(lane.poison) }
    }

    pub fn seem_equal(&mut self, x: Term<'t>, y: Term<'t>) -> bool {
        x.raw == y.raw || self.fingerprints.of(self.terms, x.raw) == self.fingerprints.of(self.terms, y.raw)
    }

    /// A lane of the new function that can stand for `old`. `namesake` is the likeliest.
    pub fn find(&mut self, block: u32, old: Lane<'t>, namesake: Option<Lane<'t>>) -> Option<Lane<'t>> {
        let (terms, old) = (self.terms, self.current_lane(old));
        let namesake = namesake.filter(|new| new.bits.width() == old.bits.width());
        if let Some(new) =
            namesake.filter(|new| new.bits.raw == old.bits.raw).or(self.by_bits.get(&old.bits.raw).copied())
        {
            return Some(if self.keeps_poison || refines(new, old).known() != Some(1) { old } else { new });
        }
        // Bits that are only moved cost the solver nothing, and their holes are best filled by their users.
        let is_moved = |piece: &Id| {
            let whole = if let Kind::Slice(_) = terms.kind(*piece) { terms.operand(*piece, 0) } else { *piece };
            matches!(
                terms.kind(whole),
                Kind::Variable(..) | Kind::Constant(_) | Kind::Apply(crate::smt::Symbol::Memory(_))
            )
        };
        let pieces = terms.pieces(old.bits.raw);
        if pieces.iter().all(is_moved)
            || pieces.iter().any(|id| is_moved(id) && terms.has_hole(*id))
            || self.time_left().is_zero()
        {
            return None;
        }
        for lane in self.by_block.remove(&block).unwrap_or_default() {
            let lanes = self.by_fingerprint.entry((block, self.fingerprints.of(terms, lane.bits.raw))).or_default();
            if lanes.len() < 8 * MAX_CANDIDATES && lanes.iter().all(|other| other.bits.raw != lane.bits.raw) {
                lanes.push(lane);
            }
        }
        let mut candidates: Vec<Lane<'t>> =
            namesake.filter(|new| self.seem_equal(old.bits, new.bits)).into_iter().collect();
        let samples = *self.fingerprints.values(terms, old.bits.raw);
        let is_constant = samples.iter().all(|value| *value == samples[0]);
        candidates.extend(
            is_constant.then(|| Lane::from(old.bits.like(samples[0]))).filter(|_| !terms.has_hole(old.bits.raw)),
        );
        let alike = self.by_fingerprint.get(&(block, self.fingerprints.of(terms, old.bits.raw))).into_iter().flatten();
        candidates
            .extend(alike.filter(|new| namesake.is_none_or(|it| it.bits.raw != new.bits.raw)).take(MAX_CANDIDATES));
        let new = candidates
            .into_iter()
            .find(|new| self.prove(old, *new, None).is_ok())
            .or_else(|| self.find_halves(block, old))?;
        Some(if self.keeps_poison { Lane { bits: new.bits, poison: self.current(old.poison) } } else { new })
    }

    fn find_halves(&mut self, block: u32, old: Lane<'t>) -> Option<Lane<'t>> {
        let half = Some(old.bits.width() / 2)
            .filter(|half| self.repacks && [32, 64].contains(half) && 2 * half == old.bits.width())?;
        let [low, high] = [0, half].map(|low| self.find(block, old.map(|bits| bits.slice(low, half)), None));
        Some(high?.zip(low?, Term::concat))
    }

    /// Proves that a register or a byte gets what it may. Neither holds poison, so there it is as good as any bits.
    pub fn prove_plain(&mut self, old: Lane<'t>, new: Lane<'t>, excuse: Term<'t>) -> Result<(), Doubt> {
        if new.poison.known() == Some(0) || !self.terms.has_hole(self.current(old.bits).raw) {
            return self.prove(old, new, Some(excuse));
        }
        self.prove(old, new, None).or_else(|_| self.prove(old, frozen(new).into(), Some(excuse)))
    }

    /// Proves that `new` refines `old`, and keeps the holes filled as that needed. With an `excuse`, a condition under
    /// which nothing need hold, it tries its hardest; without, it gives up early.
    pub fn prove(&mut self, old: Lane<'t>, new: Lane<'t>, excuse: Option<Term<'t>>) -> Result<(), Doubt> {
        let (terms, old) = (self.terms, self.current_lane(old));
        let mut attempts: Vec<(HashMap<Id, Id>, Lane<'t>)> = Vec::new();
        for (pairs_operands, rest) in [(true, None), (false, None), (true, Some(0)), (true, Some(u128::MAX))] {
            let mut witness = Witness::default();
            witness.aim(old.bits, new.bits, pairs_operands);
            let mut values = witness.values(terms);
            let fill = |x: Term<'t>, values: &HashMap<Id, Id>| {
                terms.fill(x, |hole| values.get(&hole.raw).map(|id| terms.term(*id)))
            };
            let mut lane = Lane { bits: fill(old.bits, &values), poison: fill(old.poison, &values) };
            if let Some(rest) = rest {
                values.extend(
                    terms.holes(&[lane.bits.raw]).into_iter().map(|hole| (hole, terms.term(hole).like(rest).raw)),
                );
                lane = Lane { bits: fill(lane.bits, &values), poison: fill(lane.poison, &values) };
            }
            if refines(new, lane).known() == Some(1) {
                self.filled.extend(values);
                return Ok(());
            }
            if attempts.iter().all(|(_, other)| other.bits.raw != lane.bits.raw) {
                attempts.push((values, lane));
            }
        }
        let limit = |sweep: &Self| excuse.map_or(GUESS_LIMIT.min(sweep.time_left() / 4), |_| sweep.time_left() / 3);
        for reach in REACHES {
            for (values, old) in &attempts {
                let sides: [&[Id]; 2] = [&[old.bits.raw, old.poison.raw], &[new.bits.raw, new.poison.raw]];
                match self.prover.decide_nearby(refines(new, *old), sides, reach, limit(self)) {
                    Decision::Holds => {
                        self.filled.extend(values);
                        return Ok(());
                    }
                    Decision::Open if excuse.is_none() => return Err(Doubt::Time),
                    _ => {}
                }
            }
        }
        let mut doubt = Doubt::Time;
        for (values, old) in attempts.iter().filter(|_| excuse.is_some()) {
            let goal = excuse.into_iter().fold(refines(new, *old), |goal, excuse| self.current(excuse) | goal);
            match self.prover.decide(goal, self.time_left() * 2 / 3) {
                Decision::Holds => {
                    self.filled.extend(values);
                    return Ok(());
                }
                Decision::Fails(model) if matches!(doubt, Doubt::Time) => doubt = Doubt::Model(model),
                _ => {}
            }
        }
        Err(doubt)
    }
}
