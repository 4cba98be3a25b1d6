//! Adds up a capture's events into a report.

use crate::distribution::Distribution;
use crate::frames::FrameRows;
use crate::report::{Cost, DeviceReport, PipelineReport, Report, SCHEMA_VERSION, ScopeReport, Totals, Unmeasured};
use crate::warnings;
use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use tickline_capture::model::{Category, CounterSums, Pipeline, Reason, Span, Submission};
use tickline_capture::read::{self, Context, Ending, Event, ReadError};

/// Some programs put a frame number in every label.
const MOST_SCOPE_NAMES: usize = 4096;
const OTHER_SCOPES: &str = "(all others)";

pub fn summarise(capture: impl BufRead) -> Result<Report, ReadError> {
    let mut summary = Summary::default();
    let (context, ending) = read::read_all(capture, |context, event| summary.add(context, event))?;
    Ok(summary.into_report(&context, ending))
}

#[derive(Default)]
pub struct Summary {
    frames: FrameRows,
    totals: Totals,
    untimed: BTreeMap<Reason, u64>,
    uncounted: BTreeMap<Reason, u64>,
    /// By device and number.
    pipelines: BTreeMap<(u32, u32), Tally>,
    passes: BTreeMap<String, Tally>,
    labels: BTreeMap<String, Tally>,
    /// By device and heap.
    peak_memory: BTreeMap<(u32, u32), u64>,
}

#[derive(Default)]
struct Tally {
    calls: u64,
    timed_calls: u64,
    counted_calls: u64,
    total_ns: u64,
    at_startup: Distribution,
    after_startup: Distribution,
    statistics: CounterSums,
}

impl Summary {
    pub fn add(&mut self, context: &Context, event: Event<'_>) {
        match event {
            Event::Submission(submission) => {
                self.totals.submissions += 1;
                add_time(&mut self.totals.gpu_ns, self.frames.add_submission(submission));
                submission.spans.iter().for_each(|span| self.add_span(context, submission, span));
            }
            Event::OpenLabels(labels) => labels.spans.iter().for_each(|span| self.add_span(context, labels, span)),
            Event::Frame(frame) => self.frames.add_end(frame),
            Event::Memory(memory) => {
                let peak = self.peak_memory.entry((memory.device, memory.heap)).or_default();
                *peak = memory.bytes.max(*peak);
            }
            Event::Cpu(_) => {}
        }
    }

    #[inline]
    fn add_span(&mut self, context: &Context, submission: &Submission, span: &Span) {
        let (totals, count) = (&mut self.totals, u64::from(span.count));
        let duration_ns = span.time.ok().map(|time| time.duration_ns());
        match span.category {
            Category::Draw => totals.draws += count,
            Category::Dispatch => totals.dispatches += count,
            Category::Trace => totals.traces += count,
            Category::Transfer => {
                totals.transfers += count;
                add_time(&mut totals.transfer_ns, duration_ns);
            }
            Category::Barrier => {
                totals.barriers += count;
                add_time(&mut totals.barrier_ns, duration_ns);
            }
            Category::Pass => {
                totals.passes += 1;
                return named(&mut self.passes, context.span_name(span)).add(submission, span);
            }
            Category::Label => return named(&mut self.labels, context.span_name(span)).add(submission, span),
            Category::CommandBuffer => return,
        }
        if let Err(reason) = span.time {
            *self.untimed.entry(reason).or_default() += count;
        }
        if let Some(reason) = span.uncounted {
            *self.uncounted.entry(reason).or_default() += count;
        }
        if span.pipeline != 0 {
            self.pipelines.entry((submission.device, span.pipeline)).or_default().add(submission, span);
        }
    }

    pub fn into_report(self, context: &Context, ending: Ending) -> Report {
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
        let by_reason = |counts: BTreeMap<Reason, u64>| {
            counts.into_iter().map(|(reason, commands)| Unmeasured { reason, commands }).collect()
        };
        let mut report = Report {
            schema_version: SCHEMA_VERSION,
            complete: ending == Ending::Complete,
            stop_reason: context.closing.as_ref().map(|closing| closing.reason.clone()),
            note: process.note.clone(),
            program: process.program.clone(),
            started: process.started.clone(),
            tickline_version: process.tickline_version.clone(),
            settings: process.settings.clone(),
            warnings: Vec::new(),
            devices: devices.collect(),
            calibration: context.worst_clock(),
            frames: self.frames.into_report(has_structure, ending != Ending::Complete || !context.losses.is_empty()),
            totals: Totals { short_waits: context.short_waits, ..self.totals },
            untimed: by_reason(self.untimed),
            uncounted: by_reason(self.uncounted),
            losses: context.losses.clone(),
            pipelines: pipeline_reports(self.pipelines, context),
            passes: scope_reports(self.passes),
            labels: scope_reports(self.labels),
        };
        report.warnings = warnings::of(&report, ending);
        report
    }
}

fn add_time(total: &mut Option<u64>, ns: Option<u64>) {
    if let Some(ns) = ns {
        *total = Some(total.unwrap_or(0).saturating_add(ns));
    }
}

fn named<'a>(tallies: &'a mut BTreeMap<String, Tally>, name: &str) -> &'a mut Tally {
    let has_room = tallies.len() < MOST_SCOPE_NAMES || tallies.contains_key(name);
    tallies.entry(if has_room { name } else { OTHER_SCOPES }.into()).or_default()
}

/// Pipelines with one id are one row, whichever devices and names they had.
fn pipeline_reports(tallies: BTreeMap<(u32, u32), Tally>, context: &Context) -> Vec<PipelineReport> {
    let mut by_id = BTreeMap::<&str, (&Pipeline, BTreeSet<&str>, Tally)>::new();
    for ((device, number), tally) in tallies {
        let Some(pipeline) = context.pipeline(device, number) else { continue };
        let (_, names, merged) =
            by_id.entry(&pipeline.id).or_insert_with(|| (pipeline, BTreeSet::new(), Tally::default()));
        names.extend(pipeline.name.as_deref());
        merged.merge(&tally);
    }
    let report = |(pipeline, names, tally): (&Pipeline, BTreeSet<&str>, Tally)| PipelineReport {
        id: pipeline.id.clone(),
        name: if names.is_empty() { pipeline.title().into() } else { Vec::from_iter(names).join(" / ") },
        kind: pipeline.kind.clone(),
        shaders_hash: pipeline.shaders_hash.clone(),
        state_hash: pipeline.state_hash.clone(),
        workgroup_size: pipeline.workgroup_size,
        compile_ns: pipeline.compile_ns,
        cost: tally.into_cost(),
        shader_statistics: pipeline.shader_statistics.clone(),
    };
    let mut reports: Vec<_> = by_id.into_values().map(report).collect();
    reports.sort_by_key(|report| std::cmp::Reverse((report.cost.total_ns, report.cost.calls)));
    reports
}

fn scope_reports(tallies: BTreeMap<String, Tally>) -> Vec<ScopeReport> {
    let mut reports: Vec<_> =
        tallies.into_iter().map(|(name, tally)| ScopeReport { name, cost: tally.into_cost() }).collect();
    reports.sort_by_key(|report| std::cmp::Reverse((report.cost.total_ns, report.cost.calls)));
    reports
}

impl Tally {
    #[inline]
    fn add(&mut self, submission: &Submission, span: &Span) {
        let calls = u64::from(span.count.max(1));
        self.calls += calls;
        if let Ok(time) = span.time {
            self.timed_calls += calls;
            self.total_ns = self.total_ns.saturating_add(time.duration_ns());
            if submission.batch.frame == 0 { &mut self.at_startup } else { &mut self.after_startup }
                .add(time.duration_ns());
        }
        if let Some(statistics) = submission.statistics(span) {
            self.counted_calls += calls;
            self.statistics.add(statistics);
        }
    }

    fn merge(&mut self, other: &Self) {
        self.calls += other.calls;
        self.timed_calls += other.timed_calls;
        self.counted_calls += other.counted_calls;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.at_startup.merge(&other.at_startup);
        self.after_startup.merge(&other.after_startup);
        self.statistics.merge(&other.statistics);
    }

    fn into_cost(self) -> Cost {
        // Start-up is left out, unless it is all there is.
        let percentiles = self.after_startup.percentiles().or_else(|| self.at_startup.percentiles());
        Cost {
            calls: self.calls,
            timed_calls: self.timed_calls,
            total_ns: (self.timed_calls > 0).then_some(self.total_ns),
            median_ns: percentiles.map(|percentiles| percentiles.median_ns),
            p95_ns: percentiles.map(|percentiles| percentiles.p95_ns),
            counted_calls: self.counted_calls,
            statistics: self.statistics.iter().map(|(counter, sum)| (counter.key(), sum)).collect(),
        }
    }
}
