//! Each finding, on a workload that plants it and on one that does not.

use crate::rig::*;
use serde_json::{Value, json};

pub fn register(suite: &mut Suite) {
    tests!(suite, needs TheMachineAlone, &[Lavapipe26] =>
        gpu_bound_and_nothing_else, cpu_bound_and_nothing_else, three_kinds_of_hitch,
        barriers_that_cost_only_their_timestamps,
    );
    tests!(suite, needs TheMachineAlone, &[Lavapipe22] => waiting_on_present);
}

/// Says whether more frames were long than the workload has planted, by the times of its submits
/// alone.
fn was_disturbed(capture: &Capture, planted_hitches: usize) -> bool {
    let frames = capture
        .batches
        .chunk_by(|one, next| one.frame == next.frame);
    let starts = Vec::from_iter(frames.skip(1).map(|batches| batches[0].submitted_ns));
    let mut lengths = Vec::from_iter(starts.windows(2).map(|pair| pair[1] - pair[0]));
    lengths.sort_unstable();
    lengths[lengths.len() - 1 - planted_hitches] > lengths[lengths.len() / 2] * 3 / 2
}

/// A busy machine makes real hitches, and such a run proves nothing, so it is repeated. Any other
/// run is final.
#[track_caller]
fn raises(bench: &mut Bench, workload: &str, expected: &[&str]) -> Value {
    let planted_hitches = if workload == "hitches" { 3 } else { 0 };
    let mut runs_left = 5;
    loop {
        let capture = bench.without_validation().profile("", workload).1;
        let findings = &capture.report["findings"];
        runs_left -= 1;
        if runs_left == 0 || !was_disturbed(&capture, planted_hitches) {
            let kinds = findings
                .as_array()
                .unwrap()
                .iter()
                .map(|finding| &finding["kind"]);
            assert!(
                kinds.eq(expected),
                "{workload} should raise {expected:?}, not {findings:#}"
            );
            return capture.report;
        }
    }
}

fn gpu_bound_and_nothing_else(bench: &mut Bench) {
    let report = raises(bench, "gpu_bound", &["gpu_bound"]);
    assert_contains(
        &report["findings"][0]["evidence"].to_string(),
        r#"The costliest pipeline is \"heavy\""#,
    );
    assert!(report["queues"][0]["busy_share"].as_f64().unwrap() > 0.85);
}

fn cpu_bound_and_nothing_else(bench: &mut Bench) {
    let report = raises(bench, "cpu_bound", &["cpu_bound"]);
    assert_eq!(report["phases"][0]["verdict"], "cpu_bound");
    assert_contains(
        &report["findings"][0]["evidence"].to_string(),
        "he main thread",
    );
}

/// Waking lavapipe's rasteriser threads would make the frame's one barrier costly enough for a
/// finding of its own.
fn waiting_on_present(bench: &mut Bench) {
    let _display = Display::start(bench);
    let report = raises(
        bench.without_rasteriser_threads(),
        "present_bound",
        &["present_bound"],
    );
    assert_contains(
        &report["findings"][0]["evidence"].to_string(),
        "the CPU was in vkQueuePresent (",
    );
}

fn three_kinds_of_hitch(bench: &mut Bench) {
    let report = raises(
        bench.without_rasteriser_threads(),
        "hitches",
        &["cpu_bound", "hitches"],
    );
    let hitch = |frame: u64| {
        let hitch = report["hitches"]
            .as_array()
            .unwrap()
            .iter()
            .find(|hitch| hitch["frame"] == frame);
        hitch.map(|hitch| json!([hitch["cause"], hitch["subject"]]))
    };
    // A frame ends at its submit, so the wait for its work falls into the next.
    let expected = json!([
        ["compile", "create pipelines"],
        ["pass", "lighting"],
        ["wait", "vkWaitSemaphores"]
    ]);
    assert_eq!(
        json!([6, 14, 20].map(hitch)),
        expected,
        "{:#}",
        report["hitches"]
    );
}

/// lavapipe skips a barrier that follows another, so all the time of these is that of the
/// timestamps between them.
fn barriers_that_cost_only_their_timestamps(bench: &mut Bench) {
    let (_, capture) = bench
        .without_validation()
        .without_rasteriser_threads()
        .profile("", "many_barriers");
    assert!(
        capture.report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .all(|finding| finding["kind"] != "barriers")
    );
    assert!(
        capture.report["overhead"]["share"].as_f64().unwrap() > 0.5,
        "{}",
        capture.report["overhead"]
    );
    assert_contains(
        capture.report["warnings"][0].as_str().unwrap(),
        "Use --budget 2%",
    );
}
