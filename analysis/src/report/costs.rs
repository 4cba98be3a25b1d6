//! What a pipeline, a pass or a label cost.

use super::{Stage, StageCost};
use crate::units::fraction;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tickline_capture::model::Counter;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cost {
    pub calls: u64,
    pub timed_calls: u64,
    /// `None`, not 0, if no call was timed.
    pub total_ns: Option<u64>,
    /// For a pipeline: how much of that total its own queries are estimated to have taken.
    pub overhead_ns: Option<u64>,
    /// If some calls were passed over: the total of all calls. `--every` scales the total up.
    /// `--budget` first takes the overhead out of it.
    pub estimated_total_ns: Option<u64>,
    /// With `--budget`: the lowest and the highest that the true total can well be. It needs two
    /// timed calls.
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
    /// This is set for a pipeline whose first call took far longer than its work explains. That
    /// call is in the total, but does not count for the pipeline's rank.
    pub slow_first_call_ns: Option<u64>,
    /// For a pipeline, this is its share once all slow first calls are left out.
    pub share_without_first_calls: Option<f64>,
    /// This is there if an iteration has several submits.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub by_stage: BTreeMap<Stage, StageCost>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StartupWork {
    pub timed_calls: u64,
    pub counted_calls: u64,
    pub statistics: BTreeMap<Counter, u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScopeReport {
    pub name: String,
    /// The labels and the pass around it, with `#` for each number in a label.
    pub place: String,
    /// This many of a label's calls have no end in the capture, and so no time.
    pub unclosed_calls: u64,
    #[serde(flatten)]
    pub cost: Cost,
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

    /// This is the same without a slow first call.
    pub fn lasting_ns(&self) -> Option<u64> {
        let (whole_ns, first_ns) = (self.whole_ns()?, self.slow_first_call_ns.unwrap_or(0));
        // An estimate has scaled that call up with all the others.
        let scaled_ns = first_ns as f64 * fraction(whole_ns, self.total_ns.unwrap_or(0));
        Some(whole_ns.saturating_sub(scaled_ns as u64))
    }

    /// The same without the time of Tickline's own queries either.
    pub fn programs_ns(&self) -> Option<u64> {
        let (whole_ns, total_ns) = (self.lasting_ns()?, self.total_ns?);
        if self.estimated_interval_ns.is_some() {
            return Some(whole_ns);
        }
        let later_ns = total_ns.saturating_sub(self.slow_first_call_ns.unwrap_or(0));
        Some((whole_ns as f64 * (1.0 - fraction(self.overhead_ns.unwrap_or(0), later_ns))) as u64)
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
