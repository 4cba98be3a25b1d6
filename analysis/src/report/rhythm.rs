//! How a run is paced, and what it is made of.

use super::{FindingKind, Percentiles};
use crate::sentence::{Sentence, Target};
use crate::units::counted;
use serde::{Deserialize, Serialize};

/// What findings, phases and the account go by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    #[default]
    Frame,
    Iteration,
    /// A frame that is only a submit, of a program whose submits differ. Its length means little.
    Submit,
}

/// The words for a run's frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    pub unit: Unit,
    /// The program neither draws nor presents, so its frames are only submits.
    pub is_compute: bool,
}

impl Terms {
    /// A compute program that repeats nothing has no usual unit, and its submits no usual length.
    pub fn are_unlike_submits(self) -> bool {
        self.is_compute && self.unit == Unit::Submit
    }

    /// What one row of the run is called.
    pub fn one(self) -> &'static str {
        match (self.unit, self.is_compute) {
            (Unit::Iteration, _) | (Unit::Frame, true) => "iteration",
            (Unit::Submit, true) => "submit",
            (Unit::Frame | Unit::Submit, false) => "frame",
        }
    }

    pub fn many(self) -> String {
        format!("{}s", self.one())
    }

    /// Reads "7 iterations".
    pub fn counted(self, number: u64) -> String {
        counted(number, self.one(), &self.many())
    }

    /// What the numbers of `--frames` stand for.
    pub fn numbered(self) -> &'static str {
        if self.is_compute { "submit" } else { "frame" }
    }

    /// Reads "frame 7".
    pub fn frame(self, frame: u64) -> Sentence {
        Sentence::link(format!("{} {frame}", self.numbered()), Target::Frame(frame))
    }

    /// Reads "frames 7 to 9", or "frame 7" if that is all.
    pub fn frames(self, [first, last]: [u64; 2]) -> Sentence {
        if first == last {
            return self.frame(first);
        }
        let text = format!("{}s {first} to {last}", self.numbered());
        Sentence::link(text, Target::Range([first, last]))
    }

    /// What rows that took far too long are called.
    pub fn hitches(self) -> &'static str {
        if self.is_compute { "stalls" } else { "hitches" }
    }
}

/// Frames a second, after start-up. Each low is the rate over that share of the frames which were
/// slowest, or over the one slowest frame.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fps {
    pub mean: f64,
    pub low_1_percent: f64,
    pub low_0_1_percent: f64,
}

/// A stretch of like frames or iterations, such as a menu or a level.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Phase {
    /// These two are frames, also where the phase is made of iterations.
    pub first: u64,
    pub last: u64,
    /// This is how many frames or iterations it has.
    pub count: u64,
    pub interval: Percentiles,
    pub gpu_time: Option<Percentiles>,
    pub fps: Option<Fps>,
    /// What sets its pace, if one thing clearly does.
    pub verdict: Option<FindingKind>,
    /// This is the title of the pipeline with the most time in its ordinary frames.
    pub pipeline: Option<String>,
}

/// The unit of work that a program repeats, such as a token or a step of a simulation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Iterations {
    pub count: u64,
    /// One lasts from when the GPU was done with the one before until it is done with this one.
    pub median_ns: u64,
    pub p95_ns: u64,
    /// This is how many most of them have.
    pub submits: u64,
    /// This many before the first were warm-ups, or were skipped on request.
    pub left_out: u64,
    /// Where several threads run loops side by side, these are the iterations of this one.
    pub thread_id: Option<u32>,
    pub interval: Percentiles,
    pub gpu_time: Option<Percentiles>,
    /// These are the iterations in equal stretches, with the longest of each.
    pub trend_ns: Vec<u64>,
    /// The first frame of the longest.
    pub slowest: Option<u64>,
    /// These are the parts that the run has, in order. It is empty if each frame is an iteration.
    pub stages: Vec<StageReport>,
}

/// A part of a run that has iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// It ends before the first draw or dispatch after frame 0.
    Startup,
    /// This is other work before the iterations, such as a language model's prompt.
    LeadIn,
    Iterations,
    After,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageReport {
    pub stage: Stage,
    pub first: u64,
    pub last: u64,
    pub time_ns: u64,
    pub gpu_ns: Option<u64>,
}

/// The part of a pipeline's, a pass's or a label's cost that lies in one stage.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StageCost {
    pub calls: u64,
    /// It is scaled up where only some calls were timed, and leaves out a slow first call.
    pub total_ns: Option<u64>,
}
