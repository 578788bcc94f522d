//! A match as the rule language sees it: what its guards read, and how its right side becomes nodes.

use crate::graph::Graph;
use crate::left::Match;
use crate::node::{Node, word};
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::rules::{Argument, Builder, Fact, Hint, MAX_TYPE_VARIABLES, MAX_VARIABLES, Reader, Scope};
use gmir_ir::semantics::{Concrete, Term};
use gmir_ir::{Flags, Layout, Llt, Op, predicate};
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
    #[inline(always)]
    fn variable(&self, variable: u8) -> (Id, bool) {
        let variable = usize::from(variable) % MAX_VARIABLES;
        (self.variables[variable], self.immediates >> variable & 1 != 0)
    }

    /// The value of a `#` variable.
    #[inline]
    pub fn number(&self, variable: u8) -> u128 {
        let (bound, is_immediate) = self.variable(variable);
        if is_immediate { word(bound).into() } else { self.graph.splat(bound).unwrap_or(0) }
    }

    /// One if the target takes the hint.
    #[inline]
    pub fn ask(&self, hint: Hint, arguments: &[u128]) -> u128 {
        self.graph.hint(hint, arguments, self.graph.class(self.root).usage).into()
    }
}

impl<'d> Scope<'d, Concrete> for Bindings<'_, 'd> {
    #[inline(always)]
    fn domain(&self) -> &'d Concrete {
        self.domain
    }

    #[inline(always)]
    fn type_of(&self, variable: u8) -> Llt {
        let (bound, is_immediate) = self.variable(variable);
        if is_immediate { Llt::S32 } else { self.graph.ty(bound) }
    }

    #[inline(always)]
    fn type_variables(&self) -> &[Llt] {
        self.types
    }

    #[inline(always)]
    fn constant(&self, variable: u8) -> Term<'d, Concrete> {
        Term::constant(self.domain, 128, self.number(variable))
    }

    #[inline(always)]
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

    fn hint(&self, hint: Hint, arguments: &[Term<'d, Concrete>]) -> bool {
        self.ask(hint, &arguments.iter().map(|term| term.raw.value).collect::<SmallVec<u128, 4>>()) != 0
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
    built: SmallVec<Id, 4>,
}

impl<'r, 'a> Instance<'r, 'a> {
    /// The class of the right side of a match on node `root`, whether it is equal to that, and its nodes if steps are
    /// recorded. `None` if it would be ill-typed.
    #[inline]
    pub fn build(
        rewriter: &'r mut Rewriter<'a>,
        found: &'r Match<'a>,
        root: Id,
    ) -> Option<(Id, bool, SmallVec<Id, 4>)> {
        let (ty, usage) = (rewriter.graph.ty(root), rewriter.graph.class(root).usage);
        let (remaining, is_exact) = (found.program.right_size, found.way.is_exact);
        let mut instance = Instance { rewriter, found, root, remaining, usage, is_exact, built: SmallVec::new() };
        let class = match found.tokens {
            [] => crate::builtin::right(found.program.rule, &mut instance, ty),
            tokens => Reader::new(tokens).instantiate(&mut instance, ty),
        };
        Some((class?, instance.is_exact, instance.built))
    }

    #[inline(always)]
    fn bindings(&self) -> Bindings<'_, 'a> {
        let (Rewriter { graph, domain, .. }, Match { variables, types, program, .. }) = (&*self.rewriter, self.found);
        Bindings { graph, domain, root: self.root, variables, immediates: program.immediates, types }
    }

    #[inline(never)]
    fn number(&self, variable: u8) -> u128 {
        self.bindings().number(variable)
    }

    /// The class of an instruction whose types have been checked.
    #[inline(always)]
    pub fn instruction(&mut self, op: Op, flags: Flags, ty: Llt, operands: &[Id], immediates: &[u32]) -> Option<Id> {
        let mut node = match (op, immediates) {
            // Equality does not depend on the sign, and MIR has one spelling of it.
            (Op::ICmp, [predicate @ (9 | 14)]) => Node::new(op, ty, operands, &[predicate & !predicate::SIGNED]),
            _ if operands.len() + immediates.len() <= 4 => Node::new(op, ty, operands, immediates),
            (_, []) => self.rewriter.graph.variadic(op, ty, operands),
            _ => return None,
        };
        node.set_flags(flags);
        Some(self.insert(&mut node))
    }

    #[inline(never)]
    fn insert(&mut self, node: &mut Node) -> Id {
        self.remaining -= 1;
        let usage = match node.op {
            _ if self.remaining == 0 => self.usage,
            Op::ICmp | Op::FCmp => Usage::CONDITION,
            Op::FNeg | Op::FAbs => Usage::FLOAT,
            Op::ExtractElt if self.found.program.is_float => Usage::FLOAT,
            _ => Usage::VALUE,
        };
        let rewriter = &mut *self.rewriter;
        if let Some(value) = rewriter.shortcut(node) {
            self.is_exact = false;
            return value;
        }
        rewriter.is_optional = self.remaining == 0 && rewriter.graph.price(self.root).is_selectable();
        rewriter.maker = Some(self.found.program.rule);
        let added = rewriter.insert_node(node, usage);
        (rewriter.maker, rewriter.is_optional) = (None, false);
        self.is_exact &= rewriter.graph.node(added).op == node.op && rewriter.graph.entry(added).forward == added;
        if rewriter.steps.is_some() {
            self.built.push(added);
        }
        rewriter.graph.resolve(added)
    }
}

impl<'a> Scope<'a, Concrete> for Instance<'_, 'a> {
    fn domain(&self) -> &'a Concrete {
        self.rewriter.domain
    }

    // Inlined into each right side, this and `number` would spread those over more pages.
    #[inline(never)]
    fn type_of(&self, variable: u8) -> Llt {
        self.bindings().type_of(variable)
    }

    #[inline]
    fn type_variables(&self) -> &[Llt] {
        &self.found.types
    }

    #[inline]
    fn constant(&self, variable: u8) -> Term<'a, Concrete> {
        Term::constant(self.rewriter.domain, 128, self.number(variable))
    }

    #[inline]
    fn fact(&self, fact: Fact, variable: u8) -> Term<'a, Concrete> {
        self.bindings().fact(fact, variable)
    }

    fn hint(&self, hint: Hint, arguments: &[Term<'a, Concrete>]) -> bool {
        self.bindings().hint(hint, arguments)
    }
}

impl<'a> Builder<'a, Concrete> for Instance<'_, 'a> {
    type Value = Id;

    fn layout(&self) -> Layout {
        self.rewriter.layout
    }

    #[inline]
    fn shared_flags(&self) -> Flags {
        self.found.way.shared_flags()
    }

    #[inline]
    fn variable(&mut self, variable: u8) -> Id {
        self.found.variables[variable as usize]
    }

    fn splat(&mut self, ty: Llt, bits: Term<'a, Concrete>, is_float: bool) -> Option<Id> {
        Some(self.rewriter.splat(ty, bits.raw.value, is_float))
    }

    fn node(&mut self, op: Op, flags: Flags, ty: Llt, arguments: &[Argument<'a, Concrete, Id>]) -> Option<Id> {
        let (mut operands, mut immediates): (SmallVec<Id, 4>, SmallVec<u32, 2>) = Default::default();
        for argument in arguments {
            match argument {
                Argument::Value(class) => operands.push(*class),
                Argument::Immediate(term) => immediates.push(term.raw.value as u32),
            }
        }
        self.instruction(op, flags, ty, &operands, &immediates)
    }
}
