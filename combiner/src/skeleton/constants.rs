//! Puts constants where llc's localizer would not.

use super::editor::Editor;
use crate::uses::{Place, Usage};
use gmir_ir::{Inst, Op, Operand, VReg};
use smallvec::SmallVec;

/// The fewest edges for which a shared zero is shorter.
const MIN_EDGES: usize = 3;

/// For a zero that a phi takes from a conditional branch, llc splits the edge, and then copies the return into each
/// new block. Behind a freeze, one zero above the branches serves them all.
#[inline]
pub(super) fn share_among_edges(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let (phi, blocks) = (editor.inst(place), &editor.function.blocks);
    if phi.operands().len() < 2 * MIN_EDGES || !blocks[place.block as usize].successors.is_empty() {
        return None;
    }
    let zero = |(index, pair): (usize, &[Operand])| match *pair {
        [Operand::Reg(reg), Operand::Block(from)] if blocks[from as usize].successors.len() > 1 => {
            (editor.constant(reg) == Some(0)).then(|| (editor.end_of(from), 2 * index))
        }
        _ => None,
    };
    let edges: SmallVec<(Place, usize), 8> = phi.operands().chunks(2).enumerate().filter_map(zero).collect();
    let top = editor.above(edges.iter().map(|(end, _)| *end)).filter(|_| edges.len() >= MIN_EDGES)?;
    let ty = editor.ty(phi.def(0));
    let constant = editor.build_constant(top, ty, 0);
    let shared = editor.build(top, Op::Freeze, ty, &[constant]);
    edges.iter().for_each(|(_, index)| editor.set_use(place, *index, shared));
    Some(())
}

/// llc leaves a vector constant in the entry block, and spills it around each call. Each goes down as far as its uses
/// allow, but into no loop. Says how many moved.
#[inline(never)]
pub(super) fn sink_vectors(editor: &mut Editor<'_>, vectors: &[VReg]) -> usize {
    if vectors.is_empty() {
        return 0;
    }
    let mut users: Vec<(VReg, Place)> = Vec::new();
    let mut is_constant = vec![false; editor.function.vregs.len()];
    vectors.iter().for_each(|reg| is_constant[reg.index()] = true);
    let roles = vectors.iter().fold(Usage::empty(), |roles, reg| roles | editor.uses[*reg].usage);
    editor.uses.places_with(roles).filter(|place| editor.cfg.is_reachable(place.block)).for_each(|place| {
        let inst = editor.inst(place);
        for (index, operand) in inst.operands().iter().enumerate() {
            let Some(reg) = operand.reg().filter(|reg| is_constant[reg.index()]) else { continue };
            users.push(match inst.operands().get(index + 1) {
                Some(Operand::Block(from)) if inst.op() == Op::Phi => (reg, editor.end_of(*from)),
                _ => (reg, place),
            });
        }
    });
    users.sort_unstable();
    users.chunk_by(|a, b| a.0 == b.0).filter_map(|group| sink(editor, group)).count()
}

fn sink(editor: &mut Editor<'_>, users: &[(VReg, Place)]) -> Option<()> {
    let (reg, cfg) = (users[0].0, editor.cfg);
    let from = editor.uses[reg].def;
    let mut to = editor.above(users.iter().map(|(_, place)| *place))?;
    while cfg.loop_depth[to.block as usize] > 0 && to.block != from.block && to.block != 0 {
        to = editor.end_of(cfg.idom[cfg.loop_header[to.block as usize]? as usize]);
    }
    let is_call = |inst: &Inst| matches!(inst.op(), Op::Bl | Op::Blr);
    let is_useless =
        to.block == from.block && (to < from || editor.between(from, to).is_some_and(|mut code| !code.any(is_call)));
    if is_useless || editor.uses[reg].count as usize != users.len() || !cfg.dominates(from.block, to.block) {
        return None;
    }
    let inst = editor.inst(from).clone();
    editor.remove(from);
    editor.insert(to, inst);
    editor.changed_values.push(reg);
    Some(())
}

#[inline]
pub(super) fn is_vector(editor: &Editor<'_>, place: Place) -> bool {
    let inst = editor.inst(place);
    editor.is_plain(inst.def(0)) && inst.uses().all(|lane| editor.def(lane).is_some_and(|def| def.literal().is_some()))
}
