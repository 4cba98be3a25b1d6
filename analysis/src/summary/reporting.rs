//! Makes a report of what a summary has so far.

use super::frame_figures::FrameFigures;
use super::judgement::Judgement;
use super::{FrameRow, Summary};
use crate::account::{Account, CountsAccount, Measured, Settled, Timeline};
use crate::findings::{self, Facts, Verdicts};
use crate::report::{
    By, Compiles, DeviceReport, FrameReport, MemoryReport, OverheadMethod, PipelineReport, Report,
    SCHEMA_VERSION, Totals, Unmeasured,
};
use crate::rhythm::{Rhythm, phase_report};
use crate::tallies::frames;
use crate::tallies::rows::SortedRows;
use crate::warnings::{self, Extent};
use crate::{hints, jobs};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tickline_capture::model::{Category, Level, Reason, may_have_lost_work};
use tickline_capture::read::{Context, Ending};

impl Summary {
    /// The frames from that one on, with whatever has arrived of each.
    pub fn frames_from(&mut self, frame: u64) -> impl Iterator<Item = FrameRow<'_>> + Clone {
        self.batches
            .rows
            .sorted(&mut self.surroundings.frame_ends, false)
            .starting_at(frame)
    }

    /// Returns a row for each iteration or burst of presents, if the latest report went by those.
    pub fn groups(&mut self) -> Option<impl Iterator<Item = FrameRow<'_>> + Clone> {
        Some(
            self.whole.rhythm.units(
                self.batches
                    .rows
                    .sorted(&mut self.surroundings.frame_ends, false),
            ),
        )
        .filter(|it| it.are_groups)
    }

    pub fn frame_reports(
        &mut self,
        context: &Context,
        ending: &Ending,
    ) -> impl Iterator<Item = FrameReport> + Clone {
        let queues = self.batches.rows.queues.clone();
        let may_lack_end = self.may_lack_end(context, ending);
        let scopes = &self.work.naming.scopes;
        self.batches
            .rows
            .sorted(&mut self.surroundings.frame_ends, may_lack_end)
            .map(move |row| frames::frame_report(row, &queues, scopes))
    }

    /// Returns the account's entries over the frames. This comes after a report.
    pub fn timeline(&self, context: &Context) -> Timeline {
        let basis = &self.whole.judgement.basis;
        let rows = Measured::of(&self.work, context, Some(basis), false);
        let regrouped = self
            .work
            .naming
            .regrouped
            .as_ref()
            .map(|_| Measured::of(&self.work, context, Some(basis), true));
        let account = Account::new(
            &self.work,
            basis,
            &rows.pipelines,
            self.range,
            regrouped.is_some(),
        );
        account.timeline(regrouped.as_ref().unwrap_or(&rows), context)
    }

    fn may_lack_end(&self, context: &Context, ending: &Ending) -> bool {
        // A ring is saved while work is still in flight.
        let is_excerpt = context.process.excerpt.is_some();
        !self.has_later_work
            && (*ending != Ending::Complete || may_have_lost_work(&context.losses) || is_excerpt)
    }

    pub fn report(&mut self, context: &Context, ending: &Ending) -> Report {
        let process = &context.process;
        let has_structure = process.settings.level != Level::Timing;
        let peak = |device, heap| {
            self.surroundings
                .peak_memory
                .get(&(device, heap as u32))
                .copied()
                .unwrap_or(0)
        };
        let devices = context.devices.values().map(|device| DeviceReport {
            device: device.clone(),
            calibration: context.clock(device.id),
            gpu_state: context.gpu_states.get(&device.id).cloned(),
            peaks: context.peaks.get(&device.id).copied(),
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

        let queues = self.batches.rows.queues.clone();
        let may_lack_end = self.may_lack_end(context, ending);
        let rows = self
            .batches
            .rows
            .sorted(&mut self.surroundings.frame_ends, may_lack_end);
        let calls = self.surroundings.calls.sorted();
        self.surroundings.own_cpu.sort();
        let work = &self.work;
        let whole = &mut self.whole;
        let range = self.range;
        // What is counted has to come out the same in each run, so no chance of timing may select frames.
        let has_times = !process.settings.counts_all();
        if range.is_none() {
            let draws = self.batches.totals.draws + self.batches.totals.passes > 0;
            whole.rhythm = Rhythm::find(rows, &calls, &self.selection, draws, has_times);
            whole.prices.clone_from(&self.surroundings.counts.prices);
            whole.memory = self.surroundings.memory.history();
        }
        let rhythm = &whole.rhythm;
        let terms = rhythm.terms;
        let rows = rhythm.frames(rows);
        let units = rhythm.units(rows);
        let iterations = rhythm.iterations(rows);
        let extent = range.is_none().then(|| extent(rows, context));
        let every = process.settings.sampling_period();
        let functions = self.surroundings.hot_stacks.reports(context);
        if range.is_none() {
            whole.pictures = self
                .surroundings
                .pictured_passes
                .reports(context, &work.naming.scopes);
        }
        let facts = Facts {
            context,
            every,
            gpu_ns: self.batches.totals.gpu_ns.unwrap_or(0),
            terms,
            presents_per_burst: rhythm.presents_per_burst(),
            rows: units,
            phases: &[],
            calls: &calls,
            own_cpu: &self.surroundings.own_cpu,
            threads: &self.surroundings.threads,
            functions: &functions,
            pipelines: &[],
            scope_reports: &[],
            draws: &[],
            compiles: &Compiles::default(),
            play: None,
            scopes: &work.naming.scopes,
            barriers: &self.batches.barriers,
            memory: &whole.memory,
            copies: &self.surroundings.copies,
            range,
            frames: rows,
        };

        let (figures, measured) = jobs::both(
            || FrameFigures::of(facts, rhythm, &queues, has_times),
            || {
                let judgement = &mut whole.judgement;
                let measured = Measured::of(work, context, range.map(|_| &judgement.basis), false);
                if range.is_none() {
                    *judgement =
                        Judgement::of(facts, work, &measured, iterations.as_ref(), has_times);
                }
                measured
            },
        );
        let judgement = &whole.judgement;
        let is_wanted = |frames: &[u64; 2]| range.is_none_or(|range| range.meets(*frames));
        let wanted_phases = Vec::from_iter(judgement.phases.iter().copied().filter(is_wanted));
        let settled = Account::new(work, &judgement.basis, &measured.pipelines, range, false)
            .settle(measured, units, context);

        let facts = Facts {
            phases: &wanted_phases,
            pipelines: &settled.pipelines,
            scope_reports: &settled.scopes,
            draws: &settled.draws,
            ..facts
        };
        // Below that level, or in a range, a pipeline may have run without being seen.
        let sees_all_pipelines = range.is_none()
            && process.settings.level >= Level::Workload
            && process.excerpt.is_none();
        let used_ids = settled.pipelines.iter().map(|it| it.id.as_str());
        let compiles = work.creations.report(
            context,
            sees_all_pipelines.then_some(used_ids),
            judgement.play,
        );
        let facts = Facts {
            compiles: &compiles,
            play: judgement.play.filter(|_| range.is_none()),
            ..facts
        };
        let (hangs, mut findings) = findings::hangs::of(&facts, range);
        let verdicts = Verdicts::of(&facts, &judgement.hitches);
        if has_times {
            findings.extend(findings::of(
                &facts,
                &settled.account,
                &judgement.hitches,
                &verdicts,
            ));
        }
        let phases = judgement
            .phases
            .iter()
            .enumerate()
            .filter(|(_, it)| has_times && is_wanted(it));
        let phases = Vec::from_iter(phases.filter_map(|(phase, &[first, last])| {
            let costliest = settled.costliest_in_phase.get(&phase);
            phase_report(
                units.between(first, last),
                costliest.map(|&row| &settled.pipelines[row as usize]),
                verdicts.of_phase([first, last]),
            )
        }));
        let has_labels = work
            .naming
            .scopes
            .rows
            .iter()
            .any(|row| row.category == Category::Label);
        let hints = hints::of(
            context,
            &settled.pipelines,
            &findings,
            judgement.hitches.worst(),
            has_labels,
        );

        let Settled {
            mut pipelines,
            scopes,
            account,
            breakdown,
            draws,
            tables,
            ..
        } = match work.naming.regrouped {
            Some(_) => {
                let regrouped = Measured::of(work, context, Some(&judgement.basis), true);
                Account::new(work, &judgement.basis, &settled.pipelines, range, true)
                    .settle(regrouped, units, context)
            }
            None => settled,
        };
        for pipeline in &mut pipelines {
            pipeline.compile_blocked = pipeline
                .compile_ns
                .is_some_and(|ns| figures.blocked_compiles_ns.contains(&ns));
        }
        let by = work
            .naming
            .regrouped
            .as_ref()
            .map_or(By::Pipeline, |it| it.by());
        if process.settings.counts.is_some() {
            let counts = CountsAccount {
                counts: &self.surroundings.counts,
                context,
                classification: &judgement.basis.classification,
                range,
                account: &account,
                by,
            };
            pipelines.iter_mut().for_each(|it| counts.complete(it));
        }
        let work_of = |it: &PipelineReport| {
            it.counts
                .as_ref()
                .filter(|_| !has_times)
                .map(|it| it.usual.operations() as u64)
        };
        pipelines.sort_by_key(|it| Reverse((work_of(it), it.cost.rank())));
        let mut scopes = Vec::from_iter(scopes.into_iter().zip(&work.naming.scopes.rows));
        // A row without calls only stands for a place.
        scopes.retain(|(it, _)| it.cost.calls > 0);
        scopes.sort_by_key(|(it, _)| Reverse(it.cost.rank()));
        let passes = scopes.extract_if(.., |(_, row)| row.category == Category::Pass);
        let passes = Vec::from_iter(passes.map(|(pass, _)| pass));
        let labels = Vec::from_iter(scopes.into_iter().map(|(label, _)| label));
        let memory = has_structure.then(|| MemoryReport {
            heaps: whole
                .memory
                .heap_reports(context, &self.surroundings.peak_memory, range),
            resources: whole.memory.resource_reports(context, range),
            copies: self.surroundings.copies.reports(
                |frame| judgement.basis.classification.is_steady(frame, range),
                account.usual_count,
            ),
            own_bytes: whole
                .memory
                .own_bytes
                .values()
                .copied()
                .reduce(u64::saturating_add),
        });
        let mut report = Report {
            memory,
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
            triggers: findings::triggers::reports(context, terms, &judgement.hitches, self.range),
            hangs,
            warnings: Vec::new(),
            findings,
            hints,
            overhead: figures.overhead,
            devices,
            calibration: context.worst_clock(),
            frames: figures.frames,
            iterations,
            phases,
            hitches: judgement.hitches.worst().into(),
            threads: self.surroundings.threads.reports(context),
            functions,
            queues: figures.queues,
            compiles,
            totals: Totals {
                short_waits: context.short_waits,
                ..self.batches.totals.clone()
            },
            untimed: by_reason(&self.batches.untimed),
            uncounted: by_reason(&self.batches.uncounted),
            losses: context.losses.clone(),
            by,
            account,
            breakdown,
            tables: if has_times { tables } else { Vec::new() },
            block_counts: self
                .surroundings
                .counts
                .pipelines
                .iter()
                .map(|it| (it.id.clone(), it.stages.clone()))
                .collect(),
            pipelines,
            passes,
            labels,
            draws,
            pictures: whole.pictures.clone(),
        };
        let has_lost_overlap = warnings::has_lost_overlap(&report);
        if let Some(overhead) = &mut report.overhead {
            overhead.is_lower_bound =
                has_lost_overlap && overhead.method == OverheadMethod::Estimated;
        }
        report.hints.extend(hints::of_counts(&report));
        report.warnings = warnings::of(&report, ending, extent.as_ref());
        report.warnings.extend(context.notices.iter().cloned());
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
