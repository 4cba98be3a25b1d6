//! Frames that took far longer than those around them in their phase.

use super::{FEWEST_FRAMES, Facts, Unit};
use crate::tallies::distribution::Distribution;
use crate::tallies::rows::{BatchRow, FrameRow, SortedRows};
use crate::units::fraction;
use tickline_capture::model::Interval;
use tickline_capture::statistics::{median, quantile};

/// A frame is held against about this many around it, since the pace may drift within a phase.
const NEIGHBOURS: usize = 120;
/// Less is within a scheduler's whims, and nobody sees it.
const LEAST_EXCESS_NS: u64 = 4_000_000;
/// The CPU waits for GPU work of up to this many frames before its own.
const FRAMES_IN_FLIGHT: usize = 8;

pub struct LongFrame<'a> {
    pub index: u64,
    pub last: u64,
    pub time: Interval,
    pub typical_ns: u64,
    pub phase: SortedRows<'a>,
}

impl<'a> LongFrame<'a> {
    pub fn excess_ns(&self) -> u64 {
        self.time.duration_ns() - self.typical_ns
    }

    /// Returns it and the frames before it whose GPU work it may have waited for.
    pub fn in_flight(&self, facts: &Facts<'a>) -> SortedRows<'a> {
        facts.rows.around(self.index, FRAMES_IN_FLIGHT, 0)
    }

    /// Returns the frames nearest to that one, which is this one or one in flight before it.
    pub fn neighbours(
        &self,
        facts: &Facts<'a>,
        of: u64,
    ) -> impl Iterator<Item = (FrameRow<'a>, Interval)> + Clone + use<'a> {
        const ON_EACH_SIDE: usize = 20;
        let phase = facts.phases.iter().rfind(|&&[first, _]| first <= of);
        let phase = phase.map_or(self.phase, |&[first, last]| facts.rows.between(first, last));
        let near = phase.around(of, ON_EACH_SIDE, ON_EACH_SIDE);
        near.steady().filter(move |(row, _)| row.index != of)
    }

    /// The first frames of a phase wait for the last work of the one before, which may be far
    /// slower.
    pub fn waits_for_earlier_phase(&self, facts: &Facts<'a>) -> bool {
        let own_first = self.phase.ends.first().map_or(0, |end| end.index);
        let earlier = self
            .in_flight(facts)
            .batches
            .iter()
            .filter(|it| it.frame < own_first);
        self.is_mostly_during(earlier)
    }

    fn is_mostly_during<'b>(&self, batches: impl Iterator<Item = &'b BatchRow>) -> bool {
        let during = batches.filter_map(|batch| batch.time()?.overlap(self.time));
        during
            .map(Interval::duration_ns)
            .fold(0, u64::saturating_add)
            >= self.excess_ns() / 2
    }

    /// A submit that computes among many that only upload is long by its nature, and so is the next,
    /// which waits for it.
    pub fn is_other_work(&self, facts: &Facts<'a>) -> bool {
        let computes = |row: &FrameRow<'_>| row.pipelines() != 0;
        let neighbours = self.neighbours(facts, self.index).map(|(row, _)| row);
        facts.terms.unit == Unit::Submit
            && facts
                .rows
                .around(self.index, 1, 0)
                .any(|row| computes(&row))
            && 2 * neighbours.clone().filter(computes).count() < neighbours.count()
    }

    /// Uploads and first compiles are queued during start-up, and the next frames wait for them.
    pub fn waits_for_startup(&self, facts: &Facts<'_>) -> bool {
        self.is_mostly_during(
            facts
                .frames
                .between(0, facts.frames.first_steady - 1)
                .batches
                .iter(),
        )
    }

    /// A frame with many more commands than usual has many more queries too, and their time is no
    /// hitch of the program's. `usual_ns` is what they take in most frames.
    pub fn is_of_measuring(&self, facts: &Facts<'a>, usual_ns: u64) -> bool {
        let own_ns_meanwhile = |batch: &BatchRow| {
            let during = batch.time()?.overlap(self.time)?;
            let share = fraction(during.duration_ns(), batch.hull.duration_ns());
            Some(f64::from(batch.own_ns).min(batch.gpu_ns as f64) * share)
        };
        let own_ns: f64 = self
            .in_flight(facts)
            .batches
            .iter()
            .filter_map(own_ns_meanwhile)
            .sum();
        // Queries take longer whenever the GPU is slow, so it takes a clear excess to drop a hitch.
        own_ns - usual_ns as f64 >= self.excess_ns() as f64 / 2.0 || self.is_of_own_cpu(facts)
    }

    fn is_of_own_cpu(&self, facts: &Facts<'a>) -> bool {
        let own_ns = |time| facts.own_cpu.ns_in([time]);
        let usual_ns = || {
            median(
                self.neighbours(facts, self.index)
                    .map(|(_, time)| own_ns(time)),
            )
            .unwrap_or(0)
        };
        let beyond_ns = own_ns(self.time).checked_sub(self.excess_ns() / 2);
        beyond_ns.is_some_and(|ns| ns >= usual_ns())
    }
}

pub fn usual_own_ns(rows: SortedRows<'_>) -> u64 {
    let times = Distribution::from_iter(rows.steady().map(|(row, _)| row.own_ns() as u64));
    times.percentiles().map_or(0, |times| times.median_ns)
}

/// `rows` are those of one phase. The result is in order.
pub fn long_frames(rows: SortedRows<'_>) -> Vec<LongFrame<'_>> {
    let total = rows.steady().count();
    let mut frames = rows.steady();
    let mut long = Vec::new();
    let stretches = if total < FEWEST_FRAMES {
        0
    } else {
        total.div_ceil(NEIGHBOURS)
    };
    // Where the pace changes inside a stretch, the frames of the slower pace resemble those of the
    // next or the previous.
    let mut limits = Vec::new();
    for stretch in 0..stretches {
        let length = total * (stretch + 1) / stretches - total * stretch / stretches;
        let mut intervals: Vec<u64> = frames
            .by_ref()
            .take(length)
            .map(|(_, time)| time.duration_ns())
            .collect();
        let [median_ns, p80_ns] =
            [0.5, 0.8].map(|share| quantile(&mut intervals, share).unwrap_or(0));
        // The last term passes over programs whose frames vary widely, or alternate between short
        // and long.
        let limit_ns = (2 * median_ns)
            .max(median_ns + LEAST_EXCESS_NS)
            .max(p80_ns + (p80_ns / 2).max(2 * (p80_ns - median_ns)));
        limits.push((limit_ns, median_ns, length));
    }
    let mut frames = rows.steady();
    for (stretch, &(_, typical_ns, length)) in limits.iter().enumerate() {
        for (position, (row, time)) in frames.by_ref().take(length).enumerate() {
            let beside = if position < length / 2 {
                stretch.saturating_sub(1)
            } else {
                (stretch + 1).min(stretches - 1)
            };
            if time.duration_ns() > limits[stretch].0.max(limits[beside].0) {
                long.push(LongFrame {
                    index: row.index,
                    last: row.last,
                    time,
                    typical_ns,
                    phase: rows,
                });
            }
        }
    }
    long
}
