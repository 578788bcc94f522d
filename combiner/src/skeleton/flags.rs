//! Shapes conditions so that llc keeps them in the flags.

use super::editor::Editor;
use crate::uses::{Place, Usage};
use gmir_ir::predicate::{EQUAL, GREATER, LESS};
use gmir_ir::{Inst, Llt, Op, Operand, VReg};

/// llc follows a tree of compares no deeper.
const MAX_DEPTH: u32 = 6;

/// How a tree of compares can stand in a chain of conditional compares, which by itself computes only a conjunction.
#[derive(Clone, Copy)]
struct Chain {
    /// Its complement is such a chain too.
    is_invertible: bool,
    /// It needs its result inverted, which only the head of a chain can have.
    must_lead: bool,
}

/// `is_inverted`: the tree is an operand of an or, and so needed as its complement.
fn chain(editor: &Editor<'_>, inst: &Inst, is_inverted: bool, depth: u32) -> Option<Chain> {
    let is_or = match inst.op() {
        Op::ICmp | Op::FCmp => return Some(Chain { is_invertible: true, must_lead: false }),
        Op::And | Op::Or if depth < MAX_DEPTH => inst.op() == Op::Or,
        _ => return None,
    };
    let operand = |index: usize| {
        let reg = inst.reg(index);
        let def =
            editor.private_def(reg).filter(|_| editor.uses[reg].def.block == editor.uses[inst.def(0)].def.block)?;
        chain(editor, def, is_or, depth + 1)
    };
    let (x, y) = (operand(0)?, operand(1)?);
    let is_invertible = is_or && is_inverted && x.is_invertible && y.is_invertible;
    let must_lead = if is_or { !is_invertible } else { x.must_lead || y.must_lead };
    (!(x.must_lead && y.must_lead) && (!is_or || x.is_invertible || y.is_invertible))
        .then_some(Chain { is_invertible, must_lead })
}

/// llc makes conditional compares only for the condition of a select. It then merges a `cset` into a branch on it.
#[inline]
pub(super) fn conditional_compare(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let (inst, root) = (editor.inst(place), editor.inst(place).def(0));
    if editor.ty(root) != Llt::S32 || !editor.is_plain(root) {
        return None;
    }
    chain(editor, inst, false, 0)?;
    let (user, at) = (editor.only_user(root), editor.uses[root].user);
    let is_condition = user.is_some() && editor.uses[root].usage == Usage::CONDITION;
    let is_inner =
        user.is_some_and(|user| matches!(user.op(), Op::And | Op::Or) && chain(editor, user, false, 0).is_some());
    if is_condition || is_inner {
        return None;
    }
    let is_near = editor.cfg.loop_header[at.block as usize] == editor.cfg.loop_header[place.block as usize];
    let is_branch = user.is_some_and(|user| user.op() == Op::BrCond) && is_near;
    let at = if is_branch { editor.end_of(at.block) } else { editor.after_def(root) };
    let tree = editor.new_vreg(Llt::S32);
    place.of_mut(editor.function).set_def(0, tree);
    let [one, zero] = [1, 0].map(|value| editor.build_constant(at, Llt::S32, value));
    if is_branch {
        // Only the complement is selected as the plain `cset` that a branch absorbs.
        let complement = editor.build(at, Op::Select, Llt::S32, &[tree, zero, one]);
        editor.insert(at, Inst::new(Op::ICmp, &[root], [Operand::Imm(EQUAL.into()), complement.into(), zero.into()]));
    } else {
        editor.insert(at, Inst::new(Op::Select, &[root], [tree, one, zero].map(Into::into)));
    }
    Some(())
}

/// llc tests the result of a compare that has other users than selects. One of the select's own costs no more, and
/// llc merges the two where nothing between them sets the flags.
#[inline]
pub(super) fn own_compare(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let condition = editor.inst(place).reg(0);
    let compare = editor.def(condition).filter(|def| matches!(def.op(), Op::ICmp | Op::FCmp))?;
    let entry = editor.uses[condition];
    if entry.usage == Usage::CONDITION || entry.def.block != place.block || editor.ty(condition) != Llt::S32 {
        return None;
    }
    let (mut compare, own) = (compare.clone(), editor.new_vreg(Llt::S32));
    compare.set_def(0, own);
    editor.insert(place, compare);
    editor.set_use(place, 0, own);
    Some(())
}

/// llc folds an and into a compare with zero even if it must compute the and as well, invert an operand first, or put
/// a negative 32-bit mask in a register. Behind a freeze the and stays whole, and later becomes `ands` or `bics`.
#[inline]
pub(super) fn flag_setting_and(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let compare = editor.inst(place);
    let masked = compare.reg(1);
    let and = editor.def_by(masked, Op::And)?;
    let is_inverted =
        |reg: VReg| editor.private_def_by(reg, Op::Xor).is_some_and(|def| editor.constant(def.reg(1)) == Some(-1));
    let is_negative_word = editor.ty(masked) == Llt::S32 && editor.constant(and.reg(1)).is_some_and(|mask| mask < 0);
    let is_equality = [EQUAL, LESS | GREATER].contains(&(compare.imm(0) as u32));
    let is_bit_test = editor.uses[compare.def(0)].usage == Usage::BRANCH
        && editor.constant(and.reg(1)).is_some_and(|mask| mask.count_ones() == 1);
    if !is_equality
        || editor.uses[masked].def.block != place.block
        || is_bit_test
        || editor.constant(compare.reg(2)) != Some(0)
        || !(editor.uses[masked].count > 1 || and.uses().any(is_inverted) || is_negative_word)
    {
        return None;
    }
    let frozen = editor.build(place, Op::Freeze, editor.ty(masked), &[masked]);
    editor.set_use(place, 1, frozen);
    Some(())
}
