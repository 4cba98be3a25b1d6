//! Where the memory lives: heaps, resources, copies, and the three findings.

use crate::rig::*;
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22, RadvNavi31] => the_totals_are_what_was_allocated);
    tests!(suite, &[Lavapipe26] => imported_and_sparse_memory_count_once, an_upload_is_the_cause_of_its_hitch, each_way_of_capturing_has_the_resources);
    tests!(suite, &[RadvNavi31] => placement_names_what_is_used_across_the_bus, a_leak_is_named_and_loading_is_none, a_heap_over_its_size, compare_shows_a_move, a_million_buffers_leave_memory_flat);
    tests!(suite, &[RadvVangogh] => an_integrated_chip_has_no_placement);
    tests!(suite, &[Simulated] => a_budget_is_reached, a_refusal_and_its_fallback, a_kernels_bound_knows_of_the_bus);
}

fn finding<'a>(report: &'a Value, kind: &str) -> Option<&'a Value> {
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["kind"] == kind)
}

/// Returns the summary and the evidence, a line each.
#[track_caller]
fn words(report: &Value, kind: &str) -> String {
    let finding = finding(report, kind).unwrap_or_else(|| {
        panic!(
            "no {kind} in {:#}\n{:#}",
            report["findings"], report["memory"]["heaps"]
        )
    });
    let evidence = finding["evidence"].as_array().unwrap();
    Vec::from_iter(
        [&finding["summary"]]
            .into_iter()
            .chain(evidence)
            .map(|it| it.as_str().unwrap()),
    )
    .join("\n")
}

fn total(report: &Value, field: &str) -> u64 {
    let heaps = report["memory"]["heaps"].as_array().unwrap().iter();
    heaps.map(|it| it[field].as_u64().unwrap()).sum()
}

#[track_caller]
fn resource(report: &Value, name: &str, fields: &[&str]) -> Value {
    let all = report["memory"]["resources"].as_array().unwrap();
    let found = all
        .iter()
        .find(|it| it["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {all:#?}"));
    fields.iter().map(|&field| found[field].clone()).collect()
}

fn with_heaps(bench: &mut Bench) -> &mut Bench {
    bench.simulate(json!({ "memory": { "video_mib": 256, "visible_mib": 16, "taken_by_others_mib": 56, "drivers_own_mib": 20 } }))
}

fn the_totals_are_what_was_allocated(bench: &mut Bench) {
    let [scene, report] =
        ["known_memory 0", "known_memory"].map(|it| bench.assert_harmless(it).report);
    let more = |field| total(&report, field) - total(&scene, field);
    assert_eq!(
        [more("allocated_bytes"), more("bound_bytes")],
        [14 * MIB, 15 * MIB / 2]
    );
    let fields = ["kind", "bytes", "count", "is_aliased"];
    assert_eq!(
        resource(&report, "weights #", &fields),
        json!(["buffer", 4 * MIB, 2, false])
    );
    assert_eq!(
        resource(&report, "scratch", &fields),
        json!(["buffer", 3 * MIB / 2, 1, true])
    );
    assert_eq!(
        resource(
            &report,
            "buffer for copies of 1.0 MiB",
            &["usage", "first_frame"]
        ),
        json!(["TRANSFER_DST", 1])
    );
    assert_eq!(
        resource(&report, "target", &["kind", "format"]),
        json!(["image", "R8G8B8A8_UNORM"])
    );
    let names = report["memory"]["resources"].as_array().unwrap().len()
        - scene["memory"]["resources"].as_array().unwrap().len();
    assert_eq!(names, 4, "what was named late leaves no nameless row");
    let of_copies = |direction: &str| {
        let mut all = report["memory"]["copies"].as_array().unwrap().iter();
        all.find(|it| it["direction"] == direction).unwrap()["per_frame_bytes"].clone()
    };
    assert_eq!(
        [of_copies("upload"), of_copies("download")],
        [2 * MIB + 256, MIB]
    );
    assert!(report["memory"]["own_bytes"].as_u64().unwrap() > 0);
    let text = bench.run("tickline report capture2.tkl").succeeded().stdout;
    for part in ["Memory, at its most", "weights #", "Uploads", "Own memory"] {
        assert_contains(&text, part);
    }
}

fn imported_and_sparse_memory_count_once(bench: &mut Bench) {
    let [scene, report] =
        ["known_memory 0", "borrowed_memory"].map(|it| bench.assert_harmless(it).report);
    let more = |field| total(&report, field) - total(&scene, field);
    assert_eq!(
        ["allocated_bytes", "bound_bytes", "imported_bytes"].map(more),
        [4 * MIB, 4 * MIB, 2 * MIB]
    );
    assert_eq!(
        resource(&report, "terrain", &["kind", "heap"]),
        json!(["sparse_buffer", null])
    );
    assert_eq!(
        resource(&report, "mapped file", &["bytes", "is_imported"]),
        json!([2 * MIB, true])
    );
}

fn an_upload_is_the_cause_of_its_hitch(bench: &mut Bench) {
    let worst = |capture: Capture| capture.report["hitches"][0].clone();
    let hitch = worst(bench.without_validation().profile("", "one_upload").1);
    assert_eq!(
        (&hitch["cause"], &hitch["gpu_frame"]),
        (&json!("upload"), &json!(20)),
        "{hitch:#}"
    );
    assert_contains(
        hitch["explanation"].as_str().unwrap(),
        "frame 20 uploaded 1.0 GiB (usually 1.0 KiB), which took ",
    );
    let untimed = worst(bench.profile("--level structure", "one_upload").1);
    assert_contains(
        untimed["explanation"].as_str().unwrap(),
        ", and frame 20 uploaded 1.0 GiB",
    );
}

fn each_way_of_capturing_has_the_resources(bench: &mut Bench) {
    for flags in ["--level structure", "--budget 2%", "--delay 50ms"] {
        let (_, capture) = bench.profile(flags, "growing_memory");
        assert_eq!(
            resource(&capture.report, "decal #", &["bytes", "count"]),
            json!([40 * MIB, 160]),
            "{flags}"
        );
    }
    let range = bench.json("tickline report --json capture1.tkl --frames 10..20");
    assert_eq!(resource(&range, "decal #", &["count"]), json!([20]));
    let whole = bench.json("tickline report --json capture1.tkl");
    assert_eq!(
        total(&whole, "allocated_bytes") - total(&range, "allocated_bytes"),
        140 * MIB / 4
    );

    // A busy machine may also slow a frame from before the meshes, so the last file is the one to read.
    bench.run("tickline run -o ring.tkl --ring 1ms --trigger 15ms --after 0 --max-saves 40 -- tickline-workload exhausted_memory 16").succeeded();
    let files = bench.files(".tkl");
    let last = files.iter().rfind(|it| it.starts_with("ring")).unwrap();
    let saved = bench.json(&format!("tickline report --json {last}"));
    assert_eq!(
        resource(&saved, "meshes", &["bytes", "count"]),
        json!([16 * MIB, 4])
    );
    assert_eq!(resource(&saved, "values", &["first_frame"]), json!([0]));

    let (_, anonymous) = bench.profile("--anonymous", "known_memory");
    let bytes = anonymous.decoded(bench);
    assert!(
        ["weights", "scratch", "staging"]
            .iter()
            .all(|name| !contains(&bytes, name.as_bytes()))
    );
    assert_eq!(anonymous.report["memory"]["resources"][0]["bytes"], 2 * MIB);
    assert!(bench.profile("--level timing", "known_memory").1.report["memory"].is_null());

    bench
        .run("tickline report capture1.tkl --html page.html")
        .succeeded();
    let mut browser = Browser::open_file(bench, "page.html");
    browser.await_text("#heap-chart:not([hidden])", "allocated");
    browser.await_text("main", "decal #");
    browser.assert_no_faults();
}

fn placement_names_what_is_used_across_the_bus(bench: &mut Bench) {
    assert_eq!(
        finding(
            &bench.assert_harmless("placed_memory 0 0").report,
            "placement"
        ),
        None
    );
    let of_weights = words(
        &bench.assert_harmless("placed_memory 1 0").report,
        "placement",
    );
    assert_contains(
        &of_weights,
        "In system memory: 64.0 MiB that shaders or passes use",
    );
    assert_contains(&of_weights, "\"weights\" has 64.0 MiB, in heap ");
    assert!(
        ["staging", "readback", "uniforms", "spare", "light"]
            .iter()
            .all(|it| !of_weights.contains(it)),
        "{of_weights}"
    );
    let of_target = words(
        &bench.assert_harmless("placed_memory 0 1").report,
        "placement",
    );
    assert_contains(&of_target, "The largest is \"light buffer\".");
    assert_contains(&of_target, "\"lighting\" draws to system memory");
    for flags in ["--level verbose", "--counts"] {
        let (_, capture) = bench.profile(flags, "placed_memory 1 0");
        assert_contains(&words(&capture.report, "placement"), "\"kernel\" uses it.");
    }
}

fn an_integrated_chip_has_no_placement(bench: &mut Bench) {
    let report = bench.assert_harmless("placed_memory 1 1").report;
    assert_eq!(finding(&report, "placement"), None);
    assert_eq!(resource(&report, "weights", &["place"]), json!(["shared"]));
}

fn a_leak_is_named_and_loading_is_none(bench: &mut Bench) {
    let leak = words(
        &bench.assert_harmless("growing_memory").report,
        "memory_growth",
    );
    assert_contains(&leak, "by 256.0 KiB for each frame");
    assert_contains(&leak, "\"decal #\" piles up");
    assert!(!leak.contains("uniform"), "{leak}");
    assert_eq!(
        finding(
            &bench.profile("", "growing_memory 100").1.report,
            "memory_growth"
        ),
        None
    );
}

fn a_heap_over_its_size(bench: &mut Bench) {
    // The stand-in for the kernel has only 4 GiB to give.
    bench.without_validation().set("override_vram_size", "1024");
    let (_, calm) = bench.profile("", "exhausted_memory 64");
    assert_eq!(finding(&calm.report, "memory_budget"), None);
    let heap = resource(&calm.report, "meshes", &["heap"])[0]
        .as_u64()
        .unwrap();
    let budget = calm.report["memory"]["heaps"][heap as usize]["budget_bytes"]
        .as_u64()
        .unwrap();
    let (_, capture) = bench.profile("", &format!("exhausted_memory {}", budget / MIB + 1));
    assert_contains(
        &words(&capture.report, "memory_budget"),
        &format!("heap {heap} (video memory) is full from frame 20 on"),
    );
}

fn compare_shows_a_move(bench: &mut Bench) {
    for workload in ["placed_memory 0 0", "placed_memory 1 0"] {
        bench.profile("", workload);
    }
    let differences = &bench.json("tickline compare --json capture1.tkl capture2.tkl")["memory"];
    let moved = &differences[0];
    assert_eq!(
        json!([
            moved["name"],
            moved["has_moved"],
            moved["old"]["place"],
            moved["new"]["place"]
        ]),
        json!(["weights", true, "video", "system"])
    );
    assert_eq!(
        differences.as_array().unwrap().len(),
        3,
        "with the two heaps: {differences:#}"
    );
    let text = bench
        .run("tickline compare capture1.tkl capture2.tkl")
        .succeeded()
        .stdout;
    assert_contains(&text, "\"weights\", with 64.0 MiB, has moved from heap ");
    assert_eq!(
        bench.json("tickline compare --json capture1.tkl capture1.tkl")["memory"],
        json!([])
    );
}

fn a_million_buffers_leave_memory_flat(bench: &mut Bench) {
    let (ran, capture) = bench.without_validation().profile("", "buffer_churn");
    let resident_kb = Vec::from_iter(
        ran.lines_after("RESIDENT_KB")
            .iter()
            .map(|it| it.parse::<u64>().unwrap()),
    );
    // Ten bytes for each buffer would be more.
    assert!(resident_kb[1] < resident_kb[0] + 6000, "{resident_kb:?}");
    assert_eq!(finding(&capture.report, "memory_growth"), None);
    // The layer's log has overflowed again and again, and what lasts is still known exactly.
    assert_eq!(
        resource(&capture.report, "values", &["bytes", "count"]),
        json!([MIB / 4, 1])
    );
}

/// The program's own 180 MiB are within the budget, but not with the driver's 20.
fn a_budget_is_reached(bench: &mut Bench) {
    let calm = with_heaps(bench)
        .assert_harmless("exhausted_memory 100")
        .report;
    assert_eq!(finding(&calm, "memory_budget"), None);
    let heap = &calm["memory"]["heaps"][0];
    assert_eq!(
        [&heap["budget_bytes"], &heap["usage_bytes"]],
        [200 * MIB, 120 * MIB]
    );
    let report = bench.assert_harmless("exhausted_memory 180").report;
    let words = words(&report, "memory_budget");
    assert_contains(
        &words,
        "Out of memory: heap 0 (video memory) is full from frame 20 on, with 200.0 MiB in use against a budget of 200.0 MiB.",
    );
    assert_contains(&words, "The median frame then went from ");
    assert_eq!(
        finding(&report, "memory_budget").unwrap()["frames"],
        json!([20])
    );
}

fn a_refusal_and_its_fallback(bench: &mut Bench) {
    let report = with_heaps(bench)
        .assert_harmless("exhausted_memory 48 1")
        .report;
    assert_contains(
        &words(&report, "memory_budget"),
        "from frame 20 on, the driver refused 3 allocations in heap 2 (video memory), and the program put 36.0 MiB in heap 1 (system memory) instead",
    );
    let placement = words(&report, "placement");
    assert_contains(
        &placement,
        "\"meshes\" has 36.0 MiB in 3 buffers, in heap 1.",
    );
    assert_contains(&placement, "the driver refused");
}

/// The kernel takes microseconds, so one slow draw could make plain `--counts` pass it over.
fn a_kernels_bound_knows_of_the_bus(bench: &mut Bench) {
    let remarks = ["placed_memory 0 0", "placed_memory 1 0"].map(|it| {
        with_heaps(bench)
            .profile("--counts=all", it)
            .1
            .pipeline("kernel")["counts"]["remarks"]
            .to_string()
    });
    assert!(!remarks[0].contains("system memory"), "{remarks:?}");
    assert_contains(
        &remarks[1],
        "Of the 64.0 MiB that it has bound, 64.0 MiB lie in system memory",
    );
}
