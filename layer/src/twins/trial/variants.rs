//! Builds the twins that a trial's plan asks for.

use super::Trial;
use crate::pipelines::{NewShader, Parts, Pipelines, Stage};
use crate::platform;
use crate::twins::duplicates::{Driver, Owned};
use crate::twins::recipe::{Alteration, AlteredShader, Recipe};
use crate::twins::{Bindable, Original};
use ash::vk::{self, DynamicState as Dynamic};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use tickline_capture::model::{self, TwinObstacle};
use tickline_control::trial::{Change, WhatIf};
use tickline_spirv::Resources;

/// Those that could be built of one original. The first has the original's code, and there is at least one more.
pub struct Variants {
    pub all: Vec<Variant>,
    /// This has each set and binding that any of them writes, with the width of its floats. An error says why
    /// that is not all that they write.
    pub written: Result<BTreeMap<(u32, u32), Option<u32>>, &'static str>,
    pub dynamic_scissor: Option<Dynamic>,
    pub has_dynamic_blending: bool,
}

pub struct Variant {
    /// This is its index in the plan.
    pub index: u32,
    pub what_if: Option<WhatIf>,
    pub bindable: Bindable,
    /// These are its pipeline numbers for a turn, and for a replay.
    pub numbers: [u32; 2],
    resources: Option<Resources>,
    _objects: Vec<Owned>,
}

/// Has a shader for each stage.
struct Changed {
    shaders: Vec<(vk::ShaderStageFlags, AlteredShader)>,
    what_if: Option<WhatIf>,
}

// SAFETY: each shader is the stage's own, or a patch of that which keeps its interface, or one that has been
// found to fit in its place. That the user's code and constants are valid is the user's promise.
unsafe impl Alteration for Changed {
    fn shader(&mut self, stage: &Stage) -> Result<AlteredShader, TwinObstacle> {
        let at = self
            .shaders
            .iter()
            .position(|it| it.0 == stage.stage)
            .ok_or(TwinObstacle::NoCode)?;
        Ok(self.shaders.swap_remove(at).1)
    }

    fn what_if(&self) -> Option<WhatIf> {
        self.what_if
    }
}

/// What all the variants of one original are made from.
struct Source<'a> {
    recipes: &'a [Arc<Recipe>],
    parts: Parts,
    number: u32,
    pipelines: &'a Pipelines,
    driver: &'a Arc<Driver>,
}

impl Variants {
    /// Returns `None` for any pipeline but the plan's. This compiles, and so may take seconds.
    pub fn build(
        trial: &Trial,
        original: &Original,
        number: u32,
        pipelines: &Pipelines,
        driver: &Arc<Driver>,
    ) -> Option<Self> {
        pipelines
            .id_of(number)
            .filter(|id| id.starts_with(&trial.plan.id))?;
        let recipes = original
            .recipes
            .as_ref()
            .inspect_err(|it| trial.refuse(0, it.explanation()))
            .ok()?;
        let stages = recipes.iter().flat_map(|it| it.all_stages()).cloned();
        let source = Source {
            recipes,
            parts: Parts::of_stages(stages.collect()),
            number,
            pipelines,
            driver,
        };
        let build = |(index, change)| {
            source
                .variant(index, change)
                .inspect_err(|cause| trial.refuse(index, cause))
                .ok()
        };
        let all = Vec::from_iter((0..).zip(&trial.plan.changes).filter_map(build));
        (all.len() > 1 && all[0].index == 0).then(|| Self {
            written: written(&all, recipes),
            all,
            dynamic_scissor: [Dynamic::SCISSOR_WITH_COUNT, Dynamic::SCISSOR]
                .into_iter()
                .find(|&it| source.is_dynamic(it)),
            has_dynamic_blending: source.is_dynamic(Dynamic::COLOR_BLEND_ENABLE_EXT),
        })
    }
}

fn written(
    all: &[Variant],
    recipes: &[Arc<Recipe>],
) -> Result<BTreeMap<(u32, u32), Option<u32>>, &'static str> {
    if recipes.iter().any(|it| it.has_descriptor_buffers) {
        return Err(
            "it finds its buffers through descriptor buffers, which Tickline cannot see into",
        );
    }
    let mut written = BTreeMap::new();
    for variant in all {
        let resources = variant
            .resources
            .as_ref()
            .ok_or(TwinObstacle::NotUnderstood.explanation())?;
        if resources.writes_elsewhere {
            return Err(
                "it writes through device addresses, or in another way that no binding shows",
            );
        }
        for (&place, binding) in resources.bindings.iter().filter(|(_, it)| it.is_written) {
            let bits = written.entry(place).or_insert(binding.float_bits);
            *bits = bits.filter(|_| *bits == binding.float_bits);
        }
    }
    Ok(written)
}

impl Source<'_> {
    fn is_dynamic(&self, state: Dynamic) -> bool {
        self.recipes.iter().any(|it| it.is_dynamic(state))
    }

    fn variant(&self, index: u32, change: &Change) -> Result<Variant, String> {
        let stages = &self.parts.stages;
        let codes = stages
            .iter()
            .map(|it| it.module.code().map(AlteredShader::from));
        let mut shaders: Vec<_> = codes
            .collect::<Option<_>>()
            .ok_or(TwinObstacle::NoCode.explanation())?;
        let mut what_if = None;
        match change {
            Change::None => {}
            Change::Shader(file) => self.swap(&mut shaders, file)?,
            Change::Constant { name, value } => set_constant(&mut shaders, name, value)?,
            &Change::WhatIf(wanted) => {
                self.prepare(&mut shaders, wanted)?;
                what_if = Some(wanted);
            }
        }
        let resources = stages
            .iter()
            .zip(&shaders)
            .find(|it| it.0.stage == vk::ShaderStageFlags::COMPUTE)
            .and_then(|(stage, shader)| {
                Resources::of(
                    &shader.code,
                    stage.execution_model()?,
                    shader.entry_point.as_deref().unwrap_or(stage.entry_point()),
                )
            });
        let mut changed = Changed {
            shaders: stages.iter().map(|it| it.stage).zip(shaders).collect(),
            what_if,
        };
        let built = platform::with_default_floats(|| {
            Recipe::build(self.recipes, self.driver, &mut changed)
        });
        let (bindable, objects) = built.map_err(TwinObstacle::explanation)?;
        let numbers = [false, true].map(|is_replay| {
            self.pipelines
                .add_variant(self.number, model::Variant { index, is_replay })
                .unwrap_or(0)
        });
        Ok(Variant {
            index,
            what_if,
            bindable,
            numbers,
            resources,
            _objects: objects,
        })
    }

    fn swap(&self, shaders: &mut [AlteredShader], file: &Path) -> Result<(), String> {
        let versions = NewShader::load("", file, |code| self.pipelines.module_of(code))
            .map_err(|cause| format!("the file {cause}"))?;
        for swap in
            NewShader::swaps_of_any(&versions, &self.parts, &Vec::from_iter(0..shaders.len()), 0)?
        {
            shaders[swap.stage].code = bytemuck::cast_slice(&swap.shader.code).to_vec();
            shaders[swap.stage].entry_point = Some(swap.entry_point.into());
        }
        Ok(())
    }

    fn prepare(&self, shaders: &mut [AlteredShader], what_if: WhatIf) -> Result<(), &'static str> {
        let stages = &self.parts.stages;
        match what_if {
            _ if self.parts.stage_flags() == vk::ShaderStageFlags::COMPUTE => {
                Err("it is a kernel, and what-ifs are for draws")
            }
            WhatIf::ConstantColour => {
                let at = stages
                    .iter()
                    .position(|it| it.stage == vk::ShaderStageFlags::FRAGMENT)
                    .ok_or("it has no fragment shader")?;
                let patched = tickline_spirv::with_constant_colour(
                    &shaders[at].code,
                    stages[at].entry_point(),
                );
                shaders[at].code = patched.ok_or(TwinObstacle::NotUnderstood.explanation())?;
                Ok(())
            }
            WhatIf::NoBlending
                if !self.is_dynamic(Dynamic::COLOR_BLEND_ENABLE_EXT)
                    && !self.recipes.iter().any(|it| it.blends()) =>
            {
                Err("it does not blend")
            }
            _ => Ok(()),
        }
    }
}

/// Each stage that has the constant gets the value.
fn set_constant(shaders: &mut [AlteredShader], name: &str, value: &str) -> Result<(), String> {
    for shader in shaders.iter_mut() {
        let named = || {
            tickline_spirv::constant_names(&shader.code)
                .into_iter()
                .find(|it| it.1.eq_ignore_ascii_case(name))
        };
        if let Some(id) = name.parse().ok().or_else(|| Some(named()?.0))
            && let Some(bytes) = tickline_spirv::constant_bytes(&shader.code, id, value)
        {
            shader.constant = Some((id, bytes.map_err(|kind| format!("the constant is {kind}"))?));
        }
    }
    match shaders.iter().any(|it| it.constant.is_some()) {
        true => Ok(()),
        false => Err(format!(
            "its shaders have no constant {name}. `tickline shader` shows those that they have"
        )),
    }
}
