//! One batch of a queue submit, and the spans that the reader makes of it.

use super::{Category, CounterSet, Detail, Reason, Statistics};
use serde::{Deserialize, Serialize};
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
    /// If the capture lacks the queue's previous batch: the command-buffer labels that are open, outermost first.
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
        let both = Self { start_ns: self.start_ns.max(other.start_ns), end_ns: self.end_ns.min(other.end_ns) };
        (both.start_ns < both.end_ns).then_some(both)
    }

    /// The shortest interval that holds both.
    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self { start_ns: self.start_ns.min(other.start_ns), end_ns: self.end_ns.max(other.end_ns) }
    }
}

/// Spans in one lane of a queue always nest. Those that cross the edge of another are moved to a lane of their own.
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
    pub pipeline: u32,
    pub arguments: [u32; 3],
    /// Why a draw or a dispatch has no statistics.
    pub uncounted: Option<Reason>,
    pub detail: Detail,
    /// How many of the spans that follow it came about while it was open. Those in the main lane lie inside it.
    pub inner: u32,
    pub(crate) counters: CounterSet,
    pub(crate) first_counter: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Submission {
    pub device: u32,
    pub batch: Batch,
    /// Enclosing spans come before those inside them. A span outside the main lane comes with the batch that ends it.
    pub spans: Vec<Span>,
    pub(crate) counters: Vec<u64>,
}

impl Submission {
    /// A scope has the sums of its draws and dispatches, provided that all of them have statistics.
    #[inline]
    pub fn statistics(&self, span: &Span) -> Option<Statistics<'_>> {
        let values = &self.counters[span.first_counter as usize..][..span.counters.len()];
        (!values.is_empty()).then_some(Statistics { set: span.counters, values })
    }

    /// The times during which its command buffers ran: in order, and never overlapping.
    pub fn busy_intervals(&self) -> impl Iterator<Item = Interval> + '_ {
        let mut covered_until = 0;
        let buffers = self.spans.iter().filter(|span| span.category == Category::CommandBuffer);
        buffers.filter_map(|span| span.time.ok()).filter(move |time| {
            let outermost = time.start_ns >= covered_until;
            covered_until = covered_until.max(time.end_ns);
            outermost
        })
    }
}
