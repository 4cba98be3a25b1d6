//! Outputs that are slow, full or missing, and programs that die.

use crate::rig::*;
use serde_json::json;
use std::time::Duration;

pub fn register(suite: &mut Suite) {
    tests!(suite, needs TheMachineAlone, &[Lavapipe22] =>
        a_kill_loses_at_most_350_ms, an_abort_keeps_what_had_finished,
    );
    tests!(suite, &[Lavapipe26] =>
        a_stalled_output_drops_and_counts, a_collector_that_falls_behind_drops_and_counts,
        the_exiting_thread_closes_the_capture_alone,
        a_collector_stuck_in_the_driver_does_not_hold_up_the_exit,
    );
    tests!(suite, &[Lavapipe22] =>
        a_full_disk, a_missing_folder, a_size_limit, one_warning_of_size,
        the_layer_overwrites_nothing, an_endless_start_up,
    );
}

const CRASH_WINDOW_NS: u64 = 350_000_000;

fn a_kill_loses_at_most_350_ms(bench: &mut Bench) {
    bench.without_validation();
    let mut moments = fastrand::Rng::with_seed(4);
    for round in 0..5 {
        let file = format!("killed{round}.tkl");
        let mut program = Scripted::start(bench, &format!("-o {file}"));
        let pid = program.pid();
        program.send("stream");
        std::thread::sleep(Duration::from_millis(moments.u64(500..900)));
        bench.run(&format!("kill -KILL {pid}")).succeeded();
        let ran = program.finish();
        let finished_ns: Vec<u64> = ran
            .stdout
            .lines()
            .map(|line| line.parse().unwrap())
            .collect();
        let due = finished_ns
            .partition_point(|ns| ns + CRASH_WINDOW_NS <= *finished_ns.last().unwrap())
            as u64;
        let capture = Capture::read(bench, &file);
        assert_eq!(
            (ran.code, &capture.assert_all_measured().report["complete"]),
            (Some(137), &json!(false))
        );
        assert!(
            due > 0 && capture.executed().draws >= due,
            "{} of {due}",
            capture.executed().draws
        );
    }
}

fn an_abort_keeps_what_had_finished(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o aborted.tkl");
    // After a pause the layer polls at its slowest.
    std::thread::sleep(Duration::from_millis(600));
    program.tell("frames 5");
    std::thread::sleep(Duration::from_nanos(CRASH_WINDOW_NS));
    program.send("abort");
    assert_eq!(
        (
            program.finish().code,
            Capture::read(bench, "aborted.tkl").executed().draws
        ),
        (Some(134), 5)
    );
}

/// The writer sleeps for an hour, so the program would not end in time if it ever waited for it.
fn a_stalled_output_drops_and_counts(bench: &mut Bench) {
    bench
        .without_validation()
        .without_rasteriser_threads()
        .probe("stall:3600000");
    assert_eq!(bench.profile("", "paced 300 2").1.report["complete"], false);

    let (ran, capture) = bench.probe("stall:1500").profile("", "paced 1000 2");
    let dropped = capture.assert_all_measured().report["losses"]["writer_queue_full"]
        .as_u64()
        .unwrap();
    assert_eq!(
        (
            capture.batches.len() as u64 + dropped,
            &capture.report["complete"]
        ),
        (1002, &json!(true)),
        "{}",
        ran.stderr
    );
    assert_contains(&capture.warnings(), "the output could not keep up");
}

/// The frames finish while the collector sleeps for the first time. It sleeps again among them, and
/// then drops the rest.
fn a_collector_that_falls_behind_drops_and_counts(bench: &mut Bench) {
    let mut program = Scripted::start(bench.probe("sleep:collect:2100"), "-o behind.tkl");
    program.tell("frames 20");
    program.finish().succeeded();
    let capture = Capture::read(bench, "behind.tkl");
    let dropped = capture.report["losses"]["collector_behind"]
        .as_u64()
        .unwrap();
    assert_eq!(
        (
            capture.batches.len() as u64 + dropped,
            &capture.report["complete"]
        ),
        (22, &json!(true))
    );
    assert_contains(&capture.warnings(), "the layer's thread could not keep up");
}

/// Stops the layer's threads for good at those sites, runs five frames, and exits.
fn exit_with_frozen_threads(bench: &mut Bench, sites: &str) -> Capture {
    bench.probe(&format!("freeze:{sites}"));
    let mut program = Scripted::start(bench, "-o frozen.tkl");
    eventually("the first frame is written", || {
        bench
            .run("tickline report --json frozen.tkl")
            .stdout
            .contains(r#""submissions": 1"#)
            .then_some(())
    });
    bench.write("freeze", "");
    // Each thread comes by its site several times a second.
    std::thread::sleep(Duration::from_millis(500));
    program.tell("frames 5").send("exit");
    program.finish().succeeded();
    Capture::read(bench, "frozen.tkl")
}

/// Windows and Wine end a process's other threads before its exit handlers run.
fn the_exiting_thread_closes_the_capture_alone(bench: &mut Bench) {
    let capture = exit_with_frozen_threads(bench, "collector_idle,writer_idle");
    let report = &capture.assert_all_measured().report;
    assert_eq!(
        json!([
            report["complete"],
            report["losses"],
            report["totals"]["draws"]
        ]),
        json!([true, {}, 5])
    );
}

/// One of those threads may have held a lock of the driver's.
fn a_collector_stuck_in_the_driver_does_not_hold_up_the_exit(bench: &mut Bench) {
    let report = exit_with_frozen_threads(bench, "driver").report;
    assert_eq!(
        json!([report["complete"], report["losses"]]),
        json!([true, { "unfinished_at_exit": 6 }])
    );
}

/// The limit on file size fails a write as a full disk does, and also raises a signal that must not
/// reach the program.
fn a_full_disk(bench: &mut Bench) {
    let plain = bench
        .set("MESA_SHADER_CACHE_DISABLE", "true")
        .run("tickline-workload paced 200 2")
        .succeeded();
    let (ran, capture) =
        bench.profile_program("", "prlimit --fsize=8000 tickline-workload paced 200 2");
    let line = format!(
        "tickline: capture stopped: cannot write {}: File too large (os error 27)",
        bench.path(&capture.file).display()
    );
    assert_eq!(
        (Vec::from_iter(ran.stderr.lines().skip(1)), ran.checksums()),
        (vec![line.as_str()], plain.checksums())
    );
    assert!(capture.report["complete"] == false && ran.validation_messages().is_empty());
}

fn a_missing_folder(bench: &mut Bench) {
    bench.run("tickline install").succeeded();
    let ran = bench
        .run("env TICKLINE=1 TICKLINE_OUTPUT=missing/out.tkl tickline-workload resubmit")
        .succeeded();
    assert_eq!(
        ran.stderr,
        format!(
            "tickline: capture stopped: cannot create {}: No such file or directory (os error 2)\n",
            bench.path("missing/out.tkl").display()
        )
    );
    assert!(ran.executed().dispatches == 10 && ran.validation_messages().is_empty());
}

fn a_size_limit(bench: &mut Bench) {
    bench.without_validation().without_rasteriser_threads();
    let (ran, capture) = bench.profile("--max-size 40kB", "paced 2000 1");
    let bytes = bench.path(&capture.file).metadata().unwrap().len();
    assert!(
        (20_000..=40_000).contains(&bytes) && ran.executed().dispatches == 4000,
        "{bytes}"
    );
    assert_eq!(
        (
            &capture.assert_all_measured().report["complete"],
            &capture.report["stop_reason"]
        ),
        (&json!(true), &json!("max_size"))
    );

    let last = capture.batches.last().unwrap().frame;
    assert_contains(
        &ran.stderr,
        &format!("has reached --max-size, with frames 0 to {last}."),
    );
    assert_contains(
        &ran.stderr,
        &format!(
            "covers {}% of the run's 2002 frames",
            100 * (last + 1) / 2002
        ),
    );
    assert_contains(
        &capture.warnings(),
        &format!("It covers frames 0 to {last}, which took"),
    );

    bench
        .run("tickline run -o limited.json --max-size 500kB -- tickline-workload paced 2000 1")
        .succeeded();
    let text = std::fs::read(bench.path("limited.json")).unwrap();
    assert!(
        (490_000..=500_000).contains(&text.len())
            && serde_json::from_slice::<serde_json::Value>(&text).unwrap()["otherData"]["complete"]
                == true
    );
}

fn one_warning_of_size(bench: &mut Bench) {
    let (ran, capture) = bench.profile("--warn-size 5KiB", "paced 200 2");
    assert_eq!(
        (
            ran.stderr
                .matches("bytes a frame, and goes on growing")
                .count(),
            capture.executed().dispatches
        ),
        (1, 400)
    );
}

fn the_layer_overwrites_nothing(bench: &mut Bench) {
    bench.run("tickline install").succeeded();
    let script = "echo PID $$; echo a > out.tkl; echo b > out-$$.tkl; TICKLINE=1 TICKLINE_OUTPUT=out.tkl exec tickline-workload resubmit";
    let pid = bench
        .run_words(&["sh", "-c", script])
        .succeeded()
        .lines_after("PID")[0]
        .to_owned();
    assert_eq!(
        bench.run(&format!("cat out.tkl out-{pid}.tkl")).stdout,
        "a\nb\n"
    );
    assert_eq!(
        Capture::read(bench, &format!("out-{pid}-2.tkl"))
            .executed()
            .dispatches,
        10
    );
}

/// No present ever comes, so all of it is frame 0.
fn an_endless_start_up(bench: &mut Bench) {
    let ran = bench
        .without_validation()
        .without_rasteriser_threads()
        .run("tickline run -o start.tkl --frame-by present -- tickline-workload soak 100000")
        .succeeded();
    let resident_kb: Vec<u64> = ran
        .lines_after("RESIDENT_KB")
        .iter()
        .map(|kb| kb.parse().unwrap())
        .collect();
    assert!(
        resident_kb[9] <= resident_kb[0] + 8 * 1024,
        "{resident_kb:?}"
    );
    assert_contains(
        &bench.run("tickline report start.tkl").stdout,
        "Frames       1,",
    );
}
