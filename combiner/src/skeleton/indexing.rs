//! Pre-indexed and post-indexed addressing.
//!
//! An access to `p`, where `p + c` is needed in a register, does that addition itself; so does an access to `p + c`.
//! The instruction overwrites `p`, so it pays only where `p` is dead after it.

use super::editor::{Editor, MAX_DISTANCE};
use super::extending::is_extending_load;
use crate::uses::{Place, Usage, access_bits, pointer_index};
use gmir_ir::{Inst, Llt, Op, Operand, Traits, VReg};

/// An access, and the addition that it can absorb.
struct Candidate {
    access: Place,
    addition: Place,
    offset: i64,
    is_pre: bool,
    /// Later accesses near the old pointer, each with its offset from the new one.
    followers: Vec<(Place, i64)>,
}

/// An access, by the pointer that it keeps alive.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Near {
    base: VReg,
    place: Place,
    offset: i64,
}

pub(super) struct Indexer {
    /// The accesses near the pointers of the additions.
    accesses: Vec<Near>,
    /// The additions whose sum is needed in a register, each with its constant.
    additions: Vec<(Place, i64)>,
}

impl Indexer {
    pub fn new(editor: &Editor<'_>) -> Indexer {
        let addition = |place: Place| {
            let sum = Some(editor.inst(place)).filter(|sum| !Usage::ADDRESS.contains(editor.uses[sum.def(0)].usage))?;
            let (offset, base) = (editor.constant(sum.reg(1)).filter(|offset| fits(*offset))?, sum.reg(0));
            let loop_of = |place: Place| editor.cfg.loop_header[place.block as usize];
            let is_moving = !matches!(editor.def(base)?.op(), Op::FrameIndex | Op::AddLow)
                && loop_of(editor.uses[base].def) == loop_of(place);
            is_moving.then_some((place, offset))
        };
        let mut indexer =
            Indexer { accesses: Vec::new(), additions: editor.places(Op::PtrAdd).filter_map(addition).collect() };
        if indexer.additions.is_empty() {
            return indexer;
        }
        let mut is_wanted = vec![false; editor.function.vregs.len()];
        for sum in indexer.additions.iter().map(|(place, _)| editor.inst(*place)) {
            (is_wanted[sum.reg(0).index()], is_wanted[sum.def(0).index()]) = (true, true);
        }
        editor.accesses().for_each(|place| {
            let inst = editor.inst(place);
            let pointer = inst.reg(pointer_index(inst.op()).unwrap_or(0));
            let sum = editor.private_def_by(pointer, Op::PtrAdd);
            if is_wanted[pointer.index()] || sum.is_some_and(|sum| is_wanted[sum.reg(0).index()]) {
                let near = sum.and_then(|sum| Some((sum.reg(0), editor.constant(sum.reg(1)).filter(|it| fits(*it))?)));
                let (base, offset) = near.filter(|(_, offset)| *offset != 0).unwrap_or((pointer, 0));
                indexer.accesses.push(Near { base, place, offset });
            }
        });
        indexer
    }

    /// Says how many accesses it changed.
    pub fn run(mut self, editor: &mut Editor<'_>) -> usize {
        self.accesses.sort_unstable();
        let found: Vec<Candidate> =
            self.additions.iter().filter_map(|(at, offset)| self.candidate(editor, *at, *offset)).collect();
        found.iter().filter_map(|candidate| index(editor, candidate)).count()
    }

    /// The accesses at `base`, or at a constant offset from it that nothing else needs.
    fn near(&self, base: VReg) -> &[Near] {
        let rest = &self.accesses[self.accesses.partition_point(|near| near.base < base)..];
        &rest[..rest.partition_point(|near| near.base == base)]
    }

    fn candidate(&self, editor: &Editor<'_>, addition: Place, offset: i64) -> Option<Candidate> {
        let (sum, cfg) = (editor.inst(addition), editor.cfg);
        let (base, next) = (sum.reg(0), sum.def(0));
        let loop_of = |place: Place| cfg.loop_header[place.block as usize];
        let is_pre = editor.uses[base].count == 1;
        let near = self.near(if is_pre { next } else { base });
        let access = near.iter().take(MAX_DISTANCE).find(|near| near.offset == 0)?.place;
        let mut followers = Vec::new();
        if !is_pre {
            // Neighbours of four bytes and more may pair up, and llc then gives the pair the addition.
            let is_unpaired = |near: &Near| {
                let bits = access_bits(editor.function, editor.inst(near.place));
                near.place.block == addition.block && bits.is_some_and(|bits| bits < 32)
            };
            if editor.uses[base].count as usize != near.len() + 1 || near.len() > 1 && !near.iter().all(is_unpaired) {
                return None;
            }
            followers
                .extend(near.iter().filter(|near| near.place > access).map(|near| (near.place, near.offset - offset)));
        }
        let is_in_time = match access.block == addition.block {
            true => {
                access < addition || editor.between(addition, access)?.all(|inst| inst.uses().all(|reg| reg != next))
            }
            false => !is_pre && cfg.dominates(access.block, addition.block) && loop_of(access) == loop_of(addition),
        };
        (is_in_time && followers.iter().all(|(_, offset)| fits(*offset))).then_some(Candidate {
            access,
            addition,
            offset,
            is_pre,
            followers,
        })
    }
}

/// Any access, indexed or not, takes this offset.
fn fits(offset: i64) -> bool {
    (-256..256).contains(&offset)
}

/// Rewrites the access, if llc can select it indexed.
fn index(editor: &mut Editor<'_>, candidate: &Candidate) -> Option<()> {
    let (function, place) = (&*editor.function, candidate.access);
    let (inst, sum) = (editor.inst(place), editor.inst(candidate.addition));
    let (op, mut value) = match inst.op() {
        Op::Load => (Op::IndexedLoad, inst.def(0)),
        Op::SExtLoad => (Op::IndexedSExtLoad, inst.def(0)),
        Op::ZExtLoad => (Op::IndexedZExtLoad, inst.def(0)),
        Op::Store => (Op::IndexedStore, inst.reg(0)),
        _ => return None,
    };
    let (base, next, memory) = (sum.reg(0), sum.def(0), inst.memory());
    let (ty, bits) = (function.ty(value), function.simple_access_type(inst)?.size());
    let is_selectable = match op {
        _ if ty.is_vector() => matches!(bits, 64 | 128) && bits == ty.size() && !ty.has_pointers(),
        Op::IndexedStore => matches!(bits, 8 | 16 | 32 | 64) && ty.size() <= 64,
        Op::IndexedLoad => matches!(bits, 8 | 16 | 32 | 64) && (bits == ty.size() || ty == Llt::S32),
        _ => is_extending_load(ty, bits),
    };
    // An indexed load of an element would go through a general register.
    let is_element = op != Op::IndexedStore && editor.uses[value].usage.contains(Usage::ELEMENT);
    if !is_selectable || is_element || value == base || value == next || function.ty(base) != function.layout.pointer(0)
    {
        return None;
    }
    // llc sizes an indexed store by its value, whatever the memory operand says.
    if op == Op::IndexedStore && bits < ty.size() {
        value = editor.build(place, Op::Trunc, Llt::scalar(bits), &[value]);
    } else if op == Op::IndexedStore && is_chosen_float(editor, value) {
        let pinned = editor.new_vreg_in("fpr", ty);
        editor.insert(place, Inst::new(Op::Copy, &[pinned], [value.into()]));
        value = pinned;
    }
    let amount = editor.build_constant(place, Llt::S64, candidate.offset);
    let address = [base.into(), amount.into(), Operand::Imm(candidate.is_pre.into())];
    let indexed = match op {
        Op::IndexedStore => Inst::new(op, &[next], [value.into()].into_iter().chain(address)),
        _ => Inst::new(op, &[value, next], address),
    };
    for &(follower, offset) in &candidate.followers {
        let pointer = editor.build_with(follower, Op::PtrAdd, editor.ty(next), next, offset);
        editor.set_pointer(follower, pointer);
    }
    editor.remove(candidate.addition);
    editor.replace(place, indexed.with_memory(memory));
    Some(())
}

/// A select or phi of floats, which regbankselect would send through a general register to an indexed store.
fn is_chosen_float(editor: &Editor<'_>, value: VReg) -> bool {
    let is_float = |reg: VReg| {
        editor.def(reg).is_some_and(|def| def.op().is(Traits::FLOAT_OUT))
            || editor.uses[reg].usage.contains(Usage::FLOAT)
    };
    let choice = editor.def(value).filter(|def| matches!(def.op(), Op::Select | Op::Phi));
    editor.ty(value).is_scalar() && choice.is_some_and(|choice| choice.uses().any(is_float))
}
