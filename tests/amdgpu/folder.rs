//! The meanings of the intrinsics, against LLVM's constant folder.

use crate::support::run;
use gmir_ir::semantics::{Concrete, Term, Value, evaluate};
use gmir_ir::{Flags, Llt, Op};
use gmir_prover::edge_value;
use pretty_assertions::assert_eq;

/// Each with its result and operands: `f` is a float, `i` an integer, `b` a boolean, `n` a count and `s` four selectors.
const INTRINSICS: [(Op, &str); 7] = [
    (Op::Perm, "iiis"),
    (Op::GpuUbfe, "iinn"),
    (Op::GpuSbfe, "iinn"),
    (Op::Class, "bfi"),
    (Op::GpuFMed3, "ffff"),
    (Op::FrexpMant, "ff"),
    (Op::FrexpExp, "if"),
];
const ROUNDS: u64 = 300;

fn operands(kinds: &str, round: u64) -> impl Iterator<Item = (char, u32)> {
    (8 * round..).zip(kinds[1..].chars()).map(|(seed, kind)| {
        let (edge, spread) = (edge_value(seed, 32) as u32, (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32);
        match kind {
            'n' => (kind, spread % 40),
            's' => (kind, spread & 0x0f0f_0f0f),
            _ => (kind, edge),
        }
    })
}

/// NaNs are all alike.
fn plain(kind: &str, bits: u32) -> u32 {
    if kind.starts_with('f') && f32::from_bits(bits).is_nan() { u32::MAX } else { bits }
}

#[test]
#[ignore = "needs LLVM"]
fn intrinsics_mean_what_llvm_folds_them_to() {
    let cases = || INTRINSICS.into_iter().flat_map(|(op, kinds)| (0..ROUNDS).map(move |round| (op, kinds, round)));
    let define = |(op, kinds, round): (Op, &str, u64)| {
        let spell = |(kind, bits)| {
            if kind == 'f' { format!("float bitcast (i32 {bits} to float)") } else { format!("i32 {bits}") }
        };
        let arguments = operands(kinds, round).map(spell).collect::<Vec<_>>().join(", ");
        let (ty, cast) = match &kinds[..1] {
            "f" => ("float", "bitcast"),
            "b" => ("i1", "zext"),
            _ => ("i32", "bitcast"),
        };
        format!(
            "define i32 @f.{op}.{round}() {{\n%r = call {ty} @{op}({arguments})\n%i = {cast} {ty} %r to i32\nret i32 %i\n}}\n"
        )
    };
    let folded = run(
        "opt-22 -S -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -passes=instcombine",
        &cases().map(define).collect::<String>(),
    )
    .ok();
    let results: Vec<&str> = folded.lines().filter_map(|line| line.trim().strip_prefix("ret i32 ")).collect();
    assert_eq!(results.len(), cases().count());

    let (domain, mut unfolded) = (Concrete::default(), 0);
    for ((op, kinds, round), result) in cases().zip(results) {
        let values =
            operands(kinds, round).map(|(_, bits)| Value::splat(Llt::S32, Term::constant(&domain, 32, bits.into())));
        let ty = if kinds.starts_with('b') { Llt::S1 } else { Llt::S32 };
        let ours = evaluate(&domain, op, Flags::empty(), &[ty], &values.collect::<Vec<_>>()).unwrap()[0].lanes[0]
            .bits
            .raw
            .value;
        let call = format!("{op}{:x?}", operands(kinds, round).map(|(_, bits)| bits).collect::<Vec<_>>());
        let has = |test: fn(f32) -> bool| operands(kinds, round).any(|(_, bits)| test(f32::from_bits(bits)));
        match result.parse::<i32>() {
            // LLVM drops an infinite operand of a median without looking for a NaN among the others.
            Ok(_) if op == Op::GpuFMed3 && has(f32::is_nan) && has(f32::is_infinite) => {}
            Ok(theirs) => assert_eq!(plain(kinds, ours as u32), plain(kinds, theirs as u32), "{call}"),
            Err(_) => unfolded += 1,
        }
    }
    // LLVM leaves some medians of NaNs alone.
    assert!(unfolded < ROUNDS / 4, "{unfolded}");
}
