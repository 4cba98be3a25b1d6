//! Captures of real programs on lavapipe, in format 1.0, and what is known to be true of each.

use std::io::Cursor;
use tickline_analysis::FrameRange;
use tickline_analysis::index::{Index, Indexer};
use tickline_analysis::report::{FindingKind, FindingKind::*, HitchCause, Report, Stage};
use tickline_analysis::summary::Summary;

const MS: u64 = 1_000_000;

fn read(name: &str) -> (Vec<u8>, Index) {
    let folder = env!("CARGO_MANIFEST_DIR");
    let bytes = std::fs::read(format!("{folder}/../tests/captures/format-1.0/{name}.tkl")).unwrap();
    let mut indexer = Indexer::default();
    indexer.feed(&bytes[..]).unwrap();
    (bytes, indexer.finish().unwrap().0)
}

fn report(name: &str) -> Report {
    read(name).1.report
}

fn kinds(report: &Report) -> Vec<FindingKind> {
    report.findings.iter().map(|finding| finding.kind).collect()
}

/// glmark2 on Zink, with scenes of 120, 40, 90, 8 and 60 frames.
#[test]
fn five_scenes() {
    let (bytes, index) = read("five-scenes");
    let report = &index.report;
    let starts = Vec::from_iter(report.phases.iter().map(|phase| phase.first));
    assert_eq!(starts, [1, 120, 160, 250, 258]);
    assert!((1..10).contains(&report.hitches.len()));
    for hitch in &report.hitches {
        let phase = report
            .phases
            .iter()
            .rfind(|it| it.first <= hitch.frame)
            .unwrap();
        assert!(
            hitch.interval_ns > 2 * phase.interval.median_ns,
            "{hitch:?}"
        );
        assert!(!hitch.explanation.contains("usually none"), "{hitch:?}");
        let range: FrameRange = hitch.frame.to_string().parse().unwrap();
        let mut summary = Summary::of_range(range, &index);
        let mut seeker = index.seeker(Cursor::new(&bytes));
        seeker.events(range, summary.stages()).unwrap();
        let alone = summary.report(&index.context, &index.ending);
        assert_eq!(alone.hitches[0].explanation, hitch.explanation);
    }
}

/// Start-up, a prompt, and then 10 tokens of 10 submits that take 150 to 490 ms.
#[test]
fn language_model() {
    let report = report("language-model");
    let iterations = report.iterations.as_ref().unwrap();
    assert_eq!((iterations.count, iterations.submits), (10, 10));
    assert!(iterations.median_ns > 150 * MS && iterations.interval.worst_ns < 490 * MS);
    let stages = Vec::from_iter(iterations.stages.iter().map(|it| (it.stage, it.first)));
    assert_eq!(
        stages[..3],
        [
            (Stage::Startup, 0),
            (Stage::LeadIn, 2),
            (Stage::Iterations, 8)
        ]
    );
    assert_eq!(kinds(&report), [GpuBound]);
}

/// mpv, untimed.
#[test]
fn uneven_pacing() {
    let report = report("uneven-pacing");
    let pacing = report.findings.iter().find(|it| it.kind == Pacing).unwrap();
    assert_eq!(
        pacing.summary,
        "Uneven pacing: intervals alternate between about 1.97 ms and 27.9 ms."
    );
    assert_eq!(report.hitches.len(), 0);
}

/// A game under DXVK, whose thread sleeps for 30 ms in each frame and for 300 ms in frame 50.
#[test]
fn dxvk_sleeping() {
    let report = report("dxvk-sleeping");
    let hitches = Vec::from_iter(report.hitches.iter().map(|it| (it.frame, it.cause)));
    assert_eq!(hitches, [(50, HitchCause::OutsideVulkan)]);
    assert!(!format!("{:?}", report.findings).contains("recording"));
}

/// The same game with labels. "sky" holds the costliest draw, and straddles the edge of a pass.
#[test]
fn dxvk_labels() {
    let report = report("dxvk-labels");
    let sky = report
        .labels
        .iter()
        .find(|label| label.name == "sky")
        .unwrap();
    assert!((report.pipelines[0].cost.share.unwrap()..1.0).contains(&sky.cost.share.unwrap()));
    assert_eq!(
        report.hints,
        ["A capture with --counts says which lines of each shader run most, and what bounds it."]
    );
}
