//! Builds the right side of a rule, inferring the types that it leaves out.

use super::token::{Reader, Token, push_number};
use super::{Node, Pattern, Rule, Scope, Shape, float_literal};
use crate::opcode::{Slot, TypeExpr};
use crate::semantics::{Domain, Term};
use crate::{Flags, Layout, Llt, Op, Traits};
use smallvec::SmallVec;

/// An operand of a node that is being built.
pub enum Argument<'d, D: Domain, V> {
    Value(V),
    /// An immediate or a predicate, of 32 bits.
    Immediate(Term<'d, D>),
}

/// Makes values: e-classes for the combiner, vregs for the legalizer, terms for the prover. `None` gives up the match.
pub trait Builder<'d, D: Domain>: Scope<'d, D> {
    type Value;

    fn layout(&self) -> Layout;
    /// The fast-math flags that `+flags` captured.
    fn shared_flags(&self) -> Flags;
    /// What a `?` variable stands for.
    fn variable(&mut self, variable: u8) -> Self::Value;
    /// `bits` in every lane of `ty`. `is_float` says that it is used as a float.
    fn splat(&mut self, ty: Llt, bits: Term<'d, D>, is_float: bool) -> Option<Self::Value>;
    /// An instruction whose types have been checked.
    fn node(
        &mut self,
        op: Op,
        flags: Flags,
        ty: Llt,
        arguments: &[Argument<'d, D, Self::Value>],
    ) -> Option<Self::Value>;
}

impl Layout {
    /// The type of a constant shift amount, offset or index of `op`, where nothing else fixes it.
    pub fn amount_type(self, op: Op, result: Llt) -> Llt {
        match (op, self) {
            (Op::PtrAdd | Op::PtrMask, _) => result.with_bits(result.bits()),
            (Op::Ubfx | Op::Sbfx, Layout::AArch64) => result,
            (Op::Ext, _) => Llt::S32,
            _ if result.is_vector() && op.is(Traits::LANEWISE) => result,
            (Op::Shl | Op::LShr | Op::AShr, Layout::Amdgpu) if result == Llt::S16 => result,
            (_, Layout::AArch64) => Llt::S64,
            (_, Layout::Amdgpu) => Llt::S32,
        }
    }
}

impl Rule {
    /// The right side, for a match whose root has type `ty`; `None` if it would be ill-typed there.
    pub fn instantiate<'d, D: Domain + 'd, B: Builder<'d, D>>(&self, builder: &mut B, ty: Llt) -> Option<B::Value> {
        Reader::new(self.right_tokens()).instantiate(builder, ty)
    }

    /// The right side, for [`Reader::instantiate`]: the checks of its types, and then its values.
    pub fn right_tokens(&self) -> &[Token] {
        self.tokens.right.get_or_init(|| {
            let mut typer = Typer { rule: self, checks: Vec::new(), values: Vec::new() };
            typer.value(&self.rhs, &[Token::RootType], self.root().is(Traits::FLOAT_OUT));
            [typer.checks.concat(), typer.values].concat()
        })
    }
}

/// How far back a check is looked for before it is made again.
const RECENT_CHECKS: usize = 32;

/// A type in terms of what a match binds.
type Type = Vec<Token>;

/// Infers the types of a right side once, for all its matches.
struct Typer<'r> {
    rule: &'r Rule,
    checks: Vec<Vec<Token>>,
    values: Vec<Token>,
}

/// The type that an opcode's slot has, given those of its result and its operands that are known.
fn slot_type(op: Op, slot: &Slot, result: Option<&[Token]>, operands: &[Option<Type>]) -> Option<Type> {
    let signature = op.signature();
    let known = signature.defs.iter().zip([result]);
    let mut known = known.chain(signature.operands.iter().zip(operands.iter().map(Option::as_deref)));
    slot.ty()?.tokens_with(|index| {
        known
            .find_map(|(slot, ty)| ty.filter(|_| slot.ty().and_then(TypeExpr::variable) == Some(index.into())))
            .map(Vec::from)
    })
}

impl Typer<'_> {
    fn is_value(&self, variable: u8) -> bool {
        !self.rule.variables[variable as usize].is_constant
    }

    /// The type that a pattern has whatever surrounds it.
    fn own_type(&self, pattern: &Pattern) -> Option<Type> {
        match (&pattern.ty, &pattern.shape) {
            (Some(ty), _) => Some(ty.tokens()),
            (_, Shape::Variable(index)) if self.is_value(*index) => Some(vec![Token::TypeOf(*index)]),
            (_, Shape::Node(node)) => slot_type(node.op, node.op.signature().def(0)?, None, &self.operand_types(node)),
            _ => None,
        }
    }

    fn operand_types(&self, node: &Node) -> Vec<Option<Type>> {
        node.operands.iter().map(|operand| self.own_type(operand)).collect()
    }

    fn expect(&mut self, found: &[Token], wanted: &[Token]) {
        if found != wanted {
            self.check([&[Token::SameTypes], found, wanted].concat());
        }
    }

    fn check(&mut self, check: Vec<Token>) {
        if !self.checks.iter().rev().take(RECENT_CHECKS).any(|known| *known == check) {
            self.checks.push(check);
        }
    }

    fn value(&mut self, pattern: &Pattern, ty: &[Token], is_float: bool) {
        if let Some(own) = &pattern.ty {
            self.expect(&own.tokens(), ty);
        }
        match &pattern.shape {
            Shape::Node(node) => self.node(node, ty),
            Shape::Variable(index) if self.is_value(*index) => {
                self.expect(&[Token::TypeOf(*index)], ty);
                self.values.push(Token::Variable(*index));
            }
            shape => {
                self.values.push(if matches!(shape, Shape::Float(_)) { Token::Float } else { Token::Splat(is_float) });
                self.values.extend(ty);
                self.number(shape);
            }
        }
    }

    fn number(&mut self, shape: &Shape) {
        match shape {
            Shape::Variable(index) => self.values.push(Token::Constant(*index)),
            Shape::Integer(expr) => expr.push_tokens(&mut self.values),
            Shape::Float(value) => push_number(value.to_bits().into(), &mut self.values),
            Shape::Node(_) => unreachable!("the parser takes no instruction for an immediate"),
        }
    }

    fn node(&mut self, node: &Node, ty: &[Token]) {
        let (op, count, own) = (node.op.index() as u16, node.operands.len() as u32, self.operand_types(node));
        let slots = (0..).map_while(|index| node.op.signature().operand(index));
        let inferred = |(own_type, slot): (&Option<Type>, &Slot)| {
            let amount = || slot.ty().map(|_| [&[Token::Amount(op)], ty].concat());
            own_type.clone().or_else(|| slot_type(node.op, slot, Some(ty), &own)).or_else(amount)
        };
        let types: Vec<Type> = own
            .iter()
            .zip(slots.clone())
            .map(|it| inferred(it).unwrap_or(vec![Token::Fixed(Llt::NONE.raw())]))
            .collect();
        if node.op.takes_one_type() {
            types
                .iter()
                .zip(slots.clone())
                .filter(|(_, slot)| slot.ty().is_some())
                .for_each(|(own, _)| self.expect(own, ty));
        } else {
            self.check([&[Token::Fits(op, count)], ty, &types.concat()].concat());
        }
        self.values.extend([Token::Instruction(op, node.shares_flags, count), Token::Number(node.flags.bits() as i32)]);
        self.values.extend(ty);
        for ((operand, ty), slot) in node.operands.iter().zip(&types).zip(slots) {
            if slot.ty().is_some() {
                self.value(operand, ty, node.op.is(Traits::FLOAT_IN));
            } else {
                self.values.push(Token::Immediate);
                self.number(&operand.shape);
            }
        }
    }
}

impl Reader<'_> {
    /// Builds a right side, for a match whose root has type `ty`; `None` if it would be ill-typed there.
    #[inline]
    pub fn instantiate<'d, D: Domain + 'd, B: Builder<'d, D>>(mut self, builder: &mut B, ty: Llt) -> Option<B::Value> {
        (self.root, self.layout) = (ty, builder.layout());
        let mut operands: SmallVec<[Llt; 4]> = SmallVec::new();
        loop {
            let holds = match self.next() {
                Token::SameTypes => {
                    let found = self.ty(builder);
                    found == self.ty(builder) && !found.is_none()
                }
                Token::Fits(op, count) => {
                    let result = self.ty(builder);
                    operands.clear();
                    (0..count).for_each(|_| operands.push(self.ty(builder)));
                    Op::from_index(op).takes(result, &operands)
                }
                token => return self.value(token, builder),
            };
            if !holds {
                return None;
            }
        }
    }

    #[inline(always)]
    fn value<'d, D: Domain + 'd, B: Builder<'d, D>>(&mut self, token: Token, builder: &mut B) -> Option<B::Value> {
        match token {
            Token::Variable(index) => Some(builder.variable(index)),
            Token::Instruction(op, shares_flags, count) => {
                self.instruction(Op::from_index(op), shares_flags, count, builder)
            }
            _ => self.splat(token, builder),
        }
    }

    #[inline(never)]
    fn splat<'d, D: Domain + 'd, B: Builder<'d, D>>(&mut self, token: Token, builder: &mut B) -> Option<B::Value> {
        let ty = Some(self.ty(builder)).filter(|ty| ty.bits() <= 128)?;
        let bits = match token {
            Token::Float => {
                let value = f64::from_bits(self.literal() as u64);
                Term::constant(builder.domain(), ty.bits(), float_literal(value, ty.bits())?)
            }
            _ => self.number(builder).zext(ty.bits()),
        };
        builder.splat(ty, bits, token != Token::Splat(false))
    }

    fn instruction<'d, D: Domain + 'd, B: Builder<'d, D>>(
        &mut self,
        op: Op,
        shares_flags: bool,
        count: u32,
        builder: &mut B,
    ) -> Option<B::Value> {
        let (flags, ty) = (Flags::from_bits_retain(self.literal() as u32), self.ty(builder));
        let mut arguments: SmallVec<[Argument<'d, D, B::Value>; 4]> = SmallVec::new();
        for _ in 0..count {
            match self.next() {
                Token::Immediate => arguments.push(Argument::Immediate(self.number(builder).zext(32))),
                token => arguments.push(Argument::Value(self.value(token, builder)?)),
            }
        }
        let shared = if shares_flags { builder.shared_flags() } else { Flags::empty() };
        builder.node(op, flags | shared, ty, &arguments)
    }
}
