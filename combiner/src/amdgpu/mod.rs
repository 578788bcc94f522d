//! The costs, planners and rule files of amdgpu.

use crate::Procedure;
use crate::cost::{ONE, Price};
use crate::graph::Graph;
use crate::node::Node;
use crate::rewrite::{Log, Rewriter};
use crate::uses::Usage;
use egg::Id;
use gmir_ir::{Error, Function};
use gmir_legalizer::Target;

pub(crate) const RULE_FILES: &[(&str, &str)] = &[];
pub(crate) const PROCEDURES: &[Procedure] = &[];

pub(crate) fn price(graph: &Graph<'_>, node: &Node, _usage: Usage) -> Price {
    if node.is_constant() || graph.is_legal(node) { Price::of(ONE) } else { Price::Illegal }
}

/// Offers the forms of a new node that rules cannot express.
pub(crate) fn plan(_rewriter: &mut Rewriter<'_>, _node: Id) {}

/// Runs after placement, and says whether it changed the function.
pub(crate) fn finish(_function: &mut Function, _target: &Target, _log: &mut Log<'_>) -> Result<bool, Error> {
    Ok(false)
}

pub(crate) fn hint(_name: &str, _arguments: &[u128], _usage: Usage) -> bool {
    false
}

/// Runs before the graph is built, and says whether it changed the function.
pub(crate) fn prepare(_function: &mut Function, _log: &mut Log<'_>) -> bool {
    false
}

pub(crate) fn uniform_vregs(_function: &Function, _order: &[u32]) -> Vec<bool> {
    Vec::new()
}

pub(crate) fn is_uniform(_graph: &Graph<'_>, _node: &Node) -> bool {
    false
}

pub(crate) fn facts(_op: gmir_ir::Op, _ty: gmir_ir::Llt, _operands: &[crate::facts::Known]) -> crate::facts::Facts {
    crate::facts::Facts::NONE
}
