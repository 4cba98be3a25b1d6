//! Says in plain words why a program is slow. `docs/reports.md` lists each finding's rule.

mod barriers;
mod causes;
mod compiles;
mod cpu_side;
mod dense_geometry;
mod first_calls;
pub mod hangs;
mod hitches;
mod long_frames;
mod memory_budget;
mod memory_growth;
mod occupancy;
mod overdraw;
mod pace;
mod pacing;
mod placement;
pub mod triggers;
mod verdicts;

pub use hitches::Hitches;
pub use verdicts::Verdicts;

use crate::FrameRange;
use crate::account::cite_share;
use crate::memory::{Copies, MemoryHistory};
use crate::report::{
    AccountReport, Compiles, DrawReport, Finding, FunctionReport, PipelineReport, ScopeReport,
    Terms, Unit,
};
use crate::sentence::{Sentence, capitalised, sentence};
use crate::tallies::barriers::Barriers;
use crate::tallies::calls::SortedCalls;
use crate::tallies::creations::Play;
use crate::tallies::own_cpu::OwnCpuTimes;
use crate::tallies::rows::SortedRows;
use crate::tallies::scopes::Scopes;
use crate::tallies::threads::Threads;
use std::cmp::Reverse;
use tickline_capture::model::{CpuActivity, ThreadState};
use tickline_capture::read::Context;

/// Fewer frames after start-up show no pattern.
const FEWEST_FRAMES: usize = 5;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub context: &'a Context,
    /// One frame in this many was sampled, if not all.
    pub every: Option<u64>,
    /// The GPU's time in all frames.
    pub gpu_ns: u64,
    pub terms: Terms,
    pub presents_per_burst: Option<u64>,
    /// There is one for each frame, or for each iteration if that is the unit.
    pub rows: SortedRows<'a>,
    /// Each has its first and its last frame.
    pub phases: &'a [[u64; 2]],
    pub calls: &'a SortedCalls<'a>,
    pub own_cpu: &'a OwnCpuTimes,
    pub threads: &'a Threads,
    pub functions: &'a [FunctionReport],
    /// These two are in the order of their rows.
    pub pipelines: &'a [PipelineReport],
    pub scope_reports: &'a [ScopeReport],
    pub draws: &'a [DrawReport],
    pub compiles: &'a Compiles,
    /// A range of frames has none, since it may lack the loading.
    pub play: Option<Play>,
    pub scopes: &'a Scopes,
    pub barriers: &'a Barriers,
    /// This is of the whole capture, also in a range.
    pub memory: &'a MemoryHistory,
    pub copies: &'a Copies,
    pub range: Option<FrameRange>,
    /// These are the frames, whatever the unit is.
    pub frames: SortedRows<'a>,
}

impl Facts<'_> {
    /// Whether the thread records, submits or presents in most frames.
    fn makes_frames(&self, thread: u32) -> bool {
        let caller = self.calls.callers.get(&thread);
        caller.is_some_and(|caller| 2 * caller.frame_calls >= self.rows.ends.len().max(2) as u64)
    }

    fn leads(&self, thread: u32) -> bool {
        self.context.process.is_main_thread(thread) || self.makes_frames(thread)
    }

    fn thread_title(&self, thread: u32) -> String {
        match self
            .context
            .thread_names
            .get(&thread)
            .filter(|name| !name.is_empty())
        {
            _ if self.context.process.is_main_thread(thread) => "the main thread".into(),
            Some(name) => format!("thread \"{name}\" ({thread})"),
            None => format!("thread {thread}"),
        }
    }
}

/// The verdicts come first, and then the others by the time at stake.
pub fn of(
    facts: &Facts<'_>,
    account: &AccountReport,
    hitches: &Hitches,
    verdicts: &Verdicts,
) -> Vec<Finding> {
    let pacing = pacing::finding(facts, hitches);
    let do_frames_alternate = facts.presents_per_burst.is_none()
        && pacing
            .as_ref()
            .is_some_and(|it| it.share >= pacing::ALTERNATING_FROM);
    let mut findings = verdicts.findings(facts, account, do_frames_alternate);
    let others = [
        verdicts.idle_gaps(facts),
        hitches.finding(facts),
        pacing,
        first_calls::finding(facts),
        compiles::finding(facts, hitches),
        barriers::finding(facts, account),
        occupancy::finding(facts, account),
        dense_geometry::finding(facts, account),
        overdraw::finding(facts, account),
        placement::finding(facts, account),
        memory_budget::finding(facts),
        memory_growth::finding(facts),
    ];
    let mut others = Vec::from_iter(others.into_iter().flatten());
    others.sort_by_key(|it| Reverse(it.at_stake_ns));
    findings.extend(others);
    findings
}

/// Returns a pipeline's share as its table has it.
fn share_of(pipeline: &PipelineReport) -> Option<Sentence> {
    let usual = pipeline.cost.usual.as_ref()?;
    Some(cite_share(
        &pipeline.id,
        usual.share?,
        usual.interval_ns.is_some(),
    ))
}

/// Says what the shares of the account are of.
fn whole(facts: &Facts<'_>, account: &AccountReport) -> Sentence {
    let whole = if facts.terms.unit == Unit::Iteration {
        "a usual iteration's GPU time"
    } else {
        "the GPU's time"
    };
    match account.usual_frames {
        Some(frames) if account.usual_count < account.ordinary_count => {
            sentence!("{} in {}", whole, facts.terms.frames(frames))
        }
        _ => whole.into(),
    }
}

/// Completes "some thread was…".
fn doing(activity: CpuActivity) -> String {
    match activity {
        CpuActivity::CreatePipelines => "creating pipelines".into(),
        _ if activity.waits_for_gpu() => format!("waiting in {}", activity.key()),
        _ => format!("in {}", activity.key()),
    }
}

/// Completes "the thread…".
fn did(state: ThreadState) -> &'static str {
    match state {
        ThreadState::Running => "ran",
        ThreadState::Preempted => "waited for a core",
        ThreadState::Sleeping => "slept",
        ThreadState::Disk => "waited for the disk",
        ThreadState::Pipe => "waited to read or write a pipe or a socket",
        ThreadState::Lock => "waited for a lock",
        ThreadState::Waiting => "waited for another thread",
        ThreadState::Events => "waited for input, a driver or another process",
        ThreadState::Unknown => "was blocked",
    }
}

/// Joins the inner end of a call stack.
fn chain(functions: &[String]) -> String {
    const SHOWN: usize = 5;
    functions[..functions.len().min(SHOWN)].join(" ← ")
}
