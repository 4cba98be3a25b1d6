//! Names and values as people type them, and messages as people read them.

use crate::rig::*;
use std::os::unix::fs::symlink;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        only_matches_as_windows_would, a_very_long_name_still_gets_a_file,
        an_ending_that_promises_another_format, devices_and_pipes_are_left_alone,
        control_characters_in_paths_are_spelt_out, one_of_each_reads_in_the_singular,
    );
}

const WORKLOAD: &str = "tickline-workload resubmit";

fn only_matches_as_windows_would(bench: &mut Bench) {
    symlink(built("tickline-workload"), bench.path("Game.exe")).unwrap();
    for only in ["game.exe", "GAME", r"C:\Games\game.EXE"] {
        assert_eq!(
            bench
                .profile_program(
                    &format!("--only {only} --seconds .5s"),
                    "./Game.exe resubmit"
                )
                .1
                .report["settings"]["seconds"],
            0.5
        );
    }
    assert_contains(
        &bench
            .run("tickline run --only ame.exe -- ./Game.exe resubmit")
            .stderr,
        "--only matched none",
    );
}

fn a_very_long_name_still_gets_a_file(bench: &mut Bench) {
    let program = "影".repeat(85);
    symlink(built("tickline-workload"), bench.path(&program)).unwrap();
    bench
        .run(&format!("tickline run -- ./{program} resubmit"))
        .succeeded();
    assert_eq!(
        Capture::read(bench, &bench.files(".tkl")[0]).report["program"],
        program
    );

    let longest = format!("{}.tkl", "a".repeat(251));
    bench
        .shell(&format!(
            "tickline run -o {longest} -- sh -c '{WORKLOAD}; {WORKLOAD}'"
        ))
        .succeeded();
    assert_eq!(bench.files(".tkl").len(), 3);
}

/// The command that the message gives has to work as it stands.
fn an_ending_that_promises_another_format(bench: &mut Bench) {
    for (name, start) in [
        ("my run.pftrace", &b"\n"[..]),
        ("x.CSV", b"capture,"),
        ("y.html", b"<!"),
    ] {
        let ran = bench
            .shell(&format!("tickline run -o '{name}' -- {WORKLOAD}"))
            .succeeded();
        assert_eq!(
            ran.stderr.matches("gets a .tkl capture").count(),
            1,
            "{}",
            ran.stderr
        );
        let command = ran
            .stderr
            .lines()
            .find_map(|line| line.split_once("afterwards: "))
            .unwrap()
            .1;
        bench.shell(command).succeeded();
        assert!(
            std::fs::read(bench.path(name)).unwrap().starts_with(start),
            "{name}"
        );
    }
    bench.run("tickline install").succeeded();
    assert_contains(
        &bench
            .run(&format!("env TICKLINE=1 TICKLINE_OUTPUT=z.csv {WORKLOAD}"))
            .stderr,
        "tickline export",
    );
}

fn devices_and_pipes_are_left_alone(bench: &mut Bench) {
    let file = bench.profile("", "resubmit").1.file;
    bench
        .shell("mkfifo pipe.csv; rm *.index; tickline install")
        .succeeded();
    for line in [
        "run -o /dev/null true".into(),
        format!("export {file} -o pipe.csv"),
        format!("report {file} --html /dev/stdout"),
    ] {
        bench
            .run(&format!("tickline {line}"))
            .failed_with("is a device or a pipe; name a new file");
    }
    let ran = bench
        .run(&format!(
            "env TICKLINE=1 TICKLINE_OUTPUT=pipe.csv {WORKLOAD}"
        ))
        .succeeded();
    assert!(
        ran.stderr.contains("it is a device or a pipe") && bench.files(".csv").len() == 1,
        "{}",
        ran.stderr
    );

    bench
        .shell(&format!(
            "rm -f *.index; cat {file} > pipe.csv & tickline report pipe.csv"
        ))
        .succeeded();
    assert_eq!(bench.files(".index"), [""; 0]);
    bench
        .shell(&format!(
            "ln -s /dev/stdin input; tickline report input < {file}"
        ))
        .succeeded();
    assert_eq!(bench.files(".index"), [format!("{file}.index")]);
}

fn control_characters_in_paths_are_spelt_out(bench: &mut Bench) {
    let ran = bench
        .run_words(&[
            "tickline",
            "run",
            "-o",
            "a\x1b[2J\nb.tkl",
            "tickline-workload",
            "resubmit",
        ])
        .succeeded();
    assert_eq!(
        ran.stderr,
        format!(
            "tickline: writing {}\n",
            bench.path(r"a\u{1b}[2J\nb.tkl").display()
        )
    );
}

fn one_of_each_reads_in_the_singular(bench: &mut Bench) {
    let (_, capture) = bench.profile("", "exit_while_held");
    assert_contains(&capture.warnings(), "Lost: 1 submission still running");
    let file = bench.profile("--frames 1", "resubmit").1.file;
    let mut browser = {
        bench
            .run(&format!(
                "tickline report {} --frames 1..1 --html page.html",
                capture.file
            ))
            .succeeded();
        Browser::open_file(bench, "page.html")
    };
    browser.await_text("main", "2 barriers, 1 pass");
    let page = browser.texts("main").concat();
    let texts = [
        page,
        bench.run(&format!("tickline report {file}")).stdout,
        bench
            .run(&format!("tickline compare {0} {0}", capture.file))
            .stdout,
    ];
    for text in texts {
        let words = Vec::from_iter(text.split([' ', '\n']));
        let plural = words.windows(2).find(|pair| {
            pair[0] == "1"
                && pair[1].trim_end_matches([',', '.']).ends_with('s')
                && pair[1] != "pass"
        });
        assert_eq!(plural, None, "{text}");
    }
}
