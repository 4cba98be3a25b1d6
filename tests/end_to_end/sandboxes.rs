//! Steering programs that are in sandboxes, suspended, or left behind by their launchers.

use crate::rig::*;
use std::process::Stdio;

pub fn register(suite: &mut Suite) {
    tests!(suite, needs Namespaces, &[Lavapipe22] =>
        a_hidden_runtime_folder, two_sandboxes_with_one_inner_id,
        function_keys_reach_into_a_container,
    );
    tests!(suite, &[Lavapipe22] =>
        a_suspended_program_still_counts, a_launcher_returns_and_its_game_is_followed,
    );
}

const SANDBOX: &str = "bwrap --dev-bind / / --unshare-pid --proc /proc --die-with-parent";

fn capture_three_frames(bench: &Bench, program: &mut Scripted<'_>, choice: &str, file: &str) {
    assert_contains(&program.ctl(&format!("start {choice}")), "capturing");
    program.tell("frames 3").ctl(&format!("stop {choice}"));
    program.await_status("stopped, 3 frames");
    assert_eq!(Capture::read(bench, file).executed().draws, 3);
}

fn a_hidden_runtime_folder(bench: &mut Bench) {
    let runtime = bench.path("runtime").display().to_string();
    let ways = [
        format!("--tmpfs {runtime}"),
        format!("--tmpfs {runtime} --remount-ro {runtime}"),
        format!("--tmpfs {runtime} --unsetenv XDG_RUNTIME_DIR --unshare-net"),
        format!("--setenv XDG_RUNTIME_DIR {}", bench.path("home").display()),
    ];
    for (index, way) in ways.iter().enumerate() {
        let file = format!("{index}.tkl");
        let mut program = Scripted::start_behind(
            bench,
            &format!("--wait -o {file}"),
            &format!("{SANDBOX} {way}"),
        );
        capture_three_frames(bench, &mut program, "", &file);
        program.finish().succeeded();
    }
}

fn two_sandboxes_with_one_inner_id(bench: &mut Bench) {
    let [mut first, mut second] = ["first.tkl", "second.tkl"]
        .map(|file| Scripted::start_behind(bench, &format!("--wait -o {file}"), SANDBOX));
    bench
        .run("tickline ctl start")
        .failed_with("choose one with --pid");
    let by_run = format!("--pid {}", second.tool_pid());
    capture_three_frames(bench, &mut second, &by_run, "second.tkl");

    let status = first.ctl("status");
    let waiting = status
        .lines()
        .find(|line| line.contains("waiting"))
        .unwrap();
    let pid = waiting.split(' ').next().unwrap();
    assert_eq!(
        std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap(),
        "tickline-worklo\n"
    );
    second.finish().succeeded();
    capture_three_frames(bench, &mut first, &format!("--pid {pid}"), "first.tkl");
    first.finish().succeeded();
}

/// Presses F9 and F10 in a window at the top left, and returns the capture that this makes.
pub fn capture_by_keys(bench: &Bench) -> Capture {
    let status = || bench.run("tickline ctl status").stdout;
    let press = |key: &str| {
        bench
            .run(&format!("xdotool mousemove 120 120 key {key}"))
            .succeeded()
    };
    eventually("the program starts", || {
        status().contains("waiting").then_some(())
    });
    eventually("F9 starts", || {
        press("F9");
        status().contains(".tkl").then_some(())
    });
    press("F10");
    let stopped = eventually("F10 stops", || {
        Some(status()).filter(|status| status.contains("stopped"))
    });
    let capture = Capture::read(bench, stopped.trim().rsplit(", ").next().unwrap());
    assert!(capture.report["stop_reason"] == "request" && capture.executed().draws > 0);
    capture
}

fn function_keys_reach_into_a_container(bench: &mut Bench) {
    let _display = Display::start(bench);
    let line = format!(
        "tickline run --wait -- {SANDBOX} --tmpfs {} vkcube --c 100000",
        bench.path("runtime").display()
    );
    let mut tool = bench
        .without_validation()
        .command(&Vec::from_iter(line.split(' ')))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    capture_by_keys(bench);
    bench.run(&format!("kill {}", tool.id()));
    tool.wait().unwrap();
}

fn a_suspended_program_still_counts(bench: &mut Bench) {
    let [suspended, running] = [Scripted::start(bench, ""), Scripted::start(bench, "")];
    let pid = suspended.pid();
    bench.run(&format!("kill -STOP {pid}")).succeeded();
    bench
        .run("tickline ctl stop")
        .failed_with("choose one with --pid");
    bench
        .run(&format!("tickline ctl stop --pid {pid}"))
        .failed_with("may be suspended");
    let status = running.ctl("status");
    assert_contains(&status, &format!("{pid} does not answer"));
    assert_contains(
        &status,
        &format!("{} tickline-workload: capturing", running.pid()),
    );
    bench.run(&format!("kill -CONT {pid}")).succeeded();
    assert_contains(
        &suspended.ctl(&format!("status --pid {}", suspended.tool_pid())),
        &format!("{pid} tickline-workload: capturing"),
    );
    for program in [suspended, running] {
        program.finish().succeeded();
    }
}

/// The game starts only after `run` has returned, and `run`'s pipes are closed although the game
/// goes on.
fn a_launcher_returns_and_its_game_is_followed(bench: &mut Bench) {
    let _display = Display::start(bench);
    bench.without_validation().write(
        "game.sh",
        "echo $$ > game.pid; until [ -e go ]; do sleep 0.05; done; exec vkcube --c 100000",
    );
    let ran =
        bench.shell("tickline run --wait -- sh -c 'setsid -f sh game.sh >/dev/null 2>&1; exit 5'");
    assert!(
        ran.code == Some(5) && !ran.stderr.contains("nothing was captured"),
        "{}",
        ran.stderr
    );
    assert_contains(&ran.stderr, "the program has ended, but left ");
    bench.write("go", "");
    capture_by_keys(bench);

    let is_followed = || {
        bench
            .run(&format!(
                "pgrep --full [f]ollow.{}",
                bench.path("home").display()
            ))
            .code
            == Some(0)
    };
    assert!(is_followed());
    bench.shell("kill $(cat game.pid)").succeeded();
    eventually("the follower ends", || (!is_followed()).then_some(()));
    assert_eq!(bench.run("find home -name journal*").stdout, "");
}
