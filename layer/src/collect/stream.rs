//! One device's part of one capture.

use super::Context;
use super::code::CodeOfCapture;
use super::labels::LabelStack;
use super::memory::MemoryOfCapture;
use super::pictures::PicturesOfCapture;
use super::results::Results;
use super::shapes::write_shape;
use super::walk::{FinishedBatch, Visitor};
use crate::capture::Lease;
use crate::details::News;
use crate::platform;
use crate::privacy::given_name;
use crate::record::{Recording, Step};
use crate::twins::TwinCalls;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use tickline_capture::clock::{Sample, Window};
use tickline_capture::format::limits;
use tickline_capture::model::BlockCounts;
use tickline_capture::model::{Loss, Op, OwnTime, Reason, Shape};
use tickline_capture::write::{DeviceWriter, ShapeId};

/// With the collector's polling, this is how much a kill can lose.
const CHUNK_NS: u64 = 100_000_000;
/// For a chunk of clock samples alone.
const IDLE_CHUNK_NS: u64 = 1_000_000_000;
const CHUNK_BYTES: u64 = 2 << 20;

/// Encodes the device's batches for that capture, and remembers what the capture has been told
/// already.
pub struct Stream {
    /// Keeps the capture open until this stream has ended.
    pub lease: Lease,
    context: Arc<Context>,
    writer: DeviceWriter,
    chunk_bytes: usize,
    due_ns: u64,
    /// How many landmarks the capture had when the current segment began.
    landmarks: u64,
    description_version: u64,
    /// The version of each pipeline that the capture has.
    pipelines: HashMap<u32, u32>,
    pipeline_changes: u64,
    code: CodeOfCapture,
    pictures: PicturesOfCapture,
    memory: MemoryOfCapture,
    /// For each queue, how many batches its label stack will have followed if none is missed.
    next_batch: Vec<Option<u64>>,
    /// `counters` and `shape` are scratch buffers, kept so that their memory is used again.
    counters: Vec<u64>,
    shape: Shape,
}

impl Stream {
    pub fn new(context: Arc<Context>, lease: Lease, samples: &VecDeque<Sample>) -> Self {
        let description = &context.objects.description;
        let settings = context.session.settings;
        let ring_size = settings.ring.map(|_| settings.ring_size);
        let limits = settings.max_size.into_iter().chain(ring_size);
        let mut stream = Self {
            landmarks: lease.extent.landmarks.load(Ordering::SeqCst),
            lease,
            description_version: description.version(),
            writer: DeviceWriter::new(&description.get()),
            // A capture ends on a whole chunk, so a small one needs small chunks to come near its
            // limit.
            chunk_bytes: limits.map(|limit| limit / 16).fold(CHUNK_BYTES, u64::min) as usize,
            due_ns: platform::now_ns() + CHUNK_NS,
            pipelines: HashMap::new(),
            pipeline_changes: 0,
            code: CodeOfCapture::default(),
            pictures: PicturesOfCapture::default(),
            memory: MemoryOfCapture::default(),
            next_batch: vec![None; context.queues.all.len()],
            counters: Vec::new(),
            shape: Shape::default(),
            context,
        };
        stream.restate(samples);
        stream
    }

    /// Sees to it that the chunks from here on need nothing from those before, apart from shapes.
    fn restate(&mut self, samples: &VecDeque<Sample>) {
        for &sample in samples {
            self.writer.clock_sample(sample);
        }
        self.memory.restate(&self.context, &mut self.writer.records);
        self.pipelines.clear();
        self.next_batch.fill(None);
    }

    /// A file is read from its start, so it is one segment. A ring needs a new one after each of
    /// its landmarks.
    pub fn start_segment_if_due(&mut self, samples: &VecDeque<Sample>) {
        let landmarks = self.lease.extent.landmarks.load(Ordering::SeqCst);
        if std::mem::replace(&mut self.landmarks, landmarks) != landmarks {
            if !self.writer.records.is_empty() {
                self.lease.write(self.writer.take_chunk());
            }
            self.writer
                .start_segment(&self.context.objects.description.get());
            self.restate(samples);
        }
    }

    pub fn add(
        &mut self,
        finished: FinishedBatch<'_>,
        own_time: Option<OwnTime>,
        counts: &[(&TwinCalls, BlockCounts)],
        labels: &LabelStack,
    ) -> Option<Window> {
        let pending = finished.pending;
        let trees = || {
            pending
                .executions
                .iter()
                .map(|execution| execution.recording.tree)
        };
        let steps = trees().fold(0usize, |steps, tree| steps.saturating_add(tree.steps + 1));
        let is_too_large =
            steps > limits::OPS_PER_SUBMISSION || trees().any(|tree| tree.depth > limits::NESTING);
        // Dropping comes before encoding, since a chunk with a shape in it must not be dropped.
        if let Some(loss) = is_too_large
            .then_some(Loss::SubmissionTooLarge)
            .or_else(|| self.lease.refusal())
        {
            self.lease.lose(loss, 1);
            return None;
        }

        self.writer.set_tick_width(finished.width);
        finished.walk(self);
        if let Some(own_time) = own_time {
            self.writer.own_time(own_time);
        }

        let mut batch = pending.batch.clone();
        if self.next_batch[batch.queue as usize].replace(labels.batches + 1) != Some(labels.batches)
        {
            batch.inherited_labels = Some(
                labels
                    .names
                    .iter()
                    .map(|name| given_name(self.context.session.settings, name).into())
                    .collect(),
            );
        }
        self.due_ns = self.due_ns.min(batch.seen_ns + CHUNK_NS);
        let window = self.writer.finish_submission(batch);
        for (calls, counts) in counts {
            for module in calls.twin.counters.modules() {
                self.code.write_now(module, &self.lease);
            }
            self.writer.records.block_counts(counts);
        }
        window
    }

    pub fn add_pictures(&mut self, finished: FinishedBatch<'_>) {
        self.pictures
            .write(self.context.objects.description.id, finished, &self.lease);
    }

    fn shape(&mut self, recording: &Recording) -> ShapeId {
        // Its reasons change once it turns out to have been wrongly spared.
        let hash = recording.hash() ^ u128::from(recording.was_wrongly_spared());
        self.writer.known_shape(hash).unwrap_or_else(|| {
            let mut shape = std::mem::take(&mut self.shape);
            write_shape(&mut shape, recording, &self.context, true);
            if self.writer.records.len() + shape.weight() > limits::CHUNK_BYTES / 2 {
                write_shape(&mut shape, recording, &self.context, false);
            }
            let mut previous = 0;
            for op in &shape.ops {
                if let Op::Command(command) = op
                    && command.pipeline != 0
                    && command.pipeline != std::mem::replace(&mut previous, command.pipeline)
                    && !self.pipelines.contains_key(&command.pipeline)
                {
                    self.describe_pipeline(command.pipeline);
                }
            }
            self.shape = shape;
            self.writer.define_shape(hash, &self.shape)
        })
    }

    pub fn describe_pipeline(&mut self, number: u32) {
        if let Some((version, pipeline)) = self
            .context
            .objects
            .pipelines
            .describe(number, self.pipelines.get(&number).copied())
        {
            self.pipelines.insert(number, version);
            self.writer.records.pipeline(&pipeline);
            if self.context.objects.pipelines.code.is_some() {
                self.code.note(&pipeline);
            }
        }
    }

    /// Names may come long after their objects' first use.
    fn describe_changes(&mut self) {
        let version = self.context.objects.description.version();
        if std::mem::replace(&mut self.description_version, version) != version {
            self.writer
                .records
                .device(&self.context.objects.description.get());
        }
        let changes = self.context.objects.pipelines.changes();
        if std::mem::replace(&mut self.pipeline_changes, changes) != changes {
            self.pipelines
                .retain(|&number, _| self.context.objects.pipelines.has(number));
            let known: Vec<u32> = self.pipelines.keys().copied().collect();
            for number in known {
                self.describe_pipeline(number);
            }
        }
    }

    /// While the output is stalled, samples and memory changes alone must not pile up either.
    fn takes_more(&self) -> bool {
        self.writer.submissions() > 0 || self.lease.refusal().is_none()
    }

    pub fn add_sample(&mut self, sample: Sample) {
        if self.takes_more() {
            self.writer.clock_sample(sample);
        }
    }

    pub fn is_full(&self) -> bool {
        self.writer.records.len() >= self.chunk_bytes
    }

    pub fn is_due(&self, now_ns: u64) -> bool {
        now_ns >= self.due_ns || self.is_full()
    }

    pub fn flush(&mut self, memory: &News, is_last: bool) {
        if self.takes_more() {
            self.memory.write(
                &self.context,
                memory,
                self.lease.started_ns,
                &mut self.writer.records,
            );
        }
        self.describe_changes();
        if is_last {
            self.writer.end_device();
        }
        if !self.writer.records.is_empty() {
            self.lease.write(self.writer.take_chunk());
        }
        if let Some(store) = &self.context.objects.pipelines.code {
            self.code.write(store, &self.lease, is_last);
        }
        self.due_ns = platform::now_ns() + IDLE_CHUNK_NS;
    }

    /// After a panic, when what it holds may be half written.
    pub fn abandon(self) {
        self.lease
            .lose(Loss::LayerFault, self.writer.submissions().max(1));
    }
}

impl<'r> Visitor<'r> for Stream {
    fn open_bracket(&mut self, tick: Option<u64>) {
        self.writer.open_bracket(tick);
    }

    fn close_bracket(&mut self, tick: Option<u64>) {
        self.writer.close_bracket(tick);
    }

    fn begin_recording(
        &mut self,
        recording: &'r Recording,
        results: Result<&mut Results<'r>, Reason>,
    ) {
        let shape = self.shape(recording);
        match results {
            Ok(results) => {
                self.counters.clear();
                results.counters(
                    &recording.steps,
                    self.context.workarounds.first_view_slot_only,
                    &mut self.counters,
                );
                self.writer.measured_execution(shape, &self.counters);
            }
            Err(reason) => self.writer.unmeasured_execution(shape, reason),
        }
    }

    #[inline]
    fn timestamp(&mut self, _: &Step, tick: Option<u64>) {
        self.writer.tick(tick);
    }
}
