//! The report. Its field names are those of `tickline report --json`, which scripts depend on.

use crate::FrameRange;
use crate::units::fraction;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tickline_capture::clock::Quality;
use tickline_capture::model::{Counter, Device, FrameEnd, Losses, Reason};

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub schema_version: u32,
    pub complete: bool,
    pub stop_reason: Option<String>,
    pub note: Option<String>,
    pub program: String,
    pub started: String,
    pub tickline_version: String,
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// The frames that were asked for, if not all.
    pub range: Option<FrameRange>,
    pub warnings: Vec<String>,
    pub findings: Vec<Finding>,
    /// `None` if nothing was timed, or if the capture is of format 1.0 and has no unsampled frames
    /// to compare with.
    pub overhead: Option<Overhead>,
    pub devices: Vec<DeviceReport>,
    /// Of the device whose times deserve the least trust.
    pub calibration: Quality,
    pub frames: Frames,
    /// The worst, worst first.
    pub hitches: Vec<Hitch>,
    pub queues: Vec<QueueReport>,
    pub totals: Totals,
    /// Commands without a time.
    pub untimed: Vec<Unmeasured>,
    /// Draws and dispatches without statistics.
    pub uncounted: Vec<Unmeasured>,
    pub losses: Losses,
    /// Each list has the costliest first.
    pub pipelines: Vec<PipelineReport>,
    pub passes: Vec<ScopeReport>,
    pub labels: Vec<ScopeReport>,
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
    pub startup_ns: Option<u64>,
    /// How many distinct frame graphs there were.
    pub graph_shapes: Option<u64>,
    /// The frames after start-up in equal stretches, with the longest interval of each.
    pub trend_ns: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Percentiles {
    pub median_ns: u64,
    pub p95_ns: u64,
    pub p99_ns: u64,
    pub worst_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    GpuBound,
    CpuBound,
    PresentBound,
    Hitches,
    IdleGaps,
    Barriers,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub summary: String,
    pub evidence: Vec<String>,
    /// The fraction that the summary gives.
    pub share: f64,
    /// Where to look.
    pub frames: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HitchCause {
    Compile,
    Pass,
    Pipeline,
    Gpu,
    Wait,
    Call,
    OutsideVulkan,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hitch {
    pub frame: u64,
    pub interval_ns: u64,
    /// The median of the frames around it.
    pub typical_ns: u64,
    pub cause: HitchCause,
    /// The pass, pipeline or call.
    pub subject: Option<String>,
    pub explanation: String,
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
    pub dispatches: u64,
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cost {
    pub calls: u64,
    pub timed_calls: u64,
    /// `None`, not 0, if no call was timed.
    pub total_ns: Option<u64>,
    /// For a pipeline: how much of that total its own queries are estimated to have taken.
    #[serde(default)]
    pub overhead_ns: Option<u64>,
    /// If some calls were passed over: the total of all calls. `--every` scales the total up.
    /// `--budget` first takes the overhead out of it.
    pub estimated_total_ns: Option<u64>,
    /// With `--budget`: the lowest and the highest that the true total can well be. It needs two
    /// timed calls.
    #[serde(default)]
    pub estimated_interval_ns: Option<[u64; 2]>,
    /// Of the GPU's time. With `--every` or `--budget`, a pipeline's is of all pipelines' estimated
    /// time.
    pub share: Option<f64>,
    pub median_ns: Option<u64>,
    pub p95_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub worst_ns: Option<u64>,
    /// In how many frames it was timed. With `--budget`, in how many it ran.
    pub frames: u64,
    /// The median over those frames of its time in each. With `--budget`, the estimated mean.
    pub median_frame_ns: Option<u64>,
    /// Its percentiles are those of frame 0, since it was timed in no other.
    pub only_at_startup: bool,
    /// Over all shader stages.
    pub ns_per_invocation: Option<f64>,
    /// How many calls the statistics are summed over.
    pub counted_calls: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub statistics: BTreeMap<Counter, u64>,
    /// The part of its work that was in frame 0, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub startup: Option<StartupWork>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StartupWork {
    pub timed_calls: u64,
    pub counted_calls: u64,
    pub statistics: BTreeMap<Counter, u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineReport {
    pub id: String,
    pub name: String,
    /// Whether the name is the program's own.
    pub is_named: bool,
    /// The labels and the pass around its first call.
    pub place: String,
    /// How many pipelines were first called there before it.
    pub order_in_place: u32,
    pub kind: String,
    pub shaders_hash: String,
    pub state_hash: String,
    pub workgroup_size: Option<[u32; 3]>,
    pub compile_ns: Option<u64>,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub shader_statistics: BTreeMap<String, BTreeMap<String, serde_json::Value>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScopeReport {
    pub name: String,
    /// The labels and the pass around it, with `#` for each number in a label.
    pub place: String,
    #[serde(flatten)]
    pub cost: Cost,
}

impl Report {
    pub fn level(&self) -> &str {
        self.settings
            .get("level")
            .and_then(|level| level.as_str())
            .unwrap_or("unknown")
    }

    /// Of a setting that is a switch.
    pub fn is_on(&self, key: &str) -> bool {
        self.settings.get(key).is_some_and(|value| value == true)
    }

    /// One frame in this many had its single commands timed, if not all.
    pub fn every(&self) -> Option<u64> {
        sampling(&self.settings)
    }

    /// The share of the GPU's time that `--budget` allowed, from 0 to 1.
    pub fn budget(&self) -> Option<f64> {
        budget(&self.settings)
    }

    /// Programs make devices just to ask them things, too.
    pub fn devices_at_work(&self) -> impl Iterator<Item = &Device> {
        self.devices
            .iter()
            .map(|report| &report.device)
            .filter(|device| self.queues.iter().any(|queue| queue.device == device.id))
    }
}

pub(crate) fn sampling(settings: &serde_json::Map<String, serde_json::Value>) -> Option<u64> {
    settings.get("every")?.as_u64().filter(|&every| every > 1)
}

pub(crate) fn budget(settings: &serde_json::Map<String, serde_json::Value>) -> Option<f64> {
    Some(settings.get("budget")?.as_f64()? / 100.0)
}

/// How many frames it comes after the latest that was sampled.
pub(crate) fn since_sample(frame: u64, every: u64) -> u64 {
    (frame % every).checked_sub(1).unwrap_or(every - 1)
}

impl Cost {
    /// In how many frames after start-up it was timed.
    pub fn steady_frames(&self) -> u64 {
        self.frames
            - u64::from(
                self.startup
                    .as_ref()
                    .is_some_and(|startup| startup.timed_calls > 0),
            )
    }

    /// Of all its calls, as far as that is known.
    pub fn whole_ns(&self) -> Option<u64> {
        self.estimated_total_ns.or(self.total_ns)
    }

    /// The same without the time of Tickline's own queries.
    pub fn programs_ns(&self) -> Option<u64> {
        let (whole_ns, total_ns) = (self.whole_ns()?, self.total_ns?);
        if self.estimated_interval_ns.is_some() {
            return Some(whole_ns);
        }
        Some((whole_ns as f64 * (1.0 - fraction(self.overhead_ns.unwrap_or(0), total_ns))) as u64)
    }
}

impl ScopeReport {
    pub fn title(&self) -> String {
        join_place(&self.place, &self.name)
    }
}

pub fn join_place(place: &str, name: &str) -> String {
    if place.is_empty() {
        name.into()
    } else {
        format!("{place} > {name}")
    }
}
