//! Starts and stops captures, on the edges of frames where it can.

#[cfg(test)]
mod tests;

use super::active::ActiveCapture;
use super::captures::Captures;
use super::demand::Demand;
use super::frames::FrameCounter;
use super::inbox::Inbox;
use super::notices::Notices;
use super::rounds::WindowId;
use crate::capture::{Capture, Lease, StopReason};
use crate::fault;
use crate::output::{Origin, SaveQuota};
use std::sync::Arc;
use tickline_capture::model::{FrameEnd, Loss, Trigger, TriggerCause};
use tickline_control::socket::State;

/// How long a start waits for command buffers that were recorded without queries. Some are never
/// submitted.
const MOST_FRAMES_TO_START: u64 = 4;
/// After this long a capture starts in the middle of a frame. The program may be loading, or may
/// never present.
const LONGEST_START_NS: u64 = 1_000_000_000;

/// Whether new frames go into a capture. What becomes of a capture after that is its own affair.
enum Phase {
    /// With a time, it starts by itself.
    Waiting {
        until_ns: Option<u64>,
    },
    /// A capture starts on a whole frame if it can, so this usually lasts until the current one
    /// ends.
    Starting {
        since_frame: u64,
        since_ns: u64,
    },
    Capturing(Box<ActiveCapture>),
}

/// Decides which capture a call belongs to. Every submit and present passes it, under one lock.
pub struct Gate {
    demand: &'static Demand,
    inbox: &'static Inbox,
    phase: Phase,
    pub frames: FrameCounter,
    captures: Captures,
    notices: Notices,
}

impl Gate {
    pub fn new(
        origin: Origin,
        demand: &'static Demand,
        inbox: &'static Inbox,
        quota: &'static SaveQuota,
        now_ns: u64,
    ) -> Self {
        let settings = origin.settings;
        let until_ns = settings.delay.map(|delay| now_ns + delay.as_nanos() as u64);
        let mut gate = Self {
            demand,
            inbox,
            phase: Phase::Waiting { until_ns },
            frames: FrameCounter::new(now_ns),
            captures: Captures::new(origin, quota),
            notices: Notices::new(settings.frame_by),
        };
        if !settings.wait && until_ns.is_none() {
            gate.start(now_ns);
        }
        gate
    }

    pub fn current(&self) -> Option<&Lease> {
        match &self.phase {
            Phase::Capturing(active) => Some(&active.lease),
            _ => None,
        }
    }

    pub fn active(&mut self) -> Option<&mut ActiveCapture> {
        match &mut self.phase {
            Phase::Capturing(active) => Some(active),
            _ => None,
        }
    }

    /// The latest comes last, after any earlier ones that are still being written.
    pub fn captures(&self) -> &[Arc<Capture>] {
        self.captures.list()
    }

    pub fn state(&self) -> State {
        match self.phase {
            Phase::Starting { .. } => State::Starting,
            Phase::Capturing(_) => State::Capturing,
            _ if self.captures().iter().any(|capture| !capture.is_closed()) => State::Stopping,
            Phase::Waiting { until_ns } if self.captures().is_empty() || until_ns.is_some() => {
                State::Waiting
            }
            Phase::Waiting { .. } => State::Stopped,
        }
    }

    pub fn start(&mut self, now_ns: u64) {
        if matches!(self.phase, Phase::Waiting { .. }) {
            self.phase = Phase::Starting {
                since_frame: self.frames.index(),
                since_ns: now_ns,
            };
        }
    }

    pub fn stop(&mut self, reason: StopReason) {
        let earlier = std::mem::replace(&mut self.phase, Phase::Waiting { until_ns: None });
        if let Phase::Capturing(active) = earlier {
            let lease = active.stop(reason);
            // A call that still sees the capture as running relies on this lease, so it goes in
            // after that has changed.
            self.publish();
            self.inbox.release_later(lease);
        }
    }

    /// Lets go of a capture that has stopped by itself, because its output is full or has failed.
    pub fn drop_stopped_capture(&mut self) {
        if self.current().is_some_and(|lease| lease.is_stopped()) {
            // The capture keeps its first reason.
            self.stop(StopReason::MaxSize);
        }
    }

    /// Makes whatever changes of phase are due.
    pub fn advance(&mut self, now_ns: u64) {
        match &self.phase {
            _ if fault::has_panicked() => self.stop(StopReason::LayerFault),
            Phase::Waiting {
                until_ns: Some(until_ns),
            } if now_ns >= *until_ns => self.start(now_ns),
            Phase::Capturing(active) => {
                if let Some(reason) = active.limit_reached(now_ns) {
                    self.stop(reason);
                }
            }
            _ => {}
        }
        if let Phase::Starting {
            since_frame,
            since_ns,
        } = self.phase
        {
            // From here on no more command buffers go without queries, so the count below can only
            // fall.
            self.publish();
            let are_all_instrumented = !self.demand.has_uninstrumented_buffers()
                || self.frames.index() >= since_frame + MOST_FRAMES_TO_START;
            if (!self.frames.has_work() && are_all_instrumented)
                || now_ns >= since_ns + LONGEST_START_NS
            {
                self.phase = Phase::Capturing(self.captures.open(&self.frames, now_ns).into());
            }
        }
        self.publish();
    }

    fn publish(&self) {
        let frame = self.frames.index();
        self.demand.publish_wish_for_pictures(
            matches!(&self.phase, Phase::Capturing(active) if active.pictures.is_due(frame)),
        );
        let expects_capture = !matches!(self.phase, Phase::Waiting { .. });
        self.demand
            .publish(expects_capture, self.current().map(|lease| lease.id), frame);
    }

    /// Returns the call's own number, and a lease on the capture that it belongs to.
    pub fn count_submit(&mut self, has_buffers: bool, now_ns: u64) -> (u64, Option<Lease>) {
        let call = self.frames.count_submit(has_buffers);
        if has_buffers {
            self.notices.note_submit();
            if let Phase::Capturing(active) = &mut self.phase {
                active.note_work(&self.frames, now_ns);
            }
        }
        (call, self.current().cloned())
    }

    pub fn present(&mut self, windows: &[WindowId], now_ns: u64) {
        let ends = self.frames.rounds.present(windows, now_ns);
        if let Some(earlier_ns) = ends.earlier_ns {
            self.end_frame(FrameEnd::Present, earlier_ns.max(self.frames.start_ns()));
        }
        if ends.is_end {
            self.end_frame(FrameEnd::Present, now_ns);
        }
    }

    pub fn end_frame(&mut self, ended_by: FrameEnd, now_ns: u64) {
        let Some(frame) = self.frames.end(ended_by, now_ns) else {
            return;
        };
        self.notices.note_frame_end(ended_by);
        if let Phase::Capturing(active) = &mut self.phase {
            active.note_frame_end(frame, || self.demand.take_wait());
        }
        self.advance(now_ns);
    }

    pub fn save_ring(&mut self, cause: TriggerCause, time_ns: u64) {
        if let Phase::Capturing(active) = &self.phase {
            active.save_ring(Trigger {
                cause,
                time_ns,
                frame: self.frames.index(),
                ..Trigger::default()
            });
        }
    }

    pub fn note_unprofiled_device(&mut self) {
        self.captures.unprofiled_devices += 1;
        if let Some(lease) = self.current() {
            lease.lose(Loss::DeviceNotProfiled, 1);
        }
    }

    pub fn notice(&mut self, now_ns: u64) -> Option<String> {
        self.current()?;
        let age_ns = now_ns.saturating_sub(self.frames.start_ns());
        self.notices.during_frame(age_ns)
    }

    pub fn closing_notices(&mut self) -> Vec<String> {
        match self.captures.list().last() {
            Some(latest) => self.notices.at_end(latest, self.frames.index()),
            None => Vec::new(),
        }
    }
}
