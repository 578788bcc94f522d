//! Square roots that LLVM means to do inline.
//!
//! Where `sqrt` may set `errno`, LLVM calls it without side effects first, and again in a block called `call.sqrt` if
//! the result is a NaN. It counts on the selector to make an instruction of the first call, which GlobalISel does not.

use super::editor::Editor;
use crate::uses::Place;
use gmir_ir::{Inst, Llt, Op, Operand, Traits, VReg};

/// The argument and the result, if these instructions are a whole call of a square root.
fn call(editor: &Editor<'_>, [down, argument, call, up, result]: [&Inst; 5]) -> Option<(VReg, VReg)> {
    let text = |operand: &Operand| match *operand {
        Operand::Raw(text) | Operand::Phys(text) => editor.function.text(text),
        _ => "",
    };
    let (ty, register) = match text(call.operands().first()?) {
        "@sqrtf" => (Llt::S32, "$s0"),
        "@sqrt" => (Llt::S64, "$d0"),
        _ => return None,
    };
    let ops = [down, argument, up, result].map(Inst::op);
    let ([to], [Operand::Reg(x)], [Operand::Reg(root)], [from]) =
        (argument.results(), argument.operands(), result.results(), result.operands())
    else {
        return None;
    };
    (ops == [Op::CallStackDown, Op::Copy, Op::CallStackUp, Op::Copy]
        && [text(to), text(from)] == [register; 2]
        && [editor.ty(*x), editor.ty(*root)] == [ty; 2])
        .then_some((*x, *root))
}

/// `place` is that of a call.
#[inline]
pub(super) fn inline(editor: &mut Editor<'_>, place: Place) -> Option<()> {
    let (function, block) = (&*editor.function, &editor.function.blocks[place.block as usize]);
    let callee = editor.inst(place).operands().first();
    matches!(callee, Some(Operand::Raw(name)) if function.text(*name).starts_with("@sqrt")).then_some(())?;
    let is_second_call = |successor: &u32| {
        let label = function.text(function.blocks[*successor as usize].header).lines().next();
        label.is_some_and(|label| label.contains(".call.sqrt"))
    };
    // The call is followed by its result, a compare and the branches, with a constant at most between them.
    let code = (0..block.insts.len() as u32).rev().map(|index| Place { index, ..place });
    let code = code.filter(|at| !editor.inst(*at).op().is(Traits::META));
    let last: smallvec::SmallVec<Place, 9> = code.take(9).collect();
    let position = last.iter().position(|at| *at == place).filter(|_| block.successors.iter().any(is_second_call))?;
    let &[result, up, _, argument, down] = last.get(position.checked_sub(2)?..position + 3)? else { return None };
    let (x, root) = call(editor, [down, argument, place, up, result].map(|at| editor.inst(at)))?;
    let tests_root = |at: &Place| editor.inst(*at).op() == Op::FCmp && editor.inst(*at).reg(1) == root;
    if !last[..position].iter().any(tests_root) {
        return None;
    }
    editor.redefine(root, Op::FSqrt, &[x]);
    [down, argument, place, up].into_iter().for_each(|at| editor.remove(at));
    Some(())
}
