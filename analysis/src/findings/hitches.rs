//! Frames that took far longer than those around them, and what was different in each.

use super::{FEWEST_FRAMES, Facts, doing};
use crate::report::{Cost, Finding, FindingKind, Hitch, HitchCause};
use crate::tallies::distribution::{Distribution, nearest_rank};
use crate::tallies::rows::{BatchRow, FrameRow, SortedRows};
use crate::units::{count, counted, duration, fraction};
use std::cmp::Reverse;
use tickline_capture::model::{CpuActivity, Interval};

/// A frame is held against about this many around it, since a menu and a battle have paces of their
/// own.
const NEIGHBOURS: usize = 120;
/// Less is within a scheduler's whims, and nobody sees it.
const LEAST_EXCESS_NS: u64 = 4_000_000;
/// The CPU waits for GPU work of up to this many frames before its own.
const FRAMES_IN_FLIGHT: u64 = 8;
const MOST_EXPLAINED: usize = 100;
const MOST_AS_EVIDENCE: usize = 5;

pub struct LongFrame {
    pub index: u64,
    time: Interval,
    typical_ns: u64,
}

/// In order.
pub fn long_frames(rows: SortedRows<'_>) -> Vec<LongFrame> {
    let total = rows.steady().count();
    let (mut frames, mut long) = (rows.steady(), Vec::new());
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
        let (median_ns, p80_ns) = (
            nearest_rank(&mut intervals, 0.5),
            nearest_rank(&mut intervals, 0.8),
        );
        // The last term passes over programs whose frames are short and long by turns.
        let limit_ns = (2 * median_ns)
            .max(median_ns + LEAST_EXCESS_NS)
            .max(p80_ns + p80_ns / 2);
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
                    time,
                    typical_ns,
                });
            }
        }
    }
    long
}

pub fn explain_worst(facts: &Facts<'_>, long_frames: &[LongFrame]) -> Vec<Hitch> {
    let mut worst = Vec::from_iter(long_frames);
    worst.sort_by_key(|frame| Reverse(frame.time.duration_ns()));
    let explain = |frame: &LongFrame| {
        let Suspect {
            cause,
            subject,
            explanation,
            ..
        } = culprit(facts, frame);
        let (interval_ns, typical_ns) = (frame.time.duration_ns(), frame.typical_ns);
        Hitch {
            frame: frame.index,
            interval_ns,
            typical_ns,
            cause,
            subject,
            explanation,
        }
    };
    worst
        .into_iter()
        .take(MOST_EXPLAINED)
        .map(explain)
        .collect()
}

pub fn finding(facts: &Facts<'_>, long_frames: &[LongFrame], worst: &[Hitch]) -> Option<Finding> {
    let (hitches, frames) = (long_frames.len() as u64, facts.rows.steady().count() as u64);
    let shown = worst.iter().take(MOST_AS_EVIDENCE);
    let describe = |hitch: &Hitch| {
        let (interval, typical) = (duration(hitch.interval_ns), duration(hitch.typical_ns));
        format!(
            "Frame {} took {interval}, against {typical}: {}.",
            hitch.frame, hitch.explanation
        )
    };
    (hitches > 0).then(|| Finding {
        kind: FindingKind::Hitches,
        summary: format!(
            "{}: {} of {} frames took over twice as long as those around them.",
            if hitches == 1 { "A hitch" } else { "Hitches" },
            count(hitches),
            count(frames)
        ),
        evidence: (shown.clone().map(describe))
            .chain(
                hitches
                    .checked_sub(MOST_AS_EVIDENCE as u64)
                    .filter(|&rest| rest > 0)
                    .map(|rest| format!("And {}.", counted(rest, "shorter one", "shorter ones"))),
            )
            .collect(),
        share: fraction(hitches, frames),
        frames: shown.map(|hitch| hitch.frame).collect(),
    })
}

/// A frame with many more commands than usual has many more queries too, and their time is no hitch
/// of the program's.
pub fn drop_those_of_measuring(facts: &Facts<'_>, long_frames: &mut Vec<LongFrame>) {
    if long_frames.is_empty() {
        return;
    }
    let usual = Distribution::from_iter(facts.rows.steady().map(|(row, _)| row.own_ns() as u64))
        .percentiles();
    let usual_ns = usual.map_or(0, |times| times.median_ns) as f64;
    long_frames.retain(|frame| {
        let near = facts
            .rows
            .starting_at(frame.index.saturating_sub(FRAMES_IN_FLIGHT));
        let batches = near
            .take_while(|row| row.index <= frame.index)
            .flat_map(|row| row.batches);
        let own_ns_meanwhile = |batch: &BatchRow| {
            let during = batch.time()?.overlap(frame.time)?;
            Some(
                f64::from(batch.own_ns).min(batch.gpu_ns as f64)
                    * fraction(during.duration_ns(), batch.hull.duration_ns()),
            )
        };
        let added_ns = (batches.filter_map(own_ns_meanwhile).sum::<f64>() - usual_ns).max(0.0);
        // Queries take longer whenever the GPU is slow, so it takes a clear excess to drop a hitch.
        let excess_ns = (frame.time.duration_ns() - frame.typical_ns) as f64;
        added_ns < excess_ns / 2.0 || is_compile(facts, frame)
    });
}

pub fn is_compile(facts: &Facts<'_>, frame: &LongFrame) -> bool {
    culprit(facts, frame).cause == HitchCause::Compile
}

struct Suspect {
    /// How much longer it took than it usually does.
    growth_ns: u64,
    cause: HitchCause,
    subject: Option<String>,
    explanation: String,
}

/// A wait is only the symptom of GPU work that grew, so the kinds are tried in order, most specific
/// first.
fn culprit(facts: &Facts<'_>, frame: &LongFrame) -> Suspect {
    let excess_ns = frame.time.duration_ns() - frame.typical_ns;
    let near = facts
        .rows
        .starting_at(frame.index.saturating_sub(FRAMES_IN_FLIGHT));
    let ran_meanwhile = |row: &FrameRow<'_>| {
        let overlaps = row
            .batches
            .iter()
            .filter_map(|batch| batch.time()?.overlap(frame.time));
        overlaps
            .map(Interval::duration_ns)
            .fold(0, u64::saturating_add)
            >= excess_ns / 3
    };
    let near: Vec<_> = near
        .take_while(|row| row.index <= frame.index)
        .filter(ran_meanwhile)
        .collect();
    let calls = || {
        facts
            .cpu
            .iter()
            .map(|&(activity, times)| call(facts, frame, activity, times.covered_ns(frame.time)))
    };
    let kinds: [Vec<Suspect>; 5] = [
        calls()
            .filter(|suspect| suspect.cause == HitchCause::Compile)
            .collect(),
        near.iter().flat_map(|row| passes(facts, row)).collect(),
        near.iter()
            .flat_map(|row| row.batches)
            .filter_map(|batch| pipeline(facts, batch))
            .collect(),
        near.iter()
            .filter_map(|row| whole_gpu(facts, row))
            .collect(),
        calls().collect(),
    ];
    let mut likeliest = kinds
        .into_iter()
        .filter_map(|suspects| suspects.into_iter().max_by_key(|it| it.growth_ns));
    likeliest.find(|suspect| suspect.growth_ns >= excess_ns / 2).unwrap_or_else(|| Suspect {
        growth_ns: excess_ns,
        cause: HitchCause::OutsideVulkan,
        subject: None,
        explanation: "no GPU work or traced call grew enough to explain it, which points to the program's own code"
            .into(),
    })
}

fn call(facts: &Facts<'_>, frame: &LongFrame, activity: CpuActivity, ns: u64) -> Suspect {
    let times = facts.cpu.iter().filter(|(other, _)| *other == activity);
    let others = facts
        .rows
        .starting_at(frame.index.saturating_sub(FRAMES_IN_FLIGHT))
        .steady();
    let others = others
        .filter(|(row, _)| row.index != frame.index)
        .take(2 * FRAMES_IN_FLIGHT as usize);
    let mut usual: Vec<u64> = others
        .map(|(_, time)| times.clone().map(|(_, times)| times.covered_ns(time)).sum())
        .collect();
    let usual_ns = if usual.is_empty() {
        0
    } else {
        nearest_rank(&mut usual, 0.5)
    };
    Suspect {
        growth_ns: ns.saturating_sub(usual_ns),
        cause: match activity {
            CpuActivity::CreatePipelines => HitchCause::Compile,
            _ if activity.waits_for_gpu() || activity.waits_for_display() => HitchCause::Wait,
            _ => HitchCause::Call,
        },
        subject: Some(activity.key().into()),
        explanation: format!(
            "the CPU was {} for {}{}",
            doing(activity),
            duration(ns),
            usually(usual_ns)
        ),
    }
}

fn passes(facts: &Facts<'_>, row: &FrameRow<'_>) -> Vec<Suspect> {
    let suspect = |(scope, ns): (u32, u64)| {
        let pass = &facts.scope_reports[scope as usize];
        let what = format!("pass \"{}\"", pass.title());
        grown(
            HitchCause::Pass,
            Some(&pass.name),
            &what,
            row.index,
            ns,
            usual_ns(facts, &pass.cost),
        )
    };
    row.pass_times().into_iter().map(suspect).collect()
}

fn pipeline(facts: &Facts<'_>, batch: &BatchRow) -> Option<Suspect> {
    let pipeline = facts.pipelines.get(batch.costliest_pipeline as usize)?;
    let (what, usual_ns) = (
        format!("pipeline \"{}\"", pipeline.short_title()),
        usual_ns(facts, &pipeline.cost),
    );
    Some(grown(
        HitchCause::Pipeline,
        Some(&pipeline.name),
        &what,
        batch.frame,
        batch.costliest_ns,
        usual_ns,
    ))
}

fn whole_gpu(facts: &Facts<'_>, row: &FrameRow<'_>) -> Option<Suspect> {
    Some(grown(
        HitchCause::Gpu,
        None,
        "the GPU's work",
        row.index,
        row.gpu_ns()?,
        facts.frames.gpu_time?.median_ns,
    ))
}

/// What most frames spend on it, which is nothing if it runs in few.
fn usual_ns(facts: &Facts<'_>, cost: &Cost) -> u64 {
    cost.median_frame_ns
        .filter(|_| 2 * cost.frames >= facts.frames.count)
        .unwrap_or(0)
}

fn grown(
    cause: HitchCause,
    subject: Option<&str>,
    what: &str,
    frame: u64,
    ns: u64,
    usual_ns: u64,
) -> Suspect {
    Suspect {
        growth_ns: ns.saturating_sub(usual_ns),
        cause,
        subject: subject.map(Into::into),
        explanation: format!(
            "{what} of frame {frame} took {}{}",
            duration(ns),
            usually(usual_ns)
        ),
    }
}

fn usually(ns: u64) -> String {
    if ns == 0 {
        " (usually none)".into()
    } else {
        format!(" (usually {})", duration(ns))
    }
}
