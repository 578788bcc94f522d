//! Takes values apart: bits of a scalar, lanes of a vector. Each function sees through views.

use crate::table::{Action, Query};
use crate::{Arch, Legalizer, Step, Values};
use gmir_ir::{Inst, Llt, Op, Operand, VReg};

impl Legalizer<'_> {
    /// The results of a `G_UNMERGE_VALUES`, if the target has one for these types.
    fn unmerged(&mut self, x: VReg, part: Llt) -> Option<Values> {
        let (ty, action) = (self.ty(x), self.verdict_at(Op::Unmerge, part, self.ty(x)).action);
        if ty.size() % part.size() != 0
            || ty.size() == part.size()
            || !matches!(action, Action::Legal | Action::Custom(_))
        {
            return None;
        }
        Some(self.share(Op::Unmerge, part, x.0.into(), |l| {
            let defs: Values = (0..ty.size() / part.size()).map(|_| l.function.new_vreg(part)).collect();
            let unmerge = Inst::new(Op::Unmerge, &defs, [x.into()]);
            match l.apply(&unmerge, action) {
                Some(Step::Replace(values)) if !values.is_empty() => return values,
                Some(Step::Keep) => l.place(unmerge),
                _ => {}
            }
            defs
        }))
    }

    /// Runs a step of a search within the budget. After a failure, any value of the right type will do.
    fn search(&mut self, ty: Llt, step: impl FnOnce(&mut Self) -> Option<VReg>) -> VReg {
        self.nested(step).unwrap_or_else(|| {
            self.refuse::<()>(format!("there is no way to take {ty} out of its operand"));
            self.function.new_vreg(ty)
        })
    }

    /// `width` bits of a scalar, from bit `low` on.
    pub fn piece(&mut self, x: VReg, low: u32, width: u32) -> VReg {
        let (ty, size) = (Llt::scalar(width), self.ty(x).bits());
        if width == size {
            return x;
        } else if self.is_undef(x) {
            return self.undef(ty);
        } else if let Some(value) = self.constant_of(x) {
            return self.constant(ty, value.checked_shr(low).unwrap_or(0));
        }
        self.search(ty, |l| {
            let sources = l.sources(x);
            let pieces = match l.opcode_of(x) {
                Op::Trunc => return Some(l.piece(sources[0], low, width)),
                Op::AnyExt | Op::ZExt | Op::SExt if low + width <= l.ty(sources[0]).bits() => {
                    return Some(l.piece(sources[0], low, width));
                }
                Op::Merge if l.ty(sources[0]).is_scalar() => Some(sources),
                _ => [width, 64, 32]
                    .into_iter()
                    .filter(|bits| low % bits + width <= *bits || size > 64)
                    .find_map(|bits| l.unmerged(x, Llt::scalar(bits))),
            };
            Some(match pieces {
                Some(pieces) => l.piece_of_pieces(&pieces, low, width),
                None if low == 0 => l.narrowed(x, ty),
                None => {
                    let shifted = l.with_constant(Op::LShr, x, low.into());
                    l.piece(shifted, 0, width)
                }
            })
        })
    }

    fn piece_of_pieces(&mut self, pieces: &[VReg], low: u32, width: u32) -> VReg {
        let each = self.ty(pieces[0]).bits();
        let (first, last) = (low / each, (low + width - 1) / each);
        let covering = &pieces[first as usize..=last as usize];
        if first == last {
            return self.piece(covering[0], low % each, width);
        } else if low.is_multiple_of(each) && (width.is_multiple_of(each) || each >= 32 && each.is_power_of_two()) {
            let merged = self.merge(covering);
            return self.narrowed(merged, Llt::scalar(width));
        }
        let cut = |index: u32| {
            let (start, end) = (low.max(index * each), (low + width).min((index + 1) * each));
            self.piece(pieces[index as usize], start % each, end - start)
        };
        let cuts: Values = (first..=last).map(cut).collect();
        self.join_bits(&cuts, Op::AnyExt, width)
    }

    /// A scalar in pieces of `width` bits, the lowest first. The last may be shorter.
    pub fn pieces(&mut self, x: VReg, width: u32) -> Values {
        let size = self.ty(x).bits();
        (0..size).step_by(width as usize).map(|low| self.piece(x, low, width.min(size - low))).collect()
    }

    /// Shifts scalars of any widths together into `bits` bits. `extend` fills what is above the last.
    pub fn join_bits(&mut self, pieces: &[VReg], extend: Op, bits: u32) -> VReg {
        let (mut low, mut joined) = (0, None);
        for (index, piece) in pieces.iter().enumerate() {
            let piece = self.bitcast(*piece, Llt::scalar(self.ty(*piece).size()));
            let wide = self.resize(if index + 1 == pieces.len() { extend } else { Op::ZExt }, piece, bits);
            let shifted = self.with_constant(Op::Shl, wide, low);
            joined = Some(joined.map_or(shifted, |below| self.binary(Op::Or, below, shifted)));
            low += u128::from(self.ty(piece).bits());
        }
        joined.expect("there is a piece")
    }

    /// Lane `index` of a vector. A scalar is its own only lane.
    pub fn lane(&mut self, x: VReg, index: u32) -> VReg {
        self.subvector(x, index, 1)
    }

    pub fn lanes(&mut self, x: VReg) -> Values {
        (0..self.ty(x).lanes()).map(|index| self.lane(x, index)).collect()
    }

    /// `count` lanes of a vector, from lane `first` on.
    pub fn subvector(&mut self, x: VReg, first: u32, count: u32) -> VReg {
        let (whole, ty) = (self.ty(x), self.ty(x).with_lanes(count));
        if count == whole.lanes() {
            return x;
        } else if self.is_undef(x) {
            return self.undef(ty);
        }
        self.search(ty, |l| {
            let def = l.def(x);
            let (op, start) = (def.map_or(Op::Unknown, Inst::op), first as usize);
            match op {
                Op::BuildVector => {
                    let lanes: Values =
                        def?.operands()[start..][..count as usize].iter().filter_map(|it| it.reg()).collect();
                    Some(l.build_vector(&lanes))
                }
                Op::Concat => l.subvector_of_parts(x, first, count),
                Op::Trunc if l.is_view(x) => {
                    let wide = l.subvector(def?.reg(0), first, count);
                    Some(l.op(Op::Trunc, ty, &[wide]))
                }
                Op::ExtractSubvector if l.is_view(x) => {
                    let (source, offset) = (def?.reg(0), u32::try_from(def?.imm(1)).ok()?);
                    Some(l.subvector(source, offset + first, count))
                }
                _ => l.subvector_of_register(x, first, count),
            }
        })
    }

    fn window(&mut self, x: VReg, first: u32, count: u32) -> VReg {
        self.view(Op::ExtractSubvector, self.ty(x).with_lanes(count), &[x.into(), Operand::Imm(first.into())])
    }

    fn subvector_of_parts(&mut self, x: VReg, first: u32, count: u32) -> Option<VReg> {
        let each = self.ty(self.def(x)?.reg(0)).lanes();
        let range = (first / each) as usize..=((first + count - 1) / each) as usize;
        let covering: Values = self.def(x)?.operands()[range].iter().filter_map(|part| part.reg()).collect();
        Some(if let [part] = covering[..] {
            self.subvector(part, first % each, count)
        } else if first.is_multiple_of(each) {
            let joined = self.concat(&covering);
            if self.ty(joined).lanes() == count { joined } else { self.window(joined, 0, count) }
        } else {
            let lanes: Values = (first..first + count).map(|index| self.lane(x, index)).collect();
            self.build_vector(&lanes)
        })
    }

    fn subvector_of_register(&mut self, x: VReg, first: u32, count: u32) -> Option<VReg> {
        let whole = self.ty(x);
        // On AArch64 a lane is one instruction, and an unmerge would only be lowered to those.
        if count == 1 && self.target.arch == Arch::AArch64 && self.is_register(whole) {
            let (element, index) = (whole.element(), self.constant(Llt::S64, first.into()));
            if Query::new(self.target, Op::ExtractElt, [element, whole, Llt::S64]).verdict().is_legal() {
                return Some(self.raw(Op::ExtractElt, element, &[x.into(), index.into()]));
            }
        }
        let larger = (1..whole.lanes().ilog2() + 1).map(|log| 1 << log).filter(|lanes| *lanes > count);
        for lanes in [count].into_iter().chain(larger).filter(|lanes| first % lanes + count <= *lanes) {
            if let Some(parts) = self.unmerged(x, whole.with_lanes(lanes)) {
                return Some(self.subvector(parts[(first / lanes) as usize], first % lanes, count));
            }
        }
        let scalar = Llt::scalar(whole.size());
        if count > 1 {
            return Some(self.window(x, first, count));
        } else if !self.verdict_at(Op::Bitcast, scalar, whole).is_legal() {
            return None;
        }
        let bits = self.share(Op::Bitcast, scalar, x.0.into(), |l| {
            let source = l.source_if(Op::Bitcast, x).filter(|source| l.ty(*source) == scalar);
            [source.unwrap_or_else(|| l.raw(Op::Bitcast, scalar, &[x.into()]))].into_iter().collect()
        });
        let lane = self.piece(bits[0], first * whole.bits(), whole.bits());
        Some(self.bitcast(lane, whole.element()))
    }

    /// A vector, or a scalar, with `count` lanes: its first ones, or all of them and then lanes that mean nothing.
    pub fn with_lanes(&mut self, x: VReg, count: u32) -> VReg {
        let (old, ty) = (self.ty(x), self.ty(x).with_lanes(count));
        if count <= old.lanes() {
            return self.subvector(x, 0, count);
        } else if self.is_undef(x) {
            return self.undef(ty);
        }
        self.search(ty, |l| {
            let mut parts = l.sources(x);
            match l.opcode_of(x) {
                _ if !old.is_vector() => parts = [x].into_iter().collect(),
                // A splat stays one, for the instructions that take an immediate.
                Op::BuildVector if l.constant_of(x).is_some() => return Some(l.splat(parts[0], count)),
                Op::BuildVector => {}
                Op::Trunc if l.is_view(x) => {
                    let wide = l.with_lanes(parts[0], count);
                    return Some(l.op(Op::Trunc, ty, &[wide]));
                }
                Op::ExtractSubvector if l.is_view(x) => {
                    let (first, mut source) = (l.def(x)?.imm(1) as u32, parts[0]);
                    if first > 0 {
                        let lanes = l.ty(source).lanes();
                        let mask: Vec<i32> = (first..first + lanes).map(|lane| (lane % lanes) as i32).collect();
                        source = l.shuffle(source, source, &mask);
                    }
                    return Some(l.with_lanes(source, count));
                }
                Op::Concat if l.is_view(x) && count.is_multiple_of(l.ty(parts[0]).lanes()) => {}
                _ if count.is_multiple_of(old.lanes()) && l.is_register(old) => parts = [x].into_iter().collect(),
                _ => parts = l.lanes(x),
            }
            let filler = l.undef(l.ty(parts[0]));
            parts.resize((count / l.ty(filler).lanes()) as usize, filler);
            Some(l.concat(&parts))
        })
    }

    /// The types of the parts that an action makes of a value.
    pub(crate) fn part_types(ty: Llt, action: Action) -> Vec<Llt> {
        let cuts = |whole: u32, each: u32| (0..whole).step_by(each as usize).map(move |at| each.min(whole - at));
        match action {
            Action::Widen(_, bits) => vec![ty.with_bits(bits)],
            Action::Narrow(_, bits) => cuts(ty.bits(), bits).map(|_| Llt::scalar(bits)).collect(),
            Action::Split(_, lanes) => cuts(ty.lanes(), lanes).map(|lanes| ty.with_lanes(lanes)).collect(),
            Action::Pad(_, lanes) => vec![ty.with_lanes(lanes)],
            Action::Bitcast(other) => vec![other],
            _ => Vec::new(),
        }
    }

    /// The parts of a value, in the types of [`Self::part_types`].
    pub fn take_apart(&mut self, x: VReg, action: Action) -> Values {
        let ty = self.ty(x);
        let part = |(index, part): (usize, Llt)| match action {
            Action::Widen(_, bits) => self.resize(Op::AnyExt, x, bits),
            Action::Narrow(_, bits) => {
                let (low, integer) = (index as u32 * bits, self.bitcast(x, Llt::scalar(ty.size())));
                let piece = self.piece(integer, low, bits.min(ty.bits() - low));
                self.resize(Op::AnyExt, piece, bits)
            }
            Action::Split(_, lanes) => self.subvector(x, index as u32 * lanes, part.lanes()),
            Action::Pad(_, lanes) => self.with_lanes(x, lanes),
            _ => self.bitcast(x, part),
        };
        Self::part_types(ty, action).into_iter().enumerate().map(part).collect()
    }

    /// The inverse of [`Self::take_apart`].
    pub fn put_together(&mut self, parts: &[VReg], action: Action, ty: Llt) -> VReg {
        match action {
            Action::Widen(..) => self.narrowed(parts[0], ty),
            Action::Bitcast(_) => self.bitcast(parts[0], ty),
            Action::Narrow(..) => {
                let size = Llt::scalar(self.ty(parts[0]).bits() * parts.len() as u32);
                let merged =
                    if let [only] = parts { *only } else { self.view(Op::Merge, size, &crate::build::operands(parts)) };
                let integer = self.narrowed(merged, Llt::scalar(ty.size()));
                self.bitcast(integer, ty)
            }
            _ => {
                let each = self.ty(parts[0]).lanes();
                let parts: Values = parts.iter().map(|part| self.with_lanes(*part, each)).collect();
                let (op, whole) =
                    (if each == 1 { Op::BuildVector } else { Op::Concat }, ty.with_lanes(each * parts.len() as u32));
                let joined =
                    if let [only] = parts[..] { only } else { self.view(op, whole, &crate::build::operands(&parts)) };
                match self.opcode_of(joined) {
                    _ if whole == ty => joined,
                    // Folding could bring back the instruction that was just cut up.
                    _ if self.is_view(joined) || self.is_undef(joined) || !self.is_register(ty) => {
                        self.window(joined, 0, ty.lanes())
                    }
                    _ => self.subvector_of_register(joined, 0, ty.lanes()).unwrap_or(joined),
                }
            }
        }
    }
}
