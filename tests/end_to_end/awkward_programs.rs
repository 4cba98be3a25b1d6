//! Valid programs in which the obvious ways of injecting queries are invalid.

use crate::rig::*;
use serde_json::json;
use tickline_capture::model::Counter::*;
use tickline_capture::model::{Category, Lane};

pub fn register(suite: &mut Suite) {
    tests!(suite, ANY_TARGET =>
        every_kind_of_command, resubmission, secondaries, simultaneous_primary,
        simultaneous_secondary, multiview, dispatches_after_multiview, suspended_rendering,
        simultaneous_resume, own_queries, labels_across_submits, wait_before_signal,
        recording_threads, forty_thousand_draws, pipeline_libraries, vulkan_1_0,
        read_only_chains, unknown_structures, device_group_arrays, listed_as_a_tool,
    );
    // Wine follows those pointers by itself, and crashes with no layer.
    tests!(suite, &[ANY_GPU, &[Foreign32, ForeignArm]].concat() => ignored_pointers);
    // The older lavapipe lacks these features.
    tests!(suite, &[Lavapipe26, Native] =>
        nested_secondaries, mesh_shaders, ray_tracing, shader_objects, generated_commands,
    );
    tests!(suite, &[Simulated] => inherited_queries);
    tests!(suite, &[SwiftShader] => reuse_without_statistics);
}

fn every_kind_of_command(bench: &mut Bench) {
    let capture = bench.assert_harmless("every_command");
    capture.assert_all_measured();
    let names = |category| {
        Vec::from_iter(
            capture
                .of(category)
                .iter()
                .filter(|span| span.batch == 1)
                .map(|span| &span.name["vkCmd".len()..]),
        )
    };
    let draws = [
        "Draw",
        "DrawIndexed",
        "DrawIndirect",
        "DrawIndexedIndirect",
        "DrawIndirectCount",
        "DrawIndexedIndirectCount",
        "DrawMultiEXT",
    ];
    assert_eq!(names(Category::Draw), draws);
    assert_eq!(
        names(Category::Dispatch),
        ["Dispatch", "DispatchIndirect", "DispatchBase"]
    );
    let transfers = [
        "ClearAttachments",
        "FillBuffer",
        "UpdateBuffer",
        "ClearColorImage",
        "CopyBuffer",
        "CopyBuffer2",
        "BlitImage",
        "CopyImageToBuffer",
    ];
    assert_eq!(names(Category::Transfer), transfers);
    assert_eq!(
        capture.counters("painter", InputAssemblyVertices),
        [3, 6, 3, 3, 3, 3, 6].map(Some)
    );
    assert_eq!(
        capture.counters("kernel", ComputeShaderInvocations),
        [64, 128, 192].map(Some)
    );
}

fn resubmission(bench: &mut Bench) {
    let capture = bench.assert_harmless("resubmit");
    assert_eq!(
        capture
            .assert_all_measured()
            .counters("kernel", ComputeShaderInvocations),
        Vec::from_iter((1..=10).map(|groups| Some(64 * groups)))
    );
}

fn secondaries(bench: &mut Bench) {
    let capture = bench.assert_harmless("secondaries");
    assert_eq!(
        capture
            .assert_all_measured()
            .counters("three subpasses", InputAssemblyVertices),
        [Some(15); 3]
    );
    assert_eq!(
        capture.counters("secondary", ComputeShaderInvocations),
        [Some(128); 3]
    );
    assert_eq!(capture.named("Secondary command buffer").len(), 9);
}

fn nested_secondaries(bench: &mut Bench) {
    assert_eq!(
        bench
            .assert_harmless("nested_secondaries")
            .assert_all_measured()
            .counters("pass", InputAssemblyVertices),
        [Some(18); 2]
    );
}

fn simultaneous_primary(bench: &mut Bench) {
    let capture = bench.assert_harmless("simultaneous_primary");
    let draws = capture.assert_all_measured().of(Category::Draw);
    assert_eq!(draws.len(), 4);
    assert!(
        draws
            .windows(2)
            .all(|pair| pair[0].interval().end_ns < pair[1].interval().start_ns),
        "each execution has its own times"
    );
    assert!(draws.iter().all(|draw| draw.interval().duration_ns() > 0));
}

fn simultaneous_secondary(bench: &mut Bench) {
    let capture = bench.assert_harmless("simultaneous_secondary");
    capture.assert_unmeasured(
        json!({ "simultaneous_secondary": 6 }),
        json!({ "simultaneous_secondary": 4 }),
    );
    assert!(
        capture.named("pass")[0].time.is_ok() && capture.named("pass")[0].statistics.is_empty()
    );
    assert_eq!(
        Vec::from_iter(
            capture
                .named("Secondary command buffers")
                .iter()
                .map(|span| span.time.is_ok())
        ),
        [true]
    );
}

fn multiview(bench: &mut Bench) {
    let capture = bench.assert_harmless("multiview");
    capture.assert_all_measured();
    let fragments = |name| {
        Vec::from_iter(std::collections::BTreeSet::from_iter(
            capture.counters(name, FragmentShaderInvocations),
        ))
    };
    let ([Some(both)], [Some(one)]) = (&fragments("both views")[..], &fragments("one view")[..])
    else {
        panic!("{:?}", fragments("both views"))
    };
    assert!(*one >= 256 && *both == 2 * one, "{both} and {one}");
}

/// Found by the random programs.
fn dispatches_after_multiview(bench: &mut Bench) {
    let capture = bench
        .without_rasteriser_threads()
        .set("MALLOC_PERTURB_", "85")
        .assert_harmless("dispatches_after_multiview");
    assert_eq!(
        capture
            .assert_all_measured()
            .counters("kernel", ComputeShaderInvocations),
        [Some(64); 4200]
    );
}

fn suspended_rendering(bench: &mut Bench) {
    let capture = bench.assert_harmless("suspend_resume");
    let passes = capture.assert_all_measured().of(Category::Pass);
    let draws = capture.of(Category::Draw);
    assert_eq!(
        capture.counters("Render pass", InputAssemblyVertices),
        [Some(15); 2],
        "five parts make one pass"
    );
    assert!(
        passes[0].lane == Lane::Passes && draws[..5].iter().all(|draw| passes[0].encloses(draw))
    );
    let label = capture.named("from the gap")[0];
    assert!(label.inexact && label.interval() == draws[2].interval());
}

fn simultaneous_resume(bench: &mut Bench) {
    let capture = bench.assert_harmless("simultaneous_resume");
    capture.assert_unmeasured(
        json!({ "simultaneous_resume": 2 }),
        json!({ "simultaneous_resume": 2 }),
    );
    assert!(capture.named("Command buffers")[0].encloses(capture.of(Category::Pass)[0]));
}

fn own_queries(bench: &mut Bench) {
    let capture = bench.assert_harmless("own_queries");
    capture.assert_unmeasured(json!({}), json!({ "program_query": 2 }));
    assert_eq!(
        capture.counters("kernel", ComputeShaderInvocations),
        [Some(64), None, None, Some(64)]
    );
}

fn inherited_queries(bench: &mut Bench) {
    bench
        .assert_harmless("inherited_queries")
        .assert_unmeasured(json!({}), json!({ "program_query": 1 }));
}

fn labels_across_submits(bench: &mut Bench) {
    let capture = bench.assert_harmless("labels");
    let expected = [
        (
            "on the queue",
            1 + 2 + 3 + 4 + 5,
            Lane::QueueLabels(0),
            false,
        ),
        ("three submits", 2 + 3 + 4, Lane::Labels(0), false),
        ("inner", 3, Lane::Main, false),
        ("out of the pass", 6, Lane::Labels(0), false),
        ("never ends", 7, Lane::Labels(0), true),
    ];
    for (name, groups, lane, inexact) in expected {
        let [label] = capture.named(name)[..] else {
            panic!("{name} is not there once")
        };
        assert_eq!(
            (
                label.statistics[&ComputeShaderInvocations],
                label.lane,
                label.inexact
            ),
            (64 * groups, lane, inexact),
            "{name}"
        );
    }
    let label = capture.named("three submits")[0];
    let dispatches = capture.of(Category::Dispatch);
    assert_eq!(
        Vec::from_iter(dispatches.iter().map(|dispatch| label.encloses(dispatch))),
        [false, true, true, true, false, false, false]
    );
}

fn wait_before_signal(bench: &mut Bench) {
    let capture = bench.assert_harmless("wait_before_signal");
    let first = capture.assert_all_measured().of(Category::Dispatch)[0].interval();
    assert!(
        first.start_ns >= capture.batches[50].submitted_ns + 150_000_000,
        "it is shown where it ran, not where it was submitted"
    );
}

fn recording_threads(bench: &mut Bench) {
    let capture = bench
        .without_rasteriser_threads()
        .assert_harmless("threads");
    assert_eq!(
        capture
            .assert_all_measured()
            .counters("kernel", ComputeShaderInvocations),
        [Some(64); 2000]
    );
}

fn forty_thousand_draws(bench: &mut Bench) {
    let capture = bench
        .without_rasteriser_threads()
        .assert_harmless("many_draws 40000");
    assert_eq!(
        capture
            .assert_all_measured()
            .counters("pass", InputAssemblyVertices),
        [Some(120_000)]
    );
}

fn mesh_shaders(bench: &mut Bench) {
    let capture = bench.assert_harmless("mesh_shaders");
    let statistics = &capture.assert_all_measured().named("mesh")[0].statistics;
    assert_eq!(
        Vec::from_iter(statistics.iter().map(|(&counter, &value)| (counter, value))),
        [(FragmentShaderInvocations, 512), (MeshShaderInvocations, 2)]
    );
}

fn ray_tracing(bench: &mut Bench) {
    let capture = bench.assert_harmless("ray_tracing");
    assert_eq!(
        capture.assert_all_measured().of(Category::Trace)[0].pipeline,
        "rays"
    );
    assert_eq!(capture.pipeline("rays")["kind"], "ray_tracing");
}

fn shader_objects(bench: &mut Bench) {
    let capture = bench.assert_harmless("shader_objects");
    assert_eq!(
        capture.assert_all_measured().pipeline("kernel")["calls"],
        2,
        "the same code has the same identity either way"
    );
    assert_eq!(
        capture.counters("cover + paint", InputAssemblyVertices),
        [Some(3); 2]
    );
}

fn generated_commands(bench: &mut Bench) {
    let capture = bench.assert_harmless("generated_commands");
    assert_eq!(capture.pipeline("kernel")["calls"], 2);
    assert!(
        capture
            .assert_unmeasured(json!({}), json!({ "uncountable_command": 1 }))
            .named("vkCmdExecuteGeneratedCommandsEXT")[0]
            .time
            .is_ok()
    );
}

fn pipeline_libraries(bench: &mut Bench) {
    let capture = bench.assert_harmless("pipeline_libraries");
    let same = capture.assert_all_measured().pipeline("linked / painter");
    let other = capture.pipeline("culling");
    assert!(
        same["calls"] == 2
            && same["shaders_hash"] == other["shaders_hash"]
            && same["state_hash"] != other["state_hash"]
    );
    assert_eq!(
        Vec::from_iter(capture.of(Category::Draw).iter().map(|draw| &draw.pipeline)),
        ["painter", "linked", "culling"]
    );
}

fn ignored_pointers(bench: &mut Bench) {
    // The older validation layer follows them by itself.
    if [Lavapipe22, Foreign32].contains(&bench.stack) {
        bench.without_validation();
    }
    let capture = bench.assert_harmless("ignored_pointers");
    assert_eq!(
        capture
            .assert_all_measured()
            .counters("discarding", FragmentShaderInvocations),
        [None],
        "it has no such stage"
    );
}

fn features(capture: &Capture) -> String {
    capture.report["devices"][0]["features"].to_string()
}

const ALL_FEATURES: &str = r#"["pipeline_statistics","synchronization2","timeline_semaphores","host_query_reset","calibrated_timestamps"]"#;

fn vulkan_1_0(bench: &mut Bench) {
    assert_eq!(
        features(bench.assert_harmless("vulkan_1_0").assert_all_measured()),
        ALL_FEATURES
    );
}

fn read_only_chains(bench: &mut Bench) {
    assert_eq!(
        features(
            bench
                .assert_harmless("read_only_chain")
                .assert_all_measured()
        ),
        ALL_FEATURES
    );
}

fn unknown_structures(bench: &mut Bench) {
    let capture = bench.assert_harmless("unknown_chain");
    capture.assert_unmeasured(json!({}), json!({ "no_statistics": 4 }));
    assert_eq!(
        features(&capture),
        r#"["timeline_semaphores","host_query_reset","calibrated_timestamps"]"#
    );
}

fn device_group_arrays(bench: &mut Bench) {
    bench
        .assert_harmless("device_group_submit")
        .assert_all_measured();
}

fn listed_as_a_tool(bench: &mut Bench) {
    let (plain, profiled, _) = bench.compare_program("", "tickline-workload tooling");
    assert_eq!(
        profiled.lines_after("TOOL"),
        [
            plain.lines_after("TOOL"),
            vec![r#""Tickline" PROFILING | DEBUG_MARKERS_EXT"#]
        ]
        .concat()
    );
    assert_eq!(
        bench
            .without_validation()
            .profile("", "tooling")
            .0
            .lines_after("TOOL")
            .len(),
        1
    );
}

fn reuse_without_statistics(bench: &mut Bench) {
    for workload in [
        "resubmit",
        "secondaries",
        "simultaneous_primary",
        "labels",
        "threads",
        "vulkan_1_0",
        "read_only_chain",
    ] {
        assert_eq!(
            bench.assert_harmless(workload).unmeasured("untimed"),
            json!({}),
            "{workload}"
        );
    }
}
