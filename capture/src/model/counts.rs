//! How often the blocks of shaders ran, under `--counts`.

use serde::{Deserialize, Serialize};

super::coded_enum! {
    /// Which calls were to be counted.
    Counting {
        Some = 0, "some";
        All = 1, "all";
    }
}

/// What the counted calls of one pipeline and one size did in one batch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BlockCounts {
    pub device: u32,
    pub frame: u64,
    /// This is the pipeline's `number`.
    pub pipeline: u32,
    /// These are the group counts of the dispatches. Draws have none, and nor do dispatches that are
    /// indirect, or whose pipeline has had too many sizes.
    pub groups: Option<[u32; 3]>,
    pub calls: u64,
    /// This is the size of the buffer ranges and storage images that the kernel uses, summed over the
    /// calls, where all of them are known.
    pub bound_bytes: Option<u64>,
    /// These are the first few of the resources that make up those bytes.
    pub resources: Vec<BoundResource>,
    pub stages: Vec<StageBlocks>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoundResource {
    pub number: u64,
    pub memory_type: Option<u8>,
    /// This is summed over the calls too.
    pub bytes: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StageBlocks {
    /// This is as in the pipeline's [`Shader`](super::Shader).
    pub stage: String,
    /// It is `None` if the stage has no subgroup operations, and then no subgroups are counted.
    pub subgroup_size: Option<u32>,
    /// The counts include fragments that the depth or stencil test would have spared the shader.
    pub is_before_tests: bool,
    /// For each block in the order of the module, this has how many invocations ran it, and in how
    /// many subgroups.
    pub blocks: Vec<[u64; 2]>,
}

/// Why a call was given no twin of its pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TwinObstacle {
    NoDeviceAddresses,
    NoStoresInStage,
    NoCode,
    UnknownStructure,
    NotUnderstood,
    TransformFeedback,
    TooLarge,
    RayTracing,
    GeneratedCommands,
    DriverRefused,
    CommandBuffer,
    Reused,
    TooLong,
    Negligible,
    Compiling,
    #[serde(other)]
    Unknown,
}

impl TwinObstacle {
    /// Completes "It was not counted, because…".
    pub fn explanation(self) -> &'static str {
        match self {
            Self::NoDeviceAddresses => {
                "the device has no bufferDeviceAddress that Tickline can use"
            }
            Self::NoStoresInStage => {
                "Tickline could not allow writes to memory in one of its stages"
            }
            Self::NoCode => "the program gave the driver a binary or an identifier, and no SPIR-V",
            Self::UnknownStructure => "it was made with a structure that Tickline cannot copy",
            Self::NotUnderstood => "its SPIR-V has control flow that Tickline does not understand",
            Self::TransformFeedback => {
                "it has transform feedback, during which no other pipeline can be bound"
            }
            Self::TooLarge => "it has too many blocks",
            Self::RayTracing => {
                "a copy of a ray-tracing pipeline would not fit the program's shader binding table"
            }
            Self::GeneratedCommands => "it runs in device-generated commands",
            Self::DriverRefused => {
                "the driver would not make a copy of it, or had no memory for that"
            }
            Self::CommandBuffer => "Tickline can add nothing to its command buffer",
            Self::Reused => "its command buffer is recorded once and submitted again and again",
            Self::TooLong => {
                "a call takes so long that a counted one could pass the driver's timeout"
            }
            Self::Negligible => "it takes under a thousandth of the GPU's time",
            Self::Compiling => "its copy was still being compiled",
            Self::Unknown => "of a cause that only a later Tickline knows",
        }
    }

    /// Whether `--counts=all` would count it.
    pub fn is_of_sampling(self) -> bool {
        matches!(
            self,
            Self::Reused | Self::TooLong | Self::Negligible | Self::Compiling
        )
    }
}

/// The most that a device was measured to do, by `tickline doctor`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Peaks {
    /// These two are of numbers with 32 bits.
    pub flops_per_second: f64,
    pub integer_ops_per_second: f64,
    /// This is of a stream that no cache holds, with reads and writes together.
    pub bytes_per_second: f64,
    /// This is the time of a dispatch that does next to nothing.
    pub dispatch_ns: f64,
    /// It takes this many workgroups to keep the whole device busy.
    pub filling_groups: u64,
}

/// The record that gives one of a capture's devices its peaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DevicePeaks {
    pub device: u32,
    #[serde(flatten)]
    pub peaks: Peaks,
}
