//! What follows for a node from its operands, gathered in one pass over them before it is added.

use crate::compiled::table::type_slot;
use crate::facts::{self, Facts, Known};
use crate::graph::Graph;
use crate::node::Node;
use gmir_ir::Op;

/// How many types make a key: the result's, and those of the first operands.
const KEY_TYPES: usize = 4;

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
        let type_key = with_slot(node.op.index() as u32 + 1, type_slot(node.ty)) << (5 * (KEY_TYPES - 1));
        Survey { facts, height: 0, type_key, has_constant_operands: true, has_uniform_operands: true }
    }
}

#[inline(always)]
fn with_slot(key: u32, slot: u8) -> u32 {
    if key == 0 || slot == 0 { 0 } else { key << 5 | u32::from(slot) }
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
        let (mut slots, mut is_common) = (0, operands.len() < KEY_TYPES || node.op == Op::BuildVector);
        for (known, operand) in values.iter_mut().zip(operands) {
            let entry = self.entry(*operand);
            *known = Known { ty: entry.node.ty, facts: entry.facts };
            survey.height = survey.height.max(entry.height);
            survey.has_constant_operands &= entry.node.is_constant();
            survey.has_uniform_operands &= entry.is_uniform;
            (slots, is_common) = (slots << 5 | u32::from(entry.type_slot), is_common & (entry.type_slot != 0));
        }
        (0..).zip(immediates).for_each(|(index, known)| *known = Known::immediate(node.imm(index)));
        survey.type_key = if is_common && survey.type_key != 0 {
            survey.type_key | (slots % (1 << (5 * (KEY_TYPES - 1))))
        } else {
            0
        };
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
