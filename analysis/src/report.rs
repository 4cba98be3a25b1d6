//! The report. Its field names are those of `tickline report --json`, which scripts depend on.

use crate::Percentiles;
use serde::Serialize;
use std::collections::BTreeMap;
use tickline_capture::clock::Quality;
use tickline_capture::model::{Device, FrameEnd, Losses, Reason};

pub const SCHEMA_VERSION: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Report {
    pub schema_version: u32,
    pub complete: bool,
    pub stop_reason: Option<String>,
    pub note: Option<String>,
    pub program: String,
    pub started: String,
    pub tickline_version: String,
    pub settings: serde_json::Map<String, serde_json::Value>,
    pub warnings: Vec<String>,
    pub devices: Vec<DeviceReport>,
    /// Of the device whose times deserve the least trust.
    pub calibration: Quality,
    pub frames: Frames,
    pub totals: Totals,
    /// Commands without a time.
    pub untimed: Vec<Unmeasured>,
    /// Draws and dispatches without statistics.
    pub uncounted: Vec<Unmeasured>,
    pub losses: Losses,
    /// Each list has the dearest first.
    pub pipelines: Vec<PipelineReport>,
    pub passes: Vec<ScopeReport>,
    pub labels: Vec<ScopeReport>,
}

#[derive(Debug, Serialize)]
pub struct DeviceReport {
    #[serde(flatten)]
    pub device: Device,
    pub calibration: Quality,
    /// The most that the program held in each heap. Empty at the `timing` level.
    pub peak_memory_bytes: Vec<u64>,
}

#[derive(Debug, Serialize)]
pub struct Frames {
    pub count: u64,
    pub first: Option<u64>,
    pub ended_by: Vec<FrameEnd>,
    pub interval: Option<Percentiles>,
    pub gpu_time: Option<Percentiles>,
    pub startup_ns: Option<u64>,
    /// How many distinct frame graphs there were.
    pub graph_shapes: Option<u64>,
}

/// Of executed commands, whether they were timed or not.
#[derive(Clone, Debug, Default, Serialize)]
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

#[derive(Debug, Serialize)]
pub struct Unmeasured {
    pub reason: Reason,
    pub commands: u64,
}

#[derive(Debug, Serialize)]
pub struct Cost {
    pub calls: u64,
    pub timed_calls: u64,
    /// `None`, not 0, if no call was timed.
    pub total_ns: Option<u64>,
    pub median_ns: Option<u64>,
    pub p95_ns: Option<u64>,
    /// How many calls the statistics are summed over.
    pub counted_calls: u64,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub statistics: BTreeMap<&'static str, u64>,
}

#[derive(Debug, Serialize)]
pub struct PipelineReport {
    pub id: String,
    pub name: String,
    pub kind: String,
    pub shaders_hash: String,
    pub state_hash: String,
    pub workgroup_size: Option<[u32; 3]>,
    pub compile_ns: Option<u64>,
    #[serde(flatten)]
    pub cost: Cost,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub shader_statistics: BTreeMap<String, BTreeMap<String, serde_json::Value>>,
}

#[derive(Debug, Serialize)]
pub struct ScopeReport {
    pub name: String,
    #[serde(flatten)]
    pub cost: Cost,
}
