//! The other results that `contract`, `arcp` and `afn` allow an instruction.
//!
//! They depend on how an operand was computed, which a value alone does not tell, so they are not in the semantics.

use crate::smt::{Id, Terms, Value};
use gmir_ir::semantics::evaluate;
use gmir_ir::{Flags, Llt, Op};
use hashbrown::HashMap;

/// The flags that only allow. New code must not gain one.
pub const LICENCES: Flags = Flags::CONTRACT.union(Flags::ARCP).union(Flags::AFN).union(Flags::REASSOC);

#[derive(Default)]
pub struct Licences<'t> {
    /// The factors of the values that may be fused into a sum.
    products: HashMap<Vec<Id>, [Value<'t>; 2]>,
}

fn key(value: &Value<'_>) -> Vec<Id> {
    value.lanes.iter().map(|lane| lane.bits.raw).collect()
}

fn apply<'t>(op: Op, flags: Flags, ty: Llt, operands: &[&Value<'t>]) -> Option<Value<'t>> {
    let operands: Vec<Value<'t>> = operands.iter().map(|value| (*value).clone()).collect();
    evaluate(operands[0].lanes[0].bits.domain, op, flags, &[ty], &operands)?.pop()
}

impl<'t> Licences<'t> {
    /// Takes note of how a value was computed.
    pub fn note(&mut self, op: Op, flags: Flags, operands: &[Value<'t>], result: &Value<'t>) -> Option<()> {
        let change = |factor: &Value<'t>| apply(op, Flags::empty(), result.ty, &[factor]);
        let factors = match (op, operands) {
            (Op::FMul, [x, y]) if flags.contains(Flags::CONTRACT) => [x.clone(), y.clone()],
            (Op::FNeg | Op::FpExt, [product]) => {
                let [x, y] = self.products.get(&key(product))?;
                [change(x)?, if op == Op::FNeg { y.clone() } else { change(y)? }]
            }
            _ => return None,
        };
        self.products.insert(key(result), factors);
        Some(())
    }

    /// What the instruction may give instead of `exact`.
    pub fn alternatives(&self, op: Op, flags: Flags, operands: &[Value<'t>], exact: &Value<'t>) -> Vec<Value<'t>> {
        let (ty, terms): (Llt, &Terms) = (exact.ty, exact.lanes[0].bits.domain);
        let with = |op: Op, operands: &[&Value<'t>]| apply(op, flags, ty, operands);
        let found = match (op, operands) {
            (Op::FAdd | Op::FSub, [x, y]) if flags.contains(Flags::CONTRACT) => {
                let signed = |value: &Value<'t>| match op {
                    Op::FSub => apply(Op::FNeg, Flags::empty(), ty, &[value]),
                    _ => Some(value.clone()),
                };
                let left = self.products.get(&key(x)).and_then(|[a, b]| with(Op::Fma, &[a, b, &signed(y)?]));
                vec![left, self.products.get(&key(y)).and_then(|[a, b]| with(Op::Fma, &[&signed(a)?, b, x]))]
            }
            (Op::FDiv, [x, y]) => {
                let one = Value::splat(ty, terms.number(ty.bits(), 0).float_like(1.0));
                let times = |flag: Flags, op: Op, operands: &[&Value<'t>]| {
                    flags.contains(flag).then(|| with(Op::FMul, &[x, &apply(op, Flags::empty(), ty, operands)?]))?
                };
                vec![times(Flags::ARCP, Op::FDiv, &[&one, y]), times(Flags::AFN, Op::Rcp, &[y])]
            }
            (Op::FSqrt, [x]) if flags.contains(Flags::AFN) => vec![with(Op::GpuSqrt, &[x])],
            _ => Vec::new(),
        };
        let as_poisonous = |other: Value<'t>| Value::from_fn(ty, |i| other.lanes[i].poison_if(exact.lanes[i].poison));
        found.into_iter().flatten().map(as_poisonous).collect()
    }
}
