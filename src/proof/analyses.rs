//! Hands the combiner's transfer functions to the prover.

use super::solver::{Clock, SolverArgs};
use crate::failure::Failure;
use gmir_combiner::facts::{self, Facts, Known};
use gmir_ir::{Flags, Llt, Op};
use gmir_prover::{Answers, check_transfer};

fn transfer(op: Op, flags: Flags, ty: Llt, operands: &[(Llt, Answers)]) -> Answers {
    let facts_of = |&(ty, [zeros, ones, sign_bits, classes, defined]): &(Llt, Answers)| {
        let untracked = Facts { classes: classes as u16, no_poison: defined == 1, ..Facts::NONE };
        let tracked = Facts { zeros: zeros as u64, ones: ones as u64, sign_bits: sign_bits as u8, ..untracked };
        (ty, if ty.bits() <= 64 { tracked } else { untracked })
    };
    let operands: Vec<(Llt, Facts)> = operands.iter().map(facts_of).collect();
    let known: Vec<Known<'_>> = operands.iter().map(|(ty, facts)| Known { ty: *ty, facts }).collect();
    let facts = facts::transfer(op, flags, ty, &known);
    [facts.zeros.into(), facts.ones.into(), facts.sign_bits.into(), facts.classes.into(), facts.no_poison.into()]
}

/// Reports on the transfer function of every opcode, and returns how many are wrong.
pub fn check(solver: &SolverArgs, out: &mut String) -> Result<usize, Failure> {
    let opcodes: Vec<Op> = Op::all().collect();
    let results = solver.map(&opcodes, Clock::Processor, |op, prover| check_transfer(*op, transfer, prover))?;
    let wrong: Vec<_> =
        opcodes.iter().zip(&results).filter_map(|(op, result)| Some((op, result.as_ref().err()?))).collect();
    wrong.iter().for_each(|(op, reason)| *out += &format!("refuted the transfer function of {op}: {reason}\n"));
    let tested = results.iter().filter(|result| matches!(result, Ok(1..))).count();
    *out += &format!("{} transfer functions: {tested} tested, {} refuted\n", tested + wrong.len(), wrong.len());
    Ok(wrong.len())
}
