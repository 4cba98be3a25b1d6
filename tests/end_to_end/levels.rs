//! What each level and switch puts in a capture, and what never goes in.

use crate::rig::*;
use serde_json::{Value, json};
use tickline_capture::format::chunk;
use tickline_capture::model::{Category, CpuActivity};

pub fn register(suite: &mut Suite) {
    tests!(suite, ANY_GPU =>
        timing, structure, verbose, without_statistics, isolated, settings_from_the_program,
        a_pass_follows_its_targets, equal_frames_get_equal_spans,
    );
    tests!(suite, &[Simulated] => the_drivers_shader_statistics);
    tests!(suite, &[Lavapipe22] => nothing_private_is_captured, short_waits_are_only_counted);
}

fn assert_only_scopes_are_timed(capture: &Capture) {
    capture.assert_unmeasured(json!({ "level": 132 }), json!({ "level": 112 }));
    assert!(
        capture
            .spans
            .iter()
            .all(|span| span.time.is_ok() == span.category.is_scope())
    );
    assert_eq!(
        (capture.named("compute").len(), &capture.report["pipelines"]),
        (2, &json!([]))
    );
}

fn timing(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--level timing", "known_work 2");
    assert_only_scopes_are_timed(&capture);
    assert!(
        capture.spans.iter().all(|span| span.detail.is_null())
            && capture.report["frames"]["graph_shapes"].is_null()
    );
    assert!(
        capture
            .cpu
            .iter()
            .any(|span| span.activity == CpuActivity::Submit)
    );
    for workload in ["suspend_resume", "multiview", "secondaries"] {
        assert!(
            bench
                .assert_harmless_with("--level timing", workload)
                .of(Category::Pass)
                .iter()
                .all(|pass| pass.time.is_ok())
        );
    }
}

/// The calls that the layer times to know its own cost differ from frame to frame.
fn equal_frames_get_equal_spans(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--level timing", "equal_frames");
    let batches = capture.spans.chunk_by(|one, next| one.batch == next.batch);
    let outline =
        |spans: &[Seen]| Vec::from_iter(spans.iter().map(|it| (it.name.clone(), it.count)));
    // The first batch clears the target.
    let frames = Vec::from_iter(batches.skip(1).take(300).map(outline));
    assert_eq!(frames.iter().filter(|&it| *it == frames[0]).count(), 300);
}

fn structure(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--level structure", "known_work 2");
    assert_only_scopes_are_timed(&capture);
    let attachments = json!([{ "name": "target", "format": "R8G8B8A8_UNORM", "samples": 1, "load": "LOAD", "store": "STORE" }]);
    assert_eq!(
        capture.of(Category::Pass)[0].detail,
        json!({ "width": 128, "height": 128, "views": 1, "subpasses": 1, "attachments": attachments })
    );
    let barrier = &capture.of(Category::Barrier)[3].detail;
    assert_eq!(
        (&barrier["source_stages"], &barrier["destination_access"]),
        (&json!("ALL_COMMANDS"), &json!("TRANSFER_WRITE"))
    );
    assert_eq!(
        (&barrier["images"], &barrier["layout_transitions"]),
        (&json!(1), &json!(["UNDEFINED to GENERAL"]))
    );
    assert_eq!(capture.report["frames"]["graph_shapes"], 1);
    // The values, the target and its copy.
    assert_eq!(
        capture.report["devices"][0]["peak_memory_bytes"],
        json!([(256 + 64 + 64) * 1024])
    );

    let dynamic = bench.assert_harmless_with("--level structure", "multiview");
    assert_eq!(
        dynamic.of(Category::Pass)[2].detail,
        json!({ "width": 16, "height": 16, "views": 2, "subpasses": 1, "attachments": attachments })
    );
    assert_eq!(
        (dynamic.frames(), &dynamic.report["frames"]["graph_shapes"]),
        (4, &json!(3)),
        "clear, two equal frames, and read back"
    );
    let newer = bench.assert_harmless_with("--level structure", "every_command");
    let barrier = &newer.named("vkCmdPipelineBarrier2")[0].detail;
    assert_eq!(
        (
            &barrier["source_stages"],
            &barrier["destination_stages"],
            &barrier["buffers"]
        ),
        (&json!("COPY"), &json!("COMPUTE_SHADER"), &json!(1))
    );
}

/// Without validation, whose handles are never used again.
fn a_pass_follows_its_targets(bench: &mut Bench) {
    let capture = bench
        .without_validation()
        .assert_harmless("changing_targets");
    let passes = capture.of(Category::Pass);
    let names = passes
        .iter()
        .map(|it| it.detail["attachments"][0]["name"].as_str().unwrap());
    let expected = ["target", "other", "target", "renamed", "other", "renamed"];
    assert_eq!(
        Vec::from_iter(names),
        expected.map(|name| [name; 4]).concat()
    );
}

fn verbose(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--level verbose", "descriptors");
    let bound = |span: &Seen| {
        let descriptor = &span.detail["descriptor_sets"][0]["descriptors"][0];
        json!([
            descriptor["type"],
            descriptor["name"],
            descriptor["offset"],
            descriptor["bytes"]
        ])
    };
    let dispatches = Value::from_iter(
        capture
            .assert_all_measured()
            .of(Category::Dispatch)
            .into_iter()
            .map(bound),
    );
    assert_eq!(
        dispatches,
        json!([
            ["STORAGE_BUFFER", "other", 256, 512],
            ["STORAGE_BUFFER", "values", 0, 262_144]
        ])
    );
    assert_eq!(
        capture.of(Category::Draw)[0].detail,
        json!({ "descriptor_sets": [], "push_constants": format!("{:08x}", 1f32.to_bits()) })
    );
    assert!(
        bench
            .assert_harmless("descriptors")
            .of(Category::Dispatch)
            .iter()
            .all(|span| span.detail.is_null())
    );
}

fn the_drivers_shader_statistics(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--level verbose", "descriptors");
    assert_eq!(
        capture.pipeline("kernel")["shader_statistics"],
        json!({ "simulated shader": { "registers": 42, "spills": 3 } })
    );
    assert!(
        bench
            .assert_harmless("descriptors")
            .pipeline("kernel")
            .get("shader_statistics")
            .is_none()
    );
}

fn without_statistics(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--no-stats", "resubmit");
    capture.assert_unmeasured(json!({}), json!({ "statistics_off": 10 }));
    assert!(
        !capture.report["devices"][0]["features"]
            .to_string()
            .contains("pipeline_statistics")
    );
}

/// A fill races with an earlier read of its range, unless a barrier of the layer's comes between
/// them.
fn isolated(bench: &mut Bench) {
    let (ran, capture) = bench.profile("--isolate", "planted_errors");
    assert!(
        !ran.validation_messages()
            .contains_key("SYNC-HAZARD-WRITE-AFTER-READ")
    );
    assert_eq!(capture.report["settings"]["isolate"], true);
    assert_contains(&capture.warnings(), "--isolate was on");
    for workload in ["suspend_resume", "secondaries"] {
        bench
            .assert_harmless_with("--isolate", workload)
            .assert_all_measured();
    }
}

fn settings_from_the_program(bench: &mut Bench) {
    let (_, capture) = bench.without_validation().profile("", "layer_settings");
    let settings = &capture.report["settings"];
    assert_eq!(
        json!([
            capture.frames(),
            settings["level"],
            settings["isolate"],
            capture.report["note"]
        ]),
        json!([3, "timing", true, "from the program"])
    );
    let (_, capture) = bench
        .set("TICKLINE_FRAMES", " 2 ")
        .set("TICKLINE_LEVEL", "Verbose")
        .profile("--level structure", "layer_settings");
    assert_eq!(
        (capture.frames(), &capture.report["settings"]["level"]),
        (2, &json!("structure")),
        "flags beat variables, which beat the program"
    );
}

fn decompressed(bench: &Bench, file: &str) -> String {
    let bytes = std::fs::read(bench.path(file)).unwrap();
    let mut at = chunk::FILE_HEADER_BYTES;
    let mut records = Vec::new();
    let mut text = String::new();
    while let Some(length) = chunk::decode(&bytes[at..], &mut records).unwrap() {
        text += &String::from_utf8_lossy(&records);
        at += length;
    }
    assert_eq!(at, bytes.len());
    text
}

fn nothing_private_is_captured(bench: &mut Bench) {
    std::fs::create_dir(bench.path("secret-folder")).unwrap();
    std::os::unix::fs::symlink(
        built("tickline-workload"),
        bench.path("secret-folder/the-game"),
    )
    .unwrap();
    bench
        .set("PLANTED", "secret-variable")
        .set("USER", "secret-user")
        .set("LOGNAME", "secret-user");
    let own_names = [
        "the-game",
        "known work",
        "tickline-shaders",
        "kernel x16",
        "light, heavy, light",
        "\x06values", // This is the start of a draw's inputs, with the first bytes of the constant 1.0.
        "\x03\x04\0\0",
        "\x04draw",
    ];
    for (file, flags) in [
        ("secret-folder/secret-named.tkl", ""),
        ("secret-folder/secret-anonymous.tkl", "--anonymous"),
    ] {
        let program = bench.path("secret-folder/the-game");
        bench
            .run(&format!(
                "tickline run -o {file} --level verbose --only the-game {flags} -- {} known_work 1 secret-argument",
                program.display()
            ))
            .succeeded();
        let text = decompressed(bench, file);
        assert!(!text.contains("secret") && !text.contains(bench.path("").to_str().unwrap()));
        assert_eq!(
            own_names.map(|name| text.contains(name)),
            [flags.is_empty(); 8]
        );
        assert_eq!(
            Capture::read(bench, file).report["pipelines"]
                .as_array()
                .unwrap()
                .len(),
            7
        );
    }
}

fn short_waits_are_only_counted(bench: &mut Bench) {
    let fence_waits = |capture: &Capture| {
        capture
            .cpu
            .iter()
            .filter(|span| span.activity == CpuActivity::WaitForFences)
            .count()
    };
    let ((_, all), (_, none)) = (
        bench.profile("--min-wait 0", "resubmit"),
        bench.profile("--min-wait 1h", "resubmit"),
    );
    assert_eq!(
        (fence_waits(&all), &all.report["totals"]["short_waits"]),
        (12, &json!(0))
    );
    assert_eq!(
        (fence_waits(&none), &none.report["totals"]["short_waits"]),
        (0, &json!(14)),
        "with its two waits for the idle device"
    );
}
