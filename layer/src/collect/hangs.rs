//! Detects a queue whose work makes no progress, and records where it stopped and why.

use super::backlog::Backlog;
use super::breadcrumbs::Breadcrumbs;
use super::shared::Shared;
use crate::capture::{HostEvent, Lease};
use crate::session::HangTimer;
use crate::submit::Pending;
use std::sync::Arc;
use tickline_capture::model::{Hang, HangKind, SemaphoreUse, UnmetWait};

/// An unfinished batch's timestamps are read this often. A lost device's queries are undefined, so
/// they have to be read before the driver gives up.
const PEEK_INTERVAL_NS: u64 = 250_000_000;

/// The detectors of all a device's queues.
pub struct HangDetectors {
    shared: Arc<Shared>,
    by_queue: Vec<HangDetector>,
}

impl HangDetectors {
    pub fn new(shared: Arc<Shared>) -> Self {
        let queues = shared.context.queues.all.iter();
        Self {
            by_queue: queues.map(|_| HangDetector::default()).collect(),
            shared,
        }
    }

    pub fn check(&mut self, backlogs: &[Backlog], now_ns: u64) {
        for (queue, detector) in self.by_queue.iter_mut().enumerate() {
            detector.check(&self.shared, backlogs, queue, now_ns);
        }
    }

    /// Call this once, before the lost batches are dropped.
    pub fn report_lost_device(&mut self, backlogs: &[Backlog], now_ns: u64) {
        for (queue, detector) in self.by_queue.iter_mut().enumerate() {
            if detector.follow(&backlogs[queue], now_ns).is_some() {
                detector.report(&self.shared, backlogs, queue, now_ns, true);
            }
        }
        self.reset();
    }

    /// Releases the captures. A hang that has been reported stays in them.
    pub fn reset(&mut self) {
        self.by_queue.fill_with(HangDetector::default);
    }
}

/// Follows the first unfinished batch of one queue.
#[derive(Default)]
struct HangDetector {
    /// The batch's progress value, or 0 while there is none.
    value: u64,
    timer: HangTimer,
    peeked_ns: u64,
    breadcrumbs: Option<Breadcrumbs>,
    /// The capture to which the current hang has been reported.
    reported_to: Option<Lease>,
}

impl HangDetector {
    /// `backlogs` are those of all the device's queues, and `queue` is this detector's index there.
    fn check(&mut self, shared: &Shared, backlogs: &[Backlog], queue: usize, now_ns: u64) {
        let Some((pending, lease)) = self.follow(&backlogs[queue], now_ns) else {
            return;
        };
        if now_ns >= self.peeked_ns + PEEK_INTERVAL_NS {
            // SAFETY: the device is destroyed only after the collector's last cycle.
            let breadcrumbs = unsafe { Breadcrumbs::peek(pending, queue as u32) };
            let earlier = self.breadcrumbs.replace(breadcrumbs);
            if earlier.is_some_and(|earlier| earlier != breadcrumbs) {
                self.restart(now_ns);
            }
            self.peeked_ns = now_ns;
        }
        let hang_time = shared.context.session.settings.hang_time;
        if self.breadcrumbs.is_some() && self.timer.is_due(now_ns, hang_time) {
            self.report(shared, backlogs, queue, now_ns, false);
            self.reported_to = Some(lease.clone());
        }
    }

    /// Returns the batch that the queue is at, if it belongs to a capture.
    fn follow<'a>(
        &mut self,
        backlog: &'a Backlog,
        now_ns: u64,
    ) -> Option<(&'a Pending, &'a Lease)> {
        let pending = backlog.first_unfinished();
        let value = pending.map_or(0, |pending| pending.value);
        if std::mem::replace(&mut self.value, value) != value {
            self.restart(now_ns);
            self.peeked_ns = now_ns;
            self.breadcrumbs = None;
        }
        Some((pending?, pending?.lease.as_ref()?))
    }

    fn restart(&mut self, now_ns: u64) {
        if let Some((ended, lease)) = self.timer.restart(now_ns).zip(self.reported_to.take()) {
            lease.add_host_events([HostEvent::Hang(ended.into())]);
        }
    }

    fn report(
        &mut self,
        shared: &Shared,
        backlogs: &[Backlog],
        queue: usize,
        now_ns: u64,
        is_device_lost: bool,
    ) {
        let backlog = &backlogs[queue];
        let Some(
            pending @ Pending {
                lease: Some(lease), ..
            },
        ) = backlog.first_unfinished()
        else {
            return;
        };
        let breadcrumbs = self
            .breadcrumbs
            .unwrap_or_else(|| Breadcrumbs::of_lost_device(pending));
        let mut batch = breadcrumbs.describe(
            pending,
            &backlog.labels_before_unfinished(),
            &shared.context,
        );
        let waits = backlog.carried_waits.iter().chain(&pending.batch.waits);
        let waits = Vec::from_iter(
            waits.filter_map(|&wait| unmet(wait, shared, backlogs, queue, is_device_lost)),
        );
        let is_certain =
            |wait: &&UnmetWait| wait.current_value.is_some() || wait.signalling_queue.is_some();
        let certain = waits.iter().find(is_certain);
        let doubtful = waits.first().filter(|_| !batch.has_begun);
        batch.wait = certain.or(doubtful).copied();
        batch.is_device_lost = is_device_lost;

        let commands = batch.last_finished.iter().chain(&batch.first_unfinished);
        shared.streams.lock().introduce(
            lease,
            commands.map(|it| it.pipeline).filter(|&number| number != 0),
        );
        let hang = Hang {
            kind: if certain.is_some() {
                HangKind::Semaphore
            } else {
                HangKind::Gpu
            },
            frame: pending.batch.frame,
            batch: Some(batch),
            ..self.timer.tell(now_ns)
        };
        lease.add_host_events([HostEvent::Hang(hang.into())]);
    }
}

/// Returns `None` if the wait is known to have been met. A binary semaphore cannot be asked.
fn unmet(
    wait: SemaphoreUse,
    shared: &Shared,
    backlogs: &[Backlog],
    own_queue: usize,
    is_device_lost: bool,
) -> Option<UnmetWait> {
    let queues = &shared.context.queues;
    // SAFETY: the device is destroyed only after the collector's last cycle.
    let ask = || unsafe { queues.value_of_semaphore(wait.semaphore) };
    let current_value = (wait.value.is_some() && !is_device_lost)
        .then(ask)
        .flatten();
    if current_value.is_some() && current_value >= wait.value {
        return None;
    }
    let call = backlogs[own_queue].first_unfinished()?.batch.call;
    // A binary semaphore's signal is submitted before its wait. A later one is for the next wait.
    let signals = |pending: &Pending| {
        let is_it = |signal: &SemaphoreUse| {
            signal.semaphore == wait.semaphore && signal.value >= wait.value
        };
        pending.batch.signals.iter().any(is_it)
            && (wait.value.is_some() || pending.batch.call < call)
    };
    let signalling = backlogs
        .iter()
        .position(|backlog| backlog.unfinished().any(signals));
    Some(UnmetWait {
        semaphore: wait.semaphore,
        value: wait.value,
        current_value,
        signalling_queue: signalling.map(|queue| queue as u32),
    })
}
