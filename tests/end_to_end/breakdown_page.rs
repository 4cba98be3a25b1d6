//! The breakdown, its chart and the pictures, on the page.

use crate::live_view::View;
use crate::pages::{HOSTILE_AS_SHOWN, hostile_capture};
use crate::rig::*;
use serde_json::json;

const NAMES: &str = "#breakdown td:first-child";

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe26] => the_tree_opens_and_is_stacked_over_the_frames, pictures_show_in_a_strip_and_beside_their_passes);
}

fn the_tree_opens_and_is_stacked_over_the_frames(bench: &mut Bench) {
    bench.write("game.tkl", hostile_capture());
    bench
        .run("tickline report game.tkl --html game.html")
        .succeeded();
    let mut browser = Browser::open_file(bench, "game.html");
    browser.await_text(NAMES, "kernel");
    let run = format!("Dispatches after {HOSTILE_AS_SHOWN}");
    assert_eq!(
        browser.texts(NAMES),
        [HOSTILE_AS_SHOWN, HOSTILE_AS_SHOWN, &run, "kernel"]
    );
    browser.click("#breakdown td button");
    assert_eq!(browser.texts(NAMES), [HOSTILE_AS_SHOWN, &run, "kernel"]);
    browser.click("#breakdown th:has-text('Calls') button");
    assert_eq!(browser.texts(NAMES).len(), 3);
    browser.ask("page.fill('#breakdown input', 'kern')");
    browser.ask(
        "page.waitForFunction(() => document.querySelectorAll('#breakdown tbody tr').length === 2)",
    );
    assert_eq!(browser.texts(NAMES), [&run, "kernel"]);

    browser.await_text(".beside .keys", "Dispatches after");
    browser.point("hover", "#stacked", 0.99, 100);
    assert_eq!(
        browser.texts(".tip"),
        [format!(
            "Frame 19\n3.00 ms  {run}\n6.00 ms  {HOSTILE_AS_SHOWN}"
        )]
    );
    browser.point("click", "#stacked", 0.99, 100);
    browser.await_text("#frame h2", "Frame 19");

    browser.go_to("range=7..7");
    browser.await_text("#breakdown tbody tr", "56.0 ms");
    browser.ask("page.setViewportSize({ width: 2400, height: 900 })");
    assert_eq!(
        browser.evaluate("document.querySelector('#pipelines').offsetWidth > 2300"),
        true
    );
    browser.assert_no_faults();
}

fn pictures_show_in_a_strip_and_beside_their_passes(bench: &mut Bench) {
    let (_, capture) = bench.profile("--frame-by submit --pictures", "patterns 12");
    bench
        .run(&format!(
            "tickline report {} --html page.html",
            capture.file
        ))
        .succeeded();
    let viewer = View::start(bench, &capture.file, 0);
    for mut browser in [
        Browser::open_file(bench, "page.html"),
        Browser::open(bench, &viewer.address),
    ] {
        browser.await_text("#pictures figure", "No picture, because");
        let sizes = |selector: &str| {
            format!(
                "Promise.all([...document.querySelectorAll('{selector}')].map((it) => it.decode().then(() => it.naturalWidth)))"
            )
        };
        let mut widths = vec![64; 16];
        widths[5] = 256;
        assert_eq!(browser.evaluate(&sizes("#pictures img")), json!(widths));
        assert_eq!(
            browser
                .evaluate(&sizes("#passes img"))
                .as_array()
                .unwrap()
                .len(),
            16
        );
        browser.click("#pictures a:has-text('to layered')");
        browser.await_text("#details figure", "layer 1");
        assert_eq!(browser.evaluate(&sizes("#details img")), json!([64, 64]));
        browser.assert_no_faults();
    }
}
