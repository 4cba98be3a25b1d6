//! The offline page, in headless browsers.

use crate::rig::*;
use serde_json::{Value, json};
use tickline_capture::model::{CpuActivity, StateTimes, ThreadState, ThreadTime};
use tickline_synthetic::Step::*;
use tickline_synthetic::{Game, MS, Synthetic};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        the_page_works_offline, a_long_capture_keeps_the_frames_that_matter,
        the_main_path_in_chromium, the_main_path_in_firefox, a_range_agrees_with_the_report,
        the_address_holds_the_state, all_works_by_keyboard, every_hitch_is_listed, filters_match_what_shows,
        the_worst_hitch_stands_out, other_clicks_keep_the_selection, no_number_is_cut, what_is_missing_is_said,
        code_and_stacks_reach_the_page, the_page_holds_the_spans_of_the_report,
    );
}

pub const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!--'\"\x1b[2J\u{202e}影";
pub const HOSTILE_AS_SHOWN: &str =
    "</script><img src=x onerror=alert(1)><!--'\"\\u{1b}[2J\\u{202e}影";

/// Twenty frames of 10 ms, of which the one with the number 7 has a pass of 56 ms in place of 6.
/// All names are hostile.
pub fn hostile_capture() -> Vec<u8> {
    let mut capture = Synthetic::with(|process, device| {
        (process.program, process.note, device.name) =
            (HOSTILE.into(), Some(HOSTILE.into()), HOSTILE.into());
    });
    let painter = capture.pipeline(HOSTILE);
    let kernel = capture.pipeline("kernel");
    for frame in 0..20 {
        let draw = Draw {
            pipeline: painter,
            vertices: 3,
            ns: if frame == 7 { 56 * MS } else { 6 * MS },
        };
        let dispatch = Dispatch {
            pipeline: kernel,
            invocations: 64,
            ns: MS,
        };
        capture.call(CpuActivity::Record, MS);
        capture.submit(
            0,
            &[
                BeginPass(HOSTILE),
                draw,
                EndPass,
                dispatch,
                dispatch,
                dispatch,
            ],
        );
        capture.wait_for_gpu();
        capture.end_frame();
    }
    capture.finish()
}

fn the_page_works_offline(bench: &mut Bench) {
    bench.write("game.tkl", hostile_capture());
    bench
        .run("tickline report game.tkl --html game.html")
        .succeeded();
    let mut browser = Browser::open_file(bench, "game.html");
    browser.await_text("h1", HOSTILE_AS_SHOWN);
    assert_eq!(
        browser.texts(".finding h2")[0],
        "GPU-bound: the GPU is busy 90% of the time between hitches."
    );
    browser.await_text("#frame", "Frame 10interval 10.0 ms");
    browser.click("#hitches tbody a");
    browser.await_text("#frame", "Frame 7interval 60.0 ms");

    browser.point("click", "#chart", 0.99, 150);
    browser.await_text("#frame", "Frame 19interval 10.0 ms · GPU time 9.00 ms");
    browser.ask("page.keyboard.press('ArrowLeft')");
    browser.await_text("#frame h2", "Frame 18");
    for (x, y, tip) in [
        (0.1, 150, "record commands\n1.00 ms"),
        (
            0.4,
            106,
            &format!("{HOSTILE_AS_SHOWN}\nvkCmdDraw\n6.00 ms, from 1.00 ms"),
        ),
    ] {
        browser.point("hover", "#timeline", x, y);
        assert_contains(&browser.texts(".tip")[0], tip);
    }

    let names = "#pipelines td:first-child";
    let costliest_first = [HOSTILE_AS_SHOWN, "kernel"];
    assert_eq!(browser.texts(names), costliest_first);
    browser.click("#pipelines th:has-text('Calls') button");
    assert_eq!(browser.texts(names)[0], "kernel");
    browser.click("#pipelines th:has-text('Calls') button");
    assert_eq!(browser.texts(names), costliest_first);

    browser.ask("page.setViewportSize({ width: 380, height: 700 })");
    assert_eq!(
        browser.ask("page.evaluate('[document.documentElement.scrollWidth <= innerWidth, document.images.length]')"),
        json!([true, 0])
    );
    assert_eq!(
        browser.ask("requests.filter((url) => !/^(blob|data):/.test(url)).length"),
        1
    );
    browser.assert_no_faults();
}

fn a_long_capture_keeps_the_frames_that_matter(bench: &mut Bench) {
    bench.write(
        "long.tkl",
        Game {
            frames: 9000,
            draws: 5,
            pipelines: 2,
            draw_lists: 1,
            seed: 1,
        }
        .capture(),
    );
    bench
        .run("tickline report long.tkl --html long.html")
        .succeeded();
    let mut browser = Browser::open_file(bench, "long.html");
    browser.click("#hitches tr:last-child td a");
    browser.await_text("#frame", "ms creating a pipeline");
    assert_eq!(browser.ask("page.isVisible('#timeline')"), true);
    browser.ask("page.focus('#chart')");
    eventually("a frame that the page does not hold", || {
        browser.ask("page.keyboard.press('ArrowRight')");
        browser.texts("#frame")[0]
            .contains("holds the timelines of 4,000 frames")
            .then_some(())
    });
    browser.click("#frame p a");
    browser.ask("page.locator('#timeline').waitFor()");
    browser.assert_no_faults();
}

/// The page has no use for these.
fn remove_unshown_fields(spans: &mut Value) {
    for span in spans.as_array_mut().unwrap() {
        let fields = span.as_object_mut().unwrap();
        fields.retain(|key, _| key != "pipeline" && key != "untimed");
        if let Some(children) = fields.get_mut("children") {
            remove_unshown_fields(children);
        }
    }
}

fn the_page_holds_the_spans_of_the_report(bench: &mut Bench) {
    let mut browser = Browser::open(bench, "about:blank");
    for (name, field) in [("workload", "statistics"), ("counts", "untimed")] {
        let capture = source(&format!("tests/captures/format-1.2/{name}.tkl"));
        bench.write(&format!("{name}.tkl"), std::fs::read(capture).unwrap());
        let report = format!("tickline report {name}.tkl");
        bench
            .run(&format!("{report} --html {name}.html"))
            .succeeded();
        let path = bench.path(&format!("{name}.html"));
        let page = std::fs::read_to_string(&path).unwrap();
        let (start, end) = page.rsplit_once("</script>").unwrap();
        std::fs::write(
            &path,
            format!("{start}window.treeOf = treeOf;</script>{end}"),
        )
        .unwrap();
        browser.ask(&format!(
            "page.goto('file://{}').then(() => null)",
            path.display()
        ));
        eventually("the script has run", || {
            (browser.evaluate("'treeOf' in window") == true).then_some(())
        });
        let held = browser.evaluate("treeOf(1).then(JSON.stringify)");
        let held: Value = serde_json::from_str(held.as_str().unwrap()).unwrap();

        let mut queues =
            bench.json(&format!("{report} --json --frames 1"))["frame"]["queues"].take();
        assert!(queues.to_string().contains(field));
        for queue in queues.as_array_mut().unwrap() {
            remove_unshown_fields(&mut queue["spans"]);
        }
        assert_eq!(held["queues"], queues);
    }
}

/// 400 frames of 10 ms, in which the GPU lags one frame behind. A draw of frame 335 takes 400 ms,
/// so frame 336 is the hitch. The thread sleeps for 200 ms in frame 100, and from frame 200 on the
/// fog costs 2 ms in place of 1.
fn open_game(bench: &Bench, program: &str) -> Browser {
    let mut capture = Synthetic::default();
    let [lighting, fog, kernel] =
        ["lighting", "fog 320", "kernel"].map(|name| capture.pipeline(name));
    for frame in 0..400 {
        if frame == 100 {
            let mut times = StateTimes::default();
            times[ThreadState::Sleeping] = 200 * MS;
            capture.watch(
                200 * MS,
                true,
                vec![ThreadTime {
                    thread: 1,
                    times,
                    ..ThreadTime::default()
                }],
            );
        }
        capture.call(CpuActivity::Record, MS);
        if frame > 0 && frame != 100 {
            capture.wait_for_gpu();
        }
        let draw = |pipeline, ms| Draw {
            pipeline,
            vertices: 3,
            ns: ms * MS,
        };
        capture.submit(
            0,
            &[
                BeginLabel("scene"),
                BeginPass("world 320x200"),
                draw(lighting, if frame == 335 { 400 } else { 8 }),
                EndPass,
                BeginPass("post"),
                draw(fog, 1 + frame / 200),
                EndPass,
                EndLabel,
                Dispatch {
                    pipeline: kernel,
                    invocations: 64,
                    ns: MS,
                },
            ],
        );
        capture.end_frame();
    }
    bench.write("game.tkl", capture.finish());
    bench
        .run("tickline report game.tkl --html game.html")
        .succeeded();
    let mut browser = Browser::open_in(
        bench,
        program,
        &format!("file://{}", bench.path("game.html").display()),
    );
    browser.await_text("#frame h2", "Frame 200");
    browser
}

fn id_of(bench: &Bench, title: &str) -> String {
    bench.json(&format!("tickline shader game.tkl {title} --json"))["id"]
        .as_str()
        .unwrap()
        .into()
}

fn follow_the_main_path(bench: &Bench, program: &str) {
    let mut browser = open_game(bench, program);
    browser.click("#hitches tbody tr:nth-child(2) a");
    browser.await_text("#frame h2", "Frame 100");
    browser.press("t ArrowDown");
    browser.await_text("#pinned", "sleeping\n200 ms");

    browser.click("#hitches tbody tr a");
    browser.await_text("#frame h2", "Frame 336");
    browser.drag("#timeline", 0.5, 0.5);
    browser.press("t ArrowDown ArrowDown ArrowDown");
    browser.await_text("#pinned", "lighting\nvkCmdDraw\n400 ms");
    browser.await_text("#pinned", "Go to frame 335");
    browser.click("#pinned a");
    browser.await_text("#details", &id_of(bench, "lighting"));
    browser.await_text("#sheet", "400 ms, in frame 335");
    browser.click("#details p a");
    browser.await_text("#frame h2", "Frame 335");
    browser.await_text("#pinned", "400 ms");

    browser.click("#labels tbody a");
    browser.await_text("#contents", "fog 320");
    assert_eq!(
        browser.texts("#contents td:first-child"),
        ["lighting", "fog 320"]
    );
    browser.drag("#chart", 0.6, 0.7);
    browser.await_text("#range", "Median frame interval11.0 ms");
    browser.assert_no_faults();
}

fn the_main_path_in_chromium(bench: &mut Bench) {
    follow_the_main_path(bench, "chromium");
}

fn the_main_path_in_firefox(bench: &mut Bench) {
    follow_the_main_path(bench, "firefox-esr");
}

fn a_range_agrees_with_the_report(bench: &mut Bench) {
    let mut browser = open_game(bench, "chromium");
    browser.go_to("range=190..209");
    browser.await_text("#pipelines .bar", "frames 190 to 209");
    assert_eq!(
        browser.texts("#pipelines td:nth-child(-n+3)").join(" "),
        "lighting 8.00 ms 76.2% fog 320 1.50 ms 14.3% kernel 1.00 ms 9.5%"
    );
    let fps = &bench.json("tickline report game.tkl --json --frames 190..209")["frames"]["fps"];
    let [mean, low] = ["mean", "low_1_percent"].map(|key| fps[key].as_f64().unwrap());
    browser.await_text("#range", &format!("Mean FPS{mean:.1}1% low {low:.1}"));
}

fn the_address_holds_the_state(bench: &mut Bench) {
    let mut browser = open_game(bench, "chromium");
    browser.go_to(&format!("frame=137&pipeline={}", id_of(bench, "fog")));
    browser.await_text("#details h2", "fog 320");
    browser.click("#pipelines th:has-text('Name') button");
    browser.ask("page.fill('#pipelines input', 'g')");
    browser.ask("page.focus('#timeline')");
    browser.press("w w ArrowDown");
    // After a reload the tables come a moment later than the rest.
    let state = "[timeline.toDataURL(), pinned.textContent, window.pipelines?.textContent, details.querySelector('h2')?.textContent]";
    browser.ask("page.waitForURL(/span=/)");
    let before = browser.evaluate(state);
    assert_eq!(
        browser.texts("#pipelines td:first-child"),
        ["fog 320", "lighting"]
    );
    browser.ask("page.reload().then(() => null)");
    eventually("a reload brings all back", || {
        (browser.evaluate(state) == before).then_some(())
    });
    browser.click("#hitches tbody a");
    browser.await_text("#frame h2", "Frame 336");
    browser.ask("page.goBack().then(() => null)");
    eventually("Back brings all back", || {
        (browser.evaluate(state) == before).then_some(())
    });
    browser.go_to("frame=x&range=9..1&zoom=..&pipeline=%3Cb%3E&sort.pipelines=none");
    browser.await_text("#details", "The page has no row \"<b>\".");
    browser.assert_no_faults();
}

fn all_works_by_keyboard(bench: &mut Bench) {
    let mut browser = open_game(bench, "chromium");
    for (keys, selector, text) in [
        ("g 4 2 Enter", "#frame h2", "Frame 42"),
        ("h", "#frame h2", "Frame 100"),
        (
            "[ ArrowRight ArrowRight ]",
            "#times h2",
            "of frames 100 to 102",
        ),
        ("0 / f o g", "#pipelines tbody tr:only-child", "fog 320"),
    ] {
        browser.press(keys);
        browser.await_text(selector, text);
    }
    browser.ask("page.focus('#pipelines tbody a')");
    browser.press("Enter");
    browser.await_text("#details:focus h2", "fog 320");
    browser.press("Escape");
    assert_eq!(
        browser.evaluate("[details.hidden, document.activeElement.textContent]"),
        json!([true, "fog 320"])
    );
    browser.press("g 9 9 9 Enter");
    assert_eq!(
        browser.evaluate("go.validationMessage"),
        "Type a frame from 0 to 399."
    );
    browser.await_text(".keys", "G go to");
}

fn every_hitch_is_listed(bench: &mut Bench) {
    for (hitches, remark, listed) in [
        (440, "440", 440),
        (2100, "the worst 2,000 of 2,100; the chart marks all", 2000),
    ] {
        let mut capture = Synthetic::default();
        let pipeline = capture.pipeline("kernel");
        for frame in 0..20 * hitches + 10 {
            capture.call(
                CpuActivity::Record,
                if frame % 20 == 19 { 90 * MS } else { 9 * MS },
            );
            capture.submit(
                0,
                &[Dispatch {
                    pipeline,
                    invocations: 64,
                    ns: MS,
                }],
            );
            capture.end_frame();
        }
        bench.write("many.tkl", capture.finish());
        bench
            .run(&format!("tickline report many.tkl --html {hitches}.html"))
            .succeeded();
        let mut browser = Browser::open_file(bench, &format!("{hitches}.html"));
        browser.await_text("#hitches .bar", remark);
        browser.click("#hitches .more");
        assert_eq!(browser.texts("#hitches tbody tr").len(), listed);
    }
}

fn filters_match_what_shows(bench: &mut Bench) {
    let mut browser = open_game(bench, "chromium");
    let id = id_of(bench, "kernel");
    for (table, typed, expected) in [
        ("pipelines", "320", vec!["fog 320".into()]),
        (
            "pipelines",
            &format!(" {} ", id.to_uppercase()),
            vec![format!("kernel {id}")],
        ),
        ("hitches", "336", vec!["Frame 336".into()]),
        ("passes", "nothing", vec![]),
    ] {
        browser.ask(&format!("page.fill('#{table} input', '{typed}')"));
        assert_eq!(browser.texts(&format!("#{table} td:first-child")), expected);
    }
    browser.await_text("#passes", "No match for “nothing”.");
}

/// Returns each text that the canvas draws at that width of the window, with its left and right
/// end.
pub fn drawn_texts(browser: &mut Browser, canvas: &str, width: u32) -> Vec<(String, f64, f64)> {
    browser.evaluate(&format!(
        "{{ window.drawn = []; const pen = {canvas}.getContext('2d'); pen.fillText = (text, x) => innerWidth === {width} && drawn.push([text, x, x + pen.measureText(text).width]); null }}"
    ));
    browser.ask(&format!(
        "page.setViewportSize({{ width: {width}, height: 720 }})"
    ));
    eventually("it is drawn again", || {
        Some(serde_json::from_value::<Vec<_>>(browser.evaluate("drawn")).unwrap())
            .filter(|it| !it.is_empty())
    })
}

fn the_worst_hitch_stands_out(bench: &mut Bench) {
    let mut browser = open_game(bench, "chromium");
    browser.go_to("frame=5");
    browser.await_text("#frame h2", "Frame 5");
    let red_pixels = "[336, 100, 200].map((frame) => chart.getContext('2d').getImageData(59 + (chart.width - 58) * frame / 400, 0, 1, 190).data
        .filter((red, at, all) => at % 4 === 0 && red > 190 && all[at + 1] < 70).length)";
    let [worst, lesser, usual]: [u32; 3] =
        serde_json::from_value(browser.evaluate(red_pixels)).unwrap();
    assert!(
        worst >= 150 && (100..worst - 5).contains(&lesser) && usual == 0,
        "{worst} {lesser} {usual}"
    );
    let texts = drawn_texts(&mut browser, "chart", 1200);
    assert!(
        ["403 ms", "201 ms"]
            .iter()
            .all(|height| texts.iter().any(|it| it.0 == *height)),
        "{texts:?}"
    );
}

fn other_clicks_keep_the_selection(bench: &mut Bench) {
    let mut browser = open_game(bench, "chromium");
    browser.go_to("frame=120&range=110..150");
    browser.await_text("#frame h2", "Frame 120");
    browser.ask("page.click('#chart', { button: 'right' })");
    browser.point("dblclick", "#chart", 0.9, 100);
    browser.ask("page.waitForURL(/#frame=120$/)");
    browser.await_text("#frame h2", "Frame 120");
}

fn no_number_is_cut(bench: &mut Bench) {
    let mut browser = open_game(bench, "chromium");
    browser.go_to("frame=250");
    browser.await_text("#frame h2", "Frame 250");
    let broken_figures = "[...figures.querySelectorAll('strong')].filter((it) => it.offsetHeight > 40 || it.scrollWidth > it.clientWidth).map((it) => it.textContent)";
    assert_eq!(browser.evaluate(broken_figures), json!([]));
    for width in [1000, 700, 500, 380] {
        for (text, left, right) in drawn_texts(&mut browser, "timeline", width) {
            // Two spaces part a name from its figure, and these are the starts of the names'
            // numbers.
            let (name, figure) = text.split_once("  ").unwrap_or((&text, "0 ns"));
            let is_time = |it: &str| {
                [" ns", " µs", " ms", " s"]
                    .iter()
                    .any(|unit| it.ends_with(unit))
            };
            let is_cut_name = [" 3", " 32", "x2", "x20", " 2", " 24", " 25"]
                .iter()
                .any(|end| name.trim_end_matches('…').ends_with(end));
            let is_cut = !is_time(figure) || is_cut_name;
            assert!(
                !is_cut && left >= 0.0 && right <= f64::from(width),
                "{text} from {left} to {right}"
            );
        }
    }
    let name_stays = "{ const table = pipelines.querySelector('.scroll'); table.scrollLeft = 300; [table.scrollLeft, table.querySelector('td').getBoundingClientRect().x > 0] }";
    assert_eq!(browser.evaluate(name_stays), json!([300, true]));
}

fn what_is_missing_is_said(bench: &mut Bench) {
    let (_, timing) = bench.profile("--level timing", "three_kernels 2");
    bench.write("empty.tkl", Synthetic::default().finish());
    for (file, sentence) in [
        (timing.file.as_str(), "Capture without --level"),
        ("empty.tkl", "The capture has no GPU work."),
    ] {
        bench
            .run(&format!("tickline report {file} --html {file}.html"))
            .succeeded();
        let mut browser = Browser::open_file(bench, &format!("{file}.html"));
        browser.await_text(".warnings", sentence);
        assert!(!browser.texts("main")[0].contains("undefined"));
        browser.assert_no_faults();
    }
}

fn code_and_stacks_reach_the_page(bench: &mut Bench) {
    let (_, capture) = bench
        .without_validation()
        .profile("--shaders --stacks", "stalls 1 40");
    bench
        .run(&format!(
            "tickline report {} --html real.html",
            capture.file
        ))
        .succeeded();
    let mut browser = Browser::open_file(bench, "real.html");
    browser.click("#hitches tbody a:text('Frame 40')");
    browser.await_text("#frame h2", "Frame 40");
    browser.press("t ArrowDown");
    browser.await_text("#pinned", "slow_frames::stalls");
    browser.click("#pipelines a:text('kernel')");
    browser.await_text("#sheet", "void main()");
    browser.assert_no_faults();
}
