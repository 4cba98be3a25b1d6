//! What the report concludes.

use crate::sentence::Sentence;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    GpuBound,
    CpuBound,
    PresentBound,
    Hitches,
    IdleGaps,
    Barriers,
    Occupancy,
    Pacing,
    FirstCalls,
    Compiles,
    DenseGeometry,
    Overdraw,
    Placement,
    MemoryBudget,
    MemoryGrowth,
    Hang,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub summary: Sentence,
    pub evidence: Vec<Sentence>,
    /// The fraction that the summary gives.
    pub share: f64,
    /// The time of the run that it is about. Findings after the verdicts are in this order.
    pub at_stake_ns: u64,
    /// Where to look.
    pub frames: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HitchCause {
    Compile,
    Pass,
    Pipeline,
    Upload,
    Gpu,
    Wait,
    Call,
    OutsideVulkan,
    Sleep,
    Cpu,
    Disk,
    Lock,
    Preempted,
    Unknown,
}

impl HitchCause {
    /// Time outside Vulkan tells only where not to look.
    pub fn is_known(self) -> bool {
        !matches!(self, Self::OutsideVulkan | Self::Unknown)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hitch {
    /// For an iteration, this is its first frame.
    pub frame: u64,
    pub last_frame: u64,
    /// This counts from 1, where findings go by iteration.
    pub iteration: Option<u64>,
    /// These two are of its beginning.
    pub since_start_ns: u64,
    pub time_of_day: Option<String>,
    pub interval_ns: u64,
    /// The median of the frames around it in its phase.
    pub typical_ns: u64,
    pub cause: HitchCause,
    /// The pass, pipeline or call.
    pub subject: Option<String>,
    /// This is the name of the thread that held the frame up.
    pub thread: Option<String>,
    pub thread_id: Option<u32>,
    /// With `--stacks`, this is where that thread was, from the innermost function on.
    pub stack: Vec<String>,
    /// This is the id of the pipeline that was compiled or that grew.
    pub pipeline_id: Option<String>,
    /// The GPU work that grew belongs to this frame, which may be an earlier one.
    pub gpu_frame: Option<u64>,
    pub explanation: Sentence,
}
