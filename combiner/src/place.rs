//! Writes the chosen nodes back between the instructions of the skeleton.
//!
//! A value that the input has stays where it was, under its name. A new one goes just before its first user.

use crate::cost::{ONE, Price};
use crate::extract::{Form, Inner, Selection};
use crate::graph::Graph;
use crate::node::Node;
use crate::regions::Span;
use crate::values::{Value, Values};
use egg::Id;
use gmir_ir::opcode::Kind;
use gmir_ir::{Cfg, Error, Function, Inst, Llt, Op, Operand, Origin, Place, Traits, VReg};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// What placement has done so far. The input's instructions keep their places until [`Placement::finish`].
pub(crate) struct Placement {
    /// For each vreg of the input, the vreg that has its value now.
    renamed: Vec<Option<VReg>>,
    additions: Vec<(Place, Inst)>,
    has_changed: bool,
    /// There are comments, debug instructions, or phis after other instructions.
    has_strays: bool,
}

struct Placer<'p> {
    function: &'p mut Function,
    graph: &'p Graph<'p>,
    cfg: &'p Cfg,
    values: &'p [Value],
    done: &'p mut Placement,
    forms: Vec<Form>,
    private: HashMap<Id, Inner>,
    /// For each class, the vreg that last held it, and that vreg's block.
    held: Vec<Option<(VReg, u32)>>,
    /// The results of the unmerges in this block, by source and piece type.
    pieces: HashMap<(VReg, Llt), SmallVec<VReg, 4>>,
    /// Where new instructions go, and the instruction that they stand for.
    place: Place,
    origin: Origin,
    offset: usize,
}

impl Placement {
    pub fn new(function: &Function) -> Placement {
        let renamed = (0..function.vregs.len() as u32).map(|index| Some(VReg(index))).collect();
        Placement {
            renamed,
            additions: Vec::with_capacity(function.vregs.len() / 4),
            has_changed: false,
            has_strays: false,
        }
    }

    /// Rewrites one region. Constants that nothing uses are left for dead-code removal.
    #[inline(never)]
    pub fn place(
        &mut self,
        function: &mut Function,
        graph: &Graph<'_>,
        cfg: &Cfg,
        region: &[Span],
        values: &Values,
        Selection(forms, private): Selection,
    ) -> Result<(), Error> {
        values.pure().for_each(|reg| self.renamed[reg.index()] = values[reg.index()].is_literal.then_some(reg));
        let (held, (pieces, place, origin, offset)) = (vec![None; graph.size()], Default::default());
        let mut placer =
            Placer { function, graph, cfg, values, done: self, forms, private, held, pieces, place, origin, offset };
        for span in region {
            let mut block = std::mem::take(&mut placer.function.blocks[span.block as usize]);
            let mut is_at_top = span.indexes.start == 0;
            placer.pieces.clear();
            for index in span.indexes.clone() {
                let inst = &mut block.insts[index as usize];
                placer.place = Place { block: span.block, index };
                if inst.is_phi() || inst.op().is(Traits::META) {
                    placer.done.has_strays |= !(inst.is_phi() && is_at_top);
                    continue;
                }
                is_at_top = false;
                if !placer.instruction(inst)? {
                    block.take(index);
                }
            }
            placer.function.blocks[span.block as usize] = block;
        }
        Ok(())
    }

    /// Says whether the function has changed.
    pub fn finish(self, function: &mut Function, cfg: &Cfg) -> bool {
        let Placement { renamed, additions, mut has_changed, has_strays } = self;
        function.splice(additions);
        for (index, block) in (0..).zip(&mut function.blocks) {
            // Phis come first in their block, and most functions have nothing else to rename late.
            let is_reachable = cfg.is_reachable(index);
            let candidates = block.insts.iter_mut().take_while(|inst| inst.is_phi() || has_strays || !is_reachable);
            for inst in candidates.filter(|inst| inst.is_phi() || inst.op().is(Traits::META) || !is_reachable) {
                has_changed |= inst.map_uses(|reg| renamed.get(reg.index()).copied().flatten().unwrap_or(reg));
            }
        }
        function.forget_debug_values(|reg| renamed.get(reg.index()) == Some(&None));
        has_changed
    }
}

impl Placer<'_> {
    /// Says whether the instruction stays.
    #[inline]
    fn instruction(&mut self, inst: &mut Inst) -> Result<bool, Error> {
        let first = inst.results().first().and_then(|result| result.reg());
        let Some(def) = first.filter(|def| self.values[def.index()].is_pure) else {
            let renamed = &self.done.renamed[..];
            self.done.has_changed |= inst.map_uses(|reg| renamed[reg.index()].unwrap_or(reg));
            return Ok(true);
        };
        if self.values[def.index()].is_literal {
            self.hold(self.class_of(def), def);
            return Ok(true);
        }
        (self.origin, self.offset) = (self.function.origin(inst), inst.offset());
        if inst.op() != Op::Unmerge {
            let (class, stays) = (self.class_of(def), self.keeps_its_node(def, inst));
            if stays {
                self.update_operands(inst)?;
                self.keep_result(class, def);
            } else {
                self.rebuild(def)?
            }
            self.done.has_changed |= !stays;
            return Ok(stays);
        }
        self.unmerge(inst)
    }

    /// Says whether it stays.
    #[inline(never)]
    fn unmerge(&mut self, inst: &mut Inst) -> Result<bool, Error> {
        let defs: SmallVec<VReg, 4> = inst.defs().collect();
        let stays: SmallVec<bool, 4> = defs.iter().map(|def| self.keeps_its_node(*def, inst)).collect();
        if stays.contains(&true) {
            self.keep_unmerge(inst, &stays)?;
            self.place.index += 1;
        }
        for (def, _) in defs.into_iter().zip(&stays).filter(|(_, stays)| !**stays) {
            // The unused results of an unmerge that stays are no change.
            self.done.has_changed |= self.is_needed(def) || !stays.contains(&true);
            self.rebuild(def)?;
        }
        Ok(stays.contains(&true))
    }

    #[inline]
    fn class_of(&self, reg: VReg) -> Id {
        self.graph.resolve(self.values[reg.index()].node.expect("a pure value has a node"))
    }

    /// Whether the input's own instruction is the chosen form of `def`, and the first to compute it.
    #[inline(always)]
    fn keeps_its_node(&self, def: VReg, inst: &Inst) -> bool {
        let (Some(node), class) = (self.values[def.index()].node, self.class_of(def)) else { return false };
        self.forms[usize::from(class)] == Form::Node(node)
            && !self.values[def.index()].is_alias
            && self.graph.node(node).op == if inst.op() == Op::Unmerge { Op::Piece } else { inst.op() }
            && self.graph.price(node) != Price::NeedsLowering
            && !(self.graph.has_alternatives(class) && self.private.contains_key(&node))
            && self.available(class).is_none()
            && !(inst.op().is(Traits::COMM) && self.graph.node(self.class_of(inst.reg(0))).is_constant())
    }

    #[inline(always)]
    fn update_operands(&mut self, inst: &mut Inst) -> Result<(), Error> {
        let is_renamed = |done: &Placement, reg: VReg| done.renamed[reg.index()] != Some(reg);
        if inst.uses().any(|reg| is_renamed(self.done, reg)) {
            for index in 0..inst.operands().len() {
                if let Some(reg) = inst.operands()[index].reg().filter(|reg| is_renamed(self.done, *reg)) {
                    inst.set_operand(index, self.compute(self.class_of(reg), None)?.into());
                }
            }
            self.done.has_changed = true;
        }
        Ok(())
    }

    #[inline(always)]
    fn keep_result(&mut self, class: Id, def: VReg) {
        self.hold(class, def);
        self.done.renamed[def.index()] = Some(def);
    }

    /// Keeps an unmerge for those of its results that stay.
    fn keep_unmerge(&mut self, inst: &mut Inst, stays: &[bool]) -> Result<(), Error> {
        self.update_operands(inst)?;
        for (index, stays) in stays.iter().enumerate() {
            let def = inst.def(index);
            if *stays {
                self.keep_result(self.class_of(def), def);
            } else if self.is_needed(def) {
                inst.set_def(index, self.function.new_vreg(self.function.ty(def)));
            }
        }
        self.pieces.insert((inst.reg(0), self.function.ty(inst.def(0))), inst.defs().collect());
        Ok(())
    }

    fn is_needed(&self, def: VReg) -> bool {
        let class = self.class_of(def);
        self.values[def.index()].is_root
            || (self.forms[usize::from(class)] != Form::Dead && self.graph.home(class).position > 0)
    }

    /// Gives `def` its value in another way, if anything needs it.
    #[inline(never)]
    fn rebuild(&mut self, def: VReg) -> Result<(), Error> {
        if !self.is_needed(def) {
            let class = self.chosen(self.class_of(def));
            self.done.renamed[def.index()] = self
                .available(class)
                .filter(|_| self.graph.home(class).position > 0 || self.graph.node(class).is_leaf());
            return Ok(());
        }
        let info = self.function.vregs[def.index()];
        let is_constrained = info.pinned || !info.class.is_empty() || self.values[def.index()].is_shared;
        let reg = self.compute(self.class_of(def), (!is_constrained).then_some(def))?;
        if is_constrained {
            self.push(Inst::new(Op::Copy, &[def], [reg.into()]));
        }
        self.done.renamed[def.index()] = Some(if is_constrained { def } else { reg });
        Ok(())
    }

    #[inline]
    fn hold(&mut self, class: Id, reg: VReg) {
        self.held[usize::from(class)] = Some((reg, self.place.block));
    }

    /// The class that the chosen edges lead to.
    #[inline]
    fn chosen(&self, class: Id) -> Id {
        let mut class = self.graph.find(class);
        while let Form::Alias(next) = self.forms[usize::from(class)] {
            class = next;
        }
        class
    }

    /// A vreg that holds the class here. A constant of one instruction is made again in each block, as llc prefers.
    #[inline(always)]
    fn available(&self, class: Id) -> Option<VReg> {
        let node = self.graph.node(class);
        if node.is_leaf() {
            return Some(self.graph.leaf_vreg(node));
        }
        let (reg, block) = self.held[usize::from(class)]?;
        let is_cheap = || {
            self.graph.home(class).position == 0 && matches!(self.graph.price(class), Price::Is { cost: ..=ONE, .. })
        };
        (block == self.place.block || (self.cfg.dominates(block, self.place.block) && !is_cheap())).then_some(reg)
    }

    fn node_of(&self, class: Id) -> Id {
        if let Form::Node(node) = self.forms[usize::from(class)] { node } else { class }
    }

    /// Emits whatever the class still needs. If its own instruction is emitted, that defines `name`.
    #[inline]
    fn compute(&mut self, class: Id, name: Option<VReg>) -> Result<VReg, Error> {
        let root = self.chosen(class);
        self.available(root).map_or_else(|| self.compute_anew(root, name), Ok)
    }

    #[inline(never)]
    fn compute_anew(&mut self, root: Id, name: Option<VReg>) -> Result<VReg, Error> {
        let graph = self.graph;
        let mut pending: SmallVec<Id, 8> = SmallVec::from([root]);
        loop {
            let class = pending[pending.len() - 1];
            if let Some(reg) = self.available(class) {
                pending.pop();
                if pending.is_empty() {
                    return Ok(reg);
                }
                continue;
            }
            let (node, before) = (self.node_of(class), pending.len());
            let inner =
                if self.private.is_empty() { None } else { self.private.get(&node).cloned() }.unwrap_or_default();
            let mut require = |member: Id| {
                for operand in graph.operands(graph.node(member)).iter().rev().map(|operand| graph.find(*operand)) {
                    if inner.iter().all(|(class, _)| *class != operand)
                        && self.available(self.chosen(operand)).is_none()
                    {
                        pending.push(self.chosen(operand));
                    }
                }
            };
            require(node);
            inner.iter().for_each(|(_, member)| require(*member));
            if pending.len() == before {
                let reg = self.emit_tile(node, &inner, name.filter(|_| class == root))?;
                self.hold(class, reg);
            }
        }
    }

    /// Emits a node whose operands are there, but for the `inner` ones.
    fn emit_tile(&mut self, id: Id, inner: &[(Id, Id)], name: Option<VReg>) -> Result<VReg, Error> {
        let (graph, node) = (self.graph, self.graph.node(id));
        let is_taken_as_legal =
            graph.price(id) == Price::Illegal && (graph.entry(id).is_input || graph.operands(node).is_empty());
        if !graph.price(id).is_selectable() && !is_taken_as_legal {
            let message = format!("llc cannot select {} of {}, and no enabled rule lowers it", node.op, node.ty);
            return Err(Error::new(self.offset, message));
        }
        let mut regs: SmallVec<VReg, 4> = SmallVec::new();
        for operand in graph.operands(node).iter().map(|operand| graph.find(*operand)) {
            regs.push(match inner.iter().position(|(class, _)| *class == operand) {
                Some(index) => self.emit_tile(inner[index].1, &inner[index + 1..], None)?,
                None => self.compute(operand, None)?,
            });
        }
        Ok(self.emit(node, &regs, name))
    }

    fn push(&mut self, inst: Inst) {
        self.done.additions.push((self.place, inst.at(self.origin)));
    }

    fn emit(&mut self, node: &Node, regs: &[VReg], name: Option<VReg>) -> VReg {
        if node.op == Op::Piece {
            return self.piece(regs[0], node.ty, node.imm(0) as usize);
        }
        let def = name.unwrap_or_else(|| self.function.new_vreg(node.ty));
        if node.is_constant() {
            self.constant(node, def);
            return def;
        }
        let signature = node.op.signature();
        let (mut regs, mut immediates) = (regs.iter().copied(), 0..);
        let mut inst = Inst::new(node.op, &[def], []);
        for slot in &signature.operands {
            match slot.kind {
                Kind::Value(_) => {
                    let Some(reg) = regs.next() else { continue };
                    inst.push(slot.class.map_or(reg, |class| self.copy_to_class(reg, class)).into());
                }
                Kind::Mask => inst.push(self.function.add_mask(self.graph.mask(node))),
                _ => immediates.next().into_iter().for_each(|index| inst.push(Operand::Imm(node.imm(index).into()))),
            }
        }
        regs.for_each(|reg| inst.push(reg.into()));
        let result = signature.defs[0].class.map_or(def, |class| self.function.new_vreg_in(class, node.ty));
        inst.set_def(0, result);
        self.push(inst.with_flags(node.flags()));
        if result != def {
            self.push(Inst::new(Op::Copy, &[def], [result.into()]));
        }
        def
    }

    fn copy_to_class(&mut self, reg: VReg, class: &str) -> VReg {
        let copy = self.function.new_vreg_in(class, self.function.ty(reg));
        self.push(Inst::new(Op::Copy, &[copy], [reg.into()]));
        copy
    }

    fn piece(&mut self, source: VReg, ty: Llt, index: usize) -> VReg {
        if !self.pieces.contains_key(&(source, ty)) {
            let defs: SmallVec<VReg, 4> =
                (0..self.function.ty(source).size() / ty.size()).map(|_| self.function.new_vreg(ty)).collect();
            self.push(Inst::new(Op::Unmerge, &defs, [source.into()]));
            self.pieces.insert((source, ty), defs);
        }
        self.pieces[&(source, ty)][index]
    }

    fn constant(&mut self, node: &Node, def: VReg) {
        let ty = node.ty;
        if !ty.is_vector() {
            return self.push(Inst::constant(node.op, def, node.bits()));
        }
        let mut made: SmallVec<(u128, VReg), 4> = SmallVec::new();
        let mut lanes: SmallVec<Operand, 16> = SmallVec::new();
        for bits in (0..ty.lanes()).map(|index| node.bits() >> (index * ty.bits()) & ty.mask()) {
            let reg = made.iter().find(|(known, _)| *known == bits).map(|(_, reg)| *reg).unwrap_or_else(|| {
                let reg = self.function.new_vreg(ty.element());
                self.push(Inst::constant(Op::Constant, reg, bits));
                made.push((bits, reg));
                reg
            });
            lanes.push(reg.into());
        }
        self.push(Inst::new(Op::BuildVector, &[def], lanes));
    }
}
