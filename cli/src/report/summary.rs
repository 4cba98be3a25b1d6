//! The report as a page for the terminal.

use crate::terminal::{ACCENT, Column, FAINT, PLAIN, Page, Row, STRONG};
use crate::text::{bytes, count, counted, duration, percent};
use tickline_analysis::report::{
    Cost, DeviceReport, Overhead, OverheadMethod, Percentiles, Report,
};
use tickline_capture::clock::{Method, Quality};
use tickline_capture::model::Counter;

const MOST_PIPELINES: usize = 20;
const MOST_SCOPES: usize = 10;
const MOST_DEVICES: usize = 4;
const MOST_QUEUES: usize = 8;

pub const COUNTERS: [(Counter, &str); 4] = [
    (Counter::InputAssemblyVertices, "vertices"),
    (Counter::MeshShaderInvocations, "mesh"),
    (Counter::FragmentShaderInvocations, "fragments"),
    (Counter::ComputeShaderInvocations, "compute"),
];

/// What weakens the numbers, what they show, and what they were measured on.
pub fn write_opening(page: &mut Page, report: &Report) {
    let range = report
        .range
        .map_or_else(String::new, |range| format!(", {range}"));
    page.line(&format!("{}{range}", report.program), STRONG);
    page.line(
        &format!("Captured {} at level {}", report.started, report.level()),
        FAINT,
    );
    if let Some(note) = &report.note {
        page.paragraph(("Note: ", FAINT), (note, PLAIN));
    }
    page.warnings(&report.warnings);
    for finding in &report.findings {
        page.paragraph(("> ", ACCENT.bold()), (&finding.summary, STRONG));
        for evidence in finding.evidence.iter() {
            page.paragraph(("  - ", FAINT), (evidence, PLAIN));
        }
        page.gap();
    }
    for device in report.devices.iter().take(MOST_DEVICES) {
        write_device(page, device);
    }
    write_left_out(page, report.devices.len(), MOST_DEVICES);
    write_totals(page, report);
}

fn write_left_out(page: &mut Page, all: usize, most: usize) {
    if all > most {
        page.line(
            &format!(
                "and {} more, which --json lists",
                count((all - most) as u64)
            ),
            FAINT,
        );
    }
}

fn write_device(
    page: &mut Page,
    DeviceReport {
        device,
        calibration,
        peak_memory_bytes,
    }: &DeviceReport,
) {
    let parts = [
        device.name.clone(),
        device.driver(),
        format!("Vulkan {}", device.api_version),
    ];
    page.field(
        "Device",
        &Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", "),
    );
    page.field("Calibration", &describe_calibration(calibration));
    if let Some(swapchain) = &device.swapchain {
        let text = format!(
            "{}x{}, {}, {}",
            swapchain.width, swapchain.height, swapchain.format, swapchain.present_mode
        );
        page.field("Swapchain", &text);
    }
    let heaps = peak_memory_bytes
        .iter()
        .enumerate()
        .filter(|(_, peak)| **peak > 0);
    let heaps: Vec<_> = heaps
        .map(|(heap, &peak)| format!("{} in heap {heap}", bytes(peak)))
        .collect();
    if !heaps.is_empty() {
        page.field("Peak memory", &heaps.join(", "));
    }
}

pub fn describe_calibration(calibration: &Quality) -> String {
    match (calibration.method, calibration.error_ns) {
        (Method::None, _) | (_, None) => "none: nothing was timed".into(),
        (method, Some(error_ns)) => format!(
            "{}, within {} of the CPU's clock",
            method.key(),
            duration(error_ns)
        ),
    }
}

fn write_totals(
    page: &mut Page,
    Report {
        frames,
        totals,
        overhead,
        ..
    }: &Report,
) {
    let mut facts = vec![count(frames.count)];
    if !frames.ended_by.is_empty() {
        facts.push(format!(
            "ended by {}",
            Vec::from_iter(frames.ended_by.iter().map(|end| end.key())).join(" or ")
        ));
    }
    facts.extend(
        frames
            .startup_ns
            .map(|ns| format!("start-up {}", duration(ns))),
    );
    facts.extend(
        frames
            .graph_shapes
            .map(|shapes| counted(shapes, "frame graph shape", "frame graph shapes")),
    );
    page.field("Frames", &facts.join(", "));
    let commands = [
        (totals.draws, "draw", "draws"),
        (totals.dispatches, "dispatch", "dispatches"),
        (totals.traces, "ray trace", "ray traces"),
        (totals.transfers, "copy or clear", "copies and clears"),
        (totals.barriers, "barrier", "barriers"),
        (totals.passes, "pass", "passes"),
    ];
    let commands = commands.into_iter().filter(|(number, ..)| *number > 0);
    let commands: Vec<_> = commands
        .map(|(number, one, many)| counted(number, one, many))
        .collect();
    page.field(
        "Commands",
        &if commands.is_empty() {
            "none".into()
        } else {
            commands.join(", ")
        },
    );
    let times = [
        (totals.gpu_ns, "in all"),
        (totals.transfer_ns, "in copies and clears"),
        (totals.barrier_ns, "in barriers"),
    ];
    let times: Vec<_> = times
        .into_iter()
        .filter_map(|(ns, what)| Some(format!("{} {what}", duration(ns?))))
        .collect();
    if !times.is_empty() {
        page.field("GPU time", &times.join(", "));
    }
    if let Some(Overhead { share, method, .. }) = overhead {
        let method = if *method == OverheadMethod::Measured {
            "measured"
        } else {
            "estimated"
        };
        page.field(
            "Overhead",
            &format!(
                "{:.1}% of the GPU time is the measuring ({method})",
                100.0 * share
            ),
        );
    }
}

pub fn write_frames(
    page: &mut Page,
    Report {
        frames,
        queues,
        devices,
        ..
    }: &Report,
) {
    if frames.trend_ns.len() > 1 {
        page.field(
            "Frame times",
            &sparkline(&frames.trend_ns, page.field_width()),
        );
    }
    let row = |(name, times): (&str, Option<Percentiles>)| {
        times.map(|it| {
            Row::new(
                name,
                [it.median_ns, it.p95_ns, it.p99_ns, it.worst_ns].map(|ns| Some(duration(ns))),
            )
        })
    };
    let rows = [("Interval", frames.interval), ("GPU time", frames.gpu_time)]
        .into_iter()
        .filter_map(row);
    let columns = [("median", 0), ("p95", 1), ("p99", 2), ("worst", 0)]
        .map(|(title, rank)| Column::new(title, rank));
    page.table("Per frame", &columns, &Vec::from_iter(rows));

    let rows = queues.iter().take(MOST_QUEUES).map(|queue| {
        let cells = [
            queue.busy_share.map(percent),
            queue.gpu_ns.map(duration),
            Some(count(queue.submissions)),
        ];
        Row::new(&queue.name, cells).within(&if devices.len() > 1 {
            format!("device {}", queue.device)
        } else {
            String::new()
        })
    });
    let columns = [
        Column::new("busy", 0),
        Column::new("GPU time", 1),
        Column::new("batches", 2),
    ];
    page.table("Queue", &columns, &Vec::from_iter(rows));
    write_left_out(page, queues.len(), MOST_QUEUES);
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

pub fn write_costs(page: &mut Page, report: &Report) {
    let pipelines = report
        .pipelines
        .iter()
        .map(|pipeline| (pipeline.name.as_str(), "", &pipeline.cost));
    write_cost_table(page, "Pipeline", pipelines, MOST_PIPELINES);
    for (title, scopes) in [("Pass", &report.passes), ("Label", &report.labels)] {
        let scopes = scopes
            .iter()
            .map(|scope| (scope.name.as_str(), scope.place.as_str(), &scope.cost));
        write_cost_table(page, title, scopes, MOST_SCOPES);
    }
}

fn write_cost_table<'a>(
    page: &mut Page,
    title: &str,
    costs: impl ExactSizeIterator<Item = (&'a str, &'a str, &'a Cost)>,
    most: usize,
) {
    let row = |(name, place, cost): (&str, &str, &Cost)| {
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
        Row::new(name, cells.into_iter().chain(COUNTERS.map(per_call))).within(place)
    };
    let columns = [
        ("GPU time", 0),
        ("interval", 1),
        ("share", 1),
        ("calls", 3),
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
fn short_duration(ns: f64) -> String {
    match ns {
        ..1.0 => format!("{:.1} ps", ns * 1e3),
        ..100.0 => format!("{ns:.1} ns"),
        _ => duration(ns.round() as u64),
    }
}
