//! llc on either side of gmir: IR to legal generic MIR, and combined MIR to code.

use super::llvm::{self, Llvm, Piped};
use super::{metadata, sme};
use crate::failure::Failure;
use crate::source::TargetArgs;
use gmir_ir::{Dialect, Function, Layout, Module};

/// A function that GlobalISel cannot compile goes to SelectionDAG, with a remark that says why.
const GLOBAL_ISEL: &[&str] = &["-global-isel", "-global-isel-abort=2", "-pass-remarks-missed=gisel-.*"];
/// llc crashes in these two passes on MIR that it has read back.
const NO_STACK_COLORING: &str = "-no-stack-coloring";
const NO_CRASHING_RULE: &str = "-amdgpuregbankcombiner-disable-rule=8";
const FALLBACK: &str = "warning: Instruction selection used fallback path for ";

/// llc, with the flags of one translation unit.
#[derive(Clone)]
pub struct Llc {
    pub llvm: Llvm,
    pub flags: Vec<String>,
    pub is_amdgpu: bool,
}

impl Llc {
    /// llc at `-O2`, told of a target as gmir is.
    pub fn for_target(triple: &str, target: &TargetArgs) -> Result<Llc, Failure> {
        let mut flags = vec!["-O2".to_owned(), format!("-mtriple={triple}")];
        flags.extend(target.mcpu.iter().map(|cpu| format!("-mcpu={cpu}")));
        flags.extend(target.mattr.iter().map(|features| format!("-mattr={features}")));
        Ok(Llc { llvm: Llvm::find(None)?, flags, is_amdgpu: triple.starts_with("amdgcn") })
    }

    fn run(&self, steps: &[&[&str]], input: &str) -> Result<Piped, Failure> {
        let mut llc = self.llvm.command("llc");
        llc.args(&self.flags).arg(NO_STACK_COLORING).args(self.is_amdgpu.then_some(NO_CRASHING_RULE));
        llvm::pipe(llc.args(steps.concat()).args(["-o", "-"]), input)
    }

    /// The MIR that gmir takes.
    pub fn translate(&self, ir: &str) -> Result<Piped, Failure> {
        let mut piped = self.translate_as_printed(ir)?;
        let mir = piped.text();
        if open(&mir)?.dialect == Dialect::Llvm19 {
            piped.bytes = readable_by_llvm_19(&mir).into_bytes();
        }
        Ok(piped)
    }

    fn translate_as_printed(&self, ir: &str) -> Result<Piped, Failure> {
        let named = has_unnamed_function(ir)
            .then(|| llvm::pipe(self.llvm.command("opt").args(["-S", "-passes=name-anon-globals"]), ir))
            .transpose()?
            .map(|named| named.text());
        let ir = named.as_deref().unwrap_or(ir);
        if !sme::has_attributes(ir) {
            return self.run(&[GLOBAL_ISEL, &["-stop-after=legalizer"]], ir);
        }
        // In a streaming function that pass makes tuples of scalable vectors, on which the translator aborts.
        let mut llc = self.clone();
        llc.flags.push("-lower-interleaved-accesses=false".into());
        llc.with_sme_functions(llc.run(&[GLOBAL_ISEL, &["-stop-after=legalizer"]], ir)?)
    }

    /// GlobalISel refuses a function that has an SME attribute, or calls one. With the attributes hidden it
    /// translates them, and these translations, which gmir legalizes, take the place of the refusals.
    fn with_sme_functions(&self, refused: Piped) -> Result<Piped, Failure> {
        let mir = refused.text();
        let module = open(&mir)?;
        // The embedded IR has been through the passes before the translator.
        let prepared = format!("--- |\n{}...\n", sme::disguise(module.ir.text));
        let steps = ["-x=mir", "-aarch64-enable-gisel-sve", "-start-before=irtranslator", "-stop-after=irtranslator"];
        let second = self.run(&[GLOBAL_ISEL, &steps], &prepared)?;
        let translated = second.text();
        let translated = open(&translated)?;
        let (mut out, mut done) = (String::new(), 0);
        for index in 0..module.function_count().min(translated.function_count()) {
            let (range, translation) = (module.range(index), &translated.text()[translated.range(index)]);
            if is_failed(&mir[range.clone()]) && translation.lines().next() == mir[range.clone()].lines().next() {
                out.extend([&mir[done..range.start], translation]);
                done = range.end;
            }
        }
        // Of two complaints about a function the later counts, and the first only says that it has SME.
        Ok(Piped { bytes: (out + &mir[done..]).into_bytes(), messages: refused.messages + &second.messages })
    }

    /// Under `-tailcallopt` a `fastcc` function pops its stack arguments, which a MIR file does not record. Marks
    /// such functions for SelectionDAG, and gives their names.
    pub fn hand_back_tail_callers(&self, mir: &mut String) -> Result<Vec<String>, Failure> {
        if !self.flags.iter().any(|flag| flag.trim_start_matches('-').starts_with("tailcallopt")) {
            return Ok(Vec::new());
        }
        let text = std::mem::take(mir);
        let (module, mut names) = (open(&text)?, Vec::new());
        let layout = if self.is_amdgpu { Layout::Amdgpu } else { Layout::AArch64 };
        let mut functions = module.functions(layout).map_err(Failure::usage)?;
        let is_fast =
            |function: &&mut Function| module.ir.definition(&function.name).is_some_and(|it| it.has_keyword("fastcc"));
        for function in functions.iter_mut().filter(is_fast) {
            function.set_flag("failedISel", true);
            names.push(function.name.clone());
        }
        *mir = module.write(&functions);
        Ok(names)
    }

    /// Compiles MIR as GlobalISel would without gmir.
    pub fn global_isel(&self, mir: &str, is_legal: bool) -> Result<Piped, Failure> {
        let start = if is_legal { "-start-after=legalizer" } else { "-start-before=legalizer" };
        self.run(&[GLOBAL_ISEL, &["-x=mir", start]], &metadata::respelled(mir))
    }

    pub fn selection_dag(&self, ir: &str) -> Result<Piped, Failure> {
        self.run(&[&["-global-isel=0"]], ir)
    }

    /// Compiles gmir's output. `file_type` is `asm` or `obj`.
    pub fn resume(&self, mir: &str, file_type: &str) -> Result<Piped, Failure> {
        let start =
            if self.is_amdgpu { "-start-after=amdgpu-postlegalizer-combiner" } else { "-start-before=regbankselect" };
        self.run(&[GLOBAL_ISEL, &["-x=mir", start, "-filetype", file_type]], &metadata::respelled(mir))
    }
}

fn open(mir: &str) -> Result<Module<'_>, Failure> {
    Module::new(mir).map_err(Failure::usage)
}

/// LLVM 19 prints the flag `nusw` and the memory operands of scalable vectors, and can read neither, not even in a
/// function that it is going to translate again.
fn readable_by_llvm_19(mir: &str) -> String {
    let cut = |line| str::split_once(line, " :: (").filter(|(_, access)| access.contains("(<vscale x "));
    let lines = mir.split_inclusive('\n').flat_map(|line| cut(line).map_or([line, ""], |(inst, _)| [inst, "\n"]));
    lines.collect::<String>().replace(" nusw G_PTR_ADD %", " G_PTR_ADD %")
}

fn is_failed(function: &str) -> bool {
    function.lines().any(|line| line.strip_prefix("failedISel:").is_some_and(|value| value.trim() == "true"))
}

/// llc finds a machine function's IR by name, so `define @1` does not resume.
fn has_unnamed_function(ir: &str) -> bool {
    let names = ir.lines().filter_map(|line| line.strip_prefix("define ")?.split_once('@'));
    names.into_iter().any(|(_, name)| name.starts_with(|first: char| first.is_ascii_digit()))
}

impl Piped {
    /// The functions that llc passed on to SelectionDAG.
    pub fn fallbacks(&self) -> impl Iterator<Item = &str> {
        self.messages.lines().filter_map(|line| line.strip_prefix(FALLBACK))
    }

    /// What GlobalISel said on giving up, by function. With debug information it does not name the function.
    pub fn complaints(&self) -> impl Iterator<Item = (&str, &str)> {
        self.messages.lines().filter_map(|line| {
            let (complaint, function) =
                line.strip_prefix("remark: ")?.split_once(": ")?.1.rsplit_once(" (in function: ")?;
            Some((function.strip_suffix(')')?, complaint))
        })
    }

    /// The messages that are about the user's program and not about the pipeline.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        let is_ours = |line: &str| {
            line.starts_with(FALLBACK) || line.starts_with("remark: ") || line.starts_with(" (in function: ")
        };
        self.messages.lines().filter(move |line| !is_ours(line) && !line.is_empty())
    }
}
