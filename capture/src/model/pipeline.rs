//! Pipelines, their shaders, and the calls that created them.

use super::Interval;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use std::collections::BTreeMap;

/// What the driver says of each compiled executable, such as registers and spills. It goes by the
/// executable's name, and then by the statistic's.
pub type ShaderStatistics = BTreeMap<String, BTreeMap<String, Value>>;

/// The name of the statistic that holds an executable's `subgroupSize` property. Formats before 1.2
/// lack it.
pub const SUBGROUP_SIZE: &str = "Subgroup size";

/// A pipeline, or a set of shader objects that were bound together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pipeline {
    pub device: u32,
    /// What this device's shapes call it. Never 0.
    pub number: u32,
    /// A hash of the two hashes below. Like them, it is the same in every run and on every driver.
    pub id: String,
    /// A hash of the SPIR-V, the entry points, the specialization constants and any required
    /// subgroup sizes.
    pub shaders_hash: String,
    /// A hash of the fixed-function state.
    pub state_hash: String,
    pub name: Option<String>,
    /// `graphics`, `compute` or `ray_tracing`.
    pub kind: String,
    pub stages: Vec<String>,
    pub workgroup_size: Option<[u32; 3]>,
    /// How long its first creation took. Of several that one call made, each has the driver's own
    /// time for it, or none. Before format 1.2, they shared the call's time equally.
    pub compile_ns: Option<u64>,
    /// Whether that creation found it in the `VkPipelineCache` that the program passed, where the
    /// driver tells. It says nothing of the driver's own cache on disk.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_hit: Option<bool>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub shader_statistics: ShaderStatistics,
    /// In the order of their stages. Format 1.0 lacks them, and all that follows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shaders: Vec<Shader>,
    /// The layer writes this, and the reader turns it into the two fields that follow.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<super::Setting>,
    /// The fixed-function state in words, such as `"cull": "back"`.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub state: Map<String, Value>,
    /// The formats that it renders to, with depth and stencil last.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// With `--shaders`, there is one for each executable that the driver shows.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub listings: Vec<Listing>,
    /// This is the latest reason for which one of its calls was given no twin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub twin_obstacle: Option<super::TwinObstacle>,
    /// Only a capture that `tickline try` has made for itself has this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<super::Variant>,
}

/// One stage of a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shader {
    pub stage: String,
    pub entry_point: String,
    /// The hash of the whole module, and the key of its [`Code`].
    pub hash: String,
    /// These two hashes stay the same when a program patches a module's capabilities. They are
    /// absent where the layer never saw any SPIR-V.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub functions_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declarations_hash: Option<String>,
    /// The debug name of its module or its shader object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The base name of the source file that the module names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The specialization constants that the program set, by their ids.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub constants: Map<String, Value>,
    /// The names that the code gives some of those, by the same keys. Formats before 1.2 lack them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub constant_names: BTreeMap<String, String>,
    /// The subgroup size that the program asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required_subgroup_size: Option<u32>,
    /// `--replace` has put it in place of the program's own, whose id the pipeline keeps.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replaced: bool,
}

/// The last form in which a driver shows an executable, which is usually its machine code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    pub executable: String,
    /// The driver's word for that form.
    pub name: String,
    /// The key of its [`Code`].
    pub hash: String,
}

/// A SPIR-V module or the text of a listing, as `--shaders` keeps it, or the texels of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code<'a> {
    pub hash: u64,
    pub bytes: &'a [u8],
}

/// What one call created. It belongs to the CPU span with the same thread and start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Creation {
    pub thread: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    pub pipelines: Vec<Created>,
}

/// A pipeline, a pipeline library or a shader object, as it was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Created {
    pub id: String,
    /// What was known of it then. It stands in for the title of one that never ran.
    pub sketch: String,
    /// It is a library or a shader object, and so runs only as a part of something else. Formats
    /// before 1.2 lack this, and end a library's sketch with that word.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_part: bool,
    /// Its own time, as in [`Pipeline::compile_ns`]. Formats before 1.2 lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compile_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_hit: Option<bool>,
}

/// How a capture spells each of its 64-bit hashes.
pub fn hash_text(hash: u64) -> String {
    format!("{hash:016x}")
}

/// Returns the start of a pipeline's id, which is enough to tell it from any other.
pub fn short_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(8)]
}

impl Shader {
    /// Returns the value that the pipeline gives an integer or a boolean constant, if it gives one.
    pub fn constant(&self, id: u32) -> Option<u32> {
        let value = self.constants.get(&id.to_string())?;
        Some(value.as_i64().or(value.as_bool().map(i64::from))? as u32)
    }
}

impl Creation {
    pub fn time(&self) -> Interval {
        Interval {
            start_ns: self.start_ns,
            end_ns: self.end_ns.max(self.start_ns),
        }
    }
}

impl Pipeline {
    pub(crate) fn with_words(mut self) -> Self {
        if !self.settings.is_empty() {
            (self.state, self.targets) = super::state::in_words(std::mem::take(&mut self.settings));
        }
        self
    }

    /// NVIDIA's driver leaves a stray bit in the upper half of one statistic, which adds 64 GiB to
    /// it. No invocation has 4 GiB of local memory, so the lower half is the true value.
    pub(crate) fn with_corrected_statistics(mut self) -> Self {
        for statistics in self.shader_statistics.values_mut() {
            if let Some(value) = statistics.get_mut("Local Memory Size")
                && let Some(bytes) = value.as_u64()
            {
                *value = (bytes as u32).into();
            }
        }
        self
    }

    /// The debug name, or else the start of the id.
    pub fn name_or_id(&self) -> &str {
        self.name.as_deref().unwrap_or(short_id(&self.id))
    }
}
