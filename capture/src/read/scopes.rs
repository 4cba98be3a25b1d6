//! Makes spans of one queue's commands, and of the passes, labels and command buffers around them.
//!
//! Labels belong to the queue, not to a command buffer, so this state lasts from batch to batch. A
//! scope always runs from the first timestamp at or after its start to the last one at or before
//! its end. Where Vulkan allowed no timestamp at an edge it therefore shrinks, and is marked
//! inexact, but it never sticks out of its parent.

use super::sums::ScopeSums;
use crate::format::limits::{LABEL_DEPTH, NESTING};
use crate::model::{
    Category, Command, CounterSet, Crossing, Detail, Enclosure, InsertedLabel, Interval, Lane,
    Reason, Span, SpanName, Statistics, Submission, UNAVAILABLE,
};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::sync::Arc;

/// More than any valid stream opens, so that a damaged one cannot make each step slow.
const MOST_OPEN: usize = 2 * (LABEL_DEPTH + NESTING) + 8;

/// Holds a scope's place among the spans until it closes.
const UNFINISHED: Span = Span {
    category: Category::Label,
    name: SpanName::Fixed(""),
    lane: Lane::Main,
    time: Err(Reason::Unavailable),
    inexact: false,
    count: 0,
    held: 0,
    pipeline: 0,
    arguments: [0; 3],
    uncounted: None,
    detail: None,
    inner: 0,
    counters: CounterSet::EMPTY,
    first_counter: 0,
};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scope {
    Buffer,
    /// Around command buffers that have no timestamps of their own.
    Bracket,
    Pass,
    Label,
    QueueLabel {
        serial: u64,
    },
}

#[derive(Clone, Serialize, Deserialize)]
struct Open {
    scope: Scope,
    name: SpanName,
    /// Only labels outlast a batch, and they have none.
    #[serde(skip)]
    detail: Detail,
    inexact: bool,
    /// Its place among the current batch's spans, while it still belongs to the main lane.
    #[serde(skip)]
    slot: Option<usize>,
    /// How many spans the current batch had when the scope opened.
    #[serde(skip)]
    first_span: usize,
    /// The lane that it moves to if it crosses the edge of another scope.
    own_lane: Lane,
    start_ns: Option<u64>,
    /// The queue's `idle_ns` when the scope opened.
    idle_before_ns: u64,
    is_unclosed: bool,
    contents: Contents,
}

impl Open {
    fn category(&self) -> Category {
        match self.scope {
            Scope::Buffer | Scope::Bracket => Category::CommandBuffer,
            Scope::Pass => Category::Pass,
            Scope::Label | Scope::QueueLabel { .. } => Category::Label,
        }
    }

    /// Returns what it has held of the batch so far.
    fn enclosure(&self, out: &Submission) -> Enclosure {
        Enclosure {
            category: self.category(),
            name: self.name.clone(),
            detail: self.detail.clone(),
            spans: self.first_span..out.spans.len(),
        }
    }
}

/// What has run inside a scope.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Contents {
    any_command: bool,
    first_untimed: Option<Reason>,
    any_uncounted: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Scopes {
    open: Vec<Open>,
    sums: ScopeSums,
    latest_ns: u64,
    /// Nothing has happened on the GPU since the latest timestamp.
    at_stamp: bool,
    /// Something has happened since the latest timestamp that should have had one after it.
    unstamped_work: bool,
    any_awaiting_start: bool,
    suspended: bool,
    /// Not yet added to the open scopes. Adding only when one opens or closes keeps commands cheap
    /// at any depth.
    recent: Contents,
    /// The sum of the gaps between one command buffer and the next so far.
    idle_ns: u64,
    idle_since_ns: Option<u64>,
    #[serde(skip)]
    vacated_slots: Vec<usize>,
}

impl Scopes {
    pub fn latest_ns(&self) -> u64 {
        self.latest_ns
    }

    pub fn has_open_scopes(&self) -> bool {
        !self.open.is_empty()
    }

    /// With no scope open, that time is all that the times of a batch need of those before it.
    pub fn restart_at(&mut self, latest_ns: u64) {
        debug_assert!(!self.has_open_scopes());
        *self = Self {
            latest_ns,
            open: std::mem::take(&mut self.open),
            sums: std::mem::take(&mut self.sums),
            ..Self::default()
        };
    }

    pub fn begin_batch(&mut self, out: &mut Submission) {
        if let Some(inherited) = out.batch.inherited_labels.clone() {
            self.close_labels(out);
            for name in &inherited {
                self.begin_label(name, out);
            }
            for open in self
                .open
                .iter_mut()
                .filter(|open| open.scope == Scope::Label)
            {
                open.inexact = true;
            }
        }
        let labels = std::mem::take(&mut out.batch.queue_labels);
        self.close_queue_labels(
            |serial| labels.iter().all(|label| label.serial != serial),
            out,
        );
        for label in &labels {
            let scope = Scope::QueueLabel {
                serial: label.serial,
            };
            if self.open.iter().all(|open| open.scope != scope) {
                self.open(scope, SpanName::Given(label.name.clone()), None, out);
            }
        }
        out.batch.queue_labels = labels;
    }

    pub fn end_batch(&mut self, out: &mut Submission) {
        self.at_stamp = false;
        self.suspended = false;
        self.vacated_slots
            .extend(self.open.iter_mut().filter_map(|open| open.slot.take()));
        let ends_with_batch = |open: &Open| open.category() != Category::Label;
        while let Some(index) = self.open.iter().rposition(ends_with_batch) {
            self.open.remove(index);
            self.sums.close(index, |_| ());
        }
        out.leaves_labels_open = !self.open.is_empty();
        for open in &mut self.open {
            out.enclosures.push(open.enclosure(out));
            open.first_span = 0;
        }
        out.enclosures
            .sort_by_key(|it| (it.spans.start, Reverse(it.spans.end)));
        if !self.vacated_slots.is_empty() {
            self.vacated_slots.sort_unstable();
            let vacated_before = |slot| {
                self.vacated_slots
                    .partition_point(|&vacated| vacated < slot)
            };
            for (slot, span) in out
                .spans
                .iter_mut()
                .enumerate()
                .filter(|(_, span)| span.inner > 0)
            {
                span.inner -= (vacated_before(slot + 1 + span.inner as usize)
                    - vacated_before(slot + 1)) as u32;
            }
            for Enclosure { spans, .. } in &mut out.enclosures {
                *spans = spans.start - vacated_before(spans.start)
                    ..spans.end - vacated_before(spans.end);
            }
            let mut vacated = self.vacated_slots.drain(..).peekable();
            let mut slots = 0..;
            out.spans.retain(|_| {
                slots
                    .next()
                    .is_some_and(|slot| vacated.next_if_eq(&slot).is_none())
            });
        }
    }

    pub fn close_all(&mut self, out: &mut Submission) {
        for open in self.open.iter_mut() {
            open.is_unclosed = true;
        }
        self.close_labels(out);
        self.close_queue_labels(|_| true, out);
    }

    /// Ends the labels whose real ends the capture does not hold.
    fn close_labels(&mut self, out: &mut Submission) {
        while let Some(open) = self
            .open
            .iter_mut()
            .rfind(|open| open.scope == Scope::Label)
        {
            open.inexact = true;
            self.close(Scope::Label, out);
        }
    }

    fn close_queue_labels(&mut self, has_ended: impl Fn(u64) -> bool, out: &mut Submission) {
        let ended =
            |open: &Open| matches!(open.scope, Scope::QueueLabel { serial } if has_ended(serial));
        while let Some(index) = self.open.iter().rposition(ended) {
            // Labels end innermost first, so one that goes before a later one has been given up on.
            let mut later = self.open[index + 1..].iter();
            if later.any(|open| matches!(open.scope, Scope::QueueLabel { .. })) {
                self.give_up_on(index, out);
            } else {
                self.close_at(index, out);
            }
        }
    }

    /// The label is still open, so it gets no time.
    fn give_up_on(&mut self, index: usize, out: &mut Submission) {
        let open = &mut self.open[index];
        open.is_unclosed = true;
        open.start_ns = None;
        self.vacated_slots.extend(open.slot.take());
        self.close_at(index, out);
    }

    #[inline]
    pub fn stamp(&mut self, time: Result<u64, Reason>) {
        self.at_stamp = time.is_ok();
        match time {
            Ok(ns) => {
                // Stamps that nothing orders may invert by a little.
                self.latest_ns = self.latest_ns.max(ns);
                if std::mem::take(&mut self.any_awaiting_start) {
                    self.start_awaiting_scopes();
                }
                self.unstamped_work = false;
            }
            Err(reason) => {
                self.unstamped_work = true;
                self.recent.first_untimed.get_or_insert(reason);
            }
        }
    }

    fn start_awaiting_scopes(&mut self) {
        self.share_recent();
        self.end_idleness();
        for open in self.open.iter_mut().filter(|open| open.start_ns.is_none()) {
            open.start_ns = Some(self.latest_ns);
            open.idle_before_ns = self.idle_ns;
            open.inexact |= open.contents.any_command || open.contents.first_untimed.is_some();
        }
    }

    fn end_idleness(&mut self) {
        if let Some(since_ns) = self.idle_since_ns.take() {
            self.idle_ns += self.latest_ns - since_ns;
        }
    }

    /// `end` is the timestamp after the command; `first_counter` is where its counters lie in
    /// `out`.
    #[inline]
    pub fn command(
        &mut self,
        command: &Command,
        end: Result<u64, Reason>,
        first_counter: Result<usize, Reason>,
        out: &mut Submission,
    ) {
        self.recent.any_command = true;
        let start_ns = self.at_stamp.then_some(self.latest_ns);
        self.stamp(end);
        let time = end
            .and(start_ns.ok_or(Reason::Unavailable))
            .map(|start_ns| Interval {
                start_ns,
                end_ns: self.latest_ns,
            });

        let mut uncounted = command.uncounted;
        let mut counters = (CounterSet::EMPTY, 0);
        if !command.counters.is_empty() {
            match first_counter
                .map(|first| (first, &out.counters[first..][..command.counters.len()]))
            {
                Ok((_, [UNAVAILABLE, ..])) => uncounted = Some(Reason::Unavailable),
                Ok((first, values)) => {
                    self.sums.add(Statistics {
                        set: command.counters,
                        values,
                    });
                    counters = (command.counters, first);
                }
                Err(reason) => uncounted = Some(reason),
            }
        }
        self.recent.any_uncounted |= uncounted.is_some();
        // `push` would build it on the stack and copy it, which stalls on the narrow fields: a
        // tenth of a report's time.
        out.spans.extend(std::iter::once_with(|| Span {
            category: command.category,
            name: SpanName::Command(command.name),
            lane: Lane::Main,
            time,
            inexact: false,
            count: command.count,
            held: command.held,
            pipeline: command.pipeline,
            arguments: command.arguments,
            uncounted,
            detail: command.detail.clone(),
            inner: 0,
            counters: counters.0,
            first_counter: counters.1 as u32,
        }));
    }

    pub fn begin_buffer(&mut self, name: &'static str, out: &mut Submission) {
        self.at_stamp = false;
        self.open(Scope::Buffer, SpanName::Fixed(name), None, out);
    }

    pub fn end_buffer(&mut self, out: &mut Submission) {
        self.close(Scope::Buffer, out);
        self.at_stamp = false;
        // A label opened after a buffer's last command starts with the next buffer's work, not with
        // the gap before it.
        for open in self
            .open
            .iter_mut()
            .filter(|open| open.scope == Scope::Label && !open.contents.any_command)
        {
            open.start_ns = None;
            self.any_awaiting_start = true;
        }
    }

    pub fn begin_pass(&mut self, name: &Option<Arc<str>>, detail: &Detail, out: &mut Submission) {
        self.open(
            Scope::Pass,
            name.clone()
                .map_or(SpanName::Fixed("Render pass"), SpanName::Given),
            detail.clone(),
            out,
        );
        self.at_stamp = false;
        // Loading and clearing attachments is work, even in a pass without a draw.
        self.recent.any_command = true;
    }

    pub fn set_suspended(&mut self, suspended: bool) {
        self.suspended = suspended;
        self.at_stamp = false;
    }

    pub fn begin_label(&mut self, name: &Arc<str>, out: &mut Submission) {
        let mut labels = (0..self.open.len()).filter(|&at| self.open[at].scope == Scope::Label);
        if let Some(outermost) = labels.next()
            && labels.count() + 1 == LABEL_DEPTH
        {
            self.give_up_on(outermost, out);
        }
        self.open(Scope::Label, SpanName::Given(name.clone()), None, out);
    }

    pub fn insert_label(&mut self, name: &Arc<str>, out: &mut Submission) {
        let buffer = self.open.iter().rfind(|open| open.scope == Scope::Buffer);
        let has_started = buffer.is_some_and(|open| open.start_ns.is_some());
        out.inserted_labels.push(InsertedLabel {
            name: name.clone(),
            time_ns: has_started.then_some(self.latest_ns),
        });
    }

    pub fn open(&mut self, scope: Scope, name: SpanName, detail: Detail, out: &mut Submission) {
        if self.open.len() == MOST_OPEN {
            return;
        }
        self.share_recent();
        let same_kind =
            |open: &&Open| std::mem::discriminant(&open.scope) == std::mem::discriminant(&scope);
        let depth = self.open.iter().filter(same_kind).count() as u8;
        let own_lane = match scope {
            Scope::Buffer | Scope::Bracket => Lane::Main,
            Scope::Pass => Lane::Passes,
            Scope::Label => Lane::Labels(depth),
            Scope::QueueLabel { .. } => Lane::QueueLabels(depth),
        };
        let first_span = out.spans.len();
        let slot = (!matches!(scope, Scope::QueueLabel { .. })).then(|| {
            out.spans.push(UNFINISHED);
            out.spans.len() - 1
        });
        let start_ns = self.at_stamp.then_some(self.latest_ns);
        self.any_awaiting_start |= start_ns.is_none();
        if start_ns.is_some() {
            self.end_idleness();
        }
        let inexact = self.suspended && scope == Scope::Label;
        self.sums.open();
        self.open.push(Open {
            scope,
            name,
            detail,
            inexact,
            slot,
            first_span,
            own_lane,
            start_ns,
            idle_before_ns: self.idle_ns,
            is_unclosed: false,
            contents: Contents::default(),
        });
    }

    /// Closes the innermost scope of that kind. Programs do end labels that they never began.
    pub fn close(&mut self, scope: Scope, out: &mut Submission) {
        if let Some(index) = self.open.iter().rposition(|open| open.scope == scope) {
            self.close_at(index, out);
        }
    }

    fn close_at(&mut self, index: usize, out: &mut Submission) {
        self.share_recent();
        let mut closed = self.open.remove(index);
        let scope = closed.scope;
        let is_work = |scope| matches!(scope, Scope::Buffer | Scope::Bracket);
        if is_work(scope) && !self.open.iter().any(|open| is_work(open.scope)) {
            self.idle_since_ns.get_or_insert(self.latest_ns);
        }
        // Whatever opened later is still open, so they cross. Labels give way to passes, and passes
        // to buffers.
        for later in self.open[index..]
            .iter_mut()
            .filter(|later| later.slot.is_some())
        {
            let closed_gives_way =
                scope == Scope::Label || (scope == Scope::Pass && later.scope != Scope::Label);
            self.vacated_slots.extend(if closed_gives_way {
                closed.slot.take()
            } else {
                later.slot.take()
            });
        }

        let category = closed.category();
        if closed.slot.is_none() && closed.own_lane != Lane::Main {
            out.enclosures.push(closed.enclosure(out));
        }
        let Open {
            name,
            detail,
            inexact,
            slot,
            own_lane,
            start_ns,
            idle_before_ns,
            is_unclosed,
            contents,
            ..
        } = closed;
        let start_ns =
            start_ns.filter(|&start_ns| start_ns < self.latest_ns || !self.unstamped_work);
        let mut span = Span {
            category,
            name,
            time: start_ns
                .map(|start_ns| Interval {
                    start_ns,
                    end_ns: self.latest_ns,
                })
                .ok_or(contents.first_untimed.unwrap_or(Reason::Unavailable)),
            inexact: inexact || self.unstamped_work || (self.suspended && scope == Scope::Label),
            detail,
            ..UNFINISHED
        };
        self.sums.close(index, |sums| {
            if !contents.any_uncounted {
                span.counters = sums.set;
                span.first_counter = out.counters.len() as u32;
                out.counters.extend_from_slice(sums.values);
            }
        });
        match slot {
            Some(slot) => {
                out.spans[slot] = Span {
                    inner: (out.spans.len() - slot - 1) as u32,
                    ..span
                }
            }
            None => {
                if own_lane != Lane::Main {
                    out.crossings.push(Crossing {
                        idle_ns: self.idle_ns - idle_before_ns,
                        is_unclosed,
                    });
                }
                out.spans.push(Span {
                    lane: own_lane,
                    ..span
                })
            }
        }
    }

    fn share_recent(&mut self) {
        if !self.recent.any_command && self.recent.first_untimed.is_none() {
            return;
        }
        let recent = std::mem::take(&mut self.recent);
        for Open { contents, .. } in &mut self.open {
            contents.any_command |= recent.any_command;
            contents.first_untimed = contents.first_untimed.or(recent.first_untimed);
            contents.any_uncounted |= recent.any_uncounted;
        }
    }
}
