//! Which thread or compile a hitch is blamed on, where several could be.

use crate::findings::{assert_says, kernel, pass, run, serially};
use tickline_analysis::report::{HitchCause, Report};
use tickline_capture::model::CpuActivity::*;
use tickline_capture::model::ThreadState::{self, *};
use tickline_capture::model::ThreadTime;
use tickline_synthetic::{MS, Step, Synthetic};

/// Frames of 10 ms, with something else at the start of frame 30.
fn with_event(mut event: impl FnMut(&mut Synthetic)) -> Report {
    run(Synthetic::default(), 60, |capture| {
        if capture.frame == 30 {
            event(capture);
        }
        serially(Record, 5, 5)(capture);
    })
}

fn blamed(report: &Report) -> Vec<(u64, HitchCause, Option<u32>)> {
    Vec::from_iter(
        report
            .hitches
            .iter()
            .map(|it| (it.frame, it.cause, it.thread_id)),
    )
}

#[test]
fn a_compile_is_a_cause_only_if_the_frame_waited_for_it() {
    let own = with_event(|capture| capture.call(CreatePipelines, 100 * MS));
    assert_eq!(blamed(&own), [(30, HitchCause::Compile, Some(1))]);

    let by_worker = |compile_ms| {
        with_event(|capture| {
            capture.call_on(2, CreatePipelines, compile_ms * MS);
            capture.now_ns += 100 * MS;
        })
    };
    assert_eq!(
        blamed(&by_worker(100)),
        [(30, HitchCause::Compile, Some(2))]
    );
    assert_eq!(
        blamed(&by_worker(250)),
        [(30, HitchCause::OutsideVulkan, None)]
    );

    let behind_gpu = with_event(|capture| {
        capture.submit(0, &pass(100));
        capture.call(CreatePipelines, 100 * MS);
    });
    assert_eq!(blamed(&behind_gpu), [(30, HitchCause::Pass, None)]);
}

#[test]
fn time_in_several_calls_is_not_outside_vulkan() {
    let report = with_event(|capture| {
        for activity in [Acquire, Submit, Present] {
            capture.call(activity, 30 * MS);
        }
    });
    assert_eq!(blamed(&report), [(30, HitchCause::Call, None)]);
    assert_says(
        &report,
        &[
            "several calls grew: ",
            "vkQueuePresent took 30.0 ms (usually none)",
        ],
    );
}

#[test]
fn the_shares_of_threads_side_by_side_make_one_whole() {
    let report = run(Synthetic::default(), 60, |capture| {
        capture.call_on(2, CreatePipelines, 20 * MS);
        capture.call_on(3, BindSparse, 17 * MS);
        serially(Submit, 15, 0)(capture);
        capture.now_ns += 5 * MS;
        serially(Record, 0, 1)(capture);
    });
    assert_says(
        &report,
        &["the CPU was in vkQueueBindSparse (85%), outside Vulkan (15%)."],
    );
}

/// In an ordinary frame the main thread 1 and the worker 2 each run for half of the time, thread 3
/// is an idle worker, thread 4 sleeps for seconds on end and thread 5 computes without a break.
/// Frame 30 is 200 ms late, and meanwhile the first three are in those states.
fn with_stall(stalled: [ThreadState; 3]) -> Report {
    let time = |thread, time_slices, states: &[(ThreadState, u64)]| {
        let mut time = ThreadTime {
            thread,
            time_slices,
            ..ThreadTime::default()
        };
        states
            .iter()
            .for_each(|&(state, ms)| time.times[state] = ms * MS);
        time
    };
    let bystanders = |ms| [time(4, 0, &[(Sleeping, ms)]), time(5, 0, &[(Running, ms)])];
    run(Synthetic::default(), 60, |capture| {
        if capture.frame == 30 {
            let threads = (1..)
                .zip(stalled)
                .map(|(id, state)| time(id, 0, &[(state, 200)]));
            capture.watch(200 * MS, true, threads.chain(bystanders(200)).collect());
        }
        let half = [(Running, 5), (Waiting, 5)];
        let threads = [
            time(1, 1, &half),
            time(2, 1, &half),
            time(3, 0, &[(Waiting, 10)]),
        ];
        capture.watch(10 * MS, false, [&threads[..], &bystanders(10)].concat());
        serially(Record, 0, 1)(capture);
    })
}

#[test]
fn the_thread_that_changed_is_blamed_and_no_bystander() {
    for (stalled, cause, thread) in [
        ([Sleeping, Waiting, Waiting], HitchCause::Sleep, Some(1)),
        ([Waiting, Running, Waiting], HitchCause::Cpu, Some(2)),
        (
            [Waiting, Preempted, Waiting],
            HitchCause::Preempted,
            Some(2),
        ),
        ([Waiting, Waiting, Disk], HitchCause::Disk, Some(3)),
        ([Lock, Waiting, Waiting], HitchCause::Lock, Some(1)),
        // The main thread only spins until the worker is back.
        ([Running, Disk, Waiting], HitchCause::Disk, Some(2)),
        ([Waiting, Waiting, Waiting], HitchCause::OutsideVulkan, None),
    ] {
        assert_eq!(
            blamed(&with_stall(stalled)),
            [(30, cause, thread)],
            "{stalled:?}"
        );
    }
    assert_says(
        &with_stall([Waiting, Running, Waiting]),
        &["thread 2 ran for 200 ms (usually 5.50 ms)"],
    );
}

#[test]
fn hitches_without_a_known_cause_share_one_line() {
    let report = run(Synthetic::default(), 60, |capture| {
        if capture.frame % 15 == 0 {
            capture.now_ns += capture.frame * 2 * MS;
        }
        serially(Record, 0, 10)(capture);
    });
    let evidence = &report.findings[1].evidence;
    assert_eq!(
        evidence[..],
        ["3 have no known cause. The longest is frame 45, with 100 ms against 10.0 ms."]
    );
}

#[test]
fn time_in_a_wait_is_never_outside_vulkan() {
    // No call has a tenth of the extra time, and yet most of it is in calls.
    let report = with_event(|capture| {
        for activity in [
            Acquire,
            WaitSemaphores,
            QueueWaitIdle,
            DeviceWaitIdle,
            WaitForPresent,
            Submit,
            Present,
        ] {
            capture.call(activity, 9 * MS);
        }
        capture.now_ns += 37 * MS;
    });
    assert_eq!(blamed(&report), [(30, HitchCause::Unknown, None)]);
}

#[test]
fn a_pipeline_that_runs_once_is_blamed_and_not_its_pass() {
    let report = with_event(|capture| {
        capture.submit(0, &[Step::BeginPass("main"), kernel(500), Step::EndPass]);
    });
    assert_says(
        &report,
        &["pipeline \"kernel\" of frame 30 took 500 ms in its first call."],
    );
}
