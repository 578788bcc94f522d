//! The legalizer's loop.
//!
//! Instructions are taken in reverse postorder, and whatever a step builds is legalized at once, so every operand is in
//! its final form before its user is looked at. A value of an illegal type exists only as a *view*: a `G_TRUNC`,
//! `G_MERGE_VALUES`, `G_BUILD_VECTOR`, `G_CONCAT_VECTORS` or `G_EXTRACT_SUBVECTOR` of legal values, which its users see
//! through. A view becomes code, where it stands, only if a legal instruction needs it in a register.

use crate::Target;
use crate::table::{Action, Query, Verdict};
use gmir_ir::opcode::Types;
use gmir_ir::{Cfg, Error, Function, Inst, Llt, Module, Op, Operand, Origin, Spelling, Traits, VReg};
use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

/// How many steps may stand between an instruction and a legal one. More means that a table has a cycle.
const MAX_DEPTH: u32 = 160;
/// How many instructions one may become.
const MAX_GROWTH: usize = 1 << 20;
/// Padding must leave a vector within what an LLT can say.
const MAX_LANES: u32 = 2048;
const NONE: u32 = u32::MAX;

pub type Values = SmallVec<VReg, 4>;

/// What a step made of an instruction.
pub enum Step {
    /// It stays as it is.
    Keep,
    /// It goes, and these stand for its results.
    Replace(Values),
}

impl Step {
    pub fn value(value: VReg) -> Option<Step> {
        Some(Step::Replace(SmallVec::from([value])))
    }

    pub fn values(values: &[VReg]) -> Option<Step> {
        Some(Step::Replace(values.into()))
    }

    /// For an instruction without results, or whose results the new instructions define.
    pub fn done() -> Option<Step> {
        Step::values(&[])
    }
}

/// A step of a target's own. `None` says that the instruction cannot be made legal; see [`Legalizer::refuse`].
pub type Lowering = fn(&mut Legalizer<'_>, &Inst) -> Option<Step>;

/// A place in the output. What is built goes just before it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Position(u32);

struct Node {
    inst: Inst,
    previous: u32,
    /// False for a view, and for a node that only marks a position.
    is_code: bool,
}

/// What is known of a vreg.
#[derive(Clone, Copy, Default)]
pub(crate) struct Facts {
    node: Option<u32>,
    /// The vreg that stands for it.
    alias: Option<VReg>,
    /// For a view, the same value in a register, once there is one.
    pub register: Option<VReg>,
    /// The bits of every lane.
    pub constant: Option<u128>,
    pub is_undef: bool,
    /// Each lane is zero or all ones.
    pub is_mask: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Marks {
    pub after_phis: Position,
    pub before_terminators: Position,
    end: Position,
}

/// Builds legal instructions. A builder method never fails: the first failure is kept, and ends the pass.
pub struct Legalizer<'a> {
    /// Its blocks are empty while the legalizer runs.
    pub function: &'a mut Function,
    pub target: &'a Target,
    pub module: &'a Module<'a>,
    /// The block that is being legalized.
    pub block: u32,
    /// The rest of that block, not yet legalized. A step may take instructions from it.
    pub following: std::vec::IntoIter<Inst>,
    nodes: Vec<Node>,
    facts: Vec<Facts>,
    pub(crate) marks: Vec<Marks>,
    pub(crate) position: Position,
    pub(crate) origin: Origin,
    /// Constants and unmerges that already stand before a position.
    pub(crate) shared: HashMap<(Position, Op, Llt, u128), Values>,
    /// The expansions under way, which must not be chosen again within themselves.
    pub(crate) expanding: Vec<(Op, Types)>,
    pub(crate) phis: Vec<crate::phi::Pending>,
    /// The stack objects that steps have asked for, as size and alignment.
    pub(crate) new_slots: Vec<(u32, u32)>,
    pub(crate) first_slot: Option<usize>,
    /// See [`crate::Choices`].
    scalarized: &'a HashSet<usize>,
    depth: u32,
    node_limit: usize,
    failure: Option<String>,
}

/// Legalizes every instruction. After an error, the function is of no use.
pub(crate) fn run(
    function: &mut Function,
    target: &Target,
    module: &Module<'_>,
    scalarized: &HashSet<usize>,
) -> Result<(), Error> {
    let cfg = Cfg::new(function);
    let size = function.blocks.iter().map(|block| block.insts.len() + 3).sum::<usize>();
    let mut l = Legalizer {
        facts: vec![Facts::default(); function.vregs.len()],
        first_slot: None,
        function,
        target,
        module,
        block: 0,
        following: Vec::new().into_iter(),
        nodes: Vec::with_capacity(size + size / 2),
        marks: Vec::new(),
        position: Position(NONE),
        origin: Origin::default(),
        shared: HashMap::new(),
        expanding: Vec::new(),
        phis: Vec::new(),
        new_slots: Vec::new(),
        scalarized,
        depth: 0,
        node_limit: usize::MAX,
        failure: None,
    };
    let count = l.function.blocks.len() as u32;
    for _ in 0..count {
        let after_phis = l.mark(NONE);
        let before_terminators = l.mark(after_phis.0);
        let end = l.mark(before_terminators.0);
        l.marks.push(Marks { after_phis, before_terminators, end });
    }
    for block in cfg.order.iter().copied().chain((0..count).filter(|block| !cfg.is_reachable(*block))) {
        l.legalize_block(block)?;
    }
    for pending in std::mem::take(&mut l.phis) {
        l.attempt(pending.phi.clone(), |l, _| l.finish_phi(pending))?;
    }
    l.finish();
    Ok(())
}

impl Legalizer<'_> {
    fn mark(&mut self, previous: u32) -> Position {
        self.nodes.push(Node { inst: Inst::new(Op::Comment, &[], []), previous, is_code: false });
        Position(self.nodes.len() as u32 - 1)
    }

    fn legalize_block(&mut self, block: u32) -> Result<(), Error> {
        let insts = std::mem::take(&mut self.function.blocks[block as usize].insts);
        let (marks, count) = (self.marks[block as usize], insts.len());
        let phis = insts.iter().rposition(Inst::is_phi).map_or(0, |last| last + 1);
        (self.block, self.following, self.position) = (block, insts.into_iter(), marks.before_terminators);
        while let Some(inst) = self.following.next() {
            if count - self.following.len() <= phis {
                self.attempt(inst, Legalizer::start_phi)?;
                continue;
            }
            if inst.op().is(Traits::TERMINATOR) {
                self.position = marks.end;
            }
            self.attempt(inst, if self.scalarized.is_empty() { Legalizer::emit } else { Legalizer::emit_as_chosen })?;
        }
        Ok(())
    }

    /// Works on one instruction of the input, and blames it for a failure.
    fn attempt(&mut self, inst: Inst, work: impl FnOnce(&mut Self, Inst)) -> Result<(), Error> {
        let (offset, op) = (inst.offset(), inst.op());
        (self.origin, self.node_limit) = (self.function.origin(&inst), self.nodes.len() + MAX_GROWTH);
        let name = (op == Op::Unknown || op.is_carrier()).then(|| self.function.name_of(&inst).to_owned());
        let is_huge = |ty: Llt| ty.lanes() > MAX_LANES || ty.size() > Llt::MAX_BITS;
        if inst.defs().any(|def| is_huge(self.ty(def))) {
            self.refuse::<()>(format!("a value may have at most {MAX_LANES} lanes and {} bits", Llt::MAX_BITS));
        }
        let is_bfloat = |reg: VReg| self.function.vregs[reg.index()].spelling == Spelling::BFloat;
        if op.is(Traits::FLOAT_IN | Traits::FLOAT_OUT) && inst.defs().chain(inst.uses()).any(is_bfloat) {
            self.refuse::<()>("the tables know only one float of 16 bits, which is not bf16");
        }
        work(self, inst);
        self.failure.take().map_or(Ok(()), |reason| {
            let name = name.as_deref().unwrap_or(op.name());
            Err(Error::new(offset, format!("cannot legalize {name} for {}: {reason}", self.target)))
        })
    }

    fn finish(mut self) {
        for block in 0..self.marks.len() {
            let (mut insts, mut at) = (Vec::new(), self.marks[block].end.0);
            while at != NONE {
                let node = &mut self.nodes[at as usize];
                at = node.previous;
                if node.is_code {
                    let mut inst = std::mem::replace(&mut node.inst, Inst::new(Op::Comment, &[], []));
                    inst.map_uses(|reg| self.facts(self.resolve(reg)).register.unwrap_or(self.resolve(reg)));
                    insts.push(inst);
                }
            }
            insts.reverse();
            self.function.blocks[block].insts = insts;
        }
        crate::frame::add_slots(self.function, &self.new_slots);
        if self.function.insts().any(|inst| inst.op().is(Traits::META) && inst.uses().next().is_some()) {
            let is_view: Vec<bool> = (0..self.facts.len() as u32).map(|reg| self.is_view(VReg(reg))).collect();
            self.function.forget_debug_values(|reg| is_view.get(reg.index()) == Some(&true));
        }
        self.function.remove_dead_code();
    }

    /// Gives up, with the reason that the user will see.
    pub fn refuse<T>(&mut self, reason: impl Into<String>) -> Option<T> {
        self.failure.get_or_insert_with(|| reason.into());
        None
    }

    pub(crate) fn facts(&self, reg: VReg) -> Facts {
        self.facts.get(reg.index()).copied().unwrap_or_default()
    }

    pub(crate) fn facts_mut(&mut self, reg: VReg) -> &mut Facts {
        if reg.index() >= self.facts.len() {
            self.facts.resize(self.function.vregs.len(), Facts::default());
        }
        &mut self.facts[reg.index()]
    }

    /// The vreg that stands for one of the input's. The operands that a step sees have been resolved.
    #[inline]
    pub fn resolve(&self, reg: VReg) -> VReg {
        self.facts.get(reg.index()).and_then(|facts| facts.alias).unwrap_or(reg)
    }

    pub(crate) fn replace(&mut self, old: VReg, new: VReg) {
        let info = self.function.vregs[old.index()];
        debug_assert!(self.failure.is_some() || info.ty == self.ty(new), "{} for {}", self.ty(new), info.ty);
        if old != new && (info.pinned || !info.class.is_empty()) {
            self.place(Inst::new(Op::Copy, &[old], [new.into()]));
        } else if old != new {
            self.facts_mut(old).alias = Some(self.resolve(new));
        }
    }

    fn node(&self, reg: VReg) -> Option<&Node> {
        Some(&self.nodes[self.facts.get(reg.index())?.node? as usize])
    }

    /// The legal instruction, or the view, that defines a vreg.
    pub fn def(&self, reg: VReg) -> Option<&Inst> {
        self.node(reg).map(|node| &node.inst)
    }

    pub fn is_view(&self, reg: VReg) -> bool {
        self.node(reg).is_some_and(|node| !node.is_code)
    }

    /// Builds somewhere else for a while.
    pub fn at<T>(&mut self, position: Position, build: impl FnOnce(&mut Self) -> T) -> T {
        let old = std::mem::replace(&mut self.position, position);
        let built = build(self);
        self.position = old;
        built
    }

    pub fn verdict(&self, inst: &Inst) -> Verdict {
        self.target.verdict_on(self.function, inst, |reg| self.facts(reg).constant.is_some())
    }

    /// What the table says of an instruction that has not been built.
    pub fn verdict_at(&self, op: Op, a: Llt, b: Llt) -> Verdict {
        Query::new(self.target, op, [a, b, Llt::NONE]).verdict()
    }

    /// Legalizes an instruction and adds what it becomes. Its results are then to be read through [`Self::resolve`].
    pub fn emit(&mut self, mut inst: Inst) {
        inst.map_uses(|reg| self.resolve(reg));
        if inst.op().is(Traits::META) {
            // A debugger finds a narrow value in the low bits of the register that holds it.
            inst.map_uses(|reg| self.source_if(Op::Trunc, reg).filter(|_| self.ty(reg).is_scalar()).unwrap_or(reg));
            return self.link(inst, true);
        }
        let step = self.nested(|l| {
            l.fold(&inst).or_else(|| match l.verdict(&inst).action {
                Action::Legal => Some(Step::Keep),
                _ if l.may_be_view(&inst) => {
                    l.link(inst.clone(), false);
                    Step::done()
                }
                action => l.apply(&inst, action),
            })
        });
        self.take_step(inst, step);
    }

    /// Whether the caller wants this instruction of the input to work on scalars.
    pub(crate) fn is_scalarized(&self, inst: &Inst) -> bool {
        self.scalarized.contains(&inst.offset())
    }

    fn emit_as_chosen(&mut self, mut inst: Inst) {
        let Some(action) = self.is_scalarized(&inst).then(|| self.scalarizing(&inst)).flatten() else {
            return self.emit(inst);
        };
        inst.map_uses(|reg| self.resolve(reg));
        let step = self.nested(|l| l.apply(&inst, action));
        self.take_step(inst, step);
    }

    fn take_step(&mut self, inst: Inst, step: Option<Step>) {
        match step {
            Some(Step::Keep) => self.place(inst),
            Some(Step::Replace(values)) => {
                for (index, value) in values.into_iter().enumerate() {
                    self.note_literal(&inst, value);
                    self.replace(inst.def(index), value);
                }
            }
            None => {}
        }
    }

    fn may_be_view(&self, inst: &Inst) -> bool {
        matches!(inst.op(), Op::Trunc | Op::Merge | Op::BuildVector | Op::Concat | Op::ExtractSubvector)
            && self.is_plain(inst.def(0))
    }

    /// Whether this is an instruction of the input, and not one that a step built.
    pub(crate) fn is_original(&self, inst: &Inst) -> bool {
        inst.offset() != 0 && self.depth == 1
    }

    /// Whether another vreg may take its place.
    pub(crate) fn is_plain(&self, reg: VReg) -> bool {
        let info = &self.function.vregs[reg.index()];
        !info.pinned && info.class.is_empty()
    }

    /// Counts one level of the budget.
    pub(crate) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.failure.is_some() {
            return None;
        } else if self.depth == MAX_DEPTH || self.nodes.len() > self.node_limit {
            return self.refuse("no sequence of steps ends in legal instructions");
        }
        self.depth += 1;
        let done = work(self);
        self.depth -= 1;
        done
    }

    /// Takes one step on an instruction, whatever the table says of it.
    pub fn apply(&mut self, inst: &Inst, action: Action) -> Option<Step> {
        tracing::trace!(depth = self.depth, ?action, "{}", self.function.describe(inst));
        let step = match action {
            Action::Legal => Some(Step::Keep),
            Action::Custom(lowering) => lowering(self, inst),
            Action::Libcall => crate::aarch64::libcall(self, inst),
            Action::Expand => self.expand(inst),
            Action::Unsupported => None,
            _ if inst.op().is(Traits::LOAD | Traits::STORE) => self.reshape_access(inst, action),
            Action::Widen(index, bits) => self.widen(inst, index, bits),
            Action::Narrow(index, bits) => self.narrow(inst, index, bits),
            Action::Split(..) | Action::Pad(..) | Action::Bitcast(_) => self.split(inst, action),
        };
        step.or_else(|| self.refuse(format!("there is no way to do {}", self.function.describe(inst))))
    }

    /// Adds an instruction as it is, without asking the table.
    pub fn place(&mut self, mut inst: Inst) {
        inst.map_uses(|reg| self.in_register(self.resolve(reg)));
        self.link(inst, true);
    }

    pub(crate) fn link(&mut self, inst: Inst, is_code: bool) {
        let inst = if inst.offset() == 0 { inst.at(self.origin) } else { inst };
        let index = self.nodes.len() as u32;
        for def in inst.defs() {
            self.facts_mut(def).node = Some(index);
            self.note_facts(&inst, def);
        }
        let previous = std::mem::replace(&mut self.nodes[self.position.0 as usize].previous, index);
        self.nodes.push(Node { inst, previous, is_code });
    }

    pub(crate) fn set_def(&mut self, reg: VReg, inst: Inst) {
        if let Some(node) = self.facts(reg).node {
            self.nodes[node as usize].inst = inst.at(self.origin);
        }
    }

    /// The value as the result of a legal instruction. A view is lowered where it stands.
    pub fn in_register(&mut self, reg: VReg) -> VReg {
        if !self.is_view(reg) {
            return reg;
        }
        let Facts { node: Some(node), register: None, .. } = self.facts(reg) else {
            return self.facts(reg).register.unwrap_or(reg);
        };
        let view = self.nodes[node as usize].inst.clone();
        let lower = |l: &mut Self| {
            let verdict = l.verdict(&view);
            let stays = verdict.is_tolerated && !l.is_register(l.ty(reg));
            match if stays { Step::Keep } else { l.apply(&view, verdict.action)? } {
                Step::Replace(values) => Some(l.in_register(values[0])),
                Step::Keep => Some(l.raw(view.op(), l.ty(reg), view.operands())),
            }
        };
        let register = self.at(Position(node), |l| l.nested(lower)).unwrap_or(reg);
        self.facts_mut(reg).register = Some(register);
        register
    }

    /// Whether values of this type live in registers as they are.
    pub fn is_register(&self, ty: Llt) -> bool {
        matches!(self.verdict_at(Op::Undef, ty, Llt::NONE).action, Action::Legal)
    }

    /// [`Self::place`] for a new instruction with one result.
    pub fn raw(&mut self, op: Op, ty: Llt, operands: &[Operand]) -> VReg {
        let def = self.function.new_vreg(ty);
        self.place(Inst::new(op, &[def], operands.iter().copied()));
        def
    }

    /// A view, or the legal instruction that it is, with nothing folded.
    pub(crate) fn view(&mut self, op: Op, ty: Llt, operands: &[Operand]) -> VReg {
        let def = self.function.new_vreg(ty);
        let inst = Inst::new(op, &[def], operands.iter().copied());
        if matches!(self.verdict(&inst).action, Action::Legal) {
            self.place(inst)
        } else {
            self.link(inst, false)
        }
        def
    }
}

/// Words for instructions, in errors and traces.
pub(crate) trait Describe {
    fn describe(&self, inst: &Inst) -> String;
}

impl Describe for Function {
    fn describe(&self, inst: &Inst) -> String {
        let mut types: Vec<String> = Vec::new();
        for ty in inst.defs().chain(inst.uses()).map(|reg| self.ty(reg)).filter(|ty| !ty.is_none()) {
            types.extend(Some(ty.to_string()).filter(|ty| !types.contains(ty)));
        }
        let on = if types.is_empty() { "" } else { " on " };
        format!("{}{on}{}", self.name_of(inst), types.join(" and "))
    }
}
