//! What whole instructions do to registers, memory and control, for the interpreter and the validator alike.

mod access;
mod library;
pub mod registers;

use gmir_ir::semantics::{Domain, Lane, Results, Term, Value, evaluate};
use gmir_ir::{Flags, Function, Inst, Llt, Op, Operand, Traits, VReg};
use registers::{Unit, preloaded, register_name, symbol, units};
use std::fmt::Write;

/// Why an instruction cannot be executed.
pub type Unsupported = String;

/// Something that the world outside the function sees or does.
pub struct Event<'d, D: Domain> {
    pub kind: EventKind,
    /// The opcode and all that is not a value. Events are alike if their keys are.
    pub key: String,
    pub inputs: Vec<Value<'d, D>>,
    pub results: Vec<Llt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    Call,
    Return,
    /// The place of a volatile or atomic access, which is itself made as any other.
    Ordering,
    /// A step of AMDGPU's control flow, or a hint. One thread can ignore it.
    Marker,
    /// `G_MEMCPY` or its kin.
    Copy(Op),
    /// An effect that has no meaning here.
    Unknown {
        touches_memory: bool,
    },
}

/// Where control goes.
pub enum Flow<'d, D: Domain> {
    Next,
    /// To a block, if the bit is set.
    Branch(Term<'d, D>, u32),
}

/// The state in which instructions run.
pub trait World<'d, D: Domain + 'd> {
    fn domain(&self) -> &'d D;
    fn get(&mut self, reg: VReg) -> Result<Value<'d, D>, Unsupported>;
    fn set(&mut self, reg: VReg, value: Value<'d, D>);
    /// Makes a vreg one whose bits are chosen afresh at each use.
    fn set_undefined(&mut self, reg: VReg);
    /// The results of an instruction without effects. `meaning` gives them, if it has one.
    fn compute(
        &mut self,
        _inst: &Inst,
        _operands: &[Value<'d, D>],
        meaning: impl FnOnce(&mut Self) -> Result<Results<'d, D>, Unsupported>,
    ) -> Result<Results<'d, D>, Unsupported> {
        meaning(self)
    }
    /// A fixed function of `operands`, of which only the name is known.
    fn opaque(&mut self, name: &str, width: u32, operands: &[Term<'d, D>]) -> Option<Term<'d, D>>;
    fn read(&mut self, unit: &Unit) -> Term<'d, D>;
    /// What a register held when the function was entered.
    fn read_at_entry(&mut self, unit: &Unit) -> Term<'d, D>;
    /// Reads an argument of a library call, which leaves the register with no value.
    fn take(&mut self, unit: &Unit) -> Value<'d, D>;
    /// The lanes of `value` together have the unit's bits.
    fn write(&mut self, unit: &Unit, value: Value<'d, D>);
    /// Makes what was last written to a unit the result of a call: it can be read, but is not passed on.
    fn keep_private(&mut self, unit: &Unit);
    /// Notes that `errno` is set if `condition` holds. It is no part of memory, and calls and returns see it.
    fn set_errno(&mut self, _condition: Term<'d, D>) {}
    fn address_of(&mut self, symbol: &str, width: u32) -> Term<'d, D>;
    fn load(&mut self, at: Place<'d, D>, count: u32) -> Result<Vec<Term<'d, D>>, Unsupported>;
    fn store(&mut self, at: Place<'d, D>, bytes: Vec<Lane<'d, D>>) -> Result<(), Unsupported>;
    fn event(&mut self, inst: &Inst, event: Event<'d, D>) -> Result<Vec<Value<'d, D>>, Unsupported>;
}

pub struct Place<'d, D: Domain> {
    /// Address spaces that share their addresses have one number.
    pub space: u32,
    pub address: Term<'d, D>,
    pub align: u64,
}

/// The type in which a value is held: a lane too wide to model is cut up, and a value of no fixed size is a handle.
pub fn held_as(ty: Llt) -> Llt {
    match ty.bits() {
        _ if ty.is_none() || ty.is_scalable() => Llt::S128,
        0..=128 => ty,
        bits if bits.is_multiple_of(32) && ty.size() / 32 <= Llt::MAX_LANES => ty.recut(32),
        _ => Llt::S128,
    }
}

/// The bits of a value, with any bits where it is poison.
pub fn frozen<'d, D: Domain>(lane: Lane<'d, D>) -> Term<'d, D> {
    lane.poison.select_with(|| lane.bits.choose(), lane.bits)
}

/// A phi's operand for the edge from `block`.
pub fn incoming(phi: &Inst, block: u32) -> Option<VReg> {
    phi.operands().chunks(2).find(|pair| pair.get(1) == Some(&Operand::Block(block)))?[0].reg()
}

/// What a vreg holds.
#[derive(Default)]
pub enum Slot<'d, D: Domain> {
    #[default]
    Empty,
    Undefined,
    Value(Value<'d, D>),
}

impl<'d, D: Domain> Slot<'d, D> {
    pub fn get(&self, domain: &'d D, function: &Function, reg: VReg) -> Result<Value<'d, D>, Unsupported> {
        let ty = held_as(function.ty(reg));
        match self {
            Slot::Empty => Err(format!("{} is used before it has a value", function.vreg_name(reg))),
            Slot::Undefined => Ok(Value::from_fn(ty, |_| Term { domain, raw: domain.choose(ty.bits()) }.into())),
            Slot::Value(value) => Ok(value.clone()),
        }
    }
}

/// The low bits of a register of which `value` was last written.
pub fn low_part<'d, D: Domain>(value: &Value<'d, D>, bits: u32) -> Lane<'d, D> {
    Value::field(&value.lanes, 0, bits.min(value.ty.size())).map(|low| low.anyext(bits))
}

/// The same as [`low_part`], with any bits in the lanes that are poison.
pub fn plain_part<'d, D: Domain>(value: &Value<'d, D>, bits: u32) -> Term<'d, D> {
    low_part(&Value::from_fn(value.ty, |index| frozen(value.lanes[index]).into()), bits).bits
}

/// One instruction of a function, being executed.
struct Step<'a, 'd, D, W> {
    domain: &'d D,
    function: &'a Function,
    inst: &'a Inst,
    world: &'a mut W,
}

/// Executes an instruction other than a phi.
pub fn execute<'d, D: Domain + 'd, W: World<'d, D>>(
    function: &Function,
    inst: &Inst,
    world: &mut W,
) -> Result<Flow<'d, D>, Unsupported> {
    Step { domain: world.domain(), function, inst, world }.run()
}

impl<'a, 'd, D: Domain + 'd, W: World<'d, D>> Step<'a, 'd, D, W> {
    fn text(&self, operand: usize) -> Option<&'a str> {
        match self.inst.operands().get(operand)? {
            Operand::Raw(text) | Operand::Phys(text) => Some(self.function.text(*text)),
            _ => None,
        }
    }

    fn result_types(&self) -> Vec<Llt> {
        self.inst.defs().map(|reg| held_as(self.function.ty(reg))).collect()
    }

    /// The instruction without the names of its vregs, nor marks that only tell of liveness.
    fn key(&self) -> String {
        let (function, mut key) = (self.function, self.function.name_of(self.inst).to_owned());
        for operand in self.inst.results().iter().chain(self.inst.operands()) {
            let _ = match operand {
                Operand::Reg(reg) => write!(key, " {}", function.ty(*reg)),
                Operand::Marked { reg, is_def, text } => {
                    let part = function.text(*text).split_once('.').map_or("", |(_, part)| part);
                    write!(key, " {}{}{part}", if *is_def { "=" } else { "" }, function.ty(*reg))
                }
                Operand::Phys(text) | Operand::Raw(text) => {
                    let is_kept = |word: &&str| !matches!(*word, "killed" | "dead" | "renamable");
                    function.text(*text).split(' ').filter(is_kept).try_for_each(|word| write!(key, " {word}"))
                }
                Operand::Mask(index) => write!(key, " {:?}", function.mask(*index)),
                Operand::Imm(value) => write!(key, " {value}"),
                other => write!(key, " {other:?}"),
            };
        }
        key + " " + self.memory_kind()
    }

    /// The memory operand up to its pointer, which is only a comment.
    fn memory_kind(&self) -> &'a str {
        let text = self.function.text(self.inst.memory());
        [" from ", " into ", " on ", ","].iter().fold(text, |text, word| text.split(word).next().unwrap_or(text))
    }

    fn get(&mut self, operand: usize) -> Result<Value<'d, D>, Unsupported> {
        let reg = self.inst.operands().get(operand).and_then(|operand| operand.reg());
        self.world.get(reg.ok_or("an operand is missing")?)
    }

    fn define(&mut self, values: impl IntoIterator<Item = Value<'d, D>>) {
        self.inst.defs().zip(values).for_each(|(reg, value)| self.world.set(reg, value));
    }

    fn run(&mut self) -> Result<Flow<'d, D>, Unsupported> {
        let (op, domain) = (self.inst.op(), self.domain);
        let target =
            self.inst.operands().iter().find_map(|it| if let Operand::Block(block) = it { Some(*block) } else { None });
        match (op, target) {
            (Op::CallStackDown | Op::CallStackUp, _) => {}
            (Op::Undef, _) => self.world.set_undefined(self.inst.def(0)),
            _ if op.is(Traits::META) => {}
            (Op::Br, Some(block)) => return Ok(Flow::Branch(Term::constant(domain, 1, 1), block)),
            (Op::BrCond, Some(block)) => return Ok(Flow::Branch(self.condition()?, block)),
            (Op::SiIf | Op::SiElse | Op::SiLoop, Some(block)) => return Ok(Flow::Branch(!self.diverge()?, block)),
            (Op::GpuIf | Op::GpuElse | Op::GpuLoop, _) => drop(self.diverge()?),
            (Op::Copy, _) if self.copy()? => {}
            (Op::Bl | Op::TailCall, _) if self.call_library()? => {}
            (Op::MemCpy | Op::MemMove | Op::MemSet, _) if !self.memory_kind().contains("volatile") => {
                let inputs = (0..3).map(|index| self.get(index)).collect::<Result<_, _>>()?;
                self.copy_memory(op, inputs)?;
            }
            _ if self.argument() || self.address()? || self.access()? => {}
            _ if self.is_function() => self.compute()?,
            _ => self.happen()?,
        }
        Ok(Flow::Next)
    }

    /// Whether the results depend on the operands alone. Selected instructions name `$exec` and `$mode` besides.
    fn is_function(&self) -> bool {
        let (op, inst) = (self.inst.op(), self.inst);
        let is_inert = |operand: &Operand| match operand {
            Operand::Phys(text) => matches!(register_name(self.function.text(*text)), "exec" | "mode" | "scc" | "fpcr"),
            _ => true,
        };
        op.is(Traits::PURE | Traits::REMOVABLE)
            && !op.is(Traits::CONVERGENT)
            && inst.memory().is_empty()
            && inst.results().iter().all(|result| result.reg().is_some())
            && inst.operands().iter().all(is_inert)
    }

    /// Bit 0 of the first operand, on which control depends.
    fn condition(&mut self) -> Result<Term<'d, D>, Unsupported> {
        let lane = self.get(0)?.lanes[0];
        self.domain.undefined_if(lane.poison.raw);
        Ok(lane.bits.bit(0))
    }

    /// AMDGPU's control flow as one thread sees it, with its own bit as bit 0 of each mask. Says whether the thread
    /// enters the region, or leaves the loop.
    fn diverge(&mut self) -> Result<Term<'d, D>, Unsupported> {
        let (op, goes, mut results) = (self.inst.op(), self.condition()?, self.result_types());
        let has_flag = op.is_intrinsic();
        results.drain(..usize::from(has_flag));
        let (key, inputs) = match op {
            Op::SiIf | Op::GpuIf => ("if", Vec::new()),
            Op::SiElse | Op::GpuElse => ("else", vec![self.get(0)?]),
            _ => ("loop", vec![self.get(0)?]),
        };
        let masks = self.world.event(self.inst, Event { kind: EventKind::Marker, key: key.into(), inputs, results })?;
        let masks = masks.into_iter().map(|mask| Value::from_fn(mask.ty, |_| with_own_bit(mask.lanes[0], !goes)));
        self.define(has_flag.then(|| Value::splat(Llt::S1, goes)).into_iter().chain(masks));
        Ok(goes)
    }

    fn copy(&mut self) -> Result<bool, Unsupported> {
        let (function, layout) = (self.function, self.function.layout);
        let whole = |operand: &Operand| match operand {
            Operand::Marked { text, .. } if function.text(*text).contains('.') => None,
            _ => operand.reg(),
        };
        let ([to], [from, ..]) = (self.inst.results(), self.inst.operands()) else { return Ok(false) };
        // A vreg with a class and no type holds a value in the low bits of its handle.
        let fits = |ty: Llt, size: u32| held_as(ty).size() == size || ty.is_none() && size <= 128;
        let parts = |text, ty: Llt| {
            let units = units(layout, register_name(function.text(text)), held_as(ty).size());
            fits(ty, units.iter().map(|unit| unit.bits).sum()).then_some(units)
        };
        let copied = |lanes: &[Lane<'d, D>], ty: Llt| match ty.is_none() {
            true => Value::from_fn(Llt::S128, |_| {
                Value::field(lanes, 0, lanes.len() as u32 * lanes[0].bits.width()).map(|bits| bits.zext(128))
            }),
            false => Value::repack(held_as(ty), lanes, 0),
        };
        let holds = |reg: VReg, other: VReg| fits(function.ty(reg), held_as(function.ty(other)).size());
        match (*to, whole(to), *from, whole(from)) {
            (_, Some(to), _, Some(from)) if holds(to, from) || holds(from, to) => {
                let value = copied(&self.world.get(from)?.lanes, function.ty(to));
                self.world.set(to, value);
            }
            (_, Some(to), Operand::Phys(text), _) if let Some(units) = parts(text, function.ty(to)) => {
                let lanes: Vec<Lane<'d, D>> = units.iter().map(|unit| self.world.read(unit).into()).collect();
                self.world.set(to, copied(&lanes, function.ty(to)));
            }
            (Operand::Phys(text), _, _, Some(from)) if let Some(units) = parts(text, function.ty(from)) => {
                let value = self.world.get(from)?;
                for (unit, index) in units.iter().zip(0..) {
                    let bits = if unit.bits.is_multiple_of(value.ty.bits()) { value.ty.bits() } else { unit.bits };
                    self.world.write(
                        unit,
                        Value::repack(Llt::scalar(unit.bits).recut(bits), &value.lanes, index * unit.bits),
                    );
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// An intrinsic that the legalizer turns into a copy of a register.
    fn argument(&mut self) -> bool {
        let register = self.inst.op().is_carrier().then(|| preloaded(self.function, self.function.name_of(self.inst)));
        let units = register.flatten().map_or(Vec::new(), |name| units(self.function.layout, name, 0));
        let size: u32 = units.iter().map(|unit| unit.bits).sum();
        if size == 0 || self.result_types().iter().map(|ty| ty.size()).ne([size]) {
            return false;
        }
        let lanes: Vec<Lane<'d, D>> = units.iter().map(|unit| self.world.read_at_entry(unit).into()).collect();
        self.define([Value::repack(self.result_types()[0], &lanes, 0)]);
        true
    }

    /// The instructions that make the address of a symbol, or a part of it.
    fn address(&mut self) -> Result<bool, Unsupported> {
        let (operand, flags): (usize, &[&str]) = match self.inst.op() {
            Op::FrameIndex | Op::ConstantPool | Op::JumpTable | Op::BlockAddr => (0, &[]),
            Op::GlobalValue => (0, &["aarch64-got"]),
            Op::Adrp => (0, &["aarch64-page"]),
            Op::AddLow => (1, &["aarch64-pageoff", "aarch64-nc"]),
            Op::PcRelative => (0, &["amdgpu-rel32-lo"]),
            _ => return Ok(false),
        };
        let (Some((name, offset)), &[ty]) =
            (self.text(operand).and_then(|text| symbol(text, flags)), &self.result_types()[..])
        else {
            return Ok(false);
        };
        let base = self.world.address_of(name, ty.bits());
        let (address, low) = (Lane::from(base + base.like(offset as u128)), base.like(0xfff));
        let lane = match self.inst.op() {
            Op::Adrp => address.map(|address| address & !low),
            Op::AddLow => self.get(0)?.lanes[0].zip(address, |page, address| page.zext(ty.bits()) + (address & low)),
            _ => address,
        };
        self.define([Value::from_fn(ty, |_| lane)]);
        Ok(true)
    }

    fn compute(&mut self) -> Result<(), Unsupported> {
        let (function, inst, domain, types) = (self.function, self.inst, self.domain, self.result_types());
        let (op, signature) = (inst.op(), inst.op().signature());
        if let (Op::Constant | Op::FConstant, Some(bits)) = (op, inst.literal())
            && types[0] == function.ty(inst.def(0))
        {
            self.define([Value::constant(domain, types[0], bits)]);
            return Ok(());
        }
        let mut operands = Vec::new();
        let mut has_meaning = !signature.operands.is_empty();
        for (index, operand) in inst.operands().iter().enumerate() {
            let value = match *operand {
                Operand::Reg(reg) | Operand::Marked { reg, is_def: false, .. } => Some(self.world.get(reg)?),
                Operand::Imm(value) => Value::immediate(domain, value),
                Operand::Mask(index) => Some(Value::mask(domain, function.mask(index))),
                _ => None,
            };
            has_meaning &= value.is_some() == signature.operand(index).is_some();
            operands.extend(value);
        }
        let repacks = matches!(op, Op::Merge | Op::Unmerge | Op::Bitcast | Op::Extract | Op::Insert);
        let is_held = |ty: Llt| held_as(ty) == ty || repacks && held_as(ty).size() == ty.size() && !ty.is_scalable();
        has_meaning &= inst.defs().chain(inst.uses()).all(|reg| is_held(function.ty(reg)));
        let results = self.world.compute(inst, &operands, |world| {
            let meaning = has_meaning.then(|| evaluate(domain, op, inst.flags(), &types, &operands)).flatten();
            meaning.map_or_else(|| Step { domain, function, inst, world }.unknown_function(&operands, has_meaning), Ok)
        })?;
        self.define(results);
        Ok(())
    }

    fn unknown_function(
        &mut self,
        operands: &[Value<'d, D>],
        is_well_typed: bool,
    ) -> Result<Results<'d, D>, Unsupported> {
        let (op, name) = (self.inst.op(), self.function.name_of(self.inst));
        let is_lanewise = is_well_typed && op.is(Traits::LANEWISE);
        let elements: Vec<Llt> =
            self.inst.defs().chain(self.inst.uses()).map(|reg| self.function.ty(reg).element()).collect();
        let key = if is_lanewise { format!("{name} {elements:?}") } else { self.key() };
        let flags = (self.inst.flags() & (Flags::POISON | Flags::NNAN | Flags::NINF | Flags::NSZ)).bits();
        // A NEON intrinsic is a machine instruction, which makes bits of bits.
        let makes_poison = flags != 0 || !name.starts_with("llvm.aarch64.neon.");
        let mut results = Results::new();
        for (result, ty) in self.result_types().into_iter().enumerate() {
            let lane = |index: usize| {
                let (lanes, key): (Vec<Lane<'d, D>>, _) = match is_lanewise {
                    true => (
                        operands.iter().map(|value| value.lane_or_scalar(index)).collect(),
                        format!("{key} {flags} {result}"),
                    ),
                    false => (
                        operands.iter().flat_map(|value| value.lanes.clone()).collect(),
                        format!("{key} {flags} {result} {index}"),
                    ),
                };
                let inputs: Vec<Term<'d, D>> = lanes.iter().flat_map(|lane| [lane.bits, lane.poison]).collect();
                let bits = self.world.opaque(&key, ty.bits(), &inputs).or((op == Op::IfBreak).then(|| lanes[1].bits))?;
                if op == Op::IfBreak {
                    return Some(
                        lanes[0].zip(lanes[1], |leaves, mask| with_own_bit(bits.into(), leaves | mask.bit(0)).bits),
                    );
                }
                let poison = self.world.opaque(&(key + " poison"), 1, &inputs)?;
                let is_possible = lanes.iter().fold(poison.flag(makes_poison), |any, lane| any | lane.poison);
                Some(Lane { bits, poison: poison & is_possible })
            };
            let lanes = (0..ty.lanes() as usize).map(lane).collect::<Option<_>>();
            results
                .push(Value { ty, lanes: lanes.ok_or_else(|| format!("{name} has no value that gmir can compute"))? });
        }
        Ok(results)
    }

    fn happen(&mut self) -> Result<(), Unsupported> {
        let op = self.inst.op();
        let kind = match op {
            Op::Bl | Op::Blr | Op::SiCall => EventKind::Call,
            Op::Ret | Op::SiReturn | Op::SiReturnToEpilog | Op::EndProgram => EventKind::Return,
            Op::TailCall | Op::TailCallIndirect | Op::SiTailCall => EventKind::Call,
            Op::LifetimeStart | Op::LifetimeEnd | Op::Fence => EventKind::Ordering,
            Op::EndCf | Op::Prefetch | Op::AArch64Prefetch => EventKind::Marker,
            _ => EventKind::Unknown { touches_memory: !op.is(Traits::NO_MEMORY | Traits::REMOVABLE | Traits::PURE) },
        };
        let inputs = self.inst.uses().map(|reg| self.world.get(reg)).collect::<Result<_, _>>()?;
        // Which cache a prefetch is for changes no behaviour.
        let key = if matches!(op, Op::Prefetch | Op::AArch64Prefetch) { "prefetch".into() } else { self.key() };
        let results = self.world.event(self.inst, Event { kind, key, inputs, results: self.result_types() })?;
        self.define(results);
        Ok(())
    }
}

fn with_own_bit<'d, D: Domain>(mask: Lane<'d, D>, bit: Term<'d, D>) -> Lane<'d, D> {
    mask.map(|mask| mask & !mask.like(1) | bit.zext(mask.width()))
}
