//! `--counts` on shaders whose counts are known.

use crate::rig::*;
use serde_json::{Value, json};

pub fn register(suite: &mut Suite) {
    tests!(suite, SOFTWARE => kernels_are_counted_exactly, fragments_are_counted_exactly);
    tests!(suite, LAVAPIPES => geometry_stages_are_counted, awkward_programs_are_counted_whole);
    tests!(suite, &[Lavapipe26] =>
        totals_pass_32_bits, task_and_mesh_stages_are_counted, cooperative_matrices_count_once_for_a_subgroup,
        demoted_fragments_stop_counting, a_large_structure_is_no_hot_line_among_many_counters, shader_objects_are_counted_and_ray_tracing_says_why_not,
        some_calls_are_counted_and_the_others_timed, a_prerecorded_buffer_needs_all_calls_counted,
        lines_are_the_same_with_each_kind_of_debug_information,
    );
    tests!(suite, &[Simulated] => counts_meet_the_other_settings, a_call_near_the_timeout_is_not_counted);
    tests!(suite, &[Simulated, SimulatedCopying] => a_program_that_outruns_the_collector_is_counted);
    tests!(suite, &[RadvVangogh, RadvNavi31] => twins_compile_on_radv);
}

/// Invocation `i` of each 8 loops `i` times, and every fourth calls a function that returns early in
/// half of those.
pub const BRANCHES: &str = "shared float tile[64];
float halved(float x, uint id) {
    if (id % 8 == 0) {
        return x;
    }
    return x / 2;
}
void main() {
    uint id = gl_GlobalInvocationID.x;
    float x = a[id];
    for (uint i = 0; i < id % 8; i++) {
        x = fma(x, 0.5, b[i]);
    }
    if (id % 4 == 0) {
        x = halved(x, id);
    }
    if (x > 1e30) {
        x = sqrt(x);
        x = sin(x);
        x = cos(x);
    }
    tile[gl_LocalInvocationIndex] = x;
    c[id] = x;
}";

fn counts<'a>(capture: &'a Capture, name: &str) -> &'a Value {
    &capture.pipeline(name)["counts"]
}

#[track_caller]
fn assert_counts(capture: &Capture, name: &str, expected: Value) {
    let counts = counts(capture, name);
    let found = expected
        .as_object()
        .unwrap()
        .keys()
        .map(|key| (key.clone(), counts[key].clone()));
    assert_eq!(
        Value::from_iter(found),
        expected,
        "{name}: {}",
        capture.pipeline(name)["not_counted_because"]
    );
}

/// Returns the one line of the pipeline that has that text.
#[track_caller]
fn line(bench: &Bench, capture: &Capture, name: &str, text: &str) -> Value {
    let shader = bench.json(&format!("tickline shader {} {name} --json", capture.file));
    let lines = shader["lines"].as_array().unwrap();
    match Vec::from_iter(
        lines
            .iter()
            .filter(|it| it["text"].as_str().unwrap().contains(text)),
    )[..]
    {
        [only] => only.clone(),
        _ => panic!("not just one line has {text:?}: {lines:#?}"),
    }
}

fn kernels_are_counted_exactly(bench: &mut Bench) {
    let branches = bench.compile_shader("branches.comp", &kernel(BRANCHES), "-g");
    let others = "layout(binding = 3, rgba32f) uniform image2D picture; layout(binding = 2) buffer Words { uint words[]; };
        void main() {
            uint id = gl_GlobalInvocationID.x;
            vec4 texel = imageLoad(picture, ivec2(id % 32, id / 32));
            imageStore(picture, ivec2(id % 32, id / 32), mat4(a[id]) * texel + dot(texel, texel));
            switch (id & 3) { case 0: atomicAdd(words[0], 1); case 1: atomicAdd(words[1], 1); }
        }";
    let others = bench.compile_shader("others.comp", &kernel(others), "");
    let steps = json!([{ "name": "branches", "shaders": [branches], "sizes": [4, 12] }, { "name": "others", "shaders": [others], "sizes": [2] }]);
    let capture = bench.assert_harmless_with(
        "--counts=all",
        bench.given_shaders(json!({ "frames": 3, "steps": steps })),
    );

    let invocations = 3 * 16 * 64;
    let iterations = invocations / 8 * 28;
    assert_counts(
        &capture,
        "branches",
        json!({
            "calls": 6, "invocations": invocations, "flops": 2 * iterations + invocations / 8,
            // The test of the loop has a remainder and its step an addition, and so have the two conditions.
            "integer_ops": (iterations + invocations) + iterations + invocations + invocations / 4,
            "bytes_loaded": 4 * (invocations + iterations), "bytes_stored": 4 * invocations, "shared_bytes": 4 * invocations,
            "samples": 0, "atomics": 0,
        }),
    );
    let pipeline = capture.pipeline("branches");
    assert_eq!(
        pipeline["per_frame_flops"].as_f64().unwrap().round() as u64,
        (2 * iterations + invocations / 8) / 3
    );
    assert_eq!(
        (&pipeline["total_ns"], &pipeline["timed_calls"]),
        (&Value::Null, &json!(0))
    );
    let expected = [
        ("fma(", iterations),
        ("for (", iterations + invocations),
        ("return x;", invocations / 8),
        ("x / 2", invocations / 8),
        ("sqrt", 0),
    ];
    for (text, executions) in expected {
        assert_eq!(
            line(bench, &capture, "branches", text)["executions"],
            executions,
            "{text}"
        );
    }
    // A subgroup goes on for as long as its last lane does.
    let in_loop = line(bench, &capture, "branches", "fma(");
    let lanes = match counts(&capture, "branches")["subgroup_size"]
        .as_u64()
        .unwrap()
    {
        4 => 28.0 / (4.0 * (3.0 + 7.0)),
        _ => 28.0 / (8.0 * 7.0),
    };
    assert_eq!(
        (&in_loop["file"], &in_loop["line"], &in_loop["active_lanes"]),
        (&json!("branches.comp"), &json!(14), &json!(lanes))
    );

    let invocations = 3 * 2 * 64;
    assert_counts(
        &capture,
        "others",
        json!({
            "flops": invocations * (28 + 7 + 4), "bytes_loaded": invocations * (16 + 4), "bytes_stored": invocations * 16, "atomics": invocations / 4 * 3,
        }),
    );
    assert_eq!(
        line(bench, &capture, "others", "imageStore")["executions"],
        invocations
    );
}

/// The branches take more counters than are added to memory in one batch.
fn a_large_structure_is_no_hot_line_among_many_counters(bench: &mut Bench) {
    let branches =
        String::from_iter((1..=40).map(|it| format!("if (id < {it}) {{\nx += {it}.5;\n}}\n")));
    let source = format!("struct Scene {{ float values[100]; }}; layout(binding = 1) buffer S {{ Scene scene; }};
        void main() {{\nuint id = gl_GlobalInvocationID.x;\nScene copy = scene;\nfloat x = copy.values[3];\n{branches}c[id] = x;\n}}");
    let shader = bench.compile_shader("scene.comp", &kernel(&source), "-g");
    let program =
        bench.given_shaders(json!({ "steps": [{ "name": "scene", "shaders": [shader] }] }));
    let capture = bench.assert_harmless_with("--counts=all", program);
    assert_counts(
        &capture,
        "scene",
        json!({ "bytes_loaded": 64 * 400, "flops": 40 * 41 / 2 }),
    );
    assert_eq!(line(bench, &capture, "scene", "+= 40.5")["executions"], 40);
    assert_eq!(line(bench, &capture, "scene", "c[id]")["bytes_share"], 1.0);
    assert_contains(
        &counts(&capture, "scene")["remarks"].to_string(),
        "100% are large structures",
    );
}

fn fragments_are_counted_exactly(bench: &mut Bench) {
    const PIXELS: u64 = 64 * 64;
    let cover = bench.compile_shader("cover.vert", COVER, "-g");
    let fragment = |name: &str, text: &str| {
        let source = format!(
            "#version 450\nlayout(location = 0) out vec4 colour;\nvoid main() {{\n{text}\ncolour = vec4(dFdx(gl_FragCoord.x) / 4);\n}}"
        );
        bench.compile_shader(name, &source, "-g")
    };
    let plain = fragment("plain.frag", "");
    let striped = fragment("striped.frag", "if (gl_FragCoord.y > 16) {\ndiscard;\n}");
    let step = |name, shader: &str, depth: u32, vertices: u32| json!({ "name": name, "shaders": [cover, shader], "constants": [depth], "sizes": [vertices], "tests_depth": true });
    // The first hides its own later triangles, and a quarter of the second.
    let steps = [
        step("striped", &striped, 3, 3),
        step("layers", &plain, 5, 12),
    ];
    let capture = bench.assert_harmless_with(
        "--counts=all",
        bench.given_shaders(json!({ "steps": steps })),
    );
    for (name, text, executions) in [
        ("striped", "if (gl_FragCoord", PIXELS),
        ("striped", "discard", PIXELS / 4 * 3),
        ("striped", "colour =", PIXELS / 4),
        ("layers", "colour =", PIXELS / 4 * 3),
        ("layers", "gl_Position", 12),
    ] {
        assert_eq!(
            line(bench, &capture, name, text)["executions"],
            executions,
            "{text} of {name}"
        );
    }
    assert_counts(
        &capture,
        "layers",
        json!({ "is_before_tests": false, "invocations": PIXELS / 4 * 3 + 12 }),
    );
    assert_contains(
        &capture.warnings(),
        "The fragments of \\\"striped\\\" were counted before the depth",
    );
}

fn demoted_fragments_stop_counting(bench: &mut Bench) {
    let source = "#version 450\n#extension GL_EXT_demote_to_helper_invocation : require\nlayout(location = 0) out vec4 colour;
        void main() {\nif (int(gl_FragCoord.x) % 4 == 0) {\ndemote;\n}\ncolour = vec4(dFdx(gl_FragCoord.x) / 4);\n}";
    let shaders = [("cover.vert", COVER), ("demoting.frag", source)]
        .map(|(name, text)| bench.compile_shader(name, text, "-g --target-env vulkan1.3"));
    let program = json!({ "features": ["demote"], "steps": [{ "name": "demoting", "shaders": shaders, "sizes": [3] }] });
    let capture = bench.assert_harmless_with("--counts=all", bench.given_shaders(program));
    let last = line(bench, &capture, "demoting", "colour =");
    assert_eq!(last["executions"], 64 * 48);
    // The clipped triangle has an edge across the target, where subgroups are only partly covered.
    assert!((0.7..=0.75).contains(&last["active_lanes"].as_f64().unwrap()));
}

const WHITE: &str =
    "#version 450\nlayout(location = 0) out vec4 colour;\nvoid main() {\ncolour = vec4(1);\n}";

fn geometry_stages_are_counted(bench: &mut Bench) {
    let control = "#version 450\nlayout(vertices = 3) out;\nvoid main() {
        gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
        gl_TessLevelInner[0] = 1; gl_TessLevelOuter = float[](1, 1, 1, 1);\n}";
    let evaluation = "#version 450\nlayout(triangles) in;\nvoid main() {
        gl_Position = mat3x4(gl_in[0].gl_Position, gl_in[1].gl_Position, gl_in[2].gl_Position) * gl_TessCoord;\n}";
    let geometry = "#version 450\nlayout(triangles) in; layout(triangle_strip, max_vertices = 3) out;\nvoid main() {
        for (int i = 0; i < 3; i++) {\ngl_Position = gl_in[i].gl_Position;\nEmitVertex();\n}\n}";
    let files = [
        ("cover.vert", COVER),
        ("patch.tesc", control),
        ("patch.tese", evaluation),
        ("copy.geom", geometry),
        ("white.frag", WHITE),
    ];
    let shaders = files.map(|(name, text)| bench.compile_shader(name, text, "-g"));
    let program = json!({ "steps": [{ "name": "all", "shaders": shaders, "sizes": [6] }] });
    let capture = bench.assert_harmless_with("--counts=all", bench.given_shaders(program));
    for (text, executions) in [
        ("corner ==", 6),
        ("gl_out[", 6),
        ("gl_TessCoord", 6),
        ("EmitVertex", 6),
        ("colour =", 2 * 64 * 64),
    ] {
        assert_eq!(
            line(bench, &capture, "all", text)["executions"],
            executions,
            "{text}"
        );
    }
}

fn task_and_mesh_stages_are_counted(bench: &mut Bench) {
    let start =
        "#version 450\n#extension GL_EXT_mesh_shader : require\nlayout(local_size_x = 4) in;";
    let task = format!("{start}\nvoid main() {{\nEmitMeshTasksEXT(3, 1, 1);\n}}");
    let mesh = format!(
        "{start} layout(triangles, max_vertices = 3, max_primitives = 1) out;\nvoid main() {{
        SetMeshOutputsEXT(3, 1);\nuint at = gl_LocalInvocationIndex;\nif (at < 3) {{
        gl_MeshVerticesEXT[at].gl_Position = vec4(at == 1 ? 3 : -1, at == 2 ? 3 : -1, 0, 1);\n}}
        gl_PrimitiveTriangleIndicesEXT[0] = uvec3(0, 1, 2);\n}}"
    );
    let files = [
        ("three.task", &task[..]),
        ("cover.mesh", &mesh),
        ("white.frag", WHITE),
    ];
    let shaders =
        files.map(|(name, text)| bench.compile_shader(name, text, "-g --target-env vulkan1.3"));
    let program = json!({ "features": ["mesh"], "steps": [{ "name": "meshes", "shaders": shaders, "sizes": [2] }] });
    let capture = bench.assert_harmless_with("--counts=all", bench.given_shaders(program));
    for (text, executions) in [
        ("EmitMeshTasks", 2 * 4),
        ("SetMeshOutputs", 6 * 4),
        ("gl_Position", 6 * 3),
        ("colour =", 6 * 64 * 64),
    ] {
        assert_eq!(
            line(bench, &capture, "meshes", text)["executions"],
            executions,
            "{text}"
        );
    }
}

fn cooperative_matrices_count_once_for_a_subgroup(bench: &mut Bench) {
    let source = "#version 450
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        #extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
        layout(local_size_x = 8) in; layout(constant_id = 0) const int SIDE = 16;
        layout(binding = 0) buffer A { float a[]; }; layout(binding = 2) buffer C { float c[]; };
        void main() {
            coopmat<float, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseAccumulator> sum;
            coopMatLoad(sum, a, 0, SIDE, gl_CooperativeMatrixLayoutRowMajor);
            for (int i = 0; i < 5; i++) {
                sum = coopMatMulAdd(coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseA>(2), coopmat<float16_t, gl_ScopeSubgroup, SIDE, SIDE, gl_MatrixUseB>(3), sum);
            }
            coopMatStore(sum, c, 64 * gl_WorkGroupID.x, SIDE, gl_CooperativeMatrixLayoutRowMajor);
        }";
    let shader = bench.compile_shader("product.comp", source, "--target-env vulkan1.3");
    // This one has the older memory model, on a device with the newer one.
    let plain = bench.compile_shader(
        "plain.comp",
        &kernel("void main() { b[gl_GlobalInvocationID.x] = 1; }"),
        "",
    );
    let program = json!({ "features": ["cooperative_matrices"], "steps": [{ "name": "product", "shaders": [shader], "sizes": [3], "constants": [8] }, { "name": "plain", "shaders": [plain] }] });
    let capture = bench.assert_harmless_with("--counts=all", bench.given_shaders(program));
    assert_counts(
        &capture,
        "product",
        json!({ "flops": 3 * 5 * 2 * 8 * 8 * 8, "bytes_loaded": 3 * 4 * 64, "bytes_stored": 3 * 4 * 64 }),
    );
}

fn totals_pass_32_bits(bench: &mut Bench) {
    const ITERATIONS: u64 = 1100 * 64 * 62_000;
    let shader = bench.compile_shader(
        "long.comp",
        &kernel("void main() {\nfor (uint i = 0; i < 62000; i++) {\ni += 0;\n}\n}"),
        "-g",
    );
    let program = bench.given_shaders(
        json!({ "steps": [{ "name": "long", "shaders": [shader], "sizes": [1100] }] }),
    );
    let (_, capture) = bench.profile("--counts=all", program);
    const { assert!(ITERATIONS > 1 << 32) };
    assert_eq!(
        line(bench, &capture, "long", "i += 0")["executions"],
        ITERATIONS
    );
}

fn lines_are_the_same_with_each_kind_of_debug_information(bench: &mut Bench) {
    let kinds = [
        ("classic", "-g --target-env vulkan1.3"),
        ("nonsemantic", "-gVS"),
        ("stripped", "-g0"),
    ];
    let step = |(name, flags)| json!({ "name": name, "shaders": [bench.compile_shader(&format!("{name}.comp"), &kernel(BRANCHES), flags)] });
    let program = bench.given_shaders(json!({ "steps": kinds.map(step) }));
    let capture = bench.assert_harmless_with("--counts=all", program);
    for (name, _) in kinds {
        let [in_loop, dead] = ["fma(", "sqrt("].map(|text| line(bench, &capture, name, text));
        assert_eq!(
            (
                &in_loop["executions"],
                &in_loop["flops"],
                &dead["executions"]
            ),
            (&json!(8 * 28), &json!(2 * 8 * 28), &json!(0)),
            "{name}"
        );
        assert_eq!(
            line(bench, &capture, name, "for (")["executions"],
            8 * 28 + 64,
            "{name}"
        );
        assert_eq!(
            in_loop["line"] == 14 && in_loop["file"] == format!("{name}.comp"),
            name != "stripped"
        );
        let shader = bench.json(&format!("tickline shader {} {name} --json", capture.file));
        let flops = shader["lines"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["flops"].as_u64().unwrap());
        assert_eq!(shader["counts"]["flops"], flops.sum::<u64>());
        assert_eq!(shader["loops"][0]["executions"], 8 * 28);
        assert_contains(shader["loops"][0]["text"].as_str().unwrap(), "for (");
    }
}

/// The shaders' own statistics are the truth here, and every call has to be among the counted ones.
fn awkward_programs_are_counted_whole(bench: &mut Bench) {
    let newer = ["pipeline_libraries", "ignored_pointers", "every_command"]
        .into_iter()
        .filter(|_| bench.stack.is_new());
    let workloads = Vec::from_iter(
        [
            "vulkan_1_0",
            "resubmit",
            "secondaries",
            "simultaneous_primary",
            "suspend_resume",
        ]
        .into_iter()
        .chain(newer),
    );
    for workload in workloads {
        let (_, timed) = bench.profile("", workload);
        let capture = bench.assert_harmless_with("--counts=all", workload);
        assert_eq!(
            capture.report["totals"]["single_draws"], timed.report["totals"]["single_draws"],
            "{workload}"
        );
        for pipeline in capture.report["pipelines"].as_array().unwrap() {
            assert_eq!(
                pipeline["counts"]["calls"], pipeline["calls"],
                "{workload}: {}",
                pipeline["not_counted_because"]
            );
            let same = timed.report["pipelines"]
                .as_array()
                .unwrap()
                .iter()
                .find(|it| it["id"] == pipeline["id"])
                .unwrap();
            if pipeline["kind"] == "compute" && same["counted_calls"] == same["calls"] {
                assert_eq!(
                    pipeline["counts"]["invocations"],
                    same["statistics"]["compute_shader_invocations"],
                    "{workload}"
                );
            }
        }
    }
}

fn shader_objects_are_counted_and_ray_tracing_says_why_not(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--counts=all", "shader_objects");
    for pipeline in capture.report["pipelines"].as_array().unwrap() {
        assert_eq!(
            pipeline["counts"]["calls"], pipeline["calls"],
            "{}",
            pipeline["not_counted_because"]
        );
    }
    assert_contains(
        &bench
            .assert_harmless_with("--counts=all", "ray_tracing")
            .warnings(),
        "would not fit the program's shader binding table",
    );
}

fn branches_in_frames(bench: &Bench, frames: u32, is_prerecorded: bool) -> &'static str {
    let shader = bench.compile_shader("branches.comp", &kernel(BRANCHES), "-g");
    bench.given_shaders(json!({ "frames": frames, "is_prerecorded": is_prerecorded, "steps": [{ "name": "branches", "shaders": [shader], "sizes": [8, 24, 8] }] }))
}

const FLOPS_OF_A_FRAME: f64 = (40 * 64 / 8 * (2 * 28 + 1)) as f64;

fn some_calls_are_counted_and_the_others_timed(bench: &mut Bench) {
    let capture = bench.assert_harmless_with("--counts", branches_in_frames(bench, 60, false));
    let pipeline = capture.pipeline("branches");
    // It gets a turn in its third frame, and in the round at 32.
    assert_eq!(
        (&pipeline["counts"]["calls"], &pipeline["timed_calls"]),
        (&json!(2 * 3), &json!(58 * 3))
    );
    assert_eq!(
        pipeline["per_frame_flops"].as_f64().unwrap().round(),
        FLOPS_OF_A_FRAME
    );
    let sizes = pipeline["counts"]["sizes"].as_array().unwrap();
    let mut sizes = Vec::from_iter(sizes.iter().map(|it| {
        (
            it["groups"][0].as_u64().unwrap(),
            it["bound_bytes"].as_f64(),
            it["call_ns"].is_number(),
        )
    }));
    sizes.sort_by_key(|it| it.0);
    assert_eq!(
        sizes,
        [8, 24].map(|groups| (groups, Some(f64::from(3 << 18)), true))
    );
    assert!(
        capture
            .spans
            .iter()
            .all(|span| span.time.is_ok() != [3, 33].contains(&capture.batches[span.batch].frame))
    );
    assert!(
        capture.report["hitches"]
            .as_array()
            .unwrap()
            .iter()
            .all(|it| ![3, 4].contains(&it["frame"].as_u64().unwrap()))
    );

    crate::reports::assert_documented(
        &bench.json(&format!("tickline shader {} branches --json", capture.file)),
        "docs/json.md",
    );
    let of = |range: &str| {
        bench.json(&format!(
            "tickline report {} --json --frames {range}",
            capture.file
        ))["pipelines"][0]
            .clone()
    };
    assert_eq!(
        of("20..50")["per_frame_flops"].as_f64().unwrap().round(),
        FLOPS_OF_A_FRAME
    );
    assert_eq!(
        of("10..20")["not_counted_because"],
        "its counted calls lie in other frames"
    );
    let by_size = bench.json(&format!(
        "tickline report {} --json --by size",
        capture.file
    ));
    let each = by_size["pipelines"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["per_frame_flops"].as_f64().unwrap());
    assert_eq!(each.sum::<f64>().round(), FLOPS_OF_A_FRAME);
}

fn a_prerecorded_buffer_needs_all_calls_counted(bench: &mut Bench) {
    let workload = branches_in_frames(bench, 10, true);
    let capture = bench.assert_harmless_with("--counts", workload);
    assert_eq!(capture.pipeline("branches")["timed_calls"], 30);
    assert_contains(
        &capture.warnings(),
        "submitted again and again; --counts=all counts it",
    );
    assert_counts(
        &bench.assert_harmless_with("--counts=all", workload),
        "branches",
        json!({ "calls": 30, "flops": 10 * FLOPS_OF_A_FRAME as u64 }),
    );
    bench
        .run("tickline run --counts --anonymous -- true")
        .failed_with("off in an anonymous capture");
    bench
        .run("tickline run --counts --level timing -- true")
        .failed_with("off at the levels timing and structure");
    bench
        .run("tickline run --counts=most -- true")
        .failed_with("must be all, on or off");
}

fn counts_meet_the_other_settings(bench: &mut Bench) {
    let workload = branches_in_frames(bench, 200, false);
    for flags in [
        "--counts --budget 5%",
        "--counts --every 4",
        "--counts --shaders --level verbose",
        "--counts=all --merge-draws",
    ] {
        let capture = bench.assert_harmless_with(flags, workload);
        assert_eq!(
            capture.pipeline("branches")["per_frame_flops"]
                .as_f64()
                .map(f64::round),
            Some(FLOPS_OF_A_FRAME),
            "{flags}"
        );
    }
    // The counted frames are slow, and that must not save the ring.
    bench.set("TICKLINE_AFTER", "0");
    bench.run(&format!("tickline run --counts=all --ring 30s --trigger 1us -o ring.tkl -- tickline-workload {}", branches_in_frames(bench, 50, false))).succeeded();
    assert_eq!(bench.files("ring.tkl"), [""; 0]);
}

fn a_call_near_the_timeout_is_not_counted(bench: &mut Bench) {
    let slow = "void main() { float x = a[0]; for (int i = 0; i < 60000; i++) x = sin(x); c[gl_GlobalInvocationID.x] = x; }";
    let shader = bench.compile_shader("slow.comp", &kernel(slow), "");
    let program = bench.given_shaders(
        json!({ "frames": 8, "steps": [{ "name": "slow", "shaders": [shader], "sizes": [24] }] }),
    );
    let (_, capture) = bench.without_validation().profile("--counts", program);
    assert!(capture.pipeline("slow")["median_ns"].as_u64() > Some(50_000_000));
    assert_contains(&capture.warnings(), "could pass the driver's timeout");
    assert_eq!(capture.pipeline("slow")["timed_calls"], 8);
}

/// On a GPU a call gets a twin only once its time is known.
fn a_program_that_outruns_the_collector_is_counted(bench: &mut Bench) {
    let workload = branches_in_frames(bench, 4, false);
    let (_, capture) = bench
        .probe("sleep:collector_idle:300")
        .profile("--counts", workload);
    assert_counts(&capture, "branches", json!({ "calls": 3 }));
    assert_eq!(capture.pipeline("branches")["timed_calls"], 3 * 3);
}

/// No shader runs there, so the counts are zero.
fn twins_compile_on_radv(bench: &mut Bench) {
    for workload in [
        branches_in_frames(bench, 2, false),
        "known_work",
        "pipeline_libraries",
    ] {
        let (.., capture) =
            bench.compare_program("--counts=all", &format!("tickline-workload {workload}"));
        for pipeline in capture.report["pipelines"].as_array().unwrap() {
            assert_eq!(
                pipeline["counts"]["calls"], pipeline["calls"],
                "{}",
                pipeline["not_counted_because"]
            );
        }
    }
}
