//! Decides which part of the account each frame belongs to.

use super::measures::Part;
use crate::FrameRange;
use crate::report::{Stage, StageReport, Terms, Unit};
use crate::tallies::ledger::Block;
use crate::tallies::rows::{FrameRow, SortedRows};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeSet;
use tickline_capture::model::FrameEnd;
use tickline_capture::statistics::{median, quantile};

/// Work does not recur if it all lies in one frame, or in a burst of up to this many that are at
/// most that share of their phase.
const LONGEST_BURST: usize = 8;
const BURST_SHARE: f64 = 0.1;
/// A frame is a one-off, even if nothing waited for it, where its GPU time is this many times the
/// 80th percentile of its phase and this much more.
const SPIKE_FACTOR: f64 = 4.0;
const SPIKE_MARGIN_NS: f64 = 4e6;

/// What the whole capture says about its frames.
pub struct Evidence<'a> {
    pub terms: Terms,
    /// There is one for each frame, or for each iteration if that is the unit.
    pub rows: SortedRows<'a>,
    pub stages: &'a [StageReport],
    /// The first and the last frame of each.
    pub phases: &'a [[u64; 2]],
    /// The hitches, or the earlier frames whose GPU work caused them.
    pub hitch_frames: BTreeSet<u64>,
    pub slow_first_call_frames: Vec<u64>,
    /// For each pipeline, its first and its last frame.
    pub lifetimes: Vec<[u64; 2]>,
}

/// The part of each frame of a whole capture. It holds for any range of those frames too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Classification {
    pub terms: Terms,
    /// Each stretch of ordinary frames has its first and last frame, and the index of its phase.
    ordinary: Vec<([u64; 2], usize)>,
    stages: Vec<StageReport>,
    /// The frames before this one count as start-up.
    first_steady: u64,
    /// The first and the last frame of each iteration or burst of presents, if that is the unit.
    iterations: Vec<[u64; 2]>,
    pub main_phase: Option<usize>,
}

/// Where a block of the ledger stands in the account.
#[derive(Clone, Copy)]
pub struct Standing {
    pub part: Part,
    /// This is there for an ordinary block.
    pub phase: Option<usize>,
    /// How many frames or iterations begin in it.
    pub units: u64,
    /// A range has to hold all these frames for the block to count as steady in it, so that half an
    /// iteration does not pass for a whole one.
    pub whole_units: [u64; 2],
}

impl Classification {
    pub fn of(evidence: &Evidence<'_>) -> Self {
        let mut ordinary = Vec::<([u64; 2], usize)>::new();
        let mut weights = Vec::new();
        // Among submits that compute, one that only copies is an upload or a readback. In any program, so is
        // one that follows all those with pipelines.
        let last_with_pipelines = evidence
            .lifetimes
            .iter()
            .map(|&[_, last]| last)
            .max()
            .filter(|&last| last > 0);
        let are_submits = evidence
            .rows
            .ends
            .iter()
            .all(|it| it.ended_by == FrameEnd::Submit);
        let needs_pipelines_from = match last_with_pipelines {
            Some(_) if evidence.terms.unit == Unit::Submit => 0,
            Some(last) if are_submits => last,
            _ => u64::MAX,
        };
        for (phase, &[first, last]) in evidence.phases.iter().enumerate() {
            let rows = Vec::from_iter(
                evidence
                    .rows
                    .between(first, last)
                    .steady()
                    .map(|(row, _)| Candidate::of(&row)),
            );
            let is_ordinary = ordinary_rows(evidence, &rows, needs_pipelines_from);
            for (at, row) in rows.iter().enumerate().filter(|&(at, _)| is_ordinary[at]) {
                // A frame with pictures has no row, and lies between two that have.
                let goes_on = |([_, last], _): &&mut ([u64; 2], usize)| {
                    at > 0 && is_ordinary[at - 1] && *last + 1 == row.frames[0]
                };
                match ordinary.last_mut().filter(goes_on) {
                    Some(([_, last], _)) => *last = row.frames[1],
                    None => ordinary.push((row.frames, phase)),
                }
            }
            // A menu has many frames and a loading screen long ones, so it takes both to lead.
            let count = is_ordinary.iter().filter(|&&it| it).count() as f64;
            let usual_ns = median(rows.iter().map(|it| it.programs_ns)).unwrap_or(0.0);
            let has_pipelines = rows.iter().any(|it| it.has_pipelines);
            weights.push((
                count > 0.0,
                has_pipelines,
                (count * count * usual_ns.max(1.0)) as u128,
            ));
        }
        let main_phase = (0..weights.len()).max_by_key(|&phase| weights[phase]);
        let iterations = evidence.rows.are_groups.then_some(evidence.rows);
        Self {
            terms: evidence.terms,
            first_steady: evidence.rows.first_steady,
            ordinary,
            stages: evidence.stages.into(),
            iterations: iterations
                .into_iter()
                .flatten()
                .map(|row| [row.index, row.last])
                .collect(),
            main_phase: main_phase.filter(|_| !evidence.terms.are_unlike_submits()),
        }
    }

    pub fn first_ordinary_frame(&self) -> Option<u64> {
        self.ordinary.first().map(|([first, _], _)| *first)
    }

    /// Whether the frame is one of those that make up the usual one, as in [`standings`](Self::standings).
    pub fn is_steady(&self, frame: u64, range: Option<FrameRange>) -> bool {
        let stretch = self
            .ordinary
            .get(self.ordinary.partition_point(|it| it.0[1] < frame));
        let Some(&(_, phase)) = stretch.filter(|it| it.0[0] <= frame) else {
            return false;
        };
        let iteration = self
            .iterations
            .get(self.iterations.partition_point(|it| it[1] < frame));
        match range {
            Some(range) => iteration
                .unwrap_or(&[frame; 2])
                .iter()
                .all(|&it| range.contains(it)),
            None => Some(phase) == self.main_phase,
        }
    }

    pub fn has_stages(&self) -> bool {
        !self.stages.is_empty()
    }

    /// Without a range, only the main phase is steady.
    pub fn standings(&self, blocks: &[Cow<'_, Block>], range: Option<FrameRange>) -> Vec<Standing> {
        let mut iterations_begun = 0;
        let standing = |block: &Cow<'_, Block>| {
            let [from, to] = [
                self.iterations.partition_point(|it| it[1] < block.first),
                self.iterations.partition_point(|it| it[0] <= block.last),
            ];
            let (units, whole_units) = match self.iterations.get(from..to) {
                Some(touched @ [first, ..]) => {
                    let new = to - from.max(std::mem::replace(&mut iterations_begun, to));
                    (new as u64, [first[0], touched[touched.len() - 1][1]])
                }
                _ => (block.frames, [block.first, block.last]),
            };
            let middle = block.first.midpoint(block.last);
            let stretch = self
                .ordinary
                .get(self.ordinary.partition_point(|it| it.0[1] < middle));
            let phase = stretch.filter(|it| it.0[0] <= middle).map(|it| it.1);
            let part = match (phase, range) {
                (None, _) => self.part_outside_ordinary_frames(middle),
                (Some(_), Some(range)) if !whole_units.iter().all(|&it| range.contains(it)) => {
                    Part::OneOffs
                }
                (Some(_), None) if phase != self.main_phase => Part::OtherPhases,
                (Some(_), _) => Part::Steady,
            };
            Standing {
                part,
                phase,
                units,
                whole_units,
            }
        };
        blocks.iter().map(standing).collect()
    }

    fn part_outside_ordinary_frames(&self, frame: u64) -> Part {
        match self
            .stages
            .iter()
            .rfind(|it| it.first <= frame)
            .map(|it| it.stage)
        {
            _ if frame < self.first_steady.max(1) => Part::Startup,
            Some(Stage::Startup) => Part::Startup,
            Some(Stage::LeadIn) => Part::LeadIn,
            Some(Stage::After) => Part::After,
            Some(Stage::Iterations) | None => Part::OneOffs,
        }
    }
}

/// A frame or an iteration that may be ordinary.
struct Candidate {
    frames: [u64; 2],
    programs_ns: f64,
    has_pipelines: bool,
    may_lack_batches: bool,
}

impl Candidate {
    fn of(row: &FrameRow<'_>) -> Self {
        let gpu_ns: f64 = row.batches.iter().map(|batch| batch.gpu_ns as f64).sum();
        Self {
            frames: [row.index, row.last],
            programs_ns: gpu_ns - row.own_ns(),
            has_pipelines: row.pipelines() != 0,
            may_lack_batches: row.may_lack_batches,
        }
    }
}

/// `rows` are those of one phase.
fn ordinary_rows(
    evidence: &Evidence<'_>,
    rows: &[Candidate],
    needs_pipelines_from: u64,
) -> Vec<bool> {
    let position_of = |frame: u64| {
        let at = rows.partition_point(|it| it.frames[1] < frame);
        rows.get(at).filter(|it| it.frames[0] <= frame).map(|_| at)
    };
    let is_eligible = |row: &Candidate| row.has_pipelines || row.frames[0] < needs_pipelines_from;
    let mut eligible_ns = Vec::from_iter(
        rows.iter()
            .filter(|it| is_eligible(it))
            .map(|it| it.programs_ns),
    );
    let longest_burst = ((eligible_ns.len() as f64 * BURST_SHARE) as usize).clamp(1, LONGEST_BURST);
    let first_calls = evidence.slow_first_call_frames.iter();
    let mut one_offs = BTreeSet::from_iter(first_calls.filter_map(|&frame| position_of(frame)));
    // The last calls of an earlier phase's pipeline are such a burst too.
    let phase_start = rows.first().map_or(0, |row| row.frames[0]);
    for &[first, last] in &evidence.lifetimes {
        let burst = position_of(first.max(phase_start)).zip(position_of(last));
        one_offs.extend(
            burst
                .filter(|(first, last)| last - first < longest_burst)
                .into_iter()
                .flat_map(|(first, last)| first..=last),
        );
    }
    // Where most frames bring new work, that is what is usual.
    if 2 * one_offs.len() > eligible_ns.len() {
        one_offs.clear();
    }
    let p80_ns = quantile(&mut eligible_ns, 0.8);
    let spike_ns = p80_ns.unwrap_or(0.0) * SPIKE_FACTOR + SPIKE_MARGIN_NS;
    let is_ordinary = |(at, row): (usize, &Candidate)| {
        !(one_offs.contains(&at)
            || evidence.hitch_frames.contains(&row.frames[0])
            || row.may_lack_batches
            || !is_eligible(row)
            || row.programs_ns > spike_ns)
    };
    rows.iter().enumerate().map(is_ordinary).collect()
}
