//! Shader modules, the stages made of them, and sets of shader objects.

use super::spirv::{self, Dimension};
use crate::raw;
use ash::vk;
use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

/// What is kept of a shader's code.
pub struct Module {
    hash: u64,
    workgroup_sizes: Vec<(Vec<u8>, [Dimension; 3])>,
}

impl Module {
    pub fn new(code: &[u8]) -> Self {
        Self {
            hash: xxh3_64(code),
            workgroup_sizes: spirv::workgroup_sizes(
                bytemuck::try_cast_slice(code).unwrap_or_default(),
            ),
        }
    }

    /// # Safety
    /// `info` is valid.
    pub unsafe fn from_info(info: &vk::ShaderModuleCreateInfo<'_>) -> Self {
        // SAFETY: the caller's valid `info` has that many bytes of code
        // (VUID-VkShaderModuleCreateInfo-pCode-parameter).
        Self::new(unsafe { raw::slice(info.p_code.cast(), info.code_size as u32) })
    }
}

/// One shader of a pipeline, as far as it counts toward the pipeline's identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    pub stage: vk::ShaderStageFlags,
    /// Of the code, the entry point and the specialization constants.
    pub hash: u64,
    pub workgroup_size: Option<[u32; 3]>,
}

impl Stage {
    /// # Safety
    /// `specialization` is null or valid.
    pub unsafe fn new(
        stage: vk::ShaderStageFlags,
        module: &Module,
        entry_point: &[u8],
        specialization: *const vk::SpecializationInfo<'_>,
    ) -> Self {
        // SAFETY: the caller passes null or a valid structure, whose arrays have their stated sizes
        // (VUID-VkSpecializationInfo-pData-parameter and -pMapEntries-parameter).
        let mut constants: Vec<(u32, &[u8])> = unsafe {
            let info = specialization.as_ref().copied().unwrap_or_default();
            let data: &[u8] = raw::slice(info.p_data.cast(), info.data_size as u32);
            let value = |entry: &vk::SpecializationMapEntry| {
                Some((
                    entry.constant_id,
                    data.get(entry.offset as usize..)?.get(..entry.size)?,
                ))
            };
            raw::slice(info.p_map_entries, info.map_entry_count)
                .iter()
                .filter_map(value)
                .collect()
        };
        // How the program laid out its constants, and any padding between them, is no part of the
        // shader.
        constants.sort_unstable();

        let mut hasher = Xxh3Default::new();
        hasher.update(bytemuck::bytes_of(&[
            module.hash,
            stage.as_raw().into(),
            xxh3_64(entry_point),
        ]));
        for (id, value) in &constants {
            hasher.update(bytemuck::bytes_of(&[u64::from(*id), xxh3_64(value)]));
        }
        let specialize = |dimension: Dimension| {
            let value = constants
                .iter()
                .find(|(id, _)| Some(*id) == dimension.constant);
            value
                .and_then(|(_, value)| bytemuck::try_pod_read_unaligned(value).ok())
                .unwrap_or(dimension.default)
        };
        let has_workgroups = stage.intersects(
            vk::ShaderStageFlags::COMPUTE
                | vk::ShaderStageFlags::TASK_EXT
                | vk::ShaderStageFlags::MESH_EXT,
        );
        let size = module
            .workgroup_sizes
            .iter()
            .find(|(name, _)| has_workgroups && name == entry_point);
        Self {
            stage,
            hash: hasher.digest(),
            workgroup_size: size.map(|(_, size)| size.map(specialize)),
        }
    }
}

/// The number of the shader object that is bound to each stage, by the stage's bit. 0 for none.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct ShaderSet(pub [u32; 8]);

impl ShaderSet {
    pub fn with(mut self, stage: vk::ShaderStageFlags, shader: u32) -> Self {
        if let Some(slot) = self.0.get_mut(stage.as_raw().trailing_zeros() as usize) {
            *slot = shader;
        }
        self
    }

    pub fn stages(&self) -> vk::ShaderStageFlags {
        vk::ShaderStageFlags::from_raw(
            self.0
                .iter()
                .rev()
                .fold(0, |bits, &shader| bits << 1 | u32::from(shader != 0)),
        )
    }
}
