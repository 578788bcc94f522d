//! The rule book: the built-in rule files, a user's own, and the procedures that patterns cannot express.

use crate::builtin;
use crate::compiled::table::OpBits;
use crate::compiled::{Code, files};
use crate::graph::Reason;
use gmir_ir::Error;
use gmir_ir::rules::Rule;
use gmir_legalizer::Arch;
use hashbrown::{HashMap, HashSet};
use std::sync::LazyLock;

/// The built-in rules as they are written, for whoever asks about one.
static PARSED: LazyLock<Vec<Rule>> = LazyLock::new(files::parse_all);

/// A rewrite that is written in Rust. `verify` checks what it does; it is not proved beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Procedure {
    pub name: &'static str,
    pub group: &'static str,
    pub description: &'static str,
}

/// A procedure's place among them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ProcedureId(u32);

/// Declares procedures as constants. `PROCEDURES` is their part of the table.
macro_rules! procedures {
    ($group:literal: $($id:ident $name:literal $description:literal;)*) => {
        $(pub(crate) const $id: crate::book::ProcedureId = crate::book::ProcedureId::named($name);)*
        pub(crate) const PROCEDURES: &[crate::Procedure] =
            &[$(crate::Procedure { name: $name, group: $group, description: $description }),*];
    };
}
pub(crate) use procedures;

const TABLE: [&[Procedure]; 8] = [
    crate::fold::PROCEDURES,
    crate::lanes::PROCEDURES,
    crate::demanded::PROCEDURES,
    crate::skeleton::PROCEDURES,
    crate::saturate::PROCEDURES,
    crate::aarch64::PROCEDURES,
    crate::amdgpu::PROCEDURES,
    crate::sme::PROCEDURES,
];

impl ProcedureId {
    pub const fn named(name: &str) -> ProcedureId {
        let mut id = ProcedureId(0);
        while !id.procedure().name.eq_ignore_ascii_case(name) {
            id.0 += 1;
        }
        id
    }

    const fn procedure(self) -> &'static Procedure {
        let (mut part, mut index) = (0, self.0 as usize);
        while index >= TABLE[part].len() {
            (part, index) = (part + 1, index - TABLE[part].len());
        }
        &TABLE[part][index]
    }
}

pub fn all_procedures() -> impl Iterator<Item = &'static Procedure> {
    TABLE.into_iter().flatten()
}

#[derive(Debug)]
pub struct Book {
    added: Vec<Rule>,
    disabled: Vec<String>,
}

impl Book {
    /// Every built-in rule.
    pub fn builtin() -> Book {
        Book { added: Vec::new(), disabled: Vec::new() }
    }

    /// The built-in rules, and then those that were added.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        PARSED.iter().chain(&self.added)
    }

    /// `None` for a procedure.
    pub fn rule(&self, reason: Reason) -> Option<&Rule> {
        (reason as usize)
            .checked_sub(builtin::COUNT)
            .map_or_else(|| PARSED.get(reason as usize), |index| self.added.get(index))
    }

    /// The compiled rules of an architecture, built in and added, and the bits by which they know the opcodes.
    pub(crate) fn code(&self, arch: Arch) -> (&'static OpBits, Code, Option<Code>) {
        let (bits, builtin) = if arch == Arch::Amdgpu { &builtin::AMDGPU } else { &builtin::AARCH64 };
        let added = || {
            let numbers: HashMap<&str, u32> = self.names().zip(0..).collect();
            Code::new((builtin::COUNT as u32..).zip(&self.added).collect(), bits, |name| numbers[name])
        };
        (bits, builtin.clone(), (!self.added.is_empty()).then(added))
    }

    /// Adds the rules of a file.
    pub fn add(&mut self, rules: Vec<Rule>) -> Result<(), Error> {
        let mut names: HashSet<&str> = self.names().collect();
        if let Some(rule) = rules.iter().find(|rule| !names.insert(&rule.name)) {
            return Err(Error::new(rule.span.start, format!("there is already a rule called `{}`", rule.name)));
        }
        all_procedures().for_each(|procedure| _ = names.remove(procedure.name));
        for rule in &rules {
            if let Some(name) = rule.rivals.iter().find(|name| !names.contains(name.as_str())) {
                return Err(Error::new(rule.span.start, format!("`{name}` after :unless is not the name of a rule")));
            }
        }
        drop(names);
        self.added.extend(rules);
        Ok(())
    }

    /// Switches off a rule, a procedure or a whole group. False if there is none of that name.
    pub fn disable(&mut self, name: &str) -> bool {
        self.disabled.push(name.to_owned());
        self.names().chain(self.groups()).any(|known| known == name)
    }

    fn is_enabled(&self, name: &str, group: &str) -> bool {
        !self.disabled.iter().any(|disabled| disabled == name || disabled == group)
    }

    #[inline]
    pub(crate) fn allows(&self, id: ProcedureId) -> bool {
        self.disabled.is_empty() || self.is_enabled(id.procedure().name, id.procedure().group)
    }

    /// For each rule, whether it is switched off; nothing, if none is.
    pub(crate) fn disabled_rules(&self) -> Vec<bool> {
        if self.disabled.is_empty() {
            return Vec::new();
        }
        self.rules().map(|rule| !self.is_enabled(&rule.name, &rule.group)).collect()
    }

    /// The rules' names and then the procedures', in the order in which a [`Reason`] counts them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rules().map(|rule| rule.name.as_str()).chain(all_procedures().map(|procedure| procedure.name))
    }

    fn groups(&self) -> impl Iterator<Item = &str> {
        self.rules().map(|rule| rule.group.as_str()).chain(all_procedures().map(|procedure| procedure.group))
    }

    pub fn name(&self, reason: Reason) -> &str {
        match self.rule(reason) {
            Some(rule) => &rule.name,
            None => ProcedureId(reason - self.reason(ProcedureId(0))).procedure().name,
        }
    }

    #[inline]
    pub(crate) fn reason(&self, procedure: ProcedureId) -> Reason {
        (builtin::COUNT + self.added.len()) as Reason + procedure.0
    }
}
