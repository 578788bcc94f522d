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
/// The most freed blocks of one class that a thread keeps. They are lost when it ends.
const MAX_KEPT: usize = 32;

struct Coarse;

#[global_allocator]
static ALLOCATOR: Coarse = Coarse;

thread_local! {
    /// By class, a list of freed blocks, each of which starts with the address of the next, and its length.
    static KEPT: [Cell<(*mut u8, usize)>; LAST_CLASS + 1] = const { [const { Cell::new((ptr::null_mut(), 0)) }; _] };
}

/// `None` for a block that is large, or needs more than the natural alignment.
#[inline(always)]
fn class(layout: Layout) -> Option<usize> {
    let class = (layout.size().wrapping_sub(1) | (NATURAL_ALIGNMENT - 1)).ilog2() as usize + 1;
    (class <= LAST_CLASS && layout.align() <= NATURAL_ALIGNMENT).then(|| class | usize::from(class > LAST_SMALL))
}

// SAFETY: each block is mimalloc's, no smaller and no less aligned than its layout. A kept one is in one list only, has
// the size of that list's class, and so has room for an address.
unsafe impl GlobalAlloc for Coarse {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = class(layout) else {
            return unsafe { mi_malloc_aligned(layout.size(), layout.align()) }.cast();
        };
        KEPT.with(|kept| match kept[class].get() {
            (_, 0) => unsafe { mi_malloc(1 << class) }.cast(),
            (block, count) => {
                kept[class].set((unsafe { block.cast::<*mut u8>().read() }, count - 1));
                block
            }
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        KEPT.with(|kept| match class(layout).map(|class| &kept[class]).filter(|list| list.get().1 < MAX_KEPT) {
            Some(list) => {
                let (next, count) = list.get();
                unsafe { block.cast::<*mut u8>().write(next) };
                list.set((block, count + 1));
            }
            None => unsafe { mi_free(block.cast()) },
        })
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
