//! What the vendors' drivers do with timestamps, by the simulated driver's profile of each.

use crate::hangs::{finding_text, hang_for_ever_on};
use crate::rig::*;
use serde_json::json;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Simulated] =>
        nvidia_needs_a_memory_barrier_before_a_copy, amds_timestamps_are_not_read_across_the_bus,
        amd_keeps_its_extension_for_vulkan_1_0, venus_gets_the_workarounds_of_its_host,
        results_at_a_batchs_end_do_not_place_a_hang, a_tiler_suspects_the_whole_pass,
    );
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
