//! Compiles the rules of one target into one matcher.
//!
//! A node's opcode picks a table of rules. The opcodes in each operand's class then narrow that table with a few word
//! operations, and only the rules left over run their small backtracking programs.

use crate::graph::{Graph, Link, Reason, op_bit, splat_bit};
use crate::node::word;
use crate::program::{self, Program, REGISTERS, Step, in_node_order};
use crate::{Book, Effort};
use egg::{Id, Language};
use gmir_ir::rules::{self, Expr, Fact, MAX_TYPE_VARIABLES, MAX_VARIABLES, Relation, Rule, Scope, Shape, Stage};
use gmir_ir::semantics::{Concrete, Term};
use gmir_ir::{Flags, Llt, Op, Traits};
use gmir_legalizer::Target;
use smallvec::SmallVec;
use std::sync::OnceLock;

/// The most steps that one rule may take on one node.
const FUEL: u32 = 2000;
/// How many nodes with one opcode the fast effort tries in a class. A chain of additions has one for each link.
const MAX_ALIKE: usize = 3;

/// Up to 64 programs with one opcode at the root. Each word is a set of them.
#[derive(Debug)]
struct Table {
    programs: Vec<Program>,
    /// For each of the first three value operands: the programs that accept anything there, and those that want what
    /// each bit of a class's summary stands for.
    accepting: [u64; 3],
    wanting: [[u64; 64]; 3],
    /// Those for a root that is not a vector, and for one that is.
    by_shape: [u64; 2],
    by_predicate: [u64; 16],
    simplifying: u64,
    expansions: u64,
    /// Those that run only when a node is visited again.
    explosive: u64,
}

#[derive(Debug)]
pub(crate) struct Matcher {
    /// By opcode: its rules, and their tables once a node with that opcode has turned up.
    tables: Vec<(Vec<Reason>, OnceLock<Vec<Table>>)>,
}

/// What a rule's left side has bound.
#[derive(Clone, Debug)]
pub(crate) struct Match {
    pub rule: Reason,
    /// A class, or an immediate where `immediates` has the variable's bit.
    pub variables: [Id; MAX_VARIABLES],
    pub immediates: u16,
    pub types: [Llt; MAX_TYPE_VARIABLES],
    pub shared_flags: Flags,
    /// No refinement edge was crossed, and no flag was ignored.
    pub is_exact: bool,
    /// The matched nodes, the root first, each after the class that it stands for. An edge may lie between the two.
    pub nodes: SmallVec<[(Id, Id); 4]>,
}

/// Whether the rule gives an existing value or a constant, which then takes the node's place.
pub(crate) fn simplifies(rule: &Rule) -> bool {
    rule.rhs.node().is_none_or(|node| node.op == Op::Undef)
}

impl Table {
    const EMPTY: Table = Table {
        programs: Vec::new(),
        accepting: [0; 3],
        wanting: [[0; 64]; 3],
        by_shape: [0; 2],
        by_predicate: [0; 16],
        simplifying: 0,
        expansions: 0,
        explosive: 0,
    };

    fn add(&mut self, rule: &Rule, root: &rules::Node, program: Program) {
        let bit = 1 << self.programs.len();
        let bit_if = |condition: bool| if condition { bit } else { 0 };
        for (slot, (operand, _)) in in_node_order(root).filter(|(_, is_value)| *is_value).take(3).enumerate() {
            *match &operand.shape {
                Shape::Node(node) => &mut self.wanting[slot][op_bit(node.op) as usize],
                Shape::Variable(variable) if !rule.variables[*variable as usize].is_constant => {
                    &mut self.accepting[slot]
                }
                Shape::Integer(Expr::Number(value)) => &mut self.wanting[slot][splat_bit(*value) as usize],
                _ => &mut self.wanting[slot][0],
            } |= bit;
        }
        let wants_vector = program::wants_vector(rule);
        self.by_shape[0] |= bit_if(wants_vector != Some(true));
        self.by_shape[1] |= bit_if(wants_vector != Some(false));
        if matches!(root.op, Op::ICmp | Op::FCmp) {
            let predicates = program::predicates(rule, root);
            (0..16).for_each(|predicate| self.by_predicate[predicate] |= bit_if(predicates >> predicate & 1 != 0));
        }
        self.simplifying |= bit_if(simplifies(rule));
        self.explosive |= bit_if(rule.stage == Stage::Saturate);
        self.expansions |= bit_if(rule.stage == Stage::Expand);
        self.programs.push(program);
    }

    /// The programs that accept, in `slot`, a class with this summary.
    #[inline]
    fn fitting(&self, slot: usize, summary: u64) -> u64 {
        set_bits(summary).fold(self.accepting[slot], |fitting, bit| fitting | self.wanting[slot][bit])
    }
}

impl Matcher {
    pub fn new(book: &Book, target: &Target, effort: Effort) -> Matcher {
        let mut tables: Vec<(Vec<Reason>, OnceLock<Vec<Table>>)> =
            std::iter::repeat_with(Default::default).take(Op::COUNT).collect();
        for (number, rule) in (0..).zip(&book.rules) {
            let is_due = rule.stage != Stage::Saturate || effort == Effort::Saturate;
            if is_due && rule.is_for(|name| target.has(name)) && book.is_enabled(&rule.name, &rule.group) {
                tables[rule.root().index()].0.push(number);
            }
        }
        Matcher { tables }
    }

    #[cold]
    fn compile(book: &Book, rules: &[Reason]) -> Vec<Table> {
        let mut rules: Vec<(Reason, &Rule)> =
            rules.iter().map(|number| (*number, &book.rules[*number as usize])).collect();
        rules.sort_by_key(|(_, rule)| !simplifies(rule));
        let table = |rules: &[(Reason, &Rule)]| {
            let mut table = Table::EMPTY;
            for (number, rule) in rules {
                rule.lhs
                    .node()
                    .zip(Program::new(*number, rule))
                    .into_iter()
                    .for_each(|(root, program)| table.add(rule, root, program));
            }
            table
        };
        rules.chunks(64).map(table).collect()
    }

    /// Appends the matches of a node whose guards hold. If the node `is_new`, a simplification ends the search.
    #[inline]
    pub fn search(
        &self,
        book: &Book,
        graph: &Graph<'_>,
        domain: &Concrete,
        root: Id,
        is_new: bool,
        found: &mut Vec<Match>,
    ) {
        let node = graph.node(root);
        let operands = graph.operands(node);
        let summary = |index: usize| operands.get(index).map(|operand| graph.class(*operand).ops);
        let (Some(first), second, third) = (summary(0), summary(1), summary(2)) else { return };
        let commutes = node.op.is(Traits::COMM) && node.arg(0) != node.arg(1);
        let (rules, tables) = &self.tables[node.op.index()];
        for table in tables.get_or_init(|| Matcher::compile(book, rules)) {
            let mut allowed = table.by_shape[usize::from(node.ty.is_vector())]
                & third.map_or(u64::MAX, |third| table.fitting(2, third));
            allowed &= if graph.price(root).is_selectable() { !table.expansions } else { u64::MAX };
            allowed &= if is_new { !table.explosive } else { u64::MAX };
            allowed &= if matches!(node.op, Op::ICmp | Op::FCmp) {
                table.by_predicate[node.imm(0) as usize % 16]
            } else {
                u64::MAX
            };
            let straight =
                allowed & table.fitting(0, first) & second.map_or(u64::MAX, |second| table.fitting(1, second));
            let crossed = second
                .filter(|_| commutes)
                .map_or(0, |second| allowed & table.fitting(0, second) & table.fitting(1, first));
            if straight | crossed == 0 {
                continue;
            }
            let mut run = Run::new(book, graph, domain, root, found);
            if is_new {
                run.breadth = MAX_ALIKE;
            }
            for index in set_bits(straight | crossed) {
                let before = run.found.len();
                run.start(&table.programs[index], [straight, crossed].map(|order| order >> index & 1 != 0));
                if is_new && table.simplifying >> index & 1 != 0 && run.found[before..].iter().any(Match::is_direct) {
                    return;
                }
            }
        }
    }
}

#[inline]
fn set_bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then_some(word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        bit
    })
}

/// A match as guards and right sides see it.
pub(crate) struct Bindings<'a, 'd> {
    pub graph: &'a Graph<'a>,
    pub domain: &'d Concrete,
    pub state: &'a Match,
}

impl Match {
    /// Whether it went through each class's own node. What lies behind another alternative may cost more than the
    /// node that matched, and must not take its place unweighed.
    #[inline]
    pub fn is_direct(&self) -> bool {
        self.nodes.iter().all(|(class, node)| class == node)
    }

    #[inline]
    fn is_immediate(&self, variable: u8) -> bool {
        self.immediates >> variable & 1 != 0
    }

    #[inline]
    pub fn type_of(&self, graph: &Graph<'_>, variable: u8) -> Llt {
        if self.is_immediate(variable) { Llt::S32 } else { graph.ty(self.variables[variable as usize]) }
    }

    #[inline]
    pub fn constant(&self, graph: &Graph<'_>, variable: u8) -> u128 {
        let bound = self.variables[variable as usize];
        if self.is_immediate(variable) { word(bound).into() } else { graph.splat(bound).unwrap_or(0) }
    }

    #[inline]
    pub fn fact(&self, graph: &Graph<'_>, fact: Fact, variable: u8) -> u128 {
        let class = self.variables[variable as usize];
        let facts = graph.facts(class);
        match fact {
            Fact::Zeros => facts.zeros.into(),
            Fact::Ones => facts.ones.into(),
            Fact::SignBits => facts.sign_bits.into(),
            Fact::Classes => facts.classes.into(),
            Fact::Defined => (facts.no_poison && !graph.is_undef(class)).into(),
        }
    }
}

impl<'d> Scope<'d, Concrete> for Bindings<'_, 'd> {
    #[inline]
    fn domain(&self) -> &'d Concrete {
        self.domain
    }

    #[inline]
    fn type_of(&self, variable: u8) -> Llt {
        self.state.type_of(self.graph, variable)
    }

    #[inline]
    fn type_variables(&self) -> &[Llt] {
        &self.state.types
    }

    #[inline]
    fn constant(&self, variable: u8) -> Term<'d, Concrete> {
        Term::constant(self.domain, 128, self.state.constant(self.graph, variable))
    }

    #[inline]
    fn fact(&self, fact: Fact, variable: u8) -> Term<'d, Concrete> {
        Term::constant(self.domain, 128, self.state.fact(self.graph, fact, variable))
    }

    fn hint(&self, name: &str, arguments: &[Term<'d, Concrete>]) -> bool {
        let arguments: SmallVec<[u128; 2]> = arguments.iter().map(|argument| argument.raw.value).collect();
        self.graph.hint(name, &arguments, self.graph.class(self.state.nodes[0].1).usage)
    }
}

/// The state of the programs that run on one node.
struct Run<'a> {
    book: &'a Book,
    graph: &'a Graph<'a>,
    domain: &'a Concrete,
    root: Id,
    /// Whether the root's operands may fit as they stand, and exchanged.
    orders: [bool; 2],
    registers: [Id; REGISTERS],
    state: Match,
    fuel: u32,
    breadth: usize,
    found: &'a mut Vec<Match>,
}

impl<'a> Run<'a> {
    #[inline]
    fn new(book: &'a Book, graph: &'a Graph<'a>, domain: &'a Concrete, root: Id, found: &'a mut Vec<Match>) -> Run<'a> {
        let state = Match {
            rule: 0,
            variables: [root; MAX_VARIABLES],
            immediates: 0,
            types: [Llt::NONE; MAX_TYPE_VARIABLES],
            shared_flags: Flags::FAST_MATH,
            is_exact: true,
            nodes: SmallVec::new(),
        };
        Run {
            book,
            graph,
            domain,
            root,
            orders: [true; 2],
            registers: [root; REGISTERS],
            state,
            fuel: 0,
            breadth: usize::MAX,
            found,
        }
    }

    #[inline]
    fn start(&mut self, program: &Program, orders: [bool; 2]) {
        (self.state.rule, self.state.immediates, self.orders, self.fuel) = (program.rule, 0, orders, FUEL);
        self.run(&program.steps);
    }

    #[inline]
    fn number(&self, from: u8, is_value: bool) -> Option<(u128, Llt)> {
        let held = self.registers[from as usize];
        if is_value {
            self.graph.splat(held).map(|value| (value, self.graph.ty(held)))
        } else {
            Some((word(held).into(), Llt::S32))
        }
    }

    fn run(&mut self, mut steps: &[Step]) {
        while let [step, rest @ ..] = steps {
            let fits = match *step {
                Step::Node { from: 0, .. } => return self.enter(self.root, step, rest),
                Step::Node { from, op, .. } => return self.descend(self.registers[from as usize], op, step, rest, 2),
                Step::Bind { from, variable, is_value, is_constant } => {
                    self.state.variables[variable as usize] = self.registers[from as usize];
                    self.state.immediates |= u16::from(!is_value) << variable;
                    !is_constant || self.number(from, is_value).is_some()
                }
                Step::Same { from, variable, is_constant: false, .. } => {
                    self.state.variables[variable as usize] == self.registers[from as usize]
                }
                Step::Same { from, variable, is_value, .. } => self
                    .number(from, is_value)
                    .is_some_and(|(value, _)| value == self.state.constant(self.graph, variable)),
                Step::Number { from, value, is_value } => {
                    self.number(from, is_value).is_some_and(|(found, ty)| found == value & ty.mask())
                }
                Step::Float { from, value } => self
                    .number(from, true)
                    .is_some_and(|(found, ty)| Some(found) == rules::float_literal(value, ty.bits())),
                Step::BindType { from, variable } => {
                    self.state.types[variable as usize] = self.graph.ty(self.registers[from as usize]);
                    true
                }
                Step::Type { from, ref ty } => {
                    ty.resolve(&self.state.types) == Some(self.graph.ty(self.registers[from as usize]))
                }
            };
            if !fits {
                return;
            }
            steps = rest;
        }
        self.finish();
    }

    /// Tries each node of a class, and of the classes up to `reach` edges on.
    fn descend(&mut self, class: Id, op: Op, step: &Step, rest: &[Step], reach: u32) {
        let graph = self.graph;
        if graph.entry(class).ops >> op_bit(op) & 1 == 0 {
            return;
        }
        for member in graph.members(class).filter(|member| graph.node(*member).op == op).take(self.breadth) {
            self.enter(member, step, rest);
        }
        for link in graph.links(class).filter(|_| reach > 0) {
            if let Link::Edge { to, is_exact } = *graph.link(link) {
                let was_exact = self.state.is_exact;
                self.state.is_exact &= is_exact;
                self.descend(graph.find(to), op, step, rest, reach - 1);
                self.state.is_exact = was_exact;
            }
        }
    }

    #[inline]
    fn enter(&mut self, member: Id, step: &Step, rest: &[Step]) {
        let (Step::Node { from, to, arity, flags, shares_flags, .. }, node) = (step, self.graph.node(member)) else {
            return;
        };
        if self.fuel == 0 || node.children().len() != *arity as usize || !node.flags().contains(*flags) {
            return;
        }
        self.fuel -= 1;
        let (saved, to) = ((self.state.is_exact, self.state.shared_flags), *to as usize);
        if *shares_flags {
            self.state.is_exact &=
                self.state.shared_flags == Flags::FAST_MATH || self.state.shared_flags == node.flags();
            self.state.shared_flags &= node.flags();
        } else {
            self.state.is_exact &= node.flags() == *flags;
        }
        let mut args = node.args;
        args[..*arity as usize].iter_mut().for_each(|arg| *arg = self.graph.find(*arg));
        self.state.nodes.push((self.registers[*from as usize], member));
        let orders = if *from == 0 { self.orders } else { [true, node.op.is(Traits::COMM) && args[0] != args[1]] };
        for is_wanted in orders {
            if is_wanted {
                self.registers[to..to + 4].copy_from_slice(&args);
                self.run(rest);
            }
            args.swap(0, 1);
        }
        self.state.nodes.pop();
        (self.state.is_exact, self.state.shared_flags) = saved;
    }

    fn finish(&mut self) {
        let rule = &self.book.rules[self.state.rule as usize];
        let repeats_undef = || {
            rule.variables
                .iter()
                .zip(self.state.variables)
                .any(|(variable, class)| variable.is_duplicated && self.graph.is_undef(class))
        };
        if rule.guard(&Bindings { graph: self.graph, domain: self.domain, state: &self.state }).raw.value != 0
            && !repeats_undef()
        {
            let is_exact = self.state.is_exact && rule.relation != Relation::Refines;
            self.found.push(Match { is_exact, ..self.state.clone() });
        }
    }
}
