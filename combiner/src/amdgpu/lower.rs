//! Turns the forms that only the graph has into what llc takes.

use crate::regions::Span;
use gmir_ir::{Flags, Function, Inst, Llt, Op, Operand, Origin, Place, Traits, VReg};
use gmir_legalizer::Target;
use gmir_legalizer::amdgpu::V2S16;
use gmir_legalizer::amdgpu::cpus::GFX9;

/// What the lowerings may look through.
#[derive(Clone, Copy, Default)]
enum Def {
    #[default]
    Other,
    Constant(u64),
    Words([VReg; 2]),
    ZeroExtended(VReg),
    Negated(VReg),
    Magnitude(VReg),
}

struct Lowerer<'f> {
    function: &'f mut Function,
    defs: Vec<Def>,
    /// The words of a merge, for the results of an unmerge of it.
    renamed: Vec<Option<VReg>>,
    /// The instruction in hand, before which new ones go.
    place: Place,
    origin: Origin,
    additions: Vec<(Place, Inst)>,
}

#[inline(always)]
fn is_pending(function: &Function, target: &Target, inst: &Inst) -> bool {
    match inst.op() {
        Op::Add | Op::Sub => function.ty(inst.def(0)) == Llt::S64 && !inst.is_unchanged(),
        Op::UMad | Op::SMad | Op::FMin3 | Op::FMax3 => true,
        Op::Clamp => !inst.is_unchanged(),
        Op::BuildVector => {
            let ty = function.ty(inst.def(0));
            ty.bits() == 16 && !(ty == V2S16 && target.supports(GFX9)) && !inst.is_unchanged()
        }
        op => (Op::VMin3I..=Op::VMax3F).contains(&op) && inst.operands().len() == op.signature().operands.len(),
    }
}

pub(crate) fn finish(function: &mut Function, target: &Target) -> bool {
    if !function.insts().any(|inst| is_pending(function, target, inst)) {
        return false;
    }
    let mut defs = vec![Def::Other; function.vregs.len()];
    let mut visits: Vec<Place> = Vec::with_capacity(defs.len() / 4);
    for block in 0..function.blocks.len() as u32 {
        for (index, inst) in Span::whole(function, block).code(function) {
            let is_from_word = || function.ty(inst.reg(0)) == Llt::S32 && function.ty(inst.def(0)) == Llt::S64;
            let def = match inst.op() {
                Op::Constant | Op::FConstant if let Some(bits) = inst.literal() => Def::Constant(bits as u64),
                Op::Merge if is_from_word() => Def::Words([inst.reg(0), inst.reg(1)]),
                Op::ZExt if is_from_word() => Def::ZeroExtended(inst.reg(0)),
                Op::FNeg => Def::Negated(inst.reg(0)),
                Op::FAbs => Def::Magnitude(inst.reg(0)),
                op if op == Op::Unmerge || is_pending(function, target, inst) => {
                    visits.push(Place { block, index });
                    continue;
                }
                _ => continue,
            };
            defs[inst.def(0).index()] = def;
        }
    }
    let (renamed, additions) = (vec![None; defs.len()], Vec::with_capacity(2 * visits.len()));
    let mut lowerer =
        Lowerer { function, defs, renamed, place: Place::default(), origin: Origin::default(), additions };
    visits.into_iter().for_each(|place| lowerer.visit(place));
    let Lowerer { function, renamed, additions, .. } = lowerer;
    function.splice(additions);
    if renamed.iter().any(Option::is_some) {
        let resolve =
            |reg: VReg| std::iter::successors(Some(reg), |reg| *renamed.get(reg.index())?).last().unwrap_or(reg);
        function.blocks.iter_mut().flat_map(|block| &mut block.insts).for_each(|inst| _ = inst.map_uses(resolve));
    }
    true
}

impl Lowerer<'_> {
    #[inline(never)]
    fn visit(&mut self, place: Place) {
        let inst = place.of(self.function);
        (self.place, self.origin) = (place, self.function.origin(inst));
        if inst.op() != Op::Unmerge {
            let inst = self.function.blocks[place.block as usize].take(place.index);
            self.lower(inst);
        } else if matches!(self.defs[inst.reg(0).index()], Def::Words(_) | Def::ZeroExtended(_)) {
            let words = self.words(inst.reg(0));
            for (def, word) in place.of(self.function).defs().zip(words) {
                let info = &self.function.vregs[def.index()];
                self.renamed[def.index()] = (info.ty == Llt::S32 && info.class.is_empty()).then_some(word);
            }
        }
    }

    fn add(&mut self, inst: Inst) {
        self.additions.push((self.place, inst.at(self.origin)));
    }

    fn push(&mut self, op: Op, defs: &[VReg], operands: &[VReg]) {
        self.add(Inst::new(op, defs, operands.iter().map(|reg| Operand::Reg(*reg))));
    }

    fn word(&mut self, bits: u64) -> VReg {
        let reg = self.function.new_vreg(Llt::S32);
        self.add(Inst::constant(Op::Constant, reg, (bits as u32).into()));
        reg
    }

    fn words(&mut self, reg: VReg) -> [VReg; 2] {
        match self.defs[reg.index()] {
            Def::Words(words) => words,
            Def::Constant(bits) => [self.word(bits), self.word(bits >> 32)],
            Def::ZeroExtended(low) => [low, self.word(0)],
            _ => {
                let words = [(); 2].map(|()| self.function.new_vreg(Llt::S32));
                self.push(Op::Unmerge, &words, &[reg]);
                words
            }
        }
    }

    fn lower(&mut self, inst: Inst) {
        let (op, def) = (inst.op(), inst.def(0));
        match op {
            Op::Add | Op::Sub => {
                let ([x0, x1], [y0, y1]) = (self.words(inst.reg(0)), self.words(inst.reg(1)));
                let [low, carry, high, unused] =
                    [Llt::S32, Llt::S1, Llt::S32, Llt::S1].map(|ty| self.function.new_vreg(ty));
                let (first, second) = if op == Op::Add { (Op::UAddO, Op::UAddE) } else { (Op::USubO, Op::USubE) };
                self.push(first, &[low, carry], &[x0, y0]);
                self.push(second, &[high, unused], &[x1, y1, carry]);
                self.push(Op::Merge, &[def], &[low, high]);
                self.defs[def.index()] = Def::Words([low, high]);
            }
            Op::UMad | Op::SMad => {
                let unused = self.function.new_vreg(Llt::S1);
                self.push(
                    if op == Op::UMad { Op::MadU64 } else { Op::MadI64 },
                    &[def, unused],
                    &[0, 1, 2].map(|index| inst.reg(index)),
                );
            }
            Op::FMin3 => self.float(Op::VMin3F, &inst, false),
            Op::FMax3 => self.float(Op::VMax3F, &inst, false),
            // llc folds the clamp of a value's maximum with itself into the instruction that makes the value.
            Op::Clamp => match self.function.ty(def) {
                Llt::S16 => self.float(Op::VMaxF16, &inst, true),
                Llt::S32 => self.float(Op::VMaxF32, &inst, true),
                _ => self.float(Op::VMaxF64, &inst, true),
            },
            Op::BuildVector => self.packed_constant(inst),
            _ => self.select(inst),
        }
    }

    /// Selects a float instruction for `inst`, whose operands are repeated as often as that needs.
    fn float(&mut self, op: Op, inst: &Inst, clamps: bool) {
        let (def, signature) = (inst.def(0), op.signature());
        let class = signature.defs[0].class.unwrap_or_default();
        let sources: Vec<Operand> = inst.uses().flat_map(|reg| self.modified(reg, class)).collect();
        let sources = sources.into_iter().cycle().take(signature.operands.len() - 2);
        let result = self.function.new_vreg_in(class, self.function.ty(def));
        let operands = sources.chain([Operand::Imm(clamps.into()), Operand::Imm(0)]);
        self.select(Inst::new(op, &[result], operands).with_flags(Flags::NOFPEXCEPT));
        self.push(Op::Copy, &[def], &[result]);
    }

    /// A float operand of a selected instruction, after its modifiers.
    fn modified(&mut self, reg: VReg, class: &str) -> [Operand; 2] {
        let (negates, reg) = if let Def::Negated(inner) = self.defs[reg.index()] { (1, inner) } else { (0, reg) };
        let (clears, reg) = if let Def::Magnitude(inner) = self.defs[reg.index()] { (2, inner) } else { (0, reg) };
        let copy = self.function.new_vreg_in(class, self.function.ty(reg));
        self.push(Op::Copy, &[copy], &[reg]);
        [Operand::Imm(negates | clears), copy.into()]
    }

    /// Gives a selected instruction its implicit operands.
    fn select(&mut self, inst: Inst) {
        let names = &["implicit $mode", "implicit $exec"][usize::from(!inst.op().is(Traits::FLOAT_IN))..];
        let implicit = names.iter().map(|name| Operand::Phys(self.function.add_text(name)));
        let complete = Inst::new(inst.op(), &[inst.def(0)], inst.operands().iter().copied().chain(implicit));
        self.add(complete.with_flags(inst.flags()));
    }

    /// A constant vector of halves that `G_BUILD_VECTOR` cannot make here is a cast of words.
    fn packed_constant(&mut self, inst: Inst) {
        let lanes =
            inst.uses().map(|lane| if let Def::Constant(bits) = self.defs[lane.index()] { Some(bits) } else { None });
        let Some(lanes) = lanes.collect::<Option<Vec<u64>>>().filter(|lanes| lanes.len() % 2 == 0) else {
            return self.add(inst);
        };
        let mut words: Vec<VReg> = lanes.chunks(2).map(|pair| self.word(pair[1] << 16 | pair[0])).collect();
        if words.len() > 1 {
            let vector = self.function.new_vreg(Llt::vector(words.len() as u32, 32));
            self.push(Op::BuildVector, &[vector], &words);
            words = vec![vector];
        }
        self.push(Op::Bitcast, &[inst.def(0)], &words);
    }
}
