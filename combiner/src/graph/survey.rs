//! What follows for a node from its operands, gathered in one pass over them before it is added.

use super::Graph;
use crate::compiled::table::type_slot;
use crate::facts::{self, Facts, Known};
use crate::node::Node;
use gmir_ir::Op;

/// A key has five bits for the type of each of up to three operands.
const KEY_OPERANDS: usize = 3;
const OPERAND_BITS: usize = 5 * KEY_OPERANDS;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Survey {
    pub facts: Facts,
    /// The longest path of instructions below an operand.
    pub height: u32,
    /// The opcode and the [`type_slot`]s, in 31 bits. It is zero unless those tell all the node's types.
    pub type_key: u32,
    pub has_constant_operands: bool,
    pub has_uniform_operands: bool,
}

impl Survey {
    /// Of a node without operands.
    #[inline]
    pub fn of_leaf(node: &Node, facts: Facts) -> Survey {
        let slot = u32::from(type_slot(node.ty));
        let type_key = if slot == 0 { 0 } else { ((node.op.index() as u32) << 5 | slot) << OPERAND_BITS };
        Survey { facts, height: 0, type_key, has_constant_operands: true, has_uniform_operands: true }
    }
}

impl Graph<'_> {
    /// The node's operands must be the leaders of their classes.
    #[inline]
    pub(crate) fn survey(&self, node: &Node) -> Survey {
        let operands = self.operands(node);
        let mut survey = Survey::of_leaf(node, Facts::NONE);
        let (mut few, mut many) = ([Known::immediate(0); 4], Vec::new());
        let known = few.get_mut(..operands.len() + node.immediate_count()).unwrap_or_else(|| {
            many.resize(operands.len(), Known::immediate(0));
            &mut many
        });
        let (values, immediates) = known.split_at_mut(operands.len());
        // The lanes of a build-vector have one type.
        let is_short = operands.len() <= KEY_OPERANDS || node.op == Op::BuildVector;
        let (mut slots, mut is_common) = (0, is_short && survey.type_key != 0);
        for (known, operand) in values.iter_mut().zip(operands) {
            let entry = self.entry(*operand);
            *known = Known { ty: entry.node.ty, facts: entry.facts };
            survey.height = survey.height.max(entry.height);
            survey.has_constant_operands &= entry.node.is_constant();
            survey.has_uniform_operands &= entry.is_uniform;
            (slots, is_common) = (slots << 5 | u32::from(entry.type_slot), is_common & (entry.type_slot != 0));
        }
        (0..).zip(immediates).for_each(|(index, known)| *known = Known::immediate(node.imm(index)));
        survey.type_key = if is_common { survey.type_key | (slots % (1 << OPERAND_BITS)) } else { 0 };
        let (known, has_undefined_lanes) =
            if node.op == Op::Shuffle { self.read_sources(node, known) } else { (&*known, false) };
        survey.facts = facts::transfer(node.op, node.flags(), node.ty, known);
        survey.facts.no_poison &= !has_undefined_lanes;
        survey
    }

    /// Those of its two sources that a shuffle reads, and whether its mask leaves a lane undefined.
    fn read_sources<'k>(&self, node: &Node, sources: &'k [Known]) -> (&'k [Known], bool) {
        let (mask, lanes) = (self.mask(node), sources[0].ty.lanes() as i32);
        let reads = |start: i32| usize::from(mask.iter().any(|lane| (start..start + lanes).contains(lane)));
        (&sources[1 - reads(0)..1 + reads(lanes)], mask.iter().any(|lane| *lane < 0))
    }
}
