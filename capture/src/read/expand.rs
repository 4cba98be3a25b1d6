//! Joins a submission's ticks and counters to its shapes.

use super::scopes::{Scope, Scopes};
use super::shapes::ShapeTable;
use crate::clock::Placement;
use crate::format::submission::{
    CLOSE_BRACKET, FIRST_SHAPE, MISSING_TICK, OPEN_BRACKET, SubmissionRecord,
};
use crate::format::wire::{Cursor, unzigzag};
use crate::format::{Malformed, limits};
use crate::model::{Batch, Op, OwnTime, Reason, SpanName, Submission};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct DeviceReader {
    pub shapes: ShapeTable,
    pub queues: BTreeMap<u32, QueueReader>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct QueueReader {
    scopes: Scopes,
    latest_frame: u64,
}

impl DeviceReader {
    /// Overwrites `out`.
    pub fn expand(
        &mut self,
        record: SubmissionRecord<'_>,
        mut placement: Option<Placement>,
        chunk: u64,
        out: &mut Submission,
    ) -> Result<(), Malformed> {
        let queue = self.queues.entry(record.batch.queue).or_default();
        queue.latest_frame = record.batch.frame;
        let (position, length) = record
            .range
            .map_or((0, 0), |range| (range.first, range.length));
        if let Some(placement) = &mut placement {
            // A queue's batches run in order. Where the clock's error makes two overlap, moving the
            // later one keeps its durations true, which clamping its stamps would not.
            let room = record
                .batch
                .seen_ns
                .saturating_sub(placement.time_ns(length))
                .min(placement.error_ns);
            placement.start_ns += queue
                .scopes
                .latest_ns()
                .saturating_sub(placement.start_ns)
                .min(room);
        }
        let is_blank = record.is_blank();
        out.own_time = record.own_time.zip(placement).map(|(in_ticks, placement)| {
            OwnTime::from_array(
                in_ticks
                    .to_array()
                    .map(|ticks| ticks * placement.ns_per_tick),
            )
        });
        out.device = record.device;
        out.batch = record.batch;
        out.spans.clear();
        out.counters.clear();
        out.crossings.clear();
        out.enclosures.clear();
        out.inserted_labels.clear();

        queue.scopes.begin_batch(out);
        let mut walk = Walk {
            shapes: &mut self.shapes,
            chunk,
            items: Cursor(record.items),
            ticks: Cursor(record.ticks),
            position,
            length,
            placement,
            is_blank,
            ops_left: limits::OPS_PER_SUBMISSION,
            scopes: &mut queue.scopes,
            out,
        };
        let walked = walk.items();
        queue.scopes.end_batch(out);
        walked
    }

    pub fn end(self, device: u32, mut open_labels: impl FnMut(&Submission)) {
        for (index, mut queue) in self.queues {
            let batch = Batch {
                queue: index,
                frame: queue.latest_frame,
                ..Batch::default()
            };
            let mut out = Submission {
                device,
                batch,
                ..Submission::default()
            };
            queue.scopes.close_all(&mut out);
            if !out.spans.is_empty() {
                open_labels(&out);
            }
        }
    }
}

struct Walk<'a> {
    shapes: &'a mut ShapeTable,
    chunk: u64,
    items: Cursor<'a>,
    ticks: Cursor<'a>,
    /// The latest tick, counted from the submission's lowest.
    position: u64,
    length: u64,
    placement: Option<Placement>,
    is_blank: bool,
    ops_left: usize,
    scopes: &'a mut Scopes,
    out: &'a mut Submission,
}

impl Walk<'_> {
    fn items(&mut self) -> Result<(), Malformed> {
        while !self.items.is_empty() {
            match self.items.number()? {
                OPEN_BRACKET => {
                    self.spend(1)?;
                    let time = self.tick(None)?;
                    self.scopes.stamp(time);
                    self.scopes.open(
                        Scope::Bracket,
                        SpanName::Fixed("Command buffers"),
                        None,
                        self.out,
                    );
                }
                CLOSE_BRACKET => {
                    let time = self.tick(None)?;
                    self.scopes.stamp(time);
                    self.scopes.close(Scope::Bracket, self.out);
                }
                tag => self.execution(tag, 0)?,
            }
        }
        Ok(())
    }

    fn execution(&mut self, tag: u64, depth: usize) -> Result<(), Malformed> {
        let id = usize::try_from(tag.wrapping_sub(FIRST_SHAPE)).unwrap_or(usize::MAX);
        let entry = self.shapes.use_in(self.chunk, id)?;
        let shape = entry.shape.clone();
        if depth > limits::NESTING {
            return Err(Malformed("command buffers nest too deeply"));
        }
        let unmeasured = Reason::decode(self.items.narrow()?);
        let mut next_counter = self.out.counters.len();
        if unmeasured.is_none() {
            self.out
                .counters
                .extend_from_slice(entry.read_counters(&mut self.items)?);
        }
        let uncounted = unmeasured.or(self.is_blank.then_some(Reason::Unavailable));
        self.spend(shape.ops.len() + 1)?;

        let first_span = self.out.spans.len();
        let first_label = self.out.inserted_labels.len();
        self.scopes.begin_buffer(
            if depth == 0 {
                "Command buffer"
            } else {
                "Secondary command buffer"
            },
            self.out,
        );
        for op in &shape.ops {
            match op {
                Op::Command(command) => {
                    let end = match command.untimed {
                        Some(reason) => Err(reason),
                        None => self.tick(unmeasured)?,
                    };
                    self.scopes.command(
                        command,
                        end,
                        uncounted.map_or(Ok(next_counter), Err),
                        self.out,
                    );
                    next_counter += command.counters.len();
                }
                Op::Stamp => {
                    let time = self.tick(unmeasured)?;
                    self.scopes.stamp(time);
                }
                Op::BeginLabel(name) => self.scopes.begin_label(name, self.out),
                Op::EndLabel => self.scopes.close(Scope::Label, self.out),
                Op::InsertLabel(name) => self.scopes.insert_label(name, self.out),
                Op::BeginPass { name, detail } => self.scopes.begin_pass(name, detail, self.out),
                Op::SuspendPass => self.scopes.set_suspended(true),
                Op::ResumePass => self.scopes.set_suspended(false),
                Op::EndPass => self.scopes.close(Scope::Pass, self.out),
                Op::Execute => {
                    let tag = self.items.number()?;
                    self.execution(tag, depth + 1)?;
                }
                Op::BeginSecondaries => {
                    self.scopes.open(
                        Scope::Bracket,
                        SpanName::Fixed("Secondary command buffers"),
                        None,
                        self.out,
                    );
                }
                Op::EndSecondaries => self.scopes.close(Scope::Bracket, self.out),
            }
        }
        self.scopes.end_buffer(self.out);
        for label in self.out.inserted_labels[first_label..].iter_mut() {
            let buffer = self.out.spans.get(first_span).and_then(|it| it.time.ok());
            label.time_ns = label.time_ns.or(buffer.map(|time| time.start_ns));
        }
        Ok(())
    }

    fn spend(&mut self, ops: usize) -> Result<(), Malformed> {
        self.ops_left = self
            .ops_left
            .checked_sub(ops)
            .ok_or(Malformed("a submission has too many commands"))?;
        Ok(())
    }

    /// The host time of the next timestamp, or why it has none.
    #[inline(always)]
    fn tick(&mut self, unmeasured: Option<Reason>) -> Result<Result<u64, Reason>, Malformed> {
        if let Some(reason) = unmeasured {
            return Ok(Err(reason));
        }
        let code = self.ticks.number()?;
        if code == MISSING_TICK || self.is_blank {
            return Ok(Err(Reason::Unavailable));
        }
        self.position = self.position.wrapping_add_signed(unzigzag(code - 1));
        Ok(self
            .placement
            .map(|placement| placement.time_ns(self.position.min(self.length)))
            .ok_or(Reason::ClockJump))
    }
}
