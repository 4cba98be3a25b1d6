//! Leaves every capture complete when the process exits.
//!
//! The layer has to be done with the driver before that and the other layers tear down their
//! statics, so it acts as early in the exit as it can. The program's own exit handlers may submit
//! more work after that, or have another thread submit it. The capture is therefore only paused,
//! and such a submit has the same done again once that handler has returned.

use super::Session;
use crate::capture::StopReason;
use crate::wait::wait_until;
use crate::{fault, platform};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use tickline_capture::model::Loss;

/// A signal handler may call `exit` on a thread that holds one of the locks. After this long the
/// file just stays cut.
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);

// These are the stages of an exit. The last three may follow each other any number of times.
const RUNNING: u8 = 0;
const SETTLING: u8 = 1;
const SETTLED: u8 = 2;
const RESUMED: u8 = 3;

/// How far the exit has got.
#[derive(Default)]
pub struct Exit {
    stage: AtomicU8,
    /// This is the id of the thread that is exiting.
    thread: AtomicU32,
    /// This many submits came from other threads while the layer was settling.
    turned_away: AtomicU64,
}

impl Exit {
    pub fn has_begun(&self) -> bool {
        self.stage.load(SeqCst) != RUNNING
    }

    /// A call asks this under the gate's lock, since the exit may have gone on while it waited for
    /// that.
    pub fn is_open(&self) -> bool {
        matches!(self.stage.load(SeqCst), RUNNING | RESUMED)
    }
}

/// Lower layers register their exit handlers lazily, and the newest runs first, so callers repeat
/// this now and then. Returns false if it is too late.
pub fn register_handler() -> bool {
    extern "C" fn on_exit() {
        // The process id catches a child that was forked without running the fork handlers.
        if let Some(session) =
            Session::existing().filter(|session| session.process.pid == std::process::id())
        {
            fault::contain(|| platform::with_default_floats(|| session.settle_for_exit()));
        }
    }
    platform::at_exit(on_exit)
}

impl Session {
    /// Says whether the calling thread's submit or present can still be captured.
    ///
    /// A thread that submits while the layer is settling does not heed the exit, and may run on
    /// until the very end. To wait for it again would give it longer to run into a driver that has
    /// been torn down.
    #[inline]
    pub(super) fn outlives_exit(&self, submits: u64) -> bool {
        let exit = &self.exit;
        match exit.stage.load(SeqCst) {
            RUNNING => true,
            SETTLING => {
                exit.turned_away.fetch_add(submits, SeqCst);
                false
            }
            _ if exit.turned_away.load(SeqCst) > 0
                && exit.thread.load(SeqCst) != platform::thread_id() =>
            {
                false
            }
            SETTLED => self.resume_during_exit(),
            _ => true,
        }
    }

    #[cold]
    fn resume_during_exit(&self) -> bool {
        // The stage changes first, since the exiting thread may run the handler at once.
        if self
            .exit
            .stage
            .compare_exchange(SETTLED, RESUMED, SeqCst, SeqCst)
            .is_err()
        {
            return self.exit.stage.load(SeqCst) == RESUMED;
        }
        for source in self.sources() {
            source.resume();
        }
        let will_settle_again = register_handler();
        if !will_settle_again {
            self.exit.stage.store(SETTLING, SeqCst);
        }
        will_settle_again
    }

    fn settle_for_exit(&self) {
        let is_due = |stage| matches!(stage, RUNNING | RESUMED).then_some(SETTLING);
        if self
            .exit
            .stage
            .fetch_update(SeqCst, SeqCst, is_due)
            .is_err()
        {
            return;
        }
        self.exit.thread.store(platform::thread_id(), SeqCst);
        if !self.are_locks_free() {
            return;
        }
        self.control.lock().take();
        let turned_away_before = self.exit.turned_away.load(SeqCst);
        let sources = self.sources();
        let started = Instant::now();
        for source in &sources {
            source.hurry();
        }
        let unfinished: u64 = sources
            .iter()
            // A device whose lock was lost with its thread counts for one batch, and the rest go
            // on.
            .map(|source| fault::contain(|| source.drain_and_suspend(started)).unwrap_or(1))
            .sum();
        if let Some(latest) = self.gate.lock().captures().last() {
            let turned_away = self.exit.turned_away.load(SeqCst) - turned_away_before;
            latest.lose(
                Loss::UnfinishedAtExit,
                unfinished + if latest.is_stopped() { 0 } else { turned_away },
            );
        }
        self.complete_captures(StopReason::Exit);
        self.exit.stage.store(SETTLED, SeqCst);
    }

    fn are_locks_free(&self) -> bool {
        let Some(captures) = self
            .gate
            .try_lock_for(LOCK_TIMEOUT)
            .map(|gate| gate.captures().to_vec())
        else {
            return false;
        };
        wait_until(LOCK_TIMEOUT, || {
            !self.inbox.is_locked() && !captures.iter().any(|capture| capture.is_locked())
        })
    }
}
