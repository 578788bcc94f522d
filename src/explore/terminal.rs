//! The report for a terminal.

use super::{Explored, Report, amount};
use anstyle::{AnsiColor, Style};
use gmir_combiner::explore::{Form, Value};
use std::collections::HashMap;
use std::fmt::{self, Display, Formatter};

pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();
const EQUALITY: Style = AnsiColor::Blue.on_default();
const REFINEMENT: Style = AnsiColor::Magenta.on_default();

/// What a short report shows of one value.
const SHORT_OTHERS: usize = 2;
const SHORT_LINES: usize = 12;
const LISTED_VALUES: usize = 30;

pub struct Terminal<'a> {
    pub report: &'a Report,
    /// How many values to show.
    pub limit: usize,
    /// Values were asked for by name, and are shown in full whether or not they improve.
    pub is_narrowed: bool,
}

/// A name from the input, without the characters that would steer a terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

impl Display for Terminal<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let functions = &self.report.functions;
        let all =
            functions.iter().flat_map(|function| function.found.values.iter().map(move |value| (function, value)));
        let mut values: Vec<(&Explored, &Value)> =
            all.clone().filter(|(_, value)| self.is_narrowed || super::improves(value)).collect();
        values.sort_by(|a, b| b.1.gain().total_cmp(&a.1.gain()));
        // A value that saves as much as an earlier one, by the same rules, is only counted.
        let kind = |value: &Value| {
            format!("{} {:?}", value.saving, value.chain.iter().map(|step| &step.rule).collect::<Vec<_>>())
        };
        let mut counts: HashMap<String, usize> = HashMap::new();
        values.retain(|(_, value)| {
            self.is_narrowed || *counts.entry(kind(value)).and_modify(|count| *count += 1).or_default() == 0
        });
        for (function, value) in values.iter().take(self.limit) {
            self.value(f, function, value, counts.get(&kind(value)).copied().unwrap_or(0))?;
        }
        if values.len() > self.limit {
            let more = amount(values.len() - self.limit, "more finding");
            writeln!(f, "{FAINT}{more}; see --top, --function, --value, --html and --json{FAINT:#}\n")?;
        }
        if values.is_empty() {
            for (function, value) in all.take(LISTED_VALUES) {
                let (function, name, pattern) = (plain(&function.name), plain(&value.name), plain(&value.pattern));
                writeln!(f, "{BOLD}{function} {name}{BOLD:#} stays, at cost {}: {pattern}", value.input.cost)?;
            }
        }
        if functions.len() <= self.limit.min(5) {
            for function in functions {
                writeln!(f, "{FAINT}{}: {}{FAINT:#}", plain(&function.name), plain(&function.status))?;
            }
        }
        writeln!(f, "{BOLD}{}{BOLD:#}", self.report.summary)
    }
}

impl Terminal<'_> {
    fn value(&self, f: &mut Formatter<'_>, function: &Explored, value: &Value, alike: usize) -> fmt::Result {
        let verdict = match (&value.best, &value.input.illegal, value.saving) {
            (None, ..) if value.others.is_empty() => "no rule gives it another form".into(),
            (None, ..) => "the input is best".into(),
            (_, Some(_), ..=0.0) => "lowered".into(),
            (_, None, ..=0.0) => "no cheaper on its own".into(),
            (_, Some(_), saving) => format!("saves at least {saving}"),
            (_, None, saving) => format!("saves {saving}"),
        };
        write!(f, "{BOLD}{} {}{BOLD:#}: {GOOD}{verdict}{GOOD:#}", plain(&function.name), plain(&value.name))?;
        let alike = if alike > 0 { format!(" {FAINT}(and {alike} more like it){FAINT:#}") } else { String::new() };
        writeln!(f, "{}{alike}", if value.weight > 1 { " in a loop" } else { "" })?;
        if self.is_narrowed {
            writeln!(f, "  {:7}{}", "shape", plain(&value.pattern))?;
        }
        self.form(f, "input", Style::new(), &value.input)?;
        value.best.iter().try_for_each(|best| self.form(f, "best", GOOD, best))?;
        for (index, step) in value.chain.iter().enumerate() {
            let (style, sign) = if step.refines { (REFINEMENT, "=>") } else { (EQUALITY, "=") };
            let (label, from, to) = (if index == 0 { "why" } else { "" }, plain(&step.from), plain(&step.to));
            let way = if step.reversed { ", reversed" } else { "" };
            writeln!(f, "  {label:7}{style}{sign:2} {}{style:#}{way}  {from} {style}{sign}{style:#} {to}", step.rule)?;
        }
        let is_shown =
            |(index, form): &(usize, &Form)| self.is_narrowed || *index < SHORT_OTHERS || form.illegal.is_some();
        for (_, other) in value.others.iter().enumerate().filter(is_shown).take(if self.is_narrowed {
            usize::MAX
        } else {
            SHORT_OTHERS + 1
        }) {
            self.form(f, "lost", FAINT, other)?;
        }
        writeln!(f)
    }

    fn form(&self, f: &mut Formatter<'_>, label: &str, style: Style, form: &Form) -> fmt::Result {
        let rule = form.rule.as_ref().filter(|_| label == "lost").map_or(String::new(), |rule| format!(", by {rule}"));
        match &form.illegal {
            Some(reason) => writeln!(f, "  {label:7}{BAD}{reason}{BAD:#}{rule}")?,
            None => writeln!(f, "  {label:7}cost {}{rule}", form.cost)?,
        }
        let skipped = if self.is_narrowed { 0 } else { form.mir.len().saturating_sub(SHORT_LINES) };
        if skipped > 0 {
            writeln!(f, "{:11}{FAINT}({}){FAINT:#}", "", amount(skipped, "earlier line"))?;
        }
        form.mir[skipped..].iter().try_for_each(|line| writeln!(f, "{:11}{style}{}{style:#}", "", plain(line)))
    }
}
