//! What `--counts` adds to a pipeline.

use crate::shader_work::ShaderWork;
use serde::{Deserialize, Serialize};

/// The sums are over the counted calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CountsReport {
    pub calls: u64,
    pub invocations: u64,
    pub flops: u64,
    pub integer_ops: u64,
    pub bytes_loaded: u64,
    pub bytes_stored: u64,
    pub shared_bytes: u64,
    pub samples: u64,
    pub atomics: u64,
    /// It is from 0 to 1, and `None` if no stage has subgroup operations.
    pub active_lanes: Option<f64>,
    pub subgroup_size: Option<u32>,
    /// The fragment shader's counts include fragments that the depth or stencil test rejects.
    pub is_before_tests: bool,
    /// This is for all its calls in a usual frame, or in the whole run where there is none.
    pub usual: ShaderWork,
    /// Some of those calls have a size that was never counted.
    pub is_estimated: bool,
    /// The size that matters most comes first.
    pub sizes: Vec<SizeReport>,
    /// These name what stands out, and can be acted on.
    pub remarks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    Arithmetic,
    Memory,
    Launch,
    Divergence,
    Unknown,
}

/// One size of a kernel, or all the draws of a pipeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SizeReport {
    pub groups: Option<[u32; 3]>,
    pub counted_calls: u64,
    /// These four are of a mean call. The bytes are those that it asked for, and then the size of what it
    /// had bound.
    pub call_ns: Option<f64>,
    pub flops: f64,
    pub bytes: f64,
    pub bound_bytes: Option<f64>,
    pub flops_per_second: Option<f64>,
    pub bytes_per_second: Option<f64>,
    pub flops_per_byte: Option<f64>,
    pub active_lanes: Option<f64>,
    pub bound: Bound,
    /// This is how much it uses of what bounds it: of a peak, of the device's workgroups, or of the lanes.
    pub share_of_limit: Option<f64>,
    pub explanation: String,
}

impl Bound {
    pub fn word(self) -> &'static str {
        ["arithmetic", "memory", "launch", "divergence", "unknown"][self as usize]
    }
}

impl SizeReport {
    /// Reads "8x8x1 groups", or is empty.
    pub fn in_words(&self) -> String {
        self.groups
            .map_or_else(String::new, |[x, y, z]| format!("{x}x{y}x{z} groups"))
    }
}
