//! A few pure instructions of a function, as a function of their own.

use gmir_combiner::explore::show;
use gmir_ir::{Function, Inst, Layout, Llt, Op, Operand, Traits, VReg};
use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

/// A slice larger than this is no use in a bug report.
const MAX_INSTRUCTIONS: usize = 64;

/// The pure instructions of a function, by the vregs that they define.
pub struct Definitions<'a> {
    function: &'a Function,
    insts: HashMap<VReg, &'a Inst>,
    by_name: HashMap<String, VReg>,
}

#[derive(Clone)]
pub struct Slice<'a> {
    of: &'a Definitions<'a>,
    root: VReg,
    /// The vregs that are computed in it, besides constants. The others that it reads are its arguments.
    members: BTreeSet<VReg>,
}

impl<'a> Definitions<'a> {
    pub fn new(function: &'a Function) -> Definitions<'a> {
        let is_plain = |operand: &Operand| {
            matches!(operand, Operand::Reg(_) | Operand::Imm(_) | Operand::Literal(_) | Operand::Mask(_))
        };
        let pure = function
            .insts()
            .filter(|inst| inst.op().is(Traits::PURE) && inst.results().iter().chain(inst.operands()).all(is_plain));
        let insts: HashMap<VReg, &Inst> = pure.flat_map(|inst| inst.defs().map(move |def| (def, inst))).collect();
        Definitions { function, by_name: insts.keys().map(|reg| (function.vreg_name(*reg), *reg)).collect(), insts }
    }

    pub fn slice(&'a self, root: &str, others: &[String]) -> Option<Slice<'a>> {
        let root = *self.by_name.get(root)?;
        Some(Slice {
            of: self,
            root,
            members: others.iter().filter_map(|name| self.by_name.get(name).copied()).chain([root]).collect(),
        })
    }

    fn is_constant(&self, reg: VReg) -> bool {
        let is_scalar = |reg: VReg| self.insts.get(&reg).is_some_and(|inst| inst.uses().next().is_none());
        is_scalar(reg)
            || self.insts.get(&reg).is_some_and(|inst| inst.op() == Op::BuildVector && inst.uses().all(is_scalar))
    }
}

impl<'a> Slice<'a> {
    /// Its instructions, each after its operands, and its arguments.
    fn contents(&self) -> Option<(Vec<&'a Inst>, Vec<VReg>)> {
        let (mut insts, mut arguments, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut stack = vec![(self.root, false)];
        while let Some((reg, is_leaving)) = stack.pop() {
            match self.of.insts.get(&reg).filter(|_| self.members.contains(&reg) || self.of.is_constant(reg)) {
                Some(inst) if is_leaving => insts.push(*inst),
                _ if !seen.insert(reg) => {}
                Some(inst) => {
                    seen.extend(inst.defs());
                    stack.push((reg, true));
                    stack.extend(inst.uses().collect::<Vec<_>>().into_iter().rev().map(|operand| (operand, false)));
                }
                None => arguments.push(reg),
            }
        }
        (insts.len() <= MAX_INSTRUCTIONS).then_some((insts, arguments))
    }

    /// With the instructions of its arguments, which may give the known bits that a rule needs.
    pub fn grown(&self) -> Option<Slice<'a>> {
        let mut grown = self.clone();
        grown.members.extend(self.contents()?.1.into_iter().filter(|reg| self.of.insts.contains_key(reg)));
        (grown.members.len() > self.members.len()).then_some(grown)
    }

    /// Each slice in which one more value is an argument.
    pub fn shrunk(&self) -> Vec<Slice<'a>> {
        let insts = self.contents().map(|(insts, _)| insts).unwrap_or_default();
        let inner =
            insts.into_iter().filter(|inst| inst.defs().all(|def| def != self.root && !self.of.is_constant(def)));
        let without =
            |inst: &Inst| self.members.iter().copied().filter(|reg| inst.defs().all(|def| def != *reg)).collect();
        inner.map(|inst| Slice { members: without(inst), ..self.clone() }).collect()
    }

    /// The `body:` of a function that computes the slice, with vregs numbered afresh. Nothing, if a value at its border
    /// fits no register.
    pub fn body(&self) -> Option<String> {
        let (function, (insts, arguments)) = (self.of.function, self.contents()?);
        let mut writer = Writer { layout: function.layout, ..Writer::default() };
        for &reg in &arguments {
            let is_float =
                insts.iter().any(|inst| inst.op().is(Traits::FLOAT_IN) && inst.uses().any(|used| used == reg));
            let number = writer.argument(function.ty(reg), is_float)?;
            writer.numbers.insert(function.vreg_name(reg), number);
        }
        for inst in insts {
            for def in inst.defs() {
                writer.numbers.insert(function.vreg_name(def), writer.next);
                writer.next += 1;
            }
            let line = writer.renumber(&show(function, inst))?;
            writer.lines.push(line);
        }
        let is_float = self.of.insts[&self.root].op().is(Traits::FLOAT_OUT);
        let result = *writer.numbers.get(&function.vreg_name(self.root))?;
        writer.finish(result, function.ty(self.root), is_float)
    }
}

#[derive(Default)]
struct Writer {
    layout: Layout,
    lines: Vec<String>,
    numbers: HashMap<String, usize>,
    next: usize,
    live_ins: Vec<String>,
    /// The general and the float registers that are taken.
    taken: [u32; 2],
}

impl Writer {
    fn define(&mut self, ty: Llt, operation: String) -> usize {
        self.lines.push(format!("%{}:_({ty}) = {operation}", self.next));
        self.next += 1;
        self.next - 1
    }

    /// The next free register for a type, and the type that it holds: narrow scalars travel in 32 bits.
    fn register(&mut self, ty: Llt, is_float: bool) -> Option<(String, Llt)> {
        let is_fpr = self.layout == Layout::AArch64 && (is_float || ty.is_vector() || ty.size() == 128);
        let held = if ty.is_scalar() && ty.bits() < 32 && !is_fpr { Llt::S32 } else { ty };
        let first = self.taken[usize::from(is_fpr)];
        let (name, count) = match (self.layout, is_fpr, held.size()) {
            (Layout::Amdgpu, _, size @ (32 | 64 | 96 | 128)) => (
                (first..first + size / 32).map(|number| format!("vgpr{number}")).collect::<Vec<_>>().join("_"),
                size / 32,
            ),
            (Layout::AArch64, true, size @ (16 | 32 | 64 | 128)) => {
                (format!("{}{first}", ["h", "s", "d", "q"][size.ilog2() as usize - 4]), 1)
            }
            (Layout::AArch64, false, size @ (32 | 64)) => (format!("{}{first}", if size == 32 { "w" } else { "x" }), 1),
            _ => return None,
        };
        // Register pairs are even on some GPUs.
        self.taken[usize::from(is_fpr)] +=
            if self.layout == Layout::Amdgpu { count.next_multiple_of(2) } else { count };
        (first < 16).then(|| (format!("${name}"), held))
    }

    fn argument(&mut self, ty: Llt, is_float: bool) -> Option<usize> {
        let (register, held) = self.register(ty, is_float)?;
        let copy = self.define(held, format!("COPY {register}"));
        self.live_ins.push(register);
        Some(if held == ty { copy } else { self.define(ty, format!("G_TRUNC %{copy}({held})")) })
    }

    fn renumber(&self, line: &str) -> Option<String> {
        let mut pieces = line.split('%');
        let mut out = pieces.next()?.to_owned();
        for piece in pieces {
            let (name, rest) = piece.split_at(piece.find([':', '(', ',', ' ']).unwrap_or(piece.len()));
            write!(out, "%{}{rest}", self.numbers.get(&format!("%{name}"))?).ok()?;
        }
        Some(out)
    }

    fn finish(mut self, mut result: usize, ty: Llt, is_float: bool) -> Option<String> {
        self.taken = [0, 0];
        let (register, held) = self.register(ty, is_float)?;
        if held != ty {
            result = self.define(held, format!("G_ANYEXT %{result}({ty})"));
        }
        let ret = if self.layout == Layout::Amdgpu { "SI_RETURN" } else { "RET_ReallyLR" };
        self.lines.extend([format!("{register} = COPY %{result}({held})"), format!("{ret} implicit {register}")]);
        let live_ins = if self.live_ins.is_empty() {
            String::new()
        } else {
            format!("    liveins: {}\n", self.live_ins.join(", "))
        };
        Some(format!("  bb.0:\n{live_ins}    {}\n", self.lines.join("\n    ")))
    }
}
