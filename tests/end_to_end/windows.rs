//! What is particular to Windows: the tool and the layer built for it, under Wine.

use crate::rig::*;
use serde_json::json;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[ForeignWindows] =>
        install_uses_the_registry, the_unpacked_zip_runs, paths_in_any_script, function_keys,
        ctrl_c_closes_the_capture, a_launchers_game_is_followed, bench_ends_a_whole_tree,
        threads_are_timed_and_stacks_refused, elevation_is_named_as_the_cause, the_doctor_finds_all_well,
        the_desktop_is_not_followed,
    );
    tests!(suite, needs TheMachineAlone, &[ForeignWindows] => the_driver_is_not_called_once_libraries_are_detached, no_line_of_the_journal_overwrites_another);
}

/// Returns the manifests that the loader's keys under that root name.
fn registered(bench: &Bench, root: &str) -> Vec<String> {
    let listing = bench
        .run(&format!(
            r"wine reg query {root}\SOFTWARE\Khronos\Vulkan /s"
        ))
        .stdout;
    let lines = listing
        .lines()
        .filter(|line| line.contains("VkLayer_tickline"));
    Vec::from_iter(
        lines.map(|line| Vec::from_iter(line.split_whitespace().rev().take(2)).join(" ")),
    )
}

/// Wine's programs are elevated, so the loader reads only the machine's keys.
fn install_uses_the_registry(bench: &mut Bench) {
    for (flag, root) in [("", "HKCU"), ("--machine", "HKLM")] {
        for _ in 0..2 {
            bench.run(&format!("tickline install {flag}")).succeeded();
        }
        assert_eq!(registered(bench, root), ["0x0 REG_DWORD"; 2]);
        let ran =
            bench.run("env TICKLINE=1 TICKLINE_OUTPUT=installed.tkl tickline-workload resubmit");
        let removal = bench.run(&format!("tickline uninstall {flag}")).succeeded();
        ran.succeeded();
        assert_contains(&removal.stdout, "Removed the layer");
        assert_eq!(registered(bench, root), [""; 0]);
    }
    assert_eq!(
        Capture::read(bench, "installed.tkl")
            .assert_all_measured()
            .executed()
            .dispatches,
        10
    );
}

/// The workload calls `ExitProcess` with a live device. Wine's trace has each call to its driver, and
/// each library that is detached, whose last argument is 1 at an exit.
fn the_driver_is_not_called_once_libraries_are_detached(bench: &mut Bench) {
    bench.run("tickline install --machine").succeeded();
    let variables = "WINEDEBUG=-all,+module,+vulkan TICKLINE=1 TICKLINE_OUTPUT=exit.tkl";
    let ran = bench.run(&format!(
        "env {variables} tickline-workload exit_without_destroy"
    ));
    bench.run("tickline uninstall --machine").succeeded();
    let ran = ran.succeeded();
    let is_detach = |line: &&str| line.contains("PROCESS_DETACH") && line.ends_with("1) - CALL");
    let lines = Vec::from_iter(ran.stderr.lines());
    let (before, after) = lines.split_at(lines.iter().position(is_detach).unwrap());
    let is_call = |line: &&&str| line.contains(":vulkan:") && line.contains("_vk");
    assert!(before.iter().any(|line| is_call(&line)));
    assert_eq!(after.iter().find(is_call), None);
    let capture = Capture::read(bench, "exit.tkl");
    assert_eq!(capture.assert_all_measured().executed(), ran.executed());
}

fn the_unpacked_zip_runs(bench: &mut Bench) {
    let packages = installed("../packages");
    bench
        .shell(&format!(
            "unzip -q {}/*-windows-x86_64.zip; mv tickline-* 'my tools'",
            packages.display()
        ))
        .succeeded();
    bench.script("tickline", "wine 'my tools/tickline.exe'");
    assert_eq!(
        bench
            .assert_harmless("resubmit")
            .assert_all_measured()
            .executed()
            .dispatches,
        10
    );
}

fn paths_in_any_script(bench: &mut Bench) {
    let script = "mkdir 'мои игры 遊戲'; cd 'мои игры 遊戲'
        tickline run -o 'ход 一 ✓.tkl' -- tickline-workload resubmit
        tickline export 'ход 一 ✓.tkl' -o 'ход 二.json'; test -s 'ход 二.json'
        tickline report 'ход 一 ✓.tkl'";
    let ran = bench.shell(script).succeeded();
    assert_contains(&ran.stdout, "10 dispatches");
    assert_contains(&ran.stderr, r"мои игры 遊戲\ход 一 ✓.tkl");
}

fn function_keys(bench: &mut Bench) {
    let mut program = Scripted::start_program(
        bench,
        "-o keys.tkl --wait",
        "tickline-workload scripted_with_window",
    );
    let press_until = |program: &Scripted<'_>, key: &str, state: &str| {
        eventually(state, || {
            bench
                .run(&format!("xdotool mousemove 100 100 key {key}"))
                .succeeded();
            program.ctl("status").contains(state).then_some(())
        })
    };
    press_until(&program, "F9", "capturing");
    press_until(program.tell("frames 3"), "F10", "stopped");
    program.tell("frames 2");
    program.finish().succeeded();
    let capture = Capture::read(bench, "keys.tkl");
    assert_eq!(
        json!([capture.report["stop_reason"], capture.executed().draws]),
        json!(["request", 3])
    );
}

fn ctrl_c_closes_the_capture(bench: &mut Bench) {
    let line = "tickline run -o keys.tkl -- tickline-workload ctrl_c";
    let ran = bench.run_words(&["script", "--quiet", "--return", "--command", line, "screen"]);
    // Wine gives such an end the status 0, so this goes by the outcome that was never printed.
    assert_eq!(ran.lines_after("OUTCOME"), [""; 0]);
    let capture = Capture::read(bench, "keys.tkl");
    let unfinished = capture.report["losses"]["unfinished_at_exit"]
        .as_u64()
        .unwrap_or(0);
    assert_eq!(
        json!([
            capture.report["complete"],
            capture.batches.len() as u64 + unfinished
        ]),
        json!([true, 6])
    );
}

fn a_launchers_game_is_followed(bench: &mut Bench) {
    let ran = bench
        .run("tickline run -o game.tkl -- tickline-workload launcher paced 100 10")
        .succeeded();
    assert_contains(&ran.stderr, "left tickline-workload.exe");
    eventually("the game ends", || {
        let report = bench.run("tickline report --json game.tkl").stdout;
        report.contains(r#""complete": true"#).then_some(())
    });
    assert_eq!(Capture::read(bench, "game.tkl").executed().dispatches, 200);
}

/// Wine starts its desktop from the first process that needs one, which puts it in the launch's job.
fn the_desktop_is_not_followed(bench: &mut Bench) {
    bench.run("wine taskkill /f /im explorer.exe");
    let ran = bench
        .run("tickline run -- tickline-workload no_work")
        .succeeded();
    assert!(!ran.stderr.contains("explorer.exe"), "{}", ran.stderr);
    // The brackets keep the search from finding itself.
    let follower = bench.run_words(&["pgrep", "--full", "[t]ickline.exe follow"]);
    assert_eq!(follower.code, Some(1));
}

fn bench_ends_a_whole_tree(bench: &mut Bench) {
    let line = "tickline bench --variant a --variant b --runs 1 --time-limit 3s -- tickline-workload launcher paced 100000 10";
    let ran = bench.without_validation().set("WAIT", "1").run(line);
    assert_contains(&ran.stderr, "time limit");
    // The brackets keep the search from finding itself.
    assert_eq!(
        bench
            .run_words(&["pgrep", "--full", "[p]aced 100000 10"])
            .code,
        Some(1)
    );
}

fn threads_are_timed_and_stacks_refused(bench: &mut Bench) {
    // The system counts in ticks of 10 ms or more, so the run has to be long.
    let (_, capture) = bench.without_validation().profile("", "paced 600 5");
    let threads = capture.report["threads"].as_array().unwrap();
    let main = threads.iter().find(|it| it["is_main"] == true).unwrap();
    // It sleeps through most of each frame.
    let running_ns = main["states_ns"]["running"].as_u64().unwrap_or(0);
    assert!(
        2 * running_ns < main["watched_ns"].as_u64().unwrap(),
        "{main}"
    );
    assert!(
        threads
            .iter()
            .any(|it| it["states_ns"]["running"].as_u64() > Some(0)),
        "{threads:?}"
    );
    bench
        .run("tickline run --stacks -- tickline-workload resubmit")
        .failed_with("--stacks is not available on Windows");
}

/// Wine's own loader takes no layer, as a stock one takes none from an elevated program's
/// variables.
fn elevation_is_named_as_the_cause(bench: &mut Bench) {
    bench.set("WINEDLLOVERRIDES", "vulkan-1=b");
    assert_contains(
        &bench
            .run("tickline run -- tickline-workload resubmit")
            .stderr,
        "this terminal is elevated",
    );
    let doctor = bench.run("tickline doctor");
    assert_contains(
        &(doctor.stdout + &doctor.stderr),
        "this terminal is elevated",
    );
}

fn the_doctor_finds_all_well(bench: &mut Bench) {
    let ran = bench.without_validation().run("tickline doctor");
    assert_contains(&ran.succeeded().stdout, "llvmpipe");
}

/// A lost line had the tool say that there was no capture.
fn no_line_of_the_journal_overwrites_another(bench: &mut Bench) {
    bench
        .run("tickline-workload crowded_journal 10000")
        .succeeded();
    let journal = std::fs::read_to_string(bench.path("journal")).unwrap();
    assert_eq!(journal.lines().count(), 3 * 10_000);
}
