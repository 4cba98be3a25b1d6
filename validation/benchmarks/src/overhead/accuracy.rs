//! Holds what a report says of the measuring, and its estimates under `--budget`, against runs with
//! no layer.
//!
//! The truth is the GPU time that a load measures by itself, with one timestamp at each end of its
//! command buffer.

use super::variants::{self, BUDGET, SAMPLED, Variant, WORKLOAD};
use crate::load::{Figures, RANKED_ROUNDS};
use crate::measure::median;
use crate::table;
use anyhow::{Context, Result};
use tickline_analysis::report::Report;
use tickline_analysis::units::duration;

const ENDS: Variant = Variant::Floor("ends");
const FRAMES: usize = 600;

fn run(variant: Variant<'_>, load: &str) -> Result<Figures> {
    variant
        .run(&variants::load(load)?, tempfile::tempdir()?.path())?
        .figures()
}

fn run_and_report(variant: Variant<'_>, load: &str) -> Result<(Figures, Report)> {
    let folder = tempfile::tempdir()?;
    let figures = variant
        .run(&variants::load(load)?, folder.path())?
        .figures()?;
    Ok((figures, variants::report_in(folder.path())?))
}

pub fn print_shares(runs: u32) -> Result<()> {
    let columns = [
        "Load",
        "True share",
        "`overhead.share`, estimated",
        "With `--every 8`, measured",
    ];
    table::heading("The measuring's share of a frame's GPU time", &columns);
    for (title, load) in [
        ("tiny draws", "draws"),
        ("large draws", "heavy"),
        ("dispatches", "dispatches"),
    ] {
        let load = format!("{load} --commands 2000 --frames 48 --seconds 0");
        let mut rounds = Vec::new();
        for _ in 0..runs {
            let plain_ns = run(ENDS, &load)?
                .gpu_ns
                .context("the load has no GPU time")?;
            let ((_, full), (_, sampled)) = (
                run_and_report(WORKLOAD, &load)?,
                run_and_report(SAMPLED, &load)?,
            );
            let full_ns = full
                .frames
                .gpu_time
                .context("the report has no GPU time")?
                .median_ns as f64;
            let [estimated, measured] =
                [full, sampled].map(|report| report.overhead.map_or(0.0, |it| it.share));
            rounds.push([1.0 - plain_ns / full_ns, estimated, measured]);
        }
        let shares = [0, 1, 2].map(|at| {
            format!(
                "{:.0}%",
                100.0 * median(rounds.iter().map(|round| round[at]))
            )
        });
        table::row(&[&[title.to_string()][..], &shares].concat());
    }
    Ok(())
}

pub fn print_budget(runs: u32) -> Result<()> {
    let columns = [
        "Load",
        "Mean frame over no layer",
        "99th percentile over no layer",
        "The same for `--level workload`",
    ];
    table::heading(
        &format!("{} on {FRAMES} frames of 2,000 draws", BUDGET.name()),
        &columns,
    );
    for (title, load) in [
        ("small draws", "draws"),
        ("ten pipelines of rising cost", "ranked"),
    ] {
        let load = format!("{load} --commands 2000 --frames {FRAMES} --seconds 0");
        let mut rounds = Vec::new();
        for _ in 0..runs {
            rounds.push([
                run(Variant::NoLayer, &load)?,
                run(BUDGET, &load)?,
                run(WORKLOAD, &load)?,
            ]);
        }
        let ratio = |at: usize, figure: fn(&Figures) -> f64| {
            format!(
                "{:.2}",
                median(
                    rounds
                        .iter()
                        .map(|round| figure(&round[at]) / figure(&round[0]))
                )
            )
        };
        let [mean, slow] = [|it: &Figures| it.frame_ns, |it: &Figures| it.slow_frame_ns];
        table::row(&[
            title.into(),
            ratio(1, mean),
            ratio(1, slow),
            format!("{}, {}", ratio(2, mean), ratio(2, slow)),
        ]);
    }
    Ok(())
}

pub fn print_estimates(runs: u32) -> Result<()> {
    let load = format!("ranked --commands 2000 --frames {FRAMES} --seconds 0");
    let mut reports = Vec::new();
    let mut true_call_ns = RANKED_ROUNDS.map(|_| Vec::new());
    for _ in 0..runs {
        reports.push(run_and_report(BUDGET, &load)?.1);
        for (pipeline, times) in true_call_ns.iter_mut().enumerate() {
            let alone = run(
                ENDS,
                &format!("ranked --only {pipeline} --commands 2000 --frames 30 --seconds 0"),
            )?;
            times.push(alone.gpu_ns.context("the load has no GPU time")? / 2000.0);
        }
    }
    let costs_of = |rounds: u32| {
        let rows = reports.iter().flat_map(|report| &report.pipelines);
        rows.filter(move |row| row.name == format!("painter x{rounds}"))
            .map(|row| &row.cost)
    };
    let ranks_rightly = |report: &&Report| {
        let names = RANKED_ROUNDS
            .iter()
            .rev()
            .map(|rounds| format!("painter x{rounds}"));
        report
            .pipelines
            .iter()
            .map(|row| row.name.clone())
            .eq(names)
    };
    let columns = [
        "Pipeline",
        "True total",
        "Estimate",
        "Interval",
        "Runs whose interval holds the truth",
    ];
    let title = format!(
        "Totals under {}, against each pipeline's draws alone with no layer",
        BUDGET.name()
    );
    table::heading(&title, &columns);
    for (rounds, times) in RANKED_ROUNDS.into_iter().zip(true_call_ns) {
        let true_ns = (median(times)
            * costs_of(rounds)
                .next()
                .context("a pipeline is missing")?
                .calls as f64) as u64;
        let intervals = Vec::from_iter(
            costs_of(rounds).map(|cost| cost.estimated_interval_ns.unwrap_or_default()),
        );
        let typical =
            |values: Vec<u64>| duration(median(values.into_iter().map(|ns| ns as f64)) as u64);
        let [low, high] =
            [0, 1].map(|end| typical(intervals.iter().map(|interval| interval[end]).collect()));
        table::row(&[
            format!("painter x{rounds}"),
            duration(true_ns),
            typical(
                costs_of(rounds)
                    .map(|cost| cost.estimated_total_ns.unwrap_or(0))
                    .collect(),
            ),
            format!("{low} to {high}"),
            format!(
                "{} of {runs}",
                intervals
                    .iter()
                    .filter(|&&[low, high]| (low..=high).contains(&true_ns))
                    .count()
            ),
        ]);
    }
    println!(
        "\n{} of {runs} runs rank all ten rightly.",
        reports.iter().filter(ranks_rightly).count()
    );
    Ok(())
}
