//! Reductions in a form that the compiler vectorises.

/// Sums run in this many independent lanes, which lets the compiler vectorise them.
pub(super) const LANES: usize = 16;

/// Combines the lanes in pairs.
#[inline(always)]
pub(super) fn across(lanes: [f64; LANES], combine: impl Fn(f64, f64) -> f64) -> f64 {
    // If the compiler sees these steps, it splits the loop that fills the lanes into vectors of two.
    let mut lanes = std::hint::black_box(lanes);
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            lanes[lane] = combine(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}
