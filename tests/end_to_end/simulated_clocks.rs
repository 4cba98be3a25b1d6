//! Hardware clocks, held against the true time of each timestamp, which the simulated driver logs.

use crate::rig::*;
use serde_json::{Value, json};
use tickline_capture::model::Reason;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Simulated, ForeignWindowsSimulated] =>
        a_narrow_drifting_counter_wraps, a_false_period_is_measured, backward_jumps, no_timestamps,
    );
    tests!(suite, &[Simulated] => other_ways_to_calibrate, no_clock_samples_while_nothing_is_pending);
    // An estimate is only as good as the layer's thread is prompt.
    tests!(suite, needs TheMachineAlone, &[Simulated, ForeignWindowsSimulated] =>
        without_calibration, a_calibration_clock_seconds_away,
    );
    tests!(suite, needs TheMachineAlone, &[Simulated] =>
        a_false_period_without_calibration, jumps_without_calibration,
    );
}

/// Intel's counter, drifting, and wrapping in the middle of the run.
fn narrow(mut more: Value) -> Value {
    let clock = json!({ "valid_bits": 36, "period_ns": 52.083, "drift_ppm": 400, "wraps_after_ms": 900, "log_truth": true });
    more.as_object_mut()
        .unwrap()
        .extend(clock.as_object().unwrap().clone());
    more
}

/// Returns the capture, and the furthest that any command's start or end is from the truth.
fn worst_error_ns(bench: &mut Bench, hardware: Value) -> (Capture, u64) {
    let (_, capture) = bench.simulate(hardware).profile("", "paced 150 10");
    let truths = bench.simulation_log("truth");
    assert_eq!(truths.len(), capture.batches.len());
    let mut worst_ns = 0;
    for (batch, truth) in truths.iter().enumerate() {
        let truth: Vec<u64> = truth.split(' ').map(|ns| ns.parse().unwrap()).collect();
        let commands: Vec<_> = capture
            .spans
            .iter()
            .filter(|span| span.batch == batch && !span.category.is_scope())
            .collect();
        // Now and then pairs of timestamps around nothing come first, to measure what one costs.
        assert!([1, 3, 9].contains(&(truth.len() - commands.len())));
        let truth = &truth[truth.len() - commands.len() - 1..];
        for (time, truth) in commands
            .iter()
            .zip(truth.windows(2))
            .filter_map(|(command, truth)| Some((command.time.ok()?, truth)))
        {
            worst_ns = worst_ns
                .max(time.start_ns.abs_diff(truth[0]))
                .max(time.end_ns.abs_diff(truth[1]));
        }
    }
    let calibration = &capture.report["calibration"];
    println!("the worst error is {worst_ns} ns, with {calibration}");
    assert!(
        worst_ns <= calibration["error_ns"].as_u64().unwrap(),
        "the capture understates its error"
    );
    (capture, worst_ns)
}

#[track_caller]
fn assert_within(bench: &mut Bench, hardware: Value, method: &str, limit_ns: u64) -> Capture {
    // An estimate is only as good as the machine is prompt in waking the collector. Each try must keep within the
    // error that it states, and one within the limit.
    let tries = if method == "estimated" { 3 } else { 1 };
    let mut captures = (0..tries).map(|_| worst_error_ns(bench, hardware.clone()));
    let Some((capture, _)) = captures.find(|&(_, worst_ns)| worst_ns <= limit_ns) else {
        panic!("a span is more than {limit_ns} ns off")
    };
    assert_eq!(capture.report["calibration"]["method"], method);
    capture
}

fn a_narrow_drifting_counter_wraps(bench: &mut Bench) {
    let capture = assert_within(bench, narrow(json!({})), "calibrated", 50_000);
    let measured_ns = capture.assert_all_measured().report["calibration"]["measured_period_ns"]
        .as_f64()
        .unwrap();
    assert!(
        ((52.083 / measured_ns - 1.0) * 1e6 - 400.0).abs() < 10.0,
        "{measured_ns}"
    );
    assert!(
        !capture.warnings().contains("clock") && !capture.warnings().contains("period"),
        "{}",
        capture.warnings()
    );
}

fn other_ways_to_calibrate(bench: &mut Bench) {
    for way in [
        json!({ "calibration": "ext" }),
        json!({ "calibration": "null_khr" }),
        json!({ "host_domain": "monotonic_raw" }),
        json!({ "host_domain": "none" }),
    ] {
        assert_within(bench, narrow(way), "calibrated", 50_000).assert_all_measured();
    }
}

fn a_false_period_is_measured(bench: &mut Bench) {
    let capture = assert_within(
        bench,
        narrow(json!({ "stated_period_ns": 41.0 * 52.083 })),
        "calibrated",
        50_000,
    );
    assert_contains(
        &capture.assert_all_measured().warnings(),
        "states a timestamp period of 2135.403 ns, but it measures 52.06",
    );
}

const JUMPS: [[u32; 2]; 2] = [[700, 5000], [1300, 300]];

fn assert_only_jumps_cost_times(capture: &Capture) {
    let untimed: Vec<_> = capture
        .spans
        .iter()
        .filter_map(|span| Some((span.batch, span.time.err()?)))
        .collect();
    assert!(
        untimed
            .iter()
            .all(|&(_, reason)| reason == Reason::ClockJump)
    );
    assert!(std::collections::BTreeSet::from_iter(untimed).len() <= JUMPS.len());
    assert_contains(&capture.warnings(), "jumped (2 times in all)");
}

fn backward_jumps(bench: &mut Bench) {
    assert_only_jumps_cost_times(&assert_within(
        bench,
        narrow(json!({ "jumps_ms": JUMPS })),
        "calibrated",
        50_000,
    ));
}

fn jumps_without_calibration(bench: &mut Bench) {
    assert_only_jumps_cost_times(&assert_within(
        bench,
        narrow(json!({ "jumps_ms": JUMPS, "calibration": "none" })),
        "estimated",
        1_000_000,
    ));
}

fn without_calibration(bench: &mut Bench) {
    for more in [
        json!({ "calibration": "none" }),
        json!({ "calibration": "none", "queues": 2 }),
    ] {
        assert_contains(
            &assert_within(bench, narrow(more), "estimated", 1_000_000)
                .assert_all_measured()
                .warnings(),
            "no calibrated timestamps",
        );
    }
}

fn a_calibration_clock_seconds_away(bench: &mut Bench) {
    for offset_ms in [12_000, -12_000] {
        let capture = assert_within(
            bench,
            narrow(json!({ "calibration_offset_ms": offset_ms })),
            "estimated",
            1_000_000,
        );
        assert_contains(
            &capture.assert_all_measured().warnings(),
            "impossible times",
        );
    }
}

fn a_false_period_without_calibration(bench: &mut Bench) {
    let hardware = narrow(json!({ "stated_period_ns": 41.0 * 52.083, "calibration": "none" }));
    assert_contains(
        &assert_within(bench, hardware, "estimated", 1_000_000).warnings(),
        "states a timestamp period",
    );
}

fn no_timestamps(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "valid_bits": 0 }))
        .assert_harmless("secondaries");
    capture.assert_unmeasured(
        json!({ "no_timestamps": 30 }),
        json!({ "no_timestamps": 18 }),
    );
    assert_eq!(
        capture.report["calibration"],
        json!({ "method": "none", "error_ns": null, "measured_period_ns": null,
            "resolution_ns": null, "jumps": 0, "calibration_refuted": false })
    );
    assert_eq!(
        (
            &capture.pipeline("kernel")["calls"],
            &capture.pipeline("kernel")["total_ns"]
        ),
        (&json!(3), &Value::Null)
    );
    assert_eq!(
        capture.named("three subpasses")[0].detail["subpasses"],
        3,
        "the structure is still there"
    );
}

/// Each sample wakes a sleeping GPU.
fn no_clock_samples_while_nothing_is_pending(bench: &mut Bench) {
    let bench = &*bench.simulate(json!({ "log_truth": true }));
    let samples_after_a_pause = || {
        std::thread::sleep(std::time::Duration::from_millis(400));
        bench.simulation_log("sample").len()
    };
    let mut program = Scripted::start(bench, "-o idle.tkl --wait");
    program.tell("frames 3");
    assert_eq!(samples_after_a_pause(), 0);
    program.ctl("start");
    program.tell("frames 3");
    let settled = eventually("the samples end", || {
        let before = samples_after_a_pause();
        let after = samples_after_a_pause();
        (before == after).then_some(after)
    });
    assert!(settled > 0);
    program.finish().succeeded();
    assert_eq!(
        Capture::read(bench, "idle.tkl")
            .assert_all_measured()
            .report["calibration"]["method"],
        "calibrated"
    );
}
