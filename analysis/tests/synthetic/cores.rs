//! A capture gives the same report on any number of cores.

use crate::seeded;
use proptest::prelude::*;
use std::io::Cursor;
use tickline_analysis::FrameRange;
use tickline_analysis::index::Indexer;
use tickline_analysis::report::By;
use tickline_analysis::summary::Summary;
use tickline_capture::model::CpuActivity;
use tickline_capture::read::Stages;
use tickline_synthetic::Step::*;
use tickline_synthetic::{MS, Step, Synthetic};

const FRAMES: u64 = 120;

/// It has spans for several parcels. Pipelines keep arriving, and some labels cross batches and frames.
fn untidy_program(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut capture = Synthetic::default();
    capture.timestamp_ns = 40;
    let mut pipelines = 0;
    for frame in 0..FRAMES {
        pipelines = pipelines.max(capture.pipeline(&format!("material {frame}")));
        for _ in 0..random.usize(1..4) {
            let steps = Vec::from_iter((0..40).flat_map(|_| stretch(&mut random, pipelines)));
            capture.submit(random.usize(..2), &steps);
        }
        capture.call(CpuActivity::Present, random.u64(5..9) * MS);
        capture.end_frame();
    }
    capture.finish()
}

fn stretch(random: &mut fastrand::Rng, pipelines: u32) -> Vec<Step<'static>> {
    let draw = DrawIndexed {
        pipeline: random.u32(1..=pipelines),
        indices: 3 << random.u32(..3),
        fragments: random.u64(..1000),
        ns: random.u64(100..20_000),
    };
    match random.u32(..300) {
        0 => vec![BeginLabel("streaming"), draw],
        1..4 => vec![draw, EndLabel],
        4..100 => vec![BeginLabel("object"), draw, draw, draw, EndLabel],
        100..200 => vec![BeginPassTo("R8_UNORM"), draw, draw, draw, EndPass],
        _ => vec![draw, Barrier { ns: 500 }, draw],
    }
}

fn prepare(summary: &mut Summary, by: By) {
    summary.group_by(by);
    summary.note_contents();
}

/// `None` reads it event by event.
fn whole(capture: &[u8], by: By, threads: Option<usize>) -> String {
    let mut indexer = Indexer::default();
    prepare(&mut indexer.summary, by);
    match threads {
        Some(threads) => indexer.feed_in_parallel(&mut &*capture, threads).unwrap(),
        None => indexer.feed(capture).unwrap(),
    }
    let (index, mut summary) = indexer.finish().unwrap();
    assert!(
        index.report.totals.draws > 16_384,
        "it fills several parcels"
    );
    let frames = Vec::from_iter(summary.frame_reports(&index.context, &index.ending));
    let timeline = summary.timeline(&index.context);
    serde_json::to_string(&(index.report, frames, timeline, index.chunks)).unwrap()
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn a_whole_capture_gives_the_same_report_even_if_it_is_damaged(seed: u64, is_by_size: bool) {
        let by = if is_by_size { By::Size } else { By::Pipeline };
        let sound = untidy_program(seed);
        let mut damaged = sound.clone();
        damaged[sound.len() * 9 / 10] ^= 1;
        for capture in [sound, damaged] {
            let expected = whole(&capture, by, None);
            for threads in [1, 8] {
                prop_assert!(whole(&capture, by, Some(threads)) == expected, "on {threads} threads");
            }
        }
    }
}

#[test]
fn a_range_gives_the_same_report() {
    let capture = untidy_program(1);
    let index = crate::index(&capture);
    let range = FrameRange {
        first: 7,
        last: Some(FRAMES - 9),
    };
    let report = |is_in_stages: bool| {
        let mut summary = Summary::of_range(range, &index);
        prepare(&mut summary, By::Pipeline);
        let mut seeker = index.seeker(Cursor::new(&capture));
        if is_in_stages {
            seeker.events(range, summary.stages().on_threads(8))
        } else {
            let add = Stages::only(|context, event| summary.add(context, event));
            seeker.events(range, add.on_threads(1))
        }
        .unwrap();
        let report = summary.report(&index.context, &index.ending);
        assert_eq!(report.frames.count, FRAMES - 15);
        serde_json::to_string(&report).unwrap()
    };
    assert!(report(true) == report(false));
}
