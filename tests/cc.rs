//! `gmir cc` against clang itself: the same files come out, and the programs behave alike under qemu.

mod support;

use pretty_assertions::assert_eq;
use std::fs;
use std::process::Command;
use support::{GMIR, Ran, run_command};

const AARCH64: &str = "--target=aarch64-linux-gnu";

/// A folder with a copy of the sources in tests/cc, and a temporary folder of its own. The number is LLVM's version.
struct Project(tempfile::TempDir, u32);

impl Project {
    fn for_each_llvm() -> impl Iterator<Item = Project> {
        [22, 19].into_iter().inspect(|version| println!("with LLVM {version}")).map(Project::new)
    }

    fn new(version: u32) -> Project {
        let project = Project(tempfile::TempDir::with_prefix("cc $\"test").unwrap(), version);
        fs::create_dir(project.0.path().join("tmp")).unwrap();
        for source in support::root().join("tests/cc").read_dir().unwrap().map(Result::unwrap) {
            fs::copy(source.path(), project.0.path().join(source.file_name())).unwrap();
        }
        project
    }

    /// Runs a shell command in the folder. `$CC` is `gmir cc` for AArch64, and fails where it would do without gmir.
    /// `$V` is the version.
    fn sh(&self, line: &str) -> Ran {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).current_dir(self.0.path()).env("TMPDIR", self.0.path().join("tmp"));
        shell.env("GMIR", GMIR).env("CC", format!("{GMIR} cc --gmir-strict {AARCH64}"));
        shell.env("V", self.1.to_string()).env("GMIR_LLVM", format!("/usr/lib/llvm-{}", self.1));
        let ran = run_command(&mut shell, "");
        assert_eq!(self.0.path().join("tmp").read_dir().unwrap().count(), 0, "`{line}` left temporary files");
        ran
    }

    /// Builds a program with gmir and with clang, and checks that both behave alike on each `-cpu`.
    /// Gives the last run, and gmir's report.
    fn compare(&self, arguments: &str, cpus: &[&str]) -> (Ran, String) {
        let built = self.sh(&format!("$CC --gmir-report {arguments} -static -o ours"));
        assert_eq!(built.status, 0, "{}", built.stderr);
        self.sh(&format!("clang-$V {AARCH64} -fuse-ld=lld {arguments} -static -o clangs")).ok();
        let runs = cpus.iter().map(|cpu| {
            let [ours, clangs] =
                ["ours", "clangs"].map(|it| self.sh(&format!("ulimit -c 0; qemu-aarch64 -cpu {cpu} {it}")));
            assert_eq!((ours.status, &ours.stdout), (clangs.status, &clangs.stdout), "{arguments}: {}", ours.stderr);
            ours
        });
        (runs.collect::<Vec<_>>().pop().unwrap(), built.stderr)
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn variadic_functions_at_every_level() {
    for project in Project::for_each_llvm() {
        for level in ["-O0", "-O1 -g", "-O2", "-Os -fno-pic", "-O3 -g -ffunction-sections"] {
            let (ran, report) = project.compare(&format!("{level} variadic.c"), &["max"]);
            assert_eq!(ran.ok(), "78 7.5\n");
            assert_has(&report, "sum: left to llc");
            assert_has(&report, "main: combined");
        }
    }
}

#[test]
#[ignore = "needs LLVM, qemu and libstdc++ for AArch64"]
fn exceptions_are_caught() {
    for project in Project::for_each_llvm() {
        let (ran, report) = project.compare("--driver-mode=g++ -O2 throw.cpp", &["max"]);
        assert_eq!(ran.ok(), "unwound\ncaught 21\n");
        assert_has(&report, "main: left to llc");
    }
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn a_smashed_stack_aborts() {
    for project in Project::for_each_llvm() {
        let (ran, _) = project.compare("-O2 -fstack-protector-strong smash.c", &["max"]);
        assert_has(&ran.stderr, "stack smashing detected");
    }
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn guaranteed_tail_calls_pop_their_arguments() {
    for project in Project::for_each_llvm() {
        let (ran, report) = project.compare("-O1 -Xclang -disable-llvm-passes tail.ll", &["max"]);
        assert_eq!(ran.ok(), "3000007\n");
        assert_has(&report, "narrow: left to llc");
        assert_has(&report, "main: combined");
        let fast =
            "sed s/tailcc/fastcc/g tail.ll | $CC -O1 -Xclang -disable-llvm-passes --gmir-llc=-tailcallopt -x ir -";
        assert_eq!(project.sh(&format!("{fast} -static && qemu-aarch64 a.out")).ok(), "3000007\n");
    }
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn sme_kernels_and_their_callers_share_a_file() {
    for project in Project::for_each_llvm() {
        let cpus = [16, 64].map(|bytes| format!("max,sme=on,sme_fa64=off,sme-default-vector-length={bytes}"));
        let flags = "-O2 -march=armv8-a+sme -fno-unwind-tables -fno-asynchronous-unwind-tables sme.c";
        let (ran, report) = project.compare(flags, &[&cpus[0], &cpus[1]]);
        assert_has(&ran.ok(), "64 bytes");
        for function in ["load_rows", "store_rows", "hash"] {
            assert_has(&report, &format!("{function}: combined"));
        }
    }
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn outer_products_of_bfloat_are_told_from_those_of_halves() {
    let flags = "-march=armv8-a+sme+sve bfloat.c";
    let (project, cpu) = (Project::new(22), ["max,sme=on,sme_fa64=off"]);
    let (ran, report) = project.compare(&format!("-O2 -g {flags}"), &cpu);
    assert!(!ran.ok().starts_with("0 "));
    assert_has(&report, "products: combined");
    assert_has(&report, "mixed: left to llc");
    // Without optimization its vectors are on the stack, where the translator cannot have them.
    let (_, report) = project.compare(&format!("-O0 {flags}"), &cpu);
    assert_has(&report, "products: left to llc");
    assert_has(&report, "run: combined");
}

#[test]
#[ignore = "needs LLVM"]
fn a_function_that_is_half_translated_leaves_the_others_to_gmir() {
    for project in Project::for_each_llvm() {
        let built = project.sh("$CC --gmir-report -O2 -march=armv8-a+sme -c unfinished.c");
        assert_has(&built.stderr, "halves: combined");
        assert_has(&built.stderr, "tuple: left to llc");
        built.ok();
    }
}

#[test]
#[ignore = "needs LLVM, qemu and make"]
fn make_builds_a_project() {
    for project in Project::for_each_llvm() {
        let make = "make -s CC=\"$CC\"";
        assert_eq!(project.sh(&format!("{make} && qemu-aarch64 words")).ok(), "4 words, twice 8\n");
        assert_has(&project.sh("cat count.d").ok(), "count.o: count.c words.h");
        assert_has(
            &project.sh("llvm-dwarfdump-$V --verify words >/dev/null && llvm-dwarfdump-$V count.o").ok(),
            "count_words",
        );
        let edit = "sed -i s/twice/doubled/ words.h && touch -d tomorrow words.h";
        assert_eq!(project.sh(&format!("{edit} && {make} && qemu-aarch64 words")).ok(), "4 words, doubled 8\n");
        project.compare("-O2 words.c count.c twice.S", &["max"]);
    }
}

#[test]
#[ignore = "needs LLVM"]
fn outputs_are_named_as_clang_names_them() {
    for project in Project::for_each_llvm() {
        let made =
            project.sh("$CC -c words.c count.c && $CC -S count.c && $CC -O2 -emit-mir -c count.c && ls *.o *.s *.mir");
        assert_eq!(made.ok(), "count.mir\ncount.o\ncount.s\nwords.o\n");
        assert_has(&project.sh("$GMIR combine count.mir").ok(), "count_words");
        assert_has(&project.sh("$CC -E words.c").ok(), "\"twice\"");
        assert_has(&project.sh("$CC --version").ok(), "clang version");
        assert_has(
            &project.sh("$CC -O2 -fdata-sections -ffunction-sections -S -o - -xc - <count.c").ok(),
            ".text.count_words",
        );
    }
}

#[test]
#[ignore = "needs LLVM"]
fn opencl_becomes_a_code_object() {
    for project in Project::for_each_llvm() {
        for cpu in ["gfx900", "gfx1100"] {
            let flags = format!("--target=amdgcn-amd-amdhsa -mcpu={cpu} -nogpulib -O2 kernel.cl");
            let built =
                project.sh(&format!("$GMIR cc --gmir-strict --gmir-report {flags} && llvm-objdump-$V -d a.out"));
            assert_has(
                &built.stderr,
                if (project.1, cpu) == (19, "gfx1100") { "scale: left to llc" } else { "scale: combined" },
            );
            assert_has(&built.ok(), "s_endpgm");
            let count = "-S -o - | grep user_sgpr_count";
            let clangs = project.sh(&format!("clang-$V -mllvm -global-isel {flags} {count}")).ok();
            assert_eq!(project.sh(&format!("$GMIR cc {flags} {count}")).ok(), clangs);
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn a_function_keeps_its_own_features() {
    for project in Project::for_each_llvm() {
        let source =
            "__attribute__((target(\"sve\"))) long lanes(void) { long n; asm(\"cntb %0\" : \"=r\"(n)); return n; }";
        project.sh(&format!("echo '{source}' | $CC -march=armv9-a+nosve -O2 -c -xc -")).ok();
    }
}

#[test]
#[ignore = "needs LLVM"]
fn errors_are_clangs_and_stop_only_their_file() {
    for project in Project::for_each_llvm() {
        let ran = project.sh("echo 'int f(void) { return x; }' >bad.c; $CC -c bad.c count.c");
        assert_eq!(ran.status, 1);
        assert_has(&ran.stderr, "bad.c:1:22: error");
        assert_eq!(project.sh("$CC bad.c count.c; ls *.o a.out").stdout, "count.o\n");

        let ran =
            project.sh(&format!("echo 'void f(void) {{ asm(\"nonsense\"); }}' >asm.c; $GMIR cc {AARCH64} -c asm.c"));
        assert_eq!(ran.status, 1);
        assert_has(&ran.stderr, "asm.c:1:20: error: unrecognized instruction mnemonic");
        assert_has(&project.sh("$CC --no-such-flag count.c").stderr, "unknown argument");
    }
}

#[test]
#[ignore = "needs LLVM"]
fn what_gmir_cannot_compile_goes_to_clang_with_a_warning() {
    for project in Project::for_each_llvm() {
        for (flags, cause) in [
            ("--target=x86_64-linux-gnu", "the target is x86_64"),
            ("-fstack-usage", "no equivalent of -fstack-usage"),
            ("--gmir-llc=-no-such-flag", "-no-such-flag"),
        ] {
            let ran = project.sh(&format!("$GMIR cc {AARCH64} {flags} -c count.c && llvm-nm-$V count.o && rm count.o"));
            assert_has(&ran.stderr, cause);
            assert_has(&ran.ok(), "count_words");
            assert_ne!(project.sh(&format!("$CC {flags} -c count.c")).status, 0);
        }
    }
}

#[test]
#[ignore = "needs LLVM"]
fn standard_input_survives_a_failure_of_llc() {
    for project in Project::for_each_llvm() {
        let line = format!("$GMIR cc {AARCH64} --gmir-llc=-no-such-flag -S -o - -xc - <count.c");
        assert_has(&project.sh(&line).ok(), "count_words:");
    }
}

#[test]
fn a_missing_llvm_is_named() {
    let ran = Project::new(22).sh("GMIR_LLVM=tmp $CC -c count.c");
    assert_eq!(ran.status, 2);
    assert_has(&ran.stderr, "cannot find clang and llc in tmp");
}
