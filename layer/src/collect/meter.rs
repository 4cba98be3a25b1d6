//! Works out the newest finished frame's numbers, for a program that asks for them.

use super::results::Results;
use crate::device::Device;
use crate::record::{Recording, Tag};
use crate::submit::Pending;
use std::collections::BTreeMap;
use tickline_capture::clock::{Clock, TickWidth};
use tickline_capture::model;
use tickline_control::api::Frame;

pub struct Meter {
    width: TickWidth,
    stated_period_ns: f64,
    /// Frames that may still get more work, with their times in ticks. `None` once some of it went unmeasured.
    open: BTreeMap<u64, Option<Frame>>,
}

/// Follows one batch's timestamps.
struct Walk<'a> {
    width: TickWidth,
    frame: &'a mut Frame,
    latest: Option<u64>,
    /// The first timestamp of the command buffers that are being timed.
    first: Option<u64>,
    pass: Option<(Option<u64>, &'a [u8])>,
    labels: Vec<&'a [u8]>,
}

impl Meter {
    pub fn new(device: &model::Device) -> Self {
        Self {
            width: TickWidth::new(device.timestamp_bits),
            stated_period_ns: device.timestamp_period_ns,
            open: BTreeMap::new(),
        }
    }

    /// # Safety
    /// The batch has finished, and the device is live.
    pub unsafe fn add(&mut self, pending: &Pending) {
        let index = pending.batch.frame;
        let row = self.open.entry(index).or_insert(Some(Frame { index, ..Frame::EMPTY }));
        row.take_if(|_| pending.executions.iter().any(|execution| execution.unmeasured.is_some()));
        let Some(frame) = row else { return };
        // SAFETY: by the contract.
        let (mut words, brackets) = unsafe { pending.read() };
        let (mut brackets, mut is_in_bracket) = (brackets.into_iter(), false);
        let mut walk = Walk { width: self.width, frame, latest: None, first: None, pass: None, labels: Vec::new() };
        let mut is_whole = true;
        for execution in &pending.executions {
            if execution.opens_bracket {
                is_in_bracket = true;
                walk.stamp(brackets.next().flatten());
            }
            // SAFETY: by the contract.
            walk.recording(&execution.recording, &mut unsafe { execution.results(&mut words) });
            if execution.closes_bracket {
                is_in_bracket = false;
                walk.stamp(brackets.next().flatten());
            }
            if !is_in_bracket {
                let first = walk.first.take();
                is_whole &= first.is_some() || !execution.recording.has_work();
                walk.frame.gpu_ns += walk.ticks_since(first);
            }
        }
        row.take_if(|_| !is_whole);
    }

    /// `open_frame` had not ended when the collector's turn began.
    pub fn publish(&mut self, device: &Device, open_frame: u64, clock: &Clock) {
        let Some(newest) = device.newest_frame.get() else { return };
        // A submit that ends a frame does so before its batches are pending.
        let open_frame = open_frame.saturating_sub(device.is_submitting().into());
        let running =
            device.queues.iter().filter_map(|queue| queue.pending.lock().front().map(|pending| pending.batch.frame));
        let unfinished = self.open.split_off(&running.fold(open_frame, u64::min));
        let finished = std::mem::replace(&mut self.open, unfinished);
        if let Some(frame) = finished.into_values().flatten().next_back() {
            let period_ns = clock.quality().measured_period_ns.unwrap_or(self.stated_period_ns);
            let ns = |ticks: u64| (ticks as f64 * period_ns).round() as u64;
            *newest.lock() =
                Some(Frame { gpu_ns: ns(frame.gpu_ns), longest_pass_ns: ns(frame.longest_pass_ns), ..frame });
        }
    }
}

impl<'a> Walk<'a> {
    fn stamp(&mut self, tick: Option<u64>) {
        self.latest = tick.or(self.latest);
        self.first = self.first.or(tick);
    }

    fn ticks_since(&self, start: Option<u64>) -> u64 {
        start.zip(self.latest).map_or(0, |(start, end)| self.width.distance(start, end).max(0) as u64)
    }

    fn recording(&mut self, recording: &'a Recording, words: &mut &'a [u64]) {
        let (mut results, mut secondaries) = (Results::split_off(words, recording), recording.secondaries.iter());
        for step in &recording.steps {
            match step.tag {
                _ if step.stamp_slots > 0 => self.stamp(results.tick(step.stamp_slots)),
                Tag::EXECUTE => secondaries.next().into_iter().for_each(|secondary| self.recording(secondary, words)),
                Tag::BEGIN_LABEL => self.labels.push(recording.name(step)),
                Tag::END_LABEL => _ = self.labels.pop(),
                Tag::BEGIN_PASS => {
                    let name =
                        Some(recording.name(step)).filter(|name| !name.is_empty()).or(self.labels.last().copied());
                    self.pass = Some((self.latest.filter(|_| !recording.slots.is_empty()), name.unwrap_or_default()));
                }
                Tag::END_PASS => self.end_pass(),
                _ => {}
            }
        }
    }

    fn end_pass(&mut self) {
        let Some((start, name)) = self.pass.take() else { return };
        let ticks = self.ticks_since(start);
        if ticks > self.frame.longest_pass_ns {
            let name = String::from_utf8_lossy(name);
            let length =
                (0..self.frame.longest_pass_name.len()).rfind(|&length| name.is_char_boundary(length)).unwrap_or(0);
            (self.frame.longest_pass_ns, self.frame.longest_pass_name) = (ticks, Frame::EMPTY.longest_pass_name);
            self.frame.longest_pass_name[..length].copy_from_slice(&name.as_bytes()[..length]);
        }
    }
}
