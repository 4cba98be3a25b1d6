//! Estimates the calls that `--budget` or `--every` skipped.
//!
//! The samples give each line a mean call and an interval around it. Passes, labels and batches are
//! timed exactly in every frame, so what is left of one after its timed contents is the time of its
//! skipped calls. The estimates are moved within their intervals until they fit that time.
//!
//! Each frame is estimated by itself from the samples of the whole capture, so the estimates of any
//! range of frames are plain sums.

use super::measures::{Amount, Measure};
use super::selection::Standing;
use crate::tallies::ledger::Block;
use crate::tallies::lines::{Line, Subject};
use crate::tallies::scopes::PlaceId;
use crate::tallies::tally::Tally;
use crate::tallies::work::Work;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};
use std::borrow::Cow;
use std::collections::BTreeMap;
use tickline_capture::statistics::median;
use xxhash_rust::xxh3::xxh3_64;

const CONFIDENCE: f64 = 0.99;
/// With fewer samples than this, a group takes those of the next wider one.
const ENOUGH_SAMPLES: u64 = 8;
/// One sample has no spread, so the mean is taken to be at most this many times as long.
const LONE_SAMPLE_FACTOR: f64 = 10.0;

/// Whose samples are pooled. Pipelines and places go by hashes, which mean the same in any range.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Group {
    /// The ordinary frames of one phase, in one place.
    InPlace {
        subject: u64,
        place: u64,
        phase: usize,
    },
    InPhase {
        subject: u64,
        phase: usize,
    },
    Ordinary {
        subject: u64,
    },
    /// All calls but the first.
    Later {
        subject: u64,
    },
    /// The first call may have compiled the pipeline, so it stands for others only as a last resort.
    FirstCall {
        subject: u64,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Samples {
    tally: Tally,
    /// The half-width of the interval of a call's mean time.
    half_width_ns: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Estimator {
    groups: BTreeMap<Group, Samples>,
    /// By place, what a scope takes in a frame besides its commands, such as to load and store
    /// attachments. It is known where some frame had all those commands timed.
    slack_ns: BTreeMap<u64, f64>,
}

/// The hashes of the subjects and the places of one ledger.
pub struct Names {
    pipelines: Vec<u64>,
    places: Vec<u64>,
}

impl Names {
    pub fn of<'a>(work: &Work, pipeline_ids: impl Iterator<Item = &'a str>) -> Self {
        let places = (0..work.naming.scopes.rows.len() as u32)
            .map(|row| work.naming.scopes.place_name(Some(row)));
        Self {
            pipelines: pipeline_ids.map(|id| xxh3_64(id.as_bytes())).collect(),
            places: places.map(|name| xxh3_64(name.as_bytes())).collect(),
        }
    }

    fn place(&self, place: PlaceId) -> u64 {
        place.map_or(0, |row| self.places[row as usize])
    }

    /// The groups that a line's calls belong to, from the narrowest to the widest.
    fn groups(&self, line: &Line, phase: Option<usize>) -> Vec<Group> {
        let subject = match line.subject {
            Subject::Pipeline { row, .. } => self.pipelines[row as usize],
            Subject::Commands(category) => category as u64,
            Subject::Scope { .. } | Subject::Draw { .. } => return Vec::new(),
        };
        let place = self.place(line.place);
        let of_phase = phase.into_iter().flat_map(|phase| {
            [
                Group::InPlace {
                    subject,
                    place,
                    phase,
                },
                Group::InPhase { subject, phase },
            ]
        });
        of_phase
            .chain([
                Group::Ordinary { subject },
                Group::Later { subject },
                Group::FirstCall { subject },
            ])
            .collect()
    }
}

/// The skipped calls of one cell.
struct Skipped {
    cell: usize,
    calls: f64,
    /// The low end of their time, its estimate and its high end, going by the samples alone.
    times_ns: [f64; 3],
}

/// One exactly timed scope, or the batches, in one block.
#[derive(Default)]
struct Holder {
    /// Its time without that of its timed commands and scopes.
    rest_ns: f64,
    skipped: Vec<Skipped>,
    /// Some of its commands have no time and no samples, and so an unknown part of the rest.
    has_unknown_calls: bool,
    is_all_timed: bool,
}

impl Estimator {
    pub fn of(
        work: &Work,
        names: &Names,
        blocks: &[Cow<'_, Block>],
        standings: &[Standing],
    ) -> Self {
        let mut estimator = Self::default();
        if !work.books.ledger.has_skipped_calls {
            return estimator;
        }
        let mut by_line = BTreeMap::<(u32, Option<usize>), Tally>::new();
        let mut slacks = BTreeMap::<u64, Vec<f64>>::new();
        for (block, standing) in blocks.iter().zip(standings) {
            for (line, tally) in &block.cells {
                by_line
                    .entry((*line, standing.phase))
                    .or_default()
                    .add(tally);
            }
            for (place, holder) in holders(work, block) {
                if holder.is_all_timed && standing.phase.is_some() {
                    slacks
                        .entry(names.place(place))
                        .or_default()
                        .push(holder.rest_ns / block.frames as f64);
                }
            }
        }
        for ((line, phase), tally) in by_line {
            let line = &work.books.ledger.lines[line as usize];
            let is_first_call = matches!(
                line.subject,
                Subject::Pipeline {
                    is_first_call: true,
                    ..
                }
            );
            let groups = names
                .groups(line, phase)
                .into_iter()
                .filter(|group| match group {
                    Group::FirstCall { .. } => is_first_call,
                    Group::Ordinary { .. } => !is_first_call && phase.is_some(),
                    _ => !is_first_call,
                });
            groups.for_each(|group| estimator.groups.entry(group).or_default().tally.add(&tally));
        }
        estimator
            .groups
            .retain(|_, samples| samples.tally.timed_calls > 0);
        let mut quantiles = FxHashMap::default();
        for samples in estimator.groups.values_mut() {
            samples.half_width_ns = half_width_ns(&samples.tally, &mut quantiles);
        }
        estimator.slack_ns = slacks
            .into_iter()
            .filter_map(|(place, all)| Some((place, median(all)?)))
            .collect();
        estimator
    }

    fn samples(&self, groups: &[Group]) -> Option<&Samples> {
        let all = groups.iter().filter_map(|group| self.groups.get(group));
        [ENOUGH_SAMPLES, 2, 1]
            .into_iter()
            .find_map(|least| all.clone().find(|it| it.tally.timed_calls >= least))
    }

    /// Adds the estimates to `amounts`, which has what was measured of each of the block's cells.
    pub fn complete(
        &self,
        work: &Work,
        names: &Names,
        block: &Block,
        phase: Option<usize>,
        amounts: &mut [Amount],
    ) {
        if !work.books.ledger.has_skipped_calls {
            return;
        }
        let mut holders = holders(work, block);
        for (cell, (line, tally)) in block
            .cells
            .iter()
            .enumerate()
            .filter(|(_, it)| it.1.skipped_calls > 0)
        {
            let line = &work.books.ledger.lines[*line as usize];
            let holder = holders.entry(line.holder).or_default();
            let Some(samples) = self.samples(&names.groups(line, phase)) else {
                holder.has_unknown_calls = true;
                continue;
            };
            let calls = tally.skipped_calls as f64;
            let mean_ns = samples.tally.programs_ns() / samples.tally.timed_calls as f64;
            let times_ns = [-1.0, 0.0, 1.0]
                .map(|side| calls * (mean_ns + side * samples.half_width_ns).max(0.0));
            holder.skipped.push(Skipped {
                cell,
                calls,
                times_ns,
            });
            let amount = &mut amounts[cell];
            amount[Measure::CALLS_WITH_TIME] += calls;
            amount[Measure::ESTIMATED_CALLS] += calls;
            amount.add_counts(
                &samples.tally,
                calls / samples.tally.counted_calls.max(1) as f64,
            );
        }
        for (place, holder) in holders {
            let slack_ns = self
                .slack_ns
                .get(&names.place(place))
                .map(|ns| ns * block.frames as f64);
            for (skipped, times_ns) in holder
                .skipped
                .iter()
                .zip(holder.fit(slack_ns, place.is_some()))
            {
                let times_ns = times_ns.map(f64::round);
                let amount = &mut amounts[skipped.cell];
                amount.add_time(times_ns);
                amount[Measure::ESTIMATED_TIME] = times_ns[1];
                // Some skipped call took at least their mean.
                let mean_ns = (times_ns[1] / amount[Measure::ESTIMATED_CALLS]).ceil();
                amount[Measure::LONGEST_CALL] = amount[Measure::LONGEST_CALL].max(mean_ns);
            }
        }
    }
}

/// The interval allows for the error of the mean, for the luck of the skipped calls, and for queries
/// that cost anything from nothing to twice what empty ones do.
fn half_width_ns(samples: &Tally, quantiles: &mut FxHashMap<u64, f64>) -> f64 {
    /// Beyond this, Student's distribution is as good as normal.
    const MOST_DEGREES_OF_FREEDOM: u64 = 200;
    let count = samples.timed_calls as f64;
    let mean_ns = samples.programs_ns() / count;
    let own_ns = samples.own_ns / count;
    if samples.timed_calls == 1 {
        return (LONE_SAMPLE_FACTOR - 1.0) * mean_ns + own_ns;
    }
    let freedom = (samples.timed_calls - 1).min(MOST_DEGREES_OF_FREEDOM);
    let quantile = *quantiles.entry(freedom).or_insert_with(|| {
        let distribution = StudentsT::new(0.0, 1.0, freedom as f64);
        distribution.map_or(0.0, |it| it.inverse_cdf(0.5 + CONFIDENCE / 2.0))
    });
    let variance = (samples.squared_ns - count * mean_ns * mean_ns).max(0.0) / (count - 1.0);
    quantile * (variance / count + variance / samples.skipped_calls.max(1) as f64).sqrt() + own_ns
}

fn holders(work: &Work, block: &Block) -> FxHashMap<PlaceId, Holder> {
    let new_holder = || Holder {
        is_all_timed: true,
        ..Holder::default()
    };
    let mut holders = FxHashMap::default();
    holders.entry(None).or_insert_with(new_holder).rest_ns = block.gpu_ns - block.own_ns;
    for (line, tally) in &block.cells {
        let line = &work.books.ledger.lines[*line as usize];
        match line.subject {
            Subject::Scope {
                is_holder: false, ..
            }
            | Subject::Draw { .. } => continue,
            Subject::Scope { row, .. } => {
                let inside = work.naming.scopes.rows[row as usize].inside;
                holders.entry(inside).or_insert_with(new_holder).rest_ns += tally.programs_ns();
            }
            Subject::Pipeline { .. } | Subject::Commands(_) => {}
        }
        let holder = holders.entry(line.holder).or_insert_with(new_holder);
        holder.rest_ns -= tally.programs_ns();
        holder.is_all_timed &= tally.timed_calls == tally.calls;
        holder.has_unknown_calls |= tally.timed_calls + tally.skipped_calls < tally.calls;
    }
    holders
}

impl Holder {
    /// Returns the time to take off each skipped call, so that they add up to the target.
    fn excess_per_call_ns(&self, target_ns: f64) -> f64 {
        let mut cells = Vec::from_iter(self.skipped.iter().map(|it| (it.times_ns[1], it.calls)));
        cells.sort_by(|one, other| (other.0 / other.1).total_cmp(&(one.0 / one.1)));
        // Cheaper calls than the excess drop to nothing, so the right sum is the one that gives most.
        let sums = cells.iter().scan((0.0, 0.0), |sum, cell| {
            *sum = (sum.0 + cell.0, sum.1 + cell.1);
            Some(*sum)
        });
        sums.map(|(ns, calls)| (ns - target_ns) / calls)
            .fold(0.0, f64::max)
    }

    /// Returns the low end, the estimate and the high end for each of its skipped cells.
    fn fit(&self, slack_ns: Option<f64>, is_scope: bool) -> Vec<[f64; 3]> {
        let sum = |end: usize| self.skipped.iter().map(|it| it.times_ns[end]).sum::<f64>();
        let [all_low, all_mean, all_high] = [0, 1, 2].map(sum);
        let rest_ns = self.rest_ns.max(0.0);
        // The slack varies, so it may not push the estimates below what their samples allow.
        let mut target_ns = (rest_ns - slack_ns.unwrap_or(0.0).max(0.0)).max(all_low.min(rest_ns));
        if self.has_unknown_calls {
            target_ns = target_ns.min(all_mean);
        } else if !is_scope {
            // A batch may also have waited, as for a swapchain's image.
            target_ns = target_ns.min(all_high);
        }
        let between = |from: f64, to: f64, all_from: f64, all_to: f64| {
            from + (to - from) * (target_ns - all_from) / (all_to - all_from).max(f64::MIN_POSITIVE)
        };
        let chance_ns = self
            .skipped
            .iter()
            .map(|it| (it.times_ns[2] - it.times_ns[1]).powi(2))
            .sum::<f64>()
            .sqrt();
        let per_call_ns = (target_ns < (all_mean - chance_ns).max(all_low))
            .then(|| self.excess_per_call_ns(target_ns));
        let fit = |skipped: &Skipped| {
            let [low, mean, high] = skipped.times_ns;
            let estimate = match target_ns {
                // Being timed has made the samples longer, either by a factor or by a time for each call.
                ns if let Some(excess_ns) = per_call_ns => {
                    (mean * ns / all_mean).midpoint((mean - skipped.calls * excess_ns).max(0.0))
                }

                ns if ns <= all_mean => between(low, mean, all_low, all_mean),
                ns if ns <= all_high => between(mean, high, all_mean, all_high),
                // The samples have missed the costliest calls.
                ns => high * ns / all_high.max(1.0),
            };
            // Samples that do not fit are biased, and vouch for less.
            let trust = (target_ns / all_mean.max(1.0)).min(1.0);
            let least_left_by_others = match slack_ns {
                Some(slack_ns) if !self.has_unknown_calls && target_ns <= all_high => {
                    rest_ns - 2.0 * slack_ns - (all_high - high)
                }
                _ => 0.0,
            };
            let most_left_by_others = rest_ns - trust * trust * (all_low - low);
            let unexplained_ns = (rest_ns - all_mean).max(0.0);
            [
                (trust * low.min(estimate))
                    .max(least_left_by_others)
                    .min(estimate),
                estimate,
                (high + unexplained_ns)
                    .min(most_left_by_others)
                    .max(estimate),
            ]
        };
        self.skipped.iter().map(fit).collect()
    }
}
