//! Spells a rule as two Rust functions, one for each side.
//!
//! They make the calls that the matcher's interpreter and `Reader` make for a user's rule, in the same order. With
//! constant arguments, rustc folds most of each call away.

use crate::compiled::steps::{Left, Step};
use gmir_ir::rules::{Reader, Rule, Token};

struct Speller<'t> {
    tokens: Reader<'t>,
    /// The statements of a right side so far.
    statements: Vec<String>,
}

fn speller(tokens: &[Token]) -> Speller<'_> {
    Speller { tokens: Reader::new(tokens), statements: Vec::new() }
}

/// The body of a function of `run` and `root`. `tokens` are those that the steps point into.
pub fn left_side(rule: &Rule, left: &Left, tokens: &[Token]) -> String {
    let scope = format!("let scope = &run.bindings({});", left.immediates);
    let (mut guards, mut body) = (speller(rule.guard_tokens()), format!("run.has_fitted = true; {scope}"));
    while !guards.tokens.is_done() {
        body += &format!(" if {} == 0 {{ return }}", guards.number());
    }
    body += " run.finish(way)";
    let at = |at: u32| speller(&tokens[at as usize..]);
    for (index, step) in left.steps.iter().enumerate().rev() {
        let unless = |holds: String| format!("if !run.{holds} {{ return }} {body}");
        body = match *step {
            Step::Node(find) if index == 0 => format!("run.enter(&{find:?}, root, |run, way| {{ {body} }})"),
            Step::Node(find) => format!("run.descend(&{find:?}, way, |run, way| {{ {body} }})"),
            Step::IsSplat(from) => unless(format!("is_splat({from})")),
            Step::Same(one, other) => unless(format!("is_same({one}, {other})")),
            Step::SameNumber(from, is_value, variable) => {
                unless(format!("is_same_number({from}, {is_value}, {variable})"))
            }
            Step::IsNumber(from, is_value, number) => {
                unless(format!("is_number({from}, {is_value}, {})", at(number).tokens.literal()))
            }
            Step::IsFloat(from, bits) => unless(format!("is_float({from}, {})", at(bits).tokens.literal())),
            Step::BindType(from, variable) => format!("run.bind_type({from}, {variable}); {body}"),
            Step::HasType(from, ty) => unless(format!("has_type({from}, {{ {scope} {} }})", at(ty).ty())),
        };
    }
    body
}

/// The body of a function of `scope`, which is an `Instance`, and the root's type `root`.
pub fn right_side(rule: &Rule) -> String {
    let mut speller = speller(rule.right_tokens());
    loop {
        let check = match speller.tokens.token() {
            Token::SameTypes => format!("is_same_type({}, {})", speller.ty(), speller.ty()),
            Token::Fits(op, count) => {
                format!("op({op}).has_shape({}, &[{}])", speller.ty(), speller.list(count, Speller::ty))
            }
            token => {
                let value = speller.value(token);
                return format!("{} Some({value})", speller.statements.concat());
            }
        };
        speller.statements.push(format!("if !{check} {{ return None }} "));
    }
}

impl Speller<'_> {
    fn list(&mut self, count: u32, item: fn(&mut Self) -> String) -> String {
        (0..count).map(|_| item(self)).collect::<Vec<String>>().join(", ")
    }

    /// An expression of type `Llt`.
    fn ty(&mut self) -> String {
        match self.tokens.token() {
            Token::TypeOf(variable) => format!("scope.type_of({variable})"),
            Token::RootType => "root".to_owned(),
            Token::Fixed(raw) => format!("Llt::from_raw({raw})"),
            Token::TypeVariable(index) => format!("scope.type_variables()[{index}]"),
            Token::Derive(step) => format!("TypeStep::{step:?}.derive({})", self.ty()),
            Token::Amount(op) => format!("scope.layout().amount_type(op({op}), {})", self.ty()),
            token => unreachable!("{token:?} is no type"),
        }
    }

    /// An expression of type `u128`.
    fn number(&mut self) -> String {
        match self.tokens.token() {
            Token::Number(value) => format!("{}u128", value as u128),
            Token::Words => format!("{}u128", self.tokens.words()),
            Token::Constant(variable) => format!("scope.constant({variable}).raw.value"),
            Token::Signed(variable) => format!("scope.signed({variable}).raw.value"),
            Token::Fact(fact, variable) => format!("scope.fact(Fact::{fact:?}, {variable}).raw.value"),
            Token::Measure(measure) => format!("Measure::{measure:?}.of({})", self.ty()),
            Token::Is(count) => format!("is_among({}, [{}])", self.ty(), self.list(count - 1, Self::ty)),
            Token::Hint(hint, count) => format!("scope.ask(Hint::{hint:?}, &[{}])", self.list(count, Self::number)),
            Token::Apply(operator, count) => {
                format!("apply(scope.domain(), Operator::{operator:?}, [{}])", self.list(count, Self::number))
            }
            token => unreachable!("{token:?} is no number"),
        }
    }

    /// Gives an expression a name, which fixes when it is evaluated.
    fn name(&mut self, expression: String) -> String {
        let name = format!("value_{}", self.statements.len());
        self.statements.push(format!("let {name} = {expression}; "));
        name
    }

    /// An expression of type `Id`.
    fn value(&mut self, token: Token) -> String {
        let expression = match token {
            Token::Variable(index) => return format!("scope.variable({index})"),
            Token::Float => format!("scope.float({}, {})?", self.ty(), self.tokens.literal()),
            Token::Splat(is_float) => {
                format!("scope.integer({}, term(scope.domain(), {}), {is_float})?", self.ty(), self.number())
            }
            Token::Instruction(op, shares_flags, count) => {
                let flags = format!("scope.flags({}, {shares_flags})", self.tokens.literal());
                let (ty, mut operands, mut immediates) = (self.ty(), Vec::new(), Vec::new());
                for _ in 0..count {
                    match self.tokens.token() {
                        Token::Immediate => immediates.push(self.number() + " as u32"),
                        token => operands.push(self.value(token)),
                    }
                }
                let (operands, immediates) = (operands.join(", "), immediates.join(", "));
                let node = self.name(format!("[{operands}]"));
                format!("scope.instruction(op({op}), {flags}, {ty}, &{node}, &[{immediates}])?")
            }
            _ => unreachable!("{token:?} is no value"),
        };
        self.name(expression)
    }
}
