//! `tickline bench` and `tickline compare`.

use crate::pages::{HOSTILE, HOSTILE_AS_SHOWN};
use crate::reports::assert_documented;
use crate::rig::*;
use serde_json::{Value, json};
use std::fs;
use tickline_synthetic::Step::Dispatch;
use tickline_synthetic::{MS, Synthetic};

pub fn register(suite: &mut Suite) {
    tests!(suite, needs TheMachineAlone, &[Lavapipe26] => one_costlier_kernel_alone_is_slower);
    tests!(suite, &[Lavapipe26] => the_guide_compares_three_drivers);
    tests!(suite, LAVAPIPES => a_variant_can_be_a_device);
    tests!(suite, &[Lavapipe22] =>
        runs_alternate_and_failures_are_kept_apart, a_program_that_never_ends,
        a_gate_takes_more_runs_before_it_gives_up, variants_differ_in_an_argument, a_comparison_fits_a_screen,
        a_wrong_driver_is_noticed, an_unreadable_capture_costs_only_its_run,
        a_variant_that_cannot_be_compared_costs_only_its_comparison, mistakes_name_their_cause,
        every_output_keeps_names_as_text, a_copy_is_no_second_run, the_page_says_what_the_terminal_does,
    );
    tests!(suite, needs TheMachineAlone, &[Lavapipe22] => max_runs_stops_once_it_is_known);
}

fn pipeline<'a>(comparison: &'a Value, name: &str) -> &'a Value {
    comparison["pipelines"]
        .as_array()
        .unwrap()
        .iter()
        .find(|pipeline| pipeline["name"] == name)
        .unwrap()
}

/// A busy machine makes the verdict inconclusive, and only then is the comparison repeated. The
/// tests of the analysis check the intervals, with exact times.
fn one_costlier_kernel_alone_is_slower(bench: &mut Bench) {
    bench.without_validation().without_rasteriser_threads();
    let compare = |folder| {
        let flags = format!(
            "--variant base --env costlier=EXTRA_COST_PERCENT=50 --fail-over 10 --json -o {folder}"
        );
        let ran = bench.run(&format!(
            "tickline bench {flags} -- tickline-workload three_kernels 6"
        ));
        let comparison: Value = serde_json::from_str(&ran.stdout).unwrap();
        (folder, ran, comparison)
    };
    let (folder, ran, comparison) = (["first", "second", "third"].into_iter().map(compare))
        .find(|(_, _, comparison)| pipeline(comparison, "lighting")["verdict"] != "inconclusive")
        .expect("three comparisons were inconclusive");
    let lowest_ratios = ["blur", "lighting", "tone map"]
        .map(|name| pipeline(&comparison, name)["low"].as_f64().unwrap());
    assert_eq!(
        lowest_ratios.map(|low| low > 1.1),
        [false, true, false],
        "{lowest_ratios:?}"
    );

    let lighting = pipeline(&comparison, "lighting");
    assert_eq!(
        json!([lighting["same_work"], lighting["matched_by"], ran.code]),
        json!([true, "name_and_place", 1])
    );
    assert!(
        lighting["verdict"] == "slower"
            && (1.25..1.8).contains(&lighting["ratio"].as_f64().unwrap()),
        "{lighting}"
    );
    assert_contains(&ran.stderr, "slower by over 10% in costlier: ");
    let again = bench.json(&format!(
        "tickline compare {folder}/base {folder}/costlier --json --fail-over 90"
    ));
    assert_eq!(again["pipelines"], comparison["pipelines"]);
    assert_documented(&comparison, "docs/json.md");
}

fn the_guide_compares_three_drivers(bench: &mut Bench) {
    let _display = Display::start(bench);
    bench
        .without_validation()
        .unset("VK_LAYER_PATH")
        .set("VK_DRIVER_FILES", Lavapipe22.manifest());
    for (variable, driver) in [
        ("LAVAPIPE_22", Lavapipe22),
        ("LAVAPIPE_26", Lavapipe26),
        ("SWIFTSHADER", SwiftShader),
    ] {
        bench.set(variable, driver.manifest());
    }
    let blocks = code_blocks("docs/guides/drivers.md", "sh");
    let [replay, compute, again] = &Vec::from_iter(
        blocks
            .iter()
            .map(|block| bench.shell(block).succeeded().stdout),
    )[..] else {
        panic!()
    };
    for page in [replay, compute] {
        for part in [
            "lvp26 against lvp22",
            "swiftshader against lvp22",
            "Mesa 22.3",
            "Mesa 26.2",
            "SwiftShader Device",
            "Calibration: calibrated in lvp22",
        ] {
            assert_contains(page, part);
        }
        assert!(!page.contains("Only in"), "{page}");
    }
    // A tally adds up to the number of pipelines that were matched.
    let matched = |page: &String| {
        let tallies = page
            .split("Pipelines: ")
            .skip(1)
            .flat_map(|it| it.split('.').next());
        let parts = tallies.flat_map(|it| it.split(','));
        parts
            .filter_map(|it| it.split_whitespace().next()?.parse::<u32>().ok())
            .sum::<u32>()
    };
    assert_eq!([replay, compute].map(matched), [2, 6]);
    assert_contains(again, "| GPU time |");
    assert!(bench.path("drivers.html").exists());
}

fn a_variant_can_be_a_device(bench: &mut Bench) {
    let both = std::env::join_paths([bench.stack.manifest(), SwiftShader.manifest()]).unwrap();
    bench.without_validation().set("VK_DRIVER_FILES", both);
    let comparison = bench.json(
        "tickline bench --device a=swift --device b=LLVMpipe --runs 1 --json -- tickline-workload three_kernels 2",
    );
    assert_contains(&comparison["old"]["drivers"].to_string(), "SwiftShader");
    assert_contains(&comparison["new"]["drivers"].to_string(), "llvmpipe");
    assert_eq!(
        pipeline(&comparison, "blur")["same_work"],
        Value::Null,
        "SwiftShader has no statistics"
    );
    bench
        .run("tickline bench --device a=radeon --variant b -- true")
        .failed_with("no device of a has \"radeon\" in its name. There are: ");
}

fn runs_alternate_and_failures_are_kept_apart(bench: &mut Bench) {
    bench.write(
        "program.sh",
        "echo $WHO >> order; echo noise; n=$(wc -l < order)
        [ $n = 4 ] && export FAIL=1; [ $n = 7 ] && exit 3; exec tickline-workload three_kernels 2",
    );
    let ran = bench
        .without_validation()
        .run("tickline bench --env a=WHO=a --env b=WHO=b --runs 3 -o out --json -- sh program.sh")
        .succeeded();
    assert_eq!(
        fs::read_to_string(bench.path("order")).unwrap(),
        "a\nb\n".repeat(4)
    );
    let outcome: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!([&outcome["old"]["runs"], &outcome["new"]["runs"]], [2, 2]);
    let failures = Vec::from_iter(
        outcome["failures"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["variant"], it["run"]])),
    );
    assert_eq!(failures, [json!(["b", 1]), json!(["a", 3])]);
    assert_contains(&ran.stderr, "run 1 of b crashed (signal: 6 (SIGABRT)");
    assert_contains(
        &outcome["warnings"].to_string(),
        "Left out: run 3 of a, which failed (exit status: 3).",
    );
    assert_contains(
        &fs::read_to_string(bench.path("out/a/run-03.log")).unwrap(),
        "noise",
    );
    assert_eq!(
        bench.shell("cd out; echo */*.tkl b/*/*.tkl").stdout,
        "a/run-01.tkl a/run-02.tkl b/run-02.tkl b/run-03.tkl b/not-compared/run-01.tkl b/not-compared/warm-up.tkl\n"
    );
    assert_documented(&outcome, "docs/json.md");
    bench
        .run("tickline bench --variant a --variant c -o out -- true")
        .failed_with("out/a already holds files");
}

fn an_unreadable_capture_costs_only_its_run(bench: &mut Bench) {
    bench.write(
        "program.sh",
        "case $TICKLINE_OUTPUT in */b/*run-01.tkl) echo no capture at all > $TICKLINE_OUTPUT; exit; esac
        exec tickline-workload three_kernels 2",
    );
    let outcome = bench
        .without_validation()
        .json("tickline bench --variant a --variant b --runs 2 -o out --json -- sh program.sh");
    assert_eq!([&outcome["old"]["runs"], &outcome["new"]["runs"]], [2, 1]);
    assert_contains(
        &outcome["warnings"].to_string(),
        "Left out: run 1 of b, which left a capture that cannot be used",
    );
    assert!(bench.path("out/b/not-compared/run-01.tkl").exists());
}

fn a_variant_that_cannot_be_compared_costs_only_its_comparison(bench: &mut Bench) {
    bench.write(
        "program.sh",
        "[ $ODD ] && exec tickline-workload lone_buffers 2; exec tickline-workload three_kernels 2",
    );
    let ran = bench.without_validation().run(
        "tickline bench --variant a --env b=ODD=1 --variant c --runs 1 --json -- sh program.sh",
    );
    let outcome: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        json!([
            ran.code,
            outcome["comparisons"].as_array().unwrap().len(),
            outcome["new"]["name"]
        ]),
        json!([2, 1, "c"])
    );
    assert_contains(&ran.stderr, "have no pipeline in common");
}

fn a_program_that_never_ends(bench: &mut Bench) {
    bench.without_validation().write(
        "program.sh",
        "tickline-workload paced 1000000 5; echo so that it stays the parent",
    );
    let comparison = bench
        .json("tickline bench --variant a --variant b --runs 1 --frames 8 --json -- sh program.sh");
    assert_eq!(
        (&comparison["failures"], &comparison["pipelines"][0]["name"]),
        (&json!([]), &json!("kernel"))
    );
    let ran = bench
        .run("tickline bench --variant a --variant b --runs 1 --time-limit 0.3 -- sh program.sh");
    assert_contains(
        &ran.stderr,
        "the warm-up of b passed the time limit of 300ms",
    );
    assert_eq!(
        (ran.code, ran.stderr.lines().last()),
        (
            Some(2),
            Some("tickline: every warm-up failed, so no run was made")
        )
    );
    let ran = bench.run("timeout --foreground --signal INT 1 tickline bench --variant a --variant b -- sh program.sh");
    assert_contains(
        &ran.stderr,
        "stopped at the warm-up of a, with the runs so far in bench-sh-3: interrupted",
    );
    bench
        .run("tickline ctl status")
        .failed_with("no program of this user's is running");
}

fn a_wrong_driver_is_noticed(bench: &mut Bench) {
    let [own, other] =
        [Lavapipe22, SwiftShader].map(|driver| driver.manifest().display().to_string());
    let line = format!(
        "tickline bench --driver a={own} --driver b={other} -- env VK_DRIVER_FILES={own} tickline-workload three_kernels 2"
    );
    bench
        .without_validation()
        .run(&line)
        .without_progress()
        .failed_with(
            "the warm-up of b, with the runs so far in bench-env: the program ran on llvmpipe",
        );
}

/// Each has the same two kernels. The first takes that many milliseconds, give or take a little.
fn write_runs(bench: &Bench, folder: &str, program: &str, names: [&str; 2], ms: u64) {
    fs::create_dir(bench.path(folder)).unwrap();
    for run in 0..4 {
        let mut capture = Synthetic::with(|process, _| {
            (process.program, process.pid) = (program.into(), (10 * ms + run) as u32)
        });
        let [first, second] = names.map(|name| capture.pipeline(name));
        for _ in 0..3 {
            capture.submit(
                0,
                &[(first, ms), (second, 1)].map(|(pipeline, ms)| Dispatch {
                    pipeline,
                    invocations: 64,
                    ns: ms * (MS + 1000 * run),
                }),
            );
            capture.wait_for_gpu();
            capture.end_frame();
        }
        bench.write(&format!("{folder}/{run}.tkl"), capture.finish());
    }
}

fn mistakes_name_their_cause(bench: &mut Bench) {
    bench.write(
        "broken.json",
        json!({ "file_format_version": "1.0.0", "ICD": { "library_path": "libmissing.so", "api_version": "1.3.0" } })
            .to_string(),
    );
    write_runs(bench, "game", "game", ["a", "b"], 2);
    write_runs(bench, "tool", "tool", ["c", "d"], 2);
    let cases = [
        (
            "bench --driver a=missing.json --variant b -- true",
            "the manifest missing.json of a does not exist",
        ),
        (
            "bench --driver a=broken.json --variant b -- true",
            "the driver of a does not load",
        ),
        (
            "bench --driver a=broken.json --variant b -- true",
            "libmissing.so",
        ),
        ("bench --variant a -- true", "name at least two variants"),
        (
            "bench --variant a --variant b --html broken.json -- true",
            "broken.json already exists",
        ),
        (
            "bench --variant a --variant b -- no-such-program",
            "no such program was found",
        ),
        (
            "compare game tool",
            "game (game) and tool (tool) have no pipeline in common",
        ),
        ("compare game home", "the folder home holds no .tkl capture"),
        ("compare game missing", "cannot read missing"),
        ("compare broken.json game", "not a .tkl capture"),
    ];
    bench.without_validation();
    for (line, cause) in cases {
        bench.run(&format!("tickline {line}")).failed_with(cause);
    }
    for (flag, cause) in [
        ("--driver a.json", "lacks the variant's name"),
        ("--env a=DEBUG", "a variable and a value"),
        ("--variant ../a", "fit for a folder"),
    ] {
        let ran = bench.run(&format!("tickline bench {flag} -- true"));
        assert!(
            ran.code == Some(2) && ran.stderr.contains(cause),
            "{}",
            ran.stderr
        );
    }
}

fn every_output_keeps_names_as_text(bench: &mut Bench) {
    write_runs(bench, "old", "game", [HOSTILE, "a|b @team"], 2);
    write_runs(bench, "new", "game", [HOSTILE, "a|b @team"], 3);
    write_runs(bench, "swapped", "game", ["a|b @team", HOSTILE], 4);
    let markdown = bench
        .run("tickline compare old new --markdown --html page.html")
        .succeeded()
        .stdout;
    assert_contains(
        &bench.run("tickline compare old swapped --markdown").stdout,
        "| a\\|b @\u{2060}team | 1.00 ms | 4.01 ms | 4.000 |",
    );
    assert_contains(&markdown, "| \\</script\\>\\<img src=x");
    for columns in [140, 50] {
        let screen = bench.in_terminal(columns, "tickline compare old new");
        assert!(
            screen
                .lines()
                .all(|line| line.trim_end().chars().count() <= columns),
            "{screen}"
        );
        let row = screen
            .lines()
            .find(|line| line.starts_with("</script>"))
            .unwrap();
        assert!(row.contains("1.500") && row.contains("slower"), "{screen}");
    }
    let mut browser = Browser::open_file(bench, "page.html");
    assert_eq!(
        browser.texts("#pipelines td:first-child"),
        [HOSTILE_AS_SHOWN, "a|b @team"]
    );
    assert_eq!(browser.texts("#pipelines .slower").len(), 1);
    assert_eq!(
        browser.texts("#pipelines tr:first-child circle"),
        [
            ["2.00 ms", "2.00 ms", "2.00 ms", "2.01 ms"],
            ["3.00 ms", "3.00 ms", "3.01 ms", "3.01 ms"]
        ]
        .concat()
    );
    browser.assert_no_faults();
}

fn a_copy_is_no_second_run(bench: &mut Bench) {
    write_runs(bench, "old", "game", ["a", "b"], 50);
    write_runs(bench, "new", "game", ["a", "b"], 51);
    bench.shell("for side in old new; do rm $side/[123].tkl; cp $side/0.tkl \"$side/0 copy.tkl\"; echo junk > $side/._0.tkl; done; head -c -9 old/0.tkl > old/0-snapshot.tkl").succeeded();
    let ran = bench
        .run("tickline compare old new --json --fail-over 3")
        .succeeded();
    let comparison: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(
        json!([
            comparison["old"]["runs"],
            comparison["new"]["runs"],
            comparison["frame"]["verdict"]
        ]),
        json!([1, 1, "inconclusive"])
    );
    assert_contains(
        &ran.stderr,
        "new/0 copy.tkl is of the same run as new/0.tkl, which counts once",
    );
    assert_eq!(ran.stderr.lines().count(), 3);
    assert_eq!(
        bench.run("tickline compare old new --fail-over 1").code,
        Some(3)
    );
}

fn the_page_says_what_the_terminal_does(bench: &mut Bench) {
    bench
        .without_validation()
        .write("program.sh", "exec tickline-workload many_draws $DRAWS 5");
    let flags = "--env few=DRAWS=50 --env many=DRAWS=200 --runs 4 --no-stats --html page.html";
    let terminal = bench
        .run(&format!("tickline bench {flags} -- sh program.sh"))
        .succeeded()
        .stdout;
    let mut browser = Browser::open_file(bench, "page.html");
    browser.ask("page.setViewportSize({ width: 960, height: 720 })");
    assert_eq!(
        browser.texts("#other-work-per-frame tbody tr"),
        ["painter: calls50200"]
    );
    let page = browser
        .evaluate("document.body.innerText")
        .as_str()
        .unwrap()
        .to_lowercase();
    // The page has the rows that the terminal only counts.
    let terminal = terminal.to_lowercase();
    let lines = terminal
        .lines()
        .filter(|line| !line.contains("more, which --json lists"));
    for word in lines
        .flat_map(str::split_whitespace)
        .filter(|word| !["!", ">"].contains(word))
    {
        assert_contains(&page, word);
    }
    let overflows = "[document.documentElement, ...document.querySelectorAll('.scroll')].some((it) => it.scrollWidth > it.clientWidth)";
    assert_eq!(browser.evaluate(overflows), false);
}

fn max_runs_stops_once_it_is_known(bench: &mut Bench) {
    bench.without_validation().without_rasteriser_threads();
    bench.write("program.sh", "exec tickline-workload many_draws $DRAWS 5");
    let run = |flags: &str| {
        bench
            .run(&format!(
                "tickline bench --env a=DRAWS=10 {flags} -- sh program.sh"
            ))
            .succeeded()
    };
    // Equal sides would go on by chance, whenever a 95% interval misses 1.
    // A run that the machine disturbs puts the verdict off until the next analysis.
    let ran = run("--env b=DRAWS=2000 --max-runs 40 -o early");
    let runs = bench.shell("ls early/b/*.tkl").stdout.lines().count();
    assert!([5, 8, 12, 18].contains(&runs), "{runs}");
    assert_contains(&ran.stderr, &format!("decided after {runs} runs"));
    assert_contains(
        &run("--env b=DRAWS=10 --runs 1 --max-runs 2 --margin 0").stdout,
        "would decide the frame",
    );
}

/// The program only copies a prepared capture, so the times are exact. The slow side varies too much
/// for three runs to prove anything.
fn a_gate_takes_more_runs_before_it_gives_up(bench: &mut Bench) {
    let write_series = |side: &str, times_ms: [u64; 3]| {
        for run in 0..=12 {
            let mut capture =
                Synthetic::with(|process, _| process.pid = 1000 * times_ms[0] as u32 + run);
            let pipeline = capture.pipeline("kernel");
            for _ in 0..3 {
                let ns = times_ms[run as usize % 3] * MS;
                capture.submit(
                    0,
                    &[Dispatch {
                        pipeline,
                        invocations: 64,
                        ns,
                    }],
                );
                capture.wait_for_gpu();
                capture.end_frame();
            }
            bench.write(&format!("{side}-{run}"), capture.finish());
        }
    };
    write_series("old", [10, 10, 10]);
    write_series("slow", [35, 56, 90]);
    write_series("noisy", [6, 12, 24]);
    bench.write(
        "program.sh",
        "echo >> $1.count; cp $1-$(($(wc -l < $1.count) - 1)) $TICKLINE_OUTPUT",
    );
    let gate = |side: &str| {
        bench.shell(&format!(
            "rm -f *.count; tickline bench --arg old=old --arg new={side} --runs 3 --fail-over 10 -o {side} -- sh program.sh"
        ))
    };
    let slow = gate("slow");
    assert_eq!(slow.code, Some(1), "{}", slow.stderr);
    assert_contains(
        &slow.stderr,
        "the gate is undecided after 3 runs, so it takes 5",
    );
    assert_contains(
        &slow.stderr,
        "run 2 of new: 3 frames, of 90.0 ms at the median",
    );
    let noisy = gate("noisy");
    assert_eq!(noisy.code, Some(3), "{}", noisy.stderr);
    assert_contains(&noisy.stderr, "run 12 of new");
    assert_contains(
        &noisy.stderr,
        "takes more runs to prove or rule out: the frame's GPU time",
    );
}

fn variants_differ_in_an_argument(bench: &mut Bench) {
    let flags = "--arg few=20 --arg few=3 --arg many=60 --arg many=3 --runs 1 --skip 2 --json";
    let comparison = (bench.without_validation()).json(&format!(
        "tickline bench {flags} -- tickline-workload many_draws"
    ));
    assert_eq!(
        pipeline(&comparison, "painter")["work"]["calls"],
        json!({ "old": 20.0, "new": 60.0 })
    );
}

/// One of 200 pipelines is slower on the GPU, and yet the frame is faster.
fn a_comparison_fits_a_screen(bench: &mut Bench) {
    for (side, first_ms, cpu_ms) in [("old", 10, 500), ("new", 30, 100)] {
        fs::create_dir(bench.path(side)).unwrap();
        for run in 0..4 {
            let mut capture =
                Synthetic::with(|process, _| process.pid = cpu_ms as u32 + run as u32);
            let work = Vec::from_iter((0..200).map(|number| Dispatch {
                pipeline: capture.pipeline(&format!("kernel {number}")),
                invocations: 64,
                ns: (MS + 1000 * run) * if number == 0 { first_ms } else { 1 },
            }));
            for _ in 0..3 {
                capture.now_ns += cpu_ms * MS;
                capture.submit(0, &work);
                capture.wait_for_gpu();
                capture.end_frame();
            }
            bench.write(&format!("{side}/{run}.tkl"), capture.finish());
        }
    }
    let screen = bench.run("tickline compare old new").succeeded().stdout;
    assert!(screen.lines().count() < 30, "{screen}");
    for part in [
        "The frame is faster: its interval is 0.46 times the old. Its GPU time is 1.10 times the old.",
        "\"kernel 0\" is slower: it takes 3.00 times as long, which costs 20.0 ms",
        "Pipelines: 1 slower, 199 same.",
        "under 1 of 25 comparisons",
    ] {
        assert_contains(&screen, part);
    }
}
