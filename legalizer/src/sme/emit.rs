//! Writes machine instructions, and the copies that join their classed vregs to generic ones.

use gmir_ir::{Flags, Function, Inst, Llt, Op, Operand, Origin, Text, VReg};
use hashbrown::HashMap;
use smallvec::SmallVec;

/// The `ptrue` pattern for every lane.
pub(super) const ALL: i64 = 31;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Arg {
    Reg(VReg),
    Imm(i64),
    Literal(u128),
    /// A physical register, a register mask or a subregister index.
    Word(Text),
    /// A part of a vreg, such as `%1.zsub`.
    Part(VReg, Text),
}

impl From<VReg> for Arg {
    fn from(reg: VReg) -> Arg {
        Arg::Reg(reg)
    }
}

/// The implicit operands that llc insists on, by the start of an instruction's name.
const IMPLICIT: [(&[&str], &str); 4] = [
    (&["CMP", "WHILE", "MRS"], "implicit-def dead $nzcv"),
    (&["PTEST"], "implicit-def $nzcv"),
    (&["CSINC"], "implicit $nzcv"),
    (
        &["PTRUE", "PFALSE", "DUP_ZI", "DUPM", "FDUP", "INDEX_II", "CNTB", "CNTH", "CNTW", "CNTD", "RD", "ADDSVL"],
        "implicit $vg",
    ),
];

/// The letter of a lane size in an instruction's name.
pub(super) fn letter(bits: u32) -> char {
    match bits {
        8 => 'B',
        16 => 'H',
        32 => 'S',
        64 => 'D',
        128 => 'Q',
        _ => '?',
    }
}

/// The `ptrue` pattern for the first `count` lanes.
pub(super) fn first_lanes(count: u32) -> Option<i64> {
    [1, 2, 3, 4, 5, 6, 7, 8, 16].iter().position(|lanes| *lanes == count).map(|index| index as i64 + 1)
}

/// The register class and the subregister of a Z register that hold this many bits.
pub(super) fn float_register(bits: u32) -> (String, String) {
    let part = if bits == 128 { 'z' } else { letter(bits).to_ascii_lowercase() };
    (format!("fpr{bits}"), format!("{part}sub"))
}

/// The class of an instruction's result, which LLVM's names tell by the letter after the mnemonic.
fn result_class(name: &str) -> Option<&'static str> {
    let form = name.split('_').nth(1).unwrap_or("");
    match name {
        _ if form.starts_with('M') || name.starts_with("ST") || name.starts_with("PTEST") => None,
        "LDR_ZA_PSEUDO" => None,
        "ADDSVL_XXI" => Some("gpr64sp"),
        _ if form.starts_with('X') || matches!(name, "MRS" | "SMADDLrrr") => Some("gpr64"),
        "CSINCWr" => Some("gpr32"),
        _ if form == "RPZ" => Some(if name.ends_with('D') { "gpr64" } else { "gpr32" }),
        _ if form.starts_with('P') || name.starts_with('P') => Some("ppr"),
        _ => Some("zpr"),
    }
}

/// Whether two of these with the same operands may differ: they read memory, ZA or the flags.
fn reads_state(name: &str) -> bool {
    ["LD", "EXTRACT", "CSINC", "MRS"].iter().any(|start| name.starts_with(start))
}

/// An opcode, a name, the class and type of the result, and the operands.
type Computation = (Op, Text, Text, Llt, SmallVec<Arg, 4>);

pub(super) struct Emitter<'f> {
    pub function: &'f mut Function,
    pub out: Vec<Inst>,
    pub origin: Origin,
    /// What has been computed since [`Emitter::forget`].
    known: HashMap<Computation, VReg>,
    texts: HashMap<String, Text>,
    /// For a predicate, the lane size at which the bits between its lanes are known to be clear.
    clean: HashMap<VReg, char>,
    inverses: HashMap<VReg, VReg>,
}

impl<'f> Emitter<'f> {
    pub fn new(function: &'f mut Function) -> Emitter<'f> {
        let (known, texts, clean, inverses) = Default::default();
        Emitter { function, out: Vec::new(), origin: Origin::default(), known, texts, clean, inverses }
    }

    /// Stops sharing the values computed so far.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    fn text(&mut self, text: &str) -> Text {
        *self.texts.entry_ref(text).or_insert_with(|| self.function.add_text(text))
    }

    pub fn word(&mut self, word: &str) -> Arg {
        Arg::Word(self.text(word))
    }

    pub fn new_reg(&mut self, class: &str, ty: Llt) -> VReg {
        let reg = self.function.new_vreg(ty);
        self.function.vregs[reg.index()].class = self.text(class);
        reg
    }

    /// Appends an instruction. `name` matters only to the opcodes that have none of their own.
    pub fn push(&mut self, op: Op, name: &str, def: Option<Arg>, args: &[Arg]) {
        let implicit = IMPLICIT.iter().filter(|(starts, _)| starts.iter().any(|start| name.starts_with(start)));
        let implicit: SmallVec<Arg, 1> = implicit.map(|(_, operand)| self.word(operand)).collect();
        let mut operands: SmallVec<Operand, 8> = SmallVec::new();
        for arg in def.iter().chain(args).chain(&implicit) {
            operands.push(match *arg {
                Arg::Reg(reg) => Operand::Reg(reg),
                Arg::Imm(value) => Operand::Imm(value),
                Arg::Literal(bits) => {
                    return self.out.push(Inst::constant(op, operands[0].reg().expect("a vreg"), bits).at(self.origin));
                }
                Arg::Word(text) if self.function.text(text).contains('$') => Operand::Phys(text),
                Arg::Word(text) => Operand::Raw(text),
                Arg::Part(reg, text) => Operand::Marked { reg, is_def: false, text },
            });
        }
        let is_float = name.starts_with('F') || name.contains("CVTF");
        let flags = if is_float { Flags::NOFPEXCEPT } else { Flags::empty() };
        let inst = Inst::with_defs(op, def.iter().len(), operands).named(self.text(name));
        self.out.push(inst.with_flags(flags).at(self.origin));
    }

    /// Appends an instruction that has side effects and no result.
    pub fn effect(&mut self, name: &str, args: &[Arg]) {
        self.push(Op::Unknown, name, None, args);
    }

    /// The result of an instruction without side effects, which is shared with an earlier one like it.
    fn shared(&mut self, op: Op, name: &str, class: &str, ty: Llt, args: &[Arg]) -> VReg {
        let key = (op, self.text(name), self.text(class), ty, SmallVec::from(args));
        if let Some(reg) = self.known.get(&key) {
            return *reg;
        }
        let reg = self.new_reg(class, ty);
        self.push(op, name, Some(reg.into()), args);
        self.known.insert(key, reg);
        reg
    }

    pub fn generic(&mut self, op: Op, ty: Llt, operands: &[VReg]) -> VReg {
        self.shared(op, "", "", ty, &operands.iter().copied().map(Arg::Reg).collect::<SmallVec<Arg, 2>>())
    }

    pub fn literal(&mut self, op: Op, ty: Llt, bits: u128) -> VReg {
        self.shared(op, "", "", ty, &[Arg::Literal(bits & ty.mask())])
    }

    pub fn constant(&mut self, ty: Llt, value: i64) -> VReg {
        self.literal(Op::Constant, ty, value as u128)
    }

    pub fn with_constant(&mut self, op: Op, value: VReg, constant: i64) -> VReg {
        let ty = self.function.ty(value);
        let constant = self.constant(ty, constant);
        self.generic(op, ty, &[value, constant])
    }

    /// A scalar cut or extended, with junk, to `ty`.
    pub fn resized(&mut self, value: VReg, ty: Llt) -> VReg {
        match self.function.ty(value).bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.generic(Op::AnyExt, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.generic(Op::Trunc, ty, &[value]),
        }
    }

    pub fn in_class(&mut self, class: &str, value: VReg) -> VReg {
        self.shared(Op::Copy, "", class, Llt::NONE, &[value.into()])
    }

    /// A scalar in a general register of `bits` bits, of the class that suits every instruction.
    pub fn in_gpr(&mut self, value: VReg, bits: u32) -> VReg {
        let value = self.resized(value, Llt::scalar(bits));
        self.in_class(&format!("gpr{bits}common"), value)
    }

    /// Moves a vreg of the class `wide` into its subclass. llc cannot select a COPY between such classes.
    pub fn confine(&mut self, reg: VReg, wide: &str, narrow: &str) {
        if self.function.text(self.function.vregs[reg.index()].class) == wide {
            self.function.vregs[reg.index()].class = self.text(narrow);
        }
    }

    /// A machine instruction and its result, if it has one.
    pub fn machine(&mut self, name: &str, args: &[Arg]) -> Option<VReg> {
        // Only p0 to p7 can govern, but for the instructions that work on predicates themselves.
        if !["_PPzPP", "_PPP", "_PP_", "SEL_", "CPY_ZPzI", "PTEST", "CNTP"].iter().any(|part| name.contains(part)) {
            for arg in args {
                if let Arg::Reg(reg) = arg {
                    self.confine(*reg, "ppr", "ppr_3b");
                }
            }
        }
        if let (true, &[Arg::Reg(condition), yes, no]) = (name.starts_with("SEL_Z"), args)
            && let Some(&inverse) = self.inverses.get(&condition)
        {
            return self.machine(name, &[inverse.into(), no, yes]);
        }
        let Some(class) = result_class(name) else {
            self.effect(name, args);
            return None;
        };
        if reads_state(name) {
            let reg = self.new_reg(class, Llt::NONE);
            self.push(Op::Unknown, name, Some(reg.into()), args);
            return Some(reg);
        }
        let reg = self.shared(Op::Selected, name, class, Llt::NONE, args);
        let clean = match args.first() {
            Some(Arg::Reg(governing)) if name.ends_with("_PPzPP") => self.clean.get(governing).copied(),
            _ => name.chars().last().filter(|_| name.contains("_PPzZ") || name.starts_with(['W', 'P'])),
        };
        self.clean.extend(clean.map(|size| (reg, size)));
        Some(reg)
    }

    /// A machine instruction that has a result.
    pub fn value(&mut self, name: &str, args: &[Arg]) -> VReg {
        self.machine(name, args).expect("the instruction has a result")
    }

    pub fn undefined(&mut self) -> VReg {
        self.value("IMPLICIT_DEF", &[])
    }

    pub fn ptrue(&mut self, bits: u32, pattern: i64) -> VReg {
        self.value(&format!("PTRUE_{}", letter(bits)), &[Arg::Imm(pattern)])
    }

    /// The inverse of a predicate, in the lanes of `all`.
    pub fn not(&mut self, all: VReg, predicate: VReg) -> VReg {
        self.inverses.get(&predicate).copied().unwrap_or_else(|| {
            let inverse = self.value("EOR_PPzPP", &[all.into(), predicate.into(), all.into()]);
            self.inverses.insert(inverse, predicate);
            inverse
        })
    }

    /// The predicate with the bits between its lanes cleared.
    pub fn cleaned(&mut self, predicate: VReg, bits: u32) -> VReg {
        let rank = |size: char| "BHSDQ".find(size).unwrap_or(0);
        if self.clean.get(&predicate).map_or(0, |size| rank(*size)) >= rank(letter(bits)) {
            return predicate;
        }
        let mut all = self.ptrue(bits.min(64), ALL);
        if bits == 128 {
            // Unpacking doubles the distance between the bits.
            all = self.value("PUNPKLO_PP", &[all.into()]);
        }
        self.value("AND_PPzPP", &[all.into(), predicate.into(), predicate.into()])
    }

    /// A Z register whose lowest bits are a generic value.
    pub fn import(&mut self, value: VReg) -> VReg {
        let (class, part) = float_register(self.function.ty(value).size());
        let (low, rest, part) = (self.in_class(&class, value), self.undefined(), self.word(&format!("%subreg.{part}")));
        self.value("INSERT_SUBREG", &[rest.into(), low.into(), part])
    }

    /// A generic value of type `ty` from the lowest bits of a Z register.
    pub fn export(&mut self, z: VReg, ty: Llt) -> VReg {
        let whole = if ty.size() < 16 { Llt::S32 } else { ty };
        let (class, part) = float_register(whole.size());
        let part = Arg::Part(z, self.text(&format!("%0.{part}")));
        let low = self.shared(Op::Copy, "", &class, Llt::NONE, &[part]);
        let value = self.generic(Op::Copy, whole, &[low]);
        self.resized(value, ty)
    }

    pub fn copy(&mut self, to: VReg, from: VReg) {
        self.push(Op::Copy, "", Some(to.into()), &[from.into()]);
    }
}
