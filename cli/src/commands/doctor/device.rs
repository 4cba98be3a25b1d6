//! Profiles work of known cost on one device, and holds the results against what is known.

use super::queries::QueryFindings;
use crate::capture_file::CaptureFile;
use crate::kept_peaks::KeptPeaks;
use crate::launch::{Launch, Outcome};
use crate::output::text::{counted, duration, say};
use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use std::ops::RangeInclusive;
use std::time::SystemTime;
use tickline_analysis::document::describe_calibration;
use tickline_analysis::report::{Cost, Report};
use tickline_analysis::units::scaled;
use tickline_capture::clock::Quality;
use tickline_capture::model::{Counter, Peaks};
use tickline_control::settings::{DEFINITIONS, Settings};
use tickline_shaders::known_work::{DRAWS, KERNEL_INVOCATIONS, KERNELS, TINY_DRAWS, TINY_PASS};

const FRAMES: &str = "6";
/// The three ways of measuring alternate this often, so that a busy moment does not pass for the
/// cost of one of them.
const ROUNDS: usize = 3;
/// The heavy draw is more than 99% of the work.
const RIGHT_BLAME: f64 = 0.85;

#[derive(Serialize)]
pub struct Findings {
    pub name: String,
    error: Option<String>,
    #[serde(flatten)]
    pub measured: Option<Measured>,
}

/// A figure is `None` where the device cannot give it.
#[derive(Serialize)]
pub struct Measured {
    calibration: Quality,
    stated_period_ns: f64,
    /// How much faster the GPU's clock runs than its stated period implies.
    drift_ppm: Option<f64>,
    /// Against the cheapest kernel. The truth is 1, 4 and 16.
    kernel_ratios: Option<Vec<f64>>,
    timestamp_cost_ns: Option<f64>,
    statistics_are_exact: Option<bool>,
    statistics_cost_ns: Option<f64>,
    /// The costliest kernel's time with statistics, over its time without.
    statistics_distortion: Option<f64>,
    /// That kernel's slowest run over its fastest. A distortion within this is not shown to be
    /// real.
    run_to_run_ratio: Option<f64>,
    heavy_draw_share: Option<f64>,
    blames_right_draw: Option<bool>,
    tiling: bool,
    #[serde(flatten)]
    queries: QueryFindings,
    /// Whether the layer has the GPU copy its results here, and does not read them on the host.
    copies_results: bool,
    peaks: Option<Peaks>,
}

pub fn examine(index: usize, name: String) -> Findings {
    match measure(index) {
        Ok(measured) => Findings {
            name,
            error: None,
            measured: Some(measured),
        },
        Err(error) => Findings {
            name,
            error: Some(format!("{error:#}")),
            measured: None,
        },
    }
}

fn profile(device: usize, setting: (&str, &str)) -> Result<Report> {
    let folder = tempfile::tempdir()?;
    let capture = folder.path().join("doctor.tkl");
    let mut launch = Launch::new(std::env::current_exe()?.as_os_str())?;
    for definition in DEFINITIONS.iter() {
        launch.command.env_remove(definition.variable());
    }
    launch
        .command
        .env("TICKLINE_OUTPUT", &capture)
        .env(setting.0, setting.1);
    let output = launch
        .command
        .args([
            "known-work",
            "--frames",
            FRAMES,
            "--device",
            &device.to_string(),
        ])
        .output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "the test program failed ({}): {}",
        output.status,
        errors.lines().last().unwrap_or_default()
    );
    let outcome = Outcome {
        program: launch.command.get_program(),
        settings: &Settings::new(),
        output: &capture,
        started: SystemTime::now(),
        status: output.status,
    };
    if let Some(cause) = outcome.why_nothing_was_captured(&launch.journal.entries()) {
        bail!(cause);
    }
    Ok(CaptureFile::open(&capture)?.index()?.report)
}

fn pipeline<'a>(report: &'a Report, name: &str) -> Option<&'a Cost> {
    report
        .pipelines
        .iter()
        .find(|pipeline| pipeline.name == name)
        .map(|pipeline| &pipeline.cost)
}

/// A figure from each run. Noise only ever adds time, so the least is the best estimate.
fn over_runs(
    runs: &[Report],
    figure: impl Fn(&Report) -> Option<u64>,
) -> Option<RangeInclusive<f64>> {
    let figures = runs.iter().map(figure).collect::<Option<Vec<_>>>()?;
    Some(*figures.iter().min()? as f64..=*figures.iter().max()? as f64)
}

fn median_ns(runs: &[Report], name: &str) -> Option<f64> {
    Some(*over_runs(runs, |report| pipeline(report, name)?.median_ns)?.start())
}

fn tiny_draw_ns(runs: &[Report]) -> Option<f64> {
    let pass_ns = over_runs(runs, |report| {
        report
            .passes
            .iter()
            .find(|pass| pass.name == TINY_PASS)?
            .cost
            .median_ns
    })?;
    Some(pass_ns.start() / f64::from(TINY_DRAWS))
}

fn measure(index: usize) -> Result<Measured> {
    let mut with_statistics = Vec::new();
    let mut with_timestamps = Vec::new();
    let mut passes_only = Vec::new();
    for _ in 0..ROUNDS {
        with_statistics.push(profile(index, ("TICKLINE_STATS", "1"))?);
        with_timestamps.push(profile(index, ("TICKLINE_STATS", "0"))?);
        passes_only.push(profile(index, ("TICKLINE_LEVEL", "timing"))?);
    }
    let devices = with_statistics.iter().flat_map(|report| &report.devices);
    let device = devices
        .max_by_key(|device| (device.calibration.method, device.calibration.error_ns))
        .context("the capture holds no device")?;
    let calibration = device.calibration;
    let stated_period_ns = device.device.timestamp_period_ns;

    let is_exact = |name: &str, counter: Counter, expected: u64| {
        let cost = pipeline(&with_statistics[0], name)?;
        Some(*cost.statistics.get(&counter)? == expected * cost.calls)
    };
    let kernels_are_exact = KERNELS
        .iter()
        .map(|(name, _)| is_exact(name, Counter::ComputeShaderInvocations, KERNEL_INVOCATIONS));
    let draws_are_exact = DRAWS
        .iter()
        .map(|name| is_exact(name, Counter::InputAssemblyVertices, 3));
    let statistics_are_exact = kernels_are_exact
        .chain(draws_are_exact)
        .flatten()
        .reduce(|all, one| all && one);

    let added_cost = |with: &[Report], without: &[Report]| {
        Some((tiny_draw_ns(with)? - tiny_draw_ns(without)?).max(0.0))
    };
    let ratio =
        |over: Option<f64>, under: Option<f64>| Some(over? / under.filter(|&under| under > 0.0)?);
    let [(cheapest, _), _, (costliest, _)] = KERNELS;
    let heavy_draw_share = ratio(
        median_ns(&with_statistics, DRAWS[1]),
        DRAWS
            .iter()
            .map(|name| median_ns(&with_statistics, name))
            .sum(),
    );
    let peaks = super::measure_apart("peaks", index)?;
    if let Some(Err(error)) = peaks.map(|it| KeptPeaks::keep(&device.device, it)) {
        say(&format!(
            "cannot keep the peaks of {}: {error:#}",
            device.device.name
        ));
    }
    Ok(Measured {
        calibration,
        peaks,
        stated_period_ns,
        drift_ppm: calibration
            .measured_period_ns
            .map(|measured| (stated_period_ns / measured - 1.0) * 1e6),
        kernel_ratios: KERNELS
            .iter()
            .map(|(name, _)| {
                ratio(
                    median_ns(&with_timestamps, name),
                    median_ns(&with_timestamps, cheapest),
                )
            })
            .collect(),
        timestamp_cost_ns: added_cost(&with_timestamps, &passes_only),
        statistics_are_exact,
        statistics_cost_ns: statistics_are_exact
            .and(added_cost(&with_statistics, &with_timestamps)),
        statistics_distortion: statistics_are_exact.and(ratio(
            median_ns(&with_statistics, costliest),
            median_ns(&with_timestamps, costliest),
        )),
        run_to_run_ratio: ([&with_statistics, &with_timestamps].into_iter())
            .filter_map(|runs| over_runs(runs, |report| pipeline(report, costliest)?.median_ns))
            .filter_map(|range| ratio(Some(*range.end()), Some(*range.start())))
            .reduce(f64::max),
        heavy_draw_share,
        blames_right_draw: heavy_draw_share.map(|share| share >= RIGHT_BLAME),
        tiling: device.device.tiling,
        queries: QueryFindings::measure(index)?,
        copies_results: device.device.has_workaround("copy_query_results"),
    })
}

impl Findings {
    pub fn lines(&self) -> Vec<(&str, String)> {
        let Some(found) = &self.measured else {
            return vec![("Problem", self.error.clone().unwrap_or_default())];
        };
        let refuted = if found.calibration.calibration_refuted {
            "; the driver's own calibration is wrong"
        } else {
            ""
        };
        let period = match found.calibration.measured_period_ns.zip(found.drift_ppm) {
            Some((measured, drift)) if drift.abs() > 1e4 => format!(
                "stated {:.4} ns, but measured {measured:.4} ns: the stated one is false",
                found.stated_period_ns
            ),
            Some((measured, drift)) => format!(
                "stated {:.4} ns, measured {measured:.4} ns, a drift of {drift:+.1} ppm",
                found.stated_period_ns
            ),
            None => format!(
                "stated {:.4} ns; period and drift cannot be measured without calibration",
                found.stated_period_ns
            ),
        };
        let step = (found.calibration.resolution_ns)
            .map(|ns| format!("the counter advances by {ns:.1} ns at a time"));
        let ratios = found.kernel_ratios.as_ref().map(|ratios| {
            format!(
                "kernels that cost 1 : 4 : 16 measure {}",
                Vec::from_iter(ratios.iter().map(|ratio| format!("{ratio:.1}"))).join(" : ")
            )
        });
        let statistics = match found.statistics_are_exact {
            None => "this device has none",
            Some(true) => "vertex and compute counts are exact",
            Some(false) => "WRONG: vertex or compute counts differ from the known ones",
        };
        let distortion = found.statistics_cost_ns.zip(found.statistics_distortion).map(|(cost_ns, distortion)| {
            let [change, noise] =
                [distortion, found.run_to_run_ratio.unwrap_or(1.0)].map(|ratio| 100.0 * (ratio - 1.0));
            let cost = duration(cost_ns as u64);
            format!("{cost} a draw; a long dispatch changes by {change:+.1}% (runs differ by up to {noise:.1}% anyway)")
        });
        let blame = found.heavy_draw_share.map(|share| {
            let verdict = if found.blames_right_draw == Some(true) {
                "the right draw is blamed"
            } else {
                "DO NOT TRUST them"
            };
            let tiling = if found.tiling {
                ". This is a tiling GPU, so real passes may fare worse"
            } else {
                ""
            };
            format!(
                "{verdict}: the one heavy draw of three gets {:.1}% of their time{tiling}",
                100.0 * share
            )
        });
        let peaks = found.peaks.map(|it| {
            format!(
                "{}, {} and {}; it takes {} to fill the device, and an empty dispatch takes {}",
                scaled(it.flops_per_second, "FLOP/s"),
                scaled(it.integer_ops_per_second, "") + " integer operations a second",
                scaled(it.bytes_per_second, "B/s"),
                counted(it.filling_groups, "workgroup", "workgroups"),
                duration(it.dispatch_ns as u64)
            )
        });
        let lines = [
            (
                "Calibration",
                Some(describe_calibration(&found.calibration) + refuted),
            ),
            ("Timestamp period", Some(period)),
            ("Timestamp step", step),
            ("Dispatch times", ratios),
            ("Times in a pass", blame),
            (
                "Timestamp cost",
                found
                    .timestamp_cost_ns
                    .map(|ns| format!("{} each", duration(ns as u64))),
            ),
            ("Dispatch overlap", found.queries.describe_overlap()),
            ("Statistics", Some(statistics.into())),
            ("Statistics cost", distortion),
            (
                "Reading results",
                found.queries.describe_reading(found.copies_results),
            ),
            ("Peaks", peaks),
        ];
        lines
            .into_iter()
            .map(|(subject, finding)| {
                (subject, finding.unwrap_or("cannot be measured here".into()))
            })
            .collect()
    }
}
