//! A match as the rule language sees it: what its guards read, and how its right side becomes nodes.

use crate::graph::Graph;
use crate::matcher::Match;
use crate::node::{Node, word};
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::rules::{Argument, Builder, Fact, MAX_TYPE_VARIABLES, MAX_VARIABLES, Scope};
use gmir_ir::semantics::{Concrete, Term};
use gmir_ir::{Flags, Layout, Llt, Op};
use smallvec::SmallVec;

/// A match as guards and right sides see it.
pub(crate) struct Bindings<'a, 'd> {
    pub graph: &'a Graph<'a>,
    pub domain: &'d Concrete,
    pub root: Id,
    pub variables: &'a [Id; MAX_VARIABLES],
    pub immediates: u16,
    pub types: &'a [Llt; MAX_TYPE_VARIABLES],
}

impl Bindings<'_, '_> {
    #[inline]
    fn variable(&self, variable: u8) -> (Id, bool) {
        let variable = usize::from(variable) % MAX_VARIABLES;
        (self.variables[variable], self.immediates >> variable & 1 != 0)
    }
}

impl<'d> Scope<'d, Concrete> for Bindings<'_, 'd> {
    #[inline]
    fn domain(&self) -> &'d Concrete {
        self.domain
    }

    #[inline]
    fn type_of(&self, variable: u8) -> Llt {
        let (bound, is_immediate) = self.variable(variable);
        if is_immediate { Llt::S32 } else { self.graph.ty(bound) }
    }

    #[inline]
    fn type_variables(&self) -> &[Llt] {
        self.types
    }

    #[inline]
    fn constant(&self, variable: u8) -> Term<'d, Concrete> {
        let (bound, is_immediate) = self.variable(variable);
        Term::constant(
            self.domain,
            128,
            if is_immediate { word(bound).into() } else { self.graph.splat(bound).unwrap_or(0) },
        )
    }

    #[inline]
    fn fact(&self, fact: Fact, variable: u8) -> Term<'d, Concrete> {
        let class = self.variable(variable).0;
        let facts = &self.graph.class(class).facts;
        let value = match fact {
            Fact::Zeros => facts.zeros,
            Fact::Ones => facts.ones,
            Fact::SignBits => facts.sign_bits.into(),
            Fact::Classes => facts.classes.into(),
            Fact::Defined => (facts.no_poison && !self.graph.is_undef(class)).into(),
        };
        Term::constant(self.domain, 128, value.into())
    }

    fn hint(&self, name: &str, arguments: &[Term<'d, Concrete>]) -> bool {
        let mut values = [0; 4];
        values.iter_mut().zip(arguments).for_each(|(value, argument)| *value = argument.raw.value);
        values
            .get(..arguments.len())
            .is_some_and(|values| self.graph.hint(name, values, self.graph.class(self.root).usage))
    }
}

/// Builds the right side of one match.
pub(crate) struct Instance<'r, 'a> {
    rewriter: &'r mut Rewriter<'a>,
    found: &'r Match<'a>,
    root: Id,
    /// The nodes still to be built. The last is the root, which is used as the matched node is.
    remaining: u32,
    usage: Usage,
    /// Nothing on the way was folded or simplified, which may have refined it.
    is_exact: bool,
    /// Its nodes so far, if steps are recorded.
    built: SmallVec<[Id; 4]>,
}

impl<'r, 'a> Instance<'r, 'a> {
    /// The class of the right side of a match on node `root`, whether it is equal to that, and its nodes if steps are
    /// recorded. `None` if it would be ill-typed.
    #[inline]
    pub fn build(
        rewriter: &'r mut Rewriter<'a>,
        found: &'r Match<'a>,
        root: Id,
    ) -> Option<(Id, bool, SmallVec<[Id; 4]>)> {
        let (ty, usage) = (rewriter.graph.ty(root), rewriter.graph.class(root).usage);
        let (remaining, is_exact) = (found.program.right_size, found.is_exact);
        let mut instance = Instance { rewriter, found, root, remaining, usage, is_exact, built: SmallVec::new() };
        Some((found.right_side().instantiate(&mut instance, ty)?, instance.is_exact, instance.built))
    }

    #[inline]
    fn bindings(&self) -> Bindings<'_, 'a> {
        let (Rewriter { graph, domain, .. }, Match { variables, types, program, .. }) = (&*self.rewriter, self.found);
        Bindings { graph, domain, root: self.root, variables, immediates: program.immediates, types }
    }
}

impl<'a> Scope<'a, Concrete> for Instance<'_, 'a> {
    fn domain(&self) -> &'a Concrete {
        self.rewriter.domain
    }

    fn type_of(&self, variable: u8) -> Llt {
        self.bindings().type_of(variable)
    }

    fn type_variables(&self) -> &[Llt] {
        &self.found.types
    }

    fn constant(&self, variable: u8) -> Term<'a, Concrete> {
        self.bindings().constant(variable)
    }

    fn fact(&self, fact: Fact, variable: u8) -> Term<'a, Concrete> {
        self.bindings().fact(fact, variable)
    }

    fn hint(&self, name: &str, arguments: &[Term<'a, Concrete>]) -> bool {
        self.bindings().hint(name, arguments)
    }
}

impl<'a> Builder<'a, Concrete> for Instance<'_, 'a> {
    type Value = Id;

    fn layout(&self) -> Layout {
        self.rewriter.layout
    }

    fn shared_flags(&self) -> Flags {
        self.found.shared_flags
    }

    fn variable(&mut self, variable: u8) -> Id {
        self.found.variables[variable as usize]
    }

    fn splat(&mut self, ty: Llt, bits: Term<'a, Concrete>, is_float: bool) -> Option<Id> {
        Some(self.rewriter.splat(ty, bits.raw.value, is_float))
    }

    fn node(&mut self, op: Op, flags: Flags, ty: Llt, arguments: &[Argument<'a, Concrete, Id>]) -> Option<Id> {
        let (mut operands, mut immediates): (SmallVec<[Id; 4]>, SmallVec<[u32; 2]>) = Default::default();
        for argument in arguments {
            match argument {
                Argument::Value(class) => operands.push(self.rewriter.graph.find(*class)),
                Argument::Immediate(term) => immediates.push(term.raw.value as u32),
            }
        }
        // Equality does not depend on the sign, and MIR has one spelling of it.
        if let (Op::ICmp, [predicate @ (9 | 14)]) = (op, &mut immediates[..]) {
            *predicate &= !gmir_ir::predicate::SIGNED;
        }
        self.remaining -= 1;
        let usage = match op {
            _ if self.remaining == 0 => self.usage,
            Op::ICmp | Op::FCmp => Usage::CONDITION,
            Op::FNeg | Op::FAbs => Usage::FLOAT,
            Op::ExtractElt if self.found.program.is_float => Usage::FLOAT,
            _ => Usage::VALUE,
        };
        let node = match arguments.len() {
            ..=4 => Node::new(op, ty, &operands, &immediates),
            _ => Some(self.rewriter.graph.variadic(op, ty, &operands)).filter(|_| immediates.is_empty())?,
        };
        if let Some(value) = self.rewriter.shortcut(&node) {
            self.is_exact = false;
            return Some(value);
        }
        self.rewriter.is_optional = self.remaining == 0 && self.rewriter.graph.price(self.root).is_selectable();
        let added = self.rewriter.insert_node(node.with_flags(flags), usage);
        self.rewriter.is_optional = false;
        self.is_exact &= self.rewriter.graph.node(added).op == op && self.rewriter.graph.entry(added).forward == added;
        if self.rewriter.steps.is_some() {
            self.built.push(added);
        }
        Some(self.rewriter.graph.resolve(added))
    }
}
