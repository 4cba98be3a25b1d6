//! One capture: the bounded queue between those who make its data and the thread that writes it.

use super::writer::Writer;
use super::{Session, given_name};
use crate::process::say;
use crate::{platform, probes};
use once_cell::sync::OnceCell;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;
use tickline_capture::model::{CpuSpan, Frame, Loss, Losses, Thread};
use tickline_capture::write::Chunk;

const QUEUE_BYTES: usize = 32 << 20;
/// Of each kind, between two writes or before the first.
const MOST_HOST_EVENTS: usize = 1 << 16;

pub struct Capture {
    /// Unique in the process and its forked children.
    pub id: u64,
    pub session: &'static Session,
    pub started_ns: u64,
    /// The writer nearly always waits on this. `parking_lot` would keep it in a global table, which a forked child
    /// inherits with a dangling entry, so these two are the standard library's.
    outbox: Mutex<Outbox>,
    /// Signals any change of the outbox that should not wait for the writer's timer.
    pub(super) changed: Condvar,
    pub(super) queued_bytes: AtomicUsize,
    pub(super) tickets: AtomicUsize,
    /// Its file has failed or is full, so there is no point in encoding more.
    pub(super) refuses_data: AtomicBool,
    is_stopped: AtomicBool,
    /// It has had work since its writer last paused.
    pub(super) has_work: AtomicBool,
    losses: [AtomicU64; Loss::ALL.len()],
    pub frames: AtomicU64,
    pub bytes: AtomicU64,
    pub path: OnceCell<PathBuf>,
}

#[derive(Default)]
pub(super) struct Outbox {
    pub chunks: Vec<Chunk>,
    pub host: HostEvents,
    pub stop_reason: Option<&'static str>,
    /// The writer is to write a closing record without waiting for tickets, and end.
    pub close_reason: Option<&'static str>,
    pub writer: WriterState,
}

#[derive(Default)]
pub(super) struct HostEvents {
    pub threads: Vec<Thread>,
    pub spans: Vec<CpuSpan>,
    pub frames: Vec<Frame>,
    pub short_waits: u64,
}

#[derive(Default)]
pub(super) enum WriterState {
    /// A process that submits no work leaves no file.
    #[default]
    NotStarted,
    Running,
    /// The file is complete as it stands, and the thread has ended. More work starts another.
    Paused(Box<Writer>),
    Finished,
}

impl Capture {
    pub fn new(session: &'static Session, started_ns: u64) -> Self {
        static CAPTURES_MADE: AtomicU64 = AtomicU64::new(0);
        Self {
            id: CAPTURES_MADE.fetch_add(1, Ordering::Relaxed) + 1,
            session,
            started_ns,
            outbox: Mutex::default(),
            changed: Condvar::new(),
            queued_bytes: AtomicUsize::new(0),
            tickets: AtomicUsize::new(0),
            refuses_data: AtomicBool::new(false),
            is_stopped: AtomicBool::new(false),
            has_work: AtomicBool::new(false),
            losses: Default::default(),
            frames: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            path: OnceCell::new(),
        }
    }

    pub(super) fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.outbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn wait<'a>(&self, outbox: MutexGuard<'a, Outbox>, timeout: Duration) -> MutexGuard<'a, Outbox> {
        self.changed.wait_timeout(outbox, timeout).unwrap_or_else(PoisonError::into_inner).0
    }

    pub(super) fn is_locked(&self) -> bool {
        matches!(self.outbox.try_lock(), Err(TryLockError::WouldBlock))
    }

    pub fn has_work(&self) -> bool {
        self.has_work.load(Ordering::Relaxed)
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Acquire)
    }

    /// Stopped, with nothing more to write.
    pub fn is_finished(&self) -> bool {
        let outbox = self.outbox();
        self.is_stopped() && self.tickets.load(Ordering::Acquire) == 0 && !matches!(outbox.writer, WriterState::Running)
    }

    /// The first reason stands.
    pub fn stop(&self, reason: &'static str) {
        self.outbox().stop_reason.get_or_insert(reason);
        self.is_stopped.store(true, Ordering::Release);
        self.changed.notify_all();
    }

    /// Leaves the file complete with what has been handed over so far, unless the disk takes until `until_ns`.
    pub fn close_file(&self, reason: &'static str, until_ns: u64) {
        let mut outbox = self.outbox();
        while matches!(outbox.writer, WriterState::Running) && platform::now_ns() < until_ns {
            outbox.close_reason = Some(reason);
            self.changed.notify_all();
            outbox = self.wait(outbox, Duration::from_nanos(until_ns.saturating_sub(platform::now_ns())));
        }
    }

    pub fn lose(&self, loss: Loss, count: u64) {
        self.losses[loss as usize].fetch_add(count, Ordering::Relaxed);
    }

    pub fn losses(&self) -> Losses {
        let counts =
            Loss::ALL.iter().map(|&loss| (loss.key().to_owned(), self.losses[loss as usize].load(Ordering::Relaxed)));
        counts.filter(|&(_, count)| count > 0).collect()
    }

    /// Why the next submission has to be dropped, if it has.
    pub fn refusal(&self) -> Option<Loss> {
        if self.refuses_data.load(Ordering::Relaxed) {
            return Some(Loss::SizeLimit);
        }
        (self.queued_bytes.load(Ordering::Relaxed) >= probes::writer_queue_bytes().unwrap_or(QUEUE_BYTES))
            .then_some(Loss::WriterQueueFull)
    }

    pub fn add_cpu_span(&self, span: CpuSpan) {
        self.add_bounded(&mut self.outbox().host.spans, span);
    }

    pub fn add_frame(&self, frame: Frame) {
        self.frames.fetch_add(1, Ordering::Relaxed);
        self.add_bounded(&mut self.outbox().host.frames, frame);
    }

    pub fn add_thread(&self, id: u32, name: &str) {
        let thread = Thread { id, name: given_name(&self.session.settings, name.as_bytes()) };
        self.add_bounded(&mut self.outbox().host.threads, thread);
    }

    pub fn count_short_wait(&self) {
        self.outbox().host.short_waits += 1;
    }

    fn add_bounded<T>(&self, events: &mut Vec<T>, event: T) {
        if events.len() < MOST_HOST_EVENTS { events.push(event) } else { self.lose(Loss::CpuEventsDropped, 1) }
    }

    fn keep_writer_running(self: &Arc<Self>, outbox: &mut MutexGuard<'_, Outbox>) {
        let paused = match std::mem::replace(&mut outbox.writer, WriterState::Running) {
            WriterState::NotStarted => None,
            WriterState::Paused(writer) => Some(writer),
            unchanged => return outbox.writer = unchanged,
        };
        let capture = self.clone();
        if let Err(error) = platform::spawn("tickline-write", move || Writer::run(&capture, paused)) {
            say(format_args!("not capturing: cannot start a thread: {error}"));
            outbox.writer = WriterState::Finished;
            self.is_stopped.store(true, Ordering::Release);
        }
    }
}

/// A claim on a capture, held by whatever may still add to it.
pub struct Ticket(Arc<Capture>);

impl Ticket {
    pub fn new(capture: &Arc<Capture>) -> Self {
        capture.tickets.fetch_add(1, Ordering::AcqRel);
        Self(capture.clone())
    }

    /// The first submit with work opens the file, so the first process of a launch to get here gets the name. After a
    /// pause it reopens the capture, which is then no longer complete.
    pub fn note_work(&self) {
        if !self.has_work.load(Ordering::Relaxed) && !self.has_work.swap(true, Ordering::Relaxed) {
            self.0.keep_writer_running(&mut self.outbox());
        }
    }

    /// Never drops it, since later chunks need its shapes. Callers keep the queue bounded, by [`Capture::refusal`].
    pub fn write(&self, chunk: Chunk) {
        let mut outbox = self.outbox();
        self.0.keep_writer_running(&mut outbox);
        if matches!(outbox.writer, WriterState::Running) {
            self.queued_bytes.fetch_add(chunk.bytes.len(), Ordering::Relaxed);
            outbox.chunks.push(chunk);
            self.changed.notify_all();
        }
    }
}

impl Deref for Ticket {
    type Target = Capture;

    fn deref(&self) -> &Capture {
        &self.0
    }
}

impl Clone for Ticket {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl PartialEq for Ticket {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        if self.tickets.fetch_sub(1, Ordering::AcqRel) == 1 && self.is_stopped() {
            self.changed.notify_all();
        }
    }
}
