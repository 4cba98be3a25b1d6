//! Notices a queue whose work makes no progress, and tells the capture where and why it stands.

use super::backlog::Backlog;
use super::frontier::Frontier;
use super::shared::Shared;
use crate::capture::{HostEvent, Lease};
use crate::session::Standstill;
use crate::submit::Pending;
use tickline_capture::model::{Hang, HangKind, SemaphoreUse, UnmetWait};

/// A batch gets its first look after this long, and another as often. A lost device's queries are
/// undefined, so the look has to come before the driver gives up.
const PEEK_NS: u64 = 250_000_000;

/// Follows the first unfinished batch of one queue.
#[derive(Default)]
pub struct HangWatch {
    /// This is the batch's progress value, or 0 while there is none.
    value: u64,
    standstill: Standstill,
    peeked_ns: u64,
    frontier: Option<Frontier>,
    /// This capture has been told of the standstill.
    told: Option<Lease>,
}

impl HangWatch {
    /// `backlogs` are those of all the device's queues, and this watch is of the one at `queue`.
    pub fn take_turn(&mut self, shared: &Shared, backlogs: &[Backlog], queue: usize, now_ns: u64) {
        let Some((pending, lease)) = self.follow(&backlogs[queue], now_ns) else {
            return;
        };
        if now_ns >= self.peeked_ns + PEEK_NS {
            // SAFETY: the device is destroyed only after the collector's last turn.
            let frontier = unsafe { Frontier::peek(pending, queue as u32) };
            if self
                .frontier
                .replace(frontier)
                .is_some_and(|earlier| earlier != frontier)
            {
                self.restart(now_ns);
            }
            self.peeked_ns = now_ns;
        }
        let hang_time = shared.context.session.settings.hang_time;
        if self.frontier.is_some() && self.standstill.is_due(now_ns, hang_time) {
            self.tell(shared, backlogs, queue, now_ns, false);
            self.told = Some(lease.clone());
        }
    }

    /// This comes once, before the lost batches are dropped.
    pub fn note_lost_device(
        &mut self,
        shared: &Shared,
        backlogs: &[Backlog],
        queue: usize,
        now_ns: u64,
    ) {
        if self.follow(&backlogs[queue], now_ns).is_some() {
            self.tell(shared, backlogs, queue, now_ns, true);
        }
        *self = Self::default();
    }

    /// Lets go of the capture, and leaves any hang standing in it.
    pub fn give_up(&mut self) {
        *self = Self::default();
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
            (self.peeked_ns, self.frontier) = (now_ns, None);
        }
        Some((pending?, pending?.lease.as_ref()?))
    }

    fn restart(&mut self, now_ns: u64) {
        if let Some((ended, lease)) = self.standstill.restart(now_ns).zip(self.told.take()) {
            lease.add_host_events([HostEvent::Hang(ended.into())]);
        }
    }

    fn tell(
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
        let frontier = self.frontier.unwrap_or_else(|| Frontier::unseen(pending));
        let mut batch = frontier.describe(
            pending,
            &backlog.labels_before_unfinished(),
            &shared.context,
        );
        let waits = backlog.loose_waits.iter().chain(&pending.batch.waits);
        let waits = Vec::from_iter(
            waits.filter_map(|&wait| unmet(wait, shared, backlogs, queue, is_device_lost)),
        );
        let is_certain =
            |wait: &&UnmetWait| wait.current_value.is_some() || wait.signalling_queue.is_some();
        let certain = waits.iter().find(is_certain);
        let doubtful = waits.first().filter(|_| !batch.has_begun);
        (batch.wait, batch.is_device_lost) = (certain.or(doubtful).copied(), is_device_lost);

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
            ..self.standstill.tell(now_ns)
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
    // SAFETY: the device is destroyed only after the collector's last turn.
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
