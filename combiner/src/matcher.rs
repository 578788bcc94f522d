//! Finds the rules that match a node.
//!
//! The node's opcode picks a table of rules. Its types and the opcodes in each operand's class then narrow that table
//! with a few word operations, and only the rules left over run their small backtracking programs.

use crate::compiled::steps::{Find, MAX_NODES, ROOT, Step};
use crate::compiled::table::{OpBits, Table};
use crate::compiled::{Action, Code, Program};
use crate::graph::{Graph, Link};
use crate::instance::Bindings;
use crate::node::{id, word};
use crate::{Book, Effort};
use egg::{Id, Language};
use gmir_ir::rules::{self, MAX_TYPE_VARIABLES, MAX_VARIABLES, Reader, Scope, Token};
use gmir_ir::semantics::Concrete;
use gmir_ir::{Flags, Llt, Op, Traits, set_bits};
use gmir_legalizer::Target;

/// The most steps that one rule may take on one node.
const FUEL: u32 = 2000;
/// How many nodes with one opcode the fast effort tries in a class. A chain of additions has one for each link.
const MAX_ALIKE: u32 = 3;

/// Compiled rules, and for each of their tables the programs that are switched on.
#[derive(Debug)]
struct Enabled {
    code: Code,
    programs: Vec<u64>,
}

/// The rules of one target.
#[derive(Debug)]
pub(crate) struct Matcher {
    pub op_bits: &'static OpBits,
    builtin: Enabled,
    added: Option<Enabled>,
}

impl Enabled {
    fn new(code: Code, book: &Book, target: &Target, effort: Effort) -> Enabled {
        let holds = |name: &str| name.strip_prefix('!').map_or_else(|| target.has(name), |name| !target.has(name));
        let conditions: Vec<bool> =
            code.conditions.lines().map(|line| line.split_ascii_whitespace().all(holds)).collect();
        let enabled = |table: &Table| {
            let is_on =
                |program: &Program| conditions[program.condition as usize] && book.is_rule_enabled(program.rule);
            let programs = code.programs[table.first as usize..][..table.count as usize].iter();
            let on = programs.rev().fold(0, |later, program| later << 1 | u64::from(is_on(program)));
            if effort == Effort::Saturate { on } else { on & !table.explosive }
        };
        Enabled { programs: code.tables.iter().map(enabled).collect(), code }
    }
}

/// Why a node is being rewritten.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Visit {
    /// It has just been added, and has no users.
    pub is_new: bool,
    /// llc cannot select it, so the expansions are due.
    pub must_lower: bool,
}

/// What a rule's left side has bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Match<'a> {
    pub program: &'a Program,
    tokens: &'a [Token],
    /// Classes, and the program's immediates.
    pub variables: [Id; MAX_VARIABLES],
    pub types: [Llt; MAX_TYPE_VARIABLES],
    pub shared_flags: Flags,
    /// No refinement edge was crossed, and no flag was ignored.
    pub is_exact: bool,
    /// It went through each class's own node. What lies behind another alternative may cost more than the node that
    /// matched, and must not take its place unweighed.
    pub is_direct: bool,
    first_node: u32,
}

impl<'a> Match<'a> {
    #[inline]
    pub fn right_side(&self) -> Reader<'a> {
        Reader::new(&self.tokens[self.program.right.0 as usize..self.program.right.1 as usize])
    }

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
}

impl<'a> Matches<'a> {
    pub fn new() -> Matches<'a> {
        let (types, trail) = Default::default();
        Matches { found: Vec::with_capacity(16), nodes: Vec::with_capacity(64), registers: [id(0); 256], types, trail }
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

impl Table {
    /// The programs that accept, in `slot`, a class with this summary.
    #[inline]
    fn fitting(&self, slot: usize, summary: u64) -> u64 {
        // Most summaries have one bit or none, and what the last bit lets through is checked anyway.
        let (first, rest) = ((summary | 1 << 63).trailing_zeros() as usize, summary & summary.wrapping_sub(1));
        let fitting = self.accepting[slot] | self.wanting[slot][first];
        set_bits(rest).fold(fitting, |fitting, bit| fitting | self.wanting[slot][bit])
    }
}

impl Matcher {
    pub fn new(book: &Book, target: &Target, effort: Effort) -> Matcher {
        let (op_bits, builtin, added) = book.code(target.arch);
        let enable = |code: Code| Enabled::new(code, book, target, effort);
        Matcher { op_bits, builtin: enable(builtin), added: added.map(enable) }
    }

    /// Pushes the matches of a node whose guards hold, simplifications first. If the node `is_new`, one of those ends
    /// the search.
    #[inline]
    pub fn search<'a>(&'a self, graph: &Graph<'_>, domain: &Concrete, root: Id, visit: Visit, out: &mut Matches<'a>) {
        let first = out.found.len();
        self.builtin.search(graph, domain, root, visit, out);
        if let Some(added) = &self.added {
            added.search(graph, domain, root, visit, out);
            out.found[first..].sort_by_key(|found| found.program.action != Action::Simplify);
        }
    }
}

impl Enabled {
    fn search<'a>(&'a self, graph: &Graph<'_>, domain: &Concrete, root: Id, visit: Visit, out: &mut Matches<'a>) {
        let Visit { is_new, must_lower } = visit;
        let (code, node, entry) = (&self.code, graph.node(root), graph.entry(root));
        let tables = code.by_op[node.op.index()] as usize..code.by_op[node.op.index() + 1] as usize;
        let count = node.children().len();
        if tables.is_empty() || count == 0 {
            return;
        }
        let mut args = node.args;
        args[..count].iter_mut().for_each(|arg| *arg = graph.find(*arg));
        let (first, second) = (graph.entry(args[0]), graph.entry(args[usize::from(count > 1)]));
        let commutes = node.op.is(Traits::COMM) && args[0] != args[1];
        let predicate = if matches!(node.op, Op::ICmp | Op::FCmp) { word(args[2]) as usize % 16 } else { 0 };
        let unless = |condition: bool, programs: u64| if condition { u64::MAX } else { !programs };
        for (table, enabled) in code.tables[tables.clone()].iter().zip(&self.programs[tables]) {
            let mut allowed = enabled
                & table.by_type[0][usize::from(entry.type_slot % 32)]
                & table.by_type[1][usize::from(first.type_slot % 32)]
                & table.by_predicate[predicate]
                & unless(must_lower, table.expansions)
                & unless(!is_new, table.explosive)
                & unless(args[0] == args[1], table.repeating[0]);
            if count > 2 {
                allowed &= table.fitting(2, graph.entry(args[2]).ops) & unless(args[1] == args[2], table.repeating[1]);
            }
            let straight =
                allowed & table.fitting(0, first.ops) & if count > 1 { table.fitting(1, second.ops) } else { u64::MAX };
            let crossed =
                if commutes { allowed & table.fitting(0, second.ops) & table.fitting(1, first.ops) } else { 0 };
            for index in set_bits(straight | crossed) {
                let (program, before) = (&code.programs[table.first as usize + index], out.found.len());
                out.registers[usize::from(ROOT)] = root;
                let mut run = Run {
                    graph,
                    domain,
                    code,
                    program,
                    out,
                    guards: program.guards[usize::from(entry.type_slot != 0 && first.type_slot != 0)],
                    shared_flags: Flags::FAST_MATH,
                    is_exact: true,
                    fuel: FUEL,
                    breadth: if is_new { MAX_ALIKE } else { u32::MAX },
                };
                if let [Step::Node(find), rest @ ..] = &code.steps[program.steps as usize..] {
                    run.enter(
                        root,
                        args,
                        [straight >> index & 1 != 0, crossed >> index & 1 != 0 && find.commutes],
                        find,
                        rest,
                    );
                }
                if is_new && program.action == Action::Simplify && out.found[before..].iter().any(|it| it.is_direct) {
                    return;
                }
            }
        }
    }
}

/// The state of one program on one node.
struct Run<'r, 'a> {
    graph: &'r Graph<'r>,
    domain: &'r Concrete,
    code: &'a Code,
    program: &'a Program,
    out: &'r mut Matches<'a>,
    guards: (u32, u32),
    shared_flags: Flags,
    is_exact: bool,
    fuel: u32,
    breadth: u32,
}

impl Run<'_, '_> {
    #[inline]
    fn get(&self, register: u8) -> Id {
        self.out.registers[usize::from(register)]
    }

    #[inline]
    fn bindings(&self) -> Bindings<'_, '_> {
        let variables = self.out.registers.first_chunk().expect("the variables are the first registers");
        let (graph, domain, immediates) = (self.graph, self.domain, self.program.immediates);
        Bindings { graph, domain, root: self.get(ROOT), variables, immediates, types: &self.out.types }
    }

    #[inline]
    fn number(&self, from: u8, is_value: bool) -> Option<(u128, Llt)> {
        let held = self.get(from);
        if is_value {
            self.graph.splat(held).map(|value| (value, self.graph.ty(held)))
        } else {
            Some((word(held).into(), Llt::S32))
        }
    }

    #[inline]
    fn tokens(&self, at: u32) -> Reader<'_> {
        Reader::new(&self.code.tokens[at as usize..])
    }

    fn run(&mut self, mut steps: &[Step]) {
        while let [step, rest @ ..] = steps {
            let fits = match *step {
                Step::Node(ref find) => {
                    let class = self.get(find.from);
                    if self.graph.entry(class).ops >> find.bit & 1 != 0 {
                        self.descend(class, find, rest, 2);
                    }
                    return;
                }
                Step::Done => return self.finish(),
                Step::IsSplat(from) => self.graph.splat(self.get(from)).is_some(),
                Step::Same(one, other) => self.get(one) == self.get(other),
                Step::SameNumber(from, is_value, variable) => self
                    .number(from, is_value)
                    .is_some_and(|(value, _)| value == self.bindings().constant(variable).raw.value),
                Step::IsNumber(from, is_value, at) => self
                    .number(from, is_value)
                    .is_some_and(|(found, ty)| found == self.tokens(at).literal() & ty.mask()),
                Step::IsFloat(from, at) => self.number(from, true).is_some_and(|(found, ty)| {
                    Some(found) == rules::float_literal(f64::from_bits(self.tokens(at).literal() as u64), ty.bits())
                }),
                Step::BindType(from, variable) => {
                    self.out.types[usize::from(variable)] = self.graph.ty(self.get(from));
                    true
                }
                Step::HasType(from, at) => self.tokens(at).ty(&self.bindings()) == self.graph.ty(self.get(from)),
            };
            if !fits {
                return;
            }
            steps = rest;
        }
    }

    /// Tries each node of a class, and of the classes up to `reach` edges on.
    fn descend(&mut self, class: Id, find: &Find, rest: &[Step], reach: u32) {
        let (graph, mut breadth) = (self.graph, self.breadth);
        for member in graph.members(class) {
            let node = graph.node(member);
            if node.op.index() == find.op.into() && breadth > 0 {
                let mut args = node.args;
                args[..node.children().len()].iter_mut().for_each(|arg| *arg = graph.find(*arg));
                self.enter(member, args, [true, find.commutes && args[0] != args[1]], find, rest);
                breadth -= 1;
            }
        }
        for link in graph.links(class).filter(|_| reach > 0) {
            if let Link::Edge { to, is_exact } = graph.link(link)
                && graph.class(to).ops >> find.bit & 1 != 0
            {
                let was_exact = self.is_exact;
                self.is_exact &= is_exact;
                self.descend(graph.find(to), find, rest, reach - 1);
                self.is_exact = was_exact;
            }
        }
    }

    /// `orders` says whether the first two of `args` may fit as they stand, and exchanged.
    #[inline(always)]
    fn enter(&mut self, member: Id, args: [Id; 4], orders: [bool; 2], find: &Find, rest: &[Step]) {
        let (node, flags) = (self.graph.node(member), Flags::from_bits_retain(find.flags.into()));
        if self.fuel == 0 || node.children().len() != find.arity.into() || !node.flags().contains(flags) {
            return;
        }
        self.fuel -= 1;
        let saved = (self.is_exact, self.shared_flags);
        if find.shares_flags {
            self.is_exact &= self.shared_flags == Flags::FAST_MATH || self.shared_flags == node.flags();
            self.shared_flags &= node.flags();
        } else {
            self.is_exact &= node.flags() == flags;
        }
        self.out.trail[usize::from(find.place) % MAX_NODES] = (self.get(find.from), member);
        find.to.iter().zip(args).for_each(|(to, arg)| self.out.registers[usize::from(*to)] = arg);
        if orders[0] {
            self.run(rest);
        }
        if orders[1] {
            (self.out.registers[usize::from(find.to[0])], self.out.registers[usize::from(find.to[1])]) =
                (args[1], args[0]);
            self.run(rest);
        }
        (self.is_exact, self.shared_flags) = saved;
    }

    #[inline(never)]
    fn finish(&mut self) {
        let (program, tokens, bindings) = (self.program, &*self.code.tokens, self.bindings());
        if Reader::new(&tokens[self.guards.0 as usize..self.guards.1 as usize]).all(&bindings).raw.value == 0
            || set_bits(program.duplicated.into()).any(|variable| self.graph.is_undef(self.get(variable as u8)))
        {
            return;
        }
        let (variables, out) = (*bindings.variables, &mut *self.out);
        let nodes = &out.trail[..program.left_size.into()];
        out.found.push(Match {
            program,
            tokens,
            variables,
            types: out.types,
            shared_flags: self.shared_flags,
            is_exact: self.is_exact && !program.is_refinement,
            is_direct: nodes.iter().all(|(class, node)| class == node),
            first_node: out.nodes.len() as u32,
        });
        nodes.iter().for_each(|node| out.nodes.push(*node));
    }
}
