//! Stack objects that the legalizer adds.

use crate::Legalizer;
use gmir_ir::{Flags, Function, Op, Operand, VReg};
use std::fmt::Write;

fn first_free_id(function: &Function) -> usize {
    function.fields("stack", "id").filter_map(|id| id.parse::<usize>().ok()).max().map_or(0, |id| id.saturating_add(1))
}

/// Lists the new objects under `stack:`.
pub(crate) fn add_slots(function: &mut Function, slots: &[(u32, u32)]) {
    if slots.is_empty() {
        return;
    }
    let old = function.key("stack").unwrap_or("").trim_end();
    let first_item = old.lines().find(|line| line.trim_start().starts_with('-'));
    let indent = first_item.map_or(2, |line| line.len() - line.trim_start().len());
    let flow = old.trim_start().strip_prefix('[').and_then(|items| Some(items.rsplit_once(']')?.0.trim()));
    let flow = flow.filter(|items| !items.is_empty());
    let mut list = flow.map_or_else(|| first_item.map_or("", |_| old).to_owned(), |items| format!(" [ {items}"));
    for (id, (size, align)) in (first_free_id(function)..).zip(slots) {
        let _ = if flow.is_some() { write!(list, ", ") } else { write!(list, "\n{:indent$}- ", "") };
        let _ = write!(list, "{{ id: {id}, size: {size}, alignment: {align} }}");
    }
    function.set_key("stack", &(list + if flow.is_some() { " ]" } else { "" }));
}

impl Legalizer<'_> {
    /// The address of a scratch object, for one step to write and read back. Steps share those of equal size.
    pub fn stack_slot(&mut self, size: u32, align: u32, address_space: u32) -> VReg {
        let index = self.new_slots.iter().position(|slot| *slot == (size, align)).unwrap_or_else(|| {
            self.new_slots.push((size, align));
            self.new_slots.len() - 1
        });
        let first = *self.first_slot.get_or_insert_with(|| first_free_id(self.function));
        let name = self.function.add_text(&format!("%stack.{}", first + index));
        self.op_with(Op::FrameIndex, Flags::empty(), self.function.layout.pointer(address_space), &[Operand::Raw(name)])
    }
}
