//! Devices that come and go, processes that fork and exit, and runs that go on and on.

use crate::rig::*;
use serde_json::json;

pub fn register(suite: &mut Suite) {
    tests!(suite, ANY_GPU =>
        several_devices_share_a_file, instances_come_and_go, a_forked_child_gets_its_own_file,
        vulkan_calls_from_an_exit_handler, work_from_an_exit_handler_is_captured,
    );
    tests!(suite, ANY_GPU => exit_at_any_moment);
    tests!(suite, &[ANY_GPU, &[Foreign32, ForeignArm]].concat() =>
        exit_keeps_the_last_frames, exit_with_work_that_never_finishes,
    );
    // `ExitProcess` ends the layer's threads wherever they are, and one that waits for a core often has a lock.
    tests!(suite, needs TheMachineAlone, &[ForeignWindows] =>
        exit_keeps_the_last_frames, exit_with_work_that_never_finishes, exit_process_loses_nothing_in_silence,
    );
    tests!(suite, &[SimulatedCopying] => memory_and_objects_stay_flat);
    tests!(suite, BOTH_PATHS => finished_one_time_buffers_give_their_queries_back);
}

fn several_devices_share_a_file(bench: &mut Bench) {
    let capture = bench.assert_harmless("several_devices");
    assert_eq!(
        capture.assert_all_measured().report["devices"]
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert_eq!(capture.pipeline("kernel")["calls"], 9);
}

fn instances_come_and_go(bench: &mut Bench) {
    let capture = bench.assert_harmless("instance_churn");
    assert_eq!(
        (
            capture.assert_all_measured().frames(),
            bench.files(".tkl").len()
        ),
        (36, 1)
    );
}

/// The newer validation layer hangs in a forked child by itself. So does Mesa's exit handler, once
/// its cache has written.
fn a_forked_child_gets_its_own_file(bench: &mut Bench) {
    let (ran, parent) = bench
        .without_validation()
        .set("MESA_SHADER_CACHE_DISABLE", "true")
        .profile("", "fork");
    let [_, child] = &bench.files(".tkl")[..] else {
        panic!("{:?}", bench.files(".tkl"))
    };
    for (capture, outcome) in [Capture::read(bench, child), parent]
        .iter()
        .zip(ran.outcomes())
    {
        assert_eq!(
            (
                capture.assert_all_measured().executed(),
                &capture.report["complete"]
            ),
            (outcome.executed, &json!(true))
        );
    }
}

fn exit_keeps_the_last_frames(bench: &mut Bench) {
    for workload in ["exit_without_destroy", "exit_from_thread"].repeat(3) {
        assert_eq!(
            bench.assert_harmless(workload).assert_all_measured().report["stop_reason"],
            "exit"
        );
    }
}

fn exit_with_work_that_never_finishes(bench: &mut Bench) {
    let (_, ran, capture) = bench.compare_program("", "tickline-workload exit_while_held");
    assert_eq!(
        (capture.executed(), &capture.report["complete"]),
        (ran.executed(), &json!(true))
    );
    assert_eq!(capture.report["losses"], json!({ "unfinished_at_exit": 1 }));
}

/// Without validation, whose own exit races with a thread that is still submitting.
fn exit_at_any_moment(bench: &mut Bench) {
    let mut moments = fastrand::Rng::with_seed(3);
    for _ in 0..12 {
        let (_, capture) = bench.without_validation().profile(
            "",
            &format!("exit_while_submitting {}", moments.u32(0..30_000)),
        );
        assert!(
            capture.report["complete"] == true
                && capture.assert_all_measured().executed().draws >= 1
        );
    }
}

/// The submitting thread may be ended with a lock of the layer's in its hands, or with one of Wine's, which then crashes.
fn exit_process_loses_nothing_in_silence(bench: &mut Bench) {
    bench.without_validation();
    let mut moments = fastrand::Rng::with_seed(3);
    let mut whole = 0;
    for run in 0..12 {
        let program = format!(
            "tickline-workload exit_while_submitting {}",
            moments.u32(0..30_000)
        );
        let ran = bench.run(&format!("tickline run -o {run}.tkl -- {program}"));
        let capture = Capture::read(bench, &format!("{run}.tkl"));
        let report = &capture.report;
        if ran.code == Some(0) && report["complete"] == true && capture.executed().draws >= 1 {
            capture.assert_all_measured();
            whole += 1;
        } else {
            let has_counted_loss = !report["losses"]["unfinished_at_exit"].is_null();
            assert!(
                report["complete"] == false || has_counted_loss || capture.executed().draws >= 1,
                "{report:#}"
            );
        }
    }
    assert!(whole >= 10, "{whole} of 12");
}

/// Without validation, which has torn itself down by then.
fn vulkan_calls_from_an_exit_handler(bench: &mut Bench) {
    bench
        .without_validation()
        .assert_harmless("destroy_in_exit_handler");
}

fn work_from_an_exit_handler_is_captured(bench: &mut Bench) {
    for on_another_thread in [0, 1] {
        let capture = bench
            .without_validation()
            .assert_harmless(&format!("dispatches_in_exit_handler {on_another_thread}"));
        assert_eq!(capture.assert_all_measured().executed().dispatches, 200);
    }
}

/// Memory is read at each tenth of a run, so the first run's covers 100,000 submits and the
/// second's ten times that.
fn memory_and_objects_stay_flat(bench: &mut Bench) {
    // lavapipe takes and frees an aligned megabyte every few thousand submits, which glibc's heap
    // fails to reuse once the driver's queries lie between. With a fixed threshold they are mapped
    // instead, and a leak shows all the same.
    bench
        .without_validation()
        .set("MALLOC_MMAP_THRESHOLD_", "131072");
    let peak_objects = [40_000, 400_000].map(|submits| {
        let ran = bench
            .run(&format!(
                "tickline run -o {submits}.tkl -- tickline-workload soak {submits}"
            ))
            .succeeded();
        let resident_kb: Vec<u64> = ran
            .lines_after("RESIDENT_KB")
            .iter()
            .map(|kb| kb.parse().unwrap())
            .collect();
        println!(
            "{submits} submits: {resident_kb:?} kB resident, {:?} objects at the peak",
            bench.simulation_log("peak_objects")
        );
        assert!(
            resident_kb[9] <= resident_kb[0] + 2 * 1024,
            "{resident_kb:?}"
        );
        assert_eq!(bench.simulation_log("leaked_objects"), ["0"]);
        let peak: u64 = bench.simulation_log("peak_objects")[0].parse().unwrap();
        let report: serde_json::Value = serde_json::from_str(
            &bench
                .run(&format!("tickline report --json {submits}.tkl"))
                .stdout,
        )
        .unwrap();
        assert_eq!(
            (
                &report["totals"]["dispatches"],
                &report["losses"],
                &report["untimed"]
            ),
            (&json!(submits), &json!({}), &json!([]))
        );
        peak
    });
    // How many query pools there are depends on the collector's longest pause, but not on the
    // length of the run.
    assert!(
        peak_objects[1] <= 2 * peak_objects[0] + 100,
        "{peak_objects:?}"
    );
}

/// Each of the forty needs at least four pools, so they can all be measured only if they share
/// them.
fn finished_one_time_buffers_give_their_queries_back(bench: &mut Bench) {
    bench
        .without_validation()
        .simulate(json!({ "query_pools": 100 }));
    bench
        .assert_harmless("kept_buffers 2000")
        .assert_all_measured();
}
