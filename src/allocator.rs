//! mimalloc, with fewer sizes of block.
//!
//! mimalloc gives each size of small block 64 KiB of its own and each size of medium block 512 KiB, and it has four
//! sizes for each doubling. A run that asks for them all takes several MiB more, which the kernel must clear.
#![allow(unsafe_code, reason = "an allocator cannot be declared without it")]

use libmimalloc_sys::{mi_free, mi_malloc, mi_malloc_aligned, mi_realloc_aligned, mi_zalloc_aligned};
use std::alloc::{GlobalAlloc, Layout};

/// A block of at least this size has this alignment, without the time that it takes to ask for one.
const NATURAL_ALIGNMENT: usize = 16;

struct Coarse;

#[global_allocator]
static ALLOCATOR: Coarse = Coarse;

#[inline(always)]
fn rounded(size: usize) -> usize {
    match size {
        0..=128 => size,
        129..=0x2000 => size.next_power_of_two(),
        0x2001..=0x8000 => 0x8000,
        0x8001..=0x2_0000 => 0x2_0000,
        _ => size,
    }
}

// SAFETY: each block is mimalloc's, no smaller and no less aligned than its layout.
unsafe impl GlobalAlloc for Coarse {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (size, align) = (rounded(layout.size()), layout.align());
        unsafe { if align <= size.min(NATURAL_ALIGNMENT) { mi_malloc(size) } else { mi_malloc_aligned(size, align) } }
            .cast()
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { mi_zalloc_aligned(rounded(layout.size()), layout.align()) }.cast()
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        unsafe { mi_free(block.cast()) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { mi_realloc_aligned(block.cast(), rounded(size), layout.align()) }.cast()
    }
}
