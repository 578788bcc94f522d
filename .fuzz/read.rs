//! Any text is refused with a position in it, or read and written so that it reads again.
#![no_main]

use gmir_ir::{Cfg, Layout, Module, Op};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(module) = Module::new(text) else { return };
    module.run_lines();
    let mut functions = match module.functions(Layout::AArch64) {
        Ok(functions) => functions,
        Err(error) => return assert!(error.offset <= text.len()),
    };
    Module::new(&module.write(&functions)).unwrap().functions(Layout::AArch64).unwrap();
    for function in &mut functions {
        Cfg::new(function);
        module.ir.body(&function.name);
        function.insts().flat_map(|inst| function.accesses(inst)).for_each(drop);
        let insts = function.blocks.iter_mut().flat_map(|block| &mut block.insts);
        insts.filter(|inst| inst.op() != Op::Comment).for_each(|inst| inst.set_op(inst.op()));
    }
    module.write(&functions);
});
