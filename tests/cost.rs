//! The cost model against llc: for straight-line AArch64 code, the predicted cost is the number of instructions.

#[allow(dead_code)]
#[path = "execute/kernels.rs"]
mod kernels;
mod support;

use gmir_combiner::{Book, Combiner, Effort};
use gmir_ir::{Module, Op, Traits};
use gmir_legalizer::{Machine, Request};
use kernels::Dice;
use support::{code, files, mir_of, resume};

/// For each function of a module that has one block and no memory: its name, the prediction, and llc's count.
fn compare(mir: &str) -> Vec<(String, f64, usize)> {
    let module = Module::new(mir).unwrap();
    let request = Request { triple: Some("aarch64".into()), features: Some("+fullfp16".into()), ..Request::default() };
    let machine = Machine::resolve(&request, &module).unwrap();
    let combiner = Combiner::new(Book::builtin(), Effort::Fast);
    let mut functions = module.functions(machine.layout()).unwrap();
    let mut predictions = Vec::new();
    for function in &mut functions {
        let target = machine.target(&module, function).unwrap();
        let is_pure = |op: Op| op.is(Traits::PURE) || matches!(op, Op::Copy | Op::Freeze | Op::Ret);
        let is_plain = function.blocks.len() == 1 && function.insts().all(|inst| is_pure(inst.op()));
        let cost = combiner.predict(function, &target).unwrap();
        predictions.extend(is_plain.then(|| (function.name.clone(), cost)));
    }
    let assembly = resume(&module.write(&functions), "-mtriple=aarch64 -mattr=+fullfp16");
    // Moves between whole registers are the register allocator's, and come after selection.
    let is_selected = |line: &&&str| **line != "ret" && !(line.starts_with("mov\tv") && line.ends_with(".16b"));
    let count = |name: &str| {
        let body = assembly.split_once(&format!("\n{name}:")).unwrap().1.split_once(".Lfunc_end").unwrap().0;
        code(body).iter().filter(is_selected).count()
    };
    predictions.into_iter().map(|(name, cost)| (name.clone(), cost, count(&name))).collect()
}

#[track_caller]
fn check(mut rows: Vec<(String, f64, usize)>, least_exact: f64) {
    let error = |(_, predicted, counted): &(String, f64, usize)| (predicted - *counted as f64).abs();
    rows.sort_by(|one, other| error(other).total_cmp(&error(one)));
    let exact = rows.iter().filter(|row| error(row) < 0.5).count() as f64 / rows.len() as f64;
    println!("{exact:.3} of {} functions are predicted exactly; the worst: {:?}", rows.len(), &rows[..12]);
    assert!(exact >= least_exact && error(&rows[0]) < 3.5);
}

#[test]
#[ignore = "needs LLVM"]
fn generated_vector_code_costs_what_is_predicted() {
    let mut dice = Dice::new(7);
    let mut ir = String::from("target triple = \"aarch64\"\nattributes #0 = { \"target-features\"=\"+fullfp16\" }\n");
    for (index, make) in [kernels::shuffle, kernels::build_vector, kernels::fcmp].iter().cycle().take(450).enumerate() {
        let kernel = make(&mut dice);
        let (result, parameters, body) = (kernel.result, kernel.parameters, kernel.body);
        ir += &format!("define {result} @k{index}({parameters}) #0 {{\n{body}\nret {result} %r\n}}\n");
    }
    check(compare(&mir_of(&ir, "after")), 0.9);
}

#[test]
#[ignore = "needs LLVM"]
fn the_fixtures_cost_what_is_predicted() {
    let mut mir = String::new();
    for path in files("fixtures/aarch64", "mir") {
        let text = std::fs::read_to_string(&path).unwrap();
        let is_plain = text.contains("legalized: true")
            && !["--- |", "@", "--", "-mattr", "-mcpu"].iter().any(|word| text.replace("---", "").contains(word));
        let bodies = text.split("\nname:").skip(1).filter(|body| is_plain && body.contains("RET_ReallyLR"));
        for (index, body) in bodies.enumerate() {
            let name = path.file_stem().unwrap().to_string_lossy().replace('-', "_");
            let lines: Vec<&str> = body.lines().skip(1).take_while(|line| !line.starts_with(['#', '.', '-'])).collect();
            mir += &format!("---\nname: f{}_{name}_{index}\n{}\n...\n", mir.len(), lines.join("\n"));
        }
    }
    check(compare(&mir), 0.85);
}
