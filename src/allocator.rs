//! mimalloc, with fewer sizes of block, and with the blocks that a thread has just freed used first.
//!
//! mimalloc gives each size of small block 64 KiB of its own and each size of medium block 512 KiB, and it has four
//! sizes for each doubling. A run that asks for them all takes several MiB more, which the kernel must clear. It also
//! hands out a page's other blocks before a freed one, so each function's tables would lie outside the cache.
#![allow(unsafe_code, reason = "an allocator cannot be declared without it")]

use libmimalloc_sys::{mi_free, mi_malloc, mi_malloc_aligned, mi_realloc_aligned};
use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr;

/// A block of at least this size has this alignment, without the time that it takes to ask for one.
const NATURAL_ALIGNMENT: usize = 16;
/// The blocks of class `n` have 2 to the `n` bytes. Past the small ones, every other class is left out.
const LAST_SMALL: usize = 13;
const LAST_CLASS: usize = 17;
/// The most freed blocks of one class that a thread keeps.
const MAX_KEPT: usize = 32;

struct Coarse;

#[global_allocator]
static ALLOCATOR: Coarse = Coarse;

/// Freed blocks of one class, each of which starts with the address of the next.
struct List {
    first: Cell<*mut u8>,
    /// How many more it takes. It takes none unless the thread is sure to give them back.
    room: Cell<usize>,
}

/// Gives a thread's blocks back when it ends. Were this the lists' own destructor, each use would check for it.
struct Release;

thread_local! {
    static KEPT: [List; LAST_CLASS + 1] = const { [const { List::new() }; _] };
    static RELEASE: Release = const { Release };
}

impl List {
    const fn new() -> List {
        List { first: Cell::new(ptr::null_mut()), room: Cell::new(0) }
    }

    #[inline(always)]
    fn pop(&self) -> Option<*mut u8> {
        let block = Some(self.first.get()).filter(|block| !block.is_null())?;
        // SAFETY: `push` wrote an address there, and nobody else has the block.
        self.first.set(unsafe { block.cast::<*mut u8>().read() });
        self.room.update(|room| room + 1);
        Some(block)
    }

    /// `None` if there is no room. The block must be mimalloc's, of the list's class, and no longer in use.
    #[inline(always)]
    unsafe fn push(&self, block: *mut u8) -> Option<()> {
        self.room.set(self.room.get().checked_sub(1)?);
        unsafe { block.cast::<*mut u8>().write(self.first.replace(block)) };
        Some(())
    }

    /// A new block for a class whose list is empty.
    #[inline(never)]
    fn fresh(&self, class: usize) -> *mut u8 {
        self.room.set(RELEASE.try_with(|_| MAX_KEPT).unwrap_or(0));
        // SAFETY: it takes any size.
        unsafe { mi_malloc(1 << class) }.cast()
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        KEPT.with(|lists| {
            for list in lists {
                // SAFETY: each is mimalloc's, and in this list alone.
                std::iter::from_fn(|| list.pop()).for_each(|block| unsafe { mi_free(block.cast()) });
                list.room.set(0);
            }
        });
    }
}

/// `None` for a block that is large, or needs more than the natural alignment.
#[inline(always)]
fn class(layout: Layout) -> Option<usize> {
    let class = (layout.size().wrapping_sub(1) | (NATURAL_ALIGNMENT - 1)).ilog2() as usize + 1;
    (class <= LAST_CLASS && layout.align() <= NATURAL_ALIGNMENT).then(|| class | usize::from(class > LAST_SMALL))
}

// SAFETY: each block is mimalloc's, no smaller and no less aligned than its layout or its class.
unsafe impl GlobalAlloc for Coarse {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match class(layout) {
            Some(class) => KEPT.with(|lists| lists[class].pop().unwrap_or_else(|| lists[class].fresh(class))),
            None => unsafe { mi_malloc_aligned(layout.size(), layout.align()) }.cast(),
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if class(layout).and_then(|class| KEPT.with(|lists| unsafe { lists[class].push(block) })).is_none() {
            unsafe { mi_free(block.cast()) }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let wanted = unsafe { Layout::from_size_align_unchecked(size, layout.align()) };
        match (class(layout), class(wanted)) {
            (_, None) => unsafe { mi_realloc_aligned(block.cast(), size, layout.align()) }.cast(),
            (old, new) if old == new => block,
            _ => unsafe {
                let moved = self.alloc(wanted);
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, size.min(layout.size()));
                    self.dealloc(block, layout);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    /// Grows, shrinks and frees vectors of one alignment, each filled with its own number.
    fn churn<T: Copy + PartialEq>(steps: &[(usize, usize)], fill: fn(u8) -> T) {
        let mut slots: Vec<Vec<T>> = vec![Vec::new(); 48];
        for &(slot, bytes) in steps {
            let (vector, length) = (&mut slots[slot], bytes / size_of::<T>());
            vector.resize(length, fill(slot as u8));
            vector.shrink_to_fit();
            assert!(vector.as_ptr().is_aligned());
        }
        for (slot, vector) in slots.iter().enumerate() {
            assert!(vector.iter().all(|item| *item == fill(slot as u8)), "slot {slot} was overwritten");
        }
    }

    #[derive(Clone, Copy, PartialEq)]
    #[repr(align(64))]
    struct Line(u8);

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn blocks_keep_their_contents(steps in prop::collection::vec((0..48usize, 0..20u32, 0..3usize), 400)) {
            // Each size is at the edge of a class.
            let steps: Vec<_> = steps.into_iter().map(|(slot, log, more)| (slot, (1 << log) + more - 1)).collect();
            std::thread::scope(|scope| {
                scope.spawn(|| churn(&steps, |number| number));
                scope.spawn(|| churn(&steps, u128::from));
                scope.spawn(|| churn(&steps, Line));
            });
        }
    }
}
