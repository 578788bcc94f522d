//! Runs a function on given registers and memory.

use crate::Datum;
use crate::machine::registers::{Unit, register_name, units};
use crate::machine::{self, Event, EventKind, Flow, Place, Slot, Unsupported, World, frozen, low_part, plain_part};
use crate::smt::{edge_value, memory_byte, mix};
use gmir_ir::semantics::{Concrete, Domain, FloatMode, Lane, Term, Value};
use gmir_ir::{Error, Function, Inst, Llt, Op, Operand, Traits, VReg, low_bits};
use std::collections::BTreeMap;

/// Stack objects and globals lie this far apart, from `SYMBOLS` on.
const SYMBOL_SPACING: u64 = 1 << 16;
const SYMBOLS: u64 = 0x7000_0000;
const MAX_COPY: u128 = 1 << 16;

/// The registers and memory with which a function starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    /// By unit: `x0`, `q0` or `vgpr0`.
    pub registers: BTreeMap<String, u128>,
    /// By address space and address.
    pub memory: BTreeMap<(u32, u64), u8>,
    /// What is not given is drawn from this, or is zero if there is none. So are the results of calls.
    pub seed: Option<u64>,
}

impl Inputs {
    /// Sets a register under any of its names. A negative value is cut to fit.
    pub fn set_register(
        &mut self,
        function: &Function,
        name: &str,
        value: u128,
        is_negative: bool,
    ) -> Result<(), String> {
        let (name, mut size) = (register_name(name), 0);
        let parts = units(function.layout, name, 64);
        let is_named =
            |operand: &Operand| matches!(operand, Operand::Phys(text) if register_name(function.text(*text)) == name);
        if units(function.layout, name, 0)[0].bits == 0 && !function.insts().flat_map(Inst::operands).any(is_named) {
            return Err(format!("{} has no register ${name}", function.name));
        }
        for unit in parts {
            self.registers.insert(unit.name, value.unbounded_shr(size) & low_bits(unit.bits));
            size += unit.bits;
        }
        let fits = if is_negative { (!value).unbounded_shr(size - 1) == 0 } else { value.unbounded_shr(size) == 0 };
        fits.then_some(()).ok_or_else(|| format!("the value for ${name} does not fit its {size} bits"))
    }

    /// The byte with which memory starts at an address of an address space.
    pub fn byte(&self, place: (u32, u64)) -> u8 {
        self.memory.get(&place).copied().unwrap_or_else(|| self.seed.map_or(0, |seed| memory_byte(seed, place.1)))
    }

    fn draw(&self, name: &str, count: usize, width: u32) -> u128 {
        let Some(seed) = self.seed else { return 0 };
        let seed = name.bytes().fold(mix(seed, count as u64), |seed, byte| mix(seed, byte.into()));
        let lane = [8, 16, 32, 32, 64, 64][(mix(seed, 0) % 6) as usize].min(width);
        (0..width.div_ceil(lane)).fold(0u128, |bits, index| bits << lane | edge_value(seed + u64::from(index), lane))
    }
}

/// What the outside sees at an event.
pub struct Sighting<'d, D: Domain> {
    pub kind: EventKind,
    pub key: String,
    pub offset: usize,
    /// Each with its name, and the offset of the instruction that made it.
    pub values: Vec<(String, Value<'d, D>, usize)>,
    /// How many bytes had been stored by then.
    pub stores: usize,
}

pub struct Stored<'d, D: Domain> {
    pub place: (u32, u64),
    pub byte: Lane<'d, D>,
    pub offset: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Returned,
    Undefined(Error),
    /// It met something that cannot be run, or ran out of steps.
    Stopped(Error),
}

/// What differs between the domains that the interpreter runs on.
pub trait Interpreted: Domain {
    /// Whether behaviour has been undefined since the last call; `None` if that depends on a choice.
    fn was_undefined(&self) -> Option<bool>;
    fn opaque<'d>(&'d self, name: &str, width: u32, operands: &[Term<'d, Self>]) -> Option<Term<'d, Self>>;
}

impl Interpreted for Concrete {
    fn was_undefined(&self) -> Option<bool> {
        Some(self.is_undefined.take())
    }

    fn opaque<'d>(&'d self, _: &str, _: u32, _: &[Term<'d, Self>]) -> Option<Term<'d, Self>> {
        None
    }
}

pub struct Interpreter<'d, 'f, D: Domain> {
    domain: &'d D,
    function: &'f Function,
    pub inputs: &'f Inputs,
    slots: Vec<Slot<'d, D>>,
    /// The offset of each vreg's def.
    origins: Vec<usize>,
    registers: BTreeMap<String, (Value<'d, D>, usize)>,
    /// The units that have been written since the last call.
    written: BTreeMap<String, u32>,
    memory: BTreeMap<(u32, u64), Lane<'d, D>>,
    offset: usize,
    calls: usize,
    /// The inputs that were read.
    pub read: Inputs,
    pub symbols: Vec<String>,
    pub sightings: Vec<Sighting<'d, D>>,
    pub stores: Vec<Stored<'d, D>>,
    /// The instructions that made poison from values, each once.
    pub poisoned: BTreeMap<usize, VReg>,
    has_seen_poison: bool,
}

/// The address of the symbol with this index.
pub fn symbol_address(index: usize) -> u64 {
    SYMBOLS + index as u64 * SYMBOL_SPACING
}

/// The index of the symbol that an address would lie in.
pub fn symbol_at(address: u64) -> Option<usize> {
    address.checked_sub(SYMBOLS).map(|offset| (offset / SYMBOL_SPACING) as usize)
}

impl<'d, 'f, D: Interpreted> Interpreter<'d, 'f, D> {
    pub fn new(domain: &'d D, function: &'f Function, inputs: &'f Inputs, symbols: Vec<String>) -> Self {
        Interpreter {
            domain,
            function,
            inputs,
            slots: function.vregs.iter().map(|_| Slot::Empty).collect(),
            origins: vec![0; function.vregs.len()],
            registers: BTreeMap::new(),
            written: BTreeMap::new(),
            memory: BTreeMap::new(),
            offset: function.offset(),
            calls: 0,
            read: Inputs::default(),
            symbols,
            sightings: Vec::new(),
            stores: Vec::new(),
            poisoned: BTreeMap::new(),
            has_seen_poison: false,
        }
    }

    pub fn run(&mut self, max_steps: usize) -> Ending {
        let (mut from, mut block, mut steps) = (0, 0, 0);
        loop {
            let Some(body) = self.function.blocks.get(block as usize) else { return Ending::Returned };
            steps += body.insts.len() + 1;
            let next = match steps <= max_steps {
                true => self.run_block(from, block),
                false => {
                    Err(Ending::Stopped(Error::new(self.offset, format!("still running after {max_steps} steps"))))
                }
            };
            match next {
                Ok(next) => (from, block) = (block, next),
                Err(ending) => return ending,
            }
        }
    }

    fn run_block(&mut self, from: u32, block: u32) -> Result<u32, Ending> {
        let (function, body) = (self.function, &self.function.blocks[block as usize]);
        let stop = |inst: &Inst, reason: String| Ending::Stopped(Error::new(inst.offset(), reason));
        let mut entering = Vec::new();
        for phi in body.insts.iter().filter(|inst| inst.is_phi()) {
            let reg = machine::incoming(phi, from)
                .ok_or_else(|| stop(phi, "this phi has no value for the edge taken".into()))?;
            entering.push((phi, self.get(reg).map_err(|reason| stop(phi, reason))?));
        }
        for (phi, value) in entering {
            (self.offset, self.has_seen_poison) = (phi.offset(), true);
            phi.defs().for_each(|reg| self.set(reg, value.clone()));
        }
        for inst in body.insts.iter().filter(|inst| !inst.is_phi() && !inst.op().is(Traits::META)) {
            (self.offset, self.has_seen_poison) = (inst.offset(), false);
            let flow = machine::execute(function, inst, self);
            match (self.domain.was_undefined(), flow.map_err(|reason| stop(inst, reason))) {
                (Some(true), _) => return Err(Ending::Undefined(Error::new(inst.offset(), why_undefined(inst.op())))),
                (None, _) => return Err(stop(inst, "whether this is defined depends on undefined bits".into())),
                (_, Err(ending)) => return Err(ending),
                (_, Ok(Flow::Branch(condition, target))) => match condition.known() {
                    Some(0) => {}
                    Some(_) => return Ok(target),
                    None => return Err(stop(inst, "the branch depends on undefined bits".into())),
                },
                _ if inst.op().is(Traits::BARRIER) => return Err(Ending::Returned),
                _ => {}
            }
        }
        if body.successors.contains(&(block + 1)) {
            return Ok(block + 1);
        }
        // Test files often end without a return, and leave their results in registers.
        self.sight(&Event { kind: EventKind::Return, key: "the end".into(), inputs: vec![], results: vec![] }, None);
        Err(Ending::Returned)
    }

    /// The registers that an instruction names, each with whether it defines it.
    fn named_registers(&self, inst: &Inst) -> Vec<(&'f str, bool)> {
        let text = |it: &Operand| if let Operand::Phys(text) = it { Some(self.function.text(*text)) } else { None };
        inst.operands().iter().filter_map(text).map(|text| (register_name(text), text.contains("def "))).collect()
    }

    fn sight(&mut self, event: &Event<'d, D>, inst: Option<&Inst>) {
        let origin = |index: usize| {
            inst.and_then(|inst| inst.uses().nth(index)).map_or(self.offset, |reg| self.origins[reg.index()])
        };
        let inputs = event.inputs.iter().enumerate();
        let mut values: Vec<_> =
            inputs.map(|(index, value)| (format!("operand {}", index + 1), value.clone(), origin(index))).collect();
        if matches!(event.kind, EventKind::Call | EventKind::Return) {
            let named = inst.map_or(Vec::new(), |inst| self.named_registers(inst));
            let is_read = |unit: &str| {
                named.iter().any(|(name, is_def)| {
                    !is_def && units(self.function.layout, name, 0).iter().any(|it| it.name == unit)
                })
            };
            for (unit, bits) in std::mem::take(&mut self.written) {
                if let Some((value, offset)) = self.registers.get(&unit).filter(|_| inst.is_none() || is_read(&unit)) {
                    values.push((view(&unit, bits), value.clone(), *offset));
                }
            }
        }
        let (kind, key, offset, stores) = (event.kind, event.key.clone(), self.offset, self.stores.len());
        self.sightings.push(Sighting { kind, key, offset, values, stores });
    }

    fn copy(&mut self, op: Op, inputs: &[Value<'d, D>]) -> Result<(), Unsupported> {
        inputs
            .iter()
            .filter(|value| value.ty.bits() > 8)
            .for_each(|value| self.domain.undefined_if(value.lanes[0].poison.raw));
        let count = inputs[2].lanes[0].bits.known().filter(|count| *count <= MAX_COPY);
        let count = count.ok_or(format!("gmir copies at most {MAX_COPY} bytes at a time"))?;
        let place = |value: &Value<'d, D>| {
            let space = value.ty.address_space().filter(|space| ![1, 4].contains(space)).unwrap_or(0);
            Place { space, address: value.lanes[0].bits, align: 1 }
        };
        let bytes = match op {
            Op::MemSet => vec![inputs[1].lanes[0].map(|bits| bits.zext(8)); count as usize],
            _ => self.load(place(&inputs[1]), count as u32)?.into_iter().map(Lane::from).collect(),
        };
        self.store(place(&inputs[0]), bytes)
    }
}

/// The name of the low bits of a unit.
fn view(unit: &str, bits: u32) -> String {
    let letters = match unit.split_at(1) {
        ("x", _) => "  wx ",
        ("q", _) => "bhsdq",
        _ => return format!("${unit}"),
    };
    format!("${}{}", letters.chars().nth((bits / 8).max(1).ilog2() as usize).unwrap_or('x'), &unit[1..])
}

fn why_undefined(op: Op) -> &'static str {
    match op {
        _ if op.is(Traits::TRAPS) => "undefined behaviour: the divisor is zero or poison, or the quotient overflows",
        _ if op.is(Traits::TERMINATOR | Traits::NO_MEMORY) => "undefined behaviour: the condition is poison",
        _ => "undefined behaviour: the address is poison",
    }
}

fn places<D: Domain>(at: &Place<'_, D>) -> Result<impl Iterator<Item = (u32, u64)> + use<D>, Unsupported> {
    let (start, mask, space) =
        (at.address.known().ok_or("the address depends on undefined bits")?, low_bits(at.address.width()), at.space);
    Ok((0..).map(move |index| (space, (start.wrapping_add(index) & mask) as u64)))
}

impl<'d, D: Interpreted> World<'d, D> for Interpreter<'d, '_, D> {
    fn domain(&self) -> &'d D {
        self.domain
    }

    fn get(&mut self, reg: VReg) -> Result<Value<'d, D>, Unsupported> {
        let value = self.slots[reg.index()].get(self.domain, self.function, reg)?;
        self.has_seen_poison |= value.lanes.iter().any(|lane| lane.poison.known() != Some(0));
        Ok(value)
    }

    fn set(&mut self, reg: VReg, value: Value<'d, D>) {
        if !self.has_seen_poison && value.lanes.iter().any(|lane| lane.poison.known() == Some(1)) {
            self.poisoned.insert(self.offset, reg);
        }
        (self.slots[reg.index()], self.origins[reg.index()]) = (Slot::Value(value), self.offset);
    }

    fn set_undefined(&mut self, reg: VReg) {
        (self.slots[reg.index()], self.origins[reg.index()]) = (Slot::Undefined, self.offset);
    }

    fn opaque(&mut self, name: &str, width: u32, operands: &[Term<'d, D>]) -> Option<Term<'d, D>> {
        self.domain.opaque(name, width, operands)
    }

    fn read(&mut self, unit: &Unit) -> Term<'d, D> {
        let written = self.registers.get(&unit.name).map(|(value, _)| plain_part(value, unit.bits));
        written.unwrap_or_else(|| self.read_at_entry(unit))
    }

    fn read_at_entry(&mut self, unit: &Unit) -> Term<'d, D> {
        let value =
            self.inputs.registers.get(&unit.name).copied().unwrap_or_else(|| self.inputs.draw(&unit.name, 0, 128));
        self.read.registers.insert(view(&unit.name, unit.bits), value & low_bits(unit.bits));
        Term::constant(self.domain, unit.bits, value)
    }

    fn take(&mut self, unit: &Unit) -> Value<'d, D> {
        self.written.remove(&unit.name);
        let lane = self.registers.remove(&unit.name).map(|(value, _)| low_part(&value, unit.bits));
        let lane = lane.unwrap_or_else(|| self.read(unit).into());
        Value::from_fn(Llt::scalar(unit.bits), |_| lane)
    }

    fn write(&mut self, unit: &Unit, value: Value<'d, D>) {
        self.registers.insert(unit.name.clone(), (value, self.offset));
        self.written.insert(unit.name.clone(), unit.bits);
    }

    fn keep_private(&mut self, unit: &Unit) {
        self.written.remove(&unit.name);
    }

    fn address_of(&mut self, symbol: &str, width: u32) -> Term<'d, D> {
        let index = self.symbols.iter().position(|known| known == symbol).unwrap_or(self.symbols.len());
        if index == self.symbols.len() {
            self.symbols.push(symbol.into());
        }
        Term::constant(self.domain, width, symbol_address(index).into())
    }

    fn load(&mut self, at: Place<'d, D>, count: u32) -> Result<Vec<Term<'d, D>>, Unsupported> {
        let byte = |place: (u32, u64)| match self.memory.get(&place) {
            Some(lane) => frozen(*lane),
            None => {
                let byte = self.inputs.byte(place);
                self.read.memory.insert(place, byte);
                Term::constant(self.domain, 8, byte.into())
            }
        };
        Ok(places(&at)?.take(count as usize).map(byte).collect())
    }

    fn store(&mut self, at: Place<'d, D>, bytes: Vec<Lane<'d, D>>) -> Result<(), Unsupported> {
        for (byte, place) in bytes.into_iter().zip(places(&at)?) {
            self.memory.insert(place, byte);
            self.stores.push(Stored { place, byte, offset: self.offset });
        }
        Ok(())
    }

    /// A callee is taken to leave memory alone, and to return values drawn from the seed.
    fn event(&mut self, inst: &Inst, event: Event<'d, D>) -> Result<Vec<Value<'d, D>>, Unsupported> {
        match event.kind {
            EventKind::Marker => {}
            EventKind::Copy(op) => self.copy(op, &event.inputs)?,
            _ => self.sight(&event, Some(inst)),
        }
        if let EventKind::Unknown { .. } = event.kind {
            return Err(format!("gmir cannot run {}", self.function.name_of(inst)));
        }
        if event.kind == EventKind::Call {
            self.calls += 1;
            let results = self.named_registers(inst).into_iter().filter(|(_, is_def)| *is_def);
            for unit in results.flat_map(|(name, _)| units(self.function.layout, name, 64)) {
                let value = Value::constant(
                    self.domain,
                    Llt::scalar(unit.bits),
                    self.inputs.draw(&unit.name, self.calls, unit.bits),
                );
                self.registers.insert(unit.name, (value, self.offset));
            }
        }
        Ok(event.results.iter().map(|ty| Value::constant(self.domain, *ty, 0)).collect())
    }
}

/// What became of a run.
#[derive(Clone, Debug)]
pub struct Run {
    /// The calls and the return: the offset of each, and the registers that were set for it.
    pub events: Vec<(usize, Vec<(String, Datum)>)>,
    /// The last byte stored at each address of each address space; `None` is poison.
    pub stored: BTreeMap<(u32, u64), Option<u8>>,
    /// The addresses that stack objects and globals were given.
    pub symbols: Vec<(String, u64)>,
    /// Where poison arose from operands that had none.
    pub poison: Vec<Error>,
    /// Whether undefined bits were chosen, so that other results are possible.
    pub has_chosen: bool,
    pub ending: Ending,
}

/// Runs a function for at most `max_steps` instructions. Undefined bits are drawn from the seed of the inputs.
pub fn interpret(function: &Function, mode: FloatMode, inputs: &Inputs, max_steps: usize) -> Run {
    let domain = Concrete { mode, seed: inputs.seed.map_or(0, |seed| mix(seed, 0) | 1).into(), ..Concrete::default() };
    let mut interpreter = Interpreter::new(&domain, function, inputs, Vec::new());
    let ending = interpreter.run(max_steps);
    let plain = |lane: &Lane<'_, Concrete>| (lane.poison.raw.value == 0).then_some(lane.bits.raw.value);
    let event = |seen: &Sighting<'_, Concrete>| {
        let datum =
            |value: &Value<'_, Concrete>| Datum { ty: value.ty, lanes: value.lanes.iter().map(plain).collect() };
        (seen.offset, seen.values.iter().map(|(name, value, _)| (name.clone(), datum(value))).collect())
    };
    let poison =
        |(offset, reg): (&usize, &VReg)| Error::new(*offset, format!("{} is poison", function.vreg_name(*reg)));
    let is_shown = |seen: &&Sighting<'_, Concrete>| matches!(seen.kind, EventKind::Call | EventKind::Return);
    Run {
        events: interpreter.sightings.iter().filter(is_shown).map(event).collect(),
        stored: interpreter.memory.iter().map(|(place, byte)| (*place, plain(byte).map(|byte| byte as u8))).collect(),
        symbols: interpreter
            .symbols
            .iter()
            .enumerate()
            .map(|(index, name)| (name.clone(), symbol_address(index)))
            .collect(),
        poison: interpreter.poisoned.iter().map(poison).collect(),
        has_chosen: domain.has_chosen.get(),
        ending,
    }
}
