//! The settings that a capture was made with.

use serde::{Deserialize, Serialize};

super::coded_enum! {
    /// How much the layer records. Each level has all that the one before it has.
    Level {
        Timing = 0, "timing";
        Structure = 1, "structure";
        Workload = 2, "workload";
        Verbose = 3, "verbose";
    }
}

super::coded_enum! {
    /// What was asked to end a frame.
    FrameBy {
        Auto = 0, "auto";
        Present = 1, "present";
        Submit = 2, "submit";
    }
}

/// The settings that change what is measured. None of them names a path or a program. Times are in
/// seconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RecordedSettings {
    pub level: Level,
    pub stats: bool,
    pub isolate: bool,
    pub merge_draws: bool,
    pub every: u64,
    /// In percent.
    pub budget: Option<f64>,
    pub frame_by: FrameBy,
    pub shaders: bool,
    /// The frame from which on pictures were wanted.
    pub pictures: Option<u64>,
    pub counts: Option<super::Counting>,
    pub threads: bool,
    pub stacks: bool,
    pub anonymous: bool,
    pub frames: Option<u64>,
    pub seconds: Option<f64>,
    pub delay: Option<f64>,
    pub wait: bool,
    pub ring: Option<f64>,
    /// As the user typed it, such as `3x`.
    pub trigger: Option<String>,
    pub max_size: Option<u64>,
    pub min_wait: f64,
    /// The ids of the pipelines whose shaders were to be replaced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<String>,
}

/// A setting that a capture lacks did not exist yet, and so was off.
impl Default for RecordedSettings {
    fn default() -> Self {
        Self {
            level: Level::Workload,
            stats: false,
            isolate: false,
            merge_draws: false,
            every: 1,
            budget: None,
            frame_by: FrameBy::Auto,
            shaders: false,
            pictures: None,
            counts: None,
            threads: false,
            stacks: false,
            anonymous: false,
            frames: None,
            seconds: None,
            delay: None,
            wait: false,
            ring: None,
            trigger: None,
            max_size: None,
            min_wait: 0.0,
            replace: Vec::new(),
        }
    }
}

impl RecordedSettings {
    /// One frame in this many had its single commands timed, if not all did.
    pub fn sampling_period(&self) -> Option<u64> {
        (self.every > 1).then_some(self.every)
    }

    /// Whether `--budget` or `--every` had only some of the commands timed.
    pub fn is_sampled(&self) -> bool {
        self.budget.is_some() || self.every > 1
    }

    /// Whether `--counts=all` has left nothing to be timed.
    pub fn counts_all(&self) -> bool {
        self.counts == Some(super::Counting::All)
    }

    /// The share of the GPU's time that `--budget` allowed, from 0 to 1.
    pub fn budget_share(&self) -> Option<f64> {
        self.budget.map(|percent| percent / 100.0)
    }
}
