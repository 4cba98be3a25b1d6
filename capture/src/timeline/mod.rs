//! Lays a capture's events out on tracks, for a trace viewer.
//!
//! [`Timeline`] decides what goes on which track and with which arguments. A [`Format`] only spells
//! that out: [`json`] here, because the layer writes it too, and Perfetto's protobuf in the
//! analysis crate.

mod arguments;
mod batch;
mod cpu_lanes;
pub mod json;
mod shared_values;
mod sieve;
mod spans;
mod threads;

pub use arguments::{Argument, Arguments};
pub use batch::BatchTracks;
pub use sieve::Sieve;

use crate::model::{CpuActivity, CpuSpan, Frame, Interval, Lane, MemoryUse, Submission};
use crate::read::{Context, Event};
use Argument::{Number, Other, Text};
use cpu_lanes::CpuLanes;
use rustc_hash::FxHashMap;

/// Above every real process and thread id.
const FIRST_INVENTED_ID: u32 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrackId {
    /// The process, or an invented one for each device.
    pub group: u32,
    /// The thread, or an invented one.
    pub id: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrackKind {
    Thread,
    Other,
    Counter(Unit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Bytes,
    Nanoseconds,
}

pub struct Track<'a> {
    pub id: TrackId,
    pub kind: TrackKind,
    pub name: &'a str,
    /// Set for a queue's track.
    pub device: Option<u32>,
}

pub struct Slice<'a> {
    pub track: TrackId,
    pub category: &'static str,
    pub name: &'a str,
    pub time: Interval,
    pub arguments: Arguments<'a>,
    pub flow: Option<Flow>,
}

/// The arrow from a submit call to its GPU work.
#[derive(Clone, Copy)]
pub enum Flow {
    Submit {
        call: u64,
    },
    Work {
        call: u64,
        /// This counts the timeline's arrows, from 1.
        number: u64,
        from: TrackId,
        submitted_ns: u64,
    },
}

pub trait Format {
    /// Whether it gets bars for frames, and for the threads' ordinary stretches. The JSON format
    /// gets none, because scripts add up its spans.
    const SHOWS_PERIODS: bool = false;

    /// Comes before the group's first track.
    fn group(&mut self, id: u32, name: &str, is_process: bool);
    /// Comes before the track's first use.
    fn track(&mut self, track: &Track<'_>);
    /// Slices on one track nest. Of two that start together, the outer one comes first.
    fn slice(&mut self, slice: &Slice<'_>);
    /// No later slice lies inside one that came before this.
    fn end_of_nesting(&mut self) {}
    fn mark(&mut self, track: TrackId, name: &str, time_ns: u64, arguments: &Arguments<'_>);
    fn counter(&mut self, track: TrackId, name: &str, time_ns: u64, value: u64, unit: Unit);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Period {
    Frame,
    Iteration,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum TrackKey {
    Thread { thread: u32, lane: usize },
    ThreadStates { thread: u32 },
    Frames,
    Periods(Period),
    FrameTime,
    Queue { device: u32, queue: u32, lane: Lane },
    InsertedLabels { device: u32, queue: u32 },
    Heap { device: u32, heap: u32 },
}

pub struct Timeline<F> {
    pub format: F,
    pub sieve: Sieve,
    tracks: FxHashMap<TrackKey, TrackId>,
    arrows: u64,
    cpu_lanes: FxHashMap<u32, CpuLanes>,
    /// The arguments of pipeline creations whose spans have not come yet, by thread and start.
    created: FxHashMap<(u32, u64), serde_json::Value>,
}

impl<F: Format> Timeline<F> {
    pub fn new(format: F) -> Self {
        Self::sieved(format, Sieve::default())
    }

    pub fn sieved(format: F, sieve: Sieve) -> Self {
        Self {
            format,
            sieve,
            arrows: 0,
            tracks: FxHashMap::default(),
            cpu_lanes: FxHashMap::default(),
            created: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, context: &Context, event: Event<'_>) {
        self.add_with(context, event, |format, tracks, submission| {
            tracks.write(context, submission, format)
        });
    }

    /// This is for a caller that writes the slices of GPU work itself.
    pub fn add_with(
        &mut self,
        context: &Context,
        event: Event<'_>,
        write: impl FnOnce(&mut F, BatchTracks, &Submission),
    ) {
        match event {
            Event::Submission(submission) if submission.spans.is_empty() => {
                self.link(context, submission)
            }
            Event::Submission(submission) | Event::OpenLabels(submission) => {
                let tracks = self.tracks_of(context, submission);
                write(&mut self.format, tracks, submission);
                self.inserted_labels(context, submission);
            }
            Event::Cpu(span) => self.cpu_span(context, span),
            Event::Frame(frame) => self.frame(context, frame),
            Event::Memory(memory) => self.memory(context, memory),
            Event::Creation(creation) => {
                let pipelines = spans::of_creation(context, creation);
                self.created
                    .insert((creation.thread, creation.start_ns), pipelines);
            }
            Event::Watch(watch) => self.thread_states(context, watch),
            Event::QueueMark(mark) => {
                let thread = mark.thread;
                let track = self.track(context, TrackKey::Thread { thread, lane: 0 });
                self.format
                    .mark(track, &mark.name, mark.time_ns, &Arguments::default());
            }
            Event::Code(_)
            | Event::OwnCpu(_)
            | Event::MemoryChanges(_)
            | Event::BlockCounts(_)
            | Event::Bookmark(_) => {}
        }
        self.format.end_of_nesting();
    }

    fn tracks_of(&mut self, context: &Context, submission: &Submission) -> BatchTracks {
        let batch = &submission.batch;
        let mut tracks = BatchTracks {
            lanes: Vec::new(),
            flow: None,
            sieve: self.sieve,
        };
        for (span, time) in batch::timed_spans(submission) {
            if !self.sieve.keeps(time) || tracks.of_lane(span.lane).is_some() {
                continue;
            }
            if span.lane == Lane::Main {
                let from = self.track(
                    context,
                    TrackKey::Thread {
                        thread: batch.thread,
                        lane: 0,
                    },
                );
                self.arrows += 1;
                // An arrow needs a span at each end, and the sieve may have taken the submit.
                tracks.flow = self.sieve.keeps_all().then_some(Flow::Work {
                    call: batch.call,
                    number: self.arrows,
                    from,
                    submitted_ns: batch.submitted_ns,
                });
            }
            let key = TrackKey::Queue {
                device: submission.device,
                queue: batch.queue,
                lane: span.lane,
            };
            tracks.lanes.push((span.lane, self.track(context, key)));
        }
        tracks
    }

    fn inserted_labels(&mut self, context: &Context, submission: &Submission) {
        let device = submission.device;
        let queue = submission.batch.queue;
        for label in &submission.inserted_labels {
            if let Some(time_ns) = label.time_ns {
                let track = self.track(context, TrackKey::InsertedLabels { device, queue });
                self.format
                    .mark(track, &label.name, time_ns, &Arguments::default());
            }
        }
    }

    /// A batch without command buffers has no span to show its semaphores on.
    fn link(&mut self, context: &Context, submission: &Submission) {
        let batch = &submission.batch;
        let mut arguments = Arguments::default();
        spans::add_batch(&mut arguments, context, submission);
        arguments.add("queue", Number(batch.queue.into()));
        let track = self.track(
            context,
            TrackKey::Thread {
                thread: batch.thread,
                lane: 0,
            },
        );
        self.format
            .mark(track, "Semaphores only", batch.submitted_ns, &arguments);
    }

    fn cpu_span(&mut self, context: &Context, span: CpuSpan) {
        let time = span.time();
        let created = (span.activity == CpuActivity::CreatePipelines)
            .then(|| self.created.remove(&(span.thread, span.start_ns)));
        if !self.sieve.keeps(time) {
            return;
        }
        let lane = self.cpu_lanes.entry(span.thread).or_default().assign(time);
        let track = self.track(
            context,
            TrackKey::Thread {
                thread: span.thread,
                lane,
            },
        );
        let mut arguments = Arguments::default();
        if let Some(created) = created {
            arguments.add("count", Number(span.subject));
            if let Some(pipelines) = created {
                arguments.add("pipelines", Other(pipelines));
            }
        }
        let flow = (span.activity == CpuActivity::Submit && span.subject != 0)
            .then_some(Flow::Submit { call: span.subject });
        self.format.slice(&Slice {
            track,
            category: "cpu",
            name: span.activity.key(),
            time,
            arguments,
            flow,
        });
    }

    /// An iteration's `number` counts from 1, and a frame's is its index.
    pub fn period(&mut self, context: &Context, period: Period, number: u64, time: Interval) {
        let (category, name) = match period {
            Period::Frame => ("frame", format!("Frame {number}")),
            Period::Iteration => ("iteration", format!("Iteration {number}")),
        };
        let track = self.track(context, TrackKey::Periods(period));
        self.format.slice(&Slice {
            track,
            category,
            name: &name,
            time,
            arguments: Arguments::default(),
            flow: None,
        });
        self.format.end_of_nesting();
    }

    fn frame(&mut self, context: &Context, frame: Frame) {
        if F::SHOWS_PERIODS {
            self.period(context, Period::Frame, frame.index, frame.time());
        }
        let track = self.track(context, TrackKey::Frames);
        let mut arguments = Arguments::default();
        arguments.add("frame", Number(frame.index));
        arguments.add("ended_by", Text(frame.ended_by.key()));
        self.format
            .mark(track, "End of frame", frame.end_ns, &arguments);
        self.counter(
            context,
            TrackKey::FrameTime,
            frame.start_ns,
            frame.time().duration_ns(),
            Unit::Nanoseconds,
        );
    }

    fn memory(&mut self, context: &Context, memory: MemoryUse) {
        let key = TrackKey::Heap {
            device: memory.device,
            heap: memory.heap,
        };
        self.counter(context, key, memory.time_ns, memory.bytes, Unit::Bytes);
    }

    fn counter(&mut self, context: &Context, key: TrackKey, time_ns: u64, value: u64, unit: Unit) {
        let track = self.track(context, key);
        self.format
            .counter(track, &track_name(context, key), time_ns, value, unit);
    }

    fn track(&mut self, context: &Context, key: TrackKey) -> TrackId {
        if let Some(&track) = self.tracks.get(&key) {
            return track;
        }
        let invented = FIRST_INVENTED_ID + (1 << 29) + self.tracks.len() as u32;
        let (device, id, kind) = match key {
            TrackKey::Thread { thread, lane: 0 } => (None, thread, TrackKind::Thread),
            TrackKey::Thread { .. }
            | TrackKey::ThreadStates { .. }
            | TrackKey::Frames
            | TrackKey::Periods(_) => (None, invented, TrackKind::Other),
            TrackKey::Queue { device, .. } | TrackKey::InsertedLabels { device, .. } => {
                (Some(device), invented, TrackKind::Other)
            }
            TrackKey::Heap { device, .. } => {
                (Some(device), invented, TrackKind::Counter(Unit::Bytes))
            }
            TrackKey::FrameTime => (None, invented, TrackKind::Counter(Unit::Nanoseconds)),
        };
        let group = device.map_or(context.process.pid, |device| {
            FIRST_INVENTED_ID.wrapping_add(device)
        });
        if self.tracks.values().all(|track| track.group != group) {
            let gpu = device.and_then(|device| context.devices.get(&device));
            let name = gpu.map_or_else(
                || context.process.program.clone(),
                |gpu| format!("GPU {}: {}", gpu.id, gpu.name),
            );
            self.format.group(group, &name, device.is_none());
        }
        let id = TrackId { group, id };
        self.format.track(&Track {
            id,
            kind,
            device: device.filter(|_| matches!(key, TrackKey::Queue { .. })),
            name: &track_name(context, key),
        });
        self.tracks.insert(key, id);
        id
    }
}

fn track_name(context: &Context, key: TrackKey) -> String {
    match key {
        TrackKey::Thread { thread, lane } => {
            let name = context.thread_name(thread);
            if lane == 0 {
                name.into()
            } else {
                format!("{name} {thread}: overlapping recordings {lane}")
            }
        }
        TrackKey::ThreadStates { thread } => {
            format!("{} {thread}: states", context.thread_name(thread))
        }
        TrackKey::Frames => "Frames".into(),
        TrackKey::Periods(Period::Frame) => "Each frame".into(),
        TrackKey::Periods(Period::Iteration) => "Each iteration".into(),
        TrackKey::FrameTime => "Frame time".into(),
        TrackKey::Queue {
            device,
            queue,
            lane,
        } => {
            let queue = context.queue_title(device, queue);
            match lane {
                Lane::Main => queue,
                Lane::Passes => format!("{queue}: passes across command buffers"),
                Lane::Labels(depth) => format!("{queue}: long labels, depth {depth}"),
                Lane::QueueLabels(depth) => format!("{queue}: queue labels, depth {depth}"),
            }
        }
        TrackKey::InsertedLabels { device, queue } => {
            format!("{}: inserted labels", context.queue_title(device, queue))
        }
        TrackKey::Heap { heap, .. } => format!("Memory in heap {heap}"),
    }
}
