//! The HTML report and the live view, in headless Chromium.

use crate::rig::*;
use serde_json::json;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use tickline_capture::model::CpuActivity;
use tickline_synthetic::Step::*;
use tickline_synthetic::{Game, MS, Synthetic};

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        the_page_works_offline, a_long_capture_keeps_the_frames_that_matter,
        the_view_follows_a_running_program, the_view_answers_only_to_its_own_name,
    );
}

pub const HOSTILE: &str = "</script><img src=x onerror=alert(1)><!--'\"\x1b[2J\u{202e}影";
pub const HOSTILE_AS_SHOWN: &str =
    "</script><img src=x onerror=alert(1)><!--'\"\\u{1b}[2J\\u{202e}影";

/// Twenty frames of 10 ms, of which the one with the number 7 has a pass of 56 ms in place of 6.
/// All names are hostile.
fn hostile_capture() -> Vec<u8> {
    let mut capture = Synthetic::with(|process, device| {
        (process.program, process.note, device.name) =
            (HOSTILE.into(), Some(HOSTILE.into()), HOSTILE.into());
    });
    let (painter, kernel) = (capture.pipeline(HOSTILE), capture.pipeline("kernel"));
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
    assert_contains(&browser.texts("h1")[0], HOSTILE_AS_SHOWN);
    assert_eq!(
        browser.texts(".finding h2")[0],
        "GPU-bound: the GPU is busy 90% of the time between hitches."
    );
    browser.await_text("#frame", "Frame 7interval 60.0 ms");

    browser.point("click", "#chart", 0.99, 150);
    browser.await_text("#frame", "Frame 19interval 10.0 ms · GPU time 9.00 ms");
    browser.ask("page.keyboard.press('ArrowLeft')");
    browser.await_text("#frame h2", "Frame 18");
    for (x, y, tip) in [
        (0.05, 58, "record commands\n1.00 ms"),
        (
            0.4,
            146,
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
    browser.click("#hitches tr:last-child td button");
    browser.await_text("#frame", "A hitch: the CPU was creating pipelines");
    assert_eq!(browser.ask("page.isVisible('#timeline')"), true);
    browser.ask("page.focus('#chart')");
    eventually("a frame that the page does not hold", || {
        browser.ask("page.keyboard.press('ArrowRight')");
        browser.texts("#frame")[0]
            .contains("holds the timelines of 4,000 frames")
            .then_some(())
    });
    browser.click("#frame p button");
    browser.ask("page.locator('#timeline').waitFor()");
    browser.assert_no_faults();
}

struct View {
    server: Child,
    address: String,
}

impl View {
    fn start(bench: &Bench, capture: &str) -> Self {
        let mut server = bench
            .command(&["tickline", "view", capture])
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self {
            address: BufReader::new(server.stdout.take().unwrap())
                .lines()
                .next()
                .unwrap()
                .unwrap(),
            server,
        }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

fn the_view_follows_a_running_program(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o live.tkl");
    program.tell("frames 2");
    eventually("the capture exists", || {
        bench.path("live.tkl").exists().then_some(())
    });
    let view = View::start(bench, "live.tkl");
    let mut browser = Browser::open(bench, &view.address);
    browser.await_text(".badge", "live");

    // The program then sits idle, so nothing follows frame 5 to push it out.
    program.tell("frames 3");
    browser.await_text(".tiles", "Frames6");
    browser.point("click", "#chart", 0.99, 150);
    browser.await_text("#frame h2", "Frame 5");
    eventually("it has both its times", || {
        (!browser.texts("#frame .bar")[0].contains('–')).then_some(())
    });
    assert_eq!(browser.ask("page.isVisible('#timeline')"), true);
    program.finish().succeeded();
    browser.await_text(".badge", "complete");

    bench.write("next.tkl", hostile_capture());
    std::fs::rename(bench.path("next.tkl"), bench.path("live.tkl")).unwrap();
    browser.await_text("h1", HOSTILE_AS_SHOWN);
    browser.await_text(".tiles", "Frames20");
    browser.assert_no_faults();
}

fn the_view_answers_only_to_its_own_name(bench: &mut Bench) {
    bench.write("game.tkl", hostile_capture());
    let view = View::start(bench, "game.tkl");
    let port: u16 = view
        .address
        .strip_prefix("http://127.0.0.1:")
        .unwrap()
        .trim_end_matches('/')
        .parse()
        .unwrap();
    let listening = format!(" 0100007F:{port:04X} 00000000:0000 0A ");
    assert_contains(
        &std::fs::read_to_string("/proc/net/tcp").unwrap(),
        &listening,
    );
    let cases = [
        ("GET / HTTP/1.1\r\nHost: LocalHost:8000", 200),
        ("GET /frames/3?x HTTP/1.1\r\nhost: 127.0.0.1", 200),
        ("GET /frames/99 HTTP/1.1\r\nHost: localhost", 404),
        ("GET /../game.tkl HTTP/1.1\r\nHost: localhost", 404),
        ("POST / HTTP/1.1\r\nHost: localhost", 405),
        ("GET / HTTP/1.1\r\nHost: example.com", 403),
        ("GET /events HTTP/1.1\r\nHost: localhost.example.com", 403),
        (
            "GET / HTTP/1.1\r\nHost: localhost\r\nHost: example.com",
            403,
        ),
        ("GET / HTTP/1.0", 403),
        ("hello", 400),
    ];
    for (request, status) in cases {
        let (mut stream, mut answer) = (
            TcpStream::connect(("127.0.0.1", port)).unwrap(),
            String::new(),
        );
        write!(stream, "{request}\r\n\r\n")
            .and_then(|()| stream.read_to_string(&mut answer))
            .unwrap();
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status} ")),
            "{request}: {answer:.200}"
        );
        assert_eq!(answer.contains("kernel"), status == 200);
    }
    bench
        .run(&format!("tickline view game.tkl --port {port}"))
        .failed_with("Address already in use");
}
