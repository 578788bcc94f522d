//! Loads and stores, as bytes in little-endian order.

use super::{Event, EventKind, Place, Step, Unsupported, World, held_as};
use gmir_ir::semantics::{Domain, Lane, Term, Value};
use gmir_ir::{Layout, Op, Traits};

impl<'d, D: Domain + 'd, W: World<'d, D>> Step<'_, 'd, D, W> {
    /// Executes a load or a store, if its memory operand says enough.
    pub(super) fn access(&mut self) -> Result<bool, Unsupported> {
        let (function, inst, op) = (self.function, self.inst, self.inst.op());
        let is_generic = (Op::Load..=Op::IndexedStore).contains(&op);
        let Some(access) = is_generic.then(|| function.access(inst)).flatten() else { return Ok(false) };
        let is_store = op.is(Traits::STORE);
        let own = function.ty(if is_store { inst.reg(0) } else { inst.def(0) });
        // What lies in memory, lane for lane of the value.
        let (ty, size) = (held_as(own), access.ty.size());
        let stored = if size == ty.size() { ty } else { access.ty.with_bits(access.ty.bits()) };
        if own.is_scalable()
            || access.ty.is_scalable()
            || size == 0
            || own.size() != ty.size()
            || size > ty.size()
            || stored.lanes() != ty.lanes()
        {
            return Ok(false);
        }
        let pointer = self.get(usize::from(is_store))?;
        let (mut address, mut moved) = (pointer.lanes[0], None);
        if op >= Op::IndexedLoad {
            let offset = self.get(usize::from(is_store) + 1)?.lanes[0];
            let sum = address.zip(offset, |base, offset| base + offset.sext(base.width()));
            moved = Some(Value::from_fn(pointer.ty, |_| sum));
            address = if inst.imm(usize::from(is_store) + 2) == 0 { address } else { sum };
        }
        self.domain.undefined_if(address.poison.raw);
        let space = match (function.layout, pointer.ty.address_space()) {
            (_, None) => return Ok(false),
            (Layout::Amdgpu, Some(0 | 1 | 4)) => 0,
            (_, Some(space)) => space,
        };
        let place = Place { space, address: address.bits, align: access.align };
        let order = |step: &mut Self| {
            let (key, inputs) = (step.memory_kind().into(), vec![Value::from_fn(pointer.ty, |_| address)]);
            let event = || Event { kind: EventKind::Ordering, key, inputs, results: Vec::new() };
            if access.is_simple() { Ok(Vec::new()) } else { step.world.event(inst, event()) }
        };
        let count = size.div_ceil(8);
        if is_store {
            let value = self.get(0)?;
            let lanes: Vec<_> = value.lanes.iter().map(|lane| lane.map(|bits| bits.zext(stored.bits()))).collect();
            let byte = |index: u32| Value::field(&lanes, 8 * index, (size - 8 * index).min(8)).map(|bits| bits.zext(8));
            order(self)?;
            self.world.store(place, (0..count).map(byte).collect())?;
            order(self)?;
            self.define(moved);
            return Ok(true);
        }
        order(self)?;
        let bytes: Vec<Lane<'d, D>> = self.world.load(place, count)?.into_iter().map(Lane::from).collect();
        let extend = |bits: Term<'d, D>| match op {
            Op::Load | Op::IndexedLoad => bits.anyext(ty.bits()),
            _ => bits.resize(ty.bits(), matches!(op, Op::SExtLoad | Op::IndexedSExtLoad)),
        };
        // A store pads a value with zeros, and a load may rely on them.
        let padding = (size < 8 * count).then(|| !Value::field(&bytes, size, 8 * count - size).bits.is(0));
        let value = Value::repack(stored, &bytes, 0);
        let lane = |index: usize| padding.into_iter().fold(value.lanes[index].map(extend), Lane::poison_if);
        self.define([Value::from_fn(ty, lane)].into_iter().chain(moved));
        Ok(true)
    }
}
