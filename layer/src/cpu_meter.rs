//! Estimates how much of each of the program's threads goes to the layer.
//!
//! Reading the clock in every hook would cost more than most hooks do. So a few calls are timed, each
//! without its call down to the driver, and each stands for those that were not. What the driver takes to
//! record the layer's queries counts as the layer's.

use crate::platform::now_ns;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

/// One call in this many is timed. Commands are many and cheap, and other calls few and dear.
const COMMAND_PERIOD: u32 = 64;
const OTHER_PERIOD: u32 = 16;
/// 2³² divided by the golden ratio. Its multiples fall in step with no loop of the program's.
const GOLDEN_STEP: u32 = 0x9e37_79b9;
/// A thread may be preempted in a timed call, and that must not count for all the others too.
const MOST_NS_OF_SAMPLE: i64 = 1_500_000;
const MOST_NS_OF_READING: i64 = 2000;
/// Timing a call adds little to this much, so a hook that takes as long has its next call timed too.
const LEAST_NS_OF_DEAR_CALL: i64 = 5000;
const LEAST_NS_BETWEEN_REPORTS: u64 = 1_000_000;

thread_local! {
    static OTHER_CALLS: Cell<CallSampler> = const { Cell::new(CallSampler(0)) };
    /// This is how long the driver has had the call that is being timed, and in how many pieces.
    static BELOW: Cell<(i64, i64)> = const { Cell::new((0, 0)) };
    /// With a coarse clock a sample may be negative, and only the sum is right.
    static UNREPORTED_NS: Cell<i64> = const { Cell::new(0) };
    static NEXT_REPORT_NS: Cell<u64> = const { Cell::new(0) };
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
    pub fn move_to_next_call(&mut self) {
        self.0 = self.0.wrapping_add(GOLDEN_STEP);
    }

    #[inline(always)]
    fn picks(self, period: u32) -> bool {
        self.0 <= u32::MAX / period
    }

    #[inline(always)]
    pub fn picks_command(self) -> bool {
        self.picks(COMMAND_PERIOD)
    }
}

/// Picks the calls that are timed of one hook that has no command buffer.
pub struct HookSampler {
    /// Dear calls, such as those that make pipelines, are too few for one to stand for others.
    is_dear: AtomicBool,
}

impl HookSampler {
    pub const fn new() -> Self {
        Self {
            is_dear: AtomicBool::new(true),
        }
    }

    pub fn begin_call(&self) -> Option<TimedCall> {
        if self.is_dear.load(Ordering::Relaxed) {
            return Some(TimedCall::begin(1));
        }
        let mut sampler = OTHER_CALLS.get();
        sampler.move_to_next_call();
        OTHER_CALLS.set(sampler);
        sampler
            .picks(OTHER_PERIOD)
            .then(|| TimedCall::begin(OTHER_PERIOD))
    }

    pub fn end_call(&self, call: TimedCall) {
        let is_dear = call.end() >= LEAST_NS_OF_DEAR_CALL;
        self.is_dear.store(is_dear, Ordering::Relaxed);
    }
}

/// A call that is being timed. Its calls down have to go through [`below`].
pub struct TimedCall {
    start_ns: u64,
    /// This is what one reading of the clock takes.
    reading_ns: i64,
    /// It stands for this many calls.
    weight: u32,
}

impl TimedCall {
    pub fn of_command() -> Self {
        Self::begin(COMMAND_PERIOD)
    }

    #[cold]
    fn begin(weight: u32) -> Self {
        BELOW.set((0, 0));
        let before_ns = now_ns();
        let start_ns = now_ns();
        Self {
            start_ns,
            reading_ns: ns_between(before_ns, start_ns).min(MOST_NS_OF_READING),
            weight,
        }
    }

    /// Returns the layer's part of this one call.
    #[cold]
    pub fn end(self) -> i64 {
        let whole_ns = ns_between(self.start_ns, now_ns());
        let (below_ns, pieces) = BELOW.get();
        // Each stretch outside the driver begins in one reading of the clock and ends in the next.
        let own_ns = whole_ns - below_ns - (pieces + 1) * self.reading_ns;
        let estimate_ns = own_ns
            .saturating_mul(self.weight.into())
            .min(MOST_NS_OF_SAMPLE.max(own_ns));
        UNREPORTED_NS.set(UNREPORTED_NS.get() + estimate_ns);
        own_ns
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

/// Returns the calling thread's estimate since the previous one, if there is any and that was not just now.
pub fn take_ns(now_ns: u64) -> Option<u64> {
    if UNREPORTED_NS.get() <= 0 || now_ns < NEXT_REPORT_NS.get() {
        return None;
    }
    NEXT_REPORT_NS.set(now_ns + LEAST_NS_BETWEEN_REPORTS);
    Some(UNREPORTED_NS.take().cast_unsigned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dear_call_counts_once_and_in_full() {
        let sampler = HookSampler::new();
        for report in 0..3 {
            let mut call = sampler.begin_call().unwrap();
            call.start_ns = call.start_ns.wrapping_sub(50_000_000_000);
            sampler.end_call(call);
            let now_ns = report * LEAST_NS_BETWEEN_REPORTS;
            assert_eq!(take_ns(now_ns).unwrap() / 40_000_000_000, 1);
        }
    }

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
                        sampler.move_to_next_call();
                        *of_call += u32::from(sampler.picks_command());
                    }
                }
                assert!(picks.iter().all(|it| (170..230).contains(it)), "{picks:?}");
            }
        }
    }
}
