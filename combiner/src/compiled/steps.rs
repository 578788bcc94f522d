//! A rule's left side as a short program over registers, which hold classes and immediates.
//!
//! The first registers are the rule's variables. Each check stands right after the last node that it depends on.

use super::symmetry::is_symmetric;
use gmir_ir::opcode::TypeExpr;
use gmir_ir::rules::{self, Expr, MAX_TYPE_VARIABLES, MAX_VARIABLES, Pattern, Rule, Shape, Token, push_number};
use gmir_ir::{Op, Traits};

/// The most instructions on a left side. A larger one never matches.
pub const MAX_NODES: usize = 16;
/// The register of the class that is matched, and one that takes what nobody reads.
pub const ROOT: u8 = MAX_VARIABLES as u8;
const SPARE: u8 = ROOT + 1;

/// Finds a node of the class in `from`, and puts its arguments in the registers `to`.
#[derive(Clone, Copy, Debug)]
pub struct Find {
    pub op: u16,
    pub from: u8,
    pub to: [u8; 4],
    pub arity: u8,
    /// Its place among the matched nodes.
    pub place: u8,
    pub flags: u8,
    pub shares_flags: bool,
    /// Its first two operands are also tried the other way round.
    pub commutes: bool,
}

impl Find {
    #[inline(always)]
    pub fn op(&self) -> Op {
        Op::from_index(self.op)
    }
}

/// Where a step has a `u32`, that is where its number or type stands among the tokens.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    Node(Find),
    IsSplat(u8),
    Same(u8, u8),
    /// A register, whether it holds a class rather than an immediate, and the variable whose value it must have.
    SameNumber(u8, bool, u8),
    IsNumber(u8, bool, u32),
    IsFloat(u8, u32),
    /// A register, and the type variable that it binds.
    BindType(u8, u8),
    HasType(u8, u32),
}

pub struct Left {
    /// The first finds the root.
    pub steps: Vec<Step>,
    pub size: u8,
    /// The variables that are bound to immediates.
    pub immediates: u16,
}

struct Compiler<'c> {
    rule: &'c Rule,
    tokens: &'c mut Vec<Token>,
    /// For each node, the step that finds it and the checks that follow.
    stages: Vec<Vec<Step>>,
    /// The stage that binds each variable and each type variable.
    variables: [Option<usize>; MAX_VARIABLES],
    types: [Option<usize>; MAX_TYPE_VARIABLES],
    immediates: u16,
    registers: u8,
}

/// A node's operands in the order of a graph node's arguments, values first, each with whether it is one.
pub fn in_node_order(node: &rules::Node) -> impl Iterator<Item = (&Pattern, bool)> + Clone {
    let is_value = |index: usize| node.op.signature().operand(index).is_some_and(|slot| slot.ty().is_some());
    let tagged = node.operands.iter().enumerate().map(move |(index, operand)| (operand, is_value(index)));
    tagged.clone().filter(|(_, is_value)| *is_value).chain(tagged.filter(|(_, is_value)| !is_value))
}

impl Left {
    /// Whether the root's first two operands are also tried the other way round.
    pub fn commutes(&self) -> bool {
        matches!(self.steps[0], Step::Node(Find { commutes: true, .. }))
    }
}

/// `None` for a left side that no node of the graph can match.
pub fn compile(rule: &Rule, tokens: &mut Vec<Token>) -> Option<Left> {
    let (stages, variables, types) = Default::default();
    let mut compiler = Compiler { rule, tokens, stages, variables, types, immediates: 0, registers: SPARE };
    compiler.node(&rule.lhs, ROOT)?;
    let steps = compiler.stages.iter().flatten().copied().collect();
    Some(Left { steps, size: compiler.stages.len() as u8, immediates: compiler.immediates })
}

impl Compiler<'_> {
    fn node(&mut self, pattern: &Pattern, from: u8) -> Option<()> {
        let node = pattern.node().filter(|node| node.operands.len() <= 4 && self.stages.len() < MAX_NODES)?;
        let stage = self.stages.len();
        let mut find = Find {
            op: node.op.index() as u16,
            from,
            to: [SPARE; 4],
            arity: in_node_order(node).filter(|(_, is_value)| *is_value).count() as u8,
            place: stage as u8,
            flags: node.flags.bits().try_into().ok()?,
            shares_flags: node.shares_flags,
            commutes: node.op.is(Traits::COMM) && !is_symmetric(self.rule, node),
        };
        self.stages.push(Vec::new());
        if from == ROOT {
            self.check_type(pattern, from, stage);
        }
        for (to, (operand, is_value)) in find.to.iter_mut().zip(in_node_order(node)) {
            *to = self.operand(operand, is_value, stage)?;
        }
        self.stages[stage].insert(0, Step::Node(find));
        Some(())
    }

    /// Gives the operand of the node of `stage` its register, and its checks.
    fn operand(&mut self, pattern: &Pattern, is_value: bool, stage: usize) -> Option<u8> {
        let register = match pattern.shape {
            Shape::Variable(variable) if self.variables[variable as usize].is_none() => variable,
            _ => {
                self.registers += 1;
                self.registers
            }
        };
        if is_value {
            self.check_type(pattern, register, stage);
        }
        let at = self.tokens.len() as u32;
        match pattern.shape {
            Shape::Variable(variable) => {
                let is_constant = self.rule.variables[variable as usize].is_constant;
                let last = stage.max(*self.variables[variable as usize].get_or_insert(stage));
                self.immediates |= u16::from(register == variable && !is_value) << variable;
                self.stages[last].extend(match (register == variable, is_constant) {
                    (true, _) => (is_constant && is_value).then_some(Step::IsSplat(register)),
                    (false, true) => Some(Step::SameNumber(register, is_value, variable)),
                    (false, false) => Some(Step::Same(register, variable)),
                });
            }
            Shape::Integer(Expr::Number(value)) => {
                push_number(value, self.tokens);
                self.stages[stage].push(Step::IsNumber(register, is_value, at));
            }
            Shape::Integer(_) => unreachable!("the parser turns a computed constant on the left into a guard"),
            Shape::Float(value) => {
                push_number(value.to_bits().into(), self.tokens);
                self.stages[stage].push(Step::IsFloat(register, at));
            }
            Shape::Node(_) => self.node(pattern, register)?,
        }
        Some(register)
    }

    fn check_type(&mut self, pattern: &Pattern, register: u8, mut stage: usize) {
        let Some(ty) = &pattern.ty else { return };
        if let TypeExpr::Derived(variable, _) = *ty {
            let bound = &mut self.types[variable as usize];
            if bound.is_none() && ty.variable().is_some() {
                *bound = Some(stage);
                return self.stages[stage].push(Step::BindType(register, variable));
            }
            stage = stage.max(bound.unwrap_or(0));
        }
        self.stages[stage].push(Step::HasType(register, self.tokens.len() as u32));
        self.tokens.extend(ty.tokens());
    }
}
