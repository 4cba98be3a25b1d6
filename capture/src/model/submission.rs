//! One batch of a queue submit, and the spans that the reader makes of it.

use super::{Category, CounterSet, Detail, Reason, Statistics};
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::Arc;

/// What is known of a batch apart from its command buffers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    /// An index into the device's `queues`.
    pub queue: u32,
    pub frame: u64,
    /// Counts the process's submit calls, from 1. The batches of one call share it.
    pub call: u64,
    pub thread: u32,
    /// Just before the driver got it.
    pub submitted_ns: u64,
    /// Just after the layer saw that it had finished.
    pub seen_ns: u64,
    /// The queue's own debug labels that are open, outermost first.
    pub queue_labels: Vec<QueueLabel>,
    /// If the capture lacks the queue's previous batch: the command-buffer labels that are open,
    /// outermost first.
    pub inherited_labels: Option<Vec<Arc<str>>>,
    /// The semaphores that it waits for and signals.
    pub waits: Vec<SemaphoreUse>,
    pub signals: Vec<SemaphoreUse>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QueueLabel {
    /// Tells one label from the next of the same name.
    pub serial: u64,
    pub name: Arc<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SemaphoreUse {
    /// Counts the device's semaphores, from 1.
    pub semaphore: u64,
    /// The value of a timeline semaphore.
    pub value: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interval {
    pub start_ns: u64,
    pub end_ns: u64,
}

impl Interval {
    #[inline]
    pub fn duration_ns(self) -> u64 {
        self.end_ns - self.start_ns
    }

    /// The part that lies in both, if it has any length.
    #[inline]
    pub fn overlap(self, other: Self) -> Option<Self> {
        let both = Self {
            start_ns: self.start_ns.max(other.start_ns),
            end_ns: self.end_ns.min(other.end_ns),
        };
        (both.start_ns < both.end_ns).then_some(both)
    }

    /// The shortest interval that holds both.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self {
            start_ns: self.start_ns.min(other.start_ns),
            end_ns: self.end_ns.max(other.end_ns),
        }
    }
}

/// Spans in one lane of a queue always nest. Those that cross the edge of another are moved to a
/// lane of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Lane {
    Main,
    /// Render passes that are suspended in one command buffer and resumed in another.
    Passes,
    /// Labels that cross the edge of a pass or a command buffer, by depth.
    Labels(u8),
    /// The queue's own labels, by depth.
    QueueLabels(u8),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SpanName {
    /// An index into the process's `commands`.
    Command(u16),
    /// Text from the profiled program.
    Given(Arc<str>),
    /// Only labels outlast a batch, so no bookmark holds this.
    #[serde(skip)]
    Fixed(#[serde(skip)] &'static str),
}

/// One execution of a command, a pass, a label or a command buffer.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub category: Category,
    pub name: SpanName,
    pub lane: Lane,
    pub time: Result<Interval, Reason>,
    /// No timestamp was legal at one of its edges, so it runs between the nearest ones inside it.
    pub inexact: bool,
    /// How many commands it stands for; 0 for a scope.
    pub count: u32,
    /// How many draws those hold, where one of them is a multi-draw. Otherwise `count`.
    pub held: u32,
    pub pipeline: u32,
    pub arguments: [u32; 3],
    /// Why a draw or a dispatch has no statistics.
    pub uncounted: Option<Reason>,
    pub detail: Detail,
    /// How many of the spans that follow it came about while it was open. Those in the main lane
    /// lie inside it.
    pub inner: u32,
    pub(crate) counters: CounterSet,
    pub(crate) first_counter: u32,
}

/// What one query costs at one kind of place, judged by queries around nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QueryCost {
    pub timestamp: f64,
    pub statistics: f64,
}

/// How much of a batch's GPU time is the layer's own queries. A writer gives it in ticks, and the
/// reader in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct OwnTime {
    pub total: f64,
    /// The part that is spent on passes, labels and command buffers, and so would remain if no
    /// command were timed.
    pub of_scopes: f64,
    pub outside_pass: QueryCost,
    pub inside_pass: QueryCost,
}

impl OwnTime {
    pub(crate) fn to_array(self) -> [f64; 6] {
        let Self {
            total,
            of_scopes,
            outside_pass: outside,
            inside_pass: inside,
        } = self;
        [
            total,
            of_scopes,
            outside.timestamp,
            outside.statistics,
            inside.timestamp,
            inside.statistics,
        ]
    }

    pub(crate) fn from_array(values: [f64; 6]) -> Self {
        let cost = |at: usize| QueryCost {
            timestamp: values[at],
            statistics: values[at + 1],
        };
        Self {
            total: values[0],
            of_scopes: values[1],
            outside_pass: cost(2),
            inside_pass: cost(4),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Submission {
    pub device: u32,
    pub batch: Batch,
    /// Format 1.0 lacks this, and so does a batch without timestamps.
    pub own_time: Option<OwnTime>,
    /// Enclosing spans come before those inside them. A span outside the main lane comes with the
    /// batch that ends it.
    pub spans: Vec<Span>,
    /// There is one for each span outside the main lane, in their order.
    pub crossings: Vec<Crossing>,
    /// The passes and labels outside the main lane that are open during some of it, with the outermost
    /// first. They include those that end in a later batch.
    pub enclosures: Vec<Enclosure>,
    pub inserted_labels: Vec<InsertedLabel>,
    /// Some label is still open after it, and so comes with a later batch.
    pub leaves_labels_open: bool,
    pub(crate) counters: Vec<u64>,
}

/// More about a pass or a label that crosses the edge of another scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Crossing {
    /// This much of its time lies between command buffers, and so is no work of its own.
    pub idle_ns: u64,
    /// The capture does not hold its end. If it has a time, that ends where the capture does.
    pub is_unclosed: bool,
}

/// What a pass or a label outside the main lane holds of one batch.
#[derive(Clone, Debug, PartialEq)]
pub struct Enclosure {
    pub category: Category,
    pub name: SpanName,
    pub detail: Detail,
    /// The indices of the spans that began while it was open.
    pub spans: Range<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InsertedLabel {
    pub name: Arc<str>,
    /// This is the time of the nearest timestamp before it in its command buffer, or else of the
    /// first one there.
    pub time_ns: Option<u64>,
}

impl Submission {
    /// A scope has the sums of its draws and dispatches, provided that all of them have statistics.
    #[inline]
    pub fn statistics(&self, span: &Span) -> Option<Statistics<'_>> {
        let values = &self.counters[span.first_counter as usize..][..span.counters.len()];
        (!values.is_empty()).then_some(Statistics {
            set: span.counters,
            values,
        })
    }

    /// How much of a timed command's duration its own queries account for. It may exceed a short
    /// duration.
    #[inline]
    pub fn own_ns_in(&self, command: &Span) -> f64 {
        let Some(own) = &self.own_time else {
            return 0.0;
        };
        let cost = if command.category == Category::Draw {
            own.inside_pass
        } else {
            own.outside_pass
        };
        cost.timestamp
            + if command.counters.is_empty() {
                0.0
            } else {
                cost.statistics
            }
    }

    /// The times during which its command buffers ran: in order, and never overlapping.
    pub fn busy_intervals(&self) -> impl Iterator<Item = Interval> + '_ {
        let mut covered_until = 0;
        let mut next = 0;
        std::iter::from_fn(move || {
            loop {
                let span = self.spans.get(next)?;
                next += 1;
                let time = span
                    .time
                    .ok()
                    .filter(|_| span.category == Category::CommandBuffer);
                let Some(time) = time else { continue };
                next += span.inner as usize;
                let is_outermost = time.start_ns >= covered_until;
                covered_until = covered_until.max(time.end_ns);
                if is_outermost {
                    return Some(time);
                }
            }
        })
    }
}
