//! Watches one capture's frames for what should save its ring, and for a program that has stopped
//! submitting.

use super::Standstill;
use super::tripwire::Tripwire;
use crate::capture::{Capture, HostEvent};
use crate::output::{Allowance, SharedRing};
use std::sync::Arc;
use tickline_capture::model::{Frame, Hang, HangKind, Trigger};
use tickline_control::settings::Settings;

/// A program that falls silent before this frame is still loading.
const FIRST_FRAME_TO_HANG: u64 = 2;

pub struct Alarms {
    capture: Arc<Capture>,
    settings: &'static Settings,
    allowance: &'static Allowance,
    pub ring: Option<Arc<SharedRing>>,
    tripwire: Option<Tripwire>,
    /// This is there from the first work until the program is done with Vulkan.
    silence: Option<Standstill>,
}

impl Alarms {
    pub fn new(
        capture: Arc<Capture>,
        settings: &'static Settings,
        allowance: &'static Allowance,
        ring: Option<Arc<SharedRing>>,
    ) -> Self {
        Self {
            capture,
            settings,
            allowance,
            ring,
            tripwire: settings.trigger.map(Tripwire::new),
            silence: None,
        }
    }

    pub fn note_work(&mut self, now_ns: u64) {
        self.silence.get_or_insert_default();
        self.note_activity(now_ns);
    }

    /// The program has submitted or presented, or the GPU still has work.
    pub fn note_activity(&mut self, now_ns: u64) {
        if let Some(ended) = self.silence.as_mut().and_then(|it| it.restart(now_ns)) {
            self.capture
                .add_host_events([HostEvent::Hang(ended.into())]);
        }
    }

    /// The program is done with Vulkan, at least for now. Only if it got there by itself has its
    /// silence ended well.
    pub fn pause(&mut self, now_ns: u64, is_by_itself: bool) {
        if is_by_itself {
            self.note_activity(now_ns);
        }
        self.silence = None;
    }

    pub fn check_silence(&mut self, frame: u64, now_ns: u64) {
        let is_due = |it: &&mut Standstill| {
            frame >= FIRST_FRAME_TO_HANG && it.is_due(now_ns, self.settings.hang_time)
        };
        if let Some(silence) = self.silence.as_mut().filter(is_due) {
            let hang = Hang {
                kind: HangKind::NoSubmits,
                frame,
                ..silence.tell(now_ns)
            };
            self.capture.add_host_events([HostEvent::Hang(hang.into())]);
        }
    }

    /// `take_wait` says whether the program has waited for the GPU since it was last called.
    pub fn note_frame_end(&mut self, frame: Frame, take_wait: impl FnOnce() -> bool) {
        self.note_activity(frame.end_ns);
        if let Some(trigger) = self
            .tripwire
            .as_mut()
            .and_then(|it| it.note_end(frame, take_wait()))
        {
            self.save_ring(trigger);
        }
    }

    /// Without a ring this does nothing.
    pub fn save_ring(&self, trigger: Trigger) {
        if self.ring.is_some() {
            self.allowance.count_trigger();
            if !self.capture.add_trigger(trigger) {
                self.allowance
                    .pass_over(1, "the program has submitted no work since it began");
            }
        }
    }
}
