//! What a command buffer needs to know as it begins: whether anybody will want its queries.
//!
//! A one-time command buffer runs soon after it is recorded. While no capture is in sight it gets no queries, and a start
//! then waits for such buffers to pass, so that its first frame is whole.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

#[derive(Default)]
pub struct Outlook {
    expects_capture: AtomicBool,
    /// It can start a capture between recording a command buffer and submitting it.
    program_steers: AtomicBool,
    frame: AtomicU64,
    bare_buffers: AtomicUsize,
}

/// Held for a command buffer without queries, until it is submitted or reset.
pub struct BareBuffer(&'static Outlook);

impl Outlook {
    pub(super) fn publish(&self, expects_capture: bool, frame: u64) {
        // Every recording thread reads these, so they are written only when they change.
        if self.expects_capture.load(Ordering::Relaxed) != expects_capture {
            self.expects_capture.store(expects_capture, Ordering::SeqCst);
        }
        if self.frame.load(Ordering::Relaxed) != frame {
            self.frame.store(frame, Ordering::Relaxed);
        }
    }

    pub fn note_program_steers(&self) {
        self.program_steers.store(true, Ordering::Relaxed);
    }

    /// `None` if a one-time command buffer that begins now needs its queries.
    pub fn allow_bare_buffer(&'static self) -> Option<BareBuffer> {
        let is_unwanted =
            || !self.expects_capture.load(Ordering::SeqCst) && !self.program_steers.load(Ordering::Relaxed);
        let bare = is_unwanted().then(|| {
            self.bare_buffers.fetch_add(1, Ordering::SeqCst);
            BareBuffer(self)
        });
        // A start that came between the look and the count has not seen this one.
        bare.filter(|_| is_unwanted())
    }

    pub fn has_bare_buffers(&self) -> bool {
        self.bare_buffers.load(Ordering::SeqCst) > 0
    }

    /// Frames 1, 1 + `every` and so on are sampled, since frame 0 is start-up.
    pub fn is_sampled_frame(&self, every: u64) -> bool {
        self.frame.load(Ordering::Relaxed) % every == 1 % every
    }
}

impl Drop for BareBuffer {
    fn drop(&mut self) {
        self.0.bare_buffers.fetch_sub(1, Ordering::SeqCst);
    }
}
