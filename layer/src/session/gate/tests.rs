//! Starts and stops at made-up times. The captures are rings, so that they write no files.

use super::*;
use crate::process::Process;
use std::sync::atomic::Ordering;
use std::time::Duration;
use tickline_control::settings::Settings;

const MS: u64 = 1_000_000;

fn gate(change: impl FnOnce(&mut Settings)) -> Gate {
    let mut settings = Settings::new();
    settings.ring = Some(Duration::from_secs(10));
    settings.threads = false;
    change(&mut settings);
    let origin = Origin {
        process: Process::current(),
        settings: Box::leak(settings.into()),
        utc_offset_seconds: 0,
    };
    let demand = Box::leak(Box::default());
    let inbox = Box::leak(Box::default());
    Gate::new(origin, demand, inbox, Box::leak(Box::default()), 0)
}

/// Returns whether the submit is captured.
fn submit(gate: &mut Gate, at_ms: u64) -> bool {
    gate.advance(at_ms * MS);
    gate.count_submit(true, at_ms * MS).1.is_some()
}

fn frame(gate: &mut Gate, at_ms: u64) -> bool {
    let is_captured = submit(gate, at_ms);
    gate.end_frame(FrameEnd::Present, at_ms * MS);
    is_captured
}

#[test]
fn seconds_count_from_the_first_work_after_the_delay() {
    let mut gate = gate(|settings| {
        settings.delay = Some(Duration::from_secs(2));
        settings.seconds = Some(Duration::from_millis(1500));
    });
    assert!(!frame(&mut gate, 1999));
    gate.advance(2000 * MS);
    assert_eq!(gate.state(), State::Capturing);
    assert_eq!(
        [9000, 10_499, 10_500].map(|at_ms| frame(&mut gate, at_ms)),
        [true, true, false]
    );
}

#[test]
fn a_start_waits_for_the_frames_end() {
    let mut gate = gate(|settings| settings.wait = true);
    submit(&mut gate, 0);
    gate.start(100 * MS);
    assert_eq!(
        [200, 300].map(|at_ms| frame(&mut gate, at_ms)),
        [false, true]
    );
}

#[test]
fn after_a_second_it_starts_on_a_partial_frame_which_does_not_count() {
    let mut gate = gate(|settings| {
        settings.wait = true;
        settings.frames = Some(2);
    });
    frame(&mut gate, 0);
    submit(&mut gate, 50);
    gate.start(100 * MS);
    assert!(!submit(&mut gate, 1099));
    let captured = [1100, 1200, 1300, 1400].map(|at_ms| frame(&mut gate, at_ms));
    assert_eq!(captured, [true, true, true, false]);
    assert_eq!(gate.captures()[0].extent.frames.load(Ordering::Relaxed), 2);
}

#[test]
fn a_start_waits_only_four_frames_for_a_buffer_without_queries() {
    let mut gate = gate(|settings| settings.wait = true);
    let _never_submitted = gate.demand.allow_uninstrumented().unwrap();
    gate.start(0);
    let captured = [1, 2, 3, 4, 5].map(|at_ms| frame(&mut gate, at_ms));
    assert_eq!(captured, [false, false, false, false, true]);
}

#[test]
fn a_frame_of_a_minute_gets_one_notice() {
    let mut gate = gate(|_| {});
    for at_ms in 0..200 {
        submit(&mut gate, at_ms);
    }
    let has_notice = [59_999, 60_000, 90_000].map(|at_ms| gate.notice(at_ms * MS).is_some());
    assert_eq!(has_notice, [false, true, false]);
}
