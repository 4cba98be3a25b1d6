//! The calls of each size of each pipeline under `--counts`: their times, and what their shaders did.

use crate::shader_work::{Prices, ShaderWork, contents_of};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tickline_capture::model::{
    BlockCounts, BoundResource, Category, Code, Pipeline, Span, StageBlocks, Submission, hash_text,
};
use tickline_capture::read::Context;

/// Further sizes of a pipeline go with the calls that have none.
const MOST_SIZES: usize = 256;
/// Beyond this many in all, neighbouring stretches are joined.
const MOST_STRETCHES: usize = 200_000;

/// These are a dispatch's group counts. Draws and indirect dispatches have none.
pub type Size = Option<[u32; 3]>;

/// These go by the pipeline's id and the stage.
pub type AllPrices = BTreeMap<(String, String), Prices>;

#[derive(Default)]
pub struct Counts {
    /// A range of frames may lack the code, and is given these.
    pub prices: AllPrices,
    pub pipelines: Vec<PipelineCounts>,
    /// By the device and the number, this has the index of the pipeline.
    indices: FxHashMap<(u32, u32), usize>,
    /// These go by their hashes.
    modules: BTreeMap<String, Vec<u8>>,
    stretches: usize,
}

/// All pipelines with one id share this.
pub struct PipelineCounts {
    pub id: String,
    pub device: u32,
    /// These are sums over all its counted calls.
    pub stages: Vec<StageBlocks>,
    pub sizes: BTreeMap<Size, Vec<Stretch>>,
}

/// The calls of one size in one frame, or in several in a row.
#[derive(Clone, Copy, Default)]
pub struct Stretch {
    pub frame: u64,
    pub calls: u64,
    pub timed_calls: u64,
    /// This is without Tickline's queries.
    pub ns: f64,
    pub counted_calls: u64,
    pub work: ShaderWork,
    /// This is NaN if some counted call's is not known.
    pub bound_bytes: f64,
    /// This much of that lies across the bus.
    pub far_bytes: f64,
}

impl Stretch {
    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.timed_calls += other.timed_calls;
        self.ns += other.ns;
        self.counted_calls = self.counted_calls.saturating_add(other.counted_calls);
        self.work += other.work;
        self.bound_bytes += other.bound_bytes;
        self.far_bytes += other.far_bytes;
    }
}

/// Returns what the calls had bound in system memory, on a GPU that has memory of its own.
pub fn across_bus<'a>(
    context: &'a Context,
    counts: &'a BlockCounts,
) -> impl Iterator<Item = &'a BoundResource> {
    let device = context.devices.get(&counts.device);
    counts.resources.iter().filter(move |it| {
        device
            .zip(it.memory_type)
            .is_some_and(|(device, index)| device.is_across_bus(index))
    })
}

impl Counts {
    pub fn add_code(&mut self, code: Code<'_>) {
        if tickline_spirv::is_spirv(code.bytes) {
            self.modules.insert(hash_text(code.hash), code.bytes.into());
        }
    }

    /// A first call may have compiled, so its time does not count.
    pub fn add_call(&mut self, context: &Context, submission: &Submission, span: &Span) {
        let known = self.pipelines.len();
        let Some(index) = self.index(context, submission.device, span.pipeline) else {
            return;
        };
        let ns = span
            .time
            .ok()
            .filter(|_| index < known)
            .map(|it| (it.duration_ns() as f64 - submission.own_ns_in(span)).max(0.0));
        let calls = u64::from(span.count.max(1));
        let size = (span.category == Category::Dispatch && span.arguments != [0; 3])
            .then_some(span.arguments);
        let stretch = Stretch {
            frame: submission.batch.frame,
            calls,
            timed_calls: ns.map_or(0, |_| calls),
            ns: ns.unwrap_or(0.0),
            ..Stretch::default()
        };
        self.enter(index, size, stretch);
    }

    /// Returns `None` if the capture lacks the pipeline or its code.
    pub fn add_counts(&mut self, context: &Context, counts: &BlockCounts) -> Option<()> {
        let pipeline = context
            .pipeline(counts.device, counts.pipeline)
            .filter(|_| counts.calls > 0)?;
        let work = counts
            .stages
            .iter()
            .map(|stage| self.prices_of(pipeline, &stage.stage)?.for_counts(stage))
            .sum::<Option<_>>()?;
        let index = self.index(context, counts.device, counts.pipeline)?;
        let stretch = Stretch {
            frame: counts.frame,
            counted_calls: counts.calls,
            work,
            bound_bytes: counts.bound_bytes.map_or(f64::NAN, |bytes| bytes as f64),
            far_bytes: across_bus(context, counts).map(|it| it.bytes as f64).sum(),
            ..Stretch::default()
        };
        self.enter(index, counts.groups, stretch);
        counts
            .stages
            .iter()
            .for_each(|stage| self.pipelines[index].add_blocks(stage));
        Some(())
    }

    fn prices_of(&mut self, pipeline: &Pipeline, stage: &str) -> Option<&Prices> {
        let key = (pipeline.id.clone(), stage.to_owned());
        if !self.prices.contains_key(&key) {
            let shader = pipeline.shaders.iter().find(|it| it.stage == stage)?;
            let contents = contents_of(shader, self.modules.get(&shader.hash)?)?;
            self.prices
                .insert(key.clone(), Prices::of(&contents, pipeline.workgroup_size));
        }
        self.prices.get(&key)
    }

    fn index(&mut self, context: &Context, device: u32, number: u32) -> Option<usize> {
        if let Some(&index) = self.indices.get(&(device, number)) {
            return Some(index);
        }
        let id = &context.pipeline(device, number)?.id;
        let index = self
            .pipelines
            .iter()
            .position(|it| it.id == *id)
            .unwrap_or(self.pipelines.len());
        if index == self.pipelines.len() {
            self.pipelines.push(PipelineCounts {
                id: id.clone(),
                device,
                stages: Vec::new(),
                sizes: BTreeMap::new(),
            });
        }
        self.indices.insert((device, number), index);
        Some(index)
    }

    fn enter(&mut self, index: usize, size: Size, stretch: Stretch) {
        let sizes = &mut self.pipelines[index].sizes;
        let size = size.filter(|_| sizes.len() < MOST_SIZES || sizes.contains_key(&size));
        let stretches = sizes.entry(size).or_default();
        match stretches.last_mut().filter(|it| it.frame == stretch.frame) {
            Some(latest) => latest.add(&stretch),
            None => {
                stretches.push(stretch);
                self.stretches += 1;
            }
        }
        if self.stretches > MOST_STRETCHES {
            self.join_stretches();
        }
    }

    /// The first few of each size stay apart, since start-up lies there.
    fn join_stretches(&mut self) {
        const KEPT_APART: usize = 8;
        self.stretches = 0;
        for stretches in self
            .pipelines
            .iter_mut()
            .flat_map(|it| it.sizes.values_mut())
        {
            for pair in stretches
                .split_off(KEPT_APART.min(stretches.len()))
                .chunks(2)
            {
                let mut joined = pair[0];
                pair[1..].iter().for_each(|it| joined.add(it));
                stretches.push(joined);
                self.stretches += 1;
            }
        }
    }
}

impl PipelineCounts {
    fn add_blocks(&mut self, new: &StageBlocks) {
        let Some(known) = self.stages.iter_mut().find(|it| it.stage == new.stage) else {
            return self.stages.push(new.clone());
        };
        known.subgroup_size = known.subgroup_size.or(new.subgroup_size);
        known.is_before_tests |= new.is_before_tests;
        for (sum, &count) in known
            .blocks
            .as_flattened_mut()
            .iter_mut()
            .zip(new.blocks.as_flattened())
        {
            *sum = sum.saturating_add(count);
        }
    }
}
