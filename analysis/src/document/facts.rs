//! The report's single figures, and what they were measured on.

use super::Fact;
use crate::report::{DeviceReport, Fps, Iterations, Overhead, OverheadMethod, Report, Totals};
use crate::sentence::Sentence;
use crate::units::{bytes, count, counted, duration, frame_rate, share};
use std::collections::BTreeMap;
use tickline_capture::clock::{Method, Quality};

const MOST_DEVICES: usize = 4;

fn fact(name: &'static str, value: impl Into<Sentence>) -> Fact {
    Fact {
        name,
        value: value.into().pieces().into(),
        detail: String::new(),
        is_headline: false,
    }
}

fn headline(name: &'static str, value: impl Into<Sentence>, detail: String) -> Fact {
    Fact {
        detail,
        is_headline: true,
        ..fact(name, value)
    }
}

/// A fact with nothing to list is left out.
fn listing(name: &'static str, items: impl IntoIterator<Item = String>) -> Option<Fact> {
    let items = Vec::from_iter(items.into_iter().filter(|it| !it.is_empty()));
    (!items.is_empty()).then(|| fact(name, items.join(", ")))
}

pub fn of(report: &Report) -> Vec<Fact> {
    let mut facts = Vec::new();
    facts.extend(
        report
            .frames
            .fps
            .filter(|_| report.frames.are_displayed())
            .map(frame_rates),
    );
    facts.extend(report.iterations_as_unit().map(|it| iterations(report, it)));
    facts.extend(slowest(report));
    facts.push(frames(report));
    facts.push(commands(&report.totals));
    facts.extend(gpu_time(report));
    facts.extend(pictures(report));
    facts.extend(report.overhead.map(overhead));
    let own_bytes = report
        .memory
        .as_ref()
        .and_then(|it| it.own_bytes)
        .filter(|&it| it > 0);
    facts.extend(own_bytes.map(|it| {
        fact(
            "Own memory",
            format!(
                "Tickline holds {} on the GPU, which the tables leave out",
                bytes(it)
            ),
        )
    }));
    facts.extend(report.devices.iter().take(MOST_DEVICES).flat_map(of_device));
    let rest = report.devices.len().saturating_sub(MOST_DEVICES) as u64;
    facts.extend((rest > 0).then(|| {
        fact(
            "Devices",
            format!("and {} more, which --json lists", count(rest)),
        )
    }));
    facts
}

fn frame_rates(fps: Fps) -> Fact {
    let [mean, low, lowest] = [fps.mean, fps.low_1_percent, fps.low_0_1_percent].map(frame_rate);
    let detail =
        format!(" on average, {low} in the slowest 1% of frames, {lowest} in the slowest 0.1%");
    headline("FPS", mean, detail)
}

fn iterations(report: &Report, iterations: &Iterations) -> Fact {
    let numbered = report.account.terms.numbered();
    let frames = counted(iterations.submits, numbered, &format!("{numbered}s"));
    let mut detail = format!(" of {}, with {frames} each", duration(iterations.median_ns));
    if iterations.left_out > 0 {
        detail += &format!(", after {} to warm up", count(iterations.left_out));
    }
    if let Some(thread) = iterations.thread_id {
        detail += &format!(
            ". They are those of thread {thread}, and include the work of other threads meanwhile"
        );
    }
    headline("Iterations", count(iterations.count), detail)
}

fn of_device(
    DeviceReport {
        device,
        calibration,
        gpu_state,
        ..
    }: &DeviceReport,
) -> impl Iterator<Item = Fact> {
    let swapchain = device.swapchain.as_ref().map(|it| {
        let others =
            match Vec::from_iter(it.other_present_modes.iter().map(|it| &**it)).join(" and ") {
                modes if modes.is_empty() => modes,
                modes => format!(" (earlier also {modes})"),
            };
        fact(
            "Swapchain",
            format!(
                "{}x{}, {}, {}{others}",
                it.width, it.height, it.format, it.present_mode
            ),
        )
    });

    [
        listing(
            "Device",
            [
                device.name.clone(),
                device.driver(),
                format!("Vulkan {}", device.api_version),
            ],
        ),
        gpu_state
            .as_ref()
            .map(|state| fact("GPU state", state.in_words())),
        Some(fact("Calibration", describe_calibration(calibration))),
        swapchain,
    ]
    .into_iter()
    .flatten()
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

fn frames(report: &Report) -> Fact {
    let frames = &report.frames;
    let ends = Vec::from_iter(frames.ended_by.iter().map(|end| end.key())).join(" or ");
    // The table of stages has the start-up of a program with iterations.
    let startup_ns = frames
        .startup_ns
        .filter(|_| report.iterations_as_unit().is_none());
    let is_compute = report.account.terms.is_compute;
    let details = [
        (!ends.is_empty() && !is_compute).then(|| format!("ended by {ends}")),
        startup_ns.map(|ns| format!("start-up {}", duration(ns))),
        frames
            .graph_shapes
            .filter(|_| !is_compute)
            .map(|it| counted(it, "frame graph shape", "frame graph shapes")),
    ];
    let detail = details
        .into_iter()
        .flatten()
        .map(|it| format!(", {it}"))
        .collect();
    headline(
        if is_compute { "Submits" } else { "Frames" },
        count(frames.count),
        detail,
    )
}

fn commands(totals: &Totals) -> Fact {
    let kinds = [
        (totals.draws, "draw", "draws"),
        (totals.dispatches, "dispatch", "dispatches"),
        (totals.traces, "ray trace", "ray traces"),
        (totals.transfers, "copy or clear", "copies and clears"),
        (totals.barriers, "barrier", "barriers"),
        (totals.passes, "pass", "passes"),
    ];
    let present = kinds.into_iter().filter(|(number, ..)| *number > 0);
    let mut commands =
        Vec::from_iter(present.map(|(number, one, many)| counted(number, one, many)));
    if totals.draws > 0 && totals.single_draws != totals.draws {
        let draws = counted(totals.single_draws, "draw", "draws");
        commands[0] = format!(
            "{draws} in {}",
            counted(totals.draws, "command", "commands")
        );
    }
    listing("Commands", commands).unwrap_or_else(|| fact("Commands", "none"))
}

/// The whole of the account, in its parts.
fn gpu_time(report: &Report) -> Option<Fact> {
    let gpu_ns = report.totals.gpu_ns?;
    let parts = report.account.whole.parts?;
    let terms = report.account.terms;
    let ordinary = format!("in ordinary {}", terms.many());
    let others = match report.account.usual_frames {
        Some(_) => "in other phases",
        None => &ordinary,
    };
    let one_offs = if report.iterations.as_ref().is_some_and(|it| it.left_out > 0) {
        "in warm-ups and one-offs"
    } else if terms.is_compute {
        "in one-offs"
    } else {
        "in hitches and one-offs"
    };
    let named = [
        (parts.steady_ns, ordinary.as_str()),
        (parts.other_phases_ns, others),
        (parts.one_offs_ns, one_offs),
        (parts.slow_first_calls_ns, "in slow first calls"),
        (parts.startup_ns, "at start-up"),
        (parts.own_ns, "in measuring"),
    ];
    let present = named.into_iter().filter(|(ns, _)| *ns > 0);
    let listed =
        Vec::from_iter(present.map(|(ns, what)| format!("{} {what}", duration(ns)))).join(", ");
    let colon = if listed.is_empty() { "" } else { ": " };
    Some(fact(
        "GPU time",
        format!("{} in all{colon}{listed}", duration(gpu_ns)),
    ))
}

fn pictures(report: &Report) -> Option<Fact> {
    let frame = report.pictures.first()?.picture.frame;
    let mut lacks = BTreeMap::<&str, u64>::new();
    for lack in report.pictures.iter().filter_map(|it| it.lack()) {
        *lacks.entry(lack).or_default() += 1;
    }
    let taken = report.pictures.len() as u64 - lacks.values().sum::<u64>();
    let missing = lacks.iter().map(|(lack, &number)| {
        format!(
            " {} none, because {lack}.",
            counted(number, "target has", "targets have")
        )
    });
    Some(fact(
        "Pictures",
        format!(
            "{} of {}, which is kept out of the times. The page shows them, and `tickline export --pictures` writes them.{}",
            count(taken),
            report.account.terms.frame(frame),
            String::from_iter(missing)
        ),
    ))
}

fn overhead(overhead: Overhead) -> Fact {
    let method = match overhead.method {
        OverheadMethod::Measured => "measured",
        OverheadMethod::Estimated => "estimated, without any lost overlap",
    };
    let on_cpu = overhead.cpu_share.map_or(String::new(), |it| {
        format!(", and {} of the CPU's", share(it))
    });
    let at_least = if overhead.is_lower_bound {
        "at least "
    } else {
        ""
    };
    headline(
        "Overhead",
        format!("{at_least}{}", share(overhead.share)),
        format!(" of the GPU time is the measuring ({method}){on_cpu}"),
    )
}

fn slowest(report: &Report) -> Option<Fact> {
    let terms = report.account.terms;
    let (frame, interval, what) = match report.iterations_as_unit() {
        // The interval of such a submit is the time before it.
        None if terms.are_unlike_submits() => return None,
        Some(it) => (it.slowest?, it.interval, " starts the slowest iteration"),
        None => (report.frames.slowest?, report.frames.interval?, ""),
    };
    Some(headline(
        "Slowest",
        terms.frame(frame),
        format!("{what}, with {}", duration(interval.worst_ns)),
    ))
}
