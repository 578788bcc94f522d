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

    /// A 128-bit number, cut to the lanes of `ty`.
    #[inline(never)]
    fn integer(&mut self, ty: Llt, number: Term<'d, D>, is_float: bool) -> Option<Self::Value> {
        (ty.bits() <= 128).then(|| self.splat(ty, number.zext(ty.bits()), is_float))?
    }

    /// The `f64` that has these bits, in the lanes of `ty`.
    fn float(&mut self, ty: Llt, bits: u64) -> Option<Self::Value>
    where
        D: 'd,
    {
        let bits = float_literal(f64::from_bits(bits), ty.bits())?;
        self.splat(ty, Term::constant(self.domain(), ty.bits(), bits), true)
    }

    /// An instruction's own flags, and the captured ones if it `shares` them.
    #[inline]
    fn flags(&self, own: u32, shares: bool) -> Flags {
        Flags::from_bits_retain(own) | if shares { self.shared_flags() } else { Flags::empty() }
    }
}

/// What [`Token::SameTypes`] checks.
#[inline]
pub fn is_same_type(one: Llt, other: Llt) -> bool {
    one == other && !one.is_none()
}

impl Layout {
    /// The type of a constant shift amount, offset or index of `op`, where nothing else fixes it.
    #[inline]
    pub fn amount_type(self, op: Op, result: Llt) -> Llt {
        match (op, self) {
            _ if result.is_none() => result,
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

fn no_type() -> Type {
    vec![Token::Fixed(Llt::NONE.raw())]
}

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
        // A derived type may not exist.
        if found != wanted || matches!(found, [Token::Derive(_) | Token::Amount(_), ..]) {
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
        let types: Vec<Type> = own.iter().zip(slots.clone()).map(|it| inferred(it).unwrap_or_else(no_type)).collect();
        let known: Vec<Option<Type>> = types.iter().cloned().map(Some).collect();
        let typed = node.op.signature().def(0).map(|slot| (ty, slot)).into_iter();
        for (found, slot) in typed.chain(types.iter().map(|ty| &ty[..]).zip(slots.clone())) {
            if slot.ty().is_some() {
                self.expect(found, &slot_type(node.op, slot, Some(ty), &known).unwrap_or_else(no_type));
            }
        }
        if !node.op.takes_one_type() {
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
    pub fn instantiate<'d, D: Domain + 'd, B: Builder<'d, D>>(mut self, builder: &mut B, ty: Llt) -> Option<B::Value> {
        (self.root, self.layout) = (ty, builder.layout());
        loop {
            let holds = match self.token() {
                Token::SameTypes => is_same_type(self.ty(builder), self.ty(builder)),
                Token::Fits(op, count) => {
                    let types: SmallVec<Llt, 5> = (0..=count).map(|_| self.ty(builder)).collect();
                    Op::from_index(op).has_shape(types[0], &types[1..])
                }
                token => return self.value(token, builder),
            };
            if !holds {
                return None;
            }
        }
    }

    fn value<'d, D: Domain + 'd, B: Builder<'d, D>>(&mut self, token: Token, builder: &mut B) -> Option<B::Value> {
        match token {
            Token::Variable(index) => Some(builder.variable(index)),
            Token::Float => builder.float(self.ty(builder), self.literal() as u64),
            Token::Splat(is_float) => builder.integer(self.ty(builder), self.number(builder), is_float),
            Token::Instruction(op, shares_flags, count) => {
                let (flags, ty) = (builder.flags(self.literal() as u32, shares_flags), self.ty(builder));
                let mut arguments: SmallVec<Argument<'d, D, B::Value>, 4> = SmallVec::new();
                for _ in 0..count {
                    arguments.push(match self.token() {
                        Token::Immediate => Argument::Immediate(self.number(builder).zext(32)),
                        token => Argument::Value(self.value(token, builder)?),
                    });
                }
                builder.node(Op::from_index(op), flags, ty, &arguments)
            }
            _ => unreachable!("{token:?} is no value"),
        }
    }
}
