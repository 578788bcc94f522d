//! Stack slots that are written once and never escape, as the legalizer makes them to read a variable lane of a vector
//! or to reinterpret a value.

use super::editor::Editor;
use crate::uses::Place;
use gmir_ir::{Inst, Op, Operand, Text, Traits, VReg};
use hashbrown::HashMap;

/// A slot whose whole life is one store and, later in that block, one load.
struct Spill {
    slot: VReg,
    store: Place,
    load: Place,
}

#[derive(Default)]
pub(super) struct Slots {
    /// How many instructions name each stack object. It is counted when the first spill turns up.
    mentions: HashMap<String, u32>,
    /// The last spill of each vector.
    spills: HashMap<VReg, (VReg, u32)>,
}

fn object(inst: &Inst) -> Option<Text> {
    if let (Op::FrameIndex, [Operand::Raw(text)]) = (inst.op(), inst.operands()) { Some(*text) } else { None }
}

/// The number in `%stack.3.name`.
fn number(text: &str) -> Option<&str> {
    text.strip_prefix("%stack.")?.split('.').next()
}

impl Slots {
    #[inline]
    fn spill(&mut self, editor: &Editor<'_>, store: Place) -> Option<Spill> {
        let (function, slot) = (&*editor.function, editor.inst(store).reg(1));
        let name = number(
            function.text(object(editor.def_by(slot, Op::FrameIndex).filter(|_| editor.uses[slot].count == 2)?)?),
        )?;
        let mut load = editor.uses[slot].user;
        if let sum = editor.inst(load)
            && sum.op() == Op::PtrAdd
        {
            load = editor.only_user(sum.def(0)).map(|_| editor.uses[sum.def(0)].user)?;
        }
        if editor.inst(load).op() != Op::Load || load.block != store.block || load < store {
            return None;
        }
        if self.mentions.is_empty() {
            for operand in function.insts().filter(|inst| !inst.op().is(Traits::META)).flat_map(Inst::operands) {
                if let Operand::Raw(text) = operand
                    && let Some(name) = number(function.text(*text))
                {
                    *self.mentions.entry_ref(name).or_default() += 1;
                }
            }
        }
        (self.mentions.get(name) == Some(&1)).then_some(Spill { slot, store, load })
    }

    /// Drops the store at `place` if its load can take the value itself, or read it from an earlier slot.
    #[inline]
    pub fn reuse(&mut self, editor: &mut Editor<'_>, place: Place) -> Option<()> {
        let Spill { slot, store, load } = self.spill(editor, place)?;
        let (value, loaded) = (editor.original(editor.inst(store).reg(0)), editor.inst(load).def(0));
        let (stored, read) = (editor.simple_type(editor.inst(store))?, editor.simple_type(editor.inst(load))?);
        if stored != editor.ty(value) {
            return None;
        } else if editor.inst(load).reg(0) == slot {
            (read == stored && editor.ty(loaded) == stored).then_some(())?;
            editor.redefine(loaded, Op::Copy, &[value]);
        } else {
            // A memory operand that names this slot would tell llc that the earlier store is no concern of the load.
            let is_anonymous = !editor.function.text(editor.inst(load).memory()).contains(" from ");
            let earlier = self.spills.get(&value).filter(|(_, block)| editor.cfg.dominates(*block, store.block));
            let Some(&(earlier, _)) = earlier.filter(|_| is_anonymous) else {
                self.spills.insert(value, (slot, store.block));
                return None;
            };
            editor.set_use(editor.uses[slot].user, 0, earlier);
        }
        editor.remove(store);
        Some(())
    }
}
