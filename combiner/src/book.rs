//! The rule book: the built-in rule files, a user's own, and the procedures that patterns cannot express.

use crate::builtin;
use crate::compiled::table::OpBits;
use crate::compiled::{Code, files};
use crate::graph::Reason;
use gmir_ir::Error;
use gmir_ir::rules::Rule;
use gmir_legalizer::Arch;
use std::sync::LazyLock;

/// The built-in rules as they are written, for whoever asks about one.
static PARSED: LazyLock<Vec<Rule>> = LazyLock::new(files::parse_all);

/// A rewrite that is written in Rust. `verify` checks what it does; it is not proved beforehand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Procedure {
    pub name: &'static str,
    pub group: &'static str,
    pub description: &'static str,
    /// Its place among all procedures.
    number: u32,
}

/// Declares procedures as constants. `PROCEDURES` is their part of the table.
macro_rules! procedures {
    ($group:literal: $($id:ident $name:literal $description:literal;)*) => {
        $(pub(crate) const $id: crate::Procedure = crate::book::procedure($name);)*
        pub(crate) const PROCEDURES: &[[&str; 3]] = &[$([$name, $group, $description]),*];
    };
}
pub(crate) use procedures;

const TABLE: [&[[&str; 3]]; 8] = [
    crate::fold::PROCEDURES,
    crate::lanes::PROCEDURES,
    crate::demanded::PROCEDURES,
    crate::skeleton::PROCEDURES,
    crate::saturate::PROCEDURES,
    crate::aarch64::PROCEDURES,
    crate::amdgpu::PROCEDURES,
    crate::sme::PROCEDURES,
];

static PROCEDURES: LazyLock<Vec<Procedure>> = LazyLock::new(|| (0..).map_while(numbered).collect());

const fn numbered(number: u32) -> Option<Procedure> {
    let (mut parts, mut index) = (TABLE.as_slice(), number as usize);
    while let [part, rest @ ..] = parts {
        if index < part.len() {
            let [name, group, description] = part[index];
            return Some(Procedure { name, group, description, number });
        }
        (parts, index) = (rest, index - part.len());
    }
    None
}

pub(crate) const fn procedure(name: &str) -> Procedure {
    let mut number = 0;
    loop {
        let procedure = numbered(number).expect("the table has every procedure");
        if procedure.name.eq_ignore_ascii_case(name) {
            return procedure;
        }
        number += 1;
    }
}

pub fn all_procedures() -> impl Iterator<Item = &'static Procedure> {
    PROCEDURES.iter()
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
        let added = || Code::new((builtin::COUNT as u32..).zip(&self.added).collect(), bits);
        (bits, builtin.clone(), (!self.added.is_empty()).then(added))
    }

    /// Adds the rules of a file.
    pub fn add(&mut self, rules: Vec<Rule>) -> Result<(), Error> {
        let mut names: hashbrown::HashSet<String> = self.names().map(str::to_owned).collect();
        for rule in rules {
            if !names.insert(rule.name.clone()) {
                return Err(Error::new(rule.span.start, format!("there is already a rule called `{}`", rule.name)));
            }
            self.added.push(rule);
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

    pub(crate) fn is_rule_enabled(&self, reason: Reason) -> bool {
        self.disabled.is_empty() || self.rule(reason).is_some_and(|rule| self.is_enabled(&rule.name, &rule.group))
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
            None => PROCEDURES[reason as usize - builtin::COUNT - self.added.len()].name,
        }
    }

    #[inline]
    pub(crate) fn reason(&self, procedure: Procedure) -> Reason {
        (builtin::COUNT + self.added.len()) as Reason + procedure.number
    }
}
