//! Matches the left side of one rule on one node, backtracking over the nodes of each class.
//!
//! The built-in rules call these steps from compiled code. For a user's rule, [`Run::interpret`] does.

use crate::compiled::steps::{Find, MAX_NODES, ROOT, Step};
use crate::compiled::{Code, Program};
use crate::graph::{Graph, Link};
use crate::instance::Bindings;
use crate::node::{Node, id, word};
use egg::Id;
use gmir_ir::rules::{self, MAX_TYPE_VARIABLES, MAX_VARIABLES, Reader, Token};
use gmir_ir::semantics::Concrete;
use gmir_ir::{Flags, Llt, set_bits};

/// The most nodes that one rule may try below one node.
const FUEL: u32 = 2000;
/// How many nodes with one opcode the fast effort tries in a class. A chain of additions has one for each link.
const MAX_ALIKE: usize = 3;
/// How many edges a match follows from one class.
const MAX_EDGES: u32 = 2;

/// What holds of the nodes that have matched so far.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Way {
    shared_flags: u8,
    /// No refinement edge was crossed, and no flag was ignored.
    pub is_exact: bool,
    /// Each is its class's own node. What lies behind another alternative may cost more than the node that matched,
    /// and must not take its place unweighed.
    pub is_direct: bool,
}

impl Way {
    const START: Way = Way { shared_flags: Flags::FAST_MATH.bits() as u8, is_exact: true, is_direct: true };

    #[inline]
    pub fn shared_flags(self) -> Flags {
        Flags::from_bits_retain(self.shared_flags.into())
    }

    /// The way on through a node with the right opcode, if it has the right operands and flags.
    #[inline(always)]
    fn through(mut self, node: &Node, find: &Find) -> Option<Way> {
        let flags = node.flags().bits() as u8;
        if find.shares_flags {
            self.is_exact &= self.shared_flags == Way::START.shared_flags || self.shared_flags == flags;
            self.shared_flags &= flags;
        } else {
            self.is_exact &= flags == find.flags;
        }
        (node.has_arity(find.arity) && flags & find.flags == find.flags).then_some(self)
    }
}

/// A node, with the classes of its operands in one of their orders.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub node: Id,
    pub args: [Id; 4],
}

impl Candidate {
    #[inline]
    pub fn new(graph: &Graph<'_>, node: Id) -> Candidate {
        Candidate { node, args: graph.leaders(graph.node(node)) }
    }

    #[inline]
    pub fn commuted(&self) -> Candidate {
        let [first, second, third, fourth] = self.args;
        Candidate { node: self.node, args: [second, first, third, fourth] }
    }
}

/// What a rule's left side has bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Match<'a> {
    pub program: &'a Program,
    /// The right side, unless the rule is built in.
    pub tokens: &'a [Token],
    /// Classes, and the program's immediates.
    pub variables: [Id; MAX_VARIABLES],
    pub types: [Llt; MAX_TYPE_VARIABLES],
    pub way: Way,
    first_node: u32,
}

impl Match<'_> {
    /// The classes of the `?` variables.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = Id> + '_ {
        set_bits(self.program.values.into()).map(|variable| self.variables[variable % MAX_VARIABLES])
    }
}

/// A stack of matches, and the room in which the next are found.
pub(crate) struct Matches<'a> {
    pub found: Vec<Match<'a>>,
    nodes: Vec<(Id, Id)>,
    registers: [Id; 256],
    types: [Llt; MAX_TYPE_VARIABLES],
    trail: [(Id, Id); MAX_NODES],
    candidates: Vec<(Candidate, Way)>,
}

impl<'a> Matches<'a> {
    pub fn new() -> Matches<'a> {
        let (found, nodes, candidates) = (Vec::with_capacity(16), Vec::with_capacity(64), Vec::with_capacity(16));
        Matches {
            found,
            nodes,
            candidates,
            registers: [id(0); 256],
            types: Default::default(),
            trail: Default::default(),
        }
    }

    /// The nodes of a match, the root first, each after the class that it stands for. An edge may lie between the two.
    #[inline]
    pub fn nodes(&self, found: &Match<'a>) -> &[(Id, Id)] {
        &self.nodes[found.first_node as usize..][..found.program.left_size.into()]
    }

    #[inline]
    pub fn truncate(&mut self, count: usize) {
        self.found.truncate(count);
        if count == 0 {
            self.nodes.clear();
        }
    }
}

/// The state of one rule on one node.
pub(crate) struct Run<'r, 'a> {
    graph: &'r Graph<'r>,
    domain: &'r Concrete,
    code: &'a Code,
    program: &'a Program,
    pub out: &'r mut Matches<'a>,
    /// The left side has got as far as its guards.
    pub has_fitted: bool,
    fuel: u32,
    breadth: usize,
}

impl<'r, 'a> Run<'r, 'a> {
    /// `is_new` says that the root has just been added.
    #[inline]
    pub fn new(
        graph: &'r Graph<'r>,
        domain: &'r Concrete,
        code: &'a Code,
        is_new: bool,
        out: &'r mut Matches<'a>,
    ) -> Self {
        let breadth = if is_new { MAX_ALIKE } else { usize::MAX };
        Run { graph, domain, code, program: &code.programs[0], out, has_fitted: false, fuel: 0, breadth }
    }

    /// Pushes the matches of a rule whose guards hold.
    #[inline(always)]
    pub fn rule(&mut self, program: &'a Program, root: &Candidate) {
        (self.program, self.fuel) = (program, FUEL);
        self.out.registers[usize::from(ROOT)] = root.node;
        if self.code.steps.is_empty() { crate::builtin::left(program.rule, self, root) } else { self.user_rule(root) }
    }

    #[inline(never)]
    fn user_rule(&mut self, root: &Candidate) {
        let (start, end) = self.program.steps;
        if let [Step::Node(find), rest @ ..] = &self.code.steps[start as usize..end as usize] {
            self.enter(find, root, |run, way| run.interpret(rest, way));
        }
    }

    #[inline(never)]
    fn interpret(&mut self, steps: &[Step], way: Way) {
        let tokens = |at: u32| Reader::new(&self.code.tokens[at as usize..]);
        let (immediates, (start, end)) = (self.program.immediates, self.program.guards);
        for (index, step) in steps.iter().enumerate() {
            let holds = match *step {
                Step::Node(ref find) => {
                    return self.descend(find, way, |run, way| run.interpret(&steps[index + 1..], way));
                }
                Step::IsSplat(from) => self.is_splat(from),
                Step::Same(one, other) => self.is_same(one, other),
                Step::SameNumber(from, is_value, variable) => self.is_same_number(from, is_value, variable),
                Step::IsNumber(from, is_value, at) => self.is_number(from, is_value, tokens(at).literal()),
                Step::IsFloat(from, at) => self.is_float(from, tokens(at).literal() as u64),
                Step::HasType(from, at) => self.has_type(from, tokens(at).ty(&self.bindings(immediates))),
                Step::BindType(from, variable) => {
                    self.bind_type(from, variable);
                    true
                }
            };
            if !holds {
                return;
            }
        }
        self.has_fitted = true;
        if Reader::new(&self.code.tokens[start as usize..end as usize]).all(&self.bindings(immediates)).raw.value != 0 {
            self.finish(way);
        }
    }

    #[inline(always)]
    fn get(&self, register: u8) -> Id {
        self.out.registers[usize::from(register)]
    }

    /// `immediates` is the set of the variables that are bound to such.
    #[inline(always)]
    pub fn bindings(&self, immediates: u16) -> Bindings<'_, 'r> {
        let variables = self.out.registers.first_chunk().expect("the variables are the first registers");
        let (graph, domain) = (self.graph, self.domain);
        Bindings { graph, domain, root: self.get(ROOT), variables, immediates, types: &self.out.types }
    }

    #[inline(always)]
    fn number(&self, from: u8, is_value: bool) -> Option<(u128, Llt)> {
        let held = self.get(from);
        if is_value {
            Some((self.graph.splat(held)?, self.graph.ty(held)))
        } else {
            Some((word(held).into(), Llt::S32))
        }
    }

    #[inline(always)]
    pub fn is_splat(&self, from: u8) -> bool {
        self.graph.splat(self.get(from)).is_some()
    }

    #[inline(always)]
    pub fn is_same(&self, one: u8, other: u8) -> bool {
        self.get(one) == self.get(other)
    }

    #[inline(never)]
    pub fn is_same_number(&self, from: u8, is_value: bool, variable: u8) -> bool {
        let value = self.bindings(self.program.immediates).number(variable);
        self.number(from, is_value).is_some_and(|(found, _)| found == value)
    }

    #[inline(never)]
    pub fn is_number(&self, from: u8, is_value: bool, number: u128) -> bool {
        self.number(from, is_value).is_some_and(|(found, ty)| found == number & ty.mask())
    }

    /// `bits` are those of an `f64`.
    #[inline(never)]
    pub fn is_float(&self, from: u8, bits: u64) -> bool {
        self.number(from, true)
            .is_some_and(|(found, ty)| Some(found) == rules::float_literal(f64::from_bits(bits), ty.bits()))
    }

    #[inline(always)]
    pub fn bind_type(&mut self, from: u8, variable: u8) {
        self.out.types[usize::from(variable)] = self.graph.ty(self.get(from));
    }

    #[inline(always)]
    pub fn has_type(&self, from: u8, ty: Llt) -> bool {
        self.graph.ty(self.get(from)) == ty
    }

    #[inline(always)]
    fn bind(&mut self, find: &Find, Candidate { node, args }: &Candidate) {
        self.out.trail[usize::from(find.place) % MAX_NODES] = (self.get(find.from), *node);
        (0..4).for_each(|index| self.out.registers[usize::from(find.to[index])] = args[index]);
    }

    /// Goes on with the root's operands in their registers.
    #[inline(always)]
    pub fn enter(&mut self, find: &Find, root: &Candidate, then: impl FnOnce(&mut Self, Way)) {
        if let Some(way) = Way::START.through(self.graph.node(root.node), find) {
            self.bind(find, root);
            then(self, way);
        }
    }

    /// Goes on once for each fitting node of a class, and each order of its operands.
    #[inline(always)]
    pub fn descend(&mut self, find: &Find, way: Way, mut then: impl FnMut(&mut Self, Way)) {
        let (class, first) = (self.get(find.from), self.out.candidates.len());
        if !self.graph.may_have(class, find.op()) {
            return;
        }
        self.gather(class, find, way, MAX_EDGES);
        let mut next = first;
        while let Some(&(candidate, way)) = self.out.candidates.get(next) {
            self.bind(find, &candidate);
            then(self, way);
            next += 1;
        }
        self.out.candidates.truncate(first);
    }

    /// Pushes a node in each order of its operands, if it fits.
    #[inline(always)]
    fn gather_node(&mut self, member: Id, find: &Find, way: Way) {
        let node = self.graph.node(member);
        if let Some(way) = way.through(node, find).filter(|_| node.op == find.op() && self.fuel > 0) {
            self.fuel -= 1;
            let candidate = Candidate::new(self.graph, member);
            self.out.candidates.push((candidate, way));
            if find.commutes && candidate.args[0] != candidate.args[1] {
                self.out.candidates.push((candidate.commuted(), way));
            }
        }
    }

    /// Pushes the candidates in a class, and in the classes up to `reach` edges on.
    #[inline(never)]
    fn gather(&mut self, class: Id, find: &Find, way: Way, reach: u32) {
        match self.graph.entry(class).has_other_forms {
            true => self.gather_forms(class, find, way, reach),
            false => self.gather_node(class, find, way),
        }
    }

    #[inline(never)]
    fn gather_forms(&mut self, class: Id, find: &Find, way: Way, reach: u32) {
        let graph = self.graph;
        for member in graph.members(class).filter(|member| graph.node(*member).op == find.op()).take(self.breadth) {
            self.gather_node(member, find, Way { is_direct: way.is_direct && member == class, ..way });
        }
        for link in graph.links(class).filter(|_| reach > 0) {
            if let Link::Edge { to, is_exact } = graph.link(link)
                && graph.may_have(graph.find(to), find.op())
            {
                let way = Way { is_exact: way.is_exact && is_exact, is_direct: false, ..way };
                self.gather(graph.find(to), find, way, reach - 1);
            }
        }
    }

    /// Records a match.
    #[inline(never)]
    pub fn finish(&mut self, mut way: Way) {
        let program = self.program;
        if set_bits(program.duplicated.into()).any(|variable| self.graph.is_undef(self.get(variable as u8))) {
            return;
        }
        way.is_exact &= !program.is_refinement;
        let tokens = self.code.tokens.get(program.right.0 as usize..program.right.1 as usize).unwrap_or_default();
        let (variables, out) = (*self.bindings(0).variables, &mut *self.out);
        out.found.push(Match { program, tokens, variables, types: out.types, way, first_node: out.nodes.len() as u32 });
        out.trail.iter().take(program.left_size.into()).for_each(|node| out.nodes.push(*node));
    }
}
