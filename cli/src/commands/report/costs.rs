//! The report's tables of pipelines, passes and labels.

use super::rhythm::stage_title;
use super::summary::write_left_out;
use crate::output::terminal::{Column, FAINT, Row, STRONG, Screen};
use crate::output::text::{count, duration, short_duration};
use std::cmp::Reverse;
use std::path::Path;
use tickline_analysis::report::{Cost, Iterations, PipelineReport, Report, Stage, StageCost};
use tickline_analysis::units::fraction;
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

pub fn write(screen: &mut Screen, report: &Report, capture: &Path) {
    let pipelines = report.pipelines.iter().map(|pipeline| Entry {
        name: pipeline.short_title(),
        place: "",
        cost: &pipeline.cost,
        draws: pipeline
            .single_draws
            .filter(|_| report.totals.single_draws > report.totals.draws),
    });
    let has_stages = report
        .pipelines
        .iter()
        .any(|it| !it.cost.by_stage.is_empty());
    match report.long_iterations().filter(|_| has_stages) {
        Some(iterations) => write_stages(screen, report, iterations),
        None => write_cost_table(screen, "Pipeline", pipelines, MOST_PIPELINES),
    }
    for (title, scopes) in [("Pass", &report.passes), ("Label", &report.labels)] {
        let scopes = scopes.iter().map(|scope| Entry {
            name: scope.name.clone(),
            place: &scope.place,
            cost: &scope.cost,
            draws: None,
        });
        write_cost_table(screen, title, scopes, MOST_SCOPES);
    }
    let in_iterations = costs_in(report, Stage::Iterations)
        .first()
        .map(|&(it, _)| it);
    let next_step = in_iterations.or(report.pipelines.first()).map(|first| {
        let which = if in_iterations.is_some() {
            "the iterations' first"
        } else {
            "the first"
        };
        format!(
            "`tickline shader {} {}` explains {which} pipeline, and takes any other's title too.",
            capture.display(),
            short_id(&first.id)
        )
    });
    if next_step.is_some() || !report.hints.is_empty() {
        screen.gap();
    }
    for hint in next_step.iter().chain(&report.hints) {
        screen.line(hint, FAINT);
    }
}

/// The costliest comes first.
fn costs_in(report: &Report, stage: Stage) -> Vec<(&PipelineReport, StageCost)> {
    let costs = report
        .pipelines
        .iter()
        .filter_map(|it| Some((it, *it.cost.by_stage.get(&stage)?)));
    let mut costs = Vec::from_iter(costs);
    costs.sort_by_key(|(_, cost)| Reverse(cost.total_ns));
    costs
}

/// The figures of the iterations are those of an average one.
fn write_stages(screen: &mut Screen, report: &Report, iterations: &Iterations) {
    for stage in &iterations.stages {
        screen.gap().line(&stage_title(stage, iterations), STRONG);
        let is_repeated = stage.stage == Stage::Iterations;
        let (times, most) = if is_repeated {
            (iterations.count, MOST_PIPELINES)
        } else {
            (1, MOST_SCOPES)
        };
        let costs = costs_in(report, stage.stage);
        let all_ns = costs
            .iter()
            .filter_map(|(_, it)| it.total_ns)
            .fold(0, u64::saturating_add);
        let row = |&(pipeline, StageCost { calls, total_ns }): &(&PipelineReport, StageCost)| {
            let mark = if pipeline.cost.estimated_total_ns.is_some() {
                "~"
            } else {
                ""
            };
            let first_ns = pipeline
                .cost
                .slow_first_call_ns
                .filter(|_| (stage.first..=stage.last).contains(&pipeline.first_frame));
            let cells = [
                total_ns.map(|ns| format!("{mark}{}", duration(ns / times))),
                total_ns.map(|ns| format!("{mark}{:.1}%", 100.0 * fraction(ns, all_ns))),
                Some(if calls.is_multiple_of(times) {
                    count(calls / times)
                } else {
                    format!("{:.1}", fraction(calls, times))
                }),
                total_ns.map(|ns| duration(ns / calls)),
                first_ns.map(duration),
            ];
            Row::new(&pipeline.short_title(), cells)
        };
        let columns = [
            ("GPU time", 0),
            ("share of\npipelines", 1),
            ("calls", 2),
            ("mean\ncall", 3),
            ("plus a slow\nfirst call", 2),
        ];
        let title = if is_repeated {
            "Pipeline, in each iteration"
        } else {
            "Pipeline"
        };
        screen.table(
            title,
            &columns.map(|(title, rank)| Column::new(title, rank)),
            &Vec::from_iter(costs.iter().take(most).map(row)),
        );
        write_left_out(screen, costs.len(), most);
    }
}

fn write_cost_table<'a>(
    screen: &mut Screen,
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
            cost.lasting_ns()
                .map(|ns| format!("{mark}{}", duration(ns))),
            cost.slow_first_call_ns.map(duration),
            cost.estimated_interval_ns
                .map(|[low, high]| format!("{} to {}", duration(low), duration(high))),
            cost.share_without_first_calls
                .or(cost.share)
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
        ("plus a slow\nfirst call", 3),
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
    screen.table(
        title,
        &Vec::from_iter(columns),
        &Vec::from_iter(costs.take(most).map(row)),
    );
    write_left_out(screen, all, most);
}
