//! Finds the structure of a run in its rows: what its unit of time is, and what phases it has.

mod bursts;
mod cuts;
mod iterations;
mod phases;
mod submits;

pub use phases::{phase_bounds, phase_report};

use crate::FrameRange;
use crate::report::{Iterations, Terms, Unit};
use crate::tallies::calls::SortedCalls;
use crate::tallies::rows::SortedRows;
use iterations::Repetition;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tickline_capture::model::{Frame, FrameEnd};

/// What a user has said about a run's frames or iterations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// This many at the start are left out.
    pub skip: u64,
    /// An iteration begins with each frame in which the pipeline with this id runs.
    pub iteration_at: Option<String>,
}

/// How a run's frames are grouped into the units that the report goes by.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rhythm {
    pub terms: Terms,
    repetition: Option<Repetition>,
    /// The frames with each burst of presents joined, and how many presents a burst has.
    bursts: Option<(Vec<Frame>, u64)>,
    /// The frames before this one count as start-up.
    first_steady: u64,
}

impl Rhythm {
    /// `draws` says that the program has a draw or a render pass. Without `has_times`, the intervals
    /// are of no ordinary run, and decide as little as can be.
    pub fn find(
        rows: SortedRows<'_>,
        calls: &SortedCalls<'_>,
        selection: &Selection,
        draws: bool,
        has_times: bool,
    ) -> Self {
        let are_submits =
            !rows.ends.is_empty() && rows.ends.iter().all(|it| it.ended_by == FrameEnd::Submit);
        // The frames of a growing capture may have come before any of their work.
        let is_compute = are_submits && !draws && !rows.batches.is_empty();
        let repetition = match selection.iteration_at {
            Some(_) => Repetition::starting_at(rows, rows.marked_frames),
            None if are_submits => Repetition::find(rows, calls, is_compute),
            None => None,
        };
        let repetition = repetition.map(|it| if has_times { it } else { it.without_warm_ups() });
        let mut rhythm = Self::default();
        rhythm.terms.is_compute = is_compute;
        if let Some(repetition) = repetition.clone().filter(|it| !it.is_plain_loop()) {
            rhythm.repetition = repetition.without_first(selection.skip);
            rhythm.terms.unit = Unit::Iteration;
            if rhythm.repetition.is_none() {
                rhythm.first_steady = u64::MAX;
            }
            return rhythm;
        }

        rhythm.bursts = (!are_submits && has_times)
            .then(|| bursts::joined(rows))
            .flatten();
        let units = rhythm.units(rows).after_startup().ends;
        let has_startup = rows.ends.first().is_some_and(|it| it.index == 0);
        let skipped = selection.skip.saturating_sub(has_startup.into());
        if skipped > 0 {
            let first = usize::try_from(skipped).ok().and_then(|at| units.get(at));
            rhythm.first_steady = first.map_or(u64::MAX, |it| it.index);
        }
        let first_warm_frame = repetition.as_ref().map_or(0, Repetition::first_warm_frame);
        rhythm.first_steady = rhythm.first_steady.max(first_warm_frame);
        let mut kinds = rows.after_startup().map(|row| row.pipelines());
        let first_kind = kinds.next();
        if are_submits && repetition.is_none() && kinds.any(|it| Some(it) != first_kind) {
            rhythm.terms.unit = Unit::Submit;
        }
        rhythm.repetition = repetition;
        rhythm
    }

    /// Keeps the units that lie wholly in that range.
    pub fn within(&self, range: FrameRange) -> Self {
        let repetition = self.repetition.as_ref().and_then(|it| it.within(range));
        let bursts = self.bursts.as_ref().map(|(frames, length)| {
            let lasts = frames.iter().skip(1).map(|next| next.index - 1);
            let all = frames
                .iter()
                .zip(lasts.chain(frames.last().map(|it| it.index)));
            let kept = all.filter(|&(it, last)| range.contains(it.index) && range.contains(last));
            (Vec::from_iter(kept.map(|it| *it.0)), *length)
        });
        let mut terms = self.terms;
        if terms.unit == Unit::Iteration && repetition.is_none() {
            terms.unit = Unit::Submit;
        }
        Self {
            terms,
            repetition,
            bursts: bursts.filter(|(frames, _)| !frames.is_empty()),
            first_steady: self.first_steady,
        }
    }

    /// Returns the frames, with those that are left out counted as start-up.
    pub fn frames<'a>(&self, rows: SortedRows<'a>) -> SortedRows<'a> {
        rows.steady_from(self.first_steady)
    }

    /// Returns the frames as they are rendered, which is once for each burst of presents.
    pub fn rendered_frames<'a>(&'a self, rows: SortedRows<'a>) -> SortedRows<'a> {
        let frames = self.frames(rows);
        match (&self.bursts, rows.ends.last()) {
            (Some((joined, _)), Some(last)) => frames.grouped(joined, last.index),
            _ => frames,
        }
    }

    /// Returns a row for each frame or iteration.
    pub fn units<'a>(&'a self, rows: SortedRows<'a>) -> SortedRows<'a> {
        let iterations = self.repetition.as_ref().and_then(|it| it.rows(rows));
        iterations.unwrap_or_else(|| self.rendered_frames(rows))
    }

    pub fn presents_per_burst(&self) -> Option<u64> {
        self.bursts.as_ref().map(|&(_, length)| length)
    }

    pub fn iterations(&self, rows: SortedRows<'_>) -> Option<Iterations> {
        self.repetition.as_ref()?.report(self.frames(rows))
    }

    /// Returns the number of the iteration that holds that frame, counting from 1.
    pub fn iteration_of(&self, frame: u64) -> Option<u64> {
        self.repetition.as_ref()?.number_of(frame)
    }
}

/// Of values that are equally common, it returns the greatest.
pub fn most_common<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .map(|(value, _)| value)
}
