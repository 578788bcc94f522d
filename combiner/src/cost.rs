//! What a node costs on a target: the instructions that llc will finally select for it.

use crate::graph::{Entry, Graph};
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
    #[inline(always)]
    pub(crate) fn price_of(&self, entry: &Entry, usage: Usage) -> Price {
        match self.model {
            _ if entry.node.is_leaf() => Price::FREE,
            Model::Neon => aarch64::price(self, entry, usage),
            Model::Streaming => sme::price(self, entry, usage),
            Model::Amdgpu => amdgpu::price(self, entry, usage),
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
            (Hint::Unmodified, _) => !usage.is_only(Usage::FLOAT),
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
    pub(crate) fn is_legal(&self, entry: &Entry) -> bool {
        self.verdicts.get(entry.type_key).unwrap_or_else(|| self.ask_if_legal(entry))
    }

    #[inline(never)]
    fn ask_if_legal(&self, Entry { node, type_key, .. }: &Entry) -> bool {
        let is_legal = self.target.is_legal(node.op, self.types(node));
        self.verdicts.note(*type_key, is_legal);
        is_legal
    }
}

/// What a target's legality table has said of late, by opcode and types. Threads can share it.
#[derive(Debug)]
pub(crate) struct Verdicts([AtomicU32; 1024]);

impl Verdicts {
    pub fn new() -> Verdicts {
        Verdicts([const { AtomicU32::new(0) }; 1024])
    }

    #[inline]
    fn slot(&self, key: u32) -> &AtomicU32 {
        &self.0[(key.wrapping_mul(0x9e37_79b1) >> 22) as usize]
    }

    /// A key has 31 bits. Nothing is known of the key zero.
    #[inline]
    fn get(&self, key: u32) -> Option<bool> {
        let known = self.slot(key).load(Relaxed);
        (known >> 1 == key && key != 0).then_some(known & 1 != 0)
    }

    fn note(&self, key: u32, is_legal: bool) {
        self.slot(key).store(key << 1 | u32::from(is_legal), Relaxed);
    }
}
