//! Iterations, phases, first calls and pacing.

use crate::findings::{assert_says, kernel, kinds, pass, run, serially};
use crate::report;
use tickline_analysis::compare::{Side, compare};
use tickline_analysis::report::{FindingKind::*, Report, Stage};
use tickline_capture::model::{CpuActivity::Present, CpuActivity::Record, FrameEnd};
use tickline_synthetic::Step::Dispatch;
use tickline_synthetic::{MS, Synthetic};

/// An upload, a prompt of 500 ms, and 20 tokens of six layers and a head. A layer's size grows with
/// each token, and the head takes `head_ms`.
fn inference(head_ms: u64, waits_for_tokens: bool) -> Report {
    let mut capture = Synthetic::default();
    capture.frames_end_by = FrameEnd::Submit;
    let [prompt, layer, head] = ["prompt", "layer", "head"].map(|name| capture.pipeline(name));
    let submit = |capture: &mut Synthetic, work: Option<(u32, u64, u64)>| {
        capture.now_ns += 1000;
        let work = work.map(|(pipeline, invocations, ms)| Dispatch {
            pipeline,
            invocations,
            ns: ms * MS,
        });
        capture.submit(0, work.as_slice());
        capture.end_frame();
    };
    submit(&mut capture, None);
    submit(&mut capture, Some((prompt, 4096, 500)));
    capture.wait_for_gpu();
    for token in 0..20 {
        for _ in 0..6 {
            submit(&mut capture, Some((layer, 64 + token, 5)));
        }
        submit(&mut capture, Some((head, 64, head_ms)));
        if waits_for_tokens {
            capture.wait_for_gpu();
        } else {
            capture.now_ns += (30 + head_ms) * MS;
        }
    }
    report(capture)
}

#[test]
fn tokens_are_iterations_and_no_hitches() {
    for waits in [true, false] {
        let report = inference(10, waits);
        let iterations = report.iterations.as_ref().unwrap();
        assert_eq!(
            (iterations.submits, iterations.median_ns / MS),
            (7, 40),
            "{waits}"
        );
        assert!(iterations.count == 20 || !waits && iterations.count == 19);
        assert_eq!(kinds(&report), [GpuBound]);
        assert_says(
            &report,
            &[
                "The median iteration takes 40.0 ms",
                "\"layer\", with 75% of a usual iteration's",
            ],
        );
        let prompt = report
            .pipelines
            .iter()
            .find(|it| it.title == "prompt")
            .unwrap();
        assert!(prompt.cost.by_stage.keys().eq(&[Stage::LeadIn]));
    }
}

#[test]
fn a_comparison_goes_by_iteration() {
    let side = |head_ms| Side {
        first_capture: None,
        rounds: None,
        name: String::new(),
        runs: vec![inference(head_ms, true)],
    };
    let comparison = compare(&side(10), &side(30), 0.02).unwrap();
    let rounded = |ratio: Option<f64>| format!("{:.3}", ratio.unwrap());
    assert_eq!(
        [comparison.unit, &rounded(comparison.frame.ratio)],
        ["iteration", "1.500"]
    );
    let head = &comparison.pipelines[0];
    assert_eq!(
        [&head.title, &rounded(head.change.ratio)],
        ["head", "3.000"]
    );
}

#[test]
fn a_frame_is_a_hitch_only_against_its_own_phase() {
    let report = run(Synthetic::default(), 300, |capture| {
        let work = match capture.frame {
            150 => &pass(100)[..],
            100..200 => &pass(40),
            _ => &[kernel(5)],
        };
        capture.submit(0, work);
        capture.wait_for_gpu();
    });
    let phases = report
        .phases
        .iter()
        .map(|it| (it.first, it.last, it.interval.median_ns / MS));
    assert_eq!(
        Vec::from_iter(phases),
        [(1, 99, 5), (100, 199, 40), (200, 299, 5)]
    );
    assert_says(
        &report,
        &[
            "1 of 299 frames",
            "against 40.0 ms: pass \"main\" of frame 150 took 100 ms (usually 40.0 ms)",
        ],
    );
    assert!(report.iterations.is_none());
}

#[test]
fn a_frame_that_waits_for_start_up_or_a_slower_phase_is_no_hitch() {
    let report = run(Synthetic::default(), 100, |capture| {
        capture.wait_for_gpu();
        let work = match capture.frame {
            0 => &[kernel(900)][..],
            1..50 => &pass(40),
            _ => &[kernel(5)],
        };
        capture.submit(0, work);
    });
    assert_eq!(report.hitches.len(), 0, "{:?}", report.hitches);
}

#[test]
fn a_first_call_is_kept_out_of_the_ranking() {
    let report = run(Synthetic::default(), 50, |capture| {
        capture.submit(0, &pass(10));
        match capture.frame {
            20 => _ = capture.submit(0, &[kernel(3000)]),
            21.. => _ = capture.submit(0, &[kernel(1)]),
            _ => {}
        }
        capture.wait_for_gpu();
    });
    let pipelines = report.pipelines.iter().map(|it| {
        (
            it.title.as_str(),
            it.cost.total_ns.unwrap() / MS,
            it.first_call_ns.unwrap() / MS,
        )
    });
    assert_eq!(
        Vec::from_iter(pipelines),
        [("painter", 500, 10), ("kernel", 3029, 3000)]
    );
    assert_eq!(kinds(&report), [GpuBound, FirstCalls, Hitches]);
    assert_says(
        &report,
        &[
            "pipeline \"kernel\" of frame 20 took 3.00 s in its first call.",
            "and 1.00 ms on average in 29 later ones",
        ],
    );
}

#[test]
fn frames_that_alternate_raise_pacing() {
    let report = run(Synthetic::default(), 101, |capture| {
        serially(Record, 0, [2, 28][capture.frame as usize % 2])(capture)
    });
    assert_eq!(kinds(&report), [GpuBound, Pacing]);
    assert_says(&report, &["alternate between about 2.00 ms and 28.0 ms"]);
}

#[test]
fn the_lows_are_the_rates_of_the_slowest_frames() {
    let report = run(Synthetic::default(), 1001, |capture| {
        let ms = match capture.frame {
            500 => 200,
            frame if frame % 100 == 0 => 50,
            _ => 10,
        };
        serially(Record, 0, ms)(capture)
    });
    let fps = report.frames.fps.unwrap();
    let rates = [fps.mean, fps.low_1_percent, fps.low_0_1_percent].map(|rate| format!("{rate:.2}"));
    // The frames take 10,550 ms in all, and the slowest ten of them 650 ms.
    assert_eq!(rates, ["94.79", "15.38", "5.00"]);
}

#[test]
fn each_phase_has_its_own_verdict() {
    let report = run(Synthetic::default(), 400, |capture| match capture.frame {
        ..200 => {
            capture.call(Present, 4 * MS);
            capture.submit(0, &[kernel(1)]);
            capture.wait_for_gpu();
        }
        _ => serially(Record, 1, 19)(capture),
    });
    let verdicts = Vec::from_iter(report.phases.iter().map(|it| it.verdict));
    assert_eq!(verdicts, [Some(PresentBound), Some(GpuBound)]);
    assert_eq!(kinds(&report), [GpuBound, PresentBound]);
    assert_says(
        &report,
        &[
            "GPU-bound in frames 200 to 399: the GPU is busy 95% of the time.",
            "The median frame takes 20.0 ms",
            "Waiting on present in frames 1 to 199: the GPU is busy only 20%",
        ],
    );
}

#[test]
fn first_calls_that_cost_little_are_no_finding() {
    let with_frames = |frames| {
        run(Synthetic::default(), frames, |capture| {
            let first_ms = if capture.frame == 0 { 50 } else { 1 };
            capture.submit(0, &[&pass(19)[..], &[kernel(first_ms)]].concat());
            capture.wait_for_gpu();
        })
    };
    assert_eq!(kinds(&with_frames(50)), [GpuBound, FirstCalls]);
    assert_eq!(kinds(&with_frames(500)), [GpuBound]);
}

#[test]
fn a_burst_of_presents_is_one_frame() {
    for presents in 2..=8 {
        let report = run(Synthetic::default(), 60 * presents, |capture| {
            if capture.frame % presents == 0 {
                let is_hitch = capture.frame == 30 * presents;
                serially(Record, 0, if is_hitch { 150 } else { 50 })(capture);
            } else {
                capture.submit(0, &[kernel(1)]);
                capture.wait_for_gpu();
            }
        });
        let hitches = Vec::from_iter(report.hitches.iter().map(|it| it.frame));
        assert_eq!(hitches, [30 * presents]);
        assert_eq!(kinds(&report), [GpuBound, Hitches, Pacing]);
        assert_eq!(report.frames.presents_per_burst, Some(presents));
        assert_eq!(
            report.frames.interval.unwrap().median_ns,
            (49 + presents) * MS
        );
        assert_eq!(report.pipelines[0].cost.per_frame_ns, Some(50 * MS));
    }
}
