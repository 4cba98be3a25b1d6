//! Makes a report of what a summary has so far.

use super::{FrameRow, Summary};
use crate::findings::{self, Facts};
use crate::hints;
use crate::report::{
    By, Cost, DeviceReport, FrameReport, PipelineReport, Report, SCHEMA_VERSION, ScopeReport,
    Totals, Unmeasured, sampling,
};
use crate::tallies::pipelines::Pipelines;
use crate::tallies::rows::SortedRows;
use crate::tallies::{frames, overhead};
use crate::units::fraction;
use crate::warnings::{self, Extent};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tickline_capture::model::{Category, Reason};
use tickline_capture::read::{Context, Ending};

impl Summary {
    /// The frames from that one on, with whatever has arrived of each.
    pub fn frames_from(&mut self, frame: u64) -> impl Iterator<Item = FrameRow<'_>> + Clone {
        self.rows.sorted(false).starting_at(frame)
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
        !self.has_later_work && (*ending != Ending::Complete || !context.losses.is_empty())
    }

    pub fn report(&mut self, context: &Context, ending: &Ending) -> Report {
        let process = &context.process;
        let has_structure = process
            .settings
            .get("level")
            .is_none_or(|level| level != "timing");
        let peak = |device, heap| {
            self.peak_memory
                .get(&(device, heap as u32))
                .copied()
                .unwrap_or(0)
        };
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
            counts
                .iter()
                .map(|(&reason, &commands)| Unmeasured { reason, commands })
                .collect()
        };

        let (queues, may_lack_end) = (self.rows.queues.clone(), self.may_lack_end(context, ending));
        let rows = self.rows.sorted(may_lack_end);
        let shared_out = |table: &Pipelines| {
            with_shares(table.reports(context, &self.scopes), self.totals.gpu_ns)
        };
        let (mut pipelines, mut scopes) = (shared_out(&self.pipelines), self.scopes.reports());
        let nested = scopes
            .iter_mut()
            .zip(&self.scopes.rows)
            .filter(|(_, row)| !row.crosses_scopes);
        set_shares(
            nested.map(|(report, _)| &mut report.cost),
            self.totals.gpu_ns,
        );
        let extent = self.range.is_none().then(|| extent(rows, context));
        let every = sampling(&process.settings);
        let frames = frames::report(rows, has_structure, every);
        let overhead = overhead::of(rows, every.is_some());
        let (findings, hitches) = findings::of(&Facts {
            context,
            every,
            gpu_ns: self.totals.gpu_ns.unwrap_or(0),
            own_ns: rows.map(|row| row.own_ns()).sum::<f64>() as u64,
            frames: &frames,
            rows,
            cpu: self
                .cpu
                .iter_mut()
                .map(|(&activity, times)| (activity, times.tidy()))
                .collect(),
            pipelines: &pipelines,
            scope_reports: &scopes,
            scopes: &self.scopes,
            barriers: &self.barriers,
        });

        let hints = hints::of(context, &pipelines);
        if let Some(regrouped) = &self.regrouped {
            pipelines = shared_out(regrouped);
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
        let costliest_first = |cost: &Cost| Reverse((cost.whole_ns(), cost.calls));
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
            tickline_version: process.tickline_version.clone(),
            settings: process.settings.clone(),
            range: self.range,
            warnings: Vec::new(),
            findings,
            hints,
            overhead,
            devices,
            calibration: context.worst_clock(),
            frames,
            hitches,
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
        report.warnings = warnings::of(&report, ending, extent.as_ref());
        report
    }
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
    set_shares(
        pipelines.iter_mut().map(|it| &mut it.cost),
        estimated_ns.or(gpu_ns),
    );
    pipelines
}

fn set_shares<'a>(costs: impl Iterator<Item = &'a mut Cost>, whole_ns: Option<u64>) {
    for cost in costs {
        cost.share = cost
            .whole_ns()
            .zip(whole_ns)
            .map(|(part, whole)| fraction(part, whole));
    }
}
