//! Drawn functions before and after combining, and mutations of the results. `GMIR_CASES` sets how many are drawn.

use crate::generator::Generator;
use crate::support::run;
use crate::{count, parse, verdicts};
use gmir_combiner::{Book, Combiner, Effort};
use gmir_ir::{Function, Layout, Module};
use gmir_legalizer::{Machine, Request};
use gmir_prover::{Ending, Inputs, interpret, mix};

const AARCH64: (Layout, &str) = (Layout::AArch64, "-mtriple=aarch64 -mattr=+fullfp16");
const AMDGPU: (Layout, &str) = (Layout::Amdgpu, "-mtriple=amdgcn-amd-amdhsa -mcpu=gfx900");

fn drawn(layout: Layout, count: u64) -> String {
    let count = std::env::var("GMIR_CASES").map_or(count, |count| count.parse().unwrap());
    let mut generator = Generator::new(layout);
    (0..count).map(|seed| generator.function(seed)).collect()
}

/// A seed for whose inputs the first function has one behaviour, and the second has another.
fn told_apart(before: &Function, after: &Function) -> Option<u64> {
    (0..12).find(|seed| {
        let mut inputs = Inputs { seed: Some(*seed), ..Inputs::default() };
        // The two pointers are the same, overlap, or lie apart.
        let names = if before.layout == Layout::AArch64 { ["x0", "x1"] } else { ["vgpr0_vgpr1", "vgpr2_vgpr3"] };
        for (name, address) in names.into_iter().zip([0x1000, [0x1000, 0x1010, 0x2000][*seed as usize % 3]]) {
            inputs.set_register(before, name, address, false).unwrap();
        }
        let [old, new] = [before, after].map(|function| interpret(function, Default::default(), &inputs, 2000));
        let is_wrong = |(place, byte): (_, &Option<u8>)| {
            byte.is_some() && new.stored.get(place).is_some_and(|other| other != byte)
        };
        let is_missing = |(place, byte): (&(u32, u64), &Option<u8>)| {
            byte.is_some_and(|byte| byte != inputs.byte(*place)) && !new.stored.contains_key(place)
        };
        let differs = old.stored.iter().any(|stored| is_wrong(stored) || is_missing(stored));
        old.ending == Ending::Returned
            && !old.has_chosen
            && (matches!(new.ending, Ending::Undefined(_)) || new.ending == Ending::Returned && differs)
    })
}

fn combining_keeps_behaviour(machine: (Layout, &str), flags: &str) {
    let before = drawn(machine.0, 80);
    assert_refines(machine, &before, &run(&format!("gmir combine {} {flags}", machine.1), &before).ok());
}

fn assert_refines((layout, target): (Layout, &str), before: &str, after: &str) {
    for (old, new) in parse(before, layout).iter().zip(parse(after, layout)) {
        let mut both = String::new();
        [old, &new].iter().for_each(|function| function.write(&mut both));
        assert_eq!(told_apart(old, &new), None, "{both}");
    }
    let verdicts = verdicts(before, after, &format!("{target} --timeout 3"));
    assert_eq!(verdicts.iter().find(|entry| entry["verdict"] == "refuted"), None);
    assert!(
        count(&verdicts, "proved") * 4 >= verdicts.len() * 3,
        "{} of {} are proved",
        count(&verdicts, "proved"),
        verdicts.len()
    );
}

#[test]
#[ignore = "needs z3"]
fn combining_keeps_behaviour_on_aarch64() {
    combining_keeps_behaviour(AARCH64, "");
}

#[test]
#[ignore = "needs z3"]
fn saturating_keeps_behaviour() {
    combining_keeps_behaviour(AARCH64, "--effort saturate");
}

#[test]
#[ignore = "needs z3"]
fn combining_keeps_behaviour_on_amdgpu() {
    combining_keeps_behaviour(AMDGPU, "");
}

#[test]
#[ignore = "needs z3"]
fn combining_in_regions_keeps_behaviour() {
    let before = drawn(AARCH64.0, 80);
    let module = Module::new(&before).unwrap();
    let request = Request { triple: Some("aarch64".into()), features: Some("+fullfp16".into()), ..Request::default() };
    let machine = Machine::resolve(&request, &module).unwrap();
    let mut functions = module.functions(machine.layout()).unwrap();
    let mut combiner = Combiner::new(Book::builtin(), Effort::Fast);
    for (size, function) in (1..12).cycle().zip(&mut functions) {
        let target = machine.target(&module, function).unwrap();
        combiner.region_size = size;
        combiner.combine(function, &target).unwrap();
    }
    let after = module.write(&functions);
    assert_ne!(after, run(&format!("gmir combine {}", AARCH64.1), &before).ok());
    assert_refines(AARCH64, &before, &after);
}

const SWAPS: [(&str, &str); 20] = [
    ("G_ADD ", "G_SUB "),
    ("G_SUB ", "G_ADD "),
    ("G_AND ", "G_OR "),
    ("G_OR ", "G_XOR "),
    ("G_XOR ", "G_OR "),
    ("G_LSHR ", "G_ASHR "),
    ("G_SEXT ", "G_ZEXT "),
    ("G_ZEXT ", "G_ANYEXT "),
    ("G_SEXTLOAD ", "G_ZEXTLOAD "),
    ("G_SMAX ", "G_UMAX "),
    ("G_FADD ", "G_FSUB "),
    ("G_FNEG ", "G_FABS "),
    ("G_ZIP1 ", "G_TRN1 "),
    ("G_FCMGT ", "G_FCMGE "),
    ("intpred(ult)", "intpred(ule)"),
    ("intpred(sgt)", "intpred(ugt)"),
    ("intpred(eq)", "intpred(ne)"),
    ("floatpred(ol", "floatpred(ul"),
    ("shufflemask(1,", "shufflemask(0,"),
    ("shufflemask(2,", "shufflemask(3,"),
];

/// A line with another opcode, predicate, mask lane or constant, or without its store.
fn mutated(line: &str) -> Option<String> {
    if let Some((head, number)) = line.rsplit_once(' ').filter(|_| line.contains("G_CONSTANT")) {
        return Some(format!("{head} {}", number.parse::<i64>().ok()? ^ 1));
    }
    let swap = SWAPS.iter().find(|(from, _)| line.contains(from)).map(|(from, to)| line.replace(from, to));
    swap.or(line.contains("G_STORE").then(String::new))
}

#[test]
#[ignore = "needs z3"]
fn no_mutation_that_a_run_can_tell_apart_is_proved() {
    let (layout, target) = AARCH64;
    let before = drawn(layout, 500);
    let correct = run(&format!("gmir combine {target}"), &before).ok();
    let mutate = |(seed, document): (u64, &str)| {
        let mut lines: Vec<String> = document.lines().map(String::from).collect();
        // Constants are many, and would crowd out the rest.
        let is_wanted = |line: &str| line.contains("G_CONSTANT") == seed.is_multiple_of(3) && mutated(line).is_some();
        let places: Vec<usize> = (0..lines.len()).filter(|index| is_wanted(&lines[*index])).collect();
        let any = || lines.iter().position(|line| mutated(line).is_some()).unwrap();
        let place = places.get(mix(seed, 0) as usize % places.len().max(1)).copied().unwrap_or_else(any);
        lines[place] = mutated(&lines[place]).unwrap();
        lines.join("\n") + "\n"
    };
    let after: String = (0..).zip(correct.split_inclusive("...\n")).map(mutate).collect();
    let (verdicts, mut different, mut refuted) = (verdicts(&before, &after, &format!("{target} --timeout 3")), 0, 0);
    for ((old, new), entry) in parse(&before, layout).iter().zip(parse(&after, layout)).zip(&verdicts) {
        if told_apart(old, &new).is_some() {
            assert_ne!(entry["verdict"], "proved", "{}", old.name);
            (different, refuted) = (different + 1, refuted + usize::from(entry["verdict"] == "refuted"));
        }
    }
    println!("{} mutations: a run tells {different} apart, of which {refuted} are refuted", verdicts.len());
    assert!(different * 3 > verdicts.len() && refuted * 10 > different * 9);
}
