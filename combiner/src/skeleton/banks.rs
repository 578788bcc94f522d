//! Steers regbankselect, which guesses a bank from the nearest instructions and repairs each use by itself.

use super::editor::Editor;
use crate::uses::Place;
use gmir_ir::{Inst, Llt, Op, Operand, Traits, VReg};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bank {
    General,
    Float,
}

impl Bank {
    fn name(self) -> &'static str {
        if self == Bank::General { "gpr" } else { "fpr" }
    }
}

/// The bank of the physical register, or the class, on one side of a copy.
fn bank_of_register(editor: &Editor<'_>, operand: Operand) -> Option<Bank> {
    let text = match operand {
        Operand::Phys(text) => text,
        _ => editor.function.vregs[operand.reg()?.index()].class,
    };
    match editor.function.text(text).as_bytes() {
        [b'$', b'w' | b'x', ..] | [b'g', b'p', b'r', ..] => Some(Bank::General),
        [b'$', b's' | b'd', b'0'..=b'9', ..] | [b'f', b'p', b'r', ..] => Some(Bank::Float),
        _ => None,
    }
}

#[inline]
fn is_integer_arithmetic(op: Op) -> bool {
    matches!(op, Op::Add | Op::Sub | Op::Mul | Op::UMulH | Op::SMulH | Op::SDiv | Op::UDiv | Op::PtrAdd | Op::ICmp)
        || matches!(
            op,
            Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::RotR | Op::Ubfx | Op::Sbfx | Op::BSwap
        )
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
        op if op.is(Traits::FLOAT_OUT) || (Op::ReduceAdd..=Op::ReduceUMin).contains(&op) => Some(Bank::Float),
        op => is_integer_arithmetic(op).then_some(Bank::General),
    }
}

/// For each bank, how much the instructions that need it run.
#[derive(Clone, Copy, Default)]
struct Votes([u32; 2]);

impl Votes {
    fn add(&mut self, bank: Bank, weight: u32) {
        self.0[bank as usize] = self.0[bank as usize].saturating_add(weight);
    }
}

/// What one sweep over a function learns.
pub(super) struct Banks {
    /// By vreg.
    sources: Vec<Source>,
    /// Each with the votes of its users.
    phis: Vec<(Place, Votes)>,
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

fn weight(editor: &Editor<'_>, place: Place) -> u32 {
    1 << (2 * editor.cfg.loop_depth[place.block as usize].min(6))
}

impl Banks {
    pub fn new(editor: &Editor<'_>) -> Banks {
        Banks { sources: vec![Source::Other; editor.function.vregs.len()], phis: Vec::new(), crossings: Vec::new() }
    }

    #[inline]
    fn source(&self, reg: VReg) -> Source {
        self.sources.get(reg.index()).copied().unwrap_or(Source::Other)
    }

    /// Takes the instructions in reverse postorder.
    #[inline]
    pub fn note(&mut self, editor: &Editor<'_>, place: Place) {
        let inst = editor.inst(place);
        for (index, operand) in inst.operands().iter().enumerate() {
            let Operand::Reg(reg) = *operand else { continue };
            match self.source(reg) {
                Source::Phi(number) if let Some(bank) = wanted(editor, inst) => {
                    self.phis[number as usize].1.add(bank, weight(editor, place));
                }
                Source::Float if wanted(editor, inst) == Some(Bank::General) => {
                    self.crossings.push((reg, place, index))
                }
                _ => {}
            }
        }
        let is_word = |reg: &VReg| matches!(editor.ty(*reg), Llt::S32 | Llt::S64) && editor.is_plain(*reg);
        for def in inst.results().iter().filter_map(|result| result.reg()).filter(is_word) {
            if inst.op() == Op::Phi {
                self.sources[def.index()] = Source::Phi(self.phis.len() as u32);
                self.phis.push((place, Votes::default()));
            } else if given(editor, inst) == Some(Bank::Float) {
                self.sources[def.index()] = Source::Float;
            }
        }
    }

    /// Gives the phis that feed each other the bank in which they cost the fewest moves, if both banks have a claim.
    pub fn pin_phis(&self, editor: &mut Editor<'_>) -> usize {
        let number_of =
            |reg: VReg| if let Source::Phi(number) = self.source(reg) { Some(number as usize) } else { None };
        let mut leaders: Vec<usize> = (0..self.phis.len()).collect();
        for (number, (phi, _)) in self.phis.iter().enumerate() {
            for other in editor.inst(*phi).uses().filter_map(number_of) {
                let (one, other) = (leader(&mut leaders, number), leader(&mut leaders, other));
                leaders[one.max(other)] = one.min(other);
            }
        }
        let mut webs = vec![Votes::default(); self.phis.len()];
        for (number, (phi, _)) in self.phis.iter().enumerate() {
            let (web, inst) = (&mut webs[leader(&mut leaders, number)], editor.inst(*phi));
            for bank in [Bank::General, Bank::Float] {
                web.add(bank, self.phis[number].1.0[bank as usize]);
            }
            for reg in inst.uses() {
                if let Some(bank) = editor.def(reg).and_then(|def| given(editor, def)) {
                    web.add(bank, weight(editor, editor.uses[reg].def));
                }
            }
        }
        let mut count = 0;
        for (number, (phi, _)) in self.phis.iter().enumerate() {
            let Votes([general, float]) = webs[leader(&mut leaders, number)];
            if general > 0 && float > 0 {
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

fn leader(leaders: &mut [usize], mut member: usize) -> usize {
    while leaders[member] != member {
        leaders[member] = leaders[leaders[member]];
        member = leaders[member];
    }
    member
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
