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

pub(crate) use banks::{is_uniform, uniform_vregs};
pub(crate) use cost::price;
pub(crate) use known::facts;
pub(crate) use lower::finish;
pub(crate) use raise::prepare;

use crate::book::procedures;
use crate::graph::Link;
use crate::rewrite::Rewriter;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::{Llt, Op};

procedures! {
    "amdgpu/planners":
    BYTE_PERMUTE "gpu_byte_permute" "A word whose bytes come from other words is a v_perm_b32.";
    WIDE_ARITHMETIC "gpu_wide_arithmetic" "A carry chain of two words, or a 64-bit mad, is rewritten as one value.";
    WORD "gpu_word" "A word of a 64-bit value that can be computed a word at a time is computed by itself.";
    NARROW_LOAD "gpu_narrow_load" "A load of which only some words are used loads only those.";
}

pub(crate) fn hint(name: &str, arguments: &[u128], _usage: Usage) -> bool {
    match (name, arguments) {
        ("better_compare", &[old, new, bits, _]) => {
            !cost::is_inline(old, bits as u32) && cost::is_inline(new, bits as u32)
        }
        _ => false,
    }
}

/// Offers the forms of a new node that rules cannot express.
pub(crate) fn plan(rewriter: &mut Rewriter<'_>, id: Id) {
    match rewriter.graph.node(id).op {
        Op::Piece => word(rewriter, id),
        _ => bytes::plan(rewriter, id),
    }
}

/// The vector unit computes the words apart in any case, so the word takes the piece's place. Were both kept, some
/// users would choose each, and the word would be computed twice.
fn word(rewriter: &mut Rewriter<'_>, id: Id) {
    let (graph, node) = (&rewriter.graph, rewriter.graph.node(id));
    let whole = graph.find(node.arg(0));
    if (node.ty, graph.ty(whole)) != (Llt::S32, Llt::S64) || !rewriter.log.allows(WORD) {
        return;
    }
    let beyond = graph
        .links(whole)
        .filter_map(|link| if let Link::Edge { to, .. } = graph.link(link) { Some(graph.find(to)) } else { None });
    let is_merge = |member: &Id| {
        let merge = graph.node(*member);
        merge.op == Op::Merge && graph.operands(merge).len() == 2
    };
    let Some(merge) = [whole].into_iter().chain(beyond).flat_map(|class| graph.members(class)).find(is_merge) else {
        return;
    };
    let (word, reason) = (graph.find(graph.node(merge).arg(node.imm(0) as usize)), rewriter.log.book.reason(WORD));
    // The scalar unit has 64-bit instructions, and a newer word may have been made of this very piece.
    if graph.class(whole).is_uniform || word >= id || !graph.price(word).is_selectable() {
        rewriter.join(id, word, reason, false);
    } else {
        rewriter.replace(id, word, reason, false);
    }
}
