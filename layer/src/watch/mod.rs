//! Watches what the program's threads do, from a thread of the layer's own.
//!
//! # Internals
//!
//! The `watchman` looks at the `roster` of threads some ten times a second, and far more often
//! while the `pulse` says that a frame is late. Each thread's `account` turns two looks into times,
//! which add up in a `window` until that goes into the capture.

mod account;
mod pulse;
mod roster;
mod stacks;
mod watchman;
mod window;

use crate::capture::{Capture, HostEvent};
use crate::output::Origin;
use crate::{fault, platform};
use pulse::Pulse;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use tickline_capture::model::Frame;
use window::Window;

/// Has one capture's threads watched, until this is dropped.
pub struct Watcher(Arc<Shared>);

/// These locks are the standard library's, for the same reason as a capture's.
struct Shared {
    capture: Arc<Capture>,
    pulse: Pulse,
    window: Mutex<Window>,
    /// The watchman wants to hear at once when the frame ends.
    is_frame_late: AtomicBool,
    is_over: AtomicBool,
    woken: Condvar,
}

impl Watcher {
    /// That frame is the current one, and began at that time.
    pub fn start(origin: Origin, capture: Arc<Capture>, frame: u64, start_ns: u64) -> Self {
        let shared = Arc::new(Shared {
            capture,
            pulse: Pulse::new(frame, start_ns),
            window: Mutex::new(Window::new(start_ns, None)),
            is_frame_late: false.into(),
            is_over: false.into(),
            woken: Condvar::new(),
        });
        let theirs = shared.clone();
        let work = move || _ = fault::contain(|| watchman::run(origin, &theirs));
        if let Err(error) = platform::spawn(c"tickline-watch", platform::Descriptors::Own, work) {
            shared.notice(format!("The threads were not watched, because the layer could not start one of its own: {error}."));
        }
        Self(shared)
    }

    pub fn note_frame_end(&self, frame: Frame) {
        self.0.pulse.note_end(frame);
        if self.0.is_frame_late.load(Ordering::Relaxed) {
            self.0.woken.notify_one();
        }
    }
}

impl Drop for Watcher {
    /// The capture may close right after this, so what has been seen so far goes into it from here.
    /// The watchman may be dead with the lock in its hands, and is not waited for.
    fn drop(&mut self) {
        self.0.is_over.store(true, Ordering::Relaxed);
        let rest = self
            .0
            .window
            .try_lock()
            .ok()
            .and_then(|mut window| window.take());
        self.0.capture.add_host_events(rest.map(HostEvent::Watch));
        self.0.woken.notify_one();
    }
}

impl Shared {
    fn window(&self) -> MutexGuard<'_, Window> {
        self.window.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn notice(&self, text: String) {
        self.capture.add_host_events([HostEvent::Notice(text)]);
    }
}
