//! A comparison. Its field names are those of `tickline compare --json`, which scripts depend on.

use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    pub schema_version: u32,
    pub old: SideReport,
    pub new: SideReport,
    pub margin: f64,
    /// This is `frame` or `iteration`. It is what all the figures that are called a frame's are of.
    pub unit: &'static str,
    pub warnings: Vec<String>,
    /// Its GPU time.
    pub frame: Change,
    pub frame_interval: Change,
    pub pipelines: Vec<Match>,
    pub passes: Vec<Match>,
    pub labels: Vec<Match>,
    pub only_old: Vec<Alone>,
    pub only_new: Vec<Alone>,
}

#[derive(Clone, Debug, Serialize)]
pub struct SideReport {
    pub name: String,
    pub runs: usize,
    pub programs: Vec<String>,
    pub drivers: Vec<String>,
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
    /// The medians over the runs.
    pub old_ns: Option<u64>,
    pub new_ns: Option<u64>,
    /// New over old, with its own 95% interval.
    pub ratio: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub verdict: Verdict,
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shader_statistics: Vec<ShaderStatistic>,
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

impl Comparison {
    /// The frame's times and the pipelines that are slower, with their whole intervals over that
    /// fraction.
    pub fn regressions(&self, over: f64) -> Vec<&str> {
        let frames = [
            ("the frame's GPU time", &self.frame),
            ("the frame interval", &self.frame_interval),
        ];
        let all = frames.into_iter().chain(
            self.pipelines
                .iter()
                .map(|it| (it.title.as_str(), &it.change)),
        );
        let is_proven = |change: &Change| {
            change.verdict == Verdict::Slower && change.low.is_some_and(|low| low > 1.0 + over)
        };
        all.filter(|(_, change)| is_proven(change))
            .map(|(name, _)| name)
            .collect()
    }
}

impl Verdict {
    pub fn word(self) -> &'static str {
        ["slower", "faster", "same", "inconclusive"][self as usize]
    }
}

impl MatchedBy {
    pub fn words(self) -> &'static str {
        ["content", "shaders", "name and place", "name", "place"][self as usize]
    }
}
