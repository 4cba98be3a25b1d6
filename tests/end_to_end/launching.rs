//! Programs that leave the process tree, bypass the loader or lose their capture, and commands
//! that are interrupted or whose output is closed.

use crate::rig::*;
use serde_json::json;
use std::process::Stdio;
use tickline_synthetic::Game;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        bench_ends_what_leaves_its_group, bench_waits_for_a_detached_program,
        a_program_that_opens_the_driver_itself, a_missing_driver_is_named, a_deleted_capture_is_named,
        a_killed_export_leaves_nothing, a_closed_output_keeps_the_status, help_has_headings,
    );
    tests!(suite, needs Namespaces, &[Lavapipe22] => a_capture_in_a_private_folder_is_named);
    tests!(suite, &[Lavapipe22, ForeignWindows] => the_output_folder_is_created);
    tests!(suite, &[ForeignWindows] => a_program_in_the_current_folder);
}

const WORKLOAD: &str = "tickline-workload resubmit";
const BENCH: &str = "tickline bench --variant a --variant b --runs 1 --json";

/// The lock is held for as long as the program lives, so a run fails if an earlier one is left.
fn bench_ends_what_leaves_its_group(bench: &mut Bench) {
    let program = "flock --nonblock lock tickline-workload paced 1000000 5";
    let script = format!(
        "if [ -n \"$DETACH\" ]; then setsid -w {program}; else timeout 600 {program}; fi; true"
    );
    bench.without_validation().write("program.sh", script);
    let comparison = bench.json("tickline bench --variant a --variant b --env b=DETACH=1 --runs 1 --json --frames 8 -- sh program.sh");
    assert_eq!(comparison["failures"], json!([]));
    bench.run("flock --nonblock lock true").succeeded();
}

/// The server that the script leaves behind is not waited for, and is ended.
fn bench_waits_for_a_detached_program(bench: &mut Bench) {
    let script = "setsid -f flock lock sleep 600; setsid -f tickline-workload paced 20 1";
    bench.without_validation().write("program.sh", script);
    assert_eq!(
        bench.json(&format!("{BENCH} -- sh program.sh"))["failures"],
        json!([])
    );
    let capture = Capture::read(
        bench,
        &format!("bench-sh/b/{}", first_capture(bench, "bench-sh/b")),
    );
    assert_eq!(
        json!([capture.report["complete"], capture.executed().dispatches]),
        json!([true, 40])
    );
    bench.run("flock --nonblock lock true").succeeded();

    bench.write(
        "crash.sh",
        "setsid -f tickline-workload scripted < commands",
    );
    bench.write("commands", "frames 3\nexit-elsewhere\n");
    assert_contains(
        &bench.run(&format!("{BENCH} -- sh crash.sh")).stderr,
        "the warm-up of a failed (exit status: 3)",
    );
}

fn first_capture(bench: &Bench, folder: &str) -> String {
    let names = bench.path(folder).read_dir().unwrap();
    let mut names = names.map(|it| it.unwrap().file_name().into_string().unwrap());
    names.find(|name| name.ends_with(".tkl")).unwrap()
}

fn a_program_that_opens_the_driver_itself(bench: &mut Bench) {
    let program = source("validation/programs/direct_driver.c");
    bench
        .without_validation()
        .run(&format!(
            "gcc -Wall -Wextra -Werror -o direct {}",
            program.display()
        ))
        .succeeded();
    let ran = bench
        .run(&format!("tickline run -- ./direct 1 {WORKLOAD}"))
        .succeeded();
    assert_contains(
        &ran.stderr,
        "nothing was captured: the program opened the driver itself",
    );
    let manifest = Lavapipe22.manifest().display().to_string();
    let comparison = bench.json(&format!("tickline bench --driver a={manifest} --driver b={manifest} --runs 1 --json -- ./direct 0 {WORKLOAD}"));
    assert_eq!(comparison["failures"], json!([]));
    assert_contains(&comparison["new"]["drivers"].to_string(), "llvmpipe");
}

fn a_missing_driver_is_named(bench: &mut Bench) {
    let ran = bench.run(&format!(
        "tickline run -- env VK_DRIVER_FILES=/no/such.json {WORKLOAD}"
    ));
    assert_contains(&ran.stderr, "vkCreateInstance failed for want of a driver");
    assert!(!ran.stderr.contains("may not use Vulkan"), "{}", ran.stderr);
}

fn a_deleted_capture_is_named(bench: &mut Bench) {
    let ran = bench.shell(&format!(
        "tickline run -o gone.tkl -- sh -c '{WORKLOAD}; rm gone.tkl'"
    ));
    let count = ran
        .stderr
        .matches("gone.tkl was written, but is not there")
        .count();
    assert_eq!(count, 1, "{}", ran.stderr);
}

fn a_capture_in_a_private_folder_is_named(bench: &mut Bench) {
    let sandbox = format!(
        "bwrap --dev-bind / / --tmpfs {}",
        bench.path("out").display()
    );
    let ran = bench.run(&format!("tickline run -o out/ -- {sandbox} {WORKLOAD}"));
    assert_contains(&ran.stderr, ".tkl was written, but is not there");
}

fn the_output_folder_is_created(bench: &mut Bench) {
    bench
        .run(&format!("tickline run -o by/flag/ -- {WORKLOAD}"))
        .succeeded();
    let mut folders = vec!["by/flag"];
    if !bench.stack.is_windows() {
        // The tool does not see this variable, so the layer has to make the folder.
        bench
            .run(&format!(
                "tickline run -- env TICKLINE_OUTPUT=by/layer/ {WORKLOAD}"
            ))
            .succeeded();
        folders.push("by/layer");
    }
    for folder in folders {
        let capture = Capture::read(bench, &format!("{folder}/{}", first_capture(bench, folder)));
        assert_eq!(capture.executed().dispatches, 10);
    }
}

fn a_program_in_the_current_folder(bench: &mut Bench) {
    let program = built("../x86_64-pc-windows-gnu/debug/tickline-workload.exe");
    std::fs::copy(program, bench.path("game.exe")).unwrap();
    for name in ["game.exe", "game"] {
        bench
            .run(&format!("tickline run -o {name}.tkl -- {name} resubmit"))
            .succeeded();
        assert_eq!(
            Capture::read(bench, &format!("{name}.tkl"))
                .executed()
                .dispatches,
            10
        );
    }
}

/// The export has made its file by the time that it opens the pipe, where it then waits.
fn a_killed_export_leaves_nothing(bench: &mut Bench) {
    bench.run("mkfifo slow.tkl").succeeded();
    let mut export = bench
        .command(&["tickline", "export", "slow.tkl", "-o", "out.csv"])
        .spawn()
        .unwrap();
    let _pipe = std::fs::File::create(bench.path("slow.tkl")).unwrap();
    export.kill().and_then(|()| export.wait()).unwrap();
    assert_eq!(bench.files(""), ["home", "runtime", "slow.tkl"]);
}

fn a_closed_output_keeps_the_status(bench: &mut Bench) {
    let game = Game {
        frames: 20,
        draws: 5,
        pipelines: 2,
        draw_lists: 1,
        seed: 1,
    };
    bench.write("game.tkl", game.capture());
    bench.set("VK_DRIVER_FILES", "/no/such.json");
    for (line, code) in [
        ("tickline report game.tkl", 0),
        ("tickline report --json game.tkl", 0),
        ("tickline doctor", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = bench.command(&Vec::from_iter(line.split(' ')));
        let ran = command
            .stdout(writer)
            .stderr(Stdio::piped())
            .output()
            .unwrap();
        assert_eq!(
            (ran.status.code(), &*String::from_utf8_lossy(&ran.stderr)),
            (Some(code), ""),
            "{line}"
        );
    }
}

fn help_has_headings(bench: &mut Bench) {
    let help = bench.run("tickline run -h").succeeded().stdout;
    let parts = [
        "Common settings:",
        "--output",
        "--budget",
        "Flight recorder:",
        "--ring <",
        "Advanced:",
        "--readback",
    ];
    let positions = parts.map(|part| help.find(part).expect(part));
    assert!(positions.is_sorted(), "{help}");
}
