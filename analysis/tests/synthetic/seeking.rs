use crate::{index, seeded};
use proptest::prelude::*;
use serde_json::json;
use std::io::Cursor;
use std::time::SystemTime;
use tickline_analysis::FrameRange;
use tickline_analysis::index::{Fingerprint, Index};
use tickline_analysis::summary::Summary;
use tickline_capture::model::{CpuActivity, Span};
use tickline_capture::read::{Event, Stages, read_all};
use tickline_synthetic::Step::*;
use tickline_synthetic::{Game, MS, Synthetic};

const GAME: Game = Game {
    frames: 100,
    draws: 10,
    pipelines: 6,
    draw_lists: 30,
    seed: 3,
};

/// A label is open from frame 2 on, and another from frame 20 to frame 60.
fn long_labels() -> Vec<u8> {
    let mut capture = Synthetic::default();
    let work = Dispatch {
        pipeline: capture.pipeline("kernel"),
        invocations: 64,
        ns: MS,
    };
    for frame in 0..100 {
        let edge = [
            (2, BeginLabel("session")),
            (20, BeginLabel("level")),
            (60, EndLabel),
        ];
        capture.submit(
            0,
            &Vec::from_iter(
                edge.into_iter()
                    .filter(|it| it.0 == frame)
                    .map(|it| it.1)
                    .chain([work]),
            ),
        );
        capture.call(CpuActivity::Present, 30 * MS);
        capture.end_frame();
    }
    capture.write_chunks().into()
}

type Counted = (Span, Option<Vec<u64>>);

fn note_work(work: &mut Vec<(u64, Vec<Counted>)>, event: Event<'_>) {
    if let Event::Submission(batch) | Event::OpenLabels(batch) = event {
        let spans = batch.spans.iter().map(|span| {
            (
                span.clone(),
                batch.statistics(span).map(|it| it.values.into()),
            )
        });
        work.push((batch.batch.frame, spans.collect()));
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_seek_gives_the_spans_that_reading_through_does(has_long_labels: bool, first in 0..100u64, length in 0..50u64) {
        let capture = if has_long_labels { long_labels() } else { GAME.capture() };
        let index = index(&capture);
        let range = FrameRange { first, last: Some(first + length) };
        let mut sought = Vec::new();
        let mut expected = Vec::new();
        read_all(&capture[..], |_, event| note_work(&mut expected, event)).unwrap();
        expected.retain(|(frame, _)| range.contains(*frame));
        let mut seeker = index.seeker(Cursor::new(&capture));
        seeker.events(range, Stages::only(|_, event| note_work(&mut sought, event))).unwrap();
        prop_assert!(!sought.is_empty());
        prop_assert_eq!(sought, expected);
    }
}

fn report_of(capture: &[u8], range: &str) -> serde_json::Value {
    let index = index(capture);
    let range = range.parse().unwrap();
    let mut summary = Summary::of_range(range, &index);
    let mut seeker = index.seeker(Cursor::new(capture));
    seeker.events(range, summary.stages()).unwrap();
    json!(summary.report(&index.context, &index.ending))
}

#[test]
fn all_frames_report_as_the_whole_capture_does() {
    for capture in [GAME.capture(), long_labels()] {
        let mut ranged = report_of(&capture, "0..");
        ranged["range"].take();
        // A range cannot know whether a pipeline runs outside it.
        let mut whole = json!(index(&capture).report);
        for field in ["used", "never_used"] {
            whole["compiles"][field].take();
        }
        assert_eq!(ranged, whole);
    }
}

#[test]
fn a_range_has_its_own_frames_and_the_memory_held_then() {
    let report = report_of(&GAME.capture(), "30..39");
    assert_eq!(
        [
            &report["frames"]["count"],
            &report["frames"]["first"],
            &report["totals"]["draws"]
        ],
        [10, 30, 100]
    );
    assert_eq!(
        report["devices"][0]["peak_memory_bytes"],
        json!([100 << 20])
    );
    assert_eq!(
        report_of(&GAME.capture(), "90")["devices"][0]["peak_memory_bytes"],
        json!([150 << 20])
    );
}

#[test]
fn a_seek_reads_only_the_chunks_that_it_needs() {
    let mut capture = Game {
        draw_lists: 1,
        ..GAME
    }
    .capture();
    let index = index(&capture);
    let length = capture.len();
    capture[length * 4 / 10..length * 6 / 10].fill(0);
    let mut seeker = index.seeker(Cursor::new(&capture));
    assert_eq!(seeker.trees(&[95]).unwrap().count(), 1);
    assert_eq!(
        seeker.trees(&[45]).err().unwrap().to_string(),
        "it changed while it was being read"
    );
}

#[test]
fn a_frame_is_a_tree_with_what_ran_beside_it() {
    let mut capture = Synthetic::default();
    let draw = Draw {
        pipeline: capture.pipeline("painter"),
        vertices: 3,
        ns: 4 * MS,
    };
    for _ in 0..3 {
        capture.call(CpuActivity::Record, 2 * MS);
        // The label "across" begins inside the pass and ends after it.
        capture.submit(
            0,
            &[
                BeginLabel("scene"),
                BeginPass("main"),
                draw,
                BeginLabel("across"),
                draw,
                EndPass,
                Barrier { ns: MS },
                EndLabel,
                EndLabel,
            ],
        );
        capture.call(CpuActivity::Present, 7 * MS);
        capture.end_frame();
    }
    let capture = capture.finish();
    let index = index(&capture);
    let [tree] = &Vec::from_iter(index.seeker(Cursor::new(&capture)).trees(&[1, 7]).unwrap())[..]
    else {
        panic!()
    };
    fn outline(nodes: &[tickline_analysis::frame_tree::Node]) -> String {
        let ms = |ns: i64| ns / MS as i64;
        let parts = nodes.iter().map(|node| {
            let inside = if node.children.is_empty() {
                String::new()
            } else {
                format!(" ({})", outline(&node.children))
            };
            format!(
                "{} {}+{}{inside}",
                node.title(),
                ms(node.at_ns.unwrap()),
                ms(node.duration_ns.unwrap() as i64)
            )
        });
        Vec::from_iter(parts).join(", ")
    }
    let queue = &tree.queues[0];
    assert_eq!(
        outline(&queue.spans),
        "Command buffer 2+9 (scene 2+9 (main 2+8 (painter 2+4, painter 6+4), vkCmdPipelineBarrier 10+1))"
    );
    assert_eq!(
        [outline(&queue.crossing), outline(&queue.other_frames)],
        ["across 6+5", "frame 0 -7+9"]
    );
    assert_eq!(
        outline(&tree.threads[0].spans),
        "record commands 0+2, vkQueuePresent 2+7, record commands 9+2"
    );
}

#[test]
fn folding_keeps_every_command_and_all_the_time() {
    let capture = Game {
        frames: 2,
        draws: 5000,
        ..GAME
    }
    .capture();
    let index = index(&capture);
    let tree = index
        .seeker(Cursor::new(&capture))
        .trees(&[1])
        .unwrap()
        .joined(|_| 100)
        .next()
        .unwrap();
    let buffer = &tree.queues[0].spans[0];
    let commands = || {
        buffer.children[0]
            .children
            .iter()
            .flat_map(|pass| &pass.children)
    };
    let runs = commands().count();
    assert!((40..=110).contains(&runs), "{runs}");
    assert_eq!(
        commands().map(|run| run.commands).sum::<Option<u64>>(),
        Some(5000)
    );
    assert_eq!(
        commands().map(|run| run.duration_ns).sum::<Option<u64>>(),
        buffer.duration_ns
    );
}

#[test]
fn an_index_is_refused_if_stale_or_damaged() {
    let mut capture = GAME.capture();
    let fingerprint = |capture: &[u8]| {
        Fingerprint::of(
            Cursor::new(capture),
            capture.len() as u64,
            SystemTime::UNIX_EPOCH,
            b"",
        )
        .unwrap()
    };
    let original = fingerprint(&capture);
    let mut bytes = Vec::new();
    index(&capture).write(original, &mut bytes).unwrap();
    assert_eq!(
        json!(Index::read(original, &bytes).unwrap().report),
        json!(index(&capture).report)
    );
    for at in (0..bytes.len()).step_by(97) {
        assert!(Index::read(original, &bytes[..at]).is_none());
        bytes[at] ^= 1;
        assert!(Index::read(original, &bytes).is_none());
        bytes[at] ^= 1;
    }
    capture[3000] ^= 1;
    assert!(Index::read(fingerprint(&capture), &bytes).is_none());
}

#[test]
fn the_last_frame_of_a_cut_capture_may_lack_work_in_any_range() {
    let gpu_ns =
        |range| report_of(&long_labels(), range)["frames"]["gpu_time"]["median_ns"].as_u64();
    assert_eq!([gpu_ns("98"), gpu_ns("99")], [Some(MS), None]);
}

#[test]
fn a_label_across_submits_has_its_commands_share_and_an_unclosed_one_none() {
    let labels = &report_of(&long_labels(), "0..")["labels"];
    let figures = |at: usize| {
        json!([
            labels[at]["name"],
            labels[at]["share"],
            labels[at]["unclosed_calls"]
        ])
    };
    assert_eq!(
        [0, 1].map(figures),
        [json!(["level", 0.4, 0]), json!(["session", null, 1])]
    );
}

#[test]
fn a_deep_queue_does_not_put_every_frame_in_every_tree() {
    let mut capture = Synthetic::default();
    let work = Dispatch {
        pipeline: capture.pipeline("kernel"),
        invocations: 64,
        ns: MS,
    };
    for _ in 0..1000 {
        capture.call(CpuActivity::Submit, 100);
        capture.submit(0, &[work]);
        capture.end_frame();
    }
    capture.wait_for_gpu();
    let capture = capture.finish();
    let index = index(&capture);
    let tree = index
        .seeker(Cursor::new(&capture))
        .trees(&[500])
        .unwrap()
        .next()
        .unwrap();
    let others = &tree.queues[0].other_frames;
    let calls = &tree.threads[0].spans;
    assert_eq!(
        (others.len(), others[100].duration_ns),
        (101, Some(400 * MS))
    );
    assert_eq!(
        (calls.len(), &calls[101].name[..]),
        (102, "vkWaitForFences")
    );
}
