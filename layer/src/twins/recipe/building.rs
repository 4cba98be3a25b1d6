//! Makes a twin of a recipe.

use super::{Info, Recipe, what_ifs};
use crate::pipelines::{RasterOrComputeInfo, Stage};
use crate::raw;
use crate::twins::duplicates::{Driver, Owned};
use crate::twins::twin::Bindable;
use ash::vk;
use bumpalo::Bump;
use std::ffi::CStr;
use std::sync::Arc;
use tickline_capture::model::TwinObstacle;
use tickline_control::trial::WhatIf;

type Made<T> = Result<T, TwinObstacle>;

/// How a twin differs from its original.
///
/// # Safety
/// Each shader is valid in place of the stage's own.
pub unsafe trait Alteration {
    fn shader(&mut self, stage: &Stage) -> Made<AlteredShader>;

    /// This changes only state that is static.
    fn what_if(&self) -> Option<WhatIf> {
        None
    }
}

pub struct AlteredShader {
    pub code: Vec<u8>,
    /// Without this, it has the name of the stage's own.
    pub entry_point: Option<Vec<u8>>,
    /// This is one constant's id and its new value. The others stay.
    pub constant: Option<(u32, Vec<u8>)>,
}

impl From<Vec<u8>> for AlteredShader {
    fn from(code: Vec<u8>) -> Self {
        Self {
            code,
            entry_point: None,
            constant: None,
        }
    }
}

/// An altered shader as Vulkan takes it. All of it lies in the builder's arena.
struct Prepared<'a> {
    code: &'a [u32],
    name: &'a CStr,
    constants: &'a vk::SpecializationInfo<'a>,
}

/// Makes the objects of one twin.
struct Builder<'a> {
    driver: &'a Arc<Driver>,
    alteration: &'a mut dyn Alteration,
    arena: &'a Bump,
    /// A library is in use for as long as what was linked from it.
    objects: Vec<Owned>,
}

impl Recipe {
    /// The recipes are one pipeline's, or those of shader objects that are bound together. Returns what
    /// to bind, and the objects that have to last for that. The device is live.
    pub fn build(
        recipes: &[Arc<Self>],
        driver: &Arc<Driver>,
        alteration: &mut dyn Alteration,
    ) -> Made<(Bindable, Vec<Owned>)> {
        let arena = Bump::new();
        let mut builder = Builder {
            driver,
            alteration,
            arena: &arena,
            objects: Vec::new(),
        };
        let mut stages = Vec::new();
        let mut shaders = Vec::new();
        for recipe in recipes {
            let point = match recipe.info {
                Info::Graphics(_) => vk::PipelineBindPoint::GRAPHICS,
                Info::Compute(_) => vk::PipelineBindPoint::COMPUTE,
                Info::Shader(info) => {
                    stages.push(info.stage);
                    shaders.push(builder.shader(info, &recipe.stages[0])?);
                    continue;
                }
            };
            return Ok((
                Bindable::Pipeline(point, builder.pipeline(recipe)?),
                builder.objects,
            ));
        }
        Ok((Bindable::Shaders(stages, shaders), builder.objects))
    }
}

impl<'a> Builder<'a> {
    fn prepare(&mut self, stage: &Stage) -> Made<Prepared<'a>> {
        let AlteredShader {
            code,
            entry_point,
            constant,
        } = self.alteration.shader(stage)?;
        let new = constant.as_ref().map(|(id, value)| (*id, &value[..]));
        let kept = stage
            .constants()
            .filter(|&(id, _)| new.is_none_or(|it| it.0 != id));
        let mut entries = Vec::new();
        let mut data = Vec::<u64>::new();
        for (constant_id, value) in kept.chain(new) {
            let first = data.len();
            entries.push(vk::SpecializationMapEntry {
                constant_id,
                offset: 8 * first as u32,
                size: value.len(),
            });
            data.resize(first + value.len().div_ceil(8).max(1), 0);
            bytemuck::cast_slice_mut(&mut data[first..])[..value.len()].copy_from_slice(value);
        }
        let arena = self.arena;
        let constants = vk::SpecializationInfo::default()
            .map_entries(arena.alloc_slice_copy(&entries))
            .data(bytemuck::cast_slice(arena.alloc_slice_copy(&data)));
        let name = arena.alloc_slice_copy(
            &[entry_point.as_deref().unwrap_or(stage.entry_point()), &[0]].concat(),
        );
        Ok(Prepared {
            code: arena
                .alloc_slice_fill_iter(code.as_chunks().0.iter().copied().map(u32::from_le_bytes)),
            name: CStr::from_bytes_until_nul(name).unwrap_or_default(),
            constants: arena.alloc(constants),
        })
    }

    fn pipeline(&mut self, recipe: &Recipe) -> Made<vk::Pipeline> {
        let libraries = recipe
            .libraries
            .iter()
            .map(|it| self.pipeline(it))
            .collect::<Made<Vec<_>>>()?;
        let modules = recipe
            .stages
            .iter()
            .map(|it| self.module(it))
            .collect::<Made<Vec<_>>>()?;
        let with_code = |(stage, (module, shader)): (
            &vk::PipelineShaderStageCreateInfo<'a>,
            &(Owned, Prepared<'a>),
        )| {
            stage
                .module(module.handle())
                .name(shader.name)
                .specialization_info(shader.constants)
        };
        let calls = &self.driver.calls;
        // SAFETY: the recipe is a copy of a valid info, with duplicates of its objects. It gets back its
        // code and its libraries here, and those outlive the call.
        let pipeline = unsafe {
            match recipe.info {
                Info::Compute(info) => info
                    .stage(with_code((&info.stage, &modules[0])))
                    .create(calls),
                Info::Graphics(info) => {
                    let info = what_ifs::applied(info, self.alteration.what_if(), self.arena);
                    let stages = Vec::from_iter(
                        raw::slice(info.p_stages, info.stage_count)
                            .iter()
                            .zip(&modules)
                            .map(with_code),
                    );
                    let list = vk::PipelineLibraryCreateInfoKHR {
                        p_next: info.p_next,
                        ..Default::default()
                    }
                    .libraries(&libraries);
                    let p_next = if libraries.is_empty() {
                        info.p_next
                    } else {
                        (&raw const list).cast()
                    };
                    let p_stages = if stages.is_empty() {
                        std::ptr::null()
                    } else {
                        stages.as_ptr()
                    };
                    vk::GraphicsPipelineCreateInfo {
                        p_next,
                        p_stages,
                        ..info
                    }
                    .create(calls)
                }
                Info::Shader(_) => None,
            }
        };
        let pipeline = pipeline.ok_or(TwinObstacle::DriverRefused)?;
        // SAFETY: it was made just above.
        self.objects
            .push(unsafe { Owned::new(self.driver, pipeline) });
        Ok(pipeline)
    }

    fn module(&mut self, stage: &Stage) -> Made<(Owned, Prepared<'a>)> {
        let shader = self.prepare(stage)?;
        // SAFETY: an alteration gives valid code, and the module is owned as soon as it is made.
        unsafe {
            let module = self.driver.calls.core.create_shader_module(
                &vk::ShaderModuleCreateInfo::default().code(shader.code),
                None,
            );
            module
                .map(|it| (Owned::new(self.driver, it), shader))
                .map_err(|_| TwinObstacle::DriverRefused)
        }
    }

    fn shader(&mut self, info: vk::ShaderCreateInfoEXT<'a>, stage: &Stage) -> Made<vk::ShaderEXT> {
        let Prepared {
            code,
            name,
            constants,
        } = self.prepare(stage)?;
        let create = self
            .driver
            .next
            .vkCreateShadersEXT
            .ok_or(TwinObstacle::DriverRefused)?;
        let mut shader = vk::ShaderEXT::null();
        // SAFETY: the recipe is a copy of a valid info, and gets valid code here. The shader is owned as
        // soon as it is made.
        unsafe {
            let result = create(
                self.driver.calls.device(),
                1,
                &info
                    .code(bytemuck::cast_slice(code))
                    .name(name)
                    .specialization_info(constants),
                std::ptr::null(),
                &mut shader,
            );
            result.result().map_err(|_| TwinObstacle::DriverRefused)?;
            self.objects.push(Owned::new(self.driver, shader));
        }
        Ok(shader)
    }
}
