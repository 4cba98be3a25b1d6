//! The ways in which the layer saves work must not change what it reports. `tickline-benchmark`
//! measures the savings.

use crate::rig::*;
use serde_json::{Value, json};
use tickline_capture::model::{Category, Counter, Reason};

pub fn register(suite: &mut Suite) {
    tests!(suite, ANY_GPU =>
        each_draw_keeps_its_own_figures, merged_draws, one_frame_in_four,
        reusable_buffers_keep_their_queries,
    );
    tests!(suite, &[Lavapipe26] =>
        merged_draws_in_awkward_places, the_benchmark_runs_valid_loads, the_kit_for_a_real_gpu,
    );
    tests!(suite, BOTH_PATHS =>
        each_draw_keeps_its_own_figures, no_queries_while_waiting_or_after,
        a_start_waits_for_buffers_without_queries, flagless_buffers_that_are_used_once_are_spared,
        a_wrong_guess_is_bracketed, a_buffer_recorded_once_is_still_measured,
    );
    tests!(suite, &[Simulated] =>
        pending_one_time_buffers_need_none_of_the_layers, only_unread_results_are_copied,
        pools_have_only_their_stages_counters,
    );
}

/// The draws in each frame of `varied_draws`, after its frame 0.
const DRAWS: [u64; 8] = [40, 40, 44, 300, 7, 0, 1500, 1500];

/// Its pipeline and its vertices.
fn expected_draw(number: u64) -> (&'static str, u64) {
    (
        ["even", "odd"][number as usize / 7 % 2],
        3 * (1 + number % 5),
    )
}

fn draws_of(capture: &Capture, frame: u64) -> Vec<(&str, u32, Option<u64>)> {
    let own = capture
        .of(Category::Draw)
        .into_iter()
        .filter(|draw| capture.batches[draw.batch].frame == frame);
    own.map(|draw| {
        (
            draw.pipeline.as_str(),
            draw.count,
            draw.statistics
                .get(&Counter::InputAssemblyVertices)
                .copied(),
        )
    })
    .collect()
}

fn each_draw_keeps_its_own_figures(bench: &mut Bench) {
    let capture = bench
        .without_rasteriser_threads()
        .assert_harmless("varied_draws");
    capture.assert_all_measured();
    for (frame, draws) in (1..).zip(DRAWS) {
        let expected = (0..draws)
            .map(expected_draw)
            .map(|(pipeline, vertices)| (pipeline, 1, Some(vertices)));
        assert_eq!(
            draws_of(&capture, frame),
            Vec::from_iter(expected),
            "frame {frame}"
        );
    }
}

fn merged_draws(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--merge-draws", "varied_draws");
    for (frame, draws) in (1..).zip(DRAWS) {
        let all = Vec::from_iter((0..draws).map(expected_draw));
        let runs = all.chunks(7).map(|run| {
            (
                run[0].0,
                run.len() as u32,
                Some(run.iter().map(|draw| draw.1).sum()),
            )
        });
        assert_eq!(
            draws_of(capture.assert_all_measured(), frame),
            Vec::from_iter(runs),
            "frame {frame}"
        );
    }
    assert_eq!(
        capture.pipeline("even")["calls"],
        capture.pipeline("even")["timed_calls"]
    );
    assert_contains(&capture.warnings(), "--merge-draws was on");
}

fn merged_draws_in_awkward_places(bench: &mut Bench) {
    for workload in [
        "every_command",
        "own_queries",
        "multiview",
        "nested_secondaries",
        "mesh_shaders",
        "shader_objects",
        "labels",
    ] {
        let [single, merged] =
            ["", "--merge-draws"].map(|flags| bench.assert_harmless_with(flags, workload));
        let figures = |capture: &Capture| {
            let rows = capture.report["pipelines"].as_array().unwrap().iter();
            let mut rows = Vec::from_iter(rows.map(|row| {
                json!([
                    row["id"],
                    row["calls"],
                    row["timed_calls"],
                    row["statistics"]["input_assembly_vertices"]
                ])
                .to_string()
            }));
            rows.sort();
            (
                rows,
                capture.unmeasured("untimed"),
                capture.unmeasured("uncounted"),
            )
        };
        assert_eq!(figures(&merged), figures(&single), "{workload}");
    }
}

fn one_frame_in_four(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--every 4", "varied_draws");
    let timed = Vec::from_iter((1..=8).map(|frame| {
        draws_of(&capture, frame)
            .iter()
            .filter(|draw| draw.2.is_some())
            .count()
    }));
    assert_eq!(timed, [40, 0, 0, 0, 7, 0, 0, 0]);
    assert!(
        capture
            .of(Category::Pass)
            .iter()
            .all(|pass| pass.time.is_ok())
    );
    assert!(
        capture
            .spans
            .iter()
            .all(|span| matches!(span.time, Ok(_) | Err(Reason::NotSampled)))
    );

    let (even, calls) = (
        capture.pipeline("even"),
        DRAWS
            .iter()
            .flat_map(|&draws| 0..draws)
            .filter(|&draw| expected_draw(draw).0 == "even")
            .count(),
    );
    assert_eq!(
        [
            &even["calls"],
            &even["timed_calls"],
            &capture.report["frames"]["sampled"]
        ],
        [calls, 28, 3]
    );
    // The skipped draws fill most of the pass, which is timed exactly in every frame.
    let estimate = |pipeline: &Value| pipeline["estimated_total_ns"].as_f64().unwrap();
    let pipelines = capture.report["pipelines"].as_array().unwrap();
    let all_ns: f64 = pipelines.iter().map(estimate).sum();
    let pass_ns = capture.report["passes"][0]["total_ns"].as_f64().unwrap();
    assert!(
        (0.2 * pass_ns..=pass_ns).contains(&all_ns),
        "{all_ns} ns in a pass of {pass_ns} ns"
    );
    let [low, high] = [0, 1].map(|end| even["estimated_interval_ns"][end].as_f64().unwrap());
    assert!((low..=high).contains(&estimate(even)), "{even}");
    let page = bench
        .run(&format!("tickline report {}", capture.file))
        .succeeded()
        .stdout;
    assert_contains(
        &page,
        "! --every 4 was on: single commands were timed in 3 of 10 frames",
    );
    let row = page.lines().find(|line| line.starts_with("even")).unwrap();
    let cells = Vec::from_iter(row.split_whitespace());
    let share = cells.iter().find(|cell| cell.ends_with('%')).unwrap();
    assert!(
        cells[1].starts_with('~') && share.starts_with('~'),
        "{page}"
    );
}

fn reusable_buffers_keep_their_queries(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--every 100", "resubmit");
    let kernel = capture.pipeline("kernel");
    assert_eq!(
        json!([
            kernel["calls"],
            kernel["timed_calls"],
            kernel["estimated_total_ns"]
        ]),
        json!([10, 10, null])
    );
}

fn pending_one_time_buffers_need_none_of_the_layers(bench: &mut Bench) {
    let capture = bench
        .simulate(json!({ "transient_command_buffers": 0 }))
        .assert_harmless("lone_buffers 30");
    assert_eq!(capture.assert_all_measured().executed().dispatches, 60);
}

fn only_unread_results_are_copied(bench: &mut Bench) {
    bench.simulate(json!({ "log_truth": true }));
    let mut copies = |workload| {
        bench.assert_harmless(workload).assert_all_measured();
        bench.simulation_log("copy").len()
    };
    assert_eq!(copies("varied_draws"), 0);
    assert!(copies("simultaneous_primary") > 0);
}

fn pools_have_only_their_stages_counters(bench: &mut Bench) {
    bench.assert_harmless("secondaries");
    let pools = std::collections::BTreeSet::from_iter(bench.simulation_log("statistics_pool"));
    let of_draws = "INPUT_ASSEMBLY_VERTICES | INPUT_ASSEMBLY_PRIMITIVES | VERTEX_SHADER_INVOCATIONS | \
                    CLIPPING_INVOCATIONS | CLIPPING_PRIMITIVES | FRAGMENT_SHADER_INVOCATIONS";
    assert_eq!(
        Vec::from_iter(pools),
        ["COMPUTE_SHADER_INVOCATIONS", of_draws]
    );
}

fn flagless_buffers_that_are_used_once_are_spared(bench: &mut Bench) {
    let bench = &*bench.simulate(json!({ "log_truth": true }));
    let mut program = Scripted::start(bench, "-o spared.tkl --wait");
    program.tell("afresh 10");
    let while_learning = bench.simulation_log("truth").len();
    program.tell("afresh 20");
    assert_eq!(bench.simulation_log("truth").len(), while_learning);
    program.ctl("start");
    program.tell("afresh 5");
    program.finish().succeeded();
    assert_eq!(
        Capture::read(bench, "spared.tkl")
            .assert_all_measured()
            .executed()
            .dispatches,
        5
    );
}

fn a_wrong_guess_is_bracketed(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o guess.tkl --wait");
    program.tell("afresh 10").ctl("start");
    program.tell("again").tell("again");
    program.finish().succeeded();
    let capture = Capture::read(bench, "guess.tkl");
    capture.assert_unmeasured(
        json!({ "reused_unexpectedly": 4 }),
        json!({ "reused_unexpectedly": 2 }),
    );
    assert_eq!(
        Vec::from_iter(
            capture
                .named("Command buffers")
                .iter()
                .map(|span| span.time.is_ok())
        ),
        [true; 2]
    );
}

fn a_buffer_recorded_once_is_still_measured(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o kept.tkl --wait");
    program
        .tell("afresh 20")
        .tell("keep")
        .tell("kept")
        .tell("afresh 20")
        .ctl("start");
    program.tell("kept").tell("kept");
    program.finish().succeeded();
    assert_eq!(
        Capture::read(bench, "kept.tkl")
            .assert_all_measured()
            .executed()
            .draws,
        2
    );
}

fn no_queries_while_waiting_or_after(bench: &mut Bench) {
    bench.simulate(json!({ "log_truth": true }));
    let stamps = |flags: &str| {
        bench
            .run(&format!(
                "tickline run {flags} -- tickline-workload varied_draws"
            ))
            .succeeded();
        bench
            .simulation_log("truth")
            .iter()
            .flat_map(|line| line.split_whitespace())
            .count()
    };
    let [waiting, two_frames, all] = ["--wait", "--frames 2", ""].map(stamps);
    // lavapipe's workaround writes two timestamps for each draw.
    let of_one_frame = if bench.stack == SimulatedCopying {
        80..130
    } else {
        40..70
    };
    assert!(
        waiting == 0 && of_one_frame.contains(&two_frames) && all > 3000,
        "{waiting}, {two_frames} and {all}"
    );
}

fn a_start_waits_for_buffers_without_queries(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o late.tkl --wait");
    assert_contains(
        &program.tell("record").tell("record").ctl("start"),
        "starting",
    );
    program
        .tell("record")
        .tell("submit")
        .tell("submit")
        .tell("submit")
        .ctl("stop");
    program.await_status("stopped");
    let capture = Capture::read(bench, "late.tkl");
    assert_eq!(
        json!([
            capture.assert_all_measured().report["frames"]["first"],
            capture.executed().draws
        ]),
        json!([3, 1])
    );

    // One that stays behind holds up the start for four frames only, and is then timed from
    // outside.
    program.tell("record").ctl("start");
    program.tell("frames 5").tell("submit");
    program.finish().succeeded();
    let capture = Capture::read(bench, &bench.files(".tkl")[1]);
    capture.assert_unmeasured(
        json!({ "recorded_before_start": 4 }),
        json!({ "recorded_before_start": 2 }),
    );
    assert_eq!(
        json!([capture.report["frames"]["first"], capture.executed().draws]),
        json!([8, 2])
    );
    assert!(capture.named("Command buffers")[0].time.is_ok());
}

fn the_benchmark_runs_valid_loads(bench: &mut Bench) {
    bench.without_rasteriser_threads();
    for load in [
        "buffers",
        "changing",
        "resubmitted",
        "threads",
        "heavy",
        "submits",
    ] {
        let line = format!("tickline-benchmark load {load} --commands 3 --frames 2 --seconds 0");
        // Its dispatches race by design, since barriers would swamp them.
        let is_fault = |id: &String| !(load == "submits" && id.starts_with("SYNC-HAZARD"));
        let messages = bench
            .run(&format!("{line} --floor statistics"))
            .succeeded()
            .validation_messages();
        assert_eq!(
            Vec::from_iter(messages.keys().filter(|id| is_fault(id))),
            [""; 0],
            "{load}: {messages:#?}"
        );
    }
    let table = bench
        .without_validation()
        .run("tickline-benchmark overhead submits --runs 1 --layer VK_LAYER_KHRONOS_validation")
        .succeeded()
        .stdout;
    assert_contains(&table, "| `--level workload` | floor, statistics | ");
    assert_contains(&table, "| VK_LAYER_KHRONOS_validation | no layer | ");
    assert_contains(
        &bench
            .run("tickline-benchmark overhead submits --runs 1 --layer VK_LAYER_missing")
            .stderr,
        "VK_LAYER_missing",
    );
}

/// These very tests, as the kit runs them: on whatever the environment names, and without the rig.
fn the_kit_for_a_real_gpu(bench: &mut Bench) {
    let tests = std::env::current_exe().unwrap();
    let ran = bench
        .without_validation()
        .set(NATIVE_VARIABLE, "1")
        .run_words(&[tests.to_str().unwrap(), "statistics_are_exact"])
        .succeeded();
    assert_contains(
        &ran.stdout,
        "known_costs::statistics_are_exact::on_native ... ok",
    );
    assert_contains(&ran.stdout, "1 passed");
}
