//! Runs jobs on all cores, and gives their results in the order of their starts.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::thread::{self, JoinHandle};
use tickline_capture::relay::{self, threads};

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

/// This is for jobs that are all known beforehand, and may borrow. `take` may run on any of their threads, and an
/// error from it ends them.
pub fn in_order<T: Sync, R, E: Send + Sync>(
    items: &[T],
    job: impl Fn(&T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E> + Send,
) -> Result<(), E> {
    let mut items = items.iter();
    let error = OnceLock::new();
    relay::run(
        threads(),
        |(item, _): &mut (Option<&T>, Option<R>)| {
            *item = items.next().filter(|_| error.get().is_none());
            item.is_some()
        },
        |(item, result)| *result = item.map(&job),
        vec![Box::new(|(_, result): &mut (_, Option<R>)| {
            let result = result.take().filter(|_| error.get().is_none());
            if let Some(Err(cause)) = result.map(&mut take) {
                error.get_or_init(|| cause);
            }
        })],
    );
    error.into_inner().map_or(Ok(()), Err)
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
