//! Splits a run where its pace or its work changes for good.

use super::most_common;
use crate::report::{FindingKind, Phase, PipelineReport};
use crate::tallies::distribution::Distribution;
use crate::tallies::frames::fps;
use crate::tallies::rows::SortedRows;
use std::ops::Range;

/// This many frames in a row must all differ in the same way.
const FRAMES_TO_CHANGE: usize = 6;
/// They are held against the middle half of this many before them, so a slow drift is no change.
const REFERENCE_FRAMES: usize = 64;
const FRAMES_PER_REFERENCE: usize = 16;
/// These are for the interval and for the GPU's time. A locked frame rate hides all but the latter.
const FACTORS: [f32; 2] = [1.5, 2.0];
const LEAST_CHANGE_NS: f32 = 1e6;
/// A shorter stretch with the same work as its neighbour is a run of hitches, or a lull.
const SHORTEST_FOR_PACE_ALONE: usize = 30;
const MOST_SLOW_FIRST_FRAMES: usize = 8;

/// What matters of a frame or an iteration.
#[derive(Clone, Copy)]
struct Signature {
    /// These are its interval and its GPU time, which is NaN if it is not known.
    levels: [f32; 2],
    pipelines: u32,
    costliest: u32,
}

/// Returns the first and the last frame of each phase.
pub fn phase_bounds(rows: SortedRows<'_>) -> Vec<[u64; 2]> {
    // Where only some commands are timed, how many changes with the sampling rates. Their cost is no
    // change of the program's, and which pipeline seems the costliest is luck.
    let is_sampled = rows.batches.iter().any(|it| it.has_unsampled_commands);
    let frames = Vec::from_iter(rows.steady().map(|(row, time)| {
        let own_ns = if is_sampled { row.own_ns() as f32 } else { 0.0 };
        let gpu_ns = row.gpu_ns().map_or(f32::NAN, |ns| ns as f32);
        let costliest = row.costliest().map_or(u32::MAX, |(pipeline, _)| pipeline);
        Signature {
            levels: [
                (time.duration_ns() as f32 - own_ns).max(0.0),
                gpu_ns - own_ns,
            ],
            pipelines: row.pipelines(),
            costliest: if is_sampled {
                row.pipelines()
            } else {
                costliest
            },
        }
    }));
    let mut rows = rows.steady().map(|(row, _)| row);
    let bounds = |stretch: Range<usize>| {
        let first = rows.next()?;
        let last = rows
            .by_ref()
            .take(stretch.len() - 1)
            .last()
            .unwrap_or(first);
        Some([first.index, last.last])
    };
    joined(&frames, stretches(&frames))
        .into_iter()
        .filter_map(bounds)
        .collect()
}

fn stretches(frames: &[Signature]) -> Vec<Range<usize>> {
    let mut stretches = Vec::new();
    let mut start = 0;
    let mut at = FRAMES_TO_CHANGE;
    let mut usual = None;
    while let Some(next) = frames.get(at..at + FRAMES_TO_CHANGE) {
        if at - start < FRAMES_PER_REFERENCE || at.is_multiple_of(FRAMES_PER_REFERENCE) {
            usual = None;
        }
        let reference = || Usual::of(&frames[start.max(at.saturating_sub(REFERENCE_FRAMES))..at]);
        if usual.get_or_insert_with(reference).is_left_by(next) {
            let end = start + first_of_new_work(&frames[start..at], next);
            stretches.push(start..end);
            (start, at, usual) = (end, at + FRAMES_TO_CHANGE, None);
        } else {
            at += 1;
        }
    }
    stretches.extend(Some(start..frames.len()).filter(|rest| !rest.is_empty()));
    stretches
}

/// A phase's first frames are often slow enough to pass for more of the one before. Their pipelines
/// give them away.
fn first_of_new_work(old: &[Signature], next: &[Signature]) -> usize {
    let recent = &old[old.len().saturating_sub(REFERENCE_FRAMES)..];
    let usual = most_common(recent.iter().map(|frame| frame.pipelines));
    let is_new = |frame: &&Signature| Some(frame.pipelines) != usual;
    let early = old.iter().rev().take_while(is_new).count();
    let has_new_work = next.iter().all(|frame| is_new(&frame));
    old.len()
        - if has_new_work && early <= MOST_SLOW_FIRST_FRAMES {
            early
        } else {
            0
        }
}

fn joined(frames: &[Signature], stretches: Vec<Range<usize>>) -> Vec<Range<usize>> {
    let costliest = |frames: &[Signature]| most_common(frames.iter().map(|frame| frame.costliest));
    let mut phases: Vec<Range<usize>> = Vec::new();
    for stretch in stretches {
        let belongs = |before: &&mut Range<usize>| {
            let old = &frames[before
                .start
                .max(before.end.saturating_sub(4 * REFERENCE_FRAMES))
                ..before.end];
            let new = &frames[stretch.start..stretch.end.min(stretch.start + 4 * REFERENCE_FRAMES)];
            let is_short = before.len().min(stretch.len()) < SHORTEST_FOR_PACE_ALONE;
            costliest(old) == costliest(new)
                && (is_short || Usual::of(old).is_like(&Usual::of(new)))
        };
        match phases.last_mut().filter(belongs) {
            Some(before) => before.end = stretch.end,
            None => phases.push(stretch),
        }
    }
    phases
}

/// What some frames have in common.
struct Usual {
    /// These are the quartiles of each level, or NaN.
    quartiles: [[f32; 3]; 2],
    pipelines: u32,
}

impl Usual {
    fn of(frames: &[Signature]) -> Self {
        let quartiles = |level: usize| {
            let mut values = Vec::from_iter(frames.iter().map(|frame| frame.levels[level]));
            values.retain(|value| !value.is_nan());
            values.sort_unstable_by(f32::total_cmp);
            [1, 2, 3].map(|quarter| *values.get(quarter * values.len() / 4).unwrap_or(&f32::NAN))
        };
        Self {
            quartiles: [0, 1].map(quartiles),
            pipelines: frames.iter().fold(0, |all, frame| all | frame.pipelines),
        }
    }

    fn is_left_by(&self, next: &[Signature]) -> bool {
        let has_other_pace = |level: usize| {
            let [low, _, high] = self.quartiles[level];
            next.iter()
                .all(|frame| exceeds(level, frame.levels[level], high))
                || next
                    .iter()
                    .all(|frame| exceeds(level, low, frame.levels[level]))
        };
        let is_foreign =
            |frame: &Signature| frame.pipelines != 0 && frame.pipelines & self.pipelines == 0;
        has_other_pace(0) || has_other_pace(1) || next.iter().all(is_foreign)
    }

    fn is_like(&self, other: &Self) -> bool {
        (0..2).all(|level| {
            let [own, theirs] = [self, other].map(|it| it.quartiles[level][1]);
            !exceeds(level, own, theirs) && !exceeds(level, theirs, own)
        })
    }
}

fn exceeds(level: usize, more: f32, less: f32) -> bool {
    more > less * FACTORS[level] && more > less + LEAST_CHANGE_NS
}

pub fn phase_report(
    rows: SortedRows<'_>,
    costliest: Option<&PipelineReport>,
    verdict: Option<FindingKind>,
) -> Option<Phase> {
    let steady = || rows.steady().map(|(row, _)| row);
    let mut intervals = Vec::from_iter(steady().filter_map(|row| row.interval_ns()));
    Some(Phase {
        first: steady().next()?.index,
        last: rows.starting_at(rows.ends.last()?.index).next()?.last,
        count: intervals.len() as u64,
        interval: Distribution::from_iter(intervals.iter().copied()).percentiles()?,
        gpu_time: Distribution::from_iter(steady().filter_map(|row| row.gpu_ns())).percentiles(),
        fps: fps(&mut intervals),
        verdict,
        pipeline: costliest.map(|it| it.title.clone()),
    })
}
