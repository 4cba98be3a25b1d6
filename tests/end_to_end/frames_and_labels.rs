//! What counts as a frame where there are several windows or none, and labels that are not sound.

use crate::rig::*;
use serde_json::{Value, json};

pub fn register(suite: &mut Suite) {
    tests!(suite, LAVAPIPES =>
        three_windows_in_turn_are_one_frame, frame_boundaries_are_offered, a_vr_label_ends_a_frame,
        unclosed_labels_leave_the_others_exact, an_overlay_above_is_named,
    );
    tests!(suite, &[Lavapipe26] => a_present_mode_that_changes_is_followed);
}

fn three_windows_in_turn_are_one_frame(bench: &mut Bench) {
    let _display = Display::start(bench);
    let capture = bench.assert_harmless("three_windows");
    let frames = capture.batches.iter().map(|batch| batch.frame);
    assert!(frames.eq((0..20).flat_map(|frame| [frame; 3])));
    assert_eq!(capture.report["devices"][0]["swapchain"]["width"], 256);
}

fn a_present_mode_that_changes_is_followed(bench: &mut Bench) {
    let _display = Display::start(bench);
    let capture = bench.assert_harmless("switched_present_mode");
    assert_eq!(
        capture.report["devices"][0]["swapchain"]["present_mode"],
        "IMMEDIATE"
    );
}

fn frame_boundaries_are_offered(bench: &mut Bench) {
    let (plain, profiled, _) = bench.compare_program("", "tickline-workload frame_boundary_offer");
    assert_eq!(
        [plain.lines_after("OFFERS"), profiled.lines_after("OFFERS")],
        [["0 0"], ["1 1"]]
    );
    // The older validation layer does not know the extension's structures.
    if !bench.stack.is_new() {
        bench.without_validation();
    }
    let (ran, capture) = bench.profile("", "frame_marks");
    assert_eq!(ran.validation_messages().len(), 0, "{}", ran.stdout);
    assert_eq!(
        (capture.frames(), &capture.report["frames"]["ended_by"]),
        (5, &json!(["mark"]))
    );
}

fn a_vr_label_ends_a_frame(bench: &mut Bench) {
    let capture = bench.assert_harmless("vr_frames");
    // Until the first such label, each submit is a frame.
    let frames = Vec::from_iter(capture.batches.iter().map(|batch| batch.frame));
    assert_eq!(frames, [0, 1, 2, 3, 4, 4, 4, 5, 5, 5, 6, 6, 6, 7]);
    bench
        .run(&format!(
            "tickline export {} -o timeline.json",
            capture.file
        ))
        .succeeded();
    let timeline = bench.json("cat timeline.json");
    let events = timeline["traceEvents"].as_array().unwrap();
    let marks = |name| {
        events
            .iter()
            .filter(|it| it["cat"] == "mark" && it["name"] == name)
            .count()
    };
    assert_eq!(
        ["eye done", "vr-marker,frame_end,type,application"].map(marks),
        [12, 4]
    );
}

fn unclosed_labels_leave_the_others_exact(bench: &mut Bench) {
    let capture = bench.assert_harmless("unclosed_labels");
    assert_contains(&capture.warnings(), "100 labels are never closed");
    let labels = capture.report["labels"].as_array().unwrap();
    let sum = |name: &str, field: &str| -> f64 {
        let rows = labels.iter().filter(|row| row["name"] == name);
        rows.filter_map(|row| row[field].as_f64()).sum()
    };
    assert!(
        labels
            .iter()
            .all(|row| row["name"] != "leak" || row["total_ns"] == Value::Null)
    );
    assert_eq!(
        ["sound", "astride"].map(|name| sum(name, "timed_calls")),
        [100.0; 2]
    );
    let spans_ns = |name| {
        capture
            .named(name)
            .iter()
            .map(|span| span.interval().duration_ns() as f64)
            .sum::<f64>()
    };
    let gpu_ns = capture.report["totals"]["gpu_ns"].as_f64().unwrap();
    for name in ["sound", "astride"] {
        assert_eq!(sum(name, "total_ns"), spans_ns(name));
        assert!(
            (sum(name, "share") - spans_ns(name) / gpu_ns).abs() < 1e-6,
            "{name}"
        );
    }
}

/// An implicit layer that the loader finds first lies above ours, and an explicit one below.
fn an_overlay_above_is_named(bench: &mut Bench) {
    let _display = Display::start(bench);
    let folder = "/usr/share/vulkan/explicit_layer.d";
    let mut manifest = bench.json(&format!("cat {folder}/VkLayer_MESA_overlay.json"));
    bench
        .set("VK_LAYER_PATH", folder)
        .set("VK_INSTANCE_LAYERS", "VK_LAYER_MESA_overlay");
    let (_, below) = bench.profile_program("", "vkcube --c 10");
    assert!(below.executed().draws == 10 && !below.warnings().contains("above"));

    manifest["layer"]["disable_environment"] = json!({ "NO_OVERLAY": "1" });
    std::fs::create_dir_all(bench.path("home/.config/vulkan/implicit_layer.d")).unwrap();
    bench.write(
        "home/.config/vulkan/implicit_layer.d/overlay.json",
        manifest.to_string(),
    );
    let (_, above) = bench
        .unset("VK_INSTANCE_LAYERS")
        .profile_program("", "vkcube --c 10");
    assert!(above.executed().draws > 10);
    assert_contains(
        &above.warnings(),
        "Mesa's overlay is a layer above Tickline",
    );
}
