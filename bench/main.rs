//! gmir beside llc, in one run: `cargo bench -- [speed] [size] [scale] [INPUT...]`. The tables are Markdown.
//!
//! It needs Debian's clang-22, llvm-22, time, libc6-dev-arm64-cross, libstb-dev, libxxhash-dev, libcglm-dev,
//! libsimde-dev and libclc-22.

#[allow(dead_code)]
#[path = "../src/explore/assembly.rs"]
mod assembly;
mod inputs;
mod shapes;

use inputs::Input;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

const ROUNDS: usize = 5;
const FALLBACK: &str = "used fallback path for ";

/// A command line, split at blanks. The word `gmir` is the binary that cargo has built.
fn command(line: &str) -> Command {
    let mut words = line.split_whitespace().map(|word| if word == "gmir" { env!("CARGO_BIN_EXE_gmir") } else { word });
    let mut command = Command::new(words.next().unwrap());
    command.args(words).stdout(Stdio::null());
    command
}

/// Gives what the command wrote on standard error.
fn run(line: &str) -> String {
    let output = command(line).output().unwrap_or_else(|error| panic!("cannot run `{line}`: {error}"));
    let messages = String::from_utf8_lossy_owned(output.stderr);
    assert!(output.status.success(), "`{line}` failed:\n{messages}");
    messages
}

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap()
}

fn milliseconds(line: &str) -> f64 {
    let start = Instant::now();
    run(line);
    start.elapsed().as_secs_f64() * 1e3
}

fn mebibytes(line: &str) -> f64 {
    run(&format!("/usr/bin/time -f %M -o memory.txt {line}"));
    read("memory.txt").trim().parse::<f64>().unwrap() / 1024.0
}

/// The least of each figure over several rounds. The sides take turns, so a busy moment hits both.
fn best<const N: usize>(rounds: usize, sample: impl Fn() -> [f64; N]) -> [f64; N] {
    (0..rounds).map(|_| sample()).reduce(|a, b| std::array::from_fn(|i| a[i].min(b[i]))).unwrap()
}

fn heading(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| Input | {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len()));
}

/// A row for each input, and one for the sum of each group. `cells` turns figures into columns.
fn rows<const N: usize>(inputs: &[Input], measure: fn(&Input) -> [f64; N], cells: impl Fn([f64; N]) -> String) {
    for group in inputs.chunk_by(|a, b| a.group == b.group) {
        let mut total = [0.0; N];
        for input in group {
            let figures = measure(input);
            total = std::array::from_fn(|i| total[i] + figures[i]);
            println!("| {} | {} |", input.name, cells(figures));
        }
        println!("| **{}** | {} |", group[0].group, cells(total));
    }
}

fn speed(input: &Input) -> [f64; 6] {
    let ours = format!("gmir combine --threads 1 {}.mir -o out.mir", input.name);
    let llc = format!("{} -run-pass={} {}.mir -o out.mir", input.llc(), input.replaced_passes(), input.name);
    let rewriting = || {
        run(&format!("{ours} --stats stats.json"));
        serde_json::from_str::<serde_json::Value>(&read("stats.json")).unwrap()["seconds"]["combine"].as_f64().unwrap()
    };
    // The wall time is the last of a row's figures, each of which is followed by its share in brackets.
    let wall_time = |row: &str| row.rsplit_once('(')?.0.split_whitespace().last()?.parse::<f64>().ok();
    let passes = || -> f64 {
        run(&format!("{llc} -time-passes"))
            .lines()
            .filter(|row| row.contains("PostLegalizer"))
            .filter_map(wall_time)
            .sum()
    };
    best(ROUNDS, || {
        [milliseconds(&ours), milliseconds(&llc), 1e3 * rewriting(), 1e3 * passes(), mebibytes(&ours), mebibytes(&llc)]
    })
}

/// Functions that GlobalISel leaves to SelectionDAG are not counted, on any side.
fn size(input: &Input) -> [f64; 5] {
    let (llc, name) = (input.llc(), input.name);
    run(&format!("gmir combine {name}.mir -o out.mir"));
    let messages = run(&format!("{llc} {} {} out.mir -o gmir.s", inputs::GLOBAL_ISEL, input.resume()));
    run(&format!("{llc} {} -start-after=legalizer {name}.mir -o gisel.s", inputs::GLOBAL_ISEL));
    run(&format!("{llc} -global-isel=0 {name}.ll -o sdag.s"));
    let texts = ["gmir.s", "gisel.s", "sdag.s"].map(read);
    let mut sides = texts.each_ref().map(|text| assembly::instructions(text));
    for (_, function) in messages.lines().filter_map(|line| line.split_once(FALLBACK)) {
        sides.iter_mut().for_each(|side| drop(side.remove(function)));
    }
    let longer = sides[0].iter().filter(|(function, ours)| ours.len() > sides[1][*function].len()).count();
    let [ours, gisel, sdag] = sides.each_ref().map(|side| side.values().map(Vec::len).sum());
    [sides[0].len(), ours, gisel, sdag, longer].map(|count| count as f64)
}

fn scale(is_chosen: impl Fn(&str) -> bool) {
    heading(
        "Scale, on one thread",
        &["100,000: ms", "1,000,000: ms", "ratio", "100,000: MiB", "1,000,000: MiB", "ratio"],
    );
    let combine = |threads: usize, file: &str| {
        format!("gmir combine -mtriple=aarch64 --threads {threads} {file} -o out{threads}.mir")
    };
    for (name, generate) in shapes::SHAPES.iter().filter(|(name, _)| is_chosen(name)) {
        let [small, large] = [100_000, 1_000_000].map(|count| {
            fs::write(format!("{count}.mir"), generate(count)).unwrap();
            combine(1, &format!("{count}.mir"))
        });
        let [a, b, c, d] =
            best(ROUNDS, || [milliseconds(&small), milliseconds(&large), mebibytes(&small), mebibytes(&large)]);
        println!("| {name} | {a:.0} | {b:.0} | {:.1} | {c:.0} | {d:.0} | {:.1} |", b / a, d / c);
    }
    if is_chosen("functions") {
        heading("Threads", &["one: ms", "two: ms", "speed-up"]);
        fs::write("large.mir", shapes::functions(1_000_000)).unwrap();
        let [one, two] = best(ROUNDS, || [1, 2].map(|threads| milliseconds(&combine(threads, "large.mir"))));
        assert!(read("out1.mir") == read("out2.mir"), "the output depends on the number of threads");
        println!("| functions | {one:.0} | {two:.0} | {:.2} |", one / two);
    }
}

fn main() {
    // `cargo test --all-targets` runs this too, without the flag.
    if !env::args().any(|word| word == "--bench") {
        return;
    }
    let words = env::args().skip(1).filter(|word| !word.starts_with('-'));
    let (parts, names): (Vec<String>, Vec<String>) =
        words.partition(|word| ["speed", "size", "scale"].contains(&&**word));
    let wants = |list: &[String], word: &str| list.is_empty() || list.iter().any(|listed| listed == word);
    let folder = tempfile::tempdir().unwrap();
    env::set_current_dir(&folder).unwrap();

    let mut inputs = inputs::all();
    inputs.retain(|input| wants(&names, input.name) || wants(&names, input.group));
    if !inputs.is_empty() && (wants(&parts, "speed") || wants(&parts, "size")) {
        inputs.iter().for_each(Input::build);
        if wants(&parts, "speed") {
            let columns = [
                "gmir: ms",
                "llc: ms",
                "ratio",
                "rewriting: ms",
                "llc's passes: ms",
                "ratio",
                "gmir: MiB",
                "llc: MiB",
                "ratio",
            ];
            heading("Speed and memory, file to file on one thread", &columns);
            let pair = |pair: &[f64]| format!("{:.1} | {:.1} | {:.3}", pair[0], pair[1], pair[0] / pair[1]);
            rows(&inputs, speed, |figures| figures.chunks(2).map(pair).collect::<Vec<_>>().join(" | "));
        }
        if wants(&parts, "size") {
            let columns =
                ["functions", "gmir", "GlobalISel", "ratio", "SelectionDAG", "ratio", "longer than GlobalISel's"];
            heading("Instructions in the final assembly", &columns);
            rows(&inputs, size, |[functions, ours, gisel, sdag, longer]| {
                format!("{functions} | {ours} | {gisel} | {:.3} | {sdag} | {:.3} | {longer}", ours / gisel, ours / sdag)
            });
        }
    }
    if wants(&parts, "scale") {
        scale(|shape| wants(&names, shape));
    }
}
