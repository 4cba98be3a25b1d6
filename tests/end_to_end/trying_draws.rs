//! `tickline try` on draws.

use crate::rig::*;
use crate::trying::{results, tried};
use serde_json::json;

pub fn register(suite: &mut Suite) {
    tests!(suite, LAVAPIPES => a_still_scene_is_compared_pixel_by_pixel);
    tests!(suite, &[Lavapipe26] => what_ifs_keep_awkward_programs_valid);
    tests!(suite, needs TheMachineAlone, &[Lavapipe26] => each_kind_of_draw_gets_its_answer);
}

fn fragment(text: &str) -> String {
    format!(
        "#version 450\nlayout(location = 0) out vec4 colour; layout(binding = 0) buffer A {{ float a[]; }};\nvoid main() {{\n{text}\n}}"
    )
}

fn a_still_scene_is_compared_pixel_by_pixel(bench: &mut Bench) {
    let own = "colour = vec4(gl_FragCoord.xy / 512, a[0] / 2, 1);";
    let shaders = [
        bench.compile_shader("cover.vert", COVER, ""),
        bench.compile_shader("own.frag", &fragment(own), ""),
    ];
    let moving = bench.compile_shader(
        "moving.comp",
        &kernel("void main() { if (gl_GlobalInvocationID.x == 0) a[0] = fract(a[0] + 0.13); }"),
        "",
    );
    bench.write(
        "spot.frag",
        fragment(&format!(
            "{own} if (ivec2(gl_FragCoord.xy) == ivec2(301, 7)) colour.g = 1;"
        )),
    );
    bench.write(
        "dither.frag",
        fragment(&format!("{own} colour.r += 0.002;")),
    );
    let draw = json!({ "name": "paint", "shaders": shaders, "sizes": [3] });
    let program = bench.given_shaders(json!({ "frames": 30, "side": 512, "steps": [draw] }));
    bench.profile("", program);
    let (ran, trial) = tried(
        bench,
        &format!(
            "paint own.frag dither.frag spot.frag cover.vert --to-end -o shots -- tickline-workload {program}"
        ),
    );
    assert_eq!(
        (results(&trial), ran.code),
        (
            vec!["identical", "close", "different", "identical"],
            Some(1)
        ),
        "{trial:#}"
    );
    assert_eq!(
        ran.validation_messages().keys().collect::<Vec<_>>(),
        bench
            .run(&format!("tickline-workload {program}"))
            .validation_messages()
            .keys()
            .collect::<Vec<_>>()
    );
    let spot = &trial["variants"][2];
    assert_contains(
        spot["explanation"].as_str().unwrap(),
        "pixel 301, 7 of the R8G8B8A8_UNORM target is 255, where the original has 4",
    );
    let [original, variant, difference] = [0, 1, 2].map(|at| {
        Image::decode(std::fs::read(bench.path(spot["pictures"][at].as_str().unwrap())).unwrap())
    });
    let at = 7 * 512 + 301;
    assert_eq!((original.pixels[at][1], variant.pixels[at][1]), (4, 255));
    assert_eq!(
        Vec::from_iter((0..512 * 512).filter(|&it| difference.pixels[it] != [0; 3])),
        [at]
    );

    bench.given_shaders(json!({ "frames": 12, "side": 512, "steps": [{ "name": "moving", "shaders": [moving] }, draw] }));
    let (_, trial) = tried(
        bench,
        &format!("paint own.frag --to-end -- tickline-workload {program}"),
    );
    assert_eq!(results(&trial), ["unchecked"]);
    assert_contains(
        &trial["variants"][0]["explanation"].to_string(),
        "does not stand still",
    );
}

/// These have dynamic scissors and blending, libraries, and command buffers that are used again.
fn what_ifs_keep_awkward_programs_valid(bench: &mut Bench) {
    for workload in [
        "shader_objects",
        "pipeline_libraries",
        "secondaries",
        "suspend_resume",
        "varied_draws",
    ] {
        let (plain, capture) = bench.profile("", workload);
        let pipelines = capture.report["pipelines"].as_array().unwrap();
        let id = pipelines
            .iter()
            .find(|it| it["kind"] == "graphics")
            .expect(workload)["id"]
            .as_str()
            .unwrap();
        let (ran, _) = tried(
            bench,
            &format!("{id} --what-if --to-end -- tickline-workload {workload}"),
        );
        assert_eq!(
            ran.validation_messages(),
            plain.validation_messages(),
            "{workload}"
        );
    }
}

fn each_kind_of_draw_gets_its_answer(bench: &mut Bench) {
    let cover = bench.compile_shader("cover.vert", COVER, "");
    let tiny = "#version 450\nvoid main() { float x = gl_VertexIndex; for (int i = 0; i < 40; i++) x = sin(x); gl_Position = vec4(x * 1e-4, 0, 0, 1); }";
    let tiny = bench.compile_shader("tiny.vert", tiny, "");
    let plain = bench.compile_shader("plain.frag", &fragment("colour = vec4(0.01);"), "");
    let heavy = bench.compile_shader(
        "heavy.frag",
        &fragment(
            "float x = gl_FragCoord.x; for (int i = 0; i < 40; i++) x = sin(x); colour = vec4(x);",
        ),
        "",
    );
    let steps = [
        json!({ "name": "vertices", "shaders": [tiny, plain], "sizes": [60_000] }),
        json!({ "name": "shading", "shaders": [cover, heavy], "sizes": [3] }),
        json!({ "name": "blending", "shaders": [cover, plain], "sizes": [300], "blends": true }),
    ];
    for step in steps {
        let name = step["name"].as_str().unwrap();
        let program = bench.given_shaders(
            json!({ "frames": 1_000_000, "side": 256, "is_srgb": true, "steps": [step] }),
        );
        let (ran, trial) = tried(
            bench.without_validation(),
            &format!("{name} --what-if -- tickline-workload {program}"),
        );
        assert_eq!(trial["what_if"]["answer"], name, "{trial:#}");
        assert_contains(&ran.stderr, "the picture will flicker");
        let gain = trial["what_if"]["most_gain_ns"].as_f64().unwrap()
            / trial["per_frame_ns"].as_f64().unwrap();
        assert!((0.5..1.5).contains(&gain), "{trial:#}");
        crate::reports::assert_documented(&trial, "docs/json.md");
    }
}
