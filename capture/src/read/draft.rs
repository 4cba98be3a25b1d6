//! A submission whose shapes have been looked up, and whose spans are still to be made.
//!
//! Nothing more is needed of the reader then, so any thread may finish a draft. Finishing cannot fail: a timestamp that
//! does not decode is unavailable, like those after it.

use super::scopes::{Scope, Scopes};
use super::shapes::ShapeTable;
use crate::clock::Placement;
use crate::format::submission::{
    CLOSE_BRACKET, FIRST_SHAPE, MISSING_TICK, OPEN_BRACKET, SubmissionRecord,
};
use crate::format::wire::{Cursor, unzigzag};
use crate::format::{Malformed, limits};
use crate::model::{Op, OwnTime, Reason, Shape, Span, SpanName, Submission};
use std::sync::Arc;

#[derive(Default)]
pub struct Draft {
    /// Until it is finished, this has the spans of an earlier one.
    pub submission: Submission,
    /// Each secondary comes after the command buffer that runs it.
    items: Vec<Item>,
    ticks: Vec<u8>,
    /// These two count from its lowest tick.
    first_tick: u64,
    highest_tick: u64,
    placement: Option<Placement>,
    is_blank: bool,
    ops: usize,
    may_leave_labels_open: bool,
    /// The latest time on its queue before it, for as long as it is put off.
    put_off_after_ns: Option<u64>,
}

enum Item {
    OpenBracket,
    CloseBracket,
    Execution(Execution),
}

struct Execution {
    shape: Arc<Shape>,
    unmeasured: Option<Reason>,
    /// This is where its counters begin among the submission's.
    first_counter: usize,
}

impl Draft {
    /// Overwrites it. `chunk` is the offset of the record's chunk.
    pub fn read(
        &mut self,
        record: SubmissionRecord<'_>,
        placement: Option<Placement>,
        shapes: &mut ShapeTable,
        chunk: u64,
    ) -> Result<(), Malformed> {
        (self.first_tick, self.highest_tick) =
            (record.range).map_or((0, 0), |range| (range.first, range.length));
        self.placement = placement;
        self.is_blank = record.is_blank();
        self.ticks.clear();
        self.ticks.extend_from_slice(record.ticks);
        self.items.clear();
        self.ops = 0;
        self.may_leave_labels_open =
            !record.batch.queue_labels.is_empty() || record.batch.inherited_labels.is_some();

        let out = &mut self.submission;
        out.own_time = record.own_time.zip(placement).map(|(in_ticks, placement)| {
            OwnTime::from_array(
                in_ticks
                    .to_array()
                    .map(|ticks| ticks * placement.ns_per_tick),
            )
        });
        out.device = record.device;
        out.batch = record.batch;
        out.counters.clear();

        let mut reader = ItemReader {
            draft: self,
            shapes,
            chunk,
            items: Cursor(record.items),
            ticks_needed: 0,
        };
        reader.all()?;
        match reader.ticks_needed <= Cursor(record.ticks).numbers_left() {
            true => Ok(()),
            false => Err(Malformed("a submission has too few timestamps")),
        }
    }

    /// Makes its spans at once if they depend on the labels of its queue, or if later ones may. Otherwise that is
    /// left to [`finish`](Self::finish), and the queue moves on to its end.
    pub fn join_queue(&mut self, queue: &mut Scopes) {
        if self.may_leave_labels_open || queue.has_open_scopes() {
            self.put_off_after_ns = None;
            self.make_spans(queue);
        } else {
            // The record's range ends at its highest timestamp, so a walk would leave the queue there too.
            let end_ns = self.placement.map_or(0, |it| it.time_ns(self.highest_tick));
            self.put_off_after_ns = Some(queue.latest_ns());
            queue.restart_at(end_ns.max(queue.latest_ns()));
        }
    }

    /// `spare` only lends its buffers.
    pub fn finish(&mut self, spare: &mut Scopes) -> &Submission {
        if let Some(latest_ns) = self.put_off_after_ns.take() {
            spare.restart_at(latest_ns);
            self.make_spans(spare);
        }
        &self.submission
    }

    /// It has about that many, or takes as much memory as they would.
    pub fn size_in_spans(&self) -> usize {
        let batch = &self.submission.batch;
        let bytes = self.ticks.len() + size_of_val(&*batch.waits) + size_of_val(&*batch.signals);
        let enclosures = match self.put_off_after_ns {
            Some(_) => 0,
            None => self.submission.enclosures.len(),
        };
        self.ops + enclosures + bytes / size_of::<Span>()
    }

    /// Its buffers have held a far larger submission than its latest.
    pub fn is_oversized(&self) -> bool {
        let room = self.submission.spans.capacity() + self.ticks.capacity() / size_of::<Span>();
        room > 4 * self.ops.max(16)
    }

    fn make_spans(&mut self, scopes: &mut Scopes) {
        let out = &mut self.submission;
        out.spans.clear();
        out.crossings.clear();
        out.enclosures.clear();
        out.inserted_labels.clear();
        scopes.begin_batch(out);
        Walk {
            items: self.items.iter(),
            ticks: Cursor(&self.ticks),
            position: self.first_tick,
            highest_tick: self.highest_tick,
            placement: self.placement,
            is_blank: self.is_blank,
            scopes,
            out,
        }
        .all();
        scopes.end_batch(out);
        // This may free a shape that the reader has forgotten, which would otherwise take its time.
        self.items.clear();
    }
}

struct ItemReader<'a> {
    draft: &'a mut Draft,
    shapes: &'a mut ShapeTable,
    chunk: u64,
    items: Cursor<'a>,
    ticks_needed: usize,
}

impl ItemReader<'_> {
    fn all(&mut self) -> Result<(), Malformed> {
        while !self.items.is_empty() {
            match self.items.number()? {
                OPEN_BRACKET => self.add(Item::OpenBracket, 1, 1)?,
                CLOSE_BRACKET => self.add(Item::CloseBracket, 1, 1)?,
                tag => self.execution(tag, 0)?,
            }
        }
        Ok(())
    }

    fn execution(&mut self, tag: u64, depth: usize) -> Result<(), Malformed> {
        let id = usize::try_from(tag.wrapping_sub(FIRST_SHAPE)).unwrap_or(usize::MAX);
        let entry = self.shapes.use_in(self.chunk, id)?;
        if depth > limits::NESTING {
            return Err(Malformed("command buffers nest too deeply"));
        }
        let counters = &mut self.draft.submission.counters;
        let execution = Execution {
            shape: entry.shape.clone(),
            unmeasured: Reason::decode(self.items.narrow()?),
            first_counter: counters.len(),
        };
        let outline = entry.outline;
        let mut ticks = 0;
        if execution.unmeasured.is_none() {
            counters.extend_from_slice(entry.read_counters(&mut self.items)?);
            ticks = outline.ticks;
        }
        self.draft.may_leave_labels_open |= outline.leaves_labels_open;
        let ops = execution.shape.ops.len() + 1;
        self.add(Item::Execution(execution), ops, ticks)?;
        for _ in 0..outline.secondaries {
            let tag = self.items.number()?;
            self.execution(tag, depth + 1)?;
        }
        Ok(())
    }

    fn add(&mut self, item: Item, ops: usize, ticks: usize) -> Result<(), Malformed> {
        self.draft.items.push(item);
        self.draft.ops += ops;
        self.ticks_needed += ticks;
        match self.draft.ops <= limits::OPS_PER_SUBMISSION {
            true => Ok(()),
            false => Err(Malformed("a submission has too many commands")),
        }
    }
}

/// Joins the ticks and the counters to the shapes.
struct Walk<'a> {
    items: std::slice::Iter<'a, Item>,
    ticks: Cursor<'a>,
    /// The latest tick, counted from the submission's lowest.
    position: u64,
    highest_tick: u64,
    placement: Option<Placement>,
    is_blank: bool,
    scopes: &'a mut Scopes,
    out: &'a mut Submission,
}

impl Walk<'_> {
    fn all(&mut self) {
        while let Some(item) = self.items.next() {
            match item {
                Item::OpenBracket => {
                    self.stamp(None);
                    self.open_bracket("Command buffers");
                }
                Item::CloseBracket => {
                    self.stamp(None);
                    self.scopes.close(Scope::Bracket, self.out);
                }
                Item::Execution(execution) => self.execution(execution, "Command buffer"),
            }
        }
    }

    fn execution(&mut self, execution: &Execution, name: &'static str) {
        let unmeasured = execution.unmeasured;
        let uncounted = unmeasured.or(self.is_blank.then_some(Reason::Unavailable));
        let mut next_counter = execution.first_counter;
        let first_span = self.out.spans.len();
        let first_label = self.out.inserted_labels.len();
        self.scopes.begin_buffer(name, self.out);
        for op in &execution.shape.ops {
            match op {
                Op::Command(command) => {
                    let end = match command.untimed {
                        Some(reason) => Err(reason),
                        None => self.tick(unmeasured),
                    };
                    self.scopes.command(
                        command,
                        end,
                        uncounted.map_or(Ok(next_counter), Err),
                        self.out,
                    );
                    next_counter += command.counters.len();
                }
                Op::Stamp => self.stamp(unmeasured),
                Op::BeginLabel(name) => self.scopes.begin_label(name, self.out),
                Op::EndLabel => self.scopes.close(Scope::Label, self.out),
                Op::InsertLabel(name) => self.scopes.insert_label(name, self.out),
                Op::BeginPass { name, detail } => self.scopes.begin_pass(name, detail, self.out),
                Op::SuspendPass => self.scopes.set_suspended(true),
                Op::ResumePass => self.scopes.set_suspended(false),
                Op::EndPass => self.scopes.close(Scope::Pass, self.out),
                Op::Execute => match self.items.next() {
                    Some(Item::Execution(secondary)) => {
                        self.execution(secondary, "Secondary command buffer")
                    }
                    _ => unreachable!("an execution was read for each of a shape's secondaries"),
                },
                Op::BeginSecondaries => self.open_bracket("Secondary command buffers"),
                Op::EndSecondaries => self.scopes.close(Scope::Bracket, self.out),
            }
        }
        self.scopes.end_buffer(self.out);
        for label in self.out.inserted_labels[first_label..].iter_mut() {
            let buffer = self.out.spans.get(first_span).and_then(|it| it.time.ok());
            label.time_ns = label.time_ns.or(buffer.map(|time| time.start_ns));
        }
    }

    fn open_bracket(&mut self, name: &'static str) {
        self.scopes
            .open(Scope::Bracket, SpanName::Fixed(name), None, self.out);
    }

    #[inline(always)]
    fn stamp(&mut self, unmeasured: Option<Reason>) {
        let time = self.tick(unmeasured);
        self.scopes.stamp(time);
    }

    /// The host time of the next timestamp, or why it has none.
    #[inline(always)]
    fn tick(&mut self, unmeasured: Option<Reason>) -> Result<u64, Reason> {
        if let Some(reason) = unmeasured {
            return Err(reason);
        }
        let code = self.ticks.number().unwrap_or(MISSING_TICK);
        if code == MISSING_TICK || self.is_blank {
            return Err(Reason::Unavailable);
        }
        self.position = self.position.wrapping_add_signed(unzigzag(code - 1));
        self.placement
            .map(|placement| placement.time_ns(self.position.min(self.highest_tick)))
            .ok_or(Reason::ClockJump)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Batch;

    /// A parcel would otherwise take thousands of them.
    #[test]
    fn ticks_that_no_command_uses_count_towards_its_size() {
        let record = SubmissionRecord {
            device: 0,
            range: None,
            batch: Batch::default(),
            items: &[],
            ticks: &vec![0; 1000 * size_of::<Span>()],
            own_time: None,
        };
        let mut draft = Draft::default();
        draft
            .read(record, None, &mut ShapeTable::default(), 0)
            .unwrap();
        assert_eq!((draft.size_in_spans(), draft.is_oversized()), (1000, true));
    }
}
