//! Valid programs that could tell that the layer is there, by their descriptors, signals, stack or
//! memory.

use crate::rig::*;
use serde_json::json;
use std::collections::BTreeSet;
use std::fs;

pub fn register(suite: &mut Suite) {
    tests!(suite, LAVAPIPES =>
        each_offered_extension_can_be_enabled, descriptors_are_the_programs_own,
        no_stage_needs_much_more_stack, vulkan_in_a_plugins_constructor_and_destructor,
    );
    tests!(suite, needs Conda, SOFTWARE => no_function_appears_or_disappears);
    tests!(suite, &[Lavapipe22] =>
        ctl_outlives_the_programs_descriptors,
        ctl_recovers_from_a_failed_accept_and_a_removed_socket,
        a_full_standard_error_holds_up_nothing, signals_reach_the_program_as_they_were,
        a_signal_that_the_parent_ignores_is_passed_on, the_layers_threads_are_not_pinned,
    );
    tests!(suite, &[Lavapipe26] =>
        floating_point_modes_are_the_programs_own, endless_names_take_bounded_memory,
    );
}

/// Checks that the workload sees the same with the layer, and is captured whole.
fn assert_sees_the_same(bench: &mut Bench, flags: &str, workload: &str) -> Ran {
    let (plain, profiled, capture) =
        bench.compare_program(flags, &format!("tickline-workload {workload}"));
    let [without, with] =
        [&plain, &profiled].map(|ran| BTreeSet::from_iter(ran.lines_after("SEEN")));
    assert!(
        !without.is_empty() && without == with,
        "{workload}: {:#?}",
        Vec::from_iter(with.symmetric_difference(&without))
    );
    assert_eq!(
        (
            capture.assert_all_measured().executed(),
            &capture.report["complete"]
        ),
        (profiled.executed(), &json!(true))
    );
    profiled
}

/// The old loader would list the extension for layer settings, and then refuse it.
fn each_offered_extension_can_be_enabled(bench: &mut Bench) {
    let (_, ran, _) = bench
        .without_validation()
        .compare_program("", "tickline-workload all_instance_extensions");
    assert_eq!(
        ran.lines_after("OFFERED")
            .contains(&"VK_EXT_layer_settings"),
        bench.stack.is_new()
    );
    assert_contains(
        &bench
            .run("tickline run -- vulkaninfo --summary")
            .succeeded()
            .stdout,
        "llvmpipe",
    );
}

fn no_function_appears_or_disappears(bench: &mut Bench) {
    let registry = fs::read_to_string(installed("conda/share/vulkan/registry/vk.xml")).unwrap();
    let names = BTreeSet::from_iter(
        registry
            .split("<command name=\"")
            .skip(1)
            .filter_map(|rest| rest.split('"').next()),
    );
    assert!(names.len() > 700);
    bench
        .without_validation()
        .write("commands", Vec::from_iter(names).join("\n"));
    for minor_version in [0, 1, 3] {
        assert_sees_the_same(
            bench,
            "--level verbose",
            &format!("function_pointers {minor_version}"),
        );
    }
}

/// Mesa's cache has descriptors too, and would be harmed by these programs itself.
fn without_other_descriptors(bench: &mut Bench) -> &mut Bench {
    bench
        .without_validation()
        .set("MESA_SHADER_CACHE_DISABLE", "true")
}

/// The warning of size is due after the program has made its standard error a file of its own.
fn descriptors_are_the_programs_own(bench: &mut Bench) {
    let ran = assert_sees_the_same(
        without_other_descriptors(bench),
        "--warn-size 8kB",
        "reused_descriptors",
    );
    assert!(
        !ran.stderr.contains("goes on growing")
            && bench.path("capture1.tkl").metadata().unwrap().len() > 8000
    );
    assert_contains(&ran.stdout, "SEEN sizes [0, 0, 0, 0, 0, 0, 0, 0, 0]");
    let ran = assert_sees_the_same(bench, "", "no_descriptors_left");
    assert!(
        !ran.stderr.contains("nothing was captured"),
        "{}",
        ran.stderr
    );
}

fn ctl_outlives_the_programs_descriptors(bench: &mut Bench) {
    let mut program = Scripted::start(without_other_descriptors(bench), "-o late.tkl --wait");
    program
        .tell("close-descriptors")
        .tell("use-up-descriptors")
        .ctl("start");
    program.tell("frames 3").ctl("stop");
    program.await_status("stopped, 3 frames");
    program.finish().succeeded();
    assert_eq!(Capture::read(bench, "late.tkl").executed().draws, 3);
}

fn ctl_recovers_from_a_failed_accept_and_a_removed_socket(bench: &mut Bench) {
    let program = Scripted::start(bench, "--wait");
    let limit_descriptors = |most: u32| {
        bench
            .run(&format!("prlimit --pid {} --nofile={most}:", program.pid()))
            .succeeded()
    };
    let answers = || {
        bench
            .run("tickline ctl status")
            .stdout
            .contains("waiting")
            .then_some(())
    };
    limit_descriptors(1);
    assert_eq!(answers(), None);
    limit_descriptors(1024);
    eventually("it accepts again", answers);
    fs::remove_dir_all(bench.path("runtime/tickline")).unwrap();
    eventually("it listens again", answers);
    program.finish().succeeded();
}

fn a_full_standard_error_holds_up_nothing(bench: &mut Bench) {
    let script = "mkfifo full; exec 9<>full; dd if=/dev/zero of=full bs=4096 oflag=nonblock 2>/dev/null || true
        tickline run -o out.tkl --warn-size 1kB -- tickline-workload paced 30 2 2>&9";
    let ran = bench.without_validation().shell(script).succeeded();
    let capture = Capture::read(bench, "out.tkl");
    assert_eq!(
        (capture.executed(), &capture.report["complete"]),
        (ran.executed(), &json!(true))
    );
}

/// lavapipe 22 runs into these traps by itself.
fn floating_point_modes_are_the_programs_own(bench: &mut Bench) {
    if cfg!(target_arch = "x86_64") {
        for flags in ["", "--budget 2.5%"] {
            let (plain, profiled, capture) = bench
                .without_validation()
                .compare_program(flags, "tickline-workload floating_point_traps");
            assert_eq!(
                [plain.lines_after("SEEN"), profiled.lines_after("SEEN")],
                [["traps 0x1, rounding 0xc00"]; 2]
            );
            assert_eq!(capture.executed(), profiled.executed());
        }
    }
}

fn signals_reach_the_program_as_they_were(bench: &mut Bench) {
    let look = "grep -E ^Sig(Ign|Blk) /proc/self/status";
    let mut seen = BTreeSet::new();
    for parent in [
        "env",
        "env --ignore-signal=PIPE",
        "env --ignore-signal=CHLD,HUP",
        "env --block-signal=CHLD,USR1",
    ] {
        let [without, with] = ["", "tickline run --"].map(|tool| {
            bench
                .run(&format!("{parent} {tool} {look}"))
                .succeeded()
                .stdout
        });
        assert_eq!(with, without, "{parent}");
        assert!(seen.insert(with));
    }
}

/// A shell starts a background job with Ctrl-C ignored, and the program may still handle it.
fn a_signal_that_the_parent_ignores_is_passed_on(bench: &mut Bench) {
    let script = "tickline run -- env --default-signal=INT sh -c 'touch ready; exec sleep 200' &
        until [ -e ready ]; do sleep 0.01; done; kill -INT $!; wait $!";
    assert_eq!(bench.shell(script).code, Some(130));
}

fn the_layers_threads_are_not_pinned(bench: &mut Bench) {
    let (ran, _) = bench.profile("", "pinned_thread");
    assert_eq!(
        ran.lines_after("THREAD"),
        ran.lines_after("PROCESS").repeat(3)
    );
}

fn no_stage_needs_much_more_stack(bench: &mut Bench) {
    let (plain, profiled, _) = bench
        .without_validation()
        .compare_program("--level verbose", "tickline-workload stack_use");
    let without = plain.lines_after("STACK");
    let with = profiled.lines_after("STACK");
    println!("without the layer: {without:?}\nwith it: {with:?}");
    let bytes = |line: &str| line.split(' ').next_back().unwrap().parse::<u64>().unwrap();
    assert!(
        with.len() == 6
            && with
                .iter()
                .zip(without)
                .all(|(with, without)| bytes(with) <= bytes(without) + (16 << 10))
    );
}

fn vulkan_in_a_plugins_constructor_and_destructor(bench: &mut Bench) {
    let compile = format!(
        "gcc -Wall -Wextra -Werror {}",
        source("validation/programs/plugin.c").display()
    );
    for flags in [
        "-DPLUGIN -shared -fPIC -o plugin.so -lvulkan",
        "-o host -ldl",
    ] {
        bench.run(&format!("{compile} {flags}")).succeeded();
    }
    let (_, _, capture) = bench.without_validation().compare_program("", "./host");
    assert_eq!(
        (
            capture.assert_all_measured().executed().barriers,
            &capture.report["complete"]
        ),
        (1, &json!(true))
    );
}

fn endless_names_take_bounded_memory(bench: &mut Bench) {
    bench.without_validation().without_rasteriser_threads();
    let growth_kb = |ran: &Ran| {
        let resident = Vec::from_iter(
            ran.lines_after("RESIDENT_KB")
                .iter()
                .map(|kb| kb.parse::<i64>().unwrap()),
        );
        resident[9] - resident[1]
    };
    for (workload, names) in [
        ("renamed_pipeline", 400_000),
        ("short_lived_pipelines", 20_000),
    ] {
        let program = format!("tickline-workload {workload} {names}");
        let (plain, profiled, capture) = bench.compare_program("", &program);
        let waiting = bench
            .run(&format!("tickline run --wait -- {program}"))
            .succeeded();
        let growths = [&plain, &profiled, &waiting].map(growth_kb);
        println!("{workload} grows by {growths:?} kB");
        assert!(growths.iter().all(|growth| growth - growths[0] < 8 << 10));
        let pipelines = capture.report["pipelines"].as_array().unwrap();
        let calls: u64 = pipelines
            .iter()
            .map(|pipeline| pipeline["calls"].as_u64().unwrap())
            .sum();
        assert!(
            calls == names / 100 && pipelines.len() <= 200,
            "{calls} calls of {} pipelines",
            pipelines.len()
        );
    }
}
