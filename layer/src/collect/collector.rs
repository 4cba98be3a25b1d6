//! The collector's loop.

use super::backlog::Backlog;
use super::budget::Budget;
use super::meter::Meter;
use super::own_time::OwnTimeMeter;
use super::stream::Stream;
use super::walk::FinishedBatch;
use crate::device::Device;
use crate::queries::QueuePoint;
use crate::session::Ticket;
use crate::submit::Pending;
use crate::{fault, platform, probes};
use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tickline_capture::clock::{Clock, Method, Sample, TickWidth, Window};
use tickline_capture::model::{Loss, OwnTime};

const BUSY_POLL: Duration = Duration::from_millis(10);
const IDLE_POLL: Duration = Duration::from_millis(50);
/// Mesa spins in a wait for any of several semaphores, so several queues are watched by short waits on one.
const SEVERAL_QUEUES_POLL: Duration = Duration::from_millis(1);
/// A recording that the program submits again and again needs the GPU's help unless it is collected in between.
const RESUBMISSION_POLL: Duration = Duration::from_millis(2);
/// The device counts as busy for this long after its latest batch.
const BUSY_NS: u64 = 200_000_000;
/// The clock is sampled this often, but only while work is pending, since a sample wakes a sleeping GPU.
const SAMPLE_NS: u64 = 20_000_000;
/// Each batch that waits holds its recordings and their queries, so a collector this far behind drops the rest.
const MOST_BEHIND_NS: u64 = 2_000_000_000;
const KEPT_SAMPLES: usize = 32;

pub struct Collector<'a> {
    device: &'a Device,
    /// One for each capture that is open: more than one only while an earlier capture drains.
    streams: Vec<Stream<'a>>,
    /// There is one for each queue.
    backlogs: Vec<Backlog<'a>>,
    /// A new capture starts with these, so that it has a sample from before its first tick.
    recent_samples: VecDeque<Sample>,
    /// The reader's verdict on the calibration decides how closely completions have to be watched.
    clock: Clock,
    windows: Vec<Window>,
    meter: Meter,
    own_time: OwnTimeMeter,
    budget: Option<Budget>,
    busy_until_ns: u64,
    expects_resubmissions_until_ns: u64,
    /// After a panic here, results are only thrown away.
    is_broken: bool,
}

impl<'a> Collector<'a> {
    pub fn run(device: &'a Device) {
        let description = device.description.get();
        let width = TickWidth::new(description.timestamp_bits);
        let budget = device.sampling.clone().zip(device.session.settings.budget);
        let mut collector = Self {
            device,
            streams: Vec::new(),
            backlogs: device.queues.iter().map(Backlog::new).collect(),
            recent_samples: VecDeque::new(),
            clock: Clock::new(description.timestamp_period_ns, description.timestamp_bits),
            windows: Vec::new(),
            meter: Meter::new(&description),
            own_time: OwnTimeMeter::new(width),
            budget: budget.map(|(rates, percent)| Budget::new(rates, percent, width, description.timestamp_period_ns)),
            busy_until_ns: 0,
            expects_resubmissions_until_ns: 0,
            is_broken: false,
        };
        loop {
            let deadline_ns = device.collector.deadline_ns.load(Ordering::Acquire);
            let is_last_turn = deadline_ns != 0 && platform::now_ns() >= deadline_ns;
            if fault::contain(|| collector.turn()).is_none() {
                collector.is_broken = true;
                collector.streams.drain(..).for_each(Stream::abandon);
            }
            collector.backlogs.iter_mut().for_each(Backlog::take_submitted);
            if is_last_turn || (deadline_ns != 0 && collector.pending().next().is_none()) {
                return collector.finish();
            }
            collector.wait(deadline_ns != 0);
        }
    }

    fn turn(&mut self) {
        // A submit that ends a frame does so before its batches are pending.
        let open_frame = self.device.session.tick().saturating_sub(self.device.is_submitting().into());
        let completed: Vec<u64> = (0..self.backlogs.len()).map(|queue| self.poll(queue)).collect();
        let now_ns = platform::now_ns();
        let is_sample_due = self.recent_samples.back().is_none_or(|sample| now_ns >= sample.host_ns + SAMPLE_NS);
        if is_sample_due && self.pending().any(|pending| pending.ticket.is_some() || self.device.is_metered()) {
            self.sample_clock();
        }
        for queue in 0..self.backlogs.len() {
            while let Some(pending) = self.take_next_with_results(queue, &completed) {
                self.collect(queue, &pending, now_ns);
                if self.streams.iter().any(Stream::is_full) {
                    self.flush_streams(false);
                }
            }
        }
        self.flush_streams(false);
        let running = self.backlogs.iter().filter_map(|backlog| Some(backlog.batches.front()?.batch.frame));
        self.meter.publish(self.device, running.fold(open_frame, u64::min), &self.clock);
    }

    /// Takes the queue's new batches, and returns its progress.
    fn poll(&mut self, queue: usize) -> u64 {
        let backlog = &mut self.backlogs[queue];
        let progress = &backlog.queue.progress;
        let is_idle = self.device.collector.is_device_idle.load(Ordering::Acquire);
        backlog.take_submitted();
        if let Some(newest) = backlog.batches.back() {
            self.busy_until_ns = self.busy_until_ns.max(newest.batch.submitted_ns + BUSY_NS);
            if let Err(error) = progress.poll() {
                let _ = self.device.watch(error);
            }
            progress.recycle_fences();
        }
        let completed = if is_idle || self.device.is_lost() { u64::MAX } else { progress.completed() };
        backlog.note_progress(completed, platform::now_ns());
        completed
    }

    /// Returns the queue's first batch if all its results are in. `completed` has the progress of each queue.
    fn take_next_with_results(&mut self, queue: usize, completed: &[u64]) -> Option<Pending> {
        let backlog = &mut self.backlogs[queue];
        let pending = backlog.batches.front().filter(|_| backlog.first_has_finished())?;
        let is_reached = |point: QueuePoint| completed[point.queue as usize] >= point.value;
        // On a lost device the waits may have succeeded, but results are undefined.
        if !self.device.is_lost() {
            // SAFETY: the queues' progress says which batches have finished, and the device outlives this thread.
            let is_whole = fault::contain(|| unsafe { backlog.results.gather(pending, queue as u32, is_reached) });
            self.is_broken |= is_whole.is_none();
            if is_whole == Some(false) {
                return None;
            }
        }
        backlog.take_finished()
    }

    /// `turn_ns` is when the collector began on the batches that it is working through.
    fn collect(&mut self, queue: usize, pending: &Pending, turn_ns: u64) {
        let mut results = std::mem::take(&mut self.backlogs[queue].results);
        self.busy_until_ns = turn_ns + BUSY_NS;
        if pending.executions.iter().any(|execution| execution.recording.gains_from_prompt_collection()) {
            self.expects_resubmissions_until_ns = turn_ns + BUSY_NS;
        }
        let loss = if self.is_broken {
            Some(Loss::LayerFault)
        } else if self.device.is_lost() {
            Some(Loss::DeviceLost)
        } else {
            (platform::now_ns() - turn_ns > MOST_BEHIND_NS).then_some(Loss::CollectorBehind)
        };
        let finished = FinishedBatch { pending, results: &results };
        match (&pending.ticket, loss) {
            (Some(ticket), Some(loss)) => ticket.lose(loss, 1),
            (Some(ticket), None) => self.add_to_capture(queue, finished, ticket),
            (None, _) => {}
        }
        if self.device.is_metered() && !self.is_broken && !self.device.is_lost() {
            self.meter.add(finished);
            if pending.ticket.is_none() && self.budget.is_some() {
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

    fn add_to_capture(&mut self, queue: usize, finished: FinishedBatch<'_>, ticket: &Ticket) {
        let own_time = self.measure_own_time(finished);
        let known = self.streams.iter().position(|stream| stream.ticket == *ticket);
        let index = known.unwrap_or_else(|| {
            self.streams.push(Stream::new(self.device, ticket.clone(), &self.recent_samples));
            self.streams.len() - 1
        });
        self.windows.extend(self.streams[index].add(finished, own_time, &self.backlogs[queue].labels));
        probes::reach("collect");
    }

    fn sample_clock(&mut self) {
        let sampler = self.device.clock.as_ref().filter(|_| !self.device.is_lost());
        // SAFETY: the device outlives this thread.
        let Some(sample) = sampler.and_then(|sampler| unsafe { sampler.sample() }) else { return };
        self.streams.iter_mut().for_each(|stream| stream.add_sample(sample));
        self.clock.add_sample(sample);
        if self.recent_samples.len() == KEPT_SAMPLES {
            self.recent_samples.pop_front();
        }
        self.recent_samples.push_back(sample);
        self.clock.place(&[]);
    }

    fn flush_streams(&mut self, is_ending: bool) {
        let now_ns = platform::now_ns();
        let ending: Vec<bool> = (0..self.streams.len()).map(|stream| is_ending || self.is_drained(stream)).collect();
        if !ending.contains(&true) && !self.streams.iter().any(|stream| stream.is_due(now_ns)) {
            return;
        }
        // The reader needs a sample from after each chunk's last tick.
        if !self.windows.is_empty() {
            self.sample_clock();
            self.clock.place(&std::mem::take(&mut self.windows));
            self.device.collector.is_eager.store(self.clock.quality().method != Method::Calibrated, Ordering::Relaxed);
        }
        let (mut ending, memory_changes) = (ending.into_iter(), self.device.resources.take_memory_changes());
        self.streams.retain_mut(|stream| {
            let ends = ending.next() == Some(true);
            stream.flush(&memory_changes, ends);
            !ends
        });
    }

    /// Whether the stream's capture has stopped, and no more batches will come for it.
    fn is_drained(&mut self, stream: usize) -> bool {
        if !self.streams[stream].ticket.is_stopped() || self.device.is_submitting() {
            return false;
        }
        self.backlogs.iter_mut().for_each(Backlog::take_submitted);
        !self.pending().any(|pending| pending.ticket.as_ref() == Some(&self.streams[stream].ticket))
    }

    fn pending(&self) -> impl Iterator<Item = &Pending> {
        self.backlogs.iter().flat_map(|backlog| &backlog.batches)
    }

    fn wait(&self, is_finishing: bool) {
        let now_ns = platform::now_ns();
        let is_busy = now_ns < self.busy_until_ns;
        if is_finishing || self.device.collector.is_eager.load(Ordering::Relaxed) {
            let unfinished =
                self.backlogs.iter().filter_map(|backlog| Some((backlog.queue, backlog.first_unfinished()?)));
            let watched = unfinished.filter(|(_, pending)| is_finishing || pending.ticket.is_some());
            let timeout = if self.backlogs.len() > 1 && is_busy { SEVERAL_QUEUES_POLL } else { BUSY_POLL };
            if let Some((queue, oldest)) = watched.min_by_key(|(_, pending)| pending.batch.submitted_ns)
                && (oldest.value == 0 || queue.progress.wait(oldest.value, timeout))
            {
                return;
            }
        }
        std::thread::park_timeout(if now_ns < self.expects_resubmissions_until_ns {
            RESUBMISSION_POLL
        } else if is_busy {
            BUSY_POLL
        } else {
            IDLE_POLL
        });
    }

    fn finish(mut self) {
        for backlog in &mut self.backlogs {
            backlog.take_submitted();
            for ticket in backlog.batches.iter_mut().filter_map(|pending| pending.ticket.take()) {
                ticket.lose(Loss::UnfinishedAtExit, 1);
            }
            backlog.give_back_unfinished();
        }
        fault::contain(|| self.flush_streams(true));
    }
}
