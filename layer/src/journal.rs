//! Writes to the journal of the `tickline run` that launched the process.
//!
//! A thread does that, in a table of descriptors that the program cannot see. While there is a
//! device it keeps the journal open, since the program may then forbid itself to open files.

use crate::lock::{Condvar, Mutex, rank};
use crate::platform::{self, Descriptors};
use std::collections::VecDeque;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tickline_control::journal;

/// The process may end at any moment, so a caller waits this long for its lines to be written.
const WRITE_TIMEOUT: Duration = Duration::from_millis(200);

type Write = Box<dyn FnOnce(&File) + Send>;

pub struct Journal(Arc<Shared>);

struct Shared {
    path: PathBuf,
    queue: Mutex<Queue, rank::Journal>,
    changed: Condvar,
}

#[derive(Default)]
struct Queue {
    writes: VecDeque<Write>,
    /// These count the writes that have been queued, and those that are done.
    queued: u64,
    done: u64,
    has_thread: bool,
    is_kept_open: bool,
}

impl Journal {
    pub fn new(path: PathBuf) -> Self {
        Self(Arc::new(Shared {
            path,
            queue: Mutex::default(),
            changed: Condvar::default(),
        }))
    }

    /// The tool may be gone. Only its hints and the capture's names depend on the journal.
    pub fn write(&self, write: impl FnOnce(&File) + Send + 'static) {
        if platform::HAS_DESCRIPTOR_TABLES {
            let mut queue = self.0.queue.lock();
            if self.0.ensure_thread(&mut queue) {
                queue.writes.push_back(Box::new(write));
                queue.queued += 1;
                let own = queue.queued;
                self.0.changed.notify_all();
                let is_waiting = |queue: &mut Queue| queue.done < own;
                return drop(
                    self.0
                        .changed
                        .wait_timeout_while(queue, WRITE_TIMEOUT, is_waiting),
                );
            }
        }
        if let Ok(file) = journal::open(&self.0.path) {
            write(&file);
        }
    }

    pub fn keep_open(&self, is_kept_open: bool) {
        let mut queue = self.0.queue.lock();
        queue.is_kept_open = is_kept_open;
        if is_kept_open && platform::HAS_DESCRIPTOR_TABLES {
            self.0.ensure_thread(&mut queue);
        }
        self.0.changed.notify_all();
    }
}

impl Shared {
    fn ensure_thread(self: &Arc<Self>, queue: &mut Queue) -> bool {
        let shared = self.clone();
        queue.has_thread = queue.has_thread
            || platform::spawn(c"tickline-note", Descriptors::Own, move || shared.serve()).is_ok();
        queue.has_thread
    }

    /// This is the whole life of the thread.
    fn serve(&self) {
        let open = || journal::open(&self.path).ok();
        // In a shared table, the program might close the descriptor and be given it again.
        let kept = platform::has_own_descriptors().then(open).flatten();
        while let Some(write) = self.next_write() {
            if let Some(file) = &kept {
                write(file);
            } else if let Some(file) = open() {
                write(&file);
            }
            self.queue.lock().done += 1;
            self.changed.notify_all();
        }
    }

    /// Returns `None` when the thread is to end.
    fn next_write(&self) -> Option<Write> {
        let mut queue = self.queue.lock();
        while queue.writes.is_empty() && queue.is_kept_open {
            queue = self.changed.wait(queue);
        }
        queue.has_thread = !queue.writes.is_empty();
        queue.writes.pop_front()
    }
}
