//! Makes a report of what a summary has so far.

use super::{FrameRow, Summary};
use crate::findings::{self, Facts, Unit};
use crate::hints;
use crate::report::{
    By, Cost, DeviceReport, FrameReport, OverheadMethod, Percentiles, PipelineReport, Report,
    SCHEMA_VERSION, ScopeReport, Totals, Unmeasured,
};
use crate::rhythm::{Repetition, phase_bounds, phase_report};
use crate::tallies::intervals::{Times, join_overlaps};
use crate::tallies::pipelines::Pipelines;
use crate::tallies::rows::SortedRows;
use crate::tallies::{frames, overhead};
use crate::units::fraction;
use crate::warnings::{self, Extent};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tickline_capture::model::{Category, FrameEnd, Interval, Level, Reason};
use tickline_capture::read::{Context, Ending};

impl Summary {
    /// The frames from that one on, with whatever has arrived of each.
    pub fn frames_from(&mut self, frame: u64) -> impl Iterator<Item = FrameRow<'_>> + Clone {
        self.rows.sorted(false).starting_at(frame)
    }

    /// Returns a row for each iteration, if the latest report went by those.
    pub fn iterations(&mut self) -> Option<impl Iterator<Item = FrameRow<'_>> + Clone> {
        self.repetition.as_ref()?.rows(self.rows.sorted(false))
    }

    pub fn frame_reports(
        &mut self,
        context: &Context,
        ending: &Ending,
    ) -> impl Iterator<Item = FrameReport> + Clone {
        let (queues, may_lack_end, scopes) = (
            self.rows.queues.clone(),
            self.may_lack_end(context, ending),
            &self.scopes,
        );
        self.rows
            .sorted(may_lack_end)
            .map(move |row| frames::frame_report(row, &queues, scopes))
    }

    fn may_lack_end(&self, context: &Context, ending: &Ending) -> bool {
        // A ring is saved while work is still in flight.
        let is_excerpt = context.process.excerpt.is_some();
        !self.has_later_work
            && (*ending != Ending::Complete || !context.losses.is_empty() || is_excerpt)
    }

    pub fn report(&mut self, context: &Context, ending: &Ending) -> Report {
        let process = &context.process;
        let has_structure = process.settings.level != Level::Timing;
        let peak = |device, heap| {
            self.peak_memory
                .get(&(device, heap as u32))
                .copied()
                .unwrap_or(0)
        };
        let devices = context.devices.values().map(|device| DeviceReport {
            device: device.clone(),
            calibration: context.clock(device.id),
            gpu_state: context.gpu_states.get(&device.id).cloned(),
            peak_memory_bytes: (0..device.heaps.len())
                .filter(|_| has_structure)
                .map(|heap| peak(device.id, heap))
                .collect(),
        });
        let devices: Vec<_> = devices.collect();
        let by_reason = |counts: &BTreeMap<Reason, u64>| {
            counts
                .iter()
                .map(|(&reason, &commands)| Unmeasured { reason, commands })
                .collect()
        };

        let (queues, may_lack_end) = (self.rows.queues.clone(), self.may_lack_end(context, ending));
        let rows = self.rows.sorted(may_lack_end);
        let calls = self.calls.sorted();
        self.repetition = Repetition::find(rows, &calls);
        let iterations = self.repetition.as_ref().and_then(|it| it.report(rows));
        let by_iteration = self.repetition.as_ref().and_then(|it| it.rows(rows));
        let stages = iterations.as_ref().map_or(&[][..], |it| &it.stages);
        let shared_out = |table: &Pipelines| {
            let mut reports = with_shares(table.reports(context, &self.scopes), self.totals.gpu_ns);
            table
                .early
                .share_out(stages, reports.iter_mut().map(|it| &mut it.cost));
            reports
        };
        let (mut pipelines, mut scopes) = (shared_out(&self.pipelines), self.scopes.reports());
        self.scopes
            .early
            .share_out(stages, scopes.iter_mut().map(|it| &mut it.cost));
        for (ScopeReport { cost, .. }, row) in scopes.iter_mut().zip(&self.scopes.rows) {
            let busy_ns = cost.whole_ns().map(|ns| ns.saturating_sub(row.idle_ns));
            cost.share = busy_ns
                .zip(self.totals.gpu_ns)
                .map(|(part, whole)| fraction(part, whole));
        }
        let extent = self.range.is_none().then(|| extent(rows, context));
        let every = process.settings.sampling_period();
        let frames = frames::report(rows, has_structure, every);
        let overhead = overhead::of(rows, every.is_some());
        let functions = self.hot_stacks.reports(context);

        let (unit, typical) = match &iterations {
            Some(it) if by_iteration.is_some() => {
                (Unit::Iteration, Some(it.interval).zip(it.gpu_time))
            }
            None if frames.ended_by == [FrameEnd::Submit] => (Unit::Submit, None),
            _ => (Unit::Frame, frames.interval.zip(frames.gpu_time)),
        };
        let units = by_iteration.unwrap_or(rows);
        let phases = match (&self.whole, self.range) {
            (Some(whole), Some(range)) => whole
                .phases
                .iter()
                .copied()
                .filter(|&it| range.meets(it))
                .collect(),
            _ => phase_bounds(units),
        };
        let facts = Facts {
            context,
            every,
            gpu_ns: self.totals.gpu_ns.unwrap_or(0),
            own_ns: rows.map(|row| row.own_ns()).sum::<f64>() as u64,
            unit,
            rows: units,
            typical,
            phases: &phases,
            calls: &calls,
            threads: &self.threads,
            functions: &functions,
            pipelines: &pipelines,
            scope_reports: &scopes,
            scopes: &self.scopes,
            barriers: &self.barriers,
            frames: rows,
        };
        let known = self
            .whole
            .as_ref()
            .zip(self.range)
            .map(|(whole, range)| whole.hitches.within(range));
        let (hangs, mut findings) = findings::hangs::of(&facts, self.range);
        let others;
        (others, self.hitches) = findings::of(&facts, known);
        findings.extend(others);
        let phases = phases
            .iter()
            .filter_map(|&[first, last]| phase_report(units.between(first, last), &pipelines));
        let phases = phases.collect();

        let has_labels = self
            .scopes
            .rows
            .iter()
            .any(|row| row.category == Category::Label);
        let hints = hints::of(
            context,
            &pipelines,
            &findings,
            self.hitches.worst(),
            has_labels,
        );
        if let Some(regrouped) = &self.regrouped {
            pipelines = shared_out(regrouped);
        }
        let blocked = calls.compiles_during(Times(&blocking_times(rows, context, frames.interval)));
        for pipeline in &mut pipelines {
            pipeline.compile_blocked = pipeline.compile_ns.is_some_and(|ns| blocked.contains(&ns));
        }
        let (mut passes, mut labels) = (Vec::new(), Vec::new());
        for (report, row) in scopes.into_iter().zip(&self.scopes.rows) {
            if row.category == Category::Pass {
                &mut passes
            } else {
                &mut labels
            }
            .push(report);
        }
        let costliest_first = |cost: &Cost| Reverse((cost.lasting_ns(), cost.calls));
        pipelines.sort_by_key(|pipeline| costliest_first(&pipeline.cost));
        passes.sort_by_key(|pass: &ScopeReport| costliest_first(&pass.cost));
        labels.sort_by_key(|label: &ScopeReport| costliest_first(&label.cost));
        let mut report = Report {
            schema_version: SCHEMA_VERSION,
            complete: *ending == Ending::Complete,
            stop_reason: context
                .closing
                .as_ref()
                .map(|closing| closing.reason.clone()),
            note: process.note.clone(),
            program: process.program.clone(),
            started: process.started.clone(),
            pid: process.pid,
            platform: process.platform.clone(),
            host_clock: process.host_clock().into(),
            tickline_version: process.tickline_version.clone(),
            settings: process.settings.clone(),
            range: self.range,
            triggers: findings::triggers::reports(context, &self.hitches, self.range),
            hangs,
            warnings: Vec::new(),
            findings,
            hints,
            overhead,
            devices,
            calibration: context.worst_clock(),
            frames,
            iterations,
            phases,
            hitches: self.hitches.worst().into(),
            threads: self.threads.reports(context),
            functions,
            queues: frames::queue_reports(rows, &queues, context),
            totals: Totals {
                short_waits: context.short_waits,
                ..self.totals.clone()
            },
            untimed: by_reason(&self.untimed),
            uncounted: by_reason(&self.uncounted),
            losses: context.losses.clone(),
            by: self.regrouped.as_ref().map_or(By::Pipeline, Pipelines::by),
            pipelines,
            passes,
            labels,
        };
        let has_lost_overlap = warnings::has_lost_overlap(&report);
        if let Some(overhead) = &mut report.overhead {
            overhead.is_lower_bound =
                has_lost_overlap && overhead.method == OverheadMethod::Estimated;
        }
        report.warnings = warnings::of(&report, ending, extent.as_ref());
        report.warnings.extend(context.notices.iter().cloned());
        report
    }
}

/// A software driver holds a compile back for any batch, or shares the cores with it. Elsewhere,
/// only a batch that is far longer than a frame counts.
fn blocking_times(
    rows: SortedRows<'_>,
    context: &Context,
    interval: Option<Percentiles>,
) -> Vec<Interval> {
    let is_software = context.devices.values().all(|device| device.kind == "cpu");
    let least_ns = if is_software {
        0
    } else {
        interval.map_or(u64::MAX, |it| it.median_ns.saturating_mul(2))
    };
    let mut times = Vec::from_iter(
        rows.batches
            .iter()
            .filter_map(|it| it.time())
            .filter(|it| it.duration_ns() > least_ns),
    );
    join_overlaps(&mut times);
    times
}

fn extent(rows: SortedRows<'_>, context: &Context) -> Extent {
    let mut with_work = rows.batches.iter().filter(|batch| batch.spans > 0);
    let last_ended = rows.ends.last().map(|end| end.index);
    let unended = with_work
        .clone()
        .rev()
        .take_while(|batch| Some(batch.frame) > last_ended);
    let end_ns = rows
        .batches
        .iter()
        .filter_map(|batch| Some(batch.time()?.end_ns))
        .max();
    let took_ns = end_ns
        .unwrap_or(0)
        .saturating_sub(context.process.started_ns);
    Extent {
        partial_frame: context.process.partial_frame,
        cut_short_by: context
            .process
            .excerpt
            .as_ref()
            .and_then(|it| it.cut_short_by.clone()),
        unended_submissions: unended.count() as u64,
        work: with_work.next().map(|first| {
            (
                [first.frame, with_work.next_back().unwrap_or(first).frame],
                took_ns,
            )
        }),
    }
}

fn with_shares(mut pipelines: Vec<PipelineReport>, gpu_ns: Option<u64>) -> Vec<PipelineReport> {
    // Timing single commands slows a sampled frame, so its times scaled up may exceed what the GPU
    // really took.
    let estimates = pipelines
        .iter()
        .any(|it| it.cost.estimated_total_ns.is_some());
    let estimated_ns = pipelines
        .iter()
        .filter_map(|it| it.cost.whole_ns())
        .reduce(u64::saturating_add)
        .filter(|_| estimates);
    let Some(whole_ns) = estimated_ns.or(gpu_ns) else {
        return pipelines;
    };
    let first_calls = pipelines
        .iter()
        .filter_map(|it| Some(it.cost.whole_ns()? - it.cost.lasting_ns()?));
    let lasting_ns = whole_ns.saturating_sub(first_calls.fold(0, u64::saturating_add));
    for PipelineReport { cost, .. } in pipelines.iter_mut() {
        cost.share = cost.whole_ns().map(|ns| fraction(ns, whole_ns));
        cost.share_without_first_calls = cost.lasting_ns().map(|ns| fraction(ns, lasting_ns));
    }
    pipelines
}
