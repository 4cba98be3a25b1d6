//! A Direct3D 11 program under Wine and DXVK, which is how Proton runs a game.

use crate::rig::*;
use crate::sandboxes::capture_by_keys;
use serde_json::json;
use std::process::Stdio;

pub fn register(suite: &mut Suite) {
    tests!(suite, needs Wine, &[Lavapipe26] =>
        a_game_that_returns_from_main_exits_cleanly,
        a_driver_lock_that_is_never_released_does_not_get_the_game_killed, the_steam_guide, dxvks_shaders_and_draws_are_told_apart,
        a_sleep_in_the_game_is_blamed_on_its_thread, pictures_show_what_dxvk_presents,
    );
    tests!(suite, needs Wine, &[RadvNavi31] => dxvk_is_counted_and_its_memory_raises_nothing);
}

/// Builds the game, and keeps Wine's server from outliving the display.
struct Wine<'a> {
    bench: &'a mut Bench,
    _display: Display,
}

impl<'a> Wine<'a> {
    fn start(bench: &'a mut Bench) -> Self {
        let _display = Display::start(bench);
        bench
            .without_validation()
            .set("WINEPREFIX", installed("wine/prefix"))
            .set("WINEDEBUG", "-all")
            .set("DXVK_LOG_LEVEL", "none");
        let flags = "-O1 -Wall -Wextra -Werror -o Game.exe -ld3d11 -ld3dcompiler";
        bench
            .run(&format!(
                "x86_64-w64-mingw32-gcc {} {flags}",
                source("validation/programs/d3d11_game.c").display()
            ))
            .succeeded();
        // The server's helpers would otherwise inherit a run's pipes, and keep them open for
        // seconds.
        bench
            .shell("exec >/dev/null 2>&1; wineserver --persistent; wine wineboot")
            .succeeded();
        Self { bench, _display }
    }
}

impl Drop for Wine<'_> {
    fn drop(&mut self) {
        self.bench.shell("wineserver --kill; wineserver --wait");
    }
}

/// The game waits for its last frame first. Wine 8 often crashes by itself when it ends DXVK's
/// threads while they are busy.
fn a_game_that_returns_from_main_exits_cleanly(bench: &mut Bench) {
    let runs = std::env::var("TICKLINE_TEST_WINE_RUNS").map_or(10, |runs| runs.parse().unwrap());
    let wine = Wine::start(bench);
    assert_eq!(
        wine.bench
            .run("wine Game.exe 10 30")
            .succeeded()
            .lines_after("DRAWS"),
        ["90"]
    );
    for run in 0..runs {
        let (ran, capture) = wine.bench.profile_program("", "wine Game.exe 10 30");
        assert_eq!(ran.lines_after("DRAWS"), ["90"]);
        let report = &capture.report;
        assert_eq!(
            json!([report["program"], report["complete"]]),
            json!(["Game.exe", true]),
            "run {run}"
        );
        assert!(
            capture.executed().draws >= 90 && report["losses"] == json!({}),
            "run {run}: {}",
            report["losses"]
        );
    }
}

fn dxvk_is_counted_and_its_memory_raises_nothing(bench: &mut Bench) {
    let _display = bench.present_without_gpu();
    let wine = Wine::start(bench);
    let (_, capture) = wine
        .bench
        .profile_program("--counts=all", "wine Game.exe 60 30");
    crate::counted_programs::assert_each_call_counted(&capture);
    capture.assert_memory_raises_nothing();
}

/// DXVK merges the small draws into one command, and may make two pipelines of one pair of shaders.
fn dxvks_shaders_and_draws_are_told_apart(bench: &mut Bench) {
    let wine = Wine::start(bench);
    let (_, capture) = wine.bench.profile_program("", "wine Game.exe 20 30");
    assert_contains(&capture.report["hints"].to_string(), "DXVK_DEBUG=markers");
    capture.assert_memory_raises_nothing();
    let report = wine.bench.json(&format!(
        "tickline report --json --by shader {}",
        capture.file
    ));
    let rows = report["pipelines"].as_array().unwrap().iter();
    let own = rows.filter(|row| row["title"].as_str().unwrap().starts_with("VS_"));
    let mut draws = Vec::from_iter(own.map(|row| row["single_draws"].as_u64().unwrap()));
    draws.sort();
    assert_eq!(draws, [20, 160]);
}

/// DXVK copies the game's image to the window in a pass of its own. Counting changes no picture.
fn pictures_show_what_dxvk_presents(bench: &mut Bench) {
    let wine = Wine::start(bench);
    let (_, capture) = wine
        .bench
        .profile_program("--pictures=5", "wine Game.exe 20 30");
    let images = Image::export(wine.bench, &capture.file);
    let (name, presented) = images.last_key_value().unwrap();
    assert_contains(name, "Presented");
    assert!(presented.colours() > 1);
    let alike = images.values().filter(|it| *it == presented);
    assert_eq!(alike.count(), 3, "{:#?}", images.keys());
    let (_, counted) = wine
        .bench
        .profile_program("--counts=all --pictures=5", "wine Game.exe 20 30");
    assert!(
        Image::export(wine.bench, &counted.file)
            .last_key_value()
            .unwrap()
            .1
            == presented
    );
    crate::counted_programs::assert_all_counted(wine.bench, &counted);
}

/// DXVK always has a command buffer open, and makes all its Vulkan calls on threads of its own.
fn a_sleep_in_the_game_is_blamed_on_its_thread(bench: &mut Bench) {
    let wine = Wine::start(bench);
    let (_, capture) = wine.bench.profile_program("", "wine Game.exe 60 30 40");
    let hitches = capture.report["hitches"].as_array().unwrap();
    let hitch = hitches.iter().find(|hitch| hitch["frame"] == 40).unwrap();
    assert_eq!(
        json!([hitch["cause"], hitch["thread"]]),
        json!(["sleep", "Game.exe"]),
        "{hitch:#}"
    );
}

/// Wine may end a thread that holds a lock of the driver's, and it kills a process whose exit then
/// takes half a second. A collector that is frozen in the driver stands for one that waits for such
/// a lock.
fn a_driver_lock_that_is_never_released_does_not_get_the_game_killed(bench: &mut Bench) {
    let wine = Wine::start(bench);
    wine.bench.probe("freeze:driver").write("freeze", "");
    let report = wine
        .bench
        .profile_program("", "wine Game.exe 10 30")
        .1
        .report;
    assert!(
        report["complete"] == true
            && report["losses"]["unfinished_at_exit"].as_u64().unwrap() >= 10
    );
}

/// Steam puts its chain of launchers in place of `%command%`. Its container hides the runtime
/// folder.
fn the_steam_guide(bench: &mut Bench) {
    let wine = Wine::start(bench);
    let bench = &*wine.bench;
    let container = format!(
        "bwrap --dev-bind / / --tmpfs {} --die-with-parent",
        bench.path("runtime").display()
    );
    bench.write(
        "proton",
        "tickline-workload resubmit; exec wine Game.exe 100000 10",
    );
    let [options, report] = &code_blocks("docs/guides/steam.md", "sh")[..] else {
        panic!()
    };
    let line = format!(
        "exec {}",
        options.replace("%command%", &format!("{container} sh proton"))
    );
    let mut steam = bench
        .command(&["bash", "-c", &line])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let capture = capture_by_keys(bench);
    bench.run(&format!("kill {}", steam.id()));
    steam.wait().unwrap();
    assert!(capture.executed().draws >= 9 * capture.frames().saturating_sub(1));
    assert_contains(
        &bench.shell(report).succeeded().stdout,
        "Game.exe\nCaptured",
    );
}
