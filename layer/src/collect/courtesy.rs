//! Lets the program's threads have the collector's core while it works through many batches.
//!
//! A thread that wakes on that core may otherwise wait for the whole cycle. A lower priority would do the same, but
//! could starve the collector for good, perhaps with a lock in its hands.

use crate::platform::now_ns;

const LONGEST_WORK_NS: u64 = 50_000;
/// Where all cores are busy, each yield costs a time slice. So it ends this long into a cycle.
const COURTEOUS_NS: u64 = 10_000_000;

pub struct Courtesy {
    next_ns: u64,
    until_ns: u64,
}

impl Courtesy {
    pub fn new(cycle_ns: u64, can_wait: bool) -> Self {
        Self {
            next_ns: cycle_ns + LONGEST_WORK_NS,
            until_ns: if can_wait { cycle_ns + COURTEOUS_NS } else { 0 },
        }
    }

    pub fn give_way_if_due(&mut self) {
        if (self.next_ns..self.until_ns).contains(&now_ns()) {
            std::thread::yield_now();
            self.next_ns = now_ns() + LONGEST_WORK_NS;
        }
    }
}
