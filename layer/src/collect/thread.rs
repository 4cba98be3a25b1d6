//! Runs the collector on a thread of its own, and stops it.

use super::Context;
use super::collector::{Collector, Urgency};
use super::shared::Shared;
use crate::lock::{Mutex, rank};
use crate::wait::wait_until;
use crate::{fault, platform, probes};
use once_cell::sync::OnceCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use tickline_control::api;

/// An exiting program waits this long for each further batch to complete.
const EXIT_BATCH_TIMEOUT: Duration = Duration::from_millis(250);
/// The whole wait at exit. Wine kills a process that takes half a second to exit.
const LONGEST_EXIT: Duration = Duration::from_millis(400);
/// A thread that has begun no cycle after this long is taken for dead. Windows ends the other
/// threads of a process before its exit handlers run.
const THREAD_TIMEOUT: Duration = Duration::from_millis(150);
const EXIT_LOCK_TIMEOUT: Duration = Duration::from_millis(30);
const LOSS_TIMEOUT: Duration = Duration::from_secs(1);
/// All calls of `catch_up` together wait this long at most, since the collector may be stuck.
const LONGEST_CATCHING_UP: Duration = Duration::from_secs(2);
const EXIT_POLL: Duration = Duration::from_micros(200);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Collecting(Urgency),
    /// The process is exiting, and the driver may be gone.
    Suspended,
}

/// Owns a device's collector. Any thread can run its cycles, although its own usually does.
pub struct CollectorThread {
    shared: Arc<Shared>,
    collector: Arc<Mutex<Collector, rank::Collector>>,
    mode: Arc<Mutex<Mode, rank::CollectorMode>>,
    handle: Mutex<Option<platform::Thread>, rank::CollectorThread>,
    cycles_before_exit: AtomicU64,
    /// How long the program has waited in `catch_up`.
    catching_up_ns: AtomicU64,
    /// When the program first saw that the device is lost.
    lost: OnceCell<Instant>,
}

impl CollectorThread {
    pub fn new(context: Context) -> Self {
        let shared = Arc::new(Shared::new(context));
        Self {
            collector: Arc::new(Mutex::new(Collector::new(shared.clone()))),
            shared,
            mode: Arc::new(Mutex::new(Mode::Collecting(Urgency::Usual))),
            handle: Mutex::default(),
            cycles_before_exit: AtomicU64::new(0),
            catching_up_ns: AtomicU64::new(0),
            lost: OnceCell::new(),
        }
    }

    pub fn start(&self) -> io::Result<()> {
        let shared = self.shared.clone();
        let collector = self.collector.clone();
        let mode = self.mode.clone();
        let handle = platform::spawn(c"tickline-gpu", platform::Descriptors::Shared, move || {
            // Nothing can wake it before this, but it has not read its mode yet either.
            let _ = shared.context.queues.collector.set(std::thread::current());
            collect_until_idle(&shared, &collector, &mode);
        })?;
        *self.handle.lock() = Some(handle);
        Ok(())
    }

    /// Returns the numbers of the newest finished frame, for a program that asks for them.
    pub fn newest_frame(&self) -> Option<api::Frame> {
        *self.shared.newest_frame.lock()
    }

    /// Many programs abort on a lost device, so they hear of it only once the capture has, or a
    /// second has passed.
    #[cold]
    pub fn await_record_of_loss(&self) {
        let Context {
            session, queues, ..
        } = &*self.shared.context;
        let timeout = LOSS_TIMEOUT.saturating_sub(self.lost.get_or_init(Instant::now).elapsed());
        if !timeout.is_zero() && session.demand.capture().is_some() {
            queues.wake_collector();
            wait_until(timeout, || {
                self.shared.is_loss_recorded.load(Ordering::Acquire) && session.is_written()
            });
        }
    }

    /// Waits until the batches that have finished by now are collected. It waits for no other batch.
    #[cold]
    pub fn catch_up(&self) {
        let Shared {
            context, cycles, ..
        } = &*self.shared;
        let started = Instant::now();
        let waited = Duration::from_nanos(self.catching_up_ns.load(Ordering::Relaxed));
        // A cycle may be under way, so it takes two to have seen all that has finished.
        let enough_cycles = cycles.load(Ordering::Acquire) + 2;
        wait_until(LONGEST_CATCHING_UP.saturating_sub(waited), || {
            context.queues.wake_collector();
            cycles.load(Ordering::Acquire) >= enough_cycles
        });
        self.catching_up_ns
            .fetch_add(started.elapsed().as_nanos() as u64, Ordering::Relaxed);
    }

    fn set_mode(&self, mode: Mode) {
        *self.mode.lock() = mode;
        self.shared.context.queues.wake_collector();
    }

    /// Returns when the thread has collected everything and ended.
    pub fn finish_idle_device(&self) {
        self.set_mode(Mode::Collecting(Urgency::DeviceIdle));
        if let Some(handle) = self.handle.lock().take() {
            handle.join();
        }
    }

    pub fn resume(&self) {
        self.change_unless_idle(Mode::Collecting(Urgency::Usual));
    }

    /// Another thread may be destroying the device while the process exits, and then waits for this
    /// one to end.
    fn change_unless_idle(&self, new: Mode) {
        let mut mode = self.mode.lock();
        if *mode != Mode::Collecting(Urgency::DeviceIdle) {
            *mode = new;
        }
        self.shared.context.queues.wake_collector();
    }

    /// From here on each result is handed over as soon as it is there.
    pub fn hurry(&self) {
        self.cycles_before_exit.store(
            self.shared.cycles.load(Ordering::Acquire),
            Ordering::Relaxed,
        );
        self.change_unless_idle(Mode::Collecting(Urgency::Exiting));
    }

    /// `started` is when all devices were hurried. Returns how many captured batches it gave up on.
    pub fn drain_and_suspend(&self, started: Instant) -> u64 {
        if !platform::may_driver_be_detached() {
            self.wait_while_work_completes(started);
        }
        self.change_unless_idle(Mode::Suspended);
        // The thread may be stuck in the driver, on a lock that was held by a thread which Wine has
        // ended.
        let unfinished = match self.collector.try_lock_for(EXIT_LOCK_TIMEOUT) {
            Some(mut collector) => collector.give_up_unfinished(),
            None => self.shared.unfinished(),
        };
        let Some(mut streams) = self.shared.streams.try_lock_for(EXIT_LOCK_TIMEOUT) else {
            // The thread was ended with the streams in its hands, and what they hold is lost.
            let flushed = self.shared.flushed.load(Ordering::Acquire);
            let collected = self.shared.collected.load(Ordering::Acquire);
            return unfinished + collected.saturating_sub(flushed);
        };
        fault::contain(|| streams.flush(|_| true));
        unfinished
    }

    fn wait_while_work_completes(&self, started: Instant) {
        let Shared {
            cycles, collected, ..
        } = &*self.shared;
        let first_cycle = self.cycles_before_exit.load(Ordering::Relaxed);
        let mut latest_progress = started;
        let mut seen = collected.load(Ordering::Relaxed);
        loop {
            // A cycle may have been under way, so it takes two to have seen all that was submitted.
            if cycles.load(Ordering::Acquire) >= first_cycle + 2 && self.shared.unfinished() == 0 {
                return;
            }
            let is_silent = self.shared.own_thread_cycles.load(Ordering::Relaxed) <= first_cycle;
            let is_thread_dead =
                platform::is_last_thread() || is_silent && started.elapsed() > THREAD_TIMEOUT;
            if is_thread_dead && let Some(mut collector) = self.collector.try_lock() {
                collector.run_cycle(Urgency::Exiting, tick_session(&self.shared));
            }
            if std::mem::replace(&mut seen, collected.load(Ordering::Relaxed)) != seen {
                latest_progress = Instant::now();
            }
            // This comes last, so that a thread which has had no core for that long still collects.
            if latest_progress.elapsed() > EXIT_BATCH_TIMEOUT || started.elapsed() > LONGEST_EXIT {
                return;
            }
            std::thread::sleep(EXIT_POLL);
        }
    }
}

/// Returns the frame that has not ended yet. The collector's thread calls this without its lock,
/// since it may block on the journal: `ExitProcess` would often end the thread right there, and all
/// results would go with the lock.
fn tick_session(shared: &Shared) -> u64 {
    fault::contain(|| shared.context.session.tick()).unwrap_or(0)
}

fn collect_until_idle(
    shared: &Shared,
    collector: &Mutex<Collector, rank::Collector>,
    mode: &Mutex<Mode, rank::CollectorMode>,
) {
    loop {
        probes::reach("collector_idle");
        let current_frame = tick_session(shared);
        // The mode is read under this lock, so that no cycle begins once an exit has had the lock.
        let mut collector = collector.lock();
        let Mode::Collecting(urgency) = *mode.lock() else {
            drop(collector);
            std::thread::park();
            continue;
        };
        collector.run_cycle(urgency, current_frame);
        let cycles = shared.cycles.load(Ordering::Relaxed);
        shared.own_thread_cycles.store(cycles, Ordering::Relaxed);
        if urgency == Urgency::DeviceIdle {
            return;
        }
        let pause = collector.wait_for_gpu(urgency);
        drop(collector);
        std::thread::park_timeout(pause);
    }
}
