//! Reads `sme.select`, the table of what each opcode and intrinsic is selected into.

use gmir_ir::{Op, Traits, predicate};
use hashbrown::HashMap;
use std::sync::LazyLock;

/// A word, or a list in parentheses whose first word is its `head`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Term {
    pub head: String,
    pub list: Option<Vec<Term>>,
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub operands: Vec<Term>,
    /// The size letters of the result and of the source. Without the second, the two must be the same.
    sizes: String,
    source_sizes: Option<String>,
    pub feature: Option<String>,
    pub template: Term,
}

#[derive(Debug, Default)]
pub(super) struct Table {
    /// By an opcode's rule name, or an intrinsic's name without `llvm.` and `aarch64.`.
    pub rows: HashMap<String, Vec<Row>>,
    /// The intrinsics that are a generic opcode after their first operand.
    pub unmasked: HashMap<String, String>,
}

pub(super) static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("../../rules/sme.select")));

impl Term {
    fn parse<'a>(first: &str, rest: &mut impl Iterator<Item = &'a str>) -> Term {
        if first != "(" {
            return Term { head: first.to_owned(), list: None };
        }
        let head = rest.next().expect("a list has a head").to_owned();
        let mut list = Vec::new();
        while let Some(word) = rest.next().filter(|word| *word != ")") {
            list.push(Term::parse(word, rest));
        }
        Term { head, list: Some(list) }
    }

    /// Every way to write the pattern with the operands of commutative opcodes exchanged.
    fn orders(&self) -> Vec<Term> {
        let Some(list) = &self.list else { return vec![self.clone()] };
        let mut lists = list.iter().fold(vec![Vec::new()], |lists, operand| {
            let orders = operand.orders();
            let extended = |list: &Vec<Term>, last: &Term| [&list[..], std::slice::from_ref(last)].concat();
            lists.iter().flat_map(|list| orders.iter().map(|last| extended(list, last))).collect()
        });
        let is_symmetric = list.iter().take(2).all(|term| matches!(&*term.head, "a" | "b") && term.list.is_none());
        if !is_symmetric && Op::from_rule_name(&self.head).is_some_and(|op| op.is(Traits::COMM)) {
            lists.extend_from_within(..);
            let half = lists.len() / 2;
            lists[half..].iter_mut().for_each(|list| list.swap(0, 1));
        }
        lists.into_iter().map(|list| Term { head: self.head.clone(), list: Some(list) }).collect()
    }

    /// The value of a word that names a predicate of the compare `opcode`.
    pub fn predicate(&self, opcode: &str) -> Option<i64> {
        let names = if opcode == "icmp" { &predicate::INTEGER } else { &predicate::FLOAT };
        predicate::parse(names, &self.head).map(i64::from)
    }
}

impl Row {
    pub fn takes(&self, size: char, source_size: char) -> bool {
        let fits_source = self.source_sizes.as_ref().map_or(size == source_size, |sizes| sizes.contains(source_size));
        self.sizes == "*" || (self.sizes.contains(size) && fits_source)
    }
}

impl Table {
    fn parse(text: &str) -> Table {
        let (mut table, mut tuples) = (Table::default(), "");
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with(';')) {
            if let Some(list) = line.strip_prefix("for ") {
                tuples = list;
            } else if line.starts_with(' ') {
                for tuple in tuples.split(' ') {
                    let fill = |line: String, (number, field)| line.replace(&format!("${number}"), field);
                    table.add(&(1..).zip(tuple.split('/')).fold(line.to_owned(), fill));
                }
            } else {
                table.add(line);
            }
        }
        table
    }

    fn add(&mut self, line: &str) {
        let line = line.replace('(', " ( ").replace(')', " ) ");
        let mut words = line.split_whitespace();
        let [first, second, third] = [(); 3].map(|()| Term::parse(words.next().expect("three columns"), &mut words));
        if first.head == "unmasked" {
            self.unmasked.insert(second.head, third.head);
            return;
        }
        let split = |text: &str, at: char| match text.split_once(at) {
            Some((before, after)) => (before.to_owned(), Some(after.to_owned())),
            None => (text.to_owned(), None),
        };
        let (sizes, feature) = split(&second.head, '+');
        let (sizes, source_sizes) = split(&sizes, '<');
        let row = Row { operands: Vec::new(), sizes, source_sizes, feature, template: third };
        for pattern in first.orders() {
            let operands = pattern.list.expect("a pattern is a list");
            self.rows.entry(pattern.head).or_default().push(Row { operands, ..row.clone() });
        }
    }
}
