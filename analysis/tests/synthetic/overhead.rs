//! The time of the layer's own queries is reported, and no finding rests on it.

use crate::report;
use tickline_analysis::report::{FindingKind, OverheadMethod, Report};
use tickline_capture::model::CpuActivity;
use tickline_synthetic::Step::{self, Barrier, Dispatch};
use tickline_synthetic::{MS, Synthetic};

fn kernel(ms: u64) -> Step<'static> {
    Dispatch {
        pipeline: 1,
        invocations: 64,
        ns: ms * MS,
    }
}

/// The CPU records each frame for that long, and then waits for it.
fn run(
    timestamp_ns: u64,
    recording_ns: u64,
    steps_of: impl Fn(u64) -> Vec<Step<'static>>,
) -> Report {
    let mut capture = Synthetic::default();
    capture.timestamp_ns = timestamp_ns;
    capture.pipeline("kernel");
    for frame in 0..60 {
        capture.call(CpuActivity::Record, recording_ns);
        capture.submit(0, &steps_of(frame));
        capture.wait_for_gpu();
        capture.end_frame();
    }
    report(capture)
}

fn raises(report: &Report, kind: FindingKind) -> bool {
    report.findings.iter().any(|finding| finding.kind == kind)
}

#[test]
fn past_a_tenth_it_is_the_first_warning() {
    let light = run(MS, 0, |_| vec![kernel(19)]);
    assert_eq!(
        light.overhead.map(|it| (it.share, it.method)),
        Some((0.05, OverheadMethod::Estimated))
    );
    assert_eq!(light.warnings, [""; 0]);

    let heavy = run(MS, 0, |_| vec![kernel(3)]);
    assert!(
        heavy.warnings[0].starts_with("Measuring took about 25%")
            && heavy.warnings[0].contains("--budget 2%")
    );
    assert_eq!(heavy.pipelines[0].cost.overhead_ns, Some(60 * MS));
}

#[test]
fn one_stall_does_not_dilute_it() {
    let report = run(MS, 0, |frame| {
        vec![kernel(if frame == 30 { 900 } else { 1 })]
    });
    assert_eq!(report.overhead.unwrap().share, 0.5);
}

#[test]
fn a_capture_without_trials_has_none() {
    assert!(run(0, 0, |_| vec![kernel(1)]).overhead.is_none());
}

#[test]
fn barriers_are_not_blamed_for_their_timestamps() {
    let with_barriers = |ns| {
        run(MS, 0, |_| {
            [vec![kernel(40)], vec![Barrier { ns }; 10]].concat()
        })
    };
    // These are within the error that the estimate of a timestamp's cost can have.
    assert!(!raises(&with_barriers(2 * MS), FindingKind::Barriers));
    let report = with_barriers(4 * MS);
    let finding = report
        .findings
        .iter()
        .find(|finding| finding.kind == FindingKind::Barriers)
        .unwrap();
    assert_eq!(finding.summary, "Barriers take 50% of the GPU's time.");
}

#[test]
fn a_gpu_that_is_busy_with_queries_is_not_the_bottleneck() {
    assert!(!raises(
        &run(19 * MS, 2 * MS, |_| vec![kernel(1)]),
        FindingKind::GpuBound
    ));
    assert!(raises(
        &run(MS, 2 * MS, |_| vec![kernel(19)]),
        FindingKind::GpuBound
    ));
}

#[test]
fn the_queries_of_a_frame_with_many_commands_are_no_hitch() {
    let steps_of = |frame| {
        [
            vec![kernel(5)],
            vec![kernel(0); if frame == 30 { 50 } else { 0 }],
        ]
        .concat()
    };
    assert!(!raises(&run(MS, 0, steps_of), FindingKind::Hitches));
}

#[test]
fn drivers_that_serialise_commands_are_named() {
    let warnings = |driver_id, engine: &str| {
        let mut capture = Synthetic::with(|_, device| {
            (device.driver_id, device.application.engine) = (driver_id, engine.into())
        });
        capture.pipeline("kernel");
        capture.submit(0, &[kernel(1)]);
        capture.end_frame();
        report(capture).warnings.concat()
    };
    let [radv, anv, turnip] = [3, 6, 18];
    assert!(!warnings(radv, "DXVK").contains("one at a time"));
    assert!(warnings(radv, "UnrealEngine5.4").contains("drains the GPU before each timestamp"));
    assert!(warnings(anv, "").contains("--no-stats avoids that"));
    assert!(warnings(turnip, "").contains("--level timing avoids that"));
}

/// The GPU needs 8 ms for each frame, and works on it while the CPU prepares the next.
fn with_own_cpu(programs_ns: u64, own_ns_in: impl Fn(u64) -> u64) -> Report {
    let mut capture = Synthetic::default();
    capture.timestamp_ns = 1000;
    capture.pipeline("kernel");
    for frame in 0..60 {
        capture.call(CpuActivity::Record, programs_ns);
        capture.own_cpu(own_ns_in(frame));
        capture.submit(0, &[kernel(8)]);
        capture.end_frame();
    }
    report(capture)
}

#[test]
fn the_program_is_not_blamed_for_the_layers_time_on_the_cpu() {
    let slowed = with_own_cpu(9 * MS, |_| 21 * MS);
    assert_eq!(slowed.overhead.unwrap().cpu_share, Some(0.7));
    assert!(
        slowed.warnings[0].starts_with("Tickline took about 70% of the time"),
        "{:?}",
        slowed.warnings
    );
    assert!(!raises(&slowed, FindingKind::CpuBound) && !raises(&slowed, FindingKind::IdleGaps));

    let slow_itself = with_own_cpu(27 * MS, |_| 3 * MS);
    assert_eq!(slow_itself.warnings, [""; 0]);
    assert_eq!(slow_itself.findings[0].kind, FindingKind::CpuBound);
    assert_eq!(
        slow_itself.findings[0].evidence.last().unwrap().to_string(),
        "About 10% of the time is Tickline's own work on the CPU. Without it the GPU would be busy up to 30% of the time."
    );
}

#[test]
fn the_layers_time_on_the_cpu_makes_no_hitch() {
    let report = with_own_cpu(10 * MS, |frame| if frame == 30 { 40 * MS } else { MS });
    assert_eq!((report.frames.slowest, report.hitches.len()), (Some(30), 0));
}
