//! Says in plain words why a program is slow. `docs/reports.md` lists each finding's rule.

mod barriers;
mod hitches;
mod occupancy;
mod pace;

use crate::report::{Finding, Frames, Hitch, PipelineReport, ScopeReport, since_sample};
use crate::tallies::barriers::Barriers;
use crate::tallies::intervals::Times;
use crate::tallies::rows::SortedRows;
use crate::tallies::scopes::Scopes;
use tickline_capture::model::CpuActivity;
use tickline_capture::read::Context;

/// Fewer frames after start-up show no pattern.
const FEWEST_FRAMES: usize = 5;

/// Measuring slows the sampled frame, and those that wait for it. That is no hitch of the
/// program's.
const FRAMES_SLOWED_BY_SAMPLE: u64 = 3;

pub struct Facts<'a> {
    pub context: &'a Context,
    /// One frame in this many was sampled, if not all.
    pub every: Option<u64>,
    /// The GPU's time in all frames, and how much of that is Tickline's own.
    pub gpu_ns: u64,
    pub own_ns: u64,
    pub frames: &'a Frames,
    pub rows: SortedRows<'a>,
    /// When any thread was at each activity.
    pub cpu: Vec<(CpuActivity, Times<'a>)>,
    /// These two are in the order of their rows.
    pub pipelines: &'a [PipelineReport],
    pub scope_reports: &'a [ScopeReport],
    pub scopes: &'a Scopes,
    pub barriers: &'a Barriers,
}

pub fn of(facts: &Facts<'_>) -> (Vec<Finding>, Vec<Hitch>) {
    let mut long_frames = hitches::long_frames(facts.rows);
    let mut findings = pace::findings(facts, &long_frames);
    if let Some(every) = facts.every {
        long_frames.retain(|frame| {
            since_sample(frame.index, every) >= FRAMES_SLOWED_BY_SAMPLE
                || hitches::is_compile(facts, frame)
        });
    }
    hitches::drop_those_of_measuring(facts, &mut long_frames);
    let hitches = hitches::explain_worst(facts, &long_frames);
    findings.extend(hitches::finding(facts, &long_frames, &hitches));
    findings.extend(barriers::finding(facts));
    findings.extend(occupancy::finding(facts));
    (findings, hitches)
}

/// Completes "some thread was…".
fn doing(activity: CpuActivity) -> String {
    match activity {
        CpuActivity::Record => "recording commands".into(),
        CpuActivity::CreatePipelines => "creating pipelines".into(),
        _ if activity.waits_for_gpu() => format!("waiting in {}", activity.key()),
        _ => format!("in {}", activity.key()),
    }
}
