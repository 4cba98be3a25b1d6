//! Guesses whether a command buffer without the one-time flag will be submitted only once.
//!
//! Only such a buffer can do without queries while nobody wants them, since any other may still be
//! running when a capture starts. Many programs leave the flag out although they record every frame
//! afresh, as vkd3d-proton does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// How many recordings in a row must have been used once. A device's history is the weaker
/// evidence.
const NEEDED_OF_POOL: u32 = 3;
const NEEDED_OF_DEVICE: u32 = 6;
/// Each wrong guess doubles what is needed, up to this many times.
const MOST_DOUBLINGS: u32 = 10;

/// Whether a recording is its command buffer's first. The two cases are judged apart, because a
/// buffer that is recorded once and kept is often allocated among buffers that are recorded in
/// every frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordinal {
    FirstRecording,
    LaterRecording,
}

#[derive(Default)]
struct Evidence {
    used_once_in_a_row: AtomicU32,
    wrong_guesses: AtomicU32,
}

impl Evidence {
    fn is_convincing(&self, needed: u32) -> bool {
        self.used_once_in_a_row.load(Relaxed)
            >= needed << self.wrong_guesses.load(Relaxed).min(MOST_DOUBLINGS)
    }

    fn note_single_use(&self, needed: u32) {
        // Once it convinces, recording threads only read it, and so do not fight over its cache
        // line.
        if !self.is_convincing(needed) {
            self.used_once_in_a_row.fetch_add(1, Relaxed);
        }
    }

    fn note_reuse(&self, was_guessed: bool) {
        self.used_once_in_a_row.store(0, Relaxed);
        self.wrong_guesses.fetch_add(was_guessed.into(), Relaxed);
    }
}

/// What became of the recordings of all of a device's pools, by [`Ordinal`].
#[derive(Default)]
pub struct DeviceHistory([Evidence; 2]);

/// What became of the recordings of one command pool. Only those with draws or dispatches are
/// noted, since uploads are used once in any program.
pub struct PoolHistory {
    by_ordinal: [Evidence; 2],
    has_seen_reuse: AtomicBool,
    device: Arc<DeviceHistory>,
}

impl PoolHistory {
    pub fn new(device: Arc<DeviceHistory>) -> Self {
        Self {
            by_ordinal: Default::default(),
            has_seen_reuse: AtomicBool::new(false),
            device,
        }
    }

    pub fn expects_single_use(&self, ordinal: Ordinal) -> bool {
        self.by_ordinal[ordinal as usize].is_convincing(NEEDED_OF_POOL)
            || (!self.has_seen_reuse.load(Relaxed)
                && self.device.0[ordinal as usize].is_convincing(NEEDED_OF_DEVICE))
    }

    /// A recording has been reset or freed after one submission.
    pub fn note_single_use(&self, ordinal: Ordinal) {
        self.by_ordinal[ordinal as usize].note_single_use(NEEDED_OF_POOL);
        self.device.0[ordinal as usize].note_single_use(NEEDED_OF_DEVICE);
    }

    /// A recording has been submitted for the second time.
    pub fn note_reuse(&self, ordinal: Ordinal, was_guessed: bool) {
        self.has_seen_reuse.store(true, Relaxed);
        self.by_ordinal[ordinal as usize].note_reuse(was_guessed);
        self.device.0[ordinal as usize].note_reuse(was_guessed);
    }
}

/// Ties a recording without the one-time flag to the history that will note whether it was reused.
pub struct Origin {
    pub history: Arc<PoolHistory>,
    pub ordinal: Ordinal,
    /// It was recorded with fewer queries, in the belief that it would be used once.
    pub is_spared: bool,
}

#[cfg(test)]
mod tests {
    use super::Ordinal::*;
    use super::*;

    /// How many single uses it takes to convince the pool.
    fn uses_needed(pool: &PoolHistory, ordinal: Ordinal) -> u32 {
        let mut uses = 0;
        while !pool.expects_single_use(ordinal) {
            pool.note_single_use(ordinal);
            uses += 1;
        }
        uses
    }

    #[test]
    fn buffers_that_are_recorded_again_say_nothing_of_new_ones() {
        let pool = PoolHistory::new(Arc::default());
        assert_eq!(uses_needed(&pool, LaterRecording), 3);
        assert!(!pool.expects_single_use(FirstRecording));
    }

    #[test]
    fn a_new_pool_goes_by_the_device_until_it_has_seen_a_reuse() {
        let device = Arc::<DeviceHistory>::default();
        let [old, new] = [(); 2].map(|()| PoolHistory::new(device.clone()));
        for _ in 0..6 {
            old.note_single_use(FirstRecording);
        }
        assert!(new.expects_single_use(FirstRecording));
        new.note_reuse(FirstRecording, false);
        for _ in 0..100 {
            old.note_single_use(FirstRecording);
        }
        assert!(!new.expects_single_use(FirstRecording) && old.expects_single_use(FirstRecording));
    }

    #[test]
    fn each_wrong_guess_doubles_the_evidence_needed() {
        let pool = PoolHistory::new(Arc::default());
        let needed = [false, true, true].map(|was_guessed| {
            pool.note_reuse(LaterRecording, was_guessed);
            uses_needed(&pool, LaterRecording)
        });
        assert_eq!(needed, [3, 6, 12]);
    }
}
