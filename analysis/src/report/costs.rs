//! What a pipeline, a pass or a label cost.

use super::{Stage, StageCost, Terms};
use crate::passes::PassTargets;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use tickline_capture::model::Counter;

/// The first three fields are what the tables show. The others are of all frames together.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cost {
    /// Its mean time in a usual frame or iteration, without Tickline's queries. `None` if it has no
    /// time, or if there is no usual frame.
    pub per_frame_ns: Option<u64>,
    pub usual: Option<Usual>,
    /// `None` if no call has a time.
    pub parts: Option<Parts>,
    /// `None` if it ran only at start-up, or outside the iterations.
    pub recurring: Option<RecurringWork>,
    pub calls: u64,
    pub timed_calls: u64,
    /// The sum over the timed calls. `None`, not 0, if there is none.
    pub total_ns: Option<u64>,
    /// For a pipeline: how much of that total its own queries are estimated to have taken.
    pub overhead_ns: Option<u64>,
    /// If some calls were skipped: the total of all calls, without Tickline's queries.
    pub estimated_total_ns: Option<u64>,
    /// The lowest and the highest that this total can well be.
    pub estimated_interval_ns: Option<[u64; 2]>,
    /// Of the GPU's time in all frames.
    pub share: Option<f64>,
    /// These four are of one call, and leave out a slow first one.
    pub median_ns: Option<u64>,
    pub p95_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub worst_ns: Option<u64>,
    /// In how many frames it was timed. With `--budget`, in how many it ran.
    pub frames: u64,
    /// The median of its measured or estimated time in each frame that has it.
    pub median_frame_ns: Option<u64>,
    /// Its percentiles are those of frame 0, since it was timed in no other.
    pub only_at_startup: bool,
    /// Over all shader stages, without a slow first call.
    pub ns_per_invocation: Option<f64>,
    /// How many calls the statistics are summed over.
    pub counted_calls: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub statistics: BTreeMap<Counter, u64>,
    /// The part of its work that was in frame 0, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub startup: Option<StartupWork>,
    /// The time of a pipeline's first call, if that took far longer than its work explains.
    pub slow_first_call_ns: Option<u64>,
    /// For a pipeline, its `share` once all slow first calls are left out.
    pub share_without_first_calls: Option<f64>,
    /// This is there if the run has stages.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub by_stage: BTreeMap<Stage, StageCost>,
}

/// A row in a usual frame or iteration. Where there is none, it is the row in all frames together,
/// without a slow first call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Usual {
    /// Of the GPU's time without Tickline's queries. Every table and sentence shows this one.
    pub share: Option<f64>,
    pub calls: f64,
    /// The time of Tickline's queries, which comes on top of the row's.
    pub own_ns: u64,
    /// The interval of the row's time, if that is an estimate.
    pub interval_ns: Option<[u64; 2]>,
    pub ns_per_invocation: Option<f64>,
    /// The statistics of a mean call, without those that are 0.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub per_call: BTreeMap<Counter, f64>,
}

/// These add up to a row's time in all frames.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Parts {
    pub startup_ns: u64,
    pub slow_first_calls_ns: u64,
    /// Hitches, work that does not recur, and the work before and after the iterations.
    pub one_offs_ns: u64,
    /// In the ordinary frames that make up the usual one.
    pub steady_ns: u64,
    /// In the ordinary frames of the other phases.
    pub other_phases_ns: u64,
    /// Tickline's own queries, in any frame.
    pub own_ns: u64,
}

impl Parts {
    /// The program's time, without Tickline's.
    pub fn programs_ns(&self) -> u64 {
        let parts = [
            self.startup_ns,
            self.slow_first_calls_ns,
            self.one_offs_ns,
            self.steady_ns,
            self.other_phases_ns,
        ];
        parts.into_iter().fold(0, u64::saturating_add)
    }
}

/// A row in all frames after start-up, or in all iterations, which comparisons go by. Hitches are
/// among them, since a change may make or mend one. The figures are for each of those in which it
/// ran.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RecurringWork {
    pub frames: u64,
    /// With its queries: an estimate of their cost could otherwise pass for a change.
    pub median_frame_ns: Option<u64>,
    pub calls: f64,
    pub statistics: BTreeMap<Counter, f64>,
    pub is_estimated: bool,
}

/// What the usual frame is, and the GPU's time that no pipeline has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AccountReport {
    #[serde(flatten)]
    pub terms: Terms,
    /// The first and the last of the frames that make up the usual one, if there is one.
    pub usual_frames: Option<[u64; 2]>,
    /// How many frames or iterations it is the mean of, and how many are ordinary in any phase.
    pub usual_count: u64,
    pub ordinary_count: u64,
    /// How many a [`RecurringWork`] can have run in.
    pub recurring_count: u64,
    /// The median interval and GPU time of the frames that make up the usual one.
    pub median_interval_ns: Option<u64>,
    pub median_gpu_ns: Option<u64>,
    /// The one of them that has the median interval.
    pub median_frame: Option<u64>,
    /// The pipelines and the four that follow add up to this.
    pub whole: OtherCost,
    pub transfers: OtherCost,
    pub barriers: OtherCost,
    pub other_commands: OtherCost,
    pub unaccounted: OtherCost,
}

/// The fields are as in a [`Cost`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OtherCost {
    pub per_frame_ns: Option<u64>,
    pub usual: Option<Usual>,
    pub parts: Option<Parts>,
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
    /// Only a pass has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draws_to: Option<PassTargets>,
    #[serde(flatten)]
    pub cost: Cost,
}

impl Cost {
    /// The share that tables and sentences show.
    pub fn usual_share(&self) -> Option<f64> {
        self.usual.as_ref()?.share
    }

    /// Rows are listed by this, with the highest first.
    pub fn rank(&self) -> impl Ord + use<> {
        let parts = self.parts.unwrap_or_default();
        let steady_ns = self.per_frame_ns.map_or(0, |_| parts.steady_ns);
        (
            steady_ns,
            parts.programs_ns() - parts.slow_first_calls_ns,
            self.calls,
        )
    }
}

impl ScopeReport {
    pub fn title(&self) -> String {
        join_place(&self.place, &self.name)
    }

    /// Tells it from all other passes and labels.
    pub fn key(&self, is_pass: bool) -> String {
        scope_key(&self.title(), is_pass)
    }
}

/// Returns the key of the pass or the label with that place and name.
pub(crate) fn scope_key(title: &str, is_pass: bool) -> String {
    format!("{}:{title}", if is_pass { "pass" } else { "label" })
}

pub fn join_place(place: &str, name: &str) -> String {
    if place.is_empty() {
        name.into()
    } else {
        format!("{place} > {name}")
    }
}
