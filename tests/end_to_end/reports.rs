//! The report in a terminal and as JSON, and the index behind it.

use crate::rig::*;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use tickline_synthetic::Game;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        the_page_fits_any_terminal, one_frame_is_a_tree, the_index_is_used_and_rebuilt,
        every_field_is_documented, a_long_read_shows_progress,
    );
    tests!(suite, needs Namespaces, &[Lavapipe22] => a_read_only_folder_is_no_error);
}

const GAME: Game = Game {
    frames: 100,
    draws: 20,
    pipelines: 5,
    draw_lists: 1,
    seed: 1,
};

fn row<'a>(page: &'a str, start: &str) -> Vec<&'a str> {
    let line = page.lines().find(|line| line.starts_with(start));
    line.unwrap_or_else(|| panic!("no {start} in:\n{page}"))
        .split_whitespace()
        .collect()
}

fn the_page_fits_any_terminal(bench: &mut Bench) {
    let (_, capture) = bench.profile("--note=tuesday", "known_work 3");
    let [wide, _, narrow] = [160, 80, 40].map(|columns| {
        [
            &format!("tickline report {} --frames 1", capture.file),
            &format!("tickline report {}", capture.file),
        ]
        .map(|line| {
            let screen = bench.in_terminal(columns, line);
            assert!(
                screen
                    .lines()
                    .all(|line| line.trim_end().chars().count() <= columns),
                "{screen}"
            );
            assert!(
                screen.find("\n! llvmpipe").unwrap() < screen.find("\nDevice").unwrap(),
                "{screen}"
            );
            screen
        })
    });
    for part in [
        "Note: tuesday",
        "Calibration  calibrated",
        "Frames       3, ended by submit",
        "159 draws, 9 dispatches",
    ] {
        assert_contains(&wide[1], part);
    }
    let kernel = row(&wide[1], "kernel x4");
    let share = kernel.iter().position(|cell| cell.ends_with('%')).unwrap();
    assert_eq!(
        (kernel[share + 1], &kernel[share + 8..]),
        ("1", &["-", "-", "16,384"][..]),
        "{}",
        wide[1]
    );
    let kept = row(&narrow[1], "kernel x4");
    assert!(
        kept.starts_with(&kernel[..4]) && kept.contains(&kernel[share]),
        "it keeps the time and the share: {kept:?}"
    );
}

fn one_frame_is_a_tree(bench: &mut Bench) {
    let (_, capture) = bench.profile("", "known_work 3");
    let page = bench
        .run(&format!("tickline report {} --frames 1", capture.file))
        .succeeded()
        .stdout;
    assert_contains(&page, "53 draws, 3 dispatches");
    assert_eq!(row(&page, "  │ ├ kernel x4").last(), Some(&"16,384"));
    assert_eq!(
        row(&page, "    │ └ tiny vkCmdDraw")[8..10],
        ["50", "150"],
        "{page}"
    );

    let report = bench.json(&format!(
        "tickline report {} --frame 1 --json",
        capture.file
    ));
    let kernel = &report["frame"]["queues"][0]["spans"][0]["children"][0]["children"][2];
    let time = capture.named("kernel x4")[1].interval();
    let start_ns =
        report["frame"]["start_ns"].as_i64().unwrap() + kernel["at_ns"].as_i64().unwrap();
    assert_eq!(
        json!([kernel["pipeline"], start_ns, kernel["duration_ns"]]),
        json!(["kernel x4", time.start_ns, time.duration_ns()])
    );
}

fn the_index_is_used_and_rebuilt(bench: &mut Bench) {
    bench.write("game.tkl", GAME.capture());
    let report = || bench.json("tickline report game.tkl --json");
    let index = bench.path("game.tkl.index");
    let written = || index.metadata().unwrap().modified().unwrap();
    let first = report();
    let first_written = written();
    assert_eq!((report(), written()), (first.clone(), first_written));

    let mut damaged = fs::read(&index).unwrap();
    let middle = damaged.len() / 2;
    damaged[middle] ^= 1;
    for contents in [&damaged[..], &damaged[..middle], b""] {
        fs::write(&index, contents).unwrap();
        assert_eq!(
            (report(), fs::read(&index).unwrap().len()),
            (first.clone(), damaged.len())
        );
        assert_ne!(fs::read(&index).unwrap(), damaged);
    }
    bench.write("game.tkl", Game { frames: 60, ..GAME }.capture());
    assert_eq!(report()["frames"]["count"], 60);
    let piped = bench
        .run_words(&["sh", "-c", "cat game.tkl | tickline report /dev/stdin"])
        .succeeded();
    assert_contains(&piped.stdout, "1,200 draws");
}

fn a_read_only_folder_is_no_error(bench: &mut Bench) {
    fs::create_dir(bench.path("archive")).unwrap();
    bench.write("archive/game.tkl", GAME.capture());
    // Permissions would not stop root.
    let script =
        "mount --bind -o ro archive archive && tickline report archive/game.tkl --frames 7..9";
    let ran = bench
        .run_words(
            &[
                &Vec::from_iter(IN_NAMESPACES.split(' '))[..],
                &["sh", "-c", script],
            ]
            .concat(),
        )
        .succeeded();
    assert_contains(&ran.stdout, "60 draws");
    assert_eq!(
        (
            ran.stderr.as_str(),
            fs::read_dir(bench.path("archive")).unwrap().count()
        ),
        ("", 1)
    );
}

fn a_long_read_shows_progress(bench: &mut Bench) {
    bench.write(
        "long.tkl",
        Game {
            frames: 12_000,
            draws: 100,
            ..GAME
        }
        .capture(),
    );
    let screen = bench.set("TERM", "xterm").run_words(&[
        "script",
        "--quiet",
        "--command",
        "tickline report long.tkl",
        "screen",
    ]);
    assert_contains(&screen.succeeded().stdout, "MiB, ");
    fs::remove_file(bench.path("long.tkl.index")).unwrap();
    assert_eq!(bench.run("tickline report long.tkl").succeeded().stderr, "");
}

fn every_field_is_documented(bench: &mut Bench) {
    bench.write("game.tkl", GAME.capture());
    for flags in ["--per-frame", "--frames 50"] {
        let mut report = bench.json(&format!("tickline report game.tkl --json {flags}"));
        // The capture format describes these.
        report["devices"].take();
        assert_documented(&report, "docs/json.md");
    }
}

/// Counters and arguments go by Vulkan's names, and settings by their own.
#[track_caller]
pub fn assert_documented(json: &Value, page: &str) {
    fn gather<'a>(value: &'a Value, names: &mut BTreeSet<&'a str>) {
        for item in value.as_array().into_iter().flatten() {
            gather(item, names);
        }
        for (name, inner) in value.as_object().into_iter().flatten() {
            names.insert(name);
            if !["statistics", "per_call", "arguments", "settings", "work"].contains(&name.as_str())
            {
                gather(inner, names);
            }
        }
    }
    let mut names = BTreeSet::new();
    let manual = fs::read_to_string(source(page)).unwrap();
    gather(json, &mut names);
    names.retain(|name| !manual.contains(&format!("`{name}`")));
    assert!(names.is_empty(), "{page} does not mention {names:?}");
}
