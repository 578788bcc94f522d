//! Rules in the form in which the matcher runs them.
//!
//! The build script compiles the built-in rules with this module. Their tables become constants that hold no pointers,
//! so a run pays only for the rules that it meets, and their steps and tokens become Rust. A user's rules go through
//! the same compiler when they are loaded, and are interpreted.

pub mod files;
pub mod steps;
mod symmetry;
pub mod table;

use gmir_ir::rules::{Relation, Rule, Token};
use gmir_ir::{Op, Traits};
use std::borrow::Cow;
use steps::Step;
use table::{OpBits, Table};

/// What a match leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The right side is an existing value or a constant, which takes the node's place.
    Simplify,
    Rewrite,
    /// A shape that llc selects as a whole, and its cost.
    Tile(u16),
}

/// One rule. Each set has a bit for each of its variables.
#[derive(Clone, Copy, Debug)]
pub struct Program {
    /// Its number in the book.
    pub rule: u32,
    pub action: Action,
    pub is_refinement: bool,
    /// The root of the right side does float arithmetic.
    pub is_float: bool,
    /// The line of [`Code::conditions`] that says which targets it is for.
    pub condition: u32,
    /// Its ranges among the rivals, the steps and the tokens.
    pub rivals: (u32, u32),
    pub steps: (u32, u32),
    pub guards: (u32, u32),
    pub right: (u32, u32),
    /// The later programs of its table that differ from it on the left only in their guards.
    pub twins: u64,
    /// The instructions on either side.
    pub left_size: u8,
    pub right_size: u32,
    pub values: u16,
    pub immediates: u16,
    pub duplicated: u16,
}

/// Those programs of a table that have one opcode at the root.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub table: u32,
    pub programs: u64,
}

#[derive(Clone, Debug)]
pub struct Code {
    /// Where the parts of each opcode start.
    pub by_op: Cow<'static, [u32]>,
    pub parts: Cow<'static, [Part]>,
    pub tables: Cow<'static, [Table]>,
    pub programs: Cow<'static, [Program]>,
    /// The numbers of the rules after `:unless`.
    pub rivals: Cow<'static, [u32]>,
    /// The built-in rules have neither.
    pub steps: Vec<Step>,
    pub tokens: Vec<Token>,
    /// A line for each different list of names after `:on`.
    pub conditions: Cow<'static, str>,
}

fn simplifies(rule: &Rule) -> bool {
    rule.rhs.node().is_none_or(|node| node.op == Op::Undef)
}

/// All that decides whether a left side gets as far as its guards.
fn shape_of(rule: &Rule) -> String {
    let mut tokens = Vec::new();
    format!("{:?} {tokens:?}", steps::compile(rule, &mut tokens).map(|left| left.steps))
}

impl Code {
    /// Compiles rules, each after its number in the book, which `number_of` finds by name.
    pub fn new(mut rules: Vec<(u32, &Rule)>, bits: &OpBits, number_of: impl Fn(&str) -> u32) -> Code {
        rules.sort_by_key(|(_, rule)| (rule.root(), !simplifies(rule), !rule.rivals.is_empty()));
        let (mut rivals, mut parts, mut counts) = (Vec::<u32>::new(), Vec::<Part>::new(), [0; Op::COUNT]);
        rules.iter().for_each(|(_, rule)| counts[rule.root().index()] += 1);
        let (mut by_op, mut tables, mut programs) = (Vec::new(), Vec::<Table>::new(), Vec::<Program>::new());
        let (mut steps, mut tokens, mut conditions) = (Vec::new(), Vec::new(), Vec::<String>::new());
        let mut shapes: Vec<String> = Vec::new();
        for (number, rule) in rules {
            let Some(left) = steps::compile(rule, &mut tokens) else { continue };
            let is_first = by_op.len() <= rule.root().index();
            by_op.resize(rule.root().index() + 1, parts.len() as u32);
            // An opcode is spread over no more tables than it must be.
            let room = if is_first { counts[rule.root().index()] } else { 1 };
            let is_full = tables.last().is_none_or(|table| table.count + room > u64::BITS);
            if is_full {
                tables.push(Table::starting_at(programs.len() as u32));
            }
            if is_first || is_full {
                parts.push(Part { table: tables.len() as u32 - 1, programs: 0 });
            }
            for (part, table) in parts.last_mut().into_iter().zip(tables.last_mut()) {
                part.programs |= 1 << table.count;
                table.add(rule, left.commutes(), bits);
            }

            let (first, shape) = (tables.last().map_or(0, |table| table.first as usize), shape_of(rule));
            let bit = 1 << (programs.len() - first);
            for (twin, _) in programs[first..].iter_mut().zip(&shapes[first..]).filter(|(_, other)| **other == shape) {
                twin.twins |= bit;
            }
            shapes.push(shape);

            let action = match rule.relation {
                Relation::Tile { cost } => Action::Tile(cost as u16),
                _ if simplifies(rule) => Action::Simplify,
                _ => Action::Rewrite,
            };
            let mut append = |more: &[Token]| {
                tokens.extend(more);
                ((tokens.len() - more.len()) as u32, tokens.len() as u32)
            };
            let mut right_size = 0;
            rule.rhs.walk(&mut |pattern| right_size += u32::from(pattern.node().is_some()));
            let variables = || (0..).zip(&rule.variables);
            programs.push(Program {
                rule: number,
                action,
                is_refinement: rule.relation == Relation::Refines,
                is_float: rule.rhs.node().is_some_and(|node| node.op.is(Traits::FLOAT_IN)),
                condition: line_of(rule, &mut conditions),
                rivals: (rivals.len() as u32, (rivals.len() + rule.rivals.len()) as u32),
                steps: (steps.len() as u32, (steps.len() + left.steps.len()) as u32),
                guards: append(rule.guard_tokens()),
                right: append(if matches!(action, Action::Tile(_)) { &[] } else { rule.right_tokens() }),
                twins: 0,
                left_size: left.size,
                right_size,
                values: variables().map(|(index, variable)| u16::from(!variable.is_constant) << index).sum(),
                immediates: left.immediates,
                duplicated: variables().map(|(index, variable)| u16::from(variable.is_duplicated) << index).sum(),
            });
            rivals.extend(rule.rivals.iter().map(|name| number_of(name)));
            steps.extend(left.steps);
        }
        by_op.resize(Op::COUNT + 1, parts.len() as u32);
        Code {
            by_op: by_op.into(),
            parts: parts.into(),
            tables: tables.into(),
            programs: programs.into(),
            rivals: rivals.into(),
            steps,
            tokens,
            conditions: conditions.concat().into(),
        }
    }
}

/// The number of the line that lists the rule's conditions.
fn line_of(rule: &Rule, lines: &mut Vec<String>) -> u32 {
    let words = rule.conditions.iter().map(|(name, is_wanted)| format!("{}{name} ", if *is_wanted { "" } else { "!" }));
    let line = words.collect::<String>() + "\n";
    lines.iter().position(|known| *known == line).unwrap_or_else(|| {
        lines.push(line);
        lines.len() - 1
    }) as u32
}
