//! The ring: what saves it, what a saved one holds, and its limits.

use crate::rig::*;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

pub fn register(suite: &mut Suite) {
    // The old validation layer can stall for as long as this test's trigger: see `docs/numbers.md`.
    tests!(suite, &[Lavapipe26] => a_healthy_run_writes_nothing);
    tests!(suite, needs TheMachineAlone, &[Lavapipe22] =>
        each_stall_gets_a_capture_of_its_own, a_kill_leaves_the_ring_but_for_350_ms,
    );
    tests!(suite, &[Lavapipe26, Foreign32, ForeignWindows] =>
        a_request_saves_it, a_stall_saves_it, it_outlives_the_program,
    );
    tests!(suite, &[SimulatedCopying] => a_full_ring_grows_no_more);
    tests!(suite, &[Lavapipe22] =>
        sigterm_saves_it_and_ctrl_c_does_not, a_failing_exit_saves_it,
        a_death_in_the_first_frame_has_a_file, a_reused_name_gets_its_symbols_too,
        memory_is_bounded, a_full_disk_costs_one_line, toggle_starts_and_stops,
        a_range_by_time, bad_settings_are_named, the_guides_recipe_catches_a_stall,
    );
}

/// A test that waits for its program is not to look like a hang.
const PATIENT: &str = "--hang-time 10min";

fn causes(capture: &Capture) -> Vec<&str> {
    Vec::from_iter(
        capture.report["triggers"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["cause"].as_str().unwrap()),
    )
}

fn frames_of(capture: &Capture) -> Vec<u64> {
    Vec::from_iter(capture.batches.iter().map(|batch| batch.frame))
}

fn read_all(bench: &Bench) -> Vec<Capture> {
    let mut all = Vec::from_iter(
        bench
            .files(".tkl")
            .iter()
            .map(|file| Capture::read(bench, file)),
    );
    all.sort_by_key(|capture| capture.report["triggers"][0]["frame"].as_u64());
    all
}

fn each_stall_gets_a_capture_of_its_own(bench: &mut Bench) {
    let line = "tickline run -o stall.tkl --ring 1s --after 200ms --trigger 500ms -- tickline-workload stalls 5 100";
    bench.without_validation().run(line).succeeded();
    let all = read_all(bench);
    assert_eq!(all.len(), 5);
    for (capture, stalled) in all.iter().zip((100..).step_by(100)) {
        let report = &capture.assert_all_measured().report;
        let frames = frames_of(capture);
        // The ring may reach back to the stall before, which is about as long.
        let hitches = report["hitches"].as_array().unwrap().iter();
        let mut own = hitches.filter(|it| it["frame"] != stalled - 100);
        assert_eq!(
            json!([
                report["complete"],
                report["losses"],
                causes(capture),
                report["triggers"][0]["frame"],
                own.next().unwrap()["frame"]
            ]),
            json!([true, {}, ["frame"], stalled, stalled])
        );
        let first = frames[0];
        let last = frames[frames.len() - 1];
        assert!(
            first + 160 > stalled && first + 5 < stalled && last > stalled,
            "{first} to {last}"
        );
        assert_eq!(frames, Vec::from_iter(first..=last));
        for name in ["world", "kernel", "painter", "pass"] {
            assert_eq!(
                capture.named(name).len() as u64,
                last + 1 - first.max(1),
                "{name}"
            );
        }
        let text = bench
            .run(&format!("tickline report {}", capture.file))
            .stdout;
        assert!(
            text.lines().nth(2).unwrap().starts_with("* Saved at "),
            "{text}"
        );
        assert_contains(
            report["triggers"][0]["explanation"].as_str().unwrap(),
            "slept",
        );
    }
}

fn a_stall_saves_it(bench: &mut Bench) {
    let line = "tickline run -o stall.tkl --ring 30s --after 1min --trigger 8x -- tickline-workload stalls 1 40";
    bench.without_validation().run(line).succeeded();
    let capture = Capture::read(bench, "stall.tkl");
    assert!(
        capture.report["triggers"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["frame"] == 40)
    );
    assert_eq!(capture.assert_all_measured().executed().draws, 79);
}

fn the_guides_recipe_catches_a_stall(bench: &mut Bench) {
    let line = "tickline run -o stall.tkl --ring 30s --trigger 3x --budget 2% -- tickline-workload stalls 1 40";
    bench.run(line).succeeded();
    // A busy machine may add stalls of its own.
    let has_stall = |capture: &Capture| {
        let lists = ["triggers", "hitches"].map(|list| capture.report[list].as_array().unwrap());
        lists
            .iter()
            .all(|list| list.iter().any(|it| it["frame"] == 40))
    };
    assert!(read_all(bench).iter().any(has_stall));
}

fn a_request_saves_it(bench: &mut Bench) {
    let mut program = Scripted::start(
        bench,
        &format!("-o asked.tkl --ring 5min --after 0 {PATIENT}"),
    );
    program.tell("frames 5");
    assert_eq!(bench.files(".tkl"), [""; 0]);
    assert_contains(&program.ctl("save"), "asked.tkl");
    let first = Capture::read(bench, "asked.tkl");
    assert_eq!(
        json!([
            first.report["complete"],
            causes(&first),
            first.executed().draws
        ]),
        json!([true, ["request"], 5])
    );
    program.tell("frames 3").ctl("save");
    program.finish().succeeded();
    let draws = read_all(bench)
        .into_iter()
        .map(|it| it.assert_all_measured().executed().draws);
    assert_eq!(Vec::from_iter(draws), [5, 8]);
}

/// Returns the triggers and the number of draws of the file that `run` says it has saved.
#[track_caller]
fn death_of(bench: &Bench, ran: &Ran) -> Value {
    assert_eq!(
        ran.stderr.matches("because the program died").count(),
        1,
        "{}",
        ran.stderr
    );
    let all = read_all(bench);
    let capture = all.iter().find(|it| causes(it).contains(&"death")).unwrap();
    assert_eq!(capture.report["complete"], true);
    json!([causes(capture), capture.named("painter").len()])
}

/// A finished save shows that the frames have reached the ring.
fn it_outlives_the_program(bench: &mut Bench) {
    let flags = format!("-o dead.tkl --ring 5min --after 0 --max-saves 1 {PATIENT}");
    let mut program = Scripted::start(bench, &flags);
    program.tell("frames 5").ctl("save");
    for _ in 0..2 {
        bench
            .run("tickline ctl save")
            .failed_with("--max-saves 1 has been reached");
    }
    program.kill();
    let ran = program.finish();
    assert_eq!(death_of(bench, &ran), json!([["death"], 5]));
    assert_eq!(bench.files(".tkl").len(), 2);
    assert_eq!(
        ran.stderr.matches("--max-saves 1 has been reached").count(),
        1
    );
}

fn sigterm_saves_it_and_ctrl_c_does_not(bench: &mut Bench) {
    let flags = format!("--ring 5min --after 0 {PATIENT}");
    let mut program = Scripted::start(bench, &flags);
    program.tell("frames 5").signal_tool("INT");
    eventually("the program ends", || {
        (bench.run("tickline ctl status").code == Some(2)).then_some(())
    });
    assert_contains(&program.finish().stderr, "nothing was saved");
    assert_eq!(bench.files(".tkl"), [""; 0]);

    let mut program = Scripted::start(bench, &flags);
    program.tell("frames 5").ctl("save");
    program.signal_tool("TERM");
    eventually("the program ends", || {
        (bench.run("tickline ctl status").code == Some(2)).then_some(())
    });
    assert_eq!(death_of(bench, &program.finish()), json!([["death"], 5]));
}

fn a_failing_exit_saves_it(bench: &mut Bench) {
    bench.write("script.sh", "\"$@\"; exit $?");
    for wrapper in ["", "sh script.sh"] {
        let flags = format!("--ring 5min --after 0 {PATIENT}");
        let mut program = Scripted::start_behind(bench, &flags, wrapper);
        program.tell("frames 2").ctl("save");
        program.tell("frames 3").send("exit-elsewhere");
        let ran = program.finish();
        assert_eq!(
            (ran.code, death_of(bench, &ran)),
            (Some(3), json!([["death"], 5]))
        );
        bench.shell("rm *.tkl").succeeded();
    }
}

fn a_death_in_the_first_frame_has_a_file(bench: &mut Bench) {
    for program in [
        "tickline-workload scripted",
        "sh -c 'tickline-workload scripted; true'",
    ] {
        let ran = bench.shell(&format!(
            "echo abort | tickline run --ring 5min -- {program}"
        ));
        assert_eq!(death_of(bench, &ran), json!([["death"], 0]));
        bench.shell("rm *.tkl").succeeded();
    }
}

fn a_reused_name_gets_its_symbols_too(bench: &mut Bench) {
    bench.build_kernels_program();
    bench.build_shader_library(&[("blur_data", 4)]);
    let flags = format!("-o same.tkl --ring 5min --after 0 {PATIENT}");
    let line = format!("tickline run {flags} -- ./kernels array=./libshaders.so:blur_data wait");
    let mut command = bench.command(&Vec::from_iter(line.split(' ')));
    let mut tool = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(tool.stdout.take().unwrap()).lines();
    lines
        .find(|line| line.as_ref().unwrap() == "WAITING")
        .unwrap()
        .unwrap();
    for _ in 0..2 {
        bench.run("tickline ctl save").succeeded();
        eventually("the capture has its title", || {
            bench
                .run("tickline report same.tkl")
                .stdout
                .contains("blur_data")
                .then_some(())
        });
        bench.shell("rm same.tkl*").succeeded();
    }
    drop(tool.stdin.take());
    assert!(tool.wait().unwrap().success());
}

fn a_kill_leaves_the_ring_but_for_350_ms(bench: &mut Bench) {
    bench.without_validation();
    let mut moments = fastrand::Rng::with_seed(5);
    for (signal, code) in [("KILL", 137), ("KILL", 137), ("ABRT", 134)] {
        let mut program = Scripted::start(bench, "-o killed.tkl --ring 500ms");
        let pid = program.pid();
        program.send("stream");
        std::thread::sleep(Duration::from_millis(moments.u64(1500..2000)));
        bench.run(&format!("kill -{signal} {pid}")).succeeded();
        let ran = program.finish();
        let finished_ns =
            Vec::from_iter(ran.stdout.lines().map(|line| line.parse::<u64>().unwrap()));
        let due = finished_ns.partition_point(|ns| ns + 350_000_000 <= *finished_ns.last().unwrap())
            as u64;
        let capture = Capture::read(bench, "killed.tkl");
        let frames = frames_of(capture.assert_all_measured());
        assert_eq!((ran.code, causes(&capture)), (Some(code), vec!["death"]));
        assert!(
            frames[0] > 0 && frames.contains(&due),
            "{frames:?} lack {due}"
        );
        std::fs::remove_file(bench.path("killed.tkl")).unwrap();
    }
}

fn a_healthy_run_writes_nothing(bench: &mut Bench) {
    let plain = bench.run("tickline-workload paced 50 2").succeeded();
    let ran = bench
        .run("tickline run --ring 30s --trigger 10s -- tickline-workload paced 50 2")
        .succeeded();
    assert_eq!(
        (ran.checksums(), ran.validation_messages()),
        (plain.checksums(), Default::default())
    );
    assert_eq!(bench.files(""), ["home", "runtime"]);
    assert_eq!(ran.stderr.matches("nothing was saved").count(), 1);
    let without_tool =
        "tickline run -- env -u TICKLINE_RUN_PID -u TICKLINE_RUN_JOURNAL TICKLINE_RING=30s";
    let ran = bench.run(&format!("{without_tool} tickline-workload paced 5 2"));
    assert_eq!(
        ran.stderr.matches("nothing was saved").count(),
        1,
        "{}",
        ran.stderr
    );
}

fn memory_is_bounded(bench: &mut Bench) {
    bench.without_validation().without_rasteriser_threads();
    let mut program = Scripted::start(
        bench,
        &format!("-o short.tkl --ring 5min --after 0 --ring-size 200kB {PATIENT}"),
    );
    program.tell("steps 6000").ctl("save");
    program.finish().succeeded();
    let capture = Capture::read(bench, "short.tkl");
    let frames = frames_of(capture.assert_all_measured());
    assert!(frames[0] > 0 && bench.path("short.tkl").metadata().unwrap().len() <= 200_000);
    assert_eq!(frames, Vec::from_iter(frames[0]..=6000));
    assert_eq!(capture.named("step 10").len(), frames.len());
    assert_contains(&capture.warnings(), "--ring-size");
}

/// Every other submit has a label of its own, so the names must leave with the work.
fn a_full_ring_grows_no_more(bench: &mut Bench) {
    // `memory_and_objects_stay_flat` says why the threshold is fixed.
    bench
        .without_validation()
        .set("MALLOC_MMAP_THRESHOLD_", "131072");
    let line = "tickline run --ring 5min --ring-size 200kB -- tickline-workload soak 100000";
    let ran = bench.run(line).succeeded();
    let resident_kb = ran.lines_after("RESIDENT_KB").into_iter();
    let resident_kb = Vec::from_iter(resident_kb.map(|kb| kb.parse::<u64>().unwrap()));
    assert!(
        resident_kb[9] <= resident_kb[1] + 2 * 1024,
        "{resident_kb:?}"
    );
}

/// The limit on file size fails a write as a full disk does, and can be lifted from outside.
fn a_full_disk_costs_one_line(bench: &mut Bench) {
    bench.set("MESA_SHADER_CACHE_DISABLE", "true");
    let flags = format!("-o full.tkl --ring 5min --after 0 {PATIENT}");
    let mut program = Scripted::start_behind(bench, &flags, "prlimit --fsize=6000:unlimited");
    program.tell("steps 100");
    for _ in 0..2 {
        bench
            .run("tickline ctl save")
            .failed_with("cannot write in");
    }
    assert_eq!(bench.files(".tkl"), [""; 0]);
    bench
        .run(&format!(
            "prlimit --pid {} --fsize=unlimited",
            program.pid()
        ))
        .succeeded();
    program.tell("steps 10").ctl("save");
    let ran = program.finish().succeeded();
    assert_eq!(
        ran.stderr.matches("cannot write in").count(),
        1,
        "{}",
        ran.stderr
    );
    assert_eq!(Capture::read(bench, "full.tkl").executed().draws, 440);
}

fn toggle_starts_and_stops(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o toggled.tkl --wait");
    program.tell("frames 2").ctl("toggle");
    program.tell("frames 3").ctl("toggle");
    program.await_status("stopped");
    program.tell("frames 4");
    program.finish().succeeded();
    assert_eq!(Capture::read(bench, "toggled.tkl").executed().draws, 3);
}

fn a_range_by_time(bench: &mut Bench) {
    let (_, capture) = bench.profile("", "stalls 1 40");
    let hitch = &capture.report["hitches"][0];
    let seconds = hitch["since_start_ns"].as_f64().unwrap() / 1e9;
    let shifted = |by: f64| {
        let parts = hitch["time_of_day"]
            .as_str()
            .unwrap()
            .split(':')
            .map(|part| part.parse::<f64>().unwrap());
        let time = (parts.fold(0.0, |sum, part| sum * 60.0 + part) + by) % 86_400.0;
        format!(
            "{:02}:{:02}:{:06.3}",
            (time / 3600.0).floor(),
            (time / 60.0 % 60.0).floor(),
            time % 60.0
        )
    };
    let by_frame: Value = bench.json(&format!(
        "tickline report --json --frame 40 {}",
        capture.file
    ));
    for range in [
        format!("{:.3}..{:.3}", seconds + 0.1, seconds + 0.5),
        format!("{}..{}", shifted(0.1), shifted(0.5)),
    ] {
        assert_eq!(
            bench.json(&format!(
                "tickline report --json --time {range} {}",
                capture.file
            )),
            by_frame
        );
        let file = &capture.file;
        let script = format!(
            "tickline export --time {range} {file} -o time.csv; tickline export --frames 40 {file} -o frame.csv
            cmp time.csv frame.csv; rm time.csv frame.csv"
        );
        bench.shell(&script).succeeded();
    }
    bench
        .run(&format!("tickline report --time 900..901 {}", capture.file))
        .failed_with("has no frame");
}

fn bad_settings_are_named(bench: &mut Bench) {
    for (flags, cause) in [
        ("--trigger 50ms", "--ring"),
        ("--ring 5s --trigger 1x", "1x"),
        ("--keys Hyper+Q", "Hyper"),
    ] {
        let ran = bench.run(&format!(
            "tickline run {flags} -- tickline-workload resubmit"
        ));
        assert_eq!((ran.code, ran.stdout.as_str()), (Some(2), ""));
        assert_contains(&ran.stderr, cause);
    }
}
