use crate::report;
use tickline_analysis::report::{FindingKind, FindingKind::*, HitchCause, Report};
use tickline_capture::model::{CpuActivity, CpuActivity::*, Swapchain};
use tickline_synthetic::Step::{self, *};
use tickline_synthetic::{MS, Synthetic};

/// Pipelines 1 and 2 are "painter" and "kernel".
pub fn run(mut capture: Synthetic, frames: u64, mut frame: impl FnMut(&mut Synthetic)) -> Report {
    let _ = ["painter", "kernel"].map(|name| capture.pipeline(name));
    for _ in 0..frames {
        frame(&mut capture);
        capture.end_frame();
    }
    report(capture)
}

pub fn pass(ms: u64) -> [Step<'static>; 3] {
    [
        BeginPass("main"),
        Draw {
            pipeline: 1,
            vertices: 3,
            ns: ms * MS,
        },
        EndPass,
    ]
}

pub fn kernel(ms: u64) -> Step<'static> {
    Dispatch {
        pipeline: 2,
        invocations: 64,
        ns: ms * MS,
    }
}

/// The CPU works, and then waits for the GPU.
pub fn serially(activity: CpuActivity, cpu_ms: u64, gpu_ms: u64) -> impl FnMut(&mut Synthetic) {
    move |capture| {
        capture.call(activity, cpu_ms * MS);
        capture.submit(0, &pass(gpu_ms));
        capture.wait_for_gpu();
    }
}

pub fn kinds(report: &Report) -> Vec<FindingKind> {
    report.findings.iter().map(|finding| finding.kind).collect()
}

pub fn text(report: &Report) -> String {
    let sentences = report
        .findings
        .iter()
        .flat_map(|finding| [&finding.summary].into_iter().chain(&finding.evidence));
    Vec::from_iter(sentences.map(|it| it.as_str())).join("\n")
}

#[track_caller]
pub fn assert_says(report: &Report, parts: &[&str]) {
    for part in parts.iter() {
        assert!(
            text(report).contains(part),
            "{part:?} is not in:\n{}",
            text(report)
        );
    }
}

#[test]
fn where_cpu_and_gpu_take_turns_the_longer_turn_sets_the_pace() {
    let kinds_with = |cpu_ms| {
        kinds(&run(
            Synthetic::default(),
            50,
            serially(Record, cpu_ms, 10 - cpu_ms),
        ))
    };
    assert_eq!(
        [2, 4, 6].map(kinds_with),
        [[GpuBound], [IdleGaps], [CpuBound]]
    );
}

#[test]
fn gpu_bound() {
    let report = run(Synthetic::default(), 50, serially(Record, 1, 19));
    assert_eq!(kinds(&report), [GpuBound]);
    assert_says(
        &report,
        &[
            "busy 95% of the time",
            "takes 20.0 ms, and has 19.0 ms",
            "\"painter\", with 100%",
        ],
    );
}

#[test]
fn queues_that_overlap_are_busy_once() {
    let report = run(Synthetic::default(), 50, |capture| {
        capture.submit(1, &[kernel(6)]);
        serially(Record, 0, 6)(capture);
        capture.now_ns += 4 * MS;
    });
    assert_eq!(kinds(&report), [IdleGaps]);
    assert_says(
        &report,
        &[
            "no queue has work for 40%",
            "48 gaps, of 4.00 ms",
            "outside Vulkan (100%)",
        ],
    );
}

#[test]
fn cpu_bound_with_what_the_cpu_was_doing() {
    let report = run(Synthetic::default(), 50, |capture| {
        capture.now_ns += 4 * MS;
        serially(Submit, 12, 4)(capture);
    });
    assert_eq!(kinds(&report), [CpuBound]);
    assert_says(
        &report,
        &[
            "busy only 20%",
            "the CPU was in vkQueueSubmit (75%), outside Vulkan (25%)",
        ],
    );
}

#[test]
fn waiting_on_present_in_any_call() {
    let fifo = || {
        Synthetic::with(|_, gpu| {
            gpu.swapchain = Some(Swapchain {
                present_mode: tickline_capture::model::Named::Name("FIFO".into()),
                ..Swapchain::default()
            })
        })
    };
    for activity in [Acquire, Present, WaitForFences] {
        let report = run(fifo(), 50, serially(activity, 12, 4));
        assert_eq!(kinds(&report), [PresentBound]);
        assert_says(&report, &["busy only 25%", activity.key(), "FIFO"]);
    }
    assert_eq!(kinds(&run(fifo(), 50, serially(Record, 12, 4))), [CpuBound]);
    // The GPU is busy about 80% of the time in both. Only in the first does each frame fit in a refresh.
    assert_eq!(
        kinds(&run(fifo(), 50, serially(Present, 3, 13))),
        [PresentBound]
    );
    let uneven = |capture: &mut Synthetic| {
        serially(
            Present,
            3,
            if capture.frame.is_multiple_of(8) {
                18
            } else {
                12
            },
        )(capture)
    };
    assert_eq!(kinds(&run(fifo(), 50, uneven)), [GpuBound]);
    assert_eq!(
        kinds(&run(
            Synthetic::default(),
            50,
            serially(WaitForFences, 12, 4)
        )),
        [IdleGaps]
    );
}

#[test]
fn each_hitch_gets_its_own_cause() {
    let report = run(Synthetic::default(), 100, |capture| {
        capture.call(Record, 0);
        match capture.frame {
            10 => capture.call(CreatePipelines, 900 * MS),
            20 => capture.call(WaitSemaphores, 80 * MS),
            30 => capture.call(Submit, 70 * MS),
            40 => capture.call(Record, 60 * MS),
            _ => {}
        }
        let [pass_ms, kernel_ms, barrier_ms] = [(50, 5, 55), (60, 5, 45), (70, 0, 30)]
            .map(|(frame, usual, grown)| if capture.frame == frame { grown } else { usual });
        capture.submit(
            0,
            &[
                &pass(pass_ms)[..],
                &[
                    kernel(kernel_ms),
                    Barrier {
                        ns: barrier_ms * MS,
                    },
                ],
            ]
            .concat(),
        );
        capture.wait_for_gpu();
    });
    let hitches = Vec::from_iter(
        report
            .hitches
            .iter()
            .map(|it| (it.frame, it.cause, it.subject.as_deref())),
    );
    let expected = [
        (10, HitchCause::Compile, Some("create pipelines")),
        (20, HitchCause::Wait, Some("vkWaitSemaphores")),
        (30, HitchCause::Call, Some("vkQueueSubmit")),
        (40, HitchCause::OutsideVulkan, None),
        (50, HitchCause::Pass, Some("main")),
        (60, HitchCause::Pipeline, Some("kernel")),
        (70, HitchCause::Gpu, None),
    ];
    assert_eq!(hitches, expected);
    assert_eq!(
        kinds(&report),
        [GpuBound, Hitches],
        "the hitches do not hide what the other frames wait for"
    );
    assert_says(
        &report,
        &[
            "7 of 99 frames",
            "Frame 10 took 910 ms, against 10.0 ms: the main thread spent 900 ms creating a pipeline.",
            "And 3 shorter ones.",
            "Frame 40 took 70.0 ms, against 10.0 ms: the time went outside Vulkan.",
        ],
    );
    assert_eq!(
        report.hitches[4].explanation,
        "pass \"main\" of frame 50 took 55.0 ms (usually 5.00 ms)"
    );
}

#[test]
fn a_hitch_is_traced_to_an_earlier_frame_in_flight() {
    let report = run(Synthetic::default(), 50, |capture| {
        capture.wait_for_gpu();
        capture.submit(0, &pass(if capture.frame == 20 { 90 } else { 10 }));
    });
    assert_says(
        &report,
        &[
            "1 of 49",
            "Frame 21 took 90.0 ms, against 10.0 ms: pass \"main\" of frame 20",
        ],
    );
}

#[test]
fn a_change_of_pace_and_uneven_frames_are_no_hitches() {
    for change_at in (130..260).step_by(7) {
        for [before, after] in [[5, 30], [30, 5]] {
            let paced = |capture: &mut Synthetic| {
                serially(
                    Record,
                    0,
                    if capture.frame < change_at {
                        before
                    } else {
                        after
                    },
                )(capture)
            };
            assert_eq!(
                kinds(&run(Synthetic::default(), 480, paced)),
                [GpuBound],
                "at {change_at}"
            );
        }
    }
    let uneven = |capture: &mut Synthetic| {
        serially(Record, 0, [1, 1, 30][capture.frame as usize % 3])(capture)
    };
    assert_eq!(
        kinds(&run(Synthetic::default(), 100, uneven)),
        [GpuBound, Pacing]
    );
}

#[test]
fn barriers() {
    let with_barriers = |ns| {
        run(Synthetic::default(), 11, |capture| {
            capture.submit(
                0,
                &[
                    BeginLabel("blur"),
                    kernel(3),
                    Barrier { ns },
                    kernel(3),
                    Barrier { ns },
                    EndLabel,
                ],
            );
            capture.wait_for_gpu();
        })
    };
    assert_eq!(kinds(&with_barriers(MS / 10)), [GpuBound]);
    let report = with_barriers(2 * MS);
    assert_eq!(kinds(&report), [GpuBound, Barriers]);
    assert_says(
        &report,
        &[
            "take 40%",
            "The usual frame has 2, which take 4.00 ms",
            "40.0 ms went to 20 barriers from ALL_COMMANDS to COMPUTE_SHADER in \"blur\"",
        ],
    );
}

#[test]
fn a_sampled_frame_is_no_hitch_unless_it_compiles() {
    let sampled = Synthetic::with(|process, _| process.settings.every = 10);
    let report = run(sampled, 100, |capture| {
        capture.call(Record, 0);
        let compile_ms = if capture.frame == 41 { 200 } else { 0 };
        serially(
            CreatePipelines,
            compile_ms,
            if capture.frame % 10 == 1 || capture.frame == 56 {
                50
            } else {
                10
            },
        )(capture);
    });
    assert_eq!(
        Vec::from_iter(report.hitches.iter().map(|hitch| hitch.frame)),
        [41, 56]
    );
}
