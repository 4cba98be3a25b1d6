//! Adds up the account's entries, and derives each row's figures for the report from those sums.

use super::figures::Figures;
use super::measures::{Amount, ByPart, Measure, Part};
use super::{Account, Entry, Measured, RowId, draws};
use crate::report::{
    AccountReport, BreakdownNode, Cost, DrawReport, OtherCost, PipelineReport, PlaceCost,
    RecurringWork, ScopeReport, Stage, StageCost, Unit,
};
use crate::table::Table;
use crate::tallies::lines::Subject;
use crate::tallies::rows::SortedRows;
use crate::tallies::scopes::PlaceId;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use tickline_capture::model::Counter;
use tickline_capture::read::Context;
use tickline_capture::statistics::median;

/// A pipeline that runs under a label for each object would otherwise list thousands.
const MOST_PLACES: usize = 16;
const OTHER_PLACES: &str = "(all others)";
const ORDINARY: [Part; 2] = [Part::Steady, Part::OtherPhases];
const RECURRING: [Part; 3] = [Part::Steady, Part::OtherPhases, Part::OneOffs];

/// A row's time in each frame or iteration in which it ran. Joined frames share their mean.
#[derive(Default)]
struct Series {
    /// Each has its time, and how many frames or iterations it stands for.
    points: Vec<(f64, u64)>,
    latest_group: usize,
}

impl Series {
    fn add(&mut self, group: usize, ns: f64, count: u64) {
        match self
            .points
            .last_mut()
            .filter(|_| self.latest_group == group)
        {
            Some(point) => *point = (point.0 + ns, point.1.max(count)),
            None => self.points.push((ns, count)),
        }
        self.latest_group = group;
    }

    fn count(&self) -> u64 {
        self.points.iter().map(|it| it.1).sum()
    }

    /// By nearest rank, with each point weighted by what it stands for.
    fn median_ns(&self) -> Option<u64> {
        let mut points = Vec::from_iter(
            self.points
                .iter()
                .map(|&(ns, count)| ((ns / count as f64) as u64, count)),
        );
        points.sort_unstable();
        let mut left = self.count().div_ceil(2);
        let middle = points.iter().find(|(_, count)| {
            left = left.saturating_sub(*count);
            left == 0
        });
        middle.map(|it| it.0)
    }
}

#[derive(Default)]
pub(super) struct RowSums {
    pub by_part: ByPart,
    /// As measured, in each frame after start-up and in start-up.
    frames: [Series; 2],
    /// In the [`RECURRING`] blocks, with any slow first call there.
    recurring: Option<Box<Amount>>,
    recurring_units: Series,
}

impl RowSums {
    pub fn recurring(&self, counters: impl IntoIterator<Item = Counter>) -> Option<RecurringWork> {
        let amount = self.recurring.as_deref()?;
        let frames = self.recurring_units.count();
        let scale = amount[Measure::CALLS] / amount[Measure::CALLS_WITH_COUNTS];
        let per_frame = |counter| {
            (
                counter,
                amount[Measure::of(counter)] * scale / frames as f64,
            )
        };
        let counters = counters.into_iter().filter(|_| scale.is_finite());
        Some(RecurringWork {
            frames,
            median_frame_ns: amount.time_ns().and(self.recurring_units.median_ns()),
            calls: amount[Measure::CALLS] / frames as f64,
            statistics: counters.map(per_frame).collect(),
            is_estimated: amount[Measure::ESTIMATED_CALLS] > 0.0,
        })
    }
}

/// All the entries of an account, added up.
pub(super) struct Sums {
    pub rows: FxHashMap<RowId, RowSums>,
    /// By a pipeline's row and a place.
    places: BTreeMap<(u32, PlaceId), ByPart>,
    /// By a phase and a pipeline's row, the time in the ordinary frames.
    in_phases: FxHashMap<(usize, u32), f64>,
    pub steady_units: u64,
}

impl Sums {
    pub fn of(&self, row: RowId, parts: &[Part]) -> Amount {
        self.rows
            .get(&row)
            .map(|it| it.by_part.sum(parts))
            .unwrap_or_default()
    }

    /// Whether there is a usual frame to speak of. Ordinary frames that only copy are none for a
    /// program that also runs pipelines.
    pub fn has_usual_frame(&self) -> bool {
        let mut pipelines = self
            .rows
            .iter()
            .filter(|(id, _)| matches!(id, RowId::Pipeline(_)))
            .peekable();
        self.steady_units > 0
            && (pipelines.peek().is_none()
                || pipelines.any(|(_, it)| it.by_part.sum(&[Part::Steady])[Measure::CALLS] > 0.0))
    }
}

/// The rows with all their figures, in the order of the tallies.
pub struct Settled {
    pub pipelines: Vec<PipelineReport>,
    pub scopes: Vec<ScopeReport>,
    pub account: AccountReport,
    pub breakdown: BreakdownNode,
    pub draws: Vec<DrawReport>,
    pub tables: Vec<Table>,
    /// By the index of a phase, the row of its costliest pipeline.
    pub costliest_in_phase: BTreeMap<usize, u32>,
}

impl Account<'_> {
    pub(super) fn sums(&self) -> Sums {
        let mut sums = Sums {
            rows: FxHashMap::default(),
            places: BTreeMap::new(),
            in_phases: FxHashMap::default(),
            steady_units: self.units_in(&[Part::Steady]),
        };
        // The blocks of one iteration form a group, which goes by the first of them.
        let groups = self
            .standings
            .iter()
            .enumerate()
            .scan(0, |group, (block, standing)| {
                *group = if standing.units > 0 { block } else { *group };
                Some(*group)
            });
        let groups = Vec::from_iter(groups);
        let mut by_line = vec![ByPart::default(); self.work.books.ledger.lines.len()];
        self.for_each_entry(
            |Entry {
                 block,
                 row,
                 line,
                 frames,
                 idle_ns,
                 part,
                 amount,
             }| {
                let row_sums = sums.rows.entry(row).or_default();
                match line {
                    Some(line) => by_line[line as usize].add(part, amount),
                    None => row_sums.by_part.add(part, amount),
                }
                let Some(frames) = frames else { return };
                let frames = u64::from(frames).clamp(1, self.blocks[block].frames);
                let measured_ns = amount.time_ns().map(|ns| ns + amount[Measure::OWN]);
                if let Some(ns) = measured_ns {
                    row_sums.frames[usize::from(self.blocks[block].first == 0)].add(
                        block,
                        ns + idle_ns,
                        frames,
                    );
                }
                if RECURRING.contains(&self.standings[block].part) {
                    **row_sums.recurring.get_or_insert_default() += amount;
                    let units = self.standings[groups[block]].units.max(1);
                    row_sums.recurring_units.add(
                        groups[block],
                        measured_ns.unwrap_or(0.0),
                        frames.min(units),
                    );
                    let phase = self.standings[block].phase.filter(|_| part.is_ordinary());
                    if let (RowId::Pipeline(row), Some(phase)) = (row, phase) {
                        *sums.in_phases.entry((phase, row)).or_default() += amount[Measure::TIME];
                    }
                }
            },
        );
        for (line, by_part) in self.work.books.ledger.lines.iter().zip(by_line) {
            let row = RowId::of(line.subject, self.is_regrouped);
            sums.rows.entry(row).or_default().by_part.absorb(&by_part);
            if let (Subject::Pipeline { .. }, RowId::Pipeline(row)) = (line.subject, row) {
                sums.places
                    .entry((row, line.place))
                    .or_default()
                    .absorb(&by_part);
            }
        }
        sums
    }

    /// Completes each row's cost with what the account says of it. `units` are the frames, or the
    /// iterations if it goes by those.
    pub fn settle(&self, measured: Measured, units: SortedRows<'_>, context: &Context) -> Settled {
        let sums = self.sums();
        let Measured {
            mut pipelines,
            mut scopes,
        } = measured;
        let figures = Figures::new(&sums);
        let counts_frames_run = context.process.settings.budget.is_some();
        for (row, pipeline) in (0..).zip(&mut pipelines) {
            self.complete(
                &mut pipeline.cost,
                RowId::Pipeline(row),
                &figures,
                counts_frames_run,
            );
            pipeline.places = self.places(row, &figures);
        }
        for (row, scope) in (0..).zip(&mut scopes) {
            self.complete(&mut scope.cost, RowId::Scope(row), &figures, false);
        }
        let steady = || {
            self.blocks
                .iter()
                .zip(&self.standings)
                .filter(|(_, it)| it.part == Part::Steady)
                .map(|(_, it)| it.whole_units)
        };
        let other = |row| OtherCost {
            per_frame_ns: figures.per_frame_ns(&sums.of(row, &[Part::Steady])),
            usual: figures.usual(row),
            parts: figures.parts(row),
        };
        let mut standings = self.blocks.iter().zip(&self.standings).peekable();
        let usual_parts: &[Part] = match self.basis.classification.main_phase {
            Some(_) => &[Part::Steady],
            None => &ORDINARY,
        };
        let mut intervals_ns = Vec::new();
        let mut gpu_times_ns = Vec::new();
        for row in units {
            while standings
                .next_if(|(block, _)| block.last < row.index)
                .is_some()
            {}
            let standing = standings.peek().map(|(_, it)| it);
            if standing
                .is_some_and(|it| usual_parts.contains(&it.part) && it.whole_units[0] <= row.index)
            {
                intervals_ns.extend(row.interval_ns().map(|ns| (ns, row.index)));
                gpu_times_ns.extend(row.gpu_ns());
            }
        }
        let median_frame = median(intervals_ns);
        let account = AccountReport {
            median_frame: median_frame.map(|(_, frame)| frame),
            median_interval_ns: median_frame.map(|(ns, _)| ns),
            median_gpu_ns: median(gpu_times_ns),
            terms: self.terms(),
            usual_frames: steady()
                .next()
                .zip(steady().next_back())
                .map(|(first, last)| [first[0], last[1]])
                .filter(|_| figures.units.is_some()),
            usual_count: figures.units.unwrap_or(0.0) as u64,
            ordinary_count: self.units_in(&ORDINARY),
            // Uploads are no steps in which a kernel failed to run.
            recurring_count: self.units_in(if self.terms().unit == Unit::Submit {
                &ORDINARY
            } else {
                &RECURRING
            }),
            whole: other(RowId::Whole),
            transfers: other(RowId::Transfers),
            barriers: other(RowId::Barriers),
            other_commands: other(RowId::OtherCommands),
            unaccounted: other(RowId::Unaccounted),
        };
        let mut in_phases = Vec::from_iter(sums.in_phases.iter().filter(|it| *it.1 > 0.0));
        in_phases.sort_unstable_by_key(|&(&(_, row), &ns)| (ns as u64, Reverse(row)));
        let draws = self.describe_draws(&pipelines, context);
        let headings = self.headings(&pipelines, &scopes, &draws);
        Settled {
            tables: self.tables(&sums, &headings, !pipelines.is_empty(), &account),
            breakdown: self.breakdown(&headings, &pipelines, &figures),
            draws: draws::costliest(draws, &figures),
            costliest_in_phase: in_phases
                .into_iter()
                .map(|(&phase_and_row, _)| phase_and_row)
                .collect(),
            pipelines,
            scopes,
            account,
        }
    }

    fn complete(
        &self,
        cost: &mut Cost,
        row: RowId,
        figures: &Figures<'_>,
        counts_frames_run: bool,
    ) {
        let sums = figures.sums;
        let Some(own) = sums.rows.get(&row) else {
            return;
        };
        let all = own.by_part.sum(&Part::ALL);
        let is_estimated = all[Measure::ESTIMATED_CALLS] > 0.0;
        let first_ns = cost.slow_first_call_ns.unwrap_or(0) as f64;
        let share_of = |ns: f64, whole_ns: f64| if whole_ns > 0.0 { ns / whole_ns } else { 0.0 };
        let with_own_ns = all.time_ns().map(|ns| ns + all[Measure::OWN]);

        cost.per_frame_ns = figures
            .per_frame_ns(&own.by_part.sum(&[Part::Steady]))
            .or(all.time_ns().and(figures.units).map(|_| 0));
        cost.usual = figures.usual(row);
        cost.parts = figures.parts(row);
        cost.recurring = own.recurring(cost.statistics.keys().copied());
        cost.estimated_total_ns = is_estimated.then_some(all[Measure::TIME] as u64);
        cost.estimated_interval_ns =
            is_estimated.then_some([all[Measure::LOW] as u64, all[Measure::HIGH] as u64]);
        cost.share = with_own_ns.map(|ns| share_of(ns, figures.gpu_ns));
        cost.share_without_first_calls = with_own_ns
            .filter(|_| matches!(row, RowId::Pipeline(_)))
            .map(|ns| share_of(ns - first_ns, figures.gpu_ns - figures.first_calls_ns));
        cost.median_frame_ns = own.frames.iter().find_map(Series::median_ns);
        if is_estimated && counts_frames_run {
            cost.frames = own.frames.iter().map(Series::count).sum();
        }
        if self.basis.classification.has_stages() {
            cost.by_stage = by_stage(&own.by_part);
        }
    }

    /// The costliest come first.
    fn places(&self, row: u32, figures: &Figures<'_>) -> Vec<PlaceCost> {
        let of_row = figures
            .sums
            .places
            .range((row, None)..=(row, Some(u32::MAX)));
        let mut places = Vec::from_iter(of_row.map(|(&(_, place), by_part)| {
            (self.work.naming.scopes.place_name(place), by_part.clone())
        }));
        places.sort_by_cached_key(|(_, it)| {
            let [steady, all] = [it.sum(&[Part::Steady]), it.sum(&Part::ALL)];
            Reverse(
                [
                    steady[Measure::TIME],
                    all[Measure::TIME],
                    all[Measure::CALLS],
                ]
                .map(|it| it as u64),
            )
        });
        if places.len() > MOST_PLACES + 1 {
            let mut others = ByPart::default();
            places
                .drain(MOST_PLACES..)
                .for_each(|(_, it)| others.absorb(&it));
            places.push((OTHER_PLACES.into(), others));
        }
        let cost = |(place, by_part): (String, ByPart)| {
            let all = by_part.sum(&Part::ALL);
            let is_estimated = all[Measure::ESTIMATED_CALLS] > 0.0;
            let is_timed = all[Measure::CALLS_WITH_TIME] > all[Measure::ESTIMATED_CALLS];
            PlaceCost {
                place,
                calls: all[Measure::CALLS] as u64,
                total_ns: is_timed.then_some(
                    (all[Measure::TIME] - all[Measure::ESTIMATED_TIME] + all[Measure::OWN]) as u64,
                ),
                estimated_total_ns: is_estimated.then_some(all[Measure::TIME] as u64),
                per_frame_ns: figures.per_frame_ns(&by_part.sum(&[Part::Steady])),
            }
        };
        places.into_iter().map(cost).collect()
    }
}

fn by_stage(by_part: &ByPart) -> BTreeMap<Stage, StageCost> {
    let stages: [(Stage, &[Part]); 4] = [
        (Stage::Startup, &[Part::Startup]),
        (Stage::LeadIn, &[Part::LeadIn]),
        (
            Stage::Iterations,
            &[Part::OneOffs, Part::Steady, Part::OtherPhases],
        ),
        (Stage::After, &[Part::After]),
    ];
    let cost = |(stage, parts): (Stage, &[Part])| {
        let amount = by_part.sum(parts);
        let calls = amount[Measure::CALLS] as u64;
        let total_ns = amount
            .time_ns()
            .map(|ns| (ns + amount[Measure::OWN]) as u64);
        (calls > 0).then_some((stage, StageCost { calls, total_ns }))
    };
    stages.into_iter().filter_map(cost).collect()
}
