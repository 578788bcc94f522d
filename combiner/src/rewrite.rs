//! Adds nodes to the graph and rewrites each as it goes in.

use crate::book::ProcedureId;
use crate::compiled::Action;
use crate::cost::Model;
use crate::facts::Facts;
use crate::graph::{Graph, Home, Link, Reason, SHARED, Step};
use crate::instance::Instance;
use crate::left::Matches;
use crate::matcher::{Matcher, Visit};
use crate::node::Node;
use crate::uses::Usage;
use crate::{Book, aarch64, amdgpu, demanded, lanes};
use egg::Id;
use gmir_ir::semantics::Concrete;
use gmir_ir::{Layout, Llt, Op};
use smallvec::SmallVec;

/// How many rewrites deep the fast effort goes, and how many nodes it adds for one instruction.
#[derive(Clone, Copy)]
struct Budget {
    depth: u32,
    growth: usize,
}

const SCALAR: Budget = Budget { depth: 4, growth: 20 };
/// Vectors come in halves, behind casts, and are few. AMDGPU's 64-bit values come in halves too.
const WIDE: Budget = Budget { depth: 7, growth: 128 };
/// For a node that llc cannot select.
const LOWERING: Budget = Budget { depth: 12, growth: 4096 };

/// The rules that fired on one function.
#[derive(Debug)]
pub struct Log<'b> {
    pub book: &'b Book,
    pub hits: Vec<Reason>,
}

impl Log<'_> {
    #[inline]
    pub fn allows(&self, procedure: ProcedureId) -> bool {
        self.book.allows(procedure)
    }

    #[inline]
    fn hit(&mut self, reason: Reason) {
        tracing::debug!("{}", self.book.name(reason));
        self.hits.push(reason);
    }

    pub fn fired(&mut self, procedure: ProcedureId) {
        self.hit(self.book.reason(procedure));
    }
}

pub struct Rewriter<'a> {
    pub graph: Graph<'a>,
    pub log: Log<'a>,
    /// Every union and edge with its rule, if explanations are wanted.
    pub steps: Option<Vec<Step>>,
    pub(crate) matcher: &'a Matcher,
    pub(crate) domain: &'a Concrete,
    pub(crate) layout: Layout,
    /// Where the instruction being rewritten stands.
    pub(crate) home: Home,
    /// For a value that is copied to a physical register, that register's number.
    pub(crate) destination: Option<u8>,
    /// The loop depth of the current block.
    pub(crate) loop_depth: u32,
    /// While a planner builds its plan, planners leave the new nodes alone.
    pub(crate) is_planning: bool,
    /// The rule that builds the next node to be rewritten.
    pub(crate) maker: Option<Reason>,
    /// That node is another form of one that llc can select, and need not be lowered.
    pub(crate) is_optional: bool,
    depth: u32,
    size_at_home: usize,
    matches: Matches<'a>,
}

impl<'a> Rewriter<'a> {
    pub(crate) fn new(
        graph: Graph<'a>,
        log: Log<'a>,
        matcher: &'a Matcher,
        domain: &'a Concrete,
        layout: Layout,
    ) -> Rewriter<'a> {
        Rewriter {
            graph,
            log,
            steps: None,
            matcher,
            domain,
            layout,
            home: Home::default(),
            destination: None,
            loop_depth: 0,
            is_planning: false,
            maker: None,
            is_optional: false,
            depth: 0,
            size_at_home: 0,
            matches: Matches::new(),
        }
    }

    /// Starts on the instruction at `home`, with a fresh budget.
    #[inline]
    pub(crate) fn move_to(&mut self, home: Home) {
        (self.home, self.size_at_home) = (home, self.graph.size());
    }

    /// A constant of at most 128 bits, lanes packed. Constants have no home: placement makes them where they are needed.
    #[inline]
    pub fn constant(&mut self, ty: Llt, bits: u128, is_float: bool) -> Id {
        let is_float = is_float && ty.is_scalar() && matches!(ty.bits(), 16 | 32 | 64 | 128);
        let op = if is_float { Op::FConstant } else { Op::Constant };
        let lane = |index: u32| Facts::exactly(bits >> (index * ty.bits()) & ty.mask(), ty.bits());
        let facts = || (1..ty.lanes()).fold(lane(0), |facts, index| facts.either(lane(index)));
        self.graph.add_constant(Node::constant(op, ty, bits), facts)
    }

    /// `value` in every lane.
    pub fn splat(&mut self, ty: Llt, value: u128, is_float: bool) -> Id {
        if ty.size() <= 128 {
            let packed = (0..ty.lanes()).fold(0, |packed, index| packed | (value & ty.mask()) << (index * ty.bits()));
            return self.constant(ty, packed, is_float);
        }
        let lane = self.constant(ty.element(), value & ty.mask(), is_float);
        self.op(Op::BuildVector, ty, &vec![lane; ty.lanes() as usize])
    }

    pub fn undef(&mut self, ty: Llt) -> Id {
        self.graph.add_constant(Node::new(Op::Undef, ty, &[], &[]), || Facts::PLAIN)
    }

    /// A constant lane index, or other amount, for `op`.
    pub fn amount(&mut self, op: Op, result: Llt, value: u32) -> Id {
        self.splat(self.layout.amount_type(op, result), value.into(), false)
    }

    /// An instruction that has value operands only.
    pub fn op(&mut self, op: Op, ty: Llt, operands: &[Id]) -> Id {
        let node = self.graph.variadic(op, ty, operands);
        self.insert(node, Usage::VALUE)
    }

    /// The class of a node, which is folded and rewritten if it is new.
    #[inline]
    pub fn insert(&mut self, mut node: Node, usage: Usage) -> Id {
        self.shortcut(&node).unwrap_or_else(|| {
            let node = self.insert_node(&mut node, usage);
            self.graph.resolve(node)
        })
    }

    /// The value that a node is sure to be replaced by, where that is plain enough to spare the graph the node.
    #[inline(always)]
    pub(crate) fn shortcut(&mut self, node: &Node) -> Option<Id> {
        if node.op == Op::Piece && self.steps.is_none() { self.known_piece(node) } else { None }
    }

    #[inline(never)]
    fn known_piece(&mut self, node: &Node) -> Option<Id> {
        let (value, procedure) = lanes::joined_part(&self.graph, node)
            .or_else(|| (self.graph.model == Model::Amdgpu).then(|| amdgpu::computed_word(&self.graph, node))?)?;
        self.log.allows(procedure).then(|| self.log.fired(procedure))?;
        Some(value)
    }

    /// As [`Rewriter::insert`], but gives the node's own number; for a node that folds, that of the constant.
    pub(crate) fn insert_node(&mut self, node: &mut Node, usage: Usage) -> Id {
        if node.op == Op::Undef {
            return self.undef(node.ty);
        }
        node.scope = if self.graph.is_worth_sharing(node, usage) { SHARED } else { self.home.block };
        let survey = self.graph.survey(node);
        let folded = self.fold(node, &survey);
        if let Some((constant, _)) = folded.filter(|_| self.steps.is_none()) {
            return constant;
        }
        let (id, is_new) = self.graph.add(node, self.home);
        if is_new {
            self.graph.enter(node, &survey, self.home, usage);
        }
        match folded {
            Some((constant, procedure)) => self.replace(id, constant, self.log.book.reason(procedure), false),
            None if is_new => self.rewrite(id, true),
            None => {}
        }
        id
    }

    /// Tries every rule and planner on one node. A node that `is_new` has no users, so a simpler value can replace it.
    pub(crate) fn rewrite(&mut self, id: Id, is_new: bool) {
        let (maker, is_optional) = (self.maker.take(), std::mem::take(&mut self.is_optional));
        let must_lower = !self.graph.price(id).is_selectable() && !is_optional;
        if self.is_spent(id, must_lower, is_new) {
            return;
        }
        let first = self.matches.found.len();
        self.matcher.search(&self.graph, self.domain, id, Visit { is_new, must_lower, maker }, &mut self.matches);
        self.depth += 1;
        if self.matches.found.len() > first {
            self.use_matches(id, first, must_lower, is_new);
        }
        if self.graph.entry(id).forward == id {
            self.plan(id, is_new);
        }
        self.depth -= 1;
    }

    #[inline]
    fn budget(&self, id: Id, must_lower: bool, is_new: bool) -> Budget {
        match self.graph.ty(id) {
            _ if must_lower => LOWERING,
            ty if ty.is_vector() || !is_new => WIDE,
            _ if self.graph.model == Model::Amdgpu => Budget { depth: SCALAR.depth, ..WIDE },
            _ => SCALAR,
        }
    }

    #[inline(always)]
    fn is_spent(&self, id: Id, must_lower: bool, is_new: bool) -> bool {
        let exceeds = |budget: Budget| self.depth >= budget.depth || self.growth() > budget.growth;
        exceeds(SCALAR) && exceeds(self.budget(id, must_lower, is_new))
    }

    /// How many nodes the current instruction has added.
    #[inline]
    fn growth(&self) -> usize {
        self.graph.size() - self.size_at_home
    }

    /// Applies the matches of node `id`, which start at `first`, and takes them off the stack.
    #[inline(never)]
    fn use_matches(&mut self, id: Id, first: usize, must_lower: bool, is_new: bool) {
        for index in first..self.matches.found.len() {
            match self.matches.found[index].program.action {
                _ if self.graph.entry(id).forward != id => break,
                Action::Tile(cost) => self.add_tile(id, index, cost, is_new),
                Action::Rewrite if self.growth() > self.budget(id, must_lower, is_new).growth => {}
                _ => self.apply(id, index, is_new),
            }
        }
        self.matches.truncate(first);
    }

    #[inline]
    fn add_tile(&mut self, id: Id, index: usize, cost: u16, is_new: bool) {
        let (graph, found) = (&mut self.graph, &self.matches.found[index]);
        let (class, matched) = (graph.find(id), self.matches.nodes(found));
        let is_same = |link| {
            matches!(graph.link(link), Link::Tile { cost: old, nodes, .. }
            if old <= cost && nodes.iter().map(|it| it.1).eq(matched.iter().map(|it| it.1)))
        };
        if is_new || !graph.links(class).any(is_same) {
            graph.add_tile(class, cost, matched, found.values());
        }
    }

    /// Builds the right side of a match on node `id`, and joins the two.
    #[inline(never)]
    fn apply(&mut self, id: Id, index: usize, is_new: bool) {
        let found = self.matches.found[index];
        let (program, Some((result, is_exact, built))) = (found.program, Instance::build(self, &found, id)) else {
            return;
        };
        let count = self.step_count();
        let is_there = || self.graph.entry(result).is_input || self.graph.home(result).position == 0;
        if is_new && program.action == Action::Simplify && (found.way.is_direct || is_there()) {
            self.replace(id, result, program.rule, is_exact);
        } else {
            self.join(id, result, program.rule, is_exact);
        }
        if let Some(step) = self.steps.as_mut().and_then(|steps| steps[count..].last_mut()) {
            (step.matched, step.built, step.is_exact) =
                (self.matches.nodes(&found)[1..].into(), built, found.way.is_exact);
        }
    }

    #[inline]
    fn plan(&mut self, id: Id, is_new: bool) {
        if lanes::simplify(self, id, is_new) || self.is_planning {
            return;
        }
        // The forms that rewriting adds read the same parts of the same values.
        if self.depth == 1 {
            demanded::simplify(self, id);
        }
        match self.graph.model {
            _ if self.graph.entry(id).forward != id => {}
            Model::Neon => aarch64::plan(self, id),
            Model::Streaming => {}
            Model::Amdgpu => amdgpu::plan(self, id),
        }
    }

    /// Offers the value that a procedure builds as a refinement of node `id`.
    #[inline]
    pub fn propose(&mut self, id: Id, procedure: ProcedureId, build: impl FnOnce(&mut Self) -> Option<Id>) {
        if let Some(result) = self.log.allows(procedure).then(|| build(self)).flatten() {
            self.join(id, result, self.log.book.reason(procedure), false);
        }
    }

    /// The same for a planner, whose nodes are not planned again.
    pub fn offer(&mut self, id: Id, procedure: ProcedureId, build: impl FnOnce(&mut Self) -> Option<Id>) {
        let was_planning = std::mem::replace(&mut self.is_planning, true);
        self.propose(id, procedure, build);
        self.is_planning = was_planning;
    }

    fn record(&mut self, from: Id, to: Id, reason: Reason, is_exact: bool) {
        self.log.hit(reason);
        if let Some(steps) = &mut self.steps {
            steps.push(Step { from, to, reason, is_exact, matched: SmallVec::new(), built: SmallVec::new() });
        }
    }

    /// The step that was recorded last, if there have been more than `count`.
    pub(crate) fn step_after(&mut self, count: usize) -> Option<&mut Step> {
        self.steps.as_mut()?[count..].last_mut()
    }

    pub(crate) fn step_count(&self) -> usize {
        self.steps.as_ref().map_or(0, Vec::len)
    }

    /// Lets a simpler value stand for a node that has no users yet.
    pub(crate) fn replace(&mut self, id: Id, simpler: Id, reason: Reason, is_exact: bool) {
        if self.graph.entry(id).forward == id && self.graph.find(id) != self.graph.find(simpler) {
            self.graph.entry_mut(id).forward = simpler;
            self.graph.add_edge(self.graph.find(id), simpler, is_exact);
            self.record(id, simpler, reason, is_exact);
        }
    }

    /// Records that `result` equals or refines node `id`.
    ///
    /// Only equal values with one home are merged. An older one gets an edge: its users must not see this node, which
    /// may need operands that are not yet there for them.
    pub(crate) fn join(&mut self, id: Id, result: Id, reason: Reason, is_exact: bool) {
        let (class, other) = (self.graph.find(id), self.graph.find(result));
        if class == other || self.graph.has_edge(class, other) {
            return;
        }
        let node = self.graph.node(other);
        if (node.is_constant() || node.op == Op::Undef)
            && usize::from(id) >= self.size_at_home
            && !self.graph.has_alternatives(class)
        {
            return self.replace(id, other, reason, is_exact);
        }
        if is_exact && other > class && !node.is_leaf() && self.graph.home(class) == self.graph.home(other) {
            self.graph.union(class, other);
        } else {
            self.graph.add_edge(class, other, is_exact);
        }
        self.record(id, result, reason, is_exact);
    }
}
