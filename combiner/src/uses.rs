//! Where each vreg is defined, and what its users do with it.

pub use gmir_ir::Place;
use gmir_ir::{Census, Cfg, Function, Inst, Op, Operand, Traits, VReg};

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
        /// On AMDGPU, a shift whose only user joins it with another into a rotation.
        const ROTATED = 1 << 12;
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

    /// The role of an operand; none for an address.
    const fn of_operand(op: Op, index: usize) -> Usage {
        match (op, index) {
            (Op::Store, 0) => Usage::STORED,
            (Op::BrCond, 0) => Usage::BRANCH,
            (Op::Select, 0) => Usage::CONDITION,
            (Op::BuildVector | Op::Dup, _) | (Op::InsertElt, 1) => Usage::ELEMENT,
            (Op::InsertElt, 0) => Usage::FILLED,
            (Op::Load | Op::SExtLoad | Op::ZExtLoad, 0) | (Op::Store, 1) => Usage::empty(),
            _ if op.is(Traits::FLOAT_IN) => Usage::FLOAT,
            _ => Usage::VALUE,
        }
    }
}

/// By opcode, the roles of the first two operands and of the rest, and whether it is integer arithmetic.
static ROLES: [([Usage; 3], bool); Op::COUNT] = {
    let (mut roles, mut index) = ([([Usage::VALUE; 3], false); Op::COUNT], 0);
    while index < Op::COUNT {
        let op = Op::from_index(index as u16);
        let usages = [Usage::of_operand(op, 0), Usage::of_operand(op, 1), Usage::of_operand(op, 2)];
        (roles[index], index) = ((usages, is_integer_arithmetic(op)), index + 1);
    }
    roles
};

pub const fn is_integer_arithmetic(op: Op) -> bool {
    matches!(op, Op::Add | Op::Sub | Op::Mul | Op::UMulH | Op::SMulH | Op::SDiv | Op::UDiv | Op::PtrAdd | Op::ICmp)
        || matches!(
            op,
            Op::And | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr | Op::RotR | Op::Ubfx | Op::Sbfx | Op::BSwap
        )
}

/// The pointer of a load or store that is not indexed.
#[inline]
pub fn pointer_index(op: Op) -> Option<usize> {
    match op {
        Op::Load | Op::SExtLoad | Op::ZExtLoad => Some(0),
        Op::Store => Some(1),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug)]
#[repr(align(16))]
pub struct Entry {
    pub def: Place,
    /// The opcode there.
    pub op: Op,
    /// The user that the table met first, on its way from the function's end.
    pub user: Place,
    /// Debug instructions do not count.
    pub count: u32,
    pub usage: Usage,
    /// Some user is integer arithmetic.
    pub is_computed_with: bool,
}

impl Entry {
    pub const NONE: Entry = {
        let start = Place { block: 0, index: 0 };
        Entry { def: start, op: Op::Unknown, user: start, count: 0, usage: Usage::empty(), is_computed_with: false }
    };
}

/// Ends a chain of instructions.
const END: u32 = 0;

/// One entry for each vreg of a function in SSA form. It stays true while instructions change in place.
#[derive(Debug)]
pub struct Uses {
    pub entries: Vec<Entry>,
    /// The instructions of each opcode are a chain of links, each with the number of the next.
    first_links: [u32; Op::COUNT],
    links: Vec<(Place, u32)>,
}

impl std::ops::Index<VReg> for Uses {
    type Output = Entry;

    #[inline]
    fn index(&self, reg: VReg) -> &Entry {
        &self.entries[reg.index()]
    }
}

impl std::ops::IndexMut<VReg> for Uses {
    #[inline]
    fn index_mut(&mut self, reg: VReg) -> &mut Entry {
        &mut self.entries[reg.index()]
    }
}

/// The width in bits of what a load or store moves, from the type in its memory operand.
#[inline]
pub fn access_bits(function: &Function, inst: &Inst) -> Option<u32> {
    function.access_type(inst).map(|ty| ty.size())
}

/// A position among the instructions that had one opcode when the table was made. It borrows nothing, so the
/// function can change on the way.
#[derive(Clone, Copy)]
pub struct Chain(u32);

impl Chain {
    #[inline]
    pub fn next(&mut self, uses: &Uses) -> Option<Place> {
        let (place, next) = uses.links[self.0 as usize];
        (std::mem::replace(&mut self.0, next) != END).then_some(place)
    }
}

impl Uses {
    fn empty(function: &Function) -> Uses {
        let mut links = Vec::with_capacity(function.blocks.iter().map(|block| block.insts.len()).sum::<usize>() + 1);
        links.push((Place::default(), END));
        let mut entries = Vec::with_capacity(function.vregs.capacity());
        entries.resize(function.vregs.len(), Entry::NONE);
        Uses { entries, first_links: [END; Op::COUNT], links }
    }

    /// Its chains are in reverse postorder.
    pub fn new(function: &Function, cfg: &Cfg) -> Uses {
        let mut uses = Uses::empty(function);
        let unreachable = (0..function.blocks.len() as u32).filter(|block| !cfg.is_reachable(*block));
        for block in cfg.order.iter().rev().copied().chain(unreachable) {
            for (index, inst) in function.blocks[block as usize].insts.iter().enumerate().rev() {
                if !inst.op().is(Traits::META) {
                    uses.note(function, inst, Place { block, index: index as u32 }, |_| {});
                }
            }
        }
        uses
    }

    /// Leaves out the dead instructions, and gives their places too.
    #[inline(never)]
    pub fn of_live_code(function: &Function) -> (Uses, Vec<Place>) {
        let mut uses = Uses::empty(function);
        let dead = function.find_dead_code(&mut uses);
        (uses, dead)
    }

    #[inline]
    pub fn chain(&self, op: Op) -> Chain {
        Chain(self.first_links[op.index()])
    }

    /// The places of the instructions that had this opcode when the table was made.
    #[inline]
    pub fn places(&self, op: Op) -> impl Iterator<Item = Place> + '_ {
        let mut chain = self.chain(op);
        std::iter::from_fn(move || chain.next(self))
    }

    /// The places of the instructions that can use a value in one of these roles, none of which is an address.
    pub fn places_with(&self, roles: Usage) -> impl Iterator<Item = Place> + '_ {
        let can_use = move |index: &usize| ROLES[*index].0.iter().any(|role| roles.intersects(*role));
        let present = (0..Op::COUNT).filter(|index| self.first_links[*index] != END);
        present.filter(can_use).flat_map(|index| self.places(Op::from_index(index as u16)))
    }

    /// The instruction that defines `reg`.
    #[inline]
    pub fn def<'f>(&self, function: &'f Function, reg: VReg) -> &'f Inst {
        self[reg].def.of(function)
    }

    /// The value of a vreg that a `G_CONSTANT` defines, sign-extended.
    #[inline]
    pub fn constant(&self, function: &Function, reg: VReg) -> Option<i64> {
        let bits = (self[reg].op == Op::Constant).then(|| self.def(function, reg))?.literal()?;
        match function.ty(reg).bits() {
            width @ 1..=64 => Some((bits as i64) << (64 - width) >> (64 - width)),
            width => gmir_ir::signed(bits, width).try_into().ok(),
        }
    }
}

impl Census for Uses {
    #[inline]
    fn is_used(&self, reg: VReg) -> bool {
        self[reg].count > 0
    }

    #[inline(always)]
    fn note(&mut self, function: &Function, inst: &Inst, place: Place, mut first_use: impl FnMut(VReg)) {
        let (op, entries) = (inst.op(), &mut self.entries[..]);
        let next = std::mem::replace(&mut self.first_links[op.index()], self.links.len() as u32);
        self.links.push((place, next));
        let (results, operands) = inst.parts();
        let mut define = |def: VReg| (entries[def.index()].def, entries[def.index()].op) = (place, op);
        match results {
            [Operand::Reg(def)] => define(*def),
            _ => results.iter().filter_map(|result| result.reg()).for_each(define),
        }
        // One instruction in four is a constant, a branch or the like.
        if matches!(operands, [] | [Operand::Literal(_) | Operand::Block(_) | Operand::Phys(_)]) {
            return;
        }
        let ([mut role, mut next_role, last_role], is_integer) = ROLES[op.index()];
        if role.is_empty() | next_role.is_empty() {
            let address = address_role(function, inst);
            [role, next_role] = [role, next_role].map(|role| if role.is_empty() { address } else { role });
        }
        for operand in operands {
            if let Some(reg) = operand.reg() {
                let entry = &mut entries[reg.index()];
                if matches!(operand, Operand::Marked { is_def: true, .. }) {
                    (entry.def, entry.op) = (place, op);
                } else {
                    if entry.count == 0 {
                        entry.user = place;
                        first_use(reg);
                    }
                    entry.count += 1;
                    entry.is_computed_with |= is_integer;
                    entry.usage |= role;
                }
            }
            (role, next_role) = (next_role, last_role);
        }
    }
}

#[inline]
fn address_role(function: &Function, inst: &Inst) -> Usage {
    let bytes = access_bits(function, inst).unwrap_or(8).div_ceil(8);
    Usage::from_bits_retain(2 << bytes.max(1).ilog2().min(4))
}
