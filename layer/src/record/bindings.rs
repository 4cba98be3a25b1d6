//! What a recording has bound.

use super::log::Log;
use super::step::SHADER_SET;
use crate::details::ShaderInputs;
use crate::pipelines::{Binding, ShaderSet};
use ash::vk;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BindPoint {
    Graphics,
    Compute,
    RayTracing,
}

impl BindPoint {
    #[inline(always)]
    pub fn of(point: vk::PipelineBindPoint) -> Option<Self> {
        match point {
            vk::PipelineBindPoint::GRAPHICS => Some(Self::Graphics),
            vk::PipelineBindPoint::COMPUTE => Some(Self::Compute),
            vk::PipelineBindPoint::RAY_TRACING_KHR => Some(Self::RayTracing),
            _ => None,
        }
    }

    fn raw(self) -> vk::PipelineBindPoint {
        match self {
            Self::Graphics => vk::PipelineBindPoint::GRAPHICS,
            Self::Compute => vk::PipelineBindPoint::COMPUTE,
            Self::RayTracing => vk::PipelineBindPoint::RAY_TRACING_KHR,
        }
    }
}

/// The pipeline or the shader objects at each bind point, and their inputs where a setting needs them.
pub struct Bindings {
    by_point: [Binding; 3],
    graphics_shaders: Option<ShaderSet>,
    inputs: Option<Box<ShaderInputs>>,
}

impl Default for Bindings {
    fn default() -> Self {
        Self {
            by_point: [Binding::UNKNOWN; 3],
            graphics_shaders: None,
            inputs: None,
        }
    }
}

impl Bindings {
    #[inline(always)]
    pub fn at(&self, point: BindPoint) -> Binding {
        self.by_point[point as usize]
    }

    #[inline(always)]
    pub fn bind_pipeline(&mut self, point: BindPoint, binding: Binding) {
        self.by_point[point as usize] = binding;
        if point == BindPoint::Graphics {
            self.graphics_shaders = None;
        }
    }

    pub fn renumber(&mut self, point: BindPoint, number: u32) -> u32 {
        std::mem::replace(&mut self.by_point[point as usize].number, number)
    }

    /// Which pipeline a set of shader objects amounts to is left to the collector, since finding
    /// out takes a lock.
    pub fn bind_shaders(
        &mut self,
        shaders: impl Iterator<Item = (vk::ShaderStageFlags, u32)>,
        log: &mut Log,
    ) {
        let mut graphics = None;
        for (stage, shader) in shaders {
            if stage == vk::ShaderStageFlags::COMPUTE {
                self.bind_shader_set(
                    BindPoint::Compute,
                    ShaderSet::default().with(stage, shader),
                    log,
                );
            } else {
                graphics = Some(
                    graphics
                        .or(self.graphics_shaders)
                        .unwrap_or_default()
                        .with(stage, shader),
                );
            }
        }
        if let Some(set) = graphics {
            self.graphics_shaders = Some(set);
            self.bind_shader_set(BindPoint::Graphics, set, log);
        }
    }

    fn bind_shader_set(&mut self, point: BindPoint, set: ShaderSet, log: &mut Log) {
        self.by_point[point as usize] =
            Binding::new(SHADER_SET | log.shader_sets.len() as u32, set.stages());
        log.shader_sets.push(set);
    }

    pub fn inputs(&mut self) -> &mut ShaderInputs {
        self.inputs.get_or_insert_default()
    }

    pub fn into_described_sets(self) -> Vec<std::sync::Arc<[u8]>> {
        self.inputs
            .map(|it| it.into_described_sets())
            .unwrap_or_default()
    }

    pub fn inputs_if_any(&mut self) -> Option<&mut ShaderInputs> {
        self.inputs.as_deref_mut()
    }

    /// Returns what a step holds to refer to the inputs at that point, which is 0 if none are
    /// known.
    #[inline(always)]
    pub fn detail_of_inputs(&mut self, point: BindPoint, log: &mut Log) -> u32 {
        match &mut self.inputs {
            None => 0,
            Some(inputs) => {
                std::hint::cold_path();
                inputs.stored(point.raw(), |write| log.store_detail(write))
            }
        }
    }
}
