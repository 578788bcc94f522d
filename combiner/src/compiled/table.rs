//! What can be said of a rule before it runs, as bit sets that rule out most of an opcode's rules at once.

use super::steps::in_node_order;
use gmir_ir::opcode::TypeExpr;
use gmir_ir::rules::{
    self, Expr, Fact, Hint, MAX_TYPE_VARIABLES, MAX_VARIABLES, Pattern, Reader, Rule, Scope, Shape, Stage, Token,
};
use gmir_ir::semantics::{Concrete, Term};
use gmir_ir::{Llt, Op};

/// For each opcode, the bit that stands for it in a class's summary. The first four are for splats: see [`splat_bit`].
pub type OpBits = [u8; Op::COUNT];

/// The bit for a splat of all ones, zero or one. Bit 0 stands for any other splat.
#[inline]
fn splat_bit(value: i128) -> u32 {
    if (-1..=1).contains(&value) { (value + 2) as u32 } else { 0 }
}

/// The summary of a splat. Only an `s1` that is set has two bits.
#[inline]
pub fn splat_bits(value: u128, ty: Llt) -> u64 {
    let (is_zero, is_one, is_all_ones) = (value == 0, value == 1, value == ty.mask());
    let bits = u64::from(is_all_ones) << splat_bit(-1)
        | u64::from(is_zero) << splat_bit(0)
        | u64::from(is_one) << splat_bit(1);
    bits.max(1)
}

const fn slot_of(ty: Llt) -> usize {
    (ty.raw().wrapping_mul(0xc10f_aa41) >> 27) as usize
}

/// The types that make up nearly all code, each in the slot of its hash. Slot 0 stands for all others.
const COMMON: [Llt; 32] = {
    let types = [
        [Llt::S1, Llt::S8, Llt::S16, Llt::S32, Llt::S64, Llt::S128],
        [
            Llt::pointer(0, 64),
            Llt::pointer(1, 64),
            Llt::pointer(4, 64),
            Llt::vector(2, 16),
            Llt::vector(4, 8),
            Llt::vector(2, 64),
        ],
        [
            Llt::vector(8, 8),
            Llt::vector(16, 8),
            Llt::vector(4, 16),
            Llt::vector(8, 16),
            Llt::vector(2, 32),
            Llt::vector(4, 32),
        ],
    ];
    let (mut slots, mut rest) = ([Llt::NONE; 32], types.as_flattened());
    while let [ty, others @ ..] = rest {
        assert!(slots[slot_of(*ty)].is_none() && slot_of(*ty) != 0, "the hash must tell the common types apart");
        (slots[slot_of(*ty)], rest) = (*ty, others);
    }
    slots
};

/// A number below 32 that tells the common types apart. It is 0 for the others.
#[inline]
pub fn type_slot(ty: Llt) -> u8 {
    if COMMON[slot_of(ty)] == ty { slot_of(ty) as u8 } else { 0 }
}

/// Up to 64 programs. Each word is a set of them. Opcodes with few share a table, so that all fit in a few pages.
///
/// The single words, which every search reads, stand first and share a cache line.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub struct Table {
    pub first: u32,
    pub count: u32,
    pub expansions: u64,
    /// Those that also try the first two operands the other way round.
    pub commuting: u64,
    /// Those that run only when a node is visited again.
    pub explosive: u64,
    /// Those that have rivals.
    pub yielding: u64,
    /// Those that want the first two value operands to be the same, and the second and third.
    pub repeating: [u64; 2],
    /// For each of the first three value operands: the programs that accept anything there, and those that want what
    /// each bit of a class's summary stands for.
    pub accepting: [u64; 3],
    pub wanting: [[u64; 64]; 3],
    /// By the [`type_slot`] of the result, and by that of the first value operand.
    pub by_type: [[u64; 32]; 2],
    /// By the low bits of the first immediate, such as the predicate of a compare.
    pub by_immediate: [u64; 16],
}

impl Table {
    pub fn starting_at(first: u32) -> Table {
        let (expansions, commuting, explosive, yielding, repeating, accepting, by_type, by_immediate) =
            Default::default();
        let wanting = [[0; 64]; 3];
        Table {
            first,
            count: 0,
            expansions,
            commuting,
            explosive,
            yielding,
            repeating,
            accepting,
            wanting,
            by_type,
            by_immediate,
        }
    }

    pub fn add(&mut self, rule: &Rule, commutes: bool, bits: &OpBits) {
        let (bit, Some(root)) = (1 << self.count, rule.lhs.node()) else { return };
        let bit_if = |condition: bool| if condition { bit } else { 0 };
        let values: Vec<&Pattern> = in_node_order(root).filter(|it| it.1).map(|it| it.0).take(3).collect();
        let variable = |pattern: &Pattern| match pattern.shape {
            Shape::Variable(variable) if !rule.variables[variable as usize].is_constant => Some(variable),
            _ => None,
        };
        for (slot, operand) in values.iter().enumerate() {
            let mut want = |wanted: u32| self.wanting[slot][wanted as usize] |= bit;
            match &operand.shape {
                Shape::Node(node) => want(bits[node.op.index()].into()),
                _ if variable(operand).is_some() => self.accepting[slot] |= bit,
                Shape::Integer(Expr::Number(value @ -1..=1)) => want(splat_bit(*value)),
                // In a narrow type, any number may come to one of the three.
                _ => (0..4).for_each(want),
            }
        }
        for (set, pair) in self.repeating.iter_mut().zip(values.windows(2)) {
            *set |= bit_if(variable(pair[0]).is_some() && variable(pair[0]) == variable(pair[1]));
        }
        let domain = Concrete::default();
        for (sets, pattern) in self.by_type.iter_mut().zip([&rule.lhs].into_iter().chain(values)) {
            for (set, ty) in sets.iter_mut().zip(COMMON) {
                *set |= bit_if(ty.is_none() || Premise::new(rule, &domain).allows_type(pattern, ty));
            }
        }
        let immediate = in_node_order(root).find(|(_, is_value)| !is_value).map(|(operand, _)| &operand.shape);
        for (low, set) in (0..).zip(&mut self.by_immediate) {
            *set |= bit_if(match immediate {
                Some(&Shape::Integer(Expr::Number(value))) => value as u8 % 16 == low,
                _ => !matches!(root.op, Op::ICmp | Op::FCmp) || Premise::new(rule, &domain).allows_predicate(root, low),
            });
        }
        self.commuting |= bit_if(commutes);
        self.explosive |= bit_if(rule.stage == Stage::Saturate);
        self.expansions |= bit_if(rule.stage == Stage::Expand);
        self.yielding |= bit_if(!rule.rivals.is_empty());
        self.count += 1;
    }
}

/// What follows for a match from one of its types, or from its predicate. [`Llt::NONE`] is a type that is not known.
struct Premise<'r> {
    rule: &'r Rule,
    domain: &'r Concrete,
    /// Each pattern of the left side with its type.
    patterns: Vec<(&'r Pattern, Llt)>,
    variables: [Llt; MAX_VARIABLES],
    types: [Llt; MAX_TYPE_VARIABLES],
    /// The variable that is the predicate, and its value.
    predicate: Option<(u8, u8)>,
}

/// Notes a type, if it is known. `None` if another has been noted.
fn settle(slot: &mut Llt, ty: Llt) -> Option<()> {
    *slot = if slot.is_none() { ty } else { *slot };
    (ty.is_none() || *slot == ty).then_some(())
}

impl<'r> Premise<'r> {
    fn new(rule: &'r Rule, domain: &'r Concrete) -> Premise<'r> {
        let (patterns, variables, types, predicate) = Default::default();
        Premise { rule, domain, patterns, variables, types, predicate }
    }

    fn allows_predicate(mut self, compare: &rules::Node, predicate: u8) -> bool {
        if let Shape::Variable(variable) = compare.operands[0].shape {
            self.predicate = Some((variable, predicate));
        }
        self.guards_may_hold()
    }

    fn allows_type(mut self, pattern: &'r Pattern, ty: Llt) -> bool {
        self.patterns.push((pattern, ty));
        // A type that goes up one pass comes down the next.
        (0..3).all(|_| self.spread(&self.rule.lhs, Llt::NONE).is_some()) && self.guards_may_hold()
    }

    fn type_of_pattern(&mut self, pattern: &'r Pattern) -> &mut Llt {
        if let Shape::Variable(variable) = pattern.shape
            && !self.rule.variables[variable as usize].is_constant
            && !std::ptr::eq(pattern, self.patterns[0].0)
        {
            return &mut self.variables[variable as usize];
        }
        let index = self.patterns.iter().position(|(known, _)| std::ptr::eq(*known, pattern)).unwrap_or_else(|| {
            self.patterns.push((pattern, Llt::NONE));
            self.patterns.len() - 1
        });
        &mut self.patterns[index].1
    }

    /// Passes types along the signatures and annotations at and below a pattern. `None` if two of them disagree.
    fn spread(&mut self, pattern: &'r Pattern, given: Llt) -> Option<()> {
        let annotated = pattern.ty.as_ref().and_then(|ty| ty.resolve(&self.types)).unwrap_or_default();
        let own = self.type_of_pattern(pattern);
        let ty = settle(own, given).and(settle(own, annotated)).map(|()| *own)?;
        if let Some(variable) = pattern.ty.as_ref().and_then(TypeExpr::variable) {
            settle(&mut self.types[variable], ty)?;
        }
        match &pattern.shape {
            Shape::Variable(variable) if !self.rule.variables[*variable as usize].is_constant => {
                settle(&mut self.variables[*variable as usize], ty)
            }
            Shape::Node(node) => {
                let (signature, operands) = (node.op.signature(), &node.operands);
                let known: Vec<Llt> = operands.iter().map(|operand| *self.type_of_pattern(operand)).collect();
                let bound = signature.bind(&[ty], &known);
                let resolve = |ty: &TypeExpr| ty.resolve(&bound).unwrap_or_default();
                for (index, operand) in operands.iter().enumerate() {
                    signature.operand(index)?.ty().map_or(Some(()), |ty| self.spread(operand, resolve(ty)))?;
                }
                settle(self.type_of_pattern(pattern), resolve(signature.def(0)?.ty()?))
            }
            _ => Some(()),
        }
    }

    /// False if a guard fails that reads only what is known.
    fn guards_may_hold(&self) -> bool {
        let is_known = |token: &Token| match *token {
            Token::TypeOf(variable) => !self.variables[variable as usize].is_none(),
            Token::TypeVariable(index) => !self.types[index as usize].is_none(),
            Token::Constant(variable) => self.predicate.is_some_and(|(known, _)| known == variable),
            token => !matches!(token, Token::Signed(_) | Token::Fact(..) | Token::Hint(..)),
        };
        self.rule.guards.iter().all(|guard| {
            let mut tokens = Vec::new();
            guard.push_tokens(&mut tokens);
            !tokens.iter().all(is_known) || Reader::new(&tokens).all(self).known() != Some(0)
        })
    }
}

impl<'r> Scope<'r, Concrete> for Premise<'r> {
    fn domain(&self) -> &'r Concrete {
        self.domain
    }

    fn type_of(&self, variable: u8) -> Llt {
        self.variables[variable as usize]
    }

    fn type_variables(&self) -> &[Llt] {
        &self.types
    }

    fn constant(&self, _: u8) -> Term<'r, Concrete> {
        Term::constant(self.domain, 128, self.predicate.map_or(0, |(_, value)| value.into()))
    }

    fn fact(&self, _: Fact, _: u8) -> Term<'r, Concrete> {
        unreachable!("no fact is known before a match")
    }

    fn hint(&self, _: Hint, _: &[Term<'r, Concrete>]) -> bool {
        unreachable!("no hint is known before a match")
    }
}
