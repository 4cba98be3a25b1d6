//! `--counts=all` on programs that we did not write.

use crate::rig::*;
use tickline_spirv::{CountingPlan, CountingRequest, Interface};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe26] => wgpu_and_ffmpeg_give_the_same, zink_validates_its_pictures);
    tests!(suite, needs Engines, &[Lavapipe26] => irees_product_has_its_operations, godot_draws_the_same);
    tests!(suite, needs Engines, &[RadvVangogh] => the_twins_of_real_programs_compile);
}

pub fn assert_each_call_counted(capture: &Capture) {
    let pipelines = capture.report["pipelines"].as_array().unwrap();
    assert!(!pipelines.is_empty());
    for pipeline in pipelines {
        assert_eq!(
            pipeline["counts"]["calls"], pipeline["calls"],
            "{}: {}",
            pipeline["title"], pipeline["not_counted_because"]
        );
    }
}

/// Also has `spirv-val` check each module that ran, patched with subgroup operations and without.
pub fn assert_all_counted(bench: &Bench, capture: &Capture) {
    assert_each_call_counted(capture);
    let modules = capture.modules(bench);
    assert!(!modules.is_empty());
    for code in &modules {
        let validate = |code: &[u8]| {
            bench.write("checked.spv", tickline_spirv::without_source_language(code));
            let tool = installed("conda/bin/spirv-val");
            bench
                .run(&format!(
                    "{} --target-env vulkan1.3 --scalar-block-layout checked.spv",
                    tool.display()
                ))
                .succeeded();
        };
        for interface in Interface::of_each_entry_point(code) {
            for has_subgroups in [false, true] {
                let request = CountingRequest {
                    model: interface.model,
                    entry_point: &interface.entry_point,
                    has_subgroups,
                    allows_early_tests: true,
                };
                validate(
                    &CountingPlan::new(code, request)
                        .unwrap()
                        .module(0xffff_fff8),
                );
            }
        }
    }
}

fn assert_same_output(bench: &mut Bench, program: &str, start: &str) -> Capture {
    let (plain, counted, capture) = bench.compare_program("--counts=all", program);
    assert!(!plain.lines_after(start).is_empty(), "{}", plain.stdout);
    assert_eq!(counted.lines_after(start), plain.lines_after(start));
    assert_all_counted(bench, &capture);
    capture
}

fn wgpu_and_ffmpeg_give_the_same(bench: &mut Bench) {
    assert_same_output(bench, &wgpu_scene(), "HASH");
    assert_same_output(bench, &ffmpeg(FFMPEG_FILTERS), "MD5=");
}

const GLMARK2: &str = "glmark2 -s 800x600 --validate -b build -b texture -b bump";

fn zink_validates_its_pictures(bench: &mut Bench) {
    let _display = Display::start(bench);
    let (_, counted, capture) = bench.on_zink().compare_program("--counts=all", GLMARK2);
    assert_eq!(
        counted.stdout.matches("Validation: Success").count(),
        3,
        "{}",
        counted.stdout
    );
    assert_all_counted(bench, &capture);
}

fn irees_product_has_its_operations(bench: &mut Bench) {
    let program = bench.iree("iree-run-module");
    let capture = assert_same_output(bench, &program, "1024x32xf32=");
    for (pipeline, columns) in capture.report["pipelines"]
        .as_array()
        .unwrap()
        .iter()
        .zip([512.0, 32.0])
    {
        let ratio =
            pipeline["counts"]["flops"].as_f64().unwrap() / (2.0 * 1024.0 * 512.0 * columns);
        assert!((ratio - 1.0).abs() < 0.05, "{ratio}");
    }
}

fn godot_draws_the_same(bench: &mut Bench) {
    let _display = Display::start(bench);
    bench.write_godot_script();
    let program = format!("{GODOT_YARD} -- 8");
    let shown = |bench: &Bench| std::fs::read(bench.path("project/shown.png")).unwrap();
    bench.run(&program).succeeded();
    let plain = shown(bench);
    std::fs::remove_file(bench.path("project/shown.png")).unwrap();
    let (_, capture) = bench.profile_program("--counts=all", &program);
    assert!(shown(bench) == plain);
    assert_all_counted(bench, &capture);
    let pipelines = capture.report["pipelines"].as_array().unwrap();
    let tonemap = pipelines
        .iter()
        .find(|it| it["title"].as_str().unwrap().starts_with("Tonemap"))
        .unwrap();
    assert_eq!(
        tonemap["counts"]["usual"]["samples"]
            .as_f64()
            .unwrap()
            .round(),
        320.0 * 180.0
    );
}

/// No shader runs on this driver, but a pipeline has counts only if its twin has compiled.
fn the_twins_of_real_programs_compile(bench: &mut Bench) {
    let _display = bench.present_without_gpu();
    bench.write_godot_script();
    for program in [
        bench.iree("iree-run-module"),
        format!("{GODOT_YARD} -- 8"),
        // The stand-in for the kernel cannot import the program's memory.
        ffmpeg(FFMPEG_FILTERS).replace("vk:0", "vk:0,avoid_host_import=1"),
    ] {
        assert_each_call_counted(&bench.profile_program("--counts=all", &program).1);
    }
    // Its last step reads what only a GPU would have written.
    let ran = bench.run(&format!(
        "tickline run --counts=all -o wgpu.tkl -- {}",
        wgpu_scene()
    ));
    assert_contains(&ran.stderr, "the program's own timestamps still work");
    assert_each_call_counted(&Capture::read(bench, "wgpu.tkl"));
}
