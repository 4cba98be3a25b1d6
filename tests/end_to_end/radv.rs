//! A real driver with no GPU: which packets the layer makes RADV emit, and that their results reach
//! the report.

use crate::rig::*;
use serde_json::{Value, json};
use tickline_capture::model::{Category, Counter};

pub fn register(suite: &mut Suite) {
    tests!(suite, RADV =>
        awkward_workloads_are_valid, only_the_queries_are_added, nothing_is_added_while_waiting,
        times_and_vertices_are_exact,
    );
    tests!(suite, needs TheMachineAlone, &[RadvVangogh] => memory_stays_flat);
    tests!(suite, &[RadvVangogh] =>
        the_benchmark_counts_packets, a_preloaded_library_keeps_its_descriptors,
    );
}

/// These submit each recording once, so the host reads all of their results. `own_queries` is
/// missing, because it waits for an occlusion query, and nothing is rasterised here.
const USED_ONCE: [&str; 8] = [
    "every_command",
    "labels",
    "threads",
    "many_draws 5000",
    "dispatches_after_multiview",
    "buffers_after_multiview",
    "wait_before_signal",
    "pipeline_libraries",
];
/// These may need the GPU to copy results, which gives zeros here.
const RESUBMITTED: [&str; 14] = [
    "resubmit",
    "secondaries",
    "nested_secondaries",
    "simultaneous_primary",
    "simultaneous_secondary",
    "multiview",
    "suspend_resume",
    "simultaneous_resume",
    "inherited_queries",
    "shader_objects",
    "vulkan_1_0",
    "read_only_chain",
    "unknown_chain",
    "device_group_submit",
];

fn awkward_workloads_are_valid(bench: &mut Bench) {
    for workload in USED_ONCE {
        assert_eq!(
            bench.assert_harmless(workload).unmeasured("untimed"),
            json!({}),
            "{workload}"
        );
    }
    for workload in RESUBMITTED {
        let untimed = bench.assert_harmless(workload).unmeasured("untimed");
        let is_excused =
            |reason: &String| reason == "unavailable" || reason.starts_with("simultaneous");
        assert!(
            untimed.as_object().unwrap().keys().all(is_excused),
            "{workload}: {untimed}"
        );
    }
    if bench.stack == RadvNavi31 {
        for workload in ["mesh_shaders", "ray_tracing", "generated_commands"] {
            assert_eq!(
                bench.assert_harmless(workload).unmeasured("untimed"),
                json!({}),
                "{workload}"
            );
        }
    }
}

/// The submissions of the last 30 frames of a load with 2,000 draws a frame and the features that
/// DXVK enables.
fn steady_submissions(bench: &mut Bench, launcher: &str, load: &str) -> Vec<Value> {
    let log = bench.path("counts.jsonl");
    let line = format!(
        "{launcher} tickline-benchmark load {load} --commands 2000 --frames 60 --seconds 0"
    );
    bench
        .without_validation()
        .set("TICKLINE_RADEON_COUNTS", &log)
        .run(&line)
        .succeeded();
    let text = std::fs::read_to_string(&log).unwrap();
    std::fs::remove_file(log).unwrap();
    let mut submissions = Vec::from_iter(
        text.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    let frames =
        Vec::from_iter((0..submissions.len()).filter(|&index| submissions[index]["draws"] == 2000));
    assert_eq!(frames.len(), 65);
    submissions.split_off(frames[35])
}

fn total(submissions: &[Value], field: &str) -> u64 {
    submissions
        .iter()
        .map(|counts| counts[field].as_u64().unwrap())
        .sum()
}

fn only_the_queries_are_added(bench: &mut Bench) {
    for (flags, floor) in [("", "statistics"), ("--no-stats", "stamps")] {
        for load in ["draws", "draws --flagless", "batches"] {
            let by_hand = steady_submissions(bench, "", &format!("{load} --floor {floor}"));
            let layered = steady_submissions(bench, &format!("tickline run {flags} --"), load);
            for field in ["drains", "invalidations", "polls", "dispatches"] {
                assert_eq!(
                    total(&layered, field),
                    total(&by_hand, field),
                    "{field} of {load} {flags}"
                );
            }
            let words = total(&layered, "words") as f64 / total(&by_hand, "words") as f64;
            assert!(
                (1.0..1.02).contains(&words),
                "{words} times the words for {load} {flags}"
            );
        }
    }
}

fn nothing_is_added_while_waiting(bench: &mut Bench) {
    for load in ["draws", "draws --flagless"] {
        assert_eq!(
            steady_submissions(bench, "tickline run --wait --", load),
            steady_submissions(bench, "", load)
        );
    }
}

fn times_and_vertices_are_exact(bench: &mut Bench) {
    let log = bench.path("times.jsonl");
    let (_, capture) = bench
        .set("TICKLINE_RADEON_TIMES", &log)
        .profile("", "varied_draws");
    let text = std::fs::read_to_string(log).unwrap();
    let truths = Vec::from_iter(
        text.lines()
            .flat_map(|line| serde_json::from_str::<Vec<u64>>(line).unwrap()),
    );
    let calibration = &capture.assert_all_measured().report["calibration"];
    assert_eq!(calibration["method"], "calibrated");

    let draws = capture.of(Category::Draw);
    let error_ns = calibration["error_ns"].as_u64().unwrap();
    for frame in draws.chunk_by(|one, next| one.batch == next.batch) {
        let vertices = frame
            .iter()
            .map(|draw| draw.statistics[&Counter::InputAssemblyVertices]);
        assert!(vertices.eq((0..frame.len() as u64).map(|draw| 3 * (1 + draw % 5))));
        // A duration may be off by the rounding of its two ends, and by the error of the measured
        // period.
        let is_true = |(draw, truth): (&&Seen, &[u64])| {
            let time = draw.interval();
            let true_ns = truth[1] - truth[0];
            time.start_ns.abs_diff(truth[0]) <= error_ns
                && time.duration_ns().abs_diff(true_ns) <= 2 + true_ns / 1000
        };
        let matches_from = |first: usize| frame.iter().zip(truths[first..].windows(2)).all(is_true);
        assert!(
            (0..truths.len() - frame.len()).any(matches_from),
            "batch {}",
            frame[0].batch
        );
    }
}

/// Mesa's shim forgets its device when anybody closes that number. Each inherited descriptor moves
/// the device's up by one, onto another of the numbers that the layer's threads use in their tables.
fn a_preloaded_library_keeps_its_descriptors(bench: &mut Bench) {
    bench.without_validation();
    let mut inherited = String::new();
    for descriptor in 3..9 {
        inherited += &format!(" {descriptor}</dev/null");
        let launcher = format!("exec tickline-workload many_draws 5000{inherited}");
        bench.write("launcher", launcher);
        let (ran, capture) = bench.profile_program("", "sh launcher");
        assert_eq!(capture.assert_all_measured().executed(), ran.executed());
    }
}

/// The second half of the run is 100,000 submits, whose results are all read on the host. With no GPU to wait for,
/// they pile up whenever the collector lacks a core.
fn memory_stays_flat(bench: &mut Bench) {
    let line = "tickline run -o soak.tkl -- tickline-benchmark load submits --commands 100 --frames 2000 --seconds 0";
    let ran = bench.without_validation().run(line).succeeded();
    let figures: Value = serde_json::from_str(ran.lines_after("FIGURES")[0]).unwrap();
    let [halfway, end]: [u64; 2] =
        serde_json::from_value(figures["resident_bytes"].clone()).unwrap();
    assert!(end <= halfway + (16 << 20), "{halfway} bytes, then {end}");
    let report = bench.json("tickline report --json soak.tkl");
    assert_eq!(
        json!([report["totals"]["dispatches"], report["untimed"]]),
        json!([figures["commands"], []])
    );
}

fn the_benchmark_counts_packets(bench: &mut Bench) {
    let table = bench
        .without_validation()
        .run("tickline-benchmark overhead packets")
        .succeeded()
        .stdout;
    assert_contains(&table, "| `--wait` | no layer | ");
    assert_eq!(
        table.matches(", 1.000 | 0 | 1 | 2 | 0 |").count(),
        2,
        "{table}"
    );
}
