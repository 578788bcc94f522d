//! Any text is refused with a position in it, or gives rules that the combiner can run.
#![no_main]

use gmir_combiner::{Book, Combiner, Effort};
use gmir_ir::Module;
use gmir_legalizer::{Machine, Request};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut book = Book::builtin();
    if let Err(error) = gmir_ir::rules::parse("fuzz", text).and_then(|rules| book.add(rules)) {
        return assert!(error.offset <= text.len());
    }
    let module = Module::new(include_str!("../examples/pixels.mir")).unwrap();
    let (machine, combiner) =
        (Machine::resolve(&Request::default(), &module).unwrap(), Combiner::new(book, Effort::Fast));
    for index in 2..4 {
        let mut function = module.function(index, machine.layout()).unwrap();
        let target = machine.target(&module, &function).unwrap();
        let _ = combiner.combine(&mut function, &target);
    }
});
