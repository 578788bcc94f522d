//! The values that the hardware or the caller leaves in registers: kernel arguments, and work-item and workgroup IDs.

use super::cpus::{INIT16_BUG, WAVE32};
use crate::{Arch, Os, Target};
use gmir_ir::{Dialect, Error, Function, Inst, Llt, Module, Op, Operand, VReg};

const INFO: &str = "machineFunctionInfo";

/// Each intrinsic, after `llvm.amdgcn.`, with its key under `argumentInfo`.
const PRELOADED: [(&str, &str); 13] = [
    ("kernarg.segment.ptr", "kernargSegmentPtr"),
    ("implicitarg.ptr", "implicitArgPtr"),
    ("implicit.buffer.ptr", "implicitBufferPtr"),
    ("dispatch.ptr", "dispatchPtr"),
    ("queue.ptr", "queuePtr"),
    ("dispatch.id", "dispatchID"),
    ("lds.kernel.id", "LDSKernelId"),
    ("workgroup.id.x", "workGroupIDX"),
    ("workgroup.id.y", "workGroupIDY"),
    ("workgroup.id.z", "workGroupIDZ"),
    ("workitem.id.x", "workItemIDX"),
    ("workitem.id.y", "workItemIDY"),
    ("workitem.id.z", "workItemIDZ"),
];

/// The key of the register that an intrinsic reads.
pub(super) fn key_of(intrinsic: &str) -> Option<&'static str> {
    let name = intrinsic.strip_prefix("llvm.amdgcn.")?;
    PRELOADED.iter().find(|(known, _)| *known == name).map(|(_, key)| *key)
}

/// What follows `key:` on its line.
fn value<'t>(info: &'t str, key: &str) -> Option<&'t str> {
    info.lines().find_map(|line| line.trim_start().strip_prefix(key)?.strip_prefix(':')).map(str::trim)
}

/// What follows `field:` in `{ reg: '$vgpr0', mask: 1023 }`.
fn field<'t>(entry: &'t str, name: &str) -> Option<&'t str> {
    let found = entry.split([',', '{', '}']).find_map(|part| part.trim().strip_prefix(name)?.strip_prefix(':'))?;
    Some(found.trim().trim_matches(['\'', '"']))
}

pub(super) fn lower(function: &mut Function, target: &Target, module: &Module<'_>) -> Result<(), Error> {
    let key_in = |function: &Function, inst: &Inst| {
        key_of(function.name_of(inst)).filter(|_| inst.op() == Op::Intrinsic && inst.defs().count() == 1)
    };
    if !function.insts().any(|inst| key_in(function, inst).is_some()) {
        return Ok(());
    }
    let info = function.key(INFO).unwrap_or_default().to_owned();
    let group_size = module.ir.definition(&function.name).and_then(|definition| {
        definition.attribute("amdgpu-flat-work-group-size")?.split_once(',')?.1.trim().parse::<u32>().ok()
    });
    let id_bits = group_size.unwrap_or(1024).clamp(2, 1024).next_power_of_two().ilog2();
    let mut reader = Reader { function, target, info: &info, id_bits, live_ins: Vec::new(), out: Vec::new() };
    for block in 0..reader.function.blocks.len() {
        for inst in std::mem::take(&mut reader.function.blocks[block].insts) {
            let Some(key) = key_in(reader.function, &inst) else {
                reader.out.push(inst);
                continue;
            };
            let (first, origin) = (reader.out.len(), reader.function.origin(&inst));
            let read = reader.read(key, reader.function.ty(inst.def(0))).map_err(|reason| {
                Error::new(
                    inst.offset(),
                    format!("cannot legalize {} for {target}: {reason}", reader.function.name_of(&inst)),
                )
            })?;
            reader.out.push(Inst::new(Op::Copy, &[inst.def(0)], [read.into()]));
            reader.out[first..].iter_mut().for_each(|new| *new = new.clone().at(origin));
        }
        reader.function.blocks[block].insts = std::mem::take(&mut reader.out);
    }
    let Reader { function, live_ins, .. } = reader;
    for (register, reg) in live_ins {
        add_live_in(function, &register, reg);
    }
    Ok(())
}

struct Reader<'r> {
    function: &'r mut Function,
    target: &'r Target,
    info: &'r str,
    /// The bits that a work-item ID can have.
    id_bits: u32,
    live_ins: Vec<(String, VReg)>,
    out: Vec<Inst>,
}

impl Reader<'_> {
    fn push(&mut self, op: Op, ty: Llt, operands: &[Operand]) -> VReg {
        let def = self.function.new_vreg(ty);
        self.out.push(Inst::new(op, &[def], operands.iter().copied()));
        def
    }

    fn constant(&mut self, ty: Llt, value: u32) -> VReg {
        let def = self.function.new_vreg(ty);
        self.out.push(Inst::constant(Op::Constant, def, value.into()));
        def
    }

    fn with_constant(&mut self, op: Op, x: VReg, value: u32) -> VReg {
        let ty = self.function.ty(x);
        let amount = self.constant(ty.with_bits(ty.bits()), value);
        self.push(op, ty, &[x.into(), amount.into()])
    }

    fn read(&mut self, key: &str, ty: Llt) -> Result<VReg, &'static str> {
        if value(self.info, "argumentInfo").is_none() {
            return Err("machineFunctionInfo has no argumentInfo, which names its register");
        }
        // A kernel's implicit arguments follow its own.
        if key == "implicitArgPtr" && value(self.info, "isEntryFunction") == Some("true") {
            let size = value(self.info, "explicitKernArgSize").and_then(|size| size.parse::<u32>().ok());
            let offset = size.unwrap_or(0).checked_next_multiple_of(8).filter(|_| self.target.os == Os::AmdHsa);
            let arguments = self.read("kernargSegmentPtr", ty)?;
            return Ok(self.with_constant(
                Op::PtrAdd,
                arguments,
                offset.ok_or("only amdhsa's implicit arguments are supported")?,
            ));
        }
        // The function has promised not to need it.
        let Some(entry) = value(self.info, key) else { return Ok(self.constant(ty, 0)) };
        let register = field(entry, "reg").ok_or("it is passed on the stack")?;
        let known = self.live_ins.iter().find(|(name, reg)| name == register && self.function.ty(*reg) == ty);
        let mut read = known.map(|(_, reg)| *reg).unwrap_or_else(|| self.function.new_vreg(ty));
        if known.is_none() {
            self.live_ins.push((register.to_owned(), read));
        }
        match field(entry, "mask").map(str::parse::<u32>) {
            Some(Ok(mask @ 1..)) => {
                read = self.with_constant(Op::LShr, read, mask.trailing_zeros());
                read = self.with_constant(Op::And, read, mask >> mask.trailing_zeros());
            }
            Some(_) => return Err("its mask under argumentInfo is not a positive number"),
            None if key.starts_with("workItem") => {
                read = self.push(Op::AssertZext, ty, &[read.into(), Operand::Imm(self.id_bits.into())])
            }
            None => {}
        }
        Ok(read)
    }
}

/// Copies a physical register at the function's start.
fn add_live_in(function: &mut Function, register: &str, reg: VReg) {
    let source = Operand::Phys(function.add_text(register));
    function.blocks[0].insts.insert(0, Inst::new(Op::Copy, &[reg], [source]));
    let mut header = function.text(function.blocks[0].header).to_owned();
    if header.split([' ', ',', '\r', '\n']).any(|word| word == register) {
        return;
    }
    match header.find("liveins: $") {
        Some(at) => header.insert_str(at + "liveins: ".len(), &format!("{register}, ")),
        None => {
            let label = header.find("bb.").unwrap_or(0);
            let indent = label - header[..label].rfind('\n').map_or(0, |newline| newline + 1) + 2;
            let end = header[label..].find('\n').map_or(header.len(), |length| label + length + 1);
            header.insert_str(end, &format!("{:indent$}liveins: {register}\n", ""));
        }
    }
    function.blocks[0].header = function.add_text(&header);
}

/// Puts back what llc forgets when it resumes a kernel for a GPU that pads its user SGPRs in wave32.
///
/// The file keeps the registers of the workgroup IDs but not the padding before them, so the kernel descriptor would
/// have the hardware deliver them elsewhere. Preloaded kernel arguments count as user SGPRs, and can fill the gap.
///
/// LLVM 19 has no key for them. For it, this returns why the kernel must not be resumed.
pub fn repair(function: &mut Function, target: &Target) -> Option<&'static str> {
    const COUNT: &str = "numKernargPreloadSGPRs";
    const USER_SGPRS: &str = "privateSegmentBuffer dispatchPtr queuePtr kernargSegmentPtr dispatchID flatScratchInit privateSegmentSize implicitBufferPtr LDSKernelId";
    (target.arch == Arch::Amdgpu && target.supports(INIT16_BUG) && target.supports(WAVE32)).then_some(())?;
    let info = function.key(INFO).filter(|info| value(info, "isEntryFunction") == Some("true"))?;
    let register = |key: &str| field(value(info, key)?, "reg");
    let used: usize = USER_SGPRS.split(' ').filter_map(register).map(|name| name.matches("sgpr").count()).sum();
    let first_system =
        ["workGroupIDX", "workGroupIDY", "workGroupIDZ", "workGroupInfo"].into_iter().find_map(register)?;
    let gap = first_system.strip_prefix("$sgpr")?.parse::<usize>().ok()?.checked_sub(used).filter(|gap| *gap > 0)?;
    if target.dialect == Dialect::Llvm19 {
        return Some("LLVM 19's MIR does not record the padding before its workgroup IDs");
    }
    (value(info, COUNT) == Some("0")).then_some(())?;
    let repaired = info.split_inclusive('\n').map(|line| {
        let (indent, text) = line.split_at(line.len() - line.trim_start().len());
        let newline = &line[line.trim_end().len()..];
        match text.trim_end() {
            "argumentInfo:" => format!("{line}{indent}  firstKernArgPreloadReg: {{ reg: '$sgpr{used}' }}{newline}"),
            text if text.starts_with(COUNT) => format!("{indent}{COUNT}: {gap}{newline}"),
            _ => line.to_owned(),
        }
    });
    function.set_key(INFO, &repaired.collect::<String>());
    None
}
