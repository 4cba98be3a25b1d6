//! Programs that nobody here wrote, on each driver where they run without the layer.

use crate::rig::*;
use serde_json::json;
use tickline_capture::model::{Category, Counter, CpuActivity, Reason};

pub fn register(suite: &mut Suite) {
    tests!(suite, SOFTWARE => vkcube, qt_quick, wgpu, zink, gfxreconstruct_replay);
    tests!(suite, needs Conda, SOFTWARE => libplacebo);
    tests!(suite, &[Lavapipe26] => ffmpeg_filters);
    tests!(suite, &[Lavapipe22] => gfxreconstruct_capturing_below);
}

fn assert_full(capture: &Capture) {
    assert_eq!(
        (
            &capture.report["complete"],
            &capture.report["losses"],
            capture.unmeasured("untimed")
        ),
        (&json!(true), &json!({}), json!({}))
    );
    assert!(!capture.report["pipelines"].as_array().unwrap().is_empty());
}

fn vkcube(bench: &mut Bench) {
    let _display = Display::start(bench);
    let (_, _, capture) = bench.compare_program("", "vkcube --c 60");
    assert_full(&capture);
    assert_eq!(
        (
            capture.frames(),
            capture.executed().draws,
            &capture.report["frames"]["ended_by"]
        ),
        (60, 60, &json!(["present"]))
    );
    assert_eq!(capture.report["devices"][0]["swapchain"]["width"], 500);
    let count = |activity| {
        capture
            .cpu
            .iter()
            .filter(|span| span.activity == activity)
            .count()
    };
    assert_eq!(
        (count(CpuActivity::Acquire), count(CpuActivity::Present)),
        (60, 60)
    );

    let (_, ten) = bench.profile_program("--frames 10", "vkcube --c 60");
    assert_eq!((ten.frames(), ten.executed().draws), (10, 10));
    assert_eq!(
        bench
            .profile_program("--frame-by submit", "vkcube --c 60")
            .1
            .frames(),
        61,
        "its upload is a submit too"
    );
}

fn qt_quick(bench: &mut Bench) {
    let _display = Display::start(bench);
    bench
        .set("QT_QPA_PLATFORM", "xcb")
        .set("QSG_RHI_BACKEND", "vulkan")
        .set("QSG_RENDER_LOOP", "threaded");
    let program = format!(
        "/usr/lib/qt6/bin/qml {}",
        source("validation/programs/scene.qml").display()
    );
    bench.run(&program).succeeded();
    std::fs::rename(bench.path("scene.png"), bench.path("plain.png")).unwrap();
    let (_, _, capture) = bench.compare_program("", &program);
    assert!(
        std::fs::read(bench.path("scene.png")).unwrap()
            == std::fs::read(bench.path("plain.png")).unwrap()
    );
    assert_full(&capture);
    assert!(
        capture
            .titles()
            .iter()
            .any(|it| it.starts_with("vertex+fragment blended to "))
    );
    assert!(capture.frames() > 20 && capture.named("Secondary command buffer").len() > 20);
}

/// For a program that prints a hash of its output.
fn assert_same_hash(bench: &mut Bench, program: &str, start: &str) -> Capture {
    let (plain, profiled, capture) = bench.compare_program("", program);
    assert_eq!(
        (plain.lines_after(start).len(), profiled.lines_after(start)),
        (1, plain.lines_after(start))
    );
    assert_full(&capture);
    capture
}

fn wgpu(bench: &mut Bench) {
    let capture = assert_same_hash(bench, &wgpu_scene(), "HASH");
    assert_eq!(
        ["advance", "triangle", "frame", "simulate"].map(|name| capture.named(name).len()),
        [10; 4]
    );
}

fn libplacebo(bench: &mut Bench) {
    let totals = assert_same_hash(
        bench,
        &ffmpeg("libplacebo=w=640:h=480:format=yuv420p"),
        "MD5=",
    )
    .executed();
    assert!(totals.draws + totals.dispatches >= 10, "{totals:?}");
}

fn ffmpeg_filters(bench: &mut Bench) {
    let capture = assert_same_hash(bench, &ffmpeg(FFMPEG_FILTERS), "MD5=");
    let titles = capture.titles();
    assert!(
        titles[0].starts_with("gblur_") && titles[2] == "scale",
        "{titles:?}"
    );
    assert!(
        capture.of(Category::Dispatch).len() >= 30
            && capture
                .of(Category::Dispatch)
                .iter()
                .all(|span| !span.pipeline.is_empty())
    );
}

fn zink(bench: &mut Bench) {
    let _display = Display::start(bench);
    let (_, profiled, capture) = bench.on_zink().compare_program(
        "",
        "glmark2 -s 320x240 -b build:nframes=20 -b shadow:nframes=20",
    );
    assert_contains(&profiled.stdout, "glmark2 Score");
    assert_full(&capture);
    assert!(capture.executed().draws >= 40);
    capture.assert_memory_raises_nothing();
    assert!(
        capture
            .titles()
            .iter()
            .all(|it| it.starts_with("vertex+fragment "))
    );
}

fn gfxreconstruct_replay(bench: &mut Bench) {
    let _display = Display::start(bench);
    let recorder = "VK_LAYER_PATH=/usr/share/vulkan/explicit_layer.d VK_INSTANCE_LAYERS=VK_LAYER_LUNARG_gfxreconstruct";
    bench
        .run(&format!(
            "env {recorder} GFXRECON_CAPTURE_FILE=cube.gfxr GFXRECON_CAPTURE_FILE_TIMESTAMP=false vkcube --c 30"
        ))
        .succeeded();
    let (_, _, capture) = bench.compare_program("", "gfxrecon-replay cube.gfxr");
    assert_full(&capture);
    assert_eq!(capture.executed().draws, 30);
}

/// Its page guard hands out a shadow of mapped memory, in which the results that the GPU copies
/// often fail to arrive. That happens page by page, so a dispatch may lose its time and keep its
/// statistics. No figure may be false.
fn gfxreconstruct_capturing_below(bench: &mut Bench) {
    bench.set("VK_INSTANCE_LAYERS", "VK_LAYER_LUNARG_gfxreconstruct");
    let (_, capture) = bench.profile("", "three_kernels 40");
    for dispatch in capture.of(Category::Dispatch) {
        let invocations = dispatch
            .statistics
            .get(&Counter::ComputeShaderInvocations)
            .copied();
        let is_time_true = [Ok(true), Err(Reason::Unavailable)]
            .contains(&dispatch.time.map(|time| time.duration_ns() > 0));
        assert!(
            is_time_true && [Some(128 * 64), None].contains(&invocations),
            "{dispatch:?}"
        );
    }
    assert_eq!(capture.executed().dispatches, 120);
}
