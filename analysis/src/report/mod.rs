//! The report. Its field names are those of `tickline report --json`, which scripts depend on.

mod breakdown;
mod compiles;
mod costs;
mod counts;
mod draws;
mod findings;
mod incidents;
mod memory;
mod pictures;
mod pipelines;
mod rhythm;
mod threads;

pub use breakdown::*;
pub use compiles::*;
pub use costs::*;
pub use counts::*;
pub use draws::*;
pub use findings::*;
pub use incidents::*;
pub use memory::*;
pub use pictures::*;
pub use pipelines::*;
pub use rhythm::*;
pub use threads::*;

use crate::FrameRange;
use crate::table::Table;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tickline_capture::clock::Quality;
use tickline_capture::model::{Device, FrameEnd, GpuState, Losses, Reason, RecordedSettings};
use tickline_capture::model::{Peaks, StageBlocks};

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub schema_version: u32,
    pub complete: bool,
    pub stop_reason: Option<String>,
    pub note: Option<String>,
    pub program: String,
    pub started: String,
    pub pid: u32,
    pub platform: Option<String>,
    pub host_clock: String,
    pub tickline_version: String,
    pub settings: RecordedSettings,
    /// The frames that were asked for, if not all.
    pub range: Option<FrameRange>,
    /// These are what had the capture saved, if it is from a ring.
    pub triggers: Vec<TriggerReport>,
    pub hangs: Vec<HangReport>,
    pub warnings: Vec<String>,
    pub findings: Vec<Finding>,
    /// These say how to get a capture that tells more.
    pub hints: Vec<String>,
    /// `None` if nothing was timed, or if the capture is of format 1.0 and has no unsampled frames
    /// to compare with.
    pub overhead: Option<Overhead>,
    pub devices: Vec<DeviceReport>,
    /// Of the device whose times deserve the least trust.
    pub calibration: Quality,
    pub frames: Frames,
    /// This is there for a program that repeats its work without presenting.
    pub iterations: Option<Iterations>,
    pub phases: Vec<Phase>,
    /// The worst, worst first.
    pub hitches: Vec<Hitch>,
    pub queues: Vec<QueueReport>,
    /// Those that ran longest come first.
    pub threads: Vec<ThreadReport>,
    /// With `--stacks`, these are the hottest, with the hottest first.
    pub functions: Vec<FunctionReport>,
    pub compiles: Compiles,
    /// The `timing` level has none.
    pub memory: Option<MemoryReport>,
    pub totals: Totals,
    /// Commands without a time.
    pub untimed: Vec<Unmeasured>,
    /// Draws and dispatches without statistics.
    pub uncounted: Vec<Unmeasured>,
    pub losses: Losses,
    /// This is what a row of `pipelines` stands for.
    pub by: By,
    pub account: AccountReport,
    pub breakdown: BreakdownNode,
    /// Each list has the costliest in a usual frame first.
    pub pipelines: Vec<PipelineReport>,
    pub passes: Vec<ScopeReport>,
    pub labels: Vec<ScopeReport>,
    pub draws: Vec<DrawReport>,
    /// These are in the order in which they were drawn.
    pub pictures: Vec<PictureReport>,
    /// The account's tables of those. They are no part of the JSON.
    #[serde(skip)]
    pub tables: Vec<Table>,
    /// By a pipeline's id, these are the counts of its blocks over all its counted calls. They are no part
    /// of the JSON either.
    #[serde(skip)]
    pub block_counts: BTreeMap<String, Vec<StageBlocks>>,
}

/// What measuring cost.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Overhead {
    /// How much of a measured frame's GPU time is the measuring, from 0 to 1.
    pub share: f64,
    pub method: OverheadMethod,
    /// The estimated part of that which goes to passes, labels and command buffers, and not to
    /// single commands.
    pub scopes_share: Option<f64>,
    /// The true share is higher by an unknown amount: the measuring kept commands from overlapping,
    /// which an estimate does not include.
    pub is_lower_bound: bool,
    /// How much of the frames' time goes to the layer, on the thread of the program's where that is most.
    pub cpu_share: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OverheadMethod {
    /// Frames with single commands timed were held against like frames without.
    Measured,
    /// The queries were counted, and each taken to cost what an empty one does on that device.
    Estimated,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeviceReport {
    #[serde(flatten)]
    pub device: Device,
    pub calibration: Quality,
    /// The most that the program held in each heap. Empty at the `timing` level.
    pub peak_memory_bytes: Vec<u64>,
    pub gpu_state: Option<GpuState>,
    /// These are there under `--counts`, once `tickline doctor` has measured them.
    pub peaks: Option<Peaks>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frames {
    pub count: u64,
    pub first: Option<u64>,
    pub last: Option<u64>,
    /// Those after start-up whose GPU work is in the capture.
    pub with_work: u64,
    /// With `--every`: how many were sampled.
    pub sampled: Option<u64>,
    pub ended_by: Vec<FrameEnd>,
    pub interval: Option<Percentiles>,
    pub gpu_time: Option<Percentiles>,
    pub fps: Option<Fps>,
    pub startup_ns: Option<u64>,
    /// How many distinct frame graphs there were.
    pub graph_shapes: Option<u64>,
    /// The frames after start-up in equal stretches, with the longest interval of each.
    pub trend_ns: Vec<u64>,
    /// The frame after start-up with the longest interval.
    pub slowest: Option<u64>,
    /// Where presents come in bursts, the intervals, times and rates above are of whole bursts.
    pub presents_per_burst: Option<u64>,
}

impl Frames {
    /// Submits are no frames that anybody sees.
    pub fn are_displayed(&self) -> bool {
        self.ended_by.iter().any(|&end| end != FrameEnd::Submit)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Percentiles {
    pub median_ns: u64,
    pub p95_ns: u64,
    pub p99_ns: u64,
    pub worst_ns: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueReport {
    pub device: u32,
    pub queue: u32,
    pub name: String,
    pub submissions: u64,
    pub gpu_ns: Option<u64>,
    /// Of the time from the first work after start-up to the end of the last, on any queue.
    pub busy_share: Option<f64>,
}

/// One frame's figures, for `--per-frame`.
#[derive(Clone, Debug, Serialize)]
pub struct FrameReport {
    pub frame: u64,
    pub start_ns: Option<u64>,
    pub interval_ns: Option<u64>,
    pub gpu_ns: Option<u64>,
    pub queues: Vec<FrameQueue>,
    pub passes: Vec<FramePass>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FrameQueue {
    pub device: u32,
    pub queue: u32,
    pub submissions: u64,
    pub gpu_ns: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FramePass {
    pub place: String,
    pub name: String,
    pub gpu_ns: u64,
}

/// Of executed commands, whether they were timed or not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    pub draws: u64,
    /// This counts a multi-draw as all the draws that it holds.
    pub single_draws: u64,
    pub dispatches: u64,
    /// How many of those came right after a timed dispatch, with no barrier in between.
    pub unordered_dispatches: u64,
    pub traces: u64,
    pub transfers: u64,
    pub barriers: u64,
    pub passes: u64,
    pub submissions: u64,
    pub short_waits: u64,
    /// The time for which command buffers ran, summed over queues.
    pub gpu_ns: Option<u64>,
    /// The parts of that time which no pipeline has.
    pub transfer_ns: Option<u64>,
    pub barrier_ns: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unmeasured {
    pub reason: Reason,
    pub commands: u64,
}

impl Report {
    /// A copy or a snapshot of a capture is of the same run.
    pub fn is_of_same_run(&self, other: &Self) -> bool {
        (self.pid, &self.started, &self.program) == (other.pid, &other.started, &other.program)
    }

    /// Returns the iterations if they are more than frames by another name. Findings and phases
    /// then go by them.
    pub fn iterations_as_unit(&self) -> Option<&Iterations> {
        self.iterations.as_ref().filter(|it| !it.stages.is_empty())
    }

    /// Programs make devices just to ask them things, too.
    pub fn devices_at_work(&self) -> impl Iterator<Item = &Device> {
        self.devices
            .iter()
            .map(|report| &report.device)
            .filter(|device| self.queues.iter().any(|queue| queue.device == device.id))
    }
}

/// How many frames it comes after the latest that was sampled.
pub(crate) fn since_sample(frame: u64, every: u64) -> u64 {
    (frame % every).checked_sub(1).unwrap_or(every - 1)
}
