//! Copies and fills of a known length, as loads and stores.

use crate::{Legalizer, Step};
use gmir_ir::{Access, Inst, Llt, Op};

/// The most bytes of one load or store.
const WIDEST: u32 = 16;

/// `G_MEMCPY`, `G_MEMCPY_INLINE`, `G_MEMMOVE` or `G_MEMSET`.
pub(crate) fn inline(l: &mut Legalizer<'_>, inst: &Inst) -> Option<Step> {
    let Some(length) = l.constant_of(inst.reg(2)).and_then(|length| u32::try_from(length).ok()) else {
        return l.refuse("its length must be a constant");
    };
    let accesses: Vec<Access> = l.function.accesses(inst).flatten().collect();
    let [to, from] = [true, false].map(|is_store| accesses.iter().find(|access| access.is_store == is_store));
    let filler = (inst.op() == Op::MemSet).then(|| {
        let byte = l.resize(Op::ZExt, inst.reg(1), 32);
        l.with_constant(Op::Mul, byte, 0x0101_0101)
    });
    let (mut unwritten, mut done) = (Vec::new(), 0);
    while done < length {
        let bytes: u32 = 1 << WIDEST.min(length - done).ilog2();
        let ty =
            if bytes == 8 && filler.is_none() { Llt::S64 } else { Llt::vector(bytes.div_ceil(4), 8 * bytes.min(4)) };
        let value = l.nested(|l| match filler {
            Some(word) => {
                let lane = l.resize(Op::ZExt, word, ty.bits());
                Some(l.splat(lane, ty.lanes()))
            }
            None => Some(l.load(Op::Load, ty, inst.reg(1), from?, done, ty)),
        })?;
        unwritten.push((value, done, ty));
        done += bytes;
        // The two places of a move may overlap, so it reads everything before it writes anything.
        if inst.op() != Op::MemMove || done == length {
            for (value, offset, ty) in unwritten.drain(..) {
                l.store(value, inst.reg(0), to?, offset, ty);
            }
        }
    }
    Step::done()
}
