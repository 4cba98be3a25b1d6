//! The capture that new frames go into, with all that lasts only while they do.

use super::frames::FrameCounter;
use super::picture_frame::PictureFrame;
use super::triggers::Triggers;
use crate::capture::{HostEvent, Lease, StopReason};
use crate::output::{Origin, SaveQuota, SharedRing, Start};
use crate::watch::Watcher;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tickline_capture::model::{Frame, Trigger};

pub struct ActiveCapture {
    origin: Origin,
    /// This is there while the capture has work. It is dropped before the lease, since it adds
    /// its last samples to the capture then.
    watcher: Option<Watcher>,
    pub lease: Lease,
    pub ring: Option<Arc<SharedRing>>,
    quota: &'static SaveQuota,
    triggers: Triggers,
    pub pictures: PictureFrame,
    /// The capture started in the middle of this frame.
    partial_frame: Option<u64>,
    frames_left: Option<u64>,
    stop_at_ns: Option<u64>,
}

impl ActiveCapture {
    pub fn new(
        origin: Origin,
        start: Start,
        lease: Lease,
        ring: Option<Arc<SharedRing>>,
        quota: &'static SaveQuota,
    ) -> Self {
        Self {
            origin,
            watcher: None,
            lease,
            ring,
            quota,
            triggers: Triggers::new(origin.settings),
            pictures: PictureFrame::new(
                origin
                    .settings
                    .pictures
                    .map(|from| from.max(start.partial_frame.map_or(0, |frame| frame + 1))),
            ),
            partial_frame: start.partial_frame,
            frames_left: origin.settings.frames,
            stop_at_ns: None,
        }
    }

    /// Says which of `--frames` and `--seconds` has run out, if either has.
    pub fn limit_reached(&self, now_ns: u64) -> Option<StopReason> {
        if self.frames_left == Some(0) {
            Some(StopReason::Frames)
        } else if self.stop_at_ns.is_some_and(|stop_ns| now_ns >= stop_ns) {
            Some(StopReason::Seconds)
        } else {
            None
        }
    }

    /// The program has submitted command buffers.
    pub fn note_work(&mut self, frames: &FrameCounter, now_ns: u64) {
        self.lease.note_work();
        self.triggers.arm();
        self.note_activity(now_ns);
        if self.watcher.is_none() && self.origin.settings.threads {
            self.watcher = Some(Watcher::start(
                self.origin,
                Arc::clone(&self.lease),
                frames.index(),
                frames.start_ns(),
            ));
        }
        // The time limit runs from the first work, so that a slow start-up does not use it up.
        if let (None, Some(limit)) = (self.stop_at_ns, self.origin.settings.seconds) {
            self.stop_at_ns = Some(now_ns + limit.as_nanos() as u64);
        }
    }

    /// The program has submitted or presented, or the GPU still has work.
    pub fn note_activity(&mut self, now_ns: u64) {
        if let Some(ended) = self.triggers.note_activity(now_ns) {
            self.lease.add_host_events([HostEvent::Hang(ended.into())]);
        }
    }

    pub fn check_for_hang(&mut self, frame: u64, now_ns: u64) {
        if let Some(hang) = self.triggers.check_for_hang(frame, now_ns) {
            self.lease.add_host_events([HostEvent::Hang(hang.into())]);
        }
    }

    /// `take_wait` says whether the program has waited for the GPU since it was last called.
    pub fn note_frame_end(&mut self, frame: Frame, take_wait: impl FnOnce() -> bool) {
        if let Some(watcher) = &self.watcher {
            watcher.note_frame_end(frame);
        }
        // A partial frame gets no end, which keeps it out of the percentiles, and nor does one with
        // pictures. Start-up is in none anyway, and its length holds.
        let has_pictures = self.pictures.end_frame(frame.index);
        if (self.partial_frame != Some(frame.index) && !has_pictures) || frame.index == 0 {
            self.lease.add_host_events([HostEvent::Frame(frame)]);
            self.frames_left = self.frames_left.map(|left| left - 1);
        }
        let extent = &self.lease.extent;
        extent.open_frame.store(frame.index + 1, Ordering::SeqCst);
        self.note_activity(frame.end_ns);
        if !has_pictures && let Some(trigger) = self.triggers.check_for_hitch(frame, take_wait) {
            self.save_ring(trigger);
        }
    }

    pub fn note_twins(&mut self) {
        self.triggers.note_twins();
    }

    /// Without a ring this does nothing.
    pub fn save_ring(&self, trigger: Trigger) {
        if self.ring.is_some() {
            self.quota.count_trigger();
            if !self.lease.add_trigger(trigger) {
                self.quota
                    .pass_over(1, "the program has submitted no work since it began");
            }
        }
    }

    /// The program is done with Vulkan until its next submit. A hang has ended well only if the
    /// program got here by itself.
    pub fn pause(&mut self, now_ns: u64, is_by_itself: bool) {
        self.watcher = None;
        if is_by_itself {
            self.note_activity(now_ns);
        }
        self.triggers.disarm();
        self.end_mirrors_of_empty_ring();
    }

    /// The sink ends them otherwise, but it hears nothing of a capture that has no work.
    fn end_mirrors_of_empty_ring(&self) {
        if let Some(ring) = self.ring.as_ref().filter(|_| !self.lease.has_work()) {
            ring.end_mirrors();
        }
    }

    /// Returns the lease that has kept the capture open.
    pub fn stop(self, reason: StopReason) -> Lease {
        self.end_mirrors_of_empty_ring();
        drop(self.watcher);
        self.lease.stop(reason);
        self.lease
    }
}
