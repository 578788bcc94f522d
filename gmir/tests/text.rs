//! The reader and the writer: what is read is written back, and no input makes them panic.

use gmir_ir::{Dialect, Function, Layout, Module, Op, Operand};
use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// Hand-written MIR in all its forms, and some of llc's.
fn samples() -> Vec<String> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut paths: Vec<_> = root.join("tests/forms").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.push(root.join("examples/pixels.mir"));
    paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect()
}

fn read(text: &str) -> Result<(Module<'_>, Vec<Function>), gmir_ir::Error> {
    let module = Module::new(text)?;
    let functions = module.functions(if text.contains("amdgcn") { Layout::Amdgpu } else { Layout::AArch64 })?;
    Ok((module, functions))
}

/// The file with each instruction printed from its parts, where it would otherwise be copied.
fn reprinted(text: &str) -> String {
    let (module, mut functions) = read(text).unwrap();
    let blocks = functions.iter_mut().filter(|function| function.is_ssa).flat_map(|function| &mut function.blocks);
    for inst in blocks.flat_map(|block| &mut block.insts).filter(|inst| inst.op() != Op::Comment) {
        inst.set_op(inst.op());
    }
    module.write(&functions)
}

fn function(body: &str) -> String {
    format!("name: f\nbody: |\n  bb.0:\n    {}\n", body.replace('\n', "\n    "))
}

#[test]
fn what_is_not_changed_is_written_byte_for_byte() {
    for text in samples().into_iter().flat_map(|text| [format!("\u{feff}{text}"), text.replace('\n', "\r\n"), text]) {
        let (module, functions) = read(&text).unwrap();
        assert_eq!(module.write(&functions), text);
    }
}

#[test]
fn instructions_are_printed_as_llc_prints_them() {
    let text = include_str!("../../examples/pixels.mir");
    assert_eq!(reprinted(text), text);
}

#[test]
fn printing_settles_after_one_round() {
    for once in samples().iter().map(|text| reprinted(text)) {
        assert_eq!(reprinted(&once), once);
    }
}

#[test]
fn a_flag_that_llvm_19_cannot_read_leaves_a_function_that_it_gave_up_on() {
    let text =
        "name: f\nhasEHCatchret: false\nfailedISel: true\nbody: |\n  bb.0:\n    %2:_(p0) = nuw nusw G_PTR_ADD %0, %1\n";
    let (module, functions) = read(text).unwrap();
    assert_eq!(module.write(&functions), text.replace(" nusw", ""));
}

#[test]
fn a_key_inside_a_quoted_scalar_is_part_of_it() {
    let text =
        format!("liveins:\n  - {{ reg: '$x0', virtual-reg: 'a, virtual-reg: b' }}\n{}", function("RET_ReallyLR"));
    let (module, functions) = read(&text).unwrap();
    assert_eq!(functions[0].fields("liveins", "virtual-reg").collect::<Vec<_>>(), ["a, virtual-reg: b"]);
    assert_eq!(module.write(&functions), text.replace("a, virtual-reg: b", ""));
}

#[test]
fn a_type_that_only_a_use_gives_is_written_at_the_def() {
    let text = function("%0:_ = COPY $w0\n%a = COPY $w1\n%1:gpr32 = COPY $w2\n%2:_(s32) = G_ADD %0(s32), %a:_(s32)");
    let (module, functions) = read(&text).unwrap();
    assert_eq!(module.write(&functions), text.replace("%0:_ =", "%0:_(s32) =").replace("%a =", "%a:_(s32) ="));
}

#[test]
fn a_bundle_keeps_its_brace_where_a_def_has_no_type() {
    let text = function("%0 = FOO {\n$x0 = COPY %0(s64)\n}");
    let (module, functions) = read(&text).unwrap();
    assert_eq!(module.write(&functions), text);
}

#[test]
fn a_listed_class_is_a_name_and_goes_to_its_own_vreg() {
    for (list, place) in [("{ id: 0 }, { id: 1, class: gpr32 }", "gpr32"), ("{ id: 0, class: 'a b' }", "a b")] {
        let text = format!("registers: [ {list} ]\n{}", function("%0(s32) = COPY $w0"));
        let error = read(&text).unwrap_err();
        assert_eq!((error.offset, error.message.contains("`registers:`")), (text.find(place).unwrap(), true));
    }
}

#[test]
fn a_vector_is_no_lane_index() {
    let text = function("%0:_(<4 x s32>) = COPY $q0\n%1:_(s32) = G_EXTRACT_VECTOR_ELT %0, %0");
    assert!(read(&text).unwrap_err().message.ends_with("an element or an index cannot be a vector"));
}

#[test]
fn two_functions_need_a_line_between_them() {
    let one = function("RET_ReallyLR");
    let error = read(&one.repeat(2)).unwrap_err();
    assert_eq!((error.offset, error.message.contains("`---`")), (one.len(), true));
}

#[test]
fn a_quoted_body_ends_at_its_quote() {
    let error = |body: &str| read(&format!("name: f\nbody: {body}\n---\nname: g\n")).unwrap_err().message;
    assert!(error("'\n  bb.0:\n    RET_ReallyLR").contains("never closed"));
    assert!(error("'\n  bb.0:\n    FOO &'bar\n    RET_ReallyLR").contains("text follows"));
}

#[test]
fn a_comment_after_a_quoted_body_stays_outside_it() {
    let text = "name: f\nbody: \"bb.0:\\n  $x0  = COPY $x1\"  # why\n";
    assert_eq!(reprinted(text), "name: f\nbody: |  # why\n  bb.0:\n    $x0 = COPY $x1\n");
}

#[test]
fn a_colon_needs_its_class() {
    assert!(read(&function("%a:, _(s32) = COPY $w0")).unwrap_err().message.contains("register class"));
}

#[test]
fn lone_carriage_returns_are_named() {
    let text = format!("# A comment.\n{}", function("RET_ReallyLR")).replace('\n', "\r");
    assert!(read(&text).unwrap_err().message.contains("carriage return"));
}

#[test]
fn a_result_is_a_register() {
    assert!(read(&function("%a:_, s32 = COPY $w0")).unwrap_err().message.contains("expected a register"));
}

#[test]
fn a_memory_operand_may_end_in_any_character() {
    let text = function("%p:_(p0) = COPY $x0\nG_STORE %p, %p :: (store (s128))é");
    let (_, functions) = read(&text).unwrap();
    let store = functions[0].insts().last().unwrap();
    assert_eq!(functions[0].access_type(store), Some(gmir_ir::Llt::S128));
}

#[test]
fn a_constant_with_more_operands_keeps_its_value() {
    let text = function("%a:gpr64 = G_CONSTANT i64 -9, implicit $x0");
    assert_eq!(reprinted(&text), text);
}

#[test]
fn the_keys_tell_the_dialect() {
    let dialect = |keys: &str| Module::new(&format!("name: f\n{keys}\n")).unwrap().dialect;
    assert_eq!(dialect("hasEHCatchret: false"), Dialect::Llvm19);
    assert_eq!(dialect("hasFakeUses: false"), Dialect::Llvm22);
    assert_eq!(dialect(""), Dialect::Llvm22);
}

#[test]
fn a_cut_inside_a_function_of_llcs_is_an_error() {
    let text = include_str!("../../examples/pixels.mir");
    let (start, end) = (text.rfind("name:    ").unwrap(), text.rfind("RET_ReallyLR").unwrap());
    for length in (start + 1..end + 25).chain(30..text.find("\n...").unwrap()) {
        assert!(read(&text[..length]).is_err(), "{}", &text[length - 30..length]);
    }
}

#[test]
fn a_last_function_that_is_handed_back_closes_its_file() {
    let whole = include_str!("../../examples/pixels.mir");
    let handed_back = |text| {
        let (module, mut functions) = read(text).unwrap();
        functions.last_mut().unwrap().set_flag("failedISel", true);
        module.write(&functions)
    };
    assert_eq!(handed_back(whole.strip_suffix("...\n").unwrap()), handed_back(whole));
}

#[test]
fn a_shape_that_fitted_once_is_still_checked_for_its_values() {
    let shuffle = |def: u8, mask: &str| format!("%{def}:_(<2 x s32>) = G_SHUFFLE_VECTOR %0, %0, shufflemask({mask})");
    let text = function(&format!("%0:_(<2 x s32>) = COPY $d0\n{}\n{}", shuffle(1, "0, 3"), shuffle(2, "0, 4")));
    assert_eq!(read(&text).unwrap_err().offset, text.find("%2").unwrap());
}

const TOKENS: [&str; 24] = [
    "%",
    "%0",
    "%bb.",
    "%99999999999",
    "(",
    ")",
    "<",
    ">",
    "\"",
    "'",
    ",",
    " = ",
    " :: ",
    ":",
    "\n",
    "\n---\n",
    "{",
    "}",
    "/*",
    ";",
    "é",
    "-",
    "(s0)",
    "implicit-def ",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_file_is_refused_or_written(sample in select(samples()), at: Index, cut in 0..12usize, token in select(&TOKENS[..])) {
        let mut text = sample;
        let start = text.floor_char_boundary(at.index(text.len()));
        text.replace_range(start..text.floor_char_boundary(start + cut), token);
        match read(&text) {
            Ok((module, functions)) => prop_assert!(read(&module.write(&functions)).is_ok()),
            Err(error) => prop_assert!(error.offset <= text.len()),
        }
    }

    #[test]
    fn blanks_do_not_change_what_is_read(sample in select(samples()), blank in "[ \t]{1,3}", token in select(vec![" = ", "(s32)", "(<4 x s32>)"])) {
        let spaced = sample.replace(token, &format!("{token}{blank}"));
        let bare = |text: &str| reprinted(text).replace([' ', '\t'], "");
        prop_assert_eq!(bare(&spaced), bare(&sample));
    }

    #[test]
    fn an_integer_keeps_its_bits(value: i128, bits in 1..=128u32) {
        let text = reprinted(&function(&format!("%0:_(s{bits}) = G_CONSTANT i{bits} {value}")));
        let literal = read(&text).unwrap().1[0].blocks[0].insts[0].literal();
        prop_assert_eq!(literal, Some(value as u128 & gmir_ir::low_bits(bits)));
    }

    #[test]
    fn a_double_keeps_its_bits(bits in prop_oneof![any::<u64>(), any::<i16>().prop_map(|n| (f64::from(n) / 8.0).to_bits())]) {
        let text = reprinted(&function(&format!("%0:_(s64) = G_FCONSTANT double 0x{bits:016X}")));
        let (_, functions) = read(&text).unwrap();
        prop_assert_eq!(functions[0].blocks[0].insts[0].operands(), [Operand::Literal(bits)]);
    }
}

/// A line that ends in a blank and a comment is not one that llc prints, and takes the full reader.
fn by_the_full_reader(text: &str) -> String {
    let is_instruction = |line: &str| line.starts_with("    ") && (line.contains("G_") || line.contains("COPY"));
    text.lines().map(|line| format!("{line}{}\n", if is_instruction(line) { " ;" } else { "" })).collect()
}

/// Each instruction's parts, with its types and texts spelled out; or else the error.
fn parts(text: &str) -> Result<Vec<String>, String> {
    let (_, functions) = read(text).map_err(|error| error.message)?;
    let describe = |function: &Function, inst: &gmir_ir::Inst| {
        let mut printed = inst.clone();
        printed.set_op(inst.op());
        let kinds: Vec<_> = inst.operands().iter().map(std::mem::discriminant).collect();
        let memory = function.access(inst).and(function.access_type(inst));
        format!("{} {kinds:?} {:?} {memory:?} {}", function.show(&printed), inst.flags(), function.is_ssa)
    };
    let code = |function| {
        Function::insts(function).filter(|inst| inst.op() != Op::Comment).map(move |inst| describe(function, inst))
    };
    Ok(functions.iter().flat_map(code).collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_reader_of_usual_lines_agrees_with_the_full_one(line: Index, at: Index, length in 0..3usize, new in "[ ,:()%$=0-9a-z_-]{0,2}") {
        let mut lines: Vec<String> = include_str!("../../examples/pixels.mir").lines().map(str::to_owned).collect();
        let code: Vec<usize> = (0..lines.len()).filter(|index| lines[*index].contains(" G_")).collect();
        let line = &mut lines[*line.get(&code)];
        let start = 4 + at.index(line.len() - 4);
        line.replace_range(start..(start + length).min(line.len()), &new);
        let text = lines.join("\n") + "\n";
        let (usual, full) = (parts(&text), parts(&by_the_full_reader(&text)));
        prop_assert_eq!(usual.ok(), full.ok());
    }
}
