//! Which values regbankselect will keep on the scalar unit, where one register serves all lanes.
//!
//! This only guides costs. Every form that the combiner can choose is correct on either unit.

use crate::graph::{Graph, Marks};
use crate::node::Node;
use gmir_ir::{Function, Inst, Op, Operand, Traits, VReg};
use gmir_legalizer::amdgpu::space;

/// By opcode, whether the scalar unit can compute it.
static SCALAR_FORMS: [bool; Op::COUNT] = {
    let (mut forms, mut index) = ([false; Op::COUNT], 0);
    while index < Op::COUNT {
        forms[index] = match Op::from_index(index as u16) {
            Op::FNeg | Op::FAbs | Op::FConstant | Op::UMad | Op::SMad | Op::MadU64 | Op::MadI64 => true,
            Op::Ffbh | Op::Ffbl | Op::GpuUbfe | Op::GpuSbfe | Op::PcRelative => true,
            Op::FShr | Op::BSwap | Op::FrameIndex | Op::UAddSat | Op::USubSat | Op::SAddSat | Op::SSubSat => false,
            Op::Unknown => false,
            op => index < Op::Load.index() && !op.is(Traits::FLOAT_IN.union(Traits::FLOAT_OUT)) && !op.is_carrier(),
        };
        index += 1;
    }
    forms
};

#[inline]
pub(super) fn has_scalar_form(op: Op) -> bool {
    SCALAR_FORMS[op.index()]
}

/// Whether a node with such operands is uniform.
#[inline]
pub(super) fn is_uniform(graph: &Graph<'_>, node: &Node, operands: Marks) -> bool {
    if node.is_leaf() {
        return graph.leaves[node.imm(1) as usize].is_uniform;
    }
    operands.contains(Marks::UNIFORM) & has_scalar_form(node.op)
}

/// Whether the results of an instruction of the skeleton are uniform. Like regbankselect, the caller takes a value that
/// comes round a loop for divergent.
#[inline]
pub(crate) fn gives_uniform(function: &Function, inst: &Inst, is_uniform: impl Fn(VReg) -> bool) -> bool {
    match (inst.op(), inst.operands()) {
        (Op::Copy, [Operand::Phys(name)]) => function.text(*name).starts_with("$s"),
        (Op::ReadLane | Op::ReadFirstLane | Op::Ballot | Op::IfBreak | Op::SiIf | Op::SiElse, _) => true,
        (op, _) => {
            inst.uses().all(is_uniform)
                && (has_scalar_form(op) || op == Op::Phi || op == Op::Load && is_scalar_load(function, inst))
        }
    }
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
