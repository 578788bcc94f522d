//! The calls that a legalizer makes in the place of an instruction, on AArch64.

use super::registers::Unit;
use super::{Event, EventKind, Step, Unsupported, World, frozen};
use gmir_ir::semantics::{Domain, Value, evaluate};
use gmir_ir::{Flags, Layout, Llt, Op};

/// By their names for `double`.
const FUNCTIONS: [(&str, Op); 19] = [
    ("sqrt", Op::FSqrt),
    ("exp", Op::FExp),
    ("exp2", Op::FExp2),
    ("exp10", Op::FExp10),
    ("log", Op::FLog),
    ("log2", Op::FLog2),
    ("log10", Op::FLog10),
    ("sin", Op::FSin),
    ("cos", Op::FCos),
    ("tan", Op::FTan),
    ("asin", Op::FAsin),
    ("acos", Op::FAcos),
    ("atan", Op::FAtan),
    ("sinh", Op::FSinh),
    ("cosh", Op::FCosh),
    ("tanh", Op::FTanh),
    ("pow", Op::FPow),
    ("atan2", Op::FAtan2),
    ("fmod", Op::FRem),
];

const COPIES: [(&str, Op); 3] = [("memcpy", Op::MemCpy), ("memmove", Op::MemMove), ("memset", Op::MemSet)];

impl<'d, D: Domain + 'd, W: World<'d, D>> Step<'_, 'd, D, W> {
    /// Executes a call of an external symbol as the instruction that it stands for.
    pub(super) fn call_library(&mut self) -> Result<bool, Unsupported> {
        // A square root is the one function that a combiner makes an instruction again.
        let is_known = |text: &&str| text.starts_with('&') || matches!(*text, "@sqrt" | "@sqrtf");
        let Some(name) = self.text(0).filter(is_known).map(|text| &text[1..]) else { return Ok(false) };
        let mut returned = String::new();
        let find = |table: &[(&str, Op)], name: &str| table.iter().find(|(known, _)| *known == name).map(|(_, op)| *op);
        let mut argument =
            |file: char, index: usize, bits: u32| self.world.take(&Unit { name: format!("{file}{index}"), bits });
        let single = name.strip_suffix('f').and_then(|name| find(&FUNCTIONS, name));
        if let Some(op) = find(&COPIES, name) {
            let inputs =
                (0..3).map(|index| argument('x', index, if (op, index) == (Op::MemSet, 1) { 8 } else { 64 })).collect();
            self.copy_memory(op, inputs)?;
        } else if let Some(op) = single.or(find(&FUNCTIONS, name)) {
            let bits = if single.is_some() { 32 } else { 64 };
            let operands: Vec<_> = (0..op.signature().operands.len()).map(|index| argument('q', index, bits)).collect();
            let results = evaluate(self.domain, op, Flags::empty(), &[Llt::scalar(bits)], &operands);
            let result = results.and_then(|mut results| results.pop());
            let result = result.ok_or_else(|| format!("{name} has no value that gmir can compute"))?;
            if op == Op::FSqrt {
                let x = frozen(operands[0].lanes[0]);
                self.world.set_errno(x.sign() & !x.is_float_zero() & !x.is_nan());
            }
            let unit = Unit { name: "q0".into(), bits };
            self.world.write(&unit, result);
            if self.inst.op() == Op::Bl {
                self.world.keep_private(&unit);
            }
            returned = format!(" implicit ${}0", if bits == 32 { 's' } else { 'd' });
        } else {
            return Ok(false);
        }
        if self.inst.op() == Op::TailCall {
            let key = format!("{}{returned} ", Op::Ret);
            self.world
                .event(self.inst, Event { kind: EventKind::Return, key, inputs: Vec::new(), results: Vec::new() })?;
        }
        Ok(true)
    }

    /// `G_MEMCPY`, `G_MEMMOVE` or `G_MEMSET`, from its destination, its source and its length.
    pub(super) fn copy_memory(&mut self, op: Op, mut inputs: Vec<Value<'d, D>>) -> Result<(), Unsupported> {
        if self.function.layout == Layout::AArch64 {
            inputs[2] = Value::from_fn(Llt::S64, |_| inputs[2].lanes[0].map(|bits| bits.zext(64)));
        }
        let event = Event { kind: EventKind::Copy(op), key: op.name().into(), inputs, results: Vec::new() };
        self.world.event(self.inst, event).map(drop)
    }
}
