//! Decides how long a hang has to last before it saves the ring.

use std::collections::BTreeMap;
use std::time::Duration;
use tickline_capture::model::HangKind;

/// A hang has to last this many times the longest of its kind that has ended by itself.
/// Otherwise a program with long kernels would have a file written and removed for each.
const FACTOR: u64 = 2;
/// One long pause must not make the ring miss a real hang for as long again.
const MOST_HANG_TIMES: u64 = 10;

pub struct HangBackoff {
    longest_ended_ns: BTreeMap<HangKind, u64>,
    most_ns: u64,
}

impl HangBackoff {
    pub fn new(hang_time: Duration) -> Self {
        Self {
            longest_ended_ns: BTreeMap::new(),
            most_ns: (hang_time.as_nanos() as u64).saturating_mul(MOST_HANG_TIMES),
        }
    }

    pub fn note_end(&mut self, kind: HangKind, lasted_ns: u64) {
        let longest_ns = self.longest_ended_ns.entry(kind).or_default();
        *longest_ns = lasted_ns.max(*longest_ns);
    }

    pub fn ns_for(&self, kind: HangKind) -> u64 {
        let longest_ns = self.longest_ended_ns.get(&kind).copied().unwrap_or(0);
        (FACTOR * longest_ns).min(self.most_ns)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use HangKind::*;

    #[test]
    fn a_pause_delays_only_its_own_kind_and_not_for_long() {
        const SECOND: u64 = 1_000_000_000;
        let mut backoff = HangBackoff::new(Duration::from_secs(3));
        backoff.note_end(NoSubmits, 600 * SECOND);
        backoff.note_end(Semaphore, 5 * SECOND);
        backoff.note_end(Semaphore, 4 * SECOND);
        assert_eq!(
            [Gpu, Semaphore, NoSubmits].map(|kind| backoff.ns_for(kind) / SECOND),
            [0, 10, 30]
        );
    }
}
