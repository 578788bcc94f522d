//! Computes a vector in parts, or with more lanes.

use crate::build::{Operands, int};
use crate::table::Action;
use crate::widen::has_index;
use crate::{Legalizer, Step, Values};
use gmir_ir::{Flags, Inst, Llt, Op, Operand, Traits, VReg};

/// The lanewise opcode that a reduction repeats.
pub(crate) fn reduction_step(op: Op) -> Option<Op> {
    const STEPS: [Op; 17] = [
        Op::Add,
        Op::Mul,
        Op::And,
        Op::Or,
        Op::Xor,
        Op::SMax,
        Op::SMin,
        Op::UMax,
        Op::UMin,
        Op::FAdd,
        Op::FMul,
        Op::FMaxNum,
        Op::FMinNum,
        Op::FMaximum,
        Op::FMinimum,
        Op::FAdd,
        Op::FMul,
    ];
    STEPS.get(op.index().checked_sub(Op::ReduceAdd.index())?).copied()
}

impl Legalizer<'_> {
    /// The action that does an instruction on fixed-length vectors lane by lane, if there is one.
    pub(crate) fn scalarizing(&self, inst: &Inst) -> Option<Action> {
        let mut types = inst.defs().chain(inst.uses()).map(|reg| self.ty(reg));
        (!types.clone().any(Llt::is_scalable) && types.any(Llt::is_vector)).then_some(())?;
        match inst.op() {
            Op::Load | Op::Store => self.function.access(inst)?.is_simple().then_some(Action::Split(0, 1)),
            Op::Bitcast | Op::Shuffle | Op::ExtractElt | Op::InsertElt => Some(Action::Expand),
            op if reduction_step(op).is_some() => Some(Action::Expand),
            op => op.is(Traits::LANEWISE).then_some(Action::Split(0, 1)),
        }
    }

    /// Applies `Split`, `Pad` or `Bitcast`.
    pub fn split(&mut self, inst: &Inst, action: Action) -> Option<Step> {
        match (inst.op(), action) {
            (Op::Shuffle, Action::Split(_, lanes) | Action::Pad(_, lanes)) => self.split_shuffle(inst, lanes),
            (Op::ExtractElt | Op::InsertElt, Action::Split(..) | Action::Pad(..)) => {
                self.split_lane_access(inst, action)
            }
            (Op::BuildVector | Op::Concat, _) => {
                let whole = self.view(inst.op(), self.ty(inst.def(0)), inst.operands());
                let parts = self.take_apart(whole, action);
                Step::value(self.put_together(&parts, action, self.ty(whole)))
            }
            (Op::Bitcast, Action::Split(index, _)) => self.split_bitcast(inst, index, action),
            (op, Action::Split(..) | Action::Pad(..)) if (Op::ReduceAdd..Op::ReduceSeqFAdd).contains(&op) => {
                self.split_reduction(inst, action)
            }
            // The added lanes could divide by zero.
            (op, Action::Pad(..)) if op.is(Traits::TRAPS) => self.piecewise(inst, Action::Split(0, 1)),
            (op, _) if op.is(Traits::LANEWISE) || op == Op::Undef => self.piecewise(inst, action),
            _ => self.expand(inst),
        }
    }

    /// Repeats an instruction on each part of its operands.
    pub(crate) fn piecewise(&mut self, inst: &Inst, action: Action) -> Option<Step> {
        let (signature, by_lanes) = (inst.op().signature(), matches!(action, Action::Split(..) | Action::Pad(..)));
        let mut parts: Vec<Option<Values>> = Vec::new();
        for (position, operand) in inst.operands().iter().enumerate() {
            let is_cut = |reg: &VReg| {
                if by_lanes { self.ty(*reg).is_vector() } else { has_index(signature.operand(position), 0) }
            };
            parts.push(operand.reg().filter(is_cut).map(|reg| self.take_apart(reg, action)));
        }
        let types = self.function.types_of(inst.results());
        let part_types: Vec<Vec<Llt>> = types.iter().map(|ty| Self::part_types(*ty, action)).collect();
        let mut results = vec![Values::new(); types.len()];
        for index in 0..part_types[0].len() {
            let choose = |(operand, parts): (&Operand, &Option<Values>)| {
                parts.as_ref().map_or(*operand, |parts| parts[index].into())
            };
            let operands: Operands = inst.operands().iter().zip(&parts).map(choose).collect();
            let values =
                self.rebuild(inst, &part_types.iter().map(|types| types[index]).collect::<Vec<_>>(), &operands);
            results.iter_mut().zip(values).for_each(|(list, value)| list.push(value));
        }
        Some(Step::Replace(results.iter().zip(types).map(|(parts, ty)| self.put_together(parts, action, ty)).collect()))
    }

    fn split_bitcast(&mut self, inst: &Inst, index: u8, action: Action) -> Option<Step> {
        let (x, ty) = (inst.reg(0), self.ty(inst.def(0)));
        let size = Self::part_types(if index == 0 { ty } else { self.ty(x) }, action)[0].size();
        let cut = |ty: Llt| match ty.is_vector() {
            true => size.is_multiple_of(ty.bits()).then(|| Action::Split(0, size / ty.bits())),
            false => ty.size().is_multiple_of(size).then_some(Action::Narrow(0, size)),
        };
        let (Some(from), Some(to)) = (cut(self.ty(x)), cut(ty)) else { return self.expand(inst) };
        let parts = self.take_apart(x, from).into_iter().zip(Self::part_types(ty, to));
        let parts: Values = parts.map(|(part, ty)| self.bitcast(part, ty)).collect();
        Step::value(self.put_together(&parts, to, ty))
    }

    fn split_lane_access(&mut self, inst: &Inst, action: Action) -> Option<Step> {
        let (x, position) = (inst.reg(0), inst.operands().len() - 1);
        let (index, mut parts) = (inst.reg(position), self.take_apart(x, action));
        let (each, known) = (self.ty(parts[0]).lanes(), self.constant_of(index));
        if each == 1 || known.is_none() && parts.len() > 1 {
            return self.expand(inst);
        }
        let at = known.map_or(0, |lane| (lane / u128::from(each)).min(parts.len() as u128 - 1) as usize);
        let mut operands: Operands = inst.operands().into();
        operands[0] = self.with_lanes(parts[at], each).into();
        operands[position] = known.map_or(index, |lane| self.constant(self.ty(index), lane % u128::from(each))).into();
        if inst.op() == Op::ExtractElt {
            return Some(Step::Replace(self.rebuild(inst, &[self.ty(inst.def(0))], &operands)));
        }
        parts[at] = self.rebuild(inst, &[self.ty(parts[0])], &operands)[0];
        Step::value(self.put_together(&parts, action, self.ty(x)))
    }

    /// Parts of one size are combined lane by lane before they are reduced.
    fn split_reduction(&mut self, inst: &Inst, action: Action) -> Option<Step> {
        let (x, ty) = (inst.reg(0), self.ty(inst.def(0)));
        let (step, flags) = (reduction_step(inst.op())?, inst.flags() & Flags::FAST_MATH);
        let action = if let Action::Pad(_, lanes) = action { Action::Split(0, lanes / 2) } else { action };
        let mut parts = self.take_apart(x, action);
        let first = self.ty(parts[0]);
        let leftover = parts.last().copied().filter(|last| self.ty(*last) != first);
        parts.truncate(parts.len() - usize::from(leftover.is_some()));
        let whole = self.tree(step, flags, &parts);
        let reduce = |part: VReg| match self.ty(part).is_vector() {
            true => self.rebuild(inst, &[first.element()], &[part.into()])[0],
            false => part,
        };
        let sums: Values = [whole].into_iter().chain(leftover).map(reduce).collect();
        let sum = self.tree(step, flags, &sums);
        Step::value(self.resize(Op::AnyExt, sum, ty.bits()))
    }

    /// Makes each `lanes` of the result from as many source parts as it draws on, two at a time.
    fn split_shuffle(&mut self, inst: &Inst, lanes: u32) -> Option<Step> {
        let Operand::Mask(mask) = inst.operands()[2] else { return None };
        let (ty, count) = (self.ty(inst.def(0)), self.ty(inst.reg(0)).lanes());
        let source = |lane: &i32| {
            let lane = u32::try_from(*lane).ok().filter(|lane| *lane < 2 * count)?;
            Some((inst.reg((lane / count) as usize), lane % count)).filter(|(reg, _)| !self.is_undef(*reg))
        };
        let sources: Vec<Option<(VReg, u32)>> = self.function.mask(mask).iter().map(source).collect();
        let parts: Values =
            sources.chunks(lanes as usize).map(|chunk| self.gather_lanes(chunk, ty.element(), lanes)).collect();
        Step::value(self.put_together(&parts, Action::Split(0, lanes), ty))
    }

    pub(crate) fn gather_lanes(&mut self, wanted: &[Option<(VReg, u32)>], element: Llt, lanes: u32) -> VReg {
        let length = wanted.len() as u32;
        let Some((at, (x, lane))) = wanted.iter().enumerate().find_map(|(at, source)| Some((at as u32, (*source)?)))
        else {
            return self.undef(element.with_lanes(length));
        };
        if let Some(first) =
            lane.checked_sub(at).filter(|first| first % length == 0 && first + length <= self.ty(x).lanes())
            && wanted.iter().zip(first..).all(|(source, lane)| source.is_none_or(|source| source == (x, lane)))
        {
            return self.subvector(x, first, length);
        }
        // Each vector so far, with the lane of it that each result lane takes.
        let mut level: Vec<(VReg, Vec<i32>)> = Vec::new();
        let mut keys: Vec<(VReg, u32)> = Vec::new();
        for (at, (x, lane)) in wanted.iter().enumerate().filter_map(|(at, source)| Some((at, (*source)?))) {
            let first = lane - lane % lanes;
            let index = keys.iter().position(|key| *key == (x, first)).unwrap_or_else(|| {
                let part = self.subvector(x, first, lanes.min(self.ty(x).lanes() - first));
                level.push((self.with_lanes(part, lanes), vec![-1; lanes as usize]));
                keys.push((x, first));
                keys.len() - 1
            });
            level[index].1[at] = (lane % lanes) as i32;
        }
        if level.len() == 1 {
            level.push((self.undef(element.with_lanes(lanes)), vec![-1; lanes as usize]));
        }
        while level.len() > 1 {
            let join = |pair: &[(VReg, Vec<i32>)]| {
                let [(x, from_x), (y, from_y)] = pair else { return pair[0].clone() };
                let mask: Vec<i32> =
                    from_x.iter().zip(from_y).map(|(x, y)| if *y < 0 { *x } else { y + lanes as i32 }).collect();
                (
                    self.shuffle(*x, *y, &mask),
                    mask.iter().zip(0..).map(|(lane, at)| if *lane < 0 { -1 } else { at }).collect(),
                )
            };
            level = level.chunks(2).map(join).collect();
        }
        self.subvector(level[0].0, 0, length)
    }

    /// A lane at an index that may be a variable, by selects.
    pub(crate) fn extract_lane(&mut self, x: VReg, index: VReg) -> VReg {
        let ty = self.ty(x);
        match self.constant_of(index) {
            Some(lane) if lane < ty.lanes().into() => return self.lane(x, lane as u32),
            Some(_) => return self.undef(ty.element()),
            None => {}
        }
        let index = self.resize(Op::ZExt, index, 32);
        (1..ty.lanes()).fold(self.lane(x, 0), |chosen, lane| {
            let (is_it, value) = (self.icmp_constant(int::EQ, index, lane.into()), self.lane(x, lane));
            self.select(is_it, value, chosen)
        })
    }

    pub(crate) fn insert_lane(&mut self, x: VReg, value: VReg, index: VReg) -> VReg {
        let ty = self.ty(x);
        let value = self.resize(Op::AnyExt, value, ty.bits());
        if let Some(at) = self.constant_of(index) {
            let lanes: Values =
                (0..ty.lanes()).map(|lane| if at == lane.into() { value } else { self.lane(x, lane) }).collect();
            return self.build_vector(&lanes);
        }
        // Lane numbers as wide as the lanes make a mask that needs no conversion.
        let bits = ty.bits().clamp(if ty.lanes() > 256 { 16 } else { 8 }, 64).next_power_of_two();
        // Out of range, the index wraps, as it does where LLVM goes through the stack.
        let index = self.with_constant(Op::And, index, (ty.lanes().next_power_of_two() - 1).into());
        let index = self.resize(Op::ZExt, index, bits);
        let numbers: Values = (0..ty.lanes()).map(|lane| self.constant(Llt::scalar(bits), lane.into())).collect();
        let (numbers, indexes) = (self.build_vector(&numbers), self.splat(index, ty.lanes()));
        let (is_it, values) = (self.icmp(int::EQ, indexes, numbers), self.splat(value, ty.lanes()));
        self.select(is_it, values, x)
    }
}
