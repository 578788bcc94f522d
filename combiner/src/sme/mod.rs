//! The costs, planners and rule files of sme.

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
