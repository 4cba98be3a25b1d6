//! The way from a capture to `tickline try`, on programs that we did not write.

use crate::rig::*;
use crate::trying::{results, tried};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe26] => wgpus_and_ffmpegs_kernels_come_back);
    tests!(suite, needs Engines, &[Lavapipe26] => irees_and_godots_shaders_come_back);
}

/// Takes the costliest pipeline of that kind out as GLSL, and puts each of its stages back.
fn assert_round_trip(bench: &mut Bench, program: &str, kind: &str) {
    bench.script(
        "glslangValidator",
        &installed("conda/bin/glslangValidator")
            .display()
            .to_string(),
    );
    let (plain, capture) = bench.profile_program("--shaders", program);
    let pipelines = capture.report["pipelines"].as_array().unwrap();
    let id = pipelines.iter().find(|it| it["kind"] == kind).unwrap()["id"]
        .as_str()
        .unwrap();
    let files = bench
        .run(&format!(
            "tickline shader {} {id} --glsl edits",
            capture.file
        ))
        .succeeded()
        .stdout;
    let (ran, trial) = tried(bench, &format!("{id} {files} --time-limit 5 -- {program}"));
    assert!(
        results(&trial)
            .iter()
            .all(|it| ["identical", "close"].contains(it)),
        "{trial:#}"
    );
    let own = plain.validation_messages();
    // FFmpeg dispatches with an image in the wrong layout, and so its copies have that too.
    let has_wrong_layouts = own.contains_key("VUID-vkCmdDispatch-imageLayout-00344");
    let is_own =
        |id: &String| own.contains_key(id) || has_wrong_layouts && id.contains("ImageLayout-");
    assert!(
        ran.validation_messages().keys().all(is_own),
        "{:.3000}",
        ran.stderr
    );
}

fn wgpus_and_ffmpegs_kernels_come_back(bench: &mut Bench) {
    assert_round_trip(bench, &wgpu_scene(), "compute");
    assert_round_trip(bench, &ffmpeg(FFMPEG_FILTERS), "compute");
}

fn irees_and_godots_shaders_come_back(bench: &mut Bench) {
    let program = bench.iree("iree-run-module");
    assert_round_trip(bench, &program, "compute");
    let _display = Display::start(bench);
    bench.write_godot_script();
    assert_round_trip(bench, &format!("{GODOT_YARD} -- 64"), "graphics");
}
