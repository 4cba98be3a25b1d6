//! The report's tables of frames or iterations, and of phases.

use super::summary::write_left_out;
use crate::output::terminal::{Column, Row, Screen};
use crate::output::text::{abridged, count, counted, duration};
use std::cmp::Reverse;
use tickline_analysis::report::{Fps, Iterations, Percentiles, Phase, Report, Stage, StageReport};
use tickline_capture::model::FrameEnd;

const MOST_PHASES: usize = 12;

pub fn write(screen: &mut Screen, report: &Report) {
    let frames = &report.frames;
    let has_displayed_frames = frames.ended_by.iter().any(|&end| end != FrameEnd::Submit);
    if let Some(fps) = frames.fps.filter(|_| has_displayed_frames) {
        let [mean, low, lowest] = [fps.mean, fps.low_1_percent, fps.low_0_1_percent].map(rate);
        screen.field(
            "FPS",
            &format!(
                "{mean} on average, {low} in the slowest 1% of frames, {lowest} in the slowest 0.1%"
            ),
        );
    }
    match report.long_iterations() {
        Some(iterations) => {
            screen.field("Iterations", &describe(iterations));
            write_times(
                screen,
                "Iteration",
                &iterations.trend_ns,
                Some(iterations.interval),
                iterations.gpu_time,
            );
        }
        None => write_times(
            screen,
            "Frame",
            &frames.trend_ns,
            frames.interval,
            frames.gpu_time,
        ),
    }
    if report.phases.len() > 1 {
        write_phases(screen, report, has_displayed_frames);
    }
}

fn describe(iterations: &Iterations) -> String {
    format!(
        "{} of {}, with {} each",
        count(iterations.count),
        duration(iterations.median_ns),
        counted(iterations.submits, "submit", "submits")
    )
}

/// This heads the stage's table.
pub fn stage_title(stage: &StageReport, iterations: &Iterations) -> String {
    let frames = match (stage.first, stage.last) {
        (first, last) if first == last => format!("frame {first}"),
        (first, last) => format!("frames {first} to {last}"),
    };
    let what = match stage.stage {
        Stage::Startup => "Start-up".into(),
        Stage::LeadIn => "Before the iterations".into(),
        Stage::Iterations => format!(
            "{} iterations of {}",
            count(iterations.count),
            duration(iterations.median_ns)
        ),
        Stage::After => "After the iterations".into(),
    };
    let gpu = stage.gpu_ns.map_or(String::new(), |ns| {
        format!("{} of GPU work in ", duration(ns))
    });
    format!(
        "{what}: {} in all, with {gpu}{frames}",
        duration(stage.time_ns)
    )
}

fn write_times(
    screen: &mut Screen,
    unit: &str,
    trend_ns: &[u64],
    interval: Option<Percentiles>,
    gpu_time: Option<Percentiles>,
) {
    if trend_ns.len() > 1 {
        let title = if unit == "Frame" {
            "Frame times"
        } else {
            "Their times"
        };
        screen.field(title, &sparkline(trend_ns, screen.field_width()));
    }
    let row = |(name, times): (&str, Option<Percentiles>)| {
        let it = times?;
        Some(Row::new(
            name,
            [it.median_ns, it.p95_ns, it.p99_ns, it.worst_ns].map(|ns| Some(duration(ns))),
        ))
    };
    let rows = [("Interval", interval), ("GPU time", gpu_time)]
        .into_iter()
        .filter_map(row);
    let columns = [("median", 0), ("p95", 1), ("p99", 2), ("worst", 0)]
        .map(|(title, rank)| Column::new(title, rank));
    screen.table(
        &format!("Per {}", unit.to_lowercase()),
        &columns,
        &Vec::from_iter(rows),
    );
}

/// Of too many phases, the longest are shown, in their order.
fn write_phases(screen: &mut Screen, report: &Report, has_fps: bool) {
    let mut phases = Vec::from_iter(&report.phases);
    phases.sort_by_key(|it| Reverse(it.count.saturating_mul(it.interval.median_ns)));
    phases.truncate(MOST_PHASES);
    phases.sort_by_key(|it| it.first);
    let row = |phase: &Phase| {
        let fps = |figure: fn(Fps) -> f64| phase.fps.filter(|_| has_fps).map(figure).map(rate);
        let cells = [
            Some(count(phase.count)),
            Some(duration(phase.interval.median_ns)),
            Some(duration(phase.interval.p95_ns)),
            phase.gpu_time.map(|it| duration(it.median_ns)),
            fps(|it| it.mean),
            fps(|it| it.low_1_percent),
        ];
        Row {
            aside: phase
                .pipeline
                .as_ref()
                .map_or(String::new(), |it| format!(" {}", abridged(it))),
            ..Row::new(&format!("frames {} to {}", phase.first, phase.last), cells)
        }
    };
    let unit = if report.long_iterations().is_some() {
        "iterations"
    } else {
        "frames"
    };
    let columns = [
        (unit, 3),
        ("median", 0),
        ("p95", 2),
        ("GPU time", 1),
        ("FPS", 4),
        ("1% low", 5),
    ];
    let columns = columns.map(|(title, rank)| Column::new(title, rank));
    screen.table(
        "Phase, and its costliest pipeline",
        &columns,
        &Vec::from_iter(phases.into_iter().map(row)),
    );
    write_left_out(screen, report.phases.len(), MOST_PHASES);
}

fn rate(per_second: f64) -> String {
    if per_second < 99.95 {
        format!("{per_second:.1}")
    } else {
        count(per_second.round() as u64)
    }
}

/// Each bar is the longest of its frames, on a scale from zero.
fn sparkline(intervals_ns: &[u64], width: usize) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let highest = |intervals: &[u64]| intervals.iter().copied().max().unwrap_or(0) as f64;
    let top = highest(intervals_ns).max(1.0);
    let stretches = intervals_ns.chunks(intervals_ns.len().div_ceil(width));
    stretches
        .map(|stretch| BARS[(highest(stretch) / top * (BARS.len() - 1) as f64).round() as usize])
        .collect()
}
