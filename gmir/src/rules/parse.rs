//! Turns S-expressions into rules.

use super::expr::{Measure, Operator, TypeRef};
use super::syntax::{self, Form, Sexp};
use super::{Expr, Fact, MAX_TYPE_VARIABLES, MAX_VARIABLES, Node, Pattern, Relation, Rule, Shape, Stage, Variable};
use crate::opcode::{Kind, TypeExpr};
use crate::semantics::BitOp;
use crate::{Error, Flags, Op, Traits, predicate};

/// The only version of the rule format so far.
const VERSION: &str = "1";

/// Reads a rule file. `group` names its rules' group.
pub fn parse(group: &str, text: &str) -> Result<Vec<Rule>, Error> {
    let (mut rules, mut conditions) = (Vec::new(), Vec::new());
    for item in syntax::read(text)? {
        let items = item.list().unwrap_or(&[]);
        match (items.first().and_then(Sexp::atom), items) {
            (Some("version"), [_, version]) if version.atom() == Some(VERSION) => {}
            (Some("version"), _) => {
                return Err(item.error(format!("this gmir reads version {VERSION} of the rule format")));
            }
            (Some("on"), [_, names @ ..]) => conditions = names.iter().map(condition).collect::<Result<_, _>>()?,
            (Some(kind @ ("rule" | "tile")), [_, name, rest @ ..]) => {
                let is_name =
                    |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'.');
                let name =
                    name.atom().filter(is_name).ok_or_else(|| name.error("expected the rule's name, in snake_case"))?;
                let mut rule = Parser::default().rule(&item, rest, kind == "tile")?;
                (rule.name, rule.group) = (name.to_owned(), group.to_owned());
                rule.conditions.extend(conditions.iter().cloned());
                rules.push(rule);
            }
            _ => return Err(item.error("expected (rule NAME LEFT = RIGHT ...), (tile ...), (each ...) or (on ...)")),
        }
    }
    Ok(rules)
}

fn condition(name: &Sexp<'_>) -> Result<(String, bool), Error> {
    let word = name.atom().ok_or_else(|| name.error("expected the name of a target or feature"))?;
    Ok((word.trim_start_matches('!').to_owned(), !word.starts_with('!')))
}

/// `str::split_once`, which takes longer to set up than to search a word.
fn cut(word: &str, separator: u8) -> Option<(&str, &str)> {
    word.bytes().position(|byte| byte == separator).map(|at| (&word[..at], &word[at + 1..]))
}

fn integer(word: &str) -> Option<i128> {
    let (negative, digits) = word.strip_prefix('-').map_or((false, word), |digits| (true, digits));
    let value = match digits.strip_prefix("0x") {
        Some(hex) => u128::from_str_radix(&hex.replace('_', ""), 16).ok()? as i128,
        None => digits.parse().ok()?,
    };
    Some(if negative { value.wrapping_neg() } else { value })
}

#[derive(Default)]
struct Parser<'s, 'a> {
    variables: Vec<Variable>,
    type_variables: Vec<String>,
    /// For each variable, its uses on the left less those on the right.
    balance: Vec<i32>,
    /// Past the left side, names can no longer be bound.
    is_closed: bool,
    captures_flags: bool,
    /// The computed constants of the left side, each matched by a variable of its own and tested as a guard.
    computed: Vec<(u8, &'s Sexp<'a>)>,
}

impl<'s, 'a> Parser<'s, 'a> {
    fn rule(mut self, whole: &Sexp<'a>, items: &'s [Sexp<'a>], is_tile: bool) -> Result<Rule, Error> {
        let [left, sign, right, options @ ..] = items else {
            return Err(whole.error(if is_tile {
                "expected (tile NAME SHAPE :cost N ...)"
            } else {
                "expected (rule NAME LEFT = RIGHT ...)"
            }));
        };
        let lhs = self.pattern(left, None)?;
        if lhs.node().is_none() {
            return Err(left.error("the left side must be an instruction, such as (add ?x 0)"));
        }
        self.is_closed = true;
        let (relation, rhs) = match (is_tile, sign.atom()) {
            (false, Some("=")) => (Relation::Equal, self.pattern(right, None)?),
            (false, Some("=>")) => (Relation::Refines, self.pattern(right, None)?),
            (true, Some(":cost")) => {
                let cost =
                    right.atom().and_then(|cost| cost.parse::<f64>().ok()).filter(|cost| (0.0..100.0).contains(cost));
                let cost = cost.ok_or_else(|| right.error("expected a number of instructions"))?;
                (Relation::Tile { cost: (cost * 100.0).round() as u32 }, lhs.clone())
            }
            (false, _) => return Err(sign.error("expected `=` for an equality or `=>` for a refinement")),
            (true, _) => return Err(sign.error("expected `:cost`")),
        };
        let (mut guards, mut conditions, mut stage, mut section) = (Vec::new(), Vec::new(), Stage::Always, "");
        let mut rivals: Vec<String> = Vec::new();
        for option in options {
            match (option.atom(), section) {
                (Some(word @ (":when" | ":on" | ":unless")), _) => section = word,
                (Some(":saturate"), _) => stage = Stage::Saturate,
                (Some(":expand"), _) => stage = Stage::Expand,
                (word, ":when") if !word.is_some_and(|word| word.starts_with(':')) => guards.push(self.expr(option)?),
                (Some(word), ":on") if !word.starts_with(':') => conditions.push(condition(option)?),
                (Some(word), ":unless") if !word.starts_with(':') => rivals.push(word.to_owned()),
                _ => return Err(option.error("expected :when, :on, :unless, :saturate or :expand")),
            }
        }
        for (variable, source) in std::mem::take(&mut self.computed) {
            let in_lane = Expr::Apply(
                Operator::Bits(BitOp::And),
                vec![self.expr(source)?, Expr::Measure(Measure::Mask, TypeRef::Of(variable))],
            );
            guards.push(Expr::Apply(Operator::Equal, vec![Expr::Constant(variable), in_lane]));
        }
        for (variable, balance) in self.variables.iter_mut().zip(&self.balance) {
            variable.is_duplicated = !variable.is_constant && *balance < 0;
        }
        let (name, group, span) = (String::new(), String::new(), whole.span.clone());
        let Parser { variables, type_variables, .. } = self;
        Ok(Rule {
            name,
            group,
            span,
            lhs,
            relation,
            rhs,
            guards,
            variables,
            type_variables,
            conditions,
            rivals,
            stage,
            tokens: Default::default(),
        })
    }

    fn variable(&mut self, at: &Sexp<'a>, name: &str) -> Result<u8, Error> {
        if let Some(index) = self.variables.iter().position(|variable| variable.name == name) {
            return Ok(index as u8);
        } else if self.is_closed {
            return Err(at.error(format!("{name} is not bound on the left side")));
        } else if self.variables.len() == MAX_VARIABLES {
            return Err(at.error(format!("a rule has at most {MAX_VARIABLES} variables")));
        }
        self.variables.push(Variable {
            name: name.to_owned(),
            is_constant: name.starts_with('#'),
            is_duplicated: false,
        });
        self.balance.push(0);
        Ok(self.variables.len() as u8 - 1)
    }

    fn ty(&mut self, at: &Sexp<'a>, word: &str) -> Result<TypeExpr, Error> {
        let may_bind = !self.is_closed && !word.contains('.') && self.type_variables.len() < MAX_TYPE_VARIABLES;
        let names = &mut self.type_variables;
        TypeExpr::parse(word, |name| {
            if may_bind
                && name.starts_with(|c: char| c.is_ascii_uppercase())
                && !names.iter().any(|known| known == name)
            {
                names.push(name.to_owned());
            }
            names.iter().position(|known| known == name).map(|index| index as u8)
        })
        .ok_or_else(|| {
            at.error(format!(
                "`{word}` is not a type such as s32 or v4s16, nor made from a type variable bound earlier on the left"
            ))
        })
    }

    /// A word and the type after its colon.
    fn annotated<'w>(&mut self, at: &Sexp<'a>, word: &'w str) -> Result<(&'w str, Option<TypeExpr>), Error> {
        match cut(word, b':') {
            Some((word, ty)) => Ok((word, Some(self.ty(at, ty)?))),
            None => Ok((word, None)),
        }
    }

    /// `slot` is the kind of operand that the pattern stands for.
    fn pattern(&mut self, source: &'s Sexp<'a>, slot: Option<&Kind>) -> Result<Pattern, Error> {
        let is_value = matches!(slot, None | Some(Kind::Value(_)));
        let (shape, ty) = match &source.form {
            Form::Brackets(_) => (self.computed(source)?, None),
            Form::Atom(word) => {
                let (word, ty) = self.annotated(source, word)?;
                let named = match slot {
                    Some(Kind::IntPredicate) => predicate::parse(&predicate::INTEGER, word),
                    Some(Kind::FloatPredicate) => predicate::parse(&predicate::FLOAT, word),
                    _ => None,
                };
                let shape = if word.starts_with('#') || (word.starts_with('?') && is_value) {
                    let index = self.variable(source, word)?;
                    self.balance[index as usize] += if self.is_closed { -1 } else { 1 };
                    Shape::Variable(index)
                } else if let Some(value) = named.map(i128::from).or_else(|| integer(word)) {
                    Shape::Integer(Expr::Number(value))
                } else if let Some(value) = word.parse::<f64>().ok().filter(|_| is_value) {
                    Shape::Float(value)
                } else if is_value {
                    return Err(source
                        .error(format!("expected a ?value, a #constant, a number or an instruction, not `{word}`")));
                } else {
                    return Err(
                        source.error(format!("this operand is an immediate or a predicate, which `{word}` is not"))
                    );
                };
                (shape, ty)
            }
            Form::List(items) => {
                let head = items.first().and_then(Sexp::atom).filter(|_| is_value);
                let head = head.ok_or_else(|| {
                    source.error(if is_value {
                        "expected an opcode"
                    } else {
                        "expected an immediate; compute one in [brackets]"
                    })
                })?;
                match (self.annotated(source, head)?, &items[1..]) {
                    (("const", ty), [value]) => (self.computed(value)?, ty),
                    ((head, ty), operands) => (Shape::Node(self.node(source, head, operands)?), ty),
                }
            }
        };
        Ok(Pattern { shape, ty })
    }

    fn computed(&mut self, source: &'s Sexp<'a>) -> Result<Shape, Error> {
        if self.is_closed {
            return Ok(Shape::Integer(self.expr(source)?));
        }
        let variable = self.variable(source, &format!("#{}", self.computed.len()))?;
        self.computed.push((variable, source));
        Ok(Shape::Variable(variable))
    }

    fn node(&mut self, source: &Sexp<'a>, head: &str, operands: &'s [Sexp<'a>]) -> Result<Node, Error> {
        let (name, flags) = cut(head, b'+').map_or((head, None), |(name, flags)| (name, Some(flags)));
        // MIR spells these two with a constant.
        let (op, before, after) = match name {
            "not" => (Op::Xor, None, Some(-1)),
            "neg" => (Op::Sub, Some(0), None),
            _ => (
                Op::from_rule_name(name).ok_or_else(|| source.error(format!("there is no opcode `{name}`")))?,
                None,
                None,
            ),
        };
        let signature = op.signature();
        let is_plain =
            |kind: &Kind| matches!(kind, Kind::Value(_) | Kind::Immediate | Kind::IntPredicate | Kind::FloatPredicate);
        if !op.is(Traits::PURE)
            || signature.defs.len() != 1
            || signature.repeats_def
            || !signature.operands.iter().all(|slot| is_plain(&slot.kind))
        {
            return Err(source
                .error(format!("a rule cannot use `{name}`: only pure opcodes with one result and plain operands")));
        }
        let wanted = signature.operands.len() - usize::from(before.or(after).is_some());
        if operands.len() < wanted || (operands.len() > wanted && !signature.repeats_operand) {
            return Err(source.error(format!("`{name}` takes {wanted} operand(s), not {}", operands.len())));
        }
        let mut node =
            Node { op, flags: Flags::empty(), shares_flags: false, operands: Vec::with_capacity(operands.len() + 1) };
        for word in flags.into_iter().flat_map(|flags| flags.split('+')) {
            match Flags::from_word(word) {
                Some(flag) => node.flags |= flag,
                None if word == "flags" && (self.captures_flags || !self.is_closed) => {
                    (node.shares_flags, self.captures_flags) = (true, true)
                }
                None => {
                    return Err(
                        source.error(format!("`+{word}` is neither a flag nor a `+flags` captured on the left"))
                    );
                }
            }
        }
        let literal = |value: i128| Pattern { shape: Shape::Integer(Expr::Number(value)), ty: None };
        node.operands.extend(before.map(literal));
        for operand in operands {
            let slot = signature.operand(node.operands.len()).map(|slot| &slot.kind);
            node.operands.push(self.pattern(operand, slot)?);
        }
        node.operands.extend(after.map(literal));
        Ok(node)
    }

    fn type_ref(&mut self, source: &Sexp<'a>) -> Result<TypeRef, Error> {
        match source.atom() {
            Some(word) if word.starts_with(['?', '#']) => self.variable(source, word).map(TypeRef::Of),
            Some(word) => self.ty(source, word).map(TypeRef::Named),
            None => Err(source.error("expected a variable or a type")),
        }
    }

    fn expr(&mut self, source: &Sexp<'a>) -> Result<Expr, Error> {
        let (head, operands) = match &source.form {
            Form::Atom(word) if word.starts_with('#') => return self.variable(source, word).map(Expr::Constant),
            Form::Atom(word) => {
                let named = match cut(word, b'.') {
                    Some(("i", name)) => predicate::parse(&predicate::INTEGER, name),
                    Some(("f", name)) => predicate::parse(&predicate::FLOAT, name),
                    _ => None,
                };
                let value = named.map(i128::from).or_else(|| integer(word));
                return value
                    .map(Expr::Number)
                    .ok_or_else(|| source.error(format!("expected a number or a #constant, not `{word}`")));
            }
            Form::List(items) | Form::Brackets(items) => match items.split_first() {
                Some((head, operands)) if let Some(head) = head.atom() => (head, operands),
                _ => return Err(source.error("expected an operator")),
            },
        };
        let mut all =
            |operands: &[Sexp<'a>]| operands.iter().map(|operand| self.expr(operand)).collect::<Result<Vec<_>, _>>();
        if let Some((_, operator, least, most)) = OPERATORS.iter().find(|(name, ..)| *name == head) {
            if !(*least..=*most).contains(&operands.len()) {
                let more = if least == most { "" } else { " or more" };
                return Err(source.error(format!("`{head}` takes {least}{more} operand(s)")));
            }
            return Ok(Expr::Apply(*operator, all(operands)?));
        }
        let (measure, fact) =
            (MEASURES.iter().find(|(name, _)| *name == head), FACTS.iter().find(|(name, _)| *name == head));
        match (head, operands) {
            ("hint", [name, rest @ ..]) if let Some(name) = name.atom() => {
                Ok(Expr::Hint(super::Hint::named(name), all(rest)?))
            }
            ("is", [_, _, ..]) => Ok(Expr::Is(operands.iter().map(|ty| self.type_ref(ty)).collect::<Result<_, _>>()?)),
            ("signed", [operand]) if let Some(name) = operand.atom().filter(|name| name.starts_with('#')) => {
                self.variable(operand, name).map(Expr::Signed)
            }
            (_, [operand]) if let Some((_, measure)) = measure => Ok(Expr::Measure(*measure, self.type_ref(operand)?)),
            (_, [operand])
                if let (Some((_, fact)), Some(name)) = (fact, operand.atom().filter(|name| name.starts_with('?'))) =>
            {
                Ok(Expr::Fact(*fact, self.variable(operand, name)?))
            }
            _ => Err(source.error(format!("`{head}` is not an operator that takes these operands"))),
        }
    }
}

const MANY: usize = usize::MAX;

/// Each with its least and greatest number of operands.
const OPERATORS: [(&str, Operator, usize, usize); 31] = [
    ("+", Operator::Bits(BitOp::Add), 2, MANY),
    ("-", Operator::Bits(BitOp::Sub), 1, MANY),
    ("*", Operator::Bits(BitOp::Mul), 2, MANY),
    ("/", Operator::Bits(BitOp::UDiv), 2, 2),
    ("%", Operator::Bits(BitOp::URem), 2, 2),
    ("&", Operator::Bits(BitOp::And), 2, MANY),
    ("|", Operator::Bits(BitOp::Or), 2, MANY),
    ("^", Operator::Bits(BitOp::Xor), 2, MANY),
    ("<<", Operator::Bits(BitOp::Shl), 2, 2),
    (">>", Operator::Bits(BitOp::AShr), 2, 2),
    ("~", Operator::Complement, 1, 1),
    ("=", Operator::Equal, 2, 2),
    ("!=", Operator::NotEqual, 2, 2),
    ("<", Operator::Less, 2, 2),
    ("<=", Operator::LessOrEqual, 2, 2),
    (">", Operator::Greater, 2, 2),
    (">=", Operator::GreaterOrEqual, 2, 2),
    ("and", Operator::All, 2, MANY),
    ("or", Operator::Any, 2, MANY),
    ("not", Operator::Not, 1, 1),
    ("if", Operator::If, 3, 3),
    ("in", Operator::In, 2, MANY),
    ("low_bits", Operator::LowBits, 1, 1),
    ("log2", Operator::Log2, 1, 1),
    ("cttz", Operator::TrailingZeros, 1, 1),
    ("ctpop", Operator::CountOnes, 1, 1),
    ("pow2", Operator::IsPowerOfTwo, 1, 1),
    ("within", Operator::Within, 2, 2),
    ("swapped", Operator::Swapped, 1, 1),
    ("min", Operator::Min, 2, 2),
    ("max", Operator::Max, 2, 2),
];

const MEASURES: [(&str, Measure); 8] = [
    ("bits", Measure::Bits),
    ("lanes", Measure::Lanes),
    ("size", Measure::Size),
    ("vector", Measure::Vector),
    ("scalar", Measure::Scalar),
    ("pointer", Measure::Pointer),
    ("mask", Measure::Mask),
    ("sign_bit", Measure::SignBit),
];

const FACTS: [(&str, Fact); 5] = [
    ("zeros", Fact::Zeros),
    ("ones", Fact::Ones),
    ("sign_bits", Fact::SignBits),
    ("classes", Fact::Classes),
    ("defined", Fact::Defined),
];
