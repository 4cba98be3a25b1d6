//! `tickline view`, and its page in headless Chromium.

use crate::pages::{HOSTILE_AS_SHOWN, hostile_capture};
use crate::rig::*;
use serde_json::json;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use tickline_synthetic::Game;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        the_view_follows_a_running_program, the_view_answers_only_to_its_own_name, a_dead_program_is_not_live,
        a_stopped_server_loses_nothing, a_table_holds_through_refreshes, eight_tabs_work, only_its_user_may_open_the_view,
    );
}

pub struct View {
    pub server: Child,
    pub address: String,
}

impl View {
    pub fn port(&self) -> u16 {
        let port = self.address.strip_prefix("http://127.0.0.1:").unwrap();
        port.trim_end_matches('/').parse().unwrap()
    }

    /// Port 0 is any free one.
    pub fn start(bench: &Bench, capture: &str, port: u16) -> Self {
        let mut server = bench
            .command(&["tickline", "view", capture, "--port", &port.to_string()])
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
    let view = View::start(bench, "live.tkl", 0);
    let mut browser = Browser::open(bench, &view.address);
    browser.await_text(".badge", "live");
    assert!(!browser.texts("#findings")[0].contains("incomplete"));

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

    browser.drag("#chart", 0.7, 0.99);
    browser.await_text("#times h2", "of frames");
    bench.write("next.tkl", hostile_capture());
    std::fs::rename(bench.path("next.tkl"), bench.path("live.tkl")).unwrap();
    browser.await_text("h1", HOSTILE_AS_SHOWN);
    browser.await_text(".tiles", "Frames20");
    browser.await_text("#frame h2", "Frame 10");
    assert_eq!(browser.texts("#times h2")[0], "Frame times");
    browser.assert_no_faults();
}

fn the_view_answers_only_to_its_own_name(bench: &mut Bench) {
    bench.write("game.tkl", hostile_capture());
    let view = View::start(bench, "game.tkl", 0);
    let port = view.port();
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
        ("GET /news/ HTTP/1.1\r\nHost: localhost.example.com", 403),
        (
            "GET / HTTP/1.1\r\nHost: localhost\r\nHost: example.com",
            403,
        ),
        ("GET / HTTP/1.0", 403),
        ("hello", 400),
    ];
    for (request, status) in cases {
        let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let mut answer = String::new();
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

fn watch(bench: &Bench, file: &str) -> (View, Browser) {
    eventually("the capture exists", || {
        bench.path(file).exists().then_some(())
    });
    let view = View::start(bench, file, 0);
    let mut browser = Browser::open(bench, &view.address);
    browser.await_text("#frame h2", "Frame");
    (view, browser)
}

fn a_dead_program_is_not_live(bench: &mut Bench) {
    let mut program = Scripted::start(bench, "-o live.tkl");
    program.tell("frames 5");
    let (_view, mut browser) = watch(bench, "live.tkl");
    browser.await_text(".badge", "live");
    program.kill();
    browser.await_text("#notice", "The program ended abnormally");
    assert_eq!(browser.texts(".badge"), ["ended"]);
    program.finish();
    bench.shell("mv live.tkl moved.tkl").succeeded();
    browser.await_text("#notice", "live.tkl has been moved or removed");
    bench
        .shell("mv moved.tkl live.tkl; seq 1000 >> live.tkl")
        .succeeded();
    browser.await_text("#notice", "The capture is damaged at byte");
    browser.assert_no_faults();
}

fn a_stopped_server_loses_nothing(bench: &mut Bench) {
    bench.write("game.tkl", hostile_capture());
    let (view, mut browser) = watch(bench, "game.tkl");
    browser.click("#hitches tbody a");
    browser.await_text("#frame", "A hitch");
    drop(view);
    browser.await_text("#notice", "`tickline view` has stopped");
    browser.press("ArrowRight");
    browser.await_text("#frame h2", "Frame 8");
    let state = "[timeline.hidden, document.querySelector('.badge').textContent, notice.getBoundingClientRect().bottom <= innerHeight && !notice.hidden]";
    assert_eq!(browser.evaluate(state), json!([false, "complete", true]));
}

fn a_table_holds_through_refreshes(bench: &mut Bench) {
    bench.without_validation();
    let mut program = Scripted::start(bench, "-o live.tkl");
    program.tell("frames 2");
    let (_view, mut browser) = watch(bench, "live.tkl");
    let chart_top = "chart.getBoundingClientRect().y + scrollY";
    let top = browser.evaluate(chart_top);
    let calls = |browser: &mut Browser, count: &str| {
        browser.await_text("#facts", &format!(" {count} dispatches"));
    };
    calls(&mut browser, "2");

    browser.evaluate("{ const it = pipelines.querySelector('tbody a'); it.focus(); getSelection().selectAllChildren(it); window.held = it; null }");
    program.tell("frames 135");
    calls(&mut browser, "137");
    assert_eq!(
        browser.evaluate(
            "[document.activeElement === held, String(getSelection()) === held.textContent]"
        ),
        json!([true, true])
    );
    assert_eq!(browser.evaluate(chart_top), top);

    browser.ask("page.hover('#pipelines a:text(\"kernel\")')");
    browser.ask("page.mouse.down()");
    program.tell("frames 100");
    std::thread::sleep(std::time::Duration::from_millis(1500));
    browser.ask("page.mouse.up()");
    browser.await_text("#details h2", "kernel");
    browser.await_text("#sheet", "237");

    browser.press("f");
    program.tell("frames 20");
    browser.await_text("#frame h2", "Frame 257");
    browser.assert_no_faults();
}

fn eight_tabs_work(bench: &mut Bench) {
    let game = Game {
        frames: 20,
        draws: 5,
        pipelines: 2,
        draw_lists: 1,
        seed: 1,
    };
    bench.write("game.tkl", game.capture());
    let (view, mut browser) = watch(bench, "game.tkl");
    for frame in 1..8 {
        let address = json!(format!("{}#frame={frame}", view.address));
        browser.ask(&format!("page.context().newPage().then(async (tab) => {{ await tab.goto({address}); await tab.locator('#timeline').waitFor(); }})"));
    }
}

/// Returns the status of a request for the page, by the user with that id.
fn status_for_user(bench: &Bench, view: &View, user: u32) -> String {
    let port = view
        .address
        .trim_end_matches('/')
        .rsplit(':')
        .next()
        .unwrap();
    let script = format!(
        r"exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET / HTTP/1.1\r\nHost: localhost:1234\r\n\r\n' >&3; cat <&3"
    );
    let as_user = format!("--reuid={user}");
    let answer = bench
        .run_words(&["setpriv", &as_user, "/bin/bash", "-c", &script])
        .succeeded()
        .stdout;
    let status = answer.split(' ').nth(1).unwrap();
    assert_eq!(answer.contains("kernel"), status == "200");
    status.into()
}

/// Only root can act as another user.
fn only_its_user_may_open_the_view(bench: &mut Bench) {
    bench.write("game.tkl", hostile_capture());
    let view = View::start(bench, "game.tkl", 0);
    let own: u32 = bench.run("id -u").stdout.trim().parse().unwrap();
    assert_eq!(status_for_user(bench, &view, own), "200");
    if own == 0 {
        assert_eq!(status_for_user(bench, &view, 65534), "403");
    }
}
