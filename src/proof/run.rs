//! `gmir run`: interprets a function.

use super::lines::Lines;
use crate::failure::{Failure, Outcome, Status, report};
use crate::files;
use crate::source::{Source, TargetArgs};
use annotate_snippets::Level;
use gmir_ir::Function;
use gmir_ir::rules::float_literal;
use gmir_prover::{Ending, Inputs, interpret};
use std::fmt::Write;
use std::path::PathBuf;

/// An address space and an address.
type Place = (u32, u64);

#[derive(clap::Args)]
pub struct Args {
    /// The MIR file, or - for standard input
    input: PathBuf,
    /// The function, if the file has several
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Sets a register to an integer, or to a float such as 1.5f32: '$w0=5'
    #[arg(long, value_name = "REGISTER=VALUE", value_parser = register)]
    set: Vec<(String, u128, bool)>,
    /// Sets bytes of memory, in hexadecimal: 0x1000=2a00ff, or 3:0x10=2a in address space 3
    #[arg(long, value_name = "ADDRESS=BYTES", value_parser = bytes)]
    memory: Vec<(Place, Vec<u8>)>,
    /// Draws the other registers and bytes, the results of calls and undefined bits from this; without it they are zero
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// The most instructions to run
    #[arg(long, value_name = "N", default_value_t = 10_000_000)]
    max_steps: usize,
    #[command(flatten)]
    target: TargetArgs,
}

fn integer(text: &str) -> Option<u128> {
    text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |digits| u128::from_str_radix(digits, 16).ok())
}

/// A register's name, its bits, and whether they were given as a negative integer.
fn register(text: &str) -> Result<(String, u128, bool), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected '$w0=5', in single quotes")?;
    let float =
        || value.rsplit_once('f').and_then(|(number, bits)| float_literal(number.parse().ok()?, bits.parse().ok()?));
    let negative = value.strip_prefix('-').and_then(integer).map(u128::wrapping_neg);
    let bits = integer(value).or(negative).or_else(float).ok_or("expected a value such as 5, -1, 0xff or 1.5f32")?;
    Ok((name.into(), bits, negative.is_some_and(|bits| bits != 0)))
}

fn bytes(text: &str) -> Result<(Place, Vec<u8>), String> {
    let parsed = || {
        let (place, digits) = text.split_once('=')?;
        let (space, address) = place.split_once(':').unwrap_or(("0", place));
        let byte = |index: usize| u8::from_str_radix(digits.get(2 * index..2 * index + 2)?, 16).ok();
        let bytes = (0..digits.len().div_ceil(2)).map(byte).collect::<Option<_>>()?;
        Some(((space.parse().ok()?, integer(address)?.try_into().ok()?), bytes))
    };
    parsed().ok_or("expected an address and pairs of hexadecimal digits, such as 0x1000=2a00ff".into())
}

pub fn place_name((space, address): Place) -> String {
    if space == 0 { format!("{address:#x}") } else { format!("{space}:{address:#x}") }
}

/// Consecutive bytes in hexadecimal, with `??` for poison.
pub fn memory_runs(bytes: impl Iterator<Item = (Place, Option<u8>)>, separator: &str) -> Vec<(Place, String)> {
    let bytes: Vec<_> = bytes.collect();
    let digits = |(_, byte): &(Place, Option<u8>)| byte.map_or("??".into(), |byte| format!("{byte:02x}"));
    let runs = bytes.chunk_by(|(a, _), (b, _)| (a.0, a.1.wrapping_add(1)) == *b);
    runs.map(|run| (run[0].0, run.iter().map(digits).collect::<Vec<_>>().join(separator))).collect()
}

impl Args {
    fn inputs(&self, function: &Function) -> Result<Inputs, Failure> {
        let mut inputs = Inputs { seed: self.seed, ..Inputs::default() };
        for (name, value, is_negative) in &self.set {
            inputs.set_register(function, name, *value, *is_negative).map_err(Failure::usage)?;
        }
        for ((space, address), bytes) in &self.memory {
            inputs.memory.extend((0..).zip(bytes).map(|(index, byte)| ((*space, address.wrapping_add(index)), *byte)));
        }
        Ok(inputs)
    }
}

pub fn run(args: &Args) -> Outcome {
    let source = Source::read(&args.input)?;
    let input = source.open(&args.target)?;
    let mut functions: Vec<_> =
        (0..input.module.function_count()).map(|index| input.function(index)).collect::<Result<_, _>>()?;
    functions.retain(|(function, _)| args.function.as_ref().is_none_or(|name| *name == function.name));
    let [(function, target)] = &functions[..] else {
        return Err(Failure::usage(match &args.function {
            Some(name) => format!("{}: there is no function `{name}`", source.name),
            None => format!("{} has {} functions; name one with --function", source.name, functions.len()),
        }));
    };
    let run = interpret(function, target.mode, &args.inputs(function)?, args.max_steps);
    let (mut out, lines) = (String::new(), Lines::new(&source.text));
    for (offset, values) in &run.events {
        let (line, text) = lines.at(*offset);
        let _ = writeln!(out, "line {line}: {}", text.split(',').next().unwrap_or(text).trim());
        values.iter().for_each(|(name, value)| out += &format!("  {name} = {value}\n"));
    }
    run.symbols.iter().for_each(|(name, address)| out += &format!("{name} is at {address:#x}\n"));
    for (place, bytes) in memory_runs(run.stored.into_iter(), " ") {
        let _ = writeln!(out, "stored at {}: {bytes}", place_name(place));
    }
    files::print(&out)?;
    run.poison.iter().for_each(|note| report(source.show(Level::WARNING, note)));
    if run.has_chosen {
        report("note: some bits were undefined, and --seed chooses others");
    }
    match &run.ending {
        Ending::Returned => Ok(Status::Done),
        Ending::Undefined(error) => Err(source.failure(Status::No, error)),
        Ending::Stopped(error) => Err(source.failure(Status::Undecided, error)),
    }
}
