//! Samples the device's clock for the capture, and checks the calibration as the reader will.

use super::backlog::Backlogs;
use super::shared::Shared;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tickline_capture::clock::{Clock, Method, Window};
use tickline_capture::model::Device;

/// The clock is sampled this often, but only while work is pending, since a sample wakes a sleeping
/// GPU.
const SAMPLE_INTERVAL_NS: u64 = 20_000_000;

/// Runs the reader's clock on the same input as the reader. Where that rejects the calibration, the
/// collector has to see each batch's end promptly.
pub struct ClockTracker {
    shared: Arc<Shared>,
    clock: Clock,
    stated_period_ns: f64,
    /// The batches of the current chunk, which the clock has not placed yet.
    windows: Vec<Window>,
    latest_sample_ns: u64,
}

impl ClockTracker {
    pub fn new(shared: Arc<Shared>, device: &Device) -> Self {
        Self {
            shared,
            clock: Clock::new(device.timestamp_period_ns, device.counter_bits()),
            stated_period_ns: device.timestamp_period_ns,
            windows: Vec::new(),
            latest_sample_ns: 0,
        }
    }

    /// The length of a tick: as measured where possible, and otherwise as the driver states it.
    pub fn period_ns(&self) -> f64 {
        let measured = self.clock.quality().measured_period_ns;
        measured.unwrap_or(self.stated_period_ns)
    }

    pub fn add_window(&mut self, window: Window) {
        self.windows.push(window);
    }

    pub fn sample_if_due(&mut self, backlogs: &Backlogs, now_ns: u64) {
        let is_metered = self.shared.context.queues.is_metered();
        if now_ns >= self.latest_sample_ns + SAMPLE_INTERVAL_NS
            && (backlogs.batches()).any(|batch| batch.lease.is_some() || is_metered)
        {
            self.sample();
        }
    }

    /// Takes the sample that the reader needs from after a chunk's last tick.
    pub fn end_chunk(&mut self) {
        if self.windows.is_empty() {
            return;
        }
        self.sample();
        self.clock.place(&std::mem::take(&mut self.windows));
        let is_estimated = self.clock.quality().method != Method::Calibrated;
        let is_eager = &self.shared.context.queues.is_collector_eager;
        is_eager.store(is_estimated, Ordering::Relaxed);
    }

    fn sample(&mut self) {
        let context = &self.shared.context;
        let sampler = (context.clock.as_ref()).filter(|_| !context.queues.calls.is_lost());
        // SAFETY: the clock is sampled only for batches, and the last cycle before the device is
        // destroyed leaves none.
        let Some(sample) = sampler.and_then(|sampler| unsafe { sampler.sample() }) else {
            return;
        };
        self.latest_sample_ns = sample.host_ns;
        self.shared.streams.lock().add_sample(sample);
        self.clock.add_sample(sample);
        self.clock.place(&[]);
    }
}
