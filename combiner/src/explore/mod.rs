//! What saturation found for each value: its forms, their costs, and the rules that lead from the input to the best.

mod chain;
mod fates;
mod forms;
mod picture;
mod text;

pub use crate::saturate::{Growth, Limits, Stop};
pub use text::show;

use crate::extract::{self, Extractor, Selection};
use crate::graph::{self, Graph};
use crate::values::Values;
use crate::{Book, Reason};
use egg::Id;
use fates::{Fate, Fates};
use gmir_ir::{Function, VReg};
use serde::Serialize;
use std::collections::BTreeSet;

/// The most forms that lost which are kept for one value.
const MAX_OTHERS: usize = 4;

/// What is known of one function.
#[derive(Debug, Default, Serialize)]
pub struct Exploration {
    /// Nothing, for a function that the combiner does not work on.
    pub stop: Option<Stop>,
    /// Before the first iteration, and after each.
    pub growth: Vec<Growth>,
    /// The greatest gain first.
    pub values: Vec<Value>,
    /// The combines on loads, stores and branches that fired. They work outside the graph.
    pub other_combines: Vec<String>,
    #[serde(skip)]
    in_graph: hashbrown::HashSet<Reason>,
}

#[derive(Debug, Serialize)]
pub struct Value {
    pub name: String,
    /// The cost of the input less that of the best form.
    pub saving: f64,
    /// How many times its cost counts: more than once in a loop.
    pub weight: u32,
    /// Its instruction and those of its operands, in the notation of rules.
    pub pattern: String,
    pub input: Form,
    /// Nothing, if the input is best.
    pub best: Option<Form>,
    /// The forms that lost: the cheapest first, and the illegal ones last.
    pub others: Vec<Form>,
    /// From the input to the best form.
    pub chain: Vec<Step>,
    /// The other vregs of the input form, which the best form makes unnecessary.
    pub replaces: Vec<String>,
    /// The value's own class first.
    pub graph: Vec<Class>,
}

impl Value {
    /// The saving, with loops weighed.
    pub fn gain(&self) -> f64 {
        self.saving * f64::from(self.weight)
    }
}

/// Rounds away the hundredths, which only break ties.
pub fn tenths(cost: f64) -> f64 {
    (cost * 10.0).round() / 10.0 + 0.0
}

/// One way to compute a value from others that the function has anyway.
#[derive(Debug, Serialize)]
pub struct Form {
    pub mir: Vec<String>,
    /// In instructions. For an illegal form, the least that it could cost.
    pub cost: f64,
    /// Why llc cannot select it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub illegal: Option<String>,
    /// The rule that made its last instruction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

/// One use of a rule, with both sides in the notation of rules.
#[derive(Debug, Serialize)]
pub struct Step {
    pub rule: String,
    /// The right side refines the left; otherwise they are equal.
    pub refines: bool,
    /// The equality is used from right to left.
    pub reversed: bool,
    pub from: String,
    pub to: String,
}

/// An e-class in a [`Value`]'s picture, with its most telling nodes.
#[derive(Debug, Serialize)]
pub struct Class {
    pub label: String,
    pub nodes: Vec<ClassNode>,
    pub refinements: Vec<Refinement>,
}

#[derive(Debug, Serialize)]
pub struct ClassNode {
    pub label: String,
    /// Indexes into [`Value::graph`]. Constant operands are in the label.
    pub operands: Vec<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub chosen: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub input: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub illegal: Option<String>,
}

/// An edge to a class that refines this one, or equals it and is computed earlier.
#[derive(Debug, Serialize)]
pub struct Refinement {
    pub class: usize,
    pub rule: String,
}

/// Which values to describe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// Those that get another form.
    Changed,
    /// Also those whose input form beats its alternatives.
    Contested,
    All,
}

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

impl Exploration {
    pub(crate) fn note_other_combines(&mut self, book: &Book, hits: &[Reason]) {
        let others: BTreeSet<&Reason> = hits.iter().filter(|hit| !self.in_graph.contains(*hit)).collect();
        self.other_combines = others.into_iter().map(|hit| book.name(*hit).to_owned()).collect();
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
