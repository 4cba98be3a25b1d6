//! Warnings about what the measuring itself cost.

use crate::report::{Overhead, OverheadMethod, Report};
use crate::units::{count, counted, percent};
use tickline_capture::model::{Device, Level, Reason};

/// Past this share, the times describe the measuring as much as the program.
const NOTABLE_SHARE: f64 = 0.1;

pub fn overhead(report: &Report) -> Option<String> {
    let overhead = report
        .overhead
        .filter(|overhead| overhead.share > NOTABLE_SHARE)?;
    let share = percent(overhead.share);
    let frames = if is_sampled(report) && report.settings.sampling_period().is_some() {
        "sampled frames"
    } else {
        "frames"
    };
    let claim = match overhead.method {
        OverheadMethod::Measured => {
            format!("Measuring took {share} of the GPU time of the {frames}, against the others")
        }
        OverheadMethod::Estimated => {
            let about = if overhead.is_lower_bound {
                "at least"
            } else {
                "about"
            };
            format!(
                "Measuring took {about} {share} of the GPU time of the {frames}, going by what an empty query costs on this device"
            )
        }
    };
    let splits_passes = |it: &Device| it.has_workaround("close_scene_after_stamp");
    let is_rough = overhead.method == OverheadMethod::Estimated
        && report.totals.draws > 0
        && report.devices_at_work().any(splits_passes);
    let doubt = if is_rough {
        " On this driver a timestamp splits the pass, so the true cost may be several times as high."
    } else {
        ""
    };
    Some(format!(
        "{claim}. The tables and the findings leave that time out.{doubt} {}",
        advice(report, overhead)
    ))
}

pub fn on_cpu(report: &Report) -> Option<String> {
    let share = report
        .overhead?
        .cpu_share
        .filter(|&it| it > NOTABLE_SHARE)?;
    let settings = &report.settings;
    let advice = match settings.level {
        Level::Verbose => "Leave out --level verbose unless you need the descriptors.",
        Level::Workload if !settings.is_sampled() => {
            "Use --budget 2% to time only a share of the commands."
        }
        Level::Timing => "With --wait it records only when you ask.",
        _ => "--level timing costs least.",
    };
    Some(format!(
        "Tickline took about {} of the time of one of the program's threads, so the intervals may be that much too long. The findings allow for it. {advice}",
        percent(share)
    ))
}

fn advice(report: &Report, overhead: Overhead) -> &'static str {
    let scopes_share = overhead.scopes_share.unwrap_or(0.0);
    if report.settings.level < Level::Workload {
        "That is the timestamps of passes, labels and command buffers, which every level takes. With --wait they are taken only when you ask."
    } else if scopes_share > overhead.share / 2.0 {
        "Most of it is the timestamps of passes, labels and command buffers. --level timing takes only those."
    } else if report.settings.isolate {
        "Leave out --isolate, or use --budget 2% to time only a share of the commands."
    } else if report.settings.budget_share().is_some()
        || (report.settings.sampling_period().is_some() && !is_sampled(report))
    {
        "Command buffers that the program submits again and again keep all their queries. Use --level timing to time only passes and labels."
    } else {
        "Use --budget 2% to time only a share of the commands, or --level timing to time only passes and labels."
    }
}

fn is_sampled(report: &Report) -> bool {
    report
        .untimed
        .iter()
        .any(|untimed| untimed.reason == Reason::NotSampled)
}

pub fn budget(report: &Report) -> Vec<String> {
    let Some(budget) = report.settings.budget_share() else {
        return Vec::new();
    };
    let flag = format!("--budget {}%", report.settings.budget.unwrap_or_default());
    let mut warnings = Vec::new();
    if let Some(Overhead {
        share,
        scopes_share: Some(scopes_share),
        ..
    }) = report.overhead
    {
        if scopes_share > budget {
            warnings.push(format!(
                "{flag} could not be kept: the timestamps of passes, labels and command buffers alone take about {:.1}% of the GPU's time.",
                100.0 * scopes_share
            ));
        } else if share > budget {
            warnings.push(format!(
                "{flag} was not kept: measuring took about {:.1}% of the GPU's time. Each pipeline's first call is timed, and so \
                 is every command of a command buffer that may be submitted again.",
                100.0 * share
            ));
        }
    }
    let cpu_share = report.overhead.and_then(|it| it.cpu_share);
    if let Some(share) = cpu_share.filter(|&it| it > budget) {
        warnings.push(format!("{flag} could not be kept on the CPU: following the program's calls, with the fewest samples that give an estimate, takes about {:.1}% of a thread's time.", 100.0 * share));
    }
    if is_sampled(report) {
        let sum = |calls: fn(&crate::report::Cost) -> u64| {
            report.pipelines.iter().map(|it| calls(&it.cost)).sum()
        };
        warnings.push(format!(
            "{flag} was on: it timed {} of {}. Figures marked ~ are estimates, fitted to the exact times \
             of the passes, labels and batches around them.",
            count(sum(|cost| cost.timed_calls)),
            counted(sum(|cost| cost.calls), "call of a pipeline", "calls of pipelines"),
        ));
    }
    warnings
}
