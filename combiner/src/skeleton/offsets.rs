//! Accesses far from their base share one pointer to that neighbourhood.

use super::editor::Editor;
use crate::aarch64::scalar::is_offset;
use crate::uses::{Place, Usage, access_bits, pointer_index};
use gmir_ir::{Op, VReg};

/// `add` takes a multiple of this, and an access of any size reaches that far.
const PAGE: i64 = 4096;

/// An access whose offset needs a register.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Far {
    base: VReg,
    offset: i64,
    bytes: u32,
    place: Place,
}

impl Far {
    pub fn all(editor: &Editor<'_>) -> Vec<Far> {
        let is_far = |at: Place| editor.constant(editor.inst(at).reg(1)).is_some_and(|offset| offset >= PAGE);
        if !editor.places(Op::PtrAdd).any(is_far) {
            return Vec::new();
        }
        editor.accesses().filter_map(|place| Far::at(editor, place)).collect()
    }

    fn at(editor: &Editor<'_>, place: Place) -> Option<Far> {
        let inst = editor.inst(place);
        let pointer = inst.reg(pointer_index(inst.op())?);
        let sum = editor.def_by(pointer, Op::PtrAdd)?;
        let offset = editor.constant(sum.reg(1)).filter(|offset| (PAGE..PAGE * PAGE).contains(offset))?;
        let bytes = access_bits(editor.function, inst)?.div_ceil(8).max(1);
        let base = Some(sum.reg(0)).filter(|base| editor.def(*base).is_some_and(|def| def.op() != Op::FrameIndex))?;
        (!is_offset(offset.into(), bytes) && editor.uses[pointer].usage.is_only(Usage::ADDRESS)).then_some(Far {
            base,
            offset,
            bytes,
            place,
        })
    }
}

/// Says how many pointers it made.
pub(super) fn share(editor: &mut Editor<'_>, mut accesses: Vec<Far>) -> usize {
    accesses.sort_unstable();
    editor.reserve(2 * accesses.len());
    let (mut rest, mut count) = (&accesses[..], 0);
    while let Some(&Far { base, offset, .. }) = rest.first() {
        let page = offset & -PAGE;
        let reached =
            rest.iter().take_while(|far| far.base == base && is_offset((far.offset - page).into(), far.bytes));
        let group;
        (group, rest) = rest.split_at(reached.count().max(1));
        let Some(place) = editor.above(group.iter().map(|far| far.place)).filter(|_| group.len() > 1) else { continue };
        let ty = editor.ty(base);
        let near = editor.build_with(place, Op::PtrAdd, ty, base, page);
        for alike in group.chunk_by(|a, b| (a.offset, a.bytes, a.place.block) == (b.offset, b.bytes, b.place.block)) {
            let pointer = editor.build_with(alike[0].place, Op::PtrAdd, ty, near, alike[0].offset - page);
            alike.iter().for_each(|far| editor.set_pointer(far.place, pointer));
        }
        count += 1;
    }
    count
}
