//! Decides identities of sums, products and constant shifts, which take a SAT solver exponential time.
//!
//! A term is read as an unsigned number, and that as a polynomial modulo a power of two. Its unknowns are `x >> n` for
//! terms `x`, so that a slice is the difference of two of them.

use super::terms::{Id, Kind, Terms};
use gmir_ir::low_bits;
use gmir_ir::semantics::{BitOp, Domain};
use hashbrown::HashMap;
use smallvec::SmallVec;
use std::collections::BTreeMap;

const MAX_MONOMIALS: usize = 600;
const MAX_DEPTH: u32 = 64;

/// Sorted factors, each a term and how far it is shifted right.
type Monomial = SmallVec<(Id, u32), 2>;
type Polynomial = BTreeMap<Monomial, u128>;

fn sum(parts: impl IntoIterator<Item = (Monomial, u128)>, bits: u32) -> Polynomial {
    let mut sum = Polynomial::new();
    for (monomial, coefficient) in parts {
        let total = sum.entry(monomial).or_default();
        *total = total.wrapping_add(coefficient) & low_bits(bits);
    }
    sum.retain(|_, coefficient| *coefficient != 0);
    sum
}

fn scaled(x: Polynomial, factor: u128) -> impl Iterator<Item = (Monomial, u128)> {
    x.into_iter().map(move |(monomial, coefficient)| (monomial, coefficient.wrapping_mul(factor)))
}

pub struct Expander<'t> {
    terms: &'t Terms,
    done: HashMap<(Id, u32), Option<Polynomial>>,
}

impl<'t> Expander<'t> {
    pub fn new(terms: &'t Terms) -> Self {
        Expander { terms, done: HashMap::new() }
    }

    /// `x - y`, if that is a constant.
    pub fn difference(&mut self, x: Id, y: Id) -> Option<u128> {
        let bits = self.terms.width(x);
        let parts = scaled(self.expand(x, bits, 0)?, 1).chain(scaled(self.expand(y, bits, 0)?, u128::MAX));
        let difference = sum(parts, bits);
        difference.keys().all(Monomial::is_empty).then(|| difference.values().sum())
    }

    /// `x` modulo two to the power of `bits`.
    fn expand(&mut self, x: Id, bits: u32, depth: u32) -> Option<Polynomial> {
        if let Some(done) = self.done.get(&(x, bits)) {
            return done.clone();
        }
        let parts = if depth < MAX_DEPTH { self.parts(x, bits, depth + 1) } else { None };
        let result = parts.map(|parts| sum(parts, bits)).filter(|result| result.len() <= MAX_MONOMIALS);
        self.done.insert((x, bits), result.clone());
        result
    }

    fn parts(&mut self, x: Id, bits: u32, depth: u32) -> Option<Vec<(Monomial, u128)>> {
        let (terms, node) = (self.terms, self.terms.node(x));
        let mut expand = |x: Id, bits: u32| self.expand(x, bits, depth);
        let unknown = |x: Id, shift: u32, coefficient: u128| (SmallVec::from([(x, shift)]), coefficient);
        Some(match (node.kind, &node.operands[..]) {
            (Kind::Constant(value), _) => vec![(Monomial::new(), value)],
            (Kind::Repeat, &[bit]) => scaled(expand(bit, bits)?, low_bits(node.width)).collect(),
            (Kind::Concat, pieces) => {
                let (mut parts, mut low) = (Vec::new(), 0);
                for piece in pieces {
                    if low < bits {
                        parts.extend(scaled(expand(*piece, bits - low)?, 1 << low));
                    }
                    low += terms.width(*piece);
                }
                parts
            }
            (Kind::Slice(low), &[whole]) => {
                let mut parts = match low {
                    0 => expand(whole, bits)?.into_iter().collect(),
                    _ => vec![unknown(whole, low, 1)],
                };
                if low + node.width < terms.width(whole) {
                    parts.push(unknown(whole, low + node.width, u128::MAX << node.width));
                }
                parts
            }
            _ if let Some(inverse) = terms.complemented(x) => {
                scaled(expand(inverse, bits)?, u128::MAX).chain([(Monomial::new(), low_bits(node.width))]).collect()
            }
            // Arithmetic wraps, so that it is a polynomial only within its own width.
            (Kind::Binary(op @ (BitOp::Add | BitOp::Sub)), &[a, b]) if bits <= node.width => {
                let sign = if op == BitOp::Add { 1 } else { u128::MAX };
                scaled(expand(a, bits)?, 1).chain(scaled(expand(b, bits)?, sign)).collect()
            }
            (Kind::Binary(BitOp::Mul), &[a, b]) if bits <= node.width => {
                let (a, b) = (expand(a, bits)?, expand(b, bits)?);
                let degree = |x: &Polynomial| x.keys().map(Monomial::len).max().unwrap_or(0);
                (a.len() * b.len() <= 4 * MAX_MONOMIALS && degree(&a) + degree(&b) <= 16).then_some(())?;
                let product = |((left, i), (right, j)): ((&Monomial, &u128), (&Monomial, &u128))| {
                    let mut factors: Monomial = left.iter().chain(right).copied().collect();
                    factors.sort_unstable();
                    (factors, i.wrapping_mul(*j))
                };
                a.iter().flat_map(|left| b.iter().map(move |right| (left, right))).map(product).collect()
            }
            _ => vec![unknown(x, 0, 1)],
        })
    }
}
