//! Expands an instruction by the cheapest `:expand` rule that applies.

use crate::build::Operands;
use crate::table::{Action, Query};
use crate::{Legalizer, RULE_FILES, Step, lower};
use gmir_ir::opcode::{Kind, Types};
use gmir_ir::rules::{self, Argument, Builder, Fact, Hint, Pattern, Rule, Scope, Shape, Stage};
use gmir_ir::semantics::{Concrete, Term};
use gmir_ir::{Flags, Inst, Layout, Llt, Op, Operand, VReg, class};
use smallvec::SmallVec;
use std::sync::LazyLock;

/// The expansions of each opcode, in the order of their files. They are read when the first one is needed.
static BY_OPCODE: LazyLock<Vec<Vec<Rule>>> = LazyLock::new(|| {
    let mut book = vec![Vec::new(); Op::COUNT];
    for (group, text) in RULE_FILES {
        let rules = rules::parse(group, text).unwrap_or_else(|error| panic!("{group}.rules: {error}"));
        rules
            .into_iter()
            .filter(|rule| rule.stage == Stage::Expand)
            .for_each(|rule| book[rule.root().index()].push(rule));
    }
    book
});

#[derive(Clone, Copy, Default)]
struct Binding {
    reg: Option<VReg>,
    ty: Llt,
    constant: u128,
}

/// A rule matched against one instruction. While it has a `cost`, it only adds up what it would build.
struct Match<'m, 'a> {
    legalizer: &'m mut Legalizer<'a>,
    domain: &'m Concrete,
    rule: &'m Rule,
    variables: [Binding; rules::MAX_VARIABLES],
    types: [Llt; rules::MAX_TYPE_VARIABLES],
    flags: Flags,
    cost: Option<u32>,
}

impl Legalizer<'_> {
    /// Rewrites an instruction with other opcodes, by a rule or else by an expansion in Rust.
    pub fn expand(&mut self, inst: &Inst) -> Option<Step> {
        if lower::is_never_a_rule(inst.op()) {
            return lower::lower(self, inst);
        }
        self.expanding.push((inst.op(), crate::target::types_of(self.function, inst)));
        let step = self.expand_by_rule(inst).map_or_else(|| lower::lower(self, inst), Step::value);
        self.expanding.pop();
        step
    }

    fn expand_by_rule(&mut self, inst: &Inst) -> Option<VReg> {
        let (domain, target, ty) = (Concrete::default(), self.target, self.ty(inst.defs().next()?));
        let candidates = BY_OPCODE[inst.op().index()].iter().filter(|rule| rule.is_for(|name| target.has(name)));
        let priced = candidates.filter_map(|rule| {
            let mut found = Match::new(self, &domain, rule, inst)?;
            found.cost = Some(0);
            rule.instantiate(&mut found, ty)?;
            Some((found.cost?, rule))
        });
        let (_, rule) = priced.min_by_key(|(cost, _)| *cost)?;
        tracing::trace!(rule = rule.name, "expand");
        rule.instantiate(&mut Match::new(self, &domain, rule, inst)?, ty).map(|(reg, _)| reg)
    }

    /// Roughly how many instructions an opcode takes at these types; `None` if it leads nowhere, or in a circle.
    fn estimate(&self, op: Op, mut types: Types) -> Option<u32> {
        let (mut copies, mut extra) = (1, 0);
        for _ in 0..8 {
            (!self.expanding.contains(&(op, types))).then_some(())?;
            match Query::new(self.target, op, types).verdict().action {
                Action::Legal | Action::Bitcast(_) => break,
                Action::Widen(index, bits) => types[index as usize] = types[index as usize].with_bits(bits),
                Action::Narrow(index, bits) => {
                    copies *= if index == 0 { types[0].bits().div_ceil(bits) } else { 1 };
                    types[index as usize] = types[index as usize].with_bits(bits);
                }
                Action::Split(index, lanes) | Action::Pad(index, lanes) => {
                    copies *= types[index as usize].lanes().div_ceil(lanes);
                    extra += if lanes == 1 { 2 * copies } else { 0 };
                    types = types.map(|ty| if ty.is_vector() { ty.with_lanes(lanes) } else { ty });
                }
                Action::Custom(_) => return Some(2 * copies + extra),
                Action::Expand => return Some(4 * copies + extra),
                Action::Libcall => return Some(20 * copies + extra),
                Action::Unsupported => return None,
            }
        }
        Some(copies + extra)
    }
}

impl<'m, 'a> Match<'m, 'a> {
    fn new(legalizer: &'m mut Legalizer<'a>, domain: &'m Concrete, rule: &'m Rule, inst: &Inst) -> Option<Self> {
        let (variables, types) = Default::default();
        let mut found = Match { legalizer, domain, rule, variables, types, flags: Flags::FAST_MATH, cost: None };
        found.bind_type(&rule.lhs, found.legalizer.ty(inst.def(0)))?;
        found.bind_node(&rule.lhs, inst)?;
        (rule.guard(&found).known() == Some(1)).then_some(found)
    }

    fn bind_type(&mut self, pattern: &Pattern, ty: Llt) -> Option<()> {
        let Some(wanted) = &pattern.ty else { return Some(()) };
        if let Some(index) = wanted.variable().filter(|index| self.types[*index].is_none()) {
            self.types[index] = ty;
        }
        (wanted.resolve(&self.types) == Some(ty)).then_some(())
    }

    fn bind_node(&mut self, pattern: &Pattern, inst: &Inst) -> Option<()> {
        let node = pattern.node()?;
        (node.op == inst.op() && inst.flags().contains(node.flags) && node.operands.len() == inst.operands().len())
            .then_some(())?;
        if node.shares_flags {
            self.flags &= inst.flags();
        }
        node.operands.iter().zip(inst.operands()).try_for_each(|(pattern, operand)| self.bind(pattern, *operand))
    }

    fn bind(&mut self, pattern: &Pattern, operand: Operand) -> Option<()> {
        let (reg, ty, constant) = match operand {
            Operand::Imm(value) => (None, Llt::S32, Some(u128::from(u32::try_from(value).ok()?))),
            _ => (operand.reg(), self.legalizer.ty(operand.reg()?), self.legalizer.constant_of(operand.reg()?)),
        };
        self.bind_type(pattern, ty)?;
        let is_same = match &pattern.shape {
            Shape::Node(_) => return self.bind_node(pattern, &self.legalizer.def(reg?)?.clone()),
            Shape::Integer(number) => constant? == number.evaluate(self).known()? & ty.mask(),
            Shape::Float(value) => constant? == rules::float_literal(*value, ty.bits())?,
            Shape::Variable(index) => {
                let is_constant = self.rule.variables[*index as usize].is_constant;
                let new = if is_constant {
                    Binding { reg: None, ty, constant: constant? }
                } else {
                    Binding { reg, ty, constant: 0 }
                };
                let old = std::mem::replace(&mut self.variables[*index as usize], new);
                old.ty.is_none() || (old.reg, old.constant) == (new.reg, new.constant)
            }
        };
        is_same.then_some(())
    }

    fn number(&self, value: u128) -> Term<'m, Concrete> {
        Term::constant(self.domain, 128, value)
    }
}

impl<'m> Scope<'m, Concrete> for Match<'m, '_> {
    fn domain(&self) -> &'m Concrete {
        self.domain
    }

    fn type_of(&self, variable: u8) -> Llt {
        self.variables[variable as usize].ty
    }

    fn type_variables(&self) -> &[Llt] {
        &self.types
    }

    fn constant(&self, variable: u8) -> Term<'m, Concrete> {
        self.number(self.variables[variable as usize].constant)
    }

    /// The legalizer has no analyses, and knows the least of each.
    fn fact(&self, fact: Fact, _: u8) -> Term<'m, Concrete> {
        self.number(match fact {
            Fact::Zeros | Fact::Ones | Fact::Defined => 0,
            Fact::SignBits => 1,
            Fact::Classes => class::ALL.into(),
        })
    }

    fn hint(&self, _: Hint, _: &[Term<'m, Concrete>]) -> bool {
        true
    }
}

impl<'m> Builder<'m, Concrete> for Match<'m, '_> {
    /// While pricing, values are never looked at but for their types.
    type Value = (VReg, Llt);

    fn layout(&self) -> Layout {
        self.legalizer.function.layout
    }

    fn shared_flags(&self) -> Flags {
        self.flags
    }

    fn variable(&mut self, variable: u8) -> Self::Value {
        let Binding { reg, ty, .. } = self.variables[variable as usize];
        let reg = reg.expect("a ? variable is bound to a vreg");
        let must_settle = self.cost.is_none() && self.rule.variables[variable as usize].is_duplicated;
        (if must_settle { self.legalizer.settled(reg) } else { reg }, ty)
    }

    fn splat(&mut self, ty: Llt, bits: Term<'m, Concrete>, is_float: bool) -> Option<Self::Value> {
        let reg = match (self.cost, is_float) {
            (Some(_), _) => VReg(0),
            (None, true) => self.legalizer.float(ty, bits.known()?),
            (None, false) => self.legalizer.constant(ty, bits.known()?),
        };
        Some((reg, ty))
    }

    fn node(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Llt,
        arguments: &[Argument<'m, Concrete, Self::Value>],
    ) -> Option<Self::Value> {
        let (mut operands, mut types) = (Operands::new(), SmallVec::<Llt, 4>::new());
        for (index, argument) in arguments.iter().enumerate() {
            let (operand, ty) = match argument {
                Argument::Value((reg, ty)) => (Operand::Reg(*reg), *ty),
                Argument::Immediate(bits) if op.signature().operand(index)?.kind == Kind::Immediate => {
                    (Operand::Imm((bits.known()? as i32).into()), Llt::NONE)
                }
                Argument::Immediate(bits) => (Operand::Imm(bits.known()? as i64 & 15), Llt::NONE),
            };
            operands.push(operand);
            types.push(ty);
        }
        if let Some(cost) = self.cost {
            // Most scalar casts fold into their neighbours.
            let is_free = matches!(op, Op::Trunc | Op::AnyExt | Op::Bitcast) && !ty.is_vector();
            let price = if is_free { 0 } else { self.legalizer.estimate(op, op.signature().bind(&[ty], &types))? };
            self.cost = Some(cost.saturating_add(price));
            return Some((VReg(0), ty));
        }
        let reg = match (op, &operands[..]) {
            (Op::Piece, &[Operand::Reg(x), Operand::Imm(index)]) => {
                let parts = vec![ty; (types[0].size() / ty.size()) as usize];
                *self.legalizer.build(Op::Unmerge, &parts, &[x.into()], |inst| inst).get(index as usize)?
            }
            _ => self.legalizer.op_with(op, flags, ty, &operands),
        };
        Some((reg, ty))
    }
}
