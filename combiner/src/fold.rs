//! Constant folding, by the one definition of each opcode's meaning.

use crate::book::{ProcedureId, procedures};
use crate::graph::{Marks, Survey};
use crate::node::Node;
use crate::rewrite::Rewriter;
use egg::Id;
use gmir_ir::opcode::Kind;
use gmir_ir::semantics::{self, Concrete, Term, Value};
use gmir_ir::{Op, Traits, low_bits};
use smallvec::SmallVec;

procedures! {
    "folding":
    CONSTANTS "fold_constants" "An instruction on constants is evaluated.";
    KNOWN_BITS "fold_known_bits" "A value whose every bit is known is a constant.";
}

impl<'a> Rewriter<'a> {
    /// The constant that a node comes to, and how that was found.
    #[inline]
    pub(crate) fn fold(&mut self, node: &Node, survey: &Survey) -> Option<(Id, ProcedureId)> {
        let is_known = survey.operands.contains(Marks::CONSTANT) || survey.facts.value(node.ty.bits()).is_some();
        if is_known && node.ty.size() <= 128 { self.folded(node, survey) } else { None }
    }

    #[inline(never)]
    fn folded(&mut self, node: &Node, survey: &Survey) -> Option<(Id, ProcedureId)> {
        let is_float = node.op.is(Traits::FLOAT_OUT);
        let (bits, is_float, procedure) = if survey.operands.contains(Marks::CONSTANT) {
            // A vector of constants is how MIR spells a constant vector: there is nothing to switch off or to report.
            if node.op == Op::BuildVector {
                let lanes = self.graph.operands(node).iter().rev();
                let bits = lanes.fold(0, |high: u128, lane| high << node.ty.bits() | self.graph.node(*lane).bits());
                return Some((self.constant(node.ty, bits, false), CONSTANTS));
            }
            let copies_float = node.op == Op::Select && self.graph.node(node.arg(1)).op == Op::FConstant;
            (self.evaluate(node)?, is_float || copies_float, CONSTANTS)
        } else {
            let lane = u128::from(survey.facts.ones);
            (
                (0..node.ty.lanes()).fold(0, |packed, index| packed | lane << (index * node.ty.bits())),
                is_float,
                KNOWN_BITS,
            )
        };
        if !self.log.allows(procedure) {
            return None;
        }
        let constant = self.constant(node.ty, bits, is_float);
        if !self.graph.price(constant).is_selectable() {
            return None;
        }
        if self.steps.is_none() {
            self.log.fired(procedure);
        }
        Some((constant, procedure))
    }

    /// `None` if the node has no meaning here, is undefined behaviour, or computes a NaN, whose bits are the target's.
    fn evaluate(&self, node: &Node) -> Option<u128> {
        let (domain, graph) = (self.domain, &self.graph);
        // Every wide constant of AMDGPU is cut into words.
        if node.op == Op::Piece {
            return Some(
                graph.node(node.arg(0)).bits().unbounded_shr(node.imm(0) * node.ty.size()) & low_bits(node.ty.size()),
            );
        }
        let constant = |class: &Id| {
            let (ty, bits) = (graph.ty(*class), graph.node(*class).bits());
            Value::from_fn(ty, |index| Term::constant(domain, ty.bits(), bits >> (index as u32 * ty.bits())).into())
        };
        let (mut values, mut immediates) = (graph.operands(node).iter().map(constant), 0..);
        let mut operands: SmallVec<Value<'a, Concrete>, 3> = SmallVec::new();
        for slot in &node.op.signature().operands {
            operands.push(match slot.kind {
                Kind::Value(_) => values.next()?,
                Kind::Mask => Value::mask(domain, graph.mask(node)),
                _ => Value::immediate(domain, node.imm(immediates.next()?).into())?,
            });
        }
        operands.extend(values);
        domain.is_undefined.set(false);
        domain.has_chosen.set(false);
        let result = semantics::evaluate(domain, node.op, node.flags(), &[node.ty], &operands)?.pop()?;
        let makes_nan = node.op.is(Traits::FLOAT_OUT) && domain.has_chosen.get();
        // An instruction that is poison here may still do on the machine what its program expects.
        let is_poison = node.op != Op::Shuffle && result.lanes.iter().any(|lane| lane.poison.raw.value != 0);
        let packed = result
            .lanes
            .iter()
            .rev()
            .fold(0, |high: u128, lane| high.unbounded_shl(node.ty.bits()) | lane.bits.raw.value);
        (!domain.is_undefined.get() && !makes_nan && !is_poison).then_some(packed)
    }
}
