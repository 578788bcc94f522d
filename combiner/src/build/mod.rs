//! Splits a function into its skeleton and its pure values, and puts the values into the graph.

mod leaves;

use crate::aarch64;
use crate::cost::Model;
use crate::facts::Facts;
use crate::graph::{Home, Marks};
use crate::node::Node;
use crate::regions::Span;
use crate::rewrite::Rewriter;
use crate::uses::{Entry, Place, Usage, Uses};
use crate::values::{Value, Values};
use egg::Id;
use gmir_ir::opcode::Kind;
use gmir_ir::{Cfg, Dialect, Error, Flags, Function, Inst, Llt, Op, Operand, Traits, VReg};
use smallvec::SmallVec;
use std::ops::Range;

struct Builder<'b, 'a> {
    rewriter: &'b mut Rewriter<'a>,
    function: &'b Function,
    uses: &'b Uses,
    values: &'b mut [Value],
    in_graph: &'b mut Vec<VReg>,
    derived_facts: &'b mut Vec<Facts>,
    has_scalable: bool,
    /// The places in dominator order of the current block and of those below it.
    dominated: Range<u32>,
}

/// The spans must be in dominator order, so that every operand is in the graph before its user.
#[inline(never)]
pub(crate) fn build(
    rewriter: &mut Rewriter<'_>,
    function: &Function,
    cfg: &Cfg,
    region: &[Span],
    uses: &Uses,
    Values { all, in_graph, derived_facts, has_scalable }: &mut Values,
) -> Result<(), Error> {
    let (has_scalable, dominated) = (*has_scalable, 0..0);
    let mut builder =
        Builder { rewriter, function, uses, values: all, in_graph, derived_facts, has_scalable, dominated };
    let mut position = 0;
    for span @ &Span { block, .. } in region {
        (builder.rewriter.loop_depth, builder.dominated) = (cfg.loop_depth[block as usize], cfg.dominated(block));
        for (index, inst) in span.code(function) {
            position += 1;
            builder.rewriter.graph.cursor = Place { block, index };
            builder.rewriter.move_to(Home { block, position });
            builder.instruction(inst)?;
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
    fn instruction(&mut self, inst: &Inst) -> Result<(), Error> {
        let (op, (results, operands)) = (inst.op(), inst.parts());
        match (op, results, operands) {
            _ if !op.is(Traits::PURE) && op != Op::Copy && op != Op::Freeze => {}
            (Op::Copy | Op::Freeze, [Operand::Reg(to)], [Operand::Reg(from)]) if self.is_idle(op, *to, *from) => {
                self.check_use(inst, *from)?;
                let class = self.class(*from);
                self.alias(*to, class);
                return Ok(());
            }
            (Op::Copy | Op::Freeze, ..) => {}
            _ if self.function.is_referred_to(inst) || self.has_scalable && self.is_scalable(inst) => {}
            (Op::Constant | Op::FConstant, [Operand::Reg(def)], [Operand::Literal(_), ..])
            | (Op::Undef, [Operand::Reg(def)], _) => {
                // A constant enters the graph only if a value there uses it.
                let value = &mut self.values[def.index()];
                (value.is_literal, value.is_uniform, value.reach) = (true, true, self.dominated.end);
                return Ok(());
            }
            _ if self.is_value(inst, results, operands) => return self.value(inst, results, operands),
            _ => {}
        }
        self.skeleton(inst, results, operands)
    }

    #[inline(always)]
    fn check_use(&self, inst: &Inst, reg: VReg) -> Result<(), Error> {
        if self.values[reg.index()].reach > self.dominated.start || inst.is_phi() {
            return Ok(());
        }
        Err(self.undefined_use(inst, reg))
    }

    #[cold]
    fn undefined_use(&self, inst: &Inst, reg: VReg) -> Error {
        let name = self.function.vreg_name(reg);
        Error::new(inst.offset(), format!("{name} is used here, but is not defined on every path to here"))
    }

    #[cold]
    fn is_scalable(&self, inst: &Inst) -> bool {
        inst.defs().chain(inst.uses()).any(|reg| self.function.ty(reg).is_scalable())
    }

    /// Notes an instruction that stays out of the graph.
    #[inline(always)]
    fn skeleton(&mut self, inst: &Inst, results: &[Operand], operands: &[Operand]) -> Result<(), Error> {
        let (op, mut has_uses, mut has_marks) = (inst.op(), false, false);
        for operand in operands {
            has_marks |= matches!(operand, Operand::Marked { .. });
            if let Some(reg) = operand.used() {
                self.check_use(inst, reg)?;
                (has_uses, self.values[reg.index()].is_root) = (true, true);
            }
        }
        if self.rewriter.graph.model == Model::Amdgpu && !matches!(results, [] | [Operand::Phys(_)]) {
            self.note_uniformity(inst);
        }
        // Most leaves are never asked for, and their facts can wait. Those that others' facts go into cannot.
        let needs_facts = has_uses && !op.is(Traits::LOAD) && op != Op::PtrAdd;
        match *results {
            [] | [Operand::Phys(_)] if !has_marks => {}
            [Operand::Reg(def)] if !has_marks && !needs_facts => self.values[def.index()].reach = self.dominated.end,
            _ => self.skeleton_results(inst, needs_facts),
        }
        Ok(())
    }

    /// Whether a pure instruction belongs in the graph.
    #[inline(always)]
    fn is_value(&self, inst: &Inst, results: &[Operand], operands: &[Operand]) -> bool {
        let (op, is_vreg) = (inst.op(), |operand: &Operand| matches!(operand, Operand::Reg(_)));
        let fits =
            |operand: &Operand| matches!(operand, Operand::Reg(_) | Operand::Imm(0..=0xffff_ffff) | Operand::Mask(_));
        !op.is(Traits::CONVERGENT | Traits::SELECTED)
            && (Flags::FAST_MATH | Flags::POISON | Flags::LIVENESS).contains(inst.flags())
            && (matches!(results, [Operand::Reg(_)]) || op == Op::Unmerge && results.iter().all(is_vreg))
            && match (op, operands) {
                (Op::PtrAdd, [Operand::Reg(base), Operand::Reg(offset)]) => {
                    !self.is_plain_address(inst.def(0), *base, *offset)
                }
                (Op::Bitcast, _) if self.function.has_typed_scalars() => false,
                (_, [Operand::Reg(_)] | [Operand::Reg(_), Operand::Reg(_)]) => true,
                (Op::ICmp | Op::FCmp, [Operand::Imm(_), Operand::Reg(_), Operand::Reg(_)]) => true,
                _ if operands.iter().all(is_vreg) => true,
                _ => {
                    operands.len() <= 4
                        && operands.iter().all(fits)
                        && op.signature().operands.iter().all(|slot| slot.kind != Kind::Any)
                }
            }
    }

    /// Adds an instruction to the graph.
    #[inline(always)]
    fn value(&mut self, inst: &Inst, results: &[Operand], operands: &[Operand]) -> Result<(), Error> {
        let (op, def) = (inst.op(), results[0].reg().expect("a value is a vreg"));
        let mut node = Node::new(op, self.function.ty(def), &[], &[]);
        if operands.len() > 4 {
            node = self.long_node(inst, node.ty)?;
        } else {
            for operand in operands {
                if let Operand::Reg(reg) = *operand {
                    self.check_use(inst, reg)?;
                    node.push(self.class(reg));
                }
            }
            for operand in if node.has_arity(operands.len() as u8) { &[] } else { operands } {
                match *operand {
                    Operand::Imm(value) => node.push_immediate(value as u32),
                    Operand::Mask(mask) => {
                        node.push_immediate(self.rewriter.graph.mask_number(self.function.mask(mask)))
                    }
                    _ => {}
                }
            }
        }
        if op == Op::Unmerge {
            self.pieces(inst, node.arg(0));
        } else {
            node.set_flags(inst.flags());
            let is_literal = op == Op::BuildVector && inst.uses().all(|lane| self.is_spelled(lane));
            self.add(def, &mut node, is_literal);
        }
        Ok(())
    }

    #[inline(never)]
    fn long_node(&mut self, inst: &Inst, ty: Llt) -> Result<Node, Error> {
        inst.uses().try_for_each(|reg| self.check_use(inst, reg))?;
        let classes: SmallVec<Id, 16> = inst.uses().map(|reg| self.class(reg)).collect();
        Ok(self.rewriter.graph.variadic(inst.op(), ty, &classes))
    }

    #[inline(never)]
    fn pieces(&mut self, unmerge: &Inst, whole: Id) {
        for (index, def) in (0..).zip(unmerge.defs()) {
            let mut piece = Node::new(Op::Piece, self.function.ty(def), &[whole], &[index]);
            match self.rewriter.shortcut(&piece) {
                Some(value) => self.alias(def, value),
                None => self.add(def, &mut piece, false),
            }
        }
    }

    /// Whether a lane is a constant that may stay as it is written.
    fn is_spelled(&mut self, lane: VReg) -> bool {
        let class = self.class(lane);
        let node = self.rewriter.graph.node(class);
        // LLVM 19 crashes on some vectors of float constants, and takes the same bits as integers.
        let is_safe = self.function.dialect != Dialect::Llvm19 || node.op == Op::Constant;
        self.values[lane.index()].is_literal && node.is_constant() && is_safe
    }

    /// A base and an offset that llc folds into every user. There is nothing to gain, and one instruction in ten is such.
    #[inline]
    fn is_plain_address(&self, sum: VReg, base: VReg, offset: VReg) -> bool {
        let (usage, graph) = (self.uses[sum].usage, &self.rewriter.graph);
        graph.model == Model::Neon
            && usage.is_only(Usage::ADDRESS)
            && self.uses[base].op != Op::PtrAdd
            && self.values[base.index()].node.is_none_or(|base| graph.node(graph.resolve(base)).op != Op::PtrAdd)
            && self
                .uses
                .constant(self.function, offset)
                .is_some_and(|offset| offset != 0 && aarch64::is_folded_offset(offset, usage))
    }

    #[inline(always)]
    fn add(&mut self, def: VReg, node: &mut Node, is_literal: bool) {
        self.rewriter.destination = if node.ty.is_vector() { self.destination(def) } else { None };
        let id = self.rewriter.insert_node(node, self.uses[def].usage);
        let graph = &self.rewriter.graph;
        self.define(def, id, is_literal && graph.node(graph.resolve(id)).is_constant());
    }

    /// The number of the physical register that a value goes to, if casts alone lie on the way.
    #[inline(never)]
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

    #[inline(always)]
    fn define(&mut self, def: VReg, node: Id, is_literal: bool) {
        let (graph, entry) = (&mut self.rewriter.graph, &self.uses[def]);
        graph.entry_mut(node).is_input = true;
        let class = graph.resolve(node);
        graph.use_as(class, entry.usage);
        let class = graph.entry_mut(class);
        class.last_use = class.last_use.max(last_use(entry, class.home.block));
        class.has_several_uses |= entry.count > 1;
        let is_uniform = class.marks.contains(Marks::UNIFORM);
        let is_pinned = self.function.vregs[def.index()].pinned;
        let value = &mut self.values[def.index()];
        (value.node, value.reach, value.is_uniform) = (Some(node), self.dominated.end, is_uniform);
        (value.is_pure, value.is_literal, value.is_root) = (true, is_literal, value.is_root | is_pinned);
        self.in_graph.push(def);
    }

    /// A copy between plain vregs of one type, or a freeze of what is already defined, is just its operand.
    fn is_idle(&self, op: Op, to: VReg, from: VReg) -> bool {
        let [new, old] = [to, from].map(|reg| &self.function.vregs[reg.index()]);
        (new.ty, new.spelling) == (old.ty, old.spelling)
            && !new.ty.is_none()
            && !new.ty.is_scalable()
            && new.class.is_empty()
            && old.class.is_empty()
            && (op == Op::Copy || self.facts(from).no_poison)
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
}
