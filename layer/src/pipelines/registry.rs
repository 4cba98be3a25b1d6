//! A device's pipelines and shader objects, by handle and by number.

use super::statistics::ShaderStatistics;
use super::{Module, Parts, ShaderSet, Stage};
use crate::handles::{HandleTable, Objects};
use ash::vk::{self, Handle, ShaderStageFlags as Stages};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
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
    changes: AtomicU64,
}

/// Every distinct pipeline so far. A number is a place in `entries`, plus one.
#[derive(Default)]
struct Catalogue {
    device: u32,
    entries: Vec<Entry>,
    numbers: HashMap<(String, Option<String>), u32>,
    shader_sets: HashMap<ShaderSet, u32>,
    identifiers: HashMap<Vec<u8>, Arc<Module>>,
}

#[derive(Clone)]
struct Entry {
    pipeline: Pipeline,
    /// For a shader object. It has an entry as if it were a pipeline of that one stage.
    stage: Option<Stage>,
    version: u32,
    /// How many objects have been given its number.
    owners: u32,
}

impl Catalogue {
    fn number(&mut self, mut entry: Entry) -> u32 {
        let key = (entry.pipeline.id.clone(), entry.pipeline.name.clone());
        let number = *self.numbers.entry(key).or_insert_with(|| {
            (entry.pipeline.device, entry.pipeline.number) =
                (self.device, self.entries.len() as u32 + 1);
            self.entries.push(entry.clone());
            self.entries.len() as u32
        });
        let known = &mut self.entries[number as usize - 1];
        known.stage = known.stage.or(entry.stage);
        known.owners = known.owners.saturating_add(1);
        number
    }

    fn entry(&self, number: u32) -> Option<&Entry> {
        self.entries.get((number as usize).checked_sub(1)?)
    }
}

impl Pipelines {
    pub fn new(device: u32) -> Self {
        Self {
            modules: Objects::default(),
            libraries: Objects::default(),
            deferred: Mutex::default(),
            bindings: Box::new(HandleTable::new()),
            shader_objects: Box::new(HandleTable::new()),
            catalogue: Mutex::new(Catalogue {
                device,
                ..Catalogue::default()
            }),
            changes: AtomicU64::new(0),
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
        let number = self.catalogue.lock().number(Entry {
            pipeline,
            stage: None,
            version: 0,
            owners: 0,
        });
        self.bindings.insert(
            handle.as_raw(),
            Binding::new(number, parts.stage_flags()).pack(),
        );
    }

    pub fn remove(&self, handle: vk::Pipeline) {
        if self.bindings.remove(handle.as_raw()).is_none() {
            self.libraries.remove(handle);
        }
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
        let number = self.catalogue.lock().number(Entry {
            pipeline,
            stage: Some(stage),
            version: 0,
            owners: 0,
        });
        self.shader_objects.insert(handle.as_raw(), number.into());
    }

    pub fn remove_shader(&self, handle: vk::ShaderEXT) {
        self.shader_objects.remove(handle.as_raw());
    }

    #[inline]
    pub fn shader_number(&self, handle: vk::ShaderEXT) -> u32 {
        self.shader_objects.get(handle.as_raw()).unwrap_or(0) as u32
    }

    /// The pipeline that these shader objects amount to.
    pub fn number_of_shader_set(&self, set: &ShaderSet) -> u32 {
        let mut catalogue = self.catalogue.lock();
        if let Some(&number) = catalogue.shader_sets.get(set) {
            return number;
        }
        let shaders: Vec<_> = set
            .0
            .iter()
            .filter_map(|&number| catalogue.entry(number))
            .collect();
        let names: Vec<_> = shaders
            .iter()
            .filter_map(|shader| shader.pipeline.name.as_deref())
            .collect();
        let pipeline = Pipeline {
            name: (!names.is_empty()).then(|| names.join(" + ")),
            compile_ns: shaders
                .iter()
                .map(|shader| shader.pipeline.compile_ns)
                .sum(),
            ..Parts {
                stages: shaders.iter().filter_map(|shader| shader.stage).collect(),
                ..Parts::default()
            }
            .describe()
        };
        let number = catalogue.number(Entry {
            pipeline,
            stage: None,
            version: 0,
            owners: 0,
        });
        catalogue.shader_sets.insert(*set, number);
        number
    }

    pub fn name_pipeline(&self, handle: u64, name: String) {
        if let Some(binding) = self.bindings.get(handle).map(Binding::unpack) {
            self.bindings.update(
                handle,
                Binding {
                    number: self.rename(binding.number, name),
                    ..binding
                }
                .pack(),
            );
        }
    }

    pub fn name_shader(&self, handle: u64, name: String) {
        if let Some(number) = self.shader_objects.get(handle) {
            self.shader_objects
                .update(handle, self.rename(number as u32, name).into());
        }
    }

    /// Returns the object's new number. Where it is the only one with its entry, a first name goes
    /// to that entry itself, which recordings may hold already.
    fn rename(&self, number: u32, name: String) -> u32 {
        let mut catalogue = self.catalogue.lock();
        let Some(mut entry) = catalogue
            .entry(number)
            .filter(|_| !name.is_empty())
            .cloned()
        else {
            return number;
        };
        let old_key = (entry.pipeline.id.clone(), entry.pipeline.name.replace(name));
        let new_key = (entry.pipeline.id.clone(), entry.pipeline.name.clone());
        if old_key.1.is_some() || entry.owners > 1 || catalogue.numbers.contains_key(&new_key) {
            return catalogue.number(entry);
        }
        entry.version += 1;
        catalogue.numbers.remove(&old_key);
        catalogue.numbers.insert(new_key, number);
        catalogue.entries[number as usize - 1] = entry;
        self.changes.fetch_add(1, Ordering::Release);
        number
    }

    /// Rises whenever a description changes.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    /// The description and its version, unless that is the one known already.
    pub fn describe(&self, number: u32, known_version: Option<u32>) -> Option<(u32, Pipeline)> {
        let catalogue = self.catalogue.lock();
        catalogue
            .entry(number)
            .filter(|entry| known_version != Some(entry.version))
            .map(|entry| (entry.version, entry.pipeline.clone()))
    }

    pub fn identify_module(&self, identifier: &[u8], module: Arc<Module>) {
        self.catalogue
            .lock()
            .identifiers
            .insert(identifier.into(), module);
    }

    /// An identifier from an earlier run is all there is to hash, so that identity holds for one
    /// driver only.
    pub fn module_by_identifier(&self, identifier: &[u8]) -> Arc<Module> {
        self.catalogue
            .lock()
            .identifiers
            .get(identifier)
            .cloned()
            .unwrap_or_else(|| Module::new(identifier).into())
    }
}
