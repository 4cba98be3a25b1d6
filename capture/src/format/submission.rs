//! The submission record.

use super::wire::{Cursor, Put, unzigzag};
use super::{Malformed, limits};
use crate::clock::{TickWidth, Window};
use crate::model::{Batch, OwnTime, QueueLabel, SemaphoreUse};

/// Tags in the column of items. Any higher number is an execution of shape `tag - FIRST_SHAPE`.
pub const OPEN_BRACKET: u64 = 0;
pub const CLOSE_BRACKET: u64 = 1;
pub const FIRST_SHAPE: u64 = 2;

/// In the column of ticks. Any other number is one more than the zigzagged step from the tick
/// before.
pub const MISSING_TICK: u64 = 0;

/// The layer's own time is stored in parts of a tick, since a query may cost less than one.
const PARTS_OF_A_TICK: f64 = 16.0;

const MOST_SEMAPHORES: usize = 1 << 16;

/// The range of a submission's ticks, which lets the reader place it before decoding them.
#[derive(Clone, Copy, Debug)]
pub struct TickRange {
    pub lowest: u64,
    pub length: u64,
    /// From the lowest tick to the first, where the steps start.
    pub first: u64,
    pub steps_back: bool,
}

pub struct SubmissionRecord<'a> {
    pub device: u32,
    pub range: Option<TickRange>,
    pub batch: Batch,
    /// Brackets and executions with their counters, each secondary after the buffer that runs it.
    pub items: &'a [u8],
    /// In the order in which the GPU wrote them.
    pub ticks: &'a [u8],
    /// Since format 1.1, this may follow the ticks.
    pub own_time: Option<OwnTime>,
}

impl<'a> SubmissionRecord<'a> {
    /// Whether every tick is zero, which is what results look like that never arrived. Format 1.0
    /// stored those as they came.
    pub fn is_blank(&self) -> bool {
        self.range
            .is_some_and(|range| range.lowest == 0 && range.length == 0)
    }

    /// The number of ticks from each of its timestamps to the next, as far as they can be read.
    pub fn tick_differences(&self) -> impl Iterator<Item = u64> {
        let mut ticks = Cursor(self.ticks);
        let codes = std::iter::from_fn(move || ticks.number().ok());
        codes
            .filter(|&code| code != MISSING_TICK)
            .map(|code| unzigzag(code - 1).unsigned_abs())
    }

    pub fn has_window(&self) -> bool {
        self.range.is_some() && !self.is_blank()
    }

    /// `width` is that of the ticks of its queue.
    pub fn window(&self, width: TickWidth) -> Option<Window> {
        self.range.filter(|_| !self.is_blank()).map(|range| Window {
            first_tick: range.lowest,
            ticks: range.length,
            width,
            steps_back: range.steps_back,
            submitted_ns: self.batch.submitted_ns,
            seen_ns: self.batch.seen_ns,
        })
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        let batch = &self.batch;
        out.number(self.device);
        out.number(batch.queue);
        out.number(batch.thread);
        out.number(batch.frame);
        out.number(batch.call);
        out.difference(batch.submitted_ns, 0);
        out.difference(batch.seen_ns, batch.submitted_ns);
        out.list(self.range.as_slice(), |out, range| {
            for n in [
                range.lowest,
                range.length,
                range.first,
                range.steps_back.into(),
            ] {
                out.number(n);
            }
        });
        out.list(&batch.queue_labels, |out, label| {
            out.number(label.serial);
            out.bytes(label.name.as_bytes());
        });
        out.list(batch.inherited_labels.as_slice(), |out, names| {
            out.list(names, |out, name| out.bytes(name.as_bytes()))
        });
        for semaphores in [&batch.waits, &batch.signals] {
            out.list(
                &semaphores[..semaphores.len().min(MOST_SEMAPHORES)],
                |out, used| {
                    out.number(used.semaphore);
                    out.list(used.value.as_slice(), |out, &value| out.number(value));
                },
            );
        }
        out.bytes(self.items);
        out.bytes(self.ticks);
        for ticks in self.own_time.iter().flat_map(|own| own.to_array()) {
            out.number((ticks * PARTS_OF_A_TICK).round() as u64);
        }
    }

    pub fn decode(mut input: Cursor<'a>) -> Result<Self, Malformed> {
        let device = input.narrow()?;
        let queue = input.narrow()?;
        let thread = input.narrow()?;
        let frame = input.number()?;
        let call = input.number()?;
        let submitted_ns = input.time(0)?;
        let seen_ns = input.time(submitted_ns)?.max(submitted_ns);
        let range = optional(&mut input, |input| {
            let lowest = input.number()?;
            let length = input.number()?;
            let first = input.number()?;
            Ok(TickRange {
                lowest,
                length,
                first,
                steps_back: input.number()? != 0,
            })
        })?;
        let queue_labels = input.list(limits::LABEL_DEPTH, |input| {
            Ok(QueueLabel {
                serial: input.number()?,
                name: input.text()?,
            })
        })?;
        let inherited_labels = optional(&mut input, |input| {
            input.list(limits::LABEL_DEPTH, Cursor::text)
        })?;
        let mut semaphores = || {
            input.list(MOST_SEMAPHORES, |input| {
                Ok(SemaphoreUse {
                    semaphore: input.number()?,
                    value: optional(input, Cursor::number)?,
                })
            })
        };
        let waits = semaphores()?;
        let signals = semaphores()?;
        let batch = Batch {
            queue,
            frame,
            call,
            thread,
            submitted_ns,
            seen_ns,
            queue_labels,
            inherited_labels,
            waits,
            signals,
        };
        let items = input.bytes()?;
        let ticks = input.bytes()?;
        let mut own_time = None;
        if !input.is_empty() {
            let mut values = [0.0; 6];
            for ticks in &mut values {
                *ticks = input.number()? as f64 / PARTS_OF_A_TICK;
            }
            own_time = Some(OwnTime::from_array(values));
        }
        Ok(Self {
            device,
            range,
            batch,
            items,
            ticks,
            own_time,
        })
    }
}

/// A list of no item or one.
fn optional<'a, T>(
    input: &mut Cursor<'a>,
    item: impl FnOnce(&mut Cursor<'a>) -> Result<T, Malformed>,
) -> Result<Option<T>, Malformed> {
    (input.number()? != 0).then(|| item(input)).transpose()
}
