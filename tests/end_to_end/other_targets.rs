//! What must work on each of the other targets, and what is particular to 32 bits and to Arm.

use crate::rig::*;
use serde_json::{Value, json};
use tickline_capture::format::{RecordKind, shape, wire::Cursor};
use tickline_capture::model::{Category, Command, Op};
use tickline_capture::read::read_all;

pub fn register(suite: &mut Suite) {
    tests!(suite, FOREIGN =>
        a_kill_leaves_what_had_finished, the_size_limit_holds, each_command_reads_its_captures,
    );
    tests!(suite, &[Foreign32] =>
        a_64_bit_launcher_starts_a_32_bit_game, install_serves_both_sizes, the_tarball_has_both_layers,
    );
    tests!(suite, &[Simulated] => a_tiler_still_times_its_passes);
    tests!(suite, &[ForeignArm] => the_arm_tarball_runs);
    tests!(suite, &[ForeignTurnip] => a_tiling_driver_is_warned_of, timing_adds_nothing_inside_a_pass);
}

fn a_kill_leaves_what_had_finished(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o killed.tkl");
    program.tell("frames 5");
    eventually("the frames are written", || {
        let report = bench.run("tickline report killed.tkl").stdout;
        report.contains(" 5 draws").then_some(())
    });
    program.kill();
    assert_ne!(program.finish().code, Some(0));
    let capture = Capture::read(bench, "killed.tkl");
    assert_eq!(
        json!([
            capture.assert_all_measured().report["complete"],
            capture.executed().draws
        ]),
        json!([false, 5])
    );
}

fn the_size_limit_holds(bench: &mut Bench) {
    bench.without_validation().without_rasteriser_threads();
    let (ran, capture) = bench.profile("--max-size 17kB", "paced 2000 1");
    let bytes = bench.path(&capture.file).metadata().unwrap().len();
    assert!(
        (5_000..=17_000).contains(&bytes) && ran.executed().dispatches == 4000,
        "{bytes}"
    );
    assert_eq!(
        json!([capture.report["complete"], capture.report["stop_reason"]]),
        json!([true, "max_size"])
    );
}

/// The tool of that target and this machine's own must say the same of each other's captures.
fn each_command_reads_its_captures(bench: &mut Bench) {
    let (_, foreign) = bench.profile("", "secondaries");
    let (platform, clock) = match bench.stack {
        Foreign32 => ("linux-x86", "CLOCK_MONOTONIC"),
        ForeignArm => ("linux-aarch64", "CLOCK_MONOTONIC"),
        _ => ("windows-x86_64", "QueryPerformanceCounter"),
    };
    assert_eq!(
        json!([foreign.report["platform"], foreign.report["host_clock"]]),
        json!([platform, clock])
    );
    let mut here = Bench::new(Lavapipe22);
    let (_, own) = here.profile("", "secondaries");
    std::fs::copy(here.path(&own.file), bench.path("own.tkl")).unwrap();

    let own_tool = built("tickline").display().to_string();
    for file in [foreign.file.as_str(), "own.tkl"] {
        let [theirs, ours] = ["tickline", &own_tool].map(|tool| {
            let _ = std::fs::remove_file(bench.path("out.json"));
            bench
                .run(&format!("{tool} export {file} -o out.json"))
                .succeeded();
            let timeline: Value =
                serde_json::from_slice(&std::fs::read(bench.path("out.json")).unwrap()).unwrap();
            (
                bench.json(&format!("{tool} report --json {file}")),
                timeline,
            )
        });
        assert_eq!(theirs, ours);
    }
    let comparison = bench.json(&format!("tickline compare --json own.tkl {}", foreign.file));
    assert_eq!(titles_in(&comparison), own.titles());
}

fn a_64_bit_launcher_starts_a_32_bit_game(bench: &mut Bench) {
    let launcher = format!(
        "VK_DRIVER_FILES={} {} resubmit; tickline-workload secondaries",
        Lavapipe22.manifest().display(),
        built("tickline-workload").display()
    );
    bench
        .run_words(&[
            "tickline", "run", "-o", "both.tkl", "--", "sh", "-c", &launcher,
        ])
        .succeeded();
    let found = Vec::from_iter(bench.files(".tkl").iter().map(|file| {
        let capture = Capture::read(bench, file);
        json!([capture.report["platform"], capture.executed().dispatches])
    }));
    assert_eq!(
        found,
        [json!(["linux-x86_64", 10]), json!(["linux-x86", 3])]
    );
}

/// The variable alone enables it, and neither size says a word of the other's layer.
fn assert_both_sizes_are_served(bench: &mut Bench) {
    let wide = format!(
        "VK_DRIVER_FILES={} {}",
        Lavapipe22.manifest().display(),
        built("tickline-workload").display()
    );
    for (platform, program) in [("linux-x86", "tickline-workload"), ("linux-x86_64", &wide)] {
        let file = format!("{platform}.tkl");
        let ran = bench
            .run(&format!(
                "env TICKLINE=1 TICKLINE_OUTPUT={file} {program} resubmit"
            ))
            .succeeded();
        assert_eq!(
            ran.stderr,
            format!("tickline: writing {}\n", bench.path(&file).display())
        );
        let capture = Capture::read(bench, &file);
        assert_eq!(
            json!([
                capture.report["platform"],
                capture.assert_all_measured().executed().dispatches
            ]),
            json!([platform, 10])
        );
    }
}

fn install_serves_both_sizes(bench: &mut Bench) {
    bench.run("tickline install").succeeded();
    assert_both_sizes_are_served(bench);
    bench.run("tickline uninstall").succeeded();
    assert!(!bench.path("home/.local").exists());
}

fn unpack(bench: &Bench, platform: &str) {
    let packages = installed("../packages");
    let script = format!(
        "tar --extract --file {}/*-{platform}.tar.gz; mv tickline-* unpacked",
        packages.display()
    );
    bench.shell(&script).succeeded();
}

fn the_tarball_has_both_layers(bench: &mut Bench) {
    unpack(bench, "linux-x86_64");
    let data = bench.path("unpacked/share");
    bench.without_validation().set("XDG_DATA_DIRS", data);
    assert_both_sizes_are_served(bench);
}

fn the_arm_tarball_runs(bench: &mut Bench) {
    unpack(bench, "linux-aarch64");
    let emulator = format!(
        "qemu-aarch64 -cpu cortex-a72 -L {}",
        installed("arm64").display()
    );
    bench.script("tickline", &format!("{emulator} unpacked/bin/tickline"));
    bench
        .set("XDG_DATA_DIRS", bench.path("unpacked/share"))
        .run("env TICKLINE=1 TICKLINE_OUTPUT=arm.tkl tickline-workload resubmit")
        .succeeded();
    assert_eq!(
        Capture::read(bench, "arm.tkl")
            .assert_all_measured()
            .executed()
            .dispatches,
        10
    );
}

fn a_tiling_driver_is_warned_of(bench: &mut Bench) {
    let (ran, capture) = bench.profile("", "known_work 2");
    assert_eq!(capture.executed(), ran.executed());
    assert_contains(&capture.warnings(), "is a tiling GPU");
    assert_contains(
        &capture.warnings(),
        "waits for the GPU to go idle at each query",
    );
}

/// No shader runs on the shim, so this goes by the timestamps that the capture's shapes list.
fn stamps_inside_passes(bench: &mut Bench, flags: &str, workload: &str) -> usize {
    let (_, capture) = bench.profile(flags, workload);
    let bytes = std::fs::read(bench.path(&capture.file)).unwrap();
    let (context, _) = read_all(&bytes[..], |_, _| {}).unwrap();
    let records = capture.decoded(bench);
    let mut stamps = 0;
    let mut records = Cursor(&records);
    while !records.is_empty() {
        let kind = records.number().unwrap();
        let mut body = Cursor(records.bytes().unwrap());
        if kind != RecordKind::Shape as u64 {
            continue;
        }
        let _device = body.number();
        let ops = shape::decode(&mut body, &context.process.commands)
            .unwrap()
            .ops;
        for pass in ops.split(|op| matches!(op, Op::BeginPass { .. })).skip(1) {
            // The timestamp that ends a pass comes after the command, and is listed before its
            // edge.
            let inside = &pass[..pass.iter().position(|op| *op == Op::EndPass).unwrap() - 1];
            let is_stamp =
                |op: &&Op| matches!(op, Op::Stamp | Op::Command(Command { untimed: None, .. }));
            stamps += inside.iter().filter(is_stamp).count();
        }
    }
    stamps
}

fn timing_adds_nothing_inside_a_pass(bench: &mut Bench) {
    for workload in ["known_work 1", "labels"] {
        assert!(stamps_inside_passes(bench, "", workload) > 0);
        assert_eq!(stamps_inside_passes(bench, "--level timing", workload), 0);
    }
}

fn a_tiler_still_times_its_passes(bench: &mut Bench) {
    bench.simulate(json!({ "vendor_id": 0x5143 }));
    for workload in ["labels", "suspend_resume", "secondaries"] {
        let capture = bench.assert_harmless_with("--level timing", workload);
        assert!(
            capture
                .of(Category::Pass)
                .iter()
                .all(|pass| pass.time.is_ok())
        );
        assert!(
            capture
                .named("out of the pass")
                .iter()
                .all(|label| label.inexact)
        );
    }
}
