//! A device's pipelines and shader objects, by handle and by number.

use super::catalogue::{Catalogue, Described, Made, Object};
use super::disassembly::Disassembler;
use super::replacements::Replacements;
use super::{CodeStore, Compiled, Module, Parts, ShaderSet};
use crate::handles::{HandleTable, Objects};
use crate::lock::{Mutex, rank};
use crate::process::Process;
use crate::{platform, raw};
use ash::vk::{self, Handle, ShaderStageFlags as Stages};
use std::collections::HashMap;
use std::sync::Arc;
use tickline_capture::model::{Counter, CounterSet, Pipeline, TwinObstacle, Variant, hash_text};
use tickline_control::settings::Settings;
use tickline_spirv::Interface;

/// What a draw needs to know of its pipeline.
#[derive(Clone, Copy)]
pub struct Binding {
    pub number: u32,
    /// The counters that mean something for its stages.
    pub counters: u16,
}

impl Binding {
    pub const UNKNOWN: Self = Self::new(
        0,
        Stages::from_raw(Stages::VERTEX.as_raw() | Stages::COMPUTE.as_raw()),
    );

    pub const fn new(number: u32, stages: Stages) -> Self {
        use Counter::*;
        const fn with(stages: Stages, stage: Stages, counters: &[Counter]) -> u16 {
            if stages.intersects(stage) {
                CounterSet::of(counters).0
            } else {
                0
            }
        }
        let counters = with(
            stages,
            Stages::VERTEX,
            &[
                InputAssemblyVertices,
                InputAssemblyPrimitives,
                VertexShaderInvocations,
            ],
        ) | with(
            stages,
            Stages::VERTEX,
            &[ClippingInvocations, ClippingPrimitives],
        ) | with(
            stages,
            Stages::TESSELLATION_CONTROL,
            &[
                TessellationControlShaderPatches,
                TessellationEvaluationShaderInvocations,
            ],
        ) | with(
            stages,
            Stages::GEOMETRY,
            &[GeometryShaderInvocations, GeometryShaderPrimitives],
        ) | with(stages, Stages::FRAGMENT, &[FragmentShaderInvocations])
            | with(stages, Stages::COMPUTE, &[ComputeShaderInvocations])
            | with(stages, Stages::TASK_EXT, &[TaskShaderInvocations])
            | with(stages, Stages::MESH_EXT, &[MeshShaderInvocations]);
        Self { number, counters }
    }

    fn pack(self) -> u64 {
        u64::from(self.counters) << 32 | u64::from(self.number)
    }

    #[inline]
    fn unpack(word: u64) -> Self {
        Self {
            number: word as u32,
            counters: (word >> 32) as u16,
        }
    }
}

/// Pipelines whose creation was deferred, and where the driver will put their handles.
pub struct Deferred {
    pub parts: Vec<Parts>,
    pub handles_address: usize,
}

/// Gives each of a device's pipelines a number. Recording finds that without a lock, and the
/// collector describes it.
pub struct Pipelines {
    pub settings: &'static Settings,
    /// These two exist only with `--shaders`.
    pub code: Option<CodeStore>,
    pub(super) disassembler: Option<Disassembler>,
    pub replacements: Replacements,
    pub modules: Objects<Arc<Module>>,
    pub libraries: Objects<Parts>,
    pub deferred: Mutex<HashMap<vk::DeferredOperationKHR, Deferred>, rank::DeferredPipelines>,
    device: u32,
    bindings: Box<HandleTable<4093>>,
    shader_objects: Box<HandleTable<1021>>,
    catalogue: Mutex<Catalogue, rank::Catalogue>,
    identifiers: Mutex<HashMap<Vec<u8>, Arc<Module>>, rank::ModuleIdentifiers>,
}

impl Pipelines {
    pub fn new(
        device: u32,
        properties: &vk::PhysicalDeviceProperties,
        settings: &'static Settings,
        code: Option<CodeStore>,
    ) -> Self {
        let mut pipelines = Self {
            settings,
            disassembler: code.is_some().then(|| Disassembler::new(properties)),
            code,
            replacements: Replacements::default(),
            modules: Objects::default(),
            libraries: Objects::default(),
            deferred: Mutex::default(),
            bindings: HandleTable::boxed(),
            shader_objects: HandleTable::boxed(),
            catalogue: Mutex::new(Catalogue::default()),
            device,
            identifiers: Mutex::default(),
        };
        pipelines.replacements =
            Replacements::load(&settings.replace, |code| pipelines.module_of(code));
        pipelines
    }

    /// The code is SPIR-V, or a driver's own binary.
    pub fn module_of(&self, code: &[u8]) -> Arc<Module> {
        let mut module = Module::new(code);
        if !self.settings.replace.is_empty() || self.settings.trial.is_some() {
            module.interfaces = Interface::of_each_entry_point(code);
        }
        if self.settings.wants_twins() && tickline_spirv::is_spirv(code) {
            module.keep_code(code);
        }
        if let Some(store) = self
            .code
            .as_ref()
            .filter(|_| tickline_spirv::is_spirv(code))
        {
            store.keep(module.hash(), code);
        }
        if !self.settings.anonymous {
            Process::current().note_binaries();
        }
        module.into()
    }

    /// # Safety
    /// `info` is valid.
    pub unsafe fn module_of_info(&self, info: &vk::ShaderModuleCreateInfo<'_>) -> Arc<Module> {
        // SAFETY: the caller's valid `info` has that many bytes of code
        // (VUID-VkShaderModuleCreateInfo-pCode-parameter).
        self.module_of(unsafe { raw::slice(info.p_code.cast(), info.code_size as u32) })
    }

    /// Tells the user if `--replace` names this ray-tracing pipeline or shader object.
    pub fn refuse_to_replace(&self, parts: &Parts) {
        if !self.replacements.is_empty() {
            self.replacements.swaps_for(
                parts,
                0,
                Some("only graphics and compute pipelines can have a shader replaced"),
            );
        }
    }

    pub fn name_module(&self, handle: vk::ShaderModule, name: String) {
        if self
            .modules
            .read(handle, |module| module.rename(name))
            .is_some()
        {
            self.catalogue.lock().changes += 1;
        }
    }

    pub fn add(&self, handle: vk::Pipeline, parts: Parts, compiled: Compiled) {
        if parts.is_library {
            return self.libraries.insert(handle, parts);
        }
        let stages = parts.stage_flags();
        let made = Made::new(parts, compiled);
        let object = Object::Pipeline(handle.as_raw());
        let number = self.catalogue.lock().add(object, made);
        self.bindings
            .insert(handle.as_raw(), Binding::new(number, stages).pack());
    }

    pub fn remove(&self, handle: vk::Pipeline) {
        if self.bindings.remove(handle.as_raw()).is_none() {
            self.libraries.remove(handle);
        }
        self.catalogue
            .lock()
            .remove(Object::Pipeline(handle.as_raw()), platform::now_ns());
    }

    #[inline]
    pub fn binding(&self, handle: vk::Pipeline) -> Binding {
        self.bindings
            .get(handle.as_raw())
            .map_or(Binding::UNKNOWN, Binding::unpack)
    }

    /// The parts have one stage.
    pub fn add_shader(&self, handle: vk::ShaderEXT, parts: Parts, compiled: Compiled) {
        let object = Object::Shader(handle.as_raw());
        let made = Made::new(parts, compiled);
        let number = self.catalogue.lock().add(object, made);
        self.shader_objects.insert(handle.as_raw(), number.into());
    }

    pub fn remove_shader(&self, handle: vk::ShaderEXT) {
        self.shader_objects.remove(handle.as_raw());
        self.catalogue
            .lock()
            .remove(Object::Shader(handle.as_raw()), platform::now_ns());
    }

    #[inline]
    pub fn shader_number(&self, handle: vk::ShaderEXT) -> u32 {
        self.shader_objects.get(handle.as_raw()).unwrap_or(0) as u32
    }

    /// Returns the number of the pipeline that these shader objects amount to.
    pub fn number_of_shader_set(&self, set: &ShaderSet) -> u32 {
        self.catalogue.lock().number_of_shader_set(set)
    }

    pub fn name_pipeline(&self, handle: u64, name: String) {
        if let Some(binding) = self.bindings.get(handle).map(Binding::unpack)
            && let Some(number) = self.catalogue.lock().rename(Object::Pipeline(handle), name)
        {
            self.bindings
                .update(handle, Binding { number, ..binding }.pack());
        }
    }

    pub fn name_shader(&self, handle: u64, name: String) {
        if let Some(number) = self.catalogue.lock().rename(Object::Shader(handle), name) {
            self.shader_objects.update(handle, number.into());
        }
    }

    /// A version number, which rises whenever a description changes or goes.
    pub fn changes(&self) -> u64 {
        self.catalogue.lock().changes
    }

    /// Returns the description and its version, unless that is the one known already.
    pub fn describe(&self, number: u32, known_version: Option<u32>) -> Option<(u32, Pipeline)> {
        // The words are made outside the lock, which threads that create pipelines need too.
        let Described {
            version,
            made,
            name,
            twin_obstacle,
            variant,
        } = self.catalogue.lock().describe(number, known_version)?;
        let Compiled {
            ns,
            cache_hit,
            executables,
        } = made.compiled.clone();
        let pipeline = Pipeline {
            device: self.device,
            number,
            name,
            compile_ns: ns,
            twin_obstacle,
            variant,
            cache_hit,
            shader_statistics: executables.statistics,
            listings: executables.listings,
            ..made.parts.describe(self.settings)
        };
        Some((version, pipeline))
    }

    pub fn id_of(&self, number: u32) -> Option<String> {
        self.catalogue.lock().id_of(number).map(hash_text)
    }

    /// Returns a number for a twin, whose calls are then told apart from the original's.
    pub fn add_variant(&self, original: u32, variant: Variant) -> Option<u32> {
        self.catalogue.lock().add_variant(original, variant)
    }

    pub fn note_twin_obstacle(&self, number: u32, obstacle: TwinObstacle) {
        self.catalogue.lock().note_twin_obstacle(number, obstacle);
    }

    pub fn has(&self, number: u32) -> bool {
        self.catalogue.lock().has(number)
    }

    /// All work that was submitted before that time has been described.
    pub fn forget_destroyed(&self, before_ns: u64) {
        self.catalogue.lock().forget_destroyed(before_ns);
    }

    pub fn identify_module(&self, identifier: &[u8], module: Arc<Module>) {
        self.identifiers.lock().insert(identifier.into(), module);
    }

    /// An identifier from an earlier run is all there is to hash, so that identity holds for one
    /// driver only.
    pub fn module_by_identifier(&self, identifier: &[u8]) -> Arc<Module> {
        self.identifiers
            .lock()
            .get(identifier)
            .cloned()
            .unwrap_or_else(|| Module::new(identifier).into())
    }
}
