//! The figures of each row that need no selection: plain sums and percentiles of what was measured.

use super::{Basis, RowId};
use crate::report::{Cost, Percentiles, PipelineReport, ScopeReport, StartupWork};
use crate::tallies::row_times::ScopeTimes;
use crate::tallies::tally::Tally;
use crate::tallies::work::Work;
use tickline_capture::read::Context;

/// A row's raw sums over all frames, and over start-up alone.
#[derive(Clone, Default)]
struct RawSums {
    all: Tally,
    startup: Tally,
}

/// The rows with what was measured of them, in the order of the tallies. That is enough to find the
/// hitches, which the account then needs.
pub struct Measured {
    pub pipelines: Vec<PipelineReport>,
    pub scopes: Vec<ScopeReport>,
}

impl Measured {
    /// `basis` is there for a range of frames, whose first calls are judged by the whole capture.
    pub fn of(work: &Work, context: &Context, basis: Option<&Basis>, is_regrouped: bool) -> Self {
        let regrouped = work
            .naming
            .regrouped
            .as_ref()
            .zip(work.times.regrouped.as_ref());
        let (table, times) = regrouped
            .filter(|_| is_regrouped)
            .unwrap_or((&work.naming.pipelines, &work.times.pipelines));
        let mut of_pipelines = vec![RawSums::default(); table.rows.len()];
        let mut of_scopes = vec![RawSums::default(); work.naming.scopes.rows.len()];
        for block in work.books.ledger.blocks() {
            for (line, tally) in &block.cells {
                let sums = match RowId::of(
                    work.books.ledger.lines[*line as usize].subject,
                    is_regrouped,
                ) {
                    RowId::Pipeline(row) => &mut of_pipelines[row as usize],
                    RowId::Scope(row) => &mut of_scopes[row as usize],
                    _ => continue,
                };
                sums.all.add(tally);
                if block.first == 0 {
                    sums.startup.add(tally);
                }
            }
        }
        let mut pipelines = table.reports(context, &work.naming.scopes, &work.creations);
        let rows = table.rows.iter().zip(times).zip(&of_pipelines);
        for (report, ((row, times), sums)) in pipelines.iter_mut().zip(rows) {
            let is_slow = match basis {
                Some(basis) => {
                    basis.slow_first_calls.get(&report.id) == Some(&row.first.frame)
                        && row.first.is_of_pipeline
                }
                None => report.first_call_ns.is_some() && row.has_slow_first_call(&sums.all),
            };
            let slow_ns = row.first.ns.filter(|_| is_slow);
            let percentiles = row.with_first_call(&times.calls, is_slow).percentiles();
            let left_out = slow_ns.map(|ns| (ns as f64, row.first.invocations as f64));
            report.first_call_ns = report.first_call_ns.or(slow_ns);
            report.worst_frame = percentiles.map(|(_, frame)| frame);
            report.single_draws = (report.kind == "graphics").then_some(sums.all.draws);
            report.cost = Cost {
                slow_first_call_ns: slow_ns,
                overhead_ns: times.query_ns.map(|ns| ns.min(sums.all.ns) as u64),
                ..sums.cost(
                    percentiles.map(|it| it.0),
                    times.calls.timed_frames,
                    left_out,
                )
            };
        }
        let no_calls = ScopeTimes::default();
        let scopes = work
            .naming
            .scopes
            .rows
            .iter()
            .zip(work.times.scopes.iter().chain(std::iter::repeat(&no_calls)))
            .zip(&of_scopes)
            .map(|((row, times), sums)| ScopeReport {
                name: row.name.clone(),
                place: work.naming.scopes.place_name(row.place),
                unclosed_calls: times.unclosed_calls,
                draws_to: row.targets(),
                cost: sums.cost(
                    times.calls.percentiles().map(|it| it.0),
                    times.calls.timed_frames,
                    None,
                ),
            });
        Self {
            pipelines,
            scopes: scopes.collect(),
        }
    }
}

impl RawSums {
    /// `left_out` is the time and the invocations of a slow first call.
    fn cost(&self, calls: Option<Percentiles>, frames: u64, left_out: Option<(f64, f64)>) -> Cost {
        let Self { all, startup } = self;
        let (first_ns, first_invocations) = left_out.unwrap_or_default();
        let call_ns =
            (all.ns - first_ns) / (all.timed_calls - u64::from(left_out.is_some())) as f64;
        let counted_calls = all
            .counted_calls
            .saturating_sub(u64::from(first_invocations > 0.0));
        let invocations = (all.invocations() - first_invocations) / counted_calls as f64;
        Cost {
            calls: all.calls,
            timed_calls: all.timed_calls,
            total_ns: (all.timed_calls > 0).then_some(all.ns as u64),
            median_ns: calls.map(|it| it.median_ns),
            p95_ns: calls.map(|it| it.p95_ns),
            p99_ns: calls.map(|it| it.p99_ns),
            worst_ns: calls.map(|it| it.worst_ns),
            frames,
            only_at_startup: all.timed_calls > 0 && all.timed_calls == startup.timed_calls,
            ns_per_invocation: Some(call_ns / invocations).filter(|ns| ns.is_finite()),
            counted_calls: all.counted_calls,
            statistics: all.statistics().collect(),
            startup: (startup.timed_calls + startup.counted_calls > 0).then(|| StartupWork {
                timed_calls: startup.timed_calls,
                counted_calls: startup.counted_calls,
                statistics: startup.statistics().collect(),
            }),
            ..Cost::default()
        }
    }
}
