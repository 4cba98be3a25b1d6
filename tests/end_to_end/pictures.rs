//! `--pictures`, on known patterns and together with the other settings.

use crate::rig::*;
use serde_json::{Value, json};

const RED: [u8; 3] = [255, 0, 0];
const GREEN: [u8; 3] = [0, 255, 0];
const BLUE: [u8; 3] = [0, 0, 255];
const OF_DEPTH: [[u8; 3]; 2] = [[0; 3], [255; 3]];

/// The colours of the quarter and of the rest, or why the picture is missing.
type Expected = Result<[[u8; 3]; 2], &'static str>;

/// This has each picture of the workload, by its target's name.
const PATTERNS: &[(&str, Expected)] = &[
    ("colour", Ok([RED, BLUE])),
    ("classic", Ok([RED, BLUE])),
    ("imageless", Ok([RED, BLUE])),
    ("half floats", Ok([RED, BLUE])),
    ("packed floats", Ok([RED, BLUE])),
    ("large", Ok([RED, BLUE])),
    ("depth", Ok(OF_DEPTH)),
    ("classic depth", Ok(OF_DEPTH)),
    ("depth with stencil", Ok(OF_DEPTH)),
    ("multisampled", Ok([RED, BLUE])),
    ("resolved", Err("not_stored")),
    ("result", Ok([RED, BLUE])),
    ("multisampled depth", Err("multisampled_depth")),
    ("layered", Ok([RED, BLUE])),
    ("layered", Ok([GREEN, BLUE])),
    ("multiview", Ok([RED, BLUE])),
    ("multiview", Ok([RED, BLUE])),
    ("suspended", Ok([RED, BLUE])),
    ("discarded", Err("not_stored")),
    ("stencil", Err("format")),
];

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22, Lavapipe26, Simulated, SimulatedCopying, Native] => each_kind_of_target_shows_its_pattern);
    tests!(suite, &[Lavapipe26] =>
        the_frame_with_pictures_is_kept_out_of_the_times, they_go_with_the_other_settings,
        each_capture_of_a_run_has_its_own, a_saved_ring_has_them,
        there_are_none_unless_asked_for, the_presented_image_is_what_the_last_pass_drew,
    );
}

fn pictures(capture: &Capture) -> &[Value] {
    capture.report["pictures"].as_array().unwrap()
}

#[track_caller]
fn assert_has_patterns(bench: &Bench, capture: &Capture, frame: u64) {
    let names = Vec::from_iter(pictures(capture).iter().map(|it| it["name"].as_str()));
    assert_eq!(names, Vec::from_iter(PATTERNS.iter().map(|it| Some(it.0))));
    let mut images = Image::export(bench, &capture.file).into_values();
    for (picture, (name, expected)) in pictures(capture).iter().zip(PATTERNS) {
        assert_eq!(
            (picture["frame"].as_u64(), picture["missing"].as_str()),
            (Some(frame), expected.err()),
            "{name}"
        );
        let Ok([quarter, rest]) = expected else {
            continue;
        };
        let image = images.next().unwrap();
        let width = if *name == "large" { 256 } else { 64 };
        assert_eq!([image.width, image.height], [width, width / 2], "{name}");
        for (at, pixel) in image.pixels.iter().enumerate() {
            let is_in_quarter = at % width < width / 2 && at / width < width / 4;
            assert_eq!(
                pixel,
                if is_in_quarter { quarter } else { rest },
                "pixel {at} of {name}"
            );
        }
    }
}

fn each_kind_of_target_shows_its_pattern(bench: &mut Bench) {
    assert_eq!(
        bench
            .run("tickline-workload patterns")
            .validation_messages(),
        Default::default()
    );
    let capture = bench.assert_harmless_with("--frame-by submit --pictures=2", "patterns");
    assert_has_patterns(bench, &capture, 2);
    assert_contains(
        &capture.report["warnings"].to_string(),
        "On some GPUs that makes drawing to them slower",
    );
    let passes = capture.report["passes"].as_array().unwrap();
    for picture in pictures(&capture) {
        assert!(
            passes.iter().any(|it| it["name"] == picture["title"]),
            "{picture}"
        );
    }
}

fn the_frame_with_pictures_is_kept_out_of_the_times(bench: &mut Bench) {
    let (_, capture) = bench.profile("--frame-by submit --pictures=5", "patterns 12");
    let mut passes = capture
        .spans
        .iter()
        .filter(|it| it.category == tickline_capture::model::Category::Pass);
    assert!(passes.all(|it| it.time.is_ok() == (capture.batches[it.batch].frame != 5)));
    let in_frames = |range: &str| {
        bench.json(&format!(
            "tickline report {} --json --frames {range}",
            capture.file
        ))
    };
    // A busy machine may make a hitch of any frame, which is then left out too.
    let usual_count = |range| in_frames(range)["account"]["usual_count"].as_u64().unwrap();
    assert!((1..=2).contains(&usual_count("4..6")));
    assert!(usual_count("1..11") >= 6);
    let text = bench
        .run(&format!("tickline report {}", capture.file))
        .stdout;
    assert_contains(&text, "Pictures");
}

fn they_go_with_the_other_settings(bench: &mut Bench) {
    for (flags, frame) in [
        ("--pictures", 1),
        ("--pictures --frames 3", 1),
        ("--pictures=3 --budget 2%", 3),
        ("--pictures=3 --every 4", 3),
        ("--pictures=3 --level structure", 3),
        ("--pictures=3 --level verbose --isolate", 3),
    ] {
        println!("with {flags}");
        let (_, _, capture) = bench.compare_program(
            &format!("--frame-by submit {flags}"),
            "tickline-workload patterns 10",
        );
        assert_has_patterns(bench, &capture, frame);
    }
}

/// Returns the frame of each picture that the file holds.
fn frames_pictured(bench: &Bench, file: &str) -> Vec<u64> {
    let capture = Capture::read(bench, file);
    assert_eq!(Image::export(bench, file).len(), pictures(&capture).len());
    Vec::from_iter(
        pictures(&capture)
            .iter()
            .map(|it| it["frame"].as_u64().unwrap()),
    )
}

fn each_capture_of_a_run_has_its_own(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o game.tkl --wait --pictures");
    for _ in 0..2 {
        program.tell("steps 3").ctl("start");
        program.tell("steps 8").ctl("stop");
    }
    program.finish();
    let files = bench.files(".tkl");
    assert_eq!(files.len(), 2);
    for file in files {
        let first = Capture::read(bench, &file).report["frames"]["first"]
            .as_u64()
            .unwrap();
        let frames = frames_pictured(bench, &file);
        assert!(
            !frames.is_empty() && frames.iter().all(|&it| it == frames[0] && it <= first + 1),
            "{frames:?} after {first}"
        );
    }
}

fn a_saved_ring_has_them(bench: &mut Bench) {
    let mut program = Scripted::start(
        bench,
        "-o game.tkl --ring 100ms --after 0s --hang-time 10min --pictures",
    );
    program.tell("steps 3");
    std::thread::sleep(std::time::Duration::from_millis(1500));
    program.tell("steps 3").ctl("save");
    program.tell("steps 3");
    program.finish();
    assert_eq!(frames_pictured(bench, &bench.files(".tkl")[0])[0], 1);
}

fn there_are_none_unless_asked_for(bench: &mut Bench) {
    let (_, capture) = bench.profile("", "patterns");
    assert_eq!(capture.report["pictures"], json!([]));
    assert!(
        !capture.report["warnings"]
            .to_string()
            .contains("--pictures")
    );
    bench
        .run(&format!("tickline export {} --pictures out", capture.file))
        .failed_with("has no pictures");
    bench
        .run("tickline run --pictures --anonymous -- tickline-workload patterns")
        .failed_with("anonymous");
}

fn the_presented_image_is_what_the_last_pass_drew(bench: &mut Bench) {
    let _display = Display::start(bench);
    let (_, _, capture) = bench.compare_program("--pictures=0 --frames 8", "vkcube --c 40");
    assert_eq!(capture.report["stop_reason"], "frames");
    let images = Image::export(bench, &capture.file);
    let named = |part: &str| {
        images
            .iter()
            .find(|it| it.0.contains(part))
            .unwrap_or_else(|| panic!("{:?}", images.keys()))
            .1
    };
    assert!(named("Presented") == named("to-the-window"));
    assert!(named("Presented").colours() > 100);
}
