//! The originals that one command buffer has bound, and what its next call gets in their place.

use super::original::Original;
use super::schedule::{Moment, Size};
use super::twin::TwinCalls;
use super::{ShaderHandles, Twins};
use crate::details::{Descriptor, Descriptors, Resources, ShaderInputs};
use crate::pipelines::{Pipelines, ShaderSet};
use ash::vk::{self, Handle};
use std::ops::Range;
use std::sync::Arc;
use tickline_capture::model::{BoundResource, TwinObstacle};

/// Whether the calls of a recording may get twins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    Granted,
    /// No capture wants them.
    NotNow,
    Never(TwinObstacle),
}

/// A draw or a dispatch that is about to be recorded.
pub struct Call {
    pub point: vk::PipelineBindPoint,
    pub size: Size,
    pub moment: Moment,
    pub permission: Permission,
    /// The program presents, so somebody would notice if it waited for a compile.
    pub is_interactive: bool,
}

#[derive(Default)]
pub struct BoundOriginals {
    graphics: Bound,
    compute: Bound,
}

/// What one bind point has.
#[derive(Default)]
struct Bound {
    /// This has the original's number. For shader objects it is looked up at their first call.
    original: Option<(Arc<Original>, u32)>,
    shaders: Option<ShaderHandles>,
    /// The catalogue has been told of this already.
    noted: Option<TwinObstacle>,
}

impl BoundOriginals {
    fn at(&mut self, point: vk::PipelineBindPoint) -> Option<&mut Bound> {
        match point {
            vk::PipelineBindPoint::GRAPHICS => Some(&mut self.graphics),
            vk::PipelineBindPoint::COMPUTE => Some(&mut self.compute),
            _ => None,
        }
    }

    pub fn bind_pipeline(
        &mut self,
        twins: &Twins,
        pipelines: &Pipelines,
        point: vk::PipelineBindPoint,
        handle: vk::Pipeline,
    ) {
        let number = pipelines.binding(handle).number;
        match self.at(point) {
            Some(bound) => {
                *bound = Bound {
                    original: twins.pipelines.get(handle).map(|it| (it, number)),
                    ..Bound::default()
                }
            }
            None => pipelines.note_twin_obstacle(number, TwinObstacle::RayTracing),
        }
    }

    pub fn bind_shader(&mut self, stage: vk::ShaderStageFlags, shader: vk::ShaderEXT) {
        let bound = if stage == vk::ShaderStageFlags::COMPUTE {
            &mut self.compute
        } else {
            &mut self.graphics
        };
        let mut shaders = bound.shaders.unwrap_or_default();
        if let Some(slot) = shaders.get_mut(stage.as_raw().trailing_zeros() as usize) {
            *slot = shader;
        }
        *bound = Bound {
            shaders: Some(shaders),
            ..Bound::default()
        };
    }

    /// Returns what is bound there, with its number.
    pub fn original(
        &mut self,
        twins: &Twins,
        pipelines: &Pipelines,
        point: vk::PipelineBindPoint,
    ) -> Option<(Arc<Original>, u32)> {
        let bound = self.at(point)?;
        if let (None, Some(shaders)) = (&bound.original, &bound.shaders) {
            let number = pipelines
                .number_of_shader_set(&ShaderSet(shaders.map(|it| pipelines.shader_number(it))));
            bound.original = Some((twins.original_of_shaders(shaders), number));
        }
        bound.original.clone()
    }

    /// Returns the twin that is to count the call, if any, and its original. What the call has bound is
    /// left to the caller. `catch_up` is as for [`Original::counting_twin`].
    pub fn choose(
        &mut self,
        twins: &Twins,
        pipelines: &Pipelines,
        call: &Call,
        catch_up: impl FnOnce(),
    ) -> Option<(TwinCalls, Arc<Original>)> {
        let (original, pipeline) = self.original(twins, pipelines, call.point)?;
        let bound = self.at(call.point)?;
        match original.counting_twin(twins, pipeline, call, catch_up) {
            Ok(chosen) => chosen.map(|(twin, groups)| {
                (
                    TwinCalls {
                        twin,
                        pipeline,
                        groups,
                        calls: 1,
                        bound_bytes: None,
                        resources: Vec::new(),
                    },
                    original,
                )
            }),
            Err(obstacle) => {
                if bound.noted.replace(obstacle) != Some(obstacle) {
                    pipelines.note_twin_obstacle(pipeline, obstacle);
                }
                None
            }
        }
    }
}

impl Original {
    /// Returns the memory that a kernel can reach through the bindings that it uses.
    pub fn bound_resources(
        &self,
        inputs: &ShaderInputs,
        descriptors: &Descriptors,
        resources: &Resources,
    ) -> Option<Vec<BoundResource>> {
        let used = self
            .resources()
            .filter(|it| !it.reads_elsewhere && !it.writes_elsewhere)?;
        // Each has the handle of its buffer or its view, the resource's number and its memory type.
        let mut ranges = Vec::<((u64, u64, Option<u8>), Range<u64>)>::new();
        for &place in used.bindings.keys() {
            for descriptor in inputs.of_kernel(descriptors, place)? {
                ranges.push(match descriptor {
                    Descriptor::Buffer(range) => (
                        resources.read(range.buffer, |it| {
                            Some((range.buffer.as_raw(), it.number, it.memory_type))
                        })?,
                        resources.extent_of(&range)?,
                    ),
                    Descriptor::Image(view) => {
                        let viewed = resources.viewed_image(view)?;
                        (
                            (view.as_raw(), viewed.number, viewed.memory_type),
                            0..viewed.bytes()?,
                        )
                    }
                    Descriptor::Other => return None,
                });
            }
        }
        // Several bindings may cover the same bytes.
        ranges.sort_unstable_by_key(|(object, range)| (*object, range.start));
        ranges.dedup_by(|(object, next), (kept_object, kept)| {
            let overlaps = object == kept_object && next.start <= kept.end;
            kept.end = if overlaps {
                kept.end.max(next.end)
            } else {
                kept.end
            };
            overlaps
        });
        let bound = ranges
            .into_iter()
            .map(|((_, number, memory_type), range)| BoundResource {
                number,
                memory_type,
                bytes: range.end - range.start,
            });
        Some(bound.collect())
    }
}
