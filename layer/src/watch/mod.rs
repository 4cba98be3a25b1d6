//! Watches what the program's threads do, from a thread of the layer's own.
//!
//! # Internals
//!
//! The `sampler` reads each thread of the `thread_table` some ten times a second, and far more often
//! once a frame is past its `deadline`, as far as its `budget` allows. Each thread's `account` makes
//! times of two samples, which add up in a `window` until that goes into the capture.

mod account;
mod budget;
mod deadline;
mod sampler;
mod stacks;
#[cfg(test)]
mod tests;
mod thread_table;
mod window;

use crate::capture::{Capture, HostEvent};
use crate::lock::{Condvar, Mutex, rank};
use crate::output::Origin;
use crate::platform::{FoundModule, SystemThreads, Unwinder, seccomp};
use crate::privacy::given_name;
use crate::{fault, platform};
use deadline::FrameDeadlines;
use sampler::{Observed, Output, Sampler};
use stacks::Stacks;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use tickline_capture::model::{Frame, Loss, Module, Thread};
use tickline_control::seccomp::Calls;
use window::Window;

const WINDOW_TIMEOUT: Duration = Duration::from_millis(10);

/// Has one capture's threads watched, until this is dropped.
pub struct Watcher(Arc<Shared>);

struct Shared {
    origin: Origin,
    capture: Arc<Capture>,
    deadlines: FrameDeadlines,
    window: Mutex<Window, rank::WatchWindow>,
    /// The watcher's thread wants to hear at once when the frame ends.
    is_frame_late: AtomicBool,
    is_over: AtomicBool,
    woken: Condvar,
}

impl Watcher {
    /// That frame is the current one, and began at that time.
    pub fn start(origin: Origin, capture: Arc<Capture>, frame: u64, start_ns: u64) -> Self {
        let shared = Arc::new(Shared {
            origin,
            capture,
            deadlines: FrameDeadlines::new(frame, start_ns),
            window: Mutex::new(Window::new(start_ns, None)),
            is_frame_late: false.into(),
            is_over: false.into(),
            woken: Condvar::default(),
        });
        let theirs = shared.clone();
        let work = move || _ = fault::contain(|| theirs.watch_until_over());
        if seccomp::allows(Calls::Threads)
            && let Err(error) = platform::spawn(c"tickline-watch", platform::Descriptors::Own, work)
        {
            shared.add(Observed::Notice(format!("The threads were not watched, because the layer could not start one of its own: {error}.")));
        }
        Self(shared)
    }

    pub fn note_frame_end(&self, frame: Frame) {
        self.0.deadlines.note_end(frame);
        if self.0.is_frame_late.load(SeqCst) {
            self.0.woken.notify_all();
        }
    }
}

impl Drop for Watcher {
    /// The capture may close right after this, so what has been seen so far goes into it from here.
    /// The watcher's thread may be dead with the lock in its hands, and is hardly waited for.
    fn drop(&mut self) {
        self.0.is_over.store(true, SeqCst);
        let window = self.0.window.try_lock_for(WINDOW_TIMEOUT);
        let rest = window.and_then(|mut window| window.take());
        self.0.capture.add_host_events(rest.map(HostEvent::Watch));
        self.0.woken.notify_all();
    }
}

impl Shared {
    /// This is the whole life of the watcher's thread.
    fn watch_until_over(&self) {
        let source = match SystemThreads::new(&self.origin.process.program) {
            Ok(source) => source,
            Err(cause) => {
                let notice = format!("The threads were not watched, because {cause}.");
                return self.add(Observed::Notice(notice));
            }
        };
        let mut sampler = Sampler::new(self, source, self.stacks(), platform::now_ns());
        // The program may put all threads under a filter at any time.
        while !self.is_over.load(SeqCst) && seccomp::allows(Calls::Threads) {
            let now_ns = platform::now_ns();
            let wake_ns = sampler.step(now_ns, self.deadlines.current());
            self.is_frame_late
                .store(sampler.late_frame.is_some(), SeqCst);
            let has_late_frame_ended =
                (sampler.late_frame).is_some_and(|late| late != self.deadlines.current().index);
            let window = self.window.lock();
            if !has_late_frame_ended && !self.is_over.load(SeqCst) {
                let pause = Duration::from_nanos(wake_ns.saturating_sub(platform::now_ns()));
                drop(self.woken.wait_timeout(window, pause));
            }
        }
    }

    fn stacks(&self) -> Option<Stacks> {
        let refuse = |cause| {
            let notice = format!("There are no call stacks, because {cause}.");
            self.add(Observed::Notice(notice));
        };
        let unwinder = self.origin.settings.stacks.then(Unwinder::new)?;
        unwinder.map(Stacks::new).map_err(refuse).ok()
    }

    fn describe(&self, found: FoundModule) -> Module {
        let name = found.path.file_name().unwrap_or_default();
        let module = Module {
            number: found.number,
            name: given_name(self.origin.settings, name.as_encoded_bytes()),
            build_id: (found.build_id.iter().map(|byte| format!("{byte:02x}"))).collect(),
        };
        self.origin.process.note_binary(found.path);
        module
    }
}

impl Output for Shared {
    fn add(&self, observed: Observed) {
        let event = match observed {
            Observed::Name(id, name) => HostEvent::Thread(Thread {
                id,
                name: given_name(self.origin.settings, &name),
            }),
            Observed::Module(found) => HostEvent::Module(self.describe(found)),
            Observed::Watch(watch) => HostEvent::Watch(watch),
            Observed::Notice(text) => HostEvent::Notice(text),
            Observed::LostStackSamples(count) => {
                return self.capture.lose(Loss::StackSamples, count);
            }
        };
        self.capture.add_host_events([event]);
    }

    fn change_window<T>(&self, change: impl FnOnce(&mut Window) -> T) -> T {
        change(&mut self.window.lock())
    }
}
