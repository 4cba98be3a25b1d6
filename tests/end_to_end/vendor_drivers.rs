//! What the vendors' drivers do with timestamps, by the simulated driver's profile of each.

use crate::hangs::{finding_text, hang_for_ever_on};
use crate::rig::*;
use serde_json::json;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Simulated] =>
        lost_overlap_is_not_passed_off_as_measured, a_coarse_counter_still_shows_a_querys_cost,
        a_narrow_video_queue_leaves_the_others_wide, doctor_measures_what_timestamps_do,
        a_coarse_counter_is_warned_of_for_short_commands,
        nvidia_needs_a_memory_barrier_before_a_copy, amds_timestamps_are_not_read_across_the_bus,
        amd_keeps_its_extension_for_vulkan_1_0, venus_gets_the_workarounds_of_its_host,
        results_at_a_batchs_end_do_not_place_a_hang, a_tiler_suspects_the_whole_pass,
    );
}

fn with_costs(bench: &mut Bench, driver: &str) {
    let costs = json!({ "work_ns": 50_000, "timestamp_ns": 400 });
    bench.simulate(json!({ "driver": driver, "costs": costs }));
}

fn lost_overlap_is_not_passed_off_as_measured(bench: &mut Bench) {
    let cases = [
        ("nvidia", "", "3", true),
        ("nvk", "", "3", true),
        ("dozen", "", "3", true),
        ("venus", "", "3", true),
        ("plain", "", "3", false),
        ("nvidia", "", "3 1", false),
        ("nvidia", "--level timing", "3", false),
    ];
    for (driver, flags, arguments, is_lost) in cases {
        // The warning does not depend on validation, and `doctor`'s test validates these calls.
        with_costs(bench.without_validation(), driver);
        let (_, capture) = bench.profile(flags, &format!("independent_dispatches {arguments}"));
        let case = format!("{driver} {flags} {arguments}");
        assert_eq!(
            capture.report["overhead"]["is_lower_bound"], is_lost,
            "{case}"
        );
        let warnings = capture.warnings();
        assert_eq!(warnings.contains("one at a time"), is_lost, "{case}");
        assert_eq!(
            warnings.contains("leaves out the lost overlap"),
            is_lost,
            "{case}"
        );
    }
}

/// A timestamp costs 400 ns, and the counter advances by 1,024 at a time.
fn a_coarse_counter_still_shows_a_querys_cost(bench: &mut Bench) {
    with_costs(bench.without_validation(), "nvidia");
    let (_, capture) = bench.profile("--no-stats", "independent_dispatches 300");
    let kernel = capture.pipeline("kernel");
    let cost_ns = kernel["overhead_ns"].as_f64().unwrap() / kernel["calls"].as_f64().unwrap();
    assert!((150.0..650.0).contains(&cost_ns), "{cost_ns}");
    let step_ns = capture.report["calibration"]["resolution_ns"].as_f64();
    assert_eq!(step_ns.map(f64::round), Some(1024.0));
    assert!(!capture.warnings().contains("in steps of"));
}

fn a_coarse_counter_is_warned_of_for_short_commands(bench: &mut Bench) {
    let mut is_warned = |step: u64| {
        let costs = json!({ "work_ns": 1500, "timestamp_ns": 400 });
        let hardware = json!({ "driver": "nvidia", "costs": costs, "counter_step": step });
        bench.without_validation().simulate(hardware);
        let (_, capture) = bench.profile("", "independent_dispatches 10");
        capture.warnings().contains("advance in steps of")
    };
    assert_eq!([is_warned(1024), is_warned(32)], [true, false]);
}

/// At this period, 32 bits wrap in 86 ms. Each dispatch takes 60 ms, which is over half of that.
fn a_narrow_video_queue_leaves_the_others_wide(bench: &mut Bench) {
    let costs = json!({ "work_ns": 60_000_000, "timestamp_ns": 400 });
    let hardware = json!({ "driver": "nvidia", "more_families": ["video", "compute"], "period_ns": 0.02, "costs": costs });
    bench.without_validation().simulate(hardware);
    let (_, capture) = bench.profile("", "other_families");
    let dispatches = capture.named("kernel");
    assert_eq!(dispatches.len(), 2);
    let buffers = capture.of(tickline_capture::model::Category::CommandBuffer);
    for (batch, _) in capture.batches.iter().enumerate() {
        assert!(
            buffers
                .iter()
                .any(|it| it.batch == batch && it.time.is_ok())
        );
    }
    for dispatch in dispatches {
        let ns = dispatch.interval().duration_ns();
        assert!(ns.abs_diff(60_000_000) < 600_000, "{ns}");
    }
    assert_eq!(capture.report["calibration"]["calibration_refuted"], false);
}

fn doctor_measures_what_timestamps_do(bench: &mut Bench) {
    let mut measure = |driver| {
        with_costs(bench, driver);
        let ran = bench.run("tickline query-behaviour 0").succeeded();
        assert_eq!(ran.validation_messages(), [].into());
        let found: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        let ticks = |case: &str| found["dispatch_ticks"][case].as_f64().unwrap();
        let slowdown = |case| (ticks(case) / ticks("alone")).round() as u32;
        let read_ns = found["host_read_ns"].as_f64().unwrap();
        (
            [slowdown("with_timestamps"), slowdown("with_barriers")],
            read_ns,
        )
    };
    let (nvidia, _) = measure("nvidia");
    assert!(
        nvidia.iter().all(|ratio| (15..=16).contains(ratio)),
        "{nvidia:?}"
    );
    let (amd, read_ns) = measure("amd");
    assert_eq!(amd, [1, 16]);
    assert!(read_ns >= 2000.0, "{read_ns}");
}

/// The simulated driver reports a copy without one.
fn nvidia_needs_a_memory_barrier_before_a_copy(bench: &mut Bench) {
    bench.simulate(json!({ "driver": "nvidia" }));
    let capture = bench.assert_harmless_with("--readback copy", "vulkan_1_0");
    capture.assert_all_measured();
}

fn amds_timestamps_are_not_read_across_the_bus(bench: &mut Bench) {
    bench.simulate(json!({ "driver": "amd" }));
    let mut has_slow_reads = |flags| {
        bench.profile(flags, "vulkan_1_0").1.assert_all_measured();
        !bench.simulation_log("slow_host_read").is_empty()
    };
    assert!(!has_slow_reads(""));
    assert!(has_slow_reads("--readback host"));
}

fn amd_keeps_its_extension_for_vulkan_1_0(bench: &mut Bench) {
    let library = bench.path("amdvlk64.so");
    std::os::unix::fs::symlink(built("libtickline_sim.so"), &library).unwrap();
    let driver = json!({ "library_path": library, "api_version": "1.4.341" });
    let manifest = json!({ "file_format_version": "1.0.0", "ICD": driver });
    bench.write("sim.json", manifest.to_string());
    bench.simulate(json!({ "driver": "amd" }));
    let capture = bench.assert_harmless("negative_viewport_height");
    let report = &capture.assert_all_measured().report;
    assert_eq!(report["calibration"]["method"], "calibrated");
}

fn venus_gets_the_workarounds_of_its_host(bench: &mut Bench) {
    let mut fragments = |driver| {
        bench.simulate(json!({ "driver": driver }));
        let counter = tickline_capture::model::Counter::FragmentShaderInvocations;
        let (_, capture) = bench.profile("", "multiview");
        capture.counters("both views", counter)
    };
    assert_eq!(fragments("venus"), fragments("plain"));
}

fn results_at_a_batchs_end_do_not_place_a_hang(bench: &mut Bench) {
    for driver in ["venus", "dozen"] {
        let capture = hang_for_ever_on(bench, driver, "", 2, 5);
        let hang = &capture.report["hangs"][0];
        assert_eq!(hang["suspects"], 17, "{driver}");
        let text = finding_text(&capture);
        assert_contains(&text, "its timestamps come back only at a batch's end");
        assert!(!text.contains("has not begun"), "{text}");
    }
}

/// The pass has the batch's commands 13 to 16, and the GPU hangs in the third of them.
fn a_tiler_suspects_the_whole_pass(bench: &mut Bench) {
    for driver in ["panvk", "honeykrisp"] {
        let capture = hang_for_ever_on(bench, driver, "", 2, 9);
        let hang = &capture.report["hangs"][0];
        assert_eq!(hang["first_unfinished"]["position"], 13, "{driver}");
        assert_eq!(hang["suspects"], 4, "{driver}");
        assert_contains(&finding_text(&capture), "any of them may be the one");
    }
}
