//! Fetches the results of one batch, and picks ticks and counters out of them.

use crate::queries::{ExecutionId, Queries, QueryKind, QueuePoint};
use crate::record::{Step, Tag};
use crate::submit::Pending;
use std::ops::Range;
use std::task::Poll;
use tickline_capture::model::{Blindness, CounterSet, Reason, UNAVAILABLE};

/// The results of a batch. Some may have to wait for a copy in a later batch, so they are gathered
/// over several cycles.
#[derive(Default)]
pub struct BatchResults {
    words: Vec<u64>,
    /// There is one for the brackets, if any, and then one for each recording with queries in the
    /// order in which they ran.
    parts: Vec<Result<Range<usize>, Reason>>,
}

impl BatchResults {
    /// Goes on from where the previous call stopped, and returns whether all results are here.
    ///
    /// # Safety
    /// The batch has finished on that queue, `is_reached` is true only of batches that have, and
    /// the device is live.
    pub unsafe fn gather(
        &mut self,
        pending: &Pending,
        queue: u32,
        is_reached: impl Fn(QueuePoint) -> bool,
    ) -> bool {
        let batch = QueuePoint {
            queue,
            value: pending.value,
        };
        let mut position = 0;
        let mut is_whole = true;
        let mut gather_next = |queries: &Queries, segment: u32| {
            position += 1;
            if !is_whole || position <= self.parts.len() {
                return;
            }
            let start = self.words.len();
            // SAFETY: the caller vouches for the batch, for `is_reached` and for the device.
            match unsafe {
                queries.collect(ExecutionId { batch, segment }, &is_reached, &mut self.words)
            } {
                Poll::Ready(outcome) => self.parts.push(outcome.map(|()| start..self.words.len())),
                Poll::Pending => is_whole = false,
            }
        };
        for_each_queries(pending, &mut gather_next);
        is_whole
    }

    /// Returns what an unfinished batch has written so far, and why that is not all, if it is not.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn peek(pending: &Pending, queue: u32) -> (Self, Option<Blindness>) {
        let mut results = Self::default();
        let mut blindness = None;
        let batch = QueuePoint {
            queue,
            value: pending.value,
        };
        for_each_queries(pending, &mut |queries, segment| {
            let start = results.words.len();
            // SAFETY: the caller vouches for the device.
            let seen = unsafe { queries.peek(ExecutionId { batch, segment }, &mut results.words) };
            blindness = blindness.or(seen.err());
            results.parts.push(
                seen.map(|()| start..results.words.len())
                    .map_err(|_| Reason::Unavailable),
            );
        });
        (results, blindness)
    }

    pub fn parts(&self) -> impl Iterator<Item = Result<&[u64], Reason>> {
        self.parts
            .iter()
            .map(|part| part.clone().map(|range| &self.words[range]))
    }

    /// Keeps the memory for the next batch.
    pub fn clear(&mut self) {
        self.words.clear();
        self.parts.clear();
    }
}

/// Visits them in the order of [`BatchResults::parts`], each with its segment.
fn for_each_queries(pending: &Pending, visit: &mut impl FnMut(&Queries, u32)) {
    if let Some(brackets) = &pending.brackets {
        visit(brackets, 0);
    }
    for execution in &pending.executions {
        execution
            .recording
            .for_each_queries(&mut |queries| visit(queries, execution.segment));
    }
}

/// The unread results of one execution of one recording. They are taken in the order of its steps.
#[derive(Default)]
pub struct Results<'a> {
    by_kind: [&'a [u64]; QueryKind::COUNT],
}

impl<'a> Results<'a> {
    /// Results without a single credible tick never arrived, whatever their availability says, and
    /// so their counters are not believed either.
    pub fn new(queries: &Queries, words: &'a [u64]) -> Result<Self, Reason> {
        let by_kind = queries.slots.split_results(words);
        let timestamps = by_kind[QueryKind::TIMESTAMP.index()];
        let is_credible = timestamps.is_empty()
            || timestamps
                .chunks(2)
                .any(|slot| credible_tick(slot).is_some());
        if is_credible {
            Ok(Self { by_kind })
        } else {
            Err(Reason::Unavailable)
        }
    }

    /// In multiview, the first slot has the time. The others hold zero or times for single views.
    #[inline]
    pub fn tick(&mut self, slots: u8) -> Option<u64> {
        credible_tick(self.take(QueryKind::TIMESTAMP, 2 * usize::from(slots)))
    }

    /// Appends the counters of all commands. In multiview they are split over the slots in some
    /// way, and are summed, unless the driver is one that fills only the first.
    pub fn counters(&mut self, steps: &[Step], first_view_slot_only: bool, out: &mut Vec<u64>) {
        // Neighbours mostly have the same counters, and not every target has an instruction that counts bits.
        let (mut set, mut count) = (CounterSet::EMPTY, 0);
        for step in steps.iter().filter(|step| step.counter_slots > 0) {
            if step.counters != set.0 {
                set = CounterSet(step.counters);
                count = set.len();
            }
            let words = self.take(
                step.counter_kind,
                (count + 1) * usize::from(step.counter_slots),
            );
            let (first, other_views) = words.split_at(count + 1);
            if step.tag == Tag::EMPTY_QUERIES {
                continue;
            }
            if first[count] == 0 {
                out.extend(std::iter::repeat_n(UNAVAILABLE, count));
                continue;
            }
            let start = out.len();
            out.extend_from_slice(&first[..count]);
            if !other_views.is_empty() && !first_view_slot_only {
                for slot in other_views
                    .chunks(count + 1)
                    .filter(|slot| slot[count] != 0)
                {
                    for (sum, &value) in out[start..].iter_mut().zip(slot) {
                        *sum = sum.wrapping_add(value);
                    }
                }
            }
        }
    }

    #[inline]
    fn take(&mut self, kind: QueryKind, count: usize) -> &'a [u64] {
        let taken;
        (taken, self.by_kind[kind.index()]) = self.by_kind[kind.index()].split_at(count);
        taken
    }
}

/// `slot` starts with a tick and its availability. Memory that was never written holds all zeros or
/// all ones, and a real counter is next to never caught at either.
#[inline]
fn credible_tick(slot: &[u64]) -> Option<u64> {
    (slot[1] != 0 && slot[0] != 0 && slot[0] != u64::MAX).then_some(slot[0])
}
