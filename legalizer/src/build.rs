//! Builds instructions, each legalized at once. Booleans are `s1`, or vectors of it.

use crate::{Legalizer, Step, Values};
use gmir_ir::{Flags, Inst, Llt, Op, Operand, VReg};
use smallvec::SmallVec;

/// Integer predicates, for [`Legalizer::icmp`].
pub mod int {
    use gmir_ir::predicate::{EQUAL, GREATER, LESS, SIGNED};
    pub const EQ: u32 = EQUAL;
    pub const NE: u32 = LESS | GREATER;
    pub const ULT: u32 = LESS;
    pub const ULE: u32 = LESS | EQUAL;
    pub const UGT: u32 = GREATER;
    pub const UGE: u32 = GREATER | EQUAL;
    pub const SLT: u32 = SIGNED | ULT;
    pub const SLE: u32 = SIGNED | ULE;
    pub const SGT: u32 = SIGNED | UGT;
    pub const SGE: u32 = SIGNED | UGE;
}

pub(crate) type Operands = SmallVec<Operand, 4>;

pub(crate) fn operands(regs: &[VReg]) -> Operands {
    regs.iter().map(|reg| Operand::Reg(*reg)).collect()
}

impl Legalizer<'_> {
    #[inline]
    pub fn ty(&self, reg: VReg) -> Llt {
        self.function.ty(reg)
    }

    /// The bits of a constant, or of every lane of a splat.
    pub fn constant_of(&self, reg: VReg) -> Option<u128> {
        self.facts(reg).constant
    }

    pub fn is_undef(&self, reg: VReg) -> bool {
        self.facts(reg).is_undef
    }

    /// An instruction with any number of results. `finish` adds flags, a name or memory operands.
    pub fn build(&mut self, op: Op, types: &[Llt], operands: &[Operand], finish: impl FnOnce(Inst) -> Inst) -> Values {
        let defs: Values = types.iter().map(|ty| self.function.new_vreg(*ty)).collect();
        self.emit(finish(Inst::new(op, &defs, operands.iter().copied())));
        defs.into_iter().map(|def| self.resolve(def)).collect()
    }

    pub fn op_with(&mut self, op: Op, flags: Flags, ty: Llt, operands: &[Operand]) -> VReg {
        self.build(op, &[ty], operands, |inst| inst.with_flags(flags))[0]
    }

    pub fn op(&mut self, op: Op, ty: Llt, regs: &[VReg]) -> VReg {
        self.op_with(op, Flags::empty(), ty, &operands(regs))
    }

    /// `inst` with other types and operands. It keeps its fast-math flags and memory operands, but no wrap flags.
    pub fn rebuild(&mut self, inst: &Inst, types: &[Llt], operands: &[Operand]) -> Values {
        let flags = inst.flags() - Flags::POISON - Flags::LIVENESS;
        self.build(inst.op(), types, operands, |new| new.with_flags(flags).with_memory(inst.memory()))
    }

    /// `inst` with another opcode.
    pub fn retag(&mut self, inst: &Inst, op: Op) -> Option<Step> {
        let (types, flags) = (self.function.types_of(inst.results()), inst.flags() & Flags::FAST_MATH);
        let finish = |new: Inst| new.with_flags(flags).with_memory(inst.memory());
        Some(Step::Replace(self.build(op, &types, inst.operands(), finish)))
    }

    pub fn unary(&mut self, op: Op, x: VReg) -> VReg {
        self.op(op, self.ty(x), &[x])
    }

    pub fn binary(&mut self, op: Op, x: VReg, y: VReg) -> VReg {
        self.op(op, self.ty(x), &[x, y])
    }

    /// `x op constant`, with the constant in the type that the opcode and the target want.
    pub fn with_constant(&mut self, op: Op, x: VReg, value: u128) -> VReg {
        let is_amount = matches!(op, Op::Shl | Op::LShr | Op::AShr | Op::RotL | Op::RotR | Op::PtrAdd | Op::PtrMask);
        if value == 0 && is_amount && op != Op::PtrMask {
            return x;
        }
        let ty = if is_amount { self.function.layout.amount_type(op, self.ty(x)) } else { self.ty(x) };
        let y = self.constant(ty, value);
        self.binary(op, x, y)
    }

    /// An opcode whose second result is a carry or an overflow bit.
    pub fn with_carry(&mut self, op: Op, regs: &[VReg]) -> (VReg, VReg) {
        let ty = self.ty(regs[0]);
        let results = self.build(op, &[ty, ty.with_bits(1)], &operands(regs), |inst| inst);
        (results[0], results[1])
    }

    pub fn icmp(&mut self, predicate: u32, x: VReg, y: VReg) -> VReg {
        self.compare(Op::ICmp, predicate, x, y)
    }

    pub fn icmp_constant(&mut self, predicate: u32, x: VReg, value: u128) -> VReg {
        let y = self.constant(self.ty(x), value);
        self.icmp(predicate, x, y)
    }

    /// A `G_ICMP` or a `G_FCMP`.
    pub fn compare(&mut self, op: Op, predicate: u32, x: VReg, y: VReg) -> VReg {
        self.op_with(op, Flags::empty(), self.ty(x).with_bits(1), &[Operand::Imm(predicate.into()), x.into(), y.into()])
    }

    pub fn select(&mut self, condition: VReg, x: VReg, y: VReg) -> VReg {
        self.op(Op::Select, self.ty(x), &[condition, x, y])
    }

    /// Gives each lane `bits` bits, by a truncation or by the extension `extend`.
    pub fn resize(&mut self, extend: Op, x: VReg, bits: u32) -> VReg {
        let ty = self.ty(x);
        let op = match (bits < ty.bits(), extend) {
            _ if bits == ty.bits() => return x,
            (true, Op::FpExt) => Op::FpTrunc,
            (true, _) => Op::Trunc,
            (false, _) => extend,
        };
        self.op(op, ty.with_bits(bits), &[x])
    }

    /// The same bits in another type, pointers included.
    pub fn bitcast(&mut self, x: VReg, ty: Llt) -> VReg {
        let from = self.ty(x);
        if from == ty {
            x
        } else if from.has_pointers() {
            let integer = self.op(Op::PtrToInt, from.with_bits(from.bits()), &[x]);
            self.bitcast(integer, ty)
        } else if ty.has_pointers() {
            let integer = self.bitcast(x, ty.with_bits(ty.bits()));
            self.op(Op::IntToPtr, ty, &[integer])
        } else {
            self.op(Op::Bitcast, ty, &[x])
        }
    }

    /// `value` in every lane, cut to the lane's width.
    pub fn constant(&mut self, ty: Llt, value: u128) -> VReg {
        self.literal(Op::Constant, ty, value & ty.mask())
    }

    /// The float with these bits in every lane.
    pub fn float(&mut self, ty: Llt, bits: u128) -> VReg {
        self.literal(Op::FConstant, ty, bits)
    }

    pub fn undef(&mut self, ty: Llt) -> VReg {
        self.share(Op::Undef, ty, 0, |l| SmallVec::from([l.op(Op::Undef, ty, &[])]))[0]
    }

    fn literal(&mut self, op: Op, ty: Llt, value: u128) -> VReg {
        self.share(op, ty, value, |l| {
            if ty.is_vector() {
                let lane = l.literal(op, ty.element(), value);
                return SmallVec::from([l.splat(lane, ty.lanes())]);
            }
            let def = l.function.new_vreg(ty);
            l.emit(Inst::constant(op, def, value));
            SmallVec::from([l.resolve(def)])
        })[0]
    }

    /// Builds something only once before each position.
    pub(crate) fn share(&mut self, op: Op, ty: Llt, what: u128, build: impl FnOnce(&mut Self) -> Values) -> Values {
        let key = (self.position, op, ty, what);
        self.shared.get(&key).cloned().unwrap_or_else(|| {
            let values = build(self);
            self.shared.insert(key, values.clone());
            values
        })
    }

    /// `x`, safe to use twice: each use of an undefined value could see other bits.
    pub fn settled(&mut self, x: VReg) -> VReg {
        if self.is_undef(x) { self.constant(self.ty(x), 0) } else { x }
    }

    pub fn splat(&mut self, lane: VReg, lanes: u32) -> VReg {
        self.build_vector(&vec![lane; lanes as usize])
    }

    /// One lane is a scalar.
    pub fn build_vector(&mut self, lanes: &[VReg]) -> VReg {
        self.gather(Op::BuildVector, self.ty(lanes[0]).with_lanes(lanes.len() as u32), lanes)
    }

    /// The parts have one type, which may be a scalar.
    pub fn concat(&mut self, parts: &[VReg]) -> VReg {
        let part = self.ty(parts[0]);
        let op = if part.is_vector() { Op::Concat } else { Op::BuildVector };
        self.gather(op, part.with_lanes(part.lanes() * parts.len() as u32), parts)
    }

    /// A scalar of equal pieces, the lowest first.
    pub fn merge(&mut self, pieces: &[VReg]) -> VReg {
        self.gather(Op::Merge, Llt::scalar(self.ty(pieces[0]).bits() * pieces.len() as u32), pieces)
    }

    fn gather(&mut self, op: Op, ty: Llt, parts: &[VReg]) -> VReg {
        if let [only] = parts { *only } else { self.op(op, ty, parts) }
    }

    pub fn shuffle(&mut self, x: VReg, y: VReg, mask: &[i32]) -> VReg {
        let (ty, mask) = (self.ty(x).with_lanes(mask.len() as u32), self.function.add_mask(mask));
        self.op_with(Op::Shuffle, Flags::empty(), ty, &[x.into(), y.into(), mask])
    }

    /// Combines values with an associative opcode, as a balanced tree.
    pub fn tree(&mut self, op: Op, flags: Flags, values: &[VReg]) -> VReg {
        let mut level: Values = values.into();
        while level.len() > 1 {
            let join = |pair: &[VReg]| match *pair {
                [x, y] => self.op_with(op, flags, self.ty(x), &[x.into(), y.into()]),
                _ => pair[0],
            };
            level = level.chunks(2).map(join).collect();
        }
        level[0]
    }
}
