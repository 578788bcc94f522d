//! Legalization keeps a function's meaning, on every target.

mod machine;
mod programs;

use gmir_ir::semantics::Concrete;
use gmir_ir::{Llt, Op, Traits};
use machine::{MEMORY, Memory, STACK, both, run};
use programs::{Program, RESULTS, Random};
use std::panic::{AssertUnwindSafe, catch_unwind};

const TARGETS: [[&str; 3]; 6] = [
    ["aarch64", "generic", ""],
    ["aarch64", "generic", "+cssc,+fullfp16"],
    ["amdgcn", "kaveri", ""],
    ["amdgcn", "tonga", ""],
    ["amdgcn", "gfx900", ""],
    ["amdgcn", "gfx1100", ""],
];

/// Undefined bits are noise, so that no result can lean on them.
fn noisy(seed: u64) -> Concrete {
    Concrete { seed: (seed | 1).into(), ..Concrete::default() }
}

type ByteOperation = (&'static str, usize, fn(u8, u8) -> u8);

/// Each with its number of operands and Rust's own answer.
const BYTE_OPERATIONS: [ByteOperation; 9] = [
    ("G_UADDSAT", 2, u8::saturating_add),
    ("G_USUBSAT", 2, u8::saturating_sub),
    ("G_SADDSAT", 2, |x, y| (x as i8).saturating_add(y as i8) as u8),
    ("G_SSUBSAT", 2, |x, y| (x as i8).saturating_sub(y as i8) as u8),
    ("G_CTPOP", 1, |x, _| x.count_ones() as u8),
    ("G_CTLZ", 1, |x, _| x.leading_zeros() as u8),
    ("G_CTTZ", 1, |x, _| x.trailing_zeros() as u8),
    ("G_BITREVERSE", 1, |x, _| x.reverse_bits()),
    ("G_ABS", 1, |x, _| (x as i8).wrapping_abs() as u8),
];

#[test]
fn bytes_keep_their_width_and_sign_for_every_input() {
    for (target, (op, count, expected)) in TARGETS.into_iter().flat_map(|target| BYTE_OPERATIONS.map(|it| (target, it)))
    {
        for ty in [Llt::S8, Llt::vector(4, 8)] {
            let mut program = Program::new(target[0]);
            let operands: Vec<String> = (0..count).map(|index| program.load(ty, 16 * index)).collect();
            let result = program.one(ty, &format!("{op} {}", operands.join(", ")));
            program.store(&result, ty, 32);
            let [_, legal] = both(&program.text, target).unwrap();
            let (lanes, domain, mut memory) = (ty.lanes() as usize, noisy(7), vec![None; 48]);
            // Vectors repeat the scalar's steps, so a sample of the pairs will do.
            let stride = if ty.is_vector() && count == 2 { 13 * lanes } else { lanes };
            for first in (0..1usize << (8 * count)).step_by(stride) {
                let pairs = || (first..first + lanes).map(|pair| (pair as u8, (pair >> 8) as u8)).enumerate();
                pairs().for_each(|(lane, (x, y))| (memory[lane], memory[16 + lane]) = (Some(x), Some(y)));
                run(&legal, &domain, &mut memory).unwrap_or_else(|| panic!("{op} on {target:?} has no meaning"));
                for (lane, (x, y)) in pairs() {
                    assert_eq!(memory[32 + lane], Some(expected(x, y)), "{op} {ty} of {x} and {y} on {target:?}");
                }
            }
        }
    }
}

/// Small numbers, all ones and the signed limits are common.
fn draw_memory(random: &mut Random) -> Memory {
    let mut memory = vec![Some(0); MEMORY];
    for run in memory[..RESULTS].chunks_mut(random.pick(&[1, 2, 4, 8, 16])) {
        let (filler, is_noise) = (random.pick(&[0, 0, 0xff]), random.below(2) == 0);
        run.fill_with(|| Some(if is_noise { random.below(256) as u8 } else { filler }));
        let at = random.pick(&[0, 0, run.len() - 1]);
        run[at] = Some(random.pick(&[0, 1, 2, 5, 7, 31, 0x3c, 0x40, 0x7f, 0x80, 0xff]));
    }
    memory
}

/// How many runs were compared, or what went wrong.
fn compare(text: &str, target: [&str; 3], random: &mut Random) -> Result<u32, String> {
    let [before, after] = both(text, target)?;
    let mut compared = 0;
    for _ in 0..6 {
        let (mut expected, plain) = (draw_memory(random), Concrete::default());
        let (mut found, domain) = (expected.clone(), noisy(random.0));
        let had_poison = run(&before, &plain, &mut expected);
        // Lanes that share a register or a store also share their poison, in LLVM too.
        let is_wrong = |expected: Option<u8>, found: Option<u8>| {
            expected.is_some() && expected != found && (found.is_some() || had_poison == Some(false))
        };
        // Only a run with one defined outcome can be compared.
        if had_poison.is_none() || plain.has_chosen.get() || plain.is_undefined.get() {
            continue;
        } else if run(&after, &domain, &mut found).is_some() {
            compared += 1;
            if domain.is_undefined.get() {
                return Err("the behaviour has become undefined".into());
            } else if let Some(at) = (0..STACK).find(|at| is_wrong(expected[*at], found[*at])) {
                return Err(format!("byte {at} is {:?}, not {:?}", found[at], expected[at]));
            }
        }
    }
    Ok(compared)
}

/// `GMIR_PROGRAMS` sets how many programs each target gets.
#[test]
fn random_programs_keep_their_meaning() {
    let count: u64 = std::env::var("GMIR_PROGRAMS").map_or(1000, |count| count.parse().unwrap());
    let left_out = [Op::SMulFix..=Op::UDivFixSat, Op::PtrToInt..=Op::AddrSpaceCast, Op::PtrAdd..=Op::PtrMask];
    let inexact =
        [Op::FRem..=Op::FAtan2, Op::FMinNumIeee..=Op::FMaxNumIeee, Op::FExp..=Op::FTanh, Op::FPowi..=Op::FSinCos];
    let generic = Op::all().filter(|op| (Op::Add..=Op::ReduceUMin).contains(op) && op.is(Traits::PURE));
    let generic = generic.filter(|op| !matches!(*op, Op::Piece | Op::VectorCompress));
    let generic: Vec<Op> =
        generic.filter(|op| !left_out.iter().chain(&inexact).any(|range| range.contains(op))).collect();
    // Casts and regroupings are where one step meets the next, so they come up more often.
    let artifacts =
        [Op::AnyExt..=Op::Trunc, Op::Bitcast..=Op::Bitcast, Op::Merge..=Op::Unmerge, Op::BuildVector..=Op::Shuffle];
    let artifacts: Vec<Op> = Op::all().filter(|op| artifacts.iter().any(|range| range.contains(op))).collect();
    let all: Vec<Op> = generic.into_iter().chain(artifacts.repeat(4)).collect();
    let integers: Vec<Op> = all.iter().copied().filter(|op| !op.is(Traits::FLOAT_IN | Traits::FLOAT_OUT)).collect();
    let mut failures = Vec::new();
    for (target, first) in TARGETS.into_iter().zip((0..).step_by(1 << 24)) {
        let mut compared = 0;
        for seed in first..first + count {
            let random = &mut Random(seed);
            let program = Program::random(target[0], if target[0] == "aarch64" { &all } else { &integers }, random);
            let outcome = catch_unwind(AssertUnwindSafe(|| compare(&program.text, target, random)));
            match outcome.unwrap_or(Err("it panics".into())) {
                Ok(runs) => compared += u64::from(runs),
                Err(reason) if reason.contains("more than 64 bits cannot be divided") => {}
                Err(reason) => failures.push(format!("{target:?}, seed {seed}: {reason}\n{}", program.text)),
            }
        }
        assert!(compared > 3 * count || !failures.is_empty(), "only {compared} runs were compared on {target:?}");
    }
    failures.sort_by_key(String::len);
    assert!(failures.is_empty(), "{} failures, the shortest first:\n{}", failures.len(), failures.join("\n"));
}
