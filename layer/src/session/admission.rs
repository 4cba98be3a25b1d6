//! Says which frame and which capture a submit or a present belongs to.

use super::gate::Gate;
use super::{HeldByCall, Session, WindowId, exit};
use crate::capture::{HostEvent, Lease};
use crate::platform;
use std::sync::atomic::Ordering;
use tickline_capture::model::{CpuActivity, CpuSpan, FrameEnd, Loss};
use tickline_control::journal::Milestone;
use tickline_control::settings::FrameBy;

/// Where a submit call belongs.
#[derive(Default)]
pub struct Admission {
    pub frame: u64,
    pub call: u64,
    pub thread: u32,
    /// This is `None` if it belongs to no capture.
    pub lease: Option<Lease>,
    pub takes_pictures: bool,
}

impl Admission {
    /// Counts that many batches as lost to its capture, if it has one.
    pub fn lose(&self, loss: Loss, count: usize) {
        if let Some(lease) = &self.lease {
            lease.lose(loss, count as u64);
        }
    }
}

impl Session {
    /// `marks_frame_end` says that the call carries a frame mark.
    pub fn admit(&self, has_buffers: bool, marks_frame_end: bool, passes: HeldByCall) -> Admission {
        let is_capturable = self.outlives_exit(has_buffers.into());
        let mut gate = self.gate.lock();
        if !is_capturable || !self.exit.is_open() {
            return Admission {
                frame: gate.frames.index(),
                ..Admission::default()
            };
        }
        let now_ns = platform::now_ns();
        gate.advance(now_ns);
        let frame = gate.frames.index();
        let (call, lease) = gate.count_submit(has_buffers, now_ns);
        let takes_pictures = gate
            .active()
            .is_some_and(|it| it.pictures.note_call(frame, passes));
        if let Some(active) = gate.active().filter(|_| passes.has_twins) {
            active.note_twins();
        }
        if marks_frame_end && self.settings.frame_by == FrameBy::Auto {
            self.end_marked_frame(&mut gate, now_ns);
        } else if has_buffers && self.submits_end_frames() {
            gate.end_frame(FrameEnd::Submit, now_ns);
        }
        drop(gate);

        if has_buffers && !self.process.has_reached(Milestone::Submit) {
            self.process.reach(Milestone::Submit);
        }
        if has_buffers
            && lease.is_some()
            && self.settings.ring.is_some()
            && !self.process.has_reached(Milestone::Ring)
        {
            self.process.reach(Milestone::Ring);
        }
        let thread = lease
            .as_ref()
            .map_or(0, |lease| self.introduce_thread(lease.id));
        Admission {
            frame,
            call,
            thread,
            lease,
            takes_pictures,
        }
    }

    /// Returns `None` unless the capture wants a picture of what is about to be presented.
    pub fn admit_picture_of_present(&self) -> Option<Admission> {
        if !self.demand.wants_pictures() || !self.exit.is_open() {
            return None;
        }
        let mut gate = self.gate.lock();
        let frame = gate.frames.index();
        let active = gate.active().filter(|it| it.pictures.is_due(frame))?;
        let image = HeldByCall {
            any: true,
            have_pictures: true,
            ..HeldByCall::default()
        };
        Some(Admission {
            frame,
            takes_pictures: active.pictures.note_call(frame, image),
            lease: Some(active.lease.clone()),
            ..Admission::default()
        })
    }

    /// This comes after the call has gone down, since that is when lower layers register their own
    /// exit handlers.
    pub fn note_submitted(&self, admission: Admission, start_ns: u64) {
        let Admission {
            call,
            thread,
            lease,
            ..
        } = admission;
        if call.is_power_of_two() {
            exit::register_handler();
        }
        let Some(lease) = lease else { return };
        let span = CpuSpan {
            thread,
            activity: CpuActivity::Submit,
            start_ns,
            end_ns: platform::now_ns(),
            subject: call,
        };
        self.inbox.add(lease.id, HostEvent::Span(span));
        self.release(lease);
    }

    fn end_marked_frame(&self, gate: &mut Gate, now_ns: u64) {
        self.process.has_own_frames.store(true, Ordering::Relaxed);
        gate.end_frame(FrameEnd::Mark, now_ns);
    }

    fn submits_end_frames(&self) -> bool {
        match self.settings.frame_by {
            FrameBy::Auto => !self.process.has_own_frames.load(Ordering::Relaxed),
            frame_by => frame_by == FrameBy::Submit,
        }
    }

    pub fn add_window(&self, id: WindowId, replaced: WindowId) {
        self.process.has_own_frames.store(true, Ordering::Relaxed);
        self.gate.lock().frames.rounds.add(id, replaced);
    }

    pub fn remove_window(&self, id: WindowId) {
        self.gate.lock().frames.rounds.remove(id);
    }

    /// This is for any call but a submit that may end a frame. Returns a lease for that frame, for
    /// the call's own span.
    pub fn end_frame(&self, presented: &[WindowId], has_mark: bool) -> Option<Lease> {
        let is_capturable = self.outlives_exit(0);
        let mut gate = self.gate.lock();
        if !is_capturable || !self.exit.is_open() {
            return None;
        }
        let now_ns = platform::now_ns();
        gate.advance(now_ns);
        let lease = gate.current().cloned();
        match self.settings.frame_by {
            FrameBy::Auto if has_mark => self.end_marked_frame(&mut gate, now_ns),
            FrameBy::Auto | FrameBy::Present if !presented.is_empty() => {
                gate.present(presented, now_ns)
            }
            _ => {}
        }
        lease
    }
}
