//! Works out how much of each batch's GPU time is the layer's own, from what queries around nothing
//! have cost. Each such measurement is a trial.

use super::walk::{FinishedBatch, Visitor};
use crate::record::{Step, Tag};
use crate::submit::Execution;
use std::collections::VecDeque;
use tickline_capture::clock::TickWidth;
use tickline_capture::model::{OwnTime, QueryCost};
use tickline_capture::statistics::median;

/// A GPU's speed changes, so only the latest trials count.
const KEPT_TRIALS: usize = 128;
/// A trial that took more than this many times the median is left out, since it was preempted or
/// made the driver compile.
const OUTLIER_FACTOR: u64 = 2;

/// No trial under this time is an outlier. NVIDIA's counter advances by up to 1,024 ns at once, so
/// there most trials read 0 and the few that read a whole step carry all the cost.
const SHORTEST_OUTLIER_NS: f64 = 5000.0;

/// The latest durations of one kind of trial, in ticks.
#[derive(Default)]
struct Trials {
    latest: VecDeque<u64>,
    /// A counter may be coarser than a query, and then only a mean can tell the cost.
    mean: Option<f64>,
    is_mean_stale: bool,
}

impl Trials {
    fn add(&mut self, ticks: u64) {
        if self.latest.len() == KEPT_TRIALS {
            self.latest.pop_front();
        }
        self.latest.push_back(ticks);
        self.is_mean_stale = true;
    }

    fn mean(&mut self, shortest_outlier: u64) -> Option<f64> {
        if std::mem::take(&mut self.is_mean_stale) {
            // The added tick keeps the trials that the counter has rounded up.
            let typical = median(self.latest.iter().copied())?.saturating_add(1);
            let limit = typical.saturating_mul(OUTLIER_FACTOR).max(shortest_outlier);
            let kept = || self.latest.iter().filter(|&&ticks| ticks <= limit);
            self.mean =
                Some(kept().map(|&ticks| ticks as f64).sum::<f64>() / kept().count() as f64);
        }
        self.mean
    }
}

/// The trials either inside render passes or outside them.
#[derive(Default)]
struct TrialsByQuery {
    timestamp: Trials,
    timestamp_and_statistics: Trials,
}

impl TrialsByQuery {
    fn cost(&mut self, shortest_outlier: u64) -> Option<QueryCost> {
        let timestamp = self.timestamp.mean(shortest_outlier)?;
        let statistics = self
            .timestamp_and_statistics
            .mean(shortest_outlier)
            .map_or(0.0, |both| (both - timestamp).max(0.0));
        Some(QueryCost {
            timestamp,
            statistics,
        })
    }
}

/// One device's trials. Here and below, arrays go by a step's `is_in_pass`.
pub struct OwnTimeMeter {
    /// In ticks.
    shortest_outlier: u64,
    trials: [TrialsByQuery; 2],
}

impl OwnTimeMeter {
    pub fn new(period_ns: f64) -> Self {
        let period_ns = if period_ns > 0.0 { period_ns } else { 1.0 };
        Self {
            shortest_outlier: (SHORTEST_OUTLIER_NS / period_ns) as u64,
            trials: Default::default(),
        }
    }

    /// Learns from the batch's trials, and returns its own time in ticks. That is `None` until
    /// there has been a trial.
    pub fn measure(&mut self, batch: FinishedBatch<'_>) -> Option<OwnTime> {
        let mut count = Count {
            meter: self,
            width: batch.width,
            timestamps: [0; 2],
            of_commands: [0; 2],
            statistics: [0; 2],
            has_started: false,
            follows_plain_timestamp: false,
            open_trial: None,
        };
        batch.walk(&mut count);
        let Count {
            timestamps,
            of_commands,
            statistics,
            ..
        } = count;

        let [outside, inside] =
            (self.trials.each_mut()).map(|trials| trials.cost(self.shortest_outlier));
        let costs = [outside.or(inside)?, inside.or(outside)?];
        let mut own = OwnTime {
            outside_pass: costs[0],
            inside_pass: costs[1],
            ..OwnTime::default()
        };
        for (side, cost) in costs.into_iter().enumerate() {
            own.total += timestamps[side] as f64 * cost.timestamp
                + statistics[side] as f64 * cost.statistics;
            own.of_scopes +=
                timestamps[side].saturating_sub(of_commands[side]) as f64 * cost.timestamp;
        }
        Some(own)
    }
}

/// Counts the queries of one batch that lie within its command buffers' times.
struct Count<'m> {
    meter: &'m mut OwnTimeMeter,
    width: TickWidth,
    timestamps: [u64; 2],
    /// Those of the timestamps that start or end a timed command.
    of_commands: [u64; 2],
    statistics: [u64; 2],
    /// The current primary has had its first timestamp, where its time starts.
    has_started: bool,
    follows_plain_timestamp: bool,
    /// A trial's step and its second tick.
    open_trial: Option<(Step, u64)>,
}

impl Count<'_> {
    #[cold]
    fn end_trial(&mut self, end: Option<u64>) {
        let Some(((step, start), end)) = self.open_trial.take().zip(end) else {
            return;
        };
        let trials = &mut self.meter.trials[usize::from(step.is_in_pass)];
        let trials = if step.counter_slots > 0 {
            &mut trials.timestamp_and_statistics
        } else {
            &mut trials.timestamp
        };
        trials.add(self.width.distance(start, end).max(0) as u64);
    }
}

impl Visitor<'_> for Count<'_> {
    #[inline]
    fn timestamp(&mut self, step: &Step, tick: Option<u64>) {
        if self.open_trial.is_some() {
            self.end_trial(tick);
        }
        let side = usize::from(step.is_in_pass != 0);
        self.timestamps[side] += u64::from(self.has_started);
        if step.tag == Tag::STAMP {
            self.follows_plain_timestamp = self.has_started;
        } else {
            self.of_commands[side] +=
                1 + u64::from(std::mem::take(&mut self.follows_plain_timestamp));
            self.statistics[side] += u64::from(step.counter_slots > 0);
        }
        self.has_started = true;
    }

    fn empty_queries(&mut self, step: &Step, [first, second]: [Option<u64>; 2]) {
        self.end_trial(first);
        self.open_trial = first.map(|first| {
            (
                Step {
                    counter_slots: 0,
                    ..*step
                },
                first,
            )
        });
        self.end_trial(second);
        self.open_trial = second.map(|second| (*step, second));
        if self.has_started {
            self.timestamps[usize::from(step.is_in_pass)] += 2;
        }
    }

    fn end_execution(&mut self, _: &Execution) {
        self.has_started = false;
        self.open_trial = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mean_of(ticks: &[u64]) -> Option<f64> {
        let mut trials = Trials::default();
        for &ticks in ticks.iter() {
            trials.add(ticks);
        }
        trials.mean(SHORTEST_OUTLIER_NS as u64)
    }

    #[test]
    fn a_trial_that_compiled_is_left_out() {
        assert_eq!(mean_of(&[778_000, 2400, 2200]), Some(2300.0));
    }

    #[test]
    fn a_coarse_counter_gives_a_fraction_of_a_tick() {
        assert_eq!(mean_of(&[0, 0, 1, 0]), Some(0.25));
    }

    #[test]
    fn a_counter_that_steps_by_many_ticks_gives_a_fraction_of_a_step() {
        assert_eq!(mean_of(&[0, 1024, 0, 0, 778_000, 1024]), Some(409.6));
    }
}
