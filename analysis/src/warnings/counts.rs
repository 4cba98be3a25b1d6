//! Says what `--counts` has cost the times, and what it could not count.

use crate::report::Report;
use crate::units::first_few;
use std::collections::BTreeMap;

/// Where there are times, a pipeline with less of them than this is not worth a warning.
const LEAST_SHARE: f64 = 0.01;

pub fn warnings(report: &Report) -> Vec<String> {
    let mut warnings = Vec::new();
    let counted = || {
        report
            .pipelines
            .iter()
            .filter_map(|it| Some((it, it.counts.as_ref()?)))
    };
    if report.settings.counts_all() {
        warnings.push("--counts=all was on: every call was counted, and none was timed. Counts measure work, not time.".into());
    } else if counted().next().is_some() {
        let units = report.account.terms.many();
        warnings.push(format!("--counts was on: the {units} in which it counted have no GPU times, and are left out with those that waited for them."));
    }
    let mut by_cause = BTreeMap::<&str, Vec<String>>::new();
    for pipeline in report
        .pipelines
        .iter()
        .filter(|it| report.settings.counts_all() || it.cost.usual_share() >= Some(LEAST_SHARE))
    {
        if let Some(cause) = &pipeline.not_counted_because {
            by_cause
                .entry(cause)
                .or_default()
                .push(format!("\"{}\"", pipeline.short_title()));
        }
    }
    warnings.extend(by_cause.iter().map(|(cause, titles)| {
        let link = if titles.len() == 1 {
            ", because"
        } else {
            ". In each case,"
        };
        format!("Not counted: {}{link} {cause}.", first_few(titles.iter()))
    }));
    let before_tests = Vec::from_iter(
        counted()
            .filter(|(_, counts)| counts.is_before_tests)
            .map(|(it, _)| format!("\"{}\"", it.short_title())),
    );
    if !before_tests.is_empty() {
        warnings.push(format!(
            "The fragments of {} were counted before the depth and stencil tests, so hidden ones are among them.",
            first_few(before_tests.iter())
        ));
    }
    warnings
}
