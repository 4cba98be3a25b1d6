//! `--replace`.

use crate::rig::*;
use serde_json::{Value, json};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22, Lavapipe26, RadvVangogh] => one_pipeline_gets_the_new_shader, a_fragment_shader_is_replaced);
    tests!(suite, &[Lavapipe26] => a_library_goes_by_its_module, what_does_not_fit_is_refused, a_file_with_two_stages_swaps_both, only_what_is_used_counts);
    tests!(suite, &[Lavapipe22] => a_module_may_be_newer_than_the_validator);
    tests!(suite, needs TheMachineAlone, &[Lavapipe26] => a_quarter_of_the_work_reads_as_a_quarter);
}

/// Compiles one of the project's shaders with one edit, to `NAME.spv`.
fn compile(bench: &Bench, name: &str, shader: &str, (old, new): (&str, &str)) {
    let read = |file: &str| std::fs::read_to_string(source("shaders/glsl").join(file)).unwrap();
    let text = read(shader).replace("#include \"mix.glsl\"", &read("mix.glsl"));
    assert_contains(&text, old);
    bench.write(shader, text.replace(old, new));
    bench.run(&format!("env -u LD_LIBRARY_PATH -u LD_PRELOAD glslangValidator --quiet -V -o {name}.spv {shader}")).succeeded();
}

const QUARTER: (&str, &str) = ("round < ROUNDS;", "round < ROUNDS / 4;");

fn id_of(capture: &Capture, name: &str) -> String {
    capture.pipeline(name)["id"].as_str().unwrap().into()
}

fn replaced_stages(capture: &Capture) -> Vec<Value> {
    let pipelines = capture.report["pipelines"].as_array().unwrap().iter();
    let stages = pipelines.flat_map(|pipeline| {
        pipeline["shaders"]
            .as_array()
            .unwrap()
            .iter()
            .map(move |shader| (pipeline, shader))
    });
    Vec::from_iter(
        stages
            .filter(|(_, shader)| shader["replaced"] == true)
            .map(|(pipeline, shader)| json!([pipeline["name"], shader["stage"]])),
    )
}

/// All three kernels have the same module.
fn one_pipeline_gets_the_new_shader(bench: &mut Bench) {
    compile(bench, "cheap", "work.comp", QUARTER);
    let id = id_of(&bench.profile("", "three_kernels 1").1, "lighting");
    let (plain, ran, capture) = bench.compare_program(
        &format!("--shaders --replace {}=cheap.spv", id[..8].to_uppercase()),
        "tickline-workload three_kernels 1",
    );
    assert_eq!(
        (replaced_stages(&capture), id_of(&capture, "lighting")),
        (vec![json!(["lighting", "compute"])], id)
    );
    assert_eq!(
        ran.checksums() == plain.checksums(),
        bench.stack.radv_chip().is_some()
    );
    assert_contains(&capture.warnings(), "The program was altered");
    bench
        .shell(&format!(
            "tickline shader {} lighting --spirv kept; cmp kept/*.spv cheap.spv",
            capture.file
        ))
        .succeeded();
}

fn a_fragment_shader_is_replaced(bench: &mut Bench) {
    compile(bench, "red", "work.frag", ("vec4(1, ", "vec4(2, "));
    let id = id_of(&bench.profile("", "secondaries").1, "painter");
    let (plain, ran, capture) = bench.compare_program(
        &format!("--replace {id}=red.spv"),
        "tickline-workload secondaries",
    );
    assert_eq!(replaced_stages(&capture), [json!(["painter", "fragment"])]);
    assert_eq!(
        ran.checksums() == plain.checksums(),
        bench.stack.radv_chip().is_some()
    );
}

fn a_file_with_two_stages_swaps_both(bench: &mut Bench) {
    compile(bench, "red", "work.frag", ("vec4(1, ", "vec4(2, "));
    compile(bench, "small", "cover.vert", ("4.0", "2.0"));
    bench.run("env -u LD_LIBRARY_PATH spirv-link --target-env vulkan1.0 small.spv red.spv -o both.spv").succeeded();
    let id = id_of(&bench.profile("", "secondaries").1, "painter");
    let (_, _, capture) = bench.compare_program(
        &format!("--replace {id}=both.spv"),
        "tickline-workload secondaries",
    );
    assert_eq!(
        replaced_stages(&capture),
        [json!(["painter", "vertex"]), json!(["painter", "fragment"])]
    );
}

fn only_what_is_used_counts(bench: &mut Bench) {
    let spare = "layout(set = 0, binding = 3) buffer Spare { uint spare; };\nvoid main()";
    compile(bench, "spare", "work.comp", ("void main()", spare));
    let id = id_of(&bench.profile("", "secondaries").1, "kernel");
    let (_, _, capture) = bench.compare_program(
        &format!("--replace {id}=spare.spv"),
        "tickline-workload secondaries",
    );
    assert_eq!(replaced_stages(&capture), [json!(["kernel", "compute"])]);
}

fn a_library_goes_by_its_module(bench: &mut Bench) {
    compile(bench, "red", "work.frag", ("vec4(1, ", "vec4(2, "));
    let (plain, capture) = bench.profile("", "pipeline_libraries");
    let mut pipelines = capture.report["pipelines"].as_array().unwrap().iter();
    let advice = pipelines.find_map(|it| {
        let (ran, _) = bench.profile(
            &format!("--replace {}=red.spv", it["id"].as_str().unwrap()),
            "pipeline_libraries",
        );
        Some(
            ran.stderr
                .split_once("may share. ")?
                .1
                .split_once("FILE.spv")?
                .0
                .to_owned(),
        )
    });
    let (_, ran, capture) = bench.compare_program(
        &format!("{}red.spv", advice.unwrap()),
        "tickline-workload pipeline_libraries",
    );
    assert!(!replaced_stages(&capture).is_empty() && ran.checksums() != plain.checksums());
}

fn what_does_not_fit_is_refused(bench: &mut Bench) {
    let (plain, capture) = bench.profile("", "secondaries");
    let misfits = [
        (
            "kernel",
            "work.frag",
            QUARTER,
            "the file has no compute shader",
        ),
        (
            "kernel",
            "work.comp",
            ("binding = 0", "binding = 3"),
            "has a storage buffer at set 0, binding 3",
        ),
        (
            "kernel",
            "work.comp",
            ("index + 1", "uint(double(index) * 1.5lf)"),
            "has capability 10",
        ),
        (
            "painter",
            "work.frag",
            (
                "void main() {\n    uint value = ",
                "layout(location = 2) flat in uint more;\nvoid main() { uint value = more + ",
            ),
            "reads uint32 at location 2",
        ),
        (
            "painter",
            "cover.vert",
            ("float side;", "vec4 first; float side;"),
            "has bytes 0 to 20 of the push constants, and the original only 0 to 4",
        ),
    ];
    for (name, shader, edit, cause) in misfits {
        compile(bench, "new", shader, edit);
        let (ran, refused) = bench.profile(
            &format!("--replace {}=new.spv", id_of(&capture, name)),
            "secondaries",
        );
        assert_contains(&ran.stderr, cause);
        assert_eq!(
            (ran.checksums(), replaced_stages(&refused)),
            (plain.checksums(), Vec::new())
        );
    }
    assert_contains(
        &bench
            .profile("--replace abcdef=new.spv", "secondaries")
            .0
            .stderr,
        "the program made no pipeline or module with that id",
    );
    bench
        .run("tickline bench --replace new=abcdef=new.spv -- tickline-workload secondaries")
        .without_progress()
        .failed_with("the program made no pipeline");

    let mut code = std::fs::read(bench.path("new.spv")).unwrap();
    bench.write("cut.spv", &code[..code.len() - 8]);
    // This is the bound on its ids.
    code[12] = 3;
    bench.write("invalid.spv", code);
    bench.write("work.hlsl", "void main() {}");
    for (value, cause) in [
        ("abcdef=work.hlsl", "is not SPIR-V"),
        ("abcdef=cut.spv", "is cut short"),
        ("abcdef=invalid.spv", "is not valid SPIR-V"),
        ("abcdef=missing.spv", "cannot read"),
        ("new.spv", "a pipeline's title or at least six digits"),
    ] {
        bench
            .run(&format!(
                "env -u LD_LIBRARY_PATH tickline run --replace {value} -- true"
            ))
            .failed_with(cause);
    }
}

/// Debian 12's `spirv-val` knows neither Slang as a source language nor cooperative matrices.
fn a_module_may_be_newer_than_the_validator(bench: &mut Bench) {
    compile(bench, "glsl", "work.comp", QUARTER);
    let glsl = std::fs::read(bench.path("glsl.spv")).unwrap();
    let patched = |code: &[u8], first_word: u32, old: u32, new: u32| {
        let pair = |operand| [first_word, operand].map(u32::to_le_bytes).concat();
        let at = code.windows(8).position(|it| it == pair(old)).unwrap();
        [&code[..at], &pair(new), &code[at + 8..]].concat()
    };
    const OP_SOURCE: u32 = 3 << 16 | 3;
    const OP_CAPABILITY: u32 = 2 << 16 | 17;
    let mut slang = patched(&glsl, OP_SOURCE, 2, 11);
    bench.write("slang.spv", &slang);
    bench.write("newer.spv", patched(&glsl, OP_CAPABILITY, 1, 6022));
    bench.write("unknown.spv", patched(&glsl, OP_CAPABILITY, 1, 999_999));
    let bound_of_ids = 12;
    slang[bound_of_ids] = 3;
    bench.write("invalid.spv", slang);

    let id = id_of(
        &bench.without_validation().profile("", "three_kernels 1").1,
        "lighting",
    );
    let (ran, capture) = bench.profile(&format!("--replace {id}=slang.spv"), "three_kernels 1");
    assert_eq!(replaced_stages(&capture), [json!(["lighting", "compute"])]);
    assert!(!ran.stderr.contains("not validated"), "{}", ran.stderr);
    let check = |file: &str| bench.run(&format!("tickline run --replace {id}={file} -- true"));
    assert_contains(&check("newer.spv").succeeded().stderr, "was not validated");
    check("unknown.spv").failed_with("is not valid SPIR-V");
    check("invalid.spv").failed_with("is not valid SPIR-V");
}

/// A busy machine leaves rows inconclusive, and only then is it repeated.
fn a_quarter_of_the_work_reads_as_a_quarter(bench: &mut Bench) {
    compile(
        bench.without_validation().without_rasteriser_threads(),
        "cheap",
        "work.comp",
        QUARTER,
    );
    let id = id_of(&bench.profile("", "three_kernels 1").1, "lighting");
    let line = format!(
        "tickline bench --replace cheap={id}=cheap.spv --runs 5 --json -- tickline-workload three_kernels 5"
    );
    let row = |comparison: &Value, name: &str| {
        comparison["pipelines"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .unwrap()
            .clone()
    };
    let comparison = (0..3)
        .map(|_| bench.json(&line))
        .find(|it| row(it, "lighting")["verdict"] == "faster")
        .unwrap();
    assert_eq!(
        json!([
            comparison["old"]["name"],
            row(&comparison, "lighting")["matched_by"]
        ]),
        json!(["original", "content"])
    );
    for (name, truth) in [("lighting", 0.25), ("blur", 1.0), ("tone map", 1.0)] {
        let figure = |name, key| row(&comparison, name)[key].as_f64().unwrap();
        let [low, high] = ["verdict_low", "verdict_high"].map(|key| figure(name, key));
        assert!(
            low < 1.1 * truth && high > 0.9 * truth,
            "{name}: {low} to {high}"
        );
        // Whatever slows a whole run down widens the intervals, but cancels here.
        let relative = figure(name, "ratio") / figure("blur", "ratio");
        assert!(
            (0.8..1.25).contains(&(relative / truth)),
            "{name}: {relative}"
        );
    }
}
