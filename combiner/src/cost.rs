//! What a node costs on a target: the instructions that llc will finally select for it.

use crate::compiled::table::type_slot;
use crate::graph::Graph;
use crate::node::Node;
use crate::uses::Usage;
use crate::{aarch64, amdgpu, sme};
use gmir_ir::opcode::Types;
use gmir_ir::rules::Hint;
use gmir_ir::{Llt, Op};
use gmir_legalizer::{Arch, Target};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// The cost of one instruction. Costs are in hundredths.
pub const ONE: u16 = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Price {
    /// llc selects it. Bit `i` of `immediates` says that value operand `i` is a constant that needs no register.
    Is { cost: u16, immediates: u8 },
    /// Not legal. If the input has it, it is taken as legal for want of better.
    Illegal,
    /// Legal, but llc cannot select it: if no other form is found, that is an error.
    NeedsLowering,
}

impl Price {
    pub const FREE: Price = Price::of(0);

    pub const fn of(cost: u16) -> Price {
        Price::Is { cost, immediates: 0 }
    }

    /// The same price, with value operand `index` encoded in the instruction if `fits`.
    pub fn folding(self, index: usize, fits: bool) -> Price {
        match self {
            Price::Is { cost, immediates } if fits => Price::Is { cost, immediates: immediates | 1 << index },
            other => other,
        }
    }

    pub fn is_selectable(self) -> bool {
        matches!(self, Price::Is { .. })
    }
}

/// Which cost model, planners and hints serve a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Model {
    Neon,
    /// AArch64 without NEON, as in streaming mode.
    Streaming,
    Amdgpu,
}

impl Model {
    pub fn of(target: &Target) -> Model {
        match target.arch {
            Arch::Amdgpu => Model::Amdgpu,
            Arch::AArch64 if target.has("neon") => Model::Neon,
            Arch::AArch64 => Model::Streaming,
        }
    }
}

impl Graph<'_> {
    /// `usage` says what the node's users do with it, which decides whether llc folds it into them.
    #[inline]
    pub(crate) fn price_of(&self, node: &Node, usage: Usage) -> Price {
        match self.model {
            _ if node.is_leaf() => Price::FREE,
            Model::Neon => aarch64::price(self, node, usage),
            Model::Streaming => sme::price(self, node, usage),
            Model::Amdgpu => amdgpu::price(self, node, usage),
        }
    }

    /// Whether later blocks should use this value rather than compute it again. A compare or an address stays next to
    /// the user that llc folds it into, where LLVM has put it.
    #[inline]
    pub(crate) fn is_worth_sharing(&self, node: &Node, usage: Usage) -> bool {
        self.model != Model::Amdgpu && !matches!(node.op, Op::ICmp | Op::FCmp) && !usage.is_only(Usage::ADDRESS)
    }

    /// Answers a rule's `(hint NAME ...)`.
    #[inline]
    pub(crate) fn hint(&self, hint: Hint, arguments: &[u128], usage: Usage) -> bool {
        match (hint, self.model) {
            (Hint::Address, _) => usage.is_only(Usage::ADDRESS),
            (Hint::Branch, _) => usage.is_only(Usage::BRANCH),
            (Hint::Condition, _) => usage.is_only(Usage::BRANCH | Usage::CONDITION),
            (_, Model::Neon | Model::Streaming) => aarch64::hint(hint, arguments, usage),
            (_, Model::Amdgpu) => amdgpu::hint(hint, arguments, usage),
        }
    }

    /// The node's type indexes, as the legality tables take them.
    #[inline]
    pub fn types(&self, node: &Node) -> Types {
        let (signature, mut operands) = (node.op.signature(), self.operands(node).iter());
        let mut found = [Llt::NONE; 4];
        for (ty, slot) in found.iter_mut().zip(&signature.operands) {
            *ty = slot.ty().and_then(|_| operands.next()).map_or(Llt::NONE, |operand| self.ty(*operand));
        }
        signature.bind(&[node.ty], &found)
    }

    #[inline]
    pub fn is_legal(&self, node: &Node) -> bool {
        let ask = || self.target.is_legal(node.op, self.types(node));
        let operands = self.operands(node);
        let (mut key, mut is_common) = (node.op.index() as u32, operands.len() <= 3 || node.op == Op::BuildVector);
        for index in 0..4 {
            let slot =
                operands.get(index).filter(|_| index < 3).map_or(type_slot(node.ty), |it| self.entry(*it).type_slot);
            (key, is_common) = (key << 5 | u32::from(slot), is_common & (slot != 0));
        }
        if is_common { self.verdicts.get(key, ask) } else { ask() }
    }
}

/// What a target's legality table has said of late, by opcode and types. Threads can share it.
#[derive(Debug)]
pub(crate) struct Verdicts([AtomicU32; 1024]);

impl Verdicts {
    pub fn new() -> Verdicts {
        Verdicts([const { AtomicU32::new(0) }; 1024])
    }

    /// `key` has 31 bits, and is not zero.
    #[inline]
    fn get(&self, key: u32, ask: impl FnOnce() -> bool) -> bool {
        let slot = &self.0[(key.wrapping_mul(0x9e37_79b1) >> 22) as usize];
        let mut known = slot.load(Relaxed);
        if known >> 1 != key {
            known = key << 1 | u32::from(ask());
            slot.store(known, Relaxed);
        }
        known & 1 != 0
    }
}
