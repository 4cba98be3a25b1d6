//! A device's pipelines and shader objects, by handle and by number.

use super::catalogue::{Catalogue, Object};
use super::statistics::ShaderStatistics;
use super::{Module, Parts, ShaderSet, Stage};
use crate::handles::{HandleTable, Objects};
use crate::platform;
use ash::vk::{self, Handle, ShaderStageFlags as Stages};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use tickline_capture::model::{Counter, CounterSet, Pipeline};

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
    pub modules: Objects<Arc<Module>>,
    pub libraries: Objects<Parts>,
    pub deferred: Mutex<HashMap<vk::DeferredOperationKHR, Deferred>>,
    bindings: Box<HandleTable<4093>>,
    shader_objects: Box<HandleTable<1021>>,
    catalogue: Mutex<Catalogue>,
    identifiers: Mutex<HashMap<Vec<u8>, Arc<Module>>>,
}

impl Pipelines {
    pub fn new(device: u32) -> Self {
        Self {
            modules: Objects::default(),
            libraries: Objects::default(),
            deferred: Mutex::default(),
            bindings: HandleTable::boxed(),
            shader_objects: HandleTable::boxed(),
            catalogue: Mutex::new(Catalogue::new(device)),
            identifiers: Mutex::default(),
        }
    }

    pub fn add(
        &self,
        handle: vk::Pipeline,
        parts: Parts,
        compile_ns: Option<u64>,
        shader_statistics: ShaderStatistics,
    ) {
        if parts.is_library {
            return self.libraries.insert(handle, parts);
        }
        let pipeline = Pipeline {
            compile_ns,
            shader_statistics,
            ..parts.describe()
        };
        let number = self
            .catalogue
            .lock()
            .add(Object::Pipeline(handle.as_raw()), pipeline, None);
        self.bindings.insert(
            handle.as_raw(),
            Binding::new(number, parts.stage_flags()).pack(),
        );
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

    pub fn add_shader(&self, handle: vk::ShaderEXT, stage: Stage, compile_ns: u64) {
        let pipeline = Pipeline {
            compile_ns: Some(compile_ns),
            ..Parts {
                stages: vec![stage],
                ..Parts::default()
            }
            .describe()
        };
        let number =
            self.catalogue
                .lock()
                .add(Object::Shader(handle.as_raw()), pipeline, Some(stage));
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

    /// This rises whenever a description changes or goes.
    pub fn changes(&self) -> u64 {
        self.catalogue.lock().changes
    }

    /// Returns the description and its version, unless that is the one known already.
    pub fn describe(&self, number: u32, known_version: Option<u32>) -> Option<(u32, Pipeline)> {
        self.catalogue.lock().describe(number, known_version)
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
