//! The rule language. docs/rules.md is its manual.
//!
//! A rule is data: the combiner matches it, the legalizer instantiates it, and the prover checks it. All three test
//! its guards and build its right side from the same [`Token`]s, whose meanings are written once, here.

mod expr;
mod hint;
mod instantiate;
mod parse;
mod syntax;
mod token;

pub use expr::{Expr, Fact, Measure, Operator, Scope, TypeRef};
pub use hint::Hint;
pub use instantiate::{Argument, Builder, is_same_type};
pub use parse::parse;
pub use token::{Reader, Token, push_number};

use crate::opcode::TypeExpr;
use crate::{Flags, Op};
use std::ops::Range;
use std::sync::OnceLock;

/// The most variables, and the most type variables, in one rule.
pub const MAX_VARIABLES: usize = 16;
pub const MAX_TYPE_VARIABLES: usize = 6;

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    /// The stem of its file's name.
    pub group: String,
    /// Where it stands in its file.
    pub span: Range<usize>,
    /// Always a [`Pattern::Node`].
    pub lhs: Pattern,
    pub relation: Relation,
    /// For a tile, a copy of the left side.
    pub rhs: Pattern,
    pub guards: Vec<Expr>,
    pub variables: Vec<Variable>,
    pub type_variables: Vec<String>,
    /// The names after `:on`, each with whether the target must have it or lack it.
    pub conditions: Vec<(String, bool)>,
    /// The names after `:unless`. The fast effort leaves a node to these rules, if one has built or matched it.
    pub rivals: Vec<String>,
    pub stage: Stage,
    tokens: Tokens,
}

/// The guards and the right side, once somebody has run them.
#[derive(Clone, Debug, Default)]
struct Tokens {
    guards: OnceLock<Vec<Token>>,
    right: OnceLock<Vec<Token>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// `=`: each side refines the other, poison included.
    Equal,
    /// `=>`: the right side refines the left.
    Refines,
    /// No rewrite, but a shape that llc selects as a whole, for this many hundredths of an instruction.
    Tile { cost: u32 },
}

/// When a rule runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Always,
    /// `:saturate`: too explosive for the fast effort.
    Saturate,
    /// `:expand`: the expansion of an instruction, for where that is not selectable.
    Expand,
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// With its `?` or `#`.
    pub name: String,
    /// A `#` variable: a scalar constant, a splat, an immediate or a predicate.
    pub is_constant: bool,
    /// The right side uses it more often than the left, so it never stands for a `G_IMPLICIT_DEF`, whose every use may
    /// see other bits.
    pub is_duplicated: bool,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub shape: Shape,
    /// The annotation after a colon. On the left, a bare type variable is bound where it first stands.
    pub ty: Option<TypeExpr>,
}

#[derive(Clone, Debug)]
pub enum Shape {
    /// An index into [`Rule::variables`].
    Variable(u8),
    /// An integer in every lane, cut to the lane's width. On the left it is always [`Expr::Number`].
    Integer(Expr),
    Float(f64),
    Node(Node),
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    /// On the left, flags that the instruction must have; on the right, those that it gets.
    pub flags: Flags,
    /// `+flags`: on the left it captures the instruction's fast-math flags, and on the right it copies them. With
    /// several captures, the flags common to all are copied.
    pub shares_flags: bool,
    /// In MIR's order, immediates and predicates included.
    pub operands: Vec<Pattern>,
}

impl Pattern {
    pub fn node(&self) -> Option<&Node> {
        match &self.shape {
            Shape::Node(node) => Some(node),
            _ => None,
        }
    }

    /// Calls `visit` on this pattern and on all within it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Pattern)) {
        visit(self);
        self.node().into_iter().flat_map(|node| &node.operands).for_each(|operand| operand.walk(visit));
    }
}

impl Rule {
    /// The opcode at the root of the left side.
    pub fn root(&self) -> Op {
        self.lhs.node().map_or(Op::Unknown, |node| node.op)
    }

    /// Whether the rule is for a target, given a test of the target's names and features.
    pub fn is_for(&self, has: impl Fn(&str) -> bool) -> bool {
        self.conditions.iter().all(|(name, wanted)| has(name) == *wanted)
    }
}

/// The bits of a float literal in a pattern, in a lane of this width.
pub fn float_literal(value: f64, bits: u32) -> Option<u128> {
    crate::text::float_bits(value, bits)
}
