//! Estimates how much of each of the program's threads goes to the layer.
//!
//! Reading the clock in every hook would cost more than most hooks do. So a few calls are timed, each
//! without its call down to the driver, and each stands for those that were not. What the driver takes to
//! record the layer's queries counts as the layer's.

use crate::platform::now_ns;
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

/// One call in this many is timed. Commands are many and cheap, and other calls few and dear.
const COMMAND_PERIOD: u32 = 64;
const OTHER_PERIOD: u32 = 16;
/// 2³² divided by the golden ratio. Its multiples fall in step with no loop of the program's.
const GOLDEN_STEP: u32 = 0x9e37_79b9;
/// A thread may be preempted in a timed call, and that must not count for all the others too.
const MOST_NS_OF_SAMPLE: i64 = 1_500_000;
const MOST_NS_OF_READING: i64 = 2000;

thread_local! {
    static OTHER_CALLS: Cell<CallSampler> = const { Cell::new(CallSampler(0)) };
    /// This is how long the driver has had the call that is being timed, and in how many pieces.
    static BELOW: Cell<(i64, i64)> = const { Cell::new((0, 0)) };
    /// With a coarse clock a sample may be negative, and only the sum is right.
    static UNREPORTED_NS: Cell<i64> = const { Cell::new(0) };
}

/// Picks the calls that are timed. Each command buffer has one, which spares a draw the search for
/// its thread's storage.
#[derive(Clone, Copy)]
pub struct CallSampler(u32);

impl CallSampler {
    /// Each starts elsewhere, or command buffers that are used once would all have the same calls timed.
    pub fn staggered() -> Self {
        const ROOT_OF_TWO_STEP: u32 = 0x6a09_e667;
        static START: AtomicU32 = AtomicU32::new(0);
        Self(START.fetch_add(ROOT_OF_TWO_STEP, Ordering::Relaxed))
    }

    #[inline(always)]
    fn picks(&mut self, period: u32) -> bool {
        self.0 = self.0.wrapping_add(GOLDEN_STEP);
        self.0 <= u32::MAX / period
    }

    #[inline(always)]
    pub fn picks_command(&mut self) -> bool {
        self.picks(COMMAND_PERIOD)
    }

    /// This is for the calls that have no command buffer.
    pub fn picks_other_call() -> bool {
        let mut sampler = OTHER_CALLS.get();
        let is_picked = sampler.picks(OTHER_PERIOD);
        OTHER_CALLS.set(sampler);
        is_picked
    }
}

/// A call that is being timed. Its calls down have to go through [`below`].
pub struct TimedCall {
    start_ns: u64,
    /// This is what one reading of the clock takes.
    reading_ns: i64,
}

impl TimedCall {
    #[cold]
    pub fn begin() -> Self {
        BELOW.set((0, 0));
        let before_ns = now_ns();
        let start_ns = now_ns();
        Self {
            start_ns,
            reading_ns: ns_between(before_ns, start_ns).min(MOST_NS_OF_READING),
        }
    }

    #[cold]
    pub fn end_command(self) {
        self.end(COMMAND_PERIOD);
    }

    #[cold]
    pub fn end_other_call(self) {
        self.end(OTHER_PERIOD);
    }

    fn end(self, period: u32) {
        let whole_ns = ns_between(self.start_ns, now_ns());
        let (below_ns, pieces) = BELOW.get();
        // Each stretch outside the driver begins in one reading of the clock and ends in the next.
        let own_ns = whole_ns - below_ns - (pieces + 1) * self.reading_ns;
        let estimate_ns = own_ns.saturating_mul(period.into()).min(MOST_NS_OF_SAMPLE);
        UNREPORTED_NS.set(UNREPORTED_NS.get() + estimate_ns);
    }
}

fn ns_between(start_ns: u64, end_ns: u64) -> i64 {
    end_ns.wrapping_sub(start_ns).cast_signed()
}

/// Leaves the time of `call` out of the call that is being timed.
#[inline(always)]
pub fn below<T>(call: impl FnOnce() -> T) -> T {
    let start_ns = now_ns();
    let result = call();
    note_time_below(start_ns);
    result
}

#[inline(never)]
fn note_time_below(start_ns: u64) {
    let (ns, pieces) = BELOW.get();
    BELOW.set((ns + ns_between(start_ns, now_ns()), pieces + 1));
}

/// Returns the calling thread's estimate since the previous call, if there is any.
pub fn take_ns() -> Option<u64> {
    (UNREPORTED_NS.get() > 0).then(|| UNREPORTED_NS.take().cast_unsigned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_call_of_any_loop_has_the_same_chance() {
        const ROUNDS: u32 = 200 * COMMAND_PERIOD;
        for length in [1, 2, 3, 16, 61, 64, 100] {
            for has_new_buffers in [false, true] {
                let mut sampler = CallSampler::staggered();
                let mut picks = vec![0; length];
                for _ in 0..ROUNDS {
                    if has_new_buffers {
                        sampler = CallSampler::staggered();
                    }
                    for of_call in &mut picks {
                        *of_call += u32::from(sampler.picks_command());
                    }
                }
                assert!(picks.iter().all(|it| (170..230).contains(it)), "{picks:?}");
            }
        }
    }
}
