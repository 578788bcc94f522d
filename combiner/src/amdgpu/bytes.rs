//! The byte planner: a word whose bytes all come from other words is one `v_perm_b32` for every two of those.

use super::BYTE_PERMUTE;
use crate::graph::Graph;
use crate::lanes::{MAX_STEPS, Source};
use crate::node::Node;
use crate::rewrite::Rewriter;
use egg::Id;
use gmir_ir::{Llt, Op};
use gmir_legalizer::amdgpu::V2S16;
use gmir_legalizer::amdgpu::cpus::{GFX8, SDWA};
use smallvec::SmallVec;

/// The selectors for a constant byte.
const ZERO: u32 = 12;
const ONES: u32 = 13;

/// One word of a value.
type Word = (Id, u32);

#[derive(Clone, Copy)]
enum Byte {
    Of(Word, u32),
    Fixed(u32),
}

#[inline(never)]
pub(super) fn plan(rewriter: &mut Rewriter<'_>, id: Id) {
    let (graph, node) = (&rewriter.graph, *rewriter.graph.node(id));
    if !matches!(node.ty.size(), 16 | 32) || !graph.target.supports(GFX8) {
        return;
    }
    if !matches!(node.op, Op::Or | Op::BuildVector)
        && !matches!(graph.node(node.arg(0)).op, Op::Or | Op::Shl | Op::LShr | Op::And | Op::Ubfx | Op::ZExt)
    {
        return;
    }
    let mut bytes: SmallVec<Byte, 4> = SmallVec::new();
    for index in 0..node.ty.size() / 8 {
        let Some(byte) = trace(graph, &node, index) else { return };
        bytes.push(byte);
    }
    // One SDWA move packs two low halves, and needs no selector.
    let packs_low_halves = matches!(bytes[..], [Byte::Of(_, 0), Byte::Of(_, 1), Byte::Of(_, 0), Byte::Of(_, 1)]);
    if packs_low_halves && node.ty == V2S16 && graph.target.supports(SDWA) {
        return;
    }
    let mut words: SmallVec<Word, 4> = SmallVec::new();
    for byte in &bytes {
        match byte {
            Byte::Of(word, _) if !words.contains(word) => words.push(*word),
            _ => {}
        }
    }
    // In a vector, one poison lane must not reach the other.
    if words.is_empty() || node.ty.is_vector() && !words.iter().all(|(class, _)| graph.facts(*class).no_poison) {
        return;
    }
    // Two halves that are made alike share their selectors.
    if let [first, second, third, fourth] = words[..]
        && node.ty == Llt::S32
    {
        rewriter.offer(id, BYTE_PERMUTE, |rewriter| {
            let mut half =
                |bytes: &[Byte], words: &[Word]| permute(rewriter, &[bytes, &[Byte::Fixed(ZERO); 2]].concat(), words);
            let (low, high) = (half(&bytes[..2], &[first, second]), half(&bytes[2..], &[third, fourth]));
            let amount = rewriter.constant(Llt::S32, 16, false);
            let high = rewriter.op(Op::Shl, Llt::S32, &[high, amount]);
            Some(rewriter.op(Op::Or, Llt::S32, &[low, high]))
        });
    }
    rewriter.offer(id, BYTE_PERMUTE, |rewriter| {
        let parts: SmallVec<Id, 2> = words.chunks(2).map(|pair| permute(rewriter, &bytes, pair)).collect();
        let word = if let [only] = parts[..] { only } else { rewriter.op(Op::Or, Llt::S32, &parts) };
        Some(if node.ty == Llt::S16 { rewriter.op(Op::Trunc, node.ty, &[word]) } else { rewriter.cast(word, node.ty) })
    });
}

/// The furthest register that holds byte `index` of the node's result.
fn trace(graph: &Graph<'_>, node: &Node, index: u32) -> Option<Byte> {
    let (mut source, mut found) = (graph.source(node, 8 * index, 8), None);
    for _ in 0..MAX_STEPS {
        match source {
            Source::Constant(0) | Source::Undefined | Source::Poison => return Some(Byte::Fixed(ZERO)),
            Source::Constant(0xff) => return Some(Byte::Fixed(ONES)),
            Source::Bits(class, low) => {
                let ty = graph.ty(class);
                let is_register = ty == Llt::S16 || ty.size() == 32 || ty == Llt::S64;
                if is_register
                    && low % 8 == 0
                    && !ty.has_pointers()
                    && (!ty.is_vector() || graph.facts(class).no_poison)
                {
                    found = Some(Byte::Of((class, low / 32), low % 32 / 8));
                }
                source = field(graph, class, low).unwrap_or_else(|| graph.source(graph.node(class), low, 8));
            }
            _ => break,
        }
    }
    found
}

/// The source of a byte of the bit-field instructions, which only this planner looks through.
fn field(graph: &Graph<'_>, class: Id, low: u32) -> Option<Source> {
    let node = graph.node(class);
    let bits = |operand: usize, low: u32| Source::Bits(graph.find(node.arg(operand)), low);
    match node.op {
        _ if node.ty != Llt::S32 => None,
        Op::Ubfx => match (graph.index(node.arg(1), 32)?, graph.index(node.arg(2), 32)?) {
            (_, count) if low >= count => Some(Source::Constant(0)),
            (at, count) => (low + 8 <= count && at + count <= 32).then(|| bits(0, at + low)),
        },
        Op::BitReverse => {
            let shift = graph.members(class).map(|member| graph.node(member)).find(|member| member.op == Op::Shl)?;
            Some(graph.source(shift, low, 8))
        }
        Op::SextInReg => (low + 8 <= node.imm(0)).then(|| bits(0, low)),
        Op::AShr => Some(graph.index(node.arg(1), 32)? + low).filter(|low| *low <= 24).map(|low| bits(0, low)),
        _ => None,
    }
}

/// The bytes that come from one or two words, and zeros for those that come from others.
fn permute(rewriter: &mut Rewriter<'_>, bytes: &[Byte], words: &[Word]) -> Id {
    let selector = |byte: &Byte| match byte {
        Byte::Of(word, index) => words.iter().position(|known| known == word).map_or(ZERO, |at| 4 * at as u32 + index),
        Byte::Fixed(selector) => *selector,
    };
    let selectors = bytes.iter().rev().fold(0, |high, byte| high << 8 | selector(byte));
    let [low, high] = [words[0], words[words.len() - 1]].map(|(class, index)| match rewriter.graph.ty(class).size() {
        16 => rewriter.op(Op::AnyExt, Llt::S32, &[class]),
        32 => rewriter.cast(class, Llt::S32),
        _ => rewriter.piece(Llt::S32, class, index),
    });
    match (selectors, bytes.len()) {
        (0x0302_0100, 4) => low,
        // Consecutive bytes need no selector.
        (0x0504_0302, 4) | (0x0100_0302, 4) if words.len() == 1 || selectors >> 24 == 5 => {
            let amount = rewriter.constant(Llt::S32, 16, false);
            rewriter.op(Op::FShr, Llt::S32, &[high, low, amount])
        }
        _ => {
            let selectors = rewriter.constant(Llt::S32, selectors.into(), false);
            rewriter.op(Op::Perm, Llt::S32, &[high, low, selectors])
        }
    }
}
