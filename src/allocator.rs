//! mimalloc, with fewer sizes of block.
//!
//! mimalloc gives each size of medium block 512 KiB of its own, and has four sizes for each doubling. A run that asks
//! for them all takes 4 MiB more, which the kernel must clear, than one that asks only for powers of two.
#![allow(unsafe_code, reason = "an allocator cannot be declared without it")]

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout};

struct Coarse;

#[global_allocator]
static ALLOCATOR: Coarse = Coarse;

#[inline(always)]
fn rounded(size: usize) -> usize {
    if (1 << 10..1 << 17).contains(&size) { size.next_power_of_two() } else { size }
}

#[inline(always)]
fn widened(layout: Layout) -> Layout {
    Layout::from_size_align(rounded(layout.size()), layout.align()).unwrap_or(layout)
}

// SAFETY: each call goes to mimalloc with a layout that is no smaller, and the same for one block every time.
unsafe impl GlobalAlloc for Coarse {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc(widened(layout)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        unsafe { MiMalloc.alloc_zeroed(widened(layout)) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, widened(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { MiMalloc.realloc(block, widened(layout), rounded(size)) }
    }
}
