//! `gmir explore` and the saturating effort.

mod support;

use pretty_assertions::assert_eq;
use serde_json::Value;
use std::fs;
use std::path::Path;
use std::process::Command;
use support::{GMIR, Ran, run, run_command};

/// 5(a + b) - 4b, which is 5a + b only after distributing.
const MIX: &str = "%2:_(s64) = G_ADD %0, %1
    %3:_(s64) = G_CONSTANT i64 5
    %4:_(s64) = G_MUL %2, %3
    %5:_(s64) = G_CONSTANT i64 2
    %6:_(s64) = G_SHL %1, %5
    %9:_(s64) = G_SUB %4, %6";

/// A function of `%0` and `%1` that returns `%9`.
fn function(name: &str, body: &str) -> String {
    format!(
        "# RUN: llc -mtriple=aarch64\n---\nname: {name}\nlegalized: true\ntracksRegLiveness: true\nbody: |\n  bb.0:\n    \
         liveins: $x0, $x1\n    %0:_(s64) = COPY $x0\n    %1:_(s64) = COPY $x1\n    {body}\n    $x0 = COPY %9\n    \
         RET_ReallyLR implicit $x0\n...\n"
    )
}

fn report(flags: &str, mir: &str) -> Value {
    serde_json::from_str(&run(&format!("gmir explore - --json {flags}"), mir).ok()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Runs a shell command in a folder, with gmir and LLVM 22 first on the PATH.
fn sh(folder: &Path, line: &str) -> Ran {
    let path = format!(
        "{}:/usr/lib/llvm-22/bin:{}",
        Path::new(GMIR).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    run_command(Command::new("sh").args(["-c", line]).current_dir(folder).env("PATH", path), "")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

/// A seeded expression of sums, products and bit operations over `%0` and `%1`.
fn random_body(mut seed: u64) -> String {
    let mut pick = |count: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % count
    };
    let mut lines = vec![format!("%2:_(s64) = G_CONSTANT i64 {}", [1, 2, 3, 5, 8, 63][pick(6)])];
    for result in 3..10 {
        let opcode = ["ADD", "ADD", "SUB", "SUB", "MUL", "AND", "OR", "XOR", "SHL"][pick(9)];
        let operands =
            [if result == 3 { 0 } else { result - 1 - pick(2) }, if opcode == "SHL" { 2 } else { pick(result) }];
        lines.push(format!("%{result}:_(s64) = G_{opcode} %{}, %{}", operands[0], operands[1]));
    }
    lines.join("\n    ")
}

#[test]
fn the_chain_starts_at_the_input_and_names_real_rules() {
    let found = report("", &function("mix", MIX));
    let value = &found["functions"][0]["values"][0];
    assert_eq!((&value["name"], &value["best"]["cost"]), (&"%9".into(), &2.0.into()));
    assert_eq!(value["replaces"], serde_json::json!(["%2", "%4", "%6"]));
    let rules: Vec<&str> = list(&value["chain"]).iter().map(|step| step["rule"].as_str().unwrap()).collect();
    assert!(rules.contains(&"distribute_mul_over_add"), "{rules:?}");
    assert!(rules.iter().all(|rule| found["rules"][rule].is_string()), "{rules:?}");
    assert!(
        list(&value["others"]).iter().all(|form| form["cost"].as_f64() >= Some(2.0) || form["illegal"].is_string())
    );
    assert!(list(&value["graph"]).iter().flat_map(|class| list(&class["nodes"])).any(|node| node["chosen"] == true));
}

#[test]
fn steps_are_marked_as_equalities_or_refinements() {
    let text = |body| run("gmir explore - --value %9", &function("f", body)).ok();
    assert_has(&text("%9:_(s64) = G_SUB %0, %0"), "(sub %0 %0) => 0");
    assert_has(&text("%2:_(s64) = G_CONSTANT i64 0\n    %9:_(s64) = G_ADD %0, %2"), "(add %0 0) = %0");
}

#[test]
fn a_form_that_lost_names_the_feature_that_it_needs() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("my.rules"), "(rule my_min (select (icmp ult ?x ?y) ?x ?y) => (umin ?x ?y))").unwrap();
    let body = "%2:_(s32) = G_ICMP intpred(ult), %0, %1\n    %9:_(s64) = G_SELECT %2, %0, %1";
    fs::write(folder.path().join("f.mir"), function("f", body)).unwrap();
    assert_has(&sh(folder.path(), "gmir explore f.mir --rules my.rules --value 9").ok(), "G_UMIN of s64 needs +cssc");
    assert_has(
        &sh(folder.path(), "gmir explore f.mir --rules my.rules -mattr=+cssc").ok(),
        "%9:_(s64) = G_UMIN %0, %1",
    );
}

#[test]
fn it_says_why_it_stopped() {
    let stop = |flags, body| report(flags, &function("f", body))["functions"][0]["stop"].clone();
    assert_eq!(stop("", "%9:_(s64) = G_ADD %0, %1"), "saturated");
    assert_eq!(stop("--max-iterations 1", MIX), "iteration_limit");
    assert_eq!(stop("--max-nodes 5", MIX), "node_limit");
    assert_eq!(stop("--max-time 0", MIX), "time_limit");
}

#[test]
fn a_wrong_name_is_an_error() {
    for flags in ["--function g", "--value %77", "--value %0", "--max-time never", "-- -O1"] {
        assert_eq!(run(&format!("gmir explore - {flags}"), &function("f", MIX)).status, 2, "{flags}");
    }
}

#[test]
fn rules_that_loop_or_explode_end_at_a_limit() {
    let folder = tempfile::tempdir().unwrap();
    let rules = "(rule grow (add ?x ?y) = (sub (add (add ?x 1) ?y) 1))
                 (rule there (mul ?x ?y) = (neg (mul (neg ?x) ?y)))
                 (rule deeper (sub ?x ?y) => (sub (add ?x ?x) (add ?x ?y)))
                 (rule unselectable (shl ?x #c) = (trunc (shl:s128 (zext:s128 ?x) #c)))";
    fs::write(folder.path().join("wild.rules"), rules).unwrap();
    fs::write(folder.path().join("f.mir"), function("f", MIX)).unwrap();
    assert_has(&sh(folder.path(), "gmir explore f.mir --rules wild.rules").ok(), "stopped by --max-nodes");
    for effort in ["fast", "saturate"] {
        let line = format!(
            "gmir combine f.mir --rules wild.rules --effort {effort} | gmir run - --function f --set '$x0=7' --set '$x1=1000'"
        );
        assert_has(&sh(folder.path(), &line).ok(), "$x0 = s64 0x40b");
    }
}

#[test]
fn a_faulty_rule_is_reported_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("f.mir"), function("f", MIX)).unwrap();
    for (rule, cause) in [
        ("(rule r (add ?x 0) = ?y)", "?y is not bound"),
        ("(rule r (zext ?x) = ?x)", "type"),
        ("(rule r (add ?x:s32 ?y:s64) = (add ?y ?x))", "type"),
        ("(rule r (add ?x 0) = ?x :on aarch46)", "aarch46"),
    ] {
        fs::write(folder.path().join("bad.rules"), format!("; mine\n{rule}\n")).unwrap();
        for command in ["explore", "combine", "test"] {
            let ran = sh(folder.path(), &format!("gmir {command} f.mir --rules bad.rules"));
            assert_ne!(ran.status, 0, "{command}: {rule}");
            let said = ran.stderr + &ran.stdout;
            assert_has(&said, "bad.rules:2");
            assert_has(&said, cause);
        }
    }
}

#[test]
fn saturation_is_reproducible() {
    let mir: String = (0..200).map(|seed| function(&format!("f{seed}"), &random_body(seed))).collect();
    let [one, two] =
        [1, 2].map(|threads| run(&format!("gmir combine --effort saturate --threads {threads}"), &mir).ok());
    assert!(one == two);
}

#[test]
#[ignore = "needs LLVM and qemu"]
fn saturated_code_computes_the_same_and_is_shorter() {
    const COUNT: u64 = 150;
    let mir: String = (0..COUNT).map(|seed| function(&format!("f{seed}"), &random_body(seed))).collect();
    let combined =
        |effort| support::resume(&run(&format!("gmir combine --effort {effort}"), &mir).ok(), "-mtriple=aarch64");
    let (fast, saturated) = (combined("fast"), combined("saturate"));
    assert!(saturated.lines().count() + 20 < fast.lines().count());

    let calls: String = (0..COUNT).map(|seed| format!("long f{seed}(long, long); show(f{seed});")).collect();
    let main = format!(
        "#include <stdio.h>\nvoid show(long (*f)(long, long)) {{ printf(\"%lx %lx\\n\", f(0x1234567089abcdef, -77), f(3, 0x7edcba9876543210)); }}\n\
         int main() {{ {calls} }}"
    );
    let llc = run(&format!("{} -mtriple=aarch64 -start-after=legalizer -x mir -o -", support::LLC), &mir).ok();
    let [theirs, ours] =
        [llc, saturated].map(|code| support::execute(&[("main.c", &main), ("code.s", &code)], "max").ok());
    assert_eq!(ours, theirs);
}

#[test]
#[ignore = "needs LLVM"]
fn each_finding_fails_with_llc_and_passes_with_gmir() {
    let folder = tempfile::tempdir().unwrap();
    let source = "typedef short v8 __attribute__((vector_size(16)));
        unsigned mix(unsigned a, unsigned b, unsigned c) { return ((a + b) * 5 - b * 4) / c; }
        v8 twice(v8 v) { return __builtin_shufflevector(v, v, 4, 4, 5, 5, 6, 6, 7, 7); }
        int plain(int a, int b) { return a + b; }";
    fs::write(folder.path().join("a.c"), source).unwrap();
    let found: Value = serde_json::from_str(&sh(folder.path(), "gmir explore a.c --against-llc --json").ok()).unwrap();
    let functions = list(&found["functions"]);
    assert_eq!(functions[2]["name"], "plain");
    assert_eq!(
        functions[2]["against_llc"],
        serde_json::json!({"global_isel": 1, "selection_dag": 1, "gmir": 1, "rules": [], "tests": []})
    );
    for function in &functions[..2] {
        let path = function["against_llc"]["tests"][0].as_str().unwrap();
        let test = fs::read_to_string(folder.path().join(path)).unwrap();
        assert!(!test.contains("G_UDIV"), "{test}");
        let line = test.lines().next().unwrap().strip_prefix("# RUN: ").unwrap();
        assert_has(&sh(folder.path(), &line.replace("%s", path)).stderr, "CHECK-NEXT");
        let resumed =
            line.replace("-start-after=legalizer", "-start-before=regbankselect -x mir").replacen("%s", "-", 1);
        sh(folder.path(), &format!("gmir combine --effort saturate {path} | {}", resumed.replace("%s", path))).ok();
    }
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_draws_the_graph() {
    let picture = run("dot -Tsvg", &run("gmir explore - --dot -", &function("'a\"\\b'", MIX)).ok());
    assert_eq!(picture.stderr, "");
    assert_has(&picture.ok(), ">mul _ 5<");
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_answers_a_click_and_shows_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let name = "'</script><img src=x onerror=document.title=1>/*REPORT*/'";
    let page =
        run("gmir explore - --html -", &(function(name, MIX) + &function("second", "%9:_(s64) = G_SUB %0, %0"))).ok();
    let shown = |script: &str| {
        fs::write(
            folder.path().join("page.html"),
            format!("{page}<script>{script}; for (const it of [...document.scripts]) it.remove()</script>"),
        )
        .unwrap();
        let flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --disable-sync";
        let sandbox = "$([ $(id -u) = 0 ] && echo --no-sandbox)";
        sh(
            folder.path(),
            &format!("chromium {flags} {sandbox} --user-data-dir=profile --dump-dom file://$PWD/page.html"),
        )
        .ok()
    };
    let click = |selector: &str, text: &str| {
        format!("[...document.querySelectorAll('{selector}')].find((it) => it.textContent.includes('{text}')).click()")
    };
    let first = shown(&click("#rows span", "G_MUL"));
    assert_has(&first, "<h1 id=\"name\">&lt;/script&gt;&lt;img src=x onerror=document.title=1&gt;/*REPORT*/</h1>");
    for part in
        ["%4 is part of its input form", "distribute_mul_over_add", "class=\"node chosen\"", "Nodes and classes"]
    {
        assert_has(&first, part);
    }
    assert_has(&shown(&click("#functions button", "second")), "(sub %0 %0)  ⇒  0");
}

/// In docs/explore.md, a block whose first line is a comment with a file name is that file. Each command of a console
/// block must succeed, and print the lines shown after it, in order.
#[test]
#[ignore = "needs LLVM and z3"]
fn the_manuals_walk_through_works() {
    let folder = tempfile::tempdir().unwrap();
    let manual = fs::read_to_string(support::root().join("docs/explore.md")).unwrap();
    let mut commands = 0;
    for (language, block) in manual.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if matches!(language, "c" | "lisp") {
            fs::write(folder.path().join(block.split_whitespace().nth(1).unwrap()), block).unwrap();
        }
        for session in format!("\n{block}").split("\n$ ").skip(1).filter(|_| language == "console") {
            let (command, shown) = session.split_once('\n').unwrap_or((session, ""));
            let printed = sh(folder.path(), command).ok();
            let mut rest = printed.as_str();
            for part in shown.lines().flat_map(|line| line.split("...")).map(str::trim) {
                rest = rest
                    .split_once(part)
                    .unwrap_or_else(|| panic!("`{command}` does not print `{part}`:\n{printed}"))
                    .1;
            }
            commands += 1;
        }
    }
    assert!(commands >= 6);
}
