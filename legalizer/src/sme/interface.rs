//! What a function, or the callee of one of its calls, expects of the streaming mode and of ZA.

use crate::globals::symbol;
use gmir_ir::{Definition, EmbeddedIr, Function, Inst};
use hashbrown::{HashMap, HashSet};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mode {
    #[default]
    Normal,
    Streaming,
    Compatible,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Za {
    #[default]
    Private,
    Shared,
    /// Private to its callers, with state of its own.
    New,
    /// It keeps whatever state there is.
    Agnostic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Interface {
    pub mode: Mode,
    pub is_locally_streaming: bool,
    pub za: Za,
    pub has_zt0: bool,
}

/// The support routines that leave ZA alone, and those that only work in either mode.
const ABI_ROUTINES: [&str; 5] = ["tpidr2_", "sme_", "za_disable", "get_current_vg", "sc_"];

impl Interface {
    /// From the attributes of a function, and those of a call to it.
    pub fn of(holders: &[Definition<'_>]) -> Interface {
        let has = |name: &str| holders.iter().any(|holder| holder.attribute(&format!("aarch64_{name}")).is_some());
        let shares = |state: &str| ["in", "out", "inout", "preserves"].iter().any(|how| has(&format!("{how}_{state}")));
        let modes = [(has("pstate_sm_enabled"), Mode::Streaming), (has("pstate_sm_compatible"), Mode::Compatible)];
        let states = [(shares("za"), Za::Shared), (has("new_za"), Za::New), (has("za_state_agnostic"), Za::Agnostic)];
        let mode = modes.into_iter().find(|(is, _)| *is).unwrap_or_default().1;
        Interface {
            mode,
            is_locally_streaming: has("pstate_sm_body") && mode != Mode::Streaming,
            za: states.into_iter().find(|(is, _)| *is).unwrap_or_default().1,
            has_zt0: shares("zt0") || has("new_zt0"),
        }
    }

    pub fn body_mode(self) -> Mode {
        if self.is_locally_streaming { Mode::Streaming } else { self.mode }
    }

    pub fn has_za(self) -> bool {
        matches!(self.za, Za::Shared | Za::New)
    }

    /// As a caller sees it. `name` is empty for an indirect call.
    fn of_callee(ir: &EmbeddedIr<'_>, name: &str, site: Definition<'_>) -> Interface {
        let own = Interface::of(&[ir.function(name).unwrap_or_default(), site]);
        let routine = name.strip_prefix("__arm_").filter(|name| ABI_ROUTINES.iter().any(|it| name.starts_with(it)));
        let za = match own.za {
            _ if routine.is_some_and(|name| !name.starts_with("sc_")) => Za::Agnostic,
            Za::New => Za::Private,
            za => za,
        };
        Interface { mode: if routine.is_some() { Mode::Compatible } else { own.mode }, za, ..Interface::default() }
    }
}

/// The callee of a line of IR that is a call, without its `@`; empty if it is not a global.
fn callee_in(line: &str) -> Option<&str> {
    let mut words = line.split(' ');
    words.by_ref().find(|word| matches!(*word, "call" | "invoke"))?;
    let named = line.match_indices(['@', '%']).find_map(|(at, sigil)| {
        let rest = &line[at + 1..];
        let (name, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && !"._$-".contains(c))?),
        };
        after.starts_with('(').then_some(if sigil == "@" { name } else { "" })
    });
    Some(named.unwrap_or("")).filter(|name| !name.starts_with("llvm.") && !words.any(|word| word == "asm"))
}

/// The interface of each call's callee. MIR does not tie a call to its line of IR, so this is `None` where the lines
/// that it may stand for disagree.
pub(super) fn callees(function: &Function, calls: &[&Inst], ir: &EmbeddedIr<'_>) -> Vec<Option<Interface>> {
    let direct: HashSet<&str> = calls.iter().filter_map(|call| symbol(function, call)).collect();
    let mut sites: HashMap<&str, Option<Interface>> = HashMap::new();
    for line in ir.body(&function.name).unwrap_or("").lines().skip(1) {
        let Some(name) = callee_in(line) else { continue };
        let group = line.split([' ', ',', ')']).find_map(|word| ir.group(word)).unwrap_or("");
        let interface = Some(Interface::of_callee(ir, name, Definition { line, group }));
        let known = sites.entry(if direct.contains(name) { name } else { "" }).or_insert(interface);
        *known = known.filter(|_| *known == interface);
    }
    let of =
        |name| sites.get(name).copied().unwrap_or_else(|| Some(Interface::of_callee(ir, name, Definition::default())));
    calls.iter().map(|call| of(symbol(function, call).unwrap_or(""))).collect()
}
