//! The AArch64 table agrees with LLVM's legalizer.

use crate::support::{LLC, run};
use crate::{ALL_FEATURES, module, sample};
use gmir_ir::opcode::Kind;
use gmir_ir::{Llt, Module, Op, Traits};
use gmir_legalizer::{Machine, Request};
use pretty_assertions::assert_eq;

/// A function that holds `op` at these types, if they make sense for it.
fn probe(op: Op, a: Llt, b: Llt) -> Option<(String, [Llt; 3])> {
    let signature = op.signature();
    let types = |slots: &[gmir_ir::opcode::Slot]| -> Vec<Llt> {
        slots.iter().map(|slot| slot.ty().and_then(|ty| ty.resolve(&[a, b, Llt::S64])).unwrap_or(Llt::NONE)).collect()
    };
    let (defs, operands) = (types(&signature.defs), types(&signature.operands));
    let bound = op.check_types(&defs, &operands).ok().filter(|bound| bound[1] == b || b == Llt::S8)?;
    let float_in = operands.last().filter(|_| op.is(Traits::FLOAT_IN));
    float_in
        .into_iter()
        .chain(defs.first().filter(|_| op.is(Traits::FLOAT_OUT)))
        .all(|ty| ty.bits() >= 16)
        .then_some(())?;
    ((op != Op::Bitcast || a != b) && (op != Op::InsertElt || b == a.element())).then_some(())?;
    let (mut body, mut words) = (String::new(), Vec::new());
    for (index, (slot, ty)) in signature.operands.iter().zip(&operands).enumerate() {
        words.push(match slot.kind {
            Kind::Value(_) => {
                let is_amount = index > 0 && ty.is_scalar() && !op.is(Traits::FLOAT_IN);
                let source = if is_amount { format!("G_CONSTANT i{} 1", ty.bits()) } else { "IMPLICIT_DEF".into() };
                body += &format!("    %{index}:_({ty}) = {source}\n");
                format!("%{index}")
            }
            Kind::IntPredicate => "intpred(ult)".into(),
            Kind::FloatPredicate => "floatpred(olt)".into(),
            Kind::Immediate => "3".into(),
            _ => return None,
        });
    }
    let results: Vec<String> = defs.iter().zip(5..).map(|(ty, number)| format!("%{number}:_({ty})")).collect();
    Some((
        format!("{body}    {} = {op} {}\n    RET_ReallyLR implicit %5\n", results.join(", "), words.join(", ")),
        bound,
    ))
}

#[test]
#[ignore = "needs LLVM"]
fn llvm_leaves_alone_what_the_table_calls_legal() {
    let shapes =
        [(1, 8), (1, 16), (1, 32), (1, 64), (1, 128), (8, 8), (16, 8), (4, 16), (8, 16), (2, 32), (4, 32), (2, 64)];
    let types = shapes.map(|(lanes, bits)| Llt::vector(lanes, bits));
    let left_out = [
        Op::PtrToInt..=Op::AddrSpaceCast,
        Op::PtrAdd..=Op::PtrMask,
        Op::Merge..=Op::Concat,
        Op::Shuffle..=Op::VectorCompress,
    ];
    let opcodes = || {
        Op::all().filter(|op| (Op::Add..=Op::ReduceSeqFMul).contains(op) && !left_out.iter().any(|it| it.contains(op)))
    };
    let mut changed = Vec::new();
    for flags in ["-mattr=+neon", ALL_FEATURES] {
        let empty = Module::new("name: f").unwrap();
        let request = Request {
            triple: Some("aarch64".into()),
            features: Some(flags["-mattr=".len()..].into()),
            ..Request::default()
        };
        let machine = Machine::resolve(&request, &empty).unwrap();
        let target = machine.target(&empty, &empty.function(0, machine.layout()).unwrap()).unwrap();
        let all = opcodes().flat_map(|op| types.into_iter().flat_map(move |a| types.map(|b| (op, probe(op, a, b)))));
        let legal: Vec<_> = all
            .filter_map(|(op, probe)| Some((op, probe?)))
            .filter(|(op, (_, types))| target.is_legal(*op, *types))
            .collect();
        let text: String = legal
            .iter()
            .enumerate()
            .map(|(i, (_, (body, _)))| format!("---\nname: f{i}\nbody: |\n  bb.0:\n{body}...\n"))
            .collect();
        let output = run(
            &format!("llc-22 -mtriple=aarch64 {flags} -run-pass=legalizer -global-isel-abort=0 -x mir -o -"),
            &text,
        )
        .ok();
        let functions = Module::new(&output).unwrap().functions(machine.layout()).unwrap();
        assert!(functions.len() == legal.len() && legal.len() > 400);
        for (function, (op, (_, types))) in functions.iter().zip(legal) {
            let stays = |inst: &gmir_ir::Inst| inst.op() == op && function.ty(inst.def(0)) == types[0];
            if !function.insts().any(stays) {
                changed.push(format!("{flags}: {op} {types:?}"));
            }
        }
    }
    assert_eq!(changed, [""; 0]);
}

#[test]
#[ignore = "needs LLVM"]
fn the_table_calls_legal_what_llvm_makes() {
    // LLVM's legalizer gives up on many other types, and crashes on some.
    let is_plain = |case: &crate::Case| {
        let ty = case.operand;
        ty.bits.is_power_of_two()
            && (8..=64).contains(&ty.bits)
            && (ty.lanes == 1 || matches!(ty.lanes * ty.bits, 64 | 128))
            && !["i24", "i128", "i1_", "f128", "shuffle", "modf", "sincos"]
                .iter()
                .any(|it| format!("{}_", case.name).contains(it))
    };
    let ir = module(&sample(0, 2).into_iter().filter(is_plain).collect::<Vec<_>>());
    let legalized = run(&format!("{} -stop-after=legalizer -o -", LLC.replace("abort=1", "abort=0")), &ir).ok();
    assert!(legalized.matches("failedISel:      false").count() > 500);
    // LLVM accepts an unmerge of an integer, though it can select one only in a float register.
    let report = run("gmir check -", &legalized).stdout;
    let findings = report.lines().filter(|line| !line.contains("G_UNMERGE_VALUES on s8 and s32"));
    assert_eq!(findings.count(), 1, "{report}");
}
