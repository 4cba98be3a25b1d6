//! Decides how long the collector waits between its cycles.

use super::backlog::Backlogs;
use super::collector::Urgency;
use crate::platform;
use crate::submit::Pending;
use std::time::Duration;

const BUSY_POLL: Duration = Duration::from_millis(10);
const IDLE_POLL: Duration = Duration::from_millis(50);
const EXIT_POLL: Duration = Duration::from_millis(1);
/// Mesa spins in a wait for any of several semaphores, so several queues are watched by short waits
/// on one.
const SEVERAL_QUEUES_POLL: Duration = Duration::from_millis(1);
/// A recording that the program submits again and again needs the GPU's help unless it is collected
/// in between.
const RESUBMISSION_POLL: Duration = Duration::from_millis(2);
/// The device counts as busy for this long after its latest batch.
const BUSY_NS: u64 = 200_000_000;

#[derive(Default)]
pub struct PollSchedule {
    busy_until_ns: u64,
    expects_resubmissions_until_ns: u64,
}

impl PollSchedule {
    pub fn note_submitted(&mut self, backlogs: &Backlogs) {
        for newest in backlogs.iter().filter_map(|it| it.batches.back()) {
            self.busy_until_ns = self.busy_until_ns.max(newest.batch.submitted_ns + BUSY_NS);
        }
    }

    pub fn note_collected(&mut self, pending: &Pending, now_ns: u64) {
        self.busy_until_ns = now_ns + BUSY_NS;
        if (pending.executions.iter()).any(|it| it.recording.gains_from_prompt_collection()) {
            self.expects_resubmissions_until_ns = now_ns + BUSY_NS;
        }
    }

    /// If `is_eager`, waits briefly for the oldest captured batch. Returns how much longer the
    /// thread may sleep.
    pub fn wait(&self, backlogs: &Backlogs, urgency: Urgency, is_eager: bool) -> Duration {
        if urgency == Urgency::Exiting {
            return EXIT_POLL;
        }
        let now_ns = platform::now_ns();
        let is_busy = now_ns < self.busy_until_ns;
        if is_eager {
            let timeout = if backlogs.len() > 1 && is_busy {
                SEVERAL_QUEUES_POLL
            } else {
                BUSY_POLL
            };
            let captured = backlogs.running().filter(|(_, it)| it.lease.is_some());
            if let Some((queue, oldest)) = captured.min_by_key(|(_, it)| it.batch.submitted_ns)
                && (oldest.value == 0 || queue.progress.wait(oldest.value, timeout))
            {
                return Duration::ZERO;
            }
        }
        if now_ns < self.expects_resubmissions_until_ns {
            RESUBMISSION_POLL
        } else if is_busy {
            BUSY_POLL
        } else {
            IDLE_POLL
        }
    }
}
