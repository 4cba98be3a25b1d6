//! Stalls on the CPU, each planted on a thread that never calls Vulkan, in a program on Zink.

use crate::confinement::filtered;
use crate::rig::*;
use serde_json::{Value, json};

pub fn register(suite: &mut Suite) {
    tests!(suite, needs TheMachineAlone, &[Lavapipe26] =>
        each_stall_gets_its_cause_its_thread_and_its_function,
        stacks_list_the_hottest_functions, stacks_are_named_later_and_elsewhere,
    );
    tests!(suite, &[Lavapipe26] => a_refusal_to_sample_names_its_cause, threads_can_be_left_unwatched, anonymous_stacks_name_nothing);
}

/// Each has its kind as the program takes it, and its cause. They come 50 frames apart.
const STALLS: [(&str, &str); 5] = [
    ("sleep", "sleep"),
    ("compute", "cpu"),
    ("read", "disk"),
    ("lock", "lock"),
    ("steal", "preempted"),
];
const ALL_STALLS: &str = "./stalls 290 8000 10 sleep compute read lock steal";

/// The program fails if any call of its own is interrupted.
fn build(bench: &mut Bench) -> Display {
    let flags = "-O1 -Wall -Wextra -Werror -o stalls -lGL -lX11 -pthread";
    let program = source("validation/programs/stalls.c");
    bench
        .run(&format!("gcc {} {flags}", program.display()))
        .succeeded();
    Display::start(
        bench
            .without_validation()
            .without_rasteriser_threads()
            .on_zink(),
    )
}

/// Zink presents on a thread of its own, so a stall may fall into a frame nearby.
fn hitch_of_stall(report: &Value, stall: usize) -> &Value {
    let is_near = |hitch: &&Value| {
        hitch["frame"]
            .as_u64()
            .unwrap()
            .abs_diff(50 * (stall as u64 + 1))
            <= 3
    };
    let hitch = report["hitches"].as_array().unwrap().iter().find(is_near);
    hitch.unwrap_or_else(|| panic!("stall {stall} is not in {:#}", report["hitches"]))
}

fn each_stall_gets_its_cause_its_thread_and_its_function(bench: &mut Bench) {
    let _display = build(bench);
    let (_, capture) = bench.profile_program("--stacks", ALL_STALLS);
    let may_sample = may_sample(bench);
    for (stall, (kind, cause)) in STALLS.into_iter().enumerate() {
        let hitch = hitch_of_stall(&capture.report, stall);
        assert_eq!(
            json!([hitch["cause"], hitch["thread"]]),
            json!([cause, "simulation"]),
            "{hitch:#}"
        );
        let alone = bench.json(&format!(
            "tickline report --json {} --frames {}",
            capture.file, hitch["frame"]
        ));
        assert_eq!(alone["hitches"], json!([hitch]));
        if may_sample || !["compute", "steal"].contains(&kind) {
            assert_contains(
                hitch["explanation"].as_str().unwrap(),
                &format!("planted_{kind} ← "),
            );
        }
    }
    assert_contains(
        hitch_of_stall(&capture.report, 3)["explanation"]
            .as_str()
            .unwrap(),
        "\"loader\"",
    );
    assert_eq!(capture.warnings().contains("were not sampled"), !may_sample);
    let decoded = capture.decoded(bench);
    for path in ["/usr/", "/lib/", bench.path("").to_str().unwrap()] {
        assert!(!contains(&decoded, path.as_bytes()), "{path}");
    }
}

/// Some systems forbid the sampling of running threads. This asks the system, and not the layer.
fn may_sample(bench: &Bench) -> bool {
    let program = source("validation/programs/may_sample.c");
    let flags = "-Wall -Wextra -Werror -o may_sample";
    bench
        .run(&format!("gcc {flags} {}", program.display()))
        .succeeded();
    bench.run("./may_sample").code == Some(0)
}

fn anonymous_stacks_name_nothing(bench: &mut Bench) {
    let _display = build(bench);
    let (_, hidden) = bench.profile_program("--stacks --anonymous", "./stalls 60 8000 0 sleep");
    for name in ["planted_", "simulation", "stalls", "libc.so"] {
        assert!(!contains(&hidden.decoded(bench), name.as_bytes()), "{name}");
    }
}

fn stacks_list_the_hottest_functions(bench: &mut Bench) {
    let _display = build(bench);
    let (_, capture) = bench.profile_program("--stacks", "./stalls 80 20000 0");
    let finding = &capture.report["findings"][0];
    let hottest = &capture.report["functions"][0];
    assert_eq!(finding["kind"], "cpu_bound");
    assert_contains(
        &finding["evidence"].to_string(),
        r#"the busiest is thread \"simulation\""#,
    );
    let expected = if may_sample(bench) {
        json!(["move_the_world", "simulation"])
    } else {
        json!([null, null])
    };
    assert_eq!(json!([hottest["name"], hottest["thread"]]), expected);
}

/// A capture of a stripped program gets its names from the build that still has them.
fn stacks_are_named_later_and_elsewhere(bench: &mut Bench) {
    let _display = build(bench);
    bench
        .shell("mkdir build; cp stalls build/; strip stalls")
        .succeeded();
    let (_, capture) = bench.profile_program("--stacks", "./stalls 70 8000 0 sleep");
    let stack = |report: &Value| hitch_of_stall(report, 0)["stack"].to_string();
    assert!(
        stack(&capture.report).contains("usleep")
            && !stack(&capture.report).contains("planted_sleep")
    );
    let named = bench.json(&format!(
        "tickline report --json {} --symbols build",
        capture.file
    ));
    assert_contains(&stack(&named), "planted_sleep");
}

fn a_refusal_to_sample_names_its_cause(bench: &mut Bench) {
    let filter = filtered(bench, "refuse", "perf_event_open");
    let (_, capture) = bench
        .without_validation()
        .without_rasteriser_threads()
        .profile_program(
            "--stacks --seccomp-allows all",
            &format!("{filter} tickline-workload stalls_on_locks"),
        );
    assert_contains(
        &capture.warnings(),
        "Running threads were not sampled, because",
    );
    assert_contains(&capture.warnings(), "kernel.perf_event_paranoid");
    // A blocked thread has its stack all the same.
    assert_contains(&capture.report["hitches"].to_string(), "lock_contended");
}

fn threads_can_be_left_unwatched(bench: &mut Bench) {
    let _display = build(bench);
    let (_, capture) = bench.profile_program("--no-threads", "./stalls 70 8000 0 sleep");
    assert_eq!(capture.report["threads"], json!([]));
    assert_eq!(
        hitch_of_stall(&capture.report, 0)["cause"],
        "outside_vulkan"
    );
}
