//! Counts frames, and starts and stops captures on them.

use super::alarms::Alarms;
use super::demand::Demand;
use super::inbox::Inbox;
use super::notices::{self, EndlessFrame};
use super::rounds::{Rounds, WindowId};
use crate::capture::{Capture, Extent, HostEvent, Lease, Sink, StopReason};
use crate::fault;
use crate::output::{Allowance, FileSink, Origin, RingSink, SharedRing, Start};
use crate::watch::Watcher;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tickline_capture::model::{Frame, FrameEnd, Loss, Trigger, TriggerCause};
use tickline_control::settings::FrameBy;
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
    Waiting { until_ns: Option<u64> },
    /// A capture starts on a whole frame if it can, so this usually lasts until the current one
    /// ends.
    Starting { since_frame: u64, since_ns: u64 },
    Capturing {
        lease: Lease,
        alarms: Box<Alarms>,
        frames_left: Option<u64>,
        stop_at_ns: Option<u64>,
    },
}

/// Decides which frame and which capture a call belongs to. Every submit and present passes it,
/// under one lock.
pub struct Gate {
    origin: Origin,
    demand: &'static Demand,
    inbox: &'static Inbox,
    pub allowance: &'static Allowance,
    phase: Phase,
    /// This is there while the current capture has work.
    watcher: Option<Watcher>,
    pub rounds: Rounds,
    /// These are the latest capture, and any earlier ones that are still being written.
    captures: Vec<Arc<Capture>>,
    frame: u64,
    frame_start_ns: u64,
    /// How many submits with command buffers the current frame has had.
    submits_in_frame: u64,
    /// A program that marks its frames may present them too, and that must not count again.
    has_seen_mark: bool,
    calls: u64,
    /// The capture started in the middle of the current frame.
    is_frame_partial: bool,
    endless_frame: EndlessFrame,
    unprofiled_devices: u64,
    /// This is the id of the latest capture whose coverage the user has been told, or 0.
    coverage_told_of: u64,
}

impl Gate {
    pub fn new(
        origin: Origin,
        demand: &'static Demand,
        inbox: &'static Inbox,
        now_ns: u64,
    ) -> Self {
        let until_ns = origin
            .settings
            .delay
            .map(|delay| now_ns + delay.as_nanos() as u64);
        let waits = origin.settings.wait || until_ns.is_some();
        Self {
            origin,
            demand,
            inbox,
            allowance: Box::leak(Box::default()),
            phase: if waits {
                Phase::Waiting { until_ns }
            } else {
                Phase::Starting {
                    since_frame: 0,
                    since_ns: now_ns,
                }
            },
            watcher: None,
            rounds: Rounds::default(),
            captures: Vec::new(),
            frame: 0,
            frame_start_ns: now_ns,
            submits_in_frame: 0,
            has_seen_mark: false,
            calls: 0,
            is_frame_partial: false,
            endless_frame: EndlessFrame::default(),
            unprofiled_devices: 0,
            coverage_told_of: 0,
        }
    }

    pub fn current(&self) -> Option<&Lease> {
        if let Phase::Capturing { lease, .. } = &self.phase {
            Some(lease)
        } else {
            None
        }
    }

    /// These are there while a capture runs.
    pub fn alarms(&mut self) -> Option<&mut Alarms> {
        if let Phase::Capturing { alarms, .. } = &mut self.phase {
            Some(alarms)
        } else {
            None
        }
    }

    pub fn save_ring(&mut self, cause: TriggerCause, time_ns: u64) {
        let trigger = Trigger {
            cause,
            time_ns,
            frame: self.frame,
            ..Trigger::default()
        };
        if let Some(alarms) = self.alarms() {
            alarms.save_ring(trigger);
        }
    }

    pub fn captures(&self) -> &[Arc<Capture>] {
        &self.captures
    }

    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// Makes whatever changes of phase are due.
    pub fn advance(&mut self, now_ns: u64) {
        match self.phase {
            _ if fault::has_panicked() => self.stop(StopReason::LayerFault),
            Phase::Waiting {
                until_ns: Some(until_ns),
            } if now_ns >= until_ns => self.start(now_ns),
            Phase::Capturing {
                stop_at_ns: Some(stop_at_ns),
                ..
            } if now_ns >= stop_at_ns => self.stop(StopReason::Seconds),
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
                || self.frame >= since_frame + MOST_FRAMES_TO_START;
            if (self.submits_in_frame == 0 && are_all_instrumented)
                || now_ns >= since_ns + LONGEST_START_NS
            {
                self.begin_capture(now_ns);
            }
        }
        self.publish();
    }

    fn publish(&self) {
        let expects_capture = !matches!(self.phase, Phase::Waiting { .. });
        self.demand.publish(
            expects_capture,
            self.current().map(|lease| lease.id),
            self.frame,
        );
    }

    fn begin_capture(&mut self, now_ns: u64) {
        self.is_frame_partial = self.submits_in_frame > 0;
        let partial_frame = self.is_frame_partial.then_some(self.frame);
        let (origin, start) = (
            self.origin,
            Start {
                time_ns: now_ns,
                partial_frame,
            },
        );
        let extent = Arc::new(Extent {
            open_frame: self.frame.into(),
            ..Extent::default()
        });
        let ring = origin
            .settings
            .ring
            .map(|time| Arc::new(SharedRing::new(origin, start, time)));
        let sink: Box<dyn Sink> = match &ring {
            Some(ring) => Box::new(RingSink::new(ring.clone(), extent.clone(), self.allowance)),
            None => Box::new(FileSink::new(origin, start, extent.clone())),
        };
        let lease = Capture::start(now_ns, extent, sink);
        lease.lose(Loss::DeviceNotProfiled, self.unprofiled_devices);
        self.captures.retain(|earlier| !earlier.is_closed());
        self.captures.push(Arc::clone(&lease));
        self.phase = Phase::Capturing {
            alarms: Box::new(Alarms::new(
                Arc::clone(&lease),
                origin.settings,
                self.allowance,
                ring,
            )),
            lease,
            frames_left: self.origin.settings.frames,
            stop_at_ns: None,
        };
    }

    /// Lets go of a capture that has stopped by itself, because its output is full or has failed.
    pub fn drop_stopped_capture(&mut self) {
        if self.current().is_some_and(|lease| lease.is_stopped()) {
            self.watcher = None;
            self.phase = Phase::Waiting { until_ns: None };
        }
    }

    pub fn note_unprofiled_device(&mut self) {
        self.unprofiled_devices += 1;
        if let Some(lease) = self.current() {
            lease.lose(Loss::DeviceNotProfiled, 1);
        }
    }

    /// A user who has chosen what ends a frame needs no advice on that.
    pub fn notice_of_endless_frame(&mut self, now_ns: u64) -> Option<String> {
        let is_of_interest =
            self.origin.settings.frame_by == FrameBy::Auto && self.current().is_some();
        is_of_interest.then(|| {
            self.endless_frame
                .notice(Some(now_ns.saturating_sub(self.frame_start_ns)))
        })?
    }

    /// Returns what is left to say when the program is done with Vulkan. Each is returned only
    /// once.
    pub fn closing_notices(&mut self) -> Vec<String> {
        let Some(latest) = self.captures.last() else {
            return Vec::new();
        };
        let is_auto = self.origin.settings.frame_by == FrameBy::Auto;
        let endless = is_auto.then(|| self.endless_frame.notice(None)).flatten();
        let coverage = notices::coverage(latest, self.frame)
            .filter(|_| std::mem::replace(&mut self.coverage_told_of, latest.id) != latest.id);
        endless.into_iter().chain(coverage).collect()
    }

    pub fn state(&self) -> State {
        match self.phase {
            Phase::Starting { .. } => State::Starting,
            Phase::Capturing { .. } => State::Capturing,
            _ if self.captures.iter().any(|capture| !capture.is_closed()) => State::Stopping,
            Phase::Waiting { until_ns } if self.captures.is_empty() || until_ns.is_some() => {
                State::Waiting
            }
            Phase::Waiting { .. } => State::Stopped,
        }
    }

    pub fn start(&mut self, now_ns: u64) {
        if matches!(self.phase, Phase::Waiting { .. }) {
            self.phase = Phase::Starting {
                since_frame: self.frame,
                since_ns: now_ns,
            };
        }
    }

    /// The next submit takes the watch up again.
    pub fn pause_watching(&mut self, now_ns: u64, is_by_itself: bool) {
        self.watcher = None;
        if let Some(alarms) = self.alarms() {
            alarms.pause(now_ns, is_by_itself);
        }
    }

    pub fn stop(&mut self, reason: StopReason) {
        self.watcher = None;
        if let Phase::Capturing { lease, .. } =
            std::mem::replace(&mut self.phase, Phase::Waiting { until_ns: None })
        {
            lease.stop(reason);
            // A call that still sees the capture as running relies on this lease, so it goes in
            // after that has changed.
            self.publish();
            self.inbox.release_later(lease);
        }
    }

    /// Returns the call's own number, and a lease on the capture that it belongs to.
    pub fn count_submit(&mut self, has_buffers: bool, now_ns: u64) -> (u64, Option<Lease>) {
        self.calls += 1;
        if has_buffers {
            self.submits_in_frame += 1;
            self.endless_frame.note_submit();
        }
        if let Phase::Capturing {
            lease,
            alarms,
            stop_at_ns,
            ..
        } = &mut self.phase
            && has_buffers
        {
            lease.note_work();
            alarms.note_work(now_ns);
            if self.watcher.is_none() && self.origin.settings.threads {
                let capture = Arc::clone(lease);
                self.watcher = Some(Watcher::start(
                    self.origin,
                    capture,
                    self.frame,
                    self.frame_start_ns,
                ));
            }
            // The time limit runs from the first work, so that a slow start-up does not use it up.
            if let (None, Some(limit)) = (*stop_at_ns, self.origin.settings.seconds) {
                *stop_at_ns = Some(now_ns + limit.as_nanos() as u64);
            }
        }
        (self.calls, self.current().cloned())
    }

    pub fn present(&mut self, windows: &[WindowId], now_ns: u64) {
        let ends = self.rounds.present(windows, now_ns);
        if let Some(earlier_ns) = ends.earlier_ns {
            self.end_frame(FrameEnd::Present, earlier_ns.max(self.frame_start_ns));
        }
        if ends.is_end {
            self.end_frame(FrameEnd::Present, now_ns);
        }
    }

    pub fn end_frame(&mut self, ended_by: FrameEnd, now_ns: u64) {
        if ended_by == FrameEnd::Mark {
            self.has_seen_mark = true;
            self.origin
                .process
                .has_own_frames
                .store(true, Ordering::Relaxed);
        }
        if self.has_seen_mark && ended_by == FrameEnd::Present {
            return;
        }
        let frame = Frame {
            index: self.frame,
            start_ns: self.frame_start_ns,
            end_ns: now_ns,
            ended_by,
        };
        // A partial frame gets no end, which keeps it out of the percentiles. Start-up is in none
        // anyway, and its length holds.
        let has_end = !std::mem::take(&mut self.is_frame_partial) || self.frame == 0;
        if let Some(watcher) = &self.watcher {
            watcher.note_frame_end(frame);
        }
        self.endless_frame.note_end(ended_by == FrameEnd::Submit);
        (self.frame, self.frame_start_ns, self.submits_in_frame) = (self.frame + 1, now_ns, 0);
        if let Phase::Capturing {
            lease,
            alarms,
            frames_left,
            ..
        } = &mut self.phase
        {
            lease.add_host_events(has_end.then_some(HostEvent::Frame(frame)));
            lease.extent.open_frame.store(self.frame, Ordering::SeqCst);
            alarms.note_frame_end(frame, || self.demand.take_wait());
            *frames_left = frames_left.map(|left| left - u64::from(has_end));
            if *frames_left == Some(0) {
                self.stop(StopReason::Frames);
            }
        }
        self.advance(now_ns);
    }
}
