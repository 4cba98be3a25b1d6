//! Queues, features and extensions that the software drivers lack or cannot do without.

use crate::rig::*;
use serde_json::json;
use tickline_capture::model::Category;
use tickline_capture::model::Counter::ComputeShaderInvocations;

pub fn register(suite: &mut Suite) {
    tests!(suite, BOTH_PATHS =>
        several_queues, a_batch_of_semaphores_alone, a_recording_moves_between_queues,
        a_recording_moves_before_its_results_are_copied, several_queues_without_timelines,
        other_queue_families, transfer_queues_without_host_reset, missing_features, protected_work,
        the_profiling_lock, per_tile_execution, a_device_group, frame_marks, a_tiling_gpu,
        an_extension_from_the_future, a_driver_newer_than_the_loader,
    );
}

fn brackets(capture: &Capture) -> Vec<u32> {
    let timed = capture
        .named("Command buffers")
        .into_iter()
        .filter(|span| span.interval().duration_ns() > 0);
    let mut queues: Vec<_> = timed
        .map(|span| capture.batches[span.batch].queue)
        .collect();
    queues.sort_unstable();
    queues
}

fn several_queues(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "queues": 2 }))
        .assert_harmless("several_queues");
    capture.assert_unmeasured(
        json!({ "simultaneous_on_several_queues": 4 }),
        json!({ "simultaneous_on_several_queues": 2 }),
    );
    assert_eq!(brackets(&capture), [0, 1]);
    let of_call = |call| {
        capture
            .batches
            .iter()
            .position(|batch| batch.call == call)
            .unwrap()
    };
    let waiter = of_call(2);
    let signaller = of_call(3);
    let time = |batch| {
        capture
            .spans
            .iter()
            .find(|span| span.batch == batch)
            .unwrap()
            .interval()
    };
    assert!(time(signaller).end_ns <= time(waiter).start_ns);
    assert_eq!(
        (
            capture.batches[waiter].waits.len(),
            &capture.batches[waiter].waits
        ),
        (1, &capture.batches[signaller].signals)
    );
}

fn a_batch_of_semaphores_alone(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "queues": 2 }))
        .assert_harmless("bare_link");
    let link = capture
        .batches
        .iter()
        .find(|batch| batch.queue == 1)
        .unwrap();
    assert_eq!((link.signals[0].value, capture.frames()), (Some(5), 3));
    assert!(
        capture
            .batches
            .iter()
            .any(|batch| batch.queue == 0 && batch.waits == link.signals)
    );
    bench
        .run(&format!("tickline export {} -o link.json", capture.file))
        .succeeded();
    assert_contains(
        &std::fs::read_to_string(bench.path("link.json")).unwrap(),
        r#""signals":[{"semaphore":1,"value":5}]"#,
    );
}

fn assert_each_hop_has_its_own_results(capture: &Capture) {
    let mut dispatches = capture.assert_all_measured().of(Category::Dispatch);
    dispatches.sort_by_key(|span| capture.batches[span.batch].call);
    let seen = dispatches.iter().map(|span| {
        (
            capture.batches[span.batch].queue,
            span.statistics[&ComputeShaderInvocations] / 64,
        )
    });
    assert_eq!(
        Vec::from_iter(seen),
        [(0, 1), (1, 2), (0, 3), (1, 4), (0, 5), (1, 6)]
    );
}

fn a_recording_moves_between_queues(bench: &mut Bench) {
    assert_each_hop_has_its_own_results(
        &bench
            .simulate(json!({ "queues": 2 }))
            .assert_harmless("queue_hopping"),
    );
}

fn a_recording_moves_before_its_results_are_copied(bench: &mut Bench) {
    bench
        .without_validation()
        .simulate(json!({ "queues": 2, "copy_delay_ms": 40 }));
    assert_each_hop_has_its_own_results(&bench.assert_harmless("queue_hopping 1"));
}

fn several_queues_without_timelines(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "queues": 2, "lacks": ["timelines"] }))
        .assert_harmless("queue_hopping");
    capture.assert_unmeasured(
        json!({ "reusable_without_timelines": 18 }),
        json!({ "reusable_without_timelines": 6 }),
    );
    assert_eq!(brackets(&capture), [0, 0, 0, 1, 1, 1]);
}

fn other_queue_families(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "more_families": ["compute", "transfer", "video", "sparse"] }))
        .assert_harmless("other_families");
    capture.assert_unmeasured(json!({ "transfer_or_video_queue": 8 }), json!({}));
    assert_eq!(
        (
            brackets(&capture),
            capture.counters("kernel", ComputeShaderInvocations)
        ),
        (vec![2, 2, 3, 3], vec![Some(64); 2])
    );
    let kinds = capture.report["devices"][0]["queues"]
        .as_array()
        .unwrap()
        .iter()
        .map(|queue| queue["kind"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(kinds),
        ["graphics", "compute", "transfer", "video", "other"]
    );
}

fn transfer_queues_without_host_reset(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "more_families": ["transfer"], "lacks": ["host_query_reset"] }))
        .assert_harmless("other_families");
    assert_eq!(
        brackets(capture.assert_unmeasured(json!({ "unsupported_queue": 4 }), json!({}))),
        [0; 0]
    );
}

fn missing_features(bench: &mut Bench) {
    bench.simulate(
        json!({ "lacks": ["synchronization2", "timelines", "statistics", "host_query_reset"] }),
    );
    for (workload, uncounted) in [
        ("simultaneous_primary", 9),
        ("secondaries", 18),
        ("threads", 2000),
    ] {
        let capture = bench.assert_harmless(workload);
        assert_eq!(
            capture
                .assert_unmeasured(json!({}), json!({ "no_statistics": uncounted }))
                .report["devices"][0]["features"],
            json!(["calibrated_timestamps"])
        );
    }
}

fn protected_work(bench: &mut Bench) {
    bench
        .assert_harmless("protected")
        .assert_unmeasured(json!({ "protected": 1 }), json!({}));
    bench
        .assert_harmless("protected 1")
        .assert_unmeasured(json!({ "protected": 2 }), json!({}));
}

fn the_profiling_lock(bench: &mut Bench) {
    bench
        .without_validation()
        .assert_harmless("profiling_lock")
        .assert_unmeasured(
            json!({ "profiling_lock": 2 }),
            json!({ "profiling_lock": 1 }),
        );
}

fn per_tile_execution(bench: &mut Bench) {
    let capture = bench.without_validation().assert_harmless("per_tile");
    assert!(
        capture
            .assert_unmeasured(json!({ "per_tile": 2 }), json!({ "per_tile": 2 }))
            .named("tiles")[0]
            .interval()
            .duration_ns()
            > 0
    );
}

fn a_device_group(bench: &mut Bench) {
    bench
        .without_validation()
        .assert_harmless("device_group")
        .assert_unmeasured(json!({ "device_group": 6 }), json!({}));
}

fn frame_marks(bench: &mut Bench) {
    let capture = bench.assert_harmless("frame_marks");
    assert_eq!(
        Vec::from_iter(capture.batches.iter().map(|batch| batch.frame)),
        [0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4]
    );
    assert_eq!(
        (capture.frames(), &capture.report["frames"]["ended_by"]),
        (5, &json!(["mark"]))
    );
    assert_eq!(
        bench
            .assert_harmless_with("--frame-by present", "frame_marks")
            .frames(),
        1
    );
    assert_eq!(
        bench
            .assert_harmless_with("--frame-by submit", "frame_marks")
            .frames(),
        14
    );
}

fn a_tiling_gpu(bench: &mut Bench) {
    assert_contains(
        &bench
            .simulate(json!({ "vendor_id": 0x13b5 }))
            .assert_harmless("secondaries")
            .warnings(),
        "is a tiling GPU",
    );
}

fn an_extension_from_the_future(bench: &mut Bench) {
    assert_contains(
        &bench.assert_harmless("future_extension").warnings(),
        "newer than this Tickline (VK_SIM_from_the_future)",
    );
}

/// With no layer below, every look-up reaches the old loader, which has never heard of KHR
/// calibration.
fn a_driver_newer_than_the_loader(bench: &mut Bench) {
    let capture = bench
        .without_validation()
        .unset("LD_LIBRARY_PATH")
        .assert_harmless("vulkan_1_0");
    assert_eq!(
        capture.assert_all_measured().report["calibration"]["method"],
        "calibrated"
    );
}
