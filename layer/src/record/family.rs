//! What all the recordings for one queue family share.

use super::{EmptyQuerySchedule, SamplingRates, StepRecycler};
use crate::driver::{Adapter, Calls, Enabled, ResultPath, Timing};
use crate::queries::{QueryCommands, QueryKind, QueryStore};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32};
use tickline_capture::model::Reason;
use tickline_control::settings::{Level, Settings};

/// What can be measured on one queue family, which is decided once, and the queries and memory to
/// do it with.
pub struct Family {
    pub index: u32,
    pub timing: Timing,
    pub sharing: Sharing,
    pub settings: &'static Settings,
    /// Why draws and dispatches get no statistics, if they never do.
    pub no_statistics: Option<Reason>,
    /// A timestamp inside a render pass says nothing on a tiling GPU, and may cost it the tiling.
    /// So a level that times no single commands puts none there.
    pub spares_passes: bool,
    /// The counters that a mesh draw can have on this device.
    pub mesh_counters: u16,
    /// How many of its queues are short of command buffers for resets. New recordings must not add
    /// to the need.
    pub starved_queues: AtomicI32,
    /// See [`Workarounds::queries_need_graphics_pipeline`](crate::driver::Workarounds). This is there on
    /// such a driver, and is set once the program has a layout that would make it crash.
    pub shares_push_constants: Option<AtomicBool>,
    /// See [`Workarounds::allocates_each_query`](crate::driver::Workarounds).
    pub resets_after_copies: bool,
    pub commands: QueryCommands,
    pub queries: Arc<QueryStore>,
    pub steps: StepRecycler,
    pub empty_queries: EmptyQuerySchedule,
    /// The device's sampling rates, under `--budget`.
    pub sampling: Option<Arc<SamplingRates>>,
}

/// Whether a recording can move between queues, and whether the layer can then make one queue wait
/// for another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    OneQueue,
    QueuesWithTimelines,
    QueuesWithoutTimelines,
}

impl Family {
    pub fn new(
        adapter: &Adapter<'_>,
        enabled: &Enabled,
        settings: &'static Settings,
        calls: &Arc<Calls>,
        index: u32,
        sharing: Sharing,
        sampling: Option<Arc<SamplingRates>>,
    ) -> Self {
        let timing = Timing::of(adapter, enabled, index);
        let path = if timing == Timing::BracketsOnly {
            ResultPath::Host
        } else {
            adapter.result_path(calls, settings)
        };
        Self {
            index,
            timing,
            sharing,
            settings,
            no_statistics: match (settings.stats, enabled.features.statistics) {
                (true, true) => None,
                (true, false) => Some(Reason::NoStatistics),
                (false, _) => Some(Reason::StatisticsOff),
            },
            spares_passes: adapter.is_tiler() && settings.level < Level::Workload,
            mesh_counters: if enabled.features.mesh_statistics {
                QueryKind::OF_MESH_DRAWS
            } else {
                QueryKind::OF_MESH_DRAWS_WITHOUT_MESH_QUERIES
            },
            starved_queues: AtomicI32::new(0),
            shares_push_constants: adapter
                .workarounds()
                .queries_need_graphics_pipeline
                .then(AtomicBool::default),
            resets_after_copies: adapter.workarounds().allocates_each_query,
            commands: QueryCommands::new(
                calls.clone(),
                adapter.workarounds(),
                adapter.families[index as usize].queue_flags,
            ),
            queries: Arc::new(QueryStore::new(calls.clone(), path, adapter.most_views)),
            steps: StepRecycler::default(),
            empty_queries: EmptyQuerySchedule::default(),
            sampling,
        }
    }

    #[inline(always)]
    pub fn calls(&self) -> &Calls {
        &self.commands.calls
    }
}
