//! The symbols that operands name, and what the IR says of them.

use gmir_ir::{EmbeddedIr, Function, Inst, Operand};

/// The name in an instruction's first operand, such as `@table + 8`, `@"a b"` or `&memcpy`.
pub(crate) fn symbol<'a>(function: &'a Function, inst: &Inst) -> Option<&'a str> {
    let Operand::Raw(text) = inst.operands().first()? else { return None };
    let (_, name) = function.text(*text).split_once(['@', '&'])?;
    if let Some(quoted) = name.strip_prefix('"') { quoted.split('"').next() } else { name.split(' ').next() }
}

/// The line of IR that defines or declares a variable or a function.
#[derive(Clone, Copy)]
pub(crate) struct Global<'a>(pub &'a str);

impl<'a> Global<'a> {
    /// The one that the instruction's first operand names.
    pub fn of(ir: &EmbeddedIr<'a>, function: &Function, inst: &Inst) -> Option<Global<'a>> {
        ir.global(symbol(function, inst)?).map(Global)
    }

    /// Whether one of these stands among its linkage, its visibility and their like.
    pub fn has_any(self, keywords: &[&str]) -> bool {
        let Global(line) = self;
        let head = if line.starts_with('@') { line.split_once(" = ").map(|it| it.1) } else { line.split('@').next() };
        let mut words =
            head.unwrap_or("").split([' ', '(']).take_while(|it| !matches!(*it, "global" | "constant" | "alias"));
        words.any(|word| keywords.contains(&word))
    }

    /// Whether it is sure to be linked into the same image.
    pub fn is_local(self) -> bool {
        self.has_any(&["dso_local", "private", "internal", "hidden", "protected"])
    }
}
