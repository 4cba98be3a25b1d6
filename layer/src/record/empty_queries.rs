//! Says when to record queries around nothing, so that the collector can tell what a query costs on
//! this device.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The gap between two trials at one site, in timestamps. It grows with the number so far, so that
/// a short capture has several trials and a long one spends next to nothing on them.
const SHORTEST_GAP: u64 = 64;
const LONGEST_GAP: u64 = 16_384;
const GAP_DIVISOR: u64 = 8;
/// A large recording can afford a trial for each this many of its timestamps, since single ones are
/// noisy.
const TIMESTAMPS_PER_TRIAL: u32 = 256;
const MOST_TRIALS: u32 = 8;
/// A driver's first queries are slow, so it takes this many for their median to be an ordinary one.
const FIRST_TRIALS: u32 = 4;

/// Where a trial goes. Each is a place where a timestamp is about to be written anyway.
#[derive(Clone, Copy)]
pub(super) enum Site {
    /// Before the first timestamp of a command buffer whose commands are not all timed.
    BufferStart,
    BeforeDispatch,
    BeforeDraw,
}

/// Says when the next trial at each [`Site`] is due on one queue family.
#[derive(Default)]
pub struct EmptyQuerySchedule {
    timestamps: AtomicU64,
    due_at: [AtomicU64; 3],
}

impl EmptyQuerySchedule {
    pub(super) fn count_timestamps(&self, count: u32) {
        self.timestamps.fetch_add(count.into(), Relaxed);
    }

    /// Returns how many trials are due in a recording of that size, and puts off the next ones at
    /// that site. Two threads may both find trials due, which does no harm.
    #[inline]
    pub(super) fn take_due(&self, site: Site, expected_timestamps: u32) -> u32 {
        let now = self.timestamps.load(Relaxed);
        let next_due = &self.due_at[site as usize];
        let due_at = next_due.load(Relaxed);
        if now < due_at {
            return 0;
        }
        next_due.store(
            now + (now / GAP_DIVISOR).clamp(SHORTEST_GAP, LONGEST_GAP),
            Relaxed,
        );
        (expected_timestamps / TIMESTAMPS_PER_TRIAL)
            .clamp(if due_at == 0 { FIRST_TRIALS } else { 1 }, MOST_TRIALS)
    }
}
