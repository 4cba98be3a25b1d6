//! Launching, and what the tool says when something is wrong.

use crate::rig::*;
use std::fs;
use std::process::Stdio;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        errors_name_their_cause, run_passes_status_and_output_through,
        run_says_why_nothing_was_captured, a_cut_or_damaged_capture_gives_what_it_can,
        the_default_name, the_programs_name_is_its_own, a_hang_up_reaches_the_program,
    );
    tests!(suite, needs Namespaces, &[Lavapipe22] => run_works_in_a_container);
}

const WORKLOAD: &str = "tickline-workload resubmit";

fn errors_name_their_cause(bench: &mut Bench) {
    let (_, capture) = bench.profile("", "resubmit");
    let mut newer = fs::read(bench.path(&capture.file)).unwrap();
    (newer[8], newer[10]) = (2, 0);
    for (name, contents) in [
        ("taken.json", &b"precious"[..]),
        ("empty.tkl", b""),
        ("text.tkl", b"hello, world\n"),
        ("newer.tkl", &newer),
    ] {
        fs::write(bench.path(name), contents).unwrap();
    }
    let cases = [
        (
            "run -- no-such-program",
            "cannot run no-such-program: no such program",
        ),
        ("run -- ./text.tkl", "Permission denied"),
        ("run -o taken.json -- true", "taken.json already exists"),
        (
            "run -o missing/out.tkl -- true",
            "the folder missing does not exist",
        ),
        (
            "run --level all -- true",
            "--level is \"all\", but must be one of timing, structure, workload, verbose",
        ),
        (
            "run --frames -3 -- true",
            "--frames is \"-3\", but must be a whole number",
        ),
        (
            "run --wait --delay 2 -- true",
            "the delay is \"2s\", but must be left out when waiting",
        ),
        (
            "report missing.tkl",
            "cannot read missing.tkl: No such file",
        ),
        ("report empty.tkl", "it is empty"),
        ("report text.tkl", "it is not a Tickline capture"),
        ("report home", "home is a folder"),
        ("report newer.tkl", "format version 2.0"),
        (
            "export text.tkl -o out.json",
            "it is not a Tickline capture",
        ),
        (
            "export capture1.tkl -o taken.json",
            "taken.json already exists",
        ),
        (
            "export capture1.tkl -o out.txt",
            "use .pftrace, .json, .csv or .parquet",
        ),
        (
            "export capture1.tkl -o out.csv --frames 900..",
            "so not frames from 900 on",
        ),
        (
            "report capture1.tkl --frames 900",
            "capture1.tkl has frames 0 to",
        ),
        (
            "report capture1.tkl --html taken.json",
            "taken.json already exists",
        ),
        ("view missing.tkl", "cannot read missing.tkl: No such file"),
        ("view text.tkl", "it is not a Tickline capture"),
        ("ctl status", "no program of this user's is running"),
        ("ctl stop --pid 1", "no Tickline layer answers in process 1"),
    ];
    for (line, cause) in cases {
        bench.run(&format!("tickline {line}")).failed_with(cause);
    }
    bench
        .set("TICKLINE_SECONDS", "soon")
        .run("tickline run -- true")
        .failed_with("TICKLINE_SECONDS is \"soon\"");
    assert_eq!(
        (
            bench.files(".json"),
            fs::read(bench.path("taken.json")).unwrap()
        ),
        (vec!["taken.json".into()], b"precious".into())
    );
}

fn run_passes_status_and_output_through(bench: &mut Bench) {
    let ran = bench.run_words(&["tickline", "run", "sh", "-c", "echo own --frames; exit 7"]);
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(7), "own --frames\n"));
    assert_eq!(
        bench
            .run_words(&["tickline", "run", "--", "sh", "-c", "kill -SEGV $$"])
            .code,
        Some(139)
    );
    let program = Scripted::start(bench, "");
    program.signal_tool("TERM");
    eventually("the program ends", || {
        (bench.run("tickline ctl status").code == Some(2)).then_some(())
    });
    assert_eq!(program.finish().code, Some(143));
}

fn run_says_why_nothing_was_captured(bench: &mut Bench) {
    let cases = [
        ("-- true", "may not use Vulkan"),
        ("-- tickline-workload no_work 0", "instance, but no device"),
        ("-- tickline-workload no_work 1", "submitted no work"),
        ("--wait -- tickline-workload resubmit", "--wait was on"),
        ("--delay 1h -- tickline-workload resubmit", "after --delay"),
        (
            "--only game -- tickline-workload resubmit",
            "matched none of the programs that used Vulkan: tickline-workload",
        ),
    ];
    for (arguments, cause) in cases {
        assert_contains(
            &bench
                .run(&format!("tickline run {arguments}"))
                .succeeded()
                .stderr,
            cause,
        );
    }
    assert_contains(
        &bench
            .set("TICKLINE_DISABLE", "1")
            .run(&format!("tickline run -- {WORKLOAD}"))
            .stderr,
        "TICKLINE_DISABLE is set",
    );
    assert_eq!(bench.files(".tkl"), [""; 0]);
}

fn a_cut_or_damaged_capture_gives_what_it_can(bench: &mut Bench) {
    let (_, whole) = bench.profile("", "paced 40 10");
    let mut bytes = fs::read(bench.path(&whole.file)).unwrap();
    let late = bytes.len() * 9 / 10;
    fs::write(bench.path("cut.tkl"), &bytes[..late]).unwrap();
    bytes[late] ^= 1;
    fs::write(bench.path("damaged.tkl"), bytes).unwrap();
    for (name, warning) in [
        ("cut.tkl", "incomplete"),
        ("damaged.tkl", "The capture is "),
    ] {
        let capture = Capture::read(bench, name);
        assert!(
            capture.report["complete"] == false && (1..80).contains(&capture.executed().dispatches)
        );
        assert_contains(&capture.warnings(), warning);
        assert_contains(
            &bench
                .run(&format!("tickline export {name} -o {name}.pftrace"))
                .succeeded()
                .stderr,
            "the export ends",
        );
    }
}

fn the_default_name(bench: &mut Bench) {
    let ran = bench
        .run_words(&[
            "tickline",
            "run",
            "--",
            "sh",
            "-c",
            &format!("echo $$; cd /; exec {WORKLOAD}"),
        ])
        .succeeded();
    let [name] = &bench.files(".tkl")[..] else {
        panic!("{}", ran.stderr)
    };
    let pattern = name
        .replace(
            &format!("-{}.", ran.stdout.lines().next().unwrap()),
            "-PID.",
        )
        .replace(|c: char| c.is_ascii_digit(), "9");
    assert_eq!(pattern, "tickline-workload-99999999-999999-PID.tkl");
    assert_eq!(
        ran.stderr,
        format!("tickline: writing {}\n", bench.path(name).display())
    );
}

fn the_programs_name_is_its_own(bench: &mut Bench) {
    fs::create_dir(bench.path("alice - work")).unwrap();
    std::os::unix::fs::symlink(
        built("tickline-workload"),
        bench.path("alice - work/my game"),
    )
    .unwrap();
    let cases = [
        ("exec 'alice - work/my game'", "my game"),
        (
            "exec -a 'game /home/bob/secret.sav' tickline-workload",
            "tickline-workload",
        ),
        (
            r"exec -a 'C:\Program Files\Game.exe' tickline-workload",
            "Game.exe",
        ),
    ];
    for (index, (start, name)) in cases.into_iter().enumerate() {
        let file = format!("{index}.tkl");
        bench
            .run_words(&[
                "tickline",
                "run",
                "-o",
                &file,
                "--only",
                name,
                "--",
                "bash",
                "-c",
                &format!("{start} resubmit"),
            ])
            .succeeded();
        assert_eq!(Capture::read(bench, &file).report["program"], name);
    }
}

fn a_hang_up_reaches_the_program(bench: &mut Bench) {
    let launch = [
        "script",
        "--quiet",
        "--command",
        "exec tickline run -- tickline-workload paced 100000 50",
        "screen",
    ];
    let mut terminal = bench
        .command(&launch)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    let is_running = || bench.run("tickline ctl status").code == Some(0);
    eventually("the program starts", || is_running().then_some(()));
    terminal.kill().unwrap();
    terminal.wait().unwrap();
    eventually("the program ends", || (!is_running()).then_some(()));
}

/// There the session's leader is in another namespace, and has the id 0.
fn run_works_in_a_container(bench: &mut Bench) {
    let ran = bench
        .run(&format!(
            "{IN_NAMESPACES} tickline run -o inside.tkl -- {WORKLOAD}"
        ))
        .succeeded();
    assert_eq!(
        Capture::read(bench, "inside.tkl").executed(),
        ran.executed()
    );
}
