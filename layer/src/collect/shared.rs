//! The part of a collector's state that other threads use too.

use super::Context;
use super::streams::Streams;
use crate::platform::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;
use tickline_control::api;

/// A queue's lock may be held for ever, by a thread that was ended at exit.
const LOCK_PATIENCE: Duration = Duration::from_millis(1);

/// What other threads can get at while the collector is busy, or stuck in the driver.
pub struct Shared {
    pub context: Arc<Context>,
    pub streams: Mutex<Streams>,
    pub newest_frame: Mutex<Option<api::Frame>>,
    /// This counts the turns that have ended. The next holds its value after the latest that the
    /// collector's own thread took.
    pub turns: AtomicU64,
    pub thread_turns: AtomicU64,
    /// These count the captured batches that the collector has taken from the queues, and those
    /// that it is done with.
    pub taken: AtomicU64,
    pub collected: AtomicU64,
    /// The captures have been handed all that is known of the device's loss.
    pub has_told_of_loss: AtomicBool,
}

impl Shared {
    pub fn new(context: Context) -> Self {
        let context = Arc::new(context);
        let (newest_frame, turns, thread_turns, taken, collected) = Default::default();
        Self {
            streams: Mutex::new(Streams::new(context.clone())),
            context,
            newest_frame,
            turns,
            thread_turns,
            taken,
            collected,
            has_told_of_loss: false.into(),
        }
    }

    /// Counts the captured batches that have been submitted and not collected.
    pub fn unfinished(&self) -> u64 {
        let collected = self.collected.load(Ordering::Acquire);
        let waiting = self
            .context
            .queues
            .all
            .iter()
            .filter_map(|queue| queue.pending.try_lock_for(LOCK_PATIENCE));
        let waiting: usize = waiting
            .map(|pending| pending.iter().filter(|batch| batch.lease.is_some()).count())
            .sum();
        waiting as u64 + self.taken.load(Ordering::Acquire) - collected
    }
}
