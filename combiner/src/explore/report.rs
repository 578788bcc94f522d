//! An exploration as its callers get it.

use super::{Growth, Stop};
use crate::{Book, Reason};
use serde::Serialize;
use std::collections::BTreeSet;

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
    pub(super) in_graph: hashbrown::HashSet<Reason>,
}

impl Exploration {
    pub(crate) fn note_other_combines(&mut self, book: &Book, hits: &[Reason]) {
        let others: BTreeSet<&Reason> = hits.iter().filter(|hit| !self.in_graph.contains(*hit)).collect();
        self.other_combines = others.into_iter().map(|hit| book.name(*hit).to_owned()).collect();
    }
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
