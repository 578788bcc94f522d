//! The command line: exit statuses, messages, files and streams, `gmir test`, and the README's commands.

mod support;

use pretty_assertions::assert_eq;
use std::fs::{self, read_to_string};
use std::path::Path;
use std::process::Command;
use support::{GMIR, Ran, root, run, run_command};

const EXAMPLE: &str = include_str!("../examples/pixels.mir");
const ADD_ZERO: &str = "# RUN: gmir combine -mtriple=aarch64\n---\nname: f\nlegalized: true\nbody: |\n  bb.0:
    %0:_(s32) = COPY $w0\n    %1:_(s32) = G_CONSTANT i32 0\n    %2:_(s32) = G_ADD %0, %1\n    $w0 = COPY %2\n...\n";

/// Runs a script in a folder, with the binary under test on the path.
fn shell(folder: &Path, script: &str) -> Ran {
    let path = format!("{}:{}", Path::new(GMIR).parent().unwrap().display(), std::env::var("PATH").unwrap());
    run_command(Command::new("sh").args(["-ec", script]).env("PATH", path).current_dir(folder), "")
}

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    folder
}

#[track_caller]
fn assert_fails(ran: Ran, status: i32, words: &[&str]) {
    let said = ran.stderr + &ran.stdout;
    assert_eq!(ran.status, status, "{said}");
    words.iter().for_each(|word| assert!(said.contains(word), "no `{word}` in: {said}"));
}

#[test]
fn bad_input_is_status_2_with_its_line_and_cause() {
    let cases: [(&str, &str, &[&str]); 9] = [
        ("%2:_(s32)", "%2:_(s64)", &["<stdin>:9", "G_ADD %0, %1", "is s32", "s64"]),
        ("%0, %1", "%0, %7:_(s32)", &["<stdin>:9", "%7 is never defined"]),
        ("%0, %1", "%0", &["<stdin>:9", "2 operand(s)"]),
        ("i32 0", "i64 0", &["<stdin>:8", "cannot hold"]),
        ("%0:_(s32)", "%0:_(s65536)", &["<stdin>:7", "65535 bits"]),
        ("%0:_(s32)", "%0:_(<4096 x s32>)", &["<stdin>:7", "4095 lanes"]),
        ("  bb.0:", "\tbb.0:", &["<stdin>:6", "tab"]),
        (" -mtriple=aarch64", "", &["no target", "--mtriple"]),
        ("=aarch64", "=x86_64", &["x86_64", "aarch64"]),
    ];
    for (old, new, words) in cases {
        assert_fails(run("gmir combine", &ADD_ZERO.replace(old, new)), 2, words);
    }
    let carry = ADD_ZERO.replace("%2:_(s32) = G_ADD", "%2:_(s32), %3:_(<2 x s1>) = G_USUBO");
    assert_fails(run("gmir combine", &carry), 2, &["<stdin>:9", "lanes differ"]);
    assert_fails(run("gmir combine", ""), 2, &["no MIR"]);
    assert_fails(run("gmir combine", "define void @f() {\n  ret void\n}\n"), 2, &["llc -stop-after=legalizer"]);
    assert_fails(run("gmir combine absent.mir", ""), 2, &["absent.mir"]);
    assert_fails(run("gmir combine --function g", ADD_ZERO), 2, &["no function `g`"]);
    assert_fails(run("gmir combine --disable-rule nonesuch", ADD_ZERO), 2, &["nonesuch"]);
    assert_fails(
        run("gmir combine", &format!("# RUN: llc -mtriple=amdgcn\n{ADD_ZERO}")),
        2,
        &["disagree", "--mtriple"],
    );
}

#[test]
fn a_file_that_is_not_text_or_too_large_is_refused() {
    let folder = folder_with(&[]);
    fs::write(folder.path().join("latin.mir"), b"---\n# gr\xf6\xdfe\n").unwrap();
    fs::write(folder.path().join("x.bc"), b"BC\xc0\xde\x35\x14").unwrap();
    fs::File::create(folder.path().join("huge.mir")).unwrap().set_len(2 << 30).unwrap();
    assert_fails(shell(folder.path(), "gmir combine latin.mir"), 2, &["latin.mir", "line 2", "UTF-8"]);
    assert_fails(shell(folder.path(), "gmir combine x.bc"), 2, &["UTF-8"]);
    assert_fails(shell(folder.path(), "gmir combine huge.mir"), 2, &["1 GiB"]);
}

#[test]
fn what_cannot_be_lowered_is_status_1_unless_told_to_keep_going() {
    let line = "gmir combine --disable-rule plan_lanes";
    assert_fails(run(line, EXAMPLE), 1, &["mirror", "G_SHUFFLE_VECTOR"]);
    let ran = run(&format!("{line} --keep-going"), EXAMPLE);
    assert!(ran.stderr.contains("warning"), "{}", ran.stderr);
    let output = ran.ok();
    assert_eq!(output.matches("failedISel:      true").count(), 2);
    assert!(output.contains("G_FCMGT"));
}

#[test]
fn statistics_and_the_log_name_the_rules_that_fired() {
    let folder = folder_with(&[("x.mir", EXAMPLE)]);
    let ran = shell(folder.path(), "gmir combine x.mir -v --stats s.json -o y.mir");
    assert!(ran.stderr.contains("plan_lanes"), "{}", ran.stderr);
    let stats: serde_json::Value =
        serde_json::from_str(&read_to_string(folder.path().join("s.json")).unwrap()).unwrap();
    assert!(["read", "legalize", "combine", "write"].iter().all(|phase| stats["seconds"][phase].is_f64()));
    assert_eq!((&stats["functions"], &stats["rules"]["plan_lanes"]), (&4.into(), &2.into()));
}

#[test]
fn the_output_may_be_the_input_or_a_link_to_it() {
    let folder = folder_with(&[("x.mir", EXAMPLE)]);
    let script = "chmod 640 x.mir; ln -s x.mir link; gmir combine link -o link; test -L link; stat -c %a x.mir; ls -A";
    assert_eq!(shell(folder.path(), script).ok(), "640\nlink\nx.mir\n");
    assert_eq!(read_to_string(folder.path().join("x.mir")).unwrap(), run("gmir combine", EXAMPLE).ok());
}

#[test]
fn statistics_never_replace_the_input_or_the_output() {
    let folder = folder_with(&[("x.mir", EXAMPLE)]);
    assert_fails(shell(folder.path(), "gmir combine x.mir --stats ./x.mir -o y.mir"), 2, &["--stats"]);
    assert_fails(shell(folder.path(), "gmir combine x.mir --stats y.mir -o y.mir"), 2, &["--stats"]);
    assert_eq!(read_to_string(folder.path().join("x.mir")).unwrap(), EXAMPLE);
}

#[test]
fn a_failure_leaves_the_old_output_and_nothing_else() {
    let cut = &EXAMPLE[..EXAMPLE.rfind("    $q0 = COPY").unwrap()];
    let folder = folder_with(&[("x.mir", EXAMPLE), ("cut.mir", cut), ("y.mir", "old\n")]);
    assert_fails(shell(folder.path(), "gmir combine cut.mir -o y.mir"), 2, &["cut.mir", "cut short"]);
    // A limit on file size stands in for a full disk.
    assert_fails(shell(folder.path(), "trap '' XFSZ; ulimit -f 2; gmir combine x.mir -o y.mir"), 2, &["cannot write"]);
    assert_fails(shell(folder.path(), "gmir combine x.mir > /dev/full"), 2, &["No space"]);
    assert_eq!(shell(folder.path(), "cat y.mir; ls -A").ok(), "old\ncut.mir\nx.mir\ny.mir\n");
}

#[test]
fn an_interrupt_leaves_the_old_output() {
    let folder = folder_with(&[("y.mir", "old\n")]);
    let script =
        "mkfifo x.mir; gmir combine x.mir -o y.mir & exec 3> x.mir; echo --- >&3; kill $!; wait; cat y.mir; ls -A";
    assert_eq!(shell(folder.path(), script).ok(), "old\nx.mir\ny.mir\n");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = folder_with(&[("x.mir", &format!("{EXAMPLE}{}", "# padding\n".repeat(100_000)))]);
    let ran = shell(folder.path(), "(gmir combine x.mir; echo $? >&2) | head -c 3");
    assert_eq!((&*ran.stdout, &*ran.stderr), ("---", "0\n"));
}

#[test]
fn a_fixture_is_blessed_then_passes_then_shows_a_diff() {
    let folder = folder_with(&[("f.mir", ADD_ZERO)]);
    let test = |script: &str| shell(folder.path(), script);
    assert_fails(test("gmir test ."), 1, &["--bless"]);
    assert_eq!(test("gmir test . --bless > /dev/null; gmir test .").ok(), "1 passed, 0 failed\n");
    assert_fails(test("sed 's/i32 0/i32 5/' f.mir > g.mir; gmir test ."), 1, &["g.mir", "+     %2:_(s32) = G_ADD"]);
    for directive in ["FIRES: plan_lanes", "NEVER: nonesuch", "EMITS: G_ADD", "OMITS: COPY"] {
        let name = directive.split(' ').nth(1).unwrap();
        assert_fails(test(&format!("echo '# {directive}' | cat - f.mir > g.mir; gmir test g.mir --bless")), 1, &[name]);
    }
}

#[test]
fn a_rule_file_is_loaded_or_its_fault_shown() {
    let mir = ADD_ZERO.replace("G_CONSTANT i32 0", "G_BSWAP %0").replace("G_ADD %0, %1", "G_XOR %0, %1");
    let rules =
        [("good.rules", "(rule mine (xor ?x (bswap ?x)) = ?x)"), ("bad.rules", "\n(rule mine (add ?x 0) = ?y)")];
    let folder =
        folder_with(&[("x.mir", &mir), rules[0], rules[1], ("typo.rules", "(rule r (add ?x 0) = ?x :on nen)")]);
    assert!(shell(folder.path(), "gmir combine x.mir --rules good.rules").ok().contains("$w0 = COPY %0"));
    assert_fails(shell(folder.path(), "gmir combine x.mir --rules bad.rules"), 2, &["bad.rules:2", "?y"]);
    assert_fails(shell(folder.path(), "gmir combine x.mir --rules typo.rules"), 2, &["typo.rules:1", "`nen`"]);
}

#[test]
fn a_rule_yields_to_its_rival_under_the_fast_effort_only() {
    let mir = ADD_ZERO.replace("G_CONSTANT i32 0", "G_BSWAP %0");
    let rules = "(rule second (add ?x (bswap ?x)) = (xor ?x (bswap ?x)) :unless first)
        (rule first (add ?x (bswap ?x)) = (or ?x (bswap ?x)))
        (rule onward (or ?x (bswap ?x)) = (and ?x (bswap ?x)) :unless first)";
    let folder =
        folder_with(&[("x.mir", &mir), ("x.rules", rules), ("typo.rules", &rules.replace("s first", "s frist"))]);
    let fired = |flags: &str| {
        let log = shell(folder.path(), &format!("gmir combine x.mir --rules x.rules -v {flags}")).stderr;
        ["first", "second", "onward"].map(|name| log.contains(name))
    };
    assert_eq!(fired(""), [true, false, false]);
    assert_eq!(fired("--disable-rule first"), [false, true, false]);
    assert_eq!(fired("--effort saturate"), [true, true, true]);
    assert_fails(shell(folder.path(), "gmir combine x.mir --rules typo.rules"), 2, &["typo.rules:1", "`frist`"]);
}

#[test]
fn there_are_completions_and_examples() {
    assert!(run("gmir completions bash", "").ok().contains("--keep-going"));
    assert!(run("gmir --help", "").ok().contains("gmir combine x.mir"));
}

/// The fenced blocks of a page that are in this language.
fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// Runs the README's blocks that do, or do not, need LLVM. The one that runs the tests is left out.
fn run_readme(with_llvm: bool) -> tempfile::TempDir {
    let folder = folder_with(&[]);
    std::os::unix::fs::symlink(root().join("examples"), folder.path().join("examples")).unwrap();
    for block in blocks(include_str!("../README.md"), "sh").filter(|block| !block.contains("test-all")) {
        if block.contains("-22") == with_llvm {
            shell(folder.path(), &block.replace("cargo run --release --", "gmir")).ok();
        }
    }
    folder
}

#[test]
fn the_readme_combines_its_example() {
    assert!(read_to_string(run_readme(false).path().join("combined.mir")).unwrap().contains("G_ZIP1"));
}

#[test]
#[ignore = "needs LLVM"]
fn the_readme_compiles_its_example() {
    let folder = run_readme(true);
    assert!(read_to_string(folder.path().join("x.s")).unwrap().contains("urhadd"));
    assert!(folder.path().join("pixels.o").exists());
}

#[test]
#[ignore = "needs z3"]
fn the_manual_shows_rules_that_hold() {
    let folder = folder_with(&[("mine.rules", blocks(include_str!("../docs/rules.md"), "lisp").next().unwrap())]);
    fs::write(folder.path().join("x.mir"), EXAMPLE).unwrap();
    let ran = shell(folder.path(), blocks(include_str!("../docs/rules.md"), "sh").next().unwrap());
    assert!(ran.ok().contains("2 proved"));
}
