//! Respells the debug information of a MIR file so that llc reads it sooner.
//!
//! For each typed constant and each `!DIExpression` in a body, llc copies its whole table of numbered metadata. Most of
//! that table is source locations, which can stand where they are used. An expression can have a number instead.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;
use std::ops::Range;

/// Above those of the IR, and those that a machine function gives its own nodes.
const FIRST_NUMBER: usize = 1 << 30;

/// The name and the text of the location that a line defines, unless that is `distinct`.
fn location(line: &str) -> Option<(&str, &str)> {
    line.starts_with("  !").then(|| line.trim().split_once(" = "))?.filter(|(_, node)| node.starts_with("!DILocation("))
}

/// Where a line has something like `!12`.
fn references(line: &str) -> impl Iterator<Item = Range<usize>> {
    let end = |start: usize| start + 1 + line[start + 1..].bytes().take_while(u8::is_ascii_digit).count();
    line.match_indices('!').map(move |(start, _)| start..end(start)).filter(|range| range.len() > 1)
}

/// The expression of a machine instruction.
fn expression(line: &str) -> Option<&str> {
    let rest = &line[line.starts_with("    DBG_").then(|| line.find("!DIExpression("))??..];
    Some(&rest[..=rest.find(')')?])
}

/// `mir` is as llc or gmir printed it. A line that has a string stays as it is, since that may hold any text.
pub fn respelled(mir: &str) -> Cow<'_, str> {
    let locations: HashMap<&str, &str> = mir.lines().filter_map(location).collect();
    if locations.is_empty() {
        return mir.into();
    }
    let has_string = |line: &&str| line.contains(['"', '\'']);
    let verbatim = mir.lines().filter(has_string).chain(locations.values().copied());
    let still_named: HashSet<&str> = verbatim.flat_map(|text| references(text).map(|range| &text[range])).collect();
    let mut numbers: BTreeMap<&str, usize> = mir.lines().filter_map(expression).map(|text| (text, 0)).collect();
    let mut definitions = String::new();
    for ((text, number), free) in numbers.iter_mut().zip(FIRST_NUMBER..) {
        *number = free;
        _ = writeln!(definitions, "  !{number} = {text}");
    }

    let mut out = String::with_capacity(2 * mir.len());
    for line in mir.split_inclusive('\n') {
        if let Some((name, _)) = location(line) {
            out.push_str(&std::mem::take(&mut definitions));
            out.extend(still_named.contains(name).then_some(line));
        } else if has_string(&line) {
            out.push_str(line);
        } else {
            let numbered = expression(line).map(|text| line.replacen(text, &format!("!{}", numbers[text]), 1));
            let (line, mut done) = (numbered.as_deref().unwrap_or(line), 0);
            for range in references(line) {
                if let Some(node) = locations.get(&line[range.clone()]) {
                    out.extend([&line[done..range.start], node]);
                    done = range.end;
                }
            }
            out.push_str(&line[done..]);
        }
    }
    out.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn locations_lose_their_numbers_and_expressions_gain_them() {
        let mir = r#"--- |
  @text = constant [3 x i8] c"!12"
    ret void, !dbg !1
  !1 = !DILocation(line: 1, scope: !9, inlinedAt: !3)
  !2 = distinct !DILocation(line: 2, scope: !9)
  !3 = !DILocation(line: 3, scope: !9)
  !12 = !DILocation(line: 4, scope: !9)
...
name: 'f !12'
    DBG_VALUE %0, $noreg, !10, !DIExpression(DW_OP_deref), debug-location !12
    RET_ReallyLR debug-location !2
"#;
        let expected = r#"--- |
  @text = constant [3 x i8] c"!12"
    ret void, !dbg !DILocation(line: 1, scope: !9, inlinedAt: !3)
  !1073741824 = !DIExpression(DW_OP_deref)
  !2 = distinct !DILocation(line: 2, scope: !9)
  !3 = !DILocation(line: 3, scope: !9)
  !12 = !DILocation(line: 4, scope: !9)
...
name: 'f !12'
    DBG_VALUE %0, $noreg, !10, !1073741824, debug-location !DILocation(line: 4, scope: !9)
    RET_ReallyLR debug-location !2
"#;
        assert_eq!(super::respelled(mir), expected);
    }
}
