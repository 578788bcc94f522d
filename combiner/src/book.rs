//! The rule book: the built-in rule files, a user's own, and the procedures that patterns cannot express.

use crate::graph::Reason;
use gmir_ir::Error;
use gmir_ir::rules::{self, Rule};

macro_rules! embed {
    ($($group:literal),* $(,)?) => {
        &[$(($group, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/rules/", $group, ".rules")))),*]
    };
}
pub(crate) use embed;

const SHARED: &[(&str, &str)] = embed!["arithmetic", "bits", "casts", "compares", "floats", "vectors"];

/// The built-in rule files, as group and text.
pub fn rule_files() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lists = [
        SHARED,
        crate::aarch64::scalar::RULE_FILES,
        crate::aarch64::RULE_FILES,
        crate::amdgpu::RULE_FILES,
        crate::sme::RULE_FILES,
        crate::saturate::RULE_FILES,
    ];
    lists.into_iter().chain([gmir_legalizer::RULE_FILES]).flatten().copied()
}

/// A rewrite that is written in Rust. `verify` checks what it does; it is not proved beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Procedure {
    pub name: &'static str,
    pub group: &'static str,
    pub description: &'static str,
}

/// Declares procedures as constants, and `PROCEDURES` as their list.
macro_rules! procedures {
    ($group:literal: $($id:ident $name:literal $description:literal;)*) => {
        $(pub(crate) const $id: crate::Procedure = crate::Procedure { name: $name, group: $group, description: $description };)*
        pub(crate) const PROCEDURES: &[crate::Procedure] = &[$($id),*];
    };
}
pub(crate) use procedures;

pub fn all_procedures() -> impl Iterator<Item = &'static Procedure> {
    let shared =
        [crate::fold::PROCEDURES, crate::lanes::PROCEDURES, crate::skeleton::PROCEDURES, crate::saturate::PROCEDURES];
    shared.into_iter().chain([crate::aarch64::PROCEDURES, crate::amdgpu::PROCEDURES, crate::sme::PROCEDURES]).flatten()
}

#[derive(Debug)]
pub struct Book {
    pub rules: Vec<Rule>,
    procedures: Vec<&'static str>,
    disabled: Vec<String>,
}

impl Book {
    /// Every built-in rule.
    pub fn builtin() -> Book {
        Book::matching(|_| true)
    }

    /// The built-in rules less the files for other architectures, which saves time at start-up.
    pub fn builtin_for(arch: gmir_legalizer::Arch) -> Book {
        let foreign: &[&str] = if arch == gmir_legalizer::Arch::Amdgpu { &["aarch64", "sme"] } else { &["amdgpu"] };
        Book::matching(|group| !foreign.iter().any(|prefix| group.starts_with(prefix)))
    }

    fn matching(wanted: impl Fn(&str) -> bool) -> Book {
        let parse = |(group, text): (&str, &str)| {
            rules::parse(group, text)
                .unwrap_or_else(|error| panic!("{group}.rules:{}: {error}", gmir_ir::line_number(text, error.offset)))
        };
        Book {
            rules: rule_files().filter(|(group, _)| wanted(group)).flat_map(parse).collect(),
            procedures: all_procedures().map(|procedure| procedure.name).collect(),
            disabled: Vec::new(),
        }
    }

    /// Adds the rules of a file.
    pub fn add(&mut self, rules: Vec<Rule>) -> Result<(), Error> {
        let mut names: hashbrown::HashSet<String> = self.names().map(str::to_owned).collect();
        for rule in rules {
            if !names.insert(rule.name.clone()) {
                return Err(Error::new(rule.span.start, format!("there is already a rule called `{}`", rule.name)));
            }
            self.rules.push(rule);
        }
        Ok(())
    }

    /// Switches off a rule, a procedure or a whole group. False if there is none of that name.
    pub fn disable(&mut self, name: &str) -> bool {
        self.disabled.push(name.to_owned());
        self.names().chain(self.groups()).any(|known| known == name)
    }

    #[inline]
    pub(crate) fn is_enabled(&self, name: &str, group: &str) -> bool {
        !self.disabled.iter().any(|disabled| disabled == name || disabled == group)
    }

    /// The rules' names and then the procedures', in the order in which a [`Reason`] counts them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| rule.name.as_str()).chain(self.procedures.iter().copied())
    }

    fn groups(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| rule.group.as_str()).chain(all_procedures().map(|procedure| procedure.group))
    }

    pub fn name(&self, reason: Reason) -> &str {
        match self.rules.get(reason as usize) {
            Some(rule) => &rule.name,
            None => self.procedures[reason as usize - self.rules.len()],
        }
    }

    pub(crate) fn reason(&self, procedure: Procedure) -> Reason {
        (self.rules.len() + self.procedures.iter().take_while(|name| **name != procedure.name).count()) as Reason
    }
}
