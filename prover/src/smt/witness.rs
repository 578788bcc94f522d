//! Refinement: fills in what the old code is free to choose, so that it computes what the new code does.
//!
//! Any filling is sound, since the proof that follows checks it. The one here works backward from the new value.

use super::terms::{Id, Kind, Lane, Node, Role, Term, Terms};
use gmir_ir::low_bits;
use gmir_ir::semantics::{BitOp, Domain};
use hashbrown::{HashMap, HashSet};
use std::collections::BTreeMap;

const MAX_STEPS: usize = 2000;

/// For some bits of some holes, terms without holes.
#[derive(Clone, Default)]
pub struct Witness {
    /// The pieces of each hole, by their lowest bits.
    pieces: BTreeMap<Id, BTreeMap<u32, Id>>,
}

/// When `new` is allowed in the place of `old`: it is the same, unless `old` is poison.
pub fn refines<'t>(new: Lane<'t>, old: Lane<'t>) -> Term<'t> {
    let terms = old.bits.domain;
    let mut added = terms.truth(false);
    if new.poison.raw != old.poison.raw && new.poison.known() != Some(0) {
        let is_leaf = |id: Id| terms.kind(id) != Kind::Binary(BitOp::Or);
        let excused: HashSet<Id> = terms.cone(&[old.poison.raw], is_leaf).into_iter().collect();
        let causes = terms.cone(&[new.poison.raw], |id| is_leaf(id) || excused.contains(&id)).into_iter();
        added = causes.filter(|id| is_leaf(*id) && !excused.contains(id)).fold(added, |any, id| any | terms.term(id));
    }
    old.poison | !added & old.bits.equals(new.bits)
}

impl Terms {
    /// Replaces the holes for which `value` has a term.
    pub fn fill<'t>(&'t self, x: Term<'t>, mut value: impl FnMut(Term<'t>) -> Option<Term<'t>>) -> Term<'t> {
        let change = |id: Id, node: &Node| match node.kind {
            _ if !self.has_hole(id) => id,
            Kind::Variable(..) => value(self.term(id)).map_or(id, |value| value.raw),
            _ => self.make(node),
        };
        if self.has_hole(x.raw) { x.wrap(self.rewrite(x.raw, |id| !self.has_hole(id), change)) } else { x }
    }

    pub fn holes(&self, roots: &[Id]) -> Vec<Id> {
        let mut found = self.cone(roots, |id| !self.has_hole(id));
        found.retain(|id| matches!(self.kind(*id), Kind::Variable(Role::Hole, _)));
        found
    }
}

impl Witness {
    /// Each hole's value. The bits that are left open are new holes.
    pub fn values(&self, terms: &Terms) -> HashMap<Id, Id> {
        let value = |(hole, pieces): (&Id, &BTreeMap<u32, Id>)| {
            let (mut parts, mut done, now) = (Vec::new(), 0, terms.now.replace(terms.epoch(*hole)));
            for (low, piece) in pieces.iter().map(|(low, id)| (*low, Some(*id))).chain([(terms.width(*hole), None)]) {
                parts.extend((low > done).then(|| terms.variable(Role::Hole, low - done).raw).into_iter().chain(piece));
                done = low + piece.map_or(0, |piece| terms.width(piece));
            }
            terms.now.set(now);
            (*hole, terms.join(parts))
        };
        self.pieces.iter().map(value).collect()
    }

    fn bind(&mut self, hole: Term<'_>, low: u32, target: Term<'_>) {
        let terms = hole.domain;
        // A hole is filled once, so it cannot follow a value through a later loop.
        if terms.epoch(target.raw) > terms.epoch(hole.raw) {
            return;
        }
        let pieces = self.pieces.entry(hole.raw).or_default();
        let taken = pieces.iter().fold(0, |taken, (low, piece)| taken | low_bits(terms.width(*piece)) << low);
        let mut open = low_bits(target.width()) << low & !taken;
        while open != 0 {
            let start = open.trailing_zeros();
            let length = (open >> start).trailing_ones();
            pieces.insert(start, target.slice(start - low, length).raw);
            open &= !low_bits(start + length);
        }
    }

    /// Tries to make `old` equal to `new`. Where both apply one operation, `pairs_operands` looks no further than that.
    pub fn aim<'t>(&mut self, old: Term<'t>, new: Term<'t>, pairs_operands: bool) {
        let terms = old.domain;
        let zeroed = |x: Term<'t>| terms.fill(x, |hole| Some(hole.like(0)));
        // The bits of a term from some place on, and what they should be.
        let (mut pending, mut seen) = (vec![(old, 0, new)], HashSet::new());
        while let Some((old, low, new)) = pending.pop().filter(|_| seen.len() < MAX_STEPS) {
            if !terms.has_hole(old.raw) || !seen.insert((old.raw, low, new.raw)) {
                continue;
            }
            let node = terms.node(old.raw);
            let mut operands: Vec<Term<'t>> = node.operands.iter().map(|id| terms.term(*id)).collect();
            if pairs_operands && let Some(others) = counterparts(&node, low, new) {
                pending.extend(operands.into_iter().zip(others).map(|(old, new)| (old, 0, new)));
                continue;
            }
            let part = |x: Term<'t>| x.slice(low, new.width());
            match node.kind {
                Kind::Variable(..) => self.bind(old, low, new),
                Kind::Slice(start) => pending.push((operands[0], start + low, new)),
                Kind::Repeat => pending.push((operands[0], 0, new.bit(0))),
                Kind::Concat => {
                    let mut end = old.width();
                    for piece in operands.into_iter().rev() {
                        let (from, to) = ((end - piece.width()).max(low), end.min(low + new.width()));
                        end -= piece.width();
                        pending.extend((from < to).then(|| (piece, from - end, new.slice(from - low, to - from))));
                    }
                }
                Kind::Select | Kind::Binary(BitOp::And | BitOp::Or) => {
                    pending.extend(operands.iter().rev().take(2).map(|x| (*x, low, new)))
                }
                Kind::Binary(op @ (BitOp::Xor | BitOp::Add | BitOp::Sub)) if low == 0 || op == BitOp::Xor => {
                    let is_first = terms.has_hole(node.operands[0]);
                    operands.rotate_left(usize::from(!is_first));
                    let other = part(zeroed(operands[1]));
                    let wanted = match op {
                        BitOp::Xor => new ^ other,
                        BitOp::Add => new - other,
                        _ if is_first => new + other,
                        _ => other - new,
                    };
                    pending.extend([(operands[0], low, wanted), (operands[1], low, other)]);
                }
                _ => {}
            }
        }
    }
}

/// The operands of `new`, in the order of those of `old`, if it is the same bits of the same operation.
fn counterparts<'t>(old: &Node, low: u32, new: Term<'t>) -> Option<Vec<Term<'t>>> {
    let terms = new.domain;
    let whole = if terms.kind(new.raw) == Kind::Slice(low) {
        terms.operand(new.raw, 0)
    } else {
        (low == 0).then_some(new.raw)?
    };
    let mut node = terms.node(whole);
    let is_operation = !matches!(old.kind, Kind::Variable(..) | Kind::Concat | Kind::Slice(_));
    (is_operation && (node.kind, node.width, node.operands.len()) == (old.kind, old.width, old.operands.len()))
        .then_some(())?;
    let likeness = |operands: &[Id]| -> u32 {
        let alike = |(x, y): (&Id, &Id)| {
            let (x_pieces, y_pieces) = (terms.pieces(*x), terms.pieces(*y));
            let is_same_kind = std::mem::discriminant(&terms.kind(*x)) == std::mem::discriminant(&terms.kind(*y));
            4 * u32::from(x == y) + 2 * u32::from(x_pieces[0] == y_pieces[0]) + u32::from(is_same_kind)
        };
        old.operands.iter().zip(operands).map(alike).sum()
    };
    if let [x, y] = node.operands[..]
        && likeness(&[y, x]) > likeness(&[x, y])
    {
        node.operands.swap(0, 1);
    }
    let fits = |(x, y): (&Id, &Id)| terms.width(*x) == terms.width(*y);
    let has_other_condition =
        old.kind == Kind::Select && !terms.has_hole(old.operands[0]) && old.operands[0] != node.operands[0];
    (old.operands.iter().zip(&node.operands).all(fits) && !has_other_condition)
        .then(|| node.operands.iter().map(|id| terms.term(*id)).collect())
}
