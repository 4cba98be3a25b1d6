//! The part of a collector's state that other threads use too.

use super::Context;
use super::streams::Streams;
use crate::lock::{Mutex, rank};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;
use tickline_control::api;

/// A queue's lock may be held for ever, by a thread that was ended at exit.
const LOCK_TIMEOUT: Duration = Duration::from_millis(1);

/// What other threads can get at while the collector is busy, or stuck in the driver.
pub struct Shared {
    pub context: Arc<Context>,
    pub streams: Mutex<Streams, rank::Streams>,
    pub newest_frame: Mutex<Option<api::Frame>, rank::NewestFrame>,
    /// How many collection cycles have ended, on any thread.
    pub cycles: AtomicU64,
    /// The value of `cycles` after the latest cycle on the collector's own thread.
    pub own_thread_cycles: AtomicU64,
    /// How many captured batches the collector has taken from the queues.
    pub taken: AtomicU64,
    /// How many of those it is done with.
    pub collected: AtomicU64,
    /// How many of those have left the streams.
    pub flushed: AtomicU64,
    /// The captures have been handed all that is known of the device's loss.
    pub is_loss_recorded: AtomicBool,
}

impl Shared {
    pub fn new(context: Context) -> Self {
        let context = Arc::new(context);
        Self {
            streams: Mutex::new(Streams::new(context.clone())),
            context,
            newest_frame: Mutex::default(),
            cycles: AtomicU64::new(0),
            own_thread_cycles: AtomicU64::new(0),
            taken: AtomicU64::new(0),
            collected: AtomicU64::new(0),
            flushed: AtomicU64::new(0),
            is_loss_recorded: false.into(),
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
            .filter_map(|queue| queue.pending.try_lock_for(LOCK_TIMEOUT));
        let waiting: usize = waiting
            .map(|pending| pending.iter().filter(|batch| batch.lease.is_some()).count())
            .sum();
        waiting as u64 + self.taken.load(Ordering::Acquire) - collected
    }
}
