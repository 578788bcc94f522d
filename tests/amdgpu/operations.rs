//! Each operation at each type, from before LLVM's legalizer: the result is legal, and computes what lli computes.
//!
//! `GMIR_CASES=TEXT` runs every case whose name holds that text in place of the sample, and `GMIR_STRIDE` thins either.

use crate::cases::{self, Case};
use crate::support::run;
use crate::{CPUS, assemble, combine, functions, translate};
use gmir_ir::Function;
use gmir_ir::semantics::FloatMode;
use gmir_prover::{Ending, Inputs, edge_value, interpret};
use pretty_assertions::assert_eq;
use std::fmt::Write;

const INPUT: u64 = 0x1000;
const OUTPUT: u64 = 0x2000;
/// The bytes of a case's three operands, and the most that it stores.
const INPUT_BYTES: u64 = 768;
const OUTPUT_BYTES: u64 = 256;
const ROUNDS: u64 = 6;

/// Their results come from the hardware's approximations.
const APPROXIMATE: [&str; 9] = ["fdiv", "frem", "sqrt", "sin", "exp2", "log10", "pow", "sincos", "ldexp"];

fn operation(case: &Case) -> &str {
    case.name.split('_').next().unwrap()
}

/// LLVM has no code for the others either.
fn is_supported(case: &Case) -> bool {
    let needs_library = ["sin", "exp2", "log10", "pow", "sincos"].contains(&operation(case)) && case.operand.bits == 64;
    let breaks_llc = operation(case) == "phi" && case.operand.lanes > 1 && !case.operand.bits.is_power_of_two();
    !case.name.contains("f128") && !needs_library && !breaks_llc
}

fn input(case: &Case, round: u64) -> Vec<u8> {
    let bits = case.operand.bits.next_power_of_two().clamp(8, 64);
    let lanes = (0..INPUT_BYTES * 8 / u64::from(bits)).map(|lane| edge_value(1000 * round + lane, bits));
    let mut bytes: Vec<u8> = lanes.flat_map(|lane| lane.to_le_bytes().into_iter().take(bits as usize / 8)).collect();
    // A load is undefined unless the rest of its last byte is as a store leaves it.
    let size = (case.operand.lanes * case.operand.bits) as usize;
    bytes.chunks_mut(256).for_each(|operand| operand[(size - 1) / 8] &= 0xff >> (size.next_multiple_of(8) - size));
    bytes
}

/// What each round of each case stores, as lli has it.
fn expected(cases: &[Case]) -> Vec<String> {
    let mut ir = format!(
        r#"@out = global [{OUTPUT_BYTES} x i8] zeroinitializer
@format = constant [5 x i8] c"%02x\00"
declare i32 @printf(ptr, ...)
declare i32 @putchar(i32)
define void @show() {{
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %at = getelementptr i8, ptr @out, i64 %i
  %byte = load i8, ptr %at
  store i8 0, ptr %at
  %word = zext i8 %byte to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %word)
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, {OUTPUT_BYTES}
  br i1 %more, label %loop, label %exit
exit:
  call i32 @putchar(i32 10)
  ret void
}}
"#
    );
    let mut calls = String::new();
    for case in cases {
        ir += &case.text;
        for round in 0..ROUNDS {
            let bytes: String = input(case, round).iter().map(|byte| format!("\\{byte:02x}")).collect();
            writeln!(ir, "@{}.{round} = constant [{INPUT_BYTES} x i8] c\"{bytes}\", align 256", case.name).unwrap();
            writeln!(calls, "call void @f_{0}(ptr @{0}.{round}, ptr @out)\ncall void @show()", case.name).unwrap();
        }
    }
    let program = format!("{ir}define i32 @main() {{\n{calls}ret i32 0\n}}\n");
    run("lli-22", &program).ok().lines().map(str::to_owned).collect()
}

fn stored(function: &Function, case: &Case, round: u64) -> String {
    let mut inputs = Inputs { seed: Some(round), ..Inputs::default() };
    inputs.registers.extend((0..).map(|index| format!("vgpr{index}")).zip([INPUT, 0, OUTPUT, 0].map(u128::from)));
    inputs.memory.extend((INPUT..).map(|address| (0, address)).zip(input(case, round)));
    let ran = interpret(function, FloatMode::default(), &inputs, 1_000_000);
    assert_eq!(ran.ending, Ending::Returned, "{}", case.name);
    let byte = |address: u64| ran.stored.get(&(0, address)).map_or(Some(0), |byte| *byte);
    (OUTPUT..OUTPUT + OUTPUT_BYTES)
        .map(|address| byte(address).map_or("??".into(), |byte| format!("{byte:02x}")))
        .collect()
}

fn check(index: usize) {
    let (cpu, wanted) = (CPUS[index], std::env::var("GMIR_CASES").unwrap_or_default());
    let stride =
        std::env::var("GMIR_STRIDE").map_or(if wanted.is_empty() { 97 } else { 1 }, |stride| stride.parse().unwrap());
    let all = cases::all().into_iter().filter(|case| is_supported(case) && case.name.contains(&wanted));
    let mut cases: Vec<Case> = all.skip(index * stride / CPUS.len()).step_by(stride).collect();
    cases.sort_by_key(|case| APPROXIMATE.contains(&operation(case)));
    let ir: String = cases.iter().map(|case| case.text.replace("ptr %", "ptr addrspace(1) %")).collect();
    let combined = combine(&translate(&ir, cpu, "before"));

    let exact = cases.partition_point(|case| !APPROXIMATE.contains(&operation(case)));
    let (expected, mut wrong) = (expected(&cases[..exact]), Vec::new());
    assert_eq!(expected.len(), exact * ROUNDS as usize);
    for ((case, function), expected) in cases.iter().zip(functions(&combined)).zip(expected.chunks(ROUNDS as usize)) {
        let mut rounds = (0..).zip(expected).map(|(round, expected)| (round, stored(&function, case, round), expected));
        if let Some((round, found, expected)) = rounds.find(|(_, found, expected)| found != *expected) {
            let [found, expected] = [&found, expected].map(|bytes| bytes.trim_end_matches("00"));
            wrong.push(format!("{}, round {round}: {found}, not {expected}", case.name));
        }
    }
    assert_eq!(wrong, [""; 0], "on {cpu}");
    assemble(&combined, cpu);
}

macro_rules! each_cpu {
    ($($name:ident $index:literal)*) => {$(
        #[test]
        #[ignore = "needs LLVM"]
        fn $name() {
            check($index);
        }
    )*};
}
each_cpu!(on_kaveri 0 on_tonga 1 on_gfx900 2 on_gfx942 3 on_gfx1030 4 on_gfx1100 5);

#[test]
#[ignore = "needs LLVM"]
fn bytes_keep_their_width_and_sign_for_every_input() {
    type Meaning = fn(u8, u8) -> u8;
    let operations: [(&str, &str, Meaning); 8] = [
        ("uadd.sat", ", i8 %y", u8::saturating_add),
        ("usub.sat", ", i8 %y", u8::saturating_sub),
        ("sadd.sat", ", i8 %y", |x, y| (x as i8).saturating_add(y as i8) as u8),
        ("ssub.sat", ", i8 %y", |x, y| (x as i8).saturating_sub(y as i8) as u8),
        ("ctpop", "", |x, _| x.count_ones() as u8),
        ("bitreverse", "", |x, _| x.reverse_bits()),
        ("ctlz", ", i1 0", |x, _| x.leading_zeros() as u8),
        ("cttz", ", i1 0", |x, _| x.trailing_zeros() as u8),
    ];
    let define = |(name, more, _): &(&str, &str, Meaning)| {
        format!("define i8 @{name}(i8 %x, i8 %y) {{\n%r = call i8 @llvm.{name}(i8 %x{more})\nret i8 %r\n}}\n")
    };
    let (ir, mut seen) = (operations.iter().map(define).collect::<String>(), Vec::new());
    for cpu in CPUS {
        for (function, (name, more, meaning)) in
            functions(&combine(&translate(&ir, cpu, "before"))).iter().zip(operations)
        {
            let body: Vec<String> = function.insts().map(|inst| function.show(inst)).collect();
            if seen.contains(&body) {
                continue;
            }
            seen.push(body);
            for [x, y] in (0..=if more.contains("%y") { u16::MAX } else { 0xff }).map(u16::to_le_bytes) {
                // The caller leaves the other bits of each register undefined.
                let noise = u128::from(u32::from_le_bytes([0, !y, x, 0x5a ^ y]));
                let registers =
                    [("vgpr0".into(), noise | u128::from(x)), ("vgpr1".into(), !noise & 0xffff_ff00 | u128::from(y))];
                let inputs = Inputs { registers: registers.into(), seed: Some(x.into()), ..Inputs::default() };
                let result = interpret(function, FloatMode::default(), &inputs, 100).events[0].1[0].1.lanes[0];
                assert_eq!(result.map(|word| word as u8), Some(meaning(x, y)), "{name}({x}, {y}) on {cpu}");
            }
        }
    }
}
