//! Splits a function into its skeleton and its pure values, and puts the values into the graph.

use crate::aarch64;
use crate::cost::Model;
use crate::facts::{self, Facts, Known};
use crate::graph::{Home, LeafKind};
use crate::node::Node;
use crate::regions::Span;
use crate::rewrite::Rewriter;
use crate::uses::{Entry, Place, Usage, Uses, access_bits};
use crate::values::{Value, Values};
use egg::Id;
use gmir_ir::opcode::Kind;
use gmir_ir::{Cfg, Dialect, Error, Flags, Function, Inst, Op, Operand, Traits, VReg};
use smallvec::SmallVec;

struct Builder<'b, 'a> {
    rewriter: &'b mut Rewriter<'a>,
    function: &'b Function,
    cfg: &'b Cfg,
    uses: &'b Uses,
    values: &'b mut [Value],
    in_graph: &'b mut Vec<VReg>,
    derived_facts: &'b mut Vec<Facts>,
    uniform: &'b [bool],
}

/// The spans must be in dominator order, so that every operand is in the graph before its user.
#[inline(never)]
pub(crate) fn build(
    rewriter: &mut Rewriter<'_>,
    function: &Function,
    cfg: &Cfg,
    region: &[Span],
    uses: &Uses,
    Values { all, in_graph, derived_facts, uniform }: &mut Values,
) -> Result<(), Error> {
    let mut builder = Builder { rewriter, function, cfg, uses, values: all, in_graph, derived_facts, uniform };
    let mut position = 0;
    for span @ &Span { block, .. } in region {
        builder.rewriter.loop_depth = cfg.loop_depth[block as usize];
        for (index, inst) in span.code(function) {
            position += 1;
            builder.rewriter.graph.cursor = Place { block, index };
            builder.rewriter.move_to(Home { block, position });
            builder.instruction(inst, block)?;
        }
    }
    Ok(())
}

/// The first letter and the number of a physical register such as `$q1`.
fn physical(function: &Function, operand: Operand) -> Option<(u8, u8)> {
    let Operand::Phys(text) = operand else { return None };
    let name = function.text(text).strip_prefix('$')?;
    Some((*name.as_bytes().first()?, name.get(1..)?.parse().unwrap_or(u8::MAX)))
}

fn last_use(entry: &Entry, block: u32) -> u32 {
    // A user before the def is a phi at the top of a loop.
    let is_local = entry.count == 0 || (entry.user.block == block && entry.user > entry.def);
    if is_local { entry.user.index } else { u32::MAX }
}

impl Builder<'_, '_> {
    #[inline]
    fn instruction(&mut self, inst: &Inst, block: u32) -> Result<(), Error> {
        let op = inst.op();
        let is_literal = match op {
            Op::Constant | Op::FConstant => inst.literal().is_some(),
            Op::Undef => !self.function.ty(inst.def(0)).is_scalable(),
            _ => false,
        };
        if is_literal && !self.function.is_referred_to(inst) {
            // A constant enters the graph only if a value there uses it.
            let value = &mut self.values[inst.def(0).index()];
            (value.is_literal, value.block) = (true, Some(block));
            return Ok(());
        }
        let (mut has_uses, mut has_marks) = (false, false);
        for operand in inst.operands() {
            has_marks |= matches!(operand, Operand::Marked { .. });
            let (Operand::Reg(reg) | Operand::Marked { reg, is_def: false, .. }) = *operand else { continue };
            has_uses = true;
            let from = self.values[reg.index()].block;
            if from != Some(block) && !inst.is_phi() && !from.is_some_and(|from| self.cfg.dominates(from, block)) {
                let name = self.function.vreg_name(reg);
                let message = format!("{name} is used here, but is not defined on every path to here");
                return Err(Error::new(inst.offset(), message));
            }
        }
        if !has_marks && self.pure(inst) {
            return Ok(());
        }
        if has_uses {
            inst.uses().for_each(|reg| self.values[reg.index()].is_root = true);
        }
        if inst.results().is_empty() && !has_marks {
            return Ok(());
        }
        // Most leaves are never asked for, and their facts can wait. Those that others' facts go into cannot.
        if has_uses && !op.is(Traits::LOAD) && op != Op::PtrAdd {
            for (index, def) in inst.defs().enumerate() {
                self.values[def.index()].facts = self.derived_facts.len() as u32;
                self.derived_facts.push(self.skeleton_facts(inst, index, def));
            }
        }
        inst.defs().for_each(|def| self.values[def.index()].block = Some(block));
        Ok(())
    }

    /// Adds the instruction to the graph, if it belongs there.
    #[inline]
    fn pure(&mut self, inst: &Inst) -> bool {
        let (op, function) = (inst.op(), self.function);
        if matches!(op, Op::Copy | Op::Freeze) {
            return self.copy(inst);
        }
        if !op.is(Traits::PURE) || inst.literal().is_some() || (op == Op::PtrAdd && self.is_plain_address(inst)) {
            return false;
        }
        let is_plain = |operand: &Operand| match *operand {
            Operand::Reg(reg) => !function.ty(reg).is_scalable(),
            Operand::Imm(value) => u32::try_from(value).is_ok(),
            Operand::Mask(_) => true,
            _ => false,
        };
        if op.is(Traits::CONVERGENT)
            || op.is_selected()
            || !(Flags::FAST_MATH | Flags::POISON | Flags::LIVENESS).contains(inst.flags())
            || !inst.results().iter().chain(inst.operands()).all(is_plain)
            || function.is_referred_to(inst)
            || (inst.results().len() != 1 && op != Op::Unmerge)
            || (op == Op::Bitcast && function.has_typed_scalars())
        {
            return false;
        }
        let (def, ty) = (inst.def(0), function.ty(inst.def(0)));
        let mut operands: SmallVec<[Id; 4]> = SmallVec::new();
        inst.uses().for_each(|reg| operands.push(self.class(reg)));
        let graph = &mut self.rewriter.graph;
        let node = match (op, inst.operands()) {
            (Op::Unmerge, _) => {
                for (index, def) in (0..).zip(inst.defs()) {
                    let piece = Node::new(Op::Piece, ty, &operands, &[index]);
                    match self.rewriter.shortcut(&piece) {
                        Some(value) => self.alias(def, value),
                        None => self.add(def, piece, false),
                    }
                }
                return true;
            }
            (_, [_, _, Operand::Mask(mask)]) => graph.shuffle(ty, [operands[0], operands[1]], function.mask(*mask)),
            (_, all) if all.len() == operands.len() => graph.variadic(op, ty, &operands),
            (Op::ICmp | Op::FCmp, [Operand::Imm(predicate), ..]) => Node::new(op, ty, &operands, &[*predicate as u32]),
            (_, all) if all.len() <= 4 && !op.signature().operands.iter().any(|slot| slot.kind == Kind::Any) => {
                let immediates = all
                    .iter()
                    .filter_map(|operand| if let Operand::Imm(value) = operand { Some(*value as u32) } else { None });
                Node::new(op, ty, &operands, &immediates.collect::<SmallVec<[u32; 2]>>())
            }
            _ => return false,
        };
        let is_spelled = |(reg, class): (VReg, &Id)| {
            // LLVM 19 crashes on some vectors of float constants, and takes the same bits as integers.
            let is_safe = function.dialect != Dialect::Llvm19 || graph.node(*class).op == Op::Constant;
            self.values[reg.index()].is_literal && graph.node(*class).is_constant() && is_safe
        };
        let is_literal = op == Op::BuildVector && inst.uses().zip(&operands).all(is_spelled);
        self.add(def, node.with_flags(inst.flags()), is_literal);
        true
    }

    /// A base and an offset that llc folds into every user. There is nothing to gain, and one instruction in ten is such.
    #[inline]
    fn is_plain_address(&self, inst: &Inst) -> bool {
        let (usage, base) = (self.uses[inst.def(0)].usage, self.values[inst.reg(0).index()].node);
        let graph = &self.rewriter.graph;
        graph.model == Model::Neon
            && usage.is_only(Usage::ADDRESS)
            && self.uses[inst.reg(0)].op != Op::PtrAdd
            && base.is_none_or(|base| graph.node(graph.resolve(base)).op != Op::PtrAdd)
            && self
                .uses
                .constant(self.function, inst.reg(1))
                .is_some_and(|offset| offset != 0 && aarch64::is_folded_offset(offset, usage))
    }

    #[inline]
    fn add(&mut self, def: VReg, node: Node, is_literal: bool) {
        let entry = &self.uses[def];
        self.rewriter.destination = node.ty.is_vector().then(|| self.destination(def)).flatten();
        let id = self.rewriter.insert_node(node, entry.usage);
        let found = self.rewriter.graph.node(self.rewriter.graph.resolve(id));
        self.define(def, id, is_literal && found.is_constant());
    }

    /// The number of the physical register that a value goes to, if casts alone lie on the way.
    fn destination(&self, mut reg: VReg) -> Option<u8> {
        for _ in 0..4 {
            let user = Some(&self.uses[reg]).filter(|entry| entry.count == 1)?.user.of(self.function);
            match (user.op(), *user.results().first()?) {
                (Op::Bitcast | Op::Freeze | Op::Unmerge, Operand::Reg(next)) => reg = next,
                (Op::Copy, to) => return physical(self.function, to).map(|(_, number)| number),
                _ => return None,
            }
        }
        None
    }

    #[inline]
    fn define(&mut self, def: VReg, node: Id, is_literal: bool) {
        let (graph, entry) = (&mut self.rewriter.graph, &self.uses[def]);
        graph.entry_mut(node).is_input = true;
        let class = graph.resolve(node);
        graph.use_as(class, entry.usage);
        let class = graph.entry_mut(class);
        class.last_use = class.last_use.max(last_use(entry, class.home.block));
        let is_pinned = self.function.vregs[def.index()].pinned;
        let (value, block) = (&mut self.values[def.index()], Some(self.rewriter.home.block));
        *value =
            Value { node: Some(node), is_pure: true, is_literal, block, is_root: value.is_root || is_pinned, ..*value };
        self.in_graph.push(def);
    }

    /// A copy between plain vregs of one type, or a freeze of what is already defined, is just its operand.
    fn copy(&mut self, inst: &Inst) -> bool {
        let ([Operand::Reg(to)], [Operand::Reg(from)]) = (inst.results(), inst.operands()) else { return false };
        let [new, old] = [to, from].map(|reg| &self.function.vregs[reg.index()]);
        if new.ty != old.ty
            || new.spelling != old.spelling
            || new.ty.is_none()
            || new.ty.is_scalable()
            || !new.class.is_empty()
            || !old.class.is_empty()
        {
            return false;
        }
        let class = self.class(*from);
        let graph = &self.rewriter.graph;
        if inst.op() == Op::Freeze && (!graph.facts(class).no_poison || graph.is_undef(class)) {
            return false;
        }
        self.alias(*to, class);
        true
    }

    /// Lets a vreg stand for a value that is there already.
    fn alias(&mut self, def: VReg, class: Id) {
        let was_input = self.rewriter.graph.entry(class).is_input;
        self.define(def, class, false);
        self.rewriter.graph.entry_mut(class).is_input = was_input;
        self.values[def.index()].is_alias = true;
    }

    /// The class of an operand; for a vreg of the skeleton, its leaf.
    #[inline(always)]
    fn class(&mut self, reg: VReg) -> Id {
        match self.values[reg.index()].node {
            Some(node) => self.rewriter.graph.resolve(node),
            None => self.leaf(reg),
        }
    }

    /// Adds a constant, or a vreg of the skeleton.
    fn leaf(&mut self, reg: VReg) -> Id {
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
        graph.leaves.push(LeafKind {
            op: Some(def.op()),
            register,
            is_uniform: self.uniform.get(reg.index()) == Some(&true),
        });
        let node = Node::new(Op::Copy, self.function.ty(reg), &[], &[reg.0, graph.leaves.len() as u32 - 1]);
        let leaf = graph.add_leaf(node, || facts, entry.def.block, entry.usage);
        graph.entry_mut(leaf).last_use = last_use(entry, entry.def.block);
        self.values[reg.index()].node = Some(leaf);
        leaf
    }

    fn facts(&self, reg: VReg) -> Facts {
        match self.values[reg.index()] {
            Value { block: None, .. } => Facts::NONE,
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
        let known = |reg: VReg| Known { ty: self.function.ty(reg), facts: self.facts(reg) };
        match (inst.op(), index) {
            _ if ty.is_none() || ty.is_scalable() => Facts::NONE,
            (Op::ZExtLoad | Op::IndexedZExtLoad, 0) if ty.is_scalar() => Facts::zero_extended(in_memory(), ty.bits()),
            (Op::SExtLoad | Op::IndexedSExtLoad, 0) if ty.is_scalar() => Facts::sign_extended(in_memory(), ty.bits()),
            (Op::Phi, _) => inst.uses().map(|reg| self.facts(reg)).reduce(Facts::either).unwrap_or(Facts::NONE),
            (op @ (Op::AssertZext | Op::AssertSext), _) => facts::transfer(
                op,
                Flags::empty(),
                ty,
                &[known(inst.reg(0)), Known::immediate(inst.imm(1).clamp(0, 255) as u32)],
            ),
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
