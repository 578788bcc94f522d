//! Finds the rules that match a node.
//!
//! The node's opcode picks a set of rules. Its types and the opcodes in each operand's class then narrow that set
//! with a few word operations, and only the left sides of the rules that remain are tried.

use crate::compiled::table::{OpBits, Table};
use crate::compiled::{Action, Code, Part, Program};
use crate::graph::{Entry, Graph, Reason};
use crate::left::{Candidate, Match, Matches, Run};
use crate::node::word;
use crate::{Book, Effort};
use egg::Id;
use gmir_ir::semantics::Concrete;
use gmir_ir::set_bits;
use gmir_legalizer::Target;
use std::sync::OnceLock;

/// Compiled rules, and which of them are switched on.
#[derive(Debug)]
struct Enabled {
    code: Code,
    /// Whether each of the code's conditions holds.
    conditions: Vec<bool>,
    /// See [`Book::disabled_rules`].
    disabled: Vec<bool>,
    saturates: bool,
    /// For each part that a search has met, the programs that are switched on.
    programs: Vec<OnceLock<u64>>,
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
        let conditions = code.conditions.lines().map(|line| line.split_ascii_whitespace().all(holds)).collect();
        let programs = vec![OnceLock::new(); code.parts.len()];
        Enabled { code, conditions, disabled: book.disabled_rules(), saturates: effort == Effort::Saturate, programs }
    }

    fn programs_of(&self, part: &Part) -> u64 {
        let table = &self.code.tables[part.table as usize];
        let is_on = |program: &Program| {
            self.conditions[program.condition as usize] && self.disabled.get(program.rule as usize) != Some(&true)
        };
        let programs = &self.code.programs[table.first as usize..];
        let on = set_bits(part.programs).fold(0, |on, index| on | u64::from(is_on(&programs[index])) << index);
        if self.saturates { on } else { on & !table.explosive }
    }
}

/// Why a node is being rewritten.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Visit {
    /// It has just been added, and has no users.
    pub is_new: bool,
    /// llc cannot select it, so the expansions are due.
    pub must_lower: bool,
    /// The rule whose right side it is part of.
    pub maker: Option<Reason>,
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
    #[inline(always)]
    pub fn search<'a>(&'a self, graph: &Graph<'_>, domain: &Concrete, root: Id, visit: Visit, out: &mut Matches<'a>) {
        let first = out.found.len();
        self.builtin.search(graph, domain, root, visit, first, out);
        if let Some(added) = &self.added {
            added.search(graph, domain, root, visit, first, out);
            out.found[first..].sort_by_key(|found| found.program.action != Action::Simplify);
        }
    }
}

/// The programs of a table that may match a node: with its operands as they are, and with the first two exchanged.
#[derive(Clone, Copy)]
struct Shortlist<'a> {
    table: &'a Table,
    as_given: u64,
    exchanged: u64,
}

impl Enabled {
    /// The node's matches start at `first`.
    #[inline(always)]
    fn search<'a>(
        &'a self,
        graph: &Graph<'_>,
        domain: &Concrete,
        root: Id,
        visit: Visit,
        first: usize,
        out: &mut Matches<'a>,
    ) {
        let (code, entry @ Entry { node, .. }) = (&self.code, graph.entry(root));
        if node.children().is_empty() {
            return;
        }
        let root = if visit.is_new { Candidate { node: root, args: node.args } } else { Candidate::new(graph, root) };
        for number in code.by_op[node.op.index()] as usize..code.by_op[node.op.index() + 1] as usize {
            let list = self.shortlist(graph, number, entry, &root, visit);
            if list.as_given | list.exchanged != 0 {
                let run = &mut Run::new(graph, domain, code, visit.is_new, out);
                if self.try_rules(run, list, &root, visit, first) {
                    return;
                }
            }
        }
    }

    #[inline(always)]
    fn shortlist(
        &self,
        graph: &Graph<'_>,
        number: usize,
        entry: &Entry,
        root: &Candidate,
        visit: Visit,
    ) -> Shortlist<'_> {
        let part = &self.code.parts[number];
        let (table, args) = (&self.code.tables[part.table as usize], root.args);
        let (count, first) = (entry.node.children().len(), graph.entry(args[0]));
        let mut allowed = self.programs[number].get_or_init(|| self.programs_of(part))
            & table.by_type[0][usize::from(entry.type_slot % 32)]
            & table.by_type[1][usize::from(first.type_slot % 32)]
            & table.by_immediate[word(args[count % 4]) as usize % 16];
        allowed &= if visit.must_lower { u64::MAX } else { !table.expansions };
        allowed &= if visit.is_new { !table.explosive } else { u64::MAX };
        if count == 1 {
            return Shortlist { table, as_given: allowed & table.fitting(0, first.ops), exchanged: 0 };
        } else if count > 2 {
            allowed &= table.fitting(2, graph.entry(args[2]).ops);
            allowed &= if args[1] == args[2] { u64::MAX } else { !table.repeating[1] };
        }
        let second = graph.entry(args[1]);
        let (allowed, commuting) =
            if args[0] == args[1] { (allowed, 0) } else { (allowed & !table.repeating[0], table.commuting) };
        let fitting = |programs: u64, first: &Entry, second: &Entry| match programs {
            0 => 0,
            _ => programs & table.fitting(0, first.ops) & table.fitting(1, second.ops),
        };
        let (as_given, exchanged) = (fitting(allowed, first, second), fitting(allowed & commuting, second, first));
        Shortlist { table, as_given, exchanged }
    }

    /// Says whether the search is over.
    #[inline(never)]
    fn try_rules<'a>(
        &'a self,
        run: &mut Run<'_, 'a>,
        list: Shortlist<'_>,
        root: &Candidate,
        visit: Visit,
        first: usize,
    ) -> bool {
        let Shortlist { table, as_given, exchanged } = list;
        let yielding = if visit.is_new && !visit.must_lower { table.yielding } else { 0 };
        let (programs, commuted) = (&self.code.programs[table.first as usize..], root.commuted());
        let mut remaining = as_given | exchanged;
        while let Some(index) = set_bits(remaining).next() {
            let (program, before) = (&programs[index], run.out.found.len());
            (remaining, run.has_fitted) = (remaining & (remaining - 1), false);
            if yielding >> index & 1 != 0 && self.has_rival(program, visit.maker, &run.out.found[first..]) {
                continue;
            }
            if as_given >> index & 1 != 0 {
                run.rule(program, root);
            }
            if exchanged >> index & 1 != 0 {
                run.rule(program, &commuted);
            }
            if !run.has_fitted {
                remaining &= !program.twins;
                continue;
            }
            let is_simplified = || run.out.found[before..].iter().any(|found| found.way.is_direct);
            if run.out.found.len() > before && visit.is_new && program.action == Action::Simplify && is_simplified() {
                return true;
            }
        }
        false
    }

    #[inline(never)]
    fn has_rival(&self, program: &Program, maker: Option<Reason>, found: &[Match<'_>]) -> bool {
        let rivals = &self.code.rivals[program.rivals.0 as usize..program.rivals.1 as usize];
        found.iter().map(|found| found.program.rule).chain(maker).any(|rule| rivals.contains(&rule))
    }
}
