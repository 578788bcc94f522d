//! Builds the right side of a rule, inferring the types that it leaves out.

use super::{Node, Pattern, Rule, Scope, Shape, float_literal};
use crate::opcode::Kind;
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
        let is_float = self.root().is(Traits::FLOAT_OUT);
        self.build(&self.rhs, builder, ty, is_float)
    }

    /// The type that a pattern has whatever surrounds it, or [`Llt::NONE`].
    fn own_type<'d, D: Domain + 'd>(&self, pattern: &Pattern, scope: &impl Scope<'d, D>) -> Llt {
        match (&pattern.ty, &pattern.shape) {
            (Some(ty), _) => ty.resolve(scope.type_variables()),
            (_, Shape::Variable(index)) if !self.variables[*index as usize].is_constant => Some(scope.type_of(*index)),
            (_, Shape::Node(node)) => {
                let signature = node.op.signature();
                let types = signature.bind(&[], &self.operand_types(node, scope));
                signature.def(0).and_then(|slot| slot.ty()?.resolve(&types))
            }
            _ => None,
        }
        .unwrap_or(Llt::NONE)
    }

    fn operand_types<'d, D: Domain + 'd>(&self, node: &Node, scope: &impl Scope<'d, D>) -> SmallVec<[Llt; 4]> {
        node.operands.iter().map(|operand| self.own_type(operand, scope)).collect()
    }

    fn number<'d, D: Domain + 'd>(
        &self,
        pattern: &Pattern,
        scope: &impl Scope<'d, D>,
        width: u32,
    ) -> Option<Term<'d, D>> {
        match &pattern.shape {
            _ if width > 128 => None,
            Shape::Variable(index) => Some(scope.constant(*index).zext(width)),
            Shape::Integer(expr) => Some(expr.evaluate(scope).zext(width)),
            Shape::Float(value) => Some(Term::constant(scope.domain(), width, float_literal(*value, width)?)),
            Shape::Node(_) => None,
        }
    }

    fn build<'d, D: Domain + 'd, B: Builder<'d, D>>(
        &self,
        pattern: &Pattern,
        builder: &mut B,
        ty: Llt,
        is_float: bool,
    ) -> Option<B::Value> {
        if pattern.ty.as_ref().is_some_and(|own| own.resolve(builder.type_variables()) != Some(ty)) {
            return None;
        }
        let node = match &pattern.shape {
            Shape::Node(node) => node,
            Shape::Variable(index) if !self.variables[*index as usize].is_constant => {
                return (builder.type_of(*index) == ty).then(|| builder.variable(*index));
            }
            shape => {
                let bits = self.number(pattern, builder, ty.bits())?;
                return builder.splat(ty, bits, is_float || matches!(shape, Shape::Float(_)));
            }
        };
        let signature = node.op.signature();
        let mut types = self.operand_types(node, builder);
        let bound = signature.bind(&[ty], &types);
        for (index, found) in types.iter_mut().enumerate().filter(|(_, found)| found.is_none()) {
            if let Some(wanted) = signature.operand(index)?.ty() {
                *found = wanted.resolve(&bound).unwrap_or_else(|| builder.layout().amount_type(node.op, ty));
            }
        }
        node.op.check_types(&[ty], &types).ok()?;
        let mut arguments: SmallVec<[Argument<'d, D, B::Value>; 4]> = SmallVec::new();
        for (index, (operand, ty)) in node.operands.iter().zip(types).enumerate() {
            arguments.push(match signature.operand(index)?.kind {
                Kind::Value(_) => Argument::Value(self.build(operand, builder, ty, node.op.is(Traits::FLOAT_IN))?),
                _ => Argument::Immediate(self.number(operand, builder, 32)?),
            });
        }
        let shared = if node.shares_flags { builder.shared_flags() } else { Flags::empty() };
        builder.node(node.op, node.flags | shared, ty, &arguments)
    }
}
