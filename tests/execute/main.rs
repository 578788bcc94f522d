//! Runs gmir's AArch64 code under qemu: fixtures, generated functions, and traps with known results.

mod kernels;
#[path = "../support/mod.rs"]
mod support;

use kernels::{Dice, Kernel, UNDEFINED};
use pretty_assertions::assert_eq;
use std::fs::read_to_string;
use support::{LLC, code, execute, files, mir_of, resume, run};

const INPUTS: (&str, &str) = ("inputs.h", include_str!("inputs.h"));

/// The cases whose three builds, named `ours_N`, `first_N` and `second_N`, disagree. See compare.c.
fn wrong_ones([ours, first, second]: [String; 3], cases: &str) -> Vec<String> {
    let driver = ("compare.c", include_str!("compare.c"));
    let sources = [INPUTS, ("cases.h", cases), driver, ("a.s", &ours), ("b.s", &first), ("c.s", &second)];
    let ran = execute(&sources, "max");
    assert_eq!(ran.stdout.lines().count(), cases.lines().count(), "it stopped after {:?}", ran.stdout.lines().last());
    ran.stdout.lines().filter_map(|line| line.strip_prefix("wrong ")).map(str::to_owned).collect()
}

/// The names of the registers that follow `marker`, as compare.c takes them.
fn registers(mir: &str, marker: &str) -> String {
    mir.split(marker).skip(1).map(|rest| format!("{} ", &rest[..2])).collect()
}

/// A function with its undefined bits made zero, or for `variant` 1 made different.
fn defined(mir: &str, variant: usize) -> String {
    let fill = |line: &str| match line.split_once(" = G_IMPLICIT_DEF").and_then(|(def, _)| def.split_once(":_(s")) {
        Some((name, bits)) => format!("{name}:_(s{bits} = G_CONSTANT i{} -{variant}\n", bits.trim_end_matches(')')),
        None => line.replace("undef", ["0", "1"][variant]).replace("G_ANYEXT", ["G_ZEXT", "G_SEXT"][variant]) + "\n",
    };
    mir.lines().map(fill).collect()
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn fixtures_compute_what_their_inputs_do() {
    // With these, a function needs more than registers and a little memory, or may not return.
    let unfit =
        ["--- |", "@", "G_PHI", "G_INTTOPTR", "%stack", "(p0) = G_LOAD", "BLR", "G_BRINDIRECT", "-mattr", "-mcpu"];
    let (mut functions, mut cases) = (Vec::new(), String::new());
    for path in files("fixtures/aarch64", "mir") {
        let text = read_to_string(&path).unwrap();
        let mir: String = text.lines().filter(|line| !line.starts_with('#')).map(|line| format!("{line}\n")).collect();
        let is_plain = !unfit.iter().any(|word| text.contains(word)) && mir.contains("legalized: true");
        if let [_, function] = mir.split("\nname:").collect::<Vec<_>>()[..]
            && is_plain
            && function.contains("RET_ReallyLR")
        {
            let is_tame =
                ["nnan", "ninf", "nsz", "G_FADD", "G_FSUB", "G_FM", "G_FDIV"].iter().any(|it| mir.contains(it));
            let (pointers, results) = (registers(&mir, "(p0) = COPY $"), registers(&mir, "implicit $"));
            cases +=
                &format!("CASE({}, {path:?}, {pointers:?}, {results:?}, {})\n", functions.len(), u8::from(is_tame));
            functions.push(function.split_once('\n').unwrap().1.to_owned());
        }
    }
    assert!(functions.len() > 100);
    let module = |prefix: &str| -> String {
        functions.iter().enumerate().map(|(index, rest)| format!("---\nname: {prefix}_{index}\n{rest}")).collect()
    };
    let ours = resume(&run("gmir combine -mtriple=aarch64", &module("ours")).ok(), "-mtriple=aarch64");
    let theirs = |prefix: &str, variant: usize| {
        // LLVM's own combiner stays out of it: it turns a byte store with a write-back into a word store.
        let plain = "-aarch64postlegalizercombiner-disable-rule=*";
        let llc = format!("{LLC} {plain} -mtriple=aarch64 -start-before=legalizer -x mir -o -");
        run(&llc, &defined(&module(prefix), variant)).ok()
    };
    assert_eq!(wrong_ones([ours, theirs("first", 0), theirs("second", 1)], &cases), [""; 0]);
}

/// Compiles generated functions through gmir and this LLVM, and compares them with SelectionDAG's.
fn wrong_kernels(generate: fn(&mut Dice) -> Kernel, llvm: u8, damage: fn(String) -> String) -> Vec<String> {
    let mut dice = Dice::new(llvm);
    let kernels: Vec<Kernel> = (0..200).map(|_| generate(&mut dice)).collect();
    let module = |prefix: &str| -> String {
        let define = |(index, Kernel { result, parameters, body, .. }): (usize, &Kernel)| {
            format!("define {result} @{prefix}_{index}({parameters}) #0 {{\n{body}\nret {result} %r\n}}\n")
        };
        let functions: String = kernels.iter().enumerate().map(define).collect();
        format!("target triple = \"aarch64\"\n{functions}attributes #0 = {{ \"target-features\"=\"+fullfp16\" }}\n")
    };
    let llc = LLC.replace("22", &llvm.to_string());
    // What this LLVM cannot legalize stays marked `failedISel`, and needs the fallback.
    let lenient = llc.replace("abort=1", "abort=2");
    let before = run(&format!("{lenient} -stop-after=legalizer -o -"), &module("ours"));
    let once = run("gmir combine", &before.stdout).ok();
    let twice = run("gmir combine", &once).ok();
    let finish =
        |mir: &str| run(&format!("{lenient} -verify-machineinstrs -start-before=regbankselect -x mir -o -"), mir);
    let (ours, again) = (finish(&damage(once)), finish(&twice).ok());
    let sizes = |assembly: &str| assembly.split("End function").map(|text| code(text).len()).collect::<Vec<_>>();
    let (first, second) = (sizes(&ours.stdout), sizes(&again));
    let longer: Vec<&str> =
        (0..kernels.len()).filter(|at| second[*at] > first[*at]).map(|at| &*kernels[at].body).collect();
    let [first, second] = [first, second].map(|sizes| sizes.iter().sum::<usize>());
    assert!(second <= first, "combining again made {second} of {first}:\n{}\n{}", longer.join("\n\n"), ours.stderr);
    let fallbacks = |log: &str| log.matches("used fallback path").count();
    assert!(fallbacks(&ours.stderr) <= before.stdout.matches("failedISel:      true").count(), "{}", ours.stderr);

    let theirs = |prefix: &str, lane: &str| run("llc-22 -O2 -o -", &module(prefix).replace(UNDEFINED, lane)).ok();
    let case = |(index, kernel): (usize, &Kernel)| {
        format!(
            "CASE({index}, {:?}, \"\", \"{}0 \", 0)\n",
            kernel.body.replace('\n', "; "),
            ["d", "q"][kernel.bits / 128]
        )
    };
    let cases: String = kernels.iter().enumerate().map(case).collect();
    wrong_ones([ours.ok(), theirs("first", "i32 0"), theirs("second", "i32 1")], &cases)
}

macro_rules! generated {
    ($($name:ident: $generate:ident for $llvm:literal;)*) => {$(
        #[test]
        #[ignore = "needs LLVM and qemu"]
        fn $name() {
            assert_eq!(wrong_kernels(kernels::$generate, $llvm, |mir| mir), [""; 0]);
        }
    )*};
}

generated! {
    shuffles: shuffle for 22;
    shuffles_on_llvm_19: shuffle for 19;
    build_vectors: build_vector for 22;
    build_vectors_on_llvm_19: build_vector for 19;
    fcmps: fcmp for 22;
    fcmps_on_llvm_19: fcmp for 19;
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn the_comparison_notices_a_wrong_opcode() {
    assert!(!wrong_kernels(kernels::shuffle, 22, |mir| mir.replace("G_ZIP1", "G_ZIP2")).is_empty());
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn traps_print_their_stated_results() {
    let (mut assemblies, mut cases, mut stated) = (Vec::new(), String::new(), String::new());
    for (index, path) in files("tests/traps", "ll").iter().enumerate() {
        let ir = read_to_string(path).unwrap();
        for result in ir.lines().filter_map(|line| line.strip_prefix("; prints ")) {
            cases += &format!("CASE({})\n", result.split(':').next().unwrap());
            stated += &format!("{result}\n");
        }
        assemblies.push((format!("{index}.s"), resume(&run("gmir combine", &mir_of(&ir, "after")).ok(), "")));
    }
    let mut sources = vec![INPUTS, ("cases.h", &cases), ("traps.c", include_str!("traps.c"))];
    sources.extend(assemblies.iter().map(|(name, text)| (&**name, &**text)));
    assert_eq!(execute(&sources, "max").ok(), stated);
}
