//! Changes a function while its table of uses stays good to read.
//!
//! Instructions keep their places until [`Editor::finish`] puts the new ones in. A count of uses may be too high, but
//! never too low. A new vreg has no def that a combine could match.

use crate::regions::Span;
use crate::uses::{Entry, Place, Uses, pointer_index};
use gmir_ir::{Access, Cfg, Function, Inst, Llt, Op, Operand, Traits, VReg};
use gmir_legalizer::Target;
use hashbrown::HashMap;
use smallvec::SmallVec;

/// The furthest that a combine looks along a block or up the dominator tree, and through a chain of copies or additions.
pub(super) const MAX_DISTANCE: usize = 96;
pub(super) const MAX_CHAIN: usize = 6;

pub(super) struct Editor<'e> {
    pub function: &'e mut Function,
    pub uses: &'e mut Uses,
    pub cfg: &'e Cfg,
    pub target: &'e Target,
    additions: Vec<(Place, Inst)>,
    /// Vregs that have lost their last use.
    orphans: Vec<VReg>,
    first_new: usize,
    /// Where the phis of a block end.
    heads: HashMap<u32, u32>,
    /// Vregs that no longer hold what debug information says that they hold.
    pub changed_values: Vec<VReg>,
}

/// A pointer, as a constant number of bytes from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub base: VReg,
    pub offset: i64,
}

impl<'e> Editor<'e> {
    pub fn new(function: &'e mut Function, uses: &'e mut Uses, cfg: &'e Cfg, target: &'e Target) -> Editor<'e> {
        Editor {
            first_new: function.vregs.len(),
            function,
            uses,
            cfg,
            target,
            additions: Vec::new(),
            orphans: Vec::new(),
            heads: HashMap::new(),
            changed_values: Vec::new(),
        }
    }

    #[inline]
    pub fn inst(&self, place: Place) -> &Inst {
        place.of(self.function)
    }

    #[inline]
    pub fn ty(&self, reg: VReg) -> Llt {
        self.function.ty(reg)
    }

    /// Calls `visit` with the place of each reachable instruction that had this opcode at the start, and still has.
    #[inline]
    pub fn each(&mut self, op: Op, mut visit: impl FnMut(&mut Self, Place)) {
        let mut chain = self.uses.chain(op);
        while let Some(place) = chain.next(self.uses) {
            if self.has(place, op) {
                visit(self, place);
            }
        }
    }

    /// The same places, for a pass that only reads.
    #[inline]
    pub fn places(&self, op: Op) -> impl Iterator<Item = Place> + '_ {
        self.uses.places(op).filter(move |place| self.has(*place, op))
    }

    /// The loads and stores that are not indexed.
    #[inline]
    pub fn accesses(&self) -> impl Iterator<Item = Place> + '_ {
        [Op::Load, Op::ZExtLoad, Op::SExtLoad, Op::Store].into_iter().flat_map(|op| self.places(op))
    }

    #[inline]
    fn has(&self, place: Place, op: Op) -> bool {
        self.inst(place).op() == op && self.cfg.is_reachable(place.block)
    }

    /// The reachable instructions that are code, in reverse postorder.
    #[inline]
    pub fn sweep(&self, mut visit: impl FnMut(&Inst, Place)) {
        for &block in &self.cfg.order {
            Span::whole(self.function, block)
                .code(self.function)
                .for_each(|(index, inst)| visit(inst, Place { block, index }));
        }
    }

    /// It has a type, and neither a class nor a name outside the body.
    #[inline]
    pub fn is_plain(&self, reg: VReg) -> bool {
        let info = &self.function.vregs[reg.index()];
        reg.index() < self.first_new && !info.ty.is_none() && info.class.is_empty() && !info.pinned
    }

    #[inline(always)]
    pub fn def(&self, reg: VReg) -> Option<&Inst> {
        let def = self.is_plain(reg).then(|| self.uses.def(self.function, reg))?;
        // A def that is waiting to go in has left another instruction at its place.
        (def.results().len() > 1 || matches!(*def.results(), [Operand::Reg(own)] if own == reg)).then_some(def)
    }

    /// The def of a vreg, if it has this opcode.
    #[inline]
    pub fn def_by(&self, reg: VReg, op: Op) -> Option<&Inst> {
        if self.uses[reg].op == op { self.def(reg) } else { None }
    }

    #[inline]
    pub fn private_def_by(&self, reg: VReg, op: Op) -> Option<&Inst> {
        if self.uses[reg].count == 1 { self.def_by(reg, op) } else { None }
    }

    /// The def of a vreg that has one use.
    #[inline]
    pub fn private_def(&self, reg: VReg) -> Option<&Inst> {
        if self.uses[reg].count == 1 { self.def(reg) } else { None }
    }

    #[inline]
    pub fn only_user(&self, reg: VReg) -> Option<&Inst> {
        self.only_user_by(reg, |_| true)
    }

    /// The only user of a vreg, if its opcode is wanted.
    #[inline]
    pub fn only_user_by(&self, reg: VReg, is_wanted: impl FnOnce(Op) -> bool) -> Option<&Inst> {
        let user = (self.uses[reg].count == 1).then(|| self.inst(self.uses[reg].user))?;
        let is_user = || self.is_plain(reg) && user.uses().take(MAX_DISTANCE).any(|used| used == reg);
        (is_wanted(user.op()) && is_user()).then_some(user)
    }

    /// The vreg that a chain of copies starts from.
    #[inline]
    pub fn original(&self, reg: VReg) -> VReg {
        let copied = |reg: &VReg| match self.def_by(*reg, Op::Copy)?.operands() {
            [Operand::Reg(source)] if self.ty(*source) == self.ty(*reg) => Some(*source),
            _ => None,
        };
        std::iter::successors(Some(reg), copied).take(MAX_CHAIN).last().unwrap_or(reg)
    }

    #[inline]
    pub fn constant(&self, reg: VReg) -> Option<i64> {
        let reg = if self.uses[reg].op == Op::Copy { self.original(reg) } else { reg };
        self.def_by(reg, Op::Constant).and_then(|_| self.uses.constant(self.function, reg))
    }

    pub fn address(&self, pointer: VReg) -> Address {
        let start = Address { base: self.original(pointer), offset: 0 };
        let step = |at: &Address| {
            let sum = self.def_by(at.base, Op::PtrAdd)?;
            let offset = i32::try_from(self.constant(sum.reg(1))?).ok()?;
            Some(Address { base: self.original(sum.reg(0)), offset: at.offset + i64::from(offset) })
        };
        std::iter::successors(Some(start), step).take(MAX_CHAIN).last().unwrap_or(start)
    }

    /// The type in memory of a load or store that may be merged, split or retyped.
    pub fn simple_type(&self, inst: &Inst) -> Option<Llt> {
        let is_flat = self.ty(inst.reg(pointer_index(inst.op())?)) == self.function.layout.pointer(0);
        self.function.simple_access_type(inst).filter(|ty| is_flat && !ty.is_none())
    }

    /// The memory operand of such a one.
    pub fn simple_access(&self, inst: &Inst) -> Option<Access> {
        self.simple_type(inst).and_then(|_| self.function.access(inst))
    }

    /// The code between two places of one block, if they are near each other.
    pub fn between(&self, from: Place, to: Place) -> Option<impl Iterator<Item = &Inst>> {
        let insts = self.function.blocks[from.block as usize].insts.get(from.index as usize + 1..to.index as usize)?;
        let code = insts.iter().filter(|inst| !inst.op().is(Traits::META));
        (from.block == to.block && code.clone().nth(MAX_DISTANCE).is_none()).then_some(code)
    }

    /// Whether a load may move from one place to the other.
    pub fn is_memory_unchanged(&self, from: Place, to: Place) -> bool {
        let is_harmless = |inst: &Inst| match inst.op() {
            Op::Load | Op::SExtLoad | Op::ZExtLoad => self.function.simple_access_type(inst).is_some(),
            op => op.is(Traits::PURE | Traits::REMOVABLE),
        };
        self.between(from, to).is_some_and(|mut code| code.all(is_harmless))
    }

    /// The first place at which `reg` can be used.
    pub fn after_def(&mut self, reg: VReg) -> Place {
        let Place { block, index } = self.uses[reg].def;
        let insts = &self.function.blocks[block as usize].insts;
        if !insts[index as usize].is_phi() {
            return Place { block, index: index + 1 };
        }
        let head = || insts.iter().take_while(|inst| inst.is_phi() || inst.op().is(Traits::META)).count() as u32;
        Place { block, index: *self.heads.entry(block).or_insert_with(head) }
    }

    /// The place of a block's first terminator, or else its end.
    pub fn end_of(&self, block: u32) -> Place {
        let insts = &self.function.blocks[block as usize].insts;
        let tail =
            insts.iter().enumerate().rev().take_while(|(_, inst)| inst.op().is(Traits::TERMINATOR | Traits::META));
        let first = tail.filter(|(_, inst)| inst.op().is(Traits::TERMINATOR)).last();
        Place { block, index: first.map_or(insts.len(), |(index, _)| index) as u32 }
    }

    /// The last place that dominates all these, if they are reachable and it is near.
    pub fn above(&self, mut places: impl Iterator<Item = Place>) -> Option<Place> {
        let first = places.next().filter(|first| self.cfg.is_reachable(first.block))?;
        places.try_fold(first, |top, place| {
            let dominators = std::iter::successors(Some(top.block), |block| Some(self.cfg.idom[*block as usize]));
            let block = dominators.take(MAX_DISTANCE).find(|block| self.cfg.dominates(*block, place.block))?;
            [top, place].into_iter().filter(|it| it.block == block).chain([self.end_of(block)]).min()
        })
    }

    /// Makes room for so many more instructions.
    pub fn reserve(&mut self, count: usize) {
        self.additions.reserve(count);
    }

    pub fn new_vreg(&mut self, ty: Llt) -> VReg {
        self.new_vreg_in("", ty)
    }

    pub fn new_vreg_in(&mut self, class: &str, ty: Llt) -> VReg {
        self.uses.entries.push(Entry::NONE);
        self.function.new_vreg_in(class, ty)
    }

    fn count_uses(&mut self, inst: &Inst) {
        inst.uses().for_each(|reg| self.uses[reg].count += 1);
    }

    /// Puts `inst` before the instruction at `place`, and after all that were put there earlier.
    pub fn insert(&mut self, place: Place, inst: Inst) {
        self.count_uses(&inst);
        let mut ahead =
            self.function.blocks[place.block as usize].insts[place.index as usize..].iter().take(MAX_DISTANCE);
        let next = ahead.find(|next| !next.is_gap());
        self.additions.push((place, inst.at(next.map(|next| self.function.origin(next)).unwrap_or_default())));
    }

    /// Inserts an instruction whose operands are all vregs, and gives its result.
    pub fn build(&mut self, place: Place, op: Op, ty: Llt, operands: &[VReg]) -> VReg {
        let def = self.new_vreg(ty);
        self.insert(place, Inst::new(op, &[def], operands.iter().map(|reg| Operand::Reg(*reg))));
        def
    }

    pub fn build_constant(&mut self, place: Place, ty: Llt, value: i64) -> VReg {
        let def = self.new_vreg(ty);
        self.insert(place, Inst::constant(Op::Constant, def, value as u128 & ty.mask()));
        def
    }

    /// Inserts `op` of a value and a constant amount, offset or index.
    pub fn build_with(&mut self, place: Place, op: Op, ty: Llt, value: VReg, amount: i64) -> VReg {
        let amount = self.build_constant(place, Llt::S64, amount);
        self.build(place, op, ty, &[value, amount])
    }

    pub fn build_load(&mut self, place: Place, op: Op, ty: Llt, address: Address, access: &Access) -> VReg {
        let pointer = match address {
            Address { base, offset: 0 } => base,
            Address { base, offset } => self.build_with(place, Op::PtrAdd, self.ty(base), base, offset),
        };
        let def = self.new_vreg(ty);
        let load = self.function.with_access(Inst::new(op, &[def], [pointer.into()]), access);
        self.insert(place, load);
        def
    }

    pub fn replace(&mut self, place: Place, inst: Inst) {
        self.count_uses(&inst);
        inst.defs().for_each(|def| (self.uses[def].def, self.uses[def].op) = (place, inst.op()));
        let inst = inst.at(self.function.origin(self.inst(place)));
        let old = std::mem::replace(place.of_mut(self.function), inst);
        old.uses().for_each(|reg| self.release(reg));
    }

    #[inline]
    fn release(&mut self, reg: VReg) {
        self.uses[reg].count -= 1;
        if self.uses[reg].count == 0 {
            self.orphans.push(reg);
        }
    }

    /// Takes away what the changes so far have left without a use. The table must have been made of live code only.
    pub fn erase_orphans(&mut self) {
        let mut dead: Vec<Place> = Vec::new();
        while let Some(reg) = self.orphans.pop() {
            if self.uses[reg].op == Op::Unknown {
                continue;
            }
            let place = self.uses[reg].def;
            let inst = place.of(self.function);
            let is_unused = |def: VReg| self.uses[def].count == 0 && self.uses[def].op == inst.op();
            if inst.defs().any(|def| def == reg) && inst.defs().all(is_unused) && self.function.is_dispensable(inst) {
                inst.defs().for_each(|def| self.uses[def].op = Op::Unknown);
                inst.uses().collect::<SmallVec<VReg, 4>>().into_iter().for_each(|reg| self.release(reg));
                dead.push(place);
            }
        }
        self.function.erase(&dead);
    }

    /// Computes `reg` in another way, where it was computed.
    pub fn redefine(&mut self, reg: VReg, op: Op, operands: &[VReg]) {
        self.replace(self.uses[reg].def, Inst::new(op, &[reg], operands.iter().map(|reg| Operand::Reg(*reg))));
    }

    /// Leaves an instruction that does nothing, for dead-code removal.
    pub fn remove(&mut self, place: Place) {
        let spare = self.new_vreg(Llt::S64);
        self.replace(place, Inst::new(Op::Undef, &[spare], []));
        self.orphans.push(spare);
    }

    pub fn set_use(&mut self, place: Place, index: usize, reg: VReg) {
        self.uses[reg].count += 1;
        self.release(self.inst(place).reg(index));
        place.of_mut(self.function).set_operand(index, reg.into());
    }

    /// Changes the address of a load or store that is not indexed.
    pub fn set_pointer(&mut self, place: Place, pointer: VReg) {
        self.set_use(place, usize::from(self.inst(place).op() == Op::Store), pointer);
    }

    /// Puts the new instructions in, and closes the gaps. If any are new, it says so, and the table of uses is out of date.
    pub fn finish(mut self) -> bool {
        if !self.changed_values.is_empty() {
            self.changed_values.sort_unstable();
            self.function.forget_debug_values(|reg| self.changed_values.binary_search(&reg).is_ok());
        }
        self.additions.sort_by_cached_key(|(place, _)| *place);
        let has_additions = !self.additions.is_empty();
        self.function.splice(self.additions);
        has_additions
    }
}
