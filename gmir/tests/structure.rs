//! Packed types, and the splicing of blocks, against their plain definitions.

use gmir_ir::{Block, Function, Inst, Llt, Op, Place, VReg};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_pointer_keeps_its_parts(space in 0..=Llt::MAX_ADDRESS_SPACE, bytes in 1..=24u32, lanes in 1..=Llt::MAX_LANES) {
        let ty = Llt::pointer(space, 8 * bytes).with_lanes(lanes);
        prop_assert_eq!((ty.address_space(), ty.bits(), ty.lanes()), (Some(space), 8 * bytes, lanes));
    }

    /// Each place has so many additions, and its instruction is taken out or not. The last place is the block's end.
    #[test]
    fn a_splice_puts_each_addition_before_its_place(blocks in vec(vec((0..4usize, any::<bool>()), 1..12), 1..4)) {
        let (mut function, mut additions, mut expected) = (Function::default(), Vec::new(), Vec::new());
        let mut insts = (0..).map(|number| Inst::new(Op::Undef, &[VReg(number)], []));
        for (number, places) in (0..).zip(&blocks) {
            let mut block = Block::default();
            for (index, &(count, is_taken)) in (0..).zip(places) {
                for inst in insts.by_ref().take(count.saturating_sub(1)) {
                    expected.push((number, inst.def(0)));
                    additions.push((Place { block: number, index }, inst));
                }
                if index as usize + 1 < places.len() {
                    block.insts.extend(insts.next());
                    if is_taken {
                        block.take(index);
                    } else {
                        expected.push((number, block.insts[index as usize].def(0)));
                    }
                }
            }
            function.blocks.push(block);
        }
        function.splice(additions);
        let found = (0..).zip(&function.blocks).flat_map(|(number, block)| block.insts.iter().map(move |inst| (number, inst.def(0))));
        prop_assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}
