//! `tickline report`.

use crate::captures;
use crate::text::{bytes, count, counted, duration, inert};
use anyhow::Result;
use comfy_table::{CellAlignment, ColumnConstraint, ContentArrangement, Table, Width, presets};
use std::io::{self, Write};
use std::path::Path;
use tickline_analysis::Percentiles;
use tickline_analysis::report::{Cost, DeviceReport, Report};
use tickline_capture::clock::{Method, Quality};
use tickline_capture::model::Counter;

const MOST_PIPELINES: usize = 20;
const MOST_SCOPES: usize = 10;
const MOST_DEVICES: usize = 4;
const WIDEST_NAME: u16 = 48;
const ABSENT: &str = "-";

pub fn print(capture: &Path, as_json: bool) -> Result<()> {
    let report = captures::read(capture, tickline_analysis::summarise)?;
    let out = &mut io::stdout().lock();
    if as_json {
        writeln!(out, "{}", serde_json::to_string_pretty(&report)?)?
    } else {
        write_page(out, &report)?
    }
    Ok(())
}

fn write_page(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let level = report.settings.get("level").and_then(|level| level.as_str()).unwrap_or("unknown");
    writeln!(out, "{}", inert(&format!("{}, captured {} at level {level}", report.program, report.started)))?;
    if let Some(note) = &report.note {
        writeln!(out, "Note: {}", inert(note))?;
    }
    if !report.warnings.is_empty() {
        writeln!(out)?;
    }
    for warning in &report.warnings {
        writeln!(out, "! {}", inert(warning))?;
    }
    writeln!(out)?;
    for device in report.devices.iter().take(MOST_DEVICES) {
        write_device(out, device)?;
    }
    if report.devices.len() > MOST_DEVICES {
        writeln!(out, "and {} more devices", report.devices.len() - MOST_DEVICES)?;
    }
    write_frames(out, report)?;

    let pipelines = report.pipelines.iter().map(|pipeline| (pipeline.name.as_str(), &pipeline.cost));
    write_costs(out, "Pipeline", pipelines.collect(), MOST_PIPELINES, report)?;
    for (title, scopes) in [("Pass", &report.passes), ("Label", &report.labels)] {
        write_costs(
            out,
            title,
            scopes.iter().map(|scope| (scope.name.as_str(), &scope.cost)).collect(),
            MOST_SCOPES,
            report,
        )?;
    }
    Ok(())
}

fn write_device(
    out: &mut impl Write,
    DeviceReport { device, calibration, peak_memory_bytes }: &DeviceReport,
) -> io::Result<()> {
    let driver = format!("{} {}", device.driver_name, device.driver_info);
    let parts = [device.name.as_str(), driver.trim(), &format!("Vulkan {}", device.api_version)].map(inert);
    writeln!(out, "Device       {}", Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", "))?;
    writeln!(out, "Calibration  {}", describe_calibration(calibration))?;
    if let Some(swapchain) = &device.swapchain {
        let text =
            format!("{}x{}, {}, {}", swapchain.width, swapchain.height, swapchain.format, swapchain.present_mode);
        writeln!(out, "Swapchain    {}", inert(&text))?;
    }
    let heaps = peak_memory_bytes.iter().enumerate().filter(|(_, peak)| **peak > 0);
    let heaps: Vec<_> = heaps.map(|(heap, &peak)| format!("{} in heap {heap}", bytes(peak))).collect();
    if !heaps.is_empty() {
        writeln!(out, "Peak memory  {}", heaps.join(", "))?;
    }
    Ok(())
}

pub fn describe_calibration(calibration: &Quality) -> String {
    match (calibration.method, calibration.error_ns) {
        (Method::None, _) | (_, None) => "none: nothing was timed".into(),
        (method, Some(error_ns)) => format!("{}, within {} of the CPU's clock", method.key(), duration(error_ns)),
    }
}

fn write_frames(out: &mut impl Write, Report { frames, totals, .. }: &Report) -> io::Result<()> {
    let mut facts = vec![count(frames.count)];
    if !frames.ended_by.is_empty() {
        facts.push(format!("ended by {}", Vec::from_iter(frames.ended_by.iter().map(|end| end.key())).join(" or ")));
    }
    facts.extend(frames.startup_ns.map(|ns| format!("start-up {}", duration(ns))));
    facts.extend(frames.graph_shapes.map(|shapes| counted(shapes, "frame graph shape", "frame graph shapes")));
    writeln!(out, "Frames       {}", facts.join(", "))?;
    let commands = [
        (totals.draws, "draw", "draws"),
        (totals.dispatches, "dispatch", "dispatches"),
        (totals.traces, "ray trace", "ray traces"),
        (totals.transfers, "copy or clear", "copies and clears"),
        (totals.barriers, "barrier", "barriers"),
        (totals.passes, "pass", "passes"),
    ];
    let commands: Vec<_> = commands
        .into_iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, one, many)| counted(number, one, many))
        .collect();
    writeln!(out, "Commands     {}", if commands.is_empty() { "none".into() } else { commands.join(", ") })?;
    let times =
        [(totals.gpu_ns, "in all"), (totals.transfer_ns, "in copies and clears"), (totals.barrier_ns, "in barriers")];
    let times: Vec<_> = times.into_iter().filter_map(|(ns, what)| Some(format!("{} {what}", duration(ns?)))).collect();
    if !times.is_empty() {
        writeln!(out, "GPU time     {}", times.join(", "))?;
    }

    let row = |name: &str, times: Percentiles| {
        [name.into()]
            .into_iter()
            .chain([times.median_ns, times.p95_ns, times.p99_ns, times.worst_ns].map(duration))
            .collect()
    };
    let rows = [("Interval", frames.interval), ("GPU time", frames.gpu_time)]
        .into_iter()
        .filter_map(|(name, times)| Some(row(name, times?)));
    write_table(out, vec!["Per frame", "median", "p95", "p99", "worst"], rows.collect())
}

fn write_costs(
    out: &mut impl Write,
    title: &str,
    mut costs: Vec<(&str, &Cost)>,
    most: usize,
    report: &Report,
) -> io::Result<()> {
    let left_out = costs.len().saturating_sub(most);
    costs.truncate(most);
    let counters = [
        (Counter::InputAssemblyVertices, "vertices"),
        (Counter::MeshShaderInvocations, "mesh"),
        (Counter::FragmentShaderInvocations, "fragments"),
        (Counter::ComputeShaderInvocations, "compute"),
    ];
    let is_used =
        |(counter, _): &(Counter, &str)| costs.iter().any(|(_, cost)| cost.statistics.contains_key(counter.key()));
    let counters: Vec<_> = counters.into_iter().filter(is_used).collect();
    let row = |&(name, cost): &(&str, &Cost)| {
        let share = cost
            .total_ns
            .zip(report.totals.gpu_ns.filter(|&all| all > 0))
            .map(|(part, all)| format!("{:.1}%", 100.0 * part as f64 / all as f64));
        let cells = [
            Some(inert(name)),
            cost.total_ns.map(duration),
            share,
            Some(count(cost.calls)),
            cost.median_ns.map(duration),
        ];
        let per_call = |(counter, _): &(Counter, &str)| {
            Some(count(cost.statistics.get(counter.key())?.saturating_add(cost.counted_calls / 2) / cost.counted_calls))
        };
        cells.into_iter().chain(counters.iter().map(per_call)).map(|cell| cell.unwrap_or(ABSENT.into())).collect()
    };
    let per_call_titles: Vec<_> = counters.iter().map(|(_, title)| format!("{title}\nper call")).collect();
    let header =
        [title, "GPU time", "share", "calls", "median"].into_iter().chain(per_call_titles.iter().map(String::as_str));
    write_table(out, header.collect(), costs.iter().map(row).collect())?;
    if left_out > 0 {
        writeln!(out, "and {left_out} more, which --json lists")?;
    }
    Ok(())
}

/// The first column holds names, and is the one that gives way on a narrow terminal.
fn write_table(out: &mut impl Write, header: Vec<&str>, rows: Vec<Vec<String>>) -> io::Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(header)
        .add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        if index == 0 {
            column.set_padding((0, 0)).set_constraint(ColumnConstraint::Boundaries {
                lower: Width::Fixed(12),
                upper: Width::Fixed(WIDEST_NAME),
            });
        } else {
            column
                .set_padding((2, 0))
                .set_constraint(ColumnConstraint::ContentWidth)
                .set_cell_alignment(CellAlignment::Right);
        }
    }
    writeln!(out, "\n{}", table.trim_fmt())
}
