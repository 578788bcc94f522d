//! Runs both functions on the same inputs. Nothing is refuted that has not gone wrong here.
//!
//! The new function's undefined bits are drawn, and the old one's stay symbolic: a difference counts only if the old
//! function has no way at all to behave like the new one.

use super::{Counterexample, Observed};
use crate::Datum;
use crate::interpret::{Ending, Inputs, Interpreted, Interpreter, Sighting, symbol_at};
use crate::licence::LICENCES;
use crate::machine::{EventKind, frozen};
use crate::smt::{Decision, Lane, Model, Prover, Role, Term, Terms, Value};
use gmir_ir::semantics::FloatMode;
use gmir_ir::{Function, Llt};
use std::collections::BTreeMap;
use std::time::Duration;

const MAX_STEPS: usize = 20_000;
const LIMIT: Duration = Duration::from_millis(500);

impl Interpreted for Terms {
    fn was_undefined(&self) -> Option<bool> {
        self.take_undefined().known().map(|bit| bit == 1)
    }

    fn opaque<'d>(&'d self, name: &str, width: u32, operands: &[Term<'d>]) -> Option<Term<'d>> {
        Some(self.apply_named(name, width, operands))
    }
}

/// A register, an operand or some bytes, in the old function and in the new one.
struct Pair<'t> {
    name: String,
    sides: [(Value<'t>, usize); 2],
}

impl<'t> Pair<'t> {
    fn agrees(&self) -> Term<'t> {
        let [(old, _), (new, _)] = &self.sides;
        let new = Value::from_fn(new.ty, |index| frozen(new.lanes[index]).into()).bitcast(old.ty);
        let lanes = old.lanes.iter().zip(&new.lanes).map(|(old, new)| old.poison | old.bits.equals(new.bits));
        lanes.fold(old.lanes[0].bits.flag(true), |all, lane| all & lane)
    }

    fn observed(&self, side: usize) -> Observed {
        let (value, offset) = &self.sides[side];
        let lane = |lane: &Lane<'t>| {
            let values = lane.bits.domain.evaluate(&[lane.bits.raw, lane.poison.raw], &Model::new());
            (values[1] == 0).then_some(values[0])
        };
        let datum = Datum { ty: value.ty, lanes: value.lanes.iter().map(lane).collect() };
        Observed { offset: *offset, what: format!("{} = {datum}", self.name) }
    }
}

type Runs<'t, 'f> = [Interpreter<'t, 'f, Terms>; 2];

/// Whether the old function may compute something else than its instructions say, which a run would not show.
pub fn is_licensed([old, new]: [&Function; 2]) -> bool {
    let licensed = |function: &Function| {
        let insts = function.insts().filter(|inst| inst.flags().intersects(LICENCES));
        insts.map(|inst| function.show(inst)).collect::<Vec<_>>()
    };
    licensed(old) != licensed(new)
}

pub fn replay(
    functions: [&Function; 2],
    mode: FloatMode,
    inputs: &Inputs,
    symbols: &[String],
    prover: &mut Prover,
) -> Option<Counterexample> {
    let terms = Terms::new(mode);
    terms.chooser.set(Role::Hole);
    let mut old = Interpreter::new(&terms, functions[0], inputs, symbols.to_vec());
    let old_ending = old.run(MAX_STEPS);
    terms.draws.set(Some(inputs.seed.unwrap_or(0)));
    let mut new = Interpreter::new(&terms, functions[1], inputs, old.symbols.clone());
    let new_ending = new.run(MAX_STEPS);
    let runs = [old, new];
    let [before, after] = difference(&terms, &runs, prover).or_else(|| {
        let (Ending::Undefined(error), Some(next)) = (new_ending, runs[0].sightings.get(runs[1].sightings.len()))
        else {
            return None;
        };
        let is_comparable =
            !matches!(old_ending, Ending::Undefined(_)) && !matches!(next.kind, EventKind::Unknown { .. });
        is_comparable.then(|| [reaches(next), Observed { offset: error.offset, what: error.message }])
    })?;
    let [mut read, more] = runs.map(|run| run.read);
    read.registers.extend(more.registers);
    read.memory.extend(more.memory);
    Some(Counterexample { inputs: Inputs { seed: inputs.seed, ..read }, before, after })
}

fn reaches(seen: &Sighting<'_, Terms>) -> Observed {
    Observed {
        offset: seen.offset,
        what: format!("reaches {}", seen.key.split(" implicit").next().unwrap_or("").trim()),
    }
}

fn difference<'t>(terms: &'t Terms, runs: &Runs<'t, '_>, prover: &mut Prover) -> Option<[Observed; 2]> {
    let mut memories: [BTreeMap<(u32, u64), (Lane<'t>, usize)>; 2] = Default::default();
    let mut done = [0; 2];
    for (old, new) in runs[0].sightings.iter().zip(&runs[1].sightings) {
        if old.key != new.key {
            // Anything else may be an instruction and its expansion.
            let is_final = |seen: &Sighting<'t, Terms>| {
                matches!(seen.kind, EventKind::Call | EventKind::Return) && !seen.key.contains('&')
            };
            return (is_final(old) && is_final(new) && reaches(old).what != reaches(new).what)
                .then(|| [reaches(old), reaches(new)]);
        }
        let mut changed = Vec::new();
        for (side, seen) in [old, new].into_iter().enumerate() {
            for stored in &runs[side].stores[std::mem::replace(&mut done[side], seen.stores)..seen.stores] {
                memories[side].insert(stored.place, (stored.byte, stored.offset));
                changed.push(stored.place);
            }
        }
        // A callee is sure to see a stack object only if it is handed its address.
        let handed = old.values.iter().filter_map(|(_, value, _)| symbol_at(value.lanes[0].bits.known()? as u64));
        let handed: Vec<usize> = handed.filter(|_| old.kind == EventKind::Call).collect();
        let is_private = |address: u64| {
            let is_stack = |index: usize| runs[1].symbols.get(index).is_some_and(|name| name.starts_with("%stack."));
            symbol_at(address).is_some_and(|index| is_stack(index) && !handed.contains(&index))
        };
        changed.retain(|place| !is_private(place.1));
        changed.sort_unstable();
        changed.dedup();
        let stored = changed.chunk_by(|a, b| a.0 == b.0 && a.1 / 8 == b.1 / 8 && a.1 + 1 == b.1).map(|places| {
            let side = |side: usize| {
                let initial =
                    |place| (terms.number(8, runs[side].inputs.byte(place).into()).into(), [old, new][side].offset);
                let bytes: Vec<_> = places
                    .iter()
                    .map(|place| memories[side].get(place).copied().unwrap_or_else(|| initial(*place)))
                    .collect();
                (Value::from_fn(Llt::vector(bytes.len() as u32, 8), |index| bytes[index].0), bytes[0].1)
            };
            Pair { name: format!("memory at {:#x}", places[0].1), sides: [side(0), side(1)] }
        });
        let passed = old.values.iter().filter_map(|(name, value, offset)| {
            let (_, other, other_offset) =
                new.values.iter().find(|it| it.0 == *name && it.1.ty.size() == value.ty.size())?;
            Some(Pair { name: name.clone(), sides: [(value.clone(), *offset), (other.clone(), *other_offset)] })
        });
        for pair in passed.chain(stored) {
            let agrees = pair.agrees();
            if agrees.known() != Some(1) && matches!(prover.decide(!agrees, LIMIT), Decision::Holds) {
                return Some([pair.observed(0), pair.observed(1)]);
            }
        }
    }
    None
}
