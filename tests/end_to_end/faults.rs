//! A fault in the layer's own calls never reaches the program, and one in the program's reaches it
//! unchanged.

use crate::rig::*;
use serde_json::json;
use tickline_capture::model::Category;

pub fn register(suite: &mut Suite) {
    tests!(suite, BOTH_PATHS =>
        no_query_pools, query_pools_run_out, no_semaphores, the_extended_device_is_refused,
        a_failed_submit, a_lost_device, a_panic_in_the_layer, results_of_all_zeros,
    );
    tests!(suite, &[SimulatedCopying] =>
        no_readback_memory, no_command_buffers, command_buffers_run_out,
    );
    tests!(suite, &[Simulated] =>
        one_time_buffers_need_only_queries, held_resubmissions_without_readback_memory,
        resubmissions_without_command_buffers,
    );
    tests!(suite, &[Lavapipe26] => a_backlog_beyond_the_readback_budget);
}

fn no_query_pools(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "query_pools": 0 }))
        .assert_harmless("secondaries");
    capture.assert_unmeasured(
        json!({ "out_of_resources": 30 }),
        json!({ "out_of_resources": 18 }),
    );
}

fn query_pools_run_out(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "query_pools": 9 }))
        .assert_harmless("many_draws 3000");
    let timed = capture.pipeline("painter")["timed_calls"].as_u64().unwrap();
    assert!((1..3000).contains(&timed), "{timed}");
    assert_eq!(
        Vec::from_iter(capture.unmeasured("untimed").as_object().unwrap().keys()),
        ["out_of_resources"]
    );
}

fn no_readback_memory(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "largest_allocation": 1 << 20 }))
        .assert_harmless("secondaries");
    capture.assert_unmeasured(
        json!({ "no_readback_memory": 30 }),
        json!({ "no_readback_memory": 18 }),
    );
}

fn a_backlog_beyond_the_readback_budget(bench: &mut Bench) {
    let ran = bench
        .without_validation()
        .without_rasteriser_threads()
        .run("tickline run -o backlog.tkl -- tickline-workload backlog")
        .succeeded();
    let report: serde_json::Value =
        serde_json::from_str(&bench.run("tickline report --json backlog.tkl").stdout).unwrap();
    assert_eq!(
        (&report["totals"]["draws"], &report["untimed"][0]["reason"]),
        (&json!(ran.executed().draws), &json!("no_readback_memory"))
    );
    assert!(
        report["pipelines"][0]["timed_calls"].as_u64().unwrap() >= 600_000,
        "{}",
        report["pipelines"]
    );
}

fn no_command_buffers(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "transient_command_buffers": 0 }))
        .assert_harmless("secondaries");
    capture.assert_unmeasured(
        json!({ "out_of_resources": 30 }),
        json!({ "out_of_resources": 18 }),
    );
}

/// Fifty batches are recorded with queries, and then all held, so each needs its own reset.
fn command_buffers_run_out(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "transient_command_buffers": 24 }))
        .assert_harmless("wait_before_signal");
    assert!(!bench.simulation_log("refused").is_empty());
    assert_eq!(
        Vec::from_iter(capture.unmeasured("untimed").as_object().unwrap().keys()),
        ["out_of_resources"]
    );
}

fn one_time_buffers_need_only_queries(bench: &mut Bench) {
    bench.simulate(json!({ "transient_command_buffers": 0, "largest_allocation": 1 << 20 }));
    bench.assert_harmless("varied_draws").assert_all_measured();
}

/// Some executions of a recording are pending together, so their results can only be copied.
fn held_resubmissions_without_readback_memory(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "largest_allocation": 1 << 20 }))
        .assert_harmless("simultaneous_primary");
    assert_eq!(
        Vec::from_iter(capture.unmeasured("untimed").as_object().unwrap().keys()),
        ["no_readback_memory"]
    );
    assert!(
        capture.of(Category::Draw).last().unwrap().time.is_ok(),
        "the last execution is read on the host"
    );
}

/// The earlier results are given up, and the host resets the queries in place of the GPU.
fn resubmissions_without_command_buffers(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "transient_command_buffers": 0 }))
        .assert_harmless("secondaries");
    assert!(
        capture
            .unmeasured("untimed")
            .as_object()
            .unwrap()
            .keys()
            .all(|reason| reason == "out_of_resources")
    );
}

fn results_of_all_zeros(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "zero_results": true }))
        .assert_harmless("secondaries");
    capture.assert_unmeasured(json!({ "unavailable": 30 }), json!({ "unavailable": 18 }));
    assert_eq!(
        json!([
            capture.pipeline("kernel")["calls"],
            capture.pipeline("kernel")["total_ns"]
        ]),
        json!([3, null])
    );
}

fn no_semaphores(bench: &mut Bench) {
    bench
        .simulate(json!({ "semaphores": 0 }))
        .assert_harmless("simultaneous_primary")
        .assert_all_measured();
    assert_eq!(bench.simulation_log("refused"), ["semaphore"]);
}

fn the_extended_device_is_refused(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "refuses_calibration": true }))
        .assert_harmless("resubmit");
    assert_eq!(
        (
            bench.simulation_log("refused"),
            &capture.report["devices"][0]["features"]
        ),
        (vec!["device".into()], &json!([]))
    );
    capture.assert_unmeasured(json!({}), json!({ "no_statistics": 10 }));
}

fn a_failed_submit(bench: &mut Bench) {
    let (plain, profiled, capture) = bench
        .simulate(json!({ "failing_submit": 11 }))
        .compare_program("", "tickline-workload survives_errors");
    assert_eq!(
        [plain.lines_after("ERROR"), profiled.lines_after("ERROR")],
        [["10 ERROR_OUT_OF_DEVICE_MEMORY"]; 2]
    );
    assert_eq!(
        (
            profiled.checksums(),
            capture.assert_all_measured().executed()
        ),
        (plain.checksums(), profiled.executed())
    );
    assert_eq!(capture.report["losses"], json!({ "submit_failed": 1 }));
}

fn a_lost_device(bench: &mut Bench) {
    let (plain, profiled, capture) = bench
        .simulate(json!({ "device_lost_at_submit": 31 }))
        .compare_program("", "tickline-workload survives_errors 5");
    assert_eq!(
        (profiled.lines_after("ERROR"), plain.lines_after("ERROR")[0]),
        (plain.lines_after("ERROR"), "30 ERROR_DEVICE_LOST")
    );
    let kept = capture.assert_all_measured().executed().draws;
    let lost = capture.report["losses"]["device_lost"].as_u64().unwrap();
    assert!(
        kept > 0 && kept + lost == 40 && capture.report["complete"] == true,
        "{kept} and {lost}"
    );
}

/// The workload goes on resubmitting what was recorded before, so the simulated driver would see a
/// missing reset.
fn a_panic_in_the_layer(bench: &mut Bench) {
    let plain = bench.run("tickline-workload survives_errors").succeeded();
    for site in [
        "device:1",
        "record:4",
        "record:6",
        "submit:5",
        "collect:3",
        "write:1",
    ] {
        let file = format!("{}.tkl", site.replace(':', "-"));
        let ran = bench
            .probe(&format!("panic:{site}"))
            .run(&format!(
                "tickline run -o {file} -- tickline-workload survives_errors 5"
            ))
            .succeeded();
        assert_eq!(
            (
                ran.checksums(),
                ran.validation_messages(),
                ran.lines_after("ERROR")
            ),
            (plain.checksums(), plain.validation_messages(), vec![]),
            "{site}"
        );
        assert_eq!(
            ran.stderr
                .matches("profiling is off after a fault in the layer")
                .count(),
            1,
            "{site}: {}",
            ran.stderr
        );
        if site != "device:1" {
            let capture = Capture::read(bench, &file);
            assert_contains(
                &capture.warnings(),
                if site == "write:1" {
                    "incomplete"
                } else {
                    "a fault in Tickline"
                },
            );
            assert!(capture.executed().draws < 40, "{site}");
        }
    }
}
