//! The built-in rules run as compiled code, and a user's are interpreted. Both must do the same.

mod support;

use gmir_combiner::{Book, Combiner, Effort, rule_files};
use gmir_ir::Module;
use gmir_legalizer::{Machine, Request};
use pretty_assertions::assert_eq;

const COPY: &str = "copy_of_";

/// Every built-in rule switched off, and added again as a user's.
fn interpreted() -> Book {
    let mut book = Book::builtin();
    let mut rules: Vec<_> =
        rule_files().flat_map(|(group, text)| gmir_ir::rules::parse(group, text).unwrap()).collect();
    for rule in &mut rules {
        assert!(book.disable(&rule.name));
        rule.rivals.iter_mut().chain([&mut rule.name]).for_each(|name| name.insert_str(0, COPY));
    }
    book.add(rules).unwrap();
    book
}

/// The output for a fixture, and the rules that fired in their order. `None` if it names no target.
fn outcome(combiner: &Combiner, text: &str) -> Option<(String, Vec<String>)> {
    let module = Module::new(text).ok()?;
    let machine = Machine::resolve(&Request::default(), &module).ok()?;
    let (mut functions, mut hits) = (module.functions(machine.layout()).ok()?, Vec::new());
    for function in &mut functions {
        let target = machine.target(&module, function).unwrap();
        if !function.flag("legalized") {
            combiner.legalize(function, &target, &module, &mut hits).ok()?;
        }
        hits.extend(combiner.combine(function, &target).ok()?);
    }
    let names = hits.iter().map(|hit| combiner.book.name(*hit).trim_start_matches(COPY).to_owned());
    Some((module.write(&functions), names.collect()))
}

#[test]
fn compiled_and_interpreted_rules_agree_on_every_fixture() {
    let paths = support::files("fixtures", "mir");
    for effort in [Effort::Fast, Effort::Saturate] {
        let combiners = [Book::builtin(), interpreted()].map(|book| Combiner::new(book, effort));
        let mut compared = 0;
        for path in &paths {
            let text = std::fs::read_to_string(path).unwrap();
            let [compiled, interpreted] = combiners.each_ref().map(|combiner| outcome(combiner, &text));
            assert_eq!(compiled, interpreted, "{} at {effort:?}", path.display());
            compared += usize::from(compiled.is_some());
        }
        assert!(compared * 10 > paths.len() * 9, "only {compared} of {} fixtures ran", paths.len());
    }
}
