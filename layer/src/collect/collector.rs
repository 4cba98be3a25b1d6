//! The collector's loop.

use super::labels::LabelStack;
use super::meter::Meter;
use super::stream::Stream;
use crate::device::Device;
use crate::submit::{Pending, Queue};
use crate::{fault, platform, probes};
use std::collections::VecDeque;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tickline_capture::clock::{Clock, Method, Sample, Window};
use tickline_capture::model::Loss;

const BUSY_POLL: Duration = Duration::from_millis(10);
const IDLE_POLL: Duration = Duration::from_millis(50);
/// Mesa spins in a wait for any of several semaphores, so several queues are watched by short waits on one.
const SEVERAL_QUEUES_POLL: Duration = Duration::from_millis(1);
/// The device counts as busy for this long after its latest batch.
const BUSY_NS: u64 = 200_000_000;
const BUSY_SAMPLE_NS: u64 = 20_000_000;
const IDLE_SAMPLE_NS: u64 = 500_000_000;
/// Each batch that waits holds its recordings and their queries, so a collector this far behind drops the rest.
const MOST_BEHIND_NS: u64 = 2_000_000_000;
const KEPT_SAMPLES: usize = 32;

pub struct Collector<'a> {
    device: &'a Device,
    /// One for each capture that is open: more than one only while an earlier capture drains.
    streams: Vec<Stream<'a>>,
    labels: Vec<LabelStack>,
    /// A new capture starts with these, so that it has a sample from before its first tick.
    recent_samples: VecDeque<Sample>,
    /// The reader's verdict on the calibration decides how closely completions have to be watched.
    clock: Clock,
    windows: Vec<Window>,
    meter: Meter,
    busy_until_ns: u64,
    /// After a panic here, results are only thrown away.
    is_broken: bool,
}

impl<'a> Collector<'a> {
    pub fn run(device: &'a Device) {
        let description = device.description.get();
        let mut collector = Self {
            device,
            streams: Vec::new(),
            labels: device.queues.iter().map(|_| LabelStack::default()).collect(),
            recent_samples: VecDeque::new(),
            clock: Clock::new(description.timestamp_period_ns, description.timestamp_bits),
            windows: Vec::new(),
            meter: Meter::new(&description),
            busy_until_ns: 0,
            is_broken: false,
        };
        loop {
            let deadline_ns = device.collector.deadline_ns.load(Ordering::Acquire);
            let is_last_turn = deadline_ns != 0 && platform::now_ns() >= deadline_ns;
            if fault::contain(|| collector.turn()).is_none() {
                collector.is_broken = true;
                collector.streams.drain(..).for_each(Stream::abandon);
            }
            if is_last_turn || (deadline_ns != 0 && collector.oldest_pending().is_none()) {
                return collector.finish();
            }
            collector.wait(deadline_ns != 0);
        }
    }

    fn turn(&mut self) {
        let open_frame = self.device.session.tick();
        for queue in &self.device.queues {
            self.collect_finished(queue);
        }
        let now_ns = platform::now_ns();
        let sample_age_ns = self.recent_samples.back().map_or(u64::MAX, |sample| now_ns.saturating_sub(sample.host_ns));
        if sample_age_ns >= if now_ns < self.busy_until_ns { BUSY_SAMPLE_NS } else { IDLE_SAMPLE_NS } {
            self.sample_clock();
        }
        self.flush_streams(false);
        self.meter.publish(self.device, open_frame, &self.clock);
    }

    fn collect_finished(&mut self, queue: &Queue) {
        let Some(newest_ns) = queue.pending.lock().back().map(|pending| pending.batch.submitted_ns) else { return };
        let is_idle = self.device.collector.is_device_idle.load(Ordering::Acquire);
        let polled = queue.progress.poll().inspect_err(|&error| _ = self.device.watch(error));
        let completed =
            if is_idle || self.device.is_lost() { u64::MAX } else { polled.unwrap_or(queue.progress.completed()) };
        queue.progress.recycle_fences();
        let seen_ns = platform::now_ns();
        self.busy_until_ns = self.busy_until_ns.max(newest_ns + BUSY_NS);

        // One at a time, so that each is freed early and the submitting thread never waits long for the lock.
        let next = || {
            let mut pending = queue.pending.lock();
            let first = pending.front()?;
            (first.value <= completed && first.batch.submitted_ns <= seen_ns).then(|| pending.pop_front())?
        };
        while let Some(mut pending) = next() {
            pending.batch.seen_ns = seen_ns;
            self.busy_until_ns = seen_ns + BUSY_NS;
            self.collect(queue, pending);
            if self.streams.iter().any(Stream::is_full) {
                self.flush_streams(false);
            }
        }
    }

    fn collect(&mut self, queue: &Queue, pending: Pending) {
        let labels = &mut self.labels[queue.index as usize];
        match &pending.ticket {
            None => {}
            Some(ticket) if self.is_broken => ticket.lose(Loss::LayerFault, 1),
            // Waits may have succeeded, but mapped memory is undefined.
            Some(ticket) if self.device.is_lost() => ticket.lose(Loss::DeviceLost, 1),
            Some(ticket) if platform::now_ns() - pending.batch.seen_ns > MOST_BEHIND_NS => {
                ticket.lose(Loss::CollectorBehind, 1);
            }
            Some(ticket) => {
                let known = self.streams.iter().position(|stream| stream.ticket == *ticket);
                let index = known.unwrap_or_else(|| {
                    self.streams.push(Stream::new(self.device, ticket.clone(), &self.recent_samples));
                    self.streams.len() - 1
                });
                // SAFETY: the queue's progress says that the batch has finished, and the device outlives this thread.
                self.windows.extend(unsafe { self.streams[index].add(&pending, labels) });
                probes::reach("collect");
            }
        }
        if self.device.is_metered() && !self.is_broken && !self.device.is_lost() {
            // SAFETY: as above.
            unsafe { self.meter.add(&pending) };
        }
        if !self.is_broken {
            labels.follow(&pending.executions);
        }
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
        let ends = |stream: &Stream<'_>| is_ending || (stream.ticket.is_stopped() && !self.has_pending_for(stream));
        let ending: Vec<bool> = self.streams.iter().map(ends).collect();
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

    fn has_pending_for(&self, stream: &Stream<'_>) -> bool {
        let belongs = |pending: &Pending| pending.ticket.as_ref() == Some(&stream.ticket);
        self.device.is_submitting() || self.device.queues.iter().any(|queue| queue.pending.lock().iter().any(belongs))
    }

    fn oldest_pending(&self) -> Option<(&'a Queue, u64)> {
        let first = |queue: &'a Queue| {
            queue.pending.lock().front().map(|pending| (pending.batch.submitted_ns, queue, pending.value))
        };
        self.device
            .queues
            .iter()
            .filter_map(first)
            .min_by_key(|&(time, ..)| time)
            .map(|(_, queue, value)| (queue, value))
    }

    fn wait(&self, is_finishing: bool) {
        let is_busy = platform::now_ns() < self.busy_until_ns;
        if is_finishing || self.device.collector.is_eager.load(Ordering::Relaxed) {
            let timeout = if self.device.queues.len() > 1 && is_busy { SEVERAL_QUEUES_POLL } else { BUSY_POLL };
            if self.oldest_pending().is_some_and(|(queue, value)| value == 0 || queue.progress.wait(value, timeout)) {
                return;
            }
        }
        std::thread::park_timeout(if is_busy { BUSY_POLL } else { IDLE_POLL });
    }

    fn finish(mut self) {
        for queue in &self.device.queues {
            // The GPU may still use their queries and memory, so only their tickets go.
            let mut pending = queue.pending.lock();
            pending
                .iter_mut()
                .filter_map(|pending| pending.ticket.take())
                .for_each(|ticket| ticket.lose(Loss::UnfinishedAtExit, 1));
        }
        fault::contain(|| self.flush_streams(true));
    }
}
