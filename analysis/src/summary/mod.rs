//! Adds up a capture's events, and gives a report of those so far at any time.
//!
//! # Internals
//!
//! Spans go into tallies of bounded size and are dropped. What stays is a row for each frame, batch
//! and pass, the times of the CPU's calls and the longest stalls. Asking for a report sorts those
//! lists, but never changes what a later report says.

mod frame_figures;
mod judgement;
mod reporting;

pub use crate::account::Timeline;
pub use crate::rhythm::Selection;
pub use crate::tallies::rows::FrameRow;

use crate::memory::{Copies, HeapChart, Memory, MemoryHistory};
use crate::passes::PassNames;
use crate::tallies::counts::{AllPrices, Counts, across_bus};
use crate::tallies::enclosures::Enclosures;
use crate::tallies::own_cpu::OwnCpuTimes;
use crate::tallies::pictures::PicturedPasses;
use crate::tallies::pipeline_labels;
use serde::{Deserialize, Serialize};

use crate::FrameRange;
use crate::findings::Hitches;
use crate::report::{By, PictureReport, Report, Totals};
use crate::rhythm::Rhythm;
use crate::tallies::add_time;
use crate::tallies::barriers::Barriers;
use crate::tallies::calls::Calls;
use crate::tallies::hot_stacks::HotStacks;
use crate::tallies::pipelines::Pipelines;
use crate::tallies::rows::{BatchRow, PassRow, Rows, pipeline_bit};
use crate::tallies::scopes::PlaceId;
use crate::tallies::threads::Threads;
use crate::tallies::work::Work;
use judgement::Judgement;
use rustc_hash::FxHasher;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use tickline_capture::model::{
    Category, CpuActivity, Interval, Lane, Reason, Span, StoredDetail, Submission,
};
use tickline_capture::read::{Context, Event};
use xxhash_rust::xxh3::xxh3_64;

/// Takes the reader's events one by one, from a whole capture or from a range of its frames.
#[derive(Default)]
pub struct Summary {
    range: Option<FrameRange>,
    selection: Selection,
    /// A range is given this. Otherwise it is that of the latest report.
    pub(crate) whole: Whole,
    /// The capture has work of frames after the range.
    has_later_work: bool,
    rows: Rows,
    totals: Totals,
    untimed: BTreeMap<Reason, u64>,
    uncounted: BTreeMap<Reason, u64>,
    work: Work,
    barriers: Barriers,
    calls: Calls,
    own_cpu: OwnCpuTimes,
    threads: Threads,
    hot_stacks: HotStacks,
    pictured_passes: PicturedPasses,
    counts: Counts,
    memory: Memory,
    copies: Copies,
    /// By device and heap.
    peak_memory: BTreeMap<(u32, u32), u64>,
}

/// What has been concluded from all of a capture, and holds for a range of its frames too.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Whole {
    pub(crate) rhythm: Rhythm,
    judgement: Judgement,
    pictures: Vec<PictureReport>,
    prices: AllPrices,
    memory: MemoryHistory,
}

/// What the spans of one batch add to its row.
#[derive(Default)]
struct BatchFacts {
    graph: FxHasher,
    /// A time and a pipeline's row.
    costliest: (u64, u32),
    pipelines: u32,
    commands: u64,
    has_timed_commands: bool,
    has_unsampled_commands: bool,
    has_twins: bool,
    is_after_timed_dispatch: bool,
}

impl Summary {
    /// This is for a caller that brings only the events of those frames. `has_later_work` says that
    /// the capture goes on after them, so that the last is whole.
    pub(crate) fn of_frames(
        range: FrameRange,
        has_later_work: bool,
        whole: &Whole,
        pass_names: &PassNames,
    ) -> Self {
        let whole = Whole {
            rhythm: whole.rhythm.within(range),
            judgement: whole.judgement.within(range),
            pictures: whole.pictures.clone(),
            prices: whole.prices.clone(),
            memory: whole.memory.clone(),
        };
        let mut summary = Self {
            range: Some(range),
            whole,
            has_later_work,
            ..Self::default()
        };
        summary.work.scopes.pass_names.clone_from(pass_names);
        summary.counts.prices.clone_from(&summary.whole.prices);
        summary
    }

    pub(crate) fn labels_of_pipelines(&self, context: &Context) -> BTreeMap<String, String> {
        pipeline_labels::of(&self.work, context)
    }

    pub fn pass_names(&self) -> &PassNames {
        &self.work.scopes.pass_names
    }

    /// Those of the latest report.
    pub fn hitches(&self) -> &Hitches {
        &self.whole.judgement.hitches
    }

    /// These are of the latest report too.
    pub fn heap_charts(&self, report: &Report) -> Vec<HeapChart> {
        report
            .memory
            .as_ref()
            .map(|it| self.whole.memory.charts(&it.heaps))
            .unwrap_or_default()
    }

    /// Has it note the pipelines inside each pass and label, for a page. This comes before the first
    /// event.
    pub fn note_contents(&mut self) {
        self.work.contents = Some(Default::default());
    }

    /// This comes before the first event.
    pub fn group_by(&mut self, by: By) {
        self.work.regrouped = (by != By::Pipeline).then(|| Pipelines::new(by));
    }

    /// This comes before the first event. A range takes over that of the whole capture.
    pub fn select(&mut self, selection: Selection) {
        self.selection = selection;
    }

    pub fn add(&mut self, context: &Context, event: Event<'_>) {
        match event {
            Event::Submission(submission) => self.add_batch(context, submission),
            Event::OpenLabels(labels) => {
                let queue = self
                    .rows
                    .queues
                    .iter()
                    .position(|&it| it == (labels.device, labels.batch.queue));
                let queue = queue.unwrap_or(0) as u16;
                self.add_spans(context, labels, queue, 0);
            }
            Event::Frame(frame) => {
                self.work
                    .ledger
                    .note_interval(frame.index, frame.time().duration_ns());
                self.rows.ends.push(frame)
            }
            Event::Memory(memory) => {
                let peak = self
                    .peak_memory
                    .entry((memory.device, memory.heap))
                    .or_default();
                *peak = memory.bytes.max(*peak);
            }
            Event::Cpu(span) => {
                if span.activity == CpuActivity::CreatePipelines {
                    self.work.creations.add_call(span);
                }
                self.calls.add(span);
            }
            Event::OwnCpu(own) => self.own_cpu.add(own),
            Event::Creation(creation) => {
                self.calls.note_creation(creation);
                self.work.creations.add(creation);
            }
            Event::Watch(watch) => {
                self.threads.add(watch);
                self.hot_stacks.add(watch);
            }
            Event::MemoryChanges(changes) => {
                // A range has the whole capture's history.
                if let Some(device) = context
                    .devices
                    .get(&changes.device)
                    .filter(|_| self.range.is_none())
                {
                    self.memory.add(device, changes);
                }
            }
            Event::BlockCounts(counts) => {
                self.counts.add_counts(context, counts);
                for resource in across_bus(context, counts) {
                    self.memory
                        .note_use(counts.device, resource.number, counts.pipeline);
                }
            }
            Event::Code(code) if context.process.settings.counts.is_some() => {
                self.counts.add_code(code)
            }
            Event::QueueMark(_) | Event::Code(_) | Event::Bookmark(_) => {}
        }
    }

    fn add_batch(&mut self, context: &Context, submission: &Submission) {
        let device = submission.device;
        let batch = &submission.batch;
        if self.rows.batches.is_empty()
            && let Some(frame) = context.process.partial_frame
        {
            self.rows.note_partial_frame(frame);
        }
        self.work
            .pipeline_tables()
            .for_each(|table| table.note_batch(submission));
        let queue = self.rows.note_batch(
            device,
            batch.queue,
            batch.frame,
            batch.inherited_labels.is_some(),
        );
        let busy = submission
            .busy_intervals()
            .map(|time| (time, time.duration_ns()));
        let busy = busy.reduce(|(hull, sum), (time, ns)| (hull.hull(time), sum + ns));
        let (hull, gpu_ns) = busy.unwrap_or((
            Interval {
                start_ns: 0,
                end_ns: 0,
            },
            0,
        ));
        let mut facts = self.add_spans(context, submission, queue, gpu_ns);
        // Which semaphores link it changes from frame to frame by design, so only their number is
        // part of the graph.
        (device, batch.queue, batch.waits.len(), batch.signals.len()).hash(&mut facts.graph);
        let own_time = submission.own_time.unwrap_or_default();
        if let Some(id) = &self.selection.iteration_at {
            let mut pipelines = submission
                .spans
                .iter()
                .map(|it| context.pipeline(device, it.pipeline));
            if pipelines.any(|it| it.is_some_and(|it| it.id == *id)) {
                self.rows.marked_frames.push(batch.frame);
            }
        }
        if facts.has_twins && !context.process.settings.counts_all() {
            self.rows.note_counted_frame(batch.frame);
        }
        let submitter = self.rows.note_submitter(batch.thread);
        self.rows.batches.push(BatchRow {
            frame: batch.frame,
            hull,
            gpu_ns,
            graph: facts.graph.finish() as u32,
            spans: submission.spans.len() as u32,
            costliest_pipeline: facts.costliest.1,
            costliest_ns: facts.costliest.0 as f32,
            pipelines: facts.pipelines,
            queue,
            submitter,
            is_timed: busy.is_some(),
            has_untimed_work: busy.is_none() && facts.commands > 0,
            commands: facts.commands.try_into().unwrap_or(u32::MAX),
            has_timed_commands: facts.has_timed_commands,
            has_unsampled_commands: facts.has_unsampled_commands,
            has_own_time: submission.own_time.is_some(),
            own_ns: own_time.total as f32,
            scopes_own_ns: own_time.of_scopes as f32,
        });
        self.totals.submissions += 1;
        add_time(&mut self.totals.gpu_ns, busy.map(|_| gpu_ns));
    }

    fn add_spans(
        &mut self,
        context: &Context,
        submission: &Submission,
        queue: u16,
        gpu_ns: u64,
    ) -> BatchFacts {
        let mut facts = BatchFacts::default();
        if submission.spans.is_empty() {
            return facts;
        }
        let mut crossings = submission.crossings.iter().copied();
        self.work.begin_batch(context, submission, queue.into());
        let mut enclosures = Enclosures::new(submission);
        for (index, span) in submission.spans.iter().enumerate() {
            if enclosures.changes_at(index) {
                let outer = enclosures.move_to(index, context, &mut self.work.scopes);
                self.work.set_outer_place(outer);
            }
            let place = self.work.move_to(index);
            match span.category {
                Category::CommandBuffer => {}
                Category::Pass | Category::Label => {
                    let crossing = (span.lane != Lane::Main)
                        .then(|| crossings.next())
                        .flatten();
                    let scope = self.work.add_scope(context, submission, index, crossing);
                    if span.category == Category::Pass {
                        self.add_pass(submission.batch.frame, span, scope, &mut facts);
                        self.pictured_passes.add(context, submission, scope);
                    }
                }
                _ => self.add_command(context, submission, index, place, &mut facts),
            }
        }
        self.work.end_batch(submission, queue.into(), gpu_ns);
        facts
    }

    fn add_pass(&mut self, frame: u64, span: &Span, scope: u32, facts: &mut BatchFacts) {
        self.totals.passes += 1;
        facts.add_to_graph(span);
        self.rows.passes.extend(span.time.map(|time| PassRow {
            frame,
            gpu_ns: time.duration_ns(),
            scope: scope as u16,
        }));
    }

    #[inline]
    fn add_command(
        &mut self,
        context: &Context,
        submission: &Submission,
        index: usize,
        place: PlaceId,
        facts: &mut BatchFacts,
    ) {
        let span = &submission.spans[index];
        let totals = &mut self.totals;
        let count = u64::from(span.count);
        let duration_ns = span.time.ok().map(Interval::duration_ns);
        facts.commands += count;
        facts.has_timed_commands |= duration_ns.is_some();
        let is_dispatch = span.category == Category::Dispatch;
        totals.unordered_dispatches += u64::from(is_dispatch && facts.is_after_timed_dispatch);
        facts.is_after_timed_dispatch = is_dispatch && duration_ns.is_some();
        match span.category {
            Category::Draw => {
                totals.draws += count;
                totals.single_draws += u64::from(span.held);
            }
            Category::Dispatch => totals.dispatches += count,
            Category::Trace => totals.traces += count,
            Category::Barrier => {
                totals.barriers += count;
                add_time(&mut totals.barrier_ns, duration_ns);
                let detail_hash = facts.add_to_graph(span);
                if let Some(ns) = duration_ns.filter(|_| submission.batch.frame > 0) {
                    self.barriers.add(
                        place,
                        detail_hash,
                        &span.detail,
                        ns as f64,
                        submission.own_ns_in(span),
                    );
                }
            }
            _ => {
                totals.transfers += count;
                add_time(&mut totals.transfer_ns, duration_ns);
            }
        }
        if let Some(detail) = span
            .detail
            .as_ref()
            .filter(|_| span.category != Category::Barrier)
        {
            self.add_memory_of(context, submission, span, detail);
        }
        if let Err(reason) = span.time {
            facts.has_unsampled_commands |= reason == Reason::NotSampled;
            facts.has_twins |= reason == Reason::Counts;
            *self.untimed.entry(reason).or_default() += count;
        }
        if context.process.settings.counts.is_some() {
            self.counts.add_call(context, submission, span);
        }
        if let Some(reason) = span.uncounted {
            *self.uncounted.entry(reason).or_default() += count;
        }
        if let Some((row, in_frame_ns)) = self.work.add_command(context, submission, index, span) {
            facts.pipelines |= pipeline_bit(row);
            if in_frame_ns > facts.costliest.0 {
                facts.costliest = (in_frame_ns, row);
            }
        }
    }

    /// Takes a copy's bytes, or what a draw or a dispatch had bound.
    #[inline(never)]
    fn add_memory_of(
        &mut self,
        context: &Context,
        submission: &Submission,
        span: &Span,
        detail: &StoredDetail,
    ) -> Option<()> {
        let device = context.devices.get(&submission.device)?;
        if span.category == Category::Transfer {
            let copy = detail.copy()?;
            let ns = span.time.ok().map(|it| {
                it.duration_ns()
                    .saturating_sub(submission.own_ns_in(span) as u64)
            });
            self.copies.add(
                submission.batch.frame,
                device.direction_of(copy),
                copy.bytes,
                ns,
            );
        } else if device.has_own_memory() {
            self.memory.note_inputs(device, span.pipeline, detail);
        }
        Some(())
    }
}

impl BatchFacts {
    /// Returns the hash of the span's detail.
    fn add_to_graph(&mut self, span: &Span) -> u64 {
        let detail_hash = span
            .detail
            .as_ref()
            .map_or(0, |detail| xxh3_64(detail.bytes()));
        (span.category, detail_hash).hash(&mut self.graph);
        detail_hash
    }
}
