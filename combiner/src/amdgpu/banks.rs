//! Which values regbankselect will keep on the scalar unit, where one register serves all lanes.
//!
//! This only guides costs. Every form that the combiner can choose is correct on either unit.

use crate::graph::Graph;
use crate::node::Node;
use gmir_ir::{Function, Inst, Op, Operand, Traits};
use gmir_legalizer::amdgpu::space;

/// Whether the scalar unit can compute the opcode.
pub(super) fn has_scalar_form(op: Op) -> bool {
    match op {
        Op::FNeg | Op::FAbs | Op::FConstant | Op::UMad | Op::SMad | Op::MadU64 | Op::MadI64 => true,
        Op::Ffbh | Op::Ffbl | Op::GpuUbfe | Op::GpuSbfe | Op::PcRelative => true,
        Op::FShr | Op::BSwap | Op::FrameIndex | Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat => false,
        _ => op < Op::Load && !op.is(Traits::FLOAT_IN | Traits::FLOAT_OUT) && !op.is_carrier() && op != Op::Unknown,
    }
}

pub(crate) fn is_uniform(graph: &Graph<'_>, node: &Node) -> bool {
    if node.is_leaf() {
        return graph.leaves[node.imm(1) as usize].is_uniform;
    }
    has_scalar_form(node.op) && has_uniform_operands(graph, node)
}

pub(super) fn has_uniform_operands(graph: &Graph<'_>, node: &Node) -> bool {
    graph.operands(node).iter().all(|operand| graph.class(*operand).is_uniform)
}

/// One pass in dominator order. Like regbankselect, it takes a value that comes round a loop for divergent.
pub(crate) fn uniform_vregs(function: &Function, order: &[u32]) -> Vec<bool> {
    let mut uniform = vec![false; function.vregs.len()];
    for inst in order.iter().flat_map(|block| &function.blocks[*block as usize].insts) {
        let is_uniform = match (inst.op(), inst.operands()) {
            (Op::Copy, [Operand::Phys(name)]) => function.text(*name).starts_with("$s"),
            (Op::ReadLane | Op::ReadFirstLane | Op::Ballot | Op::IfBreak | Op::SiIf | Op::SiElse, _) => true,
            (op, _) => {
                (has_scalar_form(op) || op == Op::Phi || op == Op::Load && is_scalar_load(function, inst))
                    && inst.uses().all(|reg| uniform[reg.index()])
            }
        };
        inst.defs().for_each(|def| uniform[def.index()] = is_uniform);
    }
    uniform
}

/// The scalar unit loads aligned words that nothing writes meanwhile.
fn is_scalar_load(function: &Function, load: &Inst) -> bool {
    function.access(load).is_some_and(|access| {
        let is_unwritten = access.is_invariant
            || function.ty(load.reg(0)).address_space() == Some(space::CONSTANT)
            || function.text(load.memory()).contains("amdgpu-noclobber");
        is_unwritten && access.align >= 4
    })
}
