//! The batches of one queue that the collector has yet to deal with.

use super::labels::LabelStack;
use super::results::BatchResults;
use crate::submit::{Pending, Queue};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use tickline_capture::model::SemaphoreUse;

const MOST_LOOSE_WAITS: usize = 64;

/// The collector's own list of one queue's batches. It takes them from the queue, so that it can
/// work without that lock.
pub struct Backlog {
    pub queue: Arc<Queue>,
    /// They are in the order of submission, and are dealt with in that order.
    pub batches: VecDeque<Pending>,
    /// How many of them, from the front, are known to have finished.
    finished: usize,
    /// What has been gathered of the first batch's results.
    pub results: BatchResults,
    pub labels: LabelStack,
    /// Batches with no work of their own have waited for these since the last one with work. They
    /// count as finished at once, and yet hold up the next.
    pub loose_waits: Vec<SemaphoreUse>,
}

impl Backlog {
    pub fn new(queue: Arc<Queue>) -> Self {
        Self {
            queue,
            batches: VecDeque::new(),
            finished: 0,
            results: BatchResults::default(),
            labels: LabelStack::default(),
            loose_waits: Vec::new(),
        }
    }

    /// Takes all at once, so that the submitting thread never waits long for the lock. Adds the
    /// number of those that belong to a capture to `captured`.
    pub fn take_submitted(&mut self, captured: &AtomicU64) {
        let mut submitted = self.queue.pending.lock();
        captured.fetch_add(
            submitted
                .iter()
                .filter(|batch| batch.lease.is_some())
                .count() as u64,
            Ordering::AcqRel,
        );
        if self.batches.is_empty() {
            std::mem::swap(&mut self.batches, &mut submitted);
        } else {
            self.batches.append(&mut submitted);
        }
    }

    /// Notes that the queue's progress was seen at `completed` just before `seen_ns`.
    pub fn note_progress(&mut self, completed: u64, seen_ns: u64) {
        while let Some(pending) = self
            .batches
            .get_mut(self.finished)
            .filter(|pending| pending.value <= completed)
        {
            pending.batch.seen_ns = seen_ns;
            if pending.value > 0 {
                self.loose_waits.clear();
            } else if self.loose_waits.len() < MOST_LOOSE_WAITS {
                self.loose_waits.extend(&pending.batch.waits);
            }
            self.finished += 1;
        }
    }

    pub fn first_has_finished(&self) -> bool {
        self.finished > 0
    }

    pub fn first_unfinished(&self) -> Option<&Pending> {
        self.batches.get(self.finished)
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Pending> {
        self.batches.range(self.finished..)
    }

    /// A finished batch may still be here, if its results are copied by the one that is not.
    pub fn labels_before_unfinished(&self) -> LabelStack {
        let mut labels = self.labels.clone();
        for pending in self.batches.range(..self.finished) {
            labels.follow(&pending.executions);
        }
        labels
    }

    pub fn take_finished(&mut self) -> Option<Pending> {
        self.finished = self.finished.checked_sub(1)?;
        self.batches.pop_front()
    }
}
