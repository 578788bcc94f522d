//! Steers regbankselect, which guesses a bank from the nearest instructions and repairs each use by itself.

use super::editor::Editor;
use crate::aarch64::bank::{Bank, frequency};
use crate::groups::Groups;
use crate::uses::{Place, Usage, is_integer_arithmetic};
use gmir_ir::{Inst, Llt, Op, Operand, Traits, VReg};

/// The bank of the physical register, or the class, on one side of a copy.
fn bank_of_register(editor: &Editor<'_>, operand: Operand) -> Option<Bank> {
    let text = match operand {
        Operand::Phys(text) => text,
        _ => editor.function.vregs[operand.reg()?.index()].class,
    };
    Bank::of(editor.function.text(text))
}

/// Where an instruction must have its scalar operands.
fn wanted(editor: &Editor<'_>, inst: &Inst) -> Option<Bank> {
    match inst.op() {
        Op::Copy => bank_of_register(editor, *inst.results().first()?),
        op if op.is(Traits::FLOAT_IN) => Some(Bank::Float),
        op => is_integer_arithmetic(op).then_some(Bank::General),
    }
}

/// Where an instruction must leave its scalar result.
fn given(editor: &Editor<'_>, inst: &Inst) -> Option<Bank> {
    match inst.op() {
        Op::Copy => bank_of_register(editor, *inst.operands().first()?),
        Op::FConstant => None,
        Op::ExtractElt => Some(Bank::Float),
        Op::Unmerge => editor.ty(inst.reg(0)).is_vector().then_some(Bank::Float),
        Op::ZExt | Op::SExt | Op::ZExtLoad | Op::SExtLoad => Some(Bank::General),
        op if may_give_float(op) => Some(Bank::Float),
        op => is_integer_arithmetic(op).then_some(Bank::General),
    }
}

/// Whether [`given`] can be the float bank.
#[inline]
const fn may_give_float(op: Op) -> bool {
    matches!(op, Op::Copy | Op::ExtractElt | Op::Unmerge)
        || op.is(Traits::FLOAT_OUT)
        || Op::ReduceAdd.index() <= op.index() && op.index() <= Op::ReduceUMin.index()
}

/// By opcode, whether its result can end up in the float bank.
static MAY_BE_FLOAT: [bool; Op::COUNT] = {
    let (mut all, mut index) = ([false; Op::COUNT], 0);
    while index < Op::COUNT {
        (all[index], index) = (index == Op::Phi.index() || may_give_float(Op::from_index(index as u16)), index + 1);
    }
    all
};

/// For each bank, how much the instructions that need it run.
#[derive(Clone, Copy, Default)]
struct Votes([u32; 2]);

impl Votes {
    fn are_split(&self) -> bool {
        self.0.iter().all(|votes| *votes > 0)
    }

    fn add(&mut self, bank: Bank, weight: u32) {
        self.0[bank as usize] = self.0[bank as usize].saturating_add(weight);
    }
}

pub(super) struct Banks {
    /// By vreg.
    sources: Vec<Source>,
    phis: Vec<Place>,
    /// For each phi, the first of those with which it shares its values. That one has the votes of them all.
    webs: Vec<usize>,
    votes: Vec<Votes>,
    /// Integer uses of values that are made in a vector register, each with the operand's index.
    crossings: Vec<(VReg, Place, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Other,
    Float,
    /// By its number among the phis.
    Phi(u32),
}

fn is_word(editor: &Editor<'_>, reg: VReg) -> bool {
    matches!(editor.ty(reg), Llt::S32 | Llt::S64) && editor.is_plain(reg)
}

/// Where the def of a vreg must leave it.
#[inline]
fn home(editor: &Editor<'_>, reg: VReg) -> Option<Bank> {
    editor.def(reg).and_then(|def| given(editor, def))
}

impl Banks {
    /// `None` for a function in which no value is wanted in both banks, as most are.
    #[inline(never)]
    pub fn new(editor: &Editor<'_>) -> Option<Banks> {
        let phis: Vec<Place> = editor.places(Op::Phi).filter(|phi| is_word(editor, editor.inst(*phi).def(0))).collect();
        let (sources, webs) = (vec![Source::Other; editor.function.vregs.len()], Vec::new());
        let mut banks = Banks { sources, webs, votes: vec![Votes::default(); phis.len()], phis, crossings: Vec::new() };
        banks.join_phis(editor);

        // A rough count from the table of uses says whether the exact one is worth a sweep.
        let (mut rough, mut has_crossings) = (banks.votes.clone(), false);
        let mut claim = |reg: VReg, bank: Bank| match banks.sources[reg.index()] {
            Source::Phi(number) => rough[banks.webs[number as usize]].add(bank, 1),
            _ if bank == Bank::General && home(editor, reg) == Some(Bank::Float) && is_word(editor, reg) => {
                (banks.sources[reg.index()], has_crossings) = (Source::Float, true);
            }
            _ => {}
        };
        for (reg, entry) in (0..).map(VReg).zip(&editor.uses.entries) {
            if entry.is_computed_with & MAY_BE_FLOAT[entry.op.index()] {
                claim(reg, Bank::General);
            }
        }
        for reg in banks.phis.iter().map(|phi| editor.inst(*phi).def(0)) {
            if editor.uses[reg].usage.contains(Usage::FLOAT) {
                claim(reg, Bank::Float);
            }
        }
        for copy in editor.places(Op::Copy).map(|place| editor.inst(place)) {
            copy.uses().zip(wanted(editor, copy)).for_each(|(reg, bank)| claim(reg, bank));
        }
        (has_crossings || rough.iter().any(Votes::are_split)).then_some(())?;
        editor.sweep(|inst, place| banks.note(editor, inst, place));
        Some(banks)
    }

    /// Finds the webs of phis, and counts the votes of what goes into them.
    fn join_phis(&mut self, editor: &Editor<'_>) {
        (0..)
            .zip(&self.phis)
            .for_each(|(number, phi)| self.sources[editor.inst(*phi).def(0).index()] = Source::Phi(number));
        let mut groups = Groups::new(self.phis.len());
        for (number, phi) in self.phis.iter().enumerate() {
            for reg in editor.inst(*phi).uses() {
                if let Source::Phi(other) = self.sources[reg.index()] {
                    groups.join(number, other as usize);
                } else if let Some(bank) = home(editor, reg) {
                    self.votes[number].add(bank, frequency(editor.cfg, editor.uses[reg].def.block));
                }
            }
        }
        self.webs = (0..self.phis.len()).map(|number| groups.find(number)).collect();
        for number in 0..self.phis.len() {
            let Votes([general, float]) = std::mem::take(&mut self.votes[number]);
            self.votes[self.webs[number]].add(Bank::General, general);
            self.votes[self.webs[number]].add(Bank::Float, float);
        }
    }

    #[inline]
    fn note(&mut self, editor: &Editor<'_>, inst: &Inst, place: Place) {
        let Some(bank) = wanted(editor, inst) else { return };
        for (index, operand) in inst.operands().iter().enumerate() {
            let Operand::Reg(reg) = *operand else { continue };
            match self.sources[reg.index()] {
                Source::Phi(number) => {
                    self.votes[self.webs[number as usize]].add(bank, frequency(editor.cfg, place.block))
                }
                Source::Float if bank == Bank::General => self.crossings.push((reg, place, index)),
                _ => {}
            }
        }
    }

    /// Gives the phis that feed each other the bank in which they cost the fewest moves, if both banks have a claim.
    pub fn pin_phis(&self, editor: &mut Editor<'_>) -> usize {
        let mut count = 0;
        for (phi, web) in self.phis.iter().zip(&self.webs) {
            let Votes([general, float]) = self.votes[*web];
            if self.votes[*web].are_split() {
                let bank = if general >= float { Bank::General } else { Bank::Float };
                let old = editor.inst(*phi).def(0);
                let after = editor.after_def(old);
                let pinned = editor.new_vreg_in(bank.name(), editor.ty(old));
                phi.of_mut(editor.function).set_def(0, pinned);
                editor.insert(after, Inst::new(Op::Copy, &[old], [pinned.into()]));
                count += 1;
            }
        }
        count
    }

    /// Moves a value to a general register once for each block that needs it there, and a lane in one instruction.
    pub fn share_moves(&mut self, editor: &mut Editor<'_>) -> usize {
        self.crossings.sort_unstable();
        let mut count = 0;
        for group in self.crossings.chunk_by(|a, b| (a.0, a.1.block) == (b.0, b.1.block)) {
            let (reg, place, _) = group[0];
            let lane = high_lane(editor, reg);
            // llc finds the single instruction for a lane whose only user computes with it.
            let is_found = editor.uses[reg].count == 1 && editor.inst(place).op() != Op::Copy;
            let ty = editor.ty(reg);
            let source = match lane {
                Some((vector, lane)) if !is_found => {
                    let (op, class) = if ty == Llt::S32 { (Op::Umov32, "gpr32") } else { (Op::Umov64, "gpr64") };
                    let (from, to) = (editor.new_vreg_in("fpr128", editor.ty(vector)), editor.new_vreg_in(class, ty));
                    editor.insert(place, Inst::new(Op::Copy, &[from], [vector.into()]));
                    editor.insert(place, Inst::new(op, &[to], [from.into(), Operand::Imm(lane)]));
                    to
                }
                _ if group.len() > 1 => reg,
                _ => continue,
            };
            let moved = editor.new_vreg_in(Bank::General.name(), ty);
            editor.insert(place, Inst::new(Op::Copy, &[moved], [source.into()]));
            group.iter().for_each(|(_, place, index)| editor.set_use(*place, *index, moved));
            count += 1;
        }
        count
    }
}

/// The 128-bit vector of which `reg` is a lane other than the first, and that lane.
fn high_lane(editor: &Editor<'_>, reg: VReg) -> Option<(VReg, i64)> {
    let def = editor.def(reg)?;
    let lane = match def.op() {
        Op::ExtractElt => editor.constant(def.reg(1))?,
        Op::Unmerge => def.defs().position(|piece| piece == reg)? as i64,
        _ => return None,
    };
    let ty = editor.ty(def.reg(0));
    (ty.size() == 128 && ty.element() == editor.ty(reg) && (1..ty.lanes().into()).contains(&lane))
        .then_some((def.reg(0), lane))
}
