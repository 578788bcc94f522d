//! Guards and computed constants: arithmetic on signed 128-bit numbers, over any domain.

use super::token::{Reader, Token};
use super::{Hint, Rule};
use crate::Llt;
use crate::opcode::TypeExpr;
use crate::semantics::{BitOp, Domain, Term};
use smallvec::SmallVec;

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
    fn hint(&self, hint: Hint, arguments: &[Term<'d, D>]) -> bool;

    /// The value of a `#` variable, sign-extended from its own width.
    #[inline]
    fn signed(&self, variable: u8) -> Term<'d, D>
    where
        D: 'd,
    {
        self.constant(variable).zext(self.type_of(variable).bits().min(128)).sext(128)
    }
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
    Hint(Hint, Vec<Expr>),
    Apply(Operator, Vec<Expr>),
}

impl Expr {
    /// The 128-bit value. A truth value is one or zero.
    pub fn evaluate<'d, D: Domain + 'd>(&self, scope: &impl Scope<'d, D>) -> Term<'d, D> {
        let mut tokens = Vec::new();
        self.push_tokens(&mut tokens);
        Reader::new(&tokens).number(scope)
    }
}

impl Measure {
    #[inline(always)]
    pub fn of(self, ty: Llt) -> u128 {
        match self {
            Measure::Bits => ty.bits().into(),
            Measure::Lanes => ty.lanes().into(),
            Measure::Size => ty.size().into(),
            Measure::Vector => ty.is_vector().into(),
            Measure::Scalar => ty.is_scalar().into(),
            Measure::Pointer => ty.has_pointers().into(),
            Measure::Mask => ty.mask(),
            Measure::SignBit => ty.mask() ^ ty.mask() >> 1,
        }
    }
}

impl Reader<'_> {
    /// One bit: whether all the numbers that are left are true. It stops early where it can.
    #[inline]
    pub fn all<'d, D: Domain + 'd>(mut self, scope: &impl Scope<'d, D>) -> Term<'d, D> {
        let mut holds = Term::constant(scope.domain(), 1, 1);
        while !self.is_done() && holds.known() != Some(0) {
            holds = holds & !self.number(scope).is(0);
        }
        holds
    }

    /// A 128-bit value.
    pub(super) fn number<'d, D: Domain + 'd>(&mut self, scope: &impl Scope<'d, D>) -> Term<'d, D> {
        let number = |value: u128| Term::constant(scope.domain(), 128, value);
        match self.token() {
            Token::Number(value) => number(value as u128),
            Token::Words => number(self.words()),
            Token::Constant(variable) => scope.constant(variable),
            Token::Signed(variable) => scope.signed(variable),
            Token::Fact(fact, variable) => scope.fact(fact, variable),
            Token::Measure(measure) => number(measure.of(self.ty(scope))),
            Token::Is(count) => {
                let ty = self.ty(scope);
                number((1..count).fold(false, |is_among, _| is_among | (self.ty(scope) == ty)).into())
            }
            Token::Hint(hint, count) => {
                let arguments: SmallVec<Term<'d, D>, 4> = (0..count).map(|_| self.number(scope)).collect();
                number(scope.hint(hint, &arguments).into())
            }
            Token::Apply(operator, count) => operator.apply(count, |_| self.number(scope)),
            token => unreachable!("{token:?} is no number"),
        }
    }
}

impl Operator {
    /// `operand` is asked once for each of `count` operands, in their order.
    #[inline(always)]
    pub fn apply<'d, D: Domain>(self, count: u32, mut operand: impl FnMut(u32) -> Term<'d, D>) -> Term<'d, D> {
        let mut x = operand(0);
        if count == 1 {
            return self.unary(x);
        } else if self == Operator::In {
            return (1..count).fold(x.flag(false), |found, index| found | x.equals(operand(index))).zext(128);
        } else if self == Operator::If {
            let (then, otherwise) = (operand(1), operand(2));
            return x.is(0).select(otherwise, then);
        }
        for index in 1..count {
            x = self.binary(x, operand(index));
        }
        x
    }

    #[inline(always)]
    fn unary<D: Domain>(self, x: Term<'_, D>) -> Term<'_, D> {
        match self {
            Operator::Bits(BitOp::Sub) => -x,
            Operator::Not => x.is(0).zext(128),
            Operator::Complement => !x,
            Operator::LowBits => !(!x.like(0) << x),
            Operator::Log2 => x.like(127) - x.leading_zeros(),
            Operator::TrailingZeros => x.trailing_zeros(),
            Operator::CountOnes => x.count_ones(),
            Operator::IsPowerOfTwo => (!x.is(0) & (x & (x - x.like(1))).is(0)).zext(128),
            Operator::Swapped => x.bit(3).concat(x.bit(1)).concat(x.bit(2)).concat(x.bit(0)).zext(128),
            _ => unreachable!("{self:?} takes more operands"),
        }
    }

    #[inline(always)]
    fn binary<'d, D: Domain>(self, x: Term<'d, D>, y: Term<'d, D>) -> Term<'d, D> {
        let holds = match self {
            Operator::Bits(op) => return x.binary(op, y),
            Operator::Min => return x.min(y, true),
            Operator::Max => return x.max(y, true),
            Operator::Equal => x.equals(y),
            Operator::NotEqual => x.differs(y),
            Operator::Less => x.less(y, true),
            Operator::LessOrEqual => !y.less(x, true),
            Operator::Greater => y.less(x, true),
            Operator::GreaterOrEqual => !x.less(y, true),
            Operator::All => !x.is(0) & !y.is(0),
            Operator::Any => !(x.is(0) & y.is(0)),
            Operator::Within => (x & !y).is(0),
            _ => unreachable!("{self:?} does not fold its operands"),
        };
        holds.zext(128)
    }
}

impl Rule {
    /// One bit: whether every guard holds.
    #[inline]
    pub fn guard<'d, D: Domain + 'd>(&self, scope: &impl Scope<'d, D>) -> Term<'d, D> {
        Reader::new(self.guard_tokens()).all(scope)
    }

    /// The guards, for [`Reader::all`].
    pub fn guard_tokens(&self) -> &[Token] {
        self.tokens.guards.get_or_init(|| {
            let mut tokens = Vec::new();
            self.guards.iter().for_each(|guard| guard.push_tokens(&mut tokens));
            tokens
        })
    }
}
