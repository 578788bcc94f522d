//! `gmir check`.

use crate::failure::{Failure, Outcome, Status};
use crate::files;
use crate::source::{Source, TargetArgs};
use gmir_ir::Error;
use rayon::prelude::*;
use std::fmt::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A MIR file, or - for standard input
    input: PathBuf,
    /// Check only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: &Args) -> Outcome {
    let source = Source::read(&args.input)?;
    let input = source.open(&args.target)?;
    let check = |index: usize| -> Result<Option<Vec<Error>>, Error> {
        let function = input.module.function(index, input.machine.layout())?;
        if args.function.as_ref().is_some_and(|name| *name != function.name) {
            return Ok(None);
        }
        let target = input.machine.target(&input.module, &function);
        Ok(Some(gmir_legalizer::illegal(&function, &target.map_err(|message| Error::new(function.offset(), message))?)))
    };
    let checked: Vec<_> =
        (0..input.module.function_count()).into_par_iter().map(check).filter_map(Result::transpose).collect();
    if let (Some(name), []) = (&args.function, &checked[..]) {
        return Err(Failure::usage(format!("{}: there is no function `{name}`", source.name)));
    }
    let (mut report, mut line, mut counted) = (String::new(), 1, 0);
    let (mut malformed, mut illegal) = (0, 0);
    for found in &checked {
        let errors = found.as_deref().unwrap_or_else(std::slice::from_ref);
        *if found.is_ok() { &mut illegal } else { &mut malformed } += errors.len();
        for error in errors {
            // Findings come in the order of the file, so its lines are counted once.
            let offset = source.text.floor_char_boundary(error.offset).max(counted);
            line += gmir_ir::line_number(&source.text[counted..], offset - counted) - 1;
            counted = offset;
            let _ = writeln!(report, "{}:{line}: {}", source.name, error.message);
        }
    }
    let count = |number: usize, what: &str| format!("{number} {what}{}", if number == 1 { "" } else { "s" });
    let _ = write!(report, "{}: {}", count(checked.len(), "function"), count(illegal, "illegal instruction"));
    let _ = writeln!(report, "{}", if malformed > 0 { format!(", {malformed} unreadable") } else { String::new() });
    files::print(&report)?;
    Ok(match (malformed, illegal) {
        (0, 0) => Status::Done,
        (0, _) => Status::No,
        _ => Status::Usage,
    })
}
