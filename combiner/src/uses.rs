//! Where each vreg is defined, and what its users do with it.

use gmir_ir::{Function, Inst, Op, Operand, Traits, VReg};

bitflags::bitflags! {
    /// The roles in which a value is used.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Usage: u16 {
        /// Any role not named below.
        const VALUE = 1;
        /// The address of a load or store of 1, 2, 4, 8, or 16 and more bytes.
        const ADDRESS_1 = 1 << 1;
        const ADDRESS_2 = 1 << 2;
        const ADDRESS_4 = 1 << 3;
        const ADDRESS_8 = 1 << 4;
        const ADDRESS_16 = 1 << 5;
        const ADDRESS = 0b11111 << 1;
        const BRANCH = 1 << 6;
        /// The condition of a select.
        const CONDITION = 1 << 7;
        const STORED = 1 << 8;
        /// An operand of float arithmetic.
        const FLOAT = 1 << 9;
        /// An element put into a vector.
        const ELEMENT = 1 << 10;
        /// The vector into which an element is put.
        const FILLED = 1 << 11;
    }
}

impl Usage {
    /// Whether it is used in these roles, and in no other.
    #[inline]
    pub fn is_only(self, roles: Usage) -> bool {
        !self.is_empty() && roles.contains(self)
    }

    /// The sizes, in bytes, of the accesses that it addresses.
    pub fn access_sizes(self) -> impl Iterator<Item = u32> {
        (0..5).filter(move |log| self.bits() & 2 << log != 0).map(|log| 1 << log)
    }

    /// The role of value operand `index` of a pure opcode.
    #[inline]
    pub fn of_operand(op: Op, index: usize) -> Usage {
        match (op, index) {
            (Op::Select, 0) => Usage::CONDITION,
            (Op::BuildVector | Op::Dup, _) | (Op::InsertElt, 1) => Usage::ELEMENT,
            (Op::InsertElt, 0) => Usage::FILLED,
            _ if op.is(Traits::FLOAT_IN) => Usage::FLOAT,
            _ => Usage::VALUE,
        }
    }
}

/// An instruction's block, and its index there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub block: u32,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Entry {
    pub def: Place,
    /// The last user in layout order.
    pub user: Place,
    /// Debug instructions do not count.
    pub count: u32,
    pub usage: Usage,
}

/// One entry for each vreg of a function in SSA form. It stays true while instructions change in place.
#[derive(Debug, Default)]
pub struct Uses(pub Vec<Entry>);

impl std::ops::Index<VReg> for Uses {
    type Output = Entry;

    #[inline]
    fn index(&self, reg: VReg) -> &Entry {
        &self.0[reg.index()]
    }
}

impl std::ops::IndexMut<VReg> for Uses {
    #[inline]
    fn index_mut(&mut self, reg: VReg) -> &mut Entry {
        &mut self.0[reg.index()]
    }
}

impl Place {
    #[inline]
    pub fn of(self, function: &Function) -> &Inst {
        &function.blocks[self.block as usize].insts[self.index as usize]
    }

    pub fn of_mut(self, function: &mut Function) -> &mut Inst {
        &mut function.blocks[self.block as usize].insts[self.index as usize]
    }
}

/// The width in bits of what a load or store moves, from the type in its memory operand.
#[inline]
pub fn access_bits(function: &Function, inst: &Inst) -> Option<u32> {
    function.access_type(inst).map(|ty| ty.size())
}

impl Uses {
    pub fn new(function: &Function) -> Uses {
        let mut uses = Uses(vec![Entry::default(); function.vregs.len()]);
        for (block, insts) in (0..).zip(&function.blocks) {
            for (index, inst) in (0..).zip(&insts.insts).filter(|(_, inst)| !inst.op().is(Traits::META)) {
                let place = Place { block, index };
                inst.defs().for_each(|def| uses[def].def = place);
                for (position, operand) in inst.operands().iter().enumerate() {
                    if let Operand::Reg(reg) | Operand::Marked { reg, is_def: false, .. } = *operand {
                        let entry = &mut uses[reg];
                        (entry.user, entry.count) = (place, entry.count + 1);
                        entry.usage |= role(function, inst, position);
                    }
                }
            }
        }
        uses
    }

    /// The instruction that defines `reg`.
    #[inline]
    pub fn def<'f>(&self, function: &'f Function, reg: VReg) -> &'f Inst {
        self[reg].def.of(function)
    }

    /// The value of a vreg that a `G_CONSTANT` defines, sign-extended.
    #[inline]
    pub fn constant(&self, function: &Function, reg: VReg) -> Option<i64> {
        let def = Some(self.def(function, reg)).filter(|def| def.op() == Op::Constant)?;
        gmir_ir::signed(def.literal()?, function.ty(reg).bits()).try_into().ok()
    }
}

#[inline]
fn role(function: &Function, inst: &Inst, position: usize) -> Usage {
    match (inst.op(), position) {
        (Op::Load | Op::SExtLoad | Op::ZExtLoad, 0) | (Op::Store, 1) => {
            let bytes = access_bits(function, inst).unwrap_or(8).div_ceil(8);
            Usage::from_bits_retain(2 << bytes.max(1).ilog2().min(4))
        }
        (Op::Store, 0) => Usage::STORED,
        (Op::BrCond, 0) => Usage::BRANCH,
        (op, _) => Usage::of_operand(op, position),
    }
}
