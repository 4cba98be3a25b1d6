//! Drivers that stop the GPU at a query, so that commands which would overlap run one at a time.

use crate::report::Report;
use tickline_capture::model::{Counter, Device, Level, Reason};

/// Each driver's `VkDriverId`, and its name for captures of format 1.0, which lack the id.
type Driver = (i32, &'static str);
const RADV: Driver = (3, "radv");
const ANV: Driver = (6, "Intel open-source Mesa driver");
const TURNIP: Driver = (18, "turnip Mesa driver");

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

pub fn warning(report: &Report, device: &Device) -> Option<String> {
    let has_driver = |(id, name): Driver| device.driver_id == id || device.driver_name == name;
    let costs = || report.pipelines.iter().map(|pipeline| &pipeline.cost);
    // A query stalls the GPU even if its result never comes.
    let times_commands = costs().any(|cost| cost.timed_calls > 0)
        || report
            .untimed
            .iter()
            .any(|it| it.reason == Reason::Unavailable)
            && report.settings.level != Level::Timing;
    let is_rdna_1_or_2 = RDNA_1_AND_2
        .iter()
        .any(|chip| device.name.contains(&format!("RADV {chip}")));
    let counts_geometry = costs().any(|cost| {
        cost.statistics
            .contains_key(&Counter::GeometryShaderPrimitives)
    });

    let (cause, commands, setting) = if has_driver(TURNIP) && times_commands {
        (
            "waits for the GPU to go idle at each query",
            "timed commands",
            "--level timing",
        )
    } else if has_driver(RADV)
        && device.application.engine.starts_with("UnrealEngine")
        && times_commands
    {
        (
            "drains the GPU before each timestamp in Unreal Engine programs",
            "timed commands",
            "--level timing",
        )
    } else if has_driver(ANV) && costs().any(|cost| cost.counted_calls > 0) {
        (
            "stalls the GPU at each statistics query",
            "timed draws and dispatches",
            "--no-stats",
        )
    } else if has_driver(RADV) && is_rdna_1_or_2 && counts_geometry {
        (
            "drains the GPU around the statistics of a geometry shader",
            "draws with one",
            "--no-stats",
        )
    } else {
        return None;
    };
    Some(format!(
        "The driver of {} {cause}, so {commands} ran one at a time, and slower than they do otherwise. {setting} avoids that.",
        device.name
    ))
}
