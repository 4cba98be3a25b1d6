//! Finds the batches that have finished, fetches their results, and hands them to those who want
//! them.

use super::backlog::Backlog;
use super::budget::Budget;
use super::hangs::HangWatch;
use super::meter::Meter;
use super::own_time::OwnTimeMeter;
use super::shared::Shared;
use super::stream::Stream;
use super::walk::FinishedBatch;
use crate::capture::Lease;
use crate::queries::QueuePoint;
use crate::submit::{Pending, Queues};
use crate::{fault, platform, probes};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tickline_capture::clock::{Clock, Method, TickWidth, Window};
use tickline_capture::model::{Loss, OwnTime, TriggerCause};

const BUSY_POLL: Duration = Duration::from_millis(10);
const IDLE_POLL: Duration = Duration::from_millis(50);
/// Mesa spins in a wait for any of several semaphores, so several queues are watched by short waits
/// on one.
const SEVERAL_QUEUES_POLL: Duration = Duration::from_millis(1);
/// A recording that the program submits again and again needs the GPU's help unless it is collected
/// in between.
const RESUBMISSION_POLL: Duration = Duration::from_millis(2);
/// The device counts as busy for this long after its latest batch.
const BUSY_NS: u64 = 200_000_000;
/// The clock is sampled this often, but only while work is pending, since a sample wakes a sleeping
/// GPU.
const SAMPLE_NS: u64 = 20_000_000;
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
    /// Everything submitted has finished, whether or not a signal says so. This is the last turn.
    DeviceIdle,
}

/// Works through one device's batches, a turn at a time.
pub struct Collector {
    shared: Arc<Shared>,
    /// There is one of each for each queue.
    backlogs: Vec<Backlog>,
    hang_watches: Vec<HangWatch>,
    /// The reader's verdict on the calibration decides how closely completions have to be watched.
    clock: Clock,
    /// These are the batches that the clock has not been told of yet.
    windows: Vec<Window>,
    latest_sample_ns: u64,
    latest_turn_ns: u64,
    meter: Meter,
    own_time: OwnTimeMeter,
    budget: Option<Budget>,
    busy_until_ns: u64,
    expects_resubmissions_until_ns: u64,
    /// After a panic here, results are only thrown away.
    is_broken: bool,
}

impl Collector {
    pub fn new(shared: Arc<Shared>) -> Self {
        let context = &shared.context;
        let description = context.objects.description.get();
        let width = TickWidth::new(description.timestamp_bits);
        let budget = context
            .sampling
            .clone()
            .zip(context.session.settings.budget);
        Self {
            backlogs: context
                .queues
                .all
                .iter()
                .cloned()
                .map(Backlog::new)
                .collect(),
            hang_watches: Vec::from_iter(context.queues.all.iter().map(|_| HangWatch::default())),
            clock: Clock::new(description.timestamp_period_ns, description.timestamp_bits),
            windows: Vec::new(),
            latest_sample_ns: 0,
            latest_turn_ns: 0,
            meter: Meter::new(&description),
            own_time: OwnTimeMeter::new(width),
            budget: budget.map(|(rates, percent)| {
                Budget::new(rates, percent, width, description.timestamp_period_ns)
            }),
            busy_until_ns: 0,
            expects_resubmissions_until_ns: 0,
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

    pub fn take_turn(&mut self, urgency: Urgency) {
        if fault::contain(|| self.collect_finished(urgency)).is_none() {
            self.is_broken = true;
            self.shared.streams.lock().abandon();
        }
        self.take_submitted();
        if urgency == Urgency::DeviceIdle {
            // Only a panic leaves any, and the device's objects are about to go.
            for backlog in &mut self.backlogs {
                backlog.batches.clear();
            }
        }
        self.shared.turns.fetch_add(1, Ordering::AcqRel);
    }

    pub fn note_turn_of_thread(&self) {
        self.shared
            .thread_turns
            .store(self.shared.turns.load(Ordering::Relaxed), Ordering::Relaxed);
    }

    fn take_submitted(&mut self) {
        for backlog in &mut self.backlogs {
            backlog.take_submitted(&self.shared.taken);
        }
    }

    fn collect_finished(&mut self, urgency: Urgency) {
        let turn_ns = platform::now_ns();
        // A submit that ends a frame does so before its batches are pending.
        let open_frame = self
            .shared
            .context
            .session
            .tick()
            .saturating_sub(self.queues().is_submitting().into());
        self.take_submitted();
        let mut completed = Vec::from_iter((0..self.backlogs.len()).map(|queue| self.poll(queue)));
        let (now_ns, is_lost) = (platform::now_ns(), self.is_device_lost());
        let is_loss_new = is_lost && !self.shared.has_told_of_loss.load(Ordering::Relaxed);
        if is_loss_new {
            for (queue, watch) in self.hang_watches.iter_mut().enumerate() {
                watch.note_lost_device(&self.shared, &self.backlogs, queue, now_ns);
            }
        }
        if is_lost || urgency == Urgency::DeviceIdle {
            completed.fill(u64::MAX);
            for backlog in &mut self.backlogs {
                backlog.note_progress(u64::MAX, now_ns);
            }
        }
        self.watch_for_hangs(now_ns);
        let is_metered = self.queues().is_metered();
        if now_ns >= self.latest_sample_ns + SAMPLE_NS
            && self
                .pending()
                .any(|batch| batch.lease.is_some() || is_metered)
        {
            self.sample_clock();
        }
        for queue in 0..self.backlogs.len() {
            while let Some(pending) = self.take_next_with_results(queue, &completed) {
                self.collect(queue, &pending, now_ns);
            }
        }
        self.flush_streams(if is_loss_new && urgency == Urgency::Usual {
            Urgency::Exiting
        } else {
            urgency
        });
        if is_loss_new {
            let session = self.shared.context.session;
            session.tick();
            session.save_ring(TriggerCause::DeviceLost);
            self.shared.has_told_of_loss.store(true, Ordering::Release);
        }
        self.forget_destroyed_pipelines(turn_ns);
        let running = self
            .backlogs
            .iter()
            .filter_map(|backlog| Some(backlog.batches.front()?.batch.frame));
        if let Some(frame) = self
            .meter
            .take_newest_before(running.fold(open_frame, u64::min), &self.clock)
        {
            *self.shared.newest_frame.lock() = Some(frame);
        }
    }

    fn watch_for_hangs(&mut self, now_ns: u64) {
        if self
            .backlogs
            .iter()
            .any(|backlog| backlog.first_unfinished().is_some())
        {
            self.shared.context.session.note_gpu_is_busy();
        }
        for (queue, watch) in self.hang_watches.iter_mut().enumerate() {
            if self.is_broken {
                watch.give_up();
            } else {
                watch.take_turn(&self.shared, &self.backlogs, queue, now_ns);
            }
        }
    }

    /// A batch becomes pending a moment after its submit, so none that was submitted before the
    /// previous turn is on its way.
    fn forget_destroyed_pipelines(&mut self, turn_ns: u64) {
        let previous_turn_ns = std::mem::replace(&mut self.latest_turn_ns, turn_ns);
        let oldest = self
            .backlogs
            .iter()
            .filter_map(|backlog| Some(backlog.batches.front()?.batch.submitted_ns));
        self.shared
            .context
            .objects
            .pipelines
            .forget_destroyed(oldest.fold(previous_turn_ns, u64::min));
    }

    /// Returns the queue's progress.
    fn poll(&mut self, queue: usize) -> u64 {
        let (backlog, calls) = (&mut self.backlogs[queue], &self.shared.context.queues.calls);
        let progress = &backlog.queue.progress;
        if let Some(newest) = backlog.batches.back() {
            self.busy_until_ns = self.busy_until_ns.max(newest.batch.submitted_ns + BUSY_NS);
            probes::reach("driver");
            if let Err(error) = progress.poll() {
                let _ = calls.watch(error);
            }
            progress.recycle_fences();
        }
        let completed = progress.completed();
        backlog.note_progress(completed, platform::now_ns());
        completed
    }

    /// Returns the queue's first batch if all its results are in. `completed` has the progress of
    /// each queue.
    fn take_next_with_results(&mut self, queue: usize, completed: &[u64]) -> Option<Pending> {
        let is_device_lost = self.is_device_lost();
        let backlog = &mut self.backlogs[queue];
        let pending = backlog
            .batches
            .front()
            .filter(|_| backlog.first_has_finished())?;
        let is_reached = |point: QueuePoint| completed[point.queue as usize] >= point.value;
        // On a lost device the waits may have succeeded, but results are undefined.
        if !is_device_lost {
            // SAFETY: the queues' progress says which batches have finished. The device is
            // destroyed only after the last turn, which leaves no batch behind.
            let is_whole = fault::contain(|| unsafe {
                backlog.results.gather(pending, queue as u32, is_reached)
            });
            self.is_broken |= is_whole.is_none();
            if is_whole == Some(false) {
                return None;
            }
        }
        backlog.take_finished()
    }

    /// `turn_ns` is when the collector began on the batches that it is working through.
    fn collect(&mut self, queue: usize, pending: &Pending, turn_ns: u64) {
        self.shared
            .collected
            .fetch_add(pending.lease.is_some().into(), Ordering::AcqRel);
        let mut results = std::mem::take(&mut self.backlogs[queue].results);
        self.busy_until_ns = turn_ns + BUSY_NS;
        if pending
            .executions
            .iter()
            .any(|execution| execution.recording.gains_from_prompt_collection())
        {
            self.expects_resubmissions_until_ns = turn_ns + BUSY_NS;
        }
        let loss = if self.is_broken {
            Some(Loss::LayerFault)
        } else if self.is_device_lost() {
            Some(Loss::DeviceLost)
        } else {
            (platform::now_ns() - turn_ns > MOST_BEHIND_NS).then_some(Loss::CollectorBehind)
        };
        let finished = FinishedBatch {
            pending,
            results: &results,
        };
        match (&pending.lease, loss) {
            (Some(lease), Some(loss)) => lease.lose(loss, 1),
            (Some(lease), None) => self.add_to_capture(queue, finished, lease),
            (None, _) => {}
        }
        if self.queues().is_metered() && !self.is_broken && !self.is_device_lost() {
            self.meter.add(finished);
            if pending.lease.is_none() && self.budget.is_some() {
                self.measure_own_time(finished);
            }
        }
        let backlog = &mut self.backlogs[queue];
        if !self.is_broken {
            backlog.labels.follow(&pending.executions);
        }
        results.clear();
        backlog.results = results;
    }

    fn measure_own_time(&mut self, finished: FinishedBatch<'_>) -> Option<OwnTime> {
        let own_time = self.own_time.measure(finished);
        if let Some(budget) = &mut self.budget {
            budget.add(finished, own_time.unwrap_or_default());
        }
        own_time
    }

    fn add_to_capture(&mut self, queue: usize, finished: FinishedBatch<'_>, lease: &Lease) {
        let own_time = self.measure_own_time(finished);
        let mut streams = self.shared.streams.lock();
        self.windows
            .extend(streams.add(lease, finished, own_time, &self.backlogs[queue].labels));
        let is_full = streams.iter().any(Stream::is_full);
        drop(streams);
        probes::reach("collect");
        if is_full {
            self.flush_streams(Urgency::Usual);
        }
    }

    fn sample_clock(&mut self) {
        let sampler = self
            .shared
            .context
            .clock
            .as_ref()
            .filter(|_| !self.is_device_lost());
        // SAFETY: the clock is sampled only for batches, and the last turn before the device is
        // destroyed leaves none.
        let Some(sample) = sampler.and_then(|sampler| unsafe { sampler.sample() }) else {
            return;
        };
        self.latest_sample_ns = sample.host_ns;
        self.shared.streams.lock().add_sample(sample);
        self.clock.add_sample(sample);
        self.clock.place(&[]);
    }

    fn flush_streams(&mut self, urgency: Urgency) {
        let now_ns = platform::now_ns();
        let streams = self.shared.streams.lock();
        let is_due =
            urgency != Urgency::Usual || streams.iter().any(|stream| stream.is_due(now_ns));
        let mut drained = Vec::from_iter(
            streams
                .iter()
                .map(|stream| &stream.lease)
                .filter(|it| it.is_stopped())
                .cloned(),
        );
        drop(streams);
        drained.retain(|lease| self.expects_no_batch_for(lease));
        if !is_due && drained.is_empty() {
            return;
        }
        // The reader needs a sample from after each chunk's last tick.
        if !self.windows.is_empty() {
            self.sample_clock();
            self.clock.place(&std::mem::take(&mut self.windows));
            let is_estimated = self.clock.quality().method != Method::Calibrated;
            self.queues()
                .is_collector_eager
                .store(is_estimated, Ordering::Relaxed);
        }
        self.shared
            .streams
            .lock()
            .flush(|lease| urgency == Urgency::DeviceIdle || drained.contains(lease));
    }

    /// This is for a capture that has stopped.
    fn expects_no_batch_for(&mut self, lease: &Lease) -> bool {
        if self.queues().is_submitting() {
            return false;
        }
        self.take_submitted();
        !self
            .pending()
            .any(|pending| pending.lease.as_ref() == Some(lease))
    }

    fn pending(&self) -> impl Iterator<Item = &Pending> {
        self.backlogs.iter().flat_map(|backlog| &backlog.batches)
    }

    /// Waits briefly for the next batch, where it matters when that is seen. Returns how much
    /// longer the thread may sleep.
    pub fn wait_for_gpu(&self, urgency: Urgency) -> Duration {
        let now_ns = platform::now_ns();
        let is_busy = now_ns < self.busy_until_ns;
        if urgency == Urgency::Exiting {
            return SEVERAL_QUEUES_POLL;
        }
        if self.queues().is_collector_eager.load(Ordering::Relaxed) {
            let unfinished = self
                .backlogs
                .iter()
                .filter_map(|backlog| Some((&backlog.queue, backlog.first_unfinished()?)));
            let watched = unfinished.filter(|(_, pending)| pending.lease.is_some());
            let timeout = if self.backlogs.len() > 1 && is_busy {
                SEVERAL_QUEUES_POLL
            } else {
                BUSY_POLL
            };
            if let Some((queue, oldest)) =
                watched.min_by_key(|(_, pending)| pending.batch.submitted_ns)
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

    /// Takes the remaining batches out of their captures, and returns how many those were. They
    /// stay in the backlog, since the GPU may still use their queries.
    pub fn give_up_unfinished(&mut self) -> u64 {
        self.take_submitted();
        self.hang_watches.iter_mut().for_each(HangWatch::give_up);
        let batches = self
            .backlogs
            .iter_mut()
            .flat_map(|backlog| &mut backlog.batches);
        let count = batches.filter_map(|pending| pending.lease.take()).count() as u64;
        self.shared.collected.fetch_add(count, Ordering::AcqRel);
        count
    }
}
