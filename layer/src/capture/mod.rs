//! One capture: the bounded queue between those who make its data and the sink that takes it.
//!
//! # Internals
//!
//! `life` has its states. Whatever may still add to it holds a [`Lease`], so a stopped capture
//! closes by itself when the last lease is dropped, and nobody blocks for the frames in flight.
//! `writer` moves the queue to the sink.

mod life;
mod sink;
#[cfg(test)]
mod tests;
mod writer;

pub use life::StopReason;
pub use sink::{Extent, Refusal, Sink};

use crate::lock::{Condvar, Mutex, MutexGuard, rank};
use crate::pipelines::Sketch;
use crate::process::Process;
use crate::{platform, probes};
use life::{Event, State};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use tickline_capture::model::{
    CpuSpan, Creation, Frame, Hang, Loss, Losses, Module, OwnCpu, QueueMark, Thread, Trigger, Watch,
};
use tickline_capture::write::Chunk;
use tickline_control::journal::Milestone;
use writer::{Flush, Writer};

const QUEUE_BYTES: usize = platform::within_address_space(32 << 20);
/// This many of each kind can wait between two writes, or before the first.
pub const MOST_HOST_EVENTS: usize = 1 << 16;
/// These are far larger, and far fewer.
const MOST_WATCHES: usize = 256;

/// One capture, from its start until its output is closed. It takes data from any thread without
/// making it wait for the sink.
pub struct Capture {
    /// This is unique in the process and its forked children, and is never 0.
    pub id: u64,
    pub started_ns: u64,
    pub extent: Arc<Extent>,
    outbox: Mutex<Outbox, rank::Outbox>,
    /// Signals any change of the outbox that should not wait for the writer's timer.
    changed: Condvar,
    writer: Mutex<Writer, rank::Writer>,
    queued_bytes: AtomicUsize,
    /// The sink takes no more, so there is no point in encoding more.
    is_refused: AtomicBool,
    losses: [AtomicU64; Loss::ALL.len()],
}

/// The capture's state, and what has yet to be written.
struct Outbox {
    state: State,
    has_thread: bool,
    chunks: Vec<Chunk>,
    host: HostEvents,
    /// What is being written, so that another thread can do it again if the writer's is ended.
    in_flight: Option<Arc<Flush>>,
}

#[derive(Default)]
struct HostEvents {
    threads: Vec<Thread>,
    spans: Vec<CpuSpan>,
    creations: Vec<Creation>,
    frames: Vec<Frame>,
    short_waits: u64,
    queue_marks: Vec<QueueMark>,
    own_cpu: Vec<OwnCpu>,
    modules: Vec<Module>,
    watches: Vec<Watch>,
    notices: Vec<String>,
    hangs: Vec<Hang>,
    triggers: Vec<Trigger>,
}

/// Something that happened on one of the program's threads.
pub enum HostEvent {
    /// This comes before the thread's first span.
    Thread(Thread),
    Span(CpuSpan),
    Creation(CpuSpan, Vec<Sketch>),
    Frame(Frame),
    ShortWait,
    QueueMark(QueueMark),
    OwnCpu(OwnCpu),
    /// This comes before the first watch whose stacks lead through it.
    Module(Module),
    Watch(Watch),
    Notice(String),
    /// This comes after the chunk that describes its device and its pipelines.
    Hang(Box<Hang>),
}

impl Capture {
    /// Returns the first lease on a new capture. `extent` is shared with the sink.
    pub fn start(started_ns: u64, extent: Arc<Extent>, sink: Box<dyn Sink>) -> Lease {
        static CAPTURES_MADE: AtomicU64 = AtomicU64::new(0);
        let outbox = Outbox {
            state: State::Empty,
            has_thread: false,
            chunks: Vec::new(),
            host: HostEvents::default(),
            in_flight: None,
        };
        Lease(Arc::new(Leased(Arc::new(Self {
            id: CAPTURES_MADE.fetch_add(1, Ordering::Relaxed) + 1,
            started_ns,
            extent,
            outbox: Mutex::new(outbox),
            changed: Condvar::default(),
            writer: Mutex::new(Writer::new(sink)),
            queued_bytes: AtomicUsize::new(0),
            is_refused: AtomicBool::new(false),
            losses: Default::default(),
        }))))
    }

    #[track_caller]
    fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.outbox.lock()
    }

    /// Every change of state goes through here, and gets the capture a thread if it then needs one.
    fn apply(self: &Arc<Self>, outbox: &mut Outbox, event: Event) {
        let state = outbox.state.after(event);
        if state == std::mem::replace(&mut outbox.state, state) {
            return;
        }
        self.changed.notify_all();
        if state.needs_writer() && !outbox.has_thread {
            let capture = self.clone();
            match platform::spawn(c"tickline-write", platform::Descriptors::Own, move || {
                capture.write_until_complete()
            }) {
                Ok(_) => outbox.has_thread = true,
                // The exiting thread flushes in the writer's place.
                Err(_) if platform::is_last_thread() => {}
                Err(error) => {
                    let cause = format!("not capturing: cannot start a thread: {error}");
                    Process::current().fail(Milestone::OutputFailed, cause);
                    outbox.state = state.after(Event::OutputFailed);
                }
            }
        }
    }

    pub fn is_locked(&self) -> bool {
        self.outbox.is_locked()
    }

    /// Whether it has had work since its output was last made complete.
    pub fn has_work(&self) -> bool {
        self.outbox().state.needs_writer()
    }

    pub fn is_stopped(&self) -> bool {
        self.outbox().state.is_stopped()
    }

    pub fn is_closed(&self) -> bool {
        self.outbox().state == State::Closed
    }

    pub fn stop(self: &Arc<Self>, reason: StopReason) {
        self.apply(&mut self.outbox(), Event::Stop(reason));
    }

    /// The first submit with work opens the output, so the first process of a launch to get here
    /// gets the file's name.
    pub fn note_work(self: &Arc<Self>) {
        self.apply(&mut self.outbox(), Event::Work);
    }

    pub fn lose(&self, loss: Loss, count: u64) {
        self.losses[loss as usize].fetch_add(count, Ordering::Relaxed);
    }

    fn losses(&self) -> Losses {
        let counts = Loss::ALL.iter().map(|&loss| {
            (
                loss.key().to_owned(),
                self.losses[loss as usize].load(Ordering::Relaxed),
            )
        });
        counts.filter(|&(_, count)| count > 0).collect()
    }

    /// Says why the next submission has to be dropped, if it has.
    pub fn refusal(&self) -> Option<Loss> {
        if self.is_refused.load(Ordering::Relaxed) {
            return Some(Loss::SizeLimit);
        }
        let limit = probes::writer_queue_bytes().unwrap_or(QUEUE_BYTES);
        (self.queued_bytes.load(Ordering::Relaxed) >= limit).then_some(Loss::WriterQueueFull)
    }

    pub fn add_host_events(&self, events: impl IntoIterator<Item = HostEvent>) {
        let host = &mut self.outbox().host;
        for event in events {
            match event {
                HostEvent::Thread(thread) => self.add_bounded(&mut host.threads, thread),
                HostEvent::Span(span) => self.add_bounded(&mut host.spans, span),
                HostEvent::Creation(span, pipelines) => {
                    if host.spans.len() < MOST_HOST_EVENTS && !pipelines.is_empty() {
                        host.creations.push(Creation {
                            thread: span.thread,
                            start_ns: span.start_ns,
                            end_ns: span.end_ns,
                            pipelines: pipelines.into_iter().map(Sketch::into_record).collect(),
                        });
                    }
                    self.add_bounded(&mut host.spans, span);
                }
                HostEvent::Frame(frame) => {
                    self.extent.frames.fetch_add(1, Ordering::Relaxed);
                    self.add_bounded(&mut host.frames, frame);
                }
                HostEvent::ShortWait => host.short_waits += 1,
                HostEvent::QueueMark(mark) => self.add_bounded(&mut host.queue_marks, mark),
                HostEvent::OwnCpu(own) => self.add_bounded(&mut host.own_cpu, own),
                HostEvent::Module(module) => self.add_bounded(&mut host.modules, module),
                HostEvent::Watch(_) if host.watches.len() == MOST_WATCHES => {
                    self.lose(Loss::CpuEventsDropped, 1)
                }
                HostEvent::Watch(watch) => host.watches.push(watch),
                HostEvent::Hang(hang) => self.add_bounded(&mut host.hangs, *hang),
                HostEvent::Notice(text) => self.add_bounded(&mut host.notices, text),
            }
        }
    }

    /// Returns whether the sink will hear of it, which it does not while there is no work to save.
    pub fn add_trigger(&self, trigger: Trigger) -> bool {
        let mut outbox = self.outbox();
        let is_heard =
            outbox.state == State::Recording && outbox.host.triggers.len() < MOST_HOST_EVENTS;
        outbox.host.triggers.extend(is_heard.then_some(trigger));
        is_heard
    }

    /// Whether the sink has been given all chunks, hangs and triggers so far. It wakes the writer
    /// if not.
    pub fn is_written(&self) -> bool {
        let outbox = self.outbox();
        let is_waiting = !outbox.host.hangs.is_empty() || !outbox.host.triggers.is_empty();
        if is_waiting {
            self.changed.notify_all();
        }
        !outbox.state.needs_writer()
            || !is_waiting && outbox.chunks.is_empty() && !self.writer.is_locked()
    }

    fn add_bounded<T>(&self, events: &mut Vec<T>, event: T) {
        if events.len() < MOST_HOST_EVENTS {
            events.push(event)
        } else {
            self.lose(Loss::CpuEventsDropped, 1)
        }
    }

    /// A chunk is never dropped here, since later ones need its shapes. Callers keep the queue
    /// bounded, by asking for a [`refusal`](Self::refusal) before they encode.
    pub fn write(self: &Arc<Self>, chunk: Chunk) {
        let mut outbox = self.outbox();
        self.apply(&mut outbox, Event::Work);
        if outbox.state.needs_writer() {
            self.queued_bytes
                .fetch_add(chunk.bytes.len(), Ordering::Relaxed);
            outbox.chunks.push(chunk);
            self.changed.notify_all();
        }
    }
}

/// Keeps a stopped capture from closing. The gate holds one until it stops the capture, and so does
/// each batch in flight.
#[derive(Clone)]
pub struct Lease(Arc<Leased>);

/// All the leases on a capture share one of these.
struct Leased(Arc<Capture>);

impl Deref for Lease {
    type Target = Arc<Capture>;

    fn deref(&self) -> &Arc<Capture> {
        &self.0.0
    }
}

impl PartialEq for Lease {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Drop for Leased {
    fn drop(&mut self) {
        self.0.apply(&mut self.0.outbox(), Event::Drained);
    }
}
