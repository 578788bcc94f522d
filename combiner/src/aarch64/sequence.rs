//! Turns a plan of the lane planner into nodes.

use super::idioms::logic_immediate;
use super::permutes::{CONSTANTS, PERMUTES, ZERO, source_of};
use super::plan::{Patch, Plan};
use super::trace::Trace;
use crate::node::Node;
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::{Llt, Op};
use smallvec::SmallVec;

pub(super) fn build(rewriter: &mut Rewriter<'_>, trace: &Trace, plan: &Plan, ty: Llt) -> Id {
    let (mut builder, size) = (Builder { rewriter, trace }, (ty.size() / 8) as u8);
    let mut value = builder.value(plan, size);
    if trace.has_undefined {
        value = builder.rewriter.frozen(value);
    }
    let value = builder.resized(value, size);
    rewriter.cast(value, ty)
}

struct Builder<'b, 'a> {
    rewriter: &'b mut Rewriter<'a>,
    trace: &'b Trace,
}

fn shape(size: u8, width: u8) -> Llt {
    Llt::vector((size / width).into(), 8 * u32::from(width))
}

impl Builder<'_, '_> {
    fn ty(&self, value: Id) -> Llt {
        self.rewriter.graph.ty(value)
    }

    /// The low `size` bytes of a vector, or the vector with unspecified bytes above it.
    fn resized(&mut self, value: Id, size: u8) -> Id {
        let ty = self.ty(value);
        let ty = if ty.has_pointers() || !ty.is_vector() || (ty.bits() == 64 && size == 8) { ty.recut(32) } else { ty };
        if ty.size() == 8 * u32::from(size) {
            return value;
        }
        let value = self.rewriter.cast(value, ty);
        if size == 8 {
            return self.rewriter.piece(ty.with_lanes(ty.lanes() / 2), value, 0);
        }
        let high = self.rewriter.undef(ty);
        self.rewriter.op(Op::Concat, ty.with_lanes(2 * ty.lanes()), &[value, high])
    }

    /// Poison must not spread to the neighbours that share a wider lane.
    fn shaped(&mut self, value: Id, size: u8, width: u8) -> Id {
        let value = if 8 * u32::from(width) > self.ty(value).bits() { self.rewriter.frozen(value) } else { value };
        let value = self.resized(value, size);
        self.rewriter.cast(value, shape(size, width))
    }

    fn operand(&mut self, plan: &Plan, size: u8, width: u8) -> Id {
        let value = self.value(plan, size);
        self.shaped(value, size, width)
    }

    /// The result of a 64-bit instruction, where `size` bytes are wanted.
    fn cleared(&mut self, value: Id, size: u8) -> Id {
        let ty = self.ty(value);
        if size == 8 || ty.size() == 128 || !self.trace.problem.map.contains(&ZERO) {
            return value;
        }
        let zero = self.rewriter.constant(ty, 0, false);
        self.rewriter.op(Op::Concat, ty.with_lanes(2 * ty.lanes()), &[value, zero])
    }

    /// The low `width` bytes of a scalar input, in a form that `dup` and `ins` take.
    fn scalar(&mut self, input: u8, width: u8) -> Option<Id> {
        let (class, bits) = (self.trace.sources[input as usize], 8 * u32::from(width));
        let (size, kind) = (self.ty(class).size(), self.trace.problem.inputs[input as usize]);
        if !kind.is_scalar || (size != bits && !kind.in_gpr) {
            return None;
        }
        let value = self.rewriter.cast(class, Llt::scalar(size));
        Some(self.rewriter.resize(value, Llt::scalar(if kind.in_gpr { bits.max(32) } else { bits }), Op::AnyExt))
    }

    fn insert(&mut self, vector: Id, element: Id, lane: u8) -> Id {
        let ty = self.ty(vector);
        let index = self.rewriter.amount(Op::InsertElt, ty, lane.into());
        self.rewriter.op(Op::InsertElt, ty, &[vector, element, index])
    }

    /// A vector of either size whose low `size` bytes are what the plan gives.
    fn value(&mut self, plan: &Plan, size: u8) -> Id {
        match plan {
            Plan::Any => self.rewriter.undef(shape(size, 4)),
            Plan::Constant(bits) => {
                self.rewriter.constant(shape(size, 4), bits & gmir_ir::low_bits(8 * u32::from(size)), false)
            }
            Plan::Input(input) => {
                let class = self.trace.sources[*input as usize];
                let width = (self.ty(class).size() / 8) as u8;
                match self.scalar(*input, width) {
                    Some(scalar) if width == 8 && self.rewriter.graph.leaf_kind(class).op != Some(Op::Load) => {
                        self.rewriter.cast(scalar, shape(8, 4))
                    }
                    Some(scalar) => {
                        let empty = self.rewriter.undef(shape(size.max(2 * width), width));
                        self.insert(empty, scalar, 0)
                    }
                    None => class,
                }
            }
            Plan::Permute(index, operands) => {
                let value = self.permute(*index, operands, size);
                self.cleared(value, size)
            }
            Plan::Repeat { from, width: 8, lane: 1, .. } if size == 8 => self.high_half(from),
            Plan::Repeat { from, width, lane, size: own } => {
                let value = self.repeat(from, *width, *lane, (*own).min(size).max(2 * width));
                self.cleared(value, size)
            }
            Plan::Insert(base, patches) => self.patched(base, patches, size),
            Plan::Low(plan) => {
                let low = self.value(plan, 8);
                let low = self.resized(low, 8);
                let low = if self.ty(low).is_vector() { low } else { self.shaped(low, 8, 4) };
                self.cleared(low, size)
            }
            Plan::And(plan, mask) => {
                let value = self.value(plan, size);
                let value = self.rewriter.frozen(value);
                let (value, mask) = (self.shaped(value, size, 4), self.value(&Plan::Constant(*mask), size));
                let node = Node::new(Op::And, shape(size, 4), &[value, mask], &[]);
                logic_immediate(self.rewriter, &node).unwrap_or_else(|| self.rewriter.insert(node, Usage::VALUE))
            }
            Plan::Blend(plans, mask) => {
                let [one, other] = [0, 1].map(|index| {
                    let value = self.value(&plans[index], size);
                    let value = self.rewriter.frozen(value);
                    self.shaped(value, size, 4)
                });
                let mask = self.value(&Plan::Constant(*mask), size);
                self.rewriter.op(Op::Bsp, shape(size, 4), &[mask, one, other])
            }
            Plan::Table(tables, indexes) => {
                let mut operands: SmallVec<Id, 3> = tables.iter().map(|table| self.operand(table, 16, 1)).collect();
                operands.push(self.rewriter.constant(
                    shape(size, 1),
                    u128::from_le_bytes(*indexes) & gmir_ir::low_bits(8 * u32::from(size)),
                    false,
                ));
                self.rewriter.op(if tables.len() == 1 { Op::Tbl1 } else { Op::Tbl2 }, shape(size, 1), &operands)
            }
        }
    }

    fn permute(&mut self, index: u8, plans: &[Plan], size_wanted: u8) -> Id {
        let permute = &PERMUTES.all[index as usize];
        let (op, size, width, ty) = (permute.op, permute.size, permute.width, shape(permute.size, permute.width));
        if permute.bytes[..8] == [8, 9, 10, 11, 12, 13, 14, 15] && size_wanted == 8 {
            return self.high_half(&plans[0]);
        }
        let first = match op {
            Op::Trunc => self.operand(&plans[0], 16, 2 * width),
            Op::ZExt if permute.amount == 0 => self.operand(&plans[0], 8, width / 2),
            Op::ZExt => {
                let whole = self.operand(&plans[0], 16, width / 2);
                self.rewriter.piece(shape(8, width / 2), whole, 1)
            }
            _ => self.operand(&plans[0], size, width),
        };
        let first = if matches!(op, Op::Shl | Op::LShr | Op::ZExt) { self.rewriter.frozen(first) } else { first };
        let mut operands: SmallVec<Id, 3> = SmallVec::from([first]);
        if op == Op::Ext || (Op::Zip1..=Op::Trn2).contains(&op) {
            operands.push(plans.get(1).map_or(first, |second| self.operand(second, size, width)));
        }
        if matches!(op, Op::Ext | Op::Shl | Op::LShr) {
            operands.push(self.rewriter.amount(op, ty, u32::from(permute.amount) * if op == Op::Ext { 1 } else { 8 }));
        }
        self.rewriter.op(op, ty, &operands)
    }

    /// As a piece, the high half folds into the instructions that read one.
    fn high_half(&mut self, plan: &Plan) -> Id {
        let whole = self.value(plan, 16);
        let ty = Some(self.ty(whole)).filter(|ty| ty.size() == 128 && ty.lanes() > 2).unwrap_or(shape(16, 4));
        let whole = self.shaped(whole, 16, (ty.bits() / 8) as u8);
        self.rewriter.piece(ty.with_lanes(ty.lanes() / 2), whole, 1)
    }

    fn repeat(&mut self, from: &Plan, width: u8, lane: u8, size: u8) -> Id {
        let ty = shape(size, width);
        if let (Plan::Input(input), 0) = (from, lane)
            && let Some(scalar) = self.scalar(*input, width)
        {
            return self.rewriter.op(Op::Dup, ty, &[scalar]);
        }
        let op = [Op::DupLane8, Op::DupLane16, Op::DupLane32, Op::DupLane64][width.ilog2() as usize];
        let vector = self.value(from, if lane * width < 8 { 8 } else { 16 });
        let operands = [self.shaped(vector, 16, width), self.rewriter.amount(op, ty, lane.into())];
        self.rewriter.op(op, ty, &operands)
    }

    fn patched(&mut self, base: &Plan, patches: &[Patch], size: u8) -> Id {
        let size = if patches.iter().any(|patch| patch.width == 8) { 16 } else { size };
        let mut vector = self.value(base, size);
        let mut written = 0u32;
        for &Patch { width, at, from } in patches {
            let (input, bytes) = (source_of(from), |start: u8| ((1 << width) - 1) << (start % 16));
            // Reading the base's lane from the vector so far lets llc build in place.
            let is_intact =
                matches!(base, Plan::Input(own) if *own == input) && written & bytes(from) == 0 && from % 16 < size;
            vector = self.shaped(vector, size, width);
            let element = if input >= CONSTANTS {
                let bytes = (0..width).rev().map(|offset| {
                    if from == ZERO { 0 } else { self.trace.problem.constants[(from % 16 + offset) as usize] }
                });
                let value = bytes.fold(0, |high, byte| high << 8 | u128::from(byte));
                self.rewriter.constant(Llt::scalar(8 * u32::from(width.max(4))), value, false)
            } else if let Some(scalar) = (from % 16 == 0 && !is_intact).then(|| self.scalar(input, width)).flatten() {
                scalar
            } else {
                let own = if self.ty(self.trace.sources[input as usize]).size() <= 64 && width < 8 { 8 } else { 16 };
                let source = if is_intact { vector } else { self.operand(&Plan::Input(input), own, width) };
                self.rewriter.extract(source, (from % 16 / width).into(), Usage::ELEMENT)
            };
            vector = self.insert(vector, element, at / width);
            written |= bytes(at);
        }
        vector
    }
}
