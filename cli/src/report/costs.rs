//! The report's tables of pipelines, passes and labels.

use super::summary::write_left_out;
use crate::terminal::{Column, FAINT, Page, Row};
use crate::text::{count, duration};
use std::path::Path;
use tickline_analysis::report::{Cost, Report};
use tickline_capture::model::{Counter, short_id};

const MOST_PIPELINES: usize = 20;
const MOST_SCOPES: usize = 10;

pub const COUNTERS: [(Counter, &str); 4] = [
    (Counter::InputAssemblyVertices, "vertices"),
    (Counter::MeshShaderInvocations, "mesh"),
    (Counter::FragmentShaderInvocations, "fragments"),
    (Counter::ComputeShaderInvocations, "compute"),
];

struct Entry<'a> {
    name: String,
    place: &'a str,
    cost: &'a Cost,
    /// This is set if multi-draws make it more than the calls.
    draws: Option<u64>,
}

pub fn write(page: &mut Page, report: &Report, capture: &Path) {
    let pipelines = report.pipelines.iter().map(|pipeline| Entry {
        name: pipeline.short_title(),
        place: "",
        cost: &pipeline.cost,
        draws: pipeline
            .single_draws
            .filter(|_| report.totals.single_draws > report.totals.draws),
    });
    write_cost_table(page, "Pipeline", pipelines, MOST_PIPELINES);
    for (title, scopes) in [("Pass", &report.passes), ("Label", &report.labels)] {
        let scopes = scopes.iter().map(|scope| Entry {
            name: scope.name.clone(),
            place: &scope.place,
            cost: &scope.cost,
            draws: None,
        });
        write_cost_table(page, title, scopes, MOST_SCOPES);
    }
    let next_step = report.pipelines.first().map(|first| {
        format!(
            "`tickline shader {} {}` explains the first pipeline, and takes any other's title too.",
            capture.display(),
            short_id(&first.id)
        )
    });
    if next_step.is_some() || !report.hints.is_empty() {
        page.gap();
    }
    for hint in next_step.iter().chain(&report.hints) {
        page.line(hint, FAINT);
    }
}

fn write_cost_table<'a>(
    page: &mut Page,
    title: &str,
    costs: impl ExactSizeIterator<Item = Entry<'a>>,
    most: usize,
) {
    let row = |Entry {
                   name,
                   place,
                   cost,
                   draws,
               }| {
        let mark = if cost.estimated_total_ns.is_some() {
            "~"
        } else {
            ""
        };
        let cells = [
            cost.whole_ns().map(|ns| format!("{mark}{}", duration(ns))),
            cost.estimated_interval_ns
                .map(|[low, high]| format!("{} to {}", duration(low), duration(high))),
            cost.share
                .map(|share| format!("{mark}{:.1}%", 100.0 * share)),
            Some(count(cost.calls)),
            draws.map(count),
            cost.median_ns.map(duration),
            cost.p95_ns.map(duration),
            cost.ns_per_invocation.map(short_duration),
        ];
        let per_call = |(counter, _): (Counter, &str)| {
            Some(count(
                cost.statistics
                    .get(&counter)?
                    .saturating_add(cost.counted_calls / 2)
                    / cost.counted_calls,
            ))
        };
        Row::new(&name, cells.into_iter().chain(COUNTERS.map(per_call))).within(place)
    };
    let columns = [
        ("GPU time", 0),
        ("interval", 1),
        ("share", 1),
        ("calls", 3),
        ("draws", 3),
        ("median", 2),
        ("p95", 6),
        ("per\ninvocation", 4),
    ];
    let columns = columns
        .map(|(title, rank)| Column::new(title, rank))
        .into_iter();
    let columns =
        columns.chain(COUNTERS.map(|(_, title)| Column::new(&format!("{title}\nper call"), 5)));
    let all = costs.len();
    page.table(
        title,
        &Vec::from_iter(columns),
        &Vec::from_iter(costs.take(most).map(row)),
    );
    write_left_out(page, all, most);
}

/// A real GPU runs thousands of invocations side by side, so each may account for far less than a
/// nanosecond.
pub fn short_duration(ns: f64) -> String {
    match ns {
        ..1.0 => format!("{:.1} ps", ns * 1e3),
        ..100.0 => format!("{ns:.1} ns"),
        _ => duration(ns.round() as u64),
    }
}
