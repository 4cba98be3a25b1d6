//! The twins of `--counts`, whose shaders count their blocks.
//!
//! A twin's counters only ever grow. After each batch that binds it, the GPU copies them, and the
//! collector takes the difference to the copy before. So nothing has to be reset, and no count is
//! lost however the program reuses its command buffers or spreads them over queues.

use super::duplicates::Driver;
use super::recipe::{Alteration, AlteredShader, Recipe};
use super::twin::Twin;
use crate::driver::{Adapter, Enabled};
use crate::lock::{Mutex, rank};
use crate::pipelines::{Module, Stage};
use crate::platform;
use crate::queries::{Readback, Slice};
use ash::vk;
use std::sync::Arc;
use tickline_capture::model::{StageBlocks, TwinObstacle};
use tickline_spirv::{CounterLayout, CountingPlan, CountingRequest, Refusal};

/// What a device has for counting.
pub struct CountingDevice {
    driver: Arc<Driver>,
    readback: Arc<Readback>,
    has_addresses: bool,
    storing_stages: vk::ShaderStageFlags,
    subgroup_stages: vk::ShaderStageFlags,
}

/// The counters of all the stages of one twin.
pub struct Counters {
    pub memory: Slice,
    stages: Vec<CountedStage>,
    /// This is the latest copy, or `None` if the copy after some batch was lost.
    latest: Mutex<Option<Vec<u64>>, rank::LatestCounts>,
}

struct CountedStage {
    name: &'static str,
    module: Arc<Module>,
    layout: CounterLayout,
    first_word: usize,
}

/// The counting code of each stage.
struct CountingCode(Vec<(vk::ShaderStageFlags, Vec<u8>)>);

// SAFETY: a plan's module is valid where its original is, on a device with addresses whose stage can
// write to memory. `twin` has checked both.
unsafe impl Alteration for CountingCode {
    fn shader(&mut self, stage: &Stage) -> Result<AlteredShader, TwinObstacle> {
        let at = self
            .0
            .iter()
            .position(|(own, _)| *own == stage.stage)
            .ok_or(TwinObstacle::NoCode)?;
        Ok(self.0.swap_remove(at).1.into())
    }
}

impl CountingDevice {
    pub fn new(
        adapter: &Adapter<'_>,
        enabled: &Enabled,
        driver: Arc<Driver>,
        readback: Arc<Readback>,
    ) -> Self {
        Self {
            driver,
            readback,
            has_addresses: enabled.features.device_addresses.is_some(),
            storing_stages: enabled.features.storing_stages,
            subgroup_stages: adapter.subgroup_stages,
        }
    }

    /// This compiles, and so may take seconds.
    pub fn twin(&self, recipes: &[Arc<Recipe>]) -> Result<Arc<Twin>, TwinObstacle> {
        if !self.has_addresses {
            return Err(TwinObstacle::NoDeviceAddresses);
        }
        let stages = Vec::from_iter(recipes.iter().flat_map(|it| it.all_stages()));
        let codes: Vec<_> = stages
            .iter()
            .map(|it| it.module.code())
            .collect::<Option<_>>()
            .ok_or(TwinObstacle::NoCode)?;
        let allows_early_tests = recipes.iter().all(|it| it.allows_early_tests());
        let plans = stages
            .iter()
            .zip(&codes)
            .map(|(stage, code)| self.plan(stage, code, allows_early_tests));
        let plans = plans.collect::<Result<Vec<_>, _>>()?;
        let words = plans.iter().map(|it| it.layout.words()).sum();
        if words == 0 {
            return Err(TwinObstacle::NoCode);
        }
        let (memory, address) = self
            .readback
            .counters(words)
            .ok_or(TwinObstacle::DriverRefused)?;
        let mut counters = Counters {
            memory,
            stages: Vec::new(),
            latest: Mutex::new(Some(vec![0; words])),
        };
        let mut code = CountingCode(Vec::new());
        let mut first_word = 0;
        for (stage, plan) in stages.into_iter().zip(plans) {
            code.0
                .push((stage.stage, plan.module(address + 8 * first_word as u64)));
            let words = plan.layout.words();
            counters.stages.push(CountedStage {
                name: stage.stage_name(),
                module: stage.module.clone(),
                layout: plan.layout,
                first_word,
            });
            first_word += words;
        }
        let (bindable, objects) =
            platform::with_default_floats(|| Recipe::build(recipes, &self.driver, &mut code))?;
        Ok(Arc::new(Twin {
            bindable,
            counters,
            _objects: objects,
        }))
    }

    fn plan<'a>(
        &self,
        stage: &Stage,
        code: &'a [u8],
        allows_early_tests: bool,
    ) -> Result<CountingPlan<'a>, TwinObstacle> {
        let model = stage
            .execution_model()
            .filter(|_| self.storing_stages.contains(stage.stage));
        let request = CountingRequest {
            model: model.ok_or(TwinObstacle::NoStoresInStage)?,
            entry_point: stage.entry_point(),
            has_subgroups: self.subgroup_stages.contains(stage.stage),
            allows_early_tests,
        };
        CountingPlan::new(code, request).map_err(|refusal| match refusal {
            Refusal::NotUnderstood => TwinObstacle::NotUnderstood,
            Refusal::TransformFeedback => TwinObstacle::TransformFeedback,
            Refusal::TooLarge => TwinObstacle::TooLarge,
        })
    }
}

impl Counters {
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.stages.iter().map(|it| &*it.module)
    }

    /// Takes the next copy, and returns what has been counted since the one before. After a copy that
    /// was lost, nobody knows which calls that is of.
    pub fn since_latest(&self, copy: Option<&[u64]>) -> Option<Vec<StageBlocks>> {
        let mut latest = self.latest.lock();
        let (Some(copy), Some(before)) = (copy, &mut *latest) else {
            *latest = copy.map(Vec::from);
            return None;
        };
        // Another queue's copy may be older than the latest one. Its counts have been taken then.
        let growth =
            Vec::from_iter(copy.iter().zip(before).map(|(&now, before)| {
                now.saturating_sub(std::mem::replace(before, now.max(*before)))
            }));
        let blocks = |stage: &CountedStage| StageBlocks {
            stage: stage.name.into(),
            subgroup_size: stage.layout.subgroup_size(&copy[stage.first_word..]),
            is_before_tests: stage.layout.delays_fragment_tests,
            blocks: stage.layout.by_block(&growth[stage.first_word..]).collect(),
        };
        Some(self.stages.iter().map(blocks).collect())
    }
}
