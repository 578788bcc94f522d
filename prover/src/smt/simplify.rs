//! The identities that every new term goes through.
//!
//! Whatever only moves bits (constant shifts, masks, extensions, merges) becomes a concatenation of slices, so that
//! most ways to compute a value end in the same node, and no solver is needed to see it. The tests compare these
//! identities with concrete arithmetic.

use super::simulate::compute;
use super::terms::{Id, Kind, Operands, Term, Terms};
use gmir_ir::low_bits;
use gmir_ir::semantics::{BitOp, Bits, Comparison, Domain, FloatOp};
use smallvec::SmallVec;

/// A constant with more runs of equal bits than this is not taken apart.
const MAX_RUNS: u32 = 5;

impl Terms {
    pub(super) fn fold(&self, kind: Kind, width: u32, operands: &[Id]) -> Option<Id> {
        let known = |id: &Id| Some(Bits { value: self.known(*id)?, width: self.width(*id) });
        let operands: SmallVec<Bits, 3> = operands.iter().map(known).collect::<Option<_>>()?;
        Some(self.constant(width, compute(kind, width, &operands)))
    }

    /// The pieces of a concatenation, or the term alone.
    pub fn pieces(&self, x: Id) -> Operands {
        if self.kind(x) == Kind::Concat { self.node(x).operands } else { SmallVec::from([x]) }
    }

    /// A term as another plus a constant.
    pub fn base_and_offset(&self, x: Id) -> (Id, u128) {
        match self.kind(x) {
            Kind::Constant(value) => (self.constant(self.width(x), 0), value),
            Kind::Binary(BitOp::Add) if let Some(offset) = self.known(self.operand(x, 1)) => {
                (self.operand(x, 0), offset)
            }
            _ => (x, 0),
        }
    }

    /// `y`, if `x` is `!y`.
    pub fn complemented(&self, x: Id) -> Option<Id> {
        (self.kind(x) == Kind::Binary(BitOp::Xor) && self.known(self.operand(x, 1)) == Some(low_bits(self.width(x))))
            .then(|| self.operand(x, 0))
    }

    pub(super) fn repeat(&self, bit: Id, width: u32) -> Id {
        match self.known(bit) {
            _ if width == 1 => bit,
            Some(value) => self.constant(width, value * low_bits(width)),
            None => self.intern(Kind::Repeat, width, &[bit]),
        }
    }

    /// Concatenates terms, the lowest first.
    pub fn join(&self, terms: impl IntoIterator<Item = Id>) -> Id {
        let mut pieces = Operands::new();
        for mut piece in terms.into_iter().flat_map(|term| self.pieces(term)) {
            while let Some(merged) = pieces.last().and_then(|low| self.merge(*low, piece)) {
                pieces.pop();
                piece = merged;
            }
            pieces.push(piece);
        }
        match pieces[..] {
            [only] => only,
            _ => self.intern(Kind::Concat, pieces.iter().map(|piece| self.width(*piece)).sum(), &pieces),
        }
    }

    fn merge(&self, low: Id, high: Id) -> Option<Id> {
        let (split, width) = (self.width(low), self.width(low) + self.width(high));
        let bit = |x: Id| if self.kind(x) == Kind::Repeat { self.operand(x, 0) } else { x };
        match (self.kind(low), self.kind(high)) {
            (Kind::Constant(low), Kind::Constant(high)) => Some(self.constant(width, high << split | low)),
            (Kind::Slice(start), Kind::Slice(next))
                if next == start + split && self.operand(low, 0) == self.operand(high, 0) =>
            {
                Some(self.slice(self.operand(low, 0), start, width))
            }
            _ => (bit(low) == bit(high) && self.width(bit(low)) == 1).then(|| self.repeat(bit(low), width)),
        }
    }

    pub(super) fn simplify_slice(&self, x: Id, low: u32, width: u32) -> Id {
        let part = |index: usize| self.slice(self.operand(x, index), low, width);
        match self.kind(x) {
            _ if width == self.width(x) => x,
            Kind::Constant(value) => self.constant(width, value >> low & low_bits(width)),
            Kind::Slice(start) => self.slice(self.operand(x, 0), start + low, width),
            Kind::Repeat => self.repeat(self.operand(x, 0), width),
            Kind::Concat => {
                let mut end = 0;
                self.join(self.pieces(x).into_iter().filter_map(|piece| {
                    let start = end;
                    end += self.width(piece);
                    let (from, to) = (start.max(low), end.min(low + width));
                    (from < to).then(|| self.slice(piece, from - start, to - from))
                }))
            }
            Kind::Select if (1..3).all(|index| self.known(self.operand(x, index)).is_some()) => {
                self.select(self.operand(x, 0), part(1), part(2))
            }
            Kind::Binary(BitOp::Xor) if width == 1 && self.complemented(x).is_some() => (!self.term(part(0))).raw,
            _ => self.intern(Kind::Slice(low), width, &[x]),
        }
    }

    /// A bit for each place where a piece of `x`, or a run of a constant, starts.
    fn boundaries(&self, x: Id) -> u128 {
        let (mut starts, mut low) = (0, 0);
        for piece in self.pieces(x) {
            let runs = self.known(piece).map_or(0, |value| (value ^ value << 1) & low_bits(self.width(piece)));
            starts |= (if runs.count_ones() < MAX_RUNS { runs } else { 0 } | 1) << low;
            low += self.width(piece);
        }
        starts
    }

    /// The bits of `x` that are constant, and those of them that are one.
    fn constant_bits(&self, x: Id) -> (u128, u128) {
        self.pieces(x).iter().rev().fold((0, 0), |(mask, ones), piece| {
            let (width, value) = (self.width(*piece), self.known(*piece));
            let mask = mask.unbounded_shl(width) | value.map_or(0, |_| low_bits(width));
            (mask, ones.unbounded_shl(width) | value.unwrap_or(0))
        })
    }

    /// Both terms cut at the boundaries of either, if there are any.
    fn segments<'t>(&'t self, x: Term<'t>, y: Term<'t>) -> Option<Vec<(Term<'t>, Term<'t>)>> {
        let starts = self.boundaries(x.raw) | self.boundaries(y.raw);
        let cuts: Vec<u32> = (starts != 1).then(|| (0..x.width()).filter(|bit| starts >> bit & 1 == 1).collect())?;
        let ends = cuts.iter().copied().skip(1).chain([x.width()]);
        Some(cuts.iter().zip(ends).map(|(low, end)| (x.slice(*low, end - low), y.slice(*low, end - low))).collect())
    }

    /// Works piece by piece, where each bit is constant in one operand.
    fn piecewise<'t>(&'t self, op: BitOp, x: Term<'t>, y: Term<'t>) -> Option<Term<'t>> {
        let settled = |x: Term<'t>| {
            let (mask, ones) = self.constant_bits(x.raw);
            if op == BitOp::Add { mask & !ones } else { mask }
        };
        (settled(x) | settled(y) == low_bits(x.width())).then_some(())?;
        let op = if op == BitOp::Add { BitOp::Or } else { op };
        Some(self.term(self.join(self.segments(x, y)?.into_iter().map(|(x, y)| x.binary(op, y).raw))))
    }

    fn shift<'t>(&'t self, op: BitOp, x: Term<'t>, amount: u128) -> Term<'t> {
        let width = x.width();
        let amount = amount.min((width - u32::from(op == BitOp::AShr)).into()) as u32;
        match op {
            _ if amount == 0 => x,
            _ if amount == width => x.like(0),
            BitOp::Shl => x.slice(0, width - amount).concat(self.number(amount, 0)),
            _ => x.slice(amount, width - amount).resize(width, op == BitOp::AShr),
        }
    }

    pub(super) fn simplify_binary<'t>(&'t self, op: BitOp, x: Term<'t>, y: Term<'t>) -> Term<'t> {
        use BitOp::*;
        let commutes = matches!(op, Add | Mul | And | Or | Xor);
        let order = |x: Term<'t>| (x.known().is_some(), x.raw);
        let (x, y) = if commutes && order(x) > order(y) { (y, x) } else { (x, y) };
        let (ones, is_same) = (low_bits(x.width()), x.raw == y.raw);
        let is_opposite = || self.complemented(y.raw) == Some(x.raw);
        let plain = |x: Term<'t>, y: Term<'t>| self.term(self.intern(Kind::Binary(op), x.width(), &[x.raw, y.raw]));
        match (op, y.known()) {
            (Add | Sub | Or | Xor, Some(0)) | (Mul | UDiv, Some(1)) => x,
            (Mul | And, Some(0)) => y,
            (And, Some(value)) if value == ones => x,
            (Or, Some(value)) if value == ones => y,
            (Shl | LShr | AShr, Some(amount)) => self.shift(op, x, amount),
            (Shl | LShr | AShr, _) if x.known() == Some(0) => x,
            (Mul | UDiv, Some(value)) if value.is_power_of_two() => {
                self.shift(if op == Mul { Shl } else { LShr }, x, value.ilog2().into())
            }
            (URem, Some(value)) if value.is_power_of_two() => x & x.like(value - 1),
            (Sub, Some(value)) => x + x.like(value.wrapping_neg()),
            (And | Or, _) if is_same => x,
            (Sub | Xor, _) if is_same => x.like(0),
            (And, _) if is_opposite() => x.like(0),
            (Or | Xor, _) if is_opposite() => x.like(ones),
            (Xor, Some(value))
                if self.kind(x.raw) == Kind::Binary(Xor)
                    && let Some(inner) = self.known(self.operand(x.raw, 1)) =>
            {
                self.term(self.operand(x.raw, 0)) ^ x.like(value ^ inner)
            }
            (Xor, Some(value)) if value == ones => plain(x, y),
            (Xor, None)
                if ones == 1
                    && let Some(inverse) = self.complemented(x.raw) =>
            {
                !(self.term(inverse) ^ y)
            }
            (Xor, None)
                if ones == 1
                    && let Some(inverse) = self.complemented(y.raw) =>
            {
                !(x ^ self.term(inverse))
            }
            (And | Or | Xor, _) => self.piecewise(op, x, y).unwrap_or_else(|| plain(x, y)),
            // A constant is added last, so that an address shows its base.
            (Add | Sub, _) => {
                let ((a, i), (b, j)) = (self.base_and_offset(x.raw), self.base_and_offset(y.raw));
                let offset = x.like(if op == Add { i.wrapping_add(j) } else { i.wrapping_sub(j) });
                match y.known() {
                    Some(_) if i == 0 => plain(x, y),
                    None if i == 0 && j == 0 => {
                        (op == Add).then(|| self.piecewise(op, x, y)).flatten().unwrap_or_else(|| plain(x, y))
                    }
                    _ => self.term(a).binary(op, self.term(b)) + offset,
                }
            }
            _ => plain(x, y),
        }
    }

    pub(super) fn simplify_compare<'t>(&'t self, how: Comparison, x: Term<'t>, y: Term<'t>) -> Term<'t> {
        let plain = |x: Term<'t>, y: Term<'t>| self.term(self.intern(Kind::Compare(how), 1, &[x.raw, y.raw]));
        let (width, signed) = (x.width(), how == Comparison::Slt);
        let ((x_mask, _), (y_mask, _)) = (self.constant_bits(x.raw), self.constant_bits(y.raw));
        if how == Comparison::Eq {
            let ((a, i), (b, j)) = (self.base_and_offset(x.raw), self.base_and_offset(y.raw));
            return if a == b {
                x.flag(i == j)
            } else if width == 1 {
                !(x ^ y)
            } else if x_mask & y_mask != 0 {
                let (x, y) = (self.without(x, x_mask & y_mask), self.without(y, x_mask & y_mask));
                if x.1 == y.1 { x.0.equals(y.0) } else { x.0.flag(false) }
            } else if x.raw < y.raw {
                plain(x, y)
            } else {
                plain(y, x)
            };
        }
        let top = ((x_mask & y_mask) << (128 - width)).leading_ones();
        match y.known() {
            _ if x.raw == y.raw => x.flag(false),
            Some(0) if signed => x.sign(),
            Some(0) => x.flag(false),
            _ if top > 0 => {
                let (a, b) = (x.slice(width - top, top), y.slice(width - top, top));
                if a.raw == b.raw {
                    x.slice(0, width - top).less(y.slice(0, width - top), false)
                } else {
                    a.less(b, signed)
                }
            }
            _ => plain(x, y),
        }
    }

    /// `x` without the constant bits in `mask`, and those bits.
    fn without<'t>(&'t self, x: Term<'t>, mask: u128) -> (Term<'t>, u128) {
        let (mut rest, mut kept) = (!mask & low_bits(x.width()), Operands::new());
        while rest != 0 {
            let low = rest.trailing_zeros();
            let length = (rest >> low).trailing_ones();
            kept.push(x.slice(low, length).raw);
            rest &= !low_bits(low + length);
        }
        (self.term(self.join(kept)), self.constant_bits(x.raw).1 & mask)
    }

    /// Takes the signs out of products and quotients, so that moving a negation does not change the arithmetic.
    pub(super) fn simplify_float(&self, op: FloatOp, width: u32, operands: &[Id]) -> Id {
        let mut operands: Vec<Term<'_>> = operands.iter().map(|id| self.term(*id)).collect();
        let mut sign = self.truth(false);
        if matches!(op, FloatOp::Mul | FloatOp::Div | FloatOp::Fma) {
            sign = operands[0].sign() ^ operands[1].sign();
            operands[..2].iter_mut().for_each(|x| *x = x.with_sign(x.flag(false)));
        }
        if matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma) {
            operands[..2].sort_unstable_by_key(|x| (x.known().is_some(), x.raw));
        }
        let mut op = op;
        match op {
            FloatOp::Fma => operands[0] = operands[0].with_sign(std::mem::replace(&mut sign, self.truth(false))),
            FloatOp::Add if operands[0].raw == operands[1].raw => {
                (op, sign) = (FloatOp::Mul, operands[0].sign());
                operands = vec![operands[0].with_sign(sign.flag(false)), operands[0].float_like(2.0)];
            }
            _ => {}
        }
        let ids: Operands = operands.iter().map(|x| x.raw).collect();
        let result =
            self.fold(Kind::Float(op), width, &ids).unwrap_or_else(|| self.intern(Kind::Float(op), width, &ids));
        if sign.known() == Some(0) { result } else { self.term(result).with_sign(sign).raw }
    }

    pub(super) fn simplify_select<'t>(&'t self, condition: Term<'t>, x: Term<'t>, y: Term<'t>) -> Term<'t> {
        if let Some(inverse) = self.complemented(condition.raw) {
            return self.term(inverse).select(y, x);
        }
        let arm = |x: Term<'t>, index: usize| match self.kind(x.raw) {
            Kind::Select if self.operand(x.raw, 0) == condition.raw => self.term(self.operand(x.raw, index)),
            _ => x,
        };
        let (x, y, ones) = (arm(x, 1), arm(y, 2), Some(low_bits(x.width())));
        match (condition.known(), x.known(), y.known()) {
            (Some(0), ..) => y,
            (Some(_), ..) => x,
            _ if x.raw == y.raw => x,
            (_, Some(1), _) if x.width() == 1 => condition | y,
            (_, Some(_), _) if x.width() == 1 => !condition & y,
            (_, _, Some(1)) if x.width() == 1 => !condition | x,
            (_, _, Some(_)) if x.width() == 1 => condition & x,
            (_, value, Some(0)) if value == ones => condition.sext(x.width()),
            (_, Some(1), Some(0)) => condition.zext(x.width()),
            _ => self.term(self.intern(Kind::Select, x.width(), &[condition.raw, x.raw, y.raw])),
        }
    }
}
