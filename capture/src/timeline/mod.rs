//! Lays a capture's events out on tracks, for a trace viewer.
//!
//! [`Timeline`] decides what goes on which track and with which arguments. A [`Format`] only spells
//! that out: [`json`] here, because the layer writes it too, and Perfetto's protobuf in the
//! analysis crate.

mod arguments;
mod cpu_lanes;
pub mod json;
mod sieve;
mod threads;

pub use sieve::Sieve;

use crate::model::{CpuActivity, CpuSpan, Frame, Interval, Lane, MemoryUse, Submission};
use crate::read::{Context, Event};
use cpu_lanes::CpuLanes;
use std::collections::HashMap;

pub type Arguments = serde_json::Map<String, serde_json::Value>;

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
    /// This is set for a queue's track.
    pub device: Option<u32>,
}

pub struct Slice<'a> {
    pub track: TrackId,
    pub category: &'static str,
    pub name: &'a str,
    pub time: Interval,
    pub arguments: Arguments,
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
        from: TrackId,
        submitted_ns: u64,
    },
}

pub trait Format {
    /// Whether it gets bars for frames, and for the threads' ordinary stretches. Scripts add up the
    /// JSON's spans, so that has none.
    const SHOWS_PERIODS: bool = false;

    /// Comes before the group's first track.
    fn group(&mut self, id: u32, name: &str, is_process: bool);
    /// Comes before the track's first use.
    fn track(&mut self, track: &Track<'_>);
    /// Slices on one track nest. Of two that start together, the outer one comes first.
    fn slice(&mut self, slice: &Slice<'_>);
    /// No later slice lies inside one that came before this.
    fn end_of_nesting(&mut self) {}
    fn mark(&mut self, track: TrackId, name: &str, time_ns: u64, arguments: &Arguments);
    fn counter(&mut self, track: TrackId, name: &str, time_ns: u64, value: u64, unit: Unit);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Period {
    Frame,
    Iteration,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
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
    tracks: HashMap<Place, TrackId>,
    cpu_lanes: HashMap<u32, CpuLanes>,
    /// These wait for their spans, by thread and start.
    created: HashMap<(u32, u64), serde_json::Value>,
}

impl<F: Format> Timeline<F> {
    pub fn new(format: F) -> Self {
        Self {
            format,
            sieve: Sieve::default(),
            tracks: HashMap::new(),
            cpu_lanes: HashMap::new(),
            created: HashMap::new(),
        }
    }

    pub fn add(&mut self, context: &Context, event: Event<'_>) {
        match event {
            Event::Submission(submission) if submission.spans.is_empty() => {
                self.link(context, submission)
            }
            Event::Submission(submission) | Event::OpenLabels(submission) => {
                self.gpu_spans(context, submission)
            }
            Event::Cpu(span) => self.cpu_span(context, span),
            Event::Frame(frame) => self.frame(context, frame),
            Event::Memory(memory) => self.memory(context, memory),
            Event::Creation(creation) => {
                let pipelines = arguments::of_creation(context, creation);
                self.created
                    .insert((creation.thread, creation.start_ns), pipelines);
            }
            Event::Watch(watch) => self.thread_states(context, watch),
            Event::QueueMark(mark) => {
                let thread = mark.thread;
                let track = self.track(context, Place::Thread { thread, lane: 0 });
                self.format
                    .mark(track, &mark.name, mark.time_ns, &Arguments::new());
            }
            Event::Code(_) | Event::Bookmark(_) => {}
        }
        self.format.end_of_nesting();
    }

    fn gpu_spans(&mut self, context: &Context, submission: &Submission) {
        let (device, batch) = (submission.device, &submission.batch);
        let mut is_first = true;
        for (span, time) in submission
            .spans
            .iter()
            .filter_map(|span| Some((span, span.time.ok()?)))
        {
            if !self.sieve.keeps(time) {
                continue;
            }
            let mut arguments = arguments::of_span(context, submission, span);
            let mut flow = None;
            if span.lane == Lane::Main && std::mem::take(&mut is_first) {
                arguments::add_batch(&mut arguments, context, submission);
                let from = self.track(
                    context,
                    Place::Thread {
                        thread: batch.thread,
                        lane: 0,
                    },
                );
                // An arrow needs a span at each end, and the sieve may have taken the submit.
                flow = self.sieve.keeps_all().then_some(Flow::Work {
                    call: batch.call,
                    from,
                    submitted_ns: batch.submitted_ns,
                });
            }
            let track = self.track(
                context,
                Place::Queue {
                    device,
                    queue: batch.queue,
                    lane: span.lane,
                },
            );
            let name = arguments::title(context, device, span);
            self.format.slice(&Slice {
                track,
                category: span.category.key(),
                name,
                time,
                arguments,
                flow,
            });
        }
        self.inserted_labels(context, submission);
    }

    fn inserted_labels(&mut self, context: &Context, submission: &Submission) {
        let (device, queue) = (submission.device, submission.batch.queue);
        for label in &submission.inserted_labels {
            if let Some(time_ns) = label.time_ns {
                let track = self.track(context, Place::InsertedLabels { device, queue });
                self.format
                    .mark(track, &label.name, time_ns, &Arguments::new());
            }
        }
    }

    /// A batch without command buffers has no span to show its semaphores on.
    fn link(&mut self, context: &Context, submission: &Submission) {
        let (batch, mut arguments) = (&submission.batch, Arguments::new());
        arguments::add_batch(&mut arguments, context, submission);
        arguments.insert("queue".into(), batch.queue.into());
        let track = self.track(
            context,
            Place::Thread {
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
            Place::Thread {
                thread: span.thread,
                lane,
            },
        );
        let mut arguments = Arguments::new();
        if let Some(created) = created {
            arguments.insert("count".into(), span.subject.into());
            arguments.extend(created.map(|pipelines| ("pipelines".into(), pipelines)));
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
        let track = self.track(context, Place::Periods(period));
        self.format.slice(&Slice {
            track,
            category,
            name: &name,
            time,
            arguments: Arguments::new(),
            flow: None,
        });
        self.format.end_of_nesting();
    }

    fn frame(&mut self, context: &Context, frame: Frame) {
        if F::SHOWS_PERIODS {
            self.period(context, Period::Frame, frame.index, frame.time());
        }
        let track = self.track(context, Place::Frames);
        let arguments = [
            ("frame", frame.index.into()),
            ("ended_by", frame.ended_by.key().into()),
        ];
        let arguments = arguments
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect();
        self.format
            .mark(track, "End of frame", frame.end_ns, &arguments);
        self.counter(
            context,
            Place::FrameTime,
            frame.start_ns,
            frame.time().duration_ns(),
            Unit::Nanoseconds,
        );
    }

    fn memory(&mut self, context: &Context, memory: MemoryUse) {
        let place = Place::Heap {
            device: memory.device,
            heap: memory.heap,
        };
        self.counter(context, place, memory.time_ns, memory.bytes, Unit::Bytes);
    }

    fn counter(&mut self, context: &Context, place: Place, time_ns: u64, value: u64, unit: Unit) {
        let track = self.track(context, place);
        self.format
            .counter(track, &track_name(context, place), time_ns, value, unit);
    }

    fn track(&mut self, context: &Context, place: Place) -> TrackId {
        if let Some(&track) = self.tracks.get(&place) {
            return track;
        }
        let invented = FIRST_INVENTED_ID + (1 << 29) + self.tracks.len() as u32;
        let (device, id, kind) = match place {
            Place::Thread { thread, lane: 0 } => (None, thread, TrackKind::Thread),
            Place::Thread { .. }
            | Place::ThreadStates { .. }
            | Place::Frames
            | Place::Periods(_) => (None, invented, TrackKind::Other),
            Place::Queue { device, .. } | Place::InsertedLabels { device, .. } => {
                (Some(device), invented, TrackKind::Other)
            }
            Place::Heap { device, .. } => (Some(device), invented, TrackKind::Counter(Unit::Bytes)),
            Place::FrameTime => (None, invented, TrackKind::Counter(Unit::Nanoseconds)),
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
            device: device.filter(|_| matches!(place, Place::Queue { .. })),
            name: &track_name(context, place),
        });
        self.tracks.insert(place, id);
        id
    }
}

fn track_name(context: &Context, place: Place) -> String {
    match place {
        Place::Thread { thread, lane } => {
            let name = context.thread_name(thread);
            if lane == 0 {
                name.into()
            } else {
                format!("{name} {thread}: overlapping recordings {lane}")
            }
        }
        Place::ThreadStates { thread } => {
            format!("{} {thread}: states", context.thread_name(thread))
        }
        Place::Frames => "Frames".into(),
        Place::Periods(Period::Frame) => "Each frame".into(),
        Place::Periods(Period::Iteration) => "Each iteration".into(),
        Place::FrameTime => "Frame time".into(),
        Place::Queue {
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
        Place::InsertedLabels { device, queue } => {
            format!("{}: inserted labels", context.queue_title(device, queue))
        }
        Place::Heap { heap, .. } => format!("Memory in heap {heap}"),
    }
}
