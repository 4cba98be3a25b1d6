//! Leaves every capture complete when the process exits.
//!
//! The layer has to be done with the driver before that and the other layers tear down their
//! statics, so it acts as early in the exit as it can. The program's own exit handlers may submit
//! more work after that. The capture is therefore only paused, and such a submit has the same done
//! again once its handler has returned.

use super::Session;
use crate::capture::StopReason;
use crate::{fault, platform};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::Duration;
use tickline_capture::model::Loss;

/// A signal handler may call `exit` on a thread that holds one of the locks. After this long the
/// file just stays cut.
const LOCK_PATIENCE: Duration = Duration::from_millis(200);

/// How far the exit has got.
#[derive(Default)]
pub struct Exit {
    /// This is the id of the thread that is exiting, or 0.
    thread: AtomicU32,
    /// The captures have been completed, and nothing has been added since.
    is_settled: AtomicBool,
}

impl Exit {
    pub fn has_begun(&self) -> bool {
        self.thread.load(Ordering::Relaxed) != 0
    }

    /// Other threads may run on until the very end, so only the work of the exiting one can still
    /// be waited for.
    pub fn excludes_this_thread(&self) -> bool {
        self.has_begun() && self.thread.load(Ordering::Relaxed) != platform::thread_id()
    }
}

/// Lower layers register their exit handlers lazily, and the newest runs first, so callers repeat
/// this now and then.
pub fn register_handler() {
    extern "C" fn on_exit() {
        fault::contain(|| {
            // The process id catches a child that was forked without running the fork handlers.
            if let Some(session) =
                Session::existing().filter(|session| session.process.pid == std::process::id())
            {
                session.settle_for_exit();
            }
        });
    }
    platform::at_exit(on_exit);
}

impl Session {
    fn settle_for_exit(&self) {
        if self.exit.is_settled.swap(true, Ordering::Relaxed) {
            return;
        }
        self.exit
            .thread
            .store(platform::thread_id(), Ordering::Relaxed);
        if !self.are_locks_free() {
            return;
        }
        self.control.lock().take();
        let sources = self.sources();
        let unfinished: u64 = sources
            .iter()
            .map(|source| source.drain_and_suspend())
            .sum();
        if let Some(latest) = self.gate.lock().captures().last() {
            latest.lose(Loss::UnfinishedAtExit, unfinished);
        }
        self.complete_captures(StopReason::Exit);
    }

    fn are_locks_free(&self) -> bool {
        let Some(captures) = self
            .gate
            .try_lock_for(LOCK_PATIENCE)
            .map(|gate| gate.captures().to_vec())
        else {
            return false;
        };
        let until_ns = platform::now_ns() + LOCK_PATIENCE.as_nanos() as u64;
        while self.inbox.is_locked() || captures.iter().any(|capture| capture.is_locked()) {
            if platform::now_ns() > until_ns {
                return false;
            }
            std::thread::yield_now();
        }
        true
    }

    /// One of the program's exit handlers has submitted work.
    pub(super) fn resume_during_exit(&self) {
        if self.exit.is_settled.swap(false, Ordering::Relaxed) {
            for source in self.sources() {
                source.resume();
            }
            register_handler();
        }
    }
}
