//! Half-precision arithmetic that a legalizer has moved to single precision.
//!
//! A float with at least twice the digits of another, and two more, can stand in for it in a sum or a product: the two
//! roundings give the result of one (Figueroa, 1995). No such result is subnormal in single precision. A solver does
//! not see this in time, so a proof starts from the narrow form.

use gmir_ir::semantics::FloatMode;
use gmir_ir::{Function, Inst, Op, Operand, VReg};
use hashbrown::HashMap;

/// The function with each such operation back at half precision, if it has any.
pub fn narrowed(function: &Function, mode: FloatMode) -> Option<Function> {
    if !function.is_ssa || mode.flush_f64_f16 {
        return None;
    }
    let is_step = |inst: &&Inst| {
        matches!(inst.op(), Op::FpExt | Op::FpTrunc | Op::FAdd | Op::FSub | Op::FMul) && inst.flags().is_empty()
    };
    let steps: HashMap<VReg, &Inst> = function.insts().filter(is_step).map(|inst| (inst.def(0), inst)).collect();
    let narrow = |result: VReg| -> Option<Inst> {
        let rounding = steps.get(&result).filter(|inst| inst.op() == Op::FpTrunc)?;
        let wide = steps.get(&rounding.reg(0)).filter(|inst| matches!(inst.op(), Op::FAdd | Op::FSub | Op::FMul))?;
        let source = |index: usize| {
            let half = steps.get(&wide.reg(index)).filter(|inst| inst.op() == Op::FpExt)?.reg(0);
            (function.ty(half) == function.ty(result)).then_some(Operand::Reg(half))
        };
        let operands = [source(0)?, source(1)?];
        (function.ty(result).bits() == 16 && function.ty(wide.def(0)).bits() == 32)
            .then(|| Inst::new(wide.op(), &[result], operands).at(function.origin(rounding)))
    };
    let mut found: HashMap<VReg, Inst> = steps.keys().filter_map(|reg| Some((*reg, narrow(*reg)?))).collect();
    if found.is_empty() {
        return None;
    }
    let mut function = function.clone();
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        let result = inst.defs().next();
        if let Some(narrow) = result.and_then(|reg| found.remove(&reg)) {
            *inst = narrow;
        }
    }
    function.remove_dead_code();
    Some(function)
}
