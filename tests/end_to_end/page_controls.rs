//! The page's keys, links and chart lead where they say, offline and live.

use crate::live_view::View;
use crate::rig::*;
use serde_json::json;
use std::io::Write;
use tickline_capture::model::CpuActivity;
use tickline_synthetic::Step::*;
use tickline_synthetic::{MS, Synthetic};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        boxes_take_the_arrow_keys_and_give_way_to_escape, a_spike_has_the_time_of_its_worst_hitch,
        the_slowest_frame_is_linked, links_bring_their_targets_into_view, the_live_page_fits_a_laptop,
        a_new_hitch_does_not_take_a_click, the_page_outlasts_its_server,
    );
}

/// Adds frames in which the CPU records for that many ms, and then waits for a draw of that many.
fn add_frames(capture: &mut Synthetic, count: u64, times_ms: impl Fn(u64) -> [u64; 2]) {
    for _ in 0..count {
        let [cpu_ms, gpu_ms] = times_ms(capture.frame);
        capture.call(CpuActivity::Record, cpu_ms * MS);
        let draw = Draw {
            pipeline: 1,
            vertices: 3,
            ns: gpu_ms * MS,
        };
        capture.submit(0, &[BeginPass("main"), draw, EndPass]);
        capture.wait_for_gpu();
        capture.end_frame();
    }
}

fn game(count: u64, times_ms: impl Fn(u64) -> [u64; 2]) -> Synthetic {
    let mut capture = Synthetic::default();
    capture.pipeline("painter");
    add_frames(&mut capture, count, times_ms);
    capture
}

fn with_hitch(frame: u64) -> [u64; 2] {
    [1, if frame == 30 { 90 } else { 9 }]
}

fn open(bench: &Bench, capture: Synthetic) -> Browser {
    bench.write("game.tkl", capture.finish());
    bench
        .run("tickline report game.tkl --html game.html")
        .succeeded();
    let mut browser = Browser::open_file(bench, "game.html");
    browser.await_text("#frame h2", "Frame");
    browser
}

/// Also returns the length of the file so far.
fn watch(bench: &Bench, capture: &mut Synthetic) -> (View, Browser, usize) {
    let written = capture.write_chunks();
    bench.write("game.tkl", written);
    let view = View::start(bench, "game.tkl", 0);
    let mut browser = Browser::open(bench, &view.address);
    browser.await_text("#frame h2", "Frame");
    (view, browser, written.len())
}

fn append(bench: &Bench, capture: &mut Synthetic, written: &mut usize) {
    let mut file = std::fs::File::options()
        .append(true)
        .open(bench.path("game.tkl"))
        .unwrap();
    let all = capture.write_chunks();
    file.write_all(&all[std::mem::replace(written, all.len())..])
        .unwrap();
}

#[track_caller]
fn await_true(browser: &mut Browser, expression: &str) {
    eventually(expression, || {
        (browser.evaluate(expression) == true).then_some(())
    });
}

fn boxes_take_the_arrow_keys_and_give_way_to_escape(bench: &mut Bench) {
    let mut browser = open(bench, game(60, with_hitch));
    browser.ask("page.setViewportSize({ width: 400, height: 700 })");
    browser.click("#pipelines tbody a");
    browser.await_text("#sheet", "GPU time");
    for selector in ["#sheet", "#pipelines .scroll"] {
        browser.ask(&format!("page.focus('{selector}')"));
        browser.press("ArrowRight ArrowRight");
        await_true(
            &mut browser,
            &format!("document.querySelector('{selector}').scrollLeft > 0"),
        );
        browser.press("Escape");
        assert_eq!(
            browser.evaluate("[document.activeElement.tagName, details.hidden]"),
            json!(["SECTION", false])
        );
    }
    assert_eq!(browser.texts("#frame h2"), ["Frame 29"]);
    browser.press("g Escape ArrowRight");
    browser.await_text("#frame h2", "Frame 30");
}

/// The GPU's 400 ms belong to frame 300, which is itself a hitch of 101 ms, and hold up frame 301.
fn a_spike_has_the_time_of_its_worst_hitch(bench: &mut Bench) {
    let mut capture = game(300, |_| [1, 9]);
    capture.call(CpuActivity::Record, 101 * MS);
    capture.submit(
        0,
        &[Draw {
            pipeline: 1,
            vertices: 3,
            ns: 400 * MS,
        }],
    );
    capture.end_frame();
    capture.now_ns += 300 * MS;
    capture.end_frame();
    add_frames(&mut capture, 300, |_| [1, 9]);
    let mut browser = open(bench, capture);
    // The two have a bar each at the first width, and share one at the second.
    for width in [1200, 400] {
        let texts = crate::pages::drawn_texts(&mut browser, "chart", width);
        let has = |time: &str| texts.iter().any(|it| it.0 == time);
        assert!(has("300 ms") && !has("101 ms"), "{texts:?}");
    }
}

fn the_slowest_frame_is_linked(bench: &mut Bench) {
    let mut browser = open(
        bench,
        game(60, |frame| [1, if frame == 17 { 12 } else { 9 }]),
    );
    assert_eq!(browser.texts("#hitches tbody tr").len(), 0);
    browser.await_text("#figures", "Slowestframe 17with 13.0 ms");
    browser.click("#figures a");
    browser.await_text("#frame h2", "Frame 17");
    assert_contains(
        &bench.run("tickline report game.tkl").succeeded().stdout,
        "frame 17, with 13.0 ms",
    );
}

/// With 30 threads above it, the GPU's track lies below the window.
fn links_bring_their_targets_into_view(bench: &mut Bench) {
    let mut capture = game(30, with_hitch);
    (2..32).for_each(|thread| capture.call_on(thread, CpuActivity::Record, MS));
    add_frames(&mut capture, 30, with_hitch);
    let mut browser = open(bench, capture);
    browser.go_to("frame=5");
    browser.click("#pipelines tbody a");
    browser.click("#details p a");
    browser.await_text("#pinned", "90.0 ms");
    // The draw is in the first track, above those of many threads.
    await_true(
        &mut browser,
        "{ const { top, bottom } = timeline.getBoundingClientRect(); top >= 0 && top < 200 && bottom > innerHeight }",
    );

    browser.evaluate("{ scrollTo(0, 0); location.hash = 'frame=30&scope=pass:main'; null }");
    await_true(
        &mut browser,
        "{ const { top } = details.getBoundingClientRect(); !details.hidden && top >= -1 && top < innerHeight - 100 }",
    );
}

fn the_live_page_fits_a_laptop(bench: &mut Bench) {
    let (_view, mut browser, _) = watch(bench, &mut game(60, with_hitch));
    browser.ask("page.setViewportSize({ width: 1280, height: 800 })");
    browser.await_text("#figures", "worst 91.0 ms");
    assert_eq!(browser.texts(".finding").len(), 2);
    let hidden = "[...document.querySelectorAll('#figures .whole, .finding h2')].filter((it) => {
        const { right, bottom } = it.getBoundingClientRect();
        return !it.contains(document.elementFromPoint(right - 2, bottom - 2));
    }).map((it) => it.textContent)";
    assert_eq!(browser.evaluate(hidden), json!([]));
}

fn a_new_hitch_does_not_take_a_click(bench: &mut Bench) {
    let mut capture = game(60, with_hitch);
    let (_view, mut browser, mut written) = watch(bench, &mut capture);
    let chart = "'#chart', { position: { x: 58 + (await page.evaluate('chart.clientWidth') - 58) * 30.5 / 60, y: 100 } }";
    for target in [
        chart,
        "'#hitches tbody a:text(\"Frame 30\")'",
        "'.finding.hitches a:text-is(\"Frame 30\")'",
    ] {
        browser.evaluate("location.hash = 'frame=5'");
        browser.await_text("#frame h2", "Frame 5");
        browser.ask(&format!("page.hover({target})"));
        add_frames(&mut capture, 40, |frame| {
            [1, if frame % 40 == 0 { 2 * frame } else { 9 }]
        });
        append(bench, &mut capture, &mut written);
        browser.await_text("#figures", &format!("Frames{}", capture.frame));
        browser.ask("page.mouse.down().then(() => page.mouse.up())");
        browser.await_text("#frame h2", "Frame 30");
    }
}

fn the_page_outlasts_its_server(bench: &mut Bench) {
    let mut capture = game(60, with_hitch);
    let (view, mut browser, mut written) = watch(bench, &mut capture);
    browser.go_to("frame=12");
    browser.click("#pipelines tbody a");
    browser.await_text("#sheet", "GPU time");

    let signal = |name: &str| {
        bench
            .run(&format!("kill -{name} {}", view.server.id()))
            .succeeded()
    };
    // The file has just grown, so the capture counts as live when the server stops answering.
    add_frames(&mut capture, 5, with_hitch);
    append(bench, &mut capture, &mut written);
    browser.await_text("#figures", "Frames65");
    signal("STOP");
    browser.await_text("#notice", "does not answer");
    assert_ne!(browser.texts(".badge"), ["live"]);

    let port = view.port();
    drop(view);
    browser.press("ArrowRight");
    browser.await_text("#frame h2", "Frame 13");
    assert_eq!(
        browser.evaluate("[details.hidden, sheet.hidden]"),
        json!([false, false])
    );

    add_frames(&mut capture, 5, with_hitch);
    append(bench, &mut capture, &mut written);
    let _view = View::start(bench, "game.tkl", port);
    browser.await_text("#figures", "Frames70");
    assert_eq!(
        browser.texts("#frame h2, #details > .bar h2"),
        ["Frame 13", "painter"]
    );
}
