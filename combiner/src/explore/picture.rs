//! The part of the e-graph around one value that is small enough to draw.

use super::forms::Tree;
use super::{Class, ClassNode, Explorer, Outcome, Refinement};
use crate::cost::Price;
use crate::saturate::edges;
use egg::Id;
use gmir_ir::VReg;

/// The input and the chosen form may take this many classes; the other forms get what is left of fewer.
const MAX_CLASSES: usize = 32;
const MAX_CLASSES_WITH_OTHERS: usize = 9;
const MAX_NODES_IN_CLASS: usize = 4;

/// The classes of a picture so far.
struct Frame {
    classes: Vec<Id>,
    /// How many there may be before only marked nodes get room.
    room: usize,
}

impl Frame {
    /// The indexes of some classes, if there is room for those that are new.
    fn admit(&mut self, classes: impl Iterator<Item = Id> + Clone, is_marked: bool) -> Option<Vec<usize>> {
        let new = classes.clone().filter(|class| !self.classes.contains(class)).count();
        let fits = new == 0 || self.classes.len() + new <= if is_marked { MAX_CLASSES } else { self.room };
        let index = |class: Id| {
            self.classes.iter().position(|known| *known == class).unwrap_or_else(|| {
                self.classes.push(class);
                self.classes.len() - 1
            })
        };
        fits.then(|| classes.map(index).collect())
    }
}

impl Explorer<'_> {
    pub(super) fn picture(&self, reg: VReg, cone: &[VReg], chosen: &Tree) -> Vec<Class> {
        let Outcome { graph, function, .. } = self.outcome;
        let inputs: Vec<Id> = cone.iter().rev().take(MAX_CLASSES).map(|reg| self.outcome.node_of(*reg)).collect();
        let chosen: Vec<Id> = chosen.nodes().collect();
        let room =
            (MAX_CLASSES_WITH_OTHERS + 4).saturating_sub(inputs.len() + chosen.len()).min(MAX_CLASSES_WITH_OTHERS);
        let (mut frame, mut classes) = (Frame { classes: vec![graph.find(inputs[0])], room }, Vec::new());
        while let Some(&class) = frame.classes.get(classes.len()) {
            let mut drawn = Class { label: graph.ty(class).to_string(), nodes: Vec::new(), refinements: Vec::new() };
            let held =
                self.held_before(class, reg).filter(|_| !classes.is_empty()).map(|holder| function.vreg_name(holder));
            if let Some(label) = held.or_else(|| self.atom(class)) {
                drawn.nodes.push(ClassNode { label, operands: Vec::new(), chosen: false, input: false, illegal: None });
                classes.push(drawn);
                continue;
            }
            let is_marked = |node: &Id| inputs.contains(node) || chosen.contains(node);
            let mut members: Vec<Id> = graph.members(class).collect();
            members.sort_by_key(|node| {
                (!is_marked(node), if let Price::Is { cost, .. } = graph.price(*node) { cost } else { u16::MAX }, *node)
            });
            for &node in members.iter().take(MAX_NODES_IN_CLASS) {
                let values =
                    graph.operands(graph.node(node)).iter().filter(|operand| !graph.node(**operand).is_constant());
                if let Some(operands) =
                    frame.admit(values.map(|operand| graph.find(*operand)), is_marked(&node) || drawn.nodes.is_empty())
                {
                    let (chosen, input) = (chosen.contains(&node), inputs.contains(&node));
                    drawn.nodes.push(ClassNode {
                        label: self.label(node),
                        operands,
                        chosen,
                        input,
                        illegal: self.obstacle(node),
                    });
                }
            }
            for (to, _) in edges(graph, class) {
                let is_taken = self.outcome.aliases(class).nth(1) == Some(to)
                    || (classes.is_empty() && graph.resolve(inputs[0]) == to);
                let index = frame.admit([to].into_iter(), is_taken);
                drawn.refinements.extend(
                    index.map(|index| Refinement { class: index[0], rule: self.rule_between(class, to).to_owned() }),
                );
            }
            let name = self.name(class).map_or(String::new(), |reg| function.vreg_name(reg) + ": ");
            let hidden = members.len() - drawn.nodes.len();
            drawn.label =
                format!("{name}{}{}", drawn.label, if hidden > 0 { format!(", {hidden} more") } else { String::new() });
            classes.push(drawn);
        }
        classes
    }

    /// The opcode with its constant operands, and `_` for the others where their place matters.
    fn label(&self, id: Id) -> String {
        const MAX_LENGTH: usize = 28;
        let graph = self.outcome.graph;
        let node = graph.node(id);
        let value =
            |operand: &Id| self.atom(*operand).filter(|_| graph.node(*operand).is_constant()).unwrap_or("_".into());
        let mut operands = self.outcome.operand_texts(node, graph.operands(node).iter().map(value), false);
        operands.retain({
            let has_constant = graph.operands(node).iter().any(|operand| graph.node(*operand).is_constant());
            move |text| has_constant || text != "_"
        });
        let label = [node.op.rule_name()].into_iter().chain(operands).collect::<Vec<_>>().join(" ");
        if label.len() > MAX_LENGTH { format!("{}…", &label[..MAX_LENGTH - 1]) } else { label }
    }
}
