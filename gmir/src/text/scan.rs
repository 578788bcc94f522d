//! Searches that look at sixteen bytes at once. Tokens and lines are too short to repay the set-up of `memchr`.

use std::ops::Range;
use wide::u8x16;

/// Sixteen bytes from `at` on, with line ends past the end of the text.
#[inline(always)]
fn load(text: &[u8], at: usize) -> u8x16 {
    #[cold]
    fn padded(text: &[u8], at: usize) -> [u8; 16] {
        std::array::from_fn(|index| text.get(at + index).copied().unwrap_or(b'\n'))
    }
    u8x16::from_array(text.get(at..at + 16).and_then(<[u8]>::first_chunk).copied().unwrap_or_else(|| padded(text, at)))
}

#[inline(always)]
fn among(bytes: u8x16, wanted: &[u8]) -> u32 {
    wanted.iter().fold(u8x16::splat(0), |found, byte| found | bytes.simd_eq(u8x16::splat(*byte))).to_bitmask()
}

/// The position of the first of `wanted` from `at` on, or of the line's end, whichever comes first.
#[inline(always)]
pub fn find(text: &[u8], mut at: usize, wanted: &[u8]) -> usize {
    loop {
        let bytes = load(text, at);
        match among(bytes, wanted) | among(bytes, b"\n") {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
}

/// The end of the letters, digits and `_-.$` from `at` on.
#[inline(always)]
pub fn word_end(text: &[u8], mut at: usize) -> usize {
    let within =
        |bytes: u8x16, first: u8, last: u8| (bytes - u8x16::splat(first)).simd_lt(u8x16::splat(last - first + 1));
    loop {
        let bytes = load(text, at);
        let alphanumeric = within(bytes | u8x16::splat(0x20), b'a', b'z') | within(bytes, b'0', b'9');
        match (alphanumeric.to_bitmask() | among(bytes, b"_-.$")).trailing_ones() {
            16 => at += 16,
            length => return at + length as usize,
        }
    }
}

/// Whether as many parentheses close as open, and nothing hides any: no quote, brace or comment.
#[inline]
pub fn is_balanced(text: &[u8], range: Range<usize>) -> bool {
    let (mut depth, mut hiding) = (0, 0);
    for at in range.clone().step_by(16) {
        let (bytes, inside) = (load(text, at), (1 << (range.end - at).min(16)) - 1);
        depth += (among(bytes, b"(") & inside).count_ones() as i32 - (among(bytes, b")") & inside).count_ones() as i32;
        hiding |= among(bytes, b"\"`{;/") & inside;
    }
    depth == 0 && hiding == 0
}

/// The end of the line that `at` is in.
#[inline(always)]
pub fn line_end(text: &[u8], mut at: usize) -> usize {
    loop {
        match (0..4).fold(0, |found, part| found | u64::from(among(load(text, at + 16 * part), b"\n")) << (16 * part)) {
            0 => at += 64,
            found => return at + found.trailing_zeros() as usize,
        }
    }
}

/// The position of each colon that `key`, which is not empty, stands right before.
#[inline]
pub fn colons_after<'t>(text: &'t [u8], key: &'t [u8]) -> impl Iterator<Item = usize> + 't {
    let (mut at, mut found) = (0, 0u32);
    std::iter::from_fn(move || {
        loop {
            while found == 0 {
                (at + key.len() < text.len()).then_some(())?;
                found = among(load(text, at), &key[..1]) & among(load(text, at + key.len()), b":");
                at += 16;
            }
            let start = at - 16 + found.trailing_zeros() as usize;
            found &= found - 1;
            if text[start..].starts_with(key) {
                return Some(start + key.len());
            }
        }
    })
}

/// Where each line starts that follows another and is not indented.
pub fn outer_lines(text: &[u8], lines: &mut Vec<u32>) {
    const STEP: usize = 64;
    let starts = |before: u8x16, own: u8x16| before.simd_eq(u8x16::splat(b'\n')) & !own.simd_eq(u8x16::splat(b' '));
    let mut add = |at: usize| {
        let mut found = starts(load(text, at), load(text, at + 1)).to_bitmask();
        while found != 0 {
            lines.extend(Some(at as u32 + found.trailing_zeros() + 1).filter(|start| (*start as usize) < text.len()));
            found &= found - 1;
        }
    };
    let (befores, chunks) = (text.as_chunks::<STEP>().0, text.get(1..).unwrap_or(&[]).as_chunks::<STEP>().0);
    for (index, (before, own)) in befores.iter().zip(chunks).enumerate() {
        let parts = (0..STEP).step_by(16);
        if parts.clone().fold(u8x16::splat(0), |found, at| found | starts(load(before, at), load(own, at))).to_bitmask()
            != 0
        {
            parts.for_each(|at| add(index * STEP + at));
        }
    }
    (chunks.len() * STEP..text.len()).step_by(16).for_each(add);
}
