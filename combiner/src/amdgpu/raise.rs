//! Rewrites that come before the graph: instructions with a carry become plain values, and loads lose unused words.

use super::{NARROW_LOAD, WIDE_ARITHMETIC};
use crate::regions::Span;
use crate::rewrite::Log;
use crate::uses::{Place, Uses};
use gmir_ir::{Function, Inst, Llt, Op, Operand, VReg};

/// How many instructions after a carry the sum that takes it may stand.
const REACH: usize = 16;

const WITH_CARRY: [Op; 4] = [Op::UAddO, Op::USubO, Op::MadU64, Op::MadI64];

/// Says whether it changed anything, which leaves `uses` out of date.
pub(crate) fn prepare(function: &mut Function, uses: &Uses, log: &mut Log<'_>) -> bool {
    let mut candidates: Vec<Place> = Vec::new();
    WITH_CARRY.into_iter().for_each(|op| candidates.extend(uses.places(op)));
    let is_unmerged = |load: &Place| {
        let entry = &uses[load.of(function).def(0)];
        entry.count == 1 && entry.user.of(function).op() == Op::Unmerge
    };
    candidates.extend(uses.places(Op::Load).filter(is_unmerged));
    if candidates.is_empty() {
        return false;
    }
    candidates.sort_unstable();
    let (additions, replaced, gone) = (Vec::with_capacity(4 * candidates.len()), Vec::new(), Vec::new());
    let mut raiser = Raiser { function, uses, additions, replaced, gone };
    for place in candidates {
        let inst = place.of(raiser.function);
        let procedure = if inst.op() == Op::Load { NARROW_LOAD } else { WIDE_ARITHMETIC };
        let outcome = match inst.op() {
            _ if !log.allows(procedure) || !inst.defs().all(|def| is_plain(raiser.function, def)) => None,
            Op::Load => raiser.narrow_load(place),
            _ => raiser.raise(place).or_else(|| raiser.carry_into_sum(place)),
        };
        if outcome.is_some() {
            log.fired(procedure);
        }
    }
    raiser.finish()
}

fn is_plain(function: &Function, reg: VReg) -> bool {
    let info = &function.vregs[reg.index()];
    info.class.is_empty() && !info.pinned
}

/// The function keeps its instructions until [`Raiser::finish`].
struct Raiser<'r> {
    function: &'r mut Function,
    uses: &'r Uses,
    additions: Vec<(Place, Inst)>,
    replaced: Vec<Place>,
    /// The vregs that lose their def, and that only debug information may still name.
    gone: Vec<VReg>,
}

impl Raiser<'_> {
    fn finish(mut self) -> bool {
        for place in &self.replaced {
            self.function.blocks[place.block as usize].take(place.index);
        }
        self.gone.sort_unstable();
        self.function.forget_debug_values(|reg| self.gone.binary_search(&reg).is_ok());
        self.additions.sort_by_key(|(place, _)| *place);
        self.function.splice(self.additions);
        !self.replaced.is_empty()
    }

    fn add(&mut self, place: Place, inst: Inst) {
        self.additions.push((place, inst.at(self.function.origin(place.of(self.function)))));
    }

    /// The code that follows a place in its block.
    fn after(&self, place: Place) -> impl Iterator<Item = (Place, &Inst)> {
        let mut span = Span::whole(self.function, place.block);
        span.indexes.start = place.index + 1;
        span.code(self.function).map(move |(index, inst)| (Place { index, ..place }, inst))
    }

    fn raise(&mut self, place: Place) -> Option<()> {
        let (function, uses, inst) = (&*self.function, self.uses, place.of(self.function));
        let (result, carry) = (inst.def(0), inst.def(1));
        let (op, with_carry) = match inst.op() {
            Op::UAddO => (Op::Add, Some(Op::UAddE)),
            Op::USubO => (Op::Sub, Some(Op::USubE)),
            Op::MadU64 => (Op::UMad, None),
            _ => (Op::SMad, None),
        };
        if function.ty(inst.reg(0)) != Llt::S32 {
            return None;
        } else if uses[carry].count == 0 {
            self.add(place, Inst::new(op, &[result], inst.operands().iter().copied()));
        } else {
            let (next, high) = self.after(place).next().filter(|(_, high)| Some(high.op()) == with_carry)?;
            let is_chained = high.reg(2) == carry && uses[carry].count == 1 && uses[high.def(1)].count == 0;
            let is_separate = high.uses().all(|reg| reg != result) && high.defs().all(|def| is_plain(function, def));
            if !is_chained || !is_separate || function.ty(high.def(0)) != Llt::S32 {
                return None;
            }
            let (terms, results) = ([0, 1].map(|index| [inst.reg(index), high.reg(index)]), [result, high.def(0)]);
            self.gone.push(high.def(1));
            self.replaced.push(next);
            self.wide_sum(place, op, terms, results);
        }
        self.gone.push(carry);
        self.replaced.push(place);
        Some(())
    }

    /// Adds a sum or difference of two values, each given by its words.
    fn wide_sum(&mut self, place: Place, op: Op, terms: [[VReg; 2]; 2], results: [VReg; 2]) {
        let [x, y, sum] = [(); 3].map(|()| self.function.new_vreg(Llt::S64));
        self.add(place, Inst::new(Op::Merge, &[x], terms[0].map(Operand::Reg)));
        self.add(place, Inst::new(Op::Merge, &[y], terms[1].map(Operand::Reg)));
        self.add(place, Inst::new(op, &[sum], [x.into(), y.into()]));
        self.add(place, Inst::new(Op::Unmerge, &results, [sum.into()]));
    }

    /// Multi-word arithmetic as C spells it: the carry is extended and added to a high word.
    fn carry_into_sum(&mut self, place: Place) -> Option<()> {
        let (function, uses, inst) = (&*self.function, self.uses, place.of(self.function));
        let (low, carry) = (inst.def(0), inst.def(1));
        let mut before_use =
            self.after(place).take(REACH).take_while(move |(_, next)| next.uses().all(|reg| reg != low));
        let mut only_user = move |reg: VReg, op: Op| {
            let (at, user) = before_use.find(|(_, next)| next.uses().any(|used| used == reg))?;
            (uses[reg].count == 1 && user.op() == op && is_plain(function, user.def(0))).then_some(at)
        };
        let extension = only_user(carry, Op::ZExt).filter(|_| inst.op() == Op::UAddO)?;
        let bit = extension.of(function).def(0);
        let at = only_user(bit, Op::Add)?;
        drop(only_user);
        let (high, sum) = (at.of(function).uses().find(|reg| *reg != bit)?, at.of(function).def(0));
        // Of two carries that meet in one sum, only the first can replace it. Each has replaced at most three.
        let is_taken = self.replaced.iter().rev().take(3 * REACH).any(|other| *other == at);
        if is_taken || [high, low].iter().any(|reg| function.ty(*reg) != Llt::S32) {
            return None;
        }
        // The high word goes with the later term, which in a long multiplication is the low word of its product.
        let mut terms = [inst.reg(0), inst.reg(1)];
        terms.sort_by_key(|term| uses[*term].def);
        let zero = self.function.new_vreg(Llt::S32);
        self.add(at, Inst::constant(Op::Constant, zero, 0));
        self.wide_sum(at, Op::Add, [[terms[1], high], [terms[0], zero]], [low, sum]);
        self.gone.extend([carry, bit]);
        self.replaced.extend([place, extension, at]);
        Some(())
    }

    /// A vector that is only taken apart, and of which a run of 32, 64 or 128 bits holds all that is used.
    fn narrow_load(&mut self, place: Place) -> Option<()> {
        let (function, uses, load) = (&*self.function, self.uses, place.of(self.function));
        let (whole, ty, pointer) = (load.def(0), function.ty(load.def(0)), load.reg(0));
        let user = Some(uses[whole].user).filter(|user| user.block == place.block && *user > place)?;
        let pieces: Vec<VReg> = user.of(function).defs().collect();
        let (piece, is_used) = (function.ty(pieces[0]), |reg: &VReg| uses[*reg].count > 0);
        let kept = pieces.iter().position(is_used)?..pieces.iter().rposition(is_used)? + 1;
        let (offset, size) = (kept.start as u32 * piece.size() / 8, kept.len() as u32 * piece.size());
        if kept.len() == pieces.len() || !matches!(size, 32 | 64 | 128) || !piece.size().is_multiple_of(32) {
            return None;
        }
        let (part, access) = (piece.with_lanes(size / piece.bits()), function.access(load)?);
        let is_aligned = access.is_simple() && access.ty.size() == ty.size() && access.align >= 4;
        let is_free = pieces.iter().all(|def| is_plain(function, *def));
        if !is_aligned || !is_free || ty.has_pointers() || part.size() > 64 && part.bits() < 32 {
            return None;
        }
        let (pointer_ty, mut address) = (function.ty(pointer), pointer);
        if offset > 0 {
            let amount = self.function.new_vreg(pointer_ty.with_bits(pointer_ty.bits()));
            address = self.function.new_vreg(pointer_ty);
            self.add(place, Inst::constant(Op::Constant, amount, offset.into()));
            self.add(place, Inst::new(Op::PtrAdd, &[address], [pointer.into(), amount.into()]));
        }
        let loaded = if kept.len() == 1 { pieces[kept.start] } else { self.function.new_vreg(part) };
        let load = Inst::new(Op::Load, &[loaded], [address.into()]);
        let load = self.function.with_access(load, &access.part(part, offset.into()));
        self.add(place, load);
        if kept.len() > 1 {
            self.add(place, Inst::new(Op::Unmerge, &pieces[kept.clone()], [loaded.into()]));
        }
        self.gone.extend(pieces[..kept.start].iter().chain(&pieces[kept.end..]).chain([&whole]));
        self.replaced.extend([place, user]);
        Some(())
    }
}
