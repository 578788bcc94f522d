//! Divergent control flow: `llvm.amdgcn.if`, `else` and `loop` join their branch as `SI_IF`, `SI_ELSE` and `SI_LOOP`.

use super::cpus::WAVE32;
use crate::Target;
use gmir_ir::{Error, Function, Inst, Op, Operand, VReg};
use hashbrown::HashMap;

pub(super) fn lower(function: &mut Function, target: &Target) -> Result<(), Error> {
    let mut masks = HashMap::new();
    for block in 0..function.blocks.len() {
        let is_control = |inst: &Inst| matches!(inst.op(), Op::GpuIf | Op::GpuElse | Op::GpuLoop);
        while let Some(index) = function.blocks[block].insts.iter().rposition(is_control) {
            let inst = function.blocks[block].insts[index].clone();
            let used = join(function, block, index).ok_or_else(|| {
                let reason = "its condition, or the inverse of that, must be used only by the G_BRCOND of its block";
                Error::new(inst.offset(), format!("cannot legalize {} for {target}: {reason}", inst.op()))
            })?;
            let class = if target.supports(WAVE32) { "sreg_32_xm0_xexec" } else { "sreg_64_xexec" };
            for reg in used.into_iter().filter(|reg| function.vregs[reg.index()].class.is_empty()).collect::<Vec<_>>() {
                masks.entry(reg).or_insert_with(|| function.new_vreg_in(class, function.ty(reg)));
            }
        }
    }
    // Lane masks need a register class. They get new vregs, since `registers:` says that the old ones have none.
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts).filter(|_| !masks.is_empty()) {
        inst.map_uses(|reg| masks.get(&reg).copied().unwrap_or(reg));
        for index in 0..inst.results().len() {
            if let Some(mask) = inst.results()[index].reg().and_then(|reg| masks.get(&reg)) {
                inst.set_def(index, *mask);
            }
        }
    }
    Ok(())
}

/// Gives the lane masks that the new instruction reads and writes.
fn join(function: &mut Function, block: usize, index: usize) -> Option<Vec<VReg>> {
    let insts = &function.blocks[block].insts;
    let (control, branch) = (insts[index].clone(), insts.iter().position(|inst| inst.op() == Op::BrCond)?);
    let (condition, tested) = (control.def(0), insts[branch].reg(0));
    let inversion = insts.iter().position(|inst| tested != condition && inst.defs().eq([tested]));
    if tested != condition {
        let xor = Some(&insts[inversion?]).filter(|inst| inst.op() == Op::Xor && inst.reg(0) == condition)?;
        // The constant is nearly always in this block.
        let is_true = |inst: &Inst| inst.literal() == Some(1) && inst.def(0) == xor.reg(1);
        insts.iter().chain(function.insts()).any(is_true).then_some(())?;
    }
    let reads = |reg: VReg| {
        insts
            .iter()
            .filter(|inst| !inst.op().is(gmir_ir::Traits::META))
            .flat_map(Inst::uses)
            .filter(|used| *used == reg)
            .count()
    };
    (reads(condition) == 1 && reads(tested) == 1).then_some(())?;
    let jump = insts.iter().position(|inst| inst.op() == Op::Br);
    let otherwise = match jump {
        Some(jump) => insts[jump].operands()[0],
        None => (block + 1 < function.blocks.len()).then_some(Operand::Block(block as u32 + 1))?,
    };
    let taken = insts[branch].operands()[1];
    // The pseudo-instruction jumps where no lane has the condition.
    let (active, skipping) = if inversion.is_some() { (otherwise, taken) } else { (taken, otherwise) };

    let masks: Vec<VReg> = control.defs().skip(1).collect();
    let op = match control.op() {
        Op::GpuIf => Op::SiIf,
        Op::GpuElse => Op::SiElse,
        _ => Op::SiLoop,
    };
    let implicit = ["implicit-def $exec", "implicit-def $scc", "implicit $exec"]
        .map(|name| Operand::Phys(function.add_text(name)));
    let origin = function.origin(&control);
    let insts = &mut function.blocks[block].insts;
    insts[branch] = Inst::new(op, &masks, [control.operands()[0], skipping].into_iter().chain(implicit)).at(origin);
    match jump {
        Some(jump) => insts[jump].set_operand(0, active),
        None => insts.insert(branch + 1, Inst::new(Op::Br, &[], [active]).at(origin)),
    }
    // The inversion, if there is one, dies with this.
    insts[index] = Inst::new(Op::Undef, &[condition], []).at(origin);
    Some(masks.into_iter().chain([control.reg(0)]).collect())
}
