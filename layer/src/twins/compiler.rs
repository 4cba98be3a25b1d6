//! The thread that compiles twins in the background.

use crate::fault;
use crate::lock::{Condvar, Mutex, rank};
use crate::platform::{self, Descriptors};
use crate::wait::wait_until;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

/// An exit that tore down the driver's compiler under this thread would crash the program, so it waits
/// this long for the twin that is being made.
const EXIT_TIMEOUT: Duration = Duration::from_secs(20);

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Compiler {
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State, rank::TwinCompiler>,
    changed: Condvar,
    unfinished_jobs: AtomicUsize,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Job>,
    /// It starts with the first job.
    thread: Option<platform::Thread>,
    is_compiling: bool,
    is_suspended: bool,
    is_finished: bool,
}

impl Compiler {
    pub fn add(&self, job: impl FnOnce() + Send + 'static) {
        let mut state = self.shared.state.lock();
        if state.thread.is_none() {
            let shared = self.shared.clone();
            state.thread = platform::spawn(c"tickline-twins", Descriptors::Shared, move || {
                shared.serve()
            })
            .ok();
        }
        self.shared.unfinished_jobs.fetch_add(1, Ordering::Relaxed);
        state.waiting.push_back(Box::new(job));
        self.shared.changed.notify_all();
    }

    pub fn is_idle(&self) -> bool {
        self.shared.unfinished_jobs.load(Ordering::Relaxed) == 0
    }

    pub fn suspend(&self) {
        self.shared.state.lock().is_suspended = true;
        wait_until(EXIT_TIMEOUT, || !self.shared.state.lock().is_compiling);
    }

    pub fn resume(&self) {
        self.shared.state.lock().is_suspended = false;
        self.shared.changed.notify_all();
    }

    /// Drops the jobs that have not begun, and returns when the thread has ended.
    pub fn finish(&self) {
        let mut state = self.shared.state.lock();
        state.is_finished = true;
        let thread = state.thread.take();
        let waiting = std::mem::take(&mut state.waiting);
        drop(state);
        drop(waiting);
        self.shared.changed.notify_all();
        if let Some(thread) = thread {
            thread.join();
        }
    }
}

impl Shared {
    fn serve(&self) {
        let mut state = self.state.lock();
        while !state.is_finished {
            let job = if state.is_suspended {
                None
            } else {
                state.waiting.pop_front()
            };
            let Some(job) = job else {
                state = self.changed.wait(state);
                continue;
            };
            state.is_compiling = true;
            drop(state);
            fault::contain(job);
            self.unfinished_jobs.fetch_sub(1, Ordering::Relaxed);
            state = self.state.lock();
            state.is_compiling = false;
        }
    }
}
