//! Says what `--pictures` has done to the program and to its times.

use crate::report::Report;
use crate::units::{count, fraction};
use tickline_capture::model::Reason;

const ALTERED: &str = "--pictures had render targets made so that they can be copied. On some GPUs that makes \
                       drawing to them slower, in every frame.";
const NONE_TAKEN: &str = "--pictures was on, but no frame from the chosen one on had a pass or a present. \
                          --pictures=0 includes start-up.";

pub fn warnings(report: &Report) -> Vec<String> {
    if report.settings.pictures.is_none() {
        return Vec::new();
    }
    let totals = &report.totals;
    let untimed = report
        .untimed
        .iter()
        .find(|it| it.reason == Reason::Pictures);
    let commands =
        totals.draws + totals.dispatches + totals.traces + totals.transfers + totals.barriers;
    let is_most = |&untimed: &u64| fraction(untimed, commands) > 0.5 && report.range.is_none();
    let warnings = [
        report.devices.iter().any(|it| it.device.has_altered_images).then(|| ALTERED.into()),
        report.pictures.is_empty().then(|| NONE_TAKEN.into()),
        untimed.map(|it| it.commands).filter(is_most).map(|untimed| {
            format!(
                "{} of {} commands have no time, since their command buffers took pictures each time that they ran.",
                count(untimed),
                count(commands)
            )
        }),
    ];
    warnings.into_iter().flatten().collect()
}
