//! Physical registers, and the symbols that stand for addresses.

use gmir_ir::{Function, Layout};

/// The name in an operand such as `implicit-def dead $x0`, without its `$`.
pub fn register_name(operand: &str) -> &str {
    let name = operand.split_once('$').map_or(operand, |(_, name)| name);
    name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or(name)
}

/// A register that overlaps no other, and how many of its low bits some name covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    pub name: String,
    pub bits: u32,
}

/// The units of a register, the lowest first. One of unknown size is taken to have `bits` bits.
pub fn units(layout: Layout, register: &str, bits: u32) -> Vec<Unit> {
    const VIEWS: [(&str, char, u32); 7] = [
        ("w", 'x', 32),
        ("x", 'x', 64),
        ("b", 'q', 8),
        ("h", 'q', 16),
        ("s", 'q', 32),
        ("d", 'q', 64),
        ("q", 'q', 128),
    ];
    let unit = |part: &str| {
        let (prefix, number) = part.split_at(part.find(|c: char| c.is_ascii_digit())?);
        number.parse::<u16>().ok()?;
        match layout {
            Layout::AArch64 => {
                let (_, file, bits) = VIEWS.iter().find(|(view, ..)| *view == prefix)?;
                Some(Unit { name: format!("{file}{number}"), bits: *bits })
            }
            Layout::Amdgpu => prefix.ends_with("gpr").then(|| Unit { name: part.into(), bits: 32 }),
        }
    };
    let units: Option<Vec<Unit>> = register.split('_').map(unit).collect();
    units.unwrap_or_else(|| vec![Unit { name: register.into(), bits: bits.min(128) }])
}

/// A global or a stack object with its offset, from an operand such as `target-flags(aarch64-page) @table + 8`. Any
/// flags must be among `allowed`.
pub fn symbol<'a>(operand: &'a str, allowed: &[&str]) -> Option<(&'a str, i64)> {
    let (flags, rest) =
        operand.strip_prefix("target-flags(").map_or(Some(("", operand)), |rest| rest.split_once(')'))?;
    flags.split([',', ' ']).all(|flag| flag.is_empty() || allowed.contains(&flag)).then_some(())?;
    let offset = |sign: &str, factor: i64| {
        let (name, digits) = rest.rsplit_once(sign)?;
        Some((name, digits.trim().parse::<i64>().ok()? * factor))
    };
    let (name, offset) = offset(" + ", 1).or_else(|| offset(" - ", -1)).unwrap_or((rest, 0));
    let name = name.trim();
    // A stack object's name is only a comment on its number.
    let end = name.match_indices('.').nth(1).filter(|_| name.starts_with("%stack.")).map_or(name.len(), |(at, _)| at);
    Some((&name[..end], offset))
}

/// The register in which an AMDGPU function gets what this intrinsic returns.
pub fn preloaded<'f>(function: &'f Function, intrinsic: &str) -> Option<&'f str> {
    const ARGUMENTS: [(&str, &str); 5] = [
        ("kernarg.segment.ptr", "kernargSegmentPtr:"),
        ("dispatch.ptr", "dispatchPtr:"),
        ("workgroup.id.x", "workGroupIDX:"),
        ("workgroup.id.y", "workGroupIDY:"),
        ("workgroup.id.z", "workGroupIDZ:"),
    ];
    let (_, key) = ARGUMENTS.iter().find(|(name, _)| intrinsic.strip_prefix("llvm.amdgcn.") == Some(name))?;
    let line = function.key("machineFunctionInfo")?.split_once(key)?.1.lines().next()?;
    (line.contains('$') && !line.contains("mask")).then(|| register_name(line))
}

/// Each stack object's symbol, and how many low bits of its address are zero.
pub fn stack_objects(function: &Function) -> Vec<(String, u32)> {
    let ids: Vec<&str> = function.fields("stack", "id").collect();
    let mut alignments: Vec<&str> = function.fields("stack", "alignment").collect();
    if alignments.len() != ids.len() {
        alignments = vec!["1"; ids.len()];
    }
    let zeros = |bytes: &str| bytes.parse::<u32>().map_or(0, |bytes| bytes.trailing_zeros() % 16);
    ids.into_iter().zip(alignments).map(|(id, bytes)| (format!("%stack.{id}"), zeros(bytes))).collect()
}
