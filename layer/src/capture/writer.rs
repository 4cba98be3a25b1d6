//! Moves a capture's queue to its sink, in flushes. A thread of the capture's own usually
//! does that, but any can.

use super::life::Event;
use super::{Capture, HostEvents, Outbox, Refusal, Sink, StopReason};
use crate::platform::seccomp;
use crate::{fault, platform, probes};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tickline_capture::model::{Loss, Losses, Thread};
use tickline_capture::write::{Chunk, Records};
use tickline_control::seccomp::{CallSet, Calls};

const PERIOD: Duration = Duration::from_millis(100);
/// A thread that has not begun to write after this long is taken for dead. Windows ends the other
/// threads of a process before its exit handlers run.
const THREAD_TIMEOUT: Duration = Duration::from_millis(50);

/// The sink, and what it has been told so far. Whoever holds this is the one who writes.
pub struct Writer {
    sink: Box<dyn Sink>,
    losses: Losses,
    threads: Vec<Thread>,
    calls_left_out: CallSet,
}

/// What one flush takes from the queue.
pub struct Flush {
    /// The size of the output before it.
    bytes_before: u64,
    host: HostEvents,
    chunks: Vec<Chunk>,
}

impl Capture {
    /// This is the whole life of the capture's thread.
    pub(super) fn write_until_complete(self: &Arc<Self>) {
        loop {
            probes::reach("writer_idle");
            let mut writer = self.writer.lock();
            writer.flush(self);
            let mut outbox = self.outbox();
            if !outbox.state.needs_writer() {
                outbox.has_thread = false;
                drop(outbox);
                return writer.sink.detach();
            }
            drop(writer);
            if outbox.chunks.is_empty() && outbox.state.reason_to_complete().is_none() {
                drop(self.changed.wait_timeout(outbox, PERIOD));
            }
        }
    }

    /// Whether the system has ended the writer in the middle of a flush, with the sink in its hands.
    pub fn is_abandoned(&self) -> bool {
        platform::is_last_thread() && self.writer.is_locked()
    }

    /// Repeats the flush that was cut short, and completes the output. `reopen` returns a sink that
    /// goes on after that many bytes.
    pub fn complete_in_new_sink(
        self: &Arc<Self>,
        reopen: impl FnOnce(u64) -> Option<Box<dyn Sink>>,
    ) {
        let cut_short = self.outbox().in_flight.take();
        let whole_bytes = (cut_short.as_ref())
            .map_or(self.extent.bytes.load(Ordering::Relaxed), |it| {
                it.bytes_before
            });
        let Some(mut writer) = reopen(whole_bytes).map(Writer::new) else {
            return;
        };
        if cut_short.is_none_or(|flush| writer.write_all(self, &flush, None).is_ok()) {
            writer.flush(self);
        }
    }

    /// Leaves the output complete with what has been handed over so far, unless the sink takes
    /// until `until_ns`. A stopped capture then closes, and any other pauses for this reason. It
    /// needs no other thread to be alive.
    pub fn complete_now(self: &Arc<Self>, reason: StopReason, until_ns: u64) {
        let mut outbox = self.outbox();
        self.apply(&mut outbox, Event::Drained);
        self.apply(&mut outbox, Event::Pause(reason));
        let is_due = |outbox: &mut Outbox| outbox.state.reason_to_complete().is_some();
        while platform::now_ns() < until_ns {
            outbox = self
                .changed
                .wait_timeout_while(outbox, THREAD_TIMEOUT, is_due);
            if !is_due(&mut outbox) {
                return;
            }
            drop(outbox);
            // This thread would have to open the file anew.
            if seccomp::allows(Calls::Files)
                && let Some(mut writer) = self.writer.try_lock()
            {
                writer.flush(self);
                writer.sink.detach();
            } else if platform::is_last_thread() {
                return;
            }
            outbox = self.outbox();
        }
    }
}

impl Writer {
    pub fn new(sink: Box<dyn Sink>) -> Self {
        Self {
            sink,
            losses: Losses::new(),
            threads: Vec::new(),
            calls_left_out: CallSet::NONE,
        }
    }

    /// Writes all that is queued, and a closing record if one is due.
    fn flush(&mut self, capture: &Arc<Capture>) {
        if !capture.has_work() {
            return;
        }
        let is_attached = fault::contain(|| self.sink.attach()) == Some(Ok(()));
        let mut outbox = capture.outbox();
        let state = outbox.state;
        let flush = Arc::new(Flush {
            bytes_before: capture.extent.bytes.load(Ordering::Relaxed),
            host: std::mem::take(&mut outbox.host),
            chunks: std::mem::take(&mut outbox.chunks),
        });
        outbox.in_flight = Some(flush.clone());
        drop(outbox);

        let write = || self.write_all(capture, &flush, state.reason_to_complete());
        let is_written = is_attached && fault::contain(write) == Some(Ok(()));
        let mut outbox = capture.outbox();
        outbox.in_flight = None;
        if !is_written {
            capture.is_refused.store(true, Ordering::Relaxed);
            outbox.chunks = Vec::new();
            capture.apply(&mut outbox, Event::OutputFailed);
        } else if outbox.state == state && outbox.chunks.is_empty() {
            capture.apply(&mut outbox, Event::Written);
        }
    }

    fn write_all(
        &mut self,
        capture: &Arc<Capture>,
        Flush { host, chunks, .. }: &Flush,
        reason: Option<StopReason>,
    ) -> Result<(), Refusal> {
        // The CPU side goes first, so that in a cut file no arrow lacks the submit that it starts
        // from.
        self.write_host_events(capture, host)?;
        for chunk in chunks {
            probes::reach("write");
            self.write(capture, chunk)?;
            capture
                .queued_bytes
                .fetch_sub(chunk.bytes.len(), Ordering::Relaxed);
        }
        for hang in &host.hangs {
            let mut records = Records::default();
            records.hang(hang);
            self.write(capture, &records.take_chunk())?;
            self.sink.note_hang(hang);
        }
        for trigger in &host.triggers {
            self.sink.note_trigger(trigger.clone());
        }
        if self.sink.mark_landmark() {
            self.restate_threads(capture)?;
        }
        match reason {
            // Whatever stopped it first, the size explains the missing data best.
            Some(_) if capture.is_refused.load(Ordering::Relaxed) => {
                self.sink.complete(StopReason::MaxSize, capture.losses())?
            }
            Some(reason) => self.sink.complete(reason, capture.losses())?,
            None => self.sink.catch_up(),
        }
        Ok(())
    }

    fn write_host_events(
        &mut self,
        capture: &Arc<Capture>,
        host: &HostEvents,
    ) -> Result<(), Refusal> {
        let mut records = Records::default();
        let left_out = seccomp::left_out();
        let newly_left_out =
            left_out.without(std::mem::replace(&mut self.calls_left_out, left_out));
        if let Some(text) = newly_left_out.notice() {
            records.notice(&text);
        }
        host.notices.iter().for_each(|text| records.notice(text));
        host.modules
            .iter()
            .for_each(|module| records.module(module));
        if !records.is_empty() {
            self.write(capture, &records.take_definitions())?;
        }
        for thread in &host.threads {
            records.thread(thread);
            self.remember(thread.clone());
        }
        for creation in &host.creations {
            records.creation(creation);
        }
        host.watches.iter().for_each(|watch| records.watch(watch));
        host.queue_marks
            .iter()
            .for_each(|mark| records.queue_mark(mark));
        records.cpu_spans(&host.spans);
        records.own_cpu(&host.own_cpu);
        records.frames(&host.frames);
        records.short_waits(host.short_waits);
        if !records.is_empty() {
            self.write(capture, &records.take_chunk())?;
        }
        let losses = capture.losses();
        if losses != self.losses && !capture.is_refused.load(Ordering::Relaxed) {
            let outcome = self.sink.write_losses(&losses);
            self.losses = losses;
            stop_if_full(capture, outcome, 0)?;
        }
        Ok(())
    }

    /// Some programs start threads without end, so the middle of a long list is forgotten. The
    /// first ones usually live longest.
    fn remember(&mut self, thread: Thread) {
        const MOST_THREADS: usize = 1024;
        if self.threads.len() == MOST_THREADS {
            self.threads.drain(MOST_THREADS / 4..3 * MOST_THREADS / 4);
        }
        self.threads.push(thread);
    }

    fn restate_threads(&mut self, capture: &Arc<Capture>) -> Result<(), Refusal> {
        let mut records = Records::default();
        for thread in &self.threads {
            records.thread(thread);
        }
        self.write(capture, &records.take_chunk())
    }

    /// Once the sink has been full, nothing more goes to it, since later chunks refer to the one
    /// that it refused.
    fn write(&mut self, capture: &Arc<Capture>, chunk: &Chunk) -> Result<(), Refusal> {
        let outcome = if capture.is_refused.load(Ordering::Relaxed) {
            Err(Refusal::Full)
        } else {
            self.sink.write(chunk)
        };
        stop_if_full(capture, outcome, chunk.submissions)
    }
}

/// A sink that is full can still be closed, so that is no error.
fn stop_if_full(
    capture: &Arc<Capture>,
    outcome: Result<(), Refusal>,
    submissions: u64,
) -> Result<(), Refusal> {
    if outcome != Err(Refusal::Full) {
        return outcome;
    }
    capture.is_refused.store(true, Ordering::Relaxed);
    capture.lose(Loss::SizeLimit, submissions);
    capture.stop(StopReason::MaxSize);
    Ok(())
}
