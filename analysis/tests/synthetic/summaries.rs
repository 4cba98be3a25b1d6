use crate::{index, report, seeded};
use proptest::prelude::*;
use serde_json::json;
use tickline_analysis::index::Indexer;
use tickline_analysis::report::ScopeReport;
use tickline_capture::model::{Batch, CpuActivity, Frame, FrameEnd, SemaphoreUse, Submission};
use tickline_capture::read::{Context, Ending, Event};
use tickline_synthetic::Step::*;
use tickline_synthetic::{Game, MS, Synthetic};

/// Frame N has two draws of N ms each in a pass, and a dispatch of 1 ms on the other queue. It
/// lasts 25 ms.
fn ramp() -> Synthetic {
    let mut capture = Synthetic::default();
    let painter = capture.pipeline("painter");
    let kernel = capture.pipeline("kernel");
    for frame in 0..=10 {
        let draw = Draw {
            pipeline: painter,
            vertices: 300,
            ns: frame * MS,
        };
        capture.submit(
            0,
            &[
                BeginLabel("scene"),
                BeginPass("main"),
                draw,
                draw,
                EndPass,
                EndLabel,
            ],
        );
        capture.submit(
            1,
            &[Dispatch {
                pipeline: kernel,
                invocations: 500,
                ns: MS,
            }],
        );
        capture.call(CpuActivity::Present, 25 * MS);
        capture.end_frame();
    }
    capture
}

#[test]
fn costs_and_busy_shares_are_exact() {
    let report = serde_json::to_value(report(ramp())).unwrap();
    let fields = |row: &serde_json::Value, names: &str| {
        json!(Vec::from_iter(names.split(' ').map(|name| &row[name])))
    };
    let painter = &report["pipelines"][0];
    let pass = &report["passes"][0];
    assert_eq!(
        fields(
            painter,
            "name place calls total_ns median_ns worst_ns frames median_frame_ns"
        ),
        json!([
            "painter",
            "scene > main",
            22,
            110 * MS,
            5 * MS,
            10 * MS,
            11,
            10 * MS
        ])
    );
    assert_eq!(
        fields(pass, "name place calls median_ns"),
        json!(["main", "scene", 11, 10 * MS])
    );
    assert_eq!(report["pipelines"][1]["ns_per_invocation"], 2000.0);
    assert_eq!(painter["ns_per_invocation"], 5e6 / 3300.0);
    assert_eq!(
        fields(&report["frames"]["gpu_time"], "median_ns worst_ns"),
        json!([11 * MS, 21 * MS])
    );
    // From the start of frame 1 to the end of frame 10's draws.
    assert_eq!(
        [0, 1].map(|queue| report["queues"][queue]["busy_share"].as_f64().unwrap()),
        [110.0 / 245.0, 10.0 / 245.0]
    );
}

#[test]
fn each_frame_has_a_row_for_each_queue_and_pass() {
    let mut indexer = Indexer::default();
    indexer.feed(&ramp().finish()[..]).unwrap();
    let (index, mut summary) = indexer.finish().unwrap();
    let rows = Vec::from_iter(summary.frame_reports(&index.context, &index.ending));
    assert_eq!(rows.len(), 11);
    let queue = |queue, ns| json!({ "device": 0, "queue": queue, "submissions": 1, "gpu_ns": ns });
    assert_eq!(
        json!(rows[3]),
        json!({
            "frame": 3, "start_ns": 1075 * MS, "interval_ns": 25 * MS, "gpu_ns": 7 * MS,
            "queues": [queue(0, 6 * MS), queue(1, MS)],
            "passes": [{ "place": "scene", "name": "main", "gpu_ns": 6 * MS }],
        })
    );
}

#[test]
fn scopes_are_told_apart_by_place_but_not_by_frame_numbers() {
    let mut capture = Synthetic::default();
    let draw = Draw {
        pipeline: capture.pipeline("painter"),
        vertices: 3,
        ns: 1000,
    };
    for frame in 0..5000 {
        let name = format!("Frame {frame}");
        let pass = [BeginPass(""), draw, EndPass];
        let blur = |effect| {
            [
                BeginLabel(effect),
                BeginLabel("blur"),
                draw,
                EndLabel,
                EndLabel,
            ]
        };
        capture.submit(
            0,
            &[
                &[BeginLabel(&name)][..],
                &blur("bloom"),
                &blur("glow"),
                &pass,
                &pass,
                &[EndLabel],
            ]
            .concat(),
        );
        capture.now_ns += MS;
        capture.end_frame();
    }
    let report = report(capture);
    let often = |scopes: &[ScopeReport]| {
        Vec::from_iter(
            scopes
                .iter()
                .filter(|scope| scope.cost.calls > 1)
                .map(|scope| (scope.title(), scope.cost.calls)),
        )
    };
    let named = |titles: &[&str]| {
        Vec::from_iter(
            titles
                .iter()
                .map(|title| (format!("Frame # > {title}"), 5000)),
        )
    };
    assert_eq!(
        often(&report.passes),
        [("Frame # > Render pass 640x480".into(), 10_000)]
    );
    let overflow = vec![("Frame #".into(), 5000 - 4092)];
    assert_eq!(
        often(&report.labels),
        [
            named(&["bloom", "bloom > blur", "glow", "glow > blur"]),
            overflow
        ]
        .concat()
    );
}

/// Each frame has two batches, and one of them waits. The first batch of frame 3 is lost.
#[test]
fn frames_beside_a_hole_are_no_shapes_of_their_own() {
    let mut summary = tickline_analysis::summary::Summary::default();
    let context = Context::default();
    for (frame, waits) in (1..=4)
        .flat_map(|frame| [(frame, 0), (frame, 1)])
        .filter(|&batch| batch != (3, 0))
    {
        let mut submission = Submission::default();
        submission.batch = Batch {
            frame,
            waits: vec![
                SemaphoreUse {
                    semaphore: 1,
                    value: None
                };
                waits
            ],
            inherited_labels: [(1, 0), (3, 1)].contains(&(frame, waits)).then(Vec::new),
            ..Batch::default()
        };
        summary.add(&context, Event::Submission(&submission));
        summary.add(
            &context,
            Event::Frame(Frame {
                index: frame,
                start_ns: 0,
                end_ns: 1,
                ended_by: FrameEnd::Present,
            }),
        );
    }
    assert_eq!(
        Vec::from_iter(summary.frames_from(0).map(|row| row.may_lack_batches)),
        [false, true, true, false]
    );
    let frames = summary.report(&context, &Ending::Complete).frames;
    assert_eq!((frames.count, frames.graph_shapes), (4, Some(1)));
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn the_result_is_the_same_however_the_input_is_split(
        seed: u64,
        kept in 50..=120usize,
        pieces in prop::collection::vec((1..4000usize, any::<bool>()), 1..8),
    ) {
        let capture = Game { frames: 70, draws: 12, pipelines: 5, draw_lists: 4, seed }.capture();
        let capture = &capture[..capture.len() * kept.min(100) / 100];
        let outcome = |indexer: Indexer| {
            let (index, mut summary) = indexer.finish().unwrap();
            let rows = Vec::from_iter(summary.frame_reports(&index.context, &index.ending));
            serde_json::to_string(&(index.report, rows, index.chunks)).unwrap()
        };
        let mut whole = Indexer::default();
        let mut split = Indexer::default();
        let mut rest = capture;
        whole.feed(capture).unwrap();
        for (count, &(size, asks)) in pieces.iter().cycle().enumerate() {
            let Some(piece) = rest.split_off(..size.min(rest.len())).filter(|piece| !piece.is_empty()) else { break };
            split.feed(piece).unwrap();
            if asks && count < 40 {
                split.report_so_far();
            }
        }
        prop_assert_eq!(outcome(split), outcome(whole));
    }
}

#[test]
fn cut_anywhere_a_capture_says_so_or_is_refused() {
    let capture = Game {
        frames: 30,
        draws: 5,
        pipelines: 2,
        draw_lists: 1,
        seed: 1,
    }
    .capture();
    let mut frames = std::collections::BTreeSet::new();
    for length in (0..capture.len()).step_by(3) {
        let mut indexer = Indexer::default();
        if let Ok((index, _)) = indexer
            .feed(&capture[..length])
            .and_then(|()| indexer.finish())
        {
            assert!(!index.report.complete && index.report.warnings[0].contains("incomplete"));
            frames.insert(index.report.frames.count);
        }
    }
    assert_eq!(
        (Vec::from_iter(frames), index(&capture).report.complete),
        (vec![0, 12, 24, 30], true)
    );
}
