//! What the graph knows of the values that it does not compute: constants, and the results of the skeleton.

use super::{Builder, last_use, physical};
use crate::amdgpu;
use crate::facts::{self, Facts, Known};
use crate::graph::LeafKind;
use crate::node::Node;
use crate::uses::access_bits;
use crate::values::Value;
use egg::Id;
use gmir_ir::{Flags, Inst, Llt, Op, Traits, VReg};

impl Builder<'_, '_> {
    /// Notes the results of an instruction that stays out of the graph.
    #[inline(never)]
    pub(super) fn skeleton_results(&mut self, inst: &Inst, needs_facts: bool) {
        for (index, def) in inst.defs().enumerate() {
            if needs_facts {
                self.values[def.index()].facts = self.derived_facts.len() as u32;
                self.derived_facts.push(self.skeleton_facts(inst, index, def));
            }
            self.values[def.index()].reach = self.dominated.end;
        }
    }

    #[inline(never)]
    pub(super) fn note_uniformity(&mut self, inst: &Inst) {
        if amdgpu::gives_uniform(self.function, inst, |reg| self.values[reg.index()].is_uniform) {
            inst.defs().for_each(|def| self.values[def.index()].is_uniform = true);
        }
    }

    /// Adds a constant, or a vreg of the skeleton.
    #[inline(never)]
    pub(super) fn leaf(&mut self, reg: VReg) -> Id {
        let entry = &self.uses[reg];
        let def = entry.def.of(self.function);
        self.in_graph.push(reg);
        if self.values[reg.index()].is_literal {
            let constant = match def.literal() {
                Some(bits) => self.rewriter.constant(self.function.ty(reg), bits, def.op() == Op::FConstant),
                None => self.rewriter.undef(self.function.ty(reg)),
            };
            self.rewriter.graph.entry_mut(constant).is_input = true;
            let value = &mut self.values[reg.index()];
            (value.node, value.is_pure) = (Some(constant), true);
            return constant;
        }
        let facts = self.facts(reg);
        let graph = &mut self.rewriter.graph;
        let register =
            def.operands().first().filter(|_| def.op() == Op::Copy).and_then(|source| physical(self.function, *source));
        graph.leaves.push(LeafKind { op: Some(def.op()), register, is_uniform: self.values[reg.index()].is_uniform });
        let node = Node::new(Op::Copy, self.function.ty(reg), &[], &[reg.0, graph.leaves.len() as u32 - 1]);
        let leaf = graph.add_leaf(&node, facts, entry.def.block, entry.usage);
        graph.entry_mut(leaf).last_use = last_use(entry, entry.def.block);
        self.values[reg.index()].node = Some(leaf);
        leaf
    }

    pub(super) fn facts(&self, reg: VReg) -> Facts {
        match self.values[reg.index()] {
            Value { reach: 0, .. } => Facts::NONE,
            // Each use of it, and of a phi or copy of it, may see other bits.
            Value { node: Some(node), .. } if self.rewriter.graph.is_undef(self.rewriter.graph.resolve(node)) => {
                Facts::NONE
            }
            Value { node: Some(node), .. } => self.rewriter.graph.facts(self.rewriter.graph.resolve(node)),
            Value { node: None, is_literal: true, .. } => {
                let bits = self.uses.def(self.function, reg).literal();
                bits.map_or(Facts::NONE, |bits| Facts::exactly(bits, self.function.ty(reg).bits()))
            }
            Value { facts: 0, .. } => {
                let def = self.uses.def(self.function, reg);
                self.skeleton_facts(def, usize::from(def.defs().next() != Some(reg)), reg)
            }
            Value { facts, .. } => self.derived_facts[facts as usize],
        }
    }

    /// Registers and memory hold plain bits, never poison.
    #[inline]
    fn skeleton_facts(&self, inst: &Inst, index: usize, def: VReg) -> Facts {
        let ty = self.function.ty(def);
        let in_memory = || access_bits(self.function, inst).unwrap_or(ty.bits());
        match (inst.op(), index) {
            _ if ty.is_none() || ty.is_scalable() => Facts::NONE,
            (Op::ZExtLoad | Op::IndexedZExtLoad, 0) if ty.is_scalar() => Facts::zero_extended(in_memory(), ty.bits()),
            (Op::SExtLoad | Op::IndexedSExtLoad, 0) if ty.is_scalar() => Facts::sign_extended(in_memory(), ty.bits()),
            (Op::Phi, _) => inst.uses().map(|reg| self.facts(reg)).reduce(Facts::either).unwrap_or(Facts::NONE),
            (op @ (Op::AssertZext | Op::AssertSext), _) => {
                let value = Known { ty: self.function.ty(inst.reg(0)), facts: &self.facts(inst.reg(0)) };
                let bits = Known { ty: Llt::S32, facts: &Facts::immediate(inst.imm(1).clamp(0, 255) as u32) };
                facts::transfer(op, Flags::empty(), ty, &[value, bits])
            }
            (op, _) if op.is(Traits::LOAD) && index == 0 || op == Op::Freeze => Facts::PLAIN,
            (op, _) => {
                let no_poison = (op == Op::Copy
                    || op == Op::FoldBarrier
                    || (Op::UAddO..=Op::SSubE).contains(&op)
                    || inst.uses().next().is_none())
                    && inst.uses().all(|reg| self.facts(reg).no_poison);
                let is_carry = index == 1 && ty.is_scalar() && (Op::UAddO..=Op::SSubE).contains(&op);
                Facts { no_poison, ..if is_carry { Facts::zero_extended(1, ty.bits()) } else { Facts::NONE } }
            }
        }
    }
}
