//! The lines that the layer writes to standard error. Standard output is the program's own.
//!
//! Standard error may be a pipe that nobody reads, and some of the layer's threads have none. So a
//! line goes into a queue, and a short-lived thread that has nothing else to do writes it.

use crate::per_process::PerProcess;
use crate::platform::{self, Descriptors, StandardError};
use crate::wait::wait_until;
use crossbeam_queue::ArrayQueue;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use tickline_control::text::inert;

/// Any more are dropped.
const MOST_WAITING_LINES: usize = 64;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(100);

static MAILBOX: PerProcess<Mailbox> = PerProcess::new();

struct Mailbox {
    standard_error: StandardError,
    lines: ArrayQueue<String>,
    /// This also counts the line that is being written.
    unwritten: AtomicUsize,
    has_messenger: AtomicBool,
}

fn mailbox() -> &'static Mailbox {
    MAILBOX.get_or_make(|| Mailbox {
        standard_error: StandardError::as_it_is_now(),
        lines: ArrayQueue::new(MOST_WAITING_LINES),
        unwritten: AtomicUsize::new(0),
        has_messenger: AtomicBool::new(false),
    })
}

/// Notes which file is standard error. This comes first in each process, on a thread of the
/// program's.
pub fn prepare() {
    mailbox();
}

pub fn say(message: std::fmt::Arguments<'_>) {
    let mailbox = mailbox();
    mailbox.unwritten.fetch_add(1, SeqCst);
    if mailbox
        .lines
        .push(format!("tickline: {}\n", inert(&message.to_string())))
        .is_err()
    {
        mailbox.unwritten.fetch_sub(1, SeqCst);
    }
    flush();
}

/// Gets the waiting lines on their way, if the calling thread has a standard error.
pub fn deliver() {
    let mailbox = mailbox();
    if mailbox.lines.is_empty()
        || platform::has_own_descriptors()
        || mailbox.has_messenger.swap(true, SeqCst)
    {
        return;
    }
    if platform::spawn(c"tickline-say", Descriptors::Shared, || {
        mailbox.write_all(|| true)
    })
    .is_err()
    {
        // The line may be about just that.
        mailbox.write_all(|| mailbox.standard_error.has_room());
    }
}

/// This also waits for them, since the process may end next, unless standard error is full.
pub fn flush() {
    deliver();
    let mailbox = mailbox();
    if !platform::has_own_descriptors() {
        wait_until(FLUSH_TIMEOUT, || {
            mailbox.unwritten.load(SeqCst) == 0 || is_blocked()
        });
    }
}

/// Whether a line is waiting for room in standard error, which it may do for ever.
pub fn is_blocked() -> bool {
    let mailbox = mailbox();
    mailbox.unwritten.load(SeqCst) > 0 && !mailbox.standard_error.has_room()
}

impl Mailbox {
    fn write_all(&self, may_write: impl Fn() -> bool) {
        loop {
            while let Some(line) = self.lines.pop() {
                if may_write() {
                    self.standard_error.write(&line);
                }
                self.unwritten.fetch_sub(1, SeqCst);
            }
            self.has_messenger.store(false, SeqCst);
            // A line may have come just before that, from a thread that then left it to this one.
            if self.lines.is_empty() || self.has_messenger.swap(true, SeqCst) {
                return;
            }
        }
    }
}
