//! The step of a compute program, as it is found and as a user gives it.

use crate::findings::kinds;
use crate::report;
use tickline_analysis::index::Indexer;
use tickline_analysis::report::{Report, Stage};
use tickline_analysis::summary::Selection;
use tickline_capture::model::{CpuActivity, FrameEnd, Level};
use tickline_synthetic::Step::{Barrier, Dispatch, Draw, Unrecorded};
use tickline_synthetic::{MS, Synthetic};

fn compute_program() -> Synthetic {
    let mut capture = Synthetic::default();
    capture.frames_end_by = FrameEnd::Submit;
    capture
}

/// Returns when the GPU is done with it. Pipeline 0 stands for a copy.
fn submit(capture: &mut Synthetic, queue: usize, pipeline: u32, ms: u64) -> u64 {
    let ns = ms * MS;
    let work = match pipeline {
        0 => Barrier { ns },
        _ => Dispatch {
            pipeline,
            invocations: 64,
            ns,
        },
    };
    let done_ns = capture.submit(queue, &[work]);
    capture.end_frame();
    done_ns
}

/// Forty uploads, and then an inference of each of those lengths.
fn inferences(times_ms: &[u64]) -> Synthetic {
    let mut capture = compute_program();
    let network = capture.pipeline("network");
    let work = times_ms.iter().map(|&ms| (network, ms));
    for (pipeline, ms) in [(0, 2); 40].into_iter().chain(work) {
        submit(&mut capture, 0, pipeline, ms);
        capture.wait_for_gpu();
    }
    capture
}

fn selected(capture: Synthetic, selection: Selection) -> Report {
    let mut indexer = Indexer::default();
    indexer.summary.select(selection);
    indexer.feed(&capture.finish()[..]).unwrap();
    indexer.finish().unwrap().0.report
}

fn count_and_median_ms(report: &Report) -> Option<(u64, u64)> {
    let iterations = report.iterations.as_ref()?;
    Some((iterations.count, iterations.median_ns / MS))
}

#[test]
fn three_evaluations_are_enough_and_the_warm_up_is_set_apart() {
    let report = report(inferences(&[900, 100, 100]));
    assert_eq!(count_and_median_ms(&report), Some((2, 100)));
    let stages = report.iterations.unwrap().stages;
    assert_eq!(
        Vec::from_iter(stages.iter().map(|it| (it.stage, it.first, it.last))),
        [
            (Stage::Startup, 0, 39),
            (Stage::LeadIn, 40, 40),
            (Stage::Iterations, 41, 42)
        ]
    );
}

#[test]
fn with_too_little_to_go_by_it_says_so_and_gives_totals() {
    let report = report(inferences(&[900, 100]));
    assert_eq!(
        (count_and_median_ms(&report), kinds(&report)),
        (None, vec![])
    );
    assert!(report.warnings[0].starts_with("No step of the program repeats"));
    let table = &report.tables[0];
    assert_eq!(
        (&table.heading[..], table.rows[0].cells[0].text().unwrap()),
        ("Pipeline, in all", "1.00 s".into())
    );
}

#[test]
fn a_step_that_is_never_waited_for_takes_as_long_as_the_gpu_needs() {
    let mut capture = compute_program();
    let kernel = capture.pipeline("kernel");
    for _ in 0..100 {
        capture.now_ns += 10_000;
        submit(&mut capture, 0, kernel, 7);
    }
    assert_eq!(count_and_median_ms(&report(capture)), Some((99, 7)));
}

#[test]
fn a_program_that_waits_for_each_draw_keeps_its_frames() {
    let mut capture = compute_program();
    let pipeline = capture.pipeline("painter");
    for ms in [1, 2, 2, 9, 9, 9] {
        capture.submit(
            0,
            &[Draw {
                pipeline,
                vertices: 3,
                ns: ms * MS,
            }],
        );
        capture.end_frame();
        capture.wait_for_gpu();
    }
    assert_eq!(report(capture).account.terms.one(), "frame");
}

#[test]
fn frames_whose_work_has_not_come_yet_are_frames() {
    let mut capture = compute_program();
    (0..3).for_each(|_| capture.end_frame());
    assert_eq!(report(capture).account.terms.numbered(), "frame");
}

#[test]
fn without_pipelines_uploads_are_known_by_their_time() {
    let mut capture = Synthetic::with(|process, _| process.settings.level = Level::Timing);
    capture.frames_end_by = FrameEnd::Submit;
    for ms in [2; 40].into_iter().chain([100; 5]) {
        capture.submit(0, &[Unrecorded { ns: ms * MS }]);
        capture.end_frame();
        capture.wait_for_gpu();
    }
    assert_eq!(count_and_median_ms(&report(capture)), Some((5, 100)));
}

/// One thread's step has two submits and takes 30 ms, and the other's has one and takes 7 ms.
#[test]
fn of_two_threads_the_busier_one_gives_the_step() {
    let mut capture = compute_program();
    let [encoder, decoder, filter] =
        ["encoder", "decoder", "filter"].map(|it| capture.pipeline(it));
    let mut ready_ns = [capture.now_ns; 2];
    for _ in 0..200 {
        let which = usize::from(ready_ns[1] < ready_ns[0]);
        capture.now_ns = ready_ns[which];
        capture.thread = 1 + which as u32;
        ready_ns[which] = if which == 0 {
            submit(&mut capture, 0, encoder, 10);
            submit(&mut capture, 0, decoder, 20)
        } else {
            submit(&mut capture, 1, filter, 4) + 3 * MS
        };
        let wait_ns = ready_ns[which] - capture.now_ns;
        capture.call_on(capture.thread, CpuActivity::WaitForFences, wait_ns);
    }
    let found = report(capture).iterations.unwrap();
    assert_eq!(
        (found.median_ns / MS, found.submits, found.thread_id),
        (30, 2, Some(1))
    );
}

#[test]
fn a_user_can_name_the_step_and_skip_the_first() {
    let program = || {
        let mut capture = compute_program();
        let [begin, solve] = ["begin", "solve"].map(|it| capture.pipeline(it));
        submit(&mut capture, 0, 0, 1);
        // The program waits for each submit, and its solver needs fewer of them as it goes. The end of
        // the run cuts the last step short.
        for sweeps in [40, 30, 20, 9, 9, 9, 9, 1] {
            for pipeline in [begin].into_iter().chain(vec![solve; sweeps]) {
                submit(&mut capture, 0, pipeline, 1);
                capture.wait_for_gpu();
            }
        }
        capture
    };
    let begin = report(program())
        .pipelines
        .into_iter()
        .find(|it| it.title == "begin");
    let iteration_at = begin.map(|it| it.id);
    let report = selected(
        program(),
        Selection {
            skip: 3,
            iteration_at,
        },
    );
    assert_eq!(count_and_median_ms(&report), Some((4, 10)));
    assert_eq!(report.pipelines[0].cost.per_frame_ns, Some(9 * MS));
}

#[test]
fn skipped_frames_count_as_start_up() {
    let mut capture = Synthetic::default();
    let kernel = capture.pipeline("kernel");
    for frame in 0..30 {
        let ns = if frame < 20 { 12 * MS } else { 10 * MS };
        capture.submit(
            0,
            &[Dispatch {
                pipeline: kernel,
                invocations: 64,
                ns,
            }],
        );
        capture.wait_for_gpu();
        capture.end_frame();
    }
    let report = selected(
        capture,
        Selection {
            skip: 20,
            iteration_at: None,
        },
    );
    let cost = &report.pipelines[0].cost;
    assert_eq!(report.frames.interval.unwrap().worst_ns, 10 * MS);
    assert_eq!(
        (cost.per_frame_ns, cost.parts.unwrap().startup_ns),
        (Some(10 * MS), 240 * MS)
    );
}
