//! Twins: second pipelines that the layer binds in place of the program's, for some calls.
//!
//! # Internals
//!
//! A program makes far more pipelines than it uses, and a twin is slow to compile. So the layer only
//! keeps a `recipe` of each, with `duplicates` of the objects that it refers to, and builds a twin once
//! a call is to get one. An `original` is one of the program's pipelines with its twins. `bound`
//! follows which originals a command buffer has bound, and `schedule` chooses the calls.
//!
//! `counting` makes the twins of `--counts`, and `compiler` does that in the background for a program
//! that somebody is watching. `trial` makes those of `tickline try`.

mod bound;
mod compiler;
mod counting;
mod duplicates;
mod original;
mod recipe;
mod schedule;
mod trial;
mod twin;

pub use bound::{BoundOriginals, Call, Permission};
pub use original::Original;
pub use recipe::{Copyable, one_pixel_of};
pub use schedule::{Moment, Size};
pub use trial::{Check, Replay, Trial, TrialLog, Turn, Variant, Variants};
pub use twin::{Bindable, TwinCalls};

use crate::driver::{Adapter, Calls, Enabled};
use crate::generated::tables::DeviceTable;
use crate::handles::Objects;
use crate::lock::{Mutex, rank};
use crate::pipelines::{Known, Parts, Stage};
use crate::queries::Readback;
use ash::vk;
use compiler::Compiler;
use counting::CountingDevice;
use duplicates::{Driver, Duplicates};
use recipe::Recipe;
use schedule::Schedule;
use std::collections::HashMap;
use std::sync::Arc;
use tickline_capture::model::TwinObstacle;
use tickline_control::settings::Settings;

/// A recipe, or why there can be none.
type Recipes = Result<Vec<Arc<Recipe>>, TwinObstacle>;

/// The shader object that is bound to each stage, by the stage's bit.
type ShaderHandles = [vk::ShaderEXT; 8];

/// All that one device keeps for its twins.
pub struct Twins {
    pub duplicates: Duplicates,
    pub schedule: Schedule,
    /// This is there under `tickline try`, and then nothing is counted.
    pub trial: Option<Trial>,
    driver: Arc<Driver>,
    counting: Arc<CountingDevice>,
    compiler: Compiler,
    /// Libraries are among these.
    pipelines: Objects<Arc<Original>, rank::Originals>,
    shaders: Objects<Recipes, rank::Originals>,
    shader_sets: Mutex<HashMap<ShaderHandles, Arc<Original>>, rank::OriginalShaderSets>,
}

impl Twins {
    pub fn new(
        adapter: &Adapter<'_>,
        enabled: &Enabled,
        settings: &'static Settings,
        calls: Arc<Calls>,
        next: Arc<DeviceTable>,
        readback: Arc<Readback>,
    ) -> Self {
        let driver = Arc::new(Driver::new(calls, next));
        Self {
            duplicates: Duplicates::new(driver.clone()),
            schedule: Schedule::new(adapter, settings),
            counting: Arc::new(CountingDevice::new(
                adapter,
                enabled,
                driver.clone(),
                readback,
            )),
            compiler: Compiler::default(),
            trial: settings.trial.as_ref().map(Trial::new),
            pipelines: Objects::default(),
            shaders: Objects::default(),
            shader_sets: Mutex::default(),
            driver,
        }
    }

    /// # Safety
    /// The pipeline has just been made from this info, which is still valid and has these parts.
    pub unsafe fn add_pipeline<I: Copyable>(
        &self,
        handle: vk::Pipeline,
        info: &I,
        parts: &Parts,
        known: Known<'_>,
    ) {
        let library = |handle| {
            self.pipelines
                .read(handle, |it| it.recipes.clone())
                .unwrap_or(Err(TwinObstacle::NoCode))
        };
        // SAFETY: the caller vouches for the info and the parts.
        let recipe = unsafe { Recipe::of_pipeline(info, parts, known, &self.duplicates, library) };
        let original = Original::new(
            Bindable::Pipeline(I::BIND_POINT, handle),
            recipe.map(|it| vec![Arc::new(it)]),
        );
        self.pipelines.insert(handle, original.into());
    }

    pub fn remove_pipeline(&self, handle: vk::Pipeline) {
        self.pipelines.remove(handle);
    }

    /// # Safety
    /// The shader object has just been made from this info, which is still valid and has this stage.
    pub unsafe fn add_shader(
        &self,
        handle: vk::ShaderEXT,
        info: &vk::ShaderCreateInfoEXT<'_>,
        stage: &Stage,
    ) {
        // SAFETY: the caller vouches for the info.
        let recipe = unsafe { Recipe::of_shader(info, stage, &self.duplicates) };
        self.shaders
            .insert(handle, recipe.map(|it| vec![Arc::new(it)]));
    }

    pub fn remove_shader(&self, handle: vk::ShaderEXT) {
        if self.shaders.remove(handle).is_some() {
            self.shader_sets
                .lock()
                .retain(|set, _| !set.contains(&handle));
        }
    }

    fn original_of_shaders(&self, set: &ShaderHandles) -> Arc<Original> {
        let make = || {
            let stages = (0..).map(|bit| vk::ShaderStageFlags::from_raw(1 << bit));
            let bound = set
                .iter()
                .copied()
                .zip(stages)
                .filter(|&(shader, _)| shader != vk::ShaderEXT::null());
            let (shaders, stages): (Vec<_>, Vec<_>) = bound.unzip();
            let recipes = shaders
                .iter()
                .map(|&it| self.shaders.get(it).unwrap_or(Err(TwinObstacle::NoCode)));
            let recipes = recipes
                .collect::<Result<Vec<_>, _>>()
                .map(|each| each.concat());
            Arc::new(Original::new(Bindable::Shaders(stages, shaders), recipes))
        };
        self.shader_sets
            .lock()
            .entry(*set)
            .or_insert_with(make)
            .clone()
    }

    /// # Safety
    /// `buffer` is recording on this thread, and its next draw or dispatch could run the original of
    /// `bindable`, which is live.
    pub unsafe fn bind(&self, buffer: vk::CommandBuffer, bindable: &Bindable) {
        // SAFETY: the caller vouches for both.
        unsafe { bindable.bind(&self.driver, buffer) };
    }

    /// The process is exiting, and the driver's compiler may soon be gone.
    pub fn suspend(&self) {
        self.compiler.suspend();
    }

    pub fn resume(&self) {
        self.compiler.resume();
    }

    /// Returns once no other thread makes a twin, or will.
    pub fn stop_compiling(&self) {
        self.compiler.finish();
    }

    /// Destroys the twins and the duplicates. The device is idle, and no recording is left.
    pub fn destroy(&self) {
        self.shader_sets.lock().clear();
        self.shaders.take_all().for_each(drop);
        self.pipelines.take_all().for_each(drop);
        self.duplicates.clear();
        self.driver.retire();
    }
}
