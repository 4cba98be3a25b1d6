//! The long frames that count as hitches, each with its cause.

use super::long_frames::{LongFrame, long_frames, usual_own_ns};
use super::{Facts, Unit, causes};
use crate::FrameRange;
use crate::report::{Finding, FindingKind, Hitch, HitchCause, since_sample};
use crate::sentence::{Sentence, Target, sentence};
use crate::units::{count, counted, duration, fraction};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// Measuring slows the sampled frame, and those that wait for it. That is no hitch of the
/// program's.
const FRAMES_SLOWED_BY_SAMPLE: u64 = 3;
const MOST_EXPLAINED: usize = 2000;
const MOST_REPORTED: usize = 100;
const MOST_AS_EVIDENCE: usize = 5;

/// An index keeps these, so that a report on some frames says of each what the whole report does.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Hitches {
    /// These are the first frames of all long ones, hitches or not, in order.
    long: Vec<u64>,
    /// These are the first and the last frame of each hitch, in order.
    all: Vec<[u64; 2]>,
    /// The worst comes first.
    explained: Vec<Hitch>,
}

impl Hitches {
    pub(crate) fn find(facts: &Facts<'_>) -> Self {
        let phases = facts
            .phases
            .iter()
            .map(|&[first, last]| facts.rows.between(first, last));
        let mut frames = Vec::from_iter(phases.flat_map(long_frames));
        let long = Vec::from_iter(frames.iter().map(|frame| frame.index));
        let usual_own_ns = if frames.is_empty() {
            0
        } else {
            usual_own_ns(facts.rows)
        };
        frames.retain(|frame| !frame.is_other_work(facts));
        frames.retain(|frame| {
            let every = facts.every.filter(|_| facts.unit != Unit::Iteration);
            let is_sampled =
                every.is_some_and(|it| since_sample(frame.index, it) < FRAMES_SLOWED_BY_SAMPLE);
            let is_excused = is_sampled
                || frame.is_of_measuring(facts, usual_own_ns)
                || frame.waits_for_startup(facts)
                || frame.waits_for_earlier_phase(facts);
            !is_excused || causes::explain(facts, frame).cause == HitchCause::Compile
        });
        let all = frames
            .iter()
            .map(|frame| [frame.index, frame.last])
            .collect();
        frames.sort_by_key(|frame| Reverse(frame.time.duration_ns()));
        let worst = frames.iter().take(MOST_EXPLAINED);
        let explain = |frame: &LongFrame<'_>| causes::explain(facts, frame);
        Self {
            long,
            all,
            explained: worst.map(explain).collect(),
        }
    }

    pub fn within(&self, range: FrameRange) -> Self {
        let explained = self
            .explained
            .iter()
            .filter(|it| range.meets([it.frame, it.last_frame]));
        Self {
            long: self
                .long
                .iter()
                .copied()
                .filter(|&it| range.contains(it))
                .collect(),
            all: self
                .all
                .iter()
                .copied()
                .filter(|&it| range.meets(it))
                .collect(),
            explained: explained.cloned().collect(),
        }
    }

    /// These are the worst 2,000, with the worst first.
    pub fn explained(&self) -> &[Hitch] {
        &self.explained
    }

    pub fn first_frames(&self) -> Vec<u64> {
        self.all.iter().map(|&[first, _]| first).collect()
    }

    /// Returns the frame that is unusual in each hitch. Where it only waited for the GPU work of an
    /// earlier frame, it is that one.
    pub(crate) fn unusual_frames(&self) -> BTreeSet<u64> {
        let mut frames = BTreeSet::from_iter(self.first_frames());
        let caused = self
            .explained
            .iter()
            .filter_map(|it| Some((it.frame, it.gpu_frame?)));
        for (frame, _) in caused.clone() {
            frames.remove(&frame);
        }
        frames.extend(caused.map(|(_, gpu_frame)| gpu_frame));
        frames
    }

    pub fn worst(&self) -> &[Hitch] {
        &self.explained[..self.explained.len().min(MOST_REPORTED)]
    }

    /// Returns the worst of those that cover most of that time, which counts from the capture's
    /// start.
    pub(super) fn worst_between(&self, from_ns: u64, to_ns: u64) -> Option<&Hitch> {
        let overlap = |it: &Hitch| {
            to_ns
                .min(it.since_start_ns.saturating_add(it.interval_ns))
                .saturating_sub(from_ns.max(it.since_start_ns))
        };
        self.explained
            .iter()
            .find(|it| overlap(it) > to_ns.saturating_sub(from_ns) / 2)
    }

    pub(super) fn is_long(&self, frame: u64) -> bool {
        self.long.binary_search(&frame).is_ok()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(crate) fn finding(&self, facts: &Facts<'_>) -> Option<Finding> {
        let hitches = Some(self.all.len() as u64).filter(|&hitches| hitches > 0)?;
        let rows = (facts.rows.steady().count() as u64).max(hitches);
        // A range may hold only a part of an iteration.
        let is_by_iteration = self.explained.iter().any(|it| it.iteration.is_some());
        let which = match facts.unit {
            Unit::Frame | Unit::Submit if is_by_iteration => {
                counted(hitches, "iteration", "iterations")
            }
            unit => format!(
                "{} of {}",
                count(hitches),
                counted(rows, unit.one(), unit.many())
            ),
        };
        let (title, them) = if hitches == 1 {
            ("A hitch", "it")
        } else {
            ("Hitches", "them")
        };
        let shown = self.explained.iter().take(MOST_AS_EVIDENCE);
        let rest = Some(hitches - shown.len() as u64).filter(|&rest| rest > 0);
        let rest =
            rest.map(|rest| format!("And {}.", counted(rest, "shorter one", "shorter ones")));
        Some(Finding {
            kind: FindingKind::Hitches,
            summary: format!("{title}: {which} took over twice as long as those around {them}.")
                .into(),
            evidence: shown
                .clone()
                .map(describe)
                .chain(rest.map(Into::into))
                .collect(),
            share: fraction(hitches, rows),
            frames: shown.map(|hitch| hitch.frame).collect(),
        })
    }
}

fn describe(hitch: &Hitch) -> Sentence {
    let which = match hitch.iteration {
        Some(number) => format!(
            "Iteration {number} (frames {} to {})",
            hitch.frame, hitch.last_frame
        ),
        None => format!("Frame {}", hitch.frame),
    };
    let [interval, typical] = [hitch.interval_ns, hitch.typical_ns].map(duration);
    let when = hitch
        .time_of_day
        .as_ref()
        .map_or(String::new(), |time| format!(" It began at {time}."));
    let which = Sentence::link(which, Target::Frame(hitch.frame));
    sentence!(
        "{} took {}, against {}: {}.{}",
        which,
        interval,
        typical,
        hitch.explanation.clone(),
        when
    )
}
