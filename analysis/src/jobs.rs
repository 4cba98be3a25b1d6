//! Runs jobs on the other cores, and gives their results in the order of their starts.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::thread::{self, JoinHandle};

/// One thread makes the jobs, and cannot keep more busy. Each also holds its data.
const MOST_AT_ONCE: usize = 8;
const NO_PANIC: &str = "no job runs under the lock";

fn threads() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_AT_ONCE))
}

/// This is for jobs that are all known beforehand, and may borrow.
pub fn map<T: Sync, R: Send>(items: &[T], job: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = Mutex::new(items.iter().enumerate());
    let results = Mutex::new(BTreeMap::new());
    let take = || next.lock().expect(NO_PANIC).next();
    thread::scope(|scope| {
        for _ in 0..threads() {
            scope.spawn(|| {
                while let Some((position, item)) = take() {
                    let result = job(item);
                    results.lock().expect(NO_PANIC).insert(position, result);
                }
            });
        }
    });
    results
        .into_inner()
        .expect(NO_PANIC)
        .into_values()
        .collect()
}

/// A job gets a thread of its own, so it should take a millisecond or more.
pub struct Jobs<T> {
    running: VecDeque<JoinHandle<T>>,
    at_once: usize,
}

impl<T> Default for Jobs<T> {
    fn default() -> Self {
        Self {
            running: VecDeque::new(),
            at_once: threads(),
        }
    }
}

impl<T: Send + 'static> Jobs<T> {
    /// If all cores are taken, it first waits for the oldest job, and returns its result.
    pub fn start(&mut self, job: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let oldest = (self.running.len() == self.at_once).then(|| self.finish_oldest());
        self.running.push_back(thread::spawn(job));
        oldest.flatten()
    }

    /// Returns `None` once all have finished.
    pub fn finish_oldest(&mut self) -> Option<T> {
        let result = self.running.pop_front()?.join();
        Some(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}
