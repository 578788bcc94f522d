//! Each opcode's meaning against what llc makes of it and qemu then computes.

use crate::generator::{constant, instruction, is_natural};
use crate::support::{execute, run};
use crate::{document, parse};
use gmir_ir::{Function, Layout, Llt, Op};
use gmir_prover::{Ending, Form, Inputs, edge_value, forms, interpret, mix};
use std::collections::BTreeSet;

const SAMPLES: u64 = 40;
/// A sample holds 16 bytes for each of four operands, at each of four lane widths.
const SAMPLE_BYTES: u64 = 256;
const RESULT: u64 = 0x1000;
const FLAGS: &str = "-mtriple=aarch64 -mattr=+fullfp16,+dotprod -O0 -global-isel -global-isel-abort=2 \
    -start-before=legalizer -x mir -o -";

fn sample(index: u64) -> Vec<u8> {
    let lanes = |(bits, operand): (u32, u64)| {
        // Now and then, the operands are equal.
        let seed = mix(index, if index.is_multiple_of(8) { 0 } else { operand });
        (0..128 / bits).flat_map(move |lane| {
            edge_value(mix(seed, lane.into()), bits).to_le_bytes().into_iter().take(bits as usize / 8)
        })
    };
    [8, 16, 32, 64].into_iter().flat_map(|bits| (0..4).map(move |operand| (bits, operand))).flat_map(lanes).collect()
}

/// Loads the operands from a sample at `$x0`, and stores the results at `$x1`.
fn function(
    name: &str,
    operands: &[(Llt, Option<u32>, Option<&str>)],
    compute: impl Fn(&[String]) -> String,
    results: &[Llt],
) -> String {
    let mut text = String::from("liveins: $x0, $x1; %in:_(p0) = COPY $x0; %out:_(p0) = COPY $x1;");
    let pointer = |name: &str, base: &str, offset: u32| {
        constant(&format!("{name}o"), Llt::S64, offset.into())
            + &format!("%{name}p:_(p0) = G_PTR_ADD %{base}, %{name}o;")
    };
    for (index, (ty, fixed, class)) in (0..).zip(operands) {
        let (name, loaded) = (format!("a{index}"), ty.with_bits(ty.bits().max(8)));
        let load = || {
            let narrowing = if loaded == *ty { "COPY" } else { "G_TRUNC" };
            pointer(&name, "in", 64 * (loaded.bits() / 8).ilog2() + 16 * index)
                + &format!(
                    "%{name}l:_({loaded}) = G_LOAD %{name}p :: (load ({loaded})); %{name}:{}({ty}) = {narrowing} %{name}l;",
                    class.unwrap_or("_")
                )
        };
        text += &fixed.map_or_else(load, |value| constant(&name, *ty, value.into()));
    }
    text += &compute(&(0..operands.len()).map(|index| format!("%a{index}")).collect::<Vec<_>>());
    for (index, ty) in (0..).zip(results) {
        let (stored, widening) = if ty.bits() == 1 { (Llt::S8, "G_ZEXT") } else { (*ty, "COPY") };
        text += &pointer(&format!("r{index}"), "out", 16 * index);
        text += &format!(
            "%s{index}:_({stored}) = {widening} %r{index}; G_STORE %s{index}, %r{index}p :: (store ({stored}));"
        );
    }
    document(name, &(text + "RET_ReallyLR")).replace("body:", "tracksRegLiveness: true\nbody:")
}

/// Whether llc may be given this form. It trusts its input, and aborts on some shapes that never reach it.
fn is_usual(op: Op, form: &Form) -> bool {
    let (result, first) =
        (form.result, form.operands.iter().find(|it| !it.is_immediate).map_or(form.result, |it| it.ty));
    let is_flag = |ty: Llt| ty == Llt::S1 && matches!(op, Op::ICmp | Op::FCmp | Op::IsFpClass | Op::Select);
    let has_shape = match op {
        Op::ICmp | Op::FCmp | Op::IsFpClass => result == Llt::S1 || result.is_vector() && op == Op::ICmp,
        Op::Select => first == Llt::S1,
        Op::InsertElt => form.operands[1].ty == result.element(),
        Op::ExtractElt => result == first.element(),
        Op::Dup => first.bits() == result.bits().max(32),
        Op::UAddLv | Op::SAddLv => {
            first.is_vector() && result == if first.bits() == 32 { Llt::vector(2, 64) } else { Llt::vector(4, 32) }
        }
        Op::Extract | Op::Insert | Op::Piece | Op::BuildVectorTrunc | Op::SplatVector => false,
        Op::ExtractSubvector | Op::InsertSubvector | Op::Ctls => false,
        Op::Sbfx | Op::Ubfx => [Llt::S32, Llt::S64].contains(&result) && form.operands.iter().all(|it| it.ty == result),
        Op::Bitcast => first != result,
        Op::FCopySign => form.operands[1].ty == result,
        Op::ReduceSeqFAdd | Op::ReduceSeqFMul => {
            first == result && form.operands[1].ty.is_vector() && form.operands[1].ty.element() == result
        }
        _ if (Op::Shl..=Op::Ubfx).contains(&op) => form.operands.iter().all(|it| it.ty == result),
        _ if op.is_selected() => true,
        _ => op <= Op::BrJt || result.is_vector() && first.is_vector(),
    };
    has_shape
        && form.operands.len() <= 4
        && form.operands.iter().map(|it| it.ty).chain([result]).all(|ty| is_natural(ty) || is_flag(ty))
}

fn functions_of(op: Op) -> Vec<String> {
    let name = |index: usize| format!("f{}_{index}", op.index());
    let signature = op.signature();
    if signature.defs.len() == 2 && op.is(gmir_ir::Traits::LANEWISE) && op < Op::FAdd {
        let pair = |(index, ty): (usize, Llt)| {
            let second = if op.is(gmir_ir::Traits::TRAPS) { ty } else { Llt::S1 };
            let operands = [ty, ty, Llt::S1].map(|ty| (ty, None, None));
            let compute = |values: &[String]| format!("%r0:_({ty}), %r1:_({second}) = {op} {};", values.join(", "));
            function(&name(index), &operands[..signature.operands.len()], compute, &[ty, second])
        };
        return [Llt::S8, Llt::S32, Llt::S64].into_iter().enumerate().map(pair).collect();
    }
    let usual: Vec<Form> = forms(op).into_iter().filter(|form| is_usual(op, form)).collect();
    let variants = if usual.iter().flat_map(|form| &form.operands).any(|it| it.limit.is_some()) { 16 } else { 1 };
    let count = usual.len().max(variants).min(16) * usize::from(!usual.is_empty());
    let one = |index: usize| {
        let form = &usual[index * usual.len() / count];
        let number = |operand: usize| {
            let (limit, drawn) = (form.operands[operand].limit.unwrap_or(1), mix(index as u64, operand as u64) as u32);
            match op {
                // llc selects the predicate `true`, the last one, as false.
                Op::ICmp | Op::FCmp => index as u32 % 15,
                Op::Ext => drawn % form.result.lanes() * form.result.bits() / 8,
                _ if (Op::Bic4s..=Op::Orr4h).contains(&op) => {
                    if operand == 1 {
                        drawn % 256
                    } else {
                        drawn % (form.result.bits() / 8) * 8
                    }
                }
                Op::Umov32 | Op::Umov64 => drawn % form.operands[0].ty.lanes(),
                _ if limit > form.result.bits() && op != Op::IsFpClass => 1 + drawn % (form.result.bits() / 2 - 1),
                _ => drawn % limit,
            }
        };
        let is_fixed = |operand: usize| {
            form.operands[operand].limit.is_some() && !((Op::Shl..=Op::FShr).contains(&op) && index.is_multiple_of(2))
        };
        let operand =
            |at: usize| (form.operands[at].ty, is_fixed(at).then(|| number(at)), signature.operand(at).unwrap().class);
        let operands: Vec<_> = (0..form.operands.len()).map(operand).collect();
        function(&name(index), &operands, |values| instruction(op, form, "r0", values, number), &[form.result])
    };
    (0..count).map(one).collect()
}

/// The 32 bytes of results, with `None` for those that may be anything.
fn results(function: &Function, inputs: &mut Inputs, seed: u64) -> Option<Vec<Option<u8>>> {
    inputs.seed = Some(seed);
    let run = interpret(function, Default::default(), inputs, 100);
    (run.ending == Ending::Returned).then(|| (0..32).map(|index| *run.stored.get(&(0, RESULT + index))?).collect())
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn opcodes_compute_what_the_hardware_does() {
    let samples: Vec<Vec<u8>> = (0..SAMPLES).map(sample).collect();
    let with_memory = |sample: &Vec<u8>| Inputs {
        registers: [("x0".into(), 0), ("x1".into(), RESULT.into())].into(),
        memory: (0..).zip(sample).map(|(address, byte)| ((0, address), *byte)).collect(),
        seed: None,
    };
    let mut inputs: Vec<Inputs> = samples.iter().map(with_memory).collect();
    let (mut assembly, mut compiled) = (String::from(".arch_extension dotprod\n"), Vec::new());
    for op in Op::all().filter(|op| *op < Op::SiIf) {
        let is_runnable = |text: &String| {
            let function = &parse(text, Layout::AArch64)[0];
            inputs.iter_mut().any(|sample| results(function, sample, 1).is_some())
        };
        let texts: Vec<String> = functions_of(op).into_iter().filter(is_runnable).collect();
        let text = texts.concat();
        let llc = if (Op::FCmEqZ..=Op::FCmLtZ).contains(&op) || matches!(op, Op::VAShr19 | Op::VLShr19) {
            "llc-19"
        } else {
            "llc-22"
        };
        if let Some(ran) =
            (!text.is_empty()).then(|| run(&format!("timeout 120 {llc} {FLAGS}"), &text)).filter(|ran| ran.status == 0)
        {
            assembly += &ran.stdout.replace(".L", &format!(".L{}_", assembly.len()));
            let is_selected = |function: &Function| !ran.stderr.contains(&format!("path for {}\n", function.name));
            compiled
                .extend(parse(&text, Layout::AArch64).into_iter().filter(is_selected).map(|function| (op, function)));
        }
    }
    let names = compiled.iter().map(|(_, function)| function.name.as_str()).collect::<Vec<_>>();
    let driver = format!(
        "#include <stdio.h>
        typedef void F(const void *, void *); F {names}; F *const all[] = {{{names}}};
        _Alignas(16) const unsigned char samples[] = {{{bytes}}};
        int main(void) {{
          for (unsigned f = 0; f < sizeof all / sizeof *all; f++) for (int s = 0; s < {SAMPLES}; s++) {{
            _Alignas(16) unsigned long out[4] = {{0}};
            all[f](samples + s * {SAMPLE_BYTES}, out);
            printf(\"%lu %lu %lu %lu\\n\", out[0], out[1], out[2], out[3]);
          }}
        }}",
        names = names.join(", "),
        bytes = samples.concat().iter().map(u8::to_string).collect::<Vec<_>>().join(","),
    );
    let output = execute(&[("driver.c", &driver), ("all.s", &assembly)], "max").ok();
    let (mut lines, mut wrong, mut checked, mut compared) = (output.lines(), Vec::new(), BTreeSet::new(), 0);
    for (op, function) in &compiled {
        let mut first_mismatch = None;
        for sample in &mut inputs {
            let actual: Vec<u8> =
                lines.next().unwrap().split(' ').flat_map(|word| word.parse::<u64>().unwrap().to_le_bytes()).collect();
            let Some(expected) = results(function, sample, 1).filter(|bytes| bytes.iter().any(Option::is_some)) else {
                continue;
            };
            // Each bit must be what some choice of the undefined bits gives.
            let mut unexplained: Vec<u8> =
                expected.iter().zip(&actual).map(|(byte, actual)| byte.map_or(0, |byte| byte ^ actual)).collect();
            let is_equal = unexplained.iter().all(|bits| *bits == 0);
            let explains = |seed: u64| {
                let bytes = results(function, sample, seed).unwrap().into_iter().zip(&actual);
                unexplained
                    .iter_mut()
                    .zip(bytes)
                    .for_each(|(left, (byte, actual))| *left &= byte.map_or(0, |byte| byte ^ actual));
                unexplained.iter().all(|bits| *bits == 0)
            };
            if !is_equal && first_mismatch.is_none() && !(2..200).any(explains) {
                first_mismatch.get_or_insert((expected.into_iter().flatten().collect::<Vec<_>>(), actual));
            }
            checked.insert(*op);
            compared += 1;
        }
        let line = || function.show(function.insts().find(|inst| inst.op() == *op).unwrap());
        wrong.extend(
            first_mismatch
                .map(|(expected, actual)| format!("{}: {}: {expected:x?}, not {actual:x?}", function.name, line())),
        );
    }
    println!("{} opcodes in {} functions, {compared} results", checked.len(), compiled.len());
    println!(
        "not run: {:?}",
        Op::all().filter(|op| *op < Op::SiIf && !forms(*op).is_empty() && !checked.contains(op)).collect::<Vec<_>>()
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(checked.len() >= 190);
}
