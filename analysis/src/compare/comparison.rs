//! A comparison. Its field names are those of `tickline compare --json`, which scripts depend on.

use crate::report::{NodeKind, Place, ResourceKind};
use serde::Serialize;
use std::collections::BTreeMap;
use tickline_capture::model::GpuState;

/// The pipelines that have to be decided are the costliest, with this much of the time.
const SHARE_THAT_MATTERS: f64 = 0.8;

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub schema_version: u32,
    pub old: SideReport,
    pub new: SideReport,
    pub margin: f64,
    /// This is `frame`, `iteration` or `submit`. It is what all the figures that are called a frame's are of.
    pub unit: &'static str,
    pub measure: Measure,
    /// The runs were compared round by round.
    pub paired: bool,
    pub warnings: Vec<String>,
    /// Its GPU time.
    pub frame: Change,
    pub frame_interval: Change,
    /// In a comparison of work, these are the frame's counts.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub frame_work: BTreeMap<&'static str, Both<f64>>,
    /// With any of these, the frame's figures are their weighted mean.
    pub phases: Vec<PhaseChange>,
    /// The outermost nodes of the difference of the two trees.
    pub breakdown: Vec<NodeChange>,
    pub pipelines: Vec<Match>,
    pub passes: Vec<Match>,
    pub labels: Vec<Match>,
    pub memory: Vec<MemoryDifference>,
    pub only_old: Vec<Alone>,
    pub only_new: Vec<Alone>,
}

/// A heap or a group of resources whose size or whose heap differs.
#[derive(Clone, Debug, Serialize)]
pub struct MemoryDifference {
    pub name: String,
    /// A heap has none.
    pub kind: Option<ResourceKind>,
    pub old: Option<Held>,
    pub new: Option<Held>,
    pub has_moved: bool,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Held {
    pub bytes: u64,
    pub heap: u32,
    pub place: Place,
}

/// What the ratios and the verdicts are of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Time,
    /// Both sides were captured with `--counts=all`.
    Work,
}

/// A line of a shader that does more than it did.
#[derive(Clone, Debug, Serialize)]
pub struct GrownLine {
    /// These three are of the new side.
    pub place: String,
    pub line: u32,
    pub text: String,
    /// These two are for a frame.
    pub executions: Both<f64>,
    pub operations: Both<f64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SideReport {
    pub name: String,
    pub runs: usize,
    pub programs: Vec<String>,
    pub drivers: Vec<String>,
    /// This has the medians over its runs.
    pub gpu_state: Option<GpuState>,
}

/// The GPU time of a frame, in the phase that has that pipeline as its costliest.
#[derive(Clone, Debug, Serialize)]
pub struct PhaseChange {
    pub title: String,
    pub share_of_frames: f64,
    #[serde(flatten)]
    pub change: Change,
}

/// A part of the frame on both sides. The verdicts are with the pipelines, passes and labels.
#[derive(Clone, Debug, Serialize)]
pub struct NodeChange {
    pub name: String,
    pub kind: NodeKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pipeline_id: Option<String>,
    /// These three are as in a [`Change`]. A side that lacks the node has no time.
    pub old_ns: Option<u64>,
    pub new_ns: Option<u64>,
    pub effect_ns: i64,
    /// The greatest effect comes first.
    pub children: Vec<NodeChange>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Slower,
    Faster,
    Same,
    #[default]
    Inconclusive,
}

/// Of a time per frame.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Change {
    /// The geometric means over the runs.
    pub old_ns: Option<u64>,
    pub new_ns: Option<u64>,
    /// New over old, with its own 95% interval.
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// This is the wider interval that the verdict rests on.
    pub verdict_low: Option<f64>,
    pub verdict_high: Option<f64>,
    pub verdict: Verdict,
    /// About this many runs a side would give a verdict, if there is none.
    pub runs_to_settle: Option<u64>,
    /// What it adds to an average frame.
    pub effect_ns: Option<i64>,
    pub same_work: Option<bool>,
    pub runs_ns: Both<Vec<u64>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Both<T> {
    pub old: T,
    pub new: T,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MatchedBy {
    Content,
    Shaders,
    NameAndPlace,
    Name,
    Place,
}

#[derive(Clone, Debug, Serialize)]
pub struct Match {
    /// Only pipelines have these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_id: Option<String>,
    pub name: String,
    /// This is a pipeline's title, or else the name again.
    pub title: String,
    pub place: String,
    pub matched_by: MatchedBy,
    #[serde(flatten)]
    pub change: Change,
    /// For each frame in which it ran: `calls`, and the counters that both sides have.
    pub work: BTreeMap<&'static str, Both<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_ns: Option<Both<Option<u64>>>,
    /// This is there for a first call that was slow, or that is in the only frame of the pipeline.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_call_ns: Option<Both<Option<u64>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shader_statistics: Vec<ShaderStatistic>,
    /// In a comparison of work, these have grown most.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<GrownLine>,
}

#[derive(Clone, Debug, Serialize)]
pub struct ShaderStatistic {
    pub executable: String,
    pub name: String,
    pub old: serde_json::Value,
    pub new: serde_json::Value,
}

/// Something that only one side has.
#[derive(Clone, Debug, Serialize)]
pub struct Alone {
    pub kind: &'static str,
    pub id: Option<String>,
    pub name: String,
    pub title: String,
    pub place: String,
    /// Its time in an average frame.
    pub frame_ns: Option<u64>,
}

impl ShaderStatistic {
    /// A hash differs between any two drivers, and tells nothing.
    pub fn has_changed(&self) -> bool {
        self.old != self.new && !self.name.to_lowercase().contains("hash")
    }
}

impl Match {
    /// This is the mean of both sides'.
    pub fn share_of_frames(&self) -> Option<f64> {
        self.work
            .get("share_of_frames")
            .map(|it| it.old.midpoint(it.new))
    }

    fn time_in_average_frame(&self) -> f64 {
        let both_ns = self.change.old_ns.zip(self.change.new_ns);
        both_ns.map_or(0.0, |(old, new)| (old as f64).midpoint(new as f64))
            * self.share_of_frames().unwrap_or(0.0)
    }
}

impl Comparison {
    /// Returns those without a verdict, of the changes that matter.
    pub fn undecided(&self) -> Vec<&Change> {
        Vec::from_iter(
            self.main_changes()
                .filter(|it| it.verdict == Verdict::Inconclusive),
        )
    }

    /// Whether more runs would be wasted. A row that is within the margin may still be a few runs
    /// from showing a small change, which its 95% interval tells.
    pub fn is_known(&self) -> bool {
        let is_open = |it: &Change| match it.verdict {
            Verdict::Inconclusive => true,
            Verdict::Same => it.low > Some(1.0) || it.high < Some(1.0),
            Verdict::Slower | Verdict::Faster => false,
        };
        !self.main_changes().any(is_open)
    }

    /// These are the frame's GPU time and the pipelines that make up most of it.
    fn main_changes(&self) -> impl Iterator<Item = &Change> {
        let mut costliest = Vec::from_iter(
            self.pipelines
                .iter()
                .map(|it| (it.time_in_average_frame(), &it.change)),
        );
        costliest.sort_by(|one, other| other.0.total_cmp(&one.0));
        let mut wanted_ns = SHARE_THAT_MATTERS * costliest.iter().map(|it| it.0).sum::<f64>();
        let main = costliest.into_iter().take_while(move |(ns, _)| {
            wanted_ns -= ns;
            wanted_ns + ns > 0.0
        });
        let all = main.map(|(_, change)| change).chain([&self.frame]);
        all.filter(|it| it.ratio.is_some())
    }

    /// Holds the frame's times and the pipelines against a limit, which is a fraction.
    pub fn gate(&self, over: f64) -> Gate {
        let whole = if self.measure == Measure::Work {
            "work"
        } else {
            "GPU time"
        };
        let frames = [
            (format!("the {}'s {whole}", self.unit), &self.frame),
            (format!("the {} interval", self.unit), &self.frame_interval),
        ];
        let pipelines = self
            .pipelines
            .iter()
            .map(|it| (it.title.clone(), &it.change));
        let mut gate = Gate::default();
        for (name, change) in frames.into_iter().chain(pipelines) {
            if change.verdict_low > Some(1.0 + over) {
                gate.proven.push(name);
            } else if change.ratio > Some(1.0 + over) {
                gate.unproven.push(name);
            }
        }
        gate
    }
}

/// The names of the rows that measure over a limit.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// The whole interval of each is over it.
    pub proven: Vec<String>,
    pub unproven: Vec<String>,
}

impl Gate {
    /// Whether more runs could change what it answers.
    pub fn is_open_question(&self) -> bool {
        self.proven.is_empty() && !self.unproven.is_empty()
    }
}

impl Verdict {
    pub fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }

    pub fn word(self) -> &'static str {
        ["slower", "faster", "same", "inconclusive"][self as usize]
    }
}

impl MatchedBy {
    pub fn words(self) -> &'static str {
        ["content", "shaders", "name and place", "name", "place"][self as usize]
    }
}
