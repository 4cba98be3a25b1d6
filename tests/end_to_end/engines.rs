//! What the reports say of Godot and of IREE, against what those programs know themselves.

use crate::rig::*;
use serde_json::{Value, json};
use std::process::{Child, Command};

pub fn register(suite: &mut Suite) {
    tests!(suite, needs Engines, &[RadvVangogh] =>
        godots_stalls_get_their_causes, godots_stalls_get_their_causes_on_busy_cores,
    );
    tests!(suite, needs Engines, &[RadvNavi31] => godots_memory_is_what_it_counts_itself, irees_memory_raises_nothing, zink_is_counted_and_its_memory_raises_nothing);
    tests!(suite, needs Engines, &[Lavapipe26] => irees_step_is_its_inference, irees_inference_leads_to_a_loop, godots_frame_leads_to_the_pebble);
}

/// Keeps each core busy until it is dropped.
struct Rivals(Vec<Child>);

impl Rivals {
    fn start() -> Self {
        let cores = std::thread::available_parallelism().unwrap().get();
        let spin = |_| {
            Command::new("sh")
                .args(["-c", "while :; do :; done"])
                .spawn()
                .unwrap()
        };
        Self((0..cores).map(spin).collect())
    }
}

impl Drop for Rivals {
    fn drop(&mut self) {
        for rival in &mut self.0 {
            let _ = rival.kill().and_then(|()| rival.wait());
        }
    }
}

fn godot_without_gpu(bench: &mut Bench) -> Display {
    let display = bench.present_without_gpu();
    bench.write_godot_script();
    display
}

fn godots_memory_is_what_it_counts_itself(bench: &mut Bench) {
    let _display = godot_without_gpu(bench);
    let (ran, capture) = bench.profile_program(
        "",
        "godot --path project --rendering-method forward_plus res://town.tscn -- 400",
    );
    let own: u64 = ran.lines_after("VIDEO_BYTES")[0]
        .split(' ')
        .next()
        .unwrap()
        .parse()
        .unwrap();
    // Godot counts at the end, and has freed what it needed for loading by then.
    let late = bench.json(&format!(
        "tickline report --json {} --frames 380..390",
        capture.file
    ));
    let heaps = late["memory"]["heaps"].as_array().unwrap().iter();
    assert_eq!(
        heaps
            .map(|it| it["bound_bytes"].as_u64().unwrap())
            .sum::<u64>(),
        own
    );
    capture.assert_memory_raises_nothing();
    assert!(capture.report["overhead"]["cpu_share"].as_f64().unwrap() > 0.0);
}

fn irees_memory_raises_nothing(bench: &mut Bench) {
    let program = format!(
        "{} --benchmark_min_time=100x",
        bench.iree("iree-benchmark-module")
    );
    bench
        .without_validation()
        .profile_program("", &program)
        .1
        .assert_memory_raises_nothing();
}

fn zink_is_counted_and_its_memory_raises_nothing(bench: &mut Bench) {
    let _display = bench.present_without_gpu();
    let program =
        "glmark2 -s 1280x720 -b build:nframes=40 -b shadow:nframes=40 -b terrain:nframes=40";
    let (_, capture) = bench
        .without_validation()
        .on_zink()
        .set("LIBGL_ALWAYS_SOFTWARE", "0")
        .profile_program("--counts=all", program);
    crate::counted_programs::assert_each_call_counted(&capture);
    capture.assert_memory_raises_nothing();
}

fn godots_stalls_get_their_causes(bench: &mut Bench) {
    let _display = godot_without_gpu(bench);
    let (ran, capture) = bench.profile_program("", "godot --path project");
    assert!(!ran.stderr.contains("--frame-by"), "{}", ran.stderr);
    let hitches = capture.report["hitches"].as_array().unwrap();
    let stalls = ran.lines_after("STALL");
    assert_eq!(stalls.len(), 30);
    for stall in stalls {
        let (cause, frame) = stall.split_once(' ').unwrap();
        let frame: u64 = frame.parse().unwrap();
        // The engine presents a few times before its first frame. The worst hitch comes first.
        let is_near = |it: &&Value| it["frame"].as_u64().unwrap().abs_diff(frame) <= 5;
        let hitch = hitches.iter().find(is_near);
        let hitch = hitch.unwrap_or_else(|| panic!("{stall} is no hitch"));
        assert_eq!(hitch["cause"], cause, "{hitch:#}");
        assert_eq!(
            hitch["pipeline_id"].is_string(),
            cause == "compile",
            "{hitch:#}"
        );
    }
}

fn godots_stalls_get_their_causes_on_busy_cores(bench: &mut Bench) {
    let _rivals = Rivals::start();
    godots_stalls_get_their_causes(bench);
}

fn godots_frame_leads_to_the_pebble(bench: &mut Bench) {
    let _display = Display::start(bench);
    bench.write_godot_script();
    let [capturing, measuring] = &code_blocks("docs/guides/engine.md", "sh")[..] else {
        panic!("the guide has two steps")
    };
    let ran = bench
        .shell(&format!("{capturing}\ncp project/shown.png .\n{measuring}"))
        .succeeded();
    let is_gain =
        |line: &str| line.starts_with("Shadow Render (L#) (Draw) ") && line.contains(" -");
    assert!(ran.stdout.lines().any(is_gain), "{}", ran.stdout);
    let capture = Capture::read(bench, "yard.tkl");
    let report = &capture.report;
    assert_contains(
        report["breakdown"]["children"][0]["name"].as_str().unwrap(),
        "Shadow Render",
    );

    let pebble: u64 = ran.lines_after("PEBBLE")[0].parse().unwrap();
    let draws = report["draws"].as_array().unwrap();
    let fragments_of = |vertices: u64| {
        let is_it = |it: &&Value| {
            it["vertices"] == vertices && it["place"].as_str().unwrap().contains("Opaque")
        };
        draws.iter().find(is_it).unwrap()["fragments"]
            .as_u64()
            .unwrap()
    };
    // The ground fills more than half of the window's 57,600 pixels.
    assert!(
        fragments_of(pebble) < 100 && fragments_of(6) > 28_800,
        "{draws:#?}"
    );
    let findings = report["findings"].as_array().unwrap();
    assert!(findings.iter().any(|it| it["kind"] == "dense_geometry"));

    let images = Image::export(bench, &capture.file);
    let named = |part: &'static str| {
        images
            .iter()
            .filter(move |it| it.0.contains(part))
            .map(|it| it.1)
    };
    for (part, count) in [("Shadow-Render", 4), ("Depth-Pre-Pass", 1)] {
        assert_eq!(
            named(part).filter(|it| it.colours() > 20).count(),
            count,
            "{:#?}",
            images.keys()
        );
    }
    // The scene stands still, and a picture has every second pixel of each second row.
    let shown = Image::decode(std::fs::read(bench.path("shown.png")).unwrap());
    let rows = shown.pixels.chunks(shown.width).skip(1).step_by(2);
    let expected = Vec::from_iter(rows.flat_map(|row| row.iter().skip(1).step_by(2).copied()));
    assert!(named("Presented").next().unwrap().pixels == expected);
}

fn irees_step_is_its_inference(bench: &mut Bench) {
    const INFERENCES: u64 = 8;
    let program = format!(
        "{} --benchmark_min_time=1x --benchmark_repetitions={INFERENCES} --benchmark_format=json",
        bench.iree("iree-benchmark-module")
    );
    let (ran, capture) = bench.profile_program("", &program);
    let own: Value = serde_json::from_str(&ran.stdout).unwrap();
    let mut figures = own["benchmarks"].as_array().unwrap().iter();
    let own_median = figures.find(|it| it["aggregate_name"] == "median").unwrap();
    assert_eq!(own_median["time_unit"], "ms");
    let own_ns = 1e6 * own_median["real_time"].as_f64().unwrap();

    let report = &capture.report;
    let iterations = &report["iterations"];
    let ratio = iterations["median_ns"].as_f64().unwrap() / own_ns;
    println!("an inference reads {ratio:.3} of IREE's own time");
    assert!(
        (0.75..1.33).contains(&ratio),
        "{own_ns} ns against {iterations:#}"
    );
    let [count, warm_ups] = ["count", "left_out"].map(|it| iterations[it].as_u64().unwrap());
    // IREE maps its inputs, so its first inference is the first submit, which is start-up.
    assert_eq!(1 + count + warm_ups, INFERENCES);
    assert_contains(
        report["pipelines"][0]["title"].as_str().unwrap(),
        "1024x512x512",
    );
    let text = bench
        .run(&format!("tickline report {}", capture.file))
        .stdout;
    assert!(!text.to_lowercase().contains("frame"), "{text}");

    let chosen = bench.json(&format!(
        "tickline report {} --json --iteration-at infer_dispatch_0 --skip 3",
        capture.file
    ));
    let chosen = &chosen["iterations"];
    assert_eq!(
        chosen["count"].as_u64().unwrap() + chosen["left_out"].as_u64().unwrap(),
        INFERENCES - 1
    );
    assert!(chosen["left_out"].as_u64() >= Some(3));

    bench
        .run(&format!("tickline export {} -o spans.csv", capture.file))
        .succeeded();
    let mut table = csv::Reader::from_path(bench.path("spans.csv")).unwrap();
    let rows = table
        .deserialize::<std::collections::BTreeMap<String, String>>()
        .map(Result::unwrap);
    let calls = Vec::from_iter(rows.filter(|it| it["title"].contains("1024x512x512")));
    let column = |name: &str| Vec::from_iter(calls.iter().map(|it| it[name].parse::<u64>().ok()));
    let numbers = (0..INFERENCES).map(|at| at.checked_sub(warm_ups).filter(|&it| it > 0));
    assert_eq!(column("iteration"), Vec::from_iter(numbers));
    assert_eq!(
        json!(column("is_first_call")),
        json!([1, 0, 0, 0, 0, 0, 0, 0])
    );
    let sizes = [
        "groups_x",
        "groups_y",
        "groups_z",
        "workgroup_x",
        "workgroup_y",
        "workgroup_z",
    ];
    let invocations: Option<u64> = sizes.iter().map(|it| column(it)[0]).product();
    assert_eq!(invocations, column("compute_shader_invocations")[0]);
}

fn irees_inference_leads_to_a_loop(bench: &mut Bench) {
    let benchmark = bench.iree("iree-benchmark-module");
    bench.script(
        "iree-benchmark-module",
        benchmark.split(' ').next().unwrap(),
    );
    let shown = bench
        .shell(&code_blocks("docs/guides/machine-learning.md", "sh").concat())
        .succeeded()
        .stdout;
    assert_contains(&shown, "The device's peaks are ");
    let is_the_loop = |line: &str| line.contains("512u") && line.contains(" 100.0% ");
    assert!(shown.lines().any(is_the_loop), "{shown}");
}
