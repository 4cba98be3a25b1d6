//! Drivers that stop the GPU at a query, so that commands which would overlap run one at a time.
//!
//! A capture cannot show this, since it has no times of the same commands without queries. So it
//! goes by a list of drivers.

use crate::report::{OverheadMethod, Report};
use tickline_capture::model::{Counter, Device, Driver, Level, Reason};

/// RADV ends a device's name with its chip's. These are how those of RDNA 1 and 2 start.
const RDNA_1_AND_2: [&str; 7] = [
    "NAVI1",
    "NAVI2",
    "VANGOGH",
    "REMBRANDT",
    "RAPHAEL",
    "GFX101",
    "GFX103",
];

/// The parts of the warning's sentence.
struct Stall {
    cause: &'static str,
    effect: &'static str,
    avoided_by: &'static str,
}

/// Whether measuring is known to have kept commands from overlapping.
pub fn has_lost_overlap(report: &Report) -> bool {
    report.settings.isolate || (report.devices_at_work()).any(|it| stall(report, it).is_some())
}

pub fn warning(report: &Report, device: &Device) -> Option<String> {
    let Stall {
        cause,
        effect,
        avoided_by,
    } = stall(report, device)?;
    let overhead = match report.overhead.map(|it| it.method) {
        Some(OverheadMethod::Estimated) => " The stated overhead leaves out the lost overlap.",
        _ => "",
    };
    Some(format!(
        "The driver of {} {cause}, so {effect}. {avoided_by} avoids that.{overhead}",
        device.name
    ))
}

fn stall(report: &Report, device: &Device) -> Option<Stall> {
    let costs = || report.pipelines.iter().map(|pipeline| &pipeline.cost);
    // A query stalls the GPU even if its result never comes.
    let lacks_results = (report.untimed.iter()).any(|it| it.reason == Reason::Unavailable);
    let times_commands = costs().any(|cost| cost.timed_calls > 0)
        || lacks_results && report.settings.level != Level::Timing;
    let is_unreal = device.application.engine.starts_with("UnrealEngine");
    let is_rdna_1_or_2 = RDNA_1_AND_2
        .iter()
        .any(|chip| device.name.contains(&format!("RADV {chip}")));
    let counts_geometry = costs().any(|cost| {
        cost.statistics
            .contains_key(&Counter::GeometryShaderPrimitives)
    });
    let splits_dispatches = report.totals.unordered_dispatches > 0 && !report.settings.isolate;

    Some(match device.executing_driver() {
        Driver::Turnip if times_commands => Stall {
            cause: "waits for the GPU to go idle at each query",
            effect: "timed commands ran one at a time, and slower than they do otherwise",
            avoided_by: "--level timing",
        },
        Driver::Radv if is_unreal && times_commands => Stall {
            cause: "drains the GPU before each timestamp in Unreal Engine programs",
            effect: "timed commands ran one at a time, and slower than they do otherwise",
            avoided_by: "--level timing",
        },
        Driver::Anv if costs().any(|cost| cost.counted_calls > 0) => Stall {
            cause: "stalls the GPU at each statistics query",
            effect: "timed draws and dispatches ran one at a time, and slower than they do otherwise",
            avoided_by: "--no-stats",
        },
        Driver::Radv if is_rdna_1_or_2 && counts_geometry => Stall {
            cause: "drains the GPU around the statistics of a geometry shader",
            effect: "draws with one ran one at a time, and slower than they do otherwise",
            avoided_by: "--no-stats",
        },
        // NVIDIA has said that future drivers will not do this.
        Driver::Nvidia | Driver::Nvk | Driver::Dozen if splits_dispatches => Stall {
            cause: "is reported to hold each dispatch back until the timestamp before it is \
                    written (`tickline doctor` measures that)",
            effect: "dispatches with no barrier between them probably ran one at a time",
            avoided_by: "--level timing",
        },
        _ => return None,
    })
}
