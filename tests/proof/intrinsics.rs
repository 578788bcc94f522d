//! No GPU runs here. AMDGPU's intrinsics are compared with LLVM's constant folder, and whole functions with `lli`.

use crate::generator::{constant, instruction};
use crate::support::{mir_of, run};
use crate::{document, parse};
use gmir_ir::{Layout, Llt, Op, Traits, signed};
use gmir_prover::{Ending, Inputs, edge_value, forms, interpret, mix};
use std::collections::BTreeSet;

fn ir_type(ty: Llt, is_float: bool) -> String {
    match (is_float, ty.bits()) {
        (true, 16) => "half".into(),
        (true, 32) => "float".into(),
        (true, _) => "double".into(),
        (false, bits) => format!("i{bits}"),
    }
}

#[test]
#[ignore = "needs LLVM"]
fn gpu_intrinsics_compute_what_llvm_folds_them_to() {
    let (mut ir, mut cases) = (String::from("target triple = \"amdgcn-amd-amdhsa\"\n"), Vec::new());
    for op in Op::all().filter(|op| op.name().starts_with("llvm.amdgcn.") && op.is(Traits::PURE)) {
        let is_word = |ty: Llt| ty == Llt::S32 || ty == Llt::S1;
        let Some(form) = forms(op).into_iter().find(|form| {
            form.operands.iter().all(|it| it.ty == Llt::S32)
                && is_word(form.result)
                && (form.result == Llt::S1) == (op == Op::Class)
        }) else {
            continue;
        };
        for seed in 0..100 {
            let values: Vec<u128> =
                (0..form.operands.len() as u64).map(|index| edge_value(mix(seed, index), 32)).collect();
            let argument = |(index, value): (usize, &u128)| match if op == Op::Class {
                index == 0
            } else {
                op.is(Traits::FLOAT_IN)
            } {
                true => format!("float bitcast (i32 {} to float)", signed(*value, 32)),
                false => format!("i32 {}", signed(*value, 32)),
            };
            let arguments = values.iter().enumerate().map(argument).collect::<Vec<_>>().join(", ");
            let (own, bits) = (ir_type(form.result, op.is(Traits::FLOAT_OUT)), ir_type(form.result, false));
            ir += &format!(
                "define {bits} @f{}() {{\n%r = call {own} @{op}({arguments})\n%b = bitcast {own} %r to {bits}\nret {bits} %b\n}}\n",
                cases.len()
            );
            let names: Vec<String> = (0..values.len()).map(|index| format!("%a{index}")).collect();
            let constants: String =
                names.iter().zip(&values).map(|(name, value)| constant(&name[1..], Llt::S32, *value)).collect();
            let body = constants + &instruction(op, &form, "r", &names, |_| 0) + "SI_RETURN implicit %r";
            cases.push((op, values, document("f", &body)));
        }
    }
    let folded = run("opt-22 -S -passes=instcombine<no-verify-fixpoint>", &ir).ok();
    let (mut checked, mut wrong) = (BTreeSet::new(), Vec::new());
    for ((op, values, text), line) in cases.iter().zip(folded.lines().filter(|line| line.starts_with("  ret "))) {
        let word = line.rsplit(' ').next().unwrap().replace("true", "1").replace("false", "0");
        let run = interpret(&parse(text, Layout::Amdgpu)[0], Default::default(), &Inputs::default(), 100);
        if let (Ok(expected), Ending::Returned) = (word.parse::<i32>(), &run.ending) {
            let found = run.events[0].1[0].1.lanes[0];
            let are_nans =
                [found.unwrap_or(0) as u32, expected as u32].iter().all(|bits| f32::from_bits(*bits).is_nan());
            if found != Some((expected as u32).into()) && !(run.has_chosen && are_nans) {
                wrong.push(format!("{op} of {values:x?} is {expected:#x}, not {found:x?}"));
            }
            checked.insert(*op);
        }
    }
    println!("checked: {checked:?}");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(checked.len() >= 5);
}

/// Each takes `%x` and `%y` of the given type, and leaves its result in `%r`.
const EXPRESSIONS: [(&str, &str); 12] = [
    ("i8", "%r = call i8 @llvm.sadd.sat(i8 %x, i8 %y)"),
    ("i8", "%r = call i8 @llvm.bitreverse(i8 %x)"),
    ("i16", "%n = call i16 @llvm.ctlz(i16 %x, i1 false)\n%r = call i16 @llvm.usub.sat(i16 %y, i16 %n)"),
    ("i24", "%r = call i24 @llvm.fshl(i24 %x, i24 %y, i24 %y)"),
    ("i32", "%s = lshr i32 %x, 7\n%m = and i32 %s, 1023\n%n = and i32 %y, 65535\n%r = mul i32 %m, %n"),
    ("i32", "%l = call i32 @llvm.smax(i32 %x, i32 -5)\n%r = call i32 @llvm.smin(i32 %l, i32 300)"),
    ("i32", "%b = and i32 %x, 255\n%f = uitofp i32 %b to float\n%n = fneg float %f\n%r = bitcast float %n to i32"),
    (
        "i32",
        "%f = bitcast i32 %x to float\n%a = call float @llvm.fabs(float %f)\n%c = fcmp ueq float %a, 0x7FF0000000000000\n%r = select i1 %c, i32 %x, i32 %y",
    ),
    ("i64", "%s = shl i64 %x, 37\n%t = ashr i64 %y, 45\n%r = sub i64 %s, %t"),
    ("i64", "%r = mul i64 %x, %y"),
    ("i64", "%c = call i64 @llvm.cttz(i64 %x, i1 false)\n%b = call i64 @llvm.bswap(i64 %y)\n%r = xor i64 %c, %b"),
    (
        "i64",
        "%f = bitcast i64 %x to double\n%g = bitcast i64 %y to double\n%s = call double @llvm.copysign(double %f, double %g)\n%r = bitcast double %s to i64",
    ),
];

#[test]
#[ignore = "needs LLVM"]
fn combined_gpu_code_computes_what_lli_does() {
    let define = |(index, (ty, body)): (usize, &(&str, &str))| {
        let (narrow, widen) = if *ty == "i64" { ("bitcast", "bitcast") } else { ("trunc", "zext") };
        format!(
            "define i64 @f{index}(i64 %first, i64 %second) {{\n%x = {narrow} i64 %first to {ty}\n%y = {narrow} i64 %second to {ty}\n{body}\n%w = {widen} {ty} %r to i64\nret i64 %w\n}}\n"
        )
    };
    let functions: String = EXPRESSIONS.iter().enumerate().map(define).collect();
    let operands = |index: usize, seed: u64| {
        [0, 1].map(|it| edge_value(mix(seed, it), EXPRESSIONS[index].0[1..].parse().unwrap()))
    };
    let cases: Vec<(usize, u64)> =
        (0..EXPRESSIONS.len()).flat_map(|index| (0..60).map(move |seed| (index, seed))).collect();
    let call = |&(index, seed): &(usize, u64)| {
        let [x, y] = operands(index, seed).map(|value| value as i64);
        format!(
            "%r{index}_{seed} = call i64 @f{index}(i64 {x}, i64 {y})\ncall i32 (ptr, ...) @printf(ptr @format, i64 %r{index}_{seed})\n"
        )
    };
    let calls: String = cases.iter().map(call).collect();
    let program = format!(
        "@format = constant [6 x i8] c\"%llu\\0A\\00\"\ndeclare i32 @printf(ptr, ...)\n{functions}define i32 @main() {{\n{calls}ret i32 0\n}}\n"
    );
    let expected = run("lli-22", &program).ok();
    for (cpu, stop) in [("kaveri", "before"), ("gfx900", "before"), ("gfx900", "after"), ("gfx1100", "after")] {
        let ir = functions.replace(" {\n", &format!(" \"target-cpu\"=\"{cpu}\" {{\n"));
        let mir = mir_of(&format!("target triple = \"amdgcn-amd-amdhsa\"\n{ir}"), stop);
        let combined = parse(&run("gmir combine", &mir).ok(), Layout::Amdgpu);
        assert_eq!(expected.lines().count(), cases.len());
        for (&(index, seed), line) in cases.iter().zip(expected.lines()) {
            let (mut inputs, function) = (Inputs { seed: Some(seed), ..Inputs::default() }, &combined[index]);
            for (name, value) in ["vgpr0_vgpr1", "vgpr2_vgpr3"].into_iter().zip(operands(index, seed)) {
                inputs.set_register(function, name, value, false).unwrap();
            }
            let run = interpret(function, Default::default(), &inputs, 1000);
            let word = |at: usize| run.events.first()?.1[at].1.bits();
            let found = word(0).zip(word(1)).map(|(low, high)| high << 32 | low);
            assert_eq!(
                found,
                line.parse().ok(),
                "{cpu}, {stop}: f{index} of {:x?}: {:?}",
                operands(index, seed),
                run.ending
            );
        }
    }
}
