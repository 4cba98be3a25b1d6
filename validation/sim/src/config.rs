//! The hardware to simulate, as JSON in `TICKLINE_SIM`, and the log of what happened.

use crate::profiles::{Driver, Profile};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    serde_json::from_str(&std::env::var("TICKLINE_SIM").expect("TICKLINE_SIM is set"))
        .expect("TICKLINE_SIM is valid")
});

pub static PROFILE: LazyLock<Profile> = LazyLock::new(|| CONFIG.driver.profile());

/// Whatever is left out is as on a sound desktop GPU with one queue.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub lavapipe: CString,
    /// Gets a line for each broken rule, each pool of statistics, and the peak number of objects.
    pub log: Option<PathBuf>,
    /// Also log the true times of each command buffer's timestamps and of each sample of the clock,
    /// and each copy of results.
    pub log_truth: bool,
    /// The true times are logged on `CLOCK_MONOTONIC_RAW`, of which Wine makes its counter.
    pub raw_truth: bool,
    pub driver: Driver,
    pub vendor_id: Option<u32>,
    /// It calls itself a CPU, so that the work of known cost stays small.
    pub admits_to_software: bool,

    pub period_ns: Option<f64>,
    /// What `timestampPeriod` claims, if not the truth.
    pub stated_period_ns: Option<f32>,
    pub valid_bits: Option<u32>,
    /// How many ticks the counter advances at a time, if not as in the driver's profile.
    pub counter_step: Option<u64>,
    /// With these, timestamps follow a model and not lavapipe's real times.
    pub costs: Option<Costs>,
    pub drift_ppm: f64,
    /// These times count from the first use of the clock.
    pub wraps_after_ms: Option<f64>,
    /// Each is a time, and how many milliseconds the counter then jumps back.
    pub jumps_ms: Vec<[f64; 2]>,
    /// How far the calibration clock is from the query clock.
    pub calibration_offset_ms: f64,
    pub calibration: Calibration,
    pub host_domain: HostDomain,

    /// Of `synchronization2`, `timelines`, `statistics` and `host_query_reset`.
    pub lacks: Vec<String>,
    /// Of the general family.
    pub queues: Option<u32>,
    /// Each of these gets a family with one queue: `compute`, `transfer`, `video` or `sparse`.
    pub more_families: Vec<String>,
    /// How long a command buffer that copies query results is held up.
    pub copy_delay_ms: u64,
    /// Every result is available, and zero.
    pub zero_results: bool,
    /// The statistics of every shader, by the driver's names for them.
    pub shader_figures: Option<BTreeMap<CString, u64>>,

    /// How many of these succeed before all others fail.
    pub query_pools: Option<u64>,
    pub semaphores: Option<u64>,
    /// Only those of transient pools count, which the test workloads do not use.
    pub transient_command_buffers: Option<u64>,
    pub largest_allocation: Option<u64>,
    /// Without this it has lavapipe's one heap, and no budget.
    pub memory: Option<Memory>,
    /// Device creation fails if it asks for calibration.
    pub refuses_calibration: bool,
    /// Which submit call, counting from 1.
    pub failing_submit: Option<u64>,
    pub device_lost_at_submit: Option<u64>,
    pub hang: Option<Hang>,
}

/// An allocation that does not fit in its heap is refused.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    pub video_mib: u64,
    pub visible_mib: u64,
    /// The first lowers the budget of the video memory, and the second adds to its usage.
    pub taken_by_others_mib: u64,
    pub drivers_own_mib: u64,
}

/// The GPU stands still in one draw or dispatch.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hang {
    /// This counts all that are executed, from 1.
    pub command: u64,
    pub ms: u64,
    /// Otherwise the work then goes on.
    pub loses_device: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Calibration {
    #[default]
    Khr,
    Ext,
    /// Both are offered, but the newer one's function for samples is null, as under loader 1.3.204.
    NullKhr,
    None,
}

/// Every draw and dispatch takes the same time. Dispatches overlap until something orders them.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    pub work_ns: u64,
    pub timestamp_ns: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostDomain {
    #[default]
    Monotonic,
    MonotonicRaw,
    None,
}

impl Config {
    pub fn lacks(&self, feature: &str) -> bool {
        self.lacks.iter().any(|lacking| lacking == feature)
    }
}

pub fn log(line: String) {
    if let Some(path) = &CONFIG.log {
        let mut file = std::fs::OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .expect("the log can be opened");
        file.write_all((line + "\n").as_bytes())
            .expect("the log can be written");
    }
}

pub fn violation(rule: &str) {
    log(format!("violation {rule}"));
}
