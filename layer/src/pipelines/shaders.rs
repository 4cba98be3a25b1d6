//! Shader modules, the stages made of them, and sets of shader objects.

use crate::chain::Chain;
use crate::lock::{Mutex, rank};
use crate::privacy::given_name;
use crate::raw;
use ash::vk::{self, ShaderStageFlags as Stages};
use bytemuck::{Pod, Zeroable};
use serde_json::Value;
use smallvec::SmallVec;
use std::sync::Arc;
use tickline_capture::model::{Shader, hash_text};
use tickline_control::settings::Settings;
use tickline_spirv::{ConstantKind, EntryPoint, ExecutionModel, Interface, Outline};
use xxhash_rust::xxh3::xxh3_64;

/// What is kept of a shader's code. Pipelines keep it alive after the program has destroyed it.
pub struct Module {
    outline: Outline,
    /// Read only under `--replace` and `tickline try`.
    pub interfaces: Vec<Interface>,
    /// The SPIR-V is kept for twins alone, and compressed, since most modules never get one.
    packed_code: Option<Box<[u8]>>,
    name: Mutex<DebugName, rank::ShaderName>,
}

#[derive(Default)]
struct DebugName {
    text: Option<String>,
    /// How often the program has set it.
    namings: u32,
}

impl Module {
    /// The bytes may also be a stand-in for code that the layer never saw.
    pub fn new(code: &[u8]) -> Self {
        Self {
            outline: Outline::of(code),
            interfaces: Vec::new(),
            packed_code: None,
            name: Mutex::default(),
        }
    }

    pub(super) fn keep_code(&mut self, code: &[u8]) {
        self.packed_code = Some(lz4_flex::compress_prepend_size(code).into());
    }

    pub fn code(&self) -> Option<Vec<u8>> {
        lz4_flex::decompress_size_prepended(self.packed_code.as_ref()?).ok()
    }

    pub fn hash(&self) -> u64 {
        self.outline.fingerprint.whole
    }

    pub fn rename(&self, name: String) {
        let mut own = self.name.lock();
        own.text = Some(name).filter(|name| !name.is_empty());
        own.namings = own.namings.wrapping_add(1);
    }

    pub fn namings(&self) -> u32 {
        self.name.lock().namings
    }
}

/// One shader of a pipeline.
#[derive(Clone)]
pub struct Stage {
    pub stage: Stages,
    /// What counts toward the pipeline's identity: the code, the entry point, the specialization
    /// constants and any required subgroup size.
    pub hash: u64,
    pub module: Arc<Module>,
    /// The debug name of the stage or of its shader object, which comes before the
    /// module's.
    pub name: Option<String>,
    entry_point: SmallVec<[u8; 16]>,
    is_replaced: bool,
    /// The driver got a binary or a module identifier, and no code that it could compile again.
    pub is_precompiled: bool,
    required_subgroup_size: Option<u32>,
    /// Each has its id and the bytes of its value, in the order of the ids.
    constants: Vec<(u32, SmallVec<[u8; 8]>)>,
}

impl Stage {
    /// # Safety
    /// `specialization` is null or valid.
    pub unsafe fn new(
        stage: Stages,
        module: Arc<Module>,
        entry_point: &[u8],
        specialization: *const vk::SpecializationInfo<'_>,
    ) -> Self {
        // SAFETY: the caller passes null or a valid structure, whose arrays have their stated sizes
        // (VUID-VkSpecializationInfo-pData-parameter and -pMapEntries-parameter).
        let (data, entries): (&[u8], _) = unsafe {
            let info = specialization.as_ref().copied().unwrap_or_default();
            (
                raw::slice(info.p_data.cast(), info.data_size as u32),
                raw::slice(info.p_map_entries, info.map_entry_count),
            )
        };
        let constant = |entry: &vk::SpecializationMapEntry| {
            let value = data.get(entry.offset as usize..)?.get(..entry.size)?;
            Some((entry.constant_id, SmallVec::from_slice(value)))
        };
        let mut constants = Vec::from_iter(entries.iter().filter_map(constant));
        // How the program laid out its constants, and any padding between them, is no part of the
        // shader.
        constants.sort_unstable();

        let mut hashed = SmallVec::<[u64; 32]>::new();
        hashed.extend([module.hash(), stage.as_raw().into(), xxh3_64(entry_point)]);
        for (id, value) in &constants {
            hashed.extend([u64::from(*id), xxh3_64(value)]);
        }
        Self {
            stage,
            hash: xxh3_64(bytemuck::cast_slice(&hashed)),
            module,
            name: None,
            entry_point: SmallVec::from_slice(entry_point),
            is_replaced: false,
            is_precompiled: false,
            required_subgroup_size: None,
            constants,
        }
    }

    /// Takes the required subgroup size from the chain of a stage or of a shader object, if any.
    pub fn with_subgroup_size_from(mut self, chain: Chain<'_>) -> Self {
        if let Some(info) = chain.find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>() {
            let size = info.required_subgroup_size;
            self.required_subgroup_size = Some(size);
            self.hash = xxh3_64(bytemuck::bytes_of(&[self.hash, size.into()]));
        }
        self
    }

    pub fn entry_point(&self) -> &[u8] {
        &self.entry_point
    }

    /// Each has its id and the bytes of its value.
    pub fn constants(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.constants.iter().map(|(id, value)| (*id, &value[..]))
    }

    /// The hash stays, so that a comparison matches the pipeline with the original.
    pub fn replace(&mut self, module: Arc<Module>, entry_point: &[u8]) {
        self.name = self.debug_name();
        self.module = module;
        self.entry_point = SmallVec::from_slice(entry_point);
        self.is_replaced = true;
        self.is_precompiled = false;
    }

    pub fn execution_model(&self) -> Option<ExecutionModel> {
        Some(match self.stage {
            Stages::VERTEX => ExecutionModel::Vertex,
            Stages::TESSELLATION_CONTROL => ExecutionModel::TessellationControl,
            Stages::TESSELLATION_EVALUATION => ExecutionModel::TessellationEvaluation,
            Stages::GEOMETRY => ExecutionModel::Geometry,
            Stages::FRAGMENT => ExecutionModel::Fragment,
            Stages::COMPUTE => ExecutionModel::GLCompute,
            Stages::TASK_EXT => ExecutionModel::TaskEXT,
            Stages::MESH_EXT => ExecutionModel::MeshEXT,
            Stages::RAYGEN_KHR => ExecutionModel::RayGenerationKHR,
            Stages::ANY_HIT_KHR => ExecutionModel::AnyHitKHR,
            Stages::CLOSEST_HIT_KHR => ExecutionModel::ClosestHitKHR,
            Stages::MISS_KHR => ExecutionModel::MissKHR,
            Stages::INTERSECTION_KHR => ExecutionModel::IntersectionKHR,
            Stages::CALLABLE_KHR => ExecutionModel::CallableKHR,
            _ => return None,
        })
    }

    fn declaration(&self) -> Option<&EntryPoint> {
        (self.module.outline).entry_point(self.execution_model()?, &self.entry_point)
    }

    pub fn workgroup_size(&self) -> Option<[u32; 3]> {
        self.declaration()?.workgroup_size(&|spec_id| {
            let (_, value) = self.constants.iter().find(|(id, _)| *id == spec_id)?;
            bytemuck::try_pod_read_unaligned(value).ok()
        })
    }

    pub fn stage_name(&self) -> &'static str {
        self.execution_model()
            .and_then(tickline_spirv::stage_of_model)
            .unwrap_or("other")
    }

    fn debug_name(&self) -> Option<String> {
        (self.name.clone()).or_else(|| self.module.name.lock().text.clone())
    }

    fn source(&self, settings: &Settings) -> Option<String> {
        let source = self.declaration()?.source.as_ref();
        source.filter(|_| !settings.anonymous).cloned()
    }

    /// Returns what the program or the code calls it.
    pub fn own_name(&self, settings: &Settings) -> Option<String> {
        self.debug_name().or_else(|| self.source(settings))
    }

    pub fn describe(&self, settings: &Settings) -> Shader {
        let outline = &self.module.outline;
        let fingerprint = outline.fingerprint;
        // A constant that the module lacks has no effect, and may be any of the program's memory.
        let constant = |(id, bytes): &(u32, SmallVec<[u8; 8]>)| {
            Some((
                id.to_string(),
                constant_value(outline.kind_of_constant(*id)?, bytes)?,
            ))
        };
        let constant_name = |(id, _): &(u32, _)| {
            let name = outline
                .constant_names
                .get(id)
                .filter(|_| !settings.anonymous)?;
            Some((id.to_string(), name.clone()))
        };
        Shader {
            stage: self.stage_name().into(),
            entry_point: match &self.entry_point[..] {
                b"main" => "main".into(),
                other => given_name(settings, other),
            },
            hash: hash_text(fingerprint.whole),
            functions_hash: fingerprint.functions.map(hash_text),
            declarations_hash: (fingerprint.functions).map(|_| hash_text(fingerprint.declarations)),
            name: self.debug_name(),
            source: self.source(settings),
            constants: self.constants.iter().filter_map(constant).collect(),
            constant_names: self.constants.iter().filter_map(constant_name).collect(),
            required_subgroup_size: self.required_subgroup_size,
            replaced: self.is_replaced,
        }
    }
}

fn constant_value(kind: ConstantKind, bytes: &[u8]) -> Option<Value> {
    let mut widened = [0; 8];
    widened.get_mut(..bytes.len())?.copy_from_slice(bytes);
    let bits = u64::from_le_bytes(widened);
    let unused_bits = 64 - 8 * bytes.len() as u32;
    // JSON has no number for an infinity, and widening a float would give it false digits.
    let float = |text: String| text.parse().map_or_else(|_| text.into(), Value::Number);
    Some(match (kind, bytes.len()) {
        (_, 0) => return None,
        (ConstantKind::Bool, _) => (bits != 0).into(),
        (ConstantKind::Unsigned, _) => bits.into(),
        (ConstantKind::Signed, _) => ((bits << unused_bits) as i64 >> unused_bits).into(),
        (ConstantKind::Float, 4) => float(format!("{:?}", f32::from_bits(bits as u32))),
        (ConstantKind::Float, 8) => float(format!("{:?}", f64::from_bits(bits))),
        (ConstantKind::Float, _) => format!("{bits:#x}").into(),
    })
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

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_constant_reads_as_its_type() {
        use ConstantKind::*;
        let values = [
            (Bool, &1u32.to_le_bytes()[..]),
            (Unsigned, &u32::MAX.to_le_bytes()),
            (Signed, &(-3i16).to_le_bytes()),
            (Float, &0.1f32.to_le_bytes()),
            (Float, &f64::INFINITY.to_le_bytes()),
            (Float, &0x3c00u16.to_le_bytes()),
            (Signed, &[]),
            (Signed, &[0; 9]),
        ];
        assert_eq!(
            json!(values.map(|(kind, bytes)| constant_value(kind, bytes))),
            json!([true, u32::MAX, -3, 0.1, "inf", "0x3c00", null, null])
        );
    }
}
