//! Guards and computed constants: arithmetic on signed 128-bit numbers, over any domain.

use super::Rule;
use crate::Llt;
use crate::opcode::TypeExpr;
use crate::semantics::{BitOp, Domain, Term};

/// What the analyses know of a value. Each holds of every lane that is not poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// A mask of bits that are zero.
    Zeros,
    Ones,
    /// At least this many top bits are equal; one or more.
    SignBits,
    /// A `G_IS_FPCLASS` mask that holds every class that the value may have.
    Classes,
    /// One if no lane is poison, and the value is not a `G_IMPLICIT_DEF`.
    Defined,
}

/// What a match has bound. Variables and type variables are numbered as in the [`Rule`].
pub trait Scope<'d, D: Domain> {
    fn domain(&self) -> &'d D;
    /// An immediate or a predicate is `s32`.
    fn type_of(&self, variable: u8) -> Llt;
    fn type_variables(&self) -> &[Llt];
    /// The value of a `#` variable, zero-extended to 128 bits.
    fn constant(&self, variable: u8) -> Term<'d, D>;
    /// Zero-extended to 128 bits.
    fn fact(&self, fact: Fact, variable: u8) -> Term<'d, D>;
    /// `(hint NAME ...)` asks the target whether a form pays. No rule may rest on it, so a prover says yes.
    fn hint(&self, name: &str, arguments: &[Term<'d, D>]) -> bool;
}

#[derive(Clone, Debug)]
pub enum TypeRef {
    Of(u8),
    Named(TypeExpr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Bits,
    Lanes,
    Size,
    Vector,
    Scalar,
    Pointer,
    /// All ones in a lane.
    Mask,
    /// The top bit of a lane.
    SignBit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// Folds any number of operands.
    Bits(BitOp),
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    All,
    Any,
    Not,
    If,
    In,
    Complement,
    LowBits,
    Log2,
    TrailingZeros,
    CountOnes,
    IsPowerOfTwo,
    /// Whether the second operand has every bit of the first.
    Within,
    Swapped,
    Min,
    Max,
}

#[derive(Clone, Debug)]
pub enum Expr {
    Number(i128),
    Constant(u8),
    /// A constant, sign-extended from its own width.
    Signed(u8),
    Fact(Fact, u8),
    Measure(Measure, TypeRef),
    /// Whether the first type is one of the others.
    Is(Vec<TypeRef>),
    Hint(String, Vec<Expr>),
    Apply(Operator, Vec<Expr>),
}

impl TypeRef {
    #[inline]
    fn resolve<'d, D: Domain>(&self, scope: &impl Scope<'d, D>) -> Llt {
        match self {
            TypeRef::Of(variable) => scope.type_of(*variable),
            TypeRef::Named(ty) => ty.resolve(scope.type_variables()).unwrap_or(Llt::NONE),
        }
    }
}

impl Expr {
    /// The 128-bit value. A truth value is one or zero.
    pub fn evaluate<'d, D: Domain + 'd>(&self, scope: &impl Scope<'d, D>) -> Term<'d, D> {
        let number = |value: u128| Term::constant(scope.domain(), 128, value);
        match self {
            Expr::Number(value) => number(*value as u128),
            Expr::Constant(variable) => scope.constant(*variable),
            Expr::Signed(variable) => {
                scope.constant(*variable).zext(scope.type_of(*variable).bits().min(128)).sext(128)
            }
            Expr::Fact(fact, variable) => scope.fact(*fact, *variable),
            Expr::Measure(measure, ty) => {
                let ty = ty.resolve(scope);
                number(match measure {
                    Measure::Bits => ty.bits().into(),
                    Measure::Lanes => ty.lanes().into(),
                    Measure::Size => ty.size().into(),
                    Measure::Vector => ty.is_vector().into(),
                    Measure::Scalar => ty.is_scalar().into(),
                    Measure::Pointer => ty.has_pointers().into(),
                    Measure::Mask => ty.mask(),
                    Measure::SignBit => ty.mask() ^ ty.mask() >> 1,
                })
            }
            Expr::Is(types) => number(types[1..].iter().any(|ty| ty.resolve(scope) == types[0].resolve(scope)).into()),
            Expr::Hint(name, arguments) => {
                let arguments: smallvec::SmallVec<[Term<'d, D>; 2]> =
                    arguments.iter().map(|argument| argument.evaluate(scope)).collect();
                number(scope.hint(name, &arguments).into())
            }
            Expr::Apply(operator, operands) => apply(*operator, operands, scope),
        }
    }
}

/// One bit: whether all of `conditions` are `wanted`. It stops early where it can.
fn all<'d, D: Domain + 'd>(conditions: &[Expr], wanted: bool, scope: &impl Scope<'d, D>) -> Term<'d, D> {
    let mut holds = Term::constant(scope.domain(), 1, 1);
    for condition in conditions {
        let is_zero = condition.evaluate(scope).is(0);
        holds = holds & if wanted { !is_zero } else { is_zero };
        if holds.known() == Some(0) {
            break;
        }
    }
    holds
}

fn apply<'d, D: Domain + 'd>(operator: Operator, operands: &[Expr], scope: &impl Scope<'d, D>) -> Term<'d, D> {
    match operator {
        Operator::All => return all(operands, true, scope).zext(128),
        Operator::Any => return (!all(operands, false, scope)).zext(128),
        _ => {}
    }
    let x = operands[0].evaluate(scope);
    let y = || operands[1].evaluate(scope);
    let rest = operands[1..].iter().map(|operand| operand.evaluate(scope));
    match operator {
        Operator::Bits(BitOp::Sub) if operands.len() == 1 => -x,
        Operator::Bits(op) => rest.fold(x, |x, y| x.binary(op, y)),
        Operator::Equal => x.equals(y()),
        Operator::NotEqual => x.differs(y()),
        Operator::Less => x.less(y(), true),
        Operator::LessOrEqual => !y().less(x, true),
        Operator::Greater => y().less(x, true),
        Operator::GreaterOrEqual => !x.less(y(), true),
        Operator::All | Operator::Any | Operator::Not => x.is(0),
        Operator::If => x.is(0).select(operands[2].evaluate(scope), y()),
        Operator::In => rest.fold(x.flag(false), |found, y| found | x.equals(y)),
        Operator::Complement => !x,
        Operator::LowBits => !(!x.like(0) << x),
        Operator::Log2 => x.like(127) - x.leading_zeros(),
        Operator::TrailingZeros => x.trailing_zeros(),
        Operator::CountOnes => x.count_ones(),
        Operator::IsPowerOfTwo => !x.is(0) & (x & (x - x.like(1))).is(0),
        Operator::Within => (x & !y()).is(0),
        Operator::Swapped => x.bit(3).concat(x.bit(1)).concat(x.bit(2)).concat(x.bit(0)),
        Operator::Min => x.min(y(), true),
        Operator::Max => x.max(y(), true),
    }
    .zext(128)
}

impl Rule {
    /// One bit: whether every guard holds.
    #[inline]
    pub fn guard<'d, D: Domain + 'd>(&self, scope: &impl Scope<'d, D>) -> Term<'d, D> {
        all(&self.guards, true, scope)
    }
}
