//! The simulated counter, as a function of the host's clock.

use crate::config::{CONFIG, PROFILE};
use std::sync::LazyLock;

static EPOCH_NS: LazyLock<u64> = LazyLock::new(|| host_ns(libc::CLOCK_MONOTONIC));

pub fn start() {
    LazyLock::force(&EPOCH_NS);
}

pub fn host_ns(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn valid_bits() -> u32 {
    CONFIG.valid_bits.unwrap_or(64)
}

pub fn period_ns() -> f64 {
    CONFIG.period_ns.unwrap_or(1.0)
}

/// What the counter reads at a time on `CLOCK_MONOTONIC`, if it is `offset_ms` ahead.
pub fn tick_at(host_ns: u64, offset_ms: f64) -> u64 {
    let elapsed_ms = host_ns.wrapping_sub(*EPOCH_NS) as i64 as f64 / 1e6;
    let jumped_ms: f64 = CONFIG
        .jumps_ms
        .iter()
        .filter(|[at, _]| elapsed_ms >= *at)
        .map(|[_, back]| back)
        .sum();
    let from_zero_ms =
        elapsed_ms - jumped_ms + offset_ms - CONFIG.wraps_after_ms.unwrap_or(-30_000.0);
    let ticks = from_zero_ms * 1e6 * (1.0 + CONFIG.drift_ppm / 1e6) / period_ns();
    let step = CONFIG.counter_step.unwrap_or(PROFILE.counter_step) as i64;
    let stepped = (ticks.floor() as i64).div_euclid(step) * step;
    stepped as u64 & mask(valid_bits())
}

pub fn mask(valid_bits: u32) -> u64 {
    u64::MAX.checked_shr(64 - valid_bits).unwrap_or(0)
}

/// Takes a recent time on `CLOCK_MONOTONIC` to the clock that the log is on.
pub fn as_logged(monotonic_ns: u64) -> u64 {
    if !CONFIG.raw_truth {
        return monotonic_ns;
    }
    // The thread may be preempted between two readings, so the closest of a few pairs counts.
    let offsets = [(); 5].map(|()| {
        let before_ns = host_ns(libc::CLOCK_MONOTONIC);
        let raw_ns = host_ns(libc::CLOCK_MONOTONIC_RAW);
        let spread_ns = host_ns(libc::CLOCK_MONOTONIC) - before_ns;
        (spread_ns, raw_ns.wrapping_sub(before_ns))
    });
    monotonic_ns.wrapping_add(offsets.into_iter().min().unwrap_or_default().1)
}
