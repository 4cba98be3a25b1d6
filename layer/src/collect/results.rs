//! Picks one execution's ticks and counters out of readback memory.

use crate::device::Family;
use crate::queries::{Lane, QueryKind};
use crate::record::{Recording, Step};
use tickline_capture::model::{CounterSet, UNAVAILABLE};

/// The unread results of each lane. They are taken in the order of the recording's steps.
pub struct Results<'a> {
    family: &'a Family,
    lanes: [&'a [u64]; Lane::COUNT],
}

impl<'a> Results<'a> {
    /// Takes the recording's own words off the front of `words`.
    pub fn split_off(words: &mut &'a [u64], recording: &'a Recording) -> Self {
        let (family, used) = (&*recording.slots.family, recording.slots.used_by_lane());
        let lanes =
            std::array::from_fn(|lane| take(words, used[lane] as usize * Lane(lane as u8).words_per_slot(family)));
        Self { family, lanes }
    }

    /// In multiview, the first slot has the time. The others hold zero or times for single views.
    #[inline]
    pub fn tick(&mut self, slots: u8) -> Option<u64> {
        let lane = Lane::new(QueryKind::Timestamp, slots);
        let words =
            take(&mut self.lanes[usize::from(lane.0)], if lane.is_multiview() { 2 * usize::from(slots) } else { 1 });
        (words.get(1) != Some(&0)).then(|| words[0])
    }

    /// All the counters at once, where the steps keep whole queries of a single kind. Most recordings do.
    pub fn counters_as_they_lie(&self, recording: &Recording) -> Option<&'a [u64]> {
        let mut counted =
            recording.steps.iter().filter(|step| step.counters != 0).map(|step| (step.counter_lane, step.counters));
        let Some(first) = counted.next() else { return Some(&[]) };
        let lane = Lane(first.0);
        let is_whole = !lane.is_multiview() && self.family.store(lane.kind()).counters.0 == first.1;
        (is_whole && counted.all(|other| other == first)).then(|| self.lanes[usize::from(lane.0)])
    }

    /// Appends the counters that the step keeps. In multiview they are split over the slots in some way, and are summed.
    #[inline]
    pub fn counters(&mut self, step: &Step, out: &mut Vec<u64>) {
        let lane = Lane(step.counter_lane);
        let (queried, stride) = (self.family.store(lane.kind()).counters, lane.words_per_slot(self.family));
        let words = take(&mut self.lanes[usize::from(lane.0)], stride * usize::from(step.counter_slots));
        if !lane.is_multiview() && queried.0 == step.counters {
            return out.extend_from_slice(words);
        }
        let is_available = |slot: &&[u64]| !lane.is_multiview() || slot[stride - 1] != 0;
        if !is_available(&&words[..stride]) {
            return out.extend(std::iter::repeat_n(UNAVAILABLE, CounterSet(step.counters).len()));
        }
        for (column, _) in queried.bits().enumerate().filter(|(_, bit)| step.counters >> bit & 1 == 1) {
            out.push(words.chunks(stride).filter(is_available).fold(0, |sum, slot| sum.wrapping_add(slot[column])));
        }
    }
}

#[inline]
fn take<'a>(words: &mut &'a [u64], count: usize) -> &'a [u64] {
    let (taken, rest) = words.split_at(count);
    *words = rest;
    taken
}
