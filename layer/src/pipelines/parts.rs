//! What a pipeline or a pipeline library is made of.

use super::Sketch;
use super::{Compiled, Stage};
use ash::vk;
use smallvec::SmallVec;
use std::ops::Range;
use tickline_capture::model::Setting;
use tickline_capture::model::{Listing, Pipeline, hash_text};
use tickline_control::settings::Settings;
use xxhash_rust::xxh3::xxh3_64;

/// The stages and the state that a pipeline's identity is made from. A library has only some of
/// them.
#[derive(Clone, Default)]
pub struct Parts {
    pub stages: Vec<Stage>,
    /// A hash for each of the four subsets of graphics state, in the order of their library flags.
    /// 0 if it has none.
    pub state: [u64; 4],
    /// Each has the index of its subset.
    pub settings: Vec<(usize, Setting)>,
    /// Rasterization is statically off, so there are no fragment stages.
    pub discards: bool,
    pub is_library: bool,
    /// With `--shaders`, the disassembly of its executables. It is no part of the identity.
    pub listings: Vec<Listing>,
}

impl Parts {
    pub fn of_stages(stages: Vec<Stage>) -> Self {
        Self {
            stages,
            ..Self::default()
        }
    }

    pub fn link(&mut self, library: &Self) {
        self.stages.extend_from_slice(&library.stages);
        self.state = std::array::from_fn(|subset| self.state[subset] ^ library.state[subset]);
        self.settings.extend_from_slice(&library.settings);
        self.listings.extend_from_slice(&library.listings);
        self.discards |= library.discards;
    }

    pub fn drop_subsets(&mut self, subsets: Range<usize>) {
        self.settings
            .retain(|(subset, _)| !subsets.contains(subset));
        self.state[subsets].fill(0);
    }

    pub fn stage_flags(&self) -> vk::ShaderStageFlags {
        self.stages
            .iter()
            .fold(vk::ShaderStageFlags::empty(), |flags, stage| {
                flags | stage.stage
            })
    }

    /// A version number, which rises whenever one of its modules is given a name.
    pub fn module_namings(&self) -> u32 {
        let namings = self.stages.iter().map(|stage| stage.module.namings());
        namings.fold(0, u32::wrapping_add)
    }

    fn sorted_stages(&self) -> SmallVec<[&Stage; 4]> {
        let mut stages = SmallVec::<[&Stage; 4]>::from_iter(&self.stages);
        stages.sort_by_key(|stage| (stage.stage, stage.hash));
        stages
    }

    /// Returns the hashes of the shaders and of the state.
    fn hashes(&self) -> [u64; 2] {
        let stages = self.sorted_stages();
        let hashes = SmallVec::<[u64; 4]>::from_iter(stages.iter().map(|stage| stage.hash));
        [&hashes[..], &self.state].map(|hashes| xxh3_64(bytemuck::cast_slice(hashes)))
    }

    pub fn id(&self) -> u64 {
        xxh3_64(bytemuck::bytes_of(&self.hashes()))
    }

    /// Also covers two things that change the code and that the id leaves out: a module from
    /// `--replace`, and the formats of the targets.
    pub fn code_hash(&self) -> u64 {
        let modules = self.stages.iter().map(|stage| stage.module.hash());
        let formats = self
            .settings
            .iter()
            .filter_map(|(_, setting)| match setting {
                Setting::Target(format) => Some(*format as u64),
                _ => None,
            });
        let all = Vec::from_iter([self.id()].into_iter().chain(modules).chain(formats));
        xxh3_64(bytemuck::cast_slice(&all))
    }

    pub fn sketch(&self, settings: &Settings, compiled: &Compiled) -> Sketch {
        let stages = self.sorted_stages();
        Sketch {
            id: self.id(),
            last_name: stages
                .iter()
                .rev()
                .find_map(|stage| stage.own_name(settings)),
            last_stage: stages.last().map_or("state", |stage| stage.stage_name()),
            is_library: self.is_library,
            is_part: self.is_library,
            compile_ns: compiled.ns,
            cache_hit: compiled.cache_hit,
        }
    }

    /// Leaves out the device, the number, the name and all that the driver said of it.
    pub fn describe(&self, settings: &Settings) -> Pipeline {
        let stages = self.sorted_stages();
        let flags = self.stage_flags();
        let mut stage_names = Vec::from_iter(stages.iter().map(|stage| stage.stage_name().into()));
        stage_names.dedup();
        // Libraries may be linked in any order.
        let mut in_order = self.settings.clone();
        in_order.sort_by_key(|&(subset, _)| subset);

        let [shaders_hash, state_hash] = self.hashes().map(hash_text);
        Pipeline {
            id: hash_text(self.id()),
            shaders_hash,
            state_hash,
            kind: match flags {
                vk::ShaderStageFlags::COMPUTE => "compute",
                _ if flags.contains(vk::ShaderStageFlags::RAYGEN_KHR) => "ray_tracing",
                _ => "graphics",
            }
            .into(),
            stages: stage_names,
            // The first stage's is the one that a command's group counts are in.
            workgroup_size: stages.iter().find_map(|stage| stage.workgroup_size()),
            shaders: stages
                .iter()
                .map(|stage| stage.describe(settings))
                .collect(),
            settings: in_order.into_iter().map(|(_, it)| it).collect(),
            ..Pipeline::default()
        }
    }
}
