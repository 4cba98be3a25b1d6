//! The long frames that count as hitches, each with its cause.

use super::long_frames::{LongFrame, long_frames, usual_own_ns};
use super::{Facts, Unit, causes};
use crate::FrameRange;
use crate::report::{Finding, FindingKind, Hitch, HitchCause, Terms, since_sample};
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
const MOST_AS_EVIDENCE: usize = 3;
/// A hitch gets a line of its own only if it has this share of the time that all have lost.
const WORTH_NAMING: f64 = 0.02;

/// An index keeps these, so that a report on some frames says of each what the whole report does.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Hitches {
    /// These are the first frames of all long ones, hitches or not, in order.
    long: Vec<u64>,
    /// These are the first and the last frame of each hitch, and the time that it lost, in order.
    all: Vec<([u64; 2], u64)>,
    /// The worst comes first.
    explained: Vec<Hitch>,
}

impl Hitches {
    pub(crate) fn find(facts: &Facts<'_>) -> Self {
        let phases = facts
            .phases
            .iter()
            .filter(|_| !facts.terms.are_unlike_submits())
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
            let every = facts.every.filter(|_| !facts.rows.are_groups);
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
            .map(|frame| ([frame.index, frame.last], frame.excess_ns()))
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
                .filter(|it| range.meets(it.0))
                .collect(),
            explained: explained.cloned().collect(),
        }
    }

    /// These are the worst 2,000, with the worst first.
    pub fn explained(&self) -> &[Hitch] {
        &self.explained
    }

    pub fn first_frames(&self) -> Vec<u64> {
        self.all.iter().map(|&([first, _], _)| first).collect()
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

    pub(super) fn has_any_in(&self, [first, last]: [u64; 2]) -> bool {
        let later = self.all.partition_point(|it| it.0[0] < first);
        self.all.get(later).is_some_and(|it| it.0[0] <= last)
    }

    pub(crate) fn finding(&self, facts: &Facts<'_>) -> Option<Finding> {
        let hitches = Some(self.all.len() as u64).filter(|&hitches| hitches > 0)?;
        let terms = facts.terms;
        let rows = (facts.rows.steady().count() as u64).max(hitches);
        // A range may hold only a part of an iteration.
        let is_by_iteration = self.explained.iter().any(|it| it.iteration.is_some());
        let which = match terms.unit {
            Unit::Frame | Unit::Submit if is_by_iteration => {
                counted(hitches, "iteration", "iterations")
            }
            _ => format!("{} of {}", count(hitches), terms.counted(rows)),
        };
        let (title, them) = match (hitches, terms.is_compute) {
            (1, false) => ("A hitch", "it"),
            (1, true) => ("A stall", "it"),
            (_, false) => ("Hitches", "them"),
            (_, true) => ("Stalls", "them"),
        };
        let lost_ns = self.all.iter().map(|it| it.1).fold(0, u64::saturating_add);
        let (known, unknown): (Vec<_>, Vec<_>) =
            self.explained.iter().partition(|it| it.cause.is_known());
        let is_worth_naming =
            |it: &&&Hitch| fraction(it.interval_ns - it.typical_ns, lost_ns) >= WORTH_NAMING;
        let named = known.iter().take_while(is_worth_naming).count();
        let named = &known[..named.clamp(1, MOST_AS_EVIDENCE).min(known.len())];
        let mut evidence = Vec::from_iter(named.iter().map(|it| describe(it, terms)));
        let rest = hitches - (named.len() + unknown.len()) as u64;
        evidence.extend(
            (rest > 0).then(|| sentence!("And {}.", counted(rest, "shorter one", "shorter ones"))),
        );
        evidence.extend(describe_unknown(&unknown, terms));
        let mut shown = Vec::from_iter(named.iter().chain(unknown.first()));
        shown.sort_by_key(|it| Reverse(it.interval_ns));
        Some(Finding {
            kind: FindingKind::Hitches,
            summary: sentence!(
                "{}: {} took over twice as long as those around {}, and lost {}.",
                title,
                which,
                them,
                duration(lost_ns)
            ),
            evidence,
            share: fraction(hitches, rows),
            at_stake_ns: lost_ns,
            frames: shown.iter().map(|hitch| hitch.frame).collect(),
        })
    }
}

fn name(hitch: &Hitch, terms: Terms) -> Sentence {
    let frames = terms.frames([hitch.frame, hitch.last_frame]);
    let text = match hitch.iteration {
        Some(number) => format!("iteration {number} ({frames})"),
        None => terms.frame(hitch.frame).to_string(),
    };
    Sentence::link(text, Target::Frame(hitch.frame))
}

fn describe(hitch: &Hitch, terms: Terms) -> Sentence {
    let [interval, typical] = [hitch.interval_ns, hitch.typical_ns].map(duration);
    let when = hitch
        .time_of_day
        .as_ref()
        .map_or(String::new(), |time| format!(" It began at {time}."));
    sentence!(
        "{} took {}, against {}: {}.{}",
        name(hitch, terms).capitalised(),
        interval,
        typical,
        hitch.explanation.clone(),
        when
    )
}

/// The worst comes first.
fn describe_unknown(hitches: &[&Hitch], terms: Terms) -> Option<Sentence> {
    Some(match hitches {
        [] => return None,
        [only] => describe(only, terms),
        [worst, ..] => sentence!(
            "{} have no known cause. The longest is {}, with {} against {}.",
            count(hitches.len() as u64),
            name(worst, terms),
            duration(worst.interval_ns),
            duration(worst.typical_ns)
        ),
    })
}
