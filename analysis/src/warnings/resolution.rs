//! A counter that is too coarse for the commands that it times.

use crate::report::{DeviceReport, Report};
use crate::units::{duration, first_few};

/// A time of fewer steps than this may be off by over a quarter.
const FEWEST_STEPS: f64 = 4.0;
/// A pipeline with less of the GPU's time is not worth a warning.
const NOTABLE_SHARE: f64 = 0.05;
/// No known counter is this coarse, so such a step is only what very regular times have in common.
const COARSEST_STEP_NS: f64 = 5000.0;

pub fn warning(report: &Report, device: &DeviceReport) -> Option<String> {
    let step_ns = (device.calibration.resolution_ns).filter(|&ns| ns < COARSEST_STEP_NS)?;
    let is_short = |ns: u64| (ns as f64) < FEWEST_STEPS * step_ns;
    let titles = Vec::from_iter(
        (report.pipelines.iter())
            .filter(|it| it.cost.share.is_some_and(|share| share >= NOTABLE_SHARE))
            .filter(|it| it.cost.median_ns.is_some_and(is_short))
            .map(|it| format!("\"{}\"", it.title)),
    );
    (!titles.is_empty()).then(|| {
        format!(
            "The timestamps of {} advance in steps of {}, which is coarse for single calls of {}. \
             Their totals hold, but their medians and percentiles are rounded to whole steps.",
            device.device.name,
            duration(step_ns.round() as u64),
            first_few(titles.into_iter()),
        )
    })
}
