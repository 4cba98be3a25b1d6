//! What the layer remembers of the objects that the program has made on one device.

mod description;
mod swapchains;

pub use description::{Description, QueueId};

use crate::details::{Descriptors, Resources};
use crate::handles::{HandleTable, Objects};
use crate::pipelines::Pipelines;
use crate::render_pass::RenderPass;
use crate::twins::Twins;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use swapchains::Swapchains;

/// The hooks keep these up to date. Recording looks objects up in them, and the collector describes
/// what it finds here.
pub struct ProgramObjects {
    pub description: Description,
    pub render_passes: Objects<Arc<RenderPass>>,
    pub swapchains: Swapchains,
    pub pipelines: Pipelines,
    /// This is there where a setting needs twins.
    pub twins: Option<Twins>,
    pub resources: Resources,
    pub descriptors: Descriptors,
    /// The program's own pools of statistics queries.
    pub statistics_pools: HandleTable<61>,
    /// How many times the program holds the lock for performance queries.
    pub profiling_locks: AtomicU32,
}

impl ProgramObjects {
    pub fn new(
        description: Description,
        pipelines: Pipelines,
        resources: Resources,
        twins: Option<Twins>,
    ) -> Self {
        Self {
            description,
            render_passes: Objects::default(),
            swapchains: Swapchains::default(),
            pipelines,
            twins,
            resources,
            descriptors: Descriptors::default(),
            statistics_pools: HandleTable::new(),
            profiling_locks: AtomicU32::new(0),
        }
    }

    /// The program is destroying a layout or a render pass.
    pub fn forget_duplicate(&self, original: impl ash::vk::Handle) {
        if let Some(twins) = &self.twins {
            twins.duplicates.remove(original);
        }
    }
}
