//! Compares the steps that a proof trusts with concrete arithmetic.

use super::floats::outline;
use super::polynomial::Expander;
use super::simulate::compute;
use super::{Kind, Model, Role, Term, Terms, edge_value, mix};
use gmir_ir::semantics::{self, BitOp, Bits, Comparison, Concrete, Domain, FloatOp, Rounding};

const WIDTHS: [u32; 7] = [1, 3, 8, 16, 32, 64, 128];

/// Grows a list of terms by `steps` drawn operations. The same seed takes the same steps in any domain.
fn grow<'d, D: Domain>(pool: &mut Vec<semantics::Term<'d, D>>, seed: u64, steps: u64, operators: &[BitOp]) {
    for step in 0..steps {
        let draw = |index: u64| mix(mix(seed, step), index) as usize;
        let pick = |index: u64| pool[pool.len() - 1 - draw(index) % pool.len().min(6)];
        let (x, width) = (pick(0), pick(0).width());
        let y = if draw(1) % 3 == 0 {
            x.like(edge_value(draw(2) as u64, width))
        } else {
            pick(2).resize(width, draw(3) % 2 == 0)
        };
        let low = draw(4) as u32 % width;
        pool.push(match draw(5) % 12 {
            0 => x.slice(low, 1 + draw(6) as u32 % (width - low)),
            1 => x.resize(WIDTHS[draw(6) % WIDTHS.len()], draw(7) % 2 == 0),
            2 if width <= 64 => x.concat(y),
            3 => {
                x.wrap(x.domain.compare([Comparison::Eq, Comparison::Ult, Comparison::Slt][draw(6) % 3], x.raw, y.raw))
            }
            4 => pick(6).bit(0).select(y, x.like([0, 1, u128::MAX][draw(7) % 3])),
            5 => pick(6).bit(0).select(x, y),
            6 => !x,
            7 => x.binary([BitOp::Shl, BitOp::LShr, BitOp::AShr][draw(6) % 3], x.like(low.into())),
            8 => y.binary(operators[draw(6) % operators.len()], x),
            _ => x.binary(operators[draw(6) % operators.len()], y),
        });
    }
}

fn variables(terms: &Terms, seed: u64) -> Vec<Term<'_>> {
    (0..3).map(|index| terms.variable(Role::Input, WIDTHS[mix(seed, index) as usize % WIDTHS.len()])).collect()
}

#[test]
fn simplified_terms_have_the_concrete_values() {
    use BitOp::*;
    let operators = [Add, Add, Sub, Mul, And, And, Or, Or, Xor, Xor, UDiv, SDiv, URem, SRem, Shl, LShr, AShr];
    for seed in 0..4000 {
        let (terms, domain) = (Terms::default(), Concrete::default());
        let mut symbolic = variables(&terms, seed);
        grow(&mut symbolic, seed, 24, &operators);
        for sample in 0..4 {
            let value = |x: &Term<'_>| edge_value(mix(seed + sample, x.raw.0.into()), x.width());
            let model: Model = symbolic[..3].iter().map(|x| (x.raw, value(x))).collect();
            let mut concrete =
                symbolic[..3].iter().map(|x| semantics::Term::constant(&domain, x.width(), value(x))).collect();
            grow(&mut concrete, seed, 24, &operators);
            let found = terms.evaluate(&symbolic.iter().map(|x| x.raw).collect::<Vec<_>>(), &model);
            assert_eq!(found, concrete.iter().map(|x| x.raw.value).collect::<Vec<_>>(), "seed {seed}");
        }
    }
}

#[test]
fn polynomials_find_only_true_differences() {
    let mut found = 0;
    for seed in 0..3000 {
        let terms = Terms::default();
        let mut pool = variables(&terms, seed);
        grow(&mut pool, seed, 14, &[BitOp::Add, BitOp::Sub, BitOp::Mul]);
        let mut expander = Expander::new(&terms);
        for (x, y) in pool.iter().flat_map(|x| pool.iter().map(move |y| (*x, y.zext(x.width())))) {
            let Some(difference) = expander.difference(x.raw, y.raw).filter(|_| (x - y).known().is_none()) else {
                continue;
            };
            found += 1;
            for sample in 0..8 {
                let model =
                    pool[..3].iter().map(|x| (x.raw, edge_value(mix(sample, x.raw.0.into()), x.width()))).collect();
                assert_eq!(terms.evaluate(&[(x - y).raw], &model), [difference], "seed {seed}");
            }
        }
    }
    assert!(found > 100, "only {found} identities were found");
}

#[test]
fn a_product_is_the_sum_of_its_partial_products() {
    let terms = Terms::default();
    let [x, y] = [0; 2].map(|_| terms.variable(Role::Input, 64));
    let low = x.slice(0, 32).zext(64) * y.slice(0, 32).zext(64);
    let high = low.slice(32, 32) + x.slice(0, 32) * y.slice(32, 32) + y.slice(0, 32) * x.slice(32, 32);
    assert_eq!(Expander::new(&terms).difference((x * y).raw, high.concat(low.slice(0, 32)).raw), Some(0));
    assert_eq!(Expander::new(&terms).difference((x * y).raw, low.raw), None);
}

#[test]
fn the_outline_of_a_float_operation_is_exact() {
    use FloatOp::*;
    let roundings = [Rounding::Even, Rounding::Away, Rounding::Zero, Rounding::Up, Rounding::Down].map(ToIntegral);
    let unary = [Sqrt, Convert, FromInt { signed: true }, FromInt { signed: false }].into_iter().chain(roundings);
    let domain = Concrete::default();
    for (op, count) in unary.map(|op| (op, 1)).chain([(Add, 2), (Mul, 2), (Div, 2), (Fma, 3)]) {
        for seed in 0..10_000 * count * count {
            let from = [16, 32, 64][seed as usize % 3];
            let width = if matches!(op, Convert | FromInt { .. }) { [64, 16, 32][seed as usize % 3] } else { from };
            let operand = |index: u64| Bits { value: edge_value(mix(seed, index), from), width: from };
            let operands: Vec<Bits> = (0..count).map(operand).collect();
            let terms: Vec<_> = operands.iter().map(|raw| semantics::Term { domain: &domain, raw: *raw }).collect();
            let found = outline(op, width, &terms, &mut |op, operands| {
                let operands: Vec<Bits> = operands.iter().map(|x| x.raw).collect();
                semantics::Term::constant(&domain, width, compute(Kind::Float(op), width, &operands))
            });
            assert_eq!(found.raw.value, compute(Kind::Float(op), width, &operands), "{op:?} of {operands:x?}");
        }
    }
}

#[test]
fn single_precision_can_stand_in_for_half() {
    let float =
        |op: FloatOp, width: u32, operands: &[Bits]| Bits { value: compute(Kind::Float(op), width, operands), width };
    for (op, seed) in [FloatOp::Add, FloatOp::Mul].into_iter().flat_map(|op| (0..50_000).map(move |seed| (op, seed))) {
        let halves = [0, 1].map(|index| Bits { value: edge_value(mix(seed, index), 16), width: 16 });
        let wide = float(op, 32, &halves.map(|half| float(FloatOp::Convert, 32, &[half])));
        assert_eq!(float(FloatOp::Convert, 16, &[wide]).value, float(op, 16, &halves).value, "{op:?} of {halves:x?}");
    }
}
