//! Runs the steps of one collection cycle in order: poll the queues, check for hangs, fetch the
//! results of finished batches, and pass them on.

use super::backlog::Backlogs;
use super::clock_tracker::ClockTracker;
use super::counts;
use super::courtesy::Courtesy;
use super::frame_meter::FrameMeter;
use super::hangs::HangDetectors;
use super::memory::MemorySampler;
use super::overhead::OverheadControl;
use super::poll_schedule::PollSchedule;
use super::shared::Shared;
use super::stream::Stream;
use super::trial::TrialResults;
use super::walk::FinishedBatch;
use crate::capture::Lease;
use crate::submit::{Pending, Queues};
use crate::twins::TwinCalls;
use crate::{fault, platform, probes};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tickline_capture::model::BlockCounts;
use tickline_capture::model::{Loss, TriggerCause};

/// Each batch that waits holds its recordings and their queries, so a collector this far behind
/// drops the rest.
const MOST_BEHIND_NS: u64 = 2_000_000_000;

/// How soon the results are needed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Urgency {
    Usual,
    /// The process is waiting to exit or has lost its device, so each result is handed over as soon
    /// as it is there.
    Exiting,
    /// Everything submitted has finished, whether or not a signal says so. This is the last cycle.
    DeviceIdle,
}

/// Works through one device's batches, one cycle at a time.
pub struct Collector {
    shared: Arc<Shared>,
    backlogs: Backlogs,
    hangs: HangDetectors,
    clock: ClockTracker,
    frame_meter: FrameMeter,
    memory: MemorySampler,
    overhead: OverheadControl,
    schedule: PollSchedule,
    trial_results: TrialResults,
    previous_cycle_ns: u64,
    /// After a panic here, results are only thrown away.
    is_broken: bool,
}

impl Collector {
    pub fn new(shared: Arc<Shared>) -> Self {
        let context = &shared.context;
        let device = context.objects.description.get();
        Self {
            backlogs: Backlogs::new(shared.clone(), &device),
            hangs: HangDetectors::new(shared.clone()),
            clock: ClockTracker::new(shared.clone(), &device),
            frame_meter: FrameMeter::default(),
            memory: MemorySampler::default(),
            overhead: OverheadControl::new(context, &device),
            schedule: PollSchedule::default(),
            trial_results: TrialResults::default(),
            previous_cycle_ns: 0,
            is_broken: false,
            shared,
        }
    }

    fn queues(&self) -> &Queues {
        &self.shared.context.queues
    }

    fn is_device_lost(&self) -> bool {
        self.queues().calls.is_lost()
    }

    /// `current_frame` is one that had not ended when this was called.
    pub fn run_cycle(&mut self, urgency: Urgency, current_frame: u64) {
        if fault::contain(|| self.collect_finished(urgency, current_frame)).is_none() {
            self.is_broken = true;
            self.shared.streams.lock().abandon();
        }
        self.backlogs.take_submitted();
        if urgency == Urgency::DeviceIdle {
            // Only a panic leaves any batch behind, and the device's objects are about to go.
            self.backlogs.clear();
        }
        self.shared.cycles.fetch_add(1, Ordering::AcqRel);
    }

    fn collect_finished(&mut self, urgency: Urgency, current_frame: u64) {
        let cycle_ns = platform::now_ns();
        // A submit that ends a frame does so before its batches are pending.
        let open_frame = current_frame.saturating_sub(self.queues().is_submitting().into());
        self.backlogs.take_submitted();
        self.schedule.note_submitted(&self.backlogs);
        self.backlogs.poll();

        let polled_ns = platform::now_ns();
        let is_lost = self.is_device_lost();
        let is_loss_new = is_lost && !self.shared.is_loss_recorded.load(Ordering::Relaxed);
        if is_loss_new {
            self.hangs.report_lost_device(&self.backlogs, polled_ns);
        }
        if is_lost || urgency == Urgency::DeviceIdle {
            self.backlogs.mark_all_finished(polled_ns);
        }
        self.check_for_hangs(polled_ns);
        self.clock.sample_if_due(&self.backlogs, polled_ns);
        if urgency != Urgency::Exiting && !is_lost {
            self.memory.sample_if_due(&self.shared.context, polled_ns);
        }

        // An estimated clock needs the collector back in time for the end of the next batch.
        let is_eager = self.queues().is_collector_eager.load(Ordering::Relaxed);
        let mut courtesy = Courtesy::new(polled_ns, urgency == Urgency::Usual && !is_eager);
        for queue in 0..self.backlogs.len() {
            while let Some(pending) = self.backlogs.take_ready(queue, &mut self.is_broken) {
                self.collect(queue, &pending, polled_ns);
                courtesy.give_way_if_due();
            }
        }
        if is_loss_new && urgency == Urgency::Usual {
            self.flush_streams(Urgency::Exiting);
        } else {
            self.flush_streams(urgency);
        }
        if is_loss_new {
            self.save_ring_for_lost_device();
        }
        self.forget_destroyed_pipelines(cycle_ns);
        self.publish_newest_frame(open_frame);
        let settings = self.shared.context.session.settings;
        if settings.pictures.is_some() || settings.wants_twins() {
            self.queues().readback.destroy_used();
        }
    }

    fn check_for_hangs(&mut self, now_ns: u64) {
        if self.backlogs.running().next().is_some() {
            self.shared.context.session.note_gpu_is_busy();
        }
        if self.is_broken {
            self.hangs.reset();
        } else {
            self.hangs.check(&self.backlogs, now_ns);
        }
    }

    fn save_ring_for_lost_device(&self) {
        let session = self.shared.context.session;
        session.tick();
        session.save_ring(TriggerCause::DeviceLost);
        self.shared.is_loss_recorded.store(true, Ordering::Release);
    }

    /// A batch becomes pending a moment after its submit, so none that was submitted before the
    /// previous cycle is still on its way.
    fn forget_destroyed_pipelines(&mut self, cycle_ns: u64) {
        let previous_cycle_ns = std::mem::replace(&mut self.previous_cycle_ns, cycle_ns);
        let submitted = self.backlogs.oldest().map(|it| it.batch.submitted_ns);
        let pipelines = &self.shared.context.objects.pipelines;
        pipelines.forget_destroyed(submitted.fold(previous_cycle_ns, u64::min));
    }

    /// `open_frame` is the first frame to which the program may still submit.
    fn publish_newest_frame(&mut self, open_frame: u64) {
        let uncollected = self.backlogs.oldest().map(|it| it.batch.frame);
        let first_unfinished = uncollected.fold(open_frame, u64::min);
        let period_ns = self.clock.period_ns();
        if let Some(frame) = (self.frame_meter).take_newest_before(first_unfinished, period_ns) {
            *self.shared.newest_frame.lock() = Some(frame);
        }
    }

    /// Passes a finished batch on. `polled_ns` is when the collector saw that it had finished.
    fn collect(&mut self, queue: usize, pending: &Pending, polled_ns: u64) {
        self.shared
            .collected
            .fetch_add(pending.lease.is_some().into(), Ordering::AcqRel);
        self.schedule.note_collected(pending, polled_ns);
        let loss = if self.is_broken {
            Some(Loss::LayerFault)
        } else if self.is_device_lost() {
            Some(Loss::DeviceLost)
        } else {
            (platform::now_ns() - polled_ns > MOST_BEHIND_NS).then_some(Loss::CollectorBehind)
        };
        let mut results = std::mem::take(&mut self.backlogs[queue].results);
        let finished = FinishedBatch {
            pending,
            results: &results,
            width: self.backlogs[queue].width,
        };
        if let Some(lease) = pending
            .lease
            .as_ref()
            .filter(|_| pending.takes_pictures && loss.is_none())
        {
            self.shared.streams.lock().add_pictures(lease, finished);
        }
        // The layer's own batch is no part of the program's work.
        if pending.presented.is_some() {
            return;
        }
        let objects = &self.shared.context.objects;
        let mut counts = Vec::new();
        if let Some(twins) = objects
            .twins
            .as_ref()
            .filter(|_| !self.is_broken && !self.is_device_lost())
        {
            // SAFETY: the batch has finished, and the device is destroyed only after the last cycle.
            counts = unsafe { counts::take(objects.description.id, pending) };
            match (&twins.trial, &pending.lease) {
                (None, _) => {
                    counts::note_times(finished, self.clock.period_ns(), twins, &objects.pipelines)
                }
                // SAFETY: the same holds here.
                (Some(trial), Some(lease)) => unsafe {
                    self.trial_results.write(trial, pending, lease)
                },
                (Some(_), None) => {}
            }
        }
        match (&pending.lease, loss) {
            (Some(lease), Some(loss)) => lease.lose(loss, 1),
            (Some(lease), None) => self.add_to_capture(queue, finished, &counts, lease),
            (None, _) => {}
        }
        if self.queues().is_metered() && !self.is_broken && !self.is_device_lost() {
            self.frame_meter.add(finished);
            if pending.lease.is_none() && self.overhead.has_budget() {
                self.overhead.measure(finished);
            }
        }
        let backlog = &mut self.backlogs[queue];
        if !self.is_broken {
            backlog.labels.follow(&pending.executions);
        }
        results.clear();
        backlog.results = results;
    }

    fn add_to_capture(
        &mut self,
        queue: usize,
        finished: FinishedBatch<'_>,
        counts: &[(&TwinCalls, BlockCounts)],
        lease: &Lease,
    ) {
        let own_time = self.overhead.measure(finished);
        let mut streams = self.shared.streams.lock();
        if let Some(window) = streams.add(
            lease,
            finished,
            own_time,
            counts,
            &self.backlogs[queue].labels,
        ) {
            self.clock.add_window(window);
        }
        let is_full = streams.iter().any(Stream::is_full);
        drop(streams);
        probes::reach("collect");
        if is_full {
            self.flush_streams(Urgency::Usual);
        }
    }

    /// Writes the chunks that are due, and ends the streams of stopped captures that will get no
    /// more batches.
    fn flush_streams(&mut self, urgency: Urgency) {
        let now_ns = platform::now_ns();
        let streams = self.shared.streams.lock();
        let is_due =
            urgency != Urgency::Usual || streams.iter().any(|stream| stream.is_due(now_ns));
        let leases = streams.iter().map(|stream| &stream.lease);
        let mut drained = Vec::from_iter(leases.filter(|it| it.is_stopped()).cloned());
        drop(streams);
        drained.retain(|lease| !self.backlogs.may_have_more_for(lease));
        if !is_due && drained.is_empty() {
            return;
        }
        self.clock.end_chunk();
        self.shared
            .streams
            .lock()
            .flush(|lease| urgency == Urgency::DeviceIdle || drained.contains(lease));
        let collected = self.shared.collected.load(Ordering::Relaxed);
        self.shared.flushed.store(collected, Ordering::Release);
    }

    /// Waits briefly for the next batch, where it matters when its end is seen. Returns how much
    /// longer the thread may sleep.
    pub fn wait_for_gpu(&self, urgency: Urgency) -> Duration {
        let is_eager = self.queues().is_collector_eager.load(Ordering::Relaxed);
        self.schedule.wait(&self.backlogs, urgency, is_eager)
    }

    /// Takes the remaining batches out of their captures, and returns how many those were.
    pub fn give_up_unfinished(&mut self) -> u64 {
        self.hangs.reset();
        self.backlogs.drop_leases()
    }
}
