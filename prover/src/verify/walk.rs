//! Executes the blocks of one function on terms, each once.

use super::memory::{Address, Memory, advanced};
use super::sweep::Sweep;
use crate::machine::registers::Unit;
use crate::machine::{self, Event, EventKind, Flow, Place, Slot, Unsupported, World, low_part, plain_part};
use crate::smt::{Lane, Role, Term, Terms, Value};
use gmir_ir::semantics::Results;
use gmir_ir::{Error, Flags, Function, Inst, Llt, Traits, VReg};
use hashbrown::HashMap;
use std::collections::BTreeMap;

/// The most stored bytes that one load is compared with.
const MAX_ALIASES: usize = 256;

/// A place between events: a block, and how many of its events have passed.
pub type Moment = (u32, usize);

/// What both functions get from outside. They may share it once their events up to that moment are shown to be alike.
#[derive(Default)]
pub struct Outside<'t> {
    /// Registers and the results of events, by name.
    pub values: HashMap<(Moment, String), Term<'t>>,
    pub symbols: Vec<(String, Term<'t>)>,
    /// How many low bits of each stack object's address are zero.
    pub alignments: HashMap<String, u32>,
    states: HashMap<Moment, u32>,
}

impl Outside<'_> {
    pub fn state(&mut self, moment: Moment) -> u32 {
        let next = self.states.len() as u32;
        *self.states.entry(moment).or_insert(next)
    }
}

/// An event, and all that the outside can see at it.
pub struct Observation<'t> {
    pub key: String,
    pub offset: usize,
    pub inputs: Vec<Lane<'t>>,
    pub memory: Memory<'t>,
    /// When behaviour has been undefined in this block so far.
    pub undefined: Term<'t>,
}

pub struct Touch {
    pub address: Address,
    pub count: u32,
    pub align: u64,
    pub offset: usize,
}

/// What one block does. Its last observation is its end.
#[derive(Default)]
pub struct Trace<'t> {
    pub observations: Vec<Observation<'t>>,
    pub touches: Vec<Touch>,
    /// The index of the block that follows, where branches decide it.
    pub next: Option<Term<'t>>,
    pub final_state: u32,
    /// When `errno` has been set since the last call.
    pub errno: Option<Term<'t>>,
}

pub struct Walk<'t, 'f> {
    pub terms: &'t Terms,
    pub function: &'f Function,
    is_old: bool,
    /// Whether stores that may alias are followed through loads, rather than required to be the same in both functions.
    is_exact: bool,
    slots: Vec<Slot<'t, Terms>>,
}

/// A walk through one block.
pub struct Visit<'v, 't, 'f, 'p> {
    pub walk: &'v mut Walk<'t, 'f>,
    pub sweep: &'v mut Sweep<'t, 'p>,
    outside: &'v mut Outside<'t>,
    block: u32,
    offset: usize,
    registers: BTreeMap<String, Value<'t>>,
    /// The results of library calls, which `registers` hides.
    private: BTreeMap<String, Value<'t>>,
    /// When the registers that are not in `registers` last changed.
    registers_since: usize,
    memory: Memory<'t>,
    undefined: Term<'t>,
    /// The results of the current instruction are the new function's own.
    is_tied: bool,
    trace: Trace<'t>,
}

impl<'t, 'f> Walk<'t, 'f> {
    pub fn new(terms: &'t Terms, function: &'f Function, is_old: bool, is_exact: bool) -> Self {
        Walk { terms, function, is_old, is_exact, slots: function.vregs.iter().map(|_| Slot::Empty).collect() }
    }

    pub fn value(&self, reg: VReg) -> Result<Value<'t>, Unsupported> {
        self.terms.chooser.set(if self.is_old { Role::Hole } else { Role::Choice });
        self.slots[reg.index()].get(self.terms, self.function, reg)
    }

    /// A phi's value on the edge from `block`.
    pub fn incoming(&self, phi: &Inst, block: u32) -> Result<Value<'t>, Error> {
        let value = machine::incoming(phi, block)
            .ok_or("this phi lacks a value for one edge".into())
            .and_then(|reg| self.value(reg));
        let ty = phi.defs().next().map(|reg| machine::held_as(self.function.ty(reg)));
        let fitting = |value: Value<'t>| ty.filter(|ty| ty.size() == value.ty.size()).map(|ty| value.bitcast(ty));
        value
            .and_then(|value| fitting(value).ok_or("this phi's types differ".into()))
            .map_err(|reason| Error::new(phi.offset(), reason))
    }

    pub fn visit<'v, 'p>(
        &'v mut self,
        sweep: &'v mut Sweep<'t, 'p>,
        outside: &'v mut Outside<'t>,
        block: u32,
        state: u32,
        errno: Option<Term<'t>>,
    ) -> Visit<'v, 't, 'f, 'p> {
        self.terms.chooser.set(if self.is_old { Role::Hole } else { Role::Choice });
        Visit {
            offset: self.function.offset(),
            undefined: self.terms.truth(false),
            walk: self,
            sweep,
            outside,
            block,
            registers: BTreeMap::new(),
            private: BTreeMap::new(),
            registers_since: 0,
            memory: Memory::new(state),
            is_tied: false,
            trace: Trace { errno, ..Trace::default() },
        }
    }
}

impl<'t> Visit<'_, 't, '_, '_> {
    /// Executes all but the phis. The state at the end passes to `heirs`, the blocks that only this one leads to.
    pub fn run(mut self, heirs: &[u32]) -> Result<Trace<'t>, Error> {
        let (terms, function, mut branches) = (self.walk.terms, self.walk.function, Vec::new());
        for inst in function.blocks[self.block as usize].insts.iter().filter(|inst| !inst.is_phi()) {
            if !inst.op().is(Traits::META) {
                (self.offset, self.is_tied) = (inst.offset(), false);
            }
            let flow =
                machine::execute(function, inst, &mut self).map_err(|reason| Error::new(inst.offset(), reason))?;
            match flow {
                Flow::Branch(condition, target) => branches.push((condition, target)),
                Flow::Next if !branches.is_empty() && !inst.op().is(Traits::META) => {
                    return Err(Error::new(inst.offset(), "an instruction follows a branch"));
                }
                Flow::Next => {}
            }
        }
        let last = branches.iter().rposition(|(condition, _)| condition.known() == Some(1));
        let otherwise = terms.number(32, last.map_or(self.block + 1, |index| branches[index].1).into());
        let next = branches
            .iter()
            .rev()
            .fold(otherwise, |rest, (condition, target)| condition.select(rest.like((*target).into()), rest));
        let is_indirect =
            function.blocks[self.block as usize].insts.iter().any(|inst| inst.op().is(Traits::TERMINATOR))
                && branches.is_empty();
        self.trace.next = (!is_indirect).then_some(next);
        let is_clean = self.memory.is_clean();
        let unless_inherited =
            |set: Term<'t>| heirs.iter().filter(|_| !is_indirect).fold(set, |set, heir| set & !next.is((*heir).into()));
        let errno = self.trace.errno.map_or(terms.truth(false), unless_inherited);
        self.observe("the end of the block".into(), vec![next.into(), errno.into()], true, !is_clean);
        self.trace.final_state = self.memory.state;
        Ok(self.trace)
    }

    fn moment(&self) -> Moment {
        (self.block, self.trace.observations.len())
    }

    fn observe(&mut self, mut key: String, mut inputs: Vec<Lane<'t>>, sees_registers: bool, sees_memory: bool) {
        self.undefined = self.undefined | self.walk.terms.take_undefined();
        if sees_registers {
            for (name, value) in std::mem::take(&mut self.registers) {
                key += &format!(", ${name}:{}", value.ty.size());
                // As bytes, so that the lanes of the two functions need not agree.
                let width = value.ty.size();
                inputs.extend(
                    (0..width.div_ceil(8)).map(|byte| Value::field(&value.lanes, 8 * byte, (width - 8 * byte).min(8))),
                );
            }
            self.private.clear();
            self.registers_since = self.trace.observations.len() + 1;
        }
        let next = (self.block, self.trace.observations.len() + 1);
        let memory = match sees_memory {
            true => std::mem::replace(&mut self.memory, Memory::new(self.outside.state(next))),
            false => Memory::new(self.memory.state),
        };
        self.trace.observations.push(Observation {
            key,
            offset: self.offset,
            inputs,
            memory,
            undefined: self.undefined,
        });
    }

    fn outside_value(&mut self, moment: Moment, name: String, width: u32) -> Term<'t> {
        let terms = self.walk.terms;
        *self.outside.values.entry((moment, name)).or_insert_with(|| terms.variable(Role::Input, width))
    }

    /// Splits an address, and settles the stores that it may alias if they are not to be followed.
    fn touch(&mut self, at: &Place<'t, Terms>, count: u32) -> Result<Address, Unsupported> {
        let terms = self.walk.terms;
        let (mut base, mut offset) = terms.base_and_offset(at.address.raw);
        if !self.walk.is_old {
            self.sweep.offer(self.block, terms.term(base).into());
        } else if let Some(new) = self.sweep.find(self.block, terms.term(base).into(), None) {
            (base, offset) = terms.base_and_offset((new.bits + new.bits.like(offset)).raw);
        }
        let aliases = self.memory.aliases(base);
        if !self.memory.is_clean() && self.memory.space != at.space
            || aliases > if self.walk.is_exact { MAX_ALIASES } else { 0 }
        {
            self.observe("stores".into(), Vec::new(), false, true);
        }
        self.trace.touches.push(Touch { address: (base, offset), count, align: at.align, offset: self.offset });
        Ok((base, offset))
    }

    /// Defines a vreg without looking for its like.
    pub fn assign(&mut self, reg: VReg, value: Value<'t>) {
        self.is_tied = true;
        self.set(reg, value);
        self.is_tied = false;
    }

    /// The new function's lanes for an old value, and whether all were found.
    fn tie(&mut self, reg: VReg, value: &Value<'t>) -> (Value<'t>, bool) {
        let namesake = self.sweep.named.get(&self.walk.function.vreg_name(reg)).cloned();
        let mut is_complete = true;
        let tied = Value::from_fn(value.ty, |index| {
            let namesake = namesake.as_ref().and_then(|value| value.lanes.get(index)).copied();
            let found = self.sweep.find(self.block, value.lanes[index], namesake);
            is_complete &= found.is_some();
            found.unwrap_or(value.lanes[index])
        });
        (tied, is_complete)
    }

    fn compute_old(
        &mut self,
        inst: &Inst,
        operands: &[Value<'t>],
        twins: Option<Results<'t, Terms>>,
        meaning: impl FnOnce(&mut Self) -> Result<Results<'t, Terms>, Unsupported>,
    ) -> Result<Results<'t, Terms>, Unsupported> {
        let (op, flags) = (inst.op(), inst.flags());
        let has_twin = twins.is_some();
        let mut results = twins.map_or_else(|| meaning(self), Ok)?;
        self.is_tied = has_twin;
        if let [exact] = &mut results[..] {
            let others =
                if has_twin { Vec::new() } else { self.sweep.licences.alternatives(op, flags, operands, exact) };
            if !others.is_empty() {
                let tied = [exact.clone()]
                    .into_iter()
                    .chain(others)
                    .map(|value| self.tie(inst.def(0), &value))
                    .find(|it| it.1);
                (*exact, self.is_tied) = (tied.map_or(exact.clone(), |it| it.0), true);
            } else if !has_twin {
                (*exact, self.is_tied) = (self.tie(inst.def(0), exact).0, true);
            }
            self.sweep.licences.note(op, flags, operands, exact);
        }
        Ok(results)
    }
}

impl<'t> World<'t, Terms> for Visit<'_, 't, '_, '_> {
    fn domain(&self) -> &'t Terms {
        self.walk.terms
    }

    fn get(&mut self, reg: VReg) -> Result<Value<'t>, Unsupported> {
        if let (true, Slot::Value(value)) = (self.walk.is_old, &mut self.walk.slots[reg.index()]) {
            value.lanes.iter_mut().for_each(|lane| *lane = self.sweep.current_lane(*lane));
        }
        self.walk.value(reg)
    }

    fn set(&mut self, reg: VReg, mut value: Value<'t>) {
        if !self.walk.is_old {
            value.lanes.iter().for_each(|lane| self.sweep.offer(self.block, *lane));
            self.sweep.named.insert(self.walk.function.vreg_name(reg), value.clone());
        } else if !self.is_tied {
            value = self.tie(reg, &value).0;
        }
        self.walk.slots[reg.index()] = Slot::Value(value);
    }

    fn set_undefined(&mut self, reg: VReg) {
        self.walk.slots[reg.index()] = Slot::Undefined;
    }

    fn compute(
        &mut self,
        inst: &Inst,
        operands: &[Value<'t>],
        meaning: impl FnOnce(&mut Self) -> Result<Results<'t, Terms>, Unsupported>,
    ) -> Result<Results<'t, Terms>, Unsupported> {
        let (function, op) = (self.walk.function, inst.op());
        // Only a closed signature makes the opcode and the operands the whole instruction; a division has an effect.
        let is_plain =
            |operand: &gmir_ir::Operand| operand.reg().is_some() || matches!(operand, gmir_ir::Operand::Imm(_));
        let first = inst
            .defs()
            .next()
            .filter(|_| !op.signature().open && !op.is(Traits::TRAPS) && inst.operands().iter().all(is_plain));
        let Some(first) = first else { return meaning(self) };
        let mut key: Vec<_> =
            operands.iter().flat_map(|value| &value.lanes).flat_map(|lane| [lane.bits.raw, lane.poison.raw]).collect();
        let shape = inst.defs().chain(inst.uses()).map(|reg| i64::from(function.ty(reg).raw()));
        let immediates = inst
            .operands()
            .iter()
            .filter_map(|it| if let gmir_ir::Operand::Imm(value) = it { Some(*value) } else { None });
        key.extend(shape.chain(immediates).map(|number| self.walk.terms.number(64, number as u128).raw));
        let (key, name) = ((op, function.ty(first), key), function.vreg_name(first));
        let flags = inst.flags() & (Flags::POISON | Flags::FAST_MATH);
        if !self.walk.is_old {
            let results = meaning(self)?;
            self.sweep.computed.entry(key).or_default().push((flags, name, results.clone()));
            return Ok(results);
        }
        // The same instruction with fewer flags is a refinement.
        let fits = |own: Flags| if self.sweep.keeps_poison { own == flags } else { flags.contains(own) };
        let twins = self.sweep.computed.get(&key).into_iter().flatten().filter(|(own, ..)| fits(*own));
        // A choice that is made once cannot be one that a later loop makes again and again.
        let terms = self.walk.terms;
        let is_timely =
            |value: &Value<'t>| value.lanes.iter().all(|lane| terms.epoch(lane.bits.raw) <= terms.now.get());
        let twins = twins.filter(|(.., results)| results.iter().all(is_timely));
        let twins = twins.min_by_key(|(_, own, _)| *own != name).map(|(.., results)| results.clone());
        self.compute_old(inst, operands, twins, meaning)
    }

    fn opaque(&mut self, name: &str, width: u32, operands: &[Term<'t>]) -> Option<Term<'t>> {
        Some(self.walk.terms.apply_named(name, width, operands))
    }

    fn read(&mut self, unit: &Unit) -> Term<'t> {
        match self.registers.get(&unit.name).or(self.private.get(&unit.name)) {
            Some(value) => plain_part(value, unit.bits),
            None => self.outside_value((self.block, self.registers_since), unit.name.clone(), 128).zext(unit.bits),
        }
    }

    fn read_at_entry(&mut self, unit: &Unit) -> Term<'t> {
        self.outside_value((0, 0), unit.name.clone(), 128).zext(unit.bits)
    }

    fn take(&mut self, unit: &Unit) -> Value<'t> {
        let lane = self.registers.remove(&unit.name).map(|value| low_part(&value, unit.bits));
        let lane = lane.unwrap_or_else(|| self.read(unit).into());
        Value::from_fn(Llt::scalar(unit.bits), |_| lane)
    }

    fn write(&mut self, unit: &Unit, value: Value<'t>) {
        self.registers.insert(unit.name.clone(), value);
    }

    fn keep_private(&mut self, unit: &Unit) {
        self.private.extend(self.registers.remove_entry(&unit.name));
    }

    fn set_errno(&mut self, condition: Term<'t>) {
        self.trace.errno = Some(self.trace.errno.map_or(condition, |set| set | condition));
    }

    fn address_of(&mut self, symbol: &str, width: u32) -> Term<'t> {
        let (terms, outside) = (self.walk.terms, &mut *self.outside);
        let address = outside.values.entry(((u32::MAX, 0), symbol.into())).or_insert_with(|| {
            let now = terms.now.replace(0);
            outside.symbols.push((symbol.into(), terms.variable(Role::Input, 64)));
            terms.now.set(now);
            outside.symbols[outside.symbols.len() - 1].1
        });
        (*address & address.like(u128::MAX << outside.alignments.get(symbol).unwrap_or(&0))).zext(width)
    }

    fn load(&mut self, at: Place<'t, Terms>, count: u32) -> Result<Vec<Term<'t>>, Unsupported> {
        let (terms, address) = (self.walk.terms, self.touch(&at, count)?);
        Ok((0..count).map(|index| self.memory.load(terms, at.space, advanced(terms, address, index.into()))).collect())
    }

    fn store(&mut self, at: Place<'t, Terms>, bytes: Vec<Lane<'t>>) -> Result<(), Unsupported> {
        let address = self.touch(&at, bytes.len() as u32)?;
        (self.memory.space, self.memory.offset) = (at.space, self.offset);
        (0..).zip(bytes).for_each(|(index, byte)| self.memory.store(advanced(self.walk.terms, address, index), byte));
        Ok(())
    }

    fn event(&mut self, _: &Inst, event: Event<'t, Terms>) -> Result<Vec<Value<'t>>, Unsupported> {
        let sees_registers = matches!(event.kind, EventKind::Call | EventKind::Return) || event.key.contains('$');
        let sees_memory = !matches!(event.kind, EventKind::Marker | EventKind::Unknown { touches_memory: false });
        let mut inputs: Vec<_> = event.inputs.iter().flat_map(|value| value.lanes.iter().copied()).collect();
        if matches!(event.kind, EventKind::Call | EventKind::Return) {
            inputs.push(self.trace.errno.take().unwrap_or(self.walk.terms.truth(false)).into());
        }
        self.observe(event.key, inputs, sees_registers, sees_memory);
        let moment = self.moment();
        let results = event.results.iter().enumerate().map(|(index, ty)| {
            Value::from_fn(*ty, |lane| {
                self.outside_value(moment, format!("result {index} {lane} {ty}"), ty.bits()).into()
            })
        });
        let results = results.collect();
        self.is_tied = true;
        Ok(results)
    }
}
