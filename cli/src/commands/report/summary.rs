//! Lays out the report for the terminal.

use crate::output::terminal::{ACCENT, Column, FAINT, PLAIN, Row, STRONG, Screen};
use crate::output::text::{bytes, count, counted, duration, percent};
use tickline_analysis::report::{DeviceReport, Overhead, OverheadMethod, Report};
use tickline_capture::clock::{Method, Quality};

const MOST_DEVICES: usize = 4;
const MOST_TRIGGERS: usize = 5;
const MOST_QUEUES: usize = 8;

/// What weakens the numbers, what they show, and what they were measured on.
pub fn write_opening(screen: &mut Screen, report: &Report) {
    let range = report
        .range
        .map_or_else(String::new, |range| format!(", {range}"));
    screen.line(&format!("{}{range}", report.program), STRONG);
    screen.line(
        &format!(
            "Captured {} at level {}",
            report.started,
            report.settings.level.key()
        ),
        FAINT,
    );
    if let Some(note) = &report.note {
        screen.paragraph(("Note: ", FAINT), (note, PLAIN));
    }
    for trigger in report.triggers.iter().take(MOST_TRIGGERS) {
        screen.paragraph(("* ", ACCENT.bold()), (&trigger.explanation, STRONG));
    }
    write_left_out(screen, report.triggers.len(), MOST_TRIGGERS);
    if !report.triggers.is_empty() {
        screen.gap();
    }
    screen.warnings(&report.warnings);
    for finding in &report.findings {
        screen.paragraph(("> ", ACCENT.bold()), (&finding.summary, STRONG));
        for evidence in finding.evidence.iter() {
            screen.paragraph(("  - ", FAINT), (evidence, PLAIN));
        }
        screen.gap();
    }
    for device in report.devices.iter().take(MOST_DEVICES) {
        write_device(screen, device);
    }
    write_left_out(screen, report.devices.len(), MOST_DEVICES);
    write_totals(screen, report);
}

pub fn write_left_out(screen: &mut Screen, all: usize, most: usize) {
    if all > most {
        screen.line(
            &format!(
                "and {} more, which --json lists",
                count((all - most) as u64)
            ),
            FAINT,
        );
    }
}

fn write_device(
    screen: &mut Screen,
    DeviceReport {
        device,
        calibration,
        peak_memory_bytes,
        gpu_state,
    }: &DeviceReport,
) {
    let parts = [
        device.name.clone(),
        device.driver(),
        format!("Vulkan {}", device.api_version),
    ];
    screen.field(
        "Device",
        &Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(", "),
    );
    if let Some(state) = gpu_state {
        screen.field("GPU state", &state.in_words());
    }
    screen.field("Calibration", &describe_calibration(calibration));
    if let Some(swapchain) = &device.swapchain {
        let text = format!(
            "{}x{}, {}, {}",
            swapchain.width, swapchain.height, swapchain.format, swapchain.present_mode
        );
        let others = match swapchain.other_present_modes.join(" and ") {
            modes if modes.is_empty() => modes,
            modes => format!(" (earlier also {modes})"),
        };
        screen.field("Swapchain", &(text + &others));
    }
    let heaps = peak_memory_bytes
        .iter()
        .enumerate()
        .filter(|(_, peak)| **peak > 0);
    let heaps: Vec<_> = heaps
        .map(|(heap, &peak)| format!("{} in heap {heap}", bytes(peak)))
        .collect();
    if !heaps.is_empty() {
        screen.field("Peak memory", &heaps.join(", "));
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

fn write_totals(screen: &mut Screen, report: &Report) {
    let Report {
        frames,
        totals,
        overhead,
        ..
    } = report;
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
            // The iterations' own table has it, up to where they begin.
            .filter(|_| report.long_iterations().is_none())
            .map(|ns| format!("start-up {}", duration(ns))),
    );
    facts.extend(
        frames
            .graph_shapes
            .map(|shapes| counted(shapes, "frame graph shape", "frame graph shapes")),
    );
    screen.field("Frames", &facts.join(", "));
    let commands = [
        (totals.draws, "draw", "draws"),
        (totals.dispatches, "dispatch", "dispatches"),
        (totals.traces, "ray trace", "ray traces"),
        (totals.transfers, "copy or clear", "copies and clears"),
        (totals.barriers, "barrier", "barriers"),
        (totals.passes, "pass", "passes"),
    ];
    let commands = commands.into_iter().filter(|(number, ..)| *number > 0);
    let mut commands: Vec<_> = commands
        .map(|(number, one, many)| counted(number, one, many))
        .collect();
    if totals.draws > 0 && totals.single_draws != totals.draws {
        let held_in = counted(totals.draws, "command", "commands");
        commands[0] = format!(
            "{} in {held_in}",
            counted(totals.single_draws, "draw", "draws")
        );
    }
    screen.field(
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
        screen.field("GPU time", &times.join(", "));
    }
    if let Some(Overhead {
        share,
        method,
        is_lower_bound,
        ..
    }) = overhead
    {
        let method = if *method == OverheadMethod::Measured {
            "measured"
        } else {
            "estimated, without any lost overlap"
        };
        let at_least = if *is_lower_bound { "at least " } else { "" };
        screen.field(
            "Overhead",
            &format!(
                "{at_least}{:.1}% of the GPU time is the measuring ({method})",
                100.0 * share
            ),
        );
    }
}

pub fn write_queues(
    screen: &mut Screen,
    Report {
        queues, devices, ..
    }: &Report,
) {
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
    screen.table("Queue", &columns, &Vec::from_iter(rows));
    write_left_out(screen, queues.len(), MOST_QUEUES);
}
