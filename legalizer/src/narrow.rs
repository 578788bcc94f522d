//! Computes a wide scalar in pieces.

use crate::build::{Operands, int};
use crate::table::Action;
use crate::widen::has_index;
use crate::{Legalizer, Step, Values};
use gmir_ir::{Flags, Inst, Llt, Op, Operand, VReg, predicate};

impl Legalizer<'_> {
    pub fn narrow(&mut self, inst: &Inst, index: u8, bits: u32) -> Option<Step> {
        let (op, action) = (inst.op(), Action::Narrow(index, bits));
        let is_count = (Op::Ctpop..=Op::CttzZeroUndef).contains(&op);
        let is_boolean =
            matches!((op, index), (Op::ICmp | Op::FCmp, 0)) || index == 1 && (Op::UAddO..=Op::SSubE).contains(&op);
        match (op, index) {
            (Op::ICmp, 1) => return self.narrow_compare(inst, bits),
            (_, 1) if is_count => return self.narrow_count(inst),
            _ if is_boolean || is_count || index > 0 => return self.cut_off(inst, index, bits),
            (Op::PtrToInt | Op::BrCond | Op::Ctls, _) => return self.cut_off(inst, index, bits),
            (Op::Undef | Op::Freeze | Op::FoldBarrier | Op::And | Op::Or | Op::Xor | Op::Select, _) => {
                return self.piecewise(inst, action);
            }
            _ => {}
        }
        let ty = self.ty(inst.def(0));
        if !ty.bits().is_multiple_of(bits) {
            return self.widen(inst, 0, ty.bits().next_multiple_of(bits));
        }
        let (piece, count) = (Llt::scalar(bits), ty.bits() / bits);
        let pieces: Values = match op {
            Op::Constant | Op::FConstant => {
                let value = inst.literal()?;
                (0..count).map(|i| self.constant(piece, value.checked_shr(i * bits).unwrap_or(0))).collect()
            }
            Op::AnyExt | Op::ZExt | Op::SExt => self.extended_pieces(op, inst.reg(0), bits, count),
            Op::SextInReg => {
                let low = self.piece(
                    inst.reg(0),
                    0,
                    u32::try_from(inst.imm(1)).ok().filter(|n| (1..=ty.bits()).contains(n))?,
                );
                self.extended_pieces(Op::SExt, low, bits, count)
            }
            Op::Merge => {
                let merged = self.view(Op::Merge, ty, inst.operands());
                self.pieces(merged, bits)
            }
            Op::BSwap | Op::BitReverse => {
                self.pieces(inst.reg(0), bits).iter().rev().map(|x| self.unary(op, *x)).collect()
            }
            Op::Mul => self.long_product(inst.reg(0), inst.reg(1), bits, count as usize),
            Op::UMulH => self.long_product(inst.reg(0), inst.reg(1), bits, 2 * count as usize)[count as usize..].into(),
            Op::Shl | Op::LShr | Op::AShr => match self.constant_of(inst.reg(1)) {
                Some(amount) => self.shift_pieces(op, inst.reg(0), amount.min(ty.bits().into()) as u32, bits),
                None => return self.shift_halves(inst, bits),
            },
            Op::UMulO | Op::SMulO => return self.expand(inst),
            _ if matches!(op, Op::Add | Op::Sub) || (Op::UAddO..=Op::SSubE).contains(&op) => {
                return self.carry_chain(inst, bits);
            }
            _ => return self.expand(inst),
        };
        Step::value(self.put_together(&pieces, action, ty))
    }

    /// Truncates the operands of type `index` and extends the results, which are small numbers or booleans.
    fn cut_off(&mut self, inst: &Inst, index: u8, bits: u32) -> Option<Step> {
        let (op, signature) = (inst.op(), inst.op().signature());
        let is_amount = matches!(op, Op::RotL | Op::RotR | Op::FShl | Op::FShr);
        if is_amount && !self.ty(inst.def(0)).bits().is_power_of_two()
            || matches!(op, Op::SiToFp | Op::UiToFp | Op::SCmp | Op::UCmp)
        {
            return self.expand(inst);
        }
        let mut operands: Operands = inst.operands().into();
        for (position, operand) in operands.iter_mut().enumerate() {
            if let Operand::Reg(reg) = operand
                && has_index(signature.operand(position), index)
            {
                *reg = self.resize(Op::AnyExt, *reg, bits);
            }
        }
        let old = self.function.types_of(inst.results());
        let shrink = |(i, ty): (usize, &Llt)| if has_index(signature.def(i), index) { ty.with_bits(bits) } else { *ty };
        let narrow = self.rebuild(inst, &old.iter().enumerate().map(shrink).collect::<Vec<_>>(), &operands);
        let is_mask = matches!(op, Op::ICmp | Op::FCmp) && old[0].is_vector();
        let extend = if is_mask { Op::SExt } else { Op::ZExt };
        Some(Step::Replace(narrow.into_iter().zip(old).map(|(x, ty)| self.resize(extend, x, ty.bits())).collect()))
    }

    /// A `G_CONSTANT` of more than 128 bits, which the reader leaves as text.
    pub(crate) fn long_constant(&mut self, inst: &Inst) -> Option<VReg> {
        let (&[Operand::Reg(def)], &[Operand::Raw(text)]) = (inst.results(), inst.operands()) else { return None };
        let (ty, number) = (self.ty(def), self.function.text(text).rsplit(' ').next()?.to_owned());
        if let Ok(small) = number.parse() {
            return Some(self.constant(ty, small));
        }
        let sign = if number.starts_with('-') { -1 } else { 1 };
        let mut words = vec![0u64; ty.bits().div_ceil(64) as usize];
        for digit in number.trim_start_matches('-').chars() {
            let mut carry = sign * i128::from(digit.to_digit(10)?);
            for word in &mut words {
                carry += i128::from(*word) * 10;
                (*word, carry) = (carry as u64, carry >> 64);
            }
        }
        let pieces: Values = words.into_iter().map(|word| self.constant(Llt::S64, word.into())).collect();
        (ty.is_scalar() && ty.bits() > 128).then(|| self.put_together(&pieces, Action::Narrow(0, 64), ty))
    }

    /// `count` pieces of the extension of `x`.
    pub(crate) fn extended_pieces(&mut self, extend: Op, x: VReg, bits: u32, count: u32) -> Values {
        let pieces: Values = self.pieces(x, bits).into_iter().map(|piece| self.resize(extend, piece, bits)).collect();
        self.fill_pieces(extend, pieces, count)
    }

    pub(crate) fn fill_pieces(&mut self, extend: Op, mut pieces: Values, count: u32) -> Values {
        let top = pieces[pieces.len() - 1];
        let filler = match extend {
            Op::SExt => self.with_constant(Op::AShr, top, (self.ty(top).bits() - 1).into()),
            Op::ZExt => self.constant(self.ty(top), 0),
            _ => self.undef(self.ty(top)),
        };
        pieces.resize(count as usize, filler);
        pieces
    }

    fn carry_chain(&mut self, inst: &Inst, bits: u32) -> Option<Step> {
        let (op, ty) = (inst.op(), self.ty(inst.def(0)));
        let [first, next, signed] = match crate::lower::plain_opcode(op) {
            Op::Add => [Op::UAddO, Op::UAddE, Op::SAddE],
            _ => [Op::USubO, Op::USubE, Op::SSubE],
        };
        let is_signed = matches!(op, Op::SAddO | Op::SSubO | Op::SAddE | Op::SSubE);
        let [xs, ys] = [0, 1].map(|index| self.pieces(inst.reg(index), bits));
        let mut carry = inst.uses().nth(2).map(|carry| self.resize(Op::AnyExt, carry, 1));
        let mut sums = Values::new();
        for (x, y) in xs.iter().copied().zip(ys) {
            let (sum, out) = match carry {
                None => self.with_carry(first, &[x, y]),
                Some(carry) => {
                    self.with_carry(if is_signed && sums.len() + 1 == xs.len() { signed } else { next }, &[x, y, carry])
                }
            };
            sums.push(sum);
            carry = Some(out);
        }
        let sum = self.put_together(&sums, Action::Narrow(0, bits), ty);
        match inst.defs().nth(1) {
            Some(flag) => Step::values(&[sum, self.boolean_as(carry?, self.ty(flag))]),
            None => Step::value(sum),
        }
    }

    /// The lowest `count` pieces of a product, column by column. Pieces that are zero cost nothing.
    fn long_product(&mut self, x: VReg, y: VReg, bits: u32, count: usize) -> Values {
        let [xs, ys] = [x, y].map(|factor| self.pieces(factor, bits));
        let mut columns: Vec<Values> = vec![Values::new(); count + 1];
        for (i, x) in xs.iter().enumerate() {
            for (j, y) in ys.iter().enumerate().take(count - i) {
                if self.constant_of(*x) != Some(0) && self.constant_of(*y) != Some(0) {
                    columns[i + j].push(self.binary(Op::Mul, *x, *y));
                    if i + j + 1 < count {
                        columns[i + j + 1].push(self.binary(Op::UMulH, *x, *y));
                    }
                }
            }
        }
        let mut pieces = Values::new();
        for index in 0..count {
            let (terms, mut carries) = (std::mem::take(&mut columns[index]), Values::new());
            let sum = terms.into_iter().reduce(|sum, term| {
                if index + 1 == count {
                    return self.binary(Op::Add, term, sum);
                }
                let (sum, carry) = self.with_carry(Op::UAddO, &[sum, term]);
                carries.push(self.resize(Op::ZExt, carry, bits));
                sum
            });
            if !carries.is_empty() {
                columns[index + 1].push(self.tree(Op::Add, Flags::empty(), &carries));
            }
            pieces.push(sum.unwrap_or_else(|| self.constant(Llt::scalar(bits), 0)));
        }
        pieces
    }

    /// Each piece of a shift by a constant is a window onto two neighbours.
    fn shift_pieces(&mut self, op: Op, x: VReg, amount: u32, bits: u32) -> Values {
        let count = self.ty(x).bits() / bits;
        let zero = self.constant(Llt::scalar(bits), 0);
        let mut row = self.extended_pieces(if op == Op::AShr { Op::SExt } else { Op::ZExt }, x, bits, 2 * count + 1);
        let start = if op == Op::Shl { count * bits - amount } else { amount };
        if op == Op::Shl {
            row.rotate_right(count as usize);
        }
        let (skip, right) = (start / bits, u128::from(start % bits));
        let window = |index: u32| {
            let (low, high) = (row[index as usize], row[index as usize + 1]);
            match (self.constant_of(low), self.constant_of(high)) {
                _ if right == 0 => low,
                _ if op == Op::AShr && index + 1 >= count => {
                    self.with_constant(op, low, if index < count { right } else { 0 })
                }
                (Some(0), Some(0)) => zero,
                (_, Some(0)) => self.with_constant(Op::LShr, low, right),
                (Some(0), _) => self.with_constant(Op::Shl, high, u128::from(bits) - right),
                _ => {
                    let amount = self.constant(self.function.layout.amount_type(Op::FShr, self.ty(low)), right);
                    self.op(Op::FShr, self.ty(low), &[high, low, amount])
                }
            }
        };
        (skip..skip + count).map(window).collect()
    }

    /// A shift by a variable: both halves move by the amount modulo their width, and its next bit chooses.
    fn shift_halves(&mut self, inst: &Inst, bits: u32) -> Option<Step> {
        let (op, ty) = (inst.op(), self.ty(inst.def(0)));
        if !ty.bits().is_power_of_two() {
            let extend =
                [(Op::Shl, Op::AnyExt), (Op::LShr, Op::ZExt), (Op::AShr, Op::SExt)].iter().find(|row| row.0 == op)?.1;
            let wide = self.resize(extend, inst.reg(0), ty.bits().next_power_of_two());
            let shifted = self.binary(op, wide, inst.reg(1));
            return Step::value(self.narrowed(shifted, ty));
        }
        let half = ty.bits() / 2;
        let halves = self.pieces(inst.reg(0), half);
        let (from, to, back) =
            if op == Op::Shl { (halves[0], halves[1], Op::LShr) } else { (halves[1], halves[0], Op::Shl) };
        let forward = if op == Op::Shl { op } else { Op::LShr };
        let amount = self.resize(Op::ZExt, inst.reg(1), bits);
        let amount = self.settled(amount);
        let within = self.with_constant(Op::And, amount, (half - 1).into());
        let flipped = self.with_constant(Op::Xor, amount, u128::MAX);
        let rest = self.with_constant(Op::And, flipped, (half - 1).into());
        // Two shifts, since one by the whole width would be poison.
        let spill = self.with_constant(back, from, 1);
        let (spill, kept) = (self.binary(back, spill, rest), self.binary(forward, to, within));
        let (near, far) = (self.binary(Op::Or, kept, spill), self.binary(op, from, within));
        let filler = if op == Op::AShr {
            self.with_constant(op, from, (half - 1).into())
        } else {
            self.constant(self.ty(from), 0)
        };
        let crossing = self.with_constant(Op::And, amount, half.into());
        let crosses = self.icmp_constant(int::NE, crossing, 0);
        let (to, from) = (self.select(crosses, far, near), self.select(crosses, filler, far));
        Step::value(self.merge(&if op == Op::Shl { [from, to] } else { [to, from] }))
    }

    fn narrow_compare(&mut self, inst: &Inst, bits: u32) -> Option<Step> {
        let asked = inst.imm(0) as u32;
        let [xs, ys] = [1, 2].map(|index| {
            let integer = self.bitcast(inst.reg(index), Llt::scalar(self.ty(inst.reg(index)).size()));
            self.pieces(integer, bits)
        });
        let last = xs.len() - 1;
        let holds = if asked == int::EQ || asked == int::NE {
            let mut differences = Values::new();
            for (x, y) in xs.into_iter().zip(ys) {
                let difference = self.binary(Op::Xor, x, y);
                differences.push(self.resize(Op::ZExt, difference, bits));
            }
            let any = self.tree(Op::Or, Flags::empty(), &differences);
            self.icmp_constant(asked, any, 0)
        } else if matches!(asked, int::SLT | int::SGE) && self.constant_of(inst.reg(2)) == Some(0) {
            self.icmp(asked, xs[last], ys[last])
        } else {
            // The highest pieces that differ decide, and only the top one has a sign.
            let mut holds = self.icmp(asked & !predicate::SIGNED, xs[0], ys[0]);
            for index in 1..=last {
                let here =
                    self.icmp(if index == last { asked } else { asked & !predicate::SIGNED }, xs[index], ys[index]);
                let same = self.icmp(int::EQ, xs[index], ys[index]);
                holds = self.select(same, holds, here);
            }
            holds
        };
        Step::value(self.boolean_as(holds, self.ty(inst.def(0))))
    }

    fn narrow_count(&mut self, inst: &Inst) -> Option<Step> {
        let (op, size) = (inst.op(), self.ty(inst.reg(0)).bits());
        if !size.is_power_of_two() {
            return self.widen(inst, 1, size.next_power_of_two());
        }
        let halves = self.pieces(inst.reg(0), size / 2);
        let (first, second, sure) = match op {
            Op::Ctlz | Op::CtlzZeroUndef => (halves[1], halves[0], Op::CtlzZeroUndef),
            _ => (halves[0], halves[1], if op == Op::Ctpop { op } else { Op::CttzZeroUndef }),
        };
        let (near, far) = (self.unary(sure, first), self.unary(op, second));
        let count = if op == Op::Ctpop {
            self.binary(Op::Add, near, far)
        } else {
            let (is_empty, beyond) =
                (self.icmp_constant(int::EQ, first, 0), self.with_constant(Op::Add, far, (size / 2).into()));
            self.select(is_empty, beyond, near)
        };
        Step::value(self.resize(Op::ZExt, count, self.ty(inst.def(0)).bits()))
    }
}
