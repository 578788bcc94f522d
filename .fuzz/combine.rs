//! A function that has been read is refused, or legalized and combined into one that reads again.
#![no_main]

use gmir_combiner::{Book, Combiner, Effort, is_combinable};
use gmir_ir::Module;
use gmir_legalizer::{Machine, Request, legalize};
use std::sync::LazyLock;

static COMBINER: LazyLock<Combiner> = LazyLock::new(|| Combiner::new(Book::builtin(), Effort::Fast));

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(module) = Module::new(text) else { return };
    let Ok(machine) = Machine::resolve(&Request::default(), &module) else { return };
    let Ok(mut functions) = module.functions(machine.layout()) else { return };
    for function in functions.iter_mut().filter(|function| is_combinable(function)) {
        let Ok(target) = machine.target(&module, function) else { return };
        let is_legal = function.flag("legalized") || legalize(function, &target, &module).is_ok();
        if !is_legal || COMBINER.combine(function, &target).is_err() {
            return;
        }
    }
    let output = module.write(&functions);
    if let Err(error) = Module::new(&output).and_then(|module| module.functions(machine.layout())) {
        panic!("the output does not read: {error}");
    }
});
