//! An input file, its target, and errors that show its lines.

use crate::failure::{Failure, Status};
use crate::files;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use gmir_ir::{Dialect, Error, Function, Module};
use gmir_legalizer::{Machine, Request, Target};
use std::ffi::OsString;
use std::path::Path;

// The flags that name a target. As a doc comment, this would replace the description of each command that has them.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Target (by default, from the embedded IR or the RUN lines)")]
pub struct TargetArgs {
    /// The triple, such as aarch64 or amdgcn-amd-amdhsa
    #[arg(long, value_name = "TRIPLE")]
    pub mtriple: Option<String>,
    /// The CPU, under llc's name
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,
    /// Features, such as +fullfp16,-dotprod
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Vec<String>,
    /// The LLVM that will read the output
    #[arg(long, value_name = "VERSION", value_parser = ["19", "22"])]
    pub llvm: Option<String>,
}

impl TargetArgs {
    pub fn request(&self) -> Request {
        Request {
            triple: self.mtriple.clone(),
            cpu: self.mcpu.clone(),
            features: Some(self.mattr.join(",")).filter(|features| !features.is_empty()),
            dialect: self
                .llvm
                .as_deref()
                .map(|version| if version == "19" { Dialect::Llvm19 } else { Dialect::Llvm22 }),
        }
    }
}

/// Respells llc's `-mtriple=`, `-mcpu=` and `-mattr=` with two dashes. The arguments of `cc` are clang's, and stay.
pub fn with_long_flags(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments: Vec<OsString> = arguments.collect();
    for argument in arguments.iter_mut().take_while(|argument| *argument != "cc" && *argument != "--") {
        if let Some(text) =
            argument.to_str().filter(|text| matches!(text.split('=').next(), Some("-mtriple" | "-mcpu" | "-mattr")))
        {
            *argument = format!("-{text}").into();
        }
    }
    arguments
}

/// A MIR file or a rule file.
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Source, Failure> {
        let name = if files::is_stream(path) { "<stdin>".into() } else { path.display().to_string() };
        Ok(Source { name, text: files::read(path)? })
    }

    /// Cuts a MIR file into functions, and finds its target.
    pub fn open(&self, target: &TargetArgs) -> Result<Input<'_>, Failure> {
        let mut module = Module::new(&self.text).map_err(|error| self.failure(Status::Usage, &error))?;
        if module.function_count() == 0 && module.ir.text.is_empty() {
            return Err(Failure::usage(format!("{}: there is no MIR in this file", self.name)));
        }
        let machine = Machine::resolve(&target.request(), &module).map_err(|message| {
            // A file that is not MIR has no target either, and the first is what its user needs to hear.
            let unreadable =
                (module.function_count() > 0).then(|| module.function(0, Default::default()).err()).flatten();
            unreadable.map_or_else(
                || Failure::usage(format!("{}: {message}", self.name)),
                |error| self.failure(Status::Usage, &error),
            )
        })?;
        module.dialect = machine.dialect;
        Ok(Input { source: self, module, machine })
    }

    pub fn line_number(&self, offset: usize) -> usize {
        gmir_ir::line_number(&self.text, offset)
    }

    pub fn failure(&self, status: Status, error: &Error) -> Failure {
        Failure { status, message: self.show(Level::ERROR, error) }
    }

    /// The message, the file and line, and the line itself.
    pub fn show(&self, level: Level<'_>, error: &Error) -> String {
        let at = self.text.floor_char_boundary(error.offset);
        let start = self.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line = self.text[start..].lines().next().unwrap_or("");
        let line = &line[..line.floor_char_boundary(at - start + 400)];
        let marked = AnnotationKind::Primary.span((at - start).min(line.len())..line.len());
        let snippet = Snippet::source(line).line_start(self.line_number(at)).path(&self.name).annotation(marked);
        Renderer::styled().render(&[level.primary_title(&error.message).element(snippet)])
    }
}

/// A MIR file with its target.
pub struct Input<'a> {
    pub source: &'a Source,
    pub module: Module<'a>,
    pub machine: Machine,
}

impl Input<'_> {
    /// Parses function `index`, and finds its own target.
    pub fn function(&self, index: usize) -> Result<(Function, Target), Failure> {
        let unreadable = |error: Error| self.source.failure(Status::Usage, &error);
        let function = self.module.function(index, self.machine.layout()).map_err(unreadable)?;
        let target = self.machine.target(&self.module, &function);
        let target = target.map_err(|message| unreadable(Error::new(function.offset(), message)))?;
        Ok((function, target))
    }
}
