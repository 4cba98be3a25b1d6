//! What the layer adds to the calls that create pipelines, and what it learns from them.

use crate::rig::*;
use serde_json::{Value, json};
use std::fs;
use std::os::unix::fs::PermissionsExt;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[RadvVangogh] =>
        a_pipeline_links_a_library_and_has_a_stage_of_its_own, linked_pipelines_have_their_disassembly,
        each_subgroup_size_has_a_row, each_binary_has_a_row_and_is_stored_unchanged,
        pipelines_of_one_call_have_the_drivers_times, only_the_programs_own_cache_is_hit_or_missed,
        shaders_keeps_the_drivers_cache_and_the_disassembly, a_replaced_shader_has_its_own_disassembly,
    );
    tests!(suite, &[RadvNavi31] => ray_tracing_pipelines_of_one_call_have_times);
    tests!(suite, &[Lavapipe26] => two_entry_points_are_called_main, a_workgroup_size_is_computed);
}

const GRAPHICS: &str = "a.vert.spv a.geom.spv a.frag.spv";

/// Leaves `./creation` in the test's folder, and gives the driver an empty cache.
fn set_up(bench: &mut Bench) {
    let program = source("validation/programs/creation.c");
    let headers = installed("conda/include");
    build(
        bench,
        &format!(
            "gcc {} -I {} -Wall -Wextra -Werror -o creation -lvulkan",
            program.display(),
            headers.display()
        ),
    );
    bench.set("MESA_SHADER_CACHE_DIR", bench.path("driver-cache"));
}

fn build(bench: &Bench, line: &str) {
    bench
        .run(&format!("env -u LD_LIBRARY_PATH -u LD_PRELOAD {line}"))
        .succeeded();
}

/// Writes `FILE.spv`.
fn compile(bench: &Bench, file: &str, text: &str) {
    bench.write(file, format!("#version 450\n{text}\n"));
    build(
        bench,
        &format!("glslangValidator --quiet -V -g -o {file}.spv {file}"),
    );
}

/// Each has its own code, by the number that it adds.
fn compile_kernel(bench: &Bench, file: &str, number: u32) {
    let body = format!("shared uint sum; void main() {{ atomicAdd(sum, {number}); }}");
    compile(
        bench,
        file,
        &format!("layout(local_size_x = 64) in; {body}"),
    );
}

fn compile_graphics(bench: &Bench) {
    compile(
        bench,
        "a.vert",
        "void main() { gl_Position = vec4(gl_VertexIndex); }",
    );
    compile(
        bench,
        "a.geom",
        "layout(triangles) in; layout(triangle_strip, max_vertices = 1) out;
        void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); }",
    );
    compile(
        bench,
        "a.frag",
        "void main() { if (gl_FragCoord.x > 4) discard; }",
    );
}

/// Writes `module.spv`, with an empty function `%kernel`.
fn assemble(bench: &Bench, head: &str, rest: &str) {
    bench.write(
        "module.spvasm",
        format!(
            "OpCapability Shader {head}
        %void = OpTypeVoid %function = OpTypeFunction %void %uint = OpTypeInt 32 0 {rest}
        %kernel = OpFunction %void None %function %start = OpLabel OpReturn OpFunctionEnd"
        ),
    );
    let assembler = installed("conda/bin/spirv-as");
    build(
        bench,
        &format!(
            "{} --target-env vulkan1.3 -o module.spv module.spvasm",
            assembler.display()
        ),
    );
}

/// The rows, with the fewest calls first.
fn rows(capture: &Capture) -> Vec<&Value> {
    let mut rows = Vec::from_iter(capture.report["pipelines"].as_array().unwrap());
    rows.sort_by_key(|row| row["calls"].as_u64());
    rows
}

fn column(capture: &Capture, pointer: &str) -> Value {
    let cell = |row: &Value| row.pointer(pointer).cloned().unwrap_or_default();
    rows(capture).into_iter().map(cell).collect()
}

/// Returns the text for each executable of that row.
fn disassembly(bench: &Bench, capture: &Capture, row: usize) -> Vec<String> {
    let id = rows(capture)[row]["id"].as_str().unwrap();
    let sheet = bench.json(&format!(
        "tickline shader {} {id} --json --disassembly",
        capture.file
    ));
    let all = sheet["disassembly"].as_array().unwrap().iter();
    all.map(|it| it["text"].as_str().unwrap().to_owned())
        .inspect(|text| assert_contains(text, "s_endpgm"))
        .collect()
}

/// RADV would write an entry of feedback for each of the library's two stages too.
fn a_pipeline_links_a_library_and_has_a_stage_of_its_own(bench: &mut Bench) {
    set_up(bench);
    compile_graphics(bench);
    let (_, _, capture) = bench.compare_program("", &format!("./creation linked {GRAPHICS}"));
    assert_eq!(
        column(&capture, "/stages"),
        json!([["vertex", "geometry", "fragment"]])
    );
    assert_eq!(column(&capture, "/cache_hit"), json!([false]));
}

fn linked_pipelines_have_their_disassembly(bench: &mut Bench) {
    set_up(bench);
    compile_graphics(bench);
    for (mode, last) in [
        ("linked", ""),
        ("libraries", ""),
        ("libraries", "optimised"),
    ] {
        let (_, _, capture) =
            bench.compare_program("--shaders", &format!("./creation {mode} {GRAPHICS} {last}"));
        let executables = rows(&capture)[0]["shader_statistics"].as_object().unwrap();
        assert!(executables.contains_key("fragment"), "{executables:?}");
        assert_eq!(
            disassembly(bench, &capture, 0).len(),
            executables.len(),
            "{mode} {last}"
        );
    }
}

fn each_subgroup_size_has_a_row(bench: &mut Bench) {
    set_up(bench);
    compile_kernel(bench, "a.comp", 1);
    let (_, _, capture) = bench.compare_program("--shaders", "./creation subgroups a.comp.spv");
    assert_eq!(column(&capture, "/calls"), json!([1, 2]));
    assert_eq!(
        column(&capture, "/shaders/0/required_subgroup_size"),
        json!([32, 64])
    );
    assert_eq!(
        column(&capture, "/shader_statistics/compute/Subgroup size"),
        json!([32, 64])
    );
}

/// The validation layer would give each binary a handle of its own, where RADV reuses one.
fn each_binary_has_a_row_and_is_stored_unchanged(bench: &mut Bench) {
    set_up(bench);
    compile_kernel(bench, "a.comp", 1);
    compile_kernel(bench, "b.comp", 2);
    let program = "./creation binaries a.comp.spv b.comp.spv";
    let (plain, profiled, capture) = bench.compare_program("--shaders", program);
    assert_eq!(plain.lines_after("STORED").len(), 2);
    assert_eq!(profiled.lines_after("STORED"), plain.lines_after("STORED"));
    assert_eq!(disassembly(bench, &capture, 3).len(), 1);
    let (_, again) = bench.without_validation().profile_program("", program);
    assert_eq!(column(&again, "/calls"), json!([1, 2, 3, 4]));
    assert_eq!(column(&again, "/id"), column(&capture, "/id"));
}

fn pipelines_of_one_call_have_the_drivers_times(bench: &mut Bench) {
    set_up(bench);
    compile_kernel(bench, "a.comp", 1);
    compile_kernel(bench, "b.comp", 2);
    let program = "./creation batch a.comp.spv b.comp.spv";
    let (ran, capture) = bench.profile_program("--shaders", &format!("{program} feedback"));
    let told = ran.lines_after("DRIVER_NS").into_iter();
    let told = Vec::from_iter(told.map(|ns| ns.parse::<u64>().unwrap()));
    assert_eq!(column(&capture, "/compile_ns"), json!(told));

    let (_, _, capture) = bench.compare_program("", program);
    let times = column(&capture, "/compile_ns");
    assert!(
        times[0].is_u64() && times[1].is_u64() && times[0] != times[1],
        "{times}"
    );
}

/// The workload asks for no feedback, and without it they would have none.
fn ray_tracing_pipelines_of_one_call_have_times(bench: &mut Bench) {
    let (_, capture) = bench.profile("", "ray_tracing");
    assert!(capture.pipeline("rays")["compile_ns"].is_u64());
}

fn only_the_programs_own_cache_is_hit_or_missed(bench: &mut Bench) {
    set_up(bench);
    compile_kernel(bench, "a.comp", 1);
    let hits = |bench: &mut Bench, mode: &str| {
        let (_, capture) = bench.profile_program("", &format!("./creation {mode} a.comp.spv"));
        let decoded = capture.decoded(bench);
        ["false", "true"].map(|word| contains(&decoded, format!("\"cache_hit\":{word}").as_bytes()))
    };
    assert_eq!(hits(bench, "own_cache"), [true, true]);
    assert_eq!(hits(bench, "cached"), [false, false]);
}

fn shaders_keeps_the_drivers_cache_and_the_disassembly(bench: &mut Bench) {
    set_up(bench);
    compile_kernel(bench, "a.comp", 1);
    let mut texts = Vec::new();
    for is_warm in [false, true] {
        let (ran, capture) = bench.profile_program("--shaders", "./creation cached a.comp.spv");
        assert_eq!(
            ran.lines_after("CACHED"),
            [if is_warm { "yes" } else { "no" }]
        );
        assert_eq!(
            ran.stderr.contains("a second time"),
            !is_warm,
            "{}",
            ran.stderr
        );
        texts.extend(disassembly(bench, &capture, 0));
    }
    assert_eq!(texts[0], texts[1]);
    let folder = fs::metadata(bench.path("home/.cache/tickline/disassembly")).unwrap();
    assert_eq!(folder.permissions().mode() & 0o777, 0o700);
}

/// It keeps the id of the original, whose disassembly is in the cache.
fn a_replaced_shader_has_its_own_disassembly(bench: &mut Bench) {
    set_up(bench);
    compile_kernel(bench, "a.comp", 1111);
    compile_kernel(bench, "b.comp", 2222);
    let program = "./creation run a.comp.spv";
    let (_, original) = bench.profile_program("--shaders", program);
    let id = rows(&original)[0]["id"].as_str().unwrap();
    let (_, replaced) =
        bench.profile_program(&format!("--shaders --replace {id}=b.comp.spv"), program);
    assert_ne!(
        disassembly(bench, &replaced, 0),
        disassembly(bench, &original, 0)
    );
}

fn two_entry_points_are_called_main(bench: &mut Bench) {
    set_up(bench);
    assemble(
        bench,
        r#"OpCapability MeshShadingEXT OpExtension "SPV_EXT_mesh_shader" OpMemoryModel Logical GLSL450
        OpEntryPoint MeshEXT %mesh "main" OpEntryPoint GLCompute %kernel "main"
        OpExecutionMode %mesh LocalSize 4 1 1 OpExecutionMode %mesh OutputTrianglesEXT
        OpExecutionMode %mesh OutputVertices 3 OpExecutionMode %mesh OutputPrimitivesEXT 1
        OpExecutionMode %kernel LocalSize 64 1 1"#,
        "%mesh = OpFunction %void None %function %first = OpLabel OpReturn OpFunctionEnd",
    );
    let (_, capture) = bench.profile_program("", "./creation run module.spv");
    assert_eq!(column(&capture, "/workgroup_size"), json!([[64, 1, 1]]));
}

fn a_workgroup_size_is_computed(bench: &mut Bench) {
    set_up(bench);
    assemble(
        bench,
        r#"OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %kernel "main"
        OpExecutionModeId %kernel LocalSizeId %product %one %one
        OpDecorate %width SpecId 0 OpDecorate %height SpecId 1"#,
        "%one = OpConstant %uint 1 %width = OpSpecConstant %uint 1 %height = OpSpecConstant %uint 1
        %product = OpSpecConstantOp %uint IMul %width %height",
    );
    let (_, capture) = bench.profile_program("--shaders", "./creation run module.spv");
    let row = rows(&capture)[0];
    assert_eq!(row["workgroup_size"], json!([32, 1, 1]));
    assert_eq!(row["statistics"]["compute_shader_invocations"], 32);
    let sheet = bench.run(&format!("tickline shader {} compute", capture.file));
    assert_contains(&sheet.succeeded().stdout, "local_size_x = 32,");
}
