//! Runs jobs on the other cores, and gives their results in the order of their starts.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

/// One thread makes the jobs, and cannot keep more busy. Each also holds its data.
const MOST_AT_ONCE: usize = 8;

fn threads() -> usize {
    thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_AT_ONCE))
}

/// Runs the first job on another thread, and the second on this one.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        (passing_on_panic(first.join()), second)
    })
}

fn passing_on_panic<T>(result: thread::Result<T>) -> T {
    result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// This is for jobs that are all known beforehand, and may borrow. The calling thread hands the results to `take`
/// while the later jobs run, and an error ends them.
pub fn in_order<T: Sync, R: Send, E>(
    items: &[T],
    job: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let next = AtomicUsize::new(0);
    let (done, results) = mpsc::channel();
    thread::scope(|scope| {
        for done in std::iter::repeat_n(done, threads()) {
            let (next, job) = (&next, &job);
            scope.spawn(move || {
                loop {
                    let position = next.fetch_add(1, Ordering::Relaxed);
                    let Some(item) = items.get(position) else {
                        break;
                    };
                    if done.send((position, job(item))).is_err() {
                        break;
                    }
                }
            });
        }
        let mut early = BTreeMap::new();
        let mut taken = 0;
        for (position, result) in results {
            early.insert(position, result);
            while let Some(result) = early.remove(&taken) {
                take(result)?;
                taken += 1;
            }
        }
        Ok(())
    })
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
        Some(passing_on_panic(self.running.pop_front()?.join()))
    }
}
