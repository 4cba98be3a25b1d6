//! Counts frames, and starts and stops captures on them.

use super::Session;
use super::capture::Capture;
use crate::fault;
use std::sync::Arc;
use tickline_capture::model::{Frame, FrameEnd};
use tickline_control::settings::Settings;
use tickline_control::socket::State;

/// How long a start waits for command buffers that were recorded without queries. Some are never submitted.
const MOST_FRAMES_TO_START: u64 = 4;

enum Phase {
    /// With a time, it starts by itself.
    Waiting {
        until_ns: Option<u64>,
    },
    /// A capture starts on a whole frame, so this lasts until the current one ends at least.
    Starting {
        since_frame: u64,
    },
    Capturing {
        capture: Arc<Capture>,
        frames_left: Option<u64>,
        stop_at_ns: Option<u64>,
    },
    Exited,
}

pub struct Gate {
    phase: Phase,
    /// The latest capture, and any earlier ones that are still being written.
    captures: Vec<Arc<Capture>>,
    frame: u64,
    frame_start_ns: u64,
    frame_has_work: bool,
    /// A program that marks its frames may present them too, and that must not count again.
    has_seen_mark: bool,
    calls: u64,
}

impl Gate {
    pub fn new(settings: &Settings, now_ns: u64) -> Self {
        let until_ns = settings.delay.map(|delay| now_ns + delay.as_nanos() as u64);
        Self {
            phase: if settings.wait || until_ns.is_some() {
                Phase::Waiting { until_ns }
            } else {
                Phase::Starting { since_frame: 0 }
            },
            captures: Vec::new(),
            frame: 0,
            frame_start_ns: now_ns,
            frame_has_work: false,
            has_seen_mark: false,
            calls: 0,
        }
    }

    pub fn current(&self) -> Option<&Arc<Capture>> {
        if let Phase::Capturing { capture, .. } = &self.phase { Some(capture) } else { None }
    }

    pub fn captures(&self) -> Vec<Arc<Capture>> {
        self.captures.clone()
    }

    /// Makes whatever changes of phase are due.
    pub fn advance(&mut self, session: &'static Session, now_ns: u64) {
        match &self.phase {
            _ if fault::has_panicked() => self.stop("layer_fault"),
            Phase::Waiting { until_ns: Some(until_ns) } if now_ns >= *until_ns => self.start(),
            Phase::Capturing { stop_at_ns: Some(stop_at_ns), .. } if now_ns >= *stop_at_ns => self.stop("seconds"),
            // Its writer has given up.
            Phase::Capturing { capture, .. } if capture.is_stopped() => self.phase = Phase::Waiting { until_ns: None },
            _ => {}
        }
        session.outlook.publish(matches!(self.phase, Phase::Starting { .. } | Phase::Capturing { .. }), self.frame);
        if let Phase::Starting { since_frame } = self.phase
            && !self.frame_has_work
            && (!session.outlook.has_bare_buffers() || self.frame >= since_frame + MOST_FRAMES_TO_START)
        {
            let capture = Arc::new(Capture::new(session, now_ns));
            self.captures.retain(|earlier| !earlier.is_finished());
            self.captures.push(capture.clone());
            self.phase = Phase::Capturing { capture, frames_left: session.settings.frames, stop_at_ns: None };
        }
    }

    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// With the latest capture.
    pub fn state(&self) -> (State, Option<&Arc<Capture>>) {
        let state = match self.phase {
            Phase::Starting { .. } => State::Starting,
            Phase::Capturing { .. } => State::Capturing,
            _ if self.captures.iter().any(|capture| !capture.is_finished()) => State::Stopping,
            Phase::Waiting { until_ns } if self.captures.is_empty() || until_ns.is_some() => State::Waiting,
            _ => State::Stopped,
        };
        (state, self.captures.last())
    }

    pub fn start(&mut self) {
        if matches!(self.phase, Phase::Waiting { .. }) {
            self.phase = Phase::Starting { since_frame: self.frame };
        }
    }

    pub fn stop(&mut self, reason: &'static str) {
        self.current().inspect(|capture| capture.stop(reason));
        if !matches!(self.phase, Phase::Exited) {
            self.phase = Phase::Waiting { until_ns: None };
        }
    }

    /// Returns false if that has been done before.
    pub fn close_for_exit(&mut self) -> bool {
        self.stop("exit");
        !matches!(std::mem::replace(&mut self.phase, Phase::Exited), Phase::Exited)
    }

    /// Returns the call's frame, its own number and its capture.
    pub fn count_submit(&mut self, has_buffers: bool) -> (u64, u64, Option<&Arc<Capture>>) {
        self.calls += 1;
        self.frame_has_work |= has_buffers;
        // The time limit runs from the first work, so that a slow start-up does not use it up.
        if let Phase::Capturing { capture, stop_at_ns: stop_at_ns @ None, .. } = &mut self.phase {
            let limit = capture.session.settings.seconds.filter(|_| has_buffers);
            *stop_at_ns = limit.map(|limit| crate::platform::now_ns() + limit.as_nanos() as u64);
        }
        (self.frame, self.calls, self.current())
    }

    pub fn end_frame(&mut self, session: &'static Session, ended_by: FrameEnd, now_ns: u64) {
        self.has_seen_mark |= ended_by == FrameEnd::Mark;
        if self.has_seen_mark && ended_by == FrameEnd::Present {
            return;
        }
        let frame = Frame { index: self.frame, start_ns: self.frame_start_ns, end_ns: now_ns, ended_by };
        (self.frame, self.frame_start_ns, self.frame_has_work) = (self.frame + 1, now_ns, false);
        if let Phase::Capturing { capture, frames_left, .. } = &mut self.phase {
            capture.add_frame(frame);
            *frames_left = frames_left.map(|left| left - 1);
            if *frames_left == Some(0) {
                self.stop("frames");
            }
        }
        self.advance(session, now_ns);
    }
}
