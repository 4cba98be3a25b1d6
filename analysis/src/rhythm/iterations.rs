//! Finds the unit of work that a program repeats, where each submit is a frame.
//!
//! The submits are cut into pieces wherever the program has waited for the GPU, or else wherever
//! one kind of submit comes. The cut that makes most of them into like pieces wins. A submit's kind
//! is the set of its pipelines, so sizes may grow as the run goes.

use super::most_common;
use crate::FrameRange;
use crate::report::{Iterations, Stage, StageReport};
use crate::tallies::calls::SortedCalls;
use crate::tallies::distribution::Distribution;
use crate::tallies::frames::trend;
use crate::tallies::intervals::Times;
use crate::tallies::rows::{self, BatchRow, SortedRows};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use tickline_capture::model::{CpuActivity, Frame, FrameEnd};

const FEWEST_ITERATIONS: usize = 3;
const MOST_KINDS_TRIED: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
pub struct Repetition {
    /// Each has the index of its first frame. They are left out where an iteration is one frame.
    iterations: Vec<Frame>,
    first: u64,
    last: u64,
    submits: u64,
    /// The first frame of the lead-in, and the first and the last frame of all the iterations. In a
    /// range, these are still those of the whole capture.
    stage_bounds: [u64; 3],
}

#[derive(Clone, Copy)]
struct Submit {
    pipelines: u32,
    follows_wait: bool,
}

/// One way to cut the submits, without the unlike pieces at both ends.
struct Cut {
    /// These are where the pieces start, and then where the last one ends.
    edges: Vec<u32>,
    usual_length: usize,
    /// This many submits are in like pieces.
    coverage: usize,
}

impl Repetition {
    pub fn find(rows: SortedRows<'_>, calls: &SortedCalls<'_>) -> Option<Self> {
        if rows.ends.iter().any(|end| end.ended_by != FrameEnd::Submit) {
            return None;
        }
        let waits = calls.union(CpuActivity::waits_for_gpu);
        let submits = Vec::from_iter(rows.steady().map(|(row, time)| Submit {
            pipelines: row.pipelines(),
            follows_wait: Times(&waits).within(time).next().is_some(),
        }));
        drop(waits);
        let cut = best_cut(&submits)?;

        let ends = rows.starting_at(1).ends;
        let first = ends.get(*cut.edges.first()? as usize)?;
        let last = ends.get(*cut.edges.last()? as usize - 1)?;
        let work = rows
            .between(first.index, last.index)
            .batches
            .iter()
            .filter_map(BatchRow::time);
        let done_ns = work.map(|time| time.end_ns).fold(last.end_ns, u64::max);
        // A frame ends as its submit is made. What follows the last iteration may come much later.
        let iteration = |edges: &[u32]| {
            let start = ends[edges[0] as usize];
            let next = ends
                .get(edges[1] as usize)
                .filter(|next| next.index <= last.index);
            let end_ns = next.map_or(done_ns, |next| next.end_ns).max(start.end_ns);
            Frame {
                start_ns: start.end_ns,
                end_ns,
                ..start
            }
        };
        let pieces = cut.edges.windows(2).filter(|_| cut.usual_length > 1);
        let lead_in = rows
            .between(1, first.index - 1)
            .find(|row| row.pipelines() != 0);
        Some(Self {
            stage_bounds: [
                lead_in.map_or(first.index, |row| row.index),
                first.index,
                last.index,
            ],
            iterations: pieces.map(iteration).collect(),
            first: first.index,
            last: last.index,
            submits: cut.usual_length as u64,
        })
    }

    /// Keeps the iterations that lie wholly in that range, if there are any.
    pub fn within(&self, range: FrameRange) -> Option<Self> {
        if self.submits == 1 {
            return range.meets([self.first, self.last]).then(|| self.clone());
        }
        let lasts = self
            .iterations
            .iter()
            .skip(1)
            .map(|next| next.index - 1)
            .chain([self.last]);
        let all = self.iterations.iter().zip(lasts);
        let kept = Vec::from_iter(
            all.filter(|&(it, last)| range.contains(it.index) && range.contains(last)),
        );
        Some(Self {
            first: kept.first()?.0.index,
            last: kept.last()?.1,
            iterations: kept.iter().map(|it| *it.0).collect(),
            ..*self
        })
    }

    /// Returns a row for each iteration, unless those are just the frames.
    pub fn rows<'a>(&'a self, frames: SortedRows<'a>) -> Option<SortedRows<'a>> {
        (self.submits > 1).then(|| frames.by_iteration(&self.iterations, self.last))
    }

    pub fn report(&self, frames: SortedRows<'_>) -> Option<Iterations> {
        let rows = self
            .rows(frames)
            .unwrap_or(frames.between(self.first, self.last));
        let intervals = Vec::from_iter(rows.filter_map(|row| row.interval_ns()));
        let interval = Distribution::from_iter(intervals.iter().copied()).percentiles()?;
        Some(Iterations {
            count: intervals.len() as u64,
            median_ns: interval.median_ns,
            p95_ns: interval.p95_ns,
            submits: self.submits,
            interval,
            gpu_time: Distribution::from_iter(rows.filter_map(|row| row.gpu_ns())).percentiles(),
            trend_ns: trend(&intervals),
            slowest: rows.slowest(),
            stages: if self.submits > 1 {
                self.stages(frames)
            } else {
                Vec::new()
            },
        })
    }

    fn stages(&self, frames: SortedRows<'_>) -> Vec<StageReport> {
        let [lead_in, first_iterated, last_iterated] = self.stage_bounds;
        let bounds = [
            (Stage::Startup, 0, lead_in - 1),
            (Stage::LeadIn, lead_in, first_iterated - 1),
            (Stage::Iterations, self.first, self.last),
            (Stage::After, last_iterated.saturating_add(1), u64::MAX),
        ];
        let done_ns = self.iterations.last().map_or(0, |last| last.end_ns);
        let mut start_ns = frames.ends.first().map_or(0, |first| first.start_ns);
        let stage = |(stage, first, last): (Stage, u64, u64)| {
            let rows = frames.between(first, last);
            let first = rows.ends.first()?;
            let last = rows.ends.last()?;
            let end_ns = match (
                stage,
                frames
                    .starting_at(last.index.saturating_add(1))
                    .ends
                    .first(),
            ) {
                (Stage::Iterations, _) => done_ns,
                // The lead-in takes in its own first frame, where its pipelines are usually
                // compiled.
                (Stage::Startup, Some(next)) if next.index < first_iterated => next.start_ns,
                (_, next) => next.unwrap_or(last).end_ns,
            };
            Some(StageReport {
                stage,
                first: first.index,
                last: last.index,
                time_ns: end_ns.saturating_sub(std::mem::replace(&mut start_ns, end_ns)),
                gpu_ns: rows::gpu_ns(rows.batches),
            })
        };
        bounds.into_iter().filter_map(stage).collect()
    }
}

/// A wait is the program's own sign that a unit is done, so that cut needs only to be as good as
/// any. Of the others the longest wins, since a unit may repeat within itself, as a model's layers
/// do.
fn best_cut(submits: &[Submit]) -> Option<Cut> {
    let mut kinds = BTreeMap::<u32, usize>::new();
    for submit in submits {
        *kinds.entry(submit.pipelines).or_default() += 1;
    }
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|&(_, count)| Reverse(count));
    let cut_at_kind = |&(kind, _): &(u32, usize)| Cut::at(submits, |it| it.pipelines == kind);
    let scores = kinds.iter().take(MOST_KINDS_TRIED).filter_map(|kind| {
        let cut = cut_at_kind(kind)?;
        Some((cut.usual_length, cut.coverage, Reverse(cut.edges[0]), kind))
    });
    let scores = Vec::from_iter(scores);
    let best = scores.iter().map(|score| score.1).max().unwrap_or(0);
    // The two kinds of cut may differ by a piece at each end.
    let is_as_good = |coverage: usize, length: usize| 100 * (coverage + 2 * length) >= 97 * best;
    let by_kind = || {
        let longest = scores.iter().filter(|it| is_as_good(it.1, it.0)).max()?;
        cut_at_kind(longest.3)
    };
    let by_wait = Cut::at(submits, |it| it.follows_wait);
    let cut = by_wait
        .filter(|cut| is_as_good(cut.coverage, cut.usual_length))
        .or_else(by_kind)?;
    let spanned = cut.edges.last()? - cut.edges[0];
    (4 * cut.coverage >= 3 * spanned as usize && 4 * cut.coverage >= submits.len()).then_some(cut)
}

impl Cut {
    fn at(submits: &[Submit], starts_piece: impl Fn(&Submit) -> bool) -> Option<Self> {
        let starts = (0..)
            .zip(submits)
            .filter(|(_, it)| starts_piece(it))
            .map(|(at, _)| at);
        let edges = Vec::from_iter(starts.chain([submits.len() as u32]));
        let range =
            |piece: usize| -> Range<usize> { edges[piece] as usize..edges[piece + 1] as usize };
        let pieces = 0..edges.len() - 1;
        let sets = pieces.clone().map(|piece| {
            submits[range(piece)]
                .iter()
                .fold(0, |set, it| set | it.pipelines)
        });
        let sets = Vec::<u32>::from_iter(sets);
        let with_work = || pieces.clone().filter(|&piece| sets[piece] != 0);
        // The `timing` level knows no pipelines. At any other, a run of uploads is no iteration.
        let (usual_set, usual_length) =
            most_common(with_work().map(|it| (sets[it], range(it).len())))
                .or_else(|| most_common(pieces.clone().map(|it| (0, range(it).len()))))?;
        let is_alike = |&piece: &usize| {
            let mut neighbours = [piece.wrapping_sub(1), piece + 1].into_iter();
            (sets[piece] == usual_set || neighbours.any(|it| sets.get(it) == Some(&sets[piece])))
                && 4 * (sets[piece] ^ usual_set).count_ones() <= usual_set.count_ones()
                && 4 * range(piece).len().abs_diff(usual_length) <= usual_length
        };
        let alike = pieces.clone().filter(is_alike);
        (alike.clone().count() >= FEWEST_ITERATIONS).then_some(())?;
        Some(Self {
            edges: edges[alike.clone().next()?..=alike.clone().next_back()? + 1].into(),
            usual_length,
            coverage: alike.map(|piece| range(piece).len()).sum(),
        })
    }
}
