//! Choosing which frames to capture.

use crate::rig::*;
use serde_json::json;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::time::Duration;
use tickline_capture::model::Category;

pub fn register(suite: &mut Suite) {
    tests!(suite, LAVAPIPES =>
        any_number_of_captures,
    );
    tests!(suite, &[LAVAPIPES, FOREIGN].concat() => exactly_n_frames, a_stop_waits_for_held_frames);
    tests!(suite, &[Lavapipe22, Foreign32, ForeignWindows] => after_a_delay_for_some_seconds);
    tests!(suite, &[Lavapipe22] =>
        a_snapshot_while_capture_goes_on,
        labels_opened_before_the_start, two_processes, only_one_program, ctl_chooses_among_programs,
        function_keys, a_chosen_key_saves_the_ring, a_terminal_gets_a_status_line_and_ctrl_c,
    );
}

fn summary(capture: &Capture) -> serde_json::Value {
    let report = &capture.report;
    json!([
        report["complete"],
        report["stop_reason"],
        report["frames"]["first"],
        capture.frames(),
        capture.executed().draws
    ])
}

fn exactly_n_frames(bench: &mut Bench) {
    let (plain, profiled, capture) =
        bench.compare_program("--frames 7", "tickline-workload survives_errors");
    assert_eq!(
        (summary(capture.assert_all_measured()), profiled.checksums()),
        (json!([true, "frames", 0, 7, 6]), plain.checksums())
    );
}

fn any_number_of_captures(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o run.tkl --wait");
    assert_contains(
        &program.tell("frames 2").ctl("status"),
        "tickline-workload: waiting, 0 frames",
    );
    assert_eq!(bench.files(".tkl"), [""; 0]);
    for frames in [3, 4, 5] {
        for _ in 0..2 {
            assert_contains(&program.ctl("start"), "capturing");
        }
        program.tell(&format!("frames {frames}")).ctl("stop");
        program.await_status(&format!("stopped, {frames} frames"));
        program.ctl("stop");
        program.tell("frames 1");
    }
    let pid = program.pid();
    program.finish().succeeded();
    let files = [
        "run.tkl".into(),
        format!("run-{pid}.tkl"),
        format!("run-{pid}-2.tkl"),
    ];
    assert_eq!(bench.files(".tkl"), files);
    for (file, (first, frames)) in files.iter().zip([(3, 3), (7, 4), (12, 5)]) {
        let capture = Capture::read(bench, file);
        assert_eq!(
            summary(capture.assert_all_measured()),
            json!([true, "request", first, frames, frames])
        );
        assert!(
            capture.pipeline("painter")["calls"] == frames
                && capture.report["devices"][0]["peak_memory_bytes"][0]
                    .as_u64()
                    .unwrap()
                    > 0
        );
    }
}

fn a_stop_waits_for_held_frames(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o held.tkl");
    assert_contains(
        &program.tell("frames 2").tell("hold 3").ctl("stop"),
        "stopping, 6 frames",
    );
    program.tell("hold 2");
    assert_eq!(Capture::read(bench, "held.tkl").report["complete"], false);
    program.tell("release").await_status("stopped, 6 frames");
    assert_eq!(
        summary(Capture::read(bench, "held.tkl").assert_all_measured()),
        json!([true, "request", 0, 6, 5])
    );
    program.tell("frames 2");
    assert_eq!(program.finish().succeeded().executed().draws, 9);
}

/// The timers must also fire while the program is idle.
fn after_a_delay_for_some_seconds(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o timed.tkl --delay 2s --seconds 1.5");
    program.await_status("capturing");
    program.tell("frames 1").await_status("stopped");
    program.tell("frames 5");
    program.finish().succeeded();
    assert_eq!(
        summary(&Capture::read(bench, "timed.tkl")),
        json!([true, "seconds", 1, 1, 1])
    );
}

fn a_snapshot_while_capture_goes_on(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o long.tkl");
    for (name, frames) in [("long-snapshot.tkl", 4), ("long-snapshot-2.tkl", 8)] {
        program.tell("frames 4");
        eventually("the frames are written", || {
            (bench
                .run("tickline report long.tkl")
                .stdout
                .contains(&format!(" {frames} draws")))
            .then_some(())
        });
        assert_eq!(
            program.ctl("snapshot"),
            format!("{}\n", bench.path(name).display())
        );
        assert_eq!(
            summary(&Capture::read(bench, name)),
            json!([true, "snapshot", 0, frames + 1, frames])
        );
    }
    bench
        .run("tickline ctl snapshot -o long.tkl")
        .failed_with("already exists");
    program.tell("frames 1");
    program.finish().succeeded();
    assert_eq!(
        summary(&Capture::read(bench, "long.tkl")),
        json!([true, "device_destroyed", 0, 11, 9])
    );
}

fn labels_opened_before_the_start(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o late.tkl --wait");
    program
        .tell("open outer")
        .tell("open over")
        .tell("close")
        .tell("frames 1")
        .ctl("start");
    program.tell("frames 2").tell("close").tell("frames 1");
    program.finish().succeeded();
    let capture = Capture::read(bench, "late.tkl");
    let [label] = capture.of(Category::Label)[..] else {
        panic!("{:?}", capture.of(Category::Label))
    };
    assert_eq!((label.name.as_str(), label.inexact), ("outer", true));
    assert_eq!(
        Vec::from_iter(
            capture
                .of(Category::Draw)
                .iter()
                .map(|draw| label.encloses(draw))
        ),
        [true, true, false]
    );
}

fn two_processes(bench: &mut Bench) {
    let script = "tickline-workload no_work 1; tickline-workload resubmit; tickline-workload secondaries & echo PID $!; wait";
    let ran = bench
        .run_words(&[
            "tickline", "run", "-o", "both.tkl", "--", "sh", "-c", script,
        ])
        .succeeded();
    let files = [
        "both.tkl".into(),
        format!("both-{}.tkl", ran.lines_after("PID")[0]),
    ];
    assert_eq!(bench.files(".tkl"), files);
    assert_eq!(
        files.map(|file| Capture::read(bench, &file).executed().dispatches),
        [10, 3]
    );
}

fn only_one_program(bench: &mut Bench) {
    std::os::unix::fs::symlink(built("tickline-workload"), bench.path("game")).unwrap();
    bench
        .run_words(&[
            "tickline",
            "run",
            "-o",
            "game.tkl",
            "--only",
            "game",
            "--",
            "sh",
            "-c",
            "tickline-workload resubmit; ./game secondaries",
        ])
        .succeeded();
    assert_eq!(
        (
            bench.files(".tkl").len(),
            Capture::read(bench, "game.tkl").executed().dispatches
        ),
        (1, 3)
    );
}

fn ctl_chooses_among_programs(bench: &mut Bench) {
    let programs = [
        Scripted::start(bench, "--wait"),
        Scripted::start(bench, "--wait"),
    ];
    assert_eq!(
        bench
            .path("runtime/tickline")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );
    bench
        .run("tickline ctl start")
        .failed_with("choose one with --pid");
    programs[1].ctl(&format!("start --pid {}", programs[1].pid()));
    let status = programs[0].ctl("status");
    for (program, state) in programs.into_iter().zip(["waiting", "capturing"]) {
        assert_contains(
            &status,
            &format!("{} tickline-workload: {state}", program.pid()),
        );
        program.finish().succeeded();
    }
    assert_eq!(
        std::fs::read_dir(bench.path("runtime/tickline"))
            .unwrap()
            .count(),
        0
    );
    std::fs::set_permissions(
        bench.path("runtime/tickline"),
        std::fs::Permissions::from_mode(0o777),
    )
    .unwrap();
    assert_contains(
        &bench.profile("", "resubmit").0.stderr,
        "is not a private folder",
    );
}

fn function_keys(bench: &mut Bench) {
    let _display = Display::start(bench);
    let launch = [
        "tickline", "run", "-o", "keys.tkl", "--wait", "--", "vkcube", "--c", "100000",
    ];
    let mut tool = bench
        .without_validation()
        .command(&launch)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let status = || bench.run("tickline ctl status").stdout;
    let press = |place: &str, key: &str| {
        bench
            .run(&format!("xdotool mousemove {place} key {key}"))
            .succeeded()
    };
    eventually("vkcube starts", || {
        status().contains("waiting").then_some(())
    });
    press("1200 700", "F9");
    press("100 100", "shift+F9");
    std::thread::sleep(Duration::from_millis(300));
    assert_contains(&status(), "waiting");
    eventually("F9 starts", || {
        (press("100 100", "F9").code.is_some() && status().contains("keys.tkl")).then_some(())
    });
    press("100 100", "F10");
    eventually("F10 stops", || status().contains("stopped").then_some(()));
    let capture = Capture::read(bench, "keys.tkl");
    assert!(
        capture.report["stop_reason"] == "request" && capture.executed().draws == capture.frames()
    );
    assert!(tool.try_wait().unwrap().is_none(), "the program runs on");
    bench.run(&format!("kill {}", tool.id()));
    tool.wait().unwrap();
}

fn a_chosen_key_saves_the_ring(bench: &mut Bench) {
    let _display = Display::start(bench);
    let launch =
        "tickline run -o keys.tkl --ring 5s --after 0 --keys Ctrl+F5,Ctrl+F6 -- vkcube --c 100000";
    let mut tool = bench
        .without_validation()
        .command(&Vec::from_iter(launch.split(' ')))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let status = || bench.run("tickline ctl status").stdout;
    let press = |keys: &str| {
        bench
            .run(&format!("xdotool mousemove 100 100 key {keys}"))
            .succeeded()
    };
    eventually("vkcube starts", || status().contains("ring").then_some(()));
    for _ in 0..3 {
        press("F9 F5 ctrl+shift+F5");
        std::thread::sleep(Duration::from_millis(400));
    }
    assert_eq!(bench.files(".tkl"), [""; 0]);
    eventually("the key saves", || {
        press("ctrl+F5");
        std::thread::sleep(Duration::from_millis(400));
        bench.path("keys.tkl").exists().then_some(())
    });
    bench.run(&format!("kill {}", tool.id()));
    tool.wait().unwrap();
    assert_eq!(
        Capture::read(bench, "keys.tkl").report["triggers"][0]["cause"],
        "request"
    );
}

fn a_terminal_gets_a_status_line_and_ctrl_c(bench: &mut Bench) {
    let launch = [
        "script",
        "--quiet",
        "--return",
        "--flush",
        "--command",
        "exec tickline run -o keys.tkl -- tickline-workload paced 100000 5",
        "screen",
    ];
    let mut terminal = bench
        .command(&launch)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let lines = || {
        std::fs::read_to_string(bench.path("screen"))
            .unwrap_or_default()
            .matches(" KiB (F10 stops)\x1b[K\r")
            .count()
    };
    eventually("the status line", || (lines() >= 3).then_some(()));
    assert_contains(
        &std::fs::read_to_string(bench.path("screen")).unwrap(),
        "tickline: capturing, ",
    );
    terminal.stdin.as_ref().unwrap().write_all(b"\x03").unwrap();
    assert_eq!(terminal.wait().unwrap().code(), Some(130));
    assert!(
        Capture::read(bench, "keys.tkl")
            .assert_all_measured()
            .executed()
            .dispatches
            > 0
    );
}
