//! Searches that look at sixteen bytes at once. Tokens and lines are too short to repay the set-up of `memchr`.

use crate::set_bits;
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

/// The position of the first of `wanted` among the first 32 bytes.
#[inline(always)]
pub fn first_of(text: &[u8], wanted: &[u8]) -> Option<usize> {
    let found = among(load(text, 0), wanted) | among(load(text, 16), wanted) << 16;
    (found != 0).then_some(found.trailing_zeros() as usize)
}

/// How many of the first 16 bytes are letters, digits or `_-.$`, up to the first that is not.
#[inline(always)]
pub fn word_length(text: &[u8]) -> usize {
    let bytes = load(text, 0);
    let within =
        |bytes: u8x16, first: u8, last: u8| (bytes - u8x16::splat(first)).simd_lt(u8x16::splat(last - first + 1));
    let alphanumeric = within(bytes | u8x16::splat(0x20), b'a', b'z') | within(bytes, b'0', b'9');
    (alphanumeric.to_bitmask() | among(bytes, b"_-.$")).trailing_ones() as usize
}

/// Whether the first `length` bytes are in parentheses, of which as many close as open, with no quote, brace or
/// comment to hide any. `length` is below 256.
#[inline]
pub fn is_one_group(text: &[u8], length: usize) -> bool {
    let (mut depths, mut hiding) = (u8x16::splat(0), 0);
    for at in (0..length).step_by(16) {
        let is_inside =
            u8x16::from_array(std::array::from_fn(|index| index as u8)).simd_lt(u8x16::splat((length - at) as u8));
        let bytes = load(text, at) & is_inside;
        depths = depths + bytes.simd_eq(u8x16::splat(b'(')) - bytes.simd_eq(u8x16::splat(b')'));
        hiding |= among(bytes, b"\"`{;/");
    }
    matches!(text[..length], [b'(', .., b')'])
        && hiding == 0
        && depths.to_array().into_iter().fold(0, u8::wrapping_add) == 0
}

/// The end of the line that `at` is in.
#[inline(always)]
pub fn line_end(text: &[u8], mut at: usize) -> usize {
    while let Some(chunk) = text.get(at..).and_then(<[u8]>::first_chunk::<64>) {
        match (0..4).fold(0, |found, part| found | u64::from(among(load(chunk, 16 * part), b"\n")) << (16 * part)) {
            0 => at += 64,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    find(text, at, b"")
}

/// The position of each colon that `key`, which is not empty, stands right before.
#[inline]
pub fn colons_after<'t>(text: &'t [u8], key: &'t [u8]) -> impl Iterator<Item = usize> + 't {
    let candidates = move |at: usize| {
        let found = among(load(text, at), &key[..1]) & among(load(text, at + key.len()), b":");
        set_bits(found.into()).map(move |bit| at + bit)
    };
    let starts = (0..text.len().saturating_sub(key.len())).step_by(16).flat_map(candidates);
    starts.filter(move |start| text[*start..].starts_with(key)).map(move |start| start + key.len())
}

/// Where each line starts that follows another and is not indented.
pub fn outer_lines(text: &[u8], lines: &mut Vec<u32>) {
    const STEP: usize = 64;
    let starts = |before: u8x16, own: u8x16| before.simd_eq(u8x16::splat(b'\n')) & !own.simd_eq(u8x16::splat(b' '));
    let mut add = |at: usize| {
        let found = set_bits(starts(load(text, at), load(text, at + 1)).to_bitmask().into()).map(|bit| at + bit + 1);
        found.filter(|start| *start < text.len()).for_each(|start| lines.push(start as u32));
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
