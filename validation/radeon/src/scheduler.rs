//! The queue of submissions, and the fences and semaphores that they signal.
//!
//! All queues share one list, which runs in the order of submission. That satisfies every wait
//! between them, since Mesa submits nothing to the kernel before the signals that it waits for have
//! been submitted.

use crate::kernel::{Job, Point, Wait};
use crate::{memory, packets};
use std::cell::Cell;
use std::collections::VecDeque;
use std::io::Write;
use std::sync::{Condvar, Mutex, MutexGuard, Once};
use std::time::Duration;

struct State {
    /// The first stays here while it runs.
    jobs: VecDeque<Job>,
    /// The value of each synchronization object, by its handle less one.
    values: Vec<u64>,
    waiting_threads: u32,
}

static STATE: Mutex<State> = Mutex::new(State {
    jobs: VecDeque::new(),
    values: Vec::new(),
    waiting_threads: 0,
});
static CHANGED: Condvar = Condvar::new();

fn state() -> MutexGuard<'static, State> {
    STATE
        .lock()
        .expect("no thread panics with the state locked")
}

impl State {
    fn set(&mut self, points: &[Point]) {
        for &(handle, value) in points {
            if let Some(stored) = self.values.get_mut((handle as usize).wrapping_sub(1)) {
                *stored = value;
            }
        }
        self.wake();
    }

    /// An object that came from elsewhere counts as signalled.
    fn value(&self, handle: u32) -> u64 {
        self.values
            .get((handle as usize).wrapping_sub(1))
            .copied()
            .unwrap_or(u64::MAX)
    }

    /// A notification is a system call, which a submit should not pay for while nobody waits.
    fn wake(&self) {
        if self.waiting_threads > 0 {
            CHANGED.notify_all();
        }
    }
}

pub fn create(is_signalled: bool) -> u32 {
    let mut state = state();
    state.values.push(is_signalled.into());
    state.values.len() as u32
}

pub fn submit(job: Job) {
    let mut state = state();
    state.jobs.push_back(job);
    state.wake();
}

pub fn signal_after_queued_work(point: Point) {
    submit(Job {
        streams: Vec::new(),
        signals: vec![point],
    });
}

pub fn set(points: &[Point]) {
    // A queued signal must not overtake a later reset.
    run_queued_jobs();
    state().set(points);
}

pub fn query(handles: &[u32], values: &mut [u64]) {
    run_queued_jobs();
    let state = state();
    for (value, &handle) in values.iter_mut().zip(handles) {
        *value = state.value(handle);
    }
}

/// Returns false if the deadline passed.
pub fn wait(wait: &Wait) -> bool {
    loop {
        run_queued_jobs();
        let mut state = state();
        let is_reached = |&(handle, value): &Point| state.value(handle) >= value;
        if if wait.for_all {
            wait.points.iter().all(is_reached)
        } else {
            wait.points.iter().any(is_reached)
        } {
            return true;
        }
        if state.jobs.is_empty() {
            let Some(left_ns) = wait.deadline_ns.checked_sub(packets::now_ns()) else {
                return false;
            };
            state.waiting_threads += 1;
            let timeout = Duration::from_nanos(left_ns).min(Duration::from_secs(1));
            CHANGED
                .wait_timeout(state, timeout)
                .expect("no thread panics with the state locked")
                .0
                .waiting_threads -= 1;
        }
    }
}

fn run_queued_jobs() {
    // The lock on the memory also lets only one thread at a time be the GPU.
    let memory = memory::lock();
    loop {
        let Some(streams) = state()
            .jobs
            .front_mut()
            .map(|job| std::mem::take(&mut job.streams))
        else {
            return;
        };
        if !streams.is_empty() {
            let start_ns = packets::now_ns();
            let counts = packets::run(&memory, &streams);
            note_busy_time(packets::now_ns() - start_ns);
            log(&counts);
        }
        let mut state = state();
        let job = state
            .jobs
            .pop_front()
            .expect("only the thread that ran a job removes it");
        state.set(&job.signals);
    }
}

fn note_busy_time(ns: u64) {
    thread_local!(static BUSY_NS: Cell<u64> = const { Cell::new(0) });
    static AT_EXIT: Once = Once::new();
    extern "C" fn log_busy_time() {
        append_line("TICKLINE_RADEON_BUSY", || BUSY_NS.get().to_string());
    }
    // SAFETY: a preloaded library stays until the process ends.
    AT_EXIT.call_once(|| _ = unsafe { libc::atexit(log_busy_time) });
    BUSY_NS.set(BUSY_NS.get() + ns);
}

fn log(counts: &packets::Counts) {
    append_line("TICKLINE_RADEON_COUNTS", || counts.to_string());
    append_line("TICKLINE_RADEON_TIMES", || {
        format!("{:?}", counts.timestamps_ns)
    });
}

fn append_line(variable: &str, line: impl FnOnce() -> String) {
    if let Some(path) = std::env::var_os(variable) {
        let mut file = std::fs::OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .expect("the log can be opened");
        file.write_all((line() + "\n").as_bytes())
            .expect("the log can be written");
    }
}
