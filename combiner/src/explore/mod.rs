//! What saturation found for each value: its forms, their costs, and the rules that lead from the input to the best.

mod chain;
mod fates;
mod forms;
mod picture;
mod report;
mod text;

pub use crate::saturate::{Growth, Limits, Stop};
pub use report::{Class, ClassNode, Detail, Exploration, Form, Refinement, Step, Value, tenths};
pub use text::show;

use crate::Book;
use crate::extract::{self, Extractor, Selection};
use crate::graph::{self, Graph};
use crate::values::Values;
use egg::Id;
use fates::{Fate, Fates};
use gmir_ir::{Function, VReg};

/// The most forms that lost which are kept for one value.
const MAX_OTHERS: usize = 4;

/// A function, and its graph after extraction.
#[derive(Clone, Copy)]
pub(crate) struct Outcome<'a> {
    pub function: &'a Function,
    /// Its blocks in dominator order.
    pub order: &'a [u32],
    pub values: &'a Values,
    pub graph: &'a Graph<'a>,
    pub extractor: &'a Extractor<'a>,
    pub selection: &'a Selection,
    pub steps: &'a [graph::Step],
    pub book: &'a Book,
}

impl Outcome<'_> {
    /// The node of a pure vreg's own instruction.
    fn node_of(&self, reg: VReg) -> Id {
        self.values[reg.index()].node.expect("a pure value has a node")
    }

    /// A class, and those that its chosen edges lead to.
    fn aliases(&self, class: Id) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(self.graph.find(class)), |class| match self.selection.0[usize::from(*class)] {
            extract::Form::Alias(next) => Some(next),
            _ => None,
        })
    }

    /// The node that computes a class in the output. A constant that is only an immediate has no choice but itself.
    fn chosen(&self, class: Id) -> Id {
        let last = self.aliases(class).last().unwrap_or(class);
        if let extract::Form::Node(node) = self.selection.0[usize::from(last)] { node } else { last }
    }

    pub(crate) fn describe(self, (stop, growth): (Stop, Vec<Growth>), detail: Detail) -> Exploration {
        let fates = Fates::new(self);
        let mut explorer = Explorer {
            cheapest: forms::cheapest(self, &fates),
            history: chain::History::new(self),
            outcome: self,
            fates,
        };
        let regs = std::mem::take(&mut explorer.fates.in_order);
        let mut values: Vec<Value> = regs.into_iter().filter_map(|reg| explorer.value(reg, detail)).collect();
        values.sort_by(|a, b| b.gain().total_cmp(&a.gain()));
        Exploration {
            stop: Some(stop),
            growth,
            values,
            other_combines: Vec::new(),
            in_graph: self.steps.iter().map(|step| step.reason).collect(),
        }
    }
}

struct Explorer<'a> {
    outcome: Outcome<'a>,
    fates: Fates<'a>,
    /// For each class, the node of its cheapest tree.
    cheapest: Vec<Id>,
    history: chain::History,
}

impl Explorer<'_> {
    fn value(&mut self, reg: VReg, detail: Detail) -> Option<Value> {
        let Outcome { graph, function, .. } = self.outcome;
        let (node, is_changed) = (self.outcome.node_of(reg), self.fates.of(reg) == Fate::Changed);
        let least_detail = match self.fates.of(reg) {
            Fate::Changed => Detail::Changed,
            Fate::Kept if graph.has_alternatives(graph.find(node)) => Detail::Contested,
            Fate::Kept => Detail::All,
            _ => return None,
        };
        if detail < least_detail {
            return None;
        }
        let cone = self.fates.claim(reg);
        let input = self.input_form(reg, &cone);
        let chosen = self.tree(reg, self.outcome.chosen(graph.resolve(node)), |class| self.outcome.chosen(class))?;
        let best = is_changed.then(|| self.form(reg, &chosen));
        let others = self.others(reg, &chosen);
        if best.is_none() && others.is_empty() && detail < Detail::All {
            return None;
        }
        let saving = best.as_ref().map_or(0.0, |best| tenths(input.cost - best.cost));
        Some(Value {
            name: function.vreg_name(reg),
            saving: if input.illegal.is_some() { saving.max(0.0) } else { saving },
            weight: self.weight(reg),
            pattern: self.pattern(node),
            input,
            chain: if is_changed { self.chain(reg, &cone, &chosen) } else { Vec::new() },
            best,
            others,
            replaces: cone.iter().filter(|other| **other != reg).map(|other| function.vreg_name(*other)).collect(),
            graph: self.picture(reg, &cone, &chosen),
        })
    }
}
