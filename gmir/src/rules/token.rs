//! Guards and right sides as flat lists of tokens, which is the form in which they run.
//!
//! [`Reader`] interprets them, and the combiner's build script spells those of the built-in rules as Rust.

use super::{Expr, Fact, Hint, Measure, Operator, Scope, TypeRef};
use crate::opcode::{TypeExpr, TypeStep};
use crate::semantics::Domain;
use crate::{Layout, Llt, Op};

/// Each stands before its operands. Opcodes, types and flags are in their packed forms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    // Numbers.
    Number(i32),
    /// Four numbers follow, the highest word first.
    Words,
    Constant(u8),
    Signed(u8),
    Fact(Fact, u8),
    /// A type follows.
    Measure(Measure),
    /// So many types follow.
    Is(u32),
    /// So many arguments follow.
    Hint(Hint, u32),
    Apply(Operator, u32),

    // Types.
    Fixed(u32),
    TypeOf(u8),
    TypeVariable(u8),
    /// The type of the left side.
    RootType,
    /// This step from the type that follows.
    Derive(TypeStep),
    /// The amount type of an opcode, whose result type follows.
    Amount(u16),

    // The checks before a right side.
    /// The two types that follow are one.
    SameTypes,
    /// The opcode has the shape of the types that follow: the result's, and so many operands'.
    Fits(u16, u32),

    // Values.
    Variable(u8),
    /// A type and a number follow. True if the number is used as a float.
    Splat(bool),
    /// A type follows, and the bits of an `f64`.
    Float,
    /// A number follows.
    Immediate,
    /// An opcode, whether it takes the captured flags, and its number of operands. Its own flags follow as a number,
    /// then its type and the operands.
    Instruction(u16, bool, u32),
}

pub fn push_number(value: i128, out: &mut Vec<Token>) {
    match i32::try_from(value) {
        Ok(small) => out.push(Token::Number(small)),
        Err(_) => {
            out.push(Token::Words);
            out.extend([96, 64, 32, 0].map(|shift| Token::Number((value >> shift) as i32)));
        }
    }
}

impl TypeExpr {
    /// `variable` gives the tokens of a type variable, if it is bound.
    pub(super) fn tokens_with(&self, variable: impl FnOnce(u8) -> Option<Vec<Token>>) -> Option<Vec<Token>> {
        Some(match self {
            TypeExpr::Fixed(ty) => vec![Token::Fixed(ty.raw())],
            TypeExpr::Derived(index, steps) => {
                steps.iter().rev().map(|step| Token::Derive(*step)).chain(variable(*index)?).collect()
            }
        })
    }

    /// A type as a rule writes it.
    pub fn tokens(&self) -> Vec<Token> {
        self.tokens_with(|index| Some(vec![Token::TypeVariable(index)])).unwrap_or_default()
    }
}

impl TypeRef {
    fn push_tokens(&self, out: &mut Vec<Token>) {
        match self {
            TypeRef::Of(variable) => out.push(Token::TypeOf(*variable)),
            TypeRef::Named(ty) => out.extend(ty.tokens()),
        }
    }
}

impl Expr {
    pub fn push_tokens(&self, out: &mut Vec<Token>) {
        match self {
            Expr::Number(value) => push_number(*value, out),
            Expr::Constant(variable) => out.push(Token::Constant(*variable)),
            Expr::Signed(variable) => out.push(Token::Signed(*variable)),
            Expr::Fact(fact, variable) => out.push(Token::Fact(*fact, *variable)),
            Expr::Measure(measure, ty) => {
                out.push(Token::Measure(*measure));
                ty.push_tokens(out);
            }
            Expr::Is(types) => {
                out.push(Token::Is(types.len() as u32));
                types.iter().for_each(|ty| ty.push_tokens(out));
            }
            Expr::Hint(hint, arguments) => {
                out.push(Token::Hint(*hint, arguments.len() as u32));
                arguments.iter().for_each(|argument| argument.push_tokens(out));
            }
            Expr::Apply(operator, operands) => {
                out.push(Token::Apply(*operator, operands.len() as u32));
                operands.iter().for_each(|operand| operand.push_tokens(out));
            }
        }
    }
}

/// Reads tokens from the front.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'t> {
    rest: &'t [Token],
    /// What only a right side needs for its types.
    pub(super) root: Llt,
    pub(super) layout: Layout,
}

impl<'t> Reader<'t> {
    #[inline]
    pub fn new(tokens: &'t [Token]) -> Reader<'t> {
        Reader { rest: tokens, root: Llt::NONE, layout: Layout::default() }
    }

    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline(always)]
    pub fn token(&mut self) -> Token {
        *self.rest.split_off_first().expect("a token has its operands")
    }

    /// A number as [`push_number`] writes it.
    #[inline]
    pub fn literal(&mut self) -> u128 {
        match self.token() {
            Token::Number(value) => value as u128,
            _ => self.words(),
        }
    }

    /// The number after a [`Token::Words`].
    pub fn words(&mut self) -> u128 {
        (0..4).fold(0, |high, _| high << 32 | u128::from(self.literal() as u32))
    }

    /// [`Llt::NONE`] if a step leads nowhere.
    pub fn ty<'d, D: Domain>(&mut self, scope: &impl Scope<'d, D>) -> Llt {
        match self.token() {
            Token::TypeOf(variable) => scope.type_of(variable),
            Token::RootType => self.root,
            Token::Fixed(raw) => Llt::from_raw(raw),
            Token::TypeVariable(index) => scope.type_variables()[index as usize],
            Token::Derive(step) => step.derive(self.ty(scope)),
            Token::Amount(op) => self.layout.amount_type(Op::from_index(op), self.ty(scope)),
            token => unreachable!("{token:?} is no type"),
        }
    }
}
