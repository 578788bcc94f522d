//! AMDGPU's costs, analyses and planners.
//!
//! The graph holds instructions with one result. So [`prepare`] turns carry chains and 64-bit mads into such
//! instructions, and [`finish`] turns those that were chosen into what llc takes.

mod banks;
mod bytes;
mod cost;
mod known;
mod lower;
mod raise;

pub(crate) use banks::gives_uniform;
pub(crate) use cost::price;
pub(crate) use known::facts;
pub(crate) use lower::finish;
pub(crate) use raise::prepare;

use crate::book::{ProcedureId, procedures};
use crate::graph::{Graph, Link, Marks};
use crate::node::Node;
use crate::rewrite::Rewriter;
use crate::uses::{Usage, Uses};
use egg::Id;
use gmir_ir::rules::Hint;
use gmir_ir::{Function, Llt, Op};

procedures! {
    "amdgpu/planners":
    BYTE_PERMUTE "gpu_byte_permute" "A word whose bytes come from other words is a v_perm_b32.";
    WIDE_ARITHMETIC "gpu_wide_arithmetic" "A carry chain of two words, or a 64-bit mad, is rewritten as one value.";
    WORD "gpu_word" "A word of a 64-bit value that can be computed a word at a time is computed by itself.";
    NARROW_LOAD "gpu_narrow_load" "A load of which only some words are used loads only those.";
}

pub(crate) fn hint(hint: Hint, arguments: &[u128], usage: Usage) -> bool {
    match (hint, arguments) {
        (Hint::BetterCompare, &[old, new, bits, _]) => {
            !cost::is_inline(old, bits as u32) && cost::is_inline(new, bits as u32)
        }
        (Hint::Unrotated, _) => !usage.contains(Usage::ROTATED),
        _ => false,
    }
}

/// Gives the two shifts of each 64-bit rotation their role. The rules for the whole leave no use for their words.
pub(crate) fn mark_rotations(function: &Function, uses: &mut Uses) {
    let mut ors = uses.chain(Op::Or);
    while let Some(or) = ors.next(uses).map(|place| place.of(function)) {
        let shift = |op: Op| {
            let shift = uses.def(function, or.uses().find(|reg| (uses[*reg].op, uses[*reg].count) == (op, 1))?);
            Some((shift.reg(0), uses.constant(function, shift.reg(1)).filter(|amount| (1..64).contains(amount))?))
        };
        if function.ty(or.def(0)) == Llt::S64
            && let (Some((value, left)), Some((other, right))) = (shift(Op::Shl), shift(Op::LShr))
            && (value, left + right) == (other, 64)
        {
            or.uses().for_each(|reg| uses[reg].usage |= Usage::ROTATED);
        }
    }
}

/// The marks of a new node that only this target has.
#[inline(always)]
pub(crate) fn marks(graph: &Graph<'_>, node: &Node, operands: Marks) -> Marks {
    let mut marks = Marks::empty();
    marks.set(Marks::UNIFORM, banks::is_uniform(graph, node, operands));
    marks.set(Marks::NO_LITERAL, !node.is_constant() || cost::is_inline_constant(node));
    marks
}

/// Offers the forms of a new node that rules cannot express.
#[inline(always)]
pub(crate) fn plan(rewriter: &mut Rewriter<'_>, id: Id) {
    match rewriter.graph.node(id).op {
        Op::Piece => word(rewriter, id),
        Op::Or | Op::BuildVector | Op::Shl | Op::And | Op::ZExt => bytes::plan(rewriter, id),
        _ => {}
    }
}

/// The word that a piece is, if a form of the whole computes its words apart.
#[inline]
fn word_of(graph: &Graph<'_>, piece: &Node) -> Option<Id> {
    let whole = Some(graph.find(piece.arg(0))).filter(|whole| (piece.ty, graph.ty(*whole)) == (Llt::S32, Llt::S64))?;
    let merge_in = |class: Id| {
        graph.members(class).map(|it| graph.node(it)).find(|it| it.op == Op::Merge && graph.operands(it).len() == 2)
    };
    let merge = merge_in(whole).or_else(|| {
        graph
            .links(whole)
            .find_map(|link| if let Link::Edge { to, .. } = graph.link(link) { merge_in(graph.find(to)) } else { None })
    })?;
    Some(graph.find(merge.arg(piece.imm(0) as usize)))
}

/// The vector unit computes the words apart in any case, so the word takes the piece's place. Were both kept, some
/// users would choose each, and the word would be computed twice. The scalar unit has 64-bit instructions.
fn takes_over(graph: &Graph<'_>, piece: &Node, word: Id) -> bool {
    !graph.class(piece.arg(0)).marks.contains(Marks::UNIFORM) && graph.price(word).is_selectable()
}

/// The word that is sure to take the place of a piece that is not in the graph yet.
#[inline]
pub(crate) fn computed_word(graph: &Graph<'_>, piece: &Node) -> Option<(Id, ProcedureId)> {
    word_of(graph, piece).filter(|word| takes_over(graph, piece, *word)).map(|word| (word, WORD))
}

#[inline(never)]
fn word(rewriter: &mut Rewriter<'_>, id: Id) {
    let (graph, piece) = (&rewriter.graph, rewriter.graph.node(id));
    let Some(word) = word_of(graph, piece).filter(|_| rewriter.log.allows(WORD)) else { return };
    let reason = rewriter.log.book.reason(WORD);
    // A newer word may have been made of this very piece.
    if word < id && takes_over(graph, piece, word) {
        rewriter.replace(id, word, reason, false);
    } else {
        rewriter.join(id, word, reason, false);
    }
}
