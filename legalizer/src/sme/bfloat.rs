//! `bfloat`, which generic MIR does not tell from `half`. Only the IR can say which of the two a function means.

use super::values::intrinsic;
use gmir_ir::Function;

/// The instructions, and the starts of the intrinsics' names, that treat a lane as bits.
const MOVES: &str = "define ret load store phi select bitcast freeze getelementptr insertelement extractelement \
                     shufflevector masked.load masked.store sve.ld1 sve.st1 sve.ldnt1 sve.stnt1 sve.sel sve.dup sve.zip \
                     sve.uzp sve.trn sve.rev sve.tbl sve.ext sve.splice sme.read sme.write #dbg_";
const PRODUCTS: [&str; 2] = ["sme.mopa.wide", "sme.mops.wide"];

/// Whether a function's IR has vectors of `bfloat`, only moves them or takes their widening outer products, and takes
/// none of halves. Such a function can be translated with `half` for `bfloat`.
pub fn only_moves_and_multiplies(body: &str) -> bool {
    let is_fine = |line: &str| {
        let instruction = line.split_once(" = ").map_or(line, |(_, rest)| rest).trim_start();
        let called = line.split_once("@llvm.").map(|(_, name)| name.trim_start_matches("aarch64."));
        let starts_with = |start: &str| called.unwrap_or(instruction).starts_with(start);
        if PRODUCTS.into_iter().any(starts_with) {
            return line.contains(" x bfloat>");
        }
        !line.contains("bfloat") || MOVES.split(' ').any(starts_with)
    };
    body.contains(" x bfloat>") && body.lines().all(is_fine)
}

/// Gives the widening outer products of such a function the names of their rows in `sme.select`.
pub(super) fn rename_products(function: &mut Function) {
    for block in 0..function.blocks.len() {
        for index in 0..function.blocks[block].insts.len() {
            let inst = function.blocks[block].insts[index].clone();
            if intrinsic(function, &inst).is_some_and(|name| PRODUCTS.contains(&name)) {
                let name = function.add_text(&format!("{}.bfloat", function.name_of(&inst)));
                function.blocks[block].insts[index] = inst.named(name);
            }
        }
    }
}
