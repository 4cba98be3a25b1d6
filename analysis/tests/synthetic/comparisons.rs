//! What a comparison matches, what its rows hold, and what it warns of.

use crate::report;
use crate::runs::{normal, pipeline, run_of, side};
use fastrand::Rng;
use serde_json::json;
use tickline_analysis::compare::{MatchedBy, Side, Verdict, compare};
use tickline_capture::model::{Device, Level, Pipeline, Process};
use tickline_synthetic::Step::*;
use tickline_synthetic::{MS, Synthetic};

#[test]
fn pipelines_match_by_the_strongest_likeness() {
    let sides = [
        [
            ("a", "s1", "renamed"),
            ("b1", "s2", ""),
            ("c1", "s3", "blur"),
            ("d1", "s4", ""),
            ("e", "s5", "gone"),
        ],
        [
            ("a", "s1", "other name"),
            ("b2", "s2", ""),
            ("c2", "t3", "blur"),
            ("d2", "t4", ""),
            ("f", "t5", "added"),
        ],
    ];
    let [old, new] = sides.map(|all| {
        side(
            "",
            [run_of(
                Synthetic::default(),
                all.map(|(id, shaders, name)| (pipeline(id, shaders, name), 64, MS)),
            )],
        )
    });
    let comparison = compare(&old, &new, 0.05).unwrap();
    let matches = comparison.pipelines.iter().map(|it| {
        (
            it.id.as_deref().unwrap(),
            it.new_id.as_deref().unwrap(),
            it.matched_by,
        )
    });
    let expected = [
        ("a", "a", MatchedBy::Content),
        ("b1", "b2", MatchedBy::Shaders),
        ("c1", "c2", MatchedBy::NameAndPlace),
        ("d1", "d2", MatchedBy::Place),
    ];
    assert_eq!(Vec::from_iter(matches), expected);
    assert_eq!(
        [&comparison.only_old, &comparison.only_new].map(|list| (
            list.len(),
            &list[0].name[..],
            list[0].frame_ns
        )),
        [(1, "gone", Some(MS)), (1, "added", Some(MS))]
    );
    assert!(comparison.warnings[0].starts_with("With one run a side, nothing can be concluded"));
    assert_eq!(
        json!(comparison.frame),
        json!({
            "old_ns": 5 * MS, "new_ns": 5 * MS, "ratio": 1.0, "low": null, "high": null, "verdict_low": null, "verdict_high": null,
            "verdict": "inconclusive", "runs_to_settle": null, "effect_ns": 0, "same_work": true, "runs_ns": { "old": [5 * MS], "new": [5 * MS] },
        })
    );
}

#[test]
fn other_work_compile_times_and_shader_statistics() {
    let run = |invocations, registers: u64| {
        let statistics = [(
            "compute".into(),
            [("registers".into(), registers.into())].into(),
        )]
        .into();
        let described = Pipeline {
            compile_ns: Some(registers * MS),
            shader_statistics: statistics,
            ..pipeline("b", "b", "b")
        };
        run_of(
            Synthetic::default(),
            [
                (pipeline("a", "a", "a"), invocations, invocations * 1000),
                (described, 64, registers * 100),
            ],
        )
    };
    let comparison = json!(
        compare(
            &side("", vec![run(100, 32); 3]),
            &side("", vec![run(200, 48); 3]),
            0.05
        )
        .unwrap()
    );
    let [more, spills] = [0, 1].map(|at| &comparison["pipelines"][at]);
    assert_eq!(
        json!([
            more["verdict"],
            more["same_work"],
            spills["verdict"],
            spills["same_work"]
        ]),
        json!(["slower", false, "slower", true])
    );
    assert_eq!(
        more["work"]["compute_shader_invocations"],
        json!({ "old": 100.0, "new": 200.0 })
    );
    assert_eq!(
        spills["compile_ns"],
        json!({ "old": 32 * MS, "new": 48 * MS })
    );
    assert_eq!(
        spills["shader_statistics"],
        json!([{ "executable": "compute", "name": "registers", "old": 32, "new": 48 }])
    );
    assert_eq!(comparison["frame"]["same_work"], false);
}

#[test]
fn sides_that_were_measured_differently_or_share_nothing() {
    let run = |id: &str, edit: fn(&mut Process, &mut Device), lost: Option<&str>| {
        let mut capture = Synthetic::with(edit);
        capture.losses.extend(lost.map(|kind| (kind.into(), 1)));
        vec![run_of(capture, [(pipeline(id, id, ""), 64, MS)]); 3]
    };
    let plain = side("old", run("a", |_, _| {}, None));
    assert_eq!(
        compare(
            &plain,
            &side("new", run("a", |process, _| process.pid = 2, None)),
            0.05
        )
        .unwrap()
        .warnings,
        [""; 0]
    );
    assert!(
        compare(&plain, &plain, 0.05).unwrap().warnings[0]
            .starts_with("The two sides have a run in common")
    );
    let isolated = |process: &mut Process, _: &mut Device| {
        process.pid = 2;
        process.settings.isolate = true;
        process.settings.level = Level::Verbose;
    };
    assert_eq!(
        compare(
            &plain,
            &side("new", run("a", isolated, Some("writer_queue_full"))),
            0.05
        )
        .unwrap()
        .warnings,
        [
            "Measured differently. The level: workload in old, verbose in new.",
            "Measured differently. Isolation: off in old, on in new.",
            "3 runs of new lost data."
        ]
    );
    let other = side(
        "new",
        run("b", |process, _| process.program = "other".into(), None),
    );
    assert_eq!(
        compare(&plain, &other, 0.05).unwrap_err(),
        "old (synthetic) and new (other) have no pipeline in common"
    );
    assert!(
        compare(&plain, &side("new", [report(Synthetic::default())]), 0.05)
            .unwrap_err()
            .starts_with("new has no frame after start-up")
    );
}

/// Start-up has fifty times the work. "rare" runs in one frame of `period`.
fn run_of_length(frames: u64, period: u64, ns: u64) -> Side {
    let mut capture = Synthetic::default();
    let [usual, rare] = ["usual", "rare"].map(|name| capture.pipeline(name));
    for frame in 0..=frames {
        let steps = [usual, rare].map(|pipeline| Dispatch {
            pipeline,
            invocations: if frame == 0 { 3200 } else { 64 },
            ns,
        });
        capture.submit(0, &steps[..if frame % period == 0 { 2 } else { 1 }]);
        capture.wait_for_gpu();
        capture.end_frame();
    }
    side("", [report(capture)])
}

#[test]
fn start_up_and_the_length_of_a_run_change_neither_work_nor_effect() {
    let outcome = |new: Side| {
        let comparison = compare(&run_of_length(10, 5, MS), &new, 0.05).unwrap();
        let mut rows = Vec::from_iter(
            comparison
                .pipelines
                .iter()
                .map(|it| (it.name.clone(), it.change.same_work, it.change.effect_ns)),
        );
        rows.sort();
        json!([comparison.frame.same_work, rows])
    };
    assert_eq!(
        outcome(run_of_length(40, 5, 2 * MS)),
        json!([true, [["rare", true, MS / 5], ["usual", true, MS]]])
    );
    assert_eq!(
        outcome(run_of_length(10, 1, MS)),
        json!([false, [["rare", false, 0], ["usual", true, 0]]])
    );
}

#[test]
fn matches_by_place_alone_are_doubted() {
    let [old, new] = ["a", "b"].map(|id| {
        side(
            id,
            [run_of(
                Synthetic::default(),
                [(pipeline(id, id, ""), 64, MS)],
            )],
        )
    });
    assert!(
        compare(&old, &new, 0.05).unwrap().warnings[0]
            .starts_with("No pipeline has the same shaders or name")
    );
}

#[test]
fn each_row_agrees_with_itself() {
    let mut random = Rng::with_seed(19);
    for _ in 0..100 {
        let [old, new] = [(); 2].map(|()| {
            let spread = random.f64();
            let runs = (0..random.usize(1..6)).map(|_| {
                run_of_length(
                    random.u64(4..9),
                    random.u64(1..4),
                    (1e5 * (spread * normal(&mut random)).exp()) as u64,
                )
            });
            side("", Vec::from_iter(runs.flat_map(|it| it.runs)))
        });
        let comparison = compare(&old, &new, 0.05).unwrap();
        for change in comparison
            .pipelines
            .iter()
            .map(|it| &it.change)
            .chain([&comparison.frame, &comparison.frame_interval])
        {
            let [old_ns, new_ns] = [change.old_ns, change.new_ns].map(|ns| ns.unwrap() as f64);
            let ratio = change.ratio.unwrap();
            let effect = change.effect_ns.unwrap() as f64;
            assert!(
                ratio == new_ns / old_ns
                    && effect * (ratio - 1.0) >= 0.0
                    && (effect != 0.0 || (new_ns - old_ns).abs() < 3.0),
                "{change:?}"
            );
            if let Some((low, high)) = change.verdict_low.zip(change.verdict_high) {
                let is_change = matches!(change.verdict, Verdict::Slower | Verdict::Faster);
                assert!(
                    (low..=high).contains(&ratio) && is_change != (low..=high).contains(&1.0),
                    "{change:?}"
                );
            }
        }
    }
}

#[test]
fn a_first_call_and_a_blocked_compile_are_no_figures() {
    let mut capture = Synthetic::with(|_, device| device.kind = "cpu".into());
    let usual = capture.pipeline("usual");
    let [late, idle] = [("late", 3), ("idle", 2)].map(|(name, ms)| {
        capture.described_pipeline(Pipeline {
            compile_ns: Some(ms * MS),
            ..pipeline(name, name, name)
        })
    });
    let dispatch = |pipeline| Dispatch {
        pipeline,
        invocations: 64,
        ns: 4 * MS,
    };
    capture.call(
        tickline_capture::model::CpuActivity::CreatePipelines,
        2 * MS,
    );
    for frame in 0..6 {
        capture.submit(
            0,
            &[
                dispatch(usual),
                dispatch(if frame == 4 { late } else { idle }),
            ],
        );
        if frame == 3 {
            capture.call(
                tickline_capture::model::CpuActivity::CreatePipelines,
                3 * MS,
            );
        }
        capture.wait_for_gpu();
        capture.end_frame();
    }
    let both = side("", [report(capture)]);
    let comparison = json!(compare(&both, &both, 0.05).unwrap().pipelines);
    let figures = |name: &str| {
        let row = comparison
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == name)
            .unwrap();
        json!([
            row["ratio"],
            row["first_call_ns"]["old"],
            row["compile_ns"]["old"]
        ])
    };
    assert_eq!(
        [figures("late"), figures("idle")],
        [json!([null, 4 * MS, null]), json!([1.0, null, 2 * MS])]
    );
}
