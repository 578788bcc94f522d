//! Counts the instructions that llc will make of a finished function: its selected SVE, and its generic scalars.

use crate::aarch64::bank::{Bank, frequency};
use crate::aarch64::immediates::{integer_moves, is_arithmetic, is_logical, is_offset, is_small_float};
use crate::groups::Groups;
use gmir_ir::{Cfg, Function, Inst, Op, Operand, Traits, VReg, signed};

/// Some instructions. One in a loop counts several times.
pub(super) struct Charge {
    /// The places in the file of the instruction that causes them, and of a neighbour that shares the blame.
    pub offsets: [usize; 2],
    pub price: u64,
}

/// A load or a store: its opcode, its size in bytes, its base and its offset from that.
type Place = (Op, i128, VReg, i128);

struct Counter<'a> {
    function: &'a Function,
    defs: Vec<Option<&'a Inst>>,
    users: Vec<Vec<&'a Inst>>,
}

pub(super) fn charges(function: &Function) -> Vec<Charge> {
    let (cfg, count) = (Cfg::new(function), function.vregs.len());
    let mut counter = Counter { function, defs: vec![None; count], users: vec![Vec::new(); count] };
    // Values that go from one to the other in whichever bank they are, and the banks in which each group is wanted.
    let (mut groups, mut banks) = (Groups::new(count), vec![[false; 2]; count]);
    for inst in function.insts().filter(|inst| !inst.op().is(Traits::META)) {
        inst.defs().for_each(|def| counter.defs[def.index()] = Some(inst));
        inst.uses().for_each(|reg| counter.users[reg.index()].push(inst));
        if let (true, Some(def)) = (keeps_bank(inst.op()), inst.defs().next()) {
            inst.uses().skip((inst.op() == Op::Select).into()).for_each(|reg| groups.join(def.index(), reg.index()));
        }
    }
    let mut charges = Vec::new();
    for &block in &cfg.order {
        let (weight, mut unpaired) = (u64::from(frequency(&cfg, block)), None);
        for inst in function.blocks[block as usize].insts.iter().filter(|inst| !inst.op().is(Traits::META)) {
            let mut charge = |neighbour: Option<&Inst>, price: u64| {
                charges.push(Charge { offsets: [inst.offset(), neighbour.unwrap_or(inst).offset()], price });
            };
            let user = inst.defs().next().and_then(|def| counter.users[def.index()].first().copied());
            // llc hoists what has no operands out of its loop.
            let is_invariant = inst.uses().next().is_none() && user.is_some();
            charge(user, u64::from(counter.price(inst, &mut unpaired)) * if is_invariant { 1 } else { weight });
            for (reg, bank) in counter.banks(inst) {
                let held = &mut banks[groups.find(reg.index())];
                if held.contains(&true) && !held[bank as usize] {
                    charge(counter.defs[reg.index()], weight);
                }
                held[bank as usize] = true;
            }
        }
    }
    charges
}

fn keeps_bank(op: Op) -> bool {
    matches!(op, Op::Copy | Op::Phi | Op::Select | Op::Bitcast | Op::AssertSext | Op::AssertZext | Op::AssertAlign)
}

impl Counter<'_> {
    /// The vregs of an instruction that must be in one bank, each with that bank.
    fn banks(&self, inst: &Inst) -> impl Iterator<Item = (VReg, Bank)> {
        let (function, op) = (self.function, inst.op());
        let named = |name: &str| Bank::of(name).unwrap_or(Bank::General);
        let physical = inst.results().iter().chain(inst.operands()).find_map(|operand| match operand {
            Operand::Phys(name) if op == Op::Copy => Some(named(function.text(*name))),
            _ => None,
        });
        // A constant is made where it is wanted, and a value in memory goes to and from either bank.
        let is_free = keeps_bank(op) || matches!(op, Op::Constant | Op::FConstant | Op::Undef | Op::Load | Op::Store);
        let bank = move |reg: VReg, float: Traits| {
            let info = function.vregs[reg.index()];
            let own = if op.is(float) { Bank::Float } else { Bank::General };
            let class = (!info.class.is_empty()).then(|| named(function.text(info.class)));
            let by_type = (info.ty.is_vector() || info.ty.size() > 64).then_some(Bank::Float);
            class.or(by_type).or((!is_free).then_some(own)).into_iter().chain(physical).map(move |bank| (reg, bank))
        };
        let operands = inst.uses().flat_map(move |reg| bank(reg, Traits::FLOAT_IN));
        operands.chain(inst.defs().flat_map(move |reg| bank(reg, Traits::FLOAT_OUT)))
    }

    fn constant(&self, reg: VReg) -> Option<i128> {
        let def = self.defs[reg.index()].filter(|def| def.op() == Op::Constant)?;
        Some(signed(def.literal()?, self.function.ty(reg).bits()))
    }

    /// The instructions that put a constant in a register.
    fn moves(&self, constant: &Inst) -> u16 {
        let (value, bits) = (constant.literal().unwrap_or(0), self.function.ty(constant.def(0)).size());
        match constant.op() {
            Op::Constant => integer_moves(value, bits),
            _ if bits <= 64 && (value == 0 || is_small_float(value as u64, bits)) => 1,
            _ if bits <= 32 => 1 + integer_moves(value, 32),
            _ => 2,
        }
    }

    /// `unpaired` is the block's last load or store, if the next can join it in an `ldp` or an `stp`.
    fn price(&self, inst: &Inst, unpaired: &mut Option<Place>) -> u16 {
        let def = inst.defs().next();
        let users = def.map_or(&[][..], |def| &self.users[def.index()]);
        let bits = def.map_or(0, |def| self.function.ty(def).size());
        let only_for = |ops: &[Op]| users.iter().all(|user| ops.contains(&user.op()));
        match inst.op() {
            Op::Select => 1,
            // A phi is a register of its own, so it shares no constant with other users.
            Op::Phi => {
                let is_literal = |reg: &VReg| self.defs[reg.index()].is_some_and(|def| def.literal().is_some());
                inst.uses().filter(is_literal).count().try_into().unwrap_or(u16::MAX)
            }
            op if keeps_bank(op) => 0,
            Op::Undef | Op::Freeze | Op::FoldBarrier | Op::MachinePhi => 0,
            Op::Trunc | Op::AnyExt | Op::PtrToInt | Op::IntToPtr => 0,
            Op::Selected => (!matches!(self.function.name_of(inst), "IMPLICIT_DEF" | "INSERT_SUBREG")).into(),
            Op::Constant | Op::FConstant if only_for(&[Op::Phi]) => self.moves(inst).saturating_sub(1),
            Op::FConstant => self.moves(inst),
            Op::Constant => {
                let value = inst.literal().unwrap_or(0);
                let is_immediate = |user: &&Inst| match user.op() {
                    _ if user.uses().skip(1).all(|reg| Some(reg) != def) => false,
                    Op::Add | Op::Sub | Op::PtrAdd | Op::ICmp => is_arithmetic(value, bits),
                    Op::And | Op::Or | Op::Xor => is_logical(value, bits) || signed(value, bits) == -1,
                    op => matches!(op, Op::Shl | Op::LShr | Op::AShr | Op::RotR | Op::FShr | Op::Ubfx | Op::Sbfx),
                };
                if users.iter().all(is_immediate) { 0 } else { self.moves(inst) }
            }
            Op::PtrAdd => {
                let folds = |user: &&Inst| {
                    let place = self
                        .place(user)
                        .filter(|_| user.uses().position(|reg| Some(reg) == def) == Some(user.uses().count() - 1));
                    place.is_some_and(|(_, bytes, ..)| {
                        self.constant(inst.reg(1)).is_none_or(|it| is_offset(it, bytes as u32))
                    })
                };
                (!users.iter().all(folds)).into()
            }
            Op::ICmp | Op::FCmp => 1 + u16::from(!only_for(&[Op::Select, Op::BrCond])),
            Op::Mul => (users.len() > 1 || !only_for(&[Op::Add])).into(),
            Op::Shl | Op::LShr | Op::AShr if self.constant(inst.reg(1)).is_some() => {
                (users.len() > 1 || !only_for(&[Op::Add, Op::And, Op::Or, Op::Xor])).into()
            }
            _ if let Some(place @ (op, bytes, base, offset)) = self.place(inst) => {
                let is_pair = unpaired.take().is_some_and(|(other_op, other_bytes, other_base, other)| {
                    let low = offset.min(other);
                    (other_op, other_bytes, other_base) == (op, bytes, base)
                        && (offset - other).abs() == bytes
                        && low % bytes == 0
                        && (-64..64).contains(&(low / bytes))
                });
                *unpaired = (!is_pair && bytes >= 4).then_some(place);
                (!is_pair).into()
            }
            _ => 1,
        }
    }

    fn place(&self, inst: &Inst) -> Option<Place> {
        (Op::Load..=Op::Store).contains(&inst.op()).then_some(())?;
        let (address, bytes) = (inst.uses().last()?, self.function.access_type(inst)?.size().div_ceil(8).max(1));
        let sum = self.defs[address.index()].filter(|def| def.op() == Op::PtrAdd);
        let (base, offset) = sum.and_then(|sum| Some((sum.reg(0), self.constant(sum.reg(1))?))).unwrap_or((address, 0));
        Some((inst.op(), bytes.into(), base, offset))
    }
}
