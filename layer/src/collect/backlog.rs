//! The batches that the collector has yet to deal with, and how far each queue has got in them.

use super::labels::LabelStack;
use super::results::BatchResults;
use super::shared::Shared;
use crate::capture::Lease;
use crate::queries::QueuePoint;
use crate::submit::{Pending, Queue};
use crate::{fault, platform, probes};
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tickline_capture::clock::TickWidth;
use tickline_capture::model::{Device, SemaphoreUse};

const MOST_CARRIED_WAITS: usize = 64;

/// The backlogs of all a device's queues. It dereferences to a slice, by queue index.
pub struct Backlogs {
    shared: Arc<Shared>,
    by_queue: Vec<Backlog>,
    /// Each queue's progress value, as of the latest poll.
    completed: Vec<u64>,
}

impl Deref for Backlogs {
    type Target = [Backlog];

    fn deref(&self) -> &[Backlog] {
        &self.by_queue
    }
}

impl DerefMut for Backlogs {
    fn deref_mut(&mut self) -> &mut [Backlog] {
        &mut self.by_queue
    }
}

impl Backlogs {
    pub fn new(shared: Arc<Shared>, device: &Device) -> Self {
        let queues = &shared.context.queues.all;
        let backlog = |queue: &Arc<Queue>| {
            let width = TickWidth::new(device.timestamp_bits_of(queue.index));
            Backlog::new(queue.clone(), width)
        };
        Self {
            by_queue: queues.iter().map(backlog).collect(),
            completed: vec![0; queues.len()],
            shared,
        }
    }

    pub fn batches(&self) -> impl Iterator<Item = &Pending> {
        self.iter().flat_map(|backlog| &backlog.batches)
    }

    /// The oldest batch of each queue that has any.
    pub fn oldest(&self) -> impl Iterator<Item = &Pending> {
        self.iter().filter_map(|backlog| backlog.batches.front())
    }

    /// The first unfinished batch of each queue that has one.
    pub fn running(&self) -> impl Iterator<Item = (&Queue, &Pending)> {
        self.iter()
            .filter_map(|backlog| Some((&*backlog.queue, backlog.first_unfinished()?)))
    }

    /// Takes all of a queue's new batches at once, so that the submitting thread never waits long
    /// for the lock.
    pub fn take_submitted(&mut self) {
        for backlog in &mut self.by_queue {
            let mut submitted = backlog.queue.pending.lock();
            let captured = submitted.iter().filter(|it| it.lease.is_some()).count();
            (self.shared.taken).fetch_add(captured as u64, Ordering::AcqRel);
            if backlog.batches.is_empty() {
                std::mem::swap(&mut backlog.batches, &mut submitted);
            } else {
                backlog.batches.append(&mut submitted);
            }
        }
    }

    /// Asks the driver how far each queue with batches has got.
    pub fn poll(&mut self) {
        for (backlog, completed) in self.by_queue.iter_mut().zip(&mut self.completed) {
            let progress = &backlog.queue.progress;
            if !backlog.batches.is_empty() {
                probes::reach("driver");
                if let Err(error) = progress.poll() {
                    let _ = self.shared.context.queues.calls.watch(error);
                }
                progress.recycle_fences();
            }
            *completed = progress.completed();
            backlog.note_progress(*completed, platform::now_ns());
        }
    }

    /// For a device that is idle or lost.
    pub fn mark_all_finished(&mut self, now_ns: u64) {
        self.completed.fill(u64::MAX);
        for backlog in &mut self.by_queue {
            backlog.note_progress(u64::MAX, now_ns);
        }
    }

    /// Takes the queue's first batch if it has finished and all its results are in the backlog's
    /// `results`. A panic while they are fetched sets `has_panicked`, and the batch is still taken.
    pub fn take_ready(&mut self, queue: usize, has_panicked: &mut bool) -> Option<Pending> {
        let backlog = &mut self.by_queue[queue];
        let pending = backlog.batches.front().filter(|_| backlog.finished > 0)?;
        let is_reached = |point: QueuePoint| self.completed[point.queue as usize] >= point.value;
        // On a lost device the waits may have succeeded, but results are undefined.
        if !self.shared.context.queues.calls.is_lost() {
            // SAFETY: the queues' progress says which batches have finished. The device is
            // destroyed only after the last cycle, which leaves no batch behind.
            let is_whole = fault::contain(|| unsafe {
                backlog.results.gather(pending, queue as u32, is_reached)
            });
            *has_panicked |= is_whole.is_none();
            if is_whole == Some(false) {
                return None;
            }
        }
        backlog.finished -= 1;
        backlog.batches.pop_front()
    }

    /// Whether a batch may yet be collected for a capture that has stopped.
    pub fn may_have_more_for(&mut self, lease: &Lease) -> bool {
        if self.shared.context.queues.is_submitting() {
            return true;
        }
        self.take_submitted();
        self.batches().any(|it| it.lease.as_ref() == Some(lease))
    }

    /// Takes all batches out of their captures, and returns how many those were. They stay here,
    /// since the GPU may still use their queries.
    pub fn drop_leases(&mut self) -> u64 {
        self.take_submitted();
        let batches = self.iter_mut().flat_map(|backlog| &mut backlog.batches);
        let count = batches.filter_map(|pending| pending.lease.take()).count() as u64;
        self.shared.collected.fetch_add(count, Ordering::AcqRel);
        count
    }

    pub fn clear(&mut self) {
        for backlog in &mut self.by_queue {
            backlog.batches.clear();
        }
    }
}

/// The collector's own list of one queue's batches. It takes them from the queue, so that it can
/// work without that lock.
pub struct Backlog {
    queue: Arc<Queue>,
    /// The width of the queue's timestamps.
    pub width: TickWidth,
    /// They are in the order of submission, and are dealt with in that order.
    pub batches: VecDeque<Pending>,
    /// How many of them, from the front, are known to have finished.
    finished: usize,
    /// What has been gathered of the first batch's results.
    pub results: BatchResults,
    pub labels: LabelStack,
    /// The waits of the empty batches since the last batch with work. An empty batch counts as
    /// finished at once, but its waits still hold up the next.
    pub carried_waits: Vec<SemaphoreUse>,
}

impl Backlog {
    fn new(queue: Arc<Queue>, width: TickWidth) -> Self {
        Self {
            queue,
            width,
            batches: VecDeque::new(),
            finished: 0,
            results: BatchResults::default(),
            labels: LabelStack::default(),
            carried_waits: Vec::new(),
        }
    }

    /// Notes that the queue's progress was seen at `completed` just before `seen_ns`.
    fn note_progress(&mut self, completed: u64, seen_ns: u64) {
        while let Some(pending) = self
            .batches
            .get_mut(self.finished)
            .filter(|pending| pending.value <= completed)
        {
            pending.batch.seen_ns = seen_ns;
            if pending.value > 0 {
                self.carried_waits.clear();
            } else if self.carried_waits.len() < MOST_CARRIED_WAITS {
                self.carried_waits.extend(&pending.batch.waits);
            }
            self.finished += 1;
        }
    }

    pub fn first_unfinished(&self) -> Option<&Pending> {
        self.batches.get(self.finished)
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Pending> {
        self.batches.range(self.finished..)
    }

    /// The labels that are open at the start of the first unfinished batch. A finished batch may
    /// still be ahead of it here, if the unfinished one copies its results.
    pub fn labels_before_unfinished(&self) -> LabelStack {
        let mut labels = self.labels.clone();
        for pending in self.batches.range(..self.finished) {
            labels.follow(&pending.executions);
        }
        labels
    }
}
