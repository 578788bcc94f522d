//! Finds the target: from the flags, else from the embedded IR, else from the `# RUN:` lines.

use crate::aarch64::cpus::{FULLFP16, NEON, SME_FA64};
use crate::amdgpu::cpus::{WAVE32, WAVE64};
use crate::{Arch, Os, Target};
use gmir_ir::semantics::FloatMode;
use gmir_ir::{Definition, Dialect, Function, Layout, Module};
use hashbrown::HashMap;
use memchr::memmem;
use std::sync::{Arc, PoisonError, RwLock};

/// What the user said of the target. It overrides the file.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub triple: Option<String>,
    pub cpu: Option<String>,
    pub features: Option<String>,
    pub dialect: Option<Dialect>,
}

/// The target of a whole file.
#[derive(Clone, Debug)]
pub struct Machine {
    pub arch: Arch,
    pub triple: String,
    pub dialect: Dialect,
    os: Os,
    flags: Request,
    /// What each RUN line says, but for those that the flags or the IR rule out.
    runs: Vec<Request>,
    by_attribute_group: Arc<RwLock<HashMap<Box<str>, Target>>>,
}

fn parse_triple(triple: &str) -> Result<(Arch, Os), String> {
    let mut parts = triple.split('-');
    let arch = match parts.next().unwrap_or("") {
        "aarch64_be" => return Err(format!("`{triple}` is big-endian, which gmir does not support")),
        arch if matches!(arch, "arm64_32" | "aarch64_32") || triple.ends_with("ilp32") => {
            return Err(format!("`{triple}` has 32-bit pointers (ILP32), which gmir does not support"));
        }
        "aarch64" | "arm64" | "arm64e" => Arch::AArch64,
        "amdgcn" => Arch::Amdgpu,
        _ => return Err(format!("gmir has no target `{triple}`; a triple starts with aarch64, arm64 or amdgcn")),
    };
    let systems = [
        ("apple darwin macos ios tvos watchos xros macho", Os::Darwin),
        ("windows win32 mingw", Os::Windows),
        ("amdhsa", Os::AmdHsa),
    ];
    let named = |part: &str| systems.iter().find(|(names, _)| names.split(' ').any(|name| part.starts_with(name)));
    Ok((arch, parts.find_map(named).map_or(Os::Other, |(_, os)| *os)))
}

/// The target flags of the first command on a RUN line that has any.
fn parse_run_line(line: &str) -> Option<Request> {
    line.split('|').find_map(|command| {
        let mut request = Request::default();
        let mut words = command.split_ascii_whitespace();
        while let Some(word) = words.next() {
            let (flag, value) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let (field, is_list) = match flag.strip_prefix('-').map(|flag| flag.trim_start_matches('-')) {
                Some("mtriple") => (&mut request.triple, false),
                Some("march") if request.triple.is_none() => (&mut request.triple, false),
                Some("mcpu") => (&mut request.cpu, false),
                Some("mattr") => (&mut request.features, true),
                _ => continue,
            };
            let value = value.or_else(|| words.next())?.trim_matches(['"', '\'']);
            *field = Some(field.take().filter(|_| is_list).map_or(value.into(), |list| format!("{list},{value}")));
        }
        (request.triple.is_some() || request.cpu.is_some() || request.features.is_some()).then_some(request)
    })
}

/// The value that all RUN lines give a flag.
fn agreed<'a>(flag: &str, mut values: impl Iterator<Item = Option<&'a str>>) -> Result<Option<&'a str>, String> {
    let first = values.next().flatten();
    let show = |value: Option<&str>| value.map_or("none".into(), |value| format!("`{value}`"));
    match values.find(|other| *other != first) {
        Some(other) => Err(format!(
            "the RUN lines disagree on -{flag} ({} and {}); choose with --{flag}",
            show(first),
            show(other)
        )),
        None => Ok(first),
    }
}

impl Machine {
    pub fn resolve(request: &Request, module: &Module<'_>) -> Result<Machine, String> {
        let mut runs: Vec<Request> = module.run_lines().iter().filter_map(|line| parse_run_line(line)).collect();
        let triple = match request.triple.as_deref().or(module.ir.triple.filter(|triple| !triple.is_empty())) {
            Some(triple) => triple,
            None => {
                // Two spellings of one target, such as `arm64` and `aarch64--`, do not disagree.
                let mut triples: Vec<&str> = runs.iter().filter_map(|run| run.triple.as_deref()).collect();
                triples.dedup_by_key(|triple| parse_triple(triple));
                agreed("mtriple", triples.into_iter().map(Some))?
                    .ok_or("no target: neither embedded IR nor a RUN line gives a triple; pass --mtriple")?
            }
        }
        .to_owned();
        let (arch, os) = parse_triple(&triple)?;
        runs.retain(|run| {
            run.triple.as_deref().is_none_or(|triple| parse_triple(triple).is_ok_and(|(other, _)| other == arch))
                && (request.cpu.is_none() || run.cpu.is_none() || run.cpu == request.cpu)
        });
        let dialect = request.dialect.unwrap_or(module.dialect);
        let machine =
            Machine { arch, triple, dialect, os, flags: request.clone(), runs, by_attribute_group: Arc::default() };
        request.cpu.as_deref().map(|cpu| machine.cpu(cpu)).transpose()?;
        arch.catalog().check(request.features.as_deref().unwrap_or(""))?;
        Ok(machine)
    }

    pub fn layout(&self) -> Layout {
        if self.arch == Arch::Amdgpu { Layout::Amdgpu } else { Layout::AArch64 }
    }

    pub fn target(&self, module: &Module<'_>, function: &Function) -> Result<Target, String> {
        let definition = module.ir.definition(&function.name).unwrap_or_default();
        // Attributes on the `define` line itself are not the group's.
        let is_shared = !definition.line.contains('"');
        let cache = &self.by_attribute_group;
        let cached = cache.read().unwrap_or_else(PoisonError::into_inner).get(definition.group).cloned();
        let mut target = match cached.filter(|_| is_shared) {
            Some(target) => target,
            None => {
                let target = self.target_of(definition)?;
                if is_shared {
                    cache
                        .write()
                        .unwrap_or_else(PoisonError::into_inner)
                        .insert(definition.group.into(), target.clone());
                }
                target
            }
        };
        if self.arch == Arch::Amdgpu {
            target.mode = float_mode(function);
        }
        Ok(target)
    }

    fn cpu(&self, name: &str) -> Result<(&'static str, crate::Features), String> {
        let range = if self.arch == Arch::Amdgpu { " (gmir knows gfx7 to gfx11)" } else { "" };
        self.arch.catalog().cpu(name).map_err(|message| message + range)
    }

    fn target_of(&self, definition: Definition<'_>) -> Result<Target, String> {
        let catalog = self.arch.catalog();
        let attribute = |name| definition.attribute(name).filter(|value| !value.is_empty());
        let (cpu, mut features) = match (self.flags.cpu.as_deref(), attribute("target-cpu"), self.arch) {
            (Some(cpu), ..) | (_, Some(cpu), Arch::Amdgpu) => self.cpu(cpu)?,
            // A newer clang may name a newer CPU, and lists its features beside it.
            (_, Some(cpu), Arch::AArch64) => self.cpu(cpu).or_else(|_| self.cpu("generic"))?,
            _ => match (agreed("mcpu", self.runs.iter().map(|run| run.cpu.as_deref()))?, self.arch) {
                (Some(cpu), _) => self.cpu(cpu)?,
                (None, Arch::AArch64) => self.cpu("generic")?,
                (None, Arch::Amdgpu) => return Err("no GPU is named; pass --mcpu, such as --mcpu=gfx900".into()),
            },
        };
        let mut lists = [attribute("target-features"), self.flags.features.as_deref()];
        if lists == [None, None] {
            lists[0] = agreed("mattr", self.runs.iter().map(|run| run.features.as_deref()))?;
            catalog.check(lists[0].unwrap_or(""))?;
        }
        let switches = lists.into_iter().flatten().flat_map(|list| list.split(','));
        let applied = |wanted: fn(&&str) -> bool| {
            switches.clone().filter(wanted).fold(features, |features, switch| catalog.apply(features, switch))
        };
        // In LLVM 19, SME does not bring arithmetic on halves with it.
        let lacks_halves = (self.arch, self.dialect) == (Arch::AArch64, Dialect::Llvm19)
            && !applied(|switch| switch.contains("fa64") || !switch.contains("sme") && !switch.contains("ssve"))
                .contains(FULLFP16);
        features = applied(|_| true).without(if lacks_halves { FULLFP16 } else { crate::Features::default() });
        let has = |mode: &str| self.arch == Arch::AArch64 && definition.attribute(mode).is_some();
        let is_surely_streaming = has("aarch64_pstate_sm_enabled") || has("aarch64_pstate_sm_body");
        let is_streaming = is_surely_streaming || has("aarch64_pstate_sm_compatible");
        features = match self.arch {
            Arch::AArch64 if is_streaming && !features.contains(SME_FA64) => features.without(NEON),
            Arch::AArch64 => features,
            Arch::Amdgpu if features.contains(WAVE64) => features.without(WAVE32),
            Arch::Amdgpu => features.with(WAVE32),
        };
        let Machine { arch, os, dialect, .. } = *self;
        Ok(Target { arch, os, dialect, mode: FloatMode::default(), cpu, is_streaming, is_surely_streaming, features })
    }
}

/// What `machineFunctionInfo.mode` says. As in llc, a field that is left out is true.
fn float_mode(function: &Function) -> FloatMode {
    let info = function.key("machineFunctionInfo").unwrap_or("");
    // llc prints a dozen other booleans before these.
    let info = &info[memmem::rfind(info.as_bytes(), b"\n  mode:").unwrap_or(0)..];
    let mut mode = FloatMode::default();
    for at in memmem::find_iter(info.as_bytes(), "false") {
        let before = info[..at].trim_end_matches([' ', '\'', '"']).trim_end_matches(':');
        match before.rsplit([' ', '{', ',', '\n']).next() {
            Some("ieee") => mode.ieee = false,
            Some("dx10-clamp") => mode.dx10_clamp = false,
            Some("fp32-input-denormals" | "fp32-output-denormals") => mode.flush_f32 = true,
            Some("fp64-fp16-input-denormals" | "fp64-fp16-output-denormals") => mode.flush_f64_f16 = true,
            _ => {}
        }
    }
    mode
}
