//! Says in words whatever weakens a report's numbers.

mod altered;
mod counts;
mod extent;
mod measuring;
mod pictures;
mod resolution;
mod serialising;
pub(crate) mod throttling;

pub(crate) use extent::Extent;
pub(crate) use serialising::has_lost_overlap;

use crate::report::{DeviceReport, Report, Unmeasured};
use crate::units::{count, counted, first_few};
use tickline_capture::clock::Method;
use tickline_capture::model::{Loss, Losses, Reason};
use tickline_capture::read::Ending;

pub const INCOMPLETE: &str =
    "The capture is incomplete: it is still growing, or the program was killed.";

const NO_ITERATIONS: &str = "No step of the program repeats three times, so the tables give totals. \
    --iteration-at TITLE names a kernel with which each step begins.";

/// Beyond any real drift.
const PERIOD_TOLERANCE: f64 = 0.01;

/// A report on a range of frames has no extent.
pub(crate) fn of(report: &Report, ending: &Ending, extent: Option<&Extent>) -> Vec<String> {
    let mut warnings = Vec::from_iter(
        altered::warning(report)
            .into_iter()
            .chain(measuring::overhead(report))
            .chain(measuring::on_cpu(report)),
    );
    match ending {
        Ending::Complete => {}
        Ending::Cut => warnings.push(INCOMPLETE.into()),
        Ending::Damaged { offset, cause } => {
            warnings.push(format!(
                "The capture is damaged at byte {offset} ({cause}). Nothing after that was read."
            ));
        }
    }
    if report.stop_reason.as_deref() == Some("layer_fault") {
        warnings.push("The capture ended early because of a fault in Tickline itself.".into());
    }
    warnings.extend(
        extent
            .into_iter()
            .flat_map(|extent| extent::warnings(report, extent)),
    );
    if extent.is_some() && report.account.terms.are_unlike_submits() {
        warnings.push(NO_ITERATIONS.into());
    }
    warnings.extend(of_losses(&report.losses));
    let mut add_unmeasured = |list: &[Unmeasured], one: &str, many: &str| {
        for Unmeasured { reason, commands } in list
            .iter()
            .filter(|unmeasured| !unmeasured.reason.is_by_request())
        {
            warnings.push(format!(
                "{} because {}.",
                counted(*commands, one, many),
                reason.explanation_for(*commands)
            ));
        }
    };
    add_unmeasured(
        &report.untimed,
        "command has no time of its own",
        "commands have no time of their own",
    );
    add_unmeasured(
        &report.uncounted,
        "draw or dispatch has no statistics",
        "draws and dispatches have no statistics",
    );
    warnings.extend(of_unclosed_labels(report));
    let serialising = report
        .devices_at_work()
        .filter_map(|device| serialising::warning(report, device));
    let coarse = (report.devices.iter()).filter_map(|device| resolution::warning(report, device));
    for warning in report
        .devices
        .iter()
        .flat_map(of_device)
        .chain(serialising)
        .chain(coarse)
    {
        // A program may make the same device many times.
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
    if report.settings.isolate {
        warnings
            .push("--isolate was on: commands outside render passes did not overlap, so frames took longer.".into());
    }
    if report.settings.merge_draws {
        warnings
            .push("--merge-draws was on: a draw's time is the average over the consecutive draws with its pipeline.".into());
    }
    if let Some(every) = report.settings.sampling_period().filter(|_| {
        report
            .untimed
            .iter()
            .any(|it| it.reason == Reason::NotSampled)
    }) {
        warnings.push(format!(
            "--every {every} was on: single commands were timed in {} of {}, which that made slower. Figures \
             marked ~ are estimates, fitted to the exact times of the passes, labels and batches around them. \
             In a sampled frame and the two after it, only a pipeline compile counts as a hitch.",
            report.frames.sampled.unwrap_or(0),
            counted(report.frames.count, "frame", "frames")
        ));
    }
    warnings.extend(measuring::budget(report));
    warnings.extend(pictures::warnings(report));
    warnings.extend(counts::warnings(report));
    warnings
}

fn of_unclosed_labels(report: &Report) -> Option<String> {
    let unclosed = Vec::from_iter(
        report
            .labels
            .iter()
            .filter(|label| label.unclosed_calls > 0),
    );
    let calls = unclosed
        .iter()
        .map(|label| label.unclosed_calls)
        .reduce(u64::saturating_add)?;
    let names = first_few(unclosed.iter().map(|label| format!("\"{}\"", label.name)));
    Some(match calls {
        1 => format!("The label {names} is never closed in the capture, and so has no time."),
        _ => format!(
            "{} labels are never closed in the capture, and so have no time: {names}.",
            count(calls)
        ),
    })
}

pub fn of_losses(losses: &Losses) -> impl Iterator<Item = String> {
    losses
        .iter()
        .map(|(key, &count)| match Loss::from_key(key) {
            Some(loss) => format!("Lost: {}.", loss.counted(count)),
            None => format!("Lost: {count} of the kind {key}."),
        })
}

fn of_device(
    DeviceReport {
        device,
        calibration,
        gpu_state,
        ..
    }: &DeviceReport,
) -> Vec<String> {
    let mut warnings = Vec::new();
    let name = &device.name;
    if calibration.method == Method::Estimated {
        let cause = if calibration.calibration_refuted {
            "its driver's calibration put work at impossible times"
        } else {
            "it has no calibrated timestamps"
        };
        warnings.push(format!(
            "The timeline of {name} is estimated, because {cause}. Durations hold, but their places on the CPU's clock may be off."
        ));
    }
    let is_false =
        |measured: &f64| (measured / device.timestamp_period_ns - 1.0).abs() > PERIOD_TOLERANCE;
    if let Some(measured) = calibration.measured_period_ns.filter(is_false) {
        let stated = device.timestamp_period_ns;
        warnings.push(format!("{name} states a timestamp period of {stated:.3} ns, but it measures {measured:.3} ns. The times use the latter."));
    }
    if calibration.jumps > 0 {
        warnings.push(format!(
            "The clock of {name} jumped ({} in all).",
            counted(calibration.jumps, "time", "times")
        ));
    }
    warnings.extend(
        gpu_state
            .as_ref()
            .and_then(|state| throttling::warning(name, state)),
    );
    if device.tiling {
        warnings.push(format!(
            "{name} is a tiling GPU: times of single draws inside a render pass say little. Trust the passes, or use --level timing."
        ));
    }
    if device.kind == "cpu" {
        warnings.push(format!(
            "{name} is a software device: its times say little about any GPU."
        ));
    }
    for layer in &device.layers_above {
        warnings.push(format!(
            "{layer} is a layer above Tickline, so whatever it draws counts as the program's work."
        ));
    }
    if !device.unknown_extensions.is_empty() {
        let names = device.unknown_extensions.join(", ");
        warnings.push(format!("The program enabled extensions that are newer than this Tickline ({names}). Their commands are charged to the next known one."));
    }
    warnings
}
