//! What the report says of each pipeline.

use super::{Bound, Cost, CountsReport};
use crate::sentence::{Sentence, Target};
use serde::{Deserialize, Serialize};
use tickline_capture::model::{Listing, Shader, ShaderOrigin, ShaderStatistics};
use tickline_capture::read::TitleSource;

/// What one row of the pipelines' table stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum By {
    #[default]
    Pipeline,
    /// All pipelines with the same shaders share a row, whatever their state and constants.
    Shader,
    /// A pipeline has a row for each size of draw or dispatch.
    Size,
}

/// A row that joins several pipelines describes the one that ran first.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PipelineReport {
    pub id: String,
    /// This is the debug name, or else the start of the id.
    pub name: String,
    /// Whether the name is the program's own.
    pub is_named: bool,
    /// This is the best name that could be found, and no other row has it.
    pub title: String,
    pub title_source: TitleSource,
    /// By shader, these are the ids of all the pipelines that the row joins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ids: Vec<String>,
    /// By size, these are the group counts or other arguments of the row's commands, if they all
    /// have the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<[u32; 3]>,
    /// By size, these are those of its dispatches, where the capture has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub push_constants: Option<String>,
    /// The labels and the pass around its first call.
    pub place: String,
    /// How many pipelines were first called there before it.
    pub order_in_place: u32,
    /// These are all the places that it ran in, with the costliest first.
    pub places: Vec<PlaceCost>,
    pub kind: String,
    pub shaders_hash: String,
    pub state_hash: String,
    pub stages: Vec<String>,
    /// Format 1.0 has none.
    pub shaders: Vec<ShaderReport>,
    pub state: serde_json::Map<String, serde_json::Value>,
    pub targets: Vec<String>,
    pub workgroup_size: Option<[u32; 3]>,
    pub compile_ns: Option<u64>,
    /// Most of that time may have been spent waiting for the GPU.
    pub compile_blocked: bool,
    pub cache_hit: Option<bool>,
    /// For a graphics pipeline, this counts each multi-draw as all the draws that it holds.
    pub single_draws: Option<u64>,
    /// This is the frame of its first call in the capture.
    pub first_frame: u64,
    /// This is the time of its first call in the process, if the capture has that.
    pub first_call_ns: Option<u64>,
    /// This is the frame of the call that took `worst_ns`.
    pub worst_frame: Option<u64>,
    #[serde(flatten)]
    pub cost: Cost,
    /// These are there under `--counts`.
    pub counts: Option<CountsReport>,
    /// These two are for all its calls in a usual frame or iteration.
    pub per_frame_flops: Option<f64>,
    pub per_frame_bytes: Option<f64>,
    /// This is that of the size which matters most.
    pub bound: Option<Bound>,
    /// This completes "It was not counted, because…".
    pub not_counted_because: Option<String>,
    #[serde(default, skip_serializing_if = "ShaderStatistics::is_empty")]
    pub shader_statistics: ShaderStatistics,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub listings: Vec<Listing>,
}

impl PipelineReport {
    pub fn is_altered(&self) -> bool {
        self.shaders.iter().any(|it| it.shader.replaced)
    }

    /// Tells the rows of a report apart. By size, several have the same id.
    pub fn key(&self, by: By) -> String {
        if by == By::Size {
            &self.title
        } else {
            &self.id
        }
        .clone()
    }

    pub(crate) fn link(&self) -> Sentence {
        Sentence::link(self.short_title(), Target::Pipeline(self.id.clone()))
    }

    /// This is the title as a sentence or a narrow table has it.
    pub fn short_title(&self) -> String {
        crate::units::abridged(&self.title)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShaderReport {
    #[serde(flatten)]
    pub shader: Shader,
    pub title: String,
    /// This is the binary or the file in which its code was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<ShaderOrigin>,
}

/// The part of a pipeline's calls that ran inside the same labels and pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlaceCost {
    pub place: String,
    pub calls: u64,
    /// This is the sum over those that were timed.
    pub total_ns: Option<u64>,
    /// These two are as in a [`Cost`].
    pub estimated_total_ns: Option<u64>,
    pub per_frame_ns: Option<u64>,
}
