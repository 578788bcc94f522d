//! The report as one web page that needs nothing else.

use super::Report;
use gmir_combiner::explore::show;
use gmir_ir::{Function, Traits};
use similar::Algorithm;
use std::time::{Duration, Instant};

/// A line that is the same before and after, or the two lines, of which one may be missing.
pub type Row = Vec<Option<String>>;

pub fn html(report: &Report) -> String {
    // With no `<` in it, nothing in the report can end its script element.
    let data = super::json(report).replace('<', "\\u003c");
    let page = include_str!("page.html").replace("/*STYLE*/", include_str!("page.css"));
    page.replace("/*SCRIPT*/", include_str!("page.js")).replacen("/*REPORT*/", &data, 1)
}

/// Two versions of a function side by side. Instructions that define the same vreg share a row.
pub fn listing(before: &Function, after: &Function) -> Vec<Row> {
    let lines = |function: &Function| -> Vec<String> {
        let blocks = function.blocks.iter().flat_map(|block| {
            let insts = block.insts.iter().filter(|inst| !inst.op().is(Traits::META));
            [format!("bb.{}:", block.number)].into_iter().chain(insts.map(|inst| format!("  {}", show(function, inst))))
        });
        blocks.collect()
    };
    let sides = [before, after].map(lines);
    let key = |line: &String| line.split_once(" = ").map_or(line.len(), |(results, _)| results.len());
    let [old, new] = sides.each_ref().map(|lines| lines.iter().map(|line| &line[..key(line)]).collect::<Vec<_>>());
    // Past the deadline the alignment is coarser, and still true.
    let deadline = Instant::now() + Duration::from_secs(2);
    let mut rows = Vec::new();
    for change in similar::capture_diff_slices_deadline(Algorithm::Patience, &old, &new, Some(deadline)) {
        let (old, new) = (&sides[0][change.old_range()], &sides[1][change.new_range()]);
        rows.extend((0..old.len().max(new.len())).map(|index| {
            let mut row = vec![old.get(index).cloned(), new.get(index).cloned()];
            row.dedup();
            row
        }));
    }
    rows
}
