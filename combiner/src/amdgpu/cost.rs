//! What each node costs in AMDGPU instructions.

use super::banks::has_scalar_form;
use crate::cost::{ONE, Price};
use crate::graph::{Entry, Graph, Marks};
use crate::node::Node;
use crate::uses::Usage;
use egg::Id;
use gmir_ir::{Llt, Op, Traits, low_bits, signed};
use gmir_legalizer::amdgpu::cpus::{GFX8, GFX9, GFX10, SDWA};
use gmir_legalizer::amdgpu::{V2S16, fills_registers, space};

/// What takes no instruction, but should lose to doing nothing.
const TRIFLE: u16 = 2;
/// The part of a constant's word that each of its users pays.
const SHARE: u16 = 25;
/// More than any other form costs, an illegal one of the input included.
const NEVER: u16 = 600 * ONE;
/// What an operation on two words pays for not being two operations. The vector unit splits it anyway, and a user that
/// needs one word would have that computed a second time.
const WHOLE: u16 = 2 * ONE;
/// What a quarter-rate instruction costs on top.
const SLOW: u16 = 20;

/// Whether any operand of an instruction can hold the constant.
pub(super) fn is_inline(value: u128, bits: u32) -> bool {
    // The floats are 0.5, 1, 2 and 4, of either sign.
    let is_float = |fraction: u32, bias: u128| {
        let magnitude = value & low_bits(bits - 1);
        magnitude & low_bits(fraction) == 0 && (bias - 1..=bias + 2).contains(&(magnitude >> fraction))
    };
    (-16..=64).contains(&signed(value, bits))
        || match bits {
            16 => is_float(10, 15),
            32 => is_float(23, 127),
            64 => is_float(52, 1023),
            _ => false,
        }
}

pub(super) fn is_inline_constant(node: &Node) -> bool {
    match node.ty {
        V2S16 => node.bits() >> 16 == node.bits() & 0xffff && is_inline(node.bits() & 0xffff, 16),
        ty => ty.size() <= 64 && is_inline(node.bits(), ty.size()),
    }
}

#[inline]
fn words(ty: Llt) -> u16 {
    ty.size().div_ceil(32) as u16
}

#[inline]
pub(crate) fn price(graph: &Graph<'_>, entry @ Entry { node, .. }: &Entry, usage: Usage) -> Price {
    let (op, ty) = (node.op, node.ty);
    if node.is_constant() {
        return match () {
            _ if !(graph.is_legal(entry) || ty.is_vector() && fills_registers(ty) && !ty.has_pointers()) => {
                Price::Illegal
            }
            _ if ty == Llt::S1 => Price::of(ONE / 2),
            _ if entry.marks.contains(Marks::NO_LITERAL) => Price::of(TRIFLE),
            _ if words(ty) == 1 && graph.target.supports(GFX10) => Price::of(TRIFLE),
            _ => Price::of(words(ty) * (ONE - SHARE)),
        };
    }
    let is_raised = || {
        matches!(op, Op::Add | Op::Sub | Op::UMad | Op::SMad) && ty == Llt::S64
            || matches!(op, Op::FMin3 | Op::FMax3 | Op::Clamp)
    };
    let is_indexed = matches!(op, Op::ExtractElt | Op::InsertElt)
        && graph.operands(node).last().is_some_and(|index| graph.constant(*index).is_none());
    if is_indexed || !graph.is_legal(entry) && !is_raised() {
        // Expanding a rotation would spend the budget on the shifts that it was made from.
        return if matches!(op, Op::RotL | Op::RotR | Op::FShl | Op::FShr) { Price::of(NEVER) } else { Price::Illegal };
    }
    let has_uniform_operands = entry.operands.contains(Marks::UNIFORM);
    let is_scalar = has_uniform_operands && has_scalar_form(op);
    let mut cost = instructions(graph, node, usage, is_scalar);
    // A uniform value that moves to the vector unit takes all its users along.
    if has_uniform_operands && !is_scalar && !op.is(Traits::FLOAT_IN | Traits::FLOAT_OUT) {
        cost += ONE;
    }
    if entry.operands.contains(Marks::NO_LITERAL) {
        return Price::of(cost);
    }
    // llc makes a constant again in each block, so each user pays a share of it, however many others there are.
    let (operands, mut immediates) = (graph.operands(node), 0);
    for index in (0..operands.len().min(8)).rev() {
        let operand = graph.entry(operands[index]);
        if operand.marks.contains(Marks::NO_LITERAL) {
            continue;
        } else if immediates == 0 && takes_literal(graph, node, is_scalar) {
            immediates = 1 << index;
        } else {
            cost += words(operand.node.ty) * SHARE;
        }
    }
    Price::Is { cost, immediates }
}

/// Whether the instruction has room for one constant of any value.
fn takes_literal(graph: &Graph<'_>, node: &Node, is_scalar: bool) -> bool {
    match node.op {
        Op::And | Op::Or | Op::Xor | Op::Add | Op::Sub => node.ty != V2S16 || node.op >= Op::And && node.op <= Op::Xor,
        Op::SMin | Op::SMax | Op::UMin | Op::UMax | Op::MulU24 | Op::MulI24 => node.ty.is_scalar(),
        Op::FAdd | Op::FSub | Op::FMul | Op::FMinNumIeee | Op::FMaxNumIeee => {
            node.ty == Llt::S32 || node.ty == Llt::S16
        }
        Op::Mul if node.ty == Llt::S16 => true,
        // Offsets go into the access.
        Op::PtrAdd => true,
        Op::Mul | Op::Select | Op::ICmp => is_scalar && graph.ty(node.arg(1)).size() <= 32,
        _ => false,
    }
}

/// Until gfx10, most 16-bit instructions clear the rest of their register.
fn clears_high_half(graph: &Graph<'_>, half: Id) -> bool {
    let op = graph.node(half).op;
    let is_computed =
        (Op::Add..=Op::AShr).contains(&op) && !(Op::And..=Op::Xor).contains(&op) || (Op::FAdd..=Op::FSub).contains(&op);
    is_computed && graph.target.supports(GFX8) && !graph.target.supports(GFX10)
}

#[inline(always)]
fn instructions(graph: &Graph<'_>, node: &Node, usage: Usage, is_scalar: bool) -> u16 {
    let (op, ty, target) = (node.op, node.ty, graph.target);
    let operands = graph.operands(node);
    let from = || operands.first().map_or(Llt::NONE, |first| graph.ty(*first));
    let constant = |index: usize| graph.constant(operands[index]);
    // The scalar unit has 64-bit forms of these.
    let per_word = || if is_scalar { ONE } else { words(ty) * ONE };
    // Users can often read a byte or half of a register in place.
    let selects_part = |is_part: bool| if is_part && !is_scalar && target.supports(SDWA) { ONE * 2 / 5 } else { ONE };
    // An access takes an offset below this. Those of local memory have 16 bits on every GPU.
    let reach = || match ty.address_space() {
        Some(space::LOCAL) => 1 << 16,
        _ if is_scalar || target.supports(GFX9) => 1 << 11,
        _ => 0,
    };
    match op {
        Op::Undef => 0,
        Op::Trunc if ty == Llt::S1 => 2 * ONE,
        Op::Trunc if ty.is_vector() => {
            if target.supports(SDWA) && !is_scalar {
                ONE + SLOW
            } else {
                3 * ONE
            }
        }
        // Both lanes read this, and each must see its share of the sign operation to take that along as a modifier.
        Op::Bitcast if from() == V2S16 && matches!(graph.node(operands[0]).op, Op::FNeg | Op::FAbs) => ONE / 2,
        Op::Piece | Op::Trunc | Op::Bitcast | Op::PtrToInt | Op::IntToPtr => TRIFLE,
        // A packed instruction can read one half for both lanes.
        Op::BuildVector if ty == V2S16 && operands[0] == operands[1] => ONE / 2,
        Op::BuildVector | Op::BuildVectorTrunc if ty == V2S16 => {
            let is_float = |index: usize| graph.node(operands[index]).op.is(Traits::FLOAT_OUT);
            let is_one = is_scalar
                || is_float(0) && is_float(1)
                || clears_high_half(graph, operands[0])
                || graph.is_undef(operands[1]);
            if is_one { ONE } else { 2 * ONE }
        }
        // A constant must be moved into its place, and so must a second copy of a value.
        Op::Merge | Op::BuildVector | Op::Concat => {
            let is_moved = |(index, operand): (usize, &Id)| {
                let node = graph.node(*operand);
                node.is_constant() && (is_inline_constant(node) || target.supports(GFX10))
                    || index > 0 && operands[index - 1] == *operand
            };
            TRIFLE
                + operands.iter().enumerate().filter(|operand| is_moved(*operand)).count().min(32) as u16 * ONE * 9 / 10
        }
        Op::AnyExt | Op::ZExt | Op::SExt if from() == Llt::S1 => words(ty) * ONE,
        Op::AnyExt if words(ty) == 1 => TRIFLE,
        Op::AnyExt => ONE * 9 / 10,
        Op::ZExt if ty == Llt::S32 && !is_scalar && clears_high_half(graph, operands[0]) => ONE / 5,
        Op::ZExt | Op::SExt if ty == Llt::S32 => selects_part(true),
        // Unlike a merge with zero, llc folds it into an address.
        Op::ZExt if from() == Llt::S32 => ONE * 4 / 5,
        Op::ZExt | Op::SExt => (words(ty) - 1 + u16::from(from() == Llt::S16)) * ONE,
        Op::SextInReg if words(ty) == 1 => selects_part(matches!(node.imm(0), 8 | 16)),
        Op::SextInReg => words(ty) * ONE,

        Op::FNeg | Op::FAbs if usage.is_only(Usage::FLOAT) && !(op == Op::FAbs && ty == V2S16) => 2 * TRIFLE,
        Op::FNeg | Op::FAbs => ONE + TRIFLE,
        Op::And if ty == Llt::S32 => selects_part(matches!(constant(1), Some(0xff | 0xffff))),
        Op::And | Op::Or | Op::Xor | Op::Select if ty == Llt::S64 && !is_scalar => 2 * ONE + WHOLE,
        Op::And | Op::Or | Op::Xor | Op::Select | Op::BitReverse => per_word(),
        Op::Add | Op::Sub | Op::LShr if ty == Llt::S16 => ONE - 3 * TRIFLE,
        Op::Add | Op::Sub => words(ty) * ONE,
        Op::PtrAdd if usage.is_only(Usage::ADDRESS) && constant(1).is_some_and(|offset| offset < reach()) => TRIFLE,
        Op::PtrAdd | Op::PtrMask => words(ty) * ONE,
        Op::LShr | Op::AShr if ty == Llt::S32 => selects_part(matches!(constant(1), Some(16 | 24))),
        Op::Shl | Op::LShr | Op::AShr if words(ty) == 2 && !is_scalar => ONE + SLOW,
        Op::Ubfx | Op::Sbfx if words(ty) == 2 => 3 * ONE,
        Op::Ubfx | Op::Sbfx => selects_part(matches!((constant(1), constant(2)), (Some(8 | 16), Some(8)))) + TRIFLE,
        Op::Abs if !is_scalar => 2 * ONE,
        Op::BSwap if target.supports(GFX8) => {
            if target.supports(GFX10) {
                ONE
            } else {
                2 * ONE
            }
        }
        Op::BSwap => 4 * ONE,
        Op::Ctpop if from() == Llt::S64 && !is_scalar => 2 * ONE,
        // llc splits these with a saturating sum, which it cannot select before gfx8.
        Op::Ffbh | Op::Ffbl if from() == Llt::S64 && !is_scalar && !target.supports(GFX8) => 12 * ONE,
        Op::Ffbh | Op::Ffbl | Op::CtlzZeroUndef | Op::CttzZeroUndef if from() == Llt::S64 && !is_scalar => 4 * ONE,

        Op::Mul | Op::UMulH | Op::SMulH if ty == Llt::S32 && !is_scalar => ONE + SLOW,
        Op::UMad | Op::SMad if is_scalar => {
            if constant(2) == Some(0) {
                2 * ONE + SLOW
            } else {
                4 * ONE + SLOW
            }
        }
        Op::UMad | Op::SMad => ONE + SLOW + 10,
        Op::MulU24 | Op::MulI24 => words(ty) * ONE,

        // The scalar unit has no ordering of 64-bit values.
        Op::ICmp if from().size() == 64 => ONE + 3 * SLOW,
        Op::IsFpClass if node.imm(0) > 64 => ONE + if target.supports(GFX10) { ONE / 4 } else { ONE },
        Op::IsFpClass | Op::Class => ONE + TRIFLE,
        Op::SiToFp | Op::UiToFp if ty == Llt::S16 && from() == Llt::S32 => 2 * ONE,
        Op::FpToSi | Op::FpToUi if ty == Llt::S32 && from() == Llt::S16 => 2 * ONE,
        Op::Clamp => ONE / 2,
        Op::FCanonicalize => ONE + TRIFLE,
        Op::FLdexp => ONE + TRIFLE,
        // Where llc's patterns give the same instruction, the generic form keeps its later combines working.
        _ if op.is_selected() => ONE + 2 * TRIFLE,
        _ => ONE,
    }
}
