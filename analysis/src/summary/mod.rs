//! Adds up a capture's events, and gives a report of those so far at any time.
//!
//! # Internals
//!
//! Spans go into tallies of bounded size and are dropped. What stays is a row for each frame, batch and pass, and the
//! times of the CPU's calls. Asking for a report sorts those lists, but never changes what a later report says.

pub(crate) mod barriers;
pub(crate) mod distribution;
mod frames;
pub(crate) mod intervals;
mod pipelines;
pub(crate) mod rows;
pub(crate) mod scopes;
mod tally;

pub use rows::FrameRow;

use crate::findings::{self, Facts};
use crate::index::Index;
use crate::nesting::Nesting;
use crate::report::{
    Cost, DeviceReport, FrameReport, Report, SCHEMA_VERSION, ScopeReport, Totals, Unmeasured, sampling,
};
use crate::units::fraction;
use crate::{FrameRange, warnings};
use barriers::Barriers;
use intervals::IntervalSet;
use pipelines::Pipelines;
use rows::{BatchRow, PassRow, Rows};
use rustc_hash::FxHasher;
use scopes::{PlaceId, Scopes};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use tickline_capture::model::{Category, CpuActivity, Interval, Lane, Reason, Span, Submission};
use tickline_capture::read::{Context, Ending, Event};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Default)]
pub struct Summary {
    range: Option<FrameRange>,
    /// The capture has work of frames after the range.
    has_later_work: bool,
    rows: Rows,
    totals: Totals,
    untimed: BTreeMap<Reason, u64>,
    uncounted: BTreeMap<Reason, u64>,
    pipelines: Pipelines,
    scopes: Scopes,
    barriers: Barriers,
    cpu: BTreeMap<CpuActivity, IntervalSet>,
    /// By device and heap.
    peak_memory: BTreeMap<(u32, u32), u64>,
    nesting: Nesting<PlaceId>,
}

/// What the spans of one batch add to its row.
#[derive(Default)]
struct BatchFacts {
    graph: FxHasher,
    /// A time and a pipeline's row.
    dearest: (u64, u32),
    has_commands: bool,
}

impl Summary {
    /// For a caller that brings only the events of those frames, from the capture with that index.
    pub fn of_range(range: FrameRange, index: &Index) -> Self {
        Self {
            range: Some(range),
            has_later_work: range.last.is_some_and(|last| index.has_work_after(last)),
            ..Self::default()
        }
    }

    pub fn add(&mut self, context: &Context, event: Event<'_>) {
        match event {
            Event::Submission(submission) => self.add_batch(context, submission),
            Event::OpenLabels(labels) => _ = self.add_spans(context, labels),
            Event::Frame(frame) => self.rows.ends.push(frame),
            Event::Memory(memory) => {
                let peak = self.peak_memory.entry((memory.device, memory.heap)).or_default();
                *peak = memory.bytes.max(*peak);
            }
            Event::Cpu(span) => self.cpu.entry(span.activity).or_default().add(span.time()),
            Event::Bookmark(_) => {}
        }
    }

    fn add_batch(&mut self, context: &Context, submission: &Submission) {
        let (device, batch) = (submission.device, &submission.batch);
        let mut facts = self.add_spans(context, submission);
        // Which semaphores link it changes from frame to frame by design, so only their number is part of the graph.
        (device, batch.queue, batch.waits.len(), batch.signals.len()).hash(&mut facts.graph);
        let busy = submission.busy_intervals().map(|time| (time, time.duration_ns()));
        let busy = busy.reduce(|(hull, sum), (time, ns)| (hull.hull(time), sum + ns));
        let (hull, gpu_ns) = busy.unwrap_or((Interval { start_ns: 0, end_ns: 0 }, 0));
        let queue = self.rows.note_batch(device, batch.queue, batch.frame, batch.inherited_labels.is_some());
        self.rows.batches.push(BatchRow {
            frame: batch.frame,
            hull,
            gpu_ns,
            graph: facts.graph.finish() as u32,
            spans: submission.spans.len() as u32,
            dearest_pipeline: facts.dearest.1,
            dearest_ns: facts.dearest.0,
            queue,
            is_timed: busy.is_some(),
            has_untimed_work: busy.is_none() && facts.has_commands,
        });
        self.totals.submissions += 1;
        add_time(&mut self.totals.gpu_ns, busy.map(|_| gpu_ns));
    }

    fn add_spans(&mut self, context: &Context, submission: &Submission) -> BatchFacts {
        let mut facts = BatchFacts::default();
        for (index, span) in submission.spans.iter().enumerate() {
            let place = self.nesting.around(index, span).copied().flatten();
            match span.category {
                Category::CommandBuffer => {}
                Category::Pass | Category::Label => {
                    let inside = self.add_scope(context, submission, span, place, &mut facts);
                    self.nesting.enter(index, span, inside);
                }
                _ => self.add_command(context, submission, span, place, &mut facts),
            }
        }
        facts
    }

    /// Returns the place of what runs inside it.
    fn add_scope(
        &mut self,
        context: &Context,
        submission: &Submission,
        span: &Span,
        place: PlaceId,
        facts: &mut BatchFacts,
    ) -> PlaceId {
        let scope = self.scopes.row(context, submission, span, place);
        if span.category == Category::Pass {
            self.totals.passes += 1;
            facts.add_to_graph(span);
            let frame = submission.batch.frame;
            self.rows.passes.extend(span.time.map(|time| PassRow { frame, gpu_ns: time.duration_ns(), scope }));
        }
        let row = &mut self.scopes.rows[scope as usize];
        row.tally.add(submission, span);
        row.crosses_scopes |= span.lane != Lane::Main;
        row.inside
    }

    #[inline]
    fn add_command(
        &mut self,
        context: &Context,
        submission: &Submission,
        span: &Span,
        place: PlaceId,
        facts: &mut BatchFacts,
    ) {
        let (totals, count) = (&mut self.totals, u64::from(span.count));
        let duration_ns = span.time.ok().map(Interval::duration_ns);
        facts.has_commands = true;
        match span.category {
            Category::Draw => totals.draws += count,
            Category::Dispatch => totals.dispatches += count,
            Category::Trace => totals.traces += count,
            Category::Barrier => {
                totals.barriers += count;
                add_time(&mut totals.barrier_ns, duration_ns);
                self.barriers.some_were_not_sampled |= span.time == Err(Reason::NotSampled);
                let detail_hash = facts.add_to_graph(span);
                if let Some(ns) = duration_ns.filter(|_| submission.batch.frame > 0) {
                    self.barriers.add(place, detail_hash, &span.detail, ns);
                }
            }
            _ => {
                totals.transfers += count;
                add_time(&mut totals.transfer_ns, duration_ns);
            }
        }
        if let Err(reason) = span.time {
            *self.untimed.entry(reason).or_default() += count;
        }
        if let Some(reason) = span.uncounted {
            *self.uncounted.entry(reason).or_default() += count;
        }
        if span.pipeline != 0
            && let Some(row) = self.pipelines.row(context, submission.device, span.pipeline, place)
        {
            let in_frame_ns = self.pipelines.rows[row as usize].tally.add(submission, span);
            if in_frame_ns > facts.dearest.0 {
                facts.dearest = (in_frame_ns, row);
            }
        }
    }

    /// The frames from that one on, with whatever has arrived of each.
    pub fn frames_from(&mut self, frame: u64) -> impl Iterator<Item = FrameRow<'_>> + Clone {
        self.rows.sorted(false).starting_at(frame)
    }

    pub fn frame_reports(&mut self, context: &Context, ending: &Ending) -> impl Iterator<Item = FrameReport> + Clone {
        let (queues, may_lack_end, scopes) =
            (self.rows.queues.clone(), self.may_lack_end(context, ending), &self.scopes);
        self.rows.sorted(may_lack_end).map(move |row| frames::frame_report(row, &queues, scopes))
    }

    fn may_lack_end(&self, context: &Context, ending: &Ending) -> bool {
        !self.has_later_work && (*ending != Ending::Complete || !context.losses.is_empty())
    }

    pub fn report(&mut self, context: &Context, ending: &Ending) -> Report {
        let process = &context.process;
        let has_structure = process.settings.get("level").is_none_or(|level| level != "timing");
        let peak = |device, heap| self.peak_memory.get(&(device, heap as u32)).copied().unwrap_or(0);
        let devices = context.devices.values().map(|device| DeviceReport {
            device: device.clone(),
            calibration: context.clock(device.id),
            peak_memory_bytes: (0..device.heaps.len())
                .filter(|_| has_structure)
                .map(|heap| peak(device.id, heap))
                .collect(),
        });
        let devices: Vec<_> = devices.collect();
        let by_reason = |counts: &BTreeMap<Reason, u64>| {
            counts.iter().map(|(&reason, &commands)| Unmeasured { reason, commands }).collect()
        };

        let (queues, may_lack_end) = (self.rows.queues.clone(), self.may_lack_end(context, ending));
        let rows = self.rows.sorted(may_lack_end);
        let (mut pipelines, mut scopes) = (self.pipelines.reports(context, &self.scopes), self.scopes.reports());
        // Timing single commands slows a sampled frame, so its times scaled up may exceed what the GPU really took.
        let estimates = pipelines.iter().any(|it| it.cost.estimated_total_ns.is_some());
        let estimated_ns =
            pipelines.iter().filter_map(|it| it.cost.whole_ns()).reduce(u64::saturating_add).filter(|_| estimates);
        set_shares(pipelines.iter_mut().map(|it| &mut it.cost), estimated_ns.or(self.totals.gpu_ns));
        let nested = scopes.iter_mut().zip(&self.scopes.rows).filter(|(_, row)| !row.crosses_scopes);
        set_shares(nested.map(|(report, _)| &mut report.cost), self.totals.gpu_ns);
        let every = sampling(&process.settings);
        let frames = frames::report(rows, has_structure, every);
        let (findings, hitches) = findings::of(&Facts {
            context,
            every,
            frames: &frames,
            rows,
            cpu: self.cpu.iter_mut().map(|(&activity, times)| (activity, times.tidy())).collect(),
            pipelines: &pipelines,
            scope_reports: &scopes,
            scopes: &self.scopes,
            barriers: &self.barriers,
        });

        let (mut passes, mut labels) = (Vec::new(), Vec::new());
        for (report, row) in scopes.into_iter().zip(&self.scopes.rows) {
            if row.category == Category::Pass { &mut passes } else { &mut labels }.push(report);
        }
        let dearest_first = |cost: &Cost| Reverse((cost.whole_ns(), cost.calls));
        pipelines.sort_by_key(|pipeline| dearest_first(&pipeline.cost));
        passes.sort_by_key(|pass: &ScopeReport| dearest_first(&pass.cost));
        labels.sort_by_key(|label: &ScopeReport| dearest_first(&label.cost));
        let mut report = Report {
            schema_version: SCHEMA_VERSION,
            complete: *ending == Ending::Complete,
            stop_reason: context.closing.as_ref().map(|closing| closing.reason.clone()),
            note: process.note.clone(),
            program: process.program.clone(),
            started: process.started.clone(),
            tickline_version: process.tickline_version.clone(),
            settings: process.settings.clone(),
            range: self.range,
            warnings: Vec::new(),
            findings,
            devices,
            calibration: context.worst_clock(),
            frames,
            hitches,
            queues: frames::queue_reports(rows, &queues, context),
            totals: Totals { short_waits: context.short_waits, ..self.totals.clone() },
            untimed: by_reason(&self.untimed),
            uncounted: by_reason(&self.uncounted),
            losses: context.losses.clone(),
            pipelines,
            passes,
            labels,
        };
        report.warnings = warnings::of(&report, ending);
        report
    }
}

impl BatchFacts {
    /// Returns the hash of the span's detail.
    fn add_to_graph(&mut self, span: &Span) -> u64 {
        let detail_hash = span.detail.as_ref().map_or(0, |detail| xxh3_64(detail.as_bytes()));
        (span.category, detail_hash).hash(&mut self.graph);
        detail_hash
    }
}

fn set_shares<'a>(costs: impl Iterator<Item = &'a mut Cost>, whole_ns: Option<u64>) {
    costs.for_each(|cost| cost.share = cost.whole_ns().zip(whole_ns).map(|(part, whole)| fraction(part, whole)));
}

fn add_time(total: &mut Option<u64>, ns: Option<u64>) {
    if let Some(ns) = ns {
        *total = Some(total.unwrap_or(0).saturating_add(ns));
    }
}
