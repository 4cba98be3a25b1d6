//! What a twin binds, and a counting one with the calls that it has been given.

use super::counting::Counters;
use super::duplicates::{Driver, Owned};
use ash::vk;
use std::sync::Arc;
use tickline_capture::model::BoundResource;

/// A kernel of a language model runs once for each of a few hundred tensors.
const MOST_RESOURCES: usize = 1024;

/// A pipeline, or shader objects with their stages.
#[derive(Clone)]
pub enum Bindable {
    Pipeline(vk::PipelineBindPoint, vk::Pipeline),
    Shaders(Vec<vk::ShaderStageFlags>, Vec<vk::ShaderEXT>),
}

impl Bindable {
    /// A twin has the same dynamic state as its original, and no static state may have been set since
    /// that was bound (VUID-vkCmdDraw-None-08608). So binding either changes nothing else.
    ///
    /// # Safety
    /// `buffer` is recording on this thread, and the objects are live and may be bound there.
    pub(super) unsafe fn bind(&self, driver: &Driver, buffer: vk::CommandBuffer) {
        // SAFETY: the caller vouches for the buffer and the objects. There is a stage for each shader.
        unsafe {
            match (self, driver.next.vkCmdBindShadersEXT) {
                (&Self::Pipeline(point, pipeline), _) => {
                    driver.calls.core.cmd_bind_pipeline(buffer, point, pipeline)
                }
                (Self::Shaders(stages, shaders), Some(bind)) => bind(
                    buffer,
                    stages.len() as u32,
                    stages.as_ptr(),
                    shaders.as_ptr(),
                ),
                (Self::Shaders(..), None) => {}
            }
        }
    }
}

/// Each recording that binds a twin holds it, and so it lasts until the GPU is done with it.
pub struct Twin {
    pub bindable: Bindable,
    pub counters: Counters,
    pub(super) _objects: Vec<Owned>,
}

/// The calls of one twin in a recording or a batch.
#[derive(Clone)]
pub struct TwinCalls {
    pub twin: Arc<Twin>,
    /// This is the number of the original.
    pub pipeline: u32,
    /// These are the group counts that all the calls have, if the twin is for one size of dispatch.
    pub groups: Option<[u32; 3]>,
    pub calls: u64,
    /// This is the size of what the calls had bound, summed over them.
    pub bound_bytes: Option<u64>,
    pub resources: Vec<BoundResource>,
}

impl TwinCalls {
    /// `all` has one entry for each twin.
    pub fn add_to(self, all: &mut Vec<Self>) {
        match all.iter_mut().rfind(|it| Arc::ptr_eq(&it.twin, &self.twin)) {
            Some(known) => {
                known.calls += self.calls;
                known.bound_bytes = known
                    .bound_bytes
                    .zip(self.bound_bytes)
                    .map(|(one, other)| one + other);
                for resource in self.resources {
                    let has_room = known.resources.len() < MOST_RESOURCES;
                    match known
                        .resources
                        .iter_mut()
                        .find(|it| it.number == resource.number)
                    {
                        Some(known) => known.bytes += resource.bytes,
                        None => known.resources.extend(has_room.then_some(resource)),
                    }
                }
            }
            None => all.push(self),
        }
    }
}
