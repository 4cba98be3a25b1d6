//! Writes one device's shapes, submissions and clock samples.

use super::{Chunk, Records, Role};
use crate::clock::{Sample, TickWidth, Window};
use crate::format::submission::{
    CLOSE_BRACKET, FIRST_SHAPE, MISSING_TICK, OPEN_BRACKET, SubmissionRecord, TickRange,
};
use crate::format::wire::{Put, zigzag};
use crate::format::{RecordKind, counters, host, limits, shape};
use crate::model::{Batch, Device, OwnTime, Reason, Shape};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeId(u32);

/// A submission is written by describing its contents in the order in which they ran, then calling
/// [`finish_submission`](Self::finish_submission). Every chunk that is taken must reach the file,
/// since later ones refer to its shapes.
pub struct DeviceWriter {
    pub records: Records,
    device: u32,
    width: TickWidth,
    shapes: HashMap<u128, ShapeId>,
    shapes_weight: usize,
    /// Where in `latest_counters` each shape has those of its latest execution in the chunk.
    counters_in_chunk: HashMap<ShapeId, usize>,
    latest_counters: Vec<u64>,
    items: Vec<u8>,
    ticks: Vec<u8>,
    walk: Option<TickWalk>,
    own_time: Option<OwnTime>,
    submissions: u64,
    first: Option<(u64, u64)>,
    last_frame: Option<u64>,
    starts_segment: bool,
}

/// Follows a submission's ticks as distances from its first, which undoes wrapping.
struct TickWalk {
    first: u64,
    latest: u64,
    at: i64,
    lowest: i64,
    highest: i64,
    steps_back: bool,
}

impl DeviceWriter {
    pub fn new(device: &Device) -> Self {
        let mut records = Records::default();
        records.device(device);
        Self {
            records,
            device: device.id,
            width: TickWidth::new(device.counter_bits()),
            shapes: HashMap::new(),
            shapes_weight: 0,
            counters_in_chunk: HashMap::new(),
            latest_counters: Vec::new(),
            items: Vec::new(),
            ticks: Vec::new(),
            walk: None,
            own_time: None,
            submissions: 0,
            first: None,
            last_frame: None,
            starts_segment: true,
        }
    }

    /// Makes the next chunk the first of a segment, which a reader can take up without the chunks
    /// before it. This goes right after [`take_chunk`](Self::take_chunk). The caller restates the
    /// pipelines, clock samples and labels that it needs.
    pub fn start_segment(&mut self, device: &Device) {
        self.records.device(device);
        self.forget_shapes(RecordKind::ForgetShapes);
        self.starts_segment = true;
    }

    /// The shape with this content hash, if the reader still has it.
    pub fn known_shape(&self, hash: u128) -> Option<ShapeId> {
        self.shapes.get(&hash).copied()
    }

    /// For a hash that is not [known](Self::known_shape). The id lasts until the end of the current
    /// submission.
    pub fn define_shape(&mut self, hash: u128, shape: &Shape) -> ShapeId {
        let id = ShapeId(self.shapes.len() as u32);
        self.shapes.insert(hash, id);
        self.shapes_weight += shape.weight();
        self.records.record(RecordKind::Shape, |out| {
            out.number(self.device);
            shape::encode(out, shape);
        });
        id
    }

    /// Sets the width of the ticks of the next submissions, which is that of their queue.
    pub fn set_tick_width(&mut self, width: TickWidth) {
        self.width = width;
    }

    /// Starts an execution. Its ticks follow, with each secondary's execution at its place among
    /// them.
    pub fn measured_execution(&mut self, shape: ShapeId, counters: &[u64]) {
        self.items.number(FIRST_SHAPE + u64::from(shape.0));
        self.items.number(Reason::encode(None));
        if !counters.is_empty() {
            let latest = &mut self.latest_counters;
            let first = *self.counters_in_chunk.entry(shape).or_insert_with(|| {
                latest.resize(latest.len() + counters.len(), 0);
                latest.len() - counters.len()
            });
            counters::encode(
                &mut self.items,
                counters,
                &mut latest[first..][..counters.len()],
            );
        }
    }

    /// Starts an execution that has no ticks and no counters. Its secondaries' executions follow.
    pub fn unmeasured_execution(&mut self, shape: ShapeId, reason: Reason) {
        self.items.number(FIRST_SHAPE + u64::from(shape.0));
        self.items.number(reason as u8);
    }

    /// A timestamp before command buffers that have none of their own.
    pub fn open_bracket(&mut self, tick: Option<u64>) {
        self.items.number(OPEN_BRACKET);
        self.tick(tick);
    }

    pub fn close_bracket(&mut self, tick: Option<u64>) {
        self.items.number(CLOSE_BRACKET);
        self.tick(tick);
    }

    #[inline]
    pub fn tick(&mut self, tick: Option<u64>) {
        let Some(tick) = tick else {
            return self.ticks.number(MISSING_TICK);
        };
        let walk = self.walk.get_or_insert(TickWalk {
            first: tick,
            latest: tick,
            at: 0,
            lowest: 0,
            highest: 0,
            steps_back: false,
        });
        // Only garbage steps this far, and the reader will find that it does not fit the batch's
        // window.
        let step = self
            .width
            .distance(walk.latest, tick)
            .clamp(-1 << 60, 1 << 60);
        walk.latest = tick;
        walk.at = walk.at.saturating_add(step);
        walk.lowest = walk.lowest.min(walk.at);
        walk.highest = walk.highest.max(walk.at);
        walk.steps_back |= step < 0;
        self.ticks.number(zigzag(step) + 1);
    }

    /// Says how many ticks of the current submission are the layer's own.
    pub fn own_time(&mut self, own_time: OwnTime) {
        self.own_time = Some(own_time);
    }

    /// Returns what the reader's clock will be told of this submission.
    pub fn finish_submission(&mut self, batch: Batch) -> Option<Window> {
        let range = self.walk.take().map(|walk| TickRange {
            lowest: self.width.wrap(walk.first.wrapping_add_signed(walk.lowest)),
            length: walk.highest.abs_diff(walk.lowest),
            first: walk.lowest.unsigned_abs(),
            steps_back: walk.steps_back,
        });
        self.submissions += 1;
        self.first.get_or_insert((batch.frame, batch.submitted_ns));
        self.last_frame = self.last_frame.max(Some(batch.frame));
        let record = SubmissionRecord {
            device: self.device,
            range,
            batch,
            items: &self.items,
            ticks: &self.ticks,
            own_time: self.own_time.take(),
        };
        self.records
            .record(RecordKind::Submission, |out| record.encode(out));
        let window = record.window(self.width);
        self.items.clear();
        self.ticks.clear();
        if self.shapes_weight > limits::SHAPE_TABLE_WEIGHT
            || self.shapes.len() > limits::SHAPE_TABLE_ENTRIES
        {
            self.forget_shapes(RecordKind::ForgetShapes);
        }
        window
    }

    pub fn clock_sample(&mut self, sample: Sample) {
        self.records.record(RecordKind::ClockSample, |out| {
            host::encode_sample(out, self.device, sample)
        });
    }

    /// The capture holds no more of this device. The reader ends its open labels and frees its
    /// shapes.
    pub fn end_device(&mut self) {
        self.forget_shapes(RecordKind::DeviceEnd);
    }

    /// In the chunk that has not been taken yet.
    pub fn submissions(&self) -> u64 {
        self.submissions
    }

    /// The chunk should hold a clock sample taken after its last tick, or the reader has to
    /// extrapolate.
    pub fn take_chunk(&mut self) -> Chunk {
        self.forget_counters();
        let device = self.device;
        let role = if std::mem::take(&mut self.starts_segment) {
            Role::StartsSegment { device }
        } else {
            Role::ContinuesSegment { device }
        };
        Chunk {
            submissions: std::mem::take(&mut self.submissions),
            first: self.first.take(),
            last_frame: self.last_frame.take(),
            role,
            ..self.records.take_chunk()
        }
    }

    fn forget_counters(&mut self) {
        self.counters_in_chunk.clear();
        self.latest_counters.clear();
    }

    fn forget_shapes(&mut self, kind: RecordKind) {
        self.records.record(kind, |out| out.number(self.device));
        self.shapes.clear();
        self.shapes_weight = 0;
        self.forget_counters();
    }
}
