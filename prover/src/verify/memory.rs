//! Symbolic memory: a state that both functions share, and the bytes that one has stored since.

use crate::machine::frozen;
use crate::smt::{Id, Lane, Symbol, Term, Terms};
use gmir_ir::low_bits;
use std::collections::BTreeMap;

/// A base and a constant offset from it.
pub type Address = (Id, u128);

#[derive(Clone, Default)]
pub struct Memory<'t> {
    pub state: u32,
    /// The address space of the stores.
    pub space: u32,
    /// Consecutive stores at one base make one run, whatever their order and their sizes.
    runs: Vec<(Id, BTreeMap<u128, Lane<'t>>)>,
    /// The offset in the file of the last store.
    pub offset: usize,
}

pub fn address_term(terms: &Terms, (base, offset): Address) -> Term<'_> {
    terms.term(base) + terms.term(base).like(offset)
}

/// The address `count` bytes further on.
pub fn advanced(terms: &Terms, (base, offset): Address, count: u128) -> Address {
    (base, offset.wrapping_add(count) & low_bits(terms.term(base).width()))
}

impl<'t> Memory<'t> {
    pub fn new(state: u32) -> Self {
        Memory { state, ..Memory::default() }
    }

    pub fn is_clean(&self) -> bool {
        self.runs.is_empty()
    }

    /// How many stored bytes may or may not lie at an address with this base.
    pub fn aliases(&self, base: Id) -> usize {
        self.runs.iter().filter(|(own, _)| *own != base).map(|(_, bytes)| bytes.len()).sum()
    }

    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.runs.iter().flat_map(|(base, bytes)| bytes.keys().map(|offset| (*base, *offset)))
    }

    pub fn store(&mut self, (base, offset): Address, byte: Lane<'t>) {
        match self.runs.last_mut().filter(|(last, _)| *last == base) {
            Some((_, bytes)) => drop(bytes.insert(offset, byte)),
            None => self.runs.push((base, BTreeMap::from([(offset, byte)]))),
        }
    }

    /// The byte at an address, poison if poison was stored there.
    pub fn byte(&self, terms: &'t Terms, space: u32, (base, offset): Address) -> Lane<'t> {
        let address = address_term(terms, (base, offset));
        let holder = self.runs.iter().rposition(|(own, bytes)| *own == base && bytes.contains_key(&offset));
        let initial = || terms.apply(Symbol::Memory(self.state), 8, &[address.raw, terms.number(32, space.into()).raw]);
        let mut byte = holder.map_or_else(|| initial().into(), |index| self.runs[index].1[&offset]);
        for (other, bytes) in self.runs[holder.unwrap_or(0)..].iter().filter(|(other, _)| *other != base) {
            for (offset, stored) in bytes {
                byte = Lane::select(address.equals(address_term(terms, (*other, *offset))), *stored, byte);
            }
        }
        byte
    }

    pub fn load(&self, terms: &'t Terms, space: u32, address: Address) -> Term<'t> {
        frozen(self.byte(terms, space, address))
    }
}
