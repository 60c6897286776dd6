//! Compiles a loop once for each instruction set, and picks among them at run time.
//!
//! Loops are plain Rust that the compiler vectorises. NEON needs no choice: every AArch64 CPU has it.
#![allow(unsafe_code)]

use std::sync::LazyLock;

/// An instruction set, narrowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Baseline,
    Avx2,
    Avx512,
}

/// The widest instruction set that the CPU has and `TENSORBOOK_SIMD` allows.
#[inline]
pub(crate) fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let cap = match std::env::var("TENSORBOOK_SIMD").unwrap_or_default().to_lowercase().as_str() {
            "baseline" => Level::Baseline,
            "avx2" => Level::Avx2,
            _ => Level::Avx512,
        };
        detect().min(cap)
    });
    *LEVEL
}

#[cfg(target_arch = "x86_64")]
fn detect() -> Level {
    use std::arch::is_x86_feature_detected as has;
    let avx2 = has!("avx2") && has!("fma") && has!("f16c") && has!("bmi2") && has!("popcnt");
    let avx512 = has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
    match (avx2, avx512) {
        (true, true) => Level::Avx512,
        (true, false) => Level::Avx2,
        (false, _) => Level::Baseline,
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn detect() -> Level {
    Level::Baseline
}

/// Whether the level is AVX-512, on a CPU that can also multiply bf16 values.
#[inline]
pub(crate) fn has_bf16() -> bool {
    #[cfg(target_arch = "x86_64")]
    return level() == Level::Avx512 && std::arch::is_x86_feature_detected!("avx512bf16");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Runs `body` compiled for [`level`]. Only what is inlined into it benefits, so mark the closure and the
/// functions that it calls `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized<R>(body: impl FnOnce() -> R) -> R {
    match level() {
        // SAFETY: `detect` found each of the function's features.
        #[cfg(target_arch = "x86_64")]
        Level::Avx512 => unsafe { avx512(body) },
        // SAFETY: as above.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 => unsafe { avx2(body) },
        _ => baseline(body),
    }
}

/// # Safety
/// The CPU has these features, as [`level`] tells.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]
pub(crate) fn avx512<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// # Safety
/// The CPU has these features, as [`level`] tells.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,bmi2,popcnt")]
pub(crate) fn avx2<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Kept out of line, so that choosing a level does not pay for this one's stack frame.
#[inline(never)]
pub(crate) fn baseline<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// Runs its statements through [`vectorized`].
macro_rules! simd {
    ($($body:tt)*) => {
        $crate::base::simd::vectorized(#[inline(always)] move || { $($body)* })
    };
}

pub(crate) use simd;
