//! What a pipeline or a pipeline library is made of.

use super::Stage;
use ash::vk;
use tickline_capture::model::Pipeline;
use xxhash_rust::xxh3::xxh3_64;

/// The stages and the state that a pipeline's identity is made from. A library has only some of
/// them.
#[derive(Clone, Default)]
pub struct Parts {
    pub stages: Vec<Stage>,
    /// A hash for each of the four subsets of graphics state, in the order of their library flags.
    /// 0 if it has none.
    pub state: [u64; 4],
    /// Rasterization is off for good, so there are no fragment stages.
    pub discards: bool,
    pub is_library: bool,
}

impl Parts {
    pub fn link(&mut self, library: &Self) {
        self.stages.extend(&library.stages);
        self.state = std::array::from_fn(|subset| self.state[subset] ^ library.state[subset]);
        self.discards |= library.discards;
    }

    pub fn stage_flags(&self) -> vk::ShaderStageFlags {
        self.stages
            .iter()
            .fold(vk::ShaderStageFlags::empty(), |flags, stage| {
                flags | stage.stage
            })
    }

    /// Without a device, a number or a name.
    pub fn describe(&self) -> Pipeline {
        let mut stages = self.stages.clone();
        stages.sort_by_key(|stage| (stage.stage, stage.hash));
        let shaders = xxh3_64(bytemuck::cast_slice(
            &stages.iter().map(|stage| stage.hash).collect::<Vec<_>>(),
        ));
        let state = xxh3_64(bytemuck::bytes_of(&self.state));
        let flags = self.stage_flags();
        let mut stage_names: Vec<String> = stages
            .iter()
            .map(|stage| format!("{:?}", stage.stage).to_lowercase())
            .collect();
        stage_names.dedup();
        Pipeline {
            id: format!("{:016x}", xxh3_64(bytemuck::bytes_of(&[shaders, state]))),
            shaders_hash: format!("{shaders:016x}"),
            state_hash: format!("{state:016x}"),
            kind: match flags {
                vk::ShaderStageFlags::COMPUTE => "compute",
                _ if flags.contains(vk::ShaderStageFlags::RAYGEN_KHR) => "ray_tracing",
                _ => "graphics",
            }
            .into(),
            stages: stage_names
                .into_iter()
                .map(|name| {
                    name.trim_end_matches("_ext")
                        .trim_end_matches("_khr")
                        .into()
                })
                .collect(),
            // The first stage's is the one that a command's group counts are in.
            workgroup_size: stages.iter().find_map(|stage| stage.workgroup_size),
            ..Pipeline::default()
        }
    }
}
