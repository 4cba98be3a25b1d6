//! Gives each batch and pass a row, and counts the commands.

use crate::report::Totals;
use crate::tallies::add_time;
use crate::tallies::barriers::Barriers;
use crate::tallies::lines::Subject;
use crate::tallies::naming::BatchNames;
use crate::tallies::row_times::BatchPipelines;
use crate::tallies::rows::{BatchRow, PassRow, Rows};
use crate::tallies::scopes::PlaceId;
use rustc_hash::FxHasher;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use tickline_capture::model::{Category, Interval, Reason, Span, Submission};
use tickline_capture::read::Context;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Default)]
pub struct Batches {
    pub rows: Rows,
    pub totals: Totals,
    pub untimed: BTreeMap<Reason, u64>,
    pub uncounted: BTreeMap<Reason, u64>,
    pub barriers: Barriers,
}

/// What a batch's row needs of the context, which only the first stage has.
#[derive(Clone, Copy)]
pub struct Circumstances {
    /// From the start of its first command buffer to the end of its last, and the time for which they ran.
    busy: Option<(Interval, u64)>,
    partial_frame: Option<u64>,
    /// The pipeline of `--iteration-at` ran in it.
    is_marked: bool,
    counts_all: bool,
}

impl Circumstances {
    pub fn of(context: &Context, submission: &Submission, iteration_at: Option<&str>) -> Self {
        let has_pipeline = |id: &str| {
            let spans = submission.spans.iter();
            let mut pipelines =
                spans.filter_map(|span| context.pipeline(submission.device, span.pipeline));
            pipelines.any(|it| it.id == id)
        };
        let busy = submission
            .busy_intervals()
            .map(|time| (time, time.duration_ns()));
        Self {
            busy: busy.reduce(|(hull, sum), (time, ns)| (hull.hull(time), sum + ns)),
            partial_frame: context.process.partial_frame,
            is_marked: iteration_at.is_some_and(has_pipeline),
            counts_all: context.process.settings.counts_all(),
        }
    }

    pub fn gpu_ns(self) -> u64 {
        self.busy.map_or(0, |(_, ns)| ns)
    }
}

/// What the spans of one batch add to its row.
#[derive(Default)]
pub struct BatchFacts {
    graph: FxHasher,
    commands: u64,
    has_timed_commands: bool,
    has_unsampled_commands: bool,
    has_twins: bool,
    is_after_timed_dispatch: bool,
}

impl Batches {
    pub fn add_spans(&mut self, submission: &Submission, names: &BatchNames) -> BatchFacts {
        let mut facts = BatchFacts::default();
        for (_, span, named) in names.of(submission) {
            match named.subject {
                Subject::Scope { row, .. } if span.category == Category::Pass => {
                    self.add_pass(submission.batch.frame, span, row, &mut facts)
                }
                Subject::Scope { .. } => {}
                _ => self.add_command(submission, span, named.place, &mut facts),
            }
        }
        facts
    }

    pub fn add_row(
        &mut self,
        submission: &Submission,
        circumstances: Circumstances,
        mut facts: BatchFacts,
        pipelines: BatchPipelines,
    ) {
        let (device, batch, rows) = (submission.device, &submission.batch, &mut self.rows);
        let busy = circumstances.busy;
        if let Some(frame) = circumstances.partial_frame
            && rows.batches.is_empty()
        {
            rows.note_partial_frame(frame);
        }
        if circumstances.is_marked {
            rows.marked_frames.push(batch.frame);
        }
        if facts.has_twins && !circumstances.counts_all {
            rows.note_counted_frame(batch.frame);
        }
        // Which semaphores link it changes from frame to frame by design, so only their number is
        // part of the graph.
        (device, batch.queue, batch.waits.len(), batch.signals.len()).hash(&mut facts.graph);
        let follows_hole = batch.inherited_labels.is_some();
        let own_time = submission.own_time.unwrap_or_default();
        let no_time = Interval {
            start_ns: 0,
            end_ns: 0,
        };
        let row = BatchRow {
            frame: batch.frame,
            hull: busy.map_or(no_time, |(hull, _)| hull),
            gpu_ns: circumstances.gpu_ns(),
            graph: facts.graph.finish() as u32,
            spans: submission.spans.len() as u32,
            costliest_pipeline: pipelines.costliest,
            costliest_ns: pipelines.costliest_ns as f32,
            pipelines: pipelines.bits,
            queue: rows.note_batch(device, batch.queue, batch.frame, follows_hole),
            submitter: rows.note_submitter(batch.thread),
            is_timed: busy.is_some(),
            has_untimed_work: busy.is_none() && facts.commands > 0,
            commands: facts.commands.try_into().unwrap_or(u32::MAX),
            has_timed_commands: facts.has_timed_commands,
            has_unsampled_commands: facts.has_unsampled_commands,
            has_own_time: submission.own_time.is_some(),
            own_ns: own_time.total as f32,
            scopes_own_ns: own_time.of_scopes as f32,
        };
        rows.batches.push(row);
        self.totals.submissions += 1;
        add_time(&mut self.totals.gpu_ns, busy.map(|(_, ns)| ns));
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
        submission: &Submission,
        span: &Span,
        place: PlaceId,
        facts: &mut BatchFacts,
    ) {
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
        if let Err(reason) = span.time {
            facts.has_unsampled_commands |= reason == Reason::NotSampled;
            facts.has_twins |= reason == Reason::Counts;
            *self.untimed.entry(reason).or_default() += count;
        }
        if let Some(reason) = span.uncounted {
            *self.uncounted.entry(reason).or_default() += count;
        }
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
