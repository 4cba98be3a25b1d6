//! The timelines, as Perfetto's own trace processor and a plain JSON parser see them.

use crate::rig::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tickline_capture::model::Category;
use tickline_synthetic::Game;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        perfetto_reads_both_exports, the_json_keeps_its_contract, the_layer_writes_json_by_itself,
        names_stay_text, each_level_reaches_the_timeline, a_part_of_a_capture,
        perfetto_gets_periods_states_and_gpu_events, a_long_perfetto_trace_is_small_and_whole,
    );
    tests!(suite, &[SwiftShader] => an_estimated_timeline_says_so);
}

pub fn query(bench: &Bench, trace: &str, queries: &[&str]) -> Vec<Value> {
    let find = format!(
        "find {} -name engine_bundle.js -printf %h",
        installed("python/lib").display()
    );
    let script = source("validation/programs/perfetto_query.js");
    let engine = bench.run(&find).stdout;
    let ran = bench
        .run_words(&[&["node", script.to_str().unwrap(), &engine, trace], queries].concat())
        .succeeded();
    ran.stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn timeline(bench: &Bench, capture: &Capture) -> Value {
    bench
        .run(&format!(
            "tickline export {} -o timeline.json",
            capture.file
        ))
        .succeeded();
    serde_json::from_slice(&std::fs::read(bench.path("timeline.json")).unwrap()).unwrap()
}

fn events<'a>(timeline: &'a Value, category: &str) -> Vec<&'a Value> {
    timeline["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["cat"] == category)
        .collect()
}

fn perfetto_reads_both_exports(bench: &mut Bench) {
    let queries = [
        "select json_group_array(name) from stats where value > 0 and (severity != 'info' or name like 'flow%' or name like '%drop%')",
        "select json_group_object(category, json_array(n, total)) from (select category, count(*) n, sum(dur) total from slice where category like 'gpu.%' or category = 'cpu' group by 1)",
        "select json_array(count(*), min(a.name), max(a.name)) from flow join slice a on a.id = slice_out join slice b on b.id = slice_in where b.category like 'gpu.%'",
        "select json_array(sum(name like 'Memory in heap 0%'), sum(name like 'Frame time%')) from counter_track",
    ];
    for (flags, workload) in [
        ("--level verbose", "known_work 2"),
        ("", "labels"),
        ("", "suspend_resume"),
        ("", "threads"),
        ("", "random 0 30"),
    ] {
        let (_, capture) = bench.without_validation().profile(flags, workload);
        let gpu = capture
            .spans
            .iter()
            .filter_map(|span| Some((span.category.key(), span.time.ok()?.duration_ns())));
        let mut expected = BTreeMap::<&str, [u64; 2]>::new();
        for (category, ns) in gpu.chain(
            capture
                .cpu
                .iter()
                .map(|span| ("cpu", span.end_ns - span.start_ns)),
        ) {
            let [count, total] = expected.entry(category).or_default();
            (*count, *total) = (*count + 1, *total + ns);
        }
        let arrows = std::collections::BTreeSet::from_iter(
            capture
                .of(Category::CommandBuffer)
                .iter()
                .filter(|span| span.time.is_ok())
                .map(|span| span.batch),
        )
        .len();
        for ending in ["pftrace", "json"] {
            let trace = capture.file.replace("tkl", ending);
            bench
                .run(&format!("tickline export {} -o {trace}", capture.file))
                .succeeded();
            let [errors, slices, flows, counters] = &query(bench, &trace, &queries)[..] else {
                panic!("there are four queries")
            };
            assert_eq!(
                (errors, flows, counters),
                (
                    &json!([]),
                    &json!([arrows, "vkQueueSubmit", "vkQueueSubmit"]),
                    &json!([1, 1])
                ),
                "{workload} as {ending}"
            );
            assert_eq!(slices, &json!(expected), "{workload} as {ending}");
        }
    }
}

fn the_json_keeps_its_contract(bench: &mut Bench) {
    let (_, capture) = bench.profile("", "known_work 1");
    let timeline = timeline(bench, &capture);
    let dispatch = events(&timeline, "gpu.dispatch")[2];
    let time = capture.of(Category::Dispatch)[2].interval();
    assert_eq!(
        (&dispatch["ph"], &dispatch["args"]["pipeline"]),
        (&json!("X"), &json!("kernel x16"))
    );
    assert_eq!(
        dispatch["args"]["statistics"],
        json!({ "compute_shader_invocations": 16384 })
    );
    assert_eq!(
        (
            &dispatch["args"]["group_count_x"],
            &dispatch["args"]["workgroup_size"]
        ),
        (&json!(256), &json!([64, 1, 1]))
    );
    assert_eq!(
        events(&timeline, "gpu.draw")[0]["args"]["statistics"]["input_assembly_vertices"],
        3
    );
    assert_eq!(
        events(&timeline, "gpu.pass")[0]["args"]["attachments"][0]["format"],
        "R8G8B8A8_UNORM"
    );
    let is_its_group =
        |event: &&Value| event["name"] == "process_name" && event["pid"] == dispatch["pid"];
    let group = timeline["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_its_group)
        .unwrap();
    assert_contains(group["args"]["name"].as_str().unwrap(), "GPU 0: llvmpipe");
    assert_ne!(events(&timeline, "cpu")[0]["tid"], dispatch["tid"]);

    let text = std::fs::read_to_string(bench.path("timeline.json")).unwrap();
    let start = time.start_ns;
    let length = time.duration_ns();
    assert_contains(
        &text,
        &format!(
            r#""ts":{}.{:03},"dur":{}.{:03},"#,
            start / 1000,
            start % 1000,
            length / 1000,
            length % 1000
        ),
    );
    assert_eq!(
        text.lines().count(),
        timeline["traceEvents"].as_array().unwrap().len() + 2,
        "one event a line"
    );
}

fn an_estimated_timeline_says_so(bench: &mut Bench) {
    let (_, capture) = bench.profile("", "resubmit");
    let timeline = timeline(bench, &capture);
    assert_eq!(
        [
            &timeline["otherData"]["calibration"]["method"],
            &events(&timeline, "gpu.command_buffer")[0]["args"]["calibration"]
        ],
        ["estimated"; 2]
    );
    assert!(
        events(&timeline, "gpu.dispatch")
            .iter()
            .all(|event| event["args"].get("statistics").is_none())
    );
}

fn the_layer_writes_json_by_itself(bench: &mut Bench) {
    let read =
        || serde_json::from_slice::<Value>(&std::fs::read(bench.path("live.json")).ok()?).ok();
    let mut program = Scripted::start(bench, "-o live.json");
    for draws in [3, 6] {
        program.tell("frames 3");
        let growing = eventually("valid JSON with the draws so far", || {
            read().filter(|timeline| events(timeline, "gpu.draw").len() == draws)
        });
        assert_eq!(growing["otherData"]["complete"], false);
    }
    program.finish().succeeded();
    assert_eq!(read().unwrap()["otherData"]["complete"], true);
    bench
        .run("tickline report live.json")
        .failed_with("need a .tkl");
}

fn names_stay_text(bench: &mut Bench) {
    let (_, capture) = bench.without_validation().profile("", "hostile_names");
    let timeline = timeline(bench, &capture);
    assert_eq!(
        events(&timeline, "gpu.dispatch")[0]["name"],
        "\x1b[31m\"red\"\n</script>影"
    );
    assert_eq!(
        events(&timeline, "gpu.label")[0]["name"],
        "=bad \u{fffd}\x1b]0;title\x07"
    );
    let page = bench
        .run(&format!("tickline report {}", capture.file))
        .succeeded()
        .stdout;
    assert!(!page.contains(['\x1b', '\x07']));
    assert_contains(&page, "\\u{1b}[31m\"red\"\\n</script>影");
}

fn each_level_reaches_the_timeline(bench: &mut Bench) {
    let (_, capture) = bench.profile("--level structure", "wait_before_signal");
    let structure = timeline(bench, &capture);
    let batch = &events(&structure, "gpu.command_buffer")[1]["args"];
    assert_eq!(
        (&batch["waits"], &batch["barriers"][1]["source_stages"]),
        (
            &json!([{ "semaphore": 1, "value": 1 }]),
            &json!("ALL_COMMANDS")
        )
    );
    assert_eq!(
        (
            events(&structure, "gpu.draw").len(),
            &events(&structure, "gpu.pass")[0]["args"]["width"]
        ),
        (0, &json!(16))
    );

    std::fs::remove_file(bench.path("timeline.json")).unwrap();
    let (_, capture) = bench.profile("--level verbose", "descriptors");
    let verbose = timeline(bench, &capture);
    assert_eq!(
        events(&verbose, "gpu.dispatch")[0]["args"]["descriptor_sets"][0]["descriptors"][0]["name"],
        "other"
    );
    assert_eq!(
        events(&verbose, "gpu.draw")[0]["args"]["push_constants"],
        "3f800000"
    );
}

fn a_part_of_a_capture(bench: &mut Bench) {
    bench.write(
        "game.tkl",
        Game {
            frames: 200,
            draws: 100,
            pipelines: 7,
            draw_lists: 3,
            seed: 1,
        }
        .capture(),
    );
    let export = |flags: &str, name: &str| {
        let said = bench
            .run(&format!("tickline export game.tkl {flags} -o {name}"))
            .succeeded()
            .stderr;
        (
            serde_json::from_slice::<Value>(&std::fs::read(bench.path(name)).unwrap()).unwrap(),
            said,
        )
    };
    let (part, said) = export("--frames 110..112", "part.json");
    let draws = events(&part, "gpu.draw");
    assert_eq!(
        (draws.len(), &draws[0]["args"]["frame"], said.as_str()),
        (300, &json!(110), "")
    );
    let counters = part["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["ph"] == "C");
    let frame = json!({ "ms": 16.666667 });
    assert_eq!(
        Vec::from_iter(counters.map(|event| &event["args"])),
        [&frame, &frame, &frame, &json!({ "bytes": 200 << 20 })]
    );

    let (long, said) = export("--frames 110..112 --min-us 100", "long.json");
    let short = draws
        .iter()
        .filter(|draw| draw["dur"].as_f64().unwrap() < 100.0)
        .count();
    assert!((50..250).contains(&short));
    assert_eq!(events(&long, "gpu.draw").len(), 300 - short);
    assert_eq!(
        long["otherData"]["left_out"],
        json!({ "shorter_than_ns": 100_000, "spans": short })
    );
    assert_eq!(long["otherData"]["losses"], json!({}));
    assert_eq!(
        said,
        format!(
            "tickline: left out {short} spans shorter than 100 µs, which the capture still has\n"
        )
    );
}

fn perfetto_gets_periods_states_and_gpu_events(bench: &mut Bench) {
    let (_, capture) = bench
        .without_validation()
        .profile("--stacks", "stalls 1 40");
    bench
        .run(&format!(
            "tickline export {} -o stall.pftrace",
            capture.file
        ))
        .succeeded();
    let queries = [
        "select json_array(name) from slice where category = 'frame' order by dur desc limit 1",
        "select json_array(count(*), sum(dur)) from gpu_slice where name = 'dispatch: kernel'",
        "select json_array(count(*), sum(dur)) from slice where name = 'kernel'",
        "select json_array(extract_arg(arg_set_id, 'debug.pipeline'), extract_arg(arg_set_id, 'debug.statistics.compute_shader_invocations')) from slice where name = 'kernel' limit 1",
        "select json_array(count(*) > 0) from slice where name = 'sleeping' and extract_arg(arg_set_id, 'debug.stack') like '%stalls%'",
    ];
    let kernel = json!([79, capture.pipeline("kernel")["total_ns"]]);
    assert_eq!(
        query(bench, "stall.pftrace", &queries),
        [
            json!(["Frame 40"]),
            kernel.clone(),
            kernel,
            json!(["kernel", 64]),
            json!([1])
        ]
    );

    let real = source("tests/captures/format-1.0/language-model.tkl")
        .display()
        .to_string();
    bench
        .shell(&format!(
            "cp {real} tokens.tkl; tickline export tokens.tkl -o tokens.pftrace"
        ))
        .succeeded();
    let iterations = &bench.json("tickline report --json tokens.tkl")["iterations"]["count"];
    let bars = query(
        bench,
        "tokens.pftrace",
        &["select json_array(count(*)) from slice where category = 'iteration'"],
    );
    assert_eq!(bars, [json!([iterations])]);
}

/// It is written in two pieces, which number their texts differently.
fn a_long_perfetto_trace_is_small_and_whole(bench: &mut Bench) {
    let game = Game {
        frames: 50,
        draws: 1000,
        pipelines: 100,
        draw_lists: 3,
        seed: 1,
    };
    bench.write("game.tkl", game.capture());
    bench
        .run("tickline export game.tkl -o game.pftrace")
        .succeeded();
    assert!(bench.path("game.pftrace").metadata().unwrap().len() < 100 * game.spans());
    let queries = [
        "select json_group_array(name) from stats where value > 0 and severity != 'info'",
        "select json_array(count(*)) from slice where category like 'gpu.%'",
        "select json_array(count(*), sum(dur)) from slice where name = 'material 7' and extract_arg(arg_set_id, 'debug.pipeline') = name",
        "select json_array(count(*), count(distinct track_id)) from gpu_slice where name = 'dispatch: particles'",
        "select json_array(count(distinct track_id)) from gpu_slice",
    ];
    let report = bench.json("tickline report --json game.tkl");
    let pipelines = report["pipelines"].as_array().unwrap();
    let material = pipelines
        .iter()
        .find(|it| it["name"] == "material 7")
        .unwrap();
    assert_eq!(
        query(bench, "game.pftrace", &queries),
        [
            json!([]),
            json!([game.spans()]),
            json!([material["calls"], material["total_ns"]]),
            json!([game.frames, 1]),
            json!([2]),
        ]
    );
}
