//! Makes a twin of a recipe.

use super::{Info, Recipe};
use crate::pipelines::{RasterOrComputeInfo, Stage};
use crate::raw;
use crate::twins::duplicates::{Driver, Owned};
use crate::twins::twin::Bindable;
use ash::vk;
use std::sync::Arc;
use tickline_capture::model::TwinObstacle;

type Made<T> = Result<T, TwinObstacle>;

/// How a twin differs from its original.
///
/// # Safety
/// The code is valid in place of the stage's own, under the same entry point.
pub unsafe trait Alteration {
    fn code(&mut self, stage: &Stage) -> Made<Vec<u8>>;
}

/// Makes the objects of one twin.
struct Builder<'a> {
    driver: &'a Arc<Driver>,
    alteration: &'a mut dyn Alteration,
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
        let mut builder = Builder {
            driver,
            alteration,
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

impl Builder<'_> {
    fn code(&mut self, stage: &Stage) -> Made<Vec<u32>> {
        Ok(self
            .alteration
            .code(stage)?
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect())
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
        let with_code = |(stage, module): (&vk::PipelineShaderStageCreateInfo<'static>, &Owned)| {
            stage.module(module.handle())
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

    fn module(&mut self, stage: &Stage) -> Made<Owned> {
        let code = self.code(stage)?;
        // SAFETY: an alteration gives valid code, and the module is owned as soon as it is made.
        unsafe {
            let module = self
                .driver
                .calls
                .core
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None);
            module
                .map(|it| Owned::new(self.driver, it))
                .map_err(|_| TwinObstacle::DriverRefused)
        }
    }

    fn shader(&mut self, info: vk::ShaderCreateInfoEXT<'_>, stage: &Stage) -> Made<vk::ShaderEXT> {
        let code = self.code(stage)?;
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
                &info.code(bytemuck::cast_slice(&code)),
                std::ptr::null(),
                &mut shader,
            );
            result.result().map_err(|_| TwinObstacle::DriverRefused)?;
            self.objects.push(Owned::new(self.driver, shader));
        }
        Ok(shader)
    }
}
