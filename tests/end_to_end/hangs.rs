//! Work that comes to a standstill: on the GPU, behind a semaphore, or in the program.

use crate::rig::*;
use serde_json::{Value, json};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Simulated] =>
        a_planted_hang_is_named_exactly, a_hang_is_named_after_the_device_is_lost,
        a_long_kernel_is_no_hang, a_hang_saves_the_ring, a_lost_device_saves_the_ring,
        a_coarser_level_names_the_suspects, a_repeated_buffer_cannot_tell, a_sudden_loss_cannot_tell,
        work_behind_a_long_kernel_is_no_hang, a_binary_wait_leads_to_the_hung_queue,
    );
    tests!(suite, &[SimulatedCopying] => a_copying_driver_says_that_it_cannot_tell);
    tests!(suite, &[Simulated, Lavapipe26] => a_semaphore_that_nobody_signals);
    tests!(suite, &[Lavapipe22] => a_program_that_stops_submitting, a_pause_is_no_hang, an_idle_window_is_no_hang, only_a_forced_exit_keeps_a_silence);
}

const FOR_EVER_MS: u64 = 3_600_000;

/// The `steps` of the scripted workload have ten draws and dispatches a frame.
fn plant(bench: &mut Bench, frame: u64, step: u64, ms: u64, loses_device: bool) {
    plant_on(bench, "plain", frame, step, ms, loses_device);
}

fn plant_on(bench: &mut Bench, driver: &str, frame: u64, step: u64, ms: u64, loses_device: bool) {
    let hang =
        json!({ "command": (frame - 1) * 10 + step, "ms": ms, "loses_device": loses_device });
    bench.simulate(json!({ "driver": driver, "hang": hang }));
}

/// Waits until that file tells of a hang of that kind, and then kills the program.
fn kill_once_hung(bench: &Bench, program: Scripted<'_>, file: &str, kind: &str) -> Capture {
    eventually(kind, || {
        let report = bench.run(&format!("tickline report --json {file}")).stdout;
        (serde_json::from_str::<Value>(&report).ok()?["hangs"][0]["kind"] == kind).then_some(())
    });
    program.kill();
    program.finish();
    Capture::read(bench, file)
}

fn hang_for_ever(bench: &mut Bench, flags: &str, frame: u64, step: u64) -> Capture {
    hang_for_ever_on(bench, "plain", flags, frame, step)
}

pub fn hang_for_ever_on(
    bench: &mut Bench,
    driver: &str,
    flags: &str,
    frame: u64,
    step: u64,
) -> Capture {
    plant_on(bench, driver, frame, step, FOR_EVER_MS, false);
    let file = format!("hung-{driver}-{frame}-{step}.tkl");
    let mut program = Scripted::start(bench, &format!("-o {file} --hang-time 600ms {flags}"));
    program.send("steps 9");
    kill_once_hung(bench, program, &file, "gpu")
}

pub fn finding_text(capture: &Capture) -> String {
    let finding = &capture.report["findings"][0];
    assert_eq!(finding["kind"], "hang");
    let lines = std::iter::once(&finding["summary"]).chain(finding["evidence"].as_array().unwrap());
    Vec::from_iter(lines.map(|line| line.as_str().unwrap())).join("\n")
}

#[track_caller]
fn assert_names_step(capture: &Capture, frame: u64, step: u64) {
    // Each dispatch has a barrier after it.
    let labels = |step: u64| json!(["steps", format!("step {step}")]);
    let command = |step: u64| match step {
        1..=6 => json!([2 * step - 1, "vkCmdDispatch", "kernel", null, labels(step)]),
        _ => json!([6 + step, "vkCmdDraw", "painter", "pass", labels(step)]),
    };
    let command_before = match step - 1 {
        0 => json!([null, null, null, null, null]),
        before @ 1..=6 => json!([
            2 * before,
            "vkCmdPipelineBarrier",
            null,
            null,
            labels(before)
        ]),
        before => command(before),
    };
    let found = |it: &Value| {
        json!([
            it["position"],
            it["name"],
            it["pipeline"],
            it["pass"],
            it["labels"]
        ])
    };
    let hangs = capture.report["hangs"].as_array().unwrap();
    let hang = &hangs[0];
    assert_eq!(
        json!([
            hangs.len(),
            hang["frame"],
            hang["suspects"],
            found(&hang["last_finished"]),
            found(&hang["first_unfinished"])
        ]),
        json!([1, frame, 1, command_before, command(step)])
    );
    assert_contains(
        &finding_text(capture),
        &format!("under \"steps\" > \"step {step}\""),
    );
    assert_contains(&finding_text(capture), hang["queue"].as_str().unwrap());
}

fn a_planted_hang_is_named_exactly(bench: &mut Bench) {
    let mut random = fastrand::Rng::with_seed(17);
    // The batch's edges and the pass's edge are always among them.
    for step in [1, 7, 10, random.u64(2..=6), random.u64(8..=9)] {
        let frame = random.u64(1..=9);
        assert_names_step(&hang_for_ever(bench, "", frame, step), frame, step);
    }
}

fn a_hang_is_named_after_the_device_is_lost(bench: &mut Bench) {
    let mut random = fastrand::Rng::with_seed(18);
    for round in 0..3 {
        let frame = random.u64(1..=9);
        let step = random.u64(1..=10);
        let file = format!("lost{round}.tkl");
        plant(bench, frame, step, 2000, true);
        let mut program = Scripted::start(bench.without_validation(), &format!("-o {file}"));
        program.send("steps 9");
        assert_ne!(program.finish().code, Some(0));
        let capture = Capture::read(bench, &file);
        assert_names_step(&capture, frame, step);
        assert_contains(&finding_text(&capture), "Then the device was lost.");
    }
}

fn a_long_kernel_is_no_hang(bench: &mut Bench) {
    plant(bench, 3, 4, 2500, false);
    for flags in ["-o whole.tkl", "-o ring.tkl --ring 10s --after 0"] {
        let mut program = Scripted::start(bench, &format!("{flags} --hang-time 600ms"));
        program.tell("steps 5");
        program.finish().succeeded();
    }
    assert_eq!(bench.files(".tkl"), ["whole.tkl"]);
    let capture = Capture::read(bench, "whole.tkl");
    assert_eq!(
        json!([
            capture.assert_all_measured().report["hangs"],
            capture.executed().dispatches
        ]),
        json!([[], 30])
    );
}

fn a_hang_saves_the_ring(bench: &mut Bench) {
    let capture = hang_for_ever(bench, "--ring 10s --after 0", 4, 8);
    assert_names_step(&capture, 4, 8);
    assert_eq!(
        json!([
            capture.report["triggers"][0]["cause"],
            capture.executed().dispatches
        ]),
        json!(["hang", 18])
    );
}

fn a_lost_device_saves_the_ring(bench: &mut Bench) {
    plant(bench, 5, 2, 2000, true);
    let mut program = Scripted::start(bench.without_validation(), "-o lost.tkl --ring 10s");
    program.send("steps 9");
    assert_contains(&program.finish().stderr, "because the device was lost");
    assert_eq!(bench.files(".tkl"), ["lost.tkl"]);
    let capture = Capture::read(bench, "lost.tkl");
    assert_names_step(&capture, 5, 2);
    assert_eq!(
        json!([
            capture.report["triggers"][0]["cause"],
            capture.report["complete"]
        ]),
        json!(["device_lost", true])
    );
}

fn a_coarser_level_names_the_suspects(bench: &mut Bench) {
    let capture = hang_for_ever(bench, "--level timing", 2, 9);
    let hang = &capture.report["hangs"][0];
    let first = hang["first_unfinished"]["position"].as_u64().unwrap();
    let suspects = first..first + hang["suspects"].as_u64().unwrap();
    assert!(first > 12 && suspects.contains(&15), "{hang:#}");
}

fn a_copying_driver_says_that_it_cannot_tell(bench: &mut Bench) {
    let capture = hang_for_ever(bench, "", 2, 5);
    let hang = &capture.report["hangs"][0];
    assert_eq!(
        json!([hang["frame"], hang["last_finished"], hang["suspects"]]),
        json!([2, null, 17])
    );
    assert_contains(
        &finding_text(&capture),
        "This driver cannot tell how far the GPU got",
    );
}

fn a_repeated_buffer_cannot_tell(bench: &mut Bench) {
    plant(bench, 1, 1, FOR_EVER_MS, false);
    let mut program = Scripted::start(bench, "-o repeated.tkl --hang-time 600ms");
    program.tell("hold 3").send("release");
    let capture = kill_once_hung(bench, program, "repeated.tkl", "gpu");
    assert_contains(&finding_text(&capture), "submitted more than once");
}

fn a_sudden_loss_cannot_tell(bench: &mut Bench) {
    plant(bench, 3, 4, 0, true);
    let mut program = Scripted::start(bench.without_validation(), "-o lost.tkl");
    program.send("steps 9");
    program.finish();
    let capture = Capture::read(bench, "lost.tkl");
    assert_contains(
        &finding_text(&capture),
        "a lost device's timestamps are undefined",
    );
}

fn a_semaphore_that_nobody_signals(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o held.tkl --hang-time 600ms");
    program.tell("frames 2").tell("hold 1");
    let capture = kill_once_hung(bench, program, "held.tkl", "semaphore");
    assert_eq!(capture.report["hangs"].as_array().unwrap().len(), 1);
    assert_contains(
        &finding_text(&capture),
        "to reach 1, which stands at 0. No submitted work would signal it",
    );
}

/// The workload is reading its input.
fn a_program_that_stops_submitting(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o silent.tkl --hang-time 2s");
    program.tell("frames 30");
    let text = finding_text(&kill_once_hung(bench, program, "silent.tkl", "no_submits"));
    assert_contains(&text, "the GPU had finished all its work");
    assert_contains(&text, "ain thread");
}

fn an_idle_window_is_no_hang(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o idle.tkl --ring 1min --after 0 --hang-time 2s");
    program.tell("frames 30").send("await-input");
    eventually("the silence is saved", || bench.files(".tkl").pop());
    program.kill();
    program.finish();
    for file in bench.files(".tkl") {
        assert_eq!(Capture::read(bench, &file).report["hangs"], json!([]));
    }
}

fn a_pause_is_no_hang(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o paused.tkl --hang-time 200ms");
    program.tell("frames 5");
    eventually("the pause shows", || {
        bench
            .run("tickline report paused.tkl")
            .stdout
            .contains("A hang")
            .then_some(())
    });
    program.tell("frames 1");
    program.finish().succeeded();
    assert_eq!(
        Capture::read(bench, "paused.tkl").report["hangs"],
        json!([])
    );
}

fn only_a_forced_exit_keeps_a_silence(bench: &mut Bench) {
    for (exit, files) in [("exit", 0), ("exit-elsewhere", 1)] {
        let mut program =
            Scripted::start(bench, "-o hung.tkl --ring 1min --after 0 --hang-time 500ms");
        program.tell("frames 5");
        eventually("the ring is saved", || bench.files(".tkl").pop());
        program.send(exit);
        program.finish();
        assert_eq!(bench.files(".tkl").len(), files, "{exit}");
    }
    assert_eq!(
        Capture::read(bench, "hung.tkl").report["hangs"][0]["kind"],
        "no_submits"
    );
}

fn work_behind_a_long_kernel_is_no_hang(bench: &mut Bench) {
    bench.simulate(
        json!({ "queues": 2, "hang": { "command": 1, "ms": 3000, "loses_device": false } }),
    );
    let line = "tickline run -o ring.tkl --ring 10s --after 500ms --hang-time 600ms -- tickline-workload several_queues";
    let ran = bench.run(line).succeeded();
    assert_contains(&ran.stderr, "the first of 2 triggers");
    assert_eq!(bench.files(".tkl"), [""; 0]);
}

fn a_binary_wait_leads_to_the_hung_queue(bench: &mut Bench) {
    let hang = json!({ "command": 1, "ms": FOR_EVER_MS, "loses_device": false });
    bench.simulate(json!({ "queues": 2, "hang": hang }));
    bench.run("tickline run -o two.tkl --hang-time 600ms -- timeout -s KILL 5 tickline-workload binary_link");
    let report = Capture::read(bench, "two.tkl").report;
    let hung = &report["hangs"][0];
    let waiting = &report["hangs"][1];
    assert_eq!([&hung["kind"], &waiting["kind"]], ["gpu", "semaphore"]);
    assert_ne!(hung["queue"], waiting["queue"]);
    let text = bench.run("tickline report two.tkl").stdout;
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    assert_contains(&text, "The batch waits for binary semaphore");
    let queue = hung["queue"].as_str().unwrap();
    assert_contains(
        &text,
        &format!("An unfinished batch on {queue} would signal it."),
    );
}
