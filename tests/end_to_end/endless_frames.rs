//! Programs that have a swapchain, and present late or never.

use crate::rig::*;
use serde_json::json;
use std::process::Stdio;

pub fn register(suite: &mut Suite) {
    tests!(suite, &[Lavapipe22] =>
        both_layer_and_report_name_the_setting, a_start_does_not_wait_for_a_present,
        a_long_load_is_start_up,
    );
    tests!(suite, &[Lavapipe26] => a_partial_frame_is_in_no_percentile);
}

const ADVICE: &str = "--frame-by submit";

fn both_layer_and_report_name_the_setting(bench: &mut Bench) {
    let _display = Display::start(bench);
    let (_, ran, capture) =
        bench.compare_program("--frames 5", "tickline-workload present_bound 20 0");
    assert_eq!(
        (ran.stderr.matches(ADVICE).count(), capture.frames()),
        (1, 1)
    );
    assert_contains(
        &capture.warnings(),
        "Frame 0 has 20 submissions and no present",
    );
    assert_contains(&capture.warnings(), ADVICE);

    let (ran, capture) = bench.profile(&format!("--frames 5 {ADVICE}"), "present_bound 20 0");
    assert!(capture.frames() == 5 && !(ran.stderr + &capture.warnings()).contains(ADVICE));
}

fn a_start_does_not_wait_for_a_present(bench: &mut Bench) {
    let _display = Display::start(bench);
    for (file, flags) in [("delayed.tkl", "--delay 0.2"), ("asked.tkl", "--wait")] {
        let line = format!(
            "tickline run -o {file} --seconds 0.3 {flags} -- tickline-workload present_bound 1000000 0"
        );
        let mut tool = bench
            .command(&Vec::from_iter(line.split(' ')))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let status = || bench.run("tickline ctl status").stdout;
        if flags == "--wait" {
            eventually("it starts", || status().contains("waiting").then_some(()));
            std::thread::sleep(std::time::Duration::from_millis(300));
            bench.run("tickline ctl start").succeeded();
        }
        eventually("it has captured", || {
            status().contains("stopped").then_some(())
        });
        assert!(Capture::read(bench, file).executed().barriers > 0);
        bench.run(&format!("kill {}", tool.id()));
        tool.wait().unwrap();
    }
}

fn a_long_load_is_start_up(bench: &mut Bench) {
    let _display = Display::start(bench);
    for flags in ["", "--delay 0.1"] {
        let (ran, capture) = bench.profile(flags, "present_bound 100 6");
        let frames = &capture.report["frames"];
        assert_eq!(json!([frames["first"], frames["count"]]), json!([0, 6]));
        assert!(
            frames["startup_ns"].as_u64().unwrap() >= 2_000_000_000
                && !capture.warnings().contains(ADVICE),
            "{}",
            ran.stderr
        );
    }
}

/// The capture starts while the program loads again, for four seconds after its first present.
fn a_partial_frame_is_in_no_percentile(bench: &mut Bench) {
    let _display = Display::start(bench);
    let (_, capture) = bench.profile("--delay 1.5 --frames 3", "present_bound 0 6 200");
    let frames = &capture.report["frames"];
    assert_eq!(json!([frames["first"], frames["last"]]), json!([1, 4]));
    assert_contains(&capture.warnings(), "started in the middle of frame 1");
    assert!(frames["interval"]["worst_ns"].as_u64().unwrap() < 1_000_000_000);
}
