//! Mode changes, and the marks from which llc builds ZA's lazy saves.
//!
//! This runs last, so that nothing is moved across a mode change afterwards.

use super::Refusal;
use super::emit::{Arg, Emitter, float_register};
use super::interface::{Interface, Mode, Za, callees};
use super::values::is_call;
use crate::globals::Global;
use gmir_ir::{Dialect, EmbeddedIr, Function, Inst, Llt, Op, Operand, Traits, VReg};

const SHARES_ZA: &str = "InOutZAUsePseudo";
const SAVES_ZA: &str = "RequiresZASavePseudo";
const SVCR: i64 = 55826;
/// Flags of inline assembly, and of its operands.
const HAS_EFFECTS: i64 = 1;
const CLOBBERS_ONE: i64 = 12;
const NEW_LENGTH: &str = "implicit $vg, implicit-def $vg, implicit-def $fpmr";

/// The register in which a value of this IR type is returned, and its size.
const RETURNS: [(&[&str], &str, u32); 4] = [
    (&["i1", "i8", "i16", "i32"], "$w0", 32),
    (&["i64", "ptr"], "$x0", 64),
    (&["float"], "$s0", 32),
    (&["double"], "$d0", 64),
];

/// What one call needs around it.
#[derive(Clone, Copy)]
struct Needs {
    /// The mode to change to and back from.
    mode: Option<Mode>,
    mark: Option<&'static str>,
}

/// The physical register that a copy writes, or reads, for an argument or a result.
fn passed<'a>(function: &'a Function, inst: &Inst, is_outgoing: bool) -> Option<&'a str> {
    let register = match (inst.op(), inst.results(), inst.operands()) {
        (Op::Copy, [Operand::Phys(register)], [Operand::Reg(_)]) if is_outgoing => register,
        (Op::Copy, [Operand::Reg(_)], [Operand::Phys(register)]) if !is_outgoing => register,
        _ => return None,
    };
    Some(function.text(*register)).filter(|register| *register != "$sp")
}

fn passes_scalable(function: &Function, inst: &Inst) -> bool {
    let is_scalable = |text: &str| text.contains("$p") || (text.contains("$z") && !text.contains("$za"));
    inst.operands().iter().any(|operand| matches!(operand, Operand::Phys(text) if is_scalable(function.text(*text))))
}

fn needs(own: Interface, callee: Option<Interface>, call: &Inst, function: &Function) -> Result<Needs, Refusal> {
    let callee = callee.ok_or_else(|| Refusal::unsupported(call, "MIR cannot tell its calls' SME attributes apart"))?;
    if callee.za == Za::Shared && !own.has_za() {
        return Err(Refusal::invalid(call, "this callee shares ZA, but the caller has no ZA state"));
    }
    let mode = Some(callee.mode).filter(|mode| *mode != Mode::Compatible && *mode != own.body_mode());
    if mode.is_some() && passes_scalable(function, call) {
        return Err(Refusal::unsupported(call, "a scalable vector is passed across a mode change"));
    }
    Ok(Needs { mode, mark: own.has_za().then_some(if callee.za == Za::Private { SAVES_ZA } else { SHARES_ZA }) })
}

/// On a refusal the body is as it was.
pub(super) fn lower(
    function: &mut Function,
    own: Interface,
    ir: &EmbeddedIr<'_>,
    has_sme: bool,
) -> Result<(), Refusal> {
    let is_ours = |name: &str| name.starts_with("MSRpstate") || name == SHARES_ZA || name == SAVES_ZA;
    if function.insts().any(|inst| inst.op() == Op::Unknown && is_ours(function.name_of(inst))) {
        return Ok(());
    }
    let is_thread_local = |inst: &&Inst| {
        inst.op() == Op::GlobalValue && Global::of(ir, function, inst).is_some_and(|it| it.has_any(&["thread_local"]))
    };
    if (own.has_za() || own.body_mode() != Mode::Normal)
        && let Some(inst) = function.insts().find(is_thread_local)
    {
        return Err(Refusal::unsupported(inst, "a thread-local variable may take a call, which MIR does not show"));
    }
    let calls: Vec<&Inst> = function.insts().filter(|inst| is_call(function, inst)).collect();
    let all = calls.iter().zip(callees(function, &calls, ir)).map(|(call, callee)| needs(own, callee, call, function));
    let all: Vec<Needs> = all.collect::<Result<_, _>>()?;
    let changes_mode = own.is_locally_streaming || all.iter().any(|needs| needs.mode.is_some());
    if !changes_mode && own.za != Za::New && all.iter().all(|needs| needs.mark != Some(SAVES_ZA)) {
        return Ok(());
    }
    let refuse = |reason: &str| Err(Refusal::Unsupported(gmir_ir::Error::new(function.offset(), reason)));
    if function.dialect == Dialect::Llvm19 {
        return refuse("LLVM 19 cannot resume a mode change, a lazy save or new ZA state");
    } else if !has_sme {
        return refuse("a mode change without +sme");
    } else if own.is_locally_streaming
        && function.insts().any(|inst| passes_scalable(function, inst) && !is_call(function, inst))
    {
        return refuse("a scalable vector is passed across a mode change");
    }
    let line = ir.definition(&function.name).map_or("", |definition| definition.line);
    let returned = line.split('@').next().and_then(|before| before.split_whitespace().last()).unwrap_or("");
    let (old, mut all) = (function.clone(), all.into_iter());
    let mut lowering = Lowering { emit: Emitter::new(function), old: &old, own, state: None };
    let mut bodies = Vec::new();
    for (index, block) in old.blocks.iter().enumerate() {
        let mut pieces = block.insts.split_inclusive(|inst| is_call(&old, inst));
        // The mode to change back from, once the results of the call or the function's arguments have been read.
        let mut entering = (index == 0).then_some(Entering::Body);
        let mut piece = pieces.next().unwrap_or(&[]);
        loop {
            let call = piece.last().filter(|inst| is_call(&old, inst));
            lowering.enter(&piece[..piece.len() - call.iter().len()], entering);
            let Some(call) = call else { break };
            let needs = all.next().expect("each call has its needs");
            piece = pieces.next().unwrap_or(&[]);
            entering = needs.mode.map(Entering::Caller);
            if call.op().is(Traits::TERMINATOR) || old.name_of(call).contains("TCRETURN") {
                lowering.tail_call(call, needs, returned)?;
                entering = None;
            } else {
                lowering.call(call.clone(), needs);
            }
        }
        lowering.leave();
        bodies.push(std::mem::take(&mut lowering.emit.out));
    }
    function.blocks.iter_mut().zip(bodies).for_each(|(block, insts)| block.insts = insts);
    if changes_mode {
        note_mode_changes(function);
    }
    Ok(())
}

/// llc saves the callee-saved float registers, and the vector length for the unwinder, only if it is told.
fn note_mode_changes(function: &mut Function) {
    const FIELD: &str = "hasStreamingModeChanges:";
    let old = function.key("machineFunctionInfo").unwrap_or("");
    let new = if let Some((before, after)) = old.split_once(FIELD) {
        format!("{before}{FIELD} true{}", after.trim_start_matches(' ').trim_start_matches(char::is_alphabetic))
    } else if let Some(fields) = old.trim_start().strip_prefix('{') {
        format!(" {{ {FIELD} true{}{fields}", if fields.trim_start().starts_with('}') { " " } else { "," })
    } else {
        let first = old.lines().nth(1).filter(|line| line.starts_with(' ')).unwrap_or("  ");
        format!("\n{}{FIELD} true{old}", &first[..first.len() - first.trim_start().len()])
    };
    function.set_key("machineFunctionInfo", &new);
}

#[derive(Clone, Copy)]
enum Entering {
    Body,
    /// From a callee in this mode.
    Caller(Mode),
}

struct Lowering<'a> {
    emit: Emitter<'a>,
    old: &'a Function,
    own: Interface,
    /// SVCR on entry to a streaming-compatible function.
    state: Option<VReg>,
}

impl Lowering<'_> {
    /// Changes from the mode `outer` to `inner`, or back. From a compatible mode, only if it is the other one.
    fn change(&mut self, outer: Mode, inner: Mode, is_back: bool) {
        let mut args = vec![Arg::Imm(1), Arg::Imm(((inner == Mode::Streaming) != is_back).into())];
        let state = self.state.filter(|_| outer == Mode::Compatible);
        args.extend(
            state.into_iter().flat_map(|state| [Arg::Imm(1 + i64::from(inner == Mode::Streaming)), state.into()]),
        );
        args.extend(["csr_aarch64_smstartstop", "implicit-def dead $nzcv"].map(|word| self.emit.word(word)));
        args.extend(NEW_LENGTH.split(", ").map(|word| self.emit.word(word)));
        self.emit.effect(if state.is_some() { "MSRpstatePseudo" } else { "MSRpstatesvcrImm1" }, &args);
    }

    /// Keeps a float that crosses a mode change from being spilled as a whole Z register. llc would also remake a
    /// constant on the other side, with NEON's `movi`, so what `enters_streaming` goes through a move that it cannot see through.
    fn fenced(&mut self, value: VReg, register: &str, enters_streaming: bool) -> VReg {
        let Some(index) = "hsdq".find(&register[1..2]) else { return value };
        let (class, _) = float_register(16 << index);
        let [mut before, after] = [(); 2].map(|()| self.emit.new_reg(&class, Llt::NONE));
        self.emit.copy(before, value);
        if enters_streaming {
            let (name, count) = [("FMOVHr", 1), ("FMOVSr", 1), ("ORRv8i8", 2), ("ORRv16i8", 2)][index];
            let made = std::mem::replace(&mut before, self.emit.new_reg(&class, Llt::NONE));
            self.emit.push(Op::Selected, name, Some(before.into()), &[made.into(); 2][..count]);
        }
        self.emit.push(
            Op::Unknown,
            &format!("COALESCER_BARRIER_FPR{}", 16 << index),
            Some(after.into()),
            &[before.into()],
        );
        after
    }

    /// Emits the instructions up to the next call, with a mode change after the copies of what comes in.
    fn enter(&mut self, insts: &[Inst], entering: Option<Entering>) {
        let (old, own) = (self.old, self.own);
        let change = match entering {
            Some(Entering::Caller(mode)) => Some((own.body_mode(), mode, true)),
            Some(Entering::Body) if own.is_locally_streaming => Some((own.mode, Mode::Streaming, false)),
            _ => None,
        };
        let reads_state = matches!(entering, Some(Entering::Body)) && own.mode == Mode::Compatible;
        let is_early = |inst: &&Inst| inst.op() == Op::CallStackUp || passed(old, inst, false).is_some();
        // Later copies of physical registers are those of inline assembly.
        let count = insts.iter().take_while(|inst| change.is_some() && inst.op() != Op::Unknown).count();
        let (early, rest): (Vec<&Inst>, Vec<&Inst>) = insts[..count].iter().partition(is_early);
        let mut arrivals = Vec::new();
        for inst in early {
            let mut inst = inst.clone();
            if let Some(register) = passed(old, &inst, false) {
                let (def, arrived) = (inst.def(0), self.emit.function.new_vreg(Llt::NONE));
                self.emit.function.vregs[arrived.index()].ty = old.ty(def);
                self.emit.function.vregs[arrived.index()].class = old.vregs[def.index()].class;
                inst.set_def(0, arrived);
                arrivals.push((def, arrived, register));
            }
            self.emit.out.push(inst);
        }
        if reads_state {
            self.state = Some(self.emit.value("MRS", &[Arg::Imm(SVCR)]));
        }

        if let Some((outer, inner, is_back)) = change {
            self.change(outer, inner, is_back);
        }
        for (def, arrived, register) in arrivals {
            let value = self.fenced(arrived, register, false);
            self.emit.copy(def, value);
        }
        if matches!(entering, Some(Entering::Body)) && own.za == Za::New {
            // llc calls the routine that commits a caller's lazy save without saving the link register in a leaf.
            let (nothing, link) = (self.emit.word("&\"\""), self.emit.word("implicit-def dead early-clobber $lr"));
            self.emit.effect("INLINEASM", &[nothing, Arg::Imm(HAS_EFFECTS), Arg::Imm(CLOBBERS_ONE), link]);
            self.emit.effect(SHARES_ZA, &[]);
        }
        self.emit.out.extend(rest.into_iter().chain(&insts[count..]).cloned());
    }

    /// Takes the copies of what goes out since the last call, or inline assembly, off the block.
    fn take_outgoing(&mut self) -> Vec<Inst> {
        let (out, function) = (&mut self.emit.out, &*self.emit.function);
        let start =
            out.iter().rposition(|inst| inst.op() == Op::Unknown || is_call(function, inst)).map_or(0, |at| at + 1);
        out.extract_if(start.., |inst| passed(function, inst, true).is_some()).collect()
    }

    /// Changes the mode, and only then fills the registers of what goes out.
    fn change_before_outgoing(&mut self, outer: Mode, inner: Mode, is_back: bool) {
        let mut copies = self.take_outgoing();
        for copy in &mut copies {
            let register = passed(self.emit.function, copy, true).expect("it was taken for its register").to_owned();
            copy.set_operand(0, self.fenced(copy.reg(0), &register, outer == Mode::Normal && !is_back).into());
        }
        self.change(outer, inner, is_back);
        self.emit.out.extend(copies);
    }

    fn call(&mut self, call: Inst, needs: Needs) {
        self.emit.origin = self.old.origin(&call);
        if let Some(mark) = needs.mark {
            let copies = self.take_outgoing();
            self.emit.effect(mark, &[]);
            self.emit.out.extend(copies);
        }
        if let Some(mode) = needs.mode {
            self.change_before_outgoing(self.own.body_mode(), mode, false);
        }
        self.emit.out.push(call);
    }

    /// A tail call with anything to do after it becomes a call and a return.
    fn tail_call(&mut self, call: &Inst, needs: Needs, returned: &str) -> Result<(), Refusal> {
        let (old, own) = (self.old, self.own);
        if needs.mode.is_none() && needs.mark != Some(SAVES_ZA) && !own.is_locally_streaming && own.za != Za::New {
            self.call(call.clone(), needs);
            return Ok(());
        }
        let result = RETURNS.iter().find(|(types, ..)| types.contains(&returned));
        let is_simple = (result.is_some() || returned == "void") && old.fields("fixedStack", "id").next().is_none();
        let (Op::TailCall | Op::TailCallIndirect, [callee, Operand::Imm(0), rest @ ..], true) =
            (call.op(), call.operands(), is_simple)
        else {
            return Err(Refusal::unsupported(call, "a tail call needs a mode change or a change of ZA's state"));
        };
        let frame = [Arg::Imm(0), Arg::Imm(0), self.emit.word("implicit-def $sp"), self.emit.word("implicit $sp")];
        let copies = self.take_outgoing();
        self.emit.push(Op::CallStackDown, "", None, &frame);
        self.emit.out.extend(copies);
        let defs = ["$lr"].into_iter().chain(result.map(|(_, register, _)| *register));
        let defs: Vec<Operand> =
            defs.map(|it| Operand::Phys(self.emit.function.add_text(&format!("implicit-def {it}")))).collect();
        let op = if call.op() == Op::TailCall { Op::Bl } else { Op::Blr };
        self.call(
            Inst::new(op, &[], [callee].into_iter().chain(rest).copied().chain(defs)).at(old.origin(call)),
            needs,
        );
        self.emit.push(Op::CallStackUp, "", None, &frame);
        let value = result.map(|&(_, register, bits)| {
            let (value, word) = (self.emit.function.new_vreg(Llt::scalar(bits)), self.emit.word(register));
            self.emit.push(Op::Copy, "", Some(value.into()), &[word]);
            (value, word, self.emit.word(&format!("implicit {register}")))
        });
        if let Some(mode) = needs.mode {
            self.change(own.body_mode(), mode, true);
        }
        if let Some((value, register, _)) = value {
            self.emit.push(Op::Copy, "", Some(register), &[value.into()]);
        }
        self.emit.push(Op::Ret, "", None, value.map(|(.., used)| used).as_slice());
        Ok(())
    }

    /// Leaves streaming mode before the return of a locally streaming function.
    fn leave(&mut self) {
        let is_return = |inst: &Inst| self.emit.function.name_of(inst).starts_with("RET");
        if let Some(at) = self.emit.out.iter().rposition(is_return).filter(|_| self.own.is_locally_streaming) {
            let last = self.emit.out.split_off(at);
            self.change_before_outgoing(self.own.mode, Mode::Streaming, true);
            self.emit.out.extend(last);
        }
    }
}
