//! What the program's threads need to know of capturing, without taking a lock: whether anybody
//! wants their data.
//!
//! A command buffer that runs once does so soon after it is recorded. While no capture is in sight
//! it gets no queries, and a start then waits for such buffers to pass, so that its first frame is
//! whole.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

/// The gate publishes this, and every recording thread reads it.
#[derive(Default)]
pub struct Demand {
    /// A capture is running or is about to start.
    expects_capture: AtomicBool,
    /// This is the id of the capture that is running, or 0.
    capture: AtomicU64,
    /// The program has looked up the API, and so can start a capture between recording a command
    /// buffer and submitting it.
    program_steers: AtomicBool,
    frame: AtomicU64,
    wants_pictures: AtomicBool,
    uninstrumented_buffers: AtomicUsize,
    /// This one goes the other way: a thread of the program's has seen the GPU finish something.
    has_waited: AtomicBool,
}

/// Stands for a command buffer that was recorded without queries because nobody wanted any. It is
/// held until that buffer is submitted or reset.
pub struct Uninstrumented(&'static Demand);

impl Demand {
    pub(super) fn publish(&self, expects_capture: bool, capture: Option<u64>, frame: u64) {
        // Every recording thread reads these, so they are written only when they change.
        if self.expects_capture.load(Ordering::Relaxed) != expects_capture {
            self.expects_capture
                .store(expects_capture, Ordering::SeqCst);
        }
        for (published, value) in [(&self.capture, capture.unwrap_or(0)), (&self.frame, frame)] {
            if published.load(Ordering::Relaxed) != value {
                published.store(value, Ordering::Relaxed);
            }
        }
    }

    pub(super) fn publish_wish_for_pictures(&self, is_wanted: bool) {
        if self.wants_pictures() != is_wanted {
            self.wants_pictures.store(is_wanted, Ordering::Relaxed);
        }
    }

    pub fn wants_pictures(&self) -> bool {
        self.wants_pictures.load(Ordering::Relaxed)
    }

    /// Returns the id of the capture that is running.
    pub fn capture(&self) -> Option<u64> {
        Some(self.capture.load(Ordering::Relaxed)).filter(|&id| id != 0)
    }

    /// Returns the frame that has not ended yet.
    pub fn frame(&self) -> u64 {
        self.frame.load(Ordering::Relaxed)
    }

    pub fn note_wait(&self) {
        if !self.has_waited.load(Ordering::Relaxed) {
            self.has_waited.store(true, Ordering::Relaxed);
        }
    }

    pub(super) fn take_wait(&self) -> bool {
        self.has_waited.swap(false, Ordering::Relaxed)
    }

    pub fn note_program_steers(&self) {
        self.program_steers.store(true, Ordering::Relaxed);
    }

    /// Returns `None` if a command buffer that begins now needs its queries, although it will run
    /// only once.
    pub fn allow_uninstrumented(&'static self) -> Option<Uninstrumented> {
        let is_wanted = || {
            self.expects_capture.load(Ordering::SeqCst)
                || self.program_steers.load(Ordering::Relaxed)
        };
        if is_wanted() {
            return None;
        }
        self.uninstrumented_buffers.fetch_add(1, Ordering::SeqCst);
        let counted = Uninstrumented(self);
        // A start that came between the check and the count has not seen this one.
        if is_wanted() { None } else { Some(counted) }
    }

    pub(super) fn has_uninstrumented_buffers(&self) -> bool {
        self.uninstrumented_buffers.load(Ordering::SeqCst) > 0
    }

    /// Frames 1, 1 + `every` and so on are sampled, since frame 0 is start-up.
    pub fn is_sampled_frame(&self, every: u64) -> bool {
        self.frame.load(Ordering::Relaxed) % every == 1 % every
    }
}

impl Drop for Uninstrumented {
    fn drop(&mut self) {
        self.0.uninstrumented_buffers.fetch_sub(1, Ordering::SeqCst);
    }
}
