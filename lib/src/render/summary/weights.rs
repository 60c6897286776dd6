//! The pseudo-random weights of hashes and projections. They are part of the stored format.

/// The elements handled at a time.
pub(crate) const CHUNK: usize = 1024;

/// Scrambles a counter: the output step of SplitMix64.
pub(crate) const fn mix(counter: u64) -> u64 {
    let bits = counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// A pseudo-random number of either sign, from 0.71 to 1 in size, so that a product of two is at least a
/// half.
const fn weight(counter: u64) -> f64 {
    let bits = mix(counter);
    let size = 0.71 + 0.29 * (bits >> 11) as f64 / (1u64 << 53) as f64;
    if bits & 1 == 0 { size } else { -size }
}

/// The weight of a chunk in a projection.
pub(crate) fn chunk_weight(chunk: usize) -> f64 {
    weight((CHUNK + chunk) as u64)
}

/// The weight of a chunk in a hash.
pub(crate) fn chunk_key(chunk: usize) -> u64 {
    mix(chunk as u64) | 1
}

/// The weight in a hash of the place in a chunk that has `weight` in a projection. Being odd, it lets no
/// change cancel itself.
#[inline(always)]
pub(crate) fn key(weight: f64) -> u64 {
    weight.to_bits() | 1
}

/// An element's weight in a projection is that of its place in its chunk, times that of the chunk.
pub(crate) static WEIGHTS: [f64; CHUNK] = {
    let (mut weights, mut place) = ([0.0; CHUNK], 0);
    while place < CHUNK {
        weights[place] = weight(place as u64);
        place += 1;
    }
    weights
};
